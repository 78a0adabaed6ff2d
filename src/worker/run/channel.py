"""The worker's line to the program, moved out of the way of code that prints or reads."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import sys
import threading
from collections.abc import Callable
from json import dumps, loads
from typing import Any

MAX_KEPT_OUTPUT_BYTES = 1_000_000


class OutputFile(io.FileIO):
    """It keeps a copy of the output that is not ASCII."""

    def __init__(self, descriptor: int, accented: bytearray) -> None:
        super().__init__(descriptor, "w")
        self.accented = accented

    def write(self, data: Any) -> int:
        if len(self.accented) < MAX_KEPT_OUTPUT_BYTES and not bytes(data).isascii():
            self.accented += data
        return super().write(data)


class Channel:
    """JSON lines on what were stdin and stdout. Code gets an empty stdin, and one stream for all of its output."""

    def __init__(self) -> None:
        self.requests, self.replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self.output, self.nothing = os.dup(2), os.open(os.devnull, os.O_RDONLY)
        self.calling = threading.Lock()  # held during a call, as its answer arrives among the requests
        self.open_for_calls = False
        self.owner = os.getpid()
        self.numbers = itertools.count()
        self.accented_output = bytearray()
        self.stream = self.new_stream()
        self.reset_streams()

    def new_stream(self) -> io.TextIOWrapper:
        raw = OutputFile(os.dup(self.output), self.accented_output)
        return io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "backslashreplace", "\n", line_buffering=True)

    def reset_streams(self) -> None:
        """Flush what code printed, and undo whatever it closed or redirected."""
        for stream in (sys.stdout, sys.stderr, sys.__stdout__):
            with contextlib.suppress(Exception):
                stream.flush()  # type: ignore[union-attr]
        try:
            self.stream.flush()
        except (OSError, ValueError):
            self.stream = self.new_stream()
        sys.stdout = sys.stderr = self.stream
        sys.stdin = io.TextIOWrapper(io.BytesIO(), "utf-8")
        for source, target in ((self.nothing, 0), (self.output, 1), (self.output, 2)):
            os.dup2(source, target)

    def send(self, message: dict[str, Any]) -> None:
        # The first newline ends any message that an interrupt cut short.
        self.replies.write(b"\n" + dumps(message, default=str).encode() + b"\n")
        self.replies.flush()

    def receive(self) -> Any:
        """The next message, or None when the program has gone."""
        for line in self.requests:
            with contextlib.suppress(ValueError):
                if isinstance(message := loads(line), dict):
                    return message
        return None

    def stand_in(self, name: str, doc: str) -> Callable[..., Any]:
        """A function that has the program call its namesake."""

        def call(*args: Any, **kwargs: Any) -> Any:
            with self.calling:
                if not self.open_for_calls or os.getpid() != self.owner:
                    raise RuntimeError(f"{name} can be called only while the code runs, and not from another process")
                number = next(self.numbers)
                self.send({"call": name, "number": number, "args": args, "kwargs": kwargs})
                answer = next(message for message in iter(self.receive, None) if message.get("answers") == number)
            if "error" in answer:
                raise RuntimeError(f"{name} failed: {answer['error']}")
            return answer["value"]

        call.__name__, call.__doc__ = name, doc
        return call
