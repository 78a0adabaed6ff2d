"""A statement as a list of tokens, and the few ways in which such a list is taken apart."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from worker.sql.names import SQL_KEYWORDS, quoted_name

SQL_WORD = r'"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^][]*]|[^\W\d]\w*'
SQL_GAP = r"(?:\s|--[^\n]*|/\*.*?(?:\*/|$))*"
SQL_TOKEN = rf"'(?:[^']|'')*'|(?:{SQL_WORD})(?:\.(?:{SQL_WORD}))*|\.?\d[\w.]*|[<>=!|]+|.|$"
SQL_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)"
SQL_COMPARISONS = ("=", "==", "!=", "<>", "<", ">", "<=", ">=")
SQL_EQUALITIES = ("=", "==", "!=", "<>", "in", "not in", "is", "is not")
SQL_ARITHMETIC = ("+", "-", "*", "/", "%")
SQL_CLAUSES = """select from where group having window order limit union except intersect update set delete insert
into values returning"""
JOIN_WORDS = ("left", "right", "full", "inner", "cross", "natural", "outer")


class SqlToken:
    """`text` is what the writer meant, and is shown. `sql` is what SQLite has to be given for that, if it differs."""

    def __init__(self, text: str, gap: str = " ") -> None:
        self.text, self.gap = text, gap
        self.sql: str | None = None

    @property
    def word(self) -> str:
        return self.text.lower()

    @property
    def parts(self) -> list[str]:
        """["s", "Unit Price"] for s."Unit Price", and none for a token that is no name."""
        parts = re.findall(SQL_WORD, self.text) if re.match(SQL_WORD, self.text) else []
        return [part[1:-1].replace(part[0] * 2, part[0]) if part[0] in '"`[' else part for part in parts]

    @property
    def string(self) -> str | None:
        return self.text[1:-1].replace("''", "'") if len(self.text) > 1 and self.text[0] == "'" else None

    @property
    def name(self) -> str:
        """Without its quotes, of whichever kind."""
        return self.string or ".".join(self.parts) or self.text

    @property
    def is_number(self) -> bool:
        return bool(re.fullmatch(SQL_NUMBER, self.text))

    @property
    def is_literal(self) -> bool:
        return self.is_number or self.string is not None or self.word in ("true", "false", "null")

    def __str__(self) -> str:
        if self.sql is not None:
            return self.sql
        if self.text == "/":
            return "*1.0/"  # exact division. * and / bind alike, so this changes no grouping
        return ".".join(map(quoted_name, self.parts)) if '"' in self.text and self.parts else self.text


def sql_tokens(sql: str) -> list[SqlToken]:
    """A negative number that follows no operand is one token."""
    tokens: list[SqlToken] = []
    for gap, text in re.findall(rf"(?s)({SQL_GAP})({SQL_TOKEN})", sql):
        is_signed = word_at(tokens, len(tokens) - 1) == "-" and re.fullmatch(SQL_NUMBER, text)
        if is_signed and word_at(tokens, len(tokens) - 2) in (*SQL_COMPARISONS, "(", ",", "*", "/", "between", "and"):
            tokens[-1].text += text
        elif text:
            tokens.append(SqlToken(text, " " if gap else ""))
    return tokens


def quoted_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def sql_of(tokens: list[SqlToken]) -> str:
    return "".join(token.gap + str(token) for token in tokens).strip()


def source_of(tokens: list[SqlToken]) -> str:
    """With none of our own functions, for SQL that a database keeps."""
    return "".join(token.gap + token.text for token in tokens).strip()


def text_of(tokens: list[SqlToken]) -> str:
    return "".join(token.gap + (token.name if token.parts else token.text) for token in tokens).strip()


def words_of(tokens: list[SqlToken]) -> list[str]:
    return [token.word for token in tokens]


def word_at(tokens: list[SqlToken], place: int) -> str:
    return tokens[place].word if 0 <= place < len(tokens) else ""


def wrap_tokens(tokens: list[SqlToken], before: str, after: str) -> None:
    tokens[0].sql = before + str(tokens[0])
    tokens[-1].sql = str(tokens[-1]) + after


def outer_places(tokens: list[SqlToken]) -> Iterator[int]:
    """Of the tokens that are in no bracket and no CASE, less the AND of a BETWEEN."""
    awaited: list[str] = []
    for place, token in enumerate(tokens):
        word = token.word
        if awaited and word == awaited[-1]:
            awaited.pop()
            continue
        if not awaited:
            yield place
        if word in ("(", "case", "between"):
            awaited.append({"(": ")", "case": "end", "between": "and"}[word])


def split_tokens(tokens: list[SqlToken], *separators: str) -> list[list[SqlToken]]:
    cuts = [-1, *(place for place in outer_places(tokens) if tokens[place].word in separators), len(tokens)]
    return [tokens[cuts[n] + 1 : end] for n, end in enumerate(cuts[1:])] if tokens else []


def closing_place(tokens: list[SqlToken], opening: int) -> int:
    depth = 0
    for place in range(opening, len(tokens)):
        depth += {"(": 1, ")": -1}.get(tokens[place].text, 0)
        if not depth:
            return place
    return len(tokens) - 1


def enclosure_end(tokens: list[SqlToken], place: int) -> int:
    """Where the brackets around a place close, or else the statement ends."""
    return place + closing_place([SqlToken("("), *tokens[place:], SqlToken(")")], 0) - 1


def sql_calls(tokens: list[SqlToken], *names: str) -> Iterator[tuple[int, int]]:
    """Where each call of these functions has its name, and its closing bracket."""
    for place, token in enumerate(tokens):
        if token.word in names and word_at(tokens, place + 1) == "(":
            yield place, closing_place(tokens, place + 1)


def sql_clauses(tokens: list[SqlToken]) -> dict[str, list[SqlToken]]:
    """The outermost ones, by their first words. A compound SELECT gives those of its last part."""
    keywords = SQL_CLAUSES.split()
    starts = [n for n in outer_places(tokens) if tokens[n].word in keywords and word_at(tokens, n - 1) != "distinct"]
    clauses = {}
    for start, end in zip(starts, [*starts[1:], len(tokens)]):
        clauses[tokens[start].word] = tokens[start + (2 if word_at(tokens, start + 1) == "by" else 1) : end]
    return clauses


def statement_verb(tokens: list[SqlToken]) -> str:
    """Its first word, or the one that follows its WITH."""
    if word_at(tokens, 0) != "with":
        return word_at(tokens, 0)
    return next(iter(sql_clauses(tokens)), "select")


class SelectItem(NamedTuple):
    expression: list[SqlToken]
    alias: str

    @property
    def is_star(self) -> bool:
        return word_at(self.expression, len(self.expression) - 1) == "*"


def select_items(selected: list[SqlToken]) -> list[SelectItem]:
    items = []
    for item in split_tokens(selected[1:] if word_at(selected, 0) in ("distinct", "all") else selected, ","):
        before = word_at(item, len(item) - 2)
        follows_operand = before in (")", "end") or (re.match(r"[\w`\"'\[]", before) and not is_sql_keyword(before))
        if before == "as":
            items.append(SelectItem(item[:-2], item[-1].name))
        elif follows_operand and item[-1].parts and not is_sql_keyword(item[-1].word):
            items.append(SelectItem(item[:-1], item[-1].name))
        else:
            items.append(SelectItem(item, ""))
    return items


def is_sql_keyword(word: str) -> bool:
    return word in (*SQL_KEYWORDS.split(), *JOIN_WORDS, "end", "like", "glob", "regexp", "window", "returning")


class SqlComparison(NamedTuple):
    operator: str  # such as "<", "not in" or "is not"
    literals: list[SqlToken]


def comparison_after(tokens: list[SqlToken], place: int) -> SqlComparison | None:
    """How the operand that ends at this place is compared, if that is with literals alone."""
    length = 2 if "not" in (word_at(tokens, place + 1), word_at(tokens, place + 2)) else 1
    start = place + 1 + length
    operator = " ".join(words_of(tokens[place + 1 : start]))
    if operator in ("in", "not in") and word_at(tokens, start) == "(":
        end = closing_place(tokens, start)
    elif operator in ("between", "not between"):
        start, end = start - 1, start + 3
    elif operator in (*SQL_COMPARISONS, "is", "is not", "like", "not like"):
        start, end = start - 1, start + 1
    else:
        return None
    literals = [token for token in tokens[start + 1 : end] if token.word not in (",", "and")]
    if not literals or not all(token.is_literal for token in literals):
        return None
    return None if word_at(tokens, end) in (*SQL_ARITHMETIC, "||") else SqlComparison(operator, literals)


class TableMention(NamedTuple):
    token: SqlToken
    alias: str


def common_table_names(tokens: list[SqlToken]) -> set[str]:
    """Those that a WITH defines."""
    names = set()
    for place, token in enumerate(tokens):
        if word_at(tokens, place - 1) in ("with", "recursive", ","):
            end = closing_place(tokens, place + 1) if word_at(tokens, place + 1) == "(" else place
            if word_at(tokens, end + 1) == "as" and word_at(tokens, end + 2) in ("(", "not", "materialized"):
                names.add(token.name.lower())
    return names


def table_mentions(tokens: list[SqlToken]) -> list[TableMention]:
    """Each place at which a statement names a table that it does not define itself."""
    mentions, defined = [], common_table_names(tokens)
    in_from, is_due = [False], False  # the first is by the depth of brackets
    for place, token in enumerate(tokens):
        word, before, after = token.word, word_at(tokens, place - 1), word_at(tokens, place + 1)
        if word == "(" and words_of(tokens[: min(place, 2)]) == ["pragma", before]:
            is_due = True
        elif word == "(":
            is_due = is_due and after not in ("select", "with", "values")
            in_from.append(is_due)
        elif word == ")":
            in_from = in_from[:-1] or [False]
        elif is_due:
            is_due = False
            following = tokens[place + (2 if after == "as" else 1) :][:1]
            alias = [one.name for one in following if one.parts and not is_sql_keyword(one.word)]
            if token.name.lower() not in defined and (after != "(" or before == "into"):
                mentions.append(TableMention(token, "".join(alias) if before != "table" else ""))
        elif word in SQL_CLAUSES.split() and before != "distinct":
            in_from[-1] = word == "from"
            is_due = word in ("from", "into") or (word == "update" and before != "do")
        else:
            is_due = word == "join" or (word == "," and in_from[-1]) or (before, word) == ("alter", "table")
    return mentions
