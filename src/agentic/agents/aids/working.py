"""A word problem is worked out in words, and Python does its sums.

A small model finds the method more often in words than in code, but gets its sums wrong.
"""

import re

from agentic.workspace.python_source import parse_python

MIN_PROBLEM_WORDS = 15
PLAIN_NUMBER = r"\d+(?:\.\d+)?"
SIGN_SPELLINGS = (
    (r"(?<=\d),(?=\d{3}\b)|\\?[$\u20ac\u00a3]|(?<![\d) ])\*\*|\*\*(?![ (])|\\[()\[\],]|\\(?:left|right)|<<.*?>>", ""),
    (r"\\(?:text|boxed)\{([^{}]*)\}", r"\1"),
    (r"(?<=[\w.]) +\([A-Za-z][^()]*\)", ""),  # a remark, as in "7 (on Monday) + 3"
    (r"\\frac\{([^{}]*)\}\{([^{}]*)\}", r"((\1) / (\2))"),
    (r"\\times|\\cdot|\u00d7|(?<= )x(?= [\d(])", "*"),
    (r"(?<=[\d)]) ?\^ ?\{?(\d+)\}?", r" ** \1"),
    (r"\\div|\u00f7", "/"),
    (r"[\u2212\u2013]", "-"),
    (r"\u2248|\\approx", "="),
    (r"(?m)^([^=\n]+=)([^=\n]*\d[^=\n]*)\n\1(?= *[\d.]+[^-+*/\n]*$)", r"\1\2 ="),  # "Total = 4 * 7", then "Total = 28"
    (rf"({PLAIN_NUMBER})\\?%(?= *(?:of|\*|=))|(?<=\* )({PLAIN_NUMBER})\\?%", r"(\1\2 / 100)"),
    (r"(?<=[\d)]) of (?=\d)", " * "),
    # Units, as in "4 eggs/day * 7", and not the unknowns of algebra.
    (r"(?<=[\d)])(?: *|/)(?![xyn]\b)[^\W\d]+(?:[ /][^\W\d]+){0,3}(?= *(?:[-+*=)]|/ *[\d(]))", ""),
)


def is_word_problem(text: str) -> bool:
    return len(values_in(text)) > 1 and len(re.findall(r"[^\W\d]+", text)) >= MIN_PROBLEM_WORDS


def equations_in(working: str) -> list[tuple[str, float]]:
    """Each sum that the text spells out, with the result that it claims."""
    for pattern, plain in SIGN_SPELLINGS:
        working = re.sub(pattern, plain, working)
    equation = rf"(?<![\w.])([\d(][\d.+*/() -]*[\d)]) *= *(?=(-?{PLAIN_NUMBER})(?! *[-+*/] *[\d(]|\.?\d|[xyn]\b))"
    found = re.findall(equation, working)
    return [(sum_, float(claim)) for sum_, claim in found if re.search(r"[-+*/]", sum_) and parse_python(sum_)]


def values_in(text: str) -> list[float]:
    """With their signs. A dash that follows a word or a number, as in 3-4, is none."""
    plain = re.sub(r"(?<=\d),(?=\d{3})|\\?[$\u20ac\u00a3]", "", text).replace("\u2212", "-")
    return [float(number) for number in re.findall(rf"(?:(?<![\w)])-)?{PLAIN_NUMBER}", plain)]


def value_concluded(working: str, question: str) -> float | None:
    """The last number of its last sentence that has one, leaving aside those that the question gave."""
    sentences = re.split(r"\n|(?<=[.!]) (?=[A-Z])", working)
    said = next(filter(None, map(values_in, reversed(sentences))), [])
    given = values_in(question)
    new = [value for value in said if value not in given]
    return (new or said)[-1] if said else None


def code_from_working(working: str, question: str) -> str:
    """Code that does the working's sums, each on the true results of those before. Empty if none gives its answer."""
    given = set(map(abs, values_in(question)))
    names: dict[float | None, str] = {}
    lines = []

    def result_or_number(found: re.Match[str]) -> str:
        return found[0] if float(found[0]) in given else names.get(float(found[0]), found[0])

    for number, (sum_, claim) in enumerate(equations_in(working), 1):
        lines.append(f"step_{number} = {re.sub(PLAIN_NUMBER, result_or_number, sum_)}")
        names[claim] = f"step_{number}"
    last = names.get(value_concluded(working, question))
    return "\n".join([*lines, f"print(round({last}, 10))"]) if last else ""
