"""The Orchestrator: from a message and its thread to an Intent, in one short reply of the model's."""

import re

from agentic.agents.prompts import INTENT_EXAMPLES, INTENT_INSTRUCTION
from agentic.agents.thread import Thread
from agentic.agents.work import Intent, IntentKind
from agentic.base.text import head_and_tail, one_line
from agentic.model.backend import Message, ModelInfo, Sampling
from agentic.model.dialogue import Dialogue
from agentic.model.labels import continued_messages
from agentic.session.turn import WorkDone

MAX_CLASSIFIED_CHARS = 600
INTENT_TOKENS = 6
INTENT_KINDS: dict[str, IntentKind] = {"chat": "talk", "read": "answer", "write": "change"}
INTENT_SUBJECTS = ("table", "text", "files", "code", "chart", "none")


def split_role(query: str) -> tuple[str, str]:
    """The role that a message is addressed to, if any, and the rest."""
    found = re.match(r"(?i)\s{0,20}@(planner|coder|reviewer)\b[:,]?", query)
    return (found[1].lower(), query[found.end() :].strip()) if found else ("", query)


def intent_kind(stored: str) -> IntentKind:
    return next((kind for kind in INTENT_KINDS.values() if kind == stored), "unstated")


def labelled_line(step: WorkDone, is_first: bool) -> str:
    kind = "write" if step.kind == "change" else "read"
    return f"- {one_line(step.request, 160)}\n=> {'new' if is_first else 'same'} {kind} {step.subject or 'none'} one\n"


def intent_messages(text: str, thread: Thread, listing: str, model: ModelInfo) -> list[Message]:
    """The folder and the topic are written as one more example, so each message only adds to a cached prefix."""
    shown = [*thread.topic[:1], *thread.topic[1:][-2:]]
    earlier = "".join(labelled_line(step, step is shown[0]) for step in shown)
    message = " ".join(head_and_tail(text, MAX_CLASSIFIED_CHARS).split())
    return continued_messages(INTENT_INSTRUCTION, f"{INTENT_EXAMPLES}\n{listing}\n{earlier}- {message}\n=>", model)


def read_intent(said: str, thread: Thread) -> Intent:
    words = re.findall(r"[a-z]+", said.strip().partition("\n")[0].lower())
    kind = next((INTENT_KINDS[word] for word in words if word in INTENT_KINDS), None)
    subject = next((word for word in words if word in INTENT_SUBJECTS), "")
    if kind == "talk":
        return Intent("talk")
    if subject == "chart":  # it is a file, however the wish for it is worded
        kind = "change"
    return Intent(kind or "unstated", subject, "same" in words and bool(thread.steps), "many" in words)


def classify(text: str, thread: Thread, listing: str, dialogue: Dialogue) -> Intent:
    messages = intent_messages(text, thread, listing, dialogue.transcript.info)
    sampling = Sampling(INTENT_TOKENS, temperature=0, role=f"orchestrator {'|'.join(INTENT_KINDS)}")
    return read_intent(dialogue.aside(messages, sampling), thread)
