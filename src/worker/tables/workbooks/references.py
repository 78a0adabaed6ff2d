"""References such as $B$2:C9 in a workbook: finding them, and following cells that move."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from worker.tables.workbooks.reading import column_letters, column_place
from worker.tables.write.edit import HEADER_ROW, Slot

LAST_SHEET_ROW, LAST_SHEET_COLUMN = 1_048_575, 16_383
CELL_REFERENCE = re.compile(
    r'"[^"]*"|\[(?:[^][]|\[[^][]*])*]'  # text, and a table's column names, hold none
    r"|(?<![\w.$!:\]])(?P<sheet>(?:'(?:[^']|''){1,99}'|[^\W\d][\w.]*)!)?"
    r"(?P<range>\$?[A-Z]{1,3}\$?\d+(?::\$?[A-Z]{1,3}\$?\d+)?|\$?[A-Z]{1,3}:\$?[A-Z]{1,3}|\$?\d+:\$?\d+)(?![\w(!\[])"
)


class CannotKeepError(ValueError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; write to a new file")


class Corner(NamedTuple):
    """One end of a range, from 0. A whole column has no row, and a whole row no column."""

    row: int | None
    column: int | None
    row_mark: str = ""  # "$" where it is absolute
    column_mark: str = ""

    def __str__(self) -> str:
        column = "" if self.column is None else self.column_mark + column_letters(self.column)
        return column + ("" if self.row is None else f"{self.row_mark}{self.row + 1}")


def range_corners(text: str) -> list[Corner]:
    corners = []
    for part in text.split(":"):
        letters, digits = re.sub(r"[^A-Z]", "", part), re.sub(r"\D", "", part)
        row, column = int(digits) - 1 if digits else None, column_place(letters) if letters else None
        corners.append(Corner(row, column, "$" if f"${digits}" in part else "", "$" if part[0] == "$" else ""))
    return corners


def reference_sheet(found: re.Match[str], home: str) -> str:
    name = (found["sheet"] or "")[:-1]
    return (name[1:-1].replace("''", "'") if name[:1] == "'" else name or home).lower()


def formula_ranges(formula: str, home: str) -> Iterator[tuple[str, list[Corner]]]:
    """Each range with its sheet's name in lower case."""
    for found in CELL_REFERENCE.finditer(formula):
        if found["range"]:
            yield reference_sheet(found, home), range_corners(found["range"])


def with_ranges(formula: str, home: str, change: Callable[[str, list[Corner]], list[Corner]]) -> str:
    def changed(found: re.Match[str]) -> str:
        if not found["range"]:
            return found[0]
        corners = change(reference_sheet(found, home), range_corners(found["range"]))
        return (found["sheet"] or "") + ":".join(map(str, corners))

    return CELL_REFERENCE.sub(changed, formula)


def copied_formula(formula: str, down: int, right: int) -> str:
    """As it reads when it is copied to another cell."""

    def shifted(corner: Corner) -> Corner:
        row = corner.row if corner.row is None or corner.row_mark else max(corner.row + down, 0)
        column = corner.column if corner.column is None or corner.column_mark else max(corner.column + right, 0)
        return corner._replace(row=row, column=column)

    return with_ranges(formula, "", lambda _, corners: list(map(shifted, corners)))


class SheetAxis:
    """Where each of a sheet's `count` rows or columns goes. Those at `places` were the table's."""

    def __init__(self, slots: list[Slot], places: list[int], count: int, last: int) -> None:
        self.count, self.last, self.growth = count, last, len(slots) - count
        self.places = set(places)
        self.data = range(places[0], places[-1] + 1) if places else range(0)
        self.moved = {slot.old: new for new, slot in enumerate(slots) if slot.old is not None}
        self.kept, self.landed = sorted(self.moved), sorted(self.moved.values())
        self.is_sorted = self.kept != list(self.moved)
        self.new_data = [new for new, slot in enumerate(slots) if slot.new not in (None, HEADER_ROW)]
        self.is_still = not self.growth and all(slot.old == new for new, slot in enumerate(slots))

    def point(self, place: int) -> int | None:
        """None if it is removed."""
        if place >= self.count:
            return place if place == self.last else min(place + self.growth, self.last)
        return self.moved.get(place)

    def keeps_span(self, first: int, last: int) -> bool:
        return self.is_still or self.span(first, last, False) == (first, last)

    def span(self, first: int, last: int, may_grow: bool) -> tuple[int, int] | None:
        """With `may_grow`, a span over all of the data covers what is added to the data."""
        first, last = sorted((first, last))
        low, high = bisect.bisect_left(self.kept, first), bisect.bisect_right(self.kept, last)
        inside = self.kept[low:high] if self.is_sorted else [self.kept[low], self.kept[high - 1]] if low < high else []
        ends = [self.moved[place] for place in inside]
        if (
            ends
            and bisect.bisect_right(self.landed, max(ends)) - bisect.bisect_left(self.landed, min(ends)) > high - low
        ):
            raise CannotKeepError("a formula or a format covers only some of the cells that would be reordered")
        if last >= self.count:
            ends += [self.point(max(first, self.count)) or 0, self.point(last) or 0]
        if may_grow and self.data and first < last and first <= self.data[0] and last >= self.data[-1]:
            ends += self.new_data[:1] + self.new_data[-1:]
        return (min(ends), max(ends)) if ends else None


class SheetMoves:
    """How the cells of the sheet `name` move."""

    def __init__(self, name: str, rows: SheetAxis, columns: SheetAxis) -> None:
        self.name, self.rows, self.columns = name.lower(), rows, columns
        self.is_still = rows.is_still and columns.is_still

    def corners(self, corners: list[Corner], may_grow: bool = True) -> list[Corner] | None:
        """None if all of the range is removed."""
        first, last = corners[0], corners[-1]
        if first.row is not None and last.row is not None:
            if not (rows := self.rows.span(first.row, last.row, may_grow)):
                return None
            first, last = first._replace(row=rows[0]), last._replace(row=rows[1])
        if first.column is not None and last.column is not None:
            if not (columns := self.columns.span(first.column, last.column, False)):
                return None
            first, last = first._replace(column=columns[0]), last._replace(column=columns[1])
        return [first, last][: len(corners)]

    def ranges(self, text: str, may_grow: bool = True) -> str:
        """An attribute's list of ranges, less those that are removed."""
        moved = (self.corners(range_corners(part), may_grow) for part in text.split())
        return " ".join(":".join(map(str, corners)) for corners in moved if corners)

    @staticmethod
    def is_within(text: str, row: int, column: int) -> bool:
        first, last = range_corners(text)
        return (first.row or 0) <= row <= (last.row or 0) and (first.column or 0) <= column <= (last.column or 0)

    def formula(self, formula: str, home: str, row: int | None = None) -> str:
        """A formula of the sheet `home`. It stands in `row`, if that is one of this sheet's."""
        is_in_data = row in self.rows.places

        def change(sheet: str, corners: list[Corner]) -> list[Corner]:
            if sheet != self.name:
                return corners
            others = [c for c in corners if not c.row_mark and c.row != row and c.row in self.rows.places]
            if is_in_data and self.rows.is_sorted and others:
                raise CannotKeepError(f"={formula[:40]} refers to another row, so the rows cannot be reordered")
            moved = self.corners(corners, not is_in_data or bool(corners[-1].row_mark))
            if moved is None:
                raise CannotKeepError(f"={formula[:40]} refers to cells that would be removed")
            return moved

        return with_ranges(formula, home, change)

    def rule(self, formula: str, down: int) -> str:
        """A conditional format's or a validation's formula, whose relative rows count from a corner that moved down."""

        def change(sheet: str, corners: list[Corner]) -> list[Corner]:
            is_relative = not any(corner.row_mark for corner in corners)
            fixed = [corner._replace(row=None) for corner in corners] if is_relative else corners
            moved = self.corners(fixed) if sheet == self.name else fixed
            if moved is None:
                raise CannotKeepError(f"the rule ={formula[:40]} refers to cells that would be removed")
            rows = [None if corner.row is None else max(corner.row + down, 0) for corner in corners]
            return [corner._replace(row=rows[n]) for n, corner in enumerate(moved)] if is_relative else moved

        return with_ranges(formula, self.name, change)
