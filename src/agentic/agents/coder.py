"""The Coder: one attempt at one job. Reply, approve, run, observe, until there is a result or a failure."""

import contextlib
import functools
from dataclasses import replace

from agentic.agents.account import result_of
from agentic.agents.aids.leftovers import code_for_leftovers
from agentic.agents.aids.module import approaches_for_callers
from agentic.agents.aids.sql import column_said_missing, query_in
from agentic.agents.checks.results import is_change_undone, is_only_a_look
from agentic.agents.parts import SessionParts, TurnSettings
from agentic.agents.prompts import CHANGE_IT_NOW
from agentic.agents.replies import AttemptSettings, ReplySource, folding
from agentic.agents.reviewer import Reviewer
from agentic.agents.runner import CannotRollBack, CodeDeclined, CodeRunner
from agentic.agents.setbacks import (
    CUT_OFF_IN_VAIN,
    DECLINED,
    NO_MOVES_NAMED,
    NO_SUM_GIVES_IT,
    NOT_ROLLED_BACK,
    NOTHING_CHANGED,
    after_fault,
    after_run,
    before_run,
    unsure_reading,
    without_a_run,
)
from agentic.agents.work import Approach, Attempt, Job, Setback, Verdict
from agentic.execution.tool import ToolResult
from agentic.model.reply import Reply, ReplyParser
from agentic.reading.grounding import unsupported_numbers

MAX_LOOKS = 2  # runs that only print, before a small model has to make its change


class Corrected(Exception):
    """The user turned some code down, and said what they want instead."""

    def __init__(self, code: str, words: str) -> None:
        self.code, self.words = code, words


class Coder:
    def __init__(
        self, replies: ReplySource, runner: CodeRunner, reviewer: Reviewer, parts: SessionParts, settings: TurnSettings
    ) -> None:
        self.replies, self._runner, self._reviewer = replies, runner, reviewer
        self._parts, self._settings = parts, settings

    def attempt(self, job: Job, approach: Approach, settings: AttemptSettings, may_resume: bool) -> Attempt:
        self.replies.begin(job, approach)
        if may_resume and (self._runner.runs or self._runner.task.pending):
            attempt = self._resume(job, settings)
        else:
            self._runner.begin_attempt()
            attempt = Attempt()
        while not (attempt.failure or attempt.words or (attempt.result and self._is_enough(job, settings))):
            reply = self.replies.next(approach, settings, attempt)
            if attempt.result and reply.code in ("", attempt.runs[-1].code):
                return self._with_closing_words(job, attempt, reply)
            if reply.code or (reply.cut_off and "```" in reply.said and approach.blocks in ("any", "query")):
                attempt = self._take_code(job, approach, settings, attempt, reply)
            elif approach.from_words and not attempt.runs:
                attempt = self._set_back(
                    settings, attempt, NO_MOVES_NAMED if approach.only_names_moves else NO_SUM_GIVES_IT
                )
            else:
                attempt = self._take_words(job, settings, attempt, reply)
        return attempt

    def adopt(self, job: Job, code: str, settings: AttemptSettings) -> Attempt:
        """Run the code of a check in the place of the first result."""
        self._runner.begin_attempt()
        if self._settings.gate.asks:  # it is a plain query, or was approved as a check
            self._runner.approve_once(code)
        self.replies.set_aside(job)
        attempt = self._run(job, settings._replace(repairs=0, explores=False), Attempt(), code)
        return attempt if attempt.result or attempt.failure else replace(attempt, failure=NOTHING_CHANGED)

    @staticmethod
    def _is_enough(job: Job, settings: AttemptSettings) -> bool:
        return job.is_settled or not settings.explores

    def _resume(self, job: Job, settings: AttemptSettings) -> Attempt:
        """Go on with an attempt that was paused. Its runs are told again, and not run again."""
        attempt, pending = Attempt(self._runner.runs), self._runner.task.pending
        self.replies.retell(attempt.runs, pending)
        if pending:
            return self._run(job, settings, attempt, pending)
        if attempt.runs[-1].cut_off and not self._parts.checkpoints.changes(*attempt.span):
            return replace(attempt, failure=CUT_OFF_IN_VAIN)
        return self._observe(job, settings, attempt, ToolResult(not attempt.runs[-1].error))

    def _take_code(
        self, job: Job, approach: Approach, settings: AttemptSettings, attempt: Attempt, reply: Reply
    ) -> Attempt:
        if column := column_said_missing(reply.code):
            return self._set_back(settings, attempt, self._reviewer.missing_column(job, column))
        if setback := self.replies.obstacle(reply) or before_run(reply, attempt):
            if reply.cut_off and (
                approach.is_brief or approach.blocks == "query"
            ):  # asked again, it would run on in the same way
                setback = setback._replace(feedback="")
            return self._set_back(settings, attempt, setback)
        return self._run(job, settings, attempt, reply.code, updates_callers=approach.name == "module")

    def _run(
        self, job: Job, settings: AttemptSettings, attempt: Attempt, code: str, updates_callers: bool = False
    ) -> Attempt:
        try:
            attempt, ran = self._execute(job, attempt, code)
            if updates_callers and ran.ok:
                attempt, ran = self._update_callers(job, settings, attempt, ran)
            if ran.ok and job.intent.kind == "change" and not (settings.explores or job.is_settled):
                attempt, ran = self._update_leftovers(job, attempt, ran)
        except CannotRollBack:
            return replace(attempt, result=None, failure=NOT_ROLLED_BACK)
        except CodeDeclined as declined:
            if str(declined):
                raise Corrected(code, str(declined)) from None
            return replace(attempt, result=None, failure=DECLINED)
        return self._observe(job, settings, attempt, ran)

    def _execute(self, job: Job, attempt: Attempt, code: str) -> tuple[Attempt, ToolResult]:
        self._settings.claim_workspace()  # what was taken for talk may yet bring code
        # The program lays out what a query gives, so its raw output would only say that twice.
        with folding(self._parts.tool) if query_in(code) else contextlib.nullcontext():
            run, ran = self._runner.run(code, job.files)
        self.replies.tell_run(run, edited=run.code != code)
        facts = (*attempt.facts, *ran.facts) if ran.ok else attempt.facts
        return replace(attempt, runs=self._runner.runs, facts=facts, result=None, verdict=Verdict()), ran

    def _update_callers(
        self, job: Job, settings: AttemptSettings, attempt: Attempt, ran: ToolResult
    ) -> tuple[Attempt, ToolResult]:
        """A changed signature is followed into each caller, one function at a time."""
        is_to_be_used = functools.partial(self._reviewer.wants_it_used, job)
        for approach in approaches_for_callers(job, attempt, self._parts.checkpoints, is_to_be_used):
            self.replies.begin(job, approach)
            if (code := self.replies.next(approach, settings, Attempt()).code).startswith("replace_function("):
                attempt, ran = self._execute(job, attempt, code)
            if not ran.ok:
                break
        return attempt, ran

    def _update_leftovers(self, job: Job, attempt: Attempt, ran: ToolResult) -> tuple[Attempt, ToolResult]:
        code = "" if job.named or job.tables else code_for_leftovers(job, attempt, self._parts.checkpoints)
        if code and self._reviewer.wants_it_everywhere(job):
            return self._execute(job, attempt, code)
        return attempt, ran

    def _observe(self, job: Job, settings: AttemptSettings, attempt: Attempt, ran: ToolResult) -> Attempt:
        if setback := unsure_reading(attempt.runs, ran):
            return self._set_back(settings, attempt, setback)
        if attempt.runs[-1].error:
            setback = after_run(job, attempt.runs[-1], ran, self._parts.memory.known_issue, settings.explores)
            return self._set_back(settings, attempt, self._reviewer.with_missing_column(job, ran, setback))
        changes = self._parts.checkpoints.changes(*attempt.span)
        if is_change_undone(job, attempt, changes) and not self._reviewer.only_wants_to_see(job, attempt):
            if settings.explores or (len(attempt.runs) <= MAX_LOOKS and attempt.runs[-1].printed):
                self.replies.say(CHANGE_IT_NOW)
                return attempt
            return self._set_back(settings, attempt, NOTHING_CHANGED)
        attempt = replace(attempt, verdict=self._reviewer.review(job, attempt))
        if not (fault := attempt.verdict.text_of("fault")):
            attempt = replace(attempt, result=result_of(job, attempt, self._parts.checkpoints))
            absence = self._reviewer.column_replaced(job, attempt)
            return replace(attempt, setbacks=(*attempt.setbacks, absence)) if absence else attempt
        if settings.explores:  # it may be halfway through
            self.replies.say(after_fault(fault, attempt).feedback or fault)
            return attempt
        return self._set_back(settings, attempt, after_fault(fault, attempt))

    def _with_closing_words(self, job: Job, attempt: Attempt, reply: Reply) -> Attempt:
        """They stand only for text that code has read out. A value, a table or a change speaks for itself."""
        result = attempt.result
        if not result or reply.code or (result.speaks_for_itself and not is_only_a_look(job, result)):
            return attempt
        if unsupported_numbers(reply.prose, self.replies.said()):
            return attempt
        return replace(attempt, words=reply.prose, cut_off=reply.cut_off)

    def _take_words(self, job: Job, settings: AttemptSettings, attempt: Attempt, reply: Reply) -> Attempt:
        if attempt.runs and attempt.runs[-1].error:
            last = attempt.setbacks[-1] if attempt.setbacks else Setback(attempt.runs[-1].error)
            return replace(attempt, failure=last._replace(final=settings.explores))
        if fault := attempt.verdict.text_of("fault"):
            return self._set_back(settings, attempt, after_fault(fault, attempt))
        if attempt.runs:
            return self._set_back(settings, attempt, NOTHING_CHANGED)
        if code := self._accepted_offer(job, reply.prose):
            self._runner.approve_once(code)
            return self._run(job, settings._replace(explores=False), attempt, code)
        made_up = unsupported_numbers(reply.prose, self.replies.said())
        setback = without_a_run(job, attempt, reply, made_up)
        if setback and not self._reviewer.only_wants_to_see(job, attempt):
            return self._set_back(settings, attempt, setback)
        return replace(attempt, words=reply.prose, cut_off=reply.cut_off, shown=self.replies.is_streaming)

    def _accepted_offer(self, job: Job, words: str) -> str:
        """Code in the midst of talk may be only an illustration, so it is offered even under /yolo."""
        if job.intent.kind != "talk" or job.intent.reviews or "```python" not in words:
            return ""
        parser = ReplyParser("any")
        parser.feed(words[words.find("```python") :])
        if not (code := parser.finish()[1].code):
            return ""
        if (agreed := self._settings.asker.confirm("Run the code in this reply?")) is None:
            self._settings.bus.notice("The code in this reply was not run. Start a message with @coder to run code.")
        return code if agreed else ""

    def _set_back(self, settings: AttemptSettings, attempt: Attempt, setback: Setback) -> Attempt:
        """Tell the model what went wrong. The attempt ends when that is nothing new, or has happened too often."""
        is_hopeless = setback.final or not setback.feedback or setback in attempt.setbacks
        attempt = replace(attempt, setbacks=(*attempt.setbacks, setback))
        self.replies.tell_setback(setback)
        return replace(attempt, failure=setback) if is_hopeless or len(attempt.setbacks) > settings.repairs else attempt
