"""Whether an attempt changed what it was asked to change, and only that."""

import re
from collections.abc import Iterator

from agentic.agents.checks.evidence import Evidence
from agentic.agents.work import Finding
from agentic.base.text import decode_text
from agentic.execution.checkpoints.snapshot import name_paths
from agentic.workspace.definitions import duplicated_functions
from agentic.workspace.python_source import added_parameters, definitions_in, parse_python

MAX_COMPARED_MODULES = 300


def changed_by_a_question(evidence: Evidence) -> Iterator[Finding]:
    """A new file stands beside an answer, or under a name that the user gave."""
    job, changes = evidence.job, evidence.changes
    touched = [*changes.changed, *changes.deleted]
    if not evidence.runs[-1].printed and not any(name.rpartition("/")[2] in job.text for name in changes.created):
        touched += changes.created
    if job.intent.kind == "answer" and touched:
        yield Finding("doubt", f"I took that for a question, but the code changes {name_paths(touched)}.")


def other_file_written(evidence: Evidence) -> Iterator[Finding]:
    """The request names files, and the code wrote to none of them. A new file may be what was wanted."""
    job, changes = evidence.job, evidence.changes
    named = [name for name in job.named if not name.endswith("/")]
    if job.intent.kind != "change" or job.intent.subject == "chart" or job.survey.missing or not named:
        return
    if set(named).intersection([*changes.changed, *changes.deleted]):
        return
    left = f"This leaves {name_paths(named)} as it was"
    if others := [name for name in changes.changed if name not in job.files]:
        yield Finding("doubt", f"{left}, and changes {name_paths(others)}.")
    unnamed = [name for name in changes.created[:5] if name.rpartition("/")[2] not in job.text]
    if made := [name for name in unnamed if is_variant(evidence.new(name), evidence.old(named[0]))]:
        yield Finding("loss", f"{left}, and makes {name_paths(made)}.", noted=True)


def is_variant(new: bytes | None, old: bytes | None) -> bool:
    """Whether it has about half of the other's words or more, as a changed copy does, and a summary does not."""
    words, others = (set(re.findall(rb"\w+", data or b"")) for data in (old, new))
    return 2 * len(words & others) >= len(words) > 0


def unnamed_removals(evidence: Evidence) -> Iterator[Finding]:
    """A definition that the user did not name is gone. Whatever the model makes of that, they are asked."""
    said = set(re.findall(r"\w+", evidence.job.open_requests))
    for name, old, new in evidence.rewritten():
        if name.endswith(".py") and parse_python(decode_text(new)):
            gone = definitions_in(decode_text(old)) - definitions_in(decode_text(new))
            if unnamed := sorted(one for one in gone if said.isdisjoint(one.split("."))):
                yield Finding("doubt", f"You did not ask about {name_paths(unnamed)}.")


def unused_parameters(evidence: Evidence) -> Iterator[Finding]:
    for name, old, new in evidence.rewritten():
        added = added_parameters(decode_text(old), decode_text(new)) if name.endswith(".py") else []
        for one in added:
            if not one.is_used:
                yield Finding("doubt", f"{one.function} now takes {one.name}, but does nothing with it.")


def namesakes(evidence: Evidence) -> Iterator[Finding]:
    for name, old, new in evidence.rewritten():
        if name.endswith(".py") and definitions_in(decode_text(new)) - definitions_in(decode_text(old)):
            paths = [path for path in evidence.job.survey.paths if path.endswith(".py")][:MAX_COMPARED_MODULES]
            sources = {path: decode_text(evidence.new(path) or b"") for path in [name, *paths]}
            for other in duplicated_functions(name, decode_text(old), sources):
                yield Finding("doubt", f"This adds a second {other.name} to {name}: {other.file} has one already.")
