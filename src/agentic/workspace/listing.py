"""What the workspace holds."""

import os
import time
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path

from agentic.base.text import make_visible
from agentic.base.visibility import CLUTTER_FOLDERS, Visibility

MAX_LISTED_ENTRIES = 20_000
SURVEY_SECONDS = 0.25
TABLE_FORMATS = ("csv", "tsv", "psv", "xlsx", "xlsm", "json", "jsonl", "ndjson")
DATABASE_FORMATS = ("db", "sqlite", "sqlite3")


def list_workspace(workspace: Path, can_read: Callable[[Path], bool], said: str = "") -> tuple[list[str], bool]:
    """The paths that a model may see, shallow ones first and folders with a slash; and whether that is all.

    `said` is what the user typed, which may name more. Hidden folders are not entered.
    """
    paths: list[str] = []
    visibility, deadline = Visibility(workspace, said), time.monotonic() + SURVEY_SECONDS
    queue = deque([""])
    withheld: deque[str] = deque()  # folders, which are looked through last, for a file that the user named
    while queue or (withheld and "." in said):
        is_shown = bool(queue)
        folder, found = (queue or withheld).popleft(), []
        try:
            with os.scandir(workspace / folder) as entries:
                for entry in entries if can_read(workspace / folder) else ():
                    found.append(folder + entry.name + ("/" if entry.is_dir(follow_symlinks=False) else ""))
                    if len(paths) + len(found) >= MAX_LISTED_ENTRIES or (paths and time.monotonic() > deadline):
                        return paths + sorted(filter(visibility.shows, found)), not is_shown
        except OSError:
            continue
        if folder and f"{folder}pyvenv.cfg" in found:
            continue
        for path in sorted(found):
            if shown := visibility.shows(path):
                paths.append(path)
            if path.endswith("/") and not is_clutter(path):
                (queue if shown else withheld).append(path)
    return paths, True


def base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def file_suffix(path: str) -> str:
    return os.path.splitext(path.lower().removesuffix(".gz"))[1][1:]


def is_clutter(path: str) -> bool:
    return base_name(path).startswith((".", "~$")) or base_name(path) in CLUTTER_FOLDERS


def holds_tables(path: str) -> bool:
    return file_suffix(path) in (*TABLE_FORMATS, *DATABASE_FORMATS) and not is_clutter(path)


def kinds_of_files(paths: list[str], complete: bool) -> str:
    """For the user, such as "3 .csv, 1 .pdf and 4 other files"."""
    suffixes = Counter(file_suffix(path) for path in paths if not (path.endswith("/") or is_clutter(path)))
    commonest = [(suffix, count) for suffix, count in suffixes.most_common(5) if suffix]
    parts = [f"{count:,} .{make_visible(suffix)}" for suffix, count in commonest]
    if others := suffixes.total() - sum(count for _, count in commonest):
        parts.append(f"{others:,} other")
    if not parts:
        return ""
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    return f"{listed} file{'s' if suffixes.total() > 1 else ''}{'' if complete else ', and more'}"


def describe_listing(paths: list[str], complete: bool, room: int) -> str:
    """Every file if they fit; else the top level, with a count for each folder and for each crowd of one kind."""
    shown = [path for path in paths if not is_clutter(path)]
    parents = {path.rstrip("/").rpartition("/")[0] + "/" for path in paths}
    names = [path for path in shown if path not in parents]
    if not names:
        return "The folder has no files." if not paths else "The folder has only hidden files."
    if not complete or len(", ".join(names[:200])) > room - 7:
        counts = Counter(path.partition("/")[0] + "/" for path in shown if "/" in path and not path.endswith("/"))
        top = [path for path in shown if "/" not in path.rstrip("/")]
        crowds = Counter(file_suffix(path) for path in top if not path.endswith("/"))
        names, more = [], "" if complete else "+"
        for path in top:
            suffix = file_suffix(path)
            if path.endswith("/"):
                names.append(f"{path} ({counts[path]}{more} files)")
            elif crowds[suffix] > 5 and suffix:
                names.append(f"{crowds[suffix]}{more} .{suffix} files like {path}")
                crowds[suffix] = -1  # said once
            elif crowds[suffix] > 0:
                names.append(path)
    text = "Files:"
    for number, name in enumerate(names):
        name = make_visible(name).replace("\n", "\\n")
        if len(text) + len(name) + 2 > room - 16 * (number + 1 < len(names)):
            return f"{text} and {len(names) - number} more" if number else f"Files: {len(names)} entries"
        text += f"{',' * bool(number)} {name}"
    return text
