"""Commands about the user's own agents, debates and background tasks."""

import functools

from agentic.agents.subagent import SUBAGENT_ROLES, RoleMemory
from agentic.app.agent import Agent
from agentic.app.own_agents import read_agent_file
from agentic.base.errors import UsageError
from agentic.base.text import count_of
from agentic.features.team.background import background_of
from agentic.features.team.debate import choose_speakers, hold_debate
from agentic.model.connect import list_models
from agentic.terminal.attachments import Attachments
from agentic.terminal.commands.table import CommandContext, command
from agentic.terminal.console import two_columns


def agent_mentions(agent: Agent) -> list[str]:
    return [f"@{own.name}" for own in agent.agents.usable()]


def tally_lines(agent: Agent, name: str) -> list[str]:
    stored = RoleMemory(agent.session.folder, name).read()
    tally = f"{count_of(stored['jobs'], 'job')}, {stored['good']} passed, {count_of(len(stored['lessons']), 'lesson')}"
    return [tally, *(entry["lesson"] for entry in stored["lessons"][-1:])]


@command("/agents", "Model")
def agents_command(chat: CommandContext, _: str) -> None:
    """Show the roles and your own agents: what each has done in this session, and its latest lesson.

    A file agents/NAME.md in Home defines an agent, and a message that begins with @NAME goes to it.
    """
    agent, state = chat.agent, chat.agent.session.state
    entries = {"orchestrator": [f"{count_of(state.turns, 'turn')}, {count_of(state.tool_calls, 'run')} of code"]}
    entries |= {role: tally_lines(agent, role) for role in SUBAGENT_ROLES}
    for name, path in agent.agents.files().items():
        try:
            own = read_agent_file(name, path)
        except UsageError as error:
            entries[f"@{name}"] = [str(error)]
            continue
        limits = [own.model, own.think and f"think {own.think}", "read-only" if own.read_only else ""]
        entries[f"@{name}"] = [own.description, ", ".join(filter(None, limits)), *tally_lines(agent, name)]
    rows = [("" if n else name, line) for name, lines in entries.items() for n, line in enumerate(filter(None, lines))]
    chat.show(f"{two_columns(rows)}\nA file NAME.md in {agent.agents.path} defines the agent @NAME.")


@command("/debate [@NAME ...] QUESTION", "Chat", agent_mentions)
def debate_command(chat: CommandContext, text: str) -> None:
    """Have agents or models answer alone and read each other once; a judge then concludes, and dissent is shown.

    @NAME is an agent of yours or an installed model. With no names your agents speak, or an advocate and a sceptic.
    No code runs. An @file inside the question is attached.
    """
    agent = chat.agent
    models = functools.cache(lambda: [model.name for model in list_models(agent.config)])
    speakers, question = choose_speakers(text, agent.agents, models)
    attachments = Attachments(agent)
    attachments.add_mentions(question := attachments.fit_message(question))
    hold_debate(agent, speakers, question, attachments.text, tuple(attachments.images))


@command("/bg TASK", "Tasks", agent_mentions)
def background_command(chat: CommandContext, text: str) -> None:
    """Run a task while you go on typing. /tasks shows, stops and resumes it.

    Its questions wait until you type /tasks resume. It has the workspace until it ends: talk is answered at once,
    and other work waits its turn. Afterwards it is a turn of this session, which /diff shows and /undo takes back.
    """
    if not text:
        raise UsageError("/bg needs a task.", "For example: /bg convert every CSV here to JSON")
    attachments, background = Attachments(chat.agent), background_of(chat.agent)
    attachments.add_mentions(query := attachments.fit_message(text))
    before = background.current
    task = background.start(query, attachments.text, tuple(attachments.images))
    chat.show(f"{task.id} {'is queued' if before else 'runs'} in the background. /tasks shows it.")
