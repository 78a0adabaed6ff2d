"""One short sentence about an error, drawn from the state that caused it."""

from __future__ import annotations

import ast
import builtins
import contextlib
import errno
import itertools
import os
import re
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from worker.run.namespace import describe_value

Scope = Any  # the failing line's variables, by name
LOOKUP_NODES = ("Name", "Subscript", "Attribute", "Constant", "Index", "Load", "UnaryOp", "USub")
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp)
MOST_ITEMS_TRIED = 200
FIXED_HINTS = {  # by a pattern in the error's type and message
    r"^EOFError: (input|EOF when|$)": "Do not ask for input: put the values in the code.",
    r"^UnicodeDecodeError": "The file is not UTF-8: read it with read_text(path), or read_table(path) for a table.",
    r"^MemoryError": "Work through the data in small pieces, such as line by line.",
    r"^RecursionError": "Use a loop instead of recursion.",
    r"^SystemExit: 2$": "There are no command-line arguments: put the values in the code.",
    r"^JSONDecodeError: Extra data": "The file holds several JSON values: call json.loads on each line.",
    r"^ZeroDivisionError": "Nothing was counted or matched: print some of the data to see why.",
    r"empty sequence|iterable argument is empty": "Nothing matched: print some of the data to see why.",
    r"closed file": "The file is closed: move this line inside the `with` block.",
    r"^TypeError: .*('(int|float)' and 'str'|'str' and '(int|float)')": "One value is text: convert it with float().",
    r"can only concatenate str": "Join text and numbers with an f-string, or convert the text with float().",
    r"'datetime.datetime' has no attribute": "Write `import datetime` first, then use datetime.datetime.",
    r"module 'datetime' has no attribute": "Write `from datetime import datetime` first.",
}


def hint_for(error: BaseException, line: str, scope: Scope) -> str:
    for pattern, hint in FIXED_HINTS.items():
        if re.search(pattern, f"{type(error).__name__}: {str(error)[:500]}"):
            return hint
    makers: dict[Any, Callable[[Any, str, Scope], str]] = {
        KeyError: key_hint,
        IndexError: index_hint,
        TypeError: type_hint,
        NameError: name_hint,
        AttributeError: attribute_hint,
        ImportError: import_hint,
        OSError: file_hint,
        ValueError: value_hint,
    }
    make = next((make for kind, make in makers.items() if isinstance(error, kind)), database_hint)
    if sys.version_info >= (3, 12) and make in (key_hint, index_hint, type_hint, attribute_hint):
        # From 3.12 a comprehension has no frame, and its variables are gone by now. So each item is tried in turn.
        loops = next((node.generators for node in nodes_of_line(line) if isinstance(node, COMPREHENSIONS)), [])
        for inner in itertools.islice(scopes_inside(loops, scope), MOST_ITEMS_TRIED):
            if hint := make(error, line, inner):
                return hint
    return make(error, line, scope)


def scopes_inside(loops: list[ast.comprehension], scope: Scope) -> Iterator[Scope]:
    """The scope as each round of a comprehension saw it, as far as its loops are over plain containers."""
    for _, items in values_of([ast.Expr(loop.iter) for loop in loops[:1]], scope):
        target = loops[0].target
        if isinstance(target, ast.Name) and isinstance(items, (list, tuple, set, dict)):
            for item in items:
                inner = {**scope, target.id: item}
                yield from scopes_inside(loops[1:], inner)
                yield inner


def nearest_of(wanted: object, choices: Iterable[Any]) -> list[str]:
    import difflib

    folded = {choice.lower().strip(): choice for choice in itertools.islice(choices, 5000) if isinstance(choice, str)}
    return [folded[match] for match in difflib.get_close_matches(str(wanted).lower(), folded, 1)]


def some_of(items: Iterable[Any]) -> str:
    first = [repr(item)[:40] for item in itertools.islice(items, 13)]
    return ", ".join([*first[:12], "..."] if len(first) > 12 else first)


def nodes_of_line(line: str) -> list[ast.AST]:
    """Parse a line that may open a block or be part of a longer statement."""
    text = re.sub(r"^el(?=if\b)", "", line.strip().rstrip(",\\"))
    for shape in ("%s", "%s pass", "%s)", "%s]", "[_ %s]", "{%s}", "(%s", "[%s", "_ %s"):
        with contextlib.suppress(SyntaxError):
            return list(ast.walk(ast.parse(shape % text)))
    return []


def values_of(nodes: Iterable[Any], scope: Scope) -> Iterator[tuple[Any, Any]]:
    """Each node with the value of its `.value`, where that is a plain look-up. Nothing is called again."""
    for node in nodes:
        if all(type(part).__name__ in LOOKUP_NODES for part in ast.walk(node.value)):
            try:
                yield node, eval(compile(ast.Expression(node.value), "<hint>", "eval"), scope)
            except Exception:
                continue


def subscripted(line: str, scope: Scope) -> Iterator[tuple[Any, Any]]:
    """Each container that the line indexes, with the index if it is written out."""
    for node, value in values_of((node for node in nodes_of_line(line) if isinstance(node, ast.Subscript)), scope):
        index = node.slice.value if type(node.slice).__name__ == "Index" else node.slice  # wrapped before 3.9
        yield value, index.value if isinstance(index, ast.Constant) else None


def key_hint(error: KeyError, line: str, scope: Scope) -> str:
    wanted = error.args[0]
    named = [(scope.get(name), None) for name in re.findall(r"\w+", line)]
    for value, _ in [*sorted(subscripted(line, scope), key=lambda pair: pair[1] != wanted), *named]:
        is_frame = hasattr(type(value), "columns") and hasattr(type(value), "shape")
        keys = value.columns if is_frame else value
        if (is_frame or isinstance(value, dict)) and wanted not in keys:
            if "+=" in line and not is_frame and f"[{wanted!r}]" not in line.replace('"', "'"):
                return "The key is not there yet: use collections.defaultdict(int) or .get(key, 0)."
            near = "".join(f": use {key!r}" for key in nearest_of(wanted, keys))
            noun = "columns" if is_frame else "keys"
            return f"The {noun} are {some_of(keys)}{near}." if len(keys) else "The dict is empty."
    return ""


def index_hint(error: IndexError, line: str, scope: Scope) -> str:
    if "argv" in line:
        return "There are no command-line arguments: put the values in the code."
    for value, index in subscripted(line, scope):
        if type(value) in (list, tuple, str) and not (isinstance(index, int) and index < len(value)):
            shown = f": {some_of(value)}" if 0 < len(value) < 6 and type(value[0]) is str else ""
            return f"The {type(value).__name__} has length {len(value)}{shown}."
    return ""


def type_hint(error: TypeError, line: str, scope: Scope) -> str:
    if "indices must be" in str(error):
        for value, index in subscripted(line, scope):
            if isinstance(index, str) and isinstance(value, str):
                return f"This is the text {value[:40]!r}, not a dict."
            if isinstance(index, str) and isinstance(value, list):
                if value and isinstance(value[0], dict):
                    return f"This is a list of dicts with keys {some_of(value[0])}: loop over it."
                return f"This is a list, not a dict: it starts with {', '.join(map(describe_value, value[:4]))}."
    return ""


def name_hint(error: NameError, line: str, scope: Scope) -> str:
    for name in re.findall(r"name '(\w+)' is not defined", str(error)):
        if f"{name}." in line and name in getattr(sys, "stdlib_module_names", ()):
            return f"Import or define {name} first."
        near = [other for other in nearest_of(name, [*scope, *vars(builtins)]) if abs(len(other) - len(name)) < 3]
        return f"Define {name} first" + "".join(f", or use {other}" for other in near) + "."
    return ""


def attribute_hint(error: AttributeError, line: str, scope: Scope) -> str:
    for name in re.findall(r"no attribute '(\w+)'", str(error)):
        uses = (node for node in nodes_of_line(line) if isinstance(node, ast.Attribute) and node.attr == name)
        for _, value in values_of(uses, scope):
            if name in dir(value):
                continue
            if isinstance(value, dict) and name in value:
                return f"This is a dict: write [{name!r}]."
            if near := nearest_of(name, (other for other in dir(value) if not other.startswith("_"))):
                return f"Use .{near[0]} instead."
            return "" if isinstance(value, types.ModuleType) else f"The value is {describe_value(value)}."
    return "A call returned None: check its result before you use it." if "NoneType" in str(error) else ""


def import_hint(error: ImportError, line: str, scope: Scope) -> str:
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


def file_hint(error: OSError, line: str, scope: Scope) -> str:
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


def value_hint(error: ValueError, line: str, scope: Scope) -> str:
    for text in re.findall(r"(?:string to float|int\(\) with base 10): '(.*)'", str(error)):
        if re.fullmatch(r"-?\d+\.\d+", text):
            return "The number has decimals: use float()."
        if re.search(r"\d", text):
            return f"Clean {text[:40]!r} first, or use read_table(path), which gives numbers."
        return f"{text[:40]!r} is a header or a word: skip that row." if text.strip() else "Skip the empty values."
    return ""


def database_hint(error: BaseException, line: str, scope: Scope) -> str:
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
