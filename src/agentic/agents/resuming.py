"""Taking up a paused task, so that nothing is lost and nothing is done twice."""

import contextlib

from agentic.agents.open_session import OpenSession
from agentic.agents.prompts import (
    CHANGED_IN_PAUSE,
    RESUMED_STEP,
    RESUMING,
    RUN_CUT_OFF,
    USER_NOTES,
    VARIABLES_LOST,
)
from agentic.agents.runner import WORKER_STATE_FILE, CodeRunner
from agentic.base.errors import AgenticError
from agentic.base.events import Asker, EventBus
from agentic.base.text import one_line
from agentic.execution.checkpoints.store import Checkpoints
from agentic.session.task import StepRun, Task, TaskPaused


def take_up(runner: CodeRunner, opened: OpenSession, bus: EventBus, asker: Asker) -> list[str]:
    """Put the plan and the workspace in order before the task goes on. Returns what the model has to be told."""
    task = runner.task
    in_progress = task.step_with("in_progress")
    words = in_progress.text if in_progress else ""
    opened.board.take_edits(task)
    notes = progress_notes(task, opened.board.notes())
    if task.running:
        notes += settle_cut_off_run(runner, task.running, opened, bus, asker)
    elif task.undoing:
        runner.roll_back()
    elif task.checkpoint:
        notes += point_out_changes(opened.checkpoints, task.checkpoint, bus)
    for step in task.steps:
        step.status = "pending" if step.status == "blocked" else step.status
    if in_progress and (task.next_step() is not in_progress or in_progress.text != words):
        task.runs, task.pending = [], ""  # they were for a step that the user has changed
    task.planned = task.planned or len(task.steps) > 1
    task.status, task.reason = "in_progress", ""
    return notes


def progress_notes(task: Task, users_notes: str) -> list[str]:
    completed = [step for step in task.steps if step.status == "completed"]
    notes = [RESUMING.format(goal=task.goal)]
    notes += [RESUMED_STEP.format(text=step.text, result=step.result).strip() for step in completed]
    return [*notes, USER_NOTES.format(notes=users_notes)] if users_notes else notes


def point_out_changes(checkpoints: Checkpoints, since: str, bus: EventBus) -> list[str]:
    with contextlib.suppress(AgenticError):  # the checkpoint was collected, or is on another machine
        if changes := checkpoints.changes(since, checkpoints.take()):
            note = CHANGED_IN_PAUSE.format(changes=changes.line())
            bus.notice(note)
            return [note]
    return []


def restore_variables(opened: OpenSession, bus: EventBus) -> list[str]:
    returned, lost = opened.tool.restore_state(opened.session.folder / WORKER_STATE_FILE)
    if returned:
        bus.notice(f"Variables that came back: {one_line(', '.join(returned), 200)}")
    if not lost:
        return []
    note = VARIABLES_LOST.format(names=one_line(", ".join(lost), 200))
    bus.warn(note)
    return [note]


def settle_cut_off_run(runner: CodeRunner, run: StepRun, opened: OpenSession, bus: EventBus, asker: Asker) -> list[str]:
    """Ask once whether to roll a cut-off run back and run it again, or to keep what it did."""
    task, present = runner.task, opened.checkpoints.take()
    try:
        ours, theirs = split_changes(opened.checkpoints, run, present)
        listing = f"It changed: {one_line(', '.join(ours), 400)}." if ours else "It changed no file."
    except AgenticError:
        ours, theirs, listing = [], [], "Its checkpoint is gone, so what it changed cannot be taken back."
    notes = [CHANGED_IN_PAUSE.format(changes=one_line(", ".join(theirs), 400))] if theirs else []
    for note in notes:
        bus.notice(f"{note} (left alone)")
    bus.emit("code", code=run.code)
    bus.warn(f"This run was cut off. {listing}")
    again = asker.confirm("Roll that back and run it again? (n keeps it and goes on)")
    if again is None:
        raise TaskPaused("a run was cut off, and only you can say whether to run it again; /resume in a terminal")
    if again and ours:
        runner.restore(run.before, present, None, leave=theirs)
    if again:
        runner.approve_once(run.code)
    else:
        task.runs.append(run._replace(after=present, output=RUN_CUT_OFF, error="", cut_off=True, written=tuple(ours)))
        opened.record_for_undo(run.before, run.after or present)
    task.running = None
    opened.board.record(task)
    return notes


def split_changes(checkpoints: Checkpoints, run: StepRun, present: str) -> tuple[list[str], list[str]]:
    """Paths that the run may have changed, and paths that were written after it had ended."""
    changes = checkpoints.changes(run.before, present)
    paths = [*changes.created, *changes.changed, *changes.deleted]
    if run.after:  # the program saw it end
        later = checkpoints.changes(run.after, present)
        theirs = [path for path in paths if path in {*later.created, *later.changed, *later.deleted}]
    else:
        theirs = checkpoints.written_after(present, paths, run.ended_ns)
    return [path for path in paths if path not in theirs], theirs
