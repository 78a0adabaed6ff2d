"""Whether code may run: the user says so each time, or has said /yolo."""

from collections.abc import Callable

from agentic.base.errors import UsageError
from agentic.base.events import Approval, Asker, EventBus

NO_SANDBOX_WARNING = "There is no sandbox here: under /yolo, code can do anything that you can."


class ApprovalGate:
    def __init__(self, bus: EventBus, asker: Asker, confined: Callable[[], bool]) -> None:
        self._bus = bus
        self._asker = asker
        self._confined = confined  # also true when the user has turned the sandbox off
        self._free_runs: float = 0
        self._unchecked = False

    @property
    def asks(self) -> bool:
        return self._free_runs <= 0

    @property
    def mode(self) -> str:
        if self.asks:
            return "approve"
        return "yolo" if self._free_runs == float("inf") else f"yolo {self._free_runs:.0f}"

    def allow_at_start(self) -> None:
        """--yolo. The sandbox is checked before the first run, so that its probe does not delay the first request."""
        self._free_runs, self._unchecked = float("inf"), True

    def allow(self, runs: int = 0) -> bool:
        """Stop asking, for so many runs or for good. With no sandbox, that itself needs a yes."""
        if not self._confined():
            self._bus.warn(NO_SANDBOX_WARNING)
            agreed = self._asker.confirm("Run code without asking all the same?")
            if agreed is None:
                raise UsageError("There is no sandbox here, so --yolo is refused.", "Add --no-sandbox to go without.")
            if not agreed:
                return False
        self._free_runs = runs or float("inf")
        return True

    def require(self) -> None:
        self._free_runs, self._unchecked = 0, False

    def decide(self, code: str, always_ask: bool = False) -> Approval:
        """Show the code and settle it. A "yes" carries the code to run, which the user may have edited."""
        if self._unchecked:
            self.require()
            self.allow()
        while True:
            self._bus.emit("code", code=code)
            if self.asks or always_ask:
                answer = self._asker.approve(code)
                if answer.choice == "edit":
                    code = answer.text.strip("\n") or code
                    continue
                if answer.choice in ("no", "unanswered"):
                    return answer
                if answer.choice == "yolo":
                    self.allow(answer.runs)
            self._free_runs -= 1
            return Approval("yes", code)
