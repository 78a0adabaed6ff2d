"""Excel's operators and commonest functions. Where a result depends on the locale or the program, there is none.

A value is None for a blank, a float, a str, a bool, an ExcelError or NotComputed.
"""

from __future__ import annotations

import bisect
import fnmatch
import functools
import math
import operator
import re
from collections.abc import Callable
from typing import Any

from worker.tables.workbooks.book import ExcelError

EXCEL_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
EXCEL_COMPARISONS = {"=": "eq", "<>": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
EXCEL_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": math.pow}


class NotComputed(Exception):
    """Its arguments are why a formula has no result here, and then that formula's cell."""


class CellArea:
    """A range's values, column after column. `shape` also counts the blank rows below the sheet's last."""

    def __init__(self, columns: list[list[Any]], shape: tuple[int, int]) -> None:
        self.columns, self.shape = columns, shape

    @functools.cached_property
    def values(self) -> list[Any]:
        values = [value for column in self.columns for value in column]
        if NotComputed in map(type, values):
            single_value(next(value for value in values if type(value) is NotComputed))
        return values

    @functools.cached_property
    def places(self) -> dict[Any, list[int]]:
        """Of each value, by its key."""
        places: dict[Any, list[int]] = {}
        for place, value in enumerate(self.values):
            places.setdefault(comparison_key(value), []).append(place)
        return places

    @functools.cached_property
    def first_column(self) -> CellArea:
        return CellArea(self.columns[:1], (self.shape[0], 1))

    def at(self, row: int, column: int) -> CellArea:
        if not (0 <= row < self.shape[0] and 0 <= column < self.shape[1]):
            raise NotComputed("looks outside its range")
        return CellArea([self.columns[column][row : row + 1]], (1, 1))


def single_value(value: Any) -> Any:
    """An error is raised."""
    if isinstance(value, CellArea):
        if value.shape != (1, 1):
            raise NotComputed("has a range in place of one value")
        value = next(iter(value.columns[0]), None)
    if isinstance(value, Exception):
        raise value.with_traceback(None)
    return value


def excel_number(value: Any) -> float:
    value = single_value(value)
    if isinstance(value, str) and not re.fullmatch(r"-?\d+", value):
        if re.search(r"\d", value):
            raise NotComputed(f"computes with the text {value[:30]!r}")
        raise ExcelError("#VALUE!")
    return float(value or 0)


def excel_text(value: Any) -> str:
    value = single_value(value)
    if isinstance(value, (bool, float)):
        return f"{value:.15G}" if type(value) is float else str(value).upper()
    return value or ""


def comparison_key(value: Any) -> tuple[int, Any]:
    """Numbers come before text, and text before TRUE and FALSE. Case and the 16th digit do not count."""
    if type(value) is float:
        return 0, float(f"{value:.15g}")
    return (1, value.lower()) if type(value) is str else (2 if type(value) is bool else 3, value)


def excel_operation(sign: str, left: Any, right: Any) -> Any:
    if sign == "&":
        return excel_text(left) + excel_text(right)
    if sign in EXCEL_ARITHMETIC:
        left = excel_number(left)
        result = EXCEL_ARITHMETIC[sign](left, excel_number(right))
        return 0.0 if sign in "+-" and abs(result) < abs(left) * 2e-15 else result  # so 0.3 - 0.1 - 0.2 is 0
    pair = single_value(left), single_value(right)
    blank = next((type(value)() for value in pair if value is not None), 0.0)
    if sign not in ("=", "<>") and type(pair[0]) is type(pair[1]) is str:
        raise NotComputed("puts text in order")
    return getattr(operator, EXCEL_COMPARISONS[sign])(*(comparison_key(blank if v is None else v) for v in pair))


def excel_numbers(arguments: Any, kinds: tuple[type, ...] = (float,)) -> list[float]:
    """Text and blanks in a range do not count."""
    values = [v for item in arguments for v in (item.values if isinstance(item, CellArea) else [excel_number(item)])]
    if ExcelError in map(type, values):
        single_value(next(value for value in values if type(value) is ExcelError))
    return [value for value in values if type(value) in kinds]


def matching_places(area: CellArea, criterion: Any) -> set[int]:
    """For one such as 5, ">5", "North" or "N*"."""
    criterion = single_value(criterion)
    sign, text = re.findall("(?s)^(<>|[<>]=?|=?)(.*)", excel_text(0.0 if criterion is None else criterion))[0]
    if not text and sign in ("=", "<>"):
        keys = [key for key in area.places if (key == (3, None)) == (sign == "=")]
    elif re.fullmatch(f"-?{EXCEL_NUMBER}", text) and sign not in ("", "=", "<>"):
        keys = [key for key in area.places if key[0] == 0 and excel_operation(sign, key[1], float(text))]
    else:
        if re.fullmatch(f"-?{EXCEL_NUMBER}", text):
            keys = [(0, float(text)), (1, text)]
        elif sign not in ("", "=", "<>") or re.search(r"~|^\W*\d[\W\d]*$", text):
            raise NotComputed(f"has the condition {sign + text!r}")
        else:
            keys = [*keys_like(area, text), {"": (3, None), "TRUE": (2, True), "FALSE": (2, False)}.get(text.upper())]
        keys = list(area.places.keys() - keys) if sign == "<>" else keys
    return {place for key in keys for place in area.places.get(key, ())}


def keys_like(area: CellArea, value: Any) -> list[Any]:
    if not isinstance(value, str) or not re.search("[*?]", value):
        return [comparison_key(value)]
    return [key for key in area.places if key[0] == 1 and fnmatch.fnmatch(key[1], value.lower().replace("[", "[[]"))]


def where_matching(area: CellArea, *conditions: Any) -> CellArea:
    areas = conditions[::2]
    if len(conditions) % 2:
        raise NotComputed("a range lacks its condition")
    if any((other.shape, len(other.values)) != (area.shape, len(area.values)) for other in areas):
        raise NotComputed("its ranges differ in size")
    places = set.intersection(*(matching_places(*pair) for pair in zip(areas, conditions[1::2])))
    return CellArea([[area.values[place] for place in sorted(places)]], (len(places), 1))


def excel_countifs(*conditions: Any) -> int:
    area, blank = conditions[0], CellArea([[None]], (1, 1))
    beyond = math.prod(area.shape) - len(area.values) if all(matching_places(blank, c) for c in conditions[1::2]) else 0
    return int(where_matching(area, *conditions).shape[0] + beyond)


def excel_match(value: Any, area: CellArea, kind: Any = 1.0) -> int:
    value = single_value(value)
    if excel_number(kind):
        numbers = [(number, place) for place, number in enumerate(area.values) if type(number) is float]
        if excel_number(kind) < 0 or type(value) is not float or numbers != sorted(numbers):
            raise NotComputed("looks for the nearest among values that are not ascending numbers")
        places = [place for _, place in numbers[: bisect.bisect(numbers, (value, math.inf))][-1:]]
    else:
        places = [place for key in keys_like(area, value) for place in area.places.get(key, [])[:1]]
    if not places or value is None:
        raise ExcelError("#N/A")
    return min(places) + 1


def excel_index(area: CellArea, row: Any, column: Any = None) -> CellArea:
    if column is None and min(area.shape) == 1:
        row, column = (1.0, row) if area.shape[0] == 1 else (row, 1.0)
    return area.at(int(excel_number(row)) - 1, int(excel_number(column)) - 1)


def excel_round(value: Any, digits: Any) -> float:
    """A half goes away from zero."""
    number, scale = excel_number(value), 10.0 ** int(excel_number(digits))
    return math.copysign(math.floor(float(f"{abs(number) * scale:.15g}") + 0.5), number) / scale


def excel_iferror(value: Any, otherwise: Any) -> Any:
    try:
        return single_value(value)
    except ExcelError:
        return otherwise


def excel_count(kinds: tuple[type, ...], *areas: CellArea) -> int:
    return sum(type(value) in kinds for area in areas for value in area.values)


EXCEL_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "SUM": lambda *items: math.fsum(excel_numbers(items)),
    "AVERAGE": lambda *items: math.fsum(excel_numbers(items)) / len(excel_numbers(items)),
    "MIN": lambda *items: min(excel_numbers(items), default=0),
    "MAX": lambda *items: max(excel_numbers(items), default=0),
    "COUNT": functools.partial(excel_count, (float,)),
    "COUNTA": functools.partial(excel_count, (float, str, bool, ExcelError)),
    "SUMIF": lambda area, test, summed=None: math.fsum(excel_numbers([where_matching(summed or area, area, test)])),
    "SUMIFS": lambda *items: math.fsum(excel_numbers([where_matching(*items)])),
    "COUNTIF": excel_countifs,
    "COUNTIFS": excel_countifs,
    "IF": lambda test, then, otherwise=False: then if excel_number(test) else otherwise,
    "IFERROR": excel_iferror,
    "AND": lambda *items: min(map(bool, excel_numbers(items, (float, bool)))),
    "OR": lambda *items: max(map(bool, excel_numbers(items, (float, bool)))),
    "ROUND": excel_round,
    "ABS": lambda value: abs(excel_number(value)),
    "CONCATENATE": lambda *items: "".join(map(excel_text, items)),
    "VLOOKUP": lambda key, area, n, near=1.0: excel_index(area, excel_match(key, area.first_column, near), n),
    "INDEX": excel_index,
    "MATCH": excel_match,
    "TRUE": lambda: True,
    "FALSE": lambda: False,
}
