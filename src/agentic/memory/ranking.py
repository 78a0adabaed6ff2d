"""Ranking entries for a query. In a chat, a message owes part of its meaning to those around it."""

import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from agentic.memory.index import POSITION_BITS, IdRange, MemoryEntry, SearchIndex, is_message_id
from agentic.memory.periods import QueryDates
from agentic.memory.signals import SIGNAL_WEIGHTS, MessageSignals, QueryTerm, Signals
from agentic.memory.words import search_terms, term_set

MAX_QUERY_TERMS = 24
RELATIVE_CREDIT = 0.6  # for a word that begins as the term does: another form of it, in any language, or a slip
MESSAGES_A_SITTING = 22  # to estimate their number, which the index does not keep
UNRELATED_SIMILARITY = 0.2
KIND_BONUS = {"fact": 4, "archived": 3}  # a fact goes before the message that it came from
OTHER_KIND_BONUS = 1.5  # about what a message gets for its wording


class Hit(NamedTuple):
    entry: MemoryEntry
    score: float  # 1 for the best
    similarity: float = 0  # by embedding, where there is one


class Meaning(NamedTuple):
    model: str
    vector: Sequence[float]


def rarity_among(count: float, size: float) -> float:
    return math.log(1 + (max(size, count) + 1 - count) / (count + 0.5))


def sitting_counts(ids: Iterable[int]) -> Counter[int]:
    return Counter(number >> POSITION_BITS for number in ids)


class Ranking:
    """Rare terms pick a few seeds from the whole index. Only they and their neighbours are read and scored."""

    def __init__(self, index: SearchIndex, query: str, ranges: tuple[IdRange, ...], effort: int) -> None:
        self.index, self.query, self.ranges = index, query, ranges
        terms = list(dict.fromkeys(search_terms(query)))
        self.named = [name for name in index.speakers(ranges) if not term_set(name).isdisjoint(terms)]
        names = term_set(" ".join(self.named))  # they say who spoke; in the text, they are mostly a greeting
        terms = [term for term in terms if term not in names] or terms
        half = MAX_QUERY_TERMS // 2
        terms = terms if len(terms) <= MAX_QUERY_TERMS else terms[:half] + terms[-half:]
        self.postings = effort // max(len(terms), 4)  # the most ids that are read for one term
        self.size = index.size(ranges)
        self.common: list[str] = []  # terms with more entries than were read
        self._look_up(terms)

    def _look_up(self, texts: list[str]) -> None:
        found = {text: occurrences for text in texts if (occurrences := self._occurrences(text))[1]}
        total = sum(rarity for rarity, _ in found.values())
        sittings = max(self.size / MESSAGES_A_SITTING, 1)
        self.terms: list[QueryTerm] = []
        self._sittings: list[tuple[float, Counter[int]]] = []  # each term's rarity among sittings, and its counts
        for text, (rarity, credit) in found.items():
            counts = sitting_counts(credit)
            if_scattered = sittings * (1 - math.exp(-len(credit) / sittings))
            clumping = 0 if text in self.common else min(max(math.log((if_scattered + 1) / (len(counts) + 1)), 0), 1)
            self.terms.append(QueryTerm(text, rarity, rarity / total, clumping, credit))
            self._sittings.append((rarity_among(sittings if text in self.common else len(counts), sittings), counts))

    def _occurrences(self, term: str) -> tuple[float, dict[int, float]]:
        exact = self.index.holding([term], self.ranges, self.postings)
        credit = dict.fromkeys(exact, 1.0)
        if len(exact) >= self.postings:
            self.common.append(term)
            return rarity_among(max(len(exact), self.size // 20), self.size), credit
        if len(term) >= 4 and term.isalpha():
            relatives = self.index.beginning_with(term[: 5 if exact else 4], self.ranges, self.postings // 4)
            credit = dict.fromkeys(relatives, RELATIVE_CREDIT) | credit
        return rarity_among(len(exact) or len(credit), self.size), credit

    def _seeds(self, most: int) -> list[int]:
        scores: dict[int, float] = defaultdict(float)
        for term in self.terms:
            for number, credit in term.credit.items():
                scores[number] += term.rarity * credit
        if len(self.common) > 1:  # each list was cut short, so the entries that have them all may be in none
            together = sum(term.rarity for term in self.terms if term.text in self.common)
            for number in self.index.holding(self.common, self.ranges, most):
                scores[number] = max(scores[number], together)
        for month in QueryDates(self.query).index_terms():
            for number in self.index.holding([month], self.ranges, self.postings):
                scores[number] += 4
        best = heapq.nlargest(most * 4, scores, key=scores.__getitem__)
        near = scores.get
        best = heapq.nlargest(most, best, key=lambda at: scores[at] + (near(at - 1, 0) + near(at + 1, 0)) / 3)
        facts = itertools.filterfalse(is_message_id, scores)  # no amount of talk may crowd these out
        return best + heapq.nlargest(most // 2, facts, key=scores.__getitem__)

    def candidates(self, most_seeds: int, meaning: Meaning | None) -> list[tuple[MemoryEntry, Signals, float]]:
        """Each entry that has anything to do with the query, with its signals and its similarity."""
        seeds = self._seeds(most_seeds)
        if meaning:
            seeds += self.index.nearest(*meaning, self.ranges, most_seeds)
        wanted = {seed + step for seed in seeds for step in range(-1, 3)}
        entries = {entry.id: entry for entry in self.index.with_ids(wanted | {number - 1 for number in wanted})}
        for term in (term for term in self.terms if term.text in self.common):
            term.credit.update({number: 1 for number, entry in entries.items() if f" {term.text} " in entry.terms})
        reader = MessageSignals(self.query, self.terms, entries, self.named)
        similar = self.index.similarities(*meaning, entries) if meaning else {}
        nearest = {number >> POSITION_BITS: similar[number] for number in sorted(similar, key=similar.__getitem__)}
        found = []
        for entry in (entry for number, entry in entries.items() if number in wanted):
            signals = reader.of(entry)
            signals["sitting"] = self._sitting_match(entry.id >> POSITION_BITS) if entry.turn else signals["own"] / 2
            if similar:
                signals |= reader.of_meaning(entry, similar, nearest.get(entry.id >> POSITION_BITS, 0))
            if signals["match"] or signals.get("in_period") or signals.get("meaning", 0) > UNRELATED_SIMILARITY:
                found.append((entry, signals, similar.get(entry.id, 0)))
        best = max((signals["match"] for _, signals, _ in found), default=0) or 1
        for _, signals, _ in found:
            signals["match"] /= best
        return found

    def _sitting_match(self, sitting: int) -> float:
        """How much the whole sitting is about the query."""
        held = sum(rarity * counts[sitting] / (counts[sitting] + 1) for rarity, counts in self._sittings)
        return held and held / sum(rarity for rarity, _ in self._sittings)

    def hits(self, most_seeds: int, meaning: Meaning | None = None) -> list[Hit]:
        found = self.candidates(most_seeds, meaning)
        column = int(any(similarity for _, _, similarity in found))
        weights = {name: pair[column] for name, pair in SIGNAL_WEIGHTS.items()}
        scores = [
            sum(weights[name] * value for name, value in signals.items() if value)
            + (0 if entry.turn else KIND_BONUS.get(entry.kind, OTHER_KIND_BONUS))
            for entry, signals, _ in found
        ]
        best = max(scores, default=0)
        hits = [Hit(row[0], math.exp((score - best) / 4), row[2]) for row, score in zip(found, scores, strict=True)]
        return sorted(hits, key=lambda hit: (-hit.score, -hit.entry.id))
