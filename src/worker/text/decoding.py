"""The encoding of a user's file. A code page that was only assumed is put to the user once a result rests on it."""

from __future__ import annotations

import ast
import codecs
import collections
import os
import re
from collections.abc import Iterator
from typing import Any

from agentic.base.encoding import (
    CODE_PAGES,
    DEFAULT_CODE_PAGE,
    ENCODING_SETTING,
    accented_words,
    code_page_question,
    text_encoding,
    unicode_encoding,
)
from worker.run.facts import chosen_reading, settled_reading

# By real path, the start of each such file. They stay, since a variable may hold the text in any later run.
ASSUMED_ENCODINGS: dict[str, bytes] = {}
MAX_COMPARED_BYTES = 1_000_000


def file_encoding(path: str, data: bytes, given: Any = None) -> str:
    """The codec for a file that holds `data`. Unicode outweighs a `given` one, which models pass by habit."""
    if given and codecs.lookup(given).name.startswith(("utf-8", "ascii")):
        given = None
    if unicode := unicode_encoding(data):
        if given and not is_decodable(data, unicode):
            return str(given)
        return unicode
    stated = chosen_reading(path, "encoding") or given or ENCODING_SETTING["encoding"]
    if stated:
        ASSUMED_ENCODINGS.pop(os.path.realpath(path), None)
    else:
        ASSUMED_ENCODINGS[os.path.realpath(path)] = data[:MAX_COMPARED_BYTES]
    return text_encoding(data, stated)


def is_decodable(data: bytes, codec: str) -> bool:
    try:
        codecs.getincrementaldecoder(codec)().decode(data)
    except UnicodeDecodeError:
        return False
    return True


def exact_decoding(path: str, data: bytes, codec: str) -> str:
    """Text that `edit_encoding` turns back into the same bytes, byte order mark included."""
    try:
        text = data.decode(codec, lossless_errors(codec))
        if text.encode(codec, lossless_errors(codec)) == data:
            return text
    except UnicodeError:
        pass
    raise ValueError(f"{os.path.basename(path)} has bytes that would not survive as {codec}; write to a new file")


def edit_encoding(path: str, old: str, new: str, codec: str) -> bytes:
    """The bytes of an edited text, in the file's own encoding. `old` is its text before the edit."""
    if os.path.realpath(path) in ASSUMED_ENCODINGS and not codec.startswith("utf"):  # it may have been saved anew
        before, after = (collections.Counter(re.findall("[^\0-\x7f]", text)) for text in (old, new))
        if after - before:
            confirm_encoding(path, accented_bytes(path))
    try:
        return new.encode(codec, lossless_errors(codec))
    except UnicodeEncodeError as error:
        cause = f"{os.path.basename(path)} is saved as {codec}, which has no {new[error.start]!r}"
        raise ValueError(f"{cause}, so it was not changed. Save the file as UTF-8 first") from None


def lossless_errors(codec: str) -> str:
    return "surrogatepass" if codec.startswith(("utf-16", "utf-32")) else "surrogateescape"


def accented_bytes(path: str) -> bytes:
    """The file's lines that are not ASCII, up to a little over the limit."""
    import gzip

    def lines(file: Any) -> Iterator[bytes]:
        while block := file.read(1 << 16) + file.readline(1 << 16):
            if not block.isascii():
                yield from (line for line in block.splitlines(True) if not line.isascii())

    found = bytearray()
    with open(path, "rb") as file:
        for line in lines(gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file):
            found += line
            if len(found) > MAX_COMPARED_BYTES:
                break
    return bytes(found)


def confirm_encoding(path: str, data: bytes) -> None:
    """Raises until the user has said how the file is spelled."""
    settled_reading(path, "encoding", *code_page_question(os.path.basename(path), data))


def confirm_used_encodings(code: str, produced: str, written: set[str]) -> None:
    """After a run: ask about a file whose accented words were printed or saved, or were looked for in vain."""
    produced = re.sub(r"\\[nrt]", " ", produced)  # as a repr or JSON spells them
    shown = [word.casefold() for word in accented_words(produced)[:1000]]
    sought = [word.casefold() for word in accented_words(string_literals(code))[:100]]
    for path in sorted(ASSUMED_ENCODINGS) if shown or sought else ():
        if chosen_reading(path, "encoding") or ENCODING_SETTING["encoding"]:
            continue
        data = accented_bytes(path) if os.path.isfile(path) else b""
        if unicode_encoding(data):  # it was saved anew or removed, which matters only if this run did it
            data = ASSUMED_ENCODINGS[path] if path in written else b""
        text = data.decode(DEFAULT_CODE_PAGE, "replace").casefold()
        missed = [word for word in sought if word not in text]
        others = (data.decode(codec, "replace").casefold() for codec in CODE_PAGES if missed)
        is_missed = any(word in other for other in others for word in missed)
        if is_missed or any(word in text for word in shown) or len(data) > MAX_COMPARED_BYTES:
            confirm_encoding(path, data)


def string_literals(code: str) -> str:
    try:
        nodes = ast.walk(ast.parse(code))
    except (SyntaxError, ValueError):
        return ""
    return " ".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
