"""How a file's bytes are decoded. A code page is never guessed. The worker has a copy, so it keeps to Python 3.8."""

from __future__ import annotations

import codecs
import contextlib
import re

TEXT_MARKS = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
DEFAULT_CODE_PAGE = "cp1252"
ENCODING_SETTING = {"encoding": ""}  # as the user set it. While it is empty, the default is only assumed
CODE_PAGES = {
    "cp1252": "Western European", "cp1250": "Central European", "cp1251": "Cyrillic", "cp1253": "Greek",
    "cp1254": "Turkish", "cp1257": "Baltic", "cp1255": "Hebrew", "cp1256": "Arabic", "mac-roman": "old Mac",
    "cp850": "DOS", "cp932": "Japanese", "gb18030": "Simplified Chinese", "cp950": "Traditional Chinese",
    "cp949": "Korean",
}  # fmt: skip
COMMON_SIGNS = "[‘’“”–—…•€£°§©®™«»·\xa0]"  # no word's spelling rests on these


def unicode_encoding(data: bytes) -> str:
    """The form of Unicode that these bytes are in, or "". They may end in mid-character, or have a stray byte."""
    for codec in TEXT_MARKS:
        if data.startswith("\ufeff".encode(codec)):
            return codec
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > len(data[:4096]) / 5 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    if data.isascii():
        return "utf-8"
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(data, len(data) < 4096)
    invalid = len(re.findall("[\udc80-\udcff]", text))
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    return "utf-8" if invalid <= valid else ""


def text_encoding(data: bytes, given: str | None = None) -> str:
    """The codec. It leaves a byte order mark in the text."""
    return unicode_encoding(data) or given or ENCODING_SETTING["encoding"] or DEFAULT_CODE_PAGE


def is_text_codec(name: str) -> bool:
    try:
        b"a".decode(name, "replace")
    except (LookupError, ValueError):
        return False
    return True


def accented_words(text: str) -> list[str]:
    """The words that another code page would spell differently, once each."""
    if text.isascii():
        return []
    words = re.findall("[A-Za-z\x80-\U0010ffff]+", re.sub(COMMON_SIGNS, " ", text))
    return [word for word in dict.fromkeys(words) if not word.isascii()]


def code_page_question(name: str, data: bytes) -> tuple[str, dict[str, str]]:
    """The question for the user, and a sample of the file in each code page that gives another text."""
    words: list[bytes] = []
    seen = set(range(128))
    for word in dict.fromkeys(re.findall(rb"[A-Za-z\x80-\xff][@-~\x80-\xff]*", data)):
        if len(words) < 4 and not seen.issuperset(word):
            words.append(word)
            seen.update(word)
    samples: dict[str, str] = {}
    texts = set()
    for codec, region in CODE_PAGES.items():
        with contextlib.suppress(UnicodeDecodeError):  # this code page lacks some of the bytes
            text = codecs.getincrementaldecoder(codec)().decode(data)
            if text not in texts:
                texts.add(text)
                sample = ", ".join(word.decode(codec, "replace")[:15] for word in words)
                samples[codec] = f"{''.join(filter(str.isprintable, sample))} ({region})"
    return f"{name} is not saved as Unicode. Which of these spells its words right?", samples
