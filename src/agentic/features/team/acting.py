"""Acting as one of the user's agents: its model, its words, its lessons, and rights that only ever narrow."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from agentic.agents.work import Job, Outcome
from agentic.base.errors import UsageError
from agentic.base.events import EventBus
from agentic.base.text import one_line
from agentic.execution.functions import OutsideFunctions
from agentic.execution.python_exec import PythonExec
from agentic.features.team.agents import OwnAgent
from agentic.features.team.prompts import ACT_AS_AGENT, AGENT_ONLY_READS
from agentic.model.backend import Backend
from agentic.model.transcript import Transcript


def instructions_of(agent: OwnAgent, transcript: Transcript) -> str:
    if len(agent.instructions) > (room := transcript.chars(transcript.window // 3)):
        cause = f"@{agent.name} has {len(agent.instructions):,} characters of instructions, and {room:,} fit."
        raise UsageError(cause, "Shorten them, or raise num_ctx with /config.")
    return ACT_AS_AGENT.format(name=agent.name, instructions=agent.instructions)


@contextlib.contextmanager
def reading_only(tool: PythonExec, name: str, bus: EventBus) -> Iterator[None]:
    """A worker that cannot write, use the network, or call a function outside the sandbox."""

    def restart() -> None:
        if lost := tool.restart():
            bus.warn(f"Python restarted for the read-only @{name}. Gone: {one_line(', '.join(lost), 200)}")

    if not tool.sandbox().holds:
        remedy = "/allow says why. To use it all the same, take read-only out of its file."
        raise UsageError(f"@{name} is read-only, and no sandbox enforces that here.", remedy)
    policy, was_read_only, functions = tool.policy, tool.policy.read_only, tool.functions
    withheld = [grant for grant in policy.grants if grant.kind != "read"]
    try:
        policy.read_only, tool.functions = True, OutsideFunctions()
        policy.grants[:] = [grant for grant in policy.grants if grant.kind == "read"]
        restart()
        yield
    finally:
        policy.read_only, tool.functions = was_read_only, functions
        policy.grants += withheld
        restart()


class Acting:
    """Whose work a turn is doing. A step's agent acts within the task's, and keeps that one's limits."""

    def __init__(
        self, tool: PythonExec, transcript: Transcript, connect: Callable[[str], Backend], bus: EventBus
    ) -> None:
        self._tool, self._transcript, self._connect, self._bus = tool, transcript, connect, bus
        self._agents: list[OwnAgent] = []

    @property
    def name(self) -> str:
        return self._agents[-1].name if self._agents else ""

    @property
    def think(self) -> str:
        return next((agent.think for agent in reversed(self._agents) if agent.think), "")

    @property
    def only_reads(self) -> bool:
        return any(agent.read_only for agent in self._agents)

    @contextlib.contextmanager
    def role_of(self, agent: OwnAgent | None) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            if agent:
                self._take_on(agent, undo)
            yield

    def instruct(self, job: Job) -> Job:
        if not self._agents:
            return job
        words = instructions_of(self._agents[-1], self._transcript)
        return replace(job, hints=(*job.hints, f"{words}\n{AGENT_ONLY_READS}" if self.only_reads else words))

    def explain(self, outcome: Outcome) -> Outcome:
        """No grant would help an agent that only reads."""
        failure = outcome.attempt.failure
        if not (self.only_reads and failure and re.search("/allow (write|net)", failure.remedy)):
            return outcome
        failure = failure._replace(remedy=f"@{self.name} is read-only. Send the task without it.")
        return outcome._replace(attempt=replace(outcome.attempt, failure=failure))

    def _take_on(self, agent: OwnAgent, undo: contextlib.ExitStack) -> None:
        transcript = self._transcript
        if agent.model and agent.model != transcript.backend.info.name:
            undo.callback(setattr, transcript, "backend", transcript.backend)
            transcript.backend = self._connect(agent.model)
        instructions_of(agent, transcript)  # those that do not fit are refused before any work
        if agent.read_only and not self.only_reads:
            undo.enter_context(reading_only(self._tool, agent.name, self._bus))
        self._agents.append(agent)
        undo.callback(self._agents.pop)
        limits = [transcript.backend.info.name, "read-only"] if self.only_reads else [transcript.backend.info.name]
        self._bus.emit("phase", name=f"@{agent.name}", text=", ".join(limits))
