"""What other dialects of SQL have, and SQLite lacks."""

from __future__ import annotations

import re
from typing import Any


def statistic(function: str) -> Any:
    class Aggregate(list):  # type: ignore[type-arg]
        step = list.append

        def finalize(self) -> Any:
            import statistics

            numbers = [value for value in self if isinstance(value, (int, float))]
            return getattr(statistics, function)(numbers) if len(numbers) > (function == "stdev") else None

    return Aggregate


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
    for name, function in {"median": "median", "stddev": "stdev", "stdev": "stdev"}.items():
        database.create_aggregate(name, 1, statistic(function))
    for place, name in enumerate(("year", "month", "day", "hour"), 1):
        database.create_function(name, 1, date_part(place))
    database.create_collation("codes", compare_naturally)
    database.set_progress_handler(lambda: None, 1_000_000)  # lets Python see an interrupt during a long query
