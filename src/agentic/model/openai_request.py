"""The body of a chat request to an OpenAI-compatible server, and plainer ones for a server that refuses it."""

from collections.abc import Sequence
from typing import Any

from agentic.model.backend import Message, ModelInfo, Sampling
from agentic.model.prefill import has_prefill, without_prefill

IMAGE_TYPES_BY_BASE64 = {"/9j/": "jpeg", "UklG": "webp", "R0lG": "gif"}
# What to give up, mildest first. Each word is a field to leave out, but for "none" (as an effort) and "opening".
OPENAI_CONCESSIONS = (
    {"none"},
    {"reasoning_effort"},
    {"chat_template_kwargs"},
    {"opening"},
    {"reasoning_effort", "chat_template_kwargs"},
    {"reasoning_effort", "chat_template_kwargs", "opening"},
)


def openai_body(
    info: ModelInfo, messages: Sequence[Message], sampling: Sampling, conceded: set[str], is_vllm: bool
) -> dict[str, Any]:
    schema = None if has_prefill(messages) else sampling.schema  # llama-server refuses the two together
    if "opening" in conceded:
        messages = without_prefill(messages)
    fields: dict[str, Any] = {
        "model": info.name,
        "messages": [openai_message(message) for message in messages],
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_tokens": max(sampling.max_tokens, 1),
        "temperature": sampling.temperature,
        "seed": sampling.seed,
        "stop": [sampling.stop] if sampling.stop else None,
    }
    if sampling.think == "off" or sampling.schema:  # no standard field says so; these cover Ollama, vLLM and llama.cpp
        fields["reasoning_effort"] = "low" if info.always_thinks or "none" in conceded else "none"
        fields["chat_template_kwargs"] = None if info.always_thinks else {"enable_thinking": False}
    if schema:
        fields["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    if is_vllm and has_prefill(messages):  # it continues a message only when it is told to
        fields.update(continue_final_message=True, add_generation_prompt=False)
    return {key: value for key, value in fields.items() if value is not None and key not in conceded}


def openai_message(message: Message) -> dict[str, Any]:
    urls = [f"data:image/{IMAGE_TYPES_BY_BASE64.get(image[:4], 'png')};base64,{image}" for image in message.images]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    content = [*parts, {"type": "text", "text": message.content}] if parts else message.content
    return {"role": message.role, "content": content}
