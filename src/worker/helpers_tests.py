"""Running a task's tests in a fresh interpreter, with pytest if it is there and without it if not."""

from __future__ import annotations

import os
import re
import sys

# Collects unittest cases and plain test functions.
TEST_LOADER = """
import importlib.util, inspect, os, sys, traceback, unittest
suite = unittest.TestSuite()
for path in sys.argv[1:]:
    sys.path[:0] = [os.getcwd(), os.path.abspath("src"), os.path.dirname(os.path.abspath(path))]
    spec = importlib.util.spec_from_file_location(os.path.basename(path)[:-3], path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    suite.addTests(unittest.defaultTestLoader.loadTestsFromModule(module))
    for name, test in list(vars(module).items()):
        if name.startswith("test") and inspect.isfunction(test) and not inspect.signature(test).parameters:
            suite.addTest(unittest.FunctionTestCase(test))
"""
# Its last line counts the outcomes as pytest's does.
PLAIN_TEST_RUNNER = """
result = unittest.TestResult()
suite.run(result)
faults = result.errors + result.failures
for _, trace in faults[:2]:
    print(trace)
failed, skipped = len(faults), len(result.skipped)
print(failed, "failed,", skipped, "skipped,", result.testsRun - failed - skipped, "passed")
sys.exit(bool(faults))
"""
# A failed assertion's traceback ends in the test, so the calls that led to it are shown as well.
CALL_TRACER = """
import dis, reprlib
calls, begun = [], {}
def watch(frame, event, value):
    code, path = frame.f_code, os.path.relpath(frame.f_code.co_filename)
    if event[0:2] == "c_" or "<" in path + code.co_name or path[0] == "." or "test" in path or "site-packages" in path:
        return
    if event == "call":
        values = [reprlib.repr(frame.f_locals.get(name)) for name in code.co_varnames[: code.co_argcount]]
        begun[frame] = len(calls)
        calls.append("%s: %s(%s)" % (path, code.co_name, ", ".join(values)))
    elif dis.opname[code.co_code[frame.f_lasti]].startswith("RETURN"):
        calls[begun.pop(frame)] += " returned " + reprlib.repr(value)
class Watching(unittest.TestResult):
    def startTest(self, test):
        del calls[:]
        sys.setprofile(watch)
    def stopTest(self, test):
        sys.setprofile(None)
        if calls and not self.wasSuccessful():
            print("The failing test made these calls:", *list(dict.fromkeys(calls))[:8], sep="\\n")
            self.stop()
suite.run(Watching())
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


def run_python(*arguments: str) -> tuple[int, str]:
    import subprocess

    done = subprocess.run([sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output = done.stdout.decode("utf-8", "replace").replace(os.getcwd() + os.sep, "")
    noise = r'(?m)^(?:Traceback .*|\s*[~^]+|  File "<(?:string|frozen|assert).*|[.FEs]+ +\[100%\]|=+ FAILURES =+)\n'
    return done.returncode, re.sub(noise, "", output).strip()


def run_tests(paths: list[str]) -> None:
    """run_tests(paths): run test files, and raise unless they pass."""
    import importlib.util

    paths = [os.path.join(".", path) for path in ([paths] if isinstance(paths, str) else paths)]
    if importlib.util.find_spec("pytest"):
        status, output = run_python("-m", "pytest", "-q", "--tb=short", "-rN", "--maxfail=2", *paths)
    else:
        status, output = run_python("-c", TEST_LOADER + PLAIN_TEST_RUNNER, *paths)
    print(output)
    if status not in (0, 5):  # pytest's 5: a script of bare asserts, which ran when it was collected
        _, heading, calls = run_python("-c", TEST_LOADER + CALL_TRACER, *paths)[1].rpartition("The failing test made")
        print(heading + calls if heading else "")
        raise AssertionError("the tests fail")
    if re.search(r"\b[1-9]\d* skipped", output) and not re.search(r"\b[1-9]\d* passed", output):
        raise AssertionError("every test was skipped")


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
