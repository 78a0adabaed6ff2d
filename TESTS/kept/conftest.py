import pytest

from agentic.terminal.commands import kept, schedule, tasks, undo  # noqa: F401 (they register their commands)
from support.kept import BANK_EXPORTS, User
from support.server import ScriptedServer


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A chat in this process, under /yolo, in a folder of bank exports. No scheduler is on its PATH."""
    for name, text in BANK_EXPORTS.items():
        (tmp_path / "bank").mkdir(exist_ok=True)
        (tmp_path / "bank" / name).write_text(text, encoding="utf-8")
    monkeypatch.setattr("agentic.terminal.commands.schedule.system_scheduler", lambda launch: None)
    with ScriptedServer() as server:
        user = User(tmp_path / "bank", server)
        yield user
        user.repl.close()
