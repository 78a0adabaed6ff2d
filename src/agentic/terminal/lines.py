"""Where typed lines come from: readline, the fallback editor or a pipe. And the user's own editor, for long text."""

import contextlib
import io
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agentic.base.errors import StorageError, UsageError
from agentic.base.external import split_command
from agentic.base.files import open_private, read_text, write_atomic
from agentic.base.home import Home
from agentic.base.text import decode_text, make_visible, sniff_encoding
from agentic.memory.statements import mask_secrets
from agentic.terminal.keyboard import (
    PASTE_GAP_SECONDS,
    PlainLine,
    keys_waiting,
    plain_paste,
    read_key_burst,
    unbuffered_keys,
)
from agentic.terminal.type_ahead import TypeAhead
from agentic.terminal.ui import UI

HISTORY_ENTRIES = 1000
MAX_HISTORY_ENTRY = 10_000
MAX_PIPED_LINE = 8_000_000


def repair_text(text: str) -> str:
    """Read again what Python could not decode, in an argument or a piped line."""
    return decode_text(text.encode("utf-8", "surrogateescape" if sys.platform != "win32" else "replace"))


class LineSource:
    """Nobody types: the source of -p and of the Python API."""

    interactive = False

    def __init__(self) -> None:
        self.put_back: list[str] = []  # commands that were given in place of an answer
        self.type_ahead = TypeAhead()  # started only for a chat in a terminal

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
        line = "" if self._ended else sys.stdin.readline(MAX_PIPED_LINE + 1)
        if len(line) > MAX_PIPED_LINE:
            self._ended = True
            raise UsageError(f"A piped line is over {MAX_PIPED_LINE:,} characters.", 'Pipe data to -p "TASK".')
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
            # Under Python, its incremental search holds back the Enter that ends it until another key comes.
            readline.parse_and_bind("bind ^R ed-search-prev-history")
            for mark in ("200~", "201~"):  # around a paste
                readline.parse_and_bind(f"bind ^[[{mark} ed-ignore")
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
        self.type_ahead.stop()
        try:
            with self.ui.yielding():
                text = self._take_line(prompt)
        except EOFError:
            return None
        worth_keeping = text.strip() and text != self._last and len(text) <= MAX_HISTORY_ENTRY
        if self._readline and worth_keeping and not text.startswith(" "):
            self._recall(make_visible(text))
            if self._history:
                self._history.add(text)
        return text

    def _take_line(self, prompt: str) -> str:
        ahead = self.type_ahead
        if ahead.messages:
            self.ui.console.send(f"{prompt}{make_visible(ahead.messages[0])}\n")
            return ahead.messages.pop(0)
        if self._readline and not ahead.unfinished:
            return self._edit(prompt)
        line = PlainLine(self.ui.console)
        line.text, ahead.unfinished = ahead.unfinished, ""
        with unbuffered_keys():
            return line.read(prompt + make_visible(line.text).replace("\t", " ")).text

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
    chosen = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    if not chosen and not (ui and sys.stdin.isatty()):
        raise UsageError("An editor needs a terminal.", "Run this in one, or set EDITOR to a program that needs none.")
    editor = chosen or next(filter(shutil.which, usual), usual[-1])
    screen = ui.console.stream if ui and ui.console.is_terminal else subprocess.DEVNULL
    keys = None if sys.stdin.isatty() else subprocess.DEVNULL
    try:
        with ui.yielding() if ui else contextlib.nullcontext():
            status = subprocess.call([*split_command(editor), path], stdin=keys, stdout=screen)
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
