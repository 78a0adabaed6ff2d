"""The agent that works in the background: in a passing session of its own, with the rights of the user's session."""

import threading
from collections.abc import Callable
from dataclasses import replace

from agentic.agents.runner import WORKER_STATE_FILE
from agentic.agents.thread import Thread
from agentic.app.agent import Agent
from agentic.base.errors import Stopped
from agentic.base.events import Approval, Asker, EventBus
from agentic.base.files import storing, write_atomic
from agentic.execution.approval import ApprovalGate
from agentic.execution.policy import Grant
from agentic.features.team.stopping import StoppableBackend, raise_if_stopped
from agentic.model.backend import Backend, Message
from agentic.session.session import Session
from agentic.session.task import Task
from agentic.session.turn import Turn


class BackgroundGate(ApprovalGate):
    """Code runs unasked only while the user's session is under /yolo with no count."""

    def __init__(
        self,
        users: ApprovalGate,
        bus: EventBus,
        asker: Asker,
        confined: Callable[[], bool],
        prepare: Callable[[], None],
    ) -> None:
        """`prepare` is called between an approval and its run."""
        super().__init__(bus, asker, confined)
        self._users, self._prepare = users, prepare

    @property
    def asks(self) -> bool:
        return self._users.mode != "yolo" or not self._confined()

    @property
    def mode(self) -> str:
        return "approve" if self.asks else "yolo"

    def decide(self, code: str, always_ask: bool = False) -> Approval:
        approval = self._asker.approve(code) if self.asks or always_ask else Approval("yes", code)
        self._prepare()
        return approval


def copy_variables(source: Session, target: Session) -> None:
    if (path := source.folder / WORKER_STATE_FILE).is_file():
        with storing(path):
            write_atomic(target.folder / WORKER_STATE_FILE, path.read_bytes())


class BackgroundAgent(Agent):
    """It learns nothing itself. Its session outlives it only after a crash, and then holds its task for /resume."""

    def __init__(self, users: Agent, bus: EventBus, asker: Asker) -> None:
        self._users, self._users_thread = users, users.thread()
        self.stop = threading.Event()  # the current task's
        policy = replace(users.tool.policy, grants=list(users.tool.policy.grants))
        options = replace(users.options, resume=None, yolo=False, policy=policy, learn=False, ephemeral=False)
        super().__init__(users.home, users.config, bus, asker, options)
        self._inherited, self._revoked = list(policy.grants), list[Grant]()
        self.gate = BackgroundGate(
            users.gate, bus, asker, lambda: not policy.enabled or self.tool.sandbox().holds, self._drop_revoked_grants
        )
        self.tool.functions, self.tool.rules.input_folder = users.tool.functions, users.tool.rules.input_folder
        self.tool.outside_text = users.tool.outside_text  # each sees what the other has read
        self.tool.check_for_stop = self._check_for_stop
        copy_variables(users.session, self.session)
        self.opened.variables_restored = False
        self.opened.takes_back_paused_work = False  # that is handed over
        self.connect().front += self._recent_talk()

    def hand_over(self, turn: Turn, task: Task) -> None:
        """Make a turn the user's session's own: in its history, its tasks and its /undo."""
        theirs = self._users.opened
        theirs.undo_history.take_over(self.undo_history, turn.number, theirs.session.state.turns + 1)
        theirs.memory.close_turn(replace(turn, memory={}))
        theirs.board.add(task)
        theirs.board.save(task)

    def hand_over_variables(self) -> None:
        """The user's session has run no code meanwhile, so these are the newer."""
        if self.session.state.tool_calls:
            copy_variables(self.session, self._users.session)
            self._users.tool.restore_state(self._users.session.folder / WORKER_STATE_FILE)
        for _ in range(self.session.state.tool_calls):  # they count towards max_tool_calls
            self._users.session.record("run", sync=False)

    def revoke_grants(self) -> None:
        """For the main thread. The inherited ones are named too, as a read-only agent may be withholding them."""
        self._revoked = [*self._inherited, *self.tool.policy.grants]

    def _has_revoked_grant(self) -> bool:
        """By identity, so that a grant which the user gives the task anew holds."""
        return any(grant is revoked for grant in self.tool.policy.grants for revoked in self._revoked)

    def _drop_revoked_grants(self) -> None:
        if self._has_revoked_grant():
            self.tool.policy.grants.clear()
            self.tool.restart()

    def _check_for_stop(self) -> None:
        """A running process cannot lose a right, so its code is stopped."""
        raise_if_stopped(self.stop)
        if self._has_revoked_grant():
            raise Stopped("/allow none took back a grant that its code was running with")

    def _recent_talk(self) -> list[Message]:
        """So that a task can refer to it. While all of it fits, the two share the server's cached prefix."""
        talk = self._users.memory.history()
        while talk and (self.transcript.tokens(talk) > self.transcript.window // 3 or talk[0].role != "user"):
            del talk[0]
        return talk

    def thread(self) -> Thread:
        """It goes on from the user's, as that was when the queue began."""
        return self._users_thread.extended(*super().thread().steps)

    def _just_paused(self) -> Task | None:
        """A queued task never takes up one that has paused before it."""
        return None

    def _first_session(self) -> Session:
        session = Session.create(self.home, str(self._users.workspace))
        session.record("session", sync=False, archived=True)  # or --resume would take it for the latest
        return session

    def connect_model(self, model: str = "") -> Backend:
        return StoppableBackend(super().connect_model(model) if model else self._users.backend, lambda: self.stop)

    def _connect_mcp(self) -> None:
        """It calls the functions of the user's session."""
