"""Cutting a text into passages, and finding those that bear on a question."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from agentic.base.text import make_visible
from agentic.memory.words import search_terms

PASSAGE_CHARS, SHORTEST_PASSAGE_CHARS = 420, 140
HEADING_LINE = r"#{1,6} \S|\s{0,8}(?:(?:export|pub|async|public|static) )*(?:def|class|function|func|fn) [\w(]"
ABSENT_TERM_SHARE = 0.5  # a word that no file has says less against a passage than one that others have
GOOD_COVER = 0.4
RUNNER_UP_SHARE = 0.6  # of the best score


class Passage(NamedTuple):
    path: str
    line: int
    page: int  # 0 where there are none
    heading: str  # the nearest heading or definition above it
    text: str

    @property
    def place(self) -> str:
        if "://" in self.path:  # a page has no lines that a reader could count
            return self.path
        return f"{self.path}:{self.line}" + (f" (page {self.page})" if self.page else "")

    def terms(self) -> list[str]:
        return search_terms(f"{self.path.rpartition('.')[0] or self.path}\n{self.heading}\n{self.text}")

    def shown(self) -> str:
        under = f" (under {self.heading})" if self.heading and self.heading not in self.text else ""
        return make_visible(f"[{self.place}]{under}\n{self.text}")


class PassageMatch(NamedTuple):
    passage: Passage
    score: float
    cover: float  # how much of the question it holds, from 0 to 1, with rare words counting most
    terms: int  # how many of its words

    @property
    def is_good(self) -> bool:
        return self.cover >= GOOD_COVER


def short_lines(text: str) -> Iterator[tuple[int, int, str]]:
    """Each line with its number and page. A long one comes in parts, cut after a sentence or a word."""
    page = int("\f" in text)
    for number, line in enumerate(text.split("\n"), 1):
        page += line.count("\f")
        line, start = line.replace("\f", "").rstrip(), 0
        while len(line) - start > PASSAGE_CHARS:
            part = line[start : start + PASSAGE_CHARS]
            ends = (part.rfind(mark, SHORTEST_PASSAGE_CHARS) + len(mark) for mark in (". ", "\u3002", " "))
            length = next((end for end in ends if end > SHORTEST_PASSAGE_CHARS), PASSAGE_CHARS)
            yield number, page, part[:length].rstrip()
            start += length
        yield number, page, line[start:]


def split_passages(path: str, text: str) -> list[Passage]:
    """They part at headings and definitions, and else between paragraphs."""
    passages: list[Passage] = []
    lines: list[str] = []
    begun, heading, size = Passage(path, 1, 0, "", ""), "", 0
    for number, page, line in short_lines(text):
        is_heading = bool(re.match(HEADING_LINE, line))
        at_break = lines and not lines[-1] and size >= SHORTEST_PASSAGE_CHARS
        if lines and line and (at_break or size + len(line) > PASSAGE_CHARS * 1.3 or (is_heading and size > 60)):
            passages.append(begun._replace(text="\n".join(lines).rstrip()))
            lines, size = [], 0
        heading = line.strip("# :{")[:60] if is_heading else heading
        if line and not lines:
            begun = Passage(path, number, page, heading, "")
        if line or (lines and lines[-1]):
            lines.append(line)
            size += len(line) + 1
    return [*passages, begun._replace(text="\n".join(lines).rstrip())] if lines else passages


def term_weights(holders: Mapping[str, int], total: int) -> dict[str, float]:
    """From how many of all the passages hold each term."""
    weights = {term: math.log(1 + (total + 1) / max(count, 1)) for term, count in holders.items()}
    return {term: weight if holders[term] else weight * ABSENT_TERM_SHARE for term, weight in weights.items()}


def ranked_matches(
    candidates: Iterable[tuple[Passage, Sequence[str]]], weights: Mapping[str, float]
) -> list[PassageMatch]:
    """Of passages with their terms. The best comes first, and one that only repeats a better one is dropped."""
    matches: dict[str, PassageMatch] = {}
    for passage, terms in candidates:
        counts = Counter(term for term in terms if term in weights)
        cover = sum(weights[term] for term in counts) / (sum(weights.values()) or 1)
        often = sum(weights[term] * count / (count + 2) for term, count in counts.items()) / (
            sum(weights.values()) or 1
        )
        titled = not weights.keys().isdisjoint(search_terms(passage.heading))
        score = cover + 0.3 * often + (0.05 if titled else 0)
        if counts and (passage.text not in matches or matches[passage.text].score < score):
            matches[passage.text] = PassageMatch(passage, score, cover, len(counts))
    return sorted(matches.values(), key=lambda match: -match.score)


def matches_in(passages: Sequence[Passage], question: str) -> list[PassageMatch]:
    """For texts that are at hand, and in no index."""
    candidates = [(passage, passage.terms()) for passage in passages]
    wanted = set(search_terms(question))
    holders = Counter(term for _, terms in candidates for term in wanted.intersection(terms))
    return ranked_matches(candidates, term_weights({term: holders[term] for term in wanted}, len(passages)))


def passages_within(matches: Sequence[PassageMatch], room: int) -> list[Passage]:
    """The best that fit, in that order. The first always does."""
    chosen: list[Passage] = []
    for match in matches:
        size = len(match.passage.shown()) + 2
        if not chosen or (size <= room and match.score >= RUNNER_UP_SHARE * matches[0].score):
            chosen.append(match.passage)
            room -= size
    return chosen
