"""Replies drawn ahead on a server's spare slots. Only their writing overlaps: code still runs one piece at a time."""

import copy
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from agentic.agents.dialogue import Dialogue
from agentic.agents.replies import ReplySource, Terms
from agentic.agents.work import Approach, Attempt, Job
from agentic.base.errors import AgenticError, Cancelled
from agentic.base.events import Event, EventBus
from agentic.features.team.stopping import StoppableBackend
from agentic.model.reply import Reply

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

DRAFT_POLL_SECONDS = 0.05


def forked_dialogue(dialogue: Dialogue, bus: EventBus) -> Dialogue:
    """A copy that another thread can speak in. Only the count of model calls is shared."""
    transcript = copy.copy(dialogue.transcript)
    transcript.bus, transcript.history = bus, list(transcript.history)
    transcript.shorten_history = lambda characters: None
    fork = Dialogue(transcript, [], ())
    fork.return_to(dialogue.mark())
    return fork


class Draft(NamedTuple):
    """A reply that is being drawn on another thread."""

    reply: "Future[Reply]"
    events: list[Event]  # held back until it is used
    cancel: threading.Event

    def drop(self) -> None:
        self.cancel.set()
        self.reply.cancel()

    def wait(self, bus: EventBus, cancel: threading.Event | None = None) -> Reply | None:
        """None if it has not begun, or has failed. The caller then draws the reply itself, and meets any fault."""
        from concurrent.futures import wait

        if self.reply.cancel():
            return None
        bus.emit("waiting", label="writing")
        while wait([self.reply], DRAFT_POLL_SECONDS).not_done:
            if cancel and cancel.is_set():
                raise Cancelled
        return None if isinstance(self.reply.exception(), AgenticError | Cancelled) else self.reply.result()


class SpareSlots:
    """All of the server's slots but one, which the caller's own requests take. Drafts begin in their order."""

    def __init__(self, slots: int) -> None:
        self.count = slots - 1
        self._pool: ThreadPoolExecutor | None = None
        self._drafts: list[Draft] = []

    def start(self, draw: Callable[[EventBus, threading.Event], Reply]) -> Draft:
        from concurrent.futures import ThreadPoolExecutor

        self._pool = self._pool or ThreadPoolExecutor(self.count, "draft")
        events, cancel = list[Event](), threading.Event()
        self._drafts.append(Draft(self._pool.submit(draw, EventBus(events.append), cancel), events, cancel))
        return self._drafts[-1]

    def close(self) -> None:
        for draft in self._drafts:
            draft.drop()
        if self._pool:
            self._pool.shutdown()


StepDrafts = dict[int, tuple[object, Draft]]  # by the attempt's number: what the model was told, and its reply


class DraftingReplies(ReplySource):
    """An attempt's first reply may have been drawn ahead. It stands only if the job is still put in the same words."""

    def __init__(self, spare: SpareSlots, drafts: StepDrafts, *for_the_source: Any) -> None:
        super().__init__(*for_the_source)
        self.spare, self._drafts = spare, drafts
        self._ready: Draft | None = None

    def draw_ahead(self, number: int, job: Job, approach: Approach, terms: Terms) -> None:
        def draw(bus: EventBus, cancel: threading.Event) -> Reply:
            transcript = fork._dialogue.transcript
            fork._bus = transcript.bus = bus
            transcript.backend = StoppableBackend(transcript.backend, lambda: cancel)
            fork.brief(job, approach)
            return fork.next(job, approach, terms._replace(shown=True), Attempt())

        if self._matching(number, job, approach, terms):
            return
        fork = copy.copy(self)
        fork._dialogue, fork._ready = forked_dialogue(self._dialogue, EventBus()), None
        self._drafts[number] = self._told(job, approach, terms), self.spare.start(draw)

    def begin(self, number: int, job: Job, approach: Approach, terms: Terms) -> None:
        self._ready = self._matching(number, job, approach, terms)

    def close(self) -> None:
        while self._drafts:
            self._drafts.popitem()[1][1].drop()

    def next(self, job: Job, approach: Approach, terms: Terms, attempt: Attempt) -> Reply:
        draft, self._ready = self._ready, None
        if not draft or self.used_up or not (reply := draft.wait(self._bus, terms.cancel)):
            return super().next(job, approach, terms, attempt)
        self._drawn += 1
        for event in draft.events:
            if event.kind != "text" or terms.shown:
                self._bus.emit(event.kind, **event.data)
        self._dialogue.transcript.note_reply(reply.said)
        return reply

    def _matching(self, number: int, job: Job, approach: Approach, terms: Terms) -> Draft | None:
        told, draft = self._drafts.get(number, (None, None))
        if draft and told != self._told(job, approach, terms):
            self._drafts.pop(number)[1].drop()
            return None
        return draft

    def _told(self, job: Job, approach: Approach, terms: Terms) -> object:
        """All but the names of the files that the job is not about, which any step may add to."""
        facts = tuple(fact for fact in approach.facts if fact != job.survey.listing)
        about = replace(job, survey=job.survey._replace(listing="", paths=()))
        model = self._dialogue.transcript.backend.info.name
        return about, approach._replace(facts=facts, to_python=str), terms.temperature, terms.think, model
