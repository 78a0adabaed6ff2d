"""A kept task as a turn with no model: the same approval, sandbox, checks, journal and undo."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from agentic.agents.account import account_of, facts_of, files_read_by, result_of
from agentic.agents.aids.sql import query_in
from agentic.agents.answer import CHANGES_LEFT, CHANGES_TAKEN_BACK, failure_of, lasting_line
from agentic.agents.checks.evidence import Evidence
from agentic.agents.checks.files import broken_files, empty_files
from agentic.agents.checks.losses import damaged_files, deleted_files, lost_contents
from agentic.agents.checks.results import swallowed_error
from agentic.agents.checks.tests import checking_code, failure_in
from agentic.agents.checks.until import until_failure
from agentic.agents.questions import option_chosen
from agentic.agents.replies import folding
from agentic.agents.runner import CannotRollBack, CodeDeclined, CodeRunner
from agentic.agents.setbacks import DECLINED, NOT_ROLLED_BACK, unsure_reading
from agentic.agents.work import Attempt, Conclusion, Outcome, Verdict
from agentic.app.agent import Agent
from agentic.app.schema import as_printed
from agentic.app.turn_record import announce_turn, ended_early, interruption, save_turn
from agentic.base.errors import AgenticError, StorageError
from agentic.base.text import head_and_tail, one_line
from agentic.execution.python_exec import PythonExec
from agentic.execution.readings import ReadingStore
from agentic.execution.tool import ToolResult
from agentic.features.kept.keep import kept_job, shape_of
from agentic.features.kept.store import KeptTask, KeptTasks, shape_changes
from agentic.model.backend import Message
from agentic.model.transcript import ModelUsage
from agentic.reading.asking import ModelQuestions
from agentic.reading.web import WebLook
from agentic.session.task import Question, Step, StepRun, Task, TaskPaused, span_of
from agentic.session.turn import Turn, WorkDone

KEPT_RUN_CHECKS = (broken_files, empty_files, swallowed_error)
MAX_KEPT_OUTPUT_CHARS = 10_000_000


class InputTrouble(NamedTuple):
    missing: list[str]
    changed: str  # a sentence for each input


def input_trouble(kept: KeptTask, agent: Agent) -> InputTrouble:
    missing, changed = [], []
    for name, shape in kept.inputs.items():
        if not os.path.isfile(agent.workspace / os.path.expanduser(name)):
            missing.append(name)
        elif shape and agent.tool.can_read(name):
            changes = one_line("; ".join(shape_changes(shape, shape_of(agent.tool, name), kept.code)), 600)
            changed += [f"In {name}, {changes}."] if changes else []
    return InputTrouble([name for name in missing if name not in kept.checked("writes")], " ".join(changed))


def real_path(name: str, tool: PythonExec) -> str:
    return os.path.realpath(tool.workspace / os.path.expanduser(name))


@contextlib.contextmanager
def kept_readings(kept: KeptTask, tool: PythonExec) -> Iterator[None]:
    """They hold for this run only, and a file's own come first."""
    own, tool.readings = tool.readings, ReadingStore(tool.readings.path)
    try:
        stored = own.all()
        for name, chosen in kept.readings.items():
            for topic in chosen.keys() - stored.get(real_path(name, tool), {}).keys():
                tool.readings.choose(real_path(name, tool), topic, chosen[topic], keep=False)
        yield
    finally:
        tool.readings = own


def kept_failure(reason: str, *lines: str) -> Conclusion:
    return Conclusion("failed", "\n".join(filter(None, [reason, *lines])), reason=reason)


class KeptRun:
    def __init__(self, stored: KeptTask, kept: KeptTask, line: str, agent: Agent) -> None:
        """`kept` is the stored task with its inputs set. `line` is the command, as the journal shows it."""
        self._kept, self._agent, self._opened = kept, agent, agent.opened
        self._stored_names = dict(zip(kept.inputs, stored.inputs, strict=False))
        self._replaced = [name for name in stored.inputs if name not in kept.files()]
        self._turn = Turn(line, route="kept", model="Kept code")
        self._task = Task(kept.request, kind="kept", needs_run=True, steps=[Step(1, kept.request, "in_progress")])
        self._task.files = [*kept.inputs, *kept.checked("tests")]
        self._runner = CodeRunner(
            self._task, self._turn, agent.opened, agent.gate, agent.config, agent.bus, agent.asker,
            2 * MAX_KEPT_OUTPUT_CHARS,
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

    def run(self, trouble: InputTrouble, stale_dates: list[str]) -> None:
        self._agent.bus.emit("route", type="kept", needs_code=True, agent="coder", think="quick")
        try:
            self._opened.board.add(self._task)
            conclusion = self._refusal(trouble, stale_dates) or self._work()
        except CodeDeclined:
            conclusion = self._failed(DECLINED.reason) if self._task.runs else kept_failure(DECLINED.reason)
        except CannotRollBack:
            conclusion = kept_failure(NOT_ROLLED_BACK.reason, NOT_ROLLED_BACK.remedy)
        except (TaskPaused, StorageError) as pause:
            conclusion = ended_early(None, "paused", str(pause))
        except KeyboardInterrupt as interrupt:
            self._close(ended_early(self._task, "paused", interruption(interrupt)))
            raise
        except AgenticError as error:
            conclusion = kept_failure(str(error))
        if self._agent.options.schema is not None and conclusion.status == "done":
            conclusion = as_printed(conclusion, self._agent.options.schema)
        self._close(conclusion)

    def _refusal(self, trouble: InputTrouble, stale_dates: list[str]) -> Conclusion | None:
        name = self._kept.name
        if trouble.missing:
            remedy = f"Put it there, or name another file: /run {name} {trouble.missing[0]}=OTHER"
            return kept_failure(f"There is no {trouble.missing[0]} in {self._agent.workspace}.", remedy)
        if trouble.changed:
            remedy = f"Nothing ran. In a chat, /run offers to have the model adapt it. Or: /keep edit {name}"
            return kept_failure(f"The input's shape has changed. {trouble.changed}", remedy)
        doubt = f"The file is another, but the code still has {', '.join(stale_dates[:4])}."
        if stale_dates and not self._agent.asker.confirm(f"{doubt} Run it all the same?"):
            raise TaskPaused(f"nothing ran. {doubt} Add {stale_dates[0]}=NEW, even if NEW is the same")
        return None

    def _work(self) -> Conclusion:
        kept, tool = self._kept, self._agent.tool
        run, ran = self._run_with_readings()
        if run.error:
            remedy = f"To allow it: /allow {ran.refused[0]}" if ran.refused else ran.hint
            return self._failed(f"The code failed: {run.error}", remedy)
        if "print" not in run.code and any(fact.get("verb") != "select" for fact in facts_of(ran.facts, "query")):
            run = run._replace(output="")  # it only echoes what the account says
        job = kept_job(kept.request, list(kept.inputs))
        evidence = Evidence(job, [run], self._opened.checkpoints, tool.table_change)
        findings = [finding for check in KEPT_RUN_CHECKS for finding in check(evidence)]
        faults = [finding.text for finding in findings if finding.weight == "fault"] + self._faults(run, ran, evidence)
        notes = [f"{name}: {change['text']}" for name, change in evidence.tables.items()]
        notes += [finding.text for finding in findings]
        attempt = Attempt((run,), ran.facts, Verdict(notes=tuple(notes)))
        result = result_of(job, attempt, self._opened.checkpoints)
        if nothing := failure_of(Outcome(replace(attempt, result=result))):
            faults.append(nothing.reason)
        if fault := " ".join(faults) or self._refused_loss(evidence) or self._test_failure():
            return self._failed(fault)
        self._agent.bus.emit("check", ok=True, text="The checks passed.")
        written = (*evidence.changes.created, *evidence.changes.changed)[:10]
        read, kind = files_read_by(ran.facts, tool.workspace)[:10], "change" if evidence.changes else "answer"
        self._turn.work.append(WorkDone(kept.request, run.code, written, tuple(read), kind))
        options = self._agent.options
        answer = run.printed if run.printed and (options.unattended or options.schema is not None) else result.text
        is_tested = kept.checked("tests") or kept.checked("until")
        account = tuple(dict.fromkeys([*account_of(ran.facts, tool.workspace), *result.account]))
        return Conclusion("done", answer, "tests" if is_tested else "none", account=account, preformatted=True)

    def _run_with_readings(self) -> tuple[StepRun, ToolResult]:
        """A run that meets a doubt is taken back, and starts again once the user has settled that."""
        code = self._kept.code
        while True:
            with folding(self._agent.tool) if query_in(code) else contextlib.nullcontext():
                run, ran = self._runner.run(code, list(self._kept.inputs))
            doubt = unsure_reading([run], ran)
            if not (doubt and doubt.question):
                return run, ran
            if not self._runner.roll_back(quiet=True):
                raise CannotRollBack
            self._settle(doubt.question)
            if run.irreversible:
                raise TaskPaused(f"your choice is kept for the next /run. {lasting_line(run.lasting)}")
            self._runner.approve_once(code := run.code)

    def _settle(self, question: Question) -> None:
        agent = self._agent
        lines = [question.text, *(f"{number}. {option.label}" for number, option in enumerate(question.options, 1))]
        option = option_chosen(question, agent.asker.ask("\n".join([*lines, "Type a number."])) or "")
        if not (option and option.reading):
            raise TaskPaused("\n".join([*lines, f"To choose, type this in a chat: {self._turn.query}"]))
        file, topic, reading = option.reading
        agent.tool.readings.choose(file, topic, reading)
        for name, stored_name in self._stored_names.items():
            if real_path(name, agent.tool) == file and not agent.home.ephemeral:
                KeptTasks(agent.home).add_reading(self._kept.name, stored_name, topic, reading)

    def _faults(self, run: StepRun, ran: ToolResult, evidence: Evidence) -> list[str]:
        tool = self._agent.tool
        absent = [name for name in self._kept.checked("writes") if not os.path.exists(real_path(name, tool))]
        faults = [f"The code did not write {name}." for name in absent]
        used = {
            real_path(name, tool) for name in [*files_read_by(ran.facts, tool.workspace), *evidence.changes.changed]
        }
        goes_through_a_folder = any(fact.get("folders") for fact in facts_of(ran.facts, "read"))
        if facts_of(ran.facts, "query") or not goes_through_a_folder:
            stale = (name for name in self._replaced if real_path(name, tool) in used)
            faults += [f"The code still used {name}, which it reaches under another name." for name in stale]
        if len(run.output) > MAX_KEPT_OUTPUT_CHARS:
            faults.append(f"The code printed over {MAX_KEPT_OUTPUT_CHARS:,} characters. Have it save them in a file.")
        return faults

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
        if tests := self._kept.checked("tests"):
            run = self._runner.run_check(checking_code(tests, (), ""), tests)
            self._runner.clear_up_after(run)
            if failure := failure_in(run):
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
        limit = agent.config.max_output_chars  # the journal needs no more
        turn.runs = [run._replace(output=head_and_tail(run.output, limit)) for run in turn.runs]
        turn.answer = saved = head_and_tail(conclusion.answer, limit)
        save_turn(turn, task, self._opened, agent.config)
        turn.answer = conclusion.answer + turn.answer.removeprefix(saved)
        agent.last_turn = turn
        transcript = agent.transcript if self._questions else None
        announce_turn(agent.bus, turn, conclusion, agent.session.id, time.monotonic() - self._started, transcript)
