"""JSON-RPC to an MCP server, and its transport over a child's stdio."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from typing import Any

from agentic.base.errors import AgenticError
from agentic.base.text import one_line
from agentic.execution.policy import environment_without_secrets

MCP_MESSAGE_BYTES = 16_000_000


class McpError(AgenticError):
    """A server failed, or refused a request."""


class McpSessionLost(McpError):
    """The server no longer knows us, and did not act on the request."""


class McpRefusal(McpError):
    """The server understood that it was asked something, and answered with an error."""


def mcp_problem_text(problem: object) -> str:
    """A JSON-RPC error in one line, with the protocol versions that it names."""
    if not isinstance(problem, dict):
        return "a bad reply"
    text, data = str(problem.get("message")), problem.get("data")
    if isinstance(data, dict) and isinstance(data.get("supported"), list):
        text += f" (it speaks {', '.join(map(str, data['supported']))})"
    return one_line(text, 300)


class McpTransport:
    """Messages arrive on other threads, so that a wait can always be timed out or interrupted."""

    def __init__(self) -> None:
        import queue

        self.arrivals: queue.Queue[dict[str, Any] | McpError] = queue.Queue(1000)
        self.version = ""  # of the protocol, once agreed
        self.meta: dict[str, Any] = {}  # what each request carries where there is no session
        self.alive = True
        self._requests = 0

    def deliver(self, message: dict[str, Any]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def admit(self, tool: dict[str, Any]) -> None:
        """Get ready to call a tool. ValueError if this transport cannot."""

    def abandon(self, number: int) -> None:
        self.send(method="notifications/cancelled", params={"requestId": number})

    def send(self, **message: Any) -> None:
        threading.Thread(target=self.deliver, args=({"jsonrpc": "2.0", **message},), daemon=True).start()

    def request(self, method: str, params: dict[str, Any], seconds: float) -> dict[str, Any]:
        import queue

        self._requests += 1
        number, deadline = self._requests, time.monotonic() + seconds
        self.send(id=number, method=method, params={**params, "_meta": self.meta} if self.meta else params)
        try:
            while True:
                message = self.arrivals.get(timeout=max(deadline - time.monotonic(), 0))
                if isinstance(message, McpError):
                    raise message
                if message.get("id") == number:
                    break
        except (queue.Empty, KeyboardInterrupt) as error:
            self.abandon(number)
            if isinstance(error, KeyboardInterrupt):
                raise
            raise McpError(f"it did not answer in {seconds:g} s") from None
        if isinstance(result := message.get("result"), dict):
            return result
        raise McpRefusal(mcp_problem_text(message.get("error")))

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
        self.arrivals.put(McpError(f"{reason}: {complaint}" if complaint else reason))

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
