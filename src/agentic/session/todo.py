"""To-dos that sleep until their date, in TODO.md, and the ranking of what to do next."""

import re
import zlib
from datetime import date, datetime, timedelta
from typing import NamedTuple

from agentic.base.errors import UsageError
from agentic.base.files import FileLock, read_text, write_atomic
from agentic.base.home import Home
from agentic.session.plan_file import parse_plan_item, plain_line
from agentic.session.task import Task

DAYS_IN_UNIT = {"d": 1, "w": 7, "m": 30}
WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


class Todo(NamedTuple):
    text: str
    due: date
    line: str


def split_due_date(text: str, today: date) -> tuple[str, date]:
    """Take "in 7d", "in 2 weeks", "tomorrow", "on friday" or "on 2027-03-01" off the end."""
    if found := re.fullmatch(r"(?is)(.*)\bin (\d{1,4}) ?(d|w|m)(?:ays?|eeks?|onths?)?", text):
        return found[1].rstrip(), today + timedelta(int(found[2]) * DAYS_IN_UNIT[found[3].lower()])
    if found := re.fullmatch(r"(?is)(.*)\btomorrow", text):
        return found[1].rstrip(), today + timedelta(1)
    if found := re.fullmatch(rf"(?is)(.*)\bon ({'|'.join(WEEKDAY_NAMES)})", text):
        days = (WEEKDAY_NAMES.index(found[2].lower()) - today.weekday() - 1) % 7 + 1
        return found[1].rstrip(), today + timedelta(days)
    if found := re.fullmatch(r"(?is)(.*)\bon (\d+[-/.]\d+[-/.]\d+)", text):
        try:
            return found[1].rstrip(), datetime.strptime(found[2], "%Y-%m-%d").date()
        except ValueError:
            raise UsageError(f"{found[2]} is not a date that reads only one way.", "Write YYYY-MM-DD.") from None
    return text, today


def leading_date(text: str) -> date:
    """The date with which the text begins, or else today."""
    try:
        return date.fromisoformat(text[:10])
    except ValueError:
        return date.today()


def urgency(text: str, since: date, blocked: bool = False) -> float:
    """Importance, plus up to two points for age. What is blocked goes after everything else."""
    importance = 3 if re.search(r"(?i)!|\b(urgent|important|asap|deadline)", text) else 0
    return importance + min((date.today() - since).days / 7, 2) - 10 * blocked


def task_urgency(task: Task) -> float:
    """Work that has begun counts for a point more than a to-do."""
    return 1 + urgency(task.goal, leading_date(task.updated), task.step_with("blocked") is not None)


class TodoList:
    """One project's lines of TODO.md. A line typed without a comment is due now, in every project."""

    def __init__(self, home: Home, project: str) -> None:
        self.path = home.memory / "TODO.md"
        self._lock = FileLock(home.memory / ".todo.lock")
        self._project = f"{zlib.crc32(project.encode('utf-8', 'replace')):08x}"

    def add(self, request: str) -> Todo:
        text, due = split_due_date(request.strip(), date.today())
        if not text:
            raise UsageError("There is nothing to keep for later.", "Write /later TEXT [in 7d | on YYYY-MM-DD].")
        line = f"- [ ] {plain_line(text)} <!-- due {due} project {self._project} -->"
        with self._lock:
            write_atomic(self.path, f"{read_text(self.path).rstrip() or '# To do'}\n{line}\n", sync=True)
        return Todo(text, due, line)

    def open_items(self) -> list[Todo]:
        todos = []
        for line in read_text(self.path).split("\n"):
            item, project = parse_plan_item(line.strip()), re.search(r"<!--.* project (\w+)", line)
            if item and item.status != "completed" and (not project or project[1] == self._project):
                todos.append(Todo(item.text, leading_date(line.partition("<!-- due ")[2]), line))
        return todos

    def tick(self, todo: Todo) -> None:
        with self._lock:
            ticked = f"- [x] {todo.text} {''.join(todo.line.partition('<!--')[1:])}".rstrip()
            write_atomic(self.path, read_text(self.path).replace(todo.line, ticked, 1), sync=True)
