"""Taking up a paused task, so that nothing is lost and nothing is done twice."""

import contextlib
from typing import NamedTuple

from agentic.agents.parts import SessionParts
from agentic.agents.prompts import (
    CHANGED_IN_PAUSE,
    RESUMED_STEP,
    RESUMING,
    RUN_CUT_OFF,
    USER_NOTES,
    VARIABLES_LOST,
)
from agentic.agents.runner import WORKER_STATE_FILE, CodeRunner, work_that_stands
from agentic.base.errors import AgenticError
from agentic.base.events import Asker, EventBus
from agentic.base.text import one_line
from agentic.execution.checkpoints.snapshot import name_paths, shown_paths
from agentic.execution.checkpoints.store import Checkpoints
from agentic.execution.effects import effects_of_cut_off_run
from agentic.session.task import StepRun, Task, TaskPaused


class CutOffRun(NamedTuple):
    """What has happened since a run that was cut off began."""

    run: StepRun  # with what is known of its effects
    ours: list[str]  # paths that it may have changed
    theirs: list[str]  # paths that someone else changed
    unsure: list[str]  # those of `theirs` that it may have changed first


def take_up(runner: CodeRunner, opened: SessionParts, bus: EventBus, asker: Asker) -> list[str]:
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
    confirm_repeat(task, asker)
    for step in task.steps:
        step.status = "pending" if step.status == "blocked" else step.status
    if in_progress and (task.next_step() is not in_progress or in_progress.text != words):
        task.runs, task.pending = [], ""  # they were for a step that the user has changed
    task.planned = task.planned or len(task.steps) > 1
    task.status, task.reason = "in_progress", ""
    return notes


def confirm_repeat(task: Task, asker: Asker) -> None:
    """The step starts afresh, as its last attempt was rolled back. What that left standing would happen twice."""
    if task.standing:
        effects = ", and ".join(task.standing[:3])
        if not asker.confirm(f"The last attempt {effects}. That cannot be rolled back. Try again anyway?"):
            raise TaskPaused(f"the last attempt {effects}, and another may do that twice")
        task.standing = []


def progress_notes(task: Task, users_notes: str) -> list[str]:
    completed = [step for step in task.steps if step.status == "completed"]
    notes = [RESUMING.format(goal=task.goal)] if task.planned or not task.question else []  # a reply may replace it
    notes += [RESUMED_STEP.format(text=step.text, result=step.result).strip() for step in completed]
    return [*notes, USER_NOTES.format(notes=users_notes)] if users_notes else notes


def point_out_changes(checkpoints: Checkpoints, since: str, bus: EventBus) -> list[str]:
    with contextlib.suppress(AgenticError):  # the checkpoint was collected, or is on another machine
        if changes := checkpoints.changes(since, checkpoints.take()):
            note = CHANGED_IN_PAUSE.format(changes=changes.line())
            bus.notice(note)
            return [note]
    return []


def restore_variables(opened: SessionParts, bus: EventBus) -> list[str]:
    returned, lost = opened.tool.restore_state(opened.session.folder / WORKER_STATE_FILE)
    if returned:
        bus.notice(f"Variables that came back: {one_line(', '.join(returned), 200)}")
    if not lost:
        return []
    note = VARIABLES_LOST.format(names=one_line(", ".join(lost), 200))
    bus.warn(note)
    return [note]


def settle_cut_off_run(
    runner: CodeRunner, run: StepRun, opened: SessionParts, bus: EventBus, asker: Asker
) -> list[str]:
    """Ask once whether to roll a cut-off run back and run it again, or to keep what it did."""
    task, checkpoints, present = runner.task, opened.checkpoints, opened.checkpoints.take()
    try:
        run, ours, theirs, unsure = examine_cut_off_run(opened, run, present)
        snapshots = checkpoints.snapshot(run.before), checkpoints.snapshot(present)
        changed, left = (name_paths(shown_paths(paths, *snapshots), 20) for paths in (ours, theirs))
        listing = f"It changed: {changed}." if ours else "It changed no file that can be rolled back."
    except AgenticError:
        ours, theirs, unsure, left = [], [], [], ""
        listing = "Its checkpoint is gone, so what it changed cannot be taken back."
    notes = [CHANGED_IN_PAUSE.format(changes=left)] if left else []
    for note in notes:
        bus.notice(f"{note} (left alone)")
    bus.emit("code", code=run.code)
    bus.warn(f"This run was cut off. {listing}")
    if run.lasting:
        bus.warn(f"It {', and '.join(run.lasting[:3])}. That stands, and another run may do it twice.")
    again = asker.confirm("Roll that back and run it again? (n keeps it and goes on)")
    if again is None:
        raise TaskPaused("a run was cut off, and only you can say whether to run it again; /resume in a terminal")
    # With what it may have written before the user did, so that /undo can ask, and lead back to the state before it.
    after = checkpoints.only_written(run.before, present, [*ours, *unsure]) if ours or unsure else present
    if (ours or unsure) and not run.after:  # else it was recorded as it ended
        opened.record_for_undo(run.before, after, ours)
    if again:
        restored = runner.restore(run.before, present, None, leave=theirs) if ours else None
        if restored and (restored.unfinished or (work_that_stands(restored, run) and not run.lasting)):
            raise TaskPaused("the run that was cut off could not be rolled back; /resume asks again")
        runner.approve_once(run.code)
    else:
        task.runs.append(run._replace(after=after, output=RUN_CUT_OFF, error="", cut_off=True, written=tuple(ours)))
    task.running = None
    opened.board.record(task)
    return notes


def examine_cut_off_run(opened: SessionParts, run: StepRun, present: str) -> CutOffRun:
    checkpoints = opened.checkpoints
    paths = checkpoints.differences(run.before, present)
    if run.after:  # the program saw it end
        later, end = set(checkpoints.differences(run.after, present)), run.after
    else:
        later, end = set(checkpoints.written_after(present, paths, run.ended_ns)), present
        log = effects_of_cut_off_run(opened.tool.end_stamp, checkpoints.workspace, run.started_ns, run.ended_ns)
        lasting = (*log.lasting, *checkpoints.lasting(run.before, present, log.written))
        run = run._replace(written=tuple(log.written), watched=log.whole, lasting=lasting)
    others = set(checkpoints.unexplained(run.before, end, run.written)) if run.watched else set()
    folders = {path for path, entry in checkpoints.snapshot(present).entries.items() if entry.is_folder}
    if run.watched or run.after:
        both = (later & set(checkpoints.differences(run.before, end))) - others - folders
        shown = shown_paths(both, checkpoints.snapshot(present))
        run = run._replace(
            lasting=(*run.lasting, *(f"changed {name_paths([path])}, as have you since" for path in shown))
        )
    theirs = [path for path in paths if path in later or path in others]
    ours = sorted(set(paths).difference(theirs))
    return CutOffRun(
        run._replace(irreversible=run.irreversible or bool(run.lasting)), ours, theirs, sorted(later - others)
    )
