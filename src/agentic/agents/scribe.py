"""The model's side of memory's upkeep: short side questions on the cached prefix."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

from agentic.agents.prompts import (
    CONTRADICT_PROMPT,
    CONTRADICT_SCHEMA,
    EXTRACT_PROMPT,
    EXTRACT_SCHEMA,
    SUMMARISE_PIECE_PROMPT,
    SUMMARISE_SO_FAR_PROMPT,
)
from agentic.base.errors import Cancelled, ContextOverflow, ModelError
from agentic.base.text import one_line
from agentic.memory.facts import NewFact
from agentic.model.backend import Message
from agentic.model.transcript import Transcript

SUMMARY_TOKENS = 120


class ModelScribe:
    """Setting `cancel` makes the call in progress, and every later one, raise Cancelled."""

    def __init__(self, transcript: Transcript, cancel: threading.Event | None = None) -> None:
        self.transcript, self.cancel = transcript, cancel

    def check(self) -> None:
        if self.cancel and self.cancel.is_set():
            raise Cancelled

    def chars(self, tokens: int | None = None) -> int:
        """At the density of the talk so far: digits and other scripts take more tokens than English words."""
        said = self.transcript.messages
        density = sum(len(message.content) + 15 for message in said) / max(self.transcript.tokens(said), 1)
        return int((tokens or self.transcript.window) * (density if said else 3))

    def extract(self, statements: Sequence[str]) -> list[NewFact] | None:
        said = one_line(" ".join(statements), 1200)
        facts = self._ask(EXTRACT_PROMPT.format(said=said), EXTRACT_SCHEMA, min(40 + len(said) // 2, 160)).get("facts")
        if not isinstance(facts, list):
            return None
        rows = [fact if isinstance(fact, dict) else {"text": fact} for fact in facts[:12]]
        return [NewFact(str(row.get("kind")), row["text"]) for row in rows if isinstance(row.get("text"), str)]

    def contradicts(self, old: str, new: str) -> bool:
        return self._ask(CONTRADICT_PROMPT.format(old=old, new=new), CONTRADICT_SCHEMA, 12).get("replaces") is True

    def _ask(self, instruction: str, schema: dict[str, Any], tokens: int) -> dict[str, Any]:
        """No answer is better than one that costs the cached prefix."""
        self.check()
        if not self.transcript.backend.info.rewinds_cheaply:
            return {}
        try:
            return self.transcript.branch_json(instruction, schema, tokens, self.cancel)
        except ModelError:
            return {}

    def summarise(self, messages: Sequence[Message]) -> list[str]:
        """On the cached prefix if it holds these messages and has room; else piece by piece."""
        cached = "\n".join(message.content for message in self.transcript.messages)
        asked = [message.content for message in messages if message.role == "user"]
        if len(messages) > 1 and asked and all(text in cached for text in asked):
            try:
                return [self._summary(SUMMARISE_SO_FAR_PROMPT.format(last=one_line(asked[-1], 60)), alone=False)]
            except ContextOverflow:
                pass
        text = "\n".join(f"{message.role.title()}: {message.content}" for message in messages)
        return list(self._in_pieces(text))

    def _in_pieces(self, text: str) -> Iterator[str]:
        size = self.chars()
        while text:
            end = len(text) if len(text) <= size else max(text.rfind("\n", 0, size), size * 3 // 4)
            try:
                yield self._summary(SUMMARISE_PIECE_PROMPT.format(piece=text[:end]), alone=True)
                text = text[end:].lstrip()
            except ContextOverflow:
                if (size := min(size, end) * 3 // 4) < 100:
                    raise

    def _summary(self, instruction: str, alone: bool) -> str:
        self.check()
        reply = self.transcript.branch(instruction, max_tokens=SUMMARY_TOKENS, cancel=self.cancel, alone=alone)
        if not any(map(str.isalnum, reply)) or "```" in reply:
            raise ModelError("The model gave no summary.")
        return one_line(reply, 1000)
