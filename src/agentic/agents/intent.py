"""What a task's own words ask of the disk, as far as plain rules can tell.

The word lists are English. In another language the rules know less, and the checks then demand less.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from agentic.agents.survey import mentioned_paths

MAKING_WORDS = r"create|write|save|make|generate|export|store|put|output|dump|build|produce|append|add|record|plot"
MOVING_WORDS = r"rename|move|organi[sz]e|archive"
TURNING_WORDS = rf"{MOVING_WORDS}|convert|turn|copy|merge|combine|concatenate|join|split|zip|unzip|extract|back ?up"
REMOVING_WORDS = r"delete|remove|drop|erase|clean|clear|purge|prune|wipe|dedup\w*|strip|trim|rid|keep only|empty|rm"
REWRITING_WORDS = r"replace|rewrite|overwrite|refactor|simplify|shorten|truncate|reset|filter|summari[sz]e|compress"
EDITING_WORDS = r"fix|repair|edit|update|change|modify|correct|insert|append|add(?! up)|set|bump|replace|implement"
VALUE_SEEKING_WORDS = (
    r"what|what's|whats|which|who|when|where|how (?:many|much|long|old|often|far|big)|count|tell me|show|list|"
    r"print|calculate|compute|find|give me"
)
ENGLISH_WORDS = r"the|a|an|in|to|of|and|it|is|my|all|with|for|from|please|this|that"


def has_word(words: str, text: str) -> bool:
    return re.search(rf"(?i)(?<![\w./-])(?:{words})(?![\w/-]|\.\w)", text) is not None


def gives_order(words: str, text: str) -> bool:
    """Whether one of the verbs opens a clause, as an order does: "then sort it", but not "what sort"."""
    lead = r"(?:^|[.,;:!?\n)]\s*|\b(?:and|then|please|pls|you|to|now|also|just|first|finally|but)\s+)"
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
    def read_only(self) -> bool:
        """A question, with no word that could ask for a change."""
        verbs = f"{MAKING_WORDS}|{TURNING_WORDS}|{EDITING_WORDS}|sort"
        return self.asks_value and not (self.edits or self.wanted or self.may_remove or has_word(verbs, self.text))


def read_intent(text: str, workspace: Path, named: list[str]) -> Intent:
    """`named` are the existing files that the survey found the text pointing to."""
    english = has_word(ENGLISH_WORDS, text) or has_word(f"{MAKING_WORDS}|{TURNING_WORDS}|{EDITING_WORDS}", text)
    known = " ".join(named).lower()
    absent = [
        name
        for name in mentioned_paths(text)
        if not os.path.lexists(workspace / os.path.expanduser(name)) and not is_part_of(name.lower(), known)
    ]
    roles = {name: role_of_absent_file(name, text) for name in absent if not re.search(r"[*?<{]|/$", name)}
    wanted = [name for name, role in roles.items() if role == "wanted"]
    edits = gives_order(f"{EDITING_WORDS}|{TURNING_WORDS}|delete|remove", text) and (bool(named) or "file" in text)
    asks_value = has_word(VALUE_SEEKING_WORDS, text) or bool(re.search("[?\uff1f]", text) and not wanted and not edits)
    return Intent(
        text,
        existing=named,
        wanted=wanted,
        missing=[name for name, role in roles.items() if role == "missing"],
        asks_value=asks_value and not (wanted and not has_word("tell me|print|show|what|how many", text)),
        edits=edits and not (asks_value and not wanted and not has_word("file|in place|save", text)),
        may_remove=has_word(f"{REMOVING_WORDS}|{REWRITING_WORDS}", text) or not english,
        moves=has_word(MOVING_WORDS, text),
    )


def is_part_of(name: str, known: str) -> bool:
    """Whether a name is the tail of a known path, as "report.csv" is of "data/old report.csv"."""
    return re.search(rf"(?:^|[ /]){re.escape(name)}(?: |$)", known) is not None


def role_of_absent_file(name: str, text: str) -> str:
    """ "wanted", "missing", or nothing where the words leave it open."""
    before = re.split(r"[.!?;]\s|\n", text[: text.find(name)])[-1].lower()
    if re.search(r"\b(?:e\.g|like|example|not|don't|never|if|unless|without|becomes?|instead of)\b", before[-40:]):
        return ""
    near = re.sub(r"""\b(?:the|a|an|my|new|one|single|file|files)\b|[`"':]""", " ", before).split()[-1:]
    makes, turns = has_word(MAKING_WORDS, before), has_word(TURNING_WORDS, before)
    if near in (["from"], ["of"], ["read"], ["open"], ["load"], ["using"]):
        return "missing"
    if near in (["called"], ["named"], ["into"], ["->"], ["as"]) and (makes or turns):
        return "wanted"
    if near == ["to"] and (makes or turns):
        return "wanted"
    if near == ["in"]:
        return "wanted" if makes and not has_word("that|which|from|each|every", before) else "" if makes else "missing"
    if makes and not turns and not has_word("that|which|from|reads?", before):
        return "wanted"
    return "missing" if near and has_word(f"{TURNING_WORDS}|{EDITING_WORDS}|{REMOVING_WORDS}", near[0]) else ""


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
