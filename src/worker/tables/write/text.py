"""Writing an edit to a delimited or Markdown table. A line that holds no change is copied."""

from __future__ import annotations

import io
from typing import Any

from worker.tables.cells.styles import commonest
from worker.tables.read.dialect import DECLARED_DELIMITER, TextDialect, is_table_rule
from worker.tables.read.text import MARKDOWN_SUFFIXES, TextSource
from worker.tables.write.edit import HEADER_ROW, Slot, TableEdit
from worker.text.reading import format_suffix


def new_table_text(edit: TableEdit, dialect: TextDialect, newline: str) -> str:
    rows = [] if edit.options.get("header") is False or not edit.names else [HEADER_ROW]
    lines = [
        [dialect.field(edit.text(row, n, bool(dialect.quote))) for n in range(len(edit.names))]
        for row in [*rows, *range(len(edit.new.records))]
    ]
    if dialect.quote:
        return "".join((dialect.join(fields) or '""') + newline for fields in lines)
    lines[1:1] = [["---"] * len(fields) for fields in lines[:1]]
    return "".join(f"| {' | '.join(fields)} |{newline}" for fields in lines)


def asked_dialect(path: str, options: dict[str, Any]) -> TextDialect:
    suffix = format_suffix(path)
    if suffix in MARKDOWN_SUFFIXES:
        return TextDialect("|", "")
    delimiter = (options.get("sep") or {".tsv": "\t", ".tab": "\t", ".psv": "|"}.get(suffix, ",")).replace("\\t", "\t")
    if len(delimiter) != 1:
        raise ValueError(f"the delimiter must be one character, not {delimiter!r}")
    return TextDialect(delimiter)


class TextEditor:
    def __init__(self, edit: TableEdit, source: TextSource) -> None:
        self.edit, self.source = edit, source
        whole = source.file.exact_text()
        text = whole.rstrip("\x1a")
        self.tail = whole[len(text) :]  # how DOS ended a file
        self.records: list[str] = []
        self.endings: list[str] = []
        self.parsed: list[list[str]] = []
        self._split(io.StringIO(text, newline="").readlines())
        self.newline = commonest(filter(None, self.endings), "\n")
        self.dialect = self._written_dialect()
        self.columns = edit.column_slots()
        self.keeps_columns = [slot.old for slot in self.columns] == list(range(len(self.columns)))
        self.changed_rows = set().union(*edit.changed)
        self.totals: dict[tuple[int, int], float] = {}
        self.keeps_columns &= len(edit.names) == len(edit.old_names)

    def _split(self, lines: list[str]) -> None:
        reader, start = self.source.dialect.reader(self.source.cleaned(lines, 0)), 0
        for row in reader:
            end = getattr(reader, "line_num", start + 1)
            last = lines[end - 1].rstrip("\r\n")
            self.records.append("".join(lines[start : end - 1]) + last)
            self.endings.append(lines[end - 1][len(last) :])
            self.parsed.append(row)
            start = end

    def _written_dialect(self) -> TextDialect:
        """The file's own, unless another delimiter is asked for, or a single column gains a second."""
        own, path = self.source.dialect, self.source.file.path
        asked = asked_dialect(path, self.edit.options)
        if self.edit.options.get("sep") and asked.delimiter != own.delimiter:
            return asked
        return asked if not own.delimiter and len(self.edit.names) > 1 else own

    def text(self) -> str:
        edit = self.edit
        if edit.is_fresh and format_suffix(self.source.file.path) not in MARKDOWN_SUFFIXES:
            return new_table_text(edit, self.dialect._replace(padded=False), self.newline)
        slots = edit.row_slots(len(self.records), 1 if self.dialect.quote else 2)
        self.totals = edit.new_totals(slots)
        like = next((row._place for row in edit.old_rows), self.source.header_place)
        lines, endings = [], []
        for slot in slots:
            if slot.old is not None and slot.new not in (None, HEADER_ROW):
                like = slot.old
            lines.append(self._line(slot, like))
            endings.append(self.newline if slot.old is None else self.endings[slot.old] or self.newline)
        if endings and self.endings and not self.endings[-1]:
            endings[-1] = ""
        return "".join(map(str.__add__, lines, endings)) + self.tail

    def _fields(self, place: int | None) -> list[str]:
        if place is None:
            return []
        if self.dialect is self.source.dialect:
            fields = self.dialect.fields(self.records[place])
            if len(fields) == len(self.parsed[place]) or not self.dialect.quote:
                return fields
        return [self.dialect.field(cell) for cell in self.parsed[place]]

    def _line(self, slot: Slot, like: int | None) -> str:
        """`like` is the row whose quotes and spaces a new one takes."""
        row = slot.new
        if row is None:
            assert slot.old is not None
            return self._other_line(slot.old)
        is_whole = self.keeps_columns and self.dialect is self.source.dialect
        if slot.old is not None and is_whole and row != HEADER_ROW and row not in self.changed_rows:
            return self.records[slot.old]
        kept = [slot.old is not None and self.edit.is_kept(row, n) for n in range(len(self.edit.names))]
        if slot.old is not None and is_whole and all(kept):
            return self.records[slot.old]
        old = self._fields(like if slot.old is None else slot.old)
        fields = self._moved(old)
        end = len(old) if self.keeps_columns else len(fields)  # a short row stays short
        for place, column in enumerate(self.columns):
            if column.new is not None and not kept[column.new]:
                text = self.edit.text(row, column.new, bool(self.dialect.quote))
                model = fields[place] if column.old is not None else self._model_field(old)
                fields[place], end = self.dialect.field(text, model), max(end, place + 1)
        return self.dialect.join(fields[:end]) or '""'

    def _moved(self, old: list[str]) -> list[str]:
        blank = self.dialect.field("")
        return [blank if slot.old is None or slot.old >= len(old) else old[slot.old] for slot in self.columns]

    def _model_field(self, old: list[str]) -> str:
        """For a new column: in quotes if all of its row is, and with the spaces that the dialect has."""
        quote = self.dialect.quote
        if not quote:
            return " x "
        is_quoted = old and all(field.strip()[:1] == quote for field in old)
        space = " " if self.dialect.delimiter != " " and any(field[:1] == " " for field in old[1:]) else ""
        return space + (f"{quote}x{quote}" if is_quoted else "x")

    def _other_line(self, place: int) -> str:
        """A line that is not data. It follows the columns if it stands in them."""
        record, is_converted = self.records[place], self.dialect is not self.source.dialect
        if is_converted and DECLARED_DELIMITER.match(record):
            return f"sep={self.dialect.delimiter}"
        assert self.edit.grid
        kind = self.edit.grid.skipped.get(place, ("",))[0]
        is_rule = not self.dialect.quote and place in self.source.span and is_table_rule(record) and "+" not in record
        totals = {column: value for (row, column), value in self.totals.items() if row == place}
        if totals or (not self.keeps_columns and (is_rule or kind in ("total", "unit", "header"))):
            fields = self._fields(place) if self.keeps_columns else self._moved(self._fields(place))
            for n, slot in enumerate(self.columns):
                if slot.old in totals and slot.new is not None:
                    fields[n] = self.dialect.field(self.edit.styles[slot.new].text(totals[slot.old]), fields[n])
            if is_rule:
                fields = [" --- " if slot.old is None else fields[n] for n, slot in enumerate(self.columns)]
            return self.dialect.join(fields)
        return self.dialect.join(self._fields(place)) if is_converted and self.source.is_row(place) else record


def text_bytes(path: str, edit: TableEdit, exists: bool) -> bytes:
    if edit.old and isinstance(edit.old.source, TextSource):
        return encoded_table(TextEditor(edit, edit.old.source).text(), edit)
    return encoded_table(new_table_text(edit, asked_dialect(path, edit.options), "\n"), edit)


def encoded_table(text: str, edit: TableEdit) -> bytes:
    """In the encoding that is asked for, or else the file's own."""
    import codecs

    asked, file = edit.options.get("encoding"), edit.old.file if edit.old else None
    if file and (not asked or codecs.lookup(asked).name == codecs.lookup(file.encoding).name):
        return file.encoded(text)
    try:
        return text.encode(asked or "utf-8")
    except UnicodeEncodeError as error:
        raise ValueError(f"{text[error.start]!r} cannot be written as {asked or 'utf-8'}") from None
