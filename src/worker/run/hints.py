"""One short sentence about an error: what the model cannot tell from its code and the error's own words."""

from __future__ import annotations

import errno
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

Scope = Any  # the failing line's variables, by name
FIXED_HINTS = {  # by a pattern in the error's type and message
    r"^EOFError: (input|EOF when|$)": "Do not ask for input: put the values in the code.",
    r"^UnicodeDecodeError": "The file is not UTF-8: read it with read_text(path), or read_table(path) for a table.",
    r"^MemoryError": "Work through the data in small pieces, such as line by line.",
    r"^RecursionError": "Use a loop instead of recursion.",
    r"'NoneType' object has no attribute": "A call returned None: check its result before you use it.",
    r"'dict' object has no attribute": "This is a dict: write ['name'] in place of .name.",
    r"string indices must be": "This is text, not a dict: a loop over a dict gives its keys.",
    r"list indices must be.*not str": "This is a list, not a dict: loop over it.",
    r"^SystemExit: 2$": "There are no command-line arguments: put the values in the code.",
    r"^JSONDecodeError: Extra data": "The file holds several JSON values: call json.loads on each line.",
    r"^ZeroDivisionError": "Nothing was counted or matched: print some of the data to see why.",
    r"empty sequence|iterable argument is empty": "Nothing matched: print some of the data to see why.",
    r"closed file": "The file is closed: move this line inside the `with` block.",
    r"^TypeError: .*('(int|float)' and 'str'|'str' and '(int|float)')": (
        "One value is text: skip it if it is '', or convert it with float()."
    ),
    r"^TypeError: .*'CellText'": "A cell is empty: skip those that equal ''.",
    r"can only concatenate str": "Join text and numbers with an f-string, or convert the text with float().",
    r"'datetime.datetime' has no attribute": "Write `import datetime` first, then use datetime.datetime.",
    r"module 'datetime' has no attribute": "Write `from datetime import datetime` first.",
}


def hint_for(error: BaseException, line: str, scope: Scope) -> str:
    for pattern, hint in FIXED_HINTS.items():
        if re.search(pattern, f"{type(error).__name__}: {str(error)[:500]}"):
            return hint
    if isinstance(error, KeyError):
        return key_hint(error.args[0], line, scope)
    if isinstance(error, IndexError) and "argv" in line:
        return FIXED_HINTS["^SystemExit: 2$"]
    if isinstance(error, ImportError):
        return import_hint(error)
    if isinstance(error, OSError):
        return file_hint(error, line)
    return value_hint(error) if isinstance(error, ValueError) else database_hint(error, scope)


def nearest_of(wanted: object, choices: Iterable[Any]) -> list[str]:
    import difflib

    folded = {choice.lower().strip(): choice for choice in itertools.islice(choices, 5000) if isinstance(choice, str)}
    return [folded[match] for match in difflib.get_close_matches(str(wanted).lower(), folded, 1)]


def some_of(items: Iterable[Any]) -> str:
    first = [repr(item)[:40] for item in itertools.islice(items, 13)]
    return ", ".join([*first[:12], "..."] if len(first) > 12 else first)


def mappings_in(value: Any, depth: int = 3) -> Iterator[Any]:
    """The keys of each dict or DataFrame in a value, the innermost first."""
    if depth and isinstance(value, (dict, list, tuple)):
        for item in itertools.islice(value.values() if isinstance(value, dict) else value, 30):
            yield from mappings_in(item, depth - 1)
    if isinstance(value, dict):
        yield value.keys()
    elif hasattr(type(value), "columns") and hasattr(type(value), "shape"):
        yield list(value.columns)


def key_hint(wanted: Any, line: str, scope: Scope) -> str:
    if "+=" in line and f"[{wanted!r}]" not in line.replace('"', "'"):
        return "The key is not there yet: use collections.defaultdict(int) or .get(key, 0)."
    indexed = re.findall(rf"(\w+)\[.?{re.escape(str(wanted))}\b", line)
    for name in (*indexed, *re.findall(r"\w+", line)):
        lacking = [keys for keys in mappings_in(scope.get(name)) if wanted not in keys]
        if lacking:
            keys = next((keys for keys in lacking[-30:] if nearest_of(wanted, keys)), lacking[0])
            near = "".join(f": use {key!r}" for key in nearest_of(wanted, keys))
            return f"The keys are {some_of(keys)}{near}." if keys else "The dict is empty."
    return ""


def import_hint(error: ImportError) -> str:
    for name in re.findall(r"cannot import name '(\w+)'", str(error)):
        public = [other for other in dir(sys.modules[error.name or ""]) if not other.startswith("_")]
        return f"{error.name} has {some_of(nearest_of(name, public) or public)}."
    if near := nearest_of(error.name, (name[:-3] for name in os.listdir() if name.endswith(".py"))):
        return f"The workspace has {near[0]}.py: import {near[0]}."
    instead = "read_table(path)" if error.name in ("pandas", "openpyxl", "xlrd") else "the standard library"
    return f"{error.name} is not installed: use {instead}." if isinstance(error, ModuleNotFoundError) else ""


def nearby_files() -> Iterator[str]:
    for parent, folders, files in itertools.islice(os.walk("."), 300):
        folders[:] = sorted(name for name in folders if name[0] not in "._" and name not in ("node_modules", "venv"))
        yield from (os.path.join(parent, name)[2:] for name in sorted(files + folders) if name[0] != ".")


def file_hint(error: OSError, line: str) -> str:
    if error.errno == errno.EFBIG:
        return "The file reached the cap on its size: write less."
    name = os.fsdecode(error.filename2 or error.filename)
    if error.errno == errno.EISDIR:
        return f"{name!r} is a folder: skip folders with os.path.isfile."
    if error.errno == errno.EACCES:
        return "That place is closed to code: use a path in the current folder."
    if error.errno != errno.ENOENT:
        return ""
    if "subprocess" in line:
        return f"There is no program {name!r}: do it in Python."
    name = os.fsdecode(error.filename) if not os.path.lexists(error.filename) else name
    folder, writes = os.path.dirname(name), re.search(r"""['"][wax]b?['"]|write|save|copy|move|rename|mkdir""", line)
    files = list(itertools.islice(nearby_files(), 5000))
    same = [path for path in files if os.path.basename(path).lower() == os.path.basename(name).lower()]
    if folder and writes and not os.path.isdir(folder):
        return f"Make the folder first: os.makedirs({folder!r}, exist_ok=True)."
    if near := same or nearest_of(name, files):
        return f"The nearest file is {near[0]!r}."
    return f"The files here are {some_of(files)}." if files else "The folder is empty: create the file first."


def value_hint(error: ValueError) -> str:
    for text in re.findall(r"(?:string to float|int\(\) with base 10): '(.*)'", str(error)):
        if re.fullmatch(r"-?\d+\.\d+", text):
            return "The number has decimals: use float()."
        if re.search(r"\d", text):
            return f"Clean {text[:40]!r} first, or use read_table(path), which gives numbers."
        return f"{text[:40]!r} is a header or a word: skip that row." if text.strip() else "Skip the empty values."
    return ""


def database_hint(error: BaseException, scope: Scope) -> str:
    if type(error).__module__ == "sqlite3" and re.search("no such|no column", str(error)):
        sqlite = sys.modules["sqlite3"]
        for connection in (value for value in reversed(scope.values()) if isinstance(value, sqlite.Connection)):
            query = (
                "SELECT m.name || '(' || group_concat(c.name, ', ') || ')' FROM sqlite_master m, "
                "pragma_table_info(m.name) c WHERE m.type = 'table' GROUP BY m.name LIMIT 8"
            )
            tables = "; ".join(row[0] for row in connection.execute(query))
            return f"The tables are {tables}." if tables else "The database has no tables: check its file name."
    return ""
