"""What a question asks of some tables: which measure, by which group, in which order."""

import re
from typing import Any, NamedTuple

from agentic.agents.aids.cues import CUE_WORDS, OVER_WORDS, UNDER_WORDS, has_cue
from agentic.memory.words import COMMON_WORDS, stem_word

TIME_UNITS = ("year", "month", "day", "date", "hour")
RANK_WORDS = ("first", "second", "third", "fourth", "fifth")
SPELT_NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
# A question may call a column by any word of its family.
MEASURE_FAMILIES = (
    "amount cost price spend spending spent expense expenses expensive revenue sales money pay paid salary wage income "
    "fare fee bill payment earnings earner turnover worth purchase order transaction budget balance",
    "time duration latency ms took seconds minutes hours response elapsed delay request",
    "score mark grade points rating rated result stars",
    "quantity qty units stock volume items sold seller selling sales inventory",
    "size bytes traffic data",
    "distance km miles mileage length",
    "temperature temp celsius degrees high low",
    "rain rainfall precipitation mm",
    "weight kg mass grams",
)
VAGUE_MEASURES = "amount total value number count sum reading one entry row record line thing column"
SPREAD_WORDS = r"breakdown|split|distribution|share|percent\w*|frequency|tally|figures?|range|results?|deviation"
COUNTED_SYNONYMS = "people|persons|users|clients|buyers|staff|employees|members|sales|purchases|tables|{distinct}"
OWN_DATA_WORDS = "did (?:i|we)|my|our|rows?|records?|entries|lines?|data|table|files?|logs?"
BOUND_NOUNS = "(?:overall )?(?:average|mean|min(?:imum)?|max(?:imum)?)"  # "above average" asks for no average
PRICE_WORDS, QUANTITY_WORDS = r"(?i)price|unit_?cost|^cost|^rate$|hourly", r"(?i)qty|quantity|units|stock|sold|hours"


class SqlColumn(NamedTuple):
    name: str
    kind: str  # INT, REAL, BOOLEAN, DATE or TEXT
    repeats: bool
    values: list[str]  # the cells that the task names
    words: list[str]  # the task's words that only some of its messages have
    parts: list[str]  # the task's words that are part of some cells, and the whole of none
    samples: list[str]  # all its values, if they are few; else one, if its format matters

    @property
    def is_measure(self) -> bool:
        return self.kind in ("INT", "REAL") and not re.search(r"(?i)(?:^|_)(?:id|status|code|year)$", self.name)


class SqlTable(NamedTuple):
    name: str
    columns: list[SqlColumn]
    links: list[str]


def sql_tables(outlined: Any) -> list[SqlTable]:
    """From the worker's reply, which earlier code may have damaged."""
    try:
        return [SqlTable(**{**one, "columns": [SqlColumn(**column) for column in one["columns"]]}) for one in outlined]
    except (TypeError, KeyError):
        return []


class Question(NamedTuple):
    measure: str = ""  # COUNT, DISTINCT, SUM, AVG, MEDIAN, SHARE or GAP
    order: str = ""  # ASC or DESC
    picks: bool = False  # it wants to know which, not how much
    group: str = ""  # "column", or one of TIME_UNITS
    limit: int = 1
    sure: bool = True  # False where the words allow another measure and group
    skips: int = 0  # 1 for "the second highest"


def stems_in(text: str) -> set[str]:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return {stem_word(word) for word in words if word not in COMMON_WORDS}


def names_part_of(text: str, name: str) -> bool:
    """Whether the text has a word of the name, or one that the name shortens, as temp does temperature."""
    return any(
        word == part or (min(len(word), len(part)) > 3 and (word.startswith(part) or part.startswith(word)))
        for word in stems_in(text)
        for part in stems_in(name) - {"id"}
    )


def brings_own_figures(text: str, facts: str) -> bool:
    """A sum to be worked out from the task's own numbers, whatever files happen to be in the folder."""
    speaks_of_files = stems_in(text) & stems_in(facts) - stems_in(" ".join(TIME_UNITS))
    return len(re.findall(r"\d+(?:[.,]\d+)*", text)) > 1 and not (speaks_of_files or has_cue(OWN_DATA_WORDS, text))


def read_question(text: str, tables: list[SqlTable]) -> Question:
    columns = [column for table in tables for column in table.columns]
    for column in columns:  # a column called max_temp or order_total asks for no maximum and no sum
        text = re.sub(rf"(?i)\b{re.escape(column.name)}\b", "_", text) if "_" in column.name else text
    text = re.sub(rf"(?i)\b(?:{OVER_WORDS}|{UNDER_WORDS}) (?:the |its |their )?{BOUND_NOUNS}\b", "_", text)
    measure, order = asked_measure(text, columns), asked_order(text, columns)
    if measure in ("GAP", "SHARE"):
        return Question(measure)
    if not order or (has_cue("{sort}", text) and not has_cue("top", text)):
        per = re.search(r"(?i)\b(?:per|each|every|(?<!sort )(?<!sorted )by) (\w+)|\b(month|year|hour)ly\b", text)
        group = group_named(per[1] or per[2], tables) if per and measure else ""
        if group and re.fullmatch(r"(?i)by \w+[^su]s", per[0] if per else ""):  # "songs by bands" asks for no groups
            return Question(measure, sure=False)
        return Question(measure, group=group)
    subject, limit = asked_subject(text), asked_limit(text)
    group, skips = group_named(subject, tables), asked_rank(text)
    if not (
        group or limit > 1 or skips or has_cue("{which}|when|what", re.sub(r"(?i)\bwhat(?:'s| is| was| are)", "", text))
    ):
        named = any(names_part_of(subject, column.name) for column in columns if column.kind == "TEXT")
        aged = re.search(r"(?i)\b(?:oldest|newest|youngest) (\w+)", text)
        named = named or bool(aged and not any(names_part_of(aged[1], column.name) for column in columns))
        if not (named or has_cue("cheapest|priciest|most expensive|(?:best|highest|lowest).paid", text)):
            return Question(measure, order, sure=False)
    return picking_question(text, columns, Question(measure, order, True, group, limit, skips=skips))


def picking_question(text: str, columns: list[SqlColumn], question: Question) -> Question:
    """ "Which shop sold most" adds up each shop's rows; "which sale was largest" and "who came first" do not."""
    labels = [column for column in columns if column.kind == "TEXT"]
    adds_up = question.measure in ("SUM", "AVG", "COUNT") or has_cue("most(?! recent| expensive)|fewest|least", text)
    if not question.group and adds_up and labels and labels[0].repeats and has_cue("who|whose|whom", text):
        question = question._replace(group="column")
    if not question.group or has_cue("single|first|last|earliest|latest|newest|oldest|recent|expensive|cheapest", text):
        return question._replace(measure="", group="", sure=not adds_up)
    if question.measure and question.measure != "DISTINCT":
        return question
    measures = [column.name for column in columns if column.is_measure]
    tail = re.split(rf"(?i)\b(?:{CUE_WORDS['most']}|{CUE_WORDS['least']})\b", text, maxsplit=1)[-1]
    spends = has_cue(r"spen[dt]\w*|s(?:old|ell\w*)|earn\w*|revenue|sales|money|pa(?:id|y)|cost|bought|worked", text)
    if has_cue("{often}", text) or not (spends or any(names_part_of(text, name) for name in measures)):
        counts = has_cue("most|fewest|least|{often}|top", text)
        return question._replace(measure="COUNT") if counts else question._replace(group="", sure=False)
    if adds_up or spends or has_cue("units|quantity|hours|points|goals", tail):
        return question._replace(measure="SUM")
    return question._replace(group="", sure=False)


def asked_measure(text: str, columns: list[SqlColumn]) -> str:
    if has_cue("difference|gap|range|spread", text) and has_cue("{most}", text) and has_cue("{least}", text):
        return "GAP"
    if has_cue("(?:percent(?:age)?|share|proportion|fraction|%) of", text):
        return "SHARE"
    for measure, cue in (("MEDIAN", "median"), ("AVG", "{mean}")):
        if has_cue(cue, text):
            return measure
    if counted := re.search(r"(?i)\b(?:how many|number of|count(?: of)?|how often)\b(?: the| total)* ?(\w*)", text):
        if has_cue("{distinct}", text):
            return "DISTINCT"
        measures = [column.name for column in columns if column.is_measure]
        in_units = has_cue("units|sold|sell|in stock", text) and any(re.search(QUANTITY_WORDS, m) for m in measures)
        bounded = has_cue("{above}|{below}|out of stock", text)
        return "SUM" if (in_units or any(names_part_of(counted[1], m) for m in measures)) and not bounded else "COUNT"
    spends = r"what (?:did|have|has) (?:\w+ ){1,3}(?:spen[dt]|pa(?:y|id)|earn(?:ed)?|ma[kd]e)"
    return "SUM" if has_cue(f"{{sum}}|revenue|turnover|{spends}", text) else ""


def asked_order(text: str, columns: list[SqlColumn]) -> str:
    has_age = any(column.name.lower() == "age" for column in columns)
    up, down = ("youngest", "oldest") if has_age else ("oldest", "youngest")
    if has_cue(rf"{{least}}|{up}|first(?! \d| name)|least \w+", text) and not has_cue("{most}|at least", text):
        return "ASC"
    return "DESC" * has_cue(rf"{{most}}|{down}|last(?! \d| name| year| month| week)", text)


def asked_limit(text: str) -> int:
    number = rf"(\d\d?|{'|'.join(SPELT_NUMBERS)})"
    found = re.search(
        rf"(?i)\b(?:top|bottom|which) {number}\b|\b{number} (?:{CUE_WORDS['most']}|{CUE_WORDS['least']})", text
    )
    word = (found[1] or found[2]).lower() if found else "1"
    return SPELT_NUMBERS.index(word) + 2 if word in SPELT_NUMBERS else int(word)


def asked_rank(text: str) -> int:
    """How many rows come before the one that is asked for."""
    ranks = (
        rank
        for rank, word in enumerate(RANK_WORDS)
        if has_cue(rf"(?:{word}|{rank + 1}\w\w)[ -](?:{{most}}|{{least}})", text)
    )
    return next(ranks, 0)


def asked_subject(text: str) -> str:
    """The words that say what is to be picked: "shop" in "which shop", "top 3 shops" or "the most common shop"."""
    leads = (
        r"which(?: \d+| of (?:the|my|our))?|what(?! is| was| are)|name of the|(?:top|bottom) (?:\d+|three|five|ten)",
        r"(?:most|least) (?:\w+ly \w+|common|frequent|popular|active|\w+ed)|busiest|(?:best|top|worst)(?:.selling)?",
        r"(?:find|me|is|was|'s) the(?= \w+ (?:with|that|who))",
    )
    found = next(filter(None, (re.search(rf"(?i)\b(?:{lead}) (\w+(?: \w+)?)", text) for lead in leads)), None)
    return re.split(r"(?i) (?:\w+ed|sold|spent|made|cost|brought)$", found[1])[0] if found else ""


def group_named(words: str, tables: list[SqlTable]) -> str:
    """How to group, if the words name something that several rows share."""
    columns = [column for table in tables for column in table.columns]
    named = [column for column in columns if not column.is_measure and names_part_of(words, column.name)]
    unit = words.lower().partition(" ")[0]
    if any(column.repeats for column in named if column.kind != "DATE" or unit not in TIME_UNITS):
        return "column"
    if unit in TIME_UNITS and not any(column.kind != "DATE" for column in named):
        dated = [column for column in columns if column.kind == "DATE" or column.name.lower() in ("date", "time")]
        return unit * any(column.repeats or unit not in ("day", "date") for column in dated)
    is_table = len(tables) > 1 and any(names_part_of(words, table.name) for table in tables)
    return "column" * (is_table or (unit.rstrip("s") in ("page", "url", "endpoint", "client") and not named))


def varied_question(earlier: Question, now: Question) -> Question:
    """A follow-up changes what it speaks of, and keeps the rest."""
    if now.picks and now.group:
        return now
    measure = earlier.measure if earlier.picks and now.measure == "SUM" else now.measure or earlier.measure
    if now.order and not earlier.order:
        return now
    return earlier._replace(measure=measure, order=now.order or earlier.order * (measure == earlier.measure))


def is_known_measure(words: str, tables: list[SqlTable]) -> bool:
    columns = [column for table in tables for column in table.columns]
    names = " ".join([*(table.name for table in tables), *(column.name for column in columns)])
    cells = " ".join(text for column in columns for text in (*column.values, *column.words))
    families = [family for family in MEASURE_FAMILIES if stems_in(family) & stems_in(names)]
    unnamed = any(re.fullmatch(r"(?i)value|reading|column\d+|.", c.name) for c in columns if c.is_measure)
    return unnamed or names_part_of(words, " ".join([names, cells, *families, VAGUE_MEASURES]))


def unknown_measure(text: str, tables: list[SqlTable]) -> str:
    """The thing to be measured, if no column is called so or anything like it."""
    lead = r"average|mean|avg|median|total|sum of|highest|lowest|biggest|largest|smallest|max(?:imum)?|min(?:imum)?"
    stop = r"(?!(?:in|of|for|by|per|from|at|on|and|or|is|was|did|do|across|among|please|overall)\b)"
    for found in re.finditer(rf"(?i)\b(?:{lead})(?: the| all| {lead})*((?: {stop}[a-z]+\b(?![.\w]\w))+)", text):
        named = [word for word in found[1].split()[:3] if not re.fullmatch(lead, word.lower())]
        words = " ".join(word for word in named if word.lower() not in COMMON_WORDS)
        if words and text.isascii() and not is_known_measure(words, tables):
            return words
    grouped = re.search(r"(?i)\bwhat(?:'s| is| was| are| were) the ([a-z]+(?: [a-z]+)?) (?:per|for each)\b", text)
    if grouped and not has_cue(f"{lead}|{SPREAD_WORDS}", grouped[1]) and not is_known_measure(grouped[1], tables):
        return grouped[1]
    counted = re.search(r"(?i)\b(?:how many|number of) ([a-z]+)", text)
    if counted and len(tables) > 1 and not any(names_part_of(text, table.name) for table in tables):
        return counted[1] * (not has_cue(COUNTED_SYNONYMS, counted[1]) and not is_known_measure(counted[1], tables))
    return ""


def unknown_reading(text: str, tables: list[SqlTable]) -> str:
    """In "what was the depth at the pier?", the depth, if no column is called so or anything like it."""
    found = re.search(r"(?i)\bwhat(?:'s| is| was) the ([a-z]+) (?:in|on|at|for|of)\b", text)
    asks_nothing_more = found and text.isascii() and read_question(text, tables) == Question()
    return found[1] * (not is_known_measure(found[1], tables)) if found and asks_nothing_more else ""


def money_formula(text: str, tables: list[SqlTable]) -> str:
    """What revenue or value is, where the tables have only a price and a quantity."""
    measures = [column.name for table in tables for column in table.columns if column.is_measure]
    prices = [name for name in measures if re.search(PRICE_WORDS, name)]
    amounts = [name for name in measures if re.search(QUANTITY_WORDS, name) and name not in prices]
    asked = re.search(r"(?i)\b(?:revenue|turnover|value|worth|money|spen[dt]\w*|earn\w*|costs?\b.*\baltogether)", text)
    has_own = any(re.search(r"(?i)revenue|total|amount|value|turnover", name) for name in measures)
    return f"{amounts[-1]} * {prices[0]}" if asked and len(prices) == 1 and amounts and not has_own else ""
