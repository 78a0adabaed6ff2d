"""The loop: reply, approve, run, observe, repeat."""

from dataclasses import replace
from typing import Literal

from agentic.agents.grounding import admits_failure
from agentic.agents.preflight import clean_code, code_that_saves, why_not_runnable
from agentic.agents.prompts import (
    AFTER_ERROR,
    AFTER_SUCCESS,
    AFTER_SUCCESS_SMALL,
    ALREADY_RAN,
    ANSWER_AGAIN,
    NO_CODE_YET,
    NOBODY_TO_ASK,
    NOT_DONE_YET,
    NOT_RUN,
    REPLY_CUT_OFF,
    RUN_EDITED,
    RUN_OUTPUT,
    RUN_SILENT,
    RUN_VARIABLES,
    USER_ANSWERS,
    USER_DECLINED,
)
from agentic.agents.reviewer import Reviewer
from agentic.agents.runner import CodeDeclined, CodeRunner
from agentic.agents.workshop import Attempt, Job, Workshop, switched_off
from agentic.base.files import read_text
from agentic.base.text import one_line
from agentic.execution.tool import ToolResult
from agentic.model.backend import Sampling
from agentic.model.reply import Reply, fenced
from agentic.session.board import task_context
from agentic.session.task import StepRun, TaskPaused


class AgenticLoop:
    """One attempt at one job. It ends with a result, an answer or a problem on the attempt."""

    def __init__(self, shop: Workshop, job: Job, attempt: Attempt) -> None:
        self.shop, self.job, self.attempt = shop, job, attempt
        self.reviewer = Reviewer(shop)
        self.has_result = False  # the latest run passed the checks on the disk
        self._asked_to_answer = False

    def run(self, until: Literal["result", "change", "answer"]) -> None:
        attempt = self.attempt
        if code := self.job.task.pending:
            self.act(code)
        while not (attempt.problem or attempt.answer or self._reached(until)):
            reply = self._next_reply()
            if reply.code:
                self.act(reply.code)
            elif reply.cut_off and (self.job.task.blocks == "any" or not reply.prose):
                self._setback("The reply ran past the length limit.", REPLY_CUT_OFF)
            else:
                self._conclude(reply)

    def act(self, proposed: str) -> None:
        shop, attempt = self.shop, self.attempt
        code = self._prepared(proposed)
        if attempt.runs and code == attempt.runs[-1].code:
            self._repeated()
        elif reason := why_not_runnable(code, shop.tool.missing_modules):
            shop.bus.emit("check", ok=False, text=f"Not run: {reason}")
            self._setback(reason, NOT_RUN.format(reason=reason), AFTER_ERROR)
        else:
            try:
                run, result = CodeRunner(shop).run(self.job.task, code, self.job.intent.existing)
            except CodeDeclined as declined:
                self._declined(str(declined))
            else:
                shop.notes += [RUN_EDITED.format(code=fenced(run.code))] * (run.code != code)
                self.observe(run, result)

    def observe(self, run: StepRun, result: ToolResult) -> None:
        shop, job, attempt = self.shop, self.job, self.attempt
        shop.memory.note_work(*task_context(job.task).values())
        seen, self.has_result = self._observation(run, result), False
        if damage := self.reviewer.damage(job, attempt):
            shop.say(seen)
            self._fail(" ".join(damage))
        elif run.error:
            attempt.hopeless = self._meets_a_wall(run, result)
            hint = "" if switched_off("hints") else result.hint or shop.memory.known_issue(run.error)
            self._setback(run.error, seen, f"{hint} {AFTER_ERROR}".strip())
        elif not (findings := " ".join(self.reviewer.unfinished(job, attempt))):
            self.has_result, self._asked_to_answer = True, False
            shop.say(seen)
        elif shop.small_model:
            shop.bus.emit("check", ok=False, text=one_line(findings, 200))
            self._setback(findings, seen, NOT_DONE_YET.format(findings=findings), AFTER_ERROR)
        else:  # a larger model may only be looking around so far
            shop.say(seen, NOT_DONE_YET.format(findings=findings))

    def _reached(self, until: str) -> bool:
        if not self.has_result or until == "answer":
            return False
        return until == "result" or bool(self.shop.checkpoints.changes(*self.attempt.span))

    def _next_reply(self) -> Reply:
        shop, job, attempt = self.shop, self.job, self.attempt
        if job.replies >= shop.config.max_iterations:
            raise TaskPaused(f"the step reached its limit of model replies (max_iterations is {job.replies})")
        job.replies += 1
        if self.has_result and not self._asked_to_answer:
            self._asked_to_answer = True
            shop.say(AFTER_SUCCESS_SMALL if shop.small_model else AFTER_SUCCESS)
        sampling = Sampling(shop.config.max_reply_tokens, attempt.temperature, think=attempt.think)
        if self.has_result and shop.small_model:
            sampling = replace(sampling, temperature=0.5 if attempt.setbacks else 0)
        attempt.shown = not job.task.planned
        # Once the work is done, a block after an explanation shows how it was done.
        blocks = "leading" if self.has_result and shop.small_model else job.task.blocks
        return shop.transcript.reply(sampling, blocks, quiet=not attempt.shown)

    def _prepared(self, proposed: str) -> str:
        code, module = clean_code(proposed), self.job.module
        if not module or switched_off("saving"):
            return code
        path = self.shop.workspace / module
        is_new = module in self.job.intent.wanted
        return code_that_saves(code, module, None if is_new or not path.is_file() else read_text(path))

    def _observation(self, run: StepRun, result: ToolResult) -> str:
        changes = self.shop.checkpoints.changes(run.before, run.after)
        parts = [RUN_OUTPUT.format(output=run.output.strip("\n"))] * bool(run.output.strip())
        if changes:
            parts.append(changes.line())
        elif not parts:
            variables = ", ".join(f"{name} = {value}" for name, value in list(result.variables.items())[-5:])
            parts = [RUN_SILENT, *[RUN_VARIABLES.format(variables=variables)] * bool(variables)]
        return "\n".join(parts)

    def _meets_a_wall(self, run: StepRun, result: ToolResult) -> bool:
        """The sandbox refused and the user did not allow it, or the file that the task needs is not there."""
        absent = run.error.startswith("FileNotFound") and any(name in run.error for name in self.job.intent.missing)
        return absent or bool(result.refused)

    def _conclude(self, reply: Reply) -> None:
        """The model answered in words. Take that as the answer only if the checks agree."""
        shop, job, attempt = self.shop, self.job, self.attempt
        if not attempt.runs:
            self._conclude_without_run(reply)
        elif findings := " ".join(self.reviewer.unfinished(job, attempt)):
            shop.bus.emit("check", ok=False, text=one_line(findings, 200))
            if admits_failure(reply.prose) or attempt.hopeless:
                attempt.problem = findings
            else:
                self._setback(findings, NOT_DONE_YET.format(findings=findings), AFTER_ERROR)
        elif admits_failure(reply.prose):
            attempt.problem = reply.prose
        elif findings := " ".join(self.reviewer.unsupported(job, attempt, reply.prose)):
            shop.bus.emit("check", ok=False, text=findings)
            attempt.patience += not attempt.setbacks  # wording an answer again is cheap, and usually works
            self._setback(findings, ANSWER_AGAIN)
        else:
            attempt.answer = reply.prose

    def _conclude_without_run(self, reply: Reply) -> None:
        shop, attempt = self.shop, self.attempt
        if attempt.steered or not (self.job.must_run or attempt.setbacks):
            shop.remarks += ["The reply reached max_reply_tokens, and is cut off."] * reply.cut_off
            attempt.answer = reply.prose
        elif reply.prose.endswith(("?", "\uff1f")) and shop.questions_asked < 2:
            answer = shop.ask_user("Your answer:" if attempt.shown else reply.prose)
            shop.remarks += [f"Nobody could answer this, so the model assumed: {one_line(reply.prose)}"] * (not answer)
            shop.say(USER_ANSWERS.format(answer=answer) if answer else NOBODY_TO_ASK)
        elif admits_failure(reply.prose) and not shop.small_model:  # a small one says so when it could
            attempt.problem, attempt.hopeless = reply.prose, True
        else:
            reason = (
                attempt.setbacks[-1]
                if attempt.setbacks
                else f"No code ran. The model said: {one_line(reply.prose, 200)}"
            )
            self._setback(reason, NO_CODE_YET)

    def _repeated(self) -> None:
        if error := self.attempt.runs[-1].error:
            self.attempt.problem = f"The model repeated the code that failed with {error}"
        elif not self.has_result:
            self.attempt.problem = " ".join(self.reviewer.unfinished(self.job, self.attempt))
        elif self.shop.transcript.turn[-2].content.endswith(ALREADY_RAN):
            raise TaskPaused("the model keeps repeating code that has already run")
        else:
            self.shop.say(ALREADY_RAN)

    def _declined(self, guidance: str) -> None:
        if guidance:
            self.attempt.steered = True
            self.job.take_guidance(guidance)
            self.shop.say(USER_DECLINED.format(guidance=guidance))
        else:
            self.attempt.problem = "You declined the code, and it did not run."
            self.attempt.hopeless = self.attempt.declined = True

    def _fail(self, findings: str) -> None:
        self.shop.bus.emit("check", ok=False, text=findings)
        self.shop.turn.problems.append(findings)
        self.attempt.problem = findings

    def _setback(self, reason: str, *feedback: str) -> None:
        """Tell the model what went wrong. The attempt ends when that is nothing new, or has happened too often."""
        attempt = self.attempt
        repeats = reason in attempt.setbacks
        attempt.setbacks.append(reason)
        self.shop.turn.problems.append(one_line(reason, 200))
        self.shop.say(*feedback)
        if repeats or len(attempt.setbacks) >= attempt.patience or (attempt.hopeless and self.shop.small_model):
            attempt.problem = reason
