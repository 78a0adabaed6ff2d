"""Runs of code for one task: approved, journalled, between two checkpoints, reported, and taken back."""

import time
from collections.abc import Callable, Sequence

from agentic.agents.parts import SessionParts
from agentic.base.config import Config
from agentic.base.errors import UsageError
from agentic.base.events import Asker, EventBus
from agentic.base.text import count_of, head_and_tail
from agentic.execution.approval import ApprovalGate
from agentic.execution.checkpoints.plan import PERHAPS_YOURS, YOURS
from agentic.execution.checkpoints.restore import Restored
from agentic.execution.checkpoints.snapshot import name_paths, repository_of
from agentic.execution.guard import Guard
from agentic.execution.outside_text import NETWORK_ASKS_AGAIN
from agentic.execution.tool import ToolResult
from agentic.session.board import task_context
from agentic.session.task import StepRun, Task, TaskPaused
from agentic.session.turn import CodeRun, Turn

WORKER_STATE_FILE = ".worker_state.json"
PREVIEWED_DIFF_CHARS = 8000
MAX_REPEATED_RUNS = 5  # of the same code, after the sandbox or the guard stopped it


class CodeDeclined(Exception):
    """The user said no. The message, if any, is their guidance."""


class CannotRollBack(Exception):
    """Some of what earlier code did had to stay, so more code might do it twice."""


class CodeRunner:
    """Earlier work is rolled back only when other code is about to run, so the last attempt's files always stand."""

    def __init__(
        self,
        task: Task,
        turn: Turn,
        opened: SessionParts,
        gate: ApprovalGate,
        config: Config,
        bus: EventBus,
        asker: Asker,
        output_limit: int,
    ) -> None:
        self.task, self._turn, self._opened, self._gate = task, turn, opened, gate
        self._config, self._bus, self._asker, self._output_limit = config, bus, asker, output_limit
        self._tool, self._checkpoints, self._board = opened.tool, opened.checkpoints, opened.board
        self._state_file = opened.session.folder / WORKER_STATE_FILE
        self._superseded = False
        self.only_reads: Callable[[], bool] = lambda: False  # then no grant to write is offered
        self._approved = ""
        self._guard = Guard(self._checkpoints, self._tool)
        self._last_seen = ""  # the workspace when this task last let other processes have it
        self.previewed: set[str] = set()  # code whose diff was shown at its approval

    @property
    def runs(self) -> tuple[StepRun, ...]:
        """Those of the current attempt."""
        return () if self._superseded else tuple(self.task.runs)

    def begin_attempt(self) -> None:
        self._superseded = bool(self.task.runs)

    def approve_once(self, code: str) -> None:
        """The user has just agreed to run this code."""
        self.task.pending = self._approved = code

    def run(self, code: str, named: Sequence[str] = ()) -> tuple[StepRun, ToolResult]:
        with self._opened.changing(now=False):
            self._clear_the_way()
            run, result = self._execute(self._approve(code), named)
            for _ in range(MAX_REPEATED_RUNS):
                if result.guarded and not run.irreversible:
                    self._clear_the_way(repeating=True)
                    wanted, others = self._guard.at_stake(run.code, run.before, result.guarded)
                    if wanted:
                        self._ask_to_give_up(run, wanted, others)
                    else:
                        self._bus.notice(
                            f"{name_paths([*result.guarded])} was saved during the run, so it starts again."
                        )
                    code = run.code
                elif result.refused and self._grant(result) and not run.irreversible:
                    self._clear_the_way(repeating=True)
                    code = self._approve(run.code, always_ask=True)
                else:
                    break
                run, result = self._execute(code, named)
        self._opened.memory.note_work(*task_context(self.task).values())
        return run, result

    def run_check(self, code: str, named: Sequence[str] = ()) -> StepRun:
        """The Reviewer's code is no part of the attempt, and may safely run twice."""
        return self._execute(self._approve(code, own=True), named, own=True)[0]

    def clear_up_after(self, check: StepRun) -> None:
        """Take back what a run of the Reviewer's code wrote."""
        self._take_back(check, quiet=True)

    def _clear_the_way(self, repeating: bool = False) -> None:
        """A correction repeats what the failed run did before its error, so that is taken back too."""
        runs, clean = self.task.runs, True
        if self._superseded:
            clean = self.roll_back()
        elif runs and (repeating or runs[-1].error) and not runs[-1].irreversible:
            clean = self._take_back(runs[-1])
            runs[-1] = runs[-1]._replace(after=runs[-1].before, written=())
        if not clean:
            raise CannotRollBack
        if not self.task.runs:
            self._tool.mark()

    def _approve(self, code: str, own: bool = False, always_ask: bool = False) -> str:
        task, most = self.task, self._config.max_tool_calls
        if self._opened.session.state.tool_calls >= most:
            limit = count_of(most, "run")
            raise TaskPaused(f"this session has used its {limit} of code; raise max_tool_calls with /config")
        self._guard = Guard(self._checkpoints, self._tool)
        if code == self._approved:
            task.pending = self._approved = ""
            self._tool.settle_network(approved=self._gate.asks or not own)  # a check may run what the model wrote
            return code
        self._opened.warn_once(self._checkpoints.coverage_note())
        if uncovered := self._guard.named_by(code):
            self._bus.warn(f"/undo cannot restore {', '.join(uncovered[:5])}, which this code names.")
        always_ask = self._needs_network_approval(code) or always_ask or bool(uncovered)
        is_asked = self._gate.asks or always_ask
        if not own:
            task.pending = code
            if is_asked:
                self._board.record(task)
                self._preview(code)
        if is_asked:
            self._let_others_work()
        approval = self._gate.decide(code, always_ask)
        if approval.choice == "unanswered":
            remedy = "" if always_ask else ", and --yolo runs code without asking"
            raise TaskPaused(f"the code was not approved; it waits for your answer{remedy}")
        task.pending = ""
        if approval.choice == "no":
            raise CodeDeclined(approval.text)
        self._tool.settle_network(approved=is_asked)
        self._guard.give_up(uncovered)
        return approval.text

    def _let_others_work(self, present: str = "") -> None:
        """Unless there is something to roll back. The next run takes the lock again."""
        if not self._tool.policy.read_only and not any(map(self._has_changed_files, self.task.runs)):
            self._last_seen = self._last_seen or present or self._checkpoints.take()
            self._opened.lock.release()

    def _has_changed_files(self, run: StepRun) -> bool:
        return run.after != run.before and bool(self._checkpoints.changes(run.before, run.after))

    def _needs_network_approval(self, code: str) -> bool:
        needed = self._tool.policy.network and not self._gate.asks and self._tool.outside_text.calls_for_approval(code)
        if needed:
            self._bus.warn(NETWORK_ASKS_AGAIN)
        return needed

    def _preview(self, code: str) -> None:
        if diff := self._tool.ask_worker("preview", code=code).get("diff"):
            self.previewed.add(code)
            self._bus.emit("diff", text=head_and_tail(str(diff), PREVIEWED_DIFF_CHARS))

    def _ask_to_give_up(self, run: StepRun, wanted: list[str], others: list[str]) -> None:
        cause = f"code wants to change or delete {name_paths(wanted)}, which /undo could not bring back"
        if others:
            cause += f", and may go on to {name_paths(others)}"
        self._ask_to_run_again(run, cause)
        self._guard.give_up([*wanted, *others])

    def _ask_to_plant(self, run: StepRun, planted: list[str]) -> None:
        """The run is taken back before the question, since an editor starts git of its own accord."""
        is_clean = self._take_back(run._replace(written=(*run.written, *planted)))
        self.task.runs[-1], self.task.standing = run._replace(after=run.before, written=()), list(run.lasting)
        if not is_clean:
            raise CannotRollBack
        cause = f"code wants to write {name_paths(planted)}, which decides what runs later, outside the sandbox"
        if run.lasting:
            cause += f". It also {', and '.join(run.lasting[:3])}, which would happen again"
        self._ask_to_run_again(run, cause)

    def _ask_to_run_again(self, run: StepRun, cause: str) -> None:
        self.task.pending = run.code
        self._board.record(self.task)
        self._let_others_work()
        agreed = self._asker.confirm(f"The {cause}. Let it?")
        if agreed is None:
            raise TaskPaused(f"the {cause}; it waits for your answer")
        self.task.pending = ""
        if not agreed:
            raise CodeDeclined("")

    def _execute(self, code: str, named: Sequence[str], own: bool = False) -> tuple[StepRun, ToolResult]:
        was_locked = self._opened.lock.held
        with self._opened.changing():
            run, result = self._run_between_checkpoints(code, named, own)
            if (
                not own
                and self._has_changed_files(run)
                and (planted := self._checkpoints.planted(run.before, run.after))
            ):
                self._ask_to_plant(run, planted)
                self._opened.lock.acquire()
                run, result = self._run_between_checkpoints(code, named, own)
            if not own and self._has_changed_files(run):
                self._settle_lost_update(run)
            elif not was_locked:
                self._let_others_work(self.task.checkpoint)
        return run, result

    def _settle_lost_update(self, run: StepRun) -> None:
        """Code may have been written for, or have read, a file that someone else changed while the lock was free."""
        seen, self._last_seen = self._last_seen, ""
        if not seen or not (paths := self._checkpoints.overwritten_edits(seen, run.before, run.after)):
            return
        cause = f"someone else changed {name_paths(paths)} while this task waited, and the code wrote over that"
        if not self._asker.confirm(f"Meanwhile {cause}. Keep it? (n takes it back)"):
            self.roll_back()
            raise TaskPaused(f"{cause}, so it was taken back; /resume starts from the files as they are now")

    def _run_between_checkpoints(self, code: str, named: Sequence[str], own: bool) -> tuple[StepRun, ToolResult]:
        task = self.task
        run = StepRun(code, self._checkpoints.take(named), started_ns=time.time_ns())
        guarded = self._guard.paths(run.before, folders=not own)  # a project's tests keep caches in node_modules
        task.running, task.standing = None if own else run, []
        self._opened.session.record("run", sync=False, task=task.id, before=run.before)
        self._board.record(task)
        self._bus.emit("waiting", label="running")
        try:
            result = self._tool.run(code, self._output_limit, guarded)
        except KeyboardInterrupt:
            cut_off = self._close(run, self._tool.last_result)._replace(cut_off=True)
            task.running = None if own else cut_off
            raise
        run = self._close(run, result)
        task.running = None
        if not own:
            task.runs.append(run)
            self._tool.save_state(self._state_file)
        self._board.record(task)
        return run, result

    def _close(self, run: StepRun, result: ToolResult) -> StepRun:
        after = self._checkpoints.take()
        self.task.checkpoint, self.task.variables = after, result.variables
        self._turn.runs.append(CodeRun(run.code, result.output, result.error))
        self._bus.emit("result", ok=result.ok, error=result.error, seconds=round(result.seconds, 3))
        if result.watched and not result.lasting:  # else a server may have written on the code's behalf
            after = self._checkpoints.only_written(run.before, after, result.written)
        self._report_changes(run.before, after, result)
        lasting = (*result.lasting, *self._checkpoints.lasting(run.before, after, result.written))
        return run._replace(
            after=after,
            output=result.output,
            error=result.error,
            written=tuple(sorted(result.written)),
            spawned=result.spawned,
            irreversible=result.irreversible or bool(lasting),
            lasting=lasting,
            watched=result.watched,
        )

    def _report_changes(self, before: str, after: str, result: ToolResult) -> None:
        if changes := self._checkpoints.changes(before, after):
            self._checkpoints.note_generated(before, after, changes)
            self._opened.record_for_undo(before, after, result.written if result.accounted_for else None)
            lists = {"created": changes.created, "changed": changes.changed, "deleted": changes.deleted}
            self._bus.emit("changes", text=changes.line(), **lists)
        for alarm in self._checkpoints.alarms(before, after):
            self._bus.warn(alarm)

    def _grant(self, result: ToolResult) -> bool:
        """Tell the user what the sandbox refused. True if they allowed it."""
        if self.only_reads() and any(grant.kind != "read" for grant in result.refused):
            return False
        granted = False
        for grant in result.refused[:3]:
            if grant.kind == "net" and self._tool.policy.network:  # it was only held back
                self._bus.warn(NETWORK_ASKS_AGAIN)
                granted = True
                continue
            self._bus.warn(f"The sandbox did not let the code {grant.wish()}. To allow it: /allow {grant}")
            if self._asker.confirm(f"Let code {grant.wish()} until you quit?"):
                try:
                    self._tool.grant(grant)
                    granted = True
                except UsageError as error:
                    self._bus.warn(str(error))
        return granted

    def roll_back(self, quiet: bool = False) -> bool:
        """Take back the last attempt's files and variables. False if some of its work had to stay."""
        task, runs, clean = self.task, list(self.task.runs), True
        task.undoing = True  # a crash from here on must not leave these runs counted as done
        task.standing = list(dict.fromkeys([*task.standing, *(effect for run in runs for effect in run.lasting)]))
        for count in range(len(runs), 0, -1):  # one by one, so that what the user saved between two runs stays
            task.runs = runs[:count]
            self._board.record(task)
            clean = self._take_back(runs[count - 1], quiet) and clean
        if runs:
            self._tool.rewind()
            self._tool.save_state(self._state_file)
        if not clean:
            task.standing.append("changed files that had to stay as they are")
        task.runs, task.undoing, self._superseded = [], False, False
        self._board.record(task)
        return clean

    def _take_back(self, run: StepRun, quiet: bool = False) -> bool:
        self._mark_kept(run, False)
        if run.after == run.before:
            return True
        if run.watched:
            restored = self.restore(run.before, run.after, None, quiet, self._changed_by_others(run))
        else:
            restored = self.restore(run.before, run.after, frozenset(run.written), quiet)
        # Before an irreversible run is taken back, the user has been told that some of it stands.
        return not restored.unfinished and (run.irreversible or not work_that_stands(restored, run))

    def _changed_by_others(self, run: StepRun) -> list[str]:
        return self._checkpoints.unexplained(run.before, run.after, run.written) if run.watched else []

    def restore(
        self, to: str, since: str, known: frozenset[str] | None, quiet: bool = False, leave: Sequence[str] = ()
    ) -> Restored:
        """Make what differs between two checkpoints as it is in `to`."""
        with self._opened.changing():
            present = self._checkpoints.take()
            restored = self._checkpoints.rollback(to, since, known, self._asker, leave)
            self.task.checkpoint = self._checkpoints.take()
        if restored.reverted:
            self._opened.record_for_undo(present, self.task.checkpoint)
        if restored.reverted and not quiet:
            self._bus.notice(f"Rolled back: {name_paths(restored.reverted, 8)} (/recover has what this displaced)")
        if restored.kept and not (quiet and set(restored.reasons) == {YOURS}):
            self._bus.notice(f"The rollback {Restored([], restored.kept, restored.reasons).line()}.")
        return restored

    def _mark_kept(self, run: StepRun, kept: bool) -> None:
        """The latest run of that code, as two attempts may write the same."""
        listed = self._turn.runs
        for index in [index for index, other in enumerate(listed) if other.code == run.code][-1:]:
            listed[index] = listed[index]._replace(kept=kept)


def work_that_stands(restored: Restored, run: StepRun) -> list[str]:
    """What a rollback had to leave and the run may have written. A folder that holds the user's files is no matter."""
    others = {YOURS} if run.spawned else {YOURS, PERHAPS_YOURS}
    kept = (path for path, reason in zip(restored.kept, restored.reasons, strict=True) if reason not in others)
    return [path for path in kept if not path.endswith("/") or repository_of(path)]
