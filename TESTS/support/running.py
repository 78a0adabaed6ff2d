"""Code that runs with the usual approval, checkpoints and checks, and no model: as a kept task."""

from agentic.terminal.commands import kept, undo  # noqa: F401 (they register their commands)
from support.kept import User
from support.server import ScriptedServer


def keep_code(home, code):
    """As the kept task `task`."""
    (home / "agentic_memory/kept").mkdir(parents=True, exist_ok=True)
    text = f"# task\n\n## Request\n\n> Do it\n\n## Code\n\n```python\n{code}\n```\n"
    (home / "agentic_memory/kept/task.md").write_text(text)


class RunningUser(User):
    def __init__(self, workspace):
        super().__init__(workspace, ScriptedServer().__enter__())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.agent.close()
        self.server.__exit__()

    def run_code(self, code, *answers):
        keep_code(self.home.root, code)
        return self.type("/run task", *answers)
