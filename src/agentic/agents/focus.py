"""Which files a message is about. Naming a file adds to the focus, and talk leaves it alone."""

import re
from collections.abc import Callable, Sequence

from agentic.agents.thread import Thread
from agentic.agents.work import Intent
from agentic.workspace.listing import holds_tables
from agentic.workspace.survey import FileClues

MAX_TABLE_FILES = 12  # in a folder whose tables are all in reach
FileSearch = Callable[[str], Sequence[str]]


def tables_in_reach(paths: Sequence[str]) -> list[str]:
    tables = [path for path in paths if holds_tables(path)]
    return tables if len(tables) <= MAX_TABLE_FILES else []


def files_in_focus(intent: Intent, thread: Thread, clues: FileClues, search: FileSearch) -> list[str]:
    """The likeliest first."""
    if intent.kind == "talk":
        return clues.named
    carried = [path for path in thread.files if path in clues.paths or path.startswith("/")]
    if intent.subject in ("table", "chart"):
        carried = list(filter(holds_tables, carried))
    if intent.follows and carried:
        return files_followed(intent, thread, clues, carried)
    pointed = tuple(clues.named or clues.likely)
    if intent.subject == "code" and all(path.endswith("/") for path in pointed) and intent.file.startswith(pointed):
        return list(dict.fromkeys([*clues.defining, intent.file]))  # the message names only its package
    if clues.named or (clues.missing and intent.kind == "answer"):  # no other file stands in for a missing one
        defining = clues.defining if intent.subject == "code" else []
        return list(dict.fromkeys([*clues.named, *defining])) or clues.likely
    tables = tables_in_reach(clues.paths)
    if intent.subject in ("table", "chart") and tables:
        # Shown tables that it does not need, a small model joins them. It is told the names of the others.
        return list(dict.fromkeys(path for path in [*clues.likely, intent.file] if path in tables)) or tables
    if intent.subject == "files":
        return [path for path in clues.likely if path.endswith("/")] or ["./"]
    if intent.subject == "none" and not clues.likely and re.search(r"\d\D+\d", clues.text):
        return []  # a sum that brings its own figures
    return clues.likely or files_guessed(intent, clues, search)


def files_followed(intent: Intent, thread: Thread, clues: FileClues, carried: list[str]) -> list[str]:
    """A change that points to no file is to the one that was last written."""
    pointed = clues.named or clues.likely
    if intent.subject == "files" and not clues.named and intent.file not in carried:
        return [*(path for path in carried if path.endswith("/")), "./"][:1]
    if intent.subject == "text" and len(pointed) > 1:  # such as all the letters
        return pointed
    last, folders = thread.steps[-1], tuple(path for path in pointed if path.endswith("/"))
    cited = [path for path in last.read if path.startswith(folders)] if last.subject == "text" and not last.code else []
    if intent.kind == "change" and cited and intent.file and len(folders) == len(pointed) and not clues.missing:
        return cited  # what was just quoted is to be corrected
    written = [path for path in last.written if path in carried]
    if intent.kind == "change" and written and not pointed and intent.file in ("", *carried):
        return list(dict.fromkeys(filter(None, [*written, intent.file]))) if intent.subject == "code" else written
    if intent.subject == "code" and not clues.named:  # a name in the message may be only what is to be called
        pointed = [intent.file, *pointed]
    return list(dict.fromkeys(filter(None, [*pointed, intent.file, *carried])))


def files_guessed(intent: Intent, clues: FileClues, search: FileSearch) -> list[str]:
    """The only one; else the one whose text matches; else the model's guess; else all of a few."""
    files = [path for path in clues.choices if not path.endswith("/")]
    if len(files) > 1 and intent.kind != "unstated" and (matching := search(clues.text)):
        return list(matching)
    if intent.file:
        return [intent.file]
    return files if len(files) < 5 else []
