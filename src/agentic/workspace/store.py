"""The passages of a workspace in SQLite, with a full-text index. It is a cache, which may be deleted at any time."""

import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from agentic.memory.words import search_terms
from agentic.workspace.passages import Passage, PassageMatch, ranked_matches, term_weights
from agentic.workspace.tree import FileStamp

PASSAGE_SCHEMA = """
PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON;
CREATE TABLE IF NOT EXISTS files(id INTEGER PRIMARY KEY, path TEXT UNIQUE, size INTEGER, changed INTEGER,
    problem TEXT, passages INTEGER, chars INTEGER);
CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5(terms, fields UNINDEXED, tokenize="ascii tokenchars '_'");
"""
PASSAGE_BITS = 16  # a passage's id is its file's, and then its position
MAX_QUESTION_TERMS = 24
MAX_RANKED_PASSAGES = 4000  # a question's commonest words find no candidates once its others have found this many
MAX_CANDIDATES = 60


class PassageStore:
    """Paths and texts are kept as JSON, since a file's name need not be valid Unicode."""

    def __init__(self, path: Path | None) -> None:
        self.db = sqlite3.connect(path or ":memory:", timeout=10, check_same_thread=False)
        try:
            self.db.executescript(PASSAGE_SCHEMA)
        except sqlite3.Error:
            self.db.close()
            raise

    def stamps(self) -> dict[str, FileStamp]:
        rows = self.db.execute("SELECT path, size, changed FROM files").fetchall()
        paths = json.loads(f"[{','.join(row[0] for row in rows)}]")
        return {path: row[1:] for path, row in zip(paths, rows, strict=True)}

    def problems(self) -> dict[str, str]:
        return {
            json.loads(path): why for path, why in self.db.execute("SELECT path, problem FROM files WHERE problem > ''")
        }

    def size(self) -> int:
        """In characters."""
        return int(self.db.execute("SELECT total(chars) FROM files").fetchone()[0])

    def remove(self, path: str) -> None:
        for (number,) in self.db.execute("SELECT id FROM files WHERE path = ?", (json.dumps(path),)).fetchall():
            span = (number << PASSAGE_BITS, (number + 1) << PASSAGE_BITS)
            self.db.execute("DELETE FROM passages WHERE rowid >= ? AND rowid < ?", span)
            self.db.execute("DELETE FROM files WHERE id = ?", (number,))

    def put(self, path: str, stamp: FileStamp, problem: str, passages: Sequence[tuple[Passage, str]]) -> None:
        """Each passage comes with its terms."""
        self.remove(path)
        chars = sum(len(passage.text) for passage, _ in passages)
        fields = (json.dumps(path), *stamp, problem.encode("utf-8", "replace").decode(), len(passages), chars)
        first = (
            self.db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?)", fields).lastrowid or 0
        ) << PASSAGE_BITS
        numbers = range(first, first + (1 << PASSAGE_BITS))
        rows = [(at, terms, json.dumps(passage)) for at, (passage, terms) in zip(numbers, passages, strict=False)]
        self.db.executemany("INSERT INTO passages(rowid, terms, fields) VALUES (?, ?, ?)", rows)

    def search(self, question: str) -> list[PassageMatch]:
        terms = list(dict.fromkeys(search_terms(question)))[:MAX_QUESTION_TERMS]
        counting = "SELECT count(*) FROM passages WHERE passages MATCH ?"
        holders = {term: self.db.execute(counting, (f'"{term}"',)).fetchone()[0] for term in terms}
        found, telling = 0, list[str]()
        for term in sorted(filter(holders.get, terms), key=holders.__getitem__):
            found += holders[term]
            if not telling or found <= MAX_RANKED_PASSAGES:
                telling.append(f'"{term}"')
        if not telling:
            return []
        every = " AND ".join(f'"{term}"' for term in terms if holders[term])
        finding = f"SELECT fields, terms FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT {MAX_CANDIDATES}"
        rows = [row for words in {" OR ".join(telling), every} for row in self.db.execute(finding, (words,))]
        total = self.db.execute("SELECT sum(passages) FROM files").fetchone()[0]
        candidates = ((Passage(*json.loads(fields)), text.split()) for fields, text in sorted(set(rows)))
        return ranked_matches(candidates, term_weights(holders, total))
