"""The HTTP headers that repeat parts of a request, in MCP's revision without sessions."""

import json
import re
from collections.abc import Iterator
from typing import Any

MirroredParameters = dict[str, tuple[str, ...]]  # a header's name, and the keys that lead to its value


def annotated_parameters(schema: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    for key, rules in properties.items() if isinstance(properties, dict) else ():
        if isinstance(rules, dict) and "x-mcp-header" in rules:
            yield (*path, key), rules
        yield from annotated_parameters(rules, (*path, key))


def mirrored_parameters(tool: dict[str, Any]) -> MirroredParameters:
    """The parameters that a tool wants in headers. ValueError if it asks for what a header cannot hold."""
    found: MirroredParameters = {}
    for path, rules in annotated_parameters(tool.get("inputSchema")):
        name = rules["x-mcp-header"]
        is_token = isinstance(name, str) and re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII)
        header = f"mcp-param-{name}".lower()
        if not is_token or header in found or rules.get("type") in ("number", "array", "object"):
            raise ValueError(f"the x-mcp-header of {path[-1]!r} is not valid")
        found[header] = path
    return found


def mirrored_headers(message: dict[str, Any], parameters: dict[str, MirroredParameters]) -> dict[str, str]:
    """`parameters` holds those of each tool, by its name."""
    values = {"Mcp-Method": message.get("method")}
    if message.get("method") == "tools/call":
        values["Mcp-Name"] = name = message["params"]["name"]
        for header, path in parameters.get(name, {}).items():
            value = message["params"]["arguments"]
            for key in path:
                value = value.get(key) if isinstance(value, dict) else None
            values[header] = value
    return {header: mcp_header_text(value) for header, value in values.items() if value is not None}


def mcp_header_text(value: object) -> str:
    import base64

    text = value if isinstance(value, str) else json.dumps(value)
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?base64?"):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
