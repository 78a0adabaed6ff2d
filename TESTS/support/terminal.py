"""Runs the real script on a pseudo-terminal, and types at it.

with Terminal(program) as terminal:
    terminal.enter("hi")
    terminal.expect("Hello.")
    assert terminal.leave() == 0
"""

import os
import re
import select
import struct
import time

import pytest

fcntl, termios = pytest.importorskip("fcntl"), pytest.importorskip("termios")
PROMPT = "\n> "
APPROVAL = "Run it?"
CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")


class Terminal:
    def __init__(self, program, *arguments, columns=80, env=None, **options):
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = program.start(
            *arguments,
            env={"TERM": "xterm", "INPUTRC": os.devnull, **(env or {})},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **{"stdin": slave, "stdout": slave, "stderr": slave, **options},
        )
        self.name = os.ttyname(slave)
        os.close(slave)
        self.raw = b""
        self._seen = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        with self.process:
            try:
                self.process.wait(20)
            finally:
                self.process.kill()

    @property
    def text(self):
        """All that was written, less colours and cursor movements."""
        return CONTROL_SEQUENCE.sub("", self.raw.decode("utf-8", "replace"))

    def read(self, seconds):
        """False once the program has closed the terminal."""
        if not select.select([self.master], [], [], seconds)[0]:
            return True
        try:
            data = os.read(self.master, 65536)
        except OSError:
            return False
        self.raw += data
        return bool(data)

    def expect(self, text, seconds=30):
        """Wait for text after the last that was expected. Returns what came up to its end."""
        deadline = time.monotonic() + seconds
        while (at := self.text.find(text, self._seen)) < 0:
            assert time.monotonic() < deadline and self.read(0.2), f"no {text!r} in:\n{self.text}"
        start, self._seen = self._seen, at + len(text)
        return self.text[start : self._seen]

    def send(self, keys):
        data = keys.encode() if isinstance(keys, str) else keys
        while data:
            data = data[os.write(self.master, data[:512]) :]
            self.read(0)

    def wait_until_read(self):
        """Until the program has taken what was sent, and a pause has passed that no paste would have."""
        slave = os.open(self.name, os.O_RDONLY | os.O_NOCTTY)
        try:
            deadline = time.monotonic() + 30
            time.sleep(0.05)
            while select.select([slave], [], [], 0)[0]:
                assert time.monotonic() < deadline and self.read(0.02), f"not read:\n{self.text}"
            time.sleep(0.2)
        finally:
            os.close(slave)

    def enter(self, line):
        """Wait for the prompt, and type a line."""
        self.expect(PROMPT)
        self.send(line + "\r")

    def paste(self, text):
        """As a terminal with bracketed paste sends it."""
        self.send("\x1b[200~" + text.replace("\n", "\r") + "\x1b[201~")

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
            self.master = None

    def wait(self, seconds=30):
        deadline = time.monotonic() + seconds
        while self.master is not None and self.read(0.2):
            assert time.monotonic() < deadline, f"still running:\n{self.text}"
        assert "Internal error" not in self.text and 'agentic_chat.py", line' not in self.text, self.text
        return self.process.wait(seconds)

    def leave(self):
        """Ctrl-D at the next prompt. Returns the exit status."""
        self.expect(PROMPT)
        self.send("\x04")
        return self.wait()
