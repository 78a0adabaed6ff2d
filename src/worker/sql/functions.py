"""What other dialects of SQL have, and SQLite lacks."""

from __future__ import annotations

import datetime
import functools
import math
import operator
import re
from collections.abc import Callable
from typing import Any

from worker.tables.cells.parsing import time_seconds

DATE_ARITHMETIC_ADVICE = "for days between use julianday(a) - julianday(b), and to move a date use date(a, '+7 days')"


def aggregate(function: Callable[..., float], fewest_rows: int) -> Any:
    """The function gets a list for each argument, from the rows in which all of them are numbers."""

    class Aggregate:
        def __init__(self) -> None:
            self.columns: list[list[float]] = [[], []]

        def step(self, *values: Any) -> None:
            if all(isinstance(value, (int, float)) for value in values):
                for column, value in zip(self.columns, values):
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
SUMMING_FUNCTIONS = ("sum", "total", "avg", *SQL_STATISTICS)
LISTING_FUNCTIONS = ("group_concat", "string_agg", "json_group_array", "json_group_object")
SQL_AGGREGATES = (*SUMMING_FUNCTIONS, *LISTING_FUNCTIONS, "min", "max", "count")


def written_moment(value: Any) -> Any:
    """A date or time without its offset from UTC, as SQLite would move it into another day or month."""
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d", value):
        return value + "-01"
    if isinstance(value, str) and (seconds := time_seconds(value, False)) is not None:
        return f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:06.3f}"
    return re.sub(r"(:\d\d(?:\.\d+)?) ?[-+]\d\d(?::?\d\d)?$", r"\1", value) if isinstance(value, str) else value


@functools.lru_cache(maxsize=1)
def plain_sqlite() -> Any:
    import sqlite3

    return sqlite3.connect(":memory:", check_same_thread=False)


def call_sqlite(name: str, *arguments: Any) -> Any:
    return plain_sqlite().execute(f"SELECT {name}({','.join('?' * len(arguments))})", arguments).fetchone()[0]


def written_time(name: str, value: Any = "now", *modifiers: Any) -> Any:
    """SQLite's date, time, datetime or julianday, with an error where that gives NULL or takes 2025 for a day."""
    if value is None or value == "" or None in modifiers:
        return None
    if name != "julianday" and {"utc", "localtime"}.isdisjoint(modifiers):
        value = written_moment(value)
    is_small_number = re.fullmatch(r"[-\d][\d.]{0,4}", str(value)) and "unixepoch" not in modifiers
    result = None if is_small_number else call_sqlite(name, value, *modifiers)
    if result is None:
        moved = f", or cannot be moved by {', '.join(map(repr, modifiers))}" if modifiers else ""
        raise ValueError(f"{value!r:.60} is not a date such as '2025-01-31'{moved}")
    return result


def written_strftime(pattern: Any, value: Any = "now", *modifiers: Any) -> Any:
    """With Python's codes too, such as %B."""
    if "%s" in pattern or "%f" in pattern or "%J" in pattern:
        return call_sqlite("strftime", pattern, value, *modifiers)
    if not re.fullmatch(r"[^%]*(%[aAbBdFGHIjmMpSTuUVwWyY%][^%]*)+", pattern):
        raise ValueError(f"{pattern!r} is not a format for strftime; write it as in strftime('%Y-%m', day)")
    moment = written_time("datetime", value, *modifiers)
    return moment and datetime.datetime.fromisoformat(moment).strftime(pattern)


def date_part(code: str, value: Any) -> int | None:
    if code == "%Y" and re.fullmatch(r"\d{4}", str(value)):
        return int(value)
    text = written_strftime(code, value)
    return int(text) if text else None


def mysql_date_format(value: Any, pattern: str) -> Any:
    if not re.fullmatch(r"([^%]|%[abdHhiMmpSsTWYy])+", pattern):
        raise ValueError(f"the format {pattern!r} is not known here; use strftime, as in strftime('%Y-%m', day)")
    return written_strftime(re.sub("%.", lambda code: MYSQL_DATE_CODES.get(code[0], code[0]), pattern), value)


def days_between(later: Any, earlier: Any) -> int | None:
    days = [written_time("julianday", written_time("date", value)) for value in (later, earlier)]
    return None if None in days else round(days[0] - days[1])


def checked_number(value: Any, column: str) -> Any:
    """SQLite would compute with 0 for a word, and with the year for a date."""
    if not isinstance(value, str) or not value.strip():
        return None if isinstance(value, str) else value
    if re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", value):
        return int(value) if value.strip().isdigit() and len(value) < 19 else float(value)
    if re.match(r"\d{4}-\d\d-\d\d|\d\d?:\d\d", value):
        remedy = DATE_ARITHMETIC_ADVICE
    else:
        remedy = "count rows with COUNT, join text with ||, or leave such rows out with WHERE"
    raise ValueError(f"{column} holds {value!r:.60}, which is not a number; {remedy}")


def matches_like(pattern: str, text: Any) -> bool | None:
    parts = ({"%": ".*", "_": "."}.get(letter) or re.escape(letter) for letter in re.sub("%+", "%", pattern))
    return None if text is None else bool(re.fullmatch("".join(parts), str(text), re.IGNORECASE | re.DOTALL))


def joined_text(separator: Any, *values: Any) -> str:
    return str(separator).join(str(value) for value in values if value is not None)


def compare_times(counts_minutes: bool, one: str, other: str) -> int:
    """9:30 comes before 10:00, and both before 2:15 PM. Any other text comes first, so that it is never the latest."""
    left, right = ((-1.0, t) if (at := time_seconds(t, counts_minutes)) is None else (at, "") for t in (one, other))
    return -1 if left < right else int(left > right)


def natural_key(text: str) -> tuple[Any, ...]:
    number = re.match(r"-?[0-9]+(?:\.[0-9]+)?", text)
    return (0, float(number[0]), text[number.end() :].lower(), len(text)) if number else (1, text.lower())


def compare_naturally(one: str, other: str) -> int:
    """Codes sort as 2, 4A, 10, and 01 is not 1."""
    left, right = natural_key(one), natural_key(other)
    return -1 if left < right else int(left > right)


WRITTEN_TIME_FUNCTIONS = ("date", "time", "datetime", "julianday", "strftime")
CASE_FUNCTIONS = ("lower", "upper")  # SQLite's own leave é as it is
MYSQL_DATE_CODES = {"%M": "%B", "%W": "%A", "%i": "%M", "%s": "%S", "%h": "%I"}
DATE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"written_{name}": functools.partial(written_time, name) for name in WRITTEN_TIME_FUNCTIONS},
    "written_strftime": written_strftime,
    "year": functools.partial(date_part, "%Y"),
    "quarter": lambda value: (month := date_part("%m", value)) and (month + 2) // 3,
    "month": functools.partial(date_part, "%m"),
    "day": functools.partial(date_part, "%d"),
    "hour": functools.partial(date_part, "%H"),
    "minute": functools.partial(date_part, "%M"),
    "monthname": functools.partial(written_strftime, "%B"),
    "dayname": functools.partial(written_strftime, "%A"),
    "date_format": mysql_date_format,
    "datediff": days_between,
}
OTHER_SQL_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "checked_number": checked_number,
    "round_whole": lambda value, places: value and int(call_sqlite("round", value / 10**-places)) * 10**-places,
    "now": lambda: f"{datetime.datetime.now():%Y-%m-%d %H:%M:%S}",
    "unicode_lower": lambda text: None if text is None else str(text).lower(),
    "unicode_upper": lambda text: None if text is None else str(text).upper(),
    "curdate": lambda: str(datetime.date.today()),
    "concat": functools.partial(joined_text, ""),
    "concat_ws": joined_text,
    "left": lambda text, count: None if text is None else str(text)[:count],
    "right": lambda text, count: None if text is None else str(text)[max(len(str(text)) - count, 0) :],
    "regexp": lambda pattern, text: None if text is None else bool(re.search(pattern, str(text))),
}
FUNCTION_ERRORS: list[str] = []  # SQLite says only that a function raised


def reporting_errors(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (TypeError, AttributeError):
            shown = name.replace("written_", "", 1)
            FUNCTION_ERRORS[:] = [f"{shown} cannot take the arguments {arguments!r:.100}"]
            raise
        except (ValueError, re.error) as error:
            FUNCTION_ERRORS[:] = [str(error)]
            raise

    return call


class JoinedText:
    """string_agg."""

    def __init__(self) -> None:
        self.separator = ","
        self.values: list[Any] = []

    def step(self, value: Any, separator: str = ",") -> None:
        self.separator = separator
        self.values.append(value)

    def finalize(self) -> str | None:
        return joined_text(self.separator, *self.values) or None


def add_sql_functions(database: Any) -> None:
    for name, (function, arguments, fewest_rows) in SQL_STATISTICS.items():
        database.create_aggregate(name, arguments, aggregate(function, fewest_rows))
    database.create_aggregate("string_agg", -1, JoinedText)
    for name, scalar in OTHER_SQL_FUNCTIONS.items():
        database.create_function(name, -1, reporting_errors(name, scalar))
    database.create_function("match", 2, matches_like)
    database.create_collation("codes", compare_naturally)
    database.create_collation("times", functools.partial(compare_times, False))
    database.create_collation("minutes", functools.partial(compare_times, True))
    database.set_progress_handler(lambda: None, 1_000_000)  # lets Python see an interrupt during a long query


def add_date_functions(database: Any) -> None:
    """Anew for each statement, as 'now' moves on. A long table has few days, so most calls are answered from memory."""
    for name, function in DATE_FUNCTIONS.items():
        database.create_function(name, -1, functools.lru_cache(20_000, True)(reporting_errors(name, function)))
