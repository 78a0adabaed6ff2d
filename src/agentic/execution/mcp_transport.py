"""JSON-RPC to an MCP server, over a child's stdio or streamable HTTP."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from agentic.base.errors import AgenticError
from agentic.base.text import one_line
from agentic.execution.policy import environment_without_secrets

MCP_MESSAGE_BYTES = 16_000_000


class McpError(AgenticError):
    """A server failed, or refused a request."""


class McpSessionLost(McpError):
    """The server no longer knows us, and did not act on the request."""


class McpTransport:
    """Messages arrive on other threads, so that a wait can always be timed out or interrupted."""

    def __init__(self) -> None:
        import queue

        self.arrivals: queue.Queue[dict[str, Any] | McpError] = queue.Queue(1000)
        self.version = ""  # of the protocol, once agreed
        self.alive = True
        self._requests = 0

    def deliver(self, message: dict[str, Any]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def send(self, **message: Any) -> None:
        threading.Thread(target=self.deliver, args=({"jsonrpc": "2.0", **message},), daemon=True).start()

    def request(self, method: str, params: dict[str, Any], seconds: float) -> dict[str, Any]:
        import queue

        self._requests += 1
        number, deadline = self._requests, time.monotonic() + seconds
        self.send(id=number, method=method, params=params)
        try:
            while True:
                message = self.arrivals.get(timeout=max(deadline - time.monotonic(), 0))
                if isinstance(message, McpError):
                    raise message
                if message.get("id") == number:
                    break
        except (queue.Empty, KeyboardInterrupt) as error:
            self.send(method="notifications/cancelled", params={"requestId": number})
            if isinstance(error, KeyboardInterrupt):
                raise
            raise McpError(f"it did not answer in {seconds:g} s") from None
        if isinstance(result := message.get("result"), dict):
            return result
        problem = message.get("error")
        raise McpError(one_line(str(problem.get("message") if isinstance(problem, dict) else "a bad reply"), 300))

    def accept(self, text: bytes) -> bool:
        """Take one message from the server. True if it answers a request of ours."""
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            return False  # servers do print stray lines
        if not isinstance(message, dict) or "id" not in message:
            return False
        if "method" not in message:
            self.arrivals.put(message)
        elif message["method"] == "ping":
            self.send(id=message["id"], result={})
        else:
            self.send(id=message["id"], error={"code": -32601, "message": "not supported by this client"})
        return "method" not in message


class McpStdio(McpTransport):
    """A server that we start. It gets no secrets but those in its own `env`."""

    def __init__(self, command: list[str], variables: dict[str, str], folder: str) -> None:
        import shutil

        super().__init__()
        environment = {**environment_without_secrets(), **variables}
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        try:
            program = shutil.which(command[0], path=environment.get("PATH")) or command[0]  # finds npx.cmd too
            self.process = subprocess.Popen(
                [program, *command[1:]], env=environment, cwd=folder, start_new_session=True, **pipes
            )
        except (OSError, ValueError) as error:
            raise McpError(f"cannot start it: {error}") from None
        self._writing = threading.Lock()
        self._complaints: deque[bytes] = deque(maxlen=1)
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()
        threading.Thread(target=self._read, daemon=True).start()

    def deliver(self, message: dict[str, Any]) -> None:
        with self._writing, contextlib.suppress(OSError, ValueError):  # the reader reports a dead server
            assert self.process.stdin
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def _read_log(self) -> None:
        assert self.process.stderr
        with self.process.stderr as log:
            self._complaints.extend(line for line in iter(lambda: log.readline(2000), b"") if line.strip())

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as replies:
            while (line := replies.readline(MCP_MESSAGE_BYTES)).endswith(b"\n"):
                self.accept(line)
        self._log_reader.join(0.5)
        self.alive = False
        complaint = one_line(b"".join(self._complaints).decode(errors="replace"), 200)
        reason = "it sent more than 16 MB" if len(line) == MCP_MESSAGE_BYTES else "it exited"
        self.arrivals.put(McpError(reason + f": {complaint}" * bool(complaint)))

    def close(self) -> None:
        assert self.process.stdin
        if self._writing.acquire(timeout=0.2):  # else it has stopped reading
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                self.process.stdin.close()
                self.process.wait(1)
            self._writing.release()
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()


class McpHttp(McpTransport):
    """A server at an address. Each message is a POST, answered with JSON or with a stream of events."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        super().__init__()
        self.url, self.headers, self.session = url, headers, ""

    def _open(self, method: str, body: bytes | None, seconds: float) -> Any:
        import urllib.parse
        import urllib.request

        headers = {**self.headers, "Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        known = {"Mcp-Session-Id": self.session, "MCP-Protocol-Version": self.version}
        headers.update({name: value for name, value in known.items() if value})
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
            with self._open("POST", json.dumps(message).encode(), 3600 if is_request else 10) as response:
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
            raise McpError(f"it answered HTTP {response.status} {response.reason}{moved}")
        self.session = self.session or response.headers.get("Mcp-Session-Id", "")

    def close(self) -> None:
        if self.session and self.alive:
            with contextlib.suppress(Exception):  # a courtesy
                self._open("DELETE", None, 1).close()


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
