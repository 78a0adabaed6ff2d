"""The tables in some files as SQL sees them, from the start of each file, and the cells that a task's text holds."""

from __future__ import annotations

import contextlib
import os
import re
import unicodedata
from typing import Any

from worker.helpers.describe import DESCRIBED_BYTES
from worker.sql.names import quoted_name
from worker.sql.query import opened_files, table_columns
from worker.sql.store import SqlStore
from worker.text.reading import clipped

SCHEMA_ROWS, SCHEMA_TABLES = 5000, 60
ENDING_LETTERS = 3  # that a cell's word may have beyond the task's
LISTED_VALUES, LISTED_LENGTH, SPOKEN_VALUES = 8, 24, 3


def outline_tables(paths: list[str], task: str) -> dict[str, Any]:
    tables = []
    with contextlib.closing(SqlStore(DESCRIBED_BYTES)) as store, opened_files(store, paths, {}) as (database, files):
        for path in paths:  # its words are not meant as cells
            task = task.replace(os.path.basename(path), " ")
        cut = {table.name for file in files for table in file.tables if not table.table.whole}
        for name, names in list(table_columns(database).items())[:SCHEMA_TABLES]:
            rows = database.execute(f"SELECT * FROM {quoted_name(name)} LIMIT {SCHEMA_ROWS}").fetchall()
            links = database.execute(f"PRAGMA foreign_key_list({quoted_name(name)})").fetchall()
            is_whole = name not in cut and len(rows) < SCHEMA_ROWS
            columns = [column_facts(column, [row[n] for row in rows], task, is_whole) for n, column in enumerate(names)]
            joins = [{"table": link[2], "on": f"{name}.{link[3]} = {link[2]}.{link[4] or 'id'}"} for link in links]
            tables.append({"name": name, "columns": columns, "links": joins})
    return {"tables": tables}


def column_facts(name: str, cells: list[Any], task: str, is_whole: bool) -> dict[str, Any]:
    """`complete` says that the samples are all the values that the column has."""
    filled = [cell for cell in cells if cell is not None]
    distinct = list(dict.fromkeys(filled))
    texts = [cell for cell in distinct if isinstance(cell, str)]
    if len(texts) * 2 <= len(distinct):
        kind = "BOOLEAN" if set(distinct) == {0, 1} else "REAL" if float in map(type, distinct) else "INT"
        return {"name": name, "kind": kind, "samples": [], "complete": False, "values": []}
    kind = "DATE" if all(re.match(r"\d{4}-\d\d", text) for text in texts) else "TEXT"
    is_few = len(texts) <= min(LISTED_VALUES, len(filled) - 1) and all(len(text) <= LISTED_LENGTH for text in texts)
    is_listed = kind == "TEXT" and is_few
    # Shown one date, a small model filters by today's year.
    shown = sorted({min(texts), max(texts)}) if kind == "DATE" and is_whole else texts[:1]
    return {
        "name": name,
        "kind": kind,
        "samples": texts if is_listed else [clipped(text, 70) for text in shown],
        "complete": is_listed and is_whole,
        "gaps": len(filled) < len(cells),
        "values": spoken_values(texts, task) if kind == "TEXT" else [],
    }


def folded_text(text: str) -> str:
    """Without case and accents."""
    if text.isascii():
        return text.lower()
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))


def spoken_values(texts: list[str], task: str) -> list[str]:
    """The cells that the task holds, then those with one of its words, then those that nearly are one."""
    import difflib

    said, cells = folded_text(task), {folded_text(text): text for text in reversed(texts) if 1 < len(text) < 60}
    words = list(dict.fromkeys(re.findall(r"[^\W\d_]{4,}", said)))[:40]
    # Only scripts that put spaces between words have word boundaries. "IT" is a word too, so it must be written so.
    held = [
        cell
        for cell in cells
        if cell in said
        and not cell.isdigit()
        and (len(cell) > 2 or cells[cell] in task)
        and re.search(rf"(?<![a-z0-9]){re.escape(cell)}(?![a-z0-9])", said)
    ]
    found = sorted(held, key=len, reverse=True)
    words = [word for word in words if not any(word in cell for cell in held)]
    starts = re.compile(rf"(?<![a-z])(?:{'|'.join(words) or '(?!)'})[a-z]{{0,{ENDING_LETTERS}}}(?![a-z])")
    found += list(filter(starts.search, reversed(list(cells))))[:SPOKEN_VALUES]
    for word in words if len(found) < SPOKEN_VALUES else ():
        alike = [cell for cell in cells if cell[0] == word[0] and abs(len(cell) - len(word)) < 3]
        found += difflib.get_close_matches(word, alike, 1, 0.8)
    return [cells[cell] for cell in dict.fromkeys(found)][:SPOKEN_VALUES]
