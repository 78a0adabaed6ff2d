"""What the new version of a file lacks, in its format's terms. Empty for nothing, and None if that cannot be told."""

import contextlib
import io
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from agentic.base.text import count_of, decode_text
from agentic.execution.checkpoints.database import SQLITE_MAGIC
from agentic.execution.checkpoints.snapshot import name_paths
from agentic.workspace.python_source import definitions_in, parse_python

MAX_UNPACKED_BYTES = 200_000_000
ROW_SEPARATORS = {".csv": ",;\t|", ".tsv": "\t", ".psv": "|"}
# In Office and OpenDocument files. A cell may hold paragraphs, so the first kind that is missing is the one named.
XML_BLOCKS = {
    "row": rb"</(?:\w+:)?(?:row|tr|table-row)>",
    "cell": rb"</(?:\w+:)?(?:c|tc|table-cell)>",
    "paragraph": rb"</\w+:[ph]>",
}


def lost_from_file(name: str, old: bytes, new: bytes) -> str | None:
    if old.strip() and not new.strip():
        return "everything"
    if old.startswith(SQLITE_MAGIC):
        return lost_from_database(old, new)
    if new.startswith(old):
        return ""
    if old.startswith(b"PK\3\4"):
        return lost_from_archive(old, new)
    if old.startswith(b"\x1f\x8b") and name.endswith(".gz"):
        return lost_from_gzip(name, old, new)
    old_text, new_text = decode_text(old), decode_text(new)
    if "\0" in old_text or "\0" in new_text or old.startswith(b"%PDF"):
        return None
    return lost_from_text(name, old_text, new_text)


def rows_and_columns(rows: int, columns: list[str]) -> str:
    parts = [count_of(rows, "row")] if rows > 0 else []
    if columns:
        parts.append(f"the column{'s' if len(columns) > 1 else ''} {name_paths(columns)}")
    return " and ".join(parts)


def dropped_names(old: list[str], new: list[str]) -> list[str]:
    """With no fewer than before, one that is missing was renamed."""
    return [name for name in old if name not in new] if len(new) < len(old) else []


def lost_from_text(name: str, old: str, new: str) -> str | None:
    suffix = Path(name).suffix.lower()
    if suffix == ".py":
        return name_paths(sorted(definitions_in(old) - definitions_in(new))) if parse_python(new) else ""
    if suffix in ROW_SEPARATORS:
        return lost_from_rows(old, new, ROW_SEPARATORS[suffix])
    if suffix == ".json":
        with contextlib.suppress(ValueError, RecursionError):
            return lost_from_json(json.loads(old), json.loads(new))
    old_lines, new_lines = (list(filter(str.strip, text.split("\n"))) for text in (old, new))
    shares_a_word = not set(old_lines).isdisjoint(new_lines) or not set(old.split()).isdisjoint(new.split())
    fewer = len(old_lines) - len(new_lines) if shares_a_word or len(old_lines) < 3 else len(old_lines)
    if fewer > 0:
        return count_of(fewer, "line")
    old_size, new_size = (sum(len(line.strip()) for line in lines) for lines in (old_lines, new_lines))
    return "more than half of the text" if old_size - new_size > max(new_size, 200) else ""


def lost_from_rows(old: str, new: str, separators: str) -> str | None:
    import csv

    shapes = []
    for text in (old, new):
        rows = filter(any, csv.reader(io.StringIO(text), delimiter=max(separators, key=text[:10_000].count)))
        try:
            shapes.append((next(rows, []), sum(1 for _ in rows)))
        except csv.Error:
            return None
    (old_header, old_count), (new_header, new_count) = shapes
    return rows_and_columns(old_count - new_count, dropped_names(old_header, new_header))


def lost_from_json(old: Any, new: Any) -> str:
    (old_keys, old_values), (new_keys, new_values) = json_contents(old), json_contents(new)
    fewer = count_of(old_values - new_values, "value") if old_values > new_values else ""
    return name_paths(sorted(old_keys - new_keys)) or fewer


def json_contents(document: Any) -> tuple[set[str], int]:
    """Its keys at any depth, and how many plain values it holds."""
    keys, values, waiting = set[str](), 0, [document]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            keys.update(node)
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node
        else:
            values += 1
    return keys, values


def lost_from_gzip(name: str, old: bytes, new: bytes) -> str | None:
    import gzip
    import zlib

    try:
        unpacked = [gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_UNPACKED_BYTES) for data in (old, new)]
    except (OSError, EOFError, zlib.error):
        return None
    if max(map(len, unpacked)) == MAX_UNPACKED_BYTES:
        return None
    return lost_from_file(name.removesuffix(".gz"), *unpacked)


def lost_from_archive(old: bytes, new: bytes) -> str | None:
    """A zip file, which documents and workbooks are too."""
    import zipfile

    try:
        before, after = (zipfile.ZipFile(io.BytesIO(data)) for data in (old, new))
        kept = {part.filename: part for part in after.infolist()}
        if gone := [
            name for name in before.namelist() if name not in kept and not name.endswith(("/", "calcChain.xml"))
        ]:
            return name_paths(gone)
        changed = [part for part in before.infolist() if part.filename in kept and part.CRC != kept[part.filename].CRC]
        if sum(part.file_size + kept[part.filename].file_size for part in changed) > MAX_UNPACKED_BYTES:
            return None
        fewer = Counter[str]()
        for name in (part.filename for part in changed):
            if not name.endswith((".xml", ".rels")):
                return None
            versions = before.read(name), after.read(name)
            for block, pattern in XML_BLOCKS.items():
                fewer[block] += len(re.findall(pattern, versions[0])) - len(re.findall(pattern, versions[1]))
    except Exception:  # a damaged or encrypted archive fails in as many ways as there are decompressors
        return None
    return next((count_of(count, block) for block, count in fewer.items() if count > 0), "")


def lost_from_database(old: bytes, new: bytes) -> str | None:
    import sqlite3
    import tempfile

    with tempfile.TemporaryDirectory(prefix="agentic-chat-") as folder:
        try:
            with contextlib.closing(sqlite3.connect(":memory:")) as database:
                database.execute("PRAGMA trusted_schema = OFF")
                for version, data in {"old": old, "new": new}.items():
                    Path(folder, version).write_bytes(data)
                    database.execute(f"ATTACH ? AS {version}", [str(Path(folder, version))])
                return ", ".join(filter(None, lost_from_tables(database)))
        except sqlite3.Error:
            return None


def lost_from_tables(database: Any) -> list[str]:
    old, new = database_tables(database, "old"), database_tables(database, "new")
    added_sizes = [rows for name, (rows, _, _) in new.items() if name not in old]
    parts = []
    for name, (rows, columns, key) in old.items():
        if name in new:
            rows_now, columns_now, key_now = new[name]
            fewer = rows - rows_now
            if key and key == key_now:  # rows may have been replaced by as many others
                keys = f"SELECT {', '.join(map(quoted_identifier, key))} FROM"
                table = quoted_identifier(name)
                query = f"SELECT count(*) FROM ({keys} old.{table} EXCEPT {keys} new.{table})"
                fewer = max(fewer, database.execute(query).fetchone()[0])
            lost = rows_and_columns(fewer, dropped_names(columns, columns_now))
            parts.append(lost and f"{lost} of {name_paths([name])}")
        elif rows in added_sizes:  # it was renamed
            added_sizes.remove(rows)
        else:
            parts.append(f"the table {name_paths([name])} ({count_of(rows, 'row')})")
    return parts


def database_tables(database: Any, version: str) -> dict[str, tuple[int, list[str], list[str]]]:
    """Each table's number of rows, its columns and its primary key. A virtual table keeps its data in plain ones."""
    tables = {}
    listed = f"SELECT name FROM {version}.sqlite_master WHERE type = 'table' AND rootpage AND name NOT GLOB 'sqlite_*'"
    for (name,) in database.execute(listed).fetchall():
        columns = database.execute(f"PRAGMA {version}.table_info({quoted_identifier(name)})").fetchall()
        (rows,) = database.execute(f"SELECT count(*) FROM {version}.{quoted_identifier(name)}").fetchone()
        tables[name] = rows, [column[1] for column in columns], [column[1] for column in columns if column[5]]
    return tables


def quoted_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
