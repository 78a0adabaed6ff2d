"""Asking and editing in SQL, which is half as long as Python, and which the program can put into words."""

import ast
import json
import re
from collections.abc import Collection, Sequence
from typing import Any

from agentic.agents.aids.table_choice import likeliest_tables, name_stems
from agentic.agents.work import TableOutline
from agentic.base.text import make_visible, one_line
from agentic.workspace.python_source import parse_python, string_literal

ROOMY_SCHEMA_CHARS, MAX_SCHEMA_CHARS = 1100, 2400
MAX_CELLS_MEANT = 6
ALL_SAMPLES = 100
SQL_COMMENTS = r"(?:\s*--.*\n)*\s*"
SQL_QUERY = r"(?is)select\b|with\s+\w+.*?\bas\s*\("
SQL_EDIT = r"(?i)(?:update|insert|delete|alter|create|replace|begin)\b[\s;]"


def sql_literal(cell: object) -> str:
    return "'{}'".format(str(cell).replace("'", "''"))


def describe_sql_column(column: dict[str, Any], most_samples: int) -> str:
    """With the facts that decide how it is read: its few values, its years, or its mix of signs."""
    head, cells = f"{column['name']} {column['kind']}", column["samples"][:most_samples]
    if column.get("negative") and column.get("positive"):
        return f"{head} ({column['negative']} negative, {column['positive']} positive)"
    if column["kind"] == "DATE" and len(cells) == 2:
        first, last = (str(cell)[:4] for cell in cells)  # given the two dates, a model filters by them
        return f"{head} (e.g. {sql_literal(cells[0])}, {f'all in {first}' if first == last else f'{first} to {last}'})"
    if not cells:
        return head
    shown = [*map(sql_literal, cells), *(["NULL"] if column.get("gaps") else [])]
    is_complete = column["complete"] and cells == column["samples"]
    return f"{head} ({'' if is_complete else 'e.g. '}{', '.join(shown)})"


def describe_sql_table(table: TableOutline, shown: Collection[str], most_samples: int = ALL_SAMPLES) -> str:
    columns = ", ".join(describe_sql_column(column, most_samples) for column in table["columns"])
    joins = [f"Join on {link['on']}" for link in table["links"] if link["table"].lower() in map(str.lower, shown)]
    return "\n".join([f"Table {table['name']}: {columns}", *dict.fromkeys(joins)])


def describe_schema(tables: Sequence[TableOutline], others: Sequence[TableOutline], question: str) -> str:
    """A long one gives the tables that the question points to in full, and less of the others."""
    names = [table["name"] for table in tables]
    sizes = {table["name"]: len(describe_sql_table(table, names)) for table in tables}
    shown = names
    if sum(sizes.values()) > ROOMY_SCHEMA_CHARS:
        shown = likeliest_tables(tables, question, sizes, ROOMY_SCHEMA_CHARS) or names
    for most_samples in (ALL_SAMPLES, 1, 0):
        lines = [describe_sql_table(table, shown, most_samples) for table in tables if table["name"] in shown]
        if sum(map(len, lines)) <= MAX_SCHEMA_CHARS / 2:
            break
    if rest := [table for table in [*tables, *others] if table["name"] not in shown]:
        listed = [f"{one['name']}({', '.join(column['name'] for column in one['columns'])})" for one in rest]
        if len(", ".join(listed)) > ROOMY_SCHEMA_CHARS / 3:
            listed = [table["name"] for table in rest]
        lines.append(f"Other tables: {', '.join(listed)}")
    return make_visible("\n".join(lines))[:MAX_SCHEMA_CHARS]


def cells_meant(tables: Sequence[TableOutline], request: str, shown: str, answered: str = "") -> str:
    """Without their spelling in view, a model filters by the message's words, and nothing matches.

    It filters by any cell that is pointed out, so those that only the `answered` requests speak of are left out.
    """
    columns = [column for table in tables for column in table["columns"]]
    names = name_stems(" ".join(one["name"] for one in [*tables, *columns]))
    cells: dict[str, dict[str, None]] = {}
    for name, cell in ((one["name"], cell) for one in columns for cell in one["values"]):
        if cell.lower() in request.lower():
            is_wanted = cell not in shown
        elif name_stems(cell) & name_stems(answered) and not name_stems(cell) & name_stems(request):
            is_wanted = False
        else:  # the message's word for a column says nothing of a cell that begins with it
            is_wanted = names.isdisjoint(name_stems(cell.partition(" ")[0]))
        if is_wanted and sum(map(len, cells.values())) < MAX_CELLS_MEANT:
            cells.setdefault(name, {})[sql_literal(cell)] = None
    listed = "; ".join(f"{name} has {', '.join(literals)}" for name, literals in cells.items())
    return make_visible(f"({listed})") if listed else ""


def python_for_sql(block: str, tables: Sequence[TableOutline], chart: tuple[str, str] | None = None) -> str:
    """`chart` is the file and the kind of a chart to be drawn of a query's rows. Other code is left as it is."""
    sql = re.sub(rf"\A{SQL_COMMENTS}", "", block).strip().rstrip(";").strip()
    literal = f'"{sql}"' if not re.search(r'["\\\n]', sql) else string_literal(sql)
    files = [table["file"] for table in tables if re.search(rf"(?i)(?<!\w){re.escape(table['name'])}(?!\w)", sql)]
    arguments = ", ".join([literal, *(json.dumps(file, ensure_ascii=False) for file in dict.fromkeys(files))])
    if re.match(SQL_EDIT, sql) and not parse_python(sql):
        return f"edit_files({arguments})"
    if not re.match(SQL_QUERY, sql):
        return block
    if chart:
        return f"save_chart(query_files({arguments}), {json.dumps(chart[0], ensure_ascii=False)}, kind={chart[1]!r})"
    return f"print(query_files({arguments}))"


def sql_call_in(code: str) -> tuple[str, str]:
    """The outermost function and the SQL, for code that is no more than python_for_sql writes."""
    tree = parse_python(code)
    if not (tree and len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr)):
        return "", ""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    names = [ast.unparse(call.func) for call in calls]
    parts = [part for call in calls for part in [*call.args, *(keyword.value for keyword in call.keywords)]]
    is_known = names in (["edit_files"], ["print", "query_files"], ["save_chart", "query_files"])
    if not (is_known and tree.body[0].value is calls[0] and calls[-1].args):
        return "", ""
    if any(part is not calls[-1] and not isinstance(part, ast.Constant) for part in parts):
        return "", ""
    return names[0], str(ast.literal_eval(calls[-1].args[0])).strip()


def query_in(code: str) -> str:
    return sql_call_in(code)[1]


def is_plain_query(code: str) -> bool:
    """Such code can only read, as query_files refuses all but SELECT."""
    return sql_call_in(code)[0] == "print"


def column_said_missing(code: str) -> str:
    found = re.search(r"(?i)\bMISSING\(\s*['\"]?([^'\")]+)", query_in(code))
    return one_line(found[1], 60) if found else ""
