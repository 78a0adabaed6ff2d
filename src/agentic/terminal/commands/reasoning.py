"""Commands about how the agent thinks and learns."""

from agentic.base.config import THINK_LEVELS
from agentic.base.errors import UsageError
from agentic.base.text import count_of
from agentic.terminal.commands.table import CommandContext, command
from agentic.terminal.console import two_columns


@command("/think [level]", "Chat", lambda agent: THINK_LEVELS)
def think_command(chat: CommandContext, level: str) -> None:
    """Show or set how hard to try, until you quit.

    quick is one attempt. standard tries again after a failure, and under /yolo or --read-only checks a result by a
    second attempt. deep adds analysis and the model's own evaluation. exhaustive checks by a second attempt even
    while you approve each run. adaptive is standard, or deep where standard has kept failing.
    """
    if level:
        chat.agent.config.set("think", level)
    chat.show(f"Thinking level: {chat.agent.config.think}")


@command("/guided [on|off]", "Chat", lambda agent: ("on", "off"))
def guided_command(chat: CommandContext, switch: str) -> None:
    """Stop at each phase and step, for you to accept, change or skip it."""
    if switch.lower() not in ("", "on", "off"):
        raise UsageError(f"/guided cannot be {switch!r}.", "Use on or off.")
    chat.agent.guided = switch.lower() == "on" if switch else not chat.agent.guided
    chat.show(f"Guided mode is {'on' if chat.agent.guided else 'off'}.")


@command("/good", "Chat")
def good_command(chat: CommandContext, _: str) -> None:
    """Say that the last answer was right, which favours the way it was reached."""
    rate_last_turn(chat, 1)


@command("/bad", "Chat")
def bad_command(chat: CommandContext, _: str) -> None:
    """Say that the last answer was wrong, which counts against the way it was reached."""
    rate_last_turn(chat, 0)


def rate_last_turn(chat: CommandContext, reward: float) -> None:
    if not chat.agent.tracker.used:
        raise UsageError("There is no answer to rate.", "Send a message first.")
    chat.agent.tracker.reward(reward)
    chat.show("Noted." if chat.agent.options.learn else "This run does not learn, so nothing was noted.")


@command("/rl", "Model")
def rewards_command(chat: CommandContext, _: str) -> None:
    """Show the average reward, from 0 to 1, of each thinking level, by model and type of task."""
    groups: dict[str, list[tuple[str, str]]] = {}
    for (*scope, kind, choice), average, count in chat.agent.tracker.rows():
        groups.setdefault(", ".join(scope), []).append(
            (f"  {kind}: {choice}", f"{average:.2f} ({count_of(count, 'outcome')})")
        )
    chat.show("\n".join(f"{scope}\n{two_columns(rows)}" for scope, rows in groups.items()) or "No outcomes yet.")
