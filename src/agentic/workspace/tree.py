"""The files of a workspace that a search may look at."""

import contextlib
import os
import re
from collections import deque
from pathlib import Path

from agentic.base.text import decode_text
from agentic.workspace.ignoring import IgnoreRules

MOST_SEARCHED_FILES = 20_000
UNSURVEYED_FOLDERS = ("node_modules", "__pycache__", "venv", "site-packages")
SECRET_NAMES = r"(?i)^\.env|^\.netrc|^id_[a-z0-9]+$|secret|credential|password|\.(pem|key)$"
FileStamp = tuple[int, int]  # its size, and when it last changed


def file_start(file: str | Path, most: int) -> bytes:
    """Of a regular file. A link may lead where code cannot read, and a FIFO would never end."""
    if os.path.islink(file) or not os.path.isfile(file):
        return b""
    with open(file, "rb") as source:
        return source.read(most)


def searchable_files(workspace: Path) -> tuple[dict[str, FileStamp], bool]:
    """Shallow ones first, and whether that is all. Hidden files, links and what git ignores are left out."""
    files: dict[str, FileStamp] = {}
    queue = deque([("", with_ignore_file(IgnoreRules([]), workspace / ".git/info/exclude", ""))])
    while queue:
        folder, rules = queue.popleft()
        entries = entries_of(path := workspace / folder)
        if folder and "pyvenv.cfg" in entries:
            continue
        if ".gitignore" in entries:
            rules = with_ignore_file(rules, path / ".gitignore", folder)
        for name in sorted(name for name in entries if not name.startswith((".", "~$"))):
            if len(files) >= MOST_SEARCHED_FILES:
                return files, False
            if entries[name].is_dir(follow_symlinks=False):
                if name not in UNSURVEYED_FOLDERS and not rules.ignores(folder, f"{name}/"):
                    queue.append((f"{folder}{name}/", rules))
            elif not rules.ignores(folder, name) and (stamp := stamp_of(entries[name])):
                files[folder + name] = stamp
    return files, True


def entries_of(folder: Path) -> "dict[str, os.DirEntry[str]]":
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return {entry.name: entry for entry in entries}
    return {}


def stamp_of(entry: "os.DirEntry[str]") -> FileStamp | None:
    try:
        status = entry.stat(follow_symlinks=False)
    except OSError:
        return None
    return (
        (status.st_size, max(status.st_mtime_ns, status.st_ctime_ns)) if entry.is_file(follow_symlinks=False) else None
    )


def with_ignore_file(rules: IgnoreRules, file: Path, folder: str) -> IgnoreRules:
    with contextlib.suppress(OSError):
        return rules.with_file(decode_text(file_start(file, 100_000)), folder)
    return rules


def may_hold_secrets(path: str) -> bool:
    return re.search(SECRET_NAMES, path.rstrip("/").rpartition("/")[2]) is not None
