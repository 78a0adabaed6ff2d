"""A session's tasks: saved to the journal first, then shown in PLAN.md, PROGRESS.md and TASK_CONTEXT.md."""

import zlib
from pathlib import Path

from agentic.base.files import read_text, set_aside, storing, write_atomic
from agentic.session.plan_file import PlanSection, apply_plan_edits, parse_plans, plain_line, render_plans
from agentic.session.session import Session
from agentic.session.task import Task
from agentic.session.turn import timestamp

UNFINISHED_MARK = ".unfinished"  # lets start-up find paused tasks without opening every session
TASK_FILES = {"PLAN.md": "# Plan", "PROGRESS.md": "# Progress", "TASK_CONTEXT.md": "# Task context"}


def signed_line(line: str) -> str:
    """A line of ours carries its checksum. Any other line is the user's, and is kept."""
    return f"{line} <!-- {zlib.crc32(line.encode('utf-8', 'replace')) & 0xFFFF:04x} -->"


def progress_lines(task: Task) -> list[str]:
    lines = [f"## {task.id}: {plain_line(task.goal, 200)}", f"{task.status}, {task.progress()}"]
    return lines + [
        f"- {step.status}: {plain_line(step.text, 200)}" + f" -> {plain_line(step.result, 200)}" * bool(step.result)
        for step in task.steps
    ]


def task_context(task: Task) -> dict[str, str]:
    current = task.step_with("in_progress") or task.next_step()
    following = next((step for step in task.steps if step.status == "pending" and step is not current), None)
    return {
        "Goal": task.goal,
        "Current step": current.text if current else "",
        "Next step": following.text if following else "",
        "Variables": ", ".join(f"{name} = {value}" for name, value in task.variables.items()),
        "Errors": "; ".join(filter(None, [*(run.error for run in task.runs), task.reason])),
    }


class TaskBoard:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.latest: Task | None = None  # shown even when it has ended
        for name, title in TASK_FILES.items():
            if not session.state.turns and not session.state.tasks and not (session.folder / name).exists():
                write_atomic(session.folder / name, title + "\n")

    def unfinished(self) -> list[Task]:
        """Oldest first. After a crash a task's status is still in_progress."""
        records = self.session.state.tasks
        return [
            self.latest if self.latest and self.latest.id == id else Task.from_record(records[id]) for id in records
        ]

    def shown(self) -> list[Task]:
        tasks = self.unfinished()
        return tasks if self.latest is None or self.latest in tasks else [*tasks, self.latest]

    def last_recorded(self) -> Task | None:
        record = None if self.latest else next(self.session.journal.backwards("task"), None)
        return Task.from_record(record) if record else self.latest

    def add(self, task: Task) -> None:
        with storing(self.session.folder):
            (self.session.folder / UNFINISHED_MARK).touch()
        self.rewrite(task)

    def rewrite(self, task: Task) -> None:
        """Show a task as it is, whatever the file said of it."""
        self.latest = task
        self._write_files(self._read_plans())  # first, so that a task without a checklist means the user removed it
        self.record(task, sync=False)

    def record(self, task: Task, sync: bool = True) -> None:
        task.updated = timestamp()
        self.session.record("task", sync=sync, **task.to_record())

    def save(self, task: Task) -> None:
        """Record a change of status or of plan, and show it. Edits made in the meantime are taken in first."""
        self.latest = task
        self.record(task)
        sections = self._read_plans()
        for shown in self.shown():
            if shown.id in sections and sections[shown.id].items and apply_plan_edits(shown, sections[shown.id]):
                self.record(shown)
        self._write_files(sections)
        if not self.session.state.tasks:
            (self.session.folder / UNFINISHED_MARK).unlink(missing_ok=True)

    def checklist(self, task: Task) -> PlanSection | None:
        """None if the user has removed all of it."""
        self.latest = task
        section = self._read_plans().get(task.id)
        return section if section and section.items else None

    def take_edits(self, task: Task) -> None:
        """Bring a task into line with PLAN.md."""
        if (section := self.checklist(task)) and apply_plan_edits(task, section):
            self.record(task)
            self._write_files(self._read_plans())

    def rebuild(self) -> list[str]:
        """Write the three files again from the journal, after taking in any edits. Returns those that changed."""
        before = {name: self._read(self.session.folder / name) for name in TASK_FILES}
        for task in self.unfinished():
            self.take_edits(task)
        self.latest = self.last_recorded()
        self._write_files(self._read_plans(), everything=True)
        return [name for name, text in before.items() if text != self._read(self.session.folder / name)]

    def notes(self) -> str:
        """What the user wrote in the three files."""
        lines = [note for section in self._read_plans().values() for note in section.notes]
        return "\n".join(lines + self._own_lines("PROGRESS.md") + self._own_lines("TASK_CONTEXT.md"))

    def _read(self, path: Path) -> str:
        try:
            return read_text(path)
        except OSError:
            self.session.kept_aside.append(set_aside(path))
            return ""

    def _read_plans(self) -> dict[str, PlanSection]:
        default = self.latest.id if self.latest else next(reversed(self.session.state.tasks), "")
        return parse_plans(self._read(self.session.folder / "PLAN.md"), default)

    def _own_lines(self, name: str) -> list[str]:
        lines = (line.rstrip() for line in self._read(self.session.folder / name).split("\n"))
        return [line for line in lines if line not in ("", TASK_FILES[name], signed_line(line.rpartition(" <!--")[0]))]

    def _write_files(self, sections: dict[str, PlanSection], everything: bool = False) -> None:
        tasks = [task for task in self.shown() if everything or task is self.latest or task.id in sections]
        write_atomic(self.session.folder / "PLAN.md", render_plans(tasks, sections))
        self._write_view("PROGRESS.md", [line for task in tasks for line in progress_lines(task)])
        context = []
        for task in tasks:
            context.append(f"## {task.id}: {task.status}")
            context += [f"- {name}: {plain_line(text, 500)}".rstrip() for name, text in task_context(task).items()]
        self._write_view("TASK_CONTEXT.md", context)

    def _write_view(self, name: str, lines: list[str]) -> None:
        ours = ["\n" * line.startswith("#") + signed_line(line) for line in lines]
        write_atomic(self.session.folder / name, "\n".join([TASK_FILES[name], *ours, "", *self._own_lines(name), ""]))
