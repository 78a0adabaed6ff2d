"""Finding the table among a file's rows: its header, and the remarks above and below it."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from worker.tables.cells.parsing import MISSING_WORDS, cell_kind, cell_kind_is_value
from worker.tables.cells.values import clean_cell

EDGE_ROWS = 200  # how far from each end the header and the footer are looked for


def clean_row(row: Sequence[Any]) -> list[Any]:
    return list(map(clean_cell, row))


def filled_cells(row: list[Any]) -> list[Any]:
    return [cell for cell in row if cell != ""]


def row_extent(row: list[Any]) -> int:
    return max((place for place, cell in enumerate(row, 1) if cell != ""), default=0)


def find_header(grid: list[list[Any]]) -> tuple[int, bool]:
    """Where the table starts, and whether that row names the columns."""
    rows = [(place, row) for place, row in enumerate(grid) if row_extent(row)]
    rows = [pair for pair in rows if not re.match(r"#(?!$)", str(pair[1][0])) or len(filled_cells(pair[1])) > 1] or rows
    widths = Counter(row_extent(row) for _, row in rows if len(filled_cells(row)) > 1)
    if not widths or (sum(widths.values()) < len(rows) / 4 and len(filled_cells(rows[0][1])) == 1):
        return single_column_header(rows)
    width = max(widths, key=lambda extent: (widths[extent], extent))
    margin = min(next(n for n, cell in enumerate(row) if cell != "") for _, row in rows if row_extent(row) == width)
    wide = [pair for pair in rows if len(filled_cells(pair[1])) > max(1, (width - margin) / 2)] or rows
    if len(filled_cells(rows[0][1])) == 1 and rows[0][1][0] == "" and row_extent(rows[0][1]) == width:
        wide = rows  # an index column has no name
    first = next((n for n, (_, row) in enumerate(wide) if row_extent(row) >= width), 0)
    first += header_offset(wide[first : first + 8])
    place, row = wide[first]
    if not looks_like_data(row, wide[first + 1][1] if first + 1 < len(wide) else row):
        return place, True
    if first and wide[first - 1][0] == place - 1:
        return place - 1, True  # a header that is shorter than its rows
    return place, False


class TableBlock(NamedTuple):
    """A run of rows with a header of its own."""

    start: int
    end: int
    header: list[Any]
    size: int  # its rows of data


def later_headers(rows: list[list[Any]]) -> list[int]:
    """The rows of words above values that start a table anew: below a blank row, or wider than all above."""
    found, widest, blank = [], 0, -9
    for place, raw in enumerate(rows[:-1]):
        if not any(raw):
            blank = place
        elif place < EDGE_ROWS or place - blank < 3:
            row, below = clean_row(raw), clean_row(rows[place + 1])
            is_apart = place - blank == 1 or (place - blank == 2 and len(filled_cells(rows[place - 1])) == 1)
            is_wider = min(len(filled_cells(row)), row_extent(below)) > widest
            if widest and (is_apart or is_wider) and is_header_above(row, below):
                found.append(place)
            widest = max(widest, row_extent(row))
    return found


def is_header_above(row: list[Any], below: list[Any]) -> bool:
    names = filled_cells(row)
    if len(names) < max(2, len(filled_cells(below))) or any(map(cell_kind_is_value, names)):
        return False
    above = [str(row[n]).lower() for n, cell in enumerate(below[: len(row)]) if cell_kind_is_value(cell)]
    return bool(above) and MISSING_WORDS.isdisjoint(above) and not re.match(r"#.|.*:$", str(row[0]))


def table_blocks(rows: list[list[Any]]) -> list[TableBlock]:
    """The tables among a file's rows, if there are several, or if one follows a preamble."""
    starts = later_headers(rows)
    top = [clean_row(row) for row in rows[: min([EDGE_ROWS, *starts])]] if starts else []
    first, is_named = find_header(top)
    data = [row for row in top[first + 1 : first + 4] if len(filled_cells(row)) > 1]
    if is_named and data and any(all(map(cell_kind_is_value, column)) for column in zip(*data)):
        starts.insert(0, first)
    headers = [filled_cells(clean_row(rows[start])) for start in starts]
    starts = [start for n, start in enumerate(starts) if not n or headers[n] != headers[n - 1]]  # as on each page
    return [
        TableBlock(start, end, filled_cells(clean_row(rows[start])), sum(map(any, rows[start + 1 : end])))
        for start, end in zip(starts, [*starts[1:], len(rows)])
    ]


def header_offset(rows: list[tuple[int, list[Any]]]) -> int:
    """How many rows as wide as the table come before its header: "Exported:, today", or a line of group names."""
    values = [{n for n, cell in enumerate(row) if cell_kind_is_value(cell)} for _, row in rows]
    labelled = [bool(re.match(r"#.|.*:$", str(row[0]))) for _, row in rows]
    for n in range(1, len(rows) - 1):
        if values[n] or labelled[n] or len(filled_cells(rows[n][1])) < len(filled_cells(rows[n + 1][1])):
            continue
        apart = rows[n][0] > rows[n - 1][0] + 1
        over_numbers = len(rows) > n + 2 and any(
            len(str(rows[n][1][k])) > 3 and str(rows[n][1][k]).lower() not in MISSING_WORDS
            for k in set.intersection(*values[n + 1 :])
            if k < len(rows[n][1])
        )
        if all(labelled[:n]) or (apart and (values[0] or over_numbers)):
            return n
        is_names = len(set(rows[1][1])) > 1
        if n == 1 and is_names and over_numbers and all(re.fullmatch(r"[^\W\d][\w ]*", cell) for cell in rows[1][1]):
            return n if len(values[2]) > 1 or len(set(rows[0][1])) < len(rows[0][1]) else 0
    return 0


def single_column_header(rows: list[tuple[int, list[Any]]]) -> tuple[int, bool]:
    if not rows:
        return 0, True
    gaps = [n for n in range(1, min(len(rows) - 1, 5)) if rows[n][0] > rows[n - 1][0] + 1 == rows[n][0] - 1]
    titled = len(gaps) == 1 and rows[-1][0] - rows[gaps[0]][0] == len(rows) - 1 - gaps[0]
    start = gaps[0] if titled and not cell_kind_is_value(filled_cells(rows[gaps[0]][1])[0]) else 0
    return rows[start][0], not looks_like_data(rows[start][1], rows[min(start + 1, len(rows) - 1)][1])


def looks_like_data(row: list[Any], below: list[Any]) -> bool:
    """Years may name columns; other numbers and dates above more of the same are data."""
    values = [place for place, cell in enumerate(row) if cell_kind_is_value(cell)]
    is_year = re.compile(r"(19|20)\d\d").fullmatch
    if all(is_year(str(row[place])) for place in values):
        return bool(values) and row is not below and all(is_year("".join(map(str, below[n : n + 1]))) for n in values)
    return all(place >= len(below) or cell_kind(below[place]) in ("", cell_kind(row[place])) for place in values)


def is_unit_row(rows: list[list[Any]]) -> bool:
    """A first row such as `, , $, (kg)`: short words above numbers, and nothing above text."""
    if len(rows) < 2 or not filled_cells(rows[0]) or len(rows[0]) > len(rows[1]):
        return False
    pairs = list(itertools.zip_longest(rows[0], map(cell_kind, rows[1]), fillvalue=""))
    is_unit = re.compile(r"[(\[].{1,12}[)\]]|[^\d]{1,6}").fullmatch
    labels = all(isinstance(unit, str) and is_unit(unit) and kind in ("number", "date") for unit, kind in pairs if unit)
    return labels and 0 not in rows[0] and (any(kind == "text" for _, kind in pairs) or "(" in str(rows[0][0]))


def column_names(header: list[Any], width: int) -> list[str]:
    names: dict[str, None] = {}
    for place in range(width):
        name = " ".join(str(header[place]).split()) if place < len(header) else ""
        name = name or f"column{place + 1}"
        names[next(n for n in (name if k == 1 else f"{name}_{k}" for k in itertools.count(1)) if n not in names)] = None
    return list(names)


def footer_start(rows: list[list[Any]]) -> int:
    """Where the remarks under a table start: lone cells of text, where data rows are fuller.

    Such a row could be data, so it needs a second sign: a blank row above it, a remark's mark, or no delimiters.
    """
    end = len(rows)
    while end and len(rows) - end < 10 and list(map(cell_kind, filled_cells(rows[end - 1]))) in ([], ["text"]):
        end -= 1
    data = [row for row in rows[:end] if row_extent(row)]
    if not data or any(len(filled_cells(row)) == 1 for row in data):
        return len(rows)
    for place, row in enumerate(rows[end:], end):
        text = "".join(map(str, row))
        is_marked = re.search(r"^(?:[#*] |\(.*\)$|[^:]{1,20}: )", text)
        is_bare = len(row) == 1 and re.search(r"^[#*(]|: |(\s\S+){3}|(?i:^end of|\brows\b)", text)
        if not text or (row[0] != "" and (is_marked or is_bare)):
            return place
    return len(rows)
