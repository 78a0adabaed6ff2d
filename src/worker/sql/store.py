"""Files streamed into SQLite, and kept there while they are unchanged."""

from __future__ import annotations

import contextlib
import gc
import itertools
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from agentic.base.encoding import ENCODING_SETTING
from worker.run.facts import CHOSEN_READINGS
from worker.sql.functions import add_sql_functions
from worker.sql.names import FieldPath, field_headings, quoted_name, sql_name, unique_sql_names
from worker.sql.sources import TableBatch, file_batches
from worker.tables.cells.columns import TableColumn
from worker.tables.read.rows import table_stamp

MAX_SQL_VARIABLES = 999  # before SQLite 3.32
KEPT_FILES, KEPT_BYTES = 32, 2_000_000_000  # besides those that the query in hand needs
PROGRESS_SECONDS = 10
LARGE_FILE_BYTES = 10_000_000  # a smaller file is loaded whole, and grouped, in no time


def are_case_sensitive_ids(cells: Sequence[Any]) -> bool:
    """Such as aB3x: most have a capital after a small letter, and they are of one length or mix in digits."""
    texts = [cell for cell in itertools.islice(filter(None, cells), 500) if isinstance(cell, str)]
    if not all(re.fullmatch(r"[-\w+/=]{1,100}", text, re.ASCII) for text in texts):
        return False
    mixed = [text for text in texts if re.search("[a-z][^a-zA-Z]*[A-Z]", text)]
    has_inner_digits = 2 * sum(bool(re.search(r"\d\D", text)) for text in mixed) > len(mixed)
    return 2 * len(mixed) > len(texts) and (has_inner_digits or len(set(map(len, texts))) == 1)


def text_collation(column: TableColumn, holds_ids: bool) -> str:
    if column.kind == "time":
        return "minutes" if column.counts_minutes else "times"
    if holds_ids:
        return "BINARY"
    has_figures = column.holds_codes or 3 * column.counts["number"] > column.strays > 0
    return "codes" if has_figures and len(column.lengths) > 1 else "NOCASE"


class SqlColumn(NamedTuple):
    key: Any  # in the batches
    name: str
    heading: str
    column: TableColumn
    collation: str  # nothing for numbers

    @property
    def definition(self) -> str:
        """With a type, SQLite takes '404' for 404, and 2134 for '2134'."""
        return quoted_name(self.name) + (f" TEXT COLLATE {self.collation}" if self.collation else " NUMERIC")


class StoredTable:
    """`held_as` is its name in the database: one that a statement can use, or else "held" and a number."""

    def __init__(self, path: str, first: TableBatch, held_as: str, options: dict[str, Any]) -> None:
        self.source_name, self.name, self.table, self.held_as = first.name, sql_name(first.name), first.table, held_as
        self.path, self.stamp, self.wanted = os.path.abspath(path), table_stamp(path), options.get("wanted")
        self.options = {key: value for key, value in options.items() if key != "wanted"}
        self.ids = {key for key, cells in first.cells.items() if are_case_sensitive_ids(cells)}
        self.row_count = 0
        self.columns: list[SqlColumn] = []
        self.plan: list[Any] = []
        self.index: tuple[list[str], set[str]] | None = None  # the columns that it is sorted by, and all that it holds
        self.is_stable = True  # whether the rows so far were read as all of them should be
        self.settle()

    def settle(self) -> None:
        self.table.settle()
        used = self.table.used()
        texts = {key: column for key, column in used.items() if column.kind != "number"}
        collations = {key: text_collation(column, key in self.ids) for key, column in texts.items()}
        plan = [(key, collations.get(key), column.plan) for key, column in used.items()]
        self.is_stable = self.is_stable and (plan == self.plan or not self.plan) and bool(plan)
        if plan != self.plan:
            headings = {key: column.name for key, column in used.items()}
            headings.update(field_headings([key for key in used if isinstance(key, FieldPath)]))
            names = unique_sql_names(headings)
            self.columns = [SqlColumn(k, names[k], headings[k], used[k], collations.get(k, "")) for k in used]
            self.plan = plan

    def is_loaded(self, one: SqlColumn) -> bool:
        return isinstance(one.key, FieldPath) or not self.wanted or self.wanted(one.heading)

    def create(self, database: Any) -> None:
        columns, self.row_count = ", ".join(one.definition for one in self.columns), 0
        database.execute(f"DROP TABLE IF EXISTS {quoted_name(self.held_as)}")
        if columns:
            database.execute(f"CREATE TABLE {quoted_name(self.held_as)} ({columns})")

    def keep_index(self, database: Any, grouped: list[str], used: set[str]) -> None:
        """GROUP BY has to sort. An index keeps that work for the next query, as long as it groups in the same way."""
        if self.index and self.index[0] == grouped and self.index[1] >= used:
            return
        name = quoted_name(f"index {id(self)}")
        database.execute(f"DROP INDEX IF EXISTS {name}")
        self.index = None
        if grouped:
            columns = ", ".join(map(quoted_name, [*grouped, *sorted(used.difference(grouped))]))
            database.execute(f"CREATE INDEX {name} ON {quoted_name(self.held_as)} ({columns})")
            self.index = grouped, used

    def insert(self, database: Any, batch: TableBatch) -> None:
        """Many rows to a statement, which halves the time. An empty cell is NULL."""
        filled = [one for one in self.columns if batch.cells.get(one.key)]
        filled = list(filter(self.is_loaded, filled)) or filled[:1]  # rows are counted, whatever is read
        columns = [one.column.stored(batch.cells[one.key]) for one in filled]
        values: list[Any] = [None] * sum(map(len, columns))
        for place, cells in enumerate(columns):
            values[place :: len(columns)] = cells
        if not values:
            return
        self.row_count += len(columns[0])
        row = "(" + ",".join("?" if all(cells) else "NULLIF(?,'')" for cells in columns) + ")"
        start = f"INSERT INTO {quoted_name(self.held_as)} ({','.join(quoted_name(one.name) for one in filled)}) VALUES "
        rows = max(min(MAX_SQL_VARIABLES // len(columns), 200), 1)
        size = rows * len(columns)
        end = len(values) - len(values) % size
        if end:
            database.executemany(start + ",".join([row] * rows), (values[n : n + size] for n in range(0, end, size)))
        rest = range(end, len(values), len(columns))
        database.executemany(start + row, (values[n : n + len(columns)] for n in rest))


class StoredFile(NamedTuple):
    stamp: tuple[Any, ...]
    reading: tuple[dict[str, Any], dict[str, str]]  # the options, and what the user chose
    tables: list[StoredTable]


class LoadProgress:
    def __init__(self, path: str) -> None:
        self.name, self.shown_at = os.path.basename(path), time.monotonic()

    def show(self, share: float) -> None:
        if time.monotonic() > self.shown_at + PROGRESS_SECONDS:
            self.shown_at = time.monotonic()
            print(f"Loading {self.name}: {share:.0%}", file=sys.stderr)


class SqlStore:
    """A private database, which SQLite spills into an unnamed temporary file that goes with the process."""

    def __init__(self, sample: int = 0) -> None:
        self.sample = sample
        self.database: Any = None
        self.files: list[StoredFile] = []  # the least recently used first
        self.views: list[str] = []
        self.numbers = itertools.count()

    def close(self) -> None:
        if self.database:
            self.database.close()
        self.database, self.files, self.views = None, [], []

    def _open(self) -> None:
        import sqlite3

        self.database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        for setting in (
            "page_size=16384",
            "journal_mode=OFF",
            "secure_delete=0",
            "temp_store=FILE",
            "cache_size=-4000",  # a sort in small runs is quicker
        ):
            self.database.execute(f"PRAGMA {setting}")
        add_sql_functions(self.database)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Afterwards the database can only be read. Each batch makes many lists, which would set off the collector."""
        import sqlite3

        if not self.database:
            self._open()
        was_collecting = gc.isenabled()
        try:
            gc.disable()
            self.database.execute("PRAGMA query_only = 0")
            if not self.database.in_transaction:
                self.database.execute("BEGIN")
            yield
            self.database.execute("COMMIT")
            self.database.execute("PRAGMA query_only = 1")
        except BaseException as error:  # with no journal, half a load cannot be rolled back
            self.close()
            if isinstance(error, KeyboardInterrupt):
                print("The load was cut short. A very large file needs a higher python_exec_timeout.", file=sys.stderr)
            if isinstance(error, sqlite3.OperationalError) and "disk" in str(error):
                raise OSError("no room to load the files: free the temporary folder, or raise worker_file_mb") from None
            raise
        finally:
            if was_collecting:
                gc.enable()

    def load(self, path: str, options: dict[str, Any], is_needed: Callable[[str], bool]) -> list[StoredTable]:
        """Of a large file, only the columns whose headings `is_needed`, and those that were loaded before."""
        stamp = table_stamp(path)
        reading = options, {**ENCODING_SETTING, **CHOSEN_READINGS.get(stamp[0], {})}
        held = next((file for file in self.files if (file.stamp, file.reading) == (stamp, reading)), None)
        columns = [
            (one.heading, table.is_loaded(one)) for table in (held.tables if held else ()) for one in table.columns
        ]
        with self._writing():
            if not held or any(is_needed(heading) and not is_loaded for heading, is_loaded in columns):
                self._drop([file for file in self.files if file.stamp[0] == stamp[0]])
                if stamp[1] > LARGE_FILE_BYTES:
                    loaded = {heading for heading, is_loaded in columns if is_loaded}
                    options = {**options, "wanted": lambda heading: heading in loaded or is_needed(heading)}
                held = StoredFile(stamp, reading, self._load(path, options))
            self.files = [*(file for file in self.files if file is not held), held]
        return held.tables

    def offer(self, named: dict[str, list[StoredTable]]) -> None:
        """Make these the only tables that a statement can name. Several under one name are seen as one."""
        offered = [table for tables in named.values() for table in tables]
        alone = {tables[0]: name for name, tables in named.items() if len(tables) == 1}
        with self._writing():
            self._drop_views()
            self._evict([file for file in self.files if not any(table in offered for table in file.tables)])
            for table in (table for file in self.files for table in file.tables):
                if table.held_as != alone.get(table) and not re.fullmatch(r"held \d+", table.held_as):
                    self._rename(table, f"held {next(self.numbers)}")
            for name, tables in named.items():
                if len(tables) > 1:
                    self._unite(name, tables)
                elif tables[0].held_as != name:
                    self._rename(tables[0], name)

    def prepare_grouping(self, table: StoredTable, grouped: list[str], used: set[str]) -> None:
        """For a query that groups by some columns, or by none, and reads the `used` ones."""
        if table.stamp[1] > LARGE_FILE_BYTES:
            own = {one.name for one in table.columns}
            # With a journal, a sort that is interrupted does not cost the load.
            self.database.executescript("PRAGMA query_only = 0; PRAGMA journal_mode = DELETE")
            try:
                table.keep_index(self.database, grouped if own.issuperset(grouped) else [], used & own)
            finally:
                self.database.executescript("PRAGMA query_only = 1; PRAGMA journal_mode = OFF")

    def _evict(self, unwanted: list[StoredFile]) -> None:
        size = 0
        for count, file in enumerate(reversed(unwanted), 1):
            size += file.stamp[1]
            if count > KEPT_FILES or size > KEPT_BYTES:
                self._drop([file])

    def _drop_views(self) -> None:
        while self.views:
            self.database.execute(f"DROP VIEW {quoted_name(self.views.pop())}")

    def _drop(self, files: list[StoredFile]) -> None:
        for file in files:
            self.files.remove(file)
            for table in file.tables:
                self.database.execute(f"DROP TABLE {quoted_name(table.held_as)}")

    def _load(self, path: str, options: dict[str, Any]) -> list[StoredTable]:
        """Rows go in as the first batch reads. If later cells show that to be wrong, the file is read once more."""
        tables: dict[str, StoredTable] = {}
        progress = LoadProgress(path)
        for batch in file_batches(path, options, self.sample):
            if batch.name in tables:
                tables[batch.name].settle()
            else:
                tables[batch.name] = StoredTable(path, batch, f"held {next(self.numbers)}", options)
                tables[batch.name].create(self.database)
            if tables[batch.name].is_stable:
                tables[batch.name].insert(self.database, batch)
            progress.show(batch.progress)
        for table in tables.values():
            table.settle()
        unstable = {name: table for name, table in tables.items() if not table.is_stable and table.columns}
        for table in unstable.values():
            table.create(self.database)
        for batch in file_batches(path, options, self.sample) if unstable else ():
            if batch.name in unstable:
                unstable[batch.name].insert(self.database, batch)
            progress.show(batch.progress)
        return [table for table in tables.values() if table.columns]

    def _rename(self, table: StoredTable, name: str) -> None:
        self.database.execute(f"ALTER TABLE {quoted_name(table.held_as)} RENAME TO {quoted_name(name)}")
        table.held_as = name

    def _unite(self, view: str, tables: list[StoredTable]) -> None:
        names = {one.name.lower(): quoted_name(one.name) for table in tables for one in table.columns}
        selects = []
        for table in tables:
            own = {one.name.lower() for one in table.columns}
            cells = (name if key in own else f"NULL AS {name}" for key, name in names.items())
            selects.append(f"SELECT {', '.join(cells)} FROM {quoted_name(table.held_as)}")
        self.database.execute(f"CREATE VIEW {quoted_name(view)} AS {' UNION ALL '.join(selects)}")
        self.views.append(view)
