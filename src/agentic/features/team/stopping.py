"""Stopping work on another thread, which Ctrl-C does not reach."""

import threading
from collections.abc import Callable, Generator, Sequence

from agentic.base.errors import Cancelled, Stopped
from agentic.model.backend import Backend, Chunk, Message, Sampling


class EitherEvent(threading.Event):
    """Set once either of two is. It is only for polling."""

    def __init__(self, *events: threading.Event | None) -> None:
        super().__init__()
        self._events = events

    def is_set(self) -> bool:
        return any(event.is_set() for event in self._events if event)


class StoppableBackend:
    def __init__(self, inner: Backend, stop: Callable[[], threading.Event]) -> None:
        self._inner, self._stop, self.info = inner, stop, inner.info

    def chat(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None = None
    ) -> Generator[Chunk, None, None]:
        try:
            yield from self._inner.chat(messages, sampling, EitherEvent(cancel, self._stop()))
        except Cancelled:
            raise_if_stopped(self._stop())
            raise

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        return self._inner.embed(model, texts)


def raise_if_stopped(stop: threading.Event) -> None:
    if stop.is_set():
        raise Stopped("it was stopped")
