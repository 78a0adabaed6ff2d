"""The body of an OpenAI-compatible server's answer, as JSON objects. It is mostly server-sent events."""

import codecs
import json
from collections.abc import Iterable, Iterator
from typing import Any

from _new_ollama import decode_object, error_from

STREAM_END = {"done": True}  # stands for `data: [DONE]`


def server_sent_events(body: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """Comments, ids and events of other types are skipped. An error event is raised."""
    for kind, data in event_texts(body):
        if kind == b"error":
            raise error_from(data.decode("utf-8", "replace"), 0)
        if data == b"[DONE]":
            yield STREAM_END
            return
        if data and kind in (b"", b"message"):
            yield decode_object(data)


def event_texts(body: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each event's type and data. Some servers send no blank lines, so data that is whole also ends an event."""
    lines = (line.removeprefix(codecs.BOM_UTF8) for piece in body for line in piece.splitlines())
    kind = data = b""
    for line in lines:
        name, _, value = line.partition(b":")
        if line.startswith(b"{"):  # the server does not stream
            yield b"", line + b"".join(lines)
        elif name == b"error":  # llama.cpp's own field
            yield name, value
        elif name == b"event":
            kind = value.strip()
        elif name == b"data":
            data += value.removeprefix(b" ") + b"\n"
        if not line or (name == b"data" and is_whole_event(data)):
            yield kind, data.strip()
            kind = data = b""


def is_whole_event(data: bytes) -> bool:
    try:
        return data.strip() == b"[DONE]" or isinstance(json.loads(data.decode("utf-8", "replace")), dict)
    except (ValueError, RecursionError):
        return False
