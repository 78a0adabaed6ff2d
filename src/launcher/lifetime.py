"""Waits outside the sandbox, and leaves nothing running when the worker or the program ends."""

import contextlib
import json
import os
import select
import shutil
import signal
import sys
import threading
from typing import Any

from launcher.effects import EffectLog
from launcher.leftovers import descendants, end_leftovers
from launcher.system import call_c


def adopt_orphans() -> None:
    """Become the parent of whatever the worker's children leave behind, daemons included."""
    if sys.platform == "linux":
        call_c("prctl", 36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER


def signal_worker(worker: int, number: int) -> None:
    try:
        os.killpg(worker, number)
    except OSError:  # it has not made its group yet, or has left it
        with contextlib.suppress(OSError):
            os.kill(worker, number)


def wait_for_worker(worker: int, lifeline: int, effects: EffectLog) -> int:
    """Returns the worker's exit status, as a shell would give it."""
    program = os.getppid()

    def serve_program() -> None:
        with contextlib.suppress(OSError, ValueError), open(lifeline, "rb", closefd=False) as requests:
            while os.getppid() == program:  # a fork of the program may hold the line open after the program has gone
                if select.select([lifeline], [], [], 1)[0]:
                    answer = carry_out(json.loads(requests.readline()), worker, effects)
                    os.write(lifeline, json.dumps(answer).encode() + b"\n")
        with contextlib.suppress(OSError):
            os.kill(worker, signal.SIGKILL)

    # The program interrupts over the lifeline. A signal from elsewhere must not end us before we have cleaned up.
    signal.signal(signal.SIGINT, lambda *_: signal_worker(worker, signal.SIGINT))
    signal.signal(signal.SIGTERM, lambda *_: signal_worker(worker, signal.SIGKILL))
    threading.Thread(target=serve_program, daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    with contextlib.suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
    end_adopted_children()
    with effects.lock:
        effects.end_run()
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


def carry_out(request: dict[str, Any], worker: int, effects: EffectLog) -> list[str]:
    """The program asks one thing at a time, and waits for the answer."""
    if "interrupt" in request:
        signal_worker(worker, signal.SIGINT)
        return []
    if "guard" in request:
        with effects.lock:
            effects.begin_run(worker, request["guard"])
        return []
    commands = end_leftovers([worker, *request["spare"]], request["grace"]) if request["children"] else []
    with effects.lock:
        effects.end_run()
    return commands


def end_adopted_children() -> None:
    """Each one that dies hands us its own children, so go on until there are none."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid in descendants([]):
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            os.wait()


def remove_tree(folder: str) -> None:
    for parent, names, _ in os.walk(folder):  # code may have left folders that cannot be written
        for path in (os.path.join(parent, name) for name in names):
            with contextlib.suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
