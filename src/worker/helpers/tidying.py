"""Tidying a folder: sorting its files by type, and finding those with equal contents."""

from __future__ import annotations

import os
from typing import Any

from agentic.base.formats import FILE_TYPES
from agentic.base.text import count_of
from worker.helpers.moving import transfer_files
from worker.text.listing import list_files
from worker.text.reading import helper_path

DOWNLOADING_SUFFIXES = (".crdownload", ".part", ".download")  # a browser is still writing these


def sort_by_type(folder: Any = ".", by_extension: bool = False) -> list[str]:
    """sort_by_type(folder="."): move a folder's files into images/, documents/, spreadsheets/ and so on."""
    root = helper_path(folder)
    kinds = {suffix: kind for kind, suffixes in FILE_TYPES.items() for suffix in suffixes.split()}
    present = {name.lower(): name for name in os.listdir(root) if os.path.isdir(os.path.join(root, name))}
    pairs = []
    for path in list_files(root):
        suffix = path.suffix[1:].lower()
        kind = (suffix if by_extension else kinds.get(suffix)) or "other"
        if path.suffix in DOWNLOADING_SUFFIXES:
            print(f"Left {path}, which is still being downloaded.")
        else:
            pairs.append((str(path), str(path.parent / present.get(kind, kind) / path.name)))
    if not pairs:
        raise FileNotFoundError(f"the folder {root!r} has no loose files to sort, so nothing was changed")
    return transfer_files(pairs, "moved")


class DuplicateGroups(list):  # type: ignore[type-arg]
    """It prints as a person would write it: a group to a line."""

    searched = 0

    def __repr__(self) -> str:
        if not self:
            return f"No duplicates among {count_of(self.searched, 'file')}."
        lines = [" = ".join(map(str, group)) for group in self]
        return "\n".join([f"{count_of(len(self), 'group')} of identical files:", *lines])


def find_duplicates(folder: Any = ".") -> DuplicateGroups:
    """find_duplicates(folder="."): the groups of files with equal contents, each with the likely original first."""
    root = helper_path(folder)
    files = list_files(root, "**/*") if os.path.isdir(root) else list_files(root)
    by_size: dict[int, list[Any]] = {}
    for path in files:
        if not path.is_symlink():  # removing the file that it points to would lose both
            by_size.setdefault(path.stat().st_size, []).append(path)
    by_content: dict[bytes, list[Any]] = {}
    for size, paths in by_size.items():
        if size and len(paths) > 1:
            for path in paths:
                by_content.setdefault(content_digest(path), []).append(path)
    groups = DuplicateGroups(
        sorted(sorted(paths, key=copy_rank) for paths in by_content.values() if len(paths) > 1),
    )
    groups.searched = len(files)
    return groups


def copy_rank(path: Any) -> tuple[int, int, float]:
    """A copy has a longer name, lies deeper, or is newer."""
    return len(path.name), len(path.parts), path.stat().st_mtime


def content_digest(path: Any) -> bytes:
    import hashlib

    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.digest()
