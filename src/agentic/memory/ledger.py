"""What memory wrote, by the journal. It is how a user's edit is told from a write that a crash cut off."""

import contextlib
import json
from pathlib import Path

from agentic.base.files import read_text, write_atomic
from agentic.memory.markdown import Notes
from agentic.session.journal import Journal, Record
from agentic.session.session import JOURNAL_FILE

LEDGER_FILE = ".memory_state.json"
LEDGER_RECORDS = ("fact", "fact_gone", "facts_written", "memory", "extracted", "struck")


class Ledger:
    """A reading of one folder's journal, cached in a file that may be deleted. Use it under the memory lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal = Journal(folder / JOURNAL_FILE)
        self._start_over()
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(read_text(folder / LEDGER_FILE))
            if all(type(saved[key]) is type(value) for key, value in self._state().items()):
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
                with contextlib.suppress(KeyError, TypeError):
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
            self.unwritten += [record["text"]] * bool(record.get("unwritten"))
            self.gone = [gone for gone in self.gone if gone["text"] != record["text"]]
        elif kind == "fact_gone":
            notes = self.facts.pop(record["text"], {})
            self.gone += [{**record, "notes": notes}] * (record["reason"] not in ("pruned", "merged"))
        elif kind == "facts_written":
            self.unwritten = []
        elif kind == "extracted":
            self.owed = [number for number in self.owed if number != record["turn"]]
        elif kind == "struck":
            self.struck = sorted({*self.struck, *record["turns"]} - {*record["restored"]})
        else:
            self.owed = sorted({*self.owed, *record.get("owes", ())})
            self.unreviewed = sorted({*self.unreviewed, *record.get("review", ())} - {*record.get("reviewed", ())})
            vars(self).update(
                {key: record[key] for key in ("shown", "start", "front", "stamp", "goal") if key in record}
            )
