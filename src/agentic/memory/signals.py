"""What speaks for an entry as the answer to a query, as named numbers. An entry's score is their weighted sum."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from agentic.memory.index import POSITION_BITS, MemoryEntry
from agentic.memory.periods import QueryDates
from agentic.memory.words import split_sentences, term_set

# The weight of each signal without an embedding model, and with one. `bench/memory.py fit` prints this table.
SIGNAL_WEIGHTS = {
    "answers": (0.49, -0.08),
    "asked_before": (2.84, 2.12),
    "asks": (-2.10, -2.20),
    "earlier": (2.25, 2.02),
    "earlier_meaning": (0.00, 0.66),
    "echoes": (-0.85, -0.74),
    "in_month": (3.53, 3.39),
    "in_period": (1.27, 1.68),
    "in_year": (0.57, 0.65),
    "length": (-0.12, 0.24),
    "match": (3.00, 1.56),
    "meaning": (0.00, 3.02),
    "near_period": (2.15, 2.73),
    "next_meaning": (0.00, 1.50),
    "opens": (0.52, 0.88),
    "own": (0.74, 1.33),
    "question_meaning": (0.00, 1.68),
    "rarity": (1.74, 2.01),
    "sitting": (3.26, 1.42),
    "sitting_meaning": (0.00, 4.24),
    "speaker": (0.93, 0.93),
    "topic": (2.70, -0.47),
    "two_before": (1.47, 1.47),
}
NEIGHBOUR_CREDIT = {-2: 0.4, -1: 0.6, 1: 0.35, 2: 0.2}  # for a term in the message so many places away
ANSWER_CREDIT = NEIGHBOUR_CREDIT | {-1: 0.8}  # when the message before asks something
READ_CHARS = 2000  # of a message
Signals = dict[str, float]


class QueryTerm(NamedTuple):
    """A term of the query, and where it occurs."""

    text: str
    rarity: float
    share: float  # of all the terms' rarity
    clumping: float  # high for a term that belongs to a few sittings, as a topic's does
    credit: dict[int, float]  # by entry: 1, or less for a word that only begins alike


class MessageSignals:
    """Reads candidates in the company of their neighbours."""

    def __init__(
        self, query: str, terms: Sequence[QueryTerm], entries: Mapping[int, MemoryEntry], named: Collection[str]
    ) -> None:
        self.terms, self.entries, self.named = terms, entries, named
        self.dates = QueryDates(query)
        self._asked = {number: asked_terms(entry.text) for number, entry in entries.items() if entry.turn}

    def of(self, entry: MemoryEntry) -> Signals:
        signals = self._by_terms(entry)
        if entry.turn:
            signals |= self._of_wording(entry) | self.dates.signals(entry.time)
        return signals

    def answers(self, number: int) -> bool:
        return self._asked.get(number - 1) is not None

    def _by_terms(self, entry: MemoryEntry) -> Signals:
        """Each term counts once: in full if the entry has it, else in part if a neighbour does."""
        number, asked = entry.id, self._asked.get(entry.id - 1) or ()
        around = (ANSWER_CREDIT if self.answers(number) else NEIGHBOUR_CREDIT) if entry.turn else {}
        signals = dict.fromkeys(("match", "own", "rarity", "topic", "asked_before", "two_before", "earlier"), 0.0)
        for text, rarity, share, clumping, credit in self.terms:
            best = own = credit.get(number, 0)
            for step, part in around.items():
                if number + step in credit:
                    best = max(best, part * credit[number + step])
            if not best:
                if around and not credit.keys().isdisjoint(range(number - 6, number - 2)):
                    signals["earlier"] += share
                continue
            signals["match"] += share * best
            signals["own"] += share * own
            signals["rarity"] += rarity * best / 10
            signals["topic"] += share * best * clumping
            if not own and text in asked:
                signals["asked_before"] += share
            elif not own and number - 2 in credit and number - 1 not in credit:
                signals["two_before"] += share
        return signals

    def _of_wording(self, entry: MemoryEntry) -> Signals:
        """A message that tells something new goes before one that asks or echoes."""
        terms = set(entry.terms[:READ_CHARS].split())
        before = self.entries.get(entry.id - 1)
        return {
            "speaker": len(self.named) == 1 and entry.speaker in self.named,
            "answers": self.answers(entry.id),
            "asks": len(self._asked[entry.id] or ()) / max(len(terms), 1),
            "echoes": min(len(terms.intersection(before.terms[:READ_CHARS].split())), 6) / 6 if before else 0,
            "length": min(len(terms), 30) / 30,
            "opens": 1 / max(entry.id % (1 << POSITION_BITS), 1),
        }

    def of_meaning(self, entry: MemoryEntry, similar: Mapping[int, float], best_of_sitting: float) -> Signals:
        """A fact is its own neighbourhood. An answer takes on the meaning of its question."""
        own = similar.get(entry.id, 0)
        if not entry.turn:
            return dict.fromkeys(("meaning", "sitting_meaning", "next_meaning", "earlier_meaning"), own)
        question = similar.get(entry.id - 1, 0) if self.answers(entry.id) else 0
        return {
            "meaning": max(own, question),
            "question_meaning": question,
            "sitting_meaning": best_of_sitting,
            "next_meaning": similar.get(entry.id + 1, 0),
            "earlier_meaning": similar.get(entry.id - 2, 0),
        }


def asked_terms(text: str) -> set[str] | None:
    """The terms of a message's questions, or None if it has none."""
    if "?" not in text and "？" not in text:
        return None
    return term_set(" ".join(part for part in split_sentences(text[-READ_CHARS:]) if "?" in part or "？" in part))
