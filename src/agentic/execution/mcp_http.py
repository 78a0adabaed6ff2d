"""MCP's streamable HTTP transport."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from agentic.base.text import one_line
from agentic.execution.mcp_headers import MirroredParameters, mirrored_headers, mirrored_parameters
from agentic.execution.mcp_transport import (
    MCP_MESSAGE_BYTES,
    McpError,
    McpRefusal,
    McpSessionLost,
    McpTransport,
    mcp_problem_text,
)


class McpHttp(McpTransport):
    """A server at an address. Each message is a POST, answered with JSON or with a stream of events."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        super().__init__()
        self.url, self.headers, self.session = url, headers, ""
        self._mirrored: dict[str, MirroredParameters] = {}
        self._answer: Any = None  # the latest request's response

    def admit(self, tool: dict[str, Any]) -> None:
        if self.meta:
            self._mirrored[tool["name"]] = mirrored_parameters(tool)

    def abandon(self, number: int) -> None:
        """Without a session, it is hanging up that cancels a request."""
        import socket

        if not self.meta:
            super().abandon(number)
        elif self._answer and not self._answer.isclosed():
            with contextlib.suppress(OSError, AttributeError):  # its thread may have closed it just now
                twin = socket.fromfd(self._answer.fileno(), socket.AF_INET, socket.SOCK_STREAM)
                with twin:
                    twin.shutdown(socket.SHUT_RDWR)

    def _open(self, method: str, message: dict[str, Any] | None, seconds: float) -> Any:
        import urllib.parse
        import urllib.request

        headers = {**self.headers, "Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        known = {"Mcp-Session-Id": self.session, "MCP-Protocol-Version": self.version}
        headers.update({name: value for name, value in known.items() if value})
        if message and self.meta:
            headers.update(mirrored_headers(message, self._mirrored))
        body = json.dumps(message).encode() if message else None
        host = urllib.parse.urlsplit(self.url).hostname or ""
        # Built by hand to follow no redirect, which would take the headers to an address that nobody trusted.
        opener = urllib.request.OpenerDirector()
        if host not in ("localhost", "::1") and not host.startswith("127."):
            opener.add_handler(urllib.request.ProxyHandler())
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler())
        return opener.open(urllib.request.Request(self.url, body, headers, method=method), timeout=seconds)

    def deliver(self, message: dict[str, Any]) -> None:
        import http.client

        is_request = "id" in message and "method" in message
        try:
            with self._open("POST", message, 3600 if is_request else 10) as response:
                if is_request and message["id"] == self._requests:
                    self._answer = response
                self._check(response)
                if is_request and not any(map(self.accept, http_messages(response))):
                    raise McpError("it ended its reply without an answer")
        except (McpError, OSError, ValueError, http.client.HTTPException) as error:
            if is_request and message["id"] == self._requests:  # else nobody waits for it any more
                self.arrivals.put(error if isinstance(error, McpError) else McpError(f"cannot reach it: {error}"))

    def _check(self, response: Any) -> None:
        if response.status == 404 and self.session:
            self.alive = False
            raise McpSessionLost("it has forgotten this session")
        if response.status >= 300:
            moved = f", to {response.headers['Location']}" if response.headers["Location"] else ""
            said = http_refusal_text(response.read(65536))
            raise McpRefusal(f"it answered HTTP {response.status} {response.reason}{moved}{said}")
        self.session = self.session or response.headers.get("Mcp-Session-Id", "")

    def close(self) -> None:
        if self.session and self.alive:
            with contextlib.suppress(Exception):  # a courtesy
                self._open("DELETE", None, 1).close()


def http_refusal_text(body: bytes) -> str:
    """What the body of a refusal says, after a colon. A web page says nothing that fits in a line."""
    with contextlib.suppress(ValueError, RecursionError, LookupError, TypeError):
        if isinstance(problem := json.loads(body)["error"], dict):
            return f": {mcp_problem_text(problem)}"
    text = one_line(body.decode(errors="replace"), 300)
    return f": {text}" if text and not text.startswith("<") else ""


def http_messages(response: Any) -> Iterator[bytes]:
    if response.headers.get_content_type() != "text/event-stream":
        yield response.read(MCP_MESSAGE_BYTES)
        return
    data = b""
    for line in iter(lambda: response.readline(MCP_MESSAGE_BYTES), b""):
        if line.startswith(b"data:"):
            data += line[5:]
        elif not line.strip():
            yield data
            data = b""
        if len(data) > MCP_MESSAGE_BYTES - 6:
            raise McpError("it sent more than 16 MB")
