"""From a file's rows to a table's columns, a batch at a time. Rows that are not data are set aside and named."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from agentic.base.text import count_of
from worker.tables.cells.columns import ColumnSet, TableColumn, quoted_cells
from worker.tables.cells.unsure import Doubt
from worker.tables.cells.values import NoResult, cell_text, clean_cells
from worker.tables.read.layout import (
    EDGE_ROWS,
    clean_row,
    column_names,
    filled_cells,
    find_header,
    footer_start,
    is_unit_row,
    table_blocks,
)
from worker.tables.read.totals import LABEL_COLUMNS, SUMMARY_LABEL, TotalFinder, TotalRow, may_hold_label, total_label

SKIPPED_ROWS = {
    "title": "above the table",
    "unit": "of units",
    "total": "of totals",
    "footer": "below the table",
    "long": "with too many cells",
}
LAST_ROWS = 4  # how many rows at the end may be balances and the like


class RowSource:
    """A file's rows as lists of cells. Each batch but the last has over EDGE_ROWS of them."""

    def __init__(self) -> None:
        self.path = ""
        self.file: Any = None  # the TextFile, if the format is text
        self.memory = 0.0  # what its rows would take, if it is not
        self.notes: list[str] = []
        self.sheets: list[Any] = []  # the tables that the file has, if its format can hold several
        self.sheet: Any = None
        self.delimiter = ""
        self.whole = True  # False once a sample has stopped short of the end
        self.header_place: int | None = None  # where the format itself says so
        self.summing_rows: set[int] = set()  # the rows with a formula that sums their column
        self.progress = 0.0  # the share of the file that has been read

    def batches(self) -> Iterator[Any]:
        raise NotImplementedError

    def is_row(self, place: int) -> bool:
        """False for a line that the table's reader never sees, and that gives a blank row."""
        return True


class FlatRows:
    """Rows of one width as one list of cells, with a line end after each row. A column is then only a slice."""

    def __init__(self, cells: list[str], width: int) -> None:
        self.cells, self.width = cells, width

    def __len__(self) -> int:
        return len(self.cells) // (self.width + 1)

    def __iter__(self) -> Iterator[list[str]]:
        return (self.cells[start : start + self.width] for start in range(0, len(self.cells), self.width + 1))

    def column(self, place: int) -> list[str]:
        return self.cells[place :: self.width + 1]


class GridBatch(NamedTuple):
    places: Sequence[int]  # of its rows in the file
    raw: list[Sequence[Any]]  # by column
    cells: list[Sequence[Any]]  # the same, cleaned


def with_last_marked(batches: Iterator[Any]) -> Iterator[tuple[Any, bool]]:
    """A short last batch joins the one before, so that a footer is never split."""
    held: Any = next(batches, [])
    for batch in batches:
        if len(batch) <= EDGE_ROWS:
            held = [*held, *batch]
        else:
            yield held, False
            held = batch
    yield held, True


def shown_row(row: list[Any]) -> str:
    return ", ".join(map(cell_text, filled_cells(row)))[:60]


class GridReader:
    """Once `batches` has ended, `table` knows the columns by their places, and `skipped` the other rows."""

    def __init__(self, source: RowSource, options: dict[str, Any]) -> None:
        self.source, self.options = source, options
        self.table = ColumnSet(options, source.delimiter, source.path, source.sheet)
        self.wanted: Collection[int] | None = None  # after the first batch, only these columns are read
        self.header: list[Any] = []
        self.header_place: int | None = None
        self.skipped: dict[int, tuple[str, str]] = {}  # place -> the kind of row, and its first cell
        self.total_rows: dict[int, TotalRow] = {}
        self.totals = TotalFinder(self.table)
        self.is_summing = False  # most long files have no total, so the sums wait for the first sign of one
        self.skips_long_rows = False
        self.width = self.row_count = 0

    def batches(self) -> Iterator[GridBatch]:
        for rows, is_last in with_last_marked(self.source.batches()):
            start = self.row_count
            batch = self._usual_batch(rows) if start and not is_last else None
            batch = batch or self._sifted_batch(list(rows), is_last)
            for place, cells in enumerate(batch.cells):
                if cells and (not start or self.wanted is None or place in self.wanted):
                    self.table.columns[place].add(cells)
            self.row_count += len(rows)
            yield batch
        self._write_notes()

    def _usual_batch(self, rows: Any) -> GridBatch | None:
        """The quick way, for rows in the middle of a file that are plainly all data."""
        is_flat = isinstance(rows, FlatRows)
        if self.is_summing or ({rows.width} if is_flat else set(map(len, rows))) != {self.width} or not self.width:
            return None
        wanted = range(self.width) if self.wanted is None else self.wanted
        raw: list[Sequence[Any]]
        if is_flat:
            raw = [rows.column(n) if n in wanted or n < LABEL_COLUMNS else () for n in range(self.width)]
        else:
            raw = list(zip(*rows))
        first = clean_cells(raw[0])
        if any(map(may_hold_label, raw[:LABEL_COLUMNS])) or (self.header and self.header[0] in first):
            return None
        if not all(first) and not all(filled_cells(clean_row(row)) for n, row in enumerate(rows) if not first[n]):
            return None
        cells = [clean_cells(column) if place in wanted else () for place, column in enumerate(raw)]
        return GridBatch(range(self.row_count, self.row_count + len(rows)), raw, cells)

    def _sifted_batch(self, rows: list[list[Any]], is_last: bool) -> GridBatch:
        first, end = (0, len(rows)) if self.row_count else self._read_header(rows, is_last)
        is_end = is_last and self.source.whole
        if is_end and not self.options.get("footer"):
            end = self._read_footer(rows, first, end)
        start, data = self.row_count + first, rows[first:end]
        self._widen(data)
        raw = list(zip(*data))
        cells = list(map(clean_cells, raw))
        if not self.row_count:
            sample = ColumnSet(self.options, self.source.delimiter)
            for place, column in enumerate(cells):
                sample.columns[place] = TableColumn("")
                sample.columns[place].add(column[:EDGE_ROWS])
            self.totals = TotalFinder(sample)
        kept = self._kept_rows(list(map(list, zip(*cells))), start, is_end, raw)
        if len(kept) < len(data):
            raw, cells = ([tuple(column[n] for n in kept) for column in side] for side in (raw, cells))
        return GridBatch([start + n for n in kept], list(raw), cells)

    def _choose(self, topic: str, question: str, readings: dict[str, str], places: Collection[int]) -> str:
        """The user's choice. Until there is one, computing on the columns at those places asks for it."""
        doubt = Doubt(self.source.path, f"{self.table.sheet} {topic}".strip(), question, readings)
        if not doubt.chosen():
            self.table.doubts.append((doubt, places))
        return doubt.chosen()

    def _chosen_block(self, rows: list[list[Any]], is_last: bool) -> tuple[int | None, int]:
        """The header and the end of the widest table among the rows. One that rivals it is a doubt."""
        blocks = table_blocks(rows)
        if not blocks:
            return None, len(rows)
        best = max(blocks, key=lambda block: (len(block.header), block.size))
        if not is_last:  # the table goes on
            return best.start if best is blocks[-1] else blocks[0].start, len(rows)
        rivals = [b for b in blocks if b.size > 2 * best.size or len(b.header) == len(best.header)]
        if len(rivals) > 1:
            named = {shown_row(block.header): block for block in rivals[:8]}
            readings = {name: f"the table headed {name}" for name in named}
            readings["all rows"] = "they are all one table"
            question = "The file holds several tables. Which is meant?"
            chosen = self._choose("tables", question, readings, range(max(map(len, rows))))
            if chosen not in named:
                return blocks[0].start, len(rows)
            best = named[chosen]
        return best.start, len(rows) if self.options.get("footer") else best.end

    def _read_header(self, rows: list[list[Any]], is_last: bool) -> tuple[int, int]:
        """Returns where the data starts and ends."""
        given, header = self.options.get("header_row"), self.options.get("header", "infer")
        known, end = given - 1 if given else self.source.header_place, len(rows)
        if known is None and header is not None and header is not False:
            known, end = self._chosen_block(rows, is_last)
        start, named = find_header(list(map(clean_row, rows[:EDGE_ROWS]))) if known is None else (known, True)
        named = header is not None and header is not False and (named or header != "infer")
        for place, row in enumerate(rows[:start]):
            self._skip(place, "title", row)
        if not named or start >= len(rows):
            self.header = list(self.options.get("names") or ())
            return start, end
        self.header, self.header_place = clean_row(rows[start]), start
        if is_unit_row(list(map(clean_row, rows[start + 1 : start + 3]))):
            self._skip(start + 1, "unit", rows[start + 1])
            return start + 2, end
        return start + 1, end

    def _read_footer(self, rows: list[list[Any]], first: int, end: int) -> int:
        """Returns where the data ends."""
        edge = max(first, end - EDGE_ROWS)
        # A formula is data, though it has no result.
        bottom = [[0 if isinstance(cell, NoResult) else cell for cell in clean_row(row)] for row in rows[edge:end]]
        end = edge + footer_start(bottom)
        for place in range(end, len(rows)):
            self._skip(self.row_count + place, "footer", rows[place])
        return end

    def _skip(self, place: int, kind: str, row: list[Any]) -> None:
        if cells := filled_cells(clean_row(row)):
            self.skipped[place] = kind, str(cells[0])

    def _widen(self, rows: list[list[Any]]) -> None:
        """Make every row as wide as the widest."""
        known, widths = len(self.header), set(map(len, rows))
        width = max(self.width, known, *widths)
        names = column_names(self.header, width) if width > self.width else []
        for place in range(self.width, width):
            self.table.columns[place] = TableColumn(names[place])
            if not filled_cells(self.header[place : place + 1]):
                self.table.unnamed.add(place)
        longer = [row for row in rows if filled_cells(clean_row(row[known:]))] if names else []
        if self.source.delimiter and known and 0 < len(longer) <= len(rows) / 2:
            question = f"The row {shown_row(longer[0])!r} has more cells than the header. How should such rows count?"
            readings = {"keep": "their first cells are right as they stand", "skip": "they are left out"}
            self.skips_long_rows = self._choose("long rows", question, readings, range(known)) == "skip"
        self.width = width
        if widths != {width}:
            rows[:] = [row + [""] * (width - len(row)) for row in rows]

    def _suspects(self, rows: list[list[Any]], ending: list[int], raw: list[Any]) -> set[int]:
        """The rows that could be totals. `ending` has the table's last few rows, if they are among these."""
        totals = self.totals
        if self.options.get("totals"):
            return set()
        has_labels = any(map(may_hold_label, raw[:LABEL_COLUMNS]))
        found = {n for n, row in enumerate(rows) if total_label(row)} if has_labels else set()
        if not self.row_count and ending:
            found.update(range(ending[-1], len(rows)))
            return {0, *found, *ending, *(n for n, row in enumerate(rows) if "" in row and totals.is_nameless(row))}
        return found.union(n for n in ending if totals.is_nameless(rows[n]) or totals.dwarfs(rows[n], rows[:50]))

    def _start_summing(self) -> None:
        """The batches that have gone by are read again."""
        self.is_summing = True
        if self.row_count:
            again = GridReader(self.source, self.options)
            again.is_summing, again.wanted = True, ()
            next(batch for batch in again.batches() if again.row_count == self.row_count)
            self.totals = again.totals

    def _kept_rows(self, rows: list[list[Any]], start: int, is_end: bool, raw: list[Any]) -> list[int]:
        header = self.header + [""] * (self.width - len(self.header))
        filled = [n for n, row in enumerate(rows) if row.count("") < len(row)]
        ending = [n for n in filled[-10:] if is_end and not re.fullmatch(SUMMARY_LABEL, str(rows[n][0]))][-LAST_ROWS:]
        suspects = self._suspects(rows, ending, raw)
        if suspects and not self.is_summing:
            self._start_summing()
        kept: list[int] = []
        summed = 0
        for before, number in zip([-1, *filled], filled):
            row, place, is_apart = rows[number], start + number, number > before + 1
            if self.is_summing and (number in suspects or is_apart):
                self.totals.add(list(zip(*(rows[n] for n in kept[summed:]))))
                summed = len(kept)
            if is_apart:
                self.totals.end_section(place - 1)
            follows_total = ending and number > ending[-1] and self.skipped.get(start + before, ("",))[0] == "total"
            is_last, is_edge = [number] == ending[-1:], number in ending
            if row == header and self.width > 1:
                self._skip(place, "header", row)
            elif follows_total or (number in suspects and self._is_total(row, place, is_last, is_edge, is_apart)):
                self._skip(place, "total", row)
                self.totals.end_section(place)
            elif self.skips_long_rows and filled_cells(row[len(self.header) :]):
                self._skip(place, "long", row)
            else:
                kept.append(number)
        if self.is_summing and not is_end:
            self.totals.add(list(zip(*(rows[n] for n in kept[summed:]))))
        return kept

    def _is_total(self, row: list[Any], place: int, is_last: bool, is_edge: bool, is_apart: bool) -> bool:
        figures, total = self.totals.figures(row), self.totals.summed(row)
        is_formula = place in self.source.summing_rows and bool(total_label(row) or len(self.totals.texts(row)) < 2)
        if not figures and not is_formula:
            return False
        verdict = "total" if is_formula else self.totals.verdict(row, total, is_last, is_edge, is_apart)
        if verdict == "unsure":
            reason = "holds the sum of those above" if total else "is unlike the others, and is not their sum"
            question = f"The row {shown_row(row)!r} {reason}. Is it data?"
            readings = {"total": "it is a total or a balance, and is left out", "data": "it counts like any other row"}
            verdict = self._choose(f"row {shown_row(self.totals.texts(row))}", question, readings, figures)
        if verdict == "total" and total:
            self.total_rows[place] = total
        return verdict == "total"

    def _write_notes(self) -> None:
        notes = list(self.source.notes)
        if not self.header and self.width:
            notes.append("it has no header, so its columns are column1, column2 and so on")
        for kind, where in SKIPPED_ROWS.items():
            if labels := [label for found, label in self.skipped.values() if found == kind]:
                notes.append(f"left out {count_of(len(labels), 'row')} {where}: {quoted_cells(labels)}")
        self.table.notes[:0] = notes
