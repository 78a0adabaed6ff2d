"""The tests that bear on some files, the code that runs them, and what two runs of them show."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agentic.base.text import count_of, head_and_tail, one_line
from agentic.session.task import StepRun
from agentic.workspace.changed_code import ChangedCode
from agentic.workspace.names import modules_imported_by
from agentic.workspace.outline import SOURCE_SUFFIXES
from agentic.workspace.python_source import is_test_file, parse_python
from agentic.workspace.testing import found_test_command

MAX_TEST_FILES = 20


class Suite(NamedTuple):
    """Test files, or a command, or else all of the project's Python tests."""

    files: tuple[str, ...] = ()
    command: str = ""

    def code(self, changes: Mapping[str, Sequence[ChangedCode]] | None = None) -> str:
        arguments = [f"command={self.command!r}" if self.command else repr(list(self.files))]
        lines = {path: sorted({n for one in found for n in one.lines}) for path, found in (changes or {}).items()}
        if watch := {path: numbers for path, numbers in lines.items() if numbers}:
            arguments.append(f"watch={watch!r}")
        return f"run_tests({', '.join(arguments)})"


class SuiteResult(NamedTuple):
    suite: Suite | None  # None when only the message's asserts ran
    output: str  # empty if all passed
    failed: dict[str, str]  # the tests that are known by name, each with what it printed
    passed: int
    ran: bool = True  # False when it was stopped, or its program is missing
    unrun: tuple[str, ...] = ()  # the changes that it did not run, such as "total in cart.py"

    def mends(self, before: "SuiteResult | None") -> bool:
        """Whether tests failed before, and pass now."""
        if not (before and before.ran and before.output):
            return False
        return not self.output or (self.passed > before.passed and bool(before.failed.keys() - self.failed.keys()))

    def new_since(self, before: "SuiteResult | None") -> list[str]:
        """The failed tests that did not fail before, as far as is known."""
        return [name for name in self.failed if not before or name not in before.failed]


def suite_for(workspace: Path, files: Sequence[str], paths: Sequence[str], command: str) -> Suite | None:
    """The user's command; else the tests that import these files; else all, for a source that was there before."""
    sources = [path for path in files if path.endswith(SOURCE_SUFFIXES)]
    if not sources or command:
        return Suite(command=command) if sources else None
    if tests := tests_for(workspace, files, paths):
        return Suite(tuple(tests))
    sources = [path for path in sources if path in paths]
    if any(path.endswith(".py") for path in sources) and any(map(is_test_file, paths)):
        return Suite()
    return Suite(command=found) if sources and (found := found_test_command(workspace, sources)) else None


def unrun_changes(changes: Mapping[str, Sequence[ChangedCode]], ran: Mapping[str, Sequence[int]]) -> tuple[str, ...]:
    watched = [(one, path) for path in changes for one in changes[path] if one.lines]
    unrun = [(one.name, path) for one, path in watched if one.lines.isdisjoint(ran.get(path, ()))]
    return tuple(dict.fromkeys(f"{name} in {path}" if name else path for name, path in unrun))


def failed_before_line(failed: Sequence[str]) -> str:
    named = f"{count_of(len(failed), 'test')} ({one_line(', '.join(failed), 160)})" if failed else "Tests"
    return f"{named} failed before this, and still fail."


def new_failure_text(after: SuiteResult, new: Sequence[str]) -> str:
    reports = [after.failed[name] for name in new[:2]]
    shown = head_and_tail("\n".join(reports), 800) if all(reports) else after.output
    return f"{one_line(', '.join(new), 200)}\n{shown}"


def tests_for(workspace: Path, files: Iterable[str], paths: Sequence[str]) -> list[str]:
    """The test files among these, and those that import one of them."""
    meant = set(files)
    tests = [path for path in dict.fromkeys(paths) if is_test_file(path) and not path.endswith("conftest.py")]
    found = (test for test in tests[:500] if test in meant or meant & {*modules_imported_by(workspace, test, paths)})
    return [test for test in found if (workspace / test).is_file()][:MAX_TEST_FILES]


def asserts_in(text: str) -> list[str]:
    lines = (found.strip().rstrip("`") for found in re.findall(r"\bassert .*", text))
    return [line for line in lines if "(" in line and parse_python(line)]


def checking_code(tests: Sequence[str], modules: Sequence[str], text: str) -> str:
    """Code that raises unless the tests pass, and the message's own asserts hold for the one module written."""
    calls = [Suite(tuple(tests)).code()] if tests else []
    if len(modules) == 1 and (asserts := asserts_in(text)):
        calls.append(f"run_asserts({modules[0]!r}, {asserts!r})")
    return "\n".join(calls)


def failure_in(run: StepRun) -> str:
    return head_and_tail(run.output.rpartition("Traceback")[0].strip() or run.error, 1000) if run.error else ""
