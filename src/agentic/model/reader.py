"""One reply on its way from the server, through the parser, to the listeners."""

import re
import time
from collections.abc import Callable, Iterable
from typing import Any

from agentic.base.errors import ModelError
from agentic.base.events import EventBus
from agentic.model.backend import Chunk
from agentic.model.opening import ReplyOpening
from agentic.model.reply import BlockRule, Reply, ReplyParser

STUCK_PIECES = 25  # Ollama hangs up on a model that writes one token some 30 times
REPEATED_ENDING = r"(?s)(.{10,120})\1\1\Z"  # no query needs the same words three times in a row
CodeTest = Callable[[str], bool]


class ReplyReader:
    """Once `is_futile` holds for the code so far, the reply is cut off."""

    def __init__(
        self, bus: EventBus, blocks: BlockRule, shown: bool, is_futile: CodeTest | None = None, opening: str = ""
    ) -> None:
        self.bus = bus
        self.has_thought = False
        self.started = time.monotonic()
        self.first_at = 0.0
        self.pieces = 0
        self.last = Chunk()
        self._parser = ReplyParser(blocks)
        self._opening = ReplyOpening(opening, blocks) if opening else None  # None once it is settled
        self._shown = shown
        self._is_query, self._tail = blocks == "query", ""
        self._is_futile = is_futile
        self._calls: list[dict[str, Any]] = []
        self._characters = 0
        self._repeats = 0  # of the latest piece
        self._said_writing = False

    def read(self, chunks: Iterable[Chunk], max_tokens: int) -> Reply:
        try:
            for chunk in chunks:
                if not self._read_chunk(chunk, max_tokens):
                    break
        except ModelError:
            if self._repeats < STUCK_PIECES:
                raise
            self.last = Chunk(finish="length")  # the fault is the reply's, and asking again would bring it back
        self._parse("", self.last.finish or "stop")
        rest, reply = self._parser.finish(self.last.finish == "length", self._calls)
        self._show(rest)
        return reply

    def _read_chunk(self, chunk: Chunk, max_tokens: int) -> bool:
        """False when there is no need to read on."""
        self._repeats = self._repeats + 1 if chunk.text and chunk.text.strip() == self.last.text.strip() else 0
        self.first_at = self.first_at or time.monotonic()
        self.pieces += 1
        self.last = chunk
        self._calls += chunk.calls
        self._characters += len(chunk.text) + len(chunk.thinking)
        if chunk.thinking:
            self._think(chunk.thinking)
        self._parse(chunk.text)
        code = (self._opening or self._parser).code_so_far
        futile = self._is_futile and "\n" in chunk.text and self._is_futile(code)
        if self._is_query:
            self._tail = (self._tail + chunk.text)[-400:]
            futile = futile or re.search(REPEATED_ENDING, self._tail) is not None
        if futile or self._characters > 2000 + 10 * max_tokens:  # a server may ignore the limit
            self.last = Chunk(finish="length")
        return not self._parser.complete and self.last is chunk

    def _parse(self, text: str, finish: str = "") -> None:
        if self._opening:
            settled = self._opening.feed(text, finish)
            if settled is None:
                self._say_writing()
                return
            text, self._opening = settled, None
        prose, thought = self._parser.feed(text)
        if thought:
            self._think(thought)
        self._show(prose)
        if self._parser.writing_code:
            self._say_writing()

    def _think(self, thought: str) -> None:
        self.has_thought = self.has_thought or not thought.isspace()
        self.bus.emit("thinking", text=thought)

    def _say_writing(self) -> None:
        if not self._said_writing:
            self._said_writing = True
            self.bus.emit("waiting", label="writing code")

    def _show(self, prose: str) -> None:
        if prose and self._shown:
            self.bus.emit("text", text=prose)
