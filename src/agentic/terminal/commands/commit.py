"""/commit: this session's files, and no others, into git."""

from agentic.base.errors import UsageError
from agentic.base.text import count_of, decode_text, make_visible
from agentic.features.commit import propose_commit_message
from agentic.terminal.commands.table import CommandContext, command
from agentic.workspace.git import GitRepository

GIT_STATE_WORDS = {"?": "new", "A": "new", "D": "deleted"}


@command("/commit [message]", "Safety")
def commit_command(chat: CommandContext, argument: str) -> None:
    """Commit the files that this session changed, and no others, once you agree.

    Without a message the model proposes one. Whatever else you have staged stays staged. Git runs outside the
    sandbox, with your hooks, so it is refused if code has written to those or to git's configuration.
    """
    agent, spans = chat.agent, chat.agent.undo_history.spans()
    if alarms := [alarm for span in spans for alarm in agent.checkpoints.alarms(*span)]:
        raise UsageError(alarms[0], "Then commit with git itself.")
    repository = GitRepository(agent.workspace)
    first_seen: dict[str, str] = {}  # the checkpoint before each file's first change
    for before, after in reversed(spans):
        changes = agent.checkpoints.changes(before, after)
        first_seen.update(dict.fromkeys([*changes.created, *changes.changed, *changes.deleted], before))
    if not (states := repository.uncommitted(first_seen)):
        raise UsageError("This session has no change that git has yet to commit.", "/files lists what it changed.")
    message = argument.strip() or propose_commit_message(agent, list(states), spans, repository.recent_subjects())
    lines: list[str] = []
    for path, state in states.items():
        earlier = decode_text(agent.checkpoints.read(first_seen[path], path) or b"") if path in first_seen else ""
        last = decode_text(agent.checkpoints.read(spans[-1][1], path) or b"")
        is_mixed = len(lines) < 50 and (earlier != repository.committed(path) or last != repository.present(path))
        word = GIT_STATE_WORDS.get(state.strip()[-1], "changed")
        lines.append(f"  {word}: {path}" + (", with changes that this session did not make" if is_mixed else ""))
    chat.show(make_visible("\n".join([message, "", *lines])))
    if not agent.asker.confirm(f"Commit {count_of(len(states), 'file')} with this message?"):
        chat.show("Nothing was committed. /commit MESSAGE takes a message of your own.")
        return
    chat.show(f"Committed as {repository.commit(states, message)}.")
