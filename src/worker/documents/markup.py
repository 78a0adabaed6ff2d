"""What a page shows by position and decoration, spelled out in plain text in the same way for every format."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

# Formats cut text into runs at any place, so marks are set as noncharacters, and spelled out once they are joined.
RAISED, LOWERED, STRUCK = "\ufdd0\ufdd1", "\ufdd2\ufdd3", "\ufdd4\ufdd5"
APART = "\ufdd9"  # a space, where a word would touch what it stands beside
TICKED, UNTICKED = f"{APART}☒{APART}", f"{APART}☐{APART}"
MAX_DOCUMENT_CELLS = 5_000_000
ROMAN_NUMERALS = (
    (1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"), (40, "xl"), (10, "x"),
    (9, "ix"), (5, "v"), (4, "iv"), (1, "i"),
)  # fmt: skip


def marked(text: str, mark: str) -> str:
    """Each line by itself, and the cells of a row too."""
    if "\n" not in text:
        return mark[0] + re.sub(f"[{mark}]", "", text) + mark[1] if text else ""
    return "\n".join(" | ".join(marked(cell, mark) for cell in line.split(" | ")) for line in text.split("\n"))


def spelled_marks(text: str) -> str:
    for mark in (RAISED, LOWERED, STRUCK):
        text = text.replace(mark[::-1], "")
        parts = re.split(f"({mark[0]}[^{mark}]*{mark[1]})", text)
        for place in range(1, len(parts), 2):
            parts[place] = spelled_mark(mark, parts[place - 1][-1:], parts[place][1:-1], parts[place + 1][:1])
        text = "".join(parts)
    text = re.sub(rf"(?<=[^\s({APART}]){APART}+(?=\w)|(?<=\w){APART}+(?=[^\s.,;:){APART}])", " ", text)
    return re.sub("[\ufdd0-\ufdd9]", "", text)


def spelled_mark(mark: str, before: str, text: str, after: str) -> str:
    """`before` and `after` are the characters beside it."""
    inner = text.strip()
    is_ending = mark == RAISED and re.fullmatch(r"[^\W\d]{2,}|[®™*†ºª°]+", inner)  # as in 1st
    is_formula = mark == LOWERED and not before.isdigit()  # CO2 is searched for as it is typed
    if not inner or is_ending or is_formula:
        return text
    spellings = {STRUCK: f"[struck out: {inner}]", RAISED: f"^{grouped(inner)}", LOWERED: f"_{grouped(inner)}"}
    text = text.replace(inner, spellings[mark], 1)
    return text + " " if after.isalnum() and not text[-1].isspace() else text


def set_apart(text: str) -> str:
    return APART + text + APART


def grouped(term: str) -> str:
    """In brackets, unless it is one number or letter, or has them already."""
    return term if re.fullmatch(r"[-−]?\d+(?:[.,]\d+)?|\S?|[(\[][^()\[\]]*[)\]]", term) else f"({term})"


def list_number(number: int, style: str) -> str:
    """`style` is the first of its kind: 1, 01, a, A, i or I."""
    if style in ("a", "A") and 0 < number < 1000:
        return chr(ord(style) + (number - 1) % 26) * ((number + 25) // 26)
    if style in ("i", "I") and 0 < number < 4000:
        numeral = ""
        for value, letters in ROMAN_NUMERALS:
            numeral += letters * (number // value)
            number %= value
        return numeral.upper() if style == "I" else numeral
    return f"{number:02}" if style == "01" else str(number)


class SpanningCell(NamedTuple):
    text: str
    columns: int = 1
    rows: int = 1


def table_text(rows: list[list[SpanningCell]]) -> str:
    """A row to a line, with each value in its column. Places that a span covers are not among `rows`."""
    lines, size = [], 0
    covered: dict[int, tuple[int, str]] = {}  # by column, the last row of the span and what stands in it
    for number, row in enumerate(rows):
        covered = {column: span for column, span in covered.items() if number <= span[0]}
        cells, column = {place: span[1] for place, span in covered.items()}, 0
        for cell in row:
            while column in cells:
                column += 1
            text = " ".join(cell.text.split()).replace("|", r"\|")
            repeat = repeated_cell(text)
            for place in range(column, column + min(max(cell.columns, 1), 16_384)):
                cells[place] = repeat if len(row) > 1 or covered else ""  # a title across the table stands once
                if cell.rows > 1:
                    covered[place] = number + cell.rows - 1, repeat
            cells[column] = text
        size += len(cells)
        if size > MAX_DOCUMENT_CELLS:
            raise OverflowError(f"it has a table of over {MAX_DOCUMENT_CELLS:,} cells")
        if any(cell.text.strip() for cell in row):
            last = max(place for place, text in cells.items() if text)
            lines.append(" | ".join(cells.get(place, "") for place in range(last + 1)).lstrip())
    return "\n".join(lines) + "\n\n" if lines else ""


def repeated_cell(text: str) -> str:
    """A label holds for each place that it spans. An amount would count twice."""
    if not text or (text[0].isalpha() and len(text) <= 40):
        return text
    return "(merged)"


def finished_text(text: str, left_out: Mapping[str, int]) -> str:
    """With its marks spelled out, its blanks tidied, and a last line on what was left out."""
    text = spelled_marks(text).replace("\xa0", " ").replace("\xad", "")
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip(" \t") for line in text.split("\n"))).strip("\n")
    counts = []
    for kind, count in left_out.items():
        if count:
            ending = "es" if kind.endswith("x") else "s"
            counts.append(f"1 {kind}" if count == 1 else f"{count:,} {kind}{ending}")
    return f"{text}\n\n[Left out: {', '.join(counts)}]".lstrip("\n") if counts else text
