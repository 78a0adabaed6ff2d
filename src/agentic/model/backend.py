"""What the rest of the program knows about a model server."""

import threading
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

ThinkEffort = Literal["off", "low", "medium", "high"]
MAX_SMALL_BILLIONS = 6


class Message(NamedTuple):
    role: str
    content: str
    images: tuple[str, ...] = ()  # base64


@dataclass(frozen=True)
class Sampling:
    """How one reply is drawn. A temperature of None leaves the model's own."""

    max_tokens: int
    temperature: float | None = None
    seed: int | None = None
    schema: dict[str, Any] | None = None
    think: ThinkEffort = "off"
    stop: str = ""  # text at which the reply ends
    role: str = ""  # who is asking; sent as a header, for proxies, logs and scripted servers


@dataclass(frozen=True)
class Chunk:
    """A piece of a reply. Only the last has a `finish` ("stop" or "length") and the server's counts."""

    text: str = ""
    thinking: str = ""
    calls: tuple[dict[str, Any], ...] = ()  # native tool calls, as {"name": ..., "arguments": {...}}
    finish: str = ""
    prompt_tokens: int = 0
    reply_tokens: int = 0


@dataclass(frozen=True)
class ModelInfo:
    name: str
    window: int
    capabilities: frozenset[str] = frozenset({"completion"})
    family: str = ""
    billions: float = 0  # of parameters; 0 when the server does not say
    rewinds_cheaply: bool = True  # False when a side question would cost the cached prefix
    continues: bool = True  # False when a trailing assistant message is known to start a new turn
    always_thinks: bool = False
    slots: int = 1  # replies that the server writes at once, as far as it is known

    @property
    def is_small(self) -> bool:
        """A server that does not give the size mostly serves a large model."""
        return 0 < self.billions <= MAX_SMALL_BILLIONS


class Backend(Protocol):
    """One model on one server. Faults are ModelUnavailable, ContextOverflow or ModelError."""

    info: ModelInfo

    def chat(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None = None
    ) -> Generator[Chunk, None, None]:
        """Stream a reply. Closing the generator stops the server; setting `cancel` raises Cancelled."""

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        """One unit vector for each text."""
