"""Looking for the one slip, such as > for >=, that makes tests fail. No file is changed."""

from __future__ import annotations

import json
import re
import sys
import time
from collections.abc import Iterator

from worker.helpers.tests import PLAIN_TEST_RUNNER, TEST_LOADER
from worker.text.reading import read_text

SEARCH_SECONDS = 20
# Groups of edits, the likeliest first. Constants are left alone: changing one fits a test without mending a fault.
SMALL_EDITS = (
    [(r"(?<![-<>=])([<>])(?![<>=])", r"\1="), (r"(?<![<>])([<>])=", r"\1")],
    [
        (r" ?[-+] ?1(?![\w.])", ""),
        (r"(\brange\((?:[^()]|\([^()]*\))*)\)", r"\1 + 1)"),
        (r"\brange\(1, ", "range("),
        (r"\[1:\]|\[:-1\]", ""),
        (r"(?<=\[)([^\[\]:]*:[^\[\]:]+)\]", r"\1 + 1]"),
    ],
    [
        (r",\s*reverse=True", ""),
        (r"(\bsorted\((?!.*reverse=).*)\)$", r"\1, reverse=True)"),
        *[(rf"\b{old}\b", new) for old, new in map(str.split, ("min max", "max min", "and or", "or and", "any all"))],
        *[(rf"\b{old}\b", new) for old, new in map(str.split, ("all any", "True False", "False True"))],
        *[(rf"(?<= ){old}(?==? )", new) for old, new in map(str.split, (r"\+ -", "- +", r"\* /", "/ *", "// /"))],
        *[(rf"(?<= ){old}(?==? )", new) for old, new in map(str.split, ("/ //", r"\+ *", r"\* +", "< >", "> <"))],
        ("==", "!="),
        ("!=", "=="),
        (r"\bnot ", ""),
        (r"^(\s{8,}\w+) = ", r"\1 += "),
    ],
)
# Makes one module load from the text on standard input.
EDITED_IMPORT = """
import importlib.machinery, os, sys
edited, source = os.path.realpath(sys.argv.pop(1)), sys.stdin.buffer.read().decode()
loader = importlib.machinery.SourceFileLoader
stored = loader.get_code
def get_code(self, name):
    return compile(source, self.path, "exec") if os.path.realpath(self.path) == edited else stored(self, name)
loader.get_code = get_code
"""


def edited_lines(source: str, edits: list[tuple[str, str]]) -> Iterator[tuple[int, str]]:
    """Each line's number with each edit of it. Text and comments are not edited."""
    texts = r"""(?s)#[^\n]*|"{3}.*?"{3}|'{3}.*?'{3}|"[^"\n]*"|'[^'\n]*'"""
    masked = re.sub(texts, lambda found: re.sub(r"[^\n]", "_", found[0]), source)
    for number, (line, mask) in enumerate(zip(source.split("\n"), masked.split("\n"))):  # noqa: B905
        for pattern, replacement in edits if not re.match(r"\s*(?:def|class|import|from|if __name__) ", line) else ():
            for found in re.finditer(pattern, mask):
                real = re.compile(pattern).match(line, found.start())
                if real:
                    yield number, line[: real.start()] + real.expand(replacement) + line[real.end() :]


def passes_with(tests: list[str], path: str, source: str, seconds: float) -> bool:
    import subprocess

    command = [sys.executable, "-B", "-c", EDITED_IMPORT + TEST_LOADER + PLAIN_TEST_RUNNER, path, *tests]
    try:
        done = subprocess.run(command, input=source.encode(), capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return False
    return done.returncode == 0 and not done.stdout.rstrip().endswith(b" 0 passed")


def find_small_fix(tests: list[str], modules: list[str]) -> None:
    """find_small_fix(tests, modules): print, as JSON, the one edit of one line that makes the tests pass, if any."""
    deadline, sources = time.monotonic() + SEARCH_SECONDS, {path: read_text(path) for path in modules}
    for edits in SMALL_EDITS:
        fixes = []
        for path, source in sources.items():
            lines = source.split("\n")
            for number, line in edited_lines(source, edits):
                if time.monotonic() > deadline:
                    return
                if passes_with(tests, path, "\n".join([*lines[:number], line, *lines[number + 1 :]]), 3):
                    start = number
                    while source.count("\n".join(lines[start : number + 1])) > 1 and start:
                        start -= 1  # until the passage is the only one of its kind
                    fixes.append([path, "\n".join(lines[start : number + 1]), "\n".join([*lines[start:number], line])])
        if fixes:
            print(json.dumps(fixes[0]) if len(fixes) == 1 else "Several edits pass, so none is trusted.")
            return
