"""JOBS.md, which is the user's to edit, and what each job last did, which is kept apart from it."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from agentic.base.errors import UsageError
from agentic.base.files import FileLock, read_text, write_atomic
from agentic.base.home import JOBS_FILE, Home
from agentic.features.kept.store import KEPT_NAME, listed_pair, listed_text
from agentic.features.schedule.when import parse_schedule
from agentic.session.journal import parse_stored_json
from agentic.session.soundness import has_type

JOB_FIELDS = ("every", "do", "workspace", "allowed", "uses", "code", "paused")
JOBS_HEAD = """# Jobs

<!-- Edit this freely. "allowed" and "uses" hold flags of the command line. "code" stands for a kept task as you
confirmed it. A job with a "paused" line does not run. -->
"""


@dataclass
class ScheduledJob:
    name: str
    fields: dict[str, str] = field(default_factory=dict)
    fault: str = ""  # of its lines

    def get(self, key: str) -> str:
        return self.fields.get(key, "")

    def render(self) -> str:
        def value_text(text: str) -> str:
            return text if text.isprintable() and not re.search(r'^"|<!--', text) else listed_text(text)

        lines = [f"- {key}: {value_text(text)}" for key, text in self.fields.items()]
        return "\n".join([f"## {self.name}", "", *lines])


@dataclass
class JobState:
    every: str = ""  # the schedule that `start` belongs to
    start: float = 0.0
    last: float = 0.0  # when its latest run began
    running: bool = False
    status: str = ""  # done, failed or paused
    text: str = ""
    ended: float = 0.0
    sessions: list[str] = field(default_factory=list)
    path: str = ""  # PATH where it was scheduled; a system's scheduler has a very short one

    def next_run(self, every: str, now: float) -> float:
        """It is in the past for a job that is due, however many runs were missed."""
        start, last = (self.start, self.last) if every == self.every else (now, now)
        return parse_schedule(every).next_after(max(start, last), start)


def read_job_line(job: ScheduledJob, line: str) -> None:
    key, value = listed_pair(line) or ("", "")
    if (key := key.lower()) not in JOB_FIELDS:
        job.fault = job.fault or f"The line {line.strip()[:60]!r} does not begin with one of {', '.join(JOB_FIELDS)}."
    elif key in job.fields:
        job.fault = job.fault or f"It has two {key!r} lines."
    else:
        job.fields[key] = value or ("by you" if key == "paused" else "")


def job_fault(job: ScheduledJob, earlier: list[ScheduledJob]) -> str:
    if not re.fullmatch(KEPT_NAME, job.name):
        return "Its name has to be up to 40 letters, digits, - and _."
    if any(other.name.lower() == job.name.lower() for other in earlier):
        return "An earlier job has the same name."
    if lacking := [key for key in JOB_FIELDS[:3] if not job.get(key)]:
        return f"It has no {lacking[0]!r} line."
    try:
        parse_schedule(job.get("every"))
    except UsageError as error:
        return str(error)
    return ""


def uncommented_lines(text: str) -> list[str]:
    """As many lines as the text has. A comment counts only if it begins a line, or ends on its own."""
    text = re.sub(r"(?ms)^[ \t]*<!--(?:(?!<!--).)*?-->", lambda found: "\n" * found[0].count("\n"), text)
    return [line.rpartition(" <!--")[0] or line if line.endswith("-->") else line for line in text.split("\n")]


def parse_jobs(text: str) -> list[tuple[ScheduledJob, int]]:
    """Each job, with the number of its heading's line. Lines that are no list item are notes."""
    jobs: list[tuple[ScheduledJob, int]] = []
    for number, line in enumerate(uncommented_lines(text)):
        if heading := re.match(r"#{2,}(.*)", line):
            jobs.append((ScheduledJob(heading[1].strip()), number))
        elif jobs and (re.match(r"\s*[-*+]\s", line) or line.partition(":")[0].strip(" -").lower() in JOB_FIELDS):
            read_job_line(jobs[-1][0], line)
    for index, (job, _) in enumerate(jobs):
        job.fault = job.fault or job_fault(job, [other for other, _ in jobs[:index]])
    return jobs


class JobList:
    def __init__(self, home: Home) -> None:
        self.home, self.path = home, home.memory / JOBS_FILE
        self._states = home.memory / ".jobs"

    def jobs(self) -> list[ScheduledJob]:
        return [job for job, _ in parse_jobs(read_text(self.path))]

    def find(self, name: str) -> ScheduledJob:
        if found := [job for job in self.jobs() if job.name.lower() == name.lower()]:
            return found[0]
        raise UsageError(f"There is no job {name[:60]!r}.", "/jobs lists them.")

    def add(self, stem: str, fields: dict[str, str], now: float) -> ScheduledJob:
        with FileLock(self.home.memory / ".jobs.lock"):
            taken = {job.name.lower() for job in self.jobs()}
            names = (stem if number == 1 else f"{stem[:35]}-{number}" for number in range(1, len(taken) + 2))
            job = ScheduledJob(next(name for name in names if name.lower() not in taken), fields)
            self.save_state(job.name, JobState(job.get("every"), now, path=os.environ.get("PATH", "")))
            write_atomic(self.path, f"{(read_text(self.path) or JOBS_HEAD).rstrip()}\n\n{job.render()}\n", sync=True)
        return job

    def set_field(self, name: str, key: str, value: str) -> None:
        """An empty value removes the line. The user's other lines stay as they are."""

        def edited(lines: list[str]) -> list[str]:
            lines = [line for line in lines if (listed_pair(line) or ("",))[0].lower() != key]
            last = max(
                (n for n, line in enumerate(uncommented_lines("\n".join(lines))) if listed_pair(line)), default=0
            )
            added = ScheduledJob(name, {key: value}).render().split("\n")[2:] if value else []
            return [*lines[: last + 1], *added, *lines[last + 1 :]]

        self._edit(name, edited)

    def drop(self, name: str) -> None:
        self._edit(name, lambda _: [])
        if re.fullmatch(KEPT_NAME, name):
            (self._states / f"{name.lower()}.json").unlink(missing_ok=True)

    def lock(self, name: str) -> FileLock:
        """Held while the job runs."""
        return FileLock(self.home.folder(self.home.memory.name, self._states.name) / f"{name.lower()}.lock")

    def state(self, name: str) -> JobState:
        stored = parse_stored_json(read_text(self._states / f"{name.lower()}.json"))
        known = {key: stored[key] for key in vars(JobState()) if key in stored} if isinstance(stored, dict) else {}
        state = JobState(**known)
        return state if has_type(state, JobState) else JobState()

    def save_state(self, name: str, state: JobState) -> None:
        folder = self.home.folder(self.home.memory.name, self._states.name)
        write_atomic(folder / f"{name.lower()}.json", json.dumps(vars(state)), sync=True)

    def _edit(self, name: str, change: Callable[[list[str]], list[str]]) -> None:
        with FileLock(self.home.memory / ".jobs.lock"):
            lines = (text := read_text(self.path)).split("\n")
            jobs = parse_jobs(text)
            ends = [*(start for _, start in jobs[1:]), len(lines)]
            for (job, start), end in zip(jobs, ends, strict=False):
                if job.name.lower() == name.lower():
                    lines[start:end] = change(lines[start:end])
                    write_atomic(self.path, "\n".join(lines).rstrip() + "\n", sync=True)
                    return
