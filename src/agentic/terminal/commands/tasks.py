"""Commands about tasks: plans, pausing, resuming and what to do next."""

import re
from datetime import date

from agentic.agents.agent import Agent
from agentic.base.errors import UsageError
from agentic.base.text import one_line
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
    found = paused_tasks(agent.home, agent.session.project)
    return sorted(found, key=lambda paused: paused.folder != agent.session.folder)


def paused_task_ids(agent: Agent) -> list[str]:
    return [paused.task.id for paused in project_tasks(agent)]


def find_paused_task(agent: Agent, wanted: str) -> PausedTask:
    """By list number, or by the start of its id or its session's. Empty means the latest."""
    listed = project_tasks(agent)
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


@command("/tasks [drop ID]", "Tasks", lambda agent: ["drop"])
def tasks_command(chat: CommandContext, argument: str) -> None:
    """List this project's paused tasks, or drop one."""
    agent, words = chat.agent, argument.split()
    if not words:
        rows = [
            (f"{n}. {paused.task.id}", task_summary(paused.task)) for n, paused in enumerate(project_tasks(agent), 1)
        ]
        chat.show(two_columns(rows) if rows else "No task is paused.")
        return
    if len(words) != 2 or words[0] != "drop":
        raise UsageError(f"/tasks does not take {argument!r}.", "Write /tasks, or /tasks drop ID.")
    folder, task = find_paused_task(agent, words[1])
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
    agent = chat.agent
    first, _, rest = argument.partition(" ")
    wanted, correction = (first, rest) if not rest or re.fullmatch(r"t[0-9a-f]{4}|\d[\w]*", first) else ("", argument)
    folder, task = find_paused_task(agent, wanted)
    if folder != agent.session.folder:
        agent.switch_session(Session(folder))
        agent.bus.notice(f"Opened session {agent.session.id}, in {agent.workspace}")
    agent.resume(Task.from_record(agent.session.state.tasks[task.id]), correction.strip())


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
