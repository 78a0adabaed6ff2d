"""The tables that one statement names, open in one connection."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable
from typing import Any, NoReturn

from worker.run.facts import note_fact
from worker.sql.database import is_database, open_read_only, table_columns
from worker.sql.folder import TABLE_FILES, is_called, known_tables, locate_table
from worker.sql.functions import FUNCTION_ERRORS, add_date_functions, add_sql_functions
from worker.sql.names import bare_name, quoted_name, sql_name
from worker.sql.sources import file_stem
from worker.sql.store import SqlStore, StoredTable
from worker.sql.tokens import SqlToken, TableMention, outer_places, table_mentions, text_of, words_of
from worker.tables.workbooks.reading import WORKBOOK_SUFFIXES, sheets_to_read

LOADED_FILES = SqlStore()


def refuse_sql(message: str) -> NoReturn:
    import sqlite3

    raise sqlite3.OperationalError(message) from None


def refuse_missing_table(name: str, given: list[str]) -> NoReturn:
    tables = known_tables(given)
    note_fact("missing", name=name, file=None, has=tables)
    refuse_sql(
        f"no such table: {name}; " + (f"the tables are {', '.join(tables)}" if tables else "no file here has one")
    )


def column_filter(tokens: list[SqlToken]) -> Callable[[str], bool]:
    """Whether a statement may read the column of some heading. It errs towards yes, as it comes before any parsing."""
    if re.search(r"(select|distinct|all|[,.]) \*| natural ", " ".join(words_of(tokens))):
        return lambda heading: True
    text = bare_name(text_of(tokens))
    return lambda heading: bare_name(heading) in text


class SqlSession:
    """What the statements of one call share. A SQLite file that is opened for writing stays so until `close`."""

    def __init__(self, paths: list[str], options: dict[str, Any]) -> None:
        self.paths, self.options = paths, options
        self.databases: dict[str, Any] = {}  # by real path
        self.writable: set[str] = set()
        for path in paths:
            if not os.path.exists(path):
                note_fact("missing", name=path, file=None, has=known_tables([]))
            os.stat(path)

    def connect(self, path: str, is_written: bool) -> Any:
        import sqlite3

        path = os.path.realpath(path)
        if is_written and path not in self.writable:
            if path in self.databases:
                self.databases.pop(path).close()
            self.databases[path] = sqlite3.connect(path, isolation_level=None)
            self.databases[path].execute("BEGIN IMMEDIATE")
            self.writable.add(path)
        elif path in self.databases:
            return self.databases[path]
        else:
            self.databases[path] = open_read_only(path)
        add_sql_functions(self.databases[path])
        return self.databases[path]

    def close(self) -> None:
        """What was not committed is rolled back."""
        while self.databases:
            self.databases.popitem()[1].close()


class SqlScope:
    """It respells the statement's tables as the connection knows them. With `is_edit`, the first is to be written."""

    def __init__(self, tokens: list[SqlToken], session: SqlSession, is_edit: bool = False) -> None:
        self.tokens, self.session = tokens, session
        self.mentions = [one for one in table_mentions(tokens) if not one.token.word.startswith("sqlite_")]
        self.stored: dict[str, list[StoredTable]] = {}  # the tables that come from files other than SQLite's
        self.tables: dict[str, list[str]] = {}  # the columns of all that can be named
        self.database_path = ""
        self.database: Any = None
        outer = {tokens[place] for place in outer_places(tokens)}
        self.mentions.sort(key=lambda mention: mention.token not in outer)  # a WITH may name others before the target
        for number, mention in enumerate(self.mentions):
            self._respell(mention, self._find(mention.token.name, is_edit and not number))
        for path in session.paths if not self.mentions else ():
            if is_database(path):
                self._open_database(path, is_edit)
        if not self.database and any(re.match("sqlite_(master|schema)|pragma_", token.word) for token in tokens):
            refuse_sql(f"no database was passed; the tables are {', '.join(known_tables(session.paths))}")
        LOADED_FILES.offer(self.stored)
        for name, tables in self.stored.items():
            self.tables[name] = list({one.name.lower(): one.name for t in tables for one in t.columns}.values())
            if self.database:
                self._copy_to_database(name)
        self.database = self.database or LOADED_FILES.database
        add_date_functions(self.database)

    def _open_database(self, path: str, is_written: bool) -> None:
        if self.database_path not in ("", os.path.realpath(path)):
            refuse_sql(f"one statement cannot read two databases, {os.path.basename(self.database_path)} and {path}")
        self.database_path, self.database = os.path.realpath(path), self.session.connect(path, is_written)
        self.tables.update(table_columns(self.database))

    def _find(self, name: str, is_written: bool) -> str:
        """The name that the connection has for a table. A database that is open already is asked first."""
        given = self.session.paths
        if not any(is_called(table, name) for table in self.tables) or re.search(TABLE_FILES, name):
            paths = locate_table(name, given) or list(self.session.writable)[:1]
            if not paths or not is_database(paths[0]):
                return self._load(name, paths)
            if len(paths) > 1:
                refuse_sql(f"{name} is in {' and '.join(paths)}; pass one of them")
            self._open_database(paths[0], is_written)
        found = [table for table in self.tables if table.lower() == name.lower()]
        found += [table for table in self.tables if is_called(table, name)]
        if not found and len(self.tables) == 1 and is_called(file_stem(self.database_path), name):
            found = list(self.tables)
        return found[0] if found else refuse_missing_table(name, given)

    def _load(self, name: str, paths: list[str]) -> str:
        """With no `paths`, the files that were passed are read to their ends, where a list in JSON may first show."""
        tables = []
        for path in paths or [path for path in self.session.paths if not is_database(path)]:
            held = LOADED_FILES.load(path, self.session.options, column_filter(self.tokens))
            if paths and not held:
                raise ValueError(f"{path} holds no table; read it with read_text or json.load")
            called = [table for table in held if is_called(table.name, name)]
            exact = [table for table in called if table.name.lower() == sql_name(name).lower()]
            tables += (exact or called)[:1] or (main_tables(held) if paths else [])
        if not tables:
            refuse_missing_table(name, self.session.paths)
        own = tables[0].name if is_called(tables[0].name, name) else sql_name(file_stem(tables[0].path))
        own = next((known for known, same in self.stored.items() if same == tables), own)
        while self.stored.get(own) != tables and own.lower() in map(str.lower, [*self.stored, *self.tables]):
            own += "_"
        self.stored[own] = tables
        return own

    def _respell(self, mention: TableMention, table: str) -> None:
        """And where a column is named behind it."""
        written = mention.token.name
        aliases = {one.alias.lower() for one in self.mentions}
        for token in self.tokens:
            owner = ".".join(token.parts[:-1])
            is_owned = owner.lower() in (written.lower(), file_stem(written).lower()) and owner.lower() not in aliases
            if is_owned and not any(token is one.token for one in self.mentions):
                token.text = f"{quoted_name(table)}.{quoted_name(token.parts[-1])}"
        mention.token.text = quoted_name(table)

    def _copy_to_database(self, name: str) -> None:
        """As a temporary table, which is no part of the database's file."""
        columns = {one.name.lower(): one.definition for table in self.stored[name] for one in table.columns}
        self.database.execute(f"DROP TABLE IF EXISTS temp.{quoted_name(name)}")
        self.database.execute(f"CREATE TEMP TABLE {quoted_name(name)} ({', '.join(columns.values())})")
        order = "ORDER BY _rowid_" if len(self.stored[name]) == 1 else ""
        rows = LOADED_FILES.database.execute(f"SELECT * FROM {quoted_name(name)} {order}")
        self.database.executemany(f"INSERT INTO temp.{quoted_name(name)} VALUES ({','.join('?' * len(columns))})", rows)

    def fetch(self, sql: str, *parameters: Any, limit: int = 0) -> list[Any]:
        return self.run(sql, parameters, limit)[1]

    def run(self, sql: str, parameters: Any = (), limit: int = 0) -> tuple[list[str], list[Any]]:
        """The names and the rows of a result."""
        import sqlite3

        FUNCTION_ERRORS.clear()
        try:
            with contextlib.closing(self.database.execute(sql, parameters)) as cursor:
                names = [column[0] for column in cursor.description or ()]
                return names, cursor.fetchmany(limit) if limit else cursor.fetchall()
        except sqlite3.OperationalError:
            if FUNCTION_ERRORS:
                refuse_sql(FUNCTION_ERRORS[0])
            raise

    @property
    def target(self) -> str:
        """The table that an edit writes."""
        return self.mentions[0].token.name

    @property
    def named_tables(self) -> list[str]:
        return list(dict.fromkeys(mention.token.name for mention in self.mentions))

    @property
    def stored_tables(self) -> list[StoredTable]:
        return [table for tables in self.stored.values() for table in tables]

    def files_of(self, table: str) -> list[str]:
        if table not in self.stored:
            return [self.database_path]
        return list(dict.fromkeys(os.path.realpath(one.path) for one in self.stored[table]))

    @property
    def files(self) -> list[str]:
        paths = [path for table in self.named_tables for path in self.files_of(table)]
        return list(dict.fromkeys(filter(None, [*paths, self.database_path])))

    def row_count(self, table: str) -> int:
        if table in self.stored:
            return sum(one.row_count for one in self.stored[table])
        return int(self.fetch(f"SELECT COUNT(*) FROM {quoted_name(table)}")[0][0])


def main_tables(tables: list[StoredTable]) -> list[StoredTable]:
    """What a file's own name stands for, where its tables have other names."""
    if len(tables) > 1 and tables[0].path.lower().endswith(WORKBOOK_SUFFIXES):
        sheets = sheets_to_read(tables[0].path)
        return [table for table in tables if table.source_name in sheets]
    return tables if len(tables) == 1 else []
