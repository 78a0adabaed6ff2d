"""Where a sheet's rows and columns go in an edit, and what a formula then has to say to keep its meaning."""

from __future__ import annotations

import bisect
import functools
import re

from worker.tables.workbooks.package import CannotKeepError
from worker.tables.workbooks.references import Corner, range_corners, with_ranges
from worker.tables.write.edit import HEADER_ROW, Slot

# Other functions may count the columns of a range, as VLOOKUP does.
ORDERLESS_FORMULA = r"(?is)(?:[^(]|(?<![\w.])(?:SUM|AVERAGE|MIN|MAX|COUNTA?|IF|IFERROR|ROUND)?\()*"
POSITIONAL_REFERENCE = r"(?i)INDIRECT\(|:[\w ]+'?!"  # the latter as in Jan:Dec!B2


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
        self.added = {new for new in self.new_data if slots[new].old is None}
        self.is_inserted = min(self.added, default=last) < max((self.moved.get(p, 0) for p in places), default=0)
        self.is_shifted = any(self.moved.get(place) != place for place in range(count))
        self.is_still = not (self.growth or self.is_shifted)
        self.span = functools.lru_cache(None)(self._span)  # each row's formula may name the same long range

    def point(self, place: int) -> int | None:
        """None if it is removed."""
        if place >= self.count:
            return place if place == self.last else min(place + self.growth, self.last)
        return self.moved.get(place)

    def is_whole(self, first: int, last: int) -> bool:
        """Whether these stay side by side, and in their order."""
        start = self.point(first)
        return start is not None and all(
            self.point(n) == start + n - first for n in range(first, last + 1)[: self.count]
        )

    def covers(self, first: int, last: int) -> bool:
        return bool(self.data) and first <= self.data[0] and last >= self.data[-1]

    def is_section(self, first: int | None, last: int | None, total: int) -> bool:
        """Whether these are a whole block of the data, and `total` is the place of its subtotal."""
        if first is None or last is None or first - 1 in self.places or last not in self.places:
            return False
        return last < total and self.places.isdisjoint(range(last + 1, total + 1))

    def _span(self, first: int, last: int, may_grow: bool) -> tuple[int, int] | None:
        """With `may_grow`, a span over all of the data covers what is added to the data."""
        low, high = bisect.bisect_left(self.kept, first), bisect.bisect_right(self.kept, last)
        inside = self.kept[low:high] if self.is_sorted or low == high else [self.kept[low], self.kept[high - 1]]
        ends = sorted(self.moved[place] for place in inside)
        if ends and bisect.bisect(self.landed, ends[-1]) - bisect.bisect_left(self.landed, ends[0]) > high - low:
            raise CannotKeepError("a formula or a format covers only some of the cells that would be reordered")
        if last >= self.count:
            ends += [self.point(max(first, self.count)) or 0, self.point(last) or 0]
        if may_grow and self.covers(first, last):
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
            if not (rows := self.rows.span(*sorted((first.row, last.row)), may_grow and len(corners) > 1)):
                return None
            first, last = first._replace(row=rows[0]), last._replace(row=rows[1])
        if first.column is not None and last.column is not None:
            if not (columns := self.columns.span(*sorted((first.column, last.column)), False)):
                return None
            first, last = first._replace(column=columns[0]), last._replace(column=columns[1])
        return [first, last][: len(corners)]

    def ranges(self, text: str, may_grow: bool = True) -> str:
        """An attribute's list of ranges, less those that are removed."""
        moved = (self.corners(range_corners(part), may_grow) for part in text.split())
        return " ".join(":".join(map(str, corners)) for corners in moved if corners)

    def formula(self, formula: str, home: str, row: int | None = None, is_counted: bool = False) -> str:
        """A formula of the sheet `home`. It stands in `row`, if that is one of this sheet's."""
        singles: set[int | None] = set()
        is_counted = is_counted or not re.fullmatch(ORDERLESS_FORMULA, formula)

        def change(sheet: str, corners: list[Corner]) -> list[Corner]:
            if sheet != self.name:
                return corners
            first, last = corners[0], corners[-1]
            moved = self.corners(corners, row not in self.rows.places or last.row != row or bool(last.row_mark))
            if moved is None:
                raise CannotKeepError(f"={formula[:40]} refers to cells that would be removed")
            if cause := self._changed_meaning(first, last, row, is_counted):
                raise CannotKeepError(f"={formula[:40]} {cause}")
            singles.update([first.row] if len(corners) == 1 else [])
            if len(corners) > 1 and row is not None and self.rows.is_section(first.row, last.row, row):
                while (moved[0].row or 0) - 1 in self.rows.added:
                    moved[0] = moved[0]._replace(row=(moved[0].row or 0) - 1)
                while (moved[1].row or 0) + 1 in self.rows.added:
                    moved[1] = moved[1]._replace(row=(moved[1].row or 0) + 1)
            return moved

        is_aimed_here = home == self.name or self.name in formula.lower().replace("''", "'")
        positional = POSITIONAL_REFERENCE + (r"|OFFSET\(|HLOOKUP\(" if is_aimed_here else "")
        if (self.rows.is_shifted or self.columns.is_shifted) and re.search(positional, formula):
            raise CannotKeepError(f"={formula[:40]} finds cells by their position, so they cannot move")
        changed = with_ranges(formula, home, change)
        if (
            self.rows.added
            and len(self.rows.places) > 1
            and row not in self.rows.places
            and singles >= self.rows.places
        ):
            raise CannotKeepError(f"={formula[:40]} names each row, and would miss a new one")
        return changed

    def _changed_meaning(self, first: Corner, last: Corner, row: int | None, is_counted: bool) -> str:
        rows, top, bottom = self.rows, first.row or 0, last.row or 0
        left, right = first.column or 0, self.columns.count - 1 if last.column is None else last.column
        if is_counted and not self.columns.is_whole(left, right):
            return "counts on the order of columns that would move"
        relative = [c.row for c in (first, last) if not c.row_mark and c.row in rows.places]
        if row is None or row not in rows.places or not relative or relative == [row, row]:
            return ""
        if top < bottom and rows.covers(top, bottom) and len(relative) == 2:
            return "has no $ to show whether it should cover a new row" if bottom == row and rows.added else ""
        if rows.added and (bottom > row or (bottom == row and last.row_mark)):
            return "refers to the rows below it, and would miss a new one"
        if rows.is_sorted or rows.is_inserted or any(rows.point(n) != rows.moved[row] + n - row for n in relative):
            return "refers to another row, so rows can only be added or removed at the end"
        return ""

    def drop_formula(self, formula: str, row: int) -> None:
        """Without it, the formulas that stay may no longer show that each row builds on another."""
        if self.rows.added and self.rows.places.intersection(formula_pattern(formula)[1]) - {row}:
            raise CannotKeepError(f"={formula[:40]} refers to another row, so rows cannot be both added and removed")

    def rule(self, formula: str, down: int) -> str:
        """A conditional format's or a validation's formula, whose relative rows count from a corner that moved down."""

        def change(sheet: str, corners: list[Corner]) -> list[Corner]:
            is_relative = not any(corner.row_mark for corner in corners)
            fixed = [corner._replace(row=None) for corner in corners] if is_relative else corners
            moved = self.corners(fixed) if sheet == self.name else fixed
            if moved is None:
                raise CannotKeepError(f"the rule ={formula[:40]} refers to cells that would be removed")
            return [c._replace(row=corners[n].shifted(down).row) for n, c in enumerate(moved)] if is_relative else moved

        return with_ranges(formula, self.name, change)


def formula_pattern(formula: str) -> tuple[str, list[int]]:
    """The formula less its relative rows, and those rows."""
    rows: list[int] = []

    def change(_: str, corners: list[Corner]) -> list[Corner]:
        rows.extend(corner.row for corner in corners if corner.row is not None and not corner.row_mark)
        return [corner.shifted(-corner.row) if corner.row else corner for corner in corners]

    return with_ranges(formula, "", change), rows


def continued_formula(examples: list[tuple[int, str]], row: int, top: int) -> str:
    """For a new row, from the rows and formulas nearest to it, in a table whose data starts at `top`.

    Two examples show which references follow their row: in =A4*B1 and =A5*B1, B1 does not, though it has no $.
    """
    (place, formula), (other_place, other) = examples[0], examples[-1]
    (pattern, rows), (other_pattern, other_rows) = formula_pattern(formula), formula_pattern(other)
    if place != other_place and pattern == other_pattern:
        steps = [(one - two) / (place - other_place) for one, two in zip(rows, other_rows)]
    else:  # a cell above the headings stays, but one of another sheet could do either
        steps = [n >= top if n == place or ("!" not in formula and n < place) else -1 for n in rows]
    if not set(steps) <= {0, 1}:
        raise CannotKeepError(f"it is not clear what ={formula[:40]} would be in a new row")
    follows = iter(steps)

    def change(_: str, corners: list[Corner]) -> list[Corner]:
        return [c if c.row is None or c.row_mark or not next(follows) else c.shifted(row - place) for c in corners]

    return with_ranges(formula, "", change)
