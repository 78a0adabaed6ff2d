"""run_tests names each test that fails, whatever ran it."""

import importlib.util
import sys
from pathlib import Path

import pytest

from agentic.agents.checks.tests import Suite, suite_for, unrun_changes
from agentic.workspace.changed_code import changed_code
from worker.helpers.tests import LAST_TESTS, failed_tests, run_tests

PROJECT = {
    "src/shop/__init__.py": "RATE = 2\n",
    "tests/__init__.py": "",
    "tests/shared.py": "import os\nos.makedirs('.benchmarks', exist_ok=True)\nTWO = 2\n",
    "tests/test_broken.py": "import absent\n",
    "tests/test_rate.py": "import unittest\nfrom shop import RATE\nfrom .shared import TWO\n"
    "class Rates(unittest.TestCase):\n"
    "    def test_right(self): assert RATE == TWO\n"
    "    def test_wrong(self): assert RATE == 3, 'not three'\n",
}


@pytest.mark.parametrize("runner", ["pytest", "plain", "command"])
def test_failures_are_named_with_their_reports(tmp_path, monkeypatch, runner):
    monkeypatch.chdir(tmp_path)
    for name, text in PROJECT.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    if runner == "plain":
        monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(AssertionError, match="the tests fail"):
        run_tests(command=f'"{sys.executable}" -m unittest' if runner == "command" else "")
    broken, wrong = sorted(LAST_TESTS["failed"], key=lambda name: "wrong" in name)
    assert "test_broken" in broken and "test_wrong" in wrong and LAST_TESTS["passed"] == 1
    assert "not three" in LAST_TESTS["failed"][wrong] and "absent" not in LAST_TESTS["failed"][wrong]
    assert "____" not in LAST_TESTS["failed"][wrong] and not Path(".benchmarks").exists()


@pytest.mark.parametrize(
    "output",
    [
        "--- FAIL: sum (0.00s)\n    a_test.go:9: no\nFAIL\n",
        "test ok ... ok\ntest sum ... FAILED\n",
        "ok 1 - fine\nnot ok 2 - sum\n",
        "✔ fine (1.2ms)\n✖ sum (3.4ms)\n✖ failing tests:\n",
        "  ● sum\n\n    expect(1)\n",
    ],
)
def test_other_runners_are_understood(output):
    assert list(failed_tests(output)) == ["sum"]


def test_the_projects_own_command_is_found_or_set(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name != "go")

    def suite(source, command="", **files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return suite_for(tmp_path, [source], ["a.js", "a.go", "a.rs", "a.py", "test_b.py"], command)

    assert suite("a.js", **{"package.json": '{"scripts": {"test": "echo no test specified"}}'}) is None
    assert suite("a.js", **{"package.json": '{"scripts": {"test": "jest"}}'}).command == "npm test"
    assert suite("a.rs", **{"Cargo.toml": ""}).command.startswith("cargo test")
    assert suite("a.go", **{"go.mod": ""}) is None  # its program is not installed
    assert suite("a.go", Makefile="all:\ntest: all\n").command == "make test"
    assert suite("a.py") == Suite() and suite("new.py") is None
    assert suite("a.py", "tox").command == "tox" and suite("notes.txt", "tox") is None


MODULE = """RATE = 2
UNUSED = 3
def net(x):
    if x < 0:
        raise ValueError(UNUSED)
    x += 0
    return (
        x * RATE
    )
def tax(x):
    x += 0
    return x
"""


@pytest.mark.parametrize("runner", ["plain", "command"])
def test_a_change_is_covered_only_where_the_tests_run_it(monkeypatch, runner):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    versions = {  # each earlier text, with what the change from it leaves unrun
        MODULE.replace("x * RATE", "x + RATE"): (),
        MODULE.replace("RATE = 2", "RATE = 1"): (),
        MODULE.replace("return x\n", "return (x)  # as it is\n"): (),
        MODULE.replace("    return (", "    x += 1\n    return ("): (),
        MODULE.replace("UNUSED = 3", "UNUSED = 4"): ("UNUSED in shop.py",),
        MODULE.replace("ValueError", "TypeError"): ("net in shop.py",),
        MODULE.replace("tax(x)", "tax(x, y)"): ("tax in shop.py",),
        MODULE.replace("    return x\n", "    x += 1\n    return x\n"): ("tax in shop.py",),
        MODULE.partition("def tax")[0]: ("tax in shop.py",),
    }
    Path("shop.py").write_text(MODULE)
    Path("test_shop.py").write_text("import shop\ndef test_net(): assert shop.net(1) == 2\n")
    command = f'"{sys.executable}" -c "import test_shop; test_shop.test_net()"' if runner == "command" else ""
    run_tests(command=command, watch={"shop.py": list(range(20))})
    for before, unrun in versions.items():
        assert unrun_changes({"shop.py": changed_code(before, MODULE)}, LAST_TESTS["ran"]) == unrun, before
