"""Mending the slips in a small model's code that it would make again if it were told of them."""

import ast
import re

from agentic.agents.aids.cues import stated_bounds
from agentic.agents.aids.queries import SQL_OPENER
from agentic.agents.aids.query_examples import mended_sql
from agentic.agents.preflight import parse_python
from agentic.agents.workshop import Job
from agentic.model.reply import STRINGS_AND_COMMENTS

SHOWN_HELPERS = ("read_table", "write_table", "read_text", "replace_text", "list_files", "append_line")


def bare_code(text: str) -> str:
    """The text, if it is a query, or a program that calls something. A word or a number alone parses too."""
    code = text.strip().removesuffix("```").strip()
    tree = parse_python(code)
    calls = tree and re.search(r"\w\(", code) and any(isinstance(node, ast.Call) for node in ast.walk(tree))
    return code if calls or re.match(SQL_OPENER, code) else ""


def evenly_spaced(code: str) -> str:
    """A small model that copies code drifts into double spaces, which would clutter a diff and hide a repeat."""
    return re.sub(STRINGS_AND_COMMENTS + r"|(?<=\S)  +(?=[^\s#])", lambda found: found[0].strip(" ") or " ", code)


def mended_code(code: str, job: Job) -> str:
    if job.query and re.match(SQL_OPENER, re.sub(r"(?m)^--.*", "", code)):
        return job.query.code(with_stated_bounds(mended_sql(code, job.query), job.intent.text))
    code = without_definitions(code, re.findall(r"(\w+)\(", job.example_code))
    code = job.starter.put_before(with_stated_bounds(code, job.intent.text) if job.starter.code else code)
    return printing_its_result(code, job.starter.name) if job.intent.asks_value else code


def with_stated_bounds(code: str, task: str) -> str:
    """ "At least 5" parts 4 from 5, whichever side the code keeps; so it is >= 5 or < 5, and never > 5."""
    for number, upper in stated_bounds(task).items():
        signs = {">": ">=", "<": "<"} if upper else {">": ">", "<": "<="}
        comparison = rf"(?<![<>-])([<>])=?(?= *{re.escape(number)}(?:\.0+)?(?![\w.]| *[-+*/]))"
        code = re.sub(comparison, lambda found, signs=signs: signs[found[1]], code)  # type: ignore[misc]
    return code


def without_definitions(code: str, names: list[str]) -> str:
    """Drop the model's own versions of functions that it was shown in use, and which therefore exist."""
    lines, tree = code.split("\n"), parse_python(code)
    for node in reversed(tree.body if tree else []):
        if isinstance(node, ast.FunctionDef) and node.name in names and node.name in SHOWN_HELPERS:
            del lines[node.lineno - 1 : node.end_lineno]
    return "\n".join(lines).strip("\n") or code


def printing_its_result(code: str, input_name: str) -> str:
    """Print the variable that silent code ends by setting."""
    tree = parse_python(code)
    last = tree.body[-1] if tree and tree.body else None
    target = last.targets[0] if isinstance(last, ast.Assign) else None
    silent = isinstance(target, ast.Name) and target.id != input_name and "print" not in code
    return f"{code}\nprint({ast.unparse(target)})" if target and silent else code
