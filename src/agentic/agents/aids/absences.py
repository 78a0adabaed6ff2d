"""A column or function that the task names and the file lacks. A small model would put another in its place."""

import ast
import re

from agentic.agents.aids.doubts import nodes_in
from agentic.agents.aids.question import is_known_measure, unknown_measure
from agentic.agents.intent import gives_order, has_word
from agentic.agents.preflight import definitions_in
from agentic.agents.workshop import Job
from agentic.base.text import one_line

ABSENCE_ERROR = r"KeyError: '(.+)'|.*OperationalError: no such (?:column|table): (?:\w+\.)?(\w+)"


def absence_line(job: Job, name: str) -> str:
    tables = job.query.tables if job.query else []
    names = [column.name for column in tables[0].columns] if len(tables) == 1 else [table.name for table in tables]
    return f"The data has no {name!r}, only {one_line(', '.join(names or job.starter.columns), 200)}."


def note_absence(job: Job, error: str) -> str:
    """If the error says that something which the task names is not there, note that and return it in words."""
    if error.startswith("LookupError: ") and job.query:
        value = re.search(r"has no ['\"](.+?)['\"], only", error)
        return (
            f"In the data, {error.partition(': ')[2]}."
            if value and has_word(re.escape(value[1]), job.step.text)
            else ""
        )
    found = re.fullmatch(ABSENCE_ERROR, error)
    name = found[1] or found[2] if found else ""
    if not name or name in job.starter.columns or not (job.starter.columns or job.query):
        return ""
    stem = re.escape(re.sub(r"(?<=\w{5})[eo]r$|s$", "", name)).replace("_", "[ _]")  # a director, for "who directed"
    if not has_word(f"{stem}(?:s|ed|[eo]rs?)?", job.step.text):
        return ""
    if job.query and (is_known_measure(name, job.query.tables) or name.lower() in ("year", "month", "day", "hour")):
        return ""
    job.absences.append(absence_line(job, name))
    return job.absences[-1]


def absent_function(job: Job, source: str) -> str:
    """Asked to fix a function that is not there, it writes one, and says that it is fixed."""
    if not gives_order("fix|repair|correct|debug", job.intent.text) or job.tests or job.script or not source:
        return ""
    found = re.search(
        r"(?i)\b(?:fix|repair|correct|debug) (?:the |my )?(?:function )?`?(\w+_\w+|\w+(?=\(\)))(?![\w.])",
        job.intent.text,
    )
    if not found or found[1].lower() in source.lower():
        return ""
    defined = one_line(", ".join(sorted(definitions_in(source))), 200) or "other code"
    return f"{job.module} has no {found[1]}, only {defined}."


def stands_in(job: Job, code: str) -> bool:
    """Whether code merely takes another column for the one that is not there, and derives nothing."""
    if job.query and (name := unknown_measure(job.query.asked, job.query.tables)) and not derives(code):
        job.absences.append(absence_line(job, name))
    return bool(job.absences) and not derives(code)


def derives(code: str) -> bool:
    if "query_files(" in code:
        return re.search(r"(?i)[\w)] [-+*/] (?!FROM\b)[\w(]", code) is not None
    return any(isinstance(node, ast.BinOp) and isinstance(node.left, ast.Subscript) for node in nodes_in(code))
