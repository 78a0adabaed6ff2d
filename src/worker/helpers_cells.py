"""Turning a table's text into numbers and dates, one whole column at a time."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable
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


class TextLikeNumber:
    """Small models clean and compare a cell as if it were still text. That must not fail, or silently miss."""

    __slots__ = ()

    def replace(self, *_: object) -> Any:
        return self

    strip = lstrip = rstrip = lower = upper = replace

    def isdigit(self) -> bool:
        return str(self).isdigit()

    def __eq__(self, other: object) -> bool:
        return other in (str(self), getattr(self, "text", None)) if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class CellInt(TextLikeNumber, int):
    __slots__ = ()
    __hash__ = int.__hash__


class CellFloat(TextLikeNumber, float):
    __slots__ = ("text",)  # 10.50 is written back as 10.50
    __hash__ = float.__hash__
    text: str


class CellDate(str):
    """A date as ISO text, which also answers to .year, .month, .weekday() and the like."""

    __slots__ = ("text",)  # 13.03.2025 is written back as 13.03.2025
    text: str

    def __getattr__(self, name: str) -> Any:
        if name not in ("year", "month", "day", "weekday", "isoweekday", "isocalendar", "strftime"):
            raise AttributeError(f"a date is text such as {self[:10]!r}, and has no {name!r}")
        return getattr(datetime.date.fromisoformat(self[:10]), name)


def make_number(text: str) -> CellInt | CellFloat:
    if text.lstrip("+-").isdigit():
        return CellInt(text)
    number = CellFloat(text)
    number.text = text
    return number


def make_date(cell: str, iso: str) -> CellDate:
    day = CellDate(cell if re.match(ISO_DAY, cell) else iso)
    day.text = cell
    return day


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


def is_identifier_text(cell: str) -> bool:
    """Leading zeros, long ids, phone numbers and codes such as 12E3, which a number would change."""
    return bool(re.fullmatch(r"0\d[\d ]*|\d{16,}|\+\d[\d ]{8,}|\d+[eE]\d+", cell))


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


def iso_day(year: str, month: str, day: str) -> str:
    import datetime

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


def common_choices(readings: Iterable[dict[str, str]], choices: Iterable[str]) -> set[str]:
    return set(choices).intersection(*readings)


class TableColumn:
    """What one column's distinct cells could mean. `choices` are the decimal marks or date orders that fit all."""

    def __init__(self, name: str, cells: list[Any]) -> None:
        self.name, self.kind, self.unit = name, "text", ""
        self.readings: dict[str, dict[str, str]] = {}
        self.choices: set[str] = set()
        self.texts = [cell for cell in dict.fromkeys(cells) if isinstance(cell, str)]
        self.typed = any(isinstance(cell, (int, float)) for cell in cells)  # a workbook's own numbers
        filled = [cell for cell in self.texts if cell.lower() not in MISSING_WORDS]
        if self.typed or any(map(cell_kind_is_value, filled[:20])):
            self._try_numbers(filled)
            if self.kind == "text":
                self._try_dates(filled)

    def _try_numbers(self, filled: list[str]) -> None:
        plain = re.compile(r"-?(?:[1-9]\d{0,14}|0)(\.\d\d?)?").fullmatch  # most cells, read without the long way
        readings, units = {}, set()
        for cell in filled:
            match = plain(cell)
            if match:
                readings[cell] = {".": cell} if match[1] else {".": cell, ",": cell}
            elif is_identifier_text(cell):
                return
            else:
                readings[cell], unit = number_readings(cell)
                units.add(unit)
        readings = {cell: found for cell, found in readings.items() if found}
        if len(units - {""}) <= 1 and (self.typed or len(readings) > len(filled) * 0.6):  # never add $ to €
            self.kind, self.readings, self.unit = "number", readings, max(units, default="")
            self.choices = common_choices(readings.values(), ".,")

    def _try_dates(self, filled: list[str]) -> None:
        readings = {cell: date_readings(cell) for cell in filled}
        readings = {cell: found for cell, found in readings.items() if found}
        if len(readings) > len(filled) * 0.6:
            self.kind, self.readings = "date", readings
            self.choices = common_choices(readings.values(), ("day", "month"))

    def doubtful_cell(self) -> str:
        """A cell that has two meanings, which the column itself does not settle."""
        doubts = (cell for cell, found in self.readings.items() if len(set(found.values())) > 1)
        return next(doubts, "") if len(self.choices) != 1 else ""

    def values(self, choice: str) -> dict[str, Any]:
        """What each text becomes; `choice` settles what the column leaves open."""
        choice = min(self.choices) if len(self.choices) == 1 else choice
        spelled = {cell: found.get(choice) or min(found.values()) for cell, found in self.readings.items()}
        if self.kind == "date":
            return {cell: make_date(cell, text) for cell, text in spelled.items()}
        missing = {cell: "" for cell in self.texts if cell.lower() in MISSING_WORDS} if self.kind == "number" else {}
        return {**missing, **{cell: make_number(text) for cell, text in spelled.items()}}


def cell_kind_is_value(cell: Any) -> bool:
    return cell_kind(cell) in ("number", "date")


def settle_column(column: TableColumn, others: list[TableColumn], given: str, usual_mark: str) -> tuple[Any, str]:
    """A column's values, and a note on whatever had to be assumed."""
    shown = {min(other.choices) for other in others if other.kind == column.kind and len(other.choices) == 1}
    choice = given or (min(shown) if len(shown) == 1 and column.choices else "")
    doubt = "" if choice else column.doubtful_cell()
    if column.kind == "date" and re.match(r"\d+\.", doubt):  # with dots, the day comes first
        choice, doubt = "day", ""
    if doubt and column.kind == "date":
        return {}, f"{column.name} is kept as written, as {doubt} has two readings (pass dayfirst=True or False)"
    values = column.values(choice or usual_mark)
    if doubt:
        other = "," if usual_mark == "." else "."
        return values, f"{doubt} in {column.name} is read as {values[doubt]} (if that is wrong, pass decimal={other!r})"
    strays = [cell for cell in column.texts if cell not in column.readings and cell.lower() not in MISSING_WORDS]
    if strays and column.kind != "text":
        return values, f"{column.name} holds text that is not a {column.kind}, such as {strays[0][:30]!r}"
    if column.kind == "number" and re.search(r"(?i)(\b|_)(date|datum)(\b|_)", column.name) and values:
        days = [value for value in values.values() if value != ""]
        if days and all(20_000 < day < 60_000 for day in days):
            return values, f"{column.name} seems to count days from 1899-12-30, as Excel does"
    blanked = [cell for cell, value in values.items() if cell and value == ""]
    if blanked:
        return values, f"{blanked[0]!r} in {column.name} is read as empty"
    respelled = column.kind == "date" and any(cell != value for cell, value in values.items())
    return values, f"dates in {column.name} are now YYYY-MM-DD" * respelled
