"""What a turn is given to work with. The app supplies it."""

import contextlib
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from agentic.agents.packages import Packages
from agentic.base.config import Config
from agentic.base.events import Asker, EventBus
from agentic.execution.approval import ApprovalGate
from agentic.execution.checkpoints.lock import WorkspaceLock
from agentic.execution.checkpoints.store import Checkpoints
from agentic.execution.checkpoints.undo import UndoHistory
from agentic.execution.python_exec import PythonExec
from agentic.memory.manager import MemoryManager
from agentic.model.backend import Backend
from agentic.session.board import TaskBoard
from agentic.session.session import Session
from agentic.workspace.index import WorkspaceIndex

SkipWatch = Callable[[threading.Event], contextlib.AbstractContextManager[object]]  # sets the event on a key


class SessionParts(Protocol):
    session: Session
    tool: PythonExec
    index: WorkspaceIndex
    checkpoints: Checkpoints
    lock: WorkspaceLock
    undo_history: UndoHistory
    packages: Packages
    board: TaskBoard
    memory: MemoryManager

    def changing(self, now: bool = True) -> contextlib.AbstractContextManager[None]: ...

    def warn_once(self, text: str) -> None: ...

    def record_for_undo(self, before: str, after: str, written: Iterable[str] | None = None) -> None: ...


class Actor(Protocol):
    """Whose work a turn is doing: the Coder's, or that of one of the user's own agents."""

    @property
    def name(self) -> str: ...

    @property
    def think(self) -> str: ...

    @property
    def only_reads(self) -> bool: ...

    def instructions(self) -> str: ...

    def descriptions(self) -> dict[str, str]: ...

    def addressed(self, text: str) -> tuple[str, str]:
        """The agent that a text begins with, if any, and the rest."""

    def role_of(self, name: str) -> contextlib.AbstractContextManager[None]: ...


@dataclass(frozen=True)
class TurnSettings:
    config: Config
    bus: EventBus
    asker: Asker
    gate: ApprovalGate
    actor: Actor
    connect: Callable[[str], Backend]
    claim_workspace: Callable[[], bool]  # waits for background tasks; True if there were any
    watch_for_skip: SkipWatch | None
    deadline: float  # on the monotonic clock
    guided: bool
    vary: bool  # /retry: do not draw the same reply again
    until: str
