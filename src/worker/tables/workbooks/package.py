"""A workbook's parts as text that can be edited. A part that is not edited keeps its bytes."""

from __future__ import annotations

import io
import re
from typing import Any

from worker.tables.workbooks.reading import column_letters, column_place
from worker.tables.workbooks.references import CannotKeepError, copied_formula

OFFICE_SCHEMAS = "http://schemas.openxmlformats.org"
OFFICE_LINKS = f"{OFFICE_SCHEMAS}/officeDocument/2006/relationships"
SHEET_SCHEMA = f"{OFFICE_SCHEMAS}/spreadsheetml/2006/main"
SHEET_TYPES = "application/vnd.openxmlformats-officedocument.spreadsheetml"
XML_START = '<?xml version="1.0" encoding="UTF-8"?>\n'
BOOK_PART, BOOK_LINKS, PART_TYPES = "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "[Content_Types].xml"
BLANK_STYLES = (
    '<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts><fills count="2"><fill>'
    '<patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>'
    '<cellXfs count="1"><xf numFmtId="0"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
)


def xml_escaped(text: str, quote: bool = False) -> str:
    import html

    return html.escape(text, quote)


def xml_unescaped(text: str) -> str:
    import html

    return html.unescape(text)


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


class WorkbookPackage:
    def __init__(self, data: bytes | None) -> None:
        """With no `data`, a workbook that has no sheet yet."""
        import zipfile

        self.parts: dict[str, bytes] = {}
        self.entries: dict[str, Any] = {}
        if data:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                self.entries = {entry.filename: entry for entry in archive.infolist()}
                self.parts = {name: archive.read(name) for name in self.entries}
        else:
            self._start_blank()
        self.original = dict(self.parts)

    def _start_blank(self) -> None:
        package = f"{OFFICE_SCHEMAS}/package/2006"
        links = f'<Relationships xmlns="{package}/relationships">%s</Relationships>'
        parts = {
            PART_TYPES: f'<Types xmlns="{package}/content-types"><Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Override PartName="/{BOOK_PART}" ContentType="{SHEET_TYPES}.sheet.main+xml"/></Types>',
            "_rels/.rels": links % f'<Relationship Id="r1" Type="{OFFICE_LINKS}/officeDocument" Target="{BOOK_PART}"/>',
            BOOK_LINKS: links % "",
            BOOK_PART: f'<workbook xmlns="{SHEET_SCHEMA}"><sheets></sheets></workbook>',
        }
        self.parts = {name: (XML_START + text).encode() for name, text in parts.items()}

    def text(self, part: str) -> str:
        """Without a prefix on the names of a spreadsheet's own elements, which some writers give them."""
        try:
            text = self.parts.get(part, b"").decode()
        except UnicodeDecodeError:
            raise CannotKeepError(f"its part {part} is not UTF-8") from None
        prefix = re.search(r"<(\w+):(?:worksheet|workbook|styleSheet|table)\b", text[:2000])
        if not prefix:
            return text
        text = re.sub(rf'\sxmlns:{prefix[1]}=("[^"]*")', r" xmlns=\1\g<0>", text, count=1)
        return re.sub(rf"(</?){prefix[1]}:", r"\1", text)

    def put(self, part: str, text: str) -> None:
        if text != self.text(part):
            self.parts[part] = text.encode()

    def _insert(self, part: str, before: str, xml: str) -> None:
        self.put(part, self.text(part).replace(before, xml + before, 1))

    def _add_part(self, name: str, kind: str, xml: str) -> str:
        """Returns the id of its link from the workbook."""
        link = next(f"rId{n}" for n in range(1, 1 << 20) if f'"rId{n}"' not in self.text(BOOK_LINKS))
        self.put(f"xl/{name}", XML_START + xml)
        self._insert(
            PART_TYPES, "</Types>", f'<Override PartName="/xl/{name}" ContentType="{SHEET_TYPES}.{kind}+xml"/>'
        )
        relation = f'<Relationship Id="{link}" Type="{OFFICE_LINKS}/{kind}" Target="{name}"/>'
        self._insert(BOOK_LINKS, "</Relationships>", relation)
        return link

    def add_sheet(self, title: str) -> str:
        """Returns its part's name."""
        if not re.fullmatch(r"[^][:*?/\\\0-\x1f]{1,31}", title):
            raise ValueError(f"a sheet's name has 1 to 31 characters and none of []:*?/\\, unlike {title!r}")
        number = max(map(int, re.findall(r'sheetId="(\d+)"', self.text(BOOK_PART))), default=0) + 1
        name = next(p for n in range(number, 1 << 20) if f"xl/{(p := f'worksheets/sheet{n}.xml')}" not in self.parts)
        link = self._add_part(name, "worksheet", f'<worksheet xmlns="{SHEET_SCHEMA}"><sheetData/></worksheet>')
        entry = f'<sheet xmlns:r="{OFFICE_LINKS}" name="{xml_escaped(title, True)}" sheetId="{number}" r:id="{link}"/>'
        self._insert(BOOK_PART, "</sheets>", entry)
        return f"xl/{name}"

    def add_style(self, like: int, code: str) -> int:
        """A copy of a cell style with another number format."""
        if "xl/styles.xml" not in self.parts:
            self._add_part("styles.xml", "styles", f'<styleSheet xmlns="{SHEET_SCHEMA}">{BLANK_STYLES}</styleSheet>')
        text = self.text("xl/styles.xml")
        listed, known = re.search(xml_element("cellXfs"), text), re.search(xml_element("numFmts"), text)
        if not listed:
            raise CannotKeepError("it has no list of cell styles")
        number = max([163, *map(int, re.findall(r'<numFmt [^>]*?numFmtId="(\d+)"', text))]) + 1
        styles = [found[0] for found in re.finditer(xml_element("xf"), listed[2] or "")] or ["<xf/>"]
        model = styles[min(like, len(styles) - 1)]
        styles.append(with_attribute(with_attribute(model, "numFmtId", number), "applyNumberFormat", 1))
        text = text.replace(listed[0], f'<cellXfs count="{len(styles)}">{"".join(styles)}</cellXfs>', 1)
        formats = (known and known[2] or "") + f'<numFmt numFmtId="{number}" formatCode="{xml_escaped(code, True)}"/>'
        formats = f'<numFmts count="{formats.count("<numFmt ")}">{formats}</numFmts>'
        text = text.replace(known[0], "", 1) if known else text
        self.put("xl/styles.xml", re.sub(r"<styleSheet\b[^>]*>", lambda start: start[0] + formats, text, count=1))
        return len(styles) - 1

    def drop_formula_order(self) -> None:
        """Excel makes this list of formula cells anew, and calls a workbook damaged if it is out of date."""
        if self.parts.pop("xl/calcChain.xml", None) is not None:
            for part in (PART_TYPES, BOOK_LINKS):
                self.put(part, re.sub(r"<\w+ [^<>]*calcChain\.xml[^<>]*/>", "", self.text(part)))

    def recalculate_on_opening(self) -> None:
        text = self.text(BOOK_PART)
        if "<calcPr" not in text:
            earlier = re.finditer(
                "</(?:sheets|functionGroups|externalReferences|definedNames)>|<definedNames ?/>", text
            )
            end = max(found.end() for found in earlier)
            text = f"{text[:end]}<calcPr/>{text[end:]}"
        self.put(BOOK_PART, re.sub("<calcPr[^>]*>", lambda found: with_attribute(found[0], "fullCalcOnLoad", 1), text))

    def saved(self) -> bytes:
        import zipfile

        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in self.parts.items():
                old = self.entries.get(name)
                entry = zipfile.ZipInfo(name, old.date_time) if old else zipfile.ZipInfo(name)
                archive.writestr(entry, data, old.compress_type if old else zipfile.ZIP_DEFLATED)
        return buffer.getvalue()


class SheetXml:
    """A sheet's rows and cells, each as its own XML, by their places from 0."""

    def __init__(self, text: str) -> None:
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
        self.formulas = self._formulas()

    def _formulas(self) -> dict[tuple[int, int], str]:
        """By row and column. A formula that cells share is spelt out for each."""
        formulas, shared = {}, {}
        for row, cells in self.cells.items():
            for column, xml in cells.items():
                if "<f" in xml and (found := re.search(xml_element("f"), xml)):
                    formula, group = xml_unescaped(found[2] or ""), xml_attribute(found[0], "si")
                    if group and formula:
                        shared[group] = formula, row, column
                    elif group in shared:
                        formula, top, left = shared[group]
                        formula = copied_formula(formula, row - top, column - left)
                    formulas[row, column] = formula
        return formulas

    def text(self) -> str:
        rows = (
            with_attribute(self.tags.get(row, "<row>"), "r", row + 1)
            + "".join(with_attribute(cells[n], "r", f"{column_letters(n)}{row + 1}") for n in sorted(cells))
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


def without_result(cell: str) -> str:
    return with_attribute(re.sub(xml_element("v"), "", cell), "t", None)
