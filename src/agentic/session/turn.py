"""One exchange, as the journal keeps it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, TypeVar

from agentic.model.backend import Message
from agentic.session.journal import Record

TurnStatus = Literal["done", "failed", "paused"]
EVIDENCE_WORDS = {"tests": "tests pass", "agreed": "two attempts agree", "none": "not cross-checked"}
Journalled = TypeVar("Journalled")


def from_fields(kind: type[Journalled], record: Record) -> Journalled:
    """A dataclass, from a record that another version may have written with other fields."""
    return kind(**{key: value for key, value in record.items() if key in vars(kind)["__dataclass_fields__"]})


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


class CodeRun(NamedTuple):
    code: str
    output: str
    error: str = ""  # the exception's line; empty when the run succeeded
    kept: bool = True  # False once it was rolled back


class WorkDone(NamedTuple):
    """One step of a turn, as later messages may go on from it."""

    request: str
    code: str = ""  # empty if none stood
    written: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    kind: str = ""  # answer or change
    subject: str = ""
    follows: bool = False  # it went on from the step before
    read_nothing: bool = False  # then `read` holds the files that were in focus


@dataclass
class Turn:
    query: str  # the user's own words, without attachments
    answer: str = ""
    status: TurnStatus = "done"
    number: int = 0
    time: str = field(default_factory=timestamp)
    route: str = ""  # the query's type
    model: str = ""
    checked: bool = False  # code ran, and passed the Reviewer's checks
    steers: bool = False  # the message corrects, follows up or answers within a task, so it states no fact
    problems: list[str] = field(default_factory=list)  # what the checks found on the way
    runs: list[CodeRun] = field(default_factory=list)
    work: list[WorkDone] = field(default_factory=list)
    account: str = ""  # how the answer was made
    messages: list[Message] = field(default_factory=list)  # as sent and received, less memory's preamble
    memory: Record = field(default_factory=dict)  # memory's own notes, such as what it recalled, by reference

    def to_record(self) -> Record:
        # Pictures are too large for the journal: they last for one turn.
        return {"type": "turn", **vars(self), "messages": [message[:2] for message in self.messages]}

    @classmethod
    def from_record(cls, record: Record) -> "Turn":
        turn = from_fields(cls, record)
        turn.runs = [CodeRun(*run) for run in record.get("runs", ())]
        turn.work = [WorkDone(*step) for step in record.get("work", ())]
        turn.messages = [Message(*message) for message in record.get("messages", ())]
        return turn
