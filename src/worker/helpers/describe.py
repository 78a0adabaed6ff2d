"""A few lines on what a file holds, for the model to read before it writes code. Every token costs time."""

from __future__ import annotations

import ast
import contextlib
import itertools
import json
import os
import re
import time
from typing import Any

from agentic.base.encoding import unicode_encoding
from agentic.base.formats import PAGE_DOCUMENTS, is_document
from agentic.base.text import count_of, format_size, sniff_encoding
from worker.documents.formats import document_text
from worker.run.withholding import shown_paths
from worker.sql.database import is_database, open_read_only, table_names
from worker.sql.names import quoted_name
from worker.tables.cells.columns import TableColumn
from worker.tables.formats import JSON_FORMAT, TEXT_FORMAT, named_format, open_table
from worker.tables.read.json import JSON_SUFFIXES, closed_json, is_json_lines, parse_json_text
from worker.tables.read.rows import TableFile
from worker.tables.read.text import DELIMITED_SUFFIXES
from worker.tables.workbooks.reading import WORKBOOK_SUFFIXES
from worker.text.decoding import file_encoding
from worker.text.reading import clipped, format_suffix, helper_path, looks_binary, plain_text, read_unzipped

DESCRIBED_BYTES = 256_000
DESCRIBED_JSON_BYTES = 4_000_000
DESCRIBED_AS_STORED = (*WORKBOOK_SUFFIXES, *PAGE_DOCUMENTS, ".xls")  # as tables, or as source
CODE_SUFFIXES = r"\.(py|js|jsx|ts|tsx|c|h|cpp|java|go|rs|rb|php|sh|sql|css|html|toml|ini|cfg|conf|ya?ml)$"


def describe_file(path: Any, max_chars: int = 600) -> str:
    """The file's name, size and shape in at most `max_chars`. It never raises for what a file holds."""
    path = helper_path(path)
    try:
        if os.path.isdir(path):
            text = describe_folder(path, max_chars)
        elif os.path.isfile(path) and is_document(path) and not path.lower().endswith(DESCRIBED_AS_STORED):
            facts = ["a document: read_text gives its text"]
            text = describe_lines(path, document_text(path).replace("\f", ""), True, facts, max_chars)
        elif os.path.isfile(path):
            text = describe_content(path, max_chars)
        else:
            text = f"{path}: " + ("not a regular file" if os.path.exists(path) else "does not exist")
    except Exception as error:  # damaged files fail in as many ways as there are parsers
        text = f"{path}: cannot be read ({getattr(error, 'strerror', None) or getattr(error, 'reason', error)})"
    return text if len(text) <= max_chars else text[: max(max_chars - 3, 0)] + "..."


def joined_within(items: list[str], room: int, separator: str = ", ") -> str:
    """As many items as fit, and how many did not."""
    sizes = list(itertools.accumulate(len(item) + len(separator) for item in items))
    if not sizes or sizes[-1] - len(separator) <= room:
        return separator.join(items)
    shown = max(sum(size <= room - 14 for size in sizes), 1)
    return separator.join([*items[:shown], f"({len(items) - shown} more)"] if shown < len(items) else items)


def describe_folder(path: str, room: int) -> str:
    with os.scandir(path) as entries:
        found = [entry.path + "/" if entry.is_dir() else entry.path for entry in itertools.islice(entries, 5000)]
    names = sorted(shown[len(os.path.join(path, "")) :] for shown in shown_paths(path, found))
    count = f"{len(found)}+ entries" if len(found) == 5000 else f"{len(found)} entries"
    return f"{path.rstrip('/')}/ ({count}): {joined_within(names, min(room - len(path) - 20, 240))}"


def describe_content(path: str, room: int) -> str:
    data, size = read_unzipped(path, DESCRIBED_BYTES + 1), os.path.getsize(path)
    if is_database(path):
        return describe_database(path, room)
    if named_format(path) not in (TEXT_FORMAT, JSON_FORMAT) and named_format(path).holds(path):
        return describe_workbook(path, room)
    if data.startswith(b"PK\x03\x04"):
        return describe_archive(path, room)
    if not data or looks_binary(data) or data.startswith(b"%PDF"):
        return f"{path} ({'binary, ' + format_size(size) if data else 'empty'})"
    return describe_text(path, data, room)


def describe_text(path: str, data: bytes, room: int) -> str:
    suffix, size = format_suffix(path), os.path.getsize(path)
    text, whole = plain_text(data, file_encoding(path, data)), len(data) <= DESCRIBED_BYTES
    facts = [format_size(size)] if size > 100_000 else []
    facts += encoding_facts(data)
    if suffix in PAGE_DOCUMENTS:
        facts.append("read_text gives this source, and with rendered=True the words on the page")
    if path.lower().endswith(".gz"):
        facts.append("gzip")
    try:
        if suffix in JSON_SUFFIXES:
            return describe_json(path, facts, room)
        if suffix in (*DELIMITED_SUFFIXES, ".txt", ".dat", ""):
            table = open_table(path, {}, DESCRIBED_BYTES)
            if suffix in DELIMITED_SUFFIXES or is_regular_table(table, text):
                return describe_table(path, table, facts, room)
    except (ValueError, RecursionError) as error:
        if suffix in (*JSON_SUFFIXES, *DELIMITED_SUFFIXES):
            facts.append(f"does not parse: {clipped(str(error), 80)}")
    return describe_lines(path, text, whole, facts, room)


def encoding_facts(data: bytes) -> list[str]:
    if not unicode_encoding(data):  # code that was told a code page would pass it on as certain
        return ["not Unicode, so not for open()"]
    encoding = sniff_encoding(data)
    return [] if encoding == "utf-8" else [f"encoding {encoding}"]


def is_regular_table(table: TableFile, text: str) -> bool:
    """Prose and logs have commas too, so a file that is not named as a table must prove that it is one."""
    counts = {line.count(table.delimiter) for line in text.split("\n")[:-1][:20] if line}
    short_names = all(len(column.name) < 25 and not column.name.startswith("column") for column in table.columns)
    numbers = any(column.found_kind() != "text" for column in table.columns)
    return bool(table.delimiter.strip(" ")) and len(counts) == 1 and short_names and numbers


def describe_lines(path: str, text: str, whole: bool, facts: list[str], room: int) -> str:
    lines = text.rstrip("\n").split("\n")
    count = count_of(len(lines), "line") if whole else f"over {len(lines) - 1} lines"
    head = f"{path} ({', '.join([count, *facts])})"
    room -= len(head) + 12
    is_code = re.search(CODE_SUFFIXES, path.lower())
    if whole and len(text) <= (room if is_code else min(room, 160)):
        return f"{head}:\n{text.rstrip()}"
    outline = python_outline(text) if path.endswith(".py") else []
    if outline:
        return f"{head} defines:\n" + joined_within(outline, room, "\n")
    room = room if is_code else min(room, 300)
    shown: list[str] = []
    for line in [clipped(line, 140) for line in lines if line.strip()][: None if is_code else 4]:
        room -= len(line) + 1
        if room >= 0 or not shown:
            shown.append(line)
    return f"{head} starts:\n" + "\n".join(shown)


def python_outline(text: str) -> list[str]:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return re.findall(r"(?m)^ *(?:async def|def|class) .*", text)
    lines = text.split("\n")
    nodes = [item for node in tree.body for item in [node, *(node.body if isinstance(node, ast.ClassDef) else ())]]
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    return [clipped(lines[node.lineno - 1].rstrip(": "), 100) for node in nodes if isinstance(node, kinds)]


def describe_table(name: str, table: TableFile, facts: list[str], room: int) -> str:
    rows = table.rows
    facts = [f"{len(rows)} rows" if table.whole else f"over {len(rows)} rows", *facts]
    if table.delimiter not in ("", ","):
        facts.append(f"delimiter {table.delimiter!r}")
    if table.decimal == ",":
        facts.append("decimal comma")
    facts += [note.partition(":")[0] for note in table.notes[:3]]
    head = f"{name} ({', '.join(facts)}) columns: "
    room -= len(head)
    columns = [describe_column(column, rows[column.name], table.whole) for column in table.columns]
    if len(", ".join(columns)) > room:
        columns = [repr(column.name) for column in table.columns]
    text = joined_within(columns, room)
    for number, row in enumerate(rows[:2]):
        line = "\nrow " + f"{number + 1}: " + ", ".join(clipped(repr(value), 40) for value in row.values())
        if len(text + line) <= min(room, 260 if number else room):
            text += line
    return head + text


def describe_column(column: TableColumn, values: list[Any], whole: bool) -> str:
    filled = [value for value in values if value != ""]
    distinct, facts = list(dict.fromkeys(filled)), []
    if column.kind == "text" and column.doubt:
        facts += [column.found_kind()]  # code that treats it so has the user asked
    elif column.kind == "number":
        facts += ["float" if any(isinstance(value, float) for value in filled) else "int"]
        if column.unit:
            facts.append(f"in {column.unit}")
    elif column.kind == "date":
        facts += ["date text"]
    elif 0 < len(distinct) <= min(8, len(filled) - 1) and len("".join(map(str, distinct))) <= 70:
        facts += ["|".join(map(str, distinct if whole else [*distinct, "..."]))]
    if len(filled) < len(values):
        facts.append(f"'' in {len(values) - len(filled)} rows")
    return repr(column.name) + (f" ({', '.join(facts)})" if facts else "")


def describe_workbook(path: str, room: int) -> str:
    first = open_table(path, {"sheet": 0}, DESCRIBED_BYTES)
    if len(first.sheets) < 2:
        return describe_table(path, first, [], room)
    head = f"{path} has the sheets {joined_within([repr(name) for name in first.sheets], room // 3)}"
    shown = first.sheets[: min(max(room // 150, 1), 6)]
    share = (room - len(head)) // len(shown) - 1
    tables = [first, *(open_table(path, {"sheet": name}, DESCRIBED_BYTES) for name in shown[1:])]
    return "\n".join([head, *(describe_table(repr(shown[n]), table, [], share) for n, table in enumerate(tables))])


def describe_archive(path: str, room: int) -> str:
    import zipfile

    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    return (
        f"{path} (zip, {format_size(os.path.getsize(path))}): {joined_within(names, min(room - len(path) - 20, 200))}"
    )


def describe_json(path: str, facts: list[str], room: int) -> str:
    data = read_unzipped(path, DESCRIBED_JSON_BYTES + 1)
    text, whole = plain_text(data, file_encoding(path, data)), len(data) <= DESCRIBED_JSON_BYTES
    lines = is_json_lines(path, text)
    if whole and len(text) <= min(room - len(path) - 40, 200) and not lines:
        return f"{path} ({', '.join(['JSON', *facts])}): {json.dumps(json.loads(text), ensure_ascii=False)}"
    value = parse_json_text(text if whole else text[: text.rfind("\n", 0, 1 << 16)] if lines else closed_json(text))
    kind = "one JSON object a line" if lines else "JSON"
    facts = facts if whole else [*facts, "only its start was read"]
    head = f"{path} ({', '.join([kind, *facts])}): "
    shapes = [json_shape([value], depth) for depth in (5, 4, 3, 2, 1)]
    return head + next((shape for shape in shapes if len(shape) <= min(room - len(head), 450)), shapes[-1])


def json_shape(values: list[Any], depth: int) -> str:
    """The shape that these values share, with one example of each leaf."""
    dicts, lists = [v for v in values if isinstance(v, dict)], [v for v in values if isinstance(v, list)]
    if lists:
        items = [item for value in lists for item in value[:200]][:1000]
        count = f"{len(lists[0])} " if len(values) == 1 else ""
        return f"list of {count}{json_shape(items, depth - 1)}" if items and depth else "list"
    if dicts and depth:
        keys = list(dict.fromkeys(key for value in dicts for key in value))
        found = {key: [value[key] for value in dicts if key in value] for key in keys[:30]}
        if len(keys) > 4 and all(isinstance(same[0], dict) for same in found.values()):  # a mapping, not a record
            inner = json_shape([same[0] for same in found.values()], depth - 1)
            return f"{{{json.dumps(keys[0], ensure_ascii=False)}: {inner}, ... {len(keys)} such keys}}"
        fields = [
            f"{json.dumps(key, ensure_ascii=False)}: {json_shape(same, depth - 1)}"
            + (" (not always there)" if len(same) < len(dicts) else "")
            for key, same in found.items()
        ]
        return "{" + ", ".join([*fields, "..."] if len(keys) > 30 else fields) + "}"
    if dicts:
        return "{...}"
    known = [clipped(json.dumps(value, ensure_ascii=False), 30) for value in values if value is not None]
    distinct = list(dict.fromkeys(known))
    few = len(distinct) <= min(5, len(known) - 1) and len("".join(distinct)) <= 60 and known[0][0] == '"'
    shown = distinct if few else distinct[:1]
    return "|".join([*shown, "null"] if len(known) < len(values) else shown)


def describe_database(path: str, room: int) -> str:
    with contextlib.closing(open_read_only(path)) as database:
        names, deadline = table_names(database), time.monotonic() + 0.5
        tables = [describe_sql_table(database, name, deadline) for name in names[:60]]
    head = f"{path} (SQLite) tables:\n"
    full = ["".join(parts) for parts in tables]
    lines = full if len(head + "\n".join(full)) <= room else [schema for schema, _ in tables]
    return head + joined_within(lines + names[60:], room - len(head), "\n")


def describe_sql_table(database: Any, name: str, deadline: float) -> tuple[str, str]:
    """Its schema, and what it holds if there is time to look."""
    import sqlite3

    quoted, schema, more = quoted_name(name), name, ""
    try:
        database.set_progress_handler(None, 0)
        links = {row[3]: f" -> {row[2]}" for row in database.execute(f"PRAGMA foreign_key_list({quoted})")}
        columns = database.execute(f"PRAGMA table_info({quoted})")
        schema = f"{name}({', '.join(f'{row[1]} {row[2]}'.strip() + links.get(row[1], '') for row in columns)})"
        database.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        for row in database.execute(f"SELECT * FROM {quoted} LIMIT 1").fetchall():
            more = f", first ({', '.join(clipped(repr(value), 30) for value in row)})"
        if time.monotonic() < deadline:
            count = database.execute(f"SELECT count(*) FROM (SELECT 1 FROM {quoted} LIMIT 1000001)").fetchone()[0]
            more = f": {count if count <= 10**6 else 'over 1000000'} rows{more}"
    except sqlite3.Error:  # out of time, or a virtual table whose module is missing
        pass
    return schema, more
