"""A statement that SQLite accepts, and what is known of the columns that it names."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from worker.sql.mending import ColumnMender
from worker.sql.names import quoted_name
from worker.sql.scope import SqlScope
from worker.sql.store import SqlColumn
from worker.sql.tokens import (
    SqlToken,
    select_items,
    split_tokens,
    sql_clauses,
    statement_verb,
    word_at,
    words_of,
)

ISO_CELL = r"\d{4}-\d\d-\d\d(?:[ T]\d[-+\d:. Z]*)?"
TRUE_CELLS, FALSE_CELLS = ("true", "yes", "y", "t"), ("false", "no", "n", "f")


class NamedColumn(NamedTuple):
    table: str
    name: str
    stored: list[SqlColumn]  # one for each file of the table, and none in a database
    samples: list[Any]

    @property
    def heading(self) -> str:
        return self.stored[0].heading if self.stored else self.name

    @property
    def kind(self) -> str:
        """number, date, flag or text."""
        if self.stored and {one.column.kind for one in self.stored} in ({"number"}, {"date"}):
            return str(self.stored[0].column.kind)
        if not self.samples:
            return "text"
        if all(str(cell).lower() in (*TRUE_CELLS, *FALSE_CELLS) for cell in self.samples):
            return "flag"
        if all(isinstance(cell, (int, float)) for cell in self.samples):
            return "number"
        return "date" if all(re.fullmatch(ISO_CELL, str(cell)) for cell in self.samples) else "text"

    @property
    def holds_number_texts(self) -> bool:
        """As in a database that was filled from a CSV file."""
        texts = [cell for cell in self.samples if isinstance(cell, str)]
        return bool(texts) and not self.stored and all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", t) for t in texts)

    def flag_text(self, is_true: bool) -> str:
        """True or false, as the column spells it."""
        own, other = (TRUE_CELLS, FALSE_CELLS) if is_true else (FALSE_CELLS, TRUE_CELLS)
        found: str = next((cell for cell in self.samples if cell.lower() in own), self.samples[0])
        if found.lower() in own:
            return found
        text = own[other.index(found.lower())]
        if found.isupper():
            return text.upper()
        return text.title() if found.istitle() else text


class SqlStatement:
    def __init__(self, scope: SqlScope) -> None:
        self.scope, self.tokens = scope, scope.tokens
        self.mender = ColumnMender(scope)
        self.reads = {pair for pair in self.mender.mend() if pair[1] in scope.tables.get(pair[0], ())}
        self.verb, self.clauses = statement_verb(self.tokens), sql_clauses(self.tokens)
        self.items = select_items(self.clauses.get("select", []))
        self.assignments = split_tokens(self.clauses.get("set", []), ",")
        self.is_compound = not {"union", "except", "intersect"}.isdisjoint(self.clauses)
        self.is_nested = words_of(self.tokens).count("select") > (1 if "select" in self.clauses else 0)
        self._columns: dict[tuple[str, str], NamedColumn] = {}
        self.aliases = {
            token.name.lower() for n, token in enumerate(self.tokens) if word_at(self.tokens, n - 1) == "as"
        }
        self.aliases.update(item.alias.lower() for item in self.items)
        self._ranking = {*self.clauses.get("order", ()), *self.clauses.get("having", ())}
        self._tables = {mention.token for mention in scope.mentions}

    def named_column(self, table: str, name: str) -> NamedColumn:
        if (table, name) not in self._columns:
            stored = [c for t in self.scope.stored.get(table, ()) for c in t.columns if c.name.lower() == name.lower()]
            sql = f"SELECT {quoted_name(name)} FROM {quoted_name(table)} WHERE {quoted_name(name)} != '' LIMIT 200"
            self._columns[table, name] = NamedColumn(table, name, stored, [row[0] for row in self.scope.fetch(sql)])
        return self._columns[table, name]

    def candidates(self, token: SqlToken) -> list[NamedColumn]:
        """The columns that a name could be."""
        parts = [part.lower() for part in token.parts]
        if not parts or token in self._tables:
            return []
        owners = {(one.alias or one.token.name).lower(): one.token.name for one in self.scope.mentions}
        owners = {**{table.lower(): table for table in self.scope.tables}, **owners}
        tables = [owners[parts[0]]] if len(parts) > 1 and parts[0] in owners else self.scope.named_tables
        pairs = ((table, name) for table in tables for name in self.scope.tables[table] if name.lower() == parts[-1])
        return [self.named_column(*pair) for pair in pairs]

    def column(self, token: SqlToken) -> NamedColumn | None:
        """The one that a name surely is. A name that the statement also defines may be something else."""
        found = self.candidates(token)
        if len(found) != 1:
            return None
        may_be_alias = token.parts[-1].lower() in self.aliases and (self.is_nested or token in self._ranking)
        return None if may_be_alias and (self.is_nested or len(token.parts) == 1) else found[0]

    def operand_places(self) -> list[int]:
        """Of the names that are read as values: no function, alias or column that is written to."""
        written = {*(tokens[0] for tokens in self.assignments), *self.clauses.get("into", ())}
        written.update(item[-1] for item in split_tokens(self.clauses.get("select", []), ",") if len(item) > 1)
        written.difference_update(token for item in self.items for token in item.expression)
        return [
            n
            for n, token in enumerate(self.tokens)
            if token.parts
            and token not in written
            and word_at(self.tokens, n - 1) != "as"
            and word_at(self.tokens, n + 1) != "("
        ]

    def selected(self, tokens: list[SqlToken]) -> int | None:
        """The place of the result's column that a term of GROUP BY or ORDER BY stands for."""
        for place, item in enumerate(self.items):
            is_alias = len(tokens) == 1 and tokens[0].parts and tokens[0].name.lower() == item.alias.lower()
            if is_alias or words_of(tokens) == [str(place + 1)]:
                return None if any(before.is_star for before in self.items[: place + 1]) else place
        return None

    def expanded(self, tokens: list[SqlToken]) -> list[SqlToken]:
        """With what each alias of the result stands for."""
        aliased = {item.alias.lower(): item.expression for item in self.items if item.alias}
        result: list[SqlToken] = []
        for place, token in enumerate(tokens):
            is_alias = token.parts and token.name.lower() in aliased and word_at(tokens, place + 1) != "("
            if is_alias and not self.candidates(token):
                result += [SqlToken("("), *aliased[token.name.lower()], SqlToken(")")]
            else:
                result.append(token)
        return result

    @property
    def order_terms(self) -> list[tuple[list[SqlToken], bool]]:
        """Each expression, and whether it descends."""
        terms = []
        for term in split_tokens(self.clauses.get("order", []), ","):
            term = term[:-2] if word_at(term, len(term) - 2) == "nulls" else term
            terms.append((term[:-1] if term[-1].word in ("asc", "desc") else term, term[-1].word == "desc"))
        return terms

    @property
    def read_columns(self) -> list[NamedColumn]:
        tables = self.scope.tables.items()
        return [self.named_column(table, n) for table, names in tables for n in names if (table, n) in self.reads]
