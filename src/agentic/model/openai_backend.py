"""One model on an OpenAI-compatible server, such as vLLM, llama.cpp or LM Studio."""

import contextlib
import json
import math
import threading
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

from _new_ollama import OllamaClient, OllamaError, objects_in
from agentic.base.events import EventBus
from agentic.model.backend import Chunk, Message, ModelInfo, Sampling
from agentic.model.endpoint import json_count, json_section, json_string, server_faults
from agentic.model.event_stream import STREAM_END, server_sent_events
from agentic.model.openai_request import OPENAI_CONCESSIONS, openai_body

FAILED_FINISHES = ("error", "abort", "content_filter")


class OpenAIBackend:
    """Such a server cannot be told not to trim, so its token counts are watched."""

    def __init__(self, client: OllamaClient, info: ModelInfo, bus: EventBus, is_vllm: bool = False) -> None:
        self.client, self.info, self.bus = client, info, bus
        self._is_vllm = is_vllm
        self._conceded: set[str] = set()
        self._counted: tuple[list[Message], int] = ([], 0)  # the last whole prompt, and its tokens

    def chat(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None = None
    ) -> Generator[Chunk, None, None]:
        finish, usage, ended = "", dict[str, Any](), False
        calls: dict[int, list[str]] = {}  # each call's name and arguments, which arrive in fragments
        stream = self.client.retrying(lambda: self._events(messages, sampling, cancel), cancel)
        with server_faults(self.client, self.info.name), contextlib.closing(stream):
            for event in stream:
                choice = next(iter(objects_in(event.get("choices"))), {})
                delta = json_section(choice, "delta") or json_section(choice, "message")
                finish = json_string(choice, "finish_reason") or finish
                usage = json_section(event, "usage") or usage
                ended = event is STREAM_END
                for position, call in enumerate(objects_in(delta.get("tool_calls"))):
                    parts = calls.setdefault(json_count(call, "index") or position, ["", ""])
                    parts[0] += json_string(json_section(call, "function"), "name")
                    parts[1] += json_string(json_section(call, "function"), "arguments")
                text = json_string(delta, "content") or json_string(delta, "refusal")
                thinking = json_string(delta, "reasoning") or json_string(delta, "reasoning_content")
                if text or thinking:
                    yield Chunk(text, thinking)
            if finish in FAILED_FINISHES:
                raise OllamaError(f"it stopped the answer, and gave the reason {finish}")
            if not (finish or ended):
                raise OllamaError("the answer broke off before its end")
        written = json_count(usage, "completion_tokens")
        ran_out = finish == "length" or (not finish and written >= sampling.max_tokens)
        yield Chunk(
            calls=tuple(assembled_call(*parts) for parts in calls.values()),
            finish="length" if ran_out else "stop",
            prompt_tokens=self._trusted_count(list(messages), json_count(usage, "prompt_tokens")),
            reply_tokens=written,
        )

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        if not texts:
            return []
        with server_faults(self.client, model):
            answer = self.client.call("/embeddings", {"model": model, "input": list(texts)}, patience=None)
            items = sorted(objects_in(answer.get("data")), key=lambda item: json_count(item, "index"))
            vectors = [item["embedding"] for item in items if isinstance(item.get("embedding"), list)]
            if len(vectors) != len(texts):
                raise OllamaError("the answer does not hold one vector for each text")
        lengths = [math.hypot(*vector) or 1 for vector in vectors]
        return [[value / length for value in vector] for vector, length in zip(vectors, lengths, strict=True)]

    def _events(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None
    ) -> Generator[dict[str, Any], None, None]:
        """After a refusal, try without each optional field. Only a change that the server accepts is kept."""
        refused: list[tuple[dict[str, Any], OllamaError]] = []
        for conceded in [self._conceded, *(self._conceded | more for more in OPENAI_CONCESSIONS)]:
            body = openai_body(self.info, messages, sampling, conceded, self._is_vllm)
            if any(body == earlier for earlier, _ in refused):
                continue
            try:
                lines = self.client.lines("POST", "/chat/completions", body, cancel=cancel, role=sampling.role)
                with contextlib.closing(lines):
                    for event in server_sent_events(lines):
                        self._keep(conceded)
                        yield event
                return
            except OllamaError as error:
                if not (type(error) is OllamaError and error.status in (400, 422)):
                    raise
                refused.append((body, error))
        raise refused[0][1]

    def _keep(self, conceded: set[str]) -> None:
        self._conceded = conceded
        if "opening" in conceded and self.info.continues:
            self.info = replace(self.info, continues=False)
            self.bus.notice("The server refuses a reply that is begun for the model, so none will be.")

    def _trusted_count(self, messages: list[Message], tokens: int) -> int:
        """The server's count of the prompt, or 0 when it shows that the prompt was trimmed."""
        before, known = self._counted if messages[: len(self._counted[0])] == self._counted[0] else ([], 0)
        least = known + sum(len(message.content.split()) for message in messages[len(before) :])  # a token a word
        if not tokens:
            return 0
        if tokens >= least * 0.95:
            self._counted = (messages, tokens)
            return tokens
        likely = max(1 << (max(tokens, known) - 1).bit_length(), 2048)
        self.info = replace(self.info, window=min(self.info.window, likely))
        self.bus.warn(
            f"The server read only {tokens:,} tokens of at least {least:,}, so the model missed part of the prompt. "
            f"Going on with a window of {self.info.window:,}; set the server's real one with /config num_ctx N."
        )
        return 0


def assembled_call(name: str, arguments: str) -> dict[str, Any]:
    """A call whose arguments were cut off gets none, so that half a program never runs."""
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        parsed = None
    return {"name": name, "arguments": parsed if isinstance(parsed, dict) else {}}
