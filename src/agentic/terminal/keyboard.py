"""The keyboard, read directly: it tells a paste from typing, and edits a line where readline cannot."""

import codecs
import contextlib
import os
import re
import select
import sys
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

from agentic.base.text import make_visible
from agentic.terminal.console import Console, display_width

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


@contextlib.contextmanager
def watch_for_key(pressed: threading.Event) -> Iterator[None]:
    """Set the event when a key is pressed. The key is left unread, to begin the next message."""

    def watch() -> None:
        while not (ended.is_set() or pressed.is_set()):
            if keys_waiting(0.05):
                pressed.set()

    ended, watcher = threading.Event(), threading.Thread(target=watch, daemon=True)
    with unbuffered_keys():
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()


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
