"""Computing a workbook's formulas, each once and only when its result is asked for."""

from __future__ import annotations

import functools
import math
import re
from collections import deque
from collections.abc import Iterator
from typing import Any, Tuple

from worker.tables.workbooks.book import CellFormula, ExcelError, StoredWorkbook
from worker.tables.workbooks.functions import (
    EXCEL_COMPARISONS,
    EXCEL_FUNCTIONS,
    EXCEL_NUMBER,
    CellArea,
    NotComputed,
    excel_operation,
    single_value,
)
from worker.tables.workbooks.references import (
    BRACKETS_PATTERN,
    RANGE_PATTERN,
    cell_address,
    range_extent,
    reference_sheet,
)

MAX_CELLS_COMPUTED_ON = 30_000_000
FORMULA_TOKEN = (
    rf'(?i)(?P<text>"(?:[^"]|"")*")|{RANGE_PATTERN}|(?P<number>{EXCEL_NUMBER})|(?P<function>[\w.]+)\('
    rf"|(?P<name>[\w.]+)(?P<columns>{BRACKETS_PATTERN})?|<>|[<>]=|\S"
)
OPERATOR_RANKS = {**dict.fromkeys(EXCEL_COMPARISONS, 1), "&": 2, "+": 3, "-": 3, "*": 4, "/": 4, "^": 5}
# Python 3.8 cannot subscript `tuple`. A cell is its sheet's name in lower case, its row and its column.
SheetCell = Tuple[str, int, int]
FormulaToken = Tuple[str, Any]


class InputsFirst(Exception):
    """Its arguments are the formula cells that have to be computed before this one."""


class FormulaCalculator:
    def __init__(self, book: StoredWorkbook) -> None:
        self.book, self.titles = book, {title.lower(): title for title in book.sheets}
        self.sheets: dict[str, dict[int, list[Any]]] = {}  # by column, with each formula until it is computed
        self.heights: dict[str, int] = {}
        self.cells_read = 0
        self.area = functools.lru_cache(256)(self._area)  # so that a range that every row names is read once
        self.call = functools.lru_cache(256, typed=True)(self._call)
        places = {str(place): name for place, name in enumerate(self.titles)}
        self.names = {
            (places.get(item.get("localSheetId")), item.get("name").lower()): item.text or ""
            for item in book.items(book.main, "definedName")
        }
        self.tables = {
            table.get("displayName", "").lower(): (
                title.lower(),
                dict(table.attrib),
                [column.get("name").lower() for column in table.iterfind("*/{*}tableColumn")],
            )
            for title, part in book.sheets.items()
            for _, kind, linked in book.links(part)
            for table in (book.items(linked, "table") if kind == "table" else ())
        }

    def columns(self, sheet: str) -> dict[int, list[Any]]:
        if sheet not in self.titles:
            raise NotComputed(f"refers to {sheet!r}, which is no sheet of this workbook")
        if sheet not in self.sheets:
            columns = self.sheets[sheet] = {}
            for row, _, cells in self.book.stored_rows(self.titles[sheet]):
                for column, (value, _) in cells.items():
                    values = columns.setdefault(column, [])
                    values += [None] * (row + 1 - len(values))
                    values[row] = float(value) if type(value) is int else value
            self.heights[sheet] = max(map(len, columns.values()), default=0)
        return self.sheets[sheet]

    def result(self, wanted: SheetCell) -> Any:
        """It keeps its own stack, as a running balance is a chain of formulas as long as its table."""
        stack, waiting = [wanted], set()
        while stack:
            sheet, row, column = cell = stack.pop()
            values = self.columns(sheet).get(column, [])
            if row >= len(values):
                return None
            try:
                if type(values[row]) is CellFormula:
                    values[row] = self.outcome(cell, values[row])
            except InputsFirst as first:
                waiting.add(cell)
                if waiting.isdisjoint(first.args):
                    stack += [cell, *reversed(first.args)]
                    continue
                values[row] = NotComputed("depends on itself")
            if type(values[row]) is NotComputed and len(values[row].args) == 1:
                values[row] = NotComputed(*values[row].args, f"{self.titles[sheet]}!{cell_address(row, column)}")
            waiting.discard(cell)
        return values[row]

    def outcome(self, cell: SheetCell, formula: CellFormula) -> Any:
        if formula.saved is not None and not self.book.is_uncomputed:
            return formula.saved
        value = self.computed(list(self.tokens(formula.text(), cell)))
        return formula.saved if isinstance(value, NotComputed) and formula.saved is not None else value

    def computed(self, tokens: list[FormulaToken]) -> Any:
        rest = deque([*tokens, ("end", "")])
        try:
            value = self._expression(rest, 0)
            self._take(rest, "end")
            value = single_value(value)
        except (ExcelError, NotComputed) as error:
            return error.with_traceback(None)
        except RecursionError:
            return NotComputed("is nested too deeply")
        return 0.0 if value is None else value

    def tokens(self, formula: str, cell: SheetCell, depth: int = 0) -> Iterator[FormulaToken]:
        """Names and a table's columns are replaced by what they stand for. What is left of them is "unknown"."""
        for found in re.finditer(FORMULA_TOKEN, formula):
            name = (found["name"] or "").lower()
            meaning = self.names.get((cell[0], name)) or self.names.get((None, name))
            if found["text"] or found["number"] or name in ("true", "false"):
                text = found[0][1:-1].replace('""', '"') if found["text"] else name == "true"
                yield "value", float(found[0]) if found["number"] else text
            elif found["range"]:
                yield "range", (reference_sheet(found, cell[0]), *range_extent(found["range"]))
            elif name in self.tables:
                yield self._table_range(name, (found["columns"] or "").lower(), cell[1])
            elif meaning and depth < 5 and not re.search(r"(?<![$\w])[A-Z]+\$?\d|\$[A-Z]+\d", meaning):
                yield from self.tokens(f"({meaning})", cell, depth + 1)
            elif found["function"]:
                yield "function", found["function"].upper().replace("_XLFN.", "", 1)
            else:
                yield "unknown" if name or found[0] in "[:!" else found[0], found[0]

    def _table_range(self, name: str, brackets: str, row: int) -> FormulaToken:
        sheet, table, headings = self.tables[name]
        rows, columns = range_extent(table["ref"])
        rows = rows[int(table.get("headerRowCount", 1)) : len(rows) - int(table.get("totalsRowCount", 0))]
        parts = re.findall(r"\[([^][]+)]", brackets)
        if "#this row" in parts and row in rows:
            parts.remove("#this row")
            rows = range(row, row + 1)
        if not set(parts) <= set(headings):
            return "unknown", name + brackets
        places = sorted(map(headings.index, parts))
        return "range", (sheet, rows, columns[places[0] : places[-1] + 1] if places else columns)

    def _area(self, sheet: str, rows: range, columns: range) -> CellArea:
        stored = self.columns(sheet)
        height = len(range(rows.start, min(rows.stop, self.heights[sheet])))
        self.cells_read += height * len(columns) if len(rows) * len(columns) > 1 else 0
        if self.cells_read > MAX_CELLS_COMPUTED_ON and len(rows) * len(columns) > 1:
            raise NotComputed(f"the workbook's formulas read over {MAX_CELLS_COMPUTED_ON:,} cells")
        slices = {column: stored.get(column, [])[rows.start : rows.stop] for column in columns}
        if any(CellFormula in map(type, values) for values in slices.values()):
            cells = ((row, n, value) for n, values in slices.items() for row, value in enumerate(values, rows.start))
            raise InputsFirst(*((sheet, row, n) for row, n, value in cells if type(value) is CellFormula))
        return CellArea([v + [None] * (height - len(v)) for v in slices.values()], (len(rows), len(columns)))

    def _expression(self, rest: deque[FormulaToken], rank: int) -> Any:
        value = self._operand(rest)
        while OPERATOR_RANKS.get(sign := rest[0][0], 0) > rank:
            rest.popleft()
            value = self._call(sign, value, self._expression(rest, OPERATOR_RANKS[sign]))
        return value

    def _operand(self, rest: deque[FormulaToken]) -> Any:
        kind, value = self._take(rest, "value", "range", "function", "(", "+", "-")
        if kind in "+-":
            value = self._operand(rest) if kind == "+" else self._call("-", 0.0, self._operand(rest))
        elif kind == "range":
            value = self.area(*value)
        elif kind != "value":
            items: list[Any] = []
            while rest[0][0] != ")":
                if items:
                    self._take(rest, ",")
                items.append(None if rest[0][0] in ",)" else self._expression(rest, 0))
            rest.popleft()
            value = self.call(value, *items)
        while rest[0][0] == "%":
            value = self._call("/", value, 100.0)
            rest.popleft()
        return value

    @staticmethod
    def _take(rest: deque[FormulaToken], *kinds: str) -> FormulaToken:
        if rest[0][0] not in kinds:
            raise NotComputed(f"uses {rest[0][1]}" if rest[0][0] == "unknown" else "has a form that is not supported")
        return rest.popleft()

    @staticmethod
    def _call(name: str, *arguments: Any) -> Any:
        """An error is returned, as it counts only in the branch that IF takes."""
        if name == "(" and len(arguments) == 1:
            return arguments[0]
        try:
            value = excel_operation(name, *arguments) if name in OPERATOR_RANKS else EXCEL_FUNCTIONS[name](*arguments)
        except (ExcelError, NotComputed) as error:
            return error
        except ZeroDivisionError:
            return ExcelError("#DIV/0!")
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError):  # arguments of another kind or number
            return NotComputed(f"uses {name}" + (" in a way that is not supported" if name in EXCEL_FUNCTIONS else ""))
        if type(value) is float and not math.isfinite(value):
            return ExcelError("#NUM!")
        return value + 0.0 if type(value) in (int, float) else value  # which also turns -0 into 0
