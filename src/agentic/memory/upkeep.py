"""What memory does when the user is not waiting: extracting facts and summarising old turns."""

from collections.abc import Sequence
from typing import Protocol

from agentic.base.errors import ModelError
from agentic.memory.conversation import MOST_RECENT_TURNS, TURNS_AFTER_COMPACTION, RecentTalk
from agentic.memory.facts import FactKeeper, NewFact, supported_facts
from agentic.memory.finder import MemoryFinder
from agentic.memory.index import MemoryEntry
from agentic.memory.levels import EPISODES_MD, SUMMARY_MD, is_own, own_item, with_own_lines
from agentic.memory.library import with_memory_lock
from agentic.memory.markdown import add_lines, note_number, read_items
from agentic.memory.prompt import PromptMemory, surviving_messages
from agentic.memory.statements import evident_kind, find_statements, without_retracted
from agentic.model.backend import Message
from agentic.session.turn import Turn

PASTE_CHARS = 1200  # a longer message is mostly someone else's text


class Scribe(Protocol):
    """The model's side of upkeep. Any call may raise Cancelled or ModelUnavailable."""

    def check(self) -> None:
        """Raise Cancelled if it is time to give way."""

    def chars(self, tokens: int | None = None) -> int:
        """The characters in so many tokens, or in the window."""

    def extract(self, statements: Sequence[str]) -> list[NewFact] | None:
        """The lasting facts among the user's statements. None if the model gave no usable answer."""

    def contradicts(self, old: str, new: str) -> bool: ...

    def summarise(self, messages: Sequence[Message]) -> list[str]:
        """A summary of each piece that fits the window. Raises ModelError if one fails."""


def statements_to_learn(message: str, chore: bool) -> list[str]:
    """Around a chore or a paste, only what the user plainly says of themselves or their project can last."""
    statements = find_statements(message)
    return [text for text in statements if evident_kind(text) or not (chore or len(message) > PASTE_CHARS)][:12]


class MemoryUpkeep:
    def __init__(self, finder: MemoryFinder, facts: FactKeeper, talk: RecentTalk) -> None:
        self.library, self.finder, self.facts, self.talk = finder.library, finder, facts, talk
        self.session, self.config = talk.session, finder.config
        self.budget = self.config.memory_budget  # of the latest turn

    def extract_owed(self, scribe: Scribe) -> None:
        """Learn from the turns that this project's sessions still owe, oldest first."""
        for folder, number in self._owed():
            scribe.check()
            message = self._message(folder, number)
            statements = statements_to_learn(message.text, bool(message.notes.get("outcome"))) if message else []
            for fact in supported_facts(statements, scribe.extract(statements)) if statements else ():
                assert message
                self.facts.learn(folder, fact, message.at, judge=scribe.contradicts)
            self._settle(folder, number)

    @with_memory_lock
    def _owed(self) -> list[tuple[str, int]]:
        self.library.refresh(thorough=True)
        self.talk.visible()
        owing = "SELECT name FROM sessions WHERE owes AND project = ? ORDER BY name"
        folders = [row[0] for row in self.library.index.rows(owing, self.library.project_of(self.session.id))]
        return [(folder, number) for folder in folders for number in self.library.ledger(folder).owed]

    @with_memory_lock
    def _message(self, folder: str, number: int) -> MemoryEntry | None:
        """The user's words as EPISODES.md has them now, less anything that was since retracted."""
        self.library.verify([folder])
        where = "folder = ? AND name = ? AND turn = ? AND kind = 'user'"
        found, ledger = self.library.index.entries(where, folder, EPISODES_MD, number), self.library.ledger(folder)
        if not found or number in ledger.struck or number not in ledger.owed:
            return None
        return found[0]._replace(text=self.finder.still_true(found[0], self.library.retractions()))

    @with_memory_lock
    def _settle(self, folder: str, number: int) -> None:
        if self.library.path(folder).is_dir():
            ledger = self.library.ledger(folder)
            ledger.record({"type": "extracted", "turn": number})
            self.library.index_ledger(folder, ledger)

    def compact_if_due(self, scribe: Scribe) -> bool:
        limit = min(scribe.chars(self.config.compaction_token_threshold), scribe.chars() * 7 // 10)
        turns = self._visible()
        if (too_long := sum(map(turn_chars, turns)) > limit) or len(turns) > MOST_RECENT_TURNS:
            return self.compact(scribe, limit // 2 if too_long else limit)
        return False

    def compact(self, scribe: Scribe, keep_chars: int | None) -> bool:
        """Summarise all but the last 15 turns, or as many of those as fit. If the model fails, nothing is dropped."""
        turns = self._visible()
        kept = turns[-TURNS_AFTER_COMPACTION:]
        while keep_chars is not None and kept and sum(map(turn_chars, kept)) > keep_chars:
            del kept[0]
        if not (older := turns[: len(turns) - len(kept)]):
            return False
        messages, earlier = self._material(older)
        try:
            summaries = scribe.summarise(messages) if messages else []
            condensed = False
            while len(whole := " ".join(summaries if condensed else earlier + summaries)) > scribe.chars() // 8:
                shorter = scribe.summarise([Message("user", whole)])
                if len(" ".join(shorter)) >= len(whole):
                    break
                summaries, condensed = shorter, True
        except ModelError as error:
            self.library.bus.warn(f"The older talk could not be summarised, so all of it was kept. {error.cause}")
            return False
        return self._finish(older, summaries, condensed)

    def clear(self) -> None:
        self.library.update(self.session.id, SUMMARY_MD, lambda text: with_own_lines(text, []))
        self.library.ledger(self.session.id).record({"type": "summary", "lines": []})
        self.talk.drop(self.talk.visible(), front=[])

    @with_memory_lock
    def _visible(self) -> list[Turn]:
        self.library.refresh()
        return list(self.talk.visible())

    @with_memory_lock
    def _material(self, turns: list[Turn]) -> tuple[list[Message], list[str]]:
        """The words of these turns, and our earlier summaries."""
        retractions = self.library.retractions()
        messages = []
        for turn in turns:
            words = [Message(*said) for said in (("user", turn.query), ("assistant", turn.answer)) if said[1]]
            messages += surviving_messages(Turn(turn.query, messages=words, memory=turn.memory), retractions)
        items = filter(is_own, read_items(self.library.read(self.session.id, SUMMARY_MD)))
        return messages, [without_retracted(item.text, note_number(item.notes, "at"), retractions) for item in items]

    @with_memory_lock
    def _finish(self, older: list[Turn], summaries: list[str], replace: bool) -> bool:
        if self._visible()[: len(older)] != older:
            return False  # the user edited them while the model was writing
        at = f"{max((turn.memory.get('at', 0) for turn in older if turn.number), default=0):.3f}"
        lines = [own_item(text, at=at) for text in dict.fromkeys(summaries)]
        change = with_own_lines if replace else add_lines
        self.library.update(self.session.id, SUMMARY_MD, lambda text: change(text, lines), sync=True)
        ledger = self.library.ledger(self.session.id)
        whole = [line for line in self.library.read(self.session.id, SUMMARY_MD).split("\n")[1:] if line]
        ledger.record({"type": "summary", "lines": whole})
        references = [*ledger.front, *(ref for turn in older for ref in turn.memory.get("refs", ()))]
        self.talk.drop(older, front=[])
        standing = PromptMemory(self.finder, self.talk).standing_references(self.budget, set())
        ledger.note(front=[ref for ref in references if ref.startswith("=")][-1:] + standing)
        ledger.save()
        return True


def turn_chars(turn: Turn) -> int:
    return sum(len(message.content) + 15 for message in turn.messages)
