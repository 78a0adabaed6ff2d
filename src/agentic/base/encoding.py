"""Telling which encoding a file was saved in. The worker has a copy of this module, so it keeps to Python 3.8."""

import codecs
import re

TEXT_MARKS = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")


def guess_encoding(data: bytes) -> str:
    """A codec for bytes that may end in mid-character. It leaves a byte order mark in the text."""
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
    return "utf-8" if invalid <= valid else guess_code_page(data[:200_000])


def guess_code_page(data: bytes) -> str:
    """Western text has an accent here and there; other scripts come in runs of high bytes."""
    runs = re.findall(b"[\x80-\xff]+", data)
    high = b"".join(runs)
    if sum(len(run) for run in runs if len(run) > 3) > len(high) / 2:
        if sum(byte >= 0xE0 for byte in high) > len(high) * 0.6:
            return "cp1251"
        if re.search("[\u3041-\u30ff]{2}", data.decode("cp932", "ignore")):
            return "cp932"
        if "\ufffd" not in data.decode("gb18030", "replace")[:-1]:
            return "gb18030"
    # Inside a word, these are punctuation or nothing in cp1252, and the common accents of the Mac and of DOS.
    for codec, letters in (("cp850", b"\x81\x82\x84\x94"), ("mac-roman", b"\x87\x88\x8d\x8e\x8f\x9f")):
        ending = letters.replace(b"\x94", b"")  # at a word's end, that one is cp1252's closing quote
        if re.search(b"[a-z][" + ending + b"]|[A-Za-z][" + letters + b"][a-z]", data) and max(high) < 0xE2:
            return codec
    return "cp1252"
