"""/allow none reaches a background task, before its code runs and while it does."""

import sys
import threading

import pytest

from agentic.terminal.commands import sandbox, tasks, team  # noqa: F401 (they register their commands)
from support.kept import User
from support.model import plays
from support.server import ScriptedServer

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs the sandbox")


@pytest.mark.parametrize("is_running", [False, True])
@pytest.mark.slow
def test_a_grant_that_is_taken_back_is_lost(tmp_path, is_running):
    for name in ("work", "outside"):
        (tmp_path / name).mkdir()
    wait = "Path('began').touch()\nwhile not os.path.exists('go'): time.sleep(0.01)\n" if is_running else ""
    revoked = threading.Event()
    with ScriptedServer() as server:
        plays(server, "change", wait + "Path('..', 'outside', 'note').write_text('x')")
        respond = server.respond
        server.respond = lambda body: (is_running or revoked.wait(20)) and respond(body)
        user = User(tmp_path / "work", server)
        user.type(f"/allow write {tmp_path / 'outside'}")
        user.type("/bg @coder Write the note")
        if is_running:
            server.wait_for((tmp_path / "work/began").exists)
        user.type("/allow none")
        revoked.set()
        shown = user.type("/tasks wait")
        user.agent.close()
    assert not (tmp_path / "outside/note").exists()
    assert is_running or "The sandbox did not let the code write" in shown
    assert not is_running or any(
        "/allow none took back" in task["reason"] for task in user.agent.session.state.tasks.values()
    )
