"""What the user reads at the end: the result, what is known against it, and after a failure a next step."""

from collections.abc import Sequence

from agentic.agents.checks.grounding import reports_output
from agentic.agents.work import Attempt, Job, Outcome
from agentic.base.text import head_and_tail, one_line
from agentic.execution.checkpoints.store import Checkpoints
from agentic.model.reply import fenced

CHANGES_LEFT = "The last attempt's changes are still there: /diff shows them, and /undo takes them back."
CHANGES_TAKEN_BACK = "The last attempt's changes were taken back."
NEXT_STEP = "Next: say it another way, or name the file and what to do with it. /retry tries again."


def shown_output(output: str) -> str:
    return fenced(head_and_tail(output, 2000), "text")


def result_of(attempt: Attempt, checkpoints: Checkpoints) -> str:
    if changes := checkpoints.changes(*attempt.span):
        return changes.line()
    return f"\n{shown_output(attempt.output)}" if "\n" in attempt.output else head_and_tail(attempt.output, 2000)


def answer_text(job: Job, attempt: Attempt, checkpoints: Checkpoints) -> str:
    """With -p the answer is all that is seen, so words that leave out the result get it attached."""
    if not attempt.runs:
        return attempt.words
    changed = bool(checkpoints.changes(*attempt.span))
    if not attempt.words:
        result = result_of(attempt, checkpoints)
        if not result:
            return "Done." if attempt.is_sound else "The code ran."
        return f"{'Done' if changed else 'Result'}: {result}".replace(" \n", "\n", 1)
    if changed or not attempt.output or reports_output(attempt.words, attempt.output, job.text):
        return attempt.words
    return f"{attempt.words}\n\n{shown_output(attempt.output)}"


def lasting_line(effects: Sequence[str]) -> str:
    return f"This stands, and cannot be undone: the code {', and '.join(effects[:5])}." if effects else ""


def remarks_on(outcome: Outcome, checkpoints: Checkpoints) -> list[str]:
    """For work that stands."""
    attempt, verdict = outcome.attempt, outcome.attempt.verdict
    remarks = [*verdict.notes, *(finding.text for finding in verdict.findings if not finding.noted)]
    remarks += [setback.reason for setback in outcome.setbacks if setback.absent]
    if attempt.cut_off:
        remarks.append("The reply reached max_reply_tokens, and is cut off.")
    if not attempt.runs and attempt.setbacks:
        remarks.append("No code ran, so no file was read for this answer.")
    if discarded := [effect for effect in outcome.lasting if effect not in attempt.lasting]:
        remarks.append(f"An attempt was discarded. {lasting_line(discarded)}")
    if (rivals := outcome.rivals) and not attempt.is_working:
        others = "; ".join(dict.fromkeys(describe_rival(attempt, rival, checkpoints) for rival in rivals))
        remarks.append(f"The attempts disagree, so check this. Another gave: {others}")
    return remarks


def correction_of(outcome: Outcome, checkpoints: Checkpoints) -> str:
    """A working takes the place of an answer that was shown, so it says that first and ends on its own result."""
    if not (outcome.attempt.is_working and outcome.rivals):
        return ""
    first = describe_rival(outcome.attempt, outcome.rivals[0], checkpoints)
    return f"The attempts disagree, so check this. The first gave: {first}\nWorked out in words instead:\n"


def describe_rival(best: Attempt, rival: Attempt, checkpoints: Checkpoints) -> str:
    changes = checkpoints.changes(*rival.span)
    if changes and changes == checkpoints.changes(*best.span):
        return f"other contents in {one_line(', '.join([*changes.created, *changes.changed]), 200)}"
    return changes.line() or one_line(rival.output.replace("\n", " | "), 300) or "nothing"


def failure_lines(outcome: Outcome, files: str) -> list[str]:
    """What stands, and what to do next. `files` says what became of the last attempt's changes."""
    setbacks = [*outcome.setbacks, *filter(None, [outcome.attempt.failure])]
    mendable = [setback for setback in setbacks if setback.remedy]
    lines = [files, lasting_line(outcome.lasting)]
    if mendable and mendable[-1] != outcome.attempt.failure:  # alone, its remedy would seem to be for the failure
        lines.append(f"Another attempt met this: {one_line(mendable[-1].reason, 200)}")
    return [*filter(None, lines), mendable[-1].remedy if mendable else NEXT_STEP]
