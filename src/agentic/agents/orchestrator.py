"""The Orchestrator: from a message and its thread to an Intent.

A small model sorts messages into abstract classes badly, but knows what to do and with which file. So it is asked
for a verb and a file, and the file's format says the rest.
"""

import re
from collections.abc import Sequence

from agentic.agents.focus import tables_in_reach
from agentic.agents.prompts import INTENT_EXAMPLES, INTENT_INSTRUCTION, ROWS_OR_FILE, SEE_OR_CHANGE
from agentic.agents.thread import Thread
from agentic.agents.work import Intent, IntentKind
from agentic.base.text import head_and_tail, make_visible, one_line
from agentic.execution.python_exec import PythonExec
from agentic.model.backend import Message, ModelInfo
from agentic.model.dialogue import Dialogue
from agentic.model.labels import continued_messages
from agentic.session.turn import WorkDone
from agentic.workspace.listing import holds_tables
from agentic.workspace.outline import SOURCE_SUFFIXES
from agentic.workspace.survey import FileClues

MAX_CLASSIFIED_CHARS = 600
MAX_ANNOTATED_TABLES = 6
INTENT_TOKENS = 24
INTENT_VERBS = {
    "chat": Intent("talk"),
    "calc": Intent("answer", "none"),
    "read": Intent("answer"),
    "list": Intent("answer", "files"),
    "write": Intent("change"),
    "graph": Intent("change", "chart"),
    **dict.fromkeys(("move", "copy", "rename", "delete"), Intent("change", "files")),
}


def split_role(query: str) -> tuple[str, str]:
    """The role that a message is addressed to, if any, and the rest."""
    found = re.match(r"(?i)\s{0,20}@(planner|coder|reviewer)\b[:,]?", query)
    return (found[1].lower(), query[found.end() :].strip()) if found else ("", query)


def intent_kind(stored: str) -> IntentKind:
    return next((intent.kind for intent in INTENT_VERBS.values() if intent.kind == stored), "unstated")


def labelled_line(step: WorkDone) -> str:
    verbs = (verb for verb, intent in INTENT_VERBS.items() if intent[:2] == (step.kind, step.subject))
    verb = next(verbs, "write" if step.kind == "change" else "read")
    files = [name for name in [*step.written, *step.read] if name != "./"][:1]
    return f"- {one_line(step.request, 160)}\n=> {' '.join([verb, *files])}\n"


def listing_with_columns(clues: FileClues, tool: PythonExec) -> str:
    """A table's name alone often does not say that a message is about it."""
    tables, listing = tables_in_reach(clues.paths), clues.listing
    outlines = tool.outline_tables(tables, "") if tables and len(clues.choices) > 1 else None
    for path in tables[:MAX_ANNOTATED_TABLES]:
        own = [table for table in outlines or () if table["file"] == str(tool.workspace / path)]
        names = [part["name"] for part in (own[0]["columns"] if len(own) == 1 else own)]
        if names and f" {path}," in f"{listing},":
            noted = f" {path} ({make_visible(one_line(', '.join(names), 70))}),"
            listing = f"{listing},".replace(f" {path},", noted, 1).rstrip(",")
    return listing


def intent_examples(text: str, thread: Thread, listing: str) -> str:
    """The folder and the thread are written as one more example, so each message only adds to a cached prefix."""
    earlier = "".join(map(labelled_line, thread.steps))
    message = " ".join(head_and_tail(text, MAX_CLASSIFIED_CHARS).split())
    return f"{INTENT_EXAMPLES}\n{listing}\n{earlier}- {message}\n=>"


def intent_warm_up(thread: Thread, listing: str, model: ModelInfo) -> list[Message]:
    return continued_messages(INTENT_INSTRUCTION, intent_examples("", thread, listing), model)


def subject_by_format(path: str) -> str:
    if holds_tables(path):
        return "table"
    return "code" if path.endswith(SOURCE_SUFFIXES) else "text"


def read_intent(said: str, paths: Sequence[str]) -> Intent:
    first, then, _ = said.partition(", then")
    verb, _, rest = first.partition(" ")
    intent = INTENT_VERBS.get(verb.lower().strip(",.:"), Intent("unstated"))
    if intent.kind in ("talk", "unstated"):
        return intent
    named = [path for path in paths if rest.startswith((path, path.rpartition("/")[2] or path))]
    file = max(named, key=len, default="")
    if intent.subject == "files" and intent.kind == "answer" and file and holds_tables(file):
        intent = Intent("answer")  # it is rows that are to be listed
    if verb == "rename" and file.endswith(".py"):  # its imports have to follow
        intent = Intent("change")
    subject = intent.subject or (subject_by_format(file or rest) if rest else "")
    return intent._replace(subject=subject, has_parts=bool(then), file=file)


def classify(text: str, thread: Thread, clues: FileClues, tool: PythonExec, dialogue: Dialogue) -> Intent:
    begun = intent_examples(text, thread, listing_with_columns(clues, tool))
    said = dialogue.next_line(INTENT_INSTRUCTION, begun, INTENT_TOKENS, f"orchestrator {'|'.join(INTENT_VERBS)}")
    intent = read_intent(said, clues.paths)
    if intent[:2] == ("answer", "files") and not (clues.paths or clues.named):  # there is nothing to list
        intent = intent._replace(subject="none")
    if intent[:2] == ("change", "files") and clues.defining and not clues.named:
        intent = intent._replace(subject="code")
    # Work on source begins with reading it, and so does work that ends in a new file.
    may_mean_change = intent.kind == "answer" and (intent.subject == "code" or clues.missing)
    if may_mean_change and dialogue.label(SEE_OR_CHANGE, text) == "change":
        intent = intent._replace(kind="change")
    pointed = clues.named or clues.likely or list(filter(None, [intent.file]))
    may_mean_rows = intent.subject == "files" and pointed and all(map(holds_tables, pointed))
    if may_mean_rows and dialogue.label(ROWS_OR_FILE, text) == "inside":
        intent = intent._replace(subject="table")
    if intent.kind == "talk" or not goes_on_with(thread, intent, clues):
        return intent
    last = thread.steps[-1]
    may_correct_it = intent[:2] == ("change", "table") and last.kind == "answer"
    if may_correct_it and not (clues.missing or intent.has_parts) and dialogue.label(SEE_OR_CHANGE, text) == "see":
        intent = intent._replace(kind="answer")  # to correct an answer is not to change its file
    return intent._replace(follows=True)


def goes_on_with(thread: Thread, intent: Intent, clues: FileClues) -> bool:
    """A topic lasts while its files do, and a second table joins the first.

    Asked whether a message follows another, a small model is right too seldom. Shown both with the last program, it
    keeps what the new message needs.
    """
    if not thread.steps:
        return False
    pointed, last = clues.named or list(filter(None, [intent.file])), thread.steps[-1]
    if intent.subject in ("files", "none") and not clues.named:
        return last.subject == intent.subject or intent.file in thread.files
    if not pointed:
        return not clues.missing or intent.kind == "change"
    is_on_tables = all(map(holds_tables, pointed)) and any(map(holds_tables, thread.files))
    is_on_source = intent.subject == last.subject == "code" and not clues.missing
    return is_on_tables or is_on_source or not set(pointed).isdisjoint(thread.files)
