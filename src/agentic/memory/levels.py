"""The memory files, and the entries that each one holds."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from agentic.base.events import EventBus
from agentic.memory.exchanges import read_exchanges
from agentic.memory.index import MemoryEntry
from agentic.memory.markdown import (
    ListItem,
    add_lines,
    edit_items,
    flatten,
    format_item,
    note_number,
    read_items,
    read_sections,
    update_markdown,
)
from agentic.memory.words import text_key

SUMMARY_MD, CONVERSATION_MD, MEMORY_MD, EPISODES_MD = "L0_SUMMARY.md", "CONVERSATION.md", "MEMORY.md", "EPISODES.md"
SCRATCH_MD, GOAL_MD, CONTEXT_MD, ARCHIVE_MD = "SCRATCH.md", "GOAL.md", "CONTEXT.md", "ARCHIVE.md"
PREFERENCES_MD, SKILLS_MD, INSIGHTS_MD, LINKS_MD = "USER_PREFS.md", "SKILLS.md", "INSIGHTS.md", "LINKS.md"
TOPIC_HEADING = "Topic: "


class MemoryFile(NamedTuple):
    level: str
    title: str
    kind: str = ""  # of the entries that we write in it; a file without one is not indexed


SESSION_MEMORY_FILES = {
    SUMMARY_MD: MemoryFile("L0", "Summary", "summary"),
    CONVERSATION_MD: MemoryFile("L1", "Conversation"),
    MEMORY_MD: MemoryFile("L2", "Memory", "fact"),
    EPISODES_MD: MemoryFile("L3", "Episodes", "message"),
    SCRATCH_MD: MemoryFile("L4", "Scratch", "tally"),
    GOAL_MD: MemoryFile("L5", "Goal", "tally"),
    CONTEXT_MD: MemoryFile("L5", "Context", "tally"),
    ARCHIVE_MD: MemoryFile("archive", "Archive", "archived"),
}
GLOBAL_MEMORY_FILES = {
    "INDEX.md": MemoryFile("global", "Index"),
    PREFERENCES_MD: MemoryFile("global", "Preferences", "fact"),
    INSIGHTS_MD: MemoryFile("global", "Insights", "insight"),
    SKILLS_MD: MemoryFile("global", "Skills", "skill"),
    "ISSUES.md": MemoryFile("global", "Issues", "issue"),
    "STRENGTHS.md": MemoryFile("global", "Strengths", "tally"),
    "WEAKNESSES.md": MemoryFile("global", "Weaknesses", "tally"),
    "TOOLS_LOG.md": MemoryFile("global", "Tools log", "tally"),
    "BENCHMARKS.md": MemoryFile("global", "Benchmarks"),
    LINKS_MD: MemoryFile("global", "Links"),
}


def memory_file(name: str) -> MemoryFile:
    """Any other name is a level that add_level made."""
    known = SESSION_MEMORY_FILES.get(name) or GLOBAL_MEMORY_FILES.get(name)
    return known or MemoryFile(name[:-3].lower(), name[:-3].capitalize(), "note")


def create_memory_files(folder: Path, files: dict[str, MemoryFile], bus: EventBus) -> None:
    for name, file in files.items():
        if not (folder / name).is_file():
            update_markdown(folder / name, bus, file.title, str)


def own_item(text: str, **notes: object) -> str:
    """A line that we may later replace. Its comment fits only this text, so any edit makes it the user's."""
    return format_item(text, {"auto": text_key(flatten(text))[:6], **notes})


def is_own(item: ListItem) -> bool:
    return item.notes.get("auto") == text_key(item.text)[:6]


def with_own_lines(text: str, lines: Iterable[str], heading: str = "") -> str:
    """Put these lines in place of ours, in the whole file or under one heading. The user's lines stay."""
    kept = edit_items(text, lambda item: "" if is_own(item) and heading in ("", item.heading) else None)
    return add_lines(re.sub(r"\n{3,}(?=#)", "\n\n", kept), lines, heading)  # an emptied section keeps one blank line


def topic_of(heading: str) -> str:
    return heading[len(TOPIC_HEADING) :].strip() if heading.lower().startswith(TOPIC_HEADING.lower()) else ""


def read_entries(name: str, text: str) -> Iterator[MemoryEntry]:
    kind = memory_file(name).kind
    if kind == "message":
        yield from episode_entries(text)
    elif kind == "skill":
        for section in read_sections(text):
            if section.text.strip():
                task = section.title if section.depth > 1 else ""
                notes = {**section.notes, "code": section.text} if task else section.notes
                yield MemoryEntry(task or section.text, kind if task else "note", notes, note_number(notes, "at"))
    else:
        for item in read_items(text):
            ours = is_own(item) or kind in ("fact", "archived", "issue")
            notes = item.notes | ({"topic": topic} if (topic := topic_of(item.heading)) else {})
            yield MemoryEntry(item.text, kind if ours else "note", notes, note_number(item.notes, "at"))


def episode_entries(text: str) -> Iterator[MemoryEntry]:
    number = 1
    for exchange in read_exchanges(text):
        number = exchange.number or number
        notes = {key: value for key, value in exchange.notes.items() if key in ("learn", "outcome", "steers")}
        at = note_number(exchange.notes, "at")
        for part in sorted(exchange.parts, key=lambda part: part.role == "code"):  # an answer follows its question
            if part.text.strip() and part.role != "output":
                yield MemoryEntry(part.text, part.role, notes, at, number, part.name, part.time or exchange.time)
