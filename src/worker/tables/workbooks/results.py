"""Computing anew the formulas that an edit bears on. The others keep the results that were saved."""

from __future__ import annotations

import functools
from typing import Any

from worker.tables.workbooks.book import CellFormula, StoredWorkbook
from worker.tables.workbooks.formulas import FormulaCalculator, SheetCell
from worker.tables.workbooks.functions import NotComputed, comparison_key
from worker.tables.workbooks.moves import SheetMoves


class Recalculation(FormulaCalculator):
    """`given` has the values that code gave to formula cells. Those that a formula does not arrive at replace it."""

    def __init__(self, book: StoredWorkbook, moves: SheetMoves, written: set[SheetCell], given: dict[SheetCell, Any]):
        super().__init__(book)
        self.moves, self.given = moves, given
        self.replaced: set[SheetCell] = set()
        self.changed: dict[tuple[str, int], set[int]] = {}  # the rows, by sheet and column
        self.is_changed = functools.lru_cache(None)(self._is_changed)
        for sheet, row, column in written:
            self.changed.setdefault((sheet, column), set()).add(row)

    def outcome(self, cell: SheetCell, formula: CellFormula) -> Any:
        tokens, value = list(self.tokens(formula.text(), cell)), formula.saved
        if value is None or any(self._is_stale(*token) for token in tokens):
            value = self.computed(tokens)
        if cell in self.given and comparison_key(self.given[cell]) != comparison_key(value):
            value = self.given[cell]
            self.replaced.add(cell)
        if value != formula.saved or cell in self.given:
            self.changed.setdefault((cell[0], cell[2]), set()).add(cell[1])
        return value

    def _is_stale(self, kind: str, value: Any) -> bool:
        if kind == "function":
            return value in ("INDIRECT", "OFFSET") or (value in ("ROW", "COLUMN") and not self.moves.is_still)
        return kind == "unknown" or (kind == "range" and self.is_changed(*value))

    def _is_changed(self, sheet: str, rows: range, columns: range) -> bool:
        spans = (self.moves.rows, rows), (self.moves.columns, columns)
        if sheet == self.moves.name and any(len(span) > 1 and not axis.is_still for axis, span in spans):
            return True
        try:
            self.area(sheet, rows, columns)  # which has its formulas computed first
        except NotComputed:
            return True
        changed = (found for (name, column), found in self.changed.items() if name == sheet and column in columns)
        return any(not found.isdisjoint(rows) for found in changed)
