"""Searching a workspace. The index is brought up to date in the background, and a search takes what is there."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path

from agentic.base.errors import AgenticError
from agentic.base.events import EventBus
from agentic.base.formats import is_document
from agentic.base.text import count_of
from agentic.execution.checkpoints.vault import short_digest
from agentic.execution.policy import SandboxPolicy, is_private_workspace
from agentic.execution.python_exec import PythonExec
from agentic.memory.words import term_set
from agentic.workspace.passages import Passage, PassageMatch, split_passages
from agentic.workspace.reading import FileText, text_of_file
from agentic.workspace.store import PassageStore
from agentic.workspace.tree import FileStamp, searchable_files

INDEX_VERSION = 1  # it changes with the schema, the passages or the terms
INDEX_FOLDER = ("cache", "index")
MAX_INDEXED_CHARS = 2_000_000  # of one file
FULL_INDEX_CHARS = 200_000_000
MAX_INDEXED_DATA = 64_000  # a larger table or log is for code to read
DATA_SUFFIXES = (".csv", ".tsv", ".psv", ".json", ".jsonl", ".ndjson", ".geojson", ".log", ".db", ".sqlite", ".sqlite3")
GENERATED_SUFFIXES = (".lock", ".min.js", ".min.css", ".map", ".svg", "-lock.json")
SAVE_SECONDS = 0.5


def is_worth_searching(message: str) -> bool:
    """One word alone, as in a greeting, is not."""
    return len(term_set(message[:2000])) > 1


def is_data_file(path: str) -> bool:
    """A question about one of these is for code."""
    return path.lower().removesuffix(".gz").endswith((*DATA_SUFFIXES, ".xlsx", ".xlsm"))


class WorkspaceIndex:
    """Constructing it starts nothing."""

    def __init__(self, tool: PythonExec, moment: Callable[[], object] = object) -> None:
        """Files are not looked at again until `moment` gives another value."""
        self._tool, self._moment = tool, moment
        self._refreshed_at: object = None
        self._store: PassageStore | None = None
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._reader: PythonExec | None = None  # a worker of its own, so that a long PDF holds up no run
        self._stamps: dict[str, FileStamp] = {}
        self._problems: dict[str, str] = {}
        self._retried: set[str] = set()
        self._done = self._due = 0  # bytes, in this round
        self._waiting = 0  # files
        self._limit = ""
        self.paths: list[str] = []  # of all searchable files, as last seen

    def refresh(self) -> None:
        """Begin to take in what has changed."""
        if not (self._thread and self._thread.is_alive()) and (moment := self._moment()) != self._refreshed_at:
            self._refreshed_at = moment
            self._thread = threading.Thread(target=self._update, daemon=True)
            self._thread.start()

    def expect(self, message: str) -> None:
        """Where there is an index already, bring it up to date while the model reads the message."""
        if is_worth_searching(message) and (self._store or ((file := self._file()) and file.exists())):
            self.refresh()

    def wait(self, seconds: float, bus: EventBus | None = None) -> bool:
        """Whether it is up to date by then. A bus is shown the progress."""
        deadline = time.monotonic() + seconds
        while self._thread and self._thread.is_alive():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self._thread.join(min(left, 0.3))
            if bus and self._waiting:
                bus.emit("progress", label="Indexing the folder", done=self._done, total=self._due)
        return True

    def search(self, question: str) -> list[PassageMatch]:
        with self._lock:
            try:
                matches = self._store.search(question) if self._store else []
            except sqlite3.Error as error:
                self._discard(error)
                return []
        present = set(self.paths)
        return [match for match in matches if match.passage.path in present]

    def unread(self) -> dict[str, str]:
        """The files that a search does not cover, each with the reason."""
        return dict(self._problems)

    def gap(self) -> str:
        """What else a search leaves out just now."""
        return f"{count_of(self._waiting, 'file')} had yet to be indexed" if self._waiting else self._limit

    def close(self) -> None:
        self._closing.set()
        self.wait(1)
        with self._lock, contextlib.suppress(sqlite3.Error):
            if store := self._store:
                self._store = None
                store.db.commit()
                store.db.close()

    def _file(self) -> Path | None:
        tool = self._tool
        if is_private_workspace(tool.workspace, tool.home):  # its text must go when its session does
            return None
        name = short_digest(str(tool.workspace))
        return tool.home.traces.joinpath(*INDEX_FOLDER) / f"{name}-{INDEX_VERSION}.sqlite"

    def _discard(self, error: Exception) -> None:
        self._limit, self._waiting = f"the index failed: {error}", 0
        if self._store:
            self._store.db.close()
        self._store = None
        with contextlib.suppress(OSError, AgenticError):
            if (file := self._file()) and "locked" not in str(error):
                for ending in ("", "-wal", "-shm"):
                    Path(f"{file}{ending}").unlink(missing_ok=True)

    def _update(self) -> None:
        try:
            for in_memory in (False, False, True):  # a damaged cache is made again, in memory if need be
                try:
                    return self._take_in_changes(in_memory)
                except (sqlite3.Error, AgenticError) as error:
                    with self._lock:
                        self._discard(error)
        finally:
            if reader := self._reader:
                self._reader = None
                reader.close()
        return None

    def _take_in_changes(self, in_memory: bool) -> None:
        files, complete = searchable_files(self._tool.workspace)
        self.paths = list(files)
        with self._lock:
            if self._closing.is_set():
                return
            if not self._store:
                if not in_memory:
                    self._tool.home.folder(*INDEX_FOLDER)
                self._store = PassageStore(None if in_memory else self._file())
                self._stamps, self._problems = self._store.stamps(), self._store.problems()
            store = self._store
            for path in self._stamps.keys() - files.keys():
                store.remove(path)
                del self._stamps[path]
                self._problems.pop(path, "")
            store.db.commit()
        self._limit = "" if complete else f"only the {len(files):,} shallowest files are searched"
        # What could not be read may be readable now that pdftotext is installed.
        again = self._problems.keys() - self._retried
        self._retried |= again
        self._index(store, files, [path for path in files if self._stamps.get(path) != files[path] or path in again])

    def _index(self, store: PassageStore, files: dict[str, FileStamp], changed: list[str]) -> None:
        sizes = {path: min(files[path][0], MAX_INDEXED_CHARS) for path in changed}
        self._done, self._due, self._waiting, saved = 0, sum(sizes.values()), len(changed), time.monotonic()
        room = FULL_INDEX_CHARS - (store.size() if changed else 0)
        for path in sorted(changed, key=is_document):  # the quick ones first
            text, problem = self._read(path, files[path][0]) if room > 0 else ("", "the index is full")
            passages = split_passages(path, text) or [Passage(path, 1, 0, "", "")]  # its name can still be found
            with_terms = [(passage, " ".join(passage.terms())) for passage in passages]
            with self._lock:
                if self._closing.is_set():
                    return
                store.put(path, files[path], problem, with_terms)
                if time.monotonic() - saved > SAVE_SECONDS or is_document(path):
                    store.db.commit()
                    saved = time.monotonic()
                self._stamps[path], room = files[path], room - len(text)
                self._problems.pop(path, "")
                if problem:
                    self._problems[path] = problem
                    self._retried.add(path)
            self._done, self._waiting = self._done + sizes[path], self._waiting - 1
        with self._lock:
            store.db.commit()

    def _read(self, path: str, size: int) -> FileText:
        name, tool = path.lower(), self._tool
        if name.endswith(GENERATED_SUFFIXES):
            return FileText()
        if name.endswith(DATA_SUFFIXES) and size > MAX_INDEXED_DATA:
            return FileText()
        if is_document(path) and not self._reader:
            policy = SandboxPolicy(tool.policy.enabled, read_only=tool.policy.enabled)
            self._reader = PythonExec(tool.workspace, tool.home, tool.config, EventBus(), policy)
        try:
            return text_of_file(self._reader or tool, path, MAX_INDEXED_CHARS)
        except AgenticError as error:
            return FileText(problem=error.cause.rstrip("."))
