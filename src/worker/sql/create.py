"""CREATE TABLE: saving a result, over a table's own file or as a new one."""

from __future__ import annotations

import os
import re

from agentic.base.text import count_of
from worker.run.facts import note_fact
from worker.sql.account import query_fact, shown_path
from worker.sql.database import is_database
from worker.sql.folder import is_called, locate_table
from worker.sql.query import run_select
from worker.sql.rows import EditedRows
from worker.sql.scope import SqlScope, refuse_sql
from worker.sql.sources import file_stem
from worker.sql.spellings import nested_records
from worker.sql.store import StoredTable
from worker.sql.tokens import SqlToken, closing_place, source_of, split_tokens, statement_verb, word_at, words_of
from worker.sql.transaction import SqlTransaction, file_bytes
from worker.sql.words import listed, unbracketed
from worker.tables.write.saving import write_table


def create_table(tokens: list[SqlToken], transaction: SqlTransaction) -> None:
    tokens = tokens[words_of(tokens).index("table") + 1 :]
    keeps_old = words_of(tokens[:3]) == ["if", "not", "exists"]
    tokens = tokens[3:] if keeps_old else tokens
    query = unbracketed(tokens[2:])
    if word_at(tokens, 1) == "(" and closing_place(tokens, 1) == len(tokens) - 1 > 2:
        create_empty_table(tokens, keeps_old, transaction)
    elif word_at(tokens, 1) == "as" and statement_verb(query) in ("select", "values"):
        save_result(tokens[0].name, SqlScope(query, transaction.session), keeps_old, transaction)
    else:
        refuse_sql('write CREATE TABLE name AS SELECT ..., or CREATE TABLE "name.xlsx" AS SELECT ...')


def has_file_suffix(name: str) -> bool:
    return bool(re.search(r"\.[A-Za-z]\w{0,6}$", name))


def new_table_path(name: str) -> str:
    return os.path.realpath(os.path.expanduser(name if has_file_suffix(name) else f"{name}.csv"))


def replaced_table(name: str, scope: SqlScope) -> StoredTable | None:
    """The one of that name among those that the query reads."""
    tables = scope.stored_tables
    if has_file_suffix(name):
        own = [table for table in tables if os.path.realpath(table.path) == new_table_path(name)]
    else:
        own = [table for table in tables if is_called(table.name, name) or is_called(file_stem(table.path), name)]
        if not own and any(is_called(table, name) for table in scope.tables):
            refuse_sql(f'{name} is in a database; change it with UPDATE or DELETE, or save to "{name}.csv"')
    if len(own) > 1:
        refuse_sql(f"{name} is made of {len(own)} tables; save the result under another name")
    return own[0] if own else None


def save_result(name: str, scope: SqlScope, keeps_old: bool, transaction: SqlTransaction) -> None:
    own = replaced_table(name, scope)
    path = os.path.realpath(own.path) if own else new_table_path(name)
    (rows, fact), before = run_select(scope), file_bytes(path)
    fact.update(verb="create", written=path)
    if before and not own and keeps_old:
        raise FileExistsError(f"{shown_path(path)} is there already; leave out IF NOT EXISTS to replace it")
    if before and not rows:
        note_fact("query", **fact)
        raise LookupError(f"the query gives no rows, so {shown_path(path)} was left as it is")
    transaction.remember(path)
    if own:
        old = EditedRows([own])
        write_table(path, nested_records(rows) if old.is_json else rows, sheet=old.sheet)
    else:
        rows.save(path)
    done = f"{'rewrote' if before else 'saved'} {shown_path(path)} with {count_of(len(rows), 'row')}"
    fact.update(account=f"{done}: {fact['account']}", files=list(dict.fromkeys([*fact["files"], path])))
    transaction.facts.append({**fact, "changed": 0 if file_bytes(path) == before else max(len(rows), 1)})


def create_empty_table(tokens: list[SqlToken], keeps_old: bool, transaction: SqlTransaction) -> None:
    """In the database, if one was passed alone, and otherwise as a file with a header."""
    name, paths = tokens[0].name, transaction.session.paths
    if locate_table(name, paths):
        if keeps_old:
            return
        refuse_sql(f"the table {name} is there already")
    columns = [part[0] for part in split_tokens(tokens[2:-1], ",") if part]
    names = [one.name for one in columns if one.word not in ("primary", "foreign", "unique", "constraint", "check")]
    if len(paths) == 1 and is_database(paths[0]) and not has_file_suffix(name):
        path = os.path.realpath(paths[0])
        transaction.session.connect(path, True).execute(f"CREATE TABLE {source_of(tokens)}")
        transaction.changed_databases.add(path)
    else:
        path = new_table_path(name)
        transaction.remember(path)
        write_table(path, [], names)
    account = f"made the table {name} in {shown_path(path)}, with the columns {listed(names)}"
    transaction.facts.append(query_fact(None, "create", account, files=[path], written=path, headings=names, changed=1))
