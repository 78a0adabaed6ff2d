"""A job's command line: what the job was allowed, and no more."""

import os
import shlex
import sys
from pathlib import Path

from agentic.app.agent import Agent
from agentic.base.config import read_config_file
from agentic.base.errors import UsageError
from agentic.features.schedule.jobs import ScheduledJob
from agentic.terminal.flags import parse_flags

JOB_FLAGS = {
    "allowed": ("yolo", "read_only", "no_sandbox", "allow_net", "allow_read", "allow_write"),
    "uses": ("model", "host", "think", "python", "timeout", "until"),
}
JOB_TIMEOUT_SECONDS = 3600
JOB_VARIABLE = "AGENTIC_CHAT_JOB"  # set in a job's process, whose notices the tick gives


def allowed_flags(agent: Agent, runs_freely: bool) -> str:
    policy, words = agent.tool.policy, []
    if policy.read_only or runs_freely:
        words.append("--read-only" if policy.read_only else "--yolo")
    if not policy.enabled:
        words.append("--no-sandbox")
    for grant in policy.grants:
        words += [f"--allow-{grant.kind}", *([str(grant.path)] if grant.path else [])]
    return shlex.join(words)


def used_flags(agent: Agent, needs_model: bool) -> str:
    """The choices that came from flags or the environment, which a scheduler does not have."""
    stored, words = read_config_file(agent.home.config_file), []
    for key in ("model", "host") if needs_model else ():
        if (value := getattr(agent.config, key)) and value != stored.get(key):
            words += [f"--{key}", value]
    if (python := agent.tool.interpreter()) != Path(sys.executable) and not python.is_relative_to(agent.workspace):
        words += ["--python", str(python)]
    return shlex.join([*words, "--until", agent.options.until] if agent.options.until else words)


def job_flags(job: ScheduledJob) -> list[str]:
    """Raises UsageError for a line that holds anything but its own kind of flag."""
    words = []
    for key, known in JOB_FLAGS.items():
        try:
            given = [] if job.get(key) == "nothing" else shlex.split(job.get(key))
            others = [name for name, value in parse_flags(given).items() if value not in (None, False)]
        except (ValueError, UsageError) as error:
            raise UsageError(f"Its {key!r} line cannot be read: {error}") from None
        if not set(others) <= set(known):
            raise UsageError(f"Its {key!r} line takes only --{', --'.join(known).replace('_', '-')}.")
        words += given
    return words


def job_arguments(job: ScheduledJob) -> list[str]:
    workspace = os.path.expanduser(job.get("workspace"))
    if not os.path.isabs(workspace):
        raise UsageError("Its workspace has to be a whole path.")
    fixed = ["--json", f"--prompt={job.get('do')}", f"--workspace={workspace}", f"--timeout={JOB_TIMEOUT_SECONDS}"]
    return [*fixed, *job_flags(job)]
