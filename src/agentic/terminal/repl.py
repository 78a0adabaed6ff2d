"""The REPL: it reads a line, and hands it to a command, the shell or the agent."""

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from agentic.app.agent import Agent
from agentic.base.errors import AgenticError, ModelUnavailable, Stopped, UsageError
from agentic.base.events import EventBus
from agentic.base.home import PRIVATE_PROJECT, VERSION
from agentic.memory.forgetting import Forgetting
from agentic.session.export import last_exchange
from agentic.terminal.attachments import Attachments, run_shell_command
from agentic.terminal.commands.table import COMMAND_ALIASES, COMMANDS, Command
from agentic.terminal.commands.team import agent_mentions
from agentic.terminal.commands.user import load_prompt_commands
from agentic.terminal.console import two_columns
from agentic.terminal.kept_running import ran_kept_instead
from agentic.terminal.lines import InputHistory, LineSource, open_in_editor
from agentic.terminal.notices import launch_line
from agentic.terminal.read_only import approve_by_read_only, read_only_gap
from agentic.terminal.ui import UI
from agentic.terminal.voice_mode import VoiceMode
from agentic.workspace.listing import kinds_of_files, list_workspace

TURN_EXIT_STATUS = {"done": 0, "failed": 1, "paused": 3}
TRIPLE_QUOTES = '"' * 3
WORKSPACE_COMMANDS = ("undo", "redo", "recover")
HOME_COMMANDS = ("forget", "keep", "every", "jobs", "later")  # pointless unless what they write lasts
ROLE_NAMES = ("@planner", "@coder", "@reviewer")


def report_error(bus: EventBus, error: Exception) -> int:
    """Show a fault as one line, and return its exit status."""
    if isinstance(error, AgenticError):
        bus.emit("error", text=error.cause, remedy=error.remedy)
        return error.exit_status
    if os.environ.get("AGENTIC_CHAT_DEBUG"):
        raise error
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        bus.emit("error", text=f"{error.strerror or error}{where}.", remedy="Correct that, then try again.")
    else:
        bus.emit("error", text=f"Internal error: {error!r}.", remedy="AGENTIC_CHAT_DEBUG=1 shows where.")
    return 1


def complete_path(word: str, workspace: Path) -> list[str]:
    typed_folder, start = word[: word.rfind("/") + 1], word[word.rfind("/") + 1 :]
    try:
        with os.scandir(workspace / os.path.expanduser(typed_folder)) as entries:
            return sorted(
                typed_folder + entry.name.replace(" ", "\\ ") + ("/" if entry.is_dir() else " ")
                for entry in entries
                if entry.name.startswith(start) and entry.name.isprintable() and (start or entry.name[0] != ".")
            )
    except (OSError, ValueError):
        return []


class AgenticChat:
    """One user's talk with one agent. Commands see it as their CommandContext."""

    def __init__(self, agent: Agent, lines: LineSource, ui: UI | None = None) -> None:
        self.agent = agent
        self.lines = lines
        self.ui = ui
        self.added_commands: dict[str, Command] = {}
        self.piped_input: int | None = None  # a descriptor whose data goes with the next message
        self.leaving = False
        self.question_open = False
        self.approved_by_read_only = False
        self.voice: VoiceMode | None = None
        self._status = 0

    def show(self, text: str) -> None:
        self.agent.bus.emit("info", text=text)

    def edit_file(self, path: str) -> None:
        self.lines.type_ahead.stop()
        open_in_editor(path, self.ui)

    def start_voice(self) -> None:
        self.stop_voice()
        voice = VoiceMode(self.agent, self.lines.type_ahead, self.ui if self.lines.interactive else None)
        self.show(voice.describe())
        self.voice = voice

    def stop_voice(self) -> None:
        if self.voice:
            voice, self.voice = self.voice, None
            voice.close()

    def close(self) -> None:
        try:
            self.lines.type_ahead.stop()
            self.stop_voice()
        finally:
            self.agent.close()

    def commands(self) -> dict[str, Command]:
        """Read afresh each time, so that a new file in commands/ counts at once. It cannot replace a built-in."""
        from_files = load_prompt_commands(self.agent.home.root / "commands", self.send)
        return {**from_files, **self.added_commands, **COMMANDS}

    def find_command(self, word: str) -> Command:
        commands, name = self.commands(), word.lower().lstrip("/")
        if found := commands.get(name) or commands.get(COMMAND_ALIASES.get(name, name)):
            return found
        import difflib

        near = sorted(known for known in commands if known.startswith(name))[:4]
        near = near or difflib.get_close_matches(name, commands, 1)
        remedy = f"Did you mean /{' or /'.join(near)}?" if near else "/help all lists the commands."
        raise UsageError(f"There is no command /{name[:40]}.", remedy)

    def run(self) -> int:
        """Read and act until the input ends. Piped lines end with the status of their last turn."""
        interrupted = False
        while not self.leaving:
            try:
                if interrupted:  # said inside the `try`, as a second Ctrl-C often follows the first
                    interrupted = False
                    self.agent.bus.notice("Stopped. Ctrl-D or /quit leaves.")
                self._step()
            except KeyboardInterrupt as interrupt:
                if isinstance(interrupt, Stopped) or not self.lines.interactive:
                    raise
                interrupted = True
                self.lines.type_ahead.discard()  # as the terminal drops what it holds
                self.lines.type_ahead.on_key()
        return 0 if self.lines.interactive else self._status

    def turn_status(self) -> int:
        return TURN_EXIT_STATUS[self.agent.last_turn.status] if self.agent.last_turn else 0

    def handle(self, text: str, shell: bool = True) -> int:
        """Act on one input. Returns the exit status that it earns."""
        text, turn = text.replace("\0", "\ufffd"), self.agent.last_turn  # no path or program takes a NUL
        text = text.strip("\n") if "\n" in text.strip() else text.strip()  # a paste keeps its first indent
        if shell and text.startswith("!") and not text.startswith("![") and "\n" not in text:
            if not text[1:].strip():
                raise UsageError("! needs a shell command.", "For example: !git status")
            self.agent.wake()
            return int(bool(run_shell_command(self.agent, text[1:].strip(), self.lines.interactive)))
        if self._is_command(text):
            self.run_command(text)
        elif text.strip():
            self.send(text)
        return 0 if self.agent.last_turn is turn else self.turn_status()

    def run_command(self, line: str) -> None:
        word, *rest = line.split(None, 1) or [""]
        self.agent.wake()
        entry, argument = self.find_command(word), "".join(rest).strip()
        if entry.name in WORKSPACE_COMMANDS and self.agent.background and self.agent.background.busy:
            remedy = "/tasks wait waits for it, and /tasks stop pauses it."
            raise UsageError(f"A background task has the workspace, so /{entry.name} did nothing.", remedy)
        if entry.name in HOME_COMMANDS and self.agent.home.ephemeral:
            raise UsageError(f"/{entry.name} did nothing, as --ephemeral writes nothing to Home.", "Start without it.")
        entry.run(self, argument)
        if entry.name == "forget" and not Forgetting(self.agent.memory.library, argument).matches():
            self.lines.forget(argument)  # what was typed holds it too, this very line included
            InputHistory(self.agent.home).forget(argument)

    def show_meanwhile(self, line: str) -> bool:
        """Run a command that only shows something, while a question waits. False for any other line."""
        if not self.ui or not self._is_command(line):
            return False
        word, *rest = line.split(None, 1)
        bus, argument = self.agent.bus, "".join(rest)
        listeners, bus.listeners = bus.listeners, [UI(self.ui.console)]  # to the screen, wherever the turn's events go
        try:
            entry = self.find_command(word)
            if not entry.only_shows(argument):
                return False
            self.question_open = True
            with self.ui.yielding():
                entry.run(self, argument)
        except Exception as error:
            report_error(bus, error)
        finally:
            bus.listeners, self.question_open = listeners, False
        return True

    def send(self, text: str, mentions: str | None = None) -> None:
        """Give the agent a message, with all that it attaches. `mentions` is the part in which @paths count."""
        if mentions is None and ran_kept_instead(self.agent, text, self.lines.interactive):
            return
        attachments = Attachments(self.agent)
        query = attachments.fit_message(text)
        attachments.add_mentions(query if mentions is None else mentions)
        descriptor, self.piped_input = self.piped_input, None
        if descriptor is not None:
            attachments.add_piped(descriptor)
        self.agent.ask(query, attachments.text, tuple(attachments.images))

    def greet(self) -> bool:
        """Show the banner. False when a person is waiting and there is no model: commands can still mend that."""
        agent, reached = self.agent, True
        agent.tool.start()
        if self.lines.interactive:
            try:
                agent.connect()
            except ModelUnavailable as error:
                reached = not report_error(agent.bus, error)
        if self.ui and self.ui in agent.bus.listeners:
            self.ui.settle()
            self.ui.line(f"agentic-chat {VERSION}", "bold")
            self.ui.line(two_columns(self.facts()))
            self.ui.line(self._folder_line())
            self.ui.line("/help shows what to try. Ctrl-C stops a step, Ctrl-D leaves.", "dim")
            if exchange := last_exchange(agent.session):
                self.ui.line("\n" + exchange)
        if paused := launch_line(agent):
            agent.bus.warn(paused)
        return reached

    def _folder_line(self) -> str:
        if kinds := kinds_of_files(*list_workspace(self.agent.workspace, self.agent.tool.can_read)):
            return f"This folder holds {kinds}. Ask about them, or say what to change."
        return "No files are here yet. Ask me to make one, or choose a folder with /workspace."

    def facts(self) -> list[tuple[str, str]]:
        """The rows of the banner, with which /status begins."""
        agent, mode = self.agent, self.agent.gate.mode
        model = f"{agent.config.model or 'the best installed'} (not connected)"
        if agent.connected:
            model = f"{agent.backend.info.name}, window {agent.backend.info.window:,}"
        return [
            ("model", model),
            ("session", agent.session.id + (f", {title}" if (title := agent.session.state.title) else "")),
            ("workspace", f"{agent.workspace}{' (private)' * (agent.session.project == PRIVATE_PROJECT)}"),
            ("thinking", agent.config.think),
            ("mode", f"{mode}: code {'waits for your yes' if mode == 'approve' else 'runs without asking'}"),
            ("sandbox", agent.tool.sandbox().summary),
        ]

    def complete(self, before: str, word: str) -> list[str]:
        """What Tab offers for `word`: commands, their arguments, roles and paths."""
        words, choices = before.split(), []
        if not words and word.startswith("/"):
            choices = ["/" + name for name in self.commands()]
        elif not words and word.startswith("@"):
            choices = [*ROLE_NAMES, *agent_mentions(self.agent)]
        elif words[:1] == ["/debate"] and all(name.startswith("@") for name in words[1:]):
            choices = agent_mentions(self.agent)
        elif len(words) == 1 and words[0].startswith("/"):
            entry = self.commands().get(words[0][1:])
            if entry and entry.name == "help":
                choices = list(self.commands())
            elif entry and entry.complete:
                with contextlib.suppress(AgenticError):
                    choices = list(entry.complete(self.agent))
        matches = sorted(choice + " " for choice in choices if choice.startswith(word))
        mark = word[:1] if word.startswith("@") else ""
        if (matches and not mark) or not (words or word):
            return matches
        return matches + [mark + path for path in complete_path(word[len(mark) :], self.agent.workspace)]

    def _step(self) -> None:
        if self.ui:
            self.ui.settle()
        if self.approved_by_read_only and read_only_gap(self.agent):  # as after /allow
            self.approved_by_read_only = approve_by_read_only(self.agent)
        if not self.lines.put_back and not self.lines.type_ahead.messages:
            self._attempt(self.agent.idle)
        if self.lines.interactive and self.ui:
            self.ui.console.write("\n")
        if not (self.voice and not self.lines.put_back and self._hear(self.voice)):
            self._read_line()

    def _hear(self, voice: VoiceMode) -> bool:
        """False when the user would rather type."""
        try:
            heard = voice.hear()
        except (AgenticError, OSError) as error:
            report_error(self.agent.bus, error)
            return True
        if heard:
            self._attempt(lambda: self.send(heard, mentions=""))
        return heard is not None

    def _read_line(self) -> None:
        text = self.lines.read("> ")
        if text is None:
            self.leaving = True
        elif not text.lstrip().startswith(TRIPLE_QUOTES):
            self._attempt(lambda: self.handle(text), forgive=text.lstrip().startswith(("/", "!")))
        elif message := self._read_quoted(text):
            self._attempt(lambda: self.send(message))

    def _attempt(self, action: Callable[[], object], forgive: bool = False) -> None:
        """A fault ends the action and not the chat. With `forgive`, a slip of usage leaves the exit status alone."""
        turn = self.agent.last_turn
        try:
            action()
        except Exception as error:
            status = report_error(self.agent.bus, error)
            self._status = self._status if forgive and isinstance(error, UsageError) else status
        else:
            self._status = self._status if self.agent.last_turn is turn else self.turn_status()

    def _read_quoted(self, first: str) -> str:
        """Lines up to the closing quotes. A paste that only begins with a docstring is complete as it is."""
        parts = [first.lstrip()[3:]]
        if TRIPLE_QUOTES in parts[0] and not parts[0].rstrip().endswith(TRIPLE_QUOTES):
            return first
        while not parts[-1].rstrip().endswith(TRIPLE_QUOTES):
            line = self.lines.read(". ")
            if line is None:  # the end of the input closes the quotes
                break
            parts.append(line)
        return "\n".join(parts).rstrip().removesuffix(TRIPLE_QUOTES).rstrip().strip("\n")

    def _is_command(self, text: str) -> bool:
        """A message may begin with a path, such as /etc/hosts or /tmp, or with a pasted comment."""
        found = re.match(r"/([\w?-]*)(?:\s|\Z)", text)
        if not found or (not found[1] and text != "/"):
            return False
        name = found[1].lower()
        if entry := self.commands().get(COMMAND_ALIASES.get(name, name)):
            return bool(entry.arguments) or "\n" not in text
        return "\n" not in text and not os.path.exists("/" + found[1])
