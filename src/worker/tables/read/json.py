"""The records in a JSON file: read whole with the place of each in the text, or streamed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agentic.base.encoding import text_encoding
from worker.tables.cells.columns import ColumnSet, TableColumn
from worker.tables.cells.values import NumberText, make_number
from worker.tables.read.grid import RowSource
from worker.tables.read.text import TEXT_BLOCK, NoTableError, TextFile
from worker.text.reading import format_suffix, plain_text, read_unzipped

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
JSON_START = r'\s*(\[\s*)?\{\s*"'
JSON_GAP = re.compile(r"[\s,:]*")  # for text that is known to be valid


class JsonPart(NamedTuple):
    """A member of an object, or an item of a list."""

    key: Any
    value: Any
    start: int  # of the key, if it has one
    value_start: int
    end: int


def holds_json(path: str) -> bool:
    start = read_unzipped(path, 4096)
    return format_suffix(path) in JSON_SUFFIXES or bool(re.match(JSON_START, plain_text(start, text_encoding(start))))


def is_json_lines(path: str, start: str) -> bool:
    return format_suffix(path) in JSON_SUFFIXES[1:] or bool(re.match(r"\s*\{.*}\s*\n\s*\{", start))


class JsonSource(RowSource):
    """It gives records, which may differ in their keys and nest, and so it has no batches of rows."""

    def __init__(self, path: str, options: dict[str, Any], sample: int) -> None:
        super().__init__()
        self.path, self.file, self.sheet = path, TextFile(path, options, sample), options.get("sheet")
        self.whole = not (sample and self.file.is_longer)

    def records(self) -> list[Any]:
        with self.file.opened() as stream:
            text = stream.read()
        records, self.sheet = json_records(self.path, text if self.whole else text[: text.rfind("\n") + 1], self.sheet)
        return records


def is_record_list(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(item, dict) for item in value)


def parse_json_text(text: str, **options: Any) -> Any:
    """One JSON value, or a list of those that stand one to a line."""
    decoder, space = json.JSONDecoder(**options), re.compile(r"\s*")
    values: list[Any] = []
    end = len(text) - len(text.lstrip())
    while end < len(text) or not values:
        value, end = decoder.raw_decode(text, end)
        values.append(value)
        end = space.match(text, end).end()  # type: ignore[union-attr]
    return values[0] if len(values) == 1 else values


def json_parts(text: str, start: int, keyed: bool) -> list[JsonPart]:
    """The parts of valid JSON from `start` up to the next closing bracket, or to the end."""
    decode, parts = json.JSONDecoder().raw_decode, []

    def skip(place: int) -> int:
        return JSON_GAP.match(text, place).end()  # type: ignore[union-attr]

    start = skip(start)
    while text[start : start + 1] not in ("", "]", "}"):
        key, end = decode(text, start) if keyed else (None, start)
        value_start = skip(end)
        value, end = decode(text, value_start)
        parts.append(JsonPart(key, value, start, value_start, end))
        start = skip(end)
    return parts


def json_records(path: str, text: str, wanted: Any) -> tuple[list[Any], str | None]:
    """The records, and the key of their list if an object wraps it."""
    try:
        value = parse_json_text(text, parse_float=make_number) if text.strip() else []
    except json.JSONDecodeError as error:
        raise NoTableError(f"{path} is not valid JSON: {error}") from None
    key = None
    if isinstance(value, dict):
        is_wrapper = format_suffix(path) not in JSON_SUFFIXES[1:]
        lists = [name for name, item in value.items() if is_wrapper and is_record_list(item)]
        lists = lists or [name for name, item in value.items() if item == [] and (name == wanted or len(value) == 1)]
        if wanted not in lists and len(lists) > 1:
            raise ValueError(f"this JSON holds several lists, {lists}; pass sheet=NAME, or use json.load")
        key = wanted if wanted in lists else next(iter(lists), None)
        value = [value] if key is None else value[key]
    if value != [] and not is_record_list(value):
        raise NoTableError("this JSON is not a list of objects; use json.load")
    return value, key


def mark_number_texts(records: list[Any], table: ColumnSet) -> None:
    """Let the strings of a column of numbers compare and compute as numbers. `table` gets those columns."""
    for key in dict.fromkeys(key for record in records for key in record):
        cells = [cell for record in records if isinstance(cell := record.get(key), (str, int, float))]
        if any(isinstance(cell, str) for cell in cells):
            table.columns[key] = TableColumn(key)
            table.columns[key].add(cells)
    table.columns = {key: column for key, column in table.columns.items() if column.found_kind() == "number"}
    table.settle()
    for key, column in table.columns.items():
        for record in records:
            if isinstance(record.get(key), str) and (plain := column.plain(record[key])):
                record[key] = NumberText(record[key])
                record[key].number = make_number(plain, str(record[key]))


def streamed_json(file: TextFile) -> Iterator[tuple[list[Any], float]]:
    """The items of a top-level list, or the values that stand one to a line, in batches with the share read."""
    decode, gap = json.JSONDecoder().raw_decode, re.compile(r"[\s,]*")
    is_list = file.head.lstrip().startswith("[")
    with file.opened() as stream:
        text = stream.read(TEXT_BLOCK).lstrip()[1 if is_list else 0 :]
        while True:
            values, end, more = [], 0, stream.read(max(TEXT_BLOCK, len(text)))
            text += more
            try:
                while text[(end := gap.match(text, end).end()) : end + 1] not in ("", "]"):  # type: ignore[union-attr]
                    value, end = decode(text, end)
                    values.append(value)
            except json.JSONDecodeError as error:
                if (not more and not (file.sample and file.is_longer)) or len(text) - end > 64 * TEXT_BLOCK:
                    near = text[max(error.pos - 20, 0) : error.pos + 20]
                    raise NoTableError(f"{file.path} is not valid JSON: {error.msg}, near {near!r}") from None
            yield values, file.share_read(stream)
            text = text[end:]
            if not more:
                break
    if text.strip() != ("]" if is_list else "") and not (file.sample and file.is_longer):
        raise NoTableError(f"{file.path} is not valid JSON: its list is cut short, or has more text after its end")


def closed_json(text: str) -> str:
    """The start of a long document, cut after a whole item and closed so that it parses."""
    closers, end, ending = "", 0, ""
    for token in re.finditer(r'"(?:[^"\\]|\\.)*(?:"|$)|[][{},]', text[: 1 << 16]):
        if token[0] in ("[", "{"):
            closers = {"[": "]", "{": "}"}[token[0]] + closers
        elif token[0] in ("]", "}"):
            closers = closers[1:]
        elif token[0] == "," and (not end or len(closers) <= len(ending) or token.start() < 1 << 15):
            end, ending = token.start(), closers
    return text[:end] + ending
