"""The model's side of memory's upkeep: short side questions on the cached prefix."""

import json
import math
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

from agentic.base.errors import AgenticError, Cancelled, ContextOverflow, ModelError, Stopped
from agentic.base.text import one_line
from agentic.memory.asking.prompts import (
    DOES_FACT_CHANGE,
    DOES_FACT_REPEAT,
    MEMORY_LABELS,
    MEMORY_PIECE_PROMPT,
    MEMORY_REFLECT_PROMPT,
    MEMORY_SUMMARY_PROMPT,
    STEERING_LABEL,
    WHAT_WAS_SAID,
)
from agentic.memory.extraction import NewFact
from agentic.memory.manager import MemoryManager
from agentic.memory.questions import CitedText
from agentic.model.backend import Message, Sampling
from agentic.model.labels import Labelling, ask_label
from agentic.model.transcript import Transcript

SUMMARY_TOKENS = 120
LEARNING_SECONDS = 45  # the longest that the user waits for it


def closed_object(fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def items_of_type(value: object, kind: type) -> list[Any]:
    """Servers do not always honour a schema."""
    return [item for item in value if type(item) is kind] if isinstance(value, list) else []


class MemoryModel:
    """Setting `cancel` makes the call in progress, and every later one, raise Cancelled."""

    def __init__(self, transcript: Transcript, cancel: threading.Event | None = None) -> None:
        self.transcript, self.cancel = transcript, cancel

    @property
    def is_cheap(self) -> bool:
        return self.transcript.backend.info.rewinds_cheaply

    @property
    def judges_well(self) -> bool:
        return not self.transcript.info.is_small

    def check(self) -> None:
        if self.cancel and self.cancel.is_set():
            raise Cancelled

    def chars(self, tokens: int | None = None) -> int:
        """At the density of the talk so far: digits and other scripts take more tokens than English words."""
        said = self.transcript.messages
        density = sum(len(message.content) + 15 for message in said) / max(self.transcript.tokens(said), 1)
        return int((tokens or self.transcript.window) * (density if said else 3))

    def extract(self, parts: Sequence[str]) -> list[NewFact]:
        """The model only labels each part, so it can put no words of its own in."""
        facts = []
        for part in parts:
            label = self._label(WHAT_WAS_SAID, part)
            if label == STEERING_LABEL:
                return []  # its other clauses are about the same task
            if label in MEMORY_LABELS:
                facts.append(NewFact(MEMORY_LABELS[label], part))
        return facts

    def changes(self, old: str, new: str) -> bool | None:
        return {"changed": True, "extra": False}.get(self._compare(DOES_FACT_CHANGE, old, new))

    def repeats(self, old: str, new: str) -> bool:
        return self._compare(DOES_FACT_REPEAT, old, new) == "same"

    def _compare(self, question: Labelling, old: str, new: str) -> str:
        return self._label(question, f"{one_line(old, 400)} / {one_line(new, 400)}")

    def _label(self, question: Labelling, text: str) -> str:
        self.check()
        return ask_label(self.transcript, question, text, self.cancel)

    def reflect(self, episodes: Sequence[str]) -> tuple[list[CitedText], list[int]]:
        listed = "\n".join(f"{number}. {text}" for number, text in enumerate(episodes, 1))
        number = {"type": "integer", "enum": list(range(1, len(episodes) + 1))}
        numbers = {"type": "array", "maxItems": 4, "items": number}
        insight = closed_object({"from": numbers | {"minItems": 1}, "text": {"type": "string", "maxLength": 200}})
        fields = {"insights": {"type": "array", "maxItems": 3, "items": insight}, "to_do": numbers}
        reply = self._ask(MEMORY_REFLECT_PROMPT.format(episodes=listed), fields, 350)
        rows = [row for row in items_of_type(reply.get("insights"), dict) if isinstance(row.get("text"), str)]
        insights = [CitedText(row["text"], items_of_type(row.get("from"), int)) for row in rows[:3]]
        return insights, items_of_type(reply.get("to_do"), int)

    def _reply(self, ending: list[Message], schema: dict[str, Any], tokens: int) -> str:
        """The history comes along only while it is cached and fits."""
        self.check()
        transcript = self.transcript
        cached = self.is_cheap and transcript.room() >= transcript.tokens(ending) + tokens
        messages = [*(transcript.messages if cached else transcript.front), *ending]
        return transcript.aside(messages, Sampling(tokens, temperature=0, schema=schema), cancel=self.cancel).said

    def _ask(self, instruction: str, fields: dict[str, Any], tokens: int) -> dict[str, Any]:
        """The reply as an object; empty if it is none."""
        text = self._reply([Message("user", instruction)], closed_object(fields), tokens)
        try:
            value = json.loads(text[text.find("{") : text.rfind("}") + 1], strict=False)
        except ValueError:
            return {}
        return value if isinstance(value, dict) else {}

    def summarise(self, messages: Sequence[Message]) -> list[str]:
        """On the cached prefix if it holds these messages and has room; else piece by piece."""
        cached = "\n".join(message.content for message in self.transcript.messages)
        asked = [message.content for message in messages if message.role == "user"]
        if len(messages) > 1 and asked and all(text in cached for text in asked):
            try:
                return [self._summary(MEMORY_SUMMARY_PROMPT.format(last=one_line(asked[-1], 60)), alone=False)]
            except ContextOverflow:
                pass
        text = "\n".join(f"{message.role.title()}: {message.content}" for message in messages)
        return list(self._in_pieces(text))

    def _in_pieces(self, text: str) -> Iterator[str]:
        size = self.chars()
        while text:
            end = len(text) if len(text) <= size else max(text.rfind("\n", 0, size), size * 3 // 4)
            try:
                yield self._summary(MEMORY_PIECE_PROMPT.format(piece=text[:end]), alone=True)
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


def learn_without_delay(memory: MemoryManager, transcript: Transcript, deadline: float = math.inf) -> None:
    """Learn what the user has said of themselves before a session ends, or before its first turn.

    Ctrl-C, a fault or the time limit leaves the rest owed. `deadline` is by the monotonic clock.
    """
    cancel, seconds = threading.Event(), min(LEARNING_SECONDS, deadline - time.monotonic())
    timer = threading.Timer(seconds, cancel.set)
    try:
        if seconds > 0 and memory.has_unlearned():
            transcript.bus.emit("waiting", label="updating memory (Ctrl-C skips)")
            timer.start()
            transcript.rebase(memory.history())
            memory.learn_now(MemoryModel(transcript, cancel))
    except Stopped:
        raise
    except (Cancelled, AgenticError, KeyboardInterrupt):
        pass
    finally:
        timer.cancel()
