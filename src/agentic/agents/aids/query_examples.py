"""An example query in the shape of the question, and the way from its names to the real ones."""

import re
from collections.abc import Iterator
from functools import partial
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
from agentic.agents.aids.queries import DataQuery, bounding_column, joins_between, telling_words
from agentic.agents.aids.query_shapes import QueryShape, RowChoice, special_shape, spoken_measures, sql_text
from agentic.agents.aids.question import QUANTITY_WORDS, RANK_WORDS, SqlColumn, names_part_of
from agentic.agents.intent import has_word

EXAMPLE_MEASURES = {
    "": ("size", "size"),
    "COUNT": ("number of boats", "COUNT(*)"),
    "DISTINCT": ("number of different owners", "COUNT(DISTINCT owner)"),
    "SUM": ("total size", "SUM(size)"),
    "AVG": ("average size", "AVG(size)"),
    "MEDIAN": ("median size", "MEDIAN(size)"),
}
EXAMPLE_GROUPS = {
    "column": "owner", "year": "YEAR(built)", "month": "substr(built, 1, 7)", "day": "substr(built, 1, 10)",
    "date": "substr(built, 1, 10)", "hour": "HOUR(time)",
}  # fmt: skip
NEGATING_WORDS = r"not|\w+n't|except|other than|excluding|without|non|instead"
EXCLUDING_WORDS = (
    r"(?:not|\w+n't|except|other than|excluding|exclude|ignor\w+|without|non|outside|apart from|leav\w+ out)"
    r"(?: (?:counting|including|been|yet|the|for|from|in|of|any|by|with))*"
)
LOG_FIELD_NAMES = {  # what people call the fields that we name for them
    "path": "url|uri|page|endpoint|route", "ip": "ip_address|client_ip|visitor", "level": "log_level|severity",
    "status": "status_code", "component": "module|logger|service",
}  # fmt: skip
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


def named_day(text: str) -> tuple[int, int] | None:
    """The month and day of "on 2 July" or "on July 2nd". With a year, the model writes the date out rightly."""
    day, month = r"(\d\d?)(?:st|nd|rd|th)?", f"({MONTH_PATTERN})"
    found = re.search(rf"(?i)\bon (?:the )?(?:{day} (?:of )?{month}|{month} {day})\b(?!,? \d)", text)
    return (MONTH_STARTS.index((found[2] or found[3])[:3].lower()) + 1, int(found[1] or found[4])) if found else None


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
        real = f"MONTH(built) = {MONTH_STARTS.index(months[0][:3].lower()) + 1}" * (len(months) == 1)
        yield RowFilter("built in May", "MONTH(built) = 5", real)
    elif years:
        yield RowFilter("built in 1990", "YEAR(built) = 1990", f"YEAR(built) = {years[0]}" * (len(years) == 1))


def row_filters(query: DataQuery) -> list[RowFilter]:
    return [*value_filters(query), *number_filters(query), *date_filters(query)]


def own_shape(query: DataQuery) -> QueryShape | None:
    if not (filters := row_filters(query)):
        return special_shape(query, RowChoice())
    words, examples, reals, _ = zip(*filters, strict=True)
    example, real = (f" WHERE {' AND '.join(conditions)}" for conditions in (examples, reals))
    return special_shape(query, RowChoice(f" among those {' and '.join(words)}", example, real, all(reals)))


def example_query(query: DataQuery) -> tuple[str, str] | None:
    """A question and query of the same shape. None where the model does as well without."""
    if shape := own_shape(query):
        return shape.task, shape.example
    question, filters = query.question, row_filters(query)
    counts_units = question.measure == "SUM" and has_cue("{count}", query.asked)
    plain_shape = not (question.picks or question.group or counts_units or question.measure in ("MEDIAN", "DISTINCT"))
    is_easy = plain_shape and len(query.tables) == 1 and all(one.is_easy for one in filters)
    if question.measure not in EXAMPLE_MEASURES or is_easy:
        return None
    return shaped_query(query, " and ".join(one.words for one in filters), [one.example for one in filters])


def draft_query(query: DataQuery) -> str:
    """The example's query with the question's own names, if each has just one. A second attempt starts from it."""
    shape = own_shape(query)
    sql = shape.real if shape else usual_draft(query)
    sql = re.sub(r"\bsize(?: \* rate)?\b", query.product, sql) if query.product and shape else sql
    sql, own = mended_sql(sql, query).replace("* 1.0 /", "/"), {column.name.lower() for column in query.columns}
    return "" if any(has_word(name, sql) for name in {*stand_ins(query), "time"} - own) else sql


def usual_draft(query: DataQuery) -> str:
    question, filters = query.question, row_filters(query)
    lists = bool(filters) and has_cue("which|who|list", query.asked)
    knows_shape = (
        question.sure and question.measure in EXAMPLE_MEASURES and (question.measure or question.picks or lists)
    )
    if not knows_shape or len(query.tables) > 1 or not all(one.real for one in filters):
        return ""
    return shaped_query(query, "", [one.real for one in filters])[1].replace("size * rate", query.product)


def shaped_query(query: DataQuery, which: str, conditions: list[str]) -> tuple[str, str]:
    question, among = query.question, f" among those {which}" * bool(which)
    words, measure = EXAMPLE_MEASURES[question.measure]
    if query.product:
        words, measure = words.replace("size", "money"), measure.replace("size", "size * rate")
    joined = len(query.tables) > 1 and bool(joins_between(query.tables))
    source = "boats JOIN owners ON boats.owner_id = owners.id" if joined else "boats"
    source += f" WHERE {' AND '.join(conditions)}" * bool(conditions)
    key = "owners.name" if joined and question.group == "column" else EXAMPLE_GROUPS.get(question.group, "name")
    noun = {"column": "owner", "": "boat"}.get(question.group, question.group)
    source += f" GROUP BY {key}" * bool(question.group)
    most, function = ("highest", "MAX") if question.order == "DESC" else ("lowest", "MIN")
    if question.picks:
        picked = f"{question.limit} {noun}s have" if question.limit > 1 else f"{noun} has"
        order = f"ORDER BY {measure} {question.order} LIMIT {question.limit}"
        if question.skips:
            most, order = f"{RANK_WORDS[question.skips]} {most}", f"{order} OFFSET {question.skips}"
        return f"Which {picked} the {most} {words}{among}?", f"SELECT {key}, {measure} FROM {source} {order};"
    if question.group:
        named = " AS figure" * bool(query.target)
        return f"What is the {words} per {noun}{among}?", f"SELECT {key}, {measure}{named} FROM {source};"
    if question.measure:
        return f"What is the {words}{among}?", f"SELECT {measure} FROM {source};"
    if question.order:
        return f"What is the {most} size{among}?", f"SELECT {function}(size) FROM {source};"
    return f"Name the boats {which}".strip() + ".", f"SELECT name FROM {source};"


def mended_sql(sql: str, query: DataQuery) -> str:
    """In SQLite's dialect, with no whole-number division, and on the right table."""
    sql = re.match(r"(?:'[^']*'|[^;])*", sql.strip())[0]  # type: ignore[index]
    parts = re.split(r"('[^']*')", sql)
    parts[::2] = [re.sub(r"(?i)\bILIKE\b", "LIKE", part).replace("/", "* 1.0 /") for part in parts[::2]]
    sql = re.sub(r"(?i)EXTRACT\((\w+) FROM ", r"\1(", "".join(parts))
    sql = re.sub(r"(?i)(strftime\('%[mdHY]', [\w.]+\) *= *)'?(\d+)'?", lambda found: f"{found[1]}'{found[2]:0>2}'", sql)
    sql = re.sub(r"(?i)(\b(?:MONTH|YEAR|DAY|HOUR)\([\w.]+\) *= *)'0?(\d+)'", r"\1\2", sql)
    for column in query.columns:
        for word in column.parts:
            sql = re.sub(rf"(?i)(\b{re.escape(column.name)}) *= *'{word}'", rf"\1 LIKE '%{word}%'", sql)
    if len(query.tables) == 1:
        own = {column.name.lower() for column in query.columns}
        for copied, meant in stand_ins(query).items():
            if len(meant) == 1 and copied not in own and not has_word(copied, query.asked):
                sql = re.sub(rf"\b{copied}\b", meant[0], sql)
        for name, others in LOG_FIELD_NAMES.items():
            if name in own and {*own, query.tables[0].name.lower()}.isdisjoint(others.split("|")):
                sql = re.sub(rf"(?i)('[^']*')|\b(?:{others})\b", partial(text_or, name), sql)
    return sql


def text_or(name: str, found: re.Match[str]) -> str:
    return found[1] or name


def stand_ins(query: DataQuery) -> dict[str, list[str]]:
    """For each name in the example, the names that a query which copies it may mean."""

    def spoken_first(columns: list[SqlColumn]) -> list[str]:
        names = [column.name for column in columns]
        return [name for name in names if names_part_of(query.asked, name)] or names

    labels = [column for column in query.columns if column.kind == "TEXT"]
    return {
        "boats": [query.tables[0].name],
        "owner": spoken_first([column for column in labels if column.repeats and not column.values]),
        "name": spoken_first([column for column in labels if not column.repeats]),
        "colour": [column.name for column in labels if column.values],
        "size": query.units or spoken_first([column for column in query.columns if column.is_measure]),
        "built": spoken_first([column for column in query.columns if column.kind == "DATE"]),
    }
