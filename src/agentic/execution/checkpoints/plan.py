"""What it takes to reverse some spans of time, and which of it needs the user's word."""

from collections.abc import Iterable

from agentic.execution.checkpoints.database import database_of
from agentic.execution.checkpoints.repository import real_differences, repository_differences
from agentic.execution.checkpoints.snapshot import (
    SCANNED_FOLDER,
    Snapshot,
    TreeEntry,
    folders_above,
    is_unseen,
    repository_of,
    same_content,
    same_entry,
)

NOT_COVERED, YOURS, PERHAPS_YOURS = "not covered", "yours", "perhaps yours"


class RestorePlan:
    """What taking back some spans of time (before, after; oldest first) asks of the present."""

    def __init__(self, spans: Iterable[tuple[Snapshot, Snapshot]]) -> None:
        self.targets: dict[str, TreeEntry | None] = {}
        self.kept: dict[str, str] = {}  # path -> reason
        self.heads: dict[str, str] = {}
        self.repository_paths: set[str] = set()  # they become targets in meet()
        self.agreed = False  # the user let it overwrite something that may be theirs
        self._expected: dict[str, TreeEntry | None] = {}
        self._disturbed: set[str] = set()  # someone changed them between two spans
        self._folders: dict[str, tuple[TreeEntry, TreeEntry | None]] = {}  # as first found, and as last left
        self._repositories: dict[str, tuple[Snapshot, Snapshot]] = {}  # the same for each .git, which is one whole
        for before, after in spans:
            self.heads = {**before.heads, **self.heads}
            self._add_span(before, after)

    def _add_span(self, before: Snapshot, after: Snapshot) -> None:
        paths = real_differences(before, after)
        self.repository_paths.update(filter(repository_of, paths))
        for folder in set(map(repository_of, paths)) - {""}:
            first = self._meet_repository(folder, before) if folder in self._repositories else before
            self._repositories[folder] = (first, after)
        for path in (path for path in paths if not repository_of(path)):
            old = before.entries.get(path)
            known = (self.targets.setdefault(path, old), self._expected.get(path))
            if not any(same_entry(old, entry, times=False) for entry in known):
                self._disturbed.add(path)
            self._expected[path] = after.entries.get(path)
        for path, entry in before.entries.items():
            if entry.content == SCANNED_FOLDER and entry.is_folder and entry != after.entries.get(path):
                self._folders.setdefault(path, (entry, None))
        self._folders = {path: (first, after.entries.get(path)) for path, (first, _) in self._folders.items()}

    def _meet_repository(self, folder: str, later: Snapshot) -> Snapshot:
        """Note whether someone else has used a repository since its last span. Returns its state before the first."""
        first, last = self._repositories[folder]
        since = set(repository_differences(last, later, folder))
        for path in since.intersection(repository_differences(first, later, folder)):
            if not (path in later.entries and later.entries[path].is_folder):
                self._disturbed.add(folder)
        return first

    def meet(self, present: Snapshot) -> None:
        """A repository goes back whole or not at all: a part of one state and a part of another may not fit."""
        for folder in self._repositories:
            first = self._meet_repository(folder, present)
            for path in repository_differences(first, present, folder):
                self.targets[path], self._expected[path] = first.entries.get(path), present.entries.get(path)

    def narrow(self, present: Snapshot) -> None:
        """Drop what is already so, and keep what no checkpoint could bring back."""
        now = present.entries
        self.targets = {path: old for path, old in self.targets.items() if not same_entry(old, now.get(path))}
        self._keep_only([path for path in self.targets if path not in now and is_unseen(path, present)], NOT_COVERED)
        while lost := self._unrestorable(now):
            self._keep_only(lost, NOT_COVERED)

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
        known |= set(map(database_of, known))
        linked = {
            path: new.inode for path, new in self._expected.items() if new and new.links > 1 and not new.is_folder
        }
        shared = {linked[path] for path in known & linked.keys()}
        known |= {path for path, inode in linked.items() if inode in shared}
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
            if (repository_of(path) or path) in self._disturbed
            or not same_entry(self._expected[path], present.entries.get(path), times=False)
        ]

    def leaves_moved_head(self, present: Snapshot) -> bool:
        """Whether files would be restored under a HEAD that has moved, and that is not itself put back."""
        touched = {folder for path in self.targets for folder in folders_above(path)}
        restored = {next(folders_above(folder)) for folder in map(repository_of, self.targets) if folder}
        return any(
            present.heads.get(top, head) != head for top, head in self.heads.items() if top in touched - restored
        )

    def keep(self, paths: Iterable[str], reason: str) -> None:
        """Leave these as they are, and with them the rest of any repository that they lie in."""
        wholes = {repository_of(path) or path for path in paths}
        self._keep_only([path for path in self.targets if (repository_of(path) or path) in wholes], reason)

    def _keep_only(self, paths: list[str], reason: str) -> None:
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
