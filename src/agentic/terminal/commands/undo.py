"""Commands that show and take back what code did to files."""

import contextlib
import itertools
import time
from collections.abc import Iterator

from agentic.base.errors import UsageError
from agentic.base.text import format_size, make_visible
from agentic.execution.checkpoints.recover import save_recovered
from agentic.execution.checkpoints.restore import Restored
from agentic.execution.checkpoints.snapshot import name_paths
from agentic.terminal.commands.table import CommandContext, command

MAX_LISTED_VERSIONS = 30


def parse_turn_count(argument: str, name: str) -> int:
    word = argument.strip() or "1"
    if not (word.isascii() and word.isdigit() and len(word) < 10 and int(word)):
        raise UsageError(f"/{name} takes a number of turns, not {word[:40]!r}.", f"Try /{name} or /{name} 2.")
    return int(word)


@contextlib.contextmanager
def restoring(chat: CommandContext) -> Iterator[None]:
    """A restore changes files even under --read-only, which binds only code."""
    lock = chat.agent.opened.lock
    with lock.scope():
        lock.acquire()
        yield


def show_restored(chat: CommandContext, opening: str, restored: Restored, closing: str = "") -> None:
    if restored.unfinished:
        chat.agent.tool.restart()  # code may have left a file open, or a transaction
        closing = " It is not finished: put that right, and /undo tries the rest again. /undo skip gives it up."
    chat.show(f"{opening}: {restored.line()}.{closing}")


@command("/undo [N]", "Safety")
def undo_command(chat: CommandContext, argument: str) -> None:
    """Take back the file changes of the last turn, or of the last N.

    Only turns that changed files count. It asks before it overwrites a file that the code did not write, or that
    you have changed since. After a failure it tries the same turn again, until /undo skip gives that up.
    """
    history = chat.agent.undo_history
    if argument.strip().lower() == "skip" and history.interrupted():
        history.give_up()
        chat.show("The unfinished restore stays as it is. /redo reverses what it did.")
        return
    turns = parse_turn_count(argument, "undo")
    opening = "The rest of the unfinished restore" if history.interrupted() else "Undo"
    with restoring(chat):
        restored = history.undo(turns, chat.agent.asker)
    show_restored(chat, opening, restored, " /redo reverses it." if restored.reverted else "")
    if restored.reverted:
        chat.agent.note_undo(f"The user undid your file changes: {restored.line()}.")


@command("/redo", "Safety")
def redo_command(chat: CommandContext, argument: str) -> None:
    """Reverse the last /undo, bringing back whatever it displaced."""
    if argument.strip():
        raise UsageError("/redo takes no argument.", "Repeat it to go further.")
    with restoring(chat):
        restored = chat.agent.undo_history.redo(chat.agent.asker)
    show_restored(chat, "Redo", restored)
    if restored.reverted:
        chat.agent.tell_model(f"The user reversed the undo: {restored.line()}.")


@command("/recover [N|NAME]", "Safety")
def recover_command(chat: CommandContext, argument: str) -> None:
    """List the versions of files that a rollback, /undo or /redo displaced, or save version N beside its file.

    An edit that you saved while the code ran is among them. A name narrows the list. Nothing is overwritten.
    """
    word, versions = argument.strip(), enumerate(chat.agent.undo_history.displaced(), 1)
    if word.isascii() and word.isdigit():
        chosen = next((version for number, version in versions if str(number) == word), None)
        if not chosen:
            raise UsageError(f"There is no version {word[:20]}.", "/recover lists them.")
        chat.show(f"Saved as {name_paths([save_recovered(chat.agent.checkpoints, *chosen)])}.")
        return
    matching = (
        f"{number:3}  {name_paths([path])}, {format_size(entry.size)}, written {time.ctime(entry.ctime / 1e9)}"
        for number, (path, entry) in versions
        if word in path
    )
    lines = list(itertools.islice(matching, MAX_LISTED_VERSIONS + 1))
    if len(lines) > MAX_LISTED_VERSIONS:
        lines[-1] = "There are more: /recover NAME narrows the list."
    ending = "/recover N saves one beside its file." if lines else "No such file has been displaced."
    chat.show("\n".join([*lines, ending]))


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
