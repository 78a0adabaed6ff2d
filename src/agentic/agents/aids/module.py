"""Changing Python source: the program finds the places, and the model writes one function at a time.

A small model writes a function far better than it writes code that writes it. A block is saved only when its first
line is a comment with the module's name.
"""

import ast
import re
import sys
from collections.abc import Callable, Iterator, Mapping

from agentic.agents.aids.fronts import MODULE_FRONT
from agentic.agents.prompts import (
    ASK_FOR_CALLER,
    ASK_FOR_FUNCTION,
    ASK_FOR_FUNCTIONS,
    ASK_FOR_MODULE,
    ASK_FOR_USE,
    TASK_HEADING,
)
from agentic.agents.work import Approach, Attempt, Job
from agentic.base.text import decode_text
from agentic.execution.checkpoints.store import Checkpoints
from agentic.model.reply import fenced
from agentic.workspace.definitions import (
    Definition,
    broken_callers,
    definitions_named,
    file_definitions,
    python_sources,
)
from agentic.workspace.python_source import definitions_in, is_test_file, parse_python, string_literal, undefined_names

MAX_CALLER_STEPS = 6
UNDEFINED_NAME = r"ImportError|AttributeError: module"
DEFINITION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
Sources = Mapping[str, str]


def module_approach(path: str, sources: Sources, job: Job, facts: tuple[str, ...], task: str) -> Approach:
    is_whole = not definitions_in(sources.get(path, ""))

    def to_python(block: str) -> str:
        heading, _, code = block.partition("\n")
        if heading.strip() != f"# {path}" or not parse_python(code := code.strip("\n")):
            return block
        if is_whole:
            return saving_whole(path, with_missing_imports(code, path, {**sources, path: ""}))
        return saving_definitions(path, code, sources, job.files) or block

    request = (ASK_FOR_MODULE if is_whole else ASK_FOR_FUNCTION).format(path=path)
    opening = f"```python\n# {path}\n"
    if job.test_failure and not is_whole and not re.search(UNDEFINED_NAME, job.test_failure):
        opening += "# The fault is that"  # unless it names that first, a small model copies the function out
    return Approach("module", f"{task}\n{request}", facts, MODULE_FRONT.messages(), (), opening, to_python=to_python)


def chain_approach(chain: list[Definition], sources: Sources, task: str) -> Approach:
    """Asked for one of several functions that call each other, a small model leaves the others out of step."""
    chain = chain[::-1]  # the caller first, so that what it hands down is in view when the others are written
    files = tuple(one.file for one in chain)

    def to_python(block: str) -> str:
        return saving_definitions(files[0], block, sources, files) or block

    facts = (fenced("\n\n\n".join(one.source for one in chain)),)
    task, opening = f"{task}\n{ASK_FOR_FUNCTIONS}", f"```python\ndef {chain[0].name}("
    return Approach("module", task, facts, MODULE_FRONT.messages(), (), opening, to_python=to_python)


def symbols_named(request: str, sources: Sources) -> str:
    """As rename_symbol takes them. Shown only file names, a small model renames a file."""
    names = []
    for one in definitions_named(request, sources):
        module = one.file.rpartition("/")[2].removesuffix(".py")
        if "." in one.name:
            names.append(f"method {one.name}")
        else:
            names.append(f"{'class' if one.source.startswith('class') else 'function'} {module}.{one.name}")
    return f"Defined: {', '.join(names)}" if names else ""


def approaches_for_callers(
    job: Job, attempt: Attempt, checkpoints: Checkpoints, is_to_be_used: Callable[[], bool]
) -> Iterator[Approach]:
    """One for each function that has to follow the change. Each is made when the one before it has been applied."""
    changed = [name for name in checkpoints.changes(*attempt.span).changed if name.endswith(".py")]
    before = {name: decode_text(checkpoints.read(attempt.span[0], name) or b"") for name in changed}
    done: set[tuple[str, str]] = set()
    for _ in range(MAX_CALLER_STEPS):
        sources = python_sources(checkpoints.workspace, job.survey.paths)
        new = [one for name in before for one in file_definitions(name, sources.get(name, ""))]
        new = [
            one for one in new if one.source not in before[one.file] and one.source.startswith(("def", "async", "@"))
        ]
        waiting = [one.caller for name in before for one in broken_callers(name, before[name], sources)]
        waiting += [*outgrown_callees(new, sources), *named_callers(job, new, before, sources)]
        request = ASK_FOR_CALLER
        if (unused := unused_function(new, before, sources)) and not (done or waiting):
            waiting, request = meant_to_call(job, new, before, sources, is_to_be_used), ASK_FOR_USE
        waiting = [one for one in waiting if one.name and not is_test_file(one.file) and one[:2] not in done]
        if not waiting:
            return
        done.add((caller := waiting[0])[:2])
        facts = [f"{one.file} now has:\n{one.source}" for one in new[:2] if one[:2] != caller[:2]]
        task = f"{TASK_HEADING.format(task=job.text)}\n{request.format(name=caller.name, added=unused)}"
        yield module_approach(caller.file, sources, job, (*facts, f"{caller.file} has:\n{caller.source}"), task)
        before.setdefault(caller.file, sources[caller.file])


def outgrown_callees(new: list[Definition], sources: Sources) -> Iterator[Definition]:
    """The project's functions that changed code now passes an argument which they do not take."""
    trees = filter(None, (parse_python(one.source) for one in new))
    for call in (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)):
        name = ast.unparse(call.func).rpartition(".")[2]
        files = [file for file, source in sources.items() if f"def {name}(" in source]
        found = [one for file in files for one in file_definitions(file, sources[file]) if one.name == name]
        tree = parse_python(found[0].source) if len(found) == 1 else None
        if tree and isinstance(function := tree.body[0], ast.FunctionDef) and is_overfull(call, function.args):
            yield found[0]


def is_overfull(call: ast.Call, parameters: ast.arguments) -> bool:
    names = {one.arg for one in [*parameters.args, *parameters.kwonlyargs]}
    has_too_many = len(call.args) > len(parameters.posonlyargs) + len(parameters.args) and not parameters.vararg
    return has_too_many or (not parameters.kwarg and any(one.arg and one.arg not in names for one in call.keywords))


def named_callers(job: Job, new: list[Definition], before: Sources, sources: Sources) -> list[Definition]:
    """Unchanged functions that the request names, and that call one whose first line has changed."""
    altered = [one.name for one in new if one.source.partition("\n")[0] not in before[one.file]]
    calls = [rf"\b{re.escape(name.rpartition('.')[2])}\(" for name in altered]
    named = [one for one in definitions_named(job.request, sources) if one.source.startswith("def") and one not in new]
    return [one for one in named if any(re.search(call, one.source) for call in calls)]


def unused_function(new: list[Definition], before: Sources, sources: Sources) -> str:
    added = [one.name for one in new if one.name not in definitions_in(before[one.file])]
    text = "\n".join(source for path, source in sources.items() if not is_test_file(path))
    return next((name for name in added if len(re.findall(rf"\b{re.escape(name)}\b", text)) == 1), "")


def meant_to_call(
    job: Job, new: list[Definition], before: Sources, sources: Sources, is_to_be_used: Callable[[], bool]
) -> list[Definition]:
    """Which function is to call one that was added: the one that the request points to, or the module's only user."""
    named = [one for one in definitions_named(job.request, sources) if one.source.startswith("def") and one not in new]
    named = [one for one in named if not any(one.name in other.source for other in new)]
    others = [file for file in sources if file not in before and not is_test_file(file)]
    if elsewhere := [one for one in named if one.file in others]:
        return elsewhere[:1]
    if len(in_focus := functions_of_files([file for file in others if file in job.files], sources)) == 1:
        return in_focus
    users = [file for file in others for path in before if imports_module(sources[file], path)]
    if len(candidates := functions_of_files(users, sources)) != 1:
        candidates = named[:1]  # a word of the request is often a function's name by chance
    return candidates if candidates and is_to_be_used() else []


def functions_of_files(files: list[str], sources: Sources) -> list[Definition]:
    return [one for file in files for one in file_definitions(file, sources[file]) if one.source.startswith("def")]


def with_missing_imports(code: str, path: str, sources: Sources) -> str:
    """A module has none of the worker's ready names. It imports the standard modules and the functions that it uses."""
    lines = []
    for name in sorted(undefined_names(f"{sources.get(path, '')}\n{code}")):
        owners = [other for other in sources if other != path and name in definitions_in(sources[other])]
        if name in sys.stdlib_module_names and f"{name}." in code:
            lines.append(f"import {name}\n")
        elif len(owners) == 1:
            module = owners[0].removesuffix(".py").removeprefix("src/").removesuffix("/__init__").replace("/", ".")
            lines.append(f"from {module} import {name}\n")
    return "".join(lines) + code


def saving_whole(path: str, code: str) -> str:
    """Without the asserts that follow its definitions: they are checks, and no part of the module."""
    lines, tree = code.split("\n"), parse_python(code)
    for node in reversed(tree.body if tree and definitions_in(code) else []):
        if isinstance(node, ast.Assert):
            del lines[node.lineno - 1 : node.end_lineno]
    text = re.sub(r"(?:\n+#[^\n]*)+$", "", "\n".join(lines).rstrip())
    folder = f"os.makedirs({path.rpartition('/')[0]!r}, exist_ok=True)\n" if "/" in path else ""
    return f"{folder}Path({path!r}).write_text({string_literal(text)}, encoding='utf-8');"


def saving_definitions(path: str, code: str, sources: Sources, in_focus: tuple[str, ...]) -> str:
    """Each definition goes where one of its name lives, and a new one into `path`, with its imports and constants."""
    by_file: dict[str, list[str]] = {}
    for name, source in module_parts(code):
        homes = [one for one in [path, *in_focus] if name and name in definitions_in(sources.get(one, ""))]
        home = homes[0] if homes else path
        if source not in sources[home] and not imports_module(source, home):
            by_file.setdefault(home, []).append(source)
    after = {**sources, **{file: "\n".join([sources[file], *parts]) for file, parts in by_file.items()}}
    texts = {file: with_missing_imports("\n".join(parts), file, after) for file, parts in by_file.items()}
    saved = {file: text for file, text in texts.items() if definitions_in(text)}
    return "\n".join(f"replace_function({file!r}, {string_literal(text)})" for file, text in saved.items())


def saving_bare_functions(path: str, sources: Sources, code: str) -> str:
    """Asked for code that changes a module, a model may give the function itself, which would only be defined."""
    tree = parse_python(code)
    if tree and all(isinstance(node, (*DEFINITION_NODES, ast.Import, ast.ImportFrom)) for node in tree.body):
        return saving_definitions(path, code, sources, ()) or code
    return code


def module_parts(code: str) -> Iterator[tuple[str, str]]:
    """Imports, constants and definitions, the last with their names. The rest is the model trying them out."""
    lines, tree = code.split("\n"), parse_python(code)
    body = tree.body if tree else []
    last = max((index for index, node in enumerate(body) if isinstance(node, DEFINITION_NODES)), default=-1)
    for node in body[: last + 1]:
        start, name = (
            min(part.lineno for part in [node, *getattr(node, "decorator_list", ())]),
            getattr(node, "name", ""),
        )
        is_kept = isinstance(node, (*DEFINITION_NODES, ast.Assign, ast.Import, ast.ImportFrom))
        if is_kept and not name.lower().startswith("test"):
            yield name, "\n".join(lines[start - 1 : node.end_lineno])


def imports_module(source: str, path: str) -> bool:
    stem = re.escape(path.rpartition("/")[2].removesuffix(".py"))
    return re.search(rf"(?m)^(?:from|import) (?:[\w.]* import )?[\w.]*\b{stem}\b", source) is not None
