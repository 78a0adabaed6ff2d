"""Learning: the model picks facts from the user's messages, then holds each new one against those that are known."""

from typing import NamedTuple

from agentic.base.text import one_line
from agentic.memory.conversation import RecentTalk
from agentic.memory.extraction import stated_parts, supported_facts
from agentic.memory.facts import FactKeeper, holds_everywhere
from agentic.memory.finder import MemoryFinder
from agentic.memory.index import MemoryEntry
from agentic.memory.levels import EPISODES_MD
from agentic.memory.library import with_memory_lock
from agentic.memory.links import Link
from agentic.memory.questions import MemoryQuestions
from agentic.memory.words import term_set, text_key
from agentic.model.refusals import optional_part

MAX_RIVALS = 2  # known facts that a new one is held against
MAX_OWED = 40  # the newest messages, and sessions, that one round takes up


class OwedMessage(NamedTuple):
    folder: str
    number: int
    text: str = ""
    at: float = 0
    code: str = ""  # what ran in answer to it


class FactLearning:
    """What is owed is in the journals, so any later session of the project can finish it."""

    def __init__(self, finder: MemoryFinder, facts: FactKeeper, talk: RecentTalk) -> None:
        self.library, self.finder, self.facts, self.talk = finder.library, finder, facts, talk

    def is_behind(self) -> bool:
        return bool(self._owed_messages() or self._unreviewed())

    def catch_up(self, model: MemoryQuestions) -> None:
        """Talk goes before chores, in case time runs out. A question that the model fails on stays owed."""
        for message in sorted(self._owed_messages(), key=lambda message: bool(message.code)):
            model.check()
            with optional_part(self.library.bus, "learning facts"):
                self._extract(message, model)
        for fact in self._unreviewed():
            model.check()
            with optional_part(self.library.bus, "comparing facts"):
                self._review(fact, model)

    def _extract(self, message: OwedMessage, model: MemoryQuestions) -> None:
        parts = stated_parts(message.text)
        proposed = model.extract(parts) if parts else []
        with self.library.locked():
            if self._read_again(message) != message:
                return  # it was edited or erased while the model read it
            for fact in supported_facts(message.text, proposed, message.code):
                self.facts.learn(message.folder, fact, message.at)
            self._settle(message.folder, {"type": "extracted", "turn": message.number})

    def _review(self, fact: MemoryEntry, model: MemoryQuestions) -> None:
        for older, newer in self._pairs(fact):
            if not model.changes(older.text, newer.text):
                continue
            # What holds in this project alone cannot show that something is untrue in the others.
            if not model.judges_well or (holds_everywhere(older) and not holds_everywhere(newer)):
                link = Link(newer.text, "replaces", older.text)
                self.library.bus.notice(f"If the older of these no longer holds, type: /link {link}")
                break
            self._displace(older, newer)
        self._settle(fact.session, {"type": "memory", "reviewed": [text_key(fact.text)]})

    def _pairs(self, fact: MemoryEntry) -> list[tuple[MemoryEntry, MemoryEntry]]:
        """The fact with each of its likeliest rivals, the older first. A pair is asked about once."""
        related = {entry.text: entry for entry in self.facts.related(fact.text)}
        if not (current := related.pop(fact.text, None)):
            return []
        waiting = {entry.text for entry in self._unreviewed()}
        older = [(entry, current) for entry in related.values() if entry.at < fact.at]
        newer = [(current, entry) for entry in related.values() if entry.at > fact.at and entry.text not in waiting]
        return older[:MAX_RIVALS] + newer[:1]

    def _displace(self, older: MemoryEntry, newer: MemoryEntry) -> None:
        """A fact that says much more than its successor may be partly true still, so the user has to settle that."""
        before, after = term_set(older.text), term_set(newer.text)
        if len(before - after) <= len(after - before) + 1:
            self.facts.replace(older, newer)
            return
        self.facts.links.add(newer, "contradicts", older)
        self.library.bus.warn(
            f'"{one_line(newer.text)}" contradicts part of "{one_line(older.text)}". Both are kept; /link shows them.'
        )

    def _owing_folders(self) -> list[str]:
        self.library.refresh()
        self.talk.visible()
        owing = "SELECT name FROM sessions WHERE owes AND project = ? ORDER BY name DESC LIMIT ?"
        found = self.library.index.rows(owing, self.library.project_of(self.talk.session.id), MAX_OWED)
        return [row[0] for row in reversed(found) if self.library.path(row[0]).is_dir()]

    @with_memory_lock
    def _owed_messages(self) -> list[OwedMessage]:
        found = []
        for folder in self._owing_folders():
            found += [OwedMessage(folder, number) for number in self.library.ledger(folder).owed]
        return [self._read_again(message) for message in found[-MAX_OWED:]]

    @with_memory_lock
    def _read_again(self, message: OwedMessage) -> OwedMessage:
        """The user's words as EPISODES.md has them now, less anything that was since retracted."""
        folder, number = message[:2]
        self.library.verify([folder])
        entries = self.library.index.entries("folder = ? AND name = ? AND turn = ?", folder, EPISODES_MD, number)
        said, ledger = next((entry for entry in entries if entry.kind == "user"), None), self.library.ledger(folder)
        if not said or number in ledger.struck or number not in ledger.owed:
            return OwedMessage(folder, number)
        code = "\n".join(entry.text for entry in entries if entry.kind == "code")
        return OwedMessage(folder, number, self.finder.still_true(said, self.library.retractions()), said.at, code)

    @with_memory_lock
    def _unreviewed(self) -> list[MemoryEntry]:
        found = []
        for folder in self._owing_folders():
            if keys := self.library.ledger(folder).unreviewed:
                self.library.verify([folder])
                facts = self.library.index.entries("folder = ? AND kind = 'fact'", folder)
                present = {text_key(fact.text): fact for fact in facts}
                found += [present[key] for key in keys if key in present]
                if gone := [key for key in keys if key not in present]:
                    self._settle(folder, {"type": "memory", "reviewed": gone})
        return sorted(found, key=lambda fact: fact.at)

    @with_memory_lock
    def _settle(self, folder: str, record: dict[str, object]) -> None:
        if self.library.path(folder).is_dir():
            ledger = self.library.ledger(folder)
            ledger.record(record)
            self.library.index_ledger(folder, ledger)
