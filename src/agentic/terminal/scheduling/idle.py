"""An open chat ticks while it is idle, and tells of each job that ends, whoever ran it."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator

from agentic.app.agent import Agent
from agentic.base.errors import AgenticError
from agentic.base.events import Event
from agentic.base.text import head_and_tail
from agentic.features.schedule.jobs import JobList, JobState, ScheduledJob
from agentic.features.schedule.relaunch import relaunch
from agentic.terminal.scheduling.tick import fault_of, outcome_line

IDLE_TICK_SECONDS = 3


def wants_a_tick(job: ScheduledJob, state: JobState) -> bool:
    now, every = time.time(), job.get("every")
    return not job.get("paused") and (state.every != every or state.next_run(every, now) <= now)


class IdleTicks:
    """A listener, for the events say whether a turn runs. The tick is a process of its own, which outlives a /quit."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._jobs, self._bus = agent, JobList(agent.home), agent.bus
        self._in_turn = False
        self._told = time.time()
        self.closed = threading.Event()

    def __call__(self, event: Event) -> None:
        if event.kind in ("route", "answer"):
            self._in_turn = event.kind == "route"

    def watch(self) -> None:
        pause = 0
        while not self.closed.wait(IDLE_TICK_SECONDS + pause):
            with contextlib.suppress(AgenticError, OSError):  # /jobs says what is wrong
                is_due = self._is_idle() and any(wants_a_tick(*pair) for pair in self._states())
                pause = 0
                if is_due:
                    self._tick()
                    pause = 20 if any(wants_a_tick(*pair) for pair in self._states()) else 0  # another tick has it
                if not self._in_turn and not self.closed.is_set():
                    self._tell()

    def _is_idle(self) -> bool:
        background = self._agent.background
        return not self._in_turn and not (background and background.busy)

    def _states(self) -> list[tuple[ScheduledJob, JobState]]:
        return [(job, self._jobs.state(job.name)) for job in self._jobs.jobs() if not fault_of(job)]

    def _tick(self) -> None:
        import subprocess

        (words, folder, variables), nowhere = relaunch(self._jobs.home), subprocess.DEVNULL
        subprocess.call(
            [*words, "--tick"], cwd=folder, env={**os.environ, **variables},
            stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True,
        )  # fmt: skip

    def _tell(self) -> None:
        ended = [(job, state) for job, state in self._states() if state.ended > self._told]
        for job, state in ended:
            say = self._bus.notice if state.status == "done" else self._bus.warn
            say(head_and_tail(outcome_line(job.name, state), 600))
            self._told = max(self._told, state.ended)


@contextlib.contextmanager
def idle_ticks(agent: Agent) -> Iterator[None]:
    agent.bus.listeners.append(ticks := IdleTicks(agent))
    threading.Thread(target=ticks.watch, daemon=True).start()
    try:
        yield
    finally:
        ticks.closed.set()
