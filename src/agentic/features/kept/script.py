"""A kept task as one script that runs without the chat. It carries the helpers that it calls, and no others."""

import ast
import re
from collections.abc import Iterable

from agentic.execution.embedded import WORKER_SOURCE
from agentic.execution.python_exec import PythonExec
from agentic.features.kept.history import needed_and_bound
from agentic.features.kept.keep import ready_names
from agentic.features.kept.store import KeptTask
from agentic.workspace.python_source import undefined_names

SCRIPT_HELPERS = """# The helpers of agentic-chat (MIT licence) that the task calls. The task itself is at the end.
_HELPERS = r{quotes}
{source}
{quotes}
_helpers = __import__("sys").modules["_helpers"] = type(__import__("sys"))("_helpers")
exec(_HELPERS, vars(_helpers))
"""
SCRIPT_READINGS = "_helpers.CHOSEN_READINGS[__import__('os').path.realpath({path!r})] = {chosen!r}"


def defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    targets = getattr(node, "targets", None) or [getattr(node, "target", ast.Pass())]
    names = (name for target in targets for name in ast.walk(target) if isinstance(name, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def helper_source(wanted: Iterable[str]) -> str:
    """The worker's definitions that these names need, in their order."""
    body, lines = ast.parse(WORKER_SOURCE).body, WORKER_SOURCE.split("\n")
    definitions = {name: node for node in body for name in defined_by(node)}
    chosen, waiting = set(), ["annotations", "CHOSEN_READINGS", *wanted]
    while waiting:
        if (node := definitions.get(waiting.pop())) and node not in chosen:
            chosen.add(node)
            waiting += (name.id for name in ast.walk(node) if isinstance(name, ast.Name))
    parts = []
    for node in (node for node in body if node in chosen):
        first = min(one.lineno for one in [node, *getattr(node, "decorator_list", ())])
        gap = "" if isinstance(node, ast.Import | ast.ImportFrom) else "\n"
        parts.append(gap + "\n".join(lines[first - 1 : node.end_lineno]))
    return "\n".join(parts)


def exported_script(task: KeptTask, tool: PythonExec) -> tuple[str, list[str]]:
    """The script, and the names that it uses and cannot have, such as a function of an MCP server."""
    imports, helpers = ready_names(tool, needed_and_bound(ast.unparse(task.tree()))[0])
    about = ["Exported by agentic-chat. It runs in the current folder, with no sandbox, checks or undo.", ""]
    comments = (f"# {line}".rstrip() for line in [*about, *re.sub("\0", "", task.request).splitlines()])
    futures = re.findall(r"(?m)^from __future__ import .*", task.code)
    parts = ["\n".join(["#!/usr/bin/env python3", *comments, *futures]) + "\n"]
    if helpers:
        source = helper_source(expression.partition("(")[0] for expression in helpers.values())
        parts.append(SCRIPT_HELPERS.format(quotes="'" * 3, source=source))
        parts += [SCRIPT_READINGS.format(path=path, chosen=chosen) for path, chosen in task.readings.items()]
    ready = [*sorted(imports.values()), *(f"{name} = _helpers.{expression}" for name, expression in helpers.items())]
    code = re.sub(r"(?m)^from __future__ import .*\n", "", task.code)
    return "\n".join([*parts, *ready, "", code]) + "\n", sorted(undefined_names(task.code) - {*imports, *helpers})
