"""An open session with all that belongs to it: its memory, its tasks, its worker and its checkpoints."""

import contextlib
import shutil
import time
from collections.abc import Iterable, Iterator

from agentic.agents.packages import Packages
from agentic.agents.subagent import SUBAGENT_ROLES, RoleMemory
from agentic.base.config import Config
from agentic.base.errors import AgenticError, StorageError, UsageError
from agentic.base.events import Asker, EventBus, Unattended
from agentic.base.home import PRIVATE_PROJECT, Home
from agentic.execution.checkpoints.lock import WorkspaceLock
from agentic.execution.checkpoints.store import Checkpoints
from agentic.execution.checkpoints.undo import UndoHistory
from agentic.execution.outside_text import OutsideText
from agentic.execution.policy import SandboxPolicy
from agentic.execution.python_exec import PythonExec
from agentic.memory.finder import Embedder
from agentic.memory.manager import MemoryManager
from agentic.session.board import TaskBoard
from agentic.session.session import Session
from agentic.session.task import Task
from agentic.workspace.index import WorkspaceIndex

WORKER_ENDED_FILE = ".worker_ended"  # touched once the worker is dead, also when the program died first


class OpenSession:
    def __init__(
        self,
        session: Session,
        home: Home,
        config: Config,
        bus: EventBus,
        asker: Asker | None,
        policy: SandboxPolicy,
        learn: bool,
        embed: Embedder,
    ) -> None:
        self.session, self._bus = session, bus
        if session.project == PRIVATE_PROJECT:
            home.folder(home.sessions.name, session.id, session.workspace.name)
        elif not session.workspace.is_dir():
            raise UsageError(f"This session's workspace, {session.workspace}, is gone.", "Name one with --workspace.")
        self.tool = PythonExec(session.workspace, home, config, bus, policy, session.folder / "input")
        self.tool.end_stamp = session.folder / WORKER_ENDED_FILE
        self.tool.outside_text = OutsideText(session.folder)
        self.index = WorkspaceIndex(self.tool, lambda: (session.state.turns, session.state.tool_calls))
        self.checkpoints = Checkpoints(home, session.workspace, config, bus)
        self.lock = WorkspaceLock(self.checkpoints.workspace, bus, lambda: self.tool.check_for_stop())
        self.undo_history = UndoHistory(self.checkpoints, session.id)
        self.packages = Packages(self.tool, bus, asker)
        self.board = TaskBoard(session)
        self.memory = MemoryManager(session, home, config, bus, learn=learn, embed=embed)
        self._warned = {""}
        self.has_had_a_turn = False
        self.takes_back_paused_work = home.ephemeral  # as it closes
        self.variables_restored = not session.state.tool_calls
        for role in SUBAGENT_ROLES:
            if not (lessons := RoleMemory(session.folder, role)).path.exists():
                lessons.write(lessons.read())
        self._date_cut_off_runs(config)
        self.report_kept_aside()
        self._as_opened = self._fingerprint() if not session.state.turns and not session.state.tasks else None

    @contextlib.contextmanager
    def changing(self, now: bool = True) -> Iterator[None]:
        """Keep other processes from changing the workspace. Wait for a background task before entering.

        Without `now`, that begins only if code in the block changes a file. It pauses for an approval that comes
        while there is nothing to roll back.
        """
        with self.lock.scope():
            if now and not self.tool.policy.read_only:
                self.lock.acquire()
            yield

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._bus.warn(text)

    def record_for_undo(self, before: str, after: str, written: Iterable[str] | None = None) -> None:
        self.undo_history.record(self.session.state.turns + 1, before, after, written)

    def drop_variables(self) -> None:
        """End the worker. The next turn brings back what is saved, as after a restart."""
        self.tool.close()
        self.variables_restored = not self.session.state.tool_calls

    def delete_other(self, session: Session) -> None:
        """With all that it taught, and the checkpoints of a private workspace."""
        self.memory.erase_session(session)
        if session.project == PRIVATE_PROJECT:
            self.checkpoints.erase_workspace(session.workspace)
        session.delete()

    def report_kept_aside(self) -> None:
        while self.session.kept_aside:
            self._bus.warn(f"A file of this session was unreadable. It is kept as {self.session.kept_aside.pop()}")

    def close(self, discard: bool = False) -> None:
        """A session in which nothing happened is not worth keeping."""
        self.index.close()
        self.tool.close()
        if self.takes_back_paused_work:
            self._take_back_paused_work()
        self.checkpoints.close()
        unused = self._as_opened is not None and self._as_opened == self._fingerprint()
        try:
            self.memory.close()
            if discard or unused:
                self._rescue_files()
                self.session.delete()
            else:
                self.session.close()
        except StorageError as error:
            self._bus.warn(str(error))

    def _take_back_paused_work(self) -> None:
        """Nobody agreed to what the unfinished step did, and its checkpoints are about to go."""
        runs = [run for task in self.board.unfinished() for run in (*task.runs, task.running) if run and run.after]
        for run in sorted(runs, key=lambda run: run.started_ns, reverse=True):
            try:
                if self.checkpoints.changes(run.before, run.after):
                    with self.changing():
                        known = None if run.watched else frozenset(run.written)
                        restored = self.checkpoints.rollback(run.before, run.after, known, Unattended())
                    if restored.reverted or restored.kept:
                        self._bus.warn(
                            f"This session is not kept, so its paused step is taken back: {restored.line()}."
                        )
            except AgenticError as error:
                self._bus.warn(f"The paused step could not be taken back. {error}")

    def _rescue_files(self) -> None:
        if self.session.private_files():
            import tempfile

            kept = shutil.move(self.session.workspace, tempfile.mkdtemp(prefix="agentic-chat-"))
            self._bus.warn(f"The session is not kept. The files that it made are in {kept}")

    def _fingerprint(self) -> object:
        with contextlib.suppress(OSError):
            files = [self.session.journal.path, *sorted(self.session.folder.glob("*.md"))]
            return [(path.name, path.read_bytes()) for path in files], self.session.private_files()
        return object()

    def _date_cut_off_runs(self, config: Config) -> None:
        """Read the dead worker's stamp now, before a new worker can leave its own."""
        stamp = self.session.folder / WORKER_ENDED_FILE
        stamp_ns = stamp.stat().st_mtime_ns if stamp.exists() else 0
        for task in self.board.unfinished():
            if note_end_of_worker(task, stamp_ns, config.python_exec_timeout):
                self.board.record(task)


def note_end_of_worker(task: Task, stamp_ns: int, timeout: float) -> bool:
    """Fix when a cut-off run stopped writing. After a power cut there is no stamp, and its time limit stands in."""
    if not task.running or task.running.after or task.running.ended_ns:
        return False
    latest = min(task.running.started_ns + int(timeout * 1e9), time.time_ns())
    task.running = task.running._replace(ended_ns=stamp_ns if stamp_ns >= task.running.started_ns - 2e7 else latest)
    return True
