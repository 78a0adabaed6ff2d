"""From a task that is done to a kept one: its programs, the files that they read, and its checks."""

import ast
import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from agentic.agents.checks.evidence import Evidence
from agentic.agents.checks.losses import damaged_files
from agentic.agents.work import Intent, Job
from agentic.app.open_session import OpenSession
from agentic.base.errors import AgenticError, UsageError
from agentic.execution.checkpoints.snapshot import folders_above
from agentic.execution.python_exec import PythonExec
from agentic.features.kept.history import DoneWork, last_topic, with_their_variables
from agentic.features.kept.store import InputShape, KeptTask
from agentic.features.kept.values import code_values, is_overwritten, mentions_of
from agentic.session.task import StepRun
from agentic.workspace.python_source import is_test_file, parse_python, undefined_names
from agentic.workspace.survey import Survey

MAX_KEPT_INPUTS = 20
MAX_KEPT_REQUESTS = 4


def shape_of(tool: PythonExec, name: str) -> InputShape:
    shape = tool.ask_worker("shape", path=os.path.expanduser(name)).get("shape") or ()
    return {str(label): str(kind) for label, kind in shape}


def ready_names(tool: PythonExec, names: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Of the names that code finds ready: the imports, and the helpers."""
    reply = tool.ask_worker("origins", names=sorted(names))
    return dict(reply.get("imports", {})), dict(reply.get("helpers", {}))


def kept_job(request: str, files: Sequence[str]) -> Job:
    return Job(request, request, request, Intent("unstated"), Survey("", {}), tuple(files))


def with_echo(code: str) -> str:
    """The worker prints a last expression. In the midst of other code, and in a script, that takes a print()."""
    last = tree.body[-1] if (tree := parse_python(code)) and tree.body else None
    if not isinstance(last, ast.Expr) or (isinstance(last.value, ast.Call) and "print" in code):
        return code
    head, _, tail = code.rpartition(ast.get_source_segment(code, last) or "")
    return f"{head}print({ast.unparse(last.value)}){tail}"


def silenced(code: str) -> str:
    context = ast.withitem(ast.parse("contextlib.redirect_stdout(io.StringIO())", mode="eval").body)
    block = ast.With([context], (parse_python(code) or ast.Module([], [])).body, lineno=1)
    return f"import contextlib, io\n{ast.unparse(block)}"


class Keeper:
    def __init__(self, works: Sequence[DoneWork], opened: OpenSession, only_last: bool) -> None:
        self._works, self._tool, self._checkpoints = works, opened.tool, opened.checkpoints
        self.chosen, self.left_out = [works[-1]], list[DoneWork]()
        asked_about: set[str] = set()  # a question on a file closes the work on it that went before
        for work in reversed(last_topic(works)[:-1] if works[-1].changes_files and not only_last else ()):
            if not work.changes_files:
                asked_about.update(work.read)
            elif work.code:
                (self.chosen if self._is_built_on(work, asked_about) else self.left_out).insert(0, work)

    def _is_built_on(self, work: DoneWork, closed: set[str]) -> bool:
        """Whether a later task uses a file as this one left it."""
        if work.request == self.chosen[0].request:  # it was tried again
            return False
        created, changed, _ = self._changes([work])
        left = {path.rstrip("/") for path in created | changed} - closed
        for later in self.chosen:
            used = set(later.read).union(*self._changes([later]))
            used.update(folder for path in list(used) for folder in folders_above(path))
            values = code_values(later.tree)
            left = {path for path in left if not is_overwritten(path, values)}
            if left & used or any(mentions_of(path, values) for path in left):
                return True
        return False

    def _is_made_anew(self, path: str) -> bool:
        """By the first task that names it."""
        each = (code_values(work.tree) for work in self.chosen)
        return is_overwritten(path, next((values for values in each if mentions_of(path, values)), []))

    def _request(self, files: Sequence[str]) -> str:
        """A follow-up says little alone, so the requests before it come along, back to one that names a file."""
        requests = [work.request for work in self.chosen]
        topic = last_topic(self._works[: self._works.index(self.chosen[0]) + 1])
        for work in reversed(topic[-MAX_KEPT_REQUESTS:-1]):
            if not any(PurePath(path).stem.lower() in requests[0].lower() for path in files):
                requests.insert(0, work.request)
        return "\n".join(dict.fromkeys(requests))

    def _changes(self, works: Iterable[DoneWork]) -> tuple[set[str], set[str], set[str]]:
        """The files that they created, changed and deleted."""
        created, changed, deleted = set[str](), set[str](), set[str]()
        for work in works:
            try:
                for changes in (self._checkpoints.changes(*span) for span in work.spans):
                    created.update(set(changes.created) - deleted)
                    changed.update(changes.changed, deleted.intersection(changes.created))
                    deleted.update(changes.deleted)
            except AgenticError:  # its checkpoints have been collected
                changed.update(path for step in work.steps for path in step.written)
        return created, changed - created, deleted - created

    def keep(self, name: str) -> KeptTask:
        last, task = self._works[-1].task, KeptTask(name, "", self._program())
        created, changed, deleted = self._changes(self.chosen)
        values, written = code_values(task.tree()), created | changed
        read = [path for work in self.chosen for path in work.read]
        texts = [value.text for value in values if value.kind == "text" and len(value.text) < 300]
        named = [text for text in texts if os.path.normpath(text) in deleted or self._is_file(text)]
        by_table = {path for path in [*read, *written] if mentions_of(path, values) and self._is_file(path)}
        paths = {os.path.normpath(path): path for path in [*sorted(by_table), *named]}
        outputs = [path for normal, path in paths.items() if normal in written or self._is_made_anew(path)]
        inputs = [path for normal, path in paths.items() if normal not in created and not self._is_made_anew(path)]
        task.request = self._request(list(paths))
        for path in inputs[:MAX_KEPT_INPUTS]:
            is_touched = os.path.normpath(path) in changed | deleted
            task.inputs[path] = self._shape_before(path) if is_touched else shape_of(self._tool, path)
        stored = self._tool.readings.all()
        for path in dict.fromkeys([*inputs, *read]):
            if chosen := stored.get(os.path.realpath(self._tool.workspace / os.path.expanduser(path))):
                task.readings[path] = chosen
        lost = {paths.get(path, "*") for path in self._damaged() - created}
        lost.update(path for path in outputs if path not in inputs)  # the next run replaces what this one made
        task.checks += [("writes", path) for path in outputs if self._is_file(path)]
        task.checks += [("may lose", path) for path in sorted(lost)]
        task.checks += [("tests", path) for path in last.files if is_test_file(path) and path not in written]
        task.checks += [("until", last.until)] if last.until else []
        return task

    def _program(self) -> str:
        """What the earlier tasks printed is not this one's result."""
        tool, nodes = self._tool, [node for work in self._works for node in ast.walk(work.tree)]
        names = [node for node in nodes if isinstance(node, ast.Name)]
        imports, helpers = ready_names(tool, {name.id for name in names})
        assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        self.chosen = with_their_variables(self._works, self.chosen, {*imports, *helpers} - assigned)
        parts = [silenced(work.code) if "print" in work.code else work.code for work in self.chosen[:-1]]
        parts += [with_echo(step.code) if step.kind == "answer" else step.code for step in self.chosen[-1].steps]
        code = "\n\n".join(part.strip("\n") for part in parts if part)
        offered = {*imports, *helpers, *tool.functions, "ask_model", "web_search", "exit", "quit"}
        if undefined := ", ".join(sorted(undefined_names(code) - offered)[:5]):
            cause = f"The code takes {undefined} from a run that failed or was taken back."
            raise UsageError(cause, "Ask for the whole task in one message, then /keep.")
        return code

    def _is_file(self, name: str) -> bool:
        return os.path.isfile(self._tool.workspace / os.path.expanduser(name)) if name.isprintable() else False

    def _shape_before(self, path: str) -> InputShape:
        """Of a file that the task edits in place, or moves away."""
        starts = [span[0] for work in self.chosen for span in work.spans]
        with contextlib.suppress(AgenticError, OSError):
            if starts and (data := self._checkpoints.read(starts[0], os.path.normpath(path))):
                copy = self._tool.input_folder() / f"kept-{os.path.basename(path)}"
                try:
                    copy.write_bytes(data)
                    return shape_of(self._tool, str(copy))
                finally:
                    copy.unlink(missing_ok=True)
        return {}

    def _damaged(self) -> set[str]:
        """The files that lost something when the user saw the task through."""
        lost: set[str] = set()
        with contextlib.suppress(AgenticError):
            for span in (span for work in self.chosen for span in work.spans):
                runs = [StepRun("", *span)]
                lost |= damaged_files(Evidence(kept_job("", ()), runs, self._checkpoints, self._tool.table_change))
        return lost
