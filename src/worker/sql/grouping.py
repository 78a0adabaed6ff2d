"""A column that is neither grouped nor aggregated. SQLite takes it from any one row, as if it were the group's."""

from __future__ import annotations

from collections.abc import Iterator

from worker.sql.functions import SQL_AGGREGATES
from worker.sql.names import quoted_name
from worker.sql.scope import refuse_sql
from worker.sql.statement import SqlStatement
from worker.sql.tokens import (
    SelectItem,
    SqlToken,
    closing_place,
    enclosure_end,
    outer_places,
    select_items,
    split_tokens,
    sql_calls,
    sql_clauses,
    sql_of,
    text_of,
    word_at,
    words_of,
)


def without_subqueries(tokens: list[SqlToken]) -> list[SqlToken]:
    inner: set[SqlToken] = set()
    for place, token in enumerate(tokens):
        if token.word == "(" and word_at(tokens, place + 1) in ("select", "with"):
            inner.update(tokens[place + 1 : closing_place(tokens, place)])
    return [token for token in tokens if token not in inner]


def aggregate_calls(expression: list[SqlToken]) -> list[list[SqlToken]]:
    """Those over the rows of its own SELECT. MIN(a, b) is none, and nor is a window."""
    own = without_subqueries(expression)
    calls = []
    for start, end in sql_calls(own, *SQL_AGGREGATES):
        is_scalar = own[start].word in ("min", "max") and len(split_tokens(own[start + 2 : end], ",")) > 1
        if not is_scalar and "over" not in words_of(own):
            calls.append(expression[expression.index(own[start]) : expression.index(own[end]) + 1])
    return calls


def unaggregated_names(expression: list[SqlToken]) -> list[SqlToken]:
    own = without_subqueries(expression)
    spans = sql_calls(own, *SQL_AGGREGATES, "filter")
    inner = {token for start, end in spans for token in own[start:end]}
    return [token for n, token in enumerate(own) if token.parts and token not in inner and word_at(own, n + 1) != "("]


def simple_selects(tokens: list[SqlToken]) -> Iterator[dict[str, list[SqlToken]]]:
    """The clauses of each SELECT, be it the statement, a subquery or a part of a UNION."""
    for place, token in enumerate(tokens):
        if token.word == "select":
            end = enclosure_end(tokens, place)
            yield sql_clauses(split_tokens(tokens[place:end], "union", "except", "intersect")[0])


def starred_columns(statement: SqlStatement, item: SelectItem, source: list[SqlToken]) -> Iterator[list[SqlToken]]:
    for mention in statement.scope.mentions:
        owner = mention.alias or mention.token.name
        if mention.token in source and item.expression[0].name.lower() in ("*", owner.lower()):
            for name in statement.scope.tables[mention.token.name]:
                token = SqlToken(quoted_name(name))
                token.sql = f"{quoted_name(owner)}.{quoted_name(name)}"
                yield [token]


def ungrouped_terms(statement: SqlStatement, clauses: dict[str, list[SqlToken]]) -> list[list[SqlToken]]:
    """The expressions of one SELECT that only the data can show to be the same throughout each group."""
    items = select_items(clauses["select"])
    groups = [words_of(term) for term in split_tokens(clauses.get("group", []), ",")]
    grouped = {token.parts[-1].lower() for token in clauses.get("group", []) if token.parts}
    terms: list[list[SqlToken]] = []
    beside_figures = [*clauses.get("having", []), *clauses.get("order", [])]
    for number, item in enumerate(items, 1):
        words = words_of(item.expression)
        if item.is_star:  # alone, it gives one whole row of each group, which is how repeats are dropped
            terms += starred_columns(statement, item, clauses["from"]) if len(items) > 1 else []
        elif any(spelling in groups for spelling in (words, [str(number)], [item.alias.lower()])):
            grouped.update(token.parts[-1].lower() for token in item.expression if token.parts)
        elif aggregate_calls(item.expression):
            beside_figures += item.expression
        elif "over" not in words and unaggregated_names(item.expression):
            terms.append(item.expression)
    settled = grouped | {item.alias.lower() for item in items}
    names = (token for token in unaggregated_names(beside_figures) if token.parts[-1].lower() not in settled)
    return terms + [[token] for token in names if statement.candidates(token)]


def refuse_ungrouped_columns(statement: SqlStatement) -> None:
    """Beside a single MIN or MAX they are fine: SQLite then takes them from the row that has it."""
    tokens = statement.tokens
    common_tables = tokens[: next((n for n in outer_places(tokens) if tokens[n].word == statement.verb), 0)]
    for clauses in simple_selects(tokens):
        parts = [item.expression for item in select_items(clauses["select"])]
        parts += [clauses.get("having", []), clauses.get("order", [])]
        calls = {tuple(words_of(call)) for part in parts for call in aggregate_calls(part)}
        extremes = [call for call in calls if call[0] in ("min", "max")]
        if "from" not in clauses or not (calls or "group" in clauses) or len(extremes) == 1:
            continue
        source = f"FROM {sql_of(clauses['from'])} WHERE {sql_of(clauses.get('where', [])) or 1}"
        if "group" in clauses:
            source += f" GROUP BY {sql_of(clauses['group'])}"
        for term in ungrouped_terms(statement, clauses):
            values = f"COUNT(DISTINCT ({sql_of(term)})) + MAX(({sql_of(term)}) IS NULL)"
            counted = f"SELECT {sql_of(clauses['select'])}, {values} AS `different values` {source}"
            probe = f"{sql_of(common_tables)} SELECT 1 FROM ({counted}) WHERE `different values` > 1 LIMIT 1"
            if finds_a_row(statement, probe):
                refuse_sql(ungrouped_advice(text_of(term), "group" in clauses))


def finds_a_row(statement: SqlStatement, sql: str) -> bool:
    import sqlite3

    try:
        return bool(statement.scope.fetch(sql))
    except sqlite3.OperationalError as error:
        if not str(error).startswith(("no such", "circular")):  # a subquery may need what stands around it
            raise
        return False


def ungrouped_advice(name: str, is_grouped: bool) -> str:
    if is_grouped:
        return f"the rows of a group differ in {name}; add it to GROUP BY, aggregate it, or leave it out"
    return f"the rows differ in {name}; add GROUP BY {name}, or do not select it"
