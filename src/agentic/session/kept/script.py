"""A kept task as one script that runs without the chat. It carries the helpers that it calls, and no others."""

import ast
import re
from collections.abc import Iterable, Mapping

from agentic.execution.embedded import WORKER_SOURCE
from agentic.session.kept.slicing import bound_names, names_in
from agentic.session.kept.store import KeptTask

SCRIPT_HELPERS = """# The helpers of agentic-chat (MIT licence) that the task calls. The task itself is at the end.
_HELPERS = r{quotes}
{source}
{quotes}
_helpers = __import__("sys").modules["_helpers"] = type(__import__("sys"))("_helpers")
exec(_HELPERS, vars(_helpers))
"""


def helper_source(wanted: Iterable[str]) -> str:
    """The worker's definitions that these names need, in their order."""
    body, lines = ast.parse(WORKER_SOURCE).body, WORKER_SOURCE.split("\n")
    definitions = {name: node for node in body for name in bound_names(node)}
    chosen, waiting = set(), ["annotations", *wanted]
    while waiting:
        if (node := definitions.get(waiting.pop())) and node not in chosen:
            chosen.add(node)
            waiting += names_in(node, ast.Load)
    parts = []
    for node in (node for node in body if node in chosen):
        first = min(one.lineno for one in [node, *getattr(node, "decorator_list", ())])
        gap = "" if isinstance(node, ast.Import | ast.ImportFrom) else "\n"
        parts.append(gap + "\n".join(lines[first - 1 : node.end_lineno]))
    return "\n".join(parts)


def standalone_script(task: KeptTask, imports: Iterable[str], helpers: Mapping[str, str]) -> str:
    """`helpers` has an expression of the worker for each name that the code finds ready."""
    about = ["Exported by agentic-chat. It runs in the current folder, with no sandbox, checks or undo.", ""]
    comments = (f"# {line}".rstrip() for line in [*about, *re.sub("\0", "", task.request).splitlines()])
    futures = re.findall(r"(?m)^from __future__ import .*", task.code)
    parts = ["\n".join(["#!/usr/bin/env python3", *comments, *futures]) + "\n"]
    if helpers:
        source = helper_source(expression.partition("(")[0] for expression in helpers.values())
        parts.append(SCRIPT_HELPERS.format(quotes="'" * 3, source=source))
    ready = [*sorted(imports), *(f"{name} = _helpers.{expression}" for name, expression in helpers.items())]
    code = re.sub(r"(?m)^from __future__ import .*\n", "", task.code)
    return "\n".join([*parts, *ready, "", code]) + "\n"
