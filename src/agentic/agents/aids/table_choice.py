"""Which tables of a large database to show first. Reading them all takes a small model most of a minute."""

import re
from collections import Counter
from collections.abc import Sequence

from agentic.agents.work import TableOutline

NAME_WEIGHT = 3  # a table's name, or one of its cells, says more than a column's name
NAME_STEM_LETTERS = 5


def name_stems(text: str) -> set[str]:
    """Of the words in prose, snake_case and CamelCase."""
    words = re.findall(r"[^\W\d_]{3,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return {word.removesuffix("s")[:NAME_STEM_LETTERS] for word in words}


def table_clues(table: TableOutline, question: str) -> dict[str, float]:
    """The question's words that are in a column's name, and the cells that it spells out, with their weights."""
    said = name_stems(question)
    words = {stem: 1.0 for column in table["columns"] for stem in name_stems(column["name"]) & said}
    cells = (cell.lower() for column in table["columns"] for cell in column["values"])
    return words | {repr(cell): NAME_WEIGHT for cell in cells if name_stems(cell) and cell in question.lower()}


def table_scores(tables: Sequence[TableOutline], question: str) -> dict[str, float]:
    """A clue is shared among the tables that have it."""
    question = re.sub(r"\S+\.\w{2,7}\b", " ", question)  # the file's name would point to a table
    clues = {table["name"]: table_clues(table, question) for table in tables}
    holders = Counter(clue for found in clues.values() for clue in found)
    return {
        name: NAME_WEIGHT * len(name_stems(name) & name_stems(question)) / (len(name_stems(name)) or 1)
        + sum(weight / holders[clue] for clue, weight in found.items())
        for name, found in clues.items()
    }


def joined_tables(tables: Sequence[TableOutline]) -> dict[str, list[str]]:
    names = {table["name"].lower(): table["name"] for table in tables}
    neighbours: dict[str, list[str]] = {table["name"]: [] for table in tables}
    for table in tables:
        for other in filter(None, (names.get(link["table"].lower()) for link in table["links"])):
            neighbours[table["name"]].append(other)
            neighbours[other].append(table["name"])
    return neighbours


def join_path(start: str, chosen: list[str], neighbours: dict[str, list[str]]) -> list[str]:
    """`start`, and the fewest tables that join it to a chosen one."""
    paths, seen = [[start]], {start}
    for path in paths:
        for other in neighbours[path[-1]]:
            if other in chosen:
                return path
            if other not in seen:
                seen.add(other)
                paths.append([*path, other])
    return [start]


def likeliest_tables(tables: Sequence[TableOutline], question: str, sizes: dict[str, int], room: int) -> list[str]:
    """The likeliest, and as many more as fit. None if the question points to none, as in another language."""
    scores, neighbours = table_scores(tables, question), joined_tables(tables)
    chosen: list[str] = []
    for name in sorted(scores, key=lambda name: -scores[name]):
        if scores[name] and name not in chosen:
            more = [*chosen, *join_path(name, chosen, neighbours)]
            is_named = scores[name] >= NAME_WEIGHT
            if not chosen or is_named or sum(sizes[one] for one in more) <= room:
                chosen = more
    return chosen
