"""Whether an attempt that ran cleanly has a result, and whether that rests on what the user named."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from agentic.agents.account import (
    EMPTY_OUTPUTS,
    facts_of,
    files_read_by,
    has_read,
    invented_values,
    multiplies_rows,
    program_of,
)
from agentic.agents.aids.sql import is_plain_query, query_in
from agentic.agents.checks.evidence import Evidence
from agentic.agents.work import Attempt, Finding, Job, Result
from agentic.base.text import one_line
from agentic.execution.checkpoints.changes import Changes
from agentic.execution.checkpoints.snapshot import name_paths
from agentic.workspace.python_source import parse_python


def is_change_undone(job: Job, attempt: Attempt, changes: Changes) -> bool:
    """A change was asked for and nothing changed, and no statement shows that it was so already."""
    was_so = any(fact.get("verb") != "select" and fact.get("matched") for fact in facts_of(attempt.facts, "query"))
    return job.intent.kind == "change" and not (changes or was_so or attempt.lasting)


def is_only_a_look(job: Job, result: Result) -> bool:
    """Python printed all of a table's headings, as a model does to see what there is."""
    headings = ([str(column["name"]) for column in table["columns"]] for table in job.tables)
    spelt = re.sub(r"[\W_]+", "_", result.text)
    has_all = any(len(names) > 1 and all(name in spelt for name in names) for names in headings)
    return has_all and bool(result.rows) and "query_files(" not in result.code


def is_bare_figures(result: Result) -> bool:
    """A query gave several numbers, with nothing to tell them apart."""
    is_one_column = len(result.rows) > 1 and all(len(row) == 1 for row in result.rows)
    return (
        is_one_column and is_plain_query(result.code) and all(re.fullmatch(r"-?[\d.]*", row[0]) for row in result.rows)
    )


def no_result(evidence: Evidence) -> Iterator[Finding]:
    has_effects = evidence.changes or any(run.spawned or run.irreversible for run in evidence.runs)
    intent = evidence.job.intent
    if intent.kind == "answer" and not (intent.needs_run or has_effects or evidence.runs[-1].printed):
        yield Finding("fault", "The code printed nothing.")


def unread_files(job: Job, attempt: Attempt, workspace: Path) -> Iterator[Finding]:
    """The code read none of the files that a question names. A follow-up may use what was read for the step before."""
    named = [name for name in job.named if not (job.intent.follows and name in job.thread.files)]
    if job.intent.kind != "answer" or not named or job.attached:
        return
    code, read = program_of(attempt.runs), files_read_by(attempt.facts, workspace)
    if any(name.endswith("/") for name in named):
        is_read = has_read(job, code, attempt.facts)
    else:
        is_read = any(name in read or name.rpartition("/")[2] in code for name in named)
    if not is_read:
        yield Finding("doubt", f"The code did not read {name_paths(named)}.")


def cells_passed_over(job: Job, attempt: Attempt) -> list[str]:
    """The cells that the message spells out, if SQL changed a table and used none of them."""
    sql = query_in(program_of(attempt.runs)).lower()
    columns = [column for table in job.tables for column in table["columns"]]
    headings = " ".join(one["name"] for one in [*job.tables, *columns]).lower()
    cells = [cell for column in columns for cell in column["values"] if len(cell) > 3 and cell.lower() not in headings]
    named = [cell for cell in cells if re.search(rf"(?i)(?<!\w){re.escape(cell)}(?!\w)", job.request)]
    is_used = any(cell.lower().replace("'", "''") in sql for cell in named)
    return named if sql.startswith(("update", "delete", "alter")) and not is_used else []


def stray_query(job: Job, attempt: Attempt) -> Iterator[Finding]:
    if words := invented_values(job, attempt.facts):
        yield Finding("doubt", f"This looks for {one_line(', '.join(words), 100)}, which no row has.")
    if (cells := cells_passed_over(job, attempt)) and job.intent.kind == "change":
        yield Finding("doubt", f"Your message names {one_line(', '.join(cells), 100)}, and this change does not.")
    if multiplies_rows(job, attempt.facts):
        yield Finding("doubt", "This joins the tables so that some rows count several times.")


def swallowed_error(evidence: Evidence) -> Iterator[Finding]:
    """All that the run did was to print from an `except` block, and perhaps the empty result that it left."""
    last = evidence.runs[-1]
    tree = parse_python(last.code)
    handlers = [node for node in (ast.walk(tree) if tree else ()) if isinstance(node, ast.ExceptHandler)]
    constants = [node.value for handler in handlers for node in ast.walk(handler) if isinstance(node, ast.Constant)]
    openings = tuple(text.strip() for text in constants if isinstance(text, str) and len(text.strip()) > 3)
    lines = [line for line in last.printed.splitlines() if line.rpartition(" ")[2] not in EMPTY_OUTPUTS]
    if lines and not evidence.changes and all(line.startswith(openings) for line in lines):
        yield Finding("fault", f"The code caught an error, and printed: {one_line(last.printed, 200)}")


def absent_files(evidence: Evidence) -> Iterator[Finding]:
    """A name in the message that is still no file, and that no file has as text."""
    changes, job = evidence.changes, evidence.job
    texts = [*changes.created, *changes.deleted, *job.survey.descriptions.values()]
    texts += [(evidence.new(name) or b"").decode(errors="replace") for name in evidence.written()[:20]]
    if job.intent.kind != "change":  # it may be a name to look for
        texts += [run.code for run in evidence.runs]
    for name in job.survey.missing[:3]:
        if not any(name.rpartition("/")[2] in text for text in texts):
            yield Finding("doubt", f"There is no {name}, and the code neither read nor made it.")
