"""What a run did, as data for the program, and the readings of doubtful files that the user has chosen."""

from __future__ import annotations

import os
from typing import Any

MAX_FACTS = 200
RUN_FACTS: list[dict[str, Any]] = []
CHOSEN_READINGS: dict[str, dict[str, str]] = {}  # by a file's real path, then by topic


class UnsureReading(ValueError):
    """A result would rest on cells that can be read in several ways. The program puts the question to the user."""


def note_fact(kind: str, **data: Any) -> None:
    """Tell the program something that the run did. The values have to be plain JSON."""
    if len(RUN_FACTS) < MAX_FACTS or kind == "unsure":
        RUN_FACTS.append({"kind": kind, **data})


def note_once(kind: str, **data: Any) -> None:
    if {"kind": kind, **data} not in RUN_FACTS:
        note_fact(kind, **data)


def note_readings(path: str, texts: list[str]) -> None:
    """What was sure but notable about a file, in words for the user."""
    for text in texts:
        note_once("reading", file=os.path.realpath(path), text=text)


def chosen_reading(path: str, topic: str) -> str | None:
    return CHOSEN_READINGS.get(os.path.realpath(path), {}).get(topic)


def settled_reading(path: str, topic: str, question: str, readings: dict[str, str]) -> str:
    """The key of the reading that the user chose. Until they have, this raises, and the run has no result.

    `topic` names the doubt within the file, and changes when the user has to be asked anew. `question` names the
    cells in plain words, and `readings` maps a key to the words that the user is shown.
    """
    chosen = chosen_reading(path, topic)
    if chosen is not None and chosen in readings:
        return chosen
    note_fact("unsure", file=os.path.realpath(path), topic=topic, question=question, readings=readings)
    raise UnsureReading(f"{question} ({'; '.join(readings.values())})")
