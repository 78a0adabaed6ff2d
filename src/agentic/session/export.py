"""A session for reading: all of it as one Markdown file, or where it left off."""

import re

from agentic.base.text import head_and_tail, make_visible, one_line
from agentic.model.reply import fenced
from agentic.session.plan_file import checklist_line, plain_line
from agentic.session.session import Session
from agentic.session.task import Task
from agentic.session.turn import Turn


def block_quote(text: str) -> str:
    """Inside a quote, a heading or an open fence cannot reach the rest of the file. Nor can HTML, once escaped."""
    return "\n".join(f"> {line}".rstrip() for line in re.sub("<(?=[!/A-Za-z])", "&lt;", text).split("\n"))


def last_exchange(session: Session) -> str:
    """Empty before the first turn."""
    if not (record := next(session.journal.backwards("turn"), None)):
        return ""
    turn = Turn.from_record(record)
    return f"The last exchange:\nYou: {one_line(turn.query, 300)}\n{head_and_tail(turn.answer, 1200)}".rstrip()


def session_as_markdown(session: Session) -> str:
    parts = [f"# {plain_line(session.state.title or session.id)}", f"Session {session.id}"]
    cut_off = {str(record.get("turn")): str(record.get("unsaid")) for record in session.journal.read("speech")}
    for turn in map(Turn.from_record, session.journal.read("turn")):
        parts += [f"## Turn {turn.number}, {turn.time}", block_quote(turn.query)]
        for run in turn.runs:
            parts += [*["Rolled back:"] * (not run.kept), fenced(run.code)]
            parts += [fenced(run.output.rstrip(), "text")] * bool(run.output.strip())
        parts += [f"Answer ({turn.status}):", block_quote(turn.answer)] * bool(turn.answer)
        if unsaid := cut_off.get(str(turn.number)):
            parts += ["Read aloud, and stopped at:", block_quote(one_line(unsaid, 200))]
    for task in map(Task.from_record, session.state.tasks.values()):
        parts += [f"## Paused: {plain_line(task.goal, 200)}", "\n".join(map(checklist_line, task.steps))]
    return make_visible("\n\n".join(parts)) + "\n"
