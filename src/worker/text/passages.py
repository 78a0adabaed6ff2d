"""Where a passage stands in a text. One that is only a part of a longer word, name or number does not count."""

from __future__ import annotations

import re
import unicodedata

# Not the letters of scripts that put no spaces between words.
SPACED_LETTER = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\U0003ffff]"


def passage_pattern(old: str, loosely: bool = False, inside_words: bool = False) -> re.Pattern[str]:
    """`loosely` allows any spacing. An accent may be stored as a character of its own."""
    old = old.strip() if loosely else old
    forms = dict.fromkeys([old, unicodedata.normalize("NFC", old), unicodedata.normalize("NFD", old)])
    if loosely:
        choices = [r"\s*".join(map(re.escape, re.findall(r"\w+|\S", form))) for form in forms]
    else:
        choices = list(map(re.escape, forms))
    pattern = f"(?:{'|'.join(choices)})"
    if inside_words or (len(old) == 1 and not old.isascii()):  # such as ß for ss
        return re.compile(pattern)
    return re.compile(passage_start(old) + pattern + passage_end(old))


def passage_start(old: str) -> str:
    if old[0] == "_" or not re.match(SPACED_LETTER, old):
        return ""
    guard = rf"(?:(?<!{SPACED_LETTER})|(?<=\\[nrt]))"
    if old[0].isdigit():
        return guard + r"(?<!\d\.)"
    if re.match(r"[\w.-]+\s*[=:]\s*\S", old):  # a setting, whose key may be the end of another's
        return guard + r"(?<!\w-)"
    return guard


def passage_end(old: str) -> str:
    if old[-1] == "_" or not re.match(SPACED_LETTER, old[-1]):
        return ""
    guard = rf"(?!{SPACED_LETTER}|[\u0300-\u036f])"
    return guard + r"(?!\.\d)" if old[-1].isdigit() else guard


def find_passages(text: str, old: str, inside_words: bool) -> tuple[list[re.Match[str]], bool]:
    """The matches, and whether they are exact."""
    found = list(passage_pattern(old, False, inside_words).finditer(text))
    is_exact = bool(found) or not old.strip()
    if not is_exact:
        found = list(passage_pattern(old, True).finditer(text))
    if re.match(r"[\w.-]+\s*[=:]\s*\S", old.strip()) and not inside_words:  # port is not db.port, if both are there
        found = [
            one for one in found if not re.fullmatch(r"\w\.", text[max(one.start() - 2, 0) : one.start()])
        ] or found
    return found, is_exact


def longer_words(text: str, old: str, found: list[re.Match[str]]) -> list[str]:
    """A few of the words of which the passage is only a part."""
    taken = {match.start() for match in found}
    words: dict[str, None] = {}
    for match in re.finditer(re.escape(old), text):
        if match.start() not in taken and len(words) < 3:
            start = re.split(r"[^\w.-]", text[max(match.start() - 30, 0) : match.start()])[-1]
            end = re.split(r"[^\w.-]", text[match.end() : match.end() + 30])[0]
            words[(start + old + end).rstrip(".")] = None
    return list(words)


def nearest_passage(text: str, wanted: str) -> str:
    import difflib

    lines, height = text.split("\n")[:5000], wanted.strip().count("\n") + 1
    passages = ["\n".join(lines[start : start + height]).strip() for start in range(len(lines))]
    near = difflib.get_close_matches(wanted.strip()[:500], [passage[:500] for passage in passages], 1, 0.3)
    return f" The nearest passage is {near[0]!r}" if near else ""
