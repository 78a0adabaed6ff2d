"""The listener that turns a session's events into the protocol's updates."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agentic.app.agent import Agent
from agentic.base.errors import AgenticError
from agentic.base.events import Event
from agentic.base.text import decode_text, head_and_tail, make_visible, one_line
from agentic.editor.content import inert_markdown, literal_markdown, text_block, verbatim_markdown
from agentic.session.turn import EVIDENCE_WORDS, Turn
from agentic.workspace.tree import file_start

MAX_DIFF_FILES = 20
MAX_DIFF_BYTES = 500_000
MAX_CALL_OUTPUT_CHARS = 20_000
OUTPUT_UPDATE_SECONDS = 0.3  # each update repeats all of the output


@dataclass
class ShownCall:
    """A run of code as the editor shows it."""

    title: str
    parts: list[str]  # Markdown: the code, and what it would change
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    status: str = "pending"
    output: str = ""
    diffs: list[dict[str, Any]] = field(default_factory=list)
    sent_at: float = 0

    def fields(self) -> dict[str, Any]:
        parts = [*self.parts, verbatim_markdown(self.output)] if self.output.strip() else self.parts
        content = [{"type": "content", "content": text_block(part)} for part in parts]
        return {"toolCallId": self.id, "title": self.title, "status": self.status, "content": content + self.diffs}


def call_for_code(code: str) -> ShownCall:
    return ShownCall(f"Python: {one_line(make_visible(code), 80)}", [verbatim_markdown(code, "python")])


class EditorUpdates:
    """Events may come from any thread. Updates wait for `begin`, as the editor has to learn the session's id first."""

    agent: Agent

    def __init__(self) -> None:
        self.call: ShownCall | None = None
        self._held: list[dict[str, Any]] = []
        self._send: Callable[[dict[str, Any]], None] = self._held.append
        self._lock = threading.RLock()
        self._reply = self._rendered = ""  # the text that is streaming, as it came and as it was sent
        self._preview = self._progress = ""
        self._is_mid_message = self._ran_code = False
        self._provisional: tuple[str, str] | None = None  # the result that is on show, and its account

    def begin(self, agent: Agent, send: Callable[[dict[str, Any]], None]) -> None:
        with self._lock:
            self.agent, self._send = agent, send
            for update in self._held:
                send(update)

    def __call__(self, event: Event) -> None:
        if event.data.get("folded") and event.kind not in ("code", "output", "result"):
            return
        with self._lock:
            if show := getattr(self, f"_on_{event.kind}", None):
                show(event.data)
            if event.kind in ("route", "step", "phase", "code", "answer"):
                self._reply = self._rendered = self._preview = ""

    def update(self, kind: str, /, **fields: Any) -> None:
        self._send({"sessionUpdate": kind, **fields})

    def say(self, markdown: str) -> None:
        """A paragraph of its own."""
        with self._lock:
            self._chunk(f"\n\n{markdown}\n\n" if self._is_mid_message else f"{markdown}\n\n")
            self._is_mid_message = False

    def show_call(self, call: ShownCall, status: str = "") -> None:
        call.status = status or call.status
        if call.sent_at:
            self.update("tool_call_update", **call.fields())
        else:
            self.update("tool_call", kind="execute" if call.parts else "other", **call.fields())
        call.sent_at, self._is_mid_message = time.monotonic(), False

    def end_call(self, status: str) -> None:
        """For a call that got no result: it was declined or stopped, or its code was only shown."""
        with self._lock:
            call, self.call = self.call, None
            if call and call.sent_at and call.status in ("pending", "in_progress"):
                self.show_call(call, status)

    def replay(self) -> None:
        for turn in map(Turn.from_record, self.agent.session.journal.read("turn")):
            self.update("user_message_chunk", content=text_block(turn.query))
            for run in (run for run in turn.runs if run.kept):
                call = call_for_code(run.code)
                call.output = run.output
                self.show_call(call, "failed" if run.error else "completed")
            self.say(inert_markdown(turn.answer or f"({turn.status})"))
            self._aside(turn.account)

    def _chunk(self, markdown: str) -> None:
        self.update("agent_message_chunk", content=text_block(markdown))
        self._is_mid_message = True

    def _on_text(self, data: dict[str, Any]) -> None:
        if not self._reply and self._is_mid_message:
            self._chunk("\n\n")
        self._reply += data["text"]
        rendered = inert_markdown(self._reply)
        if piece := rendered[len(self._rendered) :]:
            self._chunk(piece)
        self._rendered = rendered

    def _on_thinking(self, data: dict[str, Any]) -> None:
        self.update("agent_thought_chunk", content=text_block(literal_markdown(data["text"])))

    def _on_phase(self, data: dict[str, Any]) -> None:
        self.say(literal_markdown(": ".join(filter(None, (data["name"], data.get("text"))))))

    def _on_progress(self, data: dict[str, Any]) -> None:
        tenths = 10 * (data.get("done") or 0) // data["total"] if data.get("total") else 0
        if (line := f"{data['label']} {tenths / 10:.0%}") != self._progress:
            self._progress = line
            self._on_thinking({"text": f"{line}\n"})

    def _on_diff(self, data: dict[str, Any]) -> None:
        self._preview = data["text"]

    def _on_code(self, data: dict[str, Any]) -> None:
        self.end_call("completed")
        self.call = call_for_code(data["code"])
        if self._preview:
            self.call.parts.append(verbatim_markdown(self._preview, "diff"))
        if not data.get("folded"):  # a check is shown only if it has to be approved
            self.show_call(self.call)

    def _on_waiting(self, data: dict[str, Any]) -> None:
        if data["label"] == "running" and self.call and self.call.sent_at and self.call.status == "pending":
            self.show_call(self.call, "in_progress")

    def _on_output(self, data: dict[str, Any]) -> None:
        if call := self.call:
            call.output = (call.output + data["text"])[-MAX_CALL_OUTPUT_CHARS:]
            if call.sent_at and time.monotonic() > call.sent_at + OUTPUT_UPDATE_SECONDS:
                self.show_call(call)

    def _on_result(self, data: dict[str, Any]) -> None:
        self._ran_code = True
        if (call := self.call) and call.sent_at:
            if (error := data.get("error") or "") not in call.output:
                call.output += f"\n{error}"
            self.show_call(call, "completed" if data.get("ok") else "failed")

    def _on_changes(self, data: dict[str, Any]) -> None:
        if (call := self.call) and call.sent_at:
            names = [*data["changed"], *data["created"], *data["deleted"]][:MAX_DIFF_FILES]
            call.parts = [*call.parts[:1], literal_markdown(data["text"])]
            call.diffs = list(filter(None, (self._file_diff(name, name in data["created"]) for name in names)))
            self.show_call(call)

    def _file_diff(self, name: str, is_new: bool) -> dict[str, Any] | None:
        """None for a folder, and for a file that is large or not text."""
        checkpoints, path = self.agent.checkpoints, self.agent.workspace / name
        with contextlib.suppress(OSError, AgenticError, StopIteration):
            before = next(self.agent.session.journal.backwards("run"))["before"]
            entry = checkpoints.snapshot(before).entries.get(name)
            if name.endswith("/") or not (is_new or (entry and entry.digest and entry.size <= MAX_DIFF_BYTES)):
                return None
            data = file_start(path, MAX_DIFF_BYTES + 1)
            old, new = decode_text(checkpoints.read(before, name) or b""), decode_text(data)
            if len(data) <= MAX_DIFF_BYTES and "\0" not in old + new:
                return {"type": "diff", "path": str(path), "oldText": None if is_new else old, "newText": new}
        return None

    def _on_step(self, data: dict[str, Any]) -> None:
        task, entries = self.agent.opened.board.latest, []
        for step in task.steps if task else ():
            is_known = step.status in ("pending", "in_progress", "completed")
            text, status = (step.text, step.status) if is_known else (f"{step.text} ({step.status})", "pending")
            entries.append({"content": make_visible(text), "priority": "medium", "status": status})
        self.update("plan", entries=entries)

    def _on_provisional(self, data: dict[str, Any]) -> None:
        self._provisional = data["text"], data["account"]
        self.say(verbatim_markdown(data["text"]))
        self._aside(data["account"])

    def _on_answer(self, data: dict[str, Any]) -> None:
        text, account, status = data["text"].strip("\n"), data.get("account") or "", data["status"]
        if status == "done" and self._provisional == (text, account):
            account = ""
        elif text and data.get("preformatted"):
            self.say(verbatim_markdown(text) if status == "done" else literal_markdown(text))
        elif text and not data.get("streamed"):
            self.say(inert_markdown(text.removeprefix(self._reply.strip() + "\n")))
        ending = f"{EVIDENCE_WORDS[data['checked']].capitalize()}." if self._ran_code else ""
        if status != "done":
            ending = f"{status.capitalize()}." if text and not data.get("options") else ""
        self._aside(f"{account}\n{ending}".strip())
        self._ran_code, self._provisional = False, None

    def _aside(self, text: str) -> None:
        if text:
            self.say("> " + literal_markdown(text).replace("\n", "\n> "))

    def _on_info(self, data: dict[str, Any]) -> None:
        self.say(verbatim_markdown(data["text"], "diff" if "\n+++ " in data["text"] else "text"))

    def _on_search(self, data: dict[str, Any]) -> None:
        hits = [f"- {one_line(hit['text'], 300)} ({hit['level']}, {hit['session']})" for hit in data["hits"]]
        self.say(literal_markdown("\n".join(hits) or f"Nothing in memory matches {data['query']!r}."))

    def _on_notice(self, data: dict[str, Any]) -> None:
        self.say(literal_markdown(head_and_tail(data["text"], 2000)))

    def _on_check(self, data: dict[str, Any]) -> None:
        if not data["ok"]:
            self._on_notice(data)

    def _on_remembered(self, data: dict[str, Any]) -> None:
        self._on_notice({"text": f"Remembered: {one_line(data['text'], 200)}"})

    def _on_error(self, data: dict[str, Any]) -> None:
        text, remedy = data["text"], data.get("remedy") or ""
        self._on_notice({"text": text if remedy in text else f"{text} {remedy}"})
