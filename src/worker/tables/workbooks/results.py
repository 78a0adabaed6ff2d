"""Which formulas' saved results an edit makes wrong."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable

from worker.tables.workbooks.references import (
    CELL_REFERENCE,
    LAST_SHEET_COLUMN,
    LAST_SHEET_ROW,
    SheetMoves,
    formula_ranges,
)

OWN_ROW_REFERENCE = r"(?<![\w.])[\w.]+\[\[#This Row],\[[^]]*](?::\[[^]]*])?]"
MOST_RESULT_PASSES = 20


def has_hidden_inputs(formula: str) -> bool:
    """Whether it reads cells by a name, a table's column or a computed address."""
    rest = CELL_REFERENCE.sub(lambda found: "name" if found[0][0] == "[" else " ", formula)
    words = re.findall(r"(?<![\w.])[^\W\d][\w.]*\(?", rest)
    is_computed = not {"INDIRECT(", "OFFSET(", "ROW(", "COLUMN("}.isdisjoint(words)
    return is_computed or any(not word.endswith("(") and word not in ("TRUE", "FALSE") for word in words)


class StaleResults:
    """Cells are (sheet, row, column) as they were before the edit, with the sheet's name in lower case."""

    def __init__(self, formulas: dict[tuple[str, int, int], str], moves: SheetMoves) -> None:
        self.formulas, self.moves = formulas, moves
        self.changed: dict[str, dict[int, list[int]]] = {}  # sheet -> column -> its sorted rows
        self.cells: set[tuple[str, int, int]] = set()

    def spread(self, changed: Iterable[tuple[str, int, int]]) -> None:
        """Add to `cells` the formulas that depend on these, or on the moves."""
        for cell in changed:
            self._mark(cell)
        if not self.changed and self.moves.is_still:
            return
        for _ in range(MOST_RESULT_PASSES):
            count = len(self.cells)
            for cell, formula in self.formulas.items():
                if cell not in self.cells and self._is_stale(cell, formula):
                    self.cells.add(cell)
                    self._mark(cell)
            if len(self.cells) == count:
                return
        self.cells.update(self.formulas)

    def _mark(self, cell: tuple[str, int, int]) -> None:
        bisect.insort(self.changed.setdefault(cell[0], {}).setdefault(cell[2], []), cell[1])

    def _is_stale(self, cell: tuple[str, int, int], formula: str) -> bool:
        formula = re.sub(OWN_ROW_REFERENCE, f"A{cell[1] + 1}:XFD{cell[1] + 1}", formula)
        for sheet, corners in formula_ranges(formula, cell[0]):
            rows = sorted(corner.row for corner in corners if corner.row is not None) or [0, LAST_SHEET_ROW]
            columns = sorted(c.column for c in corners if c.column is not None) or [0, LAST_SHEET_COLUMN]
            if self._is_touched(sheet, rows[0], rows[-1], range(columns[0], columns[-1] + 1)):
                return True
        return has_hidden_inputs(formula)

    def _is_touched(self, sheet: str, top: int, bottom: int, columns: range) -> bool:
        moves = self.moves
        if sheet == moves.name and top < bottom and not moves.rows.is_still:
            return True
        ends = columns[0], columns[-1]
        if sheet == moves.name and len(columns) > 1 and not moves.columns.keeps_span(*ends):
            return True
        changed = self.changed.get(sheet, {}).items()
        return any(
            n in columns and bisect.bisect_left(rows, top) < bisect.bisect_right(rows, bottom) for n, rows in changed
        )
