"""The files of a workspace that a search may look at."""

import contextlib
import os
from collections import deque
from pathlib import Path

from agentic.base.visibility import CLUTTER_FOLDERS, Visibility

MAX_SEARCHED_FILES = 20_000
FileStamp = tuple[int, int]  # its size, and when it last changed


def file_start(file: str | Path, most: int) -> bytes:
    """Of a regular file. A link may lead where code cannot read, and a FIFO would never end."""
    if os.path.islink(file) or not os.path.isfile(file):
        return b""
    with open(file, "rb") as source:
        return source.read(most)


def searchable_files(workspace: Path) -> tuple[dict[str, FileStamp], bool]:
    """Shallow ones first, and whether that is all. Hidden files, links and what a model may not see are left out."""
    files: dict[str, FileStamp] = {}
    queue, visibility = deque([""]), Visibility(workspace)
    while queue:
        folder = queue.popleft()
        entries = entries_of(workspace / folder)
        if folder and "pyvenv.cfg" in entries:
            continue
        for name in sorted(name for name in entries if not name.startswith((".", "~$"))):
            if len(files) >= MAX_SEARCHED_FILES:
                return files, False
            if entries[name].is_dir(follow_symlinks=False):
                if name not in CLUTTER_FOLDERS and visibility.shows(f"{folder}{name}/"):
                    queue.append(f"{folder}{name}/")
            elif visibility.shows(folder + name) and (stamp := stamp_of(entries[name])):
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
