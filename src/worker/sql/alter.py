"""ALTER TABLE: adding, dropping and renaming a column."""

from __future__ import annotations

import re

from agentic.base.text import count_of
from worker.sql.account import assignment_words, query_fact, table_words
from worker.sql.dialect import sql_statements
from worker.sql.meaning import prepared_statement
from worker.sql.mending import ColumnMender
from worker.sql.names import quoted_name
from worker.sql.rows import EditedRows
from worker.sql.scope import SqlScope, SqlSession, refuse_sql
from worker.sql.tokens import (
    SqlToken,
    outer_places,
    quoted_text,
    source_of,
    split_tokens,
    sql_of,
    text_of,
    word_at,
)
from worker.sql.transaction import SqlTransaction

AFTER_COLUMN_NAME = (
    r"n?(var)?char|text|string|(big|small|tiny)?int(eger)?|real|float|double|decimal|numeric|number|money|blob"
    r"|bool(ean)?|date(time)?|time(stamp)?|default|as|generated|not|null|after|first|\W"
)


def alter_table(tokens: list[SqlToken], transaction: SqlTransaction) -> None:
    """Several changes between commas are made in turn."""
    verb = ""
    for action in split_tokens(tokens[3:], ",") or [[]]:
        if word_at(action, 0) in ("add", "drop", "rename"):
            verb, action = action[0].word, action[1:]
        column = action[1:] if word_at(action, 0) == "column" else action
        if not verb or word_at(column, 0) in ("", "to", "constraint"):
            refuse_sql("ALTER TABLE can ADD COLUMN c, DROP COLUMN c, or RENAME COLUMN c TO d")
        if any(column[place].word in ("where", "set") for place in outer_places(column) if place):
            refuse_sql("ALTER TABLE changes a whole column; to change cells, write UPDATE t SET c = x WHERE ...")
        scope = SqlScope([SqlToken(token.text) for token in tokens[:3]], transaction.session, True)
        total = scope.row_count(scope.target)
        if scope.target not in scope.stored:
            transaction.changed_databases.add(scope.database_path)
        done = (
            add_column(scope, column, transaction) if verb == "add" else rename_column(scope, column, verb, transaction)
        )
        fact = query_fact(None, "alter", f"{done} {table_words(scope, scope.target)} · {count_of(total, 'row')}")
        fact.update(files=scope.files, written=scope.files[0], matched=total, total=total, changed=max(total, 1))
        transaction.facts.append(fact)


def default_value(definition: list[SqlToken]) -> str:
    """The SQL after DEFAULT or AS."""
    starts = [place + 1 for place in outer_places(definition) if definition[place].word in ("default", "as", "=")]
    if not starts or not definition[starts[0] :]:
        return "NULL"
    value = split_tokens(definition[starts[0] :], "not", "stored", "virtual", "after", "first")[0]
    return quoted_text(value[0].name) if len(value) == 1 and value[0].text[0] == '"' else source_of(value)


def new_column_place(mender: ColumnMender, definition: list[SqlToken]) -> int:
    """Where FIRST or AFTER puts it."""
    if len(definition) > 2 and definition[-2].word == "after":
        return mender.columns.index(mender.column(definition[-1].name) or mender.refuse(definition[-1].name)) + 1
    return 0 if len(definition) > 1 and definition[-1].word == "first" else len(mender.columns)


def add_column(scope: SqlScope, definition: list[SqlToken], transaction: SqlTransaction) -> str:
    """Returns the start of its account, as does `rename_column`."""
    table, mender = scope.target, ColumnMender(scope)
    if table not in scope.stored:
        scope.fetch(f"ALTER TABLE {quoted_name(table)} ADD COLUMN {source_of(definition)}")
        return f"added the column {definition[0].name} to"
    ends = (n for n, token in enumerate(definition) if n and re.fullmatch(AFTER_COLUMN_NAME, token.word))
    name = definition[0].string or text_of(definition[: next(ends, len(definition))])
    if mender.column(name):
        refuse_sql(f"{table} has a column {name} already; fill it with UPDATE")
    rows, value = EditedRows(scope.stored[table]), default_value(definition)
    query = sql_statements(f"SELECT ({value}) FROM {quoted_name(table)} ORDER BY _rowid_")[0]
    statement = prepared_statement(SqlScope(query, SqlSession([rows.table.path], scope.session.options)))
    values = [row[0] for row in statement.scope.fetch(sql_of(statement.tokens))]
    if len(values) != len(rows.rows):
        refuse_sql(f"{value} is no value for each row; add the column, and fill it with UPDATE")
    rows.add_column(name, values, new_column_place(mender, definition))
    rows.save(transaction)
    if value == "NULL":
        return f"added the column {name} to"
    return f"added the column {name}, setting {assignment_words(statement, 'it', statement.clauses['select'])}, to"


def rename_column(scope: SqlScope, tokens: list[SqlToken], verb: str, transaction: SqlTransaction) -> str:
    """Or drop it."""
    table, mender = scope.target, ColumnMender(scope)
    names = [part[0].name if len(part) == 1 else text_of(part) for part in split_tokens(tokens, "to")]
    if len(names) != (2 if verb == "rename" else 1) or not all(names):
        refuse_sql("write RENAME COLUMN old TO new, or DROP COLUMN old")
    old = next((name for name in scope.tables[table] if name.lower() == names[0].lower()), "")
    old = old or mender.column(names[0]) or mender.refuse(names[0])
    new = names[1] if verb == "rename" else ""
    if table not in scope.stored:
        ending = f" TO {quoted_name(new)}" if new else ""
        scope.fetch(f"ALTER TABLE {quoted_name(table)} {verb} COLUMN {quoted_name(old)}{ending}")
    elif new and mender.column(new) not in ("", old):
        refuse_sql(f"{table} has a column {new} already")
    elif not new and len(scope.tables[table]) == 1:
        refuse_sql(f"{old} is the only column of {table}, and cannot be dropped")
    else:
        rows = EditedRows(scope.stored[table])
        one = next(one for one in rows.table.columns if one.name == old)
        rows.rename_column(one, new)
        rows.save(transaction)
        old = one.heading
    return f"renamed the column {old} to {new} in" if new else f"removed the column {old} from"
