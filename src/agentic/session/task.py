"""A task: its steps, and how far the current one got. All of it is journalled, so it can go on in another process."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from agentic.session.journal import Record
from agentic.session.turn import from_fields, timestamp

StepStatus = Literal["pending", "in_progress", "completed", "blocked"]
JOURNALLED_OUTPUT_CHARS = 2000


class TaskPaused(Exception):
    """The task cannot go on now, but can later. The message says why."""


@dataclass
class Step:
    id: int
    text: str
    status: StepStatus = "pending"
    needs: list[int] = field(default_factory=list)
    result: str = ""  # what it found, or why it is blocked
    stands_for: str = ""  # further demands that it has to meet: a failed step's, or the user's corrections


def without_notes(output: str) -> str:
    """Less what the worker and its helpers add to it."""
    return re.sub(r"(?m)^(?:Note on .+: .*\.|\[Stopped[ ,].*\]|Loading .*: \d+%)$\n?", "", output).strip()


class StepRun(NamedTuple):
    """A run of code, between two checkpoints."""

    code: str
    before: str
    after: str = ""
    output: str = ""
    error: str = ""
    written: tuple[str, ...] = ()  # paths that the worker is known to have written
    spawned: bool = False
    irreversible: bool = False
    started_ns: int = 0
    ended_ns: int = 0  # only for a run that the program did not live to see end
    cut_off: bool = False
    lasting: tuple[str, ...] = ()  # in plain words, what no rollback takes back
    watched: bool = False  # `written` is complete, so any other change is someone else's

    @property
    def printed(self) -> str:
        return without_notes(self.output)


def span_of(runs: Sequence[StepRun]) -> tuple[str, str]:
    """The checkpoints around their changes. Until the first of those, any change is someone else's."""
    return next((run for run in runs if run.before != run.after), runs[-1]).before, runs[-1].after


class Option(NamedTuple):
    """One answer to a question."""

    label: str
    # Go on, with its code if it has any; keep what has run; undo the turn before, and go on; or leave the step undone.
    action: Literal["run", "keep", "undo", "stop"]
    code: str = ""
    was_approved: bool = False
    reading: tuple[str, ...] = ()  # a file, a topic and the reading of it that this stands for


class Question(NamedTuple):
    text: str
    options: tuple[Option, ...] = ()


@dataclass
class Task:
    goal: str
    id: str = field(default_factory=lambda: "t" + os.urandom(2).hex())
    status: Literal["in_progress", "paused", "done", "failed", "dropped"] = "in_progress"
    reason: str = ""  # why it paused or failed
    kind: str = "code"  # the query's type
    contract: str = ""  # talk, answer or change, if the model said which
    subject: str = ""  # what it is about, if the model said
    files: list[str] = field(default_factory=list)  # those meant
    needs_run: bool = False  # the user addressed the Coder
    agent: str = ""  # one of the user's own, to whom it was addressed
    attached: str = ""
    follows: str = ""  # the earlier request that this one varies, as "now only for March" does
    steps: list[Step] = field(default_factory=list)
    to_plan: bool = False  # the Planner has it, and has not finished
    planned: bool = False  # False when the goal is its own one step
    in_parts: bool = False  # its steps are the parts of one message
    edited: bool = False  # the user has changed the plan
    created: str = field(default_factory=timestamp)
    updated: str = field(default_factory=timestamp)
    runs: list[StepRun] = field(default_factory=list)  # of the current attempt at the current step
    pending: str = ""  # code that waits for approval
    question: Question | None = None  # that waits for the user
    running: StepRun | None = None  # code that began and was not seen to end
    undoing: bool = False  # `runs` are being rolled back
    standing: list[str] = field(default_factory=list)  # what the last rollback left of its runs, until code runs again
    checkpoint: str = ""  # the workspace as the task last saw it
    variables: dict[str, str] = field(default_factory=dict)
    until: str = ""  # the user's shell command, which has to exit 0

    def step_with(self, *statuses: StepStatus) -> Step | None:
        return next((step for step in self.steps if step.status in statuses), None)

    def next_step(self) -> Step | None:
        """The first unfinished step that waits for no other."""
        unfinished = {step.id for step in self.steps if step.status != "completed"}
        open_steps = (step for step in self.steps if step.status in ("pending", "in_progress"))
        return next((step for step in open_steps if not unfinished.intersection(step.needs)), None)

    def next_id(self) -> int:
        return 1 + max((step.id for step in self.steps), default=0)

    def progress(self) -> str:
        return f"{sum(step.status == 'completed' for step in self.steps)} of {len(self.steps)} steps done"

    def to_record(self) -> Record:
        runs = [run._replace(output=run.output[-JOURNALLED_OUTPUT_CHARS:]) for run in self.runs]
        return {**vars(self), "steps": [dict(vars(step)) for step in self.steps], "runs": runs}

    @classmethod
    def from_record(cls, record: Record) -> "Task":
        task = from_fields(cls, record)
        task.steps = [from_fields(Step, step) for step in record["steps"]]
        task.runs = [StepRun(*run) for run in record["runs"]]
        task.running = StepRun(*record["running"]) if record["running"] else None
        if task.question:
            text, options = record["question"]
            task.question = Question(text, tuple(Option(*option) for option in options))
        return task
