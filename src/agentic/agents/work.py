"""The values that the parts of a turn hand to each other."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from agentic.agents.thread import Thread
from agentic.model.backend import Message
from agentic.model.reply import BlockRule
from agentic.reading.excerpts import Excerpts
from agentic.session.task import Question, StepRun, span_of
from agentic.workspace.survey import Survey

IntentKind = Literal["talk", "answer", "change", "unstated"]
Checked = Literal["tests", "agreed", "none"]
RunFact = dict[str, Any]  # what the worker reports of a run; each has a "kind"
TableOutline = dict[str, Any]


class Intent(NamedTuple):
    """What the model takes a message to ask for. It is a guess: it opens the reply, and orders the attempts."""

    kind: IntentKind
    subject: str = ""  # table, text, files, code, chart or none; empty if the model did not say
    follows: bool = False  # it goes on with the thread
    has_parts: bool = False
    file: str = ""  # the model's guess
    needs_run: bool = False  # the user addressed the Coder, so this one is no guess
    reviews: bool = False  # or the Reviewer, whose reply runs nothing


@dataclass(frozen=True)
class Job:
    """One step of a task, with all that the model may be shown for it."""

    request: str  # the step in its own words
    text: str  # those, after the requests that they follow
    wording: str  # the step, as it is put in the conversation
    intent: Intent
    survey: Survey
    files: tuple[str, ...] = ()  # in focus; a folder ends in a slash
    named: tuple[str, ...] = ()  # those of them that the request names outright
    tables: tuple[TableOutline, ...] = ()  # of the files in focus
    other_tables: tuple[TableOutline, ...] = ()
    thread: Thread = Thread()
    attached: str = ""
    hints: tuple[str, ...] = ()  # lessons, outside functions and failing tests, for every approach
    test_failure: str | None = None  # what the tests printed beforehand; "" if they passed, None if they did not run
    excerpts: Excerpts = Excerpts()
    is_settled: bool = False  # the user has chosen its code from a question's options

    @property
    def open_requests(self) -> str:
        """The request, after those that it corrects. What was asked and done earlier neither excuses nor binds it."""
        topic = self.thread.topic if self.intent.follows else ()
        corrected = [step.request for step in itertools.takewhile(lambda step: not step.code, reversed(topic))]
        return "\n".join([*reversed(corrected), self.request])


class Approach(NamedTuple):
    """One way of putting a job to the model. With a front, that is apart from the conversation."""

    name: str
    task: str  # the last thing said
    facts: tuple[str, ...] = ()
    front: tuple[Message, ...] = ()  # the same bytes for every job, so that the server keeps them
    earlier: tuple[tuple[str, str], ...] = ()  # the thread's requests, each with its program
    opening: str = ""  # the reply's first words
    blocks: BlockRule = "any"
    to_python: Callable[[str], str] = str  # for a reply that is not a program, such as a query
    from_words: Callable[[str], str] | None = None  # the code in a reply that has no block
    only_selects: bool = False
    only_names_moves: bool = False
    is_brief: bool = False  # one statement or call, so a long reply has gone astray
    system: str = ""  # in the place of the conversation's own system prompt


class Finding(NamedTuple):
    """A fault fails the attempt. A loss stands if it was asked for. A doubt earns another attempt, then a question."""

    weight: Literal["fault", "loss", "doubt"]
    text: str
    noted: bool = False  # the result or the verdict's notes say it too
    lost: Literal["", "files", "a few rows"] = ""


class Verdict(NamedTuple):
    findings: tuple[Finding, ...] = ()
    tested: bool = False  # tests that the attempt did not write bear the change out
    notes: tuple[str, ...] = ()  # what was changed or lost, in plain words

    def text_of(self, *weights: str) -> str:
        return " ".join(finding.text for finding in self.findings if finding.weight in weights)


class Setback(NamedTuple):
    reason: str
    feedback: str = ""  # for the model; without any, a repair is not worth asking for
    final: bool = False  # another attempt would meet the same wall
    remedy: str = ""  # for the user
    missing: str = ""  # a column that the request needs, and the data lacks
    absent_cells: tuple[str, ...] = ()  # words of the user's that a query looked for, and no row has
    question: Question | None = None  # only the user can settle it


class Result(NamedTuple):
    """What some code gave, in the form in which it is shown and compared."""

    code: str = ""
    text: str = ""  # a value, an aligned table, or what changed
    account: tuple[str, ...] = ()  # how it was made
    rows: tuple[tuple[str, ...], ...] = ()  # its cells, without headings
    edited: tuple[tuple[str, bytes], ...] = ()  # the tables that it changed, as it left them
    moves: tuple[tuple[str, str], ...] = ()  # the files that it moved or deleted, if it did no more
    is_empty: bool = False  # it found nothing
    has_vote: bool = True
    speaks_for_itself: bool = True  # it is no stretch of text that code read out


@dataclass(frozen=True)
class Attempt:
    """One try at a job, from the same files as every other."""

    runs: tuple[StepRun, ...] = ()
    facts: tuple[RunFact, ...] = ()  # of the runs that ended cleanly
    verdict: Verdict = Verdict()
    result: Result | None = None
    failure: Setback | None = None
    setbacks: tuple[Setback, ...] = ()
    words: str = ""  # the answer, where it is the model's
    shown: bool = False  # the words were streamed
    cut_off: bool = False

    @property
    def doubt(self) -> str:
        return self.verdict.text_of("doubt")

    @property
    def lasting(self) -> list[str]:
        """What no rollback takes back."""
        effects = (run.lasting or ["had effects outside the workspace"] for run in self.runs if run.irreversible)
        return list(dict.fromkeys(effect for listed in effects for effect in listed))

    @property
    def span(self) -> tuple[str, str]:
        return span_of(self.runs)


class Outcome(NamedTuple):
    attempt: Attempt  # the best
    checked: Checked = "none"
    rivals: tuple[Result, ...] = ()  # other results, where none has a majority
    setbacks: tuple[Setback, ...] = ()  # of every attempt
    lasting: tuple[str, ...] = ()  # the same


class Conclusion(NamedTuple):
    """How a step or a task ended. It is paused when it has a question for the user."""

    status: Literal["done", "failed", "paused"]
    answer: str
    checked: Checked = "none"
    reason: str = ""  # why it is not done
    account: tuple[str, ...] = ()
    question: Question | None = None
    declined: bool = False
    final: bool = False  # another plan would meet the same wall
    shown: bool = False  # the answer was streamed
    preformatted: bool = False  # it is the program's text, and no Markdown
