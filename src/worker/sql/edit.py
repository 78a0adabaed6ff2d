"""edit_files: SQL that changes tables, all of it or none."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from worker.run.facts import note_fact
from worker.sql.alter import alter_table
from worker.sql.changes import change_rows
from worker.sql.create import create_table
from worker.sql.meaning import prepared_statement
from worker.sql.query import is_reading, run_select, sql_call
from worker.sql.scope import SqlScope, refuse_sql
from worker.sql.tokens import SqlToken, statement_verb, text_of, words_of
from worker.sql.transaction import SqlTransaction

TRANSACTION_WORDS = ("begin", "start", "commit", "end")  # each call is one transaction anyway


def run_statement(tokens: list[SqlToken], transaction: SqlTransaction) -> None:
    verb, start = statement_verb(tokens), " ".join(words_of(tokens[:5]))
    if is_reading(tokens):
        transaction.facts.append(run_select(SqlScope(tokens, transaction.session))[1])
    elif verb in ("update", "delete", "insert"):
        change_rows(prepared_statement(SqlScope(tokens, transaction.session, True)), transaction)
    elif start.startswith("alter table "):
        alter_table(tokens, transaction)
    elif re.match("create (or replace )?table ", start):
        create_table(tokens, transaction)
    elif verb not in TRANSACTION_WORDS:
        refuse_sql(
            f"{text_of(tokens[:2])} is not done here, only UPDATE, INSERT, DELETE, ALTER TABLE and CREATE TABLE. "
            "To sort or filter a file in place: CREATE TABLE t AS SELECT * FROM t ..."
        )


def edit_files(sql: Any, *paths: Any, **options: Any) -> str:
    """edit_files(sql): run UPDATE, INSERT, DELETE, ALTER TABLE or CREATE TABLE name AS SELECT on tables' files."""
    statements, session = sql_call(sql, paths, options)
    transaction = SqlTransaction(session)
    with contextlib.closing(session):
        try:
            for tokens in statements:
                run_statement(tokens, transaction)
            transaction.commit()
        except BaseException:
            transaction.undo()
            raise
    for fact in transaction.facts:
        note_fact("query", **fact)
    return "\n".join(fact["account"] for fact in transaction.facts)
