"""One run of code, from a clean start to a report."""

from __future__ import annotations

import ast
import contextlib
import gc
import io
import linecache
import os
import re
import signal
import sys
import traceback
import weakref
from typing import Any

from agentic.base.paths import composed, stored_spelling
from worker.helpers.figures import FigureKeeper
from worker.run.background import has_children, helper_processes, outlasting_threads, stop_pools_and_timers
from worker.run.channel import Channel
from worker.run.facts import RUN_FACTS, UnsureReading
from worker.run.fresh import FreshModules, is_workspace_source
from worker.run.hints import hint_for
from worker.run.namespace import Namespace
from worker.run.observer import Observer
from worker.text.decoding import ASSUMED_ENCODINGS, confirm_used_encodings
from worker.text.reading import saved_text

SHOWN_FRAMES = 6
# A model would take what these return for a result.
UNECHOED_CALLS = (
    "write", "write_text", "write_bytes", "writerow", "replace_text",
    "move_files", "copy_files", "rename_files", "delete_files", "sort_by_type",
)  # fmt: skip
WRITABLE_FILE_TYPES = frozenset((io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom))


class Runner:
    def __init__(self, workspace: str, names: Namespace, channel: Channel, observer: Observer) -> None:
        self.workspace, self.names, self.channel, self.observer = workspace, names, channel, observer
        self.sources: dict[str, str] = {}  # by the file name that tracebacks show
        self.modules = FreshModules(workspace)
        self.open_files: weakref.WeakSet[Any] = weakref.WeakSet()
        self.figures = FigureKeeper(workspace)
        self.running = False
        observer.on_write = lambda path: self.modules.forget() if path in self.modules.stamps else None
        names.give(__file__=os.path.join(workspace, "script.py"))
        self.catch_interrupts()

    def catch_interrupts(self) -> None:
        def interrupt(*_: object) -> None:
            if self.running:  # at any other time it would break our own work
                raise KeyboardInterrupt

        signal.signal(getattr(signal, "SIGBREAK", signal.SIGINT), interrupt)

    def register(self, code: str) -> str:
        """Give code a file name, under which tracebacks and inspect find its lines."""
        name = f"<run {len(self.sources) + 1}>"
        self.sources[name] = code
        linecache.cache[name] = (len(code), None, io.StringIO(code, None).readlines(), name)
        return name

    def run(self, code: str, functions: dict[str, str], guarded: list[str], grace: float) -> dict[str, Any]:
        RUN_FACTS.clear()
        self.channel.accented_output.clear()
        self.names.give(**{name: self.channel.stand_in(name, doc) for name, doc in functions.items()})
        self.observer.begin(guarded)
        failure = None
        try:
            try:
                self.running = self.channel.open_for_calls = self.observer.watching = True
                with self.figures.saving():
                    self.execute(code)
            finally:
                self.running = False
        except BaseException as error:
            failure = None if isinstance(error, SystemExit) and error.code in (None, 0) else error
        if os.getpid() != self.channel.owner:  # a forked copy must not answer as well
            self.channel.reset_streams()
            os._exit(failure is not None)
        threads = outlasting_threads(0 if failure else grace, self.is_models)
        stop_pools_and_timers()
        self.tidy()
        failure = self.encoding_doubt(code, failure) or failure
        if failure is not None:
            self.observer.note_denial(failure)
        explained = self.explain(failure) if failure is not None else {}
        failure = None  # lets go of the frames, and so closes their files
        left = {"threads": threads, "children": has_children(), "helpers": helper_processes()}
        return {**explained, **self.observer.account(), **left, "facts": RUN_FACTS, "variables": self.names.describe()}

    def execute(self, code: str) -> None:
        sys.argv = ["script.py"]
        name = self.register(code)
        tree = ast.parse(code, name)
        respell_paths(tree)
        self.modules.refresh()
        self.modules.rebind(self.names, self.names.supply(tree))
        if "multiprocessing" in code or "ProcessPool" in code:
            prefer_forking()
        last = tree.body[-1] if tree.body else None
        if isinstance(last, ast.Expr):
            tree.body.pop()
            echo = compile(ast.Expression(last.value), name, "eval", dont_inherit=True)
        exec(compile(tree, name, "exec", dont_inherit=True), self.names.values)
        if isinstance(last, ast.Expr) and (value := eval(echo, self.names.values)) is not None:
            called = getattr(last.value, "func", None)
            if getattr(called, "attr", getattr(called, "id", "")) not in UNECHOED_CALLS:
                print(repr(value))

    def encoding_doubt(self, code: str, failure: BaseException | None) -> UnsureReading | None:
        """The question about a file whose assumed code page bears on what the run gave."""
        if not ASSUMED_ENCODINGS or isinstance(failure, (UnsureReading, KeyboardInterrupt)):
            return None
        produced = [self.channel.accented_output.decode("utf-8", "ignore")]
        produced += map(saved_text, sorted(self.observer.written)[:20])
        try:
            confirm_used_encodings(code, " ".join(produced), self.observer.written)
        except UnsureReading as doubt:
            return doubt
        return None

    def tidy(self) -> None:
        self.channel.open_for_calls = self.observer.watching = False
        with self.channel.calling:  # another thread may be waiting for its answer
            self.channel.reset_streams()
        self.catch_interrupts()
        self.modules.note_others()
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 200))
        if self.observer.opened_for_writing:
            self.open_files.update(item for item in gc.get_objects() if type(item) in WRITABLE_FILE_TYPES)
        for file in list(self.open_files):
            with contextlib.suppress(OSError, ValueError, RuntimeError):
                file.flush()

    def explain(self, error: BaseException) -> dict[str, str]:
        """Print a traceback of the model's own lines, and name the error."""
        frames = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if self.is_models(frame)]
        places = [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames]
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            places.append((error.filename, error.lineno, "<module>"))
        lines = ["Traceback (most recent call last):"] if places else []
        for file, number, function in list({place[:2]: place for place in places}.values())[-SHOWN_FRAMES:]:
            linecache.checkcache(file)
            where = "" if function.startswith("<") else f", in {function}"
            lines.append(f'  File "{file.replace(self.workspace + os.sep, "")}", line {number}{where}')
            lines.append(f"    {linecache.getline(file, number).strip()[:200]}")
        summary, hint = summarise_error(error), ""
        print(*lines, summary[:2000], sep="\n", flush=True)
        with contextlib.suppress(Exception):  # a hint is a courtesy
            scope = {**self.names.values, **frames[-1][0].f_globals, **frames[-1][0].f_locals} if frames else {}
            hint = hint_for(error, linecache.getline(*places[-1][:2]) if places else "", scope)
        return {"error": summary[:2000], "hint": hint}

    def is_models(self, frame: Any) -> bool:
        file = frame.f_code.co_filename
        return file in self.sources or (not file.startswith("<") and is_workspace_source(file, self.workspace))


def respell_paths(tree: ast.AST) -> None:
    """Give the names of existing files their accents as stored, since open() would take them for other files."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and re.search(r"/|\.\w+$", node.value):
            stored = stored_spelling(node.value) if len(node.value) < 500 else node.value
            if composed(stored) == composed(node.value):  # not where slashes were tidied
                node.value = stored


def summarise_error(error: BaseException) -> str:
    try:
        message = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        message = ""
    message = re.sub("<run [0-9]+>", "the code", message)
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def prefer_forking() -> None:
    """A process that is spawned afresh could not find functions that exist only in our memory."""
    if hasattr(os, "fork"):
        context: Any = __import__("multiprocessing.context").context._default_context
        context._default_context = context.get_context("fork")
