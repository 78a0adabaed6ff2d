"""Telling a row of totals from data: its figures are the sums of the rows above, and that is no coincidence."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from worker.tables.cells.columns import ColumnSet
from worker.tables.cells.parsing import MISSING_WORDS, cell_kind_is_value, number_readings
from worker.tables.cells.values import clean_cell

# A label decides nothing alone. It lets a sum of few and round figures count, and it makes a wrong sum a question.
TOTAL_WORD = r"(?:grand |sub-? ?|sous-)?(?:tota(?:ls?|al|le|lt|ux)|suma?|\w*summe|gesamt\w*|итого|合计|合計)"
TOTAL_LABEL = rf"(?i)\W*{TOTAL_WORD}(?:\W(.*))?|(.*) (?:sub)?total\W*"
TOTAL_STEMS = ("tota", "sum", "gesamt", "итого", "合")  # one of these is in each label
SUMMARY_LABEL = r"(?i)(average|mean|count|min|max|median)\W*"
AVERAGE_LABEL = r"(?i)(average|mean|median)\W*"
LABEL_COLUMNS = 3
DOUBTFUL_EVIDENCE, SURE_EVIDENCE = 4, 7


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
        return float(cell) if isinstance(cell, (int, float)) else None
    readings = number_readings(clean_cell(cell))[0]
    return float(readings.get(mark) or min(readings.values())) if readings else None


def column_figures(cells: Sequence[Any], mark: str) -> list[float]:
    """Those that are not zero."""
    try:
        figures = list(map(float, filter(None, cells))) if mark == "." else [math.nan]
    except (TypeError, ValueError):
        figures = [math.nan]
    if not math.isfinite(sum(figures)):
        figures = [cell_figure(cell, mark) or 0 for cell in cells]
    return list(filter(None, figures))


def coincidence_evidence(count: int, total: float) -> int:
    """How unlikely it is that `count` figures add up to the next by chance: 10, 20, 30 scores 3."""
    digits = len(f"{abs(total):.12g}".replace(".", "").strip("0"))
    if count == 2 and digits == 2:
        return 3
    return count + digits if count > 1 else count


class Section(NamedTuple):
    after: int  # the place of the blank row or total above it, or -1
    sums: dict[int, tuple[float, int]]  # by column, the sum and the count of the figures before it


class TotalRow(NamedTuple):
    after: int  # as in the Section that it sums
    columns: list[int]  # those in which it holds the sum
    evidence: int = 0
    is_whole: bool = False  # whether all its figures are sums


class TotalFinder:
    """It is given the data so far. `sample` knows the columns from the table's first rows."""

    def __init__(self, sample: ColumnSet) -> None:
        sample.settle()
        kinds = {place: column.found_kind() for place, column in sample.columns.items() if column.filled}
        numeric = {n: sample.columns[n] for n, kind in kinds.items() if kind != "date" and sample.columns[n].figures}
        self.marks = {place: column.choice or column.shown_choice("number") or "." for place, column in numeric.items()}
        self.dated = next((place for place, kind in kinds.items() if kind == "date"), None)
        self.named = [place for place in kinds if place not in self.marks]
        self.sums = dict.fromkeys(self.marks, (0.0, 0))
        self.top = Section(-1, dict(self.sums))
        self.sections: deque[Section] = deque(maxlen=200)
        self.previous: Sequence[Any] = ()

    def add(self, columns: Sequence[Sequence[Any]]) -> None:
        if columns:
            self.previous = [clean_cell(cells[-1]) for cells in columns]
            for place, mark in self.marks.items():
                figures, (total, count) = column_figures(columns[place], mark), self.sums[place]
                self.sums[place] = total + sum(figures), count + len(figures)

    def end_section(self, place: int) -> None:
        if self.sections and self.sections[-1].sums == self.sums:
            self.sections.pop()
        self.sections.append(Section(place, dict(self.sums)))

    def figures(self, row: Sequence[Any]) -> dict[int, float]:
        found = {place: cell_figure(row[place], mark) for place, mark in self.marks.items()}
        return {place: figure for place, figure in found.items() if figure is not None}

    def texts(self, row: Sequence[Any]) -> list[Any]:
        figures = self.figures(row) if row else {}
        return [cell for n, cell in enumerate(row) if n not in figures and str(cell).lower() not in MISSING_WORDS]

    def is_nameless(self, row: Sequence[Any]) -> bool:
        """Whether it lacks what makes a row a record: its date or, in a table without dates, any text."""
        if self.dated is not None:
            return not cell_kind_is_value(row[self.dated])
        return all(row[place] == "" for place in self.named or list(self.marks)[:1])

    def dwarfs(self, row: Sequence[Any], others: list[list[Any]]) -> bool:
        """Whether it is large enough to be the total of a long table, of which `others` are a few rows."""
        return any(
            abs(figure) > sum(map(abs, column_figures([other[n] for other in others], self.marks[n])))
            for n, figure in self.figures(row).items()
        )

    def summed(self, row: Sequence[Any]) -> TotalRow | None:
        """The rows above whose sums it holds best."""
        figures, found = self.figures(row), []
        for section in (self.top, *self.sections):
            columns, evidence = [], 0
            for place, figure in figures.items():
                total, count = (now - before for now, before in zip(self.sums[place], section.sums[place]))
                # Cells that were rounded for show may miss their total by a few cents.
                slack = min(0.006 * (count + 1), 0.05, abs(figure) / 100 or 1e-9)
                if math.isclose(figure, total, rel_tol=1e-9, abs_tol=slack):
                    columns.append(place)
                    evidence = max(evidence, coincidence_evidence(int(count), figure))
            is_whole = len(columns) == len(figures)
            if columns and (evidence or is_whole):
                found.append(TotalRow(section.after, columns, evidence, is_whole))
        return max(found, key=lambda total: (bool(total.evidence), len(total.columns)), default=None)

    def verdict(self, row: Sequence[Any], total: TotalRow | None, is_last: bool, is_edge: bool, is_apart: bool) -> str:
        """Gives "total", "unsure" or "data". A row at the edge is among the last few, and one apart follows a blank."""
        label, texts = total_label(row), self.texts(row)
        rest = (label[1] or label[2] or "").strip(" :()-") if label else ""
        # "Total North" may name the group above it. "Total Wine" is a payee, and "Total, France" a firm.
        if label and (not rest or rest in self.previous):
            has_own_text = any(cell != label[0] and cell not in self.previous for cell in texts)
            if has_own_text:
                return "total" if total and total.evidence and is_last else "data"
            return "total" if total else "unsure"
        if len(texts) > 1:
            return "unsure" if label and is_last and total and total.evidence > 2 else "data"
        if re.fullmatch(AVERAGE_LABEL, str(row[0])):
            return "unsure"
        if self.is_nameless(row):
            if total and total.evidence > 2 and (total.is_whole or is_last or label):
                return "total"
            is_balance = self.dated is not None and texts and (is_edge or not self.previous)
            return "unsure" if is_balance or (is_last and self.named and self.previous) else "data"
        if not is_last or self.dated is not None:
            return "data"
        return self._last_verdict(total, bool(label), is_apart or len(texts) < len(self.texts(self.previous)))

    @staticmethod
    def _last_verdict(total: TotalRow | None, is_labelled: bool, stands_out: bool) -> str:
        if not total or total.evidence < 3:
            return "unsure" if is_labelled else "data"
        evidence = total.evidence + (3 if stands_out else 0)
        if is_labelled or (evidence >= SURE_EVIDENCE and (total.is_whole or stands_out)):
            return "total"
        if not total.is_whole:
            return "unsure" if evidence >= SURE_EVIDENCE else "data"
        return "unsure" if evidence >= DOUBTFUL_EVIDENCE else "data"
