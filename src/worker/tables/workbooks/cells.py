"""A value as a workbook's cell: a date as a date, and text as text even when it starts like a formula."""

from __future__ import annotations

import datetime
import re
from typing import Any

from worker.tables.cells.parsing import PLAIN_NUMBER
from worker.tables.cells.styles import ColumnStyle, as_moment, has_own_spelling, is_number, plain_text_of, stored_text
from worker.tables.cells.values import CellDuration, cell_text, is_as_read
from worker.tables.workbooks.package import WorkbookPackage, cell_escaped, xml_attribute

MAX_SHEET_TEXT = 32_767


def days_long(value: Any, shown: str) -> float | None:
    """A duration or a time of day, in days. In a cell that shows a duration, a number is hours."""
    if isinstance(value, (datetime.timedelta, CellDuration)):
        return value.total_seconds() / 86400
    if shown == "duration" and is_number(value):
        return float(value) / 24
    clock = re.fullmatch(r"(\d+):(\d\d)(?::(\d\d))?", str(value)) if shown in ("duration", "date") else None
    return (int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3] or 0)) / 86400 if clock else None


def is_text_cell(xml: str) -> bool:
    return xml_attribute(xml, "t") in ("s", "inlineStr")


class CellWriter:
    def __init__(self, package: WorkbookPackage) -> None:
        self.package = package
        self.added: dict[tuple[int, str], int] = {}

    def cell(self, value: Any, like: str, column: ColumnStyle | None) -> str:
        """With the style of the cell `like`. With no `column`, a copied value loses its spelling."""
        style = int(xml_attribute(like, "s") or 0)
        shown = self.package.formats.get(style, "")
        if isinstance(value, bool):
            return self._xml(style, "b", f"<v>{value:d}</v>")
        if (days := days_long(value, shown)) is not None:
            return self._number(days, style if shown in ("duration", "date") else self._styled(style, "[h]:mm:ss"))
        moment = as_moment(value)
        is_date = shown == "date" or type(value) is not str or (column and column.date)
        if moment and moment.year >= (1904 if self.package.from_1904 else 1900) and is_date:
            return self._date(moment, style, shown, column)
        if type(value) is str and "%" in shown and re.fullmatch(f"{PLAIN_NUMBER} ?%?", value):
            value = float(value.rstrip("%"))
        if type(value) is str and self._is_figure(value, shown, column):
            return self._number(value.lstrip("0") or "0" if value.isdigit() else value, style)
        if is_number(value) and abs(value) < (1e15 if isinstance(value, int) else float("inf")):
            return self._figure(value, style, column)
        return self.text(stored_text(value) if column else plain_text_of(value), style)

    @staticmethod
    def _is_figure(text: str, shown: str, column: ColumnStyle | None) -> bool:
        if shown.startswith("0"):
            return text.isdigit() and len(text) == len(shown)
        return bool(column and column.has_numbers and re.fullmatch(PLAIN_NUMBER, text))

    def text(self, text: str, style: int) -> str:
        if len(text) > MAX_SHEET_TEXT:
            raise ValueError(f"a workbook's cell holds {MAX_SHEET_TEXT:,} characters at most; write a CSV file")
        text = cell_escaped(text)
        return self._xml(style, text and "inlineStr", text and f'<is><t xml:space="preserve">{text}</t></is>')

    def _figure(self, value: Any, style: int, column: ColumnStyle | None) -> str:
        digits = plain_text_of(value)
        is_percent = "%" in self.package.formats.get(style, "")
        if is_percent or (column and is_as_read(value) and not style and cell_text(value).endswith("%")):
            code = "0.00%" if value % 1 else "0%"
            return self._number(cell_text(value / 100), style if is_percent else self._styled(style, code))
        if column and is_as_read(value) and not style and has_own_spelling(value):  # shown as it was written
            own = ColumnStyle([value], column.number.mark, True).number
            if "+" in cell_text(value) and "+" not in own.positive[0]:
                own.positive = "+" + own.positive[0], own.positive[1]
            style = self._styled(style, own.excel_format())
        return self._number(digits, style)

    def _date(self, moment: datetime.datetime, style: int, shown: str, column: ColumnStyle | None) -> str:
        days = self.package.day_number(moment)
        code = column.date.excel_format() if column and column.date else "yyyy-mm-dd"
        code += " hh:mm:ss" if days % 1 else ""
        return self._number(days if days % 1 else int(days), style if shown == "date" else self._styled(style, code))

    def _styled(self, like: int, code: str) -> int:
        if (like, code) not in self.added:
            self.added[like, code] = self.package.add_style(like, code)
        return self.added[like, code]

    def _number(self, number: Any, style: int) -> str:
        return self._xml(style, "", f"<v>{number}</v>")

    @staticmethod
    def _xml(style: int, kind: str, content: str) -> str:
        attributes = (f' s="{style}"' if style else "") + (f' t="{kind}"' if kind else "")
        return f"<c{attributes}>{content}</c>" if content else f"<c{attributes}/>"
