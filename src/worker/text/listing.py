"""Finding files by patterns, without regard to case or to how accents are stored."""

from __future__ import annotations

import fnmatch
import os
import pathlib
import re
from collections.abc import Iterator
from typing import Any

from agentic.base.paths import composed
from agentic.base.visibility import CLUTTER_FOLDERS
from worker.text.reading import helper_path


def is_pattern(text: str) -> bool:
    return bool(re.search(r"[*?\[{]|^\.\w+$", text)) and not os.path.lexists(text)


def pattern_choices(pattern: str) -> list[str]:
    """One pattern for each of *.{jpg,png}, or of "*.jpg, *.png"."""
    if found := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
        start, end = pattern[: found.start()], pattern[found.end() :]
        return [one for choice in found[1].split(",") for one in pattern_choices(start + choice.strip() + end)]
    return re.split(r"\s*[,;|]\s*(?=\*)", pattern)


def files_matching(root: str, pattern: str, deep: bool = False, hidden: bool = False) -> list[str]:
    """Sorted paths. `deep` looks for the last part in subfolders too, and `hidden` lets * match a hidden file."""
    found: set[str] = set()
    for choice in pattern_choices(pattern.replace(os.sep, "/")):
        drive, choice = os.path.splitdrive(choice)
        *folders, name = choice.split("/")
        names = [name]
        if re.fullmatch(r"\.\w+", name):  # a suffix, or a hidden file's name
            names.append("*" + name)
        if deep or "**" in name:
            folders.append("**")
        for folder in folders_matching(drive + "/" if choice.startswith("/") else root, folders):
            found.update(path for one in names for path in entries_matching(folder, one, hidden))
    return sorted(os.path.normpath(path).replace(os.sep, "/") for path in found if os.path.isfile(path))


def folders_matching(folder: str, parts: list[str]) -> Iterator[str]:
    if not parts:
        yield folder
    elif parts[0] == "**":
        for inner, names, _ in os.walk(folder):
            names[:] = [name for name in names if name[0] != "." and name not in CLUTTER_FOLDERS]
            yield from folders_matching(inner, parts[1:])
    else:
        for inner in filter(os.path.isdir, entries_matching(folder, parts[0], False)):
            yield from folders_matching(inner, parts[1:])


def entries_matching(folder: str, pattern: str, hidden: bool) -> list[str]:
    if os.path.lexists(os.path.join(folder, pattern)):  # also a name with brackets in it
        return [os.path.join(folder, pattern)]
    try:
        names = [name for name in os.listdir(folder) if hidden or name[0] != "." or pattern[0] == "."]
    except PermissionError:  # a folder that the sandbox keeps closed
        return []
    pattern = composed(pattern).lower()
    return [os.path.join(folder, name) for name in names if fnmatch.fnmatchcase(composed(name).lower(), pattern)]


class ListedPath(type(pathlib.Path())):  # type: ignore[misc]
    """A Path that also does what its text does, such as .endswith(), since code takes it for either."""

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_") or not hasattr(str, attribute):
            raise AttributeError(f"a Path has no attribute {attribute!r}")
        return getattr(self.as_posix(), attribute)

    def replace(self, *arguments: Any) -> Any:
        return self.as_posix().replace(*arguments) if len(arguments) > 1 else super().replace(*arguments)

    def __contains__(self, text: str) -> bool:
        return text in self.as_posix()

    def __eq__(self, other: object) -> bool:
        return bool(super().__eq__(pathlib.Path(other) if isinstance(other, str) else other) is True)

    def __hash__(self) -> int:
        return hash(pathlib.Path(str(self)))

    def __reduce__(self) -> Any:
        return pathlib.Path, (str(self),)

    def __repr__(self) -> str:
        return repr(pathlib.Path(str(self)))


def list_files(folder: Any = ".", *patterns: str) -> list[Any]:
    """list_files(folder, *patterns): its files as sorted Paths, hidden ones aside; "**/*.txt" enters subfolders."""
    root = helper_path(folder)
    if re.search(r"[*?]", root) and is_pattern(root):  # called without the folder
        root, patterns = ".", (root, *patterns)
    os.listdir(root)  # raises for a folder that is not there, or is closed
    return sorted({ListedPath(path) for pattern in patterns or ("*",) for path in files_matching(root, pattern)})
