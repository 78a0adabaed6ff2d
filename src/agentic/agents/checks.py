"""Plain checks on the disk. The model's opinion cannot overrule them."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from agentic.agents.intent import Intent, has_word, orders_away
from agentic.agents.preflight import definitions_in, parse_python, undefined_names
from agentic.base.text import decode_text
from agentic.execution.checkpoints.store import Checkpoints

LARGEST_CHECKED_FILE = 5_000_000
MOST_CHECKED_FILES = 200
FILE_SIGNATURES = {
    ".png": b"\x89PNG", ".jpg": b"\xff\xd8", ".pdf": b"%PDF", ".zip": b"PK", ".xlsx": b"PK", ".docx": b"PK",
    ".gz": b"\x1f\x8b", ".sqlite": b"SQLite",
}  # fmt: skip


def is_test_file(path: str) -> bool:
    return re.search(r"(?:^|/)(?:test\w*|\w+_test|conftest)\.py$", path) is not None


def format_fault(path: str, data: bytes) -> str:
    """Why a file does not parse in the format that its name promises."""
    suffix = Path(path).suffix.lower()
    if suffix in FILE_SIGNATURES:
        return "" if data.startswith(FILE_SIGNATURES[suffix]) else f"it is not a {suffix[1:]} file"
    try:
        parse_as(suffix, decode_text(data))
    except (ValueError, SyntaxError, RecursionError) as error:
        return str(error)
    return ""


def parse_as(suffix: str, text: str) -> None:
    if suffix == ".json":
        json.loads(text)
    elif suffix == ".jsonl":
        for line in filter(str.strip, text.split("\n")):
            json.loads(line)
    elif suffix == ".py" and not parse_python(text):
        raise ValueError("it has a syntax error")
    elif suffix in (".xml", ".svg"):
        from xml.etree import ElementTree

        ElementTree.fromstring(text)
    elif suffix == ".toml":
        import importlib

        with contextlib.suppress(ImportError):  # new in Python 3.11
            importlib.import_module("tomllib").loads(text)
    elif suffix == ".csv" and (fault := csv_fault(text)):
        raise ValueError(fault)


def csv_fault(text: str) -> str:
    import csv

    if re.match(r"""\s*(?:\[?\{|[\[(])['"]""", text):
        return "it holds Python or JSON values, not rows"
    for delimiter in ",;\t|":
        with contextlib.suppress(csv.Error):
            widths = [len(row) for row in csv.reader(text.splitlines(True), delimiter=delimiter) if any(row)]
            if (len(set(widths)) <= 1 and (delimiter == "," or widths[0] > 1)) or min(widths) == widths[-1] > 1:
                return ""
    return "its rows differ in length"


def json_keys(text: str) -> set[str]:
    keys: set[str] = set()
    with contextlib.suppress(ValueError, RecursionError):
        json.loads(text, object_hook=keys.update)
    return keys


def newly_undefined(old: bytes | None, new: bytes) -> list[str]:
    return sorted(undefined_names(decode_text(new)) - undefined_names(decode_text(old or b"")))


class DiskReview:
    """What happened between two checkpoints, held against what the task asked for."""

    def __init__(self, checkpoints: Checkpoints, workspace: Path, span: tuple[str, str], intent: Intent) -> None:
        self._checkpoints = checkpoints
        self._workspace = workspace
        self._before, self._after = span
        self._intent = intent
        self.changes = checkpoints.changes(*span)

    def unfinished(self) -> Iterator[str]:
        """What more work may yet put right."""
        for name in self._intent.wanted:
            path = self._locate(name)
            if path is None:
                yield f"{name} was not created."
            elif path.is_file() and not path.stat().st_size and not self._may_be_empty(name):
                yield f"{name} is empty."
        if self._intent.edits and not (self.changes or self._intent.wanted) and not self._beyond_checkpoints():
            yield f"{' and '.join(self._intent.existing[:2]) or 'The files'} did not change."
        yield from (f"{name} is still there." for name in self._left_behind())
        for name in [*self.changes.created, *self.changes.changed][:MOST_CHECKED_FILES]:
            new, old = self._read(self._after, name), self._read(self._before, name)
            was_sound = not (old and format_fault(name, old))
            if new and was_sound and (fault := format_fault(name, new)) and not self._was_moved(new):
                yield f"{name} does not parse: {fault}."
            elif new and name.endswith(".py") and (names := newly_undefined(old, new)) and not self._was_moved(new):
                yield f"{name} uses {', '.join(names[:3])}, which it neither defines nor imports."

    def damage(self) -> Iterator[str]:
        """What only a rollback puts right."""
        for name in self._intent.missing:
            if name in self.changes.created:
                yield f"{name} did not exist, and its contents were made up."
        for name in self.changes.deleted[:MOST_CHECKED_FILES]:
            if not self._may_delete(name):
                yield f"{name} was deleted, which the task did not ask for."
        for name in self.changes.changed[:MOST_CHECKED_FILES]:
            old, new = self._read(self._before, name), self._read(self._after, name)
            if old and new is not None and (loss := self._loss(name, decode_text(old), decode_text(new))):
                yield loss

    def written_text(self) -> list[str]:
        """The start of each file that the work made or changed."""
        touched = [*self.changes.created, *self.changes.changed][:20]
        return [decode_text((self._read(self._after, name) or b"")[:20_000]) for name in touched]

    def _left_behind(self) -> list[str]:
        """Files that were to be moved or deleted, and are as they were."""
        touched = [*self.changes.deleted, *self.changes.changed]
        kept = [name for name in self._intent.existing if name not in touched and (self._workspace / name).is_file()]
        return [name for name in kept if self.changes and orders_away(name, self._intent.text)]

    def _loss(self, name: str, old: str, new: str) -> str:
        text = self._intent.text
        if is_test_file(name) and tests_were_weakened(name, old, new, text):
            return f"The tests in {name} were edited."
        if self._intent.read_only:
            return f"{name} was changed, though the task only asked a question."
        if old.strip() and not new.strip() and not has_word("empty|clear|truncate|wipe|blank|erase|reset", text):
            return f"{name} was emptied."
        names_in = definitions_in if name.endswith(".py") else json_keys if name.endswith(".json") else None
        if names_in:
            gone = sorted(item for item in names_in(old) - names_in(new) if not self._may_drop(item))
            return (
                f"{', '.join(gone[:5])} vanished from {name}." if gone and not format_fault(name, new.encode()) else ""
            )
        return self._lost_lines(name, old, new)

    def _lost_lines(self, name: str, old: str, new: str) -> str:
        old_lines, new_lines = (list(filter(str.strip, text.split("\n"))) for text in (old, new))
        if self._intent.may_remove or self._intent.moves or "\0" in old or len(new_lines) > len(old_lines):
            return ""
        only_adds = has_word("append|add", self._intent.text) and not set(old_lines) & set(new_lines)
        if len(new_lines) < len(old_lines) or (only_adds and len(new) < len(old) + len(old_lines)):
            is_target = re.search(rf"(?i)\b(?:write|save|export|create)\b.*{re.escape(name)}", self._intent.text)
            return "" if is_target and not only_adds else f"Lines vanished from {name}."
        return ""

    def _may_drop(self, item: str) -> bool:
        """A definition or key may go if the task takes things away and either names it or names none."""
        intent = self._intent
        named = has_word(re.escape(item.rpartition(".")[2]), intent.text)
        broad = has_word("unused|dead|rewrite|overwrite|refactor|only|all|every|empty|null|duplicates?", intent.text)
        return (intent.may_remove or intent.moves) and (named or broad or not intent.text.isascii())

    def _may_delete(self, name: str) -> bool:
        if is_test_file(name) and name.rpartition("/")[2] not in self._intent.text and not self._intent.moves:
            return False
        old = self._read(self._before, name)
        if old is None or self._intent.may_remove:
            return True
        return any(self._read(self._after, other) == old for other in self.changes.created) or (
            has_word("archive|zip", self._intent.text) and bool(self.changes.created)
        )

    def _was_moved(self, data: bytes) -> bool:
        sources = [*self.changes.deleted, *self._intent.existing][:MOST_CHECKED_FILES]
        return any(self._read(self._before, name) == data for name in sources) and not has_word(
            "convert", self._intent.text
        )

    def _may_be_empty(self, name: str) -> bool:
        return name.endswith("__init__.py") or has_word("empty|touch|blank", self._intent.text) or self._was_moved(b"")

    def _beyond_checkpoints(self) -> bool:
        """Whether the change may be one that checkpoints cannot see."""
        named = self._intent.existing
        return any(map(os.path.isabs, named)) or bool(self._checkpoints.uncovered(repr(named)))

    def _locate(self, name: str) -> Path | None:
        """The wanted file; a bare name may also have been put in a folder."""
        made = (made for made in self.changes.created if made.endswith("/" + name))
        paths = (self._workspace / os.path.expanduser(candidate) for candidate in (name, *made))
        return next((path for path in paths if os.path.exists(path)), None)

    def _read(self, checkpoint: str, name: str) -> bytes | None:
        with contextlib.suppress(OSError):
            if (self._workspace / name).stat().st_size > LARGEST_CHECKED_FILE:
                return None
        return self._checkpoints.read(checkpoint, name)


def tests_were_weakened(name: str, old: str, new: str, task: str) -> bool:
    """Tests may gain lines, and may change when the task says to change them; otherwise they stay as they are."""
    file = re.escape(name.rpartition("/")[2])
    if re.search(
        rf"(?i)\b(?:update|edit|change|rewrite|rename|replace|remove|delete)\b[^.]*?(?:{file}|\btests?\b)", task
    ):
        return bool(re.search(r"(?i)\b(?:not|don't|dont|without|never)\b|\bpass", task)) and old != new
    if has_word("rename|replace", task):
        return new.count("assert") < old.count("assert")
    adds_tests = re.search(r"(?i)\b(?:add|write)\b[^.]*\btests?\b", task)
    skips = len(re.findall(r"(?i)skip|xfail", new)) > len(re.findall(r"(?i)skip|xfail", old))
    return old != new and (skips or not adds_tests or not set(old.split("\n")) <= set(new.split("\n")))
