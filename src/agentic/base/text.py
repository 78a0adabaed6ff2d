"""Decoding text as people save it, and making any text safe and short enough to show."""

import codecs
import re

BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Controls other than tab and newline, bidi overrides, invisible separators and tags, and lone surrogates.
HIDDEN_CHARACTERS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)


def sniff_encoding(data: bytes) -> str:
    """Name the encoding of a file from its bytes, which may end in mid-character."""
    for mark, encoding in BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 5 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(data)
    invalid = len(re.findall("[\udc80-\udcff]", text))
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    return "utf-8" if invalid <= valid else "cp1252"


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or cp1252, with or without a BOM. Every line ending becomes a newline."""
    return data.decode(sniff_encoding(data), "replace").replace("\r\n", "\n").replace("\r", "\n")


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


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def format_size(size: float) -> str:
    for unit in ("bytes", "KB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"
