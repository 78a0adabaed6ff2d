"""Finding sessions in Home without opening them."""

import contextlib
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agentic.base.errors import StorageError, UsageError
from agentic.base.home import PRIVATE_PROJECT, Home
from agentic.base.text import one_line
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
            raise UsageError("This project has no session to resume.", pointer_to_moved(home, project))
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


def pointer_to_moved(home: Home, project: str) -> str:
    """The remedy for a project with no session. Only the user knows whether a folder that is gone became this one."""
    latest: dict[str, SessionEntry] = {}
    for entry in list_sessions(home, None) if project != PRIVATE_PROJECT else ():
        former = entry.state.project
        if former != PRIVATE_PROJECT and not entry.state.archived and not os.path.isdir(former):
            latest.setdefault(former, entry)
    if not latest:
        return "Start one without --resume."
    here = Path(project)
    likeliest = sorted(latest, key=lambda former: Path(former).name != here.name and Path(former).parent != here.parent)
    workspace = "." if os.path.samefile(project, ".") else shlex.quote(project)
    lines = [
        f"  --resume {latest[former].folder.name} --workspace {workspace}"
        f'\n    for "{one_line(latest[former].state.title, 40)}", which was in {former}'
        for former in likeliest[:3]
    ]
    return "\n".join(["If its folder was renamed or moved, start with:", *lines])


def paused_tasks(home: Home, project: str | None) -> list[PausedTask]:
    """The most recently paused first."""
    found = [
        PausedTask(folder, Task.from_record(record))
        for folder, state in list_sessions(home, project, holding=UNFINISHED_MARK)
        for record in reversed(state.tasks.values())
    ]
    return sorted(found, key=lambda paused: paused.task.updated, reverse=True)
