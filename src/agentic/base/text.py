"""Decoding text as people save it, and making any text safe and short enough to show."""

from __future__ import annotations

import re

from agentic.base.encoding import text_encoding

# Controls other than tab and newline, bidi overrides, invisible separators and tags, and lone surrogates.
HIDDEN_CHARACTERS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)


def sniff_encoding(data: bytes, given: str | None = None) -> str:
    """The name by which `open` reads these bytes, and drops their byte order mark."""
    codec = text_encoding(data, given)
    if codec.startswith("utf") and data.startswith("\ufeff".encode(codec)):
        return "utf-8-sig" if codec == "utf-8" else codec[:6]
    return codec


def decode_text(data: bytes, given: str | None = None) -> str:
    """Unicode, or else the code page that is given or set. Every line ending becomes a newline."""
    text = data.decode(sniff_encoding(data, given), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def make_visible(text: str) -> str:
    """Spell out the characters that could move a cursor or reorder a line."""
    return HIDDEN_CHARACTERS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def head_and_tail(text: str, limit: int) -> str:
    """Cut the middle out of long text, and say how much went."""
    if len(text) <= limit:
        return text
    half = max((limit - 40) // 2, 1)
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters cut ...]\n{text[-half:]}"


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def text_width(text: str) -> int:
    """Columns on screen: two for a wide character, and none for a combining one."""
    if text.isascii():
        return len(text)
    import unicodedata

    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def format_size(size: float) -> str:
    for unit in ("bytes", "KB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"
