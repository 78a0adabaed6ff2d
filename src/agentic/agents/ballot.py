"""The attempts that passed the plain checks, and which of them agree."""

import re
import zlib
from typing import NamedTuple

from agentic.agents.aids.doubts import Doubt
from agentic.agents.grounding import numbers_in
from agentic.agents.loop import AgenticLoop
from agentic.agents.workshop import Attempt, Job
from agentic.execution.checkpoints.store import Checkpoints
from agentic.model.backend import Message


class Candidate(NamedTuple):
    loop: AgenticLoop
    messages: list[Message]
    outcome: object  # equal for attempts that agree
    doubt: Doubt
    needs: int  # the votes that it takes to stand, its own included


def outcome_of(checkpoints: Checkpoints, job: Job, attempt: Attempt) -> object:
    """The files' contents, apart from code, which is never the same twice; else the values printed."""
    if changes := checkpoints.changes(*attempt.span):
        data = [name for name in [*changes.created, *changes.changed] if not name.endswith(".py")]
        contents = [zlib.crc32(b"".join((checkpoints.read(attempt.span[1], name) or b"").split())) for name in data]
        return changes.created, changes.changed, changes.deleted, contents
    output = attempt.runs[-1].printed
    if job.query and job.query.question.picks:  # one query gives the winner's figure too, and another does not
        return [line.partition(", ")[0] for line in output.split("\n")]
    numbers = {round(number, 2) for number in numbers_in(output) - numbers_in(job.intent.text) or numbers_in(output)}
    return numbers or set(re.findall(r"\w+", output.strip().rpartition(":")[2].lower()))


class Ballot:
    def __init__(self) -> None:
        self.candidates: list[Candidate] = []

    def votes(self, candidate: Candidate) -> int:
        return sum(other.outcome == candidate.outcome for other in self.candidates)

    def stands(self, candidate: Candidate) -> bool:
        return self.votes(candidate) >= candidate.needs

    def leader(self) -> Candidate:
        def merit(one: Candidate) -> tuple[int, ...]:
            return not one.doubt.grave, self.stands(one), not one.doubt.text, self.votes(one), one.loop.attempt.worked

        return max(self.candidates, key=merit)
