"""Our side of the launcher's log of what a run's processes changed."""

import contextlib
import json
import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

from agentic.base.files import open_private
from agentic.base.text import make_visible, one_line

USED_THE_NETWORK = "used the network"


class RunEffects(NamedTuple):
    written: frozenset[str]  # relative to the workspace
    lasting: tuple[str, ...]
    guarded: tuple[str, ...]  # files that code was kept from destroying
    whole: bool  # every call could be read


def open_effect_log(end_stamp: Path | None) -> BinaryIO:
    """Beside the stamp, where a later program finds what a cut-off run did. Without one, it has no name."""
    import tempfile

    if end_stamp:
        with contextlib.suppress(OSError):
            return open(effect_log_path(end_stamp), "a+b", buffering=0, opener=open_private)
    return tempfile.TemporaryFile("a+b", buffering=0)


def effect_log_path(end_stamp: Path) -> Path:
    return end_stamp.with_name(end_stamp.name + ".effects")


def parse_effects(log: bytes, workspace: Path) -> RunEffects:
    found: dict[str, list[str]] = {"wrote": [], "network": [], "guarded": [], "unseen": []}
    for line in log.splitlines():
        try:
            kind, path = json.loads(line)
            found[kind].append(str(path))
        except (ValueError, TypeError, KeyError):  # cut short by a full disk
            found["unseen"].append("")
    inside = os.path.join(workspace, "")
    written = frozenset(path[len(inside) :] for path in found["wrote"] if path.startswith(inside))
    lasting = [f"wrote {path}" for path in found["wrote"] if not (path + os.sep).startswith(inside)]
    if found["network"]:
        lasting.insert(0, USED_THE_NETWORK)
    guarded = tuple(path.removeprefix(inside) for path in found["guarded"])
    return RunEffects(written, tuple(map(effect_phrase, lasting[:50])), guarded, not found["unseen"])


def effect_phrase(text: str) -> str:
    return make_visible(one_line(text[:400], 200))
