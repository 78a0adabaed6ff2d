"""A loopback proxy that counts every agent's model calls in the same way.

The server is Ollama, or speaks OpenAI's protocol if its address ends in /v1. Ollama's own /v1 cannot set the window,
so there the proxy turns a peer's OpenAI request into a native one that does.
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

from harness.protocols import (
    THINKING_OFF,
    Json,
    chunks_of_events,
    events_of_chunks,
    native_request,
    text_of,
    whole_completion,
)
from harness.reuse import ReplyStore

HANG_UP_SECONDS = 5  # for a client to leave a kept reply where it left it before
NATIVE_CHAT, OPENAI_CHAT = "/api/chat", "/v1/chat/completions"
OLLAMA_PATHS = ("/", "/api/version", "/api/tags", "/api/ps", "/api/show", "/api/embed", NATIVE_CHAT)
OPENAI_PATHS = ("/v1/models", "/v1/embeddings", "/props", "/apply-template", "/api/v1/models", OPENAI_CHAT)
PASSED_HEADERS = ("X-Agentic-Role", "Authorization")


@dataclass
class Call:
    body: Json
    prompt: str  # the messages as a chat template would join them
    shared: int  # characters of it that the request and reply before it began with
    tokens: float  # the server's count; an estimate if the client left before it came
    started: float
    asked_at: float  # on the proxy's clock
    role: str = ""  # the part of our agent that asked
    read_anew: int | None = None  # only llama-server tells this, and the next
    cached: int | None = None
    ended: float = 0
    reply: str = ""
    chunks: list[Json] = field(default_factory=list)
    failed: bool = False

    @property
    def evaluated(self) -> float:
        """The prompt tokens that were not cached. Ollama counts them all, so take the share that was new text."""
        if self.read_anew is not None:
            return self.read_anew
        return self.tokens * (1 - self.shared / len(self.prompt))


class Proxy:
    """`calls` grows with each chat request. While `refusing`, they are noted and answered with an error."""

    def __init__(self, host: str, socket_path: Path) -> None:
        address = urlsplit(host if "//" in host else f"//{host}")
        self.upstream = address
        self.speaks_openai = address.path.rstrip("/").endswith("/v1")
        self.is_llama_server = False  # known once an agent has listed the models
        self.calls: list[Call] = []
        self.refusing = False
        self.store: ReplyStore | None = None
        self.tokens_per_char = 0.25
        self.socket_path = socket_path  # the one way out of a peer's confinement
        web = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)
        self.servers = [web, socketserver.ThreadingUnixStreamServer(str(socket_path), Relay)]
        self.port = web.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}" + ("/v1" if self.speaks_openai else "")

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

    def note(self, body: Json, role: str = "") -> Call:
        prompt = "".join(f"<|{one['role']}|>\n{text_of(one)}<|end|>\n" for one in body["messages"])
        prompt += "<|assistant|>\n"
        cached = "".join(call.prompt + call.reply + "<|end|>\n" for call in self.calls[-1:])
        shared = len(os.path.commonprefix([prompt, cached]))
        call = Call(body, prompt, shared, len(prompt) * self.tokens_per_char, time.monotonic(), self.now(), role)
        self.calls.append(call)
        return call

    def connect(self) -> http.client.HTTPConnection:
        host = self.upstream.hostname or "127.0.0.1"
        if self.upstream.scheme == "https":
            return http.client.HTTPSConnection(host, self.upstream.port)
        return http.client.HTTPConnection(host, self.upstream.port or 11434)

    def chat(self, body: Json, seconds: float) -> str:
        """Send a request of our own, counted like any other. Raises TimeoutError or ConnectionError."""
        deadline, reply = time.monotonic() + seconds, ""
        path = NATIVE_CHAT if "options" in body else OPENAI_CHAT
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=seconds)) as connection:
            connection.request("POST", path, json.dumps({**body, "stream": True}))
            with connection.getresponse() as response:
                if response.status != 200:
                    raise ConnectionError(f"The model server failed: {response.read().decode('utf-8', 'replace')}")
                for chunk in map(json.loads, response) if path == NATIVE_CHAT else chunks_of_events(response):
                    if "error" in chunk:
                        raise ConnectionError(f"The model server failed: {chunk['error']}")
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    reply += chunk.get("message", {}).get("content", "")
        return reply


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_: Any) -> None:
        pass

    def relay(self) -> None:
        self.proxy: Proxy = vars(self.server)["proxy"]
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.asked: Json = json.loads(data) if self.path in (NATIVE_CHAT, OPENAI_CHAT) else {}
        path, call = self.path, None
        if self.asked.get("messages") and not self.asked.get("_debug_render_only"):
            path, body = self.upstream_request()
            call = self.proxy.note(body, self.headers.get("X-Agentic-Role", "").partition(" ")[0])
            data = json.dumps(body).encode()
        passed_on = OPENAI_PATHS if self.proxy.speaks_openai else OLLAMA_PATHS
        with contextlib.suppress(OSError, http.client.HTTPException):
            if path not in passed_on or (call and self.proxy.refusing):
                self.refuse()
            elif call and self.proxy.store:
                self.reuse(self.proxy.store, path, data, call)
            else:
                self.forward(path, data, call)
        if call:
            call.ended = call.ended or time.monotonic()
        self.close_connection = True

    do_GET = do_POST = relay

    def upstream_request(self) -> tuple[str, Json]:
        if self.path == NATIVE_CHAT:
            return NATIVE_CHAT, self.asked
        if not self.proxy.speaks_openai:
            return NATIVE_CHAT, native_request(self.asked)
        body = {**self.asked, "stream": True, "stream_options": {"include_usage": True}}
        if self.connection.family == socket.AF_UNIX:  # a peer
            body.update(THINKING_OFF)
        if self.proxy.is_llama_server:  # else a client that leaves early never gets to the timings
            body["timings_per_token"] = True
        return OPENAI_CHAT, body

    def refuse(self) -> None:
        self.answer(400, "application/json", iter([b'{"error": "refused by the benchmark"}']))

    def reuse(self, store: ReplyStore, path: str, data: bytes, call: Call) -> None:
        place = store.place_of(call.body)
        if (chunks := store.recall(place)) is not None:
            self.deliver(self.replayed(chunks, store, place), call)
        elif store.may_ask and not store.gave_up:
            with contextlib.suppress(OSError, http.client.HTTPException):  # the client may leave early on purpose
                self.forward(path, data, call)
            if not call.failed:
                store.keep(place, call.chunks, (call.ended or time.monotonic()) - call.started)
        else:
            store.gave_up = True
            self.refuse()

    def replayed(self, chunks: list[Json], store: ReplyStore, place: Path) -> Iterator[Json]:
        yield from chunks
        is_whole = any(chunk.get("done") for chunk in chunks)
        if not is_whole and not select.select([self.connection], [], [], HANG_UP_SECONDS)[0]:
            store.too_short.add(place)
            store.gave_up = True

    def forward(self, path: str, data: bytes, call: Call | None) -> None:
        headers = {name: self.headers[name] for name in PASSED_HEADERS if name in self.headers}
        prefix = self.proxy.upstream.path.rstrip("/").removesuffix("/v1")
        with contextlib.closing(self.proxy.connect()) as upstream:
            try:
                upstream.request(
                    self.command, prefix + path, data or None, {"Content-Type": "application/json", **headers}
                )
            except OSError as error:
                return self.pass_on(502, "application/json", json.dumps({"error": str(error)}).encode(), call)
            threading.Thread(target=self.pass_on_hang_up, args=(upstream.sock,), daemon=True).start()
            with upstream.getresponse() as response:
                if call and response.status == 200:
                    lines = iter(response.readline, b"")
                    return self.deliver(
                        map(json.loads, lines) if path == NATIVE_CHAT else chunks_of_events(lines), call
                    )
                content = response.read()
                if path == "/v1/models":
                    self.proxy.is_llama_server = b'"llamacpp"' in content
                return self.pass_on(response.status, response.getheader("Content-Type", "text/plain"), content, call)

    def pass_on(self, status: int, kind: str, content: bytes, call: Call | None) -> None:
        """Anything that is not a model's reply."""
        if call:
            call.failed = True
        self.answer(status, kind, iter([content] if content else []))

    def deliver(self, chunks: Iterator[Json], call: Call) -> None:
        chunks = self.counted(chunks, call)
        if self.path == NATIVE_CHAT:
            self.answer(200, "application/x-ndjson", (json.dumps(chunk).encode() + b"\n" for chunk in chunks))
        elif self.asked.get("stream"):
            self.answer(200, "text/event-stream", events_of_chunks(chunks, call.body["model"]))
        else:
            self.answer(200, "application/json", whole_completion(chunks, call.body["model"]))

    def pass_on_hang_up(self, upstream: socket.socket) -> None:
        """The server stops generating only when its connection closes, and it may be silent for minutes."""
        with contextlib.suppress(OSError):
            self.connection.recv(1)
        with contextlib.suppress(OSError):
            upstream.shutdown(socket.SHUT_RDWR)

    def counted(self, chunks: Iterator[Json], call: Call) -> Iterator[Json]:
        for chunk in chunks:
            call.chunks.append(chunk)
            call.failed |= "error" in chunk
            call.reply += chunk.get("message", {}).get("content", "")
            if timings := chunk.get("event", {}).get("timings"):
                call.read_anew, call.cached = timings.get("prompt_n"), timings.get("cache_n")
            if chunk.get("prompt_eval_count"):
                call.tokens, call.ended = chunk["prompt_eval_count"], time.monotonic()
                self.proxy.tokens_per_char = call.tokens / len(call.prompt)
            yield chunk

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
