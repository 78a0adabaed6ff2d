"""Classifying a query by rule, which costs no model call. What the rules leave open goes to the model."""

import re
from typing import NamedTuple

from agentic.agents.aids.cues import cue_pattern
from agentic.agents.intent import (
    EDITING_WORDS,
    MAKING_WORDS,
    REMOVING_WORDS,
    TURNING_WORDS,
    Intent,
    gives_order,
    has_word,
    split_steps,
)
from agentic.memory.words import share_of, term_set
from agentic.model.reply import BlockRule

GREETING_WORDS = (
    "hi|hello|hey|yo|howdy|good (?:morning|afternoon|evening|night|day)|thanks|thank you|thx|cheers|bye|goodbye|"
    "how are you|ok|okay|great|cool|nice|perfect|hola|gracias|buenos días|bonjour|salut|merci|hallo|"
    "guten (?:tag|morgen)|danke|ciao|grazie|olá|obrigad[oa]|hej|"
    "привет|спасибо|你好|您好|谢谢|こんにちは|ありがとう|안녕하세요|مرحبا|नमस्ते"
)
EXPLAINING_OPENERS = (
    r"explain|describe|define|why|how (?:do|does|would|should|can) (?:i|we|one|a|an|the)|how to|tell me about|"
    r"what(?: is|'s| are) (?:a|an|the difference)|what does|(?:show|give) me (?:an example|how)|summari[sz]e|translate"
)
LEAD_INS = (  # words before a question that leave its subject as it is, which "for March," does not
    r"please|(?:can|could) you|briefly|btw|by the way|hi|hey|(?:quick|another|one more) question|"
    r"just curious|out of curiosity|in (?:\w+ ){0,2}(?:sentences?|lines?|words?|terms|english|short|general)"
)
RUNNING_WORDS = r"run|execute|calculate|compute|print|count|install|fetch|download|plot|simulate|sum|add up|sort|list"
PROGRAM_WORDS = (
    r"script|program|function|class|module|calculator|code|file(?:name)?s?|(?:sub)?folders?|director(?:y|ies)|tests?"
)
MACHINE_WORDS = r"files?|folders?|director(?:y|ies)|disk|workspace|repo|rows?|columns?"
FOLLOW_UP_OPENER = (
    r"(?i)^(?:(?:ok|okay|thanks|good|great|oops|sorry)\W+)?(?:now|and|also|(?:what|how) about|then|(?=same|only))\b"
)
ORDERING_WORDS = f"{MAKING_WORDS}|{TURNING_WORDS}|{EDITING_WORDS}|{REMOVING_WORDS}|{RUNNING_WORDS}|find"
MEASURE_CUES = "{most}|{least}|{mean}|{sum}|{count}|median"
DATA_KINDS = frozenset({"table", "json", "sqlite", "log"})


class Route(NamedTuple):
    type: str
    complexity: int
    needs_code: bool
    agent: str  # "orchestrator" when it answers by itself
    certain: bool = True  # False leaves the last word on code to the reply itself

    @property
    def blocks(self) -> BlockRule:
        """Code that only illustrates an explanation is not run."""
        return "any" if self.needs_code else "declared" if self.certain else "leading"


def split_role(query: str) -> tuple[str, str]:
    found = re.match(r"(?i)\s*@(planner|coder|reviewer)(?![\w./])[:,]?\s*", query)
    return (found[1].lower(), query[found.end() :]) if found else ("", query)


def work_route(intent: Intent, kinds: set[str], certain: bool = True) -> Route:
    has_work = intent.existing or intent.wanted or intent.edits or gives_order(ORDERING_WORDS, intent.text)
    steps = len(split_steps(intent.text)) if has_work or not intent.asks_value else 1  # a story's "then" is no step
    complexity = min(max(steps, len(intent.wanted)) + (steps > 2) + (len(intent.text) > 600), 5)
    if "python" in kinds or any(name.endswith(".py") for name in intent.wanted):
        kind = "code"
    elif intent.edits or intent.wanted:
        kind = "files"
    else:
        kind = "analysis" if intent.existing or intent.missing or "?" in intent.text else "code"
    return Route(kind, complexity, True, "planner" if complexity >= 4 else "coder", certain)


def route_to_role(role: str, intent: Intent, kinds: set[str]) -> Route:
    if role == "reviewer":
        return Route("review", 2, False, role)
    route = work_route(intent, kinds)._replace(agent=role)
    return route._replace(type="plan") if role == "planner" else route


def route_by_rules(intent: Intent, kinds: set[str], earlier: str, facts: str, recalled: str) -> Route | None:
    """`earlier` is the request before this one, if that ran code."""
    text = intent.text.strip()
    if re.fullmatch(rf"(?i)(?:(?:{GREETING_WORDS})(?: there| again| a lot| so much| today)?\W*)+", text):
        return Route("chat", 1, False, "orchestrator")
    if intent.wanted or intent.edits:
        return work_route(intent, kinds)
    if gives_order("review|critique|proofread|audit", text):
        return Route("review", 2, False, "reviewer")
    if re.match(rf"(?i)\W*(?:(?:{LEAD_INS})\W+)*(?:{EXPLAINING_OPENERS})\b", text):
        if is_about_any_such_thing(text):
            return Route("question", 1, False, "orchestrator")
        on_data = bool(intent.existing and kinds & DATA_KINDS)
        if not on_data and not gives_order("run|execute|compute|calculate", text.replace(" to ", " ")):
            return Route("question", 1, False, "orchestrator", certain=not (intent.existing or has_numbers(text)))
    if asks_for_work(intent):
        return work_route(intent, kinds)
    if earlier and (is_follow_up(text) or keeps_the_subject(text, f"{earlier}\n{facts}")):
        return work_route(intent, kinds, certain=False)
    return likely_route(intent, kinds, facts, recalled)


def likely_route(intent: Intent, kinds: set[str], facts: str, recalled: str) -> Route | None:
    """By weaker signs, which leave the last word to the reply."""
    text = intent.text.strip()
    if is_statement(text):
        return Route("chat", 1, False, "orchestrator", certain=False)
    about_data = has_word(MACHINE_WORDS, text) or re.search(r"\d", text) or names_a_column(text, facts)
    if intent.existing or (intent.asks_value and about_data):
        return work_route(intent, kinds, certain=False)
    if intent.asks_value and is_remembered(text, recalled):
        return Route("question", 1, False, "orchestrator", certain=False)
    return None


def is_about_any_such_thing(text: str) -> bool:
    """In "what is a log file?", the log that happens to lie in the folder is not meant."""
    asks = r"(?i)\b(?:what(?: is|'s)|define|explain|how (?:do i|to) \w+) an?((?: [a-z]+){1,2})\W*$"
    found = re.search(asks, text)
    return bool(found and not has_word(f"{cue_pattern(MEASURE_CUES)}|typical|usual", found[1]))


def is_remembered(question: str, recalled: str) -> bool:
    """Whether memory has just given the model most of what the question is about."""
    return share_of(term_set(recalled), term_set(question)) > 0.5


def names_a_column(text: str, facts: str) -> bool:
    headers = "".join(re.findall(r" columns: (.*)", facts))
    return any(
        has_word(f"{re.escape(name)}s?", text) for name in re.findall(r"'([^']{3,})'", headers) if name != "name"
    )


def asks_for_work(intent: Intent) -> bool:
    text = intent.text
    if (intent.existing or intent.missing) and intent.asks_value:
        return True
    if (
        intent.asks_value
        and has_word(r"(?:\w+est|which|many) (?:\S+ )?files?", text)
        and has_word("here|this|my|folder", text)
    ):
        return True
    if gives_order(ORDERING_WORDS, text) and (intent.existing or intent.missing or has_word(PROGRAM_WORDS, text)):
        return True
    orders = r"run|execute|calculate|compute|print|install|convert(?= \W?\d)"
    return gives_order(orders, text) or (intent.asks_value and has_numbers(text))


def has_numbers(text: str) -> bool:
    """Enough of them for arithmetic that a model should not do in its head."""
    numbers = re.findall(r"\d+(?:\.\d+)?", text)
    spelt = re.findall(r"(?i)\b(?:twice|half|double|triple|dozen|two|three|four|five|six|seven|eight|nine|ten)\b", text)
    if has_word("how (?:many|much|old|long|far)", text) and len(numbers) + len(spelt) > 1 and len(text) > 80:
        return True
    if has_word("how many|number of", text) and has_word(r"(?:19|20)\d\d", text) and has_word(r"\w*days|weeks", text):
        return True
    is_large = bool(numbers) and max(map(float, numbers)) > 12
    of_numbers = has_word(r"sum|product|primes?|factorial|root|digits|divisors|multiples|fibonacci", text)
    return len(numbers) > 2 or (is_large and (len(numbers) == 2 or of_numbers))


def is_statement(text: str) -> bool:
    """The user tells us something, and asks for nothing."""
    opens = re.match(r"(?i)(?:my|our|i|i'm|i've|we|we're|remember|note that|fyi|call me|by the way)\b", text)
    return bool(opens) and "?" not in text and not has_word("need|want|would like|please|help|can you", text)


def is_follow_up(text: str) -> bool:
    return bool(re.match(FOLLOW_UP_OPENER, text)) or has_word(
        "redo|do (?:it|that) again|instead|i meant|the same for", text
    )


def keeps_the_subject(text: str, known: str) -> bool:
    """Whether it asks for a measure, and speaks of nothing new: "which one sold the fewest?"."""
    rest, measures = re.subn(rf"(?i)\b(?:{cue_pattern(MEASURE_CUES)})\b", " ", text)
    return bool(measures) and term_set(re.sub(r"(?i)\bones?\b", " ", rest)) <= term_set(known)


def refers_back(text: str, known: str) -> bool:
    return is_follow_up(text) or has_word("it|that|those|these|them|their", text) or keeps_the_subject(text, known)


def is_correction(text: str) -> bool:
    """Whether a message that follows Ctrl-C steers the task that was stopped, and is not a new one."""
    opens = r"(?i)\W*(?:no|nope|wait|actually|don't|do not|not|use|only|but|go on|continue|carry on|keep going|skip)\b"
    return bool(re.match(opens, text)) or has_word("instead|rather|i meant", text)
