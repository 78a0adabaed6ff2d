"""Each agent behind one method: give it a chore's messages in a folder, and get its last answer."""

import contextlib
import json
import os
import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from chores.sets import SOLUTION
from harness.proxy import WINDOW, Json, Proxy, plain_request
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
    first_result_at: float | None = None  # on the proxy's clock

    def time_out(self) -> None:
        self.answer, self.status, self.checked = "", "timeout", "none"

    def spent(self) -> dict[str, float] | None:
        """Seconds by activity, as our agent's own events give them. A peer has no such events."""
        replies = [event for event in self.events if event["event"] == "reply"]
        reading = sum(event["first_token_seconds"] for event in replies)
        writing = sum(event["seconds"] for event in replies) - reading
        running = sum(event["seconds"] for event in self.events if event["event"] == "result")
        parts = {"reading": reading, "writing": writing, "running": running}
        return {name: round(seconds, 2) for name, seconds in parts.items()} if replies else None

    def add(self, finished: Finished, answers_due: int) -> None:
        seen = len(self.events)
        for moment, line in finished.lines:
            with contextlib.suppress(ValueError):
                self.events.append(json.loads(line))
                if self.first_result_at is None and is_result(self.events[-1]):
                    self.first_result_at = moment
        answers = [event for event in self.events[seen:] if event["event"] == "answer"][answers_due - 1 :]
        self.answer, self.status = (answers[-1]["text"], answers[-1]["status"]) if answers else ("", "crashed")
        self.checked = answers[-1].get("checked", "none") if answers else "none"
        self.errors += finished.errors
        self.peak_mb = max(self.peak_mb, finished.peak_mb)


def is_result(event: Json) -> bool:
    """Whether the user now has something to read: an answer, or what code that ran without an error gave."""
    return bool(event["event"] == "answer" or (event["event"] == "result" and event["ok"]))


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
        deadline = self.proxy.now() + seconds
        run = self.run_peer if self.name in PEERS else self.run_bare if self.name == "bare" else self.run_ours
        attempt = run(messages, workspace, deadline)
        if self.proxy.now() >= deadline:
            attempt.time_out()
        return attempt

    def attempt_each(self, messages: list[str], workspace: Path, seconds: float) -> Attempt:
        """Ours, with the limit for each message. One that runs out of time does not stop the conversation."""
        attempt = Attempt()
        for number, message in enumerate(messages, 1):
            deadline = self.proxy.now() + seconds
            self.send(attempt, message, number, workspace, deadline)
            if self.proxy.now() >= deadline:
                attempt.time_out()
        return attempt

    def send(self, attempt: Attempt, message: str, number: int, workspace: Path, deadline: float) -> None:
        if (left := deadline - self.proxy.now()) <= 0 or self.proxy.should_stop(deadline):
            return
        command, env = self.our_command(workspace)
        command += ["-p", message, "--timeout", f"{left + 0.1:.1f}", *(["--resume"] if number > 1 else [])]
        attempt.add(self.run(command, workspace.parent / "ours", deadline, GRACE_SECONDS, env), 1)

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

    def run_ours(self, messages: list[str], workspace: Path, deadline: float) -> Attempt:
        attempt = Attempt()
        for number, message in enumerate(messages, 1):
            self.send(attempt, message, number, workspace, deadline)
        return attempt

    def run_peer(self, messages: list[str], workspace: Path, deadline: float) -> Attempt:
        driver = Path(shutil.copy(Path(__file__).with_name("peer.py"), workspace.parent))
        arguments = [str(driver), self.name, self.model, str(WINDOW), str(self.proxy.socket_path), *messages]
        command = confined(self.python, arguments, workspace, driver, self.proxy.socket_path)
        attempt = Attempt()
        attempt.add(self.run(command, workspace.parent / "peer", deadline), len(messages))
        return attempt

    def run_bare(self, messages: list[str], workspace: Path, deadline: float) -> Attempt:
        """One greedy reply. If it holds code that defines a function, that is its solution."""
        options = {"temperature": 0, "repeat_penalty": 1.0, "num_predict": 1024}
        body = plain_request(self.model, [{"role": "user", "content": messages[0]}], options)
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
        body = {key: value for key, value in self.proxy.calls[seen].body.items() if key != "format"}
        *front, last = body["messages"]
        begun = {"role": last["role"], "content": last["content"].rpartition("hello")[0] or "."}
        return {**body, "messages": [*front, begun], "options": {**body.get("options", {}), "num_predict": 1}}


def copy_script(script: Path, folder: Path) -> list[str]:
    """The command that runs a private copy, so that regenerating the script does not disturb a run."""
    for path in (script, script.with_name("_new_ollama.py")):
        if not path.is_file():
            raise SystemExit(f"{path} is missing. Generate the script, or name another with --script.")
        shutil.copy(path, folder)
    return [sys.executable, str(folder / script.name)]
