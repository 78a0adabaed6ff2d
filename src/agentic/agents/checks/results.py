"""Whether an attempt that ran cleanly has a result, and whether that rests on what the user named."""

import ast
import re
from collections.abc import Iterator

from agentic.agents.checks.evidence import Evidence
from agentic.agents.work import Finding
from agentic.base.text import one_line
from agentic.workspace.python_source import parse_python

EMPTY_RESULTS = ("None", "[]", "{}", "set()", "nan")
NOTHING_HAPPENED = "The code printed nothing and changed nothing."
ERROR_CAUGHT = "The code caught an error, and printed:"
ABSENT_NAME = r"""^(?:KeyError: ['"](.+)['"]|.*no such column:? ['"]?(?:\w+\.)?([\w ]+))"""


def has_effects(evidence: Evidence) -> bool:
    return bool(evidence.changes) or any(run.written or run.spawned or run.irreversible for run in evidence.runs)


def no_result(evidence: Evidence) -> Iterator[Finding]:
    kind, printed = evidence.job.contract.kind, "\n".join(run.printed for run in evidence.runs).strip()
    if not printed and not has_effects(evidence) and kind in ("answer", "change"):
        yield Finding("doubt", NOTHING_HAPPENED)
    elif kind == "change" and not evidence.changes and not any(run.irreversible for run in evidence.runs):
        yield Finding("doubt", "No file was changed.")
    elif not evidence.changes and printed in EMPTY_RESULTS:
        yield Finding("doubt", f"The code's only result was {printed}.")


def swallowed_error(evidence: Evidence) -> Iterator[Finding]:
    """All that the run did was to print from an `except` block, and perhaps the empty result that it left."""
    last = evidence.runs[-1]
    tree = parse_python(last.code)
    handlers = [node for node in (ast.walk(tree) if tree else ()) if isinstance(node, ast.ExceptHandler)]
    constants = [node.value for handler in handlers for node in ast.walk(handler) if isinstance(node, ast.Constant)]
    openings = tuple(text.strip() for text in constants if isinstance(text, str) and len(text.strip()) > 3)
    lines = [line for line in last.printed.splitlines() if line.rpartition(" ")[2] not in EMPTY_RESULTS]
    if lines and not evidence.changes and all(line.startswith(openings) for line in lines):
        yield Finding("doubt", f"{ERROR_CAUGHT} {one_line(last.printed, 200)}")


def absent_files(evidence: Evidence) -> Iterator[Finding]:
    """A name in the message that is still no file, and that neither the code nor a file has as text."""
    texts = [*evidence.written(), *(target for _, target in evidence.changes.moved)]
    texts += [*evidence.job.survey.descriptions.values(), *(run.code + run.output for run in evidence.runs)]
    for name in evidence.job.survey.missing[:3]:
        if not any(name.rpartition("/")[2] in text for text in texts):
            yield Finding("doubt", f"There is no {name}, and the code neither read nor made it.")


def absent_column(error: str, text: str, facts: str) -> str:
    """The name that a run failed to find, if the user's words have it and the files do not."""
    found = re.match(ABSENT_NAME, error)
    name = (found[1] or found[2]).strip() if found else ""
    wanted, said, known = (re.sub(r"[\W_]+", " ", words.lower()) for words in (name, text, facts))
    return name if len(name) > 2 and f" {wanted}" in f" {said}" and wanted not in known else ""
