"""What other dialects of SQL have, and SQLite lacks."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from typing import Any


def aggregate(function: Callable[..., float], fewest_rows: int) -> Any:
    """The function gets a list for each argument, from the rows in which all of them are numbers."""

    class Aggregate:
        def __init__(self) -> None:
            self.columns: list[list[float]] = [[], []]

        def step(self, *values: Any) -> None:
            if all(isinstance(value, (int, float)) for value in values):
                for column, value in zip(self.columns, values):  # noqa: B905
                    column.append(value)

        def finalize(self) -> float | None:
            return function(*filter(None, self.columns)) if len(self.columns[0]) >= fewest_rows else None

    return Aggregate


def statistic(name: str) -> Callable[[list[float]], float]:
    def compute(numbers: list[float]) -> Any:
        import statistics

        return getattr(statistics, name)(numbers)

    return compute


def pearson(xs: list[float], ys: list[float]) -> Any:
    """statistics.correlation is new in Python 3.10."""
    xs, ys = ([value - mean for value in side] for side in (xs, ys) for mean in [math.fsum(side) / len(side)])
    spread = math.sqrt(math.fsum(x * x for x in xs) * math.fsum(y * y for y in ys))
    return math.fsum(map(operator.mul, xs, ys)) / spread if spread else None


def percentile(numbers: list[float], percents: list[float]) -> float:
    """Between the two nearest values, as in spreadsheets and numpy."""
    if not 0 <= percents[0] <= 100:
        raise ValueError("a percentile is from 0 to 100")
    numbers.sort()
    place = (len(numbers) - 1) * percents[0] / 100
    low, high = numbers[math.floor(place)], numbers[math.ceil(place)]
    return low + (high - low) * (place % 1)


# By name: the function, how many arguments it takes, and how many rows it needs.
SQL_STATISTICS: dict[str, tuple[Callable[..., float], int, int]] = {
    "median": (statistic("median"), 1, 1),
    "stdev": (statistic("stdev"), 1, 2),
    "stddev": (statistic("stdev"), 1, 2),
    "stddev_samp": (statistic("stdev"), 1, 2),
    "stddev_pop": (statistic("pstdev"), 1, 1),
    "variance": (statistic("variance"), 1, 2),
    "corr": (pearson, 2, 2),
    "percentile": (percentile, 2, 1),
}


def date_part(place: int) -> Any:
    def part(text: Any) -> Any:
        found = re.match(r"(?:(\d{4})-(\d\d)(?:-(\d\d))?)?[ T]?(?:(\d\d):)?", str(text))
        return int(found[place]) if found and found[place] else None

    return part


def natural_key(text: str) -> tuple[Any, ...]:
    number = re.match(r"-?[0-9]+(?:\.[0-9]+)?", text)
    return (0, float(number[0]), text[number.end() :].lower(), len(text)) if number else (1, text.lower())


def compare_naturally(one: str, other: str) -> int:
    """Codes sort as 2, 4A, 10, and 01 is not 1."""
    left, right = natural_key(one), natural_key(other)
    return -1 if left < right else int(left > right)


def add_sql_functions(database: Any) -> None:
    for name, (function, arguments, fewest_rows) in SQL_STATISTICS.items():
        database.create_aggregate(name, arguments, aggregate(function, fewest_rows))
    for place, name in enumerate(("year", "month", "day", "hour"), 1):
        database.create_function(name, 1, date_part(place))
    database.create_collation("codes", compare_naturally)
    database.set_progress_handler(lambda: None, 1_000_000)  # lets Python see an interrupt during a long query
