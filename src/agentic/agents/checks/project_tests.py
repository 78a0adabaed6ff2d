"""A project's tests, run before and after a change, so that old failures are told from new ones."""

from collections.abc import Mapping, Sequence

from agentic.agents.checks.evidence import Evidence
from agentic.agents.checks.tests import (
    Suite,
    SuiteResult,
    checking_code,
    failed_before_line,
    failure_in,
    new_failure_text,
    suite_for,
    unrun_changes,
)
from agentic.agents.prompts import WAS_PASSING_ASKED
from agentic.agents.runner import CodeDeclined, CodeRunner
from agentic.agents.work import Finding, Job, Verdict
from agentic.base.text import decode_text, one_line
from agentic.execution.checkpoints.snapshot import name_paths
from agentic.execution.checkpoints.store import Checkpoints
from agentic.execution.python_exec import PythonExec
from agentic.model.dialogue import Dialogue
from agentic.workspace.changed_code import ChangedCode, changed_code
from agentic.workspace.index import is_data_file
from agentic.workspace.outline import SOURCE_SUFFIXES
from agentic.workspace.python_source import added_parameters, is_test_file

TESTS_DID_NOT_RUN = (
    "The project's tests did not run to their end. test_command or python_exec_timeout may need setting."
)
TESTS_UNCOMPARED = "Tests fail, and it is not known whether they did before."
NO_TEST_COVERS = "No test covers the change to {what}."
NO_TEST_PASSES = "The tests still pass, but none tries the new {what}."
COVERAGE_UNKNOWN = "The tests pass, but it is not known whether any covers the change to {what}."


def changes_in(evidence: Evidence, modules: Sequence[str]) -> dict[str, list[ChangedCode]]:
    return {
        name: changed_code(decode_text(evidence.old(name) or b""), decode_text(evidence.new(name) or b""))
        for name in modules
    }


def untested_parameters(evidence: Evidence, modules: Sequence[str]) -> str:
    """Tests that passed before a parameter was added run its lines with the default alone."""
    sources = [(decode_text(evidence.old(name) or b""), decode_text(evidence.new(name) or b"")) for name in modules]
    names = list(dict.fromkeys(one.name for old, new in sources for one in added_parameters(old, new)))
    return NO_TEST_PASSES.format(what=name_paths(names)) if names else ""


def coverage_gap(after: SuiteResult, changes: Mapping[str, Sequence[ChangedCode]], touched: Sequence[str]) -> str:
    """Why passing tests say nothing of a change. Only Python's lines are watched."""
    if after.unrun:
        return NO_TEST_COVERS.format(what=name_paths(list(after.unrun)))
    unwatched = [name for name in touched if not name.endswith(".py")]
    unwatched += [name for name in changes if not all(one.lines for one in changes[name])]
    if unwatched:
        return COVERAGE_UNKNOWN.format(what=name_paths(unwatched))
    return "" if any(changes.values()) else NO_TEST_COVERS.format(what=name_paths(list(touched)))


class ProjectTests:
    def __init__(self, dialogue: Dialogue, runner: CodeRunner, checkpoints: Checkpoints, tool: PythonExec) -> None:
        self._dialogue, self._runner, self._checkpoints, self._tool = dialogue, runner, checkpoints, tool
        self._before: SuiteResult | None = None
        self._mending: dict[str, bool | None] = {}

    def beforehand(self, files: Sequence[str], paths: Sequence[str], text: str) -> SuiteResult | None:
        """Run the tests that bear on these files. With no source among them, all do if mending them is the task."""
        suite = self._suite(files, paths)
        if not suite and not any(map(is_data_file, files)):
            sources = [path for path in paths if path.endswith(SOURCE_SUFFIXES) and not is_test_file(path)]
            suite = self._suite(sources[:50], paths)
            suite = suite._replace(files=()) if suite and self.is_to_mend(text, files) else None
        self._before = self._run_tests(suite)
        return self._before

    def is_to_mend(self, text: str, files: Sequence[str]) -> bool | None:
        """None if the model does not say. The first verdict stands, as the files in focus change once tests fail."""
        if text not in self._mending:
            self._mending[text] = {"repair": True, "other": False}.get(
                "repair" if any(map(is_test_file, files)) else self._dialogue.label(WAS_PASSING_ASKED, text)
            )
        return self._mending[text]

    def _suite(self, files: Sequence[str], paths: Sequence[str]) -> Suite | None:
        return suite_for(self._checkpoints.workspace, files, paths, self._tool.config.test_command)

    def _run_tests(
        self, suite: Suite | None, asserts: str = "", changes: Mapping[str, Sequence[ChangedCode]] | None = None
    ) -> SuiteResult | None:
        """None if there are none, or the user does not let them run. What they write is taken back."""
        if not (code := f"{suite.code(changes) if suite else ''}\n{asserts}".strip()):
            return None
        try:
            run = self._runner.run_check(code, suite.files if suite else ())
        except CodeDeclined:
            return None
        self._runner.clear_up_after(run)
        last = self._tool.ask_worker("last_tests") if suite else {}
        failed = {str(name): str(report) for name, report in dict(last.get("failed") or {}).items()}
        ran = not suite or last.get("status") not in (None, 126, 127)
        unrun = unrun_changes(changes or {}, last.get("ran") or {})
        return SuiteResult(suite, failure_in(run), failed, int(last.get("passed") or 0), ran, unrun)

    def after_change(self, evidence: Evidence) -> Verdict:
        job, before = evidence.job, self._before if evidence.job.test_failure is not None else None
        touched = [name for name in [*evidence.written(), *evidence.deleted()] if name.endswith(SOURCE_SUFFIXES)]
        if not touched:
            left_failing = job.test_failure and not evidence.changes
            return self._compare(job, before, before) if before and left_failing else Verdict()
        added = [name for name in touched if is_test_file(name)]
        suite = self._suite([*job.files, *touched], [*job.survey.paths, *added])
        if before and before.suite and not before.suite.files:
            suite = before.suite if before.ran else None
        modules = [name for name in evidence.written() if name.endswith(".py") and not is_test_file(name)]
        asserts, changes = checking_code((), modules, job.open_requests), changes_in(evidence, modules)
        if not (after := self._run_tests(suite, asserts, changes)):
            if before and not before.ran:
                return Verdict(notes=(TESTS_DID_NOT_RUN,))
            edited = [name for name in touched if name in evidence.changes.changed and name not in added]
            return Verdict(notes=(NO_TEST_COVERS.format(what=name_paths(edited)),) if edited and not suite else ())
        verdict = self._compare(job, before, after) if after.output else Verdict(tested=True)
        if not verdict.tested or added:  # tests that the attempt wrote are no evidence
            return verdict._replace(tested=False)
        gap = coverage_gap(after, changes, touched) or untested_parameters(evidence, modules)
        if after.mends(before) or asserts or not gap:
            return verdict
        return Verdict(verdict.findings, False, (*verdict.notes, gap))

    def _compare(self, job: Job, before: SuiteResult | None, after: SuiteResult) -> Verdict:
        """For tests that fail."""
        fault = Verdict((Finding("fault", f"The tests do not pass: {after.output}"),))
        if not before or not before.ran:
            if after.suite and not after.suite.files and not self.is_to_mend(job.open_requests, job.files):
                return Verdict((Finding("doubt", f"{TESTS_UNCOMPARED} {one_line(', '.join(after.failed), 160)}"),))
            return fault
        if not before.output or not after.ran:
            return fault
        if before.failed and (new := after.new_since(before)):
            return Verdict((Finding("fault", f"The tests do not pass. New failures: {new_failure_text(after, new)}"),))
        note = failed_before_line(list(after.failed))
        if self.is_to_mend(job.open_requests, job.files):
            mended_some = 0 < len(after.failed) < len(before.failed) and not any(map(is_test_file, job.files))
            return Verdict((Finding("doubt", note),)) if mended_some else fault
        if not (before.failed and after.failed):  # with no names, a new failure could hide among the old
            return Verdict((Finding("doubt", note),))
        return Verdict(tested=before is not after and after.passed > 0, notes=(note,))
