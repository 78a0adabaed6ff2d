"""The session's journal: one JSON object a line, synced before the step that it records takes effect."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from agentic.base.files import open_private, storing, write_atomic

Record = dict[str, Any]
JOURNAL_BLOCK_BYTES = 1 << 16
DEEPEST_STORED_JSON = 32


def encode_record(record: Record) -> bytes:
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace") + b"\n"


def parse_stored_json(text: str | bytes) -> Any:
    """None for what is not JSON, or is nested so deeply that walking or writing it could overflow the stack."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    level = [value]
    for _ in range(DEEPEST_STORED_JSON):
        containers = [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]
        if not (level := [child for container in containers for child in container]):
            return value
    return None


def decode_record(line: bytes) -> Record | None:
    """None for a line that a crash tore."""
    record = parse_stored_json(line)
    return record if isinstance(record, dict) and isinstance(record.get("type"), str) else None


class Journal:
    """Each record has a `type`. Readers pass over types that they do not know.

    Each record that is read goes through `mend`, which returns what can be used of it, or None.
    """

    def __init__(self, path: Path, mend: Callable[[Record], Record | None] = lambda record: record) -> None:
        self.path = path
        self._mend = mend
        self._writing = threading.Lock()

    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def append(self, *records: Record, sync: bool = True) -> None:
        data = b"".join(map(encode_record, records))
        with self._writing, storing(self.path), open(self.path, "a+b", opener=open_private) as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # a torn line must not swallow the next one
                    data = b"\n" + data
            file.write(data)
            file.flush()
            if sync:
                os.fsync(file.fileno())

    def read(self, *types: str, start: int = 0) -> Iterator[Record]:
        """Records of these types (all, if none is named), oldest first, from byte `start`."""
        if self.path.exists():
            with open(self.path, "rb") as file:
                file.seek(start)
                yield from self._decode(file, types)

    def backwards(self, *types: str) -> Iterator[Record]:
        """Newest first, reading no more of the file than the caller takes."""
        return self._decode(self._lines_backwards(), types)

    def rewrite(self, change: Callable[[Record], Record | None]) -> None:
        """Replace each record with what `change` returns; None drops it. For erasing, and nothing else."""
        with self._writing:
            kept = filter(None, map(change, Journal(self.path).read()))  # unmended, so that nothing else is lost
            write_atomic(self.path, b"".join(map(encode_record, kept)), sync=True)

    def _decode(self, lines: Iterator[bytes], types: tuple[str, ...]) -> Iterator[Record]:
        marks = [f'"{name}"'.encode() for name in types]  # spares parsing most lines of other types
        for line in lines:
            if not marks or any(mark in line for mark in marks):
                record = decode_record(line)
                if record and (not types or record["type"] in types) and (record := self._mend(record)):
                    yield record

    def _lines_backwards(self) -> Iterator[bytes]:
        end, rest = self.size(), b""
        while end:
            start = max(end - max(JOURNAL_BLOCK_BYTES, len(rest)), 0)
            with open(self.path, "rb") as file:
                file.seek(start)
                rest, *lines = (file.read(end - start) + rest).split(b"\n")
            yield from reversed(lines)
            end = start
        yield rest
