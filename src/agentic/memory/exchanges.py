"""How a turn is written in CONVERSATION.md and EPISODES.md, and read back."""

import re
from typing import NamedTuple

from agentic.memory.markdown import Notes, fenced_python, format_section, read_sections
from agentic.session.turn import Turn

PART_PATTERN = r"(?i)\W*(user|assistant|system|tool|code|output)\W*?(?: · (.*))?"


class Spoken(NamedTuple):
    role: str  # user, assistant, system, tool, code, output, or note for the user's own additions
    text: str
    name: str = ""
    time: str = ""


class Exchange(NamedTuple):
    number: int  # 0 for one that the user typed into the file
    notes: Notes
    time: str
    first: int  # its heading's line
    parts: list[Spoken]

    def said_by(self, *roles: str) -> str:
        return "\n\n".join(part.text for part in self.parts if part.role in roles and part.text)


def format_exchange(turn: Turn, in_full: bool = False) -> str:
    """The words of a turn; `in_full` adds its route, outcome, code and output."""
    title, notes = [f"Turn {turn.number}", turn.time], {}
    if in_full:
        title += filter(None, (turn.route, turn.status))
        notes = {"at": turn.memory.get("at"), "learn": "no" if turn.memory.get("unlearned") else ""}
        if turn.status != "done":
            notes["outcome"] = turn.status
        elif turn.runs:
            notes["outcome"] = "computed"
        if turn.steers:
            notes["steers"] = "yes"
    labels = turn.memory.get("speakers", {})  # of an imported log

    def spoken(role: str, text: str) -> str:
        label = labels.get(role, {})
        heading = " · ".join(filter(None, (label.get("role", role).title(), label.get("name"))))
        return format_section(3, heading, text, {"time": label.get("time")}) if text else ""

    text = format_section(2, " · ".join(title), notes=notes) + spoken("user", turn.query)
    for run in turn.runs if in_full else ():
        text += format_section(3, "Code" if run.kept else "Code · rolled back", fenced_python(run.code))
        text += spoken("output", run.output if run.error in run.output else f"{run.output}\n{run.error}".strip())
    return text + spoken("assistant", turn.answer)


def read_exchanges(text: str) -> list[Exchange]:
    found = [Exchange(0, {}, "", 0, [])]
    for section in read_sections(text):
        if part := re.fullmatch(PART_PATTERN, section.title):
            found[-1].parts.append(Spoken(part[1].lower(), section.text, part[2] or "", section.notes.get("time", "")))
            continue
        turn = re.match(r"(?i)turn (\d{1,9})\b(?: · (\S+))?", section.title)
        if section.depth:
            number, time = (int(turn[1]), turn[2] or "") if turn else (0, "")
            found.append(Exchange(number, section.notes, time, section.first, []))
        if section.text.strip():
            found[-1].parts.append(Spoken("note", section.text))
    return [exchange for exchange in found if exchange.parts or exchange.number]
