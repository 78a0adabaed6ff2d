"""The values that the roles hand to each other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from agentic.agents.prompts import USER_CORRECTS
from agentic.model.backend import Message
from agentic.model.reply import BlockRule
from agentic.session.task import StepRun
from agentic.workspace.passages import Passage
from agentic.workspace.survey import Survey

ContractKind = Literal["talk", "answer", "change", "unstated"]
Checked = Literal["tests", "agreed", "none"]
WORKING_AID = "working"  # the one approach whose reply is words, from which the code is made


class Contract(NamedTuple):
    """What the model takes a message to ask for. It is a guess: it opens the reply, and orders the attempts."""

    kind: ContractKind
    files: tuple[str, ...] = ()  # those meant; a folder ends in a slash
    follows: bool = False  # it goes on from the message before
    needs_plan: bool = False
    needs_run: bool = False  # the user addressed the Coder, so this one is no guess
    reviews: bool = False  # or the Reviewer, whose reply runs nothing


class Sight(NamedTuple):
    """What was read for a job before the model was asked."""

    text: str = ""  # as the model is shown it
    passages: tuple[Passage, ...] = ()  # that an answer may cite
    gaps: tuple[str, ...] = ()  # what could not be read, and why
    remark: str = ""  # for the user
    in_words: bool = False  # the answer is to come from the text, with no code
    is_broad: bool = False  # the question is about all of it, so a sentence will not do


@dataclass(frozen=True)
class Job:
    """One step of a task."""

    question: str  # the step in its own words
    text: str  # those, with any that they follow or that the user added
    wording: str  # the step, as it is put to the model
    contract: Contract
    survey: Survey
    attached: str = ""
    hints: tuple[str, ...] = ()  # lessons, outside functions and failing tests, for every approach
    test_failure: str | None = None  # what the tests printed beforehand; "" if they passed, None if they did not run
    needs_words: bool = True  # False for a step of a plan
    sight: Sight = Sight()

    def with_correction(self, words: str) -> "Job":
        if not words:
            return self
        wording = f"{self.wording}\n{USER_CORRECTS.format(correction=words)}"
        return replace(self, text=f"{self.text}\n{words}", wording=wording, survey=self.survey._replace(missing=()))

    def with_guidance(self, words: str) -> "Job":
        """The user has turned the work down, so the Contract no longer holds."""
        return (
            replace(self.with_correction(words), contract=Contract("unstated", self.contract.files)) if words else self
        )


class Approach(NamedTuple):
    """One way of putting a job to the model."""

    name: str
    facts: tuple[str, ...] = ()
    example: str = ""
    request: str = ""
    opening: str = ""  # the reply's first words
    blocks: BlockRule = "any"
    to_python: Callable[[str], str] = str  # for a block that is not a program, such as a query


class Finding(NamedTuple):
    """A fault fails the attempt. A loss stands only if it was wanted. A doubt earns another attempt and a remark."""

    weight: Literal["fault", "loss", "doubt"]
    text: str
    noted: bool = False  # the verdict's notes say it too


class Verdict(NamedTuple):
    findings: tuple[Finding, ...] = ()
    tested: bool = False  # tests that the attempt did not write pass
    notes: tuple[str, ...] = ()  # what was changed or lost, in plain words

    def text_of(self, *weights: str) -> str:
        return " ".join(finding.text for finding in self.findings if finding.weight in weights)


class Setback(NamedTuple):
    reason: str
    feedback: str = ""  # for the model; without any, a repair is not worth asking for
    final: bool = False  # another attempt would meet the same wall
    remedy: str = ""  # for the user
    absent: bool = False  # the data lacks something that the user named


@dataclass(frozen=True)
class Attempt:
    """One try at a job, from the same files and the same prefix as every other."""

    runs: tuple[StepRun, ...] = ()
    messages: tuple[Message, ...] = ()  # the turn, as this attempt left it
    verdict: Verdict = Verdict()
    failure: Setback | None = None
    setbacks: tuple[Setback, ...] = ()
    guidance: str = ""  # what the user said on declining its code
    words: str = ""  # the answer
    is_working: bool = False  # the words came first, and its code has borne out their sums
    shown: bool = False  # the words were streamed
    cut_off: bool = False
    reworded: bool = False  # the model was asked for its answer again
    wordless: bool = False  # it had none that hold, so the result speaks for itself

    @property
    def has_ended(self) -> bool:
        return bool(self.failure or self.words or self.wordless)

    @property
    def has_result(self) -> bool:
        return bool(self.runs) and not (self.runs[-1].error or self.verdict.text_of("fault"))

    @property
    def is_sound(self) -> bool:
        return self.has_result and not self.verdict.text_of("doubt")

    @property
    def is_doubted_loss(self) -> bool:
        return bool(self.verdict.text_of("loss") and self.verdict.text_of("doubt"))

    @property
    def lasting(self) -> list[str]:
        """What no rollback takes back."""
        effects = (run.lasting or ["had effects outside the workspace"] for run in self.runs if run.irreversible)
        return list(dict.fromkeys(effect for listed in effects for effect in listed))

    @property
    def output(self) -> str:
        return self.runs[-1].printed if self.runs and not self.runs[-1].cut_off else ""

    @property
    def span(self) -> tuple[str, str]:
        return self.runs[0].before, self.runs[-1].after


class Outcome(NamedTuple):
    attempt: Attempt  # the one whose files are in the workspace
    checked: Checked = "none"
    rivals: tuple[Attempt, ...] = ()  # other results, where nothing settled the difference
    setbacks: tuple[Setback, ...] = ()  # of every attempt
    lasting: tuple[str, ...] = ()  # the same


class Conclusion(NamedTuple):
    """How a step or a task ended."""

    status: Literal["done", "failed", "paused"]
    answer: str
    checked: Checked = "none"
    reason: str = ""  # why it is not done
    remarks: tuple[str, ...] = ()
    doubted: bool = False  # a doubt or a rival result stands against it
    declined: bool = False
    final: bool = False  # another plan would meet the same wall
    shown: bool = False  # the answer was streamed
    cited: tuple[str, ...] = ()  # the files from whose text it was answered, with no code
