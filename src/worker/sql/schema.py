"""The tables in some files as SQL sees them, from the start of each file, and the cells that a task's text holds."""

from __future__ import annotations

import contextlib
import math
import os
import re
import unicodedata
from typing import Any

from worker.helpers.describe import DESCRIBED_BYTES
from worker.sql.database import is_database, open_read_only, table_columns
from worker.sql.folder import listed_files
from worker.sql.functions import add_sql_functions
from worker.sql.names import quoted_name
from worker.sql.store import SqlStore
from worker.text.reading import clipped

SCHEMA_ROWS, SCHEMA_TABLES, SCHEMA_FILES = 5000, 60, 30
ENDING_LETTERS = 3  # that a cell's word may have beyond the task's
UNSURE_KINDS = {"number": "REAL", "date": "DATE"}  # a query that uses them so makes the reader ask
LISTED_VALUES, LISTED_LENGTH, SPOKEN_VALUES = 12, 24, 3
MAX_SPOKEN_WORDS = 8


def outline_tables(paths: list[str], task: str) -> dict[str, Any]:
    """With no `paths`, those of the folder. A file that holds no table, or cannot be read, is named in `unread`."""
    tables, unread = [], {}
    paths = paths or listed_files()[:SCHEMA_FILES]
    for path in paths:  # its words are not meant as cells
        task = task.replace(os.path.basename(path), " ")
    for path in paths:
        try:
            found = outline_database(path, task) if is_database(path) else outline_file(path, task)
            reason = "it holds no table"
        except Exception as error:  # damaged files fail in as many ways as there are parsers
            found, reason = [], str(error)
        tables += [{**table, "file": os.path.realpath(path)} for table in found]
        if not found:
            unread[os.path.realpath(path)] = reason
    return {"tables": tables, "unread": unread}


def outline_database(path: str, task: str) -> list[dict[str, Any]]:
    with contextlib.closing(open_read_only(path)) as database:
        add_sql_functions(database)
        names = [name for name, columns in table_columns(database).items() if columns]
        return [outline_table(database, name, True, task) for name in names[:SCHEMA_TABLES]]


def outline_file(path: str, task: str) -> list[dict[str, Any]]:
    outlines = []
    with contextlib.closing(SqlStore(DESCRIBED_BYTES)) as store:
        for table in store.load(path, {}, lambda heading: True)[:SCHEMA_TABLES]:
            store.offer({table.name: [table]})
            outlines.append(outline_table(store.database, table.name, table.table.whole, task))
            for facts, one in zip(outlines[-1]["columns"], table.columns):
                facts["heading"] = one.heading
                if one.column.doubt and one.column.found_kind() in UNSURE_KINDS and facts["kind"] == "TEXT":
                    facts["kind"] = UNSURE_KINDS[one.column.found_kind()]
    return outlines


def outline_table(database: Any, name: str, is_whole: bool, task: str) -> dict[str, Any]:
    """Unless it is `whole`, its `rows` and all that is said of its columns are those of its start."""
    cursor = database.execute(f"SELECT * FROM {quoted_name(name)} LIMIT {SCHEMA_ROWS}")
    rows = cursor.fetchall()
    is_whole = is_whole and len(rows) < SCHEMA_ROWS
    names = [column[0] for column in cursor.description]
    columns = [column_facts(column, [row[n] for row in rows], task, is_whole) for n, column in enumerate(names)]
    links = database.execute(f"PRAGMA foreign_key_list({quoted_name(name)})").fetchall()
    joins = [{"table": link[2], "on": f"{name}.{link[3]} = {link[2]}.{link[4] or 'id'}"} for link in links]
    return {"name": name, "rows": len(rows), "whole": is_whole, "columns": columns, "links": joins}


def column_facts(name: str, cells: list[Any], task: str, is_whole: bool) -> dict[str, Any]:
    """`complete` says that the samples are all the values that the column has."""
    filled = [cell for cell in cells if cell is not None]
    facts: dict[str, Any] = {"name": name, "heading": name, "kind": "TEXT", "gaps": len(filled) < len(cells)}
    facts.update(samples=[], complete=False, values=[])
    distinct = list(dict.fromkeys(filled))
    texts = [cell for cell in distinct if isinstance(cell, str)]
    numbers = [cell for cell in filled if isinstance(cell, (int, float)) and math.isfinite(cell)]
    if numbers and len(texts) * 2 <= len(distinct):
        kind = "REAL" if float in map(type, numbers) else "INT"
        signs = {"negative": sum(cell < 0 for cell in numbers), "positive": sum(cell > 0 for cell in numbers)}
        return {**facts, **signs, "kind": "BOOLEAN" if set(distinct) == {0, 1} else kind}
    if texts and all(re.match(r"\d{4}-\d\d", text) for text in texts):
        ends = sorted({min(texts), max(texts)}) if is_whole else texts[:1]
        return {**facts, "kind": "DATE", "samples": [clipped(end, 70) for end in ends]}
    is_listed = len(texts) <= LISTED_VALUES and all(len(text) <= LISTED_LENGTH for text in texts)
    return {
        **facts,
        "samples": texts if is_listed else [clipped(texts[0], 70)],
        "complete": is_listed and is_whole,
        "values": spoken_values(texts, task),
    }


def folded_text(text: str) -> str:
    """Without case and accents."""
    if text.isascii():
        return text.lower()
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))


def spoken_values(texts: list[str], task: str) -> list[str]:
    """The cells that the task holds, then those that begin with one of its words, then those that nearly are one.

    A small model filters by any cell that it is shown, so a chance likeness does more harm than a cell left out.
    """
    import difflib

    said, cells = folded_text(task), {folded_text(text): text for text in reversed(texts) if 1 < len(text) < 60}
    words = list(dict.fromkeys(re.findall(r"[^\W\d_]{4,}", said)))[-40:]
    # Only scripts that put spaces between words have word boundaries. "IT" is a word too, so it must be written so.
    held = [
        cell
        for cell in cells
        if cell in said
        and not cell.isdigit()
        and (cells[cell] in task or len(cell) > 3 or (len(cell) == 3 and not cells[cell].isupper()))
        and re.search(rf"(?<![a-z0-9]){re.escape(cell)}(?![a-z0-9])", said)
    ]
    found = sorted(held, key=len, reverse=True)
    words = [word for word in words if not any(word in cell for cell in held)]
    starts = re.compile(rf"({'|'.join(words) or '(?!)'})[a-z]{{0,{ENDING_LETTERS}}}(?![a-z])")
    begun = {cell: match[1] for cell in reversed(list(cells)) if (match := starts.match(cell))}
    for word in reversed(words):  # the latest message's first, and one for each word before a second for any
        found += [cell for cell in begun if begun[cell] == word][:1]
    most = min(max(len(found), SPOKEN_VALUES), MAX_SPOKEN_WORDS)
    found += begun
    for word in words if len(found) < SPOKEN_VALUES else ():
        alike = [cell for cell in cells if cell[0] == word[0] and abs(len(cell) - len(word)) < 3 < len(cell)]
        found += difflib.get_close_matches(word, alike, 1, 0.85)
    return [cells[cell] for cell in dict.fromkeys(found)][:most]
