#!/usr/bin/env python3
"""agentic-chat: a terminal chat in which a small local model gets real work done.

Generated from src/agentic/ by tools/bundle.py: in the repository, change the source and not this file.
A copy needs only _new_ollama.py beside it. MIT licence.

Contents:
    base/
        errors.py
        text.py
        files.py
        config.py
        events.py
        home.py
    model/
        backend.py
        calls.py
        endpoint.py
        first_run.py
        hub_download.py
        hub_import.py
        sizing.py
        ollama_backend.py
        openai_backend.py
        pulling.py
        recording.py
        connect.py
        reply.py
        transcript.py
    execution/
        approval.py
        checkpoints/snapshot.py
        checkpoints/vault.py
        checkpoints/report.py
        checkpoints/scan.py
        checkpoints/restore.py
        checkpoints/store.py
        checkpoints/undo.py
        embedded.py
        functions.py
        policy.py
        mcp_transport.py
        process.py
        sandbox.py
        tool.py
        python_exec.py
        mcp.py
    session/
        journal.py
        turn.py
        task.py
        plan_file.py
        session.py
        board.py
        catalog.py
        export.py
        todo.py
    memory/
        markdown.py
        exchanges.py
        words.py
        index.py
        levels.py
        ledger.py
        statements.py
        library.py
        conversation.py
        facts.py
        ranking.py
        finder.py
        forgetting.py
        recall.py
        prompt.py
        shared.py
        upkeep.py
        manager.py
        importing.py
    agents/
        survey_names.py
        survey.py
        intent.py
        preflight.py
        checks.py
        acceptance.py
        prompts.py
        reinforcement.py
        starter.py
        workshop.py
        runner.py
        resuming.py
        subagent.py
        desk.py
        example_parts.py
        examples.py
        grounding.py
        doubts.py
        reviewer.py
        routing.py
        coder.py
        loop.py
        planner.py
        reasoning.py
        foreman.py
        orchestrator.py
        scribe.py
        turns.py
        agent.py
    terminal/
        commands/table.py
        console.py
        keyboard.py
        markdown.py
        ui.py
        lines.py
        attachments.py
        commands/user.py
        repl.py
        api.py
        asking.py
        commands/memory.py
        commands/model.py
        commands/program.py
        commands/reasoning.py
        commands/sandbox.py
        commands/sessions.py
        commands/tasks.py
        commands/undo.py
        flags.py
        main.py
"""

import argparse
import array
import ast
import builtins
import codecs
import contextlib
import errno
import functools
import heapq
import io
import itertools
import json
import keyword
import math
import operator
import os
import re
import select
import shlex
import shutil
import signal
import sqlite3
import stat
import string
import subprocess
import sys
import textwrap
import threading
import time
import unicodedata
import warnings
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple, NoReturn, Protocol, TextIO, TypeVar, cast

from _new_ollama import (
    OllamaCancelled,
    OllamaCannotLoad,
    OllamaClient,
    OllamaError,
    OllamaNotFound,
    OllamaOverflow,
    OllamaUnreachable,
    decode_object,
    objects_in,
    parse_ollama_host,
)

# ======================================================================================================================
# base/errors.py
# Errors that reach the user: each has a cause, a remedy and an exit status.
# ======================================================================================================================


class AgenticError(Exception):
    """A fault that is shown as one line, never as a traceback."""

    exit_status = 1

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy


class UsageError(AgenticError):
    """A bad flag, setting, command or input."""

    exit_status = 2


class StorageError(AgenticError):
    """Home cannot be read or written."""


class ModelError(AgenticError):
    """The server answered, but not with a usable reply."""


class ContextOverflow(ModelError):
    """The prompt does not fit the model's window."""


class ModelUnavailable(AgenticError):
    """There is no server, or no model on it."""

    exit_status = 4


class Cancelled(Exception):
    """Background work gave way, because its cancel event was set."""


class Stopped(KeyboardInterrupt):
    """SIGTERM, a closed terminal or --timeout. It unwinds as Ctrl-C does, and then the program leaves."""

    def __init__(self, reason: str, exit_status: int = 3) -> None:
        super().__init__(reason)
        self.reason = reason
        self.exit_status = exit_status


# ======================================================================================================================
# base/text.py
# Decoding text as people save it, and making any text safe and short enough to show.
# ======================================================================================================================


BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Controls other than tab and newline, bidi overrides, invisible separators and tags, and lone surrogates.
HIDDEN_CHARACTERS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)


def sniff_encoding(data: bytes) -> str:
    """Name the encoding of a file from its bytes, which may end in mid-character."""
    for mark, encoding in BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 5 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(data)
    invalid = len(re.findall("[\udc80-\udcff]", text))
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    return "utf-8" if invalid <= valid else "cp1252"


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or cp1252, with or without a BOM. Every line ending becomes a newline."""
    return data.decode(sniff_encoding(data), "replace").replace("\r\n", "\n").replace("\r", "\n")


def make_visible(text: str) -> str:
    """Spell out the characters that could move a cursor or reorder a line."""
    return HIDDEN_CHARACTERS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def head_and_tail(text: str, limit: int) -> str:
    """Cut the middle out of long text, and say how much went."""
    if len(text) <= limit:
        return text
    half = max((limit - 40) // 2, 1)
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters cut ...]\n{text[-half:]}"


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def format_size(size: float) -> str:
    for unit in ("bytes", "KB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


# ======================================================================================================================
# base/files.py
# File writes that survive a crash, and locks that a dead process does not hold.
# ======================================================================================================================


STORAGE_REMEDIES = {
    errno.ENOSPC: "Free some disk space, then go on.",
    errno.EDQUOT: "Free some disk space, then go on.",
}


@contextlib.contextmanager
def storing(path: Path) -> Iterator[None]:
    """Turn a failed write into an error that names the file and the remedy."""
    try:
        yield
    except OSError as error:
        remedy = STORAGE_REMEDIES.get(error.errno or 0, "Make it writable, or set AGENTIC_CHAT_HOME to another folder.")
        raise StorageError(f"Cannot write {path}: {error.strerror or error}.", remedy) from error


def write_atomic(path: Path, content: str | bytes, *, sync: bool = False) -> None:
    """Replace a file in one step. `sync` is for what the journal cannot rebuild after a power cut."""
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    target = Path(os.path.realpath(path))  # a file that the user linked elsewhere stays linked
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    with storing(path):
        try:
            with open(draft, "xb", opener=open_private) as file:
                file.write(data)
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(draft, target)
        except BaseException:
            with contextlib.suppress(OSError):
                draft.unlink()
            raise


def open_private(path: str, flags: int) -> int:
    """An `opener` whose new files only their owner can read."""
    return os.open(path, flags, 0o600)


def read_text(path: Path) -> str:
    """Read a file in whatever encoding an editor saved it. A missing file is empty."""
    try:
        return decode_text(path.read_bytes())
    except FileNotFoundError:
        return ""


def set_aside(path: Path) -> Path:
    """Move an unreadable file out of the way, keeping it for the user."""
    kept = path.with_name(f"{path.name}.unreadable-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    with storing(path):
        os.replace(path, kept)
    return kept


class FileLock:
    """An exclusive lock, held by the kernel and so freed when its process dies. Not re-entrant."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    def acquire(self, wait_seconds: float = 0) -> bool:
        with storing(self.path):
            descriptor = open_private(str(self.path), os.O_RDWR | os.O_CREAT)
        deadline = time.monotonic() + wait_seconds
        while not self._try_lock(descriptor):
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return False
            time.sleep(0.005)
        self._descriptor = descriptor
        return True

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def __enter__(self) -> None:
        if not self.acquire(wait_seconds=30):
            raise StorageError(f"Another agentic-chat has held {self.path} for 30 s.", "Close it and try again.")

    def __exit__(self, *_: object) -> None:
        self.release()

    @staticmethod
    def _try_lock(descriptor: int) -> bool:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        return True


# ======================================================================================================================
# base/config.py
# Settings: one table, checked on the way in. Flags beat the environment, which beats config.json.
# ======================================================================================================================


THINK_LEVELS = ("quick", "standard", "deep", "exhaustive", "adaptive")
SETTING_VARIABLES = {"host": "OLLAMA_HOST", "model": "AGENTIC_CHAT_MODEL"}
SettingValue = TypeVar("SettingValue")


def setting(
    default: SettingValue, meaning: str, low: float = 1, high: float = 1e9, choices: tuple[str, ...] = ()
) -> SettingValue:
    return field(default=default, metadata={"meaning": meaning, "low": low, "high": high, "choices": choices})


@dataclass
class Config:
    """The settings in force. Read them when they are needed, so that a change applies at once."""

    model: str = setting("", "the model; empty picks the best installed one")
    fallback_model: str = setting("", "takes over a task that the first model fails")
    embedding_model: str = setting("", "adds search by meaning to recall, for example all-minilm")
    host: str = setting("", "the server's address; empty is Ollama on this machine")
    api: str = setting("auto", "the server's protocol", choices=("auto", "ollama", "openai"))
    num_ctx: int = setting(0, "the window in tokens; 0 sizes it from the model and the machine", low=0)
    think: str = setting("adaptive", "how hard to try", choices=THINK_LEVELS)
    max_iterations: int = setting(20, "model replies in one step before the task pauses")
    max_tool_calls: int = setting(1255, "runs of code in one session")
    max_reply_tokens: int = setting(4096, "tokens in one reply", low=16)
    python: str = setting("", "the interpreter that runs code; empty finds the workspace's or the active one")
    python_exec_timeout: float = setting(120.0, "seconds that one run of code may take", low=0.1)
    max_output_chars: int = setting(15_000, "characters of a run's output that the model sees", low=200)
    max_input_mb: int = setting(4096, "megabytes of piped or attached input")
    worker_memory_mb: int = setting(0, "megabytes of memory for code; 0 is half of the machine's", low=0)
    worker_file_mb: int = setting(4096, "megabytes in one file that code writes")
    checkpoint_file_mb: int = setting(50, "megabytes of the largest file that /undo covers")
    checkpoint_disk_mb: int = setting(2048, "megabytes that all checkpoints may take")
    auto_save_interval: int = setting(1, "turns between saves of session_state.json; the journal is always current")
    memory_budget: int = setting(16_000, "characters of memory in a prompt", low=0)
    compaction_token_threshold: int = setting(8000, "tokens of recent talk before it is summarised", low=200)
    memory_archive_threshold: float = setting(0.3, "importance under which a fact is archived", low=0, high=1)
    mcp_servers: dict[str, Any] = field(default_factory=dict)  # "mcpServers" in config.json

    def set(self, key: str, value: object, origin: str = "") -> None:
        setattr(self, key, parse_setting(key, value, origin))


SETTINGS = {entry.name: entry for entry in fields(Config) if entry.metadata}


def parse_setting(key: str, value: object, origin: str = "") -> str | float:
    """Check a value, typed or from JSON, against the table."""
    where = f" in {origin}" if origin else ""
    if key not in SETTINGS:
        import difflib

        near = difflib.get_close_matches(key, SETTINGS, 1)
        remedy = f"Did you mean {near[0]}?" if near else "/config lists the settings."
        raise UsageError(f"There is no setting {key!r}{where}.", remedy)
    kind, rules = type(SETTINGS[key].default), SETTINGS[key].metadata
    if kind is str:
        word = value.strip() if isinstance(value, str) else None
        if word is not None and (not rules["choices"] or word.lower() in rules["choices"]):
            return word.lower() if rules["choices"] else word
        wanted = f"one of {', '.join(rules['choices'])}" if rules["choices"] else "text in quotes"
    else:
        number = parse_number(value)
        if number is not None and rules["low"] <= number <= rules["high"] and (kind is float or number.is_integer()):
            return number if kind is float else int(number)
        wanted = f"a {'whole ' * (kind is int)}number from {rules['low']:g} to {rules['high']:,.0f}"
    raise UsageError(f"{key}{where} cannot be {value!r}.", f"Use {wanted}.")


def parse_number(value: object) -> float | None:
    try:
        return float(str(value))
    except ValueError:
        return None


def read_config_file(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(read_text(path).strip() or "{}")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Make it readable, or remove it.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.", "Correct it, or remove it.") from error
    if not isinstance(stored, dict) or not isinstance(stored.get("mcpServers", {}), dict):
        raise UsageError(f"{path} and its mcpServers must be JSON objects.", 'Write it as {"model": "NAME"}.')
    return stored


def load_config(path: Path, flags: Mapping[str, object]) -> Config:
    stored = read_config_file(path)
    config = Config(mcp_servers=stored.pop("mcpServers", {}))
    for key, value in stored.items():
        if value is not None:
            config.set(key, value, str(path))
    for key, variable in SETTING_VARIABLES.items():
        if os.environ.get(variable, "").strip():
            config.set(key, os.environ[variable], variable)
    for key, value in flags.items():
        if value is not None:
            config.set(key, value)
    return config


def save_setting(path: Path, key: str, value: object) -> None:
    """Persist one setting, leaving the rest of the file as its owner wrote it."""
    with FileLock(path.with_suffix(".lock")):
        stored = {**read_config_file(path), key: value}
        write_atomic(path, json.dumps(stored, indent=2, ensure_ascii=False) + "\n", sync=True)


# ======================================================================================================================
# base/events.py
# The core prints nothing: it emits events, and asks through one interface.
# ======================================================================================================================


EventKind = Literal[
    "notice", "error", "info", "progress", "waiting", "route", "phase", "step", "thinking", "text", "reply",
    "code", "output", "result", "changes", "check", "remembered", "search", "answer",
]  # fmt: skip

# The fields of each kind, and when it is sent. Scripts depend on these: add, never rename.
EVENT_FIELDS: dict[EventKind, tuple[str, str]] = {
    "notice": ("text, level", "something worth a line; level is `info` or `warning`"),
    "error": ("text, remedy", "something went wrong"),
    "info": ("text", "a command's output"),
    "progress": ("label, done, total", "a download or import advanced; counts are bytes"),
    "waiting": ("label", "silence is expected until the next event"),
    "route": ("type, complexity, needs_code, agent, think", "the query was classified"),
    "phase": ("name, text", "a reasoning phase, a fresh attempt or a backtrack began"),
    "step": ("number, total, text, status", "a step of the plan changed status"),
    "thinking": ("text", "a piece of the model's thinking"),
    "text": ("text", "a piece of the model's reply, without the code that it wants to run"),
    "reply": ("seconds, first_token_seconds, prompt_tokens, reply_tokens", "a model call ended"),
    "code": ("code", "code is about to be approved or run"),
    "output": ("text", "a piece of the running code's output"),
    "result": ("ok, error, seconds", "the code ended"),
    "changes": ("text, created, changed, deleted", "the code changed files"),
    "check": ("ok, text", "the Reviewer's verdict"),
    "remembered": ("text", "a fact was stored"),
    "search": ("query, hits", "`/search`; each hit has text, level, session and score"),
    "answer": (
        "text, status, session, streamed, seconds, model_calls, tokens_per_second, window_used",
        "the turn ended; status is `done`, `failed` or `paused`; streamed means that `text` events already held it",
    ),
}


@dataclass(frozen=True)
class Event:
    """Something that happened. `data` holds the fields that EVENT_FIELDS lists for its kind."""

    kind: EventKind
    data: dict[str, Any]


class EventBus:
    """Hands each event to every listener, on the thread that emitted it."""

    def __init__(self, *listeners: Callable[[Event], None]) -> None:
        self.listeners = list(listeners)

    def emit(self, kind: EventKind, **data: Any) -> None:
        event = Event(kind, data)
        for listener in self.listeners:
            listener(event)

    def notice(self, text: str) -> None:
        self.emit("notice", text=text, level="info")

    def warn(self, text: str) -> None:
        self.emit("notice", text=text, level="warning")


@dataclass(frozen=True)
class Approval:
    """The user's answer about a piece of code.

    `text` is the edited code for "edit" and the guidance, if any, for "no". `runs` is N of "yolo N", 0 for no limit.
    """

    choice: Literal["yes", "no", "yolo", "edit", "unanswered"]
    text: str = ""
    runs: int = 0


class Asker(Protocol):
    """Whoever answers questions: the terminal, piped lines, a test, or nobody."""

    def approve(self, code: str) -> Approval:
        """Ask about code that a `code` event has just shown."""

    def confirm(self, question: str) -> bool | None:
        """Ask yes or no. None means that nobody is there."""

    def ask(self, question: str) -> str | None:
        """Ask for a line of text. None means that nobody is there."""


class Unattended:
    """The Asker of a run that nobody watches."""

    def approve(self, code: str) -> Approval:
        return Approval("unanswered")

    def confirm(self, question: str) -> bool | None:
        return None

    def ask(self, question: str) -> str | None:
        return None


# ======================================================================================================================
# base/home.py
# Where things live: Home, which is ours, and the workspace, where code runs.
# ======================================================================================================================


VERSION = "0.1.0"
PRIVATE_PROJECT = "private"  # the project that all private workspaces share


class Home:
    """The folder that holds sessions, memory and settings."""

    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.sessions = self.root / "sessions"
        self.memory = self.root / "agentic_memory"
        self.config_file = self.root / "config.json"

    def folder(self, *names: str) -> Path:
        """A private folder inside Home, made on first use."""
        path = self.root
        with storing(self.root.joinpath(*names)):
            path.mkdir(0o700, parents=True, exist_ok=True)
            for name in names:
                path /= name
                path.mkdir(0o700, exist_ok=True)
        return path

    def prepare(self) -> None:
        for name in (self.sessions.name, self.memory.name):
            path = self.folder(name)
            if not os.access(path, os.W_OK):
                raise StorageError(f"{path} is read-only.", "Make it writable, or set AGENTIC_CHAT_HOME elsewhere.")
            if path.stat().st_mode & 0o077:  # a clone makes these folders readable by all
                with storing(path):
                    path.chmod(0o700)


def find_home() -> Home:
    """AGENTIC_CHAT_HOME; else the script's folder, if sessions/ stands there; else the user data folder."""
    if chosen := os.environ.get("AGENTIC_CHAT_HOME"):
        return Home(Path(chosen))
    beside_script = Path(__file__).resolve().parent
    if (beside_script / "sessions").is_dir():
        return Home(beside_script)
    return Home(user_data_folder() / "agentic-chat")


def user_data_folder() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or "~/AppData/Local")
    if sys.platform == "darwin":
        return Path("~/Library/Application Support")
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")


def choose_workspace(home: Home, asked: str | Path | None) -> Path | None:
    """The folder asked for, else the current one. None stands for a private one in the session's folder."""
    if asked is not None:
        path = Path(os.path.expanduser(asked)).resolve()
        if not path.is_dir():
            raise UsageError(f"The workspace {path} is not a folder.", "Create it, or name another.")
        return path
    try:
        current = Path.cwd().resolve()
    except OSError:
        return None
    too_wide = Path.home().resolve().is_relative_to(current) or current == Path(current.anchor)
    touches_home = home.root.is_relative_to(current) or any(map(current.is_relative_to, (home.sessions, home.memory)))
    return None if too_wide or touches_home else current


# ======================================================================================================================
# model/backend.py
# What the rest of the program knows about a model server.
# ======================================================================================================================


ThinkEffort = Literal["off", "low", "medium", "high"]


class Message(NamedTuple):
    role: str
    content: str
    images: tuple[str, ...] = ()  # base64


@dataclass(frozen=True)
class Sampling:
    """How one reply is drawn. A temperature of None leaves the model's own."""

    max_tokens: int
    temperature: float | None = None
    seed: int | None = None
    schema: dict[str, Any] | None = None
    think: ThinkEffort = "off"


@dataclass(frozen=True)
class Chunk:
    """A piece of a reply. Only the last has a `finish` ("stop" or "length") and the server's counts."""

    text: str = ""
    thinking: str = ""
    calls: tuple[dict[str, Any], ...] = ()  # native tool calls, as {"name": ..., "arguments": {...}}
    finish: str = ""
    prompt_tokens: int = 0
    reply_tokens: int = 0


@dataclass(frozen=True)
class ModelInfo:
    name: str
    window: int
    capabilities: frozenset[str] = frozenset({"completion"})
    family: str = ""
    billions: float = 0  # of parameters; 0 when the server does not say
    rewinds_cheaply: bool = True  # False when a side question would cost the cached prefix


class Backend(Protocol):
    """One model on one server. Faults are ModelUnavailable, ContextOverflow or ModelError."""

    info: ModelInfo

    def chat(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None = None
    ) -> Generator[Chunk, None, None]:
        """Stream a reply. Closing the generator stops the server; setting `cancel` raises Cancelled."""

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        """One unit vector for each text."""


# ======================================================================================================================
# model/calls.py
# Tool calls that a model sent natively, or leaked into its text as JSON or XML.
# ======================================================================================================================


CODE_TOOL_NAMES = ("python_exec", "python")
CODE_ARGUMENT_NAMES = ("code", "arguments", "parameters", "args", "input", "action_input", "function", "tool_calls")
XML_CALL_FORMS = (
    r"""python_exec\b.{0,80}?<(?:\w+:)?param(?:eter)?(?:=|\s+name=)["']?code["']?>(.*?)</(?:\w+:)?param""",
    r"python_exec\b.{0,80}?<arg_value>(.*?)</arg_value>",
    r"python_exec\b.{0,80}?<code>(.*?)</code>",
    r"<python_exec>(.*?)</python_exec>",
    r"\Apython_exec:[ \t]*\n(?!\s*[`{])(.+)",
    r"""call:python_exec\{code:(?:<\|"\|>|<escape>)(.*?)(?:<\|"\|>|<escape>)""",
)
PYTHON_CALL_FORM = r'''python_exec\(\s*(?:code\s*=\s*)?(r?(?:""".*?"""|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'))\s*\)'''


def code_in_call(call: object) -> str:
    """The code in a call, however its arguments are nested or named."""
    if isinstance(call, list):
        return "\n".join(dict.fromkeys(filter(None, map(code_in_call, call))))
    if isinstance(call, str):
        return code_in_call(first_json_object(call) if call.lstrip().startswith("{") else None) or call
    if not isinstance(call, dict):
        return ""
    fields = {str(key).lower(): value for key, value in call.items()}
    name = fields.get("name", fields.get("tool", "python_exec"))
    if str(name).lower().rpartition(".")[2] not in CODE_TOOL_NAMES:
        return ""
    return code_in_call(next((fields[key] for key in CODE_ARGUMENT_NAMES if key in fields), None))


def first_json_object(text: str) -> object:
    for brace in list(re.finditer(r"\{", text))[:20]:
        try:
            return json.JSONDecoder(strict=False).raw_decode(text, brace.start())[0]
        except (ValueError, RecursionError):
            continue
    return None


def leaked_code(text: str) -> str:
    """The code of a call to python_exec that arrived as text, or nothing."""
    if "python_exec" not in text.lower():
        return ""
    for form in XML_CALL_FORMS:
        if found := re.search(form, text, re.I | re.S):
            body = re.sub(r"^\s*<!\[CDATA\[(.*)\]\]>\s*$", r"\1", found[1], flags=re.S)
            return code_in_call(textwrap.dedent(body).strip("\n"))
    if code := code_in_call(first_json_object(text)):
        return code
    found = re.search(PYTHON_CALL_FORM, text, re.I | re.S)
    try:
        return str(ast.literal_eval(found[1])) if found else ""
    except (ValueError, SyntaxError):
        return ""


# ======================================================================================================================
# model/endpoint.py
# The server's address and key, and its faults as errors that name a remedy.
# ======================================================================================================================


def server_client(config: Config, api: str = "") -> OllamaClient:
    """A client for the configured address. For OpenAI's API, the address includes the version, as in /v1."""
    if "@" in config.host:
        raise UsageError("The host cannot hold a user name or password.", "Put the key in AGENTIC_CHAT_API_KEY.")
    try:
        # Ollama ignores a bad port in its own variable. Anywhere else, it is a slip to point out.
        address = parse_ollama_host(config.host, strict_port=config.host != os.environ.get("OLLAMA_HOST", "").strip())
    except ValueError as error:
        raise UsageError(f"The host {config.host!r} is not valid: {error}.", "Write it as http://HOST:PORT.") from error
    if api == "openai" and not address.path:
        address = address._replace(path="/v1")
    usual = "OPENAI_API_KEY" if api == "openai" else "OLLAMA_API_KEY"
    variable = "AGENTIC_CHAT_API_KEY" if os.environ.get("AGENTIC_CHAT_API_KEY") else usual
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds characters that a key cannot.", "Set it again.")
    return OllamaClient(address, key)


def declared_api(config: Config) -> str:
    """The protocol that the settings imply, or "auto" when only the server can tell."""
    versioned = re.search(r"/v\d\w*(/|$)", server_client(config).address.path)
    return "openai" if config.api == "auto" and versioned else config.api


@contextlib.contextmanager
def server_faults(client: OllamaClient, model: str = "") -> Iterator[None]:
    """Raise the client's errors as ours."""
    url = client.address.url
    try:
        yield
    except OllamaCancelled:
        raise Cancelled from None
    except OllamaOverflow as error:
        raise ContextOverflow(f"The prompt does not fit the window: {error}.", "Use /compact or /clear.") from error
    except OllamaUnreachable as error:
        remedy = "Start it, or name another with --host."
        raise ModelUnavailable(f"No server answers at {url}: {error}.", remedy) from error
    except OllamaCannotLoad as error:
        remedy = "Choose another with /model or --model; if memory is short, lower num_ctx."
        raise ModelUnavailable(f"The server cannot run {model}: {error}.", remedy) from error
    except OllamaError as error:
        if error.status in (401, 403):
            remedy = "If it needs a key, set AGENTIC_CHAT_API_KEY."
            raise ModelUnavailable(f"The server at {url} refused access: {error}.", remedy) from error
        if not model:
            remedy = "Check --host; an OpenAI-compatible server's address ends in /v1."
            raise ModelUnavailable(f"{url} does not answer as a model server: {error}.", remedy) from error
        if isinstance(error, OllamaNotFound):
            remedy = f"Get it with /model pull {model}, or choose another with /model or --model."
            raise ModelUnavailable(f"The server at {url} does not have {model}.", remedy) from error
        raise ModelError(f"The server failed: {error}.", "Try again; /doctor checks the set-up.") from error


def json_section(item: dict[str, Any], key: str) -> dict[str, Any]:
    """A nested object, or an empty one when the server left it out."""
    value = item.get(key)
    return value if isinstance(value, dict) else {}


def json_count(item: dict[str, Any], key: str) -> int:
    """A count, or 0 when the server left it out."""
    value = item.get(key)
    return value if isinstance(value, int) and value > 0 else 0


def json_string(item: dict[str, Any], key: str) -> str:
    value = item.get(key)
    return value if isinstance(value, str) else ""


# ======================================================================================================================
# model/first_run.py
# The first run's consent and disk checks, and installing and starting Ollama.
# ======================================================================================================================


OLLAMA_START_SECONDS = 60
OLLAMA_DOWNLOAD_PAGE = "https://ollama.com/download"


class FirstRun(NamedTuple):
    """What every step of the set-up needs. `agree` is --yes."""

    client: OllamaClient
    home: Home
    bus: EventBus
    asker: Asker
    agree: bool = False

    def consent(self, situation: str, question: str, otherwise: str) -> None:
        """Go on only with a yes. `otherwise` says how to do without."""
        if self.agree:
            self.bus.notice(f"{situation} {question} Yes (--yes).".strip())
            return
        answer = self.asker.confirm(f"{situation} {question}".strip())
        if answer is None:
            raise ModelUnavailable(f"{situation} {question}".strip(), f"Run again with --yes to agree, or {otherwise}.")
        if not answer:
            raise ModelUnavailable(f"{situation} Nothing was downloaded.".strip(), f"Instead, {otherwise}.")

    def require_model_space(self, size: float) -> None:
        """Check the disk that holds Ollama's models, if it is ours to see."""
        if self.client.address.is_loopback:
            folder = Path(os.environ.get("OLLAMA_MODELS") or os.path.expanduser("~/.ollama/models"))
            require_disk_space(folder, size, "OLLAMA_MODELS")


class OllamaInstaller(NamedTuple):
    name: str
    command: list[str]
    size: str


def require_disk_space(folder: Path, size: float, variable: str) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    free = shutil.disk_usage(existing).free
    if free < size:
        cause = f"This needs {format_size(size)} in {folder}, and {format_size(free)} is free."
        raise ModelUnavailable(cause, f"Free some space, or point {variable} at a larger disk.")


def find_ollama(home: Home) -> str | None:
    """The program on PATH, else our own copy, else where an installer puts it before PATH knows."""
    ours = home.root / "cache" / "ollama"
    folders = [os.environ.get("PATH", ""), ours / "bin", ours / "Library" / "bin"]
    if sys.platform == "darwin":
        folders += ["/opt/homebrew/bin", "/usr/local/bin", "/Applications/Ollama.app/Contents/Resources"]
    elif sys.platform == "win32":
        folders.append(os.path.expandvars(r"%LOCALAPPDATA%\Programs\Ollama"))
    return shutil.which("ollama", path=os.pathsep.join(str(folder) for folder in folders if folder))


def choose_installer(home: Home) -> OllamaInstaller:
    """A package manager that is present, else Ollama's own script."""
    if brew := shutil.which("brew"):
        return OllamaInstaller("Homebrew", [brew, "install", "ollama"], "about 50 MB")
    if winget := shutil.which("winget"):
        terms = ["--accept-source-agreements", "--accept-package-agreements"]
        return OllamaInstaller("winget", [winget, "install", "--exact", "--id", "Ollama.Ollama", *terms], "1 to 2 GB")
    for manager in ("micromamba", "mamba", "conda"):
        if program := shutil.which(manager):
            package, size = ("ollama", "1 to 2 GB") if shutil.which("nvidia-smi") else ("ollama=*=cpu*", "about 30 MB")
            where = ["--prefix", str(home.root / "cache" / "ollama"), "--override-channels", "-c", "conda-forge"]
            return OllamaInstaller(f"{manager} from conda-forge", [program, "create", "-y", *where, package], size)
    if sys.platform == "win32":
        command = ["powershell", "-NoProfile", "-Command", "irm https://ollama.com/install.ps1 | iex"]
    else:
        command = ["sh", "-c", "curl -fsSL https://ollama.com/install.sh | sh"]
    return OllamaInstaller(
        f"its official command, `{command[-1]}`, which may ask for your password", command, "up to 2 GB"
    )


def install_ollama(setup: FirstRun) -> str:
    installer = choose_installer(setup.home)
    otherwise = f"install it from {OLLAMA_DOWNLOAD_PAGE}, or name a server with --host"
    situation = f"No server answers at {setup.client.address.url}, and Ollama is not installed."
    setup.consent(situation, f"Install it with {installer.name} ({installer.size})?", otherwise)
    log = setup.home.folder("cache") / "ollama-install.log"
    setup.bus.emit("waiting", label="Installing Ollama")
    with storing(log), open(log, "wb", opener=open_private) as output:
        try:
            subprocess.run(installer.command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=False)
        except OSError as error:
            output.write(str(error).encode())
    program = find_ollama(setup.home)
    if program is None:
        raise ModelUnavailable(f"Ollama was not installed: {last_logged_line(log)}", f"Read {log}, or {otherwise}.")
    setup.bus.notice(f"Installed {program}.")
    return program


def last_logged_line(log: Path) -> str:
    return one_line(read_text(log).strip().rpartition("\n")[2], 200) or "it gave no reason."


def ollama_answers(client: OllamaClient) -> bool:
    try:
        client.call("/api/version", patience=2)
    except OllamaError:
        return False
    return True


def start_ollama(setup: FirstRun) -> None:
    """Start a server at the client's address, installing it if need be. It stays up, with its cache, for later runs."""
    program = find_ollama(setup.home) or install_ollama(setup)
    if ollama_answers(setup.client):  # some installers start a service
        return
    log = setup.home.folder("cache") / "ollama.log"
    setup.bus.emit("waiting", label="Starting Ollama")
    server = spawn_ollama(program, setup.client.address.netloc, log)
    deadline = time.monotonic() + OLLAMA_START_SECONDS
    try:
        while not ollama_answers(setup.client):
            if server.poll() is not None or time.monotonic() > deadline:
                cause = f"Ollama did not start: {last_logged_line(log)}"
                raise ModelUnavailable(cause, f"Read {log}, or run `ollama serve` yourself.")
            time.sleep(0.05)
    except BaseException:
        server.kill()
        server.wait()
        raise
    if server.poll() is None:  # else another run was quicker
        url = setup.client.address.url
        setup.bus.notice(
            f"Started Ollama at {url} (process {server.pid}, log {log}). It keeps running after you leave."
        )


def spawn_ollama(program: str, address: str, log: Path) -> "subprocess.Popen[bytes]":
    """Detached, so that Ctrl-C in the chat does not reach it."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    with storing(log), open(log, "wb", opener=open_private) as output:
        try:
            return subprocess.Popen(
                [os.path.abspath(program), "serve"],
                env={**os.environ, "OLLAMA_HOST": address},
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                creationflags=flags,
            )
        except OSError as error:
            remedy = f"Install it again from {OLLAMA_DOWNLOAD_PAGE}."
            raise ModelUnavailable(f"Cannot run {program}: {error.strerror}.", remedy) from error


# ======================================================================================================================
# model/hub_download.py
# Reading a Hugging Face repository, and downloads that resume.
# ======================================================================================================================


HUB_BLOCK_BYTES = 1 << 20
HUB_FRUITLESS_TRIES = 3


class HubFile(NamedTuple):
    name: str
    size: int
    version: str  # a hash that changes with the content
    sha256: str  # only large files have one


class HubRepository:
    def __init__(self, name: str) -> None:
        self.name = name
        self.endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")

    def files(self, folder: str = "") -> dict[str, HubFile]:
        found = {}
        for entry in objects_in(self._json(f"api/models/{self.name}/tree/main/{folder}".rstrip("/"))):
            name, sha256 = json_string(entry, "path"), json_string(json_section(entry, "lfs"), "oid")
            sha256 = sha256 if re.fullmatch("[0-9a-f]{64}", sha256) else ""  # a gated repository hides it
            version = sha256 or re.sub(r"\W", "", json_string(entry, "oid") + name)[:100]
            found[name] = HubFile(name, json_count(entry, "size"), version, sha256)
        return found

    def read(self, name: str) -> str:
        return self._text(f"{self.name}/resolve/main/{name}")

    def download(self, file: HubFile, target: Path, progress: Callable[[int], None]) -> None:
        """Complete `target`, going on from what it holds. Only tries that gain nothing count against the limit."""
        with storing(target):
            target.touch()
            if target.stat().st_size > file.size:
                target.write_bytes(b"")
        fruitless = most = 0
        while (held := target.stat().st_size) < file.size:
            problem = self._unreachable("it sent less than it announced")
            try:
                self._append(file, target, held, progress)
            except ModelUnavailable as error:
                problem = error
            reached = target.stat().st_size
            fruitless, most = 0 if reached > max(most, held) else fruitless + 1, max(most, reached)
            if fruitless == HUB_FRUITLESS_TRIES:
                raise problem

    def _append(self, file: HubFile, target: Path, held: int, progress: Callable[[int], None]) -> None:
        with self._open(f"{self.name}/resolve/main/{file.name}", held) as response:
            held = held if response.status == 206 else 0  # a server may ignore the range
            with storing(target):
                os.truncate(target, held)
            while held < file.size and (block := response.read(HUB_BLOCK_BYTES)):
                with storing(target), open(target, "ab") as output:
                    held += output.write(block)
                progress(held)

    def _text(self, path: str) -> str:
        with self._open(path) as response:
            return bytes(response.read(16 * HUB_BLOCK_BYTES)).decode("utf-8", "replace")

    def _json(self, path: str) -> object:
        try:
            return json.loads(self._text(path))
        except (ValueError, RecursionError):
            raise self._unreachable("its list of files is not JSON") from None

    @contextlib.contextmanager
    def _open(self, path: str, start: int = 0) -> Iterator[Any]:
        import http.client
        import urllib.error
        import urllib.request

        try:
            request = urllib.request.Request(
                f"{self.endpoint}/{path}", headers={"Range": f"bytes={start}-"} if start else {}
            )
            if token := re.sub(r"[^!-~]", "", os.environ.get("HF_TOKEN", "")):
                request.add_unredirected_header("Authorization", f"Bearer {token}")  # not for the file hosts
            proxies = urllib.request.ProxyHandler({} if parse_ollama_host(self.endpoint).is_loopback else None)
            with urllib.request.build_opener(proxies).open(request, timeout=120) as response:
                yield response
        except urllib.error.HTTPError as error:
            error.close()
            if error.code not in (401, 403, 404):
                raise self._unreachable(error) from error
            cause = f"{self.endpoint} does not offer {self.name} (status {error.code})."
            raise ModelUnavailable(cause, "Check the name; a gated model needs HF_TOKEN.") from error
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise self._unreachable(getattr(error, "reason", error)) from error

    def _unreachable(self, reason: object) -> ModelUnavailable:
        remedy = "Check the network and run again; the download goes on where it stopped."
        return ModelUnavailable(f"Cannot download from {self.endpoint}: {reason}.", remedy)


# ======================================================================================================================
# model/hub_import.py
# Importing a model from Hugging Face into Ollama, at q8_0.
# ======================================================================================================================


# Models that Ollama's registry has too are imported under the registry's name.
HUB_TWINS = {
    "smollm2:1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "smollm2:360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "smollm2:135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "all-minilm": "sentence-transformers/all-MiniLM-L6-v2",
}
HUB_MODEL_FILES = (
    r"model(-\d+-of-\d+)?\.safetensors|tokenizer\.model"
    r"|(config|generation_config|tokenizer|tokenizer_config|special_tokens_map|added_tokens|modules|1_Pooling/config)\.json"
)
IMPORT_SPACE_FACTOR = 2.6  # the server's copy of the weights, their conversion, and the q8_0 result
# Marks in the repository's own template: (what opens a turn, what closes it).
HUB_CHAT_FORMATS = {
    ("<|im_start|>", "<|im_sep|>"): ("<|im_start|>ROLE<|im_sep|>", "<|im_end|>"),
    ("<|im_start|>", "<|im_end|>"): ("<|im_start|>ROLE\n", "<|im_end|>\n"),
    ("<|start_header_id|>", "<|eot_id|>"): ("<|start_header_id|>ROLE<|end_header_id|>\n\n", "<|eot_id|>"),
    ("<start_of_turn>", "<end_of_turn>"): ("<start_of_turn>ROLE\n", "<end_of_turn>\n"),
}


def hub_model_name(repository: str) -> str:
    """The name in Ollama of the import of OWNER/NAME."""
    if not re.fullmatch(r"\w[\w-]{0,79}/\w[\w.-]{0,79}", repository, re.ASCII):
        raise UsageError(f"{'hf:' + repository!r} does not name a Hugging Face model.", "Write it as hf:OWNER/NAME.")
    twins = (name for name, twin in HUB_TWINS.items() if twin.lower() == repository.lower())
    return next(twins, f"{repository.lower()}:hf")


def ollama_chat_fields(repository: str, own_template: str) -> dict[str, Any]:
    """A Go template in the repository's chat format. It continues a last message that is the assistant's."""
    formats = (turn for marks, turn in HUB_CHAT_FORMATS.items() if all(mark in own_template for mark in marks))
    opening, closing = next(formats, ("", ""))
    if not opening:
        cause = f"{repository} has no chat template in a format that can be imported (ChatML, Llama 3, Gemma or Phi-4)."
        raise ModelUnavailable(
            cause, "Choose an instruct model in one of them, or a GGUF with --model hf.co/OWNER/NAME."
        )
    role, assistant = "{{ .Role }}", "assistant"
    if "<start_of_turn>" in opening:
        role, assistant = '{{ if eq .Role "assistant" }}model{{ else }}user{{ end }}', "model"
    template = (
        "{{ range $index, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $index)) 1 }}"
        + opening.replace("ROLE", role)
        + '{{ .Content }}{{ if not (and $last (eq .Role "assistant")) }}'
        + closing
        + "{{ if $last }}"
        + opening.replace("ROLE", assistant)
        + "{{ end }}{{ end }}{{ end }}"
    )
    stops = [closing.strip(), opening.partition("ROLE")[0]]
    return {"template": template, "parameters": {"stop": stops}, "quantize": "q8_0"}


def plan_hub_import(hub: HubRepository) -> tuple[list[HubFile], dict[str, Any]]:
    """The files to copy and the fields of /api/create. What cannot work is refused before any weights are fetched."""
    files = hub.files()
    if not any(re.fullmatch(r"model.*\.safetensors", name) for name in files) or "config.json" not in files:
        remedy = f"If it holds GGUF files, use --model hf.co/{hub.name}."
        raise ModelUnavailable(f"{hub.name} has no safetensors weights to import.", remedy)
    if "modules.json" in files and "1_Pooling" in files:  # an embedding model
        files, fields = {**files, **hub.files("1_Pooling")}, {}
    else:
        template = hub.read("chat_template.jinja") if "chat_template.jinja" in files else ""
        if not template and "tokenizer_config.json" in files:
            with contextlib.suppress(ValueError, LookupError, TypeError):
                template = str(json.loads(hub.read("tokenizer_config.json"))["chat_template"])
        fields = ollama_chat_fields(hub.name, template)
    return [file for name, file in files.items() if re.fullmatch(HUB_MODEL_FILES, name)], fields


def import_from_hub(setup: FirstRun, repository: str, situation: str = "") -> str:
    """Ask, download, and have Ollama convert. Returns the model's name there."""
    name, hub = hub_model_name(repository), HubRepository(repository)
    files, fields = plan_hub_import(hub)
    size = sum(file.size for file in files)
    question = f"Download {repository} from {hub.endpoint.partition('://')[2]} ({format_size(size)}) as {name}?"
    setup.consent(situation, question, "name an installed model with --model")
    folder = setup.home.folder("cache", "downloads")
    lock = FileLock(folder / "import.lock")
    if not lock.acquire():
        raise ModelUnavailable("Another agentic-chat is importing a model.", "Wait for it to finish.")
    try:
        setup.require_model_space(size * IMPORT_SPACE_FACTOR)
        digests = {file.name: copy_hub_file(setup, hub, file, folder / f"{file.version}.part") for file in files}
        report_transfer(setup.bus, f"Importing {name}", setup.client.create(name, digests, **fields))
    except OllamaUnreachable:
        raise
    except OllamaError as error:
        remedy = "Update Ollama, or choose another model with --model."
        raise ModelUnavailable(f"Ollama could not import {repository}: {error}.", remedy) from error
    finally:
        lock.release()
    setup.bus.notice(f"Imported {repository} as {name}.")
    return name


def copy_hub_file(setup: FirstRun, hub: HubRepository, file: HubFile, part: Path) -> str:
    """Bring one file into the server's store, and return its digest."""
    import hashlib

    if file.sha256 and setup.client.has_blob(f"sha256:{file.sha256}"):
        return f"sha256:{file.sha256}"

    def progress(verb: str, done: int) -> None:
        setup.bus.emit("progress", label=f"{verb} {file.name}", done=done, total=file.size)

    def blocks(verb: str) -> Iterator[bytes]:
        with storing(part), open(part, "rb") as source:
            while block := source.read(4 * HUB_BLOCK_BYTES):
                if file.sha256:  # the small files pass in an instant
                    progress(verb, source.tell())
                yield block

    require_disk_space(part.parent, file.size - (part.stat().st_size if part.exists() else 0), "AGENTIC_CHAT_HOME")
    hub.download(file, part, lambda done: progress("Downloading", done))
    digest = hashlib.sha256()
    for block in blocks("Checking"):
        digest.update(block)
    if file.sha256 not in ("", digest.hexdigest()):
        part.unlink()
        raise ModelUnavailable(f"{file.name} arrived damaged.", "Run again to download it afresh.")
    setup.client.push_blob(f"sha256:{digest.hexdigest()}", blocks("Storing"), part.stat().st_size)
    part.unlink()
    return f"sha256:{digest.hexdigest()}"


def report_transfer(bus: EventBus, label: str, lines: Iterable[dict[str, Any]]) -> None:
    """Turn the status lines of a pull or a create into events."""
    bus.emit("waiting", label=label)
    last: object = None
    for line in lines:
        done, total, status = json_count(line, "completed"), json_count(line, "total"), json_string(line, "status")
        if (done, total, status) == last:
            continue
        last = (done, total, status)
        if total:
            bus.emit("progress", label=label, done=done, total=total)
        elif status != "success":
            bus.emit("waiting", label=f"{label}: {status.partition(' sha256')[0]}")


# ======================================================================================================================
# model/sizing.py
# Which model and which window suit this machine.
# ======================================================================================================================


WINDOW_CHOICES = (16384, 8192, 4096)  # a larger one takes too long to read on a laptop
MODEL_MEMORY_SHARE = 0.65  # the rest is for the system and the user's own programs
USUAL_CACHE_BYTES = 150_000  # for each token of the window, in a model of 4B to 8B
# (memory needed, model, download), largest first. qwen3:4b itself cannot stop thinking.
STARTER_MODELS = (
    (20e9, "qwen3:8b", 5.2e9),
    (7e9, "qwen3:4b-instruct", 2.5e9),
    (3.5e9, "qwen3:1.7b", 1.4e9),
    (0, "qwen3:0.6b", 0.52e9),
)
# Our estimate of how well a family writes code and follows instructions, in doublings of its size.
FAMILY_MERIT = (
    (r"guard|ocr|rerank|shield|[:-](base|text)\b|starcoder|codegemma|functiongemma", -8),
    (r"llava|moondream|deepseek-r1|tinyllama|llama2|codellama", -1.5),
    (r"qwen3|gemma4|gpt-oss|devstral", 1.5),
    (r"qwen2\.5|phi4|ministral|granite4|glm", 1),
    (r"gemma3|llama3\.\d|smollm3", 0.5),
)


class InstalledModel(NamedTuple):
    name: str
    size: int = 0  # bytes; 0 when the server does not say
    billions: float = 0
    cloud: bool = False
    chats: bool = True


def physical_memory() -> int:
    """This machine's memory in bytes, or its container's. The total, so that every run makes the same choice."""
    if sys.platform == "win32":
        import ctypes

        kilobytes = ctypes.c_ulonglong()
        ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kilobytes))
        return kilobytes.value * 1024 or 8 << 30
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with contextlib.suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def billions_in(text: str) -> float:
    """The parameter count in "134.52M" or "qwen3:8b", or 0."""
    found = re.search(r"(?i)(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z])", text)
    return float(found[1]) / (1000 if found[2] in "mM" else 1) if found else 0


def installed_model(entry: dict[str, Any]) -> InstalledModel:
    """Read an entry of Ollama's or OpenAI's list of models."""
    name = json_string(entry, "name") or json_string(entry, "model")
    name = json_string(entry, "id") or name
    details = json_section(entry, "details")
    embeds = re.search(r"(?i)embed|bert|minilm|\bbge", f"{name} {details.get('family')}")
    return InstalledModel(
        name,
        json_count(entry, "size"),
        billions_in(json_string(details, "parameter_size")) or billions_in(name),
        cloud=bool(entry.get("remote_host")) or name.endswith((":cloud", "-cloud")),
        chats=not embeds,
    )


def same_model(one: str, other: str) -> bool:
    return one.lower().removesuffix(":latest") == other.lower().removesuffix(":latest")


def fits_in_memory(model: InstalledModel, memory: float) -> bool:
    return model.size + WINDOW_CHOICES[-1] * USUAL_CACHE_BYTES <= memory * MODEL_MEMORY_SHARE


def rank_models(models: Iterable[InstalledModel], memory: float) -> list[InstalledModel]:
    """The local chat models: those that fit, best first, and then the others, smallest first."""

    def merit(model: InstalledModel) -> tuple[bool, float]:
        if not fits_in_memory(model, memory):
            return False, -model.size
        name = model.name.lower()
        family = next((bonus for pattern, bonus in FAMILY_MERIT if re.search(pattern, name)), 0)
        return True, math.log2(model.billions or model.size / 6e8 or 1) + family + 0.3 * ("coder" in name)

    return sorted((model for model in models if model.chats and not model.cloud), key=merit, reverse=True)


def model_fact(facts: dict[str, Any], name: str) -> float:
    """A number of /api/show's model_info. One that is given for each layer is averaged."""
    exact = facts.get(f"{facts.get('general.architecture')}.{name}")
    value = exact or next((value for key, value in facts.items() if key.endswith(f".{name}")), 0)
    numbers = [number for number in (value if isinstance(value, list) else [value]) if isinstance(number, int | float)]
    return max(sum(numbers) / len(numbers), 0) if numbers else 0


def affordable_window(facts: dict[str, Any], weights: int, memory: float) -> int:
    """The largest usual window whose cache of keys and values fits beside the weights."""
    heads = model_fact(facts, "attention.head_count")
    head_size = model_fact(facts, "attention.key_length") or model_fact(facts, "embedding_length") / (heads or math.inf)
    cached_heads = model_fact(facts, "attention.head_count_kv") or heads
    token_bytes = model_fact(facts, "block_count") * cached_heads * head_size * 4  # a key and a value, in 16 bits
    spare = memory * MODEL_MEMORY_SHARE - weights
    fitting = (size for size in WINDOW_CHOICES if size * (token_bytes or USUAL_CACHE_BYTES) <= spare)
    return next(fitting, WINDOW_CHOICES[-1])


# ======================================================================================================================
# model/ollama_backend.py
# One model on an Ollama server, with one window for the whole run.
# ======================================================================================================================


# Recurrent state and short sliding windows cannot be wound back, so a dropped branch costs the cached prefix.
FORWARD_ONLY_FAMILIES = r"qwen3\.?5|qwen3next|lfm2|nemotron_h|mamba|rwkv|gemma[23]|olmo3|laguna"
# gpt-oss acts only through declared tools, and its thinking has levels but no off switch.
HARMONY_FAMILIES = ("gptoss", "gpt-oss")
DECLARED_PYTHON_TOOL = {
    "type": "function",
    "function": {
        "name": "python_exec",
        "description": "Run Python code in the workspace and return its output.",
        "parameters": {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]},
    },
}


def server_memory(client: OllamaClient) -> float:
    """The memory that a model must fit in. A remote server's is not known, and is taken to be ample."""
    return physical_memory() if client.address.is_loopback else math.inf


class OllamaBackend:
    """`shown` is the answer of /api/show, and `window` the user's num_ctx, or 0."""

    def __init__(self, client: OllamaClient, model: InstalledModel, shown: dict[str, Any], window: int) -> None:
        self.client = client
        facts, details = json_section(shown, "model_info"), json_section(shown, "details")
        family = json_string(facts, "general.architecture") or json_string(details, "family")
        recurrent = any(".ssm." in key for key in facts)
        self.info = ModelInfo(
            model.name,
            self._choose_window(model, facts, window),
            shown_capabilities(shown),
            family,
            json_count(facts, "general.parameter_count") / 1e9
            or billions_in(json_string(details, "parameter_size"))
            or model.billions,
            rewinds_cheaply=not (recurrent or re.match(FORWARD_ONLY_FAMILIES, family)),
        )
        if "completion" not in self.info.capabilities:
            raise ModelUnavailable(f"{model.name} is not a chat model.", "Choose another with /model or --model.")
        self._fixed_fields: dict[str, Any] = {}
        if client.address.is_loopback:
            self._fixed_fields["keep_alive"] = "30m"  # the default of 5 minutes drops the cache over a coffee
        elif not re.match(r"0\.[12]?\d\.", client.version()):
            self._fixed_fields["shift"] = None  # since 0.30, a change of it reloads a model that others may be using
        if family in HARMONY_FAMILIES and "tools" in self.info.capabilities:
            self._fixed_fields["tools"] = [DECLARED_PYTHON_TOOL]  # in side questions too: tools are part of the prefix

    def _choose_window(self, model: InstalledModel, facts: dict[str, Any], asked: int) -> int:
        if not asked and not self.client.address.is_loopback:
            for entry in self.client.loaded():
                if same_model(installed_model(entry).name, model.name) and json_count(entry, "context_length"):
                    return json_count(entry, "context_length")
        window = asked or affordable_window(facts, model.size, server_memory(self.client))
        trained = int(model_fact(facts, "context_length"))
        return min(window, trained or (asked or 4096))  # the server would clamp it in silence

    def _think_field(self, sampling: Sampling) -> bool | str | None:
        if "thinking" not in self.info.capabilities:
            return None
        level = "off" if sampling.schema else sampling.think  # a schema binds only after the thinking has ended
        if self.info.family in HARMONY_FAMILIES:
            return "low" if level == "off" else level
        return level != "off"

    def chat(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None = None
    ) -> Generator[Chunk, None, None]:
        options = {
            "num_ctx": self.info.window,
            "num_predict": max(sampling.max_tokens, 1),  # 0 would mean no limit
            "repeat_penalty": 1.0,  # older servers default to 1.1, which punishes code for repeating its names
            "temperature": sampling.temperature,
            "seed": sampling.seed,
        }
        stream = self.client.chat(
            self.info.name,
            [
                {"role": role, "content": text, **({"images": images} if images else {})}
                for role, text, images in messages
            ],
            cancel=cancel,
            options={key: value for key, value in options.items() if value is not None},
            format=sampling.schema or None,
            think=self._think_field(sampling),
            **self._fixed_fields,
        )
        with server_faults(self.client, self.info.name), contextlib.closing(stream):
            yield from map(ollama_chunk, stream)

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        with server_faults(self.client, model):
            return self.client.embed(model, texts) if texts else []


def shown_capabilities(shown: dict[str, Any]) -> frozenset[str]:
    listed = shown.get("capabilities")
    return frozenset(map(str, listed if listed and isinstance(listed, list) else ["completion"]))


def ollama_chunk(line: dict[str, Any]) -> Chunk:
    message = json_section(line, "message")
    functions = [json_section(call, "function") for call in objects_in(message.get("tool_calls"))]
    return Chunk(
        json_string(message, "content"),
        json_string(message, "thinking"),
        tuple({"name": json_string(call, "name"), "arguments": json_section(call, "arguments")} for call in functions),
        ("length" if line.get("done_reason") == "length" else "stop") if line.get("done") else "",
        json_count(line, "prompt_eval_count"),
        json_count(line, "eval_count"),
    )


# ======================================================================================================================
# model/openai_backend.py
# One model on an OpenAI-compatible server, such as vLLM, llama.cpp or LM Studio.
# ======================================================================================================================


ASSUMED_OPENAI_WINDOW = 4096
# No standard field turns thinking off. These cover Ollama, vLLM and llama.cpp, and are dropped if refused.
THINKING_OFF_FIELDS = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
IMAGE_TYPES_BY_BASE64 = {"/9j/": "jpeg", "UklG": "webp", "R0lG": "gif"}


def openai_models(client: OllamaClient) -> list[dict[str, Any]]:
    with server_faults(client):
        listing = client.call("/models")
        if "data" not in listing:
            raise OllamaError("it gave no list of models")
    return objects_in(listing["data"])


def connect_openai(config: Config, bus: EventBus, name: str) -> "OpenAIBackend":
    client = server_client(config, "openai")
    entries = openai_models(client)
    if not name:
        ranked = rank_models(map(installed_model, entries), math.inf)
        if not ranked:
            raise ModelUnavailable(f"{client.address.url} lists no chat model.", "Load one, or name it with --model.")
        name = ranked[0].name
        bus.notice(f"Using {name} at {client.address.url}.")
    entry = next((entry for entry in entries if same_model(json_string(entry, "id"), name)), {})
    properties: dict[str, Any] = {}
    if entries and entries[0].get("owned_by") == "llamacpp":  # it takes any name, and tells its window elsewhere
        with server_faults(client):
            properties = client.at(client.address.path.removesuffix("/v1")).optional("/props")
    told = json_count(json_section(properties, "default_generation_settings"), "n_ctx")
    told = told or json_count(entry, "max_model_len") or json_count(entry, "context_length")
    window = min(filter(None, (config.num_ctx, told)), default=ASSUMED_OPENAI_WINDOW)
    if not (config.num_ctx or told):
        bus.warn(f"The server does not tell its window, so {window} tokens is assumed. Set it with /config num_ctx N.")
    sees = json_section(properties, "modalities").get("vision", True)  # where it is not told, the server decides
    billions = json_count(json_section(entry, "meta"), "n_params") / 1e9 or billions_in(name)
    capabilities = frozenset(["completion", "vision"] if sees else ["completion"])
    return OpenAIBackend(client, ModelInfo(name, window, capabilities, billions=billions), bus)


class OpenAIBackend:
    """Such a server cannot be told not to trim, so its token counts are watched."""

    def __init__(self, client: OllamaClient, info: ModelInfo, bus: EventBus) -> None:
        self.client, self.info, self.bus = client, info, bus
        self._thinking_off = THINKING_OFF_FIELDS
        self._counted: tuple[list[Message], int] = ([], 0)  # the last whole prompt, and its tokens

    def chat(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None = None
    ) -> Generator[Chunk, None, None]:
        finish, usage = "", dict[str, Any]()
        calls: dict[int, list[str]] = {}  # each call's name and arguments, which arrive in fragments
        stream = self.client.retrying(lambda: self._events(messages, sampling, cancel), cancel)
        with server_faults(self.client, self.info.name), contextlib.closing(stream):
            for event in stream:
                choice = next(iter(objects_in(event.get("choices"))), {})
                delta = json_section(choice, "delta")
                finish = json_string(choice, "finish_reason") or finish
                usage = json_section(event, "usage") or usage
                for call in objects_in(delta.get("tool_calls")):
                    parts = calls.setdefault(json_count(call, "index"), ["", ""])
                    parts[0] += json_string(json_section(call, "function"), "name")
                    parts[1] += json_string(json_section(call, "function"), "arguments")
                thinking = json_string(delta, "reasoning") or json_string(delta, "reasoning_content")
                if thinking or json_string(delta, "content"):
                    yield Chunk(json_string(delta, "content"), thinking)
            if not finish:
                raise OllamaError("the answer broke off before its end")
        yield Chunk(
            calls=tuple(assembled_call(*parts) for parts in calls.values()),
            finish="length" if finish == "length" else "stop",
            prompt_tokens=self._trusted_count(list(messages), json_count(usage, "prompt_tokens")),
            reply_tokens=json_count(usage, "completion_tokens"),
        )

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        if not texts:
            return []
        with server_faults(self.client, model):
            answer = self.client.call("/embeddings", {"model": model, "input": list(texts)}, patience=None)
            items = sorted(objects_in(answer.get("data")), key=lambda item: json_count(item, "index"))
            vectors = [item["embedding"] for item in items if isinstance(item.get("embedding"), list)]
            if len(vectors) != len(texts):
                raise OllamaError("the answer does not hold one vector for each text")
        lengths = [math.hypot(*vector) or 1 for vector in vectors]
        return [[value / length for value in vector] for vector, length in zip(vectors, lengths, strict=True)]

    def _events(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None
    ) -> Generator[dict[str, Any], None, None]:
        extras = self._thinking_off if sampling.think == "off" else {}
        fields = {
            "model": self.info.name,
            "messages": [openai_message(message) for message in messages],
            "stream": True,
            "stream_options": {"include_usage": True},
            "max_tokens": max(sampling.max_tokens, 1),
            "temperature": sampling.temperature,
            "seed": sampling.seed,
            **extras,
        }
        if sampling.schema:
            schema = {"name": "answer", "schema": sampling.schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        body = {key: value for key, value in fields.items() if value is not None}
        try:
            with contextlib.closing(self.client.lines("POST", "/chat/completions", body, cancel=cancel)) as lines:
                for field_name, _, data in (line.partition(b":") for line in lines):
                    if data.strip() == b"[DONE]":
                        return
                    if field_name == b"data":
                        yield decode_object(data)
        except OllamaError as error:
            if not (extras and type(error) is OllamaError and error.status in (400, 422)):
                raise
            self._thinking_off = {}
            yield from self._events(messages, sampling, cancel)

    def _trusted_count(self, messages: list[Message], tokens: int) -> int:
        """The server's count of the prompt, or 0 when it shows that the prompt was trimmed."""
        before, known = self._counted if messages[: len(self._counted[0])] == self._counted[0] else ([], 0)
        least = known + sum(len(message.content.split()) for message in messages[len(before) :])  # a token a word
        if not tokens:
            return 0
        if tokens >= least * 0.95:
            self._counted = (messages, tokens)
            return tokens
        likely = max(1 << (max(tokens, known) - 1).bit_length(), 2048)
        self.info = replace(self.info, window=min(self.info.window, likely))
        self.bus.warn(
            f"The server read only {tokens:,} tokens of at least {least:,}, so the model missed part of the prompt. "
            f"Going on with a window of {self.info.window:,}; set the server's real one with /config num_ctx N."
        )
        return 0


def openai_message(message: Message) -> dict[str, Any]:
    urls = [f"data:image/{IMAGE_TYPES_BY_BASE64.get(image[:4], 'png')};base64,{image}" for image in message.images]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    content = [*parts, {"type": "text", "text": message.content}] if parts else message.content
    return {"role": message.role, "content": content}


def assembled_call(name: str, arguments: str) -> dict[str, Any]:
    """A call whose arguments were cut off gets none, so that half a program never runs."""
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        parsed = None
    return {"name": name, "arguments": parsed if isinstance(parsed, dict) else {}}


# ======================================================================================================================
# model/pulling.py
# Getting a model that is not installed: from Ollama's registry, else from Hugging Face.
# ======================================================================================================================


FALLBACK_HUB_MODEL = HUB_TWINS["smollm2:1.7b"]
WITHOUT_DOWNLOAD = "name another model with --model, such as qwen3:1.7b or hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"


def fetch_starter_model(setup: FirstRun) -> str:
    memory = physical_memory()
    name = next(name for needed, name, _ in STARTER_MODELS if memory >= needed)
    return fetch_model(setup, name, "No chat model is installed.", FALLBACK_HUB_MODEL)


def fetch_model(setup: FirstRun, name: str, situation: str = "", substitute: str = "") -> str:
    """Ask, then download. `substitute` is the repository to offer if the registry fails. Returns the model's name."""
    if name.startswith("hf:"):
        return import_from_hub(setup, name[3:], situation)
    try:
        pull_from_registry(setup, name, situation)
    except OllamaUnreachable:
        raise
    except OllamaError as error:
        substitute = substitute or HUB_TWINS.get(name.removesuffix(":latest"), "")
        if "no space left" in str(error):
            raise ModelUnavailable(f"The disk is too full for {name}.", "Free some space and run again.") from error
        if substitute:
            setup.bus.warn(f"Could not pull {name}: {error}.")
            return import_from_hub(setup, substitute, "Ollama's registry is out of reach.")
        if error.status in (400, 404) or re.search("does not exist|not found|invalid", str(error)):
            remedy = "Check the name at https://ollama.com/library; /model lists the installed ones."
            raise ModelUnavailable(f"Ollama's registry has no model {name}.", remedy) from error
        remedy = f"Check the network, or import a model from Hugging Face with --model hf:{FALLBACK_HUB_MODEL}."
        raise ModelUnavailable(f"Could not pull {name}: {error}.", remedy) from error
    return name


def pull_from_registry(setup: FirstRun, name: str, situation: str) -> None:
    size = next((size for _, starter, size in STARTER_MODELS if starter == name), 0)
    if not size:
        if situation:  # the user named the model, but did not ask for a download
            setup.consent(situation, "Look for it in Ollama's registry?", f"run `ollama pull {name}`")
        size, situation = announced_size(setup, name), ""
    setup.consent(situation, f"Download {name} (about {format_size(size)})?", WITHOUT_DOWNLOAD)
    setup.require_model_space(size)
    with contextlib.closing(setup.client.pull(name)) as lines:
        report_transfer(setup.bus, f"Downloading {name}", lines)


def announced_size(setup: FirstRun, name: str) -> float:
    """Ollama tells a size only as a pull begins, so begin one and hang up. The first layer is the weights."""
    setup.bus.emit("waiting", label=f"Looking up {name}")
    with contextlib.closing(setup.client.pull(name)) as lines:
        return next((total for line in lines if (total := json_count(line, "total"))), 0)


# ======================================================================================================================
# model/recording.py
# --record and --replay: a run's exchanges with the model, as JSON Lines.
# ======================================================================================================================


RECORDING_HEADER = '{"agentic_chat_recording": 1}\n'
RECORDED_FAULTS = {kind.__name__: kind for kind in (ContextOverflow, ModelError, ModelUnavailable)}
# What differs on another day, in another folder or on another machine.
VOLATILE_TEXT = (
    (r"(?m)^Today is \w+ \d{4}-\d\d-\d\d.*", "<today>"),
    (r"(?m)^(?:- )?Working folder\b.*", "<folder and system>"),
    (r"(?<= said on )\d{4}-\d\d-\d\d", "<date>"),
    (r"(?<![\w:/<>.)\]])(?:/|[A-Z]:\\)(?:[\w.@+~-]+[/\\]+)+[\w.@+~-]+", "<path>"),
    (r"\b\d{8}_\d{6}_\w{6}\b", "<session>"),
    (r"\b\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::[\d.]+)?", "<time>"),
    (r"\bat 0x[0-9a-fA-F]+", "at <address>"),
)


class ReplayMiss(AgenticError):
    """The run asked for something that was not recorded. It is no ModelError, so nothing retries or absorbs it."""

    def __init__(self, path: Path, detail: str) -> None:
        super().__init__(f"The run left the recording {path}: {detail}.", "Record it again with --record.")


def stable_text(text: str) -> str:
    for pattern, mask in VOLATILE_TEXT:
        text = re.sub(pattern, mask, text)
    return text


def stable_prompt(messages: Sequence[Message]) -> list[str]:
    """A prompt as it is stored and matched: one string a message, with a checksum for each picture."""
    import zlib

    return [
        f"{role}: {stable_text(text)}" + "".join(f" <image {zlib.crc32(image.encode()):08x}>" for image in images)
        for role, text, images in messages
    ]


def shared_length(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(one), len(other)))


class RecordingFile:
    """A recording being written. A prompt is stored as what it keeps of the one before, and what it adds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._previous: list[str] = []
        if os.path.exists(path) and not os.path.isfile(path):
            raise UsageError(f"{path} is not a plain file.", "Name another for --record.")
        try:
            with open(path, "a+", encoding="ascii", errors="replace", opener=open_private) as file:
                file.seek(0)
                if file.readline(100) not in ("", RECORDING_HEADER):
                    raise UsageError(f"{path} exists and is not a recording.", "Name another file for --record.")
                file.truncate(0)
                file.write(RECORDING_HEADER)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror or error}.", "Name another file.") from error

    def write(self, entry: dict[str, Any], prompt: list[str] | None = None) -> None:
        with self._lock, storing(self.path), open(self.path, "a", encoding="ascii") as file:
            if prompt is not None:
                kept = shared_length(self._previous, prompt)
                entry, self._previous = {"keep": kept, "add": prompt[kept:], **entry}, prompt
            file.write(json.dumps(entry) + "\n")


@functools.cache
def start_recording(path: Path, bus: EventBus) -> RecordingFile:
    """One file for a run, which its bus stands for, however many models it connects to."""
    return RecordingFile(Path(os.path.abspath(path)))


class RecordingBackend:
    def __init__(self, inner: Backend, file: RecordingFile, asked: str) -> None:
        self.inner, self.file, self.info = inner, file, inner.info
        file.write({"asked": asked, "info": {**asdict(self.info), "capabilities": sorted(self.info.capabilities)}})

    def chat(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None = None
    ) -> Generator[Chunk, None, None]:
        prompt, chunks = stable_prompt(messages), []
        entry: dict[str, Any] = {"schema": sampling.schema}
        try:
            with contextlib.closing(self.inner.chat(messages, sampling, cancel)) as stream:
                for chunk in stream:
                    fields = {key: value for key, value in asdict(chunk).items() if value}
                    chunks.append(chunk.text if list(fields) == ["text"] else fields)
                    self.info = self.inner.info
                    yield chunk
        except (ModelError, ModelUnavailable) as error:
            entry["fault"] = [type(error).__name__, error.cause, error.remedy]
            raise
        except Cancelled:
            entry.clear()  # how far idle work gets is a matter of timing
            raise
        finally:
            if entry:
                self.file.write({**entry, "chunks": chunks}, prompt)

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        vectors = self.inner.embed(model, texts)
        self.file.write({"vectors": dict(zip(map(stable_text, texts), vectors, strict=True))})
        return vectors


class ReplayBackend:
    """Answers each prompt with the first unused reply that was recorded for it."""

    def __init__(self, path: Path, asked: str = "") -> None:
        self.path = path
        self._unused: list[dict[str, Any]] = []
        self._vectors: dict[str, list[float]] = {}
        try:
            models = self._load()
            self.info = models.get(asked) or next(iter(models.values()))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.", "Name a file made by --record.") from error
        except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError) as error:
            raise UsageError(f"{path} is not a usable recording.", "Make one with --record.") from error

    def _load(self) -> dict[str, ModelInfo]:
        models: dict[str, ModelInfo] = {}
        prompt: list[str] = []
        with open(self.path, encoding="utf-8") as file:
            if file.readline(100) != RECORDING_HEADER:
                raise ValueError("no header")
            entries = [json.loads(line) for line in file if line.endswith("\n")]  # the last line may be torn
        for entry in entries:
            if "info" in entry:
                info = ModelInfo(**entry["info"])
                models.setdefault(entry["asked"], replace(info, capabilities=frozenset(info.capabilities)))
            elif "vectors" in entry:
                self._vectors.update(entry["vectors"])
            else:
                prompt = [*prompt[: entry["keep"]], *map(str, entry["add"])]
                chunks = [Chunk(**item) if isinstance(item, dict) else Chunk(str(item)) for item in entry["chunks"]]
                kind, cause, remedy = entry.get("fault") or ("", "", "")
                fault = RECORDED_FAULTS.get(kind, ModelError)(cause, remedy) if kind else None
                self._unused.append({"prompt": prompt, "schema": entry["schema"], "chunks": chunks, "fault": fault})
        return models

    def chat(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None = None
    ) -> Generator[Chunk, None, None]:
        prompt, schema = stable_prompt(messages), json.loads(json.dumps(sampling.schema))
        entry = next((item for item in self._unused if (item["prompt"], item["schema"]) == (prompt, schema)), None)
        if cancel and (cancel.is_set() or entry is None):  # idle work that the recorded run had no time for
            raise Cancelled
        if entry is None:
            raise ReplayMiss(self.path, self._first_difference(prompt))
        self._unused.remove(entry)
        for chunk in entry["chunks"]:
            yield replace(chunk, calls=tuple(chunk.calls))
            if chunk.finish:
                return
        raise entry["fault"] or ReplayMiss(self.path, "it read on where the recorded run stopped reading a reply")

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        try:
            return [self._vectors[stable_text(text)] for text in texts]
        except KeyError as error:
            raise ReplayMiss(self.path, f"no embedding of {error.args[0][:60]!r} was recorded") from None

    def _first_difference(self, prompt: list[str]) -> str:
        """Where the prompt parts from the nearest unused one."""
        if not self._unused:
            return f"every recorded reply is used, and the run asks {prompt[-1][-80:]!r}"
        whole = "\0".join(prompt)
        recorded = max((item["prompt"] for item in self._unused), key=lambda p: shared_length("\0".join(p), whole))
        if recorded == prompt:
            return "the prompt is the same, but its schema is not"
        index = shared_length(recorded, prompt)
        old, new = "".join(recorded[index : index + 1]), "".join(prompt[index : index + 1])
        start = max(shared_length(old, new) - 30, 0)
        return f"message {index + 1} was {old[start : start + 100]!r} and is now {new[start : start + 100]!r}"


# ======================================================================================================================
# model/connect.py
# From the settings to a model that answers. The first run is the set-up.
# ======================================================================================================================


def connect_model(
    config: Config,
    home: Home,
    bus: EventBus,
    asker: Asker,
    *,
    agree: bool = False,
    record: Path | None = None,
    replay: Path | None = None,
    model: str = "",
) -> Backend:
    """Find, and if need be set up, a server and a model. `agree` is --yes; `model` overrides the setting."""
    if record and replay:
        raise UsageError("A run cannot be both recorded and replayed.", "Use --record or --replay.")
    if replay:
        return ReplayBackend(replay, model)
    setup = FirstRun(server_client(config), home, bus, asker, agree)
    name = model or config.model
    if not name.isprintable() or " " in name and declared_api(config) != "openai":
        raise UsageError(f"{name!r} is not a model's name.", "Write it as NAME:TAG or hf:OWNER/NAME.")
    with server_faults(setup.client):
        installed = reach_ollama(config, setup)
        backend: Backend = (
            connect_openai(config, bus, name) if installed is None else connect_ollama(setup, installed, name, config)
        )
    return RecordingBackend(backend, start_recording(record, bus), model) if record else backend


def list_models(config: Config) -> list[InstalledModel]:
    """What the server has. Nothing is started."""
    client = server_client(config)
    with server_faults(client):
        installed = ollama_models(config, client)
    return (
        list(map(installed_model, openai_models(server_client(config, "openai")))) if installed is None else installed
    )


def pull_model(config: Config, home: Home, bus: EventBus, asker: Asker, name: str, *, agree: bool = False) -> str:
    """Download NAME or hf:OWNER/NAME after asking, and return its name on the server."""
    setup = FirstRun(server_client(config), home, bus, asker, agree)
    with server_faults(setup.client):
        if reach_ollama(config, setup) is None:
            raise UsageError("Only an Ollama server can pull models.", "Add the model with the server's own tools.")
        return fetch_model(setup, name)


def describe_server(config: Config) -> str:
    """The server's kind and address. Raises ModelUnavailable when it does not answer."""
    client = server_client(config)
    with server_faults(client):
        if ollama_models(config, client) is not None:
            return f"{f'Ollama {client.version()}'.strip()} at {client.address.url}"
    client = server_client(config, "openai")
    return f"OpenAI-compatible at {client.address.url}, with {count_of(len(openai_models(client)), 'model')}"


def ollama_models(config: Config, client: OllamaClient) -> list[InstalledModel] | None:
    """The installed models, or None for a server that speaks OpenAI's API instead."""
    api = declared_api(config)
    if api == "openai":
        return None
    try:
        listing = client.call("/api/tags")
    except OllamaError as error:
        if api == "ollama" or isinstance(error, OllamaUnreachable) or error.status >= 500:
            raise
        if error.status in (401, 403) and not server_client(config, "openai").optional("/models"):
            raise
        return None
    if api == "auto" and ("data" in listing or "models" not in listing):  # llama.cpp answers in both forms
        return None
    return list(map(installed_model, objects_in(listing.get("models"))))


def reach_ollama(config: Config, setup: FirstRun) -> list[InstalledModel] | None:
    """As ollama_models, but first start a server if this machine should have one."""
    address = setup.client.address
    try:
        return ollama_models(config, setup.client)
    except OllamaUnreachable as error:
        plain_and_local = address.is_loopback and address.scheme == "http" and not address.path and address.port
        silent = isinstance(error.__cause__, TimeoutError | None)  # then something holds the port
        if silent or not plain_and_local:
            raise
    start_ollama(setup)
    return ollama_models(config, setup.client)


def connect_ollama(setup: FirstRun, installed: list[InstalledModel], asked: str, config: Config) -> OllamaBackend:
    client = setup.client
    if not asked and (best := pick_installed_model(setup, installed)):
        return OllamaBackend(client, *best, config.num_ctx)
    name = hub_model_name(asked[3:]) if asked.startswith("hf:") else asked
    shown = show_if_present(client, name, installed) if name else None
    if shown is None:
        name = fetch_model(setup, asked, f"{name} is not installed.") if asked else fetch_starter_model(setup)
        installed = list(map(installed_model, client.tags()))
        with server_faults(client, name):
            shown = client.show(name)
    listed = next((model for model in installed if same_model(model.name, name)), InstalledModel(name))
    if listed.cloud:
        setup.bus.warn(f"{name} is a cloud model: what you type, and what code prints, leaves this machine.")
    return OllamaBackend(client, listed._replace(name=name), shown, config.num_ctx)


def show_if_present(client: OllamaClient, name: str, installed: list[InstalledModel]) -> dict[str, Any] | None:
    """What the server tells of a model, which may be nothing; None if it does not have the model."""
    try:
        return client.show(name)
    except OllamaUnreachable:
        raise
    except OllamaError as error:
        if any(same_model(model.name, name) for model in installed):
            return {}
        if isinstance(error, OllamaNotFound) or error.status == 400:
            return None
        raise


def pick_installed_model(
    setup: FirstRun, installed: list[InstalledModel]
) -> tuple[InstalledModel, dict[str, Any]] | None:
    """The best chat model that fits. On a shared server one that is loaded comes first, so as not to evict it."""
    client = setup.client
    memory = server_memory(client)
    loaded = [] if client.address.is_loopback else [installed_model(entry).name for entry in client.loaded()]
    ranked = sorted(rank_models(installed, memory), key=lambda model: model.name not in loaded)
    for model in ranked:
        shown = show_if_present(client, model.name, installed) or {}
        if "completion" not in shown_capabilities(shown) or shown.get("remote_host"):
            continue
        if not fits_in_memory(model, memory):
            setup.bus.warn(f"Using {model.name}, the smallest model installed; {format_size(memory)} is tight for it.")
        elif model.name in loaded:
            setup.bus.notice(f"Using {model.name}, which the server has loaded.")
        else:
            reason = "the best installed model that fits" if len(ranked) > 1 else "the only chat model installed"
            setup.bus.notice(f"Using {model.name}, {reason}.")
        return model, shown
    return None


# ======================================================================================================================
# model/reply.py
# Reading a reply as it streams: thoughts, prose, and the one block of code that the model wants to run.
# ======================================================================================================================


# Which fenced blocks are meant to run: the first, one that opens the reply, or only a declared call.
BlockRule = Literal["any", "leading", "declared"]
PYTHON_FENCE_LABELS = ("", "python", "py", "python3", "pycon", "ipython", "python_exec", "tool_code")
THOUGHT_TAGS = ("<think>", "</think>", "<thinking>", "</thinking>")
CALL_OPENERS = ("{", "[{", "[tool_calls]", "[python_exec", "python_exec(", "python_exec:", "<")
STRINGS_AND_COMMENTS = (
    r"""(?s)#[^\n]*|("{3}|'{3})(?:\\.|(?!\1)[^\\])*(?:\1|(?P<open>\\?\Z))|(["'])(?:\\.|(?!\3)[^\\\n])*\3"""
)


class Reply(NamedTuple):
    said: str  # as it goes into the transcript: no thoughts, nothing after the code
    prose: str
    code: str = ""
    cut_off: bool = False  # the token limit ended it


def fenced(code: str, label: str = "python") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{label}\n{code}\n{fence}"


def ends_inside_string(code: str) -> bool:
    return any(found["open"] is not None for found in re.finditer(STRINGS_AND_COMMENTS, code))


def ends_inside_text(code: str) -> bool:
    """Whether backticks that follow this code would be part of a string or a comment."""
    bare = re.sub(STRINGS_AND_COMMENTS, lambda found: "#" * found[0].startswith("#"), code)
    return ends_inside_string(code) or re.search(r"""["'#][^\n]*\Z""", bare) is not None


class ReplyParser:
    """Feed it text; it returns what may be shown. `complete` turns true when the rest need not be read."""

    def __init__(self, blocks: BlockRule = "any") -> None:
        self.complete = False
        self._blocks = blocks
        self._unread = ""  # may end in half a tag
        self._thinking = False
        self._thought = ""
        self._restart()

    def _restart(self) -> None:
        self._said = ""
        self._line = ""
        self._prose = ""
        self._shown = 0
        self._held_from: int | None = None  # where prose began to look like a leaked call
        self._fence = ""
        self._code: str | None = None  # None outside a block that is meant to run
        self._declared = False

    @property
    def writing_code(self) -> bool:
        return self._code is not None

    def feed(self, text: str) -> tuple[str, str]:
        """Return the new prose and the new thinking."""
        self._unread += text
        while self._unread and not self.complete and self._read_some():
            pass
        thought, self._thought = self._thought, ""
        return self._release(), thought

    def finish(self, cut_off: bool = False, calls: Sequence[object] = ()) -> tuple[str, Reply]:
        """Return the prose that was held back, and the whole reply."""
        if not self.complete:
            self._take(self._unread)
            self._end_line()
        code = self._block_code(cut_off)
        if not code and not cut_off:
            native, leaked = code_in_call(list(calls)), leaked_code(self._prose[self._held_from or 0 :])
            if leaked and self._held_from is not None:
                self._prose = self._prose[: self._held_from]
            if code := native or leaked:
                self._said = f"{self._prose.strip()}\n{fenced(code)}".lstrip()
        reply = Reply(self._said, self._prose.strip(), code, cut_off and not self.complete)
        return self._prose[self._shown :].rstrip(), reply

    def _block_code(self, cut_off: bool) -> str:
        if self._code is None or (cut_off and not self.complete):
            return ""
        code = textwrap.dedent(self._code).strip("\n").rstrip()
        return (code.lower().startswith(CALL_OPENERS) and leaked_code(code)) or code

    def _read_some(self) -> bool:
        """Consume up to the next tag or line end. False when only half a tag is left."""
        if self._unread[0] == "<" and (self._thinking or not self._fence):
            start = self._unread[:12].lower()
            if tag := next((tag for tag in THOUGHT_TAGS if start.startswith(tag)), ""):
                if tag[1] == "/" and not self._thinking:  # the template opened the thought for the model
                    self._restart()
                self._thinking, self._unread = tag[1] != "/", self._unread[len(tag) :]
                return True
            if any(tag.startswith(start) for tag in THOUGHT_TAGS):
                return False
        end = re.search("[<`~\n]|(?<=[`~\n])|$", self._unread)
        size = max(end.start() if end else 1, 1)
        piece, self._unread = self._unread[:size], self._unread[size:]
        self._take(piece)
        return True

    def _take(self, piece: str) -> None:
        if self._thinking:
            self._thought += piece
            return
        self._said += piece
        self._line += piece
        if piece == "\n":
            self._end_line()
        elif self._code is not None and self._line.endswith(self._fence):
            last = self._line[: -len(self._fence)]
            if not ends_inside_text(self._code + last):
                self._code += last
                self.complete = True

    def _end_line(self) -> None:
        line, self._line = self._line.replace("\r\n", "\n"), ""
        if self._code is not None:
            self._code += line
        elif self._fence:
            self._prose += line
            if line.strip().startswith(self._fence) and not line.strip().strip(self._fence[0]):
                self._fence = ""
        elif re.fullmatch(r"(?i)\W*tool\W+python_exec\W*", line):
            self._declared = True
        else:
            self._read_prose_line(line)

    def _read_prose_line(self, line: str) -> None:
        opening = re.fullmatch(r"([^`]*?)(`{3,}|~{3,})[ \t]*([\w+#-]*)[^`\n]*\n", line)
        if opening:
            self._fence, label = opening[2], opening[3].lower()
            if label in PYTHON_FENCE_LABELS and self._runs(label, opening[1]):
                self._prose += opening[1]
                self._code = ""
                return
        suspect = opening[3].lower() in ("", "json", "xml", "tool_call") if opening else self._may_be_call(line)
        if suspect and self._held_from is None:
            self._held_from = len(self._prose)
        self._prose += line

    def _runs(self, label: str, before: str) -> bool:
        if self._declared or label == "python_exec" or self._prose.strip().lower() == "python_exec:":
            return True
        return self._blocks == "any" or (self._blocks == "leading" and not (self._prose + before).strip())

    @staticmethod
    def _may_be_call(line: str) -> bool:
        return line.lstrip().lower().startswith(CALL_OPENERS)

    def _release(self) -> str:
        """Prose that is sure to stay prose. A line that may become a fence or a call waits for its end."""
        safe = self._prose[: self._held_from]
        if self._held_from is None and self._code is None:
            start = self._line.lstrip(" \t*_").lower()
            waits = self._may_be_call(start) or any(word.startswith(start) for word in CALL_OPENERS)
            if not waits and not re.match(r"\W*(t|to|too|tool(\W+\w*\W*)?)?$", start):
                safe += re.split("`{3}|~{3}|[`~]+$", self._line)[0].rstrip("\r")
        new = safe[self._shown :] if safe.strip() else ""
        self._shown += len(new)
        return new


# ======================================================================================================================
# model/transcript.py
# The one transcript. The server caches one prefix, so every role speaks at its end.
# ======================================================================================================================


TOKEN_DENSE_BYTES = (string.digits + string.punctuation + "\n").encode() + bytes(range(128, 256))
TOKENS_PER_PICTURE = 768
REPLY_TRIES = 3


def rough_tokens(message: Message) -> float:
    """Before calibration: words are cheap, while digits, signs and other scripts cost up to a token each."""
    data = message.content.encode("utf-8", "replace")
    plain = len(data.translate(None, TOKEN_DENSE_BYTES))
    return 5 + plain / 4.4 + (len(data) - plain) * 0.8 + TOKENS_PER_PICTURE * len(message.images)


@dataclass
class ModelUsage:
    calls: int = 0
    reply_tokens: int = 0
    writing_seconds: float = 0


class Transcript:
    """front + history + this turn. Only the turn changes while a task runs, and only at its end."""

    def __init__(self, backend: Backend, bus: EventBus, front: list[Message]) -> None:
        self.backend = backend
        self.bus = bus
        self.front = front
        self.history: list[Message] = []
        self.preamble = ""  # memory's words, in front of the turn's first message
        self.turn: list[Message] = []
        self.usage = ModelUsage()
        self.shorten_history: Callable[[int], None] = lambda characters: None
        self._scale = 1.0  # the server's count over our rough one
        self._last_sent: list[Message] = []

    @property
    def window(self) -> int:
        return self.backend.info.window

    @property
    def messages(self) -> list[Message]:
        first = [message._replace(content=self.preamble + message.content) for message in self.turn[:1]]
        return [*self.front, *self.history, *first, *self.turn[1:]]

    def rebase(self, history: list[Message], preamble: str = "") -> None:
        """Begin a new turn after `history`."""
        self.history, self.preamble, self.turn = list(history), preamble, []

    def say(self, text: str, images: Sequence[str] = ()) -> None:
        self.turn.append(Message("user", text, tuple(images)))

    def note_reply(self, text: str) -> None:
        self.turn.append(Message("assistant", text))

    def tokens(self, messages: Sequence[Message] | None = None) -> int:
        return math.ceil(self._scale * sum(map(rough_tokens, self.messages if messages is None else messages)))

    def chars(self, tokens: int) -> int:
        return int(tokens * 3 / self._scale)

    def room(self) -> int:
        return self.window - self.tokens()

    def reply(self, sampling: Sampling, blocks: BlockRule = "any", quiet: bool = False) -> Reply:
        """Stream the model's next reply and append it. An empty or broken one is asked for again."""
        for tries_left in reversed(range(REPLY_TRIES)):
            self.make_room(min(sampling.max_tokens, self.window // 5))
            limit = min(sampling.max_tokens, max(self.room(), 16))
            try:
                reply = self._stream(self.messages, replace(sampling, max_tokens=limit), blocks, shown=not quiet)
                if not (reply.prose or reply.code or (reply.cut_off and reply.said.strip())):
                    sampling = replace(sampling, think="off", temperature=0.7)
                    raise ModelError("The model gave an empty reply.", "Try again, or pick another with /model.")
            except ModelError as error:
                if not tries_left:
                    raise
                if isinstance(error, ContextOverflow):  # then the prompt was at least a whole window
                    self._scale *= 1.4 * max(self.window / self.tokens(), 1)
                self.bus.notice(f"{error.cause} Asking again.")
            else:
                break
        self.note_reply(reply.said)
        return reply

    def branch(
        self,
        instruction: str,
        *,
        schema: dict[str, Any] | None = None,
        max_tokens: int = 200,
        cancel: threading.Event | None = None,
        alone: bool = False,
    ) -> str:
        """Ask a side question on the cached prefix (or, `alone`, after the front), and forget it."""
        start = self.front if alone else self.messages
        messages = [*start, Message("user", instruction if alone or self.turn else self.preamble + instruction)]
        if self.tokens(messages) + max_tokens > self.window:
            raise ContextOverflow("A side question does not fit the window.", "Raise num_ctx with /config.")
        sampling = Sampling(max_tokens, temperature=0, schema=schema)
        return self._stream(messages, sampling, "declared", shown=False, cancel=cancel).said.strip()

    def branch_json(
        self, instruction: str, schema: dict[str, Any], max_tokens: int, cancel: threading.Event | None = None
    ) -> dict[str, Any]:
        """The reply as an object; empty if it is none. Servers do not always honour a schema, so check its fields."""
        text = self.branch(instruction, schema=schema, max_tokens=max_tokens, cancel=cancel)
        try:
            value = json.loads(text[text.find("{") : text.rfind("}") + 1], strict=False)
        except ValueError:
            return {}
        return value if isinstance(value, dict) else {}

    def warm(self, cancel: threading.Event) -> None:
        """Have the server read the prefix now, while the user types."""
        messages = self.messages
        if self._last_sent[: len(messages)] != messages and self.room() > 1:
            self._stream(messages, Sampling(1), "declared", shown=False, cancel=cancel)

    def make_room(self, tokens: int) -> None:
        """Free room for a reply, by the gentlest means that is enough. The turn's task always stays."""
        if self.room() >= tokens:
            return
        if self.history:
            spare = self.window - tokens - self.tokens() + self.tokens(self.history)
            self.shorten_history(self.chars(max(spare, 0)) // 2)  # half, so that the next turns fit too
        for shrink in (self._clip_old_output, self._drop_history, self._drop_old_steps, self._clip_longest):
            if self.room() < tokens and (notice := shrink(tokens)):
                self.bus.warn(f"The window of {self.window:,} tokens is full: {notice}.")

    def _clip_old_output(self, tokens: int) -> str:
        before = list(self.turn)
        for index, message in enumerate(before[1:-1], 1):
            if message.role == "user":
                self.turn[index] = message._replace(content=head_and_tail(message.content, 500))
        return "earlier output was shortened" * (before != self.turn)

    def _drop_history(self, tokens: int) -> str:
        had = len(self.history)
        while self.history and (self.room() < tokens or self.history[0].role != "user"):
            del self.history[0]
        return "the model does not see the oldest messages, which /search still finds" * (had > 0)

    def _drop_old_steps(self, tokens: int) -> str:
        had = len(self.turn)
        while len(self.turn) > 4 and self.room() < tokens:
            del self.turn[1:3]
        return "the model does not see this task's earlier runs" * (had > len(self.turn))

    def _clip_longest(self, tokens: int) -> str:
        self.preamble = head_and_tail(self.preamble, self.chars(self.window // 8))
        while self.room() < tokens:
            index = max(range(len(self.turn)), key=lambda at: len(self.turn[at].content), default=None)
            if index is None or len(content := self.turn[index].content) < 200:
                raise ContextOverflow(f"A window of {self.window} tokens is too small.", "Raise num_ctx with /config.")
            self.turn[index] = self.turn[index]._replace(content=head_and_tail(content, len(content) * 3 // 4))
        return "the middle of a long message was cut for the model"

    def _stream(
        self,
        messages: list[Message],
        sampling: Sampling,
        blocks: BlockRule,
        shown: bool,
        cancel: threading.Event | None = None,
    ) -> Reply:
        bus = self.bus if cancel is None else EventBus()  # idle work is silent
        reader = ReplyReader(ReplyParser(blocks), bus, shown)
        self.usage.calls += 1
        with contextlib.closing(self.backend.chat(messages, sampling, cancel)) as chunks:
            for chunk in chunks:
                if not reader.read(chunk, sampling.max_tokens):
                    break
        reply, now = reader.finish(), time.monotonic()
        self._last_sent = [*messages, Message("assistant", reply.said)]
        if counted := reader.last.prompt_tokens:
            self._scale = min(max(1.03 * counted / sum(map(rough_tokens, messages)), 0.6), 4)
        written = reader.last.reply_tokens or reader.pieces
        self.usage.reply_tokens += written
        self.usage.writing_seconds += now - (reader.first_at or now)
        bus.emit(
            "reply",
            seconds=round(now - reader.started, 3),
            first_token_seconds=round((reader.first_at or now) - reader.started, 3),
            prompt_tokens=counted or self.tokens(messages),
            reply_tokens=written,
        )
        return reply


class ReplyReader:
    """Passes one reply's chunks through the parser and on to the listeners."""

    def __init__(self, parser: ReplyParser, bus: EventBus, shown: bool) -> None:
        self.started = time.monotonic()
        self.first_at = 0.0
        self.pieces = 0
        self.last = Chunk()
        self._parser = parser
        self._bus = bus
        self._shown = shown
        self._calls: list[dict[str, Any]] = []
        self._characters = 0
        bus.emit("waiting", label="reading")

    def read(self, chunk: Chunk, max_tokens: int) -> bool:
        """False when there is no need to read on."""
        self.first_at = self.first_at or time.monotonic()
        self.pieces += 1
        self.last = chunk
        self._calls += chunk.calls
        self._characters += len(chunk.text) + len(chunk.thinking)
        was_writing = self._parser.writing_code
        prose, thought = self._parser.feed(chunk.text)
        if thinking := chunk.thinking + thought:
            self._bus.emit("thinking", text=thinking)
        self._show(prose)
        if self._parser.writing_code and not was_writing:
            self._bus.emit("waiting", label="writing code")
        if self._characters > 2000 + 10 * max_tokens:  # a server that ignores the limit
            self.last = Chunk(finish="length")
        return not self._parser.complete and self.last is chunk

    def finish(self) -> Reply:
        rest, reply = self._parser.finish(self.last.finish == "length", self._calls)
        self._show(rest)
        return reply

    def _show(self, prose: str) -> None:
        if prose and self._shown:
            self._bus.emit("text", text=prose)


# ======================================================================================================================
# execution/approval.py
# Whether code may run: the user says so each time, or has said /yolo.
# ======================================================================================================================


NO_SANDBOX_WARNING = "There is no sandbox here: under /yolo, code can do anything that you can."


class ApprovalGate:
    def __init__(self, bus: EventBus, asker: Asker, confined: Callable[[], bool]) -> None:
        self._bus = bus
        self._asker = asker
        self._confined = confined  # also true when the user has turned the sandbox off
        self._free_runs: float = 0
        self._unchecked = False

    @property
    def asks(self) -> bool:
        return self._free_runs <= 0

    @property
    def mode(self) -> str:
        if self.asks:
            return "approve"
        return "yolo" if self._free_runs == float("inf") else f"yolo {self._free_runs:.0f}"

    def allow_at_start(self) -> None:
        """--yolo. The sandbox is checked before the first run, so that its probe does not delay the first request."""
        self._free_runs, self._unchecked = float("inf"), True

    def allow(self, runs: int = 0) -> bool:
        """Stop asking, for so many runs or for good. With no sandbox, that itself needs a yes."""
        if not self._confined():
            self._bus.warn(NO_SANDBOX_WARNING)
            agreed = self._asker.confirm("Run code without asking all the same?")
            if agreed is None:
                raise UsageError("There is no sandbox here, so --yolo is refused.", "Add --no-sandbox to go without.")
            if not agreed:
                return False
        self._free_runs = runs or float("inf")
        return True

    def require(self) -> None:
        self._free_runs, self._unchecked = 0, False

    def decide(self, code: str, always_ask: bool = False) -> Approval:
        """Show the code and settle it. A "yes" carries the code to run, which the user may have edited."""
        if self._unchecked:
            self.require()
            self.allow()
        while True:
            self._bus.emit("code", code=code)
            if self.asks or always_ask:
                answer = self._asker.approve(code)
                if answer.choice == "edit":
                    code = answer.text.strip("\n") or code
                    continue
                if answer.choice in ("no", "unanswered"):
                    return answer
                if answer.choice == "yolo":
                    self.allow(answer.runs)
            self._free_runs -= 1
            return Approval("yes", code)


# ======================================================================================================================
# execution/checkpoints/snapshot.py
# What a checkpoint knows of a workspace, and how two of them differ.
# ======================================================================================================================


WORKSPACE_ROOT = "."
SCANNED_FOLDER = "/"


class TreeEntry(NamedTuple):
    mode: int
    size: int
    mtime: int
    ctime: int
    inode: int
    content: str  # a file's digest, a link's target or SCANNED_FOLDER; empty when it is not covered

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def digest(self) -> str:
        return self.content if stat.S_ISREG(self.mode) else ""

    @property
    def identity(self) -> tuple[int, ...]:
        """What stays the same when it is renamed."""
        return (self.inode,) if self.is_folder else (self.inode, self.size, self.mtime)


class Snapshot(NamedTuple):
    entries: dict[str, TreeEntry]  # by relative posix path
    racy: list[str]  # read so soon after a write that another write could leave the same times
    heads: dict[str, str]  # a repository's folder -> where its HEAD stood
    guarded: dict[str, str]  # hooks, git's config and our own script -> a mark that any write changes
    base: str = ""  # the stored listing that this one is saved as a difference from


def same_content(one: TreeEntry | None, other: TreeEntry | None) -> bool:
    if one is None or other is None:
        return one is other
    if stat.S_IFMT(one.mode) != stat.S_IFMT(other.mode):
        return False
    if one.is_folder:
        return True
    return one.content == other.content if one.content and other.content else one.identity == other.identity


def same_entry(one: TreeEntry | None, other: TreeEntry | None, times: bool = True) -> bool:
    """A folder's time moves with what is in it, so it is no difference of its own."""
    if one is None or other is None:
        return one is other
    return (
        same_content(one, other) and one.mode == other.mode and (not times or one.is_folder or one.mtime == other.mtime)
    )


def folders_above(path: str) -> Iterator[str]:
    """Nearest first, down to the workspace itself."""
    while path != WORKSPACE_ROOT:
        path = path.rpartition("/")[0] or WORKSPACE_ROOT
        yield path


def is_unseen(path: str, snapshot: Snapshot) -> bool:
    """Whether a path lies in a folder that the checkpoint did not look into."""
    above = next(filter(None, map(snapshot.entries.get, folders_above(path))), None)
    return above is not None and above.is_folder and not above.content


def differing_paths(before: Snapshot, after: Snapshot, times: bool = True) -> list[str]:
    old, new = before.entries, after.entries
    if old is new:
        return []
    paths = [path for path, entry in old.items() if entry != new.get(path)] + list(new.keys() - old.keys())
    return sorted(
        path
        for path in paths
        if not same_entry(old.get(path), new.get(path), times)
        if (path in old or not is_unseen(path, before)) and (path in new or not is_unseen(path, after))
    )


def shown_paths(paths: Iterable[str], *snapshots: Snapshot) -> list[str]:
    """Paths as people count them: a folder, with a slash, only when nothing inside it is listed."""
    listed = set(paths)
    implied = {folder for path in listed for folder in folders_above(path)}
    shown = []
    for path in sorted(listed):
        kinds = {snapshot.entries[path].is_folder for snapshot in snapshots if path in snapshot.entries}
        if kinds != {True} or path not in implied:
            shown.append(path + "/" * (kinds == {True}))
    return shown


def name_paths(paths: list[str], most: int = 5) -> str:
    names = ", ".join(make_visible(path).replace("\n", "\\n") for path in paths[:most])
    return names + (f" and {len(paths) - most:,} more" if len(paths) > most else "")


class Changes(NamedTuple):
    """Relative posix paths. An empty folder ends in a slash."""

    created: list[str]
    changed: list[str]
    deleted: list[str]

    def __bool__(self) -> bool:
        return any(self)

    def line(self, most: int = 5) -> str:
        return "; ".join(f"{verb} {name_paths(paths, most)}" for verb, paths in self._asdict().items() if paths)


def changes_between(before: Snapshot, after: Snapshot) -> Changes:
    paths = shown_paths(differing_paths(before, after, times=False), before, after)
    created = [path for path in paths if path.rstrip("/") not in before.entries]
    deleted = [path for path in paths if path.rstrip("/") not in after.entries]
    return Changes(created, sorted(set(paths).difference(created, deleted)), deleted)


# ======================================================================================================================
# execution/checkpoints/vault.py
# Home/checkpoints on disk: contents by digest, checkpoints by id, and collection under the disk cap.
# ======================================================================================================================
# Every file is renamed into place after all that it refers to, so a kill at any moment leaves only garbage.
# A checkpoint is saved as its difference from a full listing, which many checkpoints share.


VAULT_SLOTS = 8
VAULT_BLOCK_BYTES = 1 << 20


class CheckpointGone(StorageError):
    """The checkpoint was collected, damaged, or made elsewhere."""

    def __init__(self, what: str) -> None:
        remedy = "Old checkpoints are collected; raise checkpoint_disk_mb to keep more."
        super().__init__(f"{what} is no longer stored for this workspace.", remedy)


def new_digest(data: bytes = b"") -> Any:
    import hashlib

    return hashlib.sha256(data)


def short_digest(text: str) -> str:
    return str(new_digest(text.encode("utf-8", "surrogatepass")).hexdigest()[:20])


def open_regular(path: str | Path) -> BinaryIO:
    """Open for reading without following a link, or hanging on a pipe that took the file's place."""
    extra = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | extra))  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError(0, "not a regular file", str(path))
    return file


def disk_bytes(size: int) -> int:
    return -(-size // 4096) * 4096


class Vault:
    """Shared by all workspaces and programs. Writers hold one of the slots; the collector needs them all."""

    def __init__(self, home: Home) -> None:
        self.root = home.root / "checkpoints"
        self._home = home
        self._objects = str(self.root / "objects")
        self._uncounted = 0  # bytes written that the usage file does not have yet
        self._listing: tuple[str, dict[str, TreeEntry]] = ("", {})  # the one last used

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the collector away."""
        if not os.path.isdir(self.root / "slots"):
            for name in ("objects", "points", "latest", "holds", "history", "slots"):
                self._home.folder(self.root.name, name)
        slot = next((slot for slot in self._slots() if slot.acquire()), None)
        try:
            with contextlib.nullcontext() if slot else next(self._slots()):
                try:
                    yield
                finally:
                    self._count_usage()
        finally:
            if slot:
                slot.release()

    def put_file(self, file: BinaryIO, most: int) -> str:
        """Store an open file. Empty if it turns out to be over `most` bytes."""
        data = file.read(VAULT_BLOCK_BYTES)
        if len(data) < VAULT_BLOCK_BYTES:
            return self._put_bytes(data)
        digest = new_digest()
        with self._draft() as (draft, copy):
            while data:
                digest.update(data)
                with storing(self.root):
                    copy.write(data)
                    copy.flush()
                if copy.tell() > most:
                    return ""
                data = file.read(VAULT_BLOCK_BYTES)
            return self._keep(draft, copy, digest.hexdigest()[:40])

    def blocks(self, digest: str) -> Iterator[bytes]:
        """An object's bytes. It raises at the end if they are not what was stored."""
        found = new_digest()
        with contextlib.suppress(FileNotFoundError), open(self._object(digest), "rb") as file:
            while data := file.read(VAULT_BLOCK_BYTES):
                found.update(data)
                yield data
        if found.hexdigest()[:40] != digest:
            with contextlib.suppress(OSError):  # so that the next checkpoints store good copies
                os.unlink(self._object(digest))
            for pointer in self.root.glob("latest/*"):
                pointer.unlink(missing_ok=True)
            raise CheckpointGone("A sound copy")

    def sync(self, digests: Iterable[str]) -> None:
        """Make these survive a power cut, before they become the only copy."""
        for digest in digests:
            with contextlib.suppress(OSError), open(self._object(digest), "r+b") as file:
                os.fsync(file.fileno())

    def save(self, workspace: str, snapshot: Snapshot, sync: bool = False) -> tuple[str, Snapshot]:
        base, entries = snapshot.base, snapshot.entries
        listing = self._load_listing(base) if base else {}
        delta: dict[str, TreeEntry | None] = {path: new for path, new in entries.items() if new != listing.get(path)}
        delta.update(dict.fromkeys(listing.keys() - entries.keys()))
        if len(delta) > 30 + 4 * len(entries) ** 0.5:  # balances rewriting the difference against the listing
            base, delta = self._put_bytes(json.dumps(entries, separators=(",", ":")).encode()), {}
            self._listing = (base, entries)
        text = json.dumps({**snapshot._asdict(), "entries": delta, "base": base, "workspace": workspace})
        checkpoint = short_digest(text)
        self.sync([base] if sync and base else [])
        write_atomic(self.root / "points" / checkpoint, text, sync=sync)
        self._uncounted += disk_bytes(len(text))
        return checkpoint, snapshot._replace(base=base)

    def load(self, workspace: str, checkpoint: str) -> Snapshot:
        try:
            point = self._load_point(checkpoint)
            if point["workspace"] != workspace:
                raise ValueError(checkpoint)
            entries = {**(self._load_listing(point["base"]) if point["base"] else {})}
        except (OSError, ValueError, CheckpointGone) as error:
            raise CheckpointGone(f"Checkpoint {checkpoint[:20]}") from error
        for path, values in point["entries"].items():
            if values:
                entries[path] = TreeEntry(*values)
            else:
                del entries[path]
        return Snapshot(entries, point["racy"], point["heads"], point["guarded"], point["base"])

    def latest(self, workspace: str) -> str:
        """The workspace's newest checkpoint, which spares the next one reading unchanged files."""
        try:
            checkpoint = (self.root / "latest" / short_digest(workspace)).read_text("ascii")
            os.utime(self._point(checkpoint))  # the collector goes by last use
        except (OSError, ValueError):
            return ""
        return checkpoint

    def set_latest(self, workspace: str, checkpoint: str) -> None:
        write_atomic(self.root / "latest" / short_digest(workspace), checkpoint)

    def hold(self, owner: str, checkpoints: list[str]) -> None:
        path = self.root / "holds" / short_digest(owner)
        if checkpoints:
            with self.in_use():
                write_atomic(path, " ".join(checkpoints))
        elif path.exists():
            with storing(path):
                path.unlink(missing_ok=True)

    def is_over(self, cap: int) -> bool:
        """By a running count, which each collection sets right."""
        with contextlib.suppress(FileNotFoundError):
            counts = re.findall(rb"\d+", (self.root / "usage").read_bytes())
            return len(counts) > 2000 or (len(counts) > 1 and sum(map(int, counts)) > cap)
        return False

    def collect(self, cap: int, current: list[str]) -> None:
        """Keep the current checkpoints, then the held ones, then the newest, in four fifths of the cap."""
        with contextlib.ExitStack() as stack, storing(self.root):
            for slot in self._slots():
                if not slot.acquire():
                    return  # someone is writing: a later call will do it
                stack.callback(slot.release)
            objects = {path.parent.name + path.name: path.stat().st_size for path in self.root.glob("objects/*/*")}
            held = {word for path in self.root.glob("holds/*") for word in path.read_text("latin-1").split()}
            points = {path: path.stat() for path in self.root.glob("points/*")}
            marked: set[str] = set()
            unmarked: dict[str, dict[str, TreeEntry]] = {}
            used = 0
            for path in sorted(points, key=lambda p: (p.name not in current, p.name not in held, -points[p].st_mtime)):
                needs = self._needs(path.name, unmarked, marked)
                size = disk_bytes(points[path].st_size) + sum(disk_bytes(objects.get(d, 0)) for d in needs or ())
                if needs is not None and (
                    path.name in current or used + size <= cap * (1 if path.name in held else 0.8)
                ):
                    marked |= needs
                    used += size
                else:
                    path.unlink()
            for garbage in [*map(self._object, objects.keys() - marked), *map(str, self.root.glob("objects/*.tmp"))]:
                os.unlink(garbage)
            write_atomic(self.root / "usage", f"{used}\n")

    def _needs(self, checkpoint: str, unmarked: dict[str, dict[str, TreeEntry]], marked: set[str]) -> set[str] | None:
        """The objects that a checkpoint needs beyond the marked ones. None if it is damaged."""
        try:
            point = self._load_point(checkpoint)
            base, delta = point["base"], point["entries"]
            listing = unmarked[base] if base in unmarked else self._load_listing(base) if base else {}
        except (ValueError, CheckpointGone):
            return None
        unmarked[base] = {path: entry for path, entry in listing.items() if entry.digest and entry.digest not in marked}
        shared = (entry.digest for path, entry in unmarked[base].items() if path not in delta)
        return {base, *shared, *(TreeEntry(*fields).digest for fields in delta.values() if fields)} - marked

    def _slots(self) -> Iterator[FileLock]:
        return (FileLock(self.root / "slots" / str(number)) for number in range(VAULT_SLOTS))

    def _object(self, digest: str) -> str:
        return f"{self._objects}/{digest[:2]}/{digest[2:]}"

    def _point(self, checkpoint: str) -> Path:
        if not re.fullmatch("[0-9a-f]{20}", checkpoint):  # an id comes from a journal, and is never a path
            raise ValueError(checkpoint)
        return self.root / "points" / checkpoint

    def _load_point(self, checkpoint: str) -> Any:
        text = self._point(checkpoint).read_text("ascii")
        if short_digest(text) != checkpoint:
            raise ValueError(checkpoint)
        return json.loads(text)

    def _load_listing(self, digest: str) -> dict[str, TreeEntry]:
        if self._listing[0] != digest:
            stored = json.loads(b"".join(self.blocks(digest)))
            self._listing = (digest, {path: TreeEntry(*fields) for path, fields in stored.items()})
        return self._listing[1]

    def _has(self, digest: str, size: int) -> bool:
        try:
            return os.stat(self._object(digest)).st_size == size  # a power cut can leave an empty one
        except OSError:
            return False

    def _put_bytes(self, data: bytes) -> str:
        digest: str = new_digest(data).hexdigest()[:40]
        if self._has(digest, len(data)):
            return digest
        with storing(self.root), self._draft() as (draft, copy):
            copy.write(data)
            return self._keep(draft, copy, digest)

    @contextlib.contextmanager
    def _draft(self) -> Iterator[tuple[str, BinaryIO]]:
        draft = f"{self._objects}/{os.urandom(8).hex()}.tmp"
        with storing(self.root):
            copy = open(draft, "xb", opener=open_private)  # noqa: SIM115
        try:
            yield draft, copy
        finally:
            with contextlib.suppress(OSError):
                copy.close()
            with contextlib.suppress(OSError):
                os.unlink(draft)

    def _keep(self, draft: str, copy: BinaryIO, digest: str) -> str:
        size, path = copy.tell(), self._object(digest)
        with storing(self.root):
            copy.close()
            if not self._has(digest, size):
                with contextlib.suppress(FileExistsError):
                    os.mkdir(os.path.dirname(path), 0o700)
                os.replace(draft, path)
                self._uncounted += disk_bytes(size)
        if self._uncounted > 16 * VAULT_BLOCK_BYTES:
            self._count_usage()
        return digest

    def _count_usage(self) -> None:
        if self._uncounted:
            with contextlib.suppress(OSError), open(self.root / "usage", "ab", opener=open_private) as file:
                file.write(b"%d\n" % self._uncounted)
            self._uncounted = 0


# ======================================================================================================================
# execution/checkpoints/report.py
# Telling people about checkpoints: a unified diff, and what code names that /undo cannot restore.
# ======================================================================================================================


LARGEST_DIFFED_BYTES = 1_000_000
LARGEST_DIFF_CHARS = 200_000


def diff_entries(vault: Vault, pairs: dict[str, tuple[TreeEntry | None, TreeEntry | None]]) -> str:
    parts, size = [], 0
    for number, (path, (old, new)) in enumerate(pairs.items()):
        if size > LARGEST_DIFF_CHARS:
            parts.append(f"Not shown, for length: {name_paths(list(pairs)[number:])}\n")
            break
        parts.append("".join(diff_entry(vault, name_paths([path]), old, new)))
        size += len(parts[-1])
    return "".join(parts)


def diff_entry(vault: Vault, path: str, old: TreeEntry | None, new: TreeEntry | None) -> Iterator[str]:
    verb = "created" if old is None else "deleted" if new is None else "changed"
    if old and new and old.mode != new.mode:
        yield f"{path}: mode {stat.filemode(old.mode)} -> {stat.filemode(new.mode)}\n"
        if old.content and old.content == new.content:
            return
    before, after = diffable_lines(vault, old), diffable_lines(vault, new)
    if before is None or after is None:
        sizes = " -> ".join(format_size(entry.size) for entry in (old, new) if entry and not entry.is_folder)
        yield f"{path}: {verb} ({sizes + ', not shown' if sizes else 'a folder that is not covered'})\n"
    elif before != after:
        yield f"--- {'a/' + path if old else '/dev/null'}\n+++ {'b/' + path if new else '/dev/null'}\n"
        yield from diff_hunks(before, after)
    elif not (old and new and old.is_folder):
        yield f"{path}: {verb} ({'the same text in other bytes' if before else 'empty'})\n"


def diff_hunks(before: list[str], after: list[str]) -> Iterator[str]:
    import difflib

    # difflib is quadratic at worst, so it gets only the part that differs, and not too much of that.
    head = max(len(os.path.commonprefix([before, after])) - 3, 0)
    tail = max(len(os.path.commonprefix([before[head:][::-1], after[head:][::-1]])) - 3, 0)
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if min(len(before), len(after)) > 5000:
        yield f"{len(before):,} lines from line {head + 1} became {len(after):,}; too many to compare\n"
        return
    for line in list(difflib.unified_diff(before, after))[2:]:
        if line.startswith("@@"):
            line = re.sub(r"(?<=[-+])\d+", lambda found: str(int(found[0]) + head), line)
        yield line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"


def diffable_lines(vault: Vault, entry: TreeEntry | None) -> list[str] | None:
    """None for what is binary, large or not covered."""
    if entry is None or (entry.is_folder and entry.content):
        return []
    if not entry.content or entry.size > LARGEST_DIFFED_BYTES:
        return None
    if stat.S_ISLNK(entry.mode):
        return [f"link to {entry.content}\n"]
    data = b"".join(vault.blocks(entry.content))
    text = data.decode(sniff_encoding(data), "replace")
    return None if "\0" in text else re.findall(r"[^\n]*\n|[^\n]+", text)


def names_in_code(code: str, workspace: Path) -> set[str]:
    """The strings in code that could be paths: relative to the workspace if inside it, else absolute."""
    import ast

    try:
        texts = [node.value for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Constant)]
    except (SyntaxError, ValueError, RecursionError):
        texts = re.findall(r"""["']([^"'\n]+)["']""", code)
    strings = {text for text in texts if isinstance(text, str) and 0 < len(text) < 4096 and "\0" not in text}
    if re.search(r"subprocess|system\(|popen\(", code):
        words = (re.findall(r""""([^"]+)"|'([^']+)'|([^\s"';&|<>=]+)""", text) for text in strings)
        strings |= {"".join(word) for found in words for word in found}
    paths = (Path(os.path.normpath(workspace / os.path.expanduser(text))) for text in strings)
    return {(path.relative_to(workspace) if path.is_relative_to(workspace) else path).as_posix() for path in paths}


def paths_named(names: set[str], entries: dict[str, TreeEntry]) -> list[str]:
    """Those entries that a name stands for, holds, lies in, or matches as a pattern."""
    import fnmatch

    names = names - {".", "/"}
    around = {folder for name in names if not name.startswith("/") for folder in folders_above(name)} - {"."}
    patterns = [fnmatch.translate(name.replace("**/", "")) for name in names if re.search(r"[*?]", name)]
    patterns += [".*" + re.escape(name) + "$" for name in names if re.fullmatch(r"\.\w+", name)]  # endswith(".iso")
    matches = re.compile("|".join(patterns) or "(?!)").match
    return sorted(
        path + "/" * entry.is_folder
        for path, entry in entries.items()
        if path in around
        or not names.isdisjoint([path, path.rpartition("/")[2], *folders_above(path)])
        or (not entry.is_folder and matches(path))
    )


# ======================================================================================================================
# execution/checkpoints/scan.py
# Walking a workspace, and copying what changed, within a budget of entries, bytes and time.
# ======================================================================================================================


UNCOVERED_FOLDERS = frozenset([".git", ".hg", ".svn", ".venv", "node_modules"])
RESTORE_DRAFT = ".agentic-restore.tmp"
MOST_SCANNED_ENTRIES = 250_000
MOST_SCAN_SECONDS = 5.0


def is_racy(entry: TreeEntry, read_at: int) -> bool:
    """File times move in ticks: a few milliseconds, or up to two seconds where they have no fraction."""
    written = max(entry.ctime, entry.mtime) if sys.platform == "win32" else entry.ctime
    return read_at - written < (30_000_000 if written % 1_000_000_000 else 2_100_000_000)


def entry_of(status: os.stat_result) -> TreeEntry:
    return TreeEntry(status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, "")


class WorkspaceScan:
    """One walk. An entry whose status is as in `previous` keeps its digest, and the file is not read."""

    def __init__(self, workspace: Path, previous: Snapshot, named: set[str], skipped: set[str]) -> None:
        self.entries: dict[str, TreeEntry] = {}
        self._root, self._previous, self._named = str(workspace), previous, named
        self._skipped = skipped  # folders to stay out of; those that the budget cuts off are added
        self._wanted = named | {folder for path in named for folder in folders_above(path)}
        self._unread: list[str] = []
        self._repositories: list[str] = []
        self._started = time.time_ns()

    def walk(self) -> None:
        self.entries[WORKSPACE_ROOT] = entry_of(os.stat(self._root))
        queue, deadline = deque([WORKSPACE_ROOT]), time.monotonic() + MOST_SCAN_SECONDS
        known = self._previous.entries
        while queue:
            folder = queue.popleft()
            if folder in self._skipped:
                continue
            urgent = folder in self._wanted or folder == WORKSPACE_ROOT or (folder in known and known[folder].content)
            room = MOST_SCANNED_ENTRIES - (0 if urgent else len(self.entries))
            with contextlib.suppress(OSError):  # a folder that cannot be listed stays uncovered
                found = self._list(folder, room) if urgent or time.monotonic() < deadline else None
                if found is None:
                    self._skipped.add(folder)
                elif folder == WORKSPACE_ROOT or f"{folder}/pyvenv.cfg" not in found:
                    self.entries[folder] = self.entries[folder]._replace(content=SCANNED_FOLDER)
                    queue.extend(self._add(found))

    def _list(self, folder: str, room: int) -> dict[str, os.stat_result] | None:
        prefix, found = "" if folder == WORKSPACE_ROOT else folder + "/", {}
        with os.scandir(f"{self._root}/{folder}") as listing:
            for item in listing:
                try:
                    # Windows lists a folder from a cache that has no inodes, and stale sizes.
                    status = os.lstat(item.path) if sys.platform == "win32" else item.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                found[prefix + item.name] = status
                if len(found) > room:
                    return None
        found.pop(prefix + RESTORE_DRAFT, None)
        if prefix + ".git" in found:
            self._repositories.append(folder)
        return found

    def _add(self, found: dict[str, os.stat_result]) -> list[str]:
        """Note a folder's entries, and return the folders to walk next."""
        entries, known, folders = self.entries, self._previous.entries.get, []
        for path, status in found.items():
            mode, entry = status.st_mode, known(path)
            if entry is None or entry[:5] != (
                mode,
                status.st_size,
                status.st_mtime_ns,
                status.st_ctime_ns,
                status.st_ino,
            ):
                entry = entry_of(status)
            if stat.S_ISREG(mode):
                if not entry.content:
                    self._unread.append(path)
            elif stat.S_ISDIR(mode):
                entry = entry._replace(content="")
                junction = getattr(status, "st_reparse_tag", 0) == 0xA0000003  # Windows' other kind of link
                if path.rpartition("/")[2] not in UNCOVERED_FOLDERS and not junction:
                    folders.append(path)
            elif stat.S_ISLNK(mode):
                with contextlib.suppress(OSError):
                    entry = entry._replace(content=os.readlink(f"{self._root}/{path}"))
            entries[path] = entry
        return folders

    def copy(self, vault: Vault, largest: int, cap: int, has_time: Callable[[], bool], backlog: bool) -> list[str]:
        """Store files: named ones, then changed ones, then the smallest. Returns those that are racy.

        A file that an earlier budget left out is tried again only when it is named, or with `backlog`.
        """
        entries, known = self.entries, self._previous.entries
        for path in self._previous.racy:
            if path in entries and entries[path].digest:
                entries[path] = entries[path]._replace(content="")
                self._unread.append(path)
        paths = [path for path in self._unread if entries[path].size <= largest]
        if not paths:
            return []
        left_out = set() if backlog else {entry.identity for entry in known.values() if not entry.content}
        used = sum(disk_bytes(entry.size) for entry in entries.values() if entry.content)
        spare = shutil.disk_usage(vault.root).free // 4
        for rank, size, path in sorted((self._rank(path), disk_bytes(entries[path].size), path) for path in paths):
            if rank < 2:
                wanted = used + size <= cap * 0.75
            else:
                skip = rank == 3 and entries[path].identity in left_out
                wanted = used + size <= cap * 0.25 and size <= spare and not skip and has_time()
            if wanted and self._store(path, vault, largest):
                used, spare = used + size, spare - size
        return [path for path in paths if entries[path].content and is_racy(entries[path], self._started)]

    def _rank(self, path: str) -> int:
        if path in self._named:
            return 0
        if path in self._previous.entries and self._previous.entries[path].content:
            return 1
        return 2 if self._named and not self._named.isdisjoint(folders_above(path)) else 3

    def _store(self, path: str, vault: Vault, largest: int) -> bool:
        try:
            with open_regular(f"{self._root}/{path}") as file:
                digest = vault.put_file(file, largest)
        except OSError:  # unreadable, or gone since the walk
            return False
        self.entries[path] = self.entries[path]._replace(content=digest)
        return bool(digest)

    def watch(self, scripts: list[Path]) -> tuple[dict[str, str], dict[str, str]]:
        """Where each repository's HEAD stands, and a mark for each file that can make code run later."""
        root, heads, guarded = Path(self._root), {}, list(scripts)
        tops = {folder: root / folder for folder in self._repositories}
        if WORKSPACE_ROOT not in tops:
            tops.update([(WORKSPACE_ROOT, top) for top in root.parents if os.path.lexists(top / ".git")][:1])
        for folder, top in tops.items():
            with contextlib.suppress(OSError, ValueError):
                heads[folder], files = read_repository(top)
                guarded += files
        marks = {}
        for path in guarded:
            with contextlib.suppress(OSError):
                name = path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
                marks[name] = str(entry_of(path.lstat())[:5])
        return heads, marks


def read_git_file(path: Path, most: int = 4096) -> str:
    try:
        with open_regular(path) as file:
            return os.fsdecode(file.read(most)).strip()
    except OSError:
        return ""


def read_repository(top: Path) -> tuple[str, list[Path]]:
    """A digest of HEAD, and the hooks and configuration. Git is not run: its configuration may be the code's."""
    pointer = read_git_file(top / ".git").removeprefix("gitdir:").strip()
    own = top / (pointer or ".git")
    shared = own / read_git_file(own / "commondir")
    head = read_git_file(own / "HEAD")
    if head.startswith("ref: "):
        commit = read_git_file(shared / head[5:])
        packed = "" if commit else read_git_file(shared / "packed-refs", 1 << 26)
        head += commit or "".join(line.split()[0] for line in packed.splitlines() if line.endswith(head[4:]))
    files = [shared / "config", own / "config.worktree", own / "commondir", *[top / ".git"] * bool(pointer)]
    files += [path for path in shared.glob("hooks/*") if path.suffix != ".sample"]
    files += [*shared.glob("modules/*/config"), *[shared / "hooks"] * (shared / "hooks").is_symlink()]
    return short_digest(head + read_git_file(shared / "reftable/tables.list")), files


# ======================================================================================================================
# execution/checkpoints/restore.py
# Bringing paths of the workspace from one state to another, without losing anything or leaving it by a link.
# ======================================================================================================================


class Restored(NamedTuple):
    reverted: list[str]
    kept: list[str]
    reasons: tuple[str, ...] = ()  # why each of `kept` was

    def line(self) -> str:
        parts = [f"restored {name_paths(self.reverted, 8)}"] * bool(self.reverted)
        for reason in dict.fromkeys(self.reasons):
            paths = [path for path, own in zip(self.kept, self.reasons, strict=True) if own == reason]
            parts.append(f"left {name_paths(paths, 8)} ({reason})")
        return "; ".join(parts) or "the files were already as they had been"


class RestorePlan:
    """What taking back some spans of time (before, after; oldest first) asks of the present."""

    def __init__(self, spans: Iterable[tuple[Snapshot, Snapshot]]) -> None:
        self.targets: dict[str, TreeEntry | None] = {}
        self.kept: dict[str, str] = {}  # path -> reason
        self.heads: dict[str, str] = {}
        self.agreed = False  # the user let it overwrite something that may be theirs
        self._expected: dict[str, TreeEntry | None] = {}
        self._disturbed: set[str] = set()  # someone changed them between two spans
        self._folders: dict[str, tuple[TreeEntry, TreeEntry | None]] = {}  # as first found, and as last left
        for before, after in spans:
            self.heads = {**before.heads, **self.heads}
            self._add_span(before, after)

    def _add_span(self, before: Snapshot, after: Snapshot) -> None:
        for path in differing_paths(before, after):
            old = before.entries.get(path)
            known = (self.targets.setdefault(path, old), self._expected.get(path))
            if not any(same_entry(old, entry, times=False) for entry in known):
                self._disturbed.add(path)
            self._expected[path] = after.entries.get(path)
        for path, entry in before.entries.items():
            if entry.content == SCANNED_FOLDER and entry.is_folder and entry != after.entries.get(path):
                self._folders.setdefault(path, (entry, None))
        self._folders = {path: (first, after.entries.get(path)) for path, (first, _) in self._folders.items()}

    def narrow(self, present: Snapshot) -> None:
        """Drop what is already so, and keep what no checkpoint could bring back."""
        now = present.entries
        self.targets = {path: old for path, old in self.targets.items() if not same_entry(old, now.get(path))}
        self.keep([path for path in self.targets if path not in now and is_unseen(path, present)], "not covered")
        while lost := self._unrestorable(now):
            self.keep(lost, "not covered")

    def _unrestorable(self, now: dict[str, TreeEntry]) -> list[str]:
        moves = find_moves(self.targets, now)
        sources = set(moves.values())
        return [
            path
            for path, old in self.targets.items()
            if not same_content(old, now.get(path))
            if (old and not old.content and path not in moves)
            or (path in now and not now[path].content and path not in sources)
        ]

    def unexplained(self, written: Iterable[str]) -> list[str]:
        """Paths that these writes do not account for. A folder that moved or went accounts for what it held."""
        known = {path.rstrip("/") for path in written}
        reached = known | {folder for path in known for folder in folders_above(path)}
        gone = {path for path in known & self.targets.keys() if self._expected[path] is None}
        moved = {old.identity for old in self.targets.values() if old}
        return [
            path
            for path in self.targets
            if path not in reached and gone.isdisjoint(folders_above(path))
            if known.isdisjoint(folders_above(path))
            or not (self.targets[path] is None and (new := self._expected[path]) and new.identity in moved)
        ]

    def resume(self, goal: Snapshot, present: Snapshot) -> None:
        """Allow for the half-done steps of a restore to `goal` that was cut off."""
        now, parents = present.entries, {next(folders_above(path), path) for path in self._expected}
        for path, new in self.targets.items():
            entry, old = now.get(path), self._expected[path]
            if entry is None or same_content(entry, new) or (entry.is_folder and same_content(entry, old)):
                self._expected[path] = entry
        for path in parents | self._expected.keys() | self._folders.keys():
            new, entry = goal.entries.get(path), now.get(path)
            if new and entry and new.is_folder and entry.is_folder:
                self.targets[path], self._expected[path], self._folders[path] = new, entry, (new, entry)

    def conflicts(self, present: Snapshot) -> list[str]:
        """Paths that are not as the spans left them."""
        return [
            path
            for path in self.targets
            if path in self._disturbed or not same_entry(self._expected[path], present.entries.get(path), times=False)
        ]

    def keep(self, paths: Iterable[str], reason: str) -> None:
        for path in paths:
            del self.targets[path]
            self.kept[path] = reason

    def goal(self, present: Snapshot) -> Snapshot:
        """The workspace as it is to be."""
        self.narrow(present)
        entries = dict(present.entries)
        for path, old in self.targets.items():
            if old:
                entries[path] = old
            else:
                del entries[path]
        for path, (old, left) in self._folders.items():
            now = entries.get(path)
            if now and now.is_folder and (path in self.targets or (left and now.mtime == left.mtime)):
                entries[path] = now._replace(mtime=old.mtime)
        return present._replace(entries=entries, racy=[])


def find_moves(targets: dict[str, TreeEntry | None], now: dict[str, TreeEntry]) -> dict[str, str]:
    """Destination -> source. What has no stored copy can still be renamed back."""
    differing = {path: old for path, old in targets.items() if not same_content(old, now.get(path))}
    sources = {now[path].identity: path for path in differing if path in now}
    return {
        path: sources.pop(old.identity)
        for path, old in differing.items()
        if old and old.identity in sources and not (old.content and now[sources[old.identity]].content)
        if same_content(old, now[sources[old.identity]])
    }


class Restorer:
    """Carries out a restore. Each step is atomic, and can be run again after a crash."""

    def __init__(self, workspace: Path, vault: Vault, present: Snapshot, goal: Snapshot) -> None:
        self._workspace, self._vault, self._goal = workspace, vault, goal.entries
        self._now = dict(present.entries)
        self.targets = {path: goal.entries.get(path) for path in differing_paths(present, goal)}
        self._moves = find_moves(self.targets, self._now)
        self._sources = set(self._moves.values())
        retimed = [path for path, new in self._goal.items() if new.is_folder and new != self._now.get(path)]
        self._folders = {*retimed, *(next(folders_above(path), path) for path in self.targets)}

    def run(self) -> dict[str, str]:
        """Returns the paths that could not be restored, with the reason."""
        removals = sorted((path for path, new in self.targets.items() if new is None), reverse=True)
        waiting = removals + sorted(path for path, new in self.targets.items() if new)
        failed: dict[str, str] = {}
        for folder in sorted(self._folders | {path for path in self.targets if path in self._now}):
            self._open_folder(folder)
        while waiting:  # one step may wait for another: a folder for what is moved out of it
            failed = {path: reason for path in waiting if (reason := self._try(path))}
            waiting = list(failed) if len(failed) < len(waiting) else []
        for folder in sorted(self._folders | failed.keys(), key=lambda path: (path != ".", path), reverse=True):
            entry = self._now.get(folder) if folder in failed else self._goal.get(folder)
            with contextlib.suppress(OSError):
                if entry and entry.is_folder and (path := self._inside(folder)).is_dir() and not path.is_symlink():
                    self._set_attributes(path, entry)
        return failed

    def _inside(self, relative: str) -> Path:
        path = self._workspace / relative
        if os.path.normcase(os.path.realpath(path.parent)) != os.path.normcase(path.parent) or ".." in path.parts:
            raise OSError(0, "behind a link")
        return path

    def _open_folder(self, folder: str) -> None:
        """Make it writable for now, and clear what an interrupted restore left."""
        with contextlib.suppress(OSError):
            path = self._inside(folder)
            mode = path.lstat().st_mode
            if stat.S_ISDIR(mode):
                if mode & 0o700 != 0o700:
                    path.chmod(stat.S_IMODE(mode) | 0o700)
                (path / RESTORE_DRAFT).unlink()

    def _try(self, relative: str) -> str:
        try:
            self._put(relative, self.targets[relative])
        except OSError as error:
            return str(error.strerror or error).lower()
        except StorageError:
            return "its stored copy is damaged"
        return ""

    def _unchanged(self, relative: str) -> TreeEntry | None:
        """The entry there now, unless someone wrote it after the present was checkpointed."""
        path, known = self._inside(relative), self._now.get(relative)
        found = entry_of(path.lstat()) if os.path.lexists(path) else None
        if found and not (known and (found.is_folder and known.is_folder or found.identity == known.identity)):
            raise OSError(0, "changed meanwhile")
        return known if found else None

    def _put(self, relative: str, new: TreeEntry | None) -> None:
        if relative in self._sources:
            raise OSError(0, "not covered")
        path, old = self._inside(relative), self._unchanged(relative)
        if new is None or relative in self._moves or (old and old.is_folder != new.is_folder):
            self._remove(path, old)
            old = None
        if new is None:
            return
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True)
        if relative in self._moves:
            source = self._moves[relative]
            self._unchanged(source)
            self._inside(source).rename(path)
            self._sources.discard(source)
        elif new.is_folder:
            path.mkdir(0o700, exist_ok=True)
        elif not same_content(old, new):
            self._write(path, new)
        if not new.is_folder:
            self._set_attributes(path, new)

    @staticmethod
    def _remove(path: Path, old: TreeEntry | None) -> None:
        if old and old.is_folder:
            path.rmdir()
        elif old:
            unlock_for_windows(path, old)
            path.unlink()

    def _write(self, path: Path, new: TreeEntry) -> None:
        draft = path.with_name(RESTORE_DRAFT)
        try:
            if stat.S_ISLNK(new.mode):
                os.symlink(new.content, draft)
            else:
                with open(draft, "xb", opener=open_private) as file:
                    file.writelines(self._vault.blocks(new.content))
            self._set_attributes(draft, new)
            if os.path.lexists(path):
                unlock_for_windows(path, entry_of(path.lstat()))
            os.replace(draft, path)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()

    @staticmethod
    def _set_attributes(path: Path, entry: TreeEntry) -> None:
        status, is_link = path.lstat(), stat.S_ISLNK(entry.mode)
        if status.st_mtime_ns != entry.mtime and (not is_link or os.utime in os.supports_follow_symlinks):
            os.utime(path, ns=(status.st_atime_ns, entry.mtime), follow_symlinks=not is_link)
        if status.st_mode != entry.mode and not is_link:
            path.chmod(stat.S_IMODE(entry.mode))


def unlock_for_windows(path: Path, entry: TreeEntry) -> None:
    """Windows neither replaces nor deletes a read-only file."""
    if os.name == "nt" and stat.S_ISREG(entry.mode) and not entry.mode & stat.S_IWRITE:
        path.chmod(stat.S_IWRITE)


# ======================================================================================================================
# execution/checkpoints/store.py
# Checkpoints of one workspace: taking them, comparing them, and going back to one.
# ======================================================================================================================


CHECKPOINT_WAIT_SECONDS = 3.0  # for copying files that are neither named nor already covered, while someone waits
CHECKPOINT_BACKGROUND_SECONDS = 120.0
CheckpointSpan = tuple[str, str]


class Checkpoints:
    """Use it from one thread; prime() runs the only other."""

    def __init__(self, home: Home, workspace: Path, config: Config, bus: EventBus) -> None:
        self.workspace, self.vault = Path(os.path.realpath(workspace)), Vault(home)
        inside_home = self.workspace.is_relative_to(home.root)  # then it moves with Home
        self.key = (self.workspace.relative_to(home.root) if inside_home else self.workspace).as_posix()
        self.on_displaced: Callable[[CheckpointSpan], None] | None = None  # a rollback overwrote the user's work
        self._config, self._bus = config, bus
        self._loaded: dict[str, Snapshot] = {}  # the last few, newest last
        self._current: list[str] = []  # our last two
        self._named: set[str] = set()
        self._home = (
            {home.root.relative_to(self.workspace).as_posix()} if self.workspace in home.root.parents else set()
        )
        self._skipped = set(self._home)
        self._deadline = 0.0
        self._priming: threading.Thread | None = None

    def prime(self, named: Iterable[str] = ()) -> None:
        """Start on the next checkpoint in the background, so that take() finds little to do."""
        self._name(named)
        if not (self._priming and self._priming.is_alive()):
            self._deadline = time.monotonic() + CHECKPOINT_BACKGROUND_SECONDS
            self._priming = threading.Thread(target=self._prime, name="checkpoint", daemon=True)
            self._priming.start()

    def _prime(self) -> None:
        with contextlib.suppress(AgenticError, OSError):  # take() meets the same fault, and reports it
            self._take(backlog=True)

    def take(self, named: Iterable[str] = ()) -> str:
        """Checkpoint the workspace. The id is the last one's if nothing has changed."""
        self._name(named)
        self._finish_priming(CHECKPOINT_WAIT_SECONDS)
        self._deadline = time.monotonic() + CHECKPOINT_WAIT_SECONDS
        return self._take(backlog=not self._current)

    def close(self) -> None:
        self._deadline = 0
        if self._priming:
            self._priming.join(1)  # what it leaves half done is only garbage

    def hold(self, owner: str, checkpoints: Iterable[str] = ()) -> None:
        """Have these collected last, for an unfinished task. With none, the owner lets go."""
        self.vault.hold(owner, list(filter(None, checkpoints)))

    def _name(self, named: Iterable[str]) -> None:
        paths = {Path(path).as_posix() for path in named}
        self._named = self._named | paths
        self._skipped -= {folder for path in paths for folder in (path, *folders_above(path))} - self._home

    def _finish_priming(self, seconds: float) -> None:
        if self._priming and self._priming.is_alive():
            self._deadline = min(self._deadline, time.monotonic() + seconds)
            self._priming.join(0.2)
            if self._priming.is_alive():
                self._bus.emit("waiting", label="Checkpointing the workspace")
                self._priming.join()

    def _take(self, backlog: bool) -> str:
        cap = self._config.checkpoint_disk_mb * 10**6
        with self.vault.in_use():
            checkpoint, previous = self.vault.latest(self.key), Snapshot({}, [], {}, {})
            with contextlib.suppress(CheckpointGone):
                previous = self.snapshot(checkpoint) if checkpoint else previous
            snapshot = self._scan(previous, cap, backlog)
            if snapshot._replace(racy=[]) == previous._replace(racy=[]) and set(snapshot.racy) <= set(previous.racy):
                snapshot = previous._replace(racy=snapshot.racy)
            else:
                checkpoint, snapshot = self.vault.save(self.key, snapshot)
                self.vault.set_latest(self.key, checkpoint)
            self._remember(checkpoint, snapshot)
        if checkpoint not in self._current[-1:]:
            self._current = [*self._current[-1:], checkpoint]
            if self.vault.is_over(cap):
                self.vault.collect(cap, self._current)
        return checkpoint

    def _scan(self, previous: Snapshot, cap: int, backlog: bool) -> Snapshot:
        scan = WorkspaceScan(self.workspace, previous, self._named, self._skipped)
        try:
            scan.walk()
        except OSError as error:
            cause = f"Cannot read the workspace {self.workspace}: {error.strerror}."
            raise StorageError(cause, "Bring it back, or choose another with /workspace.") from error
        largest = self._config.checkpoint_file_mb * 10**6
        racy = scan.copy(self.vault, largest, cap, lambda: time.monotonic() < self._deadline, backlog)
        scripts = [__file__, getattr(sys.modules.get("_new_ollama"), "__file__", None)]
        heads, guarded = scan.watch([Path(os.path.realpath(script)) for script in scripts if script])
        return Snapshot(scan.entries, racy, heads, guarded, previous.base)

    def snapshot(self, checkpoint: str) -> Snapshot:
        loaded = self._loaded.get(checkpoint)
        stands = loaded and (self.vault.root / "points" / checkpoint).exists()
        return self._remember(checkpoint, loaded if loaded and stands else self.vault.load(self.key, checkpoint))

    def _remember(self, checkpoint: str, snapshot: Snapshot) -> Snapshot:
        others = [pair for pair in self._loaded.items() if pair[0] != checkpoint]
        self._loaded = dict([*others[-3:], (checkpoint, snapshot)])
        return snapshot

    def changes(self, before: str, after: str) -> Changes:
        return changes_between(self.snapshot(before), self.snapshot(after))

    def files(self, checkpoint: str) -> list[str]:
        return [path for path, entry in self.snapshot(checkpoint).entries.items() if not entry.is_folder]

    def read(self, checkpoint: str, path: str) -> bytes | None:
        """A regular file's bytes then. None if there was none, or it was not covered."""
        entry = self.snapshot(checkpoint).entries.get(path)
        return b"".join(self.vault.blocks(entry.digest)) if entry and entry.digest else None

    def diff(self, before: str, after: str) -> str:
        return self.diff_spans([(before, after)])

    def diff_spans(self, spans: list[CheckpointSpan]) -> str:
        """What these spans changed in all, leaving out the files that only others touched between them."""
        first: dict[str, TreeEntry | None] = {}
        last: dict[str, TreeEntry | None] = {}
        for before, after in spans:
            old, new = self.snapshot(before), self.snapshot(after)
            for path in shown_paths(differing_paths(old, new, times=False), old, new):
                first.setdefault(path, old.entries.get(path.rstrip("/")))
                last[path] = new.entries.get(path.rstrip("/"))
        paths = sorted(path for path in first if not same_entry(first[path], last[path], times=False))
        return diff_entries(self.vault, {path: (first[path], last[path]) for path in paths})

    def written_after(self, checkpoint: str, paths: Iterable[str], time_ns: int) -> list[str]:
        """Those of `paths` that the checkpoint found written after that time."""
        entries = self.snapshot(checkpoint).entries
        found = ((path, entries.get(path.rstrip("/"))) for path in paths)
        return [path for path, entry in found if entry and max(entry.mtime, entry.ctime) > time_ns]

    def alarms(self, before: str, after: str) -> list[str]:
        """A sentence for each write to git's hooks or configuration, or to this program."""
        old, new = self.snapshot(before).guarded, self.snapshot(after).guarded
        return [
            f"{name_paths([path])} was {'written' if path in new else 'removed'} during the run. "
            "It decides what runs later, outside the sandbox: look at it first."
            for path in sorted(old.keys() | new.keys())
            if old.get(path) != new.get(path)
        ]

    def uncovered(self, code: str, granted: Iterable[Path] = ()) -> list[str]:
        """What the code names that /undo cannot restore. `granted` are the writable paths outside."""
        names = names_in_code(code, self.workspace)
        if not names:
            return []
        entries = self.snapshot(self.take()).entries
        left_out = {path: entry for path, entry in entries.items() if not entry.content}
        outside = [
            name for root in granted for name in names if os.path.isabs(name) and Path(name).is_relative_to(root)
        ]
        whole = [] if entries[WORKSPACE_ROOT].content else ["./"]
        return whole + paths_named(names, left_out) + sorted(set(outside))

    def coverage_note(self) -> str:
        """One sentence on what /undo leaves out here. That it leaves out .git goes without saying."""
        self._finish_priming(CHECKPOINT_WAIT_SECONDS)
        entries = self.snapshot(self._current[-1] if self._current else self.take()).entries
        largest = self._config.checkpoint_file_mb
        groups: dict[str, list[str]] = {}
        for path, entry in entries.items():
            if not entry.content and entry.is_folder and path.rpartition("/")[2] != ".git":
                groups.setdefault("", []).append(path + "/")
            elif not entry.content and stat.S_ISREG(entry.mode):
                why = f"over {largest} MB" if entry.size > largest * 10**6 else "unreadable, or beyond the budget"
                groups.setdefault(f" ({why})", []).append(path)
        parts = [name_paths(sorted(paths), 3) + why for why, paths in sorted(groups.items())]
        return f"/undo does not cover {'; '.join(parts)}." if parts else ""

    def rollback(
        self, before: str, after: str, known: frozenset[str] | None, asker: Asker, leave: Iterable[str] = ()
    ) -> Restored:
        """Take back one span. It asks about paths outside `known`, unless that is None, and never touches `leave`."""
        with self.vault.in_use():
            plan, present = self.plan([(before, after)])
            plan.keep({path.rstrip("/") for path in leave} & plan.targets.keys(), "yours")
            if known is not None:
                question = "{} changed while the code ran, perhaps not by the code. Roll that back too?"
                self._ask(plan, present, plan.unexplained(known), question, "perhaps yours", asker)
            span = self.settle(plan, present, asker)
            if plan.agreed and self.on_displaced:
                self.on_displaced(span)
            return self.restore(span, plan.kept)

    def plan(self, spans: list[CheckpointSpan]) -> tuple[RestorePlan, str]:
        """What it takes to reverse these spans, and a checkpoint of the present. Call it with the vault in use."""
        plan = RestorePlan((self.snapshot(before), self.snapshot(after)) for before, after in spans)
        named = self._named
        present = self.take(plan.targets)  # as named, so that nothing to be displaced is left out for the budget
        self._named = named
        plan.narrow(self.snapshot(present))
        return plan, present

    def settle(self, plan: RestorePlan, present: str, asker: Asker) -> CheckpointSpan:
        """Ask what has to be asked, and store the state to be reached. Returns (present, goal)."""
        now = self.snapshot(present)
        touched = {folder for path in plan.targets for folder in folders_above(path)}
        if any(now.heads.get(top, head) != head for top, head in plan.heads.items() if top in touched):
            question = "Git's HEAD has moved since, and will stay where it is. Restore {} all the same?"
            self._ask(plan, present, list(plan.targets), question, "HEAD has moved", asker)
        question = "{} changed since then. Overwrite that? /redo would bring it back."
        self._ask(plan, present, plan.conflicts(now), question, "changed since", asker)
        goal, snapshot = self.vault.save(self.key, plan.goal(now))
        self._remember(goal, snapshot)
        if plan.agreed:
            self.vault.sync(now.entries[path].digest for path in plan.targets if path in now.entries)
        return present, goal

    def _ask(self, plan: RestorePlan, present: str, paths: list[str], question: str, reason: str, asker: Asker) -> None:
        if paths and asker.confirm(question.format(name_paths(shown_paths(paths, self.snapshot(present)), 20))):
            plan.agreed = True
        else:
            plan.keep(paths, reason)

    def restore(self, span: CheckpointSpan, kept: dict[str, str]) -> Restored:
        """Bring the workspace from the first checkpoint, which is the present, to the second."""
        present, goal = map(self.snapshot, span)
        restorer = Restorer(self.workspace, self.vault, present, goal)
        kept = {**kept, **restorer.run()}
        left = shown_paths(kept, present, goal)
        reverted = shown_paths(restorer.targets.keys() - kept.keys(), present, goal)
        return Restored(reverted, left, tuple(kept[path.rstrip("/")] for path in left))


# ======================================================================================================================
# execution/checkpoints/undo.py
# A session's undo and redo stacks, saved before a restore starts so that one that is cut off can be finished.
# ======================================================================================================================


MOST_UNDO_STEPS = 500


class UndoHistory:
    """A step is {"turn": number, "spans": [(before, after), ...]}; a redo step also has the steps that it undid."""

    def __init__(self, checkpoints: Checkpoints, session_id: str) -> None:
        self._checkpoints = checkpoints
        self._session_id = session_id
        self._state: dict[str, Any] = {}
        checkpoints.on_displaced = self._keep_displaced

    def record(self, turn: int, before: str, after: str) -> None:
        """Note what a turn changed. It may be called for each run of the turn."""
        snapshot = self._checkpoints.snapshot
        if before == after or not differing_paths(snapshot(before), snapshot(after)):
            return
        steps = self._stack("undo")
        if not steps or steps[-1]["turn"] != turn:
            steps.append({"turn": turn, "spans": []})
        # A span that starts where earlier ones did takes their place: they are part of it.
        starts = [span[0] for span in steps[-1]["spans"]]
        steps[-1]["spans"][starts.index(before) if before in starts else len(starts) :] = [(before, after)]
        with contextlib.suppress(CheckpointGone):
            if not differing_paths(snapshot(steps[-1]["spans"][0][0]), snapshot(after)):
                steps.pop()  # all of it was rolled back
        self._stack("pending").clear()  # work has gone on from there, and /redo still leads back
        self._save()

    def undo(self, turns: int, asker: Asker) -> Restored:
        """Take back the last `turns` turns that changed files, or finish a restore that was cut off."""
        if self.interrupted():
            return self._finish(asker)
        steps = self._last(turns, "undo")
        return self._move(self._spans(steps), "undo", len(steps), asker)

    def redo(self, asker: Asker) -> Restored:
        """Reverse the last undo, even one that was cut off."""
        if self.interrupted():
            was_redo = self._stack("pending")[2] == "redo"
            finished = self._finish(asker)
            if was_redo:
                return finished
        if not self._stack("redo"):
            raise UsageError("There is nothing to redo.", "/redo reverses an /undo.")
        return self._move(self._spans(self._stack("redo")[-1:]), "redo", 1, asker)

    def diff(self, turns: int = 1) -> str:
        return self._checkpoints.diff_spans(self._spans(self._last(turns, "show")))

    def files(self) -> list[tuple[int, Changes]]:
        """What each turn that can still be undone changed, oldest first."""
        found = []
        for step in self._stack("undo"):
            try:
                found += [(step["turn"], self._checkpoints.changes(*span)) for span in step["spans"]]
            except CheckpointGone:
                continue
        return [(turn, changes) for turn, changes in found if changes]

    def interrupted(self) -> bool:
        """Whether a restore was cut off. The next /undo finishes it."""
        return bool(self._stack("pending"))

    def _last(self, turns: int, verb: str) -> list[Any]:
        steps = self._stack("undo")
        if not steps:
            raise UsageError(f"There is nothing to {verb}: no turn of this session has changes in this workspace.")
        if not 1 <= turns <= len(steps):
            raise UsageError(f"{count_of(len(steps), 'turn')} changed files.", f"Give a number from 1 to {len(steps)}.")
        return steps[-turns:]

    @staticmethod
    def _spans(steps: list[Any]) -> list[CheckpointSpan]:
        return [(before, after) for step in steps for before, after in step["spans"]]

    def _move(self, spans: list[CheckpointSpan], source: str, count: int, asker: Asker) -> Restored:
        """Reverse the spans, and move their steps from one stack to the other."""
        with self._checkpoints.vault.in_use():
            plan, present = self._checkpoints.plan(spans)
            span = self._checkpoints.settle(plan, present, asker)
            if plan.targets or set(plan.kept.values()) <= {"not covered"}:  # a refusal leaves the stacks alone
                steps, self._stack(source)[-count:] = self._stack(source)[-count:], []
                if source == "undo":
                    self._stack("redo").append({"spans": [span], "steps": steps})
                elif plan.agreed or not steps[0]["steps"]:  # /undo must bring back what this displaces
                    self._stack("undo").append(
                        {"turn": max([0, *(s["turn"] for s in steps[0]["steps"])]), "spans": [span]}
                    )
                else:
                    self._stack("undo").extend(steps[0]["steps"])
            self._set_pending(*span, source)
            restored = self._checkpoints.restore(span, plan.kept)
            self._set_pending()
            return restored

    def _finish(self, asker: Asker) -> Restored:
        checkpoints, (started, goal, _) = self._checkpoints, self._stack("pending")
        with checkpoints.vault.in_use():
            try:
                plan, present = checkpoints.plan([(goal, started)])
            except CheckpointGone:
                self._set_pending()
                raise
            plan.resume(checkpoints.snapshot(goal), checkpoints.snapshot(present))
            span = checkpoints.settle(plan, present, asker)
            if plan.agreed:
                self._keep_displaced(span)
            restored = checkpoints.restore(span, plan.kept)
            self._set_pending()
            return restored

    def _set_pending(self, *fields: str) -> None:
        self._stack("pending")[:] = fields
        self._save(sync=bool(fields))

    def _keep_displaced(self, span: CheckpointSpan) -> None:
        self._stack("redo").append({"spans": [span], "steps": []})
        self._save(sync=True)

    def _stack(self, name: str) -> list[Any]:
        if not self._state:
            self._state = {"undo": [], "redo": [], "pending": []}
            try:
                stored = json.loads(read_text(self._path()) or "{}")
                self._state.update({key: list(stored.get(key, ())) for key in self._state})
            except (OSError, ValueError, AttributeError, TypeError):
                set_aside(self._path())
        stack: list[Any] = self._state[name]
        return stack

    def _path(self) -> Path:
        return self._checkpoints.vault.root / "history" / short_digest(f"{self._session_id} {self._checkpoints.key}")

    def _save(self, sync: bool = False) -> None:
        with self._checkpoints.vault.in_use():
            state = {name: stack[-MOST_UNDO_STEPS:] for name, stack in self._state.items()}
            write_atomic(self._path(), json.dumps(state), sync=sync)


# ======================================================================================================================
# execution/embedded.py
# Programs that run in a process of their own, as source text. The bundler writes each one out in place.
# ======================================================================================================================


LAUNCHER_SOURCE = r'''
import contextlib
import ctypes
import errno
import functools
import json
import os
import re
import select
import shutil
import signal
import socket
import stat
import struct
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

# ======================================================================================================================
# system.py
# What the launcher's parts share: system calls, paths and the line back to the program.
# ======================================================================================================================


Plan = dict[str, Any]  # SandboxRules.settings(), with the command to run and the lifeline


@functools.cache
def c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def call_c(name: str, *arguments: Any) -> int:
    """Call the C library with numbers as machine words. A failure raises OSError."""
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(c_library(), name)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def is_under(path: str, roots: Iterable[str]) -> bool:
    return any(path == root or path.startswith(root.rstrip("/") + "/") for root in roots)


def report(**message: Any) -> None:
    os.write(1, b"\n" + json.dumps(message).encode() + b"\n")


# ======================================================================================================================
# landlock.py
# Landlock: which files, ports and processes the worker can reach on Linux.
# ======================================================================================================================


CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, REMOVE_FILE = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 5
MAKE_CHAR, MAKE_REGULAR, MAKE_BLOCK = 1 << 6, 1 << 8, 1 << 11
REFER, TRUNCATE, IOCTL_DEVICE, RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
RIGHTS_SINCE_ABI = {1: REFER - 1, 2: REFER, 3: TRUNCATE, 5: IOCTL_DEVICE, 9: RESOLVE_UNIX}
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEVICE | RESOLVE_UNIX
READING = EXECUTE | READ_FILE | READ_DIR
TCP_BIND_AND_CONNECT, SCOPE_ABSTRACT_SOCKETS, SCOPE_SIGNALS = 3, 1, 2
HARMLESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
SHARED_MEMORY = "/dev/shm"  # multiprocessing makes its locks there
FILE_OWNER_CAPABILITIES = 0b11011  # CHOWN, DAC_OVERRIDE, FOWNER and FSETID


def drop_privileges() -> None:
    """No sudo from here on. Root keeps only its power over files, which Landlock bounds."""
    import ctypes

    call_c("prctl", 38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
    header, held = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0)), ctypes.create_string_buffer(24)
    with contextlib.suppress(OSError):
        call_c("capget", header, held)
        kept = struct.unpack_from("I", held)[0] & FILE_OWNER_CAPABILITIES
        call_c("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def landlock_abi() -> int:
    try:
        return call_c("syscall", CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def all_except(folder: str, hidden: list[str]) -> Iterator[str]:
    """Paths that cover a folder less the hidden ones. A rule cannot exclude, so we name every sibling."""
    inside = [path for path in hidden if is_under(path, [folder])]
    if not inside:
        yield folder
    elif folder not in inside:
        with contextlib.suppress(OSError):
            for name in os.listdir(folder):
                yield from all_except(os.path.join(folder, name), inside)


def file_rules(plan: Plan) -> Iterator[tuple[str, int]]:
    hidden = [path for path in plan["hidden"] if os.path.isdir(os.path.dirname(path))]
    # /dev is closed for the terminals in it.
    yield from ((path, READING) for path in (*all_except("/", [*hidden, "/dev"]), *plan["readable"]))
    yield from ((path, READ_FILE | WRITE_FILE | TRUNCATE | IOCTL_DEVICE) for path in HARMLESS_DEVICES)
    yield from ((path, ~(MAKE_CHAR | MAKE_BLOCK)) for path in plan["writable"])
    if not any(is_under(path, [SHARED_MEMORY]) for path in (*hidden, plan["workspace"])):
        yield SHARED_MEMORY, READ_FILE | WRITE_FILE | TRUNCATE | MAKE_REGULAR | REMOVE_FILE


def apply_landlock(plan: Plan, abi: int) -> None:
    offline = not plan["network"]
    handled = sum(rights for since, rights in RIGHTS_SINCE_ABI.items() if abi >= since)
    handled &= ~0 if offline else ~RESOLVE_UNIX
    ports = TCP_BIND_AND_CONNECT * (offline and abi >= 4)
    scopes = (SCOPE_SIGNALS | SCOPE_ABSTRACT_SOCKETS * offline) * (abi >= 6)
    ruleset = call_c("syscall", CREATE_RULESET, struct.pack("3Q", handled, ports, scopes), 24, 0)
    for path, rights in file_rules(plan):
        with contextlib.suppress(OSError):  # it has gone, or is of a kind that takes no rule: it stays closed
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            try:
                rights &= handled if stat.S_ISDIR(os.fstat(descriptor).st_mode) else handled & FILE_RIGHTS
                call_c("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
            finally:
                os.close(descriptor)
    call_c("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


# ======================================================================================================================
# probe.py
# The sandbox proves itself at each start, on a file and on loopback sockets that are made here for the purpose.
# ======================================================================================================================


class Probe:
    """Made before confinement, in a folder that the rules hide as they hide Home."""

    def __init__(self, folder: str) -> None:
        self.file = os.path.join(folder, "probe")
        open(self.file, "x").close()
        self.listeners: dict[str, socket.socket] = {}
        self.listen("tcp", socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))
        self.listen("udp", socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))
        self.listen("unix", socket.AF_UNIX, socket.SOCK_STREAM, os.path.join(folder, "s"))

    def listen(self, name: str, family: int, kind: int, address: Any) -> None:
        with contextlib.suppress(OSError):  # what cannot be tried is not claimed
            listener = socket.socket(family, kind)
            listener.bind(address)
            if kind == socket.SOCK_STREAM:
                listener.listen()
            self.listeners[name] = listener

    def reach(self, name: str) -> None:
        if listener := self.listeners.get(name):
            with socket.socket(listener.family, listener.type) as client:
                client.settimeout(1)
                client.connect(listener.getsockname())
                client.send(b".")

    def close(self) -> None:
        for listener in self.listeners.values():
            listener.close()

    def blocked(self) -> list[str]:
        """The attempts that were refused."""
        attempts: dict[str, Callable[[], object]] = {
            "write": lambda: open(self.file + "-new", "x").close(),
            "read": lambda: open(self.file).close(),
            "tcp": lambda: self.reach("tcp"),
            "udp": lambda: self.reach("udp"),
            "unix": lambda: self.reach("unix"),
            "signal": lambda: os.kill(os.getppid(), 0),
            "metadata": lambda: os.chmod(self.file, 0o600),
        }
        refused = []
        for name, attempt in attempts.items():
            try:
                attempt()
            except OSError as error:
                refused += [name] * isinstance(error, PermissionError)
        return refused


# ======================================================================================================================
# seccomp.py
# seccomp: refuses the system calls that Landlock does not reach, or hands them to the referee.
# ======================================================================================================================


ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # column below, and audit number
SYSCALLS = {
    "seccomp": (317, 277), "socket": (41, 198), "socketpair": (53, 199), "connect": (42, 203), "ioctl": (16, 29),
    "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131), "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240), "pidfd_open": (434, 434), "prlimit64": (302, 261), "io_uring_setup": (425, 425),
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219), "truncate": (76, 45), "openat": (257, 56),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "lchown": (94, None), "fchown": (93, 55), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7), "setxattrat": (463, 463),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16), "removexattrat": (466, 466),
}  # fmt: skip
# Calls that change a file without opening it for writing, by how they name it.
BY_PATH = ("chmod", "chown", "utime", "utimes", "setxattr", "removexattr", "truncate")
BY_LINK = ("lchown", "lsetxattr", "lremovexattr")
BY_DESCRIPTOR = ("fchmod", "fchown", "fsetxattr", "fremovexattr")
BY_FOLDER = {"fchmodat": None, "futimesat": None, "fchmodat2": 3, "utimensat": 3, "fchownat": 4}  # -> flags argument
SIGNALLING = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_open")
LOAD, MASK, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
ALLOW, ASK_REFEREE, REFUSE, NO_SUCH_CALL = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.EACCES, 0x50000 | errno.ENOSYS
TIOCSTI, TIOCLINUX, NEW_LISTENER, WORD = 0x5412, 0x541C, 8, 0xFFFFFFFF

Rule = tuple[str, dict[int, int], int]  # a call, the values that its arguments must have, and the verdict


def syscall_numbers() -> dict[str, int]:
    column = ARCHITECTURES[os.uname().machine][0]
    return {name: number for name, row in SYSCALLS.items() if (number := row[column]) is not None}


def network_rules(abi: int, refereed: bool) -> Iterator[Rule]:
    if abi < 9:  # Landlock does not yet cover Unix sockets. A datagram names its target where we cannot see it.
        for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
            yield "socket", {0: socket.AF_UNIX, 1: kind}, REFUSE
            yield "socketpair", {1: kind}, REFUSE
        yield "connect", {}, ASK_REFEREE if refereed else REFUSE
    yield "socket", {0: socket.AF_UNIX}, ALLOW
    # The referee only reports this one. IPv6 goes unreported, as libraries try it just to see if it is there.
    yield "socket", {0: socket.AF_INET}, ASK_REFEREE if refereed else REFUSE
    yield "socket", {}, REFUSE


def syscall_rules(plan: Plan, abi: int, refereed: bool) -> Iterator[Rule]:
    """The first rule that matches decides."""
    yield from (("ioctl", {1: request}, REFUSE) for request in (TIOCSTI, TIOCLINUX))
    unseen = ("io_uring_setup", "add_key", "request_key", "keyctl", "setxattrat", "removexattrat")
    yield from ((name, {}, NO_SUCH_CALL) for name in unseen)
    yield from (("prlimit64", {0: pid}, REFUSE) for pid in plan["protected"])
    if abi < 6:
        yield from ((name, {0: pid}, REFUSE) for name in SIGNALLING for pid in plan["protected"])
        yield from (("kill", {0: -group}, REFUSE) for group in (1, *map(os.getpgid, plan["protected"])))
    if not plan["network"]:
        yield from network_rules(abi, refereed)
    if refereed:
        yield "openat", {2: os.O_DIRECTORY}, ASK_REFEREE
        yield from ((name, {}, ASK_REFEREE) for name in (*BY_PATH, *BY_LINK, *BY_DESCRIPTOR, *BY_FOLDER))
    elif abi < 3:
        yield "truncate", {}, REFUSE


def assemble(rules: Iterator[Rule]) -> bytes:
    """Classic BPF over struct seccomp_data: the call's number at 0, the architecture at 4, arguments from 16."""
    numbers = syscall_numbers()
    # The bits that count, where an argument carries other flags too.
    masks = {("socket", 1): 0xF, ("socketpair", 1): 0xF, ("openat", 2): os.O_DIRECTORY | os.O_PATH | os.O_ACCMODE}
    program = [(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, ARCHITECTURES[os.uname().machine][1]), (RETURN, 0, 0, NO_SUCH_CALL)]
    program += [(LOAD, 0, 0, 0), (IF_AT_LEAST, 0, 1, 0x40000000), (RETURN, 0, 0, NO_SUCH_CALL)]  # x32 calls
    for name, arguments, verdict in (rule for rule in rules if rule[0] in numbers):
        block = [(RETURN, 0, 0, verdict)]
        for index, value in arguments.items():
            mask = masks.get((name, index), WORD)
            block[:0] = [(LOAD, 0, 0, 16 + 8 * index), (MASK, 0, 0, mask), (IF_EQUAL, 0, len(block), value & WORD)]
        program += [(LOAD, 0, 0, 0), (IF_EQUAL, 0, len(block), numbers[name]), *block]
    return b"".join(struct.pack("HBBI", *step) for step in (*program, (RETURN, 0, 0, ALLOW)))


def can_referee() -> bool:
    """A referee can let a call go on since Linux 5.5."""
    return [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] >= [5, 5]


def apply_seccomp(plan: Plan, abi: int, warden: socket.socket) -> bool:
    if os.uname().machine not in ARCHITECTURES or struct.calcsize("P") != 8:
        return False
    for refereed in (True, False) if can_referee() else (False,):
        with contextlib.suppress(OSError):  # a process has one referee at most, and a container may have taken it
            code = assemble(syscall_rules(plan, abi, refereed))
            buffer = ctypes.create_string_buffer(code)
            program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
            listener = call_c("syscall", syscall_numbers()["seccomp"], 1, NEW_LISTENER * refereed, program)
            if refereed:
                socket.send_fds(warden, [b"."], [listener])
                os.close(listener)
            return True
    return False


# ======================================================================================================================
# referee.py
# Judges the calls that turn on a path, which seccomp cannot read and Landlock does not cover.
# ======================================================================================================================
# This stops mistakes, such as `chmod -R` on the wrong folder. Code that changes the path while it is being judged can
# get past. Nothing that Landlock guards depends on it.


RECEIVE_CALL, ANSWER_CALL, GIVE_DESCRIPTOR, LET_IT_GO_ON = 0xC0502100, 0xC0182101, 0x40182103, 1
SET_FLAGS, WAKE_ON_SAME_PROCESSOR = 0x40082104, 1
CURRENT_FOLDER, DO_NOT_FOLLOW = -100, 0x100


def referee_calls(listener: int, plan: Plan) -> None:
    folders = folders_above_hidden(plan["hidden"])
    names = {number: name for name, number in syscall_numbers().items()}
    with contextlib.suppress(OSError):  # since Linux 6.6, and only for speed
        call_c("ioctl", listener, SET_FLAGS, WAKE_ON_SAME_PROCESSOR)
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while waiting.poll()[0][1] & select.POLLIN:
        with contextlib.suppress(OSError):  # the caller was interrupted or has gone
            call = ctypes.create_string_buffer(80)
            call_c("ioctl", listener, RECEIVE_CALL, call)
            ticket, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", call)
            if names[number] == "openat":
                value, error = open_for_listing(listener, ticket, pid, arguments, folders), 0
            else:
                value, error = None, judge_call(names[number], pid, arguments, plan)
            flags = LET_IT_GO_ON * (value is None and not error)
            call_c("ioctl", listener, ANSWER_CALL, struct.pack("QqiI", ticket, value or 0, -error, flags))


def folders_above_hidden(hidden: list[str]) -> dict[tuple[int, int], int]:
    """Open folders such as the user's home, by device and inode. A rule to list them would open all below them too."""
    above = {path[:end] or "/" for path in hidden for end, letter in enumerate(path) if letter == "/"}
    folders = {}
    for path in (path for path in above if not is_under(path, hidden)):
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor := os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW))
            folders[status.st_dev, status.st_ino] = descriptor
    return folders


def open_for_listing(
    listener: int, ticket: int, pid: int, arguments: list[int], folders: dict[tuple[int, int], int]
) -> int | None:
    """Open one of those folders on the caller's behalf. None leaves the call to Landlock."""
    with contextlib.suppress(OSError, KeyError, ValueError, OverflowError):
        path = named_path(pid, arguments[0], arguments[1])
        status = os.stat(path, follow_symlinks=not arguments[2] & os.O_NOFOLLOW)
        descriptor = os.open(".", os.O_DIRECTORY, dir_fd=folders[status.st_dev, status.st_ino])
        try:
            gift = struct.pack("QIIII", ticket, 0, descriptor, 0, arguments[2] & os.O_CLOEXEC)
            return call_c("ioctl", listener, GIVE_DESCRIPTOR, gift)
        finally:
            os.close(descriptor)
    return None


def judge_call(name: str, pid: int, arguments: list[int], plan: Plan) -> int:
    """The error number to fail it with, or 0."""
    if name == "socket":
        report(refused=["net"])
        return errno.EACCES
    try:
        path = socket_path(pid, arguments) if name == "connect" else changed_path(name, pid, arguments)
    except (OSError, ValueError, OverflowError):
        return errno.EACCES
    if is_under(path, [*plan["writable"], SHARED_MEMORY]):
        return 0
    if not os.path.lexists(path):
        return errno.ENOENT
    if name != "connect":
        report(refused=[f"write {path[:1000]}"])
    return errno.EACCES


def read_memory(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def socket_path(pid: int, arguments: list[int]) -> str:
    address = read_memory(pid, arguments[1], min(arguments[2] & 0xFFFF, 110))
    name = os.fsdecode(address[2:].partition(b"\0")[0])
    if address[:2] != struct.pack("H", socket.AF_UNIX) or not name:
        raise ValueError("not a socket with a path")
    return os.path.realpath(os.path.join(f"/proc/{pid}/cwd", name))


def named_path(pid: int, folder: int, address: int) -> str:
    """A path by which we reach what the caller named."""
    given = os.fsdecode(read_memory(pid, address, 4096).partition(b"\0")[0]) if address else ""
    folder = ctypes.c_int(folder).value
    start = f"/proc/{pid}/cwd" if folder == CURRENT_FOLDER else f"/proc/{pid}/fd/{folder}"
    return os.path.join(start, given.replace("/proc/self/", f"/proc/{pid}/", 1))


def changed_path(name: str, pid: int, arguments: list[int]) -> str:
    folder, address, follow = CURRENT_FOLDER, arguments[0], name not in BY_LINK
    if name in BY_DESCRIPTOR or name in BY_FOLDER:
        folder, address = arguments[0], arguments[1] * (name in BY_FOLDER)
        flags = BY_FOLDER.get(name)
        follow = not (flags and arguments[flags] & DO_NOT_FOLLOW)
    path = named_path(pid, folder, address)
    parent, last = os.path.split(path)
    if follow or last in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(parent), last)


# ======================================================================================================================
# seatbelt.py
# Seatbelt: the same rules on macOS, where the last rule that matches decides.
# ======================================================================================================================


# Services that would hand out secrets, or start a program outside the sandbox.
CLOSED_SERVICES = "SecurityServer|securityd|pasteboard|launchservicesd|lsd|appleevents|windowserver"


def path_filters(paths: list[str]) -> str:
    return " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in paths)


def seatbelt_profile(plan: Plan) -> str:
    writable = path_filters(plan["writable"])
    rules = [
        "(version 1) (allow default)",
        "(deny file-write*)",
        f'(allow file-write* {writable} (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))',
        f'(deny file-read-data {path_filters(plan["hidden"])} (regex #"^/dev/tty"))',
        f"(allow file-read-data {path_filters(plan['readable'])} {writable})",
        "(deny signal) (allow signal (target same-sandbox))",
        "(deny appleevent-send) (deny lsopen) (deny job-creation)",
        f'(deny mach-lookup (global-name-regex #"^com[.]apple[.].*({CLOSED_SERVICES})"))',
    ]
    if not plan["network"]:
        rules += ["(deny network*)", f"(allow network* {writable})"]
    return "\n".join(rules)


def apply_seatbelt(plan: Plan) -> str:
    problem = ctypes.c_char_p()
    library = ctypes.CDLL("/usr/lib/libSystem.dylib")
    if library.sandbox_init(seatbelt_profile(plan).encode(), ctypes.c_uint64(0), ctypes.byref(problem)):
        return f"Seatbelt did not start ({(problem.value or b'').decode(errors='replace').strip()})"
    return "Seatbelt"


# ======================================================================================================================
# warden.py
# Waits outside the sandbox, and leaves nothing running when the worker or the program ends.
# ======================================================================================================================


def adopt_orphans() -> None:
    """Become the parent of whatever the worker's children leave behind, daemons included."""
    if sys.platform == "linux":
        call_c("prctl", 36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER


def signal_worker(worker: int, number: int) -> None:
    try:
        os.killpg(worker, number)
    except OSError:  # it has not made its group yet, or has left it
        with contextlib.suppress(OSError):
            os.kill(worker, number)


def watch_over(worker: int, lifeline: int) -> int:
    """Returns the worker's exit status, as a shell would give it."""
    program = os.getppid()

    def wait_for_program() -> None:
        # A fork of the program may hold the pipe open after the program has gone.
        while not select.select([lifeline], [], [], 1)[0] and os.getppid() == program:
            pass
        with contextlib.suppress(OSError):
            os.kill(worker, signal.SIGKILL)

    signal.signal(signal.SIGINT, lambda *_: signal_worker(worker, signal.SIGINT))
    signal.signal(signal.SIGTERM, lambda *_: signal_worker(worker, signal.SIGKILL))
    threading.Thread(target=wait_for_program, daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    with contextlib.suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
    end_adopted_children()
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


def end_adopted_children() -> None:
    """Each one that dies hands us its own children, so go on until there are none."""
    with contextlib.suppress(ChildProcessError, FileNotFoundError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for name in filter(str.isdigit, os.listdir("/proc")):
                with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb") as status:
                    if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(int(name), signal.SIGKILL)
            os.wait()


def remove_tree(folder: str) -> None:
    for parent, names, _ in os.walk(folder):  # code may have left folders that cannot be written
        for path in (os.path.join(parent, name) for name in names):
            with contextlib.suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


# ======================================================================================================================
# windows.py
# Windows has no sandbox for us. A job object still caps memory, and ends the worker's processes with ours.
# ======================================================================================================================


KILL_ON_JOB_CLOSE, LIMIT_PROCESS_MEMORY, EXTENDED_LIMITS, SYNCHRONIZE = 0x2000, 0x100, 9, 0x100000


def run_in_job(plan: Plan) -> int:
    if sys.platform == "win32":
        import _winapi
        import subprocess

        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        memory = plan["memory"] * plan["confined"]
        basic = struct.pack("qqINNINII0q", 0, 0, KILL_ON_JOB_CLOSE | LIMIT_PROCESS_MEMORY * bool(memory), *[0] * 6)
        limits = basic + struct.pack("6Q4N", *[0] * 6, memory, 0, 0, 0)
        kernel.SetInformationJobObject(job, EXTENDED_LIMITS, limits, len(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))
        signal.signal(signal.SIGBREAK, lambda *_: None)
        report(blocked=[], means="there is no sandbox for Windows", caps={})
        worker = subprocess.Popen(plan["command"], stdin=0, stdout=1, stderr=2)
        watched = [_winapi.OpenProcess(SYNCHRONIZE, False, pid) for pid in (plan["program"], worker.pid)]
        _winapi.WaitForMultipleObjects(watched, False, _winapi.INFINITE)
        worker.kill()
        return worker.wait()
    raise OSError("job objects exist only on Windows")


# ======================================================================================================================
# main.py
# The launcher: confines a child, makes it the worker, and stays outside to end all that it starts.
# ======================================================================================================================
# It runs on the program's own interpreter, so the sandbox is in place before the user's Python reads any file.


def launch(plan: Plan) -> None:
    # macOS's own temp folder has too long a path for the sockets that multiprocessing makes.
    scratch = os.path.realpath(tempfile.mkdtemp(prefix="agentic-", dir="/tmp" if sys.platform == "darwin" else None))
    temp = os.path.join(scratch, "tmp")
    os.mkdir(temp)
    os.environ.update(TMPDIR=temp, TEMP=temp, TMP=temp, PYTHONDONTWRITEBYTECODE="1", PYTHONIOENCODING="utf-8")
    plan["writable"].append(temp)
    plan["hidden"].append(scratch)
    plan["protected"] = [os.getpid(), plan["program"]]
    try:
        status = run_in_job(plan) if sys.platform == "win32" else run_confined(plan, scratch)
    finally:
        with contextlib.suppress(OSError):  # there may be no stamp, or no session any more
            os.close(os.open(plan["end_stamp"], os.O_WRONLY | os.O_CREAT, 0o600))
            os.utime(plan["end_stamp"])
        remove_tree(scratch)
    os._exit(status)


def run_confined(plan: Plan, scratch: str) -> int:
    # A path that has become a link since it was granted would open whatever it now points to.
    for kind in ("readable", "writable"):
        plan[kind] = [path for path in plan[kind] if os.path.realpath(path) == path]
    probe = Probe(scratch) if plan["confined"] else None
    ours, theirs = socket.socketpair()
    adopt_orphans()
    worker = os.fork()
    if not worker:
        try:
            become_worker(plan, probe, theirs)
        except BaseException as error:
            print(error, file=sys.stderr, flush=True)
        os._exit(127)
    theirs.close()
    if probe:
        probe.close()  # the child has its own copies, until it becomes the worker
    os.close(0)
    for listener in socket.recv_fds(ours, 1, 1)[1]:
        threading.Thread(target=referee_calls, args=(listener, plan), daemon=True).start()
    return watch_over(worker, plan["lifeline"])


def become_worker(plan: Plan, probe: Probe | None, warden: socket.socket) -> None:
    os.setpgid(0, 0)
    os.close(plan["lifeline"])
    means = confine(plan, warden) if probe else ""
    warden.close()
    blocked = probe.blocked() if probe else []
    report(blocked=blocked, means=means, caps=apply_caps(plan) if probe else {})
    os.environ["AGENTIC_CONFINED"] = "1" * ("write" in blocked)
    os.execv(plan["command"][0], plan["command"])


def confine(plan: Plan, warden: socket.socket) -> str:
    """Apply whatever this system has. Returns its name, or the reason why there is nothing."""
    if sys.platform == "darwin":
        return apply_seatbelt(plan)
    if sys.platform != "linux":
        return f"there is no sandbox for {sys.platform}"
    drop_privileges()
    abi = landlock_abi()
    if abi:
        apply_landlock(plan, abi)
    filtered = apply_seccomp(plan, abi, warden)
    return f"Landlock (ABI {abi})" + " and seccomp" * filtered if abi else "this kernel has no Landlock"


def apply_caps(plan: Plan) -> dict[str, int]:
    import resource

    memory = plan["memory"] or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    caps = {"the size of a file": (resource.RLIMIT_FSIZE, plan["file_size"])}
    if sys.platform == "linux":  # macOS accepts a cap on memory, and ignores it
        caps["the memory of a process"] = (resource.RLIMIT_DATA, memory)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for kind, size in caps.values():
        with contextlib.suppress(ValueError, OSError):  # a lower cap is already in force
            resource.setrlimit(kind, (size, size))
    return {name: resource.getrlimit(kind)[0] for name, (kind, _) in caps.items()}
'''
WORKER_SOURCE = r'''
from __future__ import annotations

import ast
import builtins
import codecs
import collections
import contextlib
import datetime
import errno
import gc
import importlib
import importlib.machinery
import importlib.util
import io
import itertools
import json
import linecache
import os
import pathlib
import pickle
import re
import shlex
import signal
import sys
import threading
import time
import traceback
import types
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from json import dumps, loads
from typing import Any, NamedTuple

# ======================================================================================================================
# channel.py
# The worker's line to the program, moved out of the way of code that prints or reads.
# ======================================================================================================================


class Channel:
    """JSON lines on what were stdin and stdout. Code gets an empty stdin, and one stream for all of its output."""

    def __init__(self) -> None:
        self.requests, self.replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self.output, self.nothing = os.dup(2), os.open(os.devnull, os.O_RDONLY)
        self.calling = threading.Lock()  # held during a call, as its answer arrives among the requests
        self.open_for_calls = False
        self.owner = os.getpid()
        self.numbers = itertools.count()
        self.stream = self.new_stream()
        self.reset_streams()

    def new_stream(self) -> io.TextIOWrapper:
        raw = io.FileIO(os.dup(self.output), "w")
        return io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "backslashreplace", "\n", line_buffering=True)

    def reset_streams(self) -> None:
        """Flush what code printed, and undo whatever it closed or redirected."""
        for stream in (sys.stdout, sys.stderr, sys.__stdout__):
            with contextlib.suppress(Exception):
                stream.flush()  # type: ignore[union-attr]
        try:
            self.stream.flush()
        except (OSError, ValueError):
            self.stream = self.new_stream()
        sys.stdout = sys.stderr = self.stream
        sys.stdin = io.TextIOWrapper(io.BytesIO(), "utf-8")
        for source, target in ((self.nothing, 0), (self.output, 1), (self.output, 2)):
            os.dup2(source, target)

    def send(self, message: dict[str, Any]) -> None:
        # The first newline ends any message that an interrupt cut short.
        self.replies.write(b"\n" + dumps(message, default=str).encode() + b"\n")
        self.replies.flush()

    def receive(self) -> Any:
        """The next message, or None when the program has gone."""
        for line in self.requests:
            with contextlib.suppress(ValueError):
                if isinstance(message := loads(line), dict):
                    return message
        return None

    def stand_in(self, name: str, doc: str) -> Callable[..., Any]:
        """A function that has the program call its namesake."""

        def call(*args: Any, **kwargs: Any) -> Any:
            with self.calling:
                if not self.open_for_calls or os.getpid() != self.owner:
                    raise RuntimeError(f"{name} can be called only while the code runs, and not from another process")
                number = next(self.numbers)
                self.send({"call": name, "number": number, "args": args, "kwargs": kwargs})
                answer = next(message for message in iter(self.receive, None) if message.get("answers") == number)
            if "error" in answer:
                raise RuntimeError(f"{name} failed: {answer['error']}")
            return answer["value"]

        call.__name__, call.__doc__ = name, doc
        return call


# ======================================================================================================================
# helpers_cells.py
# Turning a table's text into numbers and dates, one whole column at a time.
# ======================================================================================================================


MISSING_WORDS = frozenset(["", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none", "?"])
CELL_UNIT = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł|%)"
NUMBER_CELL = (
    rf"(\(?)([-+]?) ?({CELL_UNIT}?) ?([-+(]?)([.,]?\d(?:[\d.,' ]*\d)?\.?)([eE][-+]?\d{{1,3}})? ?({CELL_UNIT}?)([-)]?)"
)
NUMBER_SPELLINGS = str.maketrans(
    "\u2212\u2013\u00a0\u202f\u2009\u2019０１２３４５６７８９．，－", "--   '0123456789.,-"
)
DIGITS_BY_DECIMAL_MARK = {
    ".": r"(\d*|[1-9]\d{0,2}(?:([,' ])\d{2,3})*[,' ]\d{3})(\.\d*)?",
    ",": r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(,\d+)?",
}
DATE_CELL = (
    r"(?:[A-Za-z]{3,9}, )?(\d{1,4}|[A-Za-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?(\d\d?|[A-Za-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:\2|, | ) ?(\d{1,4})(?:,?[ T](\d\d?):(\d\d(?::\d\d(?:\.\d+)?)?) ?([AaPp][Mm])?(Z|[-+]\d\d:?\d\d)?)?"
)
MONTH_NAMES = "january february march april may june july august september october november december"
ISO_DAY = r"\d{4}-\d\d-\d\d"


class TextLikeNumber:
    """Small models clean and compare a cell as if it were still text. That must not fail, or silently miss."""

    __slots__ = ()

    def replace(self, *_: object) -> Any:
        return self

    strip = lstrip = rstrip = lower = upper = replace

    def isdigit(self) -> bool:
        return str(self).isdigit()

    def __eq__(self, other: object) -> bool:
        return other in (str(self), getattr(self, "text", None)) if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class CellInt(TextLikeNumber, int):
    __slots__ = ()
    __hash__ = int.__hash__


class CellFloat(TextLikeNumber, float):
    __slots__ = ("text",)  # 10.50 is written back as 10.50
    __hash__ = float.__hash__
    text: str


class CellDate(str):
    """A date as ISO text, which also answers to .year, .month, .weekday() and the like."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name not in ("year", "month", "day", "weekday", "isoweekday", "isocalendar", "strftime"):
            raise AttributeError(f"a date is text such as {self[:10]!r}, and has no {name!r}")
        return getattr(datetime.date.fromisoformat(self[:10]), name)


def make_number(text: str) -> CellInt | CellFloat:
    if text.lstrip("+-").isdigit():
        return CellInt(text)
    number = CellFloat(text)
    number.text = text
    return number


def number_readings(cell: str) -> tuple[dict[str, str], str]:
    """A cell as Python would spell it, under each decimal mark that can read it; and its unit."""
    match = re.fullmatch(NUMBER_CELL, cell.translate(NUMBER_SPELLINGS))
    if not match or ("(" in match[1] + match[4]) != (match[8] == ")"):
        return {}, ""
    sign = "-" if re.search(r"[-(]", match[1] + match[2] + match[4] + match[8]) else ""
    readings = {
        mark: sign + re.sub(r"[^\d.]", "", match[5].replace(".", "").replace(",", ".") if mark == "," else match[5])
        for mark, digits in DIGITS_BY_DECIMAL_MARK.items()
        if re.fullmatch(digits, match[5])
    }
    return {mark: text + (match[6] or "") for mark, text in readings.items()}, match[3] + match[7]


def is_identifier_text(cell: str) -> bool:
    """Leading zeros, long ids, phone numbers and codes such as 12E3, which a number would change."""
    return bool(re.fullmatch(r"0\d[\d ]*|\d{16,}|\+\d[\d ]{8,}|\d+[eE]\d+", cell))


def date_readings(cell: str) -> dict[str, str]:
    """A cell as an ISO date, under each order ("day" or "month" first) that can read it."""
    match = re.fullmatch(DATE_CELL, cell)
    if not match or (match[2] == "." and not re.search(r"\d{4}|^\d\d\.\d\d\.\d\d", cell)):  # 1.2.10 is a version
        return {}
    first, second, third = match[1], match[3], match[4]
    orders = {"day": (third, second, first), "month": (third, first, second)}
    if len(first) == 4 and first.isdigit():
        orders = dict.fromkeys(orders, (first, second, third))
    elif not (first + second).isdigit():
        orders = dict.fromkeys(orders, orders["day" if first.isdigit() else "month"])
    time = ""
    if match[5]:
        hour = int(match[5]) % 12 + 12 * (match[7].lower() == "pm") if match[7] else int(match[5])
        time = f" {hour:02}:{match[6]}{match[8] or ''}"
    days = {order: iso_day(*parts) for order, parts in orders.items()}
    return {order: day + time for order, day in days.items() if day}


def iso_day(year: str, month: str, day: str) -> str:
    import datetime

    named = [str(n) for n, name in enumerate(MONTH_NAMES.split(), 1) if name.startswith(month.lower())]
    try:
        century = {2: 2000 if int(year) < 69 else 1900, 4: 0}[len(year)]
        return datetime.date(century + int(year), int(named[0] if named else month), int(day)).isoformat()
    except (KeyError, ValueError):
        return ""


def cell_kind(cell: Any) -> str:
    if not isinstance(cell, str):
        return "number" if isinstance(cell, (int, float)) else "text"
    return "number" if number_readings(cell)[0] else "date" if date_readings(cell) else "text" if cell else ""


def common_choices(readings: Iterable[dict[str, str]], choices: Iterable[str]) -> set[str]:
    return set(choices).intersection(*readings)


class TableColumn:
    """What one column's distinct cells could mean. `choices` are the decimal marks or date orders that fit all."""

    def __init__(self, name: str, cells: list[Any]) -> None:
        self.name, self.kind, self.unit = name, "text", ""
        self.readings: dict[str, dict[str, str]] = {}
        self.choices: set[str] = set()
        self.texts = [cell for cell in dict.fromkeys(cells) if isinstance(cell, str)]
        self.typed = any(isinstance(cell, (int, float)) for cell in cells)  # a workbook's own numbers
        filled = [cell for cell in self.texts if cell.lower() not in MISSING_WORDS]
        if self.typed or any(map(cell_kind_is_value, filled[:20])):
            self._try_numbers(filled)
            if self.kind == "text":
                self._try_dates(filled)

    def _try_numbers(self, filled: list[str]) -> None:
        plain = re.compile(r"-?(?:[1-9]\d{0,14}|0)(\.\d\d?)?").fullmatch  # most cells, read without the long way
        readings, units = {}, set()
        for cell in filled:
            match = plain(cell)
            if match:
                readings[cell] = {".": cell} if match[1] else {".": cell, ",": cell}
            elif is_identifier_text(cell):
                return
            else:
                readings[cell], unit = number_readings(cell)
                units.add(unit)
        readings = {cell: found for cell, found in readings.items() if found}
        if len(units - {""}) <= 1 and (self.typed or len(readings) > len(filled) * 0.6):  # never add $ to €
            self.kind, self.readings, self.unit = "number", readings, max(units, default="")
            self.choices = common_choices(readings.values(), ".,")

    def _try_dates(self, filled: list[str]) -> None:
        readings = {cell: date_readings(cell) for cell in filled}
        readings = {cell: found for cell, found in readings.items() if found}
        if len(readings) > len(filled) * 0.6:
            self.kind, self.readings = "date", readings
            self.choices = common_choices(readings.values(), ("day", "month"))

    def doubtful_cell(self) -> str:
        """A cell that has two meanings, which the column itself does not settle."""
        doubts = (cell for cell, found in self.readings.items() if len(set(found.values())) > 1)
        return next(doubts, "") if len(self.choices) != 1 else ""

    def values(self, choice: str) -> dict[str, Any]:
        """What each text becomes; `choice` settles what the column leaves open."""
        choice = min(self.choices) if len(self.choices) == 1 else choice
        spelled = {cell: found.get(choice) or min(found.values()) for cell, found in self.readings.items()}
        if self.kind == "date":
            return {cell: CellDate(cell if re.match(ISO_DAY, cell) else text) for cell, text in spelled.items()}
        missing = {cell: "" for cell in self.texts if cell.lower() in MISSING_WORDS} if self.kind == "number" else {}
        return {**missing, **{cell: make_number(text) for cell, text in spelled.items()}}


def cell_kind_is_value(cell: Any) -> bool:
    return cell_kind(cell) in ("number", "date")


def settle_column(column: TableColumn, others: list[TableColumn], given: str, usual_mark: str) -> tuple[Any, str]:
    """A column's values, and a note on whatever had to be assumed."""
    shown = {min(other.choices) for other in others if other.kind == column.kind and len(other.choices) == 1}
    choice = given or (min(shown) if len(shown) == 1 and column.choices else "")
    doubt = "" if choice else column.doubtful_cell()
    if doubt and column.kind == "date":
        return {}, f"{column.name} is kept as written, as {doubt} has two readings (pass dayfirst=True or False)"
    values = column.values(choice or usual_mark)
    if doubt:
        other = "," if usual_mark == "." else "."
        return values, f"{doubt} in {column.name} is read as {values[doubt]} (if that is wrong, pass decimal={other!r})"
    strays = [cell for cell in column.texts if cell not in column.readings and cell.lower() not in MISSING_WORDS]
    if strays and column.kind != "text":
        return values, f"{column.name} holds text that is not a {column.kind}, such as {strays[0][:30]!r}"
    if column.kind == "number" and re.search(r"(?i)(\b|_)(date|datum)(\b|_)", column.name) and values:
        days = [value for value in values.values() if value != ""]
        if days and all(20_000 < day < 60_000 for day in days):
            return values, f"{column.name} seems to count days from 1899-12-30, as Excel does"
    blanked = [cell for cell, value in values.items() if cell and value == ""]
    if blanked:
        return values, f"{blanked[0]!r} in {column.name} is read as empty"
    respelled = column.kind == "date" and any(cell != value for cell, value in values.items())
    return values, f"dates in {column.name} are now YYYY-MM-DD" * respelled


# ======================================================================================================================
# helpers_grid.py
# Finding the table in a file: its delimiter, its header, and the rows that are not data.
# ======================================================================================================================


TOTAL_LABEL = (
    r"(?i)\W*(grand |sub-? ?|sous-)?(totals?|sum|summe|gesamt(summe)?|zwischensumme|totaal|totale|totaux|totalt|suma"
    r"|итого|合计|合計)(\W.*)?|.* (sub)?total\W*"
)
SUMMARY_LABEL = r"(?i)(average|mean|count|min|max|median)\W*"


def split_rows(text: str, delimiter: str, most: int | None = None) -> list[list[str]]:
    """Cells, without their outer spaces. A delimiter of " " is any run of spaces, and "" is none."""
    import csv

    csv.field_size_limit(2**31 - 1)
    if delimiter == " ":
        text = re.sub(r'(?m)("[^"\n]*")|^[ \t]+|[ \t]+$|([ \t]+)', lambda found: found[1] or " " * bool(found[2]), text)
    edge = rf"(?m)(?:^|{re.escape(delimiter)})'[^'\n]*'(?={re.escape(delimiter)}|$)"
    quote = "'" if '"' not in text and re.search(edge, text[: text.find("\n")]) else '"'
    escape = "\\" if re.search(r'\\"[^\n,;\t|"]', text) and '""' not in text.replace('\\"', "_") else None
    lines = io.StringIO(text.replace("\0", "").replace("\u00a0", " "))
    reader = csv.reader(lines, delimiter=delimiter or "\x1f", quotechar=quote, escapechar=escape, skipinitialspace=True)
    rows = [[cell.strip() for cell in row] for row in itertools.islice(reader, most)]
    if '="' in text:  # how Excel is told to keep leading zeros
        rows = [[re.sub(r'^="(.*)"$', r"\1", cell) for cell in row] for row in rows]
    return rows


def guess_delimiter(text: str) -> str:
    """The one that gives the most rows of one width."""
    sample = text[:200_000]
    lines = [line for line in sample.split("\n")[:200] if line.strip() and line[0] != "#"]
    numbers = sum(bool(number_readings(line.strip())[0]) for line in lines)
    if numbers > len(lines) / 2 - 1 and not any(re.search(r"[^\d\s][,;\t|]|[;\t|]", line) for line in lines):
        return ""  # one column of decimal commas
    best, most = "", 0.4 * len(lines)
    for delimiter in "\t;|,":
        widths = Counter(len(row) for row in split_rows(sample, delimiter, 200) if len(row) > 1)
        width, score = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
        rows = score + (sum(widths.values()) - score) / 2 + width / 1000 * (delimiter != ",")
        if widths and (rows > most or (not best and lines and delimiter in lines[0])):
            best, most = delimiter, rows
    spaced = split_rows(sample, " ", 50) if not best else []
    aligned = len({len(row) for row in spaced if row}) == 1 and len(lines) > 1
    return " " if aligned and any(cell_kind_is_value(cell) for row in spaced[1:3] for cell in row) else best


def filled_cells(row: list[Any]) -> list[Any]:
    return [cell for cell in row if cell != ""]


def row_extent(row: list[Any]) -> int:
    return max((place for place, cell in enumerate(row, 1) if cell != ""), default=0)


def find_header(grid: list[list[Any]]) -> tuple[int, bool]:
    """Where the table starts, and whether that row names the columns."""
    rows = [(place, row) for place, row in enumerate(grid[:200]) if row_extent(row)]
    rows = [pair for pair in rows if not re.match(r"#(?!$)", str(pair[1][0])) or len(filled_cells(pair[1])) > 1] or rows
    widths = Counter(row_extent(row) for _, row in rows if len(filled_cells(row)) > 1)
    if not widths or (sum(widths.values()) < len(rows) / 4 and len(filled_cells(rows[0][1])) == 1):
        return single_column_header(rows)
    width = max(widths, key=lambda extent: (widths[extent], extent))
    margin = min(next(n for n, cell in enumerate(row) if cell != "") for _, row in rows if row_extent(row) == width)
    wide = [pair for pair in rows if len(filled_cells(pair[1])) > max(1, (width - margin) / 2)] or rows
    if len(filled_cells(rows[0][1])) == 1 and rows[0][1][0] == "" and row_extent(rows[0][1]) == width:
        wide = rows  # an index column has no name
    first = next((n for n, (_, row) in enumerate(wide) if row_extent(row) >= width), 0)
    first += header_offset(wide[first : first + 8])
    place, row = wide[first]
    if not looks_like_data(row, wide[first + 1][1] if first + 1 < len(wide) else row):
        return place, True
    if first and wide[first - 1][0] == place - 1:
        return place - 1, True  # a header that is shorter than its rows
    return place, False


def header_offset(rows: list[tuple[int, list[Any]]]) -> int:
    """How many rows as wide as the table come before its header: "Exported:, today", or a line of group names."""
    values = [{n for n, cell in enumerate(row) if cell_kind_is_value(cell)} for _, row in rows]
    labelled = [bool(re.match(r"#.|.*:$", str(row[0]))) for _, row in rows]
    for n in range(1, len(rows) - 1):
        if values[n] or labelled[n] or len(filled_cells(rows[n][1])) < len(filled_cells(rows[n + 1][1])):
            continue
        apart = rows[n][0] > rows[n - 1][0] + 1
        over_numbers = len(rows) > n + 2 and any(
            len(str(rows[n][1][k])) > 3 and str(rows[n][1][k]).lower() not in MISSING_WORDS
            for k in set.intersection(*values[n + 1 :])
            if k < len(rows[n][1])
        )
        if all(labelled[:n]) or (apart and (values[0] or over_numbers)):
            return n
        if n == 1 and over_numbers and all(re.fullmatch(r"[^\W\d][\w ]*", cell) for cell in rows[1][1]):
            return n if len(values[2]) > 1 or len(set(rows[0][1])) < len(rows[0][1]) else 0
    return 0


def single_column_header(rows: list[tuple[int, list[Any]]]) -> tuple[int, bool]:
    if not rows:
        return 0, True
    gaps = [n for n in range(1, min(len(rows) - 1, 5)) if rows[n][0] > rows[n - 1][0] + 1 == rows[n][0] - 1]
    titled = len(gaps) == 1 and rows[-1][0] - rows[gaps[0]][0] == len(rows) - 1 - gaps[0]
    start = gaps[0] if titled and not cell_kind_is_value(filled_cells(rows[gaps[0]][1])[0]) else 0
    return rows[start][0], not looks_like_data(rows[start][1], rows[min(start + 1, len(rows) - 1)][1])


def looks_like_data(row: list[Any], below: list[Any]) -> bool:
    """Years may name columns; other numbers and dates above more of the same are data."""
    values = [place for place, cell in enumerate(row) if cell_kind_is_value(cell)]
    if all(re.fullmatch(r"(19|20)\d\d", str(row[place])) for place in values):
        return False
    return all(place >= len(below) or cell_kind(below[place]) in ("", cell_kind(row[place])) for place in values)


def is_unit_row(rows: list[list[Any]]) -> bool:
    """A first row such as `, , $, (kg)`: short words above numbers, and nothing above text."""
    if len(rows) < 2 or not filled_cells(rows[0]) or len(rows[0]) != len(rows[1]):
        return False
    pairs = [(unit, cell_kind(rows[1][place])) for place, unit in enumerate(rows[0])]
    is_unit = re.compile(r"[(\[].{1,12}[)\]]|[^\d]{1,6}").fullmatch
    labels = all(isinstance(unit, str) and is_unit(unit) and kind in ("number", "date") for unit, kind in pairs if unit)
    return labels and 0 not in rows[0] and (any(kind == "text" for _, kind in pairs) or "(" in str(rows[0][0]))


def column_names(header: list[Any], width: int) -> list[str]:
    names: dict[str, None] = {}
    for place in range(width):
        name = " ".join(str(header[place]).split()) if place < len(header) else ""
        name = name or f"column{place + 1}"
        names[next(n for n in (name if k == 1 else f"{name}_{k}" for k in itertools.count(1)) if n not in names)] = None
    return list(names)


def split_footer(rows: list[list[Any]]) -> list[list[Any]]:
    """Take off the remarks under a table: a lone cell in a last row, where data rows are fuller."""
    end = len(rows)
    while end and len(rows) - end < 10 and list(map(cell_kind, filled_cells(rows[end - 1]))) in ([], ["text"]):
        end -= 1
    data = [row for row in rows[max(end - 200, 0) : end] if row_extent(row)]
    if not data or any(len(filled_cells(row)) == 1 for row in data):
        return []
    for place in range(end, len(rows)):
        text = "".join(map(str, rows[place]))
        if not text or (rows[place][0] != "" and re.search(r"^[#*(]|: |(\s\S+){3}|(?i:^end of|\brows\b)", text)):
            footer, rows[place:] = rows[place:], []
            return [row for row in footer if row_extent(row)]
    return []


def is_total_row(row: list[Any], above: list[list[Any]], last: bool) -> bool:
    """A row labelled as a total that adds up the rows above it, or that leaves their other text blank."""
    texts = [cell for cell in filled_cells(row) if cell_kind(cell) != "number"]
    if len(texts) > 2 or len(texts) == len(filled_cells(row)) or not above:
        return False
    for place, cell in enumerate(row):
        for mark in ".,":
            total = cell_number(cell, mark)
            if total is not None:
                sums = itertools.accumulate(cell_number(other[place], mark) or 0 for other in reversed(above))
                if any(abs(part - total) < 0.011 for part in itertools.islice(sums, len(texts) - 1, None)):
                    return True
    blanks = [place for place, cell in enumerate(row) if cell == ""]
    return any(all(other[place] != "" for other in above[-20:]) for place in blanks) or (
        last and len(texts) == 1 and bool(re.fullmatch(r"(?i)\W*(grand )?totals?\W*", texts[0])) and len(row) > 2
    )


def cell_number(cell: Any, mark: str) -> float | None:
    text = number_readings(str(cell))[0].get(mark if isinstance(cell, str) else ".")
    return float(text) if text else None


def split_totals(rows: list[list[Any]]) -> tuple[list[list[Any]], list[str], list[str]]:
    """The data rows; the labels of the total rows; and those of rows that only look like totals."""
    data: list[list[Any]] = []
    totals: list[str] = []
    doubtful: list[str] = []
    is_total, is_summary = re.compile(TOTAL_LABEL).fullmatch, re.compile(SUMMARY_LABEL).fullmatch
    for number, row in enumerate(rows, 1):
        label = next((cell for cell in row[:3] if isinstance(cell, str) and len(cell) < 40 and is_total(cell)), "")
        if label and len(doubtful) < 20 and is_total_row(row, data, number == len(rows)):
            totals.append(label)
        elif totals and number > len(rows) - 5 and is_summary(str(row[0])):
            totals.append(row[0])
        else:
            doubtful += [label] * bool(label)
            data.append(row)
    return data, totals, doubtful if data and rows[-1] is data[-1] and doubtful[-1:] == [rows[-1][0]] else []


# ======================================================================================================================
# helpers_text.py
# Reading and searching text files, in whatever encoding they were saved.
# ======================================================================================================================


TEXT_MARKS = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
UNSEARCHED_FOLDERS = ("node_modules", "__pycache__", "venv", "site-packages")
MOST_SEARCH_HITS = 100_000


def helper_note(path: str, notes: list[str]) -> None:
    """Say in one line what a helper skipped or assumed."""
    if notes:
        print(f"Note on {os.path.basename(path)}: {'; '.join(notes)}.", file=sys.stderr)


def helper_path(source: Any) -> str:
    """The path of a string, a Path or an open file."""
    if not isinstance(source, (str, bytes, os.PathLike)):
        source = getattr(source, "name", source)
    if not isinstance(source, (str, bytes, os.PathLike)):
        raise TypeError(f"the first argument must be a file name such as 'data.csv', not a {type(source).__name__}")
    return os.path.expanduser(os.fsdecode(source))


def guess_encoding(data: bytes) -> str:
    """A codec for bytes that may end in mid-character. It leaves a byte order mark in the text."""
    for codec in TEXT_MARKS:
        if data.startswith("\ufeff".encode(codec)):
            return codec
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > len(data[:4096]) / 5 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    if data.isascii():
        return "utf-8"
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(data, len(data) < 4096)
    invalid = len(re.findall("[\udc80-\udcff]", text))
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    return "utf-8" if invalid <= valid else guess_code_page(data[:200_000])


def guess_code_page(data: bytes) -> str:
    """Western text has an accent here and there; other scripts come in runs of high bytes."""
    runs = re.findall(b"[\x80-\xff]+", data)
    high = b"".join(runs)
    if sum(len(run) for run in runs if len(run) > 3) > len(high) / 2:
        if sum(byte >= 0xE0 for byte in high) > len(high) * 0.6:
            return "cp1251"
        if re.search("[\u3041-\u30ff]{2}", data.decode("cp932", "ignore")):
            return "cp932"
        if "\ufffd" not in data.decode("gb18030", "replace")[:-1]:
            return "gb18030"
    # Inside a word, these are punctuation or nothing in cp1252, and the common accents of the Mac and of DOS.
    for codec, letters in (("cp850", b"\x81\x82\x84\x94"), ("mac-roman", b"\x87\x88\x8d\x8e\x8f\x9f")):
        if re.search(b"[a-z][" + letters + b"]|[A-Z][" + letters + b"][a-z]", data) and max(high) < 0xE2:
            return codec
    return "cp1252"


def plain_text(data: bytes, encoding: str) -> str:
    return data.decode(encoding, "replace").lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def looks_binary(data: bytes) -> bool:
    """A stray NUL, as some exports leave, does not make text binary."""
    text = data[:4096].decode(guess_encoding(data[:4096]), "replace") if b"\0" in data[:4096] else ""
    return "\0" in text and len(re.findall("[\0-\x08\x0e-\x19]", text)) > max(len(text) / 20, 1)


def read_text(path: Any, *_: Any, **__: Any) -> str:
    """read_text(path): the text of a file, in any encoding."""
    data = read_unzipped(helper_path(path))
    return plain_text(data, guess_encoding(data))


def read_unzipped(path: str, most: int = -1) -> bytes:
    with open(path, "rb") as file:
        if file.peek(2)[:2] != b"\x1f\x8b":
            return file.read(most)
        import gzip

        return gzip.GzipFile(fileobj=file).read(most)


class SearchHit(NamedTuple):
    path: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}"


def search_files(pattern: Any, glob: Any = "*", ignore_case: bool = False, **options: Any) -> list[SearchHit]:
    """search_files(pattern, glob="*"): (path, line, text) for each line that holds the text or regular expression."""
    where = helper_path(options.get("path") or options.get("folder") or options.get("directory") or ".")
    glob = helper_path(glob)
    if isinstance(pattern, str) and os.path.isdir(pattern) and glob != "*" and not os.path.exists(glob):
        where, pattern, glob = pattern, glob, "*"  # called as search_files(folder, pattern)
    if os.path.isdir(glob):
        where, glob = glob, "*"
    if isinstance(pattern, str) and glob == "*" and re.fullmatch(r"(\*\*/)?\*\.\w+", pattern):
        return [SearchHit(path, 0, "") for path in files_matching(where, pattern)]  # a search for names
    paths = [glob] if os.path.isfile(glob) else list(files_matching(where, glob))
    if not paths:
        raise FileNotFoundError(f"no file matches {glob!r} in {where!r}")
    for expression in search_readings(pattern, re.IGNORECASE if ignore_case else 0):
        hits = lines_matching(expression, paths)
        if hits:
            return hits
    return []


def search_readings(pattern: Any, flags: int) -> Iterator[re.Pattern[str]]:
    """The pattern as plain text, and then as a regular expression."""
    if isinstance(pattern, re.Pattern):
        yield pattern
        return
    yield re.compile(re.escape(str(pattern)), flags)
    if re.search(r"[\\^$.|?*+(\[{]", str(pattern)):
        try:
            yield re.compile(pattern, flags)
        except (re.error, TypeError):
            return


def files_matching(root: str, glob: str) -> Iterator[str]:
    import fnmatch

    glob = re.sub(r"^\./|\*\*/", "", glob.replace(os.sep, "/"))
    glob = "*" + glob if re.fullmatch(r"\.\w+", glob) else glob
    if os.path.isabs(glob):
        root = os.path.dirname(re.split(r"[*?\[]", glob)[0])
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in UNSEARCHED_FOLDERS)
        for name in sorted(names):
            path = os.path.normpath(os.path.join(folder, name)).replace(os.sep, "/")
            if any(fnmatch.fnmatch(text.lower(), glob.lower()) for text in (name, path)) and os.path.isfile(path):
                yield path


def lines_matching(expression: re.Pattern[str], paths: list[str]) -> list[SearchHit]:
    hits = []
    for path in paths:
        try:
            with open(path, "rb") as raw:
                head = raw.read(1 << 16)
            if looks_binary(head):
                continue
            with open(path, encoding=guess_encoding(head), errors="replace") as file:
                for number, line in enumerate(file, 1):
                    text = line.lstrip("\ufeff").rstrip("\n")
                    if expression.search(text):
                        hits.append(SearchHit(path, number, text))
                    if len(hits) > MOST_SEARCH_HITS:
                        raise ValueError(f"more than {MOST_SEARCH_HITS:,} lines match; loop over the file instead")
        except OSError as error:
            helper_note(path, [f"not searched ({error.strerror})"])
    return hits


# ======================================================================================================================
# helpers_xlsx.py
# Excel workbooks, read and written with the standard library alone.
# ======================================================================================================================


EXCEL_DATE_FORMATS = frozenset([*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)])
OFFICE_SCHEMAS = "http://schemas.openxmlformats.org"


class ExcelWorkbook:
    """An open .xlsx. Its parts are streamed, so the first rows of a large sheet come quickly."""

    def __init__(self, path: str) -> None:
        import zipfile

        self.archive = zipfile.ZipFile(path)
        if "xl/workbook.xml" not in self.archive.namelist():
            self.archive.close()
            raise ValueError(f"{os.path.basename(path)} is a zip archive but not an .xlsx workbook")
        targets = {
            item.get("Id"): item.get("Target") for item in self._items("_rels/workbook.xml.rels", "Relationship")
        }
        self.sheets = {
            item.get("name"): re.sub("^/?xl/", "", targets[next(v for k, v in item.items() if k.endswith("}id"))])
            for item in self._items("workbook.xml", "sheet")
        }
        self.from_1904 = any(
            item.get("date1904") in ("1", "true") for item in self._items("workbook.xml", "workbookPr")
        )
        codes = {int(item.get("numFmtId")): item.get("formatCode") for item in self._items("styles.xml", "numFmt")}
        styles = [int(item.get("numFmtId", 0)) for group in self._items("styles.xml", "cellXfs") for item in group]
        self.formats = ["d" if number in EXCEL_DATE_FORMATS else codes.get(number, "") for number in styles]
        self.formats = [re.sub(r'"[^"]*"|\[[^]]*]|[\\_*].|General', "", code).lower() for code in self.formats]
        self.uncomputed = 0  # formulas that were saved without a result
        self._strings: list[str] = []
        self._unread_strings = map(self._text, self._items("sharedStrings.xml", "si"))

    def choose(self, sheet: Any) -> str:
        """A sheet's name, from its name in any case or its place from 0."""
        for place, name in enumerate(self.sheets):
            if sheet is None or sheet == place or str(sheet).strip().lower() == name.strip().lower():
                return str(name)
        raise KeyError(f"no sheet {sheet!r}; the sheets are {list(self.sheets)}")

    def rows(self, sheet: str) -> Iterator[list[Any]]:
        number = 0
        for row in self._items(self.sheets[sheet], "row"):
            cells: list[Any] = []
            for cell in row.iterfind("{*}c"):
                place, value = 0, self._value(cell)
                for letter in cell.get("r", "").rstrip("0123456789"):
                    place = place * 26 + ord(letter) - 64
                if value != "" or not place:
                    cells += [""] * (place - 1 - len(cells)) + [value]
            previous, number = number, int(row.get("r", number + 1))
            yield from [[]] * (number - previous - 1)
            yield cells

    def _items(self, part: str, tag: str) -> Iterator[Any]:
        import xml.etree.ElementTree

        if f"xl/{part}" in self.archive.namelist():
            with self.archive.open(f"xl/{part}") as file:
                for _, element in xml.etree.ElementTree.iterparse(file):
                    if element.tag.rpartition("}")[2] == tag:
                        yield element
                        element.clear()

    @staticmethod
    def _text(element: Any) -> str:
        text = "".join(part.text or "" for part in [*element.iterfind("{*}t"), *element.iterfind("{*}r/{*}t")])
        return re.sub("_x(00[01][0-9A-F])_", lambda found: chr(int(found[1], 16)), text).strip()

    def _value(self, cell: Any) -> Any:
        kind, text = cell.get("t", "n"), cell.findtext("{*}v")
        if kind == "inlineStr":
            return "".join(map(self._text, cell.iterfind("{*}is")))
        if not text:
            self.uncomputed += kind == "n" and cell.find("{*}f") is not None
            return ""
        if kind == "s":
            while len(self._strings) <= int(text):
                self._strings.append(next(self._unread_strings, ""))
            return self._strings[int(text)]
        if kind != "n":
            return text == "1" if kind == "b" else text.strip()
        code = "".join(self.formats[int(cell.get("s", 0)) :][:1])
        if re.search("[dyhs]|mmm", code) and 0 <= float(text) < 2_950_000:
            return self._date(float(text))
        if re.fullmatch("00+", code) and text.isdigit():  # shown with leading zeros
            return text.zfill(len(code))
        return make_number(text if text.isdigit() else f"{float(text):.15g}")

    def _date(self, days: float) -> str:
        import datetime

        start = datetime.datetime(1904, 1, 1) if self.from_1904 else datetime.datetime(1899, 12, 30 + (days < 60))
        text = str(start + datetime.timedelta(seconds=round(days * 86400)))
        return text[11:] if days < 1 else text.replace(" 00:00:00", "")


def workbook_bytes(grid: list[list[Any]]) -> bytes:
    """A workbook of one sheet. Text stays text, even when it starts like a formula."""
    import io
    import zipfile

    office, package = f"{OFFICE_SCHEMAS}/officeDocument/2006/relationships", f"{OFFICE_SCHEMAS}/package/2006"
    main, kind = f"{OFFICE_SCHEMAS}/spreadsheetml/2006/main", "application/vnd.openxmlformats-"
    link = f'<Relationships xmlns="{package}/relationships"><Relationship Id="r1" Type="{office}/%s" Target="%s"/>'
    rows = "".join(f"<row>{''.join(map(workbook_cell, row))}</row>" for row in grid)
    override = f'<Override PartName="/xl/%s.xml" ContentType="{kind}officedocument.spreadsheetml.%s+xml"/>'
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{package}/content-types">'
        f'<Default Extension="rels" ContentType="{kind}package.relationships+xml"/>'
        f"{override % ('workbook', 'sheet.main')}{override % ('worksheets/sheet1', 'worksheet')}</Types>",
        "_rels/.rels": link % ("officeDocument", "xl/workbook.xml") + "</Relationships>",
        "xl/_rels/workbook.xml.rels": link % ("worksheet", "worksheets/sheet1.xml") + "</Relationships>",
        "xl/workbook.xml": f'<workbook xmlns="{main}" xmlns:r="{office}">'
        '<sheets><sheet name="Sheet1" sheetId="1" r:id="r1"/></sheets></workbook>',
        "xl/worksheets/sheet1.xml": f'<worksheet xmlns="{main}"><sheetData>{rows}</sheetData></worksheet>',
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, '<?xml version="1.0" encoding="UTF-8"?>\n' + text)
    return buffer.getvalue()


def workbook_cell(value: Any) -> str:
    import html

    if isinstance(value, bool):
        return f'<c t="b"><v>{value:d}</v></c>'
    if isinstance(value, (int, float)) and abs(value) < 1e15:
        return f"<c><v>{value}</v></c>"
    text = html.escape("" if value is None else str(value), quote=False)
    text = re.sub("[\0-\x08\x0b-\x1f]", lambda found: f"_x{ord(found[0]):04X}_", text)
    return f'<c t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>' if text else "<c/>"


# ======================================================================================================================
# helpers_table.py
# read_table and write_table: any delimited text, workbook or list of JSON objects, as a list of dicts.
# ======================================================================================================================


LARGEST_TABLE_BYTES = 200_000_000
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def loose_name(name: Any) -> str:
    return re.sub(r"[\s_-]+", "", str(name)).casefold()


class TableRow(dict):  # type: ignore[type-arg]
    """A dict whose keys forgive case, spaces and underscores. A number is a column's place.

    The key of a dict inside it is found too, if only one has that key.
    """

    __slots__ = ()

    def _key(self, key: Any) -> Any:
        if dict.__contains__(self, key) or not isinstance(key, str):
            return key
        wanted = loose_name(key)
        return next((name for name in self if loose_name(name) == wanted), key)

    def __missing__(self, key: Any) -> Any:
        if type(key) is int and -len(self) <= key < len(self):
            return list(self.values())[key]
        holders = [self] if key in self else [v for v in self.values() if isinstance(v, dict) and key in v]
        if len(holders) != 1:
            raise KeyError(key)
        return holders[0].get(key)

    def __contains__(self, key: Any) -> bool:
        return dict.__contains__(self, self._key(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        renaming = self.get(key) is value  # row["name"] = row["Name"], before the old key is deleted
        dict.__setitem__(self, key if renaming else self._key(key), value)

    def __delitem__(self, key: Any) -> None:
        dict.__delitem__(self, self._key(key))

    def pop(self, key: Any, *default: Any) -> Any:
        return dict.pop(self, self._key(key), *default)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self:
            raise AttributeError(f"a row is a dict with the keys {list(self)}, and has no {key!r}")
        return self[key]

    def get(self, key: Any, default: Any = None) -> Any:
        return dict.get(self, self._key(key), default)


class TableRows(list):  # type: ignore[type-arg]
    """A list of rows, in which a column's name gives that column."""

    def __getitem__(self, key: Any) -> Any:
        return [row[key] for row in self] if isinstance(key, str) else list.__getitem__(self, key)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(key for row in self for key in row))


class TableFile:
    """One file's table, and what reading it showed. With `sample`, only about that many bytes are read."""

    def __init__(self, path: str, options: dict[str, Any], sample: int = 0) -> None:
        self.path, self.options, self.sample = path, options, sample
        self.rows, self.whole = TableRows(), True
        self.columns: list[TableColumn] = []
        self.notes: list[str] = []
        self.sheets: list[str] = []
        self.encoding, self.delimiter, self.decimal, self.newline = "utf-8", ",", ".", "\n"
        data = read_unzipped(path, sample + 1 if sample else LARGEST_TABLE_BYTES + 1)
        if not sample and len(data) > LARGEST_TABLE_BYTES:
            raise ValueError(f"{path} is over {LARGEST_TABLE_BYTES // 10**6} MB; loop over csv.DictReader(open(path))")
        if data.startswith(b"PK\x03\x04"):
            self._read_grid(self._workbook_grid())
        elif looks_binary(data):
            raise ValueError(f"{path} is not CSV, xlsx or JSON; for a database use sqlite3, and save an .xls as .xlsx")
        else:
            self._read_text(data)

    def _workbook_grid(self) -> list[list[Any]]:
        book, wanted = ExcelWorkbook(self.path), self.options.get("sheet")
        with book.archive:
            self.sheets, most = list(book.sheets), self.sample // 100 or None
            for name in self.sheets if wanted is None else [book.choose(wanted)]:
                grid = list(itertools.islice(book.rows(name), most))
                if any(len(row) > 1 for row in grid):
                    break
            else:  # no sheet is more than a column of remarks
                name = book.choose(wanted)
                grid = list(itertools.islice(book.rows(name), most))
        self.whole = len(grid) != most
        if wanted is None and len(self.sheets) > 1:
            self.notes.append(f"read sheet {name!r} of {self.sheets} (pass sheet=NAME for another)")
        if book.uncomputed:
            self.notes.append(f"{book.uncomputed} formulas were saved without a result, and are empty")
        return grid

    def _read_text(self, data: bytes) -> None:
        self.encoding = guess_encoding(data)
        if not self.encoding.startswith("utf") and not re.match("(?i)utf|$", self.options.get("encoding") or ""):
            self.encoding = self.options["encoding"]  # bytes cannot tell one code page from another
        text = plain_text(data, self.encoding).rstrip("\x1a")
        if text.startswith("```"):  # pasted from a chat
            text = re.sub(r"\A.*\n|```\s*\Z", "", text)
        self.newline = "\r\n" if "\r\n".encode(self.encoding) in data[:100_000] else "\n"
        if self.sample and len(data) > self.sample:
            self.whole, text = False, text[: text.rfind("\n") + 1]
        if self.path.lower().endswith(JSON_SUFFIXES) or re.match(r'\s*(\[\s*)?\{\s*"', text):
            try:
                self.rows.extend(map(TableRow, json_records(text, self.options.get("sheet"))))
            except json.JSONDecodeError as error:
                raise ValueError(f"{self.path} is not valid JSON: {error}") from None
            return
        declared = re.match(r'(?i)"?sep=(.)"?.*\n', text)
        text = text[declared.end() :] if declared else text
        given = re.sub(r"\\s\+?", " ", str(self.options.get("sep") or "")).replace("\\t", "\t")
        self.delimiter = declared[1] if declared else guess_delimiter(text)
        if len(given) == 1 and given != self.delimiter and all(given in line for line in text.split("\n", 2)[:2]):
            self.delimiter = given if given != "," or not self.delimiter else self.delimiter  # "," is said by habit
        grid = split_rows(text, self.delimiter)
        if self.whole and text.count('"') % 2 and any("\n" in cell for cell in grid[-1][-1:]):
            raise ValueError(f"{self.path} has a quote that is never closed, in row {len(grid)}; mend that line")
        if self.delimiter == "|":  # a Markdown table's rule
            grid = [row for row in grid if not re.fullmatch(r"[:+ -]*---[:+ -]*", "".join(row))]
        self._read_grid(grid)

    def _read_grid(self, grid: list[list[Any]]) -> None:
        names, rows = self._split_header(grid)
        footer = split_footer(rows) if self.whole else []
        width = max(map(len, [names, *rows]))
        rows = [row + [""] * (width - len(row)) for row in rows if row != names and filled_cells(row)]
        if not self.options.get("totals"):
            rows, totals, doubtful = split_totals(rows)
            self._note_rows("skipped", "total", totals, "; totals=True keeps them")
            self._note_rows("kept", "total-like", doubtful, "; it is not the sum of the rows above")
        self._note_rows("skipped", "footer", [filled_cells(row)[0] for row in footer])
        used = [n for n in range(width) if filled_cells(names[n : n + 1]) or any(row[n] != "" for row in rows)]
        if names and used and used[-1] >= len(names):
            longer = next(number for number, row in enumerate(rows, 1) if filled_cells(row[len(names) :]))
            self.notes.append(f"row {longer} has more cells than the header")
        keys, cells = column_names(names, width), [[row[n] for row in rows] for n in used]
        self.columns = [TableColumn(keys[n], cells[place]) for place, n in enumerate(used)]
        typed = [self._typed(column, cells[place]) for place, column in enumerate(self.columns)]
        keys = [column.name for column in self.columns]
        self.rows.extend(TableRow(zip(keys, values)) for values in zip(*typed))  # noqa: B905

    def _split_header(self, grid: list[list[Any]]) -> tuple[list[Any], list[list[Any]]]:
        start, named = find_header(grid)
        header, names = self.options.get("header", "infer"), self.options.get("names")
        if header is None or header is False:
            named = False
        elif not named and header != "infer":
            named = True
        elif not named and not names:
            self.notes.append("no header, so the columns are column1, column2... (header=True uses the first row)")
        self._note_rows("skipped", "title", [filled_cells(row)[0] for row in grid[:start] if filled_cells(row)])
        own = grid[start] if named and grid else []
        rows = grid[start + named :]
        if named and is_unit_row(rows):
            self._note_rows("skipped", "unit", filled_cells(rows.pop(0))[:1])
        return list(names) if names and not named else own, rows

    def _note_rows(self, verb: str, kind: str, labels: list[Any], more: str = "") -> None:
        if labels:
            self.notes.append(
                f"{verb} {len(labels)} {kind} row{'s' * (len(labels) > 1)} ({str(labels[0])[:40]!r}{more})"
            )

    def _typed(self, column: TableColumn, cells: list[Any]) -> list[Any]:
        wanted = self.options.get("dtype")
        if (wanted.get(column.name) if isinstance(wanted, dict) else wanted) in (str, "str", "string", object):
            return [cell if isinstance(cell, str) else str(cell) for cell in cells]
        order = {True: "day", False: "month", None: ""}[self.options.get("dayfirst")]
        mark = self.options.get("decimal") or {",": ".", ".": ","}.get(self.options.get("thousands", ""), "")
        usual = "," if self.delimiter == ";" else "."
        values, note = settle_column(column, self.columns, order if column.kind == "date" else mark, usual)
        self.notes += [note] * bool(note)
        self.decimal = "," if column.choices == {","} else self.decimal
        return [values.get(cell, cell) if isinstance(cell, str) else cell for cell in cells] if values else cells


def parse_json_text(text: str) -> Any:
    """One JSON value, or a list of those that stand one to a line."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
    decoder, values, space = json.JSONDecoder(), [], re.compile(r"\s*")
    end = len(text) - len(text.lstrip())
    while end < len(text):
        value, end = decoder.raw_decode(text, end)
        values.append(value)
        end = space.match(text, end).end()  # type: ignore[union-attr]
    return values


def json_records(text: str, key: Any) -> list[Any]:
    value = parse_json_text(text) if text.strip() else []
    if isinstance(value, dict):
        lists = [name for name, item in value.items() if item and isinstance(item, list) and isinstance(item[0], dict)]
        if key not in lists and len(lists) > 1:
            raise ValueError(f"this JSON holds several lists, {lists}; pass sheet=NAME, or use json.load")
        value = value[key if key in lists else lists[0]] if lists else [value]
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError("this JSON is not a list of objects; use json.load")
    return value


def read_table(path: Any, sheet: Any = None, **options: Any) -> TableRows:
    """read_table(path, sheet=None): the rows of a CSV, xlsx or JSON file as dicts, with numbers as numbers."""
    options["sheet"] = options.get("sheet_name", sheet)
    options["sep"] = options.get("sep") or options.get("delimiter")
    table = TableFile(helper_path(path), options)
    helper_note(table.path, table.notes)
    return table.rows if options.get("nrows") is None else TableRows(table.rows[: options["nrows"]])


def table_grid(rows: Any, names: Any) -> list[list[Any]]:
    """A header and rows, from dicts, lists, a dict of columns or of single values, or a DataFrame."""
    rows = rows.to_dict("records") if hasattr(rows, "iterrows") else rows
    if isinstance(rows, str):
        return split_rows(rows, guess_delimiter(rows))
    if isinstance(rows, dict):
        if rows and all(isinstance(column, (list, tuple)) for column in rows.values()):
            return [list(rows), *map(list, itertools.zip_longest(*rows.values()))]
        rows = [{"name": key, **value} if isinstance(value, dict) else (key, value) for key, value in rows.items()]
    names = list(names) if isinstance(names, (list, tuple, type({}.keys()))) else []
    rows = [row._asdict() if hasattr(row, "_asdict") else row for row in rows]
    if any(isinstance(row, dict) for row in rows):
        rows = [TableRow(row) for row in rows if isinstance(row, dict) or list_is_data(row, rows)]
        names = names or TableRows(rows).columns
        return [names, *([row.get(name) for name in names] for row in rows)]
    grid = [[row] if isinstance(row, str) or not hasattr(row, "__iter__") else list(row) for row in rows]
    return [names, *grid] if names and grid[:1] != [names] else grid


def list_is_data(row: Any, rows: list[Any]) -> bool:
    """Among dicts, a first list is the header, which the dicts already give."""
    if row is not rows[0]:
        raise TypeError(f"the rows must be all dicts or all lists, but one is {row!r}")
    return False


def write_table(path: Any, rows: Any, columns: Any = None, **options: Any) -> None:
    """write_table(path, rows): save a list of dicts as CSV, or as xlsx or JSON if the name ends so."""
    if isinstance(rows, (str, os.PathLike)) and not isinstance(path, (str, os.PathLike, io.IOBase)):
        path, rows = rows, path
    if columns and isinstance(rows, list) and all(isinstance(name, str) for name in rows) and isinstance(columns, list):
        rows, columns = (rows, columns) if isinstance(columns[0], str) else (columns, rows)  # (path, header, rows)
    path = helper_path(path)
    names = columns or options.get("fieldnames") or options.get("headers") or options.get("header")
    grid, suffix = table_grid(rows, names), os.path.splitext(path)[1].lower()
    try:
        old = TableFile(path, {}, 1 << 16) if suffix not in JSON_SUFFIXES and os.path.isfile(path) else None
    except ValueError:  # what stands there is no table
        old = None
    if suffix == ".xlsx":
        if old and len(old.sheets) > 1:
            raise ValueError(f"{path} has other sheets, which would be lost; write to a new file")
        data = workbook_bytes(grid)
    elif suffix in JSON_SUFFIXES:
        records = [dict(zip(grid[0], row)) for row in grid[1:]]  # noqa: B905
        parts, indent = ([records], 2) if suffix == ".json" else (records, None)
        data = "".join(
            json.dumps(part, indent=indent, ensure_ascii=False, default=str) + "\n" for part in parts
        ).encode()
    else:
        data = delimited_bytes(grid, old, options.get("sep") or options.get("delimiter"), suffix)
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
    lost = [note.replace("skipped", "did not write back", 1) for note in old.notes if "skipped" in note] if old else []
    helper_note(path, [note.replace("; totals=True keeps them", "") for note in lost])


def delimited_bytes(grid: list[list[Any]], old: TableFile | None, delimiter: str | None, suffix: str) -> bytes:
    """A file that is written again keeps its dialect, unless another delimiter is asked for."""
    import csv

    old = old if old and old.delimiter and delimiter in (None, old.delimiter) else None
    delimiter = old.delimiter if old else delimiter or ("\t" if suffix == ".tsv" else ",")
    decimal, text = old.decimal if old else ".", io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=old.newline if old else "\n").writerows(
        [spell_float(cell).replace(".", decimal) if isinstance(cell, float) else cell for cell in row] for row in grid
    )
    if not old:
        return text.getvalue().encode()
    mark = "\ufeff" * read_unzipped(old.path, 4).decode(old.encoding, "ignore").startswith("\ufeff")
    try:
        return (mark + text.getvalue()).encode(old.encoding)
    except UnicodeEncodeError:
        return text.getvalue().encode("utf-8-sig")


def spell_float(number: float) -> str:
    """As it was read, or without the noise of binary arithmetic."""
    return getattr(number, "text", "") or repr(float(f"{number:.15g}"))


# ======================================================================================================================
# helpers_describe.py
# A few lines on what a file holds, for the model to read before it writes code. Every token costs time.
# ======================================================================================================================


DESCRIBED_BYTES = 256_000
DESCRIBED_JSON_BYTES = 4_000_000
DELIMITED_SUFFIXES = (".csv", ".tsv", ".psv", ".tab")
CODE_SUFFIXES = r"\.(py|js|jsx|ts|tsx|c|h|cpp|java|go|rs|rb|php|sh|sql|css|html|toml|ini|cfg|conf|ya?ml)$"


def describe_file(path: Any, max_chars: int = 600) -> str:
    """The file's name, size and shape in at most `max_chars`. It never raises for what a file holds."""
    path = helper_path(path)
    try:
        if os.path.isdir(path):
            text = describe_folder(path, max_chars)
        elif os.path.isfile(path):
            text = describe_content(path, max_chars)
        else:
            text = f"{path}: " + ("not a regular file" if os.path.exists(path) else "does not exist")
    except Exception as error:  # damaged files fail in as many ways as there are parsers
        text = f"{path}: cannot be read ({getattr(error, 'strerror', None) or error})"
    return text if len(text) <= max_chars else text[: max(max_chars - 3, 0)] + "..."


def short_size(size: float) -> str:
    for unit in ("bytes", "KB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "..."


def joined_within(items: list[str], room: int, separator: str = ", ") -> str:
    """As many items as fit, and how many did not."""
    sizes = list(itertools.accumulate(len(item) + len(separator) for item in items))
    if not sizes or sizes[-1] - len(separator) <= room:
        return separator.join(items)
    shown = max(sum(size <= room - 14 for size in sizes), 1)
    return separator.join(items[:shown] + [f"({len(items) - shown} more)"] * (shown < len(items)))


def describe_folder(path: str, room: int) -> str:
    with os.scandir(path) as entries:
        names = sorted(entry.name + "/" * entry.is_dir() for entry in itertools.islice(entries, 5000))
    count = f"{len(names)}{'+' * (len(names) == 5000)} entries"
    return f"{path.rstrip('/')}/ ({count}): {joined_within(names, min(room - len(path) - 20, 240))}"


def describe_content(path: str, room: int) -> str:
    data, size = read_unzipped(path, DESCRIBED_BYTES + 1), os.path.getsize(path)
    suffix = os.path.splitext(re.sub(r"\.gz$", "", path.lower()))[1]
    if data.startswith(b"SQLite format 3\0"):
        return describe_database(path, room)
    if data.startswith(b"PK\x03\x04"):
        return describe_workbook(path, room) if suffix in (".xlsx", ".xlsm") else describe_archive(path, room)
    if not data or looks_binary(data) or data.startswith(b"%PDF"):
        return f"{path} ({'binary, ' + short_size(size) if data else 'empty'})"
    encoding, whole = guess_encoding(data), len(data) <= DESCRIBED_BYTES
    text = plain_text(data, encoding)
    if data.decode(encoding, "ignore")[:1] == "\ufeff":
        encoding = "utf-8-sig" if encoding == "utf-8" else encoding[:6]  # the name that open() wants
    facts = [short_size(size)] * (size > 100_000) + [f"encoding {encoding}"] * (encoding != "utf-8")
    facts += ["gzip"] * path.lower().endswith(".gz")
    try:
        if suffix in JSON_SUFFIXES:
            return describe_json(path, facts, room)
        if suffix in (*DELIMITED_SUFFIXES, ".txt", ".dat", ""):
            table = TableFile(path, {}, DESCRIBED_BYTES)
            if suffix in DELIMITED_SUFFIXES or is_regular_table(table, text):
                return describe_table(path, table, facts, room)
    except (ValueError, RecursionError) as error:
        facts += [f"does not parse: {clipped(str(error), 80)}"] * (suffix in (*JSON_SUFFIXES, *DELIMITED_SUFFIXES))
    return describe_lines(path, text, whole, facts, room)


def is_regular_table(table: TableFile, text: str) -> bool:
    """Prose and logs have commas too, so a file that is not named as a table must prove that it is one."""
    counts = {line.count(table.delimiter) for line in text.split("\n")[:-1][:20] if line}
    short_names = all(len(column.name) < 25 and not column.name.startswith("column") for column in table.columns)
    numbers = any(column.kind != "text" for column in table.columns)
    return bool(table.delimiter.strip(" ")) and len(counts) == 1 and short_names and numbers


def describe_lines(path: str, text: str, whole: bool, facts: list[str], room: int) -> str:
    lines = text.rstrip("\n").split("\n")
    count = f"{len(lines)} line{'s' * (len(lines) > 1)}" if whole else f"over {len(lines) - 1} lines"
    head = f"{path} ({', '.join([count, *facts])})"
    room -= len(head) + 12
    is_code = re.search(CODE_SUFFIXES, path.lower())
    if whole and len(text) <= (room if is_code else min(room, 160)):
        return f"{head}:\n{text.rstrip()}"
    outline = python_outline(text) if path.endswith(".py") else []
    if outline:
        return f"{head} defines:\n" + joined_within(outline, room, "\n")
    room = room if is_code else min(room, 300)
    shown: list[str] = []
    for line in [clipped(line, 140) for line in lines if line.strip()][: None if is_code else 4]:
        room -= len(line) + 1
        if room >= 0 or not shown:
            shown.append(line)
    return f"{head} starts:\n" + "\n".join(shown)


def python_outline(text: str) -> list[str]:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return re.findall(r"(?m)^ *(?:async def|def|class) .*", text)
    lines = text.split("\n")
    nodes = [item for node in tree.body for item in [node, *(node.body if isinstance(node, ast.ClassDef) else ())]]
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    return [clipped(lines[node.lineno - 1].rstrip(": "), 100) for node in nodes if isinstance(node, kinds)]


def describe_table(name: str, table: TableFile, facts: list[str], room: int) -> str:
    rows = table.rows
    facts = [f"{'over ' * (not table.whole)}{len(rows)} rows", *facts]
    facts += [f"delimiter {table.delimiter!r}"] * (table.delimiter not in ("", ","))
    facts += ["decimal comma"] * (table.decimal == ",")
    facts += [
        re.sub(r" \(.*", "", note).replace("skipped ", "") for note in table.notes if re.search(r"\brows?\b", note)
    ][:3]
    head = f"{name} ({', '.join(facts)}) columns: "
    room -= len(head)
    columns = [describe_column(column, rows[column.name], table.whole) for column in table.columns]
    if len(", ".join(columns)) > room:
        columns = [repr(column.name) for column in table.columns]
    text = joined_within(columns, room)
    for number, row in enumerate(rows[:2]):
        line = "\nrow " + f"{number + 1}: " + ", ".join(clipped(repr(value), 40) for value in row.values())
        if len(text + line) <= min(room, 260 if number else room):
            text += line
    return head + text


def describe_column(column: TableColumn, values: list[Any], whole: bool) -> str:
    filled = [value for value in values if value != ""]
    distinct, facts = list(dict.fromkeys(filled)), []
    if column.kind == "number":
        facts += ["float" if any(isinstance(value, float) for value in filled) else "int"]
        facts += [f"in {column.unit}"] * bool(column.unit) + ["some text"] * any(isinstance(v, str) for v in filled)
    elif column.kind == "date":
        facts += ["date text"]
    elif 0 < len(distinct) <= min(8, len(filled) - 1) and len("".join(map(str, distinct))) <= 70:
        facts += ["|".join(map(str, distinct)) + "|..." * (not whole)]
    facts += [f"{len(values) - len(filled)} empty"] * (len(filled) < len(values))
    return repr(column.name) + (f" ({', '.join(facts)})" if facts else "")


def describe_workbook(path: str, room: int) -> str:
    first = TableFile(path, {"sheet": 0}, DESCRIBED_BYTES)
    if len(first.sheets) == 1:
        return describe_table(path, first, [], room)
    head = f"{path} has the sheets {joined_within([repr(name) for name in first.sheets], room // 3)}"
    shown = first.sheets[: min(max(room // 150, 1), 6)]
    share = (room - len(head)) // len(shown) - 1
    tables = [first, *(TableFile(path, {"sheet": name}, DESCRIBED_BYTES) for name in shown[1:])]
    return "\n".join([head, *(describe_table(repr(shown[n]), table, [], share) for n, table in enumerate(tables))])


def describe_archive(path: str, room: int) -> str:
    import zipfile

    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    return f"{path} (zip, {short_size(os.path.getsize(path))}): {joined_within(names, min(room - len(path) - 20, 200))}"


def describe_json(path: str, facts: list[str], room: int) -> str:
    data = read_unzipped(path, DESCRIBED_JSON_BYTES + 1)
    text, whole = plain_text(data, guess_encoding(data)), len(data) <= DESCRIBED_JSON_BYTES
    lines = bool(re.match(r"\s*\{.*\}\s*\n\s*\{", text)) or not path.lower().endswith((".json", ".json.gz"))
    if whole and len(text) <= min(room - len(path) - 40, 200) and not lines:
        return f"{path} ({', '.join(['JSON', *facts])}): {json.dumps(json.loads(text), ensure_ascii=False)}"
    value = parse_json_text(text if whole else text[: text.rfind("\n", 0, 1 << 16)] if lines else closed_json(text))
    kind = "one JSON object a line" if lines else "JSON"
    head = f"{path} ({', '.join([kind, *facts, *['only its start was read'] * (not whole)])}): "
    shapes = [json_shape([value], depth) for depth in (5, 4, 3, 2, 1)]
    return head + next((shape for shape in shapes if len(shape) <= min(room - len(head), 450)), shapes[-1])


def closed_json(text: str) -> str:
    """The start of a long document, cut after a whole item and closed so that it parses."""
    closers, end, ending = "", 0, ""
    for token in re.finditer(r'"(?:[^"\\]|\\.)*(?:"|$)|[][{},]', text[: 1 << 16]):
        if token[0] in ("[", "{"):
            closers = {"[": "]", "{": "}"}[token[0]] + closers
        elif token[0] in ("]", "}"):
            closers = closers[1:]
        elif token[0] == "," and (not end or len(closers) <= len(ending) or token.start() < 1 << 15):
            end, ending = token.start(), closers
    return text[:end] + ending


def json_shape(values: list[Any], depth: int) -> str:
    """The shape that these values share, with one example of each leaf."""
    dicts, lists = [v for v in values if isinstance(v, dict)], [v for v in values if isinstance(v, list)]
    if lists:
        items = [item for value in lists for item in value[:200]][:1000]
        count = f"{len(lists[0])} " * (len(values) == 1)
        return f"list of {count}{json_shape(items, depth - 1)}" if items and depth else "list"
    if dicts and depth:
        keys = list(dict.fromkeys(key for value in dicts for key in value))
        found = {key: [value[key] for value in dicts if key in value] for key in keys[:30]}
        if len(keys) > 4 and all(isinstance(same[0], dict) for same in found.values()):  # a mapping, not a record
            inner = json_shape([same[0] for same in found.values()], depth - 1)
            return f"{{{json.dumps(keys[0], ensure_ascii=False)}: {inner}, ... {len(keys)} such keys}}"
        fields = [
            f"{json.dumps(key, ensure_ascii=False)}: {json_shape(same, depth - 1)}"
            + " (not always there)" * (len(same) < len(dicts))
            for key, same in found.items()
        ]
        return "{" + ", ".join(fields + ["..."] * (len(keys) > 30)) + "}"
    if dicts:
        return "{...}"
    known = [clipped(json.dumps(value, ensure_ascii=False), 30) for value in values if value is not None]
    distinct = list(dict.fromkeys(known))
    few = len(distinct) <= min(5, len(known) - 1) and len("".join(distinct)) <= 60 and known[0][0] == '"'
    return "|".join((distinct if few else distinct[:1]) + ["null"] * (len(known) < len(values)))


def open_read_only(path: str) -> Any:
    import pathlib
    import sqlite3

    # With no log beside it, `immutable` keeps SQLite from making -wal and -shm files in the workspace.
    options = "?mode=ro" if os.path.exists(path + "-wal") else "?mode=ro&immutable=1"
    database = sqlite3.connect(pathlib.Path(path).resolve().as_uri() + options, 0.2, uri=True)
    database.text_factory = lambda data: data.decode("utf-8", "replace")
    return database


def describe_database(path: str, room: int) -> str:
    with contextlib.closing(open_read_only(path)) as database:
        listing = (
            "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite~_%' ESCAPE '~'"
        )
        names, deadline = [name for (name,) in database.execute(listing)], time.monotonic() + 0.5
        tables = [describe_sql_table(database, name, deadline) for name in names[:60]]
    head = f"{path} (SQLite) tables:\n"
    full = ["".join(parts) for parts in tables]
    lines = full if len(head + "\n".join(full)) <= room else [schema for schema, _ in tables]
    return head + joined_within(lines + names[60:], room - len(head), "\n")


def describe_sql_table(database: Any, name: str, deadline: float) -> tuple[str, str]:
    """Its schema, and what it holds if there is time to look."""
    import sqlite3

    quoted, schema, more = '"' + name.replace('"', '""') + '"', name, ""
    try:
        database.set_progress_handler(None, 0)
        links = {row[3]: f" -> {row[2]}" for row in database.execute(f"PRAGMA foreign_key_list({quoted})")}
        columns = database.execute(f"PRAGMA table_info({quoted})")
        schema = f"{name}({', '.join(f'{row[1]} {row[2]}'.strip() + links.get(row[1], '') for row in columns)})"
        database.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        for row in database.execute(f"SELECT * FROM {quoted} LIMIT 1").fetchall():
            more = f", first ({', '.join(clipped(repr(value), 30) for value in row)})"
        if time.monotonic() < deadline:
            count = database.execute(f"SELECT count(*) FROM (SELECT 1 FROM {quoted} LIMIT 1000001)").fetchone()[0]
            more = f": {count if count <= 10**6 else 'over 1000000'} rows{more}"
    except sqlite3.Error:  # out of time, or a virtual table whose module is missing
        pass
    return schema, more


# ======================================================================================================================
# helpers_edit.py
# Changing one function or passage of a file, and leaving every other byte as it was.
# ======================================================================================================================


FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)


class EditedFile:
    """A file's text with plain newlines, saved again with its own encoding and line endings."""

    def __init__(self, path: Any) -> None:
        self.path = helper_path(path)
        with open(self.path, "rb") as file:
            data = file.read()
        declared = re.match(rb"(?:#.*\n)?#.*?coding[:=][ \t]*([-\w.]+)", data) if self.path.endswith(".py") else None
        self.encoding = declared[1].decode() if declared else guess_encoding(data)
        text = data.decode(self.encoding, "surrogateescape")
        self.mark = "\ufeff" if text.startswith("\ufeff") else ""
        self.endings = re.findall(r"\r\n|\r|\n", text)
        self.text = re.sub(r"\r\n?", "\n", text[len(self.mark) :])

    def save(self, text: str) -> None:
        old, new = self.text.split("\n"), text.split("\n")
        usual = max(("\n", "\r\n", "\r"), key=self.endings.count)
        endings = [usual] * (len(new) - 1)
        if len(set(self.endings)) > 1:
            import difflib

            for there, here, size in difflib.SequenceMatcher(None, old[:-1], new[:-1]).get_matching_blocks():
                endings[here : here + size] = self.endings[there : there + size]
        text = self.mark + "".join(map(str.__add__, new, endings)) + new[-1]
        data = text.encode(self.encoding, "surrogateescape")
        with open(self.path, "wb") as file:  # in place, so that its mode and links stay
            file.write(data)


def replace_text(path: Any, old: str, new: str, count: int = -1) -> int:
    """replace_text(path, old, new): replace a passage wherever it stands in a file; returns how often."""
    file, old, new = EditedFile(path), str(old).replace("\r\n", "\n"), str(new).replace("\r\n", "\n")
    if not old:
        raise ValueError("the text to replace is empty")
    found = file.text.count(old)
    if found or not old.strip():
        text = file.text.replace(old, new, count)
    else:
        loosely = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", old)))
        loosely = r"\b" * bool(re.match(r"\s*\w", old)) + loosely + r"\b" * bool(re.search(r"\w\s*$", old))
        text, found = re.subn(loosely, lambda match: indented_like(match, new), file.text, count=max(count, 0))
    if not found:
        raise ValueError(f"{os.path.basename(file.path)} does not contain {old!r}.{nearest_passage(file.text, old)}")
    file.save(text)
    return found if count < 0 else min(found, count)


def indented_like(match: re.Match[str], new: str) -> str:
    """The new passage, moved to the indentation of the one that it replaces."""
    line = match.string[match.string.rfind("\n", 0, match.start()) + 1 : match.end()]
    first, *rest = new.strip("\n").rstrip().split("\n")
    here, there = indent_of(line), indent_of(first)
    moved = [here + text[len(there) :] if text.strip() and text.startswith(there) else text for text in rest]
    return "\n".join([first.lstrip(), *moved])


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def nearest_passage(text: str, wanted: str) -> str:
    import difflib

    lines, height = text.split("\n")[:5000], wanted.strip().count("\n") + 1
    passages = ["\n".join(lines[start : start + height]).strip() for start in range(len(lines))]
    near = difflib.get_close_matches(wanted.strip()[:500], [passage[:500] for passage in passages], 1, 0.3)
    return f" The nearest passage is {near[0]!r}" if near else ""


def replace_function(path: Any, new_source: Any, source: Any = None, *, name: str = "") -> None:
    """replace_function(path, new_source): replace the function or method of that name in a file, or add it."""
    if source is not None:  # called as (path, name, new_source), or as (path, old_source, new_source)
        named = re.search(r"def\s+(\w+)|^([\w.]+)$", str(getattr(new_source, "__name__", new_source)).strip())
        name, new_source = (named[1] or named[2] if named else ""), source
    file, lines = EditedFile(path), source_lines(new_source)
    nodes = ast.parse("\n".join(lines), "new_source").body
    definitions = [node for node in nodes if isinstance(node, (*FUNCTION_NODES, ast.ClassDef))]
    if not definitions:
        raise ValueError("new_source must be a whole function that starts with def; use replace_text for other text")
    text, notes = file.text, []
    for node in nodes:
        if isinstance(node, (*FUNCTION_NODES, ast.ClassDef)):
            text = put_definition(text, node, lines, name if len(definitions) == 1 else "")
        elif isinstance(node, (ast.Import, ast.ImportFrom, ast.Assign)):
            text = put_statement(text, node, lines)
        else:
            notes.append(f"left out line {node.lineno} of new_source, which is not a definition")
    file.save(text)
    helper_note(file.path, notes)


def source_lines(source: Any) -> list[str]:
    """Source as a model passes it: a function, or text that may be fenced or indented."""
    if callable(source):
        import inspect

        source = inspect.getsource(source)
    text = re.sub(r"\A\s*```\w*\n|\n\s*```\s*\Z", "", str(source).replace("\r\n", "\n"))
    lines = re.sub(r"\A\s*\n", "", text).rstrip().split("\n")
    margin = indent_of(lines[0])
    return [line[len(margin) :] if line.startswith(margin) else line for line in lines]


def first_line_of(node: Any) -> int:
    return int(min([node.lineno, *(mark.lineno for mark in getattr(node, "decorator_list", ()))])) - 1


def moved_lines(node: Any, lines: list[str], indent: str, tabs: bool) -> list[str]:
    """A definition's lines at another indentation. The inside of a string that is data stays as it is."""
    docs = {id(inner.value) for inner in ast.walk(node) if isinstance(inner, ast.Expr)}
    texts: list[Any] = [inner for inner in ast.walk(node) if isinstance(inner, (ast.Constant, ast.JoinedStr))]
    fixed = {number for text in texts if id(text) not in docs for number in range(text.lineno, text.end_lineno)}
    moved = []
    for number in range(first_line_of(node), node.end_lineno):
        line = lines[number]
        if number not in fixed and line.strip():
            own = indent_of(line)[node.col_offset :].replace("\t", "    ")
            line = indent + (own.replace("    ", "\t") if tabs else own) + line.lstrip(" \t")
        moved.append(line)
    return moved


def put_definition(text: str, node: Any, source: list[str], name: str) -> str:
    lines, tabs = text.split("\n"), bool(re.search(r":\n\t", text))
    try:
        tree = ast.parse(text)
    except SyntaxError as error:
        return mend_definition(lines, node, source, tabs, error)
    owner, _, wanted = (name or node.name).rpartition(".")
    old = find_definition(tree, node, owner, wanted) or find_definition(tree, node, owner, node.name)
    if isinstance(old, ast.ClassDef) and all(isinstance(member, FUNCTION_NODES) for member in node.body):
        for member in node.body:  # the methods that were not repeated stay
            text = put_definition(text, member, source, f"{old.name}.{member.name}")
        return text
    if old:
        start = first_line_of(old) if node.decorator_list else old.lineno - 1
        lines[start : old.end_lineno] = moved_lines(node, source, indent_of(lines[old.lineno - 1]), tabs)
        return "\n".join(lines)
    classes: list[Any] = [
        item for item in ast.walk(tree) if isinstance(item, ast.ClassDef) and owner in ("", item.name)
    ]
    if owner or (takes_self(node) and classes):
        if len(classes) != 1:
            raise ValueError(f'say which class gets it: replace_function(path, "ClassName.{node.name}", new_source)')
        indent, end = indent_of(lines[classes[0].body[0].lineno - 1]), classes[0].end_lineno
        return "\n".join([*lines[:end], "", *moved_lines(node, source, indent, tabs), *lines[end:]])
    guard = re.search(r"^if __name__\b", text, re.MULTILINE)
    head, tail = (text[: guard.start()], text[guard.start() :]) if guard else (text, "")
    parts = (head.rstrip("\n"), "\n".join(moved_lines(node, source, "", tabs)), tail.rstrip("\n"))
    return "\n\n\n".join(filter(None, parts)) + "\n"


def takes_self(node: Any) -> bool:
    return isinstance(node, FUNCTION_NODES) and [item.arg for item in node.args.args[:1]] in (["self"], ["cls"])


def find_definition(tree: ast.Module, new: Any, owner: str, name: str) -> Any:
    found = [
        (parent, node)
        for parent in ast.walk(tree)
        for node in ast.iter_child_nodes(parent)
        if isinstance(node, (*FUNCTION_NODES, ast.ClassDef)) and node.name == name
        if owner in ("", getattr(parent, "name", ""))
    ]
    found = [pair for pair in found if isinstance(pair[0], ast.ClassDef if takes_self(new) else ast.Module)] or found
    marks = [ast.dump(mark) for mark in new.decorator_list]  # tells a property's getter from its setter
    found = [pair for pair in found if marks and [ast.dump(mark) for mark in pair[1].decorator_list] == marks] or found
    if len({id(parent) for parent, _ in found}) > 1:
        names = [f"{getattr(parent, 'name', '')}.{name}".lstrip(".") for parent, _ in found]
        raise ValueError(f'{" and ".join(names)} both exist; use replace_function(path, "{names[0]}", new_source)')
    return found[-1 if found[0][0] is tree else 0][1] if found else None  # in a module, the last one counts


def mend_definition(lines: list[str], node: Any, source: list[str], tabs: bool, error: SyntaxError) -> str:
    """In a file that does not parse, a definition reaches as far as its indentation does."""
    starts = [n for n, line in enumerate(lines) if re.match(rf"\s*(async\s+)?(def|class)\s+{node.name}\b", line)]
    if len(starts) != 1:
        raise ValueError(f"the file has a syntax error on line {error.lineno}: {error.msg}; mend it with replace_text")
    start, end, indent = starts[0], starts[0] + 1, indent_of(lines[starts[0]])
    for number in range(end, len(lines)):
        if lines[number].strip():
            if len(indent_of(lines[number])) <= len(indent) and lines[number].strip()[0] not in ")#":
                break
            end = end if lines[number].strip()[0] == "#" else number + 1
    while node.decorator_list and start and lines[start - 1].lstrip().startswith("@"):
        start -= 1
    return "\n".join([*lines[:start], *moved_lines(node, source, indent, tabs), *lines[end:]])


def put_statement(text: str, node: Any, source: list[str]) -> str:
    """Add an import or a constant that came with a function, unless the file has it."""
    lines, new = text.split("\n"), source[node.lineno - 1 : node.end_lineno]
    try:
        body: list[Any] = ast.parse(text).body
    except SyntaxError:
        body = []
    if set(new) <= set(lines):
        return text
    if isinstance(node, ast.Assign):
        same = [
            old for old in body if isinstance(old, ast.Assign) and ast.dump(old.targets[0]) == ast.dump(node.targets[0])
        ]
        if same:
            return "\n".join([*lines[: same[0].lineno - 1], *new, *lines[same[0].end_lineno :]])
        defined = {old.name for old in body if hasattr(old, "name")}
        if any(getattr(inner, "id", "") in defined for inner in ast.walk(node.value)):
            return text.rstrip("\n") + "\n\n\n" + "\n".join(new) + "\n"  # after what it calls
    end = next((n for n, line in enumerate(lines) if not re.match(r"#!|#.*coding[:=]", line)), 0)
    for old in body:
        if not isinstance(old, (ast.Import, ast.ImportFrom)) and not (old is body[0] and isinstance(old, ast.Expr)):
            break
        end = end if isinstance(getattr(old, "value", None), ast.Call) else old.end_lineno or end
    return "\n".join([*lines[:end], *new, *lines[end:]])


# ======================================================================================================================
# helpers_tests.py
# Running a task's tests in a fresh interpreter, with pytest if it is there and without it if not.
# ======================================================================================================================


# Collects unittest cases and plain test functions.
TEST_LOADER = """
import importlib.util, inspect, os, sys, traceback, unittest
suite = unittest.TestSuite()
for path in sys.argv[1:]:
    sys.path[:0] = [os.getcwd(), os.path.abspath("src"), os.path.dirname(os.path.abspath(path))]
    spec = importlib.util.spec_from_file_location(os.path.basename(path)[:-3], path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    suite.addTests(unittest.defaultTestLoader.loadTestsFromModule(module))
    for name, test in list(vars(module).items()):
        if name.startswith("test") and inspect.isfunction(test) and not inspect.signature(test).parameters:
            suite.addTest(unittest.FunctionTestCase(test))
"""
# Its last line counts the outcomes as pytest's does.
PLAIN_TEST_RUNNER = """
result = unittest.TestResult()
suite.run(result)
faults = result.errors + result.failures
for _, trace in faults[:2]:
    print(trace)
failed, skipped = len(faults), len(result.skipped)
print(failed, "failed,", skipped, "skipped,", result.testsRun - failed - skipped, "passed")
sys.exit(bool(faults))
"""
# A failed assertion's traceback ends in the test, so the calls that led to it are shown as well.
CALL_TRACER = """
import dis, reprlib
calls, begun = [], {}
def watch(frame, event, value):
    code, path = frame.f_code, os.path.relpath(frame.f_code.co_filename)
    if event[0:2] == "c_" or "<" in path + code.co_name or path[0] == "." or "test" in path or "site-packages" in path:
        return
    if event == "call":
        values = [reprlib.repr(frame.f_locals.get(name)) for name in code.co_varnames[: code.co_argcount]]
        begun[frame] = len(calls)
        calls.append("%s: %s(%s)" % (path, code.co_name, ", ".join(values)))
    elif dis.opname[code.co_code[frame.f_lasti]].startswith("RETURN"):
        calls[begun.pop(frame)] += " returned " + reprlib.repr(value)
class Watching(unittest.TestResult):
    def startTest(self, test):
        del calls[:]
        sys.setprofile(watch)
    def stopTest(self, test):
        sys.setprofile(None)
        if calls and not self.wasSuccessful():
            print("The failing test made these calls:", *list(dict.fromkeys(calls))[:8], sep="\\n")
            self.stop()
suite.run(Watching())
"""
ASSERT_RUNNER = """
import ast, math, os, runpy, sys
sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[1])))
names = {"math": math, **runpy.run_path(sys.argv[1], run_name="module")}
for line in sys.argv[2:]:
    test = ast.parse(line).body[0].test
    if not eval(compile(ast.Expression(test), "<assert>", "eval"), names):
        got = eval(compile(ast.Expression(getattr(test, "left", test)), "<assert>", "eval"), names)
        sys.exit("%s fails: got %r" % (line, got))
"""


def run_python(*arguments: str) -> tuple[int, str]:
    import subprocess

    done = subprocess.run([sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output = done.stdout.decode("utf-8", "replace").replace(os.getcwd() + os.sep, "")
    noise = r'(?m)^(?:Traceback .*|\s*[~^]+|  File "<(?:string|frozen|assert).*|[.FEs]+ +\[100%\]|=+ FAILURES =+)\n'
    return done.returncode, re.sub(noise, "", output).strip()


def run_tests(paths: list[str]) -> None:
    """run_tests(paths): run test files, and raise unless they pass."""
    import importlib.util

    paths = [os.path.join(".", path) for path in ([paths] if isinstance(paths, str) else paths)]
    if importlib.util.find_spec("pytest"):
        status, output = run_python("-m", "pytest", "-q", "--tb=short", "-rN", "--maxfail=2", *paths)
    else:
        status, output = run_python("-c", TEST_LOADER + PLAIN_TEST_RUNNER, *paths)
    print(output)
    if status not in (0, 5):  # pytest's 5: a script of bare asserts, which ran when it was collected
        _, heading, calls = run_python("-c", TEST_LOADER + CALL_TRACER, *paths)[1].rpartition("The failing test made")
        print(heading + calls if heading else "")
        raise AssertionError("the tests fail")
    if re.search(r"[1-9]\d* skipped", output) and not re.search(r"[1-9]\d* passed", output):
        raise AssertionError("every test was skipped")


def run_asserts(module: str, asserts: list[str]) -> None:
    """run_asserts(module, asserts): raise unless the assert statements hold for a Python file."""
    status, output = run_python("-c", ASSERT_RUNNER, module, *asserts)
    print(output if status else f"{len(asserts)} passed")
    if status:
        raise AssertionError("an example fails")


# ======================================================================================================================
# helpers_api.py
# The helpers that code finds ready in its namespace.
# ======================================================================================================================


HELPERS: dict[str, Callable[..., Any]] = {
    "read_table": read_table,
    "write_table": write_table,
    "read_text": read_text,
    "search_files": search_files,
    "replace_function": replace_function,
    "replace_text": replace_text,
    "describe_file": describe_file,
    "run_tests": run_tests,
    "run_asserts": run_asserts,
}


# ======================================================================================================================
# namespace.py
# The names that code finds ready, and short descriptions of those that it made.
# ======================================================================================================================


PREIMPORTED = "os sys json subprocess shutil re math pathlib collections"
MODULES_ON_DEMAND = """
    argparse ast asyncio base64 bisect calendar codecs copy csv decimal difflib fnmatch fractions functools getpass glob
    gzip hashlib heapq html io itertools logging multiprocessing operator pickle platform pprint random secrets shlex
    socket sqlite3 statistics string struct tarfile tempfile textwrap threading time traceback typing unicodedata
    unittest uuid zipfile
"""
NAMES_ON_DEMAND = {
    "pathlib": "Path",
    "collections": "Counter defaultdict OrderedDict deque namedtuple",
    "datetime": "date timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "dataclasses": "dataclass",
    "functools": "reduce lru_cache",
    "itertools": "combinations permutations",
    "math": "sqrt",
    "typing": "Any Dict List Optional Set Tuple Union",
}
SUPPLIED_NAMES = {  # name -> its module, and its attribute there
    **{name: (name, "") for name in MODULES_ON_DEMAND.split()},
    **{name: (module, name) for module, names in NAMES_ON_DEMAND.items() for name in names.split()},
}
USUAL_ALIASES = {"np": ("numpy", ""), "pd": ("pandas", ""), "plt": ("matplotlib.pyplot", "")}


class EitherDatetime(types.ModuleType):
    """Stands for the module and for its class, since code means either by `datetime`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(datetime if hasattr(datetime, name) else datetime.datetime, name)

    def __call__(self, *args: Any, **kwargs: Any) -> datetime.datetime:
        return datetime.datetime(*args, **kwargs)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, datetime.datetime)


def refuse_input(*_: object, **__: object) -> str:
    raise EOFError("input() cannot be used, as nobody can type here")


def imported(module: str, attribute: str) -> Any:
    found = importlib.import_module(module)
    return getattr(found, attribute) if attribute else found


class Namespace:
    """The globals of the model's code. They are a real `__main__`, so that pickle and unittest find them."""

    def __init__(self) -> None:
        sys.modules["__main__"] = types.ModuleType("__main__")
        self.values = vars(sys.modules["__main__"])
        self.given: dict[str, Any] = {}
        self.touched: set[str] = set()  # names that code has mentioned since the mark
        builtins.input = refuse_input
        self.give(**{name: imported(name, "") for name in PREIMPORTED.split()}, **HELPERS)
        self.give(datetime=EitherDatetime("datetime"), exit=sys.exit, quit=sys.exit, __builtins__=builtins)

    def give(self, /, **values: Any) -> None:
        self.values.update(values)
        self.given.update(values)

    def own(self) -> dict[str, Any]:
        """What the code itself defined or imported."""
        return {
            name: value
            for name, value in list(self.values.items())
            if isinstance(name, str) and not name.startswith("__") and self.given.get(name, self) is not value
        }

    def supply(self, tree: ast.AST) -> set[str]:
        """Import what the code uses without importing it. Returns all the names that it mentions."""
        nodes = list(ast.walk(tree))
        mentioned = {node.id for node in nodes if isinstance(node, ast.Name)}
        wanted = {(name, name) for name in mentioned if name in SUPPLIED_NAMES and SUPPLIED_NAMES[name][1]}
        # A module must have the attribute that is asked of it: `string.upper()` is a forgotten variable.
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        wanted |= {(node.value.id, node.attr) for node in attributes if isinstance(node.value, ast.Name)}
        for name, attribute in wanted:
            origin = SUPPLIED_NAMES.get(name) or USUAL_ALIASES.get(name)
            if origin and name not in self.values:
                with contextlib.suppress(Exception):
                    value = imported(*origin)
                    if origin[1] or hasattr(value, attribute):
                        self.give(**{name: value})
        self.touched |= mentioned
        return mentioned

    def describe(self) -> dict[str, str]:
        described = {}
        for name, value in list(self.own().items())[-50:]:
            with contextlib.suppress(Exception):
                if not isinstance(value, types.ModuleType) and not is_library_code(value):
                    described[name] = describe_value(value)
        return described


def is_library_code(value: Any) -> bool:
    return callable(value) and getattr(value, "__module__", "__main__") != "__main__"


def describe_value(value: Any) -> str:
    """Takes the same time for any size, and never calls a repr that the code wrote."""
    kind = type(value)
    if value is None or kind in (bool, float) or (kind is int and value.bit_length() < 200):
        return repr(value)
    if kind in (str, bytes):
        return repr(value) if len(value) <= 40 else f"{kind.__name__} of {len(value):,}: {value[:30]!r}..."
    if kind.__module__ in ("pathlib", "pathlib._local", "datetime", "decimal"):
        return f"{kind.__name__} {value}"
    if isinstance(value, dict):
        keys = ", ".join(describe_value(key) for key in itertools.islice(value, 5) if isinstance(key, (str, int)))
        return f"{kind.__name__} of {len(value):,}" + f", keys {keys}" * bool(keys)
    if isinstance(value, (list, tuple, set, frozenset)):
        return f"{kind.__name__} of {len(value):,}" + "".join(
            f" {type(x).__name__}" for x in itertools.islice(value, 1)
        )
    if kind.__module__.startswith(("numpy", "pandas")) and hasattr(kind, "shape"):
        columns = f", columns {list(value.columns[:8])}" if hasattr(kind, "columns") else ""
        return f"{kind.__name__} {value.shape or value}{columns}"
    return "class" if isinstance(value, type) else kind.__name__


# ======================================================================================================================
# surroundings.py
# The import path and the environment: where packages land, where caches go, and what `python` means.
# ======================================================================================================================


PYTEST_SETTINGS_FILES = ("pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
# Runs as each child Python starts. Another environment, such as one that the code made, keeps its own packages,
# and pip refuses --user and --prefix together with a target. It ends by running the sitecustomize that it hides.
CHILD_START_UP = """import os, sys
other = sys.prefix != {prefix!r}
sys.path[:] = [p for p in sys.path if p != os.path.dirname(__file__) and not (other and p == {packages!r})]
if other or "--prefix" in sys.argv:
    os.environ.pop("PIP_TARGET", None)
elif "install" in sys.argv and "--user" in sys.argv and os.path.basename(sys.argv[0]).startswith(("-m", "pip")):
    sys.argv.remove("--user")
del sys.modules["sitecustomize"]
import sitecustomize
"""


def is_inside(path: str, folders: list[str]) -> bool:
    path = os.path.normcase(path) + os.sep
    return any(path.startswith(os.path.normcase(folder).rstrip(os.sep) + os.sep) for folder in folders)


def put_first(variable: str, *folders: str) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, (*folders, os.environ.get(variable))))


def prepare_surroundings(settings: dict[str, Any]) -> None:
    if sys.version_info < (3, 8):  # noqa: UP036 - the user's interpreter may be older than ours
        sys.exit("it is older than Python 3.8")
    workspace, project, temp = settings["workspace"], settings["project"], os.environ["TMPDIR"]
    own_paths = [workspace]
    if not is_inside(os.path.realpath(sys.prefix), [workspace]):  # else pip installs into the workspace's environment
        packages = os.path.join(project, f"python{sys.version_info[0]}.{sys.version_info[1]}-packages")
        direct_installs(packages, os.path.join(temp, ".site"))
        own_paths.append(packages)
    # After the standard library, which a json.py must not replace, and before installed packages.
    installed = [index for index, path in enumerate(sys.path) if path.endswith("-packages")]
    position = min(installed, default=len(sys.path))
    sys.path[position:position] = own_paths
    cache = os.path.join(project, "cache")
    for variable in ("XDG_CACHE_HOME", "MPLCONFIGDIR", "PIP_CACHE_DIR", "RUFF_CACHE_DIR", "MYPY_CACHE_DIR"):
        os.environ[variable] = os.path.join(cache, variable.partition("_")[0].lower())
    os.environ.update(MPLBACKEND="Agg", PYTHONUNBUFFERED="1", GIT_TERMINAL_PROMPT="0", PAGER="cat", NO_COLOR="1")
    os.environ.update(PIP_DISABLE_PIP_VERSION_CHECK="1", PIP_NO_INPUT="1", PIP_ROOT_USER_ACTION="ignore")
    if not settings["network"]:
        os.environ["PIP_RETRIES"] = "0"
    keep_tools_inside(workspace, settings["hidden"][0], temp)
    name_interpreter(os.path.join(temp, ".bin"))


def direct_installs(packages: str, hook_folder: str) -> None:
    """Send what pip installs to the project's own folder, and let children import it."""
    for folder in (packages, hook_folder):
        os.makedirs(folder, exist_ok=True)
    with open(os.path.join(hook_folder, "sitecustomize.py"), "w", encoding="utf-8") as hook:
        hook.write(CHILD_START_UP.format(prefix=sys.prefix, packages=packages))
    os.environ["PIP_TARGET"] = packages
    put_first("PYTHONPATH", hook_folder, packages)
    put_first("PATH", os.path.join(packages, "bin"))


def keep_tools_inside(workspace: str, home: str, temp: str) -> None:
    """git and pytest look upwards for a project. From a workspace in Home they would find Home's, which is closed."""
    options = ["-o", "cache_dir=" + os.path.join(temp, "pytest-cache")]
    if is_inside(workspace, [home]):
        put_first("GIT_CEILING_DIRECTORIES", os.path.dirname(workspace))
        options += ["--rootdir", workspace, "--confcutdir", workspace]
        if not any(os.path.exists(os.path.join(workspace, name)) for name in PYTEST_SETTINGS_FILES):
            options += ["-c", os.devnull]
    os.environ["PYTEST_ADDOPTS"] = " ".join(map(shlex.quote, options))


def name_interpreter(folder: str) -> None:
    """Make `python` and `pip` mean this interpreter in child processes."""
    if sys.platform == "win32" or sys.prefix != sys.base_prefix:
        put_first("PATH", os.path.dirname(sys.executable))
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.mkdir(folder)
            for name, arguments in {"python": "", "python3": "", "pip": "-m pip", "pip3": "-m pip"}.items():
                with open(os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT, 0o700), "w") as script:
                    script.write(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n')
            put_first("PATH", folder)


# ======================================================================================================================
# fresh.py
# Keeps the workspace's own modules from being served stale after an edit.
# ======================================================================================================================


def is_workspace_source(path: str | None, workspace: str) -> bool:
    return bool(path and "site-packages" not in path and is_inside(os.path.abspath(path), [workspace]))


def file_stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


class FreshModules:
    """An import finder that notes which modules came from the workspace. If one changes, all are forgotten."""

    def __init__(self, workspace: str) -> None:
        self.workspace = workspace
        self.stamps: dict[str, tuple[int, ...]] = {}
        self.names: set[str] = set()
        self.seen = set(sys.modules)
        self.retired: dict[str, list[types.ModuleType]] = {}
        finders: list[Any] = sys.meta_path
        finders.insert(finders.index(importlib.machinery.PathFinder), self)
        self.plain_reload, importlib.reload = importlib.reload, self.reload

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        self.note(name, spec and spec.origin)
        return spec

    def note(self, name: str, file: Any) -> None:
        if isinstance(file, str) and file.endswith(".py") and is_workspace_source(file, self.workspace):
            self.stamps.setdefault(os.path.abspath(file), file_stamp(file))
            self.names.add(name)

    def note_others(self) -> None:
        """Modules that were loaded past this finder, as pytest loads tests."""
        if len(sys.modules) != len(self.seen):
            for name in set(sys.modules) - self.seen:
                if type(module := sys.modules.get(name)) is types.ModuleType:
                    self.note(name, vars(module).get("__file__"))
            self.seen = set(sys.modules)

    def reload(self, module: types.ModuleType) -> types.ModuleType:
        """importlib.reload, which would otherwise refuse a module that we have forgotten."""
        if module.__name__ in self.retired:
            importlib.import_module(module.__name__.rpartition(".")[0] or "sys")
            sys.modules[module.__name__] = module
        return self.plain_reload(module)

    def forget(self) -> None:
        for name in self.names & set(sys.modules):
            self.retired.setdefault(name, []).append(sys.modules.pop(name))
        self.seen -= self.names
        self.stamps.clear()
        self.names.clear()

    def refresh(self) -> None:
        importlib.invalidate_caches()
        if any(file_stamp(path) != stamp for path, stamp in list(self.stamps.items())):
            self.forget()

    def rebind(self, names: Namespace, used: set[str]) -> None:
        """Import again what the code uses from an earlier run's import of a module that has since changed."""
        for name in used & set(names.values) if self.retired else ():
            value = names.values[name]
            with contextlib.suppress(AttributeError):
                module, attribute = import_origin(value)
                olds = self.retired.get(module, ())
                if any(value is (vars(old).get(attribute) if attribute else old) for old in olds):
                    names.values[name] = imported(module, attribute)


def import_origin(value: Any) -> tuple[str, str]:
    """The module that a module, class or function comes from, and its name there."""
    if isinstance(value, types.ModuleType):
        return value.__name__, ""
    return (value.__module__, value.__name__) if callable(value) else ("", "")


# ======================================================================================================================
# hints.py
# One short sentence about an error, drawn from the state that caused it.
# ======================================================================================================================


Scope = Any  # the failing line's variables, by name
LOOKUP_NODES = ("Name", "Subscript", "Attribute", "Constant", "Index", "Load", "UnaryOp", "USub")
FIXED_HINTS = {  # by a pattern in the error's type and message
    r"^EOFError: (input|EOF when|$)": "Do not ask for input: put the values in the code.",
    r"^UnicodeDecodeError": "The file is not UTF-8: read it with read_text(path), or read_table(path) for a table.",
    r"^MemoryError": "Work through the data in small pieces, such as line by line.",
    r"^RecursionError": "Use a loop instead of recursion.",
    r"^SystemExit: 2$": "There are no command-line arguments: put the values in the code.",
    r"^JSONDecodeError: Extra data": "The file holds several JSON values: call json.loads on each line.",
    r"^ZeroDivisionError": "Nothing was counted or matched: print some of the data to see why.",
    r"empty sequence|iterable argument is empty": "Nothing matched: print some of the data to see why.",
    r"closed file": "The file is closed: move this line inside the `with` block.",
    r"^TypeError: .*('(int|float)' and 'str'|'str' and '(int|float)')": "One value is text: convert it with float().",
    r"can only concatenate str": "Join text and numbers with an f-string, or convert the text with float().",
    r"'datetime.datetime' has no attribute": "Write `import datetime` first, then use datetime.datetime.",
    r"module 'datetime' has no attribute": "Write `from datetime import datetime` first.",
}


def hint_for(error: BaseException, line: str, scope: Scope) -> str:
    for pattern, hint in FIXED_HINTS.items():
        if re.search(pattern, f"{type(error).__name__}: {str(error)[:500]}"):
            return hint
    makers: dict[Any, Callable[[Any, str, Scope], str]] = {
        KeyError: key_hint,
        IndexError: index_hint,
        TypeError: type_hint,
        NameError: name_hint,
        AttributeError: attribute_hint,
        ImportError: import_hint,
        OSError: file_hint,
        ValueError: value_hint,
    }
    return next((make for kind, make in makers.items() if isinstance(error, kind)), database_hint)(error, line, scope)


def nearest_of(wanted: object, choices: Iterable[Any]) -> list[str]:
    import difflib

    folded = {choice.lower().strip(): choice for choice in itertools.islice(choices, 5000) if isinstance(choice, str)}
    return [folded[match] for match in difflib.get_close_matches(str(wanted).lower(), folded, 1)]


def some_of(items: Iterable[Any]) -> str:
    first = [repr(item)[:40] for item in itertools.islice(items, 13)]
    return ", ".join(first[:12]) + ", ..." * (len(first) > 12)


def nodes_of_line(line: str) -> list[ast.AST]:
    """Parse a line that may open a block or be part of a longer statement."""
    text = re.sub(r"^el(?=if\b)", "", line.strip().rstrip(",\\"))
    for shape in ("%s", "%s pass", "%s)", "%s]", "[_ %s]", "{%s}", "(%s", "[%s", "_ %s"):
        with contextlib.suppress(SyntaxError):
            return list(ast.walk(ast.parse(shape % text)))
    return []


def values_of(nodes: Iterable[Any], scope: Scope) -> Iterator[tuple[Any, Any]]:
    """Each node with the value of its `.value`, where that is a plain look-up. Nothing is called again."""
    for node in nodes:
        if all(type(part).__name__ in LOOKUP_NODES for part in ast.walk(node.value)):
            try:
                yield node, eval(compile(ast.Expression(node.value), "<hint>", "eval"), scope)
            except Exception:
                continue


def subscripted(line: str, scope: Scope) -> Iterator[tuple[Any, Any]]:
    """Each container that the line indexes, with the index if it is written out."""
    for node, value in values_of((node for node in nodes_of_line(line) if isinstance(node, ast.Subscript)), scope):
        index = node.slice.value if type(node.slice).__name__ == "Index" else node.slice  # wrapped before 3.9
        yield value, index.value if isinstance(index, ast.Constant) else None


def key_hint(error: KeyError, line: str, scope: Scope) -> str:
    wanted = error.args[0]
    named = [(scope.get(name), None) for name in re.findall(r"\w+", line)]
    for value, _ in [*sorted(subscripted(line, scope), key=lambda pair: pair[1] != wanted), *named]:
        is_frame = hasattr(type(value), "columns") and hasattr(type(value), "shape")
        keys = value.columns if is_frame else value
        if (is_frame or isinstance(value, dict)) and wanted not in keys:
            if "+=" in line and not is_frame and f"[{wanted!r}]" not in line.replace('"', "'"):
                return "The key is not there yet: use collections.defaultdict(int) or .get(key, 0)."
            near = "".join(f": use {key!r}" for key in nearest_of(wanted, keys))
            noun = "columns" if is_frame else "keys"
            return f"The {noun} are {some_of(keys)}{near}." if len(keys) else "The dict is empty."
    return ""


def index_hint(error: IndexError, line: str, scope: Scope) -> str:
    if "argv" in line:
        return "There are no command-line arguments: put the values in the code."
    for value, index in subscripted(line, scope):
        if type(value) in (list, tuple, str) and not (isinstance(index, int) and index < len(value)):
            shown = f": {some_of(value)}" * (0 < len(value) < 6 and type(value[0]) is str)
            return f"The {type(value).__name__} has length {len(value)}{shown}."
    return ""


def type_hint(error: TypeError, line: str, scope: Scope) -> str:
    if "indices must be" in str(error):
        for value, index in subscripted(line, scope):
            if isinstance(index, str) and isinstance(value, str):
                return f"This is the text {value[:40]!r}, not a dict."
            if isinstance(index, str) and isinstance(value, list):
                if value and isinstance(value[0], dict):
                    return f"This is a list of dicts with keys {some_of(value[0])}: loop over it."
                return f"This is a list, not a dict: it starts with {', '.join(map(describe_value, value[:4]))}."
    return ""


def name_hint(error: NameError, line: str, scope: Scope) -> str:
    for name in re.findall(r"name '(\w+)' is not defined", str(error)):
        if f"{name}." in line and name in getattr(sys, "stdlib_module_names", ()):
            return f"Import or define {name} first."
        near = [other for other in nearest_of(name, [*scope, *vars(builtins)]) if abs(len(other) - len(name)) < 3]
        return f"Define {name} first" + "".join(f", or use {other}" for other in near) + "."
    return ""


def attribute_hint(error: AttributeError, line: str, scope: Scope) -> str:
    for name in re.findall(r"no attribute '(\w+)'", str(error)):
        uses = (node for node in nodes_of_line(line) if isinstance(node, ast.Attribute) and node.attr == name)
        for _, value in values_of(uses, scope):
            if isinstance(value, dict) and name in value:
                return f"This is a dict: write [{name!r}]."
            if near := nearest_of(name, (other for other in dir(value) if not other.startswith("_"))):
                return f"Use .{near[0]} instead."
            return "" if isinstance(value, types.ModuleType) else f"The value is {describe_value(value)}."
    return "A call returned None: check its result before you use it." * ("NoneType" in str(error))


def import_hint(error: ImportError, line: str, scope: Scope) -> str:
    for name in re.findall(r"cannot import name '(\w+)'", str(error)):
        public = [other for other in dir(sys.modules[error.name or ""]) if not other.startswith("_")]
        return f"{error.name} has {some_of(nearest_of(name, public) or public)}."
    if near := nearest_of(error.name, (name[:-3] for name in os.listdir() if name.endswith(".py"))):
        return f"The workspace has {near[0]}.py: import {near[0]}."
    instead = "read_table(path)" if error.name in ("pandas", "openpyxl", "xlrd") else "the standard library"
    return f"{error.name} is not installed: use {instead}." * isinstance(error, ModuleNotFoundError)


def nearby_files() -> Iterator[str]:
    for parent, folders, files in itertools.islice(os.walk("."), 300):
        folders[:] = sorted(name for name in folders if name[0] not in "._" and name not in ("node_modules", "venv"))
        yield from (os.path.join(parent, name)[2:] for name in sorted(files + folders) if name[0] != ".")


def file_hint(error: OSError, line: str, scope: Scope) -> str:
    if error.errno == errno.EFBIG:
        return "The file reached the cap on its size: write less."
    name = os.fsdecode(error.filename2 or error.filename)
    if error.errno == errno.EISDIR:
        return f"{name!r} is a folder: skip folders with os.path.isfile."
    if error.errno == errno.EACCES:
        return "That place is closed to code: use a path in the current folder."
    if error.errno != errno.ENOENT:
        return ""
    if "subprocess" in line:
        return f"There is no program {name!r}: do it in Python."
    name = os.fsdecode(error.filename) if not os.path.lexists(error.filename) else name
    folder, writes = os.path.dirname(name), re.search(r"""['"][wax]b?['"]|write|save|copy|move|rename|mkdir""", line)
    files = list(itertools.islice(nearby_files(), 5000))
    same = [path for path in files if os.path.basename(path).lower() == os.path.basename(name).lower()]
    if folder and writes and not os.path.isdir(folder):
        return f"Make the folder first: os.makedirs({folder!r}, exist_ok=True)."
    if near := same or nearest_of(name, files):
        return f"The nearest file is {near[0]!r}."
    return f"The files here are {some_of(files)}." if files else "The folder is empty: create the file first."


def value_hint(error: ValueError, line: str, scope: Scope) -> str:
    for text in re.findall(r"(?:string to float|int\(\) with base 10): '(.*)'", str(error)):
        if re.fullmatch(r"-?\d+\.\d+", text):
            return "The number has decimals: use float()."
        if re.search(r"\d", text):
            return f"Clean {text[:40]!r} first, or use read_table(path), which gives numbers."
        return f"{text[:40]!r} is a header or a word: skip that row." if text.strip() else "Skip the empty values."
    return ""


def database_hint(error: BaseException, line: str, scope: Scope) -> str:
    if type(error).__module__ == "sqlite3" and re.search("no such|no column", str(error)):
        sqlite = sys.modules["sqlite3"]
        for connection in (value for value in reversed(scope.values()) if isinstance(value, sqlite.Connection)):
            query = (
                "SELECT m.name || '(' || group_concat(c.name, ', ') || ')' FROM sqlite_master m, "
                "pragma_table_info(m.name) c WHERE m.type = 'table' GROUP BY m.name LIMIT 8"
            )
            tables = "; ".join(row[0] for row in connection.execute(query))
            return f"The tables are {tables}." if tables else "The database has no tables: check its file name."
    return ""


# ======================================================================================================================
# observer.py
# An audit hook that notes what code writes, starts and is refused.
# ======================================================================================================================
# Where there is no sandbox, it also does the refusing, which catches mistakes but not code that means to get out.


WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Event -> which arguments are paths that it changes, each with the argument that holds its folder's descriptor.
ENTRY_EVENTS: dict[str, dict[int, int | None]] = {
    "os.remove": {0: 1}, "os.rmdir": {0: 1}, "os.mkdir": {0: 2}, "os.rename": {0: 2, 1: 3}, "os.link": {1: 3},
    "os.symlink": {1: 2}, "shutil.rmtree": {0: None},
}  # fmt: skip
CONTENT_EVENTS: dict[str, dict[int, int | None]] = {
    "os.chmod": {0: 2}, "os.chown": {0: 3}, "os.utime": {0: 3}, "os.truncate": {0: None}, "os.setxattr": {0: None},
}  # fmt: skip
SPAWNING_EVENTS = "subprocess.Popen os.system os.exec os.fork os.forkpty os.posix_spawn os.spawn os.startfile"
NETWORK_EVENTS = "socket.__new__ socket.connect socket.sendto socket.getaddrinfo socket.gethostbyname"
INTERNET_FAMILIES = (-1, 2, 10, 23, 30)  # the default, IPv4, and IPv6 on Linux, Windows and macOS


def library_is_loading() -> bool:
    """Libraries try things out as they are imported, and manage without them."""
    frame: Any = sys._getframe()
    while frame and not (frame.f_code.co_name == "<module>" and "-packages" in frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__") != "__main__"


def event_path(name: Any, folder: Any, follow: bool) -> str:
    """The real path that an event names, or "" for a descriptor or a folder that cannot be named."""
    if isinstance(name, int):
        return ""
    path = "." if name is None else os.fsdecode(name)
    if isinstance(folder, int) and folder >= 0 and not os.path.isabs(path):
        if sys.platform != "linux":
            return ""
        path = f"/proc/self/fd/{folder}/{path}"
    parent, last = os.path.split(path.rstrip(os.sep) or path)
    return os.path.realpath(path) if follow else os.path.normpath(os.path.join(os.path.realpath(parent), last))


class Observer:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings, self.workspace = settings, settings["workspace"]
        self.scratch = [os.environ["TMPDIR"], settings["project"], "/dev", "/proc", os.path.realpath(os.devnull)]
        self.enforcing = settings["confined"] and not os.environ.pop("AGENTIC_CONFINED", "")
        self.on_write: Callable[[str], None] = lambda path: None
        self.handlers: dict[str, Callable[[str, tuple[Any, ...]], None]] = {
            **dict.fromkeys((*ENTRY_EVENTS, *CONTENT_EVENTS), self.changed),
            **dict.fromkeys(("open", "os.listdir", "os.scandir", "sqlite3.connect"), self.opened),
            **dict.fromkeys(SPAWNING_EVENTS.split(), self.started),
            **dict.fromkeys(NETWORK_EVENTS.split(), self.networked),
        }
        self.databases: set[str] = set()  # they stay open, and SQLite writes without an event
        self.watching = False
        self.begin()
        handlers = self.handlers

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers and self.watching:
                handlers[event](event, arguments)

        sys.addaudithook(hook)

    def begin(self) -> None:
        self.written: set[str] = set()
        self.refused: dict[str, None] = {}
        self.spawned = self.outside = self.opened_for_writing = False

    def account(self) -> dict[str, Any]:
        files = {name + suffix for name in self.databases for suffix in ("", "-journal", "-wal", "-shm")}
        written = [path[len(self.workspace) + 1 :].replace(os.sep, "/") for path in self.written | files]
        return {
            "written": written,
            "refused": list(self.refused)[:50],
            "spawned": self.spawned,
            "outside": self.outside,
        }

    def refuse(self, wish: str, path: str | None = None) -> None:
        if wish and not library_is_loading():
            self.refused[wish] = None
        if self.enforcing:
            raise PermissionError(13, "Permission denied", path)

    def note_denial(self, name: Any) -> None:
        """The error that ended a run: a closed folder, or a file made beside one after the rules were set."""
        if isinstance(name, (str, os.PathLike)) and not self.refused and os.access(name, os.R_OK):
            path = os.path.realpath(name)
            if not is_inside(path, [*self.scratch, *self.settings["readable"]]):
                self.refused[f"read {path}"] = None

    def started(self, event: str, arguments: tuple[Any, ...]) -> None:
        self.spawned = True

    def networked(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.__new__":  # only the kernel refuses this early. asyncio makes such sockets on Windows
            if arguments[1] in INTERNET_FAMILIES[1:] and not (self.settings["network"] or self.enforcing):
                self.refuse("net")
        elif event in ("socket.connect", "socket.sendto") and self.is_private_address(arguments[1]):
            pass
        elif self.settings["network"]:
            self.outside = True
        else:
            self.refuse("net")

    def is_private_address(self, address: Any) -> bool:
        if isinstance(address, str) and "\0" not in address:
            return is_inside(os.path.realpath(address), [*self.scratch, self.workspace])
        return sys._getframe(3).f_code.co_name.endswith("socketpair")

    def opened(self, event: str, arguments: tuple[Any, ...]) -> None:
        try:
            path = event_path(arguments[0], None, True)
        except (TypeError, ValueError, OSError):
            return  # the call itself will complain
        if event == "sqlite3.connect":
            self.connected(os.fsdecode(arguments[0]), path)
        elif event == "open" and arguments[2] & WRITING_FLAGS:
            self.opened_for_writing = True
            self.writing(path, path)
        elif path and self.is_hidden(path) and os.path.exists(path):
            # A walk passes closed folders without wanting them.
            self.refuse(f"read {path}" if event == "open" else "", path)

    def connected(self, name: str, path: str) -> None:
        if name in ("", ":memory:") or name.startswith("file:"):
            return
        if is_inside(path, [self.workspace]):
            self.databases.add(path)
        if not os.path.exists(path) or is_inside(path, self.settings["writable"]):
            self.writing(path, os.path.dirname(path))

    def is_hidden(self, path: str) -> bool:
        allowed = self.settings["readable"]
        return self.settings["confined"] and is_inside(path, self.settings["hidden"]) and not is_inside(path, allowed)

    def changed(self, event: str, arguments: tuple[Any, ...]) -> None:
        for index, folder in (ENTRY_EVENTS.get(event) or CONTENT_EVENTS[event]).items():
            try:
                path = event_path(arguments[index], folder and arguments[folder], event in CONTENT_EVENTS)
            except (TypeError, ValueError, OSError):
                continue
            if not (event == "os.mkdir" and os.path.lexists(path)):
                self.writing(path, path if event in CONTENT_EVENTS else os.path.dirname(path))
                if event == "os.rename" and path:
                    self.note_contents(event_path(arguments[0], arguments[2], False), path)

    def note_contents(self, source: str, named: str) -> None:
        """A folder that moves takes its files along."""
        if is_inside(named, [self.workspace]) and os.path.isdir(source) and not os.path.islink(source):
            for parent, folders, files in os.walk(source):
                self.written.update(os.path.join(named + parent[len(source) :], name) for name in folders + files)

    def writing(self, path: str, needs: str) -> None:
        """Code is about to change `path`, which takes the right to write in `needs`."""
        inside = is_inside(path, [self.workspace])
        if not path or (not inside and is_inside(path, self.scratch)):
            return
        if self.settings["confined"] and not is_inside(needs, self.settings["writable"]):
            self.refuse(f"write {needs}", path)
        elif inside:
            self.written.add(path)
            self.on_write(path)
        else:
            self.outside = True


# ======================================================================================================================
# outline.py
# How code should open a data file, and which of its values a task speaks of.
# ======================================================================================================================


OUTLINED_ROWS = 2000


def outline_file(path: str, task: str) -> dict[str, Any]:
    """`name` is the variable that `load` is meant for. Empty for a file that code had better open in its own way."""
    head, literal = read_unzipped(path, 4096), json.dumps(path, ensure_ascii=False)
    if head.startswith(b"SQLite format 3\0"):
        return {"name": "db", "load": f"sqlite3.connect({literal})", **cell_facts(database_cells(path), task)}
    suffix = os.path.splitext(path.lower())[1]
    if os.path.getsize(path) > LARGEST_TABLE_BYTES or (looks_binary(head) and suffix != ".xlsx"):
        return {}
    if rows := records_in(path, suffix, head):
        load = f"read_table({literal})"
        if inner := nested_list(rows[0], task):
            rows = [{**row, **item} for row in rows for item in row.get(inner) or ()]
            load = f"[{{**row, **item}} for row in {load} for item in row[{json.dumps(inner)}]]"
        facts = cell_facts((cell for row in rows for cell in leaves(row)), task)
        return {"name": "rows", "load": load, "gaps": number_column_with_gaps(rows, task), **facts}
    if suffix == ".json":
        return {"name": "data", "load": f"json.loads(read_text({literal}))"}
    return {"name": "lines", "load": f"read_text({literal}).splitlines()"}


def records_in(path: str, suffix: str, head: bytes) -> list[Any]:
    with contextlib.suppress(ValueError):
        table = TableFile(path, {}, 0 if suffix == ".json" and os.path.getsize(path) < 10**7 else DESCRIBED_BYTES)
        if suffix in JSON_SUFFIXES:
            return table.rows[:OUTLINED_ROWS] if len(table.rows) > 1 else []
        if suffix in (*DELIMITED_SUFFIXES, ".xlsx") or (
            suffix == ".txt" and is_regular_table(table, head.decode("utf-8", "replace"))
        ):
            return table.rows[:OUTLINED_ROWS] if len(table.sheets) < 2 else []
    return []


def number_column_with_gaps(rows: list[Any], task: str) -> str:
    """The column of numbers that the task is about, if it has empty cells."""
    numeric = [key for key in rows[0] if any(isinstance(row.get(key), (int, float)) for row in rows)]
    meant = [key for key in numeric if speaks_of(task, key)] or numeric
    return meant[0] if len(meant) == 1 and any(row.get(meant[0]) == "" for row in rows) else ""


def speaks_of(task: str, words: str) -> bool:
    return words.lower() in task.lower() and bool(re.search(rf"(?i)(?<![\w.]){re.escape(words)}s?(?!\w|\.\w)", task))


def nested_list(row: dict[str, Any], task: str) -> str:
    """The key of a list of records inside each record, if the task is about their fields."""
    for key, value in row.items():
        first = value[0] if value and isinstance(value, list) else None
        if isinstance(first, dict) and any(speaks_of(task, field) for field in first if field not in row):
            return key
    return ""


def leaves(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        yield from leaves(value) if isinstance(value, dict) else [(key, value)]


def database_cells(path: str) -> Iterator[tuple[str, Any]]:
    with contextlib.closing(open_read_only(path)) as database:
        for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table' LIMIT 20").fetchall():
            cursor = database.execute('SELECT * FROM "{}" LIMIT {}'.format(name.replace('"', '""'), OUTLINED_ROWS))
            for row in cursor:
                yield from zip((column[0] for column in cursor.description), row)  # noqa: B905


def cell_facts(cells: Iterator[tuple[str, Any]], task: str) -> dict[str, Any]:
    columns: dict[str, dict[str, None]] = {}
    for column, value in cells:
        texts = columns.setdefault(column, {})
        if isinstance(value, str) and 1 < len(value) < 60 and not value.isdigit():
            texts[value] = None
    names = {column.lower() for column in columns}
    values = [
        value
        for texts in columns.values()
        for value in texts
        # "IT" and "no" are words too, so a short value has to be written just so.
        if speaks_of(task, value) and value.lower() not in names and (len(value) > 3 or value in task)
    ]
    return {"columns": list(columns)[:100], "values": list(dict.fromkeys(values))[:5]}


# ======================================================================================================================
# rewind.py
# Puts variables back as they were before a failed attempt. The pickles never leave this process.
# ======================================================================================================================


MARK_BYTES, MARK_SECONDS = 20_000_000, 0.3
UNCHANGING_TYPES = (str, bytes, int, float, type(None), type, types.ModuleType, types.FunctionType)


class BoundedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > MARK_BYTES:
            raise OverflowError
        return super().write(data)


def frozen_copy(value: Any) -> bytes | None:
    """None for what is too large or cannot be copied, such as a connection."""
    with contextlib.suppress(Exception):
        size = value.size if hasattr(type(value), "shape") else len(value) if hasattr(type(value), "__len__") else 0
        if size <= MARK_BYTES // 20:
            buffer = BoundedBuffer()
            pickle.dump(value, buffer, 4)
            return buffer.getvalue()
    return None


class VariableMark:
    def __init__(self, names: Namespace) -> None:
        self.names = names
        self.bindings: dict[str, Any] | None = None
        self.copies: dict[str, bytes | None] = {}

    def take(self) -> dict[str, Any]:
        self.bindings, deadline = self.names.own(), time.monotonic() + MARK_SECONDS
        self.copies = {
            name: frozen_copy(value) if time.monotonic() < deadline else None
            for name, value in self.bindings.items()
            if not isinstance(value, UNCHANGING_TYPES)
        }
        self.names.touched.clear()
        return {"names": list(self.bindings)}

    def rewind(self) -> dict[str, Any]:
        if self.bindings is None:
            return {}
        for name in self.names.own():
            del self.names.values[name]
        self.names.values.update({**self.names.given, **self.bindings})
        # A function may change what the code never names.
        indirect = any(isinstance(self.bindings.get(name), types.FunctionType) for name in self.names.touched)
        lost = [name for name, copy in self.copies.items() if not (copy and self.put_back(name, copy))]
        return {"lost": [name for name in lost if (indirect or name in self.names.touched) and self.matters(name)]}

    def matters(self, name: str) -> bool:
        value = self.names.values[name]
        return not (isinstance(value, io.IOBase) and value.closed)

    def put_back(self, name: str, copy: bytes) -> bool:
        value = self.names.values[name]
        if frozen_copy(value) == copy:
            return True
        try:
            old = pickle.loads(copy)
        except Exception:
            return False
        if isinstance(value, (list, dict, set)):  # in place, for the other names that it has
            value.clear()
            (value.extend if isinstance(value, list) else value.update)(old)
        else:
            self.names.values[name] = old
        return True


# ======================================================================================================================
# runner.py
# One run of code, from a clean start to a report.
# ======================================================================================================================


SHOWN_FRAMES = 6
# A model would take the count that these return for a result.
UNECHOED_CALLS = ("write", "write_text", "write_bytes", "writerow", "replace_text")
WRITABLE_FILE_TYPES = frozenset((io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom))


class Runner:
    def __init__(self, workspace: str, names: Namespace, channel: Channel, observer: Observer) -> None:
        self.workspace, self.names, self.channel, self.observer = workspace, names, channel, observer
        self.sources: dict[str, str] = {}  # by the file name that tracebacks show
        self.modules = FreshModules(workspace)
        self.open_files: weakref.WeakSet[Any] = weakref.WeakSet()
        self.running = False
        observer.on_write = lambda path: self.modules.forget() if path in self.modules.stamps else None
        names.give(__file__=os.path.join(workspace, "script.py"))
        self.catch_interrupts()

    def catch_interrupts(self) -> None:
        def interrupt(*_: object) -> None:
            if self.running:  # at any other time it would break our own work
                raise KeyboardInterrupt

        signal.signal(getattr(signal, "SIGBREAK", signal.SIGINT), interrupt)

    def register(self, code: str) -> str:
        """Give code a file name, under which tracebacks and inspect find its lines."""
        name = f"<run {len(self.sources) + 1}>"
        self.sources[name] = code
        linecache.cache[name] = (len(code), None, io.StringIO(code, None).readlines(), name)
        return name

    def run(self, code: str, functions: dict[str, str]) -> dict[str, Any]:
        self.names.give(**{name: self.channel.stand_in(name, doc) for name, doc in functions.items()})
        self.observer.begin()
        failure = None
        try:
            try:
                self.running = self.channel.open_for_calls = self.observer.watching = True
                self.execute(code)
            finally:
                self.running = False
        except BaseException as error:
            failure = None if isinstance(error, SystemExit) and error.code in (None, 0) else error
        if os.getpid() != self.channel.owner:  # a forked copy must not answer as well
            self.channel.reset_streams()
            os._exit(failure is not None)
        self.tidy()
        if isinstance(failure, PermissionError):
            self.observer.note_denial(failure.filename)
        explained = self.explain(failure) if failure is not None else {}
        failure = None  # lets go of the frames, and so closes their files
        return {**explained, **self.observer.account(), "variables": self.names.describe()}

    def execute(self, code: str) -> None:
        sys.argv = ["script.py"]
        name = self.register(code)
        tree = ast.parse(code, name)
        self.modules.refresh()
        self.modules.rebind(self.names, self.names.supply(tree))
        if "multiprocessing" in code or "ProcessPool" in code:
            prefer_forking()
        last = tree.body[-1] if tree.body else None
        if isinstance(last, ast.Expr):
            tree.body.pop()
            echo = compile(ast.Expression(last.value), name, "eval", dont_inherit=True)
        exec(compile(tree, name, "exec", dont_inherit=True), self.names.values)
        if isinstance(last, ast.Expr) and (value := eval(echo, self.names.values)) is not None:
            called = getattr(last.value, "func", None)
            if getattr(called, "attr", getattr(called, "id", "")) not in UNECHOED_CALLS:
                print(repr(value))

    def tidy(self) -> None:
        self.channel.open_for_calls = self.observer.watching = False
        with self.channel.calling:  # another thread may be waiting for its answer
            self.channel.reset_streams()
        self.catch_interrupts()
        self.modules.note_others()
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 200))
        if self.observer.opened_for_writing:
            self.open_files.update(item for item in gc.get_objects() if type(item) in WRITABLE_FILE_TYPES)
        for file in list(self.open_files):
            with contextlib.suppress(OSError, ValueError, RuntimeError):
                file.flush()

    def explain(self, error: BaseException) -> dict[str, str]:
        """Print a traceback of the model's own lines, and name the error."""
        frames = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if self.is_models(frame)]
        places = [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames]
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            places.append((error.filename, error.lineno, "<module>"))
        lines = ["Traceback (most recent call last):"] * bool(places)
        for file, number, function in list({place[:2]: place for place in places}.values())[-SHOWN_FRAMES:]:
            linecache.checkcache(file)
            where = f", in {function}" * (not function.startswith("<"))
            lines.append(f'  File "{file.replace(self.workspace + os.sep, "")}", line {number}{where}')
            lines.append(f"    {linecache.getline(file, number).strip()[:200]}")
        summary, hint = summarise_error(error), ""
        print(*lines, summary[:2000], sep="\n", flush=True)
        with contextlib.suppress(Exception):  # a hint is a courtesy
            scope = {**self.names.values, **frames[-1][0].f_globals, **frames[-1][0].f_locals} if frames else {}
            hint = hint_for(error, linecache.getline(*places[-1][:2]) if places else "", scope)
        return {"error": summary[:2000], "hint": hint}

    def is_models(self, frame: Any) -> bool:
        file = frame.f_code.co_filename
        return file in self.sources or (not file.startswith("<") and is_workspace_source(file, self.workspace))


def summarise_error(error: BaseException) -> str:
    try:
        message = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        message = ""
    return type(error).__name__ + f": {re.sub('<run [0-9]+>', 'the code', message)}" * bool(message)


def prefer_forking() -> None:
    """A process that is spawned afresh could not find functions that exist only in our memory."""
    if hasattr(os, "fork"):
        context: Any = __import__("multiprocessing.context").context._default_context
        context._default_context = context.get_context("fork")


# ======================================================================================================================
# state.py
# Variables as JSON that outlives the worker: plain data, imports and top-level functions. Nothing else is run.
# ======================================================================================================================


SAVED_VARIABLE_BYTES, SAVED_STATE_BYTES = 1_000_000, 4_000_000
SAVED_SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset, collections.deque)}
SAVED_MAPPINGS: dict[str, Any] = {
    kind.__name__: kind for kind in (dict, collections.Counter, collections.OrderedDict, collections.defaultdict)
}
SAVED_FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (int, float, str, list, set, dict)}
SAVED_AS_TEXT: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {  # by type: how to write, and to read
    "builtins.int": (hex, lambda text: int(text, 16)),
    "builtins.bytes": (bytes.hex, bytes.fromhex),
    "builtins.complex": (repr, complex),
    "builtins.range": (lambda span: [span.start, span.stop, span.step], lambda parts: range(*parts)),
    "datetime.datetime": (str, datetime.datetime.fromisoformat),
    "datetime.date": (str, datetime.date.fromisoformat),
    "datetime.time": (str, datetime.time.fromisoformat),
    "datetime.timedelta": (lambda t: [t.days, t.seconds, t.microseconds], lambda parts: datetime.timedelta(*parts)),
    "decimal.Decimal": (str, lambda text: imported("decimal", "Decimal")(text)),
    "fractions.Fraction": (str, lambda text: imported("fractions", "Fraction")(text)),
    "pathlib.PosixPath": (str, pathlib.Path),
    "pathlib.WindowsPath": (str, pathlib.Path),
}


class DataWriter:
    """Turns data into JSON values, in which an object is a tagged value. Raises for what is not plain, or too large."""

    def __init__(self, room: int) -> None:
        self.room = room

    def encode(self, value: Any) -> Any:
        kind = type(value)
        self.room -= 10 + (len(value) if kind in (str, bytes) else value.bit_length() // 4 if kind is int else 0)
        if self.room < (10 * len(value) if isinstance(value, (list, tuple, set, dict)) else 0):
            raise OverflowError
        if value is None or kind in (bool, float, str) or (kind is int and value.bit_length() < 64):
            return value
        if kind in (list, TableRows):
            return [self.encode(item) for item in value]
        if kind in SAVED_SEQUENCES.values() and getattr(value, "maxlen", None) is None:
            return {"type": kind.__name__, "value": [self.encode(item) for item in value]}
        if kind in SAVED_MAPPINGS.values() or kind is TableRow:
            factory = getattr(value, "default_factory", None)
            made_by = factory and {made: name for name, made in SAVED_FACTORIES.items()}[factory]
            pairs = [[self.encode(key), self.encode(item)] for key, item in value.items()]
            return {"type": "dict" if kind is TableRow else kind.__name__, "value": pairs, "factory": made_by}
        if kind.__module__ == __name__ and isinstance(value, (int, float, str)):  # a table's cell
            return self.encode(next(plain(value) for plain in (int, float, str) if isinstance(value, plain)))
        tag = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
        return {"type": tag, "value": SAVED_AS_TEXT[tag][0](value)}


def decode_data(stored: Any) -> Any:
    if isinstance(stored, list):
        return [decode_data(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    tag, value = stored["type"], decode_data(stored["value"])
    if tag == "defaultdict":
        return collections.defaultdict(SAVED_FACTORIES.get(stored["factory"]), value)
    if tag in SAVED_MAPPINGS:
        return SAVED_MAPPINGS[tag](dict(value))
    return SAVED_SEQUENCES[tag](value) if tag in SAVED_SEQUENCES else SAVED_AS_TEXT[tag][1](value)


def harmless_definition(source: str) -> ast.Module:
    """Parse one `def`, refusing decorators and computed defaults, which run code as it is defined."""
    tree = ast.parse(source)
    (node,) = tree.body
    if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) or node.decorator_list:
        raise ValueError("not a plain function")
    for default in filter(None, (*node.args.defaults, *node.args.kw_defaults)):
        ast.literal_eval(default)
    return tree


def function_source(function: Any, sources: dict[str, str]) -> str:
    code = sources[function.__code__.co_filename]
    (node,) = (node for node in ast.parse(code).body if node.lineno == function.__code__.co_firstlineno)
    source = ast.get_source_segment(code, node) or ""
    harmless_definition(source)
    return source


def saved_form(value: Any, writer: DataWriter, sources: dict[str, str], workspace: str) -> list[Any]:
    module, attribute = import_origin(value)
    if module == "__main__":
        return ["function", function_source(value, sources)]
    if not module:
        return ["data", writer.encode(value)]
    # Importing one of the workspace's own modules would run its code again.
    if is_workspace_source(getattr(sys.modules[module], "__file__", None), workspace):
        raise ValueError("from the workspace")
    if attribute and imported(module, attribute) is not value:
        raise ValueError("not importable")
    return ["import", [module, attribute]]


def save_variables(names: Namespace, sources: dict[str, str], workspace: str) -> dict[str, Any]:
    kept, lost, room = {}, [], SAVED_STATE_BYTES
    for name, value in names.own().items():
        writer = DataWriter(allowed := min(room, SAVED_VARIABLE_BYTES))
        try:
            kept[name] = saved_form(value, writer, sources, workspace)
            room -= allowed - writer.room
        except Exception:
            lost += [] if isinstance(value, io.IOBase) and value.closed else [name]
    # `import xml.dom.minidom` binds only `xml`.
    packages = tuple(f"{form[1][0]}." for form in kept.values() if form[0] == "import" and not form[1][1])
    text = "\n".join(sources.values())
    parts = [name for name in list(sys.modules) if name.startswith(packages) and f"import {name}" in text]
    return {"kept": kept, "lost": lost, "submodules": parts}


def restored_value(kind: str, stored: Any, names: Namespace, register: Callable[[str], str]) -> Any:
    if kind == "import":
        return imported(*stored)
    if kind == "data":
        return decode_data(stored)
    tree = harmless_definition(stored)
    defined: dict[str, Any] = {}
    names.supply(tree)
    # This module's `from __future__ import annotations` is inherited, so annotations are not evaluated.
    exec(compile(tree, register(stored), "exec"), names.values, defined)
    return defined.popitem()[1]


def restore_variables(state: dict[str, Any], names: Namespace, register: Callable[[str], str]) -> dict[str, Any]:
    returned, lost = [], list(state["lost"])
    for name, form in state["kept"].items():
        try:
            names.values[name] = restored_value(form[0], form[1], names, register)
            returned.append(name)
        except Exception:
            lost.append(name)
    for module in state["submodules"]:
        with contextlib.suppress(Exception):
            imported(module, "")
    return {"returned": returned, "lost": lost}


# ======================================================================================================================
# main.py
# The worker: runs the model's code on the user's interpreter (Python 3.8+), and answers the program's requests.
# ======================================================================================================================


def is_importable(name: str) -> bool:
    top = name.partition(".")[0]
    try:
        return top in sys.modules or importlib.util.find_spec(top) is not None
    except (ImportError, ValueError):
        return False


def missing_imports(names: list[str]) -> dict[str, Any]:
    importlib.invalidate_caches()
    return {"names": [name for name in names if not is_importable(name)]}


def helper_lines() -> dict[str, Any]:
    summaries = {name: (helper.__doc__ or "").partition("\n")[0] for name, helper in HELPERS.items()}
    return {"lines": [f"{name}: {summary}" for name, summary in summaries.items()]}


def end_children() -> dict[str, Any]:
    """After an interrupt, end the processes that paid it no heed."""
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        previous = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(0, signal.SIGTERM)
        signal.signal(signal.SIGTERM, previous)
        time.sleep(0.02)
    return {}


def serve(settings: dict[str, Any]) -> None:
    channel = Channel()
    prepare_surroundings(settings)
    names = Namespace()
    runner, mark = Runner(settings["workspace"], names, channel, Observer(settings)), VariableMark(names)
    actions: dict[str, Callable[..., dict[str, Any]]] = {
        "run": runner.run,
        "missing": missing_imports,
        "helpers": helper_lines,
        "outline": outline_file,
        "describe": lambda path, most: {"text": HELPERS["describe_file"](path, most)},
        "names": lambda: {"names": [*names.values, *SUPPLIED_NAMES]},
        "mark": mark.take,
        "rewind": mark.rewind,
        "save": lambda: {"state": save_variables(names, runner.sources, settings["workspace"])},
        "restore": lambda state: restore_variables(state, names, runner.register),
        "end_children": end_children,
    }
    gc.freeze()  # so that looking for files left open need not go through our own objects
    channel.send({"ready": True})
    for request in iter(channel.receive, None):
        if request.get("action") in actions:  # else it is a late answer to a call that was interrupted
            reply: dict[str, Any] = {"error": "RuntimeError: earlier code damaged Python or removed the workspace"}
            with contextlib.suppress(Exception):
                os.chdir(settings["workspace"])
                reply = actions[request["action"]](**request["fields"])
            channel.send({**reply, "id": request["id"]})
    os._exit(0)
'''


# ======================================================================================================================
# execution/functions.py
# Functions that code can call but that run in our process, outside the sandbox.
# ======================================================================================================================


FUNCTION_FILLER_WORDS = "the and for with from that this into are you your use all any can please what how its not"


class OutsideFunction(NamedTuple):
    name: str
    call: Callable[..., Any]
    signature: str
    doc: str

    def line(self) -> str:
        summary = one_line(self.doc.strip().partition("\n\n")[0], 120)
        return self.name + one_line(self.signature, 200) + f": {summary}" * bool(summary)


class OutsideFunctions(dict[str, OutsideFunction]):
    """The added functions, by name."""

    def add(self, name: str, function: Callable[..., Any], signature: str, doc: str) -> None:
        if not name.isidentifier() or keyword.iskeyword(name) or not callable(function):
            raise UsageError(f"Cannot add {name!r} to python_exec.", "Give a Python name and a function.")
        if not signature:
            import inspect

            try:
                signature = str(inspect.signature(function))
            except ValueError:
                signature = "(...)"
        signature = signature.removeprefix(f"{name}(") if signature.startswith(f"{name}(") else signature
        signature = signature if signature.startswith("(") else f"({signature.removesuffix(')')})"
        self[name] = OutsideFunction(name, function, signature, doc or function.__doc__ or "")

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        """Carry out a call from the worker. Whatever goes wrong becomes an error in the calling code."""
        try:
            value = self[request["call"]].call(*request["args"], **request["kwargs"])
            return {"answers": request["number"], "value": json.loads(json.dumps(value))}
        except Exception as error:
            return {"answers": request.get("number"), "error": f"{type(error).__name__}: {error}"}

    def relevant(self, query: str, most: int) -> list[str]:
        """Those that share words with the query. A rare word counts for more, and one in the name double."""
        wanted = function_keywords(query) if self else set()
        shared = {name: wanted & function_keywords(function.line()) for name, function in self.items()}
        rarity = {word: 1 / sum(word in words for words in shared.values()) for word in set().union(*shared.values())}
        scores = {
            name: sum(rarity[word] * (1 + (word in function_keywords(name))) for word in words) + 10 * (name in query)
            for name, words in shared.items()
        }
        return [self[name].line() for name in sorted(scores, key=lambda name: -scores[name])[:most] if scores[name]]


def function_keywords(text: str) -> set[str]:
    words = re.findall(r"[^\W\d_]{3,}", re.sub("(?<=[a-z])(?=[A-Z])", " ", text[:2000]).lower())
    return {word.removesuffix("s")[:6] for word in set(words) - set(FUNCTION_FILLER_WORDS.split())}


# ======================================================================================================================
# execution/policy.py
# What code may touch: the policy, the user's grants, and the places that stay closed.
# ======================================================================================================================


CREDENTIAL_STORES = """
    .ssh .aws .azure .gnupg .netrc _netrc .kube .docker .oci .pki .password-store .git-credentials .pypirc .npmrc
    .pgpass .my.cnf .s3cfg .boto .vault-token .terraform.d .databrickscfg .kaggle .Xauthority .cargo/credentials
    .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties .ollama/id_ed25519
    .huggingface .cache/huggingface/token .cache/huggingface/stored_tokens .claude .claude.json .codex
    .bash_history .zsh_history .python_history .psql_history .mysql_history .local/share/fish
    .config/gcloud .config/gh .config/hub .config/glab-cli .config/git/credentials .config/rclone .config/op
    .config/sops .config/doctl .config/Bitwarden .config/io.datasette.llm .local/share/keyrings .local/share/kwalletd
    .mozilla .thunderbird .librewolf .config/mozilla .config/google-chrome .config/chromium .config/BraveSoftware
    .config/microsoft-edge .config/vivaldi .config/opera .var/app snap/firefox snap/chromium
    Library/Keychains Library/Cookies Library/Safari Library/Mail Library/Messages Library/Containers/com.apple.Safari
    Library/Application+Support/Google/Chrome Library/Application+Support/Firefox
    Library/Application+Support/BraveSoftware Library/Application+Support/Microsoft+Edge
    AppData/Roaming/Mozilla AppData/Local/Google/Chrome AppData/Local/Microsoft/Edge
"""  # in the user's home folder; a plus stands for a space
SYSTEM_SECRETS = ("/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/run/secrets")
HOME_DATA_FOLDERS = ("sessions", "agentic_memory", "checkpoints", "commands", "projects", "cache")
# A secret can have any name, so only variables that are known to configure tools are passed on.
PLAIN_VARIABLES = (
    r"(?i)(LC|XDG|PIP|UV|CONDA|PYENV|SSL_CERT|GIT_AUTHOR|GIT_COMMITTER|CUDA|PROCESSOR)_\w+|PYTHON\w*|\w*PATH"
    r"|\w+_(HOME|ROOT|PROXY|CA_BUNDLE|NUM_THREADS)|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|TZ|TMPDIR|TEMP|TMP|CC|CXX"
    r"|SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC|PATHEXT|USERNAME|USERPROFILE|\w*APPDATA|PROGRAM(FILES.*|DATA)"
)
SECRET_VARIABLES = r"(?i)KEY|TOKEN|SECRET|PASSW|CREDENTIAL|COOKIE|AUTH(?!OR_)"


class Grant(NamedTuple):
    """One permission beyond the default."""

    kind: Literal["net", "read", "write"]
    path: Path | None = None

    def __str__(self) -> str:
        """As it is typed after /allow."""
        return f"{self.kind} {self.path}" if self.path else self.kind

    def wish(self) -> str:
        """What code wanted, to follow "to" in a sentence."""
        return {"net": "use the network", "read": f"read {self.path}", "write": f"write in {self.path}"}[self.kind]


@dataclass
class SandboxPolicy:
    """The user's choices. Only the user changes them, and they last no longer than the process."""

    enabled: bool = True
    read_only: bool = False
    grants: list[Grant] = field(default_factory=list)

    @property
    def network(self) -> bool:
        return not self.enabled or Grant("net") in self.grants

    def paths(self, *kinds: str) -> list[Path]:
        return [grant.path for grant in self.grants if grant.path and grant.kind in kinds]


def lies_within(path: Path, roots: Iterable[Path]) -> bool:
    """By comparing text, which is many times faster than Path.is_relative_to."""
    return (os.path.normcase(path) + os.sep).startswith(tuple(os.path.normcase(root) + os.sep for root in roots))


def resolve_fully(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def credential_stores() -> list[Path]:
    user = resolve_fully("~")
    present = set(os.listdir(user)) if os.access(user, os.R_OK) and user.is_dir() else set()
    names = [name.replace("+", " ") for name in CREDENTIAL_STORES.split()]
    stores = [resolve_fully(user / name) if name.partition("/")[0] in present else user / name for name in names]
    return stores + [resolve_fully(name) for name in SYSTEM_SECRETS]


def is_private_workspace(path: Path, home: Home) -> bool:
    return path.is_relative_to(home.sessions) and path.relative_to(home.sessions).parts[1:2] == ("workspace",)


def is_home_data(path: Path, home: Home) -> bool:
    return lies_within(path, (home.root / name for name in HOME_DATA_FOLDERS))


def refuse_wide_folder(path: Path, home: Home, role: str, remedy: str) -> None:
    """The sandbox opens a folder whole, so one that holds something closed cannot be opened."""
    if home.root.is_relative_to(path):
        cause = f"{role} {path} holds agentic-chat's Home ({home.root}), which code must not touch."
        raise UsageError(cause, f"{remedy}, move Home with AGENTIC_CHAT_HOME, or start with --no-sandbox.")
    inside = os.path.join(path, "")
    for store in credential_stores():
        if str(store).startswith(inside) and os.path.exists(store):
            cause = f"{role} {path} holds {store}, which code must not read."
            raise UsageError(cause, f"{remedy}, or start with --no-sandbox.")


def check_workspace(workspace: Path, home: Home) -> None:
    if is_private_workspace(workspace, home):
        return
    if is_home_data(workspace, home):
        raise UsageError(f"The workspace {workspace} is part of agentic-chat's Home.", "Choose another folder.")
    refuse_wide_folder(workspace, home, "The workspace", "Choose a folder inside it")


def checked_grant(grant: Grant, workspace: Path, home: Home) -> Grant:
    """The grant with its path resolved, or an error that says why it cannot be given."""
    if grant.kind == "net":
        return Grant("net")
    if grant.path is None or "\0" in str(grant.path):
        raise UsageError(f"A {grant.kind} grant needs a path.", f"Use /allow {grant.kind} PATH.")
    path = resolve_fully(workspace / os.path.expanduser(grant.path))
    if not os.path.exists(path):
        raise UsageError(f"{path} does not exist.", "Create it first, or name the folder that will hold it.")
    if not path.is_relative_to(workspace):
        refuse_wide_folder(path, home, "The folder", "Name a file or folder inside it")
        if path.is_relative_to(home.root):
            raise UsageError(f"{path} is in agentic-chat's Home, which code must not touch.", "Use a copy elsewhere.")
    return Grant(grant.kind, path)


def environment_without_secrets() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if re.fullmatch(PLAIN_VARIABLES, name)
        and not re.search(SECRET_VARIABLES, name)
        and not re.search(r"://[^/\s]*@", value)  # an address with a password in it
    }


def find_interpreter(chosen: str, workspace: Path) -> Path:
    """The `python` setting, else the workspace's environment, else the active one, else our own."""
    programs = ("Scripts/python.exe", "python.exe") if sys.platform == "win32" else ("bin/python", "bin/python3")
    if chosen:
        import shutil

        named = os.path.expanduser(chosen)
        for found in filter(None, map(shutil.which, (named, *(os.path.join(named, name) for name in programs)))):
            return Path(os.path.abspath(found))
        raise UsageError(f"There is no Python at {chosen}.", "Correct --python, or the `python` setting.")
    active = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    candidates = (root / name for root in (workspace / ".venv", workspace / "venv", *active) for name in programs)
    return next((path for path in candidates if os.access(path, os.X_OK)), Path(sys.executable))


def installations_in_home(python: Path, home: Home) -> list[Path]:
    """The parts of an interpreter that lie in Home, as a checkout's .venv does. Code must be able to read them."""
    roots = {resolve_fully(python.parent.parent), resolve_fully(python).parent.parent}
    inside = (root for root in roots if home.root in root.parents and not is_home_data(root, home))
    return [root for root in inside if (root / "pyvenv.cfg").is_file() or any(root.glob("lib/python3*/os.py"))]


# ======================================================================================================================
# execution/mcp_transport.py
# JSON-RPC to an MCP server, over a child's stdio or streamable HTTP.
# ======================================================================================================================


MCP_MESSAGE_BYTES = 16_000_000


class McpError(AgenticError):
    """A server failed, or refused a request."""


class McpSessionLost(McpError):
    """The server no longer knows us, and did not act on the request."""


class McpTransport:
    """Messages arrive on other threads, so that a wait can always be timed out or interrupted."""

    def __init__(self) -> None:
        import queue

        self.arrivals: queue.Queue[dict[str, Any] | McpError] = queue.Queue(1000)
        self.version = ""  # of the protocol, once agreed
        self.alive = True
        self._requests = 0

    def deliver(self, message: dict[str, Any]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def send(self, **message: Any) -> None:
        threading.Thread(target=self.deliver, args=({"jsonrpc": "2.0", **message},), daemon=True).start()

    def request(self, method: str, params: dict[str, Any], seconds: float) -> dict[str, Any]:
        import queue

        self._requests += 1
        number, deadline = self._requests, time.monotonic() + seconds
        self.send(id=number, method=method, params=params)
        try:
            while True:
                message = self.arrivals.get(timeout=max(deadline - time.monotonic(), 0))
                if isinstance(message, McpError):
                    raise message
                if message.get("id") == number:
                    break
        except (queue.Empty, KeyboardInterrupt) as error:
            self.send(method="notifications/cancelled", params={"requestId": number})
            if isinstance(error, KeyboardInterrupt):
                raise
            raise McpError(f"it did not answer in {seconds:g} s") from None
        if isinstance(result := message.get("result"), dict):
            return result
        problem = message.get("error")
        raise McpError(one_line(str(problem.get("message") if isinstance(problem, dict) else "a bad reply"), 300))

    def accept(self, text: bytes) -> bool:
        """Take one message from the server. True if it answers a request of ours."""
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            return False  # servers do print stray lines
        if not isinstance(message, dict) or "id" not in message:
            return False
        if "method" not in message:
            self.arrivals.put(message)
        elif message["method"] == "ping":
            self.send(id=message["id"], result={})
        else:
            self.send(id=message["id"], error={"code": -32601, "message": "not supported by this client"})
        return "method" not in message


class McpStdio(McpTransport):
    """A server that we start. It gets no secrets but those in its own `env`."""

    def __init__(self, command: list[str], variables: dict[str, str], folder: str) -> None:
        import shutil

        super().__init__()
        environment = {**environment_without_secrets(), **variables}
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        try:
            program = shutil.which(command[0], path=environment.get("PATH")) or command[0]  # finds npx.cmd too
            self.process = subprocess.Popen(
                [program, *command[1:]], env=environment, cwd=folder, start_new_session=True, **pipes
            )
        except (OSError, ValueError) as error:
            raise McpError(f"cannot start it: {error}") from None
        self._writing = threading.Lock()
        self._complaints: deque[bytes] = deque(maxlen=1)
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()
        threading.Thread(target=self._read, daemon=True).start()

    def deliver(self, message: dict[str, Any]) -> None:
        with self._writing, contextlib.suppress(OSError, ValueError):  # the reader reports a dead server
            assert self.process.stdin
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def _read_log(self) -> None:
        assert self.process.stderr
        with self.process.stderr as log:
            self._complaints.extend(line for line in iter(lambda: log.readline(2000), b"") if line.strip())

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as replies:
            while (line := replies.readline(MCP_MESSAGE_BYTES)).endswith(b"\n"):
                self.accept(line)
        self._log_reader.join(0.5)
        self.alive = False
        complaint = one_line(b"".join(self._complaints).decode(errors="replace"), 200)
        reason = "it sent more than 16 MB" if len(line) == MCP_MESSAGE_BYTES else "it exited"
        self.arrivals.put(McpError(reason + f": {complaint}" * bool(complaint)))

    def close(self) -> None:
        assert self.process.stdin
        if self._writing.acquire(timeout=0.2):  # else it has stopped reading
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                self.process.stdin.close()
                self.process.wait(1)
            self._writing.release()
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()


class McpHttp(McpTransport):
    """A server at an address. Each message is a POST, answered with JSON or with a stream of events."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        super().__init__()
        self.url, self.headers, self.session = url, headers, ""

    def _open(self, method: str, body: bytes | None, seconds: float) -> Any:
        import urllib.parse
        import urllib.request

        headers = {**self.headers, "Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        known = {"Mcp-Session-Id": self.session, "MCP-Protocol-Version": self.version}
        headers.update({name: value for name, value in known.items() if value})
        host = urllib.parse.urlsplit(self.url).hostname or ""
        # Built by hand to follow no redirect, which would take the headers to an address that nobody trusted.
        opener = urllib.request.OpenerDirector()
        if host not in ("localhost", "::1") and not host.startswith("127."):
            opener.add_handler(urllib.request.ProxyHandler())
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler())
        return opener.open(urllib.request.Request(self.url, body, headers, method=method), timeout=seconds)

    def deliver(self, message: dict[str, Any]) -> None:
        import http.client

        is_request = "id" in message and "method" in message
        try:
            with self._open("POST", json.dumps(message).encode(), 3600 if is_request else 10) as response:
                self._check(response)
                if is_request and not any(map(self.accept, http_messages(response))):
                    raise McpError("it ended its reply without an answer")
        except (McpError, OSError, ValueError, http.client.HTTPException) as error:
            if is_request and message["id"] == self._requests:  # else nobody waits for it any more
                self.arrivals.put(error if isinstance(error, McpError) else McpError(f"cannot reach it: {error}"))

    def _check(self, response: Any) -> None:
        if response.status == 404 and self.session:
            self.alive = False
            raise McpSessionLost("it has forgotten this session")
        if response.status >= 300:
            moved = f", to {response.headers['Location']}" if response.headers["Location"] else ""
            raise McpError(f"it answered HTTP {response.status} {response.reason}{moved}")
        self.session = self.session or response.headers.get("Mcp-Session-Id", "")

    def close(self) -> None:
        if self.session and self.alive:
            with contextlib.suppress(Exception):  # a courtesy
                self._open("DELETE", None, 1).close()


def http_messages(response: Any) -> Iterator[bytes]:
    if response.headers.get_content_type() != "text/event-stream":
        yield response.read(MCP_MESSAGE_BYTES)
        return
    data = b""
    for line in iter(lambda: response.readline(MCP_MESSAGE_BYTES), b""):
        if line.startswith(b"data:"):
            data += line[5:]
        elif not line.strip():
            yield data
            data = b""
        if len(data) > MCP_MESSAGE_BYTES - 6:
            raise McpError("it sent more than 16 MB")


# ======================================================================================================================
# execution/process.py
# The pipes to a worker process, which is not trusted: it may send anything, or nothing.
# ======================================================================================================================


WORKER_MESSAGE_BYTES = 32_000_000
LIVE_OUTPUT_CHARS = 200_000
# Programs arrive on stdin, as a command line is too short for them. Dropping "" from the path keeps a
# json.py in the workspace from being imported.
PROGRAM_LOADER = """import os, sys  # agentic-chat
sys.path[:] = [p for p in sys.path if os.path.realpath(p) != os.getcwd()]
text, size = b"", int(sys.argv[1])
while len(text) < size: text += os.read(0, size - len(text)) or sys.exit(1)
home = sys.modules["agentic_worker"] = type(sys)("agentic_worker")
exec(compile(text, "<agentic-chat>", "exec"), vars(home))"""


class WorkerGone(Exception):
    """The worker exited, or broke the protocol."""


class CapturedOutput:
    """Keeps the head and tail of any amount of output, and streams a bounded part of it."""

    def __init__(self, limit: int, show: Callable[[str], None] = lambda text: None) -> None:
        self.limit, self.show = limit, show
        self.head = self.tail = ""
        self.size = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, data: bytes) -> None:
        text = self._decoder.decode(data, final=not data).replace("\r\n", "\n")
        before, self.size = self.size, self.size + len(text)
        self.head += text[: self.limit - len(self.head)]
        self.tail = (self.tail + text)[-max(self.limit, 2000) :]
        if text and before <= LIVE_OUTPUT_CHARS:
            self.show(text + "\n[... the output goes on; its end will follow ...]\n" * (self.size > LIVE_OUTPUT_CHARS))

    def finish(self) -> str:
        self.add(b"")
        if self.size > LIVE_OUTPUT_CHARS:
            self.show(self.tail[-2000:])
        if self.size <= self.limit:
            return self.head
        half = max((self.limit - 50) // 2, 1)
        return f"{self.head[:half]}\n[... {self.size - 2 * half:,} characters cut ...]\n{self.tail[-half:]}"


class WorkerProcess:
    """A launcher and the worker under it. Requests go to stdin, replies come on stdout and code prints to stderr."""

    def __init__(self, python: Path, settings: dict[str, Any], environment: dict[str, str]) -> None:
        worker = f"{WORKER_SOURCE}\nserve({settings!a})".encode()
        # The launcher ends everything when this pipe closes, which it does however we die.
        watched, self._lifeline = os.pipe()
        plan = {**settings, "lifeline": watched, "command": [str(python), "-c", PROGRAM_LOADER, str(len(worker))]}
        launcher = f"{LAUNCHER_SOURCE}\nlaunch({plan!a})".encode()
        apart: dict[str, Any] = {"start_new_session": True, "pass_fds": [watched]}
        if sys.platform == "win32":
            apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        command = [os.path.realpath(sys.executable), "-I", "-S", "-c", PROGRAM_LOADER, str(len(launcher))]
        apart.update(dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE))
        try:
            self.process = subprocess.Popen(command, cwd=settings["workspace"], env=environment, **apart)
        except OSError:
            os.close(self._lifeline)
            raise
        finally:
            os.close(watched)
        self._pipes = [pipe for pipe in (self.process.stdin, self.process.stdout, self.process.stderr) if pipe]
        self._requests, self._replies, self._printed = (pipe.fileno() for pipe in self._pipes)
        self._sources = [self._printed, self._replies]
        self._outbox, self._inbox = bytearray(launcher + worker), bytearray()
        if sys.platform != "win32":
            os.set_blocking(self._requests, False)

    def send(self, message: dict[str, Any]) -> None:
        """Queue a message. receive() writes it, so that a worker that does not read cannot block us."""
        self._outbox += b"\n" + json.dumps(message).encode() + b"\n"

    def receive(self, deadline: float, output: CapturedOutput) -> dict[str, Any]:
        """The next message, passing on whatever is printed meanwhile. Raises TimeoutError or WorkerGone."""
        while True:
            if (seconds := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            if (end := self._inbox.find(b"\n")) >= 0:
                line = self._inbox[:end]
                del self._inbox[: end + 1]
                with contextlib.suppress(ValueError, RecursionError):
                    if line and isinstance(message := json.loads(line), dict):
                        return message
            elif self._replies not in self._sources or len(self._inbox) > WORKER_MESSAGE_BYTES:
                raise WorkerGone
            else:
                self._write_some()
                for source in self._readable(self._sources, min(seconds, 60)):
                    (self._inbox.extend if source == self._replies else output.add)(self._read(source))

    def drain(self, output: CapturedOutput) -> None:
        """Take what was printed before the last message. Bounded, as a child may print for ever."""
        for _ in range(16):
            if self._printed not in self._sources or not self._readable([self._printed], 0):
                return
            output.add(self._read(self._printed))

    def interrupt(self) -> None:
        if sys.platform == "win32":
            self.process.send_signal(signal.CTRL_BREAK_EVENT)
        else:
            self.process.send_signal(signal.SIGINT)

    def close(self) -> int:
        """End the worker and all that it started. Returns its exit status."""
        os.close(self._lifeline)
        self._pipes[0].close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(0.3 if sys.platform == "win32" else 10)
        self.process.kill()
        for pipe in self._pipes:
            pipe.close()
        return self.process.wait()

    def _read(self, source: int) -> bytes:
        data = os.read(source, 1 << 16)
        if not data:
            self._sources.remove(source)
        return data

    def _write_some(self) -> None:
        try:
            while self._outbox:
                del self._outbox[: os.write(self._requests, self._outbox[: 1 << 16])]
        except BlockingIOError:
            pass
        except OSError as error:
            raise WorkerGone from error

    def _readable(self, sources: list[int], seconds: float) -> list[int]:
        if sys.platform != "win32":
            return select.select(sources, [self._requests] * bool(self._outbox), [], seconds)[0]
        else:  # noqa: RET505 - mypy needs the branch. Windows cannot wait on pipes.
            import _winapi
            import msvcrt

            ready = []
            for source in sources:
                try:
                    ready += [source] * bool(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(source))[0])
                except OSError:  # closed, which a read will report
                    ready.append(source)
            time.sleep(0 if ready else min(seconds, 0.002))
            return ready


# ======================================================================================================================
# execution/sandbox.py
# The sandbox as our side sees it: the rules for a worker, what its probe found, and what code was refused.
# ======================================================================================================================


# What the launcher's probe tries: the promise when it is refused, and the warning when it is not.
SANDBOX_GUARDS = {
    "write": ("Writes outside the workspace are refused", "writes outside"),
    "read": ("Home and credential stores cannot be read", "reading Home and credentials"),
    "tcp": ("TCP is refused", "TCP"),
    "udp": ("UDP is refused", "UDP"),
    "unix": ("The host's Unix sockets are refused", "Unix sockets"),
    "signal": ("The program cannot be signalled", "signals"),
    "metadata": ("Modes, owners and times outside cannot be changed", "chmod outside"),
}
NETWORK_FAILURES = r"(?i)could not resolve|name resolution|nodename nor servname|failed to establish|couldn't connect"


class SandboxStatus(NamedTuple):
    """What really holds, as probed."""

    holds: bool
    summary: str
    details: list[str]


class SandboxRules:
    """A policy applied to one workspace."""

    def __init__(self, workspace: Path, home: Home, policy: SandboxPolicy, input_folder: Path | None) -> None:
        import zlib

        self.workspace, self.home, self.policy = workspace, home, policy
        project = f"{workspace.name[:40]}-{zlib.crc32(os.fsencode(workspace)):08x}"
        self._project_parts = ("cache", "code", PRIVATE_PROJECT if is_private_workspace(workspace, home) else project)
        self.project_folder = home.root.joinpath(*self._project_parts)  # its packages and caches
        self.input_folder = resolve_fully(input_folder or self.project_folder.with_name(f"{project}-input"))
        self.hidden = [home.root, *credential_stores()]

    def readable(self) -> list[Path]:
        """What may be read even though it lies in something hidden."""
        return [self.workspace, self.project_folder, self.input_folder, *self.policy.paths("read", "write")]

    def writable(self) -> list[Path]:
        return [self.project_folder, *[self.workspace] * (not self.policy.read_only), *self.policy.paths("write")]

    def can_read(self, path: str | Path) -> bool:
        real = resolve_fully(self.workspace / os.path.expanduser(path))
        return not self.policy.enabled or lies_within(real, self.readable()) or not lies_within(real, self.hidden)

    def settings(self, python: Path, config: Config) -> dict[str, Any]:
        """What the launcher and the worker are told. The folders are made here, as a rule needs one that exists."""
        self.home.folder(*self._project_parts)
        self.hidden = [self.home.root, *credential_stores()]  # links among them may have changed
        self.input_folder.mkdir(0o700, parents=True, exist_ok=True)
        return {
            "workspace": str(self.workspace),
            "project": str(self.project_folder),
            "program": os.getpid(),
            "confined": self.policy.enabled,
            "network": self.policy.network,
            "hidden": [str(path) for path in self.hidden],
            "readable": [str(path) for path in self.readable() + installations_in_home(python, self.home)],
            "writable": [str(path) for path in self.writable()],
            "memory": config.worker_memory_mb * 1_000_000,
            "file_size": config.worker_file_mb * 1_000_000,
        }

    def grants_for(self, refusals: list[str]) -> list[Grant]:
        """Turn the worker's claims, such as "write /a/b", into grants that are missing and can be given."""
        grants: list[Grant] = []
        for refusal in dict.fromkeys(refusals[:50]):
            with contextlib.suppress(UsageError, OSError, ValueError):
                grant = self._missing_grant(*refusal.partition(" ")[::2])
                grants += [checked_grant(grant, self.workspace, self.home)] if grant else []
        return list(dict.fromkeys(grants))[:5]

    def _missing_grant(self, kind: str, name: str) -> Grant | None:
        if kind == "net":
            return None if self.policy.network else Grant("net")
        path = resolve_fully(self.workspace / name)
        if kind == "read":
            return Grant("read", path) if os.access(path, os.R_OK) else None
        if kind != "write" or lies_within(path, self.writable()):
            return None
        existing = next(place for place in (path, *path.parents) if place.exists())
        return Grant("write", existing) if os.access(existing, os.W_OK) else None  # else the user cannot either

    def refusals_in(self, output: str) -> list[str]:
        """What child processes complained of, since the worker cannot see their calls."""
        found = ["net"] if re.search(NETWORK_FAILURES, output) else []
        lines = [line[:500] for line in output.splitlines() if re.search("Permission denied|not permitted", line)]
        for line in lines[:10]:
            names = re.findall(r"['\u2018]([^'\u2019]+)['\u2019]|(\S+): (?:Permission|Operation)", line)
            for name in ("".join(groups) for groups in names[-1:]):
                with contextlib.suppress(ValueError):
                    if self.can_read(name):
                        found.append(f"write {name}")
                    elif os.path.isfile(self.workspace / name):  # a search passes closed folders without wanting them
                        found.append(f"read {name}")
        return found

    def status(self, probe: dict[str, Any]) -> SandboxStatus:
        """Put the launcher's report into words."""
        if not self.policy.enabled:
            return SandboxStatus(False, "off: code can do whatever you can", ["Started with --no-sandbox."])
        blocked = probe["blocked"]
        if not {"write", "read"} <= set(blocked):
            fallback = "An audit hook catches Python's accidental writes outside, but not those of child processes."
            return SandboxStatus(False, f"none: {probe['means']}", [fallback])
        granted = ("tcp", "udp", "unix") if self.policy.network else ()
        gaps = [gap for name, (_, gap) in SANDBOX_GUARDS.items() if name not in (*blocked, *granted)]
        parts = ["read-only" if self.policy.read_only else "writes only in the workspace"]
        parts += ["network allowed"] if granted else ["no network"] * ({"tcp", "udp"} <= set(blocked))
        parts += [f"may {grant.wish()}" for grant in self.policy.grants if grant.path]
        parts += [f"NOT blocked: {', '.join(gaps)}"] * bool(gaps)
        details = [f"By {probe['means']}.", *(f"{SANDBOX_GUARDS[name][0]}." for name in blocked)]
        details += [f"NOT blocked on this system: {gap}." for gap in gaps]
        details += [f"Cap on {name}: {format_size(size)}." for name, size in probe["caps"].items()]
        return SandboxStatus(bool(granted) or "tcp" in blocked, ", ".join(parts), details)


# ======================================================================================================================
# execution/tool.py
# What a tool is, what a run of it gives back, and the registry of tools.
# ======================================================================================================================


@dataclass
class ToolResult:
    """The outcome of one run."""

    ok: bool
    output: str = ""  # for the model: head and tail within the limit, traceback included
    error: str = ""  # one line, such as "KeyError: 'x'"
    hint: str = ""  # one sentence drawn from the real state
    seconds: float = 0.0
    timed_out: bool = False
    interrupted: bool = False
    restarted: bool = False  # the worker died, and its variables with it
    written: frozenset[str] = frozenset()  # workspace paths that it is known to have written, moved or removed
    spawned: bool = False  # it started processes, whose writes are not in `written`
    refused: list[Grant] = field(default_factory=list)  # grants that would have let it through
    irreversible: bool = False  # it may have had effects that a rollback cannot take back
    variables: dict[str, str] = field(default_factory=dict)  # name -> short description


class Tool(Protocol):
    """Something that the model can run."""

    name: str
    description: str

    def run(self, code: str, limit: int) -> ToolResult:
        """Run it, and keep at most `limit` characters of its output."""


class ToolRegistry:
    """The tools by name, in any letter case."""

    def __init__(self, *tools: Tool) -> None:
        self._tools = {tool.name.lower(): tool for tool in tools}

    def register(self, tool: Tool) -> None:
        self._tools[tool.name.lower()] = tool

    def get(self, name: str) -> Tool:
        if name.lower() not in self._tools:
            raise UsageError(f"There is no tool {name!r}.", f"Use {', '.join(self._tools)}.")
        return self._tools[name.lower()]

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())


# ======================================================================================================================
# execution/python_exec.py
# python_exec, the only tool: runs code in a confined worker that keeps its variables.
# ======================================================================================================================


WORKER_PATIENCE_SECONDS = 60  # for a start, and for requests that run none of the model's code
INTERRUPTS, INTERRUPT_GRACE_SECONDS = 3, 0.4  # code may swallow one, in a bare `except` or in os.system


class PythonExec:
    """Constructing it starts nothing. The worker starts on first use, and again after it died."""

    name = "python_exec"
    description = "Runs Python in the workspace. Variables are kept between runs."

    def __init__(
        self,
        workspace: Path,
        home: Home,
        config: Config,
        bus: EventBus,
        policy: SandboxPolicy,
        input_folder: Path | None = None,
    ) -> None:
        self.workspace, self.home, self.config, self.bus = resolve_fully(workspace), home, config, bus
        if policy.enabled:
            check_workspace(self.workspace, home)
        elif policy.read_only:
            raise UsageError("--read-only needs the sandbox.", "Leave out --no-sandbox.")
        policy.grants[:] = [checked_grant(grant, self.workspace, home) for grant in policy.grants if policy.enabled]
        self.policy = policy
        self.rules = SandboxRules(self.workspace, home, policy, input_folder)
        self.functions = OutsideFunctions()
        self.last_result = ToolResult(True)  # also set when run() ends in KeyboardInterrupt
        self.end_stamp: Path | None = None  # touched once code can write no more, even if we were killed first
        self._worker: WorkerProcess | None = None
        self._probe: dict[str, Any] = {}
        self._lock = threading.RLock()
        self._requests = 0
        self._announced = False  # whether the worker knows all of self.functions
        self._marked: list[str] = []
        self._note = ""  # about a restart, for the model's next observation

    def start(self) -> None:
        """Warm up in the background. A failure is met again, and reported, on first use."""

        def warm_up() -> None:
            with self._lock, contextlib.suppress(AgenticError):
                started.set()
                self._running_worker()

        started = threading.Event()
        threading.Thread(target=warm_up, daemon=True).start()
        started.wait()  # so that a close() right after this cannot come first

    def close(self) -> None:
        with self._lock:
            self._stop_worker()

    def run(self, code: str, limit: int) -> ToolResult:
        """Run code, streaming `output` events. Ctrl-C stops the code and is then raised again."""
        with self._lock:
            self.last_result = result = ToolResult(False)
            worker, began = self._running_worker(), time.monotonic()
            output = CapturedOutput(limit, lambda text: self.bus.emit("output", text=text))
            output.add(self._note.encode())
            functions = {} if self._announced else {name: added.line() for name, added in self.functions.items()}
            self._note, self._announced = "", True
            refusals: list[str] = []
            self._send(worker, "run", code=code, functions=functions)
            reply: dict[str, Any] | None = None
            try:
                reply = self._follow(worker, began + self.config.python_exec_timeout, output, result, refusals)
            except TimeoutError:
                result.timed_out = True
                reply = self._interrupt(worker, output, result, refusals)
            except BaseException:
                result.interrupted = True
                reply = self._interrupt(worker, output, result, refusals)
                raise
            finally:
                result.seconds = time.monotonic() - began
                self._conclude(worker, reply, output, result, refusals)
            return result

    def missing_modules(self, names: Iterable[str]) -> list[str]:
        return strings_in(self._ask("missing", names=list(names)).get("names"))

    def defined_names(self) -> set[str]:
        """The worker's globals, with the names that it supplies on demand."""
        return set(strings_in(self._ask("names").get("names"))) | set(self.functions)

    def mark(self) -> None:
        """Note the variables as they are, for rewind()."""
        self._marked = strings_in(self._ask("mark").get("names"))

    def rewind(self) -> list[str]:
        """Put the variables back to the mark. Returns the names of those that could not be."""
        lost = self._ask("rewind").get("lost")
        return self._marked if lost is None else strings_in(lost)

    def save_state(self, path: Path) -> None:
        """Write plain data, imports and function definitions as JSON. With no worker there is nothing newer."""
        if self._worker and (state := self._ask("save").get("state")):
            write_atomic(path, json.dumps(state))

    def restore_state(self, path: Path) -> tuple[list[str], list[str]]:
        """Returns the names that came back, and those that did not."""
        try:
            state = json.loads(path.read_bytes())
        except FileNotFoundError:
            return [], []
        except (OSError, ValueError, RecursionError):
            self.bus.warn(f"The variables saved in {path} are unreadable, so none came back.")
            return [], []
        reply = self._ask("restore", state=state)
        return strings_in(reply.get("returned")), strings_in(reply.get("lost"))

    def restart(self) -> list[str]:
        """Apply the present policy and settings, carrying over what can be. Returns the names that were lost."""
        with self._lock:
            state = self._ask("save").get("state") if self._worker else None
            self._stop_worker()
            if not state:
                return []
            lost = strings_in(self._ask("restore", state=state).get("lost"))
            self.mark()
            self._note += f"[Python restarted. No longer defined: {one_line(', '.join(lost), 200)}]\n" * bool(lost)
            return lost

    def grant(self, grant: Grant) -> list[str]:
        """Widen the sandbox, which takes a new worker. Returns the names of variables that were lost."""
        if not self.policy.enabled or (grant := checked_grant(grant, self.workspace, self.home)) in self.policy.grants:
            return []
        self.policy.grants.append(grant)
        return self.restart()

    def can_read(self, path: str | Path) -> bool:
        return self.rules.can_read(path)

    def input_folder(self) -> Path:
        """Where large or piped input is saved. Code can read it, but not change it."""
        with storing(self.rules.input_folder):
            self.rules.input_folder.mkdir(0o700, parents=True, exist_ok=True)
        return self.rules.input_folder

    def interpreter(self) -> Path:
        return find_interpreter(self.config.python, self.workspace)

    def sandbox(self) -> SandboxStatus:
        if self.policy.enabled:
            self._running_worker()
        return self.rules.status(self._probe)

    def describe_file(self, path: str | Path, max_chars: int = 600) -> str:
        """A file's size, shape and head. The worker reads it, so the sandbox's rules and caps apply."""
        reply = self._ask("describe", path=str(path), most=max_chars) if self.can_read(path) else {}
        return str(reply.get("text", ""))[: max_chars + 200]

    def outline_file(self, path: str, task: str) -> dict[str, Any]:
        """How code can load a data file, its columns, and the values in it that the task speaks of."""
        reply = self._ask("outline", path=path, task=task[:2000]) if self.can_read(path) else {}
        return reply if "load" in reply else {}

    def helpers(self) -> list[str]:
        """A line about each of the worker's own helper functions."""
        return strings_in(self._ask("helpers").get("lines"))

    def add_function(self, name: str, function: Callable[..., Any], signature: str = "", doc: str = "") -> None:
        """Let code call a function that runs in this process, outside the sandbox. Values travel as JSON."""
        self.functions.add(name, function, signature, doc)
        self._announced = False

    def relevant_functions(self, query: str, most: int = 3) -> list[str]:
        return self.functions.relevant(query, most)

    def _running_worker(self) -> WorkerProcess:
        with self._lock:
            if self._worker and self._worker.process.poll() is not None:
                self._lose_worker()
            if not self._worker:
                self._worker, self._announced = self._launch(), False
            return self._worker

    def _launch(self) -> WorkerProcess:
        python = self.interpreter()
        environment = environment_without_secrets() if self.policy.enabled else dict(os.environ)
        try:
            settings = {**self.rules.settings(python, self.config), "end_stamp": str(self.end_stamp or "")}
            worker = WorkerProcess(python, settings, environment)
        except OSError as error:
            raise AgenticError(f"Cannot run code in {self.workspace}: {error}.", "Choose another /workspace.") from None
        output, deadline = CapturedOutput(2000), time.monotonic() + WORKER_PATIENCE_SECONDS
        try:
            # Only the launcher writes before the first report, so that one can be believed.
            while "blocked" not in (probe := worker.receive(deadline, output)):
                pass
            while "ready" not in worker.receive(deadline, output):
                pass
        except (WorkerGone, TimeoutError):
            worker.drain(output)
            worker.close()
            reason = one_line(output.finish().strip().rpartition("\n")[2], 200) or "it said nothing"
            raise AgenticError(f"{python} did not start: {reason}.", "Name a Python 3.8+ with --python.") from None
        except BaseException:
            worker.close()
            raise
        self._probe = probe
        return worker

    def _stop_worker(self) -> int:
        worker, self._worker = self._worker, None
        return worker.close() if worker else 0

    def _lose_worker(self) -> None:
        self._stop_worker()
        self._note = "[Python restarted. All earlier variables are gone.]\n"

    def _send(self, worker: WorkerProcess, action: str, **fields: Any) -> None:
        self._requests += 1
        worker.send({"action": action, "id": self._requests, "fields": fields})

    def _ask(self, action: str, **fields: Any) -> dict[str, Any]:
        """A request that runs none of the model's code. The reply is empty if the worker failed."""
        with self._lock:
            worker = self._running_worker()
            self._send(worker, action, **fields)
            deadline, output = time.monotonic() + WORKER_PATIENCE_SECONDS, CapturedOutput(1000)
            try:
                while (reply := worker.receive(deadline, output)).get("id") != self._requests:
                    pass
            except (WorkerGone, TimeoutError):
                self._lose_worker()
                return {}
            self._note = (self._note + output.finish())[-2000:]  # printed by something left running
            return reply

    def _follow(
        self, worker: WorkerProcess, deadline: float, output: CapturedOutput, result: ToolResult, refusals: list[str]
    ) -> dict[str, Any] | None:
        """Serve a run until its reply. None means that the worker died."""
        with contextlib.suppress(WorkerGone):
            while (message := worker.receive(deadline, output)).get("id") != self._requests:
                if "call" in message and not (result.interrupted or result.timed_out):
                    result.irreversible = True
                    worker.send(self.functions.answer(message))
                elif len(refusals) < 50:
                    refusals += [claim for claim in strings_in(message.get("refused")) if claim not in refusals]
            return message
        return None

    def _interrupt(
        self, worker: WorkerProcess, output: CapturedOutput, result: ToolResult, refusals: list[str]
    ) -> dict[str, Any] | None:
        """Ask the code to stop, so that variables survive. None means that it must be killed."""
        for _ in range(INTERRUPTS):
            with contextlib.suppress(TimeoutError):
                worker.interrupt()
                if reply := self._follow(worker, time.monotonic() + INTERRUPT_GRACE_SECONDS, output, result, refusals):
                    worker.drain(output)
                    self._ask("end_children")
                return reply if self._worker else None
        return None

    def _conclude(
        self,
        worker: WorkerProcess,
        reply: dict[str, Any] | None,
        output: CapturedOutput,
        result: ToolResult,
        refusals: list[str],
    ) -> None:
        try:
            if self._worker:
                worker.drain(output)
        finally:
            status = self._stop_worker() if reply is None else 0
        read_run_reply(reply or {"error": describe_worker_exit(status), "spawned": True}, result)
        if result.timed_out:
            result.error = f"TimeoutError: the code was stopped after {self.config.python_exec_timeout:g} seconds"
            result.hint = "Make the code finish sooner, with no endless loop and no waiting."
        elif result.interrupted:
            result.error = "KeyboardInterrupt: the user stopped the code"
        result.ok, result.restarted = not result.error, reply is None
        if result.timed_out or result.restarted:
            output.add(f"\n{result.error}\n".encode())
            output.add(b"[Python restarted. All earlier variables are gone.]\n" * result.restarted)
        result.output = output.finish()
        unconfined = "write" not in self._probe["blocked"] or self.policy.network or self.policy.paths("write")
        result.irreversible |= result.spawned and bool(unconfined)
        if self.policy.enabled:
            refusals += strings_in((reply or {}).get("refused"))
            refusals += self.rules.refusals_in(result.output) if result.spawned else []
            result.refused = self.rules.grants_for(refusals)
            if result.refused and not result.ok:
                result.hint = f"The sandbox does not let code {result.refused[0].wish()} unless the user allows it."


def strings_in(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def read_run_reply(reply: dict[str, Any], result: ToolResult) -> None:
    """Copy the worker's account of a run, whatever shape it came in."""
    result.error, result.hint = (one_line(str(reply.get(key) or "")[:2000], 400) for key in ("error", "hint"))
    result.spawned = bool(reply.get("spawned"))
    result.irreversible |= bool(reply.get("outside"))
    paths = strings_in(reply.get("written"))
    result.written = frozenset(path for path in paths if not {"", ".."} & set(path.split("/")) and "\0" not in path)
    if isinstance(variables := reply.get("variables"), dict):
        result.variables = {name[:80]: one_line(str(text)[:400]) for name, text in list(variables.items())[-50:]}


def describe_worker_exit(status: int) -> str:
    how = f"was ended by signal {status - 128}" if 128 < status < 160 else f"exited with status {status}"
    return f"Crash: the Python process {how}"


# ======================================================================================================================
# execution/mcp.py
# The tools of MCP servers, as Python functions inside python_exec. Each server needs the user's trust.
# ======================================================================================================================


MCP_PROTOCOL_VERSION = "2025-06-18"
MCP_START_SECONDS = 60
MCP_PYTHON_TYPES = {
    "string": "str", "integer": "int", "number": "float", "boolean": "bool", "array": "list", "object": "dict",
}  # fmt: skip


class McpServer:
    """One entry of `mcpServers`. It reconnects to a server that has gone, but repeats no call that may have run."""

    def __init__(self, definition: Any, home: Home, config: Config) -> None:
        check_mcp_definition(definition)
        self.definition, self.home, self.config = definition, home, config
        self.transport: McpTransport | None = None

    def connected(self) -> McpTransport:
        if self.transport and self.transport.alive:
            return self.transport
        self.close()
        wanted = expand_mcp_variables(self.definition)
        if "command" in wanted:
            # Never in the workspace, where code could leave a module for the server to import.
            folder = wanted.get("cwd") or str(self.home.folder("cache", "mcp"))
            self.transport = McpStdio([wanted["command"], *wanted.get("args", [])], wanted.get("env", {}), folder)
        else:
            self.transport = McpHttp(wanted["url"], wanted.get("headers", {}))
        client = {"name": "agentic-chat", "version": VERSION}
        greeting = {"protocolVersion": MCP_PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client}
        try:
            agreed = self.transport.request("initialize", greeting, MCP_START_SECONDS)
            self.transport.version = str(agreed.get("protocolVersion", MCP_PROTOCOL_VERSION))
            self.transport.deliver({"jsonrpc": "2.0", "method": "notifications/initialized"})
        except BaseException:
            self.close()
            raise
        return self.transport

    def tools(self) -> list[dict[str, Any]]:
        tools: list[Any] = []
        params: dict[str, Any] = {}
        for _ in range(100):
            page = self.connected().request("tools/list", params, MCP_START_SECONDS)
            tools += page["tools"] if isinstance(page.get("tools"), list) else []
            if not (params := {"cursor": page.get("nextCursor")})["cursor"]:
                break
        return [tool for tool in tools if isinstance(tool, dict) and isinstance(tool.get("name"), str)]

    def call(self, tool: dict[str, Any], /, *args: Any, **kwargs: Any) -> Any:
        names = list(mcp_parameters(tool))
        if len(args) > len(names):
            raise TypeError(f"it takes {mcp_signature(tool)}")
        spelled = {python_name_for(name): name for name in names}
        arguments = dict(zip(names, args, strict=False)) | {spelled.get(key, key): kwargs[key] for key in kwargs}
        optional = {name for name, (_, required) in mcp_parameters(tool).items() if not required}
        arguments = {name: value for name, value in arguments.items() if value is not None or name not in optional}
        request = ("tools/call", {"name": tool["name"], "arguments": arguments}, self.config.python_exec_timeout)
        try:
            return mcp_value(self.connected().request(*request))
        except McpSessionLost:
            return mcp_value(self.connected().request(*request))

    def close(self) -> None:
        transport, self.transport = self.transport, None
        if transport:
            transport.close()


def check_mcp_definition(definition: Any) -> None:
    shapes = {"command": str, "url": str, "cwd": str, "args": list, "env": dict, "headers": dict}
    if not isinstance(definition, dict) or ("command" in definition) == ("url" in definition):
        raise McpError('it needs either a "command" or a "url"')
    for key, kind in shapes.items():
        value = definition.get(key, kind())
        if not isinstance(value, kind):
            raise McpError(f'its "{key}" must have the form {json.dumps(kind())}')
    if definition.get("type") == "sse" or not re.match(r"https?://|\$\{", definition.get("url", "http://")):
        raise McpError("only stdio and streamable HTTP are supported")


def expand_mcp_variables(value: Any) -> Any:
    """Fill in ${NAME} and ${NAME:-default}, so that keys need not stand in config.json."""
    if isinstance(value, dict):
        return {key: expand_mcp_variables(item) for key, item in value.items()}
    if isinstance(value, list):
        return [expand_mcp_variables(item) for item in value]

    def fill(found: re.Match[str]) -> str:
        if (text := os.environ.get(found[1], found[2])) is None:
            raise McpError(f"the variable {found[1]} is not set")
        return str(text)

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", fill, str(value))


def python_name_for(name: str) -> str:
    plain = re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)
    return plain + "_" * keyword.iskeyword(plain)


def mcp_parameters(tool: dict[str, Any]) -> dict[str, tuple[str, bool]]:
    """Each parameter's Python type and whether it is required, those that are coming first."""
    try:
        schema = tool["inputSchema"]
        found = {
            name: (MCP_PYTHON_TYPES.get(str(rules.get("type")), "") if isinstance(rules, dict) else "")
            for name, rules in schema["properties"].items()
        }
        required = {name: name in (schema.get("required") or ()) for name in found}
    except (KeyError, TypeError, AttributeError):
        return {}
    return {name: (found[name], required[name]) for name in sorted(found, key=lambda name: not required[name])}


def mcp_signature(tool: dict[str, Any]) -> str:
    parts = [
        python_name_for(name) + f": {kind}" * bool(kind) + " = None" * (not required)
        for name, (kind, required) in mcp_parameters(tool).items()
    ]
    return f"({', '.join(parts)})"


def mcp_value(result: dict[str, Any]) -> Any:
    """What code expects: the structured value if there is one, else the text, parsed if it is a JSON object or list."""
    parts = [part["text"] if part.get("type") == "text" else part for part in result.get("content") or []]
    if result.get("isError"):
        raise McpError(one_line(" ".join(map(str, parts)), 500))
    if (structured := result.get("structuredContent")) is not None:
        return structured["result"] if isinstance(structured, dict) and list(structured) == ["result"] else structured
    if not all(isinstance(part, str) for part in parts):
        return parts
    text = "\n".join(parts)
    with contextlib.suppress(ValueError):
        return json.loads(text) if text.startswith(("{", "[")) else text
    return text


def is_mcp_server_trusted(name: str, definition: dict[str, Any], home: Home, asker: Asker) -> bool:
    """Ask once for each exact definition. The record is a digest, as a definition may hold a key."""
    import hashlib

    record = home.folder("cache") / "trusted-mcp-servers.txt"
    entry = hashlib.sha256(json.dumps([name, definition], sort_keys=True).encode()).hexdigest()
    if entry in read_text(record):
        return True
    what = definition.get("url") or " ".join(map(str, (definition["command"], *definition.get("args", []))))
    question = f"Trust the MCP server {name} ({what})? Code can call it, and it acts outside the sandbox and /undo."
    if not asker.confirm(make_visible(question)):
        return False
    write_atomic(record, f"{read_text(record)}{entry} {json.dumps(name)}\n")
    return True


def add_mcp_functions(server_name: str, server: McpServer, tool: PythonExec) -> None:
    taken = tool.defined_names() | set(dir(builtins))
    for offered in server.tools():
        name = python_name_for(offered["name"])
        while name in taken:
            name = python_name_for(f"{server_name}_{name}")
        taken.add(name)
        doc = str(offered.get("description") or f"A tool of {server_name}.")
        tool.add_function(name, functools.partial(server.call, offered), mcp_signature(offered), doc)


def connect_mcp_servers(
    config: Config, home: Home, bus: EventBus, asker: Asker, tool: PythonExec
) -> contextlib.ExitStack:
    """Add the tools of each trusted server. One that fails is reported and left out. Close the result at the end."""
    with contextlib.ExitStack() as servers:
        for name, definition in config.mcp_servers.items():
            if isinstance(definition, dict) and definition.get("disabled"):
                continue
            try:
                server = servers.enter_context(contextlib.closing(McpServer(definition, home, config)))
                if is_mcp_server_trusted(name, definition, home, asker):
                    bus.emit("waiting", label=f"starting {name}")
                    add_mcp_functions(name, server, tool)
                else:
                    bus.warn(f"The MCP server {name} is not trusted, so it is left out. The chat asks at its start.")
            except McpError as error:
                bus.warn(f"The MCP server {name} is left out: {error}. Check its entry in {home.config_file}.")
        return servers.pop_all()


# ======================================================================================================================
# session/journal.py
# The session's journal: one JSON object a line, synced before the step that it records takes effect.
# ======================================================================================================================


Record = dict[str, Any]
JOURNAL_BLOCK_BYTES = 1 << 16


def encode_record(record: Record) -> bytes:
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace") + b"\n"


def decode_record(line: bytes) -> Record | None:
    """None for a line that a crash tore."""
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) and "type" in record else None


class Journal:
    """Each record has a `type`. Readers pass over types that they do not know."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writing = threading.Lock()

    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def append(self, *records: Record, sync: bool = True) -> None:
        data = b"".join(map(encode_record, records))
        with self._writing, storing(self.path), open(self.path, "a+b", opener=open_private) as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # a torn line must not swallow the next one
                    data = b"\n" + data
            file.write(data)
            file.flush()
            if sync:
                os.fsync(file.fileno())

    def read(self, *types: str, start: int = 0) -> Iterator[Record]:
        """Records of these types (all, if none is named), oldest first, from byte `start`."""
        if self.path.exists():
            with open(self.path, "rb") as file:
                file.seek(start)
                yield from self._decode(file, types)

    def backwards(self, *types: str) -> Iterator[Record]:
        """Newest first, reading no more of the file than the caller takes."""
        return self._decode(self._lines_backwards(), types)

    def rewrite(self, change: Callable[[Record], Record | None]) -> None:
        """Replace each record with what `change` returns; None drops it. For erasing, and nothing else."""
        with self._writing:
            kept = filter(None, map(change, self.read()))
            write_atomic(self.path, b"".join(map(encode_record, kept)), sync=True)

    @staticmethod
    def _decode(lines: Iterator[bytes], types: tuple[str, ...]) -> Iterator[Record]:
        marks = [f'"{name}"'.encode() for name in types]  # spares parsing most lines of other types
        for line in lines:
            if not marks or any(mark in line for mark in marks):
                record = decode_record(line)
                if record and (not types or record["type"] in types):
                    yield record

    def _lines_backwards(self) -> Iterator[bytes]:
        end, rest = self.size(), b""
        while end:
            start = max(end - max(JOURNAL_BLOCK_BYTES, len(rest)), 0)
            with open(self.path, "rb") as file:
                file.seek(start)
                rest, *lines = (file.read(end - start) + rest).split(b"\n")
            yield from reversed(lines)
            end = start
        yield rest


# ======================================================================================================================
# session/turn.py
# One exchange, as the journal keeps it.
# ======================================================================================================================


TurnStatus = Literal["done", "failed", "paused"]


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


class CodeRun(NamedTuple):
    code: str
    output: str
    error: str = ""  # the exception's line; empty when the run succeeded
    kept: bool = True  # False once it was rolled back


@dataclass
class Turn:
    query: str  # the user's own words, without attachments
    answer: str = ""
    status: TurnStatus = "done"
    number: int = 0
    time: str = field(default_factory=timestamp)
    route: str = ""  # the query's type
    model: str = ""
    checked: bool = False  # code ran, and passed the Reviewer's checks
    problems: list[str] = field(default_factory=list)  # what the checks found on the way
    runs: list[CodeRun] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)  # as sent and received, less memory's preamble
    memory: Record = field(default_factory=dict)  # memory's own notes, such as what it recalled, by reference

    def to_record(self) -> Record:
        # Pictures are too large for the journal: they last for one turn.
        return {"type": "turn", **vars(self), "messages": [message[:2] for message in self.messages]}

    @classmethod
    def from_record(cls, record: Record) -> "Turn":
        turn = cls(**{key: value for key, value in record.items() if key in cls.__dataclass_fields__})
        turn.runs = [CodeRun(*run) for run in record.get("runs", ())]
        turn.messages = [Message(*message) for message in record.get("messages", ())]
        return turn


# ======================================================================================================================
# session/task.py
# A task: its steps, and how far the current one got. All of it is journalled, so it can go on in another process.
# ======================================================================================================================


StepStatus = Literal["pending", "in_progress", "completed", "blocked"]
JOURNALLED_OUTPUT_CHARS = 2000


class TaskPaused(Exception):
    """The task cannot go on now, but can later. The message says why."""


@dataclass
class Step:
    id: int
    text: str
    status: StepStatus = "pending"
    needs: list[int] = field(default_factory=list)
    done_when: str = ""
    result: str = ""  # what it found, or why it is blocked
    stands_for: str = ""  # the failed step whose demands this one has to meet


class StepRun(NamedTuple):
    """A run of code, between two checkpoints."""

    code: str
    before: str
    after: str = ""
    output: str = ""
    error: str = ""
    written: tuple[str, ...] = ()  # paths that the worker is known to have written
    spawned: bool = False
    irreversible: bool = False
    started_ns: int = 0
    ended_ns: int = 0  # only for a run that the program did not live to see end
    cut_off: bool = False

    @property
    def printed(self) -> str:
        """The output, less the notes that the worker's helpers add to it."""
        return re.sub(r"(?m)^Note on .*\n?", "", self.output).strip()


@dataclass
class Task:
    goal: str
    id: str = field(default_factory=lambda: "t" + os.urandom(2).hex())
    status: Literal["in_progress", "paused", "done", "failed", "dropped"] = "in_progress"
    reason: str = ""  # why it paused or failed
    kind: str = "code"  # the query's type
    complexity: int = 1
    needs_code: bool = True  # an answer without a run cannot be right
    blocks: BlockRule = "any"
    attached: str = ""
    follows: str = ""  # the earlier request that this one varies, as "now only for March" does
    steps: list[Step] = field(default_factory=list)
    to_plan: bool = False  # the Planner has it, and has not finished
    planned: bool = False  # False when the goal is its own one step
    edited: bool = False  # the user has changed the plan
    created: str = field(default_factory=timestamp)
    updated: str = field(default_factory=timestamp)
    runs: list[StepRun] = field(default_factory=list)  # of the current attempt at the current step
    pending: str = ""  # code that waits for approval
    running: StepRun | None = None  # code that began and was not seen to end
    undoing: bool = False  # `runs` are being rolled back
    checkpoint: str = ""  # the workspace as the task last saw it
    variables: dict[str, str] = field(default_factory=dict)

    def step_with(self, *statuses: StepStatus) -> Step | None:
        return next((step for step in self.steps if step.status in statuses), None)

    def next_step(self) -> Step | None:
        """The first unfinished step that waits for no other."""
        unfinished = {step.id for step in self.steps if step.status != "completed"}
        open_steps = (step for step in self.steps if step.status in ("pending", "in_progress"))
        return next((step for step in open_steps if not unfinished.intersection(step.needs)), None)

    def next_id(self) -> int:
        return 1 + max((step.id for step in self.steps), default=0)

    def progress(self) -> str:
        return f"{sum(step.status == 'completed' for step in self.steps)} of {len(self.steps)} steps done"

    def to_record(self) -> Record:
        runs = [run._replace(output=run.output[-JOURNALLED_OUTPUT_CHARS:]) for run in self.runs]
        return {**vars(self), "steps": [dict(vars(step)) for step in self.steps], "runs": runs}

    @classmethod
    def from_record(cls, record: Record) -> "Task":
        task = cls(**{key: value for key, value in record.items() if key in cls.__dataclass_fields__})
        task.steps = [Step(**step) for step in record["steps"]]
        task.runs = [StepRun(*run) for run in record["runs"]]
        task.running = StepRun(*record["running"]) if record["running"] else None
        return task


# ======================================================================================================================
# session/plan_file.py
# PLAN.md: a checklist for each task. What the user makes of it in an editor is the plan.
# ======================================================================================================================
# Each step's comment repeats the status that we wrote, and the heading lists the steps that we wrote. So a
# file that a crash left behind the journal differs from itself in nothing, and changes nothing.


STATUS_BOXES: dict[StepStatus, str] = {"pending": " ", "in_progress": "~", "completed": "x", "blocked": "!"}
BOX_STATUSES: dict[str, StepStatus] = {box: status for status, box in STATUS_BOXES.items()}
PLAN_TITLE = "# Plan"
PLAN_LEGEND = "<!-- [ ] pending, [~] in progress, [x] completed, [!] blocked. Tick, reword, reorder, add or delete. -->"


class PlanItem(NamedTuple):
    text: str
    status: StepStatus
    id: int | None
    written_status: str


@dataclass
class PlanSection:
    written_ids: set[int] | None = None
    items: list[PlanItem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def plain_line(text: str, limit: int = 2000) -> str:
    """Text on one line, in which nothing opens or closes a comment."""
    return one_line(text, limit).replace("<!--", "&lt;!--").replace("-->", "--&gt;")


def checklist_line(step: Step) -> str:
    return f"- [{STATUS_BOXES[step.status]}] {plain_line(step.text)}"


def render_plans(tasks: list[Task], sections: dict[str, PlanSection]) -> str:
    lines = [PLAN_TITLE, ""]
    for task in tasks:
        ids = ",".join(str(step.id) for step in task.steps)
        lines += [f"## {task.id}: {plain_line(task.goal, 200)} <!-- steps {ids} -->", ""]
        lines += [f"{checklist_line(step)} <!-- step {step.id} {step.status} -->" for step in task.steps]
        lines.append("")
    notes = [note for section in sections.values() for note in section.notes]
    return "\n".join([*lines, *notes, *[""] * bool(notes), PLAN_LEGEND, ""])


def parse_plans(text: str, default_id: str) -> dict[str, PlanSection]:
    """Sections by task id. Items under no task's heading are the default task's."""
    sections: dict[str, PlanSection] = {}
    current, own_heading = default_id, False
    for line in filter(None, map(str.strip, text.split("\n"))):
        if heading := re.match(r"#+\s*(t[0-9a-f]{4})\b(?:.*<!-- steps ([\d,]*) -->)?", line):
            current, own_heading = heading[1], False
            ids = None if heading[2] is None else set(map(int, re.findall(r"\d+", heading[2])))
            sections[current] = PlanSection(ids)
        elif line != PLAN_TITLE and not PLAN_LEGEND.startswith(line):
            section = sections.setdefault(current, PlanSection())
            own_heading = own_heading or (line.startswith("#") and bool(section.items))
            item = parse_plan_item(line)
            if item and (not own_heading or "[" in line[:6]):
                section.items.append(item)
            else:
                section.notes.append(line)
    return sections


def parse_plan_item(line: str) -> PlanItem | None:
    found = re.match(
        r"(?:(?:[-*+\u2022\u2013]|\d+[.)])\s*(?=\[.?\])|(?:[-*+\u2022\u2013]|\d+[.)])\s+|(?=\[.?\]))", line
    )
    if not found:
        return None
    box = re.match(r"\[\s*(\S?)\s*\]\s*", line[found.end() :])
    text, _, comment = line[found.end() + (box.end() if box else 0) :].partition("<!--")
    status = BOX_STATUSES.get(box[1].lower() or " ", "completed") if box else "pending"
    written = re.match(r" step (\d+) (\w+) -->", comment)
    text = f"{text.strip()} {comment.partition('-->')[2].strip()}".strip()
    return PlanItem(text, status, int(written[1]) if written else None, written[2] if written else "") if text else None


def apply_plan_edits(task: Task, section: PlanSection) -> bool:
    """Make the task's steps what the file says. True if that changed them."""
    before = [dict(vars(step)) for step in task.steps]
    unmatched = {step.id: step for step in task.steps}
    next_id = max([*unmatched, *(section.written_ids or ()), 0]) + 1
    steps = []
    for item in section.items:
        step = unmatched.pop(item.id or 0, None) or pop_step_by_text(unmatched, item.text)
        if step is None and item.id and all(item.id != other.id for other in task.steps):
            continue  # replaced by a new plan, which the file has not caught up with
        if step is None:
            step, next_id = Step(next_id, item.text, item.status), next_id + 1
        if item.text != plain_line(step.text):
            step.text, step.done_when = item.text.replace("&lt;!--", "<!--").replace("--&gt;", "-->"), ""
        if item.status != item.written_status:
            step.status = item.status
        steps.append(step)
    if section.written_ids is not None:
        steps += [step for step in unmatched.values() if step.id not in section.written_ids]
    for index, step in enumerate(steps):  # the user's order beats the Planner's
        step.needs = [need for need in step.needs if any(need == earlier.id for earlier in steps[:index])]
    task.steps = steps
    changed = before != [vars(step) for step in steps]
    task.edited = task.edited or changed
    return changed


def pop_step_by_text(steps: dict[int, Step], text: str) -> Step | None:
    return next((steps.pop(step.id) for step in list(steps.values()) if plain_line(step.text) == text), None)


# ======================================================================================================================
# session/session.py
# A session's folder. The journal is the record; session_state.json is a reading of it, saved to open fast.
# ======================================================================================================================


FORMAT_VERSION = 1
STATE_FILE = "session_state.json"
JOURNAL_FILE = "journal.jsonl"


@dataclass
class SessionState:
    format_version: int = FORMAT_VERSION
    project: str = PRIVATE_PROJECT  # the workspace's path
    title: str = ""
    created: str = ""
    updated: str = ""
    archived: bool = False
    turns: int = 0
    tool_calls: int = 0
    tasks: dict[str, Record] = field(default_factory=dict)  # the unfinished ones, by id, oldest first
    journal_size: int = 0  # how much of the journal the fields above reflect

    def apply(self, record: Record) -> None:
        if record["type"] == "session":
            vars(self).update({key: value for key, value in record.items() if key in vars(self)})
        elif record["type"] == "turn":
            self.turns = max(self.turns, record.get("number", 0))
            self.updated = record.get("time", self.updated)
            self.title = self.title or one_line(record.get("query", ""), 60)
        elif record["type"] == "run":
            self.tool_calls += 1
        elif record["type"] == "task":
            self.tasks.pop(record["id"], None)
            if record["status"] not in ("done", "failed", "dropped"):
                self.tasks[record["id"]] = record


def read_saved_state(folder: Path) -> SessionState | None:
    """None when the file is missing or unreadable."""
    try:
        stored = json.loads(read_text(folder / STATE_FILE))
        refuse_newer_format(folder, stored["format_version"])
        defaults = vars(SessionState())
        known = {key: stored[key] for key in defaults if key in stored}
    except (OSError, ValueError, TypeError, KeyError):
        return None
    return SessionState(**known) if all(type(known[key]) is type(defaults[key]) for key in known) else None


def refuse_newer_format(folder: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise StorageError(
            f"Session {folder.name} has format {version}, and this version reads up to {FORMAT_VERSION}.",
            "Upgrade agentic-chat to open it. It was left untouched.",
        )


def read_session_state(folder: Path) -> SessionState:
    """The saved state, brought up to date from the journal. Takes no lock and writes nothing."""
    journal = Journal(folder / JOURNAL_FILE)
    state, size = read_saved_state(folder) or SessionState(), journal.size()
    if state.journal_size > size:  # the journal was cut or rewritten: read it all again
        state = SessionState(project=state.project, title=state.title, created=state.created, updated=state.updated)
    if state.journal_size < size:
        for record in journal.read(start=state.journal_size):
            state.apply(record)
    refuse_newer_format(folder, state.format_version)
    state.journal_size = size
    return state


class Session:
    """An open session. One process holds it at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id = folder.name
        self.journal = Journal(folder / JOURNAL_FILE)
        self.kept_aside: list[Path] = []  # unreadable files, for the user to be told of
        read_saved_state(folder)  # refuses a newer format before even a lock file is made
        self._lock = FileLock(folder / ".lock")
        if not self._lock.acquire():
            raise UsageError(f"Session {self.id} is open in another agentic-chat.", "Close it there, or start anew.")
        try:
            self.state = self._load()
        except BaseException:
            self._lock.release()
            raise

    @classmethod
    def create(cls, home: Home, project: str, created: str = "") -> "Session":
        folder = home.folder(home.sessions.name, f"{time.strftime('%Y%m%d_%H%M%S')}_{os.urandom(3).hex()}")
        session, now = cls(folder), created or timestamp()
        session.record("session", format_version=FORMAT_VERSION, project=project, created=now, updated=now, sync=False)
        session.save()
        return session

    @property
    def project(self) -> str:
        return self.state.project

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace" if self.project == PRIVATE_PROJECT else Path(self.project)

    def record(self, kind: str, /, sync: bool = True, **fields: object) -> None:
        self._append([{"type": kind, **fields}], sync)

    def add_turns(self, *turns: Turn) -> None:
        """Number finished turns and journal them."""
        for offset, turn in enumerate(turns, 1):
            turn.number = self.state.turns + offset
        self._append([turn.to_record() for turn in turns], sync=True)

    def save(self) -> None:
        self.state.journal_size = self.journal.size()
        write_atomic(self.folder / STATE_FILE, json.dumps(vars(self.state), indent=1, ensure_ascii=False) + "\n")

    def close(self) -> None:
        try:
            if self.folder.exists():
                self.save()
        finally:
            self._lock.release()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def private_files(self) -> list[str]:
        """What would go with the session's folder."""
        return sorted(os.listdir(self.workspace)) if self.project == PRIVATE_PROJECT and self.workspace.is_dir() else []

    def delete(self) -> None:
        self._lock.release()
        with storing(self.folder):
            shutil.rmtree(self.folder)

    def _append(self, records: list[Record], sync: bool) -> None:
        self.journal.append(*records, sync=sync)
        for record in records:
            self.state.apply(record)

    def _load(self) -> SessionState:
        path = self.journal.path
        if path.exists() and not (path.is_file() and os.access(path, os.R_OK)):
            self.kept_aside.append(set_aside(path))
        state = read_session_state(self.folder)
        if (self.folder / STATE_FILE).exists() and read_saved_state(self.folder) is None:
            self.kept_aside.append(set_aside(self.folder / STATE_FILE))
        return state


# ======================================================================================================================
# session/board.py
# A session's tasks: saved to the journal first, then shown in PLAN.md, PROGRESS.md and TASK_CONTEXT.md.
# ======================================================================================================================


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


# ======================================================================================================================
# session/catalog.py
# Finding sessions in Home without opening them.
# ======================================================================================================================


class SessionEntry(NamedTuple):
    folder: Path
    state: SessionState


class PausedTask(NamedTuple):
    folder: Path
    task: Task


def session_names(home: Home, holding: str = "") -> list[str]:
    """Ids, the most recently used first; with `holding`, only of sessions that have that file."""
    used = {}
    for name in os.listdir(home.sessions):
        for witness in (holding,) if holding else (JOURNAL_FILE, STATE_FILE):
            with contextlib.suppress(OSError):
                used[name] = os.stat(f"{home.sessions}/{name}/{witness}").st_mtime_ns
                break
    return sorted(used, key=lambda name: (used[name], name), reverse=True)


def list_sessions(home: Home, project: str | None, holding: str = "") -> Iterator[SessionEntry]:
    """A project's sessions (None: everyone's) that have a turn or a task, and that this version can read."""
    for name in session_names(home, holding):
        with contextlib.suppress(OSError, StorageError):
            state = read_session_state(home.sessions / name)
            if project in (None, state.project) and (state.turns or state.tasks):
                yield SessionEntry(home.sessions / name, state)


def listed_sessions(home: Home, project: str) -> list[SessionEntry]:
    """What /sessions numbers."""
    return [entry for entry in list_sessions(home, project) if not entry.state.archived]


def find_session(home: Home, project: str, wanted: str) -> Path:
    """By list number, id, or the start of an id or of its last part. Empty means the project's latest."""
    if not wanted:
        latest = next((entry for entry in list_sessions(home, project) if not entry.state.archived), None)
        if latest is None:
            raise UsageError("This project has no session to resume.", "Start one without --resume.")
        return latest.folder
    if wanted.isascii() and wanted.isdigit() and len(wanted) < 4:
        listed = listed_sessions(home, project)
        if 1 <= int(wanted) <= len(listed):
            return listed[int(wanted) - 1].folder
    names = [name for name in session_names(home) if name.startswith(wanted) or name[16:].startswith(wanted)]
    if len(names) == 1 or wanted in names:
        return home.sessions / (wanted if wanted in names else names[0])
    if names:
        raise UsageError(f"{len(names)} sessions match {wanted!r}: {', '.join(names[:4])}.", "Give more of the id.")
    raise UsageError(f"There is no session {wanted!r}.", "/sessions lists them.")


def paused_tasks(home: Home, project: str | None) -> list[PausedTask]:
    """The most recently paused first."""
    found = [
        PausedTask(folder, Task.from_record(record))
        for folder, state in list_sessions(home, project, holding=UNFINISHED_MARK)
        for record in reversed(state.tasks.values())
    ]
    return sorted(found, key=lambda paused: paused.task.updated, reverse=True)


# ======================================================================================================================
# session/export.py
# A session as one Markdown file.
# ======================================================================================================================


def block_quote(text: str) -> str:
    """Inside a quote, a heading or an open fence cannot reach the rest of the file. Nor can HTML, once escaped."""
    return "\n".join(f"> {line}".rstrip() for line in re.sub("<(?=[!/A-Za-z])", "&lt;", text).split("\n"))


def session_as_markdown(session: Session) -> str:
    parts = [f"# {plain_line(session.state.title or session.id)}", f"Session {session.id}"]
    for turn in map(Turn.from_record, session.journal.read("turn")):
        parts += [f"## Turn {turn.number}, {turn.time}", block_quote(turn.query)]
        for run in turn.runs:
            parts += [*["Rolled back:"] * (not run.kept), fenced(run.code)]
            parts += [fenced(run.output.rstrip(), "text")] * bool(run.output.strip())
        parts += [f"Answer ({turn.status}):", block_quote(turn.answer)] * bool(turn.answer)
    for task in map(Task.from_record, session.state.tasks.values()):
        parts += [f"## Paused: {plain_line(task.goal, 200)}", "\n".join(map(checklist_line, task.steps))]
    return make_visible("\n\n".join(parts)) + "\n"


# ======================================================================================================================
# session/todo.py
# To-dos that sleep until their date, in TODO.md, and the ranking of what to do next.
# ======================================================================================================================


DAYS_IN_UNIT = {"d": 1, "w": 7, "m": 30}
WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


class Todo(NamedTuple):
    text: str
    due: date
    line: str


def split_due_date(text: str, today: date) -> tuple[str, date]:
    """Take "in 7d", "in 2 weeks", "tomorrow", "on friday" or "on 2027-03-01" off the end."""
    if found := re.fullmatch(r"(?is)(.*?)\s*\bin (\d{1,4}) ?(d|w|m)(?:ays?|eeks?|onths?)?", text):
        return found[1], today + timedelta(int(found[2]) * DAYS_IN_UNIT[found[3].lower()])
    if found := re.fullmatch(r"(?is)(.*?)\s*\btomorrow", text):
        return found[1], today + timedelta(1)
    if found := re.fullmatch(rf"(?is)(.*?)\s*\bon ({'|'.join(WEEKDAY_NAMES)})", text):
        return found[1], today + timedelta((WEEKDAY_NAMES.index(found[2].lower()) - today.weekday() - 1) % 7 + 1)
    if found := re.fullmatch(r"(?is)(.*?)\s*\bon (\d+[-/.]\d+[-/.]\d+)", text):
        try:
            return found[1], datetime.strptime(found[2], "%Y-%m-%d").date()
        except ValueError:
            raise UsageError(f"{found[2]} is not a date that reads only one way.", "Write YYYY-MM-DD.") from None
    return text, today


def urgency(text: str, since: date, blocked: bool = False) -> float:
    """Importance, plus up to two points for age. What is blocked goes after everything else."""
    importance = 3 if re.search(r"(?i)!|\b(urgent|important|asap|deadline)", text) else 0
    return importance + min((date.today() - since).days / 7, 2) - 10 * blocked


def task_urgency(task: Task) -> float:
    """Work that has begun counts for a point more than a to-do."""
    return 1 + urgency(task.goal, date.fromisoformat(task.updated[:10]), task.step_with("blocked") is not None)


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
                todos.append(Todo(item.text, self._due(line), line))
        return todos

    def tick(self, todo: Todo) -> None:
        with self._lock:
            ticked = f"- [x] {todo.text} {''.join(todo.line.partition('<!--')[1:])}".rstrip()
            write_atomic(self.path, read_text(self.path).replace(todo.line, ticked, 1), sync=True)

    @staticmethod
    def _due(line: str) -> date:
        try:
            return date.fromisoformat(line.partition("<!-- due ")[2][:10])
        except ValueError:
            return date.today()


# ======================================================================================================================
# memory/markdown.py
# Reading Markdown as people write it, and writing any text so that it stays text.
# ======================================================================================================================


Notes = dict[str, str]  # the bookkeeping in a trailing comment, as key=value words
HEADING_PATTERN = r" {0,3}(#{1,6})(?:\s+(.*?))?(?:\s+#+)?\s*$"
BULLET_PATTERN = r"\s*(?:[-*+>]\s+|[-*+]$|[•◦▪‣·–—・]\s*|\(?\d{1,3}[.)]\s+)"
RULE_PATTERN = r"\s*(?:[-=*_|: ]{3,}|(?:```|~~~)[`~]*\w*)\s*$"


class ListItem(NamedTuple):
    """A bullet or a bare line, which stands on lines[first:end] of its file."""

    text: str
    notes: Notes
    heading: str = ""
    first: int = 0
    end: int = 0
    mark: str = ""  # what its checkbox holds, if it has one


class QuotedSection(NamedTuple):
    """A heading, with the text up to the next one."""

    depth: int
    title: str
    notes: Notes
    text: str
    first: int


def storable(text: str) -> str:
    """Text as it reads back from a file: one kind of line ending, and control characters spelled out."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return re.sub("[\x00-\x08\x0e-\x1f\ud800-\udfff]", lambda found: found[0].encode("unicode_escape").decode(), text)


def flatten(text: str) -> str:
    return " ".join(storable(text).split())


def escape_inline(text: str) -> str:
    """One line in which nothing opens a comment or passes for a checkbox."""
    return re.sub(r"^(\\*\[.\])", r"\\\1", re.sub(r"<(\\*!--)", r"<\\\1", flatten(text)))


def unescape_inline(text: str) -> str:
    return re.sub(r"^\\(\\*\[.\])", r"\1", re.sub(r"<\\(\\*!--)", r"<\1", text)) if "\\" in text else text


def format_notes(notes: Mapping[str, object]) -> str:
    def encode(value: object) -> str:
        return re.sub(r"[%<> \t\n\r]", lambda found: f"%{ord(found[0]):02X}", str(value))

    words = " ".join(f"{key}={encode(value)}" for key, value in notes.items() if value not in ("", None))
    return f" <!-- {words} -->" if words else ""


def split_notes(line: str) -> tuple[str, Notes]:
    """A line without its comments, and the notes in them."""
    notes: Notes = {}
    while (start := line.find("<!--")) >= 0 and (end := line.find("-->", start)) >= 0:
        for key, value in re.findall(r"\b(\w+)=([^ \t]+)", line[start:end]):
            notes[key] = re.sub("%([0-7][0-9A-F])", lambda found: chr(int(found[1], 16)), value)
        line = line[:start] + line[end + 3 :]
    return line.rstrip(), notes


def note_number(notes: Mapping[str, str], key: str, default: float = 0) -> float:
    """A number from a comment that anyone may have edited."""
    value = notes.get(key, "").replace(",", ".")
    return float(value) if re.fullmatch(r"\d{1,12}(\.\d*)?|\.\d+", value) else default


def format_item(text: str, notes: Mapping[str, object] | None = None) -> str:
    return f"- {escape_inline(text)}{format_notes(notes or {})}"


def read_items(text: str) -> list[ListItem]:
    """Every item, whatever its bullet. An indented line continues a bullet; any other bare line stands alone."""
    text = re.sub(r"(?ms)^[ \t]*<!--(?:(?!<!--).)*?-->", lambda found: "\n" * found[0].count("\n"), text)
    lines = text.split("\n")
    items: list[ListItem] = []
    heading, open_bullet = "", False
    for number, (raw, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        line, notes = split_notes(raw)
        bullet, titled = re.match(BULLET_PATTERN, line), re.match(HEADING_PATTERN, line)
        body = " ".join(line[bullet.end() if bullet else 0 :].split())
        if titled or (body and not bullet and not open_bullet and re.fullmatch(r"(===+|---+)\s*", below)):
            heading, open_bullet = (titled[2] or "") if titled else body, False
        elif not body or (not notes and re.match(RULE_PATTERN, line)):
            open_bullet = False
        elif open_bullet and not bullet and line[0].isspace():
            last = items.pop()
            joined = f"{last.text} {unescape_inline(body)}"
            items.append(last._replace(text=joined, notes=last.notes | notes, end=number + 1))
        else:
            box = re.match(r"\[(.)\] ", body)
            body = unescape_inline(body[4:] if box else body)
            items.append(ListItem(body, notes, heading, number, number + 1, box[1] if box else ""))
            open_bullet = bool(bullet)
    return items


def edit_items(text: str, change: Callable[[ListItem], str | None]) -> str:
    """Put `change(item)` in each item's place: "" removes it, and None leaves it exactly as it was typed."""
    lines = text.split("\n")
    for item in reversed(read_items(text)):
        if (line := change(item)) is not None:
            lines[item.first : item.end] = [line] if line else []
    return "\n".join(lines)


def add_lines(text: str, lines: Iterable[str], heading: str = "") -> str:
    """Add lines at the end of the file, or of a section, which is made if it is missing."""
    added, rows = list(lines), text.rstrip().split("\n")
    if not added:
        return text
    titles = {at: found[2] or "" for at, row in enumerate(rows) if (found := re.match(HEADING_PATTERN, row))}
    start = next((at for at, title in titles.items() if title.lower() == heading.lower()), None)
    end = len(rows)
    if heading and start is None:
        added = ["", f"## {heading}", "", *added]
    elif heading and start is not None:
        end = min((at for at in titles if at > start), default=end)
    while end > 1 and not rows[end - 1].strip():
        end -= 1
    gap = [""] if end - 1 in titles and added[0] else []
    return "\n".join([*rows[:end], *gap, *added, *rows[end:]]).lstrip("\n") + "\n"


def fenced_python(code: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
    return f"{fence}python\n{code}\n{fence}"


def format_section(depth: int, title: str, text: str = "", notes: Mapping[str, object] | None = None) -> str:
    """The text goes in a block quote, where no heading, comment or fence of its own can reach ours."""
    quoted = "".join(f"> {line}\n" if line else ">\n" for line in storable(text).split("\n")) if text else ""
    return f"\n{'#' * depth} {escape_inline(title)}{format_notes(notes or {})}\n{quoted}"


def read_sections(text: str) -> list[QuotedSection]:
    """Split at headings. Text counts whether it is quoted or not. The first section is what precedes them all."""
    found: list[tuple[int, str, Notes, int, list[str]]] = [(0, "", {}, 0, [])]
    fenced = False
    for number, raw in enumerate(text.split("\n")):
        if raw.startswith(">"):
            found[-1][4].append(raw[2:] if raw.startswith("> ") else raw[1:])
            continue
        line, notes = split_notes(raw)
        fenced = (fenced != line.startswith("```")) and not notes and not line.startswith("## Turn ")
        if not fenced and (titled := re.match(HEADING_PATTERN, line)):
            found.append((len(titled[1]), unescape_inline(titled[2] or ""), notes, number, []))
        else:
            found[-1][4].append(line)
    return [
        QuotedSection(depth, title, notes, "\n".join(body).strip("\n"), first)
        for depth, title, notes, first, body in found
    ]


def read_markdown(path: Path, bus: EventBus) -> str:
    """A file that cannot be read as text is kept aside and named, and counts as empty."""
    try:
        text = read_text(path)
        if text.count("\0") + text.count("\ufffd") <= 2 + len(text) // 200:
            return text.replace("\0", "")
    except NotADirectoryError:
        return ""
    except OSError:
        pass
    bus.warn(f"{path.name} is unreadable, and was kept as {set_aside(path)}. /rebuild restores a session's files.")
    return ""


def update_markdown(path: Path, bus: EventBus, title: str, change: Callable[[str], str], sync: bool = False) -> None:
    """Change what is in the file at this moment, so that no edit is lost. An empty file gets its title back."""
    before = read_markdown(path, bus)
    after = change(before if before.strip() else f"# {title}\n")
    if after != before:
        write_atomic(path, after, sync=sync)


# ======================================================================================================================
# memory/exchanges.py
# How a turn is written in CONVERSATION.md and EPISODES.md, and read back.
# ======================================================================================================================


PART_PATTERN = r"(?i)\W*(user|assistant|system|tool|code|output)\W*?(?: · (.*))?"


class Spoken(NamedTuple):
    role: str  # user, assistant, system, tool, code, output, or note for the user's own additions
    text: str
    name: str = ""
    time: str = ""


class Exchange(NamedTuple):
    number: int  # 0 for one that the user typed into the file
    notes: Notes
    time: str
    first: int  # its heading's line
    parts: list[Spoken]

    def said_by(self, *roles: str) -> str:
        return "\n\n".join(part.text for part in self.parts if part.role in roles and part.text)


def format_exchange(turn: Turn, in_full: bool = False) -> str:
    """The words of a turn; `in_full` adds its route, outcome, code and output."""
    title, notes = [f"Turn {turn.number}", turn.time], {}
    if in_full:
        title += filter(None, (turn.route, turn.status))
        notes = {"at": turn.memory.get("at"), "learn": "no" if turn.memory.get("unlearned") else ""}
        notes["outcome"] = turn.status if turn.status != "done" else "computed" * bool(turn.runs)
    labels = turn.memory.get("speakers", {})  # of an imported log

    def spoken(role: str, text: str) -> str:
        label = labels.get(role, {})
        heading = " · ".join(filter(None, (label.get("role", role).title(), label.get("name"))))
        return format_section(3, heading, text, {"time": label.get("time")}) if text else ""

    text = format_section(2, " · ".join(title), notes=notes) + spoken("user", turn.query)
    for run in turn.runs if in_full else ():
        text += format_section(3, "Code" if run.kept else "Code · rolled back", fenced_python(run.code))
        text += spoken("output", run.output if run.error in run.output else f"{run.output}\n{run.error}".strip())
    return text + spoken("assistant", turn.answer)


def read_exchanges(text: str) -> list[Exchange]:
    found = [Exchange(0, {}, "", 0, [])]
    for section in read_sections(text):
        if part := re.fullmatch(PART_PATTERN, section.title):
            found[-1].parts.append(Spoken(part[1].lower(), section.text, part[2] or "", section.notes.get("time", "")))
            continue
        turn = re.match(r"(?i)turn (\d{1,9})\b(?: · (\S+))?", section.title)
        if section.depth:
            number, time = (int(turn[1]), turn[2] or "") if turn else (0, "")
            found.append(Exchange(number, section.notes, time, section.first, []))
        if section.text.strip():
            found[-1].parts.append(Spoken("note", section.text))
    return [exchange for exchange in found if exchange.parts or exchange.number]


# ======================================================================================================================
# memory/words.py
# Text as search sees it: sentences, and terms without case, accents or endings.
# ======================================================================================================================


UNSPACED_SCRIPTS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Lao, kana, Han, Hangul
WORD_PATTERN = r"[\w\u0900-\u0963\u0966-\u0dff\u0e31-\u0e4e]+(?:['’]\w+)?"  # \w leaves out Indic and Thai vowel signs
SENTENCE_BREAK = r"((?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\b[eiap]\.[gem]\.)[ \t]+|(?<=[。！？])|\n)"
COMMON_TEXT = """a about after again all also am an and any are as at be because been before being both but by can could
did do does doing done during each for from had has have having he her here hers him his how i if in into is it its just
me might more most much must my no nor not of off on once only or other our ours out over own please s same shall she
should so some such t than that the their them then there these they this those to too up us very was we were what when
where which while who whom whose why will with would you your yours many kind type ever
el la los las un una es son de del que en y por para con mi mis cual como se lo le les des du et est une je mon ma mes
quel quelle ce qui pour dans sur der das und ist ein eine ich mein meine wie den dem zu mit von auf il di che e mio o um
uma meu minha qual и в на не что как я мой моя это у с 的 了 是 我 你 在 吗 呢 什 么 什么 我的 是什 です ます すか"""
COMMON_WORDS = frozenset(COMMON_TEXT.split())
IRREGULAR_TEXT = """
go:went,gone,goes get:got,gotten make:made take:took,taken give:gave,given see:saw,seen come:came buy:bought
bring:brought think:thought teach:taught catch:caught find:found feel:felt keep:kept meet:met run:ran win:won
write:wrote,written speak:spoke,spoken eat:ate,eaten drive:drove,driven fly:flew,flown draw:drew,drawn grow:grew,grown
know:knew,known begin:began,begun sing:sang,sung swim:swam tell:told say:said sell:sold send:sent spend:spent
build:built lose:lost pay:paid hold:held hear:heard choose:chose,chosen break:broke,broken leave:left sleep:slept
ride:rode wear:wore become:became lead:led throw:threw child:children person:people man:men woman:women foot:feet
mouse:mice use:used,using
"""
IRREGULAR_FORMS = {form: row.split(":")[0] for row in IRREGULAR_TEXT.split() for form in re.split("[:,]", row)}
WORD_ENDINGS = ("ization", "isation", "ational", "ation", "fulness", "iness", "ness", "ment", "ful", "ity", "ion",
                "ally", "ly", "ize", "ise", "ate", "ive", "al", "er")  # fmt: skip


def text_key(text: str) -> str:
    """A short name for a text, by which the journal can refer to it without holding it."""
    data = text.encode("utf-8", "backslashreplace")
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


def split_sentences(text: str) -> list[str]:
    return [part.strip() for part in re.split(SENTENCE_BREAK, text) if part.strip()]


def stem_word(word: str) -> str:
    """Strip English endings. The stem need not be a word, only the same for its relatives."""
    word = IRREGULAR_FORMS.get(word, word)
    if len(word) < 4 or not word.isalpha():
        return word
    word = re.sub(r"(?<=..)ies$", "y", word)
    word = re.sub(r"(?<![su])(?<!..[sx]i)s$", "", word)
    if (found := re.fullmatch(r"(.*[aeiouy].*?)(?:ing|(?<!e)ed)", word)) and len(found[1]) > 2:
        word = found[1] + "e" * found[1].endswith(("at", "iz", "is"))
    for ending in WORD_ENDINGS:
        if word.endswith(ending) and len(word) - len(ending) >= (5 if ending in ("er", "al") else 4):
            word = word[: -len(ending)]
            break
    if len(word) > 3:
        word = re.sub(r"([^aeiosz])\1$", r"\1", word.removesuffix("e"))
    return re.sub(r"(?<=..)y$", "i", word).replace("our", "or") if len(word) > 4 else re.sub(r"(?<=..)y$", "i", word)


@functools.lru_cache(maxsize=20_000)
def word_terms(word: str) -> tuple[str, ...]:
    """A word's stem; an identifier's parts too; and for scripts without spaces, characters and their pairs."""
    if re.search("n['’]t$", word):
        return ()
    word = re.sub("['’]", "", re.sub(r"(?i)['’](s|re|ve|ll|d|m)$|^[ldj]['’]", "", word))
    if not word.isascii():
        word = unicodedata.normalize("NFKC", word)
        runs = re.split(f"([{UNSPACED_SCRIPTS}]+)", word)
        if len(runs) > 1:
            grams = [run[at : at + 2] for run in runs[1::2] for at in range(max(len(run) - 1, 1))]
            grams += [char for char in word if "\u3400" <= char <= "\u9fff"]
            spaced = [term for run in runs[::2] if run for term in word_terms(run)]
            return (*(gram for gram in grams if gram not in COMMON_WORDS), *spaced)
        word = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
    parts = re.split(r"_+|(?<=[a-z])(?=[A-Z])|(?<=\d)(?=(?:st|nd|rd|th)$)", word)
    forms = [part.casefold() for part in (parts if len(parts) == 1 else ["".join(parts), *parts])]
    return tuple(stem_word(form) for form in forms if form and form not in COMMON_WORDS and len(form) <= 80)


def split_words(text: str) -> list[str]:
    return re.findall(WORD_PATTERN, text if text.isascii() else unicodedata.normalize("NFC", text))


def search_terms(text: str) -> list[str]:
    return [term for word in split_words(text) for term in word_terms(word[:2000])]


def term_set(text: str) -> set[str]:
    return set(search_terms(text))


def share_of(part: set[str], whole: set[str]) -> float:
    """How much of `whole` is in `part`."""
    return len(part & whole) / len(whole) if whole else 0.0


# ======================================================================================================================
# memory/index.py
# The search index: a disposable SQLite copy of the Markdown, with FTS5 where SQLite has it.
# ======================================================================================================================


INDEX_FILE = "index-1.sqlite"  # the number changes with the schema or the terms
INDEX_SCHEMA = """
CREATE TABLE IF NOT EXISTS projects(id INTEGER PRIMARY KEY, path TEXT UNIQUE, size INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS sessions(name TEXT PRIMARY KEY, project TEXT, owes INTEGER DEFAULT 0, struck DEFAULT '[]');
CREATE INDEX IF NOT EXISTS sessions_by_project ON sessions(project, name);
CREATE TABLE IF NOT EXISTS files(id INTEGER PRIMARY KEY, folder TEXT, name TEXT, stamp TEXT, UNIQUE(folder, name));
CREATE TABLE IF NOT EXISTS entries(id INTEGER PRIMARY KEY, file INTEGER, key TEXT, terms TEXT, text TEXT, kind TEXT,
    notes TEXT, at REAL, turn INTEGER, speaker TEXT, time TEXT);
CREATE INDEX IF NOT EXISTS entries_by_file ON entries(file, turn);
CREATE INDEX IF NOT EXISTS entries_by_key ON entries(key);
CREATE INDEX IF NOT EXISTS entries_that_are_facts ON entries(id) WHERE kind = 'fact';
CREATE INDEX IF NOT EXISTS entries_in_context ON entries(id) WHERE instr(notes, '"always"');
CREATE TABLE IF NOT EXISTS retractions(project, folder, old, new, at, reason);
CREATE TABLE IF NOT EXISTS vectors(key TEXT, model TEXT, signs BLOB, vector BLOB, PRIMARY KEY(key, model));
"""
FULL_TEXT_SCHEMA = """
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(terms, content=entries, content_rowid=id, detail=none,
    columnsize=0, tokenize="ascii tokenchars '_'");
"""
# An entry's id is its project, file, sitting and position, so a list of ids alone tells scope and neighbours.
POSITION_BITS, SITTING_BITS, FILE_BITS = 19, 6, 21
PROJECT_SHIFT = POSITION_BITS + SITTING_BITS + FILE_BITS
IdRange = tuple[int, int]


class MemoryEntry(NamedTuple):
    """One message, fact or note."""

    text: str
    kind: str  # fact, archived, note, summary, skill, issue, insight, tally, code, or a message's role
    notes: Notes
    at: float = 0  # when we learned it
    turn: int = 0
    speaker: str = ""
    time: str = ""  # when it was said
    session: str = ""  # empty in global memory
    file: str = ""
    id: int = 0
    terms: str = ""

    @property
    def key(self) -> str:
        """The same wherever the entry moves, and different as soon as its text is."""
        return text_key(("fact" if self.kind == "archived" else self.kind) + self.text)


def month_term(time: str) -> str:
    return "_" + time[:7].replace("-", "")


def is_message_id(number: int) -> bool:
    return bool((number >> POSITION_BITS) % (1 << SITTING_BITS))


def sign_bits(vector: Sequence[float]) -> int:
    return int("".join("1" if value > 0 else "0" for value in vector), 2)


class SearchIndex:
    """Write to it only under the memory lock."""

    def __init__(self, path: Path | None) -> None:
        self.db = sqlite3.connect(path or ":memory:", timeout=30, check_same_thread=False)
        self._signs: dict[tuple[str, tuple[IdRange, ...]], tuple[object, list[tuple[int, int]]]] = {}
        try:
            self.db.executescript("PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON;")
            self.db.executescript(f"BEGIN; {INDEX_SCHEMA} COMMIT;")
            self.full_text = self._start_full_text()
        except sqlite3.Error:
            self.db.close()
            raise

    def _start_full_text(self) -> bool:
        """Without FTS5, terms are found by a scan. user_version says whether `words` has kept up."""
        try:
            self.db.executescript(FULL_TEXT_SCHEMA + "SELECT rowid FROM words LIMIT 0;")
        except sqlite3.OperationalError:
            self.db.execute("PRAGMA user_version=0")
            return False
        if not self.value("PRAGMA user_version"):
            self.db.executescript("INSERT INTO words(words) VALUES('rebuild'); PRAGMA user_version=1;")
        return True

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.db.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        found = self.rows(sql, *values)
        return found[0][0] if found else None

    def project_id(self, project: str) -> int:
        """0 stands for everywhere."""
        find = "SELECT id FROM projects WHERE path = ?"
        if (number := self.value(find, text_key(project))) is None:
            with self.db:
                self.rows(
                    "INSERT OR IGNORE INTO projects(id, path) VALUES(?, ?)", None if project else 0, text_key(project)
                )
            number = self.value(find, text_key(project))
        return int(number)

    def ranges(self, project: str | None) -> tuple[IdRange, ...]:
        """The ids that a project may see. None is all projects."""
        if project is None:
            return ((0, (1 << 63) - 1),)
        numbers = (self.project_id(""), self.project_id(project))
        return tuple((number << PROJECT_SHIFT, ((number + 1) << PROJECT_SHIFT) - 1) for number in numbers)

    def size(self, ranges: Iterable[IdRange]) -> int:
        count = "SELECT total(size) FROM projects WHERE id BETWEEN ? AND ?"
        return int(sum(self.value(count, low >> PROJECT_SHIFT, high >> PROJECT_SHIFT) for low, high in ranges))

    def store(
        self, folder: str, name: str, stamp: str, project: str, entries: Iterable[MemoryEntry], append: bool = False
    ) -> None:
        """Make the index hold these entries of a file, touching only the rows that differ."""
        entries = list(entries)
        scopes = {path: self.project_id(path) for path in {entry.notes.get("project", project) for entry in entries}}
        with self.db:
            self.rows("INSERT OR IGNORE INTO files(folder, name) VALUES(?, ?)", folder, name)
            file = self.value("SELECT id FROM files WHERE folder = ? AND name = ?", folder, name)
            self.rows("UPDATE files SET stamp = ? WHERE id = ?", stamp, file)
            latest = "SELECT id, time FROM entries WHERE file = ? ORDER BY turn DESC, id DESC LIMIT 1"
            place, day = next(iter(self.rows(latest, file) if append else ()), (0, ""))
            sitting, position = divmod(place % (1 << POSITION_BITS + SITTING_BITS), 1 << POSITION_BITS)
            wanted: dict[Any, MemoryEntry] = {}
            for entry in entries:
                if entry.turn and (not sitting or entry.time[:10] != day[:10]):  # sitting 0 is for what is no message
                    sitting, day = sitting % ((1 << SITTING_BITS) - 1) + 1, entry.time
                position = (position + 1) % (1 << POSITION_BITS)
                scope = scopes[entry.notes.get("project", project)]
                number = scope << PROJECT_SHIFT | (file << SITTING_BITS | sitting) << POSITION_BITS | position
                row = (number, entry.key, entry.kind, json.dumps(entry.notes), *entry[3:7])
                wanted[row] = entry
            held = "SELECT id, key, kind, notes, at, turn, speaker, time FROM entries WHERE file = ?"
            present = set() if append else set(self.rows(held, file))
            self._remove([row[0] for row in present if row not in wanted])
            self._insert(file, {row: entry for row, entry in wanted.items() if row not in present})

    def _insert(self, file: int, entries: dict[Any, MemoryEntry]) -> None:
        rows: list[tuple[Any, ...]] = []
        for (number, key, kind, *rest), entry in entries.items():
            terms = [*search_terms(entry.text[:200_000]), *[month_term(entry.time)] * bool(entry.time)]
            rows.append((number, file, key, f" {' '.join(terms)} ", entry.text, kind, *rest))
        self.db.executemany("INSERT INTO entries VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        if self.full_text:
            self.db.executemany("INSERT INTO words(rowid, terms) VALUES(?, ?)", [(row[0], row[3]) for row in rows])
        self._count([row[0] for row in rows], 1)

    def _remove(self, ids: list[int]) -> None:
        if self.full_text:
            forget = "INSERT INTO words(words, rowid, terms) SELECT 'delete', id, terms FROM entries WHERE id = ?"
            self.db.executemany(forget, zip(ids))
        self.db.executemany("DELETE FROM entries WHERE id = ?", zip(ids))
        self._count(ids, -1)

    def _count(self, ids: list[int], step: int) -> None:
        changes = [(step, number >> PROJECT_SHIFT) for number in ids]
        self.db.executemany("UPDATE projects SET size = size + ? WHERE id = ?", changes)

    def drop_session(self, name: str) -> None:
        with self.db:
            held = "SELECT entries.id FROM entries JOIN files ON files.id = file WHERE folder = ?"
            self._remove([row[0] for row in self.rows(held, name)])
            self.rows("DELETE FROM files WHERE folder = ?", name)
            self.rows("DELETE FROM sessions WHERE name = ?", name)

    def entries(self, where: str, *values: object) -> list[MemoryEntry]:
        found = self.rows(
            "SELECT text, kind, notes, at, turn, speaker, time, folder, name, entries.id, terms "
            f"FROM entries JOIN files ON files.id = file WHERE {where}",
            *values,
        )
        notes = {text: json.loads(text) for text in {row[2] for row in found}}
        return [MemoryEntry(row[0], row[1], notes[row[2]], *row[3:]) for row in found]

    def with_ids(self, ids: Iterable[int]) -> list[MemoryEntry]:
        return self.entries(f"entries.id IN ({','.join(map(str, ids))})")

    def holding(self, terms: Sequence[str], ranges: Iterable[IdRange], most: int) -> list[int]:
        """The ids of entries that have all these terms, newest first."""
        if self.full_text:
            source, values = "words WHERE words MATCH ?", [" ".join(f'"{term}"' for term in terms)]
        else:
            source = "entries WHERE " + " AND ".join(["instr(terms, ?)"] * len(terms))
            values = [f" {term} " for term in terms]
        sql = f"SELECT rowid FROM {source} AND rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?"
        return [row[0] for low, high in ranges for row in self.db.execute(sql, (*values, low, high, most))]

    def unembedded(self, model: str, ranges: Iterable[IdRange]) -> Iterator[MemoryEntry]:
        missing = "NOT EXISTS (SELECT 1 FROM vectors WHERE vectors.key = entries.key AND model = ?)"
        for low, high in ranges:
            yield from self.entries(f"entries.id BETWEEN ? AND ? AND kind != 'tally' AND {missing}", low, high, model)

    def store_vectors(self, model: str, keys: Iterable[str], vectors: Iterable[Sequence[float]]) -> None:
        with self.db:
            for key, vector in zip(keys, vectors, strict=False):
                length = math.hypot(*vector) or 1
                signs = sign_bits(vector).to_bytes(len(vector) // 8 + 1, "big")
                packed = array.array("f", (value / length for value in vector)).tobytes()
                self.rows("INSERT OR REPLACE INTO vectors VALUES(?, ?, ?, ?)", key, model, signs, packed)

    def nearest(self, model: str, vector: Sequence[float], ranges: tuple[IdRange, ...], most: int) -> list[int]:
        """Roughly the nearest entries, by the signs of their vectors: one XOR each instead of a dot product."""
        version = (self.db.total_changes, self.value("PRAGMA data_version"))
        if self._signs.get((model, ranges), (None,))[0] != version:
            sql = "SELECT id, signs FROM entries JOIN vectors USING(key) WHERE model = ? AND id BETWEEN ? AND ?"
            found = [(row[0], int.from_bytes(row[1], "big")) for span in ranges for row in self.rows(sql, model, *span)]
            self._signs = {(model, ranges): (version, found)}
        wanted = sign_bits(vector)
        by_distance = sorted(self._signs[model, ranges][1], key=lambda row: (row[1] ^ wanted).bit_count())
        return [row[0] for row in by_distance[:most]]

    def similarities(self, model: str, vector: Sequence[float], ids: Iterable[int]) -> dict[int, float]:
        listed, length = ",".join(map(str, ids)), math.hypot(*vector) or 1
        sql = f"SELECT id, vector FROM entries JOIN vectors USING(key) WHERE model = ? AND id IN ({listed})"
        return {
            number: sum(map(operator.mul, vector, array.array("f", packed))) / length
            for number, packed in self.rows(sql, model)
        }

    def purge(self) -> None:
        """Leave no trace of deleted rows in the file or its log."""
        with self.db:
            self.rows("DELETE FROM vectors WHERE key NOT IN (SELECT key FROM entries)")
            if self.full_text:
                self.rows("INSERT INTO words(words) VALUES('rebuild')")
        self.db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")

    def close(self) -> None:
        with contextlib.suppress(sqlite3.Error):
            self.db.close()


# ======================================================================================================================
# memory/levels.py
# The memory files, and the entries that each one holds.
# ======================================================================================================================


SUMMARY_MD, CONVERSATION_MD, MEMORY_MD, EPISODES_MD = "L0_SUMMARY.md", "CONVERSATION.md", "MEMORY.md", "EPISODES.md"
SCRATCH_MD, GOAL_MD, CONTEXT_MD, ARCHIVE_MD = "SCRATCH.md", "GOAL.md", "CONTEXT.md", "ARCHIVE.md"
PREFERENCES_MD, SKILLS_MD = "USER_PREFS.md", "SKILLS.md"


class MemoryFile(NamedTuple):
    level: str
    title: str
    kind: str = ""  # of the entries that we write in it; a file without one is not indexed


SESSION_MEMORY_FILES = {
    SUMMARY_MD: MemoryFile("L0", "Summary", "summary"),
    CONVERSATION_MD: MemoryFile("L1", "Conversation"),
    MEMORY_MD: MemoryFile("L2", "Memory", "fact"),
    EPISODES_MD: MemoryFile("L3", "Episodes", "message"),
    SCRATCH_MD: MemoryFile("L4", "Scratch", "tally"),
    GOAL_MD: MemoryFile("L5", "Goal", "tally"),
    CONTEXT_MD: MemoryFile("L5", "Context", "tally"),
    ARCHIVE_MD: MemoryFile("archive", "Archive", "archived"),
}
GLOBAL_MEMORY_FILES = {
    "INDEX.md": MemoryFile("global", "Index"),
    PREFERENCES_MD: MemoryFile("global", "Preferences", "fact"),
    "INSIGHTS.md": MemoryFile("global", "Insights", "insight"),
    SKILLS_MD: MemoryFile("global", "Skills", "skill"),
    "ISSUES.md": MemoryFile("global", "Issues", "issue"),
    "STRENGTHS.md": MemoryFile("global", "Strengths", "tally"),
    "WEAKNESSES.md": MemoryFile("global", "Weaknesses", "tally"),
    "TOOLS_LOG.md": MemoryFile("global", "Tools log", "tally"),
    "BENCHMARKS.md": MemoryFile("global", "Benchmarks"),
}


def memory_file(name: str) -> MemoryFile:
    """Any other name is a level that add_level made."""
    known = SESSION_MEMORY_FILES.get(name) or GLOBAL_MEMORY_FILES.get(name)
    return known or MemoryFile(name[:-3].lower(), name[:-3].capitalize(), "note")


def create_memory_files(folder: Path, files: dict[str, MemoryFile], bus: EventBus) -> None:
    for name, file in files.items():
        if not (folder / name).is_file():
            update_markdown(folder / name, bus, file.title, str)


def own_item(text: str, **notes: object) -> str:
    """A line that we may later replace. Its comment fits only this text, so any edit makes it the user's."""
    return format_item(text, {"auto": text_key(flatten(text))[:6], **notes})


def is_own(item: ListItem) -> bool:
    return item.notes.get("auto") == text_key(item.text)[:6]


def with_own_lines(text: str, lines: Iterable[str], heading: str = "") -> str:
    """Put these lines in place of ours, in the whole file or under one heading. The user's lines stay."""
    kept = edit_items(text, lambda item: "" if is_own(item) and heading in ("", item.heading) else None)
    return add_lines(kept, lines, heading)


def read_entries(name: str, text: str) -> Iterator[MemoryEntry]:
    kind = memory_file(name).kind
    if kind == "message":
        yield from episode_entries(text)
    elif kind == "skill":
        for section in read_sections(text):
            if section.text.strip():
                task = section.title if section.depth > 1 else ""
                notes = {**section.notes, "code": section.text} if task else section.notes
                yield MemoryEntry(task or section.text, kind if task else "note", notes, note_number(notes, "at"))
    else:
        for item in read_items(text):
            ours = is_own(item) or kind in ("fact", "archived", "issue")
            yield MemoryEntry(item.text, kind if ours else "note", item.notes, note_number(item.notes, "at"))


def episode_entries(text: str) -> Iterator[MemoryEntry]:
    number = 1
    for exchange in read_exchanges(text):
        number = exchange.number or number
        notes = {key: value for key, value in exchange.notes.items() if key in ("learn", "outcome")}
        at = note_number(exchange.notes, "at")
        for part in sorted(exchange.parts, key=lambda part: part.role == "code"):  # an answer follows its question
            if part.text.strip() and part.role != "output":
                yield MemoryEntry(part.text, part.role, notes, at, number, part.name, part.time or exchange.time)


# ======================================================================================================================
# memory/ledger.py
# What memory wrote, by the journal. It is how a user's edit is told from a write that a crash cut off.
# ======================================================================================================================


LEDGER_FILE = ".memory_state.json"
LEDGER_RECORDS = ("fact", "fact_gone", "facts_written", "memory", "extracted", "struck")


class Ledger:
    """A reading of one folder's journal, cached in a file that may be deleted. Use it under the memory lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal = Journal(folder / JOURNAL_FILE)
        self._start_over()
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(read_text(folder / LEDGER_FILE))
            if all(type(saved[key]) is type(value) for key, value in self._state().items()):
                vars(self).update({key: saved[key] for key in self._state()})
        self._saved_offset = self.offset
        self.refresh()

    def _start_over(self) -> None:
        self.offset = 0  # how much of the journal has been read
        self.facts: dict[str, Notes] = {}  # what the file of facts held when we last looked
        self.unwritten: list[str] = []  # facts that may not have reached it
        self.gone: list[Record] = []  # facts that were deleted, edited or replaced
        self.owed: list[int] = []  # turns whose facts have yet to be extracted
        self.struck: list[int] = []  # turns that the user changed in CONVERSATION.md
        self.shown = 0  # the last turn that reached the Markdown
        self.start = 1  # the first turn that is neither summarised nor cleared
        self.front: list[str] = []  # the standing context, as of the last compaction
        self.stamp = ""  # of EPISODES.md, as we left it
        self.goal = ""

    def record(self, *records: Record, sync: bool = False) -> None:
        if records:
            self.journal.append(*records, sync=sync)
            self.refresh()

    def note(self, **fields: object) -> None:
        self.record({"type": "memory", **fields})

    def refresh(self) -> None:
        """Take in what was appended since, by us or by another program."""
        size = self.journal.size()
        if size < self.offset:
            self._start_over()
        if size > self.offset:
            for record in self.journal.read(*LEDGER_RECORDS, start=self.offset):
                with contextlib.suppress(KeyError, TypeError):
                    self._apply(record)
        self.offset = size

    def save(self) -> None:
        if self.offset != self._saved_offset and self.folder.is_dir():
            write_atomic(self.folder / LEDGER_FILE, json.dumps(self._state()))
            self._saved_offset = self.offset

    def _state(self) -> Record:
        return {key: value for key, value in vars(self).items() if key not in ("folder", "journal", "_saved_offset")}

    def _apply(self, record: Record) -> None:
        kind = record["type"]
        if kind == "fact":
            self.facts[record["text"]] = record["notes"]
            self.unwritten += [record["text"]] * bool(record.get("unwritten"))
            self.gone = [gone for gone in self.gone if gone["text"] != record["text"]]
        elif kind == "fact_gone":
            notes = self.facts.pop(record["text"], {})
            self.gone += [{**record, "notes": notes}] * (record["reason"] not in ("pruned", "merged"))
        elif kind == "facts_written":
            self.unwritten = []
        elif kind == "extracted":
            self.owed = [number for number in self.owed if number != record["turn"]]
        elif kind == "struck":
            self.struck = sorted({*self.struck, *record["turns"]} - {*record["restored"]})
        else:
            self.owed = sorted({*self.owed, *record.get("owes", ())})
            vars(self).update(
                {key: record[key] for key in ("shown", "start", "front", "stamp", "goal") if key in record}
            )


# ======================================================================================================================
# memory/statements.py
# What plain code can tell about the user's words: what they state, what contradicts what, and what is secret.
# ======================================================================================================================
# The cues are English. In another language, whatever is not a question counts as a statement and the model decides.


SECRET_MARK = "[secret]"
SECRET_PATTERNS = (
    r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*KEY-----|$)",
    r"()\b(?:[sr]k[-_][\w-]{12,}|gh[pousr]_\w{16,}|github_pat_\w{16,}|glpat-[\w-]{12,}|xox[a-z]-[\w-]{10,}|hf_\w{16,}"
    r"|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)",
    r"(://[^\s:/@]{1,99}:)[^\s/]+(?=@)",
    r"(?i)(\bbearer )[\w.~+/=-]{12,}",
    r"(?i)((?:pass(?:word|wd|phrase|code)|passwort|contraseña|mot de passe|пароль|密码|パスワード|(?<![a-z])(?:pwd|pin)"
    r"|(?:api|access|secret|private|license)[ _-]?key|(?:api|access|auth|client)[ _-]?(?:token|secret))"
    r"(?:(?: (?:for|of|to|on)(?: [\w.@-]+){1,4}?)? (?:is|was|ist|es|est)(?: now)?:? |[\"']?\s?[:=：是は]\s*))"
    r"(?:\"[^\"\n]+\"|'[^'\n]+'|(?!(?:in|not|stored|kept|required|the|os\.\S+)\s)\S*[^\s.,;)。])",
    r"(?i)((?:password|token|secret|key)[\"']?(?: is:? |\s?[:=]\s*| )[\"']?)(?=[\w+/=!@#$%-]{0,99}\d)(?=\S{0,99}[a-z])"
    r"[\w+/=!@#$%-]{12,}",
    r"(?i)(password )(?=\S{0,40}\d)\S{5,}[^\s.,;)]",
)
OPENER_PATTERN = r"(?i)(?:(?:please|now|then|and|also|ok|okay|so|just|next|first|hi|hey|hello)\W+){0,4}"
QUESTION_PATTERN = (
    r"(?:what|who|whom|whose|which|when(?! (?:i|you|we)\b)|where|why|how|is|are|was|were|do(?! not)|does|did|can|could|"
    r"would|should|will|i wonder|i (?:want|need|would like) (?:you )?to)\b"
)
COMMAND_PATTERN = (
    r"(?:write|make|create|show|list|tell|give|find|count|sum|add|print|run|read|open|explain|describe|compute|"
    r"calculate|convert|fix|rename|delete|remove|move|copy|sort|plot|summari[sz]e|translate|check|help|say|save|try|go|"
    r"continue|update|change|generate|build|merge|split|extract|replace|get|look|search|compare|draw|put|append|thanks|"
    r"thank|remind|repeat)(?![\w:-])(?! (?!it|th|wh|how)\w+ (?:is|are)\b)"  # "List price is 40" orders nothing
)
REMEMBER_PATTERN = (
    r"(?i)^(?:please,? )?(?:remember|keep in mind|don'?t forget)(?: that| this:)?[:,]? +(?!when|what|to )"
)
PREFERENCE_PATTERN = (
    r"(?i)\bi(?: (?:really|much|always|usually|do not|don['’]t)|['’]d)? (?:prefer|rather|like|love|hate|dislike)\b"
    r"(?! (?:you )?to (?:know|see|get))|^(?:please,? )?(?:always|never|call me)\b|\bfrom now on\b|\bmy preferred\b"
)
DECISION_PATTERN = (
    r"(?i)\b(?:we|i)(?: have|['’]ve)? (?:decided|agreed|chose|settled)\b|\bwe(?: will|['’]ll) (?:use|go)\b"
)
OWN_FACT_PATTERN = (
    r"(?i)\b(?:my|our)(?: [\w'’-]+){1,5} (?:is|are|was|has|runs|uses|lives|works)\b|\bmy [\w ]{1,30}['’]s \w"
    r"|\b(?:i|we)(?: now)? (?:live|work|use|own|have an?|deploy|moved|switched|(?:am|are) (?:an?|allergic|from))\b"
    r"|\bi['’]m (?:an?|allergic|from)\b"
)
LINKING_PATTERN = r"(?i)\b(?:is|are|runs|uses|lives|listens|moved|changed)\b"
PASSING_PATTERN = r"(?i)\b(?:today|tonight|right now|weather|tired|bored|hungry|lol|haha|this morning|feeling)\b"
CHANGE_PATTERN = (
    r"(?i)\b(?:now|actually|instead|anymore|any more|no longer|correction|update|sorry|(?:has |have )?(?:changed|moved|"
    r"switched))\b"
)
NEGATION_PATTERN = r"(?i)\b(?:not|no|never|dislike|hate)\b|n['’]t\b|[不没]|ない|ません"
MANY_VALUED_PATTERN = (
    r"(?i)\b(?:likes?|loves?|hates?|ha[sv]e?|owns?|knows?|uses?|needs?|speaks?|allergic|also|too|went)\b"
)


class Retraction(NamedTuple):
    """Something that no longer holds, though older text may still say it."""

    old: str
    new: str
    at: float
    reason: str  # deleted, emptied or edited by the user; or replaced by a newer fact


def mask_secrets(text: str) -> str:
    if re.search(r"(?i)pass|pwd|pin|key|token|secret|bearer|contra|[_-]\w{6}|://|A[KS]IA|AIza|eyJ|[^\0-~]", text):
        for pattern in SECRET_PATTERNS:
            text = re.sub(pattern, rf"\1{SECRET_MARK}", text)
    return text


def is_request(sentence: str) -> bool:
    """Whether it asks or orders, and so states nothing."""
    if re.search(r"[?？؟]\W*$|^¿|[吗呢か][。]?$", sentence):
        return True
    return "from now on" not in sentence.lower() and bool(
        re.match(f"{OPENER_PATTERN}(?:{QUESTION_PATTERN}|{COMMAND_PATTERN})", sentence)
    )


def find_statements(message: str) -> list[str]:
    """The user's own sentences that may state something. Code and quotations are someone else's words."""
    prose = re.sub(r"(?ms)^\s*(```|~~~).*?(?:^\s*\1|\Z)|^(?:>|    |\t)[^\n]*", "", message[:20_000])
    found = []
    for sentence in split_sentences(mask_secrets(prose)):
        if is_request(sentence) and sentence.endswith(":"):
            break  # what follows is the material to work on
        if re.match(REMEMBER_PATTERN, sentence) or not is_request(sentence):
            found.append(sentence)
        elif (clause := re.split(r"[,;] ", sentence)[0]) != sentence and not is_request(clause):
            found += [clause] * bool(re.search(OWN_FACT_PATTERN, clause))
    return [text for text in found if len(text) <= 600 and (len(search_terms(text)) > 1 or evident_kind(text))]


def evident_kind(sentence: str) -> str:
    """The kind of a statement that is plainly worth keeping, else ""."""
    if re.search(PREFERENCE_PATTERN, sentence):
        return "decision" if re.search(r"(?i)\b(?:this|the) (?:project|repo\w*|folder)\b", sentence) else "preference"
    if re.search(DECISION_PATTERN, sentence):
        return "decision"
    if re.search(OWN_FACT_PATTERN, sentence) or re.match(REMEMBER_PATTERN, sentence):
        return "chat" if re.search(PASSING_PATTERN, sentence) else "fact"
    return ""


def marked_words(text: str) -> tuple[list[str], list[str]]:
    """Its numbers and identifiers, and its names."""
    words = [word.rstrip(".-/:") for word in re.findall(r"[A-Za-z0-9À-ɏЀ-ӿ][A-Za-z0-9À-ɏЀ-ӿ_.@/:-]*", text)]
    coded = [word for word in words if re.search(r"\d|\w[_.@/]\w", word)]
    return coded, [word for word in words[1:] if word[0].isupper() and word not in coded and search_terms(word)]


def marked_values(text: str) -> list[str]:
    """The words that look like a statement's value."""
    coded, names = marked_words(text)
    return coded or names


def compare_facts(old: str, new: str) -> str:
    """One of: "same", "contradicts", "unsure" (the model may be asked) and "unrelated"."""
    if old.casefold() == new.casefold():
        return "same"
    plain = [re.sub(CHANGE_PATTERN, " ", text).strip(" ,:") for text in (old, new)]
    before, after = (search_terms(re.sub(r"(?i)\b(?:dislike|hate|love)", "like", text)) for text in plain)
    if not {*before} & {*after} or little_words(old) != little_words(new):
        return "unrelated"
    flipped = bool(re.search(NEGATION_PATTERN, old)) != bool(re.search(NEGATION_PATTERN, new))
    if {*before} == {*after}:
        if before != after and not re.search(LINKING_PATTERN, new):
            return "contradicts" if re.search(r"\b(?:over|than|to)\b", new) else "unrelated"
        return "contradicts" if flipped else "same"
    subjects = [subject_of(text) for text in plain]
    if {*before} < {*after} and not flipped and subjects[0] and subjects[0] == subjects[1]:
        return "same"  # it only says more
    changed = bool(re.search(CHANGE_PATTERN, new))
    if all(subjects) and subjects[0] != subjects[1]:
        return "unsure" if changed and (subjects[0] < subjects[1] or subjects[1] < subjects[0]) else "unrelated"
    return compare_values(plain[0], plain[1], subjects[0], changed)


def little_words(text: str) -> list[str]:
    """Search ignores the words that tell "his port" from "her port", and "plan A" from "plan E"."""
    pattern = r"\b(?i:his|her|their|your|he|she|before|after|off)\b|(?<=\w )[AEOSTY]\b"
    return [word.lower() for word in re.findall(pattern, text)]


def subject_of(text: str) -> set[str]:
    head, *rest = re.split(LINKING_PATTERN + r"|: |[=是は]", text, maxsplit=1)
    return term_set(head) if rest else set()


def compare_values(old: str, new: str, subject: set[str], changed: bool) -> str:
    """Two statements contradict when they differ in one place, and that place can hold only one value."""
    before, after = search_terms(old), search_terms(new)
    lost, gained, shared = {*before} - {*after}, {*after} - {*before}, {*before} & {*after}
    if not lost or not gained or before[0] in lost or re.match(r"(?i)(?:i|we) \w+ed\b", old):
        return "unrelated"
    valued = all(term_set(" ".join(marked_values(text))) & terms for text, terms in ((old, lost), (new, gained)))
    places = [at for at, word in enumerate(split_words(old)) if term_set(word) & lost]
    one_place = bool(places) and places[-1] - places[0] < min(len(places), 3)
    if changed and (valued or subject or len(shared) >= len(lost)):
        return "contradicts" if one_place else "unsure"
    if not one_place or re.search(MANY_VALUED_PATTERN, new):
        return "unsure" if one_place and valued and len(shared) > 1 else "unrelated"
    single = re.search(r"(?i)\b(?:live in|work at|name is|call me)\b|\bprefer \w+ (?:for|as|in|when)\b", new)
    if single and (valued or len(shared) > 1):
        return "contradicts"
    return "contradicts" if subject and (valued or len(subject) > 1) else "unsure"


def retracted_values(retraction: Retraction) -> list[tuple[set[str], bool]]:
    """The terms of each value that no longer holds, and whether it is rare enough to be known anywhere."""
    old, kept = retraction.old, term_set(retraction.new)
    subject = subject_of(old)
    coded, names = ([word for word in words if term_set(word) - kept] for words in marked_words(old))
    values = [(term_set(word), len(word) > 2 and not term_set(word) <= subject) for word in coded]
    values += [(term_set(word), not coded) for word in names if not (coded and term_set(word) <= subject)]
    lost = [term for term in search_terms(old) if term not in kept]
    if not any(terms - subject for terms, _ in values):
        plain = lost if kept else [term for term in lost if term not in subject] if subject else lost[1:] or lost
        values += [({term}, False) for term in plain]
    return values


def without_retracted(text: str, at: float, retractions: Iterable[Retraction], context: str = "") -> str:
    """Text from time `at`, less the sentences that give a value which was retracted since.

    `context` is the rest of the exchange: "It is teal." gives a value only after a question about the colour.
    """
    later = [retraction for retraction in retractions if at <= retraction.at]
    whole = term_set(text) if later else set()
    for retraction in later:
        stated = term_set(retraction.old)
        if not stated & whole:
            continue
        values = retracted_values(retraction)
        topic = stated.difference(*(terms for terms, _ in values))
        on_topic = not topic or whole <= stated or topic & (whole | term_set(context))
        parts = re.split(SENTENCE_BREAK, text)
        for place in range(0, len(parts), 2):
            terms = term_set(parts[place])
            restates = (not retraction.new or not values) and share_of(terms, stated) >= 0.75
            if restates or any(value <= terms and (rare or on_topic) for value, rare in values):
                parts[place] = ""
        if "".join(parts) != text:
            text = "".join(parts).strip()
    return text


# ======================================================================================================================
# memory/library.py
# All of Home's memory: keeps the index true to the Markdown, notices the user's edits, and searches.
# ======================================================================================================================


INDEXED_SESSION_FILES = tuple(name for name, file in SESSION_MEMORY_FILES.items() if file.kind)
FACT_HEADINGS = {"preference": "Preferences", "decision": "Decisions"}
LockedMethod = TypeVar("LockedMethod", bound=Callable[..., Any])


def file_stamp(path: str | Path) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"


def with_memory_lock(method: LockedMethod) -> LockedMethod:
    """Run a method of anything that has a `library` under the lock. A damaged index is rebuilt, and it runs again."""

    @functools.wraps(method)
    def run(owner: Any, *arguments: Any, **options: Any) -> Any:
        library: MemoryLibrary = owner.library
        with library.locked():
            try:
                return method(owner, *arguments, **options)
            except sqlite3.DatabaseError as error:
                library.discard_index(in_memory=isinstance(error, sqlite3.OperationalError))
                return method(owner, *arguments, **options)

    return cast(LockedMethod, run)


class MemoryLibrary:
    """A `folder` is a session's id, or "" for global memory. Callers hold `locked()`."""

    def __init__(self, home: Home, bus: EventBus, session: Session | None = None) -> None:
        self.home, self.bus, self.session = home, bus, session
        self.global_files = [name for name, file in GLOBAL_MEMORY_FILES.items() if file.kind]
        self._index_path: Path | None = home.folder(home.memory.name, ".index") / INDEX_FILE
        self._index: SearchIndex | None = None
        self._ledger: Ledger | None = None
        self._lock, self._thread_lock, self._depth = FileLock(home.memory / ".lock"), threading.RLock(), 0
        self._swept = False

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """One lock for all programs on this Home. It is never held during a call to a model."""
        with self._thread_lock, contextlib.nullcontext() if self._depth else self._lock:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1

    @property
    def project(self) -> str:
        return self.session.project if self.session else ""

    @property
    def index(self) -> SearchIndex:
        if self._index is None:
            try:
                self._index = SearchIndex(self._index_path)
            except sqlite3.DatabaseError as error:
                self.discard_index(in_memory=isinstance(error, sqlite3.OperationalError))
                self._index = SearchIndex(self._index_path)
        return self._index

    def discard_index(self, in_memory: bool) -> None:
        """`in_memory` is for a disk that is full, or cannot hold a database."""
        self.close_index()
        for suffix in ("", "-wal", "-shm") if self._index_path else ():
            with contextlib.suppress(OSError):
                os.unlink(f"{self._index_path}{suffix}")
        if in_memory or (self._index_path and self._index_path.exists()):
            self._index_path = None
        self._swept = False

    def close_index(self) -> None:
        if self._index:
            self._index.close()
        self._index = None

    def path(self, folder: str, name: str = "") -> Path:
        return self.home.sessions.joinpath(folder, name) if folder else self.home.memory / name

    def read(self, folder: str, name: str) -> str:
        return read_markdown(self.path(folder, name), self.bus)

    def update(self, folder: str, name: str, change: Callable[[str], str], sync: bool = False) -> None:
        update_markdown(self.path(folder, name), self.bus, memory_file(name).title, change, sync)

    def ledger(self, folder: str) -> Ledger:
        if not self.session or folder != self.session.id:
            return Ledger(self.path(folder))
        self._ledger = self._ledger or Ledger(self.path(folder))
        self._ledger.refresh()
        return self._ledger

    def drop_ledger(self) -> None:
        """After the journal was rewritten."""
        self._ledger = None

    def session_names(self) -> list[str]:
        with contextlib.suppress(FileNotFoundError), os.scandir(self.home.sessions) as found:
            return [entry.name for entry in found if entry.is_dir() and entry.name.isprintable()]
        return []

    def project_of(self, folder: str) -> str:
        return str(self.index.value("SELECT project FROM sessions WHERE name = ?", folder) or "")

    def register(self, folder: str, project: str) -> None:
        project = project.encode("utf-8", "backslashreplace").decode()
        if self.project_of(folder) != project:
            self.index.drop_session(folder)
            with self.index.db:
                self.index.rows("INSERT INTO sessions(name, project) VALUES(?, ?)", folder, project)

    def refresh(self, thorough: bool = False, everywhere: bool = False) -> None:
        """Notice edits. Between turns, only recent sessions are looked at; any hit is checked before it is used."""
        assert self.session
        self.register(self.session.id, self.project)
        thorough, self._swept = thorough or not self._swept, True
        if thorough:
            self._take_stock()
        listed = "SELECT name FROM sessions WHERE project = ? OR ? ORDER BY name DESC LIMIT ?"
        project = self.project_of(self.session.id)
        folders = [row[0] for row in self.index.rows(listed, project, everywhere, -1 if thorough else 20)]
        changed = {folder for folder, _ in self._stale(folders, (MEMORY_MD, EPISODES_MD))}
        if len(changed) > 50:
            self.bus.emit("waiting", label="indexing memory")
        self.verify([*sorted(changed), self.session.id, ""])

    def _take_stock(self) -> None:
        present, known = set(self.session_names()), {row[0] for row in self.index.rows("SELECT name FROM sessions")}
        for folder in known - present:
            self.index.drop_session(folder)
        for folder in present - known:
            with contextlib.suppress(AgenticError, OSError, KeyError, TypeError):  # newer or damaged: not ours to read
                if (state := read_session_state(self.path(folder))).created:
                    self.register(folder, state.project)

    def _stale(self, folders: Sequence[str], names: Sequence[str]) -> list[tuple[str, str]]:
        marks = ",".join("?" * len(names))
        some = f"AND folder IN ({','.join('?' * len(folders))})" if len(folders) < 500 else ""
        rows = self.index.rows(
            f"SELECT folder, name, stamp FROM files WHERE name IN ({marks}) {some}", *names, *(folders if some else ())
        )
        stamps, sessions = {(folder, name): stamp for folder, name, stamp in rows}, str(self.home.sessions)
        return [
            (folder, name)
            for folder in folders
            for name in names
            if stamps.get((folder, name))
            != file_stamp(f"{sessions}/{folder}/{name}" if folder else f"{self.home.memory}/{name}")
        ]

    def verify(self, folders: Iterable[str]) -> bool:
        """Index whatever changed in these folders. False if anything had."""
        names = dict.fromkeys(folders)
        stale = self._stale([folder for folder in names if folder], INDEXED_SESSION_FILES)
        stale += self._stale([""], self.global_files) if "" in names else []
        for folder, name in stale:
            if folder and not (self.path(folder).is_dir() and self.project_of(folder)):
                self.index.drop_session(folder)
            else:
                with contextlib.suppress(StorageError):  # a read-only session must not stop the others
                    self.index_file(folder, name)
        return not stale

    def index_file(self, folder: str, name: str) -> None:
        ledger = self.reconcile(folder) if memory_file(name).kind == "fact" else None
        stamp = file_stamp(self.path(folder, name))
        entries = list(read_entries(name, self.read(folder, name)))
        if ledger:
            entries = [self._with_origin(entry, ledger.facts.get(entry.text, {}), not folder) for entry in entries]
            self.index_ledger(folder, ledger)
            ledger.save()
        self.index.store(folder, name, stamp, self.project_of(folder), entries)

    @staticmethod
    def _with_origin(entry: MemoryEntry, known: Notes, always: bool) -> MemoryEntry:
        notes = {**entry.notes, "by": known.get("by", "")} | ({"always": "yes"} if always else {})
        return entry._replace(notes=notes, at=note_number(known, "at"))

    def index_ledger(self, folder: str, ledger: Ledger) -> None:
        """Copy what other sessions need to know of this one."""
        project = self.project_of(folder)
        with self.index.db:
            change = "UPDATE sessions SET owes = ?, struck = ? WHERE name = ?"
            self.index.rows(change, len(ledger.owed), json.dumps(ledger.struck), folder)
            self.index.rows("DELETE FROM retractions WHERE folder = ?", folder)
            for gone in ledger.gone:
                scope = "" if gone["notes"].get("kind") == "preference" else project
                row = (scope, folder, gone["text"], gone.get("new", ""), gone.get("at", 0), gone["reason"])
                self.index.rows("INSERT INTO retractions VALUES(?, ?, ?, ?, ?, ?)", *row)

    def retractions(self, replaced: bool = False) -> list[Retraction]:
        """What the user deleted or edited; with `replaced`, also what newer facts contradicted."""
        sql = "SELECT old, new, at, reason FROM retractions WHERE project IN ('', ?) AND (? OR reason != 'replaced')"
        project = self.project_of(self.session.id) if self.session else ""
        return [Retraction(*row) for row in self.index.rows(sql, project, replaced)]

    def reconcile(self, folder: str) -> Ledger:
        """Finish any write of facts that a crash cut off. Whatever else differs from the journal is the user's edit."""
        ledger, name = self.ledger(folder), MEMORY_MD if folder else PREFERENCES_MD
        if ledger.unwritten:
            self.update(folder, name, lambda text: with_unwritten_facts(text, ledger), sync=True)
            ledger.record({"type": "facts_written"})
        items = {item.text: item.notes for item in read_items(self.read(folder, name))}
        typed, now = [text for text in items if text not in ledger.facts], time.time()
        lost = {text: notes for text, notes in ledger.facts.items() if text not in items}
        records: list[Record] = []
        for old in lost:
            new = max(typed, key=lambda text: share_of(term_set(text), term_set(old)), default="")  # noqa: B023
            same_line = [text for text in typed if items[text].get("at", "") == lost[old].get("at")]
            new = same_line[0] if len(same_line) == 1 else new * (share_of(term_set(new), term_set(old)) > 0.3)
            reason = "edited" if new else "deleted" if items else "emptied"
            records.append({"type": "fact_gone", "text": old, "new": new, "at": now, "reason": reason})
        notes = {"by": "hand", "at": str(now)}
        ledger.record(*records, *({"type": "fact", "text": text, "notes": items[text] | notes} for text in typed))
        for record in records:
            self._edit_twin(folder, lost[record["text"]], record["text"], record["new"])
        return ledger

    def _edit_twin(self, folder: str, notes: Notes, old: str, new: str) -> None:
        """A preference stands in its session's file and in USER_PREFS.md. An edit of either counts for both."""
        twin = "" if folder else notes.get("session", "")
        if (
            notes.get("kind") == "preference"
            and (folder or self.project_of(twin))
            and old in self.reconcile(twin).facts
        ):
            self.write_facts(twin, {new: {**notes, "by": "hand"}} if new else {}, {old: "merged"})

    def write_facts(self, folder: str, added: dict[str, Notes], removed: dict[str, str], successor: str = "") -> None:
        """Add facts, and remove others, each for a reason. The journal comes first."""
        ledger, name, now = self.reconcile(folder), MEMORY_MD if folder else PREFERENCES_MD, time.time()
        ledger.record(
            *(
                {"type": "fact_gone", "text": text, "new": successor, "at": now, "reason": reason}
                for text, reason in removed.items()
            ),
            *({"type": "fact", "text": text, "notes": notes, "unwritten": True} for text, notes in added.items()),
            sync=True,
        )
        if removed:
            self.update(folder, name, lambda text: edit_items(text, lambda item: "" if item.text in removed else None))
        self.index_file(folder, name)


def with_unwritten_facts(text: str, ledger: Ledger) -> str:
    present = {item.text for item in read_items(text)}
    for fact in dict.fromkeys(ledger.unwritten):
        if fact not in present and (notes := ledger.facts.get(fact)) is not None:
            heading = (
                FACT_HEADINGS.get(notes.get("kind", ""), "Facts") if ledger.folder.parent.name == "sessions" else ""
            )
            text = add_lines(text, [format_item(fact, notes)], heading)
    return text


# ======================================================================================================================
# memory/conversation.py
# L1 and L3: the turns in Markdown. The journal has each turn as it was sent, and the Markdown says what counts.
# ======================================================================================================================


MOST_RECENT_TURNS, TURNS_AFTER_COMPACTION = 20, 15


class RecentTalk:
    """The turns that are neither summarised nor cleared. Callers hold the memory lock."""

    def __init__(self, session: Session, library: MemoryLibrary) -> None:
        self.session, self.library = session, library
        self.notes: list[str] = []  # what the user typed in CONVERSATION.md outside any exchange
        self._turns: dict[int, Turn] = {}
        self._visible: tuple[str, list[Turn]] | None = None  # with the stamp of the file that they were read from

    def load(self) -> None:
        """Read the end of the journal, and write whatever a crash kept from the Markdown."""
        ledger = self.library.ledger(self.session.id)
        first = min(ledger.start, ledger.shown + 1)
        if ledger.shown > self.session.state.turns:  # the journal lost its end
            ledger.note(shown=self.session.state.turns, start=min(ledger.start, self.session.state.turns + 1))
        newest = self.session.journal.backwards("turn") if self.session.state.turns >= first else iter(())
        turns = [Turn.from_record(row) for row in itertools.takewhile(lambda row: row["number"] >= first, newest)][::-1]
        self._turns, self._visible = {turn.number: turn for turn in turns if turn.number >= ledger.start}, None
        if behind := [turn for turn in turns if turn.number > ledger.shown]:
            self.write(behind, catching_up=True)

    def write(self, turns: Sequence[Turn], catching_up: bool = False) -> None:
        """Show journaled turns in both files. Of a long import, only the end is recent."""
        folder = self.session.id
        ledger = self.library.ledger(folder)
        start = turns[-TURNS_AFTER_COMPACTION].number if len(turns) > 3 * MOST_RECENT_TURNS else ledger.start
        self._turns |= {turn.number: turn for turn in turns}
        self._turns = {number: turn for number, turn in self._turns.items() if number >= start}
        self._append_episodes(turns, catching_up or ledger.stamp != self._episodes_stamp())
        recent = [turn for turn in turns if turn.number >= start]
        self.library.update(folder, CONVERSATION_MD, lambda text: with_turns(text, recent, in_full=False))
        owes = [turn.number for turn in turns if turn.memory.get("owed")]
        ledger.note(shown=turns[-1].number, start=start, stamp=self._episodes_stamp(), owes=owes)
        if owes:
            self.library.index_ledger(folder, ledger)
        self._visible = None

    def _episodes_stamp(self) -> str:
        return file_stamp(self.session.folder / EPISODES_MD)

    def _append_episodes(self, turns: Sequence[Turn], touched: bool) -> None:
        """Only a file that someone else touched is read: it may be in another encoding, or hold these turns."""
        folder, path, index = self.session.id, self.session.folder / EPISODES_MD, self.library.index
        if touched:
            self.library.update(folder, EPISODES_MD, lambda text: with_turns(text, turns, in_full=True))
            self.library.index_file(folder, EPISODES_MD)
            return
        indexed = index.value("SELECT stamp FROM files WHERE folder = ? AND name = ?", folder, EPISODES_MD)
        current, text = indexed == self._episodes_stamp(), "".join(format_exchange(turn, True) for turn in turns)
        with storing(path), open(path, "ab", opener=open_private) as file:
            file.write(text.encode())
        if current:
            project = self.library.project_of(folder)
            index.store(folder, EPISODES_MD, self._episodes_stamp(), project, episode_entries(text), append=True)

    def visible(self) -> list[Turn]:
        """The turns that CONVERSATION.md shows, in its order and with its words."""
        ledger = self.library.ledger(self.session.id)
        if ledger.shown < self.session.state.turns:
            self.load()
        stamp = file_stamp(self.session.folder / CONVERSATION_MD)
        if self._visible and self._visible[0] == stamp:
            return self._visible[1]
        exchanges = read_exchanges(self.library.read(self.session.id, CONVERSATION_MD))
        self.notes = [text for exchange in exchanges if not exchange.number and (text := exchange.said_by("note"))]
        counted = [exchange for exchange in exchanges if not 0 < exchange.number < ledger.start]
        turns = [turn for exchange in counted if (turn := self._as_shown(exchange))]
        intact = {turn.number for turn in turns if turn is self._turns.get(turn.number)}
        struck, restored = self._turns.keys() - intact - {*ledger.struck}, intact & {*ledger.struck}
        if struck or restored:
            ledger.record({"type": "struck", "turns": sorted(struck), "restored": sorted(restored)})
            self.library.index_ledger(self.session.id, ledger)
        self._visible = stamp, turns
        return turns

    def _as_shown(self, exchange: Exchange) -> Turn | None:
        turn = self._turns.get(exchange.number)
        asking = ("user", "system", "tool", "note") if exchange.number else ("user",)
        query, answer = exchange.said_by(*asking), exchange.said_by("assistant")
        if turn and (flatten(query), flatten(answer)) == (flatten(turn.query), flatten(turn.answer)):
            return turn
        parts = [part for part in exchange.parts if part.text.strip() and part.role in (*asking, "assistant")]
        messages = [Message("assistant" if part.role == "assistant" else "user", part.text) for part in parts]
        edited = turn or Turn("", number=exchange.number, memory={"at": 1e12})
        return replace(edited, query=query, answer=answer, messages=messages) if messages else None

    def drop(self, turns: Sequence[Turn], **noted: object) -> None:
        """Take summarised or cleared turns out of L1."""
        kept = [turn.number for turn in self.visible()[len(turns) :] if turn.number]
        start = min(kept, default=self.session.state.turns + 1)
        self.library.ledger(self.session.id).note(start=start, **noted)
        self._turns = {number: turn for number, turn in self._turns.items() if number >= start}
        self.remove(turns, before=start)

    def remove(self, turns: Sequence[Turn], before: int = 0) -> None:
        numbers, typed = {turn.number for turn in turns}, {turn.query for turn in turns if not turn.number}

        def goes(exchange: Exchange) -> bool:
            if exchange.number:
                return exchange.number in numbers or exchange.number < before
            return exchange.said_by("user") in typed

        def without(text: str) -> str:
            lines, end = text.split("\n"), None
            for exchange in reversed(read_exchanges(text)):
                if goes(exchange):
                    del lines[exchange.first : end]
                end = exchange.first
            return "\n".join(lines).rstrip("\n") + "\n"

        self.library.update(self.session.id, CONVERSATION_MD, without)

    def rebuild(self, name: str) -> None:
        in_full = name == EPISODES_MD
        turns = map(Turn.from_record, self.session.journal.read("turn")) if in_full else self._turns.values()
        self.library.update(self.session.id, name, lambda text: with_turns(text, list(turns), in_full))


def with_turns(text: str, turns: Sequence[Turn], in_full: bool) -> str:
    """The file with those of these turns that it lacks."""
    present = (
        {exchange.number for exchange in read_exchanges(text)} if turns and f"Turn {turns[0].number} " in text else ()
    )
    return text.rstrip("\n") + "\n" + "".join(format_exchange(t, in_full) for t in turns if t.number not in present)


# ======================================================================================================================
# memory/facts.py
# The life of a fact: it is learned, merged or replaced, strengthened by use, and pruned when it has faded.
# ======================================================================================================================


FACT_IMPORTANCE = {"decision": 0.9, "preference": 0.9, "fact": 0.8, "remark": 0.5, "chat": 0.25}
HALF_LIFE_DAYS, DAY_SECONDS, USES_TO_PROMOTE, MOST_FACTS_A_TURN = 90, 86_400, 3, 6


class NewFact(NamedTuple):
    kind: str
    text: str


def importance_now(notes: Notes, now: float) -> float:
    """It halves with disuse, and each use makes the halving slower."""
    idle_days = max(now - (note_number(notes, "used") or note_number(notes, "at", now)), 0) / DAY_SECONDS
    half_life = HALF_LIFE_DAYS * (1 + note_number(notes, "uses"))
    return float(note_number(notes, "importance", FACT_IMPORTANCE["fact"]) * 0.5 ** (idle_days / half_life))


def supported_facts(statements: Sequence[str], proposed: Sequence[NewFact] | None) -> list[NewFact]:
    """The statements worth keeping, in the user's own words: those that the model points to, and the evident ones.

    `proposed` is None when the model gave no usable answer.
    """
    kinds = {text: evident_kind(text) for text in statements}
    for kind, text in proposed or ():
        terms = term_set(text) - term_set("user")
        source = max(statements, key=lambda statement: share_of(term_set(statement), terms))  # noqa: B023
        if share_of(term_set(source), terms) >= 0.6 and term_set(" ".join(marked_values(text))) <= term_set(source):
            kinds[source] = kinds[source] or checked_kind(kind, source)
    for text in statements:
        if not kinds[text] and re.search(LINKING_PATTERN, text) and marked_values(text):
            kinds[text] = checked_kind("fact", text)
        elif not kinds[text] and proposed is None and len(statements) <= 3 and re.search(LINKING_PATTERN, text):
            kinds[text] = checked_kind("remark", text)
    found = [NewFact(kind, re.sub(REMEMBER_PATTERN, "", text)) for text, kind in kinds.items() if kind]
    return sorted(found, key=lambda fact: -FACT_IMPORTANCE[fact.kind])[:MOST_FACTS_A_TURN]


def checked_kind(kind: str, text: str) -> str:
    """A preference reaches every project, so the model's word is not enough to make a setting or a detail one."""
    if re.search(PASSING_PATTERN, text):
        return "chat"
    doubtful = kind == "preference" and (re.search(r"\d|\w[_./]\w", text) or re.search(LINKING_PATTERN, text))
    return kind if kind in FACT_IMPORTANCE and not doubtful else "fact"


class FactKeeper:
    def __init__(self, library: MemoryLibrary, config: Config) -> None:
        self.library, self.config = library, config

    def _facts(self, condition: str = "1", *values: object) -> list[MemoryEntry]:
        index = self.library.index
        where = f"kind = 'fact' AND entries.id BETWEEN ? AND ? AND ({condition})"
        return [entry for span in index.ranges(self.library.project) for entry in index.entries(where, *span, *values)]

    @with_memory_lock
    def known(self, kind: str = "fact") -> list[MemoryEntry]:
        """The facts, or the archived ones, in all of this project's sessions."""
        self.library.refresh(thorough=True)
        span = self.library.index.ranges(self.library.project)[-1]
        return self.library.index.entries("kind = ? AND entries.id BETWEEN ? AND ?", kind, *span)

    @with_memory_lock
    def related(self, text: str) -> list[tuple[MemoryEntry, str]]:
        """The facts that this one repeats, contradicts or may contradict."""
        self.library.refresh()
        terms = sorted(term_set(text))[:50]
        condition = " OR ".join(["text = ?", *["instr(terms, ?)"] * len(terms)])
        for _ in range(2):
            sharing = self._facts(condition, text, *(f" {term} " for term in terms))
            found = [(entry, how) for entry in sharing if (how := compare_facts(entry.text, text)) != "unrelated"]
            if self.library.verify(entry.session for entry, _ in found):
                break
        return found

    def learn(
        self, folder: str, fact: NewFact, at: float, by: str = "", judge: Callable[[str, str], bool] | None = None
    ) -> str:
        """Store a fact that was said at time `at`, and return its text, or "" if it was nothing new."""
        text = flatten(mask_secrets(fact.text))
        unsure = list({entry.text for entry, how in self.related(text) if how == "unsure"})[:2]
        contradicted = [old for old in unsure if judge and judge(old, text)]
        notes = {"kind": fact.kind, "importance": str(FACT_IMPORTANCE[fact.kind]), "at": f"{at:.3f}"}
        notes |= ({"by": by} if by else {}) | ({"session": folder} if fact.kind == "preference" else {})
        if stored := self._store(folder, text, notes, contradicted):
            self.library.bus.emit("remembered", text=text)
        return text * stored

    @with_memory_lock
    def _store(self, folder: str, text: str, notes: Notes, contradicted: list[str]) -> bool:
        related = self.related(text)
        same = [entry for entry, how in related if how == "same"]
        rivals = [entry for entry, how in related if how == "contradicts" or entry.text in contradicted]
        if any(entry.at > float(notes["at"]) + 0.001 for entry in rivals):
            return False  # this was owed for so long that something newer is known
        if kept := [entry for entry in same if entry.notes["by"] and term_set(text) <= term_set(entry.text)]:
            self.note_use(kept)
            return "by" in notes
        for entry in same:
            notes |= {
                key: entry.notes[key] for key in ("uses", "always", "by") if entry.notes.get(key) and entry.session
            }
        self._archive([entry for entry in same if entry.text != text], "merged")
        self._archive(rivals, "replaced", text)
        for place in {entry.session for entry in same if entry.text == text}:
            self.library.write_facts(place, {}, {text: "merged"})
        for place in (folder, "") if notes["kind"] == "preference" else (folder,):
            self.library.write_facts(place, {text: notes}, {})
        return True

    def _archive(self, entries: Sequence[MemoryEntry], reason: str, successor: str = "") -> None:
        assert self.library.session
        for folder in {entry.session for entry in entries}:
            texts = [entry.text for entry in entries if entry.session == folder]
            alone = [text for text in texts if folder or not any(e.session and e.text == text for e in entries)]
            lines = [format_item(text, {"why": reason, "at": f"{time.time():.3f}"}) for text in alone]
            keeper = folder or self.library.session.id
            self.library.update(keeper, ARCHIVE_MD, lambda old: add_lines(old, lines), sync=True)  # noqa: B023
            self.library.index_file(keeper, ARCHIVE_MD)
            self.library.write_facts(folder, {}, dict.fromkeys(texts, reason), successor)

    def note_use(self, entries: Iterable[MemoryEntry]) -> None:
        """Use restores and raises importance. A fact that is used often stays in context."""
        now, facts = time.time(), [entry for entry in entries if entry.kind == "fact" and entry.session]
        used = {entry.text for entry in facts}

        def strengthened(text: str) -> str:
            lines = text.split("\n")
            for item in (item for item in read_items(text) if item.text in used):
                uses = int(note_number(item.notes, "uses")) + 1
                importance = min(note_number(item.notes, "importance", FACT_IMPORTANCE["fact"]) + 0.05, 1)
                notes = {**item.notes, "importance": f"{importance:.2f}", "uses": uses, "used": int(now)}
                notes |= {"always": "yes"} if uses == USES_TO_PROMOTE else {}
                words = re.sub(r" ?<!-- \w+=[^<>]*-->", "", lines[item.end - 1])  # the rest stays as it was typed
                lines[item.end - 1] = words.rstrip() + format_notes(notes)
            return "\n".join(lines)

        for folder in {entry.session for entry in facts if self.library.path(entry.session).is_dir()}:
            self.library.update(folder, MEMORY_MD, strengthened)

    @with_memory_lock
    def prune(self, older_than_days: float = 0) -> list[str]:
        """Archive this project's faded facts. The user's own, and preferences, which are always in use, stay."""
        self.library.refresh(thorough=True)
        now = time.time()
        faded = [
            entry
            for entry in self._facts("name != ?", PREFERENCES_MD)
            if not entry.notes["by"]
            and entry.notes.get("kind") != "preference"
            and now - entry.at >= older_than_days * DAY_SECONDS - 1
            and importance_now(entry.notes, now) < self.config.memory_archive_threshold
        ]
        self._archive(faded, "pruned")
        return [entry.text for entry in faded]


# ======================================================================================================================
# memory/ranking.py
# Ranking entries for a query. In a chat, a message owes part of its meaning to those around it.
# ======================================================================================================================


MOST_QUERY_TERMS = 24
MONTH_NAMES = "january february march april may june july august september october november december"
TIME_WORDS = "yesterday today tomorrow tonight ago last next week weekend month year recently since monday tuesday \
wednesday thursday friday saturday sunday"

# The weights were chosen on five LoCoMo conversations; docs/benchmarks.md gives the figures.
NEIGHBOUR_CREDIT = {-2: 0.4, -1: 0.6, 1: 0.35, 2: 0.2}  # for a term in the message so many places away
ANSWER_CREDIT = NEIGHBOUR_CREDIT | {-1: 0.8}  # when the message before is a question
SITTING_CREDIT = 0.3  # for a term anywhere in the same sitting
REPEATED_TERM_CREDIT = 1.15
SPEAKER_NAME_WEIGHT = 0.1  # the name says who spoke; in the text, it is mostly a greeting
# Similarity of meaning, beside a best score of 1 by words: of the entry, its neighbours, and the best of its sitting.
MEANING_CREDIT = {0: 0.6, -2: 0.3, 1: 0.3}
QUESTION_MEANING_CREDIT, SITTING_MEANING_CREDIT = 0.65, 0.6
UNRELATED_SIMILARITY = 0.2
WEAKEST_BEST_SCORE = 0.5  # so that a poor match by words is not made to look good
DAYS_OF_TELLING = 7  # people tell of a day for some days after it
PERIOD_BONUS, PERIOD_FACTOR = 0.3, 2
KIND_FACTORS = {"fact": 2, "archived": 1.5}  # a fact goes before the message that it came from
SPEAKER_FACTOR, TIME_WORD_FACTOR, ASKING_FACTOR = 1.3, 1.4, 0.85
FIRST_PERSON_FACTOR, ANSWER_FACTOR, OPENING_BONUS = 1.15, 1.1, 0.15  # people tell of themselves, when asked, and early
LENGTH_EXPONENT = 0.05
FIRST_PERSON_WORDS = frozenset(["I", "my", "My", "we", "We", "our", "Our"])


class Hit(NamedTuple):
    entry: MemoryEntry
    score: float
    similarity: float = 0  # by embedding, where there is one


class Meaning(NamedTuple):
    model: str
    vector: Sequence[float]


def named_period(query: str) -> tuple[date, date] | None:
    """The day or month that a query names."""
    text, months = query.lower(), MONTH_NAMES.split()
    day = r"(\d\d?)(?:st|nd|rd|th)?"
    if found := re.search(r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b", text):
        year, month, number = int(found[1]), int(found[2]), found[3]
    elif found := re.search(rf"\b(?:{day} (?:of )?)?({'|'.join(months)})(?: {day}\b)?,? ?(\d{{4}})\b", text):
        year, month, number = int(found[4]), months.index(found[2]) + 1, found[1] or found[3]
    else:
        return (date.today() - timedelta(1),) * 2 if "yesterday" in text else None
    try:
        first = date(min(year, 9000), month, int(number or 1))
    except ValueError:
        return None
    return first, first if number else first + timedelta(30)


def follows_question(entry: MemoryEntry, entries: dict[int, MemoryEntry]) -> bool:
    return entry.id - 1 in entries and "?" in entries[entry.id - 1].text


def with_meaning(
    scores: dict[int, float], entries: dict[int, MemoryEntry], similar: dict[int, float]
) -> dict[int, float]:
    near = {number: max(similarity - UNRELATED_SIMILARITY, 0) for number, similarity in similar.items()}
    best_of_sitting: dict[int, float] = defaultdict(float)
    for number, value in near.items():
        best_of_sitting[number >> POSITION_BITS] = max(best_of_sitting[number >> POSITION_BITS], value)

    def credit(entry: MemoryEntry) -> float:
        if not entry.turn:  # a fact is its own neighbourhood
            return near.get(entry.id, 0) * (sum(MEANING_CREDIT.values()) + SITTING_MEANING_CREDIT)
        parts = MEANING_CREDIT | {-1: QUESTION_MEANING_CREDIT * follows_question(entry, entries)}
        around = sum(part * near.get(entry.id + step, 0) for step, part in parts.items())
        return around and around + SITTING_MEANING_CREDIT * best_of_sitting[entry.id >> POSITION_BITS]

    top = max([*scores.values(), WEAKEST_BEST_SCORE])
    return {number: score / top + credit(entries[number]) for number, score in scores.items()}


class Ranking:
    """Rare terms pick a few seeds from the whole index. Only they and their neighbours are read and scored."""

    def __init__(self, index: SearchIndex, query: str, ranges: tuple[IdRange, ...], effort: int) -> None:
        self.index, self.query, self.ranges = index, query, ranges
        terms = list(dict.fromkeys(search_terms(query)))
        half = MOST_QUERY_TERMS // 2
        self.terms = terms if len(terms) <= MOST_QUERY_TERMS else terms[:half] + terms[-half:]
        self.postings = effort // max(len(self.terms), 4)  # the most ids that are read for one term
        self.weights: dict[str, float] = {}
        self.sittings: dict[str, set[int]] = {}
        self._sitting_credits: dict[int, float] = {}
        self.time_terms = term_set(TIME_WORDS) if re.match(r"(?i)when\b|how long\b", query) else set()
        period = named_period(query)
        self.period = (str(period[0]), str(period[1] + timedelta(DAYS_OF_TELLING))) if period else None

    def _seeds(self, most: int) -> list[int]:
        size, common = self.index.size(self.ranges), []
        scores: dict[int, float] = defaultdict(float)
        for term in self.terms:
            ids = self.index.holding([term], self.ranges, self.postings)
            count = len(ids)
            if count >= self.postings:
                common.append(term)
                count = max(count, size // 20)
            if ids:
                weight = self.weights[term] = math.log(1 + (max(size, count) + 1 - count) / (count + 0.5))
                self.sittings[term] = {number >> POSITION_BITS for number in ids}
                for number in ids:
                    scores[number] += weight
        if len(common) > 1:  # each list was cut short, so the entries that have them all may be in none
            together = sum(self.weights[term] for term in common)
            for number in self.index.holding(common, self.ranges, most):
                scores[number] = max(scores[number], together)
        for term in set(map(month_term, self.period or ())):
            for number in self.index.holding([term], self.ranges, self.postings):
                scores[number] += 2
        best = heapq.nlargest(most * 4, scores, key=scores.__getitem__)
        near = scores.get
        best = heapq.nlargest(most, best, key=lambda at: scores[at] + (near(at - 1, 0) + near(at + 1, 0)) / 3)
        facts = itertools.filterfalse(is_message_id, scores)  # no amount of talk may crowd these out
        return best + heapq.nlargest(most // 2, facts, key=scores.__getitem__)

    def hits(self, most_seeds: int, meaning: Meaning | None = None) -> list[Hit]:
        seeds = self._seeds(most_seeds)
        if meaning:
            seeds += self.index.nearest(*meaning, self.ranges, most_seeds)
        wanted = {seed + step for seed in seeds for step in range(-2 if meaning else -1, 3)}
        entries = {entry.id: entry for entry in self.index.with_ids(wanted)}
        similar = self.index.similarities(*meaning, entries) if meaning else {}
        asked = set(self.terms)
        speakers = {name for name in {entry.speaker for entry in entries.values()} if term_set(name) & asked}
        for term in term_set(" ".join(speakers)) & self.weights.keys():
            self.weights[term] *= SPEAKER_NAME_WEIGHT
        total = sum(self.weights.values()) or 1
        marks = [(term, f" {term} ") for term in self.weights]
        found: dict[int, dict[str, float]] = {}
        for term, mark in marks:
            for entry in [entry for entry in entries.values() if mark in entry.terms]:
                found.setdefault(entry.id, {})[term] = REPEATED_TERM_CREDIT if entry.terms.count(mark) > 1 else 1
        scores = {
            number: self._adjusted(self._by_words(entry, entries, found) / total, entry, entries, speakers)
            for number, entry in entries.items()
        }
        if similar:
            scores = with_meaning(scores, entries, similar)
        hits = [Hit(entries[number], score, similar.get(number, 0)) for number, score in scores.items() if score > 0]
        return sorted(hits, key=lambda hit: (-hit.score, -hit.entry.id))

    def _by_words(
        self, entry: MemoryEntry, entries: dict[int, MemoryEntry], found: dict[int, dict[str, float]]
    ) -> float:
        """Each term counts once: in full if the entry has it, else in part if a neighbour or its sitting does."""
        number, weights, credit = entry.id, self.weights, found.get(entry.id, {})
        if not entry.turn:
            return sum(weights[term] * (part + SITTING_CREDIT) for term, part in credit.items())
        credit = dict(credit)
        for step, part in (ANSWER_CREDIT if follows_question(entry, entries) else NEIGHBOUR_CREDIT).items():
            if number + step in found:
                for term in found[number + step]:
                    if credit.get(term, 0) < part:
                        credit[term] = part
        if not credit:
            return 1e-3 if self._in_period(entry) else 0
        score = self._sitting_credit(number >> POSITION_BITS)
        for term, part in credit.items():
            score += weights[term] * part
        return score

    def _sitting_credit(self, sitting: int) -> float:
        if sitting not in self._sitting_credits:
            held = [weight for term, weight in self.weights.items() if sitting in self.sittings[term]]
            self._sitting_credits[sitting] = SITTING_CREDIT * sum(held)
        return self._sitting_credits[sitting]

    def _in_period(self, entry: MemoryEntry) -> bool:
        return bool(self.period and self.period[0] <= entry.time[:10] <= self.period[1])

    def _adjusted(self, score: float, entry: MemoryEntry, entries: dict[int, MemoryEntry], speakers: set[str]) -> float:
        """Weigh who spoke and when, and favour a message that tells over one that asks."""
        if not score:
            return 0
        if self._in_period(entry):
            score = (score + PERIOD_BONUS) * PERIOD_FACTOR
        if not entry.turn:
            return score * KIND_FACTORS.get(entry.kind, 1)
        if entry.speaker in speakers:
            score *= SPEAKER_FACTOR
        if self.time_terms and not self.time_terms.isdisjoint(entry.terms.split()):
            score *= TIME_WORD_FACTOR
        if entry.text.endswith(("?", "？")):
            score *= ASKING_FACTOR
        if not FIRST_PERSON_WORDS.isdisjoint(entry.text[:2000].replace("'", " ").replace("’", " ").split()):
            score *= FIRST_PERSON_FACTOR
        if follows_question(entry, entries):
            score *= ANSWER_FACTOR
        score *= 1 + OPENING_BONUS * 2 / (1 + max(entry.id % (1 << POSITION_BITS), 1))
        return float(score * (min(entry.terms.count(" "), 40) / 15) ** LENGTH_EXPONENT)


# ======================================================================================================================
# memory/finder.py
# Searching memory, by words and, with an embedding model, by meaning.
# ======================================================================================================================


Embedder = Callable[[Sequence[str]], list[list[float]]]
EMBEDDING_BATCH, EMBEDDED_CHARS, MOST_QUERY_CHARS = 32, 1500, 4000
# How many ids are read, and how many seeds are scored. Recall runs before every turn, so it tries less hard.
SEARCH_EFFORT, RECALL_EFFORT = (16_000, 40), (3000, 12)


class MemoryFinder:
    def __init__(self, library: MemoryLibrary, config: Config, embed: Embedder | None) -> None:
        self.library, self.config, self.embed = library, config, embed
        self._failed_model = ""

    def search(self, query: str, everywhere: bool = False, most: int = 10) -> list[Record]:
        """The best entries, as `/search` reports them."""
        self._refresh(everywhere)
        self._failed_model = ""
        self.embed_missing(everywhere=everywhere)
        return self._best(query, self.meaning(query), everywhere, most)

    @with_memory_lock
    def _refresh(self, everywhere: bool) -> None:
        self.library.refresh(thorough=True, everywhere=everywhere)

    @with_memory_lock
    def _best(self, query: str, meaning: Meaning | None, everywhere: bool, most: int) -> list[Record]:
        self.library.refresh()
        hits, retractions = self.hits(query, meaning, SEARCH_EFFORT, everywhere), self.library.retractions()
        facts = {hit.entry.text for hit in hits[:most] if hit.entry.kind in ("fact", "archived")}
        found: dict[object, Record] = {}
        for entry, score, _ in hits:
            if len(found) < most and not (entry.turn and entry.text in facts):
                text = self.still_true(entry, retractions)
                hit = {"text": text, "level": memory_file(entry.file).level, "session": entry.session}
                hit |= {"file": entry.file, "kind": entry.kind, "name": entry.speaker, "time": entry.time}
                if text:
                    found.setdefault(entry.id if entry.turn else entry.key, {**hit, "score": round(score, 4)})
        return list(found.values())

    @with_memory_lock
    def last_messages(self, turns: int) -> list[MemoryEntry]:
        session = self.library.session
        assert session
        self.library.refresh()
        where = "folder = ? AND turn > ? AND kind IN ('user', 'assistant') ORDER BY turn, entries.id"
        return self.library.index.entries(where, session.id, max(session.state.turns - turns, 0))

    def hits(self, query: str, meaning: Meaning | None, effort: tuple[int, int], everywhere: bool = False) -> list[Hit]:
        """Ranked entries. If a file behind the best of them has changed, it is indexed and the search runs again."""
        index = self.library.index
        ranges = index.ranges(None if everywhere else self.library.project)
        for _ in range(3):
            hits = Ranking(index, clipped_query(query), ranges, effort[0]).hits(effort[1], meaning)
            if self.library.verify(hit.entry.session for hit in hits[: effort[1]]):
                break
        return hits[: effort[1]]

    def still_true(self, entry: MemoryEntry, retractions: Sequence[Retraction], text: str = "") -> str:
        """An entry's text (or this part of it), less what was retracted. A line in a file always stands."""
        text = text or entry.text
        if not retractions or entry.kind == "fact" or (entry.kind == "note" and not entry.turn):
            return text
        if entry.kind == "archived" and not entry.at:
            return text
        asked = self.library.index.with_ids([entry.id - 1]) if entry.kind == "assistant" else []
        return without_retracted(text, entry.at, retractions, asked[0].text if asked else "")

    def meaning(self, query: str) -> Meaning | None:
        vectors = self._vectors([clipped_query(query)[:EMBEDDED_CHARS]]) if query.strip() else []
        return Meaning(self.config.embedding_model, vectors[0]) if vectors else None

    def embed_missing(self, check: Callable[[], None] = lambda: None, everywhere: bool = False) -> None:
        """Embed the entries that have no vector yet. `check` raises when it is time to stop."""
        missing = self._unembedded(everywhere) if self._can_embed() else []
        for start in range(0, len(missing), EMBEDDING_BATCH):
            check()
            batch = missing[start : start + EMBEDDING_BATCH]
            texts = [(f"{entry.speaker}: " * bool(entry.speaker) + entry.text)[:EMBEDDED_CHARS] for entry in batch]
            if not (vectors := self._vectors(texts)):
                return
            self._store(batch, vectors)

    @with_memory_lock
    def _unembedded(self, everywhere: bool) -> list[MemoryEntry]:
        index = self.library.index
        ranges = index.ranges(None if everywhere else self.library.project)
        return list({entry.key: entry for entry in index.unembedded(self.config.embedding_model, ranges)}.values())

    @with_memory_lock
    def _store(self, batch: list[MemoryEntry], vectors: list[list[float]]) -> None:
        self.library.index.store_vectors(self.config.embedding_model, [entry.key for entry in batch], vectors)

    def _can_embed(self) -> bool:
        return self.embed is not None and self.config.embedding_model not in ("", self._failed_model)

    def _vectors(self, texts: list[str]) -> list[list[float]]:
        if self.embed and self._can_embed():
            try:
                return [vector for vector in self.embed(texts) if vector]
            except AgenticError as error:
                self._failed_model = self.config.embedding_model
                self.library.bus.warn(f"Memory is searched by words alone. {error}")
        return []


def clipped_query(query: str) -> str:
    """What a long message asks for is at its start or its end."""
    half = MOST_QUERY_CHARS // 2
    return storable(query if len(query) <= MOST_QUERY_CHARS else f"{query[:half]} {query[-half:]}")


# ======================================================================================================================
# memory/forgetting.py
# Erasing: /forget takes a phrase out of every file that we keep.
# ======================================================================================================================


FORGOTTEN_MARK = "[forgotten]"
# The values of these keys are ours, and a record without them could not be read.
STRUCTURAL_KEYS = (
    "type", "id", "status", "time", "created", "updated", "project", "workspace", "route", "role", "kind", "reason",
    "by", "at", "stamp", "refs", "front", "before", "after", "checkpoint", "session", "importance",
)  # fmt: skip
OWN_HEADING_PATTERN = r"#+ (?:Turn \d|\w+(?: \w+)?(?: · rolled back)?(?: <!--.*)?$)"


def unescaped(line: str) -> str:
    try:
        return str(json.loads(line))
    except ValueError:
        return line


class Forgetting:
    """Each sentence that holds the phrase goes. So does each that holds the value of a fact that does."""

    def __init__(self, library: MemoryLibrary, phrase: str) -> None:
        if len(phrase.strip()) < (2 if re.search(f"[{UNSPACED_SCRIPTS}]", phrase) else 3) or len(phrase) > 1000:
            raise UsageError("/forget needs from 3 to 1,000 characters.", "For example: /forget my phone number")
        self.library = library
        self.phrase = r"(?i:" + r"\s+".join(map(re.escape, phrase.split())) + ")"
        self._values: dict[str, set[str]] = {}  # by project
        self._pattern = self.phrase

    def _folders(self) -> Iterator[str]:
        """Each folder in turn, with the pattern that applies in it."""
        for folder in (*self.library.session_names(), ""):
            project = self.library.project_of(folder) if folder else self.library.project
            values = sorted(self._values.get(project, set()) | self._values.get("", set()))
            self._pattern = "|".join([self.phrase, *(rf"(?<![\w.]){re.escape(value)}(?!\w)" for value in values)])
            yield folder

    def _files(self, folder: str) -> list[Path]:
        found = [*self.library.path(folder).glob("*.md"), *self.library.path(folder).glob("*.json")]
        return [path for path in found if path.is_file() and path.name not in (LEDGER_FILE, STATE_FILE)]

    @with_memory_lock
    def matches(self) -> dict[str, list[str]]:
        """Each line that would change, and the files that hold it."""
        self.library.refresh(thorough=True, everywhere=True)
        for folder in self._folders():
            items = read_items(self.library.read(folder, MEMORY_MD if folder else PREFERENCES_MD))
            former = Journal(self.library.path(folder, JOURNAL_FILE)).read("fact_gone")
            for text in (*(item.text for item in items), *(record["text"] for record in former)):
                if re.search(self.phrase, text):
                    values = [value for value in marked_values(text) if len(value) > 2]
                    self._values.setdefault(self.library.project_of(folder), set()).update(values[-1:])
        found: dict[str, list[str]] = {}
        for folder in self._folders():
            for path in self._files(folder):
                for line in read_text(path).split("\n") if path.suffix == ".md" else ():
                    if self._scrub_line(line) != line:
                        text = re.sub(f"^{BULLET_PATTERN}", "", split_notes(line)[0])
                        found.setdefault(text, []).append(f"{folder}/{path.name}".lstrip("/"))
            journal = Journal(self.library.path(folder, JOURNAL_FILE))
            if any(self._scrub_record(record) != record for record in journal.read()):
                found.setdefault("(in the journal)", []).append(folder or "agentic_memory")
        return found

    @with_memory_lock
    def erase(self) -> list[str]:
        """Returns the sessions that could not be erased, because they are open elsewhere or of a newer format."""
        missed = []
        for folder in self._folders():
            try:
                self._erase_folder(folder)
            except (AgenticError, OSError):
                missed.append(folder or "agentic_memory")
        typed = self.library.home.root / "history"  # the line editor's, a JSON string a line
        if typed.is_file():
            lines = read_text(typed).split("\n")
            write_atomic(typed, "\n".join(line for line in lines if not re.search(self._pattern, unescaped(line))))
        self.library.drop_ledger()
        self.library.refresh(thorough=True, everywhere=True)
        self.library.verify(folder for folder in self._folders() if not folder or self.library.project_of(folder))
        with self.library.index.db:
            for row, *texts in self.library.index.rows("SELECT rowid, old, new FROM retractions"):
                if re.search(self._pattern, " ".join(texts)):
                    self.library.index.rows("DELETE FROM retractions WHERE rowid = ?", row)
        self.library.index.purge()
        return missed

    def _erase_folder(self, folder: str) -> None:
        path, journal = self.library.path(folder), Journal(self.library.path(folder, JOURNAL_FILE))
        changes = {file: after for file in self._files(folder) if (after := self._scrub_file(file)) is not None}
        if not changes and all(self._scrub_record(record) == record for record in journal.read()):
            return
        with contextlib.ExitStack() as stack:
            session = self.library.session
            if folder and (not session or session.id != folder):
                session = stack.enter_context(contextlib.closing(Session(path)))
            for file, text in changes.items():
                write_atomic(file, text, sync=True)
            (path / LEDGER_FILE).unlink(missing_ok=True)
            if folder and session:
                (path / STATE_FILE).unlink(missing_ok=True)  # its offset will not fit the new journal
                session.journal.rewrite(self._scrub_record)
                session.state = read_session_state(path)
                session.save()
            elif journal.size():
                journal.rewrite(self._scrub_record)

    def _scrub_file(self, path: Path) -> str | None:
        """The new text, if it differs."""
        text = read_text(path)
        if path.suffix == ".json":
            with contextlib.suppress(ValueError):
                scrubbed = self._scrub(stored := json.loads(text))
                return None if scrubbed == stored else json.dumps(scrubbed, indent=1, ensure_ascii=False) + "\n"
        after = "\n".join(line for line in map(self._scrub_line, text.split("\n")) if line is not None)
        return None if after == text else after

    def _scrub_line(self, line: str) -> str | None:
        if line.startswith(">"):
            return line[:2] + self.scrub_text(line[2:])
        if not re.search(self._pattern, re.sub(r"<!-- \w+=[^<>]*-->", "", line)) or re.match(OWN_HEADING_PATTERN, line):
            return line
        return re.sub(self._pattern, FORGOTTEN_MARK, line) if line.startswith("#") else None

    def scrub_text(self, text: str) -> str:
        if not re.search(self._pattern, text):
            return text
        parts = re.split(SENTENCE_BREAK, re.sub(self._pattern, "\0", text))  # the phrase itself may span sentences
        return "".join(FORGOTTEN_MARK if "\0" in part else part for part in parts)

    def _scrub_record(self, record: Record) -> Record | None:
        if record["type"] in ("fact", "fact_gone") and re.search(self._pattern, record.get("text", "")):
            return None
        return dict(self._scrub(record))

    def _scrub(self, value: Any, key: str = "") -> Any:
        if key in STRUCTURAL_KEYS or value in ("user", "assistant"):
            return value
        if isinstance(value, dict):
            named = self.scrub_text if key == "variables" else str
            return {named(name): self._scrub(inner, name * (key != "variables")) for name, inner in value.items()}
        if isinstance(value, list):
            return [self._scrub(inner) for inner in value]
        return self.scrub_text(value) if isinstance(value, str) else value


# ======================================================================================================================
# memory/recall.py
# Choosing the few entries that bear on a message, and none when nothing does.
# ======================================================================================================================


MOST_RECALLED, CLOSE_IN_MEANING = 4, 0.55
ASKING_WORDS = (
    "tell remind remember recall say ask call use know think give show want need like get make one thing yes ok okay "
    "hi hello hey thanks good great well really now answer question reply short brief"
)
LOOKING_BACK_PATTERN = r"(?i)\b(?:earlier|last time|yesterday|previous(?:ly)?|did (?:we|you) )"


class Excerpt(NamedTuple):
    entry: MemoryEntry
    text: str
    sentences: Sequence[int] = ()  # which of the entry's; none for all of it


def sentences_of(entry: MemoryEntry) -> list[str]:
    return split_sentences(mask_secrets(entry.text[:20_000]))[:200]


def by_model(entry: MemoryEntry) -> bool:
    return entry.kind in ("assistant", "summary", "insight") and not entry.speaker


def is_relevant(query: str, text: str, strict: bool = False) -> bool:
    """Sharing a word is not enough: it has to be much of what is asked, or of what the entry says."""
    asked, said = term_set(query) - term_set(ASKING_WORDS), term_set(text)
    shared, covered = len(asked & said), share_of(said, asked)
    if strict:
        return shared > 1 and covered > 0.6
    personal = re.search(r"(?i)\b(?:my|our|i|we)\b|[^\0-~]", query) and covered >= 0.33
    return bool(personal or covered > 0.5 or (shared > 1 and max(covered, share_of(asked, said)) >= 0.33))


def is_superseded(excerpt: Excerpt, better: Sequence[Excerpt], others: Sequence[Excerpt]) -> bool:
    """Whether a better entry says as much, or a newer one contradicts a message."""
    terms = term_set(excerpt.text) - term_set(ASKING_WORDS)
    if not excerpt.sentences:
        return any(other.text == excerpt.text for other in better)
    newer = [other for other in others if other.entry.at > excerpt.entry.at]
    return any(terms == term_set(other.text) - term_set(ASKING_WORDS) for other in better) or any(
        compare_facts(excerpt.text, other.text) == "contradicts" for other in newer
    )


class Recall:
    """For one message, under the memory lock. `first_recent` is the first turn that the history itself holds."""

    def __init__(self, finder: MemoryFinder, session: str, first_recent: int, query: str) -> None:
        self.finder, self.session, self.first_recent, self.query = finder, session, first_recent, query
        self.asked = term_set(query[:4000])
        self.looking_back = bool(re.search(LOOKING_BACK_PATTERN, query[:4000]))

    def excerpts(self, meaning: Meaning | None, seen: set[str], said: str) -> list[Excerpt]:
        """Facts and the user's statements, less what the prompt has `seen` or `said`.

        The model's own old words count only where there are none of those.
        """
        hits = self.finder.hits(self.query, meaning, RECALL_EFFORT)
        self.outdated = self.finder.library.retractions(replaced=True)
        hits.sort(key=lambda hit: bool(hit.entry.turn))
        found = [excerpt for hit in hits if self._allowed(hit.entry) and (excerpt := self._excerpt(hit))]
        if not self.looking_back:
            found = [excerpt for excerpt in found if not by_model(excerpt.entry)] or found[:2]
        return [
            excerpt
            for place, excerpt in enumerate(found)
            if excerpt.entry.key not in seen
            and excerpt.text not in said
            and not is_superseded(excerpt, found[:place], found)
        ][:MOST_RECALLED]

    def _allowed(self, entry: MemoryEntry) -> bool:
        own = entry.session == self.session
        if entry.kind == "insight" or (entry.kind == "assistant" and entry.notes.get("outcome")):
            if not self.looking_back:
                return False  # a small model would copy the stale result instead of working it out
        elif entry.kind not in ("fact", "note", "summary", "issue", "user", "assistant"):
            return False
        if not entry.turn:
            standing = entry.file in (SCRATCH_MD, GOAL_MD, CONTEXT_MD) or (own and entry.file == SUMMARY_MD)
            return not standing and not (entry.kind == "issue" and "auto" in entry.notes)
        if entry.turn >= self.first_recent and entry.kind != "note" if own else entry.notes.get("learn"):
            return False
        struck = self.finder.library.index.value("SELECT struck FROM sessions WHERE name = ?", entry.session) or ""
        return str(entry.turn) not in re.findall(r"\d+", struck)

    def _excerpt(self, hit: Hit) -> Excerpt | None:
        entry, close, query = hit.entry, hit.similarity >= CLOSE_IN_MEANING, self.query[:4000]
        strict = by_model(entry) and not self.looking_back
        if not close and not is_relevant(query, f"{entry.speaker} {entry.text[:20_000]}", strict):
            shared = self.asked.intersection(entry.terms.split())
            if len(shared) < 2 or not entry.turn:  # else one of its sentences may yet be
                return None
        if entry.kind in ("fact", "issue", "note") and not entry.turn:
            return Excerpt(entry, entry.text)
        sentences = sentences_of(entry)
        chosen = self._bearing(entry, sentences, close and len(sentences) < 4)
        text = " ".join(sentences[at] for at in chosen)
        relevant = (close and not strict) or is_relevant(query, f"{entry.speaker} {text}", strict)
        return Excerpt(entry, text, chosen) if chosen and relevant else None

    def _bearing(self, entry: MemoryEntry, sentences: list[str], all_of_them: bool) -> list[int]:
        """Up to three sentences that bear on the query, state something and still hold."""
        statements = " ".join(find_statements(entry.text)) if entry.kind == "user" and not self.looking_back else None
        chosen: list[int] = []
        for at, sentence in enumerate(sentences):
            follows = chosen[-1:] == [at - 1] and re.match(r"(?i)(?:it|he|she|they|his|her|its|their)\b", sentence)
            if (
                (all_of_them or follows or self.asked & term_set(sentence))
                and (statements is None or states_something(sentence, statements, entry))
                and sentence not in self.query
                and self.finder.still_true(entry, self.outdated, sentence)
            ):
                chosen.append(at)
        return sorted(sorted(chosen, key=lambda at: -len(self.asked & term_set(sentences[at])))[:3])


def states_something(sentence: str, statements: str, entry: MemoryEntry) -> bool:
    """Within a chore, a sentence must plainly be a fact: the rest is the request, in words that we may not know."""
    plain = evident_kind(sentence) or re.search(LINKING_PATTERN, sentence)
    return bool(plain or entry.notes.get("outcome") != "computed") and re.split("[,;] ", sentence)[0] in statements


# ======================================================================================================================
# memory/prompt.py
# Memory's words in the prompt: the standing context, and what is recalled for one message.
# ======================================================================================================================
# A turn keeps them as references, which are looked up afresh for each request. So the prompt stays the same bytes
# until the user changes a file, and then the file wins.


RECALLED_CHARS, STANDING_SHARE = 600, 0.75
RECALL_LABEL = "Known from earlier"


class Mention(NamedTuple):
    """One item of a preamble."""

    label: str
    text: str
    source: str
    entry: MemoryEntry | None = None


def cut_to(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - 6, 0)].rstrip() + " [...]"


def render_mentions(mentions: Sequence[Mention]) -> str:
    lines, label = [], ""
    for mention in mentions:
        lines += [f"{mention.label}:"] * (mention.label not in ("", label))
        lines.append("- " * bool(mention.label and "\n" not in mention.text) + mention.text)
        label = mention.label
    return "\n".join(lines) + "\n\n" if lines else ""


def date_reference() -> str:
    now = datetime.now().astimezone()
    zone = name if (name := str(now.tzname())).isalpha() else f"UTC{now:%z}"
    return f"=Today is {now:%A %Y-%m-%d}, time zone {zone}."


class PromptMemory:
    """Made afresh for each request, under the memory lock.

    A reference is `=TEXT` for the date, `KEY:LENGTH` for a line of a file, or `KEY/SENTENCES` for part of a message.
    """

    def __init__(self, finder: MemoryFinder, talk: RecentTalk) -> None:
        self.finder, self.library, self.session = finder, finder.library, talk.session
        self.library.refresh()
        self.turns = [turn for turn in talk.visible() if turn.messages]
        self.ledger = self.library.ledger(self.session.id)
        self.left_out: set[str] = set()  # files that did not fit the budget
        references = [*self.ledger.front, *(ref for turn in self.turns for ref in turn.memory.get("refs", ()))]
        self._look_up(references)
        self.retractions = self.library.retractions()
        self.standing = {
            mention.entry.key if mention.entry else text_key(mention.text): mention
            for mention in self._standing(talk.notes)
        }

    def _look_up(self, references: Sequence[str]) -> None:
        """Find the entries behind references, and those that are always in context, checking their files first."""
        index, keys = self.library.index, sorted({ref[:16] for ref in references if not ref.startswith("=")})[:900]
        spans = index.ranges(self.library.project)
        for _ in range(2):
            found = index.entries(f"key IN ({','.join('?' * len(keys))}) ORDER BY at", *keys) if keys else []
            self.entries = {entry.key: entry for entry in found if any(low <= entry.id <= high for low, high in spans)}
            always = """instr(notes, '"always"') AND entries.id BETWEEN ? AND ?"""
            self.always = [entry for span in spans for entry in index.entries(always, *span)]
            used = [*self.entries.values(), *self.always]
            folders = {entry.session or entry.notes.get("session", "") for entry in used} - {"", self.session.id}
            if not folders or self.library.verify(folder for folder in folders if self.library.project_of(folder)):
                break

    def _items(self, name: str) -> list[ListItem]:
        return read_items(self.library.read(self.session.id, name))

    def _standing(self, typed_notes: list[str]) -> Iterator[Mention]:
        """What is always in context, most needed first."""
        yield from (Mention("", item.text, CONTEXT_MD) for item in self._items(CONTEXT_MD))
        for item in self._items(GOAL_MD):
            turn = note_number(item.notes, "turn")
            if not is_own(item):
                yield Mention("", f"Goal: {item.text}", GOAL_MD)
            elif turn < self.ledger.start and turn not in self.ledger.struck and (text := self._ours(item)):
                yield Mention("", f"First task of this session: {text}", GOAL_MD)  # until then, it is in the history
        yield from (self._mention(entry) for entry in self.always if entry.file == PREFERENCES_MD)
        yield from (Mention("Notes", item.text, SCRATCH_MD) for item in self._items(SCRATCH_MD) if not is_own(item))
        yield from (Mention("Notes", text, CONVERSATION_MD) for text in typed_notes)
        for item in self._items(SUMMARY_MD):
            if text := self._ours(item) if is_own(item) else item.text:
                yield Mention("Summary of our earlier talk", text, SUMMARY_MD)
        yield from (self._mention(entry) for entry in self.always if entry.file != PREFERENCES_MD)
        if text := self._instructions():
            yield Mention("Project instructions", text, "AGENTS.md")

    def _ours(self, item: ListItem) -> str:
        return without_retracted(item.text, note_number(item.notes, "at"), self.retractions)

    def _instructions(self) -> str:
        path = self.session.workspace / "AGENTS.md"
        try:  # a link out of the workspace would show the model what code may not read
            if path.is_file() and path.resolve().is_relative_to(self.session.workspace.resolve()):
                with open(path, "rb") as file:
                    return decode_text(file.read(200_000)).strip()
        except OSError:
            pass
        return ""

    def _mention(self, entry: MemoryEntry, sentences: str = "") -> Mention:
        text, source = entry.text, f"{entry.session or 'agentic_memory'}/{entry.file}"
        if sentences:
            parts = sentences_of(entry)
            text = " ".join(parts[at] for at in map(int, sentences.split(",")) if at < len(parts))
        if text := flatten(self.finder.still_true(entry, self.retractions, text or " ")):
            who = entry.speaker or "You" * (entry.kind == "assistant")
            text = f"{who} said on {entry.time[:10]}: {text}" if who else text
        preference = entry.file == PREFERENCES_MD or entry.notes.get("kind") == "preference"
        return Mention("My preferences" if preference else RECALL_LABEL, mask_secrets(text), source, entry)

    def resolve(self, reference: str) -> Mention | None:
        if reference.startswith("="):
            return Mention("", reference[1:], "the clock")
        key, detail = reference[:16], reference[17:]
        mention = self.standing.get(key)
        if mention is None and key in self.entries:
            mention = self._mention(self.entries[key], detail if "/" in reference else "")
        limit = int(detail) if ":" in reference else RECALLED_CHARS
        return mention._replace(text=cut_to(mention.text, limit)) if mention and mention.text else None

    def mentions(self, references: Sequence[str], seen: set[str]) -> list[Mention]:
        """What these references come to now, less those already `seen`, which they join."""
        found = []
        for reference in references:
            key = reference if reference.startswith("=") else reference[:16]
            if key not in seen and (mention := self.resolve(reference)):
                seen.add(key)
                found.append(mention)
        return found

    def history(self) -> list[Message]:
        """The earlier messages with their preambles. Afterwards, `seen` and `given` say what those hold."""
        messages: list[Message] = []
        self.seen: set[str] = set()
        self.given: list[Mention] = []
        for turn in self.turns:
            if said := surviving_messages(turn, self.retractions):
                front = [] if messages else self.ledger.front
                mentions = self.mentions([*front, *turn.memory.get("refs", ())], self.seen)
                self.given += mentions
                preamble = render_mentions(mentions)
                if said[0].role == "user":
                    said[0] = said[0]._replace(content=preamble + said[0].content)
                elif preamble:
                    said.insert(0, Message("user", preamble))
                messages += said
        return messages

    def standing_references(self, budget: int, seen: set[str], given: Sequence[Mention] = ()) -> list[str]:
        """The standing context that is not yet in the prompt. What is too long for the budget is cut, visibly."""
        standing_texts = {mention.source for mention in self.standing.values()}
        room = int(budget * STANDING_SHARE) - sum(len(m.text) + 3 for m in given if m.source in standing_texts)
        found, labels = [], {""}
        for key, mention in self.standing.items():
            if key not in seen:
                extra = 3 + (len(mention.label) + 2) * (mention.label not in labels)
                limit = min(len(mention.text), room - extra, room if mention.source == "AGENTS.md" else room * 2 // 3)
                self.left_out |= {mention.source} if limit < len(mention.text) else set()
                if limit >= min(len(mention.text), 80):
                    found.append(f"{key}:{limit}")
                    room -= limit + extra
                    labels.add(mention.label)
        return found

    def choose(
        self, query: str, meaning: Meaning | None, budget: int, most_in_all: int
    ) -> tuple[list[Message], list[str]]:
        """The history, and references to what should join the newest message."""
        history, today, budget = self.history(), date_reference(), min(budget, most_in_all)
        references = [today] * (today not in self.seen)
        references += self.standing_references(budget - len(today), self.seen, self.given)
        seen = set(self.seen)
        room = min(budget, most_in_all - len(render_mentions(self.given))) - len(RECALL_LABEL) - 2
        room -= len(render_mentions(self.mentions(references, seen)))
        said = "\n".join([query, *(message.content for message in history)])
        recall = Recall(self.finder, self.session.id, self.ledger.start, query)
        for entry, _, sentences in recall.excerpts(meaning, seen, said) if room > 0 else ():
            reference = entry.key + (f"/{','.join(map(str, sentences))}" if sentences else f":{RECALLED_CHARS}")
            self.entries[entry.key] = entry
            if (mention := self.resolve(reference)) and len(mention.text) + 3 <= room:
                references.append(reference)
                room -= len(mention.text) + 3
        return history, references


def surviving_messages(turn: Turn, retractions: Sequence[Retraction]) -> list[Message]:
    """A turn's messages, less what was retracted. If its question or its only answer is left empty, the turn goes."""
    kept: list[Message] = []
    for message in turn.messages:
        text = without_retracted(message.content, turn.memory.get("at", 0), retractions, turn.query)
        if message.content and not text and (not kept or len(turn.messages) < 3):
            return []
        kept.append(Message(message.role, text or "..." * bool(message.content)))
    return kept


# ======================================================================================================================
# memory/shared.py
# Memory across sessions: what reflection writes after a task, and what later tasks read of it.
# ======================================================================================================================


MOST_LESSONS, LONGEST_SKILL_CHARS = 200, 2000  # lessons in a file; past that, our oldest quarter goes


class MemoryLevel(NamedTuple):
    """A Markdown list in agentic_memory/ that is recalled and searched like the others."""

    library: MemoryLibrary
    file: str

    @property
    def path(self) -> Path:
        return self.library.path("", self.file)

    @with_memory_lock
    def add(self, text: str, everywhere: bool = True) -> None:
        """Add an entry, for all projects or only for this one."""
        line = format_item(mask_secrets(text), {"project": "" if everywhere else self.library.project})
        self.library.update("", self.file, lambda old: add_lines(old, [line]), sync=True)

    @with_memory_lock
    def entries(self) -> list[str]:
        return [item.text for item in read_items(self.library.read("", self.file))]


class GlobalMemoryManager:
    """The files of agentic_memory/. A line with a project in its comment holds only there."""

    def __init__(self, library: MemoryLibrary) -> None:
        self.library = library
        self._counts: dict[str, tuple[str, int]] = {}
        with library.locked():
            create_memory_files(library.home.memory, GLOBAL_MEMORY_FILES, library.bus)

    @with_memory_lock
    def add_level(self, name: str, entries: Iterable[str] = ()) -> MemoryLevel:
        file = f"{name.upper()}.md"
        taken = {known.upper() for known in (*GLOBAL_MEMORY_FILES, *SESSION_MEMORY_FILES, "TODO.md")}
        if not re.fullmatch(r"[A-Za-z]\w{0,39}", name) or file.upper() in taken:
            raise UsageError(f"A memory level cannot be called {name!r}.", "Use a new name, of letters and digits.")
        self.library.update("", file, str)
        self.library.global_files += [file] * (file not in self.library.global_files)
        level = MemoryLevel(self.library, file)
        for text in entries:
            if flatten(mask_secrets(text)) not in level.entries():
                level.add(text)
        return level

    def categories(self) -> dict[str, str]:
        """What /global and /edit call each file."""
        files = dict.fromkeys((*GLOBAL_MEMORY_FILES, *self.library.global_files))
        return {name[:-3].lower().removeprefix("user_").removesuffix("_log"): name for name in files}

    @with_memory_lock
    def record_benchmark(self, text: str) -> None:
        self.library.update("", "BENCHMARKS.md", lambda old: add_lines(old, [format_item(mask_secrets(text))]))
        self.write_index()

    @with_memory_lock
    def benchmarks(self) -> str:
        return "\n".join(item.text for item in read_items(self.library.read("", "BENCHMARKS.md")))

    def _lessons(self, name: str, kind: str) -> list[MemoryEntry]:
        self.library.verify([""])
        index = self.library.index
        where = "folder = '' AND name = ? AND kind = ? AND entries.id + 0 BETWEEN ? AND ? ORDER BY entries.id DESC"
        found = [row for span in index.ranges(self.library.project) for row in index.entries(where, name, kind, *span)]
        retractions = self.library.retractions(replaced=True)

        def holds(entry: MemoryEntry) -> bool:
            whole = f"{entry.text}\n{entry.notes.get('code', '')}".strip()
            return not entry.at or without_retracted(whole, entry.at, retractions) == whole

        return list(filter(holds, found)) if retractions else found

    @with_memory_lock
    def nearest_skill(self, query: str) -> tuple[str, str] | None:
        """A task much like this one, and the code that passed its checks."""
        asked = term_set(query[:2000])

        def likeness(skill: MemoryEntry) -> float:
            terms = set(skill.terms.split())
            return min(share_of(asked, terms), share_of(terms, asked))

        best = max(self._lessons(SKILLS_MD, "skill"), key=likeness, default=None)
        if best is None or likeness(best) < 0.5:
            return None
        fenced = re.search(r"(?ms)^(`{3,})[^\n]*\n(.*?)\n\1\s*$", best.notes["code"])
        return best.text, fenced[2] if fenced else best.notes["code"]

    @with_memory_lock
    def known_issue(self, error: str) -> str:
        """What got past this error before."""
        terms = term_set(error[:300])
        for issue in self._lessons("ISSUES.md", "issue"):
            named = term_set(issue.text.partition(" Workaround:")[0])
            if share_of(named, terms) >= 0.8 and ("Workaround:" in issue.text or "auto" not in issue.notes):
                return issue.text
        return ""

    def reflect(self, turn: Turn) -> None:
        """Write what a finished task teaches. Outcomes are the checks', never the model's opinion."""
        task, passed = one_line(mask_secrets(turn.query[:2000]), 300), turn.status == "done"
        work = f"{turn.model or 'The model'} on {turn.route or 'code'} tasks"
        if passed and turn.checked:
            self._learn_skill(task, "\n".join(run.code for run in turn.runs if run.kept and not run.error))
            self._tally("STRENGTHS.md", [work], "passed its checks")
        elif not passed:
            self._tally("WEAKNESSES.md", [work], "failed")
        errors = {run.error: run for run in turn.runs if run.error}
        self._tally("WEAKNESSES.md", {f"{work}, with {error.partition(':')[0][:40]}" for error in errors}, "raised")
        cure = next((run for run in reversed(turn.runs) if run.kept and not run.error), None) if passed else None
        for error, failed in list(errors.items())[:3]:
            self._add_lesson("ISSUES.md", one_line(error, 160), workaround(failed, cure) if cure else " Unsolved.")
        if turn.problems or errors or not passed:
            why = one_line("; ".join([*turn.problems, *errors][:2]), 200) or "no run passed the checks"
            self._add_lesson(
                "INSIGHTS.md",
                f'The task "{one_line(task, 120)}"',
                f" {'first went wrong' if passed else 'failed'}: {why}",
            )
        code = "\n".join(run.code for run in turn.runs)
        modules = set(re.findall(r"(?m)^[ \t]*(?:import|from) (\w+)", code))
        self._tally(
            "TOOLS_LOG.md", ["python_exec", *(f"module {name}" for name in sorted(modules)[:8])], "used in a task"
        )
        self.write_index()

    def _tally(self, name: str, subjects: Iterable[str], verb: str) -> None:
        def counted(text: str) -> str:
            for subject in subjects:
                head = f"{flatten(mask_secrets(subject))}: {verb} "
                earlier = [item for item in read_items(text) if is_own(item) and item.text.startswith(head)]
                count = int(sum(note_number(item.notes, "count") for item in earlier)) + 1
                line = own_item(head + count_of(count, "time"), count=count)
                replaced = {item.first: line * (item is earlier[0]) for item in earlier}
                text = edit_items(text, lambda item: replaced.get(item.first)) if earlier else add_lines(text, [line])  # noqa: B023
            return text

        if subjects:
            self.library.update("", name, counted)

    def _add_lesson(self, name: str, subject: str, lesson: str) -> None:
        """Add a line in place of ours on the same subject, though never "Unsolved" in place of a workaround."""
        subject, project = flatten(mask_secrets(subject)), self.library.project

        def added(text: str) -> str:
            ours = list(filter(is_own, read_items(text)))
            same = [item for item in ours if item.text.startswith(subject) and item.notes.get("project") == project]
            if same and lesson == " Unsolved.":
                return text
            dropped = {item.first for item in same + ours[: MOST_LESSONS // 4] * (len(ours) >= MOST_LESSONS)}
            line = own_item(subject + mask_secrets(lesson), project=project, at=f"{time.time():.3f}")
            return add_lines(edit_items(text, lambda item: "" if item.first in dropped else None), [line])

        self.library.update("", name, added)

    def _learn_skill(self, task: str, code: str) -> None:
        if not code or len(code) > LONGEST_SKILL_CHARS:
            return
        body, project = fenced_python(mask_secrets(code)), self.library.project
        notes = {"auto": text_key(flatten(task + " " + body))[:6], "project": project, "at": f"{time.time():.3f}"}

        def added(text: str) -> str:
            sections, lines, end = read_sections(text), text.split("\n"), None
            ours = [s for s in sections if s.notes.get("auto") == text_key(flatten(f"{s.title} {s.text}"))[:6]]
            dropped = [s for s in ours if s.title == flatten(task) and s.notes.get("project") == project]
            dropped += ours[: MOST_LESSONS // 4] * (len(ours) >= MOST_LESSONS)
            for section in reversed(sections):
                if section in dropped:
                    del lines[section.first : end]
                end = section.first
            return "\n".join(lines).rstrip("\n") + "\n" + format_section(2, task, body, notes)

        self.library.update("", SKILLS_MD, added)

    def write_index(self) -> None:
        """INDEX.md says how much each file holds. Lines that the user added stay."""
        lines = []
        for category, name in list(self.categories().items())[1:]:
            stamp = file_stamp(self.library.path("", name))
            if self._counts.get(name, (None,))[0] != stamp:
                self._counts[name] = stamp, len(list(read_entries(name, self.library.read("", name))))
            lines.append(own_item(f"[{category}]({name}): {self._counts[name][1]:,}"))
        self.library.update("", "INDEX.md", lambda text: with_own_lines(text, lines))


def workaround(failed: CodeRun, cure: CodeRun) -> str:
    """The lines by which the code that worked differs from the code that did not."""
    before = {line.strip() for line in failed.code.split("\n")}
    changed = [line.strip() for line in cure.code.split("\n") if line.strip() not in before and line.strip()]
    return " Workaround: " + (one_line("; ".join(changed), 240) or "run it again")


# ======================================================================================================================
# memory/upkeep.py
# What memory does when the user is not waiting: extracting facts and summarising old turns.
# ======================================================================================================================


PASTE_CHARS = 1200  # a longer message is mostly someone else's text


class Scribe(Protocol):
    """The model's side of upkeep. Any call may raise Cancelled or ModelUnavailable."""

    def check(self) -> None:
        """Raise Cancelled if it is time to give way."""

    def chars(self, tokens: int | None = None) -> int:
        """The characters in so many tokens, or in the window."""

    def extract(self, statements: Sequence[str]) -> list[NewFact] | None:
        """The lasting facts among the user's statements. None if the model gave no usable answer."""

    def contradicts(self, old: str, new: str) -> bool: ...

    def summarise(self, messages: Sequence[Message]) -> list[str]:
        """A summary of each piece that fits the window. Raises ModelError if one fails."""


def statements_to_learn(message: str, chore: bool) -> list[str]:
    """Around a chore or a paste, only what the user plainly says of themselves or their project can last."""
    statements = find_statements(message)
    return [text for text in statements if evident_kind(text) or not (chore or len(message) > PASTE_CHARS)][:12]


class MemoryUpkeep:
    def __init__(self, finder: MemoryFinder, facts: FactKeeper, talk: RecentTalk) -> None:
        self.library, self.finder, self.facts, self.talk = finder.library, finder, facts, talk
        self.session, self.config = talk.session, finder.config
        self.budget = self.config.memory_budget  # of the latest turn

    def extract_owed(self, scribe: Scribe) -> None:
        """Learn from the turns that this project's sessions still owe, oldest first."""
        for folder, number in self._owed():
            scribe.check()
            message = self._message(folder, number)
            statements = statements_to_learn(message.text, bool(message.notes.get("outcome"))) if message else []
            for fact in supported_facts(statements, scribe.extract(statements)) if statements else ():
                assert message
                self.facts.learn(folder, fact, message.at, judge=scribe.contradicts)
            self._settle(folder, number)

    @with_memory_lock
    def _owed(self) -> list[tuple[str, int]]:
        self.library.refresh(thorough=True)
        self.talk.visible()
        owing = "SELECT name FROM sessions WHERE owes AND project = ? ORDER BY name"
        folders = [row[0] for row in self.library.index.rows(owing, self.library.project_of(self.session.id))]
        return [(folder, number) for folder in folders for number in self.library.ledger(folder).owed]

    @with_memory_lock
    def _message(self, folder: str, number: int) -> MemoryEntry | None:
        """The user's words as EPISODES.md has them now, less anything that was since retracted."""
        self.library.verify([folder])
        where = "folder = ? AND name = ? AND turn = ? AND kind = 'user'"
        found, ledger = self.library.index.entries(where, folder, EPISODES_MD, number), self.library.ledger(folder)
        if not found or number in ledger.struck or number not in ledger.owed:
            return None
        return found[0]._replace(text=self.finder.still_true(found[0], self.library.retractions()))

    @with_memory_lock
    def _settle(self, folder: str, number: int) -> None:
        if self.library.path(folder).is_dir():
            ledger = self.library.ledger(folder)
            ledger.record({"type": "extracted", "turn": number})
            self.library.index_ledger(folder, ledger)

    def compact_if_due(self, scribe: Scribe) -> bool:
        limit = min(scribe.chars(self.config.compaction_token_threshold), scribe.chars() * 7 // 10)
        turns = self._visible()
        if (too_long := sum(map(turn_chars, turns)) > limit) or len(turns) > MOST_RECENT_TURNS:
            return self.compact(scribe, limit // 2 if too_long else limit)
        return False

    def compact(self, scribe: Scribe, keep_chars: int | None) -> bool:
        """Summarise all but the last 15 turns, or as many of those as fit. If the model fails, nothing is dropped."""
        turns = self._visible()
        kept = turns[-TURNS_AFTER_COMPACTION:]
        while keep_chars is not None and kept and sum(map(turn_chars, kept)) > keep_chars:
            del kept[0]
        if not (older := turns[: len(turns) - len(kept)]):
            return False
        messages, earlier = self._material(older)
        try:
            summaries = scribe.summarise(messages) if messages else []
            condensed = False
            while len(whole := " ".join(summaries if condensed else earlier + summaries)) > scribe.chars() // 8:
                shorter = scribe.summarise([Message("user", whole)])
                if len(" ".join(shorter)) >= len(whole):
                    break
                summaries, condensed = shorter, True
        except ModelError as error:
            self.library.bus.warn(f"The older talk could not be summarised, so all of it was kept. {error.cause}")
            return False
        return self._finish(older, summaries, condensed)

    def clear(self) -> None:
        self.library.update(self.session.id, SUMMARY_MD, lambda text: with_own_lines(text, []))
        self.library.ledger(self.session.id).record({"type": "summary", "lines": []})
        self.talk.drop(self.talk.visible(), front=[])

    @with_memory_lock
    def _visible(self) -> list[Turn]:
        self.library.refresh()
        return list(self.talk.visible())

    @with_memory_lock
    def _material(self, turns: list[Turn]) -> tuple[list[Message], list[str]]:
        """The words of these turns, and our earlier summaries."""
        retractions = self.library.retractions()
        messages = []
        for turn in turns:
            words = [Message(*said) for said in (("user", turn.query), ("assistant", turn.answer)) if said[1]]
            messages += surviving_messages(Turn(turn.query, messages=words, memory=turn.memory), retractions)
        items = filter(is_own, read_items(self.library.read(self.session.id, SUMMARY_MD)))
        return messages, [without_retracted(item.text, note_number(item.notes, "at"), retractions) for item in items]

    @with_memory_lock
    def _finish(self, older: list[Turn], summaries: list[str], replace: bool) -> bool:
        if self._visible()[: len(older)] != older:
            return False  # the user edited them while the model was writing
        at = f"{max((turn.memory.get('at', 0) for turn in older if turn.number), default=0):.3f}"
        lines = [own_item(text, at=at) for text in dict.fromkeys(summaries)]
        change = with_own_lines if replace else add_lines
        self.library.update(self.session.id, SUMMARY_MD, lambda text: change(text, lines), sync=True)
        ledger = self.library.ledger(self.session.id)
        whole = [line for line in self.library.read(self.session.id, SUMMARY_MD).split("\n")[1:] if line]
        ledger.record({"type": "summary", "lines": whole})
        references = [*ledger.front, *(ref for turn in older for ref in turn.memory.get("refs", ()))]
        self.talk.drop(older, front=[])
        standing = PromptMemory(self.finder, self.talk).standing_references(self.budget, set())
        ledger.note(front=[ref for ref in references if ref.startswith("=")][-1:] + standing)
        ledger.save()
        return True


def turn_chars(turn: Turn) -> int:
    return sum(len(message.content) + 15 for message in turn.messages)


# ======================================================================================================================
# memory/manager.py
# MemoryManager: one session's six levels, as the rest of the program uses them.
# ======================================================================================================================


LONGEST_FACT_CHARS = 2000
SCRATCH_HEADINGS = ("Current Goal", "Current Step", "Next Step", "Variables", "Errors", "Notes")
SYSTEM_NAMES = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}


class Opening(NamedTuple):
    history: list[Message]  # every earlier message after the system prompt
    preamble: str  # goes in front of this turn's first message


class MemoryManager:
    """With `learn` off, the session is written as usual, but nothing outside it learns from it."""

    def __init__(
        self,
        session: Session,
        home: Home,
        config: Config,
        bus: EventBus,
        *,
        learn: bool = True,
        embed: Embedder | None = None,
    ) -> None:
        self.session, self.config, self.learn = session, config, learn
        self.library = MemoryLibrary(home, bus, session)
        self.shared = GlobalMemoryManager(self.library)
        self.finder = MemoryFinder(self.library, config, embed)
        self.facts = FactKeeper(self.library, config)
        self.talk = RecentTalk(session, self.library)
        self.mentioned: list[Mention] = []  # what joined the latest message
        self._upkeep = MemoryUpkeep(self.finder, self.facts, self.talk)
        self._pruned = False
        self._left_out: set[str] = set()
        self._open()

    @with_memory_lock
    def _open(self) -> None:
        folder = self.session.id
        self.library.register(folder, self.session.project)
        if not (self.session.folder / SCRATCH_MD).exists():
            self.library.update(
                folder, SCRATCH_MD, lambda text: text + "".join(f"\n## {h}\n" for h in SCRATCH_HEADINGS)
            )
        place = text_key(self.session.project + sys.platform)[:6]
        context = self.library.read(folder, CONTEXT_MD)
        if not self.session.state.turns or ("place=" in context and f"place={place}" not in context):
            self._describe_workspace(place)
        create_memory_files(self.session.folder, SESSION_MEMORY_FILES, self.library.bus)
        self.talk.load()
        if self.library.ledger(folder).unwritten:
            self.library.index_file(folder, MEMORY_MD)

    def _describe_workspace(self, place: str) -> None:
        workspace, system = self.session.workspace, SYSTEM_NAMES.get(sys.platform, sys.platform)
        name = "a private one" if self.session.project == PRIVATE_PROJECT else one_line(workspace.name, 60)
        line = own_item(f"Working folder: {name}, on {system}.", place=place)
        self.library.update(self.session.id, CONTEXT_MD, lambda text: with_own_lines(text, [line]))

    def open_turn(self, turn: Turn, budget_chars: int) -> Opening:
        """Notice the user's edits, recall what bears on the turn, and note the references in it."""
        self._upkeep.budget = min(budget_chars, self.config.memory_budget)
        return self._open_turn(turn, self.finder.meaning(turn.query))

    @with_memory_lock
    def _open_turn(self, turn: Turn, meaning: Meaning | None) -> Opening:
        prompt = PromptMemory(self.finder, self.talk)
        history, references = prompt.choose(turn.query, meaning, self._upkeep.budget, self.config.memory_budget)
        self.mentioned = prompt.mentions(references, prompt.seen)
        for source in sorted(prompt.left_out - self._left_out):
            self.library.bus.warn(f"Not all of {source} fits memory's share of the window. /why shows what does.")
        self._left_out |= prompt.left_out
        turn.memory |= {"refs": references, "at": moment_after(prompt.retractions)}
        return Opening(history, render_mentions(self.mentioned))

    @with_memory_lock
    def history(self) -> list[Message]:
        return PromptMemory(self.finder, self.talk).history()

    @with_memory_lock
    def in_context(self) -> list[Mention]:
        """All of memory's words that earlier messages hold."""
        prompt = PromptMemory(self.finder, self.talk)
        prompt.history()
        return prompt.given

    def close_turn(self, turn: Turn) -> None:
        """Journal the turn, then write it down and reflect on it. No model is called."""
        statements = statements_to_learn(turn.query, bool(turn.runs)) if self.learn else []
        turn.memory.setdefault("at", round(time.time(), 3))
        turn.memory |= {"owed": True} if statements else {} if self.learn else {"unlearned": True}
        self.session.add_turns(turn)
        self._write_down(turn)
        for fact in supported_facts([text for text in statements if re.match(REMEMBER_PATTERN, text)], []):
            self.facts.learn(self.session.id, fact, turn.memory["at"], by="remember")

    @with_memory_lock
    def _write_down(self, turn: Turn) -> None:
        if self.library.ledger(self.session.id).shown == turn.number - 1:
            self.talk.write([turn])
        else:
            self.talk.load()
        if turn.runs:
            self._note_first_task(turn.query, turn.number)
        if self.learn:
            used = [mention.entry for mention in self.mentioned if mention.entry and turn.memory.get("refs")]
            self.facts.note_use(entry for entry in used if "always" not in entry.notes)
            if turn.runs and turn.status != "paused":
                self.shared.reflect(turn)

    def _note_first_task(self, goal: str, number: int) -> None:
        ledger = self.library.ledger(self.session.id)
        if not ledger.goal and goal.strip():
            line = own_item(one_line(goal, 300), turn=number, at=f"{time.time():.3f}")
            self.library.update(
                self.session.id, GOAL_MD, lambda text: text if read_items(text) else add_lines(text, [line])
            )
            ledger.note(goal=line)

    def upkeep(self, scribe: Scribe) -> None:
        """Do what is owed. Whatever Cancelled or a lost server cuts short stays owed."""
        with contextlib.suppress(ModelUnavailable):
            if self.learn:
                self._upkeep.extract_owed(scribe)
            self._upkeep.compact_if_due(scribe)
        scribe.check()
        if self.learn and not self._pruned:
            self.facts.prune(older_than_days=1)
            self._pruned = True
        self.finder.embed_missing(scribe.check)
        with self.library.locked():
            self.shared.write_index()

    def compact(self, scribe: Scribe, keep_chars: int | None = None) -> bool:
        """Summarise older turns into L0 now. False if there were none, or the model failed."""
        return self._upkeep.compact(scribe, keep_chars)

    @with_memory_lock
    def clear(self) -> None:
        """Start the conversation afresh. Facts and episodes stay."""
        self._upkeep.clear()
        self.library.update(self.session.id, GOAL_MD, lambda text: with_own_lines(text, []))
        self.library.ledger(self.session.id).note(goal="")

    @with_memory_lock
    def drop_last_turn(self) -> None:
        """Take the latest exchange out of L1, as when it is tried again. L3 keeps it."""
        self.talk.remove(self.talk.visible()[-1:])

    @with_memory_lock
    def note_work(
        self, goal: str, step: str, next_step: str, variables: Mapping[str, str] | Iterable[str], errors: Iterable[str]
    ) -> None:
        """Fill L4. The user's own lines in it stay."""
        if isinstance(variables, Mapping):
            variables = [f"{name}: {value}" for name, value in variables.items()]
        fields = [
            [field] if isinstance(field, str) else list(field) for field in (goal, step, next_step, variables, errors)
        ]

        def filled(text: str) -> str:
            text = with_own_lines(text, [])
            for heading, values in zip(SCRATCH_HEADINGS, fields, strict=False):
                text = add_lines(
                    text, [own_item(one_line(value, 300)) for value in values[-20:] if value.strip()], heading
                )
            return text

        self.library.update(self.session.id, SCRATCH_MD, filled)
        self._note_first_task(goal, self.session.state.turns + 1)

    @with_memory_lock
    def add_note(self, text: str) -> None:
        line = format_item(checked_length(text))
        self.library.update(self.session.id, SCRATCH_MD, lambda old: add_lines(old, [line], "Notes"), sync=True)

    @with_memory_lock
    def set_goal(self, text: str) -> None:
        line = format_item(checked_length(text))
        self.library.ledger(self.session.id).note(goal=line)
        self.library.update(self.session.id, GOAL_MD, lambda old: add_lines(edit_items(old, lambda item: ""), [line]))

    def remember(self, text: str) -> str:
        """Store a fact as it is, with no model call. It is never pruned."""
        kind = evident_kind(checked_length(text))
        fact = NewFact(kind if kind in ("preference", "decision") else "fact", text)
        stored = self.facts.learn(self.session.id, fact, time.time(), by="remember")
        with self.library.locked():
            self.shared.write_index()
        return stored

    def search(self, query: str, everywhere: bool = False) -> list[Record]:
        return self.finder.search(query, everywhere)

    def forget(self, forgetting: Forgetting) -> list[str]:
        """Erase what `forgetting.matches()` showed. Returns the sessions that were out of reach."""
        with self.library.locked():
            missed = forgetting.erase()
            self.mentioned = []
            self.talk.load()
        return missed

    def add_level(self, name: str, entries: Iterable[str] = ()) -> MemoryLevel:
        """Add agentic_memory/NAME.md as a level of memory, starting it with any of these entries that it lacks."""
        return self.shared.add_level(name, entries)

    def nearest_skill(self, query: str) -> tuple[str, str] | None:
        return self.shared.nearest_skill(query)

    def known_issue(self, error: str) -> str:
        return self.shared.known_issue(error)

    @with_memory_lock
    def rebuild(self, name: str = "") -> list[str]:
        """Restore this file, or every one, from the journal. A file with anything in it is never overwritten."""
        self.library.refresh()
        names = [name] if name else list(SESSION_MEMORY_FILES)
        empty = [name for name in names if not read_items(self.library.read(self.session.id, name))]
        for file in empty:
            self._restore(file)
        self.library.refresh()
        return [file for file in empty if read_items(self.library.read(self.session.id, file))]

    def _restore(self, name: str) -> None:
        folder, ledger = self.session.id, self.library.ledger(self.session.id)
        lines: list[str] = []
        if name in (CONVERSATION_MD, EPISODES_MD):
            self.talk.rebuild(name)
        elif name == MEMORY_MD:
            lost = {gone["text"]: gone["notes"] for gone in ledger.gone if gone["reason"] == "emptied"}
            self.library.write_facts(folder, lost, {})
            self.library.write_facts("", {text: n for text, n in lost.items() if n.get("kind") == "preference"}, {})
        elif name == CONTEXT_MD:
            self._describe_workspace(text_key(self.session.project + sys.platform)[:6])
        elif name == GOAL_MD:
            lines = [ledger.goal] * bool(ledger.goal)
        elif name == SUMMARY_MD:
            lines = next(self.session.journal.backwards("summary"), {}).get("lines", [])
        elif name == ARCHIVE_MD:
            gone = self.session.journal.read("fact_gone")
            lines = [
                format_item(row["text"], {"why": row["reason"], "at": row["at"]})
                for row in gone
                if row["reason"] in ("pruned", "replaced")
            ]
        self.library.update(folder, name, lambda text: add_lines(text, lines))

    def close(self) -> None:
        with contextlib.suppress(AgenticError), self.library.locked():  # the ledger's file is only a cache
            self.library.ledger(self.session.id).save()
        self.library.close_index()


def moment_after(retractions: Sequence[Retraction]) -> float:
    """Now, but surely later than any edit that was just noticed: what is said after an edit is not undone by it."""
    return round(max([time.time(), *(retraction.at + 0.002 for retraction in retractions)]), 3)


def checked_length(text: str) -> str:
    if len(text) > LONGEST_FACT_CHARS or not flatten(text):
        remedy = "Put longer text in a file of the workspace, such as AGENTS.md."
        raise UsageError(f"This takes from 1 to {LONGEST_FACT_CHARS:,} characters.", remedy)
    return text


# ======================================================================================================================
# memory/importing.py
# --import: a session from each JSON Lines chat log.
# ======================================================================================================================


LARGEST_LOG_MB, MOST_LOG_MESSAGES = 200, 500_000
LOG_ROLES = {"human": "user", "ai": "assistant", "bot": "assistant", "model": "assistant", "gpt": "assistant",
             "developer": "system", "function": "tool"}  # fmt: skip
LOG_FORMAT = 'Write one message a line: {"role": "user", "content": "...", "name": "...", "time": "2025-01-31T09:00"}.'


def import_chat_logs(paths: Iterable[str | Path], home: Home, project: str, config: Config, bus: EventBus) -> list[str]:
    """Every log is checked before any is imported, so a bad one leaves nothing half done."""
    logs = [(Path(path), read_chat_log(Path(path))) for path in paths]
    home.prepare()
    sessions = []
    for path, messages in logs:
        turns = pair_into_turns(messages)
        with contextlib.closing(Session.create(home, project, turns[0].time)) as session:
            session.add_turns(*turns)
            with contextlib.closing(MemoryManager(session, home, config, bus)) as memory, memory.library.locked():
                memory.library.verify([session.id])
        sessions.append(session.id)
        bus.emit("info", text=f"Imported {count_of(len(messages), 'message')} from {path.name} as {session.id}.")
    return sessions


def read_chat_log(path: Path) -> list[Spoken]:
    try:
        if path.stat().st_size > LARGEST_LOG_MB * 1_000_000:
            raise UsageError(f"{path} is larger than {LARGEST_LOG_MB} MB.", "Split it into several files.")
        with open(path, "rb") as file:
            text = decode_text(file.read(LARGEST_LOG_MB * 1_000_000))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check its name.") from error
    decoder, at = json.JSONDecoder(strict=False), 0
    messages: list[Spoken] = []
    value_start = re.compile(r"[^\s,\x1a\ufeff]")
    while found := value_start.search(text, at):
        try:
            value, at = decoder.raw_decode(text, found.start())
            messages += map(read_log_message, value if isinstance(value, list) else [value])
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, found.start()) + 1
            raise UsageError(f"{path}, line {line}: {getattr(error, 'msg', error)}.", LOG_FORMAT) from error
    messages = [message for message in messages if message.text.strip()]
    if not 0 < len(messages) <= MOST_LOG_MESSAGES:
        raise UsageError(f"{path} must hold from 1 to {MOST_LOG_MESSAGES:,} messages.", LOG_FORMAT)
    return messages


def read_log_message(value: Any) -> Spoken:
    fields = {key.strip().lower(): inner for key, inner in value.items()} if isinstance(value, dict) else {}
    role, content = str(fields.get("role") or "").strip(), fields.get("content")
    if not role or "content" not in fields or isinstance(content, dict):
        raise ValueError("a message needs a role, and text as its content")
    if isinstance(content, list):  # parts, of which only the text can be kept
        content = "\n".join(str(part.get("text", "") if isinstance(part, dict) else part) for part in content).strip()
    known = LOG_ROLES.get(role.lower(), role.lower())
    name = str(fields.get("name") or "")
    if known not in ("user", "assistant", "system", "tool"):  # a log between people may name them as roles
        known, name = "user", name or role
    text = "" if content is None else storable(str(content))
    return Spoken(known, text, one_line(storable(name), 80), read_log_time(fields.get("time")))


def read_log_time(value: Any) -> str:
    if value is None or not str(value).strip():
        return ""
    text = re.sub(r"(?<=:\d\d)[.,]\d+", "", str(value).strip())
    text = re.sub(r"(?<=:\d\d) ?([+-]\d\d):?(\d\d)$", r"\1:\2", re.sub(r"(?i) ?(z|utc)$", "+00:00", text))
    try:
        if re.fullmatch(r"\d{9,13}(\.\d+)?", text):  # seconds or milliseconds since 1970
            seconds = float(text) / (1000 if float(text) > 1e11 else 1)
            return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.astimezone()).isoformat(timespec="seconds")
    except (ValueError, OverflowError, OSError):
        raise ValueError(f"the time {one_line(str(value), 40)!r} is not in ISO form") from None


def pair_into_turns(messages: list[Spoken]) -> list[Turn]:
    """A message and the assistant's reply to it make one turn. Any other message makes a turn alone."""
    turns: list[Turn] = []
    time = next((message.time for message in messages if message.time), timestamp())
    for message in messages:
        side, time = "assistant" if message.role == "assistant" else "user", message.time or time
        if side == "user" or not turns or turns[-1].answer:
            turns.append(Turn("", time=time, route="imported", memory={"speakers": {}}))
        turn = turns[-1]
        setattr(turn, "query" if side == "user" else "answer", message.text)
        turn.messages.append(Message(side, message.text))
        turn.memory["speakers"][side] = {"role": message.role, "name": message.name, "time": time * (time != turn.time)}
    return turns


# ======================================================================================================================
# agents/survey_names.py
# Finding the files that a task's words point to.
# ======================================================================================================================


SURVEY_MOST_ENTRIES = 20_000
SURVEY_SECONDS = 0.25
UNSURVEYED_FOLDERS = ("node_modules", "__pycache__", "venv", "site-packages")
SURVEY_KINDS = {
    "table": "csv tsv psv xlsx xlsm",
    "json": "json jsonl ndjson",
    "sqlite": "db sqlite sqlite3",
    "python": "py",
    "log": "log",
    "text": "txt md rst html htm xml yaml yml toml ini cfg conf",
}
SUFFIXES_BY_WORD = {
    "spreadsheet": "xlsx xlsm csv", "workbook": "xlsx xlsm", "excel": "xlsx xlsm", "database": SURVEY_KINDS["sqlite"],
    "sqlite": SURVEY_KINDS["sqlite"], "db": SURVEY_KINDS["sqlite"], "markdown": "md", "text file": "txt",
    "python file": "py", "the script": "py", "csv": "csv", "tsv": "tsv", "xlsx": "xlsx", "json": "json jsonl",
    "log": "log", "txt": "txt",
}  # fmt: skip
# Where a name may begin and end. Not \w, as Chinese and Japanese put no space around one.
NAME_START, NAME_END = r"(?<![a-z0-9_\u00c0-\u052f.-])", r"(?![a-z0-9_\u00c0-\u052f]|[.-][a-z0-9])"


def list_workspace(workspace: Path, can_read: Callable[[Path], bool]) -> tuple[list[str], bool]:
    """Paths, shallow ones first and folders with a slash; and whether that is all. Hidden folders are not entered."""
    paths: list[str] = []
    queue, deadline = deque([""]), time.monotonic() + SURVEY_SECONDS
    while queue:
        folder, found = queue.popleft(), []
        try:
            with os.scandir(workspace / folder) as entries:
                for entry in entries if can_read(workspace / folder) else ():
                    found.append(folder + entry.name + "/" * entry.is_dir(follow_symlinks=False))
                    if len(paths) + len(found) >= SURVEY_MOST_ENTRIES or (paths and time.monotonic() > deadline):
                        return paths + sorted(found), False
        except OSError:
            continue
        if not folder or f"{folder}pyvenv.cfg" not in found:
            paths += sorted(found)
            queue.extend(path for path in sorted(found) if path.endswith("/") and not is_clutter(path))
    return paths, True


def base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def file_suffix(path: str) -> str:
    return os.path.splitext(path.lower().removesuffix(".gz"))[1][1:]


def is_clutter(path: str) -> bool:
    return base_name(path).startswith((".", "~$")) or base_name(path) in UNSURVEYED_FOLDERS


def comparable_text(text: str) -> str:
    """One case, and one spelling of accents: macOS stores them apart from their letters."""
    if text.isascii():
        return text.lower()
    import unicodedata

    return unicodedata.normalize("NFC", text).lower()


class NameFinder:
    """Each method gives paths as list_workspace spells them, or absolute ones outside the workspace."""

    def __init__(
        self, workspace: Path, task: str, mentioned: list[str], paths: list[str], can_read: Callable[[Path], bool]
    ) -> None:
        self._workspace, self._paths, self._can_read = workspace, paths, can_read
        self._task, self._mentioned = task, mentioned
        self._text = comparable_text(self._task).replace("\\", "/")
        self._rest = self._text  # the words that are not part of a file's name
        for name in self._mentioned:
            self._rest = self._rest.replace(comparable_text(name).replace("\\", "/"), " ")
        self._words = set(re.findall(r"\w+", self._text))

    def _place(self, name: str, text: str) -> int:
        """Where a whole name stands in the text, or -1."""
        found = re.search(NAME_START + re.escape(name) + NAME_END, text) if name in text else None
        return found.start() if found else -1

    def by_name(self) -> list[str]:
        """Files and folders that are named outright, in the task's order; a traceback's last frame comes first."""
        places: dict[str, int] = {}
        for name in self._mentioned + re.findall(r'File "([^"\n]+)", line', self._task):
            if path := self._existing(name):
                places[path] = self._text.find(comparable_text(name).replace("\\", "/"))
        groups: dict[str, list[str]] = {}
        for path in self._paths:
            name = comparable_text(base_name(path))
            if name in self._text and not path.endswith("/") and (len(name) > 2 or "." in name):
                groups.setdefault(name, []).append(path)
        text = self._text
        for name in sorted(groups, key=len, reverse=True)[:100]:  # "old notes.txt" is not also notes.txt
            if (place := self._place(name, text)) >= 0:
                spelled = [path for path in groups[name] if "/" in path and comparable_text(path) in self._text]
                exact = [path for path in places if comparable_text(base_name(path)) == name]
                places.update(dict.fromkeys(spelled or exact or groups[name][:3], place))
                text = text.replace(name, " " * len(name))
            else:
                places = {path: at for path, at in places.items() if comparable_text(path) != name}
        return sorted(places, key=places.__getitem__, reverse="traceback (most recent" in self._text)

    def _existing(self, name: str) -> str:
        try:
            path = Path(os.path.normpath(self._workspace / os.path.expanduser(name)))
            if not path.exists() or path == self._workspace or re.search(r"site-packages|/lib/python\d", str(path)):
                return ""
            shown = path.relative_to(self._workspace) if path.is_relative_to(self._workspace) else path
            return shown.as_posix() + "/" * path.is_dir()
        except (OSError, ValueError):
            return ""

    def by_stem(self) -> list[str]:
        """Folders, and files without their extension: "the monthly sales" for monthly_sales.csv."""
        found = []
        for path in self._paths:
            name = comparable_text(base_name(path))
            stem = name if path.endswith("/") else os.path.splitext(name)[0]
            words = re.findall(r"\w+", stem.replace("_", " ")) if stem[:3] in self._rest else []
            near = path.count("/") < 3 or len(words) > 1
            if (
                near
                and len(stem) > 2
                and words
                and not is_clutter(path)
                and (words[0] in self._words or stem in self._words)
            ):
                pattern = NAME_START + r"[\W_]{1,3}".join(map(re.escape, words)) + NAME_END
                found += [path] * bool(re.search(pattern, self._rest) and stem not in ("the", "and", "all", "file"))
        return found[:6]

    def by_pattern(self) -> list[list[str]]:
        """The matches of each glob."""
        import fnmatch

        patterns = [name.lower().replace("**/", "") for name in self._mentioned if re.search(r"[*?]", name)]
        return [
            [
                path
                for path in self._paths
                if any(fnmatch.fnmatch(text.lower(), pattern) for text in (path, base_name(path)))
            ]
            for pattern in patterns
        ]

    def by_kind(self, named: list[str]) -> list[list[str]]:
        """The files meant by "the csv" or "my database", unless one of that kind is named."""
        groups = []
        for word, suffixes in SUFFIXES_BY_WORD.items():
            if word in self._rest and re.search(rf"\b{word}s?\b", self._rest):
                fitting = [
                    path for path in self._paths if file_suffix(path) in suffixes.split() and not is_clutter(path)
                ]
                inside = [path for path in fitting if path.startswith(tuple(name for name in named if name[-1] == "/"))]
                groups += [inside or fitting] * set(fitting).isdisjoint(named)
        return groups

    def by_definition(self, anywhere: bool) -> list[str]:
        """Python files that define a name in the task. Plain words count only with `anywhere`."""
        marked = r"`(\w+)|\b(\w+)\(|\b(?:function|class|method|def) (\w+)|\b(\w+) (?:function|class|method)"
        names = {
            "".join(found) for found in re.findall(marked + r"|\b(\w+_\w+|\w*[a-z][A-Z]\w*)\b(?!\.\w)", self._task)
        }
        sources = [path for path in self._paths if path.endswith(".py")]
        if anywhere and len(sources) <= 20:
            names |= {word for word in re.findall(r"\w{3,}", self._task) if word != "main"}
        if not names or not sources:
            return []
        found, deadline = [], time.monotonic() + SURVEY_SECONDS
        for path in sources:
            if not names.isdisjoint(re.findall(r"\b(?:def|class) +(\w+) *[(:\[]", self._source(path))):
                found.append(path)
            if len(found) == 3 or time.monotonic() > deadline:
                break
        return found

    def imported_by(self, test: str) -> Iterator[str]:
        """The workspace's own modules that a test imports."""
        statements = re.findall(r"(?m)^\s*(?:from +\.*([\w.]*) +)?import +\(?\s*([\w., ]+)", self._source(test))
        for package, names in statements:
            modules = [f"{package}.{name.split()[0]}".strip(".") for name in names.split(",") if name.strip()]
            for module in filter(None, [*modules, package]):
                ending = "/" + module.replace(".", "/") + ".py"
                yield from [path for path in self._paths if f"/{path}".endswith(ending)][:1]

    def _source(self, path: str) -> str:
        file = self._workspace / path
        try:
            if file.is_file() and self._can_read(file):
                with open(file, encoding="utf-8", errors="replace") as source:
                    return source.read(200_000)
        except OSError:
            pass
        return ""


# ======================================================================================================================
# agents/survey.py
# The facts that plain code gathers about the workspace before the model writes any.
# ======================================================================================================================


SURVEY_MOST_DESCRIBED = 6
SURVEY_FEW_FILES = 4
SURVEY_SECRETS = r"(?i)^\.env|^\.netrc|^id_[a-z0-9]+$|secret|credential|password|\.(pem|key)$"
OTHER_FILE_SUFFIXES = (
    "xls ods doc docx pptx pdf png jpg jpeg gif svg webp bmp ico zip gz tgz tar bz2 xz 7z js jsx ts tsx css c h "
    "cpp hpp java go rs rb php sh bat ps1 sql tex bib ipynb lock env dat bin bak tmp out tab mp3 mp4 wav mov iso "
    "ics vcf srt parquet pkl npy eml patch diff properties geojson"
)


class Survey(NamedTuple):
    text: str
    named: list[str]  # the existing relative paths that the task points to
    kinds: set[str]  # of the files in question: keys of SURVEY_KINDS, and "folder"
    sections: dict[str, str]  # path -> its description; "" -> the listing


def survey_workspace(
    workspace: Path, task: str, can_read: Callable[[Path], bool], budget_chars: int, describe: Callable[[str, int], str]
) -> Survey:
    """List the workspace, and describe the files that the task points to, in at most `budget_chars`."""
    paths, complete = list_workspace(workspace, can_read)
    task = task if len(task) < 8000 else f"{task[:4000]}\n{task[-4000:]}"
    mentioned = mentioned_paths(task)
    named, wanted = files_in_question(NameFinder(workspace, task, mentioned, paths, can_read), paths)
    wanted = [path for path in wanted if can_read(workspace / path)][:SURVEY_MOST_DESCRIBED]
    listing = describe_listing(paths, complete, min(budget_chars // (4 if wanted else 1), 200 if named else 400))
    refused = [name for name in mentioned if os.path.isabs(name) and not can_read(Path(name))]
    sections = {"": listing, **{name: f"{name}: the sandbox does not let code read it" for name in refused[:1]}}
    room = budget_chars - sum(len(text) + 1 for text in sections.values())
    for number, path in enumerate(wanted):
        share = room // min(len(wanted) - number, 2)  # what a short one leaves goes to the next
        if share >= 60 and (text := make_visible(describe(path.rstrip("/"), share - 1))[: share - 1]):
            sections[path.rstrip("/")] = text
            room -= len(text) + 1
    if room < 0:
        sections = {}
    kinds = {
        kind for kind, suffixes in SURVEY_KINDS.items() for path in wanted if file_suffix(path) in suffixes.split()
    }
    kinds |= {"folder" for path in wanted if path.endswith("/")}
    inside = [path.rstrip("/") for path in named if not os.path.isabs(path) and can_read(workspace / path)]
    return Survey("\n".join(sections.values()), inside, kinds, sections)


def mentioned_paths(task: str) -> list[str]:
    """The file-like names in a text, in order, whether or not they exist."""
    known = {*OTHER_FILE_SUFFIXES.split(), *" ".join(SURVEY_KINDS.values()).split()}
    text = re.sub(r"\b\w{2,10}://\S+|(?<![\w.+-])[\w.+-]+@[\w.-]+", " ", task[:20_000])
    text = re.sub(r"(?<=[\u3040-\u9fff])(?=[A-Za-z])|(?<=[A-Za-z])(?=[\u3040-\u9fff])", " ", text)
    quoted = r"""(?<!\w)["'`“‘]([\w~./\\][^"'`“”‘’\n,;=]{0,200}?\.\w{1,10})["'`”’]"""
    names = []
    for found in re.finditer(quoted + r"|((?:\b[A-Za-z]:(?=[\\/]))?[\w~.*?/\\+-]+)(\(?)", text):
        name = found[1] or found[2].rstrip(".?")
        stem, _, suffix = name.rpartition(".")
        is_file = stem.strip("./\\") and suffix.lower() in known and not re.fullmatch(r"[A-Z]\w+\.js", name)
        is_path = re.fullmatch(r"(~|\.\.?|[A-Za-z]:)[/\\]\w.*|/[^/]+/.+|[\w.-]+(/[\w.-]+)*/", name)
        if found[1] and (name.count(" ") > 4 or re.search(r"\.\w+ ", name)):  # a quoted sentence or command
            names += mentioned_paths(name)
        elif is_path or (is_file and not found[3]):  # console.log(...) is a call
            names.append(name)
    return list(dict.fromkeys(name.removeprefix("./") for name in names))


def files_in_question(finder: NameFinder, paths: list[str]) -> tuple[list[str], list[str]]:
    """What the task points to, and what is worth describing: one file stands for many of its kind."""
    outright = finder.by_name()
    stems = [path for path in finder.by_stem() if path.endswith("/") or len(outright) < 3]
    named = outright + [path for path in stems if not any(name.startswith(path) for name in outright)]
    named += finder.by_definition(anywhere=not named) if not any(path.endswith(".py") for path in outright) else []
    tests = [path for path in named if re.fullmatch(r"test.*\.py|.*_test\.py", base_name(path))]
    wanted = named + [module for test in tests[:2] for module in finder.imported_by(test)]
    globs, kinds = finder.by_pattern(), finder.by_kind(named)
    for group in globs + kinds:
        wanted += group[: 2 if len(group) == 2 else 1]
    named += [path for group in globs for path in group[:200]] + [group[0] for group in kinds if len(group) == 1]
    files = [path for path in paths if not path.endswith("/") and not is_clutter(path)]
    for folder in [path for path in wanted if path.endswith("/")]:
        if not any(path.startswith(folder) and path != folder for path in wanted):
            wanted += [path for path in files if path.startswith(folder)][:1]
    if not wanted and len(files) <= SURVEY_FEW_FILES:
        wanted = files
    wanted = [path for path in wanted if path in outright or not re.search(SURVEY_SECRETS, base_name(path))]
    return list(dict.fromkeys(named)), list(dict.fromkeys(wanted))


def describe_listing(paths: list[str], complete: bool, room: int) -> str:
    """Every file if they fit; else the top level, with a count for each folder and for each crowd of one kind."""
    shown = [path for path in paths if not is_clutter(path)]
    parents = {path.rstrip("/").rpartition("/")[0] + "/" for path in paths}
    names = [path for path in shown if path not in parents]
    if not names:
        return "The folder has no files." if not paths else "The folder has only hidden files."
    if not complete or len(", ".join(names[:200])) > room - 7:
        counts = Counter(path.partition("/")[0] + "/" for path in shown if "/" in path and not path.endswith("/"))
        top = [path for path in shown if "/" not in path.rstrip("/")]
        crowds = Counter(file_suffix(path) for path in top if not path.endswith("/"))
        names, more = [], "+" * (not complete)
        for path in top:
            suffix = file_suffix(path)
            if path.endswith("/"):
                names.append(f"{path} ({counts[path]}{more} files)")
            elif crowds[suffix] > 5 and suffix:
                names.append(f"{crowds[suffix]}{more} .{suffix} files like {path}")
                crowds[suffix] = -1  # said once
            elif crowds[suffix] > 0:
                names.append(path)
    text = "Files:"
    for number, name in enumerate(names):
        name = make_visible(name).replace("\n", "\\n")
        if len(text) + len(name) + 2 > room - 16 * (number + 1 < len(names)):
            return f"{text} and {len(names) - number} more" if number else f"Files: {len(names)} entries"
        text += f"{',' * bool(number)} {name}"
    return text


# ======================================================================================================================
# agents/intent.py
# What a task's own words ask of the disk, as far as plain rules can tell.
# ======================================================================================================================
# The word lists are English. In another language the rules know less, and the checks then demand less.


MAKING_WORDS = r"create|write|save|make|generate|export|store|put|output|dump|build|produce|append|add|record|plot"
MOVING_WORDS = r"rename|move|organi[sz]e|archive"
TURNING_WORDS = rf"{MOVING_WORDS}|convert|turn|copy|merge|combine|concatenate|join|split|zip|unzip|extract|back ?up"
REMOVING_WORDS = r"delete|remove|drop|erase|clean|clear|purge|prune|wipe|dedup\w*|strip|trim|rid|keep only|empty|rm"
REWRITING_WORDS = r"replace|rewrite|overwrite|refactor|simplify|shorten|truncate|reset|filter|summari[sz]e|compress"
EDITING_WORDS = r"fix|repair|edit|update|change|modify|correct|insert|append|add(?! up)|set|bump|replace|implement"
VALUE_SEEKING_WORDS = (
    r"what|what's|whats|which|who|when|where|how (?:many|much|long|old|often|far|big)|count|tell me|show|list|"
    r"print|calculate|compute|find|give me"
)
ENGLISH_WORDS = r"the|a|an|in|to|of|and|it|is|my|all|with|for|from|please|this|that"


def has_word(words: str, text: str) -> bool:
    return re.search(rf"(?i)(?<![\w./-])(?:{words})(?![\w/-]|\.\w)", text) is not None


def gives_order(words: str, text: str) -> bool:
    """Whether one of the verbs opens a clause, as an order does: "then sort it", but not "what sort"."""
    lead = r"(?:^|[.,;:!?\n)]\s*|\b(?:and|then|please|pls|you|to|now|also|just|first|finally|but)\s+)"
    return re.search(rf"(?i){lead}(?:{words})(?![\w/-]|\.\w)", text) is not None


class Intent(NamedTuple):
    text: str
    existing: list[str]  # named, and there
    wanted: list[str]  # named, and to be made
    missing: list[str]  # named as something to read, and not there
    asks_value: bool
    edits: bool  # some file has to change
    may_remove: bool
    moves: bool

    @property
    def wants_output(self) -> bool:
        """What code prints is the result, or part of it."""
        return self.asks_value or not (self.wanted or self.edits)

    @property
    def read_only(self) -> bool:
        """A question, with no word that could ask for a change."""
        verbs = f"{MAKING_WORDS}|{TURNING_WORDS}|{EDITING_WORDS}|sort"
        return self.asks_value and not (self.edits or self.wanted or self.may_remove or has_word(verbs, self.text))


def read_intent(text: str, workspace: Path, named: list[str]) -> Intent:
    """`named` are the existing files that the survey found the text pointing to."""
    english = has_word(ENGLISH_WORDS, text) or has_word(f"{MAKING_WORDS}|{TURNING_WORDS}|{EDITING_WORDS}", text)
    known = " ".join(named).lower()
    absent = [
        name
        for name in mentioned_paths(text)
        if not os.path.lexists(workspace / os.path.expanduser(name)) and not is_part_of(name.lower(), known)
    ]
    roles = {name: role_of_absent_file(name, text) for name in absent if not re.search(r"[*?<{]|/$", name)}
    wanted = [name for name, role in roles.items() if role == "wanted"]
    edits = gives_order(f"{EDITING_WORDS}|{TURNING_WORDS}|delete|remove", text) and (bool(named) or "file" in text)
    asks_value = has_word(VALUE_SEEKING_WORDS, text) or bool(re.search("[?\uff1f]", text) and not wanted and not edits)
    return Intent(
        text,
        existing=named,
        wanted=wanted,
        missing=[name for name, role in roles.items() if role == "missing"],
        asks_value=asks_value and not (wanted and not has_word("tell me|print|show|what|how many", text)),
        edits=edits and not (asks_value and not wanted and not has_word("file|in place|save", text)),
        may_remove=has_word(f"{REMOVING_WORDS}|{REWRITING_WORDS}", text) or not english,
        moves=has_word(MOVING_WORDS, text),
    )


def is_part_of(name: str, known: str) -> bool:
    """Whether a name is the tail of a known path, as "report.csv" is of "data/old report.csv"."""
    return re.search(rf"(?:^|[ /]){re.escape(name)}(?: |$)", known) is not None


def role_of_absent_file(name: str, text: str) -> str:
    """ "wanted", "missing", or nothing where the words leave it open."""
    before = re.split(r"[.!?;]\s|\n", text[: text.find(name)])[-1].lower()
    if re.search(r"\b(?:e\.g|like|example|not|don't|never|if|unless|without|becomes?|instead of)\b", before[-40:]):
        return ""
    near = re.sub(r"""\b(?:the|a|an|my|new|one|single|file|files)\b|[`"':]""", " ", before).split()[-1:]
    makes, turns = has_word(MAKING_WORDS, before), has_word(TURNING_WORDS, before)
    if near in (["from"], ["of"], ["read"], ["open"], ["load"], ["using"]):
        return "missing"
    if near in (["called"], ["named"], ["into"], ["->"], ["as"]) and (makes or turns):
        return "wanted"
    if near == ["to"] and (makes or turns):
        return "wanted"
    if near == ["in"]:
        return "wanted" if makes and not has_word("that|which|from|each|every", before) else "" if makes else "missing"
    if makes and not turns and not has_word("that|which|from|reads?", before):
        return "wanted"
    return "missing" if near and has_word(f"{TURNING_WORDS}|{EDITING_WORDS}|{REMOVING_WORDS}", near[0]) else ""


def split_steps(text: str) -> list[str]:
    """The steps that the user spelled out, as a list or with "then". Anything else is one step."""
    if "```" in text:
        return [text]
    numbers = re.findall(r"(?:^|(?<=\s))\(?(\d)[.)]\s", text)
    if len(numbers) > 1 and numbers == [str(number + 1) for number in range(len(numbers))]:
        parts = re.split(r"(?:^|(?<=\s))\(?\d[.)]\s", text)[1:]
    else:
        parts = re.split(r"(?i)[,.;]?\s+(?:and\s+)?(?:then|after that|afterwards|finally|lastly),?\s+", text)
    return [part.strip(" ,;\n") for part in parts if part.strip(" ,;\n")] or [text]


# ======================================================================================================================
# agents/preflight.py
# Getting a model's block ready to run, or finding out that it cannot, before the user is asked.
# ======================================================================================================================


SHELL_LINE = r"(\s*)(?:[!$] ?|%(?=pip))(\w.*)|()((?:pip3?|python3?|pytest|git|ls|mkdir|cat) +[\w./-].*)"
SHOWN_HELPERS = ("read_table", "write_table", "read_text", "replace_text")
WRITING_CALLS = r"write_text|write_bytes|replace_function|replace_text|\.write\(|\.writelines\("


def parse_python(code: str) -> ast.Module | None:
    with warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        warnings.simplefilter("ignore")
        return ast.parse(code)
    return None


def clean_code(code: str) -> str:
    """Turn what is nearly Python into Python: prompts, stray backticks and shell lines."""
    if parse_python(code):
        return code
    lines = code.strip("`\n").split("\n")
    if any(line.startswith(">>>") for line in lines):
        lines = [line[4:] for line in lines if line.startswith((">>>", "..."))]
    cleaned: list[str] = []
    for line in lines:
        shell = re.fullmatch(SHELL_LINE, line)
        if shell and not parse_python(line.strip()) and not ends_inside_string("\n".join(cleaned)):
            line = f"{shell[1] or ''}subprocess.run({shell[2] or shell[4]!r}, shell=True, check=True);"
        cleaned.append(line)
    return "\n".join(cleaned) if parse_python("\n".join(cleaned)) else code


def bare_code(text: str) -> str:
    """The text, if it is a program that calls something. A word or a number alone parses too."""
    code = text.strip().removesuffix("```").strip()
    tree = parse_python(code)
    return code if tree and re.search(r"\w\(", code) and any(isinstance(n, ast.Call) for n in ast.walk(tree)) else ""


def evenly_spaced(code: str) -> str:
    """A small model that copies code drifts into double spaces, which would clutter a diff and hide a repeat."""
    return re.sub(STRINGS_AND_COMMENTS + r"|(?<=\S)  +(?=[^\s#])", lambda found: found[0].strip(" ") or " ", code)


def without_definitions(code: str, names: list[str]) -> str:
    """Drop the model's own versions of functions that it was shown in use, and which therefore exist."""
    lines, tree = code.split("\n"), parse_python(code)
    for node in reversed(tree.body if tree else []):
        if isinstance(node, ast.FunctionDef) and node.name in names and node.name in SHOWN_HELPERS:
            del lines[node.lineno - 1 : node.end_lineno]
    return "\n".join(lines).strip("\n") or code


def printing_its_result(code: str, input_name: str) -> str:
    """Print the variable that silent code ends by setting."""
    tree = parse_python(code)
    last = tree.body[-1] if tree and tree.body else None
    target = last.targets[0] if isinstance(last, ast.Assign) else None
    silent = isinstance(target, ast.Name) and target.id != input_name and "print" not in code
    return f"{code}\nprint({ast.unparse(target)})" if target and silent else code


def undefined_names(source: str) -> set[str]:
    """Globals that a module reads, and that nothing in it sets."""
    import builtins
    import symtable

    if not parse_python(source) or re.search(r"import \*|\b(?:globals|exec)\(", source):
        return set()
    try:
        tables = [symtable.symtable(source, "<module>", "exec")]
    except SyntaxError:
        return set()
    for table in tables:
        tables += table.get_children()
    symbols = [s for table in tables for s in table.get_symbols() if table is tables[0] or s.is_global()]
    defined = {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()} | set(dir(builtins))
    return {s.get_name() for s in symbols if s.is_referenced() and not s.get_name().startswith("__")} - defined


def with_missing_imports(code: str, present: str) -> str:
    """A module has none of the worker's ready names, so it must import the standard modules that it uses."""
    used = undefined_names(f"{present}\n{code}") & sys.stdlib_module_names
    return "".join(f"import {name}\n" for name in sorted(used) if f"{name}." in code) + code


def why_not_runnable(code: str, missing_modules: Callable[[list[str]], list[str]]) -> str:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(code)
            compile(tree, "<code>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError as error:
        return f"SyntaxError: {error.msg}, in line {error.lineno}: {(error.text or '').strip()[:120]}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"it is not Python ({error})."
    needed = [name for name in imported_at_top(tree) if name not in sys.stdlib_module_names]
    # Code may install, write or find a module before it imports it.
    needed = [name for name in needed if f"{name}.py" not in code and not re.search(r"\bpip\b|sys\.path", code)]
    if absent := missing_modules(needed) if needed else []:
        helper = " read_table(path) reads a table." * bool({"pandas", "openpyxl"} & set(absent))
        return f"ModuleNotFoundError: {', '.join(absent)} is not installed. Use the standard library.{helper}"
    return ""


def imported_at_top(tree: ast.Module) -> list[str]:
    names = [alias.name for node in tree.body if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in tree.body if isinstance(node, ast.ImportFrom) and node.module]
    return list(dict.fromkeys(name.partition(".")[0] for name in names))


def definitions_in(source: str) -> set[str]:
    """Functions and classes, with methods as Class.name."""
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    tree = parse_python(source)
    outer = [node for node in (tree.body if tree else []) if isinstance(node, kinds)]
    classes = [node for node in outer if isinstance(node, ast.ClassDef)]
    methods = {f"{owner.name}.{node.name}" for owner in classes for node in owner.body if isinstance(node, kinds)}
    return {node.name for node in outer} | methods


def string_literal(text: str) -> str:
    """A literal that reads like the text itself, since the user has to approve it."""
    for quotes in ("'''", '"""'):
        if quotes not in text:
            return f"{'r' * (chr(92) in text)}{quotes}{text}\n{quotes}"
    return repr(text + "\n")


def code_that_saves(code: str, path: str, present: str | None) -> str:
    """Wrap a block that is the module's content in the call that saves it.

    A small model writes a module far better than it writes code that writes a module. `present` is the file's
    text, or None when it is new. A block that does its own writing is left as it is.
    """
    name = path.rpartition("/")[2]
    if re.search(WRITING_CALLS, code) and re.search(rf"{re.escape(name)}['\"]", code):
        return code
    code = with_missing_imports(code, present or "")
    if not (tree := parse_python(code)):
        return code
    if present is None:
        if re.search(rf"(?m)^(?:from|import) {re.escape(name[:-3])}\b", code) and not definitions_in(code):
            return code
        folder = f"os.makedirs({path.rpartition('/')[0]!r}, exist_ok=True)\n" * ("/" in path)
        return f"{folder}Path({path!r}).write_text({string_literal(module_text(code, tree))}, encoding='utf-8');"
    lines, calls = code.split("\n"), list[str]()
    imports = [lines[node.lineno - 1] for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    imports = [line for line in imports if line not in present and name[:-3] not in line and parse_python(line)]
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            start = min(part.lineno for part in [node, *node.decorator_list])
            source = "\n".join(lines[start - 1 : node.end_lineno])
            if source not in present or not calls and node is tree.body[-1]:
                calls.append(f"replace_function({path!r}, {string_literal(chr(10).join([*imports, source]))})")
                imports = []
    return "\n".join(calls) or code


def module_text(code: str, tree: ast.Module) -> str:
    """Without the asserts that a model adds after its definitions: they are checks, not part of the module."""
    lines = code.split("\n")
    for node in reversed(tree.body if definitions_in(code) else []):
        if isinstance(node, ast.Assert):
            del lines[node.lineno - 1 : node.end_lineno]
    return re.sub(r"(?:\n+#[^\n]*)+\s*$", "", "\n".join(lines)).rstrip()


# ======================================================================================================================
# agents/checks.py
# Plain checks on the disk. The model's opinion cannot overrule them.
# ======================================================================================================================


LARGEST_CHECKED_FILE = 5_000_000
MOST_CHECKED_FILES = 200
FILE_SIGNATURES = {
    ".png": b"\x89PNG", ".jpg": b"\xff\xd8", ".pdf": b"%PDF", ".zip": b"PK", ".xlsx": b"PK", ".docx": b"PK",
    ".gz": b"\x1f\x8b", ".sqlite": b"SQLite",
}  # fmt: skip


def is_test_file(path: str) -> bool:
    return re.search(r"(?:^|/)(?:test\w*|\w+_test|conftest)\.py$", path) is not None


def format_fault(path: str, data: bytes) -> str:
    """Why a file does not parse in the format that its name promises."""
    suffix = Path(path).suffix.lower()
    if suffix in FILE_SIGNATURES:
        return "" if data.startswith(FILE_SIGNATURES[suffix]) else f"it is not a {suffix[1:]} file"
    try:
        parse_as(suffix, decode_text(data))
    except (ValueError, SyntaxError, RecursionError) as error:
        return str(error)
    return ""


def parse_as(suffix: str, text: str) -> None:
    if suffix == ".json":
        json.loads(text)
    elif suffix == ".jsonl":
        for line in filter(str.strip, text.split("\n")):
            json.loads(line)
    elif suffix == ".py" and not parse_python(text):
        raise ValueError("it has a syntax error")
    elif suffix in (".xml", ".svg"):
        from xml.etree import ElementTree

        ElementTree.fromstring(text)
    elif suffix == ".toml":
        import importlib

        with contextlib.suppress(ImportError):  # new in Python 3.11
            importlib.import_module("tomllib").loads(text)
    elif suffix == ".csv" and (fault := csv_fault(text)):
        raise ValueError(fault)


def csv_fault(text: str) -> str:
    import csv

    if re.match(r"""\s*(?:\[?\{|[\[(])['"]""", text):
        return "it holds Python or JSON values, not rows"
    for delimiter in ",;\t|":
        with contextlib.suppress(csv.Error):
            widths = [len(row) for row in csv.reader(text.splitlines(True), delimiter=delimiter) if any(row)]
            if (len(set(widths)) <= 1 and (delimiter == "," or widths[0] > 1)) or min(widths) == widths[-1] > 1:
                return ""
    return "its rows differ in length"


def json_keys(text: str) -> set[str]:
    keys: set[str] = set()
    with contextlib.suppress(ValueError, RecursionError):
        json.loads(text, object_hook=keys.update)
    return keys


def newly_undefined(old: bytes | None, new: bytes) -> list[str]:
    return sorted(undefined_names(decode_text(new)) - undefined_names(decode_text(old or b"")))


class DiskReview:
    """What happened between two checkpoints, held against what the task asked for."""

    def __init__(self, checkpoints: Checkpoints, workspace: Path, span: tuple[str, str], intent: Intent) -> None:
        self._checkpoints = checkpoints
        self._workspace = workspace
        self._before, self._after = span
        self._intent = intent
        self.changes = checkpoints.changes(*span)

    def unfinished(self) -> Iterator[str]:
        """What more work may yet put right."""
        for name in self._intent.wanted:
            path = self._locate(name)
            if path is None:
                yield f"{name} was not created."
            elif path.is_file() and not path.stat().st_size and not self._may_be_empty(name):
                yield f"{name} is empty."
        if self._intent.edits and not (self.changes or self._intent.wanted) and not self._beyond_checkpoints():
            yield f"{' and '.join(self._intent.existing[:2]) or 'The files'} did not change."
        for name in [*self.changes.created, *self.changes.changed][:MOST_CHECKED_FILES]:
            new, old = self._read(self._after, name), self._read(self._before, name)
            was_sound = not (old and format_fault(name, old))
            if new and was_sound and (fault := format_fault(name, new)) and not self._was_moved(new):
                yield f"{name} does not parse: {fault}."
            elif new and name.endswith(".py") and (names := newly_undefined(old, new)) and not self._was_moved(new):
                yield f"{name} uses {', '.join(names[:3])}, which it neither defines nor imports."

    def damage(self) -> Iterator[str]:
        """What only a rollback puts right."""
        for name in self._intent.missing:
            if name in self.changes.created:
                yield f"{name} did not exist, and its contents were made up."
        for name in self.changes.deleted[:MOST_CHECKED_FILES]:
            if not self._may_delete(name):
                yield f"{name} was deleted, which the task did not ask for."
        for name in self.changes.changed[:MOST_CHECKED_FILES]:
            old, new = self._read(self._before, name), self._read(self._after, name)
            if old and new is not None and (loss := self._loss(name, decode_text(old), decode_text(new))):
                yield loss

    def written_text(self) -> list[str]:
        """The start of each file that the work made or changed."""
        touched = [*self.changes.created, *self.changes.changed][:20]
        return [decode_text((self._read(self._after, name) or b"")[:20_000]) for name in touched]

    def _loss(self, name: str, old: str, new: str) -> str:
        text = self._intent.text
        if is_test_file(name) and tests_were_weakened(name, old, new, text):
            return f"The tests in {name} were edited."
        if self._intent.read_only:
            return f"{name} was changed, though the task only asked a question."
        if old.strip() and not new.strip() and not has_word("empty|clear|truncate|wipe|blank|erase|reset", text):
            return f"{name} was emptied."
        names_in = definitions_in if name.endswith(".py") else json_keys if name.endswith(".json") else None
        if names_in:
            gone = sorted(item for item in names_in(old) - names_in(new) if not self._may_drop(item))
            return (
                f"{', '.join(gone[:5])} vanished from {name}." if gone and not format_fault(name, new.encode()) else ""
            )
        return self._lost_lines(name, old, new)

    def _lost_lines(self, name: str, old: str, new: str) -> str:
        old_lines, new_lines = (list(filter(str.strip, text.split("\n"))) for text in (old, new))
        if self._intent.may_remove or self._intent.moves or "\0" in old or len(new_lines) > len(old_lines):
            return ""
        only_adds = has_word("append|add", self._intent.text) and not set(old_lines) & set(new_lines)
        if len(new_lines) < len(old_lines) or (only_adds and len(new) < len(old) + len(old_lines)):
            is_target = re.search(rf"(?i)\b(?:write|save|export|create)\b.*{re.escape(name)}", self._intent.text)
            return "" if is_target and not only_adds else f"Lines vanished from {name}."
        return ""

    def _may_drop(self, item: str) -> bool:
        """A definition or key may go if the task takes things away and either names it or names none."""
        intent = self._intent
        named = has_word(re.escape(item.rpartition(".")[2]), intent.text)
        broad = has_word("unused|dead|rewrite|overwrite|refactor|only|all|every|empty|null|duplicates?", intent.text)
        return (intent.may_remove or intent.moves) and (named or broad or not intent.text.isascii())

    def _may_delete(self, name: str) -> bool:
        if is_test_file(name) and name.rpartition("/")[2] not in self._intent.text and not self._intent.moves:
            return False
        old = self._read(self._before, name)
        if old is None or self._intent.may_remove:
            return True
        return any(self._read(self._after, other) == old for other in self.changes.created) or (
            has_word("archive|zip", self._intent.text) and bool(self.changes.created)
        )

    def _was_moved(self, data: bytes) -> bool:
        sources = [*self.changes.deleted, *self._intent.existing][:MOST_CHECKED_FILES]
        return any(self._read(self._before, name) == data for name in sources) and not has_word(
            "convert", self._intent.text
        )

    def _may_be_empty(self, name: str) -> bool:
        return name.endswith("__init__.py") or has_word("empty|touch|blank", self._intent.text) or self._was_moved(b"")

    def _beyond_checkpoints(self) -> bool:
        """Whether the change may be one that checkpoints cannot see."""
        named = self._intent.existing
        return any(map(os.path.isabs, named)) or bool(self._checkpoints.uncovered(repr(named)))

    def _locate(self, name: str) -> Path | None:
        """The wanted file; a bare name may also have been put in a folder."""
        made = (made for made in self.changes.created if made.endswith("/" + name))
        paths = (self._workspace / os.path.expanduser(candidate) for candidate in (name, *made))
        return next((path for path in paths if os.path.exists(path)), None)

    def _read(self, checkpoint: str, name: str) -> bytes | None:
        with contextlib.suppress(OSError):
            if (self._workspace / name).stat().st_size > LARGEST_CHECKED_FILE:
                return None
        return self._checkpoints.read(checkpoint, name)


def tests_were_weakened(name: str, old: str, new: str, task: str) -> bool:
    """Tests may gain lines, and may change when the task says to change them; otherwise they stay as they are."""
    file = re.escape(name.rpartition("/")[2])
    if re.search(
        rf"(?i)\b(?:update|edit|change|rewrite|rename|replace|remove|delete)\b[^.]*?(?:{file}|\btests?\b)", task
    ):
        return bool(re.search(r"(?i)\b(?:not|don't|dont|without|never)\b|\bpass", task)) and old != new
    if has_word("rename|replace", task):
        return new.count("assert") < old.count("assert")
    adds_tests = re.search(r"(?i)\b(?:add|write)\b[^.]*\btests?\b", task)
    skips = len(re.findall(r"(?i)skip|xfail", new)) > len(re.findall(r"(?i)skip|xfail", old))
    return old != new and (skips or not adds_tests or not set(old.split("\n")) <= set(new.split("\n")))


# ======================================================================================================================
# agents/acceptance.py
# The tests that a task names, and the code that runs them.
# ======================================================================================================================


def named_tests(intent: Intent, workspace: Path) -> list[str]:
    """Test files that have to pass: those named, or the workspace's when the task is to make "the tests" pass."""
    if not has_word(r"pass\w*|green|fix|repair|implement", intent.text):
        return []
    named = [name for name in [*intent.existing, *intent.wanted] if is_test_file(name)]
    if named or not has_word("tests?|pytest|unittest", intent.text):
        return named
    found = [path for pattern in ("test*.py", "*_test.py", "test*/test*.py") for path in workspace.glob(pattern)]
    return sorted(path.relative_to(workspace).as_posix() for path in found)


def asserts_in(text: str) -> list[str]:
    """Examples that the task gives as assert statements."""
    lines = (found.strip().rstrip("`") for found in re.findall(r"\bassert .*", text))
    return [line for line in lines if parse_python(line)]


def checking_code(tests: list[str], module: str, task: str) -> str:
    """Code for python_exec that raises unless the tests and the task's own examples pass."""
    asserts = asserts_in(task) if module else []
    calls = [f"run_tests({tests!r})"] * bool(tests)
    return "\n".join(calls + [f"run_asserts({module!r}, {asserts!r})"] * bool(asserts))


# ======================================================================================================================
# agents/prompts.py
# Everything that the program says to the model.
# ======================================================================================================================
# A small model reads about 30 tokens a second, so each word here has to earn its place. The system prompt
# holds no date, path or id: it is the same bytes in every run, and the server keeps it cached.


SYSTEM_PROMPT = """\
You are an assistant on the user's computer. To calculate anything, or to read or change files, reply with one \
short ```python block. It is run in the user's folder and you are shown its output. Then answer \
briefly from that output. Never invent output or data. If a task cannot be done, say so. For talk and \
explanations, just answer.
Besides the standard library, code can call:
read_table(path) -> list of dict rows, from CSV or xlsx, numbers parsed
write_table(path, rows)
search_files(pattern)
replace_text(path, old, new)
replace_function(path, new_source)"""

ASK_FOR_CODE = "Reply with one short ```python block that does the task."
# Unless the message is marked, a small model answers the date and the folder that come before it, or writes code.
JUST_TALK = "Say something short and friendly in return to this:\n{text}"
JUST_ANSWER = "Question: {text}\nAnswer it in words."
JUST_REPLY = "My message: {text}\nReply to my message."
ASK_FOR_VALUE = "Reply with one short ```python block that prints the answer."
ASK_FOR_MODULE = "Reply with the code for {path} in one ```python block. It will be saved for you."
ASK_FOR_FUNCTION = "Reply with the new or corrected function in one ```python block. It will be put into {path}."
COMPLETE_CODE = "Complete this code:\n{code}"
CODE_TO_COMPLETE = "{starter}\n# the rest of the code goes here"
TASK_VARIED = "Task: {earlier}\nThis time instead: {task}"
TASK_CONTINUED = "Earlier task: {earlier}\nTask: {task}"
WORKED_EXAMPLE = "Example of another task: {task}\n{code}"
OUTSIDE_FUNCTIONS = "Code can also call:\n{signatures}"
EARLIER_LESSON = "Learned earlier: {lesson}"
TASK_HEADING = "Task: {task}"
PLAN_STEP = "Step {number} of {total}, and only this step: {text}"
STEP_DONE_WHEN = "It is done when: {test}"

RUN_OUTPUT = "Output:\n{output}"
RUN_SILENT = "The code printed nothing."
RUN_VARIABLES = "Variables: {variables}"
RUN_EDITED = "The user edited the code. This is what ran:\n{code}"
RUN_CUT_OFF = "This run was cut off before its end. The user keeps what it changed."
AFTER_SUCCESS = "If the task is done, answer in one short sentence. If not, go on with code."
AFTER_OUTPUT_SMALL = "Now answer my question in one short sentence, without code."
AFTER_CHANGE_SMALL = "Now tell me in one short sentence what you did, without code."
TASK_AGAIN = "I had asked: {task}"
AFTER_ERROR = "Reply with corrected code."
NOT_DONE_YET = "Not done yet: {findings}"
NOT_RUN = "That code was not run: {reason}"
ALREADY_RAN = "That code has just run. Do not repeat it: answer in words."
REPLY_CUT_OFF = "Your reply was cut off, so nothing ran. Write shorter code."
NO_CODE_YET = "Nothing has run yet. You can run code and use files here. Reply with one ```python block."
# It does not quote the made-up value: what a user's message holds counts as evidence.
ANSWER_AGAIN = "That answer has something that the output does not show. Answer again, using only the output above."
USER_DECLINED = "The user did not let that code run, and says: {guidance}"
USER_ANSWERS = "The user answers: {answer}"
USER_CORRECTS = "The user adds: {correction}"
NOBODY_TO_ASK = "Nobody can answer now. Make the most likely assumption, state it, and do the task."
TESTS_FAIL_NOW = "The tests fail now:\n{output}"

RESUMING = "We go on with a paused task: {goal}"
RESUMED_STEP = "Done already: {text} {result}"
CHANGED_IN_PAUSE = "Changed during the pause: {changes}"
VARIABLES_LOST = "These variables are gone: {names}"
USER_NOTES = "The user's notes: {notes}"
TURN_ENDED_EARLY = "(Stopped: {reason})"

CLASSIFY = (
    "Message: {query}\n\nClassify this message as JSON. needs_code: true if it asks for a calculation or for work on "
    "this computer, false for talk or an explanation. complexity: 1 for one step, up to 5 for many."
)
QUERY_TYPES = ("chat", "question", "code", "files", "analysis", "plan", "review")
MAKE_PLAN = (
    "Do not do the task yet. Plan it as JSON, in as few steps as possible, {most} at most. For each: step (one "
    "sentence that names its files), needs (numbers of earlier steps), done_when (a few words)."
)
PLAN_AGAIN = (
    "This step failed: {step} Reason: {reason}\nPlan another way to do that step alone, as JSON, in 1 to 3 steps."
)
ANALYSE_QUERY = "Do not do the task yet. In one or two sentences: which data does it use, and what exactly is wanted?"
ANALYSIS_NOTE = "Keep in mind: {analysis}"
REVIEW_WORK = (
    "{diff}Review the work above against the task: {task}\n{lessons}Reply as JSON. "
    "correct: true if it does what was asked. problem: if not, what is wrong, in a few words."
)
REVIEW_REJECTS = "An earlier attempt was rejected: {problem}"
REVIEW_FOR_USER = "Review this as a careful colleague. Name real faults first, briefly. Change nothing."
SYNTHESISE = "All steps are done. Answer the user's task in one or two sentences, from the output above, without code."

EXTRACT_PROMPT = 'I said: "{said}"\nCopy out what is worth remembering about me or my project, if anything, as JSON.'
CONTRADICT_PROMPT = 'Before, I said: "{old}"\nNow I say: "{new}"\nDoes the second replace the first? Answer in JSON.'
SUMMARY_RULE = "in at most 60 words of plain text. Keep names, numbers and decisions."
SUMMARISE_SO_FAR_PROMPT = 'Summarise our conversation up to my message "{last}" ' + SUMMARY_RULE
SUMMARISE_PIECE_PROMPT = "{piece}\n\nSummarise the conversation above " + SUMMARY_RULE


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


CLASSIFY_SCHEMA = object_schema(
    type={"type": "string", "enum": list(QUERY_TYPES)},
    needs_code={"type": "boolean"},
    complexity={"type": "integer", "enum": [1, 2, 3, 4, 5]},
)
MOST_PLAN_STEPS = 6
PLAN_SCHEMA = object_schema(
    steps={
        "type": "array",
        "minItems": 1,
        "maxItems": MOST_PLAN_STEPS,
        "items": object_schema(
            step={"type": "string"}, needs={"type": "array", "items": {"type": "integer"}}, done_when={"type": "string"}
        ),
    }
)
REVIEW_SCHEMA = object_schema(correct={"type": "boolean"}, problem={"type": "string"})
FACT_SCHEMA = object_schema(
    text={"type": "string"}, kind={"type": "string", "enum": ["fact", "preference", "decision", "chat"]}
)
EXTRACT_SCHEMA = object_schema(facts={"type": "array", "maxItems": 4, "items": FACT_SCHEMA})
CONTRADICT_SCHEMA = object_schema(replaces={"type": "boolean"})


# ======================================================================================================================
# agents/reinforcement.py
# What has worked, per model and query type. These are the only settings that the program tunes for itself.
# ======================================================================================================================


REWARD_STEP = 0.2  # how far one outcome moves an average
USUAL_CHOICE_PRIOR = 0.75
OTHER_CHOICE_PRIOR = 0.4  # so the usual choice gives way after three failures in a row
MOST_REMEMBERED_ROUTES = 300


def outcome_reward(done: bool, seconds: float) -> float:
    """Success counts most. Speed adds up to a fifth."""
    return 0.8 + 0.2 * 20 / (20 + seconds) if done else 0


def query_fingerprint(query: str) -> str:
    """The same for queries that differ only in numbers, case or word order. It does not hold their words."""
    words = sorted(set(re.findall(r"[^\W\d]+", query.lower())))
    return f"{zlib.crc32(' '.join(words).encode('utf-8', 'replace')):08x}"


class ReinforcementTracker:
    """Moving averages of reward, under keys of the form model|query type|kind|choice."""

    def __init__(self, path: Path, learn: bool) -> None:
        self._path = path
        self._learn = learn
        self._stored = self._read()
        self.scope = ""  # model|query type
        self.used: set[str] = set()  # by the latest task

    def begin(self, model: str, query_type: str) -> None:
        self.scope, self.used = f"{model}|{query_type}", set()

    def average(self, kind: str, choice: str, prior: float = OTHER_CHOICE_PRIOR) -> float:
        return float(self._stored["rewards"].get(f"{self.scope}|{kind}|{choice}", [prior])[0])

    def choose(self, kind: str, usual: str, *others: str) -> str:
        averages = {usual: self.average(kind, usual, USUAL_CHOICE_PRIOR)} | {c: self.average(kind, c) for c in others}
        return max(averages, key=averages.__getitem__)

    def note_use(self, kind: str, choice: str) -> None:
        self.used.add(f"{self.scope}|{kind}|{choice}")

    def reward(self, value: float, route: tuple[str, Sequence[object]] | None = None) -> None:
        """Credit what the latest task used. `route` is a query and its classification, worth reusing."""
        if not self._learn or not (self.used or route):
            return
        with FileLock(self._path.with_suffix(".lock")):
            self._stored = self._read()
            for key in self.used:
                average, count = self._stored["rewards"].get(key, (USUAL_CHOICE_PRIOR, 0))
                self._stored["rewards"][key] = [round(average + REWARD_STEP * (value - average), 4), count + 1]
            if route:
                routes = [*self._stored["routes"].items(), (query_fingerprint(route[0]), list(route[1]))]
                self._stored["routes"] = dict(routes[-MOST_REMEMBERED_ROUTES:])
            write_atomic(self._path, json.dumps(self._stored))

    def known_route(self, query: str) -> list[Any] | None:
        route = self._stored["routes"].get(query_fingerprint(query))
        return route if isinstance(route, list) and len(route) == 3 else None

    def rows(self) -> Iterable[tuple[list[str], float, int]]:
        return ((key.rsplit("|", 3), mean, count) for key, (mean, count) in sorted(self._stored["rewards"].items()))

    def _read(self) -> dict[str, dict[str, Any]]:
        try:
            stored = json.loads(read_text(self._path) or "{}")
            rewards = {key: [float(mean), int(count)] for key, (mean, count) in stored.get("rewards", {}).items()}
            return {"rewards": rewards, "routes": dict(stored.get("routes", {}))}
        except (OSError, ValueError, TypeError, AttributeError):
            set_aside(self._path)
            return {"rewards": {}, "routes": {}}


# ======================================================================================================================
# agents/starter.py
# The first line of a small model's code, which plain code writes: it loads the file in question.
# ======================================================================================================================
# Told in words how to read a file, such a model reaches for pandas or a wrong path. Given the line, it goes on.


class Starter(NamedTuple):
    name: str = ""  # the variable that it sets: rows, data, db or lines; `text` has no code
    code: str = ""
    columns: tuple[str, ...] = ()
    values: tuple[str, ...] = ()  # of the file's cells, those that the task speaks of

    def put_before(self, code: str) -> str:
        """Complete code that uses the variable and leaves out the line that sets it."""
        tree = parse_python(code)
        if "!=" in self.code:  # the model may write the plain line again, which it saw in the example
            code = re.sub(rf"(?m)^{self.name} *= *read_table\(.*\)$", lambda _: self.code, code, count=1)
        for statement in tree.body if tree and self.code else ():
            uses = [node.ctx for node in ast.walk(statement) if isinstance(node, ast.Name) and node.id == self.name]
            if uses:
                reads_first = isinstance(uses[0], ast.Load) or (isinstance(statement, ast.Assign) and len(uses) > 1)
                return f"{self.code}\n{code}" if reads_first else code
        return code


def starter_for(intent: Intent, survey: Survey, outline: Callable[[str, str], dict[str, Any]]) -> Starter:
    """Only where it is plain which data is meant: one file, or several alike that are to be put together."""
    paths = [path for path in survey.named or survey.sections if path in survey.sections and "." in path[1:]]
    if "folder" in survey.kinds or any(path.endswith(".py") for path in paths) or len(survey.named) > len(paths):
        return Starter()
    outlines = [found for path in paths[:4] if (found := outline(path, intent.text))]
    if not survey.named:  # the files are only what happens to be there
        outlines = [found for found in outlines if found.get("name") != "lines"] or outlines
        if len(outlines) != 1 or has_word(r"files?|filenames?|folders?", intent.text):
            return Starter()
    if not outlines:
        return Starter()
    first, loads = outlines[0], [str(found.get("load")) for found in outlines]
    if has_word("merge|combine|concatenate|both|together", intent.text) and len(outlines) > 1:
        if any(found.get(key) != first.get(key) for found in outlines for key in ("name", "columns")):
            return Starter()
    else:
        loads = loads[:1]
    name, load = str(first.get("name")), " + ".join(loads)
    in_place = intent.edits and not intent.wanted
    if in_place and name == "lines" and has_word("replace|change|set|swap|update|bump|fix|append|add", intent.text):
        return Starter("text")  # replace_text keeps the encoding and the line endings
    if in_place and paths[0].endswith(".json"):  # all of it has to be written back
        name, load = "data", f"json.loads(read_text({paths[0]!r}))"
    counts_rows = has_word("how many|count|number of|empty|blank|missing|without|no", intent.text)
    if first.get("gaps") and not (intent.wanted or intent.edits or counts_rows):
        load = f'[r for r in {load} if r[{json.dumps(first["gaps"], ensure_ascii=False)}] != ""]'
    columns, values = (tuple(map(str, first.get(key) or ())) for key in ("columns", "values"))
    return Starter(name, f"{name} = {load}", columns, values)


# ======================================================================================================================
# agents/workshop.py
# What the roles share while they work on one task.
# ======================================================================================================================


SMALL_MODEL_BILLIONS = 3


def switched_off(part: str) -> bool:
    """Lets the benchmark measure what a part buys."""
    return part in os.environ.get("AGENTIC_CHAT_WITHOUT", "").split(",")


@dataclass
class Workshop:
    config: Config
    bus: EventBus
    asker: Asker
    session: Session
    board: TaskBoard
    memory: MemoryManager
    tool: PythonExec
    checkpoints: Checkpoints
    undo_history: UndoHistory
    gate: ApprovalGate
    tracker: ReinforcementTracker
    transcript: Transcript
    turn: Turn
    guided: bool = False
    vary: bool = False  # /retry: do not draw the same reply again
    notes: list[str] = field(default_factory=list)  # for the model, in the next user message
    images: tuple[str, ...] = ()
    remarks: list[str] = field(default_factory=list)  # for the user, in the answer
    questions_asked: int = 0
    fall_back: Callable[[], Backend] | None = None  # connects the fallback model
    approved: str = ""  # code that the user has just agreed to run again
    warned: set[str] = field(default_factory=set)

    @property
    def turn_number(self) -> int:
        return self.session.state.turns + 1

    @property
    def workspace(self) -> Path:
        return self.session.workspace

    @property
    def small_model(self) -> bool:
        """Such a model does not explore in several runs, and seldom mends its own code."""
        return 0 < self.transcript.backend.info.billions < SMALL_MODEL_BILLIONS

    @property
    def may_branch(self) -> bool:
        return self.transcript.backend.info.rewinds_cheaply

    def survey(self, text: str) -> Survey:
        budget = min(self.transcript.chars(self.transcript.window // 4), 6000)
        return survey_workspace(self.workspace, text, self.tool.can_read, budget, self.tool.describe_file)

    def unseen(self, survey: Survey) -> list[str]:
        """The survey's facts that the transcript does not hold yet."""
        said = [message.content for message in self.transcript.messages if message.role == "user"]
        facts = [] if switched_off("facts") else survey.sections.values()
        return [fact for fact in facts if fact and not any(fact in text for text in said)]

    def say(self, *parts: str) -> None:
        """Speak as the user, after whatever the model has yet to be told. Two messages in a row become one."""
        turn = self.transcript.turn
        earlier = turn.pop() if turn and turn[-1].role == "user" else Message("user", "", self.images)
        self.transcript.say("\n\n".join(filter(None, [earlier.content, *self.notes, *parts])), earlier.images)
        self.notes.clear()
        self.images = ()

    def warn_once(self, text: str) -> None:
        if text not in self.warned:
            self.warned.add(text)
            self.bus.warn(text)

    def report_changes(self, before: str, after: str) -> None:
        """Show what a run did to files, and let /undo take it back."""
        if changes := self.checkpoints.changes(before, after):
            self.undo_history.record(self.turn_number, before, after)
            lists = {"created": changes.created, "changed": changes.changed, "deleted": changes.deleted}
            self.bus.emit("changes", text=changes.line(), **lists)
        for alarm in self.checkpoints.alarms(before, after):
            self.bus.warn(alarm)

    def ask_user(self, question: str) -> str | None:
        """Ask for something essential, two rounds at most. None when no answer is to be had."""
        self.questions_asked += 1
        return (self.asker.ask(question) or "").strip() or None if self.questions_asked <= 2 else None


@dataclass
class Job:
    """One step of a task, as the Coder and the Reviewer see it."""

    task: Task
    step: Step
    intent: Intent
    survey: Survey
    must_run: bool  # an answer without code cannot be right
    module: str = ""  # the Python file that a block of bare definitions is meant for
    suspects: list[str] = field(default_factory=list)  # modules that the failing tests ran through
    tests: list[str] = field(default_factory=list)
    example: str = ""  # the worked example, as the model is given it
    example_code: str = ""
    starter: Starter = field(default_factory=Starter)
    absences: list[str] = field(default_factory=list)  # one for each run that wanted a column which is not there
    replies: int = 0

    def take_guidance(self, guidance: str) -> None:
        """The user has changed their mind in words that we cannot weigh, so the first words no longer bind."""
        text = f"{self.intent.text}\n{guidance}"
        self.intent = self.intent._replace(text=text, wanted=[], edits=False, asks_value=False, may_remove=True)
        self.module = ""


@dataclass
class Attempt:
    """One try at a job, from the same checkpoint and the same prefix as every other."""

    temperature: float | None
    think: ThinkEffort = "off"
    patience: int = 2  # setbacks that end it
    runs: list[StepRun] = field(default_factory=list)  # the task's own list, while this attempt is the current one
    setbacks: list[str] = field(default_factory=list)
    problem: str = ""  # why it failed
    hopeless: bool = False  # another attempt would meet the same wall
    declined: bool = False
    steered: bool = False  # the user declined code, with guidance
    answer: str = ""
    shown: bool = False  # the answer has been streamed
    tested: tuple[int, str] = (0, "")  # after how many runs the tests last ran, and what they found

    @property
    def output(self) -> str:
        return "\n".join(run.printed for run in self.runs if not run.error)

    @property
    def span(self) -> tuple[str, str]:
        return self.runs[0].before, self.runs[-1].after


# ======================================================================================================================
# agents/runner.py
# One run of code: approved, journalled, between two checkpoints, and reported.
# ======================================================================================================================


WORKER_STATE_FILE = ".worker_state.json"


class CodeDeclined(Exception):
    """The user said no. The message, if any, is their guidance."""


class CodeRunner:
    def __init__(self, shop: Workshop) -> None:
        self.shop = shop

    def run(self, task: Task, code: str, named: list[str], own: bool = False) -> tuple[StepRun, ToolResult]:
        """`own` marks the Reviewer's code, which is no part of the attempt and may safely run twice."""
        run, result = self._execute(task, self._approve(task, code, own), named, own)
        while result.refused and self._grant(result):
            run, result = self._execute(task, self._approve(task, run.code, own, always_ask=True), named, own)
        return run, result

    def _approve(self, task: Task, code: str, own: bool, always_ask: bool = False) -> str:
        shop = self.shop
        if shop.session.state.tool_calls >= shop.config.max_tool_calls:
            limit = count_of(shop.config.max_tool_calls, "run")
            raise TaskPaused(f"this session has used its {limit} of code; raise max_tool_calls with /config")
        if code == shop.approved:
            task.pending = shop.approved = ""
            return code
        if note := shop.checkpoints.coverage_note():
            shop.warn_once(note)
        uncovered = self._uncovered(code)
        if uncovered:
            shop.bus.warn(f"/undo cannot restore {', '.join(uncovered[:5])}, which this code names.")
        always_ask = always_ask or bool(uncovered)
        if not own:
            task.pending = code
            if shop.gate.asks or always_ask:
                shop.board.record(task)
        approval = shop.gate.decide(code, always_ask)
        if approval.choice == "unanswered":
            remedy = "" if always_ask else ", or start with --yolo"
            raise TaskPaused(f"the code was not approved; answer in a terminal{remedy}")
        task.pending = ""
        if approval.choice == "no":
            raise CodeDeclined(approval.text)
        return approval.text

    def _uncovered(self, code: str) -> list[str]:
        policy = self.shop.tool.policy
        return [] if policy.read_only else self.shop.checkpoints.uncovered(code, policy.paths("write"))

    def _execute(self, task: Task, code: str, named: list[str], own: bool) -> tuple[StepRun, ToolResult]:
        shop = self.shop
        before = shop.checkpoints.take(named)
        run = StepRun(code, before, irreversible=bool(self._uncovered(code)), started_ns=time.time_ns())
        task.running = None if own else run
        shop.session.record("run", sync=False, task=task.id, before=run.before)
        shop.board.record(task)
        shop.bus.emit("waiting", label="running")
        limit = min(shop.config.max_output_chars, shop.transcript.chars(shop.transcript.window // 6))
        try:
            result = shop.tool.run(code, limit)
        except KeyboardInterrupt:
            cut_off = self._close(task, run, shop.tool.last_result)._replace(cut_off=True)
            task.running = None if own else cut_off
            raise
        run = self._close(task, run, result)
        task.running = None
        if not own:
            task.runs.append(run)
            shop.tool.save_state(shop.session.folder / WORKER_STATE_FILE)
        shop.board.record(task)
        return run, result

    def _close(self, task: Task, run: StepRun, result: ToolResult) -> StepRun:
        shop = self.shop
        task.checkpoint, task.variables = shop.checkpoints.take(), result.variables
        shop.turn.runs.append(CodeRun(run.code, result.output, result.error))
        shop.bus.emit("result", ok=result.ok, error=result.error, seconds=round(result.seconds, 3))
        shop.report_changes(run.before, task.checkpoint)
        return run._replace(
            after=task.checkpoint,
            output=result.output,
            error=result.error,
            written=tuple(sorted(result.written)),
            spawned=result.spawned,
            irreversible=result.irreversible or run.irreversible,
        )

    def _grant(self, result: ToolResult) -> bool:
        """Tell the user what the sandbox refused. True if they allowed it."""
        shop, granted = self.shop, False
        for grant in result.refused[:3]:
            shop.bus.warn(f"The sandbox did not let the code {grant.wish()}. To allow it: /allow {grant}")
            if shop.asker.confirm(f"Let code {grant.wish()} until you quit?"):
                try:
                    shop.tool.grant(grant)
                    granted = True
                except UsageError as error:
                    shop.bus.warn(str(error))
        return granted

    def roll_back(self, task: Task, runs: list[StepRun]) -> bool:
        """Take back an attempt's files and variables. False if running it again might do something twice."""
        shop, clean = self.shop, True
        task.undoing = True  # a crash from here on must not leave these runs counted as done
        shop.board.record(task)
        for run in reversed(runs):  # one by one, so that what the user saved between two runs stays
            kept = self.restore(task, run.before, run.after, frozenset(run.written))
            clean = clean and not (kept and run.spawned)
        if runs:
            shop.tool.rewind()
            shop.tool.save_state(shop.session.folder / WORKER_STATE_FILE)
        self._mark_kept(runs, False)
        task.runs, task.undoing = [], False
        shop.board.record(task)
        return clean

    def return_to(self, task: Task, runs: list[StepRun]) -> None:
        """Drop the current attempt, and bring back the files of an earlier one without running it again."""
        self.roll_back(task, task.runs)
        for run in runs:
            self.restore(task, run.after, run.before, None, "Brought back")
        self._mark_kept(runs, True)
        task.runs = runs
        self.shop.board.record(task)

    def restore(
        self,
        task: Task,
        to: str,
        since: str,
        known: frozenset[str] | None,
        verb: str = "Rolled back",
        leave: Sequence[str] = (),
    ) -> list[str]:
        """Make what differs between two checkpoints as it is in `to`. Returns the paths that were left alone."""
        shop = self.shop
        present = shop.checkpoints.take()
        restored = shop.checkpoints.rollback(to, since, known, shop.asker, leave)
        task.checkpoint = shop.checkpoints.take()
        if restored.reverted:
            shop.bus.notice(f"{verb}: {one_line(', '.join(restored.reverted), 300)}")
            shop.undo_history.record(shop.turn_number, present, task.checkpoint)
        return restored.kept

    def _mark_kept(self, runs: list[StepRun], kept: bool) -> None:
        codes, turn = {run.code for run in runs}, self.shop.turn
        turn.runs = [run._replace(kept=kept) if run.code in codes else run for run in turn.runs]


# ======================================================================================================================
# agents/resuming.py
# Taking up a paused task, so that nothing is lost and nothing is done twice.
# ======================================================================================================================


WORKER_ENDED_FILE = ".worker_ended"  # touched once the worker is dead, also when the program died first


def take_up(shop: Workshop, task: Task) -> None:
    """Put the workspace, the variables and the model's picture in order before the task goes on."""
    shop.notes.append(RESUMING.format(goal=task.goal))
    completed = [step for step in task.steps if step.status == "completed"]
    shop.notes += [RESUMED_STEP.format(text=step.text, result=step.result).strip() for step in completed]
    if notes := shop.board.notes():
        shop.notes.append(USER_NOTES.format(notes=notes))
    if task.running:
        settle_cut_off_run(shop, task, task.running)
    elif task.undoing:
        CodeRunner(shop).roll_back(task, task.runs)
    elif task.checkpoint:
        point_out_changes(shop, task.checkpoint)


def point_out_changes(shop: Workshop, since: str) -> None:
    with contextlib.suppress(AgenticError):  # the checkpoint was collected, or is on another machine
        if changes := shop.checkpoints.changes(since, shop.checkpoints.take()):
            shop.notes.append(CHANGED_IN_PAUSE.format(changes=changes.line()))
            shop.bus.notice(shop.notes[-1])


def restore_variables(shop: Workshop) -> None:
    returned, lost = shop.tool.restore_state(shop.session.folder / WORKER_STATE_FILE)
    if returned:
        shop.bus.notice(f"Variables that came back: {one_line(', '.join(returned), 200)}")
    if lost:
        shop.notes.append(VARIABLES_LOST.format(names=one_line(", ".join(lost), 200)))
        shop.bus.warn(shop.notes[-1])


def settle_cut_off_run(shop: Workshop, task: Task, run: StepRun) -> None:
    """Ask once whether to roll a cut-off run back and run it again, or to keep what it did."""
    present = shop.checkpoints.take()
    try:
        ours, theirs = split_changes(shop, run, present)
        listing = f"It changed: {one_line(', '.join(ours), 400)}." if ours else "It changed no file."
    except AgenticError:
        ours, theirs, listing = [], [], "Its checkpoint is gone, so what it changed cannot be taken back."
    if theirs:
        shop.notes.append(CHANGED_IN_PAUSE.format(changes=one_line(", ".join(theirs), 400)))
        shop.bus.notice(f"{shop.notes[-1]} (left alone)")
    shop.bus.emit("code", code=run.code)
    shop.bus.warn(f"This run was cut off. {listing}")
    again = shop.asker.confirm("Roll that back and run it again? (n keeps it and goes on)")
    if again is None:
        raise TaskPaused("a run was cut off, and only you can say whether to run it again; /resume in a terminal")
    if again and ours:
        CodeRunner(shop).restore(task, run.before, present, None, leave=theirs)
    if again:
        task.pending, shop.approved = run.code, run.code
    else:
        task.runs.append(run._replace(after=present, output=RUN_CUT_OFF, error="", cut_off=True, written=tuple(ours)))
        shop.undo_history.record(shop.turn_number, run.before, run.after or present)
    task.running = None
    shop.board.record(task)


def split_changes(shop: Workshop, run: StepRun, present: str) -> tuple[list[str], list[str]]:
    """Paths that the run may have changed, and paths that were written after it had ended."""
    changes = shop.checkpoints.changes(run.before, present)
    paths = [*changes.created, *changes.changed, *changes.deleted]
    if run.after:  # the program saw it end
        later = shop.checkpoints.changes(run.after, present)
        theirs = [path for path in paths if path in {*later.created, *later.changed, *later.deleted}]
    else:
        theirs = shop.checkpoints.written_after(present, paths, run.ended_ns)
    return [path for path in paths if path not in theirs], theirs


def note_end_of_worker(task: Task, stamp_ns: int, timeout: float) -> bool:
    """Fix when a cut-off run stopped writing. After a power cut there is no stamp, and its time limit stands in."""
    if not task.running or task.running.after or task.running.ended_ns:
        return False
    latest = min(task.running.started_ns + int(timeout * 1e9), time.time_ns())
    task.running = task.running._replace(ended_ns=stamp_ns if stamp_ns >= task.running.started_ns - 2e7 else latest)
    return True


# ======================================================================================================================
# agents/subagent.py
# What the three roles have in common: a name, a tally, and lessons of their own.
# ======================================================================================================================


SUBAGENT_ROLES = ("planner", "coder", "reviewer")
MOST_ROLE_LESSONS = 30


class RoleMemory:
    """A role's JSON file in the session's folder. It is read afresh each time, so an edit counts."""

    def __init__(self, folder: Path, role: str) -> None:
        self.path = folder / f".agent_{role}_memory.json"

    def read(self) -> dict[str, Any]:
        try:
            stored = json.loads(read_text(self.path) or "{}")
            lessons = [
                {"about": str(item["about"]), "lesson": str(item["lesson"])} for item in stored.get("lessons", [])
            ]
            return {"jobs": int(stored.get("jobs", 0)), "good": int(stored.get("good", 0)), "lessons": lessons}
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            set_aside(self.path)
            return self.read()

    def write(self, stored: dict[str, Any]) -> None:
        write_atomic(self.path, json.dumps(stored, indent=1, ensure_ascii=False) + "\n")


class SubAgent:
    role = ""

    def __init__(self, shop: Workshop) -> None:
        self.shop = shop
        self._memory = RoleMemory(shop.session.folder, self.role)

    def tally(self, good: bool, about: str = "", lesson: str = "") -> None:
        """Count one job, and keep what it taught."""
        stored = self._memory.read()
        if lesson:
            entry = {"about": one_line(about, 200), "lesson": one_line(lesson, 200)}
            stored["lessons"] = [*(old for old in stored["lessons"] if old != entry), entry][-MOST_ROLE_LESSONS:]
        self._memory.write({**stored, "jobs": stored["jobs"] + 1, "good": stored["good"] + good})

    def lesson_for(self, task: str) -> str:
        """The newest lesson from a task that shares most of this one's words."""
        words = set(re.findall(r"[\w.]{4,}", task.lower()))
        for entry in reversed(self._memory.read()["lessons"]):
            if len(words.intersection(re.findall(r"[\w.]{4,}", entry["about"].lower()))) * 2 > len(words):
                return str(entry["lesson"])
        return ""


# ======================================================================================================================
# agents/desk.py
# An open session with all that belongs to it: its memory, its tasks, its worker and its checkpoints.
# ======================================================================================================================


class Desk:
    def __init__(
        self,
        session: Session,
        home: Home,
        config: Config,
        bus: EventBus,
        policy: SandboxPolicy,
        learn: bool,
        embed: Embedder,
    ) -> None:
        self.session, self._bus = session, bus
        if session.project == PRIVATE_PROJECT:
            home.folder(home.sessions.name, session.id, session.workspace.name)
        elif not session.workspace.is_dir():
            raise UsageError(f"This session's workspace, {session.workspace}, is gone.", "Name one with --workspace.")
        self.tool = PythonExec(session.workspace, home, config, bus, policy, session.folder / "input")
        self.tool.end_stamp = session.folder / WORKER_ENDED_FILE
        self.checkpoints = Checkpoints(home, session.workspace, config, bus)
        self.undo_history = UndoHistory(self.checkpoints, session.id)
        self.board = TaskBoard(session)
        self.memory = MemoryManager(session, home, config, bus, learn=learn, embed=embed)
        self.variables_restored = not session.state.tool_calls
        for role in SUBAGENT_ROLES:
            if not (lessons := RoleMemory(session.folder, role)).path.exists():
                lessons.write(lessons.read())
        self._date_cut_off_runs(config)
        self.report_kept_aside()
        self._as_opened = self._fingerprint() if not session.state.turns and not session.state.tasks else None

    def report_kept_aside(self) -> None:
        while self.session.kept_aside:
            self._bus.warn(f"A file of this session was unreadable. It is kept as {self.session.kept_aside.pop()}")

    def close(self, discard: bool = False) -> None:
        """A session in which nothing happened is not worth keeping."""
        self.tool.close()
        self.checkpoints.close()
        unused = self._as_opened is not None and self._as_opened == self._fingerprint()
        try:
            self.memory.close()
            if discard or unused:
                self._rescue_files()
                self.session.delete()
            else:
                self.session.close()
        except StorageError as error:
            self._bus.warn(str(error))

    def _rescue_files(self) -> None:
        if self.session.private_files():
            import tempfile

            kept = shutil.move(self.session.workspace, tempfile.mkdtemp(prefix="agentic-chat-"))
            self._bus.warn(f"The session is not kept. The files that it made are in {kept}")

    def _fingerprint(self) -> object:
        with contextlib.suppress(OSError):
            files = [self.session.journal.path, *sorted(self.session.folder.glob("*.md"))]
            return [(path.name, path.read_bytes()) for path in files], self.session.private_files()
        return object()

    def _date_cut_off_runs(self, config: Config) -> None:
        """Read the dead worker's stamp now, before a new worker can leave its own."""
        stamp = self.session.folder / WORKER_ENDED_FILE
        stamp_ns = stamp.stat().st_mtime_ns if stamp.exists() else 0
        for task in self.board.unfinished():
            if note_end_of_worker(task, stamp_ns, config.python_exec_timeout):
                self.board.record(task)


# ======================================================================================================================
# agents/example_parts.py
# The parts that worked examples are made of, by what is being worked on.
# ======================================================================================================================
# An example takes at most one part of each stage, in the order given here. A part is offered when all of its cues are
# in the task; the one with the most cues wins, and then the earlier. In the cues, _value stands for a value of the
# file's cells, _column for a column's name and TO_CSV for a file of that type to be written. With no cue, as in other
# languages than English, the stage's plainest part serves.


class ExamplePart(NamedTuple):
    name: str
    stage: str
    cues: tuple[str, ...]
    task: str
    code: str

    @property
    def writes(self) -> bool:
        return self.stage.startswith(("change", "save"))


class ExampleSubject(NamedTuple):
    file: str
    opening: str
    load: str
    parts: list[ExamplePart]


def example_parts(table: str) -> list[ExamplePart]:
    """A part is a line `name | stage | cue & cue | task`, and then its code, indented."""
    parts = []
    for entry in table.strip().replace("\n    ", "\0").split("\n"):
        head, *code = entry.split("\0")
        name, stage, cues, task = (field.strip() for field in head.split(" | "))
        words = tuple(cue.strip().format_map(CUE_WORDS) for cue in cues.split("&") if cue.strip() != "-")
        parts.append(ExamplePart(name, stage, words, task, "\n".join(code)))
    return parts


MONTH_PATTERN = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:ary|ber)|ch|il|e|y|ust)?"
CUE_WORDS = {
    "count": "how many|count|number of",
    "sum": "total|sum|add up|altogether|combined|how much|overall",
    "mean": "average|mean|avg",
    "which": "which|who|whose|what .*(?:has|had)|name",
    "most": "most|highest|largest|biggest|best|top|longest|max(?:imum)?|greatest|busiest",
    "least": "(?<!at )least|lowest|smallest|fewest|worst|cheapest|shortest|min(?:imum)?",
    "often": "often|common|frequent(?:ly)?|times|popular",
    "distinct": "distinct|different|unique",
    "above": r"(?:over|above|more than|greater than|at least|older than|exceeds?|>=?) ?\W?\d[\d.,]*\w*|\d+ or more",
    "below": r"(?:under|below|less than|fewer than|at most|younger than|<=?) ?\W?\d[\d.,]*\w*|\d+ or less",
    "month": f"(?:in|for|during|from|only|and|about) {MONTH_PATTERN}",
    "sort": "sort(?:ed)?|order(?:ed)? by|alphabetical(?:ly)?",
    "dedupe": r"duplicates?|dedup\w*|unique|repeated",
    "group": "(?:per|each|every) _column|(?<!sort )(?<!sorted )(?<!it )(?<!them )by _column|grouped",
    "date": r"\d\d\d\d-\d\d-\d\d|today|" + MONTH_PATTERN + r"\.?,? \d\w*",
}  # fmt: skip
ROWS_PARTS = r"""
rows-value | value | _value | take the red boats
    rows = [r for r in rows if r["colour"] == "red"]
rows-above | bound | {above} | take those with a size over 90
    rows = [r for r in rows if r["size"] > 90]
rows-below | bound | {below} | take those with a size under 90
    rows = [r for r in rows if r["size"] < 90]
rows-month | period | {month} | take those built in May
    rows = [r for r in rows if r["built"][5:7] == "05"]
rows-year | period | in (?:19|20)\d\d | take those built in 1990
    rows = [r for r in rows if r["built"][:4] == "1990"]
rows-dedupe | change-repeats | {dedupe} | drop the duplicates
    rows = list({r["name"]: r for r in rows}.values())
rows-new-column | change | add|new & column | add a column twice, of double the size
    for r in rows:
        r["twice"] = r["size"] * 2
rows-drop-column | change | drop|remove|delete|without & columns? | drop the column size
    for r in rows:
        del r["size"]
rows-columns | change | only|just & columns?|fields? | keep only the columns name and size
    rows = [{"name": r["name"], "size": r["size"]} for r in rows]
rows-raise | change | raise|increase|reduce|lower|double|multiply | raise size by 5%
    for r in rows:
        r["size"] = round(r["size"] * 1.05, 2)
rows-sort-down | change-order | {sort} & high\w*|desc\w*|largest|biggest|newest|most | sort by size, highest first
    rows.sort(key=lambda r: r["size"], reverse=True)
rows-sort | change-order | {sort} | sort by name
    rows.sort(key=lambda r: r["name"])
rows-totals-json | save | {group} & TO_JSON | save the total size per owner as TARGET
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    Path("TARGET").write_text(json.dumps(totals))
rows-totals-table | save | {group} & TO_CSV | save the total size per owner as TARGET
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    write_table("TARGET", [{"owner": k, "size": v} for k, v in totals.items()])
rows-save | save | TO_(?:CSV|TSV|JSONL?|XLSX) | save that as TARGET
    write_table("TARGET", rows)
rows-names | save | TO_(?:TXT|MD) & per line|each line|names|list | save their names in TARGET, one per line
    Path("TARGET").write_text("\n".join(r["name"] for r in rows) + "\n")
rows-figure | save | TO_(?:TXT|MD) | save their total size in TARGET
    Path("TARGET").write_text(str(sum(r["size"] for r in rows)))
rows-commonest | report | {which} & {most} & {often} | say which owner is there most often
    print(Counter(r["owner"] for r in rows).most_common(1))
rows-first | report | {which}|when & first|earliest|oldest | say which was built first
    print(min(rows, key=lambda r: r["built"])["name"])
rows-last | report | {which}|when & last|latest|newest|recent\w* | say which was built last
    print(max(rows, key=lambda r: r["built"])["name"])
rows-top | report | {which} & {most} | say which owner has the greatest total size
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    print(max(totals, key=totals.get))
rows-bottom | report | {which} & {least} | say which owner has the smallest total size
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    print(min(totals, key=totals.get))
rows-distinct | report | {count} & {distinct} | count the different owners
    print(len({r["owner"] for r in rows}))
rows-per | report | {group} & {sum}|{count} | give the total size per owner
    totals = Counter()
    for r in rows:
        totals[r["owner"]] += r["size"]
    print(dict(totals))
rows-mean | report | {mean} | give the average size
    print(statistics.mean(r["size"] for r in rows))
rows-median | report | median | give the median size
    print(statistics.median(r["size"] for r in rows))
rows-max | report | {most} | give the highest size
    print(max(r["size"] for r in rows))
rows-min | report | {least} | give the lowest size
    print(min(r["size"] for r in rows))
rows-sum | report | {sum} | give the total size
    print(sum(r["size"] for r in rows))
rows-count | report | {count} | count them
    print(len(rows))
rows-list | report | who|which|list|names? | list their names
    print([r["name"] for r in rows])
rows-plain | report | - | give the total size
    print(sum(r["size"] for r in rows))
"""
DATA_PARTS = r"""
data-remove | change | remove|delete|drop | remove the dock's depth
    del data["dock"]["depth"]
data-append | change | add|append & list | add Tern to the list of boats
    data["boats"].append("Tern")
data-set | change | - | set the dock's depth to 7
    data["dock"]["depth"] = 7
data-save | save | - | save that as TARGET
    Path("TARGET").write_text(json.dumps(data, indent=2))
data-count | report | {count} | count the boats
    print(len(data["boats"]))
data-value | report | - | give the dock's depth
    print(data["dock"]["depth"])
"""
DB_PARTS = r"""
db-export | save | TO_(?:CSV|JSON|XLSX) | save each boat's name and size as TARGET
    write_table("TARGET", db.execute("SELECT name, size FROM boats").fetchall(), ["name", "size"])
db-change | save | - | paint the boat Gull red
    db.execute("UPDATE boats SET colour = 'red' WHERE name = 'Gull'")
    db.commit()
db-top | report | {which} & {most}|{least} | name the owner with the greatest total size
    query = "SELECT o.name FROM owners o JOIN boats b ON b.owner_id = o.id GROUP BY o.id ORDER BY SUM(b.size) DESC"
    print(db.execute(query).fetchone())
db-count | report | {count} | count the red boats
    print(db.execute("SELECT COUNT(*) FROM boats WHERE colour = 'red'").fetchall())
db-mean | report | {mean} | give the average size of the red boats
    print(db.execute("SELECT AVG(size) FROM boats WHERE colour = 'red'").fetchall())
db-list | report | who|which|list | name the red boats
    print(db.execute("SELECT name FROM boats WHERE colour = 'red'").fetchall())
db-sum | report | - | give the total size of the red boats
    print(db.execute("SELECT SUM(size) FROM boats WHERE colour = 'red'").fetchall())
"""
LINES_PARTS = r"""
lines-replace | change | replace|swap | replace Gull with Tern
    lines = [line.replace("Gull", "Tern") for line in lines]
lines-drop | change | remove|delete|drop|strip & contain\w*|start\w*|mention\w*|comments? | drop lines with storm
    lines = [line for line in lines if "storm" not in line]
lines-keep | change | copy|extract|only|filter|contain\w*|pull|grep & lines | take the lines with storm
    lines = [line for line in lines if "storm" in line]
lines-lower | change-case | lower-? ?case\w* | make it lower case
    lines = [line.lower() for line in lines]
lines-upper | change-case | upper-? ?case\w*|capitals | make it upper case
    lines = [line.upper() for line in lines]
lines-blank | change-blank | blank|empty | drop blank lines
    lines = [line.strip() for line in lines if line.strip()]
lines-dedupe | change-repeats | {dedupe} | drop duplicates
    lines = list(dict.fromkeys(lines))
lines-sort | change-order | {sort} | sort it
    lines.sort()
lines-save | save | - | save that as TARGET
    Path("TARGET").write_text("\n".join(lines) + "\n")
lines-move | save-move | move|archive & folder|directory|into | move port.log into the folder old
    os.makedirs("old", exist_ok=True)
    shutil.move("port.log", "old")
lines-left | report | {count} & TO_\w+ & left|remain\w*|are there|kept | count the lines left
    print(len(lines))
lines-top-word | report | {most} & words? | give the most common word
    print(Counter(re.findall(r"\w+", " ".join(lines).lower())).most_common(1))
lines-words | report | {count} & words | count the words
    print(sum(len(line.split()) for line in lines))
lines-distinct | report | {count} & {distinct} | count the different boats, which are the first field
    print(len({line.split()[0] for line in lines}))
lines-top | report | {which}|what & {most} | say which boat, the first field, is there most often
    print(Counter(line.split()[0] for line in lines).most_common(1))
lines-mean | report | {mean} | give the average of the last field
    print(statistics.mean(float(line.split()[-1]) for line in lines if line.strip()))
lines-count | report | {count} | count the lines with STORM
    print(len([line for line in lines if "STORM" in line]))
lines-sum | report | {sum} | add up the last field
    print(sum(float(line.split()[-1]) for line in lines if line.strip()))
lines-show | report | - | show the lines with STORM
    print([line for line in lines if "STORM" in line])
"""
TEXT_PARTS = r"""
text-append | change | append|add | add the line Tern
    with open("TARGET", "a") as file:
        file.write("Tern\n")
text-setting | change | set|change|update|bump & \d+|true|false | change the depth from 5 to 7
    replace_text("TARGET", "depth = 5", "depth = 7")
text-replace | change | - | replace Gull with Tern
    replace_text("TARGET", "Gull", "Tern")
"""
FILES_PARTS = r"""
files-replace | change | replace|typo & in|inside | replace Gull with Tern in the .map files under charts
    for p in Path("charts").rglob("*.map"):
        p.write_text(p.read_text().replace("Gull", "Tern"))
files-by-type | change | organi[sz]e|sort|group|move & extensions?|types? | sort the files in charts by extension
    for p in list(Path("charts").glob("*.*")):
        folder = p.parent / p.suffix[1:]
        folder.mkdir(exist_ok=True)
        p.rename(folder / p.name)
files-suffix | change | rename|change|extension & \.\w+ .*to \.\w+ | rename the .map files in charts to .chart
    for p in list(Path("charts").glob("*.map")):
        p.rename(p.with_suffix(".chart"))
files-prefix | change | prefix|in front|start with | put old_ before the name of each .map file in charts
    for p in list(Path("charts").glob("*.map")):
        p.rename(p.with_name("old_" + p.name))
files-names | change | names|filenames | make the file names here upper case, with + for each dash
    for p in list(Path(".").iterdir()):
        p.rename(p.with_name(p.name.upper().replace("-", "+")))
files-move | change | move|put | move the .map files from charts into the folder old
    os.makedirs("old", exist_ok=True)
    for p in list(Path("charts").glob("*.map")):
        shutil.move(p, "old")
files-copy | change | copy|back ?up | copy the .map files from charts into the folder old
    os.makedirs("old", exist_ok=True)
    for p in Path("charts").glob("*.map"):
        shutil.copy(p, "old")
files-delete | change | delete|remove|rid of | delete the .map files here and in subfolders
    for p in list(Path(".").rglob("*.map")):
        p.unlink()
files-zip | change | zip|compress | zip the folder charts as old.zip
    shutil.make_archive("old", "zip", "charts")
files-join | change | merge|combine|concatenate|join | join the .map files in charts into TARGET
    texts = [p.read_text() for p in sorted(Path("charts").glob("*.map"))]
    Path("TARGET").write_text("".join(texts))
files-rename | change | rename | rename Gull to Tern in the names of the files in charts
    for p in list(Path("charts").iterdir()):
        p.rename(p.with_name(p.name.replace("Gull", "Tern")))
files-largest | report | {most}|{least} & files? | name the largest file under charts
    paths = [p for p in Path("charts").rglob("*") if p.is_file()]
    print(max(paths, key=lambda p: p.stat().st_size))
files-search | report | contains?|mentions?|uses? & files? | name the files under charts that mention Gull
    print([str(p) for p in Path("charts").rglob("*") if p.is_file() and "Gull" in read_text(p)])
files-lines | report | {count} & lines | count the lines of all .map files under charts
    print(sum(len(read_text(p).splitlines()) for p in Path("charts").rglob("*.map")))
files-count | report | {count} & files | count the .map files under charts
    print(len([p for p in Path("charts").rglob("*.map") if p.is_file()]))
"""
NUMBERS_PARTS = r"""
days-between | report | {date} & between|until|since|from .* to|old & days|weeks | days from 4 May 1990 to 1 June 1991?
    print((date(1991, 6, 1) - date(1990, 5, 4)).days)
weekday | report | {date} & weekday|day of the week|what day | which weekday was 4 May 1990?
    print(date(1990, 5, 4).strftime("%A"))
days-later | report | {date} & days|weeks | which date is 9 days after 4 May 1990?
    print(date(1990, 5, 4) + timedelta(days=9))
word-problem | report | \d.* | Ann buys 2 crates of 14 jars at $3 a jar, and breaks 5. What are the rest worth?
    jars = 2 * 14
    jars_left = jars - 5
    worth = jars_left * 3
    print(worth)
"""
EXAMPLE_SUBJECTS = {
    "rows": ExampleSubject("boats.csv", "In boats.csv, ", 'rows = read_table("boats.csv")', example_parts(ROWS_PARTS)),
    "data": ExampleSubject(
        "port.json", "In port.json, ", 'data = json.loads(read_text("port.json"))', example_parts(DATA_PARTS)
    ),
    "db": ExampleSubject("port.db", "In port.db, ", 'db = sqlite3.connect("port.db")', example_parts(DB_PARTS)),
    "lines": ExampleSubject(
        "port.log", "In port.log, ", 'lines = read_text("port.log").splitlines()', example_parts(LINES_PARTS)
    ),
    "text": ExampleSubject("port.txt", "In TARGET, ", "", example_parts(TEXT_PARTS)),
    "files": ExampleSubject("all.map", "", "", example_parts(FILES_PARTS)),
    "numbers": ExampleSubject("", "", "", example_parts(NUMBERS_PARTS)),
}


# ======================================================================================================================
# agents/examples.py
# Putting a worked example together. A small model copies its shape, so the shape should be the task's.
# ======================================================================================================================


POOR_MERIT = 0.5  # only under this does a part give way to a later one


class WorkedExample(NamedTuple):
    task: str
    code: str
    patterns: list[str]  # the names of its parts


def example_subject(intent: Intent, starter: Starter, kinds: set[str]) -> str:
    if starter.name:
        return starter.name
    about_files = re.search(r"(?i)\b(?:file(?:name)?s|(?:sub)?folders?|director(?:y|ies))\b", intent.text)
    return "files" if about_files or "folder" in kinds or intent.existing else "" if intent.wanted else "numbers"


def cue_text(intent: Intent, starter: Starter) -> str:
    """The task without the names of its files, and with a marker for what plain code knows about it."""
    text = intent.text
    for name in [*intent.existing, *intent.wanted]:
        text = text.replace(name, "_file")
    for value in starter.values:
        text = re.sub(rf"(?i)\b{re.escape(value)}s?\b", "_value", text)
    for column in starter.columns:
        text = re.sub(rf"(?i)\b(by|per|each|every) {re.escape(column)}\b", r"\1 _column", text)
    targets = intent.wanted or intent.existing[-1:] * (intent.edits or writes_again(intent))
    return " ".join([text, *(f"TO_{name.rpartition('.')[2].upper()}" for name in targets)])


def writes_again(intent: Intent) -> bool:
    return not intent.asks_value and bool(re.search(r"(?i)\b(?:write|save|export)\b", intent.text))


def worked_example(
    intent: Intent, starter: Starter, kinds: set[str], merit: Callable[[str], float]
) -> WorkedExample | None:
    """For each stage, the part with the most cues in the task. `merit`, 0 to 1, is how well a part has served."""
    name = example_subject(intent, starter, kinds)
    if name not in EXAMPLE_SUBJECTS:
        return None
    subject, text = EXAMPLE_SUBJECTS[name], cue_text(intent, starter)
    writes = "TO_" in text or (name == "files" and not intent.asks_value)
    chosen: dict[str, tuple[float, ExamplePart]] = {}
    for part in subject.parts:
        cues = sum(bool(re.search(rf"(?i)(?<!\w)(?:{cue})(?!\w)", text)) for cue in part.cues)
        reports = part.stage == "report"
        fits = cues == len(part.cues) and (intent.asks_value or not writes if reports else writes or not part.writes)
        if fits and (score := cues + min(merit(part.name), POOR_MERIT)) > chosen.get(part.stage, (-1,))[0]:
            chosen[part.stage] = score, part
    parts = [part for part in subject.parts if part in [best for _, best in chosen.values()]]
    if not any(part.stage == "report" or part.writes for part in parts):
        return None
    target = (intent.wanted or intent.existing[-1:] * bool(starter.name) or [subject.file])[0]
    task = f"{subject.opening}{', '.join(part.task for part in parts)}".replace("TARGET", target)
    code = "\n".join(filter(None, [subject.load, *(part.code for part in parts)])).replace("TARGET", target)
    return WorkedExample(task, code, [part.name for part in parts])


# ======================================================================================================================
# agents/grounding.py
# Whether what an answer reports was ever printed, read or said.
# ======================================================================================================================


NUMBER_IN_TEXT = r"\d+(?:[.,'\u00a0\u202f]\d+)*(?:[eE][-+]?\d{1,3}\b)?"
REPORTED_NUMBER = rf"(?<![\w.])(?<![A-Za-z]-){NUMBER_IN_TEXT}"
QUOTED_VALUE = (
    r"""(?<!\w)(?:"([^"\n]{1,80})"|\u201c([^\u201d\n]{1,80})\u201d|'(\w[^'\n]{0,80})'|`([^`\n]{1,80})`)(?!\w)"""
)
SCALE_WORDS = {"thousand": 1e3, "k": 1e3, "million": 1e6, "billion": 1e9, "%": 0.01, "percent": 0.01}
ADMISSION = (
    r"(?i)\b(?:i (?:can ?not|can't|could ?not|couldn't|am unable|was unable|am not able)|i'm (?:unable|not able)|"
    r"(?:is|it's) (?:not possible|impossible)|(?:can ?not|can't|could not) be (?:done|determined|completed|computed))"
)


def readings(token: str) -> list[tuple[float, int]]:
    """Each value that a number may stand for, with its decimal places: 1,234 is 1234 or 1.234."""
    token, _, exponent = re.sub("['\u00a0\u202f]", "", token).lower().partition("e")
    found = []
    for group, point in (",.", ".,"):
        whole, _, fraction = token.partition(point)
        if re.fullmatch(rf"\d+|\d{{1,3}}(?:\{group}\d{{2,3}})*\{group}\d{{3}}", whole) and re.fullmatch(
            r"\d*", fraction
        ):
            value = float(f"{whole.replace(group, '')}.{fraction}e{exponent or 0}")
            found.append((value, len(fraction) - int(exponent or 0)))
    return found


def numbers_in(text: str) -> set[float]:
    """Every reading, and also the parts, since 3,14 may be two cells of a table."""
    values: set[float] = set()
    for token in set(re.findall(NUMBER_IN_TEXT, text)):
        values.update(value for value, _ in readings(token))
        if "," in token or token.count(".") > 1:
            values.update(map(float, re.findall(r"\d+(?:\.\d+)?", token)))
    return values


def is_among(token: str, following: str, known: set[float]) -> bool:
    """Allows for rounding to the places given, for cutting off, and for a scale such as % or million."""
    word = re.match(r"\s?(%|[a-z]+\b)", following.lower())
    scales = {1, SCALE_WORDS.get(word[1], 1) if word else 1}
    for value, places in readings(token):
        unit = 10.0 ** -max(min(places, 300), -300)
        high = unit if places > 0 else unit / 2
        if any(-unit / 2 - 1e-9 <= other / scale - value <= high + 1e-9 for other in known for scale in scales):
            return True
    return not readings(token) and all(float(part) in known for part in re.findall(r"\d+", token))


def unsupported_values(answer: str, sources: Iterable[str], code: str = "", counts: Iterable[int] = ()) -> list[str]:
    """The numbers and quoted values of an answer that no source holds. Quoting the code that ran is allowed."""
    evidence = "\n".join(sources)
    prose = re.sub(r"(?s)```(?:python|py|bash|sh)\n.*?(?:```|$)", " ", answer).replace("```", " ")
    prose = re.sub(r"`[^`\n]+`", lambda span: " " if span[0][1:-1] in code else span[0], prose)
    prose = re.sub(r"(?m)^\W*(?:[Ss]tep )?\d{1,3}[.):]\s", " ", prose)  # list markers
    known = numbers_in(evidence) | set(counts)
    verbatim = set(re.findall(NUMBER_IN_TEXT, evidence))  # an address or a version has no value
    unsupported = [
        found[0]
        for found in re.finditer(REPORTED_NUMBER, prose)
        if found[0] not in verbatim
        and not is_among(found[0], prose[found.end() : found.end() + 12], known)
        and not is_spaced_group(found, prose, known)
    ]
    words = set(re.findall(r"[^\W\d]+", f"{evidence}\n{code}".lower())) | {"python", "python_exec", "undo"}
    for quoted in map("".join, re.findall(QUOTED_VALUE, prose)):
        if not words.issuperset(re.findall(r"[^\W\d]+", quoted.lower())):
            unsupported.append(f'"{quoted}"')
    return list(dict.fromkeys(unsupported))


def is_spaced_group(found: re.Match[str], prose: str, known: set[float]) -> bool:
    """Whether the number is part of one written as 1 234 567."""
    for group in re.finditer(r"\d{1,3}(?: \d{3})+(?:[.,]\d+)?", prose):
        if group.start() <= found.start() < group.end():
            return is_among(group[0].replace(" ", ""), "", known)
    return False


def reports_output(answer: str, output: str, task: str) -> bool:
    """Whether the answer passes on a result of the output, and does not just say that there is one."""
    results = numbers_in(output) - numbers_in(task) or numbers_in(output)
    said = [found[0] for found in re.finditer(REPORTED_NUMBER, answer)]
    told = sum(is_among(token, "%", results) for token in said)
    words = set(re.findall(r"[^\W\d]{2,}", output.lower())) - set(re.findall(r"[^\W\d]+", task.lower()))
    told += len(words.intersection(re.findall(r"[^\W\d]+", answer.lower())))
    return told >= min(len(results) + len(words), 3) * 0.6


def claimed_files(answer: str) -> list[str]:
    """Files that the answer says were written."""
    verb = r"(?i)(?<!not )(?<!be )\b(?:saved|wrote|written|created|exported)\b"
    return list(dict.fromkeys(re.findall(verb + r"(?:[^.!?\n]|\.\d){0,40}?([\w/~-]+\.[a-z]{2,4})\b(?!\()", answer)))


def admits_failure(answer: str) -> bool:
    return re.search(ADMISSION, answer) is not None


# ======================================================================================================================
# agents/doubts.py
# Signs that code which ran cleanly answered another question. A doubt earns another attempt.
# ======================================================================================================================


EMPTY_RESULT = (
    r"(?i)(?:^|[:=]\s*|\bis\s+)\$?(?:0|0\.0+|none|nan|\[\]|\{\}|\(\)|set\(\)|counter\(\)|\[?\((?:0|none),\)\]?)\s*\.?$"
)


def doubts_about(job: Job, attempt: Attempt) -> Iterator[str]:
    code, lines = "\n".join(run.code for run in attempt.runs), attempt.output.strip().split("\n")
    if job.intent.wants_output and re.search(EMPTY_RESULT, lines[-1]) and len(lines) < 3:
        yield "the result is empty or zero"
    said = f"{job.intent.text}\n{job.survey.text}".lower()
    copied = string_literals(code) & string_literals(job.example_code)
    if any(len(text) > 2 and text.isalpha() and text.lower() not in said for text in copied):
        yield "the code copies the worked example"
    if job.example_code and not job.task.planned:
        yield from slips_in(job, code)


def slips_in(job: Job, code: str) -> Iterator[str]:
    """Where a small model's code and the task's words part ways."""
    asked = job.step.text
    for value in (*job.starter.values, *(name for name in job.starter.columns if len(name) > 4)):
        if has_word(f"{re.escape(value)}s?", asked) and value.lower() not in code.lower():
            yield f"the code does not use {value!r}"
    for text in compared_texts(code) if job.starter.values or job.starter.columns else ():
        if text.lower()[:4] not in job.intent.text.lower() and job.intent.text.isascii():
            yield f"the code looks for {text!r}, which the task does not name"
    used = numbers_in(code)
    for number in re.findall(r"(?<![\w.:/-])\d+(?:\.\d+)?(?![\w:/-]|[.,]\d)", asked):
        forms = (float(number), float(number) / 100, 1 + float(number) / 100, 1 - float(number) / 100)
        if float(number) > 2 and not any(abs(form - other) < 1e-9 for form in forms for other in used):
            yield f"the code does not use {number}"


def stands_in(job: Job, code: str) -> bool:
    """Whether code that could not find the task's column now merely takes another, and derives nothing."""
    return bool(job.absences) and not any(map(combines_cells, nodes_in(code)))


def combines_cells(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.left, ast.Subscript)


def nodes_in(code: str) -> Iterator[ast.AST]:
    return ast.walk(parse_python(code) or ast.Pass())


def string_literals(code: str) -> set[str]:
    return {node.value for node in nodes_in(code) if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def compared_texts(code: str) -> list[str]:
    """The words that the code picks rows by, in Python or in SQL."""
    sides = [side for node in nodes_in(code) if isinstance(node, ast.Compare) for side in node.comparators]
    texts = [side.value for side in sides if isinstance(side, ast.Constant) and isinstance(side.value, str)]
    texts += re.findall(r"(?i)\b(?:where|and) [\w.]+ *= *'([^']+)'", code)
    return [text for text in texts if text[:1].isalpha()]


def swallowed_error(code: str, output: str) -> str:
    """The message, if all that the code printed came from one of its own `except` blocks."""
    handlers = (node for node in nodes_in(code) if isinstance(node, ast.ExceptHandler))
    texts = {text.strip() for handler in handlers for text in string_literals(ast.unparse(handler.body[0]))}
    lines = output.strip().split("\n")
    caught = all(any(len(text) > 4 and text in line for text in texts) for line in lines)
    return lines[0] if caught else ""


# ======================================================================================================================
# agents/reviewer.py
# The Reviewer: plain checks first, and then, where depth calls for it, the model's opinion.
# ======================================================================================================================


class Reviewer(SubAgent):
    role = "reviewer"

    def damage(self, job: Job, attempt: Attempt) -> list[str]:
        """Findings that only a rollback puts right."""
        return [] if switched_off("checks") or not attempt.runs else list(self._disk(job, attempt).damage())[:3]

    def unfinished(self, job: Job, attempt: Attempt) -> list[str]:
        """Findings that more work may put right."""
        last = attempt.runs[-1]
        if last.error:
            return [f"The last run failed with {last.error}"]
        if switched_off("checks"):
            return []
        disk = self._disk(job, attempt)
        if not disk.changes and (caught := swallowed_error(last.code, last.printed)):
            return [f"The code caught an error and printed: {one_line(caught, 200)}"]
        findings = list(disk.unfinished())[:3] or self._untested(job, attempt)
        return findings or self._silence(job, attempt, bool(disk.changes))

    def unsupported(self, job: Job, attempt: Attempt, answer: str) -> list[str]:
        """What the answer reports, and nothing bears out."""
        if switched_off("checks"):
            return []
        sources = [message.content for message in self.shop.transcript.messages if message.role == "user"]
        sources = [text.replace(job.example, "") if job.example else text for text in sources]
        counts = [len(job.task.steps), *(len(run.printed.split("\n")) for run in attempt.runs)]
        if attempt.runs:
            disk = self._disk(job, attempt)
            written = disk.written_text()
            sources += [*written, *disk.changes.created, *disk.changes.changed, *disk.changes.deleted]
            counts += [*map(len, (disk.changes.created, disk.changes.changed, disk.changes.deleted, written))]
            counts += [len(text.splitlines()) - header for text in written for header in (0, 1)]
        code = "\n".join(run.code for run in self.shop.turn.runs if run.kept)
        values = unsupported_values(answer, sources, code, counts)
        findings = [f"The answer reports {', '.join(values[:4])}, which the output does not show."] * bool(values)
        absent = [name for name in claimed_files(answer) if not self._exists(job, name)]
        return findings + [f"The answer speaks of {name}, which was not written." for name in absent]

    def failing_tests(self, job: Job) -> str:
        """Run the task's tests. Their output if they fail."""
        code = checking_code(job.tests, job.module, job.intent.text)
        if not code:
            return ""
        try:
            run, _ = CodeRunner(self.shop).run(job.task, code, job.tests, own=True)
        except CodeDeclined:
            return "you did not let them run."
        return head_and_tail(run.output.rpartition("Traceback")[0].strip() or run.error, 1200) if run.error else ""

    def objection(self, job: Job, attempt: Attempt) -> str:
        """The model's opinion of work that has passed the plain checks. It can only reject."""
        shop = self.shop
        diff = shop.checkpoints.diff(*attempt.span) if attempt.runs else ""
        lesson = self.lesson_for(job.intent.text)
        instruction = REVIEW_WORK.format(
            diff=f"{fenced(head_and_tail(diff, 2000), 'diff')}\n" if diff else "",
            task=job.intent.text,
            lessons=f"{EARLIER_LESSON.format(lesson=lesson)}\n" if lesson else "",
        )
        try:
            verdict = shop.transcript.branch_json(instruction, REVIEW_SCHEMA, 80)
        except ContextOverflow:
            return ""
        return (
            one_line(str(verdict.get("problem") or "No reason given."), 200) if verdict.get("correct") is False else ""
        )

    def review_request(self, query: str, named: list[str]) -> str:
        """The message for a review that the user asks for: of the files named, else of the latest changes."""
        shop = self.shop
        share = shop.transcript.chars(shop.transcript.window // 3) // max(len(named), 1)
        shown = [shop.tool.describe_file(name, share) for name in named]
        if not named and (diff := shop.undo_history.diff()):
            shown = [fenced(head_and_tail(diff, share), "diff")]
        return "\n\n".join([*shown, query, REVIEW_FOR_USER])

    def _silence(self, job: Job, attempt: Attempt, changed: bool) -> list[str]:
        last = attempt.runs[-1]
        if attempt.output.strip() or job.module:
            return []
        if job.intent.asks_value and has_word("how many|how much|tell me", job.step.text):
            return ["The code did not print the answer."]
        made_something = changed or last.spawned or last.irreversible or set(job.task.variables) - {job.starter.name}
        expected = job.intent.asks_value or job.starter.code
        return ["The code printed nothing and changed nothing."] * bool(expected and not made_something)

    def _untested(self, job: Job, attempt: Attempt) -> list[str]:
        if attempt.tested[0] != len(attempt.runs):
            attempt.tested = (len(attempt.runs), self.failing_tests(job))
        return [f"The tests do not pass: {attempt.tested[1]}"] * bool(attempt.tested[1])

    def _exists(self, job: Job, name: str) -> bool:
        known = self.shop.checkpoints.files(job.task.checkpoint) if job.task.checkpoint else ()
        return (self.shop.workspace / name).expanduser().exists() or any(path.endswith(name) for path in known)

    def _disk(self, job: Job, attempt: Attempt) -> DiskReview:
        return DiskReview(self.shop.checkpoints, self.shop.workspace, attempt.span, job.intent)


# ======================================================================================================================
# agents/routing.py
# Classifying a query by rule, which costs no model call. What the rules leave open goes to the model.
# ======================================================================================================================


GREETING_WORDS = (
    "hi|hello|hey|yo|howdy|good (?:morning|afternoon|evening|night|day)|thanks|thank you|thx|cheers|bye|goodbye|"
    "how are you|ok|okay|great|cool|nice|perfect|hola|gracias|buenos días|bonjour|salut|merci|hallo|"
    "guten (?:tag|morgen)|danke|ciao|grazie|olá|obrigad[oa]|hej|"
    "привет|спасибо|你好|您好|谢谢|こんにちは|ありがとう|안녕하세요|مرحبا|नमस्ते"
)
EXPLAINING_OPENERS = (
    r"explain|describe|define|why|how (?:do|does|would|should|can) (?:i|we|one|a|an|the)|how to|tell me about|"
    r"what(?: is|'s| are) (?:a|an|the difference)|what does|(?:show|give) me (?:an example|how)|summari[sz]e|translate"
)
RUNNING_WORDS = r"run|execute|calculate|compute|print|count|install|fetch|download|plot|simulate|sum|add up|sort|list"
PROGRAM_WORDS = (
    r"script|program|function|class|module|calculator|code|file(?:name)?s?|(?:sub)?folders?|director(?:y|ies)|tests?"
)
MACHINE_WORDS = r"files?|folders?|director(?:y|ies)|disk|workspace|repo|rows?|columns?"
FOLLOW_UP_OPENER = (
    r"(?i)^(?:(?:ok|okay|thanks|good|great|oops|sorry)\W+)?(?:now|and|also|(?:what|how) about|then|(?=same|only))\b"
)
ORDERING_WORDS = f"{MAKING_WORDS}|{TURNING_WORDS}|{EDITING_WORDS}|{REMOVING_WORDS}|{RUNNING_WORDS}|find"
DATA_KINDS = frozenset({"table", "json", "sqlite", "log"})


class Route(NamedTuple):
    type: str
    complexity: int
    needs_code: bool
    agent: str  # "orchestrator" when it answers by itself
    certain: bool = True  # False leaves the last word on code to the reply itself

    @property
    def blocks(self) -> BlockRule:
        """Code that only illustrates an explanation is not run."""
        return "any" if self.needs_code else "declared" if self.certain else "leading"


def split_role(query: str) -> tuple[str, str]:
    found = re.match(r"(?i)\s*@(planner|coder|reviewer)(?![\w./])[:,]?\s*", query)
    return (found[1].lower(), query[found.end() :]) if found else ("", query)


def work_route(intent: Intent, kinds: set[str], certain: bool = True) -> Route:
    steps = len(split_steps(intent.text))
    complexity = min(max(steps, len(intent.wanted)) + (steps > 2) + (len(intent.text) > 600), 5)
    if "python" in kinds or any(name.endswith(".py") for name in intent.wanted):
        kind = "code"
    elif intent.edits or intent.wanted:
        kind = "files"
    else:
        kind = "analysis" if intent.existing or intent.missing or "?" in intent.text else "code"
    return Route(kind, complexity, True, "planner" if complexity >= 4 else "coder", certain)


def route_to_role(role: str, intent: Intent, kinds: set[str]) -> Route:
    if role == "reviewer":
        return Route("review", 2, False, role)
    route = work_route(intent, kinds)._replace(agent=role)
    return route._replace(type="plan") if role == "planner" else route


def route_by_rules(intent: Intent, kinds: set[str], follows_code: bool, facts: str, recalled: str) -> Route | None:
    text = intent.text.strip()
    if re.fullmatch(rf"(?i)(?:(?:{GREETING_WORDS})(?: there| again| a lot| so much| today)?\W*)+", text):
        return Route("chat", 1, False, "orchestrator")
    if intent.wanted or intent.edits:
        return work_route(intent, kinds)
    if gives_order("review|critique|proofread|audit", text):
        return Route("review", 2, False, "reviewer")
    if re.match(rf"(?i)\W*(?:(?:please|can you|could you)\s+)*(?:{EXPLAINING_OPENERS})\b", text):
        on_data = bool(intent.existing and kinds & DATA_KINDS)
        if not on_data and not gives_order("run|execute|compute|calculate", text.replace(" to ", " ")):
            return Route("question", 1, False, "orchestrator", certain=not (intent.existing or has_numbers(text)))
    if asks_for_work(intent):
        return work_route(intent, kinds)
    if is_follow_up(text) and follows_code:
        return work_route(intent, kinds, certain=False)
    return likely_route(intent, kinds, facts, recalled)


def likely_route(intent: Intent, kinds: set[str], facts: str, recalled: str) -> Route | None:
    """By weaker signs, which leave the last word to the reply."""
    text = intent.text.strip()
    if is_statement(text):
        return Route("chat", 1, False, "orchestrator", certain=False)
    about_data = has_word(MACHINE_WORDS, text) or re.search(r"\d", text) or names_a_column(text, facts)
    if intent.existing or (intent.asks_value and about_data):
        return work_route(intent, kinds, certain=False)
    if intent.asks_value and is_remembered(text, recalled):
        return Route("question", 1, False, "orchestrator", certain=False)
    return None


def is_remembered(question: str, recalled: str) -> bool:
    """Whether memory has just given the model most of what the question is about."""
    return share_of(term_set(recalled), term_set(question)) > 0.5


def names_a_column(text: str, facts: str) -> bool:
    headers = "".join(re.findall(r" columns: (.*)", facts))
    return any(
        has_word(f"{re.escape(name)}s?", text) for name in re.findall(r"'([^']{3,})'", headers) if name != "name"
    )


def asks_for_work(intent: Intent) -> bool:
    text = intent.text
    if (intent.existing or intent.missing) and intent.asks_value:
        return True
    if gives_order(ORDERING_WORDS, text) and (intent.existing or intent.missing or has_word(PROGRAM_WORDS, text)):
        return True
    return gives_order("run|execute|calculate|compute|print|install", text) or (intent.asks_value and has_numbers(text))


def has_numbers(text: str) -> bool:
    """Enough of them for arithmetic that a model should not do in its head."""
    numbers = re.findall(r"\d+(?:\.\d+)?", text)
    return len(numbers) > 2 or (len(numbers) == 2 and max(map(float, numbers)) > 12)


def is_statement(text: str) -> bool:
    """The user tells us something, and asks for nothing."""
    opens = re.match(r"(?i)(?:my|our|i|i'm|i've|we|we're|remember|note that|fyi|call me|by the way)\b", text)
    return bool(opens) and "?" not in text and not has_word("need|want|would like|please|help|can you", text)


def is_follow_up(text: str) -> bool:
    return bool(re.match(FOLLOW_UP_OPENER, text)) or has_word(
        "redo|do (?:it|that) again|instead|i meant|the same for", text
    )


def refers_back(text: str) -> bool:
    return is_follow_up(text) or has_word("it|that|those|these|them|their", text)


def is_correction(text: str) -> bool:
    """Whether a message that follows Ctrl-C steers the task that was stopped, and is not a new one."""
    opens = r"(?i)\W*(?:no|nope|wait|actually|don't|do not|not|use|only|but|go on|continue|carry on|keep going|skip)\b"
    return bool(re.match(opens, text)) or has_word("instead|rather|i meant", text)


# ======================================================================================================================
# agents/coder.py
# The Coder: gathers the facts for one step, and briefs the model.
# ======================================================================================================================


def module_in_question(intent: Intent) -> str:
    """The one Python file that the task is to write or mend, if there is just one."""
    if intent.wanted:
        return intent.wanted[0] if len(intent.wanted) == 1 and intent.wanted[0].endswith(".py") else ""
    modules = [name for name in intent.existing if name.endswith(".py") and not is_test_file(name)]
    modules = [name for name in modules if name.rpartition("/")[2] in intent.text] or modules
    return modules[0] if len(modules) == 1 and not intent.moves and not intent.read_only else ""


class Coder(SubAgent):
    role = "coder"

    def take_on(self, task: Task, step: Step, survey: Survey | None = None) -> Job:
        shop = self.shop
        text = f"{step.text}\n{step.stands_for}".strip()
        whole = f"{task.follows}\n{text}".strip()
        survey = survey or shop.survey(whole)
        intent = read_intent(text, shop.workspace, survey.named)._replace(text=whole)
        if task.planned:  # a step's words may leave out what the goal allows
            goal = read_intent(task.goal, shop.workspace, survey.named)
            intent = intent._replace(may_remove=goal.may_remove or (intent.may_remove and step.text in task.goal))
        job = Job(task, step, intent, survey, must_run=task.needs_code)
        job.tests, job.module = named_tests(intent, shop.workspace), module_in_question(intent)
        if shop.small_model and task.blocks == "any" and not (job.module or job.tests or switched_off("starter")):
            job.starter = starter_for(intent, survey, shop.tool.outline_file)
        return job

    def brief(self, job: Job) -> None:
        """Say the task to the model, last, after the facts that it needs."""
        shop, task = self.shop, job.task
        failure = self._failure_to_mend(job)
        lesson = self.lesson_for(job.intent.text)
        functions = "\n".join(shop.tool.relevant_functions(job.intent.text))
        shop.say(
            self._example(job),
            OUTSIDE_FUNCTIONS.format(signatures=functions) if functions else "",
            "\n".join(shop.unseen(job.survey)),
            "" if task.planned else task.attached,
            TESTS_FAIL_NOW.format(output=failure) if failure else "",
            EARLIER_LESSON.format(lesson=lesson) if lesson else "",
            "\n".join(filter(None, [*self._wording(job), self._request(job)])),
        )

    def _failure_to_mend(self, job: Job) -> str:
        """When tests are to be made to pass, their traceback says best which files matter."""
        shop = self.shop
        if not job.tests or job.intent.wanted or job.task.runs or job.task.pending:
            return ""
        if failure := Reviewer(shop).failing_tests(job):
            job.survey = shop.survey(f"{job.step.text}\n{failure}")
            job.intent = job.intent._replace(existing=job.survey.named, asks_value=False)
            job.suspects = [name for name in job.survey.sections if name.endswith(".py") and not is_test_file(name)]
            job.module = module_in_question(job.intent) or "".join(job.suspects[:1])
            if shop.small_model and job.suspects:  # it would copy the test out; the failure quotes the line that counts
                job.survey = job.survey._replace(sections={name: job.survey.sections[name] for name in job.suspects})
        return failure

    def _wording(self, job: Job) -> list[str]:
        task, step = job.task, job.step
        if not task.planned and task.follows and job.starter.code:
            wording = TASK_VARIED if is_follow_up(step.text) and not job.intent.wanted else TASK_CONTINUED
            return [wording.format(earlier=task.follows, task=re.sub(FOLLOW_UP_OPENER, "", step.text).strip(" ,"))]
        if self.shop.small_model and task.blocks != "any" and task.kind != "review" and not task.planned:
            asks_nothing = task.kind == "chat" and (task.blocks == "declared" or is_statement(step.text))
            asks_fact = job.intent.asks_value and not has_word("code|python|example|function|script", step.text)
            return [(JUST_TALK if asks_nothing else JUST_ANSWER if asks_fact else JUST_REPLY).format(text=step.text)]
        if not task.planned:
            return [TASK_HEADING.format(task=step.text) if job.must_run or job.starter.code else step.text]
        heading = PLAN_STEP.format(number=task.steps.index(step) + 1, total=len(task.steps), text=step.text)
        return [heading, STEP_DONE_WHEN.format(test=step.done_when) if step.done_when else ""]

    def _request(self, job: Job) -> str:
        if job.starter.code:
            return COMPLETE_CODE.format(code=fenced(CODE_TO_COMPLETE.format(starter=job.starter.code)))
        if not job.must_run:
            return ""
        if job.module and not switched_off("saving"):
            if job.module in job.intent.wanted:
                return ASK_FOR_MODULE.format(path=job.module)
            if job.tests or has_word("fix|repair|correct|bug|function|method|implement", job.intent.text):
                return ASK_FOR_FUNCTION.format(path="its file" if len(job.suspects) > 1 else job.module)
        return ASK_FOR_VALUE if job.intent.asks_value and not job.intent.edits else ASK_FOR_CODE

    def _example(self, job: Job) -> str:
        """The nearest skill that passed its checks before; else, for a small model, a built-in example."""
        shop, tracker = self.shop, self.shop.tracker
        if not (job.must_run or job.starter.code) or job.module or switched_off("examples"):
            return ""
        if tracker.choose("prompt", "with example", "without example") == "without example":
            tracker.note_use("prompt", "without example")
            return ""
        example = shop.memory.nearest_skill(job.intent.text)
        if not example and shop.small_model:
            merit = functools.partial(tracker.average, "pattern", prior=USUAL_CHOICE_PRIOR)
            if built_in := worked_example(job.intent, job.starter, job.survey.kinds, merit):
                for pattern in built_in.patterns:
                    tracker.note_use("pattern", pattern)
                example = built_in.task, built_in.code
        if not example:
            return ""
        tracker.note_use("prompt", "with example")
        job.example, job.example_code = WORKED_EXAMPLE.format(task=example[0], code=fenced(example[1])), example[1]
        return job.example


# ======================================================================================================================
# agents/loop.py
# The loop: reply, approve, run, observe, repeat.
# ======================================================================================================================


SHORT_CODE_TOKENS = 350
MOST_ABSENCES = 3  # before that, another attempt may yet derive the column from those that exist


class AgenticLoop:
    """One attempt at one job. It ends with a result, an answer or a problem on the attempt."""

    def __init__(self, shop: Workshop, job: Job, attempt: Attempt) -> None:
        self.shop, self.job, self.attempt = shop, job, attempt
        self.reviewer = Reviewer(shop)
        self.has_result = False  # the latest run passed the checks on the disk
        self._asked_to_answer = False

    def run(self, until: Literal["result", "change", "answer"]) -> None:
        attempt = self.attempt
        if code := self.job.task.pending:
            self.act(code)
        while not (attempt.problem or attempt.answer or self._reached(until)):
            reply = self._next_reply()
            if code := reply.code or self._unfenced(reply):
                self.act(code)
            elif reply.cut_off and (self.job.task.blocks == "any" or not reply.prose):
                self._setback("The reply ran past the length limit.", REPLY_CUT_OFF)
            else:
                self._conclude(reply)

    def act(self, proposed: str) -> None:
        shop, attempt = self.shop, self.attempt
        code = self._prepared(proposed)
        if attempt.runs and code == attempt.runs[-1].code:
            self._repeated()
        elif reason := why_not_runnable(code, shop.tool.missing_modules):
            shop.bus.emit("check", ok=False, text=f"Not run: {reason}")
            self._setback(reason, NOT_RUN.format(reason=reason), AFTER_ERROR)
        else:
            if not attempt.runs:
                shop.tool.mark()
            try:
                run, result = CodeRunner(shop).run(self.job.task, code, self.job.intent.existing)
            except CodeDeclined as declined:
                self._declined(str(declined))
            else:
                shop.notes += [RUN_EDITED.format(code=fenced(run.code))] * (run.code != code)
                self.observe(run, result)

    def observe(self, run: StepRun, result: ToolResult) -> None:
        shop, job, attempt = self.shop, self.job, self.attempt
        shop.memory.note_work(*task_context(job.task).values())
        seen, self.has_result = self._observation(run, result), False
        damage = self.reviewer.damage(job, attempt)
        if not damage and not run.error and stands_in(job, run.code):
            damage = job.absences[-1:]
        if damage:
            shop.say(seen)
            self._fail(" ".join(damage))
        elif run.error:
            hint = "" if switched_off("hints") else result.hint or shop.memory.known_issue(run.error)
            absence = self._absent_column(run.error)
            attempt.hopeless = self._meets_a_wall(run, result) or (bool(absence) and len(job.absences) >= MOST_ABSENCES)
            self._setback(absence or run.error, seen, f"{hint} {AFTER_ERROR}".strip())
        elif not (findings := " ".join(self.reviewer.unfinished(job, attempt))):
            self.has_result, self._asked_to_answer = True, False
            shop.say(seen)
        elif shop.small_model:
            shop.bus.emit("check", ok=False, text=one_line(findings, 200))
            self._setback(findings, seen, NOT_DONE_YET.format(findings=findings), AFTER_ERROR)
        else:  # a larger model may only be looking around so far
            shop.say(seen, NOT_DONE_YET.format(findings=findings))

    def _unfenced(self, reply: Reply) -> str:
        """Asked for code, a small model may leave out the fence."""
        due = self.job.task.blocks == "any" and not self.has_result and not reply.cut_off
        return bare_code(reply.prose) if due and self.shop.small_model else ""

    def _reached(self, until: str) -> bool:
        if not self.has_result or until == "answer":
            return False
        return until == "result" or bool(self.shop.checkpoints.changes(*self.attempt.span))

    def _next_reply(self) -> Reply:
        shop, job, attempt = self.shop, self.job, self.attempt
        if job.replies >= shop.config.max_iterations:
            raise TaskPaused(f"the step reached its limit of model replies (max_iterations is {job.replies})")
        job.replies += 1
        if self.has_result and not self._asked_to_answer:
            self._asked_to_answer = True
            shop.say(*self._asking_for_answer())
        sampling = Sampling(self._reply_limit(), attempt.temperature, think=attempt.think)
        if self.has_result and shop.small_model:
            sampling = replace(sampling, temperature=0.5 if attempt.setbacks else 0)
        attempt.shown = not job.task.planned
        # Once the work is done, a block after an explanation shows how it was done.
        blocks = "leading" if self.has_result and shop.small_model else job.task.blocks
        return shop.transcript.reply(sampling, blocks, quiet=not attempt.shown)

    def _asking_for_answer(self) -> list[str]:
        """Unless it is reminded of the task, a small model answers the last error, or the example's question."""
        if not self.shop.small_model:
            return [AFTER_SUCCESS]
        job, reports = self.job, self.job.intent.wants_output and self.attempt.output.strip()
        distracted = self.attempt.setbacks or (reports and job.example and not job.starter.code)
        reminder = [TASK_AGAIN.format(task=one_line(job.step.text[-160:], 200))] * bool(distracted)
        return [*reminder, AFTER_OUTPUT_SMALL if reports else AFTER_CHANGE_SMALL]

    def _reply_limit(self) -> int:
        """A small model that writes on and on after a short example, or for one function, is going in circles."""
        brief = (self.job.example or self.job.suspects) and self.shop.small_model and self.attempt.think == "off"
        return min(self.shop.config.max_reply_tokens, SHORT_CODE_TOKENS) if brief else self.shop.config.max_reply_tokens

    def _prepared(self, proposed: str) -> str:
        code, module = clean_code(proposed), self.job.module
        code = evenly_spaced(code) if self.shop.small_model else code
        if not module or switched_off("saving"):
            return self._completed(code) if self.shop.small_model else code
        module = self._home_of(code) or module
        path = self.shop.workspace / module
        is_new = module in self.job.intent.wanted
        return code_that_saves(code, module, None if is_new or not path.is_file() else read_text(path))

    def _home_of(self, code: str) -> str:
        """The module under suspicion that has the code's functions."""
        defined, workspace = definitions_in(code), self.shop.workspace
        return next((name for name in self.job.suspects if defined & definitions_in(read_text(workspace / name))), "")

    def _completed(self, code: str) -> str:
        """Mend the slips that a small model would make again if it were told of them."""
        code = without_definitions(code, re.findall(r"(\w+)\(", self.job.example_code))
        code = self.job.starter.put_before(code)
        return printing_its_result(code, self.job.starter.name) if self.job.intent.read_only else code

    def _observation(self, run: StepRun, result: ToolResult) -> str:
        changes = self.shop.checkpoints.changes(run.before, run.after)
        parts = [RUN_OUTPUT.format(output=run.output.strip("\n"))] * bool(run.output.strip())
        if changes:
            parts.append(changes.line())
        elif not parts:
            variables = ", ".join(f"{name} = {value}" for name, value in list(result.variables.items())[-5:])
            parts = [RUN_SILENT, *[RUN_VARIABLES.format(variables=variables)] * bool(variables)]
        return "\n".join(parts)

    def _absent_column(self, error: str) -> str:
        """Note it, if the code wanted a column that the task names and the file lacks."""
        job, key = self.job, re.fullmatch(r"KeyError: '(.+)'", error)
        if not key or not job.starter.columns or key[1] in job.starter.columns:
            return ""
        if not has_word(re.escape(key[1]), job.step.text):
            return ""
        job.absences.append(f"The data has no {key[1]!r}, only {one_line(', '.join(job.starter.columns), 200)}.")
        return job.absences[-1]

    def _meets_a_wall(self, run: StepRun, result: ToolResult) -> bool:
        """The sandbox refused and the user did not allow it, or the file that the task needs is not there."""
        absent = run.error.startswith("FileNotFound") and any(name in run.error for name in self.job.intent.missing)
        return absent or bool(result.refused)

    def _conclude(self, reply: Reply) -> None:
        """The model answered in words. Take that as the answer only if the checks agree."""
        shop, job, attempt = self.shop, self.job, self.attempt
        if not attempt.runs:
            self._conclude_without_run(reply)
        elif findings := " ".join(self.reviewer.unfinished(job, attempt)):
            shop.bus.emit("check", ok=False, text=one_line(findings, 200))
            if admits_failure(reply.prose) or attempt.hopeless:
                attempt.problem = findings
            else:
                self._setback(findings, NOT_DONE_YET.format(findings=findings), AFTER_ERROR)
        elif admits_failure(reply.prose):
            attempt.problem = reply.prose
        elif findings := " ".join(self.reviewer.unsupported(job, attempt, reply.prose)):
            shop.bus.emit("check", ok=False, text=findings)
            attempt.patience += not attempt.setbacks  # wording an answer again is cheap, and usually works
            self._setback(findings, ANSWER_AGAIN)
        else:
            attempt.answer = reply.prose

    def _conclude_without_run(self, reply: Reply) -> None:
        shop, attempt = self.shop, self.attempt
        guesses = bool(self.job.starter.code and self.reviewer.unsupported(self.job, attempt, reply.prose))
        if attempt.steered or not (self.job.must_run or attempt.setbacks or guesses):
            shop.remarks += ["The reply reached max_reply_tokens, and is cut off."] * reply.cut_off
            attempt.answer = reply.prose
        elif reply.prose.endswith(("?", "\uff1f")) and shop.questions_asked < 2:
            answer = shop.ask_user("Your answer:" if attempt.shown else reply.prose)
            shop.remarks += [f"Nobody could answer this, so the model assumed: {one_line(reply.prose)}"] * (not answer)
            shop.say(USER_ANSWERS.format(answer=answer) if answer else NOBODY_TO_ASK)
        elif admits_failure(reply.prose) and not shop.small_model:  # a small one says so when it could
            attempt.problem, attempt.hopeless = reply.prose, True
        else:
            reason = (
                attempt.setbacks[-1]
                if attempt.setbacks
                else f"No code ran. The model said: {one_line(reply.prose, 200)}"
            )
            self._setback(reason, NO_CODE_YET)

    def _repeated(self) -> None:
        if error := self.attempt.runs[-1].error:
            self.attempt.problem = f"The model repeated the code that failed with {error}"
        elif not self.has_result:
            self.attempt.problem = " ".join(self.reviewer.unfinished(self.job, self.attempt))
        elif self.shop.transcript.turn[-2].content.endswith(ALREADY_RAN):
            raise TaskPaused("the model keeps repeating code that has already run")
        else:
            self.shop.say(ALREADY_RAN)

    def _declined(self, guidance: str) -> None:
        if guidance:
            self.attempt.steered = True
            self.job.take_guidance(guidance)
            self.shop.say(USER_DECLINED.format(guidance=guidance))
        else:
            self.attempt.problem = "You declined the code, and it did not run."
            self.attempt.hopeless = self.attempt.declined = True

    def _fail(self, findings: str) -> None:
        self.shop.bus.emit("check", ok=False, text=findings)
        self.shop.turn.problems.append(findings)
        self.attempt.problem = findings

    def _setback(self, reason: str, *feedback: str) -> None:
        """Tell the model what went wrong. The attempt ends when that is nothing new, or has happened too often."""
        attempt = self.attempt
        repeats = reason in attempt.setbacks
        attempt.setbacks.append(reason)
        self.shop.turn.problems.append(one_line(reason, 200))
        self.shop.say(*feedback)
        if repeats or len(attempt.setbacks) >= attempt.patience or (attempt.hopeless and self.shop.small_model):
            attempt.problem = reason


# ======================================================================================================================
# agents/planner.py
# The Planner: a short, validated list of steps.
# ======================================================================================================================


def steps_from_reply(reply: dict[str, Any], first_id: int) -> list[Step]:
    """Keep what is sound: no empty or repeated step, and no need of a step that is not before it."""
    entries = reply.get("steps")
    steps: dict[int, Step] = {}  # by the model's numbering
    for number, entry in enumerate(entries if isinstance(entries, list) else [], 1):
        fields = entry if isinstance(entry, dict) else {"step": entry}
        text = re.sub(r"(?i)^(?:step )?\d+[.:)]\s+", "", one_line(str(fields.get("step") or ""), 400))
        if not re.search(r"[^\W\d]", text) or any(text == step.text for step in steps.values()):
            continue
        needs = fields["needs"] if isinstance(fields.get("needs"), list) else [number - 1]
        earlier = [step.id for position, step in steps.items() if position in needs]
        done_when = one_line(str(fields.get("done_when") or ""), 120)
        steps[number] = Step(first_id + len(steps), text, needs=earlier, done_when=done_when)
    return list(steps.values())[: 2 * MOST_PLAN_STEPS]


class Planner(SubAgent):
    role = "planner"

    def plan(self, task: Task) -> list[Step]:
        """The user's own steps where they gave some, which costs no model call; else the model's."""
        if len(own := split_steps(task.goal)) > 1:
            return [Step(number, text, needs=[number - 1] * (number > 1)) for number, text in enumerate(own, 1)]
        lesson = self.lesson_for(task.goal)
        instruction = MAKE_PLAN.format(most=MOST_PLAN_STEPS) + f"\n{EARLIER_LESSON.format(lesson=lesson)}" * bool(
            lesson
        )
        return self._ask(instruction, 1) or [Step(1, task.goal)]

    def plan_again(self, task: Task, failed: Step) -> bool:
        """Put other steps in the place of one that failed. False if the model finds none."""
        instruction = PLAN_AGAIN.format(step=failed.text, reason=failed.result)
        known = {step.text for step in task.steps}
        steps = [step for step in self._ask(instruction, task.next_id())[:3] if step.text not in known]
        if not steps:
            return False
        for earlier, step in zip([None, *steps], steps, strict=False):
            step.needs = [earlier.id] if earlier else failed.needs
        steps[-1].stands_for = failed.stands_for or failed.text
        for step in task.steps:
            step.needs = [steps[-1].id if need == failed.id else need for need in step.needs]
        position = task.steps.index(failed)
        task.steps[position : position + 1] = steps
        return True

    def _ask(self, instruction: str, first_id: int) -> list[Step]:
        self.shop.transcript.make_room(500)
        with contextlib.suppress(ContextOverflow):
            return steps_from_reply(self.shop.transcript.branch_json(instruction, PLAN_SCHEMA, 400), first_id)
        return []


# ======================================================================================================================
# agents/reasoning.py
# How hard to try: fresh attempts from the same checkpoint, evaluation, and a vote.
# ======================================================================================================================


ATTEMPTS_WHEN_ASKING = 2  # each attempt costs the user an approval
FRESH_TEMPERATURE = 0.7


class Depth(NamedTuple):
    attempts: int
    think: ThinkEffort
    phases: bool = False
    votes: int = 1  # attempts that have to agree


DEPTHS = {
    "quick": Depth(1, "off"),
    "standard": Depth(6, "off"),
    "deep": Depth(7, "medium", phases=True),
    "exhaustive": Depth(8, "high", phases=True, votes=2),
}


class Candidate(NamedTuple):
    """An attempt that passed the plain checks."""

    loop: AgenticLoop
    messages: list[Message]
    outcome: object  # equal for attempts that agree
    doubt: str


def doubt_remark(doubt: str) -> str:
    return f"Check this result: {doubt.rstrip('.')}."


class ReasoningEngine:
    def __init__(self, shop: Workshop, complexity: int) -> None:
        self.shop = shop
        self.adaptive = shop.config.think == "adaptive"
        self.level = shop.config.think
        if self.adaptive:
            # A small model's opinion of its own work is worth less than another attempt.
            usual = ("deep", "standard") if complexity >= 4 and not shop.small_model else ("standard", "deep")
            self.level = shop.tracker.choose("strategy", *usual)
        shop.tracker.note_use("strategy", self.level)
        self.depth = DEPTHS[self.level]

    def phase(self, name: str, text: str = "") -> str | None:
        """Show a phase. Under /guided the user accepts it (""), changes it (their words) or skips it (None)."""
        self.shop.bus.emit("phase", name=name, text=text)
        return self.consult(name)

    def consult(self, about: str) -> str | None:
        if not self.shop.guided:
            return ""
        answer = self.shop.asker.ask(f"{about}: Enter accepts, `skip` skips, or type a change:")
        if answer is None or answer.strip() == "/pause":
            raise TaskPaused(f"it waits for you at {about}")
        word = answer.strip().lower()
        return None if word in ("s", "skip") else "" if word in ("y", "yes") else answer.strip()

    def analyse(self, goal: str, facts: str) -> None:
        shop = self.shop
        with contextlib.suppress(ContextOverflow):
            analysis = one_line(
                shop.transcript.branch(f"{facts}\n\n{goal}\n{ANALYSE_QUERY}".strip(), max_tokens=80), 400
            )
            analysis = analysis.partition("```")[0]
            if (change := self.phase("Query Analysis", analysis)) is not None and (change or analysis):
                shop.notes.append(ANALYSIS_NOTE.format(analysis=change or analysis))

    def solve(self, job: Job, loop: AgenticLoop, start: int) -> Attempt:
        """Try until an attempt stands. `start` is the length of the turn before the first one spoke."""
        candidates: list[Candidate] = []
        for number in range(2, self.depth.attempts + 2):
            loop.run(until="result" if self.shop.small_model else self._end_of(job))
            reason = loop.attempt.problem or self._weigh(job, loop, candidates, start) or self._finish(job, loop)
            if not reason:
                return loop.attempt
            if not self._may_try_again(job, loop.attempt, number) or not self._backtrack(
                job, f"Attempt {number}", reason, start
            ):
                break
            loop = AgenticLoop(self.shop, job, self.new_attempt(job, fresh=True))
        attempt = self._settle(job, loop, candidates, start)
        return self._hand_over(job, attempt, start) if attempt.problem and not attempt.hopeless else attempt

    def _hand_over(self, job: Job, failed: Attempt, start: int) -> Attempt:
        """Let the fallback model take over, if there is one."""
        shop = self.shop
        connect, shop.fall_back = shop.fall_back, None
        if not connect or not self._may_repeat(failed):
            return failed
        try:
            shop.transcript.backend = connect()
        except AgenticError as error:
            shop.bus.warn(f"The fallback model cannot take over. {error}")
            return failed
        shop.tracker.reward(0)
        shop.turn.model, job.replies = shop.transcript.backend.info.name, 0
        shop.tracker.begin(shop.turn.model, job.task.kind)
        if not self._backtrack(job, f"Fallback to {shop.turn.model}", failed.problem, start):
            return failed
        return self.solve(job, AgenticLoop(shop, job, self.new_attempt(job)), start)

    def new_attempt(self, job: Job, fresh: bool = False) -> Attempt:
        shop = self.shop
        think = "low" if fresh and self.adaptive and self.depth.think == "off" else self.depth.think
        usual = 0.0 if shop.small_model else None if "thinking" in shop.transcript.backend.info.capabilities else 0.2
        attempt = Attempt(FRESH_TEMPERATURE if fresh or shop.vary else usual, think, runs=job.task.runs)
        attempt.patience = (
            (1 if fresh or job.suspects else 2) if shop.small_model else 4
        )  # a fresh sample beats a repair
        return attempt

    @staticmethod
    def _end_of(job: Job) -> Literal["change", "answer"]:
        """A step of a plan that has changed files and passed its checks needs no closing words."""
        return "change" if job.task.planned and (job.intent.wanted or job.intent.edits) else "answer"

    def _weigh(self, job: Job, loop: AgenticLoop, candidates: list[Candidate], start: int) -> str:
        """Why a result that passed the checks should not stand yet."""
        shop, attempt = self.shop, loop.attempt
        if not attempt.runs:
            return "this attempt ran no code" * bool(candidates)
        doubting = self.level != "quick" and not shop.gate.asks and not switched_off("doubts")
        doubt = next(doubts_about(job, attempt), "") if doubting else ""
        if self.depth.phases and not doubt:
            doubt = self._evaluate(job, attempt)
        candidate = Candidate(loop, shop.transcript.turn[start:], self._outcome(job, attempt), doubt)
        candidates.append(candidate)
        agreeing = sum(other.outcome == candidate.outcome for other in candidates)
        votes = max(self.depth.votes, 2 if doubting and self._is_mental_work(job) else 1)
        if agreeing >= (3 if doubt and shop.small_model else 2 if doubt else votes):
            shop.remarks += [doubt_remark(doubt)] * bool(doubt and shop.small_model)
            return ""
        return doubt or ("the attempts so far disagree" if len(candidates) > 1 else "a second opinion is due")

    def _is_mental_work(self, job: Job) -> bool:
        """A word problem: nothing on the disk can bear the result out, so only a second attempt can."""
        numbers = re.findall(r"\d+(?:[.,:/-]\d+)*", job.step.text)
        wordy = len(numbers) > 1 and len(re.findall(r"[^\W\d]+", job.step.text)) > 12
        on_paper = job.intent.asks_value and not (job.intent.existing or job.intent.wanted or job.starter.code)
        return self.adaptive and self.shop.small_model and wordy and on_paper

    def _evaluate(self, job: Job, attempt: Attempt) -> str:
        objection = Reviewer(self.shop).objection(job, attempt)
        change = self.phase("Critical Evaluation", objection or "The work fits the task.")
        if change:
            job.take_guidance(change)
            self.shop.notes.append(USER_CORRECTS.format(correction=change))
        elif objection and change is not None and not self.shop.small_model:
            self.shop.notes.append(REVIEW_REJECTS.format(problem=objection))
        return "" if change is None else change or objection

    def _outcome(self, job: Job, attempt: Attempt) -> object:
        """The files' contents, apart from code, which is never the same twice; else the values printed."""
        checkpoints, after = self.shop.checkpoints, attempt.span[1]
        if changes := checkpoints.changes(*attempt.span):
            data = [name for name in [*changes.created, *changes.changed] if not name.endswith(".py")]
            contents = [zlib.crc32(b"".join((checkpoints.read(after, name) or b"").split())) for name in data]
            return changes.created, changes.changed, changes.deleted, contents
        output = attempt.runs[-1].printed
        numbers = {round(number, 2) for number in numbers_in(output) - numbers_in(job.intent.text)}
        return numbers or set(re.findall(r"\w+", output.strip().rpartition(":")[2].lower()))

    def _finish(self, job: Job, loop: AgenticLoop) -> str:
        """Have the result put into words. Returns the problem, if that went wrong."""
        self.shop.notes.clear()
        if not job.task.planned:
            if self.depth.phases and not loop.attempt.answer:
                self.synthesise()
            loop.run(until="answer")
        return loop.attempt.problem

    def synthesise(self) -> None:
        if change := self.phase("Synthesis"):
            self.shop.say(USER_CORRECTS.format(correction=change))

    def _may_try_again(self, job: Job, attempt: Attempt, number: int) -> bool:
        shop = self.shop
        most = self.depth.attempts if shop.small_model else (self.depth.attempts + 1) // 2  # a larger one repairs
        most = min(most, ATTEMPTS_WHEN_ASKING) if shop.gate.asks else most
        if attempt.hopeless or number > most or job.replies >= shop.config.max_iterations or switched_off("resampling"):
            return False
        return self._may_repeat(attempt)

    def _may_repeat(self, attempt: Attempt) -> bool:
        question = "That attempt had effects that cannot be rolled back. Try again anyway?"
        return not any(run.irreversible for run in attempt.runs) or bool(self.shop.asker.confirm(question))

    def _backtrack(self, job: Job, name: str, reason: str, start: int) -> bool:
        shop = self.shop
        shop.bus.emit("phase", name=name, text=f"backtracking: {one_line(reason, 160)}")
        if not CodeRunner(shop).roll_back(job.task, job.task.runs):
            return False
        del shop.transcript.turn[start:]
        shop.say()  # with any notes that the evaluation left
        return True

    def _settle(self, job: Job, last: AgenticLoop, candidates: list[Candidate], start: int) -> Attempt:
        """No attempt stood outright. Go back to the best that passed the checks, or keep the last failure."""
        if not candidates:
            return last.attempt
        votes = [sum(other.outcome == candidate.outcome for other in candidates) for candidate in candidates]
        count, best = max(zip(votes, candidates, strict=True), key=lambda pair: (not pair[1].doubt, pair[0]))
        if best.loop is not last or job.task.runs is not last.attempt.runs:
            CodeRunner(self.shop).return_to(job.task, best.loop.attempt.runs)
            self.shop.transcript.turn[start:] = best.messages
            best.loop.attempt.shown = False
        if count == 1 and len(candidates) > 2 and not self.shop.checkpoints.changes(*best.loop.attempt.span):
            best.loop.attempt.problem = f"{len(candidates)} attempts ran, and no two agree on the result."
        elif not self._finish(job, best.loop) and best.doubt:
            self.shop.remarks.append(doubt_remark(best.doubt))
        return best.loop.attempt


# ======================================================================================================================
# agents/foreman.py
# Sees one task through: its plan, each step in turn, and the verdict.
# ======================================================================================================================


MOST_NEW_PLANS = 2


class Foreman:
    def __init__(self, shop: Workshop, task: Task) -> None:
        self.shop, self.task = shop, task
        self.engine = ReasoningEngine(shop, task.complexity)
        self.answer = ""
        self.shown = False  # the answer has been streamed
        self.declined = False
        self._survey: Survey | None = None
        self._new_plans = 0
        self._last: tuple[Job, Attempt] | None = None

    def begin(self, survey: Survey, agent: str) -> None:
        shop, task, engine = self.shop, self.task, self.engine
        works = agent in ("planner", "coder")
        task.to_plan = agent == "planner" or (works and engine.depth.phases and task.complexity > 2)
        shop.board.add(task)
        if works:
            shop.checkpoints.prime(survey.named)
        if works and engine.depth.phases:
            engine.analyse(task.goal, "\n".join(shop.unseen(survey)))
        if task.to_plan:
            self._plan(survey)
        else:
            self._survey = survey
            if works and engine.depth.phases:
                self._reword(task.steps[0], engine.phase("Decomposition", "One step is enough."))

    def resume(self, correction: str) -> None:
        shop, task = self.shop, self.task
        in_progress = task.step_with("in_progress")
        words = in_progress.text if in_progress else ""
        shop.board.take_edits(task)
        take_up(shop, task)
        for step in task.steps:
            step.status = "pending" if step.status == "blocked" else step.status
        if in_progress and (task.next_step() is not in_progress or in_progress.text != words):
            task.runs, task.pending = [], ""  # they were for a step that the user has changed
        task.planned = task.planned or len(task.steps) > 1
        if correction:
            task.pending = ""
            shop.notes.append(correction)
        task.status, task.reason = "in_progress", ""
        if task.to_plan and not task.edited:
            self._plan(shop.survey(task.goal))
        self.carry_on(correction)

    def carry_on(self, correction: str = "") -> None:
        while step := self.task.next_step():
            self._do(step, correction)
            if self.declined:
                break
        self._conclude()

    def _plan(self, survey: Survey) -> None:
        shop, task = self.shop, self.task
        shop.say("\n".join(shop.unseen(survey)), task.attached, TASK_HEADING.format(task=task.goal))
        steps, whole = Planner(shop).plan(task), task.steps[0]
        while change := self.engine.phase("Decomposition", "\n".join(f"{step.id}. {step.text}" for step in steps)):
            shop.say(change)
            steps = Planner(shop).plan(Task(change))
        # Fresh ids, so that a PLAN.md which still shows the goal as its one step reads as out of date.
        for step in steps:
            step.id, step.needs = step.id + 1, [need + 1 for need in step.needs]
        task.steps, task.planned, task.to_plan = steps if change is not None else [whole], True, False
        shop.transcript.note_reply("\n".join(f"{number}. {step.text}" for number, step in enumerate(task.steps, 1)))
        shop.board.save(task)

    def _do(self, step: Step, correction: str) -> None:
        shop, task = self.shop, self.task
        if task.planned and not self._reword(step, self.engine.consult(f'Step "{one_line(step.text, 60)}"')):
            self._set(step, "completed", "skipped by the user")
            return
        self._set(step, "in_progress")
        if step not in task.steps or step.status != "in_progress":  # the user's edit came first
            return
        coder = Coder(shop)
        job, self._survey = coder.take_on(task, step, self._survey), None
        if correction:
            job.take_guidance(correction)
        coder.brief(job)
        start = len(shop.transcript.turn)
        attempt = self.engine.solve(job, self._loop_so_far(job), start)
        self._last, self.declined = (job, attempt), attempt.declined
        if attempt.problem and job.absences:  # it says more than the last attempt's error
            attempt.problem = job.absences[-1]
        self._learn(coder, job, attempt)
        if not attempt.problem:
            self._set(step, "completed", attempt.answer or attempt.output)
        else:
            self._block(step, attempt)

    def _loop_so_far(self, job: Job) -> AgenticLoop:
        """A new loop; for a step that was paused, one that has seen its runs again, without running them."""
        transcript, task = self.shop.transcript, self.task
        loop = AgenticLoop(self.shop, job, self.engine.new_attempt(job))
        runs, task.runs[:] = list(task.runs), []
        for run in runs:
            task.runs.append(run)
            transcript.note_reply(fenced(run.code))
            loop.observe(run, ToolResult(not run.error, run.output, run.error, variables=task.variables))
        if task.pending:
            transcript.note_reply(fenced(task.pending))
        return loop

    def _block(self, step: Step, attempt: Attempt) -> None:
        shop, task = self.shop, self.task
        step.result = attempt.problem
        may_replan = task.planned and self.engine.level != "quick" and self._new_plans < MOST_NEW_PLANS
        if may_replan and not attempt.hopeless and not step.stands_for and Planner(shop).plan_again(task, step):
            self._new_plans += 1
            shop.bus.emit("phase", name="New plan", text="\n".join(map(checklist_line, task.steps)))
            task.runs = []
            shop.board.save(task)
        else:
            self._set(step, "blocked", attempt.problem)

    def _reword(self, step: Step, change: str | None) -> bool:
        if change:
            step.text, self._survey = change, None
            self.shop.board.rewrite(self.task)
        return change is not None

    def _set(self, step: Step, status: StepStatus, result: str = "") -> None:
        task = self.task
        step.status, step.result = status, one_line(result, 300)
        if status != "in_progress":
            task.runs = []
        if task.planned:
            position = {"number": task.steps.index(step) + 1, "total": len(task.steps)}
            self.shop.board.save(task)
            self.shop.bus.emit("step", **position, text=step.text, status=status)

    def _learn(self, coder: Coder, job: Job, attempt: Attempt) -> None:
        if not attempt.runs:
            return
        problems, good = self.shop.turn.problems, not attempt.problem
        coder.tally(good, job.intent.text, f"avoid {problems[-1]}" if problems and good else "")
        Reviewer(self.shop).tally(good, job.intent.text, attempt.problem)
        if good:
            self.shop.bus.emit("check", ok=True, text="The checks passed.")

    def _conclude(self) -> None:
        shop, task = self.shop, self.task
        blocked = [step for step in task.steps if step.status == "blocked"]
        problem = blocked[0].result if blocked else self._unmet_goal() if task.planned else ""
        if task.planned:
            Planner(shop).tally(not problem, task.goal, f"this step failed: {blocked[0].text}" if blocked else "")
        if problem:
            task.status, task.reason, self.answer = "failed", problem, self._failure(problem)
            return
        if task.planned or not self._last:
            self.answer = self._synthesis()
        else:
            self.answer, self.shown = self._with_output(*self._last), self._last[1].shown
            self.shown = self.shown and self.answer.startswith(self._last[1].answer)
        task.status, shop.turn.checked = "done", bool(shop.turn.runs)

    def _unmet_goal(self) -> str:
        """A plan can leave out what the task asked for, so the goal's own files are checked too."""
        shop, task = self.shop, self.task
        if any(step.result == "skipped by the user" for step in task.steps) or task.edited or not task.checkpoint:
            return ""
        intent = read_intent(task.goal, shop.workspace, [])._replace(edits=False)
        if intent.may_remove or intent.moves:  # a later step may have taken away what an earlier one made
            return ""
        return next(DiskReview(shop.checkpoints, shop.workspace, (task.checkpoint,) * 2, intent).unfinished(), "")

    def _synthesis(self) -> str:
        """The model's summing up, if the results bear it out; else the results themselves."""
        shop = self.shop
        results = "\n".join(f"- {step.text}" + f": {step.result}" * bool(step.result) for step in self.task.steps)
        if not self._last:
            return f"All steps are done.\n{results}"
        shop.say(SYNTHESISE)
        if self.engine.depth.phases:
            self.engine.synthesise()
        reply = shop.transcript.reply(Sampling(400, temperature=0), "leading", quiet=True)
        if reply.code or not reply.prose or Reviewer(shop).unsupported(*self._last, reply.prose):
            return f"All steps are done.\n{results}"
        self._last[1].answer = reply.prose
        return self._with_output(*self._last)

    @staticmethod
    def _with_output(job: Job, attempt: Attempt) -> str:
        """With -p the answer is all that is seen, so one that leaves out the result gets it attached."""
        output = attempt.runs[-1].printed if attempt.runs and not attempt.runs[-1].cut_off else ""
        if not output or not job.intent.wants_output or reports_output(attempt.answer, output, job.intent.text):
            return attempt.answer
        return f"{attempt.answer}\n\n{fenced(head_and_tail(output, 2000), 'text')}"

    def _failure(self, problem: str) -> str:
        task = self.task
        lines = [problem if self.declined else f"I could not finish this. {problem}"]
        if task.planned:
            lines += map(checklist_line, task.steps)
        if self._last and self._last[1].runs and self.shop.checkpoints.changes(*self._last[1].span):
            lines.append("The last attempt's changes are still there: /diff shows them, and /undo takes them back.")
        return "\n".join(lines)


# ======================================================================================================================
# agents/orchestrator.py
# The Orchestrator: classifies a query, dispatches it, and writes the answer from the results.
# ======================================================================================================================


class Orchestrator:
    def __init__(self, shop: Workshop) -> None:
        self.shop = shop
        self.task: Task | None = None
        self.learned_route: tuple[str, tuple[object, ...]] | None = None  # what the model's classification gave

    def handle(self, query: str, attached: str, earlier: str, plan_only: bool = False) -> Foreman:
        """`earlier` is the request before this one, if that ran code."""
        shop = self.shop
        role, text = split_role(query)
        if not text.strip() and role != "reviewer":
            raise UsageError("The message is empty.", f"Say what @{role} should do." if role else "Type a task.")
        text, survey, intent = self._clarified(text)
        if plan_only or role:
            route = route_to_role("planner" if plan_only else role, intent, survey.kinds)
        else:
            recalled = " ".join(mention.text for mention in shop.memory.mentioned if mention.entry)
            route = route_by_rules(intent, survey.kinds, bool(earlier), survey.text, recalled) or self._classify(
                intent, survey
            )
        if attached and not role and not intent.wanted and not intent.edits and not survey.named:
            route = route._replace(certain=route.certain and not route.needs_code)  # the answer may be in plain sight
        if route.agent == "reviewer":
            text, survey = Reviewer(shop).review_request(text, survey.named), Survey("", [], set(), {})
        self.task = Task(text, kind=route.type, complexity=route.complexity, attached=attached, steps=[Step(1, text)])
        self.task.needs_code, self.task.blocks = route.needs_code and route.certain, route.blocks
        if earlier and route.needs_code and refers_back(text) and not any(name in text for name in survey.named):
            self.task.follows, survey = earlier, shop.survey(f"{earlier}\n{text}")
        foreman = self._dispatch(self.task, route)
        foreman.begin(
            survey if route.agent != "orchestrator" or survey.named else Survey("", [], set(), {}), route.agent
        )
        if not plan_only:
            foreman.carry_on()
        return foreman

    def resume(self, task: Task, correction: str) -> Foreman:
        self.task = task
        agent = "planner" if task.planned else "coder"
        foreman = self._dispatch(task, Route(task.kind, task.complexity, task.needs_code, agent))
        foreman.resume(USER_CORRECTS.format(correction=correction) if correction else "")
        return foreman

    def _dispatch(self, task: Task, route: Route) -> Foreman:
        shop = self.shop
        shop.turn.route = route.type
        shop.tracker.begin(shop.turn.model, route.type)
        foreman = Foreman(shop, task)
        fields = {name: getattr(route, name) for name in ("type", "complexity", "needs_code", "agent")}
        shop.bus.emit("route", **fields, think=foreman.engine.level)
        return foreman

    def _clarified(self, text: str) -> tuple[str, Survey, Intent]:
        """Settle a file name that is nearly right: by asking, or else by assuming and saying so."""
        shop = self.shop
        survey = shop.survey(text)
        intent = read_intent(text, shop.workspace, survey.named)
        for name in intent.missing[:2]:
            if near := self._nearest_file(name):
                answer = shop.ask_user(f"There is no {name}. Did you mean {near}? (y, n or its name)")
                if answer is None and not intent.read_only:
                    continue  # a guess is good enough to read, not to change
                shop.remarks += [f"There is no {name}, so I assumed that you mean {near}."] * (answer is None)
                if (answer or "y").lower() not in ("n", "no"):
                    text = text.replace(name, near if (answer or "y").lower() in ("y", "yes") else str(answer))
                    survey = shop.survey(text)
                    intent = read_intent(text, shop.workspace, survey.named)
        return text, survey, intent

    def _nearest_file(self, name: str) -> str:
        """A name that differs by a slip of the finger. Other digits mean another file, such as another year's."""
        import difflib

        folder, file = os.path.split(name)
        with contextlib.suppress(OSError, ValueError):
            digits = [*filter(str.isdigit, file)]
            names = [n for n in os.listdir(self.shop.workspace / folder) if [*filter(str.isdigit, n)] == digits]
            for near in difflib.get_close_matches(file, names[:5000], 1, cutoff=0.85):
                return f"{folder}/{near}" if folder else near
        return ""

    def _classify(self, intent: Intent, survey: Survey) -> Route:
        """By an earlier outcome, else by a side question. The reply itself keeps the last word on code."""
        shop = self.shop
        verdict = shop.tracker.known_route(intent.text) or self._ask_model(intent.text)
        kind, complexity, needs_code = verdict
        if kind not in QUERY_TYPES or complexity not in range(1, 6) or not isinstance(needs_code, bool):
            return work_route(intent, survey.kinds, certain=False)._replace(type="question", agent="orchestrator")
        self.learned_route = intent.text, tuple(verdict)
        if shop.small_model and kind in ("chat", "question") and not survey.kinds & DATA_KINDS:
            needs_code = False  # it says that everything does
        if not needs_code:
            return Route(kind, complexity, False, "orchestrator", certain=False)
        plans = complexity >= 4 and not shop.small_model  # a small model calls everything complex
        return Route(kind, complexity, True, "planner" if plans else "coder", certain=False)

    def _ask_model(self, text: str) -> list[Any]:
        reply = {}
        if self.shop.may_branch:
            with contextlib.suppress(ContextOverflow):
                question = CLASSIFY.format(query=head_and_tail(text, 600))
                reply = self.shop.transcript.branch_json(question, CLASSIFY_SCHEMA, 40)
        return [reply.get("type"), reply.get("complexity"), reply.get("needs_code")]


# ======================================================================================================================
# agents/scribe.py
# The model's side of memory's upkeep: short side questions on the cached prefix.
# ======================================================================================================================


SUMMARY_TOKENS = 120


class ModelScribe:
    """Setting `cancel` makes the call in progress, and every later one, raise Cancelled."""

    def __init__(self, transcript: Transcript, cancel: threading.Event | None = None) -> None:
        self.transcript, self.cancel = transcript, cancel

    def check(self) -> None:
        if self.cancel and self.cancel.is_set():
            raise Cancelled

    def chars(self, tokens: int | None = None) -> int:
        """At the density of the talk so far: digits and other scripts take more tokens than English words."""
        said = self.transcript.messages
        density = sum(len(message.content) + 15 for message in said) / max(self.transcript.tokens(said), 1)
        return int((tokens or self.transcript.window) * (density if said else 3))

    def extract(self, statements: Sequence[str]) -> list[NewFact] | None:
        said = one_line(" ".join(statements), 1200)
        facts = self._ask(EXTRACT_PROMPT.format(said=said), EXTRACT_SCHEMA, min(40 + len(said) // 2, 160)).get("facts")
        if not isinstance(facts, list):
            return None
        rows = [fact if isinstance(fact, dict) else {"text": fact} for fact in facts[:12]]
        return [NewFact(str(row.get("kind")), row["text"]) for row in rows if isinstance(row.get("text"), str)]

    def contradicts(self, old: str, new: str) -> bool:
        return self._ask(CONTRADICT_PROMPT.format(old=old, new=new), CONTRADICT_SCHEMA, 12).get("replaces") is True

    def _ask(self, instruction: str, schema: dict[str, Any], tokens: int) -> dict[str, Any]:
        """No answer is better than one that costs the cached prefix."""
        self.check()
        if not self.transcript.backend.info.rewinds_cheaply:
            return {}
        try:
            return self.transcript.branch_json(instruction, schema, tokens, self.cancel)
        except ModelError:
            return {}

    def summarise(self, messages: Sequence[Message]) -> list[str]:
        """On the cached prefix if it holds these messages and has room; else piece by piece."""
        cached = "\n".join(message.content for message in self.transcript.messages)
        asked = [message.content for message in messages if message.role == "user"]
        if len(messages) > 1 and asked and all(text in cached for text in asked):
            try:
                return [self._summary(SUMMARISE_SO_FAR_PROMPT.format(last=one_line(asked[-1], 60)), alone=False)]
            except ContextOverflow:
                pass
        text = "\n".join(f"{message.role.title()}: {message.content}" for message in messages)
        return list(self._in_pieces(text))

    def _in_pieces(self, text: str) -> Iterator[str]:
        size = self.chars()
        while text:
            end = len(text) if len(text) <= size else max(text.rfind("\n", 0, size), size * 3 // 4)
            try:
                yield self._summary(SUMMARISE_PIECE_PROMPT.format(piece=text[:end]), alone=True)
                text = text[end:].lstrip()
            except ContextOverflow:
                if (size := min(size, end) * 3 // 4) < 100:
                    raise

    def _summary(self, instruction: str, alone: bool) -> str:
        self.check()
        reply = self.transcript.branch(instruction, max_tokens=SUMMARY_TOKENS, cancel=self.cancel, alone=alone)
        if not any(map(str.isalnum, reply)) or "```" in reply:
            raise ModelError("The model gave no summary.")
        return one_line(reply, 1000)


# ======================================================================================================================
# agents/turns.py
# One turn from start to end: whatever happens in it, it is journalled and ends with an `answer` event.
# ======================================================================================================================


class TurnDriver:
    def __init__(self, shop: Workshop) -> None:
        self.shop = shop
        self.orchestrator = Orchestrator(shop)
        self._started = time.monotonic()
        self._shown = False
        shop.transcript.usage = ModelUsage()
        shop.transcript.shorten_history = self._compact

    def drive(self, work: Callable[[Orchestrator], Foreman]) -> Turn:
        try:
            self._open()
            self._take_result(work(self.orchestrator))
        except (TaskPaused, StorageError) as pause:
            self._end_early("paused", str(pause))
        except ModelUnavailable as error:
            self._end_early("paused", error.cause)
            self._close()
            raise
        except KeyboardInterrupt as interrupt:
            self._end_early("paused", interrupt.reason if isinstance(interrupt, Stopped) else "you pressed Ctrl-C")
            self._close()
            raise
        except AgenticError as error:
            if isinstance(error, UsageError) and not self.orchestrator.task:
                raise
            self._end_early("failed", str(error))
        self._close()
        return self.shop.turn

    def _open(self) -> None:
        shop, transcript = self.shop, self.shop.transcript
        budget = min(shop.config.memory_budget, transcript.chars(transcript.window // 4))
        opening = shop.memory.open_turn(shop.turn, budget)
        transcript.rebase(opening.history, opening.preamble)

    def _compact(self, keep_chars: int) -> None:
        """The window is full in mid-turn: summarise older talk now, and put the turn back on the new front."""
        transcript = self.shop.transcript
        messages, history, preamble = transcript.turn, transcript.history, transcript.preamble
        self.shop.bus.notice("The window is full: summarising earlier talk.")
        transcript.rebase(history)
        try:
            if self.shop.memory.compact(ModelScribe(transcript), keep_chars):
                self._open()
            else:
                transcript.rebase(history, preamble)
        finally:
            transcript.turn = messages

    def _take_result(self, foreman: Foreman) -> None:
        shop, task, turn = self.shop, foreman.task, self.shop.turn
        if task.status == "in_progress":  # /plan: planned, and not run
            task.status, task.reason, turn.status = "paused", "it is planned, and has not begun", "done"
            turn.answer = "\n".join(
                [*map(checklist_line, task.steps), f"Edit PLAN.md if you like. /resume {task.id} runs it."]
            )
            return
        turn.status = "done" if task.status == "done" else "failed"
        turn.answer = "\n".join([foreman.answer, *dict.fromkeys(shop.remarks)])
        self._shown = foreman.shown and turn.answer == foreman.answer
        if not foreman.declined:
            reward = outcome_reward(turn.status == "done", time.monotonic() - self._started)
            shop.tracker.reward(reward, self.orchestrator.learned_route if turn.status == "done" else None)

    def _end_early(self, status: Literal["paused", "failed"], reason: str) -> None:
        turn, task = self.shop.turn, self.orchestrator.task
        reason = reason.rstrip(".")
        turn.status = status
        turn.answer = f"Paused: {reason}." if status == "paused" else f"I could not finish this. {reason}."
        if task:
            task.status, task.reason = status, reason
            turn.answer += self._known_so_far(task) + f"\n/resume {task.id} goes on with it." * (status == "paused")

    def _known_so_far(self, task: Task) -> str:
        lines = [
            f"{checklist_line(step)}{f': {step.result}' * bool(step.result)}" for step in task.steps if task.planned
        ]
        if task.runs and (output := task.runs[-1].output.strip()):
            lines.append(f"Last output:\n{head_and_tail(output, 600)}")
        return "".join("\n" + line for line in lines)

    def _close(self) -> None:
        shop, turn, task = self.shop, self.shop.turn, self.orchestrator.task
        transcript = shop.transcript
        if transcript.turn and transcript.turn[-1].role == "user":
            stopped = TURN_ENDED_EARLY.format(reason=task.reason if task else turn.status)
            transcript.note_reply(turn.answer if turn.status == "done" else stopped)
        turn.messages = list(transcript.turn)
        try:
            shop.memory.close_turn(turn)  # before the task ends, so that a crash between them loses neither
            if task:
                shop.board.save(task)
            if task and (task.checkpoint or task.running):
                spans = [(run.before, run.after) for run in [*task.runs, *filter(None, [task.running])]]
                held = [task.checkpoint, *sum(spans, ())] if task.status == "paused" else []
                shop.checkpoints.hold(task.id, held)
            if task and turn.runs:
                shop.memory.note_work(*task_context(task).values())
            if shop.session.state.turns % shop.config.auto_save_interval == 0:
                shop.session.save()
        except StorageError as error:
            if error.cause.rstrip(".") not in turn.answer:
                turn.status, turn.answer = "paused", f"{turn.answer}\nPaused, as this turn could not be saved. {error}"
            self._shown = False
        self._announce()

    def _announce(self) -> None:
        shop, turn, usage = self.shop, self.shop.turn, self.shop.transcript.usage
        shop.bus.emit(
            "answer",
            text=turn.answer,
            status=turn.status,
            session=shop.session.id,
            streamed=self._shown,
            seconds=round(time.monotonic() - self._started, 2),
            model_calls=usage.calls,
            tokens_per_second=round(usage.reply_tokens / usage.writing_seconds, 1) if usage.writing_seconds else 0,
            window_used=round(min(shop.transcript.tokens() / shop.transcript.window, 1), 3),
        )


# ======================================================================================================================
# agents/agent.py
# The agent as the terminal and the Python API see it. It prints nothing.
# ======================================================================================================================


IDLE_DELAY_SECONDS = 0.2  # a prompt that the server has begun to read cannot be called back, so see if input is waiting


@dataclass
class Options:
    workspace: Path | None = None
    resume: str | None = None  # "" is the project's latest session
    yolo: bool = False
    policy: SandboxPolicy = field(default_factory=SandboxPolicy)
    agree: bool = False
    record: Path | None = None
    replay: Path | None = None
    learn: bool = True
    ephemeral: bool = False
    unattended: bool = False


class Agent:
    def __init__(self, home: Home, config: Config, bus: EventBus, asker: Asker, options: Options) -> None:
        self.home, self.config, self.bus, self.asker, self.options = home, config, bus, asker, options
        self.gate = ApprovalGate(bus, asker, lambda: not options.policy.enabled or self.tool.sandbox().holds)
        self.tracker = ReinforcementTracker(home.memory / ".reinforcement.json", options.learn)
        self.guided = False
        self.last_turn: Turn | None = None
        self._transcript: Transcript | None = None
        self._notes: list[str] = []
        self._warned: set[str] = set()
        self._interrupted = ""  # the task that Ctrl-C has just stopped
        self._last_request: tuple[str, str, tuple[str, ...]] | None = None
        self._upkeep: tuple[threading.Thread, threading.Event] | None = None
        self._mcp: contextlib.ExitStack | None = None
        self.desk = self._open_desk(self._first_session())
        if options.yolo:
            self.gate.allow_at_start()

    @property
    def session(self) -> Session:
        return self.desk.session

    @property
    def workspace(self) -> Path:
        return self.session.workspace

    @property
    def memory(self) -> MemoryManager:
        return self.desk.memory

    @property
    def tool(self) -> PythonExec:
        return self.desk.tool

    @property
    def tools(self) -> ToolRegistry:
        return ToolRegistry(self.tool)

    @property
    def checkpoints(self) -> Checkpoints:
        return self.desk.checkpoints

    @property
    def undo_history(self) -> UndoHistory:
        return self.desk.undo_history

    @property
    def connected(self) -> bool:
        return self._transcript is not None

    @property
    def transcript(self) -> Transcript:
        return self.connect()

    @property
    def backend(self) -> Backend:
        return self.transcript.backend

    def connect(self) -> Transcript:
        if self._transcript is None:
            self._transcript = Transcript(self._connect_model(), self.bus, [Message("system", SYSTEM_PROMPT)])
            self._transcript.rebase(self.memory.history())
        return self._transcript

    def ask(self, query: str, attached: str = "", images: tuple[str, ...] = (), vary: bool = False) -> Turn:
        """One whole turn. After Ctrl-C, a message that reads as a correction steers the stopped task."""
        if self._interrupted in self.session.state.tasks and is_correction(query) and not attached:
            return self.resume(Task.from_record(self.session.state.tasks[self._interrupted]), query)
        self._last_request = query, attached, images
        earlier = self._earlier_work()
        return self._turn(query, lambda boss: boss.handle(query, attached, earlier), images, vary)

    def plan(self, query: str) -> Turn:
        return self._turn(query, lambda boss: boss.handle(query, "", "", plan_only=True))

    def resume(self, task: Task, correction: str = "") -> Turn:
        if not self.desk.board.checklist(task):
            remedy = f"/rebuild brings them back, and /tasks drop {task.id} ends the task."
            raise UsageError(f"PLAN.md lists no step for {task.id}.", remedy)
        return self._turn(f"{task.goal}\n{correction}".strip(), lambda boss: boss.resume(task, correction))

    def retry(self) -> Turn:
        """Ask the last message again, for another reply."""
        last = next(self.session.journal.backwards("turn"), None)
        if not self._last_request and not last:
            raise UsageError("There is nothing to retry.", "Send a message first.")
        self._interrupted = ""
        self.memory.drop_last_turn()
        return self.ask(*(self._last_request or (str(last and last["query"]), "", ())), vary=True)

    def tell_model(self, text: str) -> None:
        self._notes.append(text)

    def note_undo(self, text: str) -> None:
        self.tell_model(text)
        self.tracker.reward(0)

    def idle(self) -> None:
        """While the user types: the first checkpoint, memory's upkeep, and reading the prompt ahead."""
        self.wake()
        self.checkpoints.prime()
        if self._transcript:
            cancel = threading.Event()
            self._upkeep = threading.Thread(target=self._keep_up, args=(cancel,), daemon=True), cancel
            self._upkeep[0].start()

    def wake(self) -> None:
        if self._upkeep:
            self._upkeep[1].set()
            self._upkeep[0].join()
            self._upkeep = None

    def input_folder(self) -> Path:
        return self.tool.input_folder()

    def attachment_budget(self) -> int:
        return self.transcript.chars(self.transcript.window // 3)

    def describe_file(self, path: str | Path) -> str:
        return self.tool.describe_file(path, min(self.attachment_budget() // 3, 1200))

    def paused_line(self) -> str:
        tasks = [paused.task for paused in paused_tasks(self.home, self.session.project)]
        named = ", ".join(f'{task.id} "{one_line(task.goal, 40)}"' for task in tasks[:3]) + ", ..." * (len(tasks) > 3)
        return f"{count_of(len(tasks), 'paused task')}: {named}. /resume goes on." if tasks else ""

    def switch_model(self, name: str) -> None:
        self.transcript.backend = self._connect_model(name)
        self.config.model = name

    def switch_workspace(self, path: Path | str) -> None:
        """A project is a workspace, so another workspace means another session."""
        self.switch_session(Session.create(self.home, str(choose_workspace(self.home, path))))

    def switch_session(self, session: Session) -> None:
        self.wake()
        desk, self.desk = self.desk, self._open_desk(session)
        self.desk.tool.functions = desk.tool.functions
        desk.close(discard=self.options.ephemeral and self.options.resume is None)
        self._notes, self._interrupted, self._last_request, self.tracker.used = [], "", None, set()
        self._warned.clear()
        if self._transcript:
            self._transcript.rebase(self.memory.history())

    def apply_setting(self, key: str) -> None:
        """Most settings are read when they are needed. These are not."""
        if key in ("model", "host", "api", "num_ctx") and self._transcript:
            self._transcript.backend = self._connect_model()
        elif key in ("python", "worker_memory_mb", "worker_file_mb"):
            self.tool.restart()

    def close(self) -> None:
        self.wake()
        if self._mcp:
            self._mcp.close()
        self.desk.close(discard=self.options.ephemeral and self.options.resume is None)

    def _earlier_work(self) -> str:
        """The last request, if it ran code; after a follow-up, the one that it varied."""
        if not next(self.session.journal.backwards("turn"), {}).get("runs"):
            return ""
        task = self.desk.board.last_recorded()
        return one_line(task.follows or task.goal, 300) if task else ""

    def _first_session(self) -> Session:
        options = self.options
        project = str(options.workspace or choose_workspace(self.home, None) or PRIVATE_PROJECT)
        if options.resume is None:
            return Session.create(self.home, project)
        session = Session(find_session(self.home, project, options.resume))
        if options.workspace and session.project != PRIVATE_PROJECT and not session.workspace.is_dir():
            session.record("session", project=project)  # it comes from another machine, or its folder has moved
        elif options.workspace and session.project != project:
            self.bus.warn(f"A session keeps its workspace: {session.workspace}")
        return session

    def _open_desk(self, session: Session) -> Desk:
        try:
            return Desk(session, self.home, self.config, self.bus, self.options.policy, self.options.learn, self._embed)
        except BaseException:
            session.close() if session.state.turns or session.state.tasks else session.delete()
            raise

    def _connect_model(self, model: str = "") -> Backend:
        files = {"record": self.options.record, "replay": self.options.replay}
        return connect_model(
            self.config, self.home, self.bus, self.asker, agree=self.options.agree, model=model, **files
        )

    def _embed(self, texts: Sequence[str]) -> list[list[float]]:
        return self.backend.embed(self.config.embedding_model, texts)

    def _workshop(self, turn: Turn) -> Workshop:
        desk = self.desk
        return Workshop(
            self.config, self.bus, self.asker, desk.session, desk.board, desk.memory, desk.tool, desk.checkpoints,
            desk.undo_history, self.gate, self.tracker, self.transcript, turn,
            guided=self.guided, notes=self._notes, warned=self._warned,
        )  # fmt: skip

    def _turn(
        self, query: str, work: Callable[[Orchestrator], Foreman], images: tuple[str, ...] = (), vary: bool = False
    ) -> Turn:
        self.wake()
        self.tool.start()
        self._interrupted = ""
        shop = self._workshop(Turn(query, model=self._model_name()))
        shop.images, shop.vary = images, vary
        shop.fall_back = self._fall_back if self.config.fallback_model else None
        self._prepare_worker(shop)
        driver, backend = TurnDriver(shop), self.backend
        try:
            self.last_turn = driver.drive(work)
        except KeyboardInterrupt:
            self.last_turn, self._interrupted = (
                shop.turn,
                driver.orchestrator.task.id if driver.orchestrator.task else "",
            )
            raise
        finally:
            shop.transcript.backend = backend  # the fallback model has one task only
            self.desk.report_kept_aside()
        return self.last_turn

    def _model_name(self) -> str:
        """With no server there is no turn, but a script that waits for an answer event still gets one."""
        try:
            return self.backend.info.name
        except ModelUnavailable:
            figures = dict.fromkeys(("seconds", "model_calls", "tokens_per_second", "window_used"), 0)
            self.bus.emit("answer", text="", status="failed", session=self.session.id, streamed=True, **figures)
            raise

    def _prepare_worker(self, shop: Workshop) -> None:
        if self._mcp is None:
            self._mcp = contextlib.ExitStack()
            self._mcp.callback(connect_mcp_servers(self.config, self.home, self.bus, self.asker, self.tool).close)
        if not self.desk.variables_restored:
            self.desk.variables_restored = True
            restore_variables(shop)

    def _fall_back(self) -> Backend:
        return self._connect_model(self.config.fallback_model)

    def _keep_up(self, cancel: threading.Event) -> None:
        if cancel.wait(IDLE_DELAY_SECONDS):
            return
        with contextlib.suppress(Cancelled, AgenticError):  # it stays owed, and the next turn reports a lost server
            self.transcript.rebase(self.memory.history())
            self.memory.upkeep(ModelScribe(self.transcript, cancel))
            self.transcript.rebase(self.memory.history())
            if not (self.options.record or self.options.replay):
                self.transcript.warm(cancel)


# ======================================================================================================================
# terminal/commands/table.py
# The one table of slash commands. It drives dispatch, /help, completion and the docs.
# ======================================================================================================================


COMMAND_GROUPS = ("Chat", "Tasks", "Safety", "Memory", "Sessions", "Model", "Program", "Yours")


class CommandContext(Protocol):
    """What a command may use of the running program."""

    agent: Agent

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


# ======================================================================================================================
# terminal/console.py
# One output stream: what it can show, how wide text is on it, and what happens when it closes.
# ======================================================================================================================


# Each style has its own "off" code, so that styles nest.
TEXT_STYLES = {
    "bold": (1, 22), "dim": (2, 22), "italic": (3, 23),
    "red": (31, 39), "green": (32, 39), "yellow": (33, 39), "blue": (34, 39), "magenta": (35, 39), "cyan": (36, 39),
}  # fmt: skip
STYLE_CODE = r"\x1b\[\d+m"
CLOSED_PIPE_STATUS = 141  # what a shell reports for SIGPIPE


def display_width(text: str) -> int:
    """Columns on screen: two for a wide character, none for a combining one or a style code."""
    text = re.sub(STYLE_CODE, "", text)
    if text.isascii():
        return len(text)
    import unicodedata

    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def clip_to_width(text: str, columns: int) -> str:
    text = text[: max(columns, 0)]
    while display_width(text) > max(columns, 0):
        text = text[:-1]
    return text


def prepare_stream(stream: TextIO | None, errors: str) -> TextIO:
    """A standard stream on which no character raises. One that was closed at launch becomes the null device."""
    if stream is None:
        return open(os.devnull, "r+", encoding="utf-8")
    if isinstance(stream, io.TextIOWrapper):
        with contextlib.suppress(io.UnsupportedOperation):  # the program that embeds us has read from it
            stream.reconfigure(errors=errors)
    return stream


def understands_escapes(stream: TextIO) -> bool:
    if not stream.isatty() or os.environ.get("TERM") in ("dumb", "unknown"):
        return False
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno())), ctypes.c_ulong()
        kernel, virtual_terminal = ctypes.windll.kernel32, 4
        is_console = kernel.GetConsoleMode(handle, ctypes.byref(mode))
        return bool(is_console and kernel.SetConsoleMode(handle, mode.value | virtual_terminal))
    return True


def draws_unicode(stream: TextIO) -> bool:
    """Under LC_ALL=C Python writes UTF-8, though the terminal may not read it."""
    return "utf" in (stream.encoding or "").lower() and os.environ.get("LC_ALL") not in ("C", "POSIX")


class Console:
    """`live` means that the cursor can be moved. Anything else gets plain text, never wrapped or redrawn."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_terminal = stream.isatty()
        self.live = understands_escapes(stream)
        self.colour = self.live and not os.environ.get("NO_COLOR")
        self.unicode = self.live and draws_unicode(stream)
        self.at_line_start = True
        self.is_open = True
        self._has_status = False
        self._lost = False

    @property
    def width(self) -> int:
        try:
            return max(os.get_terminal_size(self.stream.fileno()).columns or 80, 10)
        except (OSError, ValueError):
            return 80

    def paint(self, text: str, style: str) -> str:
        if not (self.colour and text and style):
            return text
        on, off = TEXT_STYLES[style]
        return f"\x1b[{on}m{text}\x1b[{off}m"

    def symbol(self, fancy: str, plain: str) -> str:
        return fancy if self.unicode else plain

    def write(self, text: str) -> None:
        if text:
            self.status("")
            self.at_line_start = text.endswith("\n")
            self.send(text)

    def end_line(self) -> None:
        self.write("" if self.at_line_start else "\n")

    def status(self, text: str) -> None:
        """Show a line that the next write erases."""
        if self.live and self.at_line_start and (text or self._has_status):
            text = clip_to_width(text, self.width - 1)
            erase = "\r" + " " * (self.width - 1) + "\r"  # all of it, for the terminal echoes ^C and other keys there
            self._has_status = bool(text)
            self.send(erase + self.paint(text, "dim"))

    def send(self, text: str) -> None:
        """Write with no bookkeeping. When the reader has gone, the main thread is stopped, once."""
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError:
            with open(os.devnull, "wb") as nowhere:  # or Python would complain as it flushes on exit
                os.dup2(nowhere.fileno(), self.stream.fileno())
            self.is_open, self._lost = False, True
        if self._lost and threading.current_thread() is threading.main_thread():
            self._lost = False
            if not isinstance(sys.exc_info()[1], Stopped):
                raise Stopped("The output was closed.", CLOSED_PIPE_STATUS)


class WordWrapper:
    """Breaks a line between words as its pieces arrive. A word wider than the screen is left whole, to be copied."""

    def __init__(self, width: int, indent: str = "") -> None:
        self.width = width
        self.indent = indent if display_width(indent) <= width // 2 else "    "
        self._column = 0
        self._gap = ""
        self._has_word = False

    def add(self, text: str) -> str:
        pieces = []
        for word in re.findall(r" +|[\u2e80-\ua4cf][\u3001\u3002\uff01-\uff1f]?|[^ \u2e80-\ua4cf]+", text):
            if word[0] == " ":
                self._gap += word
                continue
            size, margin = display_width(word), display_width(self.indent)
            overflows = self._column + len(self._gap) + size > self.width
            if overflows and size and self._has_word and self._column > margin:
                indent = self.indent[: max(self.width - size, 0)]
                pieces.append("\n" + indent)
                self._column, self._gap = len(indent), ""
            pieces.append(self._gap + word)
            self._column = (self._column + len(self._gap) + size - 1) % self.width + 1
            self._gap, self._has_word = "", True
        return "".join(pieces)


def wrap_line(line: str, width: int) -> str:
    """Wrap under the line's last column, if it has columns, or else under its own text."""
    if display_width(line) <= width:
        return line
    lead = re.match(r".*\S  +(?=\S)| *(?:[-*] |\d+\. )?", clip_to_width(re.sub(STYLE_CODE, "", line), width))
    return WordWrapper(width, " " * display_width(lead[0] if lead else "")).add(line)


def two_columns(rows: list[tuple[str, str]], indent: str = "") -> str:
    size = max((display_width(name) for name, _ in rows), default=0)
    return "\n".join(f"{indent}{name}{' ' * (size - display_width(name))}  {text}".rstrip() for name, text in rows)


# ======================================================================================================================
# terminal/keyboard.py
# The keyboard, read directly: it tells a paste from typing, and edits a line where readline cannot.
# ======================================================================================================================


PASTE_START, PASTE_END = "\x1b[200~", "\x1b[201~"
PASTE_GAP_SECONDS = 0.03  # no hand follows Enter with another key this fast
KEYSTROKE = r"(?s)\x1b\[200~.*?\x1b\[201~|\x1b\[[0-9;]*[@-~]|\x1bO.|\r\n|[^\x00-\x1f\x7f]+|."
ERASING_KEYS = {"\x7f": r".\Z", "\x08": r".\Z", "\x15": r".+\Z", "\x17": r"\S* *\Z"}  # Backspace, Ctrl-U, Ctrl-W


class Typed(NamedTuple):
    text: str
    pasted: bool = False


@contextlib.contextmanager
def unbuffered_keys() -> Iterator[None]:
    """Keys arrive one by one and unechoed, with no limit on a line's length. Ctrl-C still interrupts."""
    if sys.platform == "win32":
        yield
        return
    import termios

    try:
        before, mode = termios.tcgetattr(0), termios.tcgetattr(0)
        mode[0] &= ~termios.ICRNL
        mode[3] &= ~(termios.ICANON | termios.ECHO)
        mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
        termios.tcsetattr(0, termios.TCSANOW, mode)
    except termios.error as error:  # the terminal has gone
        raise EOFError from error
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, before)


def keys_waiting(seconds: float | None) -> bool:
    if sys.platform == "win32":
        import msvcrt

        time.sleep(0 if msvcrt.kbhit() else seconds or 0)
        return bool(msvcrt.kbhit())
    return bool(select.select([0], [], [], seconds)[0])


def read_key_burst(wait: float | None, gap: float = PASTE_GAP_SECONDS) -> str:
    """Keys that start within `wait` seconds, up to the first pause. Call it inside unbuffered_keys()."""
    decoder, pieces = codecs.getincrementaldecoder(sys.stdin.encoding)("replace"), []
    while keys_waiting(wait):
        if sys.platform == "win32":
            import msvcrt

            pieces.append(msvcrt.getwch())
        else:
            try:
                data = os.read(0, 65536)
            except OSError as error:
                raise EOFError from error
            if not data:
                raise EOFError
            pieces.append(decoder.decode(data))
        wait = gap
    return "".join(pieces) + decoder.decode(b"", final=True)


def plain_paste(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.replace(PASTE_START, "").replace(PASTE_END, ""))


def discard_type_ahead() -> bool:
    """Drop what was typed before a question, to the end of the word that a hand is still typing."""
    return bool(read_key_burst(0, gap=0.4).strip())


class PlainLine:
    """A small line editor: Backspace, Ctrl-U, Ctrl-W, Ctrl-D and pastes. Call `read` inside unbuffered_keys()."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.text = ""
        self.pasted = False

    def read(self, prompt: str) -> Typed:
        if sys.platform == "win32":  # its console edits lines itself
            self.console.send(prompt)
            first, rest = input(), plain_paste(read_key_burst(PASTE_GAP_SECONDS))
            return Typed(f"{first}\n{rest}".rstrip("\n"), bool(rest))
        try:
            self.console.send("\x1b[?2004h" * self.console.live + prompt)
            while not self._take(self._next_keys()):
                pass
        finally:
            self.console.send("\x1b[?2004l" * self.console.live + "\n")
        return Typed(self.text, self.pasted)

    @staticmethod
    def _next_keys() -> list[str]:
        burst = read_key_burst(None)
        while burst.count(PASTE_START) > burst.count(PASTE_END):  # a slow link splits a paste
            burst += read_key_burst(2) or PASTE_END
        return re.findall(KEYSTROKE, burst)

    def _take(self, keys: list[str]) -> bool:
        """True when the last key was Enter. An Enter with more keys on its heels is part of a paste."""
        for number, key in enumerate(keys, 1):
            is_enter = key in ("\r", "\n", "\r\n")
            if is_enter and number == len(keys):
                return True
            if key == "\x04" and not self.text:
                raise EOFError
            if key in ERASING_KEYS:
                self._erase(ERASING_KEYS[key])
            elif is_enter or key.startswith(PASTE_START):
                self.pasted = True
                self._insert(plain_paste(key))
            elif key >= " " or key == "\t":
                self._insert(key)
        return False

    def _insert(self, text: str) -> None:
        self.text += text
        self.console.send(make_visible(text).replace("\t", " "))

    def _erase(self, pattern: str) -> None:
        if found := re.search(pattern, self.text):
            self.text = self.text[: found.start()]
            self.pasted = self.pasted and bool(self.text)
            self.console.send("\b \b" * display_width(make_visible(found[0])))


# ======================================================================================================================
# terminal/markdown.py
# Markdown rendered word by word as it streams, with Python highlighted and diffs coloured.
# ======================================================================================================================


PYTHON_TOKEN = (
    r"(?P<dim>#[^\n]*)"
    r"|(?P<green>(?P<long>\"{3}|'{3})(?s:\\.|.)*?(?:(?P=long)|\Z)|(?P<quote>[\"'])(?:\\(?s:.)|[^\\\n])*?(?P=quote))"
    r"|(?P<cyan>\b\d[\w.]*)|(?P<magenta>\w+)"
)
MARKDOWN_SPAN = (
    r"(?<!`)(?P<ticks>`+)(?P<cyan>[^`].*?)(?P=ticks)(?!`)"
    r"|(?<![0-9A-Za-z*)])\*\*(?P<bold>[^\s*](?:.*?\S)??)\*\*"
    r"|(?<![\w*)/])\*(?P<italic>\w(?:[^*`]*[^\s*/])?)\*(?![\w*])"
)
MARKDOWN_OPENER = r"`|(?<![0-9A-Za-z*)])\*+[^\s*]"
MARKDOWN_LEAD = r" *(?:(?P<heading>#{1,6} +)|(?P<bullet>[-*+] +)|(?P<quote>> ?)|\d+[.)] +)?"
LONGEST_SPAN = 300  # characters that wait for a closing mark before they are shown as they are


def highlight_python(code: str, console: Console) -> str:
    def paint(found: re.Match[str]) -> str:
        if found.lastgroup == "magenta" and not keyword.iskeyword(found[0]):
            return found[0]
        return "\n".join(console.paint(line, found.lastgroup or "") for line in found[0].split("\n"))

    return re.sub(PYTHON_TOKEN, paint, code) if console.colour else code


def colour_diff_line(line: str, console: Console) -> str:
    styles = {"+": "green", "-": "red", "@": "cyan"}
    return console.paint(line, "bold" if line.startswith(("+++ ", "--- ")) else styles.get(line[:1], ""))


class MarkdownStream:
    """Takes a reply in pieces and returns what can be shown so far. Where colour is off, inline marks stay."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self._pending = ""  # the part of the current line that is not shown yet
        self._wrapper: WordWrapper | None = None  # set once the current line is known to be prose
        self._style = ""
        self._fence = ""
        self._language = ""
        self._table: list[str] = []

    def feed(self, text: str) -> str:
        *lines, rest = (self._pending + text).split("\n")
        shown = "".join(map(self._whole_line, lines))
        settled = self._settled(rest)
        self._pending = rest[settled:]
        return shown + (self._prose(rest[:settled]) if settled else "")

    def finish(self) -> str:
        return (self.feed("\n") if self._pending or self._wrapper else "") + self._end_table()

    def _settled(self, text: str) -> int:
        """How much of an unfinished line will look the same whatever follows."""
        if self._fence or (not self._wrapper and re.match(r" *(?:\||```|~~~)", text)):
            return 0
        masked = re.sub(MARKDOWN_SPAN, lambda span: "'" * len(span[0]), text)  # so that no cut falls inside a span
        opener = re.search(MARKDOWN_OPENER, masked) if len(text) < LONGEST_SPAN else None
        words = re.match(r".*[ \u3001\u3002\uff0c]", masked[: opener.start() if opener else None])
        if not words or (not self._wrapper and re.fullmatch(r"[-*+_#>\d.) ]*", words[0])):
            return 0
        return words.end()

    def _whole_line(self, line: str) -> str:
        if self._fence:
            return self._code_line(line) + "\n"
        if not self._wrapper:
            if line.lstrip().startswith("|"):
                self._table.append(line)
                return ""
            if opening := re.fullmatch(r" *(`{3,}|~{3,}) *(\w*)[^`]*", line):
                self._fence, self._language = opening[1], opening[2].lower()
                return self._end_table() + self.console.paint(line, "dim") + "\n"
            if re.fullmatch(r" *([-*_])(?: *\1){2,} *", line):
                rule = self.console.symbol("─", "-") * min(self.console.width, 40)
                return self._end_table() + self.console.paint(rule, "dim") + "\n"
        shown = self._prose(line)
        self._wrapper = None
        return shown + "\n"

    def _code_line(self, line: str) -> str:
        if line.strip().startswith(self._fence) and not line.strip().strip(self._fence[0]):
            self._fence = ""
            return self.console.paint(line, "dim")
        if self._language in ("diff", "patch"):
            return colour_diff_line(line, self.console)
        return highlight_python(line, self.console) if self._language in ("python", "py", "python3") else line

    def _prose(self, text: str) -> str:
        shown, text = self._end_table(), text.replace("\t", "    ")
        if self._wrapper is None:
            found = re.match(MARKDOWN_LEAD, text)
            assert found, "the pattern matches the empty string"
            lead, text = self._lead(found), text[found.end() :]
            self._style = "bold" if found["heading"] else ""
            self._wrapper = WordWrapper(self.console.width, lead if found["quote"] else " " * len(lead))
            shown += self._wrapper.add(lead)
        return shown + self._wrapper.add(self.console.paint(self._inline(text), self._style))

    def _lead(self, found: re.Match[str]) -> str:
        if found["heading"] and self.console.colour:
            return ""
        if found["quote"]:
            return found[0].replace(">", self.console.symbol("│", ">"))
        return re.sub(r"[-*+]", self.console.symbol("•", "-"), found[0])

    def _inline(self, text: str) -> str:
        def paint(found: re.Match[str]) -> str:
            style = found.lastgroup or ""
            return self.console.paint(found[style] if style == "cyan" else self._inline(found[style]), style)

        return re.sub(MARKDOWN_SPAN, paint, text) if self.console.colour else text

    def _end_table(self) -> str:
        """Align the rows that were held back. A table too wide for the screen is shown as it was written."""
        lines, self._table = self._table, []
        if not lines:
            return ""
        cells = (re.split(r"(?<!\\)\|", line.strip()[1:].removesuffix("|")) for line in lines)
        rows = [[self._inline(cell.strip()) for cell in row] for row in cells]
        ruled = len(rows) > 1 and all(re.fullmatch(r":?-+:?", cell) for cell in rows[1])
        if not ruled or len(set(map(len, rows))) > 1:
            return "".join(line + "\n" for line in lines)
        sizes = [max(map(display_width, column[:1] + column[2:])) for column in zip(*rows, strict=True)]
        if sum(sizes) + 2 * len(sizes) - 2 > self.console.width:
            return "".join(self._inline(line) + "\n" for line in lines)
        rows[0] = [self.console.paint(cell, "bold") for cell in rows[0]]
        rows[1] = [self.console.paint(self.console.symbol("─", "-") * size, "dim") for size in sizes]
        padded = ([c + " " * (size - display_width(c)) for c, size in zip(row, sizes, strict=True)] for row in rows)
        return "".join("  ".join(row).rstrip() + "\n" for row in padded)


# ======================================================================================================================
# terminal/ui.py
# The two listeners that print: one for people and one for scripts.
# ======================================================================================================================


SHOWN_OUTPUT_CHARS = 20_000  # of one run; past it only the end is shown, unless /verbose is on
SHOWN_OUTPUT_TAIL = 1500
SILENCE_REPORT_SECONDS = 15  # between lines that say "still waiting", where a line cannot be redrawn
STEP_STYLES = {"completed": "green", "blocked": "red", "in_progress": "bold"}
EventData = dict[str, Any]


class JsonLines:
    """--json: each event is one line of ASCII, whatever the locale."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self._lock = threading.Lock()

    def __call__(self, event: Event) -> None:
        with self._lock:
            self.console.write(json.dumps({"event": event.kind, **event.data}, default=str) + "\n")


def closing_line(data: EventData, separator: str) -> str:
    parts = [f"{data.get('seconds') or 0:.1f} s"]
    if data.get("tokens_per_second"):
        parts.append(f"{data['tokens_per_second']:.0f} tok/s")
    if data.get("window_used"):
        parts.append(f"window {data['window_used']:.0%}")
    return separator.join(parts)


class UI:
    """Renders events, from any thread. With `answers`, the answer alone goes there and the rest to `console`."""

    def __init__(self, console: Console, errors: Console | None = None, answers: Console | None = None) -> None:
        self.console = console
        self.errors = errors or console
        self.answers = answers
        self.verbose = False
        self.workspace: Callable[[], Path] | None = None
        self.idle_prompt: Callable[[], str] | None = None  # the prompt, while nothing is typed after it
        self._lock = threading.RLock()
        self._held: list[Event] | None = None
        self._flow = ""  # the kind of the events that are streaming now
        self._flow_began = 0.0
        self._markdown = MarkdownStream(console)
        self._unshown = ""  # the end of long output
        self._withheld = ""  # with `answers`: a reply, which is progress only if code follows it
        self._flow_chars = 0
        self._label, self._since, self._reported = "", 0.0, 0.0
        self._clock: threading.Thread | None = None

    def __call__(self, event: Event) -> None:
        with self._lock:
            if self._held is None:
                self._render(event)
            elif event.kind in ("notice", "remembered") and self.idle_prompt and (prompt := self.idle_prompt()):
                self.console.send("\r" + " " * display_width(prompt) + "\r")
                self._render(event)
                self.console.send(prompt)
            elif event.kind in ("notice", "remembered", "error"):
                self._held.append(event)

    @contextlib.contextmanager
    def yielding(self) -> Iterator[None]:
        """Leave the screen to someone who types. What would garble their line waits until they finish."""
        with self._lock:
            self._end_flow()
            self.console.status("")
            outer, self._held = self._held, []
        try:
            yield
        finally:
            with self._lock:
                held, self._held, self._since = self._held or [], outer, time.monotonic()
                for event in held:
                    self(event)

    def settle(self) -> None:
        """Finish whatever was streaming, and stop the clock."""
        with self._lock:
            self._end_flow()
            self._wait("")

    def line(self, text: str, style: str = "") -> None:
        with self._lock:
            self.console.end_line()
            self.console.write(self._lines(text, style, self.console))

    def _render(self, event: Event) -> None:
        if event.kind not in (self._flow, "reply"):
            self._end_flow()
        if show := getattr(self, "_on_" + event.kind, None):
            show(event.data)

    @staticmethod
    def _lines(text: str, style: str, console: Console) -> str:
        lines = make_visible(text).rstrip("\n").split("\n")
        wrapped = (wrap_line(line, console.width) if console.live else line for line in lines)
        return "".join(console.paint(line, style) + "\n" for line in wrapped)

    def _begin_flow(self, kind: str) -> None:
        if self._flow != kind:
            self._flow, self._flow_began, self._flow_chars = kind, time.monotonic(), 0
            self._markdown = MarkdownStream(self.console)

    def _end_flow(self) -> None:
        flow, unshown, self._flow, self._unshown = self._flow, self._unshown, "", ""
        if flow == "text":
            self.console.write(self._markdown.finish())
        elif flow == "thinking" and not self.verbose:
            self.line(f"thought for {time.monotonic() - self._flow_began:.1f} s", "dim")
        elif flow == "output" and unshown:
            if (skipped := self._flow_chars - SHOWN_OUTPUT_CHARS - len(unshown)) > 0:
                self.line(f"[... {skipped:,} characters not shown ...]", "dim")
            self._write_output(unshown)
        self.console.end_line()

    def _wait(self, label: str) -> None:
        """Count the seconds under this label, until another replaces it."""
        if label != self._label:
            self._label, self._since, self._reported = label, time.monotonic(), 0
            self.console.status("")
        if label and self.console.is_terminal and not self._clock:
            self._clock = threading.Thread(target=self._run_clock, daemon=True)
            self._clock.start()

    def _run_clock(self) -> None:
        while True:
            time.sleep(0.25)
            with self._lock:
                if not self._label:
                    self._clock = None
                    return
                seconds = time.monotonic() - self._since
                if self._held is not None or seconds < 0.2:
                    continue
                text = f"{one_line(make_visible(self._label), self.console.width - 10)} {seconds:.0f} s"
                self.console.status(text)
                if not self.console.live and seconds > self._reported + SILENCE_REPORT_SECONDS:
                    self._reported = seconds
                    self.line(text)

    def _on_waiting(self, data: EventData) -> None:
        self._wait(data["label"])

    def _on_progress(self, data: EventData) -> None:
        self._wait("")
        done, total, label = data.get("done") or 0, data.get("total") or 0, one_line(make_visible(data["label"]))
        share = min(done / total, 1) if total else 0
        figures = f"{share:.0%} of {format_size(total)}" if total else format_size(done) if done else ""
        if self.console.live:
            cells = self.console.width // 5 if total else 0
            bar = (self.console.symbol("█", "#") * int(share * cells)).ljust(cells, self.console.symbol("░", "."))
            self.console.status(" ".join(filter(None, (bar, figures, label))))
        elif self._flow != "progress" or self._flow_chars != int(share * 10):  # a log gets a line for each tenth
            self.line(f"{label} {figures}")
        self._flow, self._flow_chars = "progress", int(share * 10)

    def _on_thinking(self, data: EventData) -> None:
        self._begin_flow("thinking")
        self._wait("" if self.verbose else "thinking")
        if self.verbose:
            self.console.write(self.console.paint(make_visible(data["text"]), "dim"))

    def _on_text(self, data: EventData) -> None:
        self._begin_flow("text")
        text = data["text"] if self._flow_chars else data["text"].lstrip("\r\n")
        self._flow_chars += len(text)
        self._wait("writing" if self.answers or self.console.live else "")
        if self.answers:
            self._withheld = (self._withheld if self._flow_chars > len(text) else "") + text
        else:
            self._write_reply(text)

    def _write_reply(self, text: str) -> None:
        text = make_visible(text.replace("\r\n", "\n"))
        self.console.write(self._markdown.feed(text) if self.console.live else text)

    def _on_code(self, data: EventData) -> None:
        self._write_reply(self._withheld)
        self.console.write(self._markdown.finish())
        self.console.end_line()
        self._withheld = ""
        console, dash = self.console, self.console.symbol("─", "-")
        code, width = make_visible(data["code"]).rstrip("\n"), min(console.width, 80)
        length = code.count("\n") + 1  # named at the bottom, when the top may have scrolled away
        top, bottom = f"{dash * 2} python ", f"{dash * 2} {length:,} lines " * (length > 20)
        console.write(f"{console.paint(top.ljust(width, dash), 'dim')}\n{highlight_python(code, console)}\n")
        self.line(bottom.ljust(width, dash), "dim")
        self._wait("running")

    def _on_output(self, data: EventData) -> None:
        self._begin_flow("output")
        text = data["text"].replace("\r\n", "\n")
        room = len(text) if self.verbose else max(SHOWN_OUTPUT_CHARS - self._flow_chars, 0)
        self._flow_chars += len(text)
        self._write_output(text[:room])
        self._unshown = (self._unshown + text[room:])[-SHOWN_OUTPUT_TAIL:]

    def _write_output(self, text: str) -> None:
        """A gutter keeps what code prints from passing for a question of ours."""
        gutter = self.console.paint(self.console.symbol("│", "|"), "dim") + " "
        if text:
            lines = re.sub(r"\n(?!\Z)", lambda _: "\n" + gutter, make_visible(text))
            self.console.write(gutter * self.console.at_line_start + lines)

    def _on_result(self, data: EventData) -> None:
        self._wait("")
        if not data.get("ok"):
            self.line(f"{self.console.symbol('✗', 'x')} {data.get('error') or 'failed'}", "red")
        elif self.verbose:
            self.line(f"ran in {data.get('seconds') or 0:.2f} s", "dim")

    def _on_changes(self, data: EventData) -> None:
        self.line(data["text"], "cyan")
        folder = self.workspace() if self.workspace else None
        with contextlib.suppress(OSError):  # the current folder may be gone
            if folder and not folder.samefile("."):  # or the relative paths above are all that is needed
                for name in list(data.get("created") or ())[:5]:
                    self.console.write(self.console.paint(make_visible(f"  {folder / name}"), "dim") + "\n")

    def _on_answer(self, data: EventData) -> None:
        self._wait("")
        text, status, self._withheld = data["text"].strip("\n"), data["status"], ""
        if self.answers:
            self.answers.write(make_visible(text) + "\n" if text else "")
        elif not data.get("streamed"):
            self._on_text({"text": text})
            self.settle()
        if not text and not data.get("seconds"):  # the turn never began, and an error says why
            return
        separator = self.console.symbol(" · ", ", ")
        style = {"done": "dim", "paused": "yellow"}.get(status, "red")
        self.line(("" if status == "done" else status + separator) + closing_line(data, separator), style)

    def _on_info(self, data: EventData) -> None:
        self._wait("")
        console, text = self.answers or self.console, data["text"]
        if re.search(r"(?m)^--- .*\n\+\+\+ ", text):
            lines = make_visible(text).rstrip("\n").split("\n")
            console.write("".join(colour_diff_line(line, console) + "\n" for line in lines))
        else:
            styled = ((line, "bold" if re.match(r"#+ ", line) else "") for line in text.rstrip("\n").split("\n"))
            console.write("".join(self._lines(line, style, console) for line, style in styled))

    def _on_search(self, data: EventData) -> None:
        hits = [
            f"{number}. {one_line(hit['text'], 300)}\n   {hit['level']}, {hit['session']}"
            for number, hit in enumerate(data["hits"], 1)
        ]
        self._on_info({"text": "\n".join(hits) or f"Nothing in memory matches {data['query']!r}."})

    def _on_notice(self, data: EventData) -> None:
        self.line(data["text"], "yellow" if data.get("level") == "warning" else "dim")

    def _on_error(self, data: EventData) -> None:
        self._wait("")
        text, remedy = data["text"], data.get("remedy") or ""
        self.errors.write(self._lines(text if remedy in text else f"{text} {remedy}", "red", self.errors))

    def _on_remembered(self, data: EventData) -> None:
        self.line(f"remembered: {one_line(data['text'], 200)}", "dim")

    def _on_step(self, data: EventData) -> None:
        status = data["status"]
        note = "" if status == "in_progress" else f" ({status})"
        self.line(f"Step {data['number']}/{data['total']}: {data['text']}{note}", STEP_STYLES.get(status, "dim"))

    def _on_phase(self, data: EventData) -> None:
        text = data.get("text") or ""
        self.line((":\n" if "\n" in text else ": ").join(filter(None, (data["name"], text))), "dim")

    def _on_check(self, data: EventData) -> None:
        if not data["ok"] or self.verbose:
            self.line(f"check: {data.get('text') or 'passed'}", "dim" if data["ok"] else "yellow")

    def _on_route(self, data: EventData) -> None:
        parts = [data["type"], f"complexity {data['complexity']}", "code" if data["needs_code"] else "no code"]
        parts += [data["agent"], *[data["think"]] * (self.verbose or data["needs_code"])]
        self.line(self.console.symbol(" · ", ", ").join(parts), "dim")

    def _on_reply(self, data: EventData) -> None:
        if self.verbose:
            if not self.answers:
                self._end_flow()
            read, written = data.get("prompt_tokens") or 0, data.get("reply_tokens") or 0
            self.line(f"{count_of(read, 'token')} in, {written:,} out, {data.get('seconds') or 0:.1f} s", "dim")


# ======================================================================================================================
# terminal/lines.py
# Where typed lines come from: readline, the fallback editor or a pipe. And the user's own editor, for long text.
# ======================================================================================================================


HISTORY_ENTRIES = 1000
LONGEST_HISTORY_ENTRY = 10_000
LONGEST_PIPED_LINE = 8_000_000


def repair_text(text: str) -> str:
    """Read again what Python could not decode, in an argument or a piped line."""
    return decode_text(text.encode("utf-8", "surrogateescape" if sys.platform != "win32" else "replace"))


class LineSource:
    """Nobody types: the source of -p and of the Python API."""

    interactive = False

    def __init__(self) -> None:
        self.put_back: list[str] = []  # commands that were given in place of an answer

    def read(self, prompt: str) -> str | None:
        """The next line or paste. None at the end of the input."""
        return self.put_back.pop(0) if self.put_back else self._next(prompt)

    def forget(self, text: str) -> None:
        """Drop the earlier input that holds this text."""

    def _next(self, prompt: str) -> str | None:
        return None


class PipedLines(LineSource):
    """Each line counts as typed."""

    _started = _ended = False

    def _next(self, prompt: str) -> str | None:
        if not self._started and isinstance(sys.stdin, io.TextIOWrapper) and hasattr(sys.stdin.buffer, "peek"):
            encoding = sniff_encoding(sys.stdin.buffer.peek(4))
            wide = encoding.startswith(("utf-16", "utf-32"))  # as PowerShell writes it
            sys.stdin.reconfigure(
                encoding=encoding if wide else "utf-8", errors="replace" if wide else "surrogateescape"
            )
        self._started = True
        line = "" if self._ended else sys.stdin.readline(LONGEST_PIPED_LINE + 1)
        if len(line) > LONGEST_PIPED_LINE:
            self._ended = True
            raise UsageError(f"A piped line is over {LONGEST_PIPED_LINE:,} characters.", 'Pipe data to -p "TASK".')
        return repair_text(line).rstrip("\n") if line else None


class InputHistory:
    """What was typed, across sessions: a JSON string a line, so that a message can hold newlines."""

    def __init__(self, home: Home) -> None:
        self.path = home.root / "history"

    def load(self) -> list[str]:
        entries = []
        with contextlib.suppress(OSError, StorageError):  # history is a comfort: the chat goes on without it
            lines = read_text(self.path).split("\n")[:-1]
            for line in lines[-HISTORY_ENTRIES:]:
                with contextlib.suppress(ValueError):
                    entries.append(make_visible(str(json.loads(line))))
            if len(lines) > 2 * HISTORY_ENTRIES:
                write_atomic(self.path, "\n".join(lines[-HISTORY_ENTRIES:]) + "\n")
        return entries

    def forget(self, text: str) -> None:
        lines, wanted = read_text(self.path).split("\n"), json.dumps(text, ensure_ascii=False)[1:-1].casefold()
        kept = [line for line in lines if wanted not in line.casefold()]
        if kept != lines:
            write_atomic(self.path, "\n".join(kept))

    def add(self, text: str) -> None:
        entry = json.dumps(mask_secrets(text), ensure_ascii=False).encode("utf-8", "replace") + b"\n"
        with contextlib.suppress(OSError), open(self.path, "ab", opener=open_private) as file:
            file.write(entry)


class TerminalLines(LineSource):
    """A person at a terminal. A paste is one message, whether or not the terminal brackets it."""

    interactive = True

    def __init__(self, ui: UI) -> None:
        super().__init__()
        self.ui = ui
        self._readline: Any = None
        self._history: InputHistory | None = None
        self._matches: list[str] = []
        self._last = ""

    def use_readline(self, history: InputHistory | None, complete: Callable[[str, str], list[str]]) -> None:
        """`complete` takes the line before the word, and the word."""
        if self.ui.console.stream is not sys.stdout or not self.ui.console.live:
            return  # input() writes its prompt to stdout
        try:
            self._readline = readline = __import__("readline")
        except ImportError:
            return
        if "libedit" in (readline.__doc__ or ""):
            readline.parse_and_bind("bind ^I rl_complete")
            readline.parse_and_bind("bind ^R em-inc-search-prev")
        else:
            for line in ("tab: complete", "set enable-bracketed-paste on", "set show-all-if-ambiguous on"):
                readline.parse_and_bind(line)
        readline.set_auto_history(False)
        readline.set_completer_delims(" \t\n")
        readline.set_completer(lambda word, index: self._match(complete, word, index))
        self._history = history
        for entry in history.load() if history else ():
            self._recall(entry)

    def forget(self, text: str) -> None:
        for index in range(self._readline.get_current_history_length() if self._readline else 0, 0, -1):
            if text.casefold() in (self._readline.get_history_item(index) or "").casefold():
                self._readline.remove_history_item(index - 1)

    def _match(self, complete: Callable[[str, str], list[str]], word: str, index: int) -> str | None:
        if index == 0:
            before = self._readline.get_line_buffer()[: self._readline.get_begidx()]
            in_paste = keys_waiting(0) and not (before + word).startswith("/") and not word.startswith("@")
            self._matches = [word + "\t"] if in_paste else complete(before, word)
        return self._matches[index] if index < len(self._matches) else None

    def _recall(self, text: str) -> None:
        with contextlib.suppress(ValueError):  # the locale cannot spell it
            self._readline.add_history(text)
        self._last = text

    def _next(self, prompt: str) -> str | None:
        try:
            with self.ui.yielding():
                text = self._edit(prompt) if self._readline else self._edit_plainly(prompt)
        except EOFError:
            return None
        worth_keeping = text.strip() and text != self._last and len(text) <= LONGEST_HISTORY_ENTRY
        if self._readline and worth_keeping and not text.startswith(" "):
            self._recall(make_visible(text))
            if self._history:
                self._history.add(text)
        return text

    def _edit_plainly(self, prompt: str) -> str:
        with unbuffered_keys():
            return PlainLine(self.ui.console).read(prompt).text

    def _edit(self, prompt: str) -> str:
        text = self._input(prompt)
        while True:
            with unbuffered_keys():
                rest = plain_paste(read_key_burst(PASTE_GAP_SECONDS))
            if not rest.strip():
                return text
            whole, newline, unfinished = rest.rpartition("\n")
            self.ui.console.send(make_visible(whole + newline))
            text += "\n" + whole + newline
            if not unfinished:
                return text.rstrip("\n")
            text += unfinished + self._input(make_visible(unfinished))  # it waits for Enter, as a bracketed one does

    def _input(self, prompt: str) -> str:
        def prompt_is_up() -> None:
            self.ui.idle_prompt = lambda: "" if self._readline.get_line_buffer() else prompt

        if hasattr(self._readline, "set_pre_input_hook"):
            self._readline.set_pre_input_hook(prompt_is_up)
        try:
            return plain_paste(input(prompt))
        except (EOFError, KeyboardInterrupt):
            self.ui.console.send("\n")
            raise
        finally:
            self.ui.idle_prompt = None


def open_in_editor(path: str, ui: UI | None) -> None:
    import shutil
    import subprocess

    usual = ("notepad",) if sys.platform == "win32" else ("editor", "nano", "vi")
    chosen = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not chosen and not (ui and sys.stdin.isatty()):
        raise UsageError("An editor needs a terminal.", "Run this in one, or set EDITOR to a program that needs none.")
    editor = chosen or next(filter(shutil.which, usual), usual[-1])
    screen = ui.console.stream if ui and ui.console.is_terminal else subprocess.DEVNULL
    keys = None if sys.stdin.isatty() else subprocess.DEVNULL
    try:
        words = [word.strip('"') for word in shlex.split(editor, posix=sys.platform != "win32")]
        with ui.yielding() if ui else contextlib.nullcontext():
            status = subprocess.call([*words, path], stdin=keys, stdout=screen)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot start the editor {editor!r}: {error}.", "Set EDITOR to one that works.") from error
    if status:
        raise UsageError(f"The editor ended with status {status}.", "Save and quit it to go on.")


def edit_text(text: str, name: str, edit: Callable[[str], None]) -> str:
    """Let `edit` change text in a private temporary file of this name."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="agentic-chat-") as folder:
        path = Path(folder, name)
        write_atomic(path, text + "\n" if text else "")
        edit(str(path))
        return read_text(path).rstrip()


# ======================================================================================================================
# terminal/attachments.py
# What goes with a message: @files, pictures, piped data and !output. What does not fit is saved, never cut.
# ======================================================================================================================


MENTION = r"""(?<![^\s(])@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |\S)+))"""
ROLE_MENTION = r"(?i)\s*@(?:planner|coder|reviewer)(?![\w/-]|\.\w)"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif")
LARGEST_IMAGE_BYTES = 20_000_000
SHORT_MESSAGE_CHARS = 1000  # fits any window, so the server need not be asked
INPUT_BLOCK_BYTES = 1 << 18


def find_mentioned(name: str, workspace: Path) -> Path | None:
    """The file that a mention names, in the workspace or else the current folder. Punctuation may trail it."""
    for spelling in (name, name.rstrip(".,;:!?)'\""), name.removesuffix("'s")):
        for folder in (workspace, Path()):
            path = folder / os.path.expanduser(spelling)
            if spelling and os.path.exists(path):
                return path.absolute()
    return None


def stream_blocks(descriptor: int) -> Iterator[bytes]:
    return iter(lambda: os.read(descriptor, INPUT_BLOCK_BYTES), b"")


class Attachments:
    """Builds one message. Its parts share the room that the window has for them."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.parts: list[str] = []
        self.images: list[str] = []
        self._used = 0

    @property
    def text(self) -> str:
        return "\n\n".join(self.parts)

    def fit_message(self, message: str) -> str:
        """The message itself, or its two ends if the whole had to be saved as a file."""
        if len(message) > SHORT_MESSAGE_CHARS and len(message) > (room := self._room()):
            self._describe("The whole message", self._save("message.txt", [message.encode("utf-8", "replace")]))
            message = head_and_tail(message, max(room // 3, 200))
        self._used += len(message)
        return message

    def add_mentions(self, message: str) -> None:
        seen = set()
        role = re.match(ROLE_MENTION, message)
        for found in re.finditer(MENTION, message[role.end() if role else 0 :]):
            name = found[1] or found[2] or found[3].replace("\\ ", " ")
            path = find_mentioned(name, self.agent.workspace)
            if path and path not in seen:
                seen.add(path)
                try:
                    self._add_path(path)
                except OSError as error:
                    raise UsageError(f"Cannot read {path}: {error.strerror}.", "Nothing was sent.") from error
            elif not path and "\n" not in message and re.search(r"/|\.\w", name):  # not a handle or pasted decorator
                self.agent.bus.warn(f"There is no file {name}, so nothing was attached for it.")

    def add_piped(self, descriptor: int) -> None:
        if sys.platform != "win32" and not select.select([descriptor], [], [], 2)[0]:
            self.agent.bus.notice("Waiting for piped input to end. If there is none, add < /dev/null.")
        self._refuse_over_limit("The piped input", os.fstat(descriptor).st_size)
        blocks = stream_blocks(descriptor)
        if first := next(blocks, b""):
            path = self._save("stdin.txt", [first], blocks)
            if not self._inline(f"Piped input, also saved as {path}", path):
                self._describe("The piped input", path)

    def _add_path(self, path: Path) -> None:
        workspace = self.agent.workspace
        name = str(path.relative_to(workspace) if path.is_relative_to(workspace) else path)
        if path.is_dir():
            listing = ", ".join(sorted(entry.name + "/" * entry.is_dir() for entry in os.scandir(path)))
            self._add(f"Folder {name} holds: {head_and_tail(listing, max(self._room() // 2, 200))}")
        elif not path.is_file():
            raise UsageError(f"{name} is a device or a pipe.", "Save its content in a file, and attach that.")
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            self._add_image(path)
        elif not self._inline(f"File {name}", path):
            self._refuse_over_limit(name, path.stat().st_size)
            if not self.agent.tool.can_read(path):
                with open(path, "rb") as file:
                    path = self._save(path.name, stream_blocks(file.fileno()))
            self._describe(name, path)
            return
        self.agent.bus.notice(f"Attached {name}.")

    def _add_image(self, path: Path) -> None:
        import base64

        info = self.agent.backend.info
        if "vision" not in info.capabilities:
            remedy = "Choose a vision model with /model, or drop the @ and let code open the file."
            raise UsageError(f"{info.name} cannot see pictures, so nothing was sent.", remedy)
        if path.stat().st_size > LARGEST_IMAGE_BYTES:
            raise UsageError(f"{path.name} is over {format_size(LARGEST_IMAGE_BYTES)}.", "Scale it down.")
        self.images.append(base64.b64encode(path.read_bytes()).decode())

    def _room(self) -> int:
        return max(self.agent.attachment_budget() - self._used, 0)

    def _add(self, part: str) -> None:
        self.parts.append(part)
        self._used += len(part)

    def _inline(self, title: str, path: Path) -> bool:
        """Add a file's whole text, unless it is binary or too long."""
        room = self._room()
        with open(path, "rb") as file:
            data = file.read(4 * room + 8)  # no encoding takes more than four bytes a character
        text = decode_text(data)
        if len(text) > room or len(data) == 4 * room + 8 or "\0" in text:
            return False
        fence = max(["``", *re.findall("`+", text)], key=len) + "`"
        self._add(f"{title}:\n{fence}\n{text.rstrip()}\n{fence}")
        return True

    def _describe(self, title: str, path: Path) -> None:
        size = format_size(path.stat().st_size)
        self._add(f"{title} is not shown here. Read it with code from {path}\n{self.agent.describe_file(path)}")
        self.agent.bus.notice(
            f"{title} ({size}) cannot go in the window. The model gets its head, and code reads {path}"
        )

    def _refuse_over_limit(self, title: str, size: int) -> None:
        limit = self.agent.config.max_input_mb
        if size > limit * 1_000_000:
            raise UsageError(f"{title} is over {limit:,} MB.", "Name its path in the task, or raise max_input_mb.")

    def _save(self, name: str, *sources: Iterable[bytes]) -> Path:
        """Copy to where code can read it, a block at a time, never over an earlier input."""
        folder, number = self.agent.input_folder(), 1
        while (path := folder / (f"{number}-{name}" if number > 1 else name)).exists():
            number += 1
        try:
            with storing(path), open(path, "xb", opener=open_private) as file:
                for block in (block for source in sources for block in source):
                    self._refuse_over_limit("The input", file.tell() + len(block))
                    file.write(block)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        return path


def run_shell_command(agent: Agent, line: str, interactive: bool) -> int:
    """The user's own command: outside the sandbox, in the workspace. The model hears of it with the next message."""
    import subprocess

    shell = None if sys.platform == "win32" else os.environ.get("SHELL")
    decoder, began = codecs.getincrementaldecoder("utf-8")("replace"), time.monotonic()
    limit = min(agent.config.max_output_chars, agent.attachment_budget() // 2 if agent.connected else 2000)
    half, head, tail, size = max(limit // 2, 100), "", "", 0
    keys = None if interactive else subprocess.DEVNULL
    process = subprocess.Popen(
        line,
        shell=True,
        executable=shell,
        cwd=agent.workspace,
        stdin=keys,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    with process:
        assert process.stdout
        try:
            while True:
                if sys.platform != "win32" and not select.select([process.stdout], [], [], 0.1)[0]:
                    if process.poll() is None:
                        continue
                    break  # a job that it left in the background holds the pipe
                if not (block := os.read(process.stdout.fileno(), INPUT_BLOCK_BYTES)):
                    break
                text = decoder.decode(block)
                agent.bus.emit("output", text=text)
                room, size = half - len(head), size + len(text)
                head, tail = head + text[:room], (tail + text[room:])[-half:]
            status = process.wait()
        finally:
            process.kill()
    cut = size - len(head) - len(tail)
    output = head + (f"\n[... {cut:,} characters cut ...]\n" if cut else "") + tail
    agent.bus.emit(
        "result", ok=not status, error=f"exit status {status}" * bool(status), seconds=time.monotonic() - began
    )
    if cut:
        agent.bus.notice("The model gets the head and the tail of that output.")
    agent.tell_model(f"I ran `{line}` in the shell (exit status {status}). Its output:\n{output.rstrip()}")
    return status


# ======================================================================================================================
# terminal/commands/user.py
# The user's own commands: each Markdown file in Home's commands/ is a prompt under the file's name.
# ======================================================================================================================


LARGEST_PROMPT_FILE_BYTES = 1_000_000


def read_prompt_file(path: Path) -> tuple[str, str]:
    """The prompt, and its description: that of the front matter, or else the prompt's first line."""
    try:
        if path.stat().st_size > LARGEST_PROMPT_FILE_BYTES:
            raise UsageError(f"{path} is over 1 MB.", "Keep the prompt short, and attach data with @path.")
        text = read_text(path).strip()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Make it readable.") from error
    front = re.match(r"---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|\Z)", text, re.DOTALL)
    prompt = text[front.end() :].strip() if front else text
    if not prompt:
        raise UsageError(f"{path} holds no prompt.", "Write in it what to ask the model.")
    described = re.search(r"(?m)^description:(.+)", front[0] if front else "")
    return prompt, one_line(described[1].strip(" \"'") if described else prompt.partition("\n")[0].lstrip("# "), 70)


def prompt_command(path: Path, send: Callable[[str], None]) -> Command:
    def run(_: CommandContext, argument: str) -> None:
        prompt = read_prompt_file(path)[0]
        send(prompt.replace("$ARGUMENTS", argument) if "$ARGUMENTS" in prompt else f"{prompt}\n\n{argument}".strip())

    try:
        summary = read_prompt_file(path)[1]
    except UsageError as error:
        summary = error.cause
    return Command(re.sub(r"\s+", "-", path.stem.lower()), "[text]", "Yours", f"{summary}\n\nFrom {path}", run)


def load_prompt_commands(folder: Path, send: Callable[[str], None]) -> dict[str, Command]:
    commands = (prompt_command(path, send) for path in sorted(folder.glob("[!.]*.[mM][dD]")) if path.is_file())
    return {entry.name: entry for entry in commands}


# ======================================================================================================================
# terminal/repl.py
# The REPL: it reads a line, and hands it to a command, the shell or the agent.
# ======================================================================================================================


COMMAND_ALIASES = {"exit": "quit", "q": "quit", "?": "help", "": "help"}
TURN_EXIT_STATUS = {"done": 0, "failed": 1, "paused": 3}
TRIPLE_QUOTES = '"' * 3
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
        self._status = 0

    def show(self, text: str) -> None:
        self.agent.bus.emit("info", text=text)

    def edit_file(self, path: str) -> None:
        open_in_editor(path, self.ui)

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
        remedy = f"Did you mean /{' or /'.join(near)}?" if near else "/help lists the commands."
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
        entry.run(self, argument)
        if entry.name == "forget" and not Forgetting(self.agent.memory.library, argument).matches():
            self.lines.forget(argument)  # what was typed holds it too, this very line included
            InputHistory(self.agent.home).forget(argument)

    def send(self, text: str, mentions: bool = True) -> None:
        """Give the agent a message, with all that it attaches."""
        attachments = Attachments(self.agent)
        query = attachments.fit_message(text)
        if mentions:
            attachments.add_mentions(query)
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
            self.ui.line("/help lists the commands. Ctrl-C stops a step, Ctrl-D leaves.", "dim")
        if paused := agent.paused_line():
            agent.bus.warn(paused)
        return reached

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
            choices = list(ROLE_NAMES)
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
        if not self.lines.put_back:
            self._attempt(self.agent.idle)
        if self.lines.interactive and self.ui:
            self.ui.console.write("\n")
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


# ======================================================================================================================
# terminal/api.py
# The Python API. What is public here stays as it is in later versions.
# ======================================================================================================================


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
        self._repl.agent.close()

    def ask(self, text: str) -> Answer:
        """Run one turn. The text goes to the model as it is: no /command, !command or @path in it is acted on."""
        if not text.strip():
            raise UsageError("The message is empty.", "Say what to do.")
        self._repl.send(text, mentions=False)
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


# ======================================================================================================================
# terminal/asking.py
# Questions for the user. Only a deliberate answer agrees: never Enter alone, type-ahead or a paste.
# ======================================================================================================================


APPROVAL_QUESTION = "Run it? [y/n/e/yolo]"
APPROVAL_HINT = "y runs it, n declines, e edits it first, yolo [N] stops asking. Or say what to do instead."
YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}


def parse_approval(typed: Typed) -> Approval | None:
    """None for what is no answer: nothing, a slip of a finger, or a pasted yes."""
    text = typed.text.strip()
    word = text.lower().rstrip(".!")
    if YES_OR_NO.get(word) is False:
        return Approval("no")
    if yolo := re.fullmatch(r"/?yolo(?:\s+(\S+))?", word):
        counted = yolo[1] is None or re.fullmatch(r"[1-9][0-9]{0,8}", yolo[1])
        return Approval("yolo", runs=int(yolo[1] or 0)) if counted and not typed.pasted else None
    if word in ("y", "yes", "e", "edit"):
        return None if typed.pasted else Approval("yes" if word[0] == "y" else "edit")
    unclear = (len(word) < 2 and word.isascii()) or word in ("ok", "okay", "sure", "yy", "yep", "yeah", "help")
    return None if unclear else Approval("no", text)


class LineAsker:
    """Takes answers from piped lines. A command in place of an answer leaves the question open, and then runs."""

    def __init__(self, lines: LineSource, bus: EventBus, ui: UI) -> None:
        self.lines, self.bus, self.ui = lines, bus, ui

    def approve(self, code: str) -> Approval:
        while typed := self._answer(APPROVAL_QUESTION):
            approval = parse_approval(typed)
            if not (approval and approval.choice == "yolo") and self._defer_command(typed):
                break
            if approval is None:
                self._hint("A paste approves nothing. " * typed.pasted + APPROVAL_HINT)
            elif approval.choice != "edit":
                return approval
            elif edited := self._edit(code):
                return Approval("edit", edited)
        return Approval("unanswered")

    def confirm(self, question: str) -> bool | None:
        while typed := self._answer(f"{question} [y/n]"):
            word = typed.text.strip().lower()
            if word in YES_OR_NO and not typed.pasted:
                return YES_OR_NO[word]
            if self._defer_command(typed):
                break
            if word and not self.lines.interactive:  # the script did not expect this question: keep its line
                self.lines.put_back.append(typed.text)
                break
            self._hint("Type y or n.")
        return None

    def ask(self, question: str) -> str | None:
        typed = self._answer(question)
        return None if typed is None or self._defer_command(typed) else typed.text.strip()

    def _edit(self, code: str) -> str:
        try:
            edited = edit_text(code, "code.py", lambda path: open_in_editor(path, self.ui))
        except UsageError as error:
            self._hint(str(error))
            return ""
        if not edited:
            self._hint("The file was empty, so the code is as it was.")
        return edited

    def _defer_command(self, typed: Typed) -> bool:
        found = re.match(r"/(\S+)", typed.text.strip())
        if typed.pasted or not found or found[1] not in COMMANDS:
            return False
        self.lines.put_back.append(typed.text)
        return True

    def _answer(self, question: str) -> Typed | None:
        if self.lines.put_back:
            return None
        self.bus.notice(question)
        line = self.lines.read("")
        return None if line is None else Typed(line)

    def _hint(self, text: str) -> None:
        self.bus.notice(text)


class TerminalAsker(LineAsker):
    """Asks on the terminal. If the events go elsewhere, the code is shown here too."""

    _explained = False

    def approve(self, code: str) -> Approval:
        if self.ui not in self.bus.listeners:
            self.ui(Event("code", {"code": code}))
            self.ui.settle()
        if not self._explained:
            self._explained = True
            self._hint(APPROVAL_HINT)
        return super().approve(code)

    def _answer(self, question: str) -> Typed | None:
        console = self.ui.console
        try:
            with unbuffered_keys():
                if discard_type_ahead():
                    self._hint("What was typed before this question was ignored.")
                with self.ui.yielding():
                    lines = (wrap_line(line, console.width - 4) for line in make_visible(question).split("\n"))
                    return PlainLine(console).read(console.paint("\n".join(lines), "bold") + " ")
        except EOFError:
            return None

    def _hint(self, text: str) -> None:
        self.ui.line(text, "dim")


# ======================================================================================================================
# terminal/commands/memory.py
# Commands that show, search and change memory.
# ======================================================================================================================


SESSION_LEVEL_NAMES = {file.title.lower(): name for name, file in SESSION_MEMORY_FILES.items()}
LEVEL_ALIASES = {file.level.lower(): name for name, file in reversed(SESSION_MEMORY_FILES.items())}
FORGET_LIMITS = "Not reached: checkpoints, saved variables and inputs, recordings, exports and the workspace's files."


def level_names(agent: Agent) -> Iterable[str]:
    return [*SESSION_LEVEL_NAMES, *agent.memory.shared.categories()]


def find_level(agent: Agent, word: str, session_only: bool = False) -> tuple[str, str]:
    """The folder and file that a name such as `memory`, `L2`, `MEMORY.md` or `prefs` stands for."""
    shared = {} if session_only else agent.memory.shared.categories()
    files = {name[:-3].lower(): name for name in (*SESSION_MEMORY_FILES, *shared.values())}
    names = {**LEVEL_ALIASES, **SESSION_LEVEL_NAMES, **files, **shared, "preferences": shared.get("prefs", "")}
    if not (name := names.get(word.strip().lower().removesuffix(".md"))):
        raise UsageError(
            f"There is no memory level {word!r}.", f"Use one of: {', '.join([*SESSION_LEVEL_NAMES, *shared])}."
        )
    return agent.session.id if name in SESSION_MEMORY_FILES else "", name


def without_bookkeeping(text: str) -> str:
    lines = [line if line.startswith(">") else unescape_inline(split_notes(line)[0]) for line in text.split("\n")]
    return "\n".join(lines).strip()


def show_memory_file(chat: CommandContext, name: str, empty: str) -> None:
    text = chat.agent.memory.library.read(chat.agent.session.id, name)
    chat.show(without_bookkeeping(text) if read_items(text) else empty)


def split_all_flag(argument: str) -> tuple[str, bool]:
    rest = re.sub(r"^--all(\s+|$)|\s+--all$", "", argument.strip())
    return rest, rest != argument.strip()


def how_many(argument: str, default: int) -> int:
    if argument.strip() and not re.fullmatch(r"[1-9][0-9]{0,8}", argument.strip()):
        raise UsageError(f"{argument!r} is not a number of turns.", "Give a whole number, such as 5.")
    return int(argument.strip() or default)


@command("/summary", "Memory")
def summary_command(chat: CommandContext, argument: str) -> None:
    """Show L0, the summary of older talk."""
    show_memory_file(chat, SUMMARY_MD, "Nothing has been summarised yet. /compact does it now.")


@command("/conversation", "Memory")
def conversation_command(chat: CommandContext, argument: str) -> None:
    """Show L1, the recent exchanges that the model sees."""
    show_memory_file(chat, CONVERSATION_MD, "The conversation is empty.")


@command("/memory", "Memory")
def memory_command(chat: CommandContext, argument: str) -> None:
    """Show L2: this session's facts, preferences and decisions, and those of the project's other sessions."""
    session = chat.agent.session.id
    others = [f"- {fact.text} ({fact.session})" for fact in chat.agent.memory.facts.known() if fact.session != session]
    show_memory_file(chat, MEMORY_MD, "This session has no facts yet. /remember TEXT adds one.")
    if others:
        more = [f"... and {len(others) - 40:,} more, which /search finds"] * (len(others) > 40)
        chat.show("\n".join(["# From other sessions of this project", *others[-40:], *more]))


@command("/episodes [count]", "Memory")
def episodes_command(chat: CommandContext, argument: str) -> None:
    """Show the last turns of L3 in full, with their code and outcome; 10 unless you say."""
    count = how_many(argument, 10)
    turns = re.split(r"(?m)^(?=## )", chat.agent.memory.library.read(chat.agent.session.id, EPISODES_MD))[1:]
    earlier = f"({count_of(len(turns) - count, 'earlier turn')} in {EPISODES_MD})\n\n" * (len(turns) > count)
    chat.show(earlier + without_bookkeeping("".join(turns[-count:])) or "There are no episodes yet.")


@command("/history [count]", "Memory")
def history_command(chat: CommandContext, argument: str) -> None:
    """List this session's last turns, summarised ones too, a line each; 20 unless you say."""
    lines = [
        f"{entry.turn:>3}  {entry.time[11:16]}  {entry.speaker or ('you' if entry.kind == 'user' else 'model')}: "
        + one_line(entry.text)
        for entry in chat.agent.memory.finder.last_messages(how_many(argument, 20))
    ]
    chat.show("\n".join(lines) or "There are no turns yet.")


@command("/scratch [text]", "Memory")
def scratch_command(chat: CommandContext, argument: str) -> None:
    """Show L4, the working notes, or add a note of your own, which the model will see."""
    if argument.strip():
        chat.agent.memory.add_note(argument)
    show_memory_file(chat, SCRATCH_MD, "The scratchpad is empty. /scratch TEXT adds a note.")


@command("/goal [text]", "Memory")
def goal_command(chat: CommandContext, argument: str) -> None:
    """Show or set what this session is for. The model always has it."""
    if argument.strip():
        chat.agent.memory.set_goal(argument)
    show_memory_file(chat, GOAL_MD, "There is no goal yet. /goal TEXT sets one.")


@command("/context", "Memory")
def context_command(chat: CommandContext, argument: str) -> None:
    """Show the session's setting, which the model always has. Add to it with /edit context."""
    show_memory_file(chat, CONTEXT_MD, "The context is empty. /edit context opens it.")


@command("/archive", "Memory")
def archive_command(chat: CommandContext, argument: str) -> None:
    """Show the facts that were pruned or replaced. /search still finds them."""
    facts = chat.agent.memory.facts.known("archived")
    lines = [f"- {fact.text} ({fact.notes.get('why', 'archived')})" for fact in facts]
    chat.show("\n".join(["# Archive", *lines]) if lines else "The archive is empty.")


@command("/global [category] [--all]", "Memory", lambda agent: agent.memory.shared.categories())
def global_command(chat: CommandContext, argument: str) -> None:
    """Show the memory that sessions share: its index, or one category.

    The categories are prefs, insights, skills, issues, strengths, weaknesses, tools and benchmarks.
    What was learned in other projects is shown only with --all.
    """
    agent, (word, everywhere) = chat.agent, split_all_flag(argument)
    folder, name = find_level(agent, word or "index")
    if folder:
        raise UsageError(f"{word} is not global.", f"Use one of: {', '.join(agent.memory.shared.categories())}.")
    with agent.memory.library.locked():
        agent.memory.shared.write_index()
    for file in (name,) if word else (name, PREFERENCES_MD):
        text = agent.memory.library.read("", file)
        parts = re.split(r"(?m)^(?=## )" if file == SKILLS_MD else r"(?m)^", text)
        here = (agent.session.project, None)
        text = "".join(p for p in parts if everywhere or split_notes(p.partition("\n")[0])[1].get("project") in here)
        if word or read_items(text):
            chat.show(without_bookkeeping(text) if read_items(text) else f"{file} has nothing for this project yet.")


@command("/search [--all] QUERY", "Memory")
def search_command(chat: CommandContext, argument: str) -> None:
    """Find the 10 best messages and facts of this project; with --all, of every project."""
    query, everywhere = split_all_flag(argument)
    if not query:
        raise UsageError("/search needs something to look for.", "For example: /search staging port")
    chat.agent.bus.emit("search", query=query, hits=chat.agent.memory.search(query, everywhere))


@command("/remember TEXT", "Memory")
def remember_command(chat: CommandContext, argument: str) -> None:
    """Store a fact in your own words, with no model call. It is never pruned."""
    if not argument.strip():
        raise UsageError("/remember needs a fact.", "For example: /remember The staging port is 5433")
    chat.agent.memory.remember(argument)


@command("/forget TEXT", "Memory")
def forget_command(chat: CommandContext, argument: str) -> None:
    """Erase every sentence that holds this text, from all sessions, their journals and the index.

    It shows the matches and asks first. The value of a matching fact is erased wherever its project repeats it.
    """
    agent = chat.agent
    forgetting = Forgetting(agent.memory.library, argument)
    if not (matches := forgetting.matches()):
        chat.show(f"Nothing in memory holds {argument.strip()!r}.")
        return
    lines = [
        f"- {one_line(text, 160)} ({one_line(', '.join(dict.fromkeys(files)), 100)})" for text, files in matches.items()
    ]
    chat.show("\n".join(lines[:30] + [f"... and {len(lines) - 30:,} more"] * (len(lines) > 30)))
    if not agent.asker.confirm("Erase these for good?"):
        chat.show("Nothing was erased.")
        return
    if missed := agent.memory.forget(forgetting):
        agent.bus.warn(f"Not erased from {', '.join(missed)}: open elsewhere, or not writable. Close it and try again.")
    agent.last_turn = None
    chat.show(f"Erased. {FORGET_LIMITS}")


@command("/prune", "Memory")
def prune_command(chat: CommandContext, argument: str) -> None:
    """Move facts that have faded under memory_archive_threshold to the archive."""
    pruned = chat.agent.memory.facts.prune()
    chat.show("\n".join([f"Archived {count_of(len(pruned), 'fact')}.", *(f"- {text}" for text in pruned)]))


@command("/compact", "Memory")
def compact_command(chat: CommandContext, argument: str) -> None:
    """Summarise the older half of the conversation into L0 now, to free the window."""
    agent, before = chat.agent, chat.agent.memory.history()
    if not before:
        chat.show("There is nothing to compact.")
        return
    agent.transcript.rebase(before)
    if agent.memory.compact(ModelScribe(agent.transcript), sum(len(message.content) for message in before) // 2):
        agent.transcript.rebase(agent.memory.history())
        show_memory_file(chat, SUMMARY_MD, "Compacted.")
    else:
        chat.show("Nothing was compacted.")


@command("/clear", "Memory")
def clear_command(chat: CommandContext, argument: str) -> None:
    """Empty the conversation and its summary. Facts and episodes stay."""
    chat.agent.memory.clear()
    chat.show("The conversation is cleared. Facts and episodes are kept; /forget erases.")


@command("/why", "Memory")
def why_command(chat: CommandContext, argument: str) -> None:
    """Show what memory gave the model, from which file, and what the prompt's tokens are spent on."""
    agent = chat.agent
    latest, given, history = agent.memory.mentioned, agent.memory.in_context(), agent.memory.history()

    def tokens(messages: list[Message]) -> int:
        return agent.transcript.tokens(messages) if agent.connected else round(sum(map(rough_tokens, messages)))

    def listed(title: str, mentions: list[Mention]) -> list[str]:
        return [f"# {title}", *([f"- {one_line(m.text, 200)} ({m.source})" for m in mentions] or ["nothing"])]

    lines = listed("Given with the last message", [mention for mention in latest if mention in given])
    lines += listed("Given earlier", [mention for mention in given if mention not in latest])
    memory = tokens([Message("user", render_mentions(given))]) if given else 0
    spent = {"memory": memory, "conversation": max(tokens(history) - memory, 0)}
    if agent.connected:
        spent = {"system prompt": tokens(agent.transcript.front), **spent}
        spent["free"] = max(agent.transcript.window - sum(spent.values()), 0)
    chat.show("\n".join([*lines, "# Tokens, estimated", *(f"{count:>7,}  {name}" for name, count in spent.items())]))


@command("/edit LEVEL", "Memory", level_names)
def edit_command(chat: CommandContext, argument: str) -> None:
    """Open a memory file in your editor, such as memory, goal, L0 or prefs. The edit counts from the next turn."""
    folder, name = find_level(chat.agent, argument or "memory")
    chat.edit_file(str(chat.agent.memory.library.path(folder, name)))


@command("/rebuild [LEVEL]", "Memory", lambda agent: SESSION_LEVEL_NAMES)
def rebuild_command(chat: CommandContext, argument: str) -> None:
    """Restore this session's deleted or emptied memory and task files from the journal."""
    restored = chat.agent.memory.rebuild(find_level(chat.agent, argument, session_only=True)[1] if argument else "")
    restored += [] if argument else chat.agent.desk.board.rebuild()
    nothing = "Nothing to restore. Only a deleted or empty file is rebuilt, so that no edit of yours is overwritten."
    chat.show(f"Restored {', '.join(restored)}." if restored else nothing)


# ======================================================================================================================
# terminal/commands/model.py
# Commands about the model: choosing it, checking the set-up and measuring its speed.
# ======================================================================================================================


Diagnosis = tuple[str, str]  # what was found, and its remedy if it needs one
LEAST_USEFUL_WINDOW = 4096
LEAST_USEFUL_BILLIONS = 1.5
LEAST_USEFUL_TOKENS_PER_SECOND = 4


def model_completions(agent: Agent) -> list[str]:
    with contextlib.suppress(AgenticError):
        return ["pull", *(model.name for model in list_models(agent.config) if model.chats)]
    return ["pull"]


@command("/model [name | pull name]", "Model", model_completions)
def model_command(chat: CommandContext, argument: str) -> None:
    """List the models, switch to one, or pull one.

    A name is NAME:TAG from Ollama's registry, or hf:OWNER/NAME for an import from Hugging Face.
    A switch lasts until you leave; /config model NAME makes it the default.
    """
    agent = chat.agent
    match argument.split():
        case [] | ["list"]:
            current = agent.backend.info.name if agent.connected else agent.config.model
            rows = [model_row(model, current) for model in list_models(agent.config)]
            chat.show(two_columns(rows) if rows else "No model is installed. /model pull NAME gets one.")
        case ["pull", name]:
            name = pull_model(agent.config, agent.home, agent.bus, agent.asker, name, agree=agent.options.agree)
            chat.show(f"{name} is installed. /model {name} switches to it.")
        case ["switch", name] | [name] if name not in ("pull", "switch"):
            agent.switch_model(name)
            chat.show(f"The model is {agent.backend.info.name}, with a window of {agent.backend.info.window:,} tokens.")
        case _:
            raise UsageError("/model takes one name.", "Use /model, /model NAME or /model pull NAME.")


def model_row(model: InstalledModel, current: str) -> tuple[str, str]:
    facts = {
        f"{model.billions:.3g}B": model.billions,
        format_size(model.size): model.size and not model.cloud,
        "cloud": model.cloud,
        "embeddings": not model.chats,
        "in use": same_model(model.name, current),
    }
    return model.name, ", ".join(fact for fact, holds in facts.items() if holds)


@command("/doctor", "Model")
def doctor_command(chat: CommandContext, argument: str) -> None:
    """Check the server, model, window, sandbox and speed.

    Each problem comes with its remedy.
    """
    checks: dict[str, Callable[[Agent], Diagnosis]] = {
        "server": lambda agent: (describe_server(agent.config), ""),
        "model": diagnose_model,
        "window": diagnose_window,
        "sandbox": diagnose_sandbox,
        "speed": diagnose_speed,
    }
    rows, problems, usable = [], 0, True
    for name, check in checks.items():
        try:
            found, remedy = check(chat.agent) if usable or name == "sandbox" else ("not checked", "")
        except AgenticError as error:
            found, remedy = error.cause, error.remedy
            usable = usable and not isinstance(error, ModelUnavailable)
        rows += [(name, found), ("", f"Remedy: {remedy}")] if remedy else [(name, found)]
        problems += bool(remedy)
    chat.show(f"{two_columns(rows)}\n\n{count_of(problems, 'problem')} found.")


def diagnose_model(agent: Agent) -> Diagnosis:
    info = agent.backend.info
    facts = [info.name, *[f"{info.billions:.3g}B"] * bool(info.billions), *sorted(info.capabilities - {"completion"})]
    too_small = 0 < info.billions < LEAST_USEFUL_BILLIONS
    return ", ".join(facts), "A model this small fails most tasks. Try /model qwen3:1.7b or larger." * too_small


def diagnose_window(agent: Agent) -> Diagnosis:
    window = agent.backend.info.window
    remedy = f"That is little room for code and its output. Use /config num_ctx {2 * LEAST_USEFUL_WINDOW}, or /model."
    return f"{window:,} tokens, about {agent.transcript.tokens():,} in use", remedy * (window < LEAST_USEFUL_WINDOW)


def diagnose_sandbox(agent: Agent) -> Diagnosis:
    status = agent.tool.sandbox()
    remedy = "Code runs with your own rights, so read it before you approve it, or run agentic-chat in a container."
    return status.summary, remedy * (not status.holds)


def diagnose_speed(agent: Agent) -> Diagnosis:
    """Time a short reply. It is asked after the talk so far, which keeps the server's cache."""
    transcript = agent.transcript
    start = transcript.messages if transcript.room() > 100 else transcript.front
    messages = [*start, Message("user", "Write the numbers from 1 to 30, and nothing else.")]
    agent.bus.emit("waiting", label="timing the model")
    began, times, tokens = time.monotonic(), [], 0
    with contextlib.closing(agent.backend.chat(messages, Sampling(24, temperature=0))) as chunks:
        for chunk, _ in zip(chunks, range(100), strict=False):  # some servers ignore the token limit
            times.append(time.monotonic())
            tokens = chunk.reply_tokens or len(times)
    found = f"first token after {times[0] - began:.1f} s"
    if tokens < 4 or times[-1] == times[0]:
        return found, ""
    speed = (tokens - 1) / (times[-1] - times[0])
    remedy = "Close other programs, choose a smaller model with /model, or point --host at a faster machine."
    return f"{found}, then {speed:,.1f} tokens a second", remedy * (speed < LEAST_USEFUL_TOKENS_PER_SECOND)


@command("/benchmark [prompt]", "Model")
def benchmark_command(chat: CommandContext, argument: str) -> None:
    """Time a prompt, or show earlier timings.

    The prompt runs as an ordinary message. Its time to first token, speeds and outcome go to BENCHMARKS.md.
    """
    agent = chat.agent
    if not argument:
        chat.show(agent.memory.shared.benchmarks().strip() or "Nothing is recorded yet. /benchmark PROMPT times one.")
        return
    agent.connect()  # setting up is not part of the timing
    events: list[Event] = []
    agent.bus.listeners.append(events.append)
    began = time.monotonic()
    try:
        turn = agent.ask(argument)
    finally:
        agent.bus.listeners.remove(events.append)
    figures = [f"{turn.status} in {time.monotonic() - began:.1f} s", *reply_figures(events)]
    line = f'{agent.backend.info.name}, "{one_line(argument, 60)}": {", ".join(figures)}'
    agent.wake()
    agent.memory.shared.record_benchmark(line)
    chat.show(line)


def reply_figures(events: list[Event]) -> list[str]:
    replies = [event.data for event in events if event.kind == "reply"]
    if not replies:
        return []
    first = replies[0]
    figures = [f"first token after {first['first_token_seconds']:.2f} s"]
    if first["first_token_seconds"]:
        figures.append(f"read {first['prompt_tokens'] / first['first_token_seconds']:,.0f} tokens/s (cache included)")
    if writing := sum(reply["seconds"] - reply["first_token_seconds"] for reply in replies):
        figures.append(f"wrote {sum(reply['reply_tokens'] for reply in replies) / writing:,.1f} tokens/s")
    return [*figures, count_of(len(replies), "model call")]


# ======================================================================================================================
# terminal/commands/program.py
# Commands about the chat itself: help, status, settings and approval.
# ======================================================================================================================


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


@command("/help [command]", "Program")
def help_command(chat: CommandContext, argument: str) -> None:
    """List the commands, or explain one command or one group."""
    repl = whole_chat(chat)
    commands = repl.commands()
    groups = [group for group in COMMAND_GROUPS if argument.lower() in ("", group.lower())]
    if argument and (not groups or argument in commands):
        entry = repl.find_command(argument.split()[0])
        text = re.sub(r"(?<=[^\n])\n(?=[a-z`(])", " ", entry.help)  # docstrings are wrapped for the source
        chat.show(f"{command_usage(entry)}\n{text}")
        return
    sections = []
    for group in groups:
        rows = [("/" + c.name, c.help.partition("\n")[0]) for c in commands.values() if c.group == group]
        if rows:
            sections.append(f"# {group}\n{two_columns(rows, '  ')}")
    sections += [f"# Typing\n{two_columns(TYPING_HELP, '  ')}"] * (not argument)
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


# ======================================================================================================================
# terminal/commands/reasoning.py
# Commands about how the agent thinks and learns.
# ======================================================================================================================


@command("/think [level]", "Chat", lambda agent: THINK_LEVELS)
def think_command(chat: CommandContext, level: str) -> None:
    """Show or set how hard to try, until you quit.

    quick is one attempt. standard adds fresh attempts when the checks fail. deep adds analysis, a plan and the
    model's own evaluation. exhaustive also wants two independent attempts to agree. adaptive picks by the task.
    """
    if level:
        chat.agent.config.set("think", level)
    chat.show(f"Thinking level: {chat.agent.config.think}")


@command("/guided [on|off]", "Chat", lambda agent: ("on", "off"))
def guided_command(chat: CommandContext, switch: str) -> None:
    """Stop at each phase and step, for you to accept, change or skip it."""
    if switch.lower() not in ("", "on", "off"):
        raise UsageError(f"/guided cannot be {switch!r}.", "Use on or off.")
    chat.agent.guided = switch.lower() == "on" if switch else not chat.agent.guided
    chat.show(f"Guided mode is {'on' if chat.agent.guided else 'off'}.")


@command("/good", "Chat")
def good_command(chat: CommandContext, _: str) -> None:
    """Say that the last answer was right, which favours the way it was reached."""
    rate_last_turn(chat, 1)


@command("/bad", "Chat")
def bad_command(chat: CommandContext, _: str) -> None:
    """Say that the last answer was wrong, which counts against the way it was reached."""
    rate_last_turn(chat, 0)


def rate_last_turn(chat: CommandContext, reward: float) -> None:
    if not chat.agent.tracker.used:
        raise UsageError("There is no answer to rate.", "Send a message first.")
    chat.agent.tracker.reward(reward)
    chat.show("Noted." if chat.agent.options.learn else "This run does not learn, so nothing was noted.")


@command("/rl", "Model")
def rewards_command(chat: CommandContext, _: str) -> None:
    """Show the average reward, from 0 to 1, of each strategy, prompt and code pattern."""
    groups: dict[str, list[tuple[str, str]]] = {}
    for (*scope, kind, choice), average, count in chat.agent.tracker.rows():
        groups.setdefault(", ".join(scope), []).append(
            (f"  {kind}: {choice}", f"{average:.2f} ({count_of(count, 'outcome')})")
        )
    chat.show("\n".join(f"{scope}\n{two_columns(rows)}" for scope, rows in groups.items()) or "No outcomes yet.")


@command("/agents", "Model")
def agents_command(chat: CommandContext, _: str) -> None:
    """Show what each role has done in this session, and its latest lesson."""
    session = chat.agent.session
    rows = [
        (
            "orchestrator",
            f"{count_of(session.state.turns, 'turn')}, {count_of(session.state.tool_calls, 'run')} of code",
        )
    ]
    for role in SUBAGENT_ROLES:
        stored = RoleMemory(session.folder, role).read()
        tally = (
            f"{count_of(stored['jobs'], 'job')}, {stored['good']} passed, {count_of(len(stored['lessons']), 'lesson')}"
        )
        rows += [(role, tally), *(("", entry["lesson"]) for entry in stored["lessons"][-1:])]
    chat.show(two_columns(rows))


# ======================================================================================================================
# terminal/commands/sandbox.py
# Commands that show and widen what code can do.
# ======================================================================================================================


def parse_grant(text: str) -> Grant:
    """Read `net`, `read PATH` or `write PATH`. The path may hold spaces, with or without quotes."""
    kind, _, name = text.strip().partition(" ")
    kind, name = kind.lower(), name.strip()
    name = name[1:-1] if name[:1] in ("'", '"') and name.endswith(name[0]) else name
    if kind in ("net", "network") and not name:
        return Grant("net")
    if kind in ("read", "write") and name:
        return Grant("read" if kind == "read" else "write", Path(name))
    raise UsageError(f"Cannot allow {text!r}.", "Use /allow net, /allow read PATH or /allow write PATH.")


@command("/allow [net|read PATH|write PATH|none]", "Safety", lambda agent: ("net", "read", "write", "none"))
def allow_command(chat: CommandContext, argument: str) -> None:
    """Let code use the network, or a path outside the workspace.

    A grant lasts until you quit, or until `/allow none`. It restarts Python, which keeps plain variables.
    /undo does not cover what code writes outside the workspace. With no argument, it shows what the sandbox holds.
    """
    tool, argument = chat.agent.tool, argument.strip()
    lost: list[str] = []
    if argument.lower() == "none":
        tool.policy.grants.clear()
        lost = tool.restart()
    elif argument:
        grant = parse_grant(argument)
        lost = tool.grant(grant)
        chat.agent.tell_model(f"The user now allows code to {grant.wish()}.")
    status = tool.sandbox()
    lines = [f"Sandbox: {status.summary}", *(f"  {detail}" for detail in status.details if not argument)]
    if any(not path.is_relative_to(tool.workspace) for path in tool.policy.paths("write")):
        lines.append("/undo does not cover what code writes outside the workspace.")
    lines += [f"Python restarted, and these were lost: {', '.join(lost)}"] * bool(lost)
    chat.show("\n".join(lines))


@command("/tools", "Program")
def tools_command(chat: CommandContext, argument: str) -> None:
    """List the model's tool, and the functions that its code can call."""
    tool = chat.agent.tool
    lines = [f"{entry.name}: {entry.description}" for entry in chat.agent.tools]
    lines += [f"  Interpreter: {tool.interpreter()}", f"  Sandbox: {tool.sandbox().summary}"]
    lines += ["Helpers:", *(f"  {line}" for line in tool.helpers())]
    if tool.functions:
        lines += [
            "Functions that act outside the sandbox:",
            *(f"  {added.line()}" for added in tool.functions.values()),
        ]
    chat.show("\n".join(lines))


# ======================================================================================================================
# terminal/commands/sessions.py
# Commands about sessions.
# ======================================================================================================================


def session_ids(agent: Agent) -> list[str]:
    return [entry.folder.name for entry in listed_sessions(agent.home, agent.session.project)]


def age_of(moment: str) -> str:
    try:
        seconds = (datetime.now().astimezone() - datetime.fromisoformat(moment).astimezone()).total_seconds()
    except (ValueError, OverflowError, OSError):
        return "undated"
    units = [(size, name) for size, name in ((86400, "day"), (3600, "hour"), (60, "minute")) if seconds >= size]
    return f"{count_of(int(seconds // units[0][0]), units[0][1])} ago" if units else "just now"


def session_summary(entry: SessionEntry) -> str:
    state = entry.state
    facts = [age_of(state.updated), count_of(state.turns, "turn"), *["archived"] * state.archived]
    facts += [f"paused: {', '.join(state.tasks)}"] * bool(state.tasks)
    return f"{state.title or 'untitled'} ({', '.join(facts)})"


@contextlib.contextmanager
def session_named(agent: Agent, wanted: str) -> Iterator[Session]:
    """This session for an empty id; another is opened for the while."""
    folder = find_session(agent.home, agent.session.project, wanted) if wanted else agent.session.folder
    with contextlib.nullcontext(agent.session) if folder == agent.session.folder else Session(folder) as session:
        yield session


@command("/save [title]", "Sessions")
def save_command(chat: CommandContext, title: str) -> None:
    """Save now, and give the session a title if you like. Every turn is saved in any case."""
    session = chat.agent.session
    session.record("session", title=one_line(title, 80) or session.state.title)
    session.save()
    chat.show(f"Saved {session.id}")


@command("/session", "Sessions")
def session_command(chat: CommandContext, _: str) -> None:
    """Show this session's id, title and folder."""
    session = chat.agent.session
    summary = session_summary(SessionEntry(session.folder, session.state))
    rows = {"id": session.id, "title": summary, "folder": session.folder, "workspace": session.workspace}
    chat.show(two_columns([(name, str(value)) for name, value in rows.items()]))


@command("/new", "Sessions")
def new_command(chat: CommandContext, _: str) -> None:
    """Start a new session in this project."""
    chat.agent.switch_session(Session.create(chat.agent.home, chat.agent.session.project))
    chat.show(f"New session {chat.agent.session.id}")


@command("/sessions [all]", "Sessions", lambda agent: ["all"])
def sessions_command(chat: CommandContext, scope: str) -> None:
    """List this project's sessions, newest first. `all` adds other projects' and archived ones."""
    agent = chat.agent
    if scope not in ("", "all"):
        raise UsageError(f"/sessions does not take {scope!r}.", "See /rename, /archive-session and /delete.")
    entries = list(list_sessions(agent.home, None)) if scope else listed_sessions(agent.home, agent.session.project)
    lines = [
        f"{'-' if scope else f'{number}.'} {entry.folder.name}{' (this one)' * (entry.folder == agent.session.folder)}"
        f"{f' in {entry.state.project}' * bool(scope)}\n   {session_summary(entry)}"
        for number, entry in enumerate(entries, 1)
    ]
    chat.show("\n".join(lines) or "There are no sessions yet.")


@command("/load ID", "Sessions", session_ids)
def load_command(chat: CommandContext, wanted: str) -> None:
    """Open a session, by its number in /sessions or the start of its id."""
    agent = chat.agent
    if not wanted:
        raise UsageError("/load needs a session.", "/sessions lists them.")
    folder = find_session(agent.home, agent.session.project, wanted)
    if folder != agent.session.folder:
        agent.switch_session(Session(folder))
    chat.show(f"Opened {folder.name}: {session_summary(SessionEntry(folder, agent.session.state))}")


@command("/rename TITLE", "Sessions")
def rename_command(chat: CommandContext, title: str) -> None:
    """Give this session a title."""
    if not title:
        raise UsageError("/rename needs a title.", "For example: /rename Tax return")
    save_command(chat, title)


@command("/archive-session [ID]", "Sessions", session_ids)
def archive_session_command(chat: CommandContext, wanted: str) -> None:
    """Hide a session from /sessions and --resume, or bring it back. It stays searchable."""
    with session_named(chat.agent, wanted) as session:
        session.record("session", archived=not session.state.archived)
        chat.show(f"{session.id} is {'archived' if session.state.archived else 'no longer archived'}.")


@command("/delete ID", "Sessions", session_ids)
def delete_command(chat: CommandContext, wanted: str) -> None:
    """Delete a session for good, after asking. It asks again about files in a private workspace."""
    agent = chat.agent
    if not wanted:
        raise UsageError("/delete needs a session.", "/sessions lists them.")
    with session_named(agent, wanted) as session:
        files = session.private_files()
        questions = [f"Delete {session.id}, {session_summary(SessionEntry(session.folder, session.state))}?"]
        questions += [f"Its private workspace holds {one_line(', '.join(files), 200)}. Delete that too?"] * bool(files)
        if not all(map(agent.asker.confirm, questions)):
            chat.show("Nothing was deleted." + f" The files are in {session.workspace}" * bool(files))
            return
        if session is agent.session:
            agent.switch_session(Session.create(agent.home, session.project))
        session.delete()
    chat.show(f"Deleted {session.id}")


@command("/export [FILE]", "Sessions")
def export_command(chat: CommandContext, name: str) -> None:
    """Write this session, with its code and output, to one Markdown file in the workspace."""
    agent = chat.agent
    path = agent.workspace / os.path.expanduser(name.strip("\"'") or f"session-{agent.session.id}.md")
    path = Path(path, f"session-{agent.session.id}.md") if path.is_dir() else path
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent}.", "Create it, or name another file.")
    if os.path.lexists(path) and not agent.asker.confirm(f"Replace {os.path.realpath(path)}?"):
        raise UsageError(f"{path} exists.", "Name another file.")
    write_atomic(path, session_as_markdown(agent.session))
    chat.show(f"Wrote {path}")


# ======================================================================================================================
# terminal/commands/tasks.py
# Commands about tasks: plans, pausing, resuming and what to do next.
# ======================================================================================================================


def project_tasks(agent: Agent) -> list[PausedTask]:
    """This session's first."""
    found = paused_tasks(agent.home, agent.session.project)
    return sorted(found, key=lambda paused: paused.folder != agent.session.folder)


def paused_task_ids(agent: Agent) -> list[str]:
    return [paused.task.id for paused in project_tasks(agent)]


def find_paused_task(agent: Agent, wanted: str) -> PausedTask:
    """By list number, or by the start of its id or its session's. Empty means the latest."""
    listed = project_tasks(agent)
    if re.fullmatch(r"[1-9]\d?|", wanted, re.A) and int(wanted or 1) <= len(listed):
        return listed[int(wanted or 1) - 1]
    everywhere = paused_tasks(agent.home, None) if wanted else []
    found = [entry for entry in everywhere if entry.task.id.startswith(wanted)]
    found = found or [entry for entry in everywhere if entry.folder.name.startswith(wanted)][:1]
    if len(found) > 1:
        raise UsageError(f"{len(found)} tasks match {wanted!r}.", "Give more of the id; /tasks lists them.")
    if not found:
        raise UsageError(f"There is no paused task{f' {wanted!r}' * bool(wanted)}.", "/tasks lists them.")
    return found[0]


def task_summary(task: Task) -> str:
    return f"{one_line(task.goal, 60)} ({task.progress()}; {task.reason or 'it was cut off, or is running elsewhere'})"


def current_task(agent: Agent) -> Task | None:
    board = agent.desk.board
    task = next(reversed(board.unfinished()), None) or board.last_recorded()
    if task and task.status in ("paused", "in_progress"):
        board.take_edits(task)
    return task


@command("/tasks [drop ID]", "Tasks", lambda agent: ["drop"])
def tasks_command(chat: CommandContext, argument: str) -> None:
    """List this project's paused tasks, or drop one."""
    agent, words = chat.agent, argument.split()
    if not words:
        rows = [
            (f"{n}. {paused.task.id}", task_summary(paused.task)) for n, paused in enumerate(project_tasks(agent), 1)
        ]
        chat.show(two_columns(rows) if rows else "No task is paused.")
        return
    if len(words) != 2 or words[0] != "drop":
        raise UsageError(f"/tasks does not take {argument!r}.", "Write /tasks, or /tasks drop ID.")
    folder, task = find_paused_task(agent, words[1])
    task.status = "dropped"
    if folder == agent.session.folder:
        agent.desk.board.save(task)
    else:
        with Session(folder) as session:
            session.record("task", **task.to_record())
    chat.show(f"Dropped {task.id}. Its files are as it left them.")


@command("/resume [ID] [correction]", "Tasks", paused_task_ids)
def resume_command(chat: CommandContext, argument: str) -> None:
    """Go on with a paused task, at its unfinished step.

    With no id it takes the latest. A task of another session opens that session, with its workspace.
    Words after the id go to the model as a correction.
    """
    agent = chat.agent
    first, _, rest = argument.partition(" ")
    wanted, correction = (first, rest) if not rest or re.fullmatch(r"t[0-9a-f]{4}|\d[\w]*", first) else ("", argument)
    folder, task = find_paused_task(agent, wanted)
    if folder != agent.session.folder:
        agent.switch_session(Session(folder))
        agent.bus.notice(f"Opened session {agent.session.id}, in {agent.workspace}")
    agent.resume(Task.from_record(agent.session.state.tasks[task.id]), correction.strip())


@command("/pause", "Tasks")
def pause_command(chat: CommandContext, _: str) -> None:
    """Pause the task. Type it at an approval or a guided stop; while a step runs, Ctrl-C does the same."""
    chat.agent.session.save()
    chat.show(chat.agent.paused_line() or "No task is running. Ctrl-C, or /pause at an approval, pauses one.")


@command("/plan [TEXT]", "Tasks")
def plan_command(chat: CommandContext, text: str) -> None:
    """Show the current plan, or plan TEXT without running it."""
    if text:
        chat.agent.plan(text)
    elif task := current_task(chat.agent):
        path = chat.agent.session.folder / "PLAN.md"
        chat.show(
            "\n".join([f"{task.id}: {one_line(task.goal)}", *map(checklist_line, task.steps), f"Edit it in {path}"])
        )
    else:
        chat.show("There is no plan yet. /plan TEXT makes one.")


@command("/progress", "Tasks")
def progress_command(chat: CommandContext, _: str) -> None:
    """Show how far the current task has got, and what each step found."""
    if not (task := current_task(chat.agent)):
        chat.show("There is no task yet.")
        return
    rows = [(task.id, f"{task.status}, {task.progress()}")]
    rows += [(name.lower(), one_line(text, 300)) for name, text in task_context(task).items() if text]
    rows += [(step.status, one_line(f"{step.text} -> {step.result}".removesuffix(" -> "), 300)) for step in task.steps]
    chat.show(two_columns(rows))


@command("/later TEXT [in 7d | on DATE]", "Tasks")
def later_command(chat: CommandContext, text: str) -> None:
    """Keep a to-do that sleeps until then. A date is YYYY-MM-DD or a weekday."""
    todo = TodoList(chat.agent.home, chat.agent.session.project).add(text)
    chat.show(f"Kept for {todo.due}: {todo.text}")


@command("/next [done N]", "Tasks", lambda agent: ["done"])
def next_command(chat: CommandContext, argument: str) -> None:
    """List this project's paused tasks and due to-dos, the most pressing first; or tick a to-do off.

    A "!" or a word such as urgent in the text ranks it higher, and so does age. Blocked tasks come last.
    """
    todos = TodoList(chat.agent.home, chat.agent.session.project)
    ranked: list[tuple[float, Task | Todo]] = [(task_urgency(task), task) for _, task in project_tasks(chat.agent)]
    ranked += [(urgency(todo.text, todo.due), todo) for todo in todos.open_items() if todo.due <= date.today()]
    items = [item for _, item in sorted(ranked, key=lambda pair: -pair[0])]
    if argument:
        chosen = {f"done {number}": item for number, item in enumerate(items, 1)}.get(" ".join(argument.split()))
        if not isinstance(chosen, Todo):
            raise UsageError("That is not a to-do of the list.", "Write /next done N, or for a task /tasks drop ID.")
        todos.tick(chosen)
        chat.show(f"Done: {chosen.text}")
        return
    lines = [
        f"{number}. "
        + (f"{item.text} (due {item.due})" if isinstance(item, Todo) else f"/resume {item.id}: {task_summary(item)}")
        for number, item in enumerate(items, 1)
    ]
    asleep = sum(todo.due > date.today() for todo in todos.open_items())
    chat.show("\n".join([*(lines or ["Nothing is due."]), *[f"{asleep} more asleep in {todos.path}"] * bool(asleep)]))


# ======================================================================================================================
# terminal/commands/undo.py
# Commands that show and take back what code did to files.
# ======================================================================================================================


def parse_turn_count(argument: str, name: str) -> int:
    word = argument.strip() or "1"
    if not (word.isascii() and word.isdigit() and len(word) < 10 and int(word)):
        raise UsageError(f"/{name} takes a number of turns, not {word[:40]!r}.", f"Try /{name} or /{name} 2.")
    return int(word)


@command("/undo [N]", "Safety")
def undo_command(chat: CommandContext, argument: str) -> None:
    """Take back the file changes of the last turn, or of the last N.

    Only turns that changed files count. It asks before it overwrites a file that you have changed since.
    """
    turns, history = parse_turn_count(argument, "undo"), chat.agent.undo_history
    opening = "Finished the restore that was cut off" if history.interrupted() else "Undo"
    restored = history.undo(turns, chat.agent.asker)
    chat.show(f"{opening}: {restored.line()}." + " /redo reverses it." * bool(restored.reverted))
    if restored.reverted:
        chat.agent.note_undo(f"The user undid your file changes: {restored.line()}.")


@command("/redo", "Safety")
def redo_command(chat: CommandContext, argument: str) -> None:
    """Reverse the last /undo, bringing back whatever it displaced."""
    if argument.strip():
        raise UsageError("/redo takes no argument.", "Repeat it to go further.")
    restored = chat.agent.undo_history.redo(chat.agent.asker)
    chat.show(f"Redo: {restored.line()}.")
    if restored.reverted:
        chat.agent.tell_model(f"The user reversed the undo: {restored.line()}.")


@command("/diff [N]", "Safety")
def diff_command(chat: CommandContext, argument: str) -> None:
    """Show the file changes of the last turn, or of the last N, as a unified diff."""
    diff = chat.agent.undo_history.diff(parse_turn_count(argument, "diff"))
    chat.show(make_visible(diff.replace("\r\n", "\n")).rstrip("\n") or "No file's content changed.")


@command("/files", "Safety")
def files_command(chat: CommandContext, argument: str) -> None:
    """List the files that this session changed, and what /undo does not cover."""
    lines = [f"Turn {turn}: {changes.line(50)}" for turn, changes in chat.agent.undo_history.files()]
    lines = [f"Workspace: {chat.agent.workspace}", *(lines or ["This session has changed no files."])]
    chat.show("\n".join([*lines, chat.agent.checkpoints.coverage_note()]).rstrip())


# ======================================================================================================================
# terminal/flags.py
# The command line: one table drives parsing, --help and the docs.
# ======================================================================================================================


LONGEST_TIMEOUT_SECONDS = 30 * 86400


class Flag(NamedTuple):
    names: str
    value: str  # empty for a switch; "[X]" is optional, "X..." takes several, and a PATH flag may be repeated
    help: str

    @property
    def usage(self) -> str:
        return f"{self.names} {self.value}".strip()


FLAGS = (
    Flag("-p, --prompt", "TEXT", "Do one task or slash command, then exit. Piped input is its data."),
    Flag("--json", "", "Print events as JSON Lines."),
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
    Flag("--read-only", "", "Let code write nothing in the workspace, and run it without asking."),
    Flag("--allow-net", "", "Let code use the network."),
    Flag("--allow-read", "PATH", "Let code read this too. May be repeated."),
    Flag("--allow-write", "PATH", "Let code write here too. May be repeated."),
    Flag("--no-sandbox", "", "Turn the sandbox off."),
    Flag("--record", "FILE", "Save the model's replies."),
    Flag("--replay", "FILE", "Repeat a recorded run, with no server."),
    Flag("--ephemeral", "", "Keep no session, memory or typing history of this run."),
    Flag("--learn", "", "Let a -p run teach memory, as a chat does."),
    Flag("--verbose", "", "Show thinking, routing, token counts and long output."),
    Flag("--version", "", "Print the version."),
    Flag("-h, --help", "", "Print this help."),
)
CLASHING_FLAGS = (
    ("record", "replay"), ("read_only", "no_sandbox"), ("ephemeral", "learn"), ("ephemeral", "resume"),
    ("import", "prompt"), ("import", "ephemeral"), ("import", "resume"),
)  # fmt: skip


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
    """By long name, with underscores. A flag that was not given is None."""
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
    for name in ("workspace", "allow_read", "allow_write", "record", "replay", "import"):
        if "" in (flags[name] if isinstance(flags[name], list) else [flags[name]]):  # as from an unset shell variable
            raise UsageError(f"--{name.replace('_', '-')} is empty.", "Give it a path.")
    if flags["timeout"] is not None:
        seconds = parse_number(flags["timeout"]) or math.nan
        if not 0 < seconds <= LONGEST_TIMEOUT_SECONDS:
            raise UsageError(f"--timeout cannot be {flags['timeout']!r}.", "Give seconds, above 0 and up to 30 days.")
        flags["timeout"] = seconds
    return flags


def unknown_argument(word: str) -> UsageError:
    import difflib

    if not word.startswith("-"):
        return UsageError(f"Unexpected argument {word[:60]!r}.", 'Give a task in quotes, as -p "TEXT".')
    name = word.partition("=")[0]
    near = difflib.get_close_matches(name, [flag.names.split()[-1] for flag in FLAGS], 1, 0.7)
    return UsageError(f"There is no flag {name[:60]}.", f"Did you mean {near[0]}?" if near else "--help lists them.")


# ======================================================================================================================
# terminal/main.py
# The entry point, and the one error boundary.
# ======================================================================================================================


__all__ = ["AgenticError", "Answer", "Chat", "Event", "main"]

INTERRUPTED_STATUS = 130


def main(argv: Sequence[str] | None = None, setup: Callable[[Chat], None] | None = None) -> int:
    """Run the program, and return its exit status. `setup(chat)` may add to it before the first input."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    sys.stdin = prepare_stream(sys.stdin, "replace")
    sys.stdout, sys.stderr = (prepare_stream(stream, "backslashreplace") for stream in (sys.stdout, sys.stderr))
    out, err = Console(sys.stdout), Console(sys.stderr)
    ui = UI(out, err)
    bus = EventBus(JsonLines(out) if "--json" in arguments else ui)
    try:
        try:
            flags = parse_flags(arguments)
            if flags["prompt"] is not None and not (out.is_terminal and err.is_terminal):
                ui.console, ui.answers = err, out
            ui.verbose = bool(flags["verbose"])
            with stop_signals(flags["timeout"]):
                return run_program(flags, bus, ui, setup)
        except Exception as error:
            return report_error(bus, error)
        finally:
            ui.settle()
    except KeyboardInterrupt as interrupt:
        stop = interrupt if isinstance(interrupt, Stopped) else Stopped("Interrupted.", INTERRUPTED_STATUS)
        with contextlib.suppress(KeyboardInterrupt):
            if out.is_open:
                bus.emit("error", text=stop.reason, remedy="")
        return stop.exit_status


@contextlib.contextmanager
def stop_signals(timeout: float | None) -> Iterator[None]:
    """SIGTERM, a closed terminal and the time limit unwind as Ctrl-C does, so that the task pauses."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    expired, stopping = threading.Event(), threading.Event()

    def stop(number: int, _: object) -> None:
        if not stopping.is_set():  # a second signal must not cut the saving short
            stopping.set()
            if expired.is_set():
                raise Stopped(f"The --timeout of {timeout:g} s ran out.")
            raise Stopped(f"Stopped by {signal.Signals(number).name}.", 128 + number)

    def expire() -> None:
        expired.set()
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGTERM)
        else:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    numbers = [signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as nohup leaves it
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, stop) for number in numbers}
    timer = threading.Timer(timeout or 0, expire)
    try:
        if timeout:
            timer.start()
        yield
    finally:
        stopping.set()
        timer.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)


def run_program(flags: dict[str, Any], bus: EventBus, ui: UI, setup: Callable[[Chat], None] | None) -> int:
    if flags["help"] or flags["version"]:
        bus.emit("info", text=flag_help() if flags["help"] else f"agentic-chat {VERSION}")
        return 0
    task = None if flags["prompt"] is None else repair_text(flags["prompt"])
    if task is not None and not task.strip():
        raise UsageError("The text of -p is empty.", 'Say what to do, as -p "TEXT".')
    home = find_home()
    home.prepare()
    config = load_config(home.config_file, {key: flags[key] for key in ("model", "host", "think", "python")})
    if flags["import"]:
        project = str(choose_workspace(home, flags["workspace"]) or PRIVATE_PROJECT)
        sessions = import_chat_logs([user_path(name) for name in flags["import"]], home, project, config, bus)
        bus.emit("info", text="\n".join([f"Imported {count_of(len(sessions), 'session')}.", *sessions]))
        return 0
    server_client(config)  # refuses a bad address before a session is made
    lines, asker, screen = choose_input(task is not None, bus, ui)
    agent = Agent(home, config, bus, asker, options_from_flags(flags, home, isinstance(asker, Unattended)))
    try:
        ui.workspace = lambda: agent.workspace
        repl = AgenticChat(agent, lines, screen)
        if setup:
            setup(public_view(repl))
        return run_repl(repl, bool(flags["ephemeral"])) if task is None else run_one_task(repl, task)
    finally:
        agent.close()


def user_path(name: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(name)))


def options_from_flags(flags: dict[str, Any], home: Home, unattended: bool) -> Options:
    grants = [Grant("net", None)] if flags["allow_net"] else []
    grants += [Grant("read", user_path(name)) for name in flags["allow_read"] or ()]
    grants += [Grant("write", user_path(name)) for name in flags["allow_write"] or ()]
    return Options(
        workspace=flags["workspace"] and choose_workspace(home, flags["workspace"]),
        resume=flags["resume"],
        yolo=bool(flags["yolo"]),
        policy=SandboxPolicy(enabled=not flags["no_sandbox"], read_only=bool(flags["read_only"]), grants=grants),
        agree=bool(flags["yes"]),
        record=flags["record"] and user_path(flags["record"]),
        replay=flags["replay"] and user_path(flags["replay"]),
        learn=not flags["ephemeral"] and (flags["prompt"] is None or bool(flags["learn"])),
        ephemeral=bool(flags["ephemeral"]),
        unattended=unattended,
    )


def choose_input(one_task: bool, bus: EventBus, ui: UI) -> tuple[LineSource, Asker, UI]:
    """Who types, who answers questions, and the UI that they see."""
    if not sys.stdin.isatty():
        lines = LineSource() if one_task else PipedLines()
        return lines, Unattended() if one_task else LineAsker(lines, bus, ui), ui
    if ui not in bus.listeners or not ui.console.is_terminal:  # output goes elsewhere, and a question must be seen
        stream = sys.stderr
        with contextlib.suppress(OSError):
            if not stream.isatty():
                name = "CONOUT$" if sys.platform == "win32" else os.ttyname(0)
                stream = open(name, "w", errors="backslashreplace")  # noqa: SIM115 (open until the program ends)
        ui = UI(Console(stream))
    typed = TerminalLines(ui)
    return typed, TerminalAsker(typed, bus, ui), ui


def run_one_task(repl: AgenticChat, task: str) -> int:
    """A task from a script may quote anything, so a leading ! is no shell command here."""
    if not repl.lines.interactive:
        with contextlib.suppress(OSError):  # a stand-in for stdin has no descriptor
            repl.piped_input = sys.stdin.fileno()
    return repl.handle(task, shell=False)


def run_repl(repl: AgenticChat, ephemeral: bool) -> int:
    if isinstance(repl.lines, TerminalLines):
        repl.lines.use_readline(None if ephemeral else InputHistory(repl.agent.home), repl.complete)
    reached = repl.greet()
    status = repl.run()
    return status if reached or repl.agent.connected else ModelUnavailable.exit_status


if __name__ == "__main__":
    sys.exit(main())
