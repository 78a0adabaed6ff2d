"""Quotes that are no quotes: inch marks and ditto marks, which would swallow the cells and rows after them."""

from __future__ import annotations

import itertools
import re

from worker.tables.read.dialect import TextDialect


class QuoteMender:
    """`sample` is the start of the file, whose lines show how many cells a row may have."""

    def __init__(self, dialect: TextDialect, sample: str) -> None:
        self.dialect, self.quote, self.delimiter = dialect, dialect.quote, dialect.delimiter or "\x1f"
        quote, gap = self.quote or '"', re.escape(self.delimiter)
        inside = rf"(?:[^{quote}\\]|\\.|{quote * 2})*" if dialect.escape else f"[^{quote}]*(?:{quote * 2}[^{quote}]*)*"
        start = f"{' *' if dialect.padded else ''}{quote}"
        field = rf"(?:{start}{inside}{quote} *|(?!{start})[^{gap}\r\n]*)"
        self.record = re.compile(rf"(?s)(?:{field}{gap})*{field}(?=[\r\n]|\Z)")
        self.unfinished = re.compile(rf"(?s)(?:{field}{gap})*{start}{inside}\Z")
        self.loose_field = re.compile(rf"(?:{start}({inside}|[^{gap}]+){quote} *|([^{gap}]*)){gap}")
        self.ditto = re.compile(rf"(?:^|{gap}) ?{quote} ?(?:{gap}|\s*$)")
        self.inch = re.compile(rf"\d{quote}(?:{gap}|\s*$)")
        lines = (line for line in sample.split("\n", 200)[:200] if not self._is_suspect(line))
        self.widths = {len(dialect.fields(line)) for line in lines if line.strip()}

    def _is_suspect(self, line: str) -> bool:
        count = line.count(self.quote) - (line.count("\\" + self.quote) if self.dialect.escape else 0)
        return bool(count % 2) or self.delimiter + self.quote + self.delimiter in self.delimiter + line

    def _has_suspects(self, text: str, lines: list[str]) -> bool:
        """`_is_suspect` for a whole block, by searches alone."""
        if self.quote not in text:
            return False
        counts = set(map(str.count, lines, itertools.repeat(self.quote)))
        has_ditto = self.delimiter + self.quote + self.delimiter in self.delimiter + text.replace("\n", self.delimiter)
        return has_ditto or bool(self.dialect.escape) or any(count % 2 for count in counts)

    def mended(self, lines: list[str], is_final: bool) -> list[str]:
        """Line for line, as valid CSV. Unless they are final, a last record that is not finished is left out."""
        text = "".join(lines)
        if not self.quote or self.delimiter == " " or not self._has_suspects(text, lines):
            return lines
        result, end = list(lines), 0
        starts = [0, *itertools.accumulate(map(len, lines))]
        for number in itertools.compress(range(len(lines)), map(self._is_suspect, lines)):
            if starts[number] < end:
                continue
            record = self.record.match(text, starts[number])
            if record and not self._holds_dittos(record[0]):
                end = record.end()
            elif not record and not is_final and self.unfinished.match(text, starts[number]):
                return result[:number]
            else:
                result[number] = self._requoted(lines[number])
        return result

    def _holds_dittos(self, record: str) -> bool:
        """Whether a valid record is rather rows of the usual width, in which two marks pair up by chance."""
        lines = re.split(r"\r\n?|\n", record)
        widths = {line.count(self.delimiter) + 1 for line in lines if line}
        if len(widths) > 1 or not widths <= self.widths or not self.ditto.search(lines[0]):
            return False
        if len(lines) == 1:
            return len(self.dialect.fields(record)) < max(self.widths)
        return bool(self.ditto.search(lines[-1]) or self.inch.search(lines[-1]))

    def _requoted(self, line: str) -> str:
        bare, quote = line.rstrip("\r\n"), self.quote
        found = self.loose_field.findall(bare + self.delimiter)
        cells = [quoted.replace(quote * 2, quote) or plain for quoted, plain in found]
        if len(cells) < bare.count(self.delimiter) + 1 <= max(self.widths, default=0):
            cells = bare.split(self.delimiter)
        return self.delimiter.join(map(self.dialect.field, cells)) + line[len(bare) :]
