"""The command line: one table drives parsing, --help and the docs."""

import argparse
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from agentic.base.config import THINK_LEVELS, parse_number
from agentic.base.errors import UsageError
from agentic.terminal.console import two_columns

MAX_TIMEOUT_SECONDS = 30 * 86400


class Flag(NamedTuple):
    names: str
    value: str  # empty for a switch; "[X]" is optional, "X..." takes several, and a PATH flag may be repeated
    help: str

    @property
    def usage(self) -> str:
        return f"{self.names} {self.value}".strip()


FLAGS = (
    Flag("-p, --prompt", "TEXT", "Do one task or slash command, then exit. Piped input is its data."),
    Flag("--listen", "FILE", "Take a recording as the task, after any text of -p; then exit."),
    Flag("--json", "", "Print events as JSON Lines."),
    Flag("--acp", "", "Serve an editor, by the Agent Client Protocol on standard input and output."),
    Flag("--schema", "FILE", "With -p: print only JSON that fits this JSON Schema, or fail."),
    Flag("--until", "COMMAND", "A task is done only when this shell command exits 0."),
    Flag("--tick", "", "Run the scheduled jobs that are due, then exit."),
    Flag("--model", "NAME", "The model. hf:OWNER/NAME imports one."),
    Flag("--host", "URL", "An Ollama or OpenAI-compatible server."),
    Flag("--think", "LEVEL", f"How hard to try: {', '.join(THINK_LEVELS)}."),
    Flag("--workspace", "DIR", "The folder where code runs."),
    Flag("--resume", "[ID]", "Continue a session: this project's latest, if none is named."),
    Flag("--import", "FILE...", "Make a session from each JSON Lines chat log, then exit."),
    Flag("--yolo", "", "Run code without asking."),
    Flag("--yes", "", "Agree to the downloads of first-run set-up. It approves no code."),
    Flag("--python", "FILE", "The interpreter that runs code."),
    Flag("--timeout", "SECONDS", "Pause the task and exit after this long."),
    Flag("--read-only", "", "Let code write nothing in the workspace, and run it without asking if the sandbox holds."),
    Flag("--allow-net", "", "Let code use the network."),
    Flag("--allow-read", "PATH", "Let code read this too. May be repeated."),
    Flag("--allow-write", "PATH", "Let code write here too. May be repeated."),
    Flag("--no-sandbox", "", "Turn the sandbox off."),
    Flag("--record", "FILE", "Save the model's replies."),
    Flag("--replay", "FILE", "Repeat a recorded run, with no server."),
    Flag("--ephemeral", "", "Write nothing to Home: no session, memory, checkpoints or typing history."),
    Flag("--learn", "", "Let a -p run teach memory, as a chat does."),
    Flag("--verbose", "", "Show thinking, routing, token counts and long output."),
    Flag("--version", "", "Print the version."),
    Flag("-h, --help", "", "Print this help."),
)
CLASHING_FLAGS = (
    ("record", "replay"), ("read_only", "no_sandbox"), ("ephemeral", "learn"), ("ephemeral", "resume"),
    *(("acp", other) for other in ("prompt", "listen", "json", "import", "resume", "workspace", "record", "timeout")),
    ("import", "prompt"), ("import", "listen"), ("import", "ephemeral"), ("import", "resume"),
)  # fmt: skip
TICK_FLAGS = ("tick", "json", "verbose", "help", "version")


class OneLineParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}.", "--help lists the flags.")


def flag_help() -> str:
    return (
        "Usage: agentic-chat [FLAGS]\nA terminal chat in which a small local model gets real work done.\n\n"
        + two_columns([(flag.usage, flag.help) for flag in FLAGS], "  ")
        + "\n\nExit status: 0 done, 1 failed, 2 usage, 3 paused, 4 no server or model, 130 interrupted."
    )


def parsing_rules(value: str) -> dict[str, Any]:
    rules: dict[str, dict[str, Any]] = {
        "": {"action": "store_true", "default": None},
        "[ID]": {"nargs": "?", "const": ""},
        "FILE...": {"nargs": "+", "action": "extend"},
        "PATH": {"action": "append"},
    }
    return rules.get(value, {})


def parse_flags(arguments: Sequence[str]) -> dict[str, Any]:
    """By long name, with underscores. A flag that was not given is None. `one_task` is -p or --listen."""
    parser = OneLineParser(prog="agentic-chat", add_help=False, allow_abbrev=False)
    for flag in FLAGS:
        parser.add_argument(*flag.names.split(", "), **parsing_rules(flag.value))
    parsed, unknown = parser.parse_known_args(arguments)
    if unknown:
        raise unknown_argument(unknown[0])
    flags = vars(parsed)
    for pair in CLASHING_FLAGS:
        if all(flags[name] is not None for name in pair):
            raise UsageError(f"--{' and --'.join(pair).replace('_', '-')} do not go together.", "Leave one out.")
    for name in ("workspace", "allow_read", "allow_write", "record", "replay", "import", "listen", "schema"):
        if "" in (flags[name] if isinstance(flags[name], list) else [flags[name]]):  # as from an unset shell variable
            raise UsageError(f"--{name.replace('_', '-')} is empty.", "Give it a path.")
    if flags["timeout"] is not None:
        seconds = parse_number(flags["timeout"]) or math.nan
        if not 0 < seconds <= MAX_TIMEOUT_SECONDS:
            raise UsageError(f"--timeout cannot be {flags['timeout']!r}.", "Give seconds, above 0 and up to 30 days.")
        flags["timeout"] = seconds
    flags["one_task"] = flags["prompt"] is not None or flags["listen"] is not None
    refuse_misplaced_flags(flags)
    return flags


def refuse_misplaced_flags(flags: dict[str, Any]) -> None:
    if flags["until"] is not None and not flags["until"].strip():
        raise UsageError("--until is empty.", 'Give it a command, as --until "make test".')
    if flags["schema"] and not flags["one_task"]:
        raise UsageError("--schema is for one task.", 'Add -p "TEXT".')
    others = [name for name in flags if flags[name] not in (None, False) and name not in TICK_FLAGS]
    if flags["tick"] and others:
        remedy = "Each job has its own flags, in JOBS.md."
        raise UsageError(f"--tick and --{others[0].replace('_', '-')} do not go together.", remedy)


def unknown_argument(word: str) -> UsageError:
    import difflib

    if not word.startswith("-"):
        return UsageError(f"Unexpected argument {word[:60]!r}.", 'Give a task in quotes, as -p "TEXT".')
    name = word.partition("=")[0]
    near = difflib.get_close_matches(name, [flag.names.split()[-1] for flag in FLAGS], 1, 0.7)
    return UsageError(f"There is no flag {name[:60]}.", f"Did you mean {near[0]}?" if near else "--help lists them.")
