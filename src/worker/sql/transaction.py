"""Changes to several files, all or none."""

from __future__ import annotations

import os
from typing import Any

from worker.sql.scope import SqlSession


def file_bytes(path: str) -> bytes | None:
    if not os.path.exists(path):
        return None
    with open(path, "rb") as file:
        return file.read()


class SqlTransaction:
    """Each statement is written before the next one reads, and `undo` puts back the bytes that the files had."""

    def __init__(self, session: SqlSession) -> None:
        self.session = session
        self.originals: dict[str, bytes | None] = {}
        self.changed_databases: set[str] = set()
        self.facts: list[dict[str, Any]] = []  # which hold only once it is committed

    def remember(self, path: str) -> None:
        """Before a file is written."""
        if os.path.realpath(path) not in self.originals:
            self.originals[os.path.realpath(path)] = file_bytes(path)

    def undo(self) -> None:
        for path, data in self.originals.items():
            if file_bytes(path) == data:
                continue
            if data is None:
                os.remove(path)
            else:
                with open(path, "wb") as file:
                    file.write(data)

    def commit(self) -> None:
        for path in self.changed_databases:
            self.session.databases[path].execute("COMMIT")
