"""The roles' side of the transcript: what they say as the user, and the side questions that they ask."""

from typing import Any, NamedTuple

from agentic.base.errors import ModelError
from agentic.model.backend import Message
from agentic.model.labels import Labelling, ask_label
from agentic.model.transcript import Transcript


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
        """The model's label for a text, or "" if the server refuses."""
        try:
            return ask_label(self.transcript, question, text)
        except ModelError:
            return ""

    def mark(self) -> DialogueMark:
        return DialogueMark(tuple(self.transcript.turn), tuple(self.notes), self._images)

    def return_to(self, mark: DialogueMark) -> None:
        self.transcript.turn, self.notes[:], self._images = list(mark.turn), mark.notes, mark.images
