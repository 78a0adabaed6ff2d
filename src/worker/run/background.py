"""Threads, pools and timers that would go on after a run has ended."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any


def has_children() -> bool:
    """Without reaping any. False where that cannot be asked."""
    if sys.platform == "linux":
        with contextlib.suppress(ChildProcessError):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            return True
    return False


def helper_processes() -> list[int]:
    """Those that multiprocessing keeps for itself. They do nothing unasked, and it complains when they die."""
    tracker = getattr(sys.modules.get("multiprocessing.resource_tracker"), "_resource_tracker", None)
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    return list(filter(None, (getattr(tracker, "_pid", None), getattr(server, "_forkserver_pid", None))))


def stop_pools_and_timers() -> None:
    """A pool would replace the processes that are ended under it."""
    if sys.platform != "win32":
        signal.alarm(0)
    if (pools := sys.modules.get("multiprocessing.pool")) and sys.modules["multiprocessing"].active_children():
        for pool in [item for item in gc.get_objects() if type(item) is pools.Pool]:
            with contextlib.suppress(Exception):
                pool.terminate()


def is_at_work(thread: threading.Thread, frame: Any, is_models: Callable[[Any], bool]) -> bool:
    """Whether it is doing something for the code. Libraries' own threads and idle pools are not."""
    if isinstance(thread, threading.Timer) or any(is_models(each) for each, _ in traceback.walk_stack(frame)):
        return True
    return type(thread) is threading.Thread and not thread.daemon and frame.f_code.co_name != "_worker"


def outlasting_threads(seconds: float, is_models: Callable[[Any], bool]) -> bool:
    """Wait for the code's threads. True if some are still at work."""
    deadline = time.monotonic() + seconds
    while threading.active_count() > 1:
        frames = sys._current_frames()
        others = [thread for thread in threading.enumerate() if thread is not threading.current_thread()]
        if not any(is_at_work(one, frames[one.ident], is_models) for one in others if one.ident in frames):
            break
        if time.monotonic() >= deadline:
            return True
        time.sleep(0.01)
    return False


def end_process_group() -> dict[str, Any]:
    """Where the launcher cannot list processes, this reaches all but those that have left the group."""
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        previous = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(0, signal.SIGTERM)
        signal.signal(signal.SIGTERM, previous)
        time.sleep(0.02)
    return {}
