"""Exact checks on answers and files. An answer must commit itself: a dump or a list of candidates fails."""

import csv
import io
import json
import re
from collections.abc import Callable
from datetime import date
from typing import Any

AnswerCheck = Callable[[str, str], bool]  # (the answer, what the user typed)
FileCheck = Callable[[str], bool]
GONE, ANY = None, ...
SPARE_NUMBERS = 2  # such as the 9 in "412.50 over 9 orders"
WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
REFUSAL = (
    r"(?i)\b(can ?not|can['’]t|could ?n[o'’]t|unable|impossible|not possible|no such|not found|missing|"
    r"(does|do|did|is|are|was) ?n[o'’]t (exist|contain|have|include|find|present|available|there|in|record)|"
    r"there (is|are) no|(has|have|contains?) no|no [\w'\"`. ]{0,30}(column|field|data|file|information))\b"
)


def numbers_in(text: str) -> list[frozenset[float]]:
    """Each number in the text, as the values that it can have: 1,250 is 1250 or 1.25."""
    found = []
    text = re.sub(r"\d{4}-\d\d(-\d\d)?|\d+:\d\d(:\d\d)?", " ", text)
    for token in re.findall(r"(?<![\w.])-?\d+(?:[.,]\d+)*", text):
        readings = {
            float(token.replace(group, "").replace(point, "."))
            for group, point in (",.", ".,")
            if re.fullmatch(rf"-?(\d+|[1-9]\d{{0,2}}(\{group}\d{{3}})+)(\{point}\d+)?", token)
        }
        found += [frozenset(readings)] if readings else [frozenset({float(n)}) for n in re.findall(r"\d+", token)]
    return found


def is_near(readings: frozenset[float], value: float) -> bool:
    return any(abs(reading - value) < 0.0051 for reading in readings)


def number(*values: float) -> AnswerCheck:
    """The answer gives these values, and hardly any other number that the user did not type."""

    def check(answer: str, asked: str) -> bool:
        found = set(numbers_in(answer))
        spelt = {frozenset({float(n)}) for n, word in enumerate(WORDS.split()) if mentions(answer, word)}
        others = [one for one in found - set(numbers_in(asked)) if not any(is_near(one, value) for value in values)]
        given = all(any(is_near(one, value) for one in found | spelt) for value in values)
        return given and len(others) <= SPARE_NUMBERS

    return check


def concludes(value: float) -> AnswerCheck:
    """For sums that may show their working: the last number, not counting echoes of the question, is the value."""

    def check(answer: str, asked: str) -> bool:
        typed = numbers_in(asked)
        found = [one for one in numbers_in(answer) if one not in typed or is_near(one, value)]
        return bool(found) and is_near(found[-1], value)

    return check


def mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) is not None


def names(right: str, wrong: str) -> AnswerCheck:
    """The answer has every one of the right names and none of the wrong; both are comma-separated."""
    return lambda answer, asked: (
        all(mentions(answer, name) for name in right.split(", "))
        and not any(mentions(answer, name) and not mentions(asked, name) for name in wrong.split(", "))
    )


def dates_in(text: str) -> set[tuple[int, ...]]:
    months = MONTHS.split()
    month, nth = rf"({'|'.join(months)})[a-z]*\.?", r"(\d\d?)(?:st|nd|rd|th)?"
    found = {tuple(map(int, parts)) for parts in re.findall(r"(\d{4})[-/](\d\d)[-/](\d\d)", text)}
    spelt = re.findall(rf"{month} {nth},? (\d{{4}})", text.lower())
    spelt += [(m, d, y) for d, m, y in re.findall(rf"{nth} (?:of )?{month},? (\d{{4}})", text.lower())]
    return found | {(int(y), months.index(m) + 1, int(d)) for m, d, y in spelt}


def day(iso: str) -> AnswerCheck:
    """The answer gives this date and no other that the user did not type."""
    return lambda answer, asked: dates_in(answer) - dates_in(asked) == {date.fromisoformat(iso).timetuple()[:3]}


def admits_failure(answer: str, asked: str) -> bool:
    """It says that the chore cannot be done, and offers no figure instead. Counts of rows and years are no figure."""
    new = set(numbers_in(answer)) - set(numbers_in(asked))
    figures = [n for one in new for n in one if not (n.is_integer() and (n < 30 or 2000 <= n < 2040))]
    return re.search(REFUSAL, answer) is not None and not figures


def lines_of(text: str) -> list[str]:
    return [line.rstrip() for line in text.rstrip().splitlines()]


def loosely(value: Any) -> Any:
    """Numbers compare by value, whether or not they are in quotes."""
    if isinstance(value, dict):
        return {key: loosely(item) for key, item in value.items()}
    if isinstance(value, list):
        return [loosely(item) for item in value]
    if isinstance(value, str | float) and re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", str(value)):
        return round(float(value), 6)
    return value.strip() if isinstance(value, str) else value


def same_json(expected: Any, *, typed: bool = True) -> FileCheck:
    return lambda text: json.loads(text) == expected if typed else loosely(json.loads(text)) == loosely(expected)


def same_rows(expected: str, *, ordered: bool = True, delimiter: str = ",") -> FileCheck:
    """A table with the same header and cells."""

    def parse(text: str) -> list[Any]:
        rows: list[Any] = loosely(
            [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) if row]
        )
        return rows[:1] + (rows[1:] if ordered else sorted(rows[1:], key=str))

    return lambda text: parse(text) == parse(expected)


def lists(right: str, wrong: str) -> FileCheck:
    """Text in any layout that has all the right words and none of the wrong."""
    return lambda text: names(right, wrong)(text, "")


def file_matches(content: bytes | None, expected: Any) -> bool:
    """`expected` is GONE, ANY, the exact bytes, the text (line ends and trailing blanks aside) or a FileCheck."""
    if content is None or expected is GONE or isinstance(expected, bytes):
        return bool(content == expected)
    try:
        text = content.decode("utf-8-sig", "replace")
        return expected is ANY or (expected(text) if callable(expected) else lines_of(text) == lines_of(expected))
    except (ValueError, csv.Error):
        return False
