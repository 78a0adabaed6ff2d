"""The lines of a Python file that have to run before tests can be said to cover a change to it."""

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

from agentic.base.python_scopes import DEF_NODES, last_name
from agentic.workspace.python_source import parse_python

BLOCK_FIELDS = ("body", "handlers", "cases", "orelse", "finalbody")


class ChangedCode(NamedTuple):
    name: str  # its function or constant; empty for other code outside a function
    lines: frozenset[int]  # it has run if any of these has; with none, that cannot be seen


class CodeStatement(NamedTuple):
    node: Any
    owner: str  # the function or class around it
    in_function: bool
    shape: str  # its place and its own syntax, without the blocks in it
    names: set[str]  # in that syntax


def changed_code(before: str, after: str) -> list[ChangedCode]:
    """Comments, docstrings and layout are no change. An import is covered by the code that uses it."""
    import difflib

    old, new = (list(statements_in(parse_python(text) or ast.parse(""))) for text in (before, after))
    matcher = difflib.SequenceMatcher(None, [one.shape for one in old], [one.shape for one in new], autojunk=False)
    changed: list[CodeStatement] = []
    for action, first, last, start, end in matcher.get_opcodes():
        if action != "equal":
            changed += new[start:end]
            shortened = {one.owner for one in old[first:last] if one.in_function} - {
                one.owner for one in new[start:end]
            }
            for owner in sorted(shortened):  # what was removed cannot run, so its neighbour has to
                changed += [one for one in [*new[end : end + 1], *new[:start][::-1]] if one.owner == owner][:1]
    return list(dict.fromkeys(required_run(one, new) for one in changed))


def statements_in(parent: Any, owner: str = "", in_function: bool = False, place: str = "") -> Iterator[CodeStatement]:
    for block in BLOCK_FIELDS:
        for node in getattr(parent, block, ()):
            is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            if is_text or isinstance(node, ast.Import | ast.ImportFrom | ast.Global | ast.Nonlocal):
                continue
            parts = [
                part
                for field, value in ast.iter_fields(node)
                if field not in BLOCK_FIELDS
                for part in (value if isinstance(value, list) else [value])
            ]
            syntax = [ast.dump(part) if isinstance(part, ast.AST) else part for part in parts]
            names = {last_name(inner) for part in parts if isinstance(part, ast.AST) for inner in ast.walk(part)}
            yield CodeStatement(node, owner, in_function, f"{owner} {place}/{block} {type(node)} {syntax}", names)
            if isinstance(node, (*DEF_NODES, ast.ClassDef)):
                is_function = in_function or isinstance(node, DEF_NODES)
                yield from statements_in(node, f"{owner}.{node.name}".lstrip("."), is_function)
            else:
                yield from statements_in(node, owner, in_function, f"{place}/{block}")


def required_run(statement: CodeStatement, everything: list[CodeStatement]) -> ChangedCode:
    """Importing a module runs each def and constant in it, which shows nothing. Their body or a reader has to run."""
    node = statement.node
    if isinstance(node, DEF_NODES):
        name = f"{statement.owner}.{node.name}".lstrip(".")
        body = [one.node for one in everything if one.owner == name][:1]
        return ChangedCode(name, frozenset(line for one in body for line in own_lines(one) if line > node.lineno))
    if statement.in_function or not isinstance(node, ast.Assign | ast.AnnAssign):
        return ChangedCode(statement.owner, own_lines(node))
    name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
    readers = [one.node for one in everything if one.in_function and name in one.names]
    return ChangedCode(name, frozenset(line for reader in readers for line in own_lines(reader)))


def own_lines(node: Any) -> frozenset[int]:
    """A statement's lines. A block that is entered at once, as after `try:`, stands for its heading."""
    if isinstance(node, ast.match_case):
        node = node.pattern
    elif isinstance(node, ast.Try | ast.ExceptHandler):
        return own_lines(node.body[0])
    end = node.body[0].lineno - 1 if hasattr(node, "body") else node.end_lineno
    return frozenset(range(node.lineno, max(end, node.lineno) + 1))
