"""Finds the files that someone else saved while the code, which wrote them too, was running.

inotify does not say who wrote, but the supervisor sees each of the code's own calls. Any other save is another's.
Beyond the limits on folders and queued events, a save goes unnoticed.
"""

import contextlib
import os
import struct
import time
from collections import Counter

from launcher.system import call_c

CLOSED_AFTER_WRITING, OPENED, MOVED_HERE = 0x8, 0x20, 0x80
MAX_WATCHED_FOLDERS = 200


class OtherWriters:
    def __init__(self) -> None:
        self._queue = -1
        self._watches: dict[str, int] = {}
        self._unmatched: Counter[str] = Counter()  # the code's calls, less the saves that were seen
        self._earlier: set[str] = set()
        self._began = 0

    def begin(self, held: list[str]) -> None:
        """`held` are files that the worker already has open. It can write and close them with no call that we see."""
        for watch in self._watches.values():
            with contextlib.suppress(OSError):
                call_c("inotify_rm_watch", self._queue, watch)
        self._events()
        self._watches, self._unmatched, self._earlier, self._began = {}, Counter(held), set(), time.time_ns()

    def expect(self, path: str) -> None:
        """The code is about to change it."""
        folder = os.path.dirname(path)
        with contextlib.suppress(OSError):
            if folder not in self._watches and len(self._watches) < MAX_WATCHED_FOLDERS:
                if self._queue < 0:
                    self._queue = call_c("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
                # Openings are asked for only because the kernel merges like events that follow one another.
                events = CLOSED_AFTER_WRITING | OPENED | MOVED_HERE
                self._watches[folder] = call_c("inotify_add_watch", self._queue, os.fsencode(folder), events)
        with contextlib.suppress(OSError):
            if path not in self._unmatched and os.path.isfile(path):
                status = os.lstat(path)
                if status.st_nlink == 1 and self._began < min(status.st_mtime_ns, status.st_ctime_ns):
                    self._earlier.add(path)
        self._unmatched[path] += 1

    def found(self) -> set[str]:
        folders = {watch: folder for folder, watch in self._watches.items()}
        moved = {watch for watch, count in Counter(self._watches.values()).items() if count > 1}
        for watch, mask, name in self._events():
            path = os.path.join(folders.get(watch, ""), name) if watch not in moved else ""
            if mask & (CLOSED_AFTER_WRITING | MOVED_HERE) and path in self._unmatched:
                self._unmatched[path] -= 1
        return self._earlier | {path for path, count in self._unmatched.items() if count < 0}

    def _events(self) -> list[tuple[int, int, str]]:
        events = []
        with contextlib.suppress(OSError):
            while data := os.read(self._queue, 1 << 16):
                start = 0
                while start < len(data):
                    watch, mask, _, size = struct.unpack_from("iIII", data, start)
                    start += 16 + size
                    events.append((watch, mask, os.fsdecode(data[start - size : start].rstrip(b"\0"))))
        return events
