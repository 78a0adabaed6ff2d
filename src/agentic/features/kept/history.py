"""What a session's last task rests on: the programs of its thread that stood, from the journal."""

import ast
import contextlib
import dis
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from agentic.base.errors import UsageError
from agentic.execution.checkpoints.store import CheckpointSpan
from agentic.execution.checkpoints.undo import UndoHistory
from agentic.session.journal import Journal
from agentic.session.task import Task
from agentic.session.turn import Turn, WorkDone
from agentic.workspace.python_source import parse_python, undefined_names


@dataclass
class DoneWork:
    """One task, over all the turns that it took."""

    task: Task
    steps: list[WorkDone] = field(default_factory=list)  # one that does not stand has no code
    spans: list[CheckpointSpan] = field(default_factory=list)  # of its changes to files
    is_unrecorded: bool = False  # it ran code, in a version that did not note which

    @property
    def code(self) -> str:
        return "\n".join(step.code for step in self.steps if step.code)

    @property
    def tree(self) -> ast.Module:
        return parse_python(self.code) or ast.Module([], [])

    @property
    def read(self) -> list[str]:
        return [path for step in self.steps if not step.read_nothing for path in step.read]

    @property
    def request(self) -> str:
        """In the user's words, which a plan's steps are not."""
        return self.task.goal if self.task.planned else "\n".join(step.request for step in self.steps)

    @property
    def changes_files(self) -> bool:
        return bool(self.spans) or any(step.kind == "change" for step in self.steps)


def work_of_session(journal: Journal, undo_history: UndoHistory) -> list[DoneWork]:
    """Oldest first, up to the last task that is done and whose code stands. A turn's record precedes its task's."""
    spans, undone = undo_history.turns()
    works: dict[str, DoneWork] = {}
    turn, is_unrecorded = None, False
    for record in journal.read("turn", "task"):
        if record["type"] == "turn":
            turn, is_unrecorded = Turn.from_record(record), "work" not in record and bool(record.get("runs"))
        elif turn and record["status"] != "in_progress":
            task = Task.from_record(record)
            work = works[task.id] = works.pop(task.id, DoneWork(task))
            work.task, work.is_unrecorded = task, is_unrecorded
            work.steps += [step._replace(code="") if turn.number in undone else step for step in turn.work]
            work.spans += spans.get(turn.number, [])
        if record["type"] == "task":
            turn = None
    listed = [work for work in works.values() if work.steps or work.is_unrecorded]
    while listed and not (listed[-1].task.status == "done" and (listed[-1].code or listed[-1].is_unrecorded)):
        listed.pop()
    if listed and listed[-1].is_unrecorded:
        raise UsageError("An earlier version did the last task, and did not note its code.", "Do it again, then /keep.")
    return listed


def last_topic(works: Sequence[DoneWork]) -> Sequence[DoneWork]:
    """The last task, and those that it follows."""
    starts = (number for number, work in enumerate(works) if not (work.steps and work.steps[0].follows))
    return works[max(starts, default=0) :]


def needed_and_bound(code: str) -> tuple[set[str], set[str]]:
    """The globals that a program reads before it sets them, and those that it sets."""
    needed, bound = undefined_names(code), set()
    with warnings.catch_warnings(), contextlib.suppress(SyntaxError):
        warnings.simplefilter("ignore")
        for step in dis.get_instructions(compile(code, "<kept>", "exec", dont_inherit=True)):
            if step.opname in ("STORE_NAME", "STORE_GLOBAL"):
                bound.add(step.argval)
            elif step.opname in ("LOAD_NAME", "LOAD_GLOBAL") and step.argval not in bound:
                needed.add(step.argval)
    return needed, bound


def with_their_variables(
    works: Sequence[DoneWork], chosen: Sequence[DoneWork], ready: Collection[str]
) -> list[DoneWork]:
    """The chosen tasks, and the earlier ones that set or used their variables. None that changes a file is added."""
    names = [needed_and_bound(work.code) for work in works]
    variables = {name for _, bound in names for name in bound}.difference(ready)
    taken: list[DoneWork] = []
    wanted: set[str] = set()
    for work, (needed, bound) in zip(reversed(works), reversed(names), strict=True):
        if work in chosen or (wanted & (needed | bound) and not work.changes_files):
            taken.insert(0, work)
            wanted = (wanted - bound) | (needed & variables)
        elif shared := ", ".join(sorted(wanted & bound)):
            cause = f"The code takes {shared} from an earlier task, which also changed files."
            raise UsageError(cause, "Ask for the whole task in one message, then /keep.")
    return taken
