"""Our REPL, driven a line at a time, and a scripted server for it to talk to."""

import contextlib
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness.agents import Agent
from harness.protocols import Json
from harness.system import CHECKOUT

ANSWER = "It is 42."


class Exchange(NamedTuple):
    events: list[Json]  # each has `at`: the seconds since the line was typed
    own_seconds: float  # less the time in the model server and in the model's code


def scripted_server() -> Any:
    """The tests' server. Whatever it is asked, it says ANSWER, unless script_turn has given it code."""
    sys.path.append(str(CHECKOUT / "TESTS"))
    from support.server import ScriptedServer

    return ScriptedServer(default=ANSWER)


def script_turn(server: Any, code: str) -> None:
    """Have the server open each attempt with this code, and answer in words once it has run."""

    def respond(body: Json) -> str | None:
        has_run = any(one["role"] == "assistant" and code in one["content"] for one in body["messages"][-2:])
        return None if not code or has_run or body.is_side else f"```python\n{code}\n```"

    server.respond = respond


class Conversation:
    def __init__(self, agent: Agent, process: "subprocess.Popen[str]") -> None:
        self.calls, self.process = agent.proxy.calls, process

    def type(self, line: str) -> None:
        print(line, file=self.process.stdin, flush=True)

    def ask(self, line: str) -> Exchange:
        seen, started, events = len(self.calls), time.monotonic(), []
        self.type(line)
        for text in self.process.stdout or ():
            now = time.monotonic()
            events.append({**json.loads(text), "at": now - started})
            if events[-1]["event"] == "answer":
                waited = sum((call.ended or now) - call.started for call in self.calls[seen:])
                waited += sum(event["seconds"] for event in events if event["event"] == "result")
                return Exchange(events, now - started - waited)
        raise SystemExit(f"The REPL ended without answering {line!r}. Its last events: {events[-3:]}")

    def rest(self, seconds: float) -> None:
        """Leave it alone until it has asked the model nothing for this long, so that its upkeep gets done."""
        while True:
            seen = len(self.calls)
            time.sleep(seconds)
            if all(call.ended for call in self.calls[-1:]) and len(self.calls) == seen:
                return


@contextlib.contextmanager
def converse(agent: Agent, workspace: Path) -> Iterator[Conversation]:
    command, env = agent.our_command(workspace)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, encoding="utf-8") as process:
        try:
            yield Conversation(agent, process)
        finally:
            process.terminate()
            process.communicate()
