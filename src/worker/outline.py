"""How code should open a data file, and which of its values a task speaks of."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from worker.helpers_describe import DELIMITED_SUFFIXES, DESCRIBED_BYTES, is_regular_table, open_read_only
from worker.helpers_table import JSON_SUFFIXES, LARGEST_TABLE_BYTES, TableFile
from worker.helpers_text import looks_binary, read_unzipped

OUTLINED_ROWS = 2000


def outline_file(path: str, task: str) -> dict[str, Any]:
    """`name` is the variable that `load` is meant for. Empty for a file that code had better open in its own way."""
    head, literal = read_unzipped(path, 4096), json.dumps(path, ensure_ascii=False)
    if head.startswith(b"SQLite format 3\0"):
        return {"name": "db", "load": f"sqlite3.connect({literal})", **cell_facts(database_cells(path), task)}
    suffix = os.path.splitext(path.lower())[1]
    if os.path.getsize(path) > LARGEST_TABLE_BYTES or (looks_binary(head) and suffix != ".xlsx"):
        return {}
    if rows := records_in(path, suffix, head):
        load = f"read_table({literal})"
        if inner := nested_list(rows[0], task):
            rows = [{**row, **item} for row in rows for item in row.get(inner) or ()]
            load = f"[{{**row, **item}} for row in {load} for item in row[{json.dumps(inner)}]]"
        facts = cell_facts((cell for row in rows for cell in leaves(row)), task)
        return {"name": "rows", "load": load, "gaps": number_column_with_gaps(rows, task), **facts}
    if suffix == ".json":
        return {"name": "data", "load": f"json.loads(read_text({literal}))"}
    return {"name": "lines", "load": f"read_text({literal}).splitlines()"}


def records_in(path: str, suffix: str, head: bytes) -> list[Any]:
    with contextlib.suppress(ValueError):
        table = TableFile(path, {}, 0 if suffix == ".json" and os.path.getsize(path) < 10**7 else DESCRIBED_BYTES)
        if suffix in JSON_SUFFIXES:
            return table.rows[:OUTLINED_ROWS] if len(table.rows) > 1 else []
        if suffix in (*DELIMITED_SUFFIXES, ".xlsx") or (
            suffix == ".txt" and is_regular_table(table, head.decode("utf-8", "replace"))
        ):
            return table.rows[:OUTLINED_ROWS] if len(table.sheets) < 2 else []
    return []


def number_column_with_gaps(rows: list[Any], task: str) -> str:
    """The column of numbers that the task is about, if it has empty cells."""
    numeric = [key for key in rows[0] if any(isinstance(row.get(key), (int, float)) for row in rows)]
    meant = [key for key in numeric if speaks_of(task, key)] or numeric
    return meant[0] if len(meant) == 1 and any(row.get(meant[0]) == "" for row in rows) else ""


def speaks_of(task: str, words: str) -> bool:
    return words.lower() in task.lower() and bool(re.search(rf"(?i)(?<![\w.]){re.escape(words)}s?(?!\w|\.\w)", task))


def denied_value(task: str, column: str, texts: Iterable[str]) -> list[str]:
    """For "unpaid" or "not paid", the `no` of a column of yes and no that is called paid."""
    name = re.escape(re.sub(r"(?i)^(?:is|has)[_ ]|\?$", "", column))
    cells = {text.lower(): text for text in texts}
    is_denied = re.search(rf"(?i)(?:\b(?:un|in|non-?)|(?:\bnot|n't) (?:yet |been )*){name}\b", task)
    is_flag = cells.keys() <= {"yes", "no"} or cells.keys() <= {"true", "false"}
    return [cells[no] for no in ("no", "false") if no in cells and is_flag and is_denied]


def nested_list(row: dict[str, Any], task: str) -> str:
    """The key of a list of records inside each record, if the task is about their fields."""
    for key, value in row.items():
        first = value[0] if value and isinstance(value, list) else None
        if isinstance(first, dict) and any(speaks_of(task, field) for field in first if field not in row):
            return key
    return ""


def leaves(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        yield from leaves(value) if isinstance(value, dict) else [(key, value)]


def database_cells(path: str) -> Iterator[tuple[str, Any]]:
    with contextlib.closing(open_read_only(path)) as database:
        for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table' LIMIT 20").fetchall():
            cursor = database.execute('SELECT * FROM "{}" LIMIT {}'.format(name.replace('"', '""'), OUTLINED_ROWS))
            for row in cursor:
                yield from zip((column[0] for column in cursor.description), row)  # noqa: B905


def cell_facts(cells: Iterator[tuple[str, Any]], task: str) -> dict[str, Any]:
    columns: dict[str, dict[str, None]] = {}
    for column, value in cells:
        texts = columns.setdefault(column, {})
        if isinstance(value, str) and 1 < len(value) < 60 and not value.isdigit():
            texts[value] = None
    names = {column.lower() for column in columns}
    values = [
        value
        for texts in columns.values()
        for value in texts
        # "IT" and "no" are words too, so a short value has to be written just so.
        if speaks_of(task, value) and value.lower() not in names and (len(value) > 3 or value in task)
    ]
    labels = [column for column, texts in columns.items() if texts]
    holders = [column for column in labels if any(value in columns[column] for value in values)]
    for column in labels:
        if denied := denied_value(task, column, columns[column]):
            values, holders = values + denied, [*holders, column]
    found = {"columns": list(columns), "labels": labels, "holders": holders, "values": list(dict.fromkeys(values))[:5]}
    return {key: names[:100] for key, names in found.items()}
