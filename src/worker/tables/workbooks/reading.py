"""A workbook's sheets as rows of the values that they show."""

from __future__ import annotations

import contextlib
import datetime
import functools
import itertools
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from worker.run.facts import chosen_reading, note_readings, settled_reading
from worker.tables.cells.styles import is_number
from worker.tables.cells.values import NoResult, make_duration, make_number
from worker.tables.read.grid import GridReader, RowSource
from worker.tables.read.layout import EDGE_ROWS
from worker.tables.workbooks.book import CellFormula, StoredWorkbook
from worker.tables.workbooks.formulas import FormulaCalculator
from worker.tables.workbooks.functions import NotComputed
from worker.tables.workbooks.references import cell_address, column_letters

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SHEET_MEMORY = 8  # bytes for each byte of a sheet's XML


class UnknownCell(NoResult):
    """It has no value to compute on. `refuse` raises the error, or the question, that says why."""

    def __init__(self) -> None:
        self.reason = ""
        self.refuse: Callable[[], Any] = self._fail

    def _fail(self) -> None:
        raise ValueError(f"{self.reason}; open the workbook in a spreadsheet program and save it")


def is_summing_row(cells: dict[int, tuple[Any, int]]) -> bool:
    """It has no typed figure, and a formula that does nothing but sum its own column."""
    if any(type(value) is float for value, _ in cells.values()):
        return False
    formulas = ((column_letters(n), value.text()) for n, (value, _) in cells.items() if type(value) is CellFormula)
    return any(
        re.fullmatch(rf"(?i)(ROUND\()?(SUM\(|SUBTOTAL\(\d+,)((\$?{own}\$?\d+[:,]?)+|\w*\[[^]#]+])\)(,\d\))?", text)
        for own, text in formulas
    )


class ExcelWorkbook(StoredWorkbook):
    def __init__(self, path: str) -> None:
        super().__init__(path, os.path.basename(path))
        self.path = path
        self.with_results = True  # otherwise a formula is unknown
        self.hidden_rows = 0  # among those that have been read

    @functools.cached_property
    def calculator(self) -> FormulaCalculator:
        return FormulaCalculator(self)

    def choose(self, sheet: Any) -> str:
        """A sheet's name, from its name in any case or its place from 0."""
        for place, name in enumerate(self.sheets):
            if sheet == place or str(sheet).strip().lower() == name.strip().lower():
                return name
        raise KeyError(f"no sheet {sheet!r}; the sheets are {list(self.sheets)}")

    def table_sheets(self) -> list[str]:
        """The visible ones that are more than a column of remarks, if there are any."""
        visible = [name for name in self.sheets if name not in self.hidden] or list(self.sheets)
        starts = {name: [row[2] for row in itertools.islice(self.stored_rows(name), EDGE_ROWS)] for name in visible}
        wide = [name for name, rows in starts.items() if any(len(cells) > 1 for cells in rows)]
        return wide or [name for name, rows in starts.items() if any(rows)] or visible

    def rows(self, sheet: str, summing: set[int]) -> Iterator[list[Any]]:
        """It adds to `summing` the place of each row with a formula that sums the cells above it."""
        merges: dict[int, list[tuple[int, int]]] = {}  # by top row, the column and the bottom row
        for rows, columns in self.merges(sheet).values():
            merges.setdefault(rows[0], []).append((columns[0], rows[-1]))
        covered: dict[int, tuple[int, Any]] = {}  # by column, the bottom row and the value
        count, mixed = 0, self._mixed_columns(sheet)
        for row, is_hidden, stored in self.stored_rows(sheet):
            if is_summing_row(stored):
                summing.add(row)
            cells = {}
            for column, (value, style) in stored.items():
                if type(value) is CellFormula:
                    cells[column] = self._result(sheet, row, column, value, style)
                elif value != "":
                    cells[column] = self._shown(value, style)
                if column in mixed and style in self.currencies and is_number(cells.get(column)):
                    cells[column] = f"{self.currencies[style]} {cells[column]}"
            covered = {column: merge for column, merge in covered.items() if row <= merge[0]}
            if cells:  # a row with nothing of its own only makes the one above taller
                cells.update((column, value) for column, (_, value) in covered.items())
            for column, bottom in merges.get(row, ()):
                covered[column] = bottom, self._merged(sheet, row, column, cells.get(column, ""))
            self.hidden_rows += is_hidden and bool(cells)
            yield from ([] for _ in range(row - count))
            yield [cells.get(column, "") for column in range(max(cells, default=-1) + 1)]
            count = row + 1

    def _mixed_columns(self, sheet: str) -> set[int]:
        """Those formatted in several currencies. Their cells are read with their signs, so as not to be added up."""
        signs: dict[int, set[str]] = {}
        for _, _, cells in self.stored_rows(sheet) if len(set(self.currencies.values())) > 1 else ():
            for column, (value, style) in cells.items():
                if style in self.currencies and not isinstance(value, str):
                    signs.setdefault(column, set()).add(self.currencies[style])
        return {column for column, found in signs.items() if len(found) > 1}

    def _result(self, sheet: str, row: int, column: int, formula: CellFormula, style: int) -> Any:
        if not self.with_results:
            return UnknownCell()
        value = formula.saved
        if value is None or self.is_uncomputed:
            value = self.calculator.result((sheet.lower(), row, column))
        if not isinstance(value, NotComputed):
            return self._shown(value, style)
        cell, address, (cause, source) = UnknownCell(), f"{sheet}!{cell_address(row, column)}", value.args
        cell.reason = f"{address} in {os.path.basename(self.path)} has no saved result, and ={formula.text()[:60]} "
        cell.reason += cause if source == address else f"depends on {source}, which {cause}"
        return cell

    def _merged(self, sheet: str, row: int, column: int, value: Any) -> Any:
        """What the rows below the first get. A label is each row's, but an amount may be meant to count once."""
        if isinstance(value, (str, bool)):
            return value
        topic = f"numbers merged in column {column_letters(column)} of {sheet}"
        if chosen := chosen_reading(self.path, topic):
            return value if chosen == "each" else ""
        cell = UnknownCell()
        cell.reason = f"{value} in {sheet}!{cell_address(row, column)} is merged over several rows"
        readings = {"once": "count it once", "each": "count it in each row"}
        cell.refuse = functools.partial(
            settled_reading, self.path, topic, f"{cell.reason}. How does it count?", readings
        )
        return cell

    def _shown(self, value: Any, style: int) -> Any:
        if type(value) not in (int, float):
            return value if isinstance(value, bool) else str(value)
        shown = self.formats.get(style, "")
        if shown == "duration":
            return make_duration(round(value * 86400, 3))
        if shown == "date" and 0 <= value < 2_950_000:
            text = str(self.first_day(value) + datetime.timedelta(seconds=round(value * 86400)))
            return text[11:] if value < 1 else text.replace(" 00:00:00", "")
        if shown.endswith("%"):
            plain, rounded = f"{value * 100:.15g}", f"{value * 100:.{shown.count('0')}f}"
            return make_number(plain, f"{rounded if float(rounded) == float(plain) else plain}%")
        text = str(value) if type(value) is int else f"{value:.15g}"
        return text.zfill(len(shown)) if shown.startswith("0") and text.isdigit() else make_number(text)


class SheetSource(RowSource):
    """The sheet that is `wanted`, or else the first that shows a table."""

    def __init__(self, path: str, wanted: Any, sample: int = 0, with_results: bool = True) -> None:
        super().__init__()
        self.path, self.max_rows, self.with_results = path, sample // 100 or None, with_results
        with contextlib.closing((book := ExcelWorkbook(path)).archive):
            self.sheets = list(book.sheets)
            self.sheet = book.table_sheets()[0] if wanted is None else book.choose(wanted)
            self.memory = book.archive.getinfo(book.sheets[self.sheet]).file_size * SHEET_MEMORY
        if self.sheet in book.hidden:
            self.notes.append(f"the sheet {self.sheet!r} is hidden")

    def batches(self) -> Iterator[list[list[Any]]]:
        count = 0
        with contextlib.closing((book := ExcelWorkbook(self.path)).archive):
            book.with_results = self.with_results
            rows = itertools.islice(book.rows(self.sheet, self.summing_rows), self.max_rows)
            for batch in iter(lambda: list(itertools.islice(rows, 5000)), []):
                count += len(batch)
                self.whole = count != self.max_rows
                yield batch
        if book.hidden_rows:
            self.notes.append(f"the rows that {self.sheet!r} hides are read too")


def sheet_headings(path: str, sheet: str) -> set[str]:
    grid = GridReader(SheetSource(path, sheet, 100 * EDGE_ROWS, False), {})
    list(grid.batches())
    return {str(heading).casefold() for heading in grid.header} - {""}


def sheets_to_read(path: str) -> list[str]:
    """What a workbook means when no sheet is named. Where others have the first one's headings, the user says."""
    with contextlib.closing((book := ExcelWorkbook(path)).archive):
        first, *others = book.table_sheets()
    own = sheet_headings(path, first) if others else set()
    headings = {sheet: sheet_headings(path, sheet) for sheet in others}
    alike = [first, *(sheet for sheet, its in headings.items() if 2 * len(own & its) > len(own | its))]
    if len(alike) > 1:
        names = ", ".join(alike)
        question = f"{os.path.basename(path)} has the sheets {names}, with the same columns. Which do you mean?"
        readings = {"*": "all of them", **{sheet: f"only {sheet}" for sheet in alike}}  # no sheet can be called *
        chosen = settled_reading(path, f"sheets {names}", question, readings)
        alike = alike if chosen == "*" else [chosen]
    if len(book.sheets) > len(alike):
        note_readings(path, [f"read sheet {', '.join(map(repr, alike))} of {list(book.sheets)}"])
    return alike
