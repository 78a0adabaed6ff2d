"""The Coder's talk with the model: what is said before each reply, and how the reply is drawn."""

import contextlib
import functools
import re
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentic.agents.parts import SessionParts
from agentic.agents.prompts import (
    AFTER_SUCCESS,
    RUN_EDITED,
    RUN_OUTPUT,
    RUN_SILENT,
    RUN_TAKEN_BACK,
    THAT_GAVE,
    YOUR_LAST_WORDS,
)
from agentic.agents.work import Approach, Attempt, Conclusion, Job, Setback
from agentic.base.config import Config
from agentic.base.events import EventBus
from agentic.base.text import head_and_tail, one_line
from agentic.execution.python_exec import PythonExec
from agentic.memory.prompt import render_mentions
from agentic.model.backend import Backend, Sampling, ThinkEffort
from agentic.model.dialogue import Dialogue
from agentic.model.reply import Reply, fenced
from agentic.model.transcript import Transcript
from agentic.session.task import StepRun, TaskPaused
from agentic.workspace.python_source import clean_code, goes_in_circles

LONG_REPLY_APPROACHES = ("talk", "plain", "module", "working")  # the others' replies are cut off sooner
REMEMBERED_OUTPUT_CHARS = 1200
# It would only show the model its own query again.
QUERY_TRACEBACK = r'Traceback .*\n  File "<run \d+>", line 1\n    \w+\((?:query_files\(|["\']).*\n(?! )'


class AttemptSettings(NamedTuple):
    temperature: float | None
    think: ThinkEffort
    repairs: int
    code_tokens: float
    explores: bool  # it may look around in several runs, so only the model's words end it
    cancel: threading.Event | None = None  # only an attempt that checks another can be cancelled


def folded(bus: EventBus) -> EventBus:
    """Its events are shown only under /verbose."""
    return EventBus(lambda event: bus.emit(event.kind, **event.data, folded=True))


@contextlib.contextmanager
def folding(tool: PythonExec) -> Iterator[None]:
    """Fold what code prints."""
    bus = tool.bus
    tool.bus = EventBus(lambda event: (folded(bus) if event.kind == "output" else bus).emit(event.kind, **event.data))
    try:
        yield
    finally:
        tool.bus = bus


class ReplySource:
    """For one step, whose replies it counts. An approach with a front speaks apart from the conversation."""

    def __init__(self, conversation: Dialogue, parts: SessionParts, config: Config, bus: EventBus) -> None:
        self._conversation, self._parts, self._config, self._bus = conversation, parts, config, bus
        self._start = conversation.mark()
        self._dialogue = conversation  # that of the current attempt
        self._drawn = 0
        self._is_talk = False
        self.is_streaming = False  # the latest reply

    @property
    def transcript(self) -> Transcript:
        return self._conversation.transcript

    def hand_over(self, backend: Backend) -> None:
        self.transcript.backend, self._drawn = backend, 0

    def begin(self, job: Job, approach: Approach) -> None:
        """Every attempt starts from the same conversation. The task comes last, after what it needs."""
        self._is_talk = job.intent.kind in ("talk", "unstated")
        if approach.front:
            self.set_aside(job)
            self._dialogue = self._apart(job, approach, self._bus)
        else:
            self._dialogue = self._within(job, approach, self._conversation)

    def set_aside(self, job: Job) -> None:
        """The conversation gets the request now, and what came of it at the close."""
        self._conversation.return_to(self._start)
        self._conversation.say(job.wording)
        self._dialogue = self._conversation.fork(self._bus)

    def _within(self, job: Job, approach: Approach, dialogue: Dialogue) -> Dialogue:
        dialogue.return_to(self._start)
        dialogue.say(dialogue.unseen(*approach.facts), job.attached, *job.hints, approach.task)
        return dialogue

    def _apart(self, job: Job, approach: Approach, bus: EventBus) -> Dialogue:
        """What changes least comes first: the front, the files, memory, then the thread."""
        dialogue = Dialogue(self.transcript.fork(bus, approach.front), [], ())
        mentions = [*self._parts.memory.in_context(), *self._parts.memory.mentioned]
        # Code can ask for these. Shown them, a small model filters old data by this year, and makes up paths.
        memory = render_mentions(
            [one for one in mentions if not one.text.startswith(("Today is ", "Working folder: "))]
        )
        dialogue.say("\n".join(filter(None, approach.facts)), memory.strip())
        for request, program in approach.earlier:
            dialogue.say(request)
            dialogue.transcript.note_reply(program)
        if job.thread.last_words and job.intent.kind == "change" and job.intent.subject not in ("table", "chart"):
            dialogue.say(YOUR_LAST_WORDS.format(text=job.thread.last_words))  # "save that" may mean it
        if job.thread.last_result and job.intent.kind == "change" and job.intent.follows:
            dialogue.say(THAT_GAVE.format(text=job.thread.last_result))  # "that one" may be in it
        dialogue.say(*self._start.notes, *job.hints, approach.task)
        return dialogue

    def next(self, approach: Approach, settings: AttemptSettings, attempt: Attempt) -> Reply:
        """Its code is Python, whatever the reply held."""
        if self._drawn >= self._config.max_iterations:
            raise TaskPaused(f"the step reached its limit of model replies (max_iterations is {self._drawn})")
        self._drawn += 1
        if attempt.result:
            self.say(attempt.doubt, AFTER_SUCCESS)
            approach = approach._replace(name=f"{approach.name}/closing")
        self.is_streaming = self._is_talk and not attempt.runs
        if settings.explores and attempt.runs:
            approach = approach._replace(opening="")
        return self._draw(self._dialogue, approach, settings, "coder")

    def one_program(self, job: Job, approach: Approach, settings: AttemptSettings) -> str:
        """For a check. It leaves the conversation as it is, and sees no result."""
        self.is_streaming, bus = False, folded(self._bus)
        if approach.front:
            dialogue = self._apart(job, approach, bus)
        else:
            dialogue = self._within(job, approach, self._conversation.fork(bus))
        return self._draw(dialogue, approach, settings, "checker").code

    def _draw(self, dialogue: Dialogue, approach: Approach, settings: AttemptSettings, role: str) -> Reply:
        limit: float = self._config.max_reply_tokens
        if approach.is_brief:
            limit = min(limit, settings.code_tokens / 2)
        elif approach.name.partition("/")[0] not in LONG_REPLY_APPROACHES:
            limit = min(limit, settings.code_tokens)
        elif approach.name == "plain" and approach.opening:
            limit = min(limit, 2 * settings.code_tokens)
        sampling = Sampling(int(limit), settings.temperature, think=settings.think, role=f"{role}/{approach.name}")
        is_futile = functools.partial(self._is_futile, settings)
        with dialogue.transcript.instructed(approach.system):
            reply = dialogue.transcript.reply(
                sampling, approach.blocks, not self.is_streaming, is_futile, approach.opening, settings.cancel
            )
        if reply.code:
            return reply._replace(code=approach.to_python(clean_code(reply.code)))
        if approach.from_words and not reply.cut_off:
            return reply._replace(code=approach.from_words(reply.said))
        return reply

    def _is_futile(self, settings: AttemptSettings, code: str) -> bool:
        return goes_in_circles(code) or self._parts.packages.is_futile(code, not settings.cancel)

    def obstacle(self, reply: Reply) -> Setback | None:
        """A reply may have been cut off at the import of a missing package."""
        return self._parts.packages.obstacle(reply.code or reply.said.partition("```")[2], may_offer=True)

    def say(self, *parts: str) -> None:
        self._dialogue.say(*parts)

    def said(self) -> list[str]:
        return self._dialogue.said()

    def tell_run(self, run: StepRun, edited: bool = False) -> None:
        parts = [RUN_EDITED.format(code=fenced(run.code))] if edited else []
        if output := (run.output if run.error else run.printed).strip("\n").rstrip():
            parts.append(RUN_OUTPUT.format(output=re.sub(QUERY_TRACEBACK, "", output)))
        if changes := self._parts.checkpoints.changes(run.before, run.after):
            parts.append(RUN_TAKEN_BACK if run.error and not run.irreversible else changes.line())
        self.say("\n".join(parts) or RUN_SILENT)

    def retell(self, runs: Sequence[StepRun], pending: str = "") -> None:
        for run in runs:
            self._dialogue.transcript.note_reply(fenced(run.code))
            self.tell_run(run)
        if pending:
            self._dialogue.transcript.note_reply(fenced(pending))

    def tell_setback(self, setback: Setback) -> None:
        is_shown = any(setback.reason in text for text in self.said()[-1:])  # by a `result` event
        if not (is_shown or setback.question):
            self._bus.emit("check", ok=False, text=one_line(setback.reason, 200))
        if setback.feedback:
            self.say(setback.feedback)

    def close(self, job: Job, attempt: Attempt, conclusion: Conclusion) -> None:
        """Leave in the conversation what ran and how it ended, for later talk."""
        if self._dialogue is not self._conversation or not self.transcript.turn:
            self.set_aside(job)
            self._dialogue = self._conversation
            stood = attempt.runs[-1:] if conclusion.status == "done" else ()
            self.retell([run._replace(output=head_and_tail(run.output, REMEMBERED_OUTPUT_CHARS)) for run in stood])
        if self.transcript.turn[-1].role == "assistant" and attempt.runs and not attempt.words:
            self.transcript.turn.pop()  # closing words that did not stand
        if self.transcript.turn[-1].role == "user":
            # The way to answer a question holds the task's id, which would differ in a replay.
            ending = conclusion.question.text if conclusion.question else conclusion.answer
            self.transcript.note_reply(head_and_tail("\n".join([ending, *conclusion.account]), 600))
