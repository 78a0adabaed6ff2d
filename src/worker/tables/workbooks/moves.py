"""Keeping what refers to a sheet's cells right when rows or columns move: merges, rules, tables, names and charts."""

from __future__ import annotations

import re
from collections.abc import Callable

from worker.tables.workbooks.package import (
    BOOK_PART,
    SheetXml,
    WorkbookPackage,
    with_attribute,
    xml_attribute,
    xml_element,
    xml_escaped,
    xml_unescaped,
)
from worker.tables.workbooks.references import CannotKeepError, SheetMoves, range_corners

RANGED_ELEMENTS = {  # and the attribute that holds the range
    "mergeCell": "ref", "hyperlink": "ref", "conditionalFormatting": "sqref", "dataValidation": "sqref",
    "ignoredError": "sqref", "protectedRange": "sqref", "sortState": "ref", "sortCondition": "ref", "autoFilter": "ref",
}  # fmt: skip


def with_contents(xml: str, tag: str, change: Callable[[str], str]) -> str:
    """With the text of each such element changed."""

    def changed(found: re.Match[str]) -> str:
        old = xml_unescaped(found[2])
        new = change(old)
        return found[0] if new == old else found[1] + xml_escaped(new)

    return re.sub(rf"(<{tag}(?:\s[^<>]*)?(?<!/)>)([^<]+)", changed, xml)


def with_moved_ranges(xml: str, moves: SheetMoves) -> str:
    """An element whose cells are all removed goes with them."""

    def moved(found: re.Match[str], tag: str, attribute: str) -> str:
        old = xml_attribute(found[0], attribute)
        new = moves.ranges(old, tag != "mergeCell")
        if not old or not new:
            return "" if old else found[0]
        if "<filterColumn" in found[0] and not keeps_columns(old, moves):
            raise CannotKeepError("a filter is set on columns that would move")
        down = (range_corners(new.split()[0])[0].row or 0) - (range_corners(old.split()[0])[0].row or 0)
        return with_contents(with_attribute(found[0], attribute, new), r"formula\d?", lambda f: moves.rule(f, down))

    for tag, attribute in RANGED_ELEMENTS.items():
        xml = re.sub(xml_element(tag), lambda found: moved(found, tag, attribute), xml)  # noqa: B023
        for group in re.finditer(xml_element(tag + "s"), xml):
            count = len(re.findall(rf"<{tag}\b", group[2] or ""))
            counted = with_attribute(group[0], "count", count) if xml_attribute(group[0], "count") else group[0]
            xml = xml.replace(group[0], counted if count else "")
    return xml


def range_columns(text: str) -> range:
    corners = range_corners(text)
    return range(corners[0].column or 0, (corners[-1].column or 0) + 1)


def keeps_columns(text: str, moves: SheetMoves) -> bool:
    return all(moves.columns.point(column) == column for column in range_columns(text))


def with_moved_widths(head: str, moves: SheetMoves) -> str:
    entries = []
    for found in re.finditer(xml_element("col"), head):
        first, last = int(xml_attribute(found[0], "min")) - 1, int(xml_attribute(found[0], "max")) - 1
        spans = [(column, column) for column in range(first, min(last + 1, moves.columns.count))]
        if last >= moves.columns.count:
            spans.append((max(first, moves.columns.count), last))
        for start, end in ((moves.columns.point(start), moves.columns.point(end)) for start, end in spans):
            if start is not None and end is not None:
                entries.append((start, with_attribute(with_attribute(found[0], "min", start + 1), "max", end + 1)))
    widths = "".join(xml for _, xml in sorted(entries))
    return re.sub(xml_element("cols"), lambda _: widths and f"<cols>{widths}</cols>", head)


def move_sheet_ranges(sheet: SheetXml, moves: SheetMoves) -> None:
    def extension_ranges(text: str) -> str:
        if not (moved := moves.ranges(text)):
            raise CannotKeepError(f"a rule or a sparkline stands in {text}, which would be removed")
        return moved

    sheet.tail = with_contents(with_moved_ranges(sheet.tail, moves), "xm:sqref", extension_ranges)
    sheet.tail = with_contents(sheet.tail, "xm:f", lambda formula: moves.formula(formula, moves.name))
    if not moves.columns.is_still:
        sheet.head = with_moved_widths(sheet.head, moves)


def refuse_moved_pictures(drawing: str, moves: SheetMoves) -> None:
    """One that stands in a row of the table would end up beside another row's cells."""
    for anchor in re.split(r"<(?:\w+:)?from>", drawing)[1:]:
        row = re.search(r"row>(\d+)<", anchor)
        place = int(row[1]) if row and re.search(r"<(\w+:)?pic\b", anchor) else -1
        if place in moves.rows.places and moves.rows.point(place) != place:
            raise CannotKeepError(f"the picture in row {place + 1} cannot move with its row")


def move_linked_parts(package: WorkbookPackage, linked: list[str], moves: SheetMoves, renamed: set[int]) -> None:
    """The parts that belong to the sheet. `renamed` are the columns whose heading changes."""
    for part in linked:
        text = package.text(part) if part.endswith(".xml") else ""
        if table := re.search(r"<table\s[^>]*>", text):
            old = xml_attribute(table[0], "ref")
            if not keeps_columns(old, moves) or renamed.intersection(range_columns(old)):
                raise CannotKeepError("the columns of an Excel table cannot be renamed, moved or removed")
            if not moves.rows.new_data or not moves.ranges(old):
                raise CannotKeepError("an Excel table cannot be left without rows")
            text = text.replace(table[0], with_attribute(table[0], "ref", moves.ranges(old)))
            package.put(part, with_moved_ranges(text, moves))
        refuse_moved_pictures(text, moves)
        for cells in re.findall(r'<(?:comment|threadedComment|location)\s[^>]*?\bref="([^"]*)"', text):
            if moves.ranges(cells, False) != cells:
                raise CannotKeepError(f"the comment or pivot table at {cells} cannot move with its cell")


def move_book_references(package: WorkbookPackage, moves: SheetMoves) -> None:
    def moved(formula: str) -> str:
        return moves.formula(formula, "")

    def moved_source(found: re.Match[str]) -> str:
        cells = xml_attribute(found[0], "ref")
        is_ours = cells and xml_unescaped(xml_attribute(found[0], "sheet")).lower() == moves.name
        return with_attribute(found[0], "ref", moves.ranges(cells) or cells) if is_ours else found[0]

    package.put(BOOK_PART, with_contents(package.text(BOOK_PART), "definedName", moved))
    for part in list(package.parts):
        if re.fullmatch(r"xl/charts/chart[^/]*\.xml", part):
            package.put(part, with_contents(package.text(part), r"(?:\w+:)?f", moved))
        elif re.fullmatch(r"xl/pivotCache/pivotCacheDefinition[^/]*\.xml", part):
            package.put(part, re.sub(r"<worksheetSource\s[^>]*>", moved_source, package.text(part)))
