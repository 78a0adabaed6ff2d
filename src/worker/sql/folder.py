"""Finding the file that holds a table: among those that were passed, and then in the folder."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from typing import Any

from agentic.base.visibility import CLUTTER_FOLDERS
from worker.helpers.describe import DESCRIBED_BYTES
from worker.run.facts import settled_reading
from worker.run.withholding import shown_paths
from worker.sql.database import is_database, open_read_only, table_columns
from worker.sql.names import bare_name, sql_name
from worker.sql.sources import file_batches, file_stem
from worker.text.reading import helper_path

TABLE_FILES = r"(?i)\.(csv|tsv|psv|tab|xlsx|xlsm|json|jsonl|ndjson|log|db|db3|sqlite3?|md|txt|dat)(\.gz)?$"
SINGLE_TABLE_FILES = r"(?i)\.(csv|tsv|psv|tab|log|md|txt|dat)(\.gz)?$"
MAX_SEARCHED_FOLDERS, MAX_OPENED_FILES = 200, 40


def given_paths(arguments: Any) -> list[str]:
    """From names, lists of names and patterns."""
    paths: list[str] = []
    for argument in arguments:
        if isinstance(argument, (list, tuple, set)):
            paths += given_paths(argument)
        else:
            path = helper_path(argument)
            paths += [path] if os.path.exists(path) else sorted(glob.glob(path)) or [path]
    return list({os.path.realpath(path): path for path in paths}.values())


def folder_files() -> tuple[list[str], list[str]]:
    """Those that may hold a table: in the working folder, and in the nearest folders below it."""
    folders, files = [""], []
    for folder in folders:
        with contextlib.suppress(OSError):
            for entry in sorted(os.scandir(folder or "."), key=lambda entry: entry.name):
                if entry.name.startswith((".", "~$")) or entry.name in CLUTTER_FOLDERS:
                    continue
                if entry.is_dir(follow_symlinks=False) and len(folders) < MAX_SEARCHED_FOLDERS:
                    folders.append(os.path.join(folder, entry.name))
                elif entry.is_file() and re.search(TABLE_FILES, entry.name):
                    files.append(os.path.join(folder, entry.name))
    return [path for path in files if os.sep not in path], [path for path in files if os.sep in path]


def sampled_table_names(path: str) -> list[str]:
    """From the start of the file. None for one that cannot be read as tables."""
    try:
        if not is_database(path):
            return list(dict.fromkeys(sql_name(batch.name) for batch in file_batches(path, {}, DESCRIBED_BYTES)))
        with contextlib.closing(open_read_only(path)) as database:
            return list(table_columns(database))
    except Exception:  # damaged files fail in as many ways as there are parsers
        return []


def is_called(table: str, name: str) -> bool:
    """Whether a statement's `name` is the table's, but for case, punctuation, a file's suffix or a database's name."""
    spellings = (name, re.sub(TABLE_FILES, "", os.path.basename(name)), name.rpartition(".")[2])
    return bare_name(sql_name(table)) in {bare_name(sql_name(spelling)) for spelling in spellings}


def files_holding(name: str, paths: list[str]) -> list[str]:
    """By their own names, or else by those of their sheets, lists and tables."""
    named = [path for path in paths if os.path.basename(path).lower() == name.lower()]
    if named or re.search(TABLE_FILES, name):
        return named
    alike = [path for path in paths if is_called(file_stem(path), name)]
    named = [path for path in alike if sql_name(file_stem(path)).lower() == sql_name(name).lower()] or alike
    if len(named) == 1 and not named[0].lower().endswith((".txt", ".md")):  # those may be prose
        return named
    if tables := [path for path in named if sampled_table_names(path)]:
        return tables
    holders = [path for path in paths if not re.search(SINGLE_TABLE_FILES, path)][:MAX_OPENED_FILES]
    return [path for path in holders if any(is_called(table, name) for table in sampled_table_names(path))] or named


def files_meant(name: str, paths: list[str]) -> list[str]:
    """One is often a copy of the other, as sales.csv is of sales.xlsx, so the user says which is meant."""
    readings = {os.path.realpath(path): path for path in paths}
    question = f"{name} could be {' or '.join(paths)}. Which is meant?"
    topic = "the file meant among " + ", ".join(sorted(map(os.path.basename, paths)))
    chosen = settled_reading(min(paths), topic, question, {**readings, "all": "all of them together"})
    return paths if chosen == "all" else [readings[chosen]]


def locate_table(name: str, given: list[str]) -> list[str]:
    """The files whose rows make up the table. Those passed from several folders, as jan/s.csv and feb/s.csv, all do."""
    found = files_holding(name, given)
    if len({os.path.dirname(os.path.abspath(path)) for path in found}) == len(found) > 0:
        return found
    if not found and "." in name and os.path.isfile(os.path.expanduser(name)):
        return [os.path.expanduser(name)]
    for paths in () if found else folder_files():
        found = found or files_holding(name, paths)
    return files_meant(name, found) if len(found) > 1 else found


def known_tables(given: list[str]) -> list[str]:
    """For the error that a table is not there."""
    paths = list(dict.fromkeys([*given, *listed_files()]))[:MAX_OPENED_FILES]
    return list(dict.fromkeys(name for path in paths for name in sampled_table_names(path)))


def listed_files() -> list[str]:
    """Those of the working folder that a model may be told of."""
    return shown_paths(".", folder_files()[0])
