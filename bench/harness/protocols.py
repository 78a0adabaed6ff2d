"""Requests and streams in Ollama's protocol and in OpenAI's. The proxy keeps every reply as Ollama's chunks."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

Json = dict[str, Any]
WINDOW = 8192
OPENAI_OPTIONS = {"max_tokens": "num_predict", "temperature": "temperature", "top_p": "top_p", "stop": "stop"}
THINKING_OFF = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return str(content)


def native_request(body: Json) -> Json:
    """Unless told not to, Ollama lets a model think, which uses up a capped reply before any of it shows."""
    options = {name: body[key] for key, name in OPENAI_OPTIONS.items() if body.get(key) is not None}
    messages = [{"role": one["role"], "content": text_of(one)} for one in body["messages"]]
    return {"model": body["model"], "messages": messages, "think": False, "options": {**options, "num_ctx": WINDOW}}


def with_one_token(body: Json) -> Json:
    """The same prompt, for the server to read and cache."""
    body = {key: value for key, value in body.items() if key not in ("format", "response_format")}
    if "options" in body:
        return {**body, "options": {**body["options"], "num_predict": 1}}
    return {**body, "max_tokens": 1}


def chunks_of_events(lines: Iterable[bytes]) -> Iterator[Json]:
    """An OpenAI stream as chunks. Each keeps its `event`, so that the client gets all that the server sent."""
    for line in lines:
        field, _, data = line.partition(b":")
        if field != b"data":
            continue
        if data.strip() == b"[DONE]":
            yield {"done": True}
            return
        event = json.loads(data)
        delta = (event.get("choices") or [{}])[0].get("delta", {})
        chunk = {"message": {"content": delta.get("content") or ""}, "event": event}
        if "error" in event:
            chunk["error"] = event["error"]
        if usage := event.get("usage"):
            chunk["prompt_eval_count"] = usage.get("prompt_tokens")
        yield chunk


def events_of_chunks(chunks: Iterable[Json], model: str) -> Iterator[bytes]:
    for chunk in chunks:
        text = chunk.get("message", {}).get("content", "")
        if event := chunk.get("event"):
            if text:  # a kept reply is fitted to today's date and folder
                event["choices"][0]["delta"]["content"] = text
        elif "message" in chunk:
            event = completion(model, "delta", text, chunk.get("done_reason"))
        if event:
            yield f"data: {json.dumps(event)}\n\n".encode()
        if chunk.get("done"):
            yield b"data: [DONE]\n\n"


def whole_completion(chunks: Iterable[Json], model: str) -> Iterator[bytes]:
    text = "".join(chunk.get("message", {}).get("content", "") for chunk in chunks)
    yield json.dumps(completion(model, "message", text, "stop")).encode()


def completion(model: str, key: str, text: str, finish: str | None) -> Json:
    choice = {"index": 0, key: {"role": "assistant", "content": text}, "finish_reason": finish}
    usage = {"prompt_tokens": 0, "completion_tokens": len(text) // 4}  # a peer's client needs the fields
    return {"id": "bench", "model": model, "choices": [choice], "usage": usage}
