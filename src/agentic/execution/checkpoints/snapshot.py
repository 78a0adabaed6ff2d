"""What a checkpoint knows of a workspace, and how two of them differ."""

import re
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from agentic.base.text import make_visible

WORKSPACE_ROOT = "."
SCANNED_FOLDER = "/"
REPOSITORY_TOOLS = {".git": "git", ".hg": "Mercurial", ".svn": "Subversion"}
REPOSITORY_FOLDER = re.compile(r"(?:^|/)\.(?:git|hg|svn)(?=/|\Z)")


class TreeEntry(NamedTuple):
    mode: int
    size: int
    mtime: int
    ctime: int
    inode: int
    content: str  # a file's digest, a link's target or SCANNED_FOLDER; empty when it is not covered
    links: int = 0  # hard links; 0 in a checkpoint of format 1, which has none of what follows
    owner: str = ""  # user:group, as numbers
    xattrs: str = ""
    staged: str = ""  # for git's index, a digest of what it stages
    pages: str = ""  # for a SQLite database, a digest of its data

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def digest(self) -> str:
        return self.content if stat.S_ISREG(self.mode) else ""

    @property
    def identity(self) -> tuple[int, ...]:
        """What stays the same when it is renamed."""
        return (self.inode,) if self.is_folder else (self.inode, self.size, self.mtime)


class Snapshot(NamedTuple):
    entries: dict[str, TreeEntry]  # by relative posix path
    racy: list[str]  # read so soon after a write that another write could leave the same times
    heads: dict[str, str]  # a repository's folder -> where its HEAD stood
    guarded: dict[str, str]  # hooks, git's config and our own script -> a mark of what each makes run
    base: str = ""  # the stored listing that this one is saved as a difference from


def same_content(one: TreeEntry | None, other: TreeEntry | None) -> bool:
    if one is None or other is None:
        return one is other
    if stat.S_IFMT(one.mode) != stat.S_IFMT(other.mode):
        return False
    if one.is_folder:
        return True
    if one.pages and other.pages:
        return one.pages == other.pages
    return one.content == other.content if one.content and other.content else one.identity == other.identity


def same_entry(one: TreeEntry | None, other: TreeEntry | None, times: bool = True) -> bool:
    """The time of a folder or a database moves by itself, so it is no difference of its own."""
    if one is None or other is None:
        return one is other
    if one.links and other.links and (one.owner, one.xattrs) != (other.owner, other.xattrs):
        return False
    if times and not (one.is_folder or one.pages or other.pages) and one.mtime != other.mtime:
        return False
    return same_content(one, other) and one.mode == other.mode


def repository_of(path: str) -> str:
    """The repository's own folder, such as lib/.git, that a path is or lies in. Empty if there is none."""
    found = REPOSITORY_FOLDER.search(path)
    return path[: found.end()] if found else ""


def folders_above(path: str) -> Iterator[str]:
    """Nearest first, down to the workspace itself."""
    while path != WORKSPACE_ROOT:
        path = path.rpartition("/")[0] or WORKSPACE_ROOT
        yield path


def is_unseen(path: str, snapshot: Snapshot) -> bool:
    """Whether a path lies in a folder that the checkpoint did not look into."""
    above = next(filter(None, map(snapshot.entries.get, folders_above(path))), None)
    return above is not None and above.is_folder and not above.content


def differing_paths(before: Snapshot, after: Snapshot, times: bool = True) -> list[str]:
    old, new = before.entries, after.entries
    if old is new:
        return []
    paths = [path for path, entry in old.items() if entry != new.get(path)] + list(new.keys() - old.keys())
    return sorted(
        path
        for path in paths
        if not same_entry(old.get(path), new.get(path), times)
        if (path in old or not is_unseen(path, before)) and (path in new or not is_unseen(path, after))
    )


def shown_paths(paths: Iterable[str], *snapshots: Snapshot) -> list[str]:
    """Paths as people count them: a folder, with a slash, only when nothing inside it is listed, or it is a .git."""
    listed = {repository_of(path) or path for path in paths}
    implied = {folder for path in listed for folder in folders_above(path)}
    shown = []
    for path in sorted(listed):
        kinds = {snapshot.entries[path].is_folder for snapshot in snapshots if path in snapshot.entries}
        if kinds != {True}:
            shown.append(path)
        elif path not in implied:
            shown.append(path + "/")
    return shown


def name_paths(paths: list[str], most: int = 5) -> str:
    names = ", ".join(make_visible(path).replace("\n", "\\n") for path in paths[:most])
    return names + (f" and {len(paths) - most:,} more" if len(paths) > most else "")
