"""Commands that show and take back what code did to files."""

from agentic.base.errors import UsageError
from agentic.base.text import make_visible
from agentic.terminal.commands.table import CommandContext, command


def parse_turn_count(argument: str, name: str) -> int:
    word = argument.strip() or "1"
    if not (word.isascii() and word.isdigit() and len(word) < 10 and int(word)):
        raise UsageError(f"/{name} takes a number of turns, not {word[:40]!r}.", f"Try /{name} or /{name} 2.")
    return int(word)


@command("/undo [N]", "Safety")
def undo_command(chat: CommandContext, argument: str) -> None:
    """Take back the file changes of the last turn, or of the last N.

    Only turns that changed files count. It asks before it overwrites a file that you have changed since.
    """
    turns, history = parse_turn_count(argument, "undo"), chat.agent.undo_history
    opening = "Finished the restore that was cut off" if history.interrupted() else "Undo"
    restored = history.undo(turns, chat.agent.asker)
    chat.show(f"{opening}: {restored.line()}." + " /redo reverses it." * bool(restored.reverted))
    if restored.reverted:
        chat.agent.note_undo(f"The user undid your file changes: {restored.line()}.")


@command("/redo", "Safety")
def redo_command(chat: CommandContext, argument: str) -> None:
    """Reverse the last /undo, bringing back whatever it displaced."""
    if argument.strip():
        raise UsageError("/redo takes no argument.", "Repeat it to go further.")
    restored = chat.agent.undo_history.redo(chat.agent.asker)
    chat.show(f"Redo: {restored.line()}.")
    if restored.reverted:
        chat.agent.tell_model(f"The user reversed the undo: {restored.line()}.")


@command("/diff [N]", "Safety")
def diff_command(chat: CommandContext, argument: str) -> None:
    """Show the file changes of the last turn, or of the last N, as a unified diff."""
    diff = chat.agent.undo_history.diff(parse_turn_count(argument, "diff"))
    chat.show(make_visible(diff.replace("\r\n", "\n")).rstrip("\n") or "No file's content changed.")


@command("/files", "Safety")
def files_command(chat: CommandContext, argument: str) -> None:
    """List the files that this session changed, and what /undo does not cover."""
    lines = [f"Turn {turn}: {changes.line(50)}" for turn, changes in chat.agent.undo_history.files()]
    lines = [f"Workspace: {chat.agent.workspace}", *(lines or ["This session has changed no files."])]
    chat.show("\n".join([*lines, chat.agent.checkpoints.coverage_note()]).rstrip())
