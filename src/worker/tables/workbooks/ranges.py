"""Keeping what refers to a sheet's cells right when rows or columns move: merges, rules, tables, names and charts."""

from __future__ import annotations

import re
from collections.abc import Callable

from worker.tables.workbooks.moves import SheetMoves
from worker.tables.workbooks.package import (
    CannotKeepError,
    SheetXml,
    WorkbookPackage,
    with_attribute,
    xml_attribute,
    xml_element,
    xml_escaped,
)
from worker.tables.workbooks.references import range_extent

RANGED_ELEMENTS = {  # and the attribute that holds the range
    "mergeCell": "ref", "hyperlink": "ref", "conditionalFormatting": "sqref", "dataValidation": "sqref",
    "ignoredError": "sqref", "protectedRange": "sqref", "sortState": "ref", "sortCondition": "ref", "autoFilter": "ref",
}  # fmt: skip


def with_contents(xml: str, tag: str, change: Callable[[str], str]) -> str:
    """With the text of each such element changed."""
    import html

    def changed(found: re.Match[str]) -> str:
        old = html.unescape(found[2])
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
        down = range_extent(new.split()[0])[0][0] - range_extent(old.split()[0])[0][0]
        return with_contents(with_attribute(found[0], attribute, new), r"formula\d?", lambda f: moves.rule(f, down))

    for tag, attribute in RANGED_ELEMENTS.items():
        xml = re.sub(xml_element(tag), lambda found: moved(found, tag, attribute), xml)  # noqa: B023
        xml = re.sub(rf'(<{tag}s\b[^>]*?) count="\d+"', r"\1", xml)
        xml = re.sub(rf"<{tag}s\b[^>]*>\s*</{tag}s>", "", xml)
    return xml


def keeps_columns(text: str, moves: SheetMoves) -> bool:
    return all(moves.columns.point(column) == column for column in range_extent(text)[1])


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


def move_linked_parts(package: WorkbookPackage, sheet: SheetXml, moves: SheetMoves, renamed: set[int]) -> None:
    """The parts that belong to the sheet. `renamed` are the columns whose heading changes."""
    for _, kind, part in list(package.links(sheet.part)):
        text = package.text(part) if part.endswith(".xml") else ""
        if kind == "table" and (table := re.search(r"<table\s[^>]*>", text)):
            old = xml_attribute(table[0], "ref")
            if not keeps_columns(old, moves) or renamed.intersection(range_extent(old)[1]):
                raise CannotKeepError("the columns of an Excel table cannot be renamed, moved or removed")
            if not moves.rows.new_data or not moves.ranges(old):
                raise CannotKeepError("an Excel table cannot be left without rows")
            text = text.replace(table[0], with_attribute(table[0], "ref", moves.ranges(old)))
            package.put(part, with_moved_ranges(text, moves))
        for anchor in re.split(r"<(?:\w+:)?from>", text)[1:]:
            row = int(re.findall(r"row>(\d+)<", anchor)[0])
            if re.search(r"<(\w+:)?pic\b", anchor) and row in moves.rows.places and moves.rows.point(row) != row:
                raise CannotKeepError(f"the picture in row {row + 1} cannot move with its row")
        for cells in re.findall(r'<(?:comment|threadedComment|location)\s[^>]*?\bref="([^"]*)"', text):
            if moves.ranges(cells, False) != cells:
                raise CannotKeepError(f"the comment or pivot table at {cells} cannot move with its cell")


def move_book_references(package: WorkbookPackage, moves: SheetMoves) -> None:
    def moved_name(found: re.Match[str]) -> str:
        is_counted = "_xlnm." not in found[1]  # any formula may count the columns of a name, but not of a print area
        return with_contents(found[0], "definedName", lambda formula: moves.formula(formula, "", None, is_counted))

    def moved_source(found: re.Match[str]) -> str:
        cells = xml_attribute(found[0], "ref")
        is_ours = cells and xml_attribute(found[0], "sheet").lower() == xml_escaped(moves.name)
        return with_attribute(found[0], "ref", moves.ranges(cells) or cells) if is_ours else found[0]

    package.put(package.main, re.sub(xml_element("definedName"), moved_name, package.text(package.main)))
    for part in list(package.part_names.values()):
        if re.search(r"(?i)(chart|pivotCacheDefinition)[^/]*\.xml$", part):
            text = with_contents(package.text(part), r"(?:\w+:)?f", lambda formula: moves.formula(formula, ""))
            package.put(part, re.sub(r"<worksheetSource\s[^>]*>", moved_source, text))
