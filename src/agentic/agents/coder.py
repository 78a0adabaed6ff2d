"""The Coder: one attempt at one job. Reply, approve, run, observe, until there is a result or a failure."""

from dataclasses import replace

from agentic.agents.aids.working import bears_out
from agentic.agents.replies import ReplySource, Terms
from agentic.agents.reviewer import Reviewer
from agentic.agents.runner import CannotRollBack, CodeDeclined, CodeRunner
from agentic.agents.setbacks import (
    DECLINED,
    NO_SUMS,
    NOT_ROLLED_BACK,
    after_fault,
    after_run,
    before_run,
    without_a_run,
)
from agentic.agents.work import WORKING_AID, Approach, Attempt, Job, Setback, Verdict
from agentic.execution.tool import ToolResult
from agentic.model.reply import Reply


class Coder:
    def __init__(self, replies: ReplySource, runner: CodeRunner, reviewer: Reviewer) -> None:
        self._replies, self._runner, self._reviewer = replies, runner, reviewer

    def attempt(self, job: Job, approach: Approach, terms: Terms) -> Attempt:
        self._replies.brief(job, approach)
        if approach.name == WORKING_AID:
            return replace(self._redo_sums(job, approach, terms), messages=self._replies.messages())
        return self._go_on(job, approach, terms, Attempt())

    def resume(self, job: Job, approach: Approach, terms: Terms, pending: str) -> Attempt:
        """Go on with an attempt that was paused. Its runs are told again, and not run again."""
        runs = self._runner.runs
        self._replies.brief(job, approach)
        self._replies.retell(runs, pending)
        attempt = Attempt(runs)
        if pending:
            attempt = self._run(job, terms, attempt, pending)
        elif runs:
            attempt = self._observe(job, terms, attempt, ToolResult(not runs[-1].error))
        return self._go_on(job, approach, terms, attempt)

    def close(self, job: Job, terms: Terms, result: Attempt) -> Attempt:
        """Have a result that stands put into words. No more code runs."""
        reply = self._replies.next(job, Approach("words"), terms._replace(explores=False), result)
        holds = reply.prose and not reply.code and not self._reviewer.unsupported(job, result, reply.prose)
        return replace(result, words=reply.prose, shown=True) if holds else result

    def _redo_sums(self, job: Job, approach: Approach, terms: Terms) -> Attempt:
        """The working is the answer, unless its sums turn out to give another result than it says."""
        reply = self._replies.next(job, approach, terms, Attempt())
        if not reply.code:
            return Attempt(failure=NO_SUMS)
        attempt = self._run(job, terms._replace(repairs=0), Attempt(), reply.code)
        if not attempt.has_result:
            return replace(attempt, failure=attempt.failure or NO_SUMS)
        holds = bears_out(attempt.output, reply.prose, job.text)
        return replace(attempt, words=reply.prose, is_working=True) if holds else replace(attempt, wordless=True)

    def _go_on(self, job: Job, approach: Approach, terms: Terms, attempt: Attempt) -> Attempt:
        while not (attempt.has_ended or terms.is_enough(attempt)):
            reply = self._replies.next(job, approach, terms, attempt)
            if reply.code or (reply.cut_off and "```" in reply.said and approach.blocks in ("any", "query")):
                attempt = self._take_code(job, terms, attempt, reply)
            else:
                attempt = self._take_words(job, terms, attempt, reply)
        return replace(attempt, messages=self._replies.messages())

    def _take_code(self, job: Job, terms: Terms, attempt: Attempt, reply: Reply) -> Attempt:
        if attempt.has_result and (not reply.code or reply.code == attempt.runs[-1].code):
            return replace(attempt, wordless=True)
        if setback := self._replies.obstacle(reply, terms) or before_run(reply, attempt):
            return self._set_back(terms, attempt, setback)
        return self._run(job, terms, attempt, reply.code)

    def _run(self, job: Job, terms: Terms, attempt: Attempt, code: str) -> Attempt:
        try:
            run, result = self._runner.run(code, job.contract.files)
        except CannotRollBack:
            return replace(attempt, failure=NOT_ROLLED_BACK)
        except CodeDeclined as declined:
            if not str(declined):
                return replace(attempt, failure=DECLINED)
            self._replies.pass_on_guidance(str(declined))
            return replace(attempt, guidance=str(declined))
        self._replies.tell_run(run, edited=run.code != code)
        return self._observe(job, terms, replace(attempt, runs=self._runner.runs), result)

    def _observe(self, job: Job, terms: Terms, attempt: Attempt, result: ToolResult) -> Attempt:
        if attempt.runs[-1].error:
            setback = after_run(job, attempt.runs[-1], result, self._replies.known_issue, terms.explores)
            return self._set_back(terms, replace(attempt, verdict=Verdict()), setback)
        attempt = replace(attempt, verdict=self._reviewer.review(job.with_guidance(attempt.guidance), attempt.runs))
        if (fault := attempt.verdict.text_of("fault")) and not terms.explores:
            return self._set_back(terms, attempt, after_fault(fault, attempt))
        return attempt

    def _take_words(self, job: Job, terms: Terms, attempt: Attempt, reply: Reply) -> Attempt:
        if attempt.runs and attempt.runs[-1].error:
            return replace(attempt, failure=Setback(f"{attempt.runs[-1].error}\n{reply.prose}", final=terms.explores))
        if fault := attempt.verdict.text_of("fault"):
            return self._set_back(terms, attempt, after_fault(fault, attempt))
        made_up = self._reviewer.unsupported(job, attempt, reply.prose)
        if attempt.runs and made_up:
            return self._replies.ask_again(attempt, made_up) or replace(attempt, wordless=True)
        if not attempt.runs and self._replies.relay_question(job, reply):
            return attempt
        if not attempt.runs and (setback := without_a_run(job, attempt, reply, made_up)):
            return self._set_back(terms, attempt, setback)
        return replace(attempt, words=reply.prose, cut_off=reply.cut_off, shown=terms.shown)

    def _set_back(self, terms: Terms, attempt: Attempt, setback: Setback) -> Attempt:
        """Tell the model what went wrong. The attempt ends when that is nothing new, or has happened too often."""
        hopeless = setback.final or not setback.feedback or setback in attempt.setbacks
        attempt = replace(attempt, setbacks=(*attempt.setbacks, setback))
        self._replies.tell_setback(setback)
        return replace(attempt, failure=setback) if hopeless or len(attempt.setbacks) > terms.repairs else attempt
