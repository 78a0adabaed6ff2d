"""A repository's own folder, such as .git: which differences in it count, and where its HEAD stands."""

import os
import re
import stat
import struct
from pathlib import Path

from agentic.execution.checkpoints.attributes import entry_of
from agentic.execution.checkpoints.snapshot import Snapshot, TreeEntry, differing_paths, repository_of, same_entry
from agentic.execution.checkpoints.vault import new_digest, open_regular, short_digest

MAX_GIT_CONFIG_BYTES = 1_000_000
# What `git init`, `clone`, `remote` and `branch` write, and a user's name. None of these makes git start a program.
INERT_GIT_SETTING = (
    r'(?i)|\[(?:core|user|init|pull|push|extensions|(?:remote|branch|submodule) "[^"\\]*")\]'
    r"|(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|precomposeunicode|autocrlf"
    r"|objectformat|name|email|defaultbranch|default|rebase|active|url|fetch|remote|merge) *=(?!.*::)[^\\]*"
)


def is_git_object(path: str) -> bool:
    """Whether it lies in a store whose files are named by their content, and are only ever added or removed."""
    return "objects" in path and bool(re.search(r"(?:^|/)\.git/(?:modules/.+/)?(?:lfs/)?objects/", path))


def is_git_index(path: str) -> bool:
    return path.endswith("/index") and bool(re.search(r"(?:^|/)\.git/(?:(?:modules|worktrees)/.+/)?index$", path))


def real_differences(before: Snapshot, after: Snapshot, times: bool = True) -> list[str]:
    """The differing paths, less the upkeep that git does even for `git status`.

    New objects are left out too. They do no harm, and something that no checkpoint sees may refer to them.
    """
    return [
        path
        for path in differing_paths(before, after, times)
        if not (folder := repository_of(path))
        or folder not in before.entries
        or not is_upkeep(path, before.entries.get(path), after.entries.get(path))
    ]


def is_upkeep(path: str, old: TreeEntry | None, new: TreeEntry | None) -> bool:
    if old is None or new is None:
        return old is None and is_git_object(path)
    if is_git_object(path) and not (old.content and new.content):
        return (old.mode, old.size) == (new.mode, new.size)
    return same_entry(old, new, times=False) or bool(old.staged and old.staged == new.staged)


def repository_differences(before: Snapshot, after: Snapshot, folder: str) -> list[str]:
    return [path for path in real_differences(before, after) if repository_of(path) == folder]


def staged_digest(index: bytes) -> str:
    """A digest of what git's index stages, without the file times that it caches. Empty for other layouts."""
    if index[:8] not in (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3"):
        return ""
    digest, start = new_digest(), 12
    try:
        for _ in range(int.from_bytes(index[8:12], "big")):
            (flags,) = struct.unpack_from(">H", index, start + 60)
            name = start + (64 if flags & 0x4000 else 62)
            end = index.index(b"\0", name)
            if min(end - name, 0xFFF) != flags & 0xFFF:  # object names are longer than SHA-1's
                return ""
            digest.update(index[start + 24 : start + 28] + index[start + 40 : end + 1])  # mode; object, flags, name
            start += (end - start + 8) // 8 * 8
    except (struct.error, ValueError):
        return ""
    return "" if index[start : start + 4] == b"link" else str(digest.hexdigest()[:20])  # a split index has more


def read_git_file(path: Path, most: int = 4096) -> str:
    try:
        with open_regular(path) as file:
            return os.fsdecode(file.read(most)).strip()
    except OSError:
        return ""


def read_repository(top: Path) -> tuple[str, list[Path]]:
    """A digest of HEAD, and the hooks and configuration. Git is not run: its configuration may be the code's."""
    pointer = read_git_file(top / ".git").removeprefix("gitdir:").strip()
    own = top / (pointer or ".git")
    shared = own / read_git_file(own / "commondir")
    head = read_git_file(own / "HEAD")
    if head.startswith("ref: "):
        commit = read_git_file(shared / head[5:])
        packed = "" if commit else read_git_file(shared / "packed-refs", 1 << 26)
        head += commit or "".join(line.split()[0] for line in packed.splitlines() if line.endswith(head[4:]))
    files = [shared / "config", own / "config.worktree", own / "commondir", *shared.glob("modules/*/config")]
    chosen = re.findall(r'(?im)^\s*hookspath *= *"?([^"\n]+)', read_git_file(shared / "config", MAX_GIT_CONFIG_BYTES))
    for hooks in (shared / "hooks", *(top / folder for folder in chosen)):
        files += [path for path in hooks.glob("*") if path.suffix != ".sample" and not path.is_dir()]
    if pointer:
        files.append(top / ".git")
    if (shared / "hooks").is_symlink():
        files.append(shared / "hooks")
    return short_digest(head + read_git_file(shared / "reftable/tables.list")), files


def active_git_settings(config: str) -> list[str]:
    """The lines of git's configuration that may make it start a program."""
    lines = (line.strip() for line in config.split("\n"))
    return [line for line in lines if not re.fullmatch(INERT_GIT_SETTING, line)]


def program_mark(path: Path) -> str:
    """It changes whenever what the file makes run may have. Empty if that is nothing."""
    status = path.lstat()
    if path.name == "config" and stat.S_ISREG(status.st_mode) and status.st_size <= MAX_GIT_CONFIG_BYTES:
        settings = active_git_settings(read_git_file(path, MAX_GIT_CONFIG_BYTES))
        return short_digest("\n".join(settings)) if settings else ""
    return str(entry_of(status)[:5])
