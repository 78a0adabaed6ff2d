"""How each column of a table is read. What its cells leave open is a doubt, until the user has chosen."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from worker.run.facts import note_readings
from worker.tables.cells.parsing import (
    ISO_DAY,
    PLAIN_NUMBER,
    SERIAL_DATE,
    date_of_number,
    date_readings,
    is_currency,
    number_readings,
    time_seconds,
)
from worker.tables.cells.survey import MAX_EXAMPLES, ColumnSurvey, cell_shapes, shape_kind, unit_key
from worker.tables.cells.unsure import CellTime, Doubt, FigureText
from worker.tables.cells.values import CellDate, CellText, CsvFormula, cell_text, guarded_text, make_number, spelled

PLAIN_CELL = re.compile(PLAIN_NUMBER)
FIRST_NUMBER = r"(?:(?<!\w)-)?\d(?:[\d.,]*\d)?"


def quoted_cells(cells: list[str]) -> str:
    return ", ".join(repr(cell[:30]) for cell in cells[:MAX_EXAMPLES])


class TableColumn(ColumnSurvey):
    """After `settle`, `kind` is text, number, date or time, and `choice` its decimal mark or date order."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name, self.kind, self.choice = name, "text", ""
        self.path = self.sheet = ""
        self.is_wanted_as_text = False
        self.doubt: Callable[[], Any] | None = None  # asks what has to be settled before any computing
        self.doubts_by_use: dict[str, Doubt] = {}  # those that only matter if it is used as a number, or as a date
        self.chosen: dict[str, str] = {}  # by the subject of the doubt
        self.notes: list[str] = []  # for the account of a result that rests on it
        self.counted: set[str] = set()  # the units whose cells are its numbers

    @property
    def unit(self) -> str:
        return max((use.name for use in self.real_units.values()), default="")

    @property
    def plan(self) -> tuple[Any, ...]:
        """It changes when cells that were `stored` earlier would now be stored otherwise."""
        return self.kind, self.choice, tuple(self.chosen.items()), frozenset(self.counted - {""})

    def _choose(self, subject: str, question: str, readings: dict[str, str], use: str = "") -> str:
        """The user's choice, or "" while the doubt stands."""
        topic = f"{self.sheet} {self.name}: {subject}".strip()
        doubt = Doubt(self.path, topic, question, readings)
        chosen = doubt.chosen()
        if chosen:
            self.chosen[subject.partition(" ")[0]] = chosen
            self.notes.append(f"{self.name}: {readings[chosen]}")
        elif use:
            self.doubts_by_use[use] = doubt
        else:
            self.doubt = self.doubt or doubt.ask
        return chosen

    def settle(self, given: dict[str, str], shown: dict[str, str], delimiter: str) -> None:
        """Decide how to read it. By kind, `given` has the caller's choice, and `shown` that of the other columns."""
        self.doubts_by_use, self.chosen, self.notes = {}, {}, []
        self.doubt = getattr(self.no_result, "refuse", None)
        self.kind, self.choice, self.counted = self.found_kind(), "", set(self.real_units)
        self._settle_kind()
        if self.kind not in self.choices or "time" in self.chosen:
            return
        is_read = self._settle_spelling(given[self.kind], shown[self.kind], delimiter)
        if self.kind == "number":
            is_read = self._settle_units() and is_read
        if "text" not in self.chosen:
            self._settle_strays()
        has_words = self.unit and not is_currency(self.unit)  # "1 episode" beside "Co-host" is shown as it is written
        if not is_read or (self.doubt and has_words) or self.chosen.get("strays") == "text":
            self.kind = "text"
        elif "missing" in self.examples:
            self.notes.append(f"{self.examples['missing']!r} in {self.name} counts as empty")

    def _settle_kind(self) -> None:
        number = self.examples.get("number", "")
        if self.kind == "time":
            time = self.examples["time"]
            readings = {}
            for unit, seconds in (("hours", 3600), ("minutes", 60)):
                readings[unit] = f"{time} is {(time_seconds(time, unit == 'minutes') or 0) / seconds:.4g} {unit}"
            if self._choose("time", f"{self.name} holds times such as {time}. How do they count?", readings, "number"):
                self.kind = "number"
        elif self.kind == "text" and self.strays and 2 * self.counts["number"] >= self.filled:
            question = f"{self.name} holds {quoted_cells(self._stray_cells('number'))}. How should such cells count?"
            readings = {"inner": "each cell counts as the number in it", "skip": "only plain numbers count"}
            if self._choose("text", question, readings, "number"):
                self.kind = "number"
        elif self.kind == "number" and SERIAL_DATE in self.number_dates:
            question = f"{self.name} holds numbers such as {number}. Are they dates, as a spreadsheet counts them?"
            readings = {"date": f"{number} is {date_of_number(number)}", "number": f"{number} is a number"}
            is_named_date = re.search(r"(?i)(\b|_)(date|datum)(\b|_)", self.name)
            self.kind = self._choose("serial", question, readings, "" if is_named_date else "date") or self.kind

    def _settle_spelling(self, given: str, shown: str, delimiter: str) -> bool:
        """Whether the decimal mark, or the order of day and month, is known."""
        possible, example = self.possible(self.kind), self.examples.get(f"{self.kind} doubt", "")
        self.choice = self.shown_choice(self.kind) or given or (shown if shown in possible else "")
        if not self.choice and not example:
            self.choice = "." if self.kind == "number" else "day"
        if self.choice:
            return True
        if self.kind == "date":
            values = {order: day[:10] for order, day in date_readings(example).items()}
        else:
            values, unit = number_readings(example)
            # Where commas separate the cells, 1.234 is a fraction. 1,234 is one only where semicolons do.
            if possible and (delimiter != ";" if "," in example else delimiter == "," and unit in ("", "%")):
                self.choice = "."
                return True
        readings = {key: f"{example} is {value}" for key, value in values.items() if key in possible or not possible}
        question = f"{self.name} holds {self.kind}s such as {example}, which can be read in several ways. Which holds?"
        self.choice = self._choose(f"{self.kind} spelling", question, readings)
        return bool(self.choice)

    def _settle_units(self) -> bool:
        """Whether its numbers can be added up."""
        units = {key: use for key, use in self.real_units.items() if not use.is_zero}
        words = [key for key, use in units.items() if key and not is_currency(use.name)]
        if not words:
            units.pop("", None)  # 7 beside $5
        if len(units) < 2:
            self.notes += [f"{self.name} is in {use.name}" for key, use in units.items() if key]
            return True
        readings = {}
        for key in words if len(units) == 2 else ():  # such as CR and DR
            readings[f"minus {key}"] = f"cells marked {units[key].name} are negative"
        if len(words) == 1 and "" in units:
            readings["minus "] = f"cells not marked {units[words[0]].name} are negative"
        for key, use in units.items():
            readings[f"only {key}"] = f"only cells such as {use.example} count"
        readings["all"] = "all figures count as they stand, whatever their unit"
        question = f"{self.name} mixes {quoted_cells([use.example for use in units.values()])}. How should they count?"
        return bool(self._choose(f"units {' '.join(sorted(units))}", question, readings))

    def _stray_cells(self, kind: str) -> list[str]:
        """Examples of the cells that are not of that kind."""
        others = {"number": ("date", "iso", "time"), "date": ("time", "identifier")}[kind]
        cells = self.words + [self.examples[other] for other in others if other in self.examples]
        if kind == "date" and self.number_dates:
            return cells
        return cells + [use.example for key, use in self.units.items() if kind == "date" or key not in self.counted]

    def _settle_strays(self) -> None:
        cells = self._stray_cells(self.kind)
        if not cells:
            return
        shown = quoted_cells(cells)
        readings = {"skip": f"cells such as {shown} are left out"}
        if self.kind == "date":
            readings["text"] = "the whole column is text, as it is written"
        else:
            readings["zero"] = f"cells such as {shown} count as 0"
            if any(re.search(r"\d", cell) for cell in cells):
                readings["inner"] = f"cells such as {shown} count as the first number in them, if they have one"
        self._choose(f"strays {shown}", f"{self.name} holds {shown} among its {self.kind}s. What is meant?", readings)

    def require(self, use: str = "order") -> None:
        """Before computing on it as a "number", as a "date" or by its "order". Raises unless that is sound."""
        if self.doubt:
            self.doubt()
        if use in self.doubts_by_use:
            self.doubts_by_use[use].ask()
        word = next(iter(self.words), "")
        if use == "number" and self.kind == "date":
            raise ValueError(f"{self.name} holds dates, not numbers; subtract julianday() of each for the days between")
        is_flag = {cell.lower() for cell in self.words} <= {"true", "false", "yes", "no"}
        is_other_date = use == "date" and re.search(r"\D\d{4}$", word) and not re.match(r"\d{4}", word)
        if self.kind == "text" and (is_other_date or (use == "number" and not is_flag)):
            raise ValueError(f"{self.name} holds text such as {word[:40]!r}, which is not read as a {use}")
        note_readings(self.path, self.notes)

    def plain(self, cell: str) -> str:
        """The cell as Python spells its number, or as an ISO date; "" if it is not of the column's kind."""
        if self.kind == "number":
            return self._plain_number(cell)
        if self.kind != "date":
            return ""
        readings = date_readings(cell)
        if re.match(ISO_DAY, cell) and shape_kind(cell) == "iso":
            return cell
        return readings.get(self.choice) or next(iter(readings.values()), "") or date_of_number(cell)

    def _plain_number(self, cell: str) -> str:
        if "time" in self.chosen:
            in_minutes = self.chosen["time"] == "minutes"
            seconds = time_seconds(cell, in_minutes)
            return "" if seconds is None else repr(seconds / (60 if in_minutes else 3600))
        readings, unit = number_readings(cell)
        if not readings or (unit and unit_key(unit) not in self.counted):
            rule = self.chosen.get("strays") or self.chosen.get("text")
            if rule == "zero" and shape_kind(cell) not in ("empty", "missing"):
                return "0"
            inner = re.search(FIRST_NUMBER, cell) if rule == "inner" else None
            readings = number_readings(inner[0])[0] if inner else {}
        plain = readings.get(self.choice) or min(readings.values(), default="")
        verb, _, key = self.chosen.get("units", "").partition(" ")
        if verb == "only" and key != unit_key(unit):
            return ""
        return "-" + plain.lstrip("-") if plain and verb == "minus" and key == unit_key(unit) else plain

    def _is_left_out(self, cell: str) -> bool:
        """For a cell that is not of the column's kind. While that is in doubt, it stays as it is written."""
        return self.kind != "text" and (shape_kind(cell) == "missing" or self.kind != "time" and not self.doubt)

    def stored(self, cells: Sequence[Any]) -> Sequence[Any]:
        """The cells for SQLite, which reads the text of a plain number as one. "" is NULL."""
        usual = self.counts[self.kind] + self.counts["empty"] == self.count and not self.chosen
        if self.kind == "text" or (usual and self.kind != "number" and "date" not in self.examples):
            return cells
        if usual and self.kind == "number":
            if self.is_plain and self.choice == "." and not any(self.units):
                return cells
            if set(map(type, cells)) == {str} and all(self._bare(s) == self.plain(s) for s in set(cell_shapes(cells))):
                return self._bare("\0".join(cells)).split("\0")
        if self.kind == "date":
            cells = list(map(cell_text, cells))
        texts = (cell for cell in set(cells) if isinstance(cell, str))
        plain = {cell: self.plain(cell) or ("" if self._is_left_out(cell) else cell) for cell in texts}
        return [plain.get(cell, cell) if isinstance(cell, str) else cell for cell in cells]

    def _bare(self, text: str) -> str:
        for sign in (self.unit, " ", "'", "," if self.choice == "." else "."):
            text = text.replace(sign, "")
        return text.replace(",", ".")

    def value(self, raw: str, cell: str, from_text_file: bool) -> Any:
        """What code gets for a cell, which was `raw` before it was cleaned."""
        if self.kind == "number" and self.choice == "." and not self.chosen and PLAIN_CELL.fullmatch(cell):
            return make_number(cell, raw)
        if plain := cell and self.plain(cell):
            return make_number(plain, raw) if self.kind == "number" else spelled(CellDate, plain, raw)
        if cell and self._is_left_out(cell):
            return spelled(CellText, "", raw)
        if self.kind == "time" and time_seconds(cell, self.counts_minutes) is not None:
            time = spelled(CellTime, cell, raw)
            time.counts_minutes, time.ask = self.counts_minutes, self.doubts_by_use["number"].ask
            return time
        if from_text_file and (raw.lstrip().startswith('="') or guarded_text(cell) != cell):
            return spelled(CsvFormula, cell, raw)
        if cell and "number" in self.doubts_by_use:
            figure = spelled(FigureText, cell, raw)
            figure.ask = self.doubts_by_use["number"].ask
            return figure
        return raw if cell == raw else spelled(CellText, cell, raw)


class ColumnSet:
    """The columns of one table by any key, with the notes and the doubts on which of its rows are data."""

    def __init__(self, options: dict[str, Any], delimiter: str = "", path: str = "", sheet: Any = None) -> None:
        self.options, self.delimiter, self.path, self.sheet = options, delimiter, path, str(sheet or "")
        self.columns: dict[Any, TableColumn] = {}
        self.unnamed: set[Any] = set()
        self.notes: list[str] = []
        self.doubts: list[tuple[Doubt, Any]] = []  # each with the keys of the columns whose figures it bears on
        self.whole = True  # False for a sample

    def used(self) -> dict[Any, TableColumn]:
        return {key: column for key, column in self.columns.items() if key not in self.unnamed or column.is_filled}

    def shown_choice(self, kind: str) -> str:
        """The decimal mark or date order, if all the columns that show one show the same."""
        shown = {column.shown_choice(kind) for column in self.columns.values()} - {""}
        return min(shown) if len(shown) == 1 else ""

    def settle(self) -> None:
        """Decide how to read each column, from the cells so far and the user's choices. It never asks."""
        options = self.options
        given = {
            "date": {True: "day", False: "month", None: ""}[options.get("dayfirst")],
            "number": options.get("decimal") or {",": ".", ".": ","}.get(options.get("thousands", ""), ""),
        }
        shown = {kind: self.shown_choice(kind) for kind in given}
        wanted = options.get("dtype")
        for key, column in self.used().items():
            dtype = wanted.get(column.name) if isinstance(wanted, dict) else wanted
            column.path, column.sheet = self.path, self.sheet
            column.is_wanted_as_text = dtype in (str, "str", "string", object)
            if not column.is_wanted_as_text:
                column.settle(given, shown, self.delimiter)
                asks = (doubt.ask for doubt, keys in self.doubts if key in keys and column.kind == "number")
                column.doubt = next(asks, column.doubt)

    def require(self) -> None:
        """Before counting its rows, or adding them up."""
        for doubt, _ in self.doubts:
            doubt.ask()

    def report(self) -> None:
        note_readings(self.path, self.notes)
