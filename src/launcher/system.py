"""What the launcher's parts share: system calls, paths and the line back to the program."""

import ctypes
import functools
import json
import os
from collections.abc import Iterable
from typing import Any

Plan = dict[str, Any]  # SandboxRules.settings(), with the command to run and the lifeline


@functools.cache
def c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def call_c(name: str, *arguments: Any) -> int:
    """Call the C library with numbers as machine words. A failure raises OSError."""
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(c_library(), name)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def is_under(path: str, roots: Iterable[str]) -> bool:
    return any(path == root or path.startswith(root.rstrip("/") + "/") for root in roots)


def report(**message: Any) -> None:
    os.write(1, b"\n" + json.dumps(message).encode() + b"\n")
