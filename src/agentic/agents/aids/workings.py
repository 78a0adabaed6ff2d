"""A word problem worked out in words, and then turned into code.

A small model finds the method more often in words than in code, but gets the sums wrong. So its sums are done again.
"""

import contextlib
import re

from agentic.agents.preflight import parse_python
from agentic.agents.prompts import ASK_FOR_WORKING
from agentic.agents.workshop import Job, Workshop
from agentic.base.errors import ContextOverflow
from agentic.model.reply import Reply

WORKING_TOKENS = 300
PLAIN_NUMBER = r"\d+(?:\.\d+)?"
SIGN_SPELLINGS = (
    (r"(?<=\d),(?=\d{3}\b)|[$\u20ac\u00a3]|\*\*|\\[()\[\]]|\\(?:left|right|text)", ""),
    (r"\\frac\{([^{}]*)\}\{([^{}]*)\}", r"(\1 / \2)"),
    (r"\\times|\\cdot|\u00d7|(?<= )(?:x|times|multiplied by)(?= [\d(])", "*"),
    (r"\\div|\u00f7|divided by", "/"),
    (r"(?<=\d )plus\b", "+"),
    (r"(?<=\d )minus\b|[\u2212\u2013]", "-"),
    (r"\u2248|\bequals\b", "="),
    (rf"({PLAIN_NUMBER})%(?= *(?:of|\*|=))|(?<=\* )({PLAIN_NUMBER})%", r"(\1\2 / 100)"),
    (r"(?<=[\d)]) of (?=\d)", " * "),
    (r"(?<=[\d)]) ?[A-Za-z]+(?:[ /][A-Za-z]+){0,3}(?= *(?:[-+*=)]|/ *[\d(]))", ""),  # units, as in "4 eggs/day * 7"
)


def is_word_problem(job: Job) -> bool:
    """Nothing on the disk can bear its result out, so only a second opinion can."""
    is_told_in_words = len(re.findall(r"[^\W\d]+", job.step.text)) > 11
    return list(job.example_parts) == ["word-problem"] and job.intent.asks_value and is_told_in_words


def equations_in(working: str) -> list[tuple[str, float]]:
    """Each sum that the text spells out, with the result that it claims."""
    for pattern, plain in SIGN_SPELLINGS:
        working = re.sub(pattern, plain, working)
    found = re.findall(
        rf"(?<![\w.])([\d(][\d.+*/() -]*[\d)]) *= *(?=(-?{PLAIN_NUMBER})(?! *[-+*/] *[\d(]|\.?\d))", working
    )
    return [(sum_, float(claim)) for sum_, claim in found if re.search(r"[-+*/]", sum_) and parse_python(sum_)]


def code_from_working(working: str, task: str) -> str:
    """Code that does the working's sums, each on the true results of those before. Empty if none gives its answer."""
    given = {float(number) for number in re.findall(PLAIN_NUMBER, task.replace(",", ""))}
    names: dict[float, str] = {}
    lines = []

    def result_or_number(found: re.Match[str]) -> str:
        return found[0] if float(found[0]) in given else names.get(float(found[0]), found[0])

    for number, (sum_, claim) in enumerate(equations_in(working), 1):
        lines.append(f"step_{number} = {re.sub(PLAIN_NUMBER, result_or_number, sum_)}")
        names[claim] = f"step_{number}"
    closing = re.sub(r"(?<=\d),(?=\d{3})", "", re.split(r"\n|(?<=[.!]) (?=[A-Z])", working.strip())[-1])
    said = [float(number) for number in re.findall(PLAIN_NUMBER, closing)]
    answers = [value for value in said if value not in given] or said
    reached = [names[value] for value in answers[-1:] if value in names]
    return "\n".join([*lines, f"print(round({reached[0]}, 2))"]) if reached else ""


def ask_for_working(shop: Workshop, job: Job, temperature: float) -> Reply:
    """Asked before this turn's messages, which call for code."""
    transcript = shop.transcript
    turn, transcript.turn = transcript.turn, []
    try:
        with contextlib.suppress(ContextOverflow):
            question = ASK_FOR_WORKING.format(task=job.step.text)
            return transcript.branch(question, max_tokens=WORKING_TOKENS, temperature=temperature)
    finally:
        transcript.turn = turn
    return Reply("", "")
