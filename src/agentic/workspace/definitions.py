"""A project's Python definitions: those that a message names, and what a change to one file does to the others."""

import ast
import graphlib
import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from agentic.base.python_project import PythonProject, module_of_path
from agentic.base.python_scopes import DEF_NODES, NameScope
from agentic.workspace.names import source_of
from agentic.workspace.python_source import definitions_in, is_test_file, parse_python
from agentic.workspace.symbols import names_as_code

MAX_SOURCE_FILES = 2000
MAX_NAMED_DEFINITIONS = 8


class Definition(NamedTuple):
    file: str
    name: str  # a method is Class.name; empty for a statement outside any function
    line: int
    source: str  # dedented, with its decorators


class BrokenCaller(NamedTuple):
    caller: Definition
    reason: str


def python_sources(workspace: Path, paths: Iterable[str]) -> dict[str, str]:
    """The text of the Python files among the paths, as the functions below take it."""
    return {path: source_of(workspace / path) for path in [p for p in paths if p.endswith(".py")][:MAX_SOURCE_FILES]}


def definition_at(file: str, source: str, name: str, node: Any) -> Definition:
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
    return Definition(file, name, first, textwrap.dedent("\n".join(source.split("\n")[first - 1 : node.end_lineno])))


def file_definitions(file: str, source: str) -> Iterator[Definition]:
    """Functions, classes, methods and constants."""
    tree = parse_python(source)
    for node in tree.body if tree else ():
        if isinstance(node, (*DEF_NODES, ast.ClassDef)):
            yield definition_at(file, source, node.name, node)
        if isinstance(node, ast.ClassDef):
            methods = [member for member in node.body if isinstance(member, DEF_NODES)]
            yield from (definition_at(file, source, f"{node.name}.{one.name}", one) for one in methods)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and target.id.isupper():
                yield definition_at(file, source, target.id, node)


def folded_name(name: str) -> str:
    return name.replace("_", "").lower()


def definitions_named(message: str, sources: Mapping[str, str]) -> list[Definition]:
    """Those written as code come first, then plain words: "net price" finds net_price and NetPrice."""
    words = re.findall(r"\w+", message[:8000])
    places: dict[str, int] = {}
    for start in range(len(words)):
        for size in (1, 2, 3):
            places.setdefault(folded_name("".join(words[start : start + size])), start)
    as_code = names_as_code(message[:8000])
    found = []
    for file, source in sources.items():
        names = map("".join, re.findall(r"(?m)\b(?:def|class) +(\w+)|^(\w+) *[:=]", source))
        if any(folded_name(name) in places for name in names):
            for one in file_definitions(file, source):
                owner, _, name = one.name.rpartition(".")
                is_word = len(name) > 2 and not name.startswith("__") and not is_test_file(file)
                if folded_name(name) in places and (name in as_code or is_word):
                    is_elsewhere = folded_name(owner or Path(file).stem) not in places
                    found.append(((name not in as_code, places[folded_name(name)], is_elsewhere), one))
    return [one for _, one in sorted(found)][:MAX_NAMED_DEFINITIONS]


def call_chain(message: str, sources: Mapping[str, str]) -> list[Definition]:
    """Functions that the message names and that call each other, with any one between them. The innermost is first."""

    def is_function(one: Definition) -> bool:
        return one.source.startswith("def") and "." not in one.name and not is_test_file(one.file)

    def calls(caller: Definition, callee: Definition) -> bool:
        return caller != callee and bool(re.search(rf"\b{callee.name}\(", caller.source.partition("\n")[2]))

    named = list(filter(is_function, definitions_named(message, sources)))
    if len(named) < 2:
        return []
    files = [file for file, source in sources.items() if any(f"{one.name}(" in source for one in named)]
    nearby = [one for file in files for one in file_definitions(file, sources[file]) if is_function(one)]
    found: dict[Definition, None] = {}
    for caller, callee in itertools.permutations(named, 2):
        between = [one for one in nearby if calls(caller, one) and calls(one, callee)]
        if between or calls(caller, callee):
            found |= dict.fromkeys([callee, *between, caller])
    graph = {one: [other for other in found if calls(one, other)] for one in found}
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError:
        return list(found)


def removed_definitions(file: str, before: str, sources: Mapping[str, str]) -> list[Definition]:
    """What the file defined and no longer offers, as it was. A class stands for its methods."""
    project = PythonProject(sources)
    module = project.module(module_of_path(file))
    if project.unparsed:
        return []
    old = {one.name: one for one in file_definitions(file, before)}
    gone = [name for name in old if not (module and offers_name(project, module, name))]
    return [old[name] for name in gone if name.rpartition(".")[0] not in gone]


def offers_name(project: PythonProject, module: NameScope, dotted: str) -> bool:
    """True too for what it now imports, or inherits."""
    owner, _, name = dotted.rpartition(".")
    if not owner:
        return name in module.bindings or bool(project.member(module, name))
    found = project.class_named(project.member(module, owner))
    return not found or bool(project.member(found, name))


def duplicated_functions(file: str, before: str, sources: Mapping[str, str]) -> list[Definition]:
    """For each function or class that the file has gained: those of the same name in other modules."""
    added = {name for name in definitions_in(sources.get(file, "")) - definitions_in(before) if "." not in name}
    added.discard("main")  # by convention, each script has its own
    return [
        one
        for other, source in sources.items()
        if other != file and not is_test_file(other) and not is_test_file(file) and any(n in source for n in added)
        for one in file_definitions(other, source)
        if one.name in added
    ]


def broken_callers(file: str, before: str, sources: Mapping[str, str]) -> list[BrokenCaller]:
    """The functions, in any file, that a change to this one breaks. `sources` is the project as it is now."""
    project, earlier = PythonProject(sources), PythonProject({**sources, file: before})
    callers: dict[Definition, str] = {}
    for call, reason in unfitting_calls(project, earlier, file):
        callers.setdefault(enclosing_definition(project, call), reason)
    for gone in removed_definitions(file, before, sources):
        for node in uses_of(earlier, gone):
            callers.setdefault(enclosing_definition(earlier, node), f"{gone.name} is gone from {file}")
    return [BrokenCaller(*pair) for pair in sorted(callers.items(), key=lambda pair: (pair[0].file, pair[0].line))]


def uses_of(project: PythonProject, definition: Definition) -> Iterator[ast.AST]:
    """In other files."""
    name, module = definition.name.rpartition(".")[2], module_of_path(definition.file)
    for node in list(project.nodes_with(name)):
        if name in (getattr(node, field, None) for field in ("id", "attr", "name")):
            symbol = project.refers_to(node) if project.around[node].module != module else None
            if symbol and symbol.dotted == ".".join([*module.split("/"), definition.name]).lstrip("."):
                yield node


def functions_of(project: PythonProject, file: str) -> dict[str, NameScope]:
    module = project.module(module_of_path(file))
    nodes = ast.walk(module.node) if module else ()
    return {project.opened_by[node].name: project.opened_by[node] for node in nodes if isinstance(node, DEF_NODES)}


def unfitting_calls(project: PythonProject, earlier: PythonProject, file: str) -> Iterator[tuple[ast.AST, str]]:
    old_functions = functions_of(earlier, file)
    for name, function in functions_of(project, file).items():
        new = function.node.args
        old = old_functions[name].node.args if name in old_functions else new
        if ast.dump(old) != ast.dump(new):
            for call, skipped in project.calls_of(function):
                if fault := call_fault(call, skipped, old, new):
                    yield call, f"{ast.unparse(call)} does not fit {name}({ast.unparse(new)}): {fault}"


def call_fault(call: ast.Call, skipped: int, old: ast.arguments, new: ast.arguments) -> str:
    """Why a call does not fit the new parameters. Empty if it does, or if * or ** hides what it passes."""
    named = [keyword.arg for keyword in call.keywords]
    if None in named or any(isinstance(argument, ast.Starred) for argument in call.args):
        return ""
    was, now = ([one.arg for one in [*arguments.posonlyargs, *arguments.args]] for arguments in (old, new))
    count = len(call.args) + skipped
    if count > len(now) and not new.vararg:
        return "it passes too many arguments"
    accepted = [one.arg for one in [*new.args, *new.kwonlyargs] if one.arg not in now[:count]]
    if unknown := [name for name in named if name in now[:count] or (name not in accepted and not new.kwarg)]:
        return f"it cannot pass {unknown[0]}="
    required = now[count : len(now) - len(new.defaults)]
    required += [one.arg for one, default in zip(new.kwonlyargs, new.kw_defaults, strict=True) if default is None]
    if missing := [name for name in required if name not in named]:
        return f"it does not pass {missing[0]}"
    for meant, receiver in zip(was[:count], now, strict=False):
        if meant != receiver and (meant in now or receiver in was):  # else the parameter was only renamed
            return f"what it passes for {meant} now goes to {receiver}"
    return ""


def enclosing_definition(project: PythonProject, node: Any) -> Definition:
    """The outermost function around a node, or else its statement."""
    file = project.paths[project.around[node].module]
    while not isinstance(project.parents[node], ast.Module | ast.ClassDef):
        node = project.parents[node]
    name = project.opened_by[node].name if isinstance(node, DEF_NODES) else ""
    return definition_at(file, project.sources[file], name, node)
