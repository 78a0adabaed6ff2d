"""UPDATE, INSERT and DELETE. On a file each is run as a SELECT, whose result says what to do with the file's rows."""

from __future__ import annotations

from typing import Any

from agentic.base.text import count_of
from worker.run.facts import note_fact
from worker.sql.account import absence_words, assignment_words, condition_words, query_fact, table_words
from worker.sql.evidence import absence_text, absent_values, range_texts
from worker.sql.names import quoted_name
from worker.sql.rows import EditedRows
from worker.sql.scope import refuse_sql
from worker.sql.statement import NamedColumn, SqlStatement
from worker.sql.tokens import SQL_ARITHMETIC, SqlToken, outer_places, split_tokens, sql_of, word_at, words_of
from worker.sql.transaction import SqlTransaction
from worker.sql.words import listed, value_words


def assigned_columns(statement: SqlStatement) -> list[NamedColumn]:
    """Those that an UPDATE sets, or that an INSERT fills."""
    table = statement.scope.target
    names = {name.lower(): name for name in statement.scope.tables[table]}
    if statement.verb == "update":
        tokens = [assignment[0] for assignment in statement.assignments]
    else:
        into = statement.clauses["into"]
        tokens = [token for token in into[words_of([*into, SqlToken("(")]).index("(") :] if token.parts or token.string]
    wanted = [token.name.lower() for token in tokens] or list(names)
    if not set(wanted) <= names.keys():
        refuse_sql("name each column by itself, as in SET a = 1, b = 2")
    return [statement.named_column(table, names[name]) for name in wanted]


def matching_rows(statement: SqlStatement, selected: list[str]) -> list[Any]:
    """For each row that an UPDATE or DELETE meets, its rowid and the `selected` expressions."""
    clauses, tokens, target = statement.clauses, statement.tokens, statement.scope.mentions[0]
    start = next(place for place in outer_places(tokens) if tokens[place].word == statement.verb)
    sources = ", ".join(sql_of(clauses[key]) for key in ("update", "from") if key in clauses)
    columns = ", ".join([f"{quoted_name(target.alias or target.token.name)}._rowid_", *selected])
    where = sql_of(clauses.get("where", [])) or "1"
    return statement.scope.fetch(f"{sql_of(tokens[:start])} SELECT {columns} FROM {sources} WHERE {where}")


def is_arithmetic(tokens: list[SqlToken]) -> bool:
    """And does not ask for NULL."""
    words = set(words_of(tokens))
    return not words.isdisjoint(SQL_ARITHMETIC) and words.isdisjoint(("null", "nullif"))


def update_rows(statement: SqlStatement, rows: EditedRows) -> tuple[int, int]:
    """Returns how many rows matched and how many changed, as do the others."""
    columns, target = assigned_columns(statement), statement.scope.mentions[0]
    old = [f"{quoted_name(target.alias or target.token.name)}.{quoted_name(column.name)}" for column in columns]
    found: dict[int, Any] = {}
    for rowid, *values in matching_rows(statement, [*(sql_of(tokens[2:]) for tokens in statement.assignments), *old]):
        if found.setdefault(rowid, values) != values:
            refuse_sql(f"row {rowid} of {rows.table.name} matches several rows of the other table, which differ")
    is_computed = not all(len(tokens) == 3 and tokens[2].is_literal for tokens in statement.assignments)
    if found and is_computed and all(value is None for values in found.values() for value in values):
        refuse_sql(
            "the new value is empty in each row, as a cell that it needs is; write ifnull(cell, 0) to count it as 0"
        )
    changed = set()
    for rowid, values in found.items():
        for n, column in enumerate(columns):
            # A word among numbers is NULL to SQL, and only a NULL that is written out clears it.
            is_same = values[n] == values[len(columns) + n] and words_of(statement.assignments[n][2:]) != ["null"]
            if values[n] is None and not is_same and is_arithmetic(statement.assignments[n]):
                refuse_sql(
                    f"{column.heading} would be emptied in row {rowid}, where a cell that it needs is empty or a "
                    "divisor is 0; write ifnull(cell, 0) to count it as 0, or leave such rows out with WHERE"
                )
            if not is_same and rows.set_cell(rows.rows[rowid - 1], column, values[n]):
                changed.add(rowid)
    return len(found), len(changed)


def delete_rows(statement: SqlStatement, rows: EditedRows) -> tuple[int, int]:
    gone = {rowid for (rowid,) in matching_rows(statement, [])}
    rows.rows = [row for rowid, row in enumerate(rows.rows, 1) if rowid not in gone]
    return len(gone), len(gone)


def insert_rows(statement: SqlStatement, rows: EditedRows) -> tuple[int, int]:
    tokens, columns = statement.tokens, assigned_columns(statement)
    start, end = words_of(tokens).index("insert"), tokens.index(statement.clauses["into"][-1]) + 1
    added = statement.scope.fetch(f"{sql_of(tokens[:start])} {sql_of(tokens[end:])}")
    for values in added:
        rows.add_row(columns, values)
    return len(added), len(added)


def change_database_rows(statement: SqlStatement, table: str) -> tuple[int, int]:
    """SQLite counts a row that is set to what it was, so a trigger tells those that differ."""
    scope, differing = statement.scope, []
    if statement.verb == "update":
        scope.database.create_function("note_change", 0, lambda: differing.append(1))
        tests = (f"old.{name} IS NOT new.{name} COLLATE BINARY" for name in map(quoted_name, scope.tables[table]))
        scope.fetch(
            f"CREATE TEMP TRIGGER `changes` AFTER UPDATE ON main.{quoted_name(table)} "
            f"WHEN {' OR '.join(tests)} BEGIN SELECT note_change(); END"
        )
    scope.fetch(sql_of(statement.tokens))
    matched = scope.fetch("SELECT changes()")[0][0]
    scope.fetch("DROP TRIGGER IF EXISTS temp.`changes`")
    if statement.verb == "update":
        return matched, min(len(differing), matched)
    return matched, matched


def change_words(statement: SqlStatement, place: str, count: int) -> str:
    if statement.verb == "delete":
        return (
            f"removed {'rows' if 'where' in statement.clauses else 'all rows'} from {place}{condition_words(statement)}"
        )
    columns = assigned_columns(statement)
    if statement.verb == "update":
        sets = (assignment_words(statement, c.heading, statement.assignments[n][2:]) for n, c in enumerate(columns))
        return f"set {listed(list(sets))} in {place}{condition_words(statement)}"
    values = split_tokens(statement.clauses.get("values", [])[1:-1], ",")
    if count != 1 or len(values) != len(columns) or not all(len(v) == 1 and v[0].is_literal for v in values):
        return f"added {count_of(count, 'row')} to {place}"
    cells = (
        f"{c.heading} {value_words(values[n][0].name)}"
        for n, c in enumerate(columns)
        if values[n][0].word not in ("null", "''")
    )
    return f"added 1 row to {place}: {', '.join(cells)}"


def change_file_rows(statement: SqlStatement, transaction: SqlTransaction) -> tuple[int, int]:
    tokens = statement.tokens
    outer = {tokens[place].word for place in outer_places(tokens)}
    is_limited = "limit" in outer and statement.verb != "insert"
    if is_limited or outer & {"returning", "conflict"} or word_at(tokens, 1) == "or":
        refuse_sql("a file has no keys, and takes a plain UPDATE, INSERT or DELETE")
    rows = EditedRows(statement.scope.stored[statement.scope.target])
    change = {"update": update_rows, "delete": delete_rows, "insert": insert_rows}[statement.verb]
    matched, changed = change(statement, rows)
    if changed:
        rows.save(transaction)
    return matched, changed


def change_rows(statement: SqlStatement, transaction: SqlTransaction) -> None:
    """An UPDATE or DELETE that meets no row is an error."""
    scope, verb = statement.scope, statement.verb
    place, total, absent = table_words(scope, scope.target), scope.row_count(scope.target), absent_values(statement)
    if scope.target in scope.stored:
        matched, changed = change_file_rows(statement, transaction)
    else:
        matched, changed = change_database_rows(statement, scope.target)
        if changed:
            transaction.changed_databases.add(scope.database_path)
    counts = (
        f"now {count_of(total + matched, 'row')}" if verb == "insert" else f"{matched:,} of {count_of(total, 'row')}"
    )
    parts = [change_words(statement, place, matched), counts]
    if changed < matched:
        parts.append(f"{matched - changed:,} unchanged" if changed else "it was so already")
    fact = query_fact(statement, verb, " · ".join(parts + absence_words(absent)), matched=matched, total=total)
    fact.update(changed=changed, absent=[value.text for value in absent], written=scope.files_of(scope.target)[0])
    if not matched and verb != "insert":
        note_fact("query", **fact)
        near = [absence_text(statement, value) for value in absent] or range_texts(statement)
        raise LookupError("; ".join([f"no row of {place} matches, so nothing was changed", *near]))
    transaction.facts.append(fact)
