"""An audit hook that notes what code writes, starts and is refused.

Where there is no sandbox, it also does the refusing, which catches mistakes but not code that means to get out.
"""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from worker.run.facts import RUN_FACTS
from worker.run.surroundings import can_read, folder_of_module, is_inside

MAX_NOTED_READS = 1000
WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Event -> which arguments are paths that it changes, each with the argument that holds its folder's descriptor.
ENTRY_EVENTS: dict[str, dict[int, int | None]] = {
    "os.remove": {0: 1}, "os.rmdir": {0: 1}, "os.mkdir": {0: 2}, "os.rename": {0: 2, 1: 3}, "os.link": {1: 3},
    "os.symlink": {1: 2}, "shutil.rmtree": {0: None},
}  # fmt: skip
CONTENT_EVENTS: dict[str, dict[int, int | None]] = {
    "os.chmod": {0: 2}, "os.chown": {0: 3}, "os.utime": {0: 3}, "os.truncate": {0: None}, "os.setxattr": {0: None},
}  # fmt: skip
SPAWNING_EVENTS = "subprocess.Popen os.system os.exec os.fork os.forkpty os.posix_spawn os.spawn os.startfile"
NETWORK_EVENTS = "socket.__new__ socket.connect socket.sendto socket.getaddrinfo socket.gethostbyname"
INTERNET_FAMILIES = (-1, 2, 10, 23, 30)  # the default, IPv4, and IPv6 on Linux, Windows and macOS


def library_is_loading() -> bool:
    """Libraries try things out as they are imported, and manage without them."""
    frame: Any = sys._getframe()
    while frame and not (frame.f_code.co_name == "<module>" and "-packages" in frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__") != "__main__"


def is_looking_for_modules() -> bool:
    """Python lists the workspace for each import, which is not the code's own reading."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name not in ("_fill_cache", "<module>"):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == "_fill_cache"


def event_path(name: Any, folder: Any, follow: bool) -> str:
    """The real path that an event names, or "" for a descriptor or a folder that cannot be named."""
    if isinstance(name, int):
        return ""
    path = "." if name is None else os.fsdecode(name)
    if isinstance(folder, int) and folder >= 0 and not os.path.isabs(path):
        if sys.platform != "linux":
            return ""
        path = f"/proc/self/fd/{folder}/{path}"
    parent, last = os.path.split(path.rstrip(os.sep) or path)
    return os.path.realpath(path) if follow else os.path.normpath(os.path.join(os.path.realpath(parent), last))


def can_open(path: str) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)))
    except OSError:
        return False
    return True


def file_identity(path: str) -> tuple[int, int]:
    """What a rename leaves alone."""
    status = os.lstat(path)
    return status.st_dev, status.st_ino


class Observer:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings, self.workspace = settings, settings["workspace"]
        self.scratch = [os.environ["TMPDIR"], settings["project"], "/dev", "/proc", os.path.realpath(os.devnull)]
        self.enforcing = settings["confined"] and not os.environ.pop("AGENTIC_CONFINED", "")
        self.on_write: Callable[[str], None] = lambda path: None
        self.handlers: dict[str, Callable[[str, tuple[Any, ...]], None]] = {
            **dict.fromkeys((*ENTRY_EVENTS, *CONTENT_EVENTS), self.changed),
            **dict.fromkeys(("open", "os.listdir", "os.scandir", "sqlite3.connect"), self.opened),
            **dict.fromkeys(SPAWNING_EVENTS.split(), self.started),
            **dict.fromkeys(NETWORK_EVENTS.split(), self.networked),
        }
        self.databases: set[str] = set()  # they stay open, and SQLite writes without an event
        self.watching = False
        self.begin([])
        handlers = self.handlers

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers and self.watching:
                handlers[event](event, arguments)

        sys.addaudithook(hook)

    def begin(self, guarded: list[str]) -> None:
        self.guarded = {file_identity(path): path for path in guarded if os.path.lexists(path)}  # they have no copy
        self.began = time.time() - 0.01  # less a tick of the files' clock
        self.saved: list[str] = []  # those of them that code went for
        self.written: set[str] = set()
        self.read: dict[str, None] = {}  # files of the workspace, in order
        self.listed: dict[str, None] = {}  # its folders
        self.refused: dict[str, None] = {}
        self.outside: dict[str, None] = {}  # phrases for effects that no checkpoint holds
        self.spawned = self.opened_for_writing = False

    def account(self) -> dict[str, Any]:
        if self.read or self.listed:  # past the cap on facts, too
            RUN_FACTS.append({"kind": "read", "files": list(self.read), "folders": list(self.listed)})
        files = {name + suffix for name in self.databases for suffix in ("", "-journal", "-wal", "-shm")}
        written = [path[len(self.workspace) + 1 :].replace(os.sep, "/") for path in self.written | files]
        return {
            "written": written,
            "refused": list(self.refused)[:50],
            "guarded": [path[len(self.workspace) + 1 :] for path in self.saved[:5]],
            "spawned": self.spawned,
            "outside": list(self.outside)[:50],
        }

    def refuse(self, wish: str, path: str | None = None) -> None:
        if wish and not library_is_loading():
            self.refused[wish] = None
        if self.enforcing:
            raise PermissionError(13, "Permission denied", path)

    def guard(self, path: str, whole_tree: bool = False) -> None:
        """Code is about to destroy what is at `path`. Where the launcher watches calls, it guards against children."""
        if not (self.guarded and os.path.lexists(path)):
            return
        places = [path]
        if os.lstat(path).st_mtime < self.began and "__pycache__" not in path:
            places += map(str, PurePath(path).parents)
        hits = [self.guarded[key] for key in map(file_identity, places) if key in self.guarded]
        if whole_tree:
            hits += [place for place in self.guarded.values() if is_inside(place, [path])]
        if hits:
            self.saved += hits
            raise PermissionError(13, "Permission denied", path)

    def note_denial(self, error: BaseException) -> None:
        """The error that ended a run may be about a closed folder, or a file made after the rules were set."""
        name = None
        if isinstance(error, PermissionError) and not self.refused:
            name = error.filename
        elif isinstance(error, ModuleNotFoundError):
            name = folder_of_module(error.name or "")
        if isinstance(name, (str, os.PathLike)) and os.access(name, os.R_OK):
            path = os.path.realpath(name)
            if not is_inside(path, self.scratch) and not can_open(path):
                self.refused[f"read {path}"] = None

    def started(self, event: str, arguments: tuple[Any, ...]) -> None:
        self.spawned = True

    def networked(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.__new__":  # only the kernel refuses this early. asyncio makes such sockets on Windows
            if arguments[1] in INTERNET_FAMILIES[1:] and not (self.settings["network"] or self.enforcing):
                self.refuse("net")
        elif event in ("socket.connect", "socket.sendto") and self.is_private_address(arguments[1]):
            pass
        elif self.settings["network"]:
            self.outside["used the network"] = None
        else:
            self.refuse("net")

    def is_private_address(self, address: Any) -> bool:
        if isinstance(address, str) and "\0" not in address:
            return is_inside(os.path.realpath(address), [*self.scratch, self.workspace])
        return sys._getframe(3).f_code.co_name.endswith("socketpair")

    def opened(self, event: str, arguments: tuple[Any, ...]) -> None:
        try:
            path = event_path(arguments[0], None, True)
        except (TypeError, ValueError, OSError):
            return  # the call itself will complain
        if event == "sqlite3.connect":
            self.connected(os.fsdecode(arguments[0]), path)
            return
        if event != "open" or not arguments[2] & (os.O_WRONLY | os.O_TRUNC):
            self.note_read(path, listed=event != "open")
        if event == "open" and arguments[2] & WRITING_FLAGS:
            self.opened_for_writing = True
            self.guard(path)
            self.writing(path, path)
        elif path and not can_read(path, self.settings, self.scratch) and os.path.exists(path):
            # A walk passes credential stores without wanting them, and an import looks in many places.
            passing = event != "open" and (is_inside(path, self.settings["hidden"]) or is_looking_for_modules())
            self.refuse("" if passing else f"read {path}", path)

    def note_read(self, path: str, listed: bool = False) -> None:
        noted = self.listed if listed else self.read
        if len(noted) >= MAX_NOTED_READS or not is_inside(path, [self.workspace]):
            return
        if re.search(r"(?:site|dist)-packages|__pycache__", path[len(self.workspace) :]):
            return
        if listed and os.path.isdir(path) and not is_looking_for_modules() or not listed and os.path.isfile(path):
            noted[path] = None

    def connected(self, name: str, path: str) -> None:
        if name.startswith("file:"):
            from urllib.parse import unquote, urlsplit

            path = os.path.realpath(unquote(urlsplit(name).path))
        if name in ("", ":memory:"):
            return
        self.note_read(path)
        if os.path.exists(path) and not can_read(path, self.settings, self.scratch):
            self.refuse(f"read {path}", path)
        if name.startswith("file:"):  # its mode may be read-only
            return
        if is_inside(path, [self.workspace]):
            self.databases.add(path)
        if not os.path.exists(path) or is_inside(path, self.settings["writable"]):
            self.writing(path, os.path.dirname(path))

    def changed(self, event: str, arguments: tuple[Any, ...]) -> None:
        for index, folder in (ENTRY_EVENTS.get(event) or CONTENT_EVENTS[event]).items():
            try:
                path = event_path(arguments[index], folder and arguments[folder], event in CONTENT_EVENTS)
            except (TypeError, ValueError, OSError):
                continue
            if event in ("os.remove", "os.truncate", "shutil.rmtree") or (event, index) == ("os.rename", 1):
                self.guard(path, whole_tree=event == "shutil.rmtree")
            if not (event == "os.mkdir" and os.path.lexists(path)):
                self.writing(path, path if event in CONTENT_EVENTS else os.path.dirname(path))
                if event == "os.rename" and path:
                    self.note_contents(event_path(arguments[0], arguments[2], False), path)

    def note_contents(self, source: str, named: str) -> None:
        """A folder that moves takes its files along."""
        if is_inside(named, [self.workspace]) and os.path.isdir(source) and not os.path.islink(source):
            for parent, folders, files in os.walk(source):
                self.written.update(os.path.join(named + parent[len(source) :], name) for name in folders + files)

    def writing(self, path: str, needs: str) -> None:
        """Code is about to change `path`, which takes the right to write in `needs`."""
        inside = is_inside(path, [self.workspace])
        if not path or (not inside and is_inside(path, self.scratch)):
            return
        if self.settings["confined"] and not is_inside(needs, self.settings["writable"]):
            self.refuse(f"write {needs}", path)
        elif inside:
            self.written.add(path)
            self.on_write(path)
        else:
            self.outside[f"wrote {path}"] = None
