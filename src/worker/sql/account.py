"""The line that tells someone who reads no SQL what a statement did, and the fact that carries it."""

from __future__ import annotations

import math
import os
from typing import Any

from agentic.base.text import count_of
from worker.sql.evidence import AbsentValue, RowCounts, compared_values, is_plain_select
from worker.sql.scope import SqlScope
from worker.sql.statement import SqlStatement
from worker.sql.tokens import JOIN_WORDS, SelectItem, SqlToken, split_tokens, word_at, words_of
from worker.sql.words import SqlWording, TooIntricate, listed, value_words

MAX_FACT_ROWS, MAX_FACT_LETTERS, MAX_LISTED_NAMES, MAX_ACCOUNT_LETTERS = 200, 2000, 8, 400
MAX_NAMED_TIES, MAX_TIED_CELLS = 3, 3


def shown_path(path: str) -> str:
    folder = os.path.realpath(".") + os.sep
    return path[len(folder) :] if path.startswith(folder) else os.path.basename(path)


def some_names(names: list[str]) -> str:
    if len(names) > MAX_LISTED_NAMES:
        return listed([*names[: MAX_LISTED_NAMES - 1], f"{len(names) - MAX_LISTED_NAMES + 1} more"])
    return listed(names)


def table_words(scope: SqlScope, table: str) -> str:
    """Its file, and its own name where that is another."""
    files = some_names([shown_path(path) for path in scope.files_of(table)])
    inner = list(dict.fromkeys(one.source_name for one in scope.stored.get(table, ()))) or [table]
    is_whole_file = table in scope.stored and os.path.basename(scope.files_of(table)[0]).startswith(inner[0] + ".")
    return files if is_whole_file else f"{files} ({some_names(inner)})"


def counts_words(counts: RowCounts) -> list[str]:
    if counts.matched is None:
        return [] if counts.total is None else [f"the table has {count_of(counts.total, 'row')}"]
    if counts.total is None:
        parts = [count_of(counts.matched, "row")]
    else:
        parts = [f"{counts.matched:,} of {count_of(counts.total, 'row')}"]
    for heading, negative, positive in counts.signs:
        lead = f"{heading}: " if len(counts.signs) > 1 else ""
        parts.append(f"{lead}{negative:,} negative, {positive:,} positive")
    return parts


def absence_words(absent: list[AbsentValue]) -> list[str]:
    texts = list(dict.fromkeys(value_words(value.text.strip("%")) for value in absent))
    return [f"no row has {listed(texts, 'or')}"] if texts else []


def tie_words(rows: list[Any]) -> list[str]:
    texts = list(dict.fromkeys(", ".join(map(value_words, row[:MAX_TIED_CELLS])) for row in fact_rows(rows)))
    shown = texts if len(texts) <= MAX_NAMED_TIES else [*texts[:MAX_NAMED_TIES], "and others"]
    return [f"tied with {'; '.join(shown)}"] if shown else []


def source_words(statement: SqlStatement) -> str:
    scope, source = statement.scope, statement.clauses["from"]
    tables = [mention.token.name for mention in scope.mentions if mention.token in source]
    words = set(words_of(source))
    if len(set(tables)) < len(tables) or words & {"natural", "right", "full"}:
        raise TooIntricate
    conditions = []
    for joined in split_tokens([token for token in source if token.word not in JOIN_WORDS], "join", ","):
        table, *link = split_tokens(joined, "on", "using")
        if "(" in words_of(table):
            raise TooIntricate
        if "using" in words_of(joined):
            conditions.append(f"on {listed([token.name for token in link[0] if token.parts])}")
        elif link:
            conditions.append(f"where {SqlWording(statement).condition(link[0])}")
    text = listed([table_words(scope, table) for table in tables])
    if conditions:
        return f"{text}, matched {' and '.join(conditions)}" + (
            ", keeping rows with no match" if "left" in words else ""
        )
    return f"{text}, each row with each" if len(tables) > 1 and "where" not in statement.clauses else text


def term_tokens(statement: SqlStatement, term: list[SqlToken]) -> list[SqlToken]:
    place = statement.selected(term)
    if place is None and len(term) == 1 and term[0].is_number:
        raise TooIntricate
    return statement.expanded(term) if place is None else statement.items[place].expression


def item_words(wording: SqlWording, item: SelectItem) -> str:
    if not item.is_star:
        return wording.expression(item.expression)
    return "all columns" if len(item.expression) == 1 else f"{item.expression[0].name}'s columns"


def select_words(statement: SqlStatement) -> str:
    clauses, wording = statement.clauses, SqlWording(statement)
    if not is_plain_select(statement) or "window" in clauses:
        raise TooIntricate
    terms = split_tokens(clauses.get("group", []), ",")
    groups = [wording.expression(term_tokens(statement, term)) for term in terms]
    items = [item_words(wording, item) for item in statement.items]
    text = listed([item for item in items if item not in groups] or items)
    parts = [f"{text} in {source_words(statement)}"]
    if groups:
        parts.append(f"by {listed(groups)}")
    if "where" in clauses:
        parts.append(f"where {wording.condition(statement.expanded(clauses['where']))}")
    if "having" in clauses:
        parts.append(f"only those whose {wording.condition(statement.expanded(clauses['having']))}")
    if word_at(clauses["select"], 0) == "distinct":
        parts.append("without repeats")
    keys = [(wording.expression(term_tokens(statement, term)), is_down) for term, is_down in statement.order_terms]
    if keys and ("limit" in clauses or keys != [(group, False) for group in groups]):
        parts.append("sorted by " + " then ".join(key + (" from high to low" if down else "") for key, down in keys))
    if "limit" in clauses:
        if len(clauses["limit"]) > 1 or not clauses["limit"][0].text.isdigit():
            raise TooIntricate
        parts.append(f"first {clauses['limit'][0].text} only")
    return ", ".join(parts)


def sources_words(statement: SqlStatement) -> str:
    """What can be said of any statement."""
    scope = statement.scope
    columns = some_names(list(dict.fromkeys(column.heading for column in statement.read_columns)))
    tables = some_names(
        [table_words(scope, table) for table in scope.named_tables] or list(map(shown_path, scope.files))
    )
    if not tables:
        return "worked out without any file"
    return f"worked out from {columns} in {tables}" if columns else f"worked out from {tables}"


def select_account(statement: SqlStatement, counts: RowCounts, absent: list[AbsentValue], ties: list[Any]) -> str:
    try:
        text = select_words(statement)
    except TooIntricate:
        text = ""
    if not 0 < len(text) <= MAX_ACCOUNT_LETTERS:
        text = sources_words(statement)
    return " · ".join([text, *counts_words(counts), *absence_words(absent), *tie_words(ties)])


def condition_words(statement: SqlStatement) -> str:
    """Of an UPDATE or DELETE."""
    if "where" not in statement.clauses:
        return ""
    try:
        return f" where {SqlWording(statement).condition(statement.clauses['where'])}"
    except TooIntricate:
        names = [c.heading for token in statement.clauses["where"] for c in statement.candidates(token)]
        return " under a condition" + (f" on {some_names(list(dict.fromkeys(names)))}" if names else "")


def assignment_words(statement: SqlStatement, heading: str, value: list[SqlToken]) -> str:
    try:
        return f"{heading} to {SqlWording(statement).expression(value)}"
    except TooIntricate:
        names = list(dict.fromkeys(column.heading for token in value for column in statement.candidates(token)))
        return f"{heading} to a value worked out" + (f" from {some_names(names)}" if names else "")


def fact_rows(rows: list[Any]) -> list[list[Any]]:
    def plain(cell: Any) -> Any:
        if isinstance(cell, bytes):
            return f"({len(cell):,} bytes)"
        if isinstance(cell, float) and not math.isfinite(cell):
            return str(cell)
        return cell[:MAX_FACT_LETTERS] if isinstance(cell, str) else cell

    return [list(map(plain, row)) for row in rows[:MAX_FACT_ROWS]]


def query_fact(statement: SqlStatement | None, verb: str, account: str, **known: Any) -> dict[str, Any]:
    """With every field, whatever the verb."""
    fact: dict[str, Any] = {"verb": verb, "account": account, "matched": None, "total": None, "count": 0, "changed": 0}
    fact.update({field: [] for field in ("files", "columns", "values", "absent", "headings", "rows")})
    if statement:
        columns = list(dict.fromkeys(column.heading for column in statement.read_columns))
        fact.update(files=statement.scope.files, columns=columns, values=compared_values(statement))
    return {**fact, **known}
