"""Bringing paths of the workspace from one state to another, without losing anything or leaving it by a link."""

import contextlib
import errno
import os
import stat
import sys
from pathlib import Path
from typing import NamedTuple

from agentic.base.errors import StorageError
from agentic.base.files import open_private, replace_file
from agentic.execution.checkpoints.attributes import apply_attributes, can_recreate, entry_of
from agentic.execution.checkpoints.changes import Changes
from agentic.execution.checkpoints.database import (
    SQLITE_MAGIC,
    is_database,
    last_written,
    may_be_in_use,
    restore_database,
    sidecars_of,
)
from agentic.execution.checkpoints.plan import NOT_COVERED, find_moves
from agentic.execution.checkpoints.scan import RESTORE_DRAFT
from agentic.execution.checkpoints.snapshot import (
    Snapshot,
    TreeEntry,
    differing_paths,
    folders_above,
    name_paths,
    same_content,
)
from agentic.execution.checkpoints.vault import Vault

# Failures that lie in how the files now stand. Any other, such as a full disk, is worth another try.
SETTLED_ERRORS = (0, errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT, errno.ENOTDIR, errno.EISDIR)


class Restored(NamedTuple):
    reverted: list[str]
    kept: list[str]
    reasons: tuple[str, ...] = ()  # why each of `kept` was
    changes: Changes = Changes([], [], [])  # what the restore did to `reverted`
    unfinished: bool = False  # something was kept for a fault that may pass

    def line(self) -> str:
        parts = [self.changes.line(8, ("restored", "restored", "removed"))] if self.changes else []
        for reason in dict.fromkeys(self.reasons):
            paths = [path for path, own in zip(self.kept, self.reasons, strict=True) if own == reason]
            parts.append(f"left {name_paths(paths, 8)} ({reason})")
        return "; ".join(parts) or "the files were already as they had been"


class Restorer:
    """Carries out a restore. Each step can be run again after a crash, and all but a rewrite in place are atomic."""

    def __init__(self, workspace: Path, vault: Vault, present: Snapshot, goal: Snapshot) -> None:
        self._workspace, self._vault, self._goal = workspace, vault, goal.entries
        self._now = dict(present.entries)
        self.targets = {path: goal.entries.get(path) for path in differing_paths(present, goal)}
        self._moves = find_moves(self.targets, self._now)
        self._sources = set(self._moves.values())
        retimed = [path for path, new in self._goal.items() if new.is_folder and new != self._now.get(path)]
        self._folders = {*retimed, *(next(folders_above(path), path) for path in self.targets)}
        self.unfinished = False
        self._settled: set[str] = set()
        self._altered: dict[int, TreeEntry] = {}  # by inode: files that we changed, which other names may share
        self._names: dict[int, list[str]] = {new.inode: [] for new in self.targets.values() if new and new.links != 1}
        for path, new in self._goal.items() if self._names else ():
            if new.inode in self._names and stat.S_ISREG(new.mode):
                self._names[new.inode].append(path)

    def run(self) -> dict[str, str]:
        """Returns the paths that could not be restored, with the reason."""
        removals = sorted((path for path, new in self.targets.items() if new is None), reverse=True)
        others = (path for path, new in self.targets.items() if new)
        waiting = removals + sorted(others, key=lambda path: (not self._stays_in_place(path), path))
        failed: dict[str, str] = {}
        for folder in sorted(self._folders | {path for path in self.targets if path in self._now}):
            self._open_folder(folder)
        while waiting:  # one step may wait for another: a folder for what is moved out of it
            self.unfinished = False
            failed = {path: reason for path in waiting if (reason := self._try(path))}
            waiting = list(failed) if len(failed) < len(waiting) else []
        for folder in sorted(self._folders | failed.keys(), key=lambda path: (path != ".", path), reverse=True):
            entry = self._now.get(folder) if folder in failed else self._goal.get(folder)
            with contextlib.suppress(OSError):
                if entry and entry.is_folder and (path := self._inside(folder)).is_dir() and not path.is_symlink():
                    apply_attributes(path, entry)
        return failed

    def _inside(self, relative: str) -> Path:
        path = self._workspace / relative
        if os.path.normcase(os.path.realpath(path.parent)) != os.path.normcase(path.parent) or ".." in path.parts:
            raise OSError(0, "behind a link")
        return path

    def _open_folder(self, folder: str) -> None:
        """Make it writable for now, and clear what an interrupted restore left."""
        with contextlib.suppress(OSError):
            path = self._inside(folder)
            mode = path.lstat().st_mode
            if stat.S_ISDIR(mode):
                if mode & 0o700 != 0o700:
                    path.chmod(stat.S_IMODE(mode) | 0o700)
                (path / RESTORE_DRAFT).unlink()

    def _try(self, relative: str) -> str:
        try:
            self._put(relative, self.targets[relative])
        except OSError as error:
            self.unfinished |= error.errno not in SETTLED_ERRORS
            return str(error.strerror or error).lower()
        except StorageError:
            return "its stored copy is damaged or erased"
        self._settled.add(relative)
        return ""

    def _unchanged(self, relative: str) -> TreeEntry | None:
        """The entry there now, unless someone wrote it after the present was checkpointed."""
        path, known = self._inside(relative), self._now.get(relative)
        known = known and self._altered.get(known.inode, known)
        found = entry_of(path.lstat())._replace(mtime=last_written(path)) if os.path.lexists(path) else None
        if found and not (known and (found.is_folder and known.is_folder or found.identity == known.identity)):
            raise OSError(0, "changed meanwhile")
        return known if found else None

    def _put(self, relative: str, new: TreeEntry | None) -> None:
        if relative in self._sources:
            raise OSError(0, NOT_COVERED)
        path, old = self._inside(relative), self._unchanged(relative)
        if new is None or relative in self._moves or (old and old.is_folder != new.is_folder):
            self._remove(path, old)
            old = None
        if new is None:
            return
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True)
        if relative in self._moves:
            source = self._moves[relative]
            self._unchanged(source)
            for suffix, sidecar in sidecars_of(self._inside(source)).items():
                sidecar.rename(f"{path}{suffix}")
            self._inside(source).rename(path)
            self._sources.discard(source)
        elif new.is_folder:
            path.mkdir(0o700, exist_ok=True)
        elif not self._put_into_open_database(path, old, new):
            self._put_file(relative, path, old, new)
        if not new.is_folder:
            apply_attributes(path, new)

    def _put_into_open_database(self, path: Path, old: TreeEntry | None, new: TreeEntry) -> bool:
        """Its connections would go on with the old file, and write their log over a new one."""
        if not (old and new.digest and is_database(path) and may_be_in_use(path)):
            return False
        if same_content(old, new):
            return True
        was_database = next(self._vault.blocks(new.digest), b"").startswith(SQLITE_MAGIC)
        return was_database and restore_database(path, self._vault.blocks(new.digest))

    def _put_file(self, relative: str, path: Path, old: TreeEntry | None, new: TreeEntry) -> None:
        sidecars = {} if same_content(old, new) else sidecars_of(path)
        if old and self._stays_in_place(relative):
            self._rewrite(path, old, new)
        elif (twin := self._twin(relative, new)) or not same_content(old, new):
            self._write(path, new, twin)
        for sidecar in sidecars.values():
            sidecar.unlink(missing_ok=True)

    def _stays_in_place(self, relative: str) -> bool:
        """Whether it is the same file as then, and a new one would lose its other names or its owner."""
        old, new = self._now.get(relative), self._goal[relative]
        if not (old and old.inode == new.inode and stat.S_ISREG(old.mode) and stat.S_ISREG(new.mode)):
            return False
        return not can_recreate(new) and all(
            same_content(self._goal[name], new) for name in self._names.get(new.inode, ())
        )

    def _twin(self, relative: str, new: TreeEntry) -> Path | None:
        """Another name that the file had, and that already is as it should be."""
        for name in self._names.get(new.inode, ()) if new.links > 1 else ():
            if name != relative and self._goal[name].identity == new.identity and same_content(self._goal[name], new):
                with contextlib.suppress(OSError):
                    if name in self._settled or (name not in self.targets and self._unchanged(name)):
                        return self._inside(name)
        return None

    def _rewrite(self, path: Path, old: TreeEntry, new: TreeEntry) -> None:
        if not same_content(old, new):
            for _ in self._vault.blocks(new.content):  # a damaged copy raises here, before the file is touched
                pass
            if not os.access(path, os.W_OK):
                path.chmod(stat.S_IMODE(old.mode) | stat.S_IWRITE)
            with open(path, "r+b") as file:
                reserve_space(file.fileno(), old, new.size)
                file.writelines(self._vault.blocks(new.content))
                file.truncate()
        apply_attributes(path, new)
        self._altered[old.inode] = entry_of(path.lstat())._replace(content=new.content)

    @staticmethod
    def _remove(path: Path, old: TreeEntry | None) -> None:
        if old and old.is_folder:
            path.rmdir()
        elif old:
            unlock_for_windows(path, old)
            for file in (path, *sidecars_of(path).values()):
                file.unlink()

    def _write(self, path: Path, new: TreeEntry, twin: Path | None) -> None:
        draft = path.with_name(RESTORE_DRAFT)
        try:
            if twin:
                os.link(twin, draft)
            elif stat.S_ISLNK(new.mode):
                os.symlink(new.content, draft)
            else:
                with open(draft, "xb", opener=open_private) as file:
                    file.writelines(self._vault.blocks(new.content))
            apply_attributes(draft, new)
            if os.path.lexists(path):
                unlock_for_windows(path, entry_of(path.lstat()))
            replace_file(draft, path)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()


def reserve_space(descriptor: int, old: TreeEntry, size: int) -> None:
    """Meet a full disk before a rewrite starts, and not half way."""
    if sys.platform == "linux" and size > old.size:
        try:
            os.posix_fallocate(descriptor, 0, size)
        except OSError as error:
            os.ftruncate(descriptor, old.size)
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise


def unlock_for_windows(path: Path, entry: TreeEntry) -> None:
    """Windows neither replaces nor deletes a read-only file."""
    if os.name == "nt" and stat.S_ISREG(entry.mode) and not entry.mode & stat.S_IWRITE:
        path.chmod(stat.S_IWRITE)
