"""Mending a small model's query: its dialect, and the names that it copied or guessed."""

import re

from agentic.agents.aids.queries import DataQuery
from agentic.agents.aids.question import SqlColumn, names_part_of
from agentic.agents.intent import has_word

LOG_FIELD_NAMES = {  # what people call the fields that we name for them
    "path": "url|uri|page|endpoint|route", "ip": "ip_address|client_ip|visitor", "level": "log_level|severity",
    "status": "status_code", "component": "module|logger|service",
}  # fmt: skip


def mended_sql(sql: str, query: DataQuery) -> str:
    """In SQLite's dialect, with no whole-number division, and on the right table."""
    sql = re.match(r"(?:'[^']*'|[^;])*", sql.strip())[0]  # type: ignore[index]
    sql = sub_outside_quotes(r"(?i)\bILIKE\b", "LIKE", sql)
    sql = sub_outside_quotes("/", "* 1.0 /", sql)
    sql = re.sub(r"(?i)EXTRACT\((\w+) FROM ", r"\1(", sql)
    sql = re.sub(r"(?i)(strftime\('%[mdHY]', [\w.]+\) *= *)'?(\d+)'?", lambda found: f"{found[1]}'{found[2]:0>2}'", sql)
    sql = re.sub(r"(?i)(\b(?:MONTH|YEAR|DAY|HOUR)\([\w.]+\) *= *)'0?(\d+)'", r"\1\2", sql)
    for column in query.columns:
        for word in column.parts:
            sql = re.sub(rf"(?i)(\b{re.escape(column.name)}) *= *'{word}'", rf"\1 LIKE '%{word}%'", sql)
    if len(query.tables) == 1:
        own = {column.name.lower() for column in query.columns}
        for copied, meant in stand_ins(query).items():
            if len(meant) == 1 and copied not in own and not has_word(copied, query.asked):
                sql = re.sub(rf"\b{copied}\b", meant[0], sql)
        for name, others in LOG_FIELD_NAMES.items():
            if name in own and {*own, query.tables[0].name.lower()}.isdisjoint(others.split("|")):
                sql = sub_outside_quotes(rf"(?i)\b(?:{others})\b", name, sql)
    return sql


def sub_outside_quotes(pattern: str, replacement: str, sql: str) -> str:
    parts = re.split(r"('[^']*')", sql)
    parts[::2] = [re.sub(pattern, replacement, part) for part in parts[::2]]
    return "".join(parts)


def stand_ins(query: DataQuery) -> dict[str, list[str]]:
    """For each name in the example, the names that a query which copies it may mean."""

    def spoken_first(columns: list[SqlColumn]) -> list[str]:
        names = [column.name for column in columns]
        return [name for name in names if names_part_of(query.asked, name)] or names

    labels = [column for column in query.columns if column.kind == "TEXT"]
    return {
        "boats": [query.tables[0].name],
        "owner": spoken_first([column for column in labels if column.repeats and not column.values]),
        "name": spoken_first([column for column in labels if not column.repeats]),
        "colour": [column.name for column in labels if column.values],
        "size": query.units or spoken_first([column for column in query.columns if column.is_measure]),
        "built": spoken_first([column for column in query.columns if column.kind == "DATE"]),
    }
