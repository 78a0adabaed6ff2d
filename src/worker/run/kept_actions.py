"""What a kept task asks of the worker: the shape of an input, and where the names that it finds ready come from."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable
from typing import Any

from worker.helpers.api import HELPERS
from worker.helpers.describe import DESCRIBED_BYTES
from worker.run.namespace import PREIMPORTED, SUPPLIED_NAMES, USUAL_ALIASES
from worker.sql.database import is_database, open_read_only, table_columns
from worker.sql.sources import file_batches
from worker.tables.cells.columns import TableColumn
from worker.tables.formats import open_table
from worker.tables.read.text import DELIMITED_SUFFIXES
from worker.text.reading import format_suffix

MAX_SHAPE_COLUMNS = 300


def column_shape(column: TableColumn) -> str:
    """From the general to the particular, and only as far as the cells show it."""
    kind = column.found_kind()
    if not column.is_filled:
        return ""
    if kind == "number":
        mark = column.shown_choice(kind) if column.has_fractions else ""
        return {".": "number, decimal point", ",": "number, decimal comma"}.get(mark, kind)
    if kind != "date":
        return kind
    if "date" not in column.examples:
        return "date, YYYY-MM-DD"
    day = re.sub(r"[ T]*\d\d?:.*", "", column.examples["date"])
    pattern = re.sub(r"\d+", "N", re.sub(r"\d{4}", "YYYY", re.sub(r"[^\W\d]+", "Month", day)))
    return f"date, {pattern}" + (f", {column.shown_choice(kind)} first" if column.shown_choice(kind) else "")


def tables_of(path: str) -> dict[str, dict[str, str]]:
    if is_database(path):
        with contextlib.closing(open_read_only(path)) as database:
            return {table: dict.fromkeys(names, "") for table, names in table_columns(database).items()}
    tables = {batch.name: batch.table for batch in file_batches(path, {}, DESCRIBED_BYTES)}
    return {name: {one.name: column_shape(one) for one in table.used().values()} for name, table in tables.items()}


def input_shape(path: str) -> dict[str, Any]:
    """A file's separator and columns, in order. Empty for one that holds no table."""
    shape: dict[str, str] = {}
    with contextlib.suppress(Exception):  # damaged files fail in as many ways as there are parsers
        if format_suffix(path) in DELIMITED_SUFFIXES:
            shape["separator"] = repr(open_table(path, {}, DESCRIBED_BYTES).delimiter)
        tables, stem = tables_of(path), os.path.basename(path).partition(".")[0]
        for name, columns in tables.items():
            lead = "" if len(tables) == 1 or name == stem else f"{name}/"
            shape.update((f"column {lead}{column}", kind) for column, kind in columns.items())
    return {"shape": list(shape.items())[:MAX_SHAPE_COLUMNS]}


def import_line(name: str, module: str, attribute: str) -> str:
    if attribute:
        return f"from {module} import {attribute}"
    return f"import {module}" if name == module else f"import {module} as {name}"


def name_origins(names: list[str]) -> dict[str, Any]:
    """For each name that code may use without defining it, an import or an expression of this program."""
    modules = {**{name: (name, "") for name in PREIMPORTED.split()}, **SUPPLIED_NAMES, **USUAL_ALIASES}
    own = {**{name: helper.__name__ for name, helper in HELPERS.items()}, "datetime": 'EitherDatetime("datetime")'}
    return {
        "imports": {name: import_line(name, *modules[name]) for name in names if name in modules},
        "helpers": {name: own[name] for name in names if name in own},
    }


KEPT_ACTIONS: dict[str, Callable[..., dict[str, Any]]] = {"shape": input_shape, "origins": name_origins}
