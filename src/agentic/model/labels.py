"""Having the model label a text. Each question has a fixed front of its own, which the server keeps cached."""

import threading
from typing import Any, NamedTuple

from agentic.base.text import one_line
from agentic.model.backend import Message, ModelInfo, Sampling
from agentic.model.transcript import Transcript

LABEL_TOKENS = 3  # labels differ in their first token
LONGEST_LABELLED_CHARS = 900


class Labelling(NamedTuple):
    """A small model labels well only where it goes on from examples, so they open its own reply."""

    instruction: str
    examples: tuple[tuple[str, str], ...]

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(label for _, label in self.examples))


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def choice_schema(*choices: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(choices)}


def continued_messages(instruction: str, begun: str, model: ModelInfo) -> list[Message]:
    """The model goes on from `begun`: in its own reply, where its template lets it."""
    if model.continues and not model.always_thinks:
        return [Message("user", instruction), Message("assistant", begun)]
    return [Message("user", f"{instruction}\nReply with only what comes next, for the last one.\n\n{begun}")]


def label_request(question: Labelling, text: str, model: ModelInfo) -> tuple[list[Message], Sampling]:
    """An opened reply or a schema, and never both: llama-server refuses the two together."""
    examples = "".join(f"{example}\n=> {label}\n\n" for example, label in question.examples)
    begun = f"{examples}{one_line(text, LONGEST_LABELLED_CHARS)}\n=>"
    role = f"label {'|'.join(question.labels)}"
    messages = continued_messages(question.instruction, begun, model)
    if messages[-1].role == "assistant":
        return messages, Sampling(LABEL_TOKENS, temperature=0, role=role)
    return messages, Sampling(LABEL_TOKENS + 1, temperature=0, schema=choice_schema(*question.labels), role=role)


def ask_label(transcript: Transcript, question: Labelling, text: str, cancel: threading.Event | None = None) -> str:
    """The label, or "" if the reply is none of them. A server's refusal is raised as a ModelError."""
    reply = transcript.aside(*label_request(question, text, transcript.info), cancel=cancel)
    said = reply.said.strip().partition("\n")[0].strip('" ').lower()
    return next((label for label in question.labels if said and (label.startswith(said) or said.startswith(label))), "")
