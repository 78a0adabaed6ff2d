"""Logs what the worker and its children are about to change, and guards the files that no checkpoint could replace.

An effect is on disk before its call goes on, so the log is whole even when the program is killed.
"""

import contextlib
import errno
import json
import os
import re
import stat
import struct
import threading
import time
from collections.abc import Iterator

from launcher.caller import CURRENT_FOLDER, named_path, read_memory, real_path
from launcher.others import OtherWriters
from launcher.seccomp import CREATING, OPENING, REMOVING, RENAMING, WRITING_FLAGS
from launcher.system import Plan, is_under

RENAME_EXCHANGE = 2
FILE_CLOCK_TICK_NS = 10_000_000


class EffectLog:
    """Two threads of the launcher use it under its lock."""

    def __init__(self, plan: Plan, watching: bool) -> None:
        self._watching, self._others, self.lock = watching, OtherWriters(), threading.Lock()
        self._file, self._workspace = plan["effects"], plan["workspace"]
        self._kept = [path for path in plan["writable"] if path not in (plan["project"], plan["temp"])]
        self._held: dict[str, tuple[int, ...]] = {}  # left open by earlier runs, and so written with no watched call
        self._noted: set[tuple[str, str]] = set()
        self._guarded: dict[tuple[int, int], str] = {}  # by device and inode, which a rename leaves alone
        self._guarded_folders: dict[tuple[int, int], str] = {}
        self._began = 0

    def begin_run(self, worker: int, guarded: list[str]) -> None:
        self._noted, self._guarded, self._guarded_folders = set(), {}, {}
        self._began = time.time_ns()
        for path in guarded:
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                known = self._guarded_folders if stat.S_ISDIR(status.st_mode) else self._guarded
                known[status.st_dev, status.st_ino] = path
        if self._watching:
            held = files_open_for_writing(worker)
            self._others.begin(held)
            self._held = {path: change_stamp(path) for path in held}
            self.note("watching")

    def end_run(self) -> None:
        for path, stamp in self._held.items():
            if change_stamp(path) != stamp:
                self.note_write(path)
        self._held = {}
        for path in sorted(self._others.found()):
            self.note("shared", path)

    def note(self, kind: str, path: str = "") -> None:
        if (kind, path) not in self._noted:
            with contextlib.suppress(OSError):
                os.write(self._file, json.dumps([kind, path]).encode() + b"\n")
                self._noted.add((kind, path))

    def note_write(self, path: str) -> None:
        if is_under(path, self._kept):
            self.note("wrote", path)
            self._others.expect(path)

    def watch(self, name: str, pid: int, arguments: list[int]) -> int:
        """The error number to fail a call with, or 0 to leave it to Landlock."""
        try:
            written, destroyed = self._reach(name, pid, arguments)
        except (OSError, ValueError, OverflowError, struct.error):
            self.note("unseen")
            return 0
        if any(self.refuses(path, unlinking=name not in OPENING) for path in destroyed):
            return errno.EACCES
        if discards_contents(name, arguments) and (saved := list(filter(self._was_saved_by_another, destroyed))):
            self.note("guarded", saved[0])
            return errno.EACCES
        for path in written:
            self.note_write(path)
        return 0

    def refuses(self, path: str, unlinking: bool) -> bool:
        """Whether this would destroy a guarded file. Its other names, as in a local clone, may go."""
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            known = self._guarded.get((status.st_dev, status.st_ino))
            if known and unlinking and path != known and status.st_nlink > 1:
                return False
            if known := known or self._guarded_folder_of(path, status):
                self.note("guarded", known)
                return True
        return False

    def _was_saved_by_another(self, path: str) -> bool:
        """Since the run began, so that no checkpoint has it. A server or a function may write on the code's behalf."""
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            is_new = status.st_nlink == 1 and self._began < min(status.st_mtime_ns, status.st_ctime_ns)
            is_ours = ("wrote", path) in self._noted or path in self._held or "/.git/" in path
            if is_new and not is_ours and stat.S_ISREG(status.st_mode) and is_under(path, [self._workspace]):
                log = os.pread(self._file, os.fstat(self._file).st_size, 0)
                return not re.search(rb'(?m)^\["(called|network|unseen)"', log)
        return False

    def _guarded_folder_of(self, path: str, status: os.stat_result) -> str:
        """Bytecode, and what the run wrote itself, is no loss."""
        if (
            self._guarded_folders
            and status.st_mtime_ns < self._began - FILE_CLOCK_TICK_NS
            and "/__pycache__/" not in path
        ):
            while is_under(path := os.path.dirname(path), [self._workspace]):
                above = os.lstat(path)
                if known := self._guarded_folders.get((above.st_dev, above.st_ino)):
                    return known
        return ""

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


def discards_contents(name: str, arguments: list[int]) -> bool:
    """Opening a file to add to it, or to update it in place, does not."""
    if name in ("open", "openat"):
        return bool(arguments[OPENING[name][1] + 1] & os.O_TRUNC)
    return name != "openat2"


def files_open_for_writing(pid: int) -> list[str]:
    paths = []
    with contextlib.suppress(OSError):
        for link in list(os.scandir(f"/proc/{pid}/fd")):
            with contextlib.suppress(OSError):
                if os.lstat(link).st_mode & 0o200 and link.is_file():
                    paths.append(os.readlink(link))
    return paths


def change_stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns


def paths_inside(folder: str) -> Iterator[str]:
    if not os.path.islink(folder):
        for parent, folders, files in os.walk(folder):
            yield from (os.path.join(parent, name) for name in folders + files)
