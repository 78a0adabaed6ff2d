"""What the cells of a column show, learnt a batch at a time and in bounded memory."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from worker.tables.cells.parsing import (
    COMPACT_DATE,
    DATE_CELL,
    ISO_DAY,
    MISSING_WORDS,
    MONTH_CELL,
    PLAIN_NUMBER,
    SERIAL_DATE,
    TIME_CELL,
    date_readings,
    is_amount,
    is_currency,
    is_identifier_text,
    number_readings,
)
from worker.tables.cells.values import NoResult, cell_text

SHAPE_DIGITS = bytes.maketrans(b"23456789", b"11111111")
ALL_ONES = bytes.maketrans(b"023456789", b"111111111")
CODE_CELL = r"(?=.*\d)[A-Za-z\d]+(?:[-/_.\u2013][A-Za-z\d]+)*|[A-Z]{1,2}"
UNIT_SUFFIX = r"\d(?: [^\d\s]|(?!st|nd|rd|th)[^\W\d]{2})\D*$"  # as in 5 m and 5kg, but not in 4A or 4th
MAX_UNITS, MAX_WORD_UNITS, MAX_EXAMPLES = 30, 3, 3


def cell_shapes(cells: Sequence[str]) -> list[str]:
    """The cells with 1 for each digit but 0. A million prices have few shapes, and a shape reads as its cells do."""
    joined = "\0".join(cells).encode("utf-8", "replace")
    shapes = joined.translate(SHAPE_DIGITS).decode().split("\0")
    return shapes if len(shapes) == len(cells) else list(cells)


def are_plain_numbers(cells: Sequence[str], allowed: bytes) -> bool:
    """Whether each is such as -12 or, if a point is `allowed`, 0.5. It only searches bytes, which is quick."""
    joined = "\0".join(["", *cells, ""]).encode("utf-8", "replace").replace(b"\0-", b"\0")
    ones = joined.translate(ALL_ONES)
    marks = ones.translate(None, b"1")
    is_odd = any(odd in ones for odd in (b"\0\0", b"\0.", b".\0", b"1" * 16)) or b".." in marks
    return not (is_odd or marks.translate(None, b"\0" + allowed) or re.search(b"\x000[0-9]", joined))


def are_iso_days(cells: Sequence[str]) -> bool:
    return "\0".join([*cells, ""]).encode("utf-8", "replace").translate(ALL_ONES) == b"1111-11-11\0" * len(cells)


@functools.lru_cache(maxsize=4096)
def shape_kind(shape: str) -> str:
    if shape.strip("$€£ ").lower() in MISSING_WORDS:
        return "missing" if shape else "empty"
    if is_identifier_text(shape):
        return "identifier"
    if re.fullmatch(MONTH_CELL, shape) and date_readings(shape):
        return "date"
    if number_readings(shape)[0]:
        return "number"
    if re.fullmatch(DATE_CELL, shape):
        return "iso" if re.fullmatch(rf"{ISO_DAY}([ T]\d\d:[\d:.]+(Z|[-+]\d\d:\d\d)?)?", shape) else "date"
    if re.fullmatch(TIME_CELL, shape):
        return "time"
    return "code" if re.fullmatch(CODE_CELL, shape) else "word"


def unit_key(unit: str) -> str:
    """The same for Rs and Rs., and for day and days."""
    return re.sub(r"(?<=..)s$", "", unit.rstrip(".").lower()) if len(unit) > 1 else unit


class UnitUse:
    """The cells of a column that have one unit, whose name is "" for a bare number."""

    def __init__(self, name: str, example: str) -> None:
        self.name, self.example, self.count = name, example, 0
        self.is_unit = False  # whether some cell shows that this is no code, such as 4A or Week 4
        self.is_zero = True


class ColumnSurvey:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()  # cells, by the kind of their shape
        self.examples: dict[str, str] = {}  # the first cell of each such kind, and the first with two meanings
        self.choices = {"number": {".", ","}, "date": {"day", "month", "year"}}  # those that fit every cell
        self.units: dict[str, UnitUse] = {}
        self.lengths: set[int] = set()  # of the cells that start with a digit
        self.words: list[str] = []  # the first few cells that are no value
        self.number_dates = {COMPACT_DATE, SERIAL_DATE}  # the patterns that fit every number
        self.date_ends: tuple[set[str], set[str]] = set(), set()  # the first and last parts of such as 25-01-14
        self.no_result: NoResult | None = None
        self.has_fractions = self.counts_minutes = False
        self.is_plain = True  # each bare number is spelt as Python and SQL spell it

    @property
    def real_units(self) -> dict[str, UnitUse]:
        """Many different words after numbers, as in addresses, are no units."""
        units = {key: use for key, use in self.units.items() if use.is_unit}
        signs = {key: use for key, use in units.items() if not key or is_currency(use.name)}
        return signs if len(units) - len(signs) > MAX_WORD_UNITS else units

    @property
    def count(self) -> int:
        return sum(self.counts.values())

    @property
    def figures(self) -> int:
        return sum(use.count for use in self.real_units.values())

    @property
    def strays(self) -> int:
        return self.counts["word"] + self.counts["code"] + self.counts["number"] - self.figures

    @property
    def filled(self) -> int:
        return self.count - self.counts["empty"] - self.counts["missing"]

    @property
    def is_filled(self) -> bool:
        return self.count > self.counts["empty"]

    @property
    def holds_codes(self) -> bool:
        """Mostly digits, which would lose something as numbers: 007, or 4A among 1, 2 and 3."""
        counts = self.counts
        is_whole = self.is_plain and not self.has_fractions and not any(self.real_units)
        has_codes = is_whole and (counts["code"] or counts["number"] > self.figures)
        return bool(counts["identifier"] or has_codes) and 2 * (counts["number"] + counts["identifier"]) >= self.filled

    def add(self, cells: Sequence[Any]) -> None:
        if len(self.words) > 1 and self.counts["word"] + self.counts["code"] > 1000 + 0.95 * self.filled:
            return  # it is text, whatever follows
        try:
            if self._add_more_of_the_same(cells):
                return
            "".join(cells)
        except TypeError:
            cells = self._add_typed(cells)
        shapes = cell_shapes(cells)
        firsts = dict(zip(reversed(shapes), reversed(cells)))
        for shape, count in Counter(shapes).items():
            self._add_shape(shape, firsts[shape], count)
        if "" in firsts and not self.no_result:
            self.no_result = next((cell for cell in cells if isinstance(cell, NoResult)), None)
        kinds = {shape: shape_kind(shape) for shape in firsts}

        def cells_of(kind: str) -> list[str]:
            return (
                [cells[n] for n, shape in enumerate(shapes) if kinds[shape] == kind] if kind in kinds.values() else []
            )

        for cell, count in Counter(cells_of("date")).items():
            self._add_date(cell, count)
        if self.number_dates:
            self._check_number_dates(cells_of("number"))
        self.counts_minutes |= any(re.fullmatch(r"(2[4-9]|[3-9]\d):\d\d|\d+:\d\d\.\d+", c) for c in cells_of("time"))

    def _add_more_of_the_same(self, cells: Sequence[str]) -> bool:
        """Most batches of a large file can teach nothing new, and are only counted."""
        if "iso" in self.examples and are_iso_days(cells):
            self.counts["date"] += len(cells)
            return True
        allowed = b"." if self.choices["number"] == {"."} and self.has_fractions else b""
        is_known = "" in self.units and not (self.units[""].is_zero or self.number_dates) and len(self.lengths) > 1
        if is_known and self.is_plain and are_plain_numbers(cells, allowed):
            self.counts["number"] += len(cells)
            self.units[""].count += len(cells)
            return True
        return False

    def _add_shape(self, shape: str, cell: str, count: int) -> None:
        kind = shape_kind(shape)
        if kind == "number" and not self._add_number(shape, cell, count):
            kind = "word"
        if kind != "date":
            self._count(kind, cell, count)

    def _count(self, kind: str, cell: str, count: int) -> None:
        self.counts["date" if kind == "iso" else kind] += count
        self.examples.setdefault(kind, cell)
        if cell[:1].isdigit():
            self.lengths.add(len(cell))
        if kind in ("word", "code") and len(self.words) < MAX_EXAMPLES and cell not in self.words:
            self.words.append(cell)

    def _add_typed(self, cells: Sequence[Any]) -> list[str]:
        """Count a workbook's or JSON's own numbers, and return the rest."""
        numbers = [cell for cell in cells if not isinstance(cell, str)]
        first = cell_text(numbers[0])
        self._count("number", first, len(numbers))
        use = self.units.setdefault("", UnitUse("", first))
        use.is_unit, use.is_zero = True, False
        use.count += len(numbers)
        self.lengths.add(0)
        self.has_fractions = self.has_fractions or any(isinstance(cell, float) for cell in numbers)
        self._check_number_dates(list(map(cell_text, numbers)) if self.number_dates else [])
        return [cell for cell in cells if isinstance(cell, str)]

    def _check_number_dates(self, cells: list[str]) -> None:
        self.number_dates = {kind for kind in self.number_dates if all(map(re.compile(kind).fullmatch, cells))}

    def _add_number(self, shape: str, cell: str, count: int) -> bool:
        readings, unit = number_readings(shape)
        if unit and unit_key(unit) not in self.units and len(self.units) >= MAX_UNITS:
            return False
        use = self.units.setdefault(unit_key(unit), UnitUse(unit, cell))
        use.count += count
        use.is_zero = use.is_zero and "1" not in shape
        if is_amount(shape) or re.search(UNIT_SUFFIX, shape):
            use.is_unit = True
            self.choices["number"].intersection_update(readings)
            self.has_fractions = self.has_fractions or all("." in text for text in readings.values())
        self.is_plain = self.is_plain and bool(unit or re.fullmatch(PLAIN_NUMBER, shape, re.ASCII))
        if len(set(readings.values())) > 1:
            self.examples.setdefault("number doubt", cell)
        return True

    def _add_date(self, cell: str, count: int) -> None:
        readings = date_readings(cell)
        self._count("date" if readings else "word", cell, count)
        if readings:
            self.choices["date"].intersection_update(readings)
        if len(set(readings.values())) > 1:
            self.examples.setdefault("date doubt", cell)
            self.date_ends[0].add(cell[:2])
            self.date_ends[1].add(cell[6:8])

    def found_kind(self) -> str:
        counts = self.counts
        if COMPACT_DATE in self.number_dates or counts["date"] and self.number_dates:
            values = {"date": counts["date"] + counts["number"]}
        else:
            values = {"number": self.figures, "date": counts["date"]}
        values["time"] = counts["time"]
        kind = max(values, key=values.__getitem__)
        others = self.filled - values[kind]
        is_one_word = len(self.words) == 1 and others == counts["word"] and values[kind] > 1  # such as "pending"
        if (values[kind] < others or values[kind] == others < 2) and not is_one_word:
            return "text"
        return "text" if kind == "number" and self.holds_codes else kind

    def possible(self, kind: str) -> set[str]:
        """The decimal marks or date orders that the column leaves open."""
        choices = set(self.choices[kind])
        example = self.examples.get("date doubt", "")
        if kind == "date" and example and choices != {"year"}:
            # Few write a short year first, and then its end of the cell varies less than the other.
            firsts, lasts = map(len, self.date_ends)
            if firsts >= lasts + (3 if example[2:3] == "-" else 0):
                choices.discard("year")
            if "day" in choices and re.match(r"\d+\.", example):  # with dots, the month is never first
                choices.discard("month")
        return choices

    def shown_choice(self, kind: str) -> str:
        choices = self.possible(kind)
        return min(choices) if len(choices) == 1 and self.found_kind() == kind else ""
