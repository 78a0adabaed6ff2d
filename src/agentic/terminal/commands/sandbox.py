"""Commands that show and widen what code can do."""

from pathlib import Path

from agentic.base.errors import UsageError
from agentic.execution.policy import Grant
from agentic.features.team.background import BackgroundTasks
from agentic.terminal.commands.table import CommandContext, command


def parse_grant(text: str) -> Grant:
    """Read `net`, `read PATH` or `write PATH`. The path may hold spaces, with or without quotes."""
    kind, _, name = text.strip().partition(" ")
    kind, name = kind.lower(), name.strip()
    name = name[1:-1] if name[:1] in ("'", '"') and name.endswith(name[0]) else name
    if kind in ("net", "network") and not name:
        return Grant("net")
    if kind in ("read", "write") and name:
        return Grant("read" if kind == "read" else "write", Path(name))
    raise UsageError(f"Cannot allow {text!r}.", "Use /allow net, /allow read PATH or /allow write PATH.")


@command("/allow [net|read PATH|write PATH|none]", "Safety", lambda agent: ("net", "read", "write", "none"))
def allow_command(chat: CommandContext, argument: str) -> None:
    """Let code use the network, or a path outside the workspace.

    A grant lasts until you quit, or until `/allow none`. It restarts Python, which keeps plain variables.
    /undo does not cover what code writes outside the workspace. With no argument, it shows what the sandbox holds.
    """
    tool, argument = chat.agent.tool, argument.strip()
    lost: list[str] = []
    if argument.lower() == "none":
        tool.policy.grants.clear()
        tool.policy.typed.clear()
        if isinstance(chat.agent.background, BackgroundTasks):
            chat.agent.background.revoke_grants()
        lost = tool.restart()
    elif argument:
        grant = parse_grant(argument)
        lost = tool.grant(grant)
        chat.agent.tell_model(f"The user now allows code to {grant.wish()}.")
    status = tool.sandbox()
    lines = [f"Sandbox: {status.summary}", *(f"  {detail}" for detail in status.details if not argument)]
    if any(not path.is_relative_to(tool.workspace) for path in tool.policy.paths("write")):
        lines.append("/undo does not cover what code writes outside the workspace.")
    if lost:
        lines.append(f"Python restarted, and these were lost: {', '.join(lost)}")
    chat.show("\n".join(lines))


@command("/tools", "Program")
def tools_command(chat: CommandContext, argument: str) -> None:
    """List the model's tool, and the functions that its code can call."""
    chat.agent.prepare_tools()
    tool = chat.agent.tool
    lines = [f"{chat.agent.tool.name}: {chat.agent.tool.description}"]
    lines += [f"  Interpreter: {tool.interpreter()}", f"  Sandbox: {tool.sandbox().summary}"]
    lines += ["Helpers:", *(f"  {line}" for line in tool.helpers())]
    if tool.functions:
        lines += [
            "Functions that act outside the sandbox:",
            *(f"  {added.line()}" for added in tool.functions.values()),
        ]
    chat.show("\n".join(lines))
