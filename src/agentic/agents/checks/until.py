"""--until: the user's own command is the test. It runs in the sandbox, as it may run what the model wrote."""

from agentic.agents.runner import CodeRunner
from agentic.agents.work import Finding
from agentic.base.text import head_and_tail
from agentic.session.turn import Turn

UNTIL_FAILS = "`{command}` fails ({how}).\n{output}"


def until_code(command: str) -> str:
    """It binds no name, so the model's variables stay as they are."""
    return f"raise SystemExit(__import__('subprocess').call({command!r}, shell=True))"


def until_failure(runner: CodeRunner) -> str | None:
    """How the command fails, or "" if it passes. None if there is none, or a plan has other steps to do first."""
    task = runner.task
    if not task.until or sum(step.status != "completed" for step in task.steps) > 1:
        return None
    pending = task.pending
    runner.approve_once(code := until_code(task.until))
    run = runner.run_check(code)
    runner.clear_up_after(run)
    task.pending = pending
    if not run.error:
        return ""
    output = run.output.rpartition("Traceback (most recent call last):")[0].strip()
    how = run.error.replace("SystemExit: ", "exit status ")
    return UNTIL_FAILS.format(command=task.until, how=how, output=head_and_tail(output, 1500)).strip()


def until_findings(runner: CodeRunner) -> tuple[list[Finding], bool] | None:
    """The findings, and whether the command passes. None where it does not apply."""
    failure = until_failure(runner)
    return None if failure is None else ([Finding("fault", failure)] if failure else [], not failure)


def until_passed(turn: Turn, command: str) -> bool:
    """Whether the last thing that ran was the command, and it exited 0."""
    return bool(turn.runs) and turn.runs[-1].code == until_code(command) and not turn.runs[-1].error
