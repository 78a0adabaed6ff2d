"""--tick: run each job that is due, once, in a process of its own."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from agentic.base.errors import AgenticError, UsageError
from agentic.base.events import EventBus
from agentic.base.home import Home
from agentic.base.text import head_and_tail, one_line
from agentic.features.kept.store import KeptTasks
from agentic.features.schedule.jobs import JobList, JobState, ScheduledJob
from agentic.features.schedule.relaunch import relaunch
from agentic.session.journal import parse_stored_json
from agentic.session.session import Session
from agentic.terminal.scheduling.launching import JOB_VARIABLE, job_arguments

KEPT_JOB_SESSIONS = 30
JOB_CUT_OFF = "its last run was cut off, and may have done part of its work"


class JobOutcome(NamedTuple):
    status: str
    text: str
    session: str = ""


def kept_name(do: str) -> str:
    """The task that a job runs, or ""."""
    word, name, *_ = [*do.split(), "", ""]
    return (name.strip("\"'") or "?") if word.lower() == "/run" else ""


def fault_of(job: ScheduledJob) -> str:
    """Why a job's lines cannot be acted on."""
    try:
        job_arguments(job)
    except UsageError as error:
        return job.fault or str(error)
    return job.fault


def outcome_from(status: int, lines: Iterable[bytes]) -> JobOutcome:
    events = [event for event in map(parse_stored_json, lines) if isinstance(event, dict)]
    answer = next((event for event in reversed(events) if event.get("event") == "answer"), {})
    errors = [f"{event['text']} {event['remedy']}".strip() for event in events if event.get("event") == "error"]
    shown = [event["text"] for event in events if event.get("event") == "info"]
    text = head_and_tail("\n".join(errors) or answer.get("text") or "\n".join(shown) or f"exit status {status}", 4000)
    if not 0 <= status <= 4 or (status == 1 and not (answer or errors)):
        return JobOutcome("paused", JOB_CUT_OFF, answer.get("session", ""))
    return JobOutcome({0: "done", 3: "paused"}.get(status, "failed"), text, answer.get("session", ""))


def job_search_path(job: ScheduledJob, home: Home) -> str:
    """The user's PATH, and then the scheduler's. A relative folder would mean another place here."""
    both = os.pathsep.join([JobList(home).state(job.name).path, os.environ.get("PATH", os.defpath)])
    return os.pathsep.join(dict.fromkeys(filter(os.path.isabs, both.split(os.pathsep))))


def start_job(job: ScheduledJob, home: Home) -> JobOutcome:
    import subprocess

    words, folder, variables = relaunch(home)
    process = subprocess.Popen(
        [*words, *job_arguments(job)],
        cwd=folder,
        env={**os.environ, **variables, "PATH": job_search_path(job, home), JOB_VARIABLE: job.name},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    with process:
        try:
            wanted = tuple(f'{{"event": "{kind}"'.encode() for kind in ("answer", "error", "info"))
            lines = [line for line in process.stdout or () if line.startswith(wanted)]
        except BaseException:
            process.terminate()  # it pauses its task, as on Ctrl-C
            process.communicate()
            raise
    return outcome_from(process.returncode, lines)


class Ticker:
    def __init__(
        self,
        jobs: JobList,
        bus: EventBus,
        notify: Callable[[str, bool], None],
        start: Callable[[ScheduledJob, Home], JobOutcome] = start_job,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`notify` gets an outcome that differs from the one before, and whether it is bad."""
        self._jobs, self._bus, self._notify, self._start, self._clock = jobs, bus, notify, start, clock

    def tick(self) -> int:
        """Returns the exit status. The list is read again for each job, as an earlier one may take long."""
        statuses = []
        for job in self._jobs.jobs():
            if fault := fault_of(job):
                self._bus.warn(f"The job {job.name} in {self._jobs.path} cannot run. {fault}")
                statuses.append("failed")
            elif (lock := self._jobs.lock(job.name)).acquire():
                try:
                    statuses.append(self._attend(job.name))
                finally:
                    lock.release()
        return 1 if "failed" in statuses else 3 if "paused" in statuses else 0

    def _attend(self, name: str) -> str:
        job = next((job for job in self._jobs.jobs() if job.name == name), None)
        if not job or fault_of(job) or job.get("paused"):
            return ""
        state, now, every = self._jobs.state(name), self._clock(), job.get("every")
        if state.running:  # and nobody holds its lock
            return self._record(job, state, JobOutcome("paused", JOB_CUT_OFF))
        if state.every != every or state.last > now + 86400:  # it is new or edited, or the clock was far out
            state.every, state.start, state.last = every, now, min(state.last, now)
            self._jobs.save_state(name, state)
        if state.next_run(every, now) > now:
            return ""
        if reason := self._unconfirmed(job):
            return self._record(job, state, JobOutcome("paused", reason))
        state.last, state.running = now, True
        self._jobs.save_state(name, state)  # first, so that a run which is killed is not repeated
        try:
            outcome = self._start(job, self._jobs.home)
        except (OSError, ValueError) as error:
            outcome = JobOutcome("failed", f"It could not be started: {error}.")
        return self._record(job, state, outcome)

    def _unconfirmed(self, job: ScheduledJob) -> str:
        if not (name := kept_name(job.get("do"))):
            return ""
        try:
            is_same = KeptTasks(self._jobs.home).load(name).fingerprint() == job.get("code")
        except AgenticError as error:
            return error.cause
        return "" if is_same else f"the code or the checks of {name} are not those that you confirmed"

    def _record(self, job: ScheduledJob, state: JobState, outcome: JobOutcome) -> str:
        is_news = (state.status, state.text) != outcome[:2]
        if outcome.status == "paused":  # before the state, so that a crash between them leaves it paused
            self._jobs.set_field(job.name, "paused", one_line(outcome.text.removeprefix("Paused: "), 300))
        state.running, state.status, state.text, state.ended = False, outcome.status, outcome.text, self._clock()
        if outcome.session and outcome.status != "paused":
            state.sessions = self._shelve(state.sessions, outcome.session)
        self._jobs.save_state(job.name, state)
        self._bus.emit("info", text=(line := outcome_line(job.name, state)))
        if is_news or outcome.status == "paused":
            self._notify(line, outcome.status != "done")
        return outcome.status

    def _shelve(self, earlier: list[str], latest: str) -> list[str]:
        """A run's session is archived, so that --resume still finds the user's own. Old ones go, unless taken up."""
        names = [*earlier, latest]
        for name in [*names[:-KEPT_JOB_SESSIONS], latest]:
            if (folder := self._jobs.home.sessions / os.path.basename(name)).is_dir() and name:
                with contextlib.suppress(AgenticError), Session(folder) as session:
                    if name == latest:
                        session.record("session", archived=True)
                    elif session.state.archived and session.state.turns <= 1:
                        session.delete()
        return names[-KEPT_JOB_SESSIONS:]


def outcome_line(name: str, state: JobState) -> str:
    text = state.text.removeprefix("Paused: ")
    remedy = f"\n/jobs resume {name} puts it back on its schedule." if state.status == "paused" else ""
    gap = "\n" if "\n" in text else " "
    return f"Job {name}, {state.status}:{gap}{text}{remedy}"
