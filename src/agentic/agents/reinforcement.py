"""What has worked, per model and query type. These are the only settings that the program tunes for itself."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agentic.base.files import FileLock, read_text, set_aside, write_atomic

REWARD_STEP = 0.2  # how far one outcome moves an average
USUAL_CHOICE_PRIOR = 0.75
OTHER_CHOICE_PRIOR = 0.4  # so the usual choice gives way after three failures in a row


def outcome_reward(done: bool, seconds: float) -> float:
    """Success counts most. Speed adds up to a fifth."""
    return 0.8 + 0.2 * 20 / (20 + seconds) if done else 0


class ReinforcementTracker:
    """Moving averages of reward, under keys of the form model|query type|kind|choice."""

    def __init__(self, path: Path, learn: bool) -> None:
        self._path = path
        self._learn = learn
        self._stored = self._read()
        self.scope = ""  # model|query type
        self.used: set[str] = set()  # by the latest task

    def begin(self, model: str, query_type: str) -> None:
        self.scope, self.used = f"{model}|{query_type}", set()

    def average(self, kind: str, choice: str, prior: float = OTHER_CHOICE_PRIOR) -> float:
        return float(self._stored["rewards"].get(f"{self.scope}|{kind}|{choice}", [prior])[0])

    def choose(self, kind: str, usual: str, *others: str) -> str:
        averages = {usual: self.average(kind, usual, USUAL_CHOICE_PRIOR)} | {c: self.average(kind, c) for c in others}
        return max(averages, key=averages.__getitem__)

    def note_use(self, kind: str, choice: str) -> None:
        self.used.add(f"{self.scope}|{kind}|{choice}")

    def reward(self, value: float) -> None:
        """Credit what the latest task used."""
        if not self._learn or not self.used:
            return
        with FileLock(self._path.with_suffix(".lock")):
            self._stored = self._read()
            for key in self.used:
                average, count = self._stored["rewards"].get(key, (USUAL_CHOICE_PRIOR, 0))
                self._stored["rewards"][key] = [round(average + REWARD_STEP * (value - average), 4), count + 1]
            write_atomic(self._path, json.dumps(self._stored))

    def rows(self) -> Iterable[tuple[list[str], float, int]]:
        return ((key.rsplit("|", 3), mean, count) for key, (mean, count) in sorted(self._stored["rewards"].items()))

    def _read(self) -> dict[str, dict[str, Any]]:
        try:
            stored = json.loads(read_text(self._path) or "{}")
            rewards = {key: [float(mean), int(count)] for key, (mean, count) in stored.get("rewards", {}).items()}
            return {**stored, "rewards": rewards}
        except (OSError, ValueError, TypeError, AttributeError):
            set_aside(self._path)
            return {"rewards": {}}
