"""The text of a Word document."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from worker.documents.archive import DocumentArchive, child_value, local_attribute, local_tag, whole_number
from worker.documents.markup import LOWERED, RAISED, STRUCK, TICKED, UNTICKED, SpanningCell, marked, table_text
from worker.documents.office import OfficePart, font_signs
from worker.documents.word_styles import WordStyles, is_switched_on


class WordPart(OfficePart):
    """`notes` has the text of each footnote and endnote, by the tag and the id that refer to it."""

    def __init__(self, archive: DocumentArchive, name: str, styles: WordStyles, notes: dict[Any, str]) -> None:
        super().__init__(archive, name)
        self.styles, self.notes = styles, notes
        self.paragraph_style = ""
        self.inherited: dict[tuple[str, str], dict[str, Any]] = {}  # by the styles of a paragraph and a run
        self.readers.update(
            sdt=self.control,
            ffData=form_field_text,
            sym=symbol_text,
            footnoteReference=self.note,
            endnoteReference=self.note,
            rt=lambda reading: f"({self.content(reading)})",
            txbxContent=lambda box: f"\n{self.content(box)}",
        )

    def paragraph(self, paragraph: Any) -> str:
        is_deleted = any(paragraph.find("{*}pPr/{*}rPr/{*}" + tag) is not None for tag in ("del", "moveFrom"))
        number = "" if is_deleted else self.styles.paragraph_number(paragraph)
        outer, self.paragraph_style = self.paragraph_style, child_value(paragraph, "pPr", "pStyle")
        text = self.content(paragraph)
        self.paragraph_style = outer
        if not text.strip():
            return ""
        return " ".join(filter(None, ["#" * self.styles.heading_level(paragraph), number, text.lstrip()])) + "\n\n"

    def run_properties(self, run: Any) -> dict[str, Any]:
        """By tag. Its own outweigh its style's, and those the paragraph's style."""
        own = {local_tag(item): item for item in run.iterfind("{*}rPr/*")}
        keys = local_attribute(own.get("rStyle"), "val"), self.paragraph_style
        if keys not in self.inherited:
            styles = [style for key in keys for style in self.styles.lineage(key)][::-1]
            self.inherited[keys] = {local_tag(item): item for style in styles for item in style.iterfind("{*}rPr/*")}
        return {**self.inherited[keys], **own}

    def run(self, run: Any) -> str:
        properties, text = self.run_properties(run), self.content(run)
        if is_switched_on(properties.get("vanish")):
            self.archive.left_out["hidden passage"] += bool(text.strip())
            return ""
        if any(local_tag(child) in ("footnoteReference", "endnoteReference", "sym", "drawing") for child in run):
            return text
        text = font_signs(text, local_attribute(properties.get("rFonts"), "ascii"))
        position = local_attribute(properties.get("vertAlign"), "val")
        if position == "superscript" or whole_number(local_attribute(properties.get("position"), "val"), 0) >= 6:
            text = marked(text, RAISED)
        elif position == "subscript":
            text = marked(text, LOWERED)
        if is_switched_on(properties.get("strike")) or is_switched_on(properties.get("dstrike")):
            text = marked(text, STRUCK)
        return text

    def note(self, reference: Any) -> str:
        text = self.notes.get((local_tag(reference), local_attribute(reference, "id")))
        return f" [{text}]" if text else ""

    def control(self, control: Any) -> str:
        text, box = self.content(control), control.find("{*}sdtPr/{*}checkbox")
        ending = text[len(text.rstrip("\n")) :]
        if box is not None and len(text.strip()) <= 1:
            return (TICKED if is_switched_on(box.find("{*}checked")) else UNTICKED) + ending
        if is_switched_on(control.find("{*}sdtPr/{*}showingPlcHdr")):
            return f"[not filled in: {text.strip()}]{ending}"
        return text

    def table(self, table: Any) -> str:
        rows: list[list[SpanningCell]] = []
        tops: dict[int, tuple[list[SpanningCell], int]] = {}  # by column, the row and the place of the cell above
        for row in wrapped_children(table, "tr"):
            if row.find("{*}trPr/{*}del") is not None:
                self.archive.left_out["tracked deletion"] += 1
                continue
            column = whole_number(child_value(row, "trPr", "gridBefore"), 0)
            rows.append([SpanningCell("", column)] if column else [])
            for cell in wrapped_children(row, "tc"):
                text, width = self.content(cell), whole_number(child_value(cell, "tcPr", "gridSpan"), 1)
                goes_on = (
                    cell.find("{*}tcPr/{*}vMerge") is not None and child_value(cell, "tcPr", "vMerge") != "restart"
                )
                if goes_on and column in tops and not text.strip():
                    above, place = tops[column]
                    above[place] = above[place]._replace(rows=above[place].rows + 1)
                else:
                    tops[column] = rows[-1], len(rows[-1])
                    rows[-1].append(SpanningCell(text, width))
                column += width
        return table_text(rows)


def wrapped_children(element: Any, tag: str) -> Iterator[Any]:
    """Rows and cells may stand inside a form's controls."""
    for child in element:
        if local_tag(child) == tag:
            yield child
        elif local_tag(child) in ("sdt", "sdtContent", "customXml", "ins"):
            yield from wrapped_children(child, tag)


def symbol_text(symbol: Any) -> str:
    letter, font = chr(int(local_attribute(symbol, "char") or "20", 16)), local_attribute(symbol, "font")
    text = font_signs(letter, font)
    return "[symbol]" if "\ue000" <= text <= "\uf8ff" else text


def form_field_text(field: Any) -> str:
    """The state of a tick box or a drop-down list of the older kind, which has no text of its own."""
    if (box := field.find("{*}checkBox")) is not None:
        state = box.find("{*}checked")
        return TICKED if is_switched_on(box.find("{*}default") if state is None else state) else UNTICKED
    entries = dict(enumerate(local_attribute(entry, "val") for entry in field.iterfind("{*}ddList/{*}listEntry")))
    chosen = child_value(field, "ddList", "result") or child_value(field, "ddList", "default")
    return entries.get(whole_number(chosen, 0), "")


def word_text(archive: DocumentArchive) -> str:
    """Each note stands where it is referred to. Headers and footers come last."""
    main = next(iter(archive.links("", "/officeDocument").values()), "word/document.xml")

    def parts(kind: str) -> list[str]:
        return sorted(set(archive.links(main, f"/{kind}").values()))

    styles = WordStyles(*(next(map(archive.tree, parts(kind)), None) for kind in ("styles", "numbering")))
    notes = {}
    for part in parts("footnotes") + parts("endnotes"):
        reader = WordPart(archive, part, styles, {})
        for note in archive.tree(part):
            notes[f"{local_tag(note)}Reference", local_attribute(note, "id")] = " ".join(reader.content(note).split())
    texts = [WordPart(archive, part, styles, notes).read() for part in (main, *parts("header"), *parts("footer"))]
    return "".join(dict.fromkeys(texts))
