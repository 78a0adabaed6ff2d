"""python_exec, the only tool: runs code in a confined worker that keeps its variables."""

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from agentic.base.config import Config
from agentic.base.errors import AgenticError, UsageError
from agentic.base.events import EventBus
from agentic.base.files import storing, write_atomic
from agentic.base.home import Home
from agentic.base.text import one_line
from agentic.execution.countdown import Countdown
from agentic.execution.effects import open_effect_log
from agentic.execution.functions import OFFERED_FUNCTION_LINES, OutsideFunction, OutsideFunctions
from agentic.execution.masking import mask_secret_files, secret_files_read
from agentic.execution.outside_text import OutsideText
from agentic.execution.policy import (
    Grant,
    SandboxPolicy,
    check_workspace,
    checked_grant,
    environment_without_secrets,
    find_interpreter,
    resolve_fully,
)
from agentic.execution.process import CapturedOutput, WorkerGone, WorkerProcess
from agentic.execution.readings import ReadingStore
from agentic.execution.run import LEFTOVER_GRACE_SECONDS, WorkerRun, strings_in
from agentic.execution.sandbox import SandboxRules, SandboxStatus
from agentic.execution.tool import ToolResult

MAX_COMPARED_TABLE_BYTES = 4_000_000
WORKER_PATIENCE_SECONDS = 60  # for a start, and for requests that run none of the model's code


class PythonExec:
    """Constructing it starts nothing. The worker starts on first use, and again after it died."""

    name = "python_exec"
    description = "Runs Python in the workspace. Variables are kept between runs."

    def __init__(
        self,
        workspace: Path,
        home: Home,
        config: Config,
        bus: EventBus,
        policy: SandboxPolicy,
        input_folder: Path | None = None,
    ) -> None:
        self.workspace, self.home, self.config, self.bus = resolve_fully(workspace), home, config, bus
        if policy.enabled:
            check_workspace(self.workspace, home)
        elif policy.read_only:
            raise UsageError("--read-only needs the sandbox.", "Leave out --no-sandbox.")
        policy.grants[:] = [checked_grant(grant, self.workspace, home) for grant in policy.grants if policy.enabled]
        self.policy = policy
        self.rules = SandboxRules(self.workspace, home, policy, input_folder)
        self.functions = OutsideFunctions()
        self.outside_text = OutsideText()
        self.readings = ReadingStore(home.traces / "readings.json")
        self._offered = OutsideFunctions()  # our own; one of the user's with the same name takes its place
        self.last_result = ToolResult(True)  # also set when run() ends in KeyboardInterrupt
        self.end_stamp: Path | None = None  # touched once code can write no more, even if we were killed first
        self.check_for_stop: Callable[[], None] = lambda: None  # called while code runs; it may raise Stopped
        self._worker: WorkerProcess | None = None
        self._probe: dict[str, Any] = {}
        self._lock = threading.RLock()
        self._requests = 0
        self._secret_files: dict[str, None] = {}  # that code has read, and so may still hold in a variable
        self._typed: list[Path] = []  # those that the worker was started with
        self._announced = False  # whether the worker knows all of self.functions
        self._marked: list[str] = []
        self._note = ""  # about a restart, for the model's next observation

    def start(self) -> None:
        """Warm up in the background. A failure is met again, and reported, on first use."""

        def warm_up() -> None:
            with self._lock, contextlib.suppress(AgenticError):
                started.set()
                self._running_worker()

        started = threading.Event()
        threading.Thread(target=warm_up, daemon=True).start()
        started.wait()  # so that a close() right after this cannot come first

    def close(self) -> None:
        with self._lock:
            self._stop_worker()

    def run(self, code: str, limit: int, guarded: Iterable[str] = ()) -> ToolResult:
        """Run code, streaming `output` events. Ctrl-C stops the code and is then raised again.

        `guarded` are files and folders of the workspace whose contents the code may not remove or overwrite.
        """
        with self._lock:
            self.last_result = result = ToolResult(False)
            self._open_typed_paths()
            worker, began = self._running_worker(), time.monotonic()
            output = CapturedOutput(limit, lambda text: self.bus.emit("output", text=text))
            output.add(self._note.encode())
            outside = OutsideFunctions({**self._offered, **self.functions})
            functions = {} if self._announced else {name: added.line() for name, added in outside.items()}
            self._note, self._announced = "", True
            paths = [str(self.workspace / path) for path in guarded]
            try:
                worker.begin_run(paths)
            except BaseException:  # the launcher's answer would be taken for the next one
                self._lose_worker()
                raise
            terms = {"guarded": paths, "grace": LEFTOVER_GRACE_SECONDS}
            self._send(worker, "run", code=code, functions=functions, **terms)
            run = WorkerRun(worker, self._requests, output, result)
            try:
                run.follow(self.config.python_exec_timeout, outside, self.check_for_stop)
            except TimeoutError:
                result.timed_out = True
                run.interrupt()
            except BaseException:
                result.interrupted = True
                run.interrupt()
                raise
            finally:
                result.seconds = time.monotonic() - began
                self._conclude(run)
            return result

    def missing_modules(self, names: Iterable[str]) -> list[str]:
        return strings_in(self.ask_worker("missing", names=list(names)).get("names"))

    def install_command(self, package: str) -> list[str]:
        """The command that would install a package where code can import it. Nothing is run."""
        return strings_in(self.ask_worker("install_command", package=package).get("command"))

    def defined_names(self) -> set[str]:
        """The worker's globals, with the names that it supplies on demand."""
        return set(strings_in(self.ask_worker("names").get("names"))) | {*self._offered, *self.functions}

    def mark(self) -> None:
        """Note the variables as they are, for rewind()."""
        self._marked = strings_in(self.ask_worker("mark").get("names"))

    def rewind(self) -> list[str]:
        """Put the variables back to the mark. Returns the names of those that could not be."""
        lost = self.ask_worker("rewind").get("lost")
        return self._marked if lost is None else strings_in(lost)

    def save_state(self, path: Path) -> None:
        """Write plain data, imports and function definitions as JSON. With no worker there is nothing newer."""
        if self._worker and (state := self.ask_worker("save").get("state")):
            write_atomic(path, json.dumps(state))

    def restore_state(self, path: Path) -> tuple[list[str], list[str]]:
        """Returns the names that came back, and those that did not."""
        try:
            state = json.loads(path.read_bytes())
        except FileNotFoundError:
            return [], []
        except (OSError, ValueError, RecursionError):
            self.bus.warn(f"The variables saved in {path} are unreadable, so none came back.")
            return [], []
        reply = self.ask_worker("restore", state=state)
        self._secret_files.update(dict.fromkeys(secret_files_read((), self.workspace, has_unseen_reads=True)))
        return strings_in(reply.get("returned")), strings_in(reply.get("lost"))

    def restart(self) -> list[str]:
        """Apply the present policy and settings, carrying over what can be. Returns the names that were lost."""
        with self._lock:
            state = self.ask_worker("save").get("state") if self._worker else None
            self._stop_worker()
            if not state:
                return []
            lost = strings_in(self.ask_worker("restore", state=state).get("lost"))
            self.mark()
            if lost:
                self._note += f"[Python restarted. No longer defined: {one_line(', '.join(lost), 200)}]\n"
            return lost

    def grant(self, grant: Grant) -> list[str]:
        """Widen the sandbox, which takes a new worker. Returns the names of variables that were lost."""
        if not self.policy.enabled or (grant := checked_grant(grant, self.workspace, self.home)) in self.policy.grants:
            return []
        self.policy.grants.append(grant)
        return self.restart()

    def admit(self, text: str) -> None:
        """Let code read the paths that the user typed. Never pass a model's or a file's words."""
        self.rules.admit(text)
        self._open_typed_paths()

    def _open_typed_paths(self) -> None:
        """Another tool with the same policy may have admitted them."""
        with self._lock:
            if self._worker and self._typed != self.policy.typed:
                self.restart()

    def can_read(self, path: str | Path) -> bool:
        return self.rules.can_read(path)

    def input_folder(self) -> Path:
        """Where large or piped input is saved. Code can read it, but not change it."""
        with storing(self.rules.input_folder):
            self.rules.input_folder.mkdir(0o700, parents=True, exist_ok=True)
        return self.rules.input_folder

    def interpreter(self) -> Path:
        return find_interpreter(self.config.python, self.workspace)

    def sandbox(self) -> SandboxStatus:
        if self.policy.enabled:
            self._running_worker()
        return self.rules.status(self._probe)

    def sees_every_write(self) -> bool:
        """Whether the launcher judges the calls of all processes. On Linux nothing else refuses a chmod."""
        return self.sandbox().holds and sys.platform == "linux" and "metadata" in self._probe["blocked"]

    def describe_file(self, path: str | Path, max_chars: int = 600) -> str:
        """A file's size, shape and head. The worker reads it, so the sandbox's rules and caps apply."""
        reply = self.ask_worker("describe", path=str(path), most=max_chars) if self.can_read(path) else {}
        return str(reply.get("text", ""))[: max_chars + 200]

    def outline_tables(self, paths: list[str], task: str) -> Any:
        """The files' tables as SQL sees them. None if they cannot be read as tables."""
        return (
            self.ask_worker("tables", paths=paths, task=task[:2000]).get("tables")
            if all(map(self.can_read, paths))
            else None
        )

    def table_change(self, name: str, before: bytes, after: bytes) -> dict[str, Any]:
        """How a table's rows and columns differ between two versions. Empty for other files, and for large ones."""
        import base64

        if max(len(before), len(after)) > MAX_COMPARED_TABLE_BYTES:
            return {}
        old, new = (base64.b64encode(data).decode() for data in (before, after))
        change = self.ask_worker("table_change", name=name, before=old, after=new).get("change")
        return change if isinstance(change, dict) else {}

    def helpers(self) -> list[str]:
        """A line about each helper function."""
        return [*strings_in(self.ask_worker("helpers").get("lines")), *OFFERED_FUNCTION_LINES]

    def add_function(self, name: str, function: Callable[..., Any], signature: str = "", doc: str = "") -> None:
        """Let code call a function that runs in this process, outside the sandbox. Values travel as JSON."""
        self.functions.add(name, function, signature, doc)
        self._announced = False

    def offer_function(self, function: Callable[..., Any], harmless: bool = False) -> None:
        """As add_function, for one of the program's own."""
        name = function.__name__
        self._announced = self._announced and name in self._offered
        self._offered[name] = OutsideFunction(name, function, "(...)", function.__doc__ or "", harmless)

    def settle_network(self, approved: bool) -> None:
        """Before a run. Once outside text has been read, only code that the user has seen gets the network."""
        held = self.policy.enabled and self.policy.network and self.outside_text.was_read and not approved
        if held != self.rules.network_held:
            self.rules.network_held = held
            self.restart()

    def relevant_functions(self, query: str) -> list[str]:
        return self.functions.relevant(query)

    def _running_worker(self) -> WorkerProcess:
        with self._lock:
            if self._worker and self._worker.process.poll() is not None:
                self._lose_worker()
            if not self._worker:
                self._worker, self._announced = self._launch(), False
            return self._worker

    def _launch(self) -> WorkerProcess:
        python, self._typed = self.interpreter(), list(self.policy.typed)
        environment = environment_without_secrets() if self.policy.enabled else dict(os.environ)
        try:
            settings = {**self.rules.settings(python, self.config), "end_stamp": str(self.end_stamp or "")}
            worker = WorkerProcess(python, settings, environment, open_effect_log(self.end_stamp))
        except OSError as error:
            raise AgenticError(f"Cannot run code in {self.workspace}: {error}.", "Choose another /workspace.") from None
        output, deadline = CapturedOutput(2000), Countdown(WORKER_PATIENCE_SECONDS)
        try:
            # Only the launcher writes before the first report, so that one can be believed.
            while "blocked" not in (probe := worker.receive(deadline, output)):
                pass
            while "ready" not in worker.receive(deadline, output):
                pass
        except (WorkerGone, TimeoutError):
            worker.drain(output)
            worker.close()
            reason = one_line(output.finish().strip().rpartition("\n")[2], 200) or "it said nothing"
            raise AgenticError(f"{python} did not start: {reason}.", "Name a Python 3.8+ with --python.") from None
        except BaseException:
            worker.close()
            raise
        self._probe = probe
        return worker

    def _stop_worker(self) -> int:
        worker, self._worker = self._worker, None
        return worker.close() if worker else 0

    def _lose_worker(self) -> None:
        self._stop_worker()
        self._note = "[Python restarted. All earlier variables are gone.]\n"

    def _send(self, worker: WorkerProcess, action: str, **fields: Any) -> None:
        self._requests += 1
        choices = {"readings": self.readings.all(), "encoding": self.config.encoding}
        worker.send({"action": action, "id": self._requests, "fields": fields, "said": self.policy.said, **choices})

    def ask_worker(self, action: str, **fields: Any) -> dict[str, Any]:
        """A request that runs none of the model's code. The reply is empty if the worker failed."""
        with self._lock:
            worker = self._running_worker()
            self._send(worker, action, **fields)
            deadline, output = Countdown(WORKER_PATIENCE_SECONDS), CapturedOutput(1000)
            try:
                while (reply := worker.receive(deadline, output)).get("id") != self._requests:
                    pass
            except (WorkerGone, TimeoutError):
                self._lose_worker()
                return {}
            self._note = (self._note + output.finish())[-2000:]  # printed by something left running
            if reply.get("outside_text"):
                self.outside_text.note()
            return reply

    def _conclude(self, run: WorkerRun) -> None:
        """The result is filled in even if Ctrl-C comes again."""
        try:
            run.worker.drain(run.output)
            self._end_background(run)
        except BaseException:
            self._lose_worker()
            raise
        finally:
            run.read_reply(self._stop_worker() if run.reply is None else 0)
            self._explain(run)

    def _end_background(self, run: WorkerRun) -> None:
        reply = run.reply or {}
        if reply.get("outside_text") or (run.reply is None and self.rules.network):  # a dead worker cannot say
            self.outside_text.note()
        if run.reply is not None:  # else they end with the worker
            run.end_leftovers()
        if reply.get("threads"):  # a thread ends only with its process
            self.restart()
            run.say("[Stopped threads that the code ended without waiting for.]")
        elif reply.get("spawned") and sys.platform != "linux":
            self.ask_worker("end_children")

    def _explain(self, run: WorkerRun) -> None:
        result, blocked = run.result, self._probe["blocked"]
        run.read_effects(self.workspace, confined="write" in blocked)
        if result.timed_out:
            result.error = f"TimeoutError: the code was stopped after {self.config.python_exec_timeout:g} seconds"
            result.hint = "Make the code finish sooner, with no endless loop and no waiting."
        elif result.interrupted:
            result.error = "KeyboardInterrupt: the user stopped the code"
        result.ok, result.restarted = not result.error, run.reply is None
        if result.timed_out or result.restarted:
            run.say(result.error)
        if result.restarted:
            run.say("[Python restarted. All earlier variables are gone.]")
        result.output = run.output.finish()
        self._secret_files.update(dict.fromkeys(secret_files_read(result.facts, self.workspace, result.spawned)))
        mask_secret_files(result, self.workspace, self._secret_files, "\n".join(self.policy.said))
        unconfined = "write" not in blocked or self.policy.network or self.policy.paths("write")
        if result.spawned and unconfined and not run.seen_whole:
            result.add_lasting("ran a program that may have acted outside the workspace")
        if self.policy.enabled:
            complaints = self.rules.refusals_in(result.output) if result.spawned else []
            result.refused = self.rules.grants_for(run.refusals + complaints)
            if result.refused and not result.ok:
                result.hint = f"The sandbox does not let code {result.refused[0].wish()} unless the user allows it."
