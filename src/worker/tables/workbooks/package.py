"""A workbook's parts as text that can be edited. A part that is not edited keeps its bytes."""

from __future__ import annotations

import io
import posixpath
import re
from typing import Any

from worker.documents.archive import relationships_part
from worker.tables.workbooks.book import CellFormula, ExcelError, StoredWorkbook
from worker.tables.workbooks.references import cell_address, column_place

OFFICE_SCHEMAS = "http://schemas.openxmlformats.org"
OFFICE_LINKS = f"{OFFICE_SCHEMAS}/officeDocument/2006/relationships"
SHEET_SCHEMA = f"{OFFICE_SCHEMAS}/spreadsheetml/2006/main"
SHEET_TYPES = "application/vnd.openxmlformats-officedocument.spreadsheetml"
PART_TYPES = "[Content_Types].xml"
BLANK_LINKS = f'<Relationships xmlns="{OFFICE_SCHEMAS}/package/2006/relationships">%s</Relationships>'
BLANK_PARTS = {
    PART_TYPES: f'<Types xmlns="{OFFICE_SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
    'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    f'<Override PartName="/xl/workbook.xml" ContentType="{SHEET_TYPES}.sheet.main+xml"/></Types>',
    "_rels/.rels": BLANK_LINKS
    % f'<Relationship Id="r" Type="{OFFICE_LINKS}/officeDocument" Target="xl/workbook.xml"/>',
    "xl/_rels/workbook.xml.rels": BLANK_LINKS % "",
    "xl/workbook.xml": f'<workbook xmlns="{SHEET_SCHEMA}"><sheets></sheets></workbook>',
}
BLANK_STYLES = (
    '<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts><fills count="2"><fill>'
    '<patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>'
    '<cellXfs count="1"><xf numFmtId="0"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
)


class CannotKeepError(ValueError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; write to a new file")


def xml_escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")


def cell_escaped(text: str) -> str:
    """With the characters that XML cannot hold spelt as Excel spells them."""
    text = re.sub("[\0-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)", lambda found: f"_x{ord(found[0]):04X}_", text)
    return xml_escaped(re.sub("[\ud800-\udfff\ufffe\uffff]", "\ufffd", text))


def xml_element(tag: str) -> str:
    """A pattern for an element that holds none of its own kind. Its groups are the attributes and the content."""
    return rf"(?s)<{tag}((?:\s[^<>]*?)?)(?:/>|(?<!/)>(.*?)</{tag}>)"


def xml_attribute(xml: str, name: str) -> str:
    """Of the first element in `xml`."""
    found = re.search(rf"""\s{name}=(["'])(.*?)\1""", xml.partition(">")[0])
    return found[2] if found else ""


def with_attribute(xml: str, name: str, value: Any) -> str:
    """The first element with that attribute set, or without it for None."""
    tag, mark, rest = xml.partition(">")
    written = "" if value is None else f' {name}="{value}"'
    tag, found = re.subn(rf"""\s{name}=(["']).*?\1""", lambda _: written, tag, count=1)
    return (tag if found else re.sub(r"<[\w:]+", lambda start: start[0] + written, tag, count=1)) + mark + rest


def zipped_parts(parts: dict[str, Any]) -> bytes:
    import zipfile

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in parts.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


class WorkbookPackage(StoredWorkbook):
    """What is read from it includes the edits so far."""

    def __init__(self, data: bytes, name: str) -> None:
        self.edited: dict[str, bytes] = {}
        super().__init__(io.BytesIO(data), name)
        self.main_links = relationships_part(self.main)

    def opened(self, part: str) -> Any:
        return io.BytesIO(self.edited[part]) if part in self.edited else super().opened(part)

    def saved(self) -> bytes:
        return zipped_parts({part: self.opened(part).read() for part in self.part_names.values()})

    def text(self, part: str) -> str:
        """Without a prefix on the names of a spreadsheet's own elements, which some writers give them."""
        try:
            text = self.opened(part).read().decode() if part.lower() in self.part_names else ""
        except UnicodeDecodeError:
            raise CannotKeepError(f"its part {part} is not UTF-8") from None
        prefix = re.search(r"<(\w+):(?:worksheet|workbook|styleSheet|table)\b", text[:2000])
        if not prefix:
            return text
        text = re.sub(rf'\sxmlns:{prefix[1]}=("[^"]*")', r" xmlns=\1\g<0>", text, count=1)
        return re.sub(rf"(</?){prefix[1]}:", r"\1", text)

    def put(self, part: str, text: str) -> None:
        if text != self.text(part):
            self.edited[part], self.part_names[part.lower()] = text.encode(), part

    def _insert(self, part: str, before: str, xml: str) -> None:
        self.put(part, self.text(part).replace(before, xml + before, 1))

    def _add_part(self, part: str, kind: str, xml: str) -> str:
        """Returns the id of its link from the workbook."""
        link = next(f"rId{n}" for n in range(1, 1 << 20) if f'"rId{n}"' not in self.text(self.main_links))
        self.put(part, xml)
        self._insert(PART_TYPES, "</Types>", f'<Override PartName="/{part}" ContentType="{SHEET_TYPES}.{kind}+xml"/>')
        target = posixpath.relpath(f"/{part}", f"/{posixpath.dirname(self.main)}")
        relation = f'<Relationship Id="{link}" Type="{OFFICE_LINKS}/{kind}" Target="{target}"/>'
        self._insert(self.main_links, "</Relationships>", relation)
        return link

    def add_sheet(self, title: str) -> None:
        if not re.fullmatch(r"[^][:*?/\\\0-\x1f]{1,31}", title):
            raise ValueError(f"a sheet's name has 1 to 31 characters and none of []:*?/\\, unlike {title!r}")
        number = max(map(int, re.findall(r'sheetId="(\d+)"', self.text(self.main))), default=0) + 1
        name = next(p for n in range(number, 1 << 20) if (p := f"xl/worksheets/sheet{n}.xml") not in self.part_names)
        link = self._add_part(name, "worksheet", f'<worksheet xmlns="{SHEET_SCHEMA}"><sheetData/></worksheet>')
        entry = f'<sheet xmlns:r="{OFFICE_LINKS}" name="{xml_escaped(title)}" sheetId="{number}" r:id="{link}"/>'
        self._insert(self.main, "</sheets>", entry)
        self.sheets[title] = name

    def add_style(self, like: int, code: str) -> int:
        """A copy of a cell style with another number format."""
        if self.styles.lower() not in self.part_names:
            self._add_part(self.styles, "styles", f'<styleSheet xmlns="{SHEET_SCHEMA}">{BLANK_STYLES}</styleSheet>')
        text = self.text(self.styles)
        listed, known = re.search(xml_element("cellXfs"), text), re.search(xml_element("numFmts"), text)
        if not listed:
            raise CannotKeepError("it has no list of cell styles")
        number = max([163, *map(int, re.findall(r'<numFmt [^>]*?numFmtId="(\d+)"', text))]) + 1
        styles = [found[0] for found in re.finditer(xml_element("xf"), listed[2] or "")] or ["<xf/>"]
        model = styles[min(like, len(styles) - 1)]
        styles.append(with_attribute(with_attribute(model, "numFmtId", number), "applyNumberFormat", 1))
        text = text.replace(listed[0], f'<cellXfs count="{len(styles)}">{"".join(styles)}</cellXfs>', 1)
        formats = (known and known[2] or "") + f'<numFmt numFmtId="{number}" formatCode="{xml_escaped(code)}"/>'
        formats = f'<numFmts count="{formats.count("<numFmt ")}">{formats}</numFmts>'
        text = text.replace(known[0], "", 1) if known else text
        self.put(self.styles, re.sub(r"<styleSheet\b[^>]*>", lambda start: start[0] + formats, text, count=1))
        return len(styles) - 1

    def recalculate_on_opening(self) -> None:
        """Excel computes anew what an older version saved. It rebuilds its list of formulas, and minds a wrong one."""
        if not self.is_uncomputed:
            self.put(self.main, re.sub(r'\bcalcId="\d+"', 'calcId="0"', self.text(self.main)))
        if chain := self.part_names.pop(self.linked(self.main, "calcChain", "").lower(), None):
            for part in (PART_TYPES, self.main_links):
                self.put(
                    part, re.sub(rf"<\w+ [^<>]*{re.escape(posixpath.basename(chain))}[^<>]*/>", "", self.text(part))
                )


class SheetXml:
    """A sheet's rows and cells, each as its own XML, by their places from 0."""

    def __init__(self, package: WorkbookPackage, title: str) -> None:
        self.part = package.sheets[title]
        text = package.text(self.part)
        data = re.search(xml_element("sheetData"), text)
        if not data:
            raise CannotKeepError("the sheet holds no cells")
        self.head, self.tail = text[: data.start()], text[data.end() :]
        self.tags: dict[int, str] = {}  # each row's opening tag
        self.cells: dict[int, dict[int, str]] = {}
        row = -1
        for found in re.finditer(xml_element("row"), data[2] or ""):
            row = int(xml_attribute(found[0], "r") or row + 2) - 1
            self.tags[row], self.cells[row], column = f"<row{found[1]}>", {}, -1
            for cell in re.finditer(xml_element("c"), found[2] or ""):
                letters = xml_attribute(cell[0], "r").rstrip("0123456789")
                column = column_place(letters) if letters else column + 1
                self.cells[row][column] = cell[0]
        self.formulas = {
            (row, column): value
            for row, _, cells in (package.stored_rows(title) if re.search(r"<f[ >/]", text) else ())
            for column, (value, _) in cells.items()
            if type(value) is CellFormula
        }

    def text(self) -> str:
        rows = (
            with_attribute(self.tags.get(row, "<row>"), "r", row + 1)
            + "".join(with_attribute(cells[n], "r", cell_address(row, n)) for n in sorted(cells))
            + "</row>"
            for row, cells in sorted(self.cells.items())
        )
        return f"{self.head}<sheetData>{''.join(rows)}</sheetData>{self.tail}"


def with_formula(cell: str, formula: str) -> str:
    """It is the cell's own from now on, and shared with no other."""

    def written(found: re.Match[str]) -> str:
        attributes = "" if xml_attribute(found[0], "t") == "shared" else found[1]
        return f"<f{attributes}>{xml_escaped(formula)}</f>"

    return re.sub(xml_element("f"), written, cell, count=1)


def with_result(cell: str, value: Any) -> str:
    """With none, if `value` is no cell's value."""
    kind = {float: None, bool: "b", str: "str", ExcelError: "e"}.get(type(value), "")
    text = cell_escaped(str(int(value) if kind == "b" else value))
    cell = with_attribute(re.sub(xml_element("v"), "", cell), "t", kind or None)
    return cell if kind == "" else re.sub(xml_element("f"), lambda found: f"{found[0]}<v>{text}</v>", cell, count=1)
