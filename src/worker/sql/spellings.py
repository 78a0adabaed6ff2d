"""Giving a query's cells back the text that they have in their file, for when the rows are saved."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any

from worker.sql.names import FieldPath
from worker.sql.sources import file_batches
from worker.sql.store import SqlColumn, StoredFile, StoredTable, stored_cells
from worker.tables.cells.values import NumberText, is_as_read
from worker.tables.read.rows import RowOrigin, table_stamp


def result_key(one: SqlColumn, value: Any) -> Any:
    """The same for a cell that went into SQLite and for the value that came out."""
    if value is None or value == "":
        return None
    try:
        return f"{float(value):.15g}" if one.column.kind == "number" else str(value)
    except ValueError:
        return value


def source_value(one: SqlColumn, raw: Any, cell: Any, from_text_file: bool) -> Any:
    if not isinstance(raw, str):
        return raw
    value = one.column.value(raw, cell, from_text_file)
    if isinstance(one.key, FieldPath) and is_as_read(value) and not isinstance(value, str):
        number, value = value, NumberText(raw)
        value.number = number
    return value


class QuerySource(RowOrigin):
    """`columns` gives the key and the place in `rows` of each result that is a table's column, by its SQL name."""

    def __init__(self, files: list[StoredFile], columns: dict[str, tuple[str, int]], rows: list[Any]) -> None:
        self.files, self.columns, self.rows = files, columns, rows

    def restore_spellings(self, records: list[Any]) -> None:
        """SQLite holds only values, so the files are read again for the rows that have those."""
        own = [record for record in records if record._source is self]
        for path, stamp, options, tables in self.files:
            if os.path.isfile(path) and table_stamp(path) == stamp:
                for table in tables:
                    shown = [one for one in table.columns if one.name.lower() in self.columns]
                    if any(one.column.kind != "text" or isinstance(one.key, FieldPath) for one in shown):
                        self._restore(own, shown, path, options, table)

    def _restore(self, records: list[Any], shown: list[SqlColumn], path: str, options: Any, table: StoredTable) -> None:
        names, places = zip(*(self.columns[one.name.lower()] for one in shown))  # noqa: B905
        keys = [tuple(map(result_key, shown, (self.rows[record._place][n] for n in places))) for record in records]
        found = spelled_rows(Counter(keys), shown, path, options, table)
        for record, key in zip(records, keys):  # noqa: B905
            rows = found.get(key, [()])
            values = rows.pop() if len(rows) > 1 else rows[0]  # a join repeats a row
            for name, place, value in zip(names, places, values):  # noqa: B905
                is_untouched = dict.get(record, name, self) == self.rows[record._place][place]
                if is_untouched and (value != "" or is_as_read(value)):
                    record[name] = value


def spelled_rows(
    wanted: Counter[Any], shown: list[SqlColumn], path: str, options: Any, table: StoredTable
) -> dict[Any, list[Any]]:
    """For each wanted key, the cells of as many rows that have it, the last first."""
    found: dict[Any, list[Any]] = {}
    for batch in file_batches(path, options):
        if batch.name != table.source_name or not batch.cells:
            continue
        blank = [""] * len(next(iter(batch.cells.values())))
        raw, cells = ([side.get(one.key, blank) for one in shown] for side in (batch.raw, batch.cells))
        keys = ([result_key(one, v) for v in stored_cells(one.column, cells[n])] for n, one in enumerate(shown))
        for row, key in enumerate(zip(*keys)):  # noqa: B905
            if key in wanted:
                values = [source_value(one, raw[n][row], cells[n][row], batch.is_text) for n, one in enumerate(shown)]
                found.setdefault(key, []).append(values)
                wanted[key] -= 1
                if not wanted[key]:
                    del wanted[key]
        if not wanted:
            break
    return {key: rows[::-1] for key, rows in found.items()}
