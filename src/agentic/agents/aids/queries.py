"""A question about data, put to a small model as SQL. That is half as long as Python, and easier to check."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from agentic.agents.aids.cues import OVER_WORDS, UNDER_WORDS, has_cue
from agentic.agents.aids.question import (
    PRICE_WORDS,
    QUANTITY_WORDS,
    Question,
    SqlColumn,
    SqlTable,
    money_formula,
    names_part_of,
    read_question,
    sql_tables,
    varied_question,
)
from agentic.agents.intent import Intent, has_word
from agentic.agents.survey import Survey

QUERIED_KINDS = frozenset({"table", "json", "sqlite", "log", "text"})
MOST_SCHEMA_CHARS = 1500
TIMELY_WORDS = r"\d{4}|\d:\d\d|{month}|{date}|years?|months?|days?|dates?|hours?|quarter|q[1-4]|when|before|after|since"
RANGE_WORDS = "{above}|{below}|{month}|{quarter}|between"
SUMMARY_WORDS = "summary|summari[sz]e|breakdown|totals"
LACKING_WORDS = r"never|(?:with|has|have|had|made|placed) no|without|(?:not|\w+n't) (?:\w+ ){1,2}any\w*"
ITS_FIGURE = "how (?:many|much) (?:was|is|were|did) (?:that|it|they|he|she)"
SQL_OPENER = r"(?is)\s*(?:SELECT\s.*\bFROM\b|WITH\s.*\bSELECT\b|PRAGMA\s)"


class DataQuery(NamedTuple):
    paths: list[str]
    tables: list[SqlTable]  # those that the task is about
    question: Question
    asked: str  # the task, with tables in the place of files
    target: str = ""  # the file that the rows are to be saved as
    product: str = ""  # quantity times price, if that is what is to be measured

    @property
    def columns(self) -> list[SqlColumn]:
        return [column for table in self.tables for column in table.columns]

    @property
    def wants_one_figure(self) -> bool:
        question = self.question
        splits = has_cue("each|every|per|by|both|and|vs|versus|respectively|breakdown|list|which|who", self.asked)
        return bool(question.measure) and not (question.group or question.picks or self.target or splits)

    @property
    def units(self) -> list[str]:
        """The columns of quantities, if the question is about units. A unit's price is none."""
        names = [column.name for column in self.columns if column.is_measure]
        quantities = [name for name in names if re.search(QUANTITY_WORDS, name) and not re.search(PRICE_WORDS, name)]
        return quantities * (has_cue("units|pieces", self.asked) and not self.product)

    def schema(self) -> str:
        lines = [
            f"CREATE TABLE {table.name}({', '.join(f'{column.name} {column.kind}' for column in table.columns)});"
            for table in self.tables
        ]
        lines += filter(None, map(self._remark_on, self.columns))
        lines += [f"-- join on {link}" for link in joins_between(self.tables)]
        return "\n".join(lines + [f"-- the money is {self.product}"] * bool(self.product))

    def _remark_on(self, column: SqlColumn) -> str:
        if column.values:
            return f"-- {column.name} can be {', '.join(map(repr, column.values))}"
        if len(column.samples) > 1:
            needs_no_names = has_cue(RANGE_WORDS, self.asked) and all(map(str.istitle, column.samples))
            explained = any(other.values for other in self.columns) or self.question.group or needs_no_names
            return f"-- {column.name} is one of {', '.join(map(repr, column.samples))}" * (not explained)
        timely = column.name == "message" or has_cue(TIMELY_WORDS, self.asked)
        return f"-- {column.name} looks like {column.samples[0]!r}" if column.samples and timely else ""

    def code(self, sql: str) -> str:
        sql = " ".join(line.strip() for line in sql.split("\n") if not line.strip().startswith("--"))
        call = f"query_files({', '.join(json.dumps(text, ensure_ascii=False) for text in (sql, *self.paths))})"
        target = json.dumps(self.target, ensure_ascii=False)
        if is_mapping(self.target, self.asked):
            return f"rows = {call}\nPath({target}).write_text(json.dumps(dict(row.values() for row in rows)))"
        return f"{call}.save({target})" if self.target else f"print({call})"


def query_for(intent: Intent, now: str, survey: Survey, outline: Callable[[list[str], str], Any]) -> DataQuery | None:
    """`now` is the task's own words; in a follow-up, intent.text has the earlier request before them."""
    paths = [path for path in survey.named or survey.sections if path in survey.sections and "." in path[1:]]
    saves = len(intent.wanted) == 1 and bool(re.search(r"\.(?:csv|tsv|xlsx|json|txt)$", intent.wanted[0]))
    if not (intent.read_only or (saves and not intent.asks_value)) or intent.missing or is_about_files(intent, survey):
        return None
    read = {path: tables for path in paths[:4] if (tables := sql_tables(outline([path], intent.text)))}
    if not read or (survey.named and len(read) < len(survey.named)):
        return None
    nested = "json" in survey.kinds
    spoken = {path: tables for path, tables in read.items() if spoken_tables(intent.text, tables, nested)}
    read = read if survey.named or not spoken else spoken
    tables = [table for found in read.values() for table in found]
    tables = tables if len(read) > 1 else spoken_tables(without_paths(intent.text, read), tables, nested) or tables
    if len(read) > 1 and (not joins_between(tables) or "sqlite" in survey.kinds):
        return None
    earlier, now = (without_paths(text, read) for text in (intent.text.removesuffix(now), now))
    question = read_question(now, tables)
    if earlier.strip():
        question = varied_question(read_question(earlier, tables), Question() if has_cue(ITS_FIGURE, now) else question)
    if saves and not suits_saving(intent, question, bool(earlier.strip()), survey.kinds):
        return None
    if saves and has_word(SUMMARY_WORDS, now) and not question.group:
        question = Question(question.measure or "SUM", group="column", sure=False)
    asked = f"{earlier}{now}"
    query = DataQuery(list(read), tables, question, asked, "".join(intent.wanted), money_formula(asked, tables))
    return query if len(query.schema()) <= MOST_SCHEMA_CHARS else None


def is_about_files(intent: Intent, survey: Survey) -> bool:
    """The task is about the files themselves, or their text, and not about records in them."""
    about_text = (
        "files|filenames?|folders?|words?|characters|columns|keys|schema|"
        r"(?:what|which|many|list|all|the) tables|encoding|plot|chart|graph"
    )
    return (
        "folder" in survey.kinds
        or not survey.kinds <= QUERIED_KINDS
        or (has_word(about_text, intent.text) and not (intent.wanted and has_word("columns", intent.text)))
    )


def is_mapping(target: str, text: str) -> bool:
    return target.endswith(".json") and not has_word("list|array", text)


def suits_saving(intent: Intent, question: Question, follows: bool, kinds: set[str]) -> bool:
    """Python keeps each cell as it was written, so SQL is for summaries, exports, and an earlier question's rows."""
    if is_mapping(intent.wanted[0], intent.text):
        return bool(question.group) and "log" in kinds  # Python would have to parse its lines
    summary = bool(question.group) or has_word(SUMMARY_WORDS, intent.text)
    asked_before = follows and "?" in intent.text.partition("\n")[0]
    return "sqlite" in kinds or asked_before or (summary and not intent.wanted[0].endswith(".txt"))


def without_paths(text: str, read: dict[str, list[SqlTable]]) -> str:
    for path, tables in read.items():
        for name in (path, path.rpartition("/")[2]):
            text = text.replace(name, tables[0].name if len(tables) == 1 else "the data")
    return text


def spoken_tables(text: str, tables: list[SqlTable], nested: bool) -> list[SqlTable]:
    """The tables that the text names, and those that alone have a column or a value that it speaks of."""

    def spoken(table: SqlTable) -> set[str]:
        own = (column for column in table.columns if not column.name.lower().endswith("id"))
        return {column.name for column in own if column.values or names_part_of(text, column.name)}

    if link := unlinked_rows(text, tables):
        return [table for table in tables if table.name in re.findall(r"(\w+)\.", link)]
    chosen = [table for table in tables if names_part_of(text, table.name)]
    for table in sorted(tables, key=lambda table: -len(spoken(table))):
        chosen += [table] * bool(spoken(table).difference(*map(spoken, chosen)))
    widest = [table for table in chosen if not (nested and any(is_inside(table, other) for other in chosen))]
    if len(widest) > 1 and len(joins_between(widest)) < len(widest) - 1:
        return tables  # another table links them
    lacks_measure = has_cue("{sum}|{mean}|{most}", text) and not any(c.is_measure for t in widest for c in t.columns)
    return tables if widest and lacks_measure else widest


def is_inside(table: SqlTable, other: SqlTable) -> bool:
    """The table of a JSON record's list repeats the record's own fields."""
    names = {column.name.removeprefix(f"{table.name}_") for column in other.columns}
    is_wider = len(names) > len(table.columns) or (other is not table and other.name in names)
    return is_wider and all(column.name in names for column in table.columns)


def unlinked_rows(text: str, tables: list[SqlTable]) -> str:
    """The join, in a question such as "which owners have no boats"."""
    found = re.fullmatch(rf"(?is)(.*?)\b(?:{LACKING_WORDS})\b(.*)", text)
    links = []
    for link in joins_between(tables) if found else ():
        one = next(table for table in tables if table.name == link.split(" = ")[1].rpartition(".")[0])
        lacks_own = found and any(names_part_of(found[2], column.name) for column in one.columns)
        links += [link] * bool(found and names_part_of(found[1], one.name) and not lacks_own)
    spoken = [link for link in links if found and names_part_of(found[2], link.partition(".")[0])] or links
    return spoken[0] if len(spoken) == 1 else ""


def joins_between(tables: list[SqlTable]) -> list[str]:
    names = {table.name for table in tables}
    declared = [link for table in tables for link in table.links if link.split(" = ")[-1].rpartition(".")[0] in names]
    found = []
    for number, table in enumerate(tables):
        for other in tables[:number]:
            shared = [c.name for c in table.columns if any(c.name == o.name for o in other.columns)]
            keys = [
                f"{many.name}.{column.name} = {one.name}.id"
                for many, one in ((table, other), (other, table))
                for column in many.columns
                if column.name.lower().endswith("_id") and one.name.lower().startswith(column.name.lower()[:-4])
                if any(own.name.lower() == "id" for own in one.columns)
            ]
            is_key = len(shared) == 1 and shared != ["name"] or len(shared) == 1 == min(len(table.columns) - 1, 1)
            found += keys or [f"{other.name}.{shared[0]} = {table.name}.{shared[0]}" for _ in range(is_key)]
    return declared or found


def bounding_column(query: DataQuery) -> tuple[str, str]:
    """The sign and the column, in a question such as "which are below their limit"."""
    for sign, words in (("<", UNDER_WORDS), (">", OVER_WORDS)):
        found = re.search(
            rf"(?i)\b(?:{words}) (?:the |its |their )?(?!av|mean|median)([a-z_]+(?: [a-z]+)?)", query.asked
        )
        measures = [column.name for column in query.columns if column.is_measure]
        named = [name for name in measures if found and names_part_of(found[1], name)]
        if len(named) == 1 < len(measures):
            return sign, named[0]
    return "", ""


def telling_words(query: DataQuery) -> list[str]:
    """The task's words that pick out some of a log's messages, and are not a column or a value of their own."""
    known = " ".join(text for column in query.columns for text in (column.name, *column.values))
    vague = "request line entry message time took user status"
    return [word for column in query.columns for word in column.words if not names_part_of(word, f"{known} {vague}")]
