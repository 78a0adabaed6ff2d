"""Acting as one of the user's agents: its model, its words, its lessons, and rights that only ever narrow."""

import contextlib
from collections.abc import Callable, Iterator

from agentic.app.own_agents import AgentFolder, OwnAgent
from agentic.base.errors import UsageError
from agentic.base.events import EventBus
from agentic.base.text import one_line
from agentic.execution.functions import OutsideFunctions
from agentic.execution.python_exec import PythonExec
from agentic.model.backend import Backend
from agentic.model.transcript import Transcript

# It may stay in the conversation, where later messages are not meant to obey it.
ACT_AS_AGENT = "For this message only, you are {name}. Your instructions:\n{instructions}"
AGENT_ONLY_READS = "You may read files, but not change them."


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
        self, folder: AgentFolder, tool: PythonExec, transcript: Transcript, connect: Callable[[str], Backend]
    ) -> None:
        self._folder, bus = folder, transcript.bus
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

    def descriptions(self) -> dict[str, str]:
        return {agent.name: agent.description for agent in self._folder.usable()}

    def addressed(self, text: str) -> tuple[str, str]:
        agent, rest = self._folder.addressed(text)
        return agent.name if agent else "", rest

    @contextlib.contextmanager
    def role_of(self, name: str) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            if name:
                self._take_on(self._folder.named(name), undo)
            yield

    def instructions(self) -> str:
        words = instructions_of(self._agents[-1], self._transcript) if self._agents else ""
        return f"{words}\n{AGENT_ONLY_READS}" if self.only_reads else words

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
