"""Memory's words in the prompt: the standing context, and what is recalled for one message.

A turn keeps them as references, which are looked up afresh for each request. So the prompt stays the same bytes
until the user changes a file, and then the file wins.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from agentic.base.text import decode_text
from agentic.memory.conversation import RecentTalk
from agentic.memory.finder import RECALL_EFFORT, MemoryFinder
from agentic.memory.index import MemoryEntry
from agentic.memory.levels import CONTEXT_MD, CONVERSATION_MD, GOAL_MD, PREFERENCES_MD, SCRATCH_MD, SUMMARY_MD, is_own
from agentic.memory.markdown import ListItem, flatten, note_number, read_items
from agentic.memory.ranking import Hit, Meaning
from agentic.memory.statements import (
    LINKING_PATTERN,
    Retraction,
    evident_kind,
    find_statements,
    mask_secrets,
    without_retracted,
)
from agentic.memory.words import share_of, split_sentences, term_set, text_key
from agentic.model.backend import Message
from agentic.session.turn import Turn

MOST_RECALLED, RECALLED_CHARS, STANDING_SHARE, CLOSE_IN_MEANING = 4, 400, 0.75, 0.55
RECALL_LABEL = "Known from earlier"
ASKING_WORDS = (
    "tell remind remember recall say said call use know think give show want need like get make one thing yes \
ok okay hi hello hey thanks good great well really now answer question reply word short brief"
)
LOOKING_BACK_PATTERN = r"(?i)\b(?:earlier|last time|yesterday|previous(?:ly)?|did (?:we|you|i) )"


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
        lines += [f"{mention.label}:"] * (mention.label not in ("", label))
        lines.append("- " * bool(mention.label and "\n" not in mention.text) + mention.text)
        label = mention.label
    return "\n".join(lines) + "\n\n" if lines else ""


def is_relevant(query: str, text: str, strict: bool = False) -> bool:
    """Sharing a word is not enough: it has to be much of what is asked, or of what the entry says."""
    asked, said = term_set(query) - term_set(ASKING_WORDS), term_set(text)
    shared, covered = len(asked & said), share_of(said, asked)
    if strict:
        return shared > 1 and covered > 0.6
    personal = re.search(r"(?i)\b(?:my|our|i|we)\b|[^\0-~]", query) and covered >= 0.33
    return bool(personal or covered > 0.5 or (shared > 1 and max(covered, share_of(asked, said)) >= 0.33))


class PromptMemory:
    """Made afresh for each request, under the memory lock.

    A reference is `=TEXT` for the date, `KEY:LENGTH` for a line of a file, or `KEY/SENTENCES` for part of a message.
    """

    def __init__(self, finder: MemoryFinder, talk: RecentTalk) -> None:
        self.finder, self.library, self.session = finder, finder.library, talk.session
        self.library.refresh()
        self.turns = [turn for turn in talk.visible() if turn.messages]
        self.ledger = self.library.ledger(self.session.id)
        self._references = [*self.ledger.front, *(ref for turn in self.turns for ref in turn.memory.get("refs", ()))]
        self._look_up(self._references)
        self.retractions = self.library.retractions()
        self.standing = {
            mention.entry.key if mention.entry else text_key(mention.text): mention
            for mention in self._standing(talk.notes)
        }

    def _look_up(self, references: Sequence[str]) -> None:
        """Find the entries behind references, and those that are always in context, checking their files first."""
        index, keys = self.library.index, sorted({ref[:16] for ref in references if not ref.startswith("=")})[:900]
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
        if text := self._instructions():
            yield Mention("Project instructions", text, "AGENTS.md")

    def _ours(self, item: ListItem) -> str:
        return without_retracted(item.text, note_number(item.notes, "at"), self.retractions)

    def _instructions(self) -> str:
        path = self.session.workspace / "AGENTS.md"
        try:  # a link out of the workspace would show the model what code may not read
            if path.is_file() and path.resolve().is_relative_to(self.session.workspace.resolve()):
                with open(path, "rb") as file:
                    return decode_text(file.read(200_000)).strip()
        except OSError:
            pass
        return ""

    def _mention(self, entry: MemoryEntry, sentences: str = "") -> Mention:
        text, source = entry.text, f"{entry.session or 'agentic_memory'}/{entry.file}"
        if sentences:
            parts = split_sentences(mask_secrets(text[:20_000]))
            text = " ".join(parts[at] for at in map(int, sentences.split(",")) if at < len(parts))
        if text := flatten(self.finder.still_true(entry, self.retractions, text or " ")):
            who = entry.speaker or "You" * (entry.kind == "assistant")
            text = f"{who} said on {entry.time[:10]}: {text}" if who else text
        preference = entry.file == PREFERENCES_MD or entry.notes.get("kind") == "preference"
        return Mention("My preferences" if preference else RECALL_LABEL, mask_secrets(text), source, entry)

    def resolve(self, reference: str) -> Mention | None:
        if reference.startswith("="):
            return Mention("", reference[1:], "the clock")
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
            key = reference if reference.startswith("=") else reference[:16]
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
        found, labels = [], {""}
        for key, mention in self.standing.items():
            if key not in seen:
                extra = 3 + (len(mention.label) + 2) * (mention.label not in labels)
                limit = min(len(mention.text), room - extra, room if mention.source == "AGENTS.md" else room * 2 // 3)
                if limit >= min(len(mention.text), 80):
                    found.append(f"{key}:{limit}")
                    room -= limit + extra
                    labels.add(mention.label)
        return found

    def choose(
        self, query: str, meaning: Meaning | None, budget: int, most_in_all: int
    ) -> tuple[list[Message], list[str]]:
        """The history, and references to what should join the newest message."""
        history, now = self.history(), datetime.now().astimezone()
        today = (
            f"=Today is {now:%A %Y-%m-%d}, time zone {now.tzname() if str(now.tzname()).isalpha() else f'UTC{now:%z}'}."
        )
        budget = min(budget, most_in_all)
        references = [today] * (today not in self.seen)
        references += self.standing_references(budget - len(today), self.seen, self.given)
        seen = set(self.seen)
        room = min(budget, most_in_all - len(render_mentions(self.given))) - len(RECALL_LABEL) - 2
        room -= len(render_mentions(self.mentions(references, seen)))
        said = "\n".join([query, *(message.content for message in history)])
        for reference in self._recall(query, meaning, seen, said) if room > 0 else ():
            if (mention := self.resolve(reference)) and len(mention.text) + 3 <= room:
                references.append(reference)
                room -= len(mention.text) + 3
        return history, references

    def _recall(self, query: str, meaning: Meaning | None, seen: set[str], said: str) -> list[str]:
        """Facts and the user's statements. The model's own old words count only where there are none."""
        hits = self.finder.hits(query, meaning, RECALL_EFFORT)
        self.retractions = self.library.retractions()
        outdated = self.library.retractions(replaced=True)
        told: list[str] = []
        answered: list[str] = []
        answer_known = False
        for hit in sorted(hits, key=lambda hit: bool(hit.entry.turn)):
            entry = hit.entry
            reference, text = self._excerpt(query, hit, outdated) if self._may_recall(entry, query) else ("", "")
            by_model = entry.kind in ("assistant", "summary", "insight") and not entry.speaker
            answer_known |= bool(text) and not by_model
            if text and entry.key not in seen and text.rstrip(".") not in said:
                (answered if by_model else told).append(reference)
                self.entries[entry.key] = entry
                said += "\n" + text
        return (told if answer_known and not re.search(LOOKING_BACK_PATTERN, query) else told + answered[:2])[
            :MOST_RECALLED
        ]

    def _may_recall(self, entry: MemoryEntry, query: str) -> bool:
        own = entry.session == self.session.id
        if not entry.turn:
            local = entry.file in (SCRATCH_MD, GOAL_MD, CONTEXT_MD) or (own and entry.file == SUMMARY_MD)
            return (
                entry.kind in ("fact", "note", "summary", "insight", "issue")
                and not local
                and not (entry.kind == "issue" and "auto" in entry.notes)
            )
        if entry.kind not in ("user", "assistant", "note") or (entry.notes.get("learn") and not own):
            return False
        if entry.kind == "assistant" and entry.notes.get("outcome") and not re.search(LOOKING_BACK_PATTERN, query):
            return False  # a small model would copy the stale result instead of working it out
        if own and entry.turn >= self.ledger.start and entry.kind != "note":
            return False
        struck = self.library.index.value("SELECT struck FROM sessions WHERE name = ?", entry.session) or ""
        return str(entry.turn) not in re.findall(r"\d+", struck)

    def _excerpt(self, query: str, hit: Hit, outdated: Sequence[Retraction]) -> tuple[str, str]:
        """A reference to the part of an entry that bears on the query, and its text; or nothing."""
        entry, close = hit.entry, hit.similarity >= CLOSE_IN_MEANING
        if entry.kind in ("fact", "issue") or (entry.kind == "note" and not entry.turn):
            return (
                (f"{entry.key}:{RECALLED_CHARS * 2}", entry.text)
                if close or is_relevant(query, entry.text)
                else ("", "")
            )
        asked, looking_back = term_set(query), bool(re.search(LOOKING_BACK_PATTERN, query))
        sentences = split_sentences(mask_secrets(entry.text[:20_000]))
        usable = " ".join(find_statements(entry.text)) if entry.kind == "user" and not looking_back else ""
        chosen: list[int] = []
        for at, sentence in enumerate(sentences[:200]):
            follows = chosen[-1:] == [at - 1] and re.match(r"(?i)(?:it|he|she|they|his|her|its|their)\b", sentence)
            if not (follows or asked & term_set(sentence) or (close and len(sentences) < 4)):
                continue
            if entry.kind == "user" and not looking_back and not states_something(sentence, usable, entry):
                continue
            if self.finder.still_true(entry, outdated, sentence) and sentence not in query:
                chosen.append(at)
        chosen = sorted(sorted(chosen, key=lambda at: -len(asked & term_set(sentences[at])))[:3])
        text = " ".join(sentences[at] for at in chosen)
        strict = entry.kind not in ("user", "note") and not entry.speaker and not looking_back
        relevant = text and ((close and not strict) or is_relevant(query, f"{entry.speaker} {text}", strict))
        return (f"{entry.key}/{','.join(map(str, chosen))}", text) if relevant else ("", "")


def states_something(sentence: str, statements: str, entry: MemoryEntry) -> bool:
    """Within a chore, a sentence must plainly be a fact: the rest is the request, in words that we may not know."""
    if entry.notes.get("outcome") == "computed" and not (
        evident_kind(sentence) or re.search(LINKING_PATTERN, sentence)
    ):
        return False
    return bool(statements) and re.split("[,;] ", sentence)[0] in statements


def surviving_messages(turn: Turn, retractions: Sequence[Retraction]) -> list[Message]:
    """A turn's messages, less what was retracted. If its question or answer is left empty, the turn goes."""
    at = turn.memory.get("at", 0)
    kept = [
        Message(message.role, without_retracted(message.content, at, retractions, turn.query))
        for message in turn.messages
    ]
    emptied = any(not now.content and was.content for now, was in zip(kept, turn.messages, strict=True))
    return (
        []
        if emptied and (len(kept) < 3 or not kept[0].content)
        else [m._replace(content=m.content or "...") if emptied else m for m in kept]
    )
