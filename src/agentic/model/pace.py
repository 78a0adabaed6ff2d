"""How long the server will take to read a prompt, from what it has been sent and how fast it read that."""

import os
from collections import deque
from collections.abc import Sequence

from agentic.model.backend import Message

REMEMBERED_PROMPTS = 16
MIN_TIMED_CHARS = 400  # the wait for a shorter text is mostly the request itself
MIN_ANNOUNCED_SECONDS = 3


def prompt_text(messages: Sequence[Message]) -> str:
    return "\n".join(message.content for message in messages)


class ReadingPace:
    def __init__(self) -> None:
        self._sent: deque[str] = deque(maxlen=REMEMBERED_PROMPTS)
        self._speeds: deque[float] = deque(maxlen=5)  # in characters a second

    def unread(self, messages: Sequence[Message], keeps_several: bool) -> int:
        """The characters that the server does not have cached, as far as is known."""
        text = prompt_text(messages)
        cached = self._sent if keeps_several else list(self._sent)[-1:]
        return len(text) - max((len(os.path.commonprefix([text, sent])) for sent in cached), default=0)

    def label(self, unread: int) -> str:
        """It goes by the slowest of the latest, since a fast one may have been cached by an earlier run."""
        seconds = unread / min(self._speeds) if self._speeds else 0
        return f"reading (about {seconds:.0f} s)" if seconds >= MIN_ANNOUNCED_SECONDS else "reading"

    def note(self, messages: Sequence[Message], unread: int, seconds: float) -> None:
        self._sent.append(prompt_text(messages))
        if unread >= MIN_TIMED_CHARS and seconds > 0:
            self._speeds.append(unread / seconds)
