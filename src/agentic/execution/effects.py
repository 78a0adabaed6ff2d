"""Our side of the launcher's log of what a run's processes changed."""

import contextlib
import json
import os
from collections import defaultdict
from pathlib import Path
from typing import BinaryIO, NamedTuple

from agentic.base.files import open_private
from agentic.base.text import make_visible, one_line
from agentic.execution.checkpoints.snapshot import repository_of

USED_THE_NETWORK = "used the network"


class RunEffects(NamedTuple):
    written: frozenset[str]  # relative to the workspace
    lasting: tuple[str, ...]
    guarded: tuple[str, ...]  # files that code was kept from destroying
    shared: frozenset[str]  # files that someone else saved too
    whole: bool  # the launcher watched, and could read every call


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
    found: dict[str, list[str]] = defaultdict(list)
    for line in log.splitlines():
        try:
            kind, path = json.loads(line)
            found[kind].append(str(path))
        except (ValueError, TypeError):  # cut short by a full disk
            found["unseen"].append("")
    inside = os.path.join(workspace, "")
    written = frozenset(path[len(inside) :] for path in found["wrote"] if path.startswith(inside))
    # An editor runs git of its own accord, so two writers in .git are no sign of the user's work.
    shared = {
        name for path in found["shared"] if (name := path.removeprefix(inside)) in written and not repository_of(name)
    }
    lasting = [USED_THE_NETWORK] if found["network"] else []
    lasting += [f"called {name}" for name in dict.fromkeys(found["called"])]
    lasting += [f"wrote {path} while someone else saved it too" for path in sorted(shared)]
    lasting += [f"wrote {path}" for path in found["wrote"] if not (path + os.sep).startswith(inside)]
    guarded = tuple(path.removeprefix(inside) for path in found["guarded"])
    whole = bool(found["watching"]) and not found["unseen"]
    return RunEffects(written - shared, tuple(map(effect_phrase, lasting[:50])), guarded, frozenset(shared), whole)


def effects_of_cut_off_run(end_stamp: Path | None, workspace: Path, started_ns: int, ended_ns: int) -> RunEffects:
    """What a killed program's log holds, unless it is the log of a run before or after that one."""
    log = b""
    with contextlib.suppress(OSError):
        if end_stamp and started_ns - 2e7 <= effect_log_path(end_stamp).stat().st_mtime_ns <= ended_ns:
            log = effect_log_path(end_stamp).read_bytes()
    return parse_effects(log, workspace)


def effect_phrase(text: str) -> str:
    return make_visible(one_line(text[:400], 200))
