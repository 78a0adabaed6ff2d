"""A transcript, within its window. It is only appended to, so that the server's cache of it holds."""

import contextlib
import copy
import json
import math
import string
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agentic.base.errors import ContextOverflow, ModelError
from agentic.base.events import EventBus
from agentic.base.text import head_and_tail
from agentic.model.backend import Backend, Message, ModelInfo, Sampling
from agentic.model.pace import ReadingPace
from agentic.model.reader import CodeTest, ReplyReader
from agentic.model.reply import BlockRule, Reply
from agentic.model.thinking import request_thinks, with_room_to_think

TOKEN_DENSE_BYTES = (string.digits + string.punctuation + "\n").encode() + bytes(range(128, 256))
TOKENS_PER_PICTURE = 768
REPLY_TRIES = 3


def rough_tokens(message: Message) -> float:
    """Before calibration: words are cheap, while digits, signs and other scripts cost up to a token each."""
    data = message.content.encode("utf-8", "replace")
    plain = len(data.translate(None, TOKEN_DENSE_BYTES))
    return 5 + plain / 4.4 + (len(data) - plain) * 0.8 + TOKENS_PER_PICTURE * len(message.images)


def json_object_in(text: str) -> dict[str, Any]:
    """Empty if there is none. Servers do not always honour a schema, so check its fields."""
    try:
        value = json.loads(text[text.find("{") : text.rfind("}") + 1], strict=False)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


@dataclass
class ModelUsage:
    calls: int = 0
    reply_tokens: int = 0
    writing_seconds: float = 0


class Transcript:
    """front + history + this turn. Only the turn changes while a task runs, and only at its end."""

    def __init__(self, backend: Backend, bus: EventBus, front: list[Message]) -> None:
        self.backend = backend
        self.bus = bus
        self.front = front
        self.history: list[Message] = []
        self.preamble = ""  # memory's words, in front of the turn's first message
        self.turn: list[Message] = []
        self.usage = ModelUsage()
        self.shorten_history: Callable[[int], None] = lambda characters: None
        self._scale = 1.0  # the server's count over our rough one
        self._pace = ReadingPace()
        self._thought_unasked: set[str] = set()  # names of models

    @property
    def info(self) -> ModelInfo:
        """What the server tells of the model, and what its replies have shown."""
        info = self.backend.info
        return replace(info, always_thinks=True) if info.name in self._thought_unasked else info

    @property
    def window(self) -> int:
        return self.backend.info.window

    @property
    def messages(self) -> list[Message]:
        first = [message._replace(content=self.preamble + message.content) for message in self.turn[:1]]
        return [*self.front, *self.history, *first, *self.turn[1:]]

    def rebase(self, history: list[Message], preamble: str = "") -> None:
        """Begin a new turn after `history`."""
        self.history, self.preamble, self.turn = list(history), preamble, []

    def fork(self, bus: EventBus, front: Sequence[Message] = ()) -> "Transcript":
        """A copy that shares the count of model calls. Given a front of its own, it holds nothing else."""
        fork = copy.copy(self)
        fork.bus, fork.history, fork.turn = bus, list(self.history), list(self.turn)
        fork.shorten_history = lambda characters: None
        if front:
            fork.front = list(front)
            fork.rebase([])
        return fork

    @contextlib.contextmanager
    def instructed(self, system: str) -> Iterator[None]:
        """With this system prompt for a while, unless it is empty."""
        front = self.front
        if system:
            self.front = [Message("system", system), *front[1:]]
        try:
            yield
        finally:
            self.front = front

    def say(self, text: str, images: Sequence[str] = ()) -> None:
        self.turn.append(Message("user", text, tuple(images)))

    def note_reply(self, text: str) -> None:
        self.turn.append(Message("assistant", text))

    def tokens(self, messages: Sequence[Message] | None = None) -> int:
        return math.ceil(self._scale * sum(map(rough_tokens, self.messages if messages is None else messages)))

    def chars(self, tokens: int) -> int:
        return int(tokens * 3 / self._scale)

    def room(self) -> int:
        return self.window - self.tokens()

    def reply(
        self,
        sampling: Sampling,
        blocks: BlockRule = "any",
        quiet: bool = False,
        is_futile: CodeTest | None = None,
        opening: str = "",
        cancel: threading.Event | None = None,
    ) -> Reply:
        """Stream the model's next reply and append it. An empty or broken one is asked for again.

        Once `is_futile` holds for the code so far, the reply is cut off. The model goes on from `opening` where
        it can, and the reply then begins with it.
        """
        for tries_left in reversed(range(REPLY_TRIES)):
            info = self.info
            if not info.continues or request_thinks(info, sampling):
                opening = ""
            begun = [Message("assistant", opening)] if opening else []
            drawn = with_room_to_think(info, sampling)
            self.make_room(min(drawn.max_tokens, self.window // 5) + self.tokens(begun))
            try:
                reader = ReplyReader(self.bus, blocks, not quiet, is_futile, opening)
                reply = self._stream([*self.messages, *begun], drawn, reader, cancel)
                if not (reply.prose or reply.code or (reply.cut_off and reply.said.strip())):
                    sampling = replace(sampling, think="off", temperature=0.7)
                    raise ModelError("The model gave an empty reply.", "Try again, or pick another with /model.")
            except ModelError as error:
                if not tries_left:
                    raise
                if isinstance(error, ContextOverflow):  # then the prompt was at least a whole window
                    self._scale *= 1.4 * max(self.window / self.tokens(), 1)
                else:
                    opening = ""  # it may be the cause
                self.bus.notice(f"{error.cause} Asking again.")
            else:
                break
        self.note_reply(reply.said)
        return reply

    def branch(
        self,
        instruction: str,
        *,
        schema: dict[str, Any] | None = None,
        max_tokens: int = 200,
        cancel: threading.Event | None = None,
        alone: bool = False,
    ) -> str:
        """Ask a side question on the cached prefix (or, `alone`, after the front), and forget it."""
        start = self.front if alone else self.messages
        messages = [*start, Message("user", instruction if alone or self.turn else self.preamble + instruction)]
        return self.aside(messages, Sampling(max_tokens, temperature=0, schema=schema), cancel=cancel).said

    def aside(
        self, messages: list[Message], sampling: Sampling, shown: bool = False, cancel: threading.Event | None = None
    ) -> Reply:
        """The reply to these messages, which the transcript does not keep."""
        if self.tokens(messages) + sampling.max_tokens > self.window:
            raise ContextOverflow("A side question does not fit the window.", "Raise num_ctx with /config.")
        had_room = request_thinks(self.info, sampling)
        reader = ReplyReader(self.bus if cancel is None else EventBus(), "declared", shown)  # idle work is silent
        reply = self._stream(messages, with_room_to_think(self.info, sampling), reader, cancel)
        if reply.cut_off and reader.has_thought and not had_room:  # it has room now that this is known
            return self.aside(messages, sampling, shown, cancel)
        return reply

    def branch_json(self, instruction: str, schema: dict[str, Any], max_tokens: int) -> dict[str, Any]:
        return json_object_in(self.branch(instruction, schema=schema, max_tokens=max_tokens))

    def warm(self, messages: list[Message], cancel: threading.Event) -> None:
        """Have the server read these now, while the user types."""
        if self._pace.unread(messages, self.info.rewinds_cheaply) and self.tokens(messages) + 1 < self.window:
            self._stream(messages, Sampling(1, role="warm-up"), ReplyReader(EventBus(), "declared", False), cancel)

    def make_room(self, tokens: int) -> None:
        """Free room for a reply, by the gentlest means that is enough. The turn's task always stays."""
        if self.room() >= tokens:
            return
        if self.history:
            spare = self.window - tokens - self.tokens() + self.tokens(self.history)
            self.shorten_history(self.chars(max(spare, 0)) // 2)  # half, so that the next turns fit too
        for shrink in (self._clip_old_output, self._drop_history, self._drop_old_steps, self._clip_longest):
            if self.room() < tokens and (notice := shrink(tokens)):
                self.bus.warn(f"The window of {self.window:,} tokens is full: {notice}.")

    def _clip_old_output(self, tokens: int) -> str:
        before = list(self.turn)
        for index, message in enumerate(before[1:-1], 1):
            if message.role == "user":
                self.turn[index] = message._replace(content=head_and_tail(message.content, 500))
        return "earlier output was shortened" if before != self.turn else ""

    def _drop_history(self, tokens: int) -> str:
        had = len(self.history)
        while self.history and (self.room() < tokens or self.history[0].role != "user"):
            del self.history[0]
        return "the model does not see the oldest messages, which /search still finds" if had else ""

    def _drop_old_steps(self, tokens: int) -> str:
        had = len(self.turn)
        while len(self.turn) > 4 and self.room() < tokens:
            del self.turn[1:3]
        return "the model does not see this task's earlier runs" if had > len(self.turn) else ""

    def _clip_longest(self, tokens: int) -> str:
        self.preamble = head_and_tail(self.preamble, self.chars(self.window // 8))
        while self.room() < tokens:
            index = max(range(len(self.turn)), key=lambda at: len(self.turn[at].content), default=None)
            if index is None or len(content := self.turn[index].content) < 200:
                raise ContextOverflow(f"A window of {self.window} tokens is too small.", "Raise num_ctx with /config.")
            self.turn[index] = self.turn[index]._replace(content=head_and_tail(content, len(content) * 3 // 4))
        return "the middle of a long message was cut for the model"

    def _stream(
        self, messages: list[Message], sampling: Sampling, reader: ReplyReader, cancel: threading.Event | None
    ) -> Reply:
        sampling = replace(sampling, max_tokens=min(sampling.max_tokens, max(self.window - self.tokens(messages), 16)))
        self.usage.calls += 1
        unread = self._pace.unread(messages, self.info.rewinds_cheaply)
        reader.bus.emit("waiting", label=self._pace.label(unread))
        with contextlib.closing(self.backend.chat(messages, sampling, cancel)) as chunks:
            reply = reader.read(chunks, sampling.max_tokens)
        now = time.monotonic()
        if reader.has_thought and not request_thinks(self.info, sampling):
            self._thought_unasked.add(self.info.name)
        self._pace.note(
            [*messages, Message("assistant", reply.said)], unread, (reader.first_at or now) - reader.started
        )
        if counted := reader.last.prompt_tokens:
            self._scale = min(max(1.03 * counted / sum(map(rough_tokens, messages)), 0.6), 4)
        written = reader.last.reply_tokens or reader.pieces
        self.usage.reply_tokens += written
        self.usage.writing_seconds += now - (reader.first_at or now)
        reader.bus.emit(
            "reply",
            seconds=round(now - reader.started, 3),
            first_token_seconds=round((reader.first_at or now) - reader.started, 3),
            prompt_tokens=counted or self.tokens(messages),
            reply_tokens=written,
        )
        return reply
