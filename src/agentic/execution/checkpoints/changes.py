"""The difference between two checkpoints, as people count it."""

import stat
from collections.abc import Iterable
from typing import NamedTuple

from agentic.base.text import format_size
from agentic.execution.checkpoints.repository import real_differences
from agentic.execution.checkpoints.snapshot import (
    REPOSITORY_TOOLS,
    Snapshot,
    TreeEntry,
    folders_above,
    is_unseen,
    name_paths,
    repository_of,
    same_content,
    shown_paths,
)

PathMove = tuple[str, str]


class Changes(NamedTuple):
    """Relative posix paths. An empty folder, or one that is counted whole, ends in a slash."""

    created: list[str]
    changed: list[str]
    deleted: list[str]
    moved: tuple[PathMove, ...] = ()  # both ends are also in the lists above
    repositories: tuple[str, ...] = ()  # folders such as .git, whose state changed; they are in no other list

    def __bool__(self) -> bool:
        return any(self)

    def line(self, most: int = 5, verbs: tuple[str, str, str] = ("created", "changed", "deleted")) -> str:
        sources, targets = {move[0] for move in self.moved}, {move[1] for move in self.moved}
        groups = {"moved": [f"{source} to {target}" for source, target in self.moved]}
        explained = (targets, sources & targets, sources)
        for verb, paths, ends in zip(verbs, (self.created, self.changed, self.deleted), explained, strict=True):
            groups.setdefault(verb, []).extend(path for path in paths if path not in ends)
        groups[verbs[1]] += map(describe_repository, self.repositories)
        return "; ".join(f"{verb} {name_paths(sorted(paths), most)}" for verb, paths in groups.items() if paths)


def describe_repository(folder: str) -> str:
    top, _, name = folder.rpartition("/")
    return f"{REPOSITORY_TOOLS[name]}'s state" + (f" in {top}/" if top else "")


def changes_between(before: Snapshot, after: Snapshot) -> Changes:
    return changes_among(real_differences(before, after, times=False), before, after)


def changes_among(differing: Iterable[str], before: Snapshot, after: Snapshot) -> Changes:
    paths = shown_paths(differing, before, after)
    gone = {path: before.entries[path.rstrip("/")] for path in paths if path.rstrip("/") not in after.entries}
    new = {path: after.entries[path.rstrip("/")] for path in paths if path.rstrip("/") not in before.entries}
    changed, deleted, repositories = [], list(gone), []
    for path in (path for path in paths if path not in gone and path not in new):
        if not (folder := repository_of(path)) or not path.endswith("/"):
            changed.append(path)
        elif f"{folder}/HEAD" in before.entries and f"{folder}/HEAD" not in after.entries:
            deleted.append(path)  # to git, a folder without HEAD is no repository
        else:
            repositories.append(folder)
    replaced = {
        path: (before.entries[path], after.entries[path])
        for path in changed
        if path in before.entries and not same_content(before.entries[path], after.entries[path])
    }
    return Changes(list(new), changed, sorted(deleted), pair_moves(gone, new, replaced), tuple(repositories))


def pair_moves(
    gone: dict[str, TreeEntry], new: dict[str, TreeEntry], replaced: dict[str, tuple[TreeEntry, TreeEntry]]
) -> tuple[PathMove, ...]:
    """What was renamed, then what was copied and deleted. Empty files are alike without being the same.

    A path that was `replaced` may have had its file moved away, or another moved onto it.
    """
    moves: dict[str, str] = {}
    arrived = {**{path: now for path, (_, now) in replaced.items()}, **new}
    departed = {**gone, **{path: old for path, (old, _) in replaced.items()}}
    rounds = (
        (departed, lambda entry: (entry.inode, entry.mtime, entry.size, entry.content)),
        (gone, lambda entry: entry.size and entry.digest),
    )
    for sources, key_of in rounds:
        taken, targets = set(moves.values()), dict[object, list[str]]()
        for path in [*reversed(replaced), *reversed(new)]:
            if path not in taken and (key := key_of(arrived[path])):
                targets.setdefault(key, []).append(path)
        for path, entry in sources.items():
            if path not in moves and (candidates := targets.get(key_of(entry))):
                moves[path] = candidates.pop()
    return tuple(sorted(moves.items()))


def lasting_changes(before: Snapshot, after: Snapshot, written: Iterable[str], largest: int) -> list[str]:
    """A phrase for each change that no stored copy, and no renaming, can take back."""
    old, new = before.entries, after.entries
    paths = [path for path in real_differences(before, after) if not same_content(old.get(path), new.get(path))]
    departed = {old[path].identity for path in paths if path in old}
    arrived = {new[path].identity for path in paths if path in new}
    found: dict[str, tuple[str, TreeEntry]] = {}
    for path in paths:
        if path in old and not old[path].content and old[path].identity not in arrived:
            found[path] = ("changed" if path in new else "deleted", old[path])
        elif path in new and not new[path].content and new[path].identity not in departed:
            found[path] = ("changed" if path in old else "created", new[path])
    unseen = [path for path, entry in old.items() if entry.is_folder and not entry.content and path in new]
    entered = {folder for path in written if is_unseen(path, before) for folder in folders_above(path)}
    for path in unseen:
        if path in entered or old[path].mtime != new[path].mtime:
            found.setdefault(path, ("changed", old[path]))
    phrases = (describe_lasting(verb, path, entry, largest) for path, (verb, entry) in sorted(found.items()))
    return list(dict.fromkeys(phrases))


def describe_lasting(verb: str, path: str, entry: TreeEntry, largest: int) -> str:
    if folder := repository_of(path):
        return f"{verb} a part of {name_paths([folder])}/ that /undo does not cover"
    if stat.S_ISREG(entry.mode) and entry.size > largest:
        return f"{verb} {name_paths([path])}, which is over {format_size(largest)}"
    return f"{verb} {name_paths([path + '/' if entry.is_folder else path])}, which /undo does not cover"
