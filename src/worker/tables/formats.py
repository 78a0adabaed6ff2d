"""The table formats, and read_table. A new format is a RowSource, perhaps a writer, and a line in TABLE_FORMATS."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from worker.tables.read.grid import RowSource
from worker.tables.read.json import JSON_SUFFIXES, JsonSource, holds_json
from worker.tables.read.rows import (
    LAST_READ_OPTIONS,
    TableFile,
    TableRows,
    reading_options,
    refuse_large,
    unzipped_size,
)
from worker.tables.read.text import DELIMITED_SUFFIXES, MARKDOWN_SUFFIXES, TEXT_BLOCK, TextFile, TextSource
from worker.tables.workbooks.reading import WORKBOOK_SUFFIXES, SheetSource, sheets_to_read
from worker.tables.workbooks.writing import workbook_bytes
from worker.tables.write.edit import TableEdit
from worker.tables.write.json import json_bytes
from worker.tables.write.text import text_bytes
from worker.text.reading import format_suffix, helper_path, read_unzipped


class TableFormat(NamedTuple):
    suffixes: tuple[str, ...]  # the names that ask for it in a new file
    holds: Callable[[str], bool]  # whether an existing file has it
    source: Callable[[str, dict[str, Any], int], RowSource]  # from a path, options, and the bytes of a sample or 0
    write: Callable[[str, TableEdit, bool], bytes] | None = None  # the flag says whether the file exists


def holds_zip(path: str) -> bool:
    return read_unzipped(path, 4) == b"PK\x03\x04"


def sheet_source(path: str, options: dict[str, Any], sample: int) -> RowSource:
    return SheetSource(path, options.get("sheet"), sample, options.get("results", True))


def text_source(path: str, options: dict[str, Any], sample: int) -> RowSource:
    return TextSource(TextFile(path, options, sample), options)


WORKBOOK_FORMAT = TableFormat(WORKBOOK_SUFFIXES, holds_zip, sheet_source, workbook_bytes)
JSON_FORMAT = TableFormat(JSON_SUFFIXES, holds_json, JsonSource, json_bytes)
TEXT_FORMAT = TableFormat((*DELIMITED_SUFFIXES, *MARKDOWN_SUFFIXES), os.path.exists, text_source, text_bytes)
TABLE_FORMATS = [WORKBOOK_FORMAT, JSON_FORMAT, TEXT_FORMAT]  # the first that holds is taken


def table_format(path: str) -> TableFormat:
    return next(kind for kind in TABLE_FORMATS if kind.holds(path))


def named_format(path: str) -> TableFormat:
    return next((kind for kind in TABLE_FORMATS if format_suffix(path) in kind.suffixes), TEXT_FORMAT)


def open_table(path: str, options: dict[str, Any], sample: int = 0) -> TableFile:
    """With `sample`, only about that many bytes are read."""
    refuse_large(path, 0 if sample else unzipped_size(path), 0)
    return TableFile(table_format(path).source(path, options, sample), options, sample)


def read_table(path: Any, sheet: Any = None, **options: Any) -> TableRows:
    """read_table(path, sheet=None): the rows of a CSV, xlsx or JSON file as dicts, with numbers as numbers."""
    path, options, limit = helper_path(path), reading_options(sheet, options), options.get("nrows")
    is_peek = limit is not None and limit <= 1000 and os.path.getsize(path) > 40 * TEXT_BLOCK
    sample = 8 * TEXT_BLOCK if is_peek and format_suffix(path) not in JSON_SUFFIXES else 0
    sheets = sheets_to_read(path) if options["sheet"] is None and holds_zip(path) else [options["sheet"]]
    rows: list[Any] = []
    for name in sheets:
        table = open_table(path, {**options, "sheet": name}, sample)
        table.origin.is_one_of_several = len(sheets) > 1
        LAST_READ_OPTIONS.setdefault(os.path.realpath(path), {})[table.origin.sheet] = table.options
        rows += table.rows_for_code()
    return TableRows(rows[:limit])
