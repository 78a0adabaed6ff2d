"""--read-only: code that can change nothing needs no approval."""

from agentic.app.agent import Agent


def read_only_gap(agent: Agent) -> str:
    """Why code could still change something. Empty when the sandbox is known to rule that out."""
    policy = agent.tool.policy
    if policy.paths("write") or policy.network:
        return "it is allowed to write elsewhere or to use the network"
    if agent.config.mcp_servers or agent.tool.functions:
        return "it can call functions that act outside the sandbox"
    return "" if agent.tool.sandbox().holds else "no sandbox enforces that here"


def approve_by_read_only(agent: Agent) -> bool:
    """Let code run without asking if it can change nothing, or else say why it waits. True for the first."""
    if gap := read_only_gap(agent):
        agent.gate.require()
        agent.bus.warn(f"In spite of --read-only, code waits for approval: {gap}.")
        return False
    return agent.gate.allow()
