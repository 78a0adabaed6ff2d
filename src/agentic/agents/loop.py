"""The loop: reply, approve, run, observe, repeat."""

from dataclasses import replace
from typing import Literal

from agentic.agents.acceptance import is_flat_script
from agentic.agents.aids.absences import note_absence, stands_in
from agentic.agents.aids.mending import bare_code, evenly_spaced, goes_in_circles, mended_code
from agentic.agents.grounding import admits_failure
from agentic.agents.preflight import clean_code, code_that_saves, definitions_in, why_not_runnable
from agentic.agents.prompts import (
    AFTER_CHANGE_SMALL,
    AFTER_ERROR,
    AFTER_OUTPUT_SMALL,
    AFTER_QUERY_ERROR,
    AFTER_SUCCESS,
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
    TASK_AGAIN,
    USER_ANSWERS,
    USER_DECLINED,
)
from agentic.agents.reviewer import Reviewer
from agentic.agents.runner import CodeDeclined, CodeRunner
from agentic.agents.workshop import Attempt, Job, Workshop, switched_off
from agentic.base.files import read_text
from agentic.base.text import head_and_tail, one_line
from agentic.execution.tool import ToolResult
from agentic.model.backend import Sampling
from agentic.model.reply import Reply, fenced
from agentic.session.board import task_context
from agentic.session.task import StepRun, TaskPaused

SHORT_CODE_TOKENS, SHORT_QUERY_TOKENS = 300, 160
MOST_ABSENCES = 3  # before that, another attempt may yet derive the column from those that exist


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
        elif not attempt.runs and (wall := self.reviewer.why_not_try(self.job)):
            attempt.problem, attempt.hopeless = wall, True
        while not (attempt.problem or attempt.answer or self._reached(until)):
            reply = self._next_reply()
            if code := reply.code or self._unfenced(reply):
                self.act(code)
            elif reply.cut_off and (self.job.task.blocks == "any" or not reply.prose):
                attempt.patience *= not self.shop.small_model  # told to be shorter, it writes the same again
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
            if not attempt.runs:
                shop.tool.mark()
            try:
                run, result = CodeRunner(shop).run(self.job.task, code, self.job.intent.existing)
            except CodeDeclined as declined:
                self._declined(str(declined))
            else:
                shop.notes += [RUN_EDITED.format(code=fenced(run.code))] * (run.code != code)
                self.observe(run, result)

    def act_as_if_replied(self, code: str) -> None:
        """Run code that an aid wrote, which the model is to take for its own."""
        self.shop.transcript.note_reply(fenced(code))
        self.act(code)

    def observe(self, run: StepRun, result: ToolResult) -> None:
        shop, job, attempt = self.shop, self.job, self.attempt
        shop.memory.note_work(*task_context(job.task).values())
        seen, self.has_result = self._observation(run, result), False
        damage = self.reviewer.damage(job, attempt)
        if not damage and not run.error and stands_in(job, run.code):
            damage, attempt.hopeless = job.absences[-1:], len(job.absences) >= MOST_ABSENCES
        if damage:
            shop.say(seen)
            self._fail(" ".join(damage))
        elif run.error:
            hint = "" if switched_off("hints") else result.hint or shop.memory.known_issue(run.error)
            absence = note_absence(job, run.error)
            attempt.hopeless = self._meets_a_wall(run, result) or (bool(absence) and len(job.absences) >= MOST_ABSENCES)
            self._setback(
                absence or run.error, seen, f"{hint} {AFTER_QUERY_ERROR if job.query else AFTER_ERROR}".strip()
            )
        elif not (findings := " ".join(self.reviewer.unfinished(job, attempt))):
            self.has_result, self._asked_to_answer = True, False
            shop.say(seen)
        elif shop.small_model:
            shop.bus.emit("check", ok=False, text=one_line(findings, 200))
            self._setback(findings, seen, NOT_DONE_YET.format(findings=findings), AFTER_ERROR)
        else:  # a larger model may only be looking around so far
            shop.say(seen, NOT_DONE_YET.format(findings=findings))

    def _unfenced(self, reply: Reply) -> str:
        """Asked for code, a small model may leave out the fence."""
        due = self.job.task.blocks == "any" and not self.has_result and not reply.cut_off
        return bare_code(reply.prose) if due and self.shop.small_model else ""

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
            shop.say(*self._asking_for_answer())
        sampling = Sampling(self._reply_limit(), attempt.temperature, think=attempt.think)
        if self.has_result and shop.small_model:
            sampling = replace(sampling, temperature=0.5 if attempt.setbacks else 0)
        attempt.shown = not job.task.planned
        # Once the work is done, a block after an explanation shows how it was done.
        blocks = "leading" if self.has_result and shop.small_model else job.task.blocks
        if job.query and not self.has_result:  # the query is shown as part of the code that runs it
            blocks, attempt.shown = "query", False
        return shop.transcript.reply(sampling, blocks, not attempt.shown, goes_in_circles if shop.small_model else None)

    def _asking_for_answer(self) -> list[str]:
        """Unless it is reminded of the task, a small model answers the last error, or the example's question."""
        if not self.shop.small_model:
            return [AFTER_SUCCESS]
        job, reports = self.job, self.job.intent.wants_output and self.attempt.output.strip()
        distracted = self.attempt.setbacks or (reports and job.example and not job.starter.code) or job.query
        reminder = [TASK_AGAIN.format(task=one_line(job.step.text[-160:], 200))] * bool(distracted)
        return [*reminder, AFTER_OUTPUT_SMALL if reports else AFTER_CHANGE_SMALL]

    def _reply_limit(self) -> int:
        """A small model that writes on and on after a short example, or for one function, is going in circles."""
        job, most = self.job, self.shop.config.max_reply_tokens
        thinks = self.attempt.think != "off" and "thinking" in self.shop.transcript.backend.info.capabilities
        if thinks or not self.shop.small_model or not (job.example or job.suspects or job.query or job.starter.name):
            return most
        return min(most, SHORT_QUERY_TOKENS if job.query else SHORT_CODE_TOKENS)

    def _prepared(self, proposed: str) -> str:
        code, module = clean_code(proposed), self.job.module
        if self.shop.small_model:
            code = evenly_spaced(code, f"{self.job.intent.text}\n{self.job.survey.text}")
        if not module or switched_off("saving"):
            return mended_code(code, self.job) if self.shop.small_model else code
        module = self._home_of(code) or module
        path = self.shop.workspace / module
        is_new = module in self.job.intent.wanted or (self.shop.small_model and is_flat_script(path))
        return code_that_saves(code, module, None if is_new or not path.is_file() else read_text(path))

    def _home_of(self, code: str) -> str:
        """The module under suspicion that has the code's functions."""
        defined, workspace = definitions_in(code), self.shop.workspace
        return next((name for name in self.job.suspects if defined & definitions_in(read_text(workspace / name))), "")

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
        elif shop.small_model and self.reviewer.misses_the_point(job, attempt, reply.prose):
            attempt.answer, attempt.shown = self.plain_answer(), False
        elif findings := " ".join(self.reviewer.unsupported(job, attempt, reply.prose)):
            shop.bus.emit("check", ok=False, text=findings)
            attempt.patience += not attempt.setbacks  # wording an answer again is cheap, and usually works
            self._setback(findings, ANSWER_AGAIN)
        else:
            attempt.answer = reply.prose

    def plain_answer(self) -> str:
        changes, output = self.shop.checkpoints.changes(*self.attempt.span), self.attempt.runs[-1].printed.strip()
        shown = fenced(head_and_tail(output, 2000), "text") if "\n" in output or len(output) > 200 else output
        result = f"Result:{chr(10) if shown != output else ' '}{shown}" * bool(output and self.job.intent.wants_output)
        return "\n".join(filter(None, [changes.line() if changes else "", result])) or "Done."

    def _conclude_without_run(self, reply: Reply) -> None:
        shop, attempt = self.shop, self.attempt
        guesses = bool(
            (self.job.starter.code or self.job.query) and self.reviewer.unsupported(self.job, attempt, reply.prose)
        )
        if attempt.steered or not (self.job.must_run or attempt.setbacks or guesses):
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
        self.attempt.problem, self.attempt.harmful = findings, True

    def _setback(self, reason: str, *feedback: str) -> None:
        """Tell the model what went wrong. The attempt ends when that is nothing new, or has happened too often."""
        attempt = self.attempt
        repeats = reason in attempt.setbacks
        attempt.setbacks.append(reason)
        self.shop.turn.problems.append(one_line(reason, 200))
        self.shop.say(*feedback)
        if repeats or len(attempt.setbacks) >= attempt.patience or (attempt.hopeless and self.shop.small_model):
            attempt.problem = reason
