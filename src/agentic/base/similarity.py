"""How alike two wordings are, by their letters. It forgives typos, and knows no language."""

import re


def wording_of(text: str) -> list[str]:
    """File names and numbers are left out, as they say nothing of what is to be done."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<!\S)\S+\.\w{2,6}\b", " ", text[:600].lower()))


def letter_triples(text: str) -> set[str]:
    return {f" {word} "[at : at + 3] for word in wording_of(text) for at in range(len(word))}


def wording_likeness(one: str, other: str) -> float:
    """From 0 to 1."""
    first, second = letter_triples(one), letter_triples(other)
    return 2 * len(first & second) / (len(first) + len(second) or 1)
