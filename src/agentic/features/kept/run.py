"""A kept task as a turn with no model: the same approval, sandbox, checks, journal and undo."""

import os
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from agentic.agents.answer import CHANGES_LEFT, CHANGES_TAKEN_BACK, lasting_line
from agentic.agents.checks.evidence import Evidence
from agentic.agents.checks.files import broken_files, empty_files
from agentic.agents.checks.losses import damaged_files, deleted_files, lost_contents
from agentic.agents.checks.results import no_result, swallowed_error
from agentic.agents.checks.tests import checking_code, failure_in
from agentic.agents.checks.until import until_failure
from agentic.agents.runner import CannotRollBack, CodeDeclined, CodeRunner
from agentic.agents.setbacks import DECLINED, NOT_ROLLED_BACK
from agentic.agents.work import Conclusion
from agentic.app.agent import Agent
from agentic.app.schema import as_printed
from agentic.app.turn_record import announce_turn, ended_early, interruption, save_turn
from agentic.base.errors import AgenticError, StorageError
from agentic.base.text import head_and_tail, one_line
from agentic.features.kept.keep import kept_job, shape_of
from agentic.model.backend import Message
from agentic.model.transcript import ModelUsage
from agentic.reading.asking import ModelQuestions
from agentic.reading.web import WebLook
from agentic.session.kept.store import KeptTask, shape_changes
from agentic.session.task import Step, Task, TaskPaused, span_of
from agentic.session.turn import Turn

KEPT_RUN_CHECKS = (broken_files, empty_files, no_result, swallowed_error)


class InputTrouble(NamedTuple):
    missing: list[str]
    changed: list[str]  # a sentence for each input
    declined: bool = False  # the user has seen those, and wants no help from the model


def input_trouble(kept: KeptTask, agent: Agent) -> InputTrouble:
    trouble = InputTrouble([], [])
    for name, shape in kept.inputs.items():
        if not os.path.isfile(agent.workspace / os.path.expanduser(name)):
            trouble.missing.extend([] if name in kept.checked("writes") else [name])  # the code may only write it
        elif shape and agent.tool.can_read(name):
            changes = one_line("; ".join(shape_changes(shape, shape_of(agent.tool, name), kept.code)), 600)
            trouble.changed.extend([f"In {name}, {changes}."] if changes else [])
    return trouble


def kept_failure(reason: str, *lines: str) -> Conclusion:
    return Conclusion("failed", "\n".join(filter(None, [reason, *lines])), reason=reason)


class KeptRun:
    def __init__(self, kept: KeptTask, line: str, agent: Agent, remarks: list[str]) -> None:
        """`line` is the command, as the journal shows it. `remarks` go with any result."""
        self._remarks = remarks
        self._kept, self._agent, self._opened = kept, agent, agent.opened
        self._turn = Turn(line, route="kept", model="Kept code")
        self._task = Task(kept.request, kind="kept", needs_run=True, steps=[Step(1, kept.request, "in_progress")])
        self._task.files = [*kept.inputs, *kept.checked("tests")]
        self._runner = CodeRunner(
            self._task, self._turn, agent.opened, agent.gate, agent.config, agent.bus, agent.asker,
            agent.config.max_output_chars,
        )  # fmt: skip
        self._started = time.monotonic()
        self._questions: ModelQuestions | None = None
        agent.tool.offer_function(self.ask_model, harmless=True)
        agent.tool.offer_function(WebLook(agent.tool, lambda code: self._runner.run_check(code).error).web_search)

    def ask_model(self, prompt: object, choices: Sequence[object] | None = None) -> object:
        """The model's reply to a prompt, or its pick among the choices."""
        agent = self._agent
        if not self._questions:  # no server is needed until now
            agent.transcript.usage = ModelUsage()
            self._questions = ModelQuestions(agent.transcript, agent.session.folder, agent.config)
        return self._questions.ask_model(prompt, choices)

    def run(self, trouble: InputTrouble, schema: dict[str, Any] | None) -> None:
        self._agent.bus.emit("route", type="kept", needs_code=True, agent="coder", think="quick")
        try:
            self._opened.board.add(self._task)
            conclusion = self._refusal(trouble) or self._work()
        except CodeDeclined:
            conclusion = kept_failure(DECLINED.reason, CHANGES_LEFT if self._task.runs else "")
        except CannotRollBack:
            conclusion = kept_failure(NOT_ROLLED_BACK.reason, NOT_ROLLED_BACK.remedy)
        except (TaskPaused, StorageError) as pause:
            conclusion = ended_early(None, "paused", str(pause))
        except KeyboardInterrupt as interrupt:
            self._close(ended_early(self._task, "paused", interruption(interrupt)))
            raise
        except AgenticError as error:
            conclusion = kept_failure(str(error))
        if schema is not None and conclusion.status == "done":
            conclusion = as_printed(conclusion, schema)
        self._close(conclusion)

    def _refusal(self, trouble: InputTrouble) -> Conclusion | None:
        name = self._kept.name
        if trouble.missing:
            remedy = f"Put it there, or name another file: /run {name} OLD=NEW"
            return kept_failure(f"There is no {trouble.missing[0]} in {self._agent.workspace}.", remedy)
        if trouble.declined:
            return kept_failure("The input's shape has changed, so nothing ran.", f"To adapt it: /keep edit {name}")
        if trouble.changed:
            remedy = f"Nothing ran. In a chat, /run offers to have the model adapt it. Or: /keep edit {name}"
            return kept_failure(f"The input's shape has changed. {' '.join(trouble.changed)}", remedy)
        return None

    def _work(self) -> Conclusion:
        kept = self._kept
        run, result = self._runner.run(kept.code, list(kept.inputs))
        if run.error:
            remedy = f"To allow it: /allow {result.refused[0]}" if result.refused else result.hint
            return self._failed(f"The code failed: {run.error}", remedy)
        job = kept_job(kept.request, list(kept.inputs))
        evidence = Evidence(job, [run], self._opened.checkpoints, self._opened.tool.table_change)
        findings = [finding for check in KEPT_RUN_CHECKS for finding in check(evidence)]
        faults = [finding.text for finding in findings if finding.weight == "fault"]
        absent = [name for name in kept.checked("writes") if not os.path.exists(self._agent.workspace / name)]
        faults += [f"The code did not write {name}." for name in absent]
        if fault := " ".join(faults) or self._refused_loss(evidence) or self._test_failure():
            return self._failed(fault)
        self._agent.bus.emit("check", ok=True, text="The checks passed.")
        changes = evidence.changes.line()
        answer = run.printed or (f"Done: {changes}" if changes else "Done, and no file changed.")
        remarks = [f"{name}: {change['text']}." for name, change in evidence.tables.items()]
        remarks += [finding.text for finding in findings] + self._remarks
        is_tested = kept.checked("tests") or kept.checked("until")
        return Conclusion("done", answer, "tests" if is_tested else "none", account=tuple(remarks), preformatted=True)

    def _refused_loss(self, evidence: Evidence) -> str:
        """A loss that the task did not have when it was kept is put to the user."""
        allowed = set(map(os.path.normpath, self._kept.checked("may lose")))
        if "*" in allowed or not damaged_files(evidence) - allowed:
            return ""
        loss = " ".join(finding.text for check in (deleted_files, lost_contents) for finding in check(evidence))
        if self._agent.asker.confirm(f"{loss} The kept task did not do that. Keep it? (n takes it back)"):
            return ""
        return f'{loss} To allow that, add "may lose: FILE" to its checks: /keep edit {self._kept.name}'

    def _test_failure(self) -> str:
        tests = self._kept.checked("tests")
        if tests and (failure := failure_in(self._runner.run_check(checking_code(tests, (), ""), tests))):
            return f"The tests do not pass: {failure}"
        for command in self._kept.checked("until"):
            self._task.until = command
            if failure := until_failure(self._runner) or "":
                return failure
        return ""

    def _failed(self, reason: str, remedy: str = "") -> Conclusion:
        """Nobody may be watching, so half-done work is not left."""
        runs, files = list(self._task.runs), ""
        if self._opened.checkpoints.changes(*span_of(runs)):
            files = CHANGES_TAKEN_BACK if self._runner.roll_back() else CHANGES_LEFT
        return kept_failure(reason, remedy, files, lasting_line(runs[-1].lasting))

    def _close(self, conclusion: Conclusion) -> None:
        turn, task, agent = self._turn, self._task, self._agent
        turn.status, turn.answer, turn.account = conclusion.status, conclusion.answer, "\n".join(conclusion.account)
        turn.messages = [Message("user", task.goal), Message("assistant", head_and_tail(turn.answer, 1000))]
        if task.status != "paused":  # only a run that was cut off is worth resuming: /run does the rest again
            task.status = "dropped" if conclusion.status == "paused" else conclusion.status
            task.steps[0].status = "completed" if conclusion.status == "done" else "blocked"
            task.reason, task.runs, task.pending = conclusion.reason, [], ""
        save_turn(turn, task, self._opened, agent.config)
        agent.last_turn = turn
        transcript = agent.transcript if self._questions else None
        announce_turn(agent.bus, turn, conclusion, agent.session.id, time.monotonic() - self._started, transcript)
