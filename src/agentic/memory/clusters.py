"""Grouping a project's facts by topic. A group that is applied becomes a heading in MEMORY.md."""

import itertools
import math
import operator
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from agentic.memory.facts import FactKeeper
from agentic.memory.finder import MemoryFinder
from agentic.memory.index import MemoryEntry
from agentic.memory.levels import MEMORY_MD, TOPIC_HEADING, topic_of
from agentic.memory.library import FACT_HEADINGS, with_memory_lock
from agentic.memory.markdown import add_lines, edit_items, read_items
from agentic.memory.words import split_words, term_set

MAX_CLUSTERED = 300  # the newest facts; every pair of them is compared
SAME_TOPIC = 0.1  # the least mean similarity of two groups that join
UNRELATED_MEANING = 0.3
OUR_HEADINGS = ("", "Memory", "Facts", *FACT_HEADINGS.values())
PairValues = dict[tuple[int, int], float]


class Topic(NamedTuple):
    name: str
    facts: list[MemoryEntry]


def pair_similarities(texts: Sequence[str], vectors: Sequence[Sequence[float]]) -> PairValues:
    """By shared terms, the rarer the more; or by meaning, where both have a vector and that says more."""
    terms = [term_set(text) for text in texts]
    counts = Counter(term for held in terms for term in held)
    weights = {term: math.log(1 + len(texts) / count) ** 2 for term, count in counts.items()}
    lengths = [math.sqrt(sum(weights[term] for term in held)) or 1 for held in terms]
    everywhere = {term for term, count in counts.items() if count > max(len(texts) * 0.6, 5)}
    found = {}
    for a, b in itertools.combinations(range(len(texts)), 2):
        by_terms = sum(weights[term] for term in terms[a] & terms[b] - everywhere) / (lengths[a] * lengths[b])
        found[a, b] = max(by_terms, sum(map(operator.mul, vectors[a], vectors[b])) - UNRELATED_MEANING)
    return found


def average_link_groups(count: int, similar: PairValues) -> list[list[int]]:
    """The closest pairs go first, and join their groups if those are alike on average."""
    groups = [[number] for number in range(count)]
    close = [pair for pair, value in similar.items() if value >= SAME_TOPIC]
    refused: set[tuple[int, ...]] = set()
    for a, b in sorted(close, key=lambda pair: -similar[pair]):
        one, other = groups[a], groups[b]
        if one is other or (state := (one[0], len(one), other[0], len(other))) in refused:
            continue
        across = sum(similar[min(x, y), max(x, y)] for x in one for y in other)
        if across < SAME_TOPIC * len(one) * len(other):
            refused.add(state)
            continue
        one += other
        for number in other:
            groups[number] = one
    return sorted((sorted(group) for number, group in enumerate(groups) if group[0] == number), key=len, reverse=True)


def topic_name(facts: Sequence[MemoryEntry]) -> str:
    """The name that most of them have already, or else the words that most of them share."""
    given, times = Counter(fact.notes.get("topic", "") for fact in facts).most_common(1)[0]
    if given and times * 2 >= len(facts):
        return given
    spellings: dict[str, str] = {}
    for word in split_words(" ".join(fact.text for fact in facts)):
        for term in sorted(term_set(word), key=lambda term: (-len(term), term)):
            spellings.setdefault(term, term if len(term_set(word)) > 1 else word.lower())
    held = [term_set(fact.text) for fact in facts]
    counts = Counter({term: sum(term in terms for terms in held) for term in spellings})
    best = counts.most_common(2)
    return ", ".join(spellings[term] for term, count in best if count > 1 or best[0][1] == 1) or "other"


def under_topics(text: str, topics: dict[str, str]) -> str:
    """Move each of these facts, as it was typed, under its topic's heading."""
    lines = text.split("\n")
    moved = [item for item in read_items(text) if topics.get(item.text, "") not in ("", topic_of(item.heading))]
    text = edit_items(text, lambda item: "" if item in moved else None)
    for item in moved:
        text = add_lines(text, lines[item.first : item.end], TOPIC_HEADING + topics[item.text])
    for heading in {item.heading for item in moved} - {"", "Memory"}:
        text = re.sub(rf"(?m)^## {re.escape(heading)}\n\s*(?=^## |\Z)", "", text)  # it was left empty
    return re.sub(r"(?<!\n)\n{3,}(?=## )", "\n\n", text) if moved else text


class MemoryClusters:
    def __init__(self, facts: FactKeeper, finder: MemoryFinder) -> None:
        self.library, self.facts, self.finder = facts.library, facts, finder

    def propose(self) -> tuple[list[Topic], list[MemoryEntry]]:
        """The groups, and the facts that fit none."""
        facts = self._movable()[-MAX_CLUSTERED:]
        similar = pair_similarities([fact.text for fact in facts], self.finder.vectors_of(facts))
        groups = [[facts[number] for number in group] for group in average_link_groups(len(facts), similar)]
        topics: dict[str, list[MemoryEntry]] = {}
        for group in (group for group in groups if len(group) > 1):
            topics.setdefault(topic_name(group), []).extend(group)
        return [Topic(*topic) for topic in topics.items()], [group[0] for group in groups if len(group) == 1]

    @with_memory_lock
    def _movable(self) -> list[MemoryEntry]:
        """What the user has put under a heading of their own stays there."""
        facts = sorted(self.facts.known(), key=lambda fact: fact.at)
        movable = {
            (folder, item.text)
            for folder in {fact.session for fact in facts}
            for item in read_items(self.library.read(folder, MEMORY_MD))
            if item.heading in OUR_HEADINGS or topic_of(item.heading)
        }
        return [fact for fact in facts if (fact.session, fact.text) in movable]

    @with_memory_lock
    def apply(self, topics: Sequence[Topic]) -> None:
        names = {fact.text: topic.name for topic in topics for fact in topic.facts}
        for folder in {fact.session for topic in topics for fact in topic.facts}:
            if self.library.path(folder).is_dir():
                self.library.update(folder, MEMORY_MD, lambda text: under_topics(text, names), sync=True)
                self.library.index_file(folder, MEMORY_MD)
