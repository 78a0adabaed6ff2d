"""The text of a part of a Word or PowerPoint file: what the two have in common, and slides."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from worker.documents.archive import DocumentArchive, local_attribute, local_tag, whole_number
from worker.documents.drawings import diagram_text, office_chart_text
from worker.documents.equations import equation_text
from worker.documents.markup import (
    LOWERED,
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

OFFICE_SPACING = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
LEFT_OUT_ELEMENTS = {
    "del": "tracked deletion", "moveFrom": "tracked deletion", "commentReference": "comment", "pic": "picture",
    "imagedata": "picture", "object": "embedded file", "oleObj": "embedded file", "altChunk": "embedded file",
    "contentPart": "ink drawing",
}  # fmt: skip
# Fonts that draw signs in the places of letters.
SIGN_FONTS = {
    "Wingdings": {0xFE: TICKED, 0xFD: TICKED, 0x78: TICKED, 0xA8: UNTICKED, 0x6F: UNTICKED, 0x71: UNTICKED,
                  0x72: UNTICKED, 0xFC: "✓", 0xFB: "✗", 0xE0: "→", 0xE8: "→", 0x4A: "☺"},
    "Wingdings 2": {0x52: TICKED, 0x53: TICKED, 0x54: TICKED, 0xA3: UNTICKED, 0x2A: UNTICKED, 0x50: "✓", 0x4F: "✗"},
    "Symbol": {0x2D: "-", 0xA3: "≤", 0xB3: "≥", 0xB9: "≠", 0xB1: "±", 0xB4: "×", 0xB8: "÷", 0xB0: "°", 0xBB: "≈",
               0x6D: "µ", 0x61: "α", 0x62: "β", 0x70: "π", 0x44: "Δ", 0x57: "Ω", 0xAE: "→", 0xB7: "•"},
}  # fmt: skip
SLIDE_NUMBERINGS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}


def font_signs(text: str, font: str) -> str:
    """Office stores such a sign as the letter, or at U+F000 above it."""
    if font not in SIGN_FONTS:
        return text
    signs = []
    for letter in text:
        code = ord(letter) - 0xF000 if "\uf000" <= letter <= "\uf0ff" else ord(letter)
        is_itself = code == 32 or code > 255 or (font == "Symbol" and code < 64)
        signs.append(SIGN_FONTS[font].get(code, chr(code) if is_itself else "[symbol]"))
    return "".join(signs)


class OfficePart:
    """Reads a slide. Word's reader replaces what differs."""

    def __init__(self, archive: DocumentArchive, name: str) -> None:
        self.archive, self.name, self.links = archive, name, archive.links(name)
        self.numbers: dict[int, int] = {}  # by level, in the list that is open
        self.readers: dict[str, Callable[[Any], str]] = {
            "t": lambda element: element.text or "",
            "p": self.paragraph,
            "r": self.run,
            "tbl": self.table,
            "txBody": self.text_box,
            "fld": lambda field: "" if field.get("type") == "slidenum" else self.content(field),
            "AlternateContent": lambda versions: self.content(versions[0]) if len(versions) else "",
            "oMath": lambda equation: set_apart(equation_text(equation)),
            "chart": lambda link: self.drawing(link, "id", office_chart_text, "chart"),
            "relIds": lambda link: self.drawing(link, "dm", diagram_text, "diagram"),
        }

    def read(self) -> str:
        return self.content(self.archive.tree(self.name))

    def content(self, element: Any) -> str:
        return "".join(map(self.text, element))

    def text(self, element: Any) -> str:
        tag = local_tag(element)
        if tag in self.readers:
            return self.readers[tag](element)
        if tag in LEFT_OUT_ELEMENTS:
            self.archive.left_out[LEFT_OUT_ELEMENTS[tag]] += 1
            return ""
        if tag.endswith("Pr") or tag == "lstStyle":
            return ""
        return OFFICE_SPACING.get(tag) or self.content(element)

    def drawing(self, link: Any, key: str, reader: Callable[[Any], str], kind: str) -> str:
        part = self.links.get(local_attribute(link, key))
        text = reader(self.archive.tree(part)) if part else ""
        if not text:
            self.archive.left_out[kind] += 1
        return f"\n{text}\n\n"

    def text_box(self, box: Any) -> str:
        self.numbers = {}
        return self.content(box)

    def paragraph(self, paragraph: Any) -> str:
        text = self.content(paragraph).strip(" ")
        if not text.strip():
            return ""
        level = whole_number(local_attribute(paragraph.find("{*}pPr"), "lvl"), 0)
        numbering = paragraph.find("{*}pPr/{*}buAutoNum")
        before = self.numbers.get(level)
        self.numbers = {outer: number for outer, number in self.numbers.items() if outer < level}
        if numbering is None:
            return f"{text}\n\n"
        self.numbers[level] = whole_number(numbering.get("startAt"), 1) if before is None else before + 1
        style = SLIDE_NUMBERINGS.get(numbering.get("type", "")[:7], "1")
        return f"{list_number(self.numbers[level], style)}. {text}\n\n"

    def run(self, run: Any) -> str:
        properties = run.find("{*}rPr")
        text = font_signs(self.content(run), local_attribute(run.find("{*}rPr/{*}latin"), "typeface"))
        if shift := whole_number(local_attribute(properties, "baseline").rstrip("%"), 0):
            text = marked(text, RAISED if shift > 0 else LOWERED)
        return text if local_attribute(properties, "strike") in ("", "noStrike") else marked(text, STRUCK)

    def table(self, table: Any) -> str:
        rows = []
        for row in table.iterfind("{*}tr"):
            cells = [
                cell for cell in row.iterfind("{*}tc") if not {cell.get("hMerge"), cell.get("vMerge")} & {"1", "true"}
            ]
            rows.append([self.slide_cell(cell) for cell in cells])
        return table_text(rows)

    def slide_cell(self, cell: Any) -> SpanningCell:
        return SpanningCell(self.content(cell), *(whole_number(cell.get(span), 1) for span in ("gridSpan", "rowSpan")))


def slides_text(archive: DocumentArchive) -> str:
    """In the order of the show, each with its speaker's notes."""
    links, texts = archive.links("ppt/presentation.xml"), []
    for number, item in enumerate(archive.tree("ppt/presentation.xml").iterfind("{*}sldIdLst/{*}sldId"), 1):
        name = links[local_attribute(item, "id")]
        slide = archive.tree(name)
        text = OfficePart(archive, name).content(slide)
        for part in archive.links(name, "/notesSlide").values():
            if notes := OfficePart(archive, part).read():
                text += f"Notes: {notes}"
        archive.left_out["comment"] += sum(
            len(archive.tree(part)) for part in archive.links(name, "/comments").values()
        )
        if text.strip():
            texts.append(f"# Slide {number}{' (hidden)' if slide.get('show') in ('0', 'false') else ''}\n\n{text}")
    return "".join(texts)
