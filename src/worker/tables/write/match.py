"""Which rows and columns of a new table are which of an old one. Cells are compared as given, and must be hashable."""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Sequence
from typing import Any


def match_columns(old: dict[Any, list[Any]], new: dict[Any, list[Any]]) -> dict[Any, Any]:
    """The old name of each new column: its own, or that of a column that is gone and held the same cells."""
    matched = {name: name for name in new if name in old}
    gone = {name: set(cells) - {""} for name, cells in old.items() if name not in new}
    for name in new:
        cells = set(new[name]) - {""} if gone and name not in matched else set()
        shared = {other: len(cells & theirs) for other, theirs in gone.items()}
        best = max(shared, key=shared.__getitem__, default=None)
        if best is not None and shared[best] > 0.8 * len(cells) and shared[best] >= min(len(gone[best]), 2):
            matched[name] = best
            del gone[best]
    return matched


def match_rows(old: Sequence[Any], new: Sequence[Any], known: dict[int, int]) -> dict[int, int]:
    """The old place of each new row that has one, given those that are `known`. No old row is used twice."""
    matched = dict(known)
    for step in (match_equal_rows, match_similar_rows, match_rows_by_place):
        if len(matched) < min(len(old), len(new)):
            step(old, new, matched)
    return matched


def unmatched_places(old: Sequence[Any], matched: dict[int, int]) -> list[int]:
    taken = set(matched.values())
    return [place for place in range(len(old)) if place not in taken]


def match_equal_rows(old: Sequence[Any], new: Sequence[Any], matched: dict[int, int]) -> None:
    """Among equal rows, the one in the same place or else the next is taken, so that duplicates do not seem moved."""
    free = unmatched_places(old, matched)
    if len(old) == len(new):
        same = {place: place for place in free if place not in matched and old[place] == new[place]}
        if len(same) > len(free) / 2:
            matched.update(same)
            free = unmatched_places(old, matched)
    places: dict[Any, list[int]] = {}
    for place in reversed(free):
        places.setdefault(old[place], []).append(-place)  # negated, so that the next one is popped from the end
    last = -1
    for number, row in enumerate(new):
        equal = places.get(row)
        if equal and number not in matched:
            matched[number] = -equal.pop(bisect.bisect_left(equal, -last) - 1)
        last = matched.get(number, last)


def match_similar_rows(old: Sequence[Any], new: Sequence[Any], matched: dict[int, int]) -> None:
    """Rows that share half their cells, found through a cell that few rows have."""
    free = set(unmatched_places(old, matched))
    holders: dict[tuple[int, Any], list[int]] = {}
    for place in sorted(free):
        for cell in enumerate(old[place]):
            holders.setdefault(cell, []).append(place)
    pairs = []
    for number, row in enumerate(new):
        if number not in matched:
            found = (holders.get(cell, ()) for cell in enumerate(row) if cell[1] != "")
            votes = Counter(place for places in found if len(places) <= 8 for place in places)
            for place in {place for place, _ in votes.most_common(4)} | ({number} & free):
                pairs.append((-shared_cells(old[place], row), abs(place - number), number, place))
    for shared, _, number, place in sorted(pairs):
        if number not in matched and place in free and -2 * shared >= len(new[number]):
            matched[number] = place
            free.remove(place)


def match_rows_by_place(old: Sequence[Any], new: Sequence[Any], matched: dict[int, int]) -> None:
    """A row that follows the same row as before, and shares a cell or stands in a table of the same length."""
    free, place = set(unmatched_places(old, matched)), -1
    for number, row in enumerate(new):
        place = matched.get(number, place + 1)
        if number not in matched and place in free and (len(old) == len(new) or shared_cells(old[place], row)):
            matched[number] = place
            free.remove(place)


def shared_cells(one: Sequence[Any], other: Sequence[Any]) -> int:
    return sum(cell == other[place] for place, cell in enumerate(one))


def is_reordered(matched: dict[int, int]) -> bool:
    places = [matched[number] for number in sorted(matched)]
    return places != sorted(places)
