"""The part of a long Python file that a task is about: the functions that it names, and where they are called."""

import ast
import re
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from agentic.base.text import one_line
from agentic.memory.words import split_words
from agentic.workspace.passages import Passage, matches_in

MAX_SHOWN_CALLERS = 4
CALLER_SECONDS = 0.25


class SourceFunction(NamedTuple):
    name: str
    owner: str  # its class
    line: int
    source: str

    def shown(self, path: str) -> str:
        return f"{path}:{self.line}{f', in class {self.owner}' if self.owner else ''}:\n{self.source}"


def functions_in(source: str, tree: ast.Module) -> Iterator[SourceFunction]:
    lines = source.split("\n")
    for outer in tree.body:
        owner, nodes = (outer.name, outer.body) if isinstance(outer, ast.ClassDef) else ("", [outer])
        for node in nodes:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                first = min(part.lineno for part in [node, *node.decorator_list])
                text = textwrap.dedent("\n".join(lines[first - 1 : node.end_lineno]))
                yield SourceFunction(node.name, owner, first, text)


def names_as_code(text: str) -> set[str]:
    return {"".join(found) for found in re.findall(r"`(\w+)|\b(\w+)\(|\.(\w+)|\b(\w+_\w+)\b(?!\.py)|: in (\w+)", text)}


def functions_meant(functions: Sequence[SourceFunction], message: str, failure: str) -> list[SourceFunction]:
    """Those that the message names, or else a failing test; else the one that its words match, if it matches well."""
    namings = (names_as_code(message), names_as_code(failure), set(split_words(message)))
    named = next(filter(None, ([one for one in functions if one.name in names] for names in namings)), [])
    candidates = {one.line: one for one in named or functions}
    passages = [Passage("", one.line, 0, f"{one.owner} {one.name}", one.source) for one in candidates.values()]
    matches = [match for match in matches_in(passages, f"{message}\n{failure}") if named or match.is_good]
    best: dict[str, SourceFunction] = {}  # one of each name: shown a method and its wrapper, a model edits the last
    for function in [candidates[match.passage.line] for match in matches] or named:
        best.setdefault(function.name, function)
    return list(best.values())[: 3 if named else 1]


def callers_of(name: str, paths: Sequence[str], read: Callable[[str], str]) -> list[str]:
    """As path:line: text, in the order of the paths."""
    call, deadline = re.compile(rf"(?<!def )\b{re.escape(name)}\("), time.monotonic() + CALLER_SECONDS
    found: list[str] = []
    for path in paths:
        if name in (source := read(path)):
            lines = enumerate(source.split("\n"), 1)
            found += [f"{path}:{number}: {one_line(line, 100)}" for number, line in lines if call.search(line)]
        if len(found) >= MAX_SHOWN_CALLERS or time.monotonic() > deadline:
            break
    return found[:MAX_SHOWN_CALLERS]
