"""The text that a reader of an HTML page sees."""

from __future__ import annotations

import collections
import re
from typing import Any

from agentic.base.encoding import is_text_codec, text_encoding
from worker.documents.archive import whole_number
from worker.documents.equations import equation_text
from worker.documents.html_tree import parse_page
from worker.documents.markup import (
    LOWERED,
    RAISED,
    STRUCK,
    TICKED,
    UNTICKED,
    SpanningCell,
    finished_text,
    list_number,
    marked,
    set_apart,
    table_text,
)

UNSEEN_TAGS = ("script", "style", "template", "datalist", "rp")
LEFT_OUT_TAGS = {
    "svg": "picture", "canvas": "picture", "iframe": "embedded page", "object": "embedded file",
    "embed": "embedded file", "video": "video", "audio": "recording",
}  # fmt: skip
LINE_TAGS = ("div", "li", "tr", "dt", "dd", "caption", "figcaption", "summary", "address", "legend", "center", "nav")
PARAGRAPH_TAGS = "p|ul|ol|dl|table|pre|blockquote|section|article|header|footer|main|aside|form|hr|title|details|h[1-6]"
MARK_TAGS = {"sup": RAISED, "sub": LOWERED, "s": STRUCK, "strike": STRUCK, "del": STRUCK}
MARK_STYLES = {
    r"vertical-align\s*:\s*super": RAISED, r"vertical-align\s*:\s*sub": LOWERED,
    r"text-decoration(-line)?\s*:[^;]*line-through": STRUCK,
}  # fmt: skip
# Stand-ins: breaks that merge with those beside them, and the white space that stays as it is.
LINE_BREAK, PARAGRAPH_BREAK, KEPT_SPACE = "\ufdd6", "\ufdd7", "\ufdd8"


class PageReader:
    def __init__(self, left_out: collections.Counter[str], without_menus: bool = False) -> None:
        self.left_out, self.without_menus = left_out, without_menus
        self.class_marks: dict[str, str] = {}

    def read(self, source: str) -> str:
        page = parse_page(source)
        for style in page.iter("style"):
            for selectors, _, rules in (rule.rpartition("{") for rule in (style.text or "").split("}")):
                for name in re.findall(r"(?:^|[,{])\s*\w*\.([\w-]+)\s*(?=,|$)", selectors[-500:]):
                    self.class_marks[name] = style_mark(rules) or self.class_marks.get(name, "")
        return with_breaks(self.text(page)).replace(KEPT_SPACE, " ").strip(" \n")

    def text(self, element: Any, verbatim: bool = False) -> str:
        tag = element.tag
        if kind := self.omission(element):
            self.left_out[kind] += 1
            return ""
        if tag in UNSEEN_TAGS or (self.without_menus and tag == "noscript"):
            return ""
        if tag in ("br", "img", "input", "select", "math"):
            return self.object_text(element)
        if tag == "table":
            return self.framed(element, self.table(element))
        return self.framed(element, self.content(element, verbatim or tag in ("pre", "textarea")))

    def omission(self, element: Any) -> str:
        style = element.get("style", "")
        if element.get("hidden") in ("", "hidden") or re.search(
            r"(?i)display\s*:\s*none|visibility\s*:\s*hidden", style
        ):
            return "hidden passage" if "".join(element.itertext()).strip() else ""
        if self.without_menus and element.tag == "nav":
            return "menu"
        if element.tag == "img" and "alt" not in element.attrib:
            return "picture"
        return LEFT_OUT_TAGS.get(element.tag, "")

    def content(self, element: Any, verbatim: bool = False) -> str:
        def spaced(text: str | None) -> str:
            return (text or "").replace(" ", KEPT_SPACE) if verbatim else re.sub(r"\s+", " ", text or "")

        parts, step = [spaced(element.text)], -1 if "reversed" in element.attrib else 1
        number = whole_number(element.get("start"), len(element.findall("li")) if step < 0 else 1)
        for child in element:
            text = self.text(child, verbatim)
            if child.tag == "li" and text.strip(" " + LINE_BREAK):
                number = whole_number(child.get("value"), number)
                label = f"{list_number(number, element.get('type', ''))}." if element.tag == "ol" else "-"
                text = f"{LINE_BREAK}{label} {text.lstrip(' ' + LINE_BREAK + PARAGRAPH_BREAK)}"
                number += step
            parts += [text, spaced(child.tail)]
        return "".join(parts)

    def framed(self, element: Any, text: str) -> str:
        tag, classes = element.tag, element.get("class", "").split()
        marks = [MARK_TAGS.get(tag), style_mark(element.get("style", "")), *map(self.class_marks.get, classes)]
        if "noteref" in element.get("epub:type", "") + element.get("role", ""):  # a footnote's mark
            marks.append(RAISED)
        for mark in filter(None, marks):
            text = marked(with_breaks(text), mark)
        if re.fullmatch("h[1-6]", tag) and text.strip():
            text = "#" * int(tag[1]) + " " + " ".join(with_breaks(text).split())
        if re.fullmatch(PARAGRAPH_TAGS, tag):
            return PARAGRAPH_BREAK + text + PARAGRAPH_BREAK
        if tag in LINE_TAGS:
            return LINE_BREAK + text + LINE_BREAK
        return f" {text} " if tag in ("td", "th", "button", "label", "rt") else text

    def object_text(self, element: Any) -> str:
        kind = element.get("type", "").lower()
        if element.tag == "br":
            return "\n"
        if element.tag == "math":
            return set_apart(equation_text(element))
        if element.tag == "img":
            words = " ".join(element.get("alt", "").split())
            return f" [picture: {words}] " if words else ""
        if element.tag == "select":
            options = list(element.iter("option"))
            chosen = [option for option in options if "selected" in option.attrib] or options[:1]
            self.left_out["menu choice"] += len(options) - len(chosen)
            return f" {', '.join(map(self.content, chosen))} "
        if kind in ("checkbox", "radio"):
            return f" {TICKED if 'checked' in element.attrib else UNTICKED} "
        return "" if kind in ("hidden", "password") else f" {element.get('value', '')} "

    def table(self, table: Any) -> str:
        groups = [group if group.tag in ("thead", "tbody", "tfoot", "form") else [group] for group in table]
        rows = [row for group in groups for row in group if row.tag == "tr"]
        cells = [[cell for cell in row if cell.tag in ("td", "th")] for row in rows]
        if table.find(".//table") is not None and table.find(".//th") is None or max(map(len, cells), default=0) < 2:
            return self.content(table)  # it only lays the page out
        grid = []
        for row, own in zip(rows, cells):  # noqa: B905
            if kind := self.omission(row):
                self.left_out[kind] += 1
                continue
            texts = [with_breaks(self.framed(row, self.text(cell))).strip() for cell in own]
            spans = [(whole_number(c.get("colspan"), 1), whole_number(c.get("rowspan"), 1) or len(rows)) for c in own]
            grid.append([SpanningCell(text, *span) for text, span in zip(texts, spans)])  # noqa: B905
        placed = {*rows, *(cell for own in cells for cell in own)}
        others = [part for group in (*groups, *rows) for part in group if part not in placed]  # a caption, or a stray
        return "".join(map(self.text, others)) + LINE_BREAK + table_text(grid)


def style_mark(rules: str) -> str:
    return next((mark for pattern, mark in MARK_STYLES.items() if rules and re.search(pattern, rules.lower())), "")


def with_breaks(text: str) -> str:
    def merged(found: re.Match[str]) -> str:
        if PARAGRAPH_BREAK in found[0]:
            return "\n\n"
        return "\n" * max(found[0].count("\n"), LINE_BREAK in found[0]) or " "

    return re.sub(f"[ \n{LINE_BREAK}{PARAGRAPH_BREAK}]{{2,}}|[{LINE_BREAK}{PARAGRAPH_BREAK}]", merged, text)


def html_text(source: str, without_menus: bool = False) -> str:
    """Empty for a page without words."""
    left_out: collections.Counter[str] = collections.Counter()
    text = PageReader(left_out, without_menus).read(source)
    return finished_text(text, left_out) if text else ""


def declared_charset(data: bytes, charset: str | None = None) -> str | None:
    """The one that came with a page, else the one that it names itself, if there is such a codec."""
    declared = re.search(rb"""(?i)<(?:meta|\?xml)[^<>]{0,200}?(?:charset|encoding) ?= ?["']?([\w-]+)""", data[:2048])
    name = charset or (declared[1].decode() if declared else "")
    if not is_text_codec(name):
        return None
    # Browsers read these as Windows' superset.
    return "cp1252" if name.lower() in ("iso-8859-1", "latin1", "us-ascii") else name


def decode_page(data: bytes, charset: str | None = None) -> str:
    """By its byte order mark, else by its charset, else as any text is."""
    codec = text_encoding(data)
    if not data[:4].decode(codec, "ignore").startswith("\ufeff"):
        codec = declared_charset(data, charset) or codec
    return data.decode(codec, "replace").lstrip("\ufeff").replace("\r\n", "\n")
