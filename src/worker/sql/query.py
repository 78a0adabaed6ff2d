"""query_files: SQL over tables, JSON, logs and SQLite databases."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterator
from typing import Any

from worker.helpers.describe import open_read_only
from worker.sql.functions import add_sql_functions
from worker.sql.names import quoted_name, sql_name
from worker.sql.sources import file_stem
from worker.sql.spellings import QuerySource
from worker.sql.store import SqlStore, StoredFile
from worker.sql.text import SqlCatalog, SqlQuery, result_heading
from worker.tables.cells.columns import column_notes
from worker.tables.cells.values import cell_text
from worker.tables.read.rows import CELL_MEMORY, ROW_MEMORY, TableRows, memory_for_rows, reading_options, sourced_row
from worker.tables.write.saving import write_table
from worker.text.reading import helper_note, helper_path, read_unzipped, regular_path

QUERIED_FILES = r"(?i)\.(csv|tsv|psv|tab|xlsx|xlsm|json|jsonl|ndjson|log)(\.gz)?$"
LOADED_FILES = SqlStore()


@contextlib.contextmanager
def opened_files(store: SqlStore, paths: list[str], options: dict[str, Any]) -> Iterator[tuple[Any, list[StoredFile]]]:
    """A connection that can only read, and the files that were loaded into it."""
    stored = [path for path in paths if read_unzipped(path, 16) == b"SQLite format 3\0"]
    if stored and len(paths) > 1:
        raise ValueError(f"{stored[0]} is a database, and has to be queried by itself")
    if not stored:
        files = store.offer(paths, options)
        yield store.database, files
        return
    with contextlib.closing(open_read_only(stored[0])) as database:
        database.execute("PRAGMA query_only = 1")
        add_sql_functions(database)
        yield database, []


def table_columns(database: Any) -> dict[str, list[str]]:
    listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    names = [name for (name,) in database.execute(listing).fetchall() if not re.fullmatch(r"held \d+", name)]
    return {name: [row[1] for row in database.execute(f"PRAGMA table_info({quoted_name(name)})")] for name in names}


def absent_value(database: Any, catalog: SqlCatalog, sql: str) -> str:
    """Which text the query looks for in vain."""
    for column, text in re.findall(r"\b(\w+)`? *= *'([^']*)'", sql):
        tables = [name for name, names in catalog.tables.items() if column.lower() in map(str.lower, names)]
        source = " UNION ALL ".join(f"SELECT {quoted_name(column)} AS v FROM {quoted_name(name)}" for name in tables)
        if not tables or not re.search(r"[^\W\d]", text):
            continue
        if not database.execute(f"SELECT 1 FROM ({source}) WHERE v = ? LIMIT 1", [text]).fetchone():
            values = [row[0] for row in database.execute(f"SELECT DISTINCT v FROM ({source}) WHERE v != '' LIMIT 9")]
            some = ", ".join(str(value)[:30] for value in values[:8]) + ("..." if len(values) > 8 else "")
            return f"{column} has no {text!r}, only {some}"
    return ""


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
        if not path.lower().endswith(".txt"):
            write_table(path, self)
            return
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(f"{self}\n")


def given_paths(arguments: Any) -> list[str]:
    """From names, lists of names and patterns."""
    paths: list[str] = []
    for argument in arguments:
        if isinstance(argument, (list, tuple, set)):
            paths += given_paths(argument)
        else:
            path = helper_path(argument)
            paths += [path] if os.path.exists(path) else sorted(glob.glob(path)) or [path]
    return paths


def implied_paths(query: SqlQuery) -> list[str]:
    """For a call that names no file: those of this folder that the query takes its tables from."""
    names = list(query.named_after("from", "join").values())
    files = [name for name in sorted(os.listdir()) if re.search(QUERIED_FILES, name)]
    paths = [name for name in names if os.path.isfile(name)]
    for name in names:
        found = [file for file in files if sql_name(file_stem(file)).lower() == sql_name(name).lower()]
        if len(found) > 1:
            raise ValueError(f"{name} could be {' or '.join(found)}; name the file: query_files(sql, {found[0]!r})")
        paths += found
    if names and not paths:
        raise ValueError("name the files after the query, as in query_files(sql, 'data.csv')")
    return paths


def fetched_rows(cursor: Any) -> list[Any]:
    most = int(memory_for_rows() / (ROW_MEMORY + CELL_MEMORY * len(cursor.description or ())))
    with contextlib.closing(cursor):
        rows: list[Any] = cursor.fetchmany(most + 1)
    if len(rows) > most:
        raise ValueError(f"the result has over {most:,} rows, too many to hold; filter it, group it or add a LIMIT")
    return rows


def query_rows(query: SqlQuery, cursor: Any, files: list[StoredFile]) -> QueryRows:
    """Under the headings that the columns have in their files."""
    headings = {one.name: one.heading for file in files for table in file.tables for one in table.columns}
    selected = [column[0] for column in cursor.description or ()]
    names = [headings.get(name) or result_heading(name) for name in selected]
    names = [f"{name} {number + 1}" if name in names[:number] else name for number, name in enumerate(names)]
    computed = {name.lower() for name in query.named_after("as").values()}
    copied = {name.lower(): (names[n], n) for n, name in enumerate(selected) if name.lower() not in computed}
    source = QuerySource(files, copied, fetched_rows(cursor))
    rows = QueryRows(sourced_row(zip(names, row), source, place) for place, row in enumerate(source.rows))  # noqa: B905
    rows.names = names
    return rows


def show_file_notes(files: list[StoredFile], query: SqlQuery, catalog: SqlCatalog) -> None:
    """Those on columns that the query does not read would only cost time."""
    used = set(query.columns(catalog))
    reads_all = re.search(r"(select|distinct|[,.]) \*", " ".join(query.words))
    for file in files:
        notes = [note for table in file.tables for note in table.table.notes]
        columns = (one for table in file.tables for one in table.columns if reads_all or one.name in used)
        helper_note(file.path, list(dict.fromkeys(notes + column_notes(one.column for one in columns))))


def query_files(sql: Any, *paths: Any, **options: Any) -> QueryRows:
    """query_files(sql, *paths): a SELECT's rows, over CSV, xlsx, JSON, log or SQLite files, named by their stems."""
    is_query = re.compile(r"(?i)\s*(select|with)\s").match
    if paths and isinstance(paths[-1], str) and is_query(paths[-1]) and not is_query(str(sql)):
        sql, paths = paths[-1], (sql, *paths[:-1])
    query = SqlQuery(sql)
    named = given_paths([paths, *(options.pop(key, ()) for key in ("path", "paths", "files"))]) or implied_paths(query)
    with opened_files(LOADED_FILES, named, reading_options(None, options)) as (database, files):
        columns = [one for file in files for table in file.tables for one in table.columns]
        catalog = SqlCatalog(table_columns(database), {one.column.name: one.name for one in columns})
        if named and not catalog.tables:
            raise ValueError(f"{named[0]} holds no table; read it with read_text or json.load")
        query.quote_tables(catalog)
        query.quote_headings(catalog)
        show_file_notes(files, query, catalog)
        LOADED_FILES.prepare_grouping(files, query.grouped_columns(catalog), set(query.columns(catalog)))
        rows = query_rows(query, query.run(database, catalog), files)
        is_empty = not any(value for row in rows for value in row.values())
        absent = absent_value(database, catalog, str(query)) if is_empty else ""
    if absent and (not rows or None in rows[0].values()):
        raise LookupError(absent)
    helper_note("the query", query.notes)
    helper_note("the data", [absent] if absent else [])  # a count of 0 is an answer
    return rows
