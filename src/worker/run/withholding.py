"""The rule for what a model may see, as the helpers that search or list a folder apply it."""

from __future__ import annotations

import os
from collections.abc import Iterable

from agentic.base.visibility import Visibility

USER_MESSAGES: list[str] = []  # the program sends them with each request


def shown_paths(root: str, paths: Iterable[str]) -> list[str]:
    """Those of these paths below `root` that a model may see. A folder ends in a slash."""
    visibility = Visibility(root, "\n".join(USER_MESSAGES))
    shown = []
    for path in paths:
        name = os.path.relpath(path, root).replace(os.sep, "/")
        if visibility.shows(name + "/" if path.endswith("/") else name):
            shown.append(path)
    return shown
