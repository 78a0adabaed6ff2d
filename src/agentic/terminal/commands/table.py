"""The one table of slash commands. It drives dispatch, /help, completion and the docs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from agentic.app.agent import Agent

COMMAND_GROUPS = ("Chat", "Tasks", "Safety", "Memory", "Sessions", "Model", "Program", "Yours")
COMMAND_ALIASES = {"exit": "quit", "q": "quit", "?": "help", "": "help"}
# These change nothing, so they can run while a question waits. The second kind does so only with no argument.
SHOWING_COMMANDS = (
    "help", "status", "tools", "diff", "files", "progress", "session", "sessions", "agents", "rl",
    "summary", "conversation", "memory", "episodes", "history", "context", "archive", "global", "search", "why",
)  # fmt: skip
SHOWING_WHEN_BARE = ("config", "workspace", "model", "think", "allow", "plan", "tasks", "next", "goal", "scratch")


class CommandContext(Protocol):
    """What a command may use of the running program."""

    agent: Agent
    question_open: bool  # a turn waits for an answer, so its task must be left as it is

    def show(self, text: str) -> None:
        """Give the user a command's output, as an `info` event."""

    def edit_file(self, path: str) -> None:
        """Open a file in the user's editor, and wait for it."""


CommandHandler = Callable[[CommandContext, str], None]
ArgumentCompleter = Callable[[Agent], Iterable[str]]


@dataclass(frozen=True)
class Command:
    name: str
    arguments: str
    group: str
    help: str  # the first line is the summary
    run: CommandHandler
    complete: ArgumentCompleter | None = None

    def only_shows(self, argument: str) -> bool:
        return self.name in SHOWING_COMMANDS or (self.name in SHOWING_WHEN_BARE and not argument)


COMMANDS: dict[str, Command] = {}


def command(
    usage: str, group: str = "Yours", complete: ArgumentCompleter | None = None
) -> Callable[[CommandHandler], CommandHandler]:
    """Register `handler(chat, argument)` under a usage such as "/goal [text]". Its docstring is its help."""
    name, _, arguments = usage.lstrip("/").partition(" ")

    def register(handler: CommandHandler) -> CommandHandler:
        help_text = "\n".join(line.strip() for line in (handler.__doc__ or "").strip().splitlines())
        COMMANDS[name] = Command(name, arguments, group, help_text, handler, complete)
        return handler

    return register
