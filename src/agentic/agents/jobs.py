"""From a step of a task to a Job: its words, the facts about its files, and what its tests say beforehand."""

from collections.abc import Callable
from pathlib import Path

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
from agentic.agents.work import Contract, Job
from agentic.reading.looker import Looker, is_attached_whole
from agentic.session.task import Step, Task
from agentic.workspace.index import is_data_file
from agentic.workspace.names import mentioned_paths
from agentic.workspace.outline import SOURCE_SUFFIXES
from agentic.workspace.python_source import is_test_file
from agentic.workspace.survey import Glance, Surveyor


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
        looker: Looker,
    ) -> None:
        self._workspace, self._orchestrator, self._surveyor = workspace, orchestrator, surveyor
        self._reviewer, self._hints, self._looker = reviewer, hints, looker

    def job_for(self, task: Task, step: Step) -> Job:
        question = f"{step.text}\n{step.stands_for}".strip()
        glance = self._surveyor.glance(question)
        kind, files = contract_kind(task.contract), task.files
        if task.planned or step.text != task.goal:
            kind = self._orchestrator.kind_of(question, glance)
            kind = "unstated" if kind == "talk" else kind
            files = glance.named or glance.likely or files
        text, is_fresh = f"{task.follows}\n{question}".strip(), not (task.runs or task.pending)
        if kind == "change" and not task.follows and files != ["./"]:
            files = self._looker.source_meant(question, glance) or files
        if kind != "talk":
            files = self._surveyor.with_tested_modules(files, glance.paths)
        failure = self._reviewer.failure_beforehand(task, kind, files, glance, text) if is_fresh else None
        hints, shown = self._hints(text) if kind != "talk" else [], files
        if failure:
            hints.append(TESTS_FAIL_NOW.format(output=failure))
            glance = glance._replace(failure=failure)
            files = self._with_failing_sources(files, failure, glance)
            # The failure quotes the line of the test that counts, and a small model would copy the test out.
            shown = [name for name in files if not is_test_file(name)] or files
        contract = Contract(kind, tuple(files), bool(task.follows), needs_run=task.needs_run or task.planned)
        contract = contract._replace(reviews=task.kind == "review")
        wording, attached = step_wording(task, step, contract), "" if task.planned else task.attached
        unseen = [name for name in shown if is_data_file(name) or not is_attached_whole(name, attached)]
        survey = self._surveyor.survey(glance, unseen)
        job = Job(question, text, wording, contract, survey, attached, tuple(hints), failure, not task.planned)
        return self._looker.look(job, glance, is_fresh and not task.until)

    def _with_failing_sources(self, files: list[str], failure: str, glance: Glance) -> list[str]:
        """Where the message points to no source, the failure does: by its traceback, or by what its test imports."""
        if any(name.endswith(SOURCE_SUFFIXES) and not is_test_file(name) for name in [*glance.named, *glance.defining]):
            return files
        named = [path for path in mentioned_paths(failure) if path in glance.paths and path.endswith(SOURCE_SUFFIXES)]
        found = [path for path in reversed(named) if not is_test_file(path)][:2]
        found = found or [path for path in self._surveyor.with_tested_modules(named, glance.paths) if path not in named]
        return list(dict.fromkeys([*found, *glance.named])) if found else files
