"""query_files: a SELECT over tables, JSON, logs and SQLite databases."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any

from worker.run.facts import note_fact
from worker.sql.account import fact_rows, query_fact, select_account
from worker.sql.dialect import sql_statements
from worker.sql.evidence import absence_text, absent_values, count_rows, single_table, tied_rows
from worker.sql.folder import given_paths
from worker.sql.meaning import prepared_statement
from worker.sql.scope import LOADED_FILES, SqlScope, SqlSession, refuse_sql
from worker.sql.spellings import QuerySource, nested_records
from worker.sql.statement import SqlStatement
from worker.sql.tokens import SqlToken, split_tokens, sql_of, statement_verb, text_of, words_of
from worker.tables.cells.values import cell_text
from worker.tables.read.json import JSON_SUFFIXES
from worker.tables.read.rows import CELL_MEMORY, ROW_MEMORY, TableRow, TableRows, memory_for_rows, reading_options
from worker.tables.write.saving import write_table
from worker.text.reading import format_suffix, helper_note, helper_path, regular_path

EDITING_VERBS = ("update", "insert", "replace", "delete", "alter", "create", "drop")
READING_PRAGMA = r"pragma (table_x?info|table_list|index_list|index_info|foreign_key_list|\w+_check|\w+$)"


class QueryRows(TableRows):
    """It prints as a person would write it: one value alone, and otherwise a row to a line."""

    names: list[str] | None = None  # the header, for when there are no rows

    def __str__(self) -> str:
        lines = [
            ", ".join(cell_text(round(v, 6) or v) if isinstance(v, float) else str(v) for v in row.values())
            for row in self
        ]
        if self and len(self.columns) > 2:
            lines.insert(0, ", ".join(self.columns))
        return "\n".join(lines) if self else "[]"

    def save(self, path: Any) -> None:
        """As a table; in a .txt file, a row to a line."""
        path = regular_path(helper_path(path))
        if format_suffix(path) in JSON_SUFFIXES:
            write_table(path, nested_records(self))
            return
        if not path.lower().endswith(".txt"):
            write_table(path, self)
            return
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(f"{self}\n")


def sql_call(sql: Any, paths: tuple[Any, ...], options: dict[str, Any]) -> tuple[list[list[SqlToken]], SqlSession]:
    """The statements and the files of a helper's call, whichever of the two it gives first."""
    is_sql = re.compile(rf"(?i)\s*(select|with|{'|'.join(EDITING_VERBS)})\s").match
    if paths and isinstance(paths[-1], str) and is_sql(paths[-1]) and not is_sql(str(sql)):
        sql, paths = paths[-1], (sql, *paths[:-1])
    statements = sql_statements(sql) if isinstance(sql, str) else []
    if not statements:
        raise TypeError(f"the first argument must be SQL, such as 'SELECT * FROM sales', not {sql!r:.60}")
    named = given_paths([paths, *(options.pop(key, ()) for key in ("path", "paths", "files"))])
    return statements, SqlSession(named, reading_options(None, options))


def bounded_result(statement: SqlStatement) -> tuple[list[str], list[Any]]:
    widest = sum(len(statement.scope.tables[table]) for table in statement.scope.named_tables)
    width = sum(widest if item.is_star else 1 for item in statement.items)
    most = int(memory_for_rows() / (ROW_MEMORY + CELL_MEMORY * width))
    names, rows = statement.scope.run(sql_of(statement.tokens), limit=most + 1)
    if len(rows) > most:
        raise ValueError(f"the result has over {most:,} rows, too many to hold; filter it, group it or add a LIMIT")
    return names, rows


def query_rows(statement: SqlStatement, selected: list[str], values: list[Any]) -> QueryRows:
    """Under the headings that the columns have in their files, and with each expression as its writer spelt it."""
    tables = statement.scope.stored_tables
    headings = {one.name: one.heading for table in tables for one in table.columns}
    for tokens in (item.expression for item in statement.items):
        if len(tokens) > 1 or tokens[0].sql:
            headings[sql_of(tokens)] = tokens[0].parts[-1] if len(tokens) == 1 and tokens[0].parts else text_of(tokens)
    names = [
        headings.get(name) or re.sub(r"`|\*1\.0(?=/)|\b(written|unicode)_(?=\w+\()", "", name) for name in selected
    ]
    names = [f"{name} {number + 1}" if name in names[:number] else name for number, name in enumerate(names)]
    copied = {name.lower(): (names[n], n) for n, name in enumerate(selected) if name.lower() not in statement.aliases}
    source = QuerySource(tables, copied, values, any(item.is_star for item in statement.items))
    rows = QueryRows(TableRow(zip(names, row), source, place) for place, row in enumerate(values))
    rows.names = names
    return rows


def prepare_grouping(statement: SqlStatement) -> None:
    """An index helps a query that groups the whole of one table by plain columns, and would reorder any other."""
    terms = split_tokens(statement.clauses.get("group", []), ",")
    columns = [statement.column(term[0]) if len(term) == 1 else None for term in terms]
    is_whole = single_table(statement) and not statement.is_nested and "where" not in statement.clauses
    grouped = [column.name for column in columns if column] if is_whole and all(columns) else []
    for table in statement.scope.stored_tables:
        LOADED_FILES.prepare_grouping(table, grouped, {name for _, name in statement.reads})


def run_select(scope: SqlScope) -> tuple[QueryRows, dict[str, Any]]:
    """Its rows, and the fact that tells of it. Finding nothing for want of a word is an error."""
    statement = prepared_statement(scope)
    helper_note("the query", statement.mender.notes)
    prepare_grouping(statement)
    selected, values = bounded_result(statement)
    rows, counts, absent = query_rows(statement, selected, values), count_rows(statement), absent_values(statement)
    account = select_account(statement, counts, absent, tied_rows(statement, values))
    fact = query_fact(statement, "select", account, count=len(rows))
    fact.update(matched=counts.matched, total=counts.total, absent=[value.text for value in absent])
    fact.update(headings=rows.names, rows=fact_rows(values))
    sought = [value for value in absent if value.operator in ("=", "==")]
    if sought and not any(cell for row in values for cell in row):
        if not values or None in values[0]:
            note_fact("query", **fact)
            raise LookupError(absence_text(statement, sought[0]))
        helper_note("the data", [absence_text(statement, sought[0])])  # a count of 0 is an answer
    return rows, fact


def is_reading(tokens: list[SqlToken]) -> bool:
    is_pragma = re.match(READING_PRAGMA, " ".join(words_of(tokens)))
    return bool(is_pragma) or statement_verb(tokens) in ("select", "values", "explain")


def query_files(sql: Any, *paths: Any, **options: Any) -> QueryRows:
    """query_files(sql): a SELECT's rows, over CSV, xlsx, JSON, log or SQLite files here, named by their stems."""
    statements, session = sql_call(sql, paths, options)
    for tokens in statements:
        if statement_verb(tokens) in EDITING_VERBS:
            refuse_sql("files are readonly here; use edit_files(sql) to change them")
        if not is_reading(tokens):
            refuse_sql(f"a query starts with SELECT or WITH, not with {tokens[0].text}")
    if len(statements) > 1:
        refuse_sql(f"these are {len(statements)} queries; run one at a time, or select all the figures in one")
    with contextlib.closing(session):
        rows, fact = run_select(SqlScope(statements[0], session))
    note_fact("query", **fact)
    return rows
