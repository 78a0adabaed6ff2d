"""What each column of a table holds, learnt a batch of cells at a time and in bounded memory."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from worker.tables.cells.values import (
    DATE_CELL,
    ISO_DAY,
    MISSING_WORDS,
    PLAIN_NUMBER,
    CellDate,
    CellDuration,
    CellText,
    CsvFormula,
    date_readings,
    guarded_text,
    is_identifier_text,
    make_number,
    number_readings,
    spelled,
)

SHAPE_DIGITS = bytes.maketrans(b"23456789", b"11111111")
ALL_ONES = bytes.maketrans(b"023456789", b"111111111")
CODE_CELL = r"(?=.*\d)[A-Za-z\d]+(?:[-/_.][A-Za-z\d]+)*|[A-Z]{1,2}"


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
    if shape.lower() in MISSING_WORDS:
        return "missing" if shape else "empty"
    if is_identifier_text(shape):
        return "identifier"
    if number_readings(shape)[0]:
        return "number"
    if re.fullmatch(DATE_CELL, shape):
        return "iso" if re.match(ISO_DAY, shape) else "date"
    return "code" if re.fullmatch(CODE_CELL, shape) else "word"


class TableColumn:
    """One column. After `settle`, `kind` is text, number or date, and `choice` its decimal mark or date order."""

    def __init__(self, name: str) -> None:
        self.name, self.kind, self.choice = name, "text", ""
        self.counts: Counter[str] = Counter()  # cells, by the kind of their shape
        self.examples: dict[str, str] = {}  # the first cell of each such kind, and the first with two meanings
        self.choices = {"number": {".", ","}, "date": {"day", "month"}}  # those that fit every cell
        self.units: set[str] = set()
        self.lengths: set[int] = set()  # of the cells that start with a digit
        self.words: set[str] = set()  # up to two
        self.has_fractions = self.is_wanted_as_text = False
        self.note = ""  # on what had to be assumed
        self.is_plain = True  # each number is spelt as Python and SQL spell it

    @property
    def unit(self) -> str:
        return max(self.units, default="")

    @property
    def strays(self) -> int:
        return self.counts["word"] + self.counts["code"]

    @property
    def is_filled(self) -> bool:
        return sum(self.counts.values()) > self.counts["empty"]

    @property
    def holds_codes(self) -> bool:
        """Mostly digits, which would lose something as numbers: 007, or 4A among 1, 2 and 3."""
        counts = self.counts
        has_codes = counts["code"] and self.is_plain and not self.has_fractions
        return bool(counts["identifier"] or has_codes) and counts["number"] + counts["identifier"] >= self.strays

    def add(self, cells: Sequence[Any]) -> None:
        values = self.counts["number"] + self.counts["date"] + self.counts["identifier"]
        if len(self.words) > 1 and self.strays > 1000 + 20 * values:
            return  # it is text, whatever follows
        try:
            if self._add_more_of_the_same(cells):
                return
            shapes = cell_shapes(cells)
        except TypeError:
            cells = self._add_typed(cells)
            shapes = cell_shapes(cells)
        dated = set()
        for shape, count in Counter(shapes).items():
            kind = shape_kind(shape)
            if kind == "date":
                dated.add(shape)
                continue
            self._count("date" if kind == "iso" else kind, shape, count)
            doubt = kind == "number" and self._add_number(shape)
            for key in {kind, "number doubt" if doubt else kind} - self.examples.keys():
                self.examples[key] = cells[shapes.index(shape)]
        if dated:
            self._add_dates(Counter(cell for place, cell in enumerate(cells) if shapes[place] in dated))

    def _add_more_of_the_same(self, cells: Sequence[str]) -> bool:
        """Most batches of a large file can teach nothing new, and are only counted."""
        if "iso" in self.examples and are_iso_days(cells):
            self.counts["date"] += len(cells)
            return True
        allowed = b"." if self.choices["number"] == {"."} and self.has_fractions else b""
        if "number" in self.examples and self.is_plain and len(self.lengths) > 1 and are_plain_numbers(cells, allowed):
            self.counts["number"] += len(cells)
            return True
        return False

    def _count(self, kind: str, shape: str, count: int) -> None:
        self.counts[kind] += count
        if shape[:1].isdigit():
            self.lengths.add(len(shape))
        if kind in ("word", "code") and len(self.words) < 2:
            self.words.add(shape)

    def _add_typed(self, cells: Sequence[Any]) -> list[str]:
        """Count a workbook's or JSON's own numbers, and return the rest."""
        numbers = [cell for cell in cells if not isinstance(cell, str)]
        self.counts["number"] += len(numbers)
        self.lengths.add(0)
        self.has_fractions = self.has_fractions or any(isinstance(cell, float) for cell in numbers)
        if isinstance(numbers[0], CellDuration):
            self.examples.setdefault("duration", numbers[0].text)
        return [cell for cell in cells if isinstance(cell, str)]

    def _add_number(self, shape: str) -> bool:
        """True if it has two meanings."""
        readings, unit = number_readings(shape)
        self.choices["number"].intersection_update(readings)
        if unit:
            self.units.add(unit)
        self.has_fractions = self.has_fractions or all("." in text for text in readings.values())
        self.is_plain = self.is_plain and bool(re.fullmatch(PLAIN_NUMBER, shape, re.ASCII))
        return len(set(readings.values())) > 1

    def _add_dates(self, cells: Counter[str]) -> None:
        for cell, count in cells.items():
            readings = date_readings(cell)
            kind = "date" if readings else "word"
            self._count(kind, cell, count)
            self.examples.setdefault(kind, cell)
            if readings:
                self.choices["date"].intersection_update(readings)
            if len(set(readings.values())) > 1:
                self.examples.setdefault("date doubt", cell)

    def found_kind(self) -> str:
        counts = self.counts
        kind, other = ("number", "date") if counts["number"] >= counts["date"] else ("date", "number")
        others = self.strays + counts[other] + counts["identifier"]
        is_one_word = len(self.words) == 1 and others == counts["word"] and counts[kind] > 1  # such as "pending"
        if (counts[kind] < others or counts[kind] == others < 2) and not is_one_word:
            return "text"
        if kind == "number" and (self.holds_codes or len(self.units) > 1):  # never add $ to €
            return "text"
        return kind

    def shown_choice(self, kind: str) -> str:
        choices = self.choices[kind]
        return min(choices) if len(choices) == 1 and self.found_kind() == kind else ""

    def settle(self, given: str, shown: str, usual_mark: str) -> str:
        """Decide how to read it, given the caller's choice and the one that other columns show. Returns a note."""
        self.kind = self.found_kind()
        if self.kind == "text":
            self.choice = ""
            return self._text_note()
        self.choice = self.shown_choice(self.kind) or given or (shown if self.choices[self.kind] else "")
        doubt = "" if self.choice else self.examples.get(f"{self.kind} doubt", "")
        if self.kind == "date" and doubt and not re.match(r"\d+\.", doubt):  # with dots, the day comes first
            self.kind = "text"
            return f"{self.name} is kept as written, as {doubt} has two readings (pass dayfirst=True or False)"
        self.choice = self.choice or (usual_mark if self.kind == "number" else "day")
        if doubt and self.kind == "number":
            other = "," if usual_mark == "." else "."
            return f"{doubt} in {self.name} is read as {self.plain(doubt)} (if that is wrong, pass decimal={other!r})"
        return self._value_note()

    def _text_note(self) -> str:
        if len(self.units) > 1 and self.counts["number"] > self.strays:
            return f"{self.name} is kept as text, as it mixes {' and '.join(sorted(self.units))}"
        if self.holds_codes and not self.counts["identifier"]:
            return f"{self.name} is kept as text, as it holds codes such as {self.examples['code'][:30]!r}"
        return ""

    def _value_note(self) -> str:
        others = ("word", "code", "identifier", *(("date", "iso") if self.kind == "number" else ("number",)))
        stray = next((self.examples[kind] for kind in others if kind in self.examples), "")
        if stray:
            return f"{self.name} holds text that is not a {self.kind}, such as {stray[:30]!r}"
        if self.kind == "date":
            return f"dates in {self.name} read as YYYY-MM-DD" if "date" in self.examples else ""
        if "duration" in self.examples:
            return f"{self.name} holds durations, which count as hours"
        is_serial = re.fullmatch(r"[2-5]\d{4}(\.\d+)?", self.examples.get("number", ""))
        if is_serial and re.search(r"(?i)(\b|_)(date|datum)(\b|_)", self.name):
            return f"{self.name} seems to count days from 1899-12-30, as Excel does"
        return f"{self.examples['missing']!r} in {self.name} is read as empty" if "missing" in self.examples else ""

    def plain(self, cell: str) -> str:
        """The cell as Python spells its number, or as an ISO date; "" if it is not of the column's kind."""
        if self.kind == "date" and re.match(ISO_DAY, cell):
            return cell
        readings = number_readings(cell)[0] if self.kind == "number" else date_readings(cell)
        return readings.get(self.choice) or min(readings.values(), default="")

    def value(self, raw: str, cell: str, from_text_file: bool) -> Any:
        """What code gets for a cell, which was `raw` before it was cleaned."""
        if self.kind == "number" and self.is_plain and self.choice == "." and re.fullmatch(PLAIN_NUMBER, cell):
            return make_number(cell, raw)
        plain = self.plain(cell) if self.kind != "text" and cell else ""
        if plain:
            return make_number(plain, raw) if self.kind == "number" else spelled(CellDate, plain, raw)
        if self.kind == "number" and cell and cell.lower() in MISSING_WORDS:
            return spelled(CellText, "", raw)
        if from_text_file and (raw.lstrip().startswith('="') or guarded_text(cell) != cell):
            return spelled(CsvFormula, cell, raw)
        return raw if cell == raw else spelled(CellText, cell, raw)


def column_notes(columns: Iterable[TableColumn]) -> list[str]:
    """Of the notes that change no result, a wide table would have many, so only the first two are given."""
    notes = [column.note for column in columns if column.note]
    routine = [note for note in notes if note.endswith(("read as empty", "YYYY-MM-DD"))]
    return [note for note in notes if note not in routine[2:]]


class ColumnSet:
    """The columns of one table by any key, and the notes on how it was read."""

    def __init__(self, options: dict[str, Any], usual_mark: str = ".") -> None:
        self.options, self.usual_mark = options, usual_mark
        self.columns: dict[Any, TableColumn] = {}
        self.unnamed: set[Any] = set()
        self.notes: list[str] = []
        self.whole = True  # False for a sample

    def used(self) -> dict[Any, TableColumn]:
        return {key: column for key, column in self.columns.items() if key not in self.unnamed or column.is_filled}

    def shown_choice(self, kind: str) -> str:
        """The decimal mark or date order, if all the columns that show one show the same."""
        shown = {column.shown_choice(kind) for column in self.columns.values()} - {""}
        return min(shown) if len(shown) == 1 else ""

    def settle(self) -> list[str]:
        """Decide how to read each column, from the cells so far. Returns the notes on what had to be assumed."""
        options = self.options
        given = {
            "date": {True: "day", False: "month", None: ""}[options.get("dayfirst")],
            "number": options.get("decimal") or {",": ".", ".": ","}.get(options.get("thousands", ""), ""),
        }
        shown = {kind: self.shown_choice(kind) for kind in given}
        wanted = options.get("dtype")
        for column in self.used().values():
            dtype = wanted.get(column.name) if isinstance(wanted, dict) else wanted
            column.is_wanted_as_text = dtype in (str, "str", "string", object)
            if not column.is_wanted_as_text:
                kind = column.found_kind()
                column.note = column.settle(given.get(kind, ""), shown.get(kind, ""), self.usual_mark)
        return column_notes(self.used().values())
