"""What memory wrote, by the journal. It is how a user's edit is told from a write that a crash cut off."""

import contextlib
import json
from pathlib import Path

from agentic.base.files import read_text, write_atomic
from agentic.memory.markdown import Notes
from agentic.session.journal import Journal, Record, parse_stored_json
from agentic.session.session import JOURNAL_FILE
from agentic.session.soundness import has_type

LEDGER_FILE = ".memory_state.json"
# Our records: the fields that each must have, and the types of all that it may have.
LEDGER_RECORDS = {
    "fact": ("text", "notes"),
    "fact_gone": ("text", "reason", "at"),
    "facts_written": (),
    "memory": (),
    "extracted": ("turn",),
    "struck": ("turns", "restored"),
}
LEDGER_FIELD_TYPES: dict[str, object] = {
    **dict.fromkeys(("text", "new", "reason", "stamp", "goal"), str),
    **dict.fromkeys(("turn", "shown", "start", "offset"), int),
    **dict.fromkeys(("turns", "restored", "owes", "owed", "struck"), list[int]),
    **dict.fromkeys(("front", "review", "reviewed", "unreviewed", "settles", "settled"), list[str]),
    "at": float,
    "notes": Notes,
    "facts": dict[str, Notes],
}


def is_well_typed(fields: Record) -> bool:
    return all(has_type(value, LEDGER_FIELD_TYPES[key]) for key, value in fields.items() if key in LEDGER_FIELD_TYPES)


def sound_ledger_record(record: Record) -> Record | None:
    """None for a record of ours that a hand or another program has spoiled. Other records pass."""
    needed = LEDGER_RECORDS.get(record["type"])
    return record if needed is None or (all(key in record for key in needed) and is_well_typed(record)) else None


class Ledger:
    """A reading of one folder's journal, cached in a file that may be deleted. Use it under the memory lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal = Journal(folder / JOURNAL_FILE, sound_ledger_record)
        self._start_over()
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            saved = parse_stored_json(read_text(folder / LEDGER_FILE))
            shaped = all(type(saved[key]) is type(value) for key, value in self._state().items())
            if shaped and is_well_typed(saved) and all(map(sound_ledger_record, saved["gone"])):
                vars(self).update({key: saved[key] for key in self._state()})
        self._saved_offset = self.offset
        self.refresh()

    def _start_over(self) -> None:
        self.offset = 0  # how much of the journal has been read
        self.facts: dict[str, Notes] = {}  # what the file of facts held when we last looked
        self.unwritten: list[str] = []  # facts that may not have reached it
        self.gone: list[Record] = []  # facts that were deleted, edited or replaced
        self.owed: list[int] = []  # turns whose facts have yet to be extracted
        self.unreviewed: list[str] = []  # the keys of facts that the model has yet to hold against the others
        self.settled: list[str] = []  # the keys of what /reflect is not to propose again
        self.struck: list[int] = []  # turns that the user changed in CONVERSATION.md
        self.shown = 0  # the last turn that reached the Markdown
        self.start = 1  # the first turn that is neither summarised nor cleared
        self.front: list[str] = []  # the standing context, as of the last compaction
        self.stamp = ""  # of EPISODES.md, as we left it
        self.goal = ""

    def record(self, *records: Record, sync: bool = False) -> None:
        if records:
            self.journal.append(*records, sync=sync)
            self.refresh()

    def note(self, **fields: object) -> None:
        self.record({"type": "memory", **fields})

    def refresh(self) -> None:
        """Take in what was appended since, by us or by another program."""
        size = self.journal.size()
        if size < self.offset:
            self._start_over()
        if size > self.offset:
            for record in self.journal.read(*LEDGER_RECORDS, start=self.offset):
                self._apply(record)
        self.offset = size

    def save(self) -> None:
        if self.offset != self._saved_offset and self.folder.is_dir():
            write_atomic(self.folder / LEDGER_FILE, json.dumps(self._state()))
            self._saved_offset = self.offset

    def _state(self) -> Record:
        return {key: value for key, value in vars(self).items() if key not in ("folder", "journal", "_saved_offset")}

    def _apply(self, record: Record) -> None:
        kind = record["type"]
        if kind == "fact":
            self.facts[record["text"]] = record["notes"]
            if record.get("unwritten"):
                self.unwritten.append(record["text"])
            self.gone = [gone for gone in self.gone if gone["text"] != record["text"]]
        elif kind == "fact_gone":
            notes = self.facts.pop(record["text"], {})
            if record["reason"] not in ("pruned", "merged"):
                self.gone.append({**record, "notes": notes})
        elif kind == "facts_written":
            self.unwritten = []
        elif kind == "extracted":
            self.owed = [number for number in self.owed if number != record["turn"]]
        elif kind == "struck":
            self.struck = sorted({*self.struck, *record["turns"]} - {*record["restored"]})
        else:
            self.owed = sorted({*self.owed, *record.get("owes", ())})
            self.settled += record.get("settles", ())
            self.unreviewed = sorted({*self.unreviewed, *record.get("review", ())} - {*record.get("reviewed", ())})
            vars(self).update(
                {key: record[key] for key in ("shown", "start", "front", "stamp", "goal") if key in record}
            )
