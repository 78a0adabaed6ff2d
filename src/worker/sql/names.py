"""The names by which SQL knows a file's tables and columns."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, NamedTuple

SQL_KEYWORDS = """add all alter and as between case check collate commit constraint create default delete distinct drop
else escape except exists foreign from group having in index insert intersect into is join limit not null on or order
primary references select set table then to transaction union unique update using values when where"""


def sql_name(name: str) -> str:
    """A name that needs no quotes."""
    plain = re.sub(r"\W+", "_", name).strip("_") or "column"
    if plain[0].isdigit():
        return "n" + plain
    return plain + "_" if plain.lower() in SQL_KEYWORDS.split() else plain


def bare_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def quoted_name(name: str) -> str:
    """In backticks, as SQLite takes a name in double quotes that it does not know for text."""
    return "`" + name.replace("`", "``") + "`"


class FieldPath(NamedTuple):
    """Where a value stands in a JSON record. In the table of an inner list, `owner` marks the outer record's fields."""

    owner: str
    keys: tuple[str, ...]

    def names(self) -> list[str]:
        """Its possible headings, the shortest first."""
        short = self.keys[-2:] if self.keys[-1] in ("id", "name") else self.keys[-1:]
        full = "_".join(self.keys)
        return list(dict.fromkeys(["_".join(short), full, *([f"{self.owner}_{full}"] if self.owner else [])]))


def field_headings(paths: list[FieldPath]) -> dict[FieldPath, str]:
    """A short name goes only to a field that alone could have it, so buyer.city and seller.city stay apart."""
    wanted = Counter(name.lower() for path in paths for name in path.names())
    return {path: next((n for n in path.names() if wanted[n.lower()] == 1), path.names()[-1]) for path in paths}


def unique_sql_names(headings: dict[Any, str]) -> dict[Any, str]:
    """A heading that is a plain name already keeps it."""
    names: dict[Any, str] = {}
    taken: set[str] = set()
    for key in sorted(headings, key=lambda key: sql_name(headings[key]) != headings[key]):
        name, number = sql_name(headings[key]), 1
        while name.lower() in taken:
            number += 1
            name = f"{sql_name(headings[key])}_{number}"
        names[key] = name
        taken.add(name.lower())
    return {key: names[key] for key in headings}
