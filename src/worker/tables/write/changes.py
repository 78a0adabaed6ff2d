"""What changed in a file, in a table's terms: cells, rows and columns."""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

from worker.tables.cells.values import NoResult, cell_text
from worker.tables.formats import open_table
from worker.tables.read.rows import TableFile
from worker.tables.write.edit import comparable
from worker.tables.write.match import is_reordered, match_columns, match_rows

COMPARED_TABLES = r"(?i)\.(csv|tsv|psv|tab|xlsx|xlsm|json|jsonl|ndjson)(\.gz)?$"
CHANGE_COUNTS = ("cells_changed", "rows_added", "rows_removed")


class ComparedTable(NamedTuple):
    columns: dict[str, list[Any]]  # the cells as the file spells them
    remarks: list[str]  # the first cell of each row that is above the data


def describe_table_change(name: str, before: bytes, after: bytes) -> dict[str, Any]:
    """Counts of what changed, and a `text` that says them. Empty when either side is no table."""
    try:
        old, new = compared_tables(name, before), compared_tables(name, after)
    except Exception:  # damaged files fail in as many ways as there are parsers
        return {}
    if not any(table.columns for table in old.values()) or not any(table.columns for table in new.values()):
        return {}
    if len(old) == len(new) == 1:
        old = dict(zip(new, old.values()))
    total: dict[str, Any] = {**dict.fromkeys(CHANGE_COUNTS, 0), "columns_added": [], "columns_removed": []}
    texts, reordered, sheets = [], False, {**old, **new}
    for sheet in sheets:
        change = table_change(old.get(sheet, ComparedTable({}, [])), new.get(sheet, ComparedTable({}, [])))
        total = {key: value + change[key] for key, value in total.items()}
        reordered = reordered or change["reordered"]
        if sheet not in old or sheet not in new:
            texts.append(f"sheet {sheet!r} {'added' if sheet in new else 'removed'}")
        elif change["text"]:
            texts.append(f"{sheet}: {change['text']}" if len(sheets) > 1 else change["text"])
    return {"text": "; ".join(texts) or "no cell changed", **total, "reordered": reordered}


def table_change(old: ComparedTable, new: ComparedTable) -> dict[str, Any]:
    names = match_columns(old.columns, new.columns)
    old_rows = list(zip(*(old.columns[name] for name in names.values())))
    new_rows = list(zip(*(new.columns[name] for name in names)))
    matched = match_rows(old_rows, new_rows, {})
    pairs = (pair for n, place in matched.items() for pair in zip(old_rows[place], new_rows[n]))
    change: dict[str, Any] = {
        "cells_changed": sum(was != now and not isinstance(now, NoResult) for was, now in pairs),
        "rows_added": max(map(len, new.columns.values()), default=0) - len(matched),
        "rows_removed": max(map(len, old.columns.values()), default=0) - len(matched),
        "columns_added": [column for column in new.columns if column not in names],
        "columns_removed": [column for column in old.columns if column not in names.values()],
        "reordered": is_reordered(matched),
    }
    counts = ((change[key], key) for key in CHANGE_COUNTS if change[key])
    parts = [f"{count:,} {key.replace('s_', ' ' if count == 1 else 's ')}" for count, key in counts]
    for verb in ("added", "removed"):
        columns = change[f"columns_{verb}"]
        parts += [f"{len(columns)} columns {verb}"] if len(columns) > 3 else [f"column {c!r} {verb}" for c in columns]
    parts += [f"column {was!r} renamed to {now!r}" for now, was in names.items() if now != was]
    parts += [f"the line {text[:40]!r} removed" for text in old.remarks if text not in new.remarks][:3]
    if [names[column] for column in new.columns if column in names] != [
        column for column in old.columns if column in names.values()
    ]:
        parts.append("columns reordered")
    if change["reordered"]:
        parts.append("rows reordered")
    return {"text": ", ".join(parts), **change}


def compared_tables(name: str, data: bytes) -> dict[Any, ComparedTable]:
    """By sheet. Totals and footers count as rows, so that a change to one is seen."""
    import tempfile

    suffix = re.search(COMPARED_TABLES, name)
    if not suffix:
        return {}
    options = {"dtype": str, "totals": True, "footer": True, "results": False}
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "table" + suffix[0])
        with open(path, "wb") as file:
            file.write(data)
        first = open_table(path, {**options, "sheet": 0})
        tables = [first, *(open_table(path, {**options, "sheet": sheet}) for sheet in first.sheets[1:])]
    return {table.origin.sheet: compared_table(table) for table in tables}


def compared_table(table: TableFile) -> ComparedTable:
    def spelling(cell: Any) -> Any:
        if not table.grid:
            return isinstance(cell, str), comparable(cell)
        return cell if isinstance(cell, NoResult) else cell_text(cell)

    columns = {name: [spelling(dict.get(row, name)) for row in table.rows] for name in table.names}
    return ComparedTable(columns, [label for _, label in table.grid.skipped.values()] if table.grid else [])
