"""Writing an edit into a workbook's sheet. What cannot be kept is refused before anything is written."""

from __future__ import annotations

import re

from worker.tables.cells.styles import is_number
from worker.tables.cells.values import CellDate, NoResult, cell_text
from worker.tables.workbooks.cells import CellWriter, is_text_cell
from worker.tables.workbooks.moves import move_book_references, move_linked_parts, move_sheet_ranges, with_contents
from worker.tables.workbooks.package import (
    SheetXml,
    WorkbookPackage,
    with_attribute,
    with_formula,
    without_result,
    xml_attribute,
    xml_element,
)
from worker.tables.workbooks.reading import ExcelWorkbook, column_letters
from worker.tables.workbooks.references import (
    LAST_SHEET_COLUMN,
    LAST_SHEET_ROW,
    CannotKeepError,
    SheetAxis,
    SheetMoves,
    copied_formula,
)
from worker.tables.workbooks.results import StaleResults
from worker.tables.write.edit import HEADER_ROW, Slot, TableEdit, comparable


class SheetEditor:
    """`book` is the workbook as it was, or None for a new one. The sheet `title` is added if it is not there."""

    def __init__(self, package: WorkbookPackage, book: ExcelWorkbook | None, title: str, edit: TableEdit) -> None:
        self.package, self.book, self.edit, self.name = package, book, edit, title.lower()
        self.parts = {name.lower(): part for name, part in (book.sheets if book else {}).items()}
        if self.name not in self.parts:
            self.parts[self.name] = package.add_sheet(title)
        self.sheet = SheetXml(package.text(self.parts[self.name]))
        others = {name: package.text(part) for name, part in self.parts.items() if name != self.name}
        self.others = {
            name: SheetXml(text)
            for name, text in others.items()
            if re.search(r"<(xm:)?f[ >o]", text) and "<sheetData" in text
        }
        self.cell_writer = CellWriter(package, book)
        self.rows, self.columns = edit.row_slots(max(self.sheet.cells, default=-1) + 1), edit.column_slots()
        if len(self.rows) > LAST_SHEET_ROW + 1 or len(self.columns) > LAST_SHEET_COLUMN + 1:
            raise ValueError("a sheet holds 1,048,576 rows and 16,384 columns at most; write a CSV file")
        self.moves = SheetMoves(title, self._row_axis(), self._column_axis())
        sheets = {self.name: self.sheet, **self.others}
        formulas = {(name, *cell): text for name, sheet in sheets.items() for cell, text in sheet.formulas.items()}
        self.stale = StaleResults(formulas, self.moves)
        self.written: set[tuple[int, int]] = set()  # old cells that get a new value
        self.old_rows = {row._place: row for row in edit.old_rows}

    def _row_axis(self) -> SheetAxis:
        places = [row._place for row in self.edit.old_rows]
        return SheetAxis(self.rows, places, max(self.sheet.cells, default=-1) + 1, LAST_SHEET_ROW)

    def _column_axis(self) -> SheetAxis:
        grid = self.edit.grid
        return SheetAxis(
            self.columns, list(grid.table.used()) if grid else [], grid.width if grid else 0, LAST_SHEET_COLUMN
        )

    def apply(self) -> None:
        self._choose_written()
        if not self.written and self.moves.is_still:
            return
        if any(part.startswith("_xmlsignatures/") for part in self.package.parts):
            raise CannotKeepError("it is signed, and an edit would break the signature")
        if not self.moves.is_still or self.written & self.sheet.formulas.keys():
            self.package.drop_formula_order()
        self._update_formulas(self.name, self.sheet)
        self._move_references()
        self._write_rows()
        self.package.put(self.parts[self.name], self.sheet.text())
        for name, sheet in self.others.items():
            before = sheet.text()
            self._update_formulas(name, sheet)
            sheet.tail = with_contents(sheet.tail, r"(?:xm:f|formula\d?)", lambda f: self.moves.formula(f, ""))
            if sheet.text() != before:
                self.package.put(self.parts[name], sheet.text())
        if self.stale.formulas:
            self.package.recalculate_on_opening()
        if self.stale.cells:
            self.edit.notes.append("formulas that use the changed cells are recalculated when it is next opened")

    def _choose_written(self) -> None:
        """A formula gives way to a new value only if its own inputs stay, as code often computes it again."""
        edit, formulas = self.edit, self.sheet.formulas
        assigned = {}
        for row, column in ((row, column) for row in self.rows for column in self.columns):
            if row.old is None or row.new is None or column.old is None or column.new is None:
                continue
            old = self.old_rows[row.old][edit.was[column.new]] if row.new != HEADER_ROW else None
            is_equal = old is not None and comparable(old) == comparable(edit.value(row.new, column.new))
            is_respelt = is_text_cell(self.sheet.cells[row.old].get(column.old, ""))
            if not edit.is_kept(row.new, column.new) and (is_respelt or not is_equal):
                assigned[row.old, column.old] = old
        self.written = assigned.keys() - formulas.keys()
        self.stale.spread((self.name, *cell) for cell in self.written)
        kept = {c for c in assigned if (self.name, *c) in self.stale.cells or isinstance(assigned[c], NoResult)}
        kept = set() if edit.options.get("plain") else kept
        replaced = assigned.keys() - self.written - kept
        self.written |= replaced
        self.stale.spread((self.name, *cell) for cell in replaced)
        for cells, what in (
            (kept, "keeps its formula (plain=True replaces it)"),
            (replaced, "no longer has a formula"),
        ):
            if cells:
                more = f", like {len(cells) - 1} more," if len(cells) > 1 else ""
                edit.notes.append(f"{column_letters(min(cells)[1])}{min(cells)[0] + 1}{more} {what}")

    def _update_formulas(self, name: str, sheet: SheetXml) -> None:
        is_ours = name == self.name
        may_lose_sharer = is_ours and bool(self.written & sheet.formulas.keys())
        for (row, column), formula in sheet.formulas.items():
            if is_ours and (self.moves.rows.point(row) is None or self.moves.columns.point(column) is None):
                continue
            cell = sheet.cells[row][column]
            if is_ours:
                cell = self._with_moved_array(cell)
            if may_lose_sharer or not self.moves.is_still:
                sheet.formulas[row, column] = self.moves.formula(formula, name, row if is_ours else None)
                cell = with_formula(cell, sheet.formulas[row, column])
            sheet.cells[row][column] = without_result(cell) if (name, row, column) in self.stale.cells else cell

    def _with_moved_array(self, cell: str) -> str:
        found = re.search(r"""<f\s[^>]*\bt=["'](?:array|dataTable)[^>]*>""", cell)
        if not found:
            return cell
        cells = xml_attribute(found[0], "ref")
        if len(set(cells.split(":"))) > 1:
            is_edited = any(self.moves.is_within(cells, *written) for written in self.written)
            if is_edited or self.moves.ranges(cells) != cells:
                raise CannotKeepError(f"one formula fills {cells}, so those cells cannot be changed or moved")
        return cell.replace(found[0], with_attribute(found[0], "ref", self.moves.ranges(cells)))

    def _move_references(self) -> None:
        header = self.edit.grid.header_place if self.edit.grid else None
        renamed = {column for row, column in self.written if row == header}
        if self.book and (renamed or not self.moves.is_still):
            linked = list(self.book.links(self.parts[self.name]).values())
            move_linked_parts(self.package, linked, self.moves, renamed)
        if not self.moves.is_still:
            move_sheet_ranges(self.sheet, self.moves)
            move_book_references(self.package, self.moves)

    def _write_rows(self) -> None:
        tags, cells = {}, {}
        like = next(iter(self.old_rows), None)
        for place, row in enumerate(self.rows):
            if row.old in self.old_rows:
                like = row.old
            model = row.old if row.old is not None or row.new == HEADER_ROW else like
            tag = self.sheet.tags.get(-1 if model is None else model)
            if tag or row.new is not None:
                tag = with_attribute(tag or "<row>", "hidden", None) if row.old is None else tag or "<row>"
                tags[place] = tag if self.moves.columns.is_still else with_attribute(tag, "spans", None)
                cells[place] = self._row_cells(row, place, model)
        self.sheet.tags, self.sheet.cells = tags, cells
        if not self.moves.is_still:
            right = max((max(row, default=0) for row in cells.values()), default=0)
            extent = f'<dimension ref="A1:{column_letters(right)}{max(cells, default=0) + 1}"/>'
            self.sheet.head = re.sub(xml_element("dimension"), extent, self.sheet.head)

    def _row_cells(self, row: Slot, place: int, model: int | None) -> dict[int, str]:
        """`model` is the old row itself, or the one whose styles and formulas a new row takes."""
        old = {} if model is None else self.sheet.cells.get(model, {})
        moved = ((self.moves.columns.point(column), xml) for column, xml in old.items() if row.old is not None)
        cells = {column: xml for column, xml in moved if column is not None}
        for at, column in enumerate(self.columns):
            if row.new is None or column.new is None:
                continue
            if row.old is None or column.old is None or (row.old, column.old) in self.written:
                filled = self._filled_down(row, place, model, column)
                is_heading = row.new == HEADER_ROW and column.old is None
                like = cells.get(at - 1, "") if is_heading else old.get(-1 if column.old is None else column.old, "")
                cells[at] = filled or self._new_cell(row.new, column.new, like, model)
        return {column: xml for column, xml in cells.items() if xml != "<c/>"}

    def _filled_down(self, row: Slot, place: int, model: int | None, column: Slot) -> str:
        """For a cell that a new row leaves empty, the formula of its neighbour."""
        if row.old is not None or model is None or column.old is None or row.new is None or column.new is None:
            return ""
        formula, cell = self.sheet.formulas.get((model, column.old)), self.sheet.cells[model].get(column.old, "")
        source = self.moves.rows.point(model)
        if not formula or source is None or 't="array"' in cell or cell_text(self.edit.value(row.new, column.new)):
            return ""
        return without_result(with_formula(cell, copied_formula(formula, place - source, 0)))

    def _new_cell(self, row: int, column: int, like: str, model: int | None) -> str:
        edit, style = self.edit, int(xml_attribute(like, "s") or 0)
        if row == HEADER_ROW:
            return self.cell_writer.cell(edit.value(row, column), like, None)
        old = self.old_rows[model].get(edit.was[column]) if model in self.old_rows and column in edit.was else None
        if is_text_cell(like) and (is_number(old) or isinstance(old, CellDate)) and column not in edit.plain:
            return self.cell_writer.text(edit.text(row, column, False), style)  # the column holds its values as text
        return self.cell_writer.cell(
            edit.value(row, column), like, None if column in edit.plain else edit.styles[column]
        )
