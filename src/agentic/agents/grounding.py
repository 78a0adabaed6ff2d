"""Whether what an answer reports was ever printed, read or said."""

import re
from collections.abc import Iterable

NUMBER_IN_TEXT = r"\d+(?:[.,'\u00a0\u202f]\d+)*(?:[eE][-+]?\d{1,3}\b)?"
REPORTED_NUMBER = rf"(?<![\w.])(?<![A-Za-z]-){NUMBER_IN_TEXT}"
QUOTED_VALUE = (
    r"""(?<!\w)(?:"([^"\n]{1,80})"|\u201c([^\u201d\n]{1,80})\u201d|'(\w[^'\n]{0,80})'|`([^`\n]{1,80})`)(?!\w)"""
)
SCALE_WORDS = {"thousand": 1e3, "k": 1e3, "million": 1e6, "billion": 1e9, "%": 0.01, "percent": 0.01}
ADMISSION = (
    r"(?i)\b(?:i (?:can ?not|can't|could ?not|couldn't|am unable|was unable|am not able)|i'm (?:unable|not able)|"
    r"(?:is|it's) (?:not possible|impossible)|(?:can ?not|can't|could not) be (?:done|determined|completed|computed))"
)


def readings(token: str) -> list[tuple[float, int]]:
    """Each value that a number may stand for, with its decimal places: 1,234 is 1234 or 1.234."""
    token, _, exponent = re.sub("['\u00a0\u202f]", "", token).lower().partition("e")
    found = []
    for group, point in (",.", ".,"):
        whole, _, fraction = token.partition(point)
        if re.fullmatch(rf"\d+|\d{{1,3}}(?:\{group}\d{{2,3}})*\{group}\d{{3}}", whole) and re.fullmatch(
            r"\d*", fraction
        ):
            value = float(f"{whole.replace(group, '')}.{fraction}e{exponent or 0}")
            found.append((value, len(fraction) - int(exponent or 0)))
    return found


def numbers_in(text: str) -> set[float]:
    """Every reading, and also the parts, since 3,14 may be two cells of a table."""
    values: set[float] = set()
    for token in set(re.findall(NUMBER_IN_TEXT, text)):
        values.update(value for value, _ in readings(token))
        if "," in token or token.count(".") > 1:
            values.update(map(float, re.findall(r"\d+(?:\.\d+)?", token)))
    return values


def is_among(token: str, following: str, known: set[float]) -> bool:
    """Allows for rounding to the places given, for cutting off, and for a scale such as % or million."""
    word = re.match(r"\s?(%|[a-z]+\b)", following.lower())
    scales = {1, SCALE_WORDS.get(word[1], 1) if word else 1}
    for value, places in readings(token):
        unit = 10.0 ** -max(min(places, 300), -300)
        high = unit if places > 0 else unit / 2
        if any(-unit / 2 - 1e-9 <= other / scale - value <= high + 1e-9 for other in known for scale in scales):
            return True
    return not readings(token) and all(float(part) in known for part in re.findall(r"\d+", token))


def unsupported_values(answer: str, sources: Iterable[str], code: str = "", counts: Iterable[int] = ()) -> list[str]:
    """The numbers and quoted values of an answer that no source holds. Quoting the code that ran is allowed."""
    evidence = "\n".join(sources)
    prose = re.sub(r"(?s)```(?:python|py|bash|sh)\n.*?(?:```|$)", " ", answer).replace("```", " ")
    prose = re.sub(r"`[^`\n]+`", lambda span: " " if span[0][1:-1] in code else span[0], prose)
    prose = re.sub(r"(?m)^\W*(?:[Ss]tep )?\d{1,3}[.):]\s", " ", prose)  # list markers
    known = numbers_in(evidence) | set(counts)
    verbatim = set(re.findall(NUMBER_IN_TEXT, evidence))  # an address or a version has no value
    unsupported = [
        found[0]
        for found in re.finditer(REPORTED_NUMBER, prose)
        if found[0] not in verbatim
        and not is_among(found[0], prose[found.end() : found.end() + 12], known)
        and not is_spaced_group(found, prose, known)
    ]
    words = set(re.findall(r"[^\W\d]+", f"{evidence}\n{code}".lower())) | {"python", "python_exec", "undo"}
    for quoted in map("".join, re.findall(QUOTED_VALUE, prose)):
        if not words.issuperset(re.findall(r"[^\W\d]+", quoted.lower())):
            unsupported.append(f'"{quoted}"')
    return list(dict.fromkeys(unsupported))


def is_spaced_group(found: re.Match[str], prose: str, known: set[float]) -> bool:
    """Whether the number is part of one written as 1 234 567."""
    for group in re.finditer(r"\d{1,3}(?: \d{3})+(?:[.,]\d+)?", prose):
        if group.start() <= found.start() < group.end():
            return is_among(group[0].replace(" ", ""), "", known)
    return False


def reports_output(answer: str, output: str, task: str) -> bool:
    """Whether the answer passes on a result of the output, and does not just say that there is one."""
    results = numbers_in(output) - numbers_in(task) or numbers_in(output)
    said = [found[0] for found in re.finditer(REPORTED_NUMBER, answer)]
    told = sum(is_among(token, "%", results) for token in said)
    words = set(re.findall(r"[^\W\d]{2,}", output.lower())) - set(re.findall(r"[^\W\d]+", task.lower()))
    told += len(words.intersection(re.findall(r"[^\W\d]+", answer.lower())))
    return told >= min(len(results) + len(words), 3) * 0.6


def claimed_files(answer: str) -> list[str]:
    """Files that the answer says were written."""
    verb = r"(?i)(?<!not )(?<!be )\b(?:saved|wrote|written|created|exported)\b"
    return list(dict.fromkeys(re.findall(verb + r"(?:[^.!?\n]|\.\d){0,40}?([\w/~-]+\.[a-z]{2,4})\b(?!\()", answer)))


def admits_failure(answer: str) -> bool:
    return re.search(ADMISSION, answer) is not None
