"""The editor's prompts, run one at a time on the main thread, where a cancel can interrupt them as Ctrl-C does."""

import contextlib
import queue
import signal
import sys
import threading
from collections import deque
from dataclasses import dataclass
from typing import Any, Protocol

from agentic.app.agent import Agent
from agentic.base.errors import Stopped
from agentic.base.events import Approval, Event
from agentic.base.text import make_visible, one_line
from agentic.editor.content import EditorMessage, literal_markdown
from agentic.editor.rpc import RpcCall, RpcConnection
from agentic.editor.updates import EditorUpdates, ShownCall, call_for_code

EDITOR_POLL_SECONDS = 0.1
CANCEL_SIGNAL = getattr(signal, "SIGUSR1", signal.SIGINT)  # Windows has no SIGUSR1
APPROVAL_OPTIONS = (
    ("yes", "Run", "allow_once"),
    ("yolo", "Run all code in this session", "allow_always"),
    ("no", "Don't run", "reject_once"),
)
YES_OR_NO_OPTIONS = (("yes", "Yes", "allow_once"), ("no", "No", "reject_once"))


class EditorChat(Protocol):
    """One session, with the slash commands and attachments that the layer above has."""

    agent: Agent

    def take(self, message: EditorMessage) -> None:
        """Act on a message. A fault becomes an `error` event."""

    def offered_commands(self) -> list[tuple[str, str, str]]:
        """Each one's name, arguments and summary."""

    def close(self) -> None: ...


@dataclass
class EditorSession:
    id: str
    chat: EditorChat
    updates: EditorUpdates


@dataclass
class EditorPrompt:
    call: RpcCall
    session: EditorSession
    message: EditorMessage
    cancelled: bool = False


class PromptQueue:
    """`add`, `cancel` and `end` are for the thread that reads. The rest is for the main thread."""

    def __init__(self, connection: RpcConnection) -> None:
        self.connection = connection
        self.current: EditorPrompt | None = None  # running, and not yet answered
        self._waiting: deque[EditorPrompt] = deque()
        self._changed = threading.Condition()
        self._has_ended = self._is_interruptible = False
        self._idle: Agent | None = None
        signal.signal(CANCEL_SIGNAL, self._on_interrupt)

    def add(self, prompt: EditorPrompt) -> None:
        with self._changed:
            self._waiting.append(prompt)
            self._changed.notify()

    def cancel(self, session_id: str | None) -> None:
        """None stands for every session."""
        with self._changed:
            for prompt in [one for one in self._waiting if session_id in (None, one.session.id)]:
                self._waiting.remove(prompt)
                self.connection.respond(prompt.call, {"stopReason": "cancelled"})
            if self.current and session_id in (None, self.current.session.id):
                self.current.cancelled = True
                if sys.platform == "win32":
                    signal.raise_signal(CANCEL_SIGNAL)
                else:
                    signal.pthread_kill(threading.main_thread().ident or 0, CANCEL_SIGNAL)

    def end(self) -> None:
        self.cancel(None)
        with self._changed:
            self._has_ended = True
            self._changed.notify()

    def _on_interrupt(self, *_: object) -> None:
        """Only once for a prompt, as a second interrupt would cut the saving short."""
        if self._is_interruptible and self.current and self.current.cancelled:
            self._is_interruptible = False
            raise KeyboardInterrupt

    def stop_if_cancelled(self, event: Event) -> None:
        """A listener. An interrupt during a check only skips the check, and the turn must not go on to more work."""
        is_ours = threading.current_thread() is threading.main_thread()
        goes_on = event.kind == "code" or (event.kind == "step" and event.data["status"] == "in_progress")
        if goes_on and is_ours and self.current and self.current.cancelled:
            raise KeyboardInterrupt

    def run(self) -> None:
        """Until the editor leaves."""
        while prompt := self._next():
            try:
                self._run_one(prompt)
            except KeyboardInterrupt as interrupt:
                if isinstance(interrupt, Stopped) or (self.current and not self.current.cancelled):
                    raise
            self._answer()

    def _run_one(self, prompt: EditorPrompt) -> None:
        if self._idle:  # its upkeep would compete for the model
            self._idle.wake()
        self._idle = prompt.session.chat.agent
        try:
            self._allow_interrupt()
            prompt.session.chat.take(prompt.message)
        finally:
            self._is_interruptible = False

    def _allow_interrupt(self) -> None:
        self._is_interruptible = True
        self._on_interrupt()  # the cancel may have come already

    def _next(self, answering: EditorSession | None = None) -> EditorPrompt | None:
        """Wait for a prompt, and make it the current one. With `answering`, any other is left where it is."""
        with self._changed:
            while not self._waiting and not self._has_ended:
                self._changed.wait(1)
            if not self._waiting:
                return None
            first = self._waiting[0]
            if answering and (first.session is not answering or first.message.text.lstrip().startswith("/")):
                return None
            self.current = self._waiting.popleft()
            return self.current

    def _answer(self) -> None:
        with self._changed:
            prompt, self.current = self.current, None
        if prompt:
            agent, updates = prompt.session.chat.agent, prompt.session.updates
            updates.end_call("failed" if prompt.cancelled else "completed")
            if agent.connected:
                updates.update("usage_update", used=agent.transcript.tokens(), size=agent.transcript.window)
            self.connection.respond(prompt.call, {"stopReason": "cancelled" if prompt.cancelled else "end_turn"})

    def next_message(self, session: EditorSession) -> str:
        """End the prompt, and let the next one go on with its turn. Anything else interrupts the turn."""
        self._is_interruptible = False
        is_cancelled = self.current and self.current.cancelled
        self._answer()
        if is_cancelled or not (prompt := self._next(session)):
            raise KeyboardInterrupt
        self._allow_interrupt()
        return prompt.message.text


class EditorAsker:
    """Approvals and yes-or-no questions are permission requests. The protocol has no question in words."""

    def __init__(self, prompts: PromptQueue, updates: EditorUpdates) -> None:
        self._prompts, self._updates = prompts, updates

    def approve(self, code: str) -> Approval:
        call = self._updates.call = self._updates.call or call_for_code(code)
        choice = self._choice(call, APPROVAL_OPTIONS)
        if choice in ("yes", "yolo"):
            return Approval("yes" if choice == "yes" else "yolo")
        self._updates.end_call("failed")
        return Approval("no" if choice == "no" else "unanswered")

    def confirm(self, question: str) -> bool | None:
        if not self._prompt():
            return None
        call = ShownCall(one_line(make_visible(question), 200), [])
        if call.title != question:
            self._updates.say(literal_markdown(question))
        choice = ""
        try:
            choice = self._choice(call, YES_OR_NO_OPTIONS)
        finally:
            self._updates.show_call(call, "completed" if choice == "yes" else "failed")
        return {"yes": True, "no": False}.get(choice)

    def ask(self, question: str) -> str | None:
        if not (prompt := self._prompt()):
            return None
        self._updates.say(literal_markdown(question))
        return self._prompts.next_message(prompt.session)

    def _prompt(self) -> EditorPrompt | None:
        """Only the running prompt can ask."""
        prompt = self._prompts.current
        is_ours = prompt and prompt.session.updates is self._updates
        return prompt if is_ours and threading.current_thread() is threading.main_thread() else None

    def _choice(self, call: ShownCall, options: tuple[tuple[str, str, str], ...]) -> str:
        """Empty if the editor gave none."""
        if not (prompt := self._prompt()):
            return ""
        if not call.sent_at:
            self._updates.show_call(call)
        listed = [{"optionId": key, "name": name, "kind": kind} for key, name, kind in options]
        params = {"sessionId": prompt.session.id, "toolCall": call.fields(), "options": listed}
        answer = self._prompts.connection.request("session/request_permission", params)
        while not prompt.cancelled:
            with contextlib.suppress(queue.Empty):
                outcome = permission_outcome(answer.get(timeout=EDITOR_POLL_SECONDS))
                if outcome.get("outcome") != "cancelled":
                    return str(outcome.get("optionId")) if outcome.get("outcome") == "selected" else ""
                self._prompts.cancel(prompt.session.id)
        raise KeyboardInterrupt


def permission_outcome(result: Any) -> dict[str, Any]:
    outcome = result.get("outcome") if isinstance(result, dict) else None
    return outcome if isinstance(outcome, dict) else {}
