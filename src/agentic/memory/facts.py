"""The life of a fact: it is learned, merged or replaced, strengthened by use, and pruned when it has faded."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from agentic.base.config import Config
from agentic.memory.index import MemoryEntry
from agentic.memory.levels import ARCHIVE_MD, MEMORY_MD, PREFERENCES_MD
from agentic.memory.library import MemoryLibrary, with_memory_lock
from agentic.memory.markdown import Notes, add_lines, flatten, format_item, format_notes, note_number, read_items
from agentic.memory.statements import (
    LINKING_PATTERN,
    PASSING_PATTERN,
    REMEMBER_PATTERN,
    compare_facts,
    evident_kind,
    marked_values,
    mask_secrets,
)
from agentic.memory.words import share_of, term_set

FACT_IMPORTANCE = {"decision": 0.9, "preference": 0.9, "fact": 0.8, "remark": 0.5, "chat": 0.25}
HALF_LIFE_DAYS, DAY_SECONDS, USES_TO_PROMOTE, MOST_FACTS_A_TURN = 90, 86_400, 3, 6


class NewFact(NamedTuple):
    kind: str
    text: str


def importance_now(notes: Notes, now: float) -> float:
    """It halves with disuse, and each use makes the halving slower."""
    idle_days = max(now - (note_number(notes, "used") or note_number(notes, "at", now)), 0) / DAY_SECONDS
    half_life = HALF_LIFE_DAYS * (1 + note_number(notes, "uses"))
    return float(note_number(notes, "importance", FACT_IMPORTANCE["fact"]) * 0.5 ** (idle_days / half_life))


def supported_facts(statements: Sequence[str], proposed: Sequence[NewFact] | None) -> list[NewFact]:
    """The statements worth keeping, in the user's own words: those that the model points to, and the evident ones.

    `proposed` is None when the model gave no usable answer.
    """
    kinds = {text: evident_kind(text) for text in statements}
    for kind, text in proposed or ():
        terms = term_set(text) - term_set("user")
        source = max(statements, key=lambda statement: share_of(term_set(statement), terms))  # noqa: B023
        if share_of(term_set(source), terms) >= 0.6 and term_set(" ".join(marked_values(text))) <= term_set(source):
            kinds[source] = kinds[source] or checked_kind(kind, source)
    for text in statements:
        if not kinds[text] and re.search(LINKING_PATTERN, text) and marked_values(text):
            kinds[text] = checked_kind("fact", text)
        elif not kinds[text] and proposed is None and len(statements) <= 3 and re.search(LINKING_PATTERN, text):
            kinds[text] = checked_kind("remark", text)
    found = [NewFact(kind, re.sub(REMEMBER_PATTERN, "", text)) for text, kind in kinds.items() if kind]
    return sorted(found, key=lambda fact: -FACT_IMPORTANCE[fact.kind])[:MOST_FACTS_A_TURN]


def checked_kind(kind: str, text: str) -> str:
    """A preference reaches every project, so the model's word is not enough to make a setting or a detail one."""
    if re.search(PASSING_PATTERN, text):
        return "chat"
    doubtful = kind == "preference" and (re.search(r"\d|\w[_./]\w", text) or re.search(LINKING_PATTERN, text))
    return kind if kind in FACT_IMPORTANCE and not doubtful else "fact"


class FactKeeper:
    def __init__(self, library: MemoryLibrary, config: Config) -> None:
        self.library, self.config = library, config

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
    def related(self, text: str) -> list[tuple[MemoryEntry, str]]:
        """The facts that this one repeats, contradicts or may contradict."""
        self.library.refresh()
        terms = sorted(term_set(text))[:50]
        condition = " OR ".join(["text = ?", *["instr(terms, ?)"] * len(terms)])
        for _ in range(2):
            sharing = self._facts(condition, text, *(f" {term} " for term in terms))
            found = [(entry, how) for entry in sharing if (how := compare_facts(entry.text, text)) != "unrelated"]
            if self.library.verify(entry.session for entry, _ in found):
                break
        return found

    def learn(
        self, folder: str, fact: NewFact, at: float, by: str = "", judge: Callable[[str, str], bool] | None = None
    ) -> str:
        """Store a fact that was said at time `at`, and return its text, or "" if it was nothing new."""
        text = flatten(mask_secrets(fact.text))
        unsure = list({entry.text for entry, how in self.related(text) if how == "unsure"})[:2]
        contradicted = [old for old in unsure if judge and judge(old, text)]
        notes = {"kind": fact.kind, "importance": str(FACT_IMPORTANCE[fact.kind]), "at": f"{at:.3f}"}
        notes |= ({"by": by} if by else {}) | ({"session": folder} if fact.kind == "preference" else {})
        if stored := self._store(folder, text, notes, contradicted):
            self.library.bus.emit("remembered", text=text)
        return text * stored

    @with_memory_lock
    def _store(self, folder: str, text: str, notes: Notes, contradicted: list[str]) -> bool:
        related = self.related(text)
        same = [entry for entry, how in related if how == "same"]
        rivals = [entry for entry, how in related if how == "contradicts" or entry.text in contradicted]
        if any(entry.at > float(notes["at"]) + 0.001 for entry in rivals):
            return False  # this was owed for so long that something newer is known
        if kept := [entry for entry in same if entry.notes["by"] and term_set(text) <= term_set(entry.text)]:
            self.note_use(kept)
            return "by" in notes
        for entry in same:
            notes |= {
                key: entry.notes[key] for key in ("uses", "always", "by") if entry.notes.get(key) and entry.session
            }
        self._archive([entry for entry in same if entry.text != text], "merged")
        self._archive(rivals, "replaced", text)
        for place in {entry.session for entry in same if entry.text == text}:
            self.library.write_facts(place, {}, {text: "merged"})
        for place in (folder, "") if notes["kind"] == "preference" else (folder,):
            self.library.write_facts(place, {text: notes}, {})
        return True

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
