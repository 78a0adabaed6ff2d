"""Writing an edit to JSON. The wrapper, the layout and each value that did not change are copied."""

from __future__ import annotations

import json
import re
from typing import Any

from worker.tables.cells.styles import ColumnStyle, has_own_spelling, is_number, plain_text_of, stored_text
from worker.tables.cells.values import CellDuration, NumberText, cell_text, is_as_read
from worker.tables.read.json import JSON_SUFFIXES, JsonPart, json_parts
from worker.tables.write.edit import TableEdit
from worker.tables.write.text import encoded_table
from worker.text.reading import format_suffix

JSON_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"


def is_same_json(old: Any, new: Any) -> bool:
    if isinstance(old, dict):
        return isinstance(new, dict) and list(old) == list(new) and all(is_same_json(old[k], new[k]) for k in old)
    if isinstance(old, list):
        return isinstance(new, (list, tuple)) and len(old) == len(new) and all(map(is_same_json, old, new))
    is_same_kind = isinstance(old, str) == isinstance(new, str) and isinstance(old, bool) == isinstance(new, bool)
    return is_same_kind and bool(old == new or (old != old and new != new))


class JsonWriter:
    """`text` is the file as it was, which shows how to lay out what is new."""

    def __init__(self, text: str, is_plain: bool) -> None:
        self.text, self.is_plain = text, is_plain
        self.newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r"[\[{]\r?\n([ \t]*)\S", text)
        self.indent = indented[1] if indented else "  "
        self.is_ascii = text.isascii() and "\\u" in text
        self.comma, self.colon = (",", ":") if '":' in text and '": ' not in text else (", ", ": ")

    def scalar(self, value: Any) -> str:
        if is_as_read(value) and self.is_plain:
            return plain_text_of(value) if is_number(value) else self.scalar(plain_text_of(value))
        if is_number(value) and is_as_read(value):
            text = cell_text(value).strip()
            if re.fullmatch(JSON_NUMBER, text) and float(text) == value:
                return text
            return self.scalar(text) if has_own_spelling(value) else plain_text_of(value)
        if isinstance(value, float) and not isinstance(value, CellDuration):
            return cell_text(value) if abs(value) < float("inf") else "null"
        if value is None or isinstance(value, int):
            return json.dumps(value)
        return json.dumps(stored_text(value), ensure_ascii=self.is_ascii)

    def dump(self, value: Any, line: str = "") -> str:
        """`line` is a line break and the value's indentation, or nothing for a value on one line."""
        if not isinstance(value, (dict, list, tuple)):
            return self.scalar(value)
        inner = line and line + self.indent
        if isinstance(value, dict):
            items = [self.scalar(str(key)) + self.colon + self.dump(item, inner) for key, item in value.items()]
        else:
            items = [self.dump(item, inner) for item in value]
        body = inner + ("," + inner if line else self.comma).join(items) + line if items else ""
        return f"{{{body}}}" if isinstance(value, dict) else f"[{body}]"

    def edited(self, part: JsonPart, value: Any, line: str = "") -> str:
        """A value in the layout of an old one."""
        start, end, old = part.value_start, part.end, part.value
        if is_same_json(old, value):
            return self.text[start:end]
        is_object = isinstance(old, dict) and isinstance(value, dict)
        if not (old and value and (is_object or (isinstance(old, list) and isinstance(value, (list, tuple))))):
            return self.dump(value, line)
        parts = json_parts(self.text, start + 1, is_object)
        inner = self.line_before(parts[0])
        if is_object:
            members = {member.key: member for member in parts}
            items = [self._member(members.get(key), key, item, inner) for key, item in value.items()]
        else:
            items = [self.edited(parts[min(n, len(parts) - 1)], item, inner) for n, item in enumerate(value)]
        return self.text[start : parts[0].start] + self.joined(parts, items) + self.text[parts[-1].end : end]

    def _member(self, old: JsonPart | None, key: Any, value: Any, line: str) -> str:
        if old:
            return self.text[old.start : old.value_start] + self.edited(old, value, line)
        return self.scalar(str(key)) + self.colon + self.dump(value, line)

    def line_before(self, part: JsonPart) -> str:
        before = self.text[max(part.start - 200, 0) : part.start]
        bare = before.rstrip(" \t")
        return self.newline + before[len(bare) :] if bare.endswith("\n") else ""

    def joined(self, parts: list[JsonPart], items: list[str], gap: str = "") -> str:
        """With the gaps that the old parts had."""
        gaps = [self.text[parts[n].end : part.start] for n, part in enumerate(parts[1:])]
        line = self.line_before(parts[0])
        gaps.append(gaps[-1] if gaps else gap or ("," + line if line else self.comma))
        return "".join(gaps[min(n, len(gaps)) - 1] + item if n else item for n, item in enumerate(items))


def json_rows(edit: TableEdit) -> list[Any]:
    """The records, with a new number as a string where its column holds numbers so."""
    records = [dict(record) for record in edit.new.records]
    for n, name in enumerate(edit.names):
        if any(isinstance(cell, NumberText) for cell in edit.cells[n]):
            style = ColumnStyle([c.number for c in edit.cells[n] if isinstance(c, NumberText)], ".", False)
            for row, record in enumerate(records):
                if is_number(record.get(name)) and not edit.is_kept(row, n):
                    record[name] = style.text(record[name])
    return records


def records_holder(text: str, top: JsonPart, edit: TableEdit) -> JsonPart:
    """The list of records, or the one object that stands for it. A wrapper's list may be empty so far."""
    key = edit.old.origin.sheet if edit.old else None
    if not isinstance(top.value, dict) or (key is None and not edit.is_fresh):
        return top
    members = json_parts(text, top.start + 1, True)
    lists = [part for part in members if part.key == key or (key is None and part.value == [])]
    return lists[0] if len(lists) == 1 else top


def json_bytes(path: str, edit: TableEdit, exists: bool) -> bytes:
    file = edit.old.file if edit.old else None
    return encoded_table(json_table_text(path, file.exact_text() if file else "", edit), edit)


def json_table_text(path: str, text: str, edit: TableEdit) -> str:
    """`text` is what the file holds now, if that is a table."""
    writer, records = JsonWriter(text, bool(edit.options.get("plain"))), json_rows(edit)
    top = json_parts(text, 0, False)
    is_lines = format_suffix(path) in JSON_SUFFIXES[1:] or len(top) > 1
    if not top:
        return "".join(writer.dump(r) + "\n" for r in records) if is_lines else writer.dump(records, "\n") + "\n"
    holder = top[0] if is_lines else records_holder(text, top[0], edit)
    is_list = isinstance(holder.value, list)
    parts = json_parts(text, holder.value_start + 1, False) if is_list else top
    if not records and (not parts or (is_lines and not is_list)):
        return "" if parts else text
    if not parts or not records or not (is_list or is_lines or (len(records) == 1 and not edit.is_fresh)):
        line = writer.newline if holder is top[0] else writer.line_before(holder)
        return text[: holder.value_start] + writer.dump(records, line) + text[holder.end :]
    items, like = [], 0
    for row, record in enumerate(records):
        like = edit.matched.get(row, like)
        items.append(writer.edited(parts[like], record))
    body = writer.joined(parts, items, "" if is_list else writer.newline)
    return text[: parts[0].start] + body + text[parts[-1].end :]
