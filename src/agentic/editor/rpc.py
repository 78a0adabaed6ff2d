"""JSON-RPC 2.0 over standard input and output, one message a line."""

import contextlib
import itertools
import json
import os
import queue
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

MAX_MESSAGE_BYTES = 32_000_000
RPC_PARSE_ERROR, RPC_INVALID_REQUEST, RPC_UNKNOWN_METHOD = -32700, -32600, -32601
RPC_INVALID_PARAMS, RPC_INTERNAL_ERROR = -32602, -32603
JSON_TYPE_NAMES: dict[type, str] = {str: "a string", list: "an array", dict: "an object"}


class RpcError(Exception):
    def __init__(self, message: str, code: int = RPC_INVALID_PARAMS) -> None:
        super().__init__(message)
        self.code = code


class RpcCall(NamedTuple):
    method: str
    params: Any
    id: str | float | None  # None for a notification


def rpc_field(params: Any, name: str, kind: type, default: Any = None) -> Any:
    """A field of an object, which has to be of this type."""
    value = params.get(name) if isinstance(params, dict) else None
    value = default if value is None else value
    if not isinstance(value, kind):
        raise RpcError(f"`{name}` has to be {JSON_TYPE_NAMES[kind]}.")
    return value


class RpcConnection:
    """It takes both streams for itself, so that nothing printed, and no child process, can touch them.

    A thread does the writing, so that an interrupt never leaves half a message.
    """

    def __init__(self) -> None:
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._ids = itertools.count(1)
        self._awaited: dict[object, queue.SimpleQueue[Any]] = {}
        self._outgoing: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def close(self) -> None:
        self._outgoing.put(b"")
        self._writer.join(2)

    def notify(self, method: str, params: dict[str, Any]) -> None:
        self._send(method=method, params=params)

    def request(self, method: str, params: dict[str, Any]) -> "queue.SimpleQueue[Any]":
        """The queue gets the result, or None for an error."""
        number = next(self._ids)
        answer = self._awaited[number] = queue.SimpleQueue()
        self._send(id=number, method=method, params=params)
        return answer

    def respond(self, call: RpcCall, result: dict[str, Any]) -> None:
        self._send(id=call.id, result=result)

    def refuse(self, call_id: object, error: RpcError) -> None:
        self._send(id=call_id, error={"code": error.code, "message": str(error)})

    def calls(self) -> Iterator[RpcCall]:
        """The other side's requests and notifications, until its output ends. A bad message is answered here."""
        while line := self._input.readline(MAX_MESSAGE_BYTES):
            if len(line) == MAX_MESSAGE_BYTES and not line.endswith(b"\n"):
                self.refuse(None, RpcError(f"A message is over {MAX_MESSAGE_BYTES:,} bytes.", RPC_INVALID_REQUEST))
                while line and not line.endswith(b"\n"):
                    line = self._input.readline(MAX_MESSAGE_BYTES)
            elif line.strip() and (call := self._parse(line)):
                yield call

    def _parse(self, line: bytes) -> RpcCall | None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError) as error:
            self.refuse(None, RpcError(f"The line is not JSON: {error}.", RPC_PARSE_ERROR))
            return None
        if not isinstance(message, dict) or not isinstance(message.get("id"), str | int | None):
            message = {}
        number = message.get("id")
        if "method" not in message and ("result" in message or "error" in message):
            if answer := self._awaited.pop(number, None):
                answer.put(message.get("result"))
        elif message.get("jsonrpc") == "2.0" and isinstance(message.get("method"), str):
            return RpcCall(message["method"], message.get("params"), number)
        else:
            self.refuse(number, RpcError("A message has to be one JSON-RPC 2.0 object.", RPC_INVALID_REQUEST))
        return None

    def _send(self, **message: Any) -> None:
        # A lone surrogate, as from a file's name, would make a strict client drop the connection.
        line = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False) + "\n"
        self._outgoing.put(line.encode("utf-8", "replace"))

    def _write(self) -> None:
        with contextlib.suppress(OSError), self._output:  # the editor is gone, and the reader will see that
            for line in iter(self._outgoing.get, b""):
                self._output.write(line)
                self._output.flush()
