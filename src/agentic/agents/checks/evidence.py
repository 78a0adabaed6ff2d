"""What was observed of one attempt. The checks read nothing else."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from agentic.agents.work import Job
from agentic.execution.checkpoints.store import Checkpoints
from agentic.session.task import StepRun

LARGEST_CHECKED_FILE = 5_000_000
MOST_CHECKED_FILES = 200
TABLE_SUFFIXES = (".csv", ".tsv", ".psv", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson", ".csv.gz")
TableComparer = Callable[[str, bytes, bytes], dict[str, Any]]


def stored_file(checkpoints: Checkpoints, checkpoint: str, name: str) -> bytes | None:
    """None for a file that was not there, or is too large to check."""
    entry = checkpoints.snapshot(checkpoint).entries.get(name)
    return checkpoints.read(checkpoint, name) if entry and entry.size <= LARGEST_CHECKED_FILE else None


class Evidence:
    def __init__(self, job: Job, runs: Sequence[StepRun], checkpoints: Checkpoints, compare: TableComparer) -> None:
        self.job, self.runs = job, runs
        self.changes = checkpoints.changes(runs[0].before, runs[-1].after)
        self.old = functools.partial(stored_file, checkpoints, runs[0].before)
        self.new = functools.partial(stored_file, checkpoints, runs[-1].after)
        self._compare = compare

    def written(self) -> list[str]:
        """Made or changed, and not just moved."""
        moved = {target for _, target in self.changes.moved}
        names = [name for name in [*self.changes.created, *self.changes.changed] if name not in moved]
        return names[:MOST_CHECKED_FILES]

    def deleted(self) -> list[str]:
        moved = {source for source, _ in self.changes.moved}
        return [name for name in self.changes.deleted if name not in moved]

    def rewritten(self) -> list[tuple[str, bytes, bytes]]:
        both = ((name, self.old(name), self.new(name)) for name in self.changes.changed[:MOST_CHECKED_FILES])
        return [(name, old, new) for name, old, new in both if old and new is not None]

    @functools.cached_property
    def tables(self) -> dict[str, dict[str, Any]]:
        """How each changed table differs, in rows, columns and cells."""
        tables = [triple for triple in self.rewritten() if triple[0].lower().endswith(TABLE_SUFFIXES)]
        tables = [triple for triple in tables if b"[" in triple[1] or not triple[0].endswith(".json")]  # no settings
        return {name: change for name, old, new in tables[:10] if (change := self._compare(name, old, new))}
