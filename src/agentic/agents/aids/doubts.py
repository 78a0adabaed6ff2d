"""Signs that code which ran cleanly answered another question. A doubt earns another attempt."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from agentic.agents.aids.cues import is_denial
from agentic.agents.aids.example_parts import GUESSED_PARTS
from agentic.agents.aids.query_slips import slips_in_query
from agentic.agents.aids.question import unknown_measure
from agentic.agents.grounding import numbers_in
from agentic.agents.intent import has_word
from agentic.agents.preflight import parse_python
from agentic.agents.workshop import Attempt, Job

PRESENT_WORDS = r"today\S*|now|current\w*|ago|old\w*|age|until|till|since|left|this|last|next|tomorrow|overdue|date"
EXAMPLE_IDIOMS = {"bytes", "key", "value"}  # in examples, and right in any task
QUOTED_WORDS = r"""(?<!\w)['"`]([^'"`\n]{2,60})['"`](?!\w)"""
NARROWING_WORDS = r"duplicates?|except|unless|keep|(?:older|newer|\w+er) than|whose|(?:that|which) (?:are|have|is|has)"
FORMULA_SIGNS = r"\b(?:times|minus|plus|divided|multipl\w+|less the)\b|[*/+=]| - "
EMPTY_RESULT = (
    r"(?i)(?:^|[:=]\s*|\bis\s+)\$?(?:0|0\.0+|none|nan|\[\]|\{\}|\(\)|set\(\)|counter\(\)|\[?\((?:0|none),\)\]?)\s*\.?$"
)


class Doubt(NamedTuple):
    text: str = ""
    grave: bool = False  # if every attempt raises it, the task is not done


def doubt_about(job: Job, attempt: Attempt) -> Doubt:
    code = "\n".join(run.code for run in attempt.runs if not run.error)
    follows_aids = bool(job.example_code or job.query) and not attempt.worked
    if grave := next(departures(job, code, follows_aids), ""):
        return Doubt(grave, grave=True)
    lines = attempt.output.strip().split("\n")
    if job.query and len(lines) > 1 and job.query.wants_one_figure and "query_files(" in code:
        return Doubt("the query gives several rows, where one figure is asked for", grave=True)
    if job.intent.wants_output and re.search(EMPTY_RESULT, lines[-1]) and len(lines) < 3:
        return Doubt("the result is empty or zero")
    return Doubt(next(omissions(job, code), "") if follows_aids else "")


def departures(job: Job, code: str, follows_aids: bool) -> Iterator[str]:
    """What the code does, and the task does not ask for."""
    yield from slips_of_copying(job, code)
    if follows_aids and (unread := [name for name in job.intent.missing if name not in code]):
        yield f"{unread[0]} is not there, and the code goes without it"
    if job.query and "query_files(" in code:
        yield from slips_in_query(job.query, code)
    if job.starter.name == "files" and takes_every_file(job, code):
        yield "the code takes every file, where the task means only some"
    if job.starter.columns and job.intent.edits and (value := made_up_value(job, code)):
        yield f"the code makes up data, such as {value!r}"
    if follows_aids and re.search(r"\.(?:now|today)\(", code) and not has_word(PRESENT_WORDS, job.intent.text):
        yield "the code takes today's date, which the task does not speak of"


def slips_of_copying(job: Job, code: str) -> Iterator[str]:
    known, guessed = f"{job.intent.text}\n{job.survey.text}".lower(), job.example_parts.keys() & GUESSED_PARTS
    copied = string_literals(code) & string_literals(job.example_code) - EXAMPLE_IDIOMS
    telling = r"\W?[A-Za-z_]{3,}" + "|[<?]" * bool(guessed)
    if any(re.fullmatch(telling, text) and text.lower() not in known for text in copied):
        yield "the code copies the worked example"
    own = code.replace(job.starter.code, "")
    if has_word(job.starter.name, own) and any(not re.search(job.example_parts[name], own) for name in guessed):
        yield "the code only copies the data"


def takes_every_file(job: Job, code: str) -> bool:
    words = re.sub(
        r"(?i)(?:that|which) ends? (?:in|with) \.\w+|keep(?:ing)? the (?:\w+ )?(?:names?|originals?)", "", job.step.text
    )
    picks = re.search(r"\bif\b|\[[^\]]*:|\b(?:max|min|filter|glob)\(", code)
    narrowed = set(re.findall(r"list_files\([^()]*\)", code)) - {job.starter.code.partition(" = ")[2]}
    acts = re.search(r"unlink|remove|rmtree|\.move\(", code)
    return bool(acts and not picks and not narrowed) and has_word(NARROWING_WORDS, words)


def made_up_value(job: Job, code: str) -> str:
    """A phone number, an address or a random value, which neither the task nor the file has."""
    if has_word(r"random|sample|fake|dummy|test|example|placeholder|made.up|shuffle|anonymi\w+|mask", job.intent.text):
        return ""
    known = f"{job.intent.text}\n{job.survey.text}"
    texts = [text for text in string_literals(code) if re.fullmatch(r"[+(]*\d[\d ()-]{6,}|\w[\w.]*@[\w.]+", text)]
    invented = [text for text in texts if text not in known and not re.match(r"\d{4}-\d\d-", text)]
    return min(invented or re.findall(r"\brandom\.\w+", code), default="")


def omissions(job: Job, code: str) -> Iterator[str]:
    """What the task's words have and the code seems to lack. It may only have put it another way."""
    asked, task, spoken = job.step.text, job.intent.text.lower(), spoken_names(job)
    unknown = job.query and unknown_measure(job.query.asked, job.query.tables)
    if unknown and not re.search(FORMULA_SIGNS, task):
        yield f"the data has no {unknown!r}, and the query's way of working it out is a guess"
    for text in compared_texts(code) if job.query or job.starter.columns else ():
        if text.lower()[:4] not in task and task.isascii() and text not in spoken:
            yield f"the code looks for {text!r}, which the task does not name"
    without_files = re.sub(r"[\w-]+\.[a-z]{2,5}(?=[\"'])", "", code).lower()  # a file may be named after the value
    for value in spoken:
        if value.lower() not in (code.lower() if "." in value else without_files):
            yield f"the code does not use {value!r}"
    used, is_exclusive = numbers_in(code), "range(" in code or has_word("after", asked)  # it then has the next number
    for number in re.findall(r"(?<![\w.:/-])\d+(?:\.\d+)?(?![\w:/-]|,\d|\.\w)", asked):
        given = float(number)
        forms = (given, given / 100, 1 + given / 100, 1 - given / 100, given + is_exclusive)
        is_used = any(abs(form - other) < 1e-9 for form in forms for other in used)
        if not (is_used or given in (0, 1, 2, 100) or re.search(rf"{number} (?:decimal|places)", asked)):
            yield f"the code does not use {number}"
    for name, sign in job.example_parts.items():
        if not re.search(sign, code.replace(job.starter.code, "")):
            yield f"the code leaves out a part of the task ({name.partition('-')[2].replace('-', ' ')})"


def spoken_names(job: Job) -> list[str]:
    """The cells, columns and quoted words that the step names."""
    values, columns = job.starter.values, job.starter.columns
    if job.query:
        values = tuple(value for column in job.query.columns for value in column.values)
        columns = tuple(column.name for column in job.query.columns if column.is_measure)
    columns = () if job.intent.wanted or job.intent.edits else columns  # saving a row uses them all
    words = re.sub(r"\S+\.\w+", " ", job.step.text)
    names = [name for name in (*values, *(c for c in columns if len(c) > 4)) if has_word(f"{re.escape(name)}s?", words)]
    return names + [value for value in values if is_denial([value])] + re.findall(QUOTED_WORDS, job.step.text)


def nodes_in(code: str) -> Iterator[ast.AST]:
    return ast.walk(parse_python(code) or ast.Pass())


def string_literals(code: str) -> set[str]:
    return {node.value for node in nodes_in(code) if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def compared_texts(code: str) -> list[str]:
    """The words that the code picks rows by, in Python or in SQL."""
    sides = [side for node in nodes_in(code) if isinstance(node, ast.Compare) for side in node.comparators]
    texts = [side.value for side in sides if isinstance(side, ast.Constant) and isinstance(side.value, str)]
    texts += re.findall(r"(?i)\b(?:where|and) [\w.]+ *= *'([^']+)'", code)
    texts += [text for cells in re.findall(r"\bIN \(('[^()]*')\)", code) for text in re.findall(r"'([^']+)'", cells)]
    return [text for text in texts if text[:1].isalpha()]


def swallowed_error(code: str, output: str) -> str:
    """The message, if all that the code printed came from one of its own `except` blocks."""
    handlers = (node for node in nodes_in(code) if isinstance(node, ast.ExceptHandler))
    texts = {text.strip() for handler in handlers for text in string_literals(ast.unparse(handler.body[0]))}
    lines = output.strip().split("\n")
    caught = all(any(len(text) > 4 and text in line for text in texts) for line in lines)
    return lines[0] if caught else ""
