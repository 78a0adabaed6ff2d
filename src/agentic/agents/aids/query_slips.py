"""Where a query and the words of its question part ways."""

import re
from collections.abc import Iterator

from agentic.agents.aids.cues import has_cue
from agentic.agents.aids.queries import DataQuery, bounding_column, telling_words
from agentic.agents.aids.query_examples import own_shape
from agentic.agents.aids.query_filters import excluded_values, named_weekdays
from agentic.agents.aids.question import RANK_WORDS, unknown_reading

MEASURE_SIGNS = {
    "COUNT": r"COUNT\(|SUM\(", "DISTINCT": "DISTINCT|GROUP BY", "SUM": r"SUM\(|^(?!.*(?:COUNT|AVG|MAX|MIN)\().*WHERE",
    "AVG": r"AVG\(|/", "MEDIAN": "MEDIAN", "SHARE": r"/|AVG\(", "GAP": "-",
}  # fmt: skip


def slips_in_query(query: DataQuery, sql: str) -> Iterator[str]:
    if not (shape := own_shape(query)):
        yield from slips_in_measure(query, sql)
    elif not all(re.search(f"(?is){sign}", sql) for sign in shape.signs):
        yield f"the query {shape.slip}"
    yield from slips_in_filters(query, sql)
    taken = [c.name for c in query.columns if c.is_measure and re.search(rf"(?i)SELECT {c.name} FROM", sql)]
    if taken and (unknown := unknown_reading(query.asked, query.tables)):
        yield f"the data has no {unknown!r}, and the query takes {taken[0]} for it"


def slips_in_measure(query: DataQuery, sql: str) -> Iterator[str]:
    question = query.question

    def has(pattern: str) -> bool:
        return re.search(f"(?is){pattern}", sql) is not None

    if question.sure and question.measure and not has(MEASURE_SIGNS[question.measure]):
        yield f"the query takes no {question.measure.lower()}"
    if question.sure and question.group and not has("GROUP BY"):
        yield "the query does not add up the rows of each group"
    descends = r"MAX\(|ORDER BY .*DESC"
    if question.picks and not has(descends if question.order == "DESC" else r"MIN\(|ORDER BY (?!.*DESC)"):
        yield f"the query does not look for the {'highest' if question.order == 'DESC' else 'lowest'}"
    if question.picks and not has(rf"LIMIT {question.limit}\b|= *\(SELECT"):
        yield f"the query does not pick {question.limit}"
    if query.product and "*" not in sql.replace("(*)", "").replace("* 1.0 /", ""):
        yield f"the query does not use {query.product}"
    if question.measure == "SUM" and query.units and not any(name in sql for name in query.units):
        yield f"the query does not use {query.units[0]}"
    if question.skips and not has(rf"OFFSET {question.skips}\b|[<>] *\(SELECT"):
        yield f"the query does not pick the {RANK_WORDS[question.skips]}"


def bounds_status_codes(number: str, query: DataQuery) -> bool:
    return number[1:] in ("00", "99") and any(re.search("(?i)status|code", column.name) for column in query.columns)


def slips_in_filters(query: DataQuery, sql: str) -> Iterator[str]:
    if (words := telling_words(query)) and not any(word.lower()[:4] in sql.lower() for word in words):
        yield f"the query does not look for {words[0]!r}"
    if (excluded := excluded_values(query)) and not re.search(r"(?i)!=|<>|\bNOT\b", sql):
        yield f"the query does not leave out {excluded[0]!r}"
    if named_weekdays(query) and any(column.kind == "DATE" for column in query.columns) and "%w" not in sql:
        yield "the query does not look at the day of the week"
    sign, bound = bounding_column(query)
    if bound and re.search(rf"\b{bound} *{sign}|{'>' if sign == '<' else '<'}=? *{bound}\b", sql):
        yield f"the query compares with {bound} the wrong way round"
    if has_cue("both", query.asked) and has_cue("{above}|{below}", query.asked) and re.search(r"\w \+ \w+ *[<>]", sql):
        yield from ["the query adds up what has to hold for both"] * (not has_cue("{sum}|together", query.asked))
    if has_cue("{month}|{quarter}", query.asked) and not re.search("(?i)WHERE|CASE|HAVING", sql):
        yield "the query takes every month"
    for number in re.findall(r"(?:[<>=]|BETWEEN) *(\d+(?:\.\d+)?)\b", sql):
        is_named = f"{float(number):g}"[:2] in query.asked.replace(",", "") or bounds_status_codes(number, query)
        if float(number) > 12 and not (is_named or number.endswith("00") and has_cue(r"\d\w*|hundred", query.asked)):
            yield f"the query compares with {number}, which the task does not name"
