"""Commands that do a task again without the model, and that hold a task to the user's own test."""

import itertools
import os

from agentic.app.agent import Agent
from agentic.base.errors import UsageError
from agentic.base.files import storing
from agentic.base.home import PRIVATE_PROJECT
from agentic.base.text import one_line
from agentic.features.kept.history import DoneWork, work_of_session
from agentic.features.kept.inputs import fixed_dates, named_inputs
from agentic.features.kept.keep import Keeper
from agentic.features.kept.script import exported_script
from agentic.features.kept.store import KeptTasks
from agentic.features.schedule.jobs import JobList
from agentic.session.catalog import list_sessions
from agentic.session.journal import Journal
from agentic.session.session import JOURNAL_FILE
from agentic.session.soundness import sound_part
from agentic.terminal.commands.table import CommandContext, command
from agentic.terminal.console import two_columns
from agentic.terminal.kept_running import kept_as_asked, run_kept, typed_words
from agentic.terminal.scheduling.tick import kept_name

KEEP_USAGE = "Write /keep NAME, /keep edit NAME, /keep export NAME [FILE] or /keep drop NAME."
KEEP_ACTIONS = ("edit", "export", "drop")


def kept_names(agent: Agent) -> list[str]:
    return KeptTasks(agent.home).names()


@command("/keep [NAME [last] | edit NAME | export NAME [FILE] | drop NAME]", "Tasks", lambda agent: KEEP_ACTIONS)
def keep_command(chat: CommandContext, argument: str) -> None:
    """Keep the last task that succeeded, for /run; or list those that are kept.

    A kept task is a Markdown file with the request, the code, the inputs and the checks.
    Earlier changes that it builds on come along, unless you add `last`.
    `export` writes it as a script that runs without the chat.
    """
    store, words = KeptTasks(chat.agent.home), typed_words(argument)
    if not words:
        chat.show(kept_listing(store))
    elif words[1:] in ([], ["last"]) and words[0].lower() not in KEEP_ACTIONS:
        keep_last_task(chat, store, words[0], only_last=len(words) == 2)
    elif len(words) == 2 and words[0] == "edit":
        chat.edit_file(str(store.existing(words[1])))
        kept_as_asked(chat.agent, words[1])  # so that a slip shows now
    elif len(words) == 2 and words[0] == "drop":
        with storing(path := store.existing(words[1])):
            path.unlink()
        chat.show(f"Dropped {path.stem}.{note_on_jobs(chat.agent, path.stem)}")
    elif len(words) in (2, 3) and words[0] == "export":
        export_kept(chat, store, *words[1:])
    else:
        raise UsageError(f"/keep does not take {one_line(argument, 60)!r}.", f"A name is one word. {KEEP_USAGE}")


def kept_listing(store: KeptTasks) -> str:
    rows = []
    for name in store.names():
        try:
            rows.append((name, one_line(store.load(name).request, 100)))
        except UsageError as error:
            rows.append((name, error.cause))
    if not rows:
        return "Nothing is kept yet. After a task that succeeds, /keep NAME keeps it."
    return f"{two_columns(rows)}\n/run NAME [FILE] [INPUT=NEW ...] runs one. They are in {store.folder}"


def work_to_keep(agent: Agent) -> list[DoneWork]:
    """In a session with no turn yet, as with -p, it is that of the project's latest."""
    folders, project = [agent.session.folder], agent.session.project
    if not agent.session.state.turns and project != PRIVATE_PROJECT:
        latest = (entry.folder for entry in list_sessions(agent.home, project) if not entry.state.archived)
        folders += itertools.islice(latest, 5)
    for folder in folders:
        journal = Journal(folder / JOURNAL_FILE, sound_part)
        if works := work_of_session(journal, agent.undo_history.of_session(folder.name)):
            return works
    raise UsageError("No task has run code and succeeded yet.", "Do the task once, then /keep NAME.")


def may_replace(agent: Agent, question: str, remedy: str) -> bool:
    if (agreed := agent.asker.confirm(f"{question} Replace it?")) is None:
        raise UsageError(question, remedy)
    return agreed


def keep_last_task(chat: CommandContext, store: KeptTasks, name: str, only_last: bool) -> None:
    agent, exists = chat.agent, store.path(name).exists()
    agent.claim_workspace()  # a task in the background is the last one
    keeper = Keeper(work_to_keep(agent), agent.opened, only_last)
    task = keeper.keep(name)
    if exists and not may_replace(agent, f"{name} is kept already.", f"Choose another name, or /keep drop {name}."):
        return
    rows = [
        *(("does", one_line(work.request, 200)) for work in keeper.chosen),
        *(("left out", one_line(work.request, 200)) for work in keeper.left_out[-3:]),
        ("inputs", one_line(", ".join(named_inputs(task)), 400)),
        ("checks", "; ".join(f"{kind} {value}" for kind, value in task.checks if kind != "may lose")),
        ("file", str(store.save(task))),
    ]
    example = f"/run {name} [FILE]" if len(task.sources()) == 1 else f"/run {name} [INPUT=NEW]"
    ending = f"{example} does it again with no model.{note_on_jobs(agent, name) if exists else ''}"
    chat.show("\n".join([f"Kept as {name}.", two_columns([row for row in rows if row[1]], "  "), ending]))
    if not only_last and any(work.changes_files for work in keeper.chosen[:-1]):
        agent.bus.notice(f"/keep {name} last would keep only the last of these.")
    if dates := ", ".join(fixed_dates(task)[:4]):
        agent.bus.warn(f"The code has fixed dates: {dates}. Set them when you /run it, or: /keep edit {name}")
    if any(work.task.attached for work in keeper.chosen):
        agent.bus.warn("What was attached or piped to that request is not kept. Check that the code reads a file.")


def note_on_jobs(agent: Agent, name: str) -> str:
    jobs = [job.name for job in JobList(agent.home).jobs() if kept_name(job.get("do")).lower() == name.lower()]
    return f" A job that runs it pauses if its code is not as you confirmed it: {', '.join(jobs)}." if jobs else ""


def export_kept(chat: CommandContext, store: KeptTasks, name: str, file: str = "") -> None:
    agent, task = chat.agent, store.load(name)
    path = agent.workspace / os.path.expanduser(file or f"{task.name}.py")
    script, missing = exported_script(task, agent.tool)
    if os.path.lexists(path) and not may_replace(agent, f"{path} exists.", f"/keep export {name} FILE names another."):
        return
    if path.is_symlink():  # code may have left it there, to point outside the workspace
        path.unlink()
    path.write_text(script, encoding="utf-8")
    chat.show(f"Wrote {path}\nRun it with Python, in the folder that holds its inputs.")
    if missing:
        agent.bus.warn(f"The script uses {', '.join(missing[:5])}, which it does not define.")


@command("/run NAME [FILE] [INPUT=NEW ...]", "Tasks", kept_names)
def run_kept_command(chat: CommandContext, argument: str) -> None:
    """Run a kept task, with no model.

    FILE takes the place of the one file that it reads. INPUT=NEW sets an input by its name or its present value, as
    in /run monthly Payee=Rail may.csv=june.csv.
    If an input's shape has changed, nothing runs.
    """
    run_kept(chat.agent, argument)


@command("/until [COMMAND | off]", "Tasks", lambda agent: ["off"])
def until_command(chat: CommandContext, argument: str) -> None:
    """Make your own shell command the test of the tasks that follow.

    A task is done only when the command exits 0, and the model is shown what it prints. It runs in the sandbox.
    """
    options = chat.agent.options
    options.until = "" if argument.lower() == "off" else argument or options.until
    if options.until:
        chat.show(f"A task is done only when this exits 0: {options.until}\n/until off ends that.")
    else:
        chat.show("No command tests the tasks. /until COMMAND sets one.")
