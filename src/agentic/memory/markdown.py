"""Reading Markdown as people write it, and writing any text so that it stays text."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from agentic.base.events import EventBus
from agentic.base.files import read_text, set_aside, write_atomic

Notes = dict[str, str]  # the bookkeeping in a trailing comment, as key=value words
HEADING_PATTERN = r" {0,3}(#{1,6})(?:\s+(.*?))?(?:\s+#+)?\s*$"
BULLET_PATTERN = r"\s*(?:[-*+>]\s+|[-*+]$|[•◦▪‣·–—・]\s*|\(?\d{1,3}[.)]\s+)"
RULE_PATTERN = r"[-=*_|: ]{3,}|(?:```|~~~)[`~]*\w*"


class ListItem(NamedTuple):
    """A bullet or a bare line, which stands on lines[first:end] of its file."""

    text: str
    notes: Notes
    heading: str = ""
    first: int = 0
    end: int = 0
    mark: str = ""  # what its checkbox holds, if it has one


class QuotedSection(NamedTuple):
    """A heading, with the text up to the next one."""

    depth: int
    title: str
    notes: Notes
    text: str
    first: int


def storable(text: str) -> str:
    """Text as it reads back from a file: one kind of line ending, and control characters spelled out."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return re.sub("[\x00-\x08\x0e-\x1f\ud800-\udfff]", lambda found: found[0].encode("unicode_escape").decode(), text)


def flatten(text: str) -> str:
    return " ".join(storable(text).split())


def escape_inline(text: str) -> str:
    """One line in which nothing opens a comment or passes for a checkbox."""
    return re.sub(r"^(\\*\[.\])", r"\\\1", re.sub(r"<(\\*!--)", r"<\\\1", flatten(text)))


def unescape_inline(text: str) -> str:
    return re.sub(r"^\\(\\*\[.\])", r"\1", re.sub(r"<\\(\\*!--)", r"<\1", text)) if "\\" in text else text


def format_notes(notes: Mapping[str, object]) -> str:
    def encode(value: object) -> str:
        return re.sub(r"[%<> \t\n\r]", lambda found: f"%{ord(found[0]):02X}", str(value))

    words = " ".join(f"{key}={encode(value)}" for key, value in notes.items() if value not in ("", None))
    return f" <!-- {words} -->" if words else ""


def split_notes(line: str) -> tuple[str, Notes]:
    """A line without its comments, and the notes in them."""
    notes: Notes = {}
    while (start := line.find("<!--")) >= 0 and (end := line.find("-->", start)) >= 0:
        for key, value in re.findall(r"\b(\w+)=([^ \t]+)", line[start:end]):
            notes[key] = re.sub("%([0-7][0-9A-F])", lambda found: chr(int(found[1], 16)), value)
        line = line[:start] + line[end + 3 :]
    return line.rstrip(), notes


def note_number(notes: Mapping[str, str], key: str, default: float = 0) -> float:
    """A number from a comment that anyone may have edited."""
    value = notes.get(key, "").replace(",", ".")
    return float(value) if re.fullmatch(r"\d{1,12}(\.\d*)?|\.\d+", value) else default


def format_item(text: str, notes: Mapping[str, object] | None = None) -> str:
    return f"- {escape_inline(text)}{format_notes(notes or {})}"


def read_items(text: str) -> list[ListItem]:
    """Every item, whatever its bullet. An indented line continues a bullet; any other bare line stands alone."""
    text = re.sub(r"(?ms)^[ \t]*<!--(?:(?!<!--).)*?-->", lambda found: "\n" * found[0].count("\n"), text)
    lines = re.sub(r"\x1b\[[\d;]*m", "", text).split("\n")  # colours, in text that was pasted from a terminal
    items: list[ListItem] = []
    heading, open_bullet = "", False
    for number, (raw, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        line, notes = split_notes(raw)
        bullet, titled = re.match(BULLET_PATTERN, line), re.match(HEADING_PATTERN, line)
        body = " ".join(line[bullet.end() if bullet else 0 :].split())
        if titled or (body and not bullet and not open_bullet and re.fullmatch(r"(===+|---+)\s*", below)):
            heading, open_bullet = (titled[2] or "") if titled else body, False
        elif not body or (not notes and re.fullmatch(RULE_PATTERN, line.strip())):
            open_bullet = False
        elif open_bullet and not bullet and line[0].isspace():
            last = items.pop()
            joined = f"{last.text} {unescape_inline(body)}"
            items.append(last._replace(text=joined, notes=last.notes | notes, end=number + 1))
        else:
            box = re.match(r"\[(.)\] ", body)
            body = unescape_inline(body[4:] if box else body)
            items.append(ListItem(body, notes, heading, number, number + 1, box[1] if box else ""))
            open_bullet = bool(bullet)
    return items


def edit_items(text: str, change: Callable[[ListItem], str | None]) -> str:
    """Put `change(item)` in each item's place: "" removes it, and None leaves it exactly as it was typed."""
    lines = text.split("\n")
    for item in reversed(read_items(text)):
        if (line := change(item)) is not None:
            lines[item.first : item.end] = [line] if line else []
    return "\n".join(lines)


def add_lines(text: str, lines: Iterable[str], heading: str = "") -> str:
    """Add lines at the end of the file, or of a section, which is made if it is missing."""
    added, rows = list(lines), text.rstrip().split("\n")
    if not added:
        return text
    titles = {at: found[2] or "" for at, row in enumerate(rows) if (found := re.match(HEADING_PATTERN, row))}
    start = next((at for at, title in titles.items() if title.lower() == heading.lower()), None)
    end = len(rows)
    if heading and start is None:
        added = ["", f"## {heading}", "", *added]
    elif heading and start is not None:
        end = min((at for at in titles if at > start), default=end)
    while end > 1 and not rows[end - 1].strip():
        end -= 1
    gap = [""] if end - 1 in titles and added[0] else []
    return "\n".join([*rows[:end], *gap, *added, *rows[end:]]).lstrip("\n") + "\n"


def fenced_python(code: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
    return f"{fence}python\n{code}\n{fence}"


def format_section(depth: int, title: str, text: str = "", notes: Mapping[str, object] | None = None) -> str:
    """The text goes in a block quote, where no heading, comment or fence of its own can reach ours."""
    quoted = "".join(f"> {line}\n" if line else ">\n" for line in storable(text).split("\n")) if text else ""
    return f"\n{'#' * depth} {escape_inline(title)}{format_notes(notes or {})}\n{quoted}"


def read_sections(text: str) -> list[QuotedSection]:
    """Split at headings. Text counts whether it is quoted or not. The first section is what precedes them all."""
    found: list[tuple[int, str, Notes, int, list[str]]] = [(0, "", {}, 0, [])]
    fenced = False
    for number, raw in enumerate(text.split("\n")):
        if raw.startswith(">"):
            found[-1][4].append(raw[2:] if raw.startswith("> ") else raw[1:])
            continue
        line, notes = split_notes(raw)
        fenced = (fenced != line.startswith("```")) and not notes and not line.startswith("## Turn ")
        if not fenced and (titled := re.match(HEADING_PATTERN, line)):
            found.append((len(titled[1]), unescape_inline(titled[2] or ""), notes, number, []))
        else:
            found[-1][4].append(line)
    return [
        QuotedSection(depth, title, notes, "\n".join(body).strip("\n"), first)
        for depth, title, notes, first, body in found
    ]


def without_sections(text: str, goes: Callable[[QuotedSection], bool]) -> str:
    lines, end = text.split("\n"), None
    for section in reversed(read_sections(text)):
        if section.depth > 1 and goes(section):
            del lines[section.first : end]
        end = section.first
    return "\n".join(lines).rstrip("\n") + "\n"


def read_markdown(path: Path, bus: EventBus) -> str:
    """A file that cannot be read as text is kept aside and named, and counts as empty.

    It is told by control characters, which we never write. Undecodable bytes are no sign: code may have printed them.
    """
    try:
        text = read_text(path)
        if len(re.findall("[\x00-\x08\x0e-\x1a]", text)) <= 2 + len(text) // 200:
            return text.replace("\0", "")
    except NotADirectoryError:
        return ""
    except OSError:
        pass
    bus.warn(f"{path.name} is unreadable, and was kept as {set_aside(path)}. /rebuild restores a session's files.")
    return ""


def update_markdown(path: Path, bus: EventBus, title: str, change: Callable[[str], str], sync: bool = False) -> None:
    """Change what is in the file at this moment, so that no edit is lost. An empty file gets its title back."""
    before = read_markdown(path, bus)
    after = change(before if before.strip() else f"# {title}\n")
    if after != before:
        write_atomic(path, after, sync=sync)
