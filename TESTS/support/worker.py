"""Fixtures that run code in a real worker, with a made-up user folder beside a fresh Home and workspace."""

import os
import time
from pathlib import Path

import pytest

from agentic.base.config import Config
from agentic.base.events import EventBus
from agentic.base.home import Home
from agentic.execution.policy import SandboxPolicy
from agentic.execution.python_exec import PythonExec


class Rig:
    def __init__(self, root):
        self.root = root
        self.workspace, self.outside, self.user = (root / name for name in ("work", "outside", "user"))
        for folder in (self.workspace, self.outside, self.user):
            folder.mkdir()
        self.home = Home(root / "home")
        self.home.prepare()
        self.events, self.tools = [], []
        self.bus = EventBus(self.events.append)

    def open(self, policy=None, workspace=None, input_folder=None, **settings):
        policy = policy or SandboxPolicy()
        tool = PythonExec(workspace or self.workspace, self.home, Config(**settings), self.bus, policy, input_folder)
        self.tools.append(tool)
        return tool

    def run(self, code, limit=4000):
        """Run in the tool that was opened last."""
        return (self.tools[-1] if self.tools else self.open()).run(code, limit)

    def prints(self, code):
        result = self.run(code)
        assert result.ok, result.output
        return result.output.strip()

    def close(self):
        for tool in self.tools:
            tool.close()


@pytest.fixture
def rig(tmp_path, monkeypatch):
    made = Rig(tmp_path.resolve())
    monkeypatch.setenv("HOME", str(made.user))
    yield made
    made.close()


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory):
    """One worker for a module's cases that do not disturb each other."""
    made = Rig(tmp_path_factory.mktemp("shared").resolve())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(made.user))
        patch.delenv("VIRTUAL_ENV", raising=False)
        patch.delenv("CONDA_PREFIX", raising=False)
        made.run("")
    yield made
    made.close()


def is_running(pid):
    try:
        os.kill(pid, 0)
        return not Path("/proc/self").exists() or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def all_end(pids):
    deadline = time.monotonic() + 20
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(is_running, pids))
