"""The bundler, and the rules of layout that it holds."""

import subprocess
import sys

import pytest

from bundle import ROOT, BundleError, build_script


def test_the_committed_script_is_the_source():
    assert (ROOT / "agentic_chat.py").read_text(encoding="utf-8") == build_script(), "run tools/bundle.py"


@pytest.mark.parametrize(
    ("low", "high", "fault"),
    [
        ("from agentic.terminal.high import top", "top = 1", "higher layer"),
        ("same = 1", "same = 2", "two things"),
        ("import requests", "", "not in the standard library"),
        ("value = 1", "import agentic.base.low", "import name"),
        ("value = 1", "from agentic.base.low import value as other", "no alias"),
        ("match 1:\n    case _: pass", "", r"low:\d: Python 3.8"),
        ("with (\n    open('a') as a,\n    open('b') as b,\n):\n    pass", "", r"low:\d: Python 3.8"),
    ],
)
def test_what_one_script_cannot_express_is_refused(tmp_path, low, high, fault):
    for name, text in {"base/low.py": low, "terminal/high.py": high}.items():
        (path := tmp_path / "agentic" / name).parent.mkdir(parents=True)
        path.write_text(f'"""A module."""\n{text}\n')
    with pytest.raises(BundleError, match=fault):
        build_script(tmp_path)


@pytest.mark.parametrize(
    "code",
    [
        "Pair = tuple[int, int]",
        "def strip(text: str | None) -> list[str]:\n    return text.removeprefix('a')",
        "merged = {'a': 1} | other",
        "is_number = isinstance(value, int | float)",
        "pairs = zip(a, b, strict=True)",
        "cached = functools.cache(len)",
    ],
)
def test_a_worker_that_needs_more_than_python_3_8_is_refused(tmp_path, code):
    for name, text in {"agentic/base/low.py": 'SOURCE = program_source("worker")', "worker/main.py": code}.items():
        (path := tmp_path / name).parent.mkdir(parents=True)
        path.write_text(f'"""A module."""\n{text}\n')
    with pytest.raises(BundleError, match=r"Python 3.8, which lacks `(?!str|list)"):
        build_script(tmp_path)


@pytest.mark.slow
def test_an_old_python_is_told_which_one_is_needed(tmp_path):
    (tmp_path / "script.py").write_text(build_script(), encoding="utf-8")
    code = "import runpy, sys; sys.version_info = (3, 9, 0); runpy.run_path('script.py', run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("agentic-chat needs Python 3.10 or later")
