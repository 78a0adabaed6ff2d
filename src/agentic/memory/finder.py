"""Searching memory, by words and, with an embedding model, by meaning."""

from collections.abc import Callable, Sequence

from agentic.base.config import Config
from agentic.base.errors import AgenticError
from agentic.memory.index import MemoryEntry
from agentic.memory.levels import memory_file
from agentic.memory.library import MemoryLibrary, with_memory_lock
from agentic.memory.markdown import storable
from agentic.memory.ranking import Hit, Meaning, Ranking
from agentic.memory.statements import Retraction, without_retracted
from agentic.memory.words import term_set
from agentic.session.journal import Record

Embedder = Callable[[Sequence[str]], list[list[float]]]
EMBEDDING_BATCH, EMBEDDED_CHARS, MAX_QUERY_CHARS = 32, 1500, 4000
# How many ids are read, and how many seeds are scored. Recall runs before every turn, so it tries less hard.
SEARCH_EFFORT, RECALL_EFFORT = (16_000, 50), (3000, 12)


class MemoryFinder:
    def __init__(self, library: MemoryLibrary, config: Config, embed: Embedder | None) -> None:
        self.library, self.config, self.embed = library, config, embed
        self._failed_model = ""
        self._complete: object = None  # the index's state when every entry last had a vector

    def search(self, query: str, everywhere: bool = False, most: int = 10) -> list[Record]:
        """The best entries, as `/search` reports them."""
        self._refresh(everywhere)
        self._failed_model = ""
        self.embed_missing(everywhere=everywhere)
        return self._best(query, self.meaning(query, everywhere), everywhere, most)

    @with_memory_lock
    def _refresh(self, everywhere: bool) -> None:
        self.library.refresh(thorough=True, everywhere=everywhere)

    @with_memory_lock
    def _best(self, query: str, meaning: Meaning | None, everywhere: bool, most: int) -> list[Record]:
        self.library.refresh()
        hits, retractions = self.hits(query, meaning, SEARCH_EFFORT, everywhere), self.library.retractions()
        facts = {hit.entry.text for hit in hits[:most] if hit.entry.kind in ("fact", "archived")}
        found: dict[object, Record] = {}
        for entry, score, _ in hits:
            if len(found) < most and not (entry.turn and entry.text in facts):
                text = self.still_true(entry, retractions)
                hit = {"text": text, "level": memory_file(entry.file).level, "session": entry.session}
                hit |= {"file": entry.file, "kind": entry.kind, "name": entry.speaker, "time": entry.time}
                if text:
                    found.setdefault(entry.id if entry.turn else entry.key, {**hit, "score": round(score, 4)})
        return list(found.values())

    @with_memory_lock
    def last_messages(self, turns: int) -> list[MemoryEntry]:
        session = self.library.session
        assert session
        self.library.refresh()
        where = "folder = ? AND turn > ? AND kind IN ('user', 'assistant') ORDER BY turn, entries.id"
        return self.library.index.entries(where, session.id, max(session.state.turns - turns, 0))

    def hits(self, query: str, meaning: Meaning | None, effort: tuple[int, int], everywhere: bool = False) -> list[Hit]:
        """Ranked entries. If a file behind the best of them has changed, it is indexed and the search runs again."""
        index = self.library.index
        ranges = index.ranges(None if everywhere else self.library.project)
        for _ in range(3):
            hits = Ranking(index, clipped_query(query), ranges, effort[0]).hits(effort[1], meaning)
            if self.library.verify(hit.entry.session for hit in hits[: effort[1]]):
                break
        return hits[: effort[1]]

    def still_true(self, entry: MemoryEntry, retractions: Sequence[Retraction], text: str = "") -> str:
        """An entry's text (or this part of it), less what was retracted. A line in a file always stands."""
        text = text or entry.text
        if not retractions or entry.kind == "fact" or (entry.kind == "note" and not entry.turn):
            return text
        if entry.kind == "archived" and not entry.at:
            return text
        asked = self.library.index.with_ids([entry.id - 1]) if entry.kind == "assistant" else []
        return without_retracted(text, entry.at, retractions, asked[0].text if asked else "")

    def meaning(self, query: str, everywhere: bool = False) -> Meaning | None:
        if not (query.strip() and self._can_embed()):
            return None
        vectors = self._vectors([self._without_speakers(clipped_query(query)[:EMBEDDED_CHARS], everywhere)])
        return Meaning(self.config.embedding_model, vectors[0]) if vectors else None

    @with_memory_lock
    def _without_speakers(self, query: str, everywhere: bool) -> str:
        """With a name in it, a query is nearest to the messages that only greet its bearer."""
        index = self.library.index
        names = term_set(" ".join(index.speakers(index.ranges(None if everywhere else self.library.project))))
        return " ".join(word for word in query.split() if names.isdisjoint(term_set(word))) or query

    def embed_missing(self, check: Callable[[], None] = lambda: None, everywhere: bool = False) -> None:
        """Embed the entries that have no vector yet. `check` raises when it is time to stop."""
        self._embed(self._unembedded(everywhere) if self._can_embed() else [], check)

    def vectors_of(self, entries: Sequence[MemoryEntry]) -> list[Sequence[float]]:
        """A unit vector for each, or an empty one where there is no embedding model."""
        self._embed([entry for entry in entries if not self._stored_vector(entry)], lambda: None)
        return [self._stored_vector(entry) for entry in entries]

    @with_memory_lock
    def _stored_vector(self, entry: MemoryEntry) -> Sequence[float]:
        return self.library.index.vector(self.config.embedding_model, entry.key)

    def _embed(self, missing: Sequence[MemoryEntry], check: Callable[[], None]) -> None:
        for start in range(0, len(missing), EMBEDDING_BATCH):
            check()
            batch = missing[start : start + EMBEDDING_BATCH]
            texts = [": ".join(filter(None, (entry.speaker, entry.text.strip())))[:EMBEDDED_CHARS] for entry in batch]
            if not (vectors := self._vectors(texts)):
                return
            self._store(batch, vectors)

    @with_memory_lock
    def _unembedded(self, everywhere: bool) -> list[MemoryEntry]:
        index = self.library.index
        ranges = index.ranges(None if everywhere else self.library.project)
        state = self.config.embedding_model, ranges, index.version()
        if state == self._complete:
            return []
        missing = {entry.key: entry for entry in index.unembedded(self.config.embedding_model, ranges)}
        self._complete = None if missing else state
        return list(missing.values())

    @with_memory_lock
    def _store(self, batch: Sequence[MemoryEntry], vectors: list[list[float]]) -> None:
        self.library.index.store_vectors(self.config.embedding_model, [entry.key for entry in batch], vectors)

    def _can_embed(self) -> bool:
        return self.embed is not None and self.config.embedding_model not in ("", self._failed_model)

    def _vectors(self, texts: list[str]) -> list[list[float]]:
        if self.embed and self._can_embed():
            try:
                return [vector for vector in self.embed(texts) if vector]
            except AgenticError as error:
                self._failed_model = self.config.embedding_model
                self.library.bus.warn(f"Memory is searched by words alone. {error}")
        return []


def clipped_query(query: str) -> str:
    """What a long message asks for is at its start or its end."""
    half = MAX_QUERY_CHARS // 2
    return storable(query if len(query) <= MAX_QUERY_CHARS else f"{query[:half]} {query[-half:]}")
