"""From the outcome of a step's attempts to its ending: done with an account, a question, or failed."""

import re
from collections.abc import Sequence

from agentic.agents.checks.until import until_failure
from agentic.agents.parts import SessionParts, TurnSettings
from agentic.agents.questions import asking, question_on
from agentic.agents.runner import CodeRunner
from agentic.agents.setbacks import DECLINED, LEFT_UNDONE, NO_MOVES_NAMED, question_on_reading
from agentic.agents.work import Attempt, Conclusion, Job, Outcome, Setback
from agentic.base.text import head_and_tail, one_line
from agentic.session.task import Question, span_of
from agentic.workspace.outline import SOURCE_SUFFIXES
from agentic.workspace.reading import encoding_doubt

CHANGES_LEFT = "Some of the last attempt's changes had to stay: /diff shows them."
CHANGES_TAKEN_BACK = "The files are as they were."
NEXT_STEP = "Next: say it another way, or name the file and what to do with it. /retry tries again."
SHOWN_DIFF_CHARS = 4000


def lasting_line(effects: Sequence[str]) -> str:
    return f"This stands, and cannot be undone: the code {', and '.join(effects[:5])}." if effects else ""


def failure_of(outcome: Outcome) -> Setback | None:
    attempt = outcome.attempt
    absence = next((setback for setback in outcome.setbacks if setback.missing), None)
    if attempt.failure == NO_MOVES_NAMED:  # what the first attempt met says more
        return outcome.setbacks[0]
    if attempt.failure:
        return absence if absence and not attempt.failure.final else attempt.failure  # it says more than an error
    if attempt.result and attempt.result.is_empty and (absence or attempt.result.rows):  # such as a sum of no rows
        return absence or Setback(f"Nothing matched, so there is no figure ({'; '.join(attempt.result.account)}).")
    return None


class StepEnding:
    def __init__(self, runner: CodeRunner, parts: SessionParts, settings: TurnSettings) -> None:
        self._runner, self._parts, self._settings = runner, parts, settings
        self._checkpoints = parts.checkpoints

    def conclude(self, job: Job, outcome: Outcome) -> Conclusion:
        attempt, failure = outcome.attempt, failure_of(outcome)
        if failure and not failure.question:
            return self._failed(outcome, failure)
        if question := question_on(outcome):
            is_kept = any(option.action == "keep" for option in question.options)
            files = "" if is_kept else self._take_back()
            return asking(self._runner.task, question, files, lasting_line(outcome.lasting))
        if question := self._encoding_question(job, attempt):
            return asking(self._runner.task, question)
        if not attempt.verdict.tested and (fault := until_failure(self._runner)):  # as when no code ran
            return self._failed(outcome, Setback(fault))
        if self._runner.runs != attempt.runs:  # a later attempt came to nothing
            self._take_back()
        if attempt.runs:
            self._settings.bus.emit("check", ok=True, text="The checks passed.")
            self._show_edit(attempt)
        return self._done(job, outcome)

    def _encoding_question(self, job: Job, attempt: Attempt) -> Question | None:
        """The answer repeats accented words from a file whose code page was only assumed."""
        paths = {passage.path for passage in job.excerpts.passages if passage.path in job.survey.paths}
        doubts = (encoding_doubt(self._parts.tool, path, attempt.words) for path in sorted(paths))
        return next((question_on_reading(fact, "") for fact in doubts if fact), None)

    def _done(self, job: Job, outcome: Outcome) -> Conclusion:
        attempt, result = outcome.attempt, outcome.attempt.result
        account = list(result.account) if result else []
        if not (result or job.excerpts.text or job.attached) and (job.intent.kind == "answer" or job.survey.missing):
            account.append("no code ran, and no file was written")
        if attempt.cut_off:
            account.append("the reply reached max_reply_tokens, and is cut off")
        if any(run.cut_off for run in attempt.runs):
            account.append("the code was cut off before its end, and you kept what it had changed")
        if discarded := [effect for effect in outcome.lasting if effect not in attempt.lasting]:
            account.append(f"An attempt was discarded. {lasting_line(discarded)}")
        if result and not attempt.words:
            return Conclusion("done", result.text, outcome.checked, account=tuple(account), preformatted=True)
        return Conclusion("done", attempt.words, account=tuple(account), shown=attempt.shown)

    def _show_edit(self, attempt: Attempt) -> None:
        """Of source files that were there before, unless its approval showed it."""
        was_shown = self._runner.previewed.issuperset(run.code for run in attempt.runs if run.before != run.after)
        changed = self._checkpoints.changes(*attempt.span).changed
        if not was_shown and any(path.endswith(SOURCE_SUFFIXES) for path in changed):
            self._settings.bus.emit("diff", text=head_and_tail(self._checkpoints.diff(*attempt.span), SHOWN_DIFF_CHARS))

    def _take_back(self) -> str:
        """Roll back what the step has left. Returns what became of the files, if it changed any."""
        runs = self._runner.task.runs
        has_changed = bool(runs) and bool(self._checkpoints.changes(*span_of(runs)))
        is_clean = self._runner.roll_back(quiet=not has_changed) if runs else True
        if not is_clean:
            return CHANGES_LEFT
        return CHANGES_TAKEN_BACK if has_changed else ""

    def _failed(self, outcome: Outcome, failure: Setback) -> Conclusion:
        attempted = self._runner.task.checkpoint
        if (files := self._take_back()) == CHANGES_TAKEN_BACK:
            self._parts.undo_history.offer_redo(attempted, self._runner.task.checkpoint)
            files += " /redo has the attempt."
        if failure in (DECLINED, LEFT_UNDONE):
            answer = f"{failure.reason} {files}".strip()
            return Conclusion("failed", answer, reason=failure.reason, declined=True, final=True)
        reason = re.sub(r"^(?:Lookup|Operational)Error: ", "", failure.reason)  # the helpers word these for anyone
        lines = [f"I could not finish this. {reason}", files, lasting_line(outcome.lasting)]
        mendable = [setback for setback in [*outcome.setbacks, failure] if setback.remedy]
        if mendable and mendable[-1] != failure:  # alone, its remedy would seem to be for the failure
            lines.append(f"Another attempt met this: {one_line(mendable[-1].reason, 200)}")
        remedy, actor = mendable[-1].remedy if mendable else NEXT_STEP, self._settings.actor
        if actor.only_reads and remedy.startswith(("To allow it: /allow write", "To allow it: /allow net")):
            remedy = f"@{actor.name} is read-only. Send the task without it."
        answer, is_final = "\n".join(filter(None, [*lines, remedy])), failure.final or bool(outcome.lasting)
        return Conclusion("failed", answer, reason=failure.reason, final=is_final, preformatted=True)
