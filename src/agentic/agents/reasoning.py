"""How hard to try: fresh attempts from the same checkpoint, evaluation, and a vote."""

import contextlib
import re
import zlib
from typing import Literal, NamedTuple

from agentic.agents.doubts import doubts_about
from agentic.agents.grounding import numbers_in
from agentic.agents.loop import AgenticLoop
from agentic.agents.prompts import ANALYSE_QUERY, ANALYSIS_NOTE, REVIEW_REJECTS, USER_CORRECTS
from agentic.agents.reviewer import Reviewer
from agentic.agents.runner import CodeRunner
from agentic.agents.workshop import Attempt, Job, Workshop, switched_off
from agentic.base.errors import AgenticError, ContextOverflow
from agentic.base.text import one_line
from agentic.model.backend import Message, ThinkEffort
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


class Candidate(NamedTuple):
    """An attempt that passed the plain checks."""

    loop: AgenticLoop
    messages: list[Message]
    outcome: object  # equal for attempts that agree
    doubt: str


def doubt_remark(doubt: str) -> str:
    return f"Check this result: {doubt.rstrip('.')}."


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
            analysis = one_line(
                shop.transcript.branch(f"{facts}\n\n{goal}\n{ANALYSE_QUERY}".strip(), max_tokens=80), 400
            )
            analysis = analysis.partition("```")[0]
            if (change := self.phase("Query Analysis", analysis)) is not None and (change or analysis):
                shop.notes.append(ANALYSIS_NOTE.format(analysis=change or analysis))

    def solve(self, job: Job, loop: AgenticLoop, start: int) -> Attempt:
        """Try until an attempt stands. `start` is the length of the turn before the first one spoke."""
        candidates: list[Candidate] = []
        for number in range(2, self.depth.attempts + 2):
            loop.run(until="result" if self.shop.small_model else self._end_of(job))
            reason = loop.attempt.problem or self._weigh(job, loop, candidates, start) or self._finish(job, loop)
            if not reason:
                return loop.attempt
            if not self._may_try_again(job, loop.attempt, number) or not self._backtrack(
                job, f"Attempt {number}", reason, start
            ):
                break
            loop = AgenticLoop(self.shop, job, self.new_attempt(job, fresh=True))
        attempt = self._settle(job, loop, candidates, start)
        return self._hand_over(job, attempt, start) if attempt.problem and not attempt.hopeless else attempt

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
        attempt.patience = (
            (1 if fresh or job.suspects else 2) if shop.small_model else 4
        )  # a fresh sample beats a repair
        return attempt

    @staticmethod
    def _end_of(job: Job) -> Literal["change", "answer"]:
        """A step of a plan that has changed files and passed its checks needs no closing words."""
        return "change" if job.task.planned and (job.intent.wanted or job.intent.edits) else "answer"

    def _weigh(self, job: Job, loop: AgenticLoop, candidates: list[Candidate], start: int) -> str:
        """Why a result that passed the checks should not stand yet."""
        shop, attempt = self.shop, loop.attempt
        if not attempt.runs:
            return "this attempt ran no code" * bool(candidates)
        doubting = self.level != "quick" and not shop.gate.asks and not switched_off("doubts")
        doubt = next(doubts_about(job, attempt), "") if doubting else ""
        if self.depth.phases and not doubt:
            doubt = self._evaluate(job, attempt)
        candidate = Candidate(loop, shop.transcript.turn[start:], self._outcome(job, attempt), doubt)
        candidates.append(candidate)
        agreeing = sum(other.outcome == candidate.outcome for other in candidates)
        votes = max(self.depth.votes, 2 if doubting and self._is_mental_work(job) else 1)
        if agreeing >= (3 if doubt and shop.small_model else 2 if doubt else votes):
            shop.remarks += [doubt_remark(doubt)] * bool(doubt and shop.small_model)
            return ""
        return doubt or ("the attempts so far disagree" if len(candidates) > 1 else "a second opinion is due")

    def _is_mental_work(self, job: Job) -> bool:
        """A word problem: nothing on the disk can bear the result out, so only a second attempt can."""
        numbers = re.findall(r"\d+(?:[.,:/-]\d+)*", job.step.text)
        wordy = len(numbers) > 1 and len(re.findall(r"[^\W\d]+", job.step.text)) > 12
        on_paper = job.intent.asks_value and not (job.intent.existing or job.intent.wanted or job.starter.code)
        return self.adaptive and self.shop.small_model and wordy and on_paper

    def _evaluate(self, job: Job, attempt: Attempt) -> str:
        objection = Reviewer(self.shop).objection(job, attempt)
        change = self.phase("Critical Evaluation", objection or "The work fits the task.")
        if change:
            job.take_guidance(change)
            self.shop.notes.append(USER_CORRECTS.format(correction=change))
        elif objection and change is not None and not self.shop.small_model:
            self.shop.notes.append(REVIEW_REJECTS.format(problem=objection))
        return "" if change is None else change or objection

    def _outcome(self, job: Job, attempt: Attempt) -> object:
        """The files' contents, apart from code, which is never the same twice; else the values printed."""
        checkpoints, after = self.shop.checkpoints, attempt.span[1]
        if changes := checkpoints.changes(*attempt.span):
            data = [name for name in [*changes.created, *changes.changed] if not name.endswith(".py")]
            contents = [zlib.crc32(b"".join((checkpoints.read(after, name) or b"").split())) for name in data]
            return changes.created, changes.changed, changes.deleted, contents
        output = attempt.runs[-1].printed
        numbers = {round(number, 2) for number in numbers_in(output) - numbers_in(job.intent.text)}
        return numbers or set(re.findall(r"\w+", output.strip().rpartition(":")[2].lower()))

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

    def _settle(self, job: Job, last: AgenticLoop, candidates: list[Candidate], start: int) -> Attempt:
        """No attempt stood outright. Go back to the best that passed the checks, or keep the last failure."""
        if not candidates:
            return last.attempt
        votes = [sum(other.outcome == candidate.outcome for other in candidates) for candidate in candidates]
        count, best = max(zip(votes, candidates, strict=True), key=lambda pair: (not pair[1].doubt, pair[0]))
        if best.loop is not last or job.task.runs is not last.attempt.runs:
            CodeRunner(self.shop).return_to(job.task, best.loop.attempt.runs)
            self.shop.transcript.turn[start:] = best.messages
            best.loop.attempt.shown = False
        if count == 1 and len(candidates) > 2 and not self.shop.checkpoints.changes(*best.loop.attempt.span):
            best.loop.attempt.problem = f"{len(candidates)} attempts ran, and no two agree on the result."
        elif not self._finish(job, best.loop) and best.doubt:
            self.shop.remarks.append(doubt_remark(best.doubt))
        return best.loop.attempt
