"""Cells of a column that can be read in several ways. They print and copy as written, and ask when computed on."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from worker.run.facts import chosen_reading, settled_reading
from worker.tables.cells.parsing import ISO_DAY, time_seconds
from worker.tables.cells.values import DATE_ATTRIBUTES, CellDate, CellFloat, CellText, NoResult, cell_text, spelled

ARITHMETIC_METHODS = """float int neg pos abs round trunc floor ceil sub rsub mul rmul truediv rtruediv floordiv
rfloordiv mod pow"""
ORDER_METHODS = "lt le gt ge"


class Doubt(NamedTuple):
    path: str
    topic: str
    question: str
    readings: dict[str, str]

    def chosen(self) -> str:
        chosen = chosen_reading(self.path, self.topic) or ""
        return chosen if chosen in self.readings else ""

    def ask(self) -> None:
        settled_reading(*self)
        raise ValueError("these rows were read before their meaning was settled; call read_table again")


def with_asking_methods(names: str) -> Callable[[Any], Any]:
    def decorate(kind: Any) -> Any:
        for name in names.split():
            setattr(kind, f"__{name}__", lambda self, *_: self.ask())
        return kind

    return decorate


def unsure_cleaning(name: str) -> Any:
    """What is left of an unsure cell once code has stripped it is as unsure."""

    def clean(self: UnsureCell, *arguments: Any) -> Any:
        return unsure_cell(getattr(self.cell, name)(*arguments), self.ask, type(self) is UnsureDate)

    return clean


@with_asking_methods(f"{ARITHMETIC_METHODS} {ORDER_METHODS}")
class UnsureCell:
    cell: Any  # what it is when it is only copied
    ask: Callable[[], Any]  # raises
    replace, strip, lstrip, rstrip = map(unsure_cleaning, ("replace", "strip", "lstrip", "rstrip"))

    def __add__(self, other: Any) -> Any:
        return cell_text(self.cell) + other if type(other) is str else self.ask()

    def __radd__(self, other: Any) -> Any:
        return other + cell_text(self.cell) if type(other) is str else self.ask()

    def __getattr__(self, name: str) -> Any:
        if name in DATE_ATTRIBUTES:
            self.ask()
        raise AttributeError(name)

    def __eq__(self, other: Any) -> bool:
        """Unread figures may equal a number or an ISO date under some reading."""
        cell, other = self.cell, sure_cell(other)
        is_unread = isinstance(cell, str) and not isinstance(cell, CellDate) and re.search(r"\d", cell)
        is_value = isinstance(other, (int, float)) or re.match(ISO_DAY, str(other))
        if isinstance(cell, NoResult) or (is_unread and is_value and cell != other):
            self.ask()
        return bool(cell == other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __bool__(self) -> bool:
        return bool(self.ask() if isinstance(self.cell, NoResult) else self.cell)

    def __hash__(self) -> int:
        return hash(self.cell)

    def __reduce_ex__(self, _: Any) -> tuple[Any, ...]:
        return unsure_cell, (self.cell, self.ask, type(self) is UnsureDate)


class UnsureNumber(UnsureCell, CellFloat):
    """A float even if it is whole: only so does Python give its methods precedence over those of any other number."""

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self.cell)

    def __repr__(self) -> str:
        return repr(self.cell)

    def __format__(self, spec: str) -> str:
        return format(self.cell, spec)

    def as_integer_ratio(self) -> Any:  # by which `statistics` reads it
        return self.ask()


class UnsureText(UnsureCell, str):
    def __str__(self) -> str:
        return self


class UnsureFigure(UnsureText):
    """Code that keeps only the numbers has to meet the doubt, and not skip the cell."""

    __class__ = float  # type: ignore[assignment]

    def isdigit(self) -> Any:
        return self.ask()


@with_asking_methods("getitem len")  # strptime takes the length
class UnsureDate(UnsureText):
    def split(self, *_: Any) -> Any:
        return self.ask()

    startswith = __contains__ = split


def unsure_cell(cell: Any, ask: Callable[[], Any], is_date: bool) -> Any:
    if isinstance(cell, bool) or (cell == "" and not isinstance(cell, NoResult)):
        return cell
    text_kind = UnsureDate if is_date else UnsureFigure
    unsure: Any = text_kind(cell) if isinstance(cell, str) else UnsureNumber(cell)
    unsure.cell, unsure.ask = cell, ask
    return unsure


def sure_cell(cell: Any) -> Any:
    """For copying: the cell without its doubt."""
    if isinstance(cell, FigureText):
        return cell.text if cell == cell.text else spelled(CellText, cell, cell.text)
    return cell.cell if isinstance(cell, UnsureCell) else cell


def time_comparison(name: str) -> Any:
    def compare(self: CellTime, other: Any) -> Any:
        seconds = time_seconds(other, self.counts_minutes) if isinstance(other, str) else None
        if seconds is None:
            return getattr(str, name)(self, other)
        return getattr(time_seconds(self, self.counts_minutes), name)(seconds)

    return compare


@with_asking_methods("float sub rsub truediv")
class FigureText(CellText):
    """Text such as 4A or 7:30. It is sure as text, and asks only when it is used as a number."""

    __slots__ = ("ask",)
    __hash__ = str.__hash__
    ask: Callable[[], Any]

    def __eq__(self, other: object) -> bool:
        return str(self) == (str(other) if isinstance(other, int) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __radd__(self, other: Any) -> Any:
        return str.__add__(other, self) if isinstance(other, str) else self.ask()


class CellTime(FigureText):
    """9:30, which comes before 10:00."""

    __slots__ = ("counts_minutes",)
    counts_minutes: bool
    __lt__, __le__, __gt__, __ge__ = map(time_comparison, ("__lt__", "__le__", "__gt__", "__ge__"))
