"""What no checkpoint could bring back is kept from code, until the user gives it up."""

import os
from collections.abc import Iterable, Sequence

from agentic.execution.checkpoints.database import DATABASE_LOGS, database_of
from agentic.execution.checkpoints.report import granted_paths_named, names_in_code
from agentic.execution.checkpoints.snapshot import repository_of
from agentic.execution.checkpoints.store import Checkpoints
from agentic.execution.python_exec import PythonExec


def whole_of(path: str) -> str:
    """A repository or a database is given up as one."""
    return repository_of(path) or database_of(path)


class Guard:
    """For one piece of code."""

    def __init__(self, checkpoints: Checkpoints, tool: PythonExec) -> None:
        self._checkpoints, self._tool = checkpoints, tool
        self._given_up: set[str] = set()

    def named_by(self, code: str) -> list[str]:
        """What to ask about before the run. Where every write is seen, code that only reads needs no question."""
        policy = self._tool.policy
        if policy.read_only:
            return []
        inside = [] if self._tool.sees_every_write() else self._checkpoints.uncovered(code)
        return inside + granted_paths_named(code, self._checkpoints.workspace, policy.paths("write"))

    def paths(self, checkpoint: str, folders: bool = True) -> list[str]:
        entries, guarded = self._checkpoints.snapshot(checkpoint).entries, []
        for path in [] if self._tool.policy.read_only else self._checkpoints.irreplaceable(checkpoint):
            if whole_of(path) not in self._given_up and (folders or not entries[path].is_folder):
                logs = (path + suffix for suffix in DATABASE_LOGS)
                guarded += [path, *(log for log in logs if os.path.exists(f"{self._checkpoints.workspace}/{log}"))]
        return guarded

    def at_stake(self, code: str, checkpoint: str, hits: Sequence[str]) -> tuple[list[str], list[str]]:
        """What the code was stopped at, and what it may go on to: anything, unless it names what it was stopped at."""
        names, guarded = names_in_code(code, self._checkpoints.workspace), self.paths(checkpoint)
        wanted = list(dict.fromkeys(whole_of(path) for path in hits if path in guarded))
        others = (path for path in dict.fromkeys(map(whole_of, guarded)) if path not in wanted)
        return wanted, [path for path in others if path in names or not names.issuperset(wanted)]

    def give_up(self, paths: Iterable[str]) -> None:
        self._given_up.update(path.rstrip("/") for path in paths)
        self._checkpoints.given_up |= self._given_up
