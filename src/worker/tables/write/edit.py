"""The difference between a file's table and the rows that are to replace it. Each format writes only that."""

from __future__ import annotations

import datetime
import json
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from worker.tables.cells.parsing import PLAIN_NUMBER
from worker.tables.cells.styles import STYLE_SAMPLES, ColumnStyle, as_moment, is_number, plain_text_of, shown_mark
from worker.tables.cells.values import CellDate, CellInt, CellText, cell_text, guarded_text, is_as_read
from worker.tables.read.input import NewTable
from worker.tables.read.rows import TableFile
from worker.tables.read.totals import column_figures
from worker.tables.write.match import is_reordered, match_columns, match_rows

HEADER_ROW = -1


class Slot(NamedTuple):
    """A row or column of the result. One that is only `old` is no part of the data, and stays as it is."""

    old: int | None  # its place in the file
    new: int | None  # its place among the new rows or columns, or HEADER_ROW


def comparable(value: Any) -> Any:
    if isinstance(value, str):
        return str(value)
    if is_number(value):
        return int(value) if isinstance(value, int) else float(f"{value:.15g}") if value == value else ""
    if isinstance(value, (dict, list, tuple)):
        return json.dumps(value, default=str)
    if isinstance(value, datetime.date):
        return str(value).replace(" 00:00:00", "")
    return float(value) if isinstance(value, float) else cell_text(value)


def comparable_with(cells: list[Any], keys: list[Any], old: list[Any]) -> list[Any]:
    """The cells' `keys` in an old column's terms, so that "$5.00" and "5" both equal a 5 that was read from $5.00."""
    has_numbers = any(map(is_number, old))
    foreign = [n for n, cell in enumerate(cells) if type(cell) is str or (not has_numbers and is_number(cell))]
    read = {cell_text(cell): comparable(cell) for cell in old if is_as_read(cell)} if foreign else {}
    texts = set() if has_numbers or not foreign else {cell for cell in old if type(cell) is str}
    keys = list(keys)
    for n in foreign:
        text = cells[n] if type(cells[n]) is str else cell_text(cells[n])
        if text in read or text in texts:
            keys[n] = read.get(text, text)
        elif has_numbers and re.fullmatch(PLAIN_NUMBER, text):
            keys[n] = float(text)
    return keys


def column_sum(cells: list[Any], mark: str) -> float:
    total = round(math.fsum(column_figures(cells, mark)), 9)
    return int(total) if total.is_integer() else total


def is_spelt_alike(one: Any, other: Any) -> bool:
    """For two cells of equal value."""
    return (type(one) is type(other) and type(one) in (str, CellInt)) or cell_text(one) == cell_text(other)


def arranged(count: int, places: Sequence[int], matched: dict[int, int], total: int, start: int) -> list[Slot]:
    """Lay `total` new rows or columns among `count` old ones, of which those at `places` were data.

    `matched` gives the index in `places` of each new one that has one. With no old data, they go before `start`.
    """
    before: dict[int, list[Slot]] = {}
    anchor, is_sorted = places[0] if places else start, is_reordered(matched)
    for new in range(total):
        old = places[matched[new]] if new in matched else None
        if is_sorted:
            anchor = places[min(new, len(places) - 1)]
        elif old is not None:
            anchor = old
        before.setdefault(anchor, []).append(Slot(old, new))
    data, slots = set(places), []
    for place in range(max(count, start) + 1):
        slots += before.get(place, [])
        if place < count and place not in data:
            slots.append(Slot(place, None))
    return slots


class TableEdit:
    """With no `old` table, every row and column is new."""

    def __init__(self, old: TableFile | None, new: NewTable, options: dict[str, Any]) -> None:
        self.old, self.options = old, options
        self.grid = old.grid if old else None
        self.old_rows: list[Any] = list(old.rows) if old else []
        self.old_names = old.names if old else []
        self.new = new if new.headings else new._replace(headings={name: name for name in self.old_names})
        self.names = list(self.new.headings)
        self.cells = [self.new.column(name) for name in self.names]
        self.old_cells = {name: [dict.get(row, name) for row in self.old_rows] for name in self.old_names}
        self.notes: list[str] = []
        self.matched: dict[int, int] = {}  # new row -> old row
        self.changed: list[set[int]] = [set() for _ in self.names]  # by column, the matched rows that differ in it
        self.plain = set(range(len(self.names)) if options.get("plain") else ())  # columns that lose their style
        self.was: dict[int, Any] = {}  # new column -> its old name
        if old:
            self._compare(old)
            self._require_spellings(old)
        self.styles = self._styles()

    @property
    def is_fresh(self) -> bool:
        """Another table altogether."""
        return not self.was

    def _compare(self, old: TableFile) -> None:
        old_keys = {name: list(map(comparable, cells)) for name, cells in self.old_cells.items()}
        new_keys = {name: list(map(comparable, self.cells[n])) for n, name in enumerate(self.names)}
        names = match_columns(old_keys, new_keys)
        self.was = {n: names[name] for n, name in enumerate(self.names) if name in names}
        keys = {
            n: comparable_with(self.cells[n], new_keys[self.names[n]], self.old_cells[name])
            for n, name in self.was.items()
        }
        old_rows = list(zip(*(old_keys[name] for name in self.was.values())))
        self.matched = match_rows(old_rows, list(zip(*keys.values())), self._known_rows(old))
        for n, name in self.was.items():
            self.changed[n] = {row for row, at in self.matched.items() if keys[n][row] != old_keys[name][at]}
        is_only_respelling = not any(self.changed) and len(self.was) == len(self.names)
        if any(record._source for record in self.new.records) or any(any(map(is_as_read, c)) for c in self.cells):
            for n in self.was:  # otherwise the rows came by way of text or pandas, and plain values mean nothing
                self._respell(n, is_only_respelling)
        for n in self.plain & self.was.keys():
            self.changed[n] = set(self.matched)

    def _require_spellings(self, old: TableFile) -> None:
        """A new date or fraction cannot be spelt like its column while the column's own spelling is in doubt."""
        unsure = {column.name: column for column in old.columns if column.doubt and not column.choice}
        for n, name in self.was.items():
            if name in unsure:
                written = (cell for row, cell in enumerate(self.cells[n]) if not self.is_kept(row, n))
                if any(isinstance(cell, float) or as_moment(cell) for cell in written):
                    unsure[name].require()

    def _known_rows(self, old: TableFile) -> dict[int, int]:
        """The rows that remember their place in this very table."""
        places, known = {row._place: number for number, row in enumerate(self.old_rows)}, {}
        for number, record in enumerate(self.new.records if self.was else ()):
            source = record._source
            is_ours = source and (source.stamp, source.sheet) == (old.origin.stamp, old.origin.sheet)
            if is_ours and record._place in places:
                known[number] = places.pop(record._place)
        return known

    def _respell(self, n: int, is_only_respelling: bool) -> None:
        """Count as changed the cells of column `n` that keep their value, and that code gave another spelling."""
        cells, old = self.cells[n], self.old_cells[self.was[n]]
        equal = [row for row in self.matched if row not in self.changed[n]]
        other = [row for row in equal if not is_spelt_alike(cells[row], old[self.matched[row]])]
        self.changed[n].update(
            row
            for row in other
            if is_as_read(cells[row]) or (type(cells[row]) is str and isinstance(old[self.matched[row]], CellText))
        )
        values = [row for row in other if is_number(cell := old[self.matched[row]]) or isinstance(cell, CellDate)]
        if not values or len(equal) < len(self.matched) / 2 or any(is_as_read(c) and c != "" for c in cells):
            return
        # float(cell) is a habit as often as a wish, so it counts only when it is all that the code did to the cells.
        if is_only_respelling or not is_number(cells[values[0]]):
            self.changed[n].update(values)
            self.plain.add(n)

    def _styles(self) -> list[ColumnStyle]:
        samples = [self.old_cells[self.was[n]] if n in self.was else cells for n, cells in enumerate(self.cells)]
        styled = (cell for n, cells in enumerate(samples) if n not in self.plain for cell in cells[:STYLE_SAMPLES])
        mark = self.options.get("decimal") or shown_mark(styled, self.old.decimal if self.old else ".")
        return [ColumnStyle(cells, mark, n not in self.was) for n, cells in enumerate(samples)]

    def is_kept(self, row: int, column: int) -> bool:
        """Whether the file's cell stays as it is."""
        if row == HEADER_ROW:
            return column in self.was and self.was[column] == self.names[column]
        return column in self.was and row in self.matched and row not in self.changed[column]

    def value(self, row: int, column: int) -> Any:
        return self.new.headings[self.names[column]] if row == HEADER_ROW else self.cells[column][row]

    def text(self, row: int, column: int, is_guarded: bool) -> str:
        value, style = self.value(row, column), self.styles[column]
        if row == HEADER_ROW or column in self.plain:
            return guarded_text(plain_text_of(value)) if is_guarded else plain_text_of(value)
        text = style.csv_text(value) if is_guarded else style.text(value)
        # With no other decimals in sight, 1.234 could be taken for a thousand and more.
        grid = self.grid
        is_unclear = grid and grid.source.delimiter != "," and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)
        is_fraction = isinstance(value, float) and abs(value) < 1000
        return text + "0" if grid and is_unclear and is_fraction and not grid.table.shown_choice("number") else text

    def column_slots(self) -> list[Slot]:
        table = self.grid.table if self.grid else None
        places = list(table.used()) if table else []
        index = {name: number for number, name in enumerate(self.old_names)}
        matched = {n: index[name] for n, name in self.was.items()}
        return arranged(len(table.columns) if table else 0, places, matched, len(self.names), 0)

    def row_slots(self, count: int, header_rows: int = 1) -> list[Slot]:
        """For a file of `count` rows, in which data could start that many rows below the top of the header."""
        places = [row._place for row in self.old_rows]
        header = self.grid.header_place if self.grid else None
        skipped = self.grid.skipped if self.grid else {}
        totals = [place for place, (kind, _) in skipped.items() if kind == "total"]
        if is_reordered(self.matched) and not self.options.get("tidy") and any(p < places[-1] for p in totals):
            raise ValueError("subtotals stand between its rows, so they cannot be reordered; write to a new file")
        start = 0 if header is None else header + header_rows
        slots = arranged(count, places, self.matched, len(self.new.records), start)
        slots = [Slot(slot.old, HEADER_ROW) if slot.old == header and header is not None else slot for slot in slots]
        if self.is_fresh or self.options.get("tidy"):
            slots = [slot for slot in slots if slot.new is not None or self._is_outside(slot, start)]
        if header is None and self.names and self._needs_header():
            first = next((n for n, slot in enumerate(slots) if slot.new is not None), 0)
            slots.insert(first, Slot(None, HEADER_ROW))
        return slots

    def _is_outside(self, slot: Slot, start: int) -> bool:
        """Whether it is a Markdown table's rule or the prose around it, or a line that says how to read the file."""
        assert self.grid and slot.old is not None
        header = self.grid.header_place
        return (header is not None and header < slot.old < start) or not self.grid.source.is_row(slot.old)

    def _needs_header(self) -> bool:
        """A table that has none gets one when code names its columns."""
        if self.options.get("header") is False:
            return False
        return self.is_fresh or any(name != self.names[n] for n, name in self.was.items())

    def new_totals(self, slots: list[Slot]) -> dict[tuple[int, int], float]:
        """By old row and column, the typed totals that the edit changes. `slots` are the rows of the result."""
        found: dict[tuple[int, int], float] = {}
        if not self.grid or not self.grid.total_rows:
            return found
        positions = {slot.old: n for n, slot in enumerate(slots)}
        columns = {slot.old: slot.new for slot in self.column_slots()}
        for place, total in self.grid.total_rows.items():
            section = slots[positions.get(total.after, 0) : positions.get(place, 0)]
            old_rows = [n for n, row in enumerate(self.old_rows) if total.after < row._place < place]
            new_rows = [slot.new for slot in section if slot.new is not None and slot.new != HEADER_ROW]
            for column in total.columns if place in positions else ():
                if (n := columns.get(column)) is not None:
                    mark, old_cells = self.grid.totals.marks[column], self.old_cells[self.was[n]]
                    before = column_sum([old_cells[row] for row in old_rows], mark)
                    after = column_sum([self.cells[n][row] for row in new_rows], mark)
                    if before != after:
                        found[place, column] = after
        return found
