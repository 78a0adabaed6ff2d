"""edit_files: SQL that changes tables, all of it or none."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any

from worker.run.facts import note_fact
from worker.sql.account import (
    absence_words,
    assignment_words,
    query_fact,
    rows_words,
    shown_path,
    table_words,
)
from worker.sql.changes import change_database_rows, change_words, delete_rows, insert_rows, update_rows
from worker.sql.evidence import absence_text, absent_values, range_texts
from worker.sql.folder import TABLE_FILES, is_called, is_database, locate_table
from worker.sql.meaning import prepared_statement
from worker.sql.mending import ColumnMender
from worker.sql.names import quoted_name
from worker.sql.query import is_reading, run_select, sql_call
from worker.sql.rows import EditedRows
from worker.sql.scope import SqlScope, SqlSession, refuse_sql
from worker.sql.spellings import nested_records
from worker.sql.statement import SqlStatement
from worker.sql.tokens import (
    SqlToken,
    closing_place,
    outer_places,
    split_tokens,
    sql_of,
    sql_tokens,
    statement_verb,
    text_of,
    word_at,
    words_of,
)
from worker.sql.words import listed
from worker.tables.read.json import JSON_SUFFIXES
from worker.tables.write.saving import write_table
from worker.text.reading import format_suffix

TRANSACTION_WORDS = ("begin", "start", "commit", "end")  # each call is one transaction anyway
COLUMN_TYPE = (
    r"n?(var)?char|text|string|(big|small|tiny)?int(eger)?|real|float|double|decimal|numeric|number|money|blob"
    r"|bool(ean)?|date(time)?|time(stamp)?"
)
AFTER_COLUMN_NAME = rf"{COLUMN_TYPE}|default|as|generated|not|null|after|first|\W"


class SqlEditor:
    """Each statement is written before the next one reads, and `undo` puts back the bytes that files had."""

    def __init__(self, session: SqlSession) -> None:
        self.session = session
        self.originals: dict[str, bytes | None] = {}
        self.facts: list[dict[str, Any]] = []
        self.changed_databases: set[str] = set()

    def remember(self, path: str) -> bytes | None:
        """The file's bytes, or None if it is not there."""
        data = None
        if os.path.exists(path):
            with open(path, "rb") as file:
                data = file.read()
        self.originals.setdefault(os.path.realpath(path), data)
        return data

    def undo(self) -> None:
        for path, data in self.originals.items():
            if self.remember(path) == data:
                continue
            if data is None:
                os.remove(path)
            else:
                with open(path, "wb") as file:
                    file.write(data)

    def commit(self) -> None:
        for path in self.changed_databases:
            self.session.databases[path].execute("COMMIT")

    def run(self, tokens: list[SqlToken]) -> None:
        verb = statement_verb(tokens)
        if is_reading(tokens):
            self.facts.append(run_select(SqlScope(tokens, self.session))[1])
        elif verb in ("update", "delete", "insert"):
            self.change_rows(prepared_statement(SqlScope(tokens, self.session, True)))
        elif words_of(tokens[:2]) == ["alter", "table"] and len(tokens) > 4:
            self.alter(tokens)
        elif words_of(tokens[:2]) == ["create", "table"] or words_of(tokens[:4]) == [
            "create",
            "or",
            "replace",
            "table",
        ]:
            self.create(tokens[words_of(tokens).index("table") + 1 :])
        elif verb not in TRANSACTION_WORDS:
            refuse_sql(
                f"{text_of(tokens[:2])} is not done here, only UPDATE, INSERT, DELETE, ALTER TABLE and CREATE TABLE. "
                "To sort or filter a file in place: CREATE TABLE t AS SELECT * FROM t ..."
            )

    def save(self, rows: EditedRows) -> None:
        self.remember(rows.table.path)
        rows.save()

    def change_rows(self, statement: SqlStatement) -> None:
        scope, verb = statement.scope, statement.verb
        table = scope.mentions[0].token.name
        total, absent = scope.row_count(table), absent_values(statement)
        if table not in scope.stored:
            matched, changed = change_database_rows(statement, table)
            if changed:
                self.changed_databases.add(scope.database_path)
        else:
            refused = {"returning", "conflict", "or" if verb == "insert" else "limit"}
            outer = (statement.tokens[n].word for n in outer_places(statement.tokens))
            if refused & {*(word for word in outer if word != "or"), word_at(statement.tokens, 1)}:
                refuse_sql("a file has no keys, and takes a plain UPDATE, INSERT or DELETE")
            rows = EditedRows(scope.stored[table])
            matched, changed = {"update": update_rows, "delete": delete_rows, "insert": insert_rows}[verb](
                statement, rows
            )
            if changed:
                self.save(rows)
        parts = [change_words(statement, table_words(scope, table), matched)]
        parts.append(
            f"now {rows_words(total + matched)}" if verb == "insert" else f"{matched:,} of {rows_words(total)}"
        )
        if changed < matched:
            parts.append(f"{matched - changed:,} unchanged" if changed else "it was so already")
        fact = query_fact(statement, verb, " · ".join(parts + absence_words(absent)), matched=matched, total=total)
        fact.update(changed=changed, absent=[value.text for value in absent], written=scope.files_of(table)[0])
        if not matched and verb != "insert":
            note_fact("query", **fact)
            near = [absence_text(statement, value) for value in absent] or range_texts(statement)
            raise LookupError(
                "; ".join([f"no row of {table_words(scope, table)} matches, so nothing was changed", *near])
            )
        self.facts.append(fact)

    def alter(self, tokens: list[SqlToken]) -> None:
        """Several changes between commas are made in turn."""
        head, verb = [token.text for token in tokens[:3]], tokens[3].text
        for action in split_tokens(tokens[3:], ","):
            if word_at(action, 0) in ("add", "drop", "rename"):
                verb, action = action[0].text, action[1:]
            scope = SqlScope([*map(SqlToken, head)], self.session, True)
            column = action[1:] if word_at(action, 0) == "column" else action
            if verb.lower() not in ("add", "drop", "rename") or word_at(column, 0) in ("", "to", "constraint"):
                refuse_sql("ALTER TABLE can ADD COLUMN c, DROP COLUMN c, or RENAME COLUMN c TO d")
            table = scope.mentions[0].token.name
            done = self.add_column(scope, column) if verb.lower() == "add" else self.rename_column(scope, column, verb)
            total = scope.row_count(table) if table not in scope.stored else scope.stored[table][0].row_count
            fact = query_fact(None, "alter", f"{done} {table_words(scope, table)} · {rows_words(total)}", total=total)
            fact.update(files=scope.files, written=scope.files[0], matched=total, changed=max(total, 1))
            self.facts.append(fact)

    def alter_database(self, scope: SqlScope, action: str) -> None:
        scope.fetch(f"ALTER TABLE {scope.mentions[0].token} {action}")
        self.changed_databases.add(scope.database_path)

    def add_column(self, scope: SqlScope, definition: list[SqlToken]) -> str:
        table, words = scope.mentions[0].token.name, words_of(definition)
        ends = (n for n, word in enumerate(words) if n and re.fullmatch(AFTER_COLUMN_NAME, word))
        name = text_of(definition[: next(ends, len(words))]) if definition[0].string is None else definition[0].name
        if table not in scope.stored:
            self.alter_database(scope, "ADD COLUMN " + "".join(token.gap + token.text for token in definition))
            return f"added the column {definition[0].name} to"
        if ColumnMender(scope).column(name):
            refuse_sql(f"{table} has a column {name} already; fill it with UPDATE")
        start = next((n + 1 for n in outer_places(definition) if words[n] in ("default", "as", "=")), len(words))
        value = split_tokens(definition[start:], "not", "stored", "virtual", "after", "first")[:1] or [
            [SqlToken("NULL")]
        ]
        if value[0][0].text[0] == '"' and len(value[0]) == 1:
            value = [sql_tokens("'" + value[0][0].name.replace("'", "''") + "'")]
        query = [SqlToken("SELECT"), SqlToken("("), *value[0], *sql_tokens(") FROM"), SqlToken(quoted_name(table))]
        rows = EditedRows(scope.stored[table])
        session = SqlSession([rows.table.path], self.session.options)
        statement = prepared_statement(SqlScope([*query, *sql_tokens(" ORDER BY _rowid_")], session))
        values = [row[0] for row in statement.scope.fetch(sql_of(statement.tokens))]
        if len(values) != len(rows.rows):
            refuse_sql(f"{text_of(value[0])} is no value for each row; add the column, and fill it with UPDATE")
        rows.add_column(name, values, new_column_place(scope, definition))
        self.save(rows)
        if words_of(value[0]) == ["null"]:
            return f"added the column {name} to"
        return f"added the column {name}, setting {assignment_words(statement, 'it', value[0])}, to"

    def rename_column(self, scope: SqlScope, tokens: list[SqlToken], verb: str) -> str:
        """Or drop it."""
        table, mender = scope.mentions[0].token.name, ColumnMender(scope)
        names = [part[0].name if len(part) == 1 else text_of(part) for part in split_tokens(tokens, "to")]
        if len(names) != (2 if verb.lower() == "rename" else 1) or not all(names):
            refuse_sql("write RENAME COLUMN old TO new, or DROP COLUMN old")
        old = next((name for name in scope.tables[table] if name.lower() == names[0].lower()), "")
        old = old or mender.column(names[0]) or mender.refuse(names[0])
        new = names[1] if names[1:] else None
        if table not in scope.stored:
            self.alter_database(scope, f"{verb} COLUMN {quoted_name(old)}" + (f" TO {quoted_name(new)}" if new else ""))
        else:
            if new and mender.column(new) not in ("", old):
                refuse_sql(f"{table} has a column {new} already")
            if not new and len(scope.tables[table]) == 1:
                refuse_sql(f"{old} is the only column of {table}, and cannot be dropped")
            rows = EditedRows(scope.stored[table])
            one = next(one for one in rows.table.columns if one.name == old)
            rows.rename_column(one, new)
            self.save(rows)
            old = one.heading
        return f"renamed the column {old} to {new} in" if new else f"removed the column {old} from"

    def create(self, tokens: list[SqlToken]) -> None:
        """From the table's name on."""
        is_careful = words_of(tokens[:3]) == ["if", "not", "exists"]
        tokens = tokens[3:] if is_careful else tokens
        if word_at(tokens, 1) == "(" and closing_place(tokens, 1) == len(tokens) - 1:
            self.create_empty(tokens, is_careful)
            return
        if word_at(tokens, 1) != "as":
            refuse_sql('write CREATE TABLE name AS SELECT ..., or CREATE TABLE "name.xlsx" AS SELECT ...')
        query = tokens[2:]
        query = query[1:-1] if word_at(query, 0) == "(" and closing_place(query, 0) == len(query) - 1 else query
        if statement_verb(query) not in ("select", "values"):
            refuse_sql("CREATE TABLE name AS has to be followed by a SELECT")
        name = tokens[0].name
        scope = SqlScope(query, self.session)
        rows, fact = run_select(scope)
        own = [
            table for table in scope.stored_tables if is_called(table.name, name) or is_called_by_file(table.path, name)
        ]
        if has_suffix(name):
            own = [table for table in own if os.path.realpath(table.path) == os.path.realpath(name)]
        elif (
            not own
            and any(map(is_database, fact["files"]))
            and any(map(is_database, locate_table(name, fact["files"])))
        ):
            refuse_sql(f'{name} is in a database; change it with UPDATE or DELETE, or save to "{name}.csv"')
        if len(own) > 1:
            refuse_sql(f"{name} is made of {len(own)} tables; save the result under another name")
        path = own[0].path if own else new_table_path(name)
        before = self.remember(path)
        if before and not own and is_careful:
            raise FileExistsError(f"{path} is there already; leave out IF NOT EXISTS to replace it")
        if before and not rows:
            note_fact("query", **{**fact, "verb": "create"})
            raise LookupError(f"the query gives no rows, so {shown_path(path)} was left as it is")
        if own:
            sheet = EditedRows(own).sheet
            write_table(path, nested_records(rows) if format_suffix(path) in JSON_SUFFIXES else rows, sheet=sheet)
        else:
            rows.save(path)
        path = os.path.realpath(path)
        done = f"{'rewrote' if before else 'saved'} {shown_path(path)} with {rows_words(len(rows))}"
        changed = max(len(rows), 1) if self.remember(path) != before else 0
        fact.update(verb="create", account=f"{done}: {fact['account']}", changed=changed, written=path)
        self.facts.append({**fact, "files": list(dict.fromkeys([*fact["files"], path]))})

    def create_empty(self, tokens: list[SqlToken], is_careful: bool) -> None:
        """In the database, if one was passed alone, and otherwise as a file with a header."""
        name, paths = tokens[0].name, self.session.paths
        if locate_table(name, paths):
            if is_careful:
                return
            refuse_sql(f"the table {name} is there already")
        columns = [part[0] for part in split_tokens(tokens[2:-1], ",") if part]
        names = [one.name for one in columns if one.word not in ("primary", "foreign", "unique", "constraint", "check")]
        if len(paths) == 1 and is_database(paths[0]) and not has_suffix(name):
            path = os.path.realpath(paths[0])
            self.session.connect(path, True).execute("CREATE TABLE" + "".join(one.gap + one.text for one in tokens))
            self.changed_databases.add(path)
        else:
            path = os.path.realpath(new_table_path(name))
            self.remember(path)
            write_table(path, [], names)
        account = f"made the table {name} in {shown_path(path)}, with the columns {listed(names)}"
        self.facts.append(query_fact(None, "create", account, files=[path], written=path, headings=names, changed=1))


def new_column_place(scope: SqlScope, definition: list[SqlToken]) -> int:
    """Where FIRST or AFTER puts a new column."""
    names, mender = scope.tables[scope.mentions[0].token.name], ColumnMender(scope)
    if len(definition) > 2 and definition[-2].word == "after":
        return names.index(mender.column(definition[-1].name) or mender.refuse(definition[-1].name)) + 1
    return 0 if len(definition) > 1 and definition[-1].word == "first" else len(names)


def has_suffix(name: str) -> bool:
    return bool(re.search(r"\.[A-Za-z]\w{0,6}$", name))


def is_called_by_file(path: str, name: str) -> bool:
    return is_called(re.sub(TABLE_FILES, "", os.path.basename(path)), name)


def new_table_path(name: str) -> str:
    return os.path.expanduser(name if has_suffix(name) else f"{name}.csv")


def edit_files(sql: Any, *paths: Any, **options: Any) -> str:
    """edit_files(sql): run UPDATE, INSERT, DELETE, ALTER TABLE or CREATE TABLE name AS SELECT on tables' files."""
    statements, session = sql_call(sql, paths, options)
    editor = SqlEditor(session)
    with contextlib.closing(session):
        try:
            for tokens in statements:
                editor.run(tokens)
            editor.commit()
        except BaseException:
            editor.undo()
            raise
    for fact in editor.facts:
        note_fact("query", **fact)
    return "\n".join(fact["account"] for fact in editor.facts)
