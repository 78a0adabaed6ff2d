"""Telling a row of totals from data. A label only suggests one: its figures must be the sums of the rows above."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Sequence
from typing import Any

from worker.tables.cells.values import MISSING_WORDS, cell_kind, clean_cell, number_readings

TOTAL_WORD = (
    r"(?:grand |sub-? ?|sous-)?(?:totals?|sum|summe|gesamt(?:summe)?|zwischensumme|totaal|totale|totaux|totalt|suma"
    r"|итого|合计|合計)"
)
TOTAL_LABEL = rf"(?i)\W*{TOTAL_WORD}(?:\W(.*))?|(.*) (?:sub)?total\W*"
TOTAL_STEMS = ("tota", "sum", "gesamt", "итого", "合")  # one of these is in each label
SUMMARY_LABEL = r"(?i)(average|mean|count|min|max|median)\W*"
LABEL_COLUMNS = 3


def total_label(row: Sequence[Any]) -> re.Match[str] | None:
    cells = (cell for cell in row[:LABEL_COLUMNS] if isinstance(cell, str) and len(cell) < 40)
    return next(filter(None, (re.fullmatch(TOTAL_LABEL, cell) for cell in cells)), None)


def may_hold_label(cells: Sequence[Any]) -> bool:
    """A quick look at a whole column."""
    try:
        text = "\0".join(cells).lower()
    except TypeError:
        text = "\0".join(map(str, cells)).lower()
    return any(stem in text for stem in TOTAL_STEMS) and any(total_label([clean_cell(cell)]) for cell in set(cells))


def cell_figure(cell: Any, mark: str) -> float | None:
    if not isinstance(cell, str):
        return float(cell)
    readings = number_readings(clean_cell(cell))[0]
    return float(readings.get(mark) or min(readings.values())) if readings else None


def column_sum(cells: Sequence[Any], mark: str) -> float:
    try:
        total = sum(map(float, filter(None, cells))) if mark == "." else math.nan
    except ValueError:
        total = math.nan
    return total if math.isfinite(total) else sum(cell_figure(cell, mark) or 0 for cell in cells)


class RunningTotals:
    """The sums of the data so far, for the columns whose decimal mark is in `marks`."""

    def __init__(self, marks: dict[int, str]) -> None:
        self.marks = marks
        self.sums = dict.fromkeys(marks, 0.0)
        self.rows = 0
        self.starts: deque[tuple[int, dict[int, float]]] = deque(maxlen=200)  # the rows and sums before each section
        self.previous: Sequence[Any] = ()

    def add(self, columns: Sequence[Sequence[Any]]) -> None:
        if columns:
            self.rows += len(columns[0])
            self.previous = [clean_cell(cells[-1]) for cells in columns]
            for place, mark in self.marks.items():
                self.sums[place] += column_sum(columns[place], mark)

    def end_section(self) -> None:
        if not self.starts or self.starts[-1][0] < self.rows:
            self.starts.append((self.rows, dict(self.sums)))

    def is_total(self, row: Sequence[Any], label: re.Match[str], is_last: bool) -> bool:
        rest = (label[1] or label[2] or "").strip(" :()-")
        # "Total North" may name the group above it, and "Total sales" may end the table. "Total Wine" is a payee.
        is_bare = not rest or rest in self.previous
        texts = [cell for cell in row if cell_kind(cell) in ("text", "date") and cell != label[0]]
        has_own_text = any(cell not in self.previous and str(cell).lower() not in MISSING_WORDS for cell in texts)
        if not (is_last or (is_bare and not has_own_text)) or (texts and not is_bare):
            return False
        figures = {place: cell_figure(row[place], mark) for place, mark in self.marks.items()}
        filled = {place: figure for place, figure in figures.items() if figure}
        for rows, before in [(0, dict.fromkeys(self.marks, 0.0)), *self.starts]:
            fits = [self._fits(figure, self.sums[n] - before[n], self.rows - rows) for n, figure in filled.items()]
            if is_bare and self.rows > rows and any(fits):  # other columns may hold a mean or a rate
                return True
            if self.rows > rows + 1 and fits and all(fits):
                return True
        return False

    @staticmethod
    def _fits(figure: float, total: float, rows: int) -> bool:
        """Cells that were rounded for show may miss their total by a few cents."""
        return math.isclose(figure, total, rel_tol=1e-9, abs_tol=min(0.006 * (rows + 1), 0.05, abs(figure) / 100))
