"""Telling people about checkpoints: a unified diff, and what code names that /undo cannot restore."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from agentic.base.text import format_size, sniff_encoding
from agentic.execution.checkpoints.changes import describe_repository, pair_moves
from agentic.execution.checkpoints.snapshot import TreeEntry, folders_above, name_paths, repository_of
from agentic.execution.checkpoints.vault import Vault

MAX_DIFFED_BYTES = 1_000_000
MAX_DIFF_CHARS = 200_000
MAX_DIFFED_MOVES = 1000


def diff_entries(vault: Vault, pairs: dict[str, tuple[TreeEntry | None, TreeEntry | None]]) -> str:
    gone = {path: old for path, (old, new) in pairs.items() if old and not new}
    created = {path: new for path, (old, new) in pairs.items() if new and not old}
    moves = pair_moves(gone, created, {})
    ends = {path for move in moves for path in move}
    pairs = {path: pair for path, pair in pairs.items() if path not in ends}
    parts = [f"moved {name_paths([source])} to {name_paths([target])}\n" for source, target in moves[:MAX_DIFFED_MOVES]]
    if len(moves) > MAX_DIFFED_MOVES:
        parts.append(f"moved {len(moves) - MAX_DIFFED_MOVES:,} more\n")
    size = 0
    for number, (path, (old, new)) in enumerate(pairs.items()):
        if size > MAX_DIFF_CHARS:
            parts.append(f"Not shown, for length: {name_paths(list(pairs)[number:])}\n")
            break
        parts.append("".join(diff_entry(vault, name_paths([path]), old, new)))
        size += len(parts[-1])
    return "".join(parts)


def diff_entry(vault: Vault, path: str, old: TreeEntry | None, new: TreeEntry | None) -> Iterator[str]:
    verb = "created" if old is None else "deleted" if new is None else "changed"
    if path.endswith("/") and (folder := repository_of(path)):
        yield f"{verb} {describe_repository(folder)}\n"
        return
    if old and new and old.mode == new.mode and old.content and old.content == new.content:
        yield f"{path}: changed (its owner or extended attributes)\n"
        return
    if old and new and old.mode != new.mode:
        yield f"{path}: mode {stat.filemode(old.mode)} -> {stat.filemode(new.mode)}\n"
        if old.content and old.content == new.content:
            return
    before, after = diffable_lines(vault, old), diffable_lines(vault, new)
    if before is None or after is None:
        sizes = " -> ".join(format_size(entry.size) for entry in (old, new) if entry and not entry.is_folder)
        yield f"{path}: {verb} ({sizes + ', not shown' if sizes else 'a folder that is not covered'})\n"
    elif before != after:
        yield f"--- {'a/' + path if old else '/dev/null'}\n+++ {'b/' + path if new else '/dev/null'}\n"
        yield from diff_hunks(before, after)
    elif not (old and new and old.is_folder):
        yield f"{path}: {verb} ({'the same text in other bytes' if before else 'empty'})\n"


def diff_hunks(before: list[str], after: list[str]) -> Iterator[str]:
    import difflib

    # difflib is quadratic at worst, so it gets only the part that differs, and not too much of that.
    head = max(len(os.path.commonprefix([before, after])) - 3, 0)
    tail = max(len(os.path.commonprefix([before[head:][::-1], after[head:][::-1]])) - 3, 0)
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if min(len(before), len(after)) > 5000:
        yield f"{len(before):,} lines from line {head + 1} became {len(after):,}; too many to compare\n"
        return
    for line in list(difflib.unified_diff(before, after))[2:]:
        if line.startswith("@@"):
            line = re.sub(r"(?<=[-+])\d+", lambda found: str(int(found[0]) + head), line)
        yield line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"


def diffable_lines(vault: Vault, entry: TreeEntry | None) -> list[str] | None:
    """None for what is binary or large, or has no copy."""
    if entry is None or (entry.is_folder and entry.content):
        return []
    if not entry.content or entry.size > MAX_DIFFED_BYTES:
        return None
    if stat.S_ISLNK(entry.mode):
        return [f"link to {entry.content}\n"]
    if not vault.is_stored(entry.content):
        return None
    data = b"".join(vault.blocks(entry.content))
    text = data.decode(sniff_encoding(data), "replace")
    return None if "\0" in text else re.findall(r"[^\n]*\n|[^\n]+", text)


def names_in_code(code: str, workspace: Path) -> set[str]:
    """The strings in code that could be paths: relative to the workspace if inside it, else absolute."""
    import ast

    try:
        texts = [node.value for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Constant)]
    except (SyntaxError, ValueError, RecursionError):
        texts = re.findall(r"""["']([^"'\n]+)["']""", code)
    strings = {text for text in texts if isinstance(text, str) and 0 < len(text) < 4096 and "\0" not in text}
    if re.search(r"subprocess|system\(|popen\(", code):
        words = (re.findall(r""""([^"]+)"|'([^']+)'|([^\s"';&|<>=]+)""", text) for text in strings)
        strings |= {"".join(word) for found in words for word in found}
    paths = (Path(os.path.normpath(workspace / os.path.expanduser(text))) for text in strings)
    return {(path.relative_to(workspace) if path.is_relative_to(workspace) else path).as_posix() for path in paths}


def granted_paths_named(code: str, workspace: Path, granted: list[Path]) -> list[str]:
    outside = [name for name in names_in_code(code, workspace) if os.path.isabs(name)] if granted else []
    return sorted(name for name in outside if any(map(Path(name).is_relative_to, granted)))


def paths_named(names: set[str], entries: dict[str, TreeEntry]) -> list[str]:
    """Those entries that a name stands for, holds, lies in, or matches as a pattern."""
    import fnmatch

    names = names - {".", "/"}
    around = {folder for name in names if not name.startswith("/") for folder in folders_above(name)} - {"."}
    patterns = [fnmatch.translate(name.replace("**/", "")) for name in names if re.search(r"[*?]", name)]
    patterns += [".*" + re.escape(name) + "$" for name in names if re.fullmatch(r"\.\w+", name)]  # endswith(".iso")
    matches = re.compile("|".join(patterns) or "(?!)").match
    return sorted(
        path + "/" if entry.is_folder else path
        for path, entry in entries.items()
        if path in around
        or not names.isdisjoint([path, path.rpartition("/")[2], *folders_above(path)])
        or (not entry.is_folder and matches(path))
    )
