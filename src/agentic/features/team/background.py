"""Tasks that run while the user goes on typing. They take the workspace in turn, and the user's own work waits."""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from agentic.app.agent import Agent
from agentic.base.errors import AgenticError, Stopped, UsageError
from agentic.base.events import Event, EventBus
from agentic.base.text import head_and_tail, one_line
from agentic.features.team.background_agent import BackgroundAgent
from agentic.features.team.questions import QUESTION_POLL_SECONDS, HeldQuestions
from agentic.session.task import Task
from agentic.session.turn import EVIDENCE_WORDS, Turn

MAX_BACKGROUND_TASKS = 20


@dataclass
class BackgroundTask:
    id: str
    goal: str
    state: str = "queued"  # then what it is doing, and at last its status
    has_begun: bool = False  # it has asked the model, or run code
    stop: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    changed: dict[str, None] = field(default_factory=dict)  # paths, in order
    checked: str = "none"
    result: tuple[Turn, Task] | None = None


class BackgroundTasks:
    """Its public methods are for the main thread, which alone writes to the user's session."""

    def __init__(self, users: Agent) -> None:
        self._users, self._bus = users, users.bus
        self.listed: list[BackgroundTask] = []  # not yet handed over
        self._ever: set[str] = set()
        self._agent: BackgroundAgent | None = None
        self._questions = HeldQuestions(users.asker, users.gate, self._announce_question, self._nobody_will_answer)
        self._giving_way = self._attended = False

    @property
    def current(self) -> BackgroundTask | None:
        return next((task for task in self.listed if not task.ended.is_set()), None)

    @property
    def busy(self) -> bool:
        return self.current is not None

    def has_had(self, task_id: str) -> bool:
        return task_id in self._ever

    def is_passing(self, session_id: str) -> bool:
        return self._agent is not None and self._agent.session.id == session_id

    def state_of(self, task: BackgroundTask) -> str:
        waits = task is self.current and self._questions.one_waits
        return f"waits for you: /tasks resume {task.id}" if waits else task.state

    def start(self, query: str, attached: str, images: tuple[str, ...]) -> BackgroundTask:
        if len(self.listed) >= MAX_BACKGROUND_TASKS:
            raise UsageError(f"{MAX_BACKGROUND_TASKS} tasks are in the background.", "/tasks wait waits for them.")
        self._users.agents.addressed(query)  # a fault in the agent's file is told now
        task = BackgroundTask(Task(query).id, query)
        return self._queue(task, lambda agent: agent.ask(query, attached, images, task_id=task.id))

    def resume(self, paused: Task, correction: str) -> None:
        """Move a paused task of the user's session here, and ask at once what it has to ask before it goes on."""
        board = self._users.opened.board
        self._users.check_resumable(paused)
        board.take_edits(paused)
        self._helper().opened.board.add(paused)
        board.save(replace(paused, status="dropped"))  # it comes back, and must not be in two places after a crash
        task = BackgroundTask(paused.id, paused.goal)
        self._attended = True
        self._queue(task, lambda agent: agent.resume(paused, correction))
        self._attend(lambda: task.has_begun or task.ended.is_set())

    def answer(self) -> bool:
        """Ask the question that waits. False if there is none."""
        if not (task := self.current) or not self._questions.one_waits:
            return False
        self._bus.notice(f"For the background task {task.id}, {one_line(task.goal, 60)}")
        self._questions.put_to_the_user()
        return True

    def wait(self) -> None:
        """Until all have ended, asking their questions as they come."""
        self._attend(lambda: not self.busy)
        self.collect()

    def stop(self, task: BackgroundTask) -> None:
        task.stop.set()
        if task is self.current:
            task.ended.wait()
            self.collect()

    def revoke_grants(self) -> None:
        if self._agent:
            self._agent.revoke_grants()

    def make_way(self) -> bool:
        """Wait until the workspace is free. A task that has a question pauses. True if anything was handed over."""
        if task := self.current:
            self._bus.notice(f"Waiting for the background task {task.id}, which has the workspace.")
            self._bus.emit("waiting", label="waiting")
        try:
            self._giving_way = True
            while task := self.current:
                task.ended.wait(QUESTION_POLL_SECONDS)
        finally:
            self._giving_way = False
        return self.collect()

    def close(self) -> None:
        for task in self.listed:
            task.stop.set()
        for task in self.listed:
            task.ended.wait()
        self.collect()

    def collect(self) -> bool:
        """Once all have ended, hand them over to the user's session. False if there was nothing to hand over."""
        if self.busy or not self._agent:
            return False
        agent, self._agent, tasks, self.listed = self._agent, None, self.listed, []
        handed_over = False
        try:
            for task in tasks:
                if task.result:
                    agent.hand_over(*task.result)
            agent.hand_over_variables()
            handed_over = True
        finally:  # after a fault its session stays, so that nothing is lost
            agent.opened.close(discard=handed_over)
        self._users.transcript.history = self._users.memory.history()
        return True

    def _helper(self) -> BackgroundAgent:
        if not self._agent:
            self._users.connect()
            self._users.prepare_tools()
            self._agent = BackgroundAgent(self._users, EventBus(self._hear), self._questions)
        return self._agent

    def _queue(self, task: BackgroundTask, do: Callable[[Agent], Turn]) -> BackgroundTask:
        agent, before = self._helper(), self.listed[-1:]

        def run() -> None:
            for earlier in before:
                earlier.ended.wait()
            try:
                self._carry_out(agent, task, do)
            finally:
                task.ended.set()

        self.listed.append(task)
        self._ever.add(task.id)
        threading.Thread(target=run, name="background", daemon=True).start()
        return task

    def _carry_out(self, agent: BackgroundAgent, task: BackgroundTask, do: Callable[[Agent], Turn]) -> None:
        agent.stop, agent.last_turn, task.state, fault = task.stop, None, "running", ""
        try:
            with contextlib.suppress(Stopped), agent.opened.changing(now=False):
                do(agent)
        except Exception as error:  # no error boundary stands above this thread
            fault = str(error) if isinstance(error, AgenticError | OSError) else f"Internal error: {error!r}."
        turn, record = agent.last_turn, agent.opened.board.latest
        if record and record.id == task.id:
            if not (turn and turn.number):  # it broke off before it was journalled
                turn = Turn(task.goal, fault, "paused", agent.session.state.turns + 1)
                agent.session.add_turns(turn)
                record.status, record.reason = "paused", fault
            task.result = turn, record
        task.state = turn.status if turn else "failed"
        self._report(task, turn, fault)

    def _report(self, task: BackgroundTask, turn: Turn | None, fault: str) -> None:
        evidence = f", {EVIDENCE_WORDS[task.checked]}" if turn and turn.runs and turn.status == "done" else ""
        lines = [f"Background task {task.id} ({one_line(task.goal, 50)}): {task.state}{evidence}"]
        lines.append(head_and_tail(turn.answer, 4000) if turn else fault)
        if turn and turn.account:
            lines.append(turn.account)
        if task.state == "paused":
            lines.append(f"/tasks resume {task.id} goes on with it in the background.")
        if task.changed:
            lines.append(f"Its code touched: {one_line(', '.join(task.changed), 300)}")
        self._bus.emit("notice", text="\n".join(lines), level="info" if task.state == "done" else "warning")

    def _hear(self, event: Event) -> None:
        if not (task := self.current):
            return
        data = event.data
        if event.kind == "waiting":
            task.has_begun = True
        elif event.kind == "step" and data["status"] == "in_progress":
            task.state = f"running step {data['number']} of {data['total']}"
        elif event.kind == "changes":
            task.changed.update(dict.fromkeys([*data["created"], *data["changed"], *data["deleted"]]))
        elif event.kind == "answer":
            task.checked = data["checked"]
        elif event.kind == "notice" and data["level"] == "warning":
            self._bus.warn(f"Background task {task.id}: {data['text']}")

    def _attend(self, enough: Callable[[], bool]) -> None:
        try:
            self._attended = True
            self._bus.emit("waiting", label="waiting")
            while not enough():
                if not self.answer() and (task := self.current):
                    task.ended.wait(QUESTION_POLL_SECONDS)
        finally:
            self._attended = False

    def _announce_question(self) -> None:
        if (task := self.current) and not self._attended:
            self._bus.warn(f"Background task {task.id} {self.state_of(task)}")

    def _nobody_will_answer(self) -> bool:
        task = self.current
        return self._giving_way or not task or task.stop.is_set()


def background_of(agent: Agent) -> BackgroundTasks:
    if not isinstance(agent.background, BackgroundTasks):
        agent.background = BackgroundTasks(agent)
    return agent.background
