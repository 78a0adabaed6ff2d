"""Running a kept task for the user: from /run, or offered in place of a request that is like it."""

import contextlib
import re
import shlex
import sys

from agentic.app.agent import Agent
from agentic.base.errors import UsageError
from agentic.base.similarity import wording_likeness
from agentic.base.text import one_line
from agentic.features.kept.prompts import ADAPT_KEPT
from agentic.features.kept.run import KeptRun, input_trouble
from agentic.model.reply import fenced
from agentic.session.kept.store import KeptTask, KeptTasks
from agentic.session.kept.substitution import fixed_dates, parse_substitutions, substituted

LIKE_A_KEPT_TASK = 0.7


def typed_words(text: str) -> list[str]:
    """Split as a shell does, with nothing expanded."""
    try:
        return shlex.split(text.replace("\\", "\\\\") if sys.platform == "win32" else text)
    except ValueError:
        raise UsageError(
            "A quotation is not closed.", 'Put a value with a space or a quote in "double quotes".'
        ) from None


def kept_as_asked(agent: Agent, argument: str) -> tuple[KeptTask, KeptTask]:
    """For "NAME OLD=NEW ...": the task as it is kept, and as it is to run."""
    name, *pairs = typed_words(argument) or [""]
    if not name:
        raise UsageError("/run needs the name of a kept task.", "/keep lists them.")
    kept = KeptTasks(agent.home).load(name)
    return kept, substituted(kept, parse_substitutions(pairs))


def run_kept(agent: Agent, argument: str) -> None:
    kept, task = kept_as_asked(agent, argument)
    if agent.options.until and agent.options.until not in task.checked("until"):
        task.checks.append(("until", agent.options.until))
    agent.claim_workspace()
    agent.prepare_tools()
    trouble = input_trouble(task, agent)
    changes = " ".join(trouble.changed)
    may_adapt = changes and not trouble.missing and not agent.options.unattended
    adapts = agent.asker.confirm(f"{changes}\nHave the model adapt {task.name}?") if may_adapt else None
    if adapts:
        adapt_kept(agent, task, changes)
        return
    with agent.opened.changing(now=False):
        KeptRun(task, f"/run {argument}", agent, stale_dates(kept, task)).run(
            trouble._replace(declined=adapts is False), agent.options.schema
        )


def stale_dates(kept: KeptTask, task: KeptTask) -> list[str]:
    dates = [date for date in fixed_dates(task) if date in fixed_dates(kept) and task.inputs != kept.inputs]
    return (
        [f"The input is another, but the code still has {', '.join(dates[:4])}. OLD=NEW changes that."] if dates else []
    )


def adapt_kept(agent: Agent, task: KeptTask, changes: str) -> None:
    until, agent.options.until = agent.options.until, " && ".join(task.checked("until"))
    try:
        turn = agent.ask(f"@coder {task.request}", ADAPT_KEPT.format(code=fenced(task.code), changes=changes))
    finally:
        agent.options.until = until
    if turn.status == "done" and turn.runs:
        agent.bus.notice(f"If that is right, /keep {task.name} keeps the adapted code.")


def likely_values(kept: KeptTask, text: str) -> dict[str, str]:
    """The words that stand in place of others, where those are values of the code."""
    import difflib

    old, new = (re.findall(r"\w(?:[\w./-]*\w)?", words[:2000]) for words in (kept.request, text))
    pairs: dict[str, str] = {}
    for tag, start, end, other_start, other_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag == "replace" and end - start == other_end - other_start:
            pairs.update(zip(old[start:end], new[other_start:other_end], strict=True))
    gone, come = (
        [w for w in one if w not in other and re.search(r"\.[^\W\d]", w)] for one, other in [(old, new), (new, old)]
    )
    if len(gone) == len(come):  # files, wherever they stand
        pairs.update(zip(gone, come, strict=True))
    values: dict[str, str] = {}
    for pair in pairs.items():
        with contextlib.suppress(UsageError):
            substituted(kept, dict([pair]))
            values.update([pair])
    return values


def ran_kept_instead(agent: Agent, text: str, interactive: bool) -> bool:
    """Likeness is a guess, so it only asks or remarks."""
    store, tasks = KeptTasks(agent.home), []
    for name in store.names() if not text.startswith("@") else ():
        with contextlib.suppress(UsageError):
            tasks.append(store.load(name))
    kept = max(tasks, key=lambda task: wording_likeness(task.request, text), default=None)
    if not kept or wording_likeness(kept.request, text) < LIKE_A_KEPT_TASK:
        return False
    argument = shlex.join([kept.name, *map("=".join, likely_values(kept, text).items())])
    offer = f'This is like the kept task "{one_line(kept.request, 200)}".'
    if not interactive:
        agent.bus.notice(f"{offer} /run {argument} needs no model.")
    elif agent.asker.confirm(f"{offer}\nDo /run {argument} instead, with no model?"):
        run_kept(agent, argument)
        return True
    return False
