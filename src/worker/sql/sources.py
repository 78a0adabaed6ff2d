"""Any file that holds tables, as batches of their columns."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from worker.helpers.describe import DESCRIBED_BYTES, DESCRIBED_JSON_BYTES, is_regular_table
from worker.sql.names import FieldPath
from worker.tables.cells.columns import ColumnSet, TableColumn
from worker.tables.cells.values import clean_cells
from worker.tables.formats import JSON_FORMAT, TEXT_FORMAT, open_table, table_format
from worker.tables.read.grid import GridReader, RowSource
from worker.tables.read.json import (
    closed_json,
    is_json_lines,
    is_record_list,
    parse_json_text,
    streamed_json,
)
from worker.tables.read.log import log_reader
from worker.tables.read.rows import memory_for_rows, unzipped_size
from worker.tables.read.text import (
    DELIMITED_SUFFIXES,
    MARKDOWN_SUFFIXES,
    TEXT_BLOCK,
    NoTableError,
    TextFile,
    TextSource,
)
from worker.text.reading import format_suffix

JSON_MEMORY = 10  # bytes for each byte of a document that is parsed whole
ABSENT_FIELD: Any = object()  # the raw cell of a record that lacks the key


class TableBatch(NamedTuple):
    name: str
    table: ColumnSet  # what is known of the columns, these cells included
    raw: dict[Any, Sequence[Any]]
    cells: dict[Any, Sequence[Any]]
    progress: float
    is_text: bool = False  # whether the cells come from delimited text


def file_stem(path: str) -> str:
    return os.path.splitext(re.sub(r"(?i)\.gz$", "", os.path.basename(path)))[0]


def grid_batches(name: str, source: RowSource, options: dict[str, Any]) -> Iterator[TableBatch]:
    """The option `wanted` tells by its heading whether a column is to be read beyond the first batch."""
    grid, is_wanted, width = GridReader(source, options), options.get("wanted"), 0
    for batch in grid.batches():
        if is_wanted and grid.width > width:
            for place in range(width, grid.width) if width else ():  # a column that starts late
                grid.table.columns[place].add(batch.cells[place])
            grid.wanted = {place for place, column in grid.table.columns.items() if is_wanted(column.name)} or {0}
            width = grid.width
        grid.table.whole = source.whole
        raw, cells = dict(enumerate(batch.raw)), dict(enumerate(batch.cells))
        yield TableBatch(name, grid.table, raw, cells, source.progress, isinstance(source, TextSource))


def record_fields(record: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[FieldPath, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from record_fields(value, (*above, key))
        else:
            yield FieldPath("", (*above, key)), value


def record_tables(name: str, records: list[Any]) -> dict[str, list[dict[FieldPath, Any]]]:
    """The records, and a table for each list inside them, whose rows repeat their record's other fields."""
    tables: dict[str, list[dict[FieldPath, Any]]] = {name: []}
    for record in records:
        fields = dict(record_fields(record))
        lists = {path: value for path, value in fields.items() if isinstance(value, list)}
        tables[name].append(fields)
        outer = {FieldPath(name, path.keys): value for path, value in fields.items() if lists and path not in lists}
        for path, items in lists.items():
            key = "_".join(path.keys)
            rows = ({**outer, **dict(record_fields(item if isinstance(item, dict) else {key: item}))} for item in items)
            tables.setdefault(f"{key}_list" if key == name else key, []).extend(rows)
    return tables


def document_records(name: str, value: Any) -> dict[str, list[Any]]:
    """The lists of records in a JSON object. None for one such as a configuration, whose parts are not alike."""
    if not isinstance(value, dict):
        return {name: value} if is_record_list(value) else {}
    lists = {key: item for key, item in value.items() if is_record_list(item)}
    if lists:
        return lists
    items = list(value.values())
    if len(items) > 2 and all(isinstance(item, dict) and item.keys() == items[0].keys() for item in items):
        return {name: [{"key" if "name" in item else "name": key, **item} for key, item in value.items()]}
    pairs = [(key, one) for key, item in value.items() for one in (item if isinstance(item, list) else [item])]
    if len(items) > 2 and all(type(one) in (int, float) for _, one in pairs):
        return {name: [{"name": key, "value": one} for key, one in pairs]}
    return {}


def record_cell(value: Any) -> Any:
    if isinstance(value, (list, dict)):
        return json.dumps(value, ensure_ascii=False)
    if value is None or value is ABSENT_FIELD:
        return ""
    return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value


def record_batches(
    groups: Iterator[tuple[str, list[Any], float]], file: TextFile, options: dict[str, Any]
) -> Iterator[TableBatch]:
    """Each group is a table's name, some of its records, and the share of the file that has been read."""
    tables: dict[str, ColumnSet] = {}
    for group, records, progress in groups:
        for name, rows in record_tables(group, records).items():
            if name not in tables:
                tables[name] = ColumnSet(options, path=file.path)
                tables[name].whole = not (file.sample and file.is_longer)
            table, raw, cells = tables[name], {}, {}
            for path in dict.fromkeys(path for row in rows for path in row):
                raw[path] = [row.get(path, ABSENT_FIELD) for row in rows]
                cells[path] = clean_cells(list(map(record_cell, raw[path])))
                table.columns.setdefault(path, TableColumn(".".join(path.keys))).add(cells[path])
            if raw:
                yield TableBatch(name, table, dict(raw), cells, progress)


def json_groups(file: TextFile) -> Iterator[tuple[str, list[Any], float]]:
    stem = file_stem(file.path)
    if is_json_lines(file.path, file.head) or file.head.lstrip().startswith("["):
        for values, progress in streamed_json(file):
            if not all(isinstance(value, dict) for value in values):
                raise NoTableError(f"{file.path} is not a list of objects; use json.load")
            yield stem, values, progress
        return
    if not file.sample and unzipped_size(file.path) * JSON_MEMORY > memory_for_rows():
        raise ValueError(f"{file.path} is one object, too large to parse; only a list or JSON Lines is streamed")
    with file.opened() as stream:
        text = stream.read()
    try:
        value = parse_json_text(closed_json(text) if file.sample and file.is_longer else text or "[]")
    except json.JSONDecodeError as error:
        raise NoTableError(f"{file.path} is not valid JSON: {error}") from None
    for name, records in document_records(stem, value).items():
        yield name, records[: file.sample // 100 or None], 1.0


def log_groups(file: TextFile) -> Iterator[tuple[str, list[Any], float]]:
    read = log_reader([line for line in file.head.split("\n", 400)[:400] if line.strip()])
    with file.opened() as stream:
        for lines in iter(lambda: stream.readlines(TEXT_BLOCK), []) if read else ():
            records = [read(line.rstrip("\r\n")) for line in lines if read and line.strip()]
            yield file_stem(file.path), records, file.share_read(stream)


def is_delimited(file: TextFile) -> bool:
    suffix = format_suffix(file.path)
    if suffix in (".txt", ".dat", ""):
        with contextlib.suppress(ValueError):
            return is_regular_table(open_table(file.path, {}, DESCRIBED_BYTES), file.head)
    return suffix in (*DELIMITED_SUFFIXES, *MARKDOWN_SUFFIXES)


def file_batches(path: str, options: dict[str, Any], sample: int = 0) -> Iterator[TableBatch]:
    """With `sample`, from about that many of its bytes."""
    kind = table_format(path)
    if kind not in (JSON_FORMAT, TEXT_FORMAT):
        sheets = kind.source(path, {"sheet": 0}, sample).sheets or [None]
        for sheet in sheets:
            name = sheet if len(sheets) > 1 else file_stem(path)
            yield from grid_batches(name, kind.source(path, {**options, "sheet": sheet}, sample), options)
        return
    file = TextFile(path, options, sample)
    if kind is JSON_FORMAT:
        is_wrapped = sample and format_suffix(path) == ".json" and file.head.lstrip().startswith("{")
        file = TextFile(path, options, DESCRIBED_JSON_BYTES) if is_wrapped else file  # its lists may lie far apart
        yield from record_batches(json_groups(file), file, options)
    elif is_delimited(file):
        yield from grid_batches(file_stem(path), TextSource(file, options), options)
    else:
        yield from record_batches(log_groups(file), file, options)
