"""How hard to try: fresh attempts from the same checkpoint, evaluation, and a vote."""

import contextlib
import time
from typing import Literal, NamedTuple

from agentic.agents.aids.code_drafts import draft_code
from agentic.agents.aids.doubts import Doubt, doubt_about
from agentic.agents.aids.query_examples import draft_query
from agentic.agents.aids.small_fix import SMALL_FIX_REMARK, code_for_small_fix
from agentic.agents.aids.workings import WORD_PROBLEM_ATTEMPTS, ask_for_working, code_from_working, is_word_problem
from agentic.agents.ballot import Ballot, Candidate, outcome_of
from agentic.agents.loop import AgenticLoop
from agentic.agents.prompts import (
    ANALYSE_QUERY,
    ANALYSIS_NOTE,
    CODE_DRAFT,
    QUERY_DRAFT,
    REVIEW_REJECTS,
    USER_CORRECTS,
    WORKING_NOTE,
)
from agentic.agents.reviewer import Reviewer
from agentic.agents.runner import CodeRunner
from agentic.agents.workshop import Attempt, Job, Workshop, switched_off
from agentic.base.errors import AgenticError, ContextOverflow
from agentic.base.text import one_line
from agentic.model.backend import ThinkEffort
from agentic.model.reply import fenced
from agentic.session.task import TaskPaused

ATTEMPTS_WHEN_ASKING = 2  # each attempt costs the user an approval
FRESH_TEMPERATURE = 0.7


class Depth(NamedTuple):
    attempts: int
    think: ThinkEffort
    phases: bool = False
    votes: int = 1  # attempts that have to agree


DEPTHS = {
    "quick": Depth(1, "off"),
    "standard": Depth(6, "off"),
    "deep": Depth(7, "medium", phases=True),
    "exhaustive": Depth(8, "high", phases=True, votes=2),
}


def doubt_remark(doubt: str) -> str:
    return f"Check this result: {doubt.rstrip('.')}."


def unreliable(why: str, attempt: Attempt) -> str:
    printed = one_line(attempt.output, 200)
    return why + f" The best attempt, not to be relied on, gave: {printed}" * bool(printed)


def draft_for(job: Job) -> str:
    if job.query:
        return QUERY_DRAFT.format(sql=sql) if (sql := draft_query(job.query)) else ""
    return CODE_DRAFT.format(code=fenced(code)) if (code := draft_code(job)) else ""


class ReasoningEngine:
    def __init__(self, shop: Workshop, complexity: int) -> None:
        self.shop = shop
        self.adaptive = shop.config.think == "adaptive"
        self.level = shop.config.think
        if self.adaptive:
            # A small model's opinion of its own work is worth less than another attempt.
            usual = ("deep", "standard") if complexity >= 4 and not shop.small_model else ("standard", "deep")
            self.level = shop.tracker.choose("strategy", *usual)
        shop.tracker.note_use("strategy", self.level)
        self.depth = DEPTHS[self.level]

    def phase(self, name: str, text: str = "") -> str | None:
        """Show a phase. Under /guided the user accepts it (""), changes it (their words) or skips it (None)."""
        self.shop.bus.emit("phase", name=name, text=text)
        return self.consult(name)

    def consult(self, about: str) -> str | None:
        if not self.shop.guided:
            return ""
        answer = self.shop.asker.ask(f"{about}: Enter accepts, `skip` skips, or type a change:")
        if answer is None or answer.strip() == "/pause":
            raise TaskPaused(f"it waits for you at {about}")
        word = answer.strip().lower()
        return None if word in ("s", "skip") else "" if word in ("y", "yes") else answer.strip()

    def analyse(self, goal: str, facts: str) -> None:
        shop = self.shop
        with contextlib.suppress(ContextOverflow):
            reply = shop.transcript.branch(f"{facts}\n\n{goal}\n{ANALYSE_QUERY}".strip(), max_tokens=80)
            analysis = one_line(reply, 400).partition("```")[0]
            change = self.phase("Query Analysis", analysis)
            # A small model's analysis is shown, but not fed back: it leads the code away from the worked example.
            if change is not None and (kept := change or analysis * (not shop.small_model)):
                shop.notes.append(ANALYSIS_NOTE.format(analysis=kept))

    def solve(self, job: Job, loop: AgenticLoop, start: int) -> Attempt:
        """Try until an attempt stands. `start` is the length of the turn before the first one spoke."""
        ballot, began = Ballot(), time.monotonic()
        if self._works_in_words(job) and not (job.task.runs or job.task.pending):
            self._work_in_words(job, loop, 1)
        for number in range(2, self.depth.attempts + 2):
            loop.run(until="result" if self.shop.small_model else self._end_of(job))
            reason = loop.attempt.problem or self._weigh(job, loop, ballot, start) or self._finish(job, loop)
            if not reason:
                return loop.attempt
            now = time.monotonic()
            if ballot.candidates and now + 2 * (now - began) / (number - 1) > self.shop.deadline:
                break  # a result in hand would be lost to the time limit
            if not self._may_try_again(job, loop.attempt, number) or not self._backtrack(
                job, f"Attempt {number}", reason, start
            ):
                break
            loop = AgenticLoop(self.shop, job, self.new_attempt(job, fresh=True))
            if self._works_in_words(job):
                self._work_in_words(job, loop, number)
            elif self.shop.small_model:
                self._try_another_way(job, loop, number)
        attempt = self._settle(job, loop, ballot, start)
        return self._hand_over(job, attempt, start) if attempt.problem and not attempt.hopeless else attempt

    def _try_another_way(self, job: Job, loop: AgenticLoop, number: int) -> None:
        """A small model's samples share their faults, so some attempts get their code by other means."""
        shop, code = self.shop, ""
        if number == 2 and job.suspects and not switched_off("search"):
            code = code_for_small_fix(shop, job)
        elif number % 2 == 0 and not switched_off("drafts") and (draft := draft_for(job)):
            shop.say(draft)
            loop.attempt.temperature = FRESH_TEMPERATURE * (number > 2)
        if code:
            loop.act_as_if_replied(code)
        if loop.has_result and job.suspects:
            loop.attempt.answer = SMALL_FIX_REMARK

    def _works_in_words(self, job: Job) -> bool:
        return self.shop.small_model and is_word_problem(job) and not switched_off("workings")

    def _work_in_words(self, job: Job, loop: AgenticLoop, number: int) -> None:
        """Run the sums of a working. If there is none, the attempt goes on to ask for code."""
        shop, attempt = self.shop, loop.attempt
        working = ask_for_working(shop, job, number, FRESH_TEMPERATURE * shop.vary)
        attempt.worked = bool(working)
        if not (job.replies or shop.vary):  # its first code is still to come
            attempt.temperature = 0
        if code := code_from_working(working, job.intent.text):
            loop.act_as_if_replied(code)
            attempt.answer = loop.plain_answer() if loop.has_result else ""
        elif working:
            shop.say(WORKING_NOTE.format(working=working))

    def _hand_over(self, job: Job, failed: Attempt, start: int) -> Attempt:
        """Let the fallback model take over, if there is one."""
        shop = self.shop
        connect, shop.fall_back = shop.fall_back, None
        if not connect or not self._may_repeat(failed):
            return failed
        try:
            shop.transcript.backend = connect()
        except AgenticError as error:
            shop.bus.warn(f"The fallback model cannot take over. {error}")
            return failed
        shop.tracker.reward(0)
        shop.turn.model, job.replies = shop.transcript.backend.info.name, 0
        shop.tracker.begin(shop.turn.model, job.task.kind)
        if not self._backtrack(job, f"Fallback to {shop.turn.model}", failed.problem, start):
            return failed
        return self.solve(job, AgenticLoop(shop, job, self.new_attempt(job)), start)

    def new_attempt(self, job: Job, fresh: bool = False) -> Attempt:
        shop = self.shop
        think = "low" if fresh and self.adaptive and self.depth.think == "off" else self.depth.think
        usual = 0.0 if shop.small_model else None if "thinking" in shop.transcript.backend.info.capabilities else 0.2
        attempt = Attempt(FRESH_TEMPERATURE if fresh or shop.vary else usual, think, runs=job.task.runs)
        repairs = not (fresh or job.suspects or job.query)  # with a small model, a fresh sample mostly beats a repair
        attempt.patience = 1 + repairs if shop.small_model else 4
        return attempt

    @staticmethod
    def _end_of(job: Job) -> Literal["change", "answer"]:
        """A step of a plan that has changed files and passed its checks needs no closing words."""
        return "change" if job.task.planned and (job.intent.wanted or job.intent.edits) else "answer"

    def _weigh(self, job: Job, loop: AgenticLoop, ballot: Ballot, start: int) -> str:
        """Why a result that passed the checks should not stand yet."""
        shop, attempt = self.shop, loop.attempt
        if not attempt.runs:
            return "this attempt ran no code" * bool(ballot.candidates)
        doubting = self.level != "quick" and not shop.gate.asks and not switched_off("doubts")
        doubt = doubt_about(job, attempt) if doubting else Doubt()
        objection = self._evaluate(job, attempt) if self.depth.phases and not doubt.text else ""
        in_words = doubting and shop.small_model and is_word_problem(job)
        if in_words and doubt.text and ballot.candidates and not attempt.worked:
            return doubt.text  # such code would only second a working that has the same slip
        wary = 2 if in_words else 3 if doubt.text and shop.small_model else 2 if doubt.text or objection else 1
        if objection and not shop.small_model:  # a small model objects to right and wrong alike
            doubt = Doubt(objection)
        outcome = outcome_of(shop.checkpoints, job, attempt)
        candidate = Candidate(loop, shop.transcript.turn[start:], outcome, doubt, max(self.depth.votes, wary))
        ballot.candidates.append(candidate)
        if not ballot.stands(candidate):
            several = len(ballot.candidates) > 1
            return doubt.text or objection or ("the attempts so far disagree" if several else "a second opinion is due")
        if doubt.grave:
            attempt.hopeless = True
            return doubt.text
        shop.remarks += [doubt_remark(doubt.text)] * bool(doubt.text and shop.small_model)
        return ""

    def _evaluate(self, job: Job, attempt: Attempt) -> str:
        objection = Reviewer(self.shop).objection(job, attempt)
        change = self.phase("Critical Evaluation", objection or "The work fits the task.")
        if change:
            job.take_guidance(change)
            self.shop.notes.append(USER_CORRECTS.format(correction=change))
        elif objection and change is not None and not self.shop.small_model:
            self.shop.notes.append(REVIEW_REJECTS.format(problem=objection))
        return "" if change is None else change or objection

    def _finish(self, job: Job, loop: AgenticLoop) -> str:
        """Have the result put into words. Returns the problem, if that went wrong."""
        self.shop.notes.clear()
        if not job.task.planned:
            if self.depth.phases and not loop.attempt.answer:
                self.synthesise()
            loop.run(until="answer")
        return loop.attempt.problem

    def synthesise(self) -> None:
        if change := self.phase("Synthesis"):
            self.shop.say(USER_CORRECTS.format(correction=change))

    def _may_try_again(self, job: Job, attempt: Attempt, number: int) -> bool:
        shop = self.shop
        most = self.depth.attempts if shop.small_model else (self.depth.attempts + 1) // 2  # a larger one repairs
        most = min(most, WORD_PROBLEM_ATTEMPTS) if self._works_in_words(job) else most
        most = min(most, ATTEMPTS_WHEN_ASKING) if shop.gate.asks else most
        if attempt.hopeless or number > most or job.replies >= shop.config.max_iterations or switched_off("resampling"):
            return False
        return self._may_repeat(attempt)

    def _may_repeat(self, attempt: Attempt) -> bool:
        question = "That attempt had effects that cannot be rolled back. Try again anyway?"
        return not any(run.irreversible for run in attempt.runs) or bool(self.shop.asker.confirm(question))

    def _backtrack(self, job: Job, name: str, reason: str, start: int) -> bool:
        shop = self.shop
        shop.bus.emit("phase", name=name, text=f"backtracking: {one_line(reason, 160)}")
        if not CodeRunner(shop).roll_back(job.task, job.task.runs):
            return False
        del shop.transcript.turn[start:]
        shop.say()  # with any notes that the evaluation left
        return True

    def _settle(self, job: Job, last: AgenticLoop, ballot: Ballot, start: int) -> Attempt:
        """The last attempt did not stand. Go back to the best that passed the checks, or keep the last failure."""
        if not ballot.candidates:
            return last.attempt
        best, count = ballot.leader(), len(ballot.candidates)
        if best.loop is not last or job.task.runs is not last.attempt.runs:
            CodeRunner(self.shop).return_to(job.task, best.loop.attempt.runs)
            self.shop.transcript.turn[start:] = best.messages
            best.loop.attempt.shown = False
        attempt = best.loop.attempt
        contested = count > 2 if best.doubt.text else count > 1 and best.needs > 1  # a doubt is passed on as a remark
        alone = ballot.votes(best) == 1 and contested
        if best.doubt.grave and self.shop.small_model:
            attempt.problem = unreliable(f"I do not trust the result: {best.doubt.text}.", attempt)
            attempt.harmful = True
        elif alone and not self.shop.checkpoints.changes(*attempt.span):
            attempt.problem = unreliable("No two attempts agree on the result.", attempt)
        elif not self._finish(job, best.loop) and best.doubt.text:
            self.shop.remarks.append(doubt_remark(best.doubt.text))
        return attempt
