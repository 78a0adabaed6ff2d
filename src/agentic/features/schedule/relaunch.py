"""Starting this program again, for a job or a tick."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from agentic.base.home import Home


class Relaunch(NamedTuple):
    words: list[str]
    folder: Path  # to start in
    variables: dict[str, str]


def relaunch(home: Home) -> Relaunch:
    """As a module where that is possible: Python compiles a script at each start, and a module once."""
    script = Path(__file__).resolve()
    words = ["-m", script.stem] if script.stem.isidentifier() and script.suffix == ".py" else [str(script)]
    zone = {"TZ": os.environ["TZ"]} if os.environ.get("TZ") else {}
    return Relaunch([sys.executable, *words], script.parent, {"AGENTIC_CHAT_HOME": str(home.root), **zone})
