"""Streaming the rows of a delimited text file or a Markdown table."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import re
from collections.abc import Iterator
from typing import Any

from worker.tables.read.dialect import TextDialect, choose_dialect, is_table_rule
from worker.tables.read.grid import EDGE_ROWS, RowSource
from worker.text.reading import chosen_encoding, format_suffix, looks_binary, opened_unzipped, plain_text, read_unzipped

TEXT_BLOCK = 256_000
MARKDOWN_SUFFIXES = (".md", ".markdown")
END_OF_TEXT = "\uffff"  # a line that follows the last, and that an open quote would swallow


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
        self.encoding, self.notes = chosen_encoding(self._telling_bytes(), options.get("encoding"))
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
        data = read_unzipped(self.path)
        with contextlib.suppress(UnicodeError):
            text = data.decode(self.encoding, self._errors())[1 if self.has_mark else 0 :]
            if self.encoded(text) == data:
                return text
        raise ValueError(f"{self.path} has bytes that would not survive as {self.encoding}; write to a new file")

    def encoded(self, text: str) -> bytes:
        return ("\ufeff" + text if self.has_mark else text).encode(self.encoding, self._errors())

    def _errors(self) -> str:
        return "surrogatepass" if self.encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"


class TextSource(RowSource):
    """Lines that are no part of the table, such as a code fence or a Markdown file's prose, give blank rows."""

    def __init__(self, file: TextFile, options: dict[str, Any]) -> None:
        super().__init__()
        self.file, self.notes = file, list(file.notes)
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
        self.usual_mark = "," if self.dialect.delimiter == ";" else "."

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
            self.notes.append(f"read the first of {len(starts)} tables (pass sheet=1 for the next)")
        self.sheets, self.sheet = list(range(len(starts))), wanted or 0
        start = starts[self.sheet]
        return range(start, next((n for n in range(start + 2, len(lines)) if "|" not in lines[n]), len(lines)))

    def is_row(self, place: int) -> bool:
        is_declaration = not place and re.match(r'(?i)"?sep=.', self.file.head)
        return place in self.span and not is_declaration

    def cleaned(self, lines: list[str], start: int) -> list[str]:
        """As many lines, the first of which has the number `start`, as the dialect's reader should see them."""
        block = "".join(lines)
        if "\ufffd" in block and self.whole and not self.notes:
            self.notes.append(
                f"some letters are unreadable as {self.file.encoding} (if it is not that, pass encoding=)"
            )
        if any(odd in block for odd in "\0\x1a\ufeff"):
            lines = [re.sub("[\0\x1a\ufeff]", "", line) for line in lines]
        if self.file.head.startswith("```"):
            lines = ["\n" if line.startswith("```") else line for line in lines]
        if not start and re.match(r'(?i)"?sep=.', block):
            lines = ["\n", *lines[1:]]
        if not self.dialect.quote:
            numbered = enumerate(lines, start)
            lines = [line if number in self.span and not is_table_rule(line) else "" for number, line in numbered]
        return lines

    def _blocks(self, text: io.TextIOWrapper) -> Iterator[list[str]]:
        start = 0
        for lines in iter(lambda: text.readlines(TEXT_BLOCK), []):
            self.progress = self.file.share_read(text)
            yield self.cleaned(lines, start)
            start += len(lines)
        yield [END_OF_TEXT]

    def batches(self) -> Iterator[list[list[Any]]]:
        import csv

        size = max(self.file.head.count("\n") if self.file.is_longer else 10_000, 2 * EDGE_ROWS)
        count = 0
        with self.file.opened() as text:
            reader = self.dialect.reader(itertools.chain.from_iterable(self._blocks(text)))
            try:
                rows = list(itertools.islice(reader, size))
                for following in iter(lambda: list(itertools.islice(reader, size)), []):
                    count += len(rows)
                    if len(following) < 3:  # what is dropped below must be in the last batch
                        count, rows = count - len(rows), rows + following
                    else:
                        yield rows
                        rows = following
            except csv.Error:
                raise NoTableError(f"{self.file.path} has a quote that is never closed, after row {count}") from None
        is_closed = rows.pop() == [END_OF_TEXT]
        if not is_closed and self.whole:
            number = count + len(rows) + 1
            raise NoTableError(f"{self.file.path} has a quote that is never closed, in row {number}; mend that line")
        yield rows[:-1] if is_closed and not self.whole else rows  # a sample ends in mid-row
