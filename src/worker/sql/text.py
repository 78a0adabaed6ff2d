"""Running a query as its writer meant it: / divides exactly, and a name in quotes is a column or an error."""

from __future__ import annotations

import re
from typing import Any

from worker.sql.joins import LOOKUP_PATTERN, reach_column, table_aliases, tables_holding
from worker.sql.names import SQL_KEYWORDS, quoted_name, sql_name
from worker.sql.sources import file_stem

SQL_WORD = r'"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^][]*]|[^\W\d]\w*'
SQL_TOKEN = rf"(?s)\s+|--[^\n]*|/\*.*?(?:\*/|$)|'(?:[^']|'')*'|(?:{SQL_WORD})(?:\.(?:{SQL_WORD}))*|\d[\w.]*|[<>=!|]+|."
EXACT_DIVISION = "*1.0/"  # * and / bind alike, so this changes no grouping
BEFORE_VALUES = ("=", "==", "!=", "<>", "<", ">", "<=", ">=", "||", "like", "glob", "then", "else", "is", "between")
SQL_AGGREGATES = ("sum", "avg", "min", "max", "total", "median", "stdev", "stddev", "count")
MOST_MENDED_NAMES = 200


def bare_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def name_parts(token: str) -> list[str]:
    """["s", "Unit Price"] for s."Unit Price", and none for a token that is no name."""
    if token[0] == "'":
        return [token[1:-1].replace("''", "'")]
    parts = re.findall(SQL_WORD, token) if re.match(SQL_WORD, token) else []
    return [part[1:-1].replace(part[0] * 2, part[0]) if part[0] in '"`[' else part for part in parts]


class SqlCatalog:
    """The tables and columns that a query may use. `headings` gives a column by a heading that it has in its file."""

    def __init__(self, tables: dict[str, list[str]], headings: dict[str, str]) -> None:
        self.tables, self.headings = tables, headings
        self.columns = list(dict.fromkeys(name for names in tables.values() for name in names))
        self.by_bare_name: dict[str, set[str]] = {}
        for heading, name in (*headings.items(), *((name, name) for name in self.columns)):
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

    def advice(self, missing: str) -> str:
        last = missing.rpartition(".")[2]
        if holders := tables_holding(last, self.tables):
            return f"{last} is in {' and '.join(holders)}"
        longer = [name for name in self.columns if name.lower().endswith("_" + last.lower())]
        near = longer[:3] or self.nearest(last, 0.6)
        return f"did you mean {' or '.join(near)}?" if near else f"the columns are {', '.join(self.columns[:30])}"


class SqlQuery:
    def __init__(self, sql: str) -> None:
        self.tokens: list[str] = re.findall(SQL_TOKEN, sql)
        self.notes: list[str] = []  # on what it was taken to mean
        self._find_words()

    def _find_words(self) -> None:
        self.places = [
            n for n, token in enumerate(self.tokens) if not token.isspace() and token[:2] not in ("--", "/*")
        ]
        self.words = [self.tokens[place].lower() for place in self.places]

    def __str__(self) -> str:
        def strict(token: str) -> str:
            is_quoted = '"' in token and re.match(SQL_WORD, token)
            return ".".join(map(quoted_name, name_parts(token))) if is_quoted else token

        return "".join(EXACT_DIVISION if token == "/" else strict(token) for token in self.tokens)

    def named_after(self, *words: str) -> dict[int, str]:
        """The names that follow one of these words, by their tokens' places."""
        places = (place for n, place in enumerate(self.places) if n and self.words[n - 1] in words)
        return {place: ".".join(parts) for place in places if (parts := name_parts(self.tokens[place]))}

    def columns(self, catalog: SqlCatalog) -> list[str]:
        """For each word, the column that it names, or nothing."""
        return [catalog.column("".join(name_parts(self.tokens[place])[-1:])) for place in self.places]

    def grouped_columns(self, catalog: SqlCatalog) -> list[str]:
        """Those of its GROUP BY, if that lists only columns and groups the whole of one table."""
        words = self.words
        if words.count("select") != 1 or "group" not in words or not {"where", "join"}.isdisjoint(words):
            return []
        start = len(words) - words[::-1].index("group") + 1
        end = next((n for n in range(start, len(words)) if words[n] in ("having", "order", "limit", ";")), len(words))
        columns = self.columns(catalog)[start:end:2]
        return columns if all(columns) and set(words[start + 1 : end : 2]) <= {","} else []

    def run(self, database: Any, catalog: SqlCatalog) -> Any:
        """SQLite finds the names that it does not know, before it runs anything."""
        import sqlite3

        self._mend_summed_text()
        for _ in range(MOST_MENDED_NAMES):
            try:
                return database.execute(str(self))
            except sqlite3.OperationalError as error:
                kind, _, name = str(error).partition(": ")
                before = list(self.tokens)
                if kind == "no such column":
                    self._mend_column(name, catalog)
                    if self.tokens == before:
                        self._mend_source(name, database, catalog)
                elif kind == "no such table":
                    self._mend_table(name, catalog)
                elif "readonly" in kind:
                    raise sqlite3.OperationalError(
                        "files are readonly here: SELECT the rows, and .save(path) them"
                    ) from None
                else:
                    raise
            if self.tokens == before:
                break
        advice = catalog.advice(name) if kind == "no such column" else f"the tables are {', '.join(catalog.tables)}"
        raise sqlite3.OperationalError(f"{kind}: {name}; {advice}")

    def quote_tables(self, catalog: SqlCatalog) -> None:
        """Those whose files have names that SQL cannot parse, such as order.csv and 2024.csv."""
        tables = {sql_name(name).lower(): name for name in catalog.tables}
        for n, place in enumerate(self.places):
            first, dot, rest = self.tokens[place].partition(".")
            follows_from = n > 0 and self.words[n - 1] in ("from", "join")
            is_unparsable = first.lower() in SQL_KEYWORDS.split() or (follows_from and first[:1].isdigit())
            if is_unparsable and (follows_from or dot) and (table := tables.get(sql_name(first).lower())):
                self.tokens[place] = quoted_name(table) + ("" if follows_from else dot + rest)
        self._find_words()

    def quote_headings(self, catalog: SqlCatalog) -> None:
        """Such as Unit Price and Order, which cannot stand without quotes."""
        for heading, name in sorted(catalog.headings.items(), key=lambda pair: -len(pair[0])):
            words = heading.lower().split()
            is_phrase = len(words) > 1 and not catalog.column(words[0]) and words[0] not in SQL_KEYWORDS.split()
            if not is_phrase and words not in (["group"], ["order"]):
                continue
            for n in range(len(self.words) - len(words), 0, -1):
                end = n + len(words)
                is_clause = self.words[end : end + 1] in (["by"], ["("]) or self.words[n - 1] in ("from", "join")
                if self.words[n:end] == words and not is_clause:
                    self.tokens[self.places[n] : self.places[end - 1] + 1] = [quoted_name(name)]
                    self._find_words()

    def _mend_summed_text(self) -> None:
        """SUM('Unit Price') would add up a piece of text."""
        for n, word in enumerate(self.words[2:-1], 2):
            is_argument = self.words[n - 2] in SQL_AGGREGATES and self.words[n - 1] + self.words[n + 1] == "()"
            if word[0] == "'" and is_argument and re.search(r"[^\W\d]", word):
                self.tokens[self.places[n]] = quoted_name(name_parts(self.tokens[self.places[n]])[0])

    def _mend_table(self, missing: str, catalog: SqlCatalog) -> None:
        wanted = {bare_name(missing), bare_name(file_stem(missing)), bare_name(sql_name(file_stem(missing)))}
        found = [table for table in catalog.tables if bare_name(table) in wanted]
        found += [table for table in catalog.tables if missing.lower().endswith(f".{table.lower()}")]  # shop.orders
        for place, name in self.named_after("from", "join", ",").items():
            if name == missing and found:
                self.tokens[place] = quoted_name(found[0])

    def _uses_of(self, column: str) -> list[int]:
        """The words that name it, and are no text and no function."""
        return [
            n
            for n, place in enumerate(self.places)
            if self.tokens[place][0] != "'"
            and ".".join(name_parts(self.tokens[place])) == column
            and self.words[n + 1 : n + 2] != ["("]
        ]

    def _mend_column(self, missing: str, catalog: SqlCatalog) -> None:
        for n in self._uses_of(missing):
            place = self.places[n]
            token, parts = self.tokens[place], name_parts(self.tokens[place])
            if column := catalog.column(missing):
                self.tokens[place] = quoted_name(column)
            elif column := catalog.column(".".join(parts[1:])):
                self.tokens[place] = f"{quoted_name(parts[0])}.{quoted_name(column)}"
            elif token[0] == '"' and len(parts) == 1 and self._is_value(n) and not catalog.nearest(missing, 0.9):
                self.tokens[place] = "'{}'".format(missing.replace("'", "''"))

    def _mend_source(self, missing: str, database: Any, catalog: SqlCatalog) -> None:
        """Not in a comparison of two columns, which is a join: there it could turn into a.id = a.id."""
        uses = [n for n in self._uses_of(missing) if self.words[n - 1] not in ("as", "from", "join")]
        columns = self.columns(catalog)
        compared = (n + 2 * side for n in uses for side in (-1, 1) if self.words[n + side : n + side + 1] == ["="])
        if not uses or any(n < len(columns) and columns[n] and self.words[n][0] != "'" for n in compared):
            return
        column = name_parts(self.tokens[self.places[uses[0]]])[-1]
        sql, table = reach_column(database, column, table_aliases(self.words, catalog.tables), catalog.tables)
        if sql:
            self.notes.append(f"{missing} is taken from {table}")
            for n in uses:
                self.tokens[self.places[n]] = sql

    def _is_value(self, n: int) -> bool:
        """Whether text in double quotes stands where a value does, as in kind = "nut"."""
        word, before = self.words[n], self.words[n - 1]
        if (
            before in BEFORE_VALUES
            or self.words[n + 1 : n + 2] == ["||"]
            or re.fullmatch(r'"(%.*|[\d:-]{7,}|\W*)"', word)
        ):
            return True
        depth = 0
        for k in range(n - 1, 0, -1):
            depth += {")": 1, "(": -1}.get(self.words[k], 0)
            if depth < 0:
                return self.words[k - 1] == "in" or before == ","
            if not depth and self.words[k] in ("select", "by", "where"):
                break
        return before == "and" and self.words[max(n - 3, 0)] == "between"


def result_heading(name: str) -> str:
    """An expression as its writer spelt it."""
    return re.sub(LOOKUP_PATTERN, r"\1", name).replace(EXACT_DIVISION, "/").replace("`", "")
