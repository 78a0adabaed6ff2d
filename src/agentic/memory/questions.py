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

    @property
    def judges_well(self) -> bool:
        """False for a small model, which often takes a further detail for a correction."""

    def check(self) -> None:
        """Raise Cancelled if it is time to give way."""

    def chars(self, tokens: int | None = None) -> int:
        """The characters in so many tokens, or in the window."""

    def extract(self, parts: Sequence[str]) -> list[NewFact]:
        """Those parts of the user's message that last, each with its kind."""

    def changes(self, old: str, new: str) -> bool | None:
        """Whether the newer fact makes the older one untrue. None for no usable answer."""

    def repeats(self, old: str, new: str) -> bool:
        """Whether the two say the same."""

    def reflect(self, episodes: Sequence[str]) -> tuple[list[CitedText], list[int]]:
        """What these episodes teach, and the numbers of those that name work still to do."""

    def summarise(self, messages: Sequence[Message]) -> list[str]:
        """A summary of each piece that fits the window."""
