"""A workbook's parts, found by their relationships, and its cells as they are stored."""

from __future__ import annotations

import datetime
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from worker.documents.archive import part_beside, relationships_part
from worker.tables.workbooks.references import column_place, range_extent, with_ranges

EXCEL_DATE_FORMATS = frozenset([*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)])
EXCEL_FORMAT_CODES = {9: "0%", 10: "0.00%", 46: "[h]:mm:ss"}
CURRENCY_FORMAT = r"(?<=\[\$)[^]-]+|(?<!\[)\$|[£¥\u20a0-\u20bf]|(?<=\")[A-Z]{3}(?= ?\")"


class ExcelError(Exception):
    """A value such as #DIV/0!."""


class CellFormula(NamedTuple):
    source: str  # in braces if it is an array's
    saved: Any  # its result, or None if it has none
    offset: tuple[int, int] = (0, 0)  # from the cell whose formula it shares

    def text(self) -> str:
        if not any(self.offset):
            return self.source
        return with_ranges(self.source, "", lambda _, corners: [c.shifted(*self.offset) for c in corners])


def format_kind(number: int, code: str) -> str:
    """What a number format shows: "duration", "date", a percentage as ".00%", the zeros that it pads to, or ""."""
    bare = re.sub(r'"[^"]*"|[\\_*].|General', "", code).lower()
    if re.search(r"\[(h+|m+|s+)]", bare):
        return "duration"
    bare = re.sub(r"\[[^][]*]", "", bare)
    if number in EXCEL_DATE_FORMATS or re.search("[dyhs]|mmm", bare):
        return "date"
    found = re.search(r"(\.0+)?%|^00+$", bare)
    return found[0] if found else ""


class StoredWorkbook:
    """Its parts are streamed, so the first rows of a large sheet come quickly."""

    def __init__(self, file: Any, name: str) -> None:
        import zipfile

        try:
            self.archive = zipfile.ZipFile(file)
        except zipfile.BadZipFile:
            raise ValueError(f"{name} is a damaged workbook; save it again") from None
        self.part_names = {part.lower().replace("\\", "/"): part for part in self.archive.namelist()}
        self.main = self.linked("", "officeDocument", "xl/workbook.xml")
        if not self.main.endswith(".xml") or not any(True for _ in self.items(self.main, "sheets")):
            self.archive.close()
            raise ValueError(f"{name} is a zip archive but not an .xlsx workbook")
        targets = {link: part for link, _, part in self.links(self.main)}
        entries = [{k.rpartition("}")[2]: v for k, v in item.items()} for item in self.items(self.main, "sheet")]
        self.sheets: dict[str, str] = {e["name"]: targets[e["id"]] for e in entries if e.get("id") in targets}
        self.hidden = {entry["name"] for entry in entries if entry.get("state", "visible") != "visible"}
        self.from_1904 = any(item.get("date1904") in ("1", "true") for item in self.items(self.main, "workbookPr"))
        # Programs that write formulas without computing them ask for this, and save 0 in place of each result.
        self.is_uncomputed = any(i.get("fullCalcOnLoad") in ("1", "true") for i in self.items(self.main, "calcPr"))
        self.styles = self.linked(self.main, "styles", "xl/styles.xml")
        own = {int(item.get("numFmtId")): item.get("formatCode", "") for item in self.items(self.styles, "numFmt")}
        codes = {**EXCEL_FORMAT_CODES, **own}
        numbers = [int(item.get("numFmtId", 0)) for group in self.items(self.styles, "cellXfs") for item in group]
        self.formats = {style: format_kind(number, codes.get(number, "")) for style, number in enumerate(numbers)}
        signs = {style: re.search(CURRENCY_FORMAT, codes.get(number, "")) for style, number in enumerate(numbers)}
        self.currencies = {style: found[0] for style, found in signs.items() if found}
        self._strings: list[str] = []
        self._unread = self.items(self.linked(self.main, "sharedStrings", "xl/sharedStrings.xml"), "si")

    def opened(self, part: str) -> Any:
        return self.archive.open(part)

    def items(self, part: str, tag: str) -> Iterator[Any]:
        import xml.etree.ElementTree

        if name := self.part_names.get(part.lower().replace("\\", "/")):
            with self.opened(name) as file:
                for _, element in xml.etree.ElementTree.iterparse(file):
                    if element.tag.rpartition("}")[2] == tag:
                        yield element
                        element.clear()

    def links(self, part: str) -> Iterator[tuple[str, str, str]]:
        """The id, the kind and the name of each part that one refers to."""
        for item in self.items(relationships_part(part), "Relationship"):
            target = part_beside(part, item.get("Target"))
            yield item.get("Id"), posixpath.basename(item.get("Type", "")), self.part_names.get(target.lower(), target)

    def linked(self, part: str, kind: str, usual: str) -> str:
        return next((name for _, found, name in self.links(part) if found == kind), usual)

    def merges(self, sheet: str) -> dict[str, tuple[range, range]]:
        """They are listed after the cells, so the bytes are searched, which is far quicker than parsing them."""
        found, block = [], b""
        with self.opened(self.sheets[sheet]) as file:
            while more := file.read(1 << 20):
                block = block[-100:] + more
                found += re.findall(rb"""mergeCell\s+ref=["'](\w+:\w+)["']""", block)
        return {text: range_extent(text) for text in map(bytes.decode, found)}

    def stored_rows(self, sheet: str) -> Iterator[tuple[int, bool, dict[int, tuple[Any, int]]]]:
        """Each row's place, whether it is hidden, and by column the value or formula and the style of its cells."""
        row = -1
        shared: dict[str, tuple[str, int, int]] = {}
        for element in self.items(self.sheets[sheet], "row"):
            row, column, cells = int(element.get("r", row + 2)) - 1, -1, {}
            schema = element.tag[:-3]  # a search with {*} takes several times as long
            for cell in element.findall(schema + "c"):
                letters = cell.get("r", "").rstrip("0123456789")
                column = column_place(letters) if letters else column + 1
                value, formula = self.stored_value(cell), cell.find(schema + "f")
                if formula is not None:
                    text, top, left = formula.text or "", row, column
                    if formula.get("t") == "shared":
                        text, top, left = shared.setdefault(formula.get("si"), (text, row, column))
                    elif formula.get("t") in ("array", "dataTable"):
                        text = f"{{{text or 'TABLE'}}}"
                    saved = None if self.is_uncomputed and not value else value
                    value = CellFormula(text, saved, (row - top, column - left))
                if value is not None:
                    cells[column] = value, int(cell.get("s", 0))
            yield row, element.get("hidden") in ("1", "true"), cells

    def stored_value(self, cell: Any) -> Any:
        """None for a blank cell."""
        kind, text = cell.get("t", "n"), cell.findtext(cell.tag[:-1] + "v")
        if kind == "inlineStr":
            return "".join(map(self._text, cell.iterfind("{*}is")))
        if kind == "str" or not text:
            return text if kind == "str" else None
        if kind == "s":
            while len(self._strings) <= int(text):
                if (item := next(self._unread, None)) is None:
                    raise ValueError("the workbook is damaged: the text of its cells is missing; save it again")
                self._strings.append(self._text(item))
            return self._strings[int(text)]
        if kind == "n":
            return int(text) if len(text) > 15 and text.isdigit() else float(text)
        if kind == "d" and text[4:5] == "-":
            return self.day_number(datetime.datetime.fromisoformat(text[:19]))
        return {"b": text in ("1", "true"), "e": ExcelError(text)}.get(kind, text)

    @staticmethod
    def _text(element: Any) -> str:
        text = "".join(part.text or "" for part in [*element.iterfind("{*}t"), *element.iterfind("{*}r/{*}t")])
        return re.sub("_x(00[01][0-9A-F]|005F)_", lambda found: chr(int(found[1], 16)), text)

    def first_day(self, days: float) -> datetime.datetime:
        """What a date of about so many days counts from. Excel takes 1900 for a leap year."""
        return datetime.datetime(1904, 1, 1) if self.from_1904 else datetime.datetime(1899, 12, 31 if days < 61 else 30)

    def day_number(self, moment: datetime.datetime) -> float:
        return (moment - self.first_day((moment - self.first_day(61)).days)) / datetime.timedelta(1)
