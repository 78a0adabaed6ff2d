"""What was observed of one attempt. The checks read nothing else."""

import functools
import stat
from collections.abc import Callable, Sequence
from typing import Any

from agentic.agents.work import Job
from agentic.execution.checkpoints.snapshot import same_content
from agentic.execution.checkpoints.store import Checkpoints
from agentic.session.task import StepRun, span_of
from agentic.workspace.listing import file_suffix

MAX_PARSED_FILE_BYTES = 5_000_000
MAX_CHECKED_FILES = 2000
MAX_CHECKED_BYTES = 250_000_000
MAX_COMPARED_TABLES = 10  # cell by cell; the others by their counts
TABLE_SUFFIXES = (".csv", ".tsv", ".psv", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson", ".csv.gz")
TableComparer = Callable[[str, bytes, bytes], dict[str, Any]]


def stored_file(checkpoints: Checkpoints, checkpoint: str, name: str) -> bytes | None:
    """None for a file that was not there, or is too large to check."""
    entry = checkpoints.snapshot(checkpoint).entries.get(name)
    return checkpoints.read(checkpoint, name) if entry and entry.size <= MAX_PARSED_FILE_BYTES else None


class Evidence:
    def __init__(self, job: Job, runs: Sequence[StepRun], checkpoints: Checkpoints, compare: TableComparer) -> None:
        self.job, self.runs = job, runs
        before, after = span_of(runs)
        self.changes = checkpoints.changes(before, after)
        self.old = functools.partial(stored_file, checkpoints, before)
        self.new = functools.partial(stored_file, checkpoints, after)
        self._checkpoints, self._span, self._compare = checkpoints, (before, after), compare

    def written(self) -> list[str]:
        """Made or changed, and not just moved."""
        moved = {target for _, target in self.changes.moved}
        names = [name for name in [*self.changes.created, *self.changes.changed] if name not in moved]
        return names[:MAX_CHECKED_FILES]

    def deleted(self) -> list[str]:
        moved = {source for source, _ in self.changes.moved}
        return [name for name in self.changes.deleted if name not in moved]

    def overwritten(self) -> list[tuple[str, str]]:
        """The moves onto a file that held something, and that was not moved away first."""
        changed = self._with_new_content().keys() - {source for source, _ in self.changes.moved}
        return [(source, target) for source, target in self.changes.moved if target in changed]

    def edited(self) -> dict[str, bool]:
        """Each other file whose content changed, and whether it is within the limits on what is compared."""
        targets, room = {target for _, target in self.changes.moved}, MAX_CHECKED_BYTES
        sizes = {name: size for name, size in self._with_new_content().items() if name not in targets}
        within = {}
        for number, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
            room -= sizes[name]
            within[name] = room >= 0 and number < MAX_CHECKED_FILES
        return dict(sorted(within.items()))

    def versions(self, name: str) -> tuple[bytes | None, bytes | None]:
        """Before and after, of any size. None where a checkpoint has no copy."""
        return self._checkpoints.read(self._span[0], name), self._checkpoints.read(self._span[1], name)

    def was_given_up(self, name: str) -> bool:
        """Whether it had no copy, and the user has already agreed to lose it."""
        entry = self._checkpoints.snapshot(self._span[0]).entries[name.rstrip("/")]
        return not entry.content and name.rstrip("/") in self._checkpoints.given_up

    def was_generated(self, name: str) -> bool:
        """Whether its old version was itself the work of code in this session."""
        return self._checkpoints.snapshot(self._span[0]).entries[name].digest in self._checkpoints.generated

    def is_copy(self, name: str) -> bool:
        """Whether a file with its ending had its bytes before."""
        digest = self._checkpoints.snapshot(self._span[1]).entries[name].digest
        return (digest, file_suffix(name)) in self._contents_before

    @functools.cached_property
    def _contents_before(self) -> set[tuple[str, str]]:
        entries = self._checkpoints.snapshot(self._span[0]).entries
        return {(entry.digest, file_suffix(name)) for name, entry in entries.items() if entry.digest}

    def rewritten(self) -> list[tuple[str, bytes, bytes]]:
        """The edited files that are small enough to parse."""
        return self._rewritten

    @functools.cached_property
    def _rewritten(self) -> list[tuple[str, bytes, bytes]]:
        both = ((name, self.old(name), self.new(name)) for name, within in self.edited().items() if within)
        return [(name, old, new) for name, old, new in both if old and new is not None]

    def _with_new_content(self) -> dict[str, int]:
        """Regular files that were not empty, each with the size of its two versions."""
        old, new = (self._checkpoints.snapshot(checkpoint).entries for checkpoint in self._span)
        return {
            name: old[name].size + new[name].size
            for name in self.changes.changed
            if name in old and stat.S_ISREG(old[name].mode) and not same_content(old[name], new[name])
            if old[name].size and not self.was_given_up(name)
        }

    @functools.cached_property
    def tables(self) -> dict[str, dict[str, Any]]:
        """How each changed table differs, in rows, columns and cells."""
        tables = [triple for triple in self.rewritten() if triple[0].lower().endswith(TABLE_SUFFIXES)]
        tables = [triple for triple in tables if b"[" in triple[1] or not triple[0].endswith(".json")]  # no settings
        changes = ((name, self._compare(name, old, new)) for name, old, new in tables[:MAX_COMPARED_TABLES])
        return {name: change for name, change in changes if change}
