"""How hard to try, and the phases that the user can watch or steer."""

import contextlib
from typing import NamedTuple

from agentic.agents.prompts import ANALYSE_QUERY
from agentic.agents.reinforcement import ReinforcementTracker
from agentic.base.errors import ContextOverflow
from agentic.base.events import Asker, EventBus
from agentic.base.text import one_line
from agentic.model.backend import ThinkEffort
from agentic.model.dialogue import Dialogue
from agentic.session.task import TaskPaused


class Depth(NamedTuple):
    more_attempts: int | None  # than the profile's; None allows a single one
    think: ThinkEffort
    phases: bool = False
    always_confirms: bool = False  # even when each run has to be approved


DEPTHS = {
    "quick": Depth(None, "off"),
    "standard": Depth(0, "off"),
    "deep": Depth(1, "medium", phases=True),
    "exhaustive": Depth(2, "high", phases=True, always_confirms=True),
}


def choose_level(setting: str, tracker: ReinforcementTracker) -> str:
    level = tracker.choose("strategy", "standard", "deep") if setting == "adaptive" else setting
    tracker.note_use("strategy", level)
    return level


class ReasoningEngine:
    def __init__(self, level: str, guided: bool, bus: EventBus, asker: Asker) -> None:
        self.depth = DEPTHS[level]
        self._guided, self._bus, self._asker = guided, bus, asker

    def phase(self, name: str, text: str = "") -> str | None:
        """Show a phase. Under /guided the user accepts it (""), changes it (their words) or skips it (None)."""
        self._bus.emit("phase", name=name, text=text)
        return self.consult(name)

    def consult(self, about: str) -> str | None:
        if not self._guided:
            return ""
        answer = self._asker.ask(f"{about}: Enter accepts, `skip` skips, or type a change:")
        if answer is None or answer.strip() == "/pause":
            raise TaskPaused(f"it waits for you at {about}")
        word = answer.strip().lower()
        return None if word in ("s", "skip") else "" if word in ("y", "yes") else answer.strip()

    def analyse(self, dialogue: Dialogue, goal: str, facts: str, trusted: bool) -> str:
        """What to keep in mind. A small model's analysis is only shown, as it leads the code astray."""
        with contextlib.suppress(ContextOverflow):
            reply = dialogue.transcript.branch(f"{facts}\n\n{goal}\n{ANALYSE_QUERY}".strip(), max_tokens=80)
            analysis = one_line(reply, 400).partition("```")[0]
            if (change := self.phase("Query Analysis", analysis)) is not None:
                return change or (analysis if trusted else "")
        return ""
