"""Signs that code which ran cleanly answered another question. A doubt earns another attempt."""

import ast
import re
from collections.abc import Iterator

from agentic.agents.grounding import numbers_in
from agentic.agents.intent import has_word
from agentic.agents.preflight import parse_python
from agentic.agents.workshop import Attempt, Job

EMPTY_RESULT = (
    r"(?i)(?:^|[:=]\s*|\bis\s+)\$?(?:0|0\.0+|none|nan|\[\]|\{\}|\(\)|set\(\)|counter\(\)|\[?\((?:0|none),\)\]?)\s*\.?$"
)


def doubts_about(job: Job, attempt: Attempt) -> Iterator[str]:
    code, lines = "\n".join(run.code for run in attempt.runs), attempt.output.strip().split("\n")
    if job.intent.wants_output and re.search(EMPTY_RESULT, lines[-1]) and len(lines) < 3:
        yield "the result is empty or zero"
    said = f"{job.intent.text}\n{job.survey.text}".lower()
    copied = string_literals(code) & string_literals(job.example_code)
    if any(len(text) > 2 and text.isalpha() and text.lower() not in said for text in copied):
        yield "the code copies the worked example"
    if job.example_code and not job.task.planned:
        yield from slips_in(job, code)


def slips_in(job: Job, code: str) -> Iterator[str]:
    """Where a small model's code and the task's words part ways."""
    asked = job.step.text
    for value in (*job.starter.values, *(name for name in job.starter.columns if len(name) > 4)):
        if has_word(f"{re.escape(value)}s?", asked) and value.lower() not in code.lower():
            yield f"the code does not use {value!r}"
    for text in compared_texts(code) if job.starter.values or job.starter.columns else ():
        if text.lower()[:4] not in job.intent.text.lower() and job.intent.text.isascii():
            yield f"the code looks for {text!r}, which the task does not name"
    used = numbers_in(code)
    for number in re.findall(r"(?<![\w.:/-])\d+(?:\.\d+)?(?![\w:/-]|[.,]\d)", asked):
        forms = (float(number), float(number) / 100, 1 + float(number) / 100, 1 - float(number) / 100)
        if float(number) > 2 and not any(abs(form - other) < 1e-9 for form in forms for other in used):
            yield f"the code does not use {number}"


def stands_in(job: Job, code: str) -> bool:
    """Whether code that could not find the task's column now merely takes another, and derives nothing."""
    return bool(job.absences) and not any(map(combines_cells, nodes_in(code)))


def combines_cells(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.left, ast.Subscript)


def nodes_in(code: str) -> Iterator[ast.AST]:
    return ast.walk(parse_python(code) or ast.Pass())


def string_literals(code: str) -> set[str]:
    return {node.value for node in nodes_in(code) if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def compared_texts(code: str) -> list[str]:
    """The words that the code picks rows by, in Python or in SQL."""
    sides = [side for node in nodes_in(code) if isinstance(node, ast.Compare) for side in node.comparators]
    texts = [side.value for side in sides if isinstance(side, ast.Constant) and isinstance(side.value, str)]
    texts += re.findall(r"(?i)\b(?:where|and) [\w.]+ *= *'([^']+)'", code)
    return [text for text in texts if text[:1].isalpha()]


def swallowed_error(code: str, output: str) -> str:
    """The message, if all that the code printed came from one of its own `except` blocks."""
    handlers = (node for node in nodes_in(code) if isinstance(node, ast.ExceptHandler))
    texts = {text.strip() for handler in handlers for text in string_literals(ast.unparse(handler.body[0]))}
    lines = output.strip().split("\n")
    caught = all(any(len(text) > 4 and text in line for text in texts) for line in lines)
    return lines[0] if caught else ""
