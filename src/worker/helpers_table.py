"""read_table and write_table: any delimited text, workbook or list of JSON objects, as a list of dicts."""

from __future__ import annotations

import io
import itertools
import json
import os
import re
from typing import Any

from worker.helpers_cells import CellDate, TableColumn, settle_column
from worker.helpers_grid import (
    column_names,
    filled_cells,
    find_header,
    guess_delimiter,
    is_unit_row,
    split_footer,
    split_rows,
    split_totals,
)
from worker.helpers_text import guess_encoding, helper_note, helper_path, looks_binary, plain_text, read_unzipped
from worker.helpers_xlsx import ExcelWorkbook, workbook_bytes

LARGEST_TABLE_BYTES = 200_000_000
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def loose_name(name: Any) -> str:
    return re.sub(r"[\s_-]+", "", str(name)).casefold()


class TableRow(dict):  # type: ignore[type-arg]
    """A dict whose keys forgive case, spaces and underscores. A number is a column's place.

    The key of a dict inside it is found too, if only one has that key.
    """

    __slots__ = ()

    def _key(self, key: Any) -> Any:
        if dict.__contains__(self, key) or not isinstance(key, str):
            return key
        wanted = loose_name(key)
        return next((name for name in self if loose_name(name) == wanted), key)

    def __missing__(self, key: Any) -> Any:
        if type(key) is int and -len(self) <= key < len(self):
            return list(self.values())[key]
        holders = [self] if key in self else [v for v in self.values() if isinstance(v, dict) and key in v]
        if len(holders) != 1:
            raise KeyError(key)
        return holders[0].get(key)

    def __contains__(self, key: Any) -> bool:
        return dict.__contains__(self, self._key(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        renaming = self.get(key) is value  # row["name"] = row["Name"], before the old key is deleted
        dict.__setitem__(self, key if renaming else self._key(key), value)

    def __delitem__(self, key: Any) -> None:
        dict.__delitem__(self, self._key(key))

    def pop(self, key: Any, *default: Any) -> Any:
        return dict.pop(self, self._key(key), *default)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self:
            raise AttributeError(f"a row is a dict with the keys {list(self)}, and has no {key!r}")
        return self[key]

    def get(self, key: Any, default: Any = None) -> Any:
        return dict.get(self, self._key(key), default)


class TableRows(list):  # type: ignore[type-arg]
    """A list of rows, in which a column's name gives that column."""

    def __getitem__(self, key: Any) -> Any:
        return [row[key] for row in self] if isinstance(key, str) else list.__getitem__(self, key)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(key for row in self for key in row))


class TableFile:
    """One file's table, and what reading it showed. With `sample`, only about that many bytes are read."""

    def __init__(self, path: str, options: dict[str, Any], sample: int = 0) -> None:
        self.path, self.options, self.sample = path, options, sample
        self.rows, self.whole = TableRows(), True
        self.columns: list[TableColumn] = []
        self.notes: list[str] = []
        self.sheets: list[str] = []
        self.encoding, self.delimiter, self.decimal, self.newline = "utf-8", ",", ".", "\n"
        data = read_unzipped(path, sample + 1 if sample else LARGEST_TABLE_BYTES + 1)
        if not sample and len(data) > LARGEST_TABLE_BYTES:
            raise ValueError(f"{path} is over {LARGEST_TABLE_BYTES // 10**6} MB; loop over csv.DictReader(open(path))")
        if data.startswith(b"PK\x03\x04"):
            self._read_grid(self._workbook_grid())
        elif looks_binary(data):
            raise ValueError(f"{path} is not CSV, xlsx or JSON; for a database use sqlite3, and save an .xls as .xlsx")
        else:
            self._read_text(data)

    def _workbook_grid(self) -> list[list[Any]]:
        book, wanted = ExcelWorkbook(self.path), self.options.get("sheet")
        with book.archive:
            self.sheets, most = list(book.sheets), self.sample // 100 or None
            for name in self.sheets if wanted is None else [book.choose(wanted)]:
                grid = list(itertools.islice(book.rows(name), most))
                if any(len(row) > 1 for row in grid):
                    break
            else:  # no sheet is more than a column of remarks
                name = book.choose(wanted)
                grid = list(itertools.islice(book.rows(name), most))
        self.whole = len(grid) != most
        if wanted is None and len(self.sheets) > 1:
            self.notes.append(f"read sheet {name!r} of {self.sheets} (pass sheet=NAME for another)")
        if book.uncomputed:
            self.notes.append(f"{book.uncomputed} formulas were saved without a result, and are empty")
        return grid

    def _read_text(self, data: bytes) -> None:
        self.encoding = guess_encoding(data)
        if not self.encoding.startswith("utf") and not re.match("(?i)utf|$", self.options.get("encoding") or ""):
            self.encoding = self.options["encoding"]  # bytes cannot tell one code page from another
        text = plain_text(data, self.encoding).rstrip("\x1a")
        if text.startswith("```"):  # pasted from a chat
            text = re.sub(r"\A.*\n|```\s*\Z", "", text)
        self.newline = "\r\n" if "\r\n".encode(self.encoding) in data[:100_000] else "\n"
        if self.sample and len(data) > self.sample:
            self.whole, text = False, text[: text.rfind("\n") + 1]
        if self.path.lower().endswith(JSON_SUFFIXES) or re.match(r'\s*(\[\s*)?\{\s*"', text):
            try:
                self.rows.extend(map(TableRow, json_records(text, self.options.get("sheet"))))
            except json.JSONDecodeError as error:
                raise ValueError(f"{self.path} is not valid JSON: {error}") from None
            return
        declared = re.match(r'(?i)"?sep=(.)"?.*\n', text)
        text = text[declared.end() :] if declared else text
        given = re.sub(r"\\s\+?", " ", str(self.options.get("sep") or "")).replace("\\t", "\t")
        self.delimiter = declared[1] if declared else guess_delimiter(text)
        if len(given) == 1 and given != self.delimiter and all(given in line for line in text.split("\n", 2)[:2]):
            self.delimiter = given if given != "," or not self.delimiter else self.delimiter  # "," is said by habit
        grid = split_rows(text, self.delimiter)
        if self.whole and text.count('"') % 2 and any("\n" in cell for cell in grid[-1][-1:]):
            raise ValueError(f"{self.path} has a quote that is never closed, in row {len(grid)}; mend that line")
        if self.delimiter == "|":  # a Markdown table's rule
            grid = [row for row in grid if not re.fullmatch(r"[:+ -]*---[:+ -]*", "".join(row))]
        self._read_grid(grid)

    def _read_grid(self, grid: list[list[Any]]) -> None:
        names, rows = self._split_header(grid)
        footer = split_footer(rows) if self.whole else []
        width = max(map(len, [names, *rows]))
        rows = [row + [""] * (width - len(row)) for row in rows if row != names and filled_cells(row)]
        if not self.options.get("totals"):
            rows, totals, doubtful = split_totals(rows)
            self._note_rows("skipped", "total", totals, "; totals=True keeps them")
            self._note_rows("kept", "total-like", doubtful, "; it is not the sum of the rows above")
        self._note_rows("skipped", "footer", [filled_cells(row)[0] for row in footer])
        used = [n for n in range(width) if filled_cells(names[n : n + 1]) or any(row[n] != "" for row in rows)]
        if names and used and used[-1] >= len(names):
            longer = next(number for number, row in enumerate(rows, 1) if filled_cells(row[len(names) :]))
            self.notes.append(f"row {longer} has more cells than the header")
        keys, cells = column_names(names, width), [[row[n] for row in rows] for n in used]
        self.columns = [TableColumn(keys[n], cells[place]) for place, n in enumerate(used)]
        typed = [self._typed(column, cells[place]) for place, column in enumerate(self.columns)]
        keys = [column.name for column in self.columns]
        self.rows.extend(TableRow(zip(keys, values)) for values in zip(*typed))  # noqa: B905

    def _split_header(self, grid: list[list[Any]]) -> tuple[list[Any], list[list[Any]]]:
        start, named = find_header(grid)
        header, names = self.options.get("header", "infer"), self.options.get("names")
        if header is None or header is False:
            named = False
        elif not named and header != "infer":
            named = True
        elif not named and not names:
            self.notes.append("no header, so the columns are column1, column2... (header=True uses the first row)")
        self._note_rows("skipped", "title", [filled_cells(row)[0] for row in grid[:start] if filled_cells(row)])
        own = grid[start] if named and grid else []
        rows = grid[start + named :]
        if named and is_unit_row(rows):
            self._note_rows("skipped", "unit", filled_cells(rows.pop(0))[:1])
        return list(names) if names and not named else own, rows

    def _note_rows(self, verb: str, kind: str, labels: list[Any], more: str = "") -> None:
        if labels:
            self.notes.append(
                f"{verb} {len(labels)} {kind} row{'s' * (len(labels) > 1)} ({str(labels[0])[:40]!r}{more})"
            )

    def _typed(self, column: TableColumn, cells: list[Any]) -> list[Any]:
        wanted = self.options.get("dtype")
        if (wanted.get(column.name) if isinstance(wanted, dict) else wanted) in (str, "str", "string", object):
            return [cell if isinstance(cell, str) else str(cell) for cell in cells]
        order = {True: "day", False: "month", None: ""}[self.options.get("dayfirst")]
        mark = self.options.get("decimal") or {",": ".", ".": ","}.get(self.options.get("thousands", ""), "")
        usual = "," if self.delimiter == ";" else "."
        values, note = settle_column(column, self.columns, order if column.kind == "date" else mark, usual)
        self.notes += [note] * bool(note)
        self.decimal = "," if column.choices == {","} else self.decimal
        return [values.get(cell, cell) if isinstance(cell, str) else cell for cell in cells] if values else cells


def parse_json_text(text: str) -> Any:
    """One JSON value, or a list of those that stand one to a line."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
    decoder, values, space = json.JSONDecoder(), [], re.compile(r"\s*")
    end = len(text) - len(text.lstrip())
    while end < len(text):
        value, end = decoder.raw_decode(text, end)
        values.append(value)
        end = space.match(text, end).end()  # type: ignore[union-attr]
    return values


def json_records(text: str, key: Any) -> list[Any]:
    value = parse_json_text(text) if text.strip() else []
    if isinstance(value, dict):
        lists = [name for name, item in value.items() if item and isinstance(item, list) and isinstance(item[0], dict)]
        if key not in lists and len(lists) > 1:
            raise ValueError(f"this JSON holds several lists, {lists}; pass sheet=NAME, or use json.load")
        value = value[key if key in lists else lists[0]] if lists else [value]
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError("this JSON is not a list of objects; use json.load")
    return value


def read_table(path: Any, sheet: Any = None, **options: Any) -> TableRows:
    """read_table(path, sheet=None): the rows of a CSV, xlsx or JSON file as dicts, with numbers as numbers."""
    options["sheet"] = options.get("sheet_name", sheet)
    options["sep"] = options.get("sep") or options.get("delimiter")
    table = TableFile(helper_path(path), options)
    helper_note(table.path, table.notes)
    return table.rows if options.get("nrows") is None else TableRows(table.rows[: options["nrows"]])


def table_grid(rows: Any, names: Any) -> list[list[Any]]:
    """A header and rows, from dicts, lists, a dict of columns or of single values, or a DataFrame."""
    rows = rows.to_dict("records") if hasattr(rows, "iterrows") else rows
    if isinstance(rows, str):
        return split_rows(rows, guess_delimiter(rows))
    if isinstance(rows, dict):
        if rows and all(isinstance(column, (list, tuple)) for column in rows.values()):
            return [list(rows), *map(list, itertools.zip_longest(*rows.values()))]
        rows = [{"name": key, **value} if isinstance(value, dict) else (key, value) for key, value in rows.items()]
    names = list(names) if isinstance(names, (list, tuple, type({}.keys()))) else []
    rows = [row._asdict() if hasattr(row, "_asdict") else row for row in rows]
    if any(isinstance(row, dict) for row in rows):
        rows = [TableRow(row) for row in rows if isinstance(row, dict) or list_is_data(row, rows)]
        names = names or TableRows(rows).columns
        return [names, *([row.get(name) for name in names] for row in rows)]
    grid = [[row] if isinstance(row, str) or not hasattr(row, "__iter__") else list(row) for row in rows]
    return [names, *grid] if names and grid[:1] != [names] else grid


def list_is_data(row: Any, rows: list[Any]) -> bool:
    """Among dicts, a first list is the header, which the dicts already give."""
    if row is not rows[0]:
        raise TypeError(f"the rows must be all dicts or all lists, but one is {row!r}")
    return False


def write_table(path: Any, rows: Any, columns: Any = None, **options: Any) -> None:
    """write_table(path, rows): save a list of dicts as CSV, or as xlsx, JSON or Markdown if the name ends so."""
    if isinstance(rows, (str, os.PathLike)) and not isinstance(path, (str, os.PathLike, io.IOBase)):
        path, rows = rows, path
    if columns and isinstance(rows, list) and all(isinstance(name, str) for name in rows) and isinstance(columns, list):
        rows, columns = (rows, columns) if isinstance(columns[0], str) else (columns, rows)  # (path, header, rows)
    path = helper_path(path)
    names = columns or options.get("fieldnames") or options.get("headers") or options.get("header")
    grid = [[cell.text if isinstance(cell, CellDate) else cell for cell in row] for row in table_grid(rows, names)]
    suffix = os.path.splitext(path)[1].lower()
    try:
        old = TableFile(path, {}, 1 << 16) if suffix not in JSON_SUFFIXES and os.path.isfile(path) else None
    except ValueError:  # what stands there is no table
        old = None
    if suffix == ".xlsx":
        if old and len(old.sheets) > 1:
            raise ValueError(f"{path} has other sheets, which would be lost; write to a new file")
        data = workbook_bytes(grid)
    elif suffix in JSON_SUFFIXES:
        records = [dict(zip(grid[0], row)) for row in grid[1:]]  # noqa: B905
        parts, indent = ([records], 2) if suffix == ".json" else (records, None)
        data = "".join(
            json.dumps(part, indent=indent, ensure_ascii=False, default=str) + "\n" for part in parts
        ).encode()
    elif suffix == ".md" and not old:
        lines = [[str(cell).replace("|", "\\|").replace("\n", " ") for cell in row] for row in grid]
        lines[1:1] = [["---"] * len(row) for row in lines[:1]]
        data = "".join(f"| {' | '.join(line)} |\n" for line in lines).encode()
    else:
        data = delimited_bytes(grid, old, options.get("sep") or options.get("delimiter"), suffix)
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
    lost = [note.replace("skipped", "did not write back", 1) for note in old.notes if "skipped" in note] if old else []
    helper_note(path, [note.replace("; totals=True keeps them", "") for note in lost])


def delimited_bytes(grid: list[list[Any]], old: TableFile | None, delimiter: str | None, suffix: str) -> bytes:
    """A file that is written again keeps its dialect, unless another delimiter is asked for."""
    import csv

    old = old if old and old.delimiter and delimiter in (None, old.delimiter) else None
    delimiter = old.delimiter if old else delimiter or ("\t" if suffix == ".tsv" else ",")
    decimal, text = old.decimal if old else ".", io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=old.newline if old else "\n").writerows(
        [spell_float(cell).replace(".", decimal) if isinstance(cell, float) else cell for cell in row] for row in grid
    )
    if not old:
        return text.getvalue().encode()
    mark = "\ufeff" * read_unzipped(old.path, 4).decode(old.encoding, "ignore").startswith("\ufeff")
    try:
        return (mark + text.getvalue()).encode(old.encoding)
    except UnicodeEncodeError:
        return text.getvalue().encode("utf-8-sig")


def spell_float(number: float) -> str:
    """As it was read, or without the noise of binary arithmetic."""
    return getattr(number, "text", "") or repr(float(f"{number:.15g}"))
