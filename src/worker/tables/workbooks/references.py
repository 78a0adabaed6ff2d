"""References such as $B$2:C9: finding them in a formula, and rewriting them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

LAST_SHEET_ROW, LAST_SHEET_COLUMN = 1_048_575, 16_383
RANGE_PATTERN = (
    r"(?<![\w.$!:\]])(?P<sheet>(?:'(?:[^']|''){1,99}'|[^\W\d][\w.]*)!)?"
    r"(?P<range>\$?[A-Z]{1,3}\$?\d+(?::\$?[A-Z]{1,3}\$?\d+)?|\$?[A-Z]{1,3}:\$?[A-Z]{1,3}|\$?\d+:\$?\d+)(?![\w.(!\[])"
)
BRACKETS_PATTERN = r"\[(?:[^][]|\[[^][]*])*]"
CELL_REFERENCE = rf'(?i)"[^"]*"|{BRACKETS_PATTERN}|{RANGE_PATTERN}'  # text and a table's column names hold none


def column_place(letters: str) -> int:
    """0 for A."""
    place = 0
    for letter in letters:
        place = place * 26 + ord(letter) - 64
    return place - 1


def column_letters(place: int) -> str:
    return (column_letters(place // 26 - 1) if place > 25 else "") + chr(65 + place % 26)


def cell_address(row: int, column: int) -> str:
    return f"{column_letters(column)}{row + 1}"


class Corner(NamedTuple):
    """One end of a range, from 0. A whole column has no row, and a whole row no column."""

    row: int | None
    column: int | None
    row_mark: str = ""  # "$" where it is absolute
    column_mark: str = ""

    def __str__(self) -> str:
        column = "" if self.column is None else self.column_mark + column_letters(self.column)
        return column + ("" if self.row is None else f"{self.row_mark}{self.row + 1}")

    def shifted(self, down: int, right: int = 0) -> Corner:
        row = self.row if self.row is None or self.row_mark else max(self.row + down, 0)
        column = self.column if self.column is None or self.column_mark else max(self.column + right, 0)
        return Corner(row, column, self.row_mark, self.column_mark)


def range_corners(text: str) -> list[Corner]:
    corners = []
    for part in text.upper().split(":"):
        letters, digits = part.strip("$0123456789"), part.lstrip("$ABCDEFGHIJKLMNOPQRSTUVWXYZ")
        row, column = int(digits) - 1 if digits else None, column_place(letters) if letters else None
        corners.append(Corner(row, column, "$" if f"${digits}" in part else "", "$" if part[:1] == "$" else ""))
    return corners


def range_extent(text: str) -> tuple[range, range]:
    """Its rows and its columns."""
    corners = range_corners(text)
    rows = sorted(c.row for c in corners if c.row is not None) or [0, LAST_SHEET_ROW]
    columns = sorted(c.column for c in corners if c.column is not None) or [0, LAST_SHEET_COLUMN]
    return range(rows[0], rows[-1] + 1), range(columns[0], columns[-1] + 1)


def reference_sheet(found: re.Match[str], home: str) -> str:
    """In lower case."""
    name = (found["sheet"] or "")[:-1]
    return (name[1:-1].replace("''", "'") if name[:1] == "'" else name or home).lower()


def with_ranges(formula: str, home: str, change: Callable[[str, list[Corner]], list[Corner]]) -> str:
    def changed(found: re.Match[str]) -> str:
        if not found["range"]:
            return found[0]
        corners = change(reference_sheet(found, home), range_corners(found["range"]))
        return (found["sheet"] or "") + ":".join(map(str, corners))

    return re.sub(CELL_REFERENCE, changed, formula)
