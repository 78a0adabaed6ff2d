"""Notices for a user who has looked away: the bell, the desktop, notify_command, and one line at launch."""

import contextlib
import os
import shutil
import sys
import time
from collections.abc import Callable
from datetime import date
from typing import TypeVar

from agentic.app.agent import Agent
from agentic.base.config import Config
from agentic.base.events import Approval, Asker, Event, EventBus
from agentic.base.text import count_of, make_visible, one_line
from agentic.features.schedule.jobs import JobList
from agentic.session.todo import TodoList
from agentic.terminal.console import Console
from agentic.terminal.scheduling.launching import JOB_VARIABLE
from agentic.terminal.scheduling.tick import fault_of

NOTIFY_PATIENCE_SECONDS = 10
NoticedAnswer = TypeVar("NoticedAnswer")


def run_notify_command(command: str, text: str, bus: EventBus) -> None:
    """The text goes to its input, and never into its command line."""
    import subprocess

    nowhere, data = subprocess.DEVNULL, (make_visible(text) + "\n").encode()
    try:
        done = subprocess.run(
            command, shell=True, input=data, stdout=nowhere, stderr=nowhere, timeout=NOTIFY_PATIENCE_SECONDS
        )
        fault = f"ended with status {done.returncode}" if done.returncode else ""
    except subprocess.TimeoutExpired:
        fault = f"took over {NOTIFY_PATIENCE_SECONDS} s"
    except (OSError, ValueError) as error:
        fault = f"did not start: {error}"
    if fault:
        bus.warn(f"notify_command {fault}. Try it in a shell, and correct it with /config.")


def show_on_desktop(text: str) -> None:
    import html
    import subprocess

    text, variables = one_line(make_visible(text), 200), dict(os.environ)
    words = ["notify-send", "--", "agentic-chat", html.escape(text, quote=False)]
    if sys.platform == "darwin":
        script = ["on run argv", 'display notification (item 1 of argv) with title "agentic-chat"', "end run"]
        words = ["osascript", *(word for line in script for word in ("-e", line)), text]
    elif sys.platform != "win32":
        variables.setdefault("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}")  # cron does not set it
    if shutil.which(words[0]):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(words, env=variables, capture_output=True, timeout=NOTIFY_PATIENCE_SECONDS)


def notify_of_job(config: Config, bus: EventBus, text: str, is_bad: bool) -> None:
    if config.notify_command:
        run_notify_command(config.notify_command, text, bus)
    elif is_bad:
        show_on_desktop(text)


class TaskNotices:
    """A listener for the end of a long task, and an Asker that rings before it asks in the midst of one."""

    def __init__(self, asker: Asker, config: Config, bus: EventBus, console: Console) -> None:
        self._asker, self._config, self._bus, self._console = asker, config, bus, console
        self._since: float | None = None  # when the user last had to do with this turn
        self._has_asked = False

    def __call__(self, event: Event) -> None:
        if event.kind == "route" and self._since is None:
            self._since = time.monotonic()
        elif event.kind == "answer":
            if not self._has_asked:  # the turn began before its route was known
                self._since = time.monotonic() - event.data["seconds"]
            self._ring(f"Task {event.data['status']}. {event.data['text']}")
            self._since, self._has_asked = None, False

    def approve(self, code: str) -> Approval:
        return self._asking(lambda: self._asker.approve(code), f"Code waits for your approval:\n{code}")

    def confirm(self, question: str) -> bool | None:
        return self._asking(lambda: self._asker.confirm(question), question)

    def ask(self, question: str) -> str | None:
        return self._asking(lambda: self._asker.ask(question), question)

    def _asking(self, ask: Callable[[], NoticedAnswer], text: str) -> NoticedAnswer:
        self._ring(text)
        try:
            return ask()
        finally:
            if self._since is not None:
                self._since, self._has_asked = time.monotonic(), True

    def _ring(self, text: str) -> None:
        if self._since is None or time.monotonic() - self._since < self._config.notify_after:
            return
        if self._console.is_terminal:
            self._console.send("\a")
        if self._config.notify_command and not os.environ.get(JOB_VARIABLE):
            run_notify_command(self._config.notify_command, text, self._bus)


def launch_line(agent: Agent) -> str:
    """Due to-dos, paused tasks and jobs in trouble."""
    parts = [agent.paused_line()]
    with contextlib.suppress(OSError):  # /next and /jobs say what is wrong
        todos = [todo for todo in TodoList(agent.home, agent.session.project).open_items() if todo.due <= date.today()]
        parts.append(f"{count_of(len(todos), 'to-do')} due: /next." if todos else "")
        jobs, troubled = JobList(agent.home), []
        for job in jobs.jobs():
            status = "cannot run" if fault_of(job) else jobs.state(job.name).status
            if status in ("cannot run", "failed") or (status == "paused" and job.get("paused")):
                troubled.append(f"{job.name} {status}")
        parts.append(f"Jobs: {one_line(', '.join(troubled), 100)}. See /jobs." if troubled else "")
    return " ".join(filter(None, parts))
