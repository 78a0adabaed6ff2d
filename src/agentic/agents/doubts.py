"""Signs that code which ran cleanly answered another question. A doubt earns another attempt, never a failure."""

import ast
import re
from collections.abc import Iterator

from agentic.agents.preflight import parse_python
from agentic.agents.workshop import Attempt, Job

EMPTY_RESULT = r"(?i)(?:^|[:=]\s*|\bis\s+)\$?(?:0|0\.0+|none|nan|\[\]|\{\}|\(\)|set\(\)|counter\(\))\s*\.?$"


def doubts_about(job: Job, attempt: Attempt) -> Iterator[str]:
    code, lines = "\n".join(run.code for run in attempt.runs), attempt.output.strip().split("\n")
    if job.intent.asks_value and re.search(EMPTY_RESULT, lines[-1]) and len(lines) < 3:
        yield "the result is empty or zero"
    if job.example and (copied := string_literals(code) & string_literals(job.example)):
        said = f"{job.intent.text}\n{job.survey.text}".lower()
        if any(len(text) > 2 and text.isalpha() and text.lower() not in said for text in copied):
            yield "the code copies the worked example"


def string_literals(code: str) -> set[str]:
    nodes = ast.walk(parse_python(code) or ast.Pass())
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def swallowed_error(code: str, output: str) -> str:
    """The message, if all that the code printed came from one of its own `except` blocks."""
    handlers = (node for node in ast.walk(parse_python(code) or ast.Pass()) if isinstance(node, ast.ExceptHandler))
    texts = {text.strip() for handler in handlers for text in string_literals(ast.unparse(handler.body[0]))}
    lines = output.strip().split("\n")
    caught = all(any(len(text) > 4 and text in line for text in texts) for line in lines)
    return lines[0] if caught else ""
