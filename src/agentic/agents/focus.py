"""Which files a message is about. Naming a file adds to the focus, and talk leaves it alone."""

from collections.abc import Callable, Sequence

from agentic.agents.prompts import NO_FILE, WHICH_FILE, WHOLE_FOLDER
from agentic.agents.thread import Thread
from agentic.agents.work import Intent
from agentic.base.text import head_and_tail
from agentic.model.dialogue import Dialogue
from agentic.model.labels import choice_schema, object_schema
from agentic.workspace.listing import file_suffix, is_clutter
from agentic.workspace.survey import Glance

TABLE_FORMATS = ("csv", "tsv", "psv", "xlsx", "xlsm", "json", "jsonl", "ndjson")
DATABASE_FORMATS = ("db", "sqlite", "sqlite3")
MAX_TABLE_FILES = 12  # in a folder whose tables are all in reach
FileSearch = Callable[[str], Sequence[str]]


def holds_tables(path: str) -> bool:
    return file_suffix(path) in (*TABLE_FORMATS, *DATABASE_FORMATS) and not is_clutter(path)


def tables_in_reach(paths: Sequence[str]) -> list[str]:
    tables = [path for path in paths if holds_tables(path)]
    return tables if len(tables) <= MAX_TABLE_FILES else []


def files_in_focus(intent: Intent, thread: Thread, glance: Glance, search: FileSearch, dialogue: Dialogue) -> list[str]:
    """The likeliest first."""
    if intent.kind == "talk":
        return glance.named
    carried = [path for path in thread.files if path in glance.paths or path.startswith("/")]
    if intent.follows and carried:
        return files_followed(intent, thread, glance, carried)
    defining = glance.defining if intent.subject == "code" else []
    if glance.named or (glance.missing and intent.kind == "answer"):  # no other file stands in for a missing one
        return list(dict.fromkeys([*glance.named, *defining])) or glance.likely
    tables = tables_in_reach(glance.paths)
    if intent.subject in ("table", "chart") and tables:
        return list(dict.fromkeys(path for path in [*glance.likely, *carried, *tables] if path in tables))
    if intent.subject == "files":
        return [path for path in glance.likely if path.endswith("/")] or ["./"]
    if intent.subject == "none" and not glance.likely and any(map(str.isdigit, glance.text)):
        return []  # a sum that brings its own figures
    return glance.likely or files_guessed(intent, glance, search, dialogue)


def files_followed(intent: Intent, thread: Thread, glance: Glance, carried: list[str]) -> list[str]:
    """A change that points to no file is to the one that was last written."""
    pointed = glance.named or glance.likely
    written = [path for path in thread.steps[-1].written if path in carried]
    if intent.kind == "change" and written and not pointed:
        return written
    return list(dict.fromkeys([*pointed, *carried]))


def files_guessed(intent: Intent, glance: Glance, search: FileSearch, dialogue: Dialogue) -> list[str]:
    """The only one; else the one whose text matches; else the model's choice."""
    files = [path for path in glance.choices if not path.endswith("/")]
    if len(files) < 2:
        return files
    chosen = ""
    if intent.kind != "unstated":
        if matching := search(glance.text):
            return list(matching)
        question = WHICH_FILE.format(listing=glance.listing, text=head_and_tail(glance.text, 600))
        schema = object_schema(file=choice_schema(*files, WHOLE_FOLDER, NO_FILE))
        chosen = str(dialogue.ask("focus", question, schema, 60).get("file"))
    if chosen in files:
        return [chosen]
    if chosen == WHOLE_FOLDER:
        return ["./"]
    return files if chosen != NO_FILE and len(files) < 5 else []
