"""Each agent behind one method: give it a chore's messages in a folder, and get its last answer."""

import contextlib
import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from chores.sets import SOLUTION
from harness.protocols import THINKING_OFF, WINDOW, Json, native_request, text_of, with_one_token
from harness.proxy import Proxy
from harness.system import Command, Finished, confined, run_process

PEERS = ("smolagents", "open-interpreter")
GRACE_SECONDS = 10  # for ours to stop by itself after its --timeout


@dataclass
class Attempt:
    answer: str = ""
    status: str = "crashed"  # or "timeout", or what the agent reported
    events: list[Json] = field(default_factory=list)
    errors: str = ""
    peak_mb: float = 0
    checked: str = "none"  # how the agent says that it checked its last answer
    is_question: bool = False  # it offered the user options
    account: str = ""  # ours says what ran: the file, the columns, the rows
    first_result_at: float | None = None  # on the proxy's clock

    def time_out(self) -> None:
        self.answer, self.account, self.status, self.checked = "", "", "timeout", "none"
        self.is_question = False

    def spent(self) -> dict[str, float] | None:
        """Seconds by activity, as our agent's own events give them. A peer has no such events."""
        replies = [event for event in self.events if event["event"] == "reply"]
        reading = sum(event["first_token_seconds"] for event in replies)
        writing = sum(event["seconds"] for event in replies) - reading
        running = sum(event["seconds"] for event in self.events if event["event"] == "result")
        parts = {"reading": reading, "writing": writing, "running": running}
        return {name: round(seconds, 2) for name, seconds in parts.items()} if replies else None

    @classmethod
    def of(cls, finished: Finished, answers_due: int = 1) -> "Attempt":
        attempt = cls(errors=finished.errors, peak_mb=finished.peak_mb)
        for moment, line in finished.lines:
            with contextlib.suppress(ValueError):
                attempt.events.append(json.loads(line))
                if attempt.first_result_at is None and is_result(attempt.events[-1]):
                    attempt.first_result_at = moment
        answers = [event for event in attempt.events if event["event"] == "answer"]
        if len(answers) >= answers_due:
            attempt.answer, attempt.status = answers[-1]["text"], answers[-1]["status"]
            attempt.checked = answers[-1].get("checked", "none")
            attempt.account = answers[-1].get("account", "")
            attempt.is_question = bool(answers[-1].get("options"))
        return attempt


def joined(attempts: list[Attempt]) -> Attempt:
    """A conversation as one attempt, with its last answer."""
    return replace(
        attempts[-1],
        events=[event for attempt in attempts for event in attempt.events],
        errors="".join(attempt.errors for attempt in attempts),
        peak_mb=max(attempt.peak_mb for attempt in attempts),
        first_result_at=next((attempt.first_result_at for attempt in attempts if attempt.first_result_at), None),
    )


def is_result(event: Json) -> bool:
    """Whether the user now has something to read: an answer, or a result that is still being checked."""
    return event["event"] in ("answer", "provisional")


@dataclass
class Agent:
    name: str
    model: str
    proxy: Proxy
    python: Path  # runs the code that the model writes
    launcher: list[str] = field(default_factory=list)  # ours: the command, with any flags of its own
    without: str = ""

    def attempt(self, messages: list[str], workspace: Path, seconds: float) -> Attempt:
        """The workspace's parent is scratch space. An answer that comes after the limit does not count."""
        if self.name not in (*PEERS, "bare"):
            return joined(list(self.converse(messages, workspace, seconds)))
        deadline = self.proxy.now() + seconds
        run = self.run_bare if self.name == "bare" else self.run_peer
        attempt = run(messages, workspace, deadline)
        if self.proxy.now() >= deadline:
            attempt.time_out()
        return attempt

    def converse(
        self, messages: list[str], workspace: Path, seconds: float, per_message: bool = False
    ) -> Iterator[Attempt]:
        """Ours, a message at a time. With `per_message`, one that runs out of time does not stop the rest."""
        deadline = self.proxy.now() + seconds
        for number, message in enumerate(messages):
            if per_message:
                deadline = self.proxy.now() + seconds
            attempt = self.send(message, ["--resume"] if number else [], workspace, deadline)
            if self.proxy.now() >= deadline:
                attempt.time_out()
            yield attempt

    def send(self, message: str, flags: list[str], workspace: Path, deadline: float) -> Attempt:
        if (left := deadline - self.proxy.now()) <= 0 or self.proxy.should_stop(deadline):
            return Attempt()
        command, env = self.our_command(workspace)
        command += ["-p", message, "--timeout", f"{left + 0.1:.1f}", *flags]
        return Attempt.of(self.run(command, workspace.parent / "ours", deadline, GRACE_SECONDS, env))

    def run(
        self, command: Command, log: Path, deadline: float, grace: float = 0, env: dict[str, str] | None = None
    ) -> Finished:
        seconds = deadline - self.proxy.now() + grace
        return run_process(command, log, seconds, env, self.proxy.now, lambda: self.proxy.should_stop(deadline))

    def our_command(self, workspace: Path) -> tuple[list[str], dict[str, str]]:
        home = workspace.parent / "home"
        home.mkdir(exist_ok=True)
        (home / "config.json").write_text(json.dumps({"num_ctx": WINDOW, "python": str(self.python)}))
        flags = ["--json", "--yolo", "--workspace", str(workspace), "--host", self.proxy.url, "--model", self.model]
        variables = {"AGENTIC_CHAT_HOME": str(home), "AGENTIC_CHAT_WITHOUT": self.without}
        return self.launcher + flags, {**os.environ, **variables}

    def run_peer(self, messages: list[str], workspace: Path, deadline: float) -> Attempt:
        driver = Path(shutil.copy(Path(__file__).with_name("peer.py"), workspace.parent))
        arguments = [str(driver), self.name, self.model, str(WINDOW), str(self.proxy.socket_path), *messages]
        command = confined(self.python, arguments, workspace, driver, self.proxy.socket_path)
        return Attempt.of(self.run(command, workspace.parent / "peer", deadline), len(messages))

    def run_bare(self, messages: list[str], workspace: Path, deadline: float) -> Attempt:
        """One greedy reply. If it holds code that defines a function, that is its solution."""
        body = {"model": self.model, "messages": [{"role": "user", "content": messages[0]}], **THINKING_OFF}
        body |= {"temperature": 0, "max_tokens": 1024}
        if not self.proxy.speaks_openai:
            body = native_request(body)
            body["options"]["repeat_penalty"] = 1.0
        try:
            reply = self.proxy.chat(body, deadline - self.proxy.now())
        except OSError as error:
            return Attempt(errors=str(error))
        blocks = re.findall(r"```[^\n]*\n(.*?)(?:```|\Z)", reply, re.DOTALL) or [reply]
        if code := next((block for block in blocks if "def " in block), ""):
            (workspace / SOLUTION).write_text(code, "utf-8")
        return Attempt(reply, "done", first_result_at=self.proxy.now())

    def opening_request(self, workspace: Path) -> Json:
        """A one-token request with all that comes before the message in this agent's first. The model is not asked."""
        seen, self.proxy.refusing = len(self.proxy.calls), True
        attempt = self.attempt(["hello"], workspace, 120)
        self.proxy.refusing = False
        if len(self.proxy.calls) == seen:
            raise SystemExit(f"{self.name} sent no request.\n{attempt.events[-3:]}\n{attempt.errors[-2000:]}")
        body = self.proxy.calls[seen].body
        *front, last = body["messages"]
        begun = {"role": last["role"], "content": text_of(last).rpartition("hello")[0] or "."}
        return with_one_token({**body, "messages": [*front, begun]})


def copy_script(script: Path, folder: Path) -> list[str]:
    """The command that runs a private copy, so that regenerating the script does not disturb a run."""
    for path in (script, script.with_name("_new_ollama.py")):
        if not path.is_file():
            raise SystemExit(f"{path} is missing. Generate the script, or name another with --script.")
        shutil.copy(path, folder)
    return [sys.executable, str(folder / script.name)]
