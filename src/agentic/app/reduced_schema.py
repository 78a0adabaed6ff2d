"""The part of a user's schema of which every server can make a grammar. Validation uses the whole one."""

import itertools
from collections.abc import Iterator
from typing import Any

from agentic.base.json_schema import JSON_TYPES, referred_schema

MAX_INLINED_REFERENCES = 200  # references can double a schema's size at each level
ANY_JSON_VALUE = {"type": list(JSON_TYPES)}  # some servers take {} to mean an object


def reduced_schema(root: dict[str, Any]) -> dict[str, Any]:
    """Types, properties, items and choices, with references inlined."""
    return reduced_part(root, root, (), itertools.count())


def reduced_part(schema: Any, root: Any, trail: tuple[str, ...], inlined: Iterator[int]) -> dict[str, Any]:
    """`trail` holds the references that led here. One that comes round again allows any value."""
    if not isinstance(schema, dict):
        return ANY_JSON_VALUE
    if reference := schema.get("$ref"):
        if reference in trail or next(inlined) >= MAX_INLINED_REFERENCES or "properties" in schema:
            return ANY_JSON_VALUE
        return reduced_part(referred_schema(root, reference), root, (*trail, reference), inlined)
    choices = schema.get("anyOf") or schema.get("oneOf")
    if choices and "properties" not in schema:
        return {"anyOf": [reduced_part(choice, root, trail, inlined) for choice in choices]}
    reduced = {key: schema[key] for key in ("type", "enum", "const") if key in schema}
    if "items" in schema and "prefixItems" not in schema:
        reduced["items"] = reduced_part(schema["items"], root, trail, inlined)
    if "properties" in schema or "required" in schema:
        reduced["required"] = schema.get("required", [])
        fields = {**schema.get("properties", {})}
        for name in reduced["required"]:
            fields.setdefault(name, {})
        reduced["properties"] = {
            name: reduced_part(field, root, trail, inlined) for name, field in fields.items() if field is not False
        }
    # A grammar allows only the properties that it lists, unless it is told otherwise.
    is_open = any(schema.get(key) for key in ("additionalProperties", "allOf", "anyOf", "oneOf"))
    if is_open and "properties" in reduced:
        reduced["additionalProperties"] = True
    return reduced or ANY_JSON_VALUE
