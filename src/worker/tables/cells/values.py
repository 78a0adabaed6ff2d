"""A table's cells: values that remember their text, and what a text can mean."""

from __future__ import annotations

import datetime
import functools
import re
import unicodedata
from typing import Any

MISSING_WORDS = frozenset(["", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none", "?"])
CELL_UNIT = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł|%)"
NUMBER_CELL = (
    rf"(\(?)([-+]?) ?({CELL_UNIT}?) ?([-+(]?)([.,]?\d(?:[\d.,' ]*\d)?\.?)([eE][-+]?\d{{1,3}})? ?({CELL_UNIT}?)([-)]?)"
)
NUMBER_SPELLINGS = str.maketrans(
    "\u2212\u2013\u00a0\u202f\u2009\u2019０１２３４５６７８９．，－", "--   '0123456789.,-"
)
DIGITS_BY_DECIMAL_MARK = {
    ".": r"(\d*|[1-9]\d{0,2}(?:([,' ])\d{2,3})*[,' ]\d{3})(\.\d*)?",
    ",": r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(,\d+)?",
}
DATE_CELL = (
    r"(?:[A-Za-z]{3,9}, )?(\d{1,4}|[A-Za-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?(\d\d?|[A-Za-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:\2|, | ) ?(\d{1,4})(?:,?[ T](\d\d?):(\d\d(?::\d\d(?:\.\d+)?)?) ?([AaPp][Mm])?(Z|[-+]\d\d:?\d\d)?)?"
)
MONTH_NAMES = "january february march april may june july august september october november december"
ISO_DAY = r"\d{4}-\d\d-\d\d"
PLAIN_NUMBER = r"-?(?:[1-9]\d{0,14}|0)(?:\.\d+)?"


def cleaning_method(name: str) -> Any:
    """The number stays as it is. What text would be left is kept, for x.replace(".", "").isdigit()."""

    def method(self: TextLikeNumber, *arguments: Any) -> Any:
        before = getattr(self, "cleaned", str(self))
        try:
            after = getattr(before, name)(*arguments)
        except TypeError:  # as in replace(None, 0), which is meant for an empty cell
            return self
        if after == before:
            return self
        cell = spelled(CleanedFloat if isinstance(self, float) else CleanedInt, self, cell_text(self))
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
    text: str

    def strip(self, characters: str | None = None) -> str:
        stripped = str.strip(self, characters)
        return self if stripped == self else stripped

    def __getattr__(self, name: str) -> Any:
        if name not in ("year", "month", "day", "weekday", "isoweekday", "isocalendar", "strftime"):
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


@functools.lru_cache(maxsize=4096)
def number_readings(cell: str) -> tuple[dict[str, str], str]:
    """A cell as Python would spell it, under each decimal mark that can read it; and its unit."""
    match = re.fullmatch(NUMBER_CELL, cell.translate(NUMBER_SPELLINGS))
    if not match or ("(" in match[1] + match[4]) != (match[8] == ")"):
        return {}, ""
    sign = "-" if re.search(r"[-(]", match[1] + match[2] + match[4] + match[8]) else ""
    readings = {
        mark: sign + re.sub(r"[^\d.]", "", match[5].replace(".", "").replace(",", ".") if mark == "," else match[5])
        for mark, digits in DIGITS_BY_DECIMAL_MARK.items()
        if re.fullmatch(digits, match[5])
    }
    return {mark: text + (match[6] or "") for mark, text in readings.items()}, match[3] + match[7]


def guarded_text(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run. A sign before a number or a phone number is harmless."""
    start = text.lstrip()
    if len(start) < 2 or start[0] not in "=@+-":
        return text
    return text if number_readings(start)[0] or re.fullmatch(r"[-+][-\d ().,:/%]*", start) else "'" + text


def is_identifier_text(cell: str) -> bool:
    """Leading zeros, long ids, phone numbers and codes such as 12E3, which a number would change."""
    return bool(re.fullmatch(r"0\d[\d ]*|\d{16,}|\+\d[\d ]{8,}|\d+[eE]\d+", cell))


@functools.lru_cache(maxsize=16384)
def date_readings(cell: str) -> dict[str, str]:
    """A cell as an ISO date, under each order ("day" or "month" first) that can read it."""
    match = re.fullmatch(DATE_CELL, cell)
    if not match or (match[2] == "." and not re.search(r"\d{4}|^\d\d\.\d\d\.\d\d", cell)):  # 1.2.10 is a version
        return {}
    first, second, third = match[1], match[3], match[4]
    orders = {"day": (third, second, first), "month": (third, first, second)}
    if len(first) == 4 and first.isdigit():
        orders = dict.fromkeys(orders, (first, second, third))
    elif not (first + second).isdigit():
        orders = dict.fromkeys(orders, orders["day" if first.isdigit() else "month"])
    time = ""
    if match[5]:
        hour = int(match[5]) % 12 + 12 * (match[7].lower() == "pm") if match[7] else int(match[5])
        time = f" {hour:02}:{match[6]}{match[8] or ''}"
    days = {order: iso_day(*parts) for order, parts in orders.items()}
    return {order: day + time for order, day in days.items() if day}


@functools.lru_cache(maxsize=16384)
def iso_day(year: str, month: str, day: str) -> str:
    named = [str(n) for n, name in enumerate(MONTH_NAMES.split(), 1) if name.startswith(month.lower())]
    try:
        century = {2: 2000 if int(year) < 69 else 1900, 4: 0}[len(year)]
        return datetime.date(century + int(year), int(named[0] if named else month), int(day)).isoformat()
    except (KeyError, ValueError):
        return ""


def cell_kind(cell: Any) -> str:
    if not isinstance(cell, str):
        return "number" if isinstance(cell, (int, float)) else "text"
    return "number" if number_readings(cell)[0] else "date" if date_readings(cell) else "text" if cell else ""


def cell_kind_is_value(cell: Any) -> bool:
    return cell_kind(cell) in ("number", "date")
