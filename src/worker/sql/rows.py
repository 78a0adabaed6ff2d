"""Changing the rows of a table's file as SQL says. The writer then keeps every byte that did not change."""

from __future__ import annotations

import contextlib
import json
import re
from typing import Any

from worker.sql.account import shown_path
from worker.sql.names import FieldPath
from worker.sql.scope import refuse_sql
from worker.sql.sources import file_stem
from worker.sql.statement import NamedColumn
from worker.sql.store import SqlColumn, StoredTable
from worker.sql.transaction import SqlTransaction
from worker.tables.cells.parsing import ISO_DAY, PLAIN_NUMBER, date_readings
from worker.tables.formats import open_table
from worker.tables.read.rows import TableRow
from worker.tables.write.edit import comparable
from worker.tables.write.saving import write_table


def open_records(table: StoredTable) -> Any:
    """The list in a JSON file that holds the table's own rows. None for a list inside its records, or for a log."""
    try:
        file = open_table(table.path, {**table.options, "sheet": table.source_name})
    except (KeyError, ValueError):
        return None
    is_own = not file.grid and table.source_name == (file.origin.sheet or file_stem(table.path))
    return file if is_own and {one.key.keys[0] for one in table.columns} == set(file.names) else None


class EditedRows:
    """The rows of one table in its file. The first has the rowid 1."""

    def __init__(self, tables: list[StoredTable]) -> None:
        if len(tables) > 1:
            refuse_sql(f"{tables[0].name} is made of {len(tables)} tables; change them one at a time, each by its name")
        table = self.table = tables[0]
        self.is_json = isinstance(table.columns[0].key, FieldPath)
        options = {**table.options, "sheet": table.table.sheet or None}
        file = open_records(table) if self.is_json else open_table(table.path, options)
        if not file or len(file.rows) != table.row_count:
            refuse_sql(f"SQL can read {table.name} in {shown_path(table.path)}, but not change it; edit it with Python")
        self.rows, self.names, self.sheet = list(file.rows), file.names, file.origin.sheet

    def keys(self, one: SqlColumn) -> tuple[str, ...]:
        return tuple(one.key.keys) if self.is_json else (one.column.name,)

    def holder(self, row: Any, one: SqlColumn) -> Any:
        """The dict in which a row has this column's cell."""
        for key in self.keys(one)[:-1]:
            if not isinstance(dict.get(row, key), dict):
                row[key] = {}
            row = row[key]
        return row

    def cell(self, row: Any, one: SqlColumn) -> Any:
        for key in self.keys(one):
            row = dict.get(row, key) if isinstance(row, dict) else None
        return row

    def new_cell(self, value: Any, column: NamedColumn | None = None) -> Any:
        """A value of SQL as a cell of its column."""
        if value is None:
            return None if self.is_json else ""
        if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
            value = int(value)
        if not column:
            return value
        if column.kind == "flag" and value in (0, 1):
            return column.flag_text(bool(value))
        cells = (self.cell(row, column.stored[0]) for row in self.rows)
        example = next((cell for cell in cells if cell is not None and str(cell)), None)
        if isinstance(example, bool) and str(value).lower() in ("0", "1", "true", "false"):
            return str(value).lower() in ("1", "true")
        if isinstance(example, (list, dict)) and str(value)[:1] in ("[", "{"):
            with contextlib.suppress(ValueError):
                return json.loads(value)
        if column.kind == "date" and len(days := set(date_readings(str(value)).values())) == 1:
            return value if re.match(ISO_DAY, str(value)) else days.pop()  # the writer spells it as its column does
        if column.kind == "number" and isinstance(value, str) and re.fullmatch(PLAIN_NUMBER, value):
            return float(value) if "." in value else int(value)
        return value

    def set_cell(self, row: Any, column: NamedColumn, value: Any) -> bool:
        """Whether that changed it."""
        one, cell = column.stored[0], self.new_cell(value, column)
        if comparable(self.cell(row, one)) == comparable(cell):
            return False
        self.holder(row, one)[self.keys(one)[-1]] = cell
        return True

    def add_row(self, columns: list[NamedColumn], values: Any) -> None:
        row: dict[str, Any] = {} if self.is_json else dict.fromkeys(self.names, "")
        for column, value in zip(columns, values):
            self.holder(row, column.stored[0])[self.keys(column.stored[0])[-1]] = self.new_cell(value, column)
        self.rows.append(row)

    def add_column(self, name: str, values: list[Any], place: int) -> None:
        self.names = [*self.names[:place], name, *self.names[place:]]
        for row, value in zip(self.rows, values):
            dict.__setitem__(row, name, self.new_cell(value))

    def rename_column(self, one: SqlColumn, new: str) -> None:
        """In its place. With no new name, it is dropped."""

        def renamed(record: Any, keys: tuple[str, ...]) -> Any:
            if not isinstance(record, dict):
                return record
            if len(keys) > 1:
                return {key: renamed(value, keys[1:]) if key == keys[0] else value for key, value in record.items()}
            return {new if key == keys[0] else key: value for key, value in record.items() if new or key != keys[0]}

        self.rows = [TableRow(renamed(row, self.keys(one)), row._source, row._place) for row in self.rows]
        self.names = list(renamed(dict.fromkeys(self.names), self.keys(one)))

    def save(self, transaction: SqlTransaction) -> None:
        transaction.remember(self.table.path)
        write_table(self.table.path, self.rows, None if self.is_json else self.names, sheet=self.sheet)
