"""The protocol's content: a prompt's blocks, the editor's MCP servers, and text that is safe to render."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from agentic.base.text import make_visible
from agentic.editor.rpc import RpcError, rpc_field
from agentic.model.reply import fenced

PICTURE_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", "image/webp": ".webp", "image/gif": ".gif"}


class EditorMessage(NamedTuple):
    text: str  # with each attached file's name where it stood
    typed: str  # only what the user typed, in which @paths count
    files: tuple[Path, ...] = ()
    pictures: tuple[tuple[str, bytes], ...] = ()  # each with its suffix


def read_prompt_blocks(blocks: list[Any], workspace: Path) -> EditorMessage:
    parts, typed, files, pictures = [], [], [], []
    for block in blocks:
        kind = rpc_field(block, "type", str)
        if kind == "text":
            typed.append(rpc_field(block, "text", str))
            parts.append(typed[-1])
        elif kind == "image":
            pictures.append(decoded_picture(block))
        elif kind in ("resource_link", "resource"):
            resource = rpc_field(block, "resource", dict) if kind == "resource" else block
            path, words = linked_file(rpc_field(resource, "uri", str), workspace)
            if path:
                files.append(path)
            elif text := rpc_field(resource, "text", str, ""):
                words += f":\n{fenced(text, '')}\n"
            parts.append(words)
        else:
            raise RpcError(f"A prompt cannot hold a block of type {kind[:40]!r}. Send text, files or pictures.")
    text = ""
    for part in parts:
        text += f" {part}" if text[-1:].strip() and part[:1].strip() else part
    if not text.strip():
        raise RpcError("The message has no text. Say what to do.")
    return EditorMessage(text.encode("utf-8", "replace").decode(), " ".join(typed), tuple(files), tuple(pictures))


def decoded_picture(block: dict[str, Any]) -> tuple[str, bytes]:
    import base64

    try:
        return PICTURE_SUFFIXES[rpc_field(block, "mimeType", str)], base64.b64decode(rpc_field(block, "data", str))
    except (KeyError, ValueError):
        raise RpcError(f"A picture has to be base64, and one of {', '.join(PICTURE_SUFFIXES)}.") from None


def linked_file(uri: str, workspace: Path) -> tuple[Path | None, str]:
    """The file, if the link is to one that exists here, and what the message calls it."""
    from urllib.request import url2pathname

    found = re.fullmatch(r"file://(?:localhost)?(/[^?#]*)(?:\?[^#]*)?(?:#(.*))?", uri)
    if not found or not os.path.exists(name := url2pathname(found[1])):
        return None, uri
    path = Path(name).resolve()
    words = str(path.relative_to(workspace) if path.is_relative_to(workspace) else path)
    if lines := re.findall(r"\d+", found[2] or ""):  # a selection
        words += f" (lines {lines[0]} to {lines[-1]})"
    return path, words


def editor_mcp_servers(entries: list[Any]) -> dict[str, Any]:
    """As `mcpServers` has them in config.json."""

    def pairs(entry: Any, name: str) -> dict[str, str]:
        return {rpc_field(one, "name", str): rpc_field(one, "value", str) for one in rpc_field(entry, name, list, [])}

    servers = {}
    for entry in entries:
        name = rpc_field(entry, "name", str)
        if "url" in entry:
            servers[name] = {"type": entry.get("type"), "url": entry["url"], "headers": pairs(entry, "headers")}
        else:
            command, arguments = rpc_field(entry, "command", str), rpc_field(entry, "args", list, [])
            servers[name] = {"command": command, "args": arguments, "env": pairs(entry, "env")}
    return servers


def text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def verbatim_markdown(text: str, label: str = "text") -> str:
    return fenced(make_visible(text.replace("\r\n", "\n")).rstrip("\n"), label)


def literal_markdown(text: str) -> str:
    """A sentence of ours, which may quote a file's name or cells, reads as it is."""
    return re.sub(r"[\\`*_\[<]", r"\\\g<0>", make_visible(text)).replace("\n", "  \n")


def inert_markdown(text: str) -> str:
    """The model's Markdown without pictures and HTML: rendering those would send a request that nobody approved."""
    lines, fence = make_visible(text.replace("\r", "")).split("\n"), ""
    for number, line in enumerate(lines):
        if fence:
            fence = "" if line.lstrip().startswith(fence) else fence
        else:
            opened = re.fullmatch(r"(`{3,})[^`]*", line)
            fence = opened[1] if opened else ""
            lines[number] = re.sub(r"(?<=!)(?=\[)|(?<=<)(?=[A-Za-z])", "\u200b", line)
    return "\n".join(lines)
