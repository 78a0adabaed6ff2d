"""write_table: it reads the file again, finds what the rows change, and writes only that anew."""

from __future__ import annotations

import io
import os
from typing import Any

from worker.run.facts import note_readings
from worker.tables.cells.values import cell_text
from worker.tables.formats import named_format, open_table, table_format
from worker.tables.read.input import NewTable, new_table, with_known_names
from worker.tables.read.rows import LAST_READ_OPTIONS, ReadSource, TableFile, reading_options
from worker.tables.read.text import MARKDOWN_SUFFIXES, NoTableError
from worker.tables.workbooks.reading import WORKBOOK_SUFFIXES
from worker.tables.workbooks.writing import refuse_unknown_cells
from worker.tables.write.edit import TableEdit
from worker.text.reading import format_suffix, helper_path, is_gzipped, read_unzipped, regular_path

UNWRITTEN_FORMATS = """.xls .xlsb .xltx .ods .numbers .parquet .feather .arrow .orc .pkl .h5 .db .sqlite .sqlite3 .pdf
.doc .docx .html .htm .xml .yaml .yml .toml .zip .bz2 .xz .zst .png .jpg .py"""


def write_table(path: Any, rows: Any, columns: Any = None, **options: Any) -> None:
    """write_table(path, rows): save a list of dicts as CSV, or as xlsx, JSON or Markdown if the name ends so."""
    if isinstance(rows, (str, os.PathLike)) and not isinstance(path, (str, os.PathLike, io.IOBase)):
        path, rows = rows, path
    if columns and isinstance(rows, list) and all(isinstance(name, str) for name in rows) and isinstance(columns, list):
        rows, columns = (rows, columns) if isinstance(columns[0], str) else (columns, rows)  # (path, header, rows)
    path, options = regular_path(helper_path(path)), reading_options(options.get("sheet"), options)
    names = columns or options.get("fieldnames") or options.get("headers") or options.get("header")
    if isinstance(rows, list) and not rows:
        names = names or getattr(rows, "names", None)
    exists = os.path.isfile(path) and os.path.getsize(path) > 0
    is_append = options["append"] = exists and (options.get("append") or options.get("mode") == "a")
    old = old_table(path, NewTable({}, []), options) if is_append and not has_dicts(rows) else None
    new = new_table(rows, names, old.names if old else None)
    for source in {record._source for record in new.records} - {None}:
        source.restore_spellings(new.records)
    old = old or (old_table(path, new, options) if exists else None)
    if old and is_append:
        new = new_table([*old.rows, *new.records], None)
        new = new._replace(headings={**{name: name for name in old.names}, **new.headings})
    edit = TableEdit(old, with_known_names(new, old.names if old else []), options)
    refuse_unknown_cells(edit)
    data = table_bytes(path, edit, exists)
    if exists and data == read_unzipped(path):
        return
    save_table(path, data, is_gzipped(path) if exists else path.lower().endswith(".gz"))
    note_readings(path, edit.notes + skipped_row_notes(edit))


def has_dicts(rows: Any) -> bool:
    return isinstance(rows, list) and any(isinstance(row, dict) for row in rows)


def save_table(path: str, data: bytes, is_zipped: bool) -> None:
    if is_zipped:
        import gzip

        data = gzip.compress(data, 6, mtime=0)
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:  # in place, so that its mode and links stay
        file.write(data)


def skipped_row_notes(edit: TableEdit) -> list[str]:
    if edit.grid and edit.grid.skipped and edit.is_fresh:
        return ["its title, total and footer rows went with the old table"]
    return []


def old_table(path: str, new: NewTable, options: dict[str, Any]) -> TableFile | None:
    """What the file holds, read as code read it. None for a sheet that is not there yet, or text that is no table."""
    real, wanted = os.path.realpath(path), options["sheet"]
    sources = (record._source for record in new.records if isinstance(record._source, ReadSource))
    own = next((source for source in sources if source.stamp[0] == real and wanted in (None, source.sheet)), None)
    if own and own.is_one_of_several and wanted is None:
        raise ValueError(f"these rows come from several sheets of {path}; read and write each with sheet=NAME")
    read = {own.sheet: own.options} if own else LAST_READ_OPTIONS.get(real, {})
    if wanted is None and len(read) == 1:
        wanted = next(iter(read))
    try:
        table = open_table(path, {**read.get(wanted, {}), "sheet": wanted})
    except KeyError:
        if not isinstance(options["sheet"], str) or format_suffix(path) not in WORKBOOK_SUFFIXES:
            raise
        return None
    except NoTableError as error:
        if options["append"] or format_suffix(path) in MARKDOWN_SUFFIXES:
            raise ValueError(f"{error}, and its text would be lost; write to a new file") from None
        return None
    if len(table.sheets) > 1 and options["sheet"] is None and not own:
        table = only_fitting_sheet(path, new, read or {sheet: {} for sheet in table.sheets})
    return with_rewritten_rows(table, new)


def only_fitting_sheet(path: str, new: NewTable, read: dict[Any, dict[str, Any]]) -> TableFile:
    tables = [open_table(path, {**options, "sheet": sheet}) for sheet, options in read.items()]
    fitting = [t for t in tables if not new.headings or 2 * len(new.headings.keys() & t.names) > len(t.names)]
    if len(fitting) != 1:
        raise ValueError(f"{path} has several tables; pass sheet= one of {tables[0].sheets}, or a new name")
    return fitting[0]


def with_rewritten_rows(table: TableFile, new: NewTable) -> TableFile:
    """Where the new rows bring their own total or footer, the file's is read as data, so as not to stand twice."""
    firsts = {next(filter(None, map(cell_text, record.values())), "").strip().lower() for record in new.records}
    firsts -= {next(filter(None, map(cell_text, row.values())), "").strip().lower() for row in table.rows}
    kinds = {kind for kind, label in table.grid.skipped.values() if label.lower() in firsts} if table.grid else set()
    asked = {option: True for kind, option in (("total", "totals"), ("footer", "footer")) if kind in kinds}
    return open_table(table.path, {**table.options, **asked}) if asked else table


def table_bytes(path: str, edit: TableEdit, exists: bool) -> bytes:
    """In the format that the file has, or else the one that its name says."""
    suffix, write = format_suffix(path), (table_format(path) if edit.old else named_format(path)).write
    if not write or (suffix in UNWRITTEN_FORMATS.split() and edit.is_fresh):
        raise ValueError(f"write_table cannot write {suffix} files; use .csv, .xlsx, .json or .md")
    return write(path, edit, exists)
