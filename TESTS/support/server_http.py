"""The scripted server's HTTP: routing, streams, and the pace of a reply."""

import contextlib
import json
import re
import select
import socketserver
import time
from collections import namedtuple
from dataclasses import replace
from http.server import BaseHTTPRequestHandler

Request = namedtuple("Request", "method path body headers")
CHAT_PATHS = ("/api/chat", "/v1/chat/completions")
LLAMA_SERVER_PATHS = ("/props", "/apply-template")


class ChatRequest(dict):
    """A request's body, with the role that is asking. A label's `choices` come with its role."""

    def __init__(self, body, role):
        super().__init__(body)
        self.role, _, choices = role.partition(" ")
        self.schema = body.get("format") or body.get("response_format", {}).get("json_schema", {}).get("schema") or {}
        self.choices = choices.split("|") if choices else self.schema.get("enum", [])
        is_constrained = self.choices or body.get("format") or body.get("response_format")
        self.is_side = bool(is_constrained) or self.role in ("planner", "columns")


class LoopbackServer(socketserver.ThreadingTCPServer):
    """Unlike http.server's class, this does not look up the host's name, which can take seconds."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64


class ScriptedHandler(BaseHTTPRequestHandler):
    """A subclass serves /a/b-c with a method _a_b_c."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def serve(self):
        self.script = script = self.server.script
        self.close_connection = True
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_blob = self.path.startswith("/api/blobs/")
        body = data if is_blob else json.loads(data or "{}")
        script.requests.append(Request(self.command, self.path, body, dict(self.headers)))
        if self.path in CHAT_PATHS:
            body = ChatRequest(body, self.headers.get("X-Agentic-Role", ""))
        action = self.blob if is_blob else getattr(self, re.sub("[/-]", "_", self.path), None)
        if self.path.startswith("/api/") if script.mode == "llama-server" else self.path in LLAMA_SERVER_PATHS:
            action = None
        try:
            if route := script.routes.get(self.path):
                self.send(*(route(body) if callable(route) else route))
            elif action:
                action(body)
            else:
                self.send(404, b"404 page not found")
        except ConnectionError:
            script.hang_ups += 1

    do_GET = do_POST = do_HEAD = serve

    def send(self, status, body, retry_after=""):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    @contextlib.contextmanager
    def stream(self, frame="{}\n"):
        def write(item):
            data = frame.format(item if isinstance(item, str) else json.dumps(item, ensure_ascii=False))
            data = data.encode("utf-8", "replace")
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

        self.send_response(200)
        self.send_header("Content-Type", "application/x-ndjson" if frame == "{}\n" else "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        yield write
        self.wfile.write(b"0\r\n\r\n")

    def pause(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if self.script.closing.is_set() or select.select([self.connection], [], [], min(left, 0.05))[0]:
                raise ConnectionAbortedError

    def pieces(self, reply):
        """The reply as (field, text) pairs, at its own pace."""
        for field, text in (("thinking", reply.thinking), ("content", reply.text)):
            while text:
                for start in range(0, len(text), reply.piece):
                    yield field, text[start : start + reply.piece]
                    self.pause(reply.delay or 0.0005 * reply.endless)
                if not reply.endless or (field == "thinking" and reply.text):
                    break
        self.pause(reply.stall)

    def draw(self, body, token_limit):
        """The next reply, cut at the token limit as a real server would cut it."""
        reply = self.script.next_reply(body)
        self.pause(reply.silence)
        room = max(4 * token_limit - len(reply.thinking), 0)
        return replace(reply, text=reply.text[:room], finish="length") if len(reply.text) > room else reply
