"""Giving SQLite the columns that a statement's writer meant. A name in quotes is a column or an error."""

from __future__ import annotations

import re
from typing import NoReturn

from worker.run.facts import note_fact
from worker.sql.functions import SUMMING_FUNCTIONS
from worker.sql.joins import reach_column, tables_holding
from worker.sql.names import SQL_KEYWORDS, bare_name, quoted_name
from worker.sql.scope import SqlScope, refuse_sql
from worker.sql.tokens import (
    SQL_COMPARISONS,
    SqlToken,
    quoted_text,
    split_tokens,
    sql_calls,
    sql_clauses,
    sql_of,
    word_at,
    words_of,
)

BEFORE_VALUES = (*SQL_COMPARISONS, "||", "like", "glob", "regexp", "then", "else", "is", "between", "default")


class ColumnMender:
    def __init__(self, scope: SqlScope) -> None:
        self.scope, self.tokens = scope, scope.tokens
        self.notes: list[str] = []  # on what the statement was taken to mean
        self.headings = {one.column.name: one.name for t in scope.stored_tables for one in t.columns}
        self.columns = list(dict.fromkeys(name for names in scope.tables.values() for name in names))
        self.by_bare_name: dict[str, set[str]] = {}
        for heading, name in (*self.headings.items(), *((name, name) for name in self.columns)):
            self.by_bare_name.setdefault(bare_name(heading), set()).add(name)

    def column(self, text: str) -> str:
        """The one that is called so, but for case, spaces and punctuation."""
        if text in self.headings:
            return self.headings[text]
        found = self.by_bare_name.get(bare_name(text), ())
        return min(found) if len(found) == 1 and bare_name(text) else ""

    def nearest(self, text: str, likeness: float) -> list[str]:
        import difflib

        names = {bare_name(name): name for name in self.columns}
        return [names[near] for near in difflib.get_close_matches(bare_name(text), names, 1, likeness)]

    def refuse(self, missing: str) -> NoReturn:
        scope, last = self.scope, missing.rpartition(".")[2]
        if holders := tables_holding(last, scope.tables):
            refuse_sql(f"no such column: {missing}; {last} is in {' and '.join(holders)}")
        own = list(dict.fromkeys(name for table in scope.named_tables for name in scope.tables[table]))
        note_fact("missing", name=last, file=next(iter(scope.files), None), has=own)
        near = [name for name in own if name.lower().endswith("_" + last.lower())][:3] or self.nearest(last, 0.6)
        advice = f"did you mean {' or '.join(near)}?" if near else f"the columns are {', '.join(own[:30])}"
        if any(one.name == last for one, *_ in split_tokens(sql_clauses(self.tokens).get("set", []), ",")):
            advice += " (a new one needs ALTER TABLE ... ADD COLUMN first)"
        refuse_sql(f"no such column: {missing}; {advice}")

    def mend(self) -> set[tuple[str, str]]:
        """SQLite finds the names that it does not know, and runs nothing. Returns the tables and columns read."""
        import sqlite3

        self.quote_headings()
        self._mend_single_quotes()
        reads: set[tuple[str, str]] = set()

        def note_read(action: int, table: str, column: str, *_: str) -> int:
            if action == sqlite3.SQLITE_READ and column:
                reads.add((table, column))
            return sqlite3.SQLITE_OK

        self.scope.database.set_authorizer(note_read)
        tried = set()
        while True:
            before = sql_of(self.tokens)
            tried.add(before)
            try:
                self.scope.fetch(before if word_at(self.tokens, 0) == "explain" else f"EXPLAIN {before}", limit=1)
                return set(reads)
            except sqlite3.OperationalError as error:
                missing = re.match(r"(?s)(?:no such column:|table .* has no column named) (.*)", str(error))
                if not missing:
                    refuse_sql(str(error) + dialect_advice(str(error), self.tokens))
            self._mend_column(missing[1])
            if sql_of(self.tokens) == before:
                self._mend_source(missing[1])
            if sql_of(self.tokens) in tried:
                self.refuse(missing[1])

    def quote_headings(self) -> None:
        """Such as Unit Price and Order, which cannot stand without quotes."""
        tokens = self.tokens
        for heading, name in sorted(self.headings.items(), key=lambda pair: -len(pair[0])):
            words = heading.lower().split()
            is_phrase = len(words) > 1 and not self.column(words[0]) and words[0] not in SQL_KEYWORDS.split()
            if not is_phrase and words not in (["group"], ["order"]):
                continue
            for n in range(len(tokens) - len(words), 0, -1):
                end = n + len(words)
                if words_of(tokens[n:end]) == words and word_at(tokens, end) not in ("by", "("):
                    tokens[n:end] = [SqlToken(quoted_name(name), tokens[n].gap)]

    def _mend_single_quotes(self) -> None:
        """SUM('Unit Price') would add up a piece of text, and WHERE 'kind' = 'nut' would never hold."""
        tokens = self.tokens
        for start, end in sql_calls(tokens, *SUMMING_FUNCTIONS, "min", "max", "count"):
            argument = tokens[end - 1]
            is_heading = len(argument.name) > 1 and argument.name in self.headings  # such as 2024
            if end == start + 3 and (is_heading or re.search(r"[^\W\d]", argument.string or "")):
                argument.text = quoted_name(argument.name)
        for n, token in enumerate(tokens):
            is_compared = word_at(tokens, n + 1) in (*SQL_COMPARISONS, "like") and n + 2 < len(tokens)
            is_column = word_at(tokens, n - 1) in ("by", "set") or (is_compared and tokens[n + 2].is_literal)
            if token.string and is_column and self.column(token.string):
                token.text = quoted_name(self.column(token.string))

    def _uses_of(self, column: str) -> list[int]:
        """The tokens that name it, and are no function and no table."""
        return [
            n
            for n, token in enumerate(self.tokens)
            if token.parts
            and token.name == column
            and word_at(self.tokens, n + 1) != "("
            and not any(token is mention.token for mention in self.scope.mentions)
        ]

    def _mend_column(self, missing: str) -> None:
        for n in self._uses_of(missing):
            token, parts = self.tokens[n], self.tokens[n].parts
            if column := self.column(missing):
                token.text = quoted_name(column)
            elif column := self.column(".".join(parts[1:])):
                token.text = f"{quoted_name(parts[0])}.{quoted_name(column)}"
            elif token.text[0] == '"' and len(parts) == 1 and self._is_value(n) and not self.nearest(missing, 0.9):
                token.text = quoted_text(missing)

    def _mend_source(self, missing: str) -> None:
        """Not in a comparison of two columns, which is a join: there it could turn into a.id = a.id."""
        tokens, scope = self.tokens, self.scope
        uses = [n for n in self._uses_of(missing) if word_at(tokens, n - 1) != "as"]
        compared = (n + 2 * side for n in uses for side in (-1, 1) if word_at(tokens, n + side) == "=")
        is_joined = any(self.column("".join(other.parts[-1:])) for n in compared for other in tokens[n : n + 1])
        if not uses or is_joined or word_at(tokens, 0) != "select" or words_of(tokens).count("select") > 1:
            return
        aliases = {mention.alias or mention.token.name: mention.token.name for mention in scope.mentions}
        sql, table = reach_column(scope.database, tokens[uses[0]].parts[-1], aliases, scope.tables)
        if sql:
            self.notes.append(f"{missing} is taken from {table}")
            for n in uses:
                tokens[n].text, tokens[n].sql = f"{quoted_name(table)}.{quoted_name(tokens[n].parts[-1])}", sql

    def _is_value(self, n: int) -> bool:
        """Whether double-quoted text stands where a value does, as in kind = "nut". A range or a sum takes none."""
        tokens = self.tokens
        word, before = tokens[n].word, word_at(tokens, n - 1)
        if re.fullmatch(r'"(%.*|[\d:-]{7,}|\W*|-?[\d.]+)"', word) and before not in ("select", "by", "(", ","):
            return True
        is_summed = any(start < n < end for start, end in sql_calls(tokens, *SUMMING_FUNCTIONS))
        is_ranged = before in ("<", ">", "<=", ">=") and len(word) > 4 and not re.search(r"\d", word)
        if is_ranged or (before in ("then", "else") and is_summed):
            return False
        if before in BEFORE_VALUES or word_at(tokens, n + 1) == "||" or re.fullmatch(r'"(%.*|[\d:-]{7,}|\W*)"', word):
            return True
        depth = 0
        for k in range(n - 1, 0, -1):
            depth += {")": 1, "(": -1}.get(tokens[k].word, 0)
            if depth < 0:
                return "values" in words_of(tokens[:k]) or (
                    word_at(tokens, k - 2) != "into" and (tokens[k - 1].word == "in" or before == ",")
                )
            if not depth and tokens[k].word in ("select", "by", "where"):
                break
        return before == "and" and word_at(tokens, n - 3) == "between"


def dialect_advice(error: str, tokens: list[SqlToken]) -> str:
    if "interval" in words_of(tokens) or re.search(r"(?i)no such function: (date|to_)", error):
        return "; this is SQLite, where a date is spelt by strftime('%Y-%m', day) and moved by date(day, '+1 month')"
    if "syntax error" in error and {"top", "fetch"} & set(words_of(tokens)):
        return "; this is SQLite, where LIMIT 3 at the end gives the first rows"
    return "; this is SQLite" if re.search("syntax error|no such function|unrecognized token", error) else ""
