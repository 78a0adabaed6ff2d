"""What Word works out as it lays a page out: the properties that styles give, and the numbers of paragraphs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from worker.documents.archive import child_value, local_attribute, whole_number
from worker.documents.markup import list_number

WORD_NUMBERINGS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I", "decimalZero": "01"}


def is_switched_on(element: Any) -> bool:
    return element is not None and local_attribute(element, "val") not in ("0", "false", "off")


class WordStyles:
    def __init__(self, styles: Any, numbering: Any) -> None:
        def by_key(tree: Any, tag: str, key: str) -> dict[str, Any]:
            return {local_attribute(item, key): item for item in (() if tree is None else tree.iterfind("{*}" + tag))}

        self.styles = by_key(styles, "style", "styleId")
        self.lists = by_key(numbering, "num", "numId")
        self.schemes = by_key(numbering, "abstractNum", "abstractNumId")
        self.counters: dict[Any, dict[int, int]] = {}  # by scheme and level. The lists of a scheme count on together
        self.begun: set[tuple[str, int]] = set()  # lists and levels

    def lineage(self, key: str) -> Iterator[Any]:
        """A style, and those that it is based on."""
        for _ in range(20):
            if key not in self.styles:
                return
            yield self.styles[key]
            key = child_value(self.styles[key], "basedOn")

    def heading_level(self, paragraph: Any) -> int:
        key = child_value(paragraph, "pPr", "pStyle")
        for name in (key, *(child_value(style, "name") for style in self.lineage(key))):
            if found := re.fullmatch(r"(?i)heading ?([1-6])", name):
                return int(found[1])
        return 0

    def paragraph_number(self, paragraph: Any) -> str:
        """Such as 2.1, (b) or a dash. Each call counts one."""
        style = child_value(paragraph, "pPr", "pStyle")
        sources = [paragraph, *self.lineage(style)]
        key, depth = (
            next(filter(None, (child_value(source, "pPr", "numPr", name) for source in sources)), "")
            for name in ("numId", "ilvl")
        )
        scheme, levels, starts = self.list_levels(key)
        styled = (n for n, level in levels.items() if style and child_value(level, "pStyle") == style)
        number = whole_number(depth, next(styled, 0))
        if number not in levels:
            return ""
        counters = self.count(scheme, levels, number)
        if number in starts and (key, number) not in self.begun:
            counters[number] = starts[number]
        self.begun.add((key, number))
        return number_label(levels, number, counters)

    def list_levels(self, key: str) -> tuple[Any, dict[int, Any], dict[int, int]]:
        """A list's scheme, its levels, and the numbers at which it starts any of them anew."""
        scheme = self.schemes.get(child_value(self.lists.get(key), "abstractNumId"))
        if shared := child_value(scheme, "numStyleLink"):
            scheme = next((one for one in self.schemes.values() if child_value(one, "styleLink") == shared), None)
        if scheme is None:
            return None, {}, {}
        found = [*scheme.iterfind("{*}lvl"), *self.lists[key].iterfind("{*}lvlOverride/{*}lvl")]
        starts = {}
        for override in self.lists[key].iterfind("{*}lvlOverride"):
            if start := child_value(override, "startOverride"):
                starts[whole_number(local_attribute(override, "ilvl"), 0)] = whole_number(start, 1)
        return scheme, {whole_number(local_attribute(level, "ilvl"), 0): level for level in found}, starts

    def count(self, scheme: Any, levels: dict[int, Any], number: int) -> dict[int, int]:
        counters = self.counters.setdefault(scheme, {})
        for other, level in levels.items():
            start = whole_number(child_value(level, "start"), 0)
            if other < number:
                counters.setdefault(other, start)
            elif other == number:
                counters[other] = counters.get(other, start - 1) + 1
            elif number < whole_number(child_value(level, "lvlRestart"), other):
                counters.pop(other, None)
        return counters


def number_label(levels: dict[int, Any], number: int, counters: dict[int, int]) -> str:
    def counted(found: re.Match[str]) -> str:
        place = int(found[1]) - 1
        style = child_value(levels.get(place), "numFmt")
        if style == "none":
            return ""
        is_decimal = is_switched_on(levels[number].find("{*}isLgl"))
        return list_number(counters.get(place, 1), "1" if is_decimal else WORD_NUMBERINGS.get(style, "1"))

    if child_value(levels[number], "numFmt") == "bullet":
        return "-" if child_value(levels[number], "lvlText").strip() else ""
    return re.sub(r"%(\d)", counted, child_value(levels[number], "lvlText"))
