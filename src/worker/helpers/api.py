"""The helpers that code finds ready in its namespace."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from worker.helpers.chart import save_chart
from worker.helpers.describe import describe_file
from worker.helpers.moving import copy_files, delete_files, move_files, rename_files
from worker.helpers.rename import rename_symbol
from worker.helpers.tests import run_asserts, run_script, run_tests
from worker.helpers.tidying import find_duplicates, sort_by_type
from worker.helpers.web import read_page
from worker.sql.edit import edit_files
from worker.sql.query import query_files
from worker.tables.formats import read_table
from worker.tables.write.saving import write_table
from worker.text.editing import append_line, replace_function, replace_text, sort_lines
from worker.text.listing import list_files
from worker.text.reading import read_text
from worker.text.search import search_files

HELPERS: dict[str, Callable[..., Any]] = {
    "read_table": read_table,
    "write_table": write_table,
    "read_text": read_text,
    "query_files": query_files,
    "edit_files": edit_files,
    "list_files": list_files,
    "search_files": search_files,
    "move_files": move_files,
    "copy_files": copy_files,
    "rename_files": rename_files,
    "delete_files": delete_files,
    "sort_by_type": sort_by_type,
    "find_duplicates": find_duplicates,
    "replace_function": replace_function,
    "replace_text": replace_text,
    "rename_symbol": rename_symbol,
    "append_line": append_line,
    "sort_lines": sort_lines,
    "describe_file": describe_file,
    "read_page": read_page,
    "save_chart": save_chart,
    "run_tests": run_tests,
    "run_asserts": run_asserts,
    "run_script": run_script,
}
