"""The core prints nothing: it emits events, and asks through one interface."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

EventKind = Literal[
    "notice", "error", "info", "progress", "waiting", "route", "phase", "step", "thinking", "text", "reply",
    "code", "output", "result", "changes", "diff", "check", "remembered", "search", "provisional", "answer",
]  # fmt: skip

# The fields of each kind, and when it is sent. Scripts depend on these: add, never rename.
EVENT_FIELDS: dict[EventKind, tuple[str, str]] = {
    "notice": ("text, level", "something worth a line; level is `info` or `warning`"),
    "error": ("text, remedy", "something went wrong"),
    "info": ("text", "a command's output"),
    "progress": ("label, done, total", "a download, an import, the index or the reading of a long text advanced"),
    "waiting": ("label", "silence is expected until the next event"),
    "route": ("type, needs_code, agent, think", "the query was classified"),
    "phase": ("name, text", "a reasoning phase or another attempt began"),
    "step": ("number, total, text, status", "a step of the plan changed status"),
    "thinking": ("text", "a piece of the model's thinking"),
    "text": ("text", "a piece of the model's reply, without the code that it wants to run"),
    "reply": ("seconds, first_token_seconds, prompt_tokens, reply_tokens", "a model call ended"),
    "code": ("code", "code is about to be approved or run"),
    "output": ("text", "a piece of the running code's output"),
    "result": ("ok, error, seconds", "the code ended"),
    "changes": ("text, created, changed, deleted", "the code changed files"),
    "diff": ("text", "an edit as a unified diff, before its approval or else after the work"),
    "check": ("ok, text", "the Reviewer's verdict"),
    "remembered": ("text, everywhere", "a fact was stored, for this project or for all"),
    "search": ("query, hits", "`/search`; each hit has text, level, session and score"),
    "provisional": ("text, account", "the first result, which another attempt is about to check"),
    "answer": (
        "text, account, options, preformatted, status, checked, session, streamed, seconds, model_calls, "
        "tokens_per_second, window_used",
        "the turn ended; status is `done`, `failed` or `paused`; checked is `tests`, `agreed` or `none`; "
        "account says how it was made; options are those of a question, to be answered by number; preformatted "
        "means that the text is no Markdown; streamed means that `text` events already held it",
    ),
}


@dataclass(frozen=True)
class Event:
    """Something that happened. `data` holds the fields that EVENT_FIELDS lists for its kind."""

    kind: EventKind
    data: dict[str, Any]


class EventBus:
    """Hands each event to every listener, on the thread that emitted it."""

    def __init__(self, *listeners: Callable[[Event], None]) -> None:
        self.listeners = list(listeners)

    def emit(self, kind: EventKind, **data: Any) -> None:
        event = Event(kind, data)
        for listener in self.listeners:
            listener(event)

    def notice(self, text: str) -> None:
        self.emit("notice", text=text, level="info")

    def warn(self, text: str) -> None:
        self.emit("notice", text=text, level="warning")


@dataclass(frozen=True)
class Approval:
    """The user's answer about a piece of code.

    `text` is the edited code for "edit" and the guidance, if any, for "no". `runs` is N of "yolo N", 0 for no limit.
    """

    choice: Literal["yes", "no", "yolo", "edit", "unanswered"]
    text: str = ""
    runs: int = 0


class Asker(Protocol):
    """Whoever answers questions: the terminal, piped lines, a test, or nobody."""

    def approve(self, code: str) -> Approval:
        """Ask about code that a `code` event has just shown."""

    def confirm(self, question: str) -> bool | None:
        """Ask yes or no. None means that nobody is there."""

    def ask(self, question: str) -> str | None:
        """Ask for a line of text. None means that nobody is there."""


class Unattended:
    """The Asker of a run that nobody watches."""

    def approve(self, code: str) -> Approval:
        return Approval("unanswered")

    def confirm(self, question: str) -> bool | None:
        return None

    def ask(self, question: str) -> str | None:
        return None
