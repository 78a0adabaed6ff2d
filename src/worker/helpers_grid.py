"""Finding the table in a file: its delimiter, its header, and the rows that are not data."""

from __future__ import annotations

import io
import itertools
import re
from collections import Counter
from typing import Any

from worker.helpers_cells import MISSING_WORDS, cell_kind, cell_kind_is_value, number_readings

TOTAL_LABEL = (
    r"(?i)\W*(grand |sub-? ?|sous-)?(totals?|sum|summe|gesamt(summe)?|zwischensumme|totaal|totale|totaux|totalt|suma"
    r"|итого|合计|合計)(\W.*)?|.* (sub)?total\W*"
)
SUMMARY_LABEL = r"(?i)(average|mean|count|min|max|median)\W*"


def split_rows(text: str, delimiter: str, most: int | None = None) -> list[list[str]]:
    """Cells, without their outer spaces. A delimiter of " " is any run of spaces, and "" is none."""
    import csv

    csv.field_size_limit(2**31 - 1)
    if delimiter == " ":
        text = re.sub(r'(?m)("[^"\n]*")|^[ \t]+|[ \t]+$|([ \t]+)', lambda found: found[1] or " " * bool(found[2]), text)
    edge = rf"(?m)(?:^|{re.escape(delimiter)})'[^'\n]*'(?={re.escape(delimiter)}|$)"
    quote = "'" if '"' not in text and re.search(edge, text[: text.find("\n")]) else '"'
    escape = "\\" if re.search(r'\\"[^\n,;\t|"]', text) and '""' not in text.replace('\\"', "_") else None
    lines = io.StringIO(text.replace("\0", "").replace("\u00a0", " "))
    reader = csv.reader(lines, delimiter=delimiter or "\x1f", quotechar=quote, escapechar=escape, skipinitialspace=True)
    rows = [[cell.strip() for cell in row] for row in itertools.islice(reader, most)]
    if '="' in text:  # how Excel is told to keep leading zeros
        rows = [[re.sub(r'^="(.*)"$', r"\1", cell) for cell in row] for row in rows]
    return rows


def guess_delimiter(text: str) -> str:
    """The one that gives the most rows of one width."""
    sample = text[:200_000]
    lines = [line for line in sample.split("\n")[:200] if line.strip() and line[0] != "#"]
    numbers = sum(bool(number_readings(line.strip())[0]) for line in lines)
    if numbers > len(lines) / 2 - 1 and not any(re.search(r"[^\d\s][,;\t|]|[;\t|]", line) for line in lines):
        return ""  # one column of decimal commas
    best, most = "", 0.4 * len(lines)
    for delimiter in "\t;|,":
        widths = Counter(len(row) for row in split_rows(sample, delimiter, 200) if len(row) > 1)
        width, score = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
        rows = score + (sum(widths.values()) - score) / 2 + width / 1000 * (delimiter != ",")
        if widths and (rows > most or (not best and lines and delimiter in lines[0])):
            best, most = delimiter, rows
    spaced = split_rows(sample, " ", 50) if not best else []
    aligned = len({len(row) for row in spaced if row}) == 1 and len(lines) > 1
    return " " if aligned and any(cell_kind_is_value(cell) for row in spaced[1:3] for cell in row) else best


def filled_cells(row: list[Any]) -> list[Any]:
    return [cell for cell in row if cell != ""]


def row_extent(row: list[Any]) -> int:
    return max((place for place, cell in enumerate(row, 1) if cell != ""), default=0)


def find_header(grid: list[list[Any]]) -> tuple[int, bool]:
    """Where the table starts, and whether that row names the columns."""
    rows = [(place, row) for place, row in enumerate(grid[:200]) if row_extent(row)]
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
        if n == 1 and over_numbers and all(re.fullmatch(r"[^\W\d][\w ]*", cell) for cell in rows[1][1]):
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
    if all(re.fullmatch(r"(19|20)\d\d", str(row[place])) for place in values):
        return False
    return all(place >= len(below) or cell_kind(below[place]) in ("", cell_kind(row[place])) for place in values)


def is_unit_row(rows: list[list[Any]]) -> bool:
    """A first row such as `, , $, (kg)`: short words above numbers, and nothing above text."""
    if len(rows) < 2 or not filled_cells(rows[0]) or len(rows[0]) != len(rows[1]):
        return False
    pairs = [(unit, cell_kind(rows[1][place])) for place, unit in enumerate(rows[0])]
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


def split_footer(rows: list[list[Any]]) -> list[list[Any]]:
    """Take off the remarks under a table: a lone cell in a last row, where data rows are fuller."""
    end = len(rows)
    while end and len(rows) - end < 10 and list(map(cell_kind, filled_cells(rows[end - 1]))) in ([], ["text"]):
        end -= 1
    data = [row for row in rows[max(end - 200, 0) : end] if row_extent(row)]
    if not data or any(len(filled_cells(row)) == 1 for row in data):
        return []
    for place in range(end, len(rows)):
        text = "".join(map(str, rows[place]))
        if not text or (rows[place][0] != "" and re.search(r"^[#*(]|: |(\s\S+){3}|(?i:^end of|\brows\b)", text)):
            footer, rows[place:] = rows[place:], []
            return [row for row in footer if row_extent(row)]
    return []


def is_total_row(row: list[Any], above: list[list[Any]], last: bool) -> bool:
    """A row labelled as a total that adds up the rows above it, or that leaves their other text blank."""
    texts = [cell for cell in filled_cells(row) if cell_kind(cell) != "number"]
    if len(texts) > 2 or len(texts) == len(filled_cells(row)) or not above:
        return False
    for place, cell in enumerate(row):
        for mark in ".,":
            total = cell_number(cell, mark)
            if total is not None:
                sums = itertools.accumulate(cell_number(other[place], mark) or 0 for other in reversed(above))
                if any(abs(part - total) < 0.011 for part in itertools.islice(sums, len(texts) - 1, None)):
                    return True
    blanks = [place for place, cell in enumerate(row) if cell == ""]
    return any(all(other[place] != "" for other in above[-20:]) for place in blanks) or (
        last and len(texts) == 1 and bool(re.fullmatch(r"(?i)\W*(grand )?totals?\W*", texts[0])) and len(row) > 2
    )


def cell_number(cell: Any, mark: str) -> float | None:
    text = number_readings(str(cell))[0].get(mark if isinstance(cell, str) else ".")
    return float(text) if text else None


def split_totals(rows: list[list[Any]]) -> tuple[list[list[Any]], list[str], list[str]]:
    """The data rows; the labels of the total rows; and those of rows that only look like totals."""
    data: list[list[Any]] = []
    totals: list[str] = []
    doubtful: list[str] = []
    is_total, is_summary = re.compile(TOTAL_LABEL).fullmatch, re.compile(SUMMARY_LABEL).fullmatch
    for number, row in enumerate(rows, 1):
        label = next((cell for cell in row[:3] if isinstance(cell, str) and len(cell) < 40 and is_total(cell)), "")
        if label and len(doubtful) < 20 and is_total_row(row, data, number == len(rows)):
            totals.append(label)
        elif totals and number > len(rows) - 5 and is_summary(str(row[0])):
            totals.append(row[0])
        else:
            doubtful += [label] * bool(label)
            data.append(row)
    return data, totals, doubtful if data and rows[-1] is data[-1] and doubtful[-1:] == [rows[-1][0]] else []
