"""Variables as JSON that outlives the worker: plain data, imports and top-level functions. Nothing else is run."""

from __future__ import annotations

import ast
import collections
import contextlib
import datetime
import io
import pathlib
import sys
from collections.abc import Callable
from typing import Any

from worker.run.fresh import import_origin, is_workspace_source
from worker.run.namespace import Namespace, imported
from worker.tables.read.rows import TableRow, TableRows
from worker.text.listing import ListedPath

SAVED_VARIABLE_BYTES, SAVED_STATE_BYTES = 1_000_000, 4_000_000
SAVED_SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset, collections.deque)}
SAVED_MAPPINGS: dict[str, Any] = {
    kind.__name__: kind for kind in (dict, collections.Counter, collections.OrderedDict, collections.defaultdict)
}
SAVED_FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (int, float, str, list, set, dict)}
SAVED_AS_TEXT: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {  # by type: how to write, and to read
    "builtins.int": (hex, lambda text: int(text, 16)),
    "builtins.bytes": (bytes.hex, bytes.fromhex),
    "builtins.complex": (repr, complex),
    "builtins.range": (lambda span: [span.start, span.stop, span.step], lambda parts: range(*parts)),
    "datetime.datetime": (str, datetime.datetime.fromisoformat),
    "datetime.date": (str, datetime.date.fromisoformat),
    "datetime.time": (str, datetime.time.fromisoformat),
    "datetime.timedelta": (lambda t: [t.days, t.seconds, t.microseconds], lambda parts: datetime.timedelta(*parts)),
    "decimal.Decimal": (str, lambda text: imported("decimal", "Decimal")(text)),
    "fractions.Fraction": (str, lambda text: imported("fractions", "Fraction")(text)),
    "pathlib.PosixPath": (str, pathlib.Path),
    "pathlib.WindowsPath": (str, pathlib.Path),
}


class DataWriter:
    """Turns data into JSON values, in which an object is a tagged value. Raises for what is not plain, or too large."""

    def __init__(self, room: int) -> None:
        self.room = room

    def encode(self, value: Any) -> Any:
        value = pathlib.Path(value) if isinstance(value, ListedPath) else value
        kind = type(value)
        self.room -= 10 + (len(value) if kind in (str, bytes) else value.bit_length() // 4 if kind is int else 0)
        if self.room < (10 * len(value) if isinstance(value, (list, tuple, set, dict)) else 0):
            raise OverflowError
        if value is None or kind in (bool, float, str) or (kind is int and value.bit_length() < 64):
            return value
        if kind in (list, TableRows):
            return [self.encode(item) for item in value]
        if kind in SAVED_SEQUENCES.values() and getattr(value, "maxlen", None) is None:
            return {"type": kind.__name__, "value": [self.encode(item) for item in value]}
        if kind in SAVED_MAPPINGS.values() or kind is TableRow:
            factory = getattr(value, "default_factory", None)
            made_by = factory and {made: name for name, made in SAVED_FACTORIES.items()}[factory]
            pairs = [[self.encode(key), self.encode(item)] for key, item in value.items()]
            return {"type": "dict" if kind is TableRow else kind.__name__, "value": pairs, "factory": made_by}
        if kind.__module__ == __name__ and isinstance(value, (int, float, str)):  # a table's cell
            return self.encode(next(plain(value) for plain in (int, float, str) if isinstance(value, plain)))
        tag = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
        return {"type": tag, "value": SAVED_AS_TEXT[tag][0](value)}


def decode_data(stored: Any) -> Any:
    if isinstance(stored, list):
        return [decode_data(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    tag, value = stored["type"], decode_data(stored["value"])
    if tag == "defaultdict":
        return collections.defaultdict(SAVED_FACTORIES.get(stored["factory"]), value)
    if tag in SAVED_MAPPINGS:
        return SAVED_MAPPINGS[tag](dict(value))
    return SAVED_SEQUENCES[tag](value) if tag in SAVED_SEQUENCES else SAVED_AS_TEXT[tag][1](value)


def harmless_definition(source: str) -> ast.Module:
    """Parse one `def`, refusing decorators and computed defaults, which run code as it is defined."""
    tree = ast.parse(source)
    (node,) = tree.body
    if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) or node.decorator_list:
        raise ValueError("not a plain function")
    for default in filter(None, (*node.args.defaults, *node.args.kw_defaults)):
        ast.literal_eval(default)
    return tree


def function_source(function: Any, sources: dict[str, str]) -> str:
    code = sources[function.__code__.co_filename]
    (node,) = (node for node in ast.parse(code).body if node.lineno == function.__code__.co_firstlineno)
    source = ast.get_source_segment(code, node) or ""
    harmless_definition(source)
    return source


def saved_form(value: Any, writer: DataWriter, sources: dict[str, str], workspace: str) -> list[Any]:
    module, attribute = import_origin(value)
    if module == "__main__":
        return ["function", function_source(value, sources)]
    if not module:
        return ["data", writer.encode(value)]
    # Importing one of the workspace's own modules would run its code again.
    if is_workspace_source(getattr(sys.modules[module], "__file__", None), workspace):
        raise ValueError("from the workspace")
    if attribute and imported(module, attribute) is not value:
        raise ValueError("not importable")
    return ["import", [module, attribute]]


def save_variables(names: Namespace, sources: dict[str, str], workspace: str) -> dict[str, Any]:
    kept, lost, room = {}, [], SAVED_STATE_BYTES
    for name, value in names.own().items():
        writer = DataWriter(allowed := min(room, SAVED_VARIABLE_BYTES))
        try:
            kept[name] = saved_form(value, writer, sources, workspace)
            room -= allowed - writer.room
        except Exception:
            lost += [] if isinstance(value, io.IOBase) and value.closed else [name]
    # `import xml.dom.minidom` binds only `xml`.
    packages = tuple(f"{form[1][0]}." for form in kept.values() if form[0] == "import" and not form[1][1])
    text = "\n".join(sources.values())
    parts = [name for name in list(sys.modules) if name.startswith(packages) and f"import {name}" in text]
    return {"kept": kept, "lost": lost, "submodules": parts}


def restored_value(kind: str, stored: Any, names: Namespace, register: Callable[[str], str]) -> Any:
    if kind == "import":
        return imported(*stored)
    if kind == "data":
        return decode_data(stored)
    tree = harmless_definition(stored)
    defined: dict[str, Any] = {}
    names.supply(tree)
    # This module's `from __future__ import annotations` is inherited, so annotations are not evaluated.
    exec(compile(tree, register(stored), "exec"), names.values, defined)
    return defined.popitem()[1]


def restore_variables(state: dict[str, Any], names: Namespace, register: Callable[[str], str]) -> dict[str, Any]:
    returned, lost = [], list(state["lost"])
    for name, form in state["kept"].items():
        try:
            names.values[name] = restored_value(form[0], form[1], names, register)
            returned.append(name)
        except Exception:
            lost.append(name)
    for module in state["submodules"]:
        with contextlib.suppress(Exception):
            imported(module, "")
    return {"returned": returned, "lost": lost}
