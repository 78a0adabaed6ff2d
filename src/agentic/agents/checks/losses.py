"""What an attempt destroyed, weakened or made up. Whether that was wanted is not for these checks to say."""

import ast
import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator

from agentic.agents.checks.evidence import Evidence
from agentic.agents.work import Finding
from agentic.base.text import count_of, decode_text
from agentic.execution.checkpoints.snapshot import name_paths
from agentic.workspace.python_source import definitions_in, is_test_file, parse_python


def deleted_files(evidence: Evidence) -> Iterator[Finding]:
    """A folder that was left empty by moves is no loss."""
    sources = [source for source, _ in evidence.changes.moved]
    if names := [name for name in evidence.deleted() if not any(source.startswith(name) for source in sources)]:
        yield Finding("loss", f"This deleted {name_paths(names)}.")


def lost_contents(evidence: Evidence) -> Iterator[Finding]:
    for name, old, new in evidence.rewritten():
        if name in evidence.tables:
            lost = lost_from_table(evidence.tables[name])
        else:
            lost = lost_from_text(name, decode_text(old), decode_text(new))
        if lost:
            yield Finding("loss", f"This removed {lost} from {name}.", noted=name in evidence.tables)


def lost_from_table(change: dict[str, object]) -> str:
    rows, columns = change.get("rows_removed"), change.get("columns_removed")
    parts = [count_of(rows, "row")] if rows and isinstance(rows, int) else []
    if columns and isinstance(columns, list):
        parts.append(f"the column{'s' if len(columns) > 1 else ''} {name_paths(list(map(str, columns)))}")
    return " and ".join(parts)


def lost_from_text(name: str, old: str, new: str) -> str:
    if "\0" in old:
        return ""
    if old.strip() and not new.strip():
        return "everything"
    if name.endswith(".py"):
        return name_paths(sorted(definitions_in(old) - definitions_in(new))) if parse_python(new) else ""
    if name.endswith(".json") and json_keys(new):
        return name_paths(sorted(json_keys(old) - json_keys(new)))
    old_lines, new_lines = (list(filter(str.strip, text.split("\n"))) for text in (old, new))
    shares_a_word = not set(old.split()).isdisjoint(new.split())
    fewer = len(old_lines) - len(new_lines) if shares_a_word or len(old_lines) < 3 else len(old_lines)
    return count_of(fewer, "line") if fewer > 0 else ""


def json_keys(text: str) -> set[str]:
    keys: set[str] = set()
    with contextlib.suppress(ValueError, RecursionError):
        json.loads(text, object_hook=keys.update)
    return keys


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
        sought = any(run.error.startswith("FileNotFound") and name in run.error for run in evidence.runs)
        read = len(evidence.written()) > 1 or evidence.job.contract.kind == "answer"
        read = read and any(name in files_read(run.code) for run in evidence.runs)
        if name in evidence.written() and (sought or read):
            yield Finding("loss", f"{name} did not exist, and the code made up its contents.")


def files_read(code: str) -> Iterator[object]:
    tree = parse_python(code)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            called = ast.unparse(node.func).rpartition(".")[2]
            writes = re.search(r"""[,=] ?'[wax]""", ast.unparse(node))
            if called.startswith("read_") or (called == "open" and not writes):
                yield node.args[0].value
