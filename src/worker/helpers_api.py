"""The helpers that code finds ready in its namespace."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from worker.helpers_describe import describe_file
from worker.helpers_edit import replace_function, replace_text
from worker.helpers_table import read_table, write_table
from worker.helpers_tests import run_asserts, run_tests
from worker.helpers_text import read_text, search_files

HELPERS: dict[str, Callable[..., Any]] = {
    "read_table": read_table,
    "write_table": write_table,
    "read_text": read_text,
    "search_files": search_files,
    "replace_function": replace_function,
    "replace_text": replace_text,
    "describe_file": describe_file,
    "run_tests": run_tests,
    "run_asserts": run_asserts,
}
