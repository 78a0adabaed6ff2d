"""Taking up a paused task, so that nothing is lost and nothing is done twice."""

import contextlib
import time

from agentic.agents.prompts import (
    CHANGED_IN_PAUSE,
    RESUMED_STEP,
    RESUMING,
    RUN_CUT_OFF,
    USER_NOTES,
    VARIABLES_LOST,
)
from agentic.agents.runner import WORKER_STATE_FILE, CodeRunner
from agentic.agents.workshop import Workshop
from agentic.base.errors import AgenticError
from agentic.base.text import one_line
from agentic.session.task import StepRun, Task, TaskPaused

WORKER_ENDED_FILE = ".worker_ended"  # touched once the worker is dead, also when the program died first


def take_up(shop: Workshop, task: Task) -> None:
    """Put the workspace, the variables and the model's picture in order before the task goes on."""
    shop.notes.append(RESUMING.format(goal=task.goal))
    completed = [step for step in task.steps if step.status == "completed"]
    shop.notes += [RESUMED_STEP.format(text=step.text, result=step.result).strip() for step in completed]
    if notes := shop.board.notes():
        shop.notes.append(USER_NOTES.format(notes=notes))
    if task.running:
        settle_cut_off_run(shop, task, task.running)
    elif task.undoing:
        CodeRunner(shop).roll_back(task, task.runs)
    elif task.checkpoint:
        point_out_changes(shop, task.checkpoint)


def point_out_changes(shop: Workshop, since: str) -> None:
    with contextlib.suppress(AgenticError):  # the checkpoint was collected, or is on another machine
        if changes := shop.checkpoints.changes(since, shop.checkpoints.take()):
            shop.notes.append(CHANGED_IN_PAUSE.format(changes=changes.line()))
            shop.bus.notice(shop.notes[-1])


def restore_variables(shop: Workshop) -> None:
    returned, lost = shop.tool.restore_state(shop.session.folder / WORKER_STATE_FILE)
    if returned:
        shop.bus.notice(f"Variables that came back: {one_line(', '.join(returned), 200)}")
    if lost:
        shop.notes.append(VARIABLES_LOST.format(names=one_line(", ".join(lost), 200)))
        shop.bus.warn(shop.notes[-1])


def settle_cut_off_run(shop: Workshop, task: Task, run: StepRun) -> None:
    """Ask once whether to roll a cut-off run back and run it again, or to keep what it did."""
    present = shop.checkpoints.take()
    try:
        ours, theirs = split_changes(shop, run, present)
        listing = f"It changed: {one_line(', '.join(ours), 400)}." if ours else "It changed no file."
    except AgenticError:
        ours, theirs, listing = [], [], "Its checkpoint is gone, so what it changed cannot be taken back."
    if theirs:
        shop.notes.append(CHANGED_IN_PAUSE.format(changes=one_line(", ".join(theirs), 400)))
        shop.bus.notice(f"{shop.notes[-1]} (left alone)")
    shop.bus.emit("code", code=run.code)
    shop.bus.warn(f"This run was cut off. {listing}")
    again = shop.asker.confirm("Roll that back and run it again? (n keeps it and goes on)")
    if again is None:
        raise TaskPaused("a run was cut off, and only you can say whether to run it again; /resume in a terminal")
    if again and ours:
        CodeRunner(shop).restore(task, run.before, present, None, leave=theirs)
    if again:
        task.pending, shop.approved = run.code, run.code
    else:
        task.runs.append(run._replace(after=present, output=RUN_CUT_OFF, error="", cut_off=True, written=tuple(ours)))
        shop.undo_history.record(shop.turn_number, run.before, run.after or present)
    task.running = None
    shop.board.record(task)


def split_changes(shop: Workshop, run: StepRun, present: str) -> tuple[list[str], list[str]]:
    """Paths that the run may have changed, and paths that were written after it had ended."""
    changes = shop.checkpoints.changes(run.before, present)
    paths = [*changes.created, *changes.changed, *changes.deleted]
    if run.after:  # the program saw it end
        later = shop.checkpoints.changes(run.after, present)
        theirs = [path for path in paths if path in {*later.created, *later.changed, *later.deleted}]
    else:
        theirs = shop.checkpoints.written_after(present, paths, run.ended_ns)
    return [path for path in paths if path not in theirs], theirs


def note_end_of_worker(task: Task, stamp_ns: int, timeout: float) -> bool:
    """Fix when a cut-off run stopped writing. After a power cut there is no stamp, and its time limit stands in."""
    if not task.running or task.running.after or task.running.ended_ns:
        return False
    latest = min(task.running.started_ns + int(timeout * 1e9), time.time_ns())
    task.running = task.running._replace(ended_ns=stamp_ns if stamp_ns >= task.running.started_ns - 2e7 else latest)
    return True
