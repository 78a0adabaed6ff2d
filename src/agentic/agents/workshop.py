"""What the roles share while they work on one task."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from agentic.agents.aids.queries import DataQuery
from agentic.agents.aids.starter import Starter
from agentic.agents.intent import Intent
from agentic.agents.reinforcement import ReinforcementTracker
from agentic.agents.survey import Survey, survey_workspace
from agentic.base.config import Config
from agentic.base.events import Asker, EventBus
from agentic.execution.approval import ApprovalGate
from agentic.execution.checkpoints.store import Checkpoints
from agentic.execution.checkpoints.undo import UndoHistory
from agentic.execution.python_exec import PythonExec
from agentic.memory.manager import MemoryManager
from agentic.model.backend import Backend, Message, ThinkEffort
from agentic.model.transcript import Transcript
from agentic.session.board import TaskBoard
from agentic.session.session import Session
from agentic.session.task import Step, StepRun, Task
from agentic.session.turn import Turn

SMALL_MODEL_BILLIONS = 3


def switched_off(part: str) -> bool:
    """Lets the benchmark measure what a part buys."""
    return part in os.environ.get("AGENTIC_CHAT_WITHOUT", "").split(",")


@dataclass
class Workshop:
    config: Config
    bus: EventBus
    asker: Asker
    session: Session
    board: TaskBoard
    memory: MemoryManager
    tool: PythonExec
    checkpoints: Checkpoints
    undo_history: UndoHistory
    gate: ApprovalGate
    tracker: ReinforcementTracker
    transcript: Transcript
    turn: Turn
    guided: bool = False
    vary: bool = False  # /retry: do not draw the same reply again
    notes: list[str] = field(default_factory=list)  # for the model, in the next user message
    images: tuple[str, ...] = ()
    remarks: list[str] = field(default_factory=list)  # for the user, in the answer
    questions_asked: int = 0
    deadline: float = math.inf  # of --timeout, on the monotonic clock
    fall_back: Callable[[], Backend] | None = None  # connects the fallback model
    approved: str = ""  # code that the user has just agreed to run again
    warned: set[str] = field(default_factory=set)

    @property
    def turn_number(self) -> int:
        return self.session.state.turns + 1

    @property
    def workspace(self) -> Path:
        return self.session.workspace

    @property
    def small_model(self) -> bool:
        """Such a model does not explore in several runs, and seldom mends its own code."""
        return 0 < self.transcript.backend.info.billions < SMALL_MODEL_BILLIONS

    @property
    def may_branch(self) -> bool:
        return self.transcript.backend.info.rewinds_cheaply

    def survey(self, text: str) -> Survey:
        budget = min(self.transcript.chars(self.transcript.window // 4), 6000)
        return survey_workspace(self.workspace, text, self.tool.can_read, budget, self.tool.describe_file)

    def unseen(self, survey: Survey) -> list[str]:
        """The survey's facts that the transcript does not hold yet."""
        said = [message.content for message in self.transcript.messages if message.role == "user"]
        facts = [] if switched_off("facts") else survey.sections.values()
        return [fact for fact in facts if fact and not any(fact in text for text in said)]

    def say(self, *parts: str) -> None:
        """Speak as the user, after whatever the model has yet to be told. Two messages in a row become one."""
        turn = self.transcript.turn
        earlier = turn.pop() if turn and turn[-1].role == "user" else Message("user", "", self.images)
        self.transcript.say("\n\n".join(filter(None, [earlier.content, *self.notes, *parts])), earlier.images)
        self.notes.clear()
        self.images = ()

    def warn_once(self, text: str) -> None:
        if text not in self.warned:
            self.warned.add(text)
            self.bus.warn(text)

    def report_changes(self, before: str, after: str) -> None:
        """Show what a run did to files, and let /undo take it back."""
        if changes := self.checkpoints.changes(before, after):
            self.undo_history.record(self.turn_number, before, after)
            lists = {"created": changes.created, "changed": changes.changed, "deleted": changes.deleted}
            self.bus.emit("changes", text=changes.line(), **lists)
        for alarm in self.checkpoints.alarms(before, after):
            self.bus.warn(alarm)

    def ask_user(self, question: str) -> str | None:
        """Ask for something essential, two rounds at most. None when no answer is to be had."""
        self.questions_asked += 1
        return (self.asker.ask(question) or "").strip() or None if self.questions_asked <= 2 else None


@dataclass
class Job:
    """One step of a task, as the Coder and the Reviewer see it."""

    task: Task
    step: Step
    intent: Intent
    survey: Survey
    must_run: bool  # an answer without code cannot be right
    module: str = ""  # the Python file that a block of bare definitions is meant for
    suspects: list[str] = field(default_factory=list)  # modules that the failing tests ran through
    tests: list[str] = field(default_factory=list)
    example: str = ""  # the worked example, as the model is given it
    example_code: str = ""
    starter: Starter = field(default_factory=Starter)
    query: DataQuery | None = None  # the task as a question for SQL
    example_parts: dict[str, str] = field(default_factory=dict)  # by name, the pattern that each leaves in code
    script: bool = False  # the module is a script that has to run to its end
    absences: list[str] = field(default_factory=list)  # one for each run that wanted a column which is not there
    replies: int = 0

    def take_guidance(self, guidance: str) -> None:
        """The user has changed their mind in words that we cannot weigh, so the first words no longer bind."""
        text = f"{self.intent.text}\n{guidance}"
        self.intent = self.intent._replace(text=text, wanted=[], edits=False, asks_value=False, may_remove=True)
        self.module, self.query, self.script, self.example_parts = "", None, False, {}


@dataclass
class Attempt:
    """One try at a job, from the same checkpoint and the same prefix as every other."""

    temperature: float | None
    think: ThinkEffort = "off"
    patience: int = 2  # setbacks that end it
    runs: list[StepRun] = field(default_factory=list)  # the task's own list, while this attempt is the current one
    setbacks: list[str] = field(default_factory=list)
    problem: str = ""  # why it failed
    hopeless: bool = False  # another attempt would meet the same wall
    harmful: bool = False  # what it did to files is not to be left there
    declined: bool = False
    steered: bool = False  # the user declined code, with guidance
    worked: bool = False  # its code came from a working in words
    answer: str = ""
    shown: bool = False  # the answer has been streamed
    tested: tuple[int, str] = (0, "")  # after how many runs the tests last ran, and what they found

    @property
    def output(self) -> str:
        return "\n".join(run.printed for run in self.runs if not run.error)

    @property
    def span(self) -> tuple[str, str]:
        return self.runs[0].before, self.runs[-1].after
