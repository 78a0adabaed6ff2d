"""A sound program while it runs."""

import contextlib
import os
import signal
import subprocess
import sys

from agentic.base.errors import AgenticError
from agentic.base.text import one_line


class SoundProgram:
    """It has a process group of its own, so that a wrapper script ends together with what it started."""

    def __init__(self, command: list[str], text: str = "", piped: bool = False) -> None:
        """`text` is its input. With `piped`, its output can be read."""
        import tempfile

        self.name = os.path.basename(command[0])
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed by end)
        self._complaint = ""
        try:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE if piped else subprocess.DEVNULL,
                stderr=self._errors,
                start_new_session=True,
            )
        except OSError as error:
            self._errors.close()
            raise AgenticError(f"Cannot start {self.name}: {error.strerror}.", "/doctor checks the set-up.") from error
        assert self.process.stdin
        with contextlib.suppress(OSError), self.process.stdin:  # one that fails at once has no use for it
            self.process.stdin.write(text.encode("utf-8", "replace"))

    def read(self, size: int = -1) -> bytes:
        assert self.process.stdout
        return self.process.stdout.read(size)

    def kill(self) -> None:
        """From any thread."""
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self.process.kill()
            elif self.process.returncode is None:
                os.killpg(self.process.pid, signal.SIGKILL)

    def end(self) -> int:
        """Wait for it, and return its exit status."""
        status = self.process.wait()
        if not self._errors.closed:
            with self._errors, self.process.stdout or contextlib.nullcontext():
                self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - 1000, 0))
                self._complaint = self._errors.read().decode("utf-8", "replace").strip()
        return status

    def complaint(self) -> str:
        """The last of what it wrote to stderr."""
        self.end()
        return self._complaint

    def failure(self, remedy: str) -> AgenticError:
        said = one_line(self.complaint().rpartition("\n")[2], 200).rstrip(".")
        return AgenticError(f"{self.name} ended with status {self.end()}{f': {said}' if said else ''}.", remedy)
