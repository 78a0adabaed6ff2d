"""What the three roles have in common: a name, a tally, and lessons of their own."""

import json
from pathlib import Path
from typing import Any

from agentic.base.files import read_text, set_aside, write_atomic
from agentic.base.text import one_line
from agentic.memory.words import share_of, term_set

SUBAGENT_ROLES = ("planner", "coder", "reviewer")
MAX_ROLE_LESSONS = 30


class RoleMemory:
    """A role's JSON file in the session's folder. It is read afresh each time, so an edit counts."""

    def __init__(self, folder: Path, role: str) -> None:
        self.path = folder / f".agent_{role}_memory.json"

    def read(self) -> dict[str, Any]:
        try:
            stored = json.loads(read_text(self.path) or "{}")
            lessons = [
                {"about": str(item["about"]), "lesson": str(item["lesson"])} for item in stored.get("lessons", [])
            ]
            return {"jobs": int(stored.get("jobs", 0)), "good": int(stored.get("good", 0)), "lessons": lessons}
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            set_aside(self.path)
            return self.read()

    def write(self, stored: dict[str, Any]) -> None:
        write_atomic(self.path, json.dumps(stored, indent=1, ensure_ascii=False) + "\n")


class SubAgent:
    def __init__(self, session_folder: Path, role: str) -> None:
        self._memory = RoleMemory(session_folder, role)

    def tally(self, good: bool, about: str = "", lesson: str = "") -> None:
        """Count one job, and keep what it taught."""
        stored = self._memory.read()
        if lesson:
            entry = {"about": one_line(about, 200), "lesson": one_line(lesson, 200)}
            stored["lessons"] = [*(old for old in stored["lessons"] if old != entry), entry][-MAX_ROLE_LESSONS:]
        self._memory.write({**stored, "jobs": stored["jobs"] + 1, "good": stored["good"] + good})

    def lesson_for(self, task: str) -> str:
        """The newest lesson from a task that shares most of this one's words."""
        words = term_set(task[:2000])
        lessons = reversed(self._memory.read()["lessons"])
        return next((str(one["lesson"]) for one in lessons if share_of(term_set(one["about"]), words) > 0.5), "")
