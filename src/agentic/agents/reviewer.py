"""The Reviewer: findings from the checks. The model's opinion can add a doubt or excuse a loss, and no more."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from agentic.agents.checks.documents import flattened_documents
from agentic.agents.checks.evidence import Evidence
from agentic.agents.checks.files import broken_files, broken_imports, copied_functions, empty_files
from agentic.agents.checks.grounding import unsupported_numbers
from agentic.agents.checks.losses import deleted_files, lost_contents, made_up_inputs, thinned_tests
from agentic.agents.checks.project_tests import ProjectTests
from agentic.agents.checks.results import absent_files, no_result, swallowed_error
from agentic.agents.dialogue import Dialogue
from agentic.agents.prompts import EARLIER_LESSON, REVIEW_SCHEMA, REVIEW_WORK, WAS_LOSS_ASKED
from agentic.agents.runner import CodeRunner
from agentic.agents.subagent import SubAgent
from agentic.agents.work import Attempt, Finding, Job, Verdict
from agentic.base.text import decode_text, head_and_tail, one_line
from agentic.execution.checkpoints.store import Checkpoints
from agentic.execution.python_exec import PythonExec
from agentic.features.kept.until import until_failure, until_findings
from agentic.model.labels import Labelling
from agentic.model.reply import fenced
from agentic.session.task import StepRun, Task
from agentic.workspace.survey import Glance

CHECKS: tuple[Callable[[Evidence], Iterable[Finding]], ...] = (
    broken_files, broken_imports, copied_functions, empty_files, no_result, swallowed_error, absent_files,
    flattened_documents,
)  # fmt: skip
LOSS_CHECKS = (deleted_files, lost_contents, thinned_tests, made_up_inputs)


class Reviewer(SubAgent):
    def __init__(
        self, folder: Path, dialogue: Dialogue, runner: CodeRunner, checkpoints: Checkpoints, tool: PythonExec
    ) -> None:
        super().__init__(folder, "reviewer")
        self._dialogue, self._runner, self._checkpoints, self._compare = (
            dialogue,
            runner,
            checkpoints,
            tool.table_change,
        )
        self._tests = ProjectTests(dialogue, runner, checkpoints, tool)

    def review(self, job: Job, runs: Sequence[StepRun]) -> Verdict:
        """For runs of which the last ended cleanly."""
        evidence = Evidence(job, runs, self._checkpoints, self._compare)
        findings = [finding for check in (*CHECKS, *LOSS_CHECKS) for finding in check(evidence)]
        notes = [f"{name}: {change['text']}." for name, change in evidence.tables.items()]
        if any(finding.weight == "fault" for finding in findings):
            return Verdict(tuple(findings), notes=tuple(notes))
        until = until_findings(self._runner)
        tests = Verdict(tuple(until[0]), until[1]) if until else self._tests.after_change(evidence)
        return Verdict((*findings, *tests.findings), tests.tested, (*notes, *tests.notes))

    def did_harm(self, job: Job, runs: Sequence[StepRun]) -> bool:
        """Whether failed work lost something, or left only empty files."""
        evidence = Evidence(job, runs, self._checkpoints, self._compare)
        return any(finding for check in (*LOSS_CHECKS, empty_files, flattened_documents) for finding in check(evidence))

    def failure_beforehand(self, task: Task, kind: str, files: Sequence[str], glance: Glance, text: str) -> str | None:
        """What the user's own command or the tests print, if mending that may be the task. None if none ran."""
        if task.until:
            return until_failure(self._runner)
        before = self._tests.beforehand(files, glance.paths, text) if kind == "change" else None
        if before and before.output and (not before.ran or self._tests.is_to_mend(text, files) is False):
            return ""
        return before.output if before else None

    def unwanted_loss(self, job: Job, attempt: Attempt) -> str:
        """The losses that the Contract does not cover. The model reads the message again, with them in view."""
        losses = attempt.verdict.text_of("loss")
        if attempt.is_doubted_loss:  # such as a file that was to be made instead
            return f"{losses} {attempt.verdict.text_of('doubt')}"
        covered = job.contract.kind not in ("talk", "answer")
        text = f"{one_line(job.text, 400)} / {losses}"
        return "" if not losses or self._was_asked(WAS_LOSS_ASKED, text, covered) else losses

    def _was_asked(self, question: Labelling, text: str, otherwise: bool) -> bool:
        label = self._dialogue.label(question, text)
        return label == "wanted" if label else otherwise

    def unsupported(self, job: Job, attempt: Attempt, answer: str) -> list[str]:
        """The numbers that the answer reports, and that nothing bears out."""
        sources = [*self._dialogue.said(), *(run.code for run in attempt.runs[:-1])]
        counts = [len(run.printed.split("\n")) for run in attempt.runs]
        if attempt.runs and (evidence := Evidence(job, attempt.runs, self._checkpoints, self._compare)).changes:
            written = [decode_text((evidence.new(name) or b"")[:20_000]) for name in evidence.written()[:20]]
            changes = evidence.changes
            sources += [*written, *attempt.verdict.notes, attempt.verdict.text_of("loss"), attempt.runs[-1].code]
            counts += [*map(len, (changes.created, changes.changed, changes.deleted, changes.moved, written))]
            counts += [len(text.splitlines()) - header for text in written for header in (0, 1)]
        return unsupported_numbers(answer, sources, counts)

    def objection(self, job: Job, attempt: Attempt) -> str:
        """The model's opinion of work that has passed the checks."""
        diff, lesson = self._checkpoints.diff(*attempt.span), self.lesson_for(job.text)
        instruction = REVIEW_WORK.format(
            diff=f"{fenced(head_and_tail(diff, 2000), 'diff')}\n" if diff else "",
            task=job.text,
            lessons=f"{EARLIER_LESSON.format(lesson=lesson)}\n" if lesson else "",
        )
        verdict = self._dialogue.ask(instruction, REVIEW_SCHEMA, 80)
        return (
            one_line(str(verdict.get("problem") or "It gave no reason."), 200)
            if verdict.get("correct") is False
            else ""
        )
