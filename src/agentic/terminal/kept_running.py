"""Running a kept task for the user: from /run, or offered in place of a request that is like it."""

import shlex
import sys

from agentic.app.agent import Agent
from agentic.base.errors import UsageError
from agentic.base.text import one_line
from agentic.features.kept.inputs import NewInputs
from agentic.features.kept.offer import kept_task_like, likely_inputs
from agentic.features.kept.run import KeptRun, input_trouble, kept_readings
from agentic.features.kept.store import KeptTask, KeptTasks
from agentic.model.reply import fenced

ADAPT_KEPT = "This code did the task before:\n{code}\nSince then its input has changed. {changes}\nAdapt the code."


def typed_words(text: str) -> list[str]:
    """Split as a shell does, with nothing expanded."""
    try:
        return shlex.split(text.replace("\\", "\\\\") if sys.platform == "win32" else text)
    except ValueError:
        raise UsageError(
            "A quotation is not closed.", 'Put a value with a space or a quote in "double quotes".'
        ) from None


def kept_with_inputs(agent: Agent, argument: str) -> tuple[KeptTask, NewInputs]:
    name, *words = typed_words(argument) or [""]
    if not name:
        raise UsageError("/run needs the name of a kept task.", "/keep lists them.")
    kept = KeptTasks(agent.home).load(name)
    return kept, NewInputs(kept, words)


def kept_as_asked(agent: Agent, argument: str) -> tuple[KeptTask, KeptTask]:
    """For the words of /run: the task as it is kept, and as it is to run."""
    kept, inputs = kept_with_inputs(agent, argument)
    return kept, inputs.task()


def run_kept(agent: Agent, argument: str) -> None:
    kept, inputs = kept_with_inputs(agent, argument)
    task = inputs.task()
    if agent.options.until and agent.options.until not in task.checked("until"):
        task.checks.append(("until", agent.options.until))
    agent.claim_workspace()
    agent.prepare_tools()
    agent.tool.admit("\n".join([task.request, argument.replace("=", " ")]))
    with kept_readings(task, agent.tool):
        trouble = input_trouble(task, agent)
        may_adapt = trouble.changed and not trouble.missing and not agent.options.unattended
        if may_adapt and agent.asker.confirm(f"{trouble.changed}\nHave the model adapt {task.name}?"):
            adapt_kept(agent, task, trouble.changed)
            return
        with agent.opened.changing(now=False):
            KeptRun(kept, task, f"/run {argument}", agent).run(trouble, inputs.stale_dates())


def adapt_kept(agent: Agent, task: KeptTask, changes: str) -> None:
    until, agent.options.until = agent.options.until, " && ".join(task.checked("until"))
    try:
        turn = agent.ask(f"@coder {task.request}", ADAPT_KEPT.format(code=fenced(task.code), changes=changes))
    finally:
        agent.options.until = until
    if turn.status == "done" and turn.runs:
        agent.bus.notice(f"If that is right, /keep {task.name} keeps the adapted code.")


def ran_kept_instead(agent: Agent, text: str, interactive: bool) -> bool:
    """Likeness is a guess, so it only asks or remarks."""
    if text.startswith("@") or not (kept := kept_task_like(KeptTasks(agent.home), text)):
        return False
    argument = shlex.join([kept.name, *likely_inputs(kept, text)])
    offer = f'This is like the kept task "{one_line(kept.request, 200)}".'
    if not interactive:
        agent.bus.notice(f"{offer} /run {argument} needs no model.")
    elif agent.asker.confirm(f"{offer}\nDo /run {argument} instead, with no model?"):
        run_kept(agent, argument)
        return True
    return False
