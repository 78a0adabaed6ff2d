"""The command that turns voice on and off."""

from agentic.base.errors import UsageError
from agentic.terminal.commands.program import whole_chat
from agentic.terminal.commands.table import CommandContext, command


@command("/voice [on|off]", "Chat", lambda agent: ("on", "off"))
def voice_command(chat: CommandContext, switch: str) -> None:
    """Talk and listen: replies are read aloud, and what you say is a message.

    Speaking or a key stops the voice. Speech never approves code, and is never a command.
    It uses programs of your own; /doctor names what is missing.
    """
    repl = whole_chat(chat)
    if switch.lower() not in ("", "on", "off"):
        raise UsageError(f"/voice cannot be {switch[:40]!r}.", "Use on or off.")
    if switch.lower() == "off" or (repl.voice and not switch):
        repl.stop_voice()
        chat.show("Voice is off.")
    else:
        repl.start_voice()
