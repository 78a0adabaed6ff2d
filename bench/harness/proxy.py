"""A loopback proxy that counts every agent's model calls in the same way.

Ollama's own /v1 cannot set the window, so the proxy turns a peer's OpenAI request into a native one that does.
"""

import contextlib
import http.client
import json
import os
import select
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness.reuse import ReplyStore

Json = dict[str, Any]
WINDOW = 8192
HANG_UP_SECONDS = 5  # for a client to leave a kept reply where it left it before
PASSED_ON = ("/", "/api/version", "/api/tags", "/api/ps", "/api/show", "/api/embed", "/api/chat")
OPENAI_OPTIONS = {"max_tokens": "num_predict", "temperature": "temperature", "top_p": "top_p", "stop": "stop"}


@dataclass
class Call:
    body: Json
    prompt: str  # the messages as a chat template would join them
    shared: int  # characters of it that the request and reply before it began with
    tokens: float  # the server's count; an estimate if the client left before it came
    started: float
    ended: float = 0
    reply: str = ""
    chunks: list[Json] = field(default_factory=list)
    failed: bool = False

    @property
    def evaluated(self) -> float:
        """The server's count includes cached tokens, so take the share of it that was new text."""
        return self.tokens * (1 - self.shared / len(self.prompt))


class Proxy:
    """`calls` grows with each chat request. While `refusing`, they are noted and answered with an error."""

    def __init__(self, host: str, socket_path: Path) -> None:
        address = urlsplit(host if "//" in host else f"//{host}")
        self.upstream = (address.hostname or "127.0.0.1", address.port or 11434)
        self.calls: list[Call] = []
        self.refusing = False
        self.store: ReplyStore | None = None
        self.tokens_per_char = 0.25
        self.socket_path = socket_path  # the one way out of a peer's confinement
        web = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)
        self.servers = [web, socketserver.ThreadingUnixStreamServer(str(socket_path), Relay)]
        self.port = web.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self) -> "Proxy":
        for server in self.servers:
            vars(server).update(proxy=self, daemon_threads=True)
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def now(self) -> float:
        """A clock that charges each reused reply the seconds that it first took."""
        return time.monotonic() + (self.store.saved_seconds if self.store else 0)

    def should_stop(self, deadline: float) -> bool:
        """Whether the agent must be stopped for a reason that it cannot see."""
        store = self.store
        return store is not None and (store.gave_up or (store.saved_seconds > 0 and self.now() >= deadline))

    def note(self, body: Json) -> Call:
        prompt = "".join(f"<|{one['role']}|>\n{one.get('content', '')}<|end|>\n" for one in body["messages"])
        prompt += "<|assistant|>\n"
        cached = "".join(call.prompt + call.reply + "<|end|>\n" for call in self.calls[-1:])
        shared = len(os.path.commonprefix([prompt, cached]))
        call = Call(body, prompt, shared, len(prompt) * self.tokens_per_char, time.monotonic())
        self.calls.append(call)
        return call

    def chat(self, body: Json, seconds: float) -> str:
        """Send a request of our own, counted like any other. Raises TimeoutError or ConnectionError."""
        deadline, reply = time.monotonic() + seconds, ""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=seconds)) as connection:
            connection.request("POST", "/api/chat", json.dumps({**body, "stream": True}))
            with connection.getresponse() as response:
                for chunk in map(json.loads, response):
                    if "error" in chunk:
                        raise ConnectionError(f"The model server failed: {chunk['error']}")
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    reply += chunk["message"]["content"]
        return reply


def plain_request(model: str, messages: list[Json], options: Json) -> Json:
    """Unless told not to, Ollama lets a model think, which uses up a capped reply before any of it shows."""
    return {"model": model, "messages": messages, "think": False, "options": {**options, "num_ctx": WINDOW}}


def native_request(body: Json) -> Json:
    def text(content: Any) -> str:
        return "".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""

    options = {name: body[key] for key, name in OPENAI_OPTIONS.items() if body.get(key) is not None}
    messages = [{"role": one["role"], "content": text(one.get("content"))} for one in body["messages"]]
    return plain_request(body["model"], messages, options)


def openai_reply(lines: Iterator[bytes], call: Call, streamed: bool) -> Iterator[bytes]:
    def frame(key: str, text: str, finish: str | None) -> str:
        choice = {"index": 0, key: {"role": "assistant", "content": text}, "finish_reason": finish}
        usage = {"prompt_tokens": round(call.tokens), "completion_tokens": len(call.reply) // 4}
        return json.dumps({"id": "bench", "model": call.body["model"], "choices": [choice], "usage": usage})

    for chunk in map(json.loads, lines):
        if streamed:
            text = chunk.get("message", {}).get("content", "")
            yield f"data: {frame('delta', text, chunk.get('done_reason'))}\n\n".encode()
    yield b"data: [DONE]\n\n" if streamed else frame("message", call.reply, "stop").encode()


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_: Any) -> None:
        pass

    def relay(self) -> None:
        self.proxy: Proxy = vars(self.server)["proxy"]
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, openai = self.path, None
        if path == "/v1/chat/completions":
            openai = json.loads(data)
            path, data = "/api/chat", json.dumps(native_request(openai)).encode()
        body = json.loads(data) if path == "/api/chat" else {}
        call = self.proxy.note(body) if body.get("messages") else None
        with contextlib.suppress(OSError, http.client.HTTPException):
            if path not in PASSED_ON or (call and self.proxy.refusing):
                self.refuse()
            elif call and self.proxy.store:
                self.reuse(self.proxy.store, data, call, openai)
            else:
                self.forward(path, data, call, openai)
        if call:
            call.ended = call.ended or time.monotonic()
        self.close_connection = True

    do_GET = do_POST = relay

    def refuse(self) -> None:
        self.answer(400, "application/json", iter([b'{"error": "refused by the benchmark"}']))

    def reuse(self, store: ReplyStore, data: bytes, call: Call, openai: Json | None) -> None:
        place = store.place_of(call.body)
        if (chunks := store.recall(place)) is not None:
            self.deliver(self.replayed(chunks, store, place), call, openai)
        elif store.may_ask and not store.gave_up:
            with contextlib.suppress(OSError, http.client.HTTPException):  # the client may leave early on purpose
                self.forward("/api/chat", data, call, openai)
            if not call.failed:
                store.keep(place, call.chunks, (call.ended or time.monotonic()) - call.started)
        else:
            store.gave_up = True
            self.refuse()

    def replayed(self, chunks: list[Json], store: ReplyStore, place: Path) -> Iterator[bytes]:
        yield from (json.dumps(chunk).encode() + b"\n" for chunk in chunks)
        is_whole = any(chunk.get("done") for chunk in chunks)
        if not is_whole and not select.select([self.connection], [], [], HANG_UP_SECONDS)[0]:
            store.too_short.add(place)
            store.gave_up = True

    def forward(self, path: str, data: bytes, call: Call | None, openai: Json | None) -> None:
        with contextlib.closing(http.client.HTTPConnection(*self.proxy.upstream)) as upstream:
            try:
                upstream.request(self.command, path, data or None, {"Content-Type": "application/json"})
            except OSError as error:
                return self.pass_on(502, "application/json", iter([json.dumps({"error": str(error)}).encode()]), call)
            threading.Thread(target=self.pass_on_hang_up, args=(upstream.sock,), daemon=True).start()
            with upstream.getresponse() as response:
                lines = iter(response.readline, b"")
                if call and response.status == 200:
                    return self.deliver(lines, call, openai)
                return self.pass_on(response.status, response.getheader("Content-Type", "text/plain"), lines, call)

    def pass_on(self, status: int, kind: str, lines: Iterator[bytes], call: Call | None) -> None:
        """Anything that is not a model's reply."""
        if call:
            call.failed = True
        self.answer(status, kind, lines)

    def deliver(self, lines: Iterator[bytes], call: Call, openai: Json | None) -> None:
        lines, kind = self.counted(lines, call), "application/x-ndjson"
        if openai:
            lines = openai_reply(lines, call, bool(openai.get("stream")))
            kind = "text/event-stream" if openai.get("stream") else "application/json"
        self.answer(200, kind, lines)

    def pass_on_hang_up(self, upstream: socket.socket) -> None:
        """The server stops generating only when its connection closes, and it may be silent for minutes."""
        with contextlib.suppress(OSError):
            self.connection.recv(1)
        with contextlib.suppress(OSError):
            upstream.shutdown(socket.SHUT_RDWR)

    def counted(self, lines: Iterator[bytes], call: Call) -> Iterator[bytes]:
        for line in lines:
            with contextlib.suppress(ValueError):
                chunk = json.loads(line)
                call.chunks.append(chunk)
                call.failed |= "error" in chunk
                call.reply += chunk.get("message", {}).get("content", "")
                if chunk.get("prompt_eval_count"):
                    call.tokens, call.ended = chunk["prompt_eval_count"], time.monotonic()
                    self.proxy.tokens_per_char = call.tokens / len(call.prompt)
            yield line

    def answer(self, status: int, kind: str, pieces: Iterator[bytes]) -> None:
        if self.connection.family == socket.AF_INET:
            self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.send_response(status)
        for header in (("Content-Type", kind), ("Transfer-Encoding", "chunked"), ("Connection", "close")):
            self.send_header(*header)
        self.end_headers()
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")
