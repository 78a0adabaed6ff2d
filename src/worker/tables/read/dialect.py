"""How a text file separates and quotes its cells: found from a sample, and used to split and to write lines."""

from __future__ import annotations

import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from worker.tables.cells.parsing import cell_kind_is_value, is_amount
from worker.tables.read.layout import is_header_above

MAX_CELL_CHARS = 16_000_000
DECLARED_DELIMITER = re.compile(r'(?i)"?sep=(.)')  # as a first line, for Excel


def is_table_rule(line: str) -> bool:
    """The line under the header of a Markdown table, or of one that a database's shell printed."""
    return not line.strip("-:|+ \t\r\n") and bool(re.search(r"--|-:|:-", line)) and bool(re.search("[|+]", line))


class TextDialect(NamedTuple):
    delimiter: str = ","  # " " is any run of spaces, and "" is none
    quote: str = '"'  # none in Markdown
    escape: str = ""
    padded: bool = False  # spaces around a cell are layout

    def reader(self, lines: Iterable[str]) -> Any:
        """An iterator of rows. Unless the dialect is Markdown, its `line_num` counts the lines that it took."""
        import csv

        if not self.quote:
            return ([field.strip().replace("\\|", "|") for field in self.fields(line)] for line in lines)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))
        if self.delimiter == " ":
            lines = (" ".join(field.strip() for field in self.fields(line.rstrip())) + "\n" for line in lines)
        return csv.reader(
            lines,
            delimiter=self.delimiter or "\x1f",
            quotechar=self.quote,
            escapechar=self.escape or None,
            skipinitialspace=self.padded,
        )

    def fields(self, record: str) -> list[str]:
        """A record's cells as they are written, with their quotes and spaces."""
        quote, delimiter = self.quote, re.escape(self.delimiter or "\x1f")
        if not quote:
            return re.split(r"(?<!\\)\|", record)
        if self.delimiter == " ":
            return re.findall(rf"[ \t]*(?:{quote}[^{quote}]*{quote}|[^ \t])+[ \t]*", record)
        escaped = r"\\.|" if self.escape else ""
        quoted = f"{' *' if self.padded else ''}{quote}(?:{escaped}[^{quote}]|{quote}{quote})*{quote}"
        return re.findall(f"(?s)((?:{quoted})?(?:{escaped}[^{delimiter}])*){delimiter}", record + delimiter[-1])

    def join(self, fields: list[str]) -> str:
        if self.delimiter != " ":
            return self.delimiter.join(fields)
        return "".join(f if f[-1:].isspace() else f + " " for f in fields[:-1]) + "".join(fields[-1:])

    def needs_quotes(self, text: str) -> bool:
        if self.delimiter == " ":
            return not text or bool(re.search(rf"\s|{self.quote}", text))
        if not self.delimiter and re.search(r"[,;\t|]", text):
            return not is_amount(text)
        return any(mark and mark in text for mark in (self.delimiter, self.quote, "\n", "\r"))

    def field(self, text: str, like: str = "") -> str:
        """A cell's text as it is written, with the quotes and the spacing of the field `like`."""
        core = like.strip(" \t") if self.padded else like
        if not self.quote:
            written = re.sub(r"\r\n?|\n", " ", text).replace("|", "\\|")
        else:
            written = text.replace(self.escape, self.escape * 2) if self.escape else text
            by_habit = core[:1] == self.quote and not self.needs_quotes(core[1:-1])
            if by_habit or self.needs_quotes(text):
                written = (
                    self.quote + written.replace(self.quote, (self.escape or self.quote) + self.quote) + self.quote
                )
        if not self.padded:
            return written
        before, after = (
            (like[: like.index(core)], like[like.index(core) + len(core) :]) if core else (like[:1], like[1:2])
        )
        if len(before) > 1 and len(after) < 2 and before.isspace() and "\t" not in before:  # aligned to the right
            return (" " + written + after).rjust(len(like))
        if "\t" not in after and (len(after) > 1 or (not core and len(like) > 2)):
            return (before + written + " ").ljust(len(like))
        return before + written + after


def sample_dialect(text: str, delimiter: str) -> TextDialect:
    first = text[: text.find("\n")]
    mark = re.escape(delimiter)
    is_single = '"' not in text and re.search(rf"(?:^|{mark})'[^'\n]*'(?={mark}|$)", first)
    is_escaped = re.search(r'\\"[^\n,;\t|"]', text) and '""' not in text.replace('\\"', "_")
    dialect = TextDialect(delimiter, "'" if is_single else '"', "\\" if is_escaped else "", True)
    lines = [dialect.fields(line)[1:] for line in text.split("\n", 50)[:50] if delimiter and delimiter in line]
    starts = [field[:2] for fields in lines for field in fields if field]
    is_padded = ' "' in starts or sum(start[0] == " " for start in starts) > 0.8 * len(starts)
    return dialect._replace(padded=is_padded or delimiter == " ")


def split_rows(text: str, delimiter: str, most: int | None = None) -> list[list[str]]:
    reader = sample_dialect(text, delimiter).reader(io.StringIO(text.replace("\0", "")))
    return [[cell.strip() for cell in row] for row in itertools.islice(reader, most)]


def guess_delimiter(text: str) -> str:
    """The one that gives the most rows of one width. A header above values outweighs any preamble."""
    sample = text[:200_000]
    lines = [line for line in sample.split("\n")[:200] if line.strip() and line[0] != "#"]
    numbers = sum(is_amount(line.strip()) for line in lines)
    if numbers > len(lines) / 2 - 1 and not any(re.search(r"[^\d\s][,;\t|]|[;\t|]", line) for line in lines):
        return ""  # one column of decimal commas
    best, most = "", 0.4 * len(lines)
    for delimiter in "\t;|,":
        split = split_rows(sample, delimiter, 200)
        widths = Counter(len(row) for row in split if len(row) > 1)
        width, score = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
        rows = score + (sum(widths.values()) - score) / 2 + (width / 1000 if delimiter != "," else 0)
        if any(len(row) == len(below) and is_header_above(row, below) for row, below in zip(split, split[1:40])):
            rows += len(lines)
        if widths and (rows > most or (not best and lines and delimiter in lines[0])):
            best, most = delimiter, rows
    spaced = split_rows(sample, " ", 50) if not best else []
    aligned = len({len(row) for row in spaced if row}) == 1 and len(lines) > 1 and max(map(len, spaced)) > 1
    return " " if aligned and any(cell_kind_is_value(cell) for row in spaced[1:3] for cell in row) else best


def choose_dialect(text: str, given: Any) -> TextDialect:
    declared = DECLARED_DELIMITER.match(text)
    text = text.partition("\n")[2] if declared else text
    delimiter = declared[1] if declared else guess_delimiter(text)
    given = re.sub(r"\\s\+?", " ", str(given or "")).replace("\\t", "\t")
    fits = len(given) == 1 and all(given in line for line in text.split("\n", 2)[:2])
    if fits and (given != "," or not delimiter):  # "," is said by habit
        delimiter = given
    if delimiter == "|" and any(map(is_table_rule, text.split("\n", 20)[:20])):
        return TextDialect("|", "", "", True)
    return sample_dialect(text, delimiter)
