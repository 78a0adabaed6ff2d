"""The sandbox proves itself at each start, on a file and on loopback sockets that are made here for the purpose."""

import contextlib
import os
import socket
from collections.abc import Callable
from typing import Any


class Probe:
    """Made before confinement, in a folder that the rules hide as they hide Home."""

    def __init__(self, folder: str) -> None:
        self.file = os.path.join(folder, "probe")
        open(self.file, "x").close()
        self.listeners: dict[str, socket.socket] = {}
        self.listen("tcp", socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))
        self.listen("udp", socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))
        self.listen("unix", socket.AF_UNIX, socket.SOCK_STREAM, os.path.join(folder, "s"))

    def listen(self, name: str, family: int, kind: int, address: Any) -> None:
        with contextlib.suppress(OSError):  # what cannot be tried is not claimed
            listener = socket.socket(family, kind)
            listener.bind(address)
            if kind == socket.SOCK_STREAM:
                listener.listen()
            self.listeners[name] = listener

    def reach(self, name: str) -> None:
        if listener := self.listeners.get(name):
            with socket.socket(listener.family, listener.type) as client:
                client.settimeout(1)
                client.connect(listener.getsockname())
                client.send(b".")

    def close(self) -> None:
        for listener in self.listeners.values():
            listener.close()

    def blocked(self) -> list[str]:
        """The attempts that were refused."""
        attempts: dict[str, Callable[[], object]] = {
            "write": lambda: open(self.file + "-new", "x").close(),
            "read": lambda: open(self.file).close(),
            "tcp": lambda: self.reach("tcp"),
            "udp": lambda: self.reach("udp"),
            "unix": lambda: self.reach("unix"),
            "signal": lambda: os.kill(os.getppid(), 0),
            "metadata": lambda: os.chmod(self.file, 0o600),
        }
        refused = []
        for name, attempt in attempts.items():
            try:
                attempt()
            except OSError as error:
                if isinstance(error, PermissionError):
                    refused.append(name)
        return refused
