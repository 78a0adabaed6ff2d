"""Asking how a column is to be read, only once a statement computes on it. Until then it is as it is written."""

from __future__ import annotations

import re

from worker.sql.functions import DATE_FUNCTIONS, SUMMING_FUNCTIONS, WRITTEN_TIME_FUNCTIONS
from worker.sql.names import quoted_name
from worker.sql.statement import NamedColumn, SqlStatement
from worker.sql.tokens import (
    SQL_ARITHMETIC,
    SQL_EQUALITIES,
    SqlToken,
    closing_place,
    comparison_after,
    is_sql_keyword,
    sql_calls,
    word_at,
    words_of,
)

PASSING_FUNCTIONS = ("cast", "coalesce", "ifnull", "min", "max")  # they give what their first argument holds


def enclosing_case(tokens: list[SqlToken], place: int) -> tuple[int, int]:
    """The places of its CASE and END."""
    starts = []
    for number, word in enumerate(words_of(tokens)):
        if word == "case":
            starts.append(number)
        elif word == "end" and starts and (start := starts.pop()) < place < number:
            return start, number
    return 0, len(tokens) - 1


def passing_span(tokens: list[SqlToken], start: int, end: int) -> tuple[int, int]:
    """The widest expression that passes a value on, as CASE WHEN a THEN ifnull(x, 0) END does that of x."""
    name, before, after = word_at(tokens, start - 2), word_at(tokens, start - 1), word_at(tokens, end + 1)
    if before == "distinct" and after == ")":
        return start - 1, end
    if before in ("then", "else") and after in ("when", "else", "end"):
        return passing_span(tokens, *enclosing_case(tokens, start))
    if before == "(" and name in PASSING_FUNCTIONS and after in (")", ",", "as"):
        return passing_span(tokens, start - 2, closing_place(tokens, start - 1))
    if (before, after) == ("(", ")") and (is_sql_keyword(name) or not name.isidentifier()):
        return passing_span(tokens, start - 1, end + 1)
    return start, end


def is_computed_on(tokens: list[SqlToken], place: int) -> bool:
    """As a number."""
    start, end = passing_span(tokens, place, place)
    before, after = word_at(tokens, start - 1), word_at(tokens, end + 1)
    function = word_at(tokens, start - 2) if before == "(" and after in (")", ",") else ""
    is_argument = function in (*SUMMING_FUNCTIONS, "abs", "round")
    return is_argument or before in SQL_ARITHMETIC or after in SQL_ARITHMETIC


def is_written_cell(statement: SqlStatement, column: NamedColumn, literal: SqlToken) -> bool:
    """Whether it finds the same rows under any reading: it has no figure, or a cell is spelt so."""
    if not re.search(r"\d", literal.text) or column.kind == "number":
        return True
    sql = f"SELECT 1 FROM {quoted_name(column.table)} WHERE {quoted_name(column.name)} = ? LIMIT 1"
    return literal.string is not None and bool(statement.scope.fetch(sql, literal.string))


def column_use(statement: SqlStatement, place: int, column: NamedColumn) -> str:
    """ "number", "date" or "order". Nothing where it is counted, grouped, joined on or searched as it is written."""
    tokens = statement.tokens
    before, comparison = words_of(tokens[max(place - 2, 0) : place]), comparison_after(tokens, place)
    literals = comparison.literals if comparison else []
    if is_computed_on(tokens, place):
        return "number"
    dated = [name for name in (*DATE_FUNCTIONS, *WRITTEN_TIME_FUNCTIONS) if name != "time"]
    if any(start < place < end for start, end in sql_calls(tokens, *dated)):
        return "date"
    is_search = comparison and comparison.operator in SQL_EQUALITIES
    if is_search and all(is_written_cell(statement, column, literal) for literal in literals):
        return ""
    if any(re.match(r"\d{4}-\d\d", literal.string or "") for literal in literals):
        return "date"
    if any(literal.is_number for literal in literals) and not is_search:
        return "number"
    others = (tokens[place + 2 * side :][:1] for side in (-1, 1) if word_at(tokens, place + side) == "=")
    is_joined = any(len(other.parts) > 1 and len(tokens[place].parts) > 1 for one in others for other in one)
    is_grouped = tokens[place] in statement.clauses.get("group", ()) and before[-1] in ("by", ",")
    return "" if is_joined or is_grouped or before in (["count", "("], ["(", "distinct"]) else "order"


def shown_tokens(statement: SqlStatement) -> set[SqlToken]:
    """The columns that are selected as they are, and that no other clause reaches by an alias or a number."""
    sorted_by = {statement.selected(term) for term, _ in statement.order_terms}
    tested = {token.name.lower() for key in ("where", "having") for token in statement.clauses.get(key, ())}
    items = (item for place, item in enumerate(statement.items) if place not in sorted_by)
    return {item.expression[0] for item in items if len(item.expression) == 1 and item.alias.lower() not in tested}


def require_readings(statement: SqlStatement) -> None:
    """It also notes what was sure but notable about the tables, and about the columns that are named."""
    tokens, shown = statement.tokens, shown_tokens(statement)
    is_sorted_by_place = any(
        term[0].is_number and statement.selected(term) is None for term, _ in statement.order_terms
    )
    for table in statement.scope.stored_tables:
        table.table.report()
        if list(sql_calls(tokens, "count")):
            table.table.require()
    for one in (one for column in statement.read_columns for one in column.stored):
        if one.column.no_result is not None or is_sorted_by_place:  # a formula with no value is never shown as empty
            one.column.require()
    for place in statement.operand_places():
        for column in statement.candidates(tokens[place]):
            use = "" if tokens[place] in shown or not column.stored else column_use(statement, place, column)
            for one in column.stored:
                if use or not one.column.doubt:
                    # Words in a column of text are an error only in the rows that are computed on.
                    one.column.require(use if use in one.column.doubts_by_use else "order")
