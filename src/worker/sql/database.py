"""Telling a SQLite file, opening it without a trace, and listing its tables."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from worker.sql.names import quoted_name
from worker.text.reading import read_unzipped


def is_database(path: str) -> bool:
    return read_unzipped(path, 16) == b"SQLite format 3\0"


def open_read_only(path: str) -> Any:
    import pathlib
    import sqlite3

    # With no log beside it, `immutable` keeps SQLite from making -wal and -shm files in the workspace.
    options = "?mode=ro" if os.path.exists(path + "-wal") else "?mode=ro&immutable=1"
    database = sqlite3.connect(pathlib.Path(path).resolve().as_uri() + options, timeout=0.2, uri=True)
    database.text_factory = lambda data: data.decode("utf-8", "replace")
    return database


def table_names(database: Any) -> list[str]:
    listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    return [name for (name,) in database.execute(listing)]


def table_columns(database: Any) -> dict[str, list[str]]:
    """Of a SQLite file. A view that no longer works has none."""
    import sqlite3

    tables: dict[str, list[str]] = {name: [] for name in table_names(database)}
    for name in tables:
        with contextlib.suppress(sqlite3.OperationalError):
            tables[name] = [row[1] for row in database.execute(f"PRAGMA table_info({quoted_name(name)})")]
    return tables
