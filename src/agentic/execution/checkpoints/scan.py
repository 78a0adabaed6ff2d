"""Walking a workspace, and copying what changed, within a budget of entries, bytes and time."""

import contextlib
import os
import shutil
import stat
import sys
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from agentic.execution.checkpoints.attributes import entry_of, read_xattrs
from agentic.execution.checkpoints.database import (
    DATABASE_LOGS,
    DATABASE_SIDECARS,
    database_of,
    is_database,
    open_committed,
    pages_digest,
)
from agentic.execution.checkpoints.repository import (
    is_git_index,
    is_git_object,
    program_mark,
    read_repository,
    staged_digest,
)
from agentic.execution.checkpoints.snapshot import (
    SCANNED_FOLDER,
    WORKSPACE_ROOT,
    Snapshot,
    TreeEntry,
    folders_above,
    repository_of,
)
from agentic.execution.checkpoints.vault import Vault, disk_bytes, open_regular

UNCOVERED_FOLDERS = frozenset([".venv", "node_modules"])
RESTORE_DRAFT = ".agentic-restore.tmp"
MAX_SCANNED_ENTRIES = 250_000
MAX_SCAN_SECONDS = 5.0


def is_racy(entry: TreeEntry, read_at: int) -> bool:
    """File times move in ticks: a few milliseconds, or up to two seconds where they have no fraction."""
    written = max(entry.ctime, entry.mtime) if sys.platform == "win32" else entry.ctime
    return read_at - written < (30_000_000 if written % 1_000_000_000 else 2_100_000_000)


class WorkspaceScan:
    """One walk. An entry whose status is as in `previous` keeps its digest, and the file is not read."""

    def __init__(self, workspace: Path, previous: Snapshot, named: set[str], skipped: set[str]) -> None:
        self.entries: dict[str, TreeEntry] = {}
        self._root, self._previous, self._named = str(workspace), previous, named
        self._skipped = skipped  # folders to stay out of; those that the budget cuts off are added
        self._wanted = named | {folder for path in named for folder in folders_above(path)}
        self._unread: list[str] = []
        self._repositories: list[str] = []
        self._started = time.time_ns()

    def walk(self) -> None:
        self.entries[WORKSPACE_ROOT] = entry_of(os.stat(self._root))
        queue, deadline = deque([WORKSPACE_ROOT]), time.monotonic() + MAX_SCAN_SECONDS
        known = self._previous.entries
        while queue:
            folder = queue.popleft()
            if folder in self._skipped:
                continue
            urgent = folder in self._wanted or folder == WORKSPACE_ROOT or (folder in known and known[folder].content)
            room = MAX_SCANNED_ENTRIES - (0 if urgent else len(self.entries))
            with contextlib.suppress(OSError):  # a folder that cannot be listed stays uncovered
                found = self._list(folder, room) if urgent or time.monotonic() < deadline else None
                if found is None:
                    self._skipped.add(folder)
                elif folder == WORKSPACE_ROOT or f"{folder}/pyvenv.cfg" not in found:
                    self.entries[folder] = self.entries[folder]._replace(content=SCANNED_FOLDER)
                    queue.extend(self._add(found))

    def _list(self, folder: str, room: int) -> dict[str, os.stat_result] | None:
        prefix, found = "" if folder == WORKSPACE_ROOT else folder + "/", {}
        with os.scandir(f"{self._root}/{folder}") as listing:
            for item in listing:
                try:
                    # Windows lists a folder from a cache that has no inodes, and stale sizes.
                    status = os.lstat(item.path) if sys.platform == "win32" else item.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                found[prefix + item.name] = status
                if len(found) > room:
                    return None
        found.pop(prefix + RESTORE_DRAFT, None)
        if prefix + ".git" in found:
            self._repositories.append(folder)
        return found

    def _add(self, found: dict[str, os.stat_result]) -> list[str]:
        """Note a folder's entries, and return the folders to walk next."""
        entries, known, folders = self.entries, self._previous.entries.get, []
        logs = self._take_out_sidecars(found)
        for path, status in found.items():
            mode, entry, mtime, ctime = status.st_mode, known(path), status.st_mtime_ns, status.st_ctime_ns
            if log := logs.get(path):
                mtime, ctime = max(mtime, log.st_mtime_ns), max(ctime, log.st_ctime_ns)
            if entry is None or entry[:5] != (mode, status.st_size, mtime, ctime, status.st_ino):
                entry = entry_of(status, read_xattrs(f"{self._root}/{path}"))._replace(mtime=mtime, ctime=ctime)
            elif not entry.links:  # from format 1
                entry = entry_of(status, read_xattrs(f"{self._root}/{path}"))._replace(content=entry.content)
            if stat.S_ISREG(mode):
                if not entry.content:
                    self._unread.append(path)
            elif stat.S_ISDIR(mode):
                entry = entry._replace(content="")
                junction = getattr(status, "st_reparse_tag", 0) == 0xA0000003  # Windows' other kind of link
                if path.rpartition("/")[2] not in UNCOVERED_FOLDERS and not junction:
                    folders.append(path)
            elif stat.S_ISLNK(mode):
                with contextlib.suppress(OSError):
                    entry = entry._replace(content=os.readlink(f"{self._root}/{path}"))
            entries[path] = entry
        return folders

    def _take_out_sidecars(self, found: dict[str, os.stat_result]) -> dict[str, os.stat_result]:
        """They count as part of their database. Returns the status of each database's log, if that holds anything."""
        logs = {}
        for path in [path for path in found if path.endswith(DATABASE_SIDECARS)]:
            if stat.S_ISREG(found[path].st_mode) and is_database(f"{self._root}/{database_of(path)}"):
                status = found.pop(path)
                if status.st_size and path.endswith(DATABASE_LOGS):
                    logs[database_of(path)] = status
        return logs

    def copy(self, vault: Vault, largest: int, cap: int, has_time: Callable[[], bool], backlog: bool) -> list[str]:
        """Store named files, then changed ones, then the smallest, then git's objects. Returns those that are racy.

        A file that an earlier budget left out is tried again only when it is named, or with `backlog`.
        """
        entries, known = self.entries, self._previous.entries
        for path in self._previous.racy:
            if path in entries and entries[path].digest:
                entries[path] = entries[path]._replace(content="", pages="")
                self._unread.append(path)
        paths = [path for path in self._unread if entries[path].size <= largest]
        if not paths:
            return []
        left_out = set() if backlog else {entry.identity for entry in known.values() if not entry.content}
        used = {False: 0, True: 0}  # git's objects have a share of their own, so that they crowd out no file
        for path, entry in entries.items():
            if entry.content:
                used[is_git_object(path)] += disk_bytes(entry.size)
        spare = shutil.disk_usage(vault.root).free // 4
        for rank, size, path in sorted((self._rank(path), disk_bytes(entries[path].size), path) for path in paths):
            is_object = is_git_object(path)
            if rank < 2:
                wanted = used[is_object] + size <= cap * 0.75
            else:
                skip = rank > 2 and entries[path].identity in left_out
                fits = used[is_object] + size <= cap * (0.1 if is_object else 0.25) and size <= spare
                wanted = fits and not skip and has_time()
            if wanted and self._store(path, vault, largest):
                used[is_object] += size
                spare -= size
        return [path for path in paths if entries[path].content and is_racy(entries[path], self._started)]

    def _rank(self, path: str) -> int:
        if path in self._named:
            return 0
        if path in self._previous.entries and self._previous.entries[path].content:
            return 1
        if repository_of(path).endswith(".git"):
            return 4 if is_git_object(path) else 1
        return 2 if self._named and not self._named.isdisjoint(folders_above(path)) else 3

    def _store(self, path: str, vault: Vault, largest: int) -> bool:
        source, staged, pages = f"{self._root}/{path}", "", ""
        database = is_database(source)
        try:
            with open_committed(source) if database else open_regular(source) as file:
                digest = vault.put_file(file, largest)
                if database and digest:
                    pages = pages_digest(file)
                elif is_git_index(path):
                    file.seek(0)
                    staged = staged_digest(file.read(largest))
        except OSError:  # unreadable, or gone since the walk
            return False
        self.entries[path] = self.entries[path]._replace(content=digest, staged=staged, pages=pages)
        return bool(digest)

    def watch(self, scripts: list[Path]) -> tuple[dict[str, str], dict[str, str]]:
        """Where each repository's HEAD stands, and a mark for each file that can make code run later."""
        root, heads, guarded = Path(self._root), {}, list(scripts)
        tops = {folder: root / folder for folder in self._repositories}
        if WORKSPACE_ROOT not in tops:
            tops.update([(WORKSPACE_ROOT, top) for top in root.parents if os.path.lexists(top / ".git")][:1])
        for folder, top in tops.items():
            with contextlib.suppress(OSError, ValueError):
                heads[folder], files = read_repository(top)
                guarded += files
        marks = {}
        for path in guarded:
            with contextlib.suppress(OSError):
                name = path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
                if mark := program_mark(path):
                    marks[name] = mark
        return heads, marks
