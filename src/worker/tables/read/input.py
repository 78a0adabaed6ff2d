"""The rows that code hands to write_table, in whatever shape, as dicts under one list of names."""

from __future__ import annotations

import functools
import itertools
from typing import Any, NamedTuple

from worker.tables.cells.unsure import sure_cell
from worker.tables.cells.values import make_number
from worker.tables.read.dialect import guess_delimiter, split_rows
from worker.tables.read.layout import column_names
from worker.tables.read.rows import TableRow, loose_name

FOREIGN_PACKAGES = frozenset(("decimal", "numpy", "pandas"))


class NewTable(NamedTuple):
    headings: dict[Any, Any]  # each column's key in the records -> its heading, which may repeat
    records: list[Any]

    def column(self, name: Any) -> list[Any]:
        return [dict.get(record, name) for record in self.records]


@functools.lru_cache(maxsize=64)
def package_of(kind: Any) -> str:
    return str(kind.__module__.partition(".")[0])


def native_value(value: Any) -> Any:
    """NumPy's and pandas' scalars, and decimals, as Python's own."""
    package = type(value).__module__.partition(".")[0]
    if package == "decimal":
        return make_number(f"{value:f}") if value.is_finite() else str(value)
    if package == "pandas" and str(value) in ("NaT", "<NA>"):
        return None
    if package == "pandas" and hasattr(value, "to_pydatetime"):
        return value.date() if value == value.normalize() else value.to_pydatetime()
    return value.tolist() if package == "numpy" else value


def copied_record(row: Any, names: list[Any]) -> TableRow:
    readable = TableRow(row) if names else row
    cells = {name: readable.get(name) for name in names if name in readable} if names else row
    if not FOREIGN_PACKAGES.isdisjoint(map(package_of, map(type, cells.values()))):
        cells = {name: native_value(value) for name, value in cells.items()}
    cells = {sure_cell(name): sure_cell(value) for name, value in cells.items()}
    return TableRow(cells, getattr(row, "_source", None), getattr(row, "_place", 0))


def table_of_dicts(rows: list[Any], names: list[Any]) -> NewTable:
    """A first list is the header, which the dicts give anyway. A later one is a row in their order."""
    keys = names or list(next(row for row in rows if isinstance(row, dict)))
    rows = rows if isinstance(rows[0], dict) else rows[1:]
    records = [copied_record(row if isinstance(row, dict) else named_cells(row, keys), names) for row in rows]
    read_first = sorted(records, key=lambda record: record._source is None)  # a new row does not reorder the columns
    return NewTable({name: name for name in names or itertools.chain.from_iterable(read_first)}, records)


def named_cells(row: Any, names: list[Any]) -> dict[Any, Any]:
    if not isinstance(row, (list, tuple)) or len(row) != len(names):
        raise ValueError(f"{row!r:.60} does not fit the columns {names}; give each row as a dict")
    return dict(zip(names, row))


def table_of_lists(grid: list[list[Any]]) -> NewTable:
    """The first is the header."""
    width = max(map(len, grid), default=0)
    grid[:1] = [list(map(sure_cell, header)) for header in grid[:1]]
    names = column_names(grid[0], width) if grid else []
    records = [copied_record(dict(zip(names, row)), []) for row in grid[1:]]
    return NewTable(dict(itertools.zip_longest(names, grid[0] if grid else (), fillvalue="")), records)


def listed_rows(rows: Any, is_addition: bool) -> list[Any]:
    """Dicts or lists: from text, a dict of columns or of single values, or a DataFrame. An addition may be one row."""
    rows = rows.to_dict("records") if hasattr(rows, "iterrows") else rows
    if isinstance(rows, str):
        return [row for row in split_rows(rows, guess_delimiter(rows)) if row]
    if isinstance(rows, dict):
        if rows and all(isinstance(column, (list, tuple)) for column in rows.values()):
            return [list(rows), *map(list, itertools.zip_longest(*rows.values()))]
        if is_addition:
            return [rows]
        return [{"name": key, **value} if isinstance(value, dict) else (key, value) for key, value in rows.items()]
    if not hasattr(rows, "__iter__"):
        raise TypeError(f"the rows must be a list of dicts, not {rows!r:.40}")
    return [row._asdict() if hasattr(type(row), "_asdict") else row for row in rows]


def new_table(rows: Any, names: Any, appended_to: list[str] | None = None) -> NewTable:
    """`appended_to` has the columns of the table that the rows are to follow. They then need no header."""
    names = list(names) if isinstance(names, (list, tuple, type({}.keys()))) else []
    rows = listed_rows(rows, bool(appended_to))
    if any(isinstance(row, dict) for row in rows):
        return table_of_dicts(rows, names)
    is_cell = [isinstance(row, str) or not hasattr(type(row), "__iter__") for row in rows]
    grid = [[row] if is_cell[n] else list(row) for n, row in enumerate(rows)]
    if appended_to and grid and not names:
        grid = [rows] if all(is_cell) and len(appended_to) > 1 else grid
        if not set(map(loose_name, grid[0])) <= set(map(loose_name, appended_to)):
            return table_of_dicts([named_cells(row, appended_to) for row in grid], [])
    return table_of_lists([names, *grid] if names and grid[:1] != [names] else grid)


def with_known_names(new: NewTable, old_names: list[str]) -> NewTable:
    """A key that only spells one of the file's columns otherwise means that column, unless it takes its place."""
    known = {loose_name(name): name for name in old_names if name in new.headings}
    spellings = {
        key: known[loose_name(key)] for key in new.headings if key not in old_names and loose_name(key) in known
    }
    for key, name in spellings.items():
        if str(key).startswith("_"):
            continue
        del new.headings[key]
        for record in new.records:
            if dict.__contains__(record, key):
                dict.__setitem__(record, name, dict.pop(record, key))
    return new
