"""Giving a query's cells back the text that they have in their file, for when the rows are saved."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any, NamedTuple

from worker.sql.names import FieldPath
from worker.sql.sources import ABSENT_FIELD, file_batches
from worker.sql.store import SqlColumn, StoredTable
from worker.tables.cells.values import NumberText, is_as_read
from worker.tables.read.rows import RowOrigin, TableRow, table_stamp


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


class SpelledTable(NamedTuple):
    path: str
    stamp: tuple[Any, ...]
    options: dict[str, Any]
    source_name: str
    columns: list[SqlColumn]


class QuerySource(RowOrigin):
    """`columns` gives the key and the place in `rows` of each result that is a table's column, by its SQL name."""

    def __init__(self, tables: list[StoredTable], columns: dict[str, Any], rows: list[Any], is_star: bool) -> None:
        self.tables = [SpelledTable(t.path, t.stamp, t.options, t.source_name, t.columns) for t in tables]
        self.columns, self.rows, self.is_star = columns, rows, is_star
        self.absent: set[tuple[int, str]] = set()  # the rows and names of fields that a JSON record did not have

    def restore_spellings(self, records: list[Any]) -> None:
        """SQLite holds only values, so the files are read again for the rows that have those."""
        own = [record for record in records if record._source is self]
        for table in self.tables:
            shown = [one for one in table.columns if one.name.lower() in self.columns]
            if shown and os.path.isfile(table.path) and table_stamp(table.path) == table.stamp:
                self._restore(own, shown, table)

    def _restore(self, records: list[Any], shown: list[SqlColumn], table: SpelledTable) -> None:
        names, places = zip(*(self.columns[one.name.lower()] for one in shown))
        keys = [tuple(map(result_key, shown, (self.rows[record._place][n] for n in places))) for record in records]
        found = spelled_rows(Counter(keys), shown, table)
        for record, key in zip(records, keys):
            rows = found.get(key, [()])
            values = rows.pop() if len(rows) > 1 else rows[0]  # a join repeats a row
            for name, place, value in zip(names, places, values):
                is_untouched = dict.get(record, name, self) == self.rows[record._place][place]
                if is_untouched and value is ABSENT_FIELD:
                    self.absent.add((record._place, name))
                elif is_untouched and (value != "" or is_as_read(value)):
                    record[name] = value


def nested_records(rows: list[Any]) -> list[Any]:
    """For a JSON file: what SELECT * took from JSON records, nested as it was there."""
    source = getattr(rows[0], "_source", None) if rows else None
    if not isinstance(source, QuerySource) or not source.is_star or len(source.tables) != 1:
        return rows
    columns = [one for one in source.tables[0].columns if isinstance(one.key, FieldPath) and not one.key.owner]
    paths = {source.columns[c.name.lower()][0]: c.key.keys for c in columns if c.name.lower() in source.columns}
    if not paths or any(getattr(row, "_source", None) is not source for row in rows):
        return rows
    copies = [TableRow(row, source, row._place) for row in rows]
    source.restore_spellings(copies)
    records: list[Any] = [{} for _ in copies]
    for row, record in zip(copies, records):
        for name in (name for name in row if (row._place, name) not in source.absent):
            *outer, last = paths.get(name, (name,))
            holder = record
            for key in outer:
                holder = holder.setdefault(key, {})
            holder[last] = row[name]
    return records


def spelled_rows(wanted: Counter[Any], shown: list[SqlColumn], table: SpelledTable) -> dict[Any, list[Any]]:
    """For each wanted key, the cells of as many rows that have it, the last first."""
    found: dict[Any, list[Any]] = {}
    for batch in file_batches(table.path, table.options):
        if batch.name != table.source_name or not batch.cells:
            continue
        blank = [""] * len(next(iter(batch.cells.values())))
        raw = [batch.raw.get(one.key) or [ABSENT_FIELD] * len(blank) for one in shown]
        cells = [batch.cells.get(one.key, blank) for one in shown]
        keys = ([result_key(one, v) for v in one.column.stored(cells[n])] for n, one in enumerate(shown))
        for row, key in enumerate(zip(*keys)):
            if key in wanted:
                values = [source_value(one, raw[n][row], cells[n][row], batch.is_text) for n, one in enumerate(shown)]
                found.setdefault(key, []).append(values)
                wanted[key] -= 1
                if not wanted[key]:
                    del wanted[key]
        if not wanted:
            break
    return {key: rows[::-1] for key, rows in found.items()}
