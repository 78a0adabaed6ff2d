"""The agent as the terminal and the Python API see it. It prints nothing."""

import contextlib
import math
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from agentic.agents.aids.fronts import QUERY_FRONT
from agentic.agents.brief import surveyor_for
from agentic.agents.focus import tables_in_reach
from agentic.agents.orchestrator import intent_warm_up, listing_with_columns
from agentic.agents.parts import SkipWatch, TurnSettings
from agentic.agents.prompts import SYSTEM_PROMPT
from agentic.agents.reinforcement import ReinforcementTracker, outcome_reward
from agentic.agents.resuming import restore_variables
from agentic.agents.thread import Thread, read_thread
from agentic.agents.turn import TurnWork
from agentic.agents.work import Conclusion
from agentic.app.acting import Acting
from agentic.app.open_session import OpenSession
from agentic.app.own_agents import AgentFolder
from agentic.app.turn_record import TurnRecord
from agentic.base.config import Config
from agentic.base.errors import AgenticError, Cancelled, ModelUnavailable, UsageError
from agentic.base.events import Asker, EventBus
from agentic.base.home import PRIVATE_PROJECT, Home, choose_workspace
from agentic.base.text import count_of, one_line
from agentic.execution.approval import ApprovalGate
from agentic.execution.checkpoints.store import Checkpoints
from agentic.execution.checkpoints.undo import UndoHistory
from agentic.execution.mcp import connect_mcp_servers
from agentic.execution.policy import SandboxPolicy
from agentic.execution.python_exec import PythonExec
from agentic.memory.asking.model import MemoryModel, learn_without_delay
from agentic.memory.manager import MemoryManager
from agentic.model.backend import Backend, Message
from agentic.model.connect import connect_model
from agentic.model.dialogue import Dialogue
from agentic.model.transcript import Transcript
from agentic.session.catalog import PausedTask, find_session, paused_tasks
from agentic.session.session import Session
from agentic.session.task import Task
from agentic.session.turn import Turn

IDLE_DELAY_SECONDS = 0.2  # a prompt that the server has begun to read cannot be called back, so see if input is waiting


@dataclass
class Options:
    workspace: Path | None = None
    resume: str | None = None  # "" is the project's latest session
    yolo: bool = False
    policy: SandboxPolicy = field(default_factory=SandboxPolicy)
    agree: bool = False
    record: Path | None = None
    replay: Path | None = None
    learn: bool = True
    ephemeral: bool = False
    resumable: bool = True  # False if the session ends with its only turn, and is not kept
    unattended: bool = False
    deadline: float = math.inf
    until: str = ""  # a command that has to pass
    schema: dict[str, Any] | None = None  # of the answer


class BackgroundWork(Protocol):
    """What the agent knows of /bg."""

    @property
    def busy(self) -> bool: ...

    def has_had(self, task_id: str) -> bool: ...

    def is_passing(self, session_id: str) -> bool: ...

    def collect(self) -> bool: ...

    def make_way(self) -> bool: ...

    def close(self) -> None: ...


class Agent:
    def __init__(self, home: Home, config: Config, bus: EventBus, asker: Asker, options: Options) -> None:
        self.home, self.config, self.bus, self.asker, self.options = home, config, bus, asker, options
        self.gate = ApprovalGate(bus, asker, lambda: not options.policy.enabled or self.tool.sandbox().holds)
        self.tracker = ReinforcementTracker(home.memory / ".reinforcement.json", options.learn)
        self.agents = AgentFolder(home)
        self.background: BackgroundWork | None = None
        self.guided = False
        self.watch_for_skip: SkipWatch | None = None
        self.last_turn: Turn | None = None
        self._transcript: Transcript | None = None
        self._notes: list[str] = []
        self._last_request: tuple[str, str, tuple[str, ...]] | None = None
        self._upkeep: tuple[threading.Thread, threading.Event] | None = None
        self._mcp: contextlib.ExitStack | None = None
        self.opened = self._open(self._first_session())
        if options.yolo:
            self.gate.allow_at_start()

    @property
    def session(self) -> Session:
        return self.opened.session

    @property
    def workspace(self) -> Path:
        return self.session.workspace

    @property
    def memory(self) -> MemoryManager:
        return self.opened.memory

    @property
    def tool(self) -> PythonExec:
        return self.opened.tool

    @property
    def checkpoints(self) -> Checkpoints:
        return self.opened.checkpoints

    @property
    def undo_history(self) -> UndoHistory:
        return self.opened.undo_history

    @property
    def connected(self) -> bool:
        return self._transcript is not None

    @property
    def transcript(self) -> Transcript:
        return self.connect()

    @property
    def backend(self) -> Backend:
        return self.transcript.backend

    def connect(self) -> Transcript:
        if self._transcript is None:
            self._transcript = Transcript(self.connect_model(), self.bus, [Message("system", SYSTEM_PROMPT)])
            self._transcript.rebase(self.memory.history())
        return self._transcript

    def ask(
        self, query: str, attached: str = "", images: tuple[str, ...] = (), vary: bool = False, task_id: str = ""
    ) -> Turn:
        """One whole turn. A message that follows up a task which has just paused goes on with that task."""
        self._last_request = query, attached, images
        paused = None if vary else self._just_paused()
        return self._turn(query, lambda work: work.handle(query, attached, paused, task_id=task_id), images, vary)

    def plan(self, query: str) -> Turn:
        return self._turn(query, lambda work: work.handle(query, "", None, plan_only=True))

    def other_turn(self, query: str, do: Callable[[TurnWork], Conclusion], images: tuple[str, ...]) -> Turn:
        """A turn that is no task, so it is neither retried nor rewarded."""
        self._last_request, self.tracker.used = None, set()
        return self._turn(query, do, images)

    def thread(self) -> Thread:
        return read_thread(self.memory.recent_turns())

    def resume(self, task: Task, correction: str = "") -> Turn:
        self.claim_workspace()
        self.check_resumable(task)
        return self._turn(f"{task.goal}\n{correction}".strip(), lambda work: work.resume(task, correction))

    def check_resumable(self, task: Task) -> None:
        if task.agent:
            self.agents.named(task.agent)
        if not self.opened.board.checklist(task):
            remedy = f"/rebuild brings them back, and /tasks drop {task.id} ends the task."
            raise UsageError(f"PLAN.md lists no step for {task.id}.", remedy)

    def retry(self) -> Turn:
        """Ask the last message again, for another reply."""
        last = next(self.session.journal.backwards("turn"), None)
        if not self._last_request and not last:
            raise UsageError("There is nothing to retry.", "Send a message first.")
        self.memory.drop_last_turn()
        return self.ask(*(self._last_request or (str(last and last["query"]), "", ())), vary=True)

    def forget_last_turn(self) -> None:
        """After /forget, these would still hold the words."""
        self.last_turn = self._last_request = self.opened.board.latest = None

    def tell_model(self, text: str) -> None:
        self._notes.append(text)

    def note_undo(self, text: str) -> None:
        self.tell_model(text)
        self.tracker.reward(0)

    def idle(self) -> None:
        """While the user types: the first checkpoint, memory's upkeep, and reading the prompt ahead."""
        self.wake()
        if self.background and self.background.busy:  # it has the workspace, and the server's cache
            return
        self.checkpoints.prime()
        if self._transcript:
            cancel = threading.Event()
            self._upkeep = threading.Thread(target=self._keep_up, args=(cancel,), daemon=True), cancel
            self._upkeep[0].start()

    def wake(self) -> None:
        if self._upkeep:
            self._upkeep[1].set()
            self._upkeep[0].join()
            self._upkeep = None
        if self.background:
            self.background.collect()

    def claim_workspace(self) -> bool:
        """Wait until no background task has it. True if one has ended since the last look."""
        return self.background is not None and self.background.make_way()

    def prepare_tools(self) -> None:
        """Give code its outside functions, and its variables from before."""
        self._connect_mcp()
        if not self.opened.variables_restored:
            self.opened.variables_restored = True
            self._notes += restore_variables(self.opened, self.bus)

    def input_folder(self) -> Path:
        return self.tool.input_folder()

    def attachment_budget(self) -> int:
        return self.transcript.chars(self.transcript.window // 3)

    def describe_file(self, path: str | Path) -> str:
        return self.tool.describe_file(path, min(self.attachment_budget() // 3, 1200))

    def paused_in_project(self) -> list[PausedTask]:
        found = paused_tasks(self.home, self.session.project)
        return [one for one in found if not (self.background and self.background.is_passing(one.folder.name))]

    def paused_line(self) -> str:
        tasks = [paused.task for paused in self.paused_in_project()]
        named = ", ".join(f'{task.id} "{one_line(task.goal, 40)}"' for task in tasks[:3])
        named += ", ..." if len(tasks) > 3 else ""
        return f"{count_of(len(tasks), 'paused task')}: {named}. /resume goes on." if tasks else ""

    def switch_model(self, name: str) -> None:
        self.transcript.backend = self.connect_model(name)
        self.config.model = name

    def switch_workspace(self, path: Path | str) -> None:
        """A project is a workspace, so another workspace means another session."""
        self.switch_session(Session.create(self.home, str(choose_workspace(self.home, path))))

    def switch_session(self, session: Session) -> None:
        self.wake()
        try:
            self.claim_workspace()
        except KeyboardInterrupt:
            session.close()
            raise
        self._learn()
        earlier, self.opened = self.opened, self._open(session)
        self.opened.tool.functions = earlier.tool.functions
        earlier.close(discard=self.options.ephemeral and self.options.resume is None)
        self._notes, self._last_request, self.tracker.used = [], None, set()
        if self._transcript:
            self._transcript.rebase(self.memory.history())

    def apply_setting(self, key: str) -> None:
        """Most settings are read when they are needed. These are not."""
        if key in ("model", "host", "api", "num_ctx") and self._transcript:
            self._transcript.backend = self.connect_model()
        elif key in ("python", "worker_memory_mb", "worker_file_mb"):
            self.tool.restart()

    def close(self) -> None:
        self.wake()
        try:
            if self.background:
                self.background.close()
            if not isinstance(sys.exc_info()[1], KeyboardInterrupt):
                self._learn()
        finally:
            if self._mcp:
                self._mcp.close()
            self.opened.close(discard=self.options.ephemeral and self.options.resume is None)

    def _learn(self) -> None:
        if self._transcript:
            learn_without_delay(self.memory, self._transcript, self.options.deadline)

    def _just_paused(self) -> Task | None:
        """The task of the last turn, if that paused it."""
        last, task = next(self.session.journal.backwards("turn"), {}), self.opened.board.last_recorded()
        if not task or (self.background and self.background.has_had(task.id)):
            return None  # a line that was typed for something else must not take it up
        return task if task.status == last.get("status") == "paused" else None

    def _first_session(self) -> Session:
        options = self.options
        project = str(options.workspace or choose_workspace(self.home, None) or PRIVATE_PROJECT)
        if options.resume is None:
            return Session.create(self.home, project)
        session = Session(find_session(self.home, project, options.resume))
        if options.workspace and session.project != PRIVATE_PROJECT and not session.workspace.is_dir():
            session.record("session", project=project)  # it comes from another machine, or its folder has moved
        elif options.workspace and session.project != project:
            self.bus.warn(f"A session keeps its workspace: {session.workspace}")
        return session

    def _open(self, session: Session) -> OpenSession:
        try:
            options = self.options
            asker = None if options.unattended else self.asker
            return OpenSession(
                session, self.home, self.config, self.bus, asker, options.policy, options.learn, self._embed
            )
        except BaseException:
            session.close() if session.state.turns or session.state.tasks else session.delete()
            raise

    def connect_model(self, model: str = "") -> Backend:
        files = {"record": self.options.record, "replay": self.options.replay}
        return connect_model(
            self.config, self.home, self.bus, self.asker, agree=self.options.agree, model=model, **files
        )

    def _embed(self, texts: Sequence[str]) -> list[list[float]]:
        return self.backend.embed(self.config.embedding_model, texts)

    def _turn(
        self, query: str, do: Callable[[TurnWork], Conclusion], images: tuple[str, ...] = (), vary: bool = False
    ) -> Turn:
        self.wake()
        self.tool.start()
        turn = Turn(query, model=self._model_name())
        self._prepare_session()
        actor = Acting(self.agents, self.tool, self.transcript, self.connect_model)
        settings = TurnSettings(
            self.config, self.bus, self.asker, self.gate, actor,
            self.connect_model, self.claim_workspace, self.watch_for_skip, self.options.deadline, self.guided, vary,
            self.options.until,
        )  # fmt: skip
        dialogue = Dialogue(self.transcript, self._notes, images)
        work = TurnWork(turn, self.thread, self.opened, dialogue, self.tracker, settings)
        record = TurnRecord(turn, self.opened, self.transcript, self.config, self.bus, self.options.resumable)
        backend = self.backend
        try:
            conclusion = record.drive(work, do, self.options.schema)
        finally:
            self.last_turn = turn if turn.answer or work.task else self.last_turn
            self.transcript.backend = backend  # the fallback model has one task only
            self.opened.report_kept_aside()
        if work.task and work.task.status != "paused" and not conclusion.declined:
            self.tracker.reward(outcome_reward(turn.status == "done", record.seconds))
        return turn

    def _model_name(self) -> str:
        """With no server there is no turn, but a script that waits for an answer event still gets one."""
        try:
            return self.backend.info.name
        except ModelUnavailable:
            figures = dict.fromkeys(("seconds", "model_calls", "tokens_per_second", "window_used"), 0)
            self.bus.emit(
                "answer",
                text="",
                account="",
                options=[],
                preformatted=False,
                status="failed",
                checked="none",
                session=self.session.id,
                streamed=True,
                **figures,
            )
            raise

    def _connect_mcp(self) -> None:
        if self._mcp is None:
            self._mcp = contextlib.ExitStack()
            self._mcp.callback(connect_mcp_servers(self.config, self.home, self.bus, self.asker, self.tool).close)

    def _prepare_session(self) -> None:
        self.prepare_tools()
        if not self.opened.has_had_a_turn:
            self.opened.has_had_a_turn = True
            self._learn()

    def _keep_up(self, cancel: threading.Event) -> None:
        if cancel.wait(IDLE_DELAY_SECONDS):
            return
        with contextlib.suppress(Cancelled, AgenticError):  # it stays owed, and the next turn reports a lost server
            self.transcript.rebase(self.memory.history())
            self.memory.upkeep(MemoryModel(self.transcript, cancel))
            self.transcript.rebase(self.memory.history())
            if not (self.options.record or self.options.replay):
                self._read_ahead(cancel)

    def _read_ahead(self, cancel: threading.Event) -> None:
        """The fronts that the next message is likeliest to need. An older server keeps only the last."""
        transcript, thread = self.transcript, self.thread()
        clues = surveyor_for(self.opened, transcript).clues_in("")
        transcript.warm(intent_warm_up(thread, listing_with_columns(clues, self.tool), transcript.info), cancel)
        if transcript.info.rewinds_cheaply and transcript.info.is_small and tables_in_reach(clues.paths):
            transcript.warm([*QUERY_FRONT.messages(), Message("user", "Table")], cancel)
