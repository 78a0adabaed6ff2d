"""Logs what the worker and its children are about to change, and guards the files that no checkpoint could replace.

An effect is on disk before its call goes on, so the log is whole even when the program is killed.
"""

import contextlib
import errno
import json
import os
import struct
from collections.abc import Iterator

from launcher.caller import CURRENT_FOLDER, named_path, read_memory, real_path
from launcher.seccomp import CREATING, OPENING, REMOVING, RENAMING, WRITING_FLAGS
from launcher.system import Plan, is_under

RENAME_EXCHANGE = 2


class EffectLog:
    def __init__(self, plan: Plan) -> None:
        self._file, self._workspace = plan["effects"], plan["workspace"]
        self._kept = [path for path in plan["writable"] if path not in (plan["project"], plan["temp"])]
        self._noted: set[tuple[str, str]] = set()
        self._guarded: dict[tuple[int, int], str] = {}  # by device and inode, which a rename leaves alone

    def guard(self, paths: list[str]) -> None:
        guarded = {}
        for path in paths:
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                guarded[status.st_dev, status.st_ino] = path
        self._guarded = guarded

    def note(self, kind: str, path: str = "") -> None:
        with contextlib.suppress(OSError):
            if not os.fstat(self._file).st_size:  # the program empties it before each run
                self._noted.clear()
            if (kind, path) not in self._noted:
                os.write(self._file, json.dumps([kind, path]).encode() + b"\n")
                self._noted.add((kind, path))

    def note_write(self, path: str) -> None:
        if is_under(path, self._kept):
            self.note("wrote", path)

    def watch(self, name: str, pid: int, arguments: list[int]) -> int:
        """The error number to fail a call with, or 0 to leave it to Landlock."""
        try:
            written, destroyed = self._reach(name, pid, arguments)
        except (OSError, ValueError, OverflowError, struct.error):
            self.note("unseen")
            return 0
        if any(self.refuses(path, unlinking=name not in OPENING) for path in destroyed):
            return errno.EACCES
        for path in written:
            self.note_write(path)
        return 0

    def refuses(self, path: str, unlinking: bool) -> bool:
        """Whether this would destroy a guarded file. Its other names, as in a local clone, may go."""
        with contextlib.suppress(OSError):
            status = os.lstat(path) if self._guarded else None
            known = status and self._guarded.get((status.st_dev, status.st_ino))
            if status and known and (not unlinking or path == known or status.st_nlink == 1):
                self.note("guarded", known)
                return True
        return False

    def _reach(self, name: str, pid: int, arguments: list[int]) -> tuple[list[str], list[str]]:
        """The paths that a call changes, and those whose bytes it may destroy."""

        def path_at(folder: int | None, index: int, follow: bool = False) -> str:
            path = named_path(pid, CURRENT_FOLDER if folder is None else arguments[folder], arguments[index])
            return real_path(path.rstrip("/") or "/", follow)

        if name in OPENING:
            if name == "openat2" and not struct.unpack("Q", read_memory(pid, arguments[2], 8))[0] & WRITING_FLAGS:
                return [], []
            paths = [path_at(*OPENING[name], follow=True)]
            return paths, paths
        if name in RENAMING:
            source, target = (path_at(*place) for place in RENAMING[name])
            exchanges = name == "renameat2" and arguments[4] & RENAME_EXCHANGE
            if not exchanges and any(paths_inside(target)):  # it will fail. mv tries it before moving into a folder
                return [], []
            sources = [source, *paths_inside(source)]
            targets = [target + path[len(source) :] for path in sources]
            return sources + targets, [target] if is_under(target, [self._workspace]) else sources
        path = path_at(*(REMOVING.get(name) or CREATING[name]))
        if os.path.lexists(path):
            return ([path], [path]) if name in REMOVING else ([], [])
        return ([] if name in REMOVING else [path]), []


def paths_inside(folder: str) -> Iterator[str]:
    if not os.path.islink(folder):
        for parent, folders, files in os.walk(folder):
            yield from (os.path.join(parent, name) for name in folders + files)
