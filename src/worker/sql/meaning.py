"""Where SQLite would silently compute something else than a statement says: what it says is run, or it is an error."""

from __future__ import annotations

import re
from collections.abc import Iterator

from worker.sql.functions import CASE_FUNCTIONS, DATE_ARITHMETIC_ADVICE, SUMMING_FUNCTIONS
from worker.sql.grouping import aggregate_calls, refuse_ungrouped_columns, unaggregated_names
from worker.sql.names import quoted_name
from worker.sql.readings import is_computed_on, require_readings
from worker.sql.scope import SqlScope, refuse_sql
from worker.sql.statement import TRUE_CELLS, NamedColumn, SqlStatement
from worker.sql.tokens import (
    SQL_ARITHMETIC,
    SQL_EQUALITIES,
    SQL_NUMBER,
    SqlComparison,
    SqlToken,
    closing_place,
    comparison_after,
    quoted_text,
    select_items,
    split_tokens,
    sql_calls,
    sql_clauses,
    sql_of,
    word_at,
    words_of,
    wrap_tokens,
)
from worker.tables.cells.parsing import MISSING_WORDS, date_readings, is_amount, number_readings

AFTER_CONDITIONS = ("", ")", "and", "or", "then", "group", "order", "limit")
EXCLUSIONS = ("!=", "<>", "not in", "not like")
TEXT_FUNCTIONS = ("strftime", "date_format", "substr", "substring", "left", "right")
NUMBER_FUNCTIONS = (*SUMMING_FUNCTIONS, "count", "abs", "round", "year", "quarter", "month", "day", "hour", "minute")
TRUTH_VALUES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def prepared_statement(scope: SqlScope) -> SqlStatement:
    statement = SqlStatement(scope)
    tokens = statement.tokens
    require_readings(statement)
    for place in statement.operand_places():
        if column := statement.column(tokens[place]):
            mend_operand(tokens, place, column)
    mend_assignments(statement)
    mend_exclusions(tokens)
    mend_compared_calls(statement)
    refuse_date_arithmetic(tokens)
    mend_summed_gaps(statement)
    mend_empty_sums(statement)
    mend_aliased_figures(statement)
    mend_grouping_and_order(statement)
    refuse_ungrouped_columns(statement)
    return statement


def mend_operand(tokens: list[SqlToken], place: int, column: NamedColumn) -> None:
    token, before, after = tokens[place], word_at(tokens, place - 1), word_at(tokens, place + 1)
    is_computed = is_computed_on(tokens, place)
    is_tested = before in ("where", "not", "when", "and", "or") and after in AFTER_CONDITIONS
    comparison = None if is_computed or before == "||" else comparison_after(tokens, place)
    is_ranked = (
        (comparison and comparison.operator not in (*SQL_EQUALITIES, "like", "not like"))
        or ((before, after) == ("(", ")") and word_at(tokens, place - 2) in ("min", "max"))
        or (word_at(tokens, place - 2), before) == ("order", "by")
    )
    if is_ranked and column.holds_number_texts:
        wrap_tokens([token], "CAST(checked_number(", f", {quoted_text(column.heading)}) AS NUMERIC)")
    elif column.stored and "||" in (before, after):  # or one empty cell would empty the whole text
        wrap_tokens([token], "ifnull(", ", '')")
    elif column.kind == "flag" and (is_computed or is_tested):
        wrap_tokens([token], "(lower(", f") IN {TRUE_CELLS})")
    elif is_computed and not (column.stored and column.kind == "number"):
        checked = f"checked_number({token}, {quoted_text(column.heading)})"
        token.sql = f"(CASE typeof({token}) WHEN 'text' THEN {checked} ELSE {token} END)"
    elif is_tested and column.kind == "text" and before in ("where", "not") and column.samples:
        refuse_sql(f"{column.heading} holds text such as {column.samples[0]!r:.40}; compare it with one of its values")
    elif comparison:
        mend_comparison(tokens, place, column, comparison)


def mend_comparison(tokens: list[SqlToken], place: int, column: NamedColumn, comparison: SqlComparison) -> None:
    operator, literals = comparison
    token, values = tokens[place], [one for one in literals if one.word != "null"]
    if not values and operator in ("=", "==", "!=", "<>"):
        tokens[place + 1].sql = " IS " if operator in ("=", "==") else " IS NOT "
    for literal in values:
        if column.kind == "date" and "like" in operator and re.search(r"[^-\d%_ :T]", literal.name):
            refuse_sql(f"{column.heading} holds dates, which are matched as in LIKE '2025-01%', or with MONTH()")
        if "like" not in operator and literal.string != "":
            literal.sql = literal_for(column, literal)
    if column.kind == "date" and "like" not in operator and "''" not in map(str, values):
        mend_periods(token, column, operator, values)
    elif column.stored and "join" not in words_of(tokens):
        before = [word for word in words_of(tokens[:place]) if word != "("]
        is_excluding = (operator in EXCLUSIONS or before[-1] == "not") and column.kind in ("text", "flag") and values
        if is_excluding or (operator in SQL_EQUALITIES and any(str(one) == "''" for one in values)):
            # An empty cell is not 'paid', and it is ''. SQL's NULL is neither.
            collation = column.stored[0].collation
            if collation:
                wrap_tokens([token], "CAST(ifnull(", f", '') AS TEXT) COLLATE {collation}")
            else:
                wrap_tokens([token], "ifnull(", ", '')")


def mend_periods(token: SqlToken, column: NamedColumn, operator: str, values: list[SqlToken]) -> None:
    """A day holds all its times, and a month or a year all its days."""
    lengths = {len(str(one)) - 2 for one in values}
    if len(lengths) == 1 and lengths < {4, 7, 10}:
        if any(len(str(cell)) > min(lengths) for cell in column.samples):
            wrap_tokens([token], "substr(", f", 1, {min(lengths)})")
    elif "between" in operator and len(values) == 2:
        values[1].sql = str(values[1])[:-1] + "~'"  # which sorts after all that starts so


def literal_for(column: NamedColumn, literal: SqlToken) -> str:
    """A value that is compared with a column, in the form that the column's cells have."""
    kind, text = column.kind, literal.name
    is_truth = literal.word in ("true", "false")
    if kind == "flag" and text.lower() in TRUTH_VALUES:
        return quoted_text(column.flag_text(TRUTH_VALUES[text.lower()]))
    if kind == "number" and literal.string:
        return number_literal(column, text)
    if kind == "date":
        return quoted_text(iso_literal(column, text))
    if is_truth and kind == "text" and column.samples and not {"0", "1"}.issuperset(column.samples):
        some = ", ".join(map(repr, list(dict.fromkeys(column.samples))[:5]))
        refuse_sql(f"{column.heading} holds no {literal.text}; compare it with one of its values, such as {some:.200}")
    return literal.text


def number_literal(column: NamedColumn, text: str) -> str:
    if text.lower() in TRUTH_VALUES and set(column.samples) <= {0, 1}:
        return str(int(TRUTH_VALUES[text.lower()]))
    if re.fullmatch(SQL_NUMBER, text) or not column.stored:
        return quoted_text(text)
    reading = column.stored[0].column
    if is_amount(text) or (number_readings(text)[0] and reading.plain(text)):
        return reading.plain(text) or min(number_readings(text)[0].values())
    if text.lower() in MISSING_WORDS:
        return "''"
    if not reading.doubt:  # which leaves its words as they are
        refuse_sql(f"{column.heading} holds numbers, and cannot be compared with {text!r}")
    return quoted_text(text)


def iso_literal(column: NamedColumn, text: str) -> str:
    if re.fullmatch(r"\d{4}(-\d\d(-\d\d([ T].*)?)?)?", text):
        separator = "".join(str(cell)[10:11] for cell in column.samples[:1])
        return text[:10] + (separator or " ") + text[11:] if len(text) > 10 else text
    readings = date_readings(text)
    if column.stored and "date" in column.stored[0].column.examples and readings:
        return str(column.stored[0].column.plain(text))
    readings = {order: day for order, day in readings.items() if order != "year"} or readings
    if len(set(readings.values())) == 1:
        return str(min(readings.values()))
    if text not in column.samples and not any(one.column.doubt for one in column.stored):
        refuse_sql(f"{column.heading} holds dates, compared as '2025-01-31', '2025-01' or '2025', and not as {text!r}")
    return text


def call_results(statement: SqlStatement, *names: str) -> Iterator[tuple[int, int, int]]:
    """A call's place, and the first and last place of each operand that is its result: itself, or its alias."""
    tokens, operands = statement.tokens, statement.operand_places()
    for start, end in sql_calls(tokens, *names):
        yield start, start, end
        following = tokens[end + (2 if word_at(tokens, end + 1) == "as" else 1) :][:1]
        if word_at(tokens, start - 1) in ("select", "distinct", ",") and following and following[0].parts:
            uses = (place for place in operands if tokens[place].name.lower() == following[0].name.lower())
            yield from ((start, place, place) for place in uses if not statement.candidates(tokens[place]))


def mend_compared_calls(statement: SqlStatement) -> None:
    """To SQLite, what a function gives as '03' is not 3, and any text is above any number."""
    tokens = statement.tokens
    for call, start, end in call_results(statement, *TEXT_FUNCTIONS, *NUMBER_FUNCTIONS, *CASE_FUNCTIONS, "trim"):
        comparison, name = comparison_after(tokens, end), tokens[call].word
        if not comparison or "like" in comparison.operator or word_at(tokens, start - 1) == "||":
            continue
        literals = [one for one in comparison.literals if one.word != "null"]
        is_date_part = name == "strftime" and word_at(tokens, call + 2) in ("'%m'", "'%d'", "'%h'", "'%w'")
        if name in NUMBER_FUNCTIONS or is_date_part or (name in TEXT_FUNCTIONS and any(v.is_number for v in literals)):
            for literal in literals:
                if not re.fullmatch(SQL_NUMBER, literal.name):
                    refuse_sql(f"{name} gives a number here, which cannot be compared with {literal.text}")
                literal.sql = literal.name
            if name in TEXT_FUNCTIONS:
                wrap_tokens(tokens[start : end + 1], "checked_number(", f", '{name}')")
        elif name not in TEXT_FUNCTIONS or statement.scope.stored:
            for literal in literals if name in CASE_FUNCTIONS else ():  # NOCASE knows only ASCII
                literal.sql = f"unicode_{name}({literal})"
            if (
                comparison.operator in EXCLUSIONS
                and literals
                and statement.scope.stored
                and "join" not in words_of(tokens)
            ):
                wrap_tokens(tokens[start : end + 1], "ifnull(", ", '')")
            tokens[end].sql = f"{tokens[end]} COLLATE NOCASE"


def refuse_date_arithmetic(tokens: list[SqlToken]) -> None:
    """date('now') - 30 would be a year."""
    words = [(n, n) for n, token in enumerate(tokens) if token.word in ("current_date", "current_timestamp")]
    for start, end in [*sql_calls(tokens, "date", "datetime", "now", "curdate"), *words]:
        if {word_at(tokens, start - 1), word_at(tokens, end + 1)} & {"+", "-"}:
            refuse_sql(f"a date is not a number; {DATE_ARITHMETIC_ADVICE}")


def mend_assignments(statement: SqlStatement) -> None:
    """TRUE is spelt as its column does. A lookup that finds nothing, or a CASE with no ELSE, does not empty a cell."""
    for target, _, *value in statement.assignments:
        table = statement.scope.mentions[0]
        columns = [column for column in statement.candidates(target) if column.table == table.token.name]
        words = words_of(value)
        if columns and columns[0].kind == "flag" and len(words) == 1 and words[0] in TRUTH_VALUES:
            value[0].sql = quoted_text(columns[0].flag_text(TRUTH_VALUES[words[0]]))
        elif (
            columns
            and "null" not in words
            and (words[:2] == ["(", "select"] or (words[0] == "case" and "else" not in words))
        ):
            wrap_tokens(value, "ifnull(", f", {quoted_name(table.alias or table.token.name)}.{target})")


def mend_exclusions(tokens: list[SqlToken]) -> None:
    """NOT IN (SELECT ...) holds for no row once that gives one NULL."""
    for start, end in sql_calls(tokens, "in"):
        if words_of(tokens[start - 1 : start + 3]) == ["not", "in", "(", "select"]:
            clauses = sql_clauses(tokens[start + 2 : end])
            if len(select_items(clauses["select"])) == 1 and {"order", "limit"}.isdisjoint(clauses):
                tokens[end].sql = f" EXCEPT SELECT NULL{tokens[end]}"


def mend_summed_gaps(statement: SqlStatement) -> None:
    """SUM(qty * price - discount) would skip each row that has no discount."""
    tokens = statement.tokens

    def is_arithmetic(token: SqlToken) -> bool:
        column = statement.column(token)
        is_sign = token.word in (*SQL_ARITHMETIC, "(", ")", ",", "abs", "round")
        return is_sign or token.is_number or bool(column and column.stored)

    for start, end in sql_calls(tokens, "sum", "total"):
        if not all(map(is_arithmetic, tokens[start + 1 : end])):
            continue
        for opening in (place for place in range(start, end) if tokens[place].word == "("):
            terms = split_tokens(tokens[opening + 1 : closing_place(tokens, opening)], "+", "-", ",")
            cells = [term for term in terms if any(map(statement.column, term))]
            if len(cells) > 1 and not any(term[-1].word in SQL_ARITHMETIC for term in terms if term):  # as in a * -b
                for term in cells:
                    wrap_tokens(term, "ifnull(", ", 0)")


def mend_empty_sums(statement: SqlStatement) -> None:
    """SUM(credit) - SUM(debit) would be NULL in a month with no credit. SUM(0) is NULL only where there is no row."""
    tokens = statement.tokens
    if not statement.scope.stored or {"over", "filter"} & set(words_of(tokens)):
        return
    sums = list(sql_calls(tokens, "sum"))
    for one, other in zip(sums, sums[1:]):
        if words_of(tokens[one[1] + 1 : other[0]]) in (["+"], ["-"]):
            for start, end in (one, other):
                wrap_tokens(tokens[start : end + 1], "ifnull(", ", SUM(0))")


def mend_aliased_figures(statement: SqlStatement) -> None:
    """After `SUM(amount) AS amount`, HAVING amount > 5 means the sum. SQLite would take one row's amount."""
    figures = {item.alias.lower(): item.expression for item in statement.items if aggregate_calls(item.expression)}
    later = [*statement.clauses.get("having", []), *statement.clauses.get("order", [])]
    for token in unaggregated_names(later):
        if token.name.lower() in figures and statement.candidates(token) and not statement.is_compound:
            token.sql = f"({sql_of(figures[token.name.lower()])})"


def mend_grouping_and_order(statement: SqlStatement) -> None:
    """GROUP BY day means the alias in `month(day) AS day`. An empty cell is not the lowest, so it is sorted last."""
    import sqlite3

    for term in split_tokens(statement.clauses.get("group", []), ","):
        place = statement.selected(term)
        if place is not None and not aggregate_calls(statement.items[place].expression):
            term[0].sql = str(place + 1)
    for term in split_tokens(statement.clauses.get("order", []), ","):
        if "nulls" not in words_of(term) and sqlite3.sqlite_version_info >= (3, 30):
            end = statement.tokens.index(term[-1]) + 1
            statement.tokens[end:end] = [SqlToken("NULLS"), SqlToken("LAST")]
