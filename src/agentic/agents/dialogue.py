"""The roles' side of the transcript: what they say as the user, and the side questions that they ask."""

from typing import Any, NamedTuple

from agentic.agents.prompts import Labelling, choice_schema
from agentic.base.errors import ModelError
from agentic.base.text import one_line
from agentic.model.backend import Message, ModelInfo, Sampling
from agentic.model.transcript import Transcript

LABEL_TOKENS = 3


def labelling_messages(question: Labelling, text: str, model: ModelInfo) -> list[Message]:
    """The examples open the model's own reply, where it can go on from them."""
    begun = "".join(f'{example}\n"{label}"\n\n' for example, label in question.examples) + f"{one_line(text, 810)}\n"
    if model.continues and not model.always_thinks:
        return [Message("user", question.instruction), Message("assistant", begun)]
    return [Message("user", f"{question.instruction}\n{begun}")]


def label_request(question: Labelling, text: str, transcript: Transcript) -> list[Message]:
    """Before the turn's first message, it begins as that will, so that the server reads those words only once."""
    lead = "" if transcript.turn else transcript.unasked
    return labelling_messages(question._replace(instruction=lead + question.instruction), text, transcript.info)


def labelling_schema(question: Labelling) -> dict[str, Any]:
    return choice_schema(*dict.fromkeys(label for _, label in question.examples))


def label_in(reply: str, question: Labelling) -> str:
    said = reply.strip().strip('"')
    return next((label for _, label in question.examples if said and label.startswith(said)), "")


class DialogueMark(NamedTuple):
    turn: tuple[Message, ...]
    notes: tuple[str, ...]
    images: tuple[str, ...]


class Dialogue:
    def __init__(self, transcript: Transcript, notes: list[str], images: tuple[str, ...]) -> None:
        self.transcript = transcript
        self.notes = notes  # what the model has yet to be told
        self._images = images

    def say(self, *parts: str) -> None:
        """Two messages in a row become one."""
        turn = self.transcript.turn
        earlier = turn.pop() if turn and turn[-1].role == "user" else Message("user", "", self._images)
        self.transcript.say("\n\n".join(filter(None, [earlier.content, *self.notes, *parts])), earlier.images)
        self.notes.clear()
        self._images = ()

    def said(self) -> list[str]:
        return [message.content for message in self.transcript.messages if message.role == "user"]

    def unseen(self, *facts: str) -> str:
        """Those that the transcript does not hold yet."""
        said = self.said()
        return "\n".join(fact for fact in facts if fact and not any(fact in text for text in said))

    def ask(self, instruction: str, schema: dict[str, Any], tokens: int) -> dict[str, Any]:
        """A side question. Empty when there is no usable reply: a guess is never worth failing for."""
        try:
            return self.transcript.branch_json(instruction, schema, tokens)
        except ModelError:
            return {}

    def label(self, question: Labelling, text: str) -> str:
        """The model's label for a text, or "". Its first token is enough to tell.

        The text comes last, so the server can have read all the rest while the user typed.
        """
        transcript = self.transcript
        messages = [*transcript.messages, *label_request(question, text, transcript)]
        try:
            reply = transcript.aside(messages, Sampling(LABEL_TOKENS, temperature=0, schema=labelling_schema(question)))
        except ModelError:
            return ""
        return label_in(reply.said, question)

    def mark(self) -> DialogueMark:
        return DialogueMark(tuple(self.transcript.turn), tuple(self.notes), self._images)

    def return_to(self, mark: DialogueMark) -> None:
        self.transcript.turn, self.notes[:], self._images = list(mark.turn), mark.notes, mark.images
