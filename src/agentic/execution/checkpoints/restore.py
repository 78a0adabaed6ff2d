"""Bringing paths of the workspace from one state to another, without losing anything or leaving it by a link."""

import contextlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from agentic.base.errors import StorageError
from agentic.base.files import open_private
from agentic.execution.checkpoints.scan import RESTORE_DRAFT, entry_of
from agentic.execution.checkpoints.snapshot import (
    SCANNED_FOLDER,
    Snapshot,
    TreeEntry,
    differing_paths,
    folders_above,
    is_unseen,
    name_paths,
    same_content,
    same_entry,
)
from agentic.execution.checkpoints.vault import Vault


class Restored(NamedTuple):
    reverted: list[str]
    kept: list[str]
    reasons: tuple[str, ...] = ()  # why each of `kept` was

    def line(self) -> str:
        parts = [f"restored {name_paths(self.reverted, 8)}"] * bool(self.reverted)
        for reason in dict.fromkeys(self.reasons):
            paths = [path for path, own in zip(self.kept, self.reasons, strict=True) if own == reason]
            parts.append(f"left {name_paths(paths, 8)} ({reason})")
        return "; ".join(parts) or "the files were already as they had been"


class RestorePlan:
    """What taking back some spans of time (before, after; oldest first) asks of the present."""

    def __init__(self, spans: Iterable[tuple[Snapshot, Snapshot]]) -> None:
        self.targets: dict[str, TreeEntry | None] = {}
        self.kept: dict[str, str] = {}  # path -> reason
        self.heads: dict[str, str] = {}
        self.agreed = False  # the user let it overwrite something that may be theirs
        self._expected: dict[str, TreeEntry | None] = {}
        self._disturbed: set[str] = set()  # someone changed them between two spans
        self._folders: dict[str, tuple[TreeEntry, TreeEntry | None]] = {}  # as first found, and as last left
        for before, after in spans:
            self.heads = {**before.heads, **self.heads}
            self._add_span(before, after)

    def _add_span(self, before: Snapshot, after: Snapshot) -> None:
        for path in differing_paths(before, after):
            old = before.entries.get(path)
            known = (self.targets.setdefault(path, old), self._expected.get(path))
            if not any(same_entry(old, entry, times=False) for entry in known):
                self._disturbed.add(path)
            self._expected[path] = after.entries.get(path)
        for path, entry in before.entries.items():
            if entry.content == SCANNED_FOLDER and entry.is_folder and entry != after.entries.get(path):
                self._folders.setdefault(path, (entry, None))
        self._folders = {path: (first, after.entries.get(path)) for path, (first, _) in self._folders.items()}

    def narrow(self, present: Snapshot) -> None:
        """Drop what is already so, and keep what no checkpoint could bring back."""
        now = present.entries
        self.targets = {path: old for path, old in self.targets.items() if not same_entry(old, now.get(path))}
        self.keep([path for path in self.targets if path not in now and is_unseen(path, present)], "not covered")
        while lost := self._unrestorable(now):
            self.keep(lost, "not covered")

    def _unrestorable(self, now: dict[str, TreeEntry]) -> list[str]:
        moves = find_moves(self.targets, now)
        sources = set(moves.values())
        return [
            path
            for path, old in self.targets.items()
            if not same_content(old, now.get(path))
            if (old and not old.content and path not in moves)
            or (path in now and not now[path].content and path not in sources)
        ]

    def unexplained(self, written: Iterable[str]) -> list[str]:
        """Paths that these writes do not account for. A folder that moved or went accounts for what it held."""
        known = {path.rstrip("/") for path in written}
        reached = known | {folder for path in known for folder in folders_above(path)}
        gone = {path for path in known & self.targets.keys() if self._expected[path] is None}
        moved = {old.identity for old in self.targets.values() if old}
        return [
            path
            for path in self.targets
            if path not in reached and gone.isdisjoint(folders_above(path))
            if known.isdisjoint(folders_above(path))
            or not (self.targets[path] is None and (new := self._expected[path]) and new.identity in moved)
        ]

    def resume(self, goal: Snapshot, present: Snapshot) -> None:
        """Allow for the half-done steps of a restore to `goal` that was cut off."""
        now, parents = present.entries, {next(folders_above(path), path) for path in self._expected}
        for path, new in self.targets.items():
            entry, old = now.get(path), self._expected[path]
            if entry is None or same_content(entry, new) or (entry.is_folder and same_content(entry, old)):
                self._expected[path] = entry
        for path in parents | self._expected.keys() | self._folders.keys():
            new, entry = goal.entries.get(path), now.get(path)
            if new and entry and new.is_folder and entry.is_folder:
                self.targets[path], self._expected[path], self._folders[path] = new, entry, (new, entry)

    def conflicts(self, present: Snapshot) -> list[str]:
        """Paths that are not as the spans left them."""
        return [
            path
            for path in self.targets
            if path in self._disturbed or not same_entry(self._expected[path], present.entries.get(path), times=False)
        ]

    def keep(self, paths: Iterable[str], reason: str) -> None:
        for path in paths:
            del self.targets[path]
            self.kept[path] = reason

    def goal(self, present: Snapshot) -> Snapshot:
        """The workspace as it is to be."""
        self.narrow(present)
        entries = dict(present.entries)
        for path, old in self.targets.items():
            if old:
                entries[path] = old
            else:
                del entries[path]
        for path, (old, left) in self._folders.items():
            now = entries.get(path)
            if now and now.is_folder and (path in self.targets or (left and now.mtime == left.mtime)):
                entries[path] = now._replace(mtime=old.mtime)
        return present._replace(entries=entries, racy=[])


def find_moves(targets: dict[str, TreeEntry | None], now: dict[str, TreeEntry]) -> dict[str, str]:
    """Destination -> source. What has no stored copy can still be renamed back."""
    differing = {path: old for path, old in targets.items() if not same_content(old, now.get(path))}
    sources = {now[path].identity: path for path in differing if path in now}
    return {
        path: sources.pop(old.identity)
        for path, old in differing.items()
        if old and old.identity in sources and not (old.content and now[sources[old.identity]].content)
        if same_content(old, now[sources[old.identity]])
    }


class Restorer:
    """Carries out a restore. Each step is atomic, and can be run again after a crash."""

    def __init__(self, workspace: Path, vault: Vault, present: Snapshot, goal: Snapshot) -> None:
        self._workspace, self._vault, self._goal = workspace, vault, goal.entries
        self._now = dict(present.entries)
        self.targets = {path: goal.entries.get(path) for path in differing_paths(present, goal)}
        self._moves = find_moves(self.targets, self._now)
        self._sources = set(self._moves.values())
        retimed = [path for path, new in self._goal.items() if new.is_folder and new != self._now.get(path)]
        self._folders = {*retimed, *(next(folders_above(path), path) for path in self.targets)}

    def run(self) -> dict[str, str]:
        """Returns the paths that could not be restored, with the reason."""
        removals = sorted((path for path, new in self.targets.items() if new is None), reverse=True)
        waiting = removals + sorted(path for path, new in self.targets.items() if new)
        failed: dict[str, str] = {}
        for folder in sorted(self._folders | {path for path in self.targets if path in self._now}):
            self._open_folder(folder)
        while waiting:  # one step may wait for another: a folder for what is moved out of it
            failed = {path: reason for path in waiting if (reason := self._try(path))}
            waiting = list(failed) if len(failed) < len(waiting) else []
        for folder in sorted(self._folders | failed.keys(), key=lambda path: (path != ".", path), reverse=True):
            entry = self._now.get(folder) if folder in failed else self._goal.get(folder)
            with contextlib.suppress(OSError):
                if entry and entry.is_folder and (path := self._inside(folder)).is_dir() and not path.is_symlink():
                    self._set_attributes(path, entry)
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
            return str(error.strerror or error).lower()
        except StorageError:
            return "its stored copy is damaged"
        return ""

    def _unchanged(self, relative: str) -> TreeEntry | None:
        """The entry there now, unless someone wrote it after the present was checkpointed."""
        path, known = self._inside(relative), self._now.get(relative)
        found = entry_of(path.lstat()) if os.path.lexists(path) else None
        if found and not (known and (found.is_folder and known.is_folder or found.identity == known.identity)):
            raise OSError(0, "changed meanwhile")
        return known if found else None

    def _put(self, relative: str, new: TreeEntry | None) -> None:
        if relative in self._sources:
            raise OSError(0, "not covered")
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
            self._inside(source).rename(path)
            self._sources.discard(source)
        elif new.is_folder:
            path.mkdir(0o700, exist_ok=True)
        elif not same_content(old, new):
            self._write(path, new)
        if not new.is_folder:
            self._set_attributes(path, new)

    @staticmethod
    def _remove(path: Path, old: TreeEntry | None) -> None:
        if old and old.is_folder:
            path.rmdir()
        elif old:
            unlock_for_windows(path, old)
            path.unlink()

    def _write(self, path: Path, new: TreeEntry) -> None:
        draft = path.with_name(RESTORE_DRAFT)
        try:
            if stat.S_ISLNK(new.mode):
                os.symlink(new.content, draft)
            else:
                with open(draft, "xb", opener=open_private) as file:
                    file.writelines(self._vault.blocks(new.content))
            self._set_attributes(draft, new)
            if os.path.lexists(path):
                unlock_for_windows(path, entry_of(path.lstat()))
            os.replace(draft, path)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()

    @staticmethod
    def _set_attributes(path: Path, entry: TreeEntry) -> None:
        status, is_link = path.lstat(), stat.S_ISLNK(entry.mode)
        if status.st_mtime_ns != entry.mtime and (not is_link or os.utime in os.supports_follow_symlinks):
            os.utime(path, ns=(status.st_atime_ns, entry.mtime), follow_symlinks=not is_link)
        if status.st_mode != entry.mode and not is_link:
            path.chmod(stat.S_IMODE(entry.mode))


def unlock_for_windows(path: Path, entry: TreeEntry) -> None:
    """Windows neither replaces nor deletes a read-only file."""
    if os.name == "nt" and stat.S_ISREG(entry.mode) and not entry.mode & stat.S_IWRITE:
        path.chmod(stat.S_IWRITE)
