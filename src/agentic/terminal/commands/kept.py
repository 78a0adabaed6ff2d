"""Commands that do a task again without the model, and that hold a task to the user's own test."""

import itertools
import os

from agentic.app.agent import Agent
from agentic.base.errors import UsageError
from agentic.base.files import storing
from agentic.base.home import PRIVATE_PROJECT
from agentic.base.text import count_of, one_line
from agentic.features.kept.keep import Keeper, exported_script
from agentic.features.schedule.jobs import JobList
from agentic.session.catalog import list_sessions
from agentic.session.journal import Journal
from agentic.session.kept.history import DoneWork, last_done_work
from agentic.session.kept.store import KeptTasks
from agentic.session.kept.substitution import fixed_dates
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


@command("/keep [NAME | edit NAME | export NAME [FILE] | drop NAME]", "Tasks", lambda agent: KEEP_ACTIONS)
def keep_command(chat: CommandContext, argument: str) -> None:
    """Keep the last task that succeeded, for /run; or list those that are kept.

    A kept task is a Markdown file with the request, the code, the inputs and the checks.
    `export` writes it as a script that runs without the chat.
    """
    store, words = KeptTasks(chat.agent.home), typed_words(argument)
    if not words:
        chat.show(kept_listing(store))
    elif len(words) == 1 and words[0].lower() not in KEEP_ACTIONS:
        keep_last_task(chat, store, words[0])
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
    return f"{two_columns(rows)}\n/run NAME [OLD=NEW ...] runs one. They are in {store.folder}"


def work_to_keep(agent: Agent) -> DoneWork:
    """In a session with no turn yet, as with -p, it is that of the project's latest."""
    work, project = last_done_work(agent.session.journal), agent.session.project
    if not work and not agent.session.state.turns and project != PRIVATE_PROJECT:
        folders = (entry.folder for entry in list_sessions(agent.home, project) if not entry.state.archived)
        found = (last_done_work(Journal(folder / JOURNAL_FILE, sound_part)) for folder in itertools.islice(folders, 5))
        work = next(filter(None, found), None)
    if not work:
        raise UsageError("No task has run code and succeeded yet.", "Do the task once, then /keep NAME.")
    return work


def may_replace(agent: Agent, question: str, remedy: str) -> bool:
    if (agreed := agent.asker.confirm(f"{question} Replace it?")) is None:
        raise UsageError(question, remedy)
    return agreed


def keep_last_task(chat: CommandContext, store: KeptTasks, name: str) -> None:
    agent, exists = chat.agent, store.path(name).exists()
    work = work_to_keep(agent)
    if exists and not may_replace(agent, f"{name} is kept already.", f"Choose another name, or /keep drop {name}."):
        return
    task, earlier_lines, undefined = Keeper(work, agent.opened).keep(name)
    borrowed = f", {earlier_lines} of them from earlier turns" if earlier_lines else ""
    rows = [
        ("request", one_line(task.request, 200)),
        ("code", count_of(len(task.code.splitlines()), "line") + borrowed),
        ("inputs", ", ".join(task.inputs)),
        ("checks", "; ".join(f"{kind} {value}" for kind, value in task.checks if kind != "may lose")),
        ("file", str(store.save(task))),
    ]
    example = f" {next(iter(task.inputs))}=OTHER" if task.inputs and " " not in next(iter(task.inputs)) else ""
    ending = f"/run {name}{example} does it again with no model.{note_on_jobs(agent, name) if exists else ''}"
    chat.show("\n".join([f"Kept as {name}.", two_columns([row for row in rows if row[1]], "  "), ending]))
    if undefined:
        agent.bus.warn(f"The code uses {', '.join(undefined[:5])}, which no kept line defines: /keep edit {name}")
    if dates := fixed_dates(task):
        agent.bus.warn(
            f"The code has fixed dates: {', '.join(dates[:4])}. Change them by OLD=NEW, or: /keep edit {name}"
        )
    if work.task.attached:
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


@command("/run NAME [OLD=NEW ...]", "Tasks", kept_names)
def run_kept_command(chat: CommandContext, argument: str) -> None:
    """Run a kept task, with no model.

    Each OLD=NEW replaces a file name, a text or a number in its code, as in /run monthly may.csv=june.csv.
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
