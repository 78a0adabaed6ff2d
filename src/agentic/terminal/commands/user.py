"""The user's own commands: each Markdown file in Home's commands/ is a prompt under the file's name."""

import re
from collections.abc import Callable
from pathlib import Path

from agentic.base.errors import UsageError
from agentic.base.files import read_text
from agentic.base.text import one_line
from agentic.terminal.commands.table import Command, CommandContext

MAX_PROMPT_FILE_BYTES = 1_000_000


def read_prompt_file(path: Path) -> tuple[str, str]:
    """The prompt, and its description: that of the front matter, or else the prompt's first line."""
    try:
        if path.stat().st_size > MAX_PROMPT_FILE_BYTES:
            raise UsageError(f"{path} is over 1 MB.", "Keep the prompt short, and attach data with @path.")
        text = read_text(path).strip()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Make it readable.") from error
    front = re.match(r"---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|\Z)", text, re.DOTALL)
    prompt = text[front.end() :].strip() if front else text
    if not prompt:
        raise UsageError(f"{path} holds no prompt.", "Write in it what to ask the model.")
    described = re.search(r"(?m)^description:(.+)", front[0] if front else "")
    return prompt, one_line(described[1].strip(" \"'") if described else prompt.partition("\n")[0].lstrip("# "), 70)


def prompt_command(path: Path, send: Callable[[str], None]) -> Command:
    def run(_: CommandContext, argument: str) -> None:
        prompt = read_prompt_file(path)[0]
        send(prompt.replace("$ARGUMENTS", argument) if "$ARGUMENTS" in prompt else f"{prompt}\n\n{argument}".strip())

    try:
        summary = read_prompt_file(path)[1]
    except UsageError as error:
        summary = error.cause
    return Command(re.sub(r"\s+", "-", path.stem.lower()), "[text]", "Yours", f"{summary}\n\nFrom {path}", run)


def load_prompt_commands(folder: Path, send: Callable[[str], None]) -> dict[str, Command]:
    commands = (prompt_command(path, send) for path in sorted(folder.glob("[!.]*.[mM][dD]")) if path.is_file())
    return {entry.name: entry for entry in commands}
