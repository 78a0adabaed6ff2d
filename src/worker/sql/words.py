"""SQL's expressions in plain words. What has no exact wording raises TooIntricate, so that nothing wrong is said."""

from __future__ import annotations

import re

from worker.sql.statement import SqlStatement
from worker.sql.tokens import (
    SqlToken,
    closing_place,
    outer_places,
    select_items,
    split_tokens,
    sql_clauses,
    word_at,
    words_of,
)

OPERATOR_WORDS = ({"+": "plus", "-": "minus"}, {"*": "times", "/": "divided by"}, {"||": "followed by"})
COMPARISON_WORDS = {
    **dict.fromkeys(("=", "==", "is"), "is"),
    **dict.fromkeys(("!=", "<>", "is not"), "is not"),
    "<": "is below",
    ">": "is above",
    "<=": "is at most",
    ">=": "is at least",
}
DATE_COMPARISON_WORDS = {"<": "is before", ">": "is after", "<=": "is on or before", ">=": "is on or after"}
FUNCTION_WORDS = {
    **dict.fromkeys(("sum", "total"), "sum of {}"),
    **dict.fromkeys(("stdev", "stddev", "stddev_samp"), "standard deviation of {}"),
    **{name: name + " of {}" for name in ("median", "variance", "year", "quarter", "month", "hour", "length")},
    "avg": "average of {}",
    "min": "lowest {}",
    "max": "highest {}",
    "count": "number of rows with {}",
    "abs": "{} without its sign",
    "lower": "{} in lower case",
    "upper": "{} in capitals",
    "trim": "{}",
    "date": "day of {}",
    "day": "day of the month of {}",
    "monthname": "month of {}",
    "dayname": "weekday of {}",
    "group_concat": "list of {}",
}
DATE_FORMAT_WORDS = {
    "%Y": "year",
    "%Y-%m": "month",
    "%Y-%m-%d": "day",
    "%m": "month number",
    "%d": "day of the month",
    "%H": "hour",
    "%w": "weekday (0 is Sunday)",
    "%W": "week number",
    "%Y-%W": "week",
}
MAX_QUOTED_LETTERS = 60


class TooIntricate(Exception):
    pass


def listed(words: list[str], conjunction: str = "and") -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def value_words(value: object) -> str:
    """On one line, and in quotes where it could be taken for a part of the sentence."""
    text = "empty" if value is None or value == "" else str(value)
    text = text if len(text) <= MAX_QUOTED_LETTERS else text[:MAX_QUOTED_LETTERS] + "..."
    is_plain = text.isprintable() and not re.search(r"[,;·()]|^ | $|\b(and|or|not|is|where)\b", text)
    return text if is_plain and value != "empty" else repr(text)


def unbracketed(tokens: list[SqlToken]) -> list[SqlToken]:
    while word_at(tokens, 0) == "(" and closing_place(tokens, 0) == len(tokens) - 1:
        tokens = tokens[1:-1]
    return tokens


class SqlWording:
    def __init__(self, statement: SqlStatement) -> None:
        self.statement = statement

    def expression(self, tokens: list[SqlToken]) -> str:
        tokens = unbracketed(tokens)
        if len(tokens) == 1:
            return self._atom(tokens[0])
        if word_at(tokens, 0) == "select":
            return self._subquery(tokens)
        for words in OPERATOR_WORDS:
            signs = [words[tokens[n].text] for n in outer_places(tokens) if tokens[n].text in words]
            operands = split_tokens(tokens, *words)
            if signs and (operands[0] or signs[0] == "minus"):
                rest = (f"{sign} {self._operand(operands[n])}" for n, sign in enumerate(signs, 1))
                return " ".join([self._operand(operands[0]), *rest] if operands[0] else rest)
        if word_at(tokens, 1) == "(" and closing_place(tokens, 1) == len(tokens) - 1:
            return self._call(tokens[0].word, split_tokens(tokens[2:-1], ","))
        raise TooIntricate

    def _operand(self, tokens: list[SqlToken]) -> str:
        """In brackets if it has operators or a condition of its own."""
        inner, text = unbracketed(tokens), self.expression(tokens)
        is_compound = any(len(split_tokens(inner, *words)) > 1 for words in OPERATOR_WORDS)
        return f"({text})" if is_compound or (" where " in text and text[-1] != ")") else text

    def _atom(self, token: SqlToken) -> str:
        if token.string is not None:
            return value_words(token.string)
        if token.is_literal or token.word == "current_date":
            return {"null": "empty", "current_date": "today"}.get(token.word, token.word)
        found = self.statement.candidates(token)
        if not found:
            raise TooIntricate
        holders = [
            table for table in self.statement.scope.named_tables if found[0].name in self.statement.scope.tables[table]
        ]
        is_shared = len(holders) > 1 and len(found) == 1
        return f"{found[0].table}'s {found[0].heading}" if is_shared else found[0].heading

    def _subquery(self, tokens: list[SqlToken], is_list: bool = False) -> str:
        """Only one column of one table, or one figure from it, under a condition on that table alone."""
        clauses = sql_clauses(tokens)
        items, where = select_items(clauses["select"]), clauses.pop("where", [])
        if list(clauses) != ["select", "from"] or len(clauses["from"]) > 1 or len(items) > 1:
            raise TooIntricate
        names, table = items[0].expression, clauses["from"][0].name
        owners = ({column.table for column in self.statement.candidates(token)} for token in [*names, *where])
        if any(tables and table not in tables for tables in owners) or "select" in words_of(where):
            raise TooIntricate
        columns = [one for one in self.statement.candidates(names[0]) if one.table == table]
        rows = f"{table} (where {self.condition(where)})" if where else table
        if len(names) == 1 and columns and (is_list or where):
            return f"{columns[0].heading} in {rows}"
        if is_list or word_at(names, 0) not in ("min", "max", "avg", "sum", "count", "median"):
            raise TooIntricate
        return f"the {self.expression(names)} in {rows if where else f'all of {table}'}"

    def _is_date(self, tokens: list[SqlToken]) -> bool:
        columns = self.statement.candidates(tokens[0]) if len(tokens) == 1 else []
        return any(c.kind == "date" or any(one.column.kind == "time" for one in c.stored) for c in columns)

    def _call(self, name: str, arguments: list[list[SqlToken]]) -> str:
        first = arguments[0] if arguments else []
        if name == "count" and words_of(first) in ([], ["*"], ["1"]):
            return "number of rows"
        if name == "count" and first[0].word == "distinct":
            return f"number of different values of {self._operand(first[1:])}"
        if name in ("sum", "count") and word_at(first, 0) == "case":
            return self._conditional(name, first)
        if name in ("min", "max") and len(arguments) == 1 and self._is_date(first):
            return f"{'earliest' if name == 'min' else 'latest'} {self.expression(first)}"
        if name == "date" and arguments and all(len(one) == 1 and one[0].string for one in arguments[1:]):
            moves = [one[0].name for one in arguments[1:]]
            day = "today" if words_of(first) == ["'now'"] else self._operand(first)
            if moves or day == "today":
                return f"{day} ({', '.join(moves)})" if moves else day
        if name in FUNCTION_WORDS and len(arguments) == 1:
            return FUNCTION_WORDS[name].format(self._operand(first))
        return self._call_with_literals(name, arguments)

    def _call_with_literals(self, name: str, arguments: list[list[SqlToken]]) -> str:
        literals = [argument[0].name for argument in arguments if len(argument) == 1 and argument[0].is_literal]
        first = arguments[0] if arguments else []
        if name == "round" and len(literals) == len(arguments) - 1:
            return f"{self._operand(first)} rounded" + "".join(f" to {n} places" for n in literals if n != "0")
        if name == "cast" and words_of(first[-2:]) in (["as", "real"], ["as", "float"], ["as", "numeric"]):
            return self._operand(first[:-2])
        if len(arguments) == 2 and len(literals) == 1:
            other = arguments[1] if first[0].is_literal else first
            if name in ("strftime", "date_format") and literals[0] in DATE_FORMAT_WORDS:
                return f"{DATE_FORMAT_WORDS[literals[0]]} of {self._operand(other)}"
            if name in ("coalesce", "ifnull") and other is first:
                return f"{self._operand(first)} ({self.expression(arguments[1])} if empty)"
        if name in ("substr", "substring") and literals in (["1", "4"], ["1", "7"]) and self._is_date(first):
            return f"{'year' if literals[1] == '4' else 'month'} of {self.expression(first)}"
        if name == "replace" and len(arguments) == 3 and len(literals) == 2 and not first[0].is_literal:
            return f"{self._operand(first)} with {arguments[1][0].text} replaced by {arguments[2][0].text}"
        raise TooIntricate

    def _conditional(self, name: str, tokens: list[SqlToken]) -> str:
        """SUM or COUNT of CASE WHEN condition THEN value END."""
        parts = split_tokens(tokens[1:-1], "when", "then", "else")
        neutral = (["null"], ["0"]) if name == "sum" else (["null"],)
        if tokens[-1].word != "end" or len(parts) > 4 or parts[0] or any(words_of(p) not in neutral for p in parts[3:]):
            raise TooIntricate
        figure = "number of rows" if words_of(parts[2]) == ["1"] else self._call(name, [parts[2]])
        return f"{figure} (only where {self.condition(parts[1])})"

    def condition(self, tokens: list[SqlToken], is_inner: bool = False) -> str:
        tokens = unbracketed(tokens)
        for conjunction in ("or", "and"):
            parts = split_tokens(tokens, conjunction)
            if len(parts) > 1:
                text = f" {conjunction} ".join(self.condition(part, True) for part in parts)
                return f"({text})" if is_inner else text
        if word_at(tokens, 0) == "not":
            return f"not ({self.condition(tokens[1:])})"
        if len(tokens) == 1:
            return f"{self.expression(tokens)} is true"
        operators = (*COMPARISON_WORDS, "not", "in", "like", "between")
        start = next((n for n in outer_places(tokens) if tokens[n].word in operators), 0)
        end = start + (2 if "not" in words_of(tokens[start : start + 2]) else 1)
        left, operator = unbracketed(tokens[:start]), " ".join(words_of(tokens[start:end]))
        return f"{self.expression(left)} {self._predicate(operator, tokens[end:], self._is_date(left))}"

    def _predicate(self, operator: str, right: list[SqlToken], is_date: bool) -> str:
        is_negated = operator.startswith("not ")
        verb = "is not" if is_negated else "is"
        if is_date and operator in DATE_COMPARISON_WORDS:
            return f"{DATE_COMPARISON_WORDS[operator]} {self.expression(right)}"
        if operator in COMPARISON_WORDS:
            return f"{COMPARISON_WORDS[operator]} {self.expression(right)}"
        if operator.endswith("between") and len(ends := split_tokens(right, "and")) == 2:
            return f"{verb} from {self.expression(ends[0])} to {self.expression(ends[1])}"
        if operator.endswith("in") and word_at(unbracketed(right), 0) == "select":
            return f"{verb} among the values of {self._subquery(unbracketed(right), True)}"
        if operator.endswith("in") and word_at(right, 0) == "(" and "select" not in words_of(right):
            values = [self.expression(value) for value in split_tokens(unbracketed(right), ",")]
            if not 0 < len(values) <= 12:
                return f"{verb} one of {len(values)} listed values"
            return f"{verb} {listed(values, 'or')}"
        pattern = re.fullmatch(r"(%?)([^%_]+)(%?)", right[0].string or "") if len(right) == 1 else None
        if operator.endswith("like") and pattern:
            verbs = {
                ("", ""): ("is", "is not"),
                ("%", "%"): ("contains", "does not contain"),
                ("", "%"): ("starts with", "does not start with"),
                ("%", ""): ("ends with", "does not end with"),
            }[pattern[1], pattern[3]]
            return f"{verbs[1] if is_negated else verbs[0]} {value_words(pattern[2])}"
        raise TooIntricate
