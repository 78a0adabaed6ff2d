"""All of Home's memory: keeps the index true to the Markdown, notices the user's edits, and searches."""

import contextlib
import functools
import json
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from agentic.base.errors import AgenticError, StorageError
from agentic.base.events import EventBus
from agentic.base.files import FileLock, storing
from agentic.base.home import Home
from agentic.memory.index import INDEX_FILE, MemoryEntry, SearchIndex
from agentic.memory.ledger import Ledger
from agentic.memory.levels import (
    EPISODES_MD,
    GLOBAL_MEMORY_FILES,
    MEMORY_MD,
    PREFERENCES_MD,
    SESSION_MEMORY_FILES,
    memory_file,
    read_entries,
)
from agentic.memory.markdown import (
    Notes,
    add_lines,
    edit_items,
    format_item,
    note_number,
    read_items,
    read_markdown,
    update_markdown,
)
from agentic.memory.statements import Retraction
from agentic.memory.words import share_of, term_set
from agentic.session.journal import Record
from agentic.session.session import Session, read_session_state

INDEXED_SESSION_FILES = tuple(name for name, file in SESSION_MEMORY_FILES.items() if file.kind)
FACT_HEADINGS = {"preference": "Preferences", "decision": "Decisions"}
LockedMethod = TypeVar("LockedMethod", bound=Callable[..., Any])


def file_stamp(path: str | Path) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"


def with_memory_lock(method: LockedMethod) -> LockedMethod:
    """Run a method of anything that has a `library` under the lock. A damaged index is rebuilt, and it runs again."""

    @functools.wraps(method)
    def run(owner: Any, *arguments: Any, **options: Any) -> Any:
        library: MemoryLibrary = owner.library
        with library.locked():
            try:
                return method(owner, *arguments, **options)
            except sqlite3.DatabaseError as error:
                library.discard_index(in_memory=isinstance(error, sqlite3.OperationalError))
                return method(owner, *arguments, **options)

    return cast(LockedMethod, run)


class MemoryLibrary:
    """A `folder` is a session's id, or "" for global memory. Callers hold `locked()`."""

    def __init__(self, home: Home, bus: EventBus, session: Session | None = None) -> None:
        self.home, self.bus, self.session = home, bus, session
        self.global_files = [name for name, file in GLOBAL_MEMORY_FILES.items() if file.kind]
        self._index_path: Path | None = home.folder(home.memory.name, ".index") / INDEX_FILE
        self._index: SearchIndex | None = None
        self._ledger: Ledger | None = None
        self._lock, self._thread_lock, self._depth = FileLock(home.memory / ".lock"), threading.RLock(), 0
        self._swept = False
        self._sessions = home.root / home.sessions.name
        self._elsewhere = {session.id: session.folder} if session and home.ephemeral else {}

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """One lock for all programs on this Home. It is never held during a call to a model."""
        with self._thread_lock, contextlib.nullcontext() if self._depth else self._lock:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1

    @property
    def project(self) -> str:
        return self.session.project if self.session else ""

    @property
    def index(self) -> SearchIndex:
        if self._index is None:
            try:
                self._index = SearchIndex(self._index_path)
            except sqlite3.DatabaseError as error:
                self.discard_index(in_memory=isinstance(error, sqlite3.OperationalError))
                self._index = SearchIndex(self._index_path)
        return self._index

    def discard_index(self, in_memory: bool) -> None:
        """`in_memory` is for a disk that is full, or cannot hold a database."""
        self.close_index()
        for suffix in ("", "-wal", "-shm") if self._index_path else ():
            with contextlib.suppress(OSError):
                os.unlink(f"{self._index_path}{suffix}")
        if in_memory or (self._index_path and self._index_path.exists()):
            self._index_path = None
        self._swept = False

    def close_index(self) -> None:
        if self._index:
            self._index.close()
        self._index = None

    def path(self, folder: str, name: str = "") -> Path:
        if folder in self._elsewhere:
            return self._elsewhere[folder] / name
        return self._sessions.joinpath(folder, name) if folder else self.home.memory / name

    def _writable(self, folder: str) -> Path:
        """An ephemeral session works on a copy of an earlier session's memory."""
        if self.home.ephemeral and folder and folder not in self._elsewhere:
            copy = self.home.folder("earlier", self._sessions.name, folder)
            for file in self.path(folder).glob("*"):
                if file.suffix in (".md", ".json", ".jsonl") and file.is_file():
                    with storing(copy):
                        shutil.copy(file, copy)
            self._elsewhere[folder] = copy
        return self.path(folder)

    def read(self, folder: str, name: str) -> str:
        return read_markdown(self.path(folder, name), self.bus)

    def update(self, folder: str, name: str, change: Callable[[str], str], sync: bool = False) -> None:
        update_markdown(self._writable(folder) / name, self.bus, memory_file(name).title, change, sync)

    def ledger(self, folder: str) -> Ledger:
        if not self.session or folder != self.session.id:
            return Ledger(self._writable(folder))
        self._ledger = self._ledger or Ledger(self.path(folder))
        self._ledger.refresh()
        return self._ledger

    def drop_ledger(self) -> None:
        """After the journal was rewritten."""
        self._ledger = None

    def session_names(self) -> list[str]:
        names = list(self._elsewhere)
        with contextlib.suppress(FileNotFoundError), os.scandir(self._sessions) as found:
            names += [entry.name for entry in found if entry.is_dir() and entry.name.isprintable()]
        return list(dict.fromkeys(names))

    def project_of(self, folder: str) -> str:
        return str(self.index.value("SELECT project FROM sessions WHERE name = ?", folder) or "")

    def register(self, folder: str, project: str) -> None:
        project = project.encode("utf-8", "backslashreplace").decode()
        if self.project_of(folder) != project:
            self.index.drop_session(folder)
            with self.index.db:
                self.index.rows("INSERT INTO sessions(name, project) VALUES(?, ?)", folder, project)

    def refresh(self, thorough: bool = False, everywhere: bool = False) -> None:
        """Notice edits. Between turns, only recent sessions are looked at; any hit is checked before it is used."""
        assert self.session
        self.register(self.session.id, self.project)
        thorough, self._swept = thorough or not self._swept, True
        if thorough:
            self._take_stock()
        listed = "SELECT name FROM sessions WHERE project = ? OR ? ORDER BY name DESC LIMIT ?"
        project = self.project_of(self.session.id)
        folders = [row[0] for row in self.index.rows(listed, project, everywhere, -1 if thorough else 20)]
        changed = {folder for folder, _ in self._stale(folders, (MEMORY_MD, EPISODES_MD))}
        if len(changed) > 50:
            self.bus.emit("waiting", label="indexing memory")
        self.verify([*sorted(changed), self.session.id, ""])

    def _take_stock(self) -> None:
        present, known = set(self.session_names()), {row[0] for row in self.index.rows("SELECT name FROM sessions")}
        for folder in known - present:
            self.index.drop_session(folder)
        for folder in present - known:
            with contextlib.suppress(AgenticError, OSError, KeyError, TypeError):  # newer or damaged: not ours to read
                if (state := read_session_state(self.path(folder))).created:
                    self.register(folder, state.project)

    def _stale(self, folders: Sequence[str], names: Sequence[str]) -> list[tuple[str, str]]:
        marks = ",".join("?" * len(names))
        some = f"AND folder IN ({','.join('?' * len(folders))})" if len(folders) < 500 else ""
        rows = self.index.rows(
            f"SELECT folder, name, stamp FROM files WHERE name IN ({marks}) {some}", *names, *(folders if some else ())
        )
        stamps, sessions = {(folder, name): stamp for folder, name, stamp in rows}, str(self._sessions)
        places = {"": self.home.memory, **self._elsewhere}  # Path is too slow for thousands of sessions
        return [
            (folder, name)
            for folder in folders
            for name in names
            if stamps.get((folder, name))
            != file_stamp(places[folder] / name if folder in places else f"{sessions}/{folder}/{name}")
        ]

    def verify(self, folders: Iterable[str]) -> bool:
        """Index whatever changed in these folders. False if anything had."""
        names = dict.fromkeys(folders)
        stale = self._stale([folder for folder in names if folder], INDEXED_SESSION_FILES)
        stale += self._stale([""], self.global_files) if "" in names else []
        for folder, name in stale:
            if folder and not (self.path(folder).is_dir() and self.project_of(folder)):
                self.index.drop_session(folder)
            else:
                with contextlib.suppress(StorageError):  # a read-only session must not stop the others
                    self.index_file(folder, name)
        return not stale

    def index_file(self, folder: str, name: str) -> None:
        ledger = self.reconcile(folder) if memory_file(name).kind == "fact" else None
        stamp = file_stamp(self.path(folder, name))
        entries = list(read_entries(name, self.read(folder, name)))
        if ledger:
            entries = [self._with_origin(entry, ledger.facts.get(entry.text, {}), not folder) for entry in entries]
            self.index_ledger(folder, ledger)
            ledger.save()
        self.index.store(folder, name, stamp, self.project_of(folder), entries)

    @staticmethod
    def _with_origin(entry: MemoryEntry, known: Notes, always: bool) -> MemoryEntry:
        notes = {**entry.notes, "by": known.get("by", "")} | ({"always": "yes"} if always else {})
        return entry._replace(notes=notes, at=note_number(known, "at"))

    def index_ledger(self, folder: str, ledger: Ledger) -> None:
        """Copy what other sessions need to know of this one."""
        project = self.project_of(folder)
        with self.index.db:
            change = "UPDATE sessions SET owes = ?, struck = ? WHERE name = ?"
            self.index.rows(change, len(ledger.owed) + len(ledger.unreviewed), json.dumps(ledger.struck), folder)
            self.index.rows("DELETE FROM retractions WHERE folder = ?", folder)
            for gone in ledger.gone:
                scope = "" if gone["notes"].get("kind") == "preference" else project
                row = (scope, folder, gone["text"], gone.get("new", ""), gone.get("at", 0), gone["reason"])
                self.index.rows("INSERT INTO retractions VALUES(?, ?, ?, ?, ?, ?)", *row)

    def retractions(self, replaced: bool = False) -> list[Retraction]:
        """What the user deleted or edited; with `replaced`, also what newer facts contradicted."""
        sql = "SELECT old, new, at, reason FROM retractions WHERE project IN ('', ?) AND (? OR reason != 'replaced')"
        project = self.project_of(self.session.id) if self.session else ""
        return [Retraction(*row) for row in self.index.rows(sql, project, replaced)]

    def reconcile(self, folder: str) -> Ledger:
        """Finish any write of facts that a crash cut off. Whatever else differs from the journal is the user's edit."""
        ledger, name = self.ledger(folder), MEMORY_MD if folder else PREFERENCES_MD
        if ledger.unwritten:
            self.update(folder, name, lambda text: with_unwritten_facts(text, ledger), sync=True)
            ledger.record({"type": "facts_written"})
        items = {item.text: item.notes for item in read_items(self.read(folder, name))}
        typed, now = [text for text in items if text not in ledger.facts], time.time()
        lost = {text: notes for text, notes in ledger.facts.items() if text not in items}
        records: list[Record] = []
        for old in lost:
            new = max(typed, key=lambda text: share_of(term_set(text), term_set(old)), default="")  # noqa: B023
            same_line = [text for text in typed if items[text].get("at", "") == lost[old].get("at")]
            if len(same_line) == 1:
                new = same_line[0]
            elif share_of(term_set(new), term_set(old)) <= 0.3:
                new = ""
            reason = "deleted" if items else "emptied"
            if new:
                reason = "edited"
            records.append({"type": "fact_gone", "text": old, "new": new, "at": now, "reason": reason})
        notes = {"by": "hand", "at": str(now)}
        ledger.record(*records, *({"type": "fact", "text": text, "notes": items[text] | notes} for text in typed))
        for record in records:
            self._edit_twin(folder, lost[record["text"]], record["text"], record["new"])
        return ledger

    def _edit_twin(self, folder: str, notes: Notes, old: str, new: str) -> None:
        """A preference stands in its session's file and in USER_PREFS.md. An edit of either counts for both."""
        twin = "" if folder else notes.get("session", "")
        if (
            notes.get("kind") == "preference"
            and (folder or self.project_of(twin))
            and old in self.reconcile(twin).facts
        ):
            self.write_facts(twin, {new: {**notes, "by": "hand"}} if new else {}, {old: "merged"})

    def write_facts(self, folder: str, added: dict[str, Notes], removed: dict[str, str], successor: str = "") -> None:
        """Add facts, and remove others, each for a reason. The journal comes first."""
        ledger, name, now = self.reconcile(folder), MEMORY_MD if folder else PREFERENCES_MD, time.time()
        ledger.record(
            *(
                {"type": "fact_gone", "text": text, "new": successor, "at": now, "reason": reason}
                for text, reason in removed.items()
            ),
            *({"type": "fact", "text": text, "notes": notes, "unwritten": True} for text, notes in added.items()),
            sync=True,
        )
        if removed:
            self.update(folder, name, lambda text: edit_items(text, lambda item: "" if item.text in removed else None))
        self.index_file(folder, name)


def with_unwritten_facts(text: str, ledger: Ledger) -> str:
    present = {item.text for item in read_items(text)}
    for fact in dict.fromkeys(ledger.unwritten):
        if fact not in present and (notes := ledger.facts.get(fact)) is not None:
            heading = (
                FACT_HEADINGS.get(notes.get("kind", ""), "Facts") if ledger.folder.parent.name == "sessions" else ""
            )
            text = add_lines(text, [format_item(fact, notes)], heading)
    return text
