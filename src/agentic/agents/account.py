"""A result, and the account of how it was made. Both come from what the worker reported, and none from the model."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from agentic.agents.aids.moves import describe_moves, moves_made
from agentic.agents.aids.sql import is_plain_query
from agentic.agents.checks.evidence import stored_file
from agentic.agents.layout import ResultTable, cell_text, cut_to_screen, laid_out, table_in
from agentic.agents.work import Attempt, Job, Result, RunFact
from agentic.base.text import count_of, decode_text, one_line
from agentic.execution.checkpoints.snapshot import name_paths
from agentic.execution.checkpoints.store import Checkpoints
from agentic.execution.tool import ToolResult
from agentic.session.task import StepRun, without_notes

EMPTY_OUTPUTS = ("None", "[]", "{}", "set()", "nan")
NOTHING_MATCHES = "Nothing matches."
MAX_ACCOUNT_LINES = 3


def program_of(runs: Sequence[StepRun], with_last: bool = False) -> str:
    """The code of the runs that count, as one program."""
    return "\n".join(run.code for run in runs if not run.error or (with_last and run is runs[-1]))


def facts_of(facts: Sequence[RunFact], kind: str) -> list[RunFact]:
    return [fact for fact in facts if fact.get("kind") == kind]


def shown_path(path: object, workspace: Path) -> str:
    return str(path).removeprefix(os.path.join(workspace, "")).replace(os.sep, "/")


def files_read_by(facts: Sequence[RunFact], workspace: Path) -> list[str]:
    """A query opens each table in reach, so where there is one, its own word counts."""
    reports = facts_of(facts, "query") or facts_of(facts, "read")
    paths = [path for fact in reports for path in fact.get("files") or ()]
    paths += [fact.get("file") for fact in facts_of(facts, "table")]
    return list(dict.fromkeys(shown_path(path, workspace) for path in paths))


def account_of(facts: Sequence[RunFact], workspace: Path) -> list[str]:
    lines = [str(fact.get("account")) for fact in facts_of(facts, "query")]
    for fact in facts_of(facts, "table"):
        used = f"{one_line(', '.join(map(str, fact['used'])), 100)} in " if fact.get("used") else ""
        rows = count_of(int(fact.get("rows") or 0), "row")
        lines.append(f"code read {used}{shown_path(fact.get('file'), workspace)} · {rows}")
    if not lines and (read := files_read_by(facts, workspace)):
        lines.append(f"code read {name_paths(read)}")
    elif not lines and any(fact.get("folders") for fact in facts_of(facts, "read")):
        lines.append("code listed the folder, and opened no file")
    for fact in facts_of(facts, "renamed"):
        lines = [f"renamed {fact.get('old')} to {fact.get('new')} · {count_of(int(fact.get('places') or 0), 'place')}"]
        lines += [f"left as they were: {one_line(', '.join(fact['left']), 300)}"] if fact.get("left") else []
    lines = list(dict.fromkeys(lines))[-MAX_ACCOUNT_LINES:]
    readings = (f"{shown_path(fact.get('file'), workspace)}: {fact.get('text')}" for fact in facts_of(facts, "reading"))
    return [*lines, *list(dict.fromkeys(readings))[:MAX_ACCOUNT_LINES]]


def printed_result(code: str, output: str, facts: Sequence[RunFact], workspace: Path) -> Result:
    account = tuple(account_of(facts, workspace) or ["worked out by code, which read no file"])
    queries = facts_of(facts, "query")
    table = table_in(output)
    rows: tuple[tuple[str, ...], ...]
    if queries and is_plain_query(code):
        table = ResultTable(queries[-1]["headings"], queries[-1]["rows"], queries[-1]["count"])
    if table is None:
        rows = tuple((line,) for line in output.split("\n") if line.strip())
        is_short = len(rows) < 2 and len(output) < 200
        text = cut_to_screen(output) or "The code ran, and printed nothing."
        return Result(code, text, account, rows, is_empty=output in EMPTY_OUTPUTS, speaks_for_itself=is_short)
    rows = tuple(tuple(map(cell_text, row)) for row in table.rows)
    if not any(map(any, rows)):
        return Result(code, NOTHING_MATCHES, account, rows, is_empty=True)
    return Result(code, laid_out(table), account, rows, speaks_for_itself=bool(queries) or len(output) < 200)


def result_of(job: Job, attempt: Attempt, checkpoints: Checkpoints) -> Result:
    """For an attempt whose runs have passed the checks."""
    code, workspace, verdict = program_of(attempt.runs), checkpoints.workspace, attempt.verdict
    changes = checkpoints.changes(*attempt.span)
    edits = [fact for fact in facts_of(attempt.facts, "query") if fact.get("verb") != "select"]
    if not changes and edits:
        return Result(code, "It was so already, so nothing changed.", tuple(account_of(attempt.facts, workspace)))
    if not changes:
        printed = printed_result(attempt.runs[-1].code, attempt.runs[-1].printed, attempt.facts, workspace)
        votes = has_vote(job, printed.code, attempt.facts)
        return printed._replace(code=code, account=(*printed.account, *verdict.notes), has_vote=votes)
    line = changes.line()
    lines = [f"{line[:1].upper()}{line[1:]}."]
    lines += [finding.text for finding in verdict.findings if finding.weight == "loss" and not finding.noted]
    if (job.intent.kind != "change" or facts_of(attempt.facts, "figure")) and attempt.runs[-1].printed and not edits:
        lines.insert(0, cut_to_screen(attempt.runs[-1].printed))
    is_derived = facts_of(attempt.facts, "figure") or (changes.created and not facts_of(attempt.facts, "moved"))
    account = account_of(attempt.facts, workspace) if is_derived or edits or facts_of(attempt.facts, "renamed") else []
    account += [note for note in verdict.notes if not (edits and note.startswith(tuple(changes.changed)))]
    stored = {name: stored_file(checkpoints, attempt.span[1], name) for name in changes.changed}
    is_edit = job.tables and not (changes.created or changes.deleted) and stored.keys() <= set(job.files)
    edited = tuple((name, data) for name, data in sorted(stored.items()) if data is not None)
    if len(changes.created) == 1 and not (changes.changed or changes.deleted or edits):
        account += opening_of(changes.created[0], stored_file(checkpoints, attempt.span[1], changes.created[0]))
    result = Result(code, "\n".join(lines), tuple(account), edited=edited if is_edit and all(stored.values()) else ())
    if job.intent.kind == "change" and (moves := moves_made(changes, code)):
        return result._replace(text=describe_moves(moves), moves=moves)
    return result


def opening_of(name: str, data: bytes | None) -> list[str]:
    """How a new text begins. That it was made says nothing of whether the right things were picked for it."""
    lines = list(filter(str.strip, decode_text(data or b"").splitlines())) if name.endswith((".txt", ".md")) else []
    return [f"{name} has {count_of(len(lines), 'line')}: {one_line(' / '.join(lines[:50]), 160)}"] if lines else []


def checking_result(job: Job, code: str, ran: ToolResult, workspace: Path) -> Result:
    result = printed_result(code, without_notes(ran.output), ran.facts, workspace)
    is_unsure = bool(facts_of(ran.facts, "unsure") or facts_of(ran.facts, "missing"))
    is_astray = bool(invented_values(job, ran.facts)) or multiplies_rows(job, ran.facts)
    return result._replace(has_vote=has_vote(job, code, ran.facts) and not (is_unsure or is_astray))


def invented_values(job: Job, facts: Sequence[RunFact]) -> list[str]:
    """Words that a query compares with, which neither a cell nor the user has."""
    absent = [str(word) for fact in facts_of(facts, "query") for word in fact.get("absent") or ()]
    return [word for word in absent if not is_said(word.strip("%"), job.text)]


def is_said(word: str, text: str) -> bool:
    """A letter or two is part of many words by chance."""
    return word.lower() in (text.lower() if len(word) > 2 or not word.isascii() else re.findall(r"\w+", text.lower()))


def multiplies_rows(job: Job, facts: Sequence[RunFact]) -> bool:
    """A join of files gave more rows than all the tables have, so a sum or a count takes some several times."""
    tables = [*job.tables, *job.other_tables]
    is_known = bool(tables) and all(table["whole"] for table in tables)
    joined = [fact.get("matched") or 0 for fact in facts_of(facts, "query") if len(fact.get("files") or ()) > 1]
    return is_known and max(joined, default=0) > sum(table["rows"] for table in tables)


def has_read(job: Job, code: str, facts: Sequence[RunFact]) -> bool:
    """Its size, or a program that code starts, may be all that is needed of a file, and the worker sees neither."""
    is_named = any(name.rstrip("/").rpartition("/")[2] in code for name in job.files)
    reports = facts_of(facts, "query") or facts_of(facts, "read")  # a query opens each table in reach
    return (
        is_named or any(fact.get("files") or fact.get("folders") for fact in reports) or bool(facts_of(facts, "table"))
    )


def has_vote(job: Job, code: str, facts: Sequence[RunFact]) -> bool:
    """Code that read none of the files, or did the step before again, says nothing of this step."""
    if job.files and not has_read(job, code, facts):
        return False
    return not (job.intent.follows and any(step.code == code for step in job.thread.steps[-1:]))
