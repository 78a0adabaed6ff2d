"""The pipes to a worker process, which is not trusted: it may send anything, or nothing."""

import codecs
import contextlib
import functools
import itertools
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from agentic.execution.countdown import Countdown
from agentic.execution.embedded import LAUNCHER_SOURCE, WORKER_SOURCE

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
WORKERS_STARTED = itertools.count()


@functools.cache
def compiled_worker() -> str:
    """A program that loads the worker's bytecode, which only our own interpreter can read."""
    import base64
    import marshal

    code = marshal.dumps(compile(WORKER_SOURCE, "<agentic-chat>", "exec", dont_inherit=True, optimize=0))
    return f"exec(__import__('marshal').loads(__import__('binascii').a2b_base64({base64.b64encode(code)!r})))"


def worker_program(python: Path) -> str:
    """Compiling is most of a worker's start. The first does its own, so that the prompt does not wait for that."""
    if next(WORKERS_STARTED) and os.path.realpath(python) == os.path.realpath(sys.executable):
        return compiled_worker()
    return WORKER_SOURCE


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
            if self.size > LIVE_OUTPUT_CHARS:
                text += "\n[... the output goes on; its end will follow ...]\n"
            self.show(text)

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

    def __init__(self, python: Path, settings: dict[str, Any], environment: dict[str, str], log: BinaryIO) -> None:
        worker = f"{worker_program(python)}\nserve({settings!a})".encode()
        # The launcher ends everything when this line closes, which it does however we die.
        (self._lifeline, watched), self._log = socket.socketpair(), log
        self._effects = b""
        shared = {"lifeline": watched.fileno(), "effects": log.fileno()}
        plan = {**settings, **shared, "command": [str(python), "-c", PROGRAM_LOADER, str(len(worker))]}
        launcher = f"{LAUNCHER_SOURCE}\nlaunch({plan!a})".encode()
        apart: dict[str, Any] = {"start_new_session": True, "pass_fds": list(shared.values())}
        if sys.platform == "win32":
            apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        command = [os.path.realpath(sys.executable), "-I", "-S", "-c", PROGRAM_LOADER, str(len(launcher))]
        apart.update(dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE))
        try:
            self.process = subprocess.Popen(command, cwd=settings["workspace"], env=environment, **apart)
        except OSError:
            self._lifeline.close()
            log.close()
            raise
        finally:
            watched.close()
        self._pipes = [pipe for pipe in (self.process.stdin, self.process.stdout, self.process.stderr) if pipe]
        self._requests, self._replies, self._printed = (pipe.fileno() for pipe in self._pipes)
        self._sources = [self._printed, self._replies]
        self._outbox, self._inbox = bytearray(launcher + worker), bytearray()
        if sys.platform != "win32":
            os.set_blocking(self._requests, False)

    def send(self, message: dict[str, Any]) -> None:
        """Queue a message. receive() writes it, so that a worker that does not read cannot block us."""
        self._outbox += b"\n" + json.dumps(message).encode() + b"\n"

    def receive(self, limit: Countdown, output: CapturedOutput) -> dict[str, Any]:
        """The next message, passing on whatever is printed meanwhile. Raises TimeoutError or WorkerGone."""
        while True:
            seconds = limit.next_wait()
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
                for source in self._readable(self._sources, seconds):
                    (self._inbox.extend if source == self._replies else output.add)(self._read(source))

    def drain(self, output: CapturedOutput) -> None:
        """Take what was printed before the last message. Bounded, as a child may print for ever."""
        for _ in range(16):
            if self._printed not in self._sources or not self._readable([self._printed], 0):
                return
            output.add(self._read(self._printed))

    def begin_run(self, guarded: list[str]) -> None:
        """Empty the log of effects, and name the files that code must not destroy."""
        self._log.truncate(0)
        self._log.seek(0)  # the launcher shares our position
        self._ask_launcher(guard=guarded)

    def log_call(self, name: str) -> None:
        """Note a call of an added function, for the case that we are killed before the run ends."""
        with contextlib.suppress(OSError):
            self._log.write(json.dumps(["called", name]).encode() + b"\n")

    def end_run(self, children: bool, spare: list[int], grace: float) -> list[str]:
        """Complete the log, and end the children that still run after `grace` seconds. Returns their commands."""
        return self._ask_launcher(children=children, spare=spare, grace=grace)

    def _ask_launcher(self, **request: Any) -> list[str]:
        if sys.platform != "win32":
            with contextlib.suppress(OSError, ValueError), self._lifeline.makefile("rb") as answers:
                self._lifeline.sendall(json.dumps(request).encode() + b"\n")
                return list(json.loads(answers.readline()))
        return []

    def logged_effects(self) -> bytes:
        if not self._log.closed:
            self._log.seek(0)
            self._effects = self._log.read()
        return self._effects

    def interrupt(self) -> None:
        if sys.platform == "win32":
            self.process.send_signal(signal.CTRL_BREAK_EVENT)
        else:  # a signal to the launcher could be passed on late, and hit the next run
            self._ask_launcher(interrupt=True)

    def close(self) -> int:
        """End the worker and all that it started. Returns its exit status."""
        self._lifeline.close()
        self._pipes[0].close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(0.3 if sys.platform == "win32" else 10)
        self.process.kill()
        self.logged_effects()
        for pipe in (*self._pipes, self._log):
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
            return select.select(sources, [self._requests] if self._outbox else [], [], seconds)[0]
        else:  # noqa: RET505 - mypy needs the branch. Windows cannot wait on pipes.
            import _winapi
            import msvcrt

            ready = []
            for source in sources:
                try:
                    if _winapi.PeekNamedPipe(msvcrt.get_osfhandle(source))[0]:
                        ready.append(source)
                except OSError:  # closed, which a read will report
                    ready.append(source)
            time.sleep(0 if ready else min(seconds, 0.002))
            return ready
