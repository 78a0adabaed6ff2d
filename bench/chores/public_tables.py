"""Public questions about tables and edits to them, read from a folder, and how answers to them are judged."""

import csv
import functools
import json
import re
import shutil
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from chores.checks import SPARE_NUMBERS, WORDS, mentions, numbers_in, same_rows
from chores.chore import Chore

TABLE_SETS = ("dabench", "wtq", "spider", "sparc", "edits", "missing")
CASES = "cases.jsonl"
SPARE_WORDS = 40  # room for a sentence or two, and not for a table
NUMBER = r"-?\d[\d,]*(\.\d+)?"


def table_questions(name: str, folder: Path, count: int = 20) -> list[Chore]:
    cases = [json.loads(line) for line in (folder / CASES).read_text("utf-8").splitlines()[:count]]
    return [chore_of(case, name, folder) for case in cases]


def chore_of(case: dict[str, Any], kind: str, folder: Path) -> Chore:
    sources = {name: folder / path for name, path in case["files"].items()}
    files = {name: functools.partial(copy_file, source) for name, source in sources.items()}
    say = case.get("messages") or case["task"]
    if "missing" in case:
        return Chore(case["id"], "missing", say, files)
    if "expected" in case:
        after = {name: same_rows((folder / path).read_text("utf-8-sig")) for name, path in case["expected"].items()}
        return Chore(case["id"], kind, say, files, after=after)
    values = [float(spelling.replace(",", "")) for spelling in case["answer"] if re.fullmatch(NUMBER, spelling)]

    def check(answer: str, asked: str) -> bool:
        if values:
            return any(gives_number(answer, asked, value, case.get("tolerance", 0)) for value in values)
        return any(gives_text(answer, asked, spelling, list(sources.values())) for spelling in case["answer"])

    return Chore(case["id"], kind, say, files, answer=check)


def copy_file(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)


def gives_number(answer: str, asked: str, value: float, tolerance: float) -> bool:
    def is_right(readings: frozenset[float]) -> bool:
        return any(abs(reading - value) <= tolerance + 1e-6 for reading in readings)

    found, typed = set(numbers_in(answer.replace("−", "-"))), set(numbers_in(asked))
    others = [one for one in found - typed if not is_right(one)]
    if any(map(is_right, found - typed)):
        return len(others) <= SPARE_NUMBERS
    # An echo of the question, or a word such as "one", counts only if no other figure is offered.
    return not others and (any(map(is_right, found)) or spells_out(answer, asked, value))


def spells_out(answer: str, asked: str, value: float) -> bool:
    counted = re.findall(r"(?:any|how many|number of) (\w+)", asked.lower())
    if value == 0 and any(mentions(answer, f"no {things}") for things in counted):
        return True
    return any(n == value and mentions(answer, word) for n, word in enumerate(WORDS.split()))


def plain(text: str) -> str:
    """The words alone, without case, accents, punctuation or a list's "and"."""
    letters = "".join(one for one in unicodedata.normalize("NFKD", text) if not unicodedata.combining(one))
    return " ".join(word for word in re.findall(r"\w+", letters.casefold()) if word != "and")


def gives_text(answer: str, asked: str, spelling: str, sources: Sequence[Path]) -> bool:
    """The answer is short, has the spelling (a closing note in brackets aside), and has no rival from its column."""
    wanted, said = plain(re.sub(r"(?<=\w) \([^()]*\)$", "", spelling)), plain(answer)
    spare = [word for word in said.split() if word not in plain(f"{asked} {spelling}").split()]
    if not mentions(said, wanted) or len(spare) > SPARE_WORDS:
        return False
    # A question that holds the answer offers a choice, and then repeating it must not pass.
    excused = plain(spelling if mentions(plain(asked), wanted) else f"{asked} {spelling}")
    named = (cell for cell in rivals(spelling, sources) if re.search(rf"(?<!\w){re.escape(cell)}(?!\w)", answer))
    return all(mentions(excused, plain(cell)) for cell in named)


def rivals(spelling: str, sources: Sequence[Path]) -> Iterator[str]:
    """The names in each column that has the spelling. They are matched with their case, as a code can be a word."""
    for column in (column for source in sources for column in columns(source)):
        cells = {cell.strip() for cell in column if isinstance(cell, str)}
        if spelling in cells:
            yield from (cell for cell in cells if re.search(r"[^\W\d]{2}", cell))


def columns(path: Path) -> Iterator[tuple[object, ...]]:
    if path.suffix == ".csv":
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            yield from zip(*[row for row in csv.reader(file) if row][1:], strict=False)
        return
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            yield from zip(*database.execute('SELECT * FROM "{}"'.format(name.replace('"', '""'))), strict=True)
