"""Reaching a column that a query asks of the wrong table, where the database's own keys leave one way to it."""

from __future__ import annotations

from typing import Any

from worker.sql.names import quoted_name

LOOKUP = "(SELECT {column} FROM {table} AS `linked` WHERE `linked`.{key} = {alias}.{link})"


def is_unique_key(database: Any, table: str, key: str) -> bool:
    """SQLite lets a foreign key point at a column that repeats."""
    repeats = f"SELECT COUNT({quoted_name(key)}) - COUNT(DISTINCT {quoted_name(key)}) FROM {quoted_name(table)}"
    return not database.execute(repeats).fetchone()[0]


def single_links(database: Any, table: str, tables: dict[str, list[str]]) -> list[tuple[str, str, str]]:
    """Each foreign key of one column: that column, the table that it points to, and the key there."""
    known = {name.lower(): name for name in tables}
    rows = database.execute(f"PRAGMA foreign_key_list({quoted_name(table)})").fetchall()
    compound = {row[0] for row in rows if row[1]}
    links = []
    for number, _, target, link, key, *_ in rows:
        if number in compound or target.lower() not in known:
            continue
        columns = database.execute(f"PRAGMA table_info({quoted_name(target)})").fetchall()
        keys = [one[1] for one in columns if (one[1].lower() == key.lower() if key else one[5])]
        if len(keys) == 1:
            links.append((link, known[target.lower()], keys[0]))
    return list(dict.fromkeys(links))


def tables_holding(column: str, tables: dict[str, list[str]]) -> list[str]:
    return [table for table, names in tables.items() if column.lower() in map(str.lower, names)]


def reach_column(database: Any, column: str, aliases: dict[str, str], tables: dict[str, list[str]]) -> tuple[str, str]:
    """The SQL for the column and the table that holds it, or nothing unless there is exactly one way.

    Unlike a join, a lookup along a foreign key adds no row and drops none, so the rest of the query means what it did.
    """
    holders = tables_holding(column, tables)
    ways = [
        (f"{quoted_name(alias)}.{quoted_name(column)}", table) for alias, table in aliases.items() if table in holders
    ]
    for alias, source in () if ways else aliases.items():
        for link, table, key in single_links(database, source, tables):
            if table in holders and is_unique_key(database, table, key):
                names = {"column": column, "table": table, "key": key, "alias": alias, "link": link}
                ways.append((LOOKUP.format(**{part: quoted_name(name) for part, name in names.items()}), table))
    return ways[0] if len(ways) == 1 else ("", "")
