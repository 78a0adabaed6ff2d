"""Commands that show, search and change memory."""

import re
from collections.abc import Iterable

from agentic.app.agent import Agent
from agentic.base.errors import UsageError
from agentic.base.text import count_of, one_line
from agentic.execution.checkpoints.earlier import earlier_versions
from agentic.execution.checkpoints.snapshot import name_paths
from agentic.memory.asking.model import MemoryModel
from agentic.memory.forgetting import Forgetting
from agentic.memory.levels import (
    CONTEXT_MD,
    CONVERSATION_MD,
    EPISODES_MD,
    GOAL_MD,
    MEMORY_MD,
    PREFERENCES_MD,
    SCRATCH_MD,
    SESSION_MEMORY_FILES,
    SKILLS_MD,
    SUMMARY_MD,
)
from agentic.memory.markdown import read_items, split_notes, unescape_inline
from agentic.memory.prompt import Mention, render_mentions
from agentic.model.backend import Message
from agentic.model.transcript import rough_tokens
from agentic.terminal.commands.table import CommandContext, command

SESSION_LEVEL_NAMES = {file.title.lower(): name for name, file in SESSION_MEMORY_FILES.items()}
LEVEL_ALIASES = {file.level.lower(): name for name, file in reversed(SESSION_MEMORY_FILES.items())}
FORGET_LIMITS = (
    "Not reached: kept tasks, jobs, recordings, exports, and the workspace's present files with their copies."
)


def level_names(agent: Agent) -> Iterable[str]:
    return [*SESSION_LEVEL_NAMES, *agent.memory.shared.categories()]


def find_level(agent: Agent, word: str, session_only: bool = False) -> tuple[str, str]:
    """The folder and file that a name such as `memory`, `L2`, `MEMORY.md` or `prefs` stands for."""
    shared = {} if session_only else agent.memory.shared.categories()
    files = {name[:-3].lower(): name for name in (*SESSION_MEMORY_FILES, *shared.values())}
    names = {**LEVEL_ALIASES, **SESSION_LEVEL_NAMES, **files, **shared, "preferences": shared.get("prefs", "")}
    if not (name := names.get(word.strip().lower().removesuffix(".md"))):
        raise UsageError(
            f"There is no memory level {word!r}.", f"Use one of: {', '.join([*SESSION_LEVEL_NAMES, *shared])}."
        )
    return agent.session.id if name in SESSION_MEMORY_FILES else "", name


def without_bookkeeping(text: str) -> str:
    lines = [line if line.startswith(">") else unescape_inline(split_notes(line)[0]) for line in text.split("\n")]
    return "\n".join(lines).strip()


def show_memory_file(chat: CommandContext, name: str, empty: str) -> None:
    text = chat.agent.memory.library.read(chat.agent.session.id, name)
    chat.show(without_bookkeeping(text) if read_items(text) else empty)


def split_all_flag(argument: str) -> tuple[str, bool]:
    rest = re.sub(r"^--all(\s+|$)|(?<!\s)\s+--all$", "", argument.strip())
    return rest, rest != argument.strip()


def how_many(argument: str, default: int) -> int:
    if argument.strip() and not re.fullmatch(r"[1-9][0-9]{0,8}", argument.strip()):
        raise UsageError(f"{argument!r} is not a number of turns.", "Give a whole number, such as 5.")
    return int(argument.strip() or default)


@command("/summary", "Memory")
def summary_command(chat: CommandContext, argument: str) -> None:
    """Show L0, the summary of older talk."""
    show_memory_file(chat, SUMMARY_MD, "Nothing has been summarised yet. /compact does it now.")


@command("/conversation", "Memory")
def conversation_command(chat: CommandContext, argument: str) -> None:
    """Show L1, the recent exchanges that the model sees."""
    show_memory_file(chat, CONVERSATION_MD, "The conversation is empty.")


@command("/memory", "Memory")
def memory_command(chat: CommandContext, argument: str) -> None:
    """Show L2: this session's facts, preferences and decisions, and those of the project's other sessions."""
    session = chat.agent.session.id
    others = [
        f"- {fact.text} ({', '.join(filter(None, (fact.notes.get('topic'), fact.session)))})"
        for fact in chat.agent.memory.facts.known()
        if fact.session != session
    ]
    show_memory_file(chat, MEMORY_MD, "This session has no facts yet. /remember TEXT adds one.")
    if others:
        more = [f"... and {len(others) - 40:,} more, which /search finds"] if len(others) > 40 else []
        chat.show("\n".join(["# From other sessions of this project", *others[-40:], *more]))


@command("/episodes [count]", "Memory")
def episodes_command(chat: CommandContext, argument: str) -> None:
    """Show the last turns of L3 in full, with their code and outcome; 10 unless you say."""
    count = how_many(argument, 10)
    turns = re.split(r"(?m)^(?=## )", chat.agent.memory.library.read(chat.agent.session.id, EPISODES_MD))[1:]
    earlier = f"({count_of(len(turns) - count, 'earlier turn')} in {EPISODES_MD})\n\n" if len(turns) > count else ""
    chat.show(earlier + without_bookkeeping("".join(turns[-count:])) or "There are no episodes yet.")


@command("/history [count]", "Memory")
def history_command(chat: CommandContext, argument: str) -> None:
    """List this session's last turns, summarised ones too, a line each; 20 unless you say."""
    lines = [
        f"{entry.turn:>3}  {entry.time[11:16]}  {entry.speaker or ('you' if entry.kind == 'user' else 'model')}: "
        + one_line(entry.text)
        for entry in chat.agent.memory.finder.last_messages(how_many(argument, 20))
    ]
    chat.show("\n".join(lines) or "There are no turns yet.")


@command("/scratch [text]", "Memory")
def scratch_command(chat: CommandContext, argument: str) -> None:
    """Show L4, the working notes, or add a note of your own, which the model will see."""
    if argument.strip():
        chat.agent.memory.add_note(argument)
    show_memory_file(chat, SCRATCH_MD, "The scratchpad is empty. /scratch TEXT adds a note.")


@command("/goal [text]", "Memory")
def goal_command(chat: CommandContext, argument: str) -> None:
    """Show or set what this session is for. The model always has it."""
    if argument.strip():
        chat.agent.memory.set_goal(argument)
    show_memory_file(chat, GOAL_MD, "There is no goal yet. /goal TEXT sets one.")


@command("/context", "Memory")
def context_command(chat: CommandContext, argument: str) -> None:
    """Show the session's setting, which the model always has. Add to it with /edit context."""
    show_memory_file(chat, CONTEXT_MD, "The context is empty. /edit context opens it.")


@command("/archive", "Memory")
def archive_command(chat: CommandContext, argument: str) -> None:
    """Show the facts that were pruned or replaced. /search still finds them."""
    facts = chat.agent.memory.facts.known("archived")
    lines = [f"- {fact.text} ({fact.notes.get('why', 'archived')})" for fact in facts]
    chat.show("\n".join(["# Archive", *lines]) if lines else "The archive is empty.")


@command("/global [category] [--all]", "Memory", lambda agent: agent.memory.shared.categories())
def global_command(chat: CommandContext, argument: str) -> None:
    """Show the memory that sessions share: its index, or one category.

    The categories are prefs, insights, skills, issues, strengths, weaknesses, tools, benchmarks and links.
    What was learned in other projects is shown only with --all.
    """
    agent, (word, everywhere) = chat.agent, split_all_flag(argument)
    folder, name = find_level(agent, word or "index")
    if folder:
        raise UsageError(f"{word} is not global.", f"Use one of: {', '.join(agent.memory.shared.categories())}.")
    with agent.memory.library.locked():
        agent.memory.shared.write_index()
    for file in (name,) if word else (name, PREFERENCES_MD):
        text = agent.memory.library.read("", file)
        parts = re.split(r"(?m)^(?=## )" if file == SKILLS_MD else r"(?m)^", text)
        here = (agent.session.project, None)
        text = "".join(p for p in parts if everywhere or split_notes(p.partition("\n")[0])[1].get("project") in here)
        if word or read_items(text):
            chat.show(without_bookkeeping(text) if read_items(text) else f"{file} has nothing for this project yet.")


@command("/search [--all] QUERY", "Memory")
def search_command(chat: CommandContext, argument: str) -> None:
    """Find the 10 best messages and facts of this project; with --all, of every project."""
    query, everywhere = split_all_flag(argument)
    if not query:
        raise UsageError("/search needs something to look for.", "For example: /search staging port")
    chat.agent.bus.emit("search", query=query, hits=chat.agent.memory.search(query, everywhere))


@command("/remember [--all] TEXT", "Memory")
def remember_command(chat: CommandContext, argument: str) -> None:
    """Store a fact in your own words, for this project; with --all, for every project. It is never pruned."""
    text, everywhere = split_all_flag(argument)
    if not text:
        raise UsageError("/remember needs a fact.", "For example: /remember The staging port is 5433")
    chat.agent.memory.remember(text, everywhere)


@command("/forget TEXT", "Memory")
def forget_command(chat: CommandContext, argument: str) -> None:
    """Erase every sentence that holds this text, from all sessions, their journals and the index.

    It shows the matches and asks first. The value of a matching fact is erased wherever its project repeats it.
    A second question is about the earlier versions of files that hold it, which /undo keeps.
    """
    forgetting = Forgetting(chat.agent.memory.library, argument)
    if not (matches := forgetting.matches()):
        chat.show(f"Nothing in memory holds {argument.strip()!r}.")
    elif not forget_in_memory(chat, forgetting, matches):
        return
    forget_in_checkpoints(chat, forgetting)


def forget_in_checkpoints(chat: CommandContext, forgetting: Forgetting) -> None:
    """It is asked apart, as a checkpoint may have the only copy of a file."""
    agent = chat.agent
    agent.bus.emit("waiting", label="searching the checkpoints")
    found = earlier_versions(agent.checkpoints.vault, agent.home.root, lambda text: forgetting.scrub_text(text) != text)
    if not found:
        return
    names = name_paths(sorted(set(map(str, found.values()))), 10)
    chat.show(f"The checkpoints have {count_of(len(found), 'earlier version')} with that text, of {names}.")
    if agent.asker.confirm("Erase those too? /undo, /redo and /recover could no longer bring them back."):
        agent.checkpoints.erase_versions(found)
        chat.show("Erased from the checkpoints.")
    else:
        chat.show("They stay.")


def forget_in_memory(chat: CommandContext, forgetting: Forgetting, matches: dict[str, list[str]]) -> bool:
    """False if the user says no."""
    agent = chat.agent
    lines = [
        f"- {one_line(text, 160)} ({one_line(', '.join(dict.fromkeys(files)), 100)})" for text, files in matches.items()
    ]
    more = [f"... and {len(lines) - 30:,} more"] if len(lines) > 30 else []
    chat.show("\n".join(lines[:30] + more))
    if not agent.asker.confirm("Erase these for good?"):
        chat.show("Nothing was erased.")
        return False
    if missed := agent.memory.forget(forgetting):
        agent.bus.warn(f"Not erased from {', '.join(missed)}: open elsewhere, or not writable. Close it and try again.")
    agent.forget_last_turn()
    agent.opened.drop_variables()
    chat.show(f"Erased. {FORGET_LIMITS}")
    return True


@command("/prune", "Memory")
def prune_command(chat: CommandContext, argument: str) -> None:
    """Move facts that have faded under memory_archive_threshold to the archive."""
    pruned = chat.agent.memory.facts.prune()
    chat.show("\n".join([f"Archived {count_of(len(pruned), 'fact')}.", *(f"- {text}" for text in pruned)]))


@command("/compact", "Memory")
def compact_command(chat: CommandContext, argument: str) -> None:
    """Summarise the older half of the conversation into L0 now, to free the window."""
    agent, before = chat.agent, chat.agent.memory.history()
    if not before:
        chat.show("There is nothing to compact.")
        return
    agent.transcript.rebase(before)
    if agent.memory.compact(MemoryModel(agent.transcript), sum(len(message.content) for message in before) // 2):
        agent.transcript.rebase(agent.memory.history())
        show_memory_file(chat, SUMMARY_MD, "Compacted.")
    else:
        chat.show("Nothing was compacted.")


@command("/clear", "Memory")
def clear_command(chat: CommandContext, argument: str) -> None:
    """Empty the conversation and its summary. Facts and episodes stay."""
    chat.agent.memory.clear()
    chat.show("The conversation is cleared. Facts and episodes are kept; /forget erases.")


@command("/why", "Memory")
def why_command(chat: CommandContext, argument: str) -> None:
    """Show what memory gave the model, from which file, and what the prompt's tokens are spent on."""
    agent = chat.agent
    latest, given, history = agent.memory.mentioned, agent.memory.in_context(), agent.memory.history()

    def tokens(messages: list[Message]) -> int:
        return agent.transcript.tokens(messages) if agent.connected else round(sum(map(rough_tokens, messages)))

    def listed(title: str, mentions: list[Mention]) -> list[str]:
        return [f"# {title}", *([f"- {one_line(m.text, 200)} ({m.source})" for m in mentions] or ["nothing"])]

    lines = listed("Given with the last message", [mention for mention in latest if mention in given])
    lines += listed("Given earlier", [mention for mention in given if mention not in latest])
    memory = tokens([Message("user", render_mentions(given))]) if given else 0
    spent = {"memory": memory, "conversation": max(tokens(history) - memory, 0)}
    if agent.connected:
        spent = {"system prompt": tokens(agent.transcript.front), **spent}
        spent["free"] = max(agent.transcript.window - sum(spent.values()), 0)
    chat.show("\n".join([*lines, "# Tokens, estimated", *(f"{count:>7,}  {name}" for name, count in spent.items())]))


@command("/edit LEVEL", "Memory", level_names)
def edit_command(chat: CommandContext, argument: str) -> None:
    """Open a memory file in your editor, such as memory, goal, L0 or prefs. The edit counts from the next turn."""
    folder, name = find_level(chat.agent, argument or "memory")
    chat.edit_file(str(chat.agent.memory.library.path(folder, name)))


@command("/rebuild [LEVEL]", "Memory", lambda agent: SESSION_LEVEL_NAMES)
def rebuild_command(chat: CommandContext, argument: str) -> None:
    """Restore this session's deleted or emptied memory and task files from the journal."""
    restored = chat.agent.memory.rebuild(find_level(chat.agent, argument, session_only=True)[1] if argument else "")
    restored += [] if argument else chat.agent.opened.board.rebuild()
    nothing = "Nothing to restore. Only a deleted or empty file is rebuilt, so that no edit of yours is overwritten."
    chat.show(f"Restored {', '.join(restored)}." if restored else nothing)
