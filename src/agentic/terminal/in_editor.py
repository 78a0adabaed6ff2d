"""--acp: the chat's slash commands and attachments, for a session that an editor drives."""

from pathlib import Path

from agentic.base.errors import UsageError
from agentic.editor.content import EditorMessage
from agentic.terminal.commands.table import COMMAND_ALIASES, Command
from agentic.terminal.read_only import approve_by_read_only, read_only_gap
from agentic.terminal.repl import AgenticChat

# They need the keyboard or the screen, or would put another session under the editor's id.
TERMINAL_COMMANDS = ("quit", "editor", "edit", "voice", "verbose", "new", "load", "workspace")


class ChatInEditor(AgenticChat):
    def take(self, message: EditorMessage) -> None:
        if self.approved_by_read_only and read_only_gap(self.agent):  # as after /allow
            self.approved_by_read_only = approve_by_read_only(self.agent)
        self._attempt(lambda: self._act_on(message))
        self._attempt(self.agent.idle)

    def _act_on(self, message: EditorMessage) -> None:
        import tempfile

        if self._is_command(message.text.strip()) or not (message.files or message.pictures):
            self.handle(message.text, shell=False)
            return
        with tempfile.TemporaryDirectory(prefix="agentic-chat-") as folder:
            paths = list(message.files)
            for number, (suffix, data) in enumerate(message.pictures, 1):
                paths.append(Path(folder, f"picture-{number}{suffix}"))
                paths[-1].write_bytes(data)
            mentions = ["@" + str(path).replace(" ", "\\ ") for path in paths]
            self.send(message.text.replace("\0", "\ufffd"), " ".join([message.typed, *mentions]))

    def offered_commands(self) -> list[tuple[str, str, str]]:
        return [(one.name, one.arguments, one.help.partition("\n")[0]) for one in self.commands().values()]

    def commands(self) -> dict[str, Command]:
        return {name: entry for name, entry in super().commands().items() if name not in TERMINAL_COMMANDS}

    def find_command(self, word: str) -> Command:
        name = word.lower().lstrip("/")
        if COMMAND_ALIASES.get(name, name) in TERMINAL_COMMANDS:
            raise UsageError(
                f"/{name} is for the terminal.", "Run agentic-chat in one, or use the editor's own controls."
            )
        return super().find_command(word)

    def edit_file(self, path: str) -> None:
        raise UsageError("That opens a text editor from the terminal.", "Run the command in agentic-chat there.")
