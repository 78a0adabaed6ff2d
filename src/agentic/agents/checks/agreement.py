"""Whether two results are the same: in their moves, their edited tables, or their values under their labels."""

import re
from collections.abc import Callable
from typing import NamedTuple

from agentic.agents.aids.sql import query_in
from agentic.agents.work import Result

PRINTED_VALUE = r"(\d{4}-\d\d[\d:T-]*|\d+:\d\d[\d:]*|[^\W\d]\w*)|(-?\d{1,3}(?:,\d{3})+\.\d+|-?\d+(?:\.\d+)?(?:e-?\d+)?)"
MAX_COMPARED_ROWS = 200
SameTable = Callable[[str, bytes, bytes], bool]


class ResultRow(NamedTuple):
    labels: frozenset[str]
    numbers: tuple[str, ...]


def rows_in(result: Result, task: str) -> list[ResultRow]:
    """Less what the code itself put around its values: its words, and numbers that it copied from the task."""
    own = set(re.findall(r"\w+", re.sub(r"\\[nt]", " ", result.code.lower())))
    copied = {number for _, number in re.findall(PRINTED_VALUE, task.lower())} & own
    rows = []
    for cells in result.rows[:MAX_COMPARED_ROWS]:
        tokens = re.findall(PRINTED_VALUE, " ".join(cells).lower()[:2000])
        numbers = [number.replace(",", "") for _, number in tokens if number]
        labels = frozenset(word for word, _ in tokens if word)
        if len(result.rows) == 1 and (numbers or labels - own):
            labels -= own
        rows.append(ResultRow(labels, tuple([n for n in numbers if n not in copied] or numbers)))
    return [row for row in rows if row.numbers or not row.labels <= own] or rows


def same_number(one: str, other: str) -> bool:
    """The one may be the other, rounded to two places or more."""
    places = max(min(len(text.partition(".")[2]) for text in (one, other)), 2)
    return abs(float(one) - float(other)) <= 0.5 * 10.0**-places + 1e-9 * abs(float(one))


def holds_numbers(few: ResultRow, many: ResultRow) -> bool:
    return all(any(same_number(number, other) for other in many.numbers) for number in few.numbers)


def same_row(one: ResultRow, other: ResultRow) -> bool:
    """One may show more beside the value, such as the count beside the name that has the most."""
    for less, more in ((one, other), (other, one)):
        is_bare = not less.labels and len(more.numbers) > len(less.numbers)  # one figure of several may be any
        if (less.labels or less.numbers) and not is_bare and less.labels <= more.labels and holds_numbers(less, more):
            return True
    return one == other


def same_rows(first: list[ResultRow], second: list[ResultRow]) -> bool:
    if len(first) != len(second):
        return False
    unmatched = list(second)
    for row in first:
        if (match := next((other for other in unmatched if same_row(row, other)), None)) is not None:
            unmatched.remove(match)
    if not unmatched:
        return True
    # Labels that are spelt in two ways, such as 01 and January, leave only the order to go by.
    shares_a_label = {row.labels for row in first if row.labels} & {row.labels for row in second}
    pairs = list(zip(first, second, strict=True))
    is_series = len(first) > 2 and all(one.numbers and other.numbers for one, other in pairs)
    return is_series and not shares_a_label and all(same_number(a.numbers[-1], b.numbers[-1]) for a, b in pairs)


def is_nought(result: Result) -> bool:
    return result.rows in ((("0",),), (("0.0",),))


class Ballot:
    """The results of one job, in groups that agree. The first result is in place, and the others are checks."""

    def __init__(self, first: Result, task: str, same_table: SameTable) -> None:
        self._task, self._same_table = task, same_table
        self._groups = [[first]]

    def add(self, result: Result) -> None:
        """Finding nothing is no evidence against finding something."""
        if (
            not result.has_vote
            or not (result.rows or result.edited or result.moves)
            or (result.is_empty and not result.edited)
        ):
            return
        if is_nought(result) and not is_nought(self._groups[0][0]) and not query_in(result.code):
            return  # what Python's sum gives when its pattern matches no line
        if group := next((group for group in self._groups if self._agree(group[0], result)), None):
            group.append(result)
        else:
            self._groups.append([result])

    def _agree(self, one: Result, other: Result) -> bool:
        if one.moves or other.moves:
            return one.moves == other.moves
        if not (one.edited or other.edited):
            is_cut = max(len(one.rows), len(other.rows)) >= MAX_COMPARED_ROWS  # then the last line gives the count
            if is_cut and one.text.rpartition("\n")[2] != other.text.rpartition("\n")[2]:
                return False
            return same_rows(rows_in(one, self._task), rows_in(other, self._task))
        first, second = dict(one.edited), dict(other.edited)
        return first.keys() == second.keys() and all(self._same_table(n, first[n], second[n]) for n in first)

    def _majority(self) -> list[Result]:
        return next((group for group in self._groups if sum(result.has_vote for result in group) > 1), [])

    def has_majority(self) -> bool:
        return bool(self._majority())

    def winner(self) -> Result | None:
        """None where results differ, and none has a majority."""
        if majority := self._majority():
            return majority[0]
        return None if self.rivals() else self._groups[0][0]

    def rivals(self) -> tuple[Result, ...]:
        return () if self._majority() else tuple(group[0] for group in self._groups[1:])
