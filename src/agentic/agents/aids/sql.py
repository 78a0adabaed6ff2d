"""Asking a question about tables in SQL, which is half as long as Python and has other slips."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any

from agentic.agents.aids.table_choice import TableOutline, likeliest_tables
from agentic.agents.prompts import ASK_FOR_QUERY, QUERY_EXAMPLE
from agentic.agents.work import Approach
from agentic.base.text import make_visible
from agentic.workspace.python_source import string_literal

ROOMY_SCHEMA_CHARS, MOST_SCHEMA_CHARS = 800, 2400


def describe_sql_column(column: dict[str, Any], with_samples: bool) -> str:
    cells = list(dict.fromkeys([*column.get("values", ()), *(column.get("samples", ()) if with_samples else ())]))
    shown = ", ".join("'{}'".format(str(cell).replace("'", "''")) for cell in cells)
    if column["kind"] == "DATE" and len(cells) == 2:
        first, last = (str(cell)[:4] for cell in cells)  # given the two dates, it filters by them
        years = f"all in {first}" if first == last else f"years {first} to {last}"
        return f"{column['name']} DATE (e.g. {shown.partition(', ')[0]}, {years})"
    if shown and column.get("gaps"):
        shown += ", NULL"
    lead = "" if column.get("complete") and with_samples else "e.g. "
    return f"{column['name']} {column['kind']}" + (f" ({lead}{shown})" if shown else "")


def describe_sql_table(table: TableOutline, shown: Collection[str], with_samples: bool = True) -> str:
    columns = ", ".join(describe_sql_column(column, with_samples) for column in table["columns"])
    joins = [f"Join on {link['on']}" for link in table["links"] if link["table"].lower() in map(str.lower, shown)]
    return "\n".join([f"Table {table['name']}: {columns}", *dict.fromkeys(joins)])


def describe_schema(tables: Sequence[TableOutline], question: str) -> str:
    """A long one gives the tables that the question points to, and only the names of the others."""
    names = [table["name"] for table in tables]
    sizes = {table["name"]: len(describe_sql_table(table, names)) for table in tables}
    is_long = sum(sizes.values()) > ROOMY_SCHEMA_CHARS
    shown = is_long and likeliest_tables(tables, question, sizes, ROOMY_SCHEMA_CHARS) or names
    with_samples = sum(sizes[name] for name in shown) <= MOST_SCHEMA_CHARS / 2
    lines = [describe_sql_table(table, shown, with_samples) for table in tables if table["name"] in shown]
    if others := [name for name in names if name not in shown]:
        lines.append(f"Other tables: {', '.join(others)}")
    return make_visible("\n".join(lines))[:MOST_SCHEMA_CHARS]


def sql_approach(schema: str, paths: Sequence[str], example: tuple[str, str] | None) -> Approach:
    def to_python(block: str) -> str:
        if not re.match(r"(?i)(?:--.*\n|\s)*(?:select\s|with\s+\w+.*?\bas\s*\()", block):
            return block
        query = block.strip().rstrip(";")
        literal = f'"{query}"' if not re.search(r'["\\\n]', query) else string_literal(query)
        return f"print(query_files({literal}, {', '.join(json.dumps(path, ensure_ascii=False) for path in paths)}))"

    shown = QUERY_EXAMPLE.format(task=example[0], sql=example[1]) if example else ""
    return Approach("sql", (schema,), shown, ASK_FOR_QUERY, "```sql\nSELECT", "query", to_python)
