"""How alike two wordings are, by their letters. It forgives typos, and knows no language."""

import re

LONG_WORD_LETTERS = 6


def wording_of(text: str) -> list[str]:
    """File names and numbers are left out, as they say nothing of what is to be done."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<!\S)\S+\.\w{2,6}\b", " ", text[:600].lower()))


def question_proper(text: str) -> str:
    """The first sentence, and any other that asks something."""
    first, *others = re.split(r"(?<=[.?!])\s+", text[:20_000])
    return " ".join([first, *(sentence for sentence in others if sentence.endswith("?"))])


def letter_triples(text: str) -> set[str]:
    return {f" {word} "[at : at + 3] for word in wording_of(text) for at in range(len(word))}


def long_words_shared(one: str, other: str) -> int:
    """The letters in the long words of `other` that begin as a word of `one` does. Length does not dilute it."""
    stems = {word[:LONG_WORD_LETTERS] for word in wording_of(one)}
    return sum(
        len(word)
        for word in set(wording_of(other))
        if len(word) >= LONG_WORD_LETTERS and word[:LONG_WORD_LETTERS] in stems
    )


def wording_likeness(one: str, other: str) -> float:
    """From 0 to 1."""
    first, second = letter_triples(one), letter_triples(other)
    return 2 * len(first & second) / (len(first) + len(second) or 1)
