"""From the outcome of a step's attempts to its conclusion. A loss that was not wanted is put to the user first."""

from agentic.agents.answers import (
    CHANGES_LEFT,
    CHANGES_TAKEN_BACK,
    answer_text,
    correction_of,
    failure_lines,
    remarks_on,
)
from agentic.agents.reviewer import Reviewer
from agentic.agents.runner import CodeRunner
from agentic.agents.setbacks import DECLINED
from agentic.agents.work import Conclusion, Job, Outcome, Setback
from agentic.base.events import Asker, EventBus
from agentic.execution.checkpoints.store import Checkpoints
from agentic.features.kept.until import until_failure
from agentic.session.task import TaskPaused


class StepEnding:
    def __init__(
        self, reviewer: Reviewer, runner: CodeRunner, checkpoints: Checkpoints, bus: EventBus, asker: Asker
    ) -> None:
        self._reviewer, self._runner, self._checkpoints = reviewer, runner, checkpoints
        self._bus, self._asker = bus, asker

    def conclude(self, job: Job, outcome: Outcome) -> Conclusion:
        attempt = outcome.attempt
        if attempt.failure:
            return self._failed(job, outcome, attempt.failure)
        if not attempt.verdict.tested and (failure := until_failure(self._runner)):  # as when no code ran
            return self._failed(job, outcome, Setback(failure))
        if (loss := self._reviewer.unwanted_loss(job.with_guidance(attempt.guidance), attempt)) and not self._keeps(
            loss
        ):
            refusal = Setback(f"{loss} You did not want that.", final=True)
            return self._failed(job, outcome, refusal)
        if attempt.runs:
            self._bus.emit("check", ok=True, text="The checks passed.")
        answer = correction_of(outcome, self._checkpoints) + answer_text(job, attempt, self._checkpoints)
        remarks = tuple(remarks_on(outcome, self._checkpoints))
        doubted = bool(outcome.rivals) or not attempt.is_sound
        shown = attempt.shown and answer == attempt.words
        return Conclusion("done", answer, outcome.checked, remarks=remarks, doubted=doubted, shown=shown)

    def _keeps(self, loss: str) -> bool:
        kept = self._asker.confirm(f"{loss} You may not have asked for that. Keep it? (n takes it back)")
        if kept is None:
            raise TaskPaused(f"{loss} You may not have asked for that: /undo takes it back")
        return kept

    def _failed(self, job: Job, outcome: Outcome, failure: Setback) -> Conclusion:
        """Half-done work stays to be looked at, unless it lost something or a new plan is to start afresh."""
        runs, files = self._runner.task.runs, ""
        if runs and self._checkpoints.changes(runs[0].before, runs[-1].after):
            harmful = self._reviewer.did_harm(job, runs) or (self._runner.task.planned and not outcome.lasting)
            files = CHANGES_TAKEN_BACK if harmful and self._runner.roll_back() else CHANGES_LEFT
        if failure is DECLINED:
            return Conclusion(
                "failed", f"{failure.reason}\n{files}".strip(), reason=failure.reason, declined=True, final=True
            )
        answer = "\n".join([f"I could not finish this. {failure.reason}", *failure_lines(outcome, files)])
        return Conclusion("failed", answer, reason=failure.reason, final=failure.final or bool(outcome.lasting))
