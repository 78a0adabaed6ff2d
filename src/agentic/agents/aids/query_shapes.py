"""Questions that need more than one measure of one group: each has its own example, draft and sign."""

import re
from typing import NamedTuple

from agentic.agents.aids.cues import has_cue
from agentic.agents.aids.queries import DataQuery, unlinked_rows
from agentic.agents.aids.question import SqlColumn, names_part_of

COMPARING_WORDS = r"how (?:much|many) (?:more|less|fewer|higher|lower|\w+er)\b.* than|difference"
LATE_WORDS = "last(?! \\d| name| year| month| week)|latest|newest|most recent(?:ly)?|youngest"
EARLY_WORDS = "first(?! \\d| name)|earliest|oldest"
SERIES_NAME = r"(?i)\d$|^(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)"


class QueryShape(NamedTuple):
    task: str
    example: str
    real: str  # with the question's own names; empty where those are not plain
    signs: list[str]  # patterns that any right query has
    slip: str  # what a query without them does wrong


class RowChoice(NamedTuple):
    """Which rows the question is about, in words, in the example's SQL and in the real one."""

    words: str = ""
    example: str = ""
    real: str = ""
    is_plain: bool = True


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def spoken_measures(query: DataQuery) -> list[str]:
    return [column.name for column in query.columns if column.is_measure and names_part_of(query.asked, column.name)]


def unlinked_shape(query: DataQuery, rows: RowChoice) -> QueryShape | None:
    if not (link := unlinked_rows(query.asked, query.tables)):
        return None
    (many, reference), (one, key) = (side.split(".", 1) for side in link.split(" = "))
    labels = [c.name for table in query.tables if table.name == one for c in table.columns if c.kind == "TEXT"]
    counts = query.question.measure == "COUNT"
    example = f"SELECT {'COUNT(*)' if counts else 'name'} FROM owners WHERE id NOT IN (SELECT owner_id FROM boats);"
    shown = "COUNT(*)" if counts else "".join(labels[:1]) or key
    linked = f"SELECT {reference} FROM {many} WHERE {reference} IS NOT NULL"
    real = f"SELECT {shown} FROM {one} WHERE {key} NOT IN ({linked})" * (not rows.words)
    task = f"{'How many' if counts else 'Which'} owners have no boats?"
    return QueryShape(task, example, real, [r"\bNOT\b|IS NULL|= 0|EXCEPT"], f"does not look for {one} without {many}")


def difference_shape(query: DataQuery, _: RowChoice) -> QueryShape | None:
    holders = [column for column in query.columns if column.values]
    if not (len(holders) == 1 and len(holders[0].values) == 2 and has_cue(COMPARING_WORDS, query.asked)):
        return None
    values = sorted(holders[0].values, key=lambda value: query.asked.lower().find(value.lower()))
    values = values[::-1] if has_cue("less|fewer|lower|cheaper|smaller|shorter", query.asked) else values
    function = query.question.measure if query.question.measure in ("AVG", "COUNT") else "SUM"
    measure = "COUNT(*)" if function == "COUNT" else f"{function}(size)"

    def between(column: str, *cells: str) -> str:
        return "SELECT " + " - ".join(f"(SELECT {measure} FROM boats WHERE {column} = {sql_text(c)})" for c in cells)

    words = {"AVG": "average size", "COUNT": "number", "SUM": "total size"}[function]
    real = between(holders[0].name, *values)
    real = f"SELECT ABS({real.removeprefix('SELECT ')})" if has_cue("difference", query.asked) else real
    task = f"How much higher is the {words} of the red boats than of the tan ones?"
    signs = [r"\) *- *[(\w]", rf"{function}\(|CASE"]
    return QueryShape(task, between("colour", "red", "tan") + ";", real, signs, "does not take one from the other")


def timely_shape(query: DataQuery, rows: RowChoice) -> QueryShape | None:
    question, dates = query.question, [column.name for column in query.columns if column.kind == "DATE"]
    late, early = has_cue(LATE_WORDS, query.asked), has_cue(EARLY_WORDS, query.asked)
    has_age = any(column.name.lower() == "age" for column in query.columns)
    if late == early or not dates or has_age or question.measure or question.group or question.limit > 1:
        return None
    clock = [column.name for column in query.columns if column.name.lower() == "time" and column.kind == "TEXT"]
    order = ", ".join(f"{key} {'DESC' if late else 'ASC'}" for key in ["built", *clock])
    shown = ", ".join(["built", *clock]) if has_cue("when|what (?:time|date|day)", query.asked) else "*"
    opening = "When was the {} boat built" if shown != "*" else "Which boat was built {}"
    task = f"{opening.format('last' if late else 'first')}{rows.words}?"
    example, real = (f"SELECT {shown} FROM boats{where} ORDER BY {order} LIMIT 1" for where in rows[1:3])
    by_date = rf"(?:ORDER BY|{'MAX' if late else 'MIN'}\().*(?:{'|'.join(map(re.escape, dates))})"
    signs = [by_date, *clock, r"DESC|MAX\(" if late else r"^(?!.*DESC)"]
    return QueryShape(task, f"{example};", real * rows.is_plain, signs, "does not go by the date and time")


def is_one_row_each(labels: list[SqlColumn], query: DataQuery) -> bool:
    """With one row for each name, the average of a name can only be that of its columns."""
    return bool(labels) and not labels[0].repeats and bool(query.question.picks or labels[0].values)


def across_shape(query: DataQuery, rows: RowChoice) -> QueryShape | None:
    measures = [column.name for column in query.columns if column.is_measure]
    labels = [column for column in query.columns if column.kind == "TEXT"]
    averages, adds = has_cue("{mean}", query.asked), has_cue("total|sum|combined|overall|altogether", query.asked)
    is_series = all(re.search(SERIES_NAME, name) for name in measures)
    if len(measures) < 3 or spoken_measures(query) or query.product or len(query.tables) > 1:
        return None
    if not ((averages or (adds and is_series)) and is_one_row_each(labels, query)):
        return None

    def across(label: str, names: list[str], where: str) -> str:
        figure = f"({' + '.join(names)}) / {len(names)}" if averages else " + ".join(names)
        order = f" ORDER BY figure {query.question.order} LIMIT {query.question.limit}" * query.question.picks
        return f"SELECT {label}, {figure} AS figure FROM boats{where}{order}"

    words = f"{'average' if averages else 'total'} of its three races{rows.words}"
    most = "highest" if query.question.order == "DESC" else "lowest"
    task = f"Which boat has the {most} {words}?" if query.question.picks else f"What is each boat's {words}?"
    example, real = (
        across("name", ["race1", "race2", "race3"], rows.example),
        across(labels[0].name, measures, rows.real),
    )
    signs = [rf"{re.escape(name)} *\+|\+ *{re.escape(name)}" for name in measures]
    return QueryShape(task, f"{example};", real * rows.is_plain, signs, "does not add up all of a row's columns")


def special_shape(query: DataQuery, rows: RowChoice) -> QueryShape | None:
    shapes = (unlinked_shape, difference_shape, timely_shape, across_shape)
    return next(filter(None, (shape(query, rows) for shape in shapes)), None)
