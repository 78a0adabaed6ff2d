"""Keeping what secret files hold out of a run's output, which goes to the model. Code may still use the files."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agentic.base.ignoring import settings_text
from agentic.base.visibility import Visibility, may_hold_secrets
from agentic.execution.run import strings_in
from agentic.execution.tool import ToolResult

WITHHELD_MARK = "[withheld]"
MAX_MASKED_FILES, MAX_MASKED_CHARS = 20, 100_000
SECRET_TOKEN = r"(?=.*[a-zA-Z])(?=.*[\d!#$%&*+?^]).{7,}"


def secret_files_read(facts: Iterable[dict[str, Any]], workspace: Path, has_unseen_reads: bool) -> list[str]:
    """For what a child process or an earlier worker read, the workspace's top stands in."""
    paths = [path for fact in facts if fact["kind"] == "read" for path in strings_in(fact.get("files"))]
    if has_unseen_reads:
        with contextlib.suppress(OSError):
            paths += map(str, workspace.iterdir())
    names = (os.path.relpath(path, workspace).replace(os.sep, "/") for path in paths if path)
    return [name for name in names if any(map(may_hold_secrets, re.findall("[^/]+/?", name)))]


def mask_secret_files(result: ToolResult, workspace: Path, names: Iterable[str], said: str) -> None:
    visibility = Visibility(workspace, said)
    for name in [name for name in names if not visibility.shows(name)][-MAX_MASKED_FILES:]:
        before, masks = result.output, masks_for(settings_text(str(workspace / name))[:MAX_MASKED_CHARS])
        result.output, result.error, result.hint = masked([result.output, result.error, result.hint], masks)
        result.variables = {key: masked(text, masks) for key, text in result.variables.items()}
        for fact in result.facts:
            if fact["kind"] == "query":  # the answer is laid out from its rows, and joins the conversation
                fact["rows"] = masked(fact.get("rows"), masks)
        if result.output != before:
            result.output += f"\n[{name} may hold secrets, which are withheld until the user names that file.]\n"


def masked(value: Any, masks: list[tuple[str, str]]) -> Any:
    """A text, or the texts in nested lists."""
    if isinstance(value, list):
        return [masked(item, masks) for item in value]
    if isinstance(value, str):
        for secret, mask in masks:
            value = value.replace(secret, mask)
    return value


def masks_for(text: str) -> list[tuple[str, str]]:
    """Whole lines, which keep a setting's name, and then the words that look like keys."""
    masks = []
    for line in sorted({line.strip() for line in text.splitlines()}, key=len, reverse=True):
        if len(line) >= 8 and not re.fullmatch(r"[\d\W]+", line):
            setting = re.match(r"[\w ]+=(?=[^=])", line)
            masks.append((line, f"{setting[0] if setting else ''}{WITHHELD_MARK}"))
    words = {word for word in re.split(r"[\s\"',;=:]+", text) if re.fullmatch(SECRET_TOKEN, word[:500])}
    return masks + [(word, WITHHELD_MARK) for word in sorted(words, key=len, reverse=True)]
