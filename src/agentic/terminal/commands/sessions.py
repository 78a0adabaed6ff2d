"""Commands about sessions."""

import contextlib
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from agentic.app.agent import Agent
from agentic.base.errors import UsageError
from agentic.base.files import write_atomic
from agentic.base.text import count_of, one_line
from agentic.session.catalog import SessionEntry, find_session, list_sessions, listed_sessions
from agentic.session.export import last_exchange, session_as_markdown
from agentic.session.session import Session
from agentic.terminal.commands.table import CommandContext, command
from agentic.terminal.console import two_columns


def session_ids(agent: Agent) -> list[str]:
    return [entry.folder.name for entry in listed_sessions(agent.home, agent.session.project)]


def age_of(moment: str) -> str:
    try:
        seconds = (datetime.now().astimezone() - datetime.fromisoformat(moment).astimezone()).total_seconds()
    except (ValueError, OverflowError, OSError):
        return "undated"
    units = [(size, name) for size, name in ((86400, "day"), (3600, "hour"), (60, "minute")) if seconds >= size]
    return f"{count_of(int(seconds // units[0][0]), units[0][1])} ago" if units else "just now"


def session_summary(entry: SessionEntry) -> str:
    state = entry.state
    facts = [age_of(state.updated), count_of(state.turns, "turn"), *["archived"] * state.archived]
    facts += [f"paused: {', '.join(state.tasks)}"] * bool(state.tasks)
    return f"{state.title or 'untitled'} ({', '.join(facts)})"


@contextlib.contextmanager
def session_named(agent: Agent, wanted: str) -> Iterator[Session]:
    """This session for an empty id; another is opened for the while."""
    folder = find_session(agent.home, agent.session.project, wanted) if wanted else agent.session.folder
    with contextlib.nullcontext(agent.session) if folder == agent.session.folder else Session(folder) as session:
        yield session


@command("/save [title]", "Sessions")
def save_command(chat: CommandContext, title: str) -> None:
    """Save now, and give the session a title if you like. Every turn is saved in any case."""
    session = chat.agent.session
    session.record("session", title=one_line(title, 80) or session.state.title)
    session.save()
    chat.show(f"Saved {session.id}")


@command("/session", "Sessions")
def session_command(chat: CommandContext, _: str) -> None:
    """Show this session's id, title and folder."""
    session = chat.agent.session
    summary = session_summary(SessionEntry(session.folder, session.state))
    rows = {"id": session.id, "title": summary, "folder": session.folder, "workspace": session.workspace}
    chat.show(two_columns([(name, str(value)) for name, value in rows.items()]))


@command("/new", "Sessions")
def new_command(chat: CommandContext, _: str) -> None:
    """Start a new session in this project."""
    chat.agent.switch_session(Session.create(chat.agent.home, chat.agent.session.project))
    chat.show(f"New session {chat.agent.session.id}")


@command("/sessions [all]", "Sessions", lambda agent: ["all"])
def sessions_command(chat: CommandContext, scope: str) -> None:
    """List this project's sessions, newest first. `all` adds other projects' and archived ones."""
    agent = chat.agent
    if scope not in ("", "all"):
        raise UsageError(f"/sessions does not take {scope!r}.", "See /rename, /archive-session and /delete.")
    entries = list(list_sessions(agent.home, None)) if scope else listed_sessions(agent.home, agent.session.project)
    lines = [
        f"{'-' if scope else f'{number}.'} {entry.folder.name}{' (this one)' * (entry.folder == agent.session.folder)}"
        f"{f' in {entry.state.project}' * bool(scope)}\n   {session_summary(entry)}"
        for number, entry in enumerate(entries, 1)
    ]
    chat.show("\n".join(lines) or "There are no sessions yet.")


@command("/load ID", "Sessions", session_ids)
def load_command(chat: CommandContext, wanted: str) -> None:
    """Open a session, by its number in /sessions or the start of its id."""
    agent = chat.agent
    if not wanted:
        raise UsageError("/load needs a session.", "/sessions lists them.")
    folder = find_session(agent.home, agent.session.project, wanted)
    if folder != agent.session.folder:
        agent.switch_session(Session(folder))
    chat.show(f"Opened {folder.name}: {session_summary(SessionEntry(folder, agent.session.state))}")
    if exchange := last_exchange(agent.session):
        chat.show(exchange)


@command("/rename TITLE", "Sessions")
def rename_command(chat: CommandContext, title: str) -> None:
    """Give this session a title."""
    if not title:
        raise UsageError("/rename needs a title.", "For example: /rename Tax return")
    save_command(chat, title)


@command("/archive-session [ID]", "Sessions", session_ids)
def archive_session_command(chat: CommandContext, wanted: str) -> None:
    """Hide a session from /sessions and --resume, or bring it back. It stays searchable."""
    with session_named(chat.agent, wanted) as session:
        session.record("session", archived=not session.state.archived)
        chat.show(f"{session.id} is {'archived' if session.state.archived else 'no longer archived'}.")


@command("/delete ID", "Sessions", session_ids)
def delete_command(chat: CommandContext, wanted: str) -> None:
    """Delete a session for good, after asking. It asks again about files in a private workspace.

    What it taught goes too: its skills, lessons and preferences.
    """
    agent = chat.agent
    if not wanted:
        raise UsageError("/delete needs a session.", "/sessions lists them.")
    with session_named(agent, wanted) as session:
        files = session.private_files()
        questions = [f"Delete {session.id}, {session_summary(SessionEntry(session.folder, session.state))}?"]
        questions += [f"Its private workspace holds {one_line(', '.join(files), 200)}. Delete that too?"] * bool(files)
        if not all(map(agent.asker.confirm, questions)):
            chat.show("Nothing was deleted." + f" The files are in {session.workspace}" * bool(files))
            return
        if session is agent.session:
            agent.switch_session(Session.create(agent.home, session.project))
        agent.opened.delete_other(session)
    chat.show(f"Deleted {session.id}")


@command("/export [FILE]", "Sessions")
def export_command(chat: CommandContext, name: str) -> None:
    """Write this session, with its code and output, to one Markdown file, by default in the workspace."""
    agent = chat.agent
    path = agent.workspace / os.path.expanduser(name.strip("\"'") or f"session-{agent.session.id}.md")
    path = Path(path, f"session-{agent.session.id}.md") if path.is_dir() else path
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent}.", "Create it, or name another file.")
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is a device or a pipe.", "Name a file.")
    if os.path.lexists(path) and not agent.asker.confirm(f"Replace {os.path.realpath(path)}?"):
        raise UsageError(f"{path} exists.", "Name another file.")
    write_atomic(path, session_as_markdown(agent.session))
    chat.show(f"Wrote {path}")
