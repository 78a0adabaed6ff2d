"""Ranking entries for a query. In a chat, a message owes part of its meaning to those around it."""

import heapq
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from agentic.memory.index import POSITION_BITS, IdRange, MemoryEntry, SearchIndex, is_message_id, month_term
from agentic.memory.words import search_terms, term_set

MOST_QUERY_TERMS = 24
MONTH_NAMES = "january february march april may june july august september october november december"
TIME_WORDS = "yesterday today tomorrow tonight ago last next week weekend month year recently since monday tuesday \
wednesday thursday friday saturday sunday"

# The weights were chosen on five LoCoMo conversations; docs/benchmarks.md gives the figures.
NEIGHBOUR_CREDIT = {-2: 0.4, -1: 0.6, 1: 0.35, 2: 0.2}  # for a term in the message so many places away
ANSWER_CREDIT = NEIGHBOUR_CREDIT | {-1: 0.8}  # when the message before is a question
SITTING_CREDIT = 0.3  # for a term anywhere in the same sitting
REPEATED_TERM_CREDIT = 1.15
SPEAKER_NAME_WEIGHT = 0.1  # the name says who spoke; in the text, it is mostly a greeting
# Similarity of meaning, beside a best score of 1 by words: of the entry, its neighbours, and the best of its sitting.
MEANING_CREDIT = {0: 0.6, -2: 0.3, 1: 0.3}
QUESTION_MEANING_CREDIT, SITTING_MEANING_CREDIT = 0.65, 0.6
UNRELATED_SIMILARITY = 0.2
WEAKEST_BEST_SCORE = 0.5  # so that a poor match by words is not made to look good
DAYS_OF_TELLING = 7  # people tell of a day for some days after it
PERIOD_BONUS, PERIOD_FACTOR = 0.3, 2
KIND_FACTORS = {"fact": 2, "archived": 1.5}  # a fact goes before the message that it came from
SPEAKER_FACTOR, TIME_WORD_FACTOR, ASKING_FACTOR = 1.3, 1.4, 0.85
FIRST_PERSON_FACTOR, ANSWER_FACTOR, OPENING_BONUS = 1.15, 1.1, 0.15  # people tell of themselves, when asked, and early
LENGTH_EXPONENT = 0.05
FIRST_PERSON_WORDS = frozenset(["I", "my", "My", "we", "We", "our", "Our"])


class Hit(NamedTuple):
    entry: MemoryEntry
    score: float
    similarity: float = 0  # by embedding, where there is one


class Meaning(NamedTuple):
    model: str
    vector: Sequence[float]


def named_period(query: str) -> tuple[date, date] | None:
    """The day or month that a query names."""
    text, months = query.lower(), MONTH_NAMES.split()
    day = r"(\d\d?)(?:st|nd|rd|th)?"
    if found := re.search(r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b", text):
        year, month, number = int(found[1]), int(found[2]), found[3]
    elif found := re.search(rf"\b(?:{day} (?:of )?)?({'|'.join(months)})(?: {day}\b)?,? ?(\d{{4}})\b", text):
        year, month, number = int(found[4]), months.index(found[2]) + 1, found[1] or found[3]
    else:
        return (date.today() - timedelta(1),) * 2 if "yesterday" in text else None
    try:
        first = date(min(year, 9000), month, int(number or 1))
    except ValueError:
        return None
    return first, first if number else first + timedelta(30)


def follows_question(entry: MemoryEntry, entries: dict[int, MemoryEntry]) -> bool:
    return entry.id - 1 in entries and "?" in entries[entry.id - 1].text


def with_meaning(
    scores: dict[int, float], entries: dict[int, MemoryEntry], similar: dict[int, float]
) -> dict[int, float]:
    near = {number: max(similarity - UNRELATED_SIMILARITY, 0) for number, similarity in similar.items()}
    best_of_sitting: dict[int, float] = defaultdict(float)
    for number, value in near.items():
        best_of_sitting[number >> POSITION_BITS] = max(best_of_sitting[number >> POSITION_BITS], value)

    def credit(entry: MemoryEntry) -> float:
        if not entry.turn:  # a fact is its own neighbourhood
            return near.get(entry.id, 0) * (sum(MEANING_CREDIT.values()) + SITTING_MEANING_CREDIT)
        parts = MEANING_CREDIT | {-1: QUESTION_MEANING_CREDIT * follows_question(entry, entries)}
        around = sum(part * near.get(entry.id + step, 0) for step, part in parts.items())
        return around and around + SITTING_MEANING_CREDIT * best_of_sitting[entry.id >> POSITION_BITS]

    top = max([*scores.values(), WEAKEST_BEST_SCORE])
    return {number: score / top + credit(entries[number]) for number, score in scores.items()}


class Ranking:
    """Rare terms pick a few seeds from the whole index. Only they and their neighbours are read and scored."""

    def __init__(self, index: SearchIndex, query: str, ranges: tuple[IdRange, ...], effort: int) -> None:
        self.index, self.query, self.ranges = index, query, ranges
        terms = list(dict.fromkeys(search_terms(query)))
        half = MOST_QUERY_TERMS // 2
        self.terms = terms if len(terms) <= MOST_QUERY_TERMS else terms[:half] + terms[-half:]
        self.postings = effort // max(len(self.terms), 4)  # the most ids that are read for one term
        self.weights: dict[str, float] = {}
        self.sittings: dict[str, set[int]] = {}
        self._sitting_credits: dict[int, float] = {}
        self.time_terms = term_set(TIME_WORDS) if re.match(r"(?i)when\b|how long\b", query) else set()
        period = named_period(query)
        self.period = (str(period[0]), str(period[1] + timedelta(DAYS_OF_TELLING))) if period else None

    def _seeds(self, most: int) -> list[int]:
        size, common = self.index.size(self.ranges), []
        scores: dict[int, float] = defaultdict(float)
        for term in self.terms:
            ids = self.index.holding([term], self.ranges, self.postings)
            count = len(ids)
            if count >= self.postings:
                common.append(term)
                count = max(count, size // 20)
            if ids:
                weight = self.weights[term] = math.log(1 + (max(size, count) + 1 - count) / (count + 0.5))
                self.sittings[term] = {number >> POSITION_BITS for number in ids}
                for number in ids:
                    scores[number] += weight
        if len(common) > 1:  # each list was cut short, so the entries that have them all may be in none
            together = sum(self.weights[term] for term in common)
            for number in self.index.holding(common, self.ranges, most):
                scores[number] = max(scores[number], together)
        for term in set(map(month_term, self.period or ())):
            for number in self.index.holding([term], self.ranges, self.postings):
                scores[number] += 2
        best = heapq.nlargest(most * 4, scores, key=scores.__getitem__)
        near = scores.get
        best = heapq.nlargest(most, best, key=lambda at: scores[at] + (near(at - 1, 0) + near(at + 1, 0)) / 3)
        facts = itertools.filterfalse(is_message_id, scores)  # no amount of talk may crowd these out
        return best + heapq.nlargest(most // 2, facts, key=scores.__getitem__)

    def hits(self, most_seeds: int, meaning: Meaning | None = None) -> list[Hit]:
        seeds = self._seeds(most_seeds)
        if meaning:
            seeds += self.index.nearest(*meaning, self.ranges, most_seeds)
        wanted = {seed + step for seed in seeds for step in range(-2 if meaning else -1, 3)}
        entries = {entry.id: entry for entry in self.index.with_ids(wanted)}
        similar = self.index.similarities(*meaning, entries) if meaning else {}
        asked = set(self.terms)
        speakers = {name for name in {entry.speaker for entry in entries.values()} if term_set(name) & asked}
        for term in term_set(" ".join(speakers)) & self.weights.keys():
            self.weights[term] *= SPEAKER_NAME_WEIGHT
        total = sum(self.weights.values()) or 1
        marks = [(term, f" {term} ") for term in self.weights]
        found: dict[int, dict[str, float]] = {}
        for term, mark in marks:
            for entry in [entry for entry in entries.values() if mark in entry.terms]:
                found.setdefault(entry.id, {})[term] = REPEATED_TERM_CREDIT if entry.terms.count(mark) > 1 else 1
        scores = {
            number: self._adjusted(self._by_words(entry, entries, found) / total, entry, entries, speakers)
            for number, entry in entries.items()
        }
        if similar:
            scores = with_meaning(scores, entries, similar)
        hits = [Hit(entries[number], score, similar.get(number, 0)) for number, score in scores.items() if score > 0]
        return sorted(hits, key=lambda hit: (-hit.score, -hit.entry.id))

    def _by_words(
        self, entry: MemoryEntry, entries: dict[int, MemoryEntry], found: dict[int, dict[str, float]]
    ) -> float:
        """Each term counts once: in full if the entry has it, else in part if a neighbour or its sitting does."""
        number, weights, credit = entry.id, self.weights, found.get(entry.id, {})
        if not entry.turn:
            return sum(weights[term] * (part + SITTING_CREDIT) for term, part in credit.items())
        credit = dict(credit)
        for step, part in (ANSWER_CREDIT if follows_question(entry, entries) else NEIGHBOUR_CREDIT).items():
            if number + step in found:
                for term in found[number + step]:
                    if credit.get(term, 0) < part:
                        credit[term] = part
        if not credit:
            return 1e-3 if self._in_period(entry) else 0
        score = self._sitting_credit(number >> POSITION_BITS)
        for term, part in credit.items():
            score += weights[term] * part
        return score

    def _sitting_credit(self, sitting: int) -> float:
        if sitting not in self._sitting_credits:
            held = [weight for term, weight in self.weights.items() if sitting in self.sittings[term]]
            self._sitting_credits[sitting] = SITTING_CREDIT * sum(held)
        return self._sitting_credits[sitting]

    def _in_period(self, entry: MemoryEntry) -> bool:
        return bool(self.period and self.period[0] <= entry.time[:10] <= self.period[1])

    def _adjusted(self, score: float, entry: MemoryEntry, entries: dict[int, MemoryEntry], speakers: set[str]) -> float:
        """Weigh who spoke and when, and favour a message that tells over one that asks."""
        if not score:
            return 0
        if self._in_period(entry):
            score = (score + PERIOD_BONUS) * PERIOD_FACTOR
        if not entry.turn:
            return score * KIND_FACTORS.get(entry.kind, 1)
        if entry.speaker in speakers:
            score *= SPEAKER_FACTOR
        if self.time_terms and not self.time_terms.isdisjoint(entry.terms.split()):
            score *= TIME_WORD_FACTOR
        if entry.text.endswith(("?", "？")):
            score *= ASKING_FACTOR
        if not FIRST_PERSON_WORDS.isdisjoint(entry.text[:2000].replace("'", " ").replace("’", " ").split()):
            score *= FIRST_PERSON_FACTOR
        if follows_question(entry, entries):
            score *= ANSWER_FACTOR
        score *= 1 + OPENING_BONUS * 2 / (1 + max(entry.id % (1 << POSITION_BITS), 1))
        return float(score * (min(entry.terms.count(" "), 40) / 15) ** LENGTH_EXPONENT)
