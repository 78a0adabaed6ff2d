"""From a message to facts. The model says what lasts; here its answer is held against what the user typed.

Only punctuation and layout are read, so every language is treated alike. A fact is always the user's own words.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agentic.memory.statements import mask_secrets
from agentic.memory.words import UNSPACED_SCRIPTS, plain_words, split_sentences, split_words, term_set
from agentic.session.turn import Turn

LASTING_KINDS = ("preference", "decision", "fact")
MAX_PARTS, MAX_PART_CHARS, MAX_ASKED_CHARS = 8, 400, 700
CLAUSE_BREAK = r"(?<=[,;،])\s+|(?<=[，；])"
QUESTION_END = r"[?？؟]\W*$"


class NewFact(NamedTuple):
    kind: str  # a preference is anything about the user, and holds in every project
    text: str


class MessagePart(NamedTuple):
    text: str
    sentence: int


def word_count(text: str) -> int:
    """In a script without spaces, two characters count as a word."""
    unspaced = len(re.findall(f"[{UNSPACED_SCRIPTS}]", text))
    return max(len(split_words(text)), unspaced // 2)


def clauses_of_sentence(sentence: str) -> list[str]:
    """A single word, as in a list, stays with its neighbour."""
    clauses: list[str] = []
    for clause in filter(None, re.split(CLAUSE_BREAK, sentence)):
        tag_question = clauses and word_count(clauses[-1]) > 1 and re.search(QUESTION_END, clause)
        if clauses and not tag_question and min(word_count(clauses[-1]), word_count(clause)) < 2:
            clauses[-1] += " " + clause
        else:
            clauses.append(clause)
    return clauses


def without_quotations(message: str) -> str:
    """Code and quotations are someone else's words."""
    return re.sub(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|^(?:>|    |\t)[^\n]*", "", message)


def message_parts(message: str) -> list[MessagePart]:
    """The clauses that may state something, from both ends of a long message. Code and quotations are left out."""
    message = message if len(message) <= 20_000 else f"{message[:10_000]}\n{message[-10_000:]}"
    prose = without_quotations(message)
    parts = [
        MessagePart(clause, number)
        for number, sentence in enumerate(split_sentences(mask_secrets(prose)))
        for clause in clauses_of_sentence(sentence[:2000])
        if len(clause) <= MAX_PART_CHARS and (word_count(clause) > 1 or clause.endswith(":"))
    ]
    if len(parts) > MAX_PARTS:
        parts = parts[: MAX_PARTS - 2] + parts[-2:]
    while sum(len(part.text) for part in parts) > MAX_ASKED_CHARS:
        del parts[len(parts) // 2]
    return parts


def stated_parts(message: str) -> list[str]:
    """What the model is asked about. A question states nothing."""
    return [part.text for part in message_parts(message) if not re.search(QUESTION_END, part.text)]


def may_state_facts(turn: Turn) -> bool:
    """A message that steers a task does not, and one of one clause that set off a task was just the request."""
    if turn.steers or not stated_parts(turn.query):
        return False
    was_task = turn.route != "chat" and (bool(turn.runs) or turn.status != "done")
    return not was_task or len(message_parts(turn.query)) > 1


def supported_facts(message: str, proposed: Sequence[NewFact], code: str = "") -> list[NewFact]:
    """The parts of the message that the model took for lasting. `code` is what ran in answer to it."""
    kinds = {plain_words(text): kind for kind, text in proposed if kind in LASTING_KINDS}
    parts, kept = message_parts(message), 0
    facts: list[NewFact] = []
    last: MessagePart | None = None
    for at, part in enumerate(parts):
        kind = "" if re.search(QUESTION_END, part.text) else kinds.get(plain_words(part.text), "")
        if part.text.endswith((":", "：")):
            if not kind or code:
                break  # what follows is someone else's text, to be worked on
            continue
        if not kind:
            continue
        kept += 1
        if last and last is parts[at - 1] and last.sentence == part.sentence and facts[-1].kind == kind:
            facts[-1] = NewFact(kind, f"{facts[-1].text} {part.text}")  # a clause may be the other's condition
        else:
            facts.append(NewFact(kind, part.text))
        last = part
    if code and kept == len(parts):  # some of it was the request
        facts = [fact for fact in facts if not term_set(fact.text) & term_set(code)]
    return [NewFact(kind, re.sub(r"^[-*•]\s+", "", text).rstrip(",;，；، ")) for kind, text in facts]
