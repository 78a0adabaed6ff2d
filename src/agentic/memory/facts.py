"""The life of a fact: it is learned, merged or replaced, strengthened by use, and pruned when it has faded."""

import re
import time
from collections.abc import Iterable, Sequence

from agentic.base.config import Config
from agentic.base.text import one_line
from agentic.memory.extraction import NewFact
from agentic.memory.index import MemoryEntry
from agentic.memory.levels import ARCHIVE_MD, MEMORY_MD, PREFERENCES_MD
from agentic.memory.library import MemoryLibrary, with_memory_lock
from agentic.memory.links import MemoryLinks
from agentic.memory.markdown import Notes, add_lines, flatten, format_item, format_notes, note_number, read_items
from agentic.memory.statements import mask_secrets
from agentic.memory.words import likeness, plain_words, split_sentences, term_set, text_key

FACT_IMPORTANCE = {"decision": 0.9, "preference": 0.9, "fact": 0.8}
HALF_LIFE_DAYS, DAY_SECONDS, USES_TO_PROMOTE = 90, 86_400, 3


def importance_now(notes: Notes, now: float) -> float:
    """It halves with disuse, and each use makes the halving slower."""
    idle_days = max(now - (note_number(notes, "used") or note_number(notes, "at", now)), 0) / DAY_SECONDS
    half_life = HALF_LIFE_DAYS * (1 + note_number(notes, "uses"))
    return float(note_number(notes, "importance", FACT_IMPORTANCE["fact"]) * 0.5 ** (idle_days / half_life))


def holds_everywhere(fact: MemoryEntry) -> bool:
    return fact.file == PREFERENCES_MD or fact.notes.get("kind") == "preference"


def first_words(text: str) -> str:
    """Enough of a fact for /forget to find it."""
    sentence = split_sentences(text)[0]
    return sentence if len(sentence) <= 80 else sentence[:80].rsplit(" ", 1)[0]


class FactKeeper:
    def __init__(self, library: MemoryLibrary, config: Config) -> None:
        self.library, self.config, self.links = library, config, MemoryLinks(library)

    def _facts(self, condition: str = "1", *values: object) -> list[MemoryEntry]:
        index = self.library.index
        where = f"kind = 'fact' AND entries.id BETWEEN ? AND ? AND ({condition})"
        return [entry for span in index.ranges(self.library.project) for entry in index.entries(where, *span, *values)]

    @with_memory_lock
    def known(self, kind: str = "fact") -> list[MemoryEntry]:
        """The facts, or the archived ones, in all of this project's sessions."""
        self.library.refresh(thorough=True)
        span = self.library.index.ranges(self.library.project)[-1]
        return self.library.index.entries("kind = ? AND entries.id BETWEEN ? AND ?", kind, *span)

    @with_memory_lock
    def live(self) -> list[MemoryEntry]:
        """The facts that hold in this project, preferences included, each once and the oldest first."""
        self.library.refresh(thorough=True)
        return sorted({entry.text: entry for entry in self._facts()}.values(), key=lambda entry: entry.at)

    @with_memory_lock
    def related(self, text: str) -> list[MemoryEntry]:
        """The facts that share a term with this text, the most alike first."""
        self.library.refresh()
        terms = term_set(text)
        marks = [f" {term} " for term in sorted(terms)[:50]]
        condition = " OR ".join(["text = ?", *("instr(terms, ?)" for _ in marks)])
        for _ in range(2):
            found = self._facts(condition, text, *marks)
            if self.library.verify(entry.session for entry in found):
                break
        return sorted(found, key=lambda entry: (-likeness(terms, set(entry.terms.split())), -entry.at))

    def learn(self, folder: str, fact: NewFact, at: float, by: str = "") -> str:
        """Store a fact that was said at time `at`, and return its text, or "" if it was nothing new.

        It displaces no other fact. Whether it should is put to the model later.
        """
        text = flatten(mask_secrets(fact.text))
        notes = {"kind": fact.kind, "importance": str(FACT_IMPORTANCE[fact.kind]), "at": f"{at:.3f}"}
        notes |= ({"by": by} if by else {}) | ({"session": folder} if fact.kind == "preference" else {})
        if not self._store(folder, text, notes):
            return ""
        self.library.bus.emit("remembered", text=text, everywhere=fact.kind == "preference")
        if fact.kind == "preference":
            self.library.bus.notice(f"Kept for all projects. To take it back: /forget {first_words(text)}")
        return text

    @with_memory_lock
    def _store(self, folder: str, text: str, notes: Notes) -> bool:
        same = [entry for entry in self.related(text) if plain_words(entry.text) == plain_words(text)]
        everywhere = any(not entry.session for entry in same)
        by_command = any(entry.notes["by"] for entry in same)  # the user chose its scope, and only they widen it
        if same and (everywhere or notes["kind"] != "preference" or (by_command and "by" not in notes)):
            if by_command or "by" not in notes:
                self.note_use(same)
                return "by" in notes
            notes |= {"kind": "preference", "session": folder} if everywhere else {}
        for entry in same:
            kept = ("uses", "always", "by") if entry.session else ()
            notes |= {key: entry.notes[key] for key in kept if entry.notes.get(key)}
            self.library.write_facts(entry.session, {}, {entry.text: "merged"})
        self.library.ledger(folder).note(review=[text_key(text)])
        for place in (folder, "") if notes["kind"] == "preference" else (folder,):
            self.library.write_facts(place, {text: notes}, {})
        return True

    @with_memory_lock
    def replace(self, old: MemoryEntry, new: MemoryEntry) -> None:
        """Archive a fact in favour of another, and point out what depended on it."""
        copies = self._copies(old.text)
        if not copies or not self.links.holds(new.text):
            return  # the user has edited one of them meanwhile
        dependents = self.links.dependents(old.text)
        # The old fact's journal gets only the words that still hold, as the new one's session may be deleted.
        still_true = " ".join(word for word in old.text.split() if term_set(word) <= term_set(new.text))
        self._archive(copies, "replaced", still_true)
        self.links.add(new, "replaces", old)
        self.library.bus.notice(f'Archived "{one_line(old.text)}", as "{one_line(new.text)}" replaces it.')
        if dependents := [text for text in dependents if text != new.text]:
            listed = "; ".join(f'"{one_line(text)}"' for text in dependents)
            self.library.bus.warn(f"This depended on it, and may no longer hold: {listed}")

    @with_memory_lock
    def merge(self, dropped: MemoryEntry, kept: MemoryEntry) -> None:
        """Archive a fact that another says as well."""
        self.links.move(dropped.text, kept.text)
        self._archive(self._copies(dropped.text), "merged")

    def _copies(self, text: str) -> list[MemoryEntry]:
        """A fact wherever it stands. A preference also does in the session that it came from, in any project."""
        copies = [entry for entry in self.related(text) if entry.text == text]
        origins = {entry.notes.get("session", "") for entry in copies} - {entry.session for entry in copies}
        elsewhere = [name for name in origins if name and self.library.project_of(name)]
        return copies + [copies[0]._replace(session=name) for name in elsewhere]

    def _archive(self, entries: Sequence[MemoryEntry], reason: str, successor: str = "") -> None:
        assert self.library.session
        for folder in {entry.session for entry in entries}:
            texts = [entry.text for entry in entries if entry.session == folder]
            alone = [text for text in texts if folder or not any(e.session and e.text == text for e in entries)]
            lines = [format_item(text, {"why": reason, "at": f"{time.time():.3f}"}) for text in alone]
            keeper = folder or self.library.session.id
            self.library.update(keeper, ARCHIVE_MD, lambda old: add_lines(old, lines), sync=True)  # noqa: B023
            self.library.index_file(keeper, ARCHIVE_MD)
            self.library.write_facts(folder, {}, dict.fromkeys(texts, reason), successor)

    def note_use(self, entries: Iterable[MemoryEntry]) -> None:
        """Use restores and raises importance. A fact that is used often stays in context."""
        now, facts = time.time(), [entry for entry in entries if entry.kind == "fact" and entry.session]
        used = {entry.text for entry in facts}

        def strengthened(text: str) -> str:
            lines = text.split("\n")
            for item in (item for item in read_items(text) if item.text in used):
                uses = int(note_number(item.notes, "uses")) + 1
                importance = min(note_number(item.notes, "importance", FACT_IMPORTANCE["fact"]) + 0.05, 1)
                notes = {**item.notes, "importance": f"{importance:.2f}", "uses": uses, "used": int(now)}
                notes |= {"always": "yes"} if uses == USES_TO_PROMOTE else {}
                words = re.sub(r" ?<!-- \w+=[^<>]*-->", "", lines[item.end - 1])  # the rest stays as it was typed
                lines[item.end - 1] = words.rstrip() + format_notes(notes)
            return "\n".join(lines)

        for folder in {entry.session for entry in facts if self.library.path(entry.session).is_dir()}:
            self.library.update(folder, MEMORY_MD, strengthened)

    @with_memory_lock
    def prune(self, older_than_days: float = 0) -> list[str]:
        """Archive this project's faded facts. The user's own, and preferences, which are always in use, stay."""
        self.library.refresh(thorough=True)
        now = time.time()
        faded = [
            entry
            for entry in self._facts("name != ?", PREFERENCES_MD)
            if not entry.notes["by"]
            and entry.notes.get("kind") != "preference"
            and now - entry.at >= older_than_days * DAY_SECONDS - 1
            and importance_now(entry.notes, now) < self.config.memory_archive_threshold
        ]
        self._archive(faded, "pruned")
        return [entry.text for entry in faded]
