"""What the three roles have in common: a name, a tally, and lessons of their own."""

import json
import re
from pathlib import Path
from typing import Any

from agentic.agents.workshop import Workshop
from agentic.base.files import read_text, set_aside, write_atomic
from agentic.base.text import one_line

SUBAGENT_ROLES = ("planner", "coder", "reviewer")
MOST_ROLE_LESSONS = 30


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
    role = ""

    def __init__(self, shop: Workshop) -> None:
        self.shop = shop
        self._memory = RoleMemory(shop.session.folder, self.role)

    def tally(self, good: bool, about: str = "", lesson: str = "") -> None:
        """Count one job, and keep what it taught."""
        stored = self._memory.read()
        if lesson:
            entry = {"about": one_line(about, 200), "lesson": one_line(lesson, 200)}
            stored["lessons"] = [*(old for old in stored["lessons"] if old != entry), entry][-MOST_ROLE_LESSONS:]
        self._memory.write({**stored, "jobs": stored["jobs"] + 1, "good": stored["good"] + good})

    def lesson_for(self, task: str) -> str:
        """The newest lesson from a task that shares most of this one's words."""
        words = set(re.findall(r"[\w.]{4,}", task.lower()))
        for entry in reversed(self._memory.read()["lessons"]):
            if len(words.intersection(re.findall(r"[\w.]{4,}", entry["about"].lower()))) * 2 > len(words):
                return str(entry["lesson"])
        return ""
