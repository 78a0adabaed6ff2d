"""Puts variables back as they were before a failed attempt. The pickles never leave this process."""

from __future__ import annotations

import contextlib
import io
import pickle
import time
import types
from typing import Any

from worker.run.namespace import Namespace

MARK_BYTES, MARK_SECONDS = 20_000_000, 0.3
UNCHANGING_TYPES = (str, bytes, int, float, type(None), type, types.ModuleType, types.FunctionType)


class BoundedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > MARK_BYTES:
            raise OverflowError
        return super().write(data)


def frozen_copy(value: Any) -> bytes | None:
    """None for what is too large or cannot be copied, such as a connection."""
    with contextlib.suppress(Exception):
        size = value.size if hasattr(type(value), "shape") else len(value) if hasattr(type(value), "__len__") else 0
        if size <= MARK_BYTES // 20:
            buffer = BoundedBuffer()
            pickle.dump(value, buffer, 4)
            return buffer.getvalue()
    return None


class VariableMark:
    def __init__(self, names: Namespace) -> None:
        self.names = names
        self.bindings: dict[str, Any] | None = None
        self.copies: dict[str, bytes | None] = {}

    def take(self) -> dict[str, Any]:
        self.bindings, deadline = self.names.own(), time.monotonic() + MARK_SECONDS
        self.copies = {
            name: frozen_copy(value) if time.monotonic() < deadline else None
            for name, value in self.bindings.items()
            if not isinstance(value, UNCHANGING_TYPES)
        }
        self.names.touched.clear()
        return {"names": list(self.bindings)}

    def rewind(self) -> dict[str, Any]:
        if self.bindings is None:
            return {}
        for name in self.names.own():
            del self.names.values[name]
        self.names.values.update({**self.names.given, **self.bindings})
        # A function may change what the code never names.
        indirect = any(isinstance(self.bindings.get(name), types.FunctionType) for name in self.names.touched)
        lost = [name for name, copy in self.copies.items() if not (copy and self.put_back(name, copy))]
        return {"lost": [name for name in lost if (indirect or name in self.names.touched) and self.matters(name)]}

    def matters(self, name: str) -> bool:
        value = self.names.values[name]
        return not (isinstance(value, io.IOBase) and value.closed)

    def put_back(self, name: str, copy: bytes) -> bool:
        value = self.names.values[name]
        if frozen_copy(value) == copy:
            return True
        try:
            old = pickle.loads(copy)
        except Exception:
            return False
        if isinstance(value, (list, dict, set)):  # in place, for the other names that it has
            value.clear()
            (value.extend if isinstance(value, list) else value.update)(old)
        else:
            self.names.values[name] = old
        return True
