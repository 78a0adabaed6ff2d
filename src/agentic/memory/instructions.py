"""A project's AGENTS.md files."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from agentic.base.text import decode_text

INSTRUCTIONS_FILE, MAX_INSTRUCTION_BYTES = "AGENTS.md", 200_000


def instruction_folders(workspace: Path) -> list[Path]:
    """The workspace, then each folder above it up to the root of its repository, if it is in one."""
    folders = [workspace, *workspace.parents]
    root = next((at for at, folder in enumerate(folders) if os.path.lexists(folder / ".git")), 0)
    return folders[: root + 1]


def read_instructions(workspace: Path, look_above: bool) -> Iterator[tuple[str, str]]:
    """The relative path and text of each file, the nearest first."""
    workspace = workspace.resolve()
    for depth, folder in enumerate(instruction_folders(workspace) if look_above else [workspace]):
        path, text = folder / INSTRUCTIONS_FILE, ""
        # A link out of its folder would show the model what code may not read.
        with contextlib.suppress(OSError):
            if path.is_file() and path.resolve().is_relative_to(folder):
                with open(path, "rb") as file:
                    text = decode_text(file.read(MAX_INSTRUCTION_BYTES)).strip()
        if text:
            yield "../" * depth + INSTRUCTIONS_FILE, text
