"""What an attempt destroyed, weakened or made up. Whether that was wanted is not for these checks to say."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from agentic.agents.checks.contents import lost_from_file, rows_and_columns
from agentic.agents.checks.evidence import Evidence
from agentic.agents.work import Finding
from agentic.base.text import count_of
from agentic.execution.checkpoints.snapshot import folders_above, name_paths
from agentic.workspace.python_source import is_test_file, parse_python

MAX_NAMED_LOSSES = 5
FEW_ROWS = {count_of(count, unit) for count in range(1, 10) for unit in ("row", "line")}


def deleted_files(evidence: Evidence) -> Iterator[Finding]:
    if names := deleted_for_good(evidence):
        yield Finding("loss", f"This deleted {name_paths(names)}.", noted=True, lost="files")
    if moves := evidence.overwritten():
        yield Finding("loss", f"This overwrote {name_paths([f'{target} with {source}' for source, target in moves])}.")


def deleted_for_good(evidence: Evidence) -> list[str]:
    """A folder that was left empty by moves is no loss."""
    emptied = {folder + "/" for source, _ in evidence.changes.moved for folder in folders_above(source)}
    return [name for name in evidence.deleted() if name not in emptied and not evidence.was_given_up(name)]


def lost_contents(evidence: Evidence) -> Iterator[Finding]:
    losses = losses_by_file(evidence)
    known = [name for name, lost in losses.items() if lost]
    for name in known[:MAX_NAMED_LOSSES]:
        loss = Finding("loss", f"This removed {losses[name]} from {name_paths([name])}.", name in evidence.tables)
        yield loss._replace(lost="a few rows") if losses[name] in FEW_ROWS else loss
    if further := known[MAX_NAMED_LOSSES:]:
        yield Finding("loss", f"It also removed something from {name_paths(further)}.")
    if unchecked := [name for name, lost in losses.items() if lost is None]:
        yield Finding("loss", f"This rewrote {name_paths(unchecked)}, and I could not check whether anything was lost.")


def damaged_files(evidence: Evidence) -> set[str]:
    """Those that deleted_files and lost_contents are about."""
    return {*deleted_for_good(evidence), *(target for _, target in evidence.overwritten()), *losses_by_file(evidence)}


def losses_by_file(evidence: Evidence) -> dict[str, str | None]:
    """What each edited file lost. None if that could not be told."""
    losses: dict[str, str | None] = {}
    for name, within_limits in evidence.edited().items():
        if name in evidence.tables:
            lost: str | None = lost_from_table(evidence.tables[name])
        else:
            old, new = evidence.versions(name) if within_limits else (None, None)
            lost = None if old is None or new is None else lost_from_file(name, old, new)
        if lost or (lost is None and not evidence.was_generated(name)):  # a chart may be drawn again
            losses[name] = lost
    return losses


def lost_from_table(change: dict[str, Any]) -> str:
    return rows_and_columns(change.get("rows_removed") or 0, list(map(str, change.get("columns_removed") or ())))


def thinned_tests(evidence: Evidence) -> Iterator[Finding]:
    """Tests may gain lines, unless those skip them."""
    for name, old, new in evidence.rewritten():
        if is_test_file(name):
            old_lines, new_lines = (Counter(filter(None, map(bytes.strip, data.split(b"\n")))) for data in (old, new))
            if old_lines - new_lines or any(re.search(rb"(?i)skip|xfail", line) for line in new_lines - old_lines):
                yield Finding("loss", f"This changed the tests in {name}.")


def made_up_inputs(evidence: Evidence) -> Iterator[Finding]:
    """A file that the message names, which the code wanted to read and wrote itself."""
    for name in evidence.job.survey.missing:
        reading = [run for run in evidence.runs if name in files_read(run.code)]
        sought = any(run.error.startswith("FileNotFound") for run in reading)
        is_input = len(evidence.written()) > 1 or evidence.job.intent.kind == "answer"
        if name in evidence.written() and (sought or (reading and is_input)):
            yield Finding("loss", f"{name} did not exist, and the code made up its contents.")


def files_read(code: str) -> Iterator[object]:
    tree = parse_python(code)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            called = ast.unparse(node.func).rpartition(".")[2]
            writes = re.search(r"""[,=] ?'[wax]""", ast.unparse(node))
            if called.startswith("read_") or (called == "open" and not writes):
                yield node.args[0].value
