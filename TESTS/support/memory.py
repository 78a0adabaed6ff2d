"""Drives a MemoryManager as the agent does, with a model that is scripted in place."""

import contextlib
import json

from agentic.base.config import Config
from agentic.base.errors import ContextOverflow
from agentic.base.events import EventBus
from agentic.base.home import Home
from agentic.memory.asking.model import MemoryModel, learn_without_delay
from agentic.memory.manager import MemoryManager
from agentic.model.backend import Chunk, Message, ModelInfo
from agentic.model.transcript import Transcript, rough_tokens
from agentic.session.session import Session
from agentic.session.turn import CodeRun, Turn


def reading(labels=None, changes=False):
    """A model's answers by schema. A part gets the label of the first key that it holds; "" fits any."""
    labels = {"": "fact"} if labels is None else labels

    def answer(schema, asked):
        part = asked.removesuffix("=>").rstrip().rpartition("\n")[2]
        if "personal" not in schema["enum"]:
            return '"changed"' if changes else '"extra"'
        return json.dumps(next((labels[key] for key in labels if key in part), "chatter"))

    answer.reads_text = True
    return answer


class SideModel:
    """Answers memory's side questions.

    An answer is a string, a JSON value, an exception, or a function of the schema or, without one, of the text.
    """

    def __init__(self, structured="{}", summary="They talked.", window=8192, rewinds_cheaply=True, billions=0):
        self.info = ModelInfo("side", window, billions=billions, rewinds_cheaply=rewinds_cheaply)
        self.structured, self.summary, self.requests = structured, summary, []

    def chat(self, messages, sampling, cancel=None):
        if sum(map(rough_tokens, messages)) > self.info.window:
            raise ContextOverflow("Too long.")
        self.requests.append(list(messages))
        labels = sampling.role.partition(" ")[2]
        schema = {"type": "string", "enum": labels.split("|")} if labels else sampling.schema
        answer = self.structured if schema else self.summary
        if hasattr(answer, "reads_text"):
            answer = answer(schema, messages[-1].content)
        answer = answer(schema or messages[-1].content) if callable(answer) else answer
        if isinstance(answer, Exception):
            raise answer
        yield Chunk(answer if isinstance(answer, str) else json.dumps(answer), finish="stop")


class Talk:
    """One open session."""

    def __init__(self, home, project, folder, config, **options):
        self.events = []
        self.session = Session(folder) if folder else Session.create(home, str(project))
        self.folder, self.shared = self.session.folder, home.memory
        self.memory = MemoryManager(self.session, home, config, EventBus(self.events.append), **options)
        self.sent = []

    def say(self, query, answer="Noted.", code="", budget=4000, **fields):
        """One turn. Returns all that the model was sent, as one text; `preamble` is what joined this message."""
        turn = Turn(query, answer, **fields)
        history, self.preamble = self.memory.open_turn(turn, budget)
        self.sent = [*history, Message("user", self.preamble + query)]
        turn.messages = [Message("user", query), Message("assistant", answer)]
        if code:
            turn.runs, turn.checked = [*turn.runs, CodeRun(code, answer)], turn.status == "done"
        self.memory.close_turn(turn)
        return "\n".join(message.content for message in self.sent)

    def idle(self, model=None, cancel=None):
        transcript = Transcript(model or SideModel(), EventBus(), [Message("system", "Be brief.")])
        transcript.rebase(self.memory.history())
        self.memory.upkeep(MemoryModel(transcript, cancel))

    def quit(self, model):
        learn_without_delay(self.memory, Transcript(model, EventBus(), [Message("system", "Be brief.")]))
        self.close()

    def path(self, name):
        return self.folder / name if (self.folder / name).exists() else self.shared / name

    def read(self, name):
        return self.path(name).read_text(encoding="utf-8")

    def edit(self, name, old, new=None):
        """Replace text in a file as an editor would; without `new`, delete the lines that hold it."""
        text = self.read(name)
        assert old in text
        kept = "\n".join(line for line in text.split("\n") if old not in line)
        self.path(name).write_text(kept if new is None else text.replace(old, new), encoding="utf-8")

    def found(self, query, everywhere=False):
        return [hit["text"] for hit in self.memory.search(query, everywhere)]

    def told(self, kind):
        return [event.data["text"] for event in self.events if event.kind == kind]

    def close(self):
        self.memory.close()
        self.session.close()


class MemoryHome(contextlib.ExitStack):
    """A Home whose sessions are closed at the end of the test."""

    def __init__(self, root):
        super().__init__()
        self.root, self.home, self.config = root, Home(root / "home"), Config()
        self.home.prepare()

    def open(self, project="shop", folder=None, **options):
        (self.root / project).mkdir(exist_ok=True)
        talk = Talk(self.home, self.root / project, folder, self.config, **options)
        self.callback(
            lambda: talk.folder.exists() and (talk.memory.library.close_index(), talk.session._lock.release())
        )
        return talk

    def reopen(self, talk):
        talk.close()
        return self.open(folder=talk.folder)
