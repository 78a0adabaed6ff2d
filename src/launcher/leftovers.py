"""Ends the processes that a run of code left behind, so that nothing changes after its closing checkpoint."""

import contextlib
import os
import signal
import time
from collections.abc import Iterator

TERMINATION_SECONDS, MAX_ENDING_SECONDS = 0.2, 5.0


def living_processes() -> Iterator[tuple[int, int]]:
    """Each with its parent. There is no such list outside Linux."""
    for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as status:
            state, parent = status.read().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                yield int(name), int(parent)


def descendants(spared: list[int]) -> list[int]:
    """Ours, parents first. Orphans are among them, as we adopt those."""
    children: dict[int, list[int]] = {}
    for pid, parent in living_processes():
        children.setdefault(parent, []).append(pid)
    found = [os.getpid()]
    for pid in found:
        found.extend(children.pop(pid, ()))
    return [pid for pid in found[1:] if pid not in spared]


def command_of(pid: int) -> str:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
        return file.read(200).replace(b"\0", b" ").decode(errors="replace").strip()
    return ""


def wait_for_descendants(spared: list[int], seconds: float) -> list[int]:
    deadline = time.monotonic() + seconds
    while (left := descendants(spared)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return left


def end_leftovers(spared: list[int], grace: float) -> list[str]:
    """Returns the first few commands that had to be ended. SIGTERM comes first, so that git removes its locks."""
    left = wait_for_descendants(spared, grace)
    commands = [command_of(pid) for pid in left[:5]]
    number, deadline = signal.SIGTERM, time.monotonic() + MAX_ENDING_SECONDS
    while left and time.monotonic() < deadline:
        for pid in left:
            with contextlib.suppress(OSError):
                os.kill(pid, number)
        left = wait_for_descendants(spared, TERMINATION_SECONDS if number == signal.SIGTERM else 0)
        number = signal.SIGKILL
    return commands
