"""The syntax of other dialects, put into SQLite's."""

from __future__ import annotations

import re

from worker.sql.functions import CASE_FUNCTIONS, WRITTEN_TIME_FUNCTIONS
from worker.sql.names import quoted_name
from worker.sql.tokens import (
    SqlToken,
    closing_place,
    outer_places,
    split_tokens,
    sql_calls,
    sql_clauses,
    sql_tokens,
    word_at,
)

DATE_UNITS = ("year", "quarter", "month", "day", "hour", "minute")
EDIT_OPENINGS = ("delete from", "insert into", "alter table", "create table")


def sql_statements(sql: str) -> list[list[SqlToken]]:
    statements = [tokens for part in split_tokens(sql_tokens(sql), ";") if part for tokens in split_edits(part)]
    for tokens in statements:
        join_file_names(tokens)
        translate_calls(tokens)
        translate_words(tokens)
        translate_top(tokens)
    return statements


def opens_an_edit(tokens: list[SqlToken], place: int) -> bool:
    is_update = word_at(tokens, place) == "update" and word_at(tokens, place + 2) == "set"
    return is_update or f"{word_at(tokens, place)} {word_at(tokens, place + 1)}" in EDIT_OPENINGS


def split_edits(tokens: list[SqlToken]) -> list[list[SqlToken]]:
    """Edits that follow each other with no semicolon."""
    if not opens_an_edit(tokens, 0):
        return [tokens]
    cuts = [*(place for place in outer_places(tokens) if opens_an_edit(tokens, place)), len(tokens)]
    return [tokens[start : cuts[n + 1]] for n, start in enumerate(cuts[:-1])]


def translate_top(tokens: list[SqlToken]) -> None:
    """SELECT TOP 3. In a compound query, a LIMIT at the end would mean something else."""
    is_top = word_at(tokens, 0) == "select" and word_at(tokens, 1) == "top" and word_at(tokens, 2).isdigit()
    others = {"limit", "union", "except", "intersect", "percent", "ties"}
    if is_top and others.isdisjoint(tokens[place].word for place in outer_places(tokens)):
        tokens[:] = [tokens[0], *tokens[3:], SqlToken("LIMIT"), tokens[2]]


def join_file_names(tokens: list[SqlToken]) -> None:
    """A table such as data/bank-2025.csv, named without quotes."""
    place = 0
    while place < len(tokens):
        is_table = word_at(tokens, place - 1) in ("from", "join", "update", "into", "table")
        while is_table and word_at(tokens, place + 1) in ("-", "/") and not tokens[place + 1].gap:
            name = "".join(token.name for token in tokens[place : place + 3])
            tokens[place : place + 3] = [SqlToken(f"`{name}`")]
        place += 1


def translate_calls(tokens: list[SqlToken]) -> None:
    """From the last to the first, so that the places of the others stay."""
    for start, _ in reversed(list(sql_calls(tokens, "extract", "cast", "round"))):
        end = closing_place(tokens, start + 1)
        name, unit = tokens[start].word, tokens[start + 2 : end][:1]
        if name == "cast":
            if word_at(tokens, end - 1) in ("date", "datetime", "timestamp", "time"):  # SQLite would keep the year
                tokens[start].text = tokens[end - 1].word.replace("timestamp", "datetime")
                del tokens[end - 2 : end]
        elif name == "round":
            if word_at(tokens, end - 2) == "," and word_at(tokens, end - 1).startswith("-"):  # SQLite would take 0
                tokens[start].sql = "round_whole"
        elif unit and unit[0].name.lower() in DATE_UNITS:
            tokens[start].text = unit[0].name.upper()
            del tokens[start + 2 : start + 4]
            tokens[start + 2].gap = ""


def translate_words(tokens: list[SqlToken]) -> None:
    targets = [assignment[0] for assignment in split_tokens(sql_clauses(tokens).get("set", []), ",") if assignment]
    for place, token in enumerate(tokens):
        after = word_at(tokens, place + 1)
        if re.fullmatch(r"0\d\d+", token.text) and word_at(tokens, place - 1) in ("=", "!=", "<>", "(", ","):
            token.text = f"'{token.text}'"  # a code, such as a postcode
        if len(token.parts) == 2 and after == "=" and token in targets:
            token.text = quoted_name(token.parts[1])
        if token.word == "ilike":
            token.text = "LIKE"
        if token.word == "like" and after[:1] == "'" and not after.isascii() and word_at(tokens, place + 2) != "escape":
            token.sql = "MATCH"  # ours, which ignores the case of any letter
        elif after == "(" and token.word in WRITTEN_TIME_FUNCTIONS:
            token.sql = f"written_{token.word}"
        elif after == "(" and token.word in CASE_FUNCTIONS:
            token.sql = f"unicode_{token.word}"
        elif after == "(" and token.word in ("left", "right", "isnull"):
            token.sql = "ifnull" if token.word == "isnull" else f"`{token.word}`"
