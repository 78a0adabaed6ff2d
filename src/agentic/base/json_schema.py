"""JSON Schema: what is wrong with a schema, and where a value does not fit one."""

import json
import operator
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime
from pathlib import Path
from typing import Any

from agentic.base.errors import UsageError
from agentic.base.text import decode_text, one_line

MAX_SCHEMA_BYTES = 100_000
JSON_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,), "array": (list,), "string": (str,), "number": (int, float), "integer": (int, float),
    "boolean": (bool,), "null": (type(None),),
}  # fmt: skip
SCHEMA_ANNOTATIONS = (
    "$schema", "$comment", "title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly",
)  # fmt: skip
SCHEMA_BOUNDS: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {  # the type that it bounds, and how
    "minimum": ("number", operator.ge), "maximum": ("number", operator.le),
    "exclusiveMinimum": ("number", operator.gt), "exclusiveMaximum": ("number", operator.lt),
    "minLength": ("string", operator.ge), "maxLength": ("string", operator.le),
    "minItems": ("array", operator.ge), "maxItems": ("array", operator.le),
    "minProperties": ("object", operator.ge), "maxProperties": ("object", operator.le),
}  # fmt: skip
ONE_SUBSCHEMA = ("items", "additionalProperties", "not")
LISTED_SUBSCHEMAS = ("prefixItems", "allOf", "anyOf", "oneOf")
NAMED_SUBSCHEMAS = ("properties", "$defs", "definitions")
SCHEMA_FORMATS = {"date": r"\d{4}-\d\d-\d\d", "date-time": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)"}


def strict_json(text: str) -> Any:
    """json.loads, without the NaN and Infinity that no other reader takes."""
    value = json.loads(text)
    json.dumps(value, allow_nan=False)
    return value


def load_schema(path: Path) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_SCHEMA_BYTES + 1)
        if len(data) > MAX_SCHEMA_BYTES:
            raise UsageError(f"The schema {path} is over 100 KB.", "The model has to read it, so shorten it.")
        schema = strict_json(decode_text(data))
        fault = next(schema_faults(schema), "") if isinstance(schema, dict) else "it is not an object"
    except OSError as error:
        raise UsageError(f"Cannot read the schema {path}: {error.strerror}.", "Name a JSON Schema file.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The schema {path} is not valid JSON: {error}.", "Correct it.") from None
    if fault:
        raise UsageError(f"The schema {path} cannot be used: {fault}.", "Correct that, or leave it out.")
    return dict(schema)


def has_json_type(value: Any, name: str) -> bool:
    return type(value) in JSON_TYPES[name] and (name != "integer" or value == int(value))


def listed_types(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def referred_schema(root: Any, reference: str) -> Any:
    """None for a reference that leads nowhere in this file."""
    from urllib.parse import unquote

    start, *steps = unquote(reference).split("/")
    for step in (step.replace("~1", "/").replace("~0", "~") for step in steps):
        root = dict(zip(map(str, range(len(root))), root, strict=True)) if isinstance(root, list) else root
        root = root.get(step) if isinstance(root, dict) else None
    return root if start == "#" else None


def all_subschemas(schema: Any, where: str) -> Iterator[tuple[Any, str]]:
    yield schema, where
    for key, given in schema.items() if isinstance(schema, dict) else ():
        if key in ONE_SUBSCHEMA:
            yield from all_subschemas(given, f"{where}/{key}")
        elif key in LISTED_SUBSCHEMAS and isinstance(given, list):
            for number, inner in enumerate(given):
                yield from all_subschemas(inner, f"{where}/{key}/{number}")
        elif key in NAMED_SUBSCHEMAS and isinstance(given, dict):
            for name, inner in given.items():
                yield from all_subschemas(inner, f"{where}/{key}/{name}")


def is_regex(pattern: Any) -> bool:
    try:
        return isinstance(pattern, str) and bool(re.compile(pattern))
    except (re.error, OverflowError):
        return False


def keyword_rules(targets: list[Any], root: Any) -> dict[str, tuple[str, Callable[[Any], object]]]:
    """Each supported keyword, with what its value has to be."""
    number = ("a number", lambda v: has_json_type(v, "number"))
    count = ("a count", lambda v: has_json_type(v, "integer") and v >= 0)
    return {
        **dict.fromkeys((*SCHEMA_ANNOTATIONS, *ONE_SUBSCHEMA, "const"), ("", lambda _: True)),
        **dict.fromkeys((*LISTED_SUBSCHEMAS, "enum"), ("a list that is not empty", lambda v: type(v) is list and v)),
        **dict.fromkeys(NAMED_SUBSCHEMAS, ("an object", lambda v: type(v) is dict)),
        **{key: number if kind == "number" else count for key, (kind, _) in SCHEMA_BOUNDS.items()},
        "$id": ("at the top only", lambda v: v is root.get("$id")),
        "type": (
            f"one of {', '.join(JSON_TYPES)}",
            lambda v: v and all(name in list(JSON_TYPES) for name in listed_types(v)),
        ),
        "required": ("a list of names", lambda v: type(v) is list and all(type(name) is str for name in v)),
        "multipleOf": ("a number above 0", lambda v: has_json_type(v, "number") and v > 0),
        "uniqueItems": ("true or false", lambda v: type(v) is bool),
        "pattern": ("a regular expression", is_regex),
        "format": (" or ".join(SCHEMA_FORMATS), lambda v: v in list(SCHEMA_FORMATS)),
        "$ref": (
            "a place in this file, such as #/$defs/name",
            lambda v: type(v) is str and any(referred_schema(root, v) is target for target in targets),
        ),
    }


def schema_faults(root: dict[str, Any]) -> Iterator[str]:
    parts = list(all_subschemas(root, "#"))
    rules = keyword_rules([part for part, _ in parts], root)
    for part, where in parts:
        if not isinstance(part, dict | bool):
            yield f"{where} is not a schema"
        for key, given in part.items() if isinstance(part, dict) else ():
            if key not in rules:
                yield f"the keyword {key!r} at {where} is not supported"
            elif not rules[key][1](given):
                yield f"{key!r} at {where} is {one_line(json.dumps(given), 60)}, and has to be {rules[key][0]}"
    for part, where in parts:
        if refers_to_itself(root, part, []):
            yield f"'$ref' at {where} goes in a circle"


def refers_to_itself(root: Any, schema: Any, trail: list[Any]) -> bool:
    """Without a step into the value, validation would never end."""
    if not isinstance(schema, dict):
        return False
    if any(schema is earlier for earlier in trail):
        return True
    inner = [one for key in ("allOf", "anyOf", "oneOf") for one in schema.get(key, ())]
    inner += [schema.get("not"), referred_schema(root, schema.get("$ref", ""))]
    return any(refers_to_itself(root, one, [*trail, schema]) for one in inner)


def comparable(value: Any) -> Any:
    """In JSON, true is not 1."""
    if isinstance(value, dict):
        return frozenset((key, comparable(item)) for key, item in value.items())
    return tuple(map(comparable, value)) if isinstance(value, list) else (type(value) is bool, value, ...)


def fits_format(text: str, name: str) -> bool:
    try:
        date.fromisoformat(text) if name == "date" else datetime.fromisoformat(text[:19])
    except ValueError:
        return False
    return bool(re.fullmatch(SCHEMA_FORMATS[name], text, re.ASCII))


def is_multiple(value: float, step: float) -> bool:
    from fractions import Fraction

    return Fraction(repr(value)) % Fraction(repr(step)) == 0


def meets_keyword(value: Any, key: str, given: Any, fits: Callable[[Any], bool]) -> bool:
    """For the keywords that judge the value as a whole."""
    if key in SCHEMA_BOUNDS:
        kind, holds = SCHEMA_BOUNDS[key]
        return not has_json_type(value, kind) or holds(value if kind == "number" else len(value), given)
    tests: dict[str, Callable[[], object]] = {
        "type": lambda: any(has_json_type(value, name) for name in listed_types(given)),
        "enum": lambda: comparable(value) in map(comparable, given),
        "const": lambda: comparable(value) == comparable(given),
        "multipleOf": lambda: not has_json_type(value, "number") or is_multiple(value, given),
        "pattern": lambda: type(value) is not str or re.search(given, value),
        "format": lambda: type(value) is not str or fits_format(value, given),
        "uniqueItems": lambda: not given or type(value) is not list or len({*map(comparable, value)}) == len(value),
        "anyOf": lambda: any(map(fits, given)),
        "oneOf": lambda: sum(map(fits, given)) == 1,
        "not": lambda: not fits(given),
    }
    return key not in tests or bool(tests[key]())


def misfits(value: Any, schema: Any, root: Any, where: str = "$") -> Iterator[str]:
    if isinstance(schema, bool):
        yield from () if schema else [f"{where} is not allowed"]
        return
    for key, given in schema.items():
        if not meets_keyword(value, key, given, lambda inner: not any(misfits(value, inner, root))):
            shown, rule = (one_line(json.dumps(one, ensure_ascii=False), 80) for one in (value, given))
            yield f"{where} is {shown}, against {key} {rule}"
    for inner in [*schema.get("allOf", ()), *([referred_schema(root, schema["$ref"])] if "$ref" in schema else [])]:
        yield from misfits(value, inner, root, where)
    if isinstance(value, dict):
        yield from (f"{where} lacks {name!r}" for name in schema.get("required", ()) if name not in value)
        for name, item in value.items():
            inner = schema.get("properties", {}).get(name, schema.get("additionalProperties", True))
            yield from misfits(item, inner, root, f"{where}.{name}")
    for number, item in enumerate(value) if isinstance(value, list) else ():
        first = schema.get("prefixItems", ())
        inner = first[number] if number < len(first) else schema.get("items", True)
        yield from misfits(item, inner, root, f"{where}[{number}]")


def json_misfit(text: str, schema: dict[str, Any]) -> str:
    """Why the text is not JSON that fits the schema. Empty if it is."""
    try:
        return next(misfits(strict_json(text), schema, schema), "")
    except (ValueError, RecursionError) as error:
        return f"it is not JSON ({one_line(str(error), 80)})"
