"""Replies that are drawn at once, on a server's spare slots."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from agentic.base.errors import AgenticError, Cancelled
from agentic.base.events import EventBus
from agentic.model.reply import Reply

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

DRAFT_POLL_SECONDS = 0.05


class Draft(NamedTuple):
    """A reply that is being drawn on another thread."""

    reply: "Future[Reply]"
    cancel: threading.Event

    def wait(self, bus: EventBus) -> Reply | None:
        """None if it has not begun, or has failed. The caller then draws the reply itself, and meets any fault."""
        from concurrent.futures import wait

        if self.reply.cancel():
            return None
        bus.emit("waiting", label="writing")
        while wait([self.reply], DRAFT_POLL_SECONDS).not_done:
            pass  # in short waits, which Ctrl-C can end on every system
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
        cancel = threading.Event()
        self._drafts.append(Draft(self._pool.submit(draw, EventBus(), cancel), cancel))
        return self._drafts[-1]

    def close(self) -> None:
        for draft in self._drafts:
            draft.cancel.set()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
