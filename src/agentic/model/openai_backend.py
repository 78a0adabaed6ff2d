"""One model on an OpenAI-compatible server, such as vLLM, llama.cpp or LM Studio."""

import contextlib
import json
import math
import threading
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

from _new_ollama import OllamaClient, OllamaError, decode_object, objects_in
from agentic.base.config import Config
from agentic.base.errors import ModelUnavailable
from agentic.base.events import EventBus
from agentic.model.backend import Chunk, Message, ModelInfo, Sampling
from agentic.model.endpoint import json_count, json_section, json_string, server_client, server_faults, token_logprobs
from agentic.model.sizing import billions_in, installed_model, rank_models, same_model

ASSUMED_OPENAI_WINDOW = 4096
# No standard field turns thinking off. These cover Ollama, vLLM and llama.cpp, and are dropped if refused.
THINKING_OFF_FIELDS = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
IMAGE_TYPES_BY_BASE64 = {"/9j/": "jpeg", "UklG": "webp", "R0lG": "gif"}


def openai_models(client: OllamaClient) -> list[dict[str, Any]]:
    with server_faults(client):
        listing = client.call("/models")
        if "data" not in listing:
            raise OllamaError("it gave no list of models")
    return objects_in(listing["data"])


def connect_openai(config: Config, bus: EventBus, name: str) -> "OpenAIBackend":
    client = server_client(config, "openai")
    entries = openai_models(client)
    if not name:
        ranked = rank_models(map(installed_model, entries), math.inf)
        if not ranked:
            raise ModelUnavailable(f"{client.address.url} lists no chat model.", "Load one, or name it with --model.")
        name = ranked[0].name
        bus.notice(f"Using {name} at {client.address.url}.")
    entry = next((entry for entry in entries if same_model(json_string(entry, "id"), name)), {})
    properties: dict[str, Any] = {}
    if entries and entries[0].get("owned_by") == "llamacpp":  # it takes any name, and tells its window elsewhere
        with server_faults(client):
            properties = client.at(client.address.path.removesuffix("/v1")).optional("/props")
    told = json_count(json_section(properties, "default_generation_settings"), "n_ctx")
    told = told or json_count(entry, "max_model_len") or json_count(entry, "context_length")
    window = min(filter(None, (config.num_ctx, told)), default=ASSUMED_OPENAI_WINDOW)
    if not (config.num_ctx or told):
        bus.warn(f"The server does not tell its window, so {window} tokens is assumed. Set it with /config num_ctx N.")
    sees = json_section(properties, "modalities").get("vision", True)  # where it is not told, the server decides
    billions = json_count(json_section(entry, "meta"), "n_params") / 1e9 or billions_in(name)
    capabilities = frozenset(["completion", "vision"] if sees else ["completion"])
    return OpenAIBackend(client, ModelInfo(name, window, capabilities, billions=billions), bus)


class OpenAIBackend:
    """Such a server cannot be told not to trim, so its token counts are watched."""

    def __init__(self, client: OllamaClient, info: ModelInfo, bus: EventBus) -> None:
        self.client, self.info, self.bus = client, info, bus
        self._thinking_off = THINKING_OFF_FIELDS
        self._counted: tuple[list[Message], int] = ([], 0)  # the last whole prompt, and its tokens

    def chat(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None = None
    ) -> Generator[Chunk, None, None]:
        finish, usage = "", dict[str, Any]()
        calls: dict[int, list[str]] = {}  # each call's name and arguments, which arrive in fragments
        stream = self.client.retrying(lambda: self._events(messages, sampling, cancel), cancel)
        with server_faults(self.client, self.info.name), contextlib.closing(stream):
            for event in stream:
                choice = next(iter(objects_in(event.get("choices"))), {})
                delta = json_section(choice, "delta")
                finish = json_string(choice, "finish_reason") or finish
                usage = json_section(event, "usage") or usage
                for call in objects_in(delta.get("tool_calls")):
                    parts = calls.setdefault(json_count(call, "index"), ["", ""])
                    parts[0] += json_string(json_section(call, "function"), "name")
                    parts[1] += json_string(json_section(call, "function"), "arguments")
                thinking = json_string(delta, "reasoning") or json_string(delta, "reasoning_content")
                if thinking or json_string(delta, "content"):
                    logprobs = token_logprobs(json_section(choice, "logprobs").get("content"))
                    yield Chunk(json_string(delta, "content"), thinking, logprobs=logprobs)
            if not finish:
                raise OllamaError("the answer broke off before its end")
        yield Chunk(
            calls=tuple(assembled_call(*parts) for parts in calls.values()),
            finish="length" if finish == "length" else "stop",
            prompt_tokens=self._trusted_count(list(messages), json_count(usage, "prompt_tokens")),
            reply_tokens=json_count(usage, "completion_tokens"),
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
        extras = self._thinking_off if sampling.think == "off" else {}
        fields = {
            "model": self.info.name,
            "messages": [openai_message(message) for message in messages],
            "stream": True,
            "stream_options": {"include_usage": True},
            "max_tokens": max(sampling.max_tokens, 1),
            "temperature": sampling.temperature,
            "seed": sampling.seed,
            "logprobs": sampling.logprobs or None,
            **extras,
        }
        if sampling.schema:
            schema = {"name": "answer", "schema": sampling.schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        body = {key: value for key, value in fields.items() if value is not None}
        try:
            with contextlib.closing(self.client.lines("POST", "/chat/completions", body, cancel=cancel)) as lines:
                for field_name, _, data in (line.partition(b":") for line in lines):
                    if data.strip() == b"[DONE]":
                        return
                    if field_name == b"data":
                        yield decode_object(data)
        except OllamaError as error:
            if not (extras and type(error) is OllamaError and error.status in (400, 422)):
                raise
            self._thinking_off = {}
            yield from self._events(messages, sampling, cancel)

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


def openai_message(message: Message) -> dict[str, Any]:
    urls = [f"data:image/{IMAGE_TYPES_BY_BASE64.get(image[:4], 'png')};base64,{image}" for image in message.images]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    content = [*parts, {"type": "text", "text": message.content}] if parts else message.content
    return {"role": message.role, "content": content}


def assembled_call(name: str, arguments: str) -> dict[str, Any]:
    """A call whose arguments were cut off gets none, so that half a program never runs."""
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        parsed = None
    return {"name": name, "arguments": parsed if isinstance(parsed, dict) else {}}
