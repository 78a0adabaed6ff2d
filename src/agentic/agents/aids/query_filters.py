"""Which rows a question is about: by a cell's value, a number or a date."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentic.agents.aids.cues import (
    BOUND_BY_AVERAGE,
    BOUND_NUMBER,
    MONTH_PATTERN,
    cue_pattern,
    has_cue,
    is_denial,
    stated_bounds,
)
from agentic.agents.aids.queries import DataQuery, bounding_column, telling_words
from agentic.agents.aids.query_shapes import spoken_measures, sql_text
from agentic.agents.aids.question import QUANTITY_WORDS, RANK_WORDS, names_part_of

NEGATING_WORDS = r"not|\w+n't|except|other than|excluding|without|non|instead"
EXCLUDING_WORDS = (
    r"(?:not|\w+n't|except|other than|excluding|exclude|ignor\w+|without|non|outside|apart from|leav\w+ out)"
    r"(?: (?:counting|including|been|yet|the|for|from|in|of|any|by|with))*"
)
SQL_WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
MONTH_STARTS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


class RowFilter(NamedTuple):
    words: str
    example: str
    real: str  # with the task's own values; empty where those are not plain
    is_easy: bool = False


def excluded_values(query: DataQuery) -> list[str]:
    """The cells that the question names only to leave them out."""
    values = [value for column in query.columns for value in column.values]
    return [value for value in values if has_cue(rf"(?:{EXCLUDING_WORDS})[ -]{re.escape(value)}\w*", query.asked)]


def value_filters(query: DataQuery) -> Iterator[RowFilter]:
    if named := [column for column in query.columns if column.values]:
        excluded = excluded_values(query)
        plain = all(len(column.values) == 1 for column in named)
        plain = plain and bool(excluded or is_denial(named[0].values) or not has_cue(NEGATING_WORDS, query.asked))
        real = " AND ".join(f"{c.name} {'!' * (c.values[0] in excluded)}= {sql_text(c.values[0])}" for c in named)
        if len(named) == 1 < len(named[0].values) and has_cue("or", query.asked):
            sign, cells = "NOT IN" if excluded else "IN", ", ".join(map(sql_text, named[0].values))
            which = f"that are {'not ' * bool(excluded)}red or tan"
            yield RowFilter(which, f"colour {sign} ('red', 'tan')", f"{named[0].name} {sign} ({cells})")
        elif excluded:
            yield RowFilter("that are not red", "colour != 'red'", real * plain)
        else:
            yield RowFilter("that are red", "colour = 'red'", real * plain, is_easy=True)
    if words := telling_words(query):
        real = f"message LIKE {sql_text(f'%{words[0]}%')}"
        yield RowFilter("that sank", "message LIKE '%sank%'", real * (len(words) == 1))


def measure_that_is_zero(query: DataQuery) -> str:
    """In "days with no rain", the column of rain."""
    found = re.search(r"(?i)\b(?:no|zero|(?:did|does)(?: it)?(?: not|n't)(?: it)?) ([a-z]+)", query.asked)
    named = [c.name for c in query.columns if found and c.is_measure and names_part_of(found[1], c.name)]
    return named[0] if len(named) == 1 == len(query.tables) else ""


def number_filters(query: DataQuery) -> Iterator[RowFilter]:
    text, (sign, bound) = query.asked, bounding_column(query)
    if has_cue("{above}|{below}", text):
        word, sign = ("over", ">") if has_cue("{above}", text) else ("under", "<")
        bounds, spoken = list(stated_bounds(text)), spoken_measures(query)
        if len(bounds) == 1 and len(spoken) == 2 and has_cue("both", text):
            real = " AND ".join(f"{name} {sign} {bounds[0]}" for name in spoken)
            yield RowFilter(f"{word} 90 in both size and speed", f"size {sign} 90 AND speed {sign} 90", real)
        else:
            real = f"size {sign} {bounds[0]}" if len(bounds) == 1 else ""
            yield RowFilter(f"{word} 90", f"size {sign} 90", real, is_easy=True)
    elif ends := re.search(rf"(?i)\bbetween (?!(?:19|20)\d\d\b){BOUND_NUMBER} and {BOUND_NUMBER}(?![\d:/-])", text):
        real = f"size BETWEEN {ends[1]} AND {ends[2]}".replace(",", "")
        yield RowFilter("between 80 and 90", "size BETWEEN 80 AND 90", real)
    elif zero := measure_that_is_zero(query):
        yield RowFilter("with no cargo", "cargo = 0", f"COALESCE({zero}, 0) = 0")
    elif signed := re.search(r"(?i)\b(?:(negative)|positive)\b", text):
        condition = f"size {'<' if signed[1] else '>'} 0"
        is_cell = any(column.values for column in query.columns)  # as of a test's result
        yield from [RowFilter(f"with a {signed[0].lower()} size", condition, condition)] * (not is_cell)
    elif (codes := re.search(r"(?i)\b([1-5])xx\b", text)) and any(column.name == "status" for column in query.columns):
        condition = f"status BETWEEN {codes[1]}00 AND {codes[1]}99"
        yield RowFilter(f"with a {codes[0]} status", condition, condition)
    elif average := re.search(BOUND_BY_AVERAGE, text):
        condition = f"size {'>' if average[1] else '<'} (SELECT AVG(size) FROM boats)"
        yield RowFilter(f"that are {'above' if average[1] else 'below'} average", condition, condition)
    elif bound:
        others = [column.name for column in query.columns if column.is_measure and column.name != bound]
        spoken = [name for name in others if names_part_of(text, name)]
        likely = spoken or [name for name in others if re.search(QUANTITY_WORDS, name)] or others
        words = f"that are {'below' if sign == '<' else 'above'} their limit"
        yield RowFilter(words, f"size {sign} size_limit", f"{likely[0]} {sign} {bound}" * (len(likely) == 1))


def named_weekdays(query: DataQuery) -> list[int]:
    """Counted from Sunday, as SQLite does. None, if they are cells of the table or part of a date."""
    cells = " ".join(value for column in query.columns for value in column.values)
    if has_cue("{date}", query.asked) or has_cue(r"\w+day|weekend", cells):
        return []
    if has_cue("weekends?", query.asked):
        return [0, 6]
    return [day for day, name in enumerate(SQL_WEEKDAYS) if has_cue(f"{name}s?", query.asked)]


def month_number(name: str) -> int:
    return MONTH_STARTS.index(name[:3].lower()) + 1


def named_day(text: str) -> tuple[int, int] | None:
    """The month and day of "on 2 July" or "on July 2nd". With a year, the model writes the date out rightly."""
    day, month = r"(\d\d?)(?:st|nd|rd|th)?", f"({MONTH_PATTERN})"
    found = re.search(rf"(?i)\bon (?:the )?(?:{day} (?:of )?{month}|{month} {day})\b(?!,? \d)", text)
    return (month_number(found[2] or found[3]), int(found[1] or found[4])) if found else None


def date_filters(query: DataQuery) -> Iterator[RowFilter]:
    if not any(column.kind == "DATE" for column in query.columns):
        return
    if days := named_weekdays(query):
        real = f"strftime('%w', built) IN ({', '.join(sql_text(str(day)) for day in days)})"
        yield RowFilter(f"built on a {' or '.join(SQL_WEEKDAYS[day] for day in days)}", real, real)
    years = re.findall(r"(?i)\bin ((?:19|20)\d\d)\b", query.asked)
    if quarter := re.search(rf"(?i)\b(?:{cue_pattern('{quarter}')})\b(?:(?: of)? (\d{{4}}))?", query.asked):
        digit, word = re.search(r"\d", quarter[0][:2]), quarter[0].lower().partition(" ")[0]
        last = 3 * (int(digit[0]) if digit else RANK_WORDS.index(word) + 1)
        real = f"MONTH(built) BETWEEN {last - 2} AND {last}" + f" AND YEAR(built) = {quarter[1]}" * bool(quarter[1])
        yield RowFilter(f"built in {quarter[0]}", real, real)
    elif day := named_day(query.asked):
        real = "MONTH(built) = {} AND DAY(built) = {}".format(*day)
        yield RowFilter("built on 9 May", "MONTH(built) = 5 AND DAY(built) = 9", real)
    elif has_cue("{month}", query.asked):
        months = re.findall(rf"(?i)\b{MONTH_PATTERN}\b", query.asked)
        real = f"MONTH(built) = {month_number(months[0])}" * (len(months) == 1)
        yield RowFilter("built in May", "MONTH(built) = 5", real)
    elif years:
        yield RowFilter("built in 1990", "YEAR(built) = 1990", f"YEAR(built) = {years[0]}" * (len(years) == 1))


def row_filters(query: DataQuery) -> list[RowFilter]:
    return [*value_filters(query), *number_filters(query), *date_filters(query)]
