"""The tables in some files as SQL sees them, and what a task's words touch in them."""

from __future__ import annotations

import os
import re
from typing import Any

from worker.helpers_describe import DESCRIBED_BYTES, clipped
from worker.helpers_sql import opened_files, quoted_name, table_columns
from worker.outline import OUTLINED_ROWS, denied_value, speaks_of


def outline_tables(paths: list[str], task: str) -> dict[str, Any]:
    if any(path.lower().endswith(".json") and os.path.getsize(path) > 10**7 for path in paths):
        return {}  # it would have to be parsed whole
    with opened_files(paths, DESCRIBED_BYTES) as (database, _):
        tables = []
        for name, columns in table_columns(database).items():
            rows = database.execute(f"SELECT * FROM {quoted_name(name)} LIMIT {OUTLINED_ROWS}").fetchall()
            links = database.execute(f"PRAGMA foreign_key_list({quoted_name(name)})").fetchall()
            tables.append(
                {
                    "name": name,
                    "columns": [
                        column_facts(column, [row[n] for row in rows], task) for n, column in enumerate(columns)
                    ],
                    "links": [f"{name}.{link[3]} = {link[2]}.{link[4] or 'id'}" for link in links],
                }
            )
    return {"tables": tables}


def column_facts(name: str, cells: list[Any], task: str) -> dict[str, Any]:
    filled = [cell for cell in cells if cell is not None]
    distinct = list(dict.fromkeys(filled))
    texts = [cell for cell in distinct if isinstance(cell, str)]
    if len(texts) * 2 <= len(distinct):
        kind = "BOOLEAN" if set(distinct) == {0, 1} else "REAL" if float in map(type, distinct) else "INT"
    else:
        kind = "DATE" if all(re.match(r"\d{4}-\d\d", text) for text in texts) else "TEXT"
    is_prose = name == "message" and sum(" " in text for text in texts) * 2 > len(texts)
    return {
        "name": name,
        "kind": kind,
        "repeats": len(distinct) < len(filled),
        "values": denied_value(task, name, texts) or spoken_values(texts, task) if kind == "TEXT" else [],
        "samples": [clipped(text, 70) for text in texts[: samples_due(name, kind, texts, len(filled))]],
        "parts": words_within(texts, task) if kind == "TEXT" else [],
        "words": telling_words(filled, task) if is_prose else [],
    }


def samples_due(name: str, kind: str, texts: list[str], cells: int) -> int:
    """A small model filters by whatever cell it is shown, so it sees all of a column's values or only a format."""
    if kind == "TEXT" and len(texts) <= 4 and cells > len(texts) * 1.5 and all(len(text) < 20 for text in texts):
        return len(texts)
    return int(kind == "DATE" or name == "message" or all(re.fullmatch(r"[\d:/. -]+", text) for text in texts))


def spoken_values(texts: list[str], task: str) -> list[str]:
    """The cells that the task names. "IT" and "no" are words too, so a short one has to be written just so."""
    spoken: dict[str, str] = {}
    for text in texts:
        named = 1 < len(text) < 60 and not text.isdigit() and speaks_of(task, text) and (len(text) > 3 or text in task)
        if named or (text == "WARN" and speaks_of(task, "warning")):
            spoken.setdefault(text.lower(), text)
    return list(spoken.values())[:4]


def words_within(texts: list[str], task: str) -> list[str]:
    cells = {text.lower() for text in texts}
    words = set(re.findall(r"\w+", " ".join(cells))) - cells
    return sorted(words.intersection(re.findall(r"\w{3,}", task.lower())))


def telling_words(messages: list[Any], task: str) -> list[str]:
    """The task's words that some messages have and others lack, as the messages spell them."""
    found = []
    for word in dict.fromkeys(re.findall(r"[^\W\d_]{4,}", task.lower())):
        stem = re.sub(r"(?<=....)(?:ed|ing|ures?|s)$", "", word)
        hits = [hit for hit in (re.search(rf"(?i)\b{stem}(?:ed|ing|ure|s)?\b", str(text)) for text in messages) if hit]
        if 0 < len(hits) < len(messages):
            found.append(hits[0][0])
    return found
