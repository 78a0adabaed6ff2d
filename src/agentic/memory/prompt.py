"""Memory's words in the prompt: the standing context, and what is recalled for one message.

A turn keeps them as references, which are looked up afresh for each request. So the prompt stays the same bytes
until the user changes a file, and then the file wins.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from agentic.base.home import PRIVATE_PROJECT
from agentic.memory.conversation import RecentTalk
from agentic.memory.facts import holds_everywhere
from agentic.memory.finder import MemoryFinder
from agentic.memory.index import MemoryEntry
from agentic.memory.instructions import INSTRUCTIONS_FILE, read_instructions
from agentic.memory.levels import (
    CONTEXT_MD,
    CONVERSATION_MD,
    GOAL_MD,
    LINKS_MD,
    PREFERENCES_MD,
    SCRATCH_MD,
    SUMMARY_MD,
    is_own,
)
from agentic.memory.links import MemoryLinks, live_pairs
from agentic.memory.markdown import ListItem, flatten, note_number, read_items
from agentic.memory.ranking import Meaning
from agentic.memory.recall import Recall, sentences_of
from agentic.memory.statements import Retraction, mask_secrets, without_retracted
from agentic.memory.words import text_key
from agentic.model.backend import Message
from agentic.session.turn import Turn

RECALLED_CHARS, STANDING_SHARE = 600, 0.75
RECALL_LABEL = "Known from earlier"
CONFLICT_LABEL = "These contradict each other; if it matters, say so and ask me which holds"


class Mention(NamedTuple):
    """One item of a preamble."""

    label: str
    text: str
    source: str
    entry: MemoryEntry | None = None


def cut_to(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - 6, 0)].rstrip() + " [...]"


def render_mentions(mentions: Sequence[Mention]) -> str:
    lines, label = [], ""
    for mention in mentions:
        if mention.label not in ("", label):
            lines.append(f"{mention.label}:")
        lines.append(f"- {mention.text}" if mention.label and "\n" not in mention.text else mention.text)
        label = mention.label
    return "\n".join(lines) + "\n\n" if lines else ""


def date_reference() -> str:
    now = datetime.now().astimezone()
    zone = name if (name := str(now.tzname())).isalpha() else f"UTC{now:%z}"
    return f"=Today is {now:%A %Y-%m-%d}, time zone {zone}."


class PromptMemory:
    """Made afresh for each request, under the memory lock.

    A reference is `=TEXT` for the date, `KEY:LENGTH` for a line of a file, `KEY/SENTENCES` for part of a message, or
    `!KEYKEY` for two facts that contradict each other.
    """

    def __init__(self, finder: MemoryFinder, talk: RecentTalk) -> None:
        self.finder, self.library, self.session = finder, finder.library, talk.session
        self.library.refresh()
        self.turns = [turn for turn in talk.visible() if turn.messages]
        self.ledger = self.library.ledger(self.session.id)
        self.left_out: set[str] = set()  # files that did not fit the budget
        references = [*self.ledger.front, *(ref for turn in self.turns for ref in turn.memory.get("refs", ()))]
        self.always: list[MemoryEntry] = []
        self._look_up(references)
        self.retractions = self.library.retractions()
        self.links = MemoryLinks(self.library).all()
        self.conflicts = {f"!{a.key}{b.key}": (a, b) for a, b in live_pairs(self.links, "contradicts")}
        self.conflicts_met: list[str] = []  # those that bear on the newest message
        replaced = {old.text for _, old in live_pairs(self.links, "replaces")}
        self.always = [entry for entry in self.always if entry.text not in replaced]
        self.standing = {
            mention.entry.key if mention.entry else text_key(mention.text): mention
            for mention in self._standing(talk.notes)
        }

    def _look_up(self, references: Sequence[str]) -> None:
        """Find the entries behind references, and those that are always in context, checking their files first."""
        index, keys = self.library.index, sorted({ref[:16] for ref in references if ref[:1] not in "=!"})[:900]
        spans = index.ranges(self.library.project)
        for _ in range(2):
            found = index.entries(f"key IN ({','.join('?' * len(keys))}) ORDER BY at", *keys) if keys else []
            self.entries = {entry.key: entry for entry in found if any(low <= entry.id <= high for low, high in spans)}
            always = """instr(notes, '"always"') AND entries.id BETWEEN ? AND ?"""
            self.always = [entry for span in spans for entry in index.entries(always, *span)]
            used = [*self.entries.values(), *self.always]
            folders = {entry.session or entry.notes.get("session", "") for entry in used} - {"", self.session.id}
            if not folders or self.library.verify(folder for folder in folders if self.library.project_of(folder)):
                break

    def _items(self, name: str) -> list[ListItem]:
        return read_items(self.library.read(self.session.id, name))

    def _standing(self, typed_notes: list[str]) -> Iterator[Mention]:
        """What is always in context, most needed first."""
        yield from (Mention("", item.text, CONTEXT_MD) for item in self._items(CONTEXT_MD))
        for item in self._items(GOAL_MD):
            turn = note_number(item.notes, "turn")
            if not is_own(item):
                yield Mention("", f"Goal: {item.text}", GOAL_MD)
            elif turn < self.ledger.start and turn not in self.ledger.struck and (text := self._ours(item)):
                yield Mention("", f"First task of this session: {text}", GOAL_MD)  # until then, it is in the history
        yield from (self._mention(entry) for entry in self.always if entry.file == PREFERENCES_MD)
        yield from (Mention("Notes", item.text, SCRATCH_MD) for item in self._items(SCRATCH_MD) if not is_own(item))
        yield from (Mention("Notes", text, CONVERSATION_MD) for text in typed_notes)
        for item in self._items(SUMMARY_MD):
            if text := self._ours(item) if is_own(item) else item.text:
                yield Mention("Summary of our earlier talk", text, SUMMARY_MD)
        yield from (self._mention(entry) for entry in self.always if entry.file != PREFERENCES_MD)
        for name, text in read_instructions(self.session.workspace, self.session.project != PRIVATE_PROJECT):
            label = "Project instructions" if name == INSTRUCTIONS_FILE else f"Project instructions from {name}"
            yield Mention(label, text, name)

    def _ours(self, item: ListItem) -> str:
        return without_retracted(item.text, note_number(item.notes, "at"), self.retractions)

    def _mention(self, entry: MemoryEntry, sentences: str = "") -> Mention:
        text, source = entry.text, f"{entry.session or 'agentic_memory'}/{entry.file}"
        if sentences:
            parts = sentences_of(entry)
            text = " ".join(parts[at] for at in map(int, sentences.split(",")) if at < len(parts))
        if text := flatten(self.finder.still_true(entry, self.retractions, text or " ")):
            who = entry.speaker or ("You" if entry.kind == "assistant" else "")
            text = f"{who} said on {entry.time[:10]}: {text}" if who else text
        return Mention("About me" if holds_everywhere(entry) else RECALL_LABEL, mask_secrets(text), source, entry)

    def resolve(self, reference: str) -> Mention | None:
        if reference.startswith("="):
            return Mention("", reference[1:], "the clock")
        if reference.startswith("!"):
            texts = [
                cut_to(mask_secrets(entry.text), RECALLED_CHARS // 2) for entry in self.conflicts.get(reference, ())
            ]
            return Mention(CONFLICT_LABEL, '"{}" against "{}"'.format(*texts), LINKS_MD) if texts else None
        key, detail = reference[:16], reference[17:]
        mention = self.standing.get(key)
        if mention is None and key in self.entries:
            mention = self._mention(self.entries[key], detail if "/" in reference else "")
        limit = int(detail) if ":" in reference else RECALLED_CHARS
        return mention._replace(text=cut_to(mention.text, limit)) if mention and mention.text else None

    def mentions(self, references: Sequence[str], seen: set[str]) -> list[Mention]:
        """What these references come to now, less those already `seen`, which they join."""
        found = []
        for reference in references:
            key = reference if reference.startswith(("=", "!")) else reference[:16]
            if key not in seen and (mention := self.resolve(reference)):
                seen.add(key)
                found.append(mention)
        return found

    def history(self) -> list[Message]:
        """The earlier messages with their preambles. Afterwards, `seen` and `given` say what those hold."""
        messages: list[Message] = []
        self.seen: set[str] = set()
        self.given: list[Mention] = []
        for turn in self.turns:
            if said := surviving_messages(turn, self.retractions):
                front = [] if messages else self.ledger.front
                mentions = self.mentions([*front, *turn.memory.get("refs", ())], self.seen)
                self.given += mentions
                preamble = render_mentions(mentions)
                if said[0].role == "user":
                    said[0] = said[0]._replace(content=preamble + said[0].content)
                elif preamble:
                    said.insert(0, Message("user", preamble))
                messages += said
        return messages

    def standing_references(self, budget: int, seen: set[str], given: Sequence[Mention] = ()) -> list[str]:
        """The standing context that is not yet in the prompt. What is too long for the budget is cut, visibly."""
        standing_texts = {mention.source for mention in self.standing.values()}
        room = int(budget * STANDING_SHARE) - sum(len(m.text) + 3 for m in given if m.source in standing_texts)
        found, labels, last = [], {""}, next(reversed(self.standing), "")
        for key, mention in self.standing.items():
            if key not in seen:
                extra = 3 if mention.label in labels else len(mention.label) + 5
                share = room if key == last and mention.source.endswith(INSTRUCTIONS_FILE) else room * 2 // 3
                limit = min(len(mention.text), room - extra, share)
                self.left_out |= {mention.source} if limit < len(mention.text) else set()
                if limit >= min(len(mention.text), 80):
                    found.append(f"{key}:{limit}")
                    room -= limit + extra
                    labels.add(mention.label)
        return found

    def choose(
        self, query: str, meaning: Meaning | None, budget: int, most_in_all: int
    ) -> tuple[list[Message], list[str]]:
        """The history, and references to what should join the newest message."""
        history, budget = self.history(), min(budget, most_in_all)
        today = date_reference()
        references = self.standing_references(budget - len(today), self.seen, self.given)
        if today not in self.seen:
            references.insert(0, today)
        seen = set(self.seen)
        room = min(budget, most_in_all - len(render_mentions(self.given))) - len(RECALL_LABEL) - 2
        room -= len(render_mentions(self.mentions(references, seen)))
        said = "\n".join([query, *(message.content for message in history)])
        recall = Recall(self.finder, self.session.id, self.ledger.start, query)
        excerpts = recall.excerpts(meaning, seen, said, self.links) if room > 0 else []
        present = seen | {excerpt.entry.key for excerpt in excerpts}
        self.conflicts_met = [
            reference
            for reference, pair in self.conflicts.items()
            if reference not in seen and any(entry.key in present or entry.text in said for entry in pair)
        ]
        wanted = list(self.conflicts_met)  # first, so that no side of one is given without the other
        disputed = {entry.key for reference in wanted for entry in self.conflicts[reference]}
        room -= len(CONFLICT_LABEL) + 2 if wanted else 0
        for entry, _, sentences in (excerpt for excerpt in excerpts if excerpt.entry.key not in disputed):
            self.entries[entry.key] = entry
            wanted.append(entry.key + (f"/{','.join(map(str, sentences))}" if sentences else f":{RECALLED_CHARS}"))
        for reference in wanted:
            if (mention := self.resolve(reference)) and len(mention.text) + 3 <= room:
                references.append(reference)
                room -= len(mention.text) + 3
        return history, references


def surviving_messages(turn: Turn, retractions: Sequence[Retraction]) -> list[Message]:
    """A turn's messages, less what was retracted. If its question or its only answer is left empty, the turn goes."""
    kept: list[Message] = []
    for message in turn.messages:
        text = without_retracted(message.content, turn.memory.get("at", 0), retractions, turn.query)
        if message.content and not text and (not kept or len(turn.messages) < 3):
            return []
        kept.append(Message(message.role, (text or "...") if message.content else ""))
    return kept
