"""What a result rests on, found by further queries: the rows that matched, their signs, ties and absent values."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from worker.sql.functions import SUMMING_FUNCTIONS
from worker.sql.grouping import aggregate_calls
from worker.sql.names import quoted_name
from worker.sql.statement import NamedColumn, SqlStatement
from worker.sql.tokens import SQL_EQUALITIES, SqlToken, comparison_after, sql_of, word_at, words_of

MAX_TIES, MAX_SEARCHED_VALUES, MAX_NEAR_VALUES = 20, 20, 8


class RowCounts(NamedTuple):
    matched: int | None
    total: int | None
    signs: list[tuple[str, int, int]]  # a summed column that has both, and how many are negative and positive


class AbsentValue(NamedTuple):
    column: NamedColumn
    operator: str
    text: str


def is_plain_select(statement: SqlStatement) -> bool:
    """One SELECT, straight from tables."""
    source = statement.clauses.get("from")
    is_direct = source and "select" not in words_of(source) and word_at(statement.tokens, 0) == "select"
    return bool(is_direct and not statement.is_compound and statement.scope.mentions)


def source_sql(statement: SqlStatement, condition: str = "1") -> str:
    where = sql_of(statement.expanded(statement.clauses.get("where", []))) or "1"
    return f"FROM {sql_of(statement.clauses['from'])} WHERE ({where}) AND {condition}"


def single_table(statement: SqlStatement) -> str:
    """The one that its FROM names, or nothing."""
    source = statement.clauses.get("from", [])
    tables = [mention.token.name for mention in statement.scope.mentions if mention.token in source]
    return tables[0] if len(tables) == 1 and not {"join", ","} & set(words_of(source)) else ""


def selected_calls(statement: SqlStatement) -> list[list[SqlToken]]:
    return [call for item in statement.items for call in aggregate_calls(item.expression)]


def count_rows(statement: SqlStatement) -> RowCounts:
    scope = statement.scope
    if not is_plain_select(statement):
        return RowCounts(None, scope.row_count(scope.named_tables[0]) if len(scope.named_tables) == 1 else None, [])
    sums = [call for call in selected_calls(statement) if call[0].word in SUMMING_FUNCTIONS]
    names = (token for call in sums if {"case", "select"}.isdisjoint(words_of(call)) for token in call[2:])
    summed = {c.heading: token for token in names if (c := statement.column(token)) and c.kind == "number"}
    table = single_table(statement)
    total = scope.row_count(table) if table else None
    if table and not summed and "where" not in statement.clauses:
        return RowCounts(total, total, [])
    plain = [token.sql if "`linked`" in str(token) else SqlToken(token.text) for token in summed.values()]
    figures = "".join(f", total({name} < 0), total({name} > 0 AND {name} < '')" for name in plain)
    matched, *counts = scope.fetch(f"SELECT COUNT(*){figures} {source_sql(statement)}")[0]
    signs = [(heading, int(counts[2 * n]), int(counts[2 * n + 1])) for n, heading in enumerate(summed)]
    return RowCounts(matched, total, [sign for sign in signs if sign[1] and sign[2]])


def tied_rows(statement: SqlStatement, rows: list[Any]) -> list[Any]:
    """Those that rank level with the last row shown, and that a LIMIT, or a lone MIN or MAX, left out."""
    clauses, scope = statement.clauses, statement.scope
    if "select" not in clauses or statement.is_compound or not rows:
        return []
    calls, width = selected_calls(statement), len(rows[0])
    if is_plain_select(statement) and "group" not in clauses and len(calls) == 1 and len(statement.items) > 1:
        call, expressions = calls[0], [item.expression for item in statement.items]
        if call[0].word not in ("min", "max") or call not in expressions:
            return []
        value, source = sql_of(call[2:-1]), source_sql(statement)
        selected = ", ".join(value if tokens == call else sql_of(tokens) for tokens in expressions)
        best = source_sql(statement, f"({value}) = (SELECT {sql_of(call)} {source})")
        return [row for row in scope.fetch(f"SELECT DISTINCT {selected} {best} LIMIT {MAX_TIES}") if row != rows[0]]
    if "order" not in clauses or words_of(clauses.get("limit", [])) != [str(len(rows))]:
        return []
    keys = []
    for term, _ in statement.order_terms:
        place = statement.selected(term)
        keys.append(statement.expanded(term) if place is None else statement.items[place].expression)
    is_selected = all(words_of(key) in [words_of(item.expression) for item in statement.items] for key in keys)
    if any(key[0].is_number for key in keys) or (word_at(clauses["select"], 0) == "distinct" and not is_selected):
        return []
    end = statement.tokens.index(clauses["select"][-1]) + 1
    more = f"{sql_of(statement.tokens[:end])}, {', '.join(map(sql_of, keys))} {sql_of(statement.tokens[end:-1])}"
    longer = scope.fetch(f"{more} {len(rows) + MAX_TIES}")
    last = longer[len(rows) - 1][width:]
    return [row[:width] for row in longer if row[width:] == last and row[:width] not in rows][:MAX_TIES]


def compared_values(statement: SqlStatement) -> list[Any]:
    assigned = {tokens[0] for tokens in statement.assignments}
    places = (
        n for n, token in enumerate(statement.tokens) if token not in assigned and token.word not in ("not", "is")
    )
    comparisons = filter(None, (comparison_after(statement.tokens, place) for place in places))
    values: list[Any] = []
    for literal in (one for comparison in comparisons for one in comparison.literals if one.word != "null"):
        if literal.is_number:
            values.append(float(literal.text) if "." in literal.text else int(literal.text))
        else:
            values.append(literal.word if literal.string is None else literal.string)
    return list(dict.fromkeys(values))


def absent_values(statement: SqlStatement) -> list[AbsentValue]:
    """The words that a statement looks for, or leaves out, in vain."""
    sought = []
    for place in statement.operand_places():
        comparison = comparison_after(statement.tokens, place)
        column = statement.column(statement.tokens[place]) if comparison else None
        if (
            comparison
            and column
            and column.kind == "text"
            and comparison.operator in (*SQL_EQUALITIES, "like", "not like")
        ):
            texts = (one.string for one in comparison.literals if one.string and re.search(r"[^\W\d]", one.string))
            sought += [AbsentValue(column, comparison.operator, text) for text in texts]
    absent = []
    for value in sought[:MAX_SEARCHED_VALUES]:
        test = "="
        if "like" in value.operator:
            test = "LIKE" if value.text.isascii() else "MATCH"
        sql = f"SELECT 1 FROM {quoted_name(value.column.table)} WHERE {quoted_name(value.column.name)} {test} ? LIMIT 1"
        if not statement.scope.fetch(sql, value.text):
            absent.append(value)
    return absent


def absence_text(statement: SqlStatement, value: AbsentValue) -> str:
    """With the column's values, the nearest first."""
    import difflib

    name, table = quoted_name(value.column.name), quoted_name(value.column.table)
    wanted = value.text.strip("%").lower()
    holding = f"SELECT DISTINCT {name} FROM {table} WHERE instr(lower({name}), ?) LIMIT {MAX_NEAR_VALUES}"
    near = [str(row[0]) for row in statement.scope.fetch(holding, wanted)]
    some = statement.scope.fetch(f"SELECT DISTINCT {name} FROM {table} WHERE {name} != '' LIMIT 2000")
    cells = {str(cell).lower(): str(cell) for (cell,) in some}
    near += [cells[cell] for cell in difflib.get_close_matches(wanted, cells, MAX_NEAR_VALUES, 0.6)]
    values = list(dict.fromkeys([*near, *cells.values()]))
    shown = ", ".join(text[:30] for text in values[:MAX_NEAR_VALUES]) + ("..." if values[MAX_NEAR_VALUES:] else "")
    return f"{value.column.name} has no {value.text!r}, only {shown or 'empty cells'}"


def range_texts(statement: SqlStatement) -> list[str]:
    """The lowest and highest cell of each column in a condition that no row met."""
    texts = []
    columns = filter(None, map(statement.column, statement.clauses.get("where", [])))
    for column in (column for column in columns if column.kind in ("number", "date") or not column.samples):
        name = quoted_name(column.name)
        low, high = statement.scope.fetch(f"SELECT MIN({name}), MAX({name}) FROM {quoted_name(column.table)}")[0]
        texts.append(
            f"{column.name} is empty" if low is None else f"{column.name} runs from {low!r:.40} to {high!r:.40}"
        )
    return list(dict.fromkeys(texts))
