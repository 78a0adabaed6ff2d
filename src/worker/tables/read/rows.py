"""A table as a list of dicts that remember their source."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Collection, Sequence
from typing import Any

from worker.run.facts import note_fact, note_once, note_readings
from worker.tables.cells.columns import ColumnSet, TableColumn
from worker.tables.cells.unsure import unsure_cell
from worker.tables.cells.values import cell_text
from worker.tables.read.grid import GridReader, RowSource
from worker.tables.read.json import JsonSource, mark_number_texts
from worker.tables.read.text import TEXT_BLOCK, TextFile
from worker.text.reading import is_gzipped, opened_unzipped, read_unzipped

MAX_TABLE_BYTES = 200_000_000
ROW_MEMORY, CELL_MEMORY = 600, 200  # bytes, with room to spare
# How each table was last read, by real path and sheet. Writing needs it for rows that code copied into plain dicts.
LAST_READ_OPTIONS: dict[str, dict[Any, dict[str, Any]]] = {}


@functools.lru_cache(maxsize=4096)
def loose_name(name: Any) -> str:
    return re.sub(r"[\s_-]+", "", str(name)).casefold()


class TableRow(dict):  # type: ignore[type-arg]
    """A dict whose keys forgive case, spaces and underscores. A number is a column's place.

    The key of a dict inside it is found too, as "buyer.name", or as "name" if only one has that key.
    """

    __slots__ = ("_source", "_place", "_respelt")
    _source: Any  # where it was read, if it was
    _place: int
    _respelt: dict[Any, Any]  # a column -> the other spelling by which it was assigned

    def __init__(self, cells: Any = (), source: Any = None, place: int = 0) -> None:
        dict.__init__(self, cells)
        self._source, self._place = source, place

    def _key(self, key: Any) -> Any:
        if dict.__contains__(self, key) or not isinstance(key, str):
            return key
        wanted = loose_name(key)
        return next((name for name in self if loose_name(name) == wanted), key)

    def __getitem__(self, key: Any) -> Any:
        if self._source and key not in self._source.asked:
            self._source.note_use(key, self._key(key))
        return dict.__getitem__(self, key)

    def __missing__(self, key: Any) -> Any:
        if type(key) is int and -len(self) <= key < len(self):
            return self[list(self)[key]]
        if key in self:
            return self.get(key)
        outer, _, inner = str(key).partition(".")
        if inner and isinstance(dict.get(self, self._key(outer)), dict):
            return TableRow(self.get(outer))[inner]
        holders = [name for name, value in self.items() if isinstance(value, dict) and key in value]
        if len(holders) == 1:
            return self[holders[0]][key]
        if self._source:
            self._source.note_missing(key)
        raise KeyError(key)

    def get(self, key: Any, default: Any = None) -> Any:
        if key in self:
            return self[self._key(key)]
        if self._source:
            self._source.note_missing(key)
        return default

    def __contains__(self, key: Any) -> bool:
        return dict.__contains__(self, self._key(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        name = key if str(key).startswith("_") else self._key(key)  # "_date" beside "date" is code's own
        if name != key:
            self._respelt = {**getattr(self, "_respelt", {}), name: key}
        dict.__setitem__(self, name, value)

    def update(self, *cells: Any, **named: Any) -> None:
        for key, value in dict(*cells, **named).items():
            self[key] = value

    def setdefault(self, key: Any, default: Any = None) -> Any:
        return dict.setdefault(self, self._key(key), default)

    def pop(self, key: Any, *default: Any) -> Any:
        """After row["unit_price"] = row["Unit Price"], removing the old name completes a renaming."""
        value = dict.pop(self, self._key(key), *default)
        if key in getattr(self, "_respelt", ()):
            dict.__setitem__(self, self._respelt.pop(key), value)
        return value

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self:
            raise AttributeError(f"a row is a dict with the keys {list(self)}, and has no {key!r}")
        return self[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return TableRow, (dict(self), self._source, self._place)

    def copy(self) -> TableRow:
        return TableRow(self, self._source, self._place)


class TableRows(list):  # type: ignore[type-arg]
    """A list of rows, in which a column's name gives that column."""

    def __getitem__(self, key: Any) -> Any:
        return [row[key] for row in self] if isinstance(key, str) else list.__getitem__(self, key)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(key for row in self for key in row))


def table_stamp(path: str) -> tuple[Any, ...]:
    """It differs once the file has changed. The checksum covers two writes within one tick of the clock."""
    import zlib

    start, status = zlib.crc32(read_unzipped(path, TEXT_BLOCK)), os.stat(path)
    return os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, start


class RowOrigin:
    """What rows share about where they came from."""

    stamp: Any = None  # of the file, if the rows are its own
    sheet: Any = None  # a workbook's sheet, the key of a list in JSON, or the place of a Markdown table
    asked: Collection[Any] = ()  # the keys whose use has been noted

    def note_use(self, key: Any, name: Any) -> None:
        """Code reads the column `name`, which it spells as `key`."""

    def note_missing(self, key: Any) -> None:
        """Code asked a row for a key that it lacks."""

    def __deepcopy__(self, _: object) -> RowOrigin:
        return self

    def restore_spellings(self, records: list[Any]) -> None:
        """For rows whose cells have lost their text."""


class ReadSource(RowOrigin):
    """The file that rows came from, as it was then, and how it was read."""

    is_one_of_several = False  # sheets that were read as one table

    def __init__(self, path: str, options: dict[str, Any]) -> None:
        self.stamp, self.options = table_stamp(path), options
        self.asked: set[Any] = set()
        self.names: list[str] = []  # stays empty unless the rows go to code
        self.notes: dict[str, list[str]] = {}  # by column
        self.used: list[str] = []  # the `table` fact holds this very list, and so grows with it

    def note_use(self, key: Any, name: Any) -> None:
        self.asked.add(key)
        if name in self.names and name not in self.used:
            self.used.append(name)
            note_readings(self.stamp[0], self.notes.get(name, []))

    def note_missing(self, key: Any) -> None:
        if self.names and isinstance(key, str) and loose_name(key) not in map(loose_name, self.names):
            note_once("missing", name=key, file=self.stamp[0], has=self.names)


def memory_for_rows() -> float:
    """Half of what the worker may use, since writing a table reads it once more."""
    if sys.platform == "win32":
        return 2e9
    import resource

    limit = resource.getrlimit(resource.RLIMIT_DATA)[0]
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return (machine / 2 if limit == resource.RLIM_INFINITY else limit) / 2


def unzipped_size(path: str) -> float:
    """For a gzipped file, an estimate from its start."""
    size = os.path.getsize(path)
    if not is_gzipped(path):
        return size
    with opened_unzipped(path) as file:
        return float(size * len(file.read(16 * TEXT_BLOCK)) / os.lseek(file.fileno(), 0, os.SEEK_CUR))


def refuse_large(path: str, size: float, memory: float) -> None:
    if size > MAX_TABLE_BYTES or memory > memory_for_rows():
        raise ValueError(f"{path} is too large to hold as rows; use query_files(sql, {path!r}), which streams it")


def memory_of_text(file: TextFile) -> float:
    """What its rows would take, judged from its start."""
    rows = max(file.head.count("\n"), file.head.count("{"))
    cells = rows + max(map(file.head.count, ",;\t|"))
    return unzipped_size(file.path) * (2 + (rows * ROW_MEMORY + cells * CELL_MEMORY) / (len(file.data) or 1))


class TableFile:
    """One file's table, and what reading it showed."""

    def __init__(self, source: RowSource, options: dict[str, Any], sample: int) -> None:
        self.source, self.path, self.options = source, source.path, options
        self.rows = TableRows()
        self.columns: list[TableColumn] = []
        self.notes: list[str] = []
        self.sheets, self.delimiter, self.decimal = source.sheets, source.delimiter, "."
        self.origin = ReadSource(self.path, options)
        self.file: TextFile | None = source.file
        self.grid: GridReader | None = None  # for all but JSON
        if not sample:
            refuse_large(self.path, 0, memory_of_text(self.file) if self.file else source.memory)
        if isinstance(source, JsonSource):
            self._read_records(source.records())
        else:
            self._read_grid(GridReader(source, options))
        self.origin.sheet, self.whole = source.sheet, source.whole

    def _read_records(self, records: list[Any]) -> None:
        if not self.options.get("dtype"):
            table = ColumnSet(self.options, "", self.path)
            mark_number_texts(records, table)
            self.columns = list(table.columns.values())
        self.rows.extend(TableRow(record, self.origin, place) for place, record in enumerate(records))

    def _read_grid(self, grid: GridReader) -> None:
        self.grid = grid
        batches = list(grid.batches())
        grid.table.settle()
        self.notes = grid.table.notes
        self.decimal = grid.table.shown_choice("number") or "."
        used = grid.table.used()
        self.columns, names = list(used.values()), [column.name for column in used.values()]
        known: dict[int, dict[str, Any]] = {place: {} for place in used}  # equal cells share one value
        while batches:
            places, raw, cells = batches.pop(0)
            blank = [""] * len(places)
            columns = [
                self._values(column, raw[n], cells[n], known[n]) if n < len(raw) else blank
                for n, column in used.items()
            ]
            for place, *values in zip(places, *columns):
                self.rows.append(TableRow(zip(names, values), self.origin, place))

    def _values(self, column: TableColumn, raw: Sequence[Any], cells: Sequence[Any], known: dict[str, Any]) -> Any:
        if self.file is None:  # a workbook has values of its own
            if column.is_wanted_as_text or column.kind == "date":
                raw, cells = ([cell if cell == "" else cell_text(cell) for cell in side] for side in (raw, cells))
            return [column.value(cell, cells[n], False) if type(cell) is str else cell for n, cell in enumerate(raw)]
        for text, cell in dict(zip(raw, cells)).items():
            if text not in known:
                known[text] = column.value(text, cell, True)
        return map(known.__getitem__, raw)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns] if self.grid else self.rows.columns

    def rows_for_code(self) -> TableRows:
        """The rows, which from now on note the columns that are read, and ask before an unsure one is computed on."""
        origin = self.origin
        origin.names, origin.notes = self.names, {column.name: column.notes for column in self.columns}
        note_fact("table", file=origin.stamp[0], rows=len(self.rows), columns=origin.names, used=origin.used)
        note_readings(self.path, self.notes)
        for column in self.columns:
            if not column.doubt:
                continue
            is_date = column.found_kind() == "date"
            for row in self.rows:
                if isinstance(cell := dict.get(row, column.name), (str, int, float)):
                    row[column.name] = unsure_cell(cell, column.doubt, is_date)
        return self.rows


def reading_options(sheet: Any, options: dict[str, Any]) -> dict[str, Any]:
    """With pandas' names for them turned into ours."""
    return {**options, "sheet": options.get("sheet_name", sheet), "sep": options.get("sep") or options.get("delimiter")}
