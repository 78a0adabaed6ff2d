"""Choosing the few entries that bear on a message, and none when nothing does."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agentic.memory.extraction import QUESTION_END, without_quotations
from agentic.memory.finder import RECALL_EFFORT, MemoryFinder
from agentic.memory.index import MemoryEntry
from agentic.memory.levels import CONTEXT_MD, GOAL_MD, SCRATCH_MD, SUMMARY_MD
from agentic.memory.links import ResolvedLink, live_pairs, one_step_from
from agentic.memory.ranking import Hit, Meaning
from agentic.memory.statements import mask_secrets
from agentic.memory.words import share_of, split_sentences, term_set

MAX_RECALLED, MAX_LINKED, CLOSE_IN_MEANING = 4, 3, 0.55
ASKING_WORDS = (
    "tell remind remember recall say ask call use know think give show want need like get make one thing yes ok okay "
    "hi hello hey thanks good great well really now answer question reply short brief"
)
# For a question that was typed without its mark.
QUESTION_START = (
    r"(?i)(?:whats?|who|which|when(?! (?:i|you|we)\b)|where|why|how|is|are|do(?! not)|does|did|can|could)\b"
)
LOOKING_BACK_PATTERN = r"(?i)\b(?:earlier|last time|yesterday|previous(?:ly)?|did (?:we|you) )"


class Excerpt(NamedTuple):
    entry: MemoryEntry
    text: str
    sentences: Sequence[int] = ()  # which of the entry's; none for all of it


def sentences_of(entry: MemoryEntry) -> list[str]:
    return split_sentences(mask_secrets(entry.text[:20_000]))[:200]


def by_model(entry: MemoryEntry) -> bool:
    return entry.kind in ("assistant", "summary", "insight") and not entry.speaker


def is_about_a_task(entry: MemoryEntry) -> bool:
    """What lasts of such a message has become a fact."""
    if entry.kind == "user":
        return entry.notes.get("outcome") == "computed" or "steers" in entry.notes
    return entry.kind == "assistant" and ("outcome" in entry.notes or "steers" in entry.notes)


def is_relevant(query: str, text: str, strict: bool = False, is_fact: bool = False) -> bool:
    """Sharing a word is not enough: it has to be much of what is asked, or of what the entry says."""
    asked, said = term_set(query) - term_set(ASKING_WORDS), term_set(text)
    shared, covered = len(asked & said), share_of(said, asked)
    if strict:
        return shared > 1 and covered > 0.6
    # Less is enough for a fact when the user asks about themselves, and in a language whose endings we cannot strip.
    lenient = (is_fact and re.search(r"(?i)\b(?:my|our|i|we)\b", query)) or not query.isascii()
    return bool(
        (lenient and covered >= 0.33) or covered > 0.5 or (shared > 1 and max(covered, share_of(asked, said)) >= 0.33)
    )


def is_repeated(excerpt: Excerpt, better: Sequence[Excerpt]) -> bool:
    """Whether a better entry says as much."""
    if not excerpt.sentences:
        return any(other.text == excerpt.text for other in better)
    terms = term_set(excerpt.text) - term_set(ASKING_WORDS)
    return any(terms == term_set(other.text) - term_set(ASKING_WORDS) for other in better)


def with_successors(excerpts: Sequence[Excerpt], links: Sequence[ResolvedLink]) -> list[Excerpt]:
    """A `replaces` link that the user typed counts, though both facts are still in their files."""
    successors = {old.text: Excerpt(new, new.text) for new, old in live_pairs(links, "replaces")}
    return [successors.get(excerpt.text, excerpt) for excerpt in excerpts]


class Recall:
    """For one message, under the memory lock. `first_recent` is the first turn that the history itself holds."""

    def __init__(self, finder: MemoryFinder, session: str, first_recent: int, query: str) -> None:
        self.finder, self.session, self.first_recent, self.query = finder, session, first_recent, query
        self.asked = term_set(query[:4000])
        self.looking_back = bool(re.search(LOOKING_BACK_PATTERN, query[:4000]))

    def excerpts(
        self, meaning: Meaning | None, seen: set[str], said: str, links: Sequence[ResolvedLink]
    ) -> list[Excerpt]:
        """Facts and the user's statements, less what the prompt has `seen` or `said`, and what they link to.

        The model's own old words count only where there are none of those.
        """
        hits = self.finder.hits(self.query, meaning, RECALL_EFFORT)
        self.outdated = self.finder.library.retractions(replaced=True)
        hits.sort(key=lambda hit: bool(hit.entry.turn))
        found = [excerpt for hit in hits if self._allowed(hit.entry) and (excerpt := self._excerpt(hit))]
        if not self.looking_back:
            found = [excerpt for excerpt in found if not by_model(excerpt.entry)] or found[:2]
        found = with_successors(found, links)
        found = [excerpt for place, excerpt in enumerate(found) if not is_repeated(excerpt, found[:place])]

        def is_new(excerpt: Excerpt) -> bool:
            return excerpt.entry.key not in seen and excerpt.text not in said

        chosen = list(filter(is_new, found))[:MAX_RECALLED]
        bearing = [excerpt for excerpt in found if excerpt in chosen or not is_new(excerpt)]
        steps = [Excerpt(entry, entry.text) for excerpt in bearing for entry in one_step_from(excerpt.entry, links)]
        linked = {step.text: step for step in with_successors(steps, links) if is_new(step)}
        taken = {excerpt.text for excerpt in chosen}
        return chosen + [step for text, step in linked.items() if text not in taken][:MAX_LINKED]

    def _allowed(self, entry: MemoryEntry) -> bool:
        own = entry.session == self.session
        if entry.kind not in ("fact", "note", "summary", "issue", "user", "assistant", "insight"):
            return False
        # A small model would copy an old result or correction, instead of working the new task out.
        if (entry.kind == "insight" or is_about_a_task(entry)) and not self.looking_back:
            return False
        if not entry.turn:
            standing = entry.file in (SCRATCH_MD, GOAL_MD, CONTEXT_MD) or (own and entry.file == SUMMARY_MD)
            return not standing and not (entry.kind == "issue" and "auto" in entry.notes)
        if entry.turn >= self.first_recent and entry.kind != "note" if own else entry.notes.get("learn"):
            return False
        struck = self.finder.library.index.value("SELECT struck FROM sessions WHERE name = ?", entry.session) or ""
        return str(entry.turn) not in re.findall(r"\d+", struck)

    def _excerpt(self, hit: Hit) -> Excerpt | None:
        entry, close, query = hit.entry, hit.similarity >= CLOSE_IN_MEANING, self.query[:4000]
        strict = by_model(entry) and not self.looking_back
        labelled = f"{entry.speaker} {entry.notes.get('topic', '')} {entry.text[:20_000]}"
        if not close and not is_relevant(query, labelled, strict, is_fact=not entry.turn):
            shared = self.asked.intersection(entry.terms.split())
            if len(shared) < 2 or not entry.turn:  # else one of its sentences may yet be
                return None
        if entry.kind in ("fact", "issue", "note") and not entry.turn:
            return Excerpt(entry, entry.text)
        sentences = sentences_of(entry)
        chosen = self._bearing(entry, sentences, close and len(sentences) < 4)
        text = " ".join(sentences[at] for at in chosen)
        relevant = (close and not strict) or is_relevant(query, f"{entry.speaker} {text}", strict)
        return Excerpt(entry, text, chosen) if chosen and relevant else None

    def _bearing(self, entry: MemoryEntry, sentences: list[str], all_of_them: bool) -> list[int]:
        """Up to three sentences that bear on the query, state something and still hold."""
        statements = own_statements(entry.text) if entry.kind == "user" and not self.looking_back else sentences
        chosen: list[int] = []
        for at, sentence in enumerate(sentences):
            follows = chosen[-1:] == [at - 1] and re.match(r"(?i)(?:it|he|she|they|his|her|its|their)\b", sentence)
            if (
                (all_of_them or follows or self.asked & term_set(sentence))
                and sentence in statements
                and sentence not in self.query
                and self.finder.still_true(entry, self.outdated, sentence)
            ):
                chosen.append(at)
        return sorted(sorted(chosen, key=lambda at: -len(self.asked & term_set(sentences[at])))[:3])


def own_statements(message: str) -> list[str]:
    """The sentences that ask nothing, up to a colon that brings in someone else's text."""
    found = []
    for sentence in split_sentences(mask_secrets(without_quotations(message[:20_000]))):
        if sentence.endswith((":", "：")):
            break
        if not re.search(QUESTION_END, sentence) and not re.match(QUESTION_START, sentence):
            found.append(sentence)
    return found
