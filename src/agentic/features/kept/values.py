"""The values that code holds, in Python and in SQL, each named after what it is compared with or given to."""

import ast
import os
import re
from collections.abc import Callable
from typing import Literal, NamedTuple

NUMBER_VALUE = r"-?[0-9]+(?:\.[0-9]+)?"
SQL_CALLS = r"query_files|edit_files|execute|read_sql"
SQL_TEXT = (
    r"(?s)(?i:^\s*select\s|\b(select|update|insert|delete|alter|create)\b.*\b(from|set|into|table)\b)|\b(FROM|JOIN)\s"
)
SQL_PIECE = r"""--.*|'(?:[^']|'')*'|"[^"]*"|`[^`]*`|(?:(?<=[=<>(,])-|(?<=[=<>(,] )-)?[0-9]+(?:\.[0-9]+)?\b|\w+|\S"""
SQL_OPERATORS = ("=", "<", ">", "like", "glob", "between", "and", "not", "is", "in")
WRITING_CALL = r"(write_table|save_chart|\.save|\.savefig|\.to_\w+)\((?!.*(append|mode)=)|open\(.*'w[bt]?'"
OUTPUT_VALUE = "output"  # the name of a file that is written without being read


class CodeValue(NamedTuple):
    text: str
    kind: Literal["text", "pattern", "number", "sql text", "table"]
    name: str = ""  # empty where the code does not say


ValueChange = Callable[[CodeValue], str]


def value_name(label: str) -> str:
    return re.sub(r"[\W_]+", "_", label).strip("_")


def is_table_of(table: str, path: str) -> bool:
    """Whether SQL reaches the file by this name, which is its path or comes from its stem."""
    stem = value_name(os.path.splitext(os.path.basename(path).removesuffix(".gz"))[0]).lower()
    return table == path or value_name(table).lower() in (stem, f"n{stem}" if stem[:1].isdigit() else stem)


def changed_sql(sql: str, change: ValueChange) -> str:
    """A column's place, and the later arguments of a function such as ROUND, are no values."""
    previous = clause = column = ""
    in_list = False

    def respell(found: re.Match[str]) -> str:
        nonlocal previous, clause, column, in_list
        piece, word, following = found[0], found[0].lower(), sql[found.end() :].lstrip()[:1]
        name = column if previous in SQL_OPERATORS or in_list else ""
        is_source = previous in ("from", "join", "update", "into", "table") or (previous, clause) == (",", "from")
        if re.fullmatch(NUMBER_VALUE, piece):
            if in_list or previous not in ("by", ","):
                new = change(CodeValue(piece, "number", "limit" if previous == "limit" else name))
                piece = f"({new})" if previous == "-" and new.startswith("-") else new  # -- would open a comment
        elif re.match(r"'.|[\w\"`]", piece) and (is_source or following == "."):
            table = piece.strip("'\"`")
            new = change(CodeValue(table, "table", OUTPUT_VALUE if (clause, previous) == ("create", "table") else ""))
            piece = piece if new == table else "`{}`".format(new.replace("`", "``"))
        elif re.match(r"(?s)'.", piece):
            piece = "'{}'".format(
                change(CodeValue(piece[1:-1].replace("''", "'"), "sql text", name)).replace("'", "''")
            )
        elif word in ("select", "from", "where", "by", "set", "using", "values", "create"):
            clause, column = word, ""
        elif value_name(piece) and word not in SQL_OPERATORS and following != "(" and not piece.startswith("--"):
            column = value_name(piece)
        if word in ("(", ")"):
            in_list = word == "(" and (previous == "in" or clause == "values")
        previous = word
        return piece

    return re.sub(SQL_PIECE, respell, sql)


def label_of(node: ast.AST) -> str:
    """Amount for float(row['Amount']), and else the first variable."""
    source = ast.unparse(node)
    found = re.search(r"(?:\[|\.get\()'(.+?)'", source) or re.search(r"\b([^\W\d]\w*)\b(?!\()", source)
    return value_name(found[1]) if found else ""


def name_in_python(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> str | None:
    """None for an index, an exponent or the digits to round to."""
    parent = parents[node]
    if isinstance(parent, ast.List | ast.Tuple | ast.Set | ast.UnaryOp):
        return name_in_python(parent, parents)
    if isinstance(parent, ast.Compare):
        return next(
            filter(None, (label_of(side) for side in [parent.left, *parent.comparators] if side is not node)), ""
        )
    if isinstance(parent, ast.Assign):
        return label_of(parent.targets[0])
    if isinstance(parent, ast.keyword):
        return parent.arg or ""
    if isinstance(parent, ast.Slice):
        is_part_of_a_cell = isinstance(getattr(parents[parent], "value", None), ast.Subscript)
        return "limit" if node is parent.upper and not is_part_of_a_cell else None
    if isinstance(parent, ast.Call):
        if re.search(WRITING_CALL, ast.unparse(parent)) and re.fullmatch(r"'.+\.\w+'", ast.unparse(node)):
            return OUTPUT_VALUE if re.search(r"write_|save|to_|open", ast.unparse(parent.func)) else ""
        return None if re.search(r"\b(round|itemgetter)$", ast.unparse(parent.func)) and node is parent.args[-1] else ""
    return None if isinstance(parent, ast.Subscript) or isinstance(getattr(parent, "op", None), ast.Pow) else ""


def change_values(tree: ast.Module, change: ValueChange) -> None:
    """Put what `change` returns in the place of each value. It stays one value, whatever it holds."""
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    formats = {part for node in parents for part in getattr(getattr(node, "format_spec", None), "values", ())}
    has_sql = re.search(SQL_CALLS, ast.unparse(tree))
    for node, parent in parents.items():
        if not isinstance(node, ast.Constant) or node in formats:
            continue
        name = name_in_python(node, parents)
        if isinstance(node.value, str) and has_sql and re.search(SQL_TEXT, node.value):
            node.value = changed_sql(node.value, change)
        elif isinstance(node.value, str):
            is_pattern = isinstance(parent, ast.Call) and ast.unparse(parent.func).startswith("re.")
            is_pattern = is_pattern and getattr(parent, "args", [])[:1] == [node]
            node.value = change(CodeValue(node.value, "pattern" if is_pattern else "text", name or ""))
        elif type(node.value) in (int, float) and name is not None:
            signed = parent if isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.USub) else None
            old = f"-{node.value!r}" if signed else repr(node.value)
            if (new := change(CodeValue(old, "number", name))) != old:
                node.value = float(new) if "." in new else int(new)
                if signed:
                    signed.op, node.value = ast.USub() if node.value < 0 else ast.UAdd(), abs(node.value)


def code_values(tree: ast.Module) -> list[CodeValue]:
    found: list[CodeValue] = []

    def note(value: CodeValue) -> str:
        found.append(value)
        return value.text

    change_values(tree, note)
    return found


def mentions_of(path: str, values: list[CodeValue]) -> list[CodeValue]:
    """Where the code names a file: as a text, or as a table."""
    return [
        value for value in values if value.text == path or (value.kind == "table" and is_table_of(value.text, path))
    ]


def is_overwritten(path: str, values: list[CodeValue]) -> bool:
    """Whether the code only writes the file anew, so that what it held is of no account."""
    return {value.name for value in mentions_of(path, values)} == {OUTPUT_VALUE}
