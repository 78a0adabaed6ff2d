"""Runs the real script, with a Home and a workspace of its own, against a scripted server.

with ScriptedServer("Hello.") as server:
    program = Program(tmp_path, server)
    assert program.run("-p", "hi").stdout == "Hello.\\n"
    assert program.type("/status", "hi").status == 0

AGENTIC_TEST_SCRIPT names another script to test than the checkout's.
"""

import contextlib
import functools
import importlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = Path(os.environ.get("AGENTIC_TEST_SCRIPT") or ROOT / "agentic_chat.py")
# Python compiles a script at each launch, and a module once. So most tests start it as the installed command does.
AS_INSTALLED = f"import sys; sys.path[0] = {str(SCRIPT.parent)!r}; import agentic_chat; sys.exit(agentic_chat.main())"
INHERITED = ("SYSTEMROOT", "TMPDIR", "TEMP", "PYTEST_DISABLE_PLUGIN_AUTOLOAD")


def python_block(code):
    """A reply that asks for `code` to be run."""
    return f"```python\n{code}\n```"


def closed_port_url():
    """An address on loopback where nothing listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{probe.getsockname()[1]}"


class Finished(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    def events(self, kind=None):
        """What --json printed. Every line must be an event."""
        events = [json.loads(line) for line in self.stdout.splitlines()]
        return [event for event in events if event["event"] == (kind or event["event"])]

    def texts(self, kind):
        return "\n".join(event["text"] for event in self.events(kind))

    @property
    def answer(self):
        return self.events("answer")[-1]


def without_a_crash(status, streams):
    """A traceback of the program's own fails the test."""
    finished = Finished(status, *((data or b"").decode("utf-8", "replace") for data in streams))
    assert f'{SCRIPT.name}", line' not in finished.stderr, finished.stderr
    assert "Internal error" not in finished.output, finished.output
    return finished


@functools.cache
def imported_script():
    sys.path.insert(0, str(SCRIPT.parent))
    module = importlib.import_module("agentic_chat")
    assert Path(module.__file__) == SCRIPT
    return module


class Program:
    """One user's installation. Without a server, it is pointed at a closed port."""

    def __init__(self, folder, server=None, as_script=False, **environment):
        self.home, self.workspace, self.user = (Path(folder) / name for name in ("home", "work", "user"))
        for path in (self.workspace, self.user):
            path.mkdir(parents=True, exist_ok=True)
        self.server, self.as_script = server, as_script
        kept = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.environment = {
            **kept,
            "PATH": os.defpath,  # so that first-run set-up finds no Ollama or package manager of the developer's
            "HOME": str(self.user),
            "USERPROFILE": str(self.user),
            "LANG": "C.UTF-8",
            "AGENTIC_CHAT_HOME": str(self.home),
            "OLLAMA_HOST": server.url if server else closed_port_url(),
            **environment,
        }

    def command(self, *arguments):
        launch = [str(SCRIPT)] if self.as_script else ["-c", AS_INSTALLED]
        return [sys.executable, *launch, *map(str, arguments)]

    def start(self, *arguments, env=None, **options):
        """A running process, with pipes of bytes. `env` adds variables; a value of None removes one."""
        variables = {name: value for name, value in {**self.environment, **(env or {})}.items() if value is not None}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {**pipes, "cwd": self.workspace, "start_new_session": True, **options}
        return subprocess.Popen(self.command(*arguments), env=variables, **options)

    def run(self, *arguments, input="", timeout=60, **options):
        """Run to the end, with `input` (text or bytes) piped in."""
        return self.finish(self.start(*arguments, **options), input, timeout)

    def type(self, *lines, flags=(), **options):
        """Pipe lines into the REPL."""
        return self.run(*flags, input="".join(line + "\n" for line in lines), **options)

    @staticmethod
    def finish(process, input="", timeout=60):
        """Wait for a started process."""
        data = input.encode() if isinstance(input, str) else input
        with process:
            try:
                streams = process.communicate(data or None, timeout)
            finally:
                process.kill()
        return without_a_crash(process.returncode, streams)

    def task(self, text, *flags, **options):
        """One unattended task, as events."""
        return self.run("-p", text, "--yolo", "--json", *flags, **options)

    def write(self, files):
        for name, text in files.items():
            (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (self.workspace / name).write_text(text, encoding="utf-8")

    def read(self, name):
        return (self.workspace / name).read_text(encoding="utf-8")

    def files(self):
        """Every file of the workspace, as text."""
        paths = sorted(path for path in self.workspace.rglob("*") if path.is_file())
        return {path.relative_to(self.workspace).as_posix(): path.read_text("utf-8", "replace") for path in paths}

    def configure(self, **settings):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.json").write_text(json.dumps(settings))

    def sessions(self):
        """The sessions' folders, oldest first."""
        folders = (path for path in (self.home / "sessions").iterdir() if path.is_dir())
        return sorted(folders, key=lambda path: (path.name[:15], path.stat().st_mtime_ns))


class ProgramInProcess(Program):
    """Calls the script's main() here, which takes a third of the time. A run with options still gets a process."""

    def run(self, *arguments, input="", cwd=None, **options):
        if options or self.as_script or "command" in vars(self):
            return super().run(*arguments, input=input, cwd=cwd or self.workspace, **options)
        with contextlib.ExitStack() as stack:
            streams = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)]
            streams[0].write(input.encode() if isinstance(input, str) else input)
            streams[0].seek(0)
            with self.surroundings(cwd), contextlib.ExitStack() as texts:
                for name, mode, stream in zip(("stdin", "stdout", "stderr"), "rww", streams, strict=True):
                    text = texts.enter_context(open(stream.fileno(), mode, encoding="utf-8", closefd=False))
                    texts.enter_context(mock.patch.object(sys, name, text))
                status = imported_script().main(list(map(str, arguments)))
            for stream in streams:
                stream.seek(0)
            return without_a_crash(status, [stream.read() for stream in streams[1:]])

    @contextlib.contextmanager
    def surroundings(self, cwd=None):
        """The environment and the folder that a process would start with."""
        folder = os.getcwd()
        os.chdir(cwd or self.workspace)
        try:
            with mock.patch.dict(os.environ, self.environment, clear=True):
                yield
        finally:
            os.chdir(folder)


class OpenChat:
    """One session under /yolo, through the Python API, so that the model can be scripted anew for each message."""

    def __init__(self, **options):
        self._events = []
        self.api = imported_script().Chat(on_event=self._events.append, **{"yolo": True, **options})

    def say(self, text):
        """The `answer` event."""
        self._events.clear()
        self.api.command(text) if text.startswith("/") else self.api.ask(text)
        return (self.events("answer") or self.events("info"))[-1]

    def events(self, kind):
        """Those of the last message."""
        return [event.data for event in self._events if event.kind == kind]

    def texts(self, kind):
        return "\n".join(event["text"] for event in self.events(kind))
