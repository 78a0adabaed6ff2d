"""Checkpoints of one workspace: taking them, comparing them, and going back to one."""

import contextlib
import os
import stat
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from agentic.base.config import Config
from agentic.base.errors import AgenticError, StorageError
from agentic.base.events import Asker, EventBus
from agentic.base.home import Home
from agentic.execution.checkpoints.changes import Changes, changes_among, changes_between, lasting_changes
from agentic.execution.checkpoints.plan import PERHAPS_YOURS, YOURS, RestorePlan
from agentic.execution.checkpoints.report import diff_entries, names_in_code, paths_named
from agentic.execution.checkpoints.repository import real_differences
from agentic.execution.checkpoints.restore import Restored, Restorer
from agentic.execution.checkpoints.scan import WorkspaceScan
from agentic.execution.checkpoints.snapshot import (
    WORKSPACE_ROOT,
    Snapshot,
    TreeEntry,
    folders_above,
    name_paths,
    repository_of,
    same_entry,
    shown_paths,
)
from agentic.execution.checkpoints.vault import CheckpointGone, Vault

CHECKPOINT_WAIT_SECONDS = 3.0  # for copying files that are neither named nor already covered, while someone waits
CHECKPOINT_BACKGROUND_SECONDS = 120.0
CheckpointSpan = tuple[str, str]


def workspace_key(workspace: Path, home: Path) -> str:
    """One inside Home moves with it."""
    return (workspace.relative_to(home) if workspace.is_relative_to(home) else workspace).as_posix()


class Checkpoints:
    """Use it from one thread; prime() runs the only other."""

    def __init__(self, home: Home, workspace: Path, config: Config, bus: EventBus) -> None:
        self.workspace, self.vault = Path(os.path.realpath(workspace)), Vault(home)
        self.key, self._home_root = workspace_key(self.workspace, home.root), home.root
        self.on_displaced: Callable[[CheckpointSpan, bool], None] | None = None  # see rollback()
        self.generated: set[str] = set()  # digests of the files that code has made since we started, and nobody edited
        self.given_up: set[str] = set()  # what had no copy, and the user let code change all the same
        self._config, self._bus = config, bus
        self._loaded: dict[str, Snapshot] = {}  # the last few, newest last
        self._current: list[str] = []  # our last two
        self._named: set[str] = set()
        self._home = {
            root.relative_to(self.workspace).as_posix()
            for root in (home.root, home.traces)
            if self.workspace in root.parents
        }
        self._skipped = set(self._home)
        self._deadline = 0.0
        self._priming: threading.Thread | None = None

    def prime(self, named: Iterable[str] = ()) -> None:
        """Start on the next checkpoint in the background, so that take() finds little to do."""
        self._name(named)
        if not (self._priming and self._priming.is_alive()):
            self._deadline = time.monotonic() + CHECKPOINT_BACKGROUND_SECONDS
            self._priming = threading.Thread(target=self._prime, name="checkpoint", daemon=True)
            self._priming.start()

    def _prime(self) -> None:
        with contextlib.suppress(AgenticError, OSError):  # take() meets the same fault, and reports it
            self._take(backlog=True)

    def take(self, named: Iterable[str] = ()) -> str:
        """Checkpoint the workspace. The id is the last one's if nothing has changed."""
        self._name(named)
        self._finish_priming(CHECKPOINT_WAIT_SECONDS)
        self._deadline = time.monotonic() + CHECKPOINT_WAIT_SECONDS
        return self._take(backlog=not self._current)

    def close(self) -> None:
        self._deadline = 0
        if self._priming:
            self._priming.join(1)  # what it leaves half done is only garbage

    def hold(self, owner: str, checkpoints: Iterable[str] = ()) -> None:
        """Have these collected last, for an unfinished task. With none, the owner lets go."""
        self.vault.hold(owner, list(filter(None, checkpoints)))

    def erase_workspace(self, other: Path) -> None:
        self._finish_priming(0)  # it keeps the collector away
        self.vault.erase_workspace(workspace_key(Path(os.path.realpath(other)), self._home_root))

    def erase_versions(self, digests: Iterable[str]) -> None:
        self._finish_priming(0)  # it may be about to list them again
        self.vault.discard(digests)

    def _name(self, named: Iterable[str]) -> None:
        paths = {Path(path).as_posix() for path in named}
        self._named = self._named | paths
        self._skipped -= {folder for path in paths for folder in (path, *folders_above(path))} - self._home

    def _finish_priming(self, seconds: float) -> None:
        if self._priming and self._priming.is_alive():
            self._deadline = min(self._deadline, time.monotonic() + seconds)
            self._priming.join(0.2)
            if self._priming.is_alive():
                self._bus.emit("waiting", label="Checkpointing the workspace")
                self._priming.join()

    def _take(self, backlog: bool) -> str:
        cap = self._config.checkpoint_disk_mb * 10**6
        with self.vault.in_use():
            checkpoint, previous = self.vault.latest(self.key), Snapshot({}, [], {}, {})
            with contextlib.suppress(CheckpointGone):
                previous = self.snapshot(checkpoint) if checkpoint else previous
            snapshot = self._scan(previous, cap, backlog)
            if snapshot._replace(racy=[]) == previous._replace(racy=[]) and set(snapshot.racy) <= set(previous.racy):
                snapshot = previous._replace(racy=snapshot.racy)
            else:
                checkpoint, snapshot = self.vault.save(self.key, snapshot)
                self.vault.set_latest(self.key, checkpoint)
            self._remember(checkpoint, snapshot)
        if checkpoint not in self._current[-1:]:
            self._current = [*self._current[-1:], checkpoint]
            if self.vault.is_over(cap):
                self.vault.collect(cap, self._current)
        return checkpoint

    def _scan(self, previous: Snapshot, cap: int, backlog: bool) -> Snapshot:
        scan = WorkspaceScan(self.workspace, previous, self._named, self._skipped)
        try:
            scan.walk()
        except OSError as error:
            cause = f"Cannot read the workspace {self.workspace}: {error.strerror}."
            raise StorageError(cause, "Bring it back, or choose another with /workspace.") from error
        largest = self._config.checkpoint_file_mb * 10**6
        racy = scan.copy(self.vault, largest, cap, lambda: time.monotonic() < self._deadline, backlog)
        scripts = [__file__, getattr(sys.modules.get("_new_ollama"), "__file__", None)]
        heads, guarded = scan.watch([Path(os.path.realpath(script)) for script in scripts if script])
        return Snapshot(scan.entries, racy, heads, guarded, previous.base)

    def snapshot(self, checkpoint: str) -> Snapshot:
        loaded = self._loaded.get(checkpoint)
        stands = loaded and (self.vault.root / "points" / checkpoint).exists()
        return self._remember(checkpoint, loaded if loaded and stands else self.vault.load(self.key, checkpoint))

    def _remember(self, checkpoint: str, snapshot: Snapshot) -> Snapshot:
        others = [pair for pair in self._loaded.items() if pair[0] != checkpoint]
        self._loaded = dict([*others[-3:], (checkpoint, snapshot)])
        return snapshot

    def changes(self, before: str, after: str) -> Changes:
        return changes_between(self.snapshot(before), self.snapshot(after))

    def note_generated(self, before: str, after: str, changes: Changes) -> None:
        old, new = self.snapshot(before).entries, self.snapshot(after).entries
        made = [
            *changes.created,
            *(path for path in changes.changed if path in old and old[path].digest in self.generated),
        ]
        digests = {new[path].digest for path in made if path in new and new[path].digest}
        # A moved file or a copy is still the user's.
        self.generated |= digests - {entry.digest for entry in old.values()}

    def overwritten_edits(self, seen: str, before: str, after: str) -> list[str]:
        """The files that gained lines between `seen` and `before` which they no longer have in `after`."""
        theirs, ours = self.changes(seen, before), self.changes(before, after)
        paths = []
        for path in sorted({*theirs.created, *theirs.changed}.intersection(ours.changed)):
            old, edited, new = (Counter((self.read(at, path) or b"").splitlines()) for at in (seen, before, after))
            if any(new[line] < edited[line] for line in edited - old):
                paths.append(path)
        return paths

    def lasting(self, before: str, after: str, written: Iterable[str] = ()) -> list[str]:
        """The changes that a rollback cannot take back. Only `written` shows those deep in a folder like .venv."""
        largest = self._config.checkpoint_file_mb * 10**6
        return lasting_changes(self.snapshot(before), self.snapshot(after), written, largest)

    def differences(self, before: str, after: str) -> list[str]:
        """Each path that differs, folders and the files of repositories included."""
        return real_differences(self.snapshot(before), self.snapshot(after), times=False)

    def files(self, checkpoint: str) -> list[str]:
        entries = self.snapshot(checkpoint).entries
        return [path for path, entry in entries.items() if not entry.is_folder and not repository_of(path)]

    def read(self, checkpoint: str, path: str) -> bytes | None:
        """A regular file's bytes then. None if there was none, or there is no copy of it."""
        entry = self.snapshot(checkpoint).entries.get(path)
        return b"".join(self.vault.blocks(entry.digest)) if entry and self.vault.is_stored(entry.digest) else None

    def diff(self, before: str, after: str) -> str:
        return self.diff_spans([(before, after)])

    def diff_spans(self, spans: list[CheckpointSpan]) -> str:
        """What these spans changed in all, leaving out the files that only others touched between them."""
        first: dict[str, TreeEntry | None] = {}
        last: dict[str, TreeEntry | None] = {}
        for before, after in spans:
            old, new = self.snapshot(before), self.snapshot(after)
            for path in shown_paths(real_differences(old, new, times=False), old, new):
                first.setdefault(path, old.entries.get(path.rstrip("/")))
                last[path] = new.entries.get(path.rstrip("/"))
        paths = sorted(path for path in first if not same_entry(first[path], last[path], times=False))
        if spans:  # a repository's folder is the same folder, whatever changed in it
            overall = real_differences(self.snapshot(spans[0][0]), self.snapshot(spans[-1][1]))
            paths = sorted({*paths, *({repository_of(path) + "/" for path in overall} & first.keys())})
        return diff_entries(self.vault, {path: (first[path], last[path]) for path in paths})

    def written_after(self, checkpoint: str, paths: Iterable[str], time_ns: int) -> list[str]:
        """Those of `paths` that the checkpoint found written after that time."""
        entries = self.snapshot(checkpoint).entries
        found = ((path, entries.get(path.rstrip("/"))) for path in paths)
        return [path for path, entry in found if entry and max(entry.mtime, entry.ctime) > time_ns]

    def planted(self, before: str, after: str) -> list[str]:
        """What was written that runs later, outside the sandbox: git's hooks and configuration, or this program."""
        known = set(self.snapshot(before).guarded.values())  # a repository may have moved
        return sorted(path for path, mark in self.snapshot(after).guarded.items() if mark not in known)

    def alarms(self, before: str, after: str) -> list[str]:
        warning = "{} was written during the run. It decides what runs later, outside the sandbox: look at it first."
        return [warning.format(name_paths([path])) for path in self.planted(before, after)]

    def uncovered(self, code: str) -> list[str]:
        """What the code names in the workspace that /undo cannot restore."""
        names = names_in_code(code, self.workspace)
        if not names:
            return []
        entries = self.snapshot(self.take()).entries
        wholes = {repository_of(path) or path for path, entry in entries.items() if not entry.content}
        whole = [] if entries[WORKSPACE_ROOT].content else ["./"]
        return whole + paths_named(names, {path: entries[path] for path in wholes})

    def irreplaceable(self, checkpoint: str) -> list[str]:
        """The files that it has no copy of, and the folders that it did not look into."""
        entries = self.snapshot(checkpoint).entries
        return [
            path
            for path, entry in entries.items()
            if not entry.content and (entry.is_folder or stat.S_ISREG(entry.mode))
        ]

    def coverage_note(self) -> str:
        """One sentence on what /undo leaves out here. A repository's history is named only when code goes for it."""
        self._finish_priming(CHECKPOINT_WAIT_SECONDS)
        entries = self.snapshot(self._current[-1] if self._current else self.take()).entries
        largest = self._config.checkpoint_file_mb
        groups: dict[str, list[str]] = {}
        for path, entry in entries.items():
            if entry.content or repository_of(path):
                continue
            if entry.is_folder:
                groups.setdefault("", []).append(path + "/")
            elif stat.S_ISREG(entry.mode):
                why = f"over {largest} MB" if entry.size > largest * 10**6 else "unreadable, or beyond the budget"
                groups.setdefault(f" ({why})", []).append(path)
        parts = [name_paths(sorted(paths), 3) + why for why, paths in sorted(groups.items())]
        return f"/undo does not cover {'; '.join(parts)}." if parts else ""

    def rollback(
        self, before: str, after: str, known: frozenset[str] | None, asker: Asker, leave: Iterable[str] = ()
    ) -> Restored:
        """Take back one span. It asks about paths outside `known`, unless that is None, and never touches `leave`.

        Even a file that the code wrote may hold an edit of the user's, so `on_displaced` first hears of every
        rollback, and of whether the user agreed to overwrite something.
        """
        with self.vault.in_use():
            plan, present = self.plan([(before, after)])
            plan.keep((path.rstrip("/") for path in leave), YOURS)
            span = self.settle(plan, present, asker, () if known is None else self.unexplained(before, after, known))
            if plan.targets and self.on_displaced:
                self.on_displaced(span, plan.agreed)
            return self.restore(span, plan.kept)

    def unexplained(self, before: str, after: str, written: Iterable[str]) -> list[str]:
        """What changed in a span, and is not accounted for by these writes."""
        plan = RestorePlan([(self.snapshot(before), self.snapshot(after))])
        plan.meet(self.snapshot(after))
        return plan.unexplained(written)

    def only_written(self, before: str, after: str, written: Iterable[str]) -> str:
        """A checkpoint like `after`, without the changes that these writes do not account for."""
        if not (others := self.unexplained(before, after, written) if before != after else []):
            return after
        old, new = self.snapshot(before), self.snapshot(after)
        entries = dict(new.entries)
        for path in others:
            if path in old.entries:
                entries[path] = old.entries[path]
            else:
                del entries[path]
        with self.vault.in_use():
            checkpoint, snapshot = self.vault.save(self.key, new._replace(entries=entries, racy=[]))
        self._remember(checkpoint, snapshot)
        return checkpoint

    def plan(self, spans: list[CheckpointSpan]) -> tuple[RestorePlan, str]:
        """What it takes to reverse these spans, and a checkpoint of the present. Call it with the vault in use."""
        plan = RestorePlan((self.snapshot(before), self.snapshot(after)) for before, after in spans)
        named = self._named
        # As named, so that nothing to be displaced is left out for the budget.
        present = self.take([*plan.targets, *plan.repository_paths])
        self._named = named
        plan.meet(self.snapshot(present))
        plan.narrow(self.snapshot(present))
        return plan, present

    def settle(self, plan: RestorePlan, present: str, asker: Asker, others: Iterable[str] = ()) -> CheckpointSpan:
        """Ask what has to be asked, and store the state to be reached. Returns (present, goal).

        `others` are paths that changed during a run, and that the code is not known to have written.
        """
        now = self.snapshot(present)
        question = "{} changed while the code ran, perhaps not by the code. Take that back too?"
        self._ask(plan, present, [path for path in others if path in plan.targets], question, PERHAPS_YOURS, asker)
        question = "{} has been used since then. Put it back as it was, with its branches? /redo would reverse that."
        self._ask(plan, present, list(filter(repository_of, plan.conflicts(now))), question, "changed since", asker)
        if plan.leaves_moved_head(now):
            question = "Git's HEAD has moved since, and will stay where it is. Restore {} all the same?"
            self._ask(plan, present, list(plan.targets), question, "HEAD has moved", asker)
        question = "{} changed since then. Overwrite that? /redo would bring it back."
        conflicts = [path for path in plan.conflicts(now) if not repository_of(path)]
        self._ask(plan, present, conflicts, question, "changed since", asker)
        goal, snapshot = self.vault.save(self.key, plan.goal(now))
        self._remember(goal, snapshot)
        if plan.agreed:
            self.vault.sync(now.entries[path].digest for path in plan.targets if path in now.entries)
        return present, goal

    def _ask(self, plan: RestorePlan, present: str, paths: list[str], question: str, reason: str, asker: Asker) -> None:
        if paths and asker.confirm(question.format(name_paths(shown_paths(paths, self.snapshot(present)), 20))):
            plan.agreed = True
        else:
            plan.keep(paths, reason)

    def restore(self, span: CheckpointSpan, kept: dict[str, str]) -> Restored:
        """Bring the workspace from the first checkpoint, which is the present, to the second."""
        present, goal = map(self.snapshot, span)
        restorer = Restorer(self.workspace, self.vault, present, goal)
        kept = {**kept, **restorer.run()}
        reasons = {repository_of(path) or path: reason for path, reason in kept.items()}
        left, done = shown_paths(kept, present, goal), restorer.targets.keys() - kept.keys()
        return Restored(
            reverted=shown_paths(done, present, goal),
            kept=left,
            reasons=tuple(reasons[path.rstrip("/")] for path in left),
            changes=changes_among(done, present, goal),
            unfinished=restorer.unfinished,
        )
