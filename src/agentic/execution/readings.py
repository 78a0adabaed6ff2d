"""The user's choices of how a doubtful table is read, kept in Home for each file."""

import json
from pathlib import Path

from agentic.base.files import FileLock, read_text, set_aside, write_atomic

Readings = dict[str, dict[str, str]]  # by a file's real path, then by topic


class ReadingStore:
    """With no path, the choices last as long as the process."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._unsaved: Readings = {}

    def all(self) -> Readings:
        stored = self._stored()
        return {file: {**stored.get(file, {}), **self._unsaved.get(file, {})} for file in {*stored, *self._unsaved}}

    def choose(self, file: str, topic: str, reading: str, keep: bool = True) -> None:
        if not (keep and self.path):
            self._unsaved.setdefault(file, {})[topic] = reading
            return
        with FileLock(self.path.with_suffix(".lock")):
            stored = self._stored()
            stored.setdefault(file, {})[topic] = reading
            write_atomic(self.path, json.dumps(stored, indent=1) + "\n")

    def _stored(self) -> Readings:
        if not self.path:
            return {}
        try:
            return {file: dict(topics) for file, topics in json.loads(read_text(self.path) or "{}").items()}
        except (OSError, ValueError, TypeError, AttributeError):
            set_aside(self.path)
            return {}
