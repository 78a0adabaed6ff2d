"""The statements of earlier runs that some code depends on, found by the names that they bind and change."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentic.session.task import StepRun

SAVING_METHODS = r"to_\w+|save\w*|write_(text|bytes)"  # they write a file, and leave their object as it is
OWN_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp)


class Statement(NamedTuple):
    text: str
    reads: frozenset[str]
    sets: frozenset[str]  # names that it may bind, or whose objects it may change
    replaces: frozenset[str]  # names whose earlier value no longer counts after it


def names_in(node: ast.AST, context: type) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name) and isinstance(inner.ctx, context)}


def bound_names(node: ast.AST) -> Iterator[str]:
    """In the node's own scope."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, (*OWN_SCOPES, ast.GeneratorExp)):
        for child in ast.iter_child_nodes(node):
            yield from bound_names(child)


def read_names(node: ast.AST) -> set[str]:
    """Those that it may take from outside."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    names: set[str] = set()
    for _, value in ast.iter_fields(node):
        bound: set[str] = set()
        for child in (one for one in (value if isinstance(value, list) else [value]) if isinstance(one, ast.AST)):
            names |= read_names(child) - bound
            bound |= replaced_names(child)
    if isinstance(node, (*OWN_SCOPES, ast.GeneratorExp)):
        shared = {name for inner in ast.walk(node) if isinstance(inner, ast.Global) for name in inner.names}
        own = names_in(node, ast.Store) | {inner.arg for inner in ast.walk(node) if isinstance(inner, ast.arg)}
        sources = [read_names(loop.iter) for loop in getattr(node, "generators", [])[:1]]
        return (names - (own - shared)).union(*sources)
    if isinstance(node, ast.For):
        return (names - names_in(node.target, ast.Store)) | read_names(node.iter)
    if isinstance(node, ast.With):
        return names - {name for item in node.items for name in bound_names(item)}
    return names | names_in(node.target, ast.Store) if isinstance(node, ast.AugAssign) else names


def replaced_names(node: ast.AST) -> set[str]:
    """Those that it binds whichever way it goes."""
    if isinstance(node, ast.With):
        return {name for part in node.items for name in bound_names(part)}.union(*map(replaced_names, node.body))
    certain = (ast.Assign, ast.AnnAssign, ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
    return set(bound_names(node)) if isinstance(node, certain) else set()


def root_name(node: ast.AST) -> set[str]:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def changed_names(node: ast.stmt, modules: set[str], functions: dict[str, set[str]]) -> set[str]:
    """Those whose objects it may change: by assignment, by a method, through a loop's variable or in a function."""
    changed: set[str] = set()
    for inner in ast.walk(node):
        if isinstance(inner, ast.Attribute | ast.Subscript) and not isinstance(inner.ctx, ast.Load):
            changed |= root_name(inner)
        elif isinstance(inner, ast.Global):
            changed |= set(inner.names)
        elif isinstance(inner, ast.Expr) and isinstance(call := inner.value, ast.Call):
            if isinstance(call.func, ast.Attribute) and not re.fullmatch(SAVING_METHODS, call.func.attr):
                changed |= root_name(call) - modules
            elif isinstance(call.func, ast.Name) and functions.get(call.func.id):
                changed |= functions[call.func.id] | names_in(call, ast.Load) - {call.func.id}
    for loop in reversed([inner for inner in ast.walk(node) if isinstance(inner, ast.For)]):
        if changed & names_in(loop.target, ast.Store):
            changed |= names_in(loop.iter, ast.Load) - modules
    return changed


def finished_statements(run: StepRun) -> list[ast.stmt]:
    """Of a run that failed, those before the line that its traceback begins with."""
    try:
        body = ast.parse(run.code).body
    except (SyntaxError, ValueError, RecursionError):
        return []
    if not run.error:
        return body
    line = re.search(r'File "<run \d+>", line (\d+)\n', run.output.rpartition("Traceback (most recent call last)")[2])
    return [node for node in body if line and (node.end_lineno or 0) < int(line[1])]


def statements_of(runs: Sequence[StepRun], ready_modules: set[str]) -> list[list[Statement]]:
    """Run by run. A call such as os.remove(...) changes no variable, so modules are told apart."""
    modules, functions, found = set(ready_modules), dict[str, set[str]](), []
    for run in runs:
        statements = []
        for node in finished_statements(run):
            bound, changed = set(bound_names(node)), changed_names(node, modules, functions)
            modules = modules | bound if isinstance(node, ast.Import | ast.ImportFrom) else modules - bound
            if isinstance(node, ast.FunctionDef):
                functions[node.name], changed = changed, set()
            decorators = [f"@{ast.unparse(one)}\n" for one in getattr(node, "decorator_list", ())]
            text = "".join(decorators) + (ast.get_source_segment(run.code, node) or "")
            reads, replaces = frozenset(read_names(node)), frozenset(replaced_names(node))
            statements.append(Statement(text, reads, frozenset(bound | changed), replaces))
        found.append(statements)
    return found


def needed_code(runs: Sequence[StepRun], whole: set[int], ready_modules: set[str]) -> list[str]:
    """For each run, its code if its index is in `whole`, and else just the statements that later ones need."""
    needed: set[str] = set()
    parts = []
    for index, statements in reversed(list(enumerate(statements_of(runs, ready_modules)))):
        taken = []
        for statement in reversed(statements):
            if index in whole or statement.sets & needed or re.fullmatch(r"from \S+ import \*", statement.text):
                needed = (needed - statement.replaces) | statement.reads
                taken.append(statement.text)
        parts.append(runs[index].code.strip("\n") if index in whole else "\n".join(reversed(taken)))
    return parts[::-1]
