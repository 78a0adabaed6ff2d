"""From a file's rows to a table's columns, a batch at a time. Rows that are not data are set aside and named."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from worker.tables.cells.columns import ColumnSet, TableColumn
from worker.tables.cells.values import NoResult, cell_kind, clean_cell, clean_cells
from worker.tables.read.layout import column_names, filled_cells, find_header, footer_start, is_unit_row
from worker.tables.read.totals import LABEL_COLUMNS, SUMMARY_LABEL, RunningTotals, may_hold_label, total_label

EDGE_ROWS = 200  # how far from each end the header and the footer are looked for
KEEPING_OPTIONS = {"total": "; totals=True keeps them", "footer": "; footer=True keeps them"}


class RowSource:
    """A file's rows as lists of cells. Each batch but the last has over EDGE_ROWS of them."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.sheets: list[Any] = []  # the tables that the file has, if its format can hold several
        self.sheet: Any = None
        self.usual_mark = "."
        self.whole = True  # False once a sample has stopped short of the end
        self.header_place: int | None = None  # where the format itself says so
        self.summing_rows: set[int] = set()  # the rows with a formula that sums their column
        self.progress = 0.0  # the share of the file that has been read

    def batches(self) -> Iterator[list[list[Any]]]:
        raise NotImplementedError

    def is_row(self, place: int) -> bool:
        """False for a line that the table's reader never sees, and that gives a blank row."""
        return True


class GridBatch(NamedTuple):
    places: Sequence[int]  # of its rows in the file
    raw: list[Sequence[Any]]  # by column
    cells: list[Sequence[Any]]  # the same, cleaned


def clean_row(row: Sequence[Any]) -> list[Any]:
    return list(map(clean_cell, row))


def with_last_marked(batches: Iterator[list[list[Any]]]) -> Iterator[tuple[list[list[Any]], bool]]:
    """A short last batch joins the one before, so that a footer is never split."""
    held = next(batches, [])
    for batch in batches:
        if len(batch) <= EDGE_ROWS:
            held += batch
        else:
            yield held, False
            held = batch
    yield held, True


class GridReader:
    """Once `batches` has ended, `table` knows the columns by their places, and `skipped` the other rows."""

    def __init__(self, source: RowSource, options: dict[str, Any]) -> None:
        self.source, self.options = source, options
        self.table = ColumnSet(options, source.usual_mark)
        self.header: list[Any] = []
        self.header_place: int | None = None
        self.skipped: dict[int, tuple[str, str]] = {}  # place -> the kind of row, and its first cell
        self.doubtful = ""  # the label of a last row that is called a total, and is none
        self.totals = RunningTotals({})
        self.is_summing = False  # most files have no total, so the sums wait for the first label
        self.width = self.row_count = 0

    def batches(self) -> Iterator[GridBatch]:
        start = 0
        for rows, is_last in with_last_marked(self.source.batches()):
            first = 0 if start else self._read_header(rows)
            end = self._read_footer(rows, first, start) if is_last else len(rows)
            data = rows[first:end]
            self._widen(data, start + first)
            if not start:
                self.totals = RunningTotals(self._decimal_marks(data[:EDGE_ROWS]))
            batch = self._data(data, start + first, is_last)
            for place, cells in enumerate(batch.cells):
                self.table.columns[place].add(cells)
            if not start:
                self._doubt_header(batch)
            self.row_count = start = start + len(rows)
            yield batch
        self._write_notes()

    def _read_header(self, rows: list[list[Any]]) -> int:
        """Returns where the data starts."""
        given = self.options.get("header_row")
        top = [clean_row(row) for row in rows[:EDGE_ROWS]]
        known = given - 1 if given else self.source.header_place
        start, named = find_header(top) if known is None else (known, True)
        header, names = self.options.get("header", "infer"), self.options.get("names")
        if header is None or header is False:
            named = False
        elif not named and header != "infer":
            named = True
        elif not named and not names:
            self.table.notes.append("no header, so the columns are column1, column2... (header=True uses row 1)")
        for place, row in enumerate(top[:start]):
            self._skip(place, "title", row)
        if not named or start >= len(rows):
            self.header = list(names or ())
            return start
        self.header, self.header_place = clean_row(rows[start]), start
        if is_unit_row(top[start + 1 : start + 3]):
            self._skip(start + 1, "unit", top[start + 1])
            return start + 2
        return start + 1

    def _read_footer(self, rows: list[list[Any]], first: int, start: int) -> int:
        """Returns where the data ends."""
        if not self.source.whole or self.options.get("footer"):
            return len(rows)
        edge = max(first, len(rows) - EDGE_ROWS)
        bottom = [clean_row(row) for row in rows[edge:]]
        for row in bottom:  # a formula is data, though it has no result
            row[:] = [0 if isinstance(cell, NoResult) else cell for cell in row]
        end = footer_start(bottom)
        for place in range(end, len(bottom)):
            self._skip(start + edge + place, "footer", bottom[place])
        return edge + end

    def _skip(self, place: int, kind: str, row: list[Any]) -> None:
        if filled_cells(row):
            self.skipped[place] = kind, str(filled_cells(row)[0])

    def _widen(self, rows: list[list[Any]], start: int) -> None:
        """Make every row as wide as the widest."""
        widths = set(map(len, rows))
        width = max(self.width, len(self.header), *widths)
        names = column_names(self.header, width) if width > self.width else []
        for place in range(self.width, width):
            self.table.columns[place] = TableColumn(names[place])
            if not filled_cells(self.header[place : place + 1]):
                self.table.unnamed.add(place)
            longer = (n for n, row in enumerate(rows, start + 1) if filled_cells(clean_row(row[len(self.header) :])))
            if place == len(self.header) > 0 and (number := next(longer, 0)):
                self.table.notes.append(f"row {number} has more cells than the header")
        self.width = width
        if widths != {width}:
            rows[:] = [row + [""] * (width - len(row)) for row in rows]

    def _decimal_marks(self, rows: list[list[Any]]) -> dict[int, str]:
        """Of the columns that could have a total."""
        sample = ColumnSet(self.options, self.source.usual_mark)
        for place, cells in enumerate(zip(*rows)):  # noqa: B905
            sample.columns[place] = TableColumn("")
            sample.columns[place].add(clean_cells(cells))
        usual = self.options.get("decimal") or sample.shown_choice("number") or sample.usual_mark
        numeric = {place: column for place, column in sample.columns.items() if column.counts["number"]}
        return {place: column.shown_choice("number") or usual for place, column in numeric.items()}

    def _data(self, rows: list[list[Any]], start: int, is_last: bool) -> GridBatch:
        raw: list[Sequence[Any]] = list(zip(*rows))  # noqa: B905
        cells = list(map(clean_cells, raw))
        has_labels = not self.options.get("totals") and any(map(may_hold_label, raw[:LABEL_COLUMNS]))
        if has_labels and not self.is_summing:
            self._start_summing()
        may_be_blank = not any(map(all, cells))
        may_be_header = len(self.header) > 1 and cells and self.header[0] in cells[0]
        if not (has_labels or may_be_blank or may_be_header):
            if self.is_summing and not is_last:
                self.totals.add(cells)
            return GridBatch(range(start, start + len(rows)), raw, cells)
        cleaned = list(map(list, zip(*cells)))  # noqa: B905
        kept = self._kept_rows(cleaned, start, is_last, has_labels)
        return GridBatch(
            [start + n for n in kept],
            [[column[n] for n in kept] for column in raw],
            [[column[n] for n in kept] for column in cells],
        )

    def _start_summing(self) -> None:
        """The batches that have gone by are read again."""
        self.is_summing = True
        if self.row_count:
            again = GridReader(self.source, self.options)
            again.is_summing = True
            next(batch for batch in again.batches() if again.row_count == self.row_count)
            self.totals = again.totals

    def _kept_rows(self, rows: list[list[Any]], start: int, is_last: bool, has_labels: bool) -> list[int]:
        header = self.header + [""] * (self.width - len(self.header))
        filled = [n for n, row in enumerate(rows) if row.count("") < len(row)]
        figures = (n for n in reversed(filled) if not re.fullmatch(SUMMARY_LABEL, str(rows[n][0])))
        last = next(figures, -1) if is_last and self.source.whole else len(rows)
        kept: list[int] = []
        summed = 0
        for before, number in zip([-1, *filled], filled):  # noqa: B905
            row = rows[number]
            label = total_label(row) if has_labels else None
            if self.is_summing and (label or number > before + 1):
                self.totals.add(list(zip(*(rows[n] for n in kept[summed:]))))  # noqa: B905
                summed = len(kept)
            if number > before + 1:
                self.totals.end_section()
            follows_total = number > last and self.skipped.get(start + before, ("",))[0] == "total"
            if follows_total or (label and self._is_total(row, start + number, label, number == last)):
                self._skip(start + number, "total", row)
                self.totals.end_section()
            elif row == header and self.width > 1:
                self._skip(start + number, "header", row)
            else:
                kept.append(number)
        if self.is_summing and not is_last:
            self.totals.add(list(zip(*(rows[n] for n in kept[summed:]))))  # noqa: B905
        return kept

    def _is_total(self, row: list[Any], place: int, label: re.Match[str], is_last: bool) -> bool:
        if place in self.source.summing_rows or self.totals.is_total(row, label, is_last):
            return True
        if (is_last or not (label[1] or label[2])) and "number" in map(cell_kind, row):
            self.doubtful = label[0]
        return False

    def _doubt_header(self, batch: GridBatch) -> None:
        """Where every cell is text, only a name that comes again below can show that the first row is data."""
        columns = self.table.columns.values()
        if self.header_place is None or "header" in self.options or any(c.found_kind() != "text" for c in columns):
            return
        for name, cells in zip(self.header, batch.cells):  # noqa: B905
            if name != "" and name in cells:
                self.table.notes.append(f"the header's {name!r} is a cell too (header=False reads that row as data)")
                return

    def _write_notes(self) -> None:
        notes = list(self.source.notes)
        ordered = sorted(self.skipped.values(), key=lambda skip: skip[0])
        for kind, group in itertools.groupby(ordered, lambda skip: skip[0]):
            labels = [label for _, label in group]
            remedy = KEEPING_OPTIONS.get(kind, "; header_row=N names the header" if kind == "title" else "")
            if kind != "header":
                rows = "row" if len(labels) == 1 else "rows"
                notes.append(f"skipped {len(labels)} {kind} {rows} ({labels[0][:40]!r}{remedy})")
        if self.doubtful:
            notes.append(f"kept 1 total-like row ({self.doubtful!r}; it is not the sum of the rows above)")
        self.table.notes[:0] = notes
