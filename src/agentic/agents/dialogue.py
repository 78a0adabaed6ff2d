"""The roles' side of the transcript: what they say as the user, and the side questions that they ask."""

from typing import Any, NamedTuple

from agentic.agents.prompts import Labelling, choice_schema
from agentic.base.errors import ModelError
from agentic.base.text import one_line
from agentic.model.backend import Message, Sampling
from agentic.model.transcript import Transcript

LABEL_TOKENS = 3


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

    def label(self, question: Labelling, text: str, context: str = "") -> str:
        """The model's label for a text, or "". Its first token is enough to tell."""
        transcript, labels = self.transcript, list(dict.fromkeys(label for _, label in question.examples))
        begun = (
            "".join(f'{example}\n"{label}"\n\n' for example, label in question.examples) + f"{one_line(text, 700)}\n"
        )
        instruction = f"{context}\n\n{question.instruction}".strip()
        asked = Message("user", instruction if transcript.turn else transcript.preamble + instruction)
        if transcript.backend.info.continues and not transcript.backend.info.always_thinks:
            ending = [asked, Message("assistant", begun)]
        else:
            ending = [asked._replace(content=f"{asked.content}\n{begun}")]
        sampling = Sampling(LABEL_TOKENS, temperature=0, schema=choice_schema(*labels))
        try:
            said = transcript.aside([*transcript.messages, *ending], sampling).said.strip().strip('"')
        except ModelError:
            return ""
        return next((label for label in labels if said and (label.startswith(said) or said.startswith(label))), "")

    def mark(self) -> DialogueMark:
        return DialogueMark(tuple(self.transcript.turn), tuple(self.notes), self._images)

    def return_to(self, mark: DialogueMark) -> None:
        self.transcript.turn, self.notes[:], self._images = list(mark.turn), mark.notes, mark.images
