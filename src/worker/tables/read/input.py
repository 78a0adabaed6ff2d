"""The rows that code hands to write_table, in whatever shape, as dicts under one list of names."""

from __future__ import annotations

import functools
import itertools
from typing import Any, NamedTuple

from worker.tables.cells.values import make_number
from worker.tables.read.dialect import guess_delimiter, split_rows
from worker.tables.read.layout import column_names
from worker.tables.read.rows import TableRow, sourced_row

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
    return sourced_row(cells, getattr(row, "_source", None), getattr(row, "_place", 0))


def table_of_dicts(rows: list[Any], names: list[Any]) -> NewTable:
    strays = [row for row in rows[1:] if not isinstance(row, dict)]  # a first list is the header, which dicts give
    if strays:
        raise TypeError(f"the rows must be all dicts or all lists, but one is {strays[0]!r}")
    records = [copied_record(row, names) for row in rows if isinstance(row, dict)]
    read_first = sorted(records, key=lambda record: record._source is None)  # a new row does not reorder the columns
    return NewTable({name: name for name in names or itertools.chain.from_iterable(read_first)}, records)


def table_of_lists(grid: list[list[Any]]) -> NewTable:
    """The first is the header."""
    width = max(map(len, grid), default=0)
    names = column_names(grid[0], width) if grid else []
    records = [copied_record(dict(zip(names, row)), []) for row in grid[1:]]  # noqa: B905
    return NewTable(dict(itertools.zip_longest(names, grid[0] if grid else (), fillvalue="")), records)


def new_table(rows: Any, names: Any) -> NewTable:
    """From dicts, lists, text, a dict of columns or of single values, or a DataFrame."""
    rows = rows.to_dict("records") if hasattr(rows, "iterrows") else rows
    if isinstance(rows, str):
        return table_of_lists([row for row in split_rows(rows, guess_delimiter(rows)) if row])
    if isinstance(rows, dict):
        if rows and all(isinstance(column, (list, tuple)) for column in rows.values()):
            return table_of_lists([list(rows), *map(list, itertools.zip_longest(*rows.values()))])
        rows = [{"name": key, **value} if isinstance(value, dict) else (key, value) for key, value in rows.items()]
    if not hasattr(rows, "__iter__"):
        raise TypeError(f"the rows must be a list of dicts, not {rows!r:.40}")
    names = list(names) if isinstance(names, (list, tuple, type({}.keys()))) else []
    rows = [row._asdict() if hasattr(row, "_asdict") else row for row in rows]
    if any(isinstance(row, dict) for row in rows):
        return table_of_dicts(rows, names)
    grid = [[row] if isinstance(row, str) or not hasattr(row, "__iter__") else list(row) for row in rows]
    return table_of_lists([names, *grid] if names and grid[:1] != [names] else grid)
