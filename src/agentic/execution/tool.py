"""What a run of python_exec gives back."""

from dataclasses import dataclass, field
from typing import Any

from agentic.execution.policy import Grant

MAX_LASTING_EFFECTS = 20


@dataclass
class ToolResult:
    """The outcome of one run."""

    ok: bool
    output: str = ""  # for the model: head and tail within the limit, traceback included
    error: str = ""  # one line, such as "KeyError: 'x'"
    hint: str = ""  # one sentence drawn from the real state
    seconds: float = 0.0
    timed_out: bool = False
    interrupted: bool = False
    restarted: bool = False  # the worker died, and its variables with it
    written: frozenset[str] = frozenset()  # workspace paths that it is known to have written, moved or removed
    spawned: bool = False  # it started processes
    refused: list[Grant] = field(default_factory=list)  # grants that would have let it through
    guarded: tuple[str, ...] = ()  # what has no copy, and it was kept from changing
    variables: dict[str, str] = field(default_factory=dict)  # name -> short description
    lasting: tuple[str, ...] = ()  # its effects outside the checkpoints, such as "used the network"
    watched: bool = False  # the kernel showed each write of each process, so a change outside `written` is another's
    shared: bool = False  # it would be `watched`, had someone else not saved a file that it wrote
    facts: tuple[dict[str, Any], ...] = ()  # what the helpers read, matched and doubted; each has a "kind"

    @property
    def irreversible(self) -> bool:
        return bool(self.lasting)

    @property
    def accounted_for(self) -> bool:
        """Whether a change outside `written` is likely to be someone else's."""
        return self.watched or self.shared or not self.spawned

    def add_lasting(self, *effects: str) -> None:
        self.lasting = tuple(dict.fromkeys((*self.lasting, *effects)))[:MAX_LASTING_EFFECTS]
