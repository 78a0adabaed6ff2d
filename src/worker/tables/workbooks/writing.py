"""Writing an edit into a workbook's sheet. What cannot be kept is refused before anything is written."""

from __future__ import annotations

import bisect
import os
import re
from typing import Any

from worker.tables.cells.styles import is_number
from worker.tables.cells.values import CellDate, cell_text
from worker.tables.workbooks.cells import CellWriter, is_text_cell
from worker.tables.workbooks.formulas import SheetCell
from worker.tables.workbooks.functions import NotComputed
from worker.tables.workbooks.moves import SheetAxis, SheetMoves, continued_formula
from worker.tables.workbooks.package import (
    BLANK_PARTS,
    CannotKeepError,
    SheetXml,
    WorkbookPackage,
    with_attribute,
    with_formula,
    with_result,
    xml_attribute,
    xml_element,
    zipped_parts,
)
from worker.tables.workbooks.ranges import move_book_references, move_linked_parts, move_sheet_ranges, with_contents
from worker.tables.workbooks.reading import UnknownCell
from worker.tables.workbooks.references import LAST_SHEET_COLUMN, LAST_SHEET_ROW, cell_address, range_extent
from worker.tables.workbooks.results import Recalculation
from worker.tables.write.edit import HEADER_ROW, Slot, TableEdit, comparable
from worker.text.reading import format_suffix, read_unzipped


def refuse_unknown_cells(edit: TableEdit) -> None:
    """One may stay in its sheet, but a copy of it would be an empty cell."""
    for column, cells in enumerate(edit.cells):
        for row, cell in enumerate(cells if UnknownCell in map(type, cells) else ()):
            if type(cell) is UnknownCell and not edit.is_kept(row, column):
                cell.refuse()


def workbook_bytes(path: str, edit: TableEdit, exists: bool) -> bytes:
    if not exists and format_suffix(path) == ".xlsm":
        raise ValueError("a new workbook has no macros, so its name must end in .xlsx")
    data = read_unzipped(path) if exists else zipped_parts(BLANK_PARTS)
    package = WorkbookPackage(data, os.path.basename(path))
    title = edit.old.origin.sheet if edit.old else edit.options["sheet"]
    title = title if isinstance(title, str) else "Sheet1"
    if title not in package.sheets:
        package.add_sheet(title)
        edit.notes += [f"added the sheet {title!r}"] if exists else []
    SheetEditor(package, title, edit).apply()
    if package.edited and any(part.startswith("_xmlsignatures/") for part in package.part_names):
        raise CannotKeepError("it is signed, and an edit would break the signature")
    return package.saved() if package.edited else data


def filled_range(cell: str) -> str:
    """The cells that an array formula fills, if they are several."""
    formula = cell[cell.index("<f") :]
    cells = xml_attribute(formula, "ref") if xml_attribute(formula, "t") in ("array", "dataTable") else ""
    return cells if len(set(cells.split(":"))) > 1 else ""


class SheetEditor:
    def __init__(self, package: WorkbookPackage, title: str, edit: TableEdit) -> None:
        self.package, self.edit, self.title, self.name = package, edit, title, title.lower()
        self.sheet, self.cell_writer = SheetXml(package, title), CellWriter(package)
        self.old_rows = {row._place: row for row in edit.old_rows}
        height, grid = max(self.sheet.cells, default=-1) + 1, edit.grid
        self.rows, self.columns = edit.row_slots(height), edit.column_slots()
        if len(self.rows) > LAST_SHEET_ROW + 1 or len(self.columns) > LAST_SHEET_COLUMN + 1:
            raise ValueError("a sheet holds 1,048,576 rows and 16,384 columns at most; write a CSV file")
        self.moves = SheetMoves(
            title,
            SheetAxis(self.rows, list(self.old_rows), height, LAST_SHEET_ROW),
            SheetAxis(
                self.columns, list(grid.table.used()) if grid else [], grid.width if grid else 0, LAST_SHEET_COLUMN
            ),
        )
        self.assigned = self._assigned()  # the new values of old cells
        self.examples: dict[int, list[tuple[int, str]]] = {}  # by old column, the new rows and texts of its formulas
        self.written: set[SheetCell] = set()
        self.given: dict[SheetCell, str] = {}  # what a formula's cell becomes if the formula gives another value

    def _assigned(self) -> dict[tuple[int, int], Any]:
        edit, assigned = self.edit, {}
        for row, column in ((row, column) for row in self.rows for column in self.columns):
            if row.old is None or row.new is None or column.old is None or column.new is None:
                continue
            if edit.is_kept(row.new, column.new):
                continue
            old = self.old_rows[row.old][edit.was[column.new]] if row.new != HEADER_ROW else None
            new, cell = edit.value(row.new, column.new), self.sheet.cells[row.old].get(column.old, "")
            if is_number(old) and old and cell_text(old).endswith("%") and comparable(new) == comparable(old / 100):
                raise ValueError(f"{cell_text(old)} is read and written as {old}, so {new} would be {new}%")
            is_left_out = old is not None and edit.names[column.new] not in edit.new.records[row.new]
            if is_left_out and (row.old, column.old) in self.sheet.formulas:
                continue
            if old is None or is_text_cell(cell) or comparable(old) != comparable(new):
                assigned[row.old, column.old] = new
        return assigned

    def apply(self) -> None:
        if not self.assigned and self.moves.is_still:
            return
        sheets = {self.name: self.sheet, **self._other_sheets()}
        for filled in filter(None, (filled_range(self.sheet.cells[row][n]) for row, n in self.sheet.formulas)):
            rows, columns = range_extent(filled)
            if self.moves.ranges(filled) != filled or any(r in rows and n in columns for r, n in self.assigned):
                raise CannotKeepError(f"one formula fills {filled}, so those cells cannot be changed or moved")
        is_unmerged = self._undo_merges()
        header = self.edit.grid.header_place if self.edit.grid else None
        if (renamed := {column for row, column in self.assigned if row == header}) or not self.moves.is_still:
            move_linked_parts(self.package, self.sheet, self.moves, renamed)
        for name, sheet in sheets.items():
            self._move_formulas(name, sheet)
        if is_unmerged or not self.moves.is_still:
            move_sheet_ranges(self.sheet, self.moves)
            move_book_references(self.package, self.moves)
        self._write_rows()
        self._write_totals(self.edit.new_totals(self.rows))
        if any(sheet.formulas for sheet in sheets.values()):
            if totals := self._computed_totals(self._recalculate(sheets)):
                self._write_totals(totals)
                self._recalculate(sheets)
            self.package.recalculate_on_opening()

    def _other_sheets(self) -> dict[str, SheetXml]:
        """Those that have formulas or rules."""
        texts = {title: self.package.text(part) for title, part in self.package.sheets.items() if title != self.title}
        titles = (title for title, text in texts.items() if "<sheetData" in text and re.search(r"<(xm:)?f[ >o]", text))
        return {title.lower(): SheetXml(self.package, title) for title in titles}

    def _undo_merges(self) -> bool:
        """Rows that part, or no longer share their value, each get a cell of their own."""
        rows_now, columns_now = (
            {s.old: s.new for s in slots if s.new is not None} for slots in (self.rows, self.columns)
        )
        undone = set()
        for text, (rows, columns) in self.package.merges(self.title).items():
            shown = [(row, columns[0]) for row in rows if row in rows_now and columns[0] in columns_now]
            new = [self.assigned[cell] for cell in shown if cell in self.assigned]
            is_shared = not new or (rows[0] in rows_now and new == new[:1] * len(shown))
            is_hiding = any((row, column) in self.assigned for row in rows for column in columns[1:])
            if is_shared and not is_hiding and self.moves.rows.is_whole(rows[0], rows[-1]):
                for cell in shown[1:]:
                    self.assigned.pop(cell, None)
            else:
                undone.add(text)
                self.assigned.update({(r, c): self.edit.value(rows_now[r], columns_now[c]) for r, c in shown})
        self.sheet.tail = re.sub(
            xml_element("mergeCell"), lambda m: "" if xml_attribute(m[0], "ref") in undone else m[0], self.sheet.tail
        )
        return bool(undone)

    def _move_formulas(self, name: str, sheet: SheetXml) -> None:
        """Formulas that cells share are spelt out if the first of them may move or go."""
        moves, is_ours = self.moves, name == self.name
        if moves.is_still and not (is_ours and self.assigned.keys() & sheet.formulas.keys()):
            return
        before = sheet.text()
        for (row, column), formula in sheet.formulas.items():
            place = moves.rows.point(row) if is_ours else row
            if place is None and row in self.old_rows and self.edit.matched:
                moves.drop_formula(formula.text(), row)
            if place is None or (is_ours and moves.columns.point(column) is None):
                continue
            text, cell = moves.formula(formula.text(), name, row if is_ours else None), sheet.cells[row][column]
            if is_ours and text.startswith("{"):
                cells = xml_attribute(cell[cell.index("<f") :], "ref")
                cell = cell.replace(f'ref="{cells}"', f'ref="{moves.ranges(cells, False)}"')
            elif is_ours and row in self.old_rows:
                bisect.insort(self.examples.setdefault(column, []), (place, text))
            sheet.cells[row][column] = with_formula(cell, text[1:-1] if text.startswith("{") else text)
        if not is_ours:
            sheet.tail = with_contents(sheet.tail, r"(?:xm:f|formula\d?)", lambda f: moves.formula(f, ""))
            if sheet.text() != before:
                self.package.put(sheet.part, sheet.text())

    def _write_rows(self) -> None:
        tags, cells = {}, {}
        like = next((row.old for row in self.rows if row.old in self.old_rows), min(self.old_rows, default=None))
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
            corner = cell_address(
                max(cells, default=0), max((max(row, default=0) for row in cells.values()), default=0)
            )
            self.sheet.head = re.sub(xml_element("dimension"), f'<dimension ref="A1:{corner}"/>', self.sheet.head)

    def _row_cells(self, row: Slot, place: int, model: int | None) -> dict[int, str]:
        """`model` is the old row itself, or the one whose styles a new row takes."""
        old = {} if model is None else self.sheet.cells.get(model, {})
        moved = ((self.moves.columns.point(column), xml) for column, xml in old.items() if row.old is not None)
        cells = {column: xml for column, xml in moved if column is not None}
        for at, column in enumerate(self.columns):
            is_new = row.old is None or column.old is None
            if row.new is None or column.new is None or not (is_new or (row.old, column.old) in self.assigned):
                continue
            is_heading = row.new == HEADER_ROW and column.old is None
            like = cells.get(at - 1, "") if is_heading else old.get(-1 if column.old is None else column.old, "")
            typed = self._new_cell(row.new, column.new, like, model)
            has_value = row.old is not None or bool(cell_text(self.edit.value(row.new, column.new)))
            formula = like if (row.old, column.old) in self.sheet.formulas else ""
            if row.old is None and row.new != HEADER_ROW and column.old in self.examples:
                formula = self._continued(place, column.old, like, has_value)
            cells[at] = typed if self.edit.options.get("plain") and has_value else formula or typed
            if cells[at] != typed and has_value:
                self.given[self.name, place, at] = typed
            self.written.add((self.name, place, at))
        return {column: xml for column, xml in cells.items() if xml != "<c/>"}

    def _continued(self, place: int, column: int, like: str, has_value: bool) -> str:
        """A new row's formula cell, where most of the column is formulas that are more than typed sums."""
        examples = self.examples[column]
        at = bisect.bisect(examples, (place, ""))
        nearest = (examples[max(at - 2, 0) : at][::-1] + examples[at : at + 2])[:2]
        if 2 * len(examples) < len(self.edit.matched) or not re.search("[A-Za-z]", nearest[0][1]):
            return ""
        try:
            formula = continued_formula(nearest, place, self.moves.rows.new_data[0])
        except CannotKeepError:
            if has_value:
                return ""
            raise
        return with_formula(f'<c s="{xml_attribute(like, "s") or 0}"><f/></c>', formula)

    def _new_cell(self, row: int, column: int, like: str, model: int | None) -> str:
        edit, style = self.edit, int(xml_attribute(like, "s") or 0)
        old = self.old_rows[model].get(edit.was[column]) if model in self.old_rows and column in edit.was else None
        is_plain = row == HEADER_ROW or column in edit.plain
        if is_text_cell(like) and (is_number(old) or isinstance(old, CellDate)) and not is_plain:
            return self.cell_writer.text(edit.text(row, column, False), style)  # the column holds its values as text
        return self.cell_writer.cell(edit.value(row, column), like, None if is_plain else edit.styles[column])

    def _write_totals(self, totals: dict[tuple[int, int], float]) -> None:
        for (old_row, old_column), total in totals.items():
            row, column = self.moves.rows.moved[old_row], self.moves.columns.moved[old_column]
            if (old_row, old_column) not in self.sheet.formulas:
                self.sheet.cells[row][column] = self.cell_writer.cell(
                    total, self.sheet.cells[row].get(column, ""), None
                )
                self.written.add((self.name, row, column))
        self.package.put(self.sheet.part, self.sheet.text())

    def _computed_totals(self, results: Recalculation) -> dict[tuple[int, int], float]:
        """The typed totals under columns of formulas."""
        totals, rows = {}, self.moves.rows
        with_formulas = {column for row, column in self.sheet.formulas if row in self.old_rows}
        for place, total in self.edit.grid.total_rows.items() if self.edit.grid else ():
            section = [row for row in rows.new_data if rows.moved.get(total.after, -1) < row < rows.moved.get(place, 0)]
            for old in with_formulas.intersection(total.columns, self.moves.columns.moved):
                if section and (place, old) not in self.sheet.formulas:
                    values = [results.result((self.name, row, self.moves.columns.moved[old])) for row in section]
                    if any(isinstance(value, Exception) for value in values):
                        raise CannotKeepError(f"the total in {cell_address(place, old)} could not be kept up to date")
                    totals[place, old] = sum(value for value in values if type(value) is float)
        return totals

    def _recalculate(self, sheets: dict[str, SheetXml]) -> Recalculation:
        import xml.etree.ElementTree

        given = {cell: self.package.stored_value(xml.etree.ElementTree.XML(c)) for cell, c in self.given.items()}
        results, unknown = Recalculation(self.package, self.moves, self.written, given), []
        for name, sheet in sheets.items():
            formulas = [(r, c) for r, cells in sheet.cells.items() for c, cell in cells.items() if "<f" in cell]
            values = {(row, column): results.result((name, row, column)) for row, column in formulas}
            changed = [(row, column) for row, column in formulas if row in results.changed.get((name, column), ())]
            for row, column in changed:
                cell, value = sheet.cells[row][column], values[row, column]
                if (filled := filled_range(cell)) and "<v>" in cell.replace("<v></v>", ""):
                    raise CannotKeepError(f"one formula fills {filled}, and its results would be out of date")
                is_replaced = (name, row, column) in results.replaced
                sheet.cells[row][column] = self.given[name, row, column] if is_replaced else with_result(cell, value)
                unknown += [value.args[1]] if isinstance(value, NotComputed) else []
            if changed:
                self.package.put(sheet.part, sheet.text())
        if lost := sorted(cell for cell in results.replaced if cell[1] not in self.moves.rows.added):
            more = f", like {len(lost) - 1} more," if len(lost) > 1 else ""
            self.edit.notes.append(f"{cell_address(*lost[0][1:])}{more} no longer has a formula")
        if unknown:
            self.edit.notes.append(f"{unknown[0]} has no result until a spreadsheet program saves the workbook")
        return results
