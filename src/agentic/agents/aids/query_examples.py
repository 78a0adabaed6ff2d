"""An example query in the shape of the question, and a draft of it with the real names."""

import re

from agentic.agents.aids.cues import has_cue
from agentic.agents.aids.queries import DataQuery, joins_between
from agentic.agents.aids.query_filters import row_filters
from agentic.agents.aids.query_mending import mended_sql, stand_ins
from agentic.agents.aids.query_shapes import QueryShape, RowChoice, special_shape
from agentic.agents.aids.question import RANK_WORDS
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
