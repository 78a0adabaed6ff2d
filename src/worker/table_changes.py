"""What changed in a file, in a table's terms: cells, rows and columns."""

from __future__ import annotations

import json
import os
import re
from typing import Any

from worker.helpers_table import TableFile
from worker.table_match import is_reordered, match_columns, match_rows, shared_cells

COMPARED_TABLES = r"(?i)\.(csv|tsv|psv|tab|xlsx|xlsm|json|jsonl|ndjson)(\.gz)?$"


def describe_table_change(name: str, before: bytes, after: bytes) -> dict[str, Any]:
    """Counts of what changed, and a `text` that says them. Empty when either side is no table."""
    try:
        old, new = compared_columns(name, before), compared_columns(name, after)
    except Exception:  # damaged files fail in as many ways as there are parsers
        return {}
    if not old or not new:
        return {}
    names = match_columns(old, new)
    old_rows, new_rows = list(zip(*(old[n] for n in names.values()))), list(zip(*(new[n] for n in names)))  # noqa: B905
    matched = match_rows(old_rows, new_rows, {})
    change: dict[str, Any] = {
        "cells_changed": sum(len(names) - shared_cells(old_rows[o], new_rows[n]) for n, o in matched.items()),
        "rows_added": max(map(len, new.values())) - len(matched),
        "rows_removed": max(map(len, old.values())) - len(matched),
        "columns_added": [column for column in new if column not in names],
        "columns_removed": [column for column in old if column not in names.values()],
        "reordered": is_reordered(matched),
    }
    parts = [
        f"{change[key]:,} {key.replace('s_', ' ' if change[key] == 1 else 's ')}"
        for key in ("cells_changed", "rows_added", "rows_removed")
        if change[key]
    ]
    parts += [f"column {column!r} {verb}" for verb in ("added", "removed") for column in change[f"columns_{verb}"]]
    parts += [f"column {was!r} renamed to {now!r}" for now, was in names.items() if now != was]
    if change["reordered"]:
        parts.append("rows reordered")
    return {"text": ", ".join(parts) or "no cell changed", **change}


def compared_columns(name: str, data: bytes) -> dict[str, list[Any]]:
    import tempfile

    suffix = re.search(COMPARED_TABLES, name)
    if not suffix:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "table" + suffix[0])
        with open(path, "wb") as file:
            file.write(data)
        table = TableFile(path, {"dtype": str, "totals": True})
    columns = [column.name for column in table.columns] or table.rows.columns
    return {column: [json.dumps(dict.get(row, column)) for row in table.rows] for column in columns}
