"""Spelling a new value as its column spells the others: decimal mark, grouping, currency sign, order of a date."""

from __future__ import annotations

import datetime
import functools
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from worker.tables.cells.parsing import (
    COMPACT_DATE,
    DATE_CELL,
    MONTH_NAMES,
    NUMBER_SPELLINGS,
    PLAIN_NUMBER,
    date_readings,
    number_readings,
)
from worker.tables.cells.values import CellDate, CellDuration, CsvFormula, cell_text, guarded_text, is_as_read

STYLE_SAMPLES = 500
STYLED_NUMBER = r"(\D*?)((?:(?<!\w)[.,])?\d(?:[\d.,'\u2019\s]*\d)?)(\D*)"
ISO_MOMENT = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?"


def commonest(items: Iterable[Any], default: Any) -> Any:
    return next((item for item, _ in Counter(items).most_common(1)), default)


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, (bool, CellDuration))


def plain_text_of(value: Any) -> str:
    """As Python spells it, whatever its file did."""
    if is_as_read(value) and not isinstance(value, CellDuration):
        value = float(value) if isinstance(value, float) else int(value) if isinstance(value, int) else str(value)
    return cell_text(value)


def marks_that_read(cell: Any) -> list[str]:
    readings = number_readings(cell_text(cell).strip())[0]
    return [mark for mark, text in readings.items() if abs(float(text)) == abs(cell)]


def shown_mark(cells: Iterable[Any], default: str) -> str:
    """The decimal mark of most of the numbers that show one."""
    found = (marks_that_read(cell) for cell in cells if is_number(cell) and is_as_read(cell))
    return str(commonest((marks[0] for marks in found if len(marks) == 1), default))


def as_moment(value: Any) -> datetime.datetime | None:
    """For a date, or its ISO text, that has no time zone and no fraction of a second."""
    if isinstance(value, (str, datetime.date)) and re.fullmatch(ISO_MOMENT, str(value)):
        try:
            return datetime.datetime.fromisoformat(str(value))
        except ValueError:
            pass
    return None


class NumberStyle:
    def __init__(self, cells: list[Any], mark: str) -> None:
        self.mark = mark
        found = [(cell, re.fullmatch(STYLED_NUMBER, cell_text(cell).strip())) for cell in cells]
        parts: list[Any] = [(cell, *match.groups()) for cell, match in found if match]
        positive = [(before, after) for cell, before, _, after in parts if cell >= 0]
        negative = [(before, after) for cell, before, _, after in parts if cell < 0]
        unsigned = [tuple(re.sub("[-()\u2212\u2013]", "", side) for side in sides) for sides in negative]
        before, after = commonest(positive or unsigned, ("", ""))
        is_signed = len(positive) > 1 and all("+" in sides[0] for sides in positive)
        self.positive = before if is_signed else before.replace("+", ""), after
        self.negative = commonest(negative, ("-" + before.replace("+", ""), after))
        digits = [text.partition(mark) for _, _, text, _ in parts]
        self.places = min((len(fraction) for _, _, fraction in digits), default=0)
        large = (whole for whole, _, _ in digits if len(whole) > 3)
        self.group = commonest((re.sub(r"\d", "", whole)[:1] for whole in large), "")

    def text(self, plain: str) -> str:
        """Digits are added and never rounded away."""
        if not re.fullmatch(r"-?\d+(\.\d+)?", plain):
            return plain.replace(".", self.mark)
        whole, _, fraction = plain.lstrip("-").partition(".")
        fraction = fraction.ljust(self.places, "0")
        before, after = self.negative if plain[0] == "-" and float(plain) else self.positive
        digits = f"{int(whole):,}".replace(",", self.group) + (self.mark + fraction if fraction else "")
        return str(before + digits + after)

    def excel_format(self) -> str:
        digits = ("#,##0" if self.group else "0") + ("." + "0" * self.places if self.places else "")
        sections = (digits.join(f'"{side}"' if side else "" for side in s) for s in (self.positive, self.negative))
        return ";".join(sections)


class DateStyle:
    """The spelling of an example, with Excel's codes such as dd and mmm for its parts."""

    def __init__(self, cells: list[Any]) -> None:
        usual = commonest((re.sub(r"\w+", "", cell.text.strip()) for cell in cells), "")
        alike = [cell for cell in cells if re.sub(r"\w+", "", cell.text.strip()) == usual]
        # The best example shows which number is the day, whether numbers are padded and whether months are cut short.
        example = max(alike, key=lambda cell: (len({cell[2:4], cell[5:7], cell[8:10]}), cell[5:7] != "05"))
        self.example = example.text.strip()
        self.match = match = re.fullmatch(DATE_CELL, self.example)
        self.codes: dict[str, str] = {}
        if not match:
            return
        orders = (order for order, day in date_readings(self.example).items() if day[:10] == example[:10])
        order = {"day": "dmy", "month": "mdy", "year": "ymd"}[next(orders)]
        if len(match["first"]) > 2:
            order = "ymd" if match["first"].isdigit() else "mdy"
        is_padded = not any(re.search(r"(?<![\d:])\d(?![\d:])", cell.text) for cell in alike)
        for part, letter in zip(("first", "second", "third"), order):
            if letter == "y" or not match[part].isdigit():
                self.codes[part] = letter * min(len(match[part]), 4)
            else:
                self.codes[part] = letter * (2 if is_padded and (match[part][0] == "0" or usual[:1] != " ") else 1)

    def text(self, moment: datetime.datetime) -> str:
        match, name = self.match, MONTH_NAMES.split()[moment.month - 1].title()
        if re.fullmatch(COMPACT_DATE, self.example):
            return moment.strftime("%Y%m%d%H%M%S")[: len(self.example)]
        if not match or not (1969 <= moment.year < 2069 or "yyyy" in self.codes.values()):
            return str(moment).replace(" 00:00:00", "")
        day, month, year = moment.day, moment.month, f"{moment.year:04}"
        values = {"d": day, "dd": f"{day:02}", "m": month, "mm": f"{month:02}", "mmm": name[:3], "mmmm": name}
        ending = "th" if 10 < day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
        text = self._joined(match, {**values, "yy": year[2:], "yyyy": year})
        text = re.sub(r"(?<=\d)(st|nd|rd|th)", ending, text.upper() if match[0].isupper() else text)
        weekday = re.sub(r"\w+", lambda word: moment.strftime("%a" if len(word[0]) == 3 else "%A"), match[1] or "")
        return weekday + text + self._time(match, moment)

    def _joined(self, match: re.Match[str], values: dict[str, Any]) -> str:
        text, end = "", match.start("first")
        for part, code in self.codes.items():
            text, end = text + match[0][end : match.start(part)] + str(values.get(code, code)), match.end(part)
        return text

    @staticmethod
    def _time(match: re.Match[str], moment: datetime.datetime) -> str:
        if not match["hour"]:
            return match[0][match.end("third") :] + ("" if moment.time() == datetime.time() else f" {moment.time()}")
        gap = match[0][match.end("third") : match.start("hour")]
        rest = moment.strftime(":%M:%S" if moment.second or len(match["rest"]) > 2 else ":%M")
        if not match["half"]:
            return f"{gap}{moment.hour:02}{rest}"
        half = match[0][match.end("rest") : match.start("half")] + ("PM" if moment.hour > 11 else "AM")
        return f"{gap}{(moment.hour - 1) % 12 + 1}{rest}{half}"

    def excel_format(self) -> str:
        code = self._joined(self.match, {}) if self.match else ""
        return code if re.fullmatch(r"[-dmy/., ]+", code) else "yyyy-mm-dd"


class ColumnStyle:
    """Learnt from the cells that a column has, or from those that are being copied into a new one."""

    def __init__(self, cells: list[Any], table_mark: str, is_new: bool) -> None:
        read = [cell for cell in cells if is_as_read(cell)]
        self.read, self.is_new = read, is_new
        numbers = [cell for cell in read if is_number(cell)]
        numbers = numbers[:: len(numbers) // STYLE_SAMPLES + 1]
        dates = [cell for cell in read if isinstance(cell, CellDate)][:STYLE_SAMPLES]
        words = (cell for cell in cells[:STYLE_SAMPLES] if isinstance(cell, str))
        self.truth = next((word for word in words if word.lower() in ("true", "false")), "")
        self.has_numbers = bool(numbers)
        self.number = NumberStyle(numbers, shown_mark(numbers, table_mark))
        self.date = DateStyle(dates) if dates else None

    @functools.cached_property
    def own(self) -> set[str]:
        return set() if self.is_new else set(map(cell_text, self.read))

    def text(self, value: Any) -> str:
        """Without a guard against formulas."""
        text = cell_text(value)
        if is_as_read(value) and text in self.own:
            return text
        if isinstance(value, bool) and self.truth:
            return text.upper() if self.truth.isupper() else text.lower() if self.truth.islower() else text
        if is_number(value):
            return self._number_text(value, text)
        is_figure = type(value) is str and self.has_numbers and re.fullmatch(PLAIN_NUMBER, value)
        if is_figure and not (self.number.group == "." and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", value)):
            return self.number.text(value)
        moment = as_moment(value) if self.date and not (self.is_new and is_as_read(value)) else None
        return self.date.text(moment) if self.date and moment else text

    def _number_text(self, value: Any, text: str) -> str:
        if not is_as_read(value):
            return self.number.text(text[:-2] if self.has_numbers and text.endswith(".0") else text) if text else ""
        has_unit = number_readings(text.strip())[1]
        is_readable = self.number.mark in marks_that_read(value) or not self.has_numbers
        if is_readable and (self.is_new or has_unit or not self.has_numbers):
            return text
        digits = re.sub(r"\.0$", "", plain_text_of(value))
        if not has_unit:
            return self.number.text(digits)
        own = NumberStyle([value], shown_mark([value], "."))
        own.mark, own.group = self.number.mark, self.number.group
        return own.text(digits)

    def csv_text(self, value: Any) -> str:
        text = self.text(value)
        return text if isinstance(value, CsvFormula) or is_number(value) else guarded_text(text)


def stored_text(value: str) -> str:
    """Text for a format that needs no guard against formulas, and that keeps leading zeros by itself."""
    return str(value) if isinstance(value, CsvFormula) else cell_text(value)


def has_own_spelling(number: Any) -> bool:
    """Whether its text says more than its digits: a unit, a plus or brackets."""
    return bool(re.search(r"[^-\d.,' eE]|^\+", re.sub(r"[eE]\+", "", cell_text(number).translate(NUMBER_SPELLINGS))))
