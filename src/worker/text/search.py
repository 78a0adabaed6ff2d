"""search_files: the lines that hold a text, in plain files and in documents."""

from __future__ import annotations

import io
import os
import re
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from agentic.base.formats import PAGE_DOCUMENTS, is_document
from agentic.base.paths import composed
from worker.documents.formats import OUTSIDE_TEXTS, UnreadableDocument, document_text
from worker.documents.html import declared_charset
from worker.run.withholding import shown_paths
from worker.text.decoding import accented_bytes, file_encoding
from worker.text.listing import files_matching
from worker.text.reading import helper_note, helper_path, looks_binary, opened_unzipped, read_unzipped

MAX_SEARCH_HITS = 100_000


class SearchHit(NamedTuple):
    path: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}"


def search_files(pattern: Any, glob: Any = "*", ignore_case: bool = False, **options: Any) -> list[SearchHit]:
    """search_files(pattern, glob="*"): (path, line, text) for each line that holds the text or regular expression."""
    where = helper_path(options.get("path") or options.get("folder") or options.get("directory") or ".")
    glob = helper_path(glob)
    if isinstance(pattern, str) and os.path.isdir(pattern) and glob != "*" and not os.path.exists(glob):
        where, pattern, glob = pattern, glob, "*"  # called as search_files(folder, pattern)
    if os.path.isdir(glob):
        where, glob = glob, "*"
    if isinstance(pattern, str) and glob == "*" and re.fullmatch(r"(\*\*/)?\*\.\w+", pattern):
        return [SearchHit(path, 0, "") for path in files_matching(where, pattern, deep=True)]  # a search for names
    paths = [glob] if os.path.isfile(glob) else searched_paths(where, glob)
    if not paths:
        raise FileNotFoundError(f"no file matches {glob!r} in {where!r}")
    texts = SearchedTexts()
    expressions = search_readings(pattern, re.IGNORECASE if ignore_case else 0)
    hits = next(filter(None, (lines_matching(expression, paths, texts) for expression in expressions)), [])
    if texts.unread and not hits:
        reasons = "; ".join(f"{path} ({reason})" for path, reason in list(texts.unread.items())[:3])
        raise ValueError(f"no match in the files that could be read, but it may be in one that could not: {reasons}")
    for path, reason in list(texts.unread.items())[:5]:
        helper_note(path, [f"not searched ({reason})"])
    return hits


def searched_paths(root: str, glob: str) -> list[str]:
    matching = files_matching(root, glob, deep=True, hidden=True)
    paths = shown_paths(os.path.dirname(re.split(r"[*?\[]", glob)[0]) if os.path.isabs(glob) else root, matching)
    if left_out := len(matching) - len(paths):
        reason = "git ignores them or they may hold secrets, and the user did not name them"
        helper_note("the search", [f"{left_out} of {len(matching)} files were not searched, as {reason}"])
    return paths


class SearchedTexts:
    """The lines of each file, for one search."""

    def __init__(self) -> None:
        self.documents: dict[str, list[str]] = {}
        self.unread: dict[str, str] = {}

    def lines_of(self, path: str) -> Iterator[str]:
        is_page = path.lower().endswith(PAGE_DOCUMENTS)
        try:
            if is_document(path) and not is_page:
                if path not in self.documents and path not in self.unread:
                    self.documents[path] = document_text(path).replace("\f", "").split("\n")
                yield from self.documents.get(path, ())
                return
            head = read_unzipped(path, 1 << 16)
            if looks_binary(head):
                return
            if is_page:
                OUTSIDE_TEXTS.add(path)
            telling = accented_bytes(path) if head.isascii() and b"\0" not in head and len(head) == 1 << 16 else head
            codec = file_encoding(path, telling, declared_charset(head) if is_page else None)
            with opened_unzipped(path) as file:
                yield from (line.lstrip("\ufeff").rstrip("\n") for line in io.TextIOWrapper(file, codec, "replace"))
        except UnreadableDocument as error:
            if not os.path.basename(path).startswith(("~$", ".")):  # an editor's lock is no document
                self.unread[path] = error.reason
        except (OSError, EOFError, zlib.error) as error:
            self.unread[path] = str(getattr(error, "strerror", None) or error)


def search_readings(pattern: Any, flags: int) -> Iterator[re.Pattern[str]]:
    """The pattern as plain text, and then as a regular expression."""
    if isinstance(pattern, re.Pattern):
        yield pattern
        return
    yield re.compile(re.escape(str(pattern)), flags)
    if re.search(r"[\\^$.|?*+(\[{]", str(pattern)):
        try:
            yield re.compile(pattern, flags)
        except (re.error, TypeError):
            return


def lines_matching(expression: re.Pattern[str], paths: list[str], texts: SearchedTexts) -> list[SearchHit]:
    import html

    hits = []
    for path in paths:
        is_page = path.lower().endswith(PAGE_DOCUMENTS)
        for number, text in enumerate(texts.lines_of(path), 1):
            found = expression.search(text) or (
                not text.isascii() and expression.search(composed(text).replace("\xa0", " "))
            )
            if is_page and not found:  # tags and entities may stand inside a phrase
                found = expression.search(html.unescape(re.sub("<[^<>]*>", "", text)).replace("\xa0", " "))
            if found:
                hits.append(SearchHit(path, number, text))
            if len(hits) > MAX_SEARCH_HITS:
                raise ValueError(f"more than {MAX_SEARCH_HITS:,} lines match; loop over the file instead")
    return hits
