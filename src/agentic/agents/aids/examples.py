"""Putting a worked example together. A small model copies its shape, so the shape should be the task's."""

import re
from collections.abc import Callable
from typing import NamedTuple

from agentic.agents.aids.cues import has_cue, is_denial
from agentic.agents.aids.example_parts import EXAMPLE_SUBJECTS, ExamplePart
from agentic.agents.aids.starter import Starter
from agentic.agents.intent import Intent, gives_order, split_clauses, whole_file_order
from agentic.agents.survey_names import file_suffix

# Words for which it is enough to read a file and write it again.
REWRITING_CUES = (
    r"copy|back ?up|clean\w*|normal\w*|standard|plain|proper|tidy|utf-?8|encoding|line.?(?:endings|breaks)|crlf|"
    r"commas?|merge|combine|concatenate|both|together"
)
FILE_ORDERS = "copy|back ?up|move|rename|delete|remove|zip"
PLAIN_SAVES = {"rows-save", "lines-save"}
POOR_MERIT = 0.5  # only under this does a part give way to a later one


class WorkedExample(NamedTuple):
    task: str
    code: str
    parts: list[ExamplePart]


def cue_text(text: str, intent: Intent, starter: Starter) -> str:
    """The words without the names of files, and with a marker for what plain code knows about them."""
    target = target_of(text, intent)
    for name in sorted([*intent.existing, *intent.wanted], key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "_file", text) if "." in name else text
    for value in starter.values:
        text = re.sub(rf"(?i)\b{re.escape(value)}s?\b", "_value", text)
    if is_denial(starter.values):
        text = re.sub(r"(?i)\bnot\b", "", text) + " _value"
    for column in starter.labels:
        text = re.sub(rf"(?i)\b(by|per|each|every) {re.escape(column)}\b", r"\1 _label", text)
    column = "|".join(map(re.escape, starter.columns)) or "$^"
    text = re.sub(rf"(?i)\b(just|only)(?: the)? (?:{column})(?:,| and) (?:{column})\b", r"\1 columns", text)
    text += " _second" * bool(starter.second) + " _ini" * any(file_suffix(name) == "ini" for name in intent.existing)
    if not target:
        return text
    same_kind = any(starter.name == "lines" or file_suffix(name) == file_suffix(target) for name in intent.existing)
    return f"{text} TO_{file_suffix(target).upper()}" + " _alike" * (same_kind and not has_cue(REWRITING_CUES, text))


def target_of(text: str, intent: Intent) -> str:
    """The file that these words of the task write."""
    writes_again = not intent.asks_value and re.search(r"(?i)\b(?:write|save|export)\b", intent.text)
    if wanted := [name for name in intent.wanted if name in text]:
        return wanted[0]
    named = [name for name in intent.existing if name in text] or intent.existing
    return named[-1] if named and (intent.edits or writes_again) else ""


def example_groups(intent: Intent, on_many_files: bool) -> list[str]:
    """The task's clauses, joined so that each group writes or moves at most one file, or one set of files."""
    groups: list[str] = []
    for clause in split_clauses(intent.text):
        last = groups[-1] if groups else ""
        writes_another = all(any(name in text for name in intent.wanted) for text in (last, clause))
        acts_again = on_many_files and all(gives_order(FILE_ORDERS, text) for text in (last, clause))
        if not groups or writes_another or acts_again or whole_file_order(clause) or whole_file_order(last):
            groups.append(clause)
        else:
            groups[-1] += f", {clause}"
    return groups


def chosen_parts(subject: str, text: str, asks_value: bool, merit: Callable[[str], float]) -> list[ExamplePart]:
    """For each stage, the part with the most cues in the text. None, if that makes no whole example."""
    writes = "TO_" in text or (subject in ("files", "file") and not asks_value)
    chosen: dict[str, tuple[float, ExamplePart]] = {}
    for part in EXAMPLE_SUBJECTS[subject].parts:
        wanted = asks_value or not writes if part.stage == "report" else writes or not part.writes
        score = len(part.cues) + min(merit(part.name), POOR_MERIT)
        if wanted and score > chosen.get(part.stage, (-1,))[0] and all(has_cue(cue, text) for cue in part.cues):
            chosen[part.stage] = score, part
    if not {part.name for stage, (_, part) in chosen.items() if stage not in ("otherwise", "report")} <= PLAIN_SAVES:
        chosen.pop("otherwise", None)
    parts = [part for part in EXAMPLE_SUBJECTS[subject].parts if part in [best for _, best in chosen.values()]]
    return parts if any(part.stage == "report" or part.writes for part in parts) else []


def worked_example(intent: Intent, starter: Starter, merit: Callable[[str], float]) -> WorkedExample | None:
    """`merit`, 0 to 1, is how well a part has served."""
    main = starter.name or ("" if intent.wanted or intent.existing or intent.edits else "numbers")
    groups, tasks, lines, used = example_groups(intent, main == "files"), [], [], []
    for group in groups:
        name = "file" if whole_file_order(group) else main
        asks = intent.asks_value and group is groups[-1] and name != "file"
        if name not in EXAMPLE_SUBJECTS or not (
            parts := chosen_parts(name, cue_text(group, intent, starter), asks, merit)
        ):
            continue
        subject = EXAMPLE_SUBJECTS[name]
        target = target_of(group, intent) if name != "files" or intent.wanted else ""
        opening, load = ("", "") if subject.load in lines else (subject.opening, subject.load)
        tasks.append(f"{opening}{', '.join(part.task for part in parts)}".replace("TARGET", target or subject.file))
        lines += [load, *(part.code.replace("TARGET", target or subject.file) for part in parts)]
        used += parts
    return WorkedExample("; then ".join(tasks), "\n".join(filter(None, lines)), used) if used else None
