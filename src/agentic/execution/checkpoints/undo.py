"""A session's undo and redo stacks, saved before a restore starts so that one that is cut off can be finished."""

import contextlib
import copy
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from agentic.base.errors import StorageError, UsageError
from agentic.base.events import Asker
from agentic.base.files import read_text, set_aside, write_atomic
from agentic.base.text import count_of
from agentic.execution.checkpoints.changes import Changes
from agentic.execution.checkpoints.plan import NOT_COVERED, PERHAPS_YOURS
from agentic.execution.checkpoints.repository import real_differences
from agentic.execution.checkpoints.restore import Restored
from agentic.execution.checkpoints.snapshot import TreeEntry, repository_of
from agentic.execution.checkpoints.store import Checkpoints, CheckpointSpan
from agentic.execution.checkpoints.vault import CheckpointGone, short_digest

MAX_UNDO_STEPS = 500


class UndoHistory:
    """A step is {"turn": number, "spans": [(before, after), ...]}; a redo step also has the steps that it undid.

    A step's "others" are the paths that changed during its runs, but not by the code.
    """

    def __init__(self, checkpoints: Checkpoints, session_id: str) -> None:
        self._checkpoints = checkpoints
        self._session_id = session_id
        self._state: dict[str, Any] = {}
        checkpoints.on_displaced = self._keep_displaced

    def record(self, turn: int, before: str, after: str, written: Iterable[str] | None = None) -> None:
        """Note what a turn changed. It may be called for each run. /undo asks about changes outside `written`."""
        snapshot = self._checkpoints.snapshot
        if before == after or not real_differences(snapshot(before), snapshot(after)):
            return
        steps = self._stack("undo")
        if not steps or steps[-1]["turn"] != turn:
            steps.append({"turn": turn, "spans": []})
        # A span that starts where earlier ones did takes their place: they are part of it.
        starts = [span[0] for span in steps[-1]["spans"]]
        steps[-1]["spans"][starts.index(before) if before in starts else len(starts) :] = [(before, after)]
        if written is not None and (others := self._checkpoints.unexplained(before, after, written)):
            steps[-1]["others"] = sorted({*steps[-1].get("others", ()), *others})
        with contextlib.suppress(CheckpointGone):
            if not real_differences(snapshot(steps[-1]["spans"][0][0]), snapshot(after)):
                steps.pop()  # all of it was rolled back
        self._stack("pending").clear()  # work has gone on from there, and /redo still leads back
        self._save()

    def undo(self, turns: int, asker: Asker) -> Restored:
        """Take back the last `turns` turns that changed files, or finish a restore that was cut off or failed."""
        if self.interrupted():
            return self._finish(asker)
        steps = self._last(turns, "undo")
        return self._move(steps, "undo", asker)

    def redo(self, asker: Asker) -> Restored:
        """Reverse the last undo, even one that was cut off."""
        if self.interrupted():
            was_redo = self._stack("pending")[2] == "redo"
            finished = self._finish(asker)
            if was_redo:
                return finished
        if not self._stack("redo"):
            raise UsageError("There is nothing to redo.", "/redo reverses an /undo.")
        return self._move(self._stack("redo")[-1:], "redo", asker)

    def offer_redo(self, before: str, after: str) -> None:
        """Let /redo reverse a rollback that went from the one checkpoint to the other."""
        self._stack("redo").append({"spans": [(before, after)], "steps": []})
        self._save()

    def diff(self, turns: int = 1) -> str:
        return self._checkpoints.diff_spans(self._spans(self._last(turns, "show")))

    def files(self) -> list[tuple[int, Changes]]:
        """What each turn that can still be undone changed, oldest first."""
        found = []
        for step in self._stack("undo"):
            try:
                found += [(step["turn"], self._checkpoints.changes(*span)) for span in step["spans"]]
            except CheckpointGone:
                continue
        return [(turn, changes) for turn, changes in found if changes]

    def spans(self) -> list[CheckpointSpan]:
        """Of all the turns that can still be undone, oldest first."""
        return self._spans(self._stack("undo"))

    def turns(self) -> tuple[dict[int, list[CheckpointSpan]], set[int]]:
        """What each turn that stands changed, and the turns that have been undone."""
        undone = {step["turn"] for redo in self._stack("redo") for step in redo["steps"]}
        return {step["turn"]: self._spans([step]) for step in reversed(self._stack("undo"))}, undone

    def of_session(self, session_id: str) -> "UndoHistory":
        """Another session's in this workspace, to be read."""
        other = copy.copy(self)
        other._session_id, other._state = session_id, {}
        return other

    def interrupted(self) -> bool:
        """Whether a restore was cut off, or failed. The next /undo finishes it."""
        return bool(self._stack("pending"))

    def take_over(self, other: "UndoHistory", their_turn: int, turn: int) -> None:
        """Make what a turn of another session changed in this workspace a turn of this one."""
        steps = [{**step, "turn": turn} for step in other._stack("undo") if step["turn"] == their_turn]
        self._stack("undo").extend(steps)
        for name in ("displaced", "redo"):  # a failed task's attempt is for /redo
            self._stack(name).extend(other._stack(name))
            other._stack(name).clear()
        self._save()

    def give_up(self) -> None:
        """Leave an unfinished restore as it stands."""
        self._set_pending()

    def displaced(self) -> Iterator[tuple[str, TreeEntry]]:
        """Each version of a file that a rollback, an undo or a redo overwrote, removed or passed over, newest first."""
        seen = set()
        for span in reversed(self._stack("displaced")):
            try:
                present, goal = map(self._checkpoints.snapshot, span)
            except CheckpointGone:
                continue
            for path in real_differences(present, goal, times=False):
                entry = present.entries.get(path)
                if not entry or repository_of(path) or not self._checkpoints.vault.is_stored(entry.digest):
                    continue
                if (path, entry.digest) not in seen:
                    seen.add((path, entry.digest))
                    yield path, entry

    def _last(self, turns: int, verb: str) -> list[Any]:
        steps = self._stack("undo")
        if not steps:
            raise UsageError(f"There is nothing to {verb}: no turn of this session has changes in this workspace.")
        if not 1 <= turns <= len(steps):
            raise UsageError(f"{count_of(len(steps), 'turn')} changed files.", f"Give a number from 1 to {len(steps)}.")
        return steps[-turns:]

    @staticmethod
    def _spans(steps: list[Any]) -> list[CheckpointSpan]:
        return [(before, after) for step in steps for before, after in step["spans"]]

    def _move(self, steps: list[Any], source: str, asker: Asker) -> Restored:
        """Reverse the last steps of one stack, and move them to the other."""
        with self._checkpoints.vault.in_use():
            plan, present = self._checkpoints.plan(self._spans(steps))
            others = {path for step in steps for path in step.get("others", ())}
            span = self._checkpoints.settle(plan, present, asker, others)
            if plan.targets or set(plan.kept.values()) <= {NOT_COVERED, PERHAPS_YOURS}:  # a refusal moves nothing
                del self._stack(source)[-len(steps) :]
                if source == "undo":
                    self._stack("redo").append({"spans": [span], "steps": steps})
                elif plan.agreed or not steps[0]["steps"]:  # /undo must bring back what this displaces
                    self._stack("undo").append(
                        {"turn": max([0, *(s["turn"] for s in steps[0]["steps"])]), "spans": [span]}
                    )
                else:
                    self._stack("undo").extend(steps[0]["steps"])
            # A step that is declined in part leaves its stack, and may have been the only way to some versions.
            if plan.kept and source == "undo":
                self._stack("displaced").extend(self._spans(steps))
            if plan.targets:
                self._stack("displaced").append(span)
            self._set_pending(*span, source)
            return self._carry_out(span, plan.kept)

    def _finish(self, asker: Asker) -> Restored:
        checkpoints, (started, goal, _) = self._checkpoints, self._stack("pending")
        with checkpoints.vault.in_use():
            try:
                plan, present = checkpoints.plan([(goal, started)])
            except CheckpointGone:
                self._set_pending()
                raise
            plan.resume(checkpoints.snapshot(goal), checkpoints.snapshot(present))
            span = checkpoints.settle(plan, present, asker)
            if plan.agreed:
                self._keep_displaced(span, agreed=True)
            return self._carry_out(span, plan.kept)

    def _carry_out(self, span: CheckpointSpan, kept: dict[str, str]) -> Restored:
        restored = self._checkpoints.restore(span, kept)
        if not restored.unfinished:
            self._set_pending()
        return restored

    def _set_pending(self, *fields: str) -> None:
        self._stack("pending")[:] = fields
        try:
            self._save(sync=bool(fields))
        except StorageError:
            self._state = {}  # back to what is saved, so that the same command retries the same step
            raise

    def _keep_displaced(self, span: CheckpointSpan, agreed: bool) -> None:
        self._stack("displaced").append(span)
        if agreed:
            self._stack("redo").append({"spans": [span], "steps": []})
        self._save(sync=agreed)

    def _stack(self, name: str) -> list[Any]:
        if not self._state:
            self._state = {"undo": [], "redo": [], "pending": [], "displaced": []}
            try:
                stored = json.loads(read_text(self._path()) or "{}")
                self._state.update({key: list(stored.get(key, ())) for key in self._state})
            except (OSError, ValueError, AttributeError, TypeError):
                set_aside(self._path())
        stack: list[Any] = self._state[name]
        return stack

    def _path(self) -> Path:
        return self._checkpoints.vault.root / "history" / short_digest(f"{self._session_id} {self._checkpoints.key}")

    def _save(self, sync: bool = False) -> None:
        with self._checkpoints.vault.in_use():
            state = {name: stack[-MAX_UNDO_STEPS:] for name, stack in self._state.items()}
            write_atomic(self._path(), json.dumps(state), sync=sync)
