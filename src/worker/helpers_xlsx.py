"""Excel workbooks, read and written with the standard library alone."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

from worker.helpers_cells import make_number

EXCEL_DATE_FORMATS = frozenset([*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)])
OFFICE_SCHEMAS = "http://schemas.openxmlformats.org"


class ExcelWorkbook:
    """An open .xlsx. Its parts are streamed, so the first rows of a large sheet come quickly."""

    def __init__(self, path: str) -> None:
        import zipfile

        self.archive = zipfile.ZipFile(path)
        if "xl/workbook.xml" not in self.archive.namelist():
            self.archive.close()
            raise ValueError(f"{os.path.basename(path)} is a zip archive but not an .xlsx workbook")
        targets = {
            item.get("Id"): item.get("Target") for item in self._items("_rels/workbook.xml.rels", "Relationship")
        }
        self.sheets = {
            item.get("name"): re.sub("^/?xl/", "", targets[next(v for k, v in item.items() if k.endswith("}id"))])
            for item in self._items("workbook.xml", "sheet")
        }
        self.from_1904 = any(
            item.get("date1904") in ("1", "true") for item in self._items("workbook.xml", "workbookPr")
        )
        codes = {int(item.get("numFmtId")): item.get("formatCode") for item in self._items("styles.xml", "numFmt")}
        styles = [int(item.get("numFmtId", 0)) for group in self._items("styles.xml", "cellXfs") for item in group]
        self.formats = ["d" if number in EXCEL_DATE_FORMATS else codes.get(number, "") for number in styles]
        self.formats = [re.sub(r'"[^"]*"|\[[^]]*]|[\\_*].|General', "", code).lower() for code in self.formats]
        self.uncomputed = 0  # formulas that were saved without a result
        self._strings: list[str] = []
        self._unread_strings = map(self._text, self._items("sharedStrings.xml", "si"))

    def choose(self, sheet: Any) -> str:
        """A sheet's name, from its name in any case or its place from 0."""
        for place, name in enumerate(self.sheets):
            if sheet is None or sheet == place or str(sheet).strip().lower() == name.strip().lower():
                return str(name)
        raise KeyError(f"no sheet {sheet!r}; the sheets are {list(self.sheets)}")

    def rows(self, sheet: str) -> Iterator[list[Any]]:
        number = 0
        for row in self._items(self.sheets[sheet], "row"):
            cells: list[Any] = []
            for cell in row.iterfind("{*}c"):
                place, value = 0, self._value(cell)
                for letter in cell.get("r", "").rstrip("0123456789"):
                    place = place * 26 + ord(letter) - 64
                if value != "" or not place:
                    cells += [""] * (place - 1 - len(cells)) + [value]
            previous, number = number, int(row.get("r", number + 1))
            yield from [[]] * (number - previous - 1)
            yield cells

    def _items(self, part: str, tag: str) -> Iterator[Any]:
        import xml.etree.ElementTree

        if f"xl/{part}" in self.archive.namelist():
            with self.archive.open(f"xl/{part}") as file:
                for _, element in xml.etree.ElementTree.iterparse(file):
                    if element.tag.rpartition("}")[2] == tag:
                        yield element
                        element.clear()

    @staticmethod
    def _text(element: Any) -> str:
        text = "".join(part.text or "" for part in [*element.iterfind("{*}t"), *element.iterfind("{*}r/{*}t")])
        return re.sub("_x(00[01][0-9A-F])_", lambda found: chr(int(found[1], 16)), text).strip()

    def _value(self, cell: Any) -> Any:
        kind, text = cell.get("t", "n"), cell.findtext("{*}v")
        if kind == "inlineStr":
            return "".join(map(self._text, cell.iterfind("{*}is")))
        if not text:
            self.uncomputed += kind == "n" and cell.find("{*}f") is not None
            return ""
        if kind == "s":
            while len(self._strings) <= int(text):
                self._strings.append(next(self._unread_strings, ""))
            return self._strings[int(text)]
        if kind != "n":
            return text == "1" if kind == "b" else text.strip()
        code = "".join(self.formats[int(cell.get("s", 0)) :][:1])
        if re.search("[dyhs]|mmm", code) and 0 <= float(text) < 2_950_000:
            return self._date(float(text))
        if re.fullmatch("00+", code) and text.isdigit():  # shown with leading zeros
            return text.zfill(len(code))
        return make_number(text if text.isdigit() else f"{float(text):.15g}")

    def _date(self, days: float) -> str:
        import datetime

        start = datetime.datetime(1904, 1, 1) if self.from_1904 else datetime.datetime(1899, 12, 30 + (days < 60))
        text = str(start + datetime.timedelta(seconds=round(days * 86400)))
        return text[11:] if days < 1 else text.replace(" 00:00:00", "")


def workbook_bytes(grid: list[list[Any]]) -> bytes:
    """A workbook of one sheet. Text stays text, even when it starts like a formula."""
    import io
    import zipfile

    office, package = f"{OFFICE_SCHEMAS}/officeDocument/2006/relationships", f"{OFFICE_SCHEMAS}/package/2006"
    main, kind = f"{OFFICE_SCHEMAS}/spreadsheetml/2006/main", "application/vnd.openxmlformats-"
    link = f'<Relationships xmlns="{package}/relationships"><Relationship Id="r1" Type="{office}/%s" Target="%s"/>'
    rows = "".join(f"<row>{''.join(map(workbook_cell, row))}</row>" for row in grid)
    override = f'<Override PartName="/xl/%s.xml" ContentType="{kind}officedocument.spreadsheetml.%s+xml"/>'
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{package}/content-types">'
        f'<Default Extension="rels" ContentType="{kind}package.relationships+xml"/>'
        f"{override % ('workbook', 'sheet.main')}{override % ('worksheets/sheet1', 'worksheet')}</Types>",
        "_rels/.rels": link % ("officeDocument", "xl/workbook.xml") + "</Relationships>",
        "xl/_rels/workbook.xml.rels": link % ("worksheet", "worksheets/sheet1.xml") + "</Relationships>",
        "xl/workbook.xml": f'<workbook xmlns="{main}" xmlns:r="{office}">'
        '<sheets><sheet name="Sheet1" sheetId="1" r:id="r1"/></sheets></workbook>',
        "xl/worksheets/sheet1.xml": f'<worksheet xmlns="{main}"><sheetData>{rows}</sheetData></worksheet>',
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, '<?xml version="1.0" encoding="UTF-8"?>\n' + text)
    return buffer.getvalue()


def workbook_cell(value: Any) -> str:
    import html

    if isinstance(value, bool):
        return f'<c t="b"><v>{value:d}</v></c>'
    if isinstance(value, (int, float)) and abs(value) < 1e15:
        return f"<c><v>{value}</v></c>"
    text = html.escape("" if value is None else str(value), quote=False)
    text = re.sub("[\0-\x08\x0b-\x1f]", lambda found: f"_x{ord(found[0]):04X}_", text)
    return f'<c t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>' if text else "<c/>"
