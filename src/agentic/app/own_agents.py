"""The user's own agents. Each is a Markdown file in Home's agents/, read afresh whenever it is needed."""

import contextlib
import re
from pathlib import Path
from typing import NamedTuple

from agentic.agents.subagent import SUBAGENT_ROLES
from agentic.base.config import parse_setting
from agentic.base.errors import UsageError
from agentic.base.files import read_text
from agentic.base.home import Home
from agentic.base.text import one_line

LARGEST_AGENT_FILE_BYTES = 100_000
AGENT_FILE_KEYS = ("name", "description", "model", "think", "readonly")
AGENT_FILE_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class OwnAgent(NamedTuple):
    name: str
    instructions: str
    description: str = ""
    model: str = ""  # empty is the session's, as for `think`
    think: str = ""
    read_only: bool = False


def agent_settings(front_matter: str, path: Path) -> dict[str, str]:
    """A key that is not known is refused: it may be a misspelt read-only, or a limit that would not hold."""
    settings = {}
    for line in re.split(r"\n(?![ \t])", front_matter):
        written, colon, value = line.partition(":")
        key = re.sub(r"[\s_-]", "", written).lower()
        if not line.strip() or key.startswith("#"):
            continue
        if not colon or key not in AGENT_FILE_KEYS:
            remedy = "Its front matter may set description, model, think and read-only."
            raise UsageError(f"{path} has a line that means nothing here: {one_line(line, 60)}.", remedy)
        settings[key] = " ".join(re.sub(r"\s#.*|\A\s*[>|][+-]?\n", "", value).split()).strip("\"'")
    return settings


def read_agent_file(name: str, path: Path) -> OwnAgent:
    if name in (*SUBAGENT_ROLES, "orchestrator") or not re.fullmatch(r"\w[\w-]{0,39}", name):
        remedy = "Rename it, with up to 40 letters, digits and dashes, and not after a built-in role."
        raise UsageError(f"{path} cannot be addressed as @{name}.", remedy)
    try:
        if path.stat().st_size > LARGEST_AGENT_FILE_BYTES:
            raise UsageError(f"{path} is over 100 kB.", "Shorten it: the model reads all of it for each message.")
        text = "\n".join(read_text(path).strip().splitlines())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Make it readable.") from error
    front = re.match(r"(?s)---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", text)
    if not front and text.startswith("---"):
        raise UsageError(f"The front matter of {path} does not end.", "Put a line of --- after it.")
    settings = agent_settings(front[1] or "", path) if front else {}
    if not (instructions := text[front.end() if front else 0 :].strip()):
        raise UsageError(f"{path} holds no instructions.", "Write in it what the agent is to do.")
    if (read_only := AGENT_FILE_SWITCHES.get(settings.get("readonly", "no").lower())) is None:
        raise UsageError(f"read-only in {path} cannot be {settings['readonly']!r}.", "Use true or false.")
    think = str(parse_setting("think", settings["think"], str(path))) if settings.get("think") else ""
    description = one_line(settings.get("description") or instructions.partition("\n")[0].lstrip("# "), 100)
    return OwnAgent(name, instructions, description, settings.get("model", ""), think, read_only)


class AgentFolder:
    def __init__(self, home: Home) -> None:
        self.path = home.root / "agents"

    def files(self) -> dict[str, Path]:
        found = sorted(path for path in self.path.glob("[!.]*.[mM][dD]") if path.is_file())
        return {"-".join(path.stem.lower().split()): path for path in found}

    def usable(self) -> list[OwnAgent]:
        agents = []
        for name, path in self.files().items():
            with contextlib.suppress(UsageError):  # /agents says what is wrong
                agents.append(read_agent_file(name, path))
        return agents

    def named(self, name: str) -> OwnAgent:
        if not (path := self.files().get(name)):
            raise UsageError(f"There is no agent @{name}.", f"Write its instructions in {self.path / name}.md")
        return read_agent_file(name, path)

    def addressed(self, text: str) -> tuple[OwnAgent | None, str]:
        """The agent that a message or a step begins with, if any, and the rest. @name.csv is a file."""
        found = re.match(r"\s{0,20}@([\w-]+)[:,]?(?:\s+|\Z)", text)
        name = found[1].lower() if found else ""
        if not found or name in SUBAGENT_ROLES or name not in self.files():
            return None, text
        return self.named(name), text[found.end() :]
