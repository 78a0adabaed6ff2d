"""What is typed while a turn runs. Read only at the next prompt, two lines would look like one paste."""

import contextlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator

from agentic.base.events import Event
from agentic.terminal.keyboard import keys_waiting, plain_paste, read_key_burst, unbuffered_keys

KEY_WATCH_SECONDS = 0.02
NOT_TEXT_KEYS = r"\x1b\[[0-9;]*[@-~]|\x1bO.|[\x00-\x08\x0b-\x1f\x7f]"


class TypeAhead:
    """Takes each line as it arrives, on a thread. Whoever reads the keyboard calls `stop` first."""

    def __init__(self) -> None:
        self.messages: list[str] = []
        self.unfinished = ""  # it waits for Enter
        self.awaits_any_key: Callable[[], bool] = lambda: False  # otherwise the terminal edits and echoes the line
        self.on_key: Callable[[], None] = lambda: None
        self._pressed: threading.Event | None = None
        self._watcher: threading.Thread | None = None
        self._stopping = threading.Event()

    def __call__(self, event: Event) -> None:
        """A listener: these events mean that a turn runs, and that no shell command or editor has the keyboard."""
        working = event.kind in ("waiting", "route", "thinking", "text", "step")
        if working and threading.current_thread() is threading.main_thread():
            self.start()

    def start(self) -> None:
        if self._watcher is None and sys.platform != "win32":
            self._stopping.clear()
            self._watcher = threading.Thread(target=self._watch, daemon=True)
            self._watcher.start()

    def stop(self) -> None:
        if self._watcher:
            self._stopping.set()
            self._watcher.join()
            self._watcher = None

    def discard(self) -> bool:
        """True if anything had been typed."""
        self.stop()
        typed = bool(self.messages or self.unfinished)
        self.messages, self.unfinished = [], ""
        return typed

    @contextlib.contextmanager
    def watch_for_key(self, pressed: threading.Event) -> Iterator[None]:
        """Set the event when a key is pressed. The key begins the next message."""
        self._pressed = pressed
        self.start()
        try:
            yield
        finally:
            self._pressed = None

    def take_keys(self) -> None:
        """Call it inside unbuffered_keys(). Keys that come with no pause between them belong to one message."""
        self.on_key()
        if pressed := self._pressed:
            pressed.set()
        text = self.unfinished + re.sub(NOT_TEXT_KEYS, "", plain_paste(read_key_burst(0)))
        self.unfinished = "" if text.endswith("\n") or text.isspace() else text
        if text.endswith("\n") and not text.isspace():
            self.messages.append(text.rstrip("\n"))

    def _watch(self) -> None:
        with contextlib.suppress(EOFError, OSError):  # the terminal has gone, which the next prompt finds too
            while not self._stopping.wait(0 if self._in_foreground() else 0.2):
                if self._wants_any_key() and self._in_foreground():
                    self._await_any_key()
                elif keys_waiting(KEY_WATCH_SECONDS) and self._in_foreground():
                    with unbuffered_keys():
                        self.take_keys()

    def _wants_any_key(self) -> bool:
        pressed = self._pressed
        return self.awaits_any_key() or bool(pressed and not pressed.is_set())

    def _await_any_key(self) -> None:
        with unbuffered_keys():
            while self._wants_any_key() and not self._stopping.is_set():
                if keys_waiting(KEY_WATCH_SECONDS):
                    self.take_keys()

    @staticmethod
    def _in_foreground() -> bool:
        """A job that touches the terminal from the background is suspended."""
        try:
            return sys.platform == "win32" or os.tcgetpgrp(0) == os.getpgrp()
        except OSError:  # it is not our controlling terminal, so there are no jobs
            return True
