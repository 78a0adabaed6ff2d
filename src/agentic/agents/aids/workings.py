"""A word problem worked out in words, and then turned into code.

A small model finds the method more often in words than in code, but gets the sums wrong. So its sums are done again.
"""

import contextlib
import re

from agentic.agents.intent import has_word
from agentic.agents.preflight import parse_python
from agentic.agents.prompts import WORKING_EXAMPLE
from agentic.agents.workshop import Job, Workshop
from agentic.base.errors import ContextOverflow
from agentic.model.backend import Message, Sampling

WORKING_TOKENS = 300
WORD_PROBLEM_ATTEMPTS = 3  # further samples agree on wrong results more often than they find the right one
MOST_TOKENS_READ_AGAIN = 800
# For each worked example: a question of fewer words simply fits it.
FEWEST_WORDS = {"word-problem": 12, "percentages": 25, "before-discount": 25}
# These call for a loop or a function, which a few sums cannot stand in for.
CODE_WORDS = (
    r"python|code|script|program|simulate|primes?|digits?|multiples|divis(?:ors|ible)|factorial|fibonacci|integers|"
    r"(?:all|even|odd|whole|these|the) numbers|(?:square|cube) root|log(?:arithm)?|median|deviation|binary|hex\w*|"
    r"permutations|combinations|string|vowels"
)
PLAIN_NUMBER = r"\d+(?:\.\d+)?"
SIGN_SPELLINGS = (
    (r"(?<=\d),(?=\d{3}\b)|\\?[$\u20ac\u00a3]|\*\*|\\[()\[\]]|\\(?:left|right)|<<.*?>>", ""),
    (r"\\(?:text|boxed)\{([^{}]*)\}", r"\1"),
    (r"(?<=[\w.]) \([A-Za-z][^()]*\)", ""),  # a remark, as in "7 (on Monday) + 3"
    (r"\\frac\{([^{}]*)\}\{([^{}]*)\}", r"(\1 / \2)"),
    (r"\\times|\\cdot|\u00d7|(?<= )(?:x|times|multiplied by)(?= [\d(])", "*"),
    (r"(?<=[\d)]) ?\^ ?\{?(\d+)\}?", r" ** \1"),
    (r"\\div|\u00f7|divided by", "/"),
    (r"(?<=\d )plus\b", "+"),
    (r"(?<=\d )minus\b|[\u2212\u2013]", "-"),
    (r"\u2248|\bequals\b", "="),
    (r"(?m)^([^=\n]+=)([^=\n]*\d[^=\n]*)\n\1(?= *[\d.]+[^-+*/\n]*$)", r"\1\2 ="),  # "Total = 4 * 7", then "Total = 28"
    (rf"({PLAIN_NUMBER})%(?= *(?:of|\*|=))|(?<=\* )({PLAIN_NUMBER})%", r"(\1\2 / 100)"),
    (r"(?<=[\d)]) of (?=\d)", " * "),
    (r"(?<=[\d)])(?: *|/)[A-Za-z]+(?:[ /][A-Za-z]+){0,3}(?= *(?:[-+*=)]|/ *[\d(]))", ""),  # units: "4 eggs/day * 7"
)


def is_word_problem(job: Job) -> bool:
    """Nothing on the disk can bear its result out, so only a second opinion can."""
    words = len(re.findall(r"[^\W\d]+", job.step.text))
    is_a_story = any(words >= least for part, least in FEWEST_WORDS.items() if part in job.example_parts)
    stands_alone = not (job.task.attached or job.task.planned or has_word(CODE_WORDS, job.step.text))
    return is_a_story and stands_alone and job.intent.asks_value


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


def may_ask_alone(shop: Workshop, job: Job) -> bool:
    """Without the conversation, which the question may lean on, and which the server then has to read again."""
    transcript = shop.transcript
    has_context = transcript.history or any(mention.entry for mention in shop.memory.mentioned)
    leans_on_it = has_context and has_word("i|me|my|we|us|our|that|those|same|earlier|above", job.step.text)
    return not leans_on_it and transcript.tokens(transcript.history) <= MOST_TOKENS_READ_AGAIN


def ways_to_ask(shop: Workshop, job: Job) -> list[list[Message]]:
    """Prompts for a working, the best first. Two prompts make better witnesses than two samples of one."""
    transcript, question = shop.transcript, job.intent.text
    example = [Message("user", WORKING_EXAMPLE[0]), Message("assistant", WORKING_EXAMPLE[1])]
    in_context = [*transcript.front, *transcript.history, *example, Message("user", transcript.preamble + question)]
    return [[Message("user", question)], in_context] if may_ask_alone(shop, job) else [in_context] * shop.may_branch


def ask_for_working(shop: Workshop, job: Job, number: int, temperature: float) -> str:
    """The working for the attempt of this number, if it is to have one. Half a working would only mislead."""
    for messages in ways_to_ask(shop, job)[number - 1 : number]:
        with contextlib.suppress(ContextOverflow):
            reply = shop.transcript.aside(messages, Sampling(WORKING_TOKENS, temperature), shown=True)
            return "" if reply.cut_off else reply.said.strip()
    return ""
