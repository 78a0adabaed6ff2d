"""One output stream: what it can show, how wide text is on it, and what happens when it closes."""

import contextlib
import io
import os
import re
import sys
import threading
from typing import TextIO

from agentic.base.errors import Stopped
from agentic.base.text import text_width

# Each style has its own "off" code, so that styles nest.
TEXT_STYLES = {
    "bold": (1, 22), "dim": (2, 22), "italic": (3, 23),
    "red": (31, 39), "green": (32, 39), "yellow": (33, 39), "blue": (34, 39), "magenta": (35, 39), "cyan": (36, 39),
}  # fmt: skip
STYLE_CODE = r"\x1b\[\d+m"
CLOSED_PIPE_STATUS = 141  # what a shell reports for SIGPIPE


def display_width(text: str) -> int:
    """Columns on screen. A style code takes none."""
    return text_width(re.sub(STYLE_CODE, "", text))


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
