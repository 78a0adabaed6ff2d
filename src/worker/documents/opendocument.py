"""The text of an OpenDocument file: a text, a spreadsheet or a presentation."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from worker.documents.archive import DocumentArchive, local_attribute, local_tag, part_beside, whole_number
from worker.documents.equations import equation_text
from worker.documents.markup import (
    LOWERED,
    MAX_DOCUMENT_CELLS,
    RAISED,
    STRUCK,
    TICKED,
    UNTICKED,
    SpanningCell,
    list_number,
    marked,
    set_apart,
    table_text,
)

OPEN_SPACING = {"tab": "\t", "line-break": "\n", "s": " "}
OPEN_UNSEEN = ("note-citation", "binary-data", "forms", "number", "page-number", "desc", "annotation-end")
OPEN_LEFT_OUT = {"annotation": "comment", "image": "picture", "object-ole": "embedded file", "plugin": "embedded file"}


class OpenDocument:
    def __init__(self, archive: DocumentArchive) -> None:
        self.archive, self.tree = archive, archive.tree("content.xml")
        trees = [archive.tree("styles.xml"), self.tree] if "styles.xml" in archive.names else [self.tree]
        styles = [style for tree in trees for style in tree.iterfind("*/*")]
        self.styles = {local_attribute(style, "name"): style for style in styles}
        self.outline = next((style for style in styles if local_tag(style) == "outline-style"), None)
        self.controls = {local_attribute(item, "id"): item for item in self.tree.iterfind(".//{*}forms//*")}
        self.is_spreadsheet = self.tree.find("{*}body/{*}spreadsheet") is not None
        self.counters: dict[str, list[int]] = {}  # by the style of a list, a number for each level. "" is the outline
        self.lists: list[str] = []  # the styles of those that are open
        self.label = ""  # of the list item whose first paragraph comes next
        self.slides = self.cells = 0
        self.readers: dict[str, Callable[[Any], str]] = {
            **dict.fromkeys(("p", "h"), self.paragraph),
            **dict.fromkeys(("control", "fieldmark"), self.control),
            "table": self.table,
            "list": self.numbered_list,
            "page": self.slide,
            "frame": self.frame,
            "note": lambda note: f" [{' '.join(self.content(note).split())}]",
            "notes": lambda notes: re.sub(r"\A\s*(?=\S)", "Notes: ", self.content(notes)),
            "tracked-changes": self.changes,
        }

    def read(self) -> str:
        """Headers and footers come last."""
        pages = [style for style in self.styles.values() if local_tag(style) == "master-page"]
        margins = [part for page in pages for part in page if local_tag(part).startswith(("header", "footer"))]
        parts = [self.tree.find("{*}body"), *(() if self.is_spreadsheet else margins)]
        return "".join(dict.fromkeys(map(self.content, parts)))

    def content(self, element: Any, inline: bool = False) -> str:
        """Outside a paragraph, what stands between elements is the file's own indentation."""
        parts = [re.sub(r"\s*\n\s*", " ", element.text or "")] if inline else []
        for child in element:
            parts.append(self.text(child, inline))
            if inline:
                parts.append(re.sub(r"\s*\n\s*", " ", child.tail or ""))
        return "".join(parts)

    def text(self, element: Any, inline: bool) -> str:
        tag = local_tag(element)
        if tag in OPEN_UNSEEN:
            return ""
        if tag in OPEN_LEFT_OUT:
            self.archive.left_out[OPEN_LEFT_OUT[tag]] += 1
            return ""
        if tag in self.readers:
            return self.readers[tag](element)
        return OPEN_SPACING.get(tag) or self.styled(element, self.content(element, inline))

    def style_property(self, element: Any, name: str) -> str:
        style = self.styles.get(local_attribute(element, "style-name"))
        for _ in range(20):
            if style is None:
                break
            if value := next(filter(None, (local_attribute(properties, name) for properties in style)), ""):
                return value
            style = self.styles.get(local_attribute(style, "parent-style-name") or "?")
        return ""

    def styled(self, element: Any, text: str) -> str:
        if not text.strip():
            return text
        if "none" in (local_attribute(element, "display"), self.style_property(element, "display")):
            self.archive.left_out["hidden passage"] += 1
            return ""
        if not local_attribute(element, "style-name"):
            return text
        position = self.style_property(element, "text-position")
        if re.match("super|[1-9]", position):
            text = marked(text, RAISED)
        elif re.match("sub|-", position):
            text = marked(text, LOWERED)
        return text if self.style_property(element, "text-line-through-style") in ("", "none") else marked(text, STRUCK)

    def paragraph(self, paragraph: Any) -> str:
        label, self.label = self.label, ""
        level = whole_number(local_attribute(paragraph, "outline-level"), 1) if local_tag(paragraph) == "h" else 0
        if level and not self.lists and local_attribute(paragraph, "is-list-header") != "true":
            label = self.next_label("", self.outline, level, local_attribute(paragraph, "start-value"))
        text = self.styled(paragraph, self.content(paragraph, True)).lstrip()
        return " ".join(filter(None, ["#" * min(level, 6), label, text])) + "\n\n" if text else ""

    def numbered_list(self, element: Any) -> str:
        name = self.lists[0] if self.lists else local_attribute(element, "style-name") or "?"
        goes_on = local_attribute(element, "continue-numbering") == "true" or local_attribute(element, "continue-list")
        if not self.lists and not goes_on:
            self.counters.pop(name, None)
        self.lists.append(name)
        texts = []
        for item in element:
            if local_tag(item) == "list-item" and len(item) and local_tag(item[0]) != "list":
                start = local_attribute(item, "start-value")
                self.label = self.next_label(name, self.styles.get(name), len(self.lists), start)
            texts.append(self.content(item))
        self.lists.pop()
        self.label = ""
        return "".join(texts)

    def next_label(self, name: str, style: Any, level: int, start: str) -> str:
        levels = {whole_number(local_attribute(one, "level"), 0): one for one in (() if style is None else style)}
        if level not in levels or not 0 < level <= 10:
            return ""
        firsts = [whole_number(local_attribute(levels.get(n), "start-value"), 1) for n in range(1, level + 1)]
        before = self.counters.get(name, [])[:level]
        numbers = self.counters[name] = before + firsts[len(before) :]
        numbers[-1] = whole_number(start, numbers[-1] + 1 if len(before) == level else numbers[-1])
        own = levels[level]
        if local_tag(own).endswith(("bullet", "image")):
            return "-"
        styles = [local_attribute(levels.get(n), "num-format") for n in range(1, level + 1)]
        shown = [list_number(numbers[n], styles[n]) for n in range(level) if styles[n]]
        label = ".".join(shown[-whole_number(local_attribute(own, "display-levels"), 1) :])
        return local_attribute(own, "num-prefix") + label + local_attribute(own, "num-suffix") if styles[-1] else ""

    def slide(self, page: Any) -> str:
        self.slides += 1
        text = self.content(page)
        hidden = " (hidden)" if self.style_property(page, "visibility") == "hidden" else ""
        return f"# Slide {self.slides}{hidden}\n\n{text}" if text.strip() else ""

    def frame(self, frame: Any) -> str:
        """Its children are versions of one thing, the best first."""
        if not len(frame):
            return ""
        if local_tag(frame[0]) != "object":
            return re.sub(r"\A(?=.)", "\n", self.text(frame[0], False))
        part = part_beside("", local_attribute(frame[0], "href") + "/content.xml")
        inner = self.archive.tree(part) if part in self.archive.names else frame[0]
        if local_tag(inner) == "math" or inner.find("{*}math") is not None:
            return set_apart(equation_text(inner))
        table = inner.find("{*}body/{*}chart/{*}chart/{*}table")
        if table is None:
            self.archive.left_out["embedded file"] += 1
            return ""
        titles = [" ".join("".join(title.itertext()).split()) for title in inner.iterfind("{*}body//{*}title")]
        return f"\n[Chart] {'; '.join(titles)}\n{table_text(self.rows(table)).replace('| NaN', '|')}"

    def control(self, element: Any) -> str:
        if local_tag(element) == "fieldmark":
            values = {local_attribute(item, "name"): local_attribute(item, "value") for item in element}
            if local_attribute(element, "type").endswith("CHECKBOX"):
                return TICKED if values.get("Checkbox_Checked") == "true" else UNTICKED
        control = self.controls.get(local_attribute(element, "control") or "?")
        if control is not None and local_tag(control) in ("checkbox", "radio"):
            is_on = local_attribute(control, "current-state") == "checked"
            is_on |= local_attribute(control, "current-selected") == "true"
            return f"{TICKED if is_on else UNTICKED} {local_attribute(control, 'label')}"
        if not (value := local_attribute(control, "current-value")):
            self.archive.left_out["form field"] += 1
        return value

    def changes(self, element: Any) -> str:
        self.archive.left_out["tracked deletion"] += len(element.findall(".//{*}deletion"))
        return ""

    def table(self, table: Any) -> str:
        text = table_text(self.rows(table)) + "".join(map(self.content, table.iterfind("{*}shapes")))
        if not (self.is_spreadsheet and text):
            return text
        hidden = " (hidden)" if self.style_property(table, "display") == "false" else ""
        return f"# {local_attribute(table, 'name')}{hidden}\n{text}"

    def rows(self, table: Any) -> list[list[SpanningCell]]:
        rows: list[list[SpanningCell]] = []
        for row in open_table_rows(table):
            cells = [cell for element in row if local_tag(element) == "table-cell" for cell in self.repeated(element)]
            repeats = whole_number(local_attribute(row, "number-rows-repeated"), 1)
            while cells and not cells[-1].text and cells[-1].rows == 1:  # a sheet is filled up with empty cells
                cells.pop()
            self.cells += len(cells) * repeats
            if self.cells > MAX_DOCUMENT_CELLS:
                raise OverflowError(f"it has over {MAX_DOCUMENT_CELLS:,} cells")
            rows += [cells] * (repeats if cells else min(repeats, 1000))
        return rows

    def repeated(self, cell: Any) -> list[SpanningCell]:
        repeats, columns, rows = (
            whole_number(local_attribute(cell, f"number-{name}"), 1)
            for name in ("columns-repeated", "columns-spanned", "rows-spanned")
        )
        text = self.styled(cell, self.content(cell).strip())
        if not text:
            return [SpanningCell("", columns * repeats, rows)]
        return [SpanningCell(text, columns, rows)] * min(repeats, 16_384)


def open_table_rows(element: Any) -> Iterator[Any]:
    for child in element:
        if local_tag(child) == "table-row":
            yield child
        elif local_tag(child) in ("table-header-rows", "table-rows", "table-row-group"):
            yield from open_table_rows(child)


def open_document_text(archive: DocumentArchive) -> str:
    if "META-INF/manifest.xml" in archive.names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
        raise PermissionError("it has a password")
    return OpenDocument(archive).read()
