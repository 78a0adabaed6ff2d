"""Reading Excel workbooks with the standard library alone."""

from __future__ import annotations

import contextlib
import datetime
import itertools
import os
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from worker.tables.cells.values import NoResult, make_duration, make_number
from worker.tables.read.grid import EDGE_ROWS, RowSource

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
EXCEL_DATE_FORMATS = frozenset([*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)])
EXCEL_DURATION_FORMAT = 46


def column_place(letters: str) -> int:
    """0 for A."""
    place = 0
    for letter in letters:
        place = place * 26 + ord(letter) - 64
    return place - 1


def column_letters(place: int) -> str:
    return (column_letters(place // 26 - 1) if place > 25 else "") + chr(65 + place % 26)


def format_kind(number: int, code: str) -> str:
    """What a number format shows: "duration", "date", zeros for the digits that it pads to, or "" for a number."""
    bare = re.sub(r'"[^"]*"|[\\_*].|General', "", code).lower()
    if number == EXCEL_DURATION_FORMAT or re.search(r"\[(h+|m+|s+)]", bare):
        return "duration"
    bare = re.sub(r"\[[^][]*]", "", bare)
    if number in EXCEL_DATE_FORMATS or re.search("[dyhs]|mmm", bare):
        return "date"
    return bare if re.fullmatch("00+", bare) else ""


def is_percent(number: int, code: str) -> bool:
    return number in (9, 10) or "%" in re.sub(r'"[^"]*"|\\.', "", code)


class ExcelWorkbook:
    """An open .xlsx. Its parts are streamed, so the first rows of a large sheet come quickly."""

    def __init__(self, path: str) -> None:
        import zipfile

        try:
            self.archive = zipfile.ZipFile(path)
        except zipfile.BadZipFile:
            raise ValueError(f"{os.path.basename(path)} is a damaged workbook; save it again") from None
        if "xl/workbook.xml" not in self.archive.namelist():
            self.archive.close()
            raise ValueError(f"{os.path.basename(path)} is a zip archive but not an .xlsx workbook")
        targets = self.links("xl/workbook.xml")
        self.sheets: dict[str, str] = {  # name -> its part
            item.get("name"): targets[next(v for k, v in item.items() if k.endswith("}id"))]
            for item in self._items("xl/workbook.xml", "sheet")
        }
        self.from_1904 = any(
            item.get("date1904") in ("1", "true") for item in self._items("xl/workbook.xml", "workbookPr")
        )
        codes = {int(item.get("numFmtId")): item.get("formatCode") for item in self._items("xl/styles.xml", "numFmt")}
        styles = [int(item.get("numFmtId", 0)) for group in self._items("xl/styles.xml", "cellXfs") for item in group]
        self.formats = [format_kind(number, codes.get(number, "")) for number in styles]  # by a cell's style
        self.percent_styles = {n for n, number in enumerate(styles) if is_percent(number, codes.get(number, ""))}
        self._strings: list[str] = []
        self._unread_strings = map(self._text, self._items("xl/sharedStrings.xml", "si"))

    def choose(self, sheet: Any) -> str:
        """A sheet's name, from its name in any case or its place from 0."""
        for place, name in enumerate(self.sheets):
            if sheet is None or sheet == place or str(sheet).strip().lower() == name.strip().lower():
                return str(name)
        raise KeyError(f"no sheet {sheet!r}; the sheets are {list(self.sheets)}")

    def links(self, part: str) -> dict[str, str]:
        """The parts that one refers to, by id."""
        folder, name = posixpath.split(part)
        return {
            item.get("Id"): posixpath.normpath(posixpath.join(folder, item.get("Target"))).lstrip("/")
            for item in self._items(f"{folder}/_rels/{name}.rels", "Relationship")
        }

    def rows(self, sheet: str, summing: set[int]) -> Iterator[list[Any]]:
        """It adds to `summing` the place of each row with a formula that sums the cells above it."""
        number = 0
        for row in self._items(self.sheets[sheet], "row"):
            previous, number, place = number, int(row.get("r", number + 1)), -1
            cells: list[Any] = []
            for cell in row.iterfind("{*}c"):
                letters = cell.get("r", "").rstrip("0123456789")
                place = column_place(letters) if letters else place + 1
                formula = cell.findtext("{*}f")
                value = self._value(cell, formula is not None)
                if value != "" or formula is not None:
                    cells += [""] * (place - len(cells)) + [value]
                if formula and re.search(rf"SUBTOTAL\(|SUM\((\$?{letters}\$?\d+[:,]|\w+\[)", formula):
                    summing.add(number - 1)
            yield from ([] for _ in range(number - previous - 1))
            yield cells

    def _items(self, part: str, tag: str) -> Iterator[Any]:
        import xml.etree.ElementTree

        if part in self.archive.namelist():
            with self.archive.open(part) as file:
                for _, element in xml.etree.ElementTree.iterparse(file):
                    if element.tag.rpartition("}")[2] == tag:
                        yield element
                        element.clear()

    @staticmethod
    def _text(element: Any) -> str:
        text = "".join(part.text or "" for part in [*element.iterfind("{*}t"), *element.iterfind("{*}r/{*}t")])
        return re.sub("_x(00[01][0-9A-F]|005F)_", lambda found: chr(int(found[1], 16)), text)

    def _value(self, cell: Any, is_formula: bool) -> Any:
        kind, text = cell.get("t", "n"), cell.findtext("{*}v")
        if kind == "inlineStr":
            return "".join(map(self._text, cell.iterfind("{*}is")))
        if not text:
            return NoResult() if is_formula and kind == "n" else ""
        if kind == "s":
            while len(self._strings) <= int(text):
                self._strings.append(next(self._unread_strings, ""))
            return self._strings[int(text)]
        if kind != "n":
            return text == "1" if kind == "b" else text
        shown = "".join(self.formats[int(cell.get("s", 0)) :][:1])
        if shown == "duration":
            return make_duration(round(float(text) * 86400, 3))
        if shown == "date" and 0 <= float(text) < 2_950_000:
            return self._date(float(text))
        if shown.startswith("0") and text.isdigit():
            return text.zfill(len(shown))
        return make_number(text if text.isdigit() else f"{float(text):.15g}")

    def first_day(self, days: float) -> datetime.datetime:
        """What a date of about so many days counts from. Excel takes 1900 for a leap year."""
        return datetime.datetime(1904, 1, 1) if self.from_1904 else datetime.datetime(1899, 12, 31 if days < 60 else 30)

    def _date(self, days: float) -> str:
        text = str(self.first_day(days) + datetime.timedelta(seconds=round(days * 86400)))
        return text[11:] if days < 1 else text.replace(" 00:00:00", "")


class SheetSource(RowSource):
    """The sheet that is `wanted`, or else the first that is more than a column of remarks."""

    def __init__(self, path: str, wanted: Any, sample: int = 0) -> None:
        super().__init__()
        self.path, self.most = path, sample // 100 or None
        with contextlib.closing((book := ExcelWorkbook(path)).archive):
            self.sheets, self.sheet = list(book.sheets), book.choose(wanted)
            if wanted is None and len(self.sheets) > 1:
                starts = ((name, itertools.islice(book.rows(name, set()), EDGE_ROWS)) for name in self.sheets)
                self.sheet = next((name for name, rows in starts if any(len(row) > 1 for row in rows)), self.sheet)
                self.notes.append(f"read sheet {self.sheet!r} of {self.sheets} (pass sheet=NAME for another)")
            self.xml_size = book.archive.getinfo(book.sheets[self.sheet]).file_size

    def batches(self) -> Iterator[list[list[Any]]]:
        count = uncomputed = 0
        with contextlib.closing((book := ExcelWorkbook(self.path)).archive):
            rows = itertools.islice(book.rows(self.sheet, self.summing_rows), self.most)
            for batch in iter(lambda: list(itertools.islice(rows, 5000)), []):
                count += len(batch)
                uncomputed += sum(isinstance(cell, NoResult) for row in batch for cell in row)
                self.whole = count != self.most
                yield batch
        if uncomputed:
            self.notes.append(f"{uncomputed} formulas have no saved result, and read as empty")
