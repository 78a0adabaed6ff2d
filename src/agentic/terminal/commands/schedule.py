"""Commands that schedule jobs, and look after them."""

import os
import re
import shlex
import time

from agentic.app.agent import Agent
from agentic.base.errors import AgenticError, UsageError
from agentic.base.home import PRIVATE_PROJECT
from agentic.base.text import one_line
from agentic.features.kept.store import KeptTask
from agentic.features.schedule.jobs import JobList, ScheduledJob
from agentic.features.schedule.relaunch import relaunch
from agentic.features.schedule.system import system_scheduler
from agentic.features.schedule.when import SCHEDULE_FORMS, parse_schedule, split_schedule
from agentic.terminal.commands.program import whole_chat
from agentic.terminal.commands.table import CommandContext, command
from agentic.terminal.console import two_columns
from agentic.terminal.kept_running import kept_as_asked
from agentic.terminal.scheduling.launching import allowed_flags, used_flags
from agentic.terminal.scheduling.tick import fault_of, kept_name

JOBS_ACTIONS = ("pause", "resume", "drop", "edit", "install", "uninstall")


def local_minute(moment: float) -> str:
    return time.strftime("%a %Y-%m-%d %H:%M", time.localtime(moment))


def job_rows(job: ScheduledJob) -> list[tuple[str, str]]:
    return [(key, text) for key, text in job.fields.items() if key not in ("code", "paused")]


def is_confirmed(chat: CommandContext, job: ScheduledJob, to_run: KeptTask | None) -> bool:
    """With nobody to ask, --yolo stands for a yes."""
    agent, rows = chat.agent, job_rows(job)
    if to_run:
        agent.bus.emit("code", code=to_run.code)
        rows += [(kind, value) for kind, value in to_run.checks if kind in ("tests", "until")]
    chat.show(two_columns(rows, "  "))
    if not re.search("--yolo|--read-only", job.get("allowed")) and not job.get("do").startswith("/"):
        agent.bus.notice("It pauses as soon as it wants to run code. To let it, give /yolo before /every.")
    agreed = agent.asker.confirm("Run this on that schedule, with nobody watching?")
    if agreed is None and agent.gate.mode != "yolo":
        raise UsageError("A job needs your yes.", "Give the command in a chat, or add --yolo.")
    return agreed is not False


def kept_of_job(agent: Agent, do: str) -> tuple[KeptTask, KeptTask] | tuple[None, None]:
    return kept_as_asked(agent, "".join(do.split(None, 1)[1:])) if kept_name(do) else (None, None)


@command("/every WHEN WHAT", "Tasks")
def every_command(chat: CommandContext, argument: str) -> None:
    """Schedule a command or a request, as in /every day 08:00 /run monthly.

    WHEN is an interval (15m, 2h, 1d, 1w), days and a time (day 08:00, weekday 08:00, mon,thu 17:30), or
    cron's five fields. The job keeps this workspace, and what code is allowed now.
    """
    agent, (every, do) = chat.agent, split_schedule(argument)
    if not every:
        raise UsageError("/every needs a schedule and a task, as in /every 1h /run NAME.", SCHEDULE_FORMS)
    parse_schedule(every)
    if not do or do.startswith("!"):
        raise UsageError("A job is a request or a slash command.", f"For example: /every {every} /run NAME")
    if re.match(r"/[\w-]+(\s|$)", do) and whole_chat(chat).find_command(do.split()[0]).name == "every":
        raise UsageError("A job cannot make jobs.", f"For example: /every {every} /run NAME")
    if agent.session.project == PRIVATE_PROJECT:
        raise UsageError("A job needs a workspace, and this session's is private.", "Choose one with /workspace DIR.")
    kept, to_run = kept_of_job(agent, do)
    fields = {
        "every": every,
        "do": do,
        "workspace": str(agent.workspace),
        "allowed": allowed_flags(agent, bool(kept) or agent.gate.mode == "yolo") or "nothing",
        "uses": used_flags(agent, needs_model=not kept),
        "code": kept.fingerprint() if kept else "",
    }
    job = ScheduledJob(kept.name if kept else "job", {key: text for key, text in fields.items() if text})
    if not is_confirmed(chat, job, to_run):
        chat.show("Nothing was scheduled.")
        return
    jobs = JobList(agent.home)
    job = jobs.add(job.name, job.fields, time.time())
    chat.show(f"Scheduled as {job.name}. Next run: {next_run_text(jobs, job)}. /jobs lists it.")
    try:
        offer_scheduler(chat, only_if_absent=True)
    except AgenticError as error:  # the job stands
        agent.bus.warn(str(error))


def offer_scheduler(chat: CommandContext, only_if_absent: bool = False) -> None:
    launch = relaunch(chat.agent.home)
    if not (scheduler := system_scheduler(launch)):
        settings = ", ".join(f"{name}={value}" for name, value in launch.variables.items())
        command_line = " ".join([*launch.words, "--tick"]) if os.name == "nt" else shlex.join([*launch.words, "--tick"])
        chat.show(
            "Jobs run while a chat is open. For other times, have a scheduler run this each minute, "
            f"in {launch.folder} and with {settings}:\n{command_line}"
        )
    elif scheduler.is_installed():
        if not only_if_absent:
            chat.show("The system's scheduler runs --tick already. /jobs uninstall ends that.")
    else:
        chat.show(scheduler.describe())
        if chat.agent.asker.confirm("Install it?"):
            scheduler.install()
            chat.show("Installed. /jobs uninstall takes it out.")
        else:
            chat.show("Not installed, so jobs run only in an open chat or by --tick. /jobs install offers it again.")


def next_run_text(jobs: JobList, job: ScheduledJob) -> str:
    if fault := fault_of(job):
        return f"never. {fault} /jobs edit"
    if job.get("paused"):
        return f"paused: {job.get('paused').rstrip('.')}. /jobs resume {job.name}"
    state, now = jobs.state(job.name), time.time()
    if state.running:
        return f"it began on {local_minute(state.last)}, and has not ended"
    due = state.next_run(job.get("every"), now)
    return local_minute(due) if due > now else f"due since {local_minute(due)}"


def jobs_listing(jobs: JobList) -> str:
    parts = []
    for job in jobs.jobs():
        rows = [*job_rows(job), ("next", next_run_text(jobs, job))]
        if not job.fault and (state := jobs.state(job.name)).status:
            rows.append(("last", f"{state.status}, {local_minute(state.ended)}: {one_line(state.text, 300)}"))
            rows += [("session", name) for name in state.sessions[-1:]]
        parts.append(f"{job.name}\n{two_columns(rows, '  ')}")
    return "\n".join([*parts, f"They are in {jobs.path}"]) if parts else "There is no job. /every WHEN WHAT makes one."


def resume_job(chat: CommandContext, jobs: JobList, job: ScheduledJob) -> None:
    if fault := fault_of(job):
        raise UsageError(f"The job {job.name} cannot run. {fault}", "/jobs edit")
    kept, to_run = kept_of_job(chat.agent, job.get("do"))
    if kept and kept.fingerprint() != job.get("code"):
        if not is_confirmed(chat, job, to_run):
            return
        jobs.set_field(job.name, "code", kept.fingerprint())
    if (lock := jobs.lock(job.name)).acquire():
        try:
            state = jobs.state(job.name)
            state.every, state.start, state.running = job.get("every"), time.time(), False
            jobs.save_state(job.name, state)
        finally:
            lock.release()
    jobs.set_field(job.name, "paused", "")
    chat.show(f"{job.name} runs next on {next_run_text(jobs, jobs.find(job.name))}.")


@command("/jobs [pause NAME | resume NAME | drop NAME | edit | install | uninstall]", "Tasks", lambda _: JOBS_ACTIONS)
def jobs_command(chat: CommandContext, argument: str) -> None:
    """List the scheduled jobs, with the next run and the last outcome; or pause or drop one.

    `install` has cron, systemd or launchd run them when no chat is open. `edit` opens JOBS.md.
    """
    jobs, (action, _, name) = JobList(chat.agent.home), " ".join(argument.split()).partition(" ")
    if not argument:
        chat.show(jobs_listing(jobs))
    elif action == "resume" and name:
        resume_job(chat, jobs, jobs.find(name))
    elif action == "pause" and name:
        jobs.set_field(jobs.find(name).name, "paused", "by you")
        chat.show(f"Paused. /jobs resume {name} goes on with it.")
    elif action == "drop" and name:
        jobs.drop(jobs.find(name).name)
        chat.show(f"Dropped {name}." + ("" if jobs.jobs() else " No job is left: /jobs uninstall ends the ticks."))
    elif argument == "edit":
        chat.edit_file(str(jobs.path))
        chat.show(jobs_listing(jobs))
    elif argument == "install":
        offer_scheduler(chat)
    elif argument == "uninstall":
        if scheduler := system_scheduler(relaunch(chat.agent.home)):
            scheduler.uninstall()
        chat.show("Jobs now run only in an open chat, or by your own --tick.")
    else:
        remedy = "Write /jobs, or /jobs pause, resume or drop with a job's name, or /jobs edit, install or uninstall."
        raise UsageError(f"/jobs does not take {one_line(argument, 60)!r}.", remedy)
