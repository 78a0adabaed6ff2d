"""Erasing: /forget takes a phrase out of every file that we keep."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentic.base.errors import AgenticError, UsageError
from agentic.base.files import read_text, write_atomic
from agentic.base.home import JOBS_FILE
from agentic.memory.ledger import LEDGER_FILE
from agentic.memory.levels import MEMORY_MD, PREFERENCES_MD, SKILLS_MD
from agentic.memory.library import MemoryLibrary, with_memory_lock
from agentic.memory.markdown import BULLET_PATTERN, read_items, split_notes, without_sections
from agentic.memory.statements import marked_values
from agentic.memory.words import SENTENCE_BREAK, UNSPACED_SCRIPTS
from agentic.session.journal import Journal, Record
from agentic.session.session import JOURNAL_FILE, STATE_FILE, Session, read_session_state

FORGOTTEN_MARK = "[forgotten]"
STORED_REPLIES = ".model_replies.jsonl"  # a cache of ask_model
ERASED_CODE = 'raise RuntimeError("/forget erased this code. Write it again.")'
# The values of these keys are ours, and a record without them could not be read.
STRUCTURAL_KEYS = (
    "type", "id", "status", "time", "created", "updated", "project", "workspace", "route", "role", "kind", "reason",
    "by", "at", "stamp", "refs", "front", "before", "after", "checkpoint", "session", "importance",
)  # fmt: skip
OWN_HEADING_PATTERN = r"#+ (?:Turn \d|\w+(?: \w+)?(?: · rolled back)?(?: <!--.*)?$)"


def unescaped(line: str) -> str:
    try:
        return str(json.loads(line))
    except ValueError:
        return line


def with_characters(text: str) -> str:
    """JSON may spell a letter or a line break as an escape."""
    return re.sub(r"(?:\\u[0-9a-fA-F]{4}|\\[nt])+", lambda escapes: unescaped(f'"{escapes[0]}"'), text)


def without_altered_code(task: Record, scrubbed: Record) -> Record:
    """Code that lost a line may do something else, so none of it is left for a resumed task to run."""
    if scrubbed.get("pending") != task.get("pending"):
        scrubbed["pending"] = ""
    if isinstance(scrubbed.get("files"), list):
        scrubbed["files"] = [name for name in scrubbed["files"] if name in task["files"]]
    if scrubbed.get("question") != task.get("question"):
        scrubbed["question"] = None
    cut_off = scrubbed.get("running")
    if isinstance(cut_off, list) and cut_off[:1] != task["running"][:1]:
        scrubbed["running"] = [ERASED_CODE, *task["running"][1:3], *cut_off[3:]]  # it keeps its checkpoints
    return scrubbed


class Forgetting:
    """Each sentence that holds the phrase goes. So does each that holds the value of a fact that does."""

    def __init__(self, library: MemoryLibrary, phrase: str) -> None:
        if len(phrase.strip()) < (2 if re.search(f"[{UNSPACED_SCRIPTS}]", phrase) else 3) or len(phrase) > 1000:
            raise UsageError("/forget needs from 3 to 1,000 characters.", "For example: /forget my phone number")
        self.library = library
        self.phrase = r"(?i:" + r"\s+".join(map(re.escape, phrase.split())) + ")"
        self._values: dict[str, set[str]] = {}  # by project
        self._pattern = self.phrase

    def _folders(self) -> Iterator[str]:
        """Each folder in turn, with the pattern that applies in it."""
        for folder in (*self.library.session_names(), ""):
            project = self.library.project_of(folder) if folder else self.library.project
            values = sorted(self._values.get(project, set()) | self._values.get("", set()))
            self._pattern = "|".join([self.phrase, *(rf"(?<![\w.]){re.escape(value)}(?!\w)" for value in values)])
            yield folder

    def _files(self, folder: str) -> list[Path]:
        """Not the jobs: one that had lost a sentence would run altered, with nobody watching."""
        found = [*self.library.path(folder).glob("*.md"), *self.library.path(folder).glob("*.json")]
        return [path for path in found if path.is_file() and path.name not in (LEDGER_FILE, STATE_FILE, JOBS_FILE)]

    def _copies(self, folder: str) -> Iterator[tuple[Path, str]]:
        """Saved input, stored replies and files that were set aside, each with its text, if that holds the phrase."""
        for pattern in ("input/*", STORED_REPLIES, "*.unreadable-*"):
            for path in self.library.path(folder).glob(pattern):
                text = read_text(path) if path.is_file() else ""
                if re.search(self._pattern, text) or re.search(self._pattern, with_characters(text)):
                    yield path, text

    @with_memory_lock
    def matches(self) -> dict[str, list[str]]:
        """Each line that would change, and the files that hold it."""
        self.library.refresh(thorough=True, everywhere=True)
        for folder in self._folders():
            items = read_items(self.library.read(folder, MEMORY_MD if folder else PREFERENCES_MD))
            former = self.library.ledger(folder).journal.read("fact_gone")
            for text in (*(item.text for item in items), *(record["text"] for record in former)):
                if re.search(self.phrase, text):
                    values = [value for value in marked_values(text) if len(value) > 2]
                    self._values.setdefault(self.library.project_of(folder), set()).update(values[-1:])
        found: dict[str, list[str]] = {}
        for folder in self._folders():
            for path in self._files(folder):
                for line in read_text(path).split("\n") if path.suffix == ".md" else ():
                    if self._scrub_line(line) != line:
                        text = re.sub(f"^{BULLET_PATTERN}", "", split_notes(line)[0])
                        found.setdefault(text, []).append(f"{folder}/{path.name}".lstrip("/"))
            for path, _ in self._copies(folder):
                found.setdefault("(in a saved copy)", []).append(f"{folder}/{path.name}".lstrip("/"))
            journal = Journal(self.library.path(folder, JOURNAL_FILE))
            if any(self._scrub_record(record) != record for record in journal.read()):
                found.setdefault("(in the journal)", []).append(folder or "agentic_memory")
        return found

    @with_memory_lock
    def erase(self) -> list[str]:
        """Returns the sessions that could not be erased, because they are open elsewhere or of a newer format."""
        missed = []
        for folder in self._folders():
            try:
                self._erase_folder(folder)
            except (AgenticError, OSError):
                missed.append(folder or "agentic_memory")
        typed = self.library.home.root / "history"  # the line editor's, a JSON string a line
        if typed.is_file():
            lines = read_text(typed).split("\n")
            write_atomic(typed, "\n".join(line for line in lines if not re.search(self._pattern, unescaped(line))))
        self.library.drop_ledger()
        self.library.refresh(thorough=True, everywhere=True)
        self.library.verify(folder for folder in self._folders() if not folder or self.library.project_of(folder))
        with self.library.index.db:
            for row, *texts in self.library.index.rows("SELECT rowid, old, new FROM retractions"):
                if re.search(self._pattern, " ".join(texts)):
                    self.library.index.rows("DELETE FROM retractions WHERE rowid = ?", row)
        self.library.index.purge()
        return missed

    def _erase_folder(self, folder: str) -> None:
        path, journal = self.library.path(folder), Journal(self.library.path(folder, JOURNAL_FILE))
        changes = {file: after for file in self._files(folder) if (after := self._scrub_file(file)) is not None}
        copies = dict(self._copies(folder))
        if not changes and not copies and all(self._scrub_record(record) == record for record in journal.read()):
            return
        with contextlib.ExitStack() as stack:
            session = self.library.session
            if folder and (not session or session.id != folder):
                session = stack.enter_context(contextlib.closing(Session(path)))
            for file, text in changes.items():
                write_atomic(file, text, sync=True)
            for file, text in copies.items():
                self._erase_from_copy(file, text)
            (path / LEDGER_FILE).unlink(missing_ok=True)
            if folder and session:
                (path / STATE_FILE).unlink(missing_ok=True)  # its offset will not fit the new journal
                session.journal.rewrite(self._scrub_record)
                session.state = read_session_state(path)
                session.save()
            elif journal.size():
                journal.rewrite(self._scrub_record)

    def _erase_from_copy(self, path: Path, text: str) -> None:
        """A file that is no plain text cannot lose only a sentence, and goes whole."""
        scrubbed = self.scrub_text(text)
        if "\0" in text or re.search(self._pattern, with_characters(scrubbed)) or path.name == STORED_REPLIES:
            path.unlink()
        else:
            write_atomic(path, scrubbed, sync=True)

    def _scrub_file(self, path: Path) -> str | None:
        """The new text, if it differs."""
        text = read_text(path)
        if path.suffix == ".json":
            with contextlib.suppress(ValueError):
                scrubbed = self._scrub(stored := json.loads(text))
                return None if scrubbed == stored else json.dumps(scrubbed, indent=1, ensure_ascii=False) + "\n"
        whole = text
        if path.name == SKILLS_MD and re.search(self._pattern, text):  # code with a hole in it is no example
            whole = without_sections(text, lambda skill: bool(re.search(self._pattern, f"{skill.title}\n{skill.text}")))
        after = "\n".join(line for line in map(self._scrub_line, whole.split("\n")) if line is not None)
        return None if after == text else after

    def _scrub_line(self, line: str) -> str | None:
        if line.startswith(">"):
            return line[:2] + self.scrub_text(line[2:])
        if not re.search(self._pattern, re.sub(r"<!-- \w+=[^<>]*-->", "", line)) or re.match(OWN_HEADING_PATTERN, line):
            return line
        return re.sub(self._pattern, FORGOTTEN_MARK, line) if line.startswith("#") else None

    def scrub_text(self, text: str) -> str:
        if not re.search(self._pattern, text):
            return text
        parts = re.split(SENTENCE_BREAK, re.sub(self._pattern, "\0", text))  # the phrase itself may span sentences
        return "".join(FORGOTTEN_MARK if "\0" in part else part for part in parts)

    def _scrub_record(self, record: Record) -> Record | None:
        if record["type"] in ("fact", "fact_gone") and re.search(self._pattern, str(record.get("text"))):
            return None
        scrubbed = dict(self._scrub(record))
        return without_altered_code(record, scrubbed) if record["type"] == "task" else scrubbed

    def _scrub(self, value: Any, key: str = "") -> Any:
        if key in STRUCTURAL_KEYS or value in ("user", "assistant"):
            return value
        if isinstance(value, dict):
            named = self.scrub_text if key == "variables" else str
            return {
                named(name): self._scrub(inner, "" if key == "variables" else name) for name, inner in value.items()
            }
        if isinstance(value, list):
            return [self._scrub(inner) for inner in value]
        return self.scrub_text(value) if isinstance(value, str) else value
