"""Running tests in a fresh process: by the project's own command, by pytest if it is there, or without it."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from worker.run.surroundings import put_first
from worker.text.listing import files_matching

# How pytest, unittest, Go, Cargo, TAP and Node, and Jest name a test that failed.
FAILED_TEST_LINES = (
    r"^(?:FAILED|ERROR) (\S+\.py\b.*?)(?: - .*)?$",
    r"^(?:FAIL|ERROR): ([\w.]+ \(.*)$",
    r"^ *--- FAIL: (\S+)",
    r"^test (\S+) \.\.\. FAILED",
    r"^ *not ok \d+ (?:- )?(.+)$",
    r"^ *[\u25cf\u2716] (?!failing tests:|Console$)(.+?)(?: \([\d.]+ ?m?s\))?$",
)
# For the program: the "failed" tests with what each printed, how many "passed", and the watched lines that "ran".
LAST_TESTS: dict[str, Any] = {}
# As sitecustomize, it starts in each Python that the tests start, and ends by running the sitecustomize that it hides.
# It stops tracing once it has seen every watched line.
LINE_WATCHER = """
import atexit, os, sys, threading
from os import close, open  # out of reach of the tests' mocks
from os.path import realpath
pending = {real: set(lines) for real, lines in WATCHED.items()}
by_spelling, folder = {}, os.path.dirname(__file__)
def on_call(frame, event, value):
    path = frame.f_code.co_filename
    if path not in by_spelling:
        by_spelling[path] = pending.get(realpath(path))
    return on_line if by_spelling[path] else None
def on_line(frame, event, value):
    lines = by_spelling[frame.f_code.co_filename]
    if event == "line" and frame.f_lineno in lines:
        lines.discard(frame.f_lineno)
        number = [watched is lines for watched in pending.values()].index(True)
        close(open("%s/%d-%d" % (folder, number, frame.f_lineno), os.O_CREAT | os.O_WRONLY))
        if not any(pending.values()):
            sys.settrace(None)
    return on_line
atexit.register(sys.settrace, None)
threading.settrace(on_call)
sys.settrace(on_call)
sys.path[:] = [path for path in sys.path if path != folder]
sys.modules["line_watcher"] = sys.modules.pop("sitecustomize")
import sitecustomize
"""

# Runs unittest cases and plain test functions. Its last line counts the outcomes as pytest's does.
PLAIN_TEST_RUNNER = """
import importlib.util, inspect, os, sys, traceback, unittest
suite, unloaded = unittest.TestSuite(), []
def load(path):
    folder, name = os.path.split(os.path.abspath(path)[:-3])
    sys.path[:0] = [os.getcwd(), os.path.abspath("src"), folder]
    while os.path.exists(os.path.join(folder, "__init__.py")) and folder != os.getcwd():
        folder, name = os.path.dirname(folder), os.path.basename(folder) + "." + name
    sys.path.append(folder)
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    tests = [test for group in unittest.defaultTestLoader.loadTestsFromModule(module) for test in group]
    for name, test in list(vars(module).items()):
        if name.startswith("test") and inspect.isfunction(test) and not inspect.signature(test).parameters:
            tests.append(unittest.FunctionTestCase(test))
    return tests
for path in sys.argv[1:]:
    try:
        for test in load(path):
            test.place = os.path.relpath(path) + "::" + "::".join(test.id().split(".")[-2:])
            suite.addTest(test)
    except Exception as error:
        unloaded.append((os.path.relpath(path), isinstance(error, unittest.SkipTest), traceback.format_exc(-2)))
result = unittest.TestResult()
suite.run(result)
cases = [(getattr(test, "test_case", test), trace) for test, trace in result.errors + result.failures]
faults = {getattr(test, "place", str(test)): trace for test, trace in cases}
passed = max(result.testsRun - len(faults) - len(result.skipped), 0)
faults.update({path: trace for path, skipped, trace in unloaded if not skipped})
for place, trace in faults.items():
    print("___", place.partition("::")[2].replace("::", ".") or place, "___")
    print(trace)
for place in faults:
    print("FAILED", place.replace(os.sep, "/"))
skipped = len(result.skipped) + sum(skipped for _, skipped, _ in unloaded)
print(len(faults), "failed,", skipped, "skipped,", passed, "passed")
sys.exit(bool(faults))
"""
ASSERT_RUNNER = """
import ast, math, os, runpy, sys
sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[1])))
names = {"math": math, **runpy.run_path(sys.argv[1], run_name="module")}
for line in sys.argv[2:]:
    test = ast.parse(line).body[0].test
    if not eval(compile(ast.Expression(test), "<assert>", "eval"), names):
        got = eval(compile(ast.Expression(getattr(test, "left", test)), "<assert>", "eval"), names)
        sys.exit("%s fails: got %r" % (line, got))
"""


def run_for_output(command: Any) -> tuple[int, str]:
    """A string is for the shell. The code under test comes before any installed copy of it."""
    import subprocess

    variables = {
        **os.environ,
        "CI": "1",
        "CARGO_TARGET_DIR": os.path.join(os.environ.get("XDG_CACHE_HOME", ""), "target"),
    }
    if os.path.isdir("src"):
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [os.path.abspath("src"), os.environ.get("PYTHONPATH")]))
    shell = isinstance(command, str)
    done = subprocess.run(command, shell=shell, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output = done.stdout.decode("utf-8", "replace").replace("\r\n", "\n").replace(os.getcwd() + os.sep, "")
    noise = (
        r'(?m)^(?:Traceback .*|[ \t]*[~^]+|  File "<(?:string|frozen|assert).*|[.FEsx]+ +\[ *\d+%\]|=+ FAILURES =+)\n'
    )
    output = re.sub(r"(?m)^_{4,}( .* )_{4,}$", r"___\1___", output)  # a one-line summary would be all rule
    return done.returncode, re.sub(noise, "", output).strip()


def run_python(*arguments: str) -> tuple[int, str]:
    return run_for_output([sys.executable, *arguments])


@contextlib.contextmanager
def watching_lines(watch: dict[str, list[int]]) -> Iterator[None]:
    """Note in LAST_TESTS which of these lines any Python process runs meanwhile."""
    import tempfile

    earlier = os.environ.get("PYTHONPATH", "")
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "sitecustomize.py"), "w", encoding="utf-8") as hook:
            hook.write(f"WATCHED = { ({os.path.realpath(path): list(watch[path]) for path in watch})!r}{LINE_WATCHER}")
        put_first("PYTHONPATH", folder)
        try:
            yield
        finally:
            os.environ["PYTHONPATH"] = earlier
        seen = os.listdir(folder)
    LAST_TESTS["ran"] = {path: [n for n in watch[path] if f"{at}-{n}" in seen] for at, path in enumerate(watch)}


@contextlib.contextmanager
def leaving_no_empty_folder() -> Iterator[None]:
    """Some of pytest's plug-ins make one at each start."""
    before = set(os.listdir())
    yield
    for name in set(os.listdir()) - before:
        with contextlib.suppress(OSError):
            os.rmdir(name)


def run_pytest(paths: list[str]) -> tuple[int, str]:
    import importlib.util

    options = ["-q", "--tb=short", "-rfE", "--continue-on-collection-errors"]
    if importlib.util.find_spec("pytest_cov") and not os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD"):
        options.append("--no-cov")  # it would displace the line watcher, and fail a part of the suite for low coverage
    status, output = run_python("-m", "pytest", *options, *paths)
    return 0 if status == 5 else status, output  # 5: a script of bare asserts, which ran when it was collected


def run_tests(paths: Any = (), command: str = "", watch: dict[str, list[int]] | None = None) -> None:
    """run_tests(paths): run test files, or with command= a project's own command, and raise unless they pass."""
    import importlib.util

    LAST_TESTS.clear()
    paths = [os.path.join(".", path) for path in ([paths] if isinstance(paths, (str, os.PathLike)) else paths)]
    with leaving_no_empty_folder(), watching_lines(watch) if watch else contextlib.nullcontext():
        if command:
            status, output = run_for_output(command)
        elif importlib.util.find_spec("pytest"):
            status, output = run_pytest(paths)
        else:
            paths = paths or files_matching(".", "**/{test*,*_test}.py")
            status, output = run_python("-c", PLAIN_TEST_RUNNER, *paths)
    failed = failed_tests(output) if status else {}
    LAST_TESTS.update(failed=failed, passed=passed_count(output, len(failed)), status=status)
    print(output if command else first_failures(output))
    if status:
        raise AssertionError("the tests fail")
    if not command and re.search(r"\b[1-9]\d* skipped", output) and not LAST_TESTS["passed"]:
        raise AssertionError("every test was skipped")


def passed_count(output: str, failed: int) -> int:
    """0 where the runner does not say."""
    if ran := re.search(r"(?m)^Ran (\d+) tests? in", output):
        return max(int(ran[1]) - failed - sum(map(int, re.findall(r"\bskipped=(\d+)", output))), 0)
    return sum(int(one or other) for one, other in re.findall(r"(?m)\b(\d+) passed|^\W pass (\d+)$", output))


def failure_reports(output: str) -> list[str]:
    """What comes before the first report of a failure, and then each report."""
    body = re.split(r"(?m)^(?:=+ (?:short test|warnings) summary|FAILED |Ran \d+ tests? in)", output)[0]
    return re.split(
        r"(?m)^(?=_{3,} .* _{3,}$|(?:FAIL|ERROR): \w| *--- FAIL: |---- \S+ stdout| *not ok | *\u25cf )", body
    )


def first_failures(output: str) -> str:
    """Two reports and the count: a model has no time for more."""
    reports = failure_reports(output)
    return output if len(reports) == 1 else "".join(reports[:3]) + output.rpartition("\n")[2]


def failed_tests(output: str) -> dict[str, str]:
    """Each by its name, with its report if one can be told from the rest."""
    names = [name for pattern in FAILED_TEST_LINES for name in re.findall(pattern, output, re.MULTILINE)]
    reports = [(report.partition("\n")[0] + " ", report) for report in failure_reports(output)[1:200]]
    failed = {}
    for name in names[:5000]:
        title = name.partition("::")[2].replace("::", ".") or name
        failed[name] = next((report[:3000].strip() for head, report in reports if f" {title} " in head), "")
    return failed


def run_asserts(module: str, asserts: list[str]) -> None:
    """run_asserts(module, asserts): raise unless the assert statements hold for a Python file."""
    status, output = run_python("-c", ASSERT_RUNNER, module, *asserts)
    print(output if status else f"{len(asserts)} passed")
    if status:
        raise AssertionError("an example fails")


def run_script(path: str) -> None:
    """run_script(path): run a Python file, and raise unless it ends well."""
    status, output = run_python(os.path.join(".", path))
    print(output)
    if status:
        raise AssertionError("the script fails")
