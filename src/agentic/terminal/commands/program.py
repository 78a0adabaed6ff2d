"""Commands about the chat itself: help, status, settings and approval."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from agentic.base.config import SETTING_VARIABLES, SETTINGS, parse_setting, save_setting
from agentic.base.errors import UsageError
from agentic.base.home import choose_workspace
from agentic.base.text import count_of
from agentic.model.endpoint import server_client
from agentic.terminal.commands.table import COMMAND_GROUPS, Command, CommandContext, command
from agentic.terminal.console import two_columns
from agentic.terminal.lines import edit_text
from agentic.terminal.repl import TRIPLE_QUOTES, AgenticChat

FIRST_COMMANDS = ("undo", "diff", "retry", "yolo", "remember", "new", "resume", "model", "status", "quit")
THINGS_TO_TRY = (
    "what is in this folder?",
    "which files here are the largest?",
    "write a packing list for a weekend away, and save it as packing.md",
)
TYPING_HELP = [
    ("@path", "Attach a file, a folder's listing or a picture."),
    ("!command", "Run your own shell command, and share its output."),
    (TRIPLE_QUOTES, "Begin and end a message of several lines."),
    ("Tab, Ctrl-R", "Complete; search what you typed before."),
    ("Ctrl-C, Ctrl-D", "Stop the step; leave."),
]


def whole_chat(chat: CommandContext) -> AgenticChat:
    """These commands are about the REPL, so they need more of it than other commands get."""
    assert isinstance(chat, AgenticChat)
    return chat


def command_usage(entry: Command) -> str:
    return f"/{entry.name} {entry.arguments}".strip()


def command_rows(entries: Iterable[Command]) -> str:
    return two_columns([(f"/{entry.name}", entry.help.partition("\n")[0]) for entry in entries], "  ")


@command("/help [all | command]", "Program")
def help_command(chat: CommandContext, argument: str) -> None:
    """Show the main commands, or all of them, or explain one command or one group."""
    repl = whole_chat(chat)
    commands = repl.commands()
    if not argument:
        yours = [entry for entry in commands.values() if entry.group == "Yours"]
        first = command_rows([*(commands[name] for name in FIRST_COMMANDS if name in commands), *yours])
        examples = "".join(f"\n  {example}" for example in THINGS_TO_TRY)
        more = "/help all lists every command and key, and /help COMMAND explains one."
        chat.show(f"# Say what you want, in your own words{examples}\n\n# Commands\n{first}\n\n{more}")
        return
    groups = [group for group in COMMAND_GROUPS if argument.lower() in ("all", group.lower())]
    if not groups or argument in commands:
        entry = repl.find_command(argument.split()[0])
        text = re.sub(r"(?<=[^\n])\n(?=[a-z`(])", " ", entry.help)  # docstrings are wrapped for the source
        chat.show(f"{command_usage(entry)}\n{text}")
        return
    sections = []
    for group in groups:
        if members := [entry for entry in commands.values() if entry.group == group]:
            sections.append(f"# {group}\n{command_rows(members)}")
    if argument.lower() == "all" and repl.ui:
        sections.append(f"# Typing\n{two_columns(TYPING_HELP, '  ')}")
    chat.show("\n\n".join([*sections, "/help COMMAND shows its arguments."]))


@command("/quit", "Program")
def quit_command(chat: CommandContext, argument: str) -> None:
    """Save the session and leave. So do /exit and Ctrl-D."""
    whole_chat(chat).leaving = True


@command("/status", "Program")
def status_command(chat: CommandContext, argument: str) -> None:
    """Show the model, session, workspace, mode and what the sandbox holds."""
    agent, state = chat.agent, chat.agent.session.state
    rows = whole_chat(chat).facts() + [("", detail) for detail in agent.tool.sandbox().details]
    rows.append(("so far", f"{count_of(state.turns, 'turn')}, {count_of(state.tool_calls, 'run')} of code"))
    if agent.connected:
        rows.append(("window", f"about {agent.transcript.tokens():,} of {agent.transcript.window:,} tokens in use"))
    rows += [("tasks", paused)] if (paused := agent.paused_line()) else []
    rows += [("server", agent.config.host or "Ollama on this machine"), ("home", str(agent.home.root))]
    chat.show(two_columns(rows))


def setting_text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value) or '""'


@command("/config [key] [value]", "Program", lambda agent: SETTINGS)
def config_command(chat: CommandContext, argument: str) -> None:
    """Show or change a setting.

    A change is checked, applies at once and is saved in config.json. The value `default` resets a setting.
    """
    agent = chat.agent
    key, value = (re.split(r"\s*=\s*|\s+", argument, maxsplit=1) + [""])[:2]
    if not key:
        rows = [(name, setting_text(getattr(agent.config, name))) for name in SETTINGS]
        chat.show(f"{two_columns(rows)}\n\n/config KEY explains one. They are saved in {agent.home.config_file}")
        return
    key = key.lower().replace("-", "_")
    if key not in SETTINGS:
        parse_setting(key, value)  # raises, naming the nearest setting
    entry, before = SETTINGS[key], getattr(agent.config, key)
    if not value:
        choices = "".join(f" One of: {', '.join(words)}." for words in [entry.metadata["choices"]] if words)
        meaning = f"{entry.metadata['meaning']}.{choices} The default is {setting_text(entry.default)}."
        chat.show(f"{key} = {setting_text(before)}\n{meaning[0].upper()}{meaning[1:]}")
        return
    agent.config.set(key, entry.default if value == "default" else re.sub(r"""^(["'])(.*)\1$""", r"\2", value))
    try:
        if key == "host":
            server_client(agent.config)  # refuses a bad address, with no server too
        agent.apply_setting(key)
        save_setting(agent.home.config_file, key, getattr(agent.config, key))
    except BaseException:
        setattr(agent.config, key, before)
        raise
    chat.show(f"{key} = {setting_text(getattr(agent.config, key))}")
    if key.startswith("voice_") and whole_chat(chat).voice:
        whole_chat(chat).start_voice()
    if os.environ.get(variable := SETTING_VARIABLES.get(key, "")):
        agent.bus.warn(f"{variable} is set, and will beat this setting at the next start.")


@command("/verbose [on|off]", "Program", lambda agent: ("on", "off"))
def verbose_command(chat: CommandContext, argument: str) -> None:
    """Show or fold thinking, routing, token counts and long output."""
    ui = whole_chat(chat).ui
    if argument.lower() not in ("", "on", "off"):
        raise UsageError(f"/verbose cannot be {argument!r}.", "Use on or off.")
    if ui is None:
        raise UsageError("/verbose is for the terminal.", "A listener gets every event already.")
    ui.verbose = argument.lower() == "on" if argument else not ui.verbose
    chat.show(f"Verbose is {'on' if ui.verbose else 'off'}.")


@command("/editor [text]", "Chat")
def editor_command(chat: CommandContext, argument: str) -> None:
    """Write a message in your editor.

    The editor is VISUAL, or else EDITOR. An empty file sends nothing.
    """
    if message := edit_text(argument, "message.md", chat.edit_file):
        chat.agent.bus.notice(f"Sending {count_of(len(message.splitlines()), 'line')}.")
        whole_chat(chat).send(message)
    else:
        chat.show("The message was empty, so nothing was sent.")


@command("/retry", "Chat")
def retry_command(chat: CommandContext, argument: str) -> None:
    """Ask your last message again."""
    chat.agent.retry()


@command("/workspace [folder]", "Safety")
def workspace_command(chat: CommandContext, argument: str) -> None:
    """Show or change the folder where code runs."""
    agent = chat.agent
    if argument:
        name = argument.strip("\"'").replace("\\ ", " ")
        spellings = [folder / os.path.expanduser(name) for folder in (agent.workspace, Path())]
        path = choose_workspace(agent.home, next(filter(os.path.isdir, spellings), spellings[0]))
        assert path, "a folder that was asked for is never the private one"
        agent.switch_workspace(path)
    chat.show(f"Code runs in {agent.workspace}")


@command("/yolo [N]", "Safety")
def yolo_command(chat: CommandContext, argument: str) -> None:
    """Run code without asking, from now on or for N runs.

    The sandbox stays as it is, and /undo still takes changes back.
    """
    if argument.lower() == "off":
        return approve_command(chat, "")
    if not re.fullmatch(r"(?:[1-9][0-9]{0,8}|on)?", argument):
        raise UsageError(f"/yolo cannot take {argument[:40]!r}.", "Give a number of runs, such as /yolo 5, or none.")
    runs = int(argument) if argument.isdigit() else 0
    if chat.agent.gate.allow(runs):
        span = f"for the next {count_of(runs, 'run')}" if runs else "until /approve"
        return chat.show(f"Yolo mode: code runs without asking {span}.")
    return chat.show("Code still waits for your yes.")


@command("/approve", "Safety")
def approve_command(chat: CommandContext, argument: str) -> None:
    """Ask before each run of code again."""
    chat.agent.gate.require()
    chat.show("Approve mode: code waits for your yes.")
