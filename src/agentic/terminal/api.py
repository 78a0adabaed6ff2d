"""The Python API. What is public here stays as it is in later versions."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from agentic.app.agent import Agent, Options
from agentic.base.config import load_config
from agentic.base.errors import UsageError
from agentic.base.events import Approval, Event, EventBus, Unattended
from agentic.base.home import choose_workspace, find_home
from agentic.execution.policy import SandboxPolicy
from agentic.terminal.commands.table import COMMANDS, Command, CommandContext
from agentic.terminal.lines import LineSource
from agentic.terminal.repl import AgenticChat


class Answer(NamedTuple):
    """How a turn ended. `status` is "done", "failed" or "paused"."""

    text: str
    status: str
    session: str


class CallbackAsker(Unattended):
    """Puts code to the caller's function. Other questions have nobody to answer them."""

    def __init__(self, decide: Callable[[str], bool]) -> None:
        self.decide = decide

    def approve(self, code: str) -> Approval:
        return Approval("yes" if self.decide(code) is True else "no")


class Chat:
    """A session, driven from Python. It prints nothing. Close it, or use it in a `with` block.

    Code runs when `approve(code)` returns True, or with `yolo`; otherwise the task pauses.
    `resume` is a session's id, or "" for the project's latest. Other keywords are settings, such as `model`.
    """

    def __init__(
        self,
        *,
        workspace: "str | os.PathLike[str] | None" = None,
        on_event: Callable[[Event], None] | None = None,
        approve: Callable[[str], bool] | None = None,
        yolo: bool = False,
        sandbox: bool = True,
        resume: str | None = None,
        learn: bool = False,
        **settings: object,
    ) -> None:
        home = find_home()
        home.prepare()
        folder = None if workspace is None else choose_workspace(home, os.fspath(workspace))
        policy = SandboxPolicy(enabled=sandbox)
        options = Options(workspace=folder, resume=resume, yolo=yolo, policy=policy, learn=learn, unattended=True)
        bus, asker = EventBus(*filter(None, [on_event])), CallbackAsker(approve) if approve else Unattended()
        agent = Agent(home, load_config(home.config_file, settings), bus, asker, options)
        self._repl = AgenticChat(agent, LineSource())

    def __enter__(self) -> "Chat":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._repl.close()

    def ask(self, text: str) -> Answer:
        """Run one turn. The text goes to the model as it is: no /command, !command or @path in it is acted on."""
        if not text.strip():
            raise UsageError("The message is empty.", "Say what to do.")
        self._repl.send(text, mentions="")
        agent = self._repl.agent
        assert agent.last_turn
        return Answer(agent.last_turn.answer, agent.last_turn.status, agent.session.id)

    def command(self, line: str) -> list[Event]:
        """Run a slash command, and return the events that it caused."""
        events: list[Event] = []
        listeners = self._repl.agent.bus.listeners
        listeners.append(events.append)
        try:
            self._repl.run_command(line)
        finally:
            listeners.remove(events.append)
        return events

    def add_command(self, name: str, handler: Callable[[str], str | None]) -> None:
        """Add /name. `handler(argument)` returns what to show, if anything. Its docstring is its help."""
        name = name.lstrip("/").lower()
        if name in COMMANDS or not name.replace("-", "_").isidentifier():
            raise UsageError(f"A command cannot be named /{name}.", "Use one word that no built-in command has.")

        def run(chat: CommandContext, argument: str) -> None:
            if (text := handler(argument)) is not None:
                chat.show(str(text))

        help_text = "\n".join(line.strip() for line in (handler.__doc__ or "").strip().splitlines())
        self._repl.added_commands[name] = Command(name, "[text]", "Yours", help_text, run)

    def add_function(self, function: Callable[..., Any], name: str = "") -> None:
        """Let the model's code call `function`. It runs here, outside the sandbox, on JSON values."""
        self._repl.agent.tool.add_function(name or function.__name__, function)

    def add_memory_level(self, name: str, entries: Iterable[str] = ()) -> Path:
        """Add a Markdown list that is recalled and searched in every project. Returns its file, which may be edited."""
        return self._repl.agent.memory.add_level(name, [entries] if isinstance(entries, str) else entries).path


def public_view(repl: AgenticChat) -> Chat:
    """The Chat of a program that is already running."""
    chat = Chat.__new__(Chat)
    chat._repl = repl
    return chat
