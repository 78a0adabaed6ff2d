"""The names that code finds ready, and short descriptions of those that it made."""

from __future__ import annotations

import ast
import builtins
import contextlib
import datetime
import importlib
import itertools
import sys
import types
from typing import Any

from worker.helpers.api import HELPERS

PREIMPORTED = "os sys json subprocess shutil re math pathlib collections"
MODULES_ON_DEMAND = """
    argparse ast asyncio base64 bisect calendar codecs configparser copy csv decimal difflib fnmatch fractions functools
    getpass glob gzip hashlib heapq html io itertools logging multiprocessing operator pickle platform pprint random
    secrets shlex socket sqlite3 statistics string struct tarfile tempfile textwrap threading time traceback typing
    unicodedata unittest uuid zipfile
"""
NAMES_ON_DEMAND = {
    "pathlib": "Path",
    "collections": "Counter defaultdict OrderedDict deque namedtuple",
    "datetime": "date timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "dataclasses": "dataclass",
    "functools": "reduce lru_cache",
    "itertools": "combinations permutations",
    "math": "sqrt",
    "typing": "Any Dict List Optional Set Tuple Union",
}
SUPPLIED_NAMES = {  # name -> its module, and its attribute there
    **{name: (name, "") for name in MODULES_ON_DEMAND.split()},
    **{name: (module, name) for module, names in NAMES_ON_DEMAND.items() for name in names.split()},
}
USUAL_ALIASES = {"np": ("numpy", ""), "pd": ("pandas", ""), "plt": ("matplotlib.pyplot", "")}


class EitherDatetime(types.ModuleType):
    """Stands for the module and for its class, since code means either by `datetime`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(datetime if hasattr(datetime, name) else datetime.datetime, name)

    def __call__(self, *args: Any, **kwargs: Any) -> datetime.datetime:
        return datetime.datetime(*args, **kwargs)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, datetime.datetime)


def refuse_input(*_: object, **__: object) -> str:
    raise EOFError("input() cannot be used, as nobody can type here")


def imported(module: str, attribute: str) -> Any:
    found = importlib.import_module(module)
    return getattr(found, attribute) if attribute else found


class Namespace:
    """The globals of the model's code. They are a real `__main__`, so that pickle and unittest find them."""

    def __init__(self) -> None:
        sys.modules["__main__"] = types.ModuleType("__main__")
        self.values = vars(sys.modules["__main__"])
        self.given: dict[str, Any] = {}
        self.touched: set[str] = set()  # names that code has mentioned since the mark
        builtins.input = refuse_input
        self.give(**{name: imported(name, "") for name in PREIMPORTED.split()}, **HELPERS)
        self.give(datetime=EitherDatetime("datetime"), exit=sys.exit, quit=sys.exit, __builtins__=builtins)

    def give(self, /, **values: Any) -> None:
        self.values.update(values)
        self.given.update(values)

    def own(self) -> dict[str, Any]:
        """What the code itself defined or imported."""
        return {
            name: value
            for name, value in list(self.values.items())
            if isinstance(name, str) and not name.startswith("__") and self.given.get(name, self) is not value
        }

    def supply(self, tree: ast.AST) -> set[str]:
        """Import what the code uses without importing it. Returns all the names that it mentions."""
        nodes = list(ast.walk(tree))
        mentioned = {node.id for node in nodes if isinstance(node, ast.Name)}
        wanted = {(name, name) for name in mentioned if name in SUPPLIED_NAMES and SUPPLIED_NAMES[name][1]}
        # A module must have the attribute that is asked of it: `string.upper()` is a forgotten variable.
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        wanted |= {(node.value.id, node.attr) for node in attributes if isinstance(node.value, ast.Name)}
        for name, attribute in wanted:
            origin = SUPPLIED_NAMES.get(name) or USUAL_ALIASES.get(name)
            if origin and name not in self.values:
                with contextlib.suppress(Exception):
                    value = imported(*origin)
                    if origin[1] or hasattr(value, attribute):
                        self.give(**{name: value})
        self.touched |= mentioned
        return mentioned

    def describe(self) -> dict[str, str]:
        described = {}
        for name, value in list(self.own().items())[-50:]:
            with contextlib.suppress(Exception):
                if not isinstance(value, types.ModuleType) and not is_library_code(value):
                    described[name] = describe_value(value)
        return described


def is_library_code(value: Any) -> bool:
    return callable(value) and getattr(value, "__module__", "__main__") != "__main__"


def describe_value(value: Any) -> str:
    """Takes the same time for any size, and never calls a repr that the code wrote."""
    kind = type(value)
    if value is None or kind in (bool, float) or (kind is int and value.bit_length() < 200):
        return repr(value)
    if kind in (str, bytes):
        return repr(value) if len(value) <= 40 else f"{kind.__name__} of {len(value):,}: {value[:30]!r}..."
    if kind.__module__ in ("pathlib", "pathlib._local", "datetime", "decimal"):
        return f"{kind.__name__} {value}"
    if isinstance(value, dict):
        keys = ", ".join(describe_value(key) for key in itertools.islice(value, 5) if isinstance(key, (str, int)))
        return f"{kind.__name__} of {len(value):,}" + (f", keys {keys}" if keys else "")
    if isinstance(value, (list, tuple, set, frozenset)):
        return f"{kind.__name__} of {len(value):,}" + "".join(
            f" {type(x).__name__}" for x in itertools.islice(value, 1)
        )
    if kind.__module__.startswith(("numpy", "pandas")) and hasattr(kind, "shape"):
        columns = f", columns {list(value.columns[:8])}" if hasattr(kind, "columns") else ""
        return f"{kind.__name__} {value.shape or value}{columns}"
    return "class" if isinstance(value, type) else kind.__name__
