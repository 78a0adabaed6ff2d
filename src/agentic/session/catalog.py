"""Finding sessions in Home without opening them."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agentic.base.errors import StorageError, UsageError
from agentic.base.home import Home
from agentic.session.board import UNFINISHED_MARK
from agentic.session.session import JOURNAL_FILE, STATE_FILE, SessionState, read_session_state
from agentic.session.task import Task


class SessionEntry(NamedTuple):
    folder: Path
    state: SessionState


class PausedTask(NamedTuple):
    folder: Path
    task: Task


def session_names(home: Home, holding: str = "") -> list[str]:
    """Ids, the most recently used first; with `holding`, only of sessions that have that file."""
    used = {}
    for name in os.listdir(home.sessions):
        for witness in (holding,) if holding else (JOURNAL_FILE, STATE_FILE):
            with contextlib.suppress(OSError):
                used[name] = os.stat(f"{home.sessions}/{name}/{witness}").st_mtime_ns
                break
    return sorted(used, key=lambda name: (used[name], name), reverse=True)


def list_sessions(home: Home, project: str | None, holding: str = "") -> Iterator[SessionEntry]:
    """A project's sessions (None: everyone's) that have a turn or a task, and that this version can read."""
    for name in session_names(home, holding):
        with contextlib.suppress(OSError, StorageError):
            state = read_session_state(home.sessions / name)
            if project in (None, state.project) and (state.turns or state.tasks):
                yield SessionEntry(home.sessions / name, state)


def listed_sessions(home: Home, project: str) -> list[SessionEntry]:
    """What /sessions numbers."""
    return [entry for entry in list_sessions(home, project) if not entry.state.archived]


def find_session(home: Home, project: str, wanted: str) -> Path:
    """By list number, id, or the start of an id or of its last part. Empty means the project's latest."""
    if not wanted:
        latest = next((entry for entry in list_sessions(home, project) if not entry.state.archived), None)
        if latest is None:
            raise UsageError("This project has no session to resume.", "Start one without --resume.")
        return latest.folder
    if wanted.isascii() and wanted.isdigit() and len(wanted) < 4:
        listed = listed_sessions(home, project)
        if 1 <= int(wanted) <= len(listed):
            return listed[int(wanted) - 1].folder
    names = [name for name in session_names(home) if name.startswith(wanted) or name[16:].startswith(wanted)]
    if len(names) == 1 or wanted in names:
        return home.sessions / (wanted if wanted in names else names[0])
    if names:
        raise UsageError(f"{len(names)} sessions match {wanted!r}: {', '.join(names[:4])}.", "Give more of the id.")
    raise UsageError(f"There is no session {wanted!r}.", "/sessions lists them.")


def paused_tasks(home: Home, project: str | None) -> list[PausedTask]:
    """The most recently paused first."""
    found = [
        PausedTask(folder, Task.from_record(record))
        for folder, state in list_sessions(home, project, holding=UNFINISHED_MARK)
        for record in reversed(state.tasks.values())
    ]
    return sorted(found, key=lambda paused: paused.task.updated, reverse=True)
