"""The runs that counted in a session, read from its journal."""

from typing import NamedTuple

from agentic.session.journal import Journal
from agentic.session.task import StepRun, Task


class DoneWork(NamedTuple):
    task: Task
    earlier: list[StepRun]  # of the tasks before it
    steps: list[list[StepRun]]  # its own: the attempt that stood, for each step


def last_done_work(journal: Journal) -> DoneWork | None:
    """The latest task that is done and ran code. A step's last record holds the attempt that stood."""
    tasks: dict[str, Task] = {}
    runs: dict[tuple[str, int], list[StepRun]] = {}
    for task in map(Task.from_record, journal.read("task")):
        tasks.pop(task.id, None)
        tasks[task.id] = task
        if step := task.step_with("in_progress"):
            runs.pop((task.id, step.id), None)
            runs[task.id, step.id] = task.runs
    for task in reversed(tasks.values()):
        own = [(task.id, step.id) for step in task.steps if step.status == "completed" and runs.get((task.id, step.id))]
        if task.status == "done" and own:
            order = list(runs)
            own.sort(key=order.index)
            earlier = [run for key in order[: order.index(own[0])] if key[0] != task.id for run in runs[key]]
            return DoneWork(task, earlier, [runs[key] for key in own])
    return None
