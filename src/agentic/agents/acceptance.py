"""The tests that a task names, and the code that runs them."""

import re
from pathlib import Path

from agentic.agents.checks import is_test_file
from agentic.agents.intent import Intent, has_word
from agentic.agents.preflight import parse_python


def named_tests(intent: Intent, workspace: Path) -> list[str]:
    """Test files that have to pass: those named, or the workspace's when the task is to make "the tests" pass."""
    if not has_word(r"pass\w*|green|fix|repair|implement", intent.text):
        return []
    named = [name for name in [*intent.existing, *intent.wanted] if is_test_file(name)]
    if named or not has_word("tests?|pytest|unittest", intent.text):
        return named
    found = [path for pattern in ("test*.py", "*_test.py", "test*/test*.py") for path in workspace.glob(pattern)]
    return sorted(path.relative_to(workspace).as_posix() for path in found)


def asserts_in(text: str) -> list[str]:
    """Examples that the task gives as assert statements."""
    lines = (found.strip().rstrip("`") for found in re.findall(r"\bassert .*", text))
    return [line for line in lines if parse_python(line)]


def checking_code(tests: list[str], module: str, task: str) -> str:
    """Code for python_exec that raises unless the tests and the task's own examples pass."""
    asserts = asserts_in(task) if module else []
    calls = [f"run_tests({tests!r})"] * bool(tests)
    return "\n".join(calls + [f"run_asserts({module!r}, {asserts!r})"] * bool(asserts))
