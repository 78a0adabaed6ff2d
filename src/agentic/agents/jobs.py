"""From a step of a task to a Job: its words, the facts about its files, and what its tests say beforehand."""

from collections.abc import Callable
from pathlib import Path

from agentic.agents.checks.tests import tests_for
from agentic.agents.orchestrator import Orchestrator, contract_kind
from agentic.agents.prompts import (
    JUST_REPLY,
    PLAN_STEP,
    STEP_DONE_WHEN,
    TASK_CONTINUED,
    TASK_HEADING,
    TESTS_FAIL_NOW,
)
from agentic.agents.reviewer import Reviewer
from agentic.agents.survey.facts import Surveyor
from agentic.agents.work import Contract, Job
from agentic.session.task import Step, Task


def step_wording(task: Task, step: Step, contract: Contract) -> str:
    if task.planned:
        heading = PLAN_STEP.format(number=task.steps.index(step) + 1, total=len(task.steps), text=step.text)
        return f"{heading}\n{STEP_DONE_WHEN.format(test=step.done_when)}" if step.done_when else heading
    if task.follows:
        return TASK_CONTINUED.format(earlier=task.follows, task=step.text)
    if contract.kind == "talk":
        return step.text if contract.reviews else JUST_REPLY.format(text=step.text)
    return step.text if contract.kind == "unstated" else TASK_HEADING.format(task=step.text)


class JobMaker:
    def __init__(
        self,
        workspace: Path,
        orchestrator: Orchestrator,
        surveyor: Surveyor,
        reviewer: Reviewer,
        hints: Callable[[str], list[str]],
    ) -> None:
        self._workspace, self._orchestrator, self._surveyor = workspace, orchestrator, surveyor
        self._reviewer, self._hints = reviewer, hints

    def job_for(self, task: Task, step: Step) -> Job:
        question = f"{step.text}\n{step.stands_for}".strip()
        glance = self._surveyor.glance(question)
        kind, files = contract_kind(task.contract), task.files
        if task.planned or step.text != task.goal:
            kind = self._orchestrator.kind_of(question, glance)
            kind = "unstated" if kind == "talk" else kind
            files = glance.named or glance.likely or files
        if kind != "talk":
            files = self._surveyor.with_tested_modules(files, glance.paths)
        tests = tests_for(self._workspace, files, glance.paths) if kind == "change" else []
        failure = None
        if not (task.runs or task.pending):
            failure = self._reviewer.run_until() if task.until else self._reviewer.run_tests(tests)
        contract = Contract(kind, tuple(files), bool(task.follows), needs_run=task.needs_run or task.planned)
        contract = contract._replace(reviews=task.kind == "review")
        text = f"{task.follows}\n{question}".strip()
        hints = self._hints(text) if kind != "talk" else []
        if failure:  # it quotes the line of the test that counts, and a small model would copy the test out
            hints.append(TESTS_FAIL_NOW.format(output=failure))
        survey = self._surveyor.survey(glance, [name for name in files if not (failure and name in tests)] or files)
        wording, attached = step_wording(task, step, contract), "" if task.planned else task.attached
        return Job(question, text, wording, contract, survey, attached, tuple(hints), failure, not task.planned)
