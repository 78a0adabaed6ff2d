"""What a task's own words ask of the disk, as far as plain rules can tell.

The word lists are English. In another language the rules know less, and the checks then demand less.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from agentic.agents.survey import mentioned_paths

MAKING_WORDS = (
    r"create|write|save|make|generate|export|store|put|output|dump|build|produce|append|add(?! up)|record|plot"
)
MOVING_WORDS = r"rename|move|organi[sz]e|archive"
TURNING_WORDS = rf"{MOVING_WORDS}|convert|turn|copy|merge|combine|concatenate|join|split|zip|unzip|extract|back ?up"
REMOVING_WORDS = r"delete|remove|drop|erase|clean|clear|purge|prune|wipe|dedup\w*|strip|trim|rid|keep only|empty|rm"
REWRITING_WORDS = r"replace|rewrite|overwrite|refactor|simplify|shorten|truncate|reset|filter|summari[sz]e|compress"
EDITING_WORDS = r"fix|repair|edit|update|change|modify|correct|insert|append|add(?! up)|set|bump|replace|implement"
ALTERING_WORDS = (
    r"sort|put|prepend|prefix|get rid|strip|trim|drop|erase|clean|clear|tidy|de-?dup\w*|keep only|fill|increase|"
    r"decrease|raise|reduce|(?:lower|upper)-?case|capitali[sz]e|swap|switch|(?:en|dis)able|mark|reverse|(?:re)?format|"
    r"normali[sz]e|(?:un)?comment|(?:zero.)?pad|flatten|pretty.print(?=.* (?:indent|in place))|prettify|minify|"
    r"(?:re)?indent|mask|redact|anonymi[sz]e|refactor|rewrite|"
    r"make(?! an?\b| me| sure)|get(?= .{1,60} (?:working|passing|to pass))"
)
FILE_TYPE_WORDS = r"(?:jpe?g|png|gif|pdf|csv|txt|mp[34]|zip)s"
COMPLAINT_WORDS = r"crash\w*|broken|bug\w*|traceback|throws|raises|(?:doesn'?t|does not|won'?t|not) (?:run|work\w*)"
CORRECTING_WORDS = r"(?:wrong|incorrect|typo|outdated)\b.*\b(?:should|must) (?:be|say|read)"
QUESTION_WORDS = r"what|what's|whats|which|who|whose|when|where"
REPORTING_WORDS = r"count|show|list|print|calculate|compute|find|give me|report|say"
QUANTITY_SEEKING_WORDS = r"how (?:many|much|long|old|often|far|big)|tell me|let me know"
MEASURING_WORDS = (
    r"total|combined|sum|add up|average|avg|mean|median|number of|top \d+|highest|lowest|biggest|largest|smallest|"
    r"standard deviation|^names of"
)
PRESENT_TIME_WORDS = r"current|latest|live|right now|today(?:'s)?|tomorrow(?:'s)?"
LIVE_DATA_WORDS = r"weather|exchange rates?|(?:stock|share) price|news|online|the (?:web|internet)"
ENGLISH_WORDS = r"the|a|an|in|to|of|and|it|is|my|all|with|for|from|please|this|that"


def has_word(words: str, text: str) -> bool:
    return re.search(rf"(?i)(?<![\w./-])(?:{words})(?![\w/-]|\.\w)", text) is not None


def gives_order(words: str, text: str) -> bool:
    """Whether one of the verbs opens a clause, as an order does: "then sort it", but not "what sort"."""
    links = "and|then|please|pls|you|to|now|also|just|first|finally|but|ok|okay"
    lead = rf"(?:^|^(?:in|from|using|with) \S+ |[.,;:!?\n)]\s*|\b(?:{links})\s+)"
    return re.search(rf"(?i){lead}(?:{words})(?![\w/-]|\.\w)", text) is not None


class Intent(NamedTuple):
    text: str
    existing: list[str]  # named, and there
    wanted: list[str]  # named, and to be made
    missing: list[str]  # named as something to read, and not there
    asks_value: bool
    edits: bool  # some file has to change
    may_remove: bool
    moves: bool

    @property
    def wants_output(self) -> bool:
        """What code prints is the result, or part of it."""
        return self.asks_value or not (self.wanted or self.edits)

    @property
    def reaches_out(self) -> bool:
        """It cannot be done without a network, another program or an outside function."""
        opens = r"(?i)\W*(?:(?:please|can you|could you)\s+)*"
        sends = re.match(opens + r"(?:e-?mail|send(?! me)|upload|post|tweet|deploy|publish)\b", self.text)
        fetches = re.match(opens + r"(?:download|scrape)\b", self.text) and not self.existing
        is_live = has_word(PRESENT_TIME_WORDS, self.text) and has_word(LIVE_DATA_WORDS, self.text)
        wants_data = self.asks_value or any(not name.endswith(".py") for name in self.wanted)
        return bool((sends and not self.wanted) or fetches or (is_live and wants_data and not self.existing))

    @property
    def read_only(self) -> bool:
        """A question, with no order that could ask for a change."""
        verbs = f"{MAKING_WORDS}|{TURNING_WORDS}|{EDITING_WORDS}|{REMOVING_WORDS}|{REWRITING_WORDS}"
        return self.asks_value and not (self.edits or self.wanted or gives_order(verbs, self.text))


def read_intent(text: str, workspace: Path, named: list[str]) -> Intent:
    """`named` are the existing files that the survey found the text pointing to."""
    english = has_word(ENGLISH_WORDS, text) or has_word(f"{MAKING_WORDS}|{TURNING_WORDS}|{EDITING_WORDS}", text)
    known = " ".join(named).lower()
    absent = [
        name
        for name in mentioned_paths(text)
        if not os.path.lexists(workspace / os.path.expanduser(name)) and not is_part_of(name.lower(), known)
    ]
    orders = f"{EDITING_WORDS}|{TURNING_WORDS}|{ALTERING_WORDS}|delete|remove"
    complains = any(name.endswith(".py") for name in named) and has_word(COMPLAINT_WORDS, text)
    edits = gives_order(orders, text) and (bool(named) or "file" in text or has_word(FILE_TYPE_WORDS, text))
    complains = complains or (bool(named) and has_word(CORRECTING_WORDS, text) and "?" not in text)
    edits = edits or (complains and not has_word(f"why|explain|review|{QUESTION_WORDS}", text))
    only_asks = opens_a_question(text) and not (edits or gives_order(MAKING_WORDS, text))
    roles = {name: role_of_absent_file(name, text, only_asks) for name in absent if not re.search(r"[*?<{]|/$", name)}
    wanted = [name for name, role in roles.items() if role == "wanted"]
    asks_value = asks_for_value(text, bool(wanted or edits), any(name.endswith(".py") for name in wanted))
    # "Sort it and show the top three" changes no file; "remove them, and tell me how many" does.
    changes_anyway = gives_order(f"{EDITING_WORDS}|{MOVING_WORDS}|delete|remove", text) and not re.search(
        r"(?i)\badd (?!a |an |the (?:column|line|row))", text
    )
    return Intent(
        text,
        existing=named,
        wanted=wanted,
        missing=[name for name, role in roles.items() if role == "missing"],
        asks_value=asks_value,
        edits=edits and (changes_anyway or bool(wanted) or not asks_value or has_word("file|in place|save", text)),
        may_remove=has_word(f"{REMOVING_WORDS}|{REWRITING_WORDS}", text) or not english,
        moves=has_word(MOVING_WORDS, text) or (edits and has_word(r"\w*folders?|(?:file ?)?names|filename", text)),
    )


def opens_a_question(text: str) -> bool:
    """Not the "who" of "everyone who left", nor the "which" of "a function which adds"."""
    lead = r"(?:^|[.:;!?\n]\s*|\b(?:and|then|also|me|know|out|see|so|in|on|at|for)\s+|, (?!which|who|wher))"
    return bool(re.search(rf"(?i){lead}(?:{QUESTION_WORDS})\b", text)) or has_word(QUANTITY_SEEKING_WORDS, text)


def asks_for_value(text: str, has_other_work: bool, writes_code: bool) -> bool:
    """Beside other work, only a clause of its own asks for a value: "find the bug and fix it" does not."""
    if not has_other_work:
        words = f"{QUESTION_WORDS}|{REPORTING_WORDS}|{QUANTITY_SEEKING_WORDS}|{MEASURING_WORDS}"
        return has_word(words, text) or bool(re.search("[?\uff1f]", text))
    last = split_clauses(text)[-1]
    writes_it = re.search(r"(?i)\b(?:to|into|in|as) \S+\.\w{2,5}\b", last) and not opens_a_question(last)
    reports = gives_order("count|show|print|list|give me|report|say", last) and not writes_it
    asks = opens_a_question(last) and not has_word(f"{MAKING_WORDS}|{EDITING_WORDS}", last.partition(" ")[0])
    return has_word("tell me|let me know", text) or ((reports or asks) and not writes_code)


def split_clauses(text: str) -> list[str]:
    verbs = f"{MAKING_WORDS}|{TURNING_WORDS}|{REMOVING_WORDS}|{REPORTING_WORDS}|{EDITING_WORDS}|sort|increase|tell|how"
    joint = rf"(?i)(?:[.;!?]\s+|,?\s+(?:and\s+)?(?:then|also|finally)\s+|(?:,\s+and|,|\s+and)\s+(?=(?:{verbs})\b))"
    return [clause for clause in re.split(joint, text.strip()) if clause.strip()] or [text]


def whole_file_order(clause: str) -> bool:
    """Whether the clause moves, copies or deletes a file, and does not look inside it."""
    verb = r"rename|move|copy|back ?up|duplicate|delete|remove|archive|unzip|unpack|make a (?:copy|backup) of"
    target = r"(?:it|(?:the )?(?:original|old file|source)|(?:the )?(?:file )?[`'\"]?[\w./-]+\.[A-Za-z]\w{0,4})"
    found = re.search(rf"(?i)\b(?:{verb}) {target}(?![\w*]|'s)(.*)", clause)
    return bool(found) and not has_word("only|without|but|except|rows|lines|columns?|with|from", found[1])  # type: ignore[index]


def orders_away(name: str, text: str) -> bool:
    """Whether the latest request says outright to rename, move or delete this file."""
    order = rf"(?i)(?:please |now )?(?:rename|move|delete|remove) (?:the )?(?:file )?\W?{re.escape(name)}(?![\w'])"
    hedged = has_word("if|unless|when|keep|not|don't|back", text)
    clauses = split_clauses(text.rpartition("\n")[2])
    return not hedged and any(re.match(order, clause) and whole_file_order(clause) for clause in clauses)


def is_part_of(name: str, known: str) -> bool:
    """Whether a name is the tail of a known path, as "report.csv" is of "data/old report.csv"."""
    return re.search(rf"(?:^|[ /]){re.escape(name)}(?: |$)", known) is not None


def says_where_code_goes(before: str) -> bool:
    """In "a function that checks if it is odd, save it in", "that" and "if" are about the code, not the order."""
    place = r"(?:in|to|as|into) (?:(?:a|the) (?:file|module) )?\W?$"
    order = rf"\b(?:save|store|put|write) (?:it|them|this|that|the \w+) {place}"
    hedged = gives_order("if|unless", before) or re.search(rf"(?:\bnot|n't|\bnever) {order}", before)
    return bool(re.search(order, before)) and not hedged


def role_of_absent_file(name: str, text: str, only_asks: bool) -> str:
    """ "wanted", "missing", or nothing where the words leave it open."""
    before = re.split(r"[.!?;]\s|\n", text[: text.find(name)])[-1].lower()
    if name.endswith(".py") and says_where_code_goes(before):
        return "wanted"
    hedges = r"\b(?:e\.g|like|example|not|don't|never|if|unless|without|becomes?|instead of)\b"
    return "" if re.search(hedges, before[-40:]) else role_after(before, only_asks)


def role_after(before: str, only_asks: bool) -> str:
    """The role that the words leading up to a file's name give it."""
    near = re.sub(r"""\b(?:the|a|an|my|new|one|single|file|files)\b|[`"':]""", " ", before).split()[-1:]
    makes, turns = has_word(MAKING_WORDS, before), has_word(TURNING_WORDS, before)
    if near in (["from"], ["of"], ["read"], ["open"], ["load"], ["using"]):
        return "missing"
    into_a_kind = re.search(r"\b(?:into|to|as) (?:\w+ ){0,3}(?:database|spreadsheet|workbook|archive) $", before)
    if (into_a_kind or near in (["called"], ["named"], ["into"], ["->"], ["as"])) and not only_asks:
        return "wanted"
    if near == ["to"] and not only_asks and not has_word("compare|according|similar|next", before):
        return "wanted"
    if has_word("need|want|would like|'d like", before) and near in (["module"], ["script"], ["need"], ["want"]):
        return "wanted"
    if near == ["in"] and turns and has_word("into|to|as", before) and not only_asks:
        return "wanted"
    if near == ["in"]:
        return "wanted" if makes and not has_word("that|which|from|each|every", before) else "" if makes else "missing"
    if near and has_word("make|create|write|generate|build|produce", near[0]) and not has_word("that|which", before):
        return "wanted"
    if makes and not turns and not has_word("that|which|from|reads?", before):
        return "wanted"
    takes_a_file = f"{TURNING_WORDS}|{EDITING_WORDS}|{REMOVING_WORDS}|sort|summari[sz]e"
    return "missing" if near and has_word(takes_a_file, near[0]) else ""


def split_steps(text: str) -> list[str]:
    """The steps that the user spelled out, as a list or with "then". Anything else is one step."""
    if "```" in text:
        return [text]
    numbers = re.findall(r"(?:^|(?<=\s))\(?(\d)[.)]\s", text)
    if len(numbers) > 1 and numbers == [str(number + 1) for number in range(len(numbers))]:
        parts = re.split(r"(?:^|(?<=\s))\(?\d[.)]\s", text)[1:]
    else:
        parts = re.split(r"(?i)[,.;]?\s+(?:and\s+)?(?:then|after that|afterwards|finally|lastly),?\s+", text)
    return [part.strip(" ,;\n") for part in parts if part.strip(" ,;\n")] or [text]
