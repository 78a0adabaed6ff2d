"""Another attempt at a job that has a result. It can do no harm: it runs read-only, or on a copy of the tables."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from agentic.agents.account import checking_result
from agentic.agents.aids.moves import describe_moves, moves_named
from agentic.agents.aids.sql import is_plain_query
from agentic.agents.checks.evidence import stored_file
from agentic.agents.parts import SessionParts, TurnSettings
from agentic.agents.reasoning import Depth
from agentic.agents.replies import AttemptSettings, ReplySource, folded, folding
from agentic.agents.work import Approach, Attempt, Job, Result
from agentic.base.errors import Cancelled, ModelError, ModelUnavailable, Stopped
from agentic.execution.policy import SandboxPolicy
from agentic.execution.python_exec import PythonExec
from agentic.execution.tool import ToolResult
from agentic.session.task import TaskPaused

SECONDS_TO_FINISH = 6  # kept back from --timeout, to give the answer


class CrossCheck:
    def __init__(self, replies: ReplySource, parts: SessionParts, settings: TurnSettings, depth: Depth) -> None:
        self._replies, self._parts, self._settings, self._depth = replies, parts, settings, depth
        self._bus = folded(settings.bus)

    def may_use(self, approach: Approach) -> bool:
        """A plain SELECT needs no approval, and a list of moves is not run. Other code needs a sandbox too."""
        return approach.only_selects or approach.only_names_moves or self._may_run_code()

    def _may_run_code(self) -> bool:
        tool = self._parts.tool
        is_allowed = self._settings.gate.mode == "yolo" or self._depth.always_confirms
        return is_allowed and tool.policy.enabled and tool.sandbox().holds

    def announce(self, differ: bool) -> None:
        text = "the two results differ, so a third decides" if differ else "another way"
        self._settings.bus.emit(
            "phase", name="Checking", text=f"{text} (any key skips)" if self._settings.watch_for_skip else text
        )

    @contextlib.contextmanager
    def skippable(self) -> Iterator[threading.Event]:
        """A result in hand is not lost for the sake of a check."""
        cancel, left = threading.Event(), self._settings.deadline - time.monotonic() - SECONDS_TO_FINISH
        timer = threading.Timer(min(max(left, 0), 1e6), cancel.set)
        timer.start()
        try:
            with (self._settings.watch_for_skip or contextlib.nullcontext)(cancel):
                yield cancel
        except Stopped:
            raise
        except (Cancelled, ModelError, ModelUnavailable, TaskPaused, KeyboardInterrupt):
            self._settings.bus.notice("The check was not finished.")
        finally:
            timer.cancel()

    def result(self, job: Job, approach: Approach, settings: AttemptSettings, first: Attempt) -> Result | None:
        """None if the code fails, or is not of the first result's kind."""
        code = self._replies.one_program(job, approach, settings)
        if approach.only_names_moves:
            return Result(code, describe_moves(moves), moves=moves) if (moves := moves_named(code)) else None
        if not code or not first.result or not (is_plain_query(code) or self._may_run_code()):
            return None
        if is_plain_query(code) or not self._settings.gate.asks:
            self._bus.emit("code", code=code)
        elif self._settings.gate.decide(code).text != code:
            return None
        if first.result.edited:
            return self._on_a_copy(job, code, first, [name for name, _ in first.result.edited])
        if is_plain_query(code):
            with folding(self._parts.tool):
                ran = self._run(self._parts.tool, code)
        else:
            with contextlib.closing(self._worker(self._parts.tool.workspace, read_only=True)) as tool:
                ran = self._run(tool, code)
        return checking_result(job, code, ran, self._parts.tool.workspace) if ran.ok else None

    def same_table(self, name: str, one: bytes, other: bytes) -> bool:
        change = self._parts.tool.table_change(name, one, other) if one != other else {"text": ""}
        return bool(change) and not any(value for key, value in change.items() if key != "text")

    def _on_a_copy(self, job: Job, code: str, first: Attempt, edited: list[str]) -> Result | None:
        """Of the tables in focus, as they were before the first result."""
        import tempfile

        names = [name for name in {*edited, *job.files} if name in job.survey.paths]
        stored = {name: stored_file(self._parts.checkpoints, first.span[0], name) for name in names}
        before = {name: data for name, data in stored.items() if data is not None}
        with tempfile.TemporaryDirectory(prefix="agentic-chat-") as scratch:
            folder = Path(scratch).resolve()
            for name, data in before.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
            with contextlib.closing(self._worker(folder, read_only=False)) as tool:
                ran = self._run(tool, code)
            files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
            if not ran.ok or {path.relative_to(folder).as_posix() for path in files} != before.keys():
                return None
            after = {name: (folder / name).read_bytes() for name in before}
        if not (changed := [name for name in sorted(before) if after[name] != before[name]]):
            return None
        notes = [
            f"{name}: {self._parts.tool.table_change(name, before[name], after[name]).get('text') or 'changed'}"
            for name in changed
        ]
        result = checking_result(job, code, ran, folder)
        return result._replace(text="; ".join(notes), rows=(), edited=tuple((name, after[name]) for name in changed))

    def _worker(self, folder: Path, read_only: bool) -> PythonExec:
        """With no network, no outside function and no grant to write."""
        ours = self._parts.tool
        policy: SandboxPolicy = replace(
            ours.policy, read_only=read_only, grants=[grant for grant in ours.policy.grants if grant.kind == "read"]
        )
        tool = PythonExec(folder, ours.home, ours.config, self._bus, policy, ours.rules.input_folder)
        tool.check_for_stop = ours.check_for_stop
        for file, topics in ours.readings.all().items():
            for topic, reading in topics.items():
                tool.readings.choose(file.replace(str(ours.workspace), str(folder), 1), topic, reading, keep=False)
        return tool

    def _run(self, tool: PythonExec, code: str) -> ToolResult:
        ran = tool.run(code, self._settings.config.max_output_chars)
        self._bus.emit("result", ok=ran.ok, error=ran.error, seconds=round(ran.seconds, 3))
        return ran
