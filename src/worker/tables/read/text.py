"""Streaming the rows of a delimited text file or a Markdown table."""

from __future__ import annotations

import contextlib
import io
import os
import re
from collections.abc import Iterator
from typing import Any

from worker.tables.read.dialect import DECLARED_DELIMITER, MAX_CELL_CHARS, TextDialect, choose_dialect, is_table_rule
from worker.tables.read.grid import FlatRows, RowSource
from worker.tables.read.layout import EDGE_ROWS
from worker.tables.read.quotes import QuoteMender
from worker.text.decoding import edit_encoding, exact_decoding, file_encoding
from worker.text.reading import format_suffix, looks_binary, opened_unzipped, plain_text, read_unzipped

TEXT_BLOCK = 256_000
DELIMITED_SUFFIXES = (".csv", ".tsv", ".psv", ".tab")
MARKDOWN_SUFFIXES = (".md", ".markdown")


class NoTableError(ValueError):
    """The file is text, and does not parse as a table."""


class TextFile:
    """A text file's encoding and start, and its text as a stream. With `sample`, only about that many bytes."""

    def __init__(self, path: str, options: dict[str, Any], sample: int = 0) -> None:
        self.path, self.sample = path, sample
        self.data = read_unzipped(path, (sample or TEXT_BLOCK) + 1)
        self.is_longer = len(self.data) > (sample or TEXT_BLOCK)
        if looks_binary(self.data) or self.data.startswith(b"%PDF"):
            raise ValueError(
                f"{path} is not CSV, xlsx or JSON; for a database use query_files, and save an .xls as .xlsx"
            )
        self.encoding = file_encoding(path, self._telling_bytes(), options.get("encoding"))
        self.head = plain_text(self.data, self.encoding)
        self.has_mark = self.data[:4].decode(self.encoding, "ignore").startswith("\ufeff")

    def _telling_bytes(self) -> bytes:
        """The first block that is not ASCII, which may come late in a long file."""
        if self.sample or not self.is_longer or b"\0" in self.data or not self.data.isascii():
            return self.data
        with opened_unzipped(self.path) as file:
            block = next((block for block in iter(lambda: file.read(TEXT_BLOCK), b"") if not block.isascii()), b"")
            return b" " + block + bytes(file.readline(TEXT_BLOCK))

    @contextlib.contextmanager
    def opened(self) -> Iterator[io.TextIOWrapper]:
        """Past any byte order mark, with line ends as they are."""
        source: Any = io.BytesIO(self.data) if self.sample else opened_unzipped(self.path)
        with source as file:
            text = io.TextIOWrapper(file, self.encoding, "replace", newline="")
            text.read(1 if self.has_mark else 0)
            yield text

    def share_read(self, text: io.TextIOWrapper) -> float:
        return 1.0 if self.sample else os.lseek(text.fileno(), 0, os.SEEK_CUR) / (os.path.getsize(self.path) or 1)

    def exact_text(self) -> str:
        """The whole text, in a form that `encoded` turns back into the same bytes."""
        return exact_decoding(self.path, read_unzipped(self.path), self.encoding)[1 if self.has_mark else 0 :]

    def encoded(self, text: str) -> bytes:
        return edit_encoding(self.path, self.exact_text(), "\ufeff" + text if self.has_mark else text, self.encoding)


class TextSource(RowSource):
    """Lines that are no part of the table, such as a code fence or a Markdown file's prose, give blank rows."""

    def __init__(self, file: TextFile, options: dict[str, Any]) -> None:
        super().__init__()
        self.file: TextFile = file
        self.path = file.path
        self.whole = not (file.sample and file.is_longer)
        self.span = range(1 << 62)  # the table's lines
        text = re.sub(r"\A```.*|```\s*\Z", "", file.head) if file.head.startswith("```") else file.head
        if format_suffix(file.path) in MARKDOWN_SUFFIXES:
            self.dialect, self.span = TextDialect("|", "", "", True), self._markdown_span(options.get("sheet"))
            self.header_place = self.span.start
        else:
            self.dialect = choose_dialect(text.rstrip("\x1a"), options.get("sep"))
        if not self.dialect.quote and self.header_place is None:
            lines = text.split("\n", 20)[:20]
            ruled = (n for n, line in enumerate(lines[1:]) if is_table_rule(line) and "|" in lines[n])
            self.header_place = next(ruled, None)
        self.delimiter, self.mender = self.dialect.delimiter, QuoteMender(self.dialect, text)

    def _markdown_span(self, wanted: Any) -> range:
        with self.file.opened() as text:
            lines = text.readlines()
        starts, is_code = [], False
        for number, line in enumerate(lines[:-1]):
            is_code ^= line.lstrip().startswith("```")
            if not is_code and "|" in line and is_table_rule(lines[number + 1]) and not is_table_rule(line):
                starts.append(number)
        if not starts:
            raise NoTableError(f"{self.file.path} holds no Markdown table")
        if wanted not in (None, *range(len(starts))):
            raise KeyError(f"no table {wanted!r}; sheet= takes 0 to {len(starts) - 1} for this file")
        if wanted is None and len(starts) > 1:
            self.notes.append(f"read the first of {len(starts)} tables")
        self.sheets, self.sheet = list(range(len(starts))), wanted or 0
        start = starts[self.sheet]
        return range(start, next((n for n in range(start + 2, len(lines)) if "|" not in lines[n]), len(lines)))

    def is_row(self, place: int) -> bool:
        is_declaration = not place and DECLARED_DELIMITER.match(self.file.head)
        return place in self.span and not is_declaration

    def cleaned(self, lines: list[str], start: int, is_final: bool = True) -> list[str]:
        """The lines from number `start`, as the dialect's reader should see them, up to the last whole record."""
        block = "".join(lines)
        if "\ufffd" in block and self.whole and not self.notes:
            self.notes.append(f"some letters are unreadable as {self.file.encoding}")
        if any(odd in block for odd in "\0\x1a\ufeff"):
            lines = [re.sub("[\0\x1a\ufeff]", "", line) for line in lines]
        if self.file.head.startswith("```"):
            lines = ["\n" if line.startswith("```") else line for line in lines]
        if not start and DECLARED_DELIMITER.match(block):
            lines = ["\n", *lines[1:]]
        if not self.dialect.quote:
            numbered = enumerate(lines, start)
            lines = [line if number in self.span and not is_table_rule(line) else "" for number, line in numbered]
        return self.mender.mended(lines, is_final)

    def _flat_rows(self, block: str) -> FlatRows | None:
        """Lines with no quotes and one width need no parser, and are split several times as fast."""
        dialect = self.dialect
        if not (dialect.quote and dialect.delimiter) or dialect.padded or dialect.escape:
            return None
        block = block.replace("\r\n", "\n") if "\r" in block else block
        if not block.endswith("\n") or any(odd in block for odd in (dialect.quote, *"\r\0\x1a\ufeff\ufffd`")):
            return None
        cells = block.replace("\n", "\n".join([dialect.delimiter] * 2)).split(dialect.delimiter)[:-1]
        rows = FlatRows(cells, cells.index("\n"))
        return rows if rows.column(rows.width) == ["\n"] * block.count("\n") else None

    def batches(self) -> Iterator[Any]:
        start, unfinished = 0, ""
        rows: Any = []
        with self.file.opened() as text:
            block = text.read(TEXT_BLOCK) + text.readline()
            while block:
                block, following = unfinished + block, text.read(TEXT_BLOCK) + text.readline()
                self.progress = self.file.share_read(text)
                if start and not rows and (flat := self._flat_rows(block)) and len(flat) > EDGE_ROWS:
                    rows, start, unfinished = flat, start + len(flat), ""
                else:
                    lines = io.StringIO(block, newline="").readlines()
                    lines = lines if following or self.whole else lines[:-1]  # a sample ends in mid-row
                    cleaned = self.cleaned(lines, start, (self.whole and not following) or len(block) > MAX_CELL_CHARS)
                    rows += self.dialect.reader(cleaned)
                    start, unfinished = start + len(cleaned), "".join(lines[len(cleaned) :])
                if len(rows) > EDGE_ROWS or not following:
                    yield rows
                    rows = []
                block = following
