"""A table's cells: values that remember their text."""

from __future__ import annotations

import datetime
import re
import unicodedata
from typing import Any

from worker.tables.cells.parsing import is_amount

DATE_ATTRIBUTES = ("year", "month", "day", "weekday", "isoweekday", "isocalendar", "strftime")


def cleaning_method(name: str) -> Any:
    """The number stays as it is, but for a minus that is taken off. What text is left is kept, for isdigit."""

    def method(self: TextLikeNumber, *arguments: Any) -> Any:
        before = getattr(self, "cleaned", str(self))
        try:
            after = getattr(before, name)(*arguments)
        except TypeError:  # as in replace(None, 0), which is meant for an empty cell
            return self
        if after == before:
            return self
        value: Any = self
        if before == "-" + after:
            value = abs(value)
        cell = spelled(CleanedFloat if isinstance(self, float) else CleanedInt, value, cell_text(value))
        cell.cleaned = after
        return cell

    return method


class TextLikeNumber:
    """Small models clean and compare a cell as if it were still text. That must not fail, or silently miss."""

    __slots__ = ()

    replace, strip, lstrip, rstrip, lower, upper = map(
        cleaning_method, ("replace", "strip", "lstrip", "rstrip", "lower", "upper")
    )

    def isdigit(self) -> bool:
        return str(getattr(self, "cleaned", self)).isdigit()

    isnumeric = isdecimal = isdigit

    def __eq__(self, other: object) -> bool:
        return other in (str(self), getattr(self, "text", None)) if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class CellInt(TextLikeNumber, int):
    __slots__ = ()
    __hash__ = int.__hash__


class SpelledInt(CellInt):
    """One such as $1,200. It is a class apart because an int with an attribute takes ten times the memory."""

    text: str


class CellFloat(TextLikeNumber, float):
    __slots__ = ("text",)  # 10.50 is written back as 10.50
    __hash__ = float.__hash__
    text: str


class CleanedInt(SpelledInt):
    cleaned: str


class CleanedFloat(CellFloat):
    __slots__ = ("cleaned",)


class CellDuration(CellFloat):
    """A number of hours, which prints as 36:30:00."""

    __slots__ = ()

    def __str__(self) -> str:
        return self.text

    def total_seconds(self) -> float:
        return round(self * 3600, 3)


class CellText(str):
    """Text that the file spells otherwise: with spaces around it, or as N/A for an empty cell."""

    __slots__ = ("text",)
    text: str


class CsvFormula(CellText):
    """A cell of a text file that starts like a formula, or is guarded against being one."""

    __slots__ = ()


class NoResult(str):
    """The empty value of a workbook's formula that was saved without its result."""

    __slots__ = ()


def numeric_method(name: str) -> Any:
    def method(self: NumberText, other: Any) -> Any:
        other = getattr(other, "number", other)
        if not isinstance(other, (int, float)):
            return getattr(str, name, lambda *_: NotImplemented)(self, other)
        mine = self.number if isinstance(other, int) else float(self.number)
        return getattr(mine, name)(other)

    return method


class NumberText(str):
    """A number that JSON holds as a string. It compares and computes as the number, and is saved as the string."""

    __slots__ = ("number",)
    __hash__ = str.__hash__
    number: Any
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(
        numeric_method, ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")
    )
    __add__, __radd__, __sub__, __rsub__ = map(numeric_method, ("__add__", "__radd__", "__sub__", "__rsub__"))
    __mul__, __rmul__ = map(numeric_method, ("__mul__", "__rmul__"))
    __truediv__, __rtruediv__ = map(numeric_method, ("__truediv__", "__rtruediv__"))

    def __float__(self) -> float:
        return float(self.number)


class CellDate(str):
    """A date as ISO text, which also answers to .year, .month, .weekday() and the like."""

    __slots__ = ("text",)  # 13.03.2025 is written back as 13.03.2025
    __hash__ = str.__hash__
    text: str

    def __eq__(self, other: object) -> bool:
        return other in (str(self), self.text) or (type(other) is int and str(other) == self.text)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def strip(self, characters: str | None = None) -> str:
        stripped = str.strip(self, characters)
        return self if stripped == self else stripped

    def __getattr__(self, name: str) -> Any:
        if name not in DATE_ATTRIBUTES:
            raise AttributeError(f"a date is text such as {self[:10]!r}, and has no {name!r}")
        return getattr(datetime.date.fromisoformat(self[:10]), name)


def spelled(kind: Any, value: Any, text: str) -> Any:
    cell = kind(value)
    cell.text = text
    return cell


def make_number(plain: str, text: str = "") -> Any:
    """The number that Python spells as `plain`, and the file as `text`."""
    text = text or plain
    if not plain.lstrip("+-").isdigit():
        return spelled(CellFloat, plain, text)
    number = CellInt(plain)
    return number if str(number) == text else spelled(SpelledInt, number, text)


def make_duration(seconds: float) -> Any:
    minutes, rest = divmod(round(abs(seconds)), 60)
    text = f"{'-' if seconds < 0 else ''}{minutes // 60}:{minutes % 60:02}:{rest:02}"
    return spelled(CellDuration, seconds / 3600, text)


def is_as_read(value: Any) -> bool:
    return isinstance(value, (TextLikeNumber, CellDate, CellText, NumberText))


def cell_text(value: Any) -> str:
    """As it was read, or else plainly: a float without the noise of binary arithmetic, and nothing for None."""
    if isinstance(value, (SpelledInt, CellFloat, CellDate, CellText)):
        return value.text
    if isinstance(value, float):
        return repr(float(f"{value:.15g}")) if value == value else ""
    if isinstance(value, datetime.timedelta):
        return str(make_duration(value.total_seconds()))
    return "" if value is None else str(value)


def clean_cell(cell: Any) -> Any:
    """With composed accents, and without outer spaces or the marks in ="007" and '=1+2, which say that it is text."""
    if type(cell) is not str:
        return cell
    cell = cell.strip()
    if cell[:1] in ("=", "'"):
        cell = re.sub(r"""^="(.*)"$|^'(?=[-=+@].)""", r"\1", cell)
    return unicodedata.normalize("NFC", cell).replace("\u00a0", " ").replace("\r\n", "\n").replace("\r", "\n")


def clean_cells(cells: Any) -> Any:
    """`clean_cell` for a whole column, at the speed of its few searches where there is nothing to do."""
    try:
        joined = "\0".join(cells)
    except TypeError:
        return list(map(clean_cell, cells))
    is_wrapped = ("=" in joined and '="' in joined) or ("'" in joined and "\0'" in "\0" + joined)
    if (
        is_wrapped
        or "\u00a0" in joined
        or "\r" in joined
        or not (joined.isascii() or unicodedata.is_normalized("NFC", joined))
    ):
        return list(map(clean_cell, cells))
    if joined.isascii() and not any(space in joined for space in " \t\n"):
        return cells
    return list(map(str.strip, cells))


def guarded_text(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run. A sign before a number or a phone number is harmless."""
    start = text.lstrip()
    if len(start) < 2 or start[0] not in "=@+-":
        return text
    return text if is_amount(start) or re.fullmatch(r"[-+][-\d ().,:/%]*", start) else "'" + text
