"""Runs of code in a workspace that a background task may be using, or by an agent that may only read."""

from collections.abc import Callable, Sequence
from typing import Any

from agentic.agents.runner import CodeRunner
from agentic.execution.tool import ToolResult
from agentic.features.team.acting import Acting
from agentic.session.task import StepRun


class GuardedRunner(CodeRunner):
    def __init__(self, claim_workspace: Callable[[], bool], acting: Acting, *for_the_runner: Any) -> None:
        super().__init__(*for_the_runner)
        self._claim_workspace, self._acting = claim_workspace, acting

    def run(self, code: str, named: Sequence[str] = ()) -> tuple[StepRun, ToolResult]:
        self._claim_workspace()  # what was taken for talk may yet bring code
        return super().run(code, named)

    def _grant(self, result: ToolResult) -> bool:
        if self._acting.only_reads and any(grant.kind != "read" for grant in result.refused):
            return False
        return super()._grant(result)
