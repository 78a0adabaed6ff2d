"""Whether two attempts came to the same result: the same files, or else the same values."""

import ast
import contextlib
import json
import re
from typing import NamedTuple

from agentic.agents.checks.evidence import TABLE_SUFFIXES, TableComparer, stored_file
from agentic.agents.work import Attempt
from agentic.base.text import decode_text
from agentic.execution.checkpoints.store import Checkpoints
from agentic.workspace.python_source import parse_python

PRINTED_VALUE = r"(\d{4}-\d\d[\d:T-]*|\d+:\d\d[\d:]*|[^\W\d]\w*)|(-?\d{1,3}(?:,\d{3})+\.\d+|-?\d+(?:\.\d+)?(?:e-?\d+)?)"


class Reading(NamedTuple):
    """What an attempt printed, less the labels that its own code put around it."""

    numbers: list[str]
    words: set[str]


def read_output(attempt: Attempt, task: str) -> Reading:
    tokens = re.findall(PRINTED_VALUE, attempt.output.lower()[:20_000])
    labels = set(re.findall(r"\w+", re.sub(r"\\[nt]", " ", attempt.runs[-1].code.lower())))
    numbers = [number.replace(",", "") for _, number in tokens if number]
    typed = {number for _, number in re.findall(PRINTED_VALUE, task.lower())} & labels
    return Reading([n for n in numbers if n not in typed] or numbers, {word for word, _ in tokens if word} - labels)


def same_number(one: str, other: str) -> bool:
    """The one may be the other, rounded to two places or more."""
    places = max(min(len(text.partition(".")[2]) for text in (one, other)), 2)
    return abs(float(one) - float(other)) <= 0.5 * 10.0**-places + 1e-9 * abs(float(one))


def same_numbers(one: list[str], other: list[str], spare: bool) -> bool:
    """With `spare`, one may show a figure beside each result, but not a whole table that happens to hold it."""
    few, many = sorted((one[:300], other[:300]), key=len)
    return len(many) <= len(few) * (2 if spare else 1) and all(any(same_number(a, b) for b in many) for a in few)


def same_values(one: Attempt, other: Attempt, task: str) -> bool:
    first, second = read_output(one, task), read_output(other, task)
    if first.numbers and second.numbers:
        same_words = first.words <= second.words or second.words <= first.words
        is_series = min(len(first.numbers), len(second.numbers)) > 2  # its labels may be spelt in many ways
        spare = is_series or bool(first.words & second.words)
        return same_numbers(first.numbers, second.numbers, spare) and (same_words or is_series)
    if first.words and second.words:
        return first.words == second.words
    return bool(one.output) and one.output.lower().split() == other.output.lower().split()


def repeats_output(earlier: str, attempt: Attempt) -> bool:
    if not (earlier and attempt.output):
        return False
    then, now = (
        [number.replace(",", "") for _, number in re.findall(PRINTED_VALUE, text[:2000]) if number]
        for text in (earlier, attempt.output)
    )
    return len(then) == len(now) and same_numbers(then, now, False) if now else earlier == attempt.output


def comparable_content(name: str, data: bytes) -> object:
    """Without the layout, which no two attempts share."""
    text = decode_text(data)
    if name.endswith(".py") and (tree := parse_python(text)):
        return ast.dump(tree)
    if name.endswith(".json"):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(text)
    return data if "\0" in text else [line.rstrip() for line in text.strip().splitlines()]


class Agreement:
    def __init__(self, checkpoints: Checkpoints, compare_tables: TableComparer) -> None:
        self._checkpoints, self._compare_tables = checkpoints, compare_tables

    def holds(self, one: Attempt, other: Attempt, task: str) -> bool:
        first, second = (self._checkpoints.changes(*attempt.span) for attempt in (one, other))
        if not first and not second:
            return same_values(one, other, task)
        names = [name for name in [*first.created, *first.changed] if not name.endswith("/")]
        return first == second and all(self._same_file(name, one.span[1], other.span[1]) for name in names)

    def _same_file(self, name: str, *ends: str) -> bool:
        if len({self._checkpoints.snapshot(end).entries[name].content for end in ends}) == 1:
            return True
        first, second = (stored_file(self._checkpoints, end, name) for end in ends)
        if first is None or second is None:
            return False
        if comparable_content(name, first) == comparable_content(name, second):
            return True
        change = self._compare_tables(name, first, second) if name.lower().endswith(TABLE_SUFFIXES) else {}
        return bool(change) and not any(value for key, value in change.items() if key != "text")
