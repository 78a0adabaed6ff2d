"""One run of code in a worker: following it, stopping it and all that it started, and putting its result together."""

import contextlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agentic.base.text import one_line
from agentic.execution.checkpoints.database import database_of, is_database
from agentic.execution.countdown import Countdown
from agentic.execution.effects import effect_phrase, parse_effects
from agentic.execution.functions import OutsideFunctions
from agentic.execution.process import CapturedOutput, WorkerGone, WorkerProcess
from agentic.execution.tool import ToolResult

INTERRUPTS, INTERRUPT_GRACE_SECONDS = 3, 0.4  # code may swallow one, in a bare `except` or in os.system
LEFTOVER_GRACE_SECONDS = 1.0  # for threads and processes that the code did not wait for


class WorkerRun:
    def __init__(self, worker: WorkerProcess, request: int, output: CapturedOutput, result: ToolResult) -> None:
        self.worker, self.output, self.result = worker, output, result
        self.reply: dict[str, Any] | None = None  # it stays None if the worker dies, or has to be killed
        self.refusals: list[str] = []
        self.seen_whole = False  # the launcher saw each call of each process
        self._request = request

    def follow(
        self, seconds: float, functions: OutsideFunctions | None = None, check: Callable[[], None] = lambda: None
    ) -> None:
        """Serve the run until its reply, or the worker's death. Raises TimeoutError."""
        limit = Countdown(seconds, check)
        with contextlib.suppress(WorkerGone):
            while (message := self.worker.receive(limit, self.output)).get("id") != self._request:
                if "call" in message and functions is not None:
                    self._serve_call(message, functions, limit)
                elif len(self.refusals) < 50:
                    self.refusals += [
                        claim for claim in strings_in(message.get("refused")) if claim not in self.refusals
                    ]
            self.reply = message

    def _serve_call(self, message: dict[str, Any], functions: OutsideFunctions, limit: Countdown) -> None:
        if (function := functions.get(str(message["call"]))) and function.harmless:
            limit.count_gap()
            self.worker.send(functions.answer(message))
            limit.skip_gap()
            return
        self.result.add_lasting(effect_phrase(f"called {message['call']}"))
        self.worker.log_call(str(message["call"])[:200])
        self.worker.send(functions.answer(message))
        limit.count_gap()

    def interrupt(self) -> None:
        """Ask the code to stop, so that variables survive."""
        for _ in range(INTERRUPTS):
            with contextlib.suppress(TimeoutError):
                self.worker.interrupt()
                return self.follow(INTERRUPT_GRACE_SECONDS)
        return None

    def end_leftovers(self) -> None:
        """Leave no process that could change a file after the closing checkpoint."""
        reply, result = self.reply or {}, self.result
        children = sys.platform == "linux" and bool(reply.get("spawned") or reply.get("children"))
        failed = reply.get("error") or result.timed_out or result.interrupted
        spare = reply["helpers"][:5] if isinstance(reply.get("helpers"), list) else []
        commands = self.worker.end_run(children, spare, 0 if failed else LEFTOVER_GRACE_SECONDS)
        self.worker.drain(self.output)
        if commands and not failed:
            self.say(f"[Stopped, as the code ended without waiting for it: {effect_phrase(commands[0])}]")

    def say(self, text: str) -> None:
        """Add a line of our own to the output."""
        self.output.add((text + "\n" if self.output.tail[-1:] in ("", "\n") else f"\n{text}\n").encode())

    def read_reply(self, exit_status: int) -> None:
        """Copy the worker's account, whatever shape it came in."""
        reply, result = self.reply or {"error": describe_worker_exit(exit_status), "spawned": True}, self.result
        result.error, result.hint = (one_line(str(reply.get(key) or "")[:2000], 400) for key in ("error", "hint"))
        result.spawned = bool(reply.get("spawned"))
        result.add_lasting(*map(effect_phrase, strings_in(reply.get("outside"))))
        paths = strings_in(reply.get("written"))
        result.written = frozenset(path for path in paths if not {"", ".."} & set(path.split("/")) and "\0" not in path)
        if isinstance(variables := reply.get("variables"), dict):
            result.variables = {name[:80]: one_line(str(text)[:400]) for name, text in list(variables.items())[-50:]}
        if isinstance(facts := reply.get("facts"), list):
            result.facts = tuple(fact for fact in facts if isinstance(fact, dict) and "kind" in fact)
        self.refusals += strings_in(reply.get("refused"))

    def read_effects(self, workspace: Path, confined: bool) -> None:
        """Add the launcher's account. Unless writes are `confined`, some may lie beyond what it watches."""
        effects, result = parse_effects(self.worker.logged_effects(), workspace), self.result
        result.written = (result.written | effects.written) - effects.shared
        self.seen_whole = confined and effects.whole
        result.watched = self.seen_whole and not effects.shared
        result.shared = bool(effects.shared)
        result.add_lasting(*effects.lasting)
        guarded = dict.fromkeys([*effects.guarded, *strings_in((self.reply or {}).get("guarded"))])
        if not re.search("readonly database|Permission", result.error + self.output.tail):
            # SQLite asks for write access even to read, and does without it.
            guarded = {path: None for path in guarded if not is_database(workspace / database_of(path))}
        if guarded:
            result.guarded = tuple(guarded)
            result.written -= guarded.keys() - effects.written  # the worker notes a write before it is refused
            what = effect_phrase(result.guarded[0])
            result.error = f"PermissionError: code may not destroy {what}, as /undo could not bring it back"
            result.hint = "Leave it as it is."
            self.say(result.error)


def strings_in(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def describe_worker_exit(status: int) -> str:
    how = f"was ended by signal {status - 128}" if 128 < status < 160 else f"exited with status {status}"
    return f"Crash: the Python process {how}"
