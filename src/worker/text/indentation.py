"""Fitting new lines to the indentation of the file that they go into."""

from __future__ import annotations

import collections
import functools
import math
import re


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_unit(text: str) -> str:
    """A tab, or the spaces by which the text most often steps in. Empty if it never does."""
    indents = re.findall(r"(?m)^[ \t]*(?=[^\s*])", text[:200_000])  # a comment's * is only aligned
    steps = (new[len(old) :] for old, new in zip(indents, indents[1:]) if new.startswith(old))  # noqa: B905, RUF007
    counts = collections.Counter("\t" if step[0] == "\t" else step for step in steps if step)
    return counts.most_common(1)[0][0] if counts else ""


def in_indent_unit(new: str, unit: str) -> str:
    """With tabs for a file of tabs, and with spaces for a file of spaces."""
    if unit != "\t":
        return re.sub(r"(?m)^\t+", lambda tabs: unit * len(tabs[0]), new) if unit else new
    widths = [len(spaces) for spaces in re.findall(r"(?m)^ +(?=[^\s*])", new)]
    step = functools.reduce(math.gcd, widths, 0)
    if step not in (2, 3):
        step = 4
    return re.sub(r"(?m)^ +(?=\S)", lambda run: "\t" * (len(run[0]) // step) + " " * (len(run[0]) % step), new)


def fitted_lines(before: str, old: str, new: str, is_yaml: bool) -> str:
    """`new`, with its further lines in the block of the passage `old`. `before` precedes that on its line."""
    first, *rest = new.split("\n")
    margin, filled = indent_of(before), [line for line in rest if line.strip()]
    if is_yaml and filled and not filled[0].startswith("- ") and (item := re.match(r" *(- +)+", before)):
        margin = " " * item.end()  # the keys of an item stand under its first
    if not filled or "\n" in old.strip() or (not indent_of(first) and has_own_margin(first, rest, margin)):
        return new
    return "\n".join([first, *(margin + line if line.strip() else line for line in rest)])


def has_own_margin(first: str, rest: list[str], margin: str) -> bool:
    """Whether the further lines are written as they should stand in the file, and not as seen from the first."""
    filled = [line for line in rest if line.strip()]
    if all(line.startswith(margin) for line in filled):
        opens_block = re.search(r"[:{\[(]\s*$", first) or re.fullmatch(r"<\w[^<>]*(?<!/)>", first)
        return not opens_block or len(indent_of(filled[0])) > len(margin)
    outer = next(place for place, line in enumerate(rest) if line.strip() and not line.startswith(margin))
    passed = "\n".join([first, *rest[: outer + 1]])
    closes_block = sum(map(passed.count, ")]}")) > sum(map(passed.count, "([{")) or (
        passed.count("</") > len(re.findall(r"<\w", passed))
    )
    return closes_block or (outer > 0 and not rest[outer - 1].strip())  # an empty line ends the block too
