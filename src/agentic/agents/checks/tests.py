"""The tests that bear on some files, and the code that runs them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from agentic.agents.python_source import is_test_file, parse_python
from agentic.agents.survey.names import modules_imported_by
from agentic.base.text import head_and_tail
from agentic.session.task import StepRun

MOST_TEST_FILES = 20


def tests_for(workspace: Path, files: Iterable[str], paths: Sequence[str]) -> list[str]:
    """The test files among these, and those that import one of them."""
    meant = set(files)
    tests = [path for path in dict.fromkeys(paths) if is_test_file(path) and not path.endswith("conftest.py")]
    found = (test for test in tests[:500] if test in meant or meant & {*modules_imported_by(workspace, test, paths)})
    return [test for test in found if (workspace / test).is_file()][:MOST_TEST_FILES]


def asserts_in(text: str) -> list[str]:
    lines = (found.strip().rstrip("`") for found in re.findall(r"\bassert .*", text))
    return [line for line in lines if "(" in line and parse_python(line)]


def checking_code(tests: Sequence[str], modules: Sequence[str], text: str) -> str:
    """Code that raises unless the tests pass, and the message's own asserts hold for the one module written."""
    calls = [f"run_tests({list(tests)!r})"] if tests else []
    if len(modules) == 1 and (asserts := asserts_in(text)):
        calls.append(f"run_asserts({modules[0]!r}, {asserts!r})")
    return "\n".join(calls)


def failure_in(run: StepRun) -> str:
    return head_and_tail(run.output.rpartition("Traceback")[0].strip() or run.error, 1000) if run.error else ""
