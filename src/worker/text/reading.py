"""Reading text files, in whatever encoding they were saved."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from agentic.base.encoding import text_encoding, unicode_encoding
from agentic.base.formats import PAGE_DOCUMENTS, is_document
from agentic.base.paths import stored_spelling
from worker.documents.formats import OUTSIDE_TEXTS, document_text
from worker.documents.html import declared_charset
from worker.text.decoding import file_encoding


def helper_note(path: str, notes: list[str]) -> None:
    """Say in one line what a helper skipped or assumed."""
    if notes:
        print(f"Note on {os.path.basename(path)}: {'; '.join(notes)}.", file=sys.stderr)


def helper_path(source: Any) -> str:
    """The path of a string, a Path or an open file."""
    if not isinstance(source, (str, bytes, os.PathLike)):
        source = getattr(source, "name", source)
    if not isinstance(source, (str, bytes, os.PathLike)):
        raise TypeError(f"the first argument must be a file name such as 'data.csv', not a {type(source).__name__}")
    return stored_spelling(os.path.expanduser(os.fsdecode(source)))


def plain_text(data: bytes, encoding: str) -> str:
    return data.decode(encoding, "replace").lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def looks_binary(data: bytes) -> bool:
    """A stray NUL, as some exports leave, does not make text binary."""
    text = data[:4096].decode(text_encoding(data[:4096]), "replace") if b"\0" in data[:4096] else ""
    return "\0" in text and len(re.findall("[\0-\x08\x0e-\x19]", text)) > max(len(text) / 20, 1)


def read_text(path: Any, encoding: Any = None, *_: Any, raw: bool = False, rendered: bool = False, **__: Any) -> str:
    """read_text(path): the text of a file or a document. Of HTML, the source, or with rendered=True the words."""
    path = helper_path(path)
    is_page = path.lower().endswith(PAGE_DOCUMENTS)
    if is_document(path) and not raw and (rendered or not is_page):
        return document_text(regular_path(path))
    data = read_unzipped(path)
    given = None if encoding in ("r", "rt", "rb") else encoding
    if is_page:
        OUTSIDE_TEXTS.add(path)
        given = given or declared_charset(data)
    return plain_text(data, file_encoding(path, data, given))


def saved_text(path: str) -> str:
    """The start of what a run wrote in a file, with JSON's escapes spelled out."""
    try:
        data = document_text(path).encode() if is_document(path) else read_unzipped(path, 1_000_000)
    except (OSError, ValueError, EOFError):
        return ""
    text = data.decode(unicode_encoding(data) or "ascii", "ignore")
    return re.sub(r"\\u([0-9a-f]{4})", lambda escape: chr(int(escape[1], 16)), text)


def regular_path(path: str) -> str:
    """Opening a pipe would wait for ever, and a device may never end."""
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise ValueError(f"{path} is a pipe or a device, not a file")
    return path


def is_gzipped(path: str) -> bool:
    with open(regular_path(path), "rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextlib.contextmanager
def opened_unzipped(path: str) -> Iterator[Any]:
    if is_gzipped(path):
        import gzip

        with gzip.open(path) as unzipped:
            yield unzipped
    else:
        with open(path, "rb") as file:
            yield file


def read_unzipped(path: str, most: int = -1) -> bytes:
    with opened_unzipped(path) as file:
        data: bytes = file.read(most)
    return data


def format_suffix(path: str) -> str:
    """The suffix that names a file's format: .csv for a.CSV.gz."""
    return os.path.splitext(re.sub(r"\.gz$", "", path.lower()))[1]


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "..."
