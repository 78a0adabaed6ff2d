"""What memory asks of the model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from agentic.memory.extraction import NewFact
from agentic.model.backend import Message


class CitedText(NamedTuple):
    text: str
    sources: list[int]  # counted from 1


class MemoryQuestions(Protocol):
    """Any call may raise Cancelled, ModelUnavailable or ModelError."""

    @property
    def is_cheap(self) -> bool:
        """False if a side question would cost the cached prefix."""

    def check(self) -> None:
        """Raise Cancelled if it is time to give way."""

    def chars(self, tokens: int | None = None) -> int:
        """The characters in so many tokens, or in the window."""

    def extract(self, parts: Sequence[str]) -> list[NewFact]:
        """Those parts of the user's message that last, each with its kind."""

    def relate(self, old: str, new: str) -> str:
        """Whether the newer fact "adds" to the older, "repeats" it or "replaces" it. Empty for no usable answer."""

    def reflect(self, episodes: Sequence[str]) -> tuple[list[CitedText], list[int]]:
        """What these episodes teach, and the numbers of those that name work still to do."""

    def summarise(self, messages: Sequence[Message]) -> list[str]:
        """A summary of each piece that fits the window."""
