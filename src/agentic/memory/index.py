"""The search index: a disposable SQLite copy of the Markdown, with FTS5 where SQLite has it."""

import array
import contextlib
import heapq
import json
import math
import operator
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from agentic.memory.markdown import Notes
from agentic.memory.words import search_terms, text_key

INDEX_FILE = "index-1.sqlite"  # the number changes with the schema or the terms
INDEX_SCHEMA = """
CREATE TABLE IF NOT EXISTS projects(id INTEGER PRIMARY KEY, path TEXT UNIQUE, size INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS sessions(name TEXT PRIMARY KEY, project TEXT, owes INTEGER DEFAULT 0, struck DEFAULT '[]');
CREATE INDEX IF NOT EXISTS sessions_by_project ON sessions(project, name);
CREATE TABLE IF NOT EXISTS files(id INTEGER PRIMARY KEY, folder TEXT, name TEXT, stamp TEXT, UNIQUE(folder, name));
CREATE TABLE IF NOT EXISTS entries(id INTEGER PRIMARY KEY, file INTEGER, key TEXT, terms TEXT, text TEXT, kind TEXT,
    notes TEXT, at REAL, turn INTEGER, speaker TEXT, time TEXT);
CREATE INDEX IF NOT EXISTS entries_by_file ON entries(file, turn);
CREATE INDEX IF NOT EXISTS entries_by_key ON entries(key);
CREATE INDEX IF NOT EXISTS entries_that_are_facts ON entries(id) WHERE kind = 'fact';
CREATE INDEX IF NOT EXISTS entries_in_context ON entries(id) WHERE instr(notes, '"always"');
CREATE INDEX IF NOT EXISTS entries_by_speaker ON entries(speaker) WHERE speaker != '';
CREATE TABLE IF NOT EXISTS retractions(project, folder, old, new, at, reason);
CREATE TABLE IF NOT EXISTS vectors(key TEXT, model TEXT, signs BLOB, vector BLOB, PRIMARY KEY(key, model));
"""
FULL_TEXT_SCHEMA = """
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(terms, content=entries, content_rowid=id, detail=none,
    columnsize=0, tokenize="ascii tokenchars '_'");
"""
# An entry's id is its project, file, sitting and position, so a list of ids alone tells scope and neighbours.
POSITION_BITS, SITTING_BITS, FILE_BITS = 19, 6, 21
PROJECT_SHIFT = POSITION_BITS + SITTING_BITS + FILE_BITS
IdRange = tuple[int, int]


class MemoryEntry(NamedTuple):
    """One message, fact or note."""

    text: str
    kind: str  # fact, archived, note, summary, skill, issue, insight, tally, code, or a message's role
    notes: Notes
    at: float = 0  # when we learned it
    turn: int = 0
    speaker: str = ""
    time: str = ""  # when it was said
    session: str = ""  # empty in global memory
    file: str = ""
    id: int = 0
    terms: str = ""

    @property
    def key(self) -> str:
        """The same wherever the entry moves, and different as soon as its text is."""
        return text_key(("fact" if self.kind == "archived" else self.kind) + self.text)


def month_term(time: str) -> str:
    return "_" + time[:7].replace("-", "")


def is_message_id(number: int) -> bool:
    return bool((number >> POSITION_BITS) % (1 << SITTING_BITS))


def sign_bits(vector: Sequence[float]) -> int:
    return int("".join("1" if value > 0 else "0" for value in vector), 2)


class SearchIndex:
    """Write to it only under the memory lock."""

    def __init__(self, path: Path | None) -> None:
        self.db = sqlite3.connect(path or ":memory:", timeout=30, check_same_thread=False)
        self._signs: tuple[object, list[int], list[int]] = None, [], []  # what they are of, ids and sign bits
        try:
            self.db.executescript("PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON;")
            self.db.executescript(f"BEGIN; {INDEX_SCHEMA} COMMIT;")
            self.full_text = self._start_full_text()
        except sqlite3.Error:
            self.db.close()
            raise

    def _start_full_text(self) -> bool:
        """Without FTS5, terms are found by a scan. user_version says whether `words` has kept up."""
        try:
            self.db.executescript(FULL_TEXT_SCHEMA + "SELECT rowid FROM words LIMIT 0;")
        except sqlite3.OperationalError:
            self.db.execute("PRAGMA user_version=0")
            return False
        if not self.value("PRAGMA user_version"):
            self.db.executescript("INSERT INTO words(words) VALUES('rebuild'); PRAGMA user_version=1;")
        return True

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.db.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        found = self.rows(sql, *values)
        return found[0][0] if found else None

    def project_id(self, project: str) -> int:
        """0 stands for everywhere."""
        find = "SELECT id FROM projects WHERE path = ?"
        if (number := self.value(find, text_key(project))) is None:
            with self.db:
                self.rows(
                    "INSERT OR IGNORE INTO projects(id, path) VALUES(?, ?)", None if project else 0, text_key(project)
                )
            number = self.value(find, text_key(project))
        return int(number)

    def ranges(self, project: str | None) -> tuple[IdRange, ...]:
        """The ids that a project may see. None is all projects."""
        if project is None:
            return ((0, (1 << 63) - 1),)
        numbers = (self.project_id(""), self.project_id(project))
        return tuple((number << PROJECT_SHIFT, ((number + 1) << PROJECT_SHIFT) - 1) for number in numbers)

    def size(self, ranges: Iterable[IdRange]) -> int:
        count = "SELECT total(size) FROM projects WHERE id BETWEEN ? AND ?"
        return int(sum(self.value(count, low >> PROJECT_SHIFT, high >> PROJECT_SHIFT) for low, high in ranges))

    def store(
        self, folder: str, name: str, stamp: str, project: str, entries: Iterable[MemoryEntry], append: bool = False
    ) -> None:
        """Make the index hold these entries of a file, touching only the rows that differ."""
        entries = list(entries)
        scopes = {path: self.project_id(path) for path in {entry.notes.get("project", project) for entry in entries}}
        with self.db:
            self.rows("INSERT OR IGNORE INTO files(folder, name) VALUES(?, ?)", folder, name)
            file = self.value("SELECT id FROM files WHERE folder = ? AND name = ?", folder, name)
            self.rows("UPDATE files SET stamp = ? WHERE id = ?", stamp, file)
            latest = "SELECT id, time FROM entries WHERE file = ? ORDER BY turn DESC, id DESC LIMIT 1"
            place, day = next(iter(self.rows(latest, file) if append else ()), (0, ""))
            sitting, position = divmod(place % (1 << POSITION_BITS + SITTING_BITS), 1 << POSITION_BITS)
            wanted: dict[Any, MemoryEntry] = {}
            for entry in entries:
                if entry.turn and (not sitting or entry.time[:10] != day[:10]):  # sitting 0 is for what is no message
                    sitting, day = sitting % ((1 << SITTING_BITS) - 1) + 1, entry.time
                position = (position + 1) % (1 << POSITION_BITS)
                scope = scopes[entry.notes.get("project", project)]
                number = scope << PROJECT_SHIFT | (file << SITTING_BITS | sitting) << POSITION_BITS | position
                row = (number, entry.key, entry.kind, json.dumps(entry.notes), *entry[3:7])
                wanted[row] = entry
            held = "SELECT id, key, kind, notes, at, turn, speaker, time FROM entries WHERE file = ?"
            present = set() if append else set(self.rows(held, file))
            self._remove([row[0] for row in present if row not in wanted])
            self._insert(file, {row: entry for row, entry in wanted.items() if row not in present})

    def _insert(self, file: int, entries: dict[Any, MemoryEntry]) -> None:
        rows: list[tuple[Any, ...]] = []
        for (number, key, kind, *rest), entry in entries.items():
            terms = search_terms(f"{entry.text[:200_000]} {entry.notes.get('topic', '')}")
            if entry.time:
                terms.append(month_term(entry.time))
            rows.append((number, file, key, f" {' '.join(terms)} ", entry.text, kind, *rest))
        self.db.executemany("INSERT INTO entries VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        if self.full_text:
            self.db.executemany("INSERT INTO words(rowid, terms) VALUES(?, ?)", [(row[0], row[3]) for row in rows])
        self._count([row[0] for row in rows], 1)

    def _remove(self, ids: list[int]) -> None:
        if self.full_text:
            forget = "INSERT INTO words(words, rowid, terms) SELECT 'delete', id, terms FROM entries WHERE id = ?"
            self.db.executemany(forget, zip(ids))
        self.db.executemany("DELETE FROM entries WHERE id = ?", zip(ids))
        self._count(ids, -1)

    def _count(self, ids: list[int], step: int) -> None:
        changes = [(step, number >> PROJECT_SHIFT) for number in ids]
        self.db.executemany("UPDATE projects SET size = size + ? WHERE id = ?", changes)

    def drop_session(self, name: str) -> None:
        with self.db:
            held = "SELECT entries.id FROM entries JOIN files ON files.id = file WHERE folder = ?"
            self._remove([row[0] for row in self.rows(held, name)])
            self.rows("DELETE FROM files WHERE folder = ?", name)
            self.rows("DELETE FROM sessions WHERE name = ?", name)
            self.rows("DELETE FROM retractions WHERE folder = ?", name)

    def entries(self, where: str, *values: object) -> list[MemoryEntry]:
        found = self.rows(
            "SELECT text, kind, notes, at, turn, speaker, time, folder, name, entries.id, terms "
            f"FROM entries JOIN files ON files.id = file WHERE {where}",
            *values,
        )
        notes = {text: json.loads(text) for text in {row[2] for row in found}}
        return [MemoryEntry(row[0], row[1], notes[row[2]], *row[3:]) for row in found]

    def with_ids(self, ids: Iterable[int]) -> list[MemoryEntry]:
        return self.entries(f"entries.id IN ({','.join(map(str, ids))})")

    def holding(self, terms: Sequence[str], ranges: Iterable[IdRange], most: int) -> list[int]:
        """The ids of entries that have all these terms, newest first."""
        query = " ".join(f'"{term}"' for term in terms)
        return self._matching(query, [f" {term} " for term in terms], ranges, most)

    def beginning_with(self, start: str, ranges: Iterable[IdRange], most: int) -> list[int]:
        return self._matching(f'"{start}"*', [f" {start}"], ranges, most)

    def _matching(self, query: str, marks: list[str], ranges: Iterable[IdRange], most: int) -> list[int]:
        """By the query where there is FTS5, else by a scan for the marks."""
        if self.full_text:
            source, values = "words WHERE words MATCH ?", [query]
        else:
            source, values = "entries WHERE " + " AND ".join("instr(terms, ?)" for _ in marks), marks
        sql = f"SELECT rowid FROM {source} AND rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?"
        return [row[0] for low, high in ranges for row in self.db.execute(sql, (*values, low, high, most))]

    def speakers(self, ranges: Sequence[IdRange]) -> list[str]:
        """The names in imported chats. Each takes one step in the index, however much its bearer said."""
        named = "FROM entries WHERE speaker != '' AND speaker"
        sql = f"""WITH RECURSIVE names(name) AS (
            SELECT '' UNION ALL SELECT (SELECT min(speaker) {named} > name) FROM names WHERE name NOT NULL LIMIT 1000
        ) SELECT name FROM names WHERE EXISTS (SELECT 1 {named} = name AND id BETWEEN ? AND ?)"""
        return [row[0] for row in self.rows(sql, *ranges[-1])]

    def unembedded(self, model: str, ranges: Iterable[IdRange]) -> Iterator[MemoryEntry]:
        missing = "NOT EXISTS (SELECT 1 FROM vectors WHERE vectors.key = entries.key AND model = ?)"
        for low, high in ranges:
            yield from self.entries(f"entries.id BETWEEN ? AND ? AND kind != 'tally' AND {missing}", low, high, model)

    def store_vectors(self, model: str, keys: Iterable[str], vectors: Iterable[Sequence[float]]) -> None:
        with self.db:
            for key, vector in zip(keys, vectors, strict=False):
                length = math.hypot(*vector) or 1
                signs = sign_bits(vector).to_bytes(len(vector) // 8 + 1, "big")
                packed = array.array("f", (value / length for value in vector)).tobytes()
                self.rows("INSERT OR REPLACE INTO vectors VALUES(?, ?, ?, ?)", key, model, signs, packed)

    def nearest(self, model: str, vector: Sequence[float], ranges: tuple[IdRange, ...], most: int) -> list[int]:
        """Roughly the nearest entries, by the signs of their vectors: one XOR each instead of a dot product."""
        if self._signs[0] != (version := (model, ranges, self.version())):
            sql = "SELECT id, signs FROM entries JOIN vectors USING(key) WHERE model = ? AND id BETWEEN ? AND ?"
            found = [row for span in ranges for row in self.rows(sql, model, *span)]
            self._signs = version, [row[0] for row in found], [int.from_bytes(row[1], "big") for row in found]
        _, ids, signs = self._signs
        distances = list(map(int.bit_count, map(sign_bits(vector).__xor__, signs)))
        return [ids[at] for at in heapq.nsmallest(most, range(len(ids)), key=distances.__getitem__)]

    def version(self) -> object:
        """It differs after any change, by us or by another program."""
        return self.db, self.db.total_changes, self.value("PRAGMA data_version")

    def similarities(self, model: str, vector: Sequence[float], ids: Iterable[int]) -> dict[int, float]:
        listed, length = ",".join(map(str, ids)), math.hypot(*vector) or 1
        sql = f"SELECT id, vector FROM entries JOIN vectors USING(key) WHERE model = ? AND id IN ({listed})"
        return {
            number: sum(map(operator.mul, vector, array.array("f", packed))) / length
            for number, packed in self.rows(sql, model)
        }

    def vector(self, model: str, key: str) -> Sequence[float]:
        """Empty if the entry has none."""
        return array.array("f", self.value("SELECT vector FROM vectors WHERE key = ? AND model = ?", key, model) or b"")

    def purge(self) -> None:
        """Leave no trace of deleted rows in the file or its log."""
        with self.db:
            self.rows("DELETE FROM vectors WHERE key NOT IN (SELECT key FROM entries)")
            if self.full_text:
                self.rows("INSERT INTO words(words) VALUES('rebuild')")
        self.db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")

    def close(self) -> None:
        with contextlib.suppress(sqlite3.Error):
            self.db.close()
