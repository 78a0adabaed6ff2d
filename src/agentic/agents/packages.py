"""Packages that code imports and the user's Python lacks: noticed before a run, and installed on consent."""

import shlex
import subprocess
from collections import Counter

from agentic.agents.prompts import NOT_INSTALLED
from agentic.agents.work import Setback
from agentic.base.events import Asker, EventBus
from agentic.base.text import one_line
from agentic.execution.python_exec import PythonExec
from agentic.workspace.python_source import packages_needed

PACKAGE_OF_MODULE = {
    "PIL": "pillow", "bs4": "beautifulsoup4", "cv2": "opencv-python", "dateutil": "python-dateutil",
    "docx": "python-docx", "fitz": "pymupdf", "pptx": "python-pptx", "sklearn": "scikit-learn", "yaml": "pyyaml",
}  # fmt: skip


class Packages:
    """The model is first told to do without, as it mostly can. A package that it wants again is offered, once."""

    def __init__(self, tool: PythonExec, bus: EventBus, asker: Asker | None) -> None:
        self._tool, self._bus, self._asker = tool, bus, asker  # None when nobody is there
        self._needs: Counter[str] = Counter()  # in this session

    def missing(self, code: str) -> list[str]:
        needed = packages_needed(code)
        return self._tool.missing_modules(needed) if needed else []

    def is_futile(self, code: str, may_offer: bool) -> bool:
        """Whether code that is still being written imports what it will not get."""
        return not all(self._is_due(name, may_offer) for name in self.missing(code))

    def obstacle(self, code: str, may_offer: bool) -> Setback | None:
        for name in self.missing(code):
            command = self._tool.install_command(PACKAGE_OF_MODULE.get(name, name))
            is_due = self._is_due(name, may_offer)
            self._needs[name] += may_offer
            if not (command and is_due and self._install(name, command)):
                remedy = f"To install it: {shlex.join(command)}" if command else ""
                return Setback(f"{name} is not installed.", NOT_INSTALLED.format(name=name), remedy=remedy)
        return None

    def _is_due(self, name: str, may_offer: bool) -> bool:
        return may_offer and self._asker is not None and self._needs[name] == 1

    def _install(self, name: str, command: list[str]) -> bool:
        assert self._asker
        self._bus.notice(f"The code needs {name}, which is not installed. The model chose the name, so check it.")
        if not self._asker.confirm(f"Run {shlex.join(command)}, outside the sandbox? (n goes on without it)"):
            return False
        self._bus.emit("waiting", label=f"installing {name}")
        # Not in the workspace, where code may have left a pip.py.
        done = subprocess.run(command, cwd=self._tool.home.root, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            self._bus.warn(f"{name} was not installed: {one_line(done.stderr.decode(errors='replace'), 300)}")
        return not self._tool.missing_modules([name])
