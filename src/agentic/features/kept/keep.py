"""From a task that is done to a kept one: the code that counted, the files that it reads, and its checks."""

import ast
import contextlib
import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from agentic.agents.checks.evidence import Evidence
from agentic.agents.checks.losses import damaged_files
from agentic.agents.work import Intent, Job
from agentic.app.open_session import OpenSession
from agentic.base.errors import AgenticError
from agentic.execution.python_exec import PythonExec
from agentic.session.kept.history import DoneWork
from agentic.session.kept.script import standalone_script
from agentic.session.kept.slicing import names_in, needed_code, read_names
from agentic.session.kept.store import InputShape, KeptTask
from agentic.session.kept.substitution import parsed_kept_code, table_name, text_literals
from agentic.session.task import StepRun
from agentic.workspace.python_source import is_test_file, parse_python, undefined_names
from agentic.workspace.survey import Survey

MOST_KEPT_INPUTS = 20


class Keeping(NamedTuple):
    task: KeptTask
    earlier_lines: int  # of its code, from earlier turns
    undefined: list[str]


def shape_of(tool: PythonExec, name: str) -> InputShape:
    shape = tool.ask_worker("shape", path=os.path.expanduser(name)).get("shape") or ()
    return {str(label): str(kind) for label, kind in shape}


def ready_names(tool: PythonExec, names: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Of the names that code finds ready: the imports, and the helpers."""
    reply = tool.ask_worker("origins", names=sorted(names))
    return dict(reply.get("imports", {})), dict(reply.get("helpers", {}))


def kept_job(request: str, files: Sequence[str]) -> Job:
    return Job(request, request, request, Intent("unstated"), Survey("", {}), tuple(files))


def with_echo(code: str, run: StepRun) -> str:
    """The worker prints a last expression. In the midst of other code, and in a script, that takes a print()."""
    tree = parse_python(code)
    last = tree.body[-1] if tree and tree.body else None
    if not (isinstance(last, ast.Expr) and run.printed) or (isinstance(last.value, ast.Call) and "print" in code):
        return code
    head, text, tail = code.rpartition(ast.get_source_segment(code, last) or "")
    return f"{head}print(({text})){tail}" if isinstance(last.value, ast.Tuple) else f"{head}print({text}){tail}"


class Keeper:
    def __init__(self, work: DoneWork, opened: OpenSession) -> None:
        self._work, self._tool, self._checkpoints = work, opened.tool, opened.checkpoints
        self._runs = [*work.earlier, *(run for step in work.steps for run in step)]

    def keep(self, name: str) -> Keeping:
        task, whole = self._work.task, self._counted()
        parts = self._parts(whole)
        while makers := self._makers("\n".join(parts), whole):
            parts = self._parts(whole := whole | makers)
        code, counted = "\n\n".join(filter(None, parts)), [self._runs[index] for index in sorted(whole)]
        named, made = self._files_named(code), {path for run in counted for path in self._created(run)}
        touched = {path for run in counted for path in run.written}
        outputs = [path for path in named if os.path.normpath(path) in made | touched and self._is_file(path)]
        given = [path for path in named if os.path.normpath(path) not in made][:MOST_KEPT_INPUTS]
        inputs = {
            path: self._shape_before(path, counted) if os.path.normpath(path) in touched else shape_of(self._tool, path)
            for path in given
        }
        checks = [("writes", path) for path in outputs] + [("may lose", path) for path in self._losses(counted, named)]
        checks += [("tests", path) for path in task.files if is_test_file(path) and path not in touched]
        checks += [("until", task.until)] if task.until else []
        request = f"{task.follows}\n{task.goal}".strip()
        earlier_lines = sum(len(part.splitlines()) for part in parts[: len(self._work.earlier)])
        undefined = undefined_names(code)
        imports, helpers = ready_names(self._tool, undefined)
        undefined -= {*imports, *helpers, *self._tool.functions, "exit", "quit"}
        return Keeping(KeptTask(name, request, code, inputs, checks), earlier_lines, sorted(undefined))

    def _counted(self) -> set[int]:
        """Each step's last run, and those that had effects. The others only looked."""
        counted, index = set(), len(self._work.earlier)
        for step in self._work.steps:
            for run in step:
                if not run.error and (run is step[-1] or run.before != run.after or run.irreversible):
                    counted.add(index)
                index += 1
        return counted

    def _parts(self, whole: set[int]) -> list[str]:
        trees = filter(None, (parse_python(run.code) for run in self._runs))
        imports, _ = ready_names(self._tool, {name for tree in trees for name in names_in(tree, ast.Load)})
        parts = needed_code(self._runs, whole, set(imports))
        own = {index for index in whole if index >= len(self._work.earlier)}
        return [with_echo(part, self._runs[index]) if index in own else part for index, part in enumerate(parts)]

    def _makers(self, code: str, whole: set[int]) -> set[int]:
        """Earlier runs that made a file which this code only reads, out of some other file."""
        written = {path for index in whole for path in self._runs[index].written}
        wanted = {os.path.normpath(path) for path in self._files_named(code)} - written
        makers = set()
        for index, run in reversed(list(enumerate(self._work.earlier))):
            if made := wanted.intersection(self._created(run)):
                wanted -= made
                if set(map(os.path.normpath, self._files_named(run.code))) - set(run.written):
                    makers.add(index)
        return makers - whole

    def _created(self, run: StepRun) -> Sequence[str]:
        with contextlib.suppress(AgenticError):  # its checkpoints have been collected
            return self._checkpoints.changes(run.before, run.after).created
        return run.written

    def _is_file(self, name: str) -> bool:
        return os.path.isfile(self._tool.workspace / os.path.expanduser(name))

    def _files_named(self, code: str) -> list[str]:
        """By a literal, or in a query by the name of their table. A file that the task moved away counts too."""
        tree = parse_python(code)
        texts = [text for text in (text_literals(tree) if tree else []) if 0 < len(text) < 300 and text.isprintable()]
        gone = {path for run in self._runs[len(self._work.earlier) :] for path in self._removed(run)}
        named = [text for text in texts if os.path.normpath(text) in gone or self._is_file(text)]
        if "query_files" in code:
            tables = {name.lower() for name in re.findall(r"(?i)\b(?:from|join)[\s`\"\\]+(\w+)", code)}
            tables -= {table_name(path).lower() for path in named}
            listed = sorted(os.listdir(self._tool.workspace)) if tables else []
            named += [path for path in listed if table_name(path).lower() in tables and self._is_file(path)]
        return list(dict.fromkeys(named))

    def _removed(self, run: StepRun) -> Sequence[str]:
        with contextlib.suppress(AgenticError):
            return self._checkpoints.changes(run.before, run.after).deleted
        return ()

    def _shape_before(self, path: str, counted: list[StepRun]) -> InputShape:
        """Of a file that the task edits in place, or moves away."""
        with contextlib.suppress(AgenticError, OSError):
            if data := self._checkpoints.read(counted[0].before, os.path.normpath(path)):
                copy = self._tool.input_folder() / f"kept-{os.path.basename(path)}"
                try:
                    copy.write_bytes(data)
                    return shape_of(self._tool, str(copy))
                finally:
                    copy.unlink(missing_ok=True)
        return {}

    def _losses(self, counted: list[StepRun], named: list[str]) -> list[str]:
        """The files that lost something when the user saw the task through. Those that it made are its own."""
        made = {path for run in counted for path in self._created(run)}
        lost = set(made)
        with contextlib.suppress(AgenticError):
            for run in counted:
                evidence = Evidence(kept_job("", named), [run], self._checkpoints, self._tool.table_change)
                lost |= damaged_files(evidence)
        spellings = {os.path.normpath(path): path for path in named}
        return sorted({spellings.get(path, "*") for path in lost if path in spellings or path not in made})


def exported_script(task: KeptTask, tool: PythonExec) -> tuple[str, list[str]]:
    """The script, and the names that it uses and cannot have, such as a function of an MCP server."""
    imports, helpers = ready_names(tool, read_names(parsed_kept_code(task)))
    missing = undefined_names(task.code) - {*imports, *helpers}
    return standalone_script(task, imports.values(), helpers), sorted(missing)
