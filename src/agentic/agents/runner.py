"""One run of code: approved, journalled, between two checkpoints, and reported."""

import time
from collections.abc import Sequence

from agentic.agents.workshop import Workshop
from agentic.base.errors import UsageError
from agentic.base.text import count_of, one_line
from agentic.execution.tool import ToolResult
from agentic.session.task import StepRun, Task, TaskPaused
from agentic.session.turn import CodeRun

WORKER_STATE_FILE = ".worker_state.json"


class CodeDeclined(Exception):
    """The user said no. The message, if any, is their guidance."""


class CodeRunner:
    def __init__(self, shop: Workshop) -> None:
        self.shop = shop

    def run(self, task: Task, code: str, named: list[str], own: bool = False) -> tuple[StepRun, ToolResult]:
        """`own` marks the Reviewer's code, which is no part of the attempt and may safely run twice."""
        run, result = self._execute(task, self._approve(task, code, own), named, own)
        while result.refused and self._grant(result):
            run, result = self._execute(task, self._approve(task, run.code, own, always_ask=True), named, own)
        return run, result

    def _approve(self, task: Task, code: str, own: bool, always_ask: bool = False) -> str:
        shop = self.shop
        if shop.session.state.tool_calls >= shop.config.max_tool_calls:
            limit = count_of(shop.config.max_tool_calls, "run")
            raise TaskPaused(f"this session has used its {limit} of code; raise max_tool_calls with /config")
        if code == shop.approved:
            task.pending = shop.approved = ""
            return code
        if note := shop.checkpoints.coverage_note():
            shop.warn_once(note)
        uncovered = self._uncovered(code)
        if uncovered:
            shop.bus.warn(f"/undo cannot restore {', '.join(uncovered[:5])}, which this code names.")
        always_ask = always_ask or bool(uncovered)
        if not own:
            task.pending = code
            if shop.gate.asks or always_ask:
                shop.board.record(task)
        approval = shop.gate.decide(code, always_ask)
        if approval.choice == "unanswered":
            remedy = "" if always_ask else ", or start with --yolo"
            raise TaskPaused(f"the code was not approved; answer in a terminal{remedy}")
        task.pending = ""
        if approval.choice == "no":
            raise CodeDeclined(approval.text)
        return approval.text

    def _uncovered(self, code: str) -> list[str]:
        policy = self.shop.tool.policy
        return [] if policy.read_only else self.shop.checkpoints.uncovered(code, policy.paths("write"))

    def _execute(self, task: Task, code: str, named: list[str], own: bool) -> tuple[StepRun, ToolResult]:
        shop = self.shop
        before = shop.checkpoints.take(named)
        run = StepRun(code, before, irreversible=bool(self._uncovered(code)), started_ns=time.time_ns())
        task.running = None if own else run
        shop.session.record("run", sync=False, task=task.id, before=run.before)
        shop.board.record(task)
        shop.bus.emit("waiting", label="running")
        limit = min(shop.config.max_output_chars, shop.transcript.chars(shop.transcript.window // 6))
        try:
            result = shop.tool.run(code, limit)
        except KeyboardInterrupt:
            cut_off = self._close(task, run, shop.tool.last_result)._replace(cut_off=True)
            task.running = None if own else cut_off
            raise
        run = self._close(task, run, result)
        task.running = None
        if not own:
            task.runs.append(run)
            shop.tool.save_state(shop.session.folder / WORKER_STATE_FILE)
        shop.board.record(task)
        return run, result

    def _close(self, task: Task, run: StepRun, result: ToolResult) -> StepRun:
        shop = self.shop
        task.checkpoint, task.variables = shop.checkpoints.take(), result.variables
        shop.turn.runs.append(CodeRun(run.code, result.output, result.error))
        shop.bus.emit("result", ok=result.ok, error=result.error, seconds=round(result.seconds, 3))
        shop.report_changes(run.before, task.checkpoint)
        return run._replace(
            after=task.checkpoint,
            output=result.output,
            error=result.error,
            written=tuple(sorted(result.written)),
            spawned=result.spawned,
            irreversible=result.irreversible or run.irreversible,
        )

    def _grant(self, result: ToolResult) -> bool:
        """Tell the user what the sandbox refused. True if they allowed it."""
        shop, granted = self.shop, False
        for grant in result.refused[:3]:
            shop.bus.warn(f"The sandbox did not let the code {grant.wish()}. To allow it: /allow {grant}")
            if shop.asker.confirm(f"Let code {grant.wish()} until you quit?"):
                try:
                    shop.tool.grant(grant)
                    granted = True
                except UsageError as error:
                    shop.bus.warn(str(error))
        return granted

    def roll_back(self, task: Task, runs: list[StepRun]) -> bool:
        """Take back an attempt's files and variables. False if running it again might do something twice."""
        shop, clean = self.shop, True
        task.undoing = True  # a crash from here on must not leave these runs counted as done
        shop.board.record(task)
        for run in reversed(runs):  # one by one, so that what the user saved between two runs stays
            kept = self.restore(task, run.before, run.after, frozenset(run.written))
            clean = clean and not (kept and run.spawned)
        if runs:
            shop.tool.rewind()
            shop.tool.save_state(shop.session.folder / WORKER_STATE_FILE)
        self._mark_kept(runs, False)
        task.runs, task.undoing = [], False
        shop.board.record(task)
        return clean

    def return_to(self, task: Task, runs: list[StepRun]) -> None:
        """Drop the current attempt, and bring back the files of an earlier one without running it again."""
        self.roll_back(task, task.runs)
        for run in runs:
            self.restore(task, run.after, run.before, None, "Brought back")
        self._mark_kept(runs, True)
        task.runs = runs
        self.shop.board.record(task)

    def restore(
        self,
        task: Task,
        to: str,
        since: str,
        known: frozenset[str] | None,
        verb: str = "Rolled back",
        leave: Sequence[str] = (),
    ) -> list[str]:
        """Make what differs between two checkpoints as it is in `to`. Returns the paths that were left alone."""
        shop = self.shop
        present = shop.checkpoints.take()
        restored = shop.checkpoints.rollback(to, since, known, shop.asker, leave)
        task.checkpoint = shop.checkpoints.take()
        if restored.reverted:
            shop.bus.notice(f"{verb}: {one_line(', '.join(restored.reverted), 300)}")
            shop.undo_history.record(shop.turn_number, present, task.checkpoint)
        return restored.kept

    def _mark_kept(self, runs: list[StepRun], kept: bool) -> None:
        codes, turn = {run.code for run in runs}, self.shop.turn
        turn.runs = [run._replace(kept=kept) if run.code in codes else run for run in turn.runs]
