"""What code that only edits files would change, worked out on copies and without running it."""

from __future__ import annotations

import ast
import os
import shutil
from typing import Any

from worker.text.editing import EditedFile, append_line, replace_function, replace_text

PREVIEWED_EDITS: dict[str, Any] = {edit.__name__: edit for edit in (replace_text, replace_function, append_line)}
LARGEST_PREVIEWED_BYTES = 1_000_000


def literal_edits(code: str) -> list[tuple[Any, list[Any]]]:
    """Each edit with its arguments. It raises for code that does anything else, as a diff would then mislead."""
    values: dict[str, Any] = {}
    edits = []

    def value_of(node: ast.expr) -> Any:
        return values[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node)

    statements: list[Any] = ast.parse(code).body
    for statement in statements:
        if isinstance(statement, ast.Assign):
            targets: list[Any] = statement.targets
            values.update({target.id: value_of(statement.value) for target in targets})
        elif statement.value.keywords:
            raise ValueError("a keyword argument")
        elif statement.value.func.id == "print":
            list(map(value_of, statement.value.args))
        else:
            edits.append((PREVIEWED_EDITS[statement.value.func.id], list(map(value_of, statement.value.args))))
    return edits


def preview_edits(code: str) -> dict[str, Any]:
    import difflib
    import tempfile

    copies: dict[str, str] = {}
    lines: list[str] = []
    try:
        with tempfile.TemporaryDirectory() as folder:
            for edit, (path, *arguments) in literal_edits(code):
                path = os.path.normpath(path)
                if not os.path.isfile(path) or os.path.getsize(path) > LARGEST_PREVIEWED_BYTES:
                    return {}
                if path not in copies:
                    copies[path] = shutil.copyfile(path, f"{folder}/{len(copies)}{os.path.basename(path)}")
                edit(copies[path], *arguments)
            for path, copy in copies.items():
                old, new = (EditedFile(one).text.splitlines() for one in (path, copy))
                lines += difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm="", n=2)
    except Exception:  # other code, or an edit that will fail in the same way when it runs
        return {}
    return {"diff": "\n".join(lines)}
