"""Waits outside the sandbox, and leaves nothing running when the worker or the program ends."""

import contextlib
import os
import select
import shutil
import signal
import sys
import threading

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


def watch_over(worker: int, lifeline: int) -> int:
    """Returns the worker's exit status, as a shell would give it."""
    program = os.getppid()

    def wait_for_program() -> None:
        # A fork of the program may hold the pipe open after the program has gone.
        while not select.select([lifeline], [], [], 1)[0] and os.getppid() == program:
            pass
        with contextlib.suppress(OSError):
            os.kill(worker, signal.SIGKILL)

    signal.signal(signal.SIGINT, lambda *_: signal_worker(worker, signal.SIGINT))
    signal.signal(signal.SIGTERM, lambda *_: signal_worker(worker, signal.SIGKILL))
    threading.Thread(target=wait_for_program, daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    with contextlib.suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
    end_adopted_children()
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


def end_adopted_children() -> None:
    """Each one that dies hands us its own children, so go on until there are none."""
    with contextlib.suppress(ChildProcessError, FileNotFoundError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for name in filter(str.isdigit, os.listdir("/proc")):
                with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb") as status:
                    if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(int(name), signal.SIGKILL)
            os.wait()


def remove_tree(folder: str) -> None:
    for parent, names, _ in os.walk(folder):  # code may have left folders that cannot be written
        for path in (os.path.join(parent, name) for name in names):
            with contextlib.suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
