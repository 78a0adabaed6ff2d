"""The tests that a task names, and the code that runs them."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from agentic.agents.checks import is_test_file
from agentic.agents.intent import COMPLAINT_WORDS, Intent, has_word
from agentic.agents.preflight import definitions_in, parse_python
from agentic.base.files import read_text

QUOTED_TEXT = r"""'[^'\n]*'|"[^"\n]*\""""
STATED_VALUE = rf"{QUOTED_TEXT}|-?\d+(?:\.\d+)?(?![\w:%-])|true\b|false\b|none\b|\[.*\]|\{{.*\}}|\([^()]*\)"


def named_tests(intent: Intent, workspace: Path) -> list[str]:
    """Test files that have to pass: those named, or the workspace's when the task is to make "the tests" pass."""
    if not has_word(r"pass\w*|green|fix|repair|implement|red|broken", intent.text):
        return []
    named = [name for name in [*intent.existing, *intent.wanted] if is_test_file(name)]
    if named or not has_word("tests?|pytest|unittest", intent.text):
        return named
    found = [path for pattern in ("test*.py", "*_test.py", "test*/test*.py") for path in workspace.glob(pattern)]
    return sorted(path.relative_to(workspace).as_posix() for path in found)


def is_failing_script(intent: Intent, path: Path) -> bool:
    """Whether the user says that it fails when run, and it can be run with no arguments and nobody typing."""
    source = script_source(path)
    tree = parse_python(source)
    acts = not tree or any(isinstance(node, ast.Expr | ast.If | ast.For | ast.With) for node in tree.body[1:])
    needs_user = re.search(r"\binput\(|argv|argparse|stdin|while True|serve|\.run\(|mainloop", source)
    complains = has_word(rf"{COMPLAINT_WORDS}|\w*error|exception|fails", intent.text)
    return bool(source) and acts and complains and not needs_user and not re.search(r"\w\(.*\)", intent.text)


def is_flat_script(path: Path) -> bool:
    """A short one with no function to replace, or one that does not parse."""
    source = script_source(path)
    return 0 < len(source) < 1200 and not definitions_in(source)


def script_source(path: Path) -> str:
    try:
        return read_text(path) if path.is_file() and path.stat().st_size < 1_000_000 else ""
    except OSError:
        return ""


def asserts_in(text: str, is_new: bool) -> list[str]:
    """The task's examples: its assert statements, and sentences such as "f(2) should give 4"."""
    lines = (found.strip().rstrip("`") for found in re.findall(r"\bassert .*", text))
    return [line for line in lines if parse_python(line)] or list(spelt_examples(with_calls(text), is_new))


def with_calls(text: str) -> str:
    """Spell out an example such as 'a b' -> 'AB', where the task names one function of one argument."""
    names = set(re.findall(r"(?<![\w.])(\w+)\([A-Za-z_]\w*\)", text))
    bare = rf"(?<![\w(=])({QUOTED_TEXT}|\d+)(?= *(?:->|=>|\u2192|gives|returns|becomes|should) )"
    return re.sub(bare, lambda found: f"{min(names)}({found[1]})", text) if len(names) == 1 else text


def spelt_examples(text: str, is_new: bool) -> Iterator[str]:
    """Of a function that exists, "f(2) gives 5" is a complaint: only what it should give counts."""
    wish = r".{0,80}?\b(?:(?:should|must)(?: become| be| return| give| equal)?|expected?|instead of|not)"
    fact = r"\s*(?:returns?|gives?|becomes|is|equals?|==?|->|=>|\u2192)"
    for call in re.finditer(rf"(?<![\w.])\w+\((?:{QUOTED_TEXT}|\([^()]*\)|[^()])+\)", text):
        rest = re.split(r"\w\(|\n", text[call.end() :].replace("`", ""))[0]
        leads = [wish, fact] if is_new else [wish]
        value = next(filter(None, (re.match(rf"(?i){lead}:?\s*({STATED_VALUE})", rest) for lead in leads)), None)
        expected = value[1].capitalize() if value and value[1].isalpha() else value[1] if value else ""
        if is_literal(f"[{call[0].partition('(')[2][:-1]}]") and is_literal(expected):
            places = len(expected.partition(".")[2]) if re.fullmatch(r"-?\d+\.\d+", expected) else 0
            yield f"assert round({call[0]}, {places}) == {expected}" if places else f"assert {call[0]} == {expected}"


def is_literal(text: str) -> bool:
    try:
        ast.literal_eval(parse_python(text).body[0].value)  # type: ignore[union-attr]
    except (ValueError, TypeError, AttributeError, IndexError):
        return False
    return True


def checking_code(tests: list[str], module: str, intent: Intent, script: bool) -> str:
    """Code for python_exec that raises unless the tests, the task's own examples and the script pass."""
    asserts = asserts_in(intent.text, module in intent.wanted) if module else []
    calls = [f"run_tests({tests!r})"] * bool(tests) + [f"run_script({module!r})"] * script
    return "\n".join(calls + [f"run_asserts({module!r}, {asserts!r})"] * bool(asserts))
