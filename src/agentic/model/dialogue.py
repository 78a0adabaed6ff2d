"""The roles' side of a transcript: what they say as the user, and the side questions that they ask."""

from typing import Any, NamedTuple

from agentic.base.events import EventBus
from agentic.model.backend import Message, Sampling
from agentic.model.labels import Labelling, ask_label, continued_messages
from agentic.model.refusals import optional_part
from agentic.model.transcript import Transcript, json_object_in


class DialogueMark(NamedTuple):
    turn: tuple[Message, ...]
    notes: tuple[str, ...]
    images: tuple[str, ...]


class Dialogue:
    def __init__(self, transcript: Transcript, notes: list[str], images: tuple[str, ...]) -> None:
        self.transcript = transcript
        self.notes = notes  # what the model has yet to be told
        self._images = images
        self._labels: dict[tuple[Labelling, str], str] = {}

    @property
    def has_pictures(self) -> bool:
        return bool(self._images)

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

    def aside(self, messages: list[Message], sampling: Sampling) -> str:
        """A side question. Empty if the server refuses, which is said once: a guess is never worth failing for."""
        with optional_part(self.transcript.bus, f"the {sampling.role.partition(' ')[0]}"):
            return self.transcript.aside(messages, sampling).said
        return ""

    def next_line(self, instruction: str, begun: str, tokens: int, role: str) -> str:
        """What the model puts after `begun`, whose examples each have their answer after a "=>"."""
        messages = continued_messages(instruction, begun, self.transcript.info)
        stop = "\n" if messages[-1].role == "assistant" else ""  # a reply of its own may open with a thought
        said = self.aside(messages, Sampling(tokens, temperature=0, stop=stop, role=role))
        return said.strip().removeprefix("=>").strip().partition("\n")[0]

    def ask(self, role: str, question: str, schema: dict[str, Any], tokens: int) -> dict[str, Any]:
        """A side question that stands alone, and whose reply is an object."""
        sampling = Sampling(tokens, temperature=0, schema=schema, role=role)
        return json_object_in(self.aside([Message("user", question)], sampling))

    def label(self, question: Labelling, text: str) -> str:
        """The model's label for a text, or "" if the server refuses."""
        with optional_part(self.transcript.bus, "labels"):
            if (question, text) not in self._labels:
                self._labels[question, text] = ask_label(self.transcript, question, text)
        return self._labels.get((question, text), "")

    def fork(self, bus: EventBus) -> "Dialogue":
        """A copy that another speaker can go on in."""
        fork = Dialogue(self.transcript.fork(bus), [], ())
        fork.return_to(self.mark())
        return fork

    def mark(self) -> DialogueMark:
        return DialogueMark(tuple(self.transcript.turn), tuple(self.notes), self._images)

    def return_to(self, mark: DialogueMark) -> None:
        self.transcript.turn, self.notes[:], self._images = list(mark.turn), mark.notes, mark.images
