"""Whether what an answer reports was ever printed, read or said."""

import re
from collections.abc import Iterable

NUMBER_IN_TEXT = r"\d+(?:[.,'\u00a0\u202f]\d+)*(?:[eE][-+]?\d{1,3}\b)?"
REPORTED_NUMBER = rf"(?<![\w.])(?<![A-Za-z]-){NUMBER_IN_TEXT}"
NUMBER_SCALES = (1, 0.01, 1e3, 1e6, 1e9)  # per cent, thousands and so on, in whatever words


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


def is_among(token: str, known: set[float], scales: Iterable[float] = (1,)) -> bool:
    """Allows for rounding to the places given, and for cutting off."""
    for value, places in readings(token):
        unit = 10.0 ** -max(min(places, 300), -300)
        high = unit if places > 0 else unit / 2
        if any(-unit / 2 - 1e-9 <= other / scale - value <= high + 1e-9 for other in known for scale in scales):
            return True
    return not readings(token) and all(float(part) in known for part in re.findall(r"\d+", token))


def unsupported_numbers(answer: str, sources: Iterable[str]) -> list[str]:
    """The numbers of an answer that no source holds. Those in its code and its list markers are no report."""
    evidence = "\n".join(sources)
    prose = re.sub(r"(?s)```(?:python|py|bash|sh)\n.*?(?:```|$)|`[^`\n]*[^\W\d][^`\n]*`", " ", answer)
    prose = re.sub(r"(?m)^[ \t*#-]*\d{1,3}[.):]\s", " ", prose)
    known = numbers_in(evidence)
    verbatim = set(re.findall(NUMBER_IN_TEXT, evidence))  # an address or a version has no value
    unsupported = [
        found[0]
        for found in re.finditer(REPORTED_NUMBER, prose)
        if found[0] not in verbatim and not is_among(found[0], known, scales_of(found, prose))
        if not is_spaced_group(found, prose, known)
    ]
    return list(dict.fromkeys(unsupported))


def scales_of(found: re.Match[str], prose: str) -> Iterable[float]:
    """A number may be scaled by a sign or a word that follows it."""
    return NUMBER_SCALES if re.match(r"\s?[%\w]", prose[found.end() : found.end() + 2]) else (1,)


def is_spaced_group(found: re.Match[str], prose: str, known: set[float]) -> bool:
    """Whether the number is part of one written as 1 234 567."""
    for group in re.finditer(r"\d{1,3}(?: \d{3})+(?:[.,]\d+)?", prose):
        if group.start() <= found.start() < group.end():
            return is_among(group[0].replace(" ", ""), known)
    return False
