"""query_files: SQL over tables, JSON, logs and SQLite databases."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from worker.helpers_describe import DELIMITED_SUFFIXES, is_regular_table, open_read_only
from worker.helpers_log import log_records
from worker.helpers_table import (
    JSON_SUFFIXES,
    LARGEST_TABLE_BYTES,
    TableFile,
    TableRow,
    TableRows,
    parse_json_text,
    spell_float,
    write_table,
)
from worker.helpers_text import guess_encoding, helper_note, helper_path, plain_text, read_unzipped

SQL_KEYWORDS = """add all alter and as between case check collate commit constraint create default delete distinct drop
else escape except exists foreign from group having in index insert intersect into is join limit not null on or order
primary references select set table then to transaction union unique update using values when where"""


def sql_name(name: str) -> str:
    """A name that needs no quotes."""
    plain = re.sub(r"\W+", "_", name).strip("_") or "column"
    return "n" * plain[0].isdigit() + plain + "_" * (plain.lower() in SQL_KEYWORDS.split())


def flat_record(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The fields of nested objects join the record's own. Lists of objects are left to tables of their own."""
    flat = {prefix + key: value for key, value in record.items() if not isinstance(value, dict)}
    for key, inner in record.items():
        for name, value in flat_record(inner).items() if isinstance(inner, dict) else ():
            flat[f"{key}_{name}" if name in flat or name in ("id", "name") else name] = value
    return flat


def is_record_list(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(item, dict) for item in value)


def record_tables(name: str, records: list[Any]) -> dict[str, list[Any]]:
    """The records, and a table for each list inside them, whose rows repeat their record's other fields."""
    tables: dict[str, list[Any]] = {name: []}
    for record in map(flat_record, records):
        own = {key: value for key, value in record.items() if not isinstance(value, list)}
        tables[name].append({key: value for key, value in record.items() if not is_record_list(value)})
        for key in record.keys() - own.keys():
            for item in record[key]:
                inner = flat_record(item) if isinstance(item, dict) else {key: item}
                outer = {f"{name}_{field}" if field in inner else field: value for field, value in own.items()}
                tables.setdefault(key + "_list" * (key == name), []).append({**outer, **inner})
    return tables


def json_tables(name: str, value: Any) -> dict[str, list[Any]]:
    """None for a document such as a configuration, whose parts are not alike."""
    if is_record_list(value):
        return record_tables(name, value)
    if not isinstance(value, dict):
        return {}
    lists = {key: item for key, item in value.items() if is_record_list(item)}
    if lists:
        return {table: rows for key in lists for table, rows in record_tables(key, lists[key]).items()}
    items = list(value.values())
    if len(items) > 2 and all(isinstance(item, dict) and item.keys() == items[0].keys() for item in items):
        return record_tables(name, [{"key" if "name" in item else "name": key, **item} for key, item in value.items()])
    pairs = [(key, one) for key, item in value.items() for one in (item if isinstance(item, list) else [item])]
    if len(items) > 2 and all(type(one) in (int, float) for _, one in pairs):
        return {name: [{"name": key, "value": one} for key, one in pairs]}
    return {}


def file_tables(path: str, sample: int = 0) -> dict[str, list[Any]]:
    """A file's tables by name; none if it holds none. With `sample`, from about that many of its bytes."""
    stem, suffix = os.path.splitext(re.sub(r"(?i)\.gz$", "", os.path.basename(path)))
    suffix = suffix.lower()
    if suffix in (*DELIMITED_SUFFIXES, ".xlsx", ".xlsm"):
        first = TableFile(path, {}, sample)
        sheets = {name: TableFile(path, {"sheet": name}, sample) for name in first.sheets if len(first.sheets) > 1}
        for table in () if sample else sheets.values() or [first]:
            helper_note(path, table.notes)
        return {name: table.rows for name, table in (sheets or {stem: first}).items()}
    data = read_unzipped(path, sample if sample and suffix != ".json" else LARGEST_TABLE_BYTES + 1)
    if len(data) > LARGEST_TABLE_BYTES:
        raise ValueError(f"{path} is over {LARGEST_TABLE_BYTES // 10**6} MB; loop over its lines instead")
    text = plain_text(data, guess_encoding(data))
    text = text[: text.rfind("\n") + 1] if len(data) == sample else text
    if suffix in JSON_SUFFIXES or re.match(r'\s*\{\s*"', text):
        return json_tables(stem, parse_json_text(text))
    with contextlib.suppress(ValueError):
        if suffix == ".txt" and is_regular_table(table := TableFile(path, {}, sample), text):
            return {stem: table.rows}
    return {stem: log_records(text)}


def sql_cell(value: Any) -> Any:
    if isinstance(value, (list, dict)):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str):
        return str(value).strip() or None
    return float(value) if isinstance(value, float) else value if value is None or abs(value) < 2**63 else str(value)


def holds_numbers(cells: list[Any]) -> bool:
    return sum(isinstance(cell, (int, float)) for cell in cells) > 1.5 * sum(isinstance(cell, str) for cell in cells)


def load_tables(database: Any, tables: dict[str, list[Any]]) -> dict[str, str]:
    """Text compares without regard to case, and an empty cell is NULL. Returns each column's own spelling."""
    spellings = {}
    for name, rows in tables.items():
        columns: dict[str, str] = {}
        for key in dict.fromkeys(key for row in rows for key in row):
            taken = sql_name(key).lower() in map(str.lower, columns)
            columns[sql_name(key) + f"_{len(columns) + 1}" * taken] = key
        if columns:
            cells = [[sql_cell(dict.get(row, key)) for key in columns.values()] for row in rows]
            # With a column's type known, SQLite takes '404' for 404, and 2134 for '2134'.
            numbers = [holds_numbers([row[n] for row in cells]) for n in range(len(columns))]
            for row in cells:  # a stray word among numbers would count as 0, and as the highest
                row[:] = [None if isinstance(cell, str) and numbers[n] else cell for n, cell in enumerate(row)]
            kinds = ["NUMERIC" if of_numbers else "TEXT COLLATE NOCASE" for of_numbers in numbers]
            database.execute(f"CREATE TABLE {sql_name(name)} ({', '.join(map('{} {}'.format, columns, kinds))})")
            database.executemany(f"INSERT INTO {sql_name(name)} VALUES ({', '.join('?' * len(columns))})", cells)
            spellings.update(columns)
    return spellings


def statistic(function: str) -> Any:
    class Aggregate(list):  # type: ignore[type-arg]
        step = list.append

        def finalize(self) -> Any:
            import statistics

            numbers = [value for value in self if isinstance(value, (int, float))]
            return getattr(statistics, function)(numbers) if len(numbers) > (function == "stdev") else None

    return Aggregate


def date_part(place: int) -> Any:
    def part(text: Any) -> Any:
        found = re.match(r"(?:(\d{4})-(\d\d)(?:-(\d\d))?)?[ T]?(?:(\d\d):)?", str(text))
        return int(found[place]) if found and found[place] else None

    return part


@contextlib.contextmanager
def opened_files(paths: list[str], sample: int = 0) -> Iterator[tuple[Any, dict[str, str]]]:
    """A connection that can only read, with the functions that other dialects of SQL have."""
    import sqlite3

    stored = [path for path in paths if read_unzipped(path, 16) == b"SQLite format 3\0"]
    if stored and len(paths) > 1:
        raise ValueError(f"{stored[0]} is a database, and has to be queried by itself")
    with contextlib.closing(open_read_only(stored[0]) if stored else sqlite3.connect(":memory:")) as database:
        tables: dict[str, list[Any]] = {}
        for path in [] if stored else paths:
            for name, rows in file_tables(path, sample).items():
                tables.setdefault(sql_name(name), []).extend(rows)
        spellings = load_tables(database, tables)
        database.execute("PRAGMA query_only = 1")
        for name, function in {"median": "median", "stddev": "stdev", "stdev": "stdev"}.items():
            database.create_aggregate(name, 1, statistic(function))
        for place, name in enumerate(("year", "month", "day", "hour"), 1):
            database.create_function(name, 1, date_part(place))
        yield database, spellings


def quoted_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def table_columns(database: Any) -> dict[str, list[str]]:
    listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%' LIMIT 60"
    return {
        name: [row[1] for row in database.execute(f"PRAGMA table_info({quoted_name(name)})")]
        for (name,) in database.execute(listing).fetchall()
    }


def absent_value(database: Any, sql: str) -> str:
    """Which text the query looks for in vain."""
    for column, text in re.findall(r"(\w+) *= *'([^']*[^\W\d][^']*)'", sql):
        tables = [name for name, names in table_columns(database).items() if column.lower() in map(str.lower, names)]
        source = " UNION ".join(f"SELECT {quoted_name(column)} AS v FROM {quoted_name(name)}" for name in tables)
        if tables and not database.execute(f"SELECT 1 FROM ({source}) WHERE v = ?", [text]).fetchone():
            values = [row[0] for row in database.execute(f"SELECT DISTINCT v FROM ({source}) WHERE v != '' LIMIT 9")]
            some = ", ".join(str(value)[:30] for value in values[:8]) + "..." * (len(values) > 8)
            return f"{column} has no {text!r}, only {some}"
    return ""


class QueryRows(TableRows):
    """It prints as a person would write it: one value alone, and otherwise a row to a line."""

    def __str__(self) -> str:
        lines = [
            ", ".join(spell_float(round(v, 6) or v) if isinstance(v, float) else str(v) for v in row.values())
            for row in self
        ]
        return "\n".join([", ".join(self.columns)] * (len(self.columns) > 2) + lines) if self else "[]"

    def save(self, path: str) -> None:
        """As a table; in a .txt file, a row to a line."""
        if not path.lower().endswith(".txt"):
            write_table(path, self)
            return
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(f"{self}\n")


def query_files(sql: str, *paths: Any) -> QueryRows:
    """query_files(sql, *paths): a SELECT's rows, over CSV, xlsx, JSON, log or SQLite files, named by their stems."""
    with opened_files([helper_path(path) for path in paths]) as (database, spellings):
        cursor = database.execute(sql)
        names = [spellings.get(column[0], column[0]) for column in cursor.description or ()]
        names = [name + f" {number + 1}" * (name in names[:number]) for number, name in enumerate(names)]
        rows = QueryRows(TableRow(zip(names, row)) for row in cursor)  # noqa: B905
        absent = "" if any(value for row in rows for value in row.values()) else absent_value(database, sql)
    if absent and (not rows or None in rows[0].values()):
        raise LookupError(absent)
    print(f"Note on the data: {absent}.\n" * bool(absent), end="", file=sys.stderr)  # a count of 0 is an answer
    return rows
