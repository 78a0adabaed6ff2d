"""A session's folder. The journal is the record; session_state.json is a reading of it, saved to open fast."""

import json
import os
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path

from agentic.base.errors import StorageError, UsageError
from agentic.base.files import FileLock, read_text, set_aside, storing, write_atomic
from agentic.base.home import PRIVATE_PROJECT, Home
from agentic.base.text import one_line
from agentic.session.journal import Journal, Record, parse_stored_json
from agentic.session.soundness import has_type, is_sound, sound_part
from agentic.session.turn import Turn, timestamp

FORMAT_VERSION = 1
STATE_FILE = "session_state.json"
JOURNAL_FILE = "journal.jsonl"
SESSION_RECORD_FIELDS = ("format_version", "project", "title", "created", "updated", "archived")


@dataclass
class SessionState:
    format_version: int = FORMAT_VERSION
    project: str = PRIVATE_PROJECT  # the workspace's path
    title: str = ""
    created: str = ""
    updated: str = ""
    archived: bool = False
    turns: int = 0
    tool_calls: int = 0
    tasks: dict[str, Record] = field(default_factory=dict)  # the unfinished ones, by id, oldest first
    journal_size: int = 0  # how much of the journal the fields above reflect

    def apply(self, record: Record) -> None:
        if record["type"] == "session":
            sound = [key for key in SESSION_RECORD_FIELDS if type(record.get(key)) is type(getattr(self, key))]
            vars(self).update({key: record[key] for key in sound})
        elif record["type"] == "turn":
            self.turns = max(self.turns, record.get("number", 0))
            self.updated = record.get("time", self.updated)
            self.title = self.title or one_line(record.get("query", ""), 60)
        elif record["type"] == "run":
            self.tool_calls += 1
        elif record["type"] == "task":
            self.tasks.pop(record["id"], None)
            if record["status"] not in ("done", "failed", "dropped"):
                self.tasks[record["id"]] = record


def read_saved_state(folder: Path) -> SessionState | None:
    """None when the file is missing, unreadable or not as we write it."""
    try:
        stored = parse_stored_json(read_text(folder / STATE_FILE) if (folder / STATE_FILE).is_file() else "")
        refuse_newer_format(folder, stored["format_version"])
        state = SessionState(**{key: stored[key] for key in vars(SessionState()) if key in stored})
    except (OSError, ValueError, TypeError, KeyError):
        return None
    if not has_type(state, SessionState) or min(state.turns, state.tool_calls, state.journal_size) < 0:
        return None
    sound = (is_sound({**task, "type": "task"}) and task["id"] == name for name, task in state.tasks.items())
    return state if all(sound) else None


def refuse_newer_format(folder: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise StorageError(
            f"Session {folder.name} has format {version}, and this version reads up to {FORMAT_VERSION}.",
            "Upgrade agentic-chat to open it. It was left untouched.",
        )


def read_session_state(folder: Path) -> SessionState:
    """The saved state, brought up to date from the journal. Takes no lock and writes nothing."""
    journal = Journal(folder / JOURNAL_FILE, sound_part)
    state, size = read_saved_state(folder) or SessionState(), journal.size()
    if state.journal_size > size:  # the journal was cut or rewritten: read it all again
        state = SessionState(project=state.project, title=state.title, created=state.created, updated=state.updated)
    if state.journal_size < size:
        for record in journal.read(start=state.journal_size):
            state.apply(record)
    refuse_newer_format(folder, state.format_version)
    state.journal_size = size
    return state


class Session:
    """An open session. One process holds it at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id = folder.name
        self.journal = Journal(folder / JOURNAL_FILE, sound_part)
        self.kept_aside: list[Path] = []  # unreadable files, for the user to be told of
        read_saved_state(folder)  # refuses a newer format before even a lock file is made
        self._lock = FileLock(folder / ".lock")
        if not self._lock.acquire():
            raise UsageError(f"Session {self.id} is open in another agentic-chat.", "Close it there, or start anew.")
        try:
            self.state = self._load()
        except BaseException:
            self._lock.release()
            raise

    @classmethod
    def create(cls, home: Home, project: str, created: str = "") -> "Session":
        folder = home.folder(home.sessions.name, f"{time.strftime('%Y%m%d_%H%M%S')}_{os.urandom(3).hex()}")
        session, now = cls(folder), created or timestamp()
        session.record("session", format_version=FORMAT_VERSION, project=project, created=now, updated=now, sync=False)
        session.save()
        return session

    @property
    def project(self) -> str:
        return self.state.project

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace" if self.project == PRIVATE_PROJECT else Path(self.project)

    def record(self, kind: str, /, sync: bool = True, **fields: object) -> None:
        self._append([{"type": kind, **fields}], sync)

    def add_turns(self, *turns: Turn) -> None:
        """Number finished turns and journal them."""
        for offset, turn in enumerate(turns, 1):
            turn.number = self.state.turns + offset
        self._append([turn.to_record() for turn in turns], sync=True)

    def save(self) -> None:
        self.state.journal_size = self.journal.size()
        write_atomic(self.folder / STATE_FILE, json.dumps(vars(self.state), indent=1, ensure_ascii=False) + "\n")

    def close(self) -> None:
        try:
            if self.folder.exists():
                self.save()
        finally:
            self._lock.release()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def private_files(self) -> list[str]:
        """What would go with the session's folder."""
        return sorted(os.listdir(self.workspace)) if self.project == PRIVATE_PROJECT and self.workspace.is_dir() else []

    def delete(self) -> None:
        self._lock.release()
        with storing(self.folder):
            shutil.rmtree(self.folder)

    def _append(self, records: list[Record], sync: bool) -> None:
        self.journal.append(*records, sync=sync)
        for record in records:
            self.state.apply(record)

    def _load(self) -> SessionState:
        path = self.journal.path
        if path.exists() and not (path.is_file() and os.access(path, os.R_OK)):
            self.kept_aside.append(set_aside(path))
        state = read_session_state(self.folder)
        if (self.folder / STATE_FILE).exists() and read_saved_state(self.folder) is None:
            self.kept_aside.append(set_aside(self.folder / STATE_FILE))
        return state
