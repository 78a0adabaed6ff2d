"""What each kind of trouble means for an attempt: what the model is told, and whether trying on can help."""

import re
from collections.abc import Callable

from agentic.agents.checks.results import absent_column
from agentic.agents.prompts import AFTER_ERROR, NO_CODE_YET, NOT_DONE_YET, NOT_RUN, REPLY_CUT_OFF
from agentic.agents.work import Attempt, Job, Setback
from agentic.base.text import one_line
from agentic.execution.tool import ToolResult
from agentic.model.reply import Reply
from agentic.session.task import StepRun
from agentic.workspace.python_source import syntax_fault

DECLINED = Setback("You declined the code, and it did not run.", final=True)
NOT_ROLLED_BACK = Setback(
    "Not all of the last attempt could be rolled back, so I did not try again.",
    final=True,
    remedy="/diff shows what it changed.",
)
NO_SUMS = Setback("The working has no sums that lead to its answer.")
NO_CODE_RAN = "No code ran."
UNPARSED_QUERY = r"(?:sqlite3\.)?OperationalError: (?:near .*: syntax error|unrecognized token|incomplete input)"


def before_run(reply: Reply, attempt: Attempt) -> Setback | None:
    if not reply.code:
        return Setback("The reply ran past the length limit.", REPLY_CUT_OFF)
    if attempt.runs and reply.code == attempt.runs[-1].code:
        return Setback(attempt.runs[-1].error or attempt.verdict.text_of("fault"))
    if fault := syntax_fault(reply.code):
        return Setback(fault, f"{NOT_RUN.format(reason=fault)} {AFTER_ERROR}")
    return None


def after_run(job: Job, run: StepRun, result: ToolResult, known_issue: Callable[[str], str], explores: bool) -> Setback:
    """For a run that raised."""
    if result.refused:
        grant = result.refused[0]
        return Setback(f"The sandbox did not let the code {grant.wish()}.", "", True, f"To allow it: /allow {grant}")
    for name in job.survey.missing:
        # Code that is to write the file may only have forgotten to make its folder.
        before = r"\w" if job.contract.kind == "answer" else r"[\w/]"
        if "/" not in name and re.match(rf"FileNotFound.*(?<!{before}){re.escape(name)}", run.error):
            return Setback(f"There is no {name}.", "", True, "Check its name, or put it in this folder.")
    if run.irreversible:
        return Setback(run.error)
    if not explores and re.match(UNPARSED_QUERY, run.error):  # a small model would write the same query again
        return Setback(run.error)
    feedback = f"{result.hint or known_issue(run.error)} {AFTER_ERROR}".strip()
    if column := absent_column(run.error, job.text, "\n".join(job.survey.descriptions.values())):
        return Setback(f"The data has no column {column!r}.", feedback, remedy="Say which column to use.", absent=True)
    return Setback(run.error, feedback)


def after_fault(fault: str, attempt: Attempt) -> Setback:
    if attempt.runs[-1].irreversible:
        return Setback(fault)
    return Setback(fault, f"{NOT_DONE_YET.format(findings=fault)}\n{AFTER_ERROR}")


def without_a_run(job: Job, attempt: Attempt, reply: Reply, made_up: list[str]) -> Setback | None:
    """For words where no code has run. They may be all that was wanted."""
    nudged = any(setback.feedback == NO_CODE_YET for setback in attempt.setbacks)
    if attempt.guidance or job.contract.kind == "talk":
        return None
    if attempt.setbacks and not nudged:  # it gave up on code that could not run
        return attempt.setbacks[-1]._replace(feedback="")
    if job.contract.kind == "change" or job.contract.needs_run:
        return Setback(f"{NO_CODE_RAN} The model said: {one_line(reply.prose, 300)}", NO_CODE_YET, final=nudged)
    if job.contract.kind == "answer" and not nudged and (made_up or (job.contract.files and not job.attached)):
        return Setback(NO_CODE_RAN, NO_CODE_YET)
    return None
