"""Commands about tasks: plans, pausing, resuming and what to do next."""

import re
from datetime import date

from agentic.app.agent import Agent
from agentic.base.errors import UsageError
from agentic.base.text import one_line
from agentic.features.team.background import BackgroundTask, background_of
from agentic.session.board import task_context
from agentic.session.catalog import PausedTask, paused_tasks
from agentic.session.plan_file import checklist_line
from agentic.session.session import Session
from agentic.session.task import Task
from agentic.session.todo import Todo, TodoList, task_urgency, urgency
from agentic.terminal.commands.table import CommandContext, command
from agentic.terminal.console import two_columns


def project_tasks(agent: Agent) -> list[PausedTask]:
    """This session's first."""
    return sorted(agent.paused_in_project(), key=lambda paused: paused.folder != agent.session.folder)


def paused_task_ids(agent: Agent) -> list[str]:
    return [paused.task.id for paused in project_tasks(agent)]


def background_task(agent: Agent, wanted: str) -> BackgroundTask | None:
    """By the start of its id. Empty means the one that has the workspace."""
    unfinished = (task for task in background_of(agent).listed if not task.ended.is_set())
    return next((task for task in unfinished if task.id.startswith(wanted)), None)


def find_paused_task(agent: Agent, wanted: str) -> PausedTask:
    """By list number, or by the start of its id or its session's. Empty means the latest."""
    listed = project_tasks(agent)
    if running := background_task(agent, wanted) if wanted else None:
        raise UsageError(f"{running.id} is in the background.", f"/tasks stop {running.id} pauses it.")
    if re.fullmatch(r"[1-9]\d?|", wanted, re.A) and int(wanted or 1) <= len(listed):
        return listed[int(wanted or 1) - 1]
    everywhere = paused_tasks(agent.home, None) if wanted else []
    found = [entry for entry in everywhere if entry.task.id.startswith(wanted)]
    found = found or [entry for entry in everywhere if entry.folder.name.startswith(wanted)][:1]
    if len(found) > 1:
        raise UsageError(f"{len(found)} tasks match {wanted!r}.", "Give more of the id; /tasks lists them.")
    if not found:
        raise UsageError(f"There is no paused task{f' {wanted!r}' * bool(wanted)}.", "/tasks lists them.")
    return found[0]


def task_summary(task: Task) -> str:
    return f"{one_line(task.goal, 60)} ({task.progress()}; {task.reason or 'it was cut off, or is running'})"


def current_task(chat: CommandContext) -> Task | None:
    board = chat.agent.opened.board
    task = next(reversed(board.unfinished()), None) or board.last_recorded()
    if task and task.status in ("paused", "in_progress") and not chat.question_open:
        board.take_edits(task)
    return task


@command("/tasks [stop|resume|drop ID | wait]", "Tasks", lambda agent: ["stop", "resume", "drop", "wait"])
def tasks_command(chat: CommandContext, argument: str) -> None:
    """List the background tasks and this project's paused ones, or act on one.

    stop pauses a background task. resume asks the question that one waits with, or goes on with a paused task in the
    background. wait waits for them all, and asks their questions as they come. drop ends a paused task.
    """
    action, _, rest = " ".join(argument.split()).partition(" ")
    if not action:
        list_tasks(chat)
    elif action == "resume":
        resume_in_background(chat, rest)
    elif action == "stop" and " " not in rest:
        stop_task(chat, rest)
    elif action == "wait" and not rest:
        background_of(chat.agent).wait()
        chat.show("No task is in the background.")
    elif action == "drop" and rest and " " not in rest:
        drop_task(chat, rest)
    else:
        remedy = "Write /tasks, /tasks wait, or /tasks with stop, resume or drop and an ID."
        raise UsageError(f"/tasks does not take {argument!r}.", remedy)


def list_tasks(chat: CommandContext) -> None:
    background = background_of(chat.agent)
    rows = [(task.id, f"{one_line(task.goal, 60)} ({background.state_of(task)})") for task in background.listed]
    rows += [(f"{n}. {task.id}", task_summary(task)) for n, (_, task) in enumerate(project_tasks(chat.agent), 1)]
    chat.show(two_columns(rows) if rows else "No task is paused.")


def stop_task(chat: CommandContext, wanted: str) -> None:
    background = background_of(chat.agent)
    if not (task := background_task(chat.agent, wanted)):
        raise UsageError(f"No task {wanted} is in the background.".replace("  ", " "), "/tasks lists them.")
    background.stop(task)
    if not task.ended.is_set():
        chat.show(f"{task.id} will pause without beginning.")


def resume_in_background(chat: CommandContext, argument: str) -> None:
    background, (wanted, correction) = background_of(chat.agent), split_task_id(argument)
    if not (current := background.current):
        background.resume(task := open_paused_task(chat.agent, wanted), correction)
        if background.busy:
            chat.show(f"{task.id} goes on in the background.")
    elif correction or not current.id.startswith(wanted):
        raise UsageError(f"{current.id} has the workspace.", "/tasks wait waits for it, and /tasks stop pauses it.")
    elif not background.answer():
        chat.show(f"{current.id} is running, and has no question. /tasks wait waits for it.")


def drop_task(chat: CommandContext, wanted: str) -> None:
    agent = chat.agent
    folder, task = find_paused_task(agent, wanted)
    task.status = "dropped"
    if folder == agent.session.folder:
        agent.opened.board.save(task)
    else:
        with Session(folder) as session:
            session.record("task", **task.to_record())
    chat.show(f"Dropped {task.id}. Its files are as it left them.")


@command("/resume [ID] [correction]", "Tasks", paused_task_ids)
def resume_command(chat: CommandContext, argument: str) -> None:
    """Go on with a paused task, at its unfinished step.

    With no id it takes the latest. A task of another session opens that session, with its workspace.
    Words after the id go to the model as a correction.
    """
    chat.agent.claim_workspace()
    wanted, correction = split_task_id(argument)
    chat.agent.resume(open_paused_task(chat.agent, wanted), correction)


def split_task_id(argument: str) -> tuple[str, str]:
    """The id, if the words begin with one, and the correction."""
    first, _, rest = argument.partition(" ")
    return (first, rest.strip()) if not rest or re.fullmatch(r"t[0-9a-f]{4}|\d[\w]*", first) else ("", argument)


def open_paused_task(agent: Agent, wanted: str) -> Task:
    folder, task = find_paused_task(agent, wanted)
    if folder != agent.session.folder:
        agent.switch_session(Session(folder))
        agent.bus.notice(f"Opened session {agent.session.id}, in {agent.workspace}")
    return Task.from_record(agent.session.state.tasks[task.id])


@command("/pause", "Tasks")
def pause_command(chat: CommandContext, _: str) -> None:
    """Pause the task. Type it at an approval or a guided stop; while a step runs, Ctrl-C does the same."""
    chat.agent.session.save()
    chat.show(chat.agent.paused_line() or "No task is running. Ctrl-C, or /pause at an approval, pauses one.")


@command("/plan [TEXT]", "Tasks")
def plan_command(chat: CommandContext, text: str) -> None:
    """Show the current plan, or plan TEXT without running it."""
    if text:
        chat.agent.plan(text)
    elif task := current_task(chat):
        path = chat.agent.session.folder / "PLAN.md"
        chat.show(
            "\n".join([f"{task.id}: {one_line(task.goal)}", *map(checklist_line, task.steps), f"Edit it in {path}"])
        )
    else:
        chat.show("There is no plan yet. /plan TEXT makes one.")


@command("/progress", "Tasks")
def progress_command(chat: CommandContext, _: str) -> None:
    """Show how far the current task has got, and what each step found."""
    if not (task := current_task(chat)):
        chat.show("There is no task yet.")
        return
    rows = [(task.id, f"{task.status}, {task.progress()}")]
    rows += [(name.lower(), one_line(text, 300)) for name, text in task_context(task).items() if text]
    rows += [(step.status, one_line(f"{step.text} -> {step.result}".removesuffix(" -> "), 300)) for step in task.steps]
    chat.show(two_columns(rows))


@command("/later TEXT [in 7d | on DATE]", "Tasks")
def later_command(chat: CommandContext, text: str) -> None:
    """Keep a to-do that sleeps until then. A date is YYYY-MM-DD or a weekday."""
    todo = TodoList(chat.agent.home, chat.agent.session.project).add(text)
    chat.show(f"Kept for {todo.due}: {todo.text}")


@command("/next [done N]", "Tasks", lambda agent: ["done"])
def next_command(chat: CommandContext, argument: str) -> None:
    """List this project's paused tasks and due to-dos, the most pressing first; or tick a to-do off.

    A "!" or a word such as urgent in the text ranks it higher, and so does age. Blocked tasks come last.
    """
    todos = TodoList(chat.agent.home, chat.agent.session.project)
    ranked: list[tuple[float, Task | Todo]] = [(task_urgency(task), task) for _, task in project_tasks(chat.agent)]
    ranked += [(urgency(todo.text, todo.due), todo) for todo in todos.open_items() if todo.due <= date.today()]
    items = [item for _, item in sorted(ranked, key=lambda pair: -pair[0])]
    if argument:
        chosen = {f"done {number}": item for number, item in enumerate(items, 1)}.get(" ".join(argument.split()))
        if not isinstance(chosen, Todo):
            raise UsageError("That is not a to-do of the list.", "Write /next done N, or for a task /tasks drop ID.")
        todos.tick(chosen)
        chat.show(f"Done: {chosen.text}")
        return
    lines = [
        f"{number}. "
        + (f"{item.text} (due {item.due})" if isinstance(item, Todo) else f"/resume {item.id}: {task_summary(item)}")
        for number, item in enumerate(items, 1)
    ]
    asleep = sum(todo.due > date.today() for todo in todos.open_items())
    chat.show("\n".join([*(lines or ["Nothing is due."]), *[f"{asleep} more asleep in {todos.path}"] * bool(asleep)]))
