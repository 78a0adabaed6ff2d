"""What /delete has to take out of the shared files and the index, before the session's folder goes."""

import json

from agentic.base.files import read_text, write_atomic
from agentic.memory.ledger import LEDGER_FILE
from agentic.memory.levels import INSIGHTS_MD, LINKS_MD, PREFERENCES_MD, SKILLS_MD
from agentic.memory.library import MemoryLibrary, with_memory_lock
from agentic.memory.links import link_end, parse_link
from agentic.memory.markdown import ListItem, Notes, edit_items, flatten, without_sections
from agentic.memory.shared import insight_subject, issue_subject, task_title
from agentic.memory.statements import mask_secrets
from agentic.session.journal import Record
from agentic.session.session import Session
from agentic.session.turn import Turn


class SessionTraces:
    """A shared line names the sessions that it came from. One from format 1 does not, and is known by its words."""

    def __init__(self, library: MemoryLibrary, session: Session) -> None:
        self.library, self.session = library, session
        self.turns = [Turn.from_record(record) for record in session.journal.read("turn")]

    @with_memory_lock
    def erase(self) -> None:
        self.library.refresh(thorough=True, everywhere=True)
        self._erase_lessons()
        self._erase_preferences()
        self.library.index.drop_session(self.session.id)
        self.library.verify([""])
        self._erase_links()
        self._erase_typed_lines()
        self.library.index.purge()

    def _came_from_here(self, notes: Notes, same_words: bool = False) -> bool:
        if "session" in notes:
            return self.session.id in notes["session"].split(",")
        return same_words and "auto" in notes and notes.get("project") == self.session.project

    def _erase_lessons(self) -> None:
        titles = {flatten(task_title(turn)) for turn in self.turns if turn.runs}
        errors = [issue_subject(run.error) for turn in self.turns for run in turn.runs if run.error]
        subjects = tuple(flatten(mask_secrets(text)) for text in (*errors, *map(insight_subject, titles)))

        def without_lessons(text: str) -> str:
            return edit_items(
                text, lambda item: "" if self._came_from_here(item.notes, item.text.startswith(subjects)) else None
            )

        for name in (INSIGHTS_MD, "ISSUES.md"):
            self.library.update("", name, without_lessons)
        self.library.update(
            "",
            SKILLS_MD,
            lambda text: without_sections(text, lambda skill: self._came_from_here(skill.notes, skill.title in titles)),
        )

    def _erase_preferences(self) -> None:
        """The shared journal loses them too, so their going is not taken for an edit of the user's."""
        ledger = self.library.reconcile("")
        origins: dict[str, bool] = {}

        def kept(record: Record) -> Record | None:
            text = str(record.get("text"))
            if record["type"] == "fact":
                origins[text] = self._came_from_here(record["notes"])
            if record["type"] == "fact_gone" and record.get("new") in ours:
                record = {**record, "new": ""}
            return None if origins.get(text) else record

        ours = {text for text, notes in ledger.facts.items() if self._came_from_here(notes)}
        self.library.update("", PREFERENCES_MD, lambda text: edit_items(text, lambda i: "" if i.text in ours else None))
        self.library.path("", LEDGER_FILE).unlink(missing_ok=True)
        if ledger.journal.size():
            ledger.journal.rewrite(kept)
        self.library.index_file("", PREFERENCES_MD)

    def _erase_links(self) -> None:
        """Those to a fact that only this session held."""
        texts = {str(record.get("text")) for record in self.session.journal.read("fact")}
        held = {row[0] for row in self.library.index.rows("SELECT text FROM entries WHERE NOT turn")}
        gone = set(map(link_end, texts - held))

        def change(item: ListItem) -> str | None:
            link = parse_link(item.text)
            return "" if link and gone & {link.source, link.target} else None

        self.library.update("", LINKS_MD, lambda text: edit_items(text, change))

    def _erase_typed_lines(self) -> None:
        path = self.library.home.traces / "history"  # the line editor's, a JSON string a line
        said = [turn.query for turn in self.turns]
        said += [f"/remember {record.get('text')}" for record in self.session.journal.read("fact")]
        typed = {json.dumps(mask_secrets(text), ensure_ascii=False) for text in said}
        if path.is_file():
            write_atomic(path, "\n".join(line for line in read_text(path).split("\n") if line not in typed))
