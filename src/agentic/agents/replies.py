"""The Coder's talk with the model: what is said before each reply, and how the reply is drawn."""

import functools
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from agentic.agents.dialogue import Dialogue
from agentic.agents.packages import Packages
from agentic.agents.prompts import (
    AFTER_CHANGE,
    AFTER_ERROR,
    AFTER_OUTPUT,
    AFTER_SUCCESS,
    ANSWER_AGAIN,
    NOBODY_TO_ASK,
    RUN_EDITED,
    RUN_OUTPUT,
    RUN_SILENT,
    RUN_TAKEN_BACK,
    USER_ANSWERS,
    USER_DECLINED,
)
from agentic.agents.similarity import question_proper
from agentic.agents.work import WORKING_AID, Approach, Attempt, Job, Setback
from agentic.base.config import Config
from agentic.base.events import Asker, EventBus
from agentic.base.text import one_line
from agentic.execution.checkpoints.store import Checkpoints
from agentic.model.backend import Message, Sampling, ThinkEffort
from agentic.model.reply import Reply, fenced
from agentic.session.task import StepRun, TaskPaused
from agentic.workspace.python_source import clean_code, goes_in_circles

MOST_QUESTIONS = 2
REMINDER_CHARS = 200
WORKING_TOKENS = 400
UNLIMITED_APPROACHES = ("talk", "plain", "module", "words")  # their replies may be long for good reason
# It would only show the model its own query again.
QUERY_TRACEBACK = r'Traceback .*\n  File "<run \d+>", line 1\n    print\(query_files\(.*\n(?! )'
ANSWER_REFUSED = "The answer reports {}, which no output shows."


class Terms(NamedTuple):
    """How one attempt is made."""

    temperature: float | None
    think: ThinkEffort
    repairs: int
    code_tokens: float
    explores: bool
    to_words: bool  # it ends with the model's answer, and not with the first result
    shown: bool  # its words are streamed
    cancel: threading.Event | None = None  # only an attempt that checks another can be cancelled

    def is_enough(self, attempt: Attempt) -> bool:
        """Told of a doubt, a small model defends its code. So a doubted result is left for a fresh attempt to beat."""
        return attempt.has_result and not self.explores and not (self.to_words and attempt.is_sound)


class ReplySource:
    """For one step, whose replies it counts."""

    def __init__(
        self,
        dialogue: Dialogue,
        packages: Packages,
        checkpoints: Checkpoints,
        known_issue: Callable[[str], str],
        config: Config,
        bus: EventBus,
        asker: Asker,
    ) -> None:
        self._dialogue, self._packages, self._checkpoints = dialogue, packages, checkpoints
        self._config, self._bus, self._asker = config, bus, asker
        self.known_issue = known_issue
        self._start = dialogue.mark()
        self._drawn = self._questions = 0

    @property
    def used_up(self) -> bool:
        return self._drawn >= self._config.max_iterations

    def count_afresh(self) -> None:
        self._drawn = 0

    def messages(self) -> tuple[Message, ...]:
        return tuple(self._dialogue.transcript.turn)

    def return_to(self, attempt: Attempt) -> None:
        self._dialogue.transcript.turn = list(attempt.messages)

    def brief(self, job: Job, approach: Approach) -> None:
        """Every attempt starts from the same prefix. The task comes last, after what it needs."""
        self._dialogue.return_to(self._start)
        facts = self._dialogue.unseen(*approach.facts)
        self._dialogue.say(
            facts, job.attached, approach.example, *job.hints, f"{job.wording}\n{approach.request}".strip()
        )

    def next(self, job: Job, approach: Approach, terms: Terms, attempt: Attempt) -> Reply:
        """Its code is Python, whatever the block held."""
        if self.used_up:
            raise TaskPaused(f"the step reached its limit of model replies (max_iterations is {self._drawn})")
        self._drawn += 1
        if approach.name == WORKING_AID:
            return self._working(job, approach, terms)
        closing = attempt.has_result and not terms.explores
        if attempt.runs and not attempt.runs[-1].error and not attempt.reworded:
            self._ask_for_words(job, attempt, closing)
        # Once the work is done, a block after an explanation only shows how it was done.
        blocks = "leading" if closing else approach.blocks
        opening = "" if attempt.has_result or attempt.guidance or terms.explores and attempt.runs else approach.opening
        limit = (
            min(self._config.max_reply_tokens, terms.code_tokens) if approach.name not in UNLIMITED_APPROACHES else None
        )
        temperature = 0 if closing and not attempt.reworded else terms.temperature
        sampling = Sampling(
            int(limit or self._config.max_reply_tokens),
            temperature,
            think="off" if closing else terms.think,
        )
        is_futile = functools.partial(self._is_futile, terms)
        reply = self._dialogue.transcript.reply(sampling, blocks, not terms.shown, is_futile, opening, terms.cancel)
        return reply._replace(code=approach.to_python(clean_code(reply.code))) if reply.code else reply

    def _working(self, job: Job, approach: Approach, terms: Terms) -> Reply:
        """A small model does best with the question alone, which is safe while nothing else holds a figure."""
        transcript = self._dialogue.transcript
        has_context = transcript.history or re.search(r"\n.*\d", transcript.preamble)  # its first line is the date
        before = [*transcript.front, *transcript.history] if has_context else []
        question = Message("user", transcript.preamble + job.text if has_context else job.text)
        reply = transcript.aside([*before, question], Sampling(WORKING_TOKENS, 0), cancel=terms.cancel)
        transcript.note_reply(reply.said)
        return reply._replace(code="" if reply.cut_off else approach.to_python(reply.prose))

    def _ask_for_words(self, job: Job, attempt: Attempt, closing: bool) -> None:
        """Unless it is reminded of the task, a small model answers the example's question."""
        if closing:
            wording = AFTER_CHANGE if self._checkpoints.changes(*attempt.span) else AFTER_OUTPUT
            question = job.question if len(job.question) <= REMINDER_CHARS else question_proper(job.question)
            asking = wording.format(task=one_line(question[-REMINDER_CHARS:], REMINDER_CHARS))
        else:
            asking = f"{attempt.verdict.text_of('fault', 'doubt')}\n{AFTER_SUCCESS}".strip()
        if not self._dialogue.transcript.turn[-1].content.endswith(AFTER_ERROR):
            self._dialogue.say(asking)

    def _is_futile(self, terms: Terms, code: str) -> bool:
        return goes_in_circles(code) or self._packages.is_futile(code, not terms.cancel)

    def obstacle(self, reply: Reply, terms: Terms) -> Setback | None:
        """A reply may have been cut off at the import of a missing package."""
        return self._packages.obstacle(reply.code or reply.said.partition("```")[2], not terms.cancel)

    def tell_run(self, run: StepRun, edited: bool = False) -> None:
        parts = [RUN_EDITED.format(code=fenced(run.code))] if edited else []
        # With a result in hand, the helpers' notes only lead the answer astray.
        if output := (run.printed if run.printed and not run.error else run.output.strip("\n")).rstrip():
            parts.append(RUN_OUTPUT.format(output=re.sub(QUERY_TRACEBACK, "", output)))
        if changes := self._checkpoints.changes(run.before, run.after):
            parts.append(RUN_TAKEN_BACK if run.error and not run.irreversible else changes.line())
        self._dialogue.say("\n".join(parts) or RUN_SILENT)

    def retell(self, runs: Sequence[StepRun], pending: str) -> None:
        for run in runs:
            self._dialogue.transcript.note_reply(fenced(run.code))
            self.tell_run(run)
        if pending:
            self._dialogue.transcript.note_reply(fenced(pending))

    def tell_setback(self, setback: Setback) -> None:
        if setback.reason not in self._dialogue.transcript.turn[-1].content:  # or a `result` event has shown it
            self._bus.emit("check", ok=False, text=one_line(setback.reason, 200))
        if setback.feedback:
            self._dialogue.say(setback.feedback)

    def pass_on_guidance(self, guidance: str) -> None:
        self._dialogue.say(USER_DECLINED.format(guidance=guidance))

    def ask_again(self, attempt: Attempt, made_up: list[str]) -> Attempt | None:
        """Wording an answer again is cheap, and is tried once."""
        self._bus.emit("check", ok=False, text=ANSWER_REFUSED.format(", ".join(made_up[:4])))
        if attempt.reworded or self.used_up:
            return None
        self._dialogue.say(ANSWER_AGAIN)
        return replace(attempt, reworded=True)

    def relay_question(self, job: Job, reply: Reply) -> bool:
        """Put the model's question about a piece of work to the user. False if the reply is none."""
        is_work = job.contract.kind in ("answer", "change") or job.contract.needs_run
        if not is_work or not reply.prose.endswith(("?", "\uff1f")) or self._questions >= MOST_QUESTIONS:
            return False
        self._questions += 1
        answer = (self._asker.ask("Your answer:" if job.needs_words else reply.prose) or "").strip()
        if not answer:
            self._bus.warn(f"Nobody answered this, so the model has to assume: {one_line(reply.prose, 200)}")
        self._dialogue.say(USER_ANSWERS.format(answer=answer) if answer else NOBODY_TO_ASK)
        return True
