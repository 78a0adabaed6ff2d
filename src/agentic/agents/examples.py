"""Putting a worked example together. A small model copies its shape, so the shape should be the task's."""

import re
from collections.abc import Callable
from typing import NamedTuple

from agentic.agents.example_parts import EXAMPLE_SUBJECTS, ExamplePart
from agentic.agents.intent import Intent
from agentic.agents.starter import Starter

POOR_MERIT = 0.5  # only under this does a part give way to a later one


class WorkedExample(NamedTuple):
    task: str
    code: str
    patterns: list[str]  # the names of its parts


def example_subject(intent: Intent, starter: Starter, kinds: set[str]) -> str:
    if starter.name:
        return starter.name
    about_files = re.search(r"(?i)\b(?:file(?:name)?s|(?:sub)?folders?|director(?:y|ies))\b", intent.text)
    return "files" if about_files or "folder" in kinds or intent.existing else "" if intent.wanted else "numbers"


def cue_text(intent: Intent, starter: Starter) -> str:
    """The task without the names of its files, and with a marker for what plain code knows about it."""
    text = intent.text
    for name in [*intent.existing, *intent.wanted]:
        text = text.replace(name, "_file")
    for value in starter.values:
        text = re.sub(rf"(?i)\b{re.escape(value)}s?\b", "_value", text)
    for column in starter.columns:
        text = re.sub(rf"(?i)\b(by|per|each|every) {re.escape(column)}\b", r"\1 _column", text)
    targets = intent.wanted or intent.existing[-1:] * (intent.edits or writes_again(intent))
    return " ".join([text, *(f"TO_{name.rpartition('.')[2].upper()}" for name in targets)])


def writes_again(intent: Intent) -> bool:
    return not intent.asks_value and bool(re.search(r"(?i)\b(?:write|save|export)\b", intent.text))


def worked_example(
    intent: Intent, starter: Starter, kinds: set[str], merit: Callable[[str], float]
) -> WorkedExample | None:
    """For each stage, the part with the most cues in the task. `merit`, 0 to 1, is how well a part has served."""
    name = example_subject(intent, starter, kinds)
    if name not in EXAMPLE_SUBJECTS:
        return None
    subject, text = EXAMPLE_SUBJECTS[name], cue_text(intent, starter)
    writes = "TO_" in text or (name == "files" and not intent.asks_value)
    chosen: dict[str, tuple[float, ExamplePart]] = {}
    for part in subject.parts:
        cues = sum(bool(re.search(rf"(?i)(?<!\w)(?:{cue})(?!\w)", text)) for cue in part.cues)
        reports = part.stage == "report"
        fits = cues == len(part.cues) and (intent.asks_value or not writes if reports else writes or not part.writes)
        if fits and (score := cues + min(merit(part.name), POOR_MERIT)) > chosen.get(part.stage, (-1,))[0]:
            chosen[part.stage] = score, part
    parts = [part for part in subject.parts if part in [best for _, best in chosen.values()]]
    if not any(part.stage == "report" or part.writes for part in parts):
        return None
    target = (intent.wanted or intent.existing[-1:] * bool(starter.name) or [subject.file])[0]
    task = f"{subject.opening}{', '.join(part.task for part in parts)}".replace("TARGET", target)
    code = "\n".join(filter(None, [subject.load, *(part.code for part in parts)])).replace("TARGET", target)
    return WorkedExample(task, code, [part.name for part in parts])
