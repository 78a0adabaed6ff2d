"""Where things live: Home, which is ours, and the workspace, where code runs."""

import os
import sys
from pathlib import Path

from agentic.base.errors import StorageError, UsageError
from agentic.base.files import storing

VERSION = "0.2.0"
JOBS_FILE = "JOBS.md"
PRIVATE_PROJECT = "private"  # the project that all private workspaces share


class Home:
    """The folder that holds sessions, memory and settings.

    All that a session writes goes under `traces`, which is Home itself except under --ephemeral.
    """

    def __init__(self, root: Path, traces: Path | None = None) -> None:
        self.root = root.expanduser().resolve()
        self.traces = traces.resolve() if traces else self.root
        self.ephemeral = traces is not None
        self.sessions = self.traces / "sessions"
        self.memory = self.traces / "agentic_memory"
        self.config_file = self.root / "config.json"

    def folder(self, *names: str) -> Path:
        """A private folder to write in, made on first use."""
        path = self.traces
        with storing(path.joinpath(*names)):
            path.mkdir(0o700, parents=True, exist_ok=True)
            for name in names:
                path /= name
                path.mkdir(0o700, exist_ok=True)
        return path

    def prepare(self) -> None:
        for name in (self.sessions.name, self.memory.name):
            path = self.folder(name)
            if not os.access(path, os.W_OK):
                raise StorageError(f"{path} is read-only.", "Make it writable, or set AGENTIC_CHAT_HOME elsewhere.")
            if path.stat().st_mode & 0o077:  # a clone makes these folders readable by all
                with storing(path):
                    path.chmod(0o700)


def find_home() -> Home:
    """AGENTIC_CHAT_HOME; else the script's folder, if sessions/ stands there; else the user data folder."""
    if chosen := os.environ.get("AGENTIC_CHAT_HOME"):
        return Home(Path(chosen))
    beside_script = Path(__file__).resolve().parent
    if (beside_script / "sessions").is_dir():
        return Home(beside_script)
    return Home(user_data_folder() / "agentic-chat")


def user_data_folder() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or "~/AppData/Local")
    if sys.platform == "darwin":
        return Path("~/Library/Application Support")
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")


def choose_workspace(home: Home, asked: str | Path | None) -> Path | None:
    """The folder asked for, else the current one. None stands for a private one in the session's folder."""
    if asked is not None:
        path = Path(os.path.expanduser(asked)).resolve()
        if not path.is_dir():
            raise UsageError(f"The workspace {path} is not a folder.", "Create it, or name another.")
        return path
    try:
        current = Path.cwd().resolve()
    except OSError:
        return None
    too_wide = Path.home().resolve().is_relative_to(current) or current == Path(current.anchor)
    touches_home = home.root.is_relative_to(current) or any(map(current.is_relative_to, (home.sessions, home.memory)))
    return None if too_wide or touches_home else current
