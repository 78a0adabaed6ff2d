"""The helpers that code finds ready in its namespace."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from worker.helpers_text import read_text, search_files

HELPERS: dict[str, Callable[..., Any]] = {
    "read_text": read_text,
    "search_files": search_files,
}
