"""What each kind of trouble means for an attempt: what the model is told, and whether trying on can help."""

import re
from collections.abc import Callable, Sequence

from agentic.agents.account import program_of
from agentic.agents.aids.sql import query_in
from agentic.agents.prompts import AFTER_ERROR, CHANGE_IT_NOW, NO_CODE_YET, NOT_DONE_YET, NOT_RUN, REPLY_CUT_OFF
from agentic.agents.work import Attempt, Job, RunFact, Setback
from agentic.base.text import one_line
from agentic.execution.tool import ToolResult
from agentic.model.reply import Reply
from agentic.session.task import Option, Question, StepRun
from agentic.workspace.python_source import syntax_fault

DECLINED = Setback("You declined the code, and it did not run.", final=True)
LEFT_UNDONE = Setback("It was left undone.", final=True)
NOT_ROLLED_BACK = Setback(
    "Not all of the last attempt could be rolled back, so I did not try again.",
    final=True,
    remedy="/diff shows what it changed.",
)
CUT_OFF_IN_VAIN = Setback("The run was cut off before it had a result, and you did not want it again.", final=True)
NOTHING_CHANGED = Setback("No file was changed.", CHANGE_IT_NOW)
NO_MOVES_NAMED = Setback("The model did not name files that are here.")
NO_SUM_GIVES_IT = Setback("The working has no sum that gives its answer.")


def before_run(reply: Reply, attempt: Attempt) -> Setback | None:
    if not reply.code:
        return Setback("The reply ran past the length limit.", REPLY_CUT_OFF)
    if attempt.runs and reply.code == attempt.runs[-1].code:
        return Setback(attempt.runs[-1].error or attempt.verdict.text_of("fault") or NOTHING_CHANGED.reason)
    if fault := syntax_fault(reply.code):
        return Setback(fault, f"{NOT_RUN.format(reason=fault)} {AFTER_ERROR}")
    return None


def unsure_reading(runs: Sequence[StepRun], ran: ToolResult) -> Setback | None:
    """The run met cells that can be read in several ways. That holds even if its code caught the error."""
    if not (fact := next((fact for fact in ran.facts if fact.get("kind") == "unsure"), None)):
        return None
    question = question_on_reading(fact, program_of(runs, with_last=True))
    return Setback(question.text, final=True, question=question)


def question_on_reading(fact: RunFact, code: str) -> Question:
    """`code` runs again once a reading is chosen."""
    file, topic, readings = str(fact.get("file")), str(fact.get("topic")), dict(fact.get("readings") or {})
    options = [Option(str(words), "run", code, True, (file, topic, str(key))) for key, words in readings.items()]
    return Question(str(fact.get("question")), (*options, Option("None of these", "stop")))


def after_run(job: Job, run: StepRun, ran: ToolResult, known_issue: Callable[[str], str], explores: bool) -> Setback:
    """For a run that raised."""
    if ran.refused:
        grant = ran.refused[0]
        return Setback(f"The sandbox did not let the code {grant.wish()}.", "", True, f"To allow it: /allow {grant}")
    for name in job.survey.missing:
        # Code that is to write the file may only have forgotten to make its folder.
        before = r"\w" if job.intent.kind == "answer" else r"[\w/]"
        if "/" not in name and re.match(rf"FileNotFound.*(?<!{before}){re.escape(name)}", run.error):
            return Setback(f"There is no {name}.", "", True, "Check its name, or put it in this folder.")
    if run.irreversible:
        return Setback(run.error)
    if not explores and query_in(run.code):  # a small model would repeat it, or take any cell that the error lists
        return Setback(run.error)
    return Setback(run.error, f"{ran.hint or known_issue(run.error)} {AFTER_ERROR}".strip())


def after_fault(fault: str, attempt: Attempt) -> Setback:
    if attempt.runs[-1].irreversible:
        return Setback(fault)
    return Setback(fault, f"{NOT_DONE_YET.format(findings=fault)}\n{AFTER_ERROR}")


def is_a_question(job: Job, words: str) -> bool:
    """Where words may be all that was wanted, they may also end with an offer, or translate a question."""
    if not words.endswith(("?", "\uff1f")):
        return False
    if job.intent.kind == "change" or job.intent.needs_run:
        return True
    return job.intent.kind == "answer" and not job.attached and bool(job.files or not re.search(r"[.!]\s", words))


def without_a_run(job: Job, attempt: Attempt, reply: Reply, made_up: list[str]) -> Setback | None:
    """For words where no code has run. They may be all that was wanted."""
    intent, nudged = job.intent, any(setback.feedback == NO_CODE_YET for setback in attempt.setbacks)
    if intent.kind == "talk":
        return None
    if attempt.setbacks and not nudged:  # it gave up on code that could not run
        return attempt.setbacks[-1]._replace(feedback="")
    if is_a_question(job, reply.prose):
        return Setback(reply.prose, final=True, question=Question(reply.prose))
    claimed = [name for name in job.survey.missing if name in reply.prose and intent.kind == "unstated"]
    if intent.kind == "change" or intent.needs_run or claimed:
        return Setback(f"No code ran. The model said: {one_line(reply.prose, 300)}", NO_CODE_YET, final=nudged)
    if intent.kind == "answer" and (made_up or (job.files and not job.attached and not nudged)):
        return Setback("No code ran, so nothing bears the answer out.", NO_CODE_YET)
    return None
