"""The English words that say which shape of work a task wants. In another language, fewer aids apply."""

import re
from collections.abc import Iterable

MONTH_PATTERN = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:ary|ber)|ch|il|e|y|ust|t)?"
BOUND_NUMBER = r"\W?(\d[\d,]*(?:\.\d+)?)"
OVER_WORDS = r"over|above|(?:more|greater|higher|larger|bigger|longer|older) than|exceed(?:s|ing|ed)?|>"
UNDER_WORDS = r"under|below|(?:less|fewer|lower|smaller|shorter|younger|cheaper) than|<"
OR_MORE_WORDS = r"or (?:more|over|above|higher|greater|longer|older|larger|better)|and (?:up|over|above)"
OR_LESS_WORDS = r"or (?:less|fewer|under|below|lower|shorter|younger|smaller)|and (?:under|below)"
BOUND_BY_AVERAGE = rf"(?i)\b(?:({OVER_WORDS})|{UNDER_WORDS}) (?:the )?(?:overall )?(?:average|mean)\b"
CUE_WORDS = {
    "count": "how many|how often|count|number of",
    "sum": "total(?:s|led)?|sum|add(?:ed)? up|altogether|combined|how much|overall",
    "mean": "average|mean|avg",
    "which": r"which|who|whose|whom|what (?:\w+ ){1,3}(?:has|had|have|did)|name",
    "most": "(?<!at )most|highest|largest|biggest|best|top|longest|max(?:imum)?|greatest|busiest|slowest|hottest|"
    "warmest|wettest|heaviest|tallest|priciest|dearest|peak|latest|newest",
    "least": "(?<!at )least|lowest|smallest|fewest|worst|cheapest|shortest|min(?:imum)?|fastest|quickest|coldest|"
    "driest|lightest|quietest|earliest|bottom",
    "often": "often|common(?:est|ly)?|frequent(?:ly)?|times|popular|busiest|active|requested|visited",
    "distinct": "distinct|different|unique",
    "above": rf"(?:{OVER_WORDS}|at least|>=) ?\W?\d[\d.,]*\w*|\d[\d.,]*(?: \w+)? (?:{OR_MORE_WORDS})",
    "below": rf"(?:{UNDER_WORDS}|at most|<=) ?\W?\d[\d.,]*\w*|\d[\d.,]*(?: \w+)? (?:{OR_LESS_WORDS})",
    "month": rf"(?:in|for|during|from|only|and|about|of|just|the) {MONTH_PATTERN}(?!,? \d\d?\b)",
    "quarter": "q[1-4]|(?:first|second|third|fourth|1st|2nd|3rd|4th) quarter",
    "sort": r"sort(?:ed)?|order(?:ed)? (?:\w+ )?by|alphabeti\w+|(?:a|de)scending",
    "down": r"high\w*(?! last)(?<!to high)(?<!to highest)|desc\w*|(?<!to )(?:largest|biggest|newest)|most|revers\w+",
    "dedupe": r"duplicate[sd]?|de-?dup\w*|unique|repeat(?:ed|s)|dupes",
    "group": "(?:per|each|every) _label|(?<!sort )(?<!sorted )(?<!it )(?<!them )(?<!_file )by _label|grouped",
    "drop": "remove|delete|drop|strip|rid of|take out|filter out|exclude|discard|except|leave out|skip",
    "picking": r"(?:\w+s|those|everyone) (?:(?:of|in|from) _file )?"
    r"(?:where|whose|who|(?:that|which) (?:are|have|were))|"
    r"(?:rows|records|entries) (?:(?:of|in|from) _file )?for(?! each)",
    "twoways": r"(?:in|to|into) (?:\S+ ){1,3}and (?:the |all )*\S+(?: files)? (?:in|to|into) \S+",
    "pick": r"copy|extract|only|filter|contain\w*|pull|grep|save|write|put",
    "contents": "function|variable|class|method|everywhere|typo|inside|text|occurrences?|"
    "in (?:all|every|each)(?!.*names)",
    "blank": "blank|empty|missing|without an?|with no|ha(?:s|ve) no",
    "date": rf"\d\d\d\d-\d\d-\d\d|today|{MONTH_PATTERN}\.?,? \d\w*|\d\w* (?:of )?{MONTH_PATTERN}|\d+[./]\d+[./]\d{{4}}",
}  # fmt: skip


def cue_pattern(cue: str) -> str:
    """`cue` is a pattern of whole words, in which {count} and the like stand for the lists above."""
    return re.sub(r"\{([a-z]+)\}", lambda found: CUE_WORDS[found[1]], cue)


def has_cue(cue: str, text: str) -> bool:
    return re.search(rf"(?i)(?<!\w)(?:{cue_pattern(cue)})(?!\w)", text) is not None


def is_denial(values: Iterable[str]) -> bool:
    """Whether the task means a cell that says no, by a word such as "unpaid"."""
    return any(value.lower() in ("no", "false") for value in values)


def stated_bounds(text: str) -> dict[str, bool]:
    """For each number that the task bounds something by, whether the number itself is on the upper side."""
    patterns = (
        (rf"(?:{OVER_WORDS}) ?{BOUND_NUMBER}", False),
        (rf"(?:{UNDER_WORDS}) ?{BOUND_NUMBER}", True),
        (rf"(?:at least|no (?:less|fewer) than|>=) ?{BOUND_NUMBER}", True),
        (rf"(?:at most|no more than|<=) ?{BOUND_NUMBER}", False),
        (rf"{BOUND_NUMBER}%?(?: \w+)? (?:{OR_MORE_WORDS})", True),
        (rf"{BOUND_NUMBER}%?(?: \w+)? (?:{OR_LESS_WORDS})", False),
    )
    return {
        number.replace(",", ""): upper for pattern, upper in patterns for number in re.findall(f"(?i){pattern}", text)
    }
