"""Typed links between memories. Each is a line of LINKS.md: `- one memory -> depends on -> another`."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from agentic.memory.index import MemoryEntry
from agentic.memory.levels import LINKS_MD
from agentic.memory.library import MemoryLibrary, with_memory_lock
from agentic.memory.markdown import add_lines, edit_items, format_item, read_items
from agentic.memory.words import plain_words, text_key

LINK_KINDS = ("develops", "depends on", "replaces", "contradicts")
LINK_ARROW = r"(?:-{1,2}>|=>|→)"
LINK_KIND_PATTERN = r"develops|depends[ _-]?on|replaces|contradicts"
LINKABLE_FILES = "file IN (SELECT id FROM files WHERE name IN ('MEMORY.md', 'ARCHIVE.md') OR folder = '')"


class Link(NamedTuple):
    source: str
    kind: str
    target: str

    def __str__(self) -> str:
        return f"{self.source} -> {self.kind} -> {self.target}"


class ResolvedLink(NamedTuple):
    """A link as it is written, and the memories that its ends stand for now. None is one that is gone."""

    link: Link
    source: MemoryEntry | None
    target: MemoryEntry | None

    def live_ends(self) -> tuple[MemoryEntry, MemoryEntry] | None:
        if self.source and self.target and "archived" not in (self.source.kind, self.target.kind):
            return self.source, self.target
        return None


def parse_link(text: str) -> Link | None:
    """The arrows may be left out where the kind occurs only once."""
    text = " ".join(text.split())
    for pattern in (rf" ?{LINK_ARROW} ?({LINK_KIND_PATTERN}) ?{LINK_ARROW} ?", rf" ({LINK_KIND_PATTERN}):? "):
        parts = re.split(pattern, text, flags=re.IGNORECASE)
        if len(parts) == 3 and plain_words(parts[0]) and plain_words(parts[2]):
            kind = parts[1].lower()
            return Link(parts[0], kind if kind in LINK_KINDS else "depends on", parts[2])
    return None


def link_end(text: str) -> str:
    """A memory's text, with nothing in it that reads as a link's middle."""
    return re.sub(rf"(?i){LINK_ARROW}(?= ?(?:{LINK_KIND_PATTERN}))", r"\g<0>\\", text)


class MemoryLinks:
    """The links of this project, and those between preferences, which hold everywhere."""

    def __init__(self, library: MemoryLibrary) -> None:
        self.library = library

    def _lines(self) -> list[str]:
        items = read_items(self.library.read("", LINKS_MD))
        return [item.text for item in items if item.notes.get("project") in (None, self.library.project)]

    @with_memory_lock
    def unreadable(self) -> list[str]:
        return [line for line in self._lines() if not parse_link(line)]

    @with_memory_lock
    def all(self) -> list[ResolvedLink]:
        links = list(dict.fromkeys(filter(None, map(parse_link, self._lines()))))
        if not links:
            return []
        for _ in range(2):
            edits = {gone.old: gone.new for gone in self.library.retractions() if gone.new}
            ends = {text: self._resolve(text, edits) for link in links for text in (link.source, link.target)}
            if self.library.verify(entry.session for entry in ends.values() if entry):
                break
        return [ResolvedLink(link, ends[link.source], ends[link.target]) for link in links]

    def _resolve(self, text: str, edits: dict[str, str]) -> MemoryEntry | None:
        """A link follows its fact through the user's edits."""
        text, edits = re.sub(rf"({LINK_ARROW})\\", r"\1", text), dict(edits)
        while text in edits:
            text = edits.pop(text)
        found = self.find(text)
        return found[0] if len(found) == 1 else None

    @with_memory_lock
    def find(self, words: str) -> list[MemoryEntry]:
        """The memory with this text, or else each that holds these words. Live ones go before archived ones."""
        found = self._with_text(words)
        if not found and (wanted := plain_words(words)):
            holding = [entry for entry in self._linkable(LINKABLE_FILES) if wanted in plain_words(entry.text)]
            found = [entry for entry in holding if plain_words(entry.text) == wanted] or holding
        live = [entry for entry in found if entry.kind != "archived"]
        return list({entry.text: entry for entry in reversed(live or found)}.values())

    @with_memory_lock
    def holds(self, text: str) -> bool:
        """Whether a memory with just this text is live."""
        return any(entry.kind != "archived" for entry in self._with_text(text))

    def matching(self, wanted: Link) -> list[Link]:
        """The links of this kind whose ends hold these words, as they were written or as they are now."""

        def has(words: str, written: str, entry: MemoryEntry | None) -> bool:
            return any(plain_words(words) in plain_words(text) for text in (written, entry.text if entry else ""))

        ways = [wanted]
        if wanted.kind == "contradicts":
            ways.append(Link(wanted.target, wanted.kind, wanted.source))
        return [
            link
            for link, source, target in self.all()
            if link.kind == wanted.kind
            and any(has(way.source, link.source, source) and has(way.target, link.target, target) for way in ways)
        ]

    def _with_text(self, text: str) -> list[MemoryEntry]:
        return self._linkable("key IN (?, ?, ?)", *(text_key(kind + text) for kind in ("fact", "note", "insight")))

    def _linkable(self, condition: str, *values: object) -> list[MemoryEntry]:
        index = self.library.index
        where = f"{condition} AND kind IN ('fact', 'archived', 'note', 'insight') AND entries.id + 0 BETWEEN ? AND ?"
        return [entry for span in index.ranges(self.library.project) for entry in index.entries(where, *values, *span)]

    @with_memory_lock
    def add(self, source: MemoryEntry, kind: str, target: MemoryEntry) -> Link:
        link = Link(link_end(source.text), kind, link_end(target.text))
        everywhere = all(entry.notes.get("kind") == "preference" for entry in (source, target))
        known = set(map(parse_link, self._lines()))
        if link not in known and not (kind == "contradicts" and Link(link.target, kind, link.source) in known):
            line = format_item(str(link), {"project": "" if everywhere else self.library.project})
            self.library.update("", LINKS_MD, lambda text: add_lines(text, [line]), sync=True)
        return link

    @with_memory_lock
    def rewrite(self, changes: dict[Link, Link | None]) -> None:
        """Put other links in the place of these. None removes one."""

        def changed(text: str) -> str:
            lines = {}
            for item in read_items(text):
                link = parse_link(item.text)
                if link in changes and link and item.notes.get("project") in (None, self.library.project):
                    lines[item.first] = format_item(str(changes[link]), item.notes) if changes[link] else ""
            return edit_items(text, lambda item: lines.get(item.first))

        if changes:
            self.library.update("", LINKS_MD, changed, sync=True)

    def move(self, old: str, new: str) -> None:
        """When two memories merge, the one that stays takes over the other's links."""
        changes: dict[Link, Link | None] = {}
        for link, source, target in self.all():
            ends = [end.text if end else text for end, text in ((source, link.source), (target, link.target))]
            if old in ends:
                first, second = (link_end(new if text == old else text) for text in ends)
                changes[link] = Link(first, link.kind, second) if first != second else None
        self.rewrite(changes)

    def dependents(self, text: str) -> list[str]:
        """What depends on this memory, at any remove."""
        pairs, reached = live_pairs(self.all(), "depends on"), [text]
        for base in reached:
            reached += dict.fromkeys(a.text for a, b in pairs if b.text == base and a.text not in reached)
        return reached[1:]


def live_pairs(links: Iterable[ResolvedLink], *kinds: str) -> list[tuple[MemoryEntry, MemoryEntry]]:
    """The two ends of each link of these kinds, where neither is gone or archived."""
    return [ends for found in links if found.link.kind in kinds and (ends := found.live_ends())]


def one_step_from(entry: MemoryEntry, links: Sequence[ResolvedLink]) -> list[MemoryEntry]:
    """What this memory builds on, and then what builds on it."""
    pairs = live_pairs(links, "depends on", "develops")
    return [b for a, b in pairs if a.text == entry.text] + [a for a, b in pairs if b.text == entry.text]
