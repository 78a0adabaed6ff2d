"""What plain code can tell about the user's words: what they state, what contradicts what, and what is secret.

The cues are English. In another language, whatever is not a question counts as a statement and the model decides.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from agentic.memory.words import SENTENCE_BREAK, search_terms, share_of, split_sentences, split_words, term_set

SECRET_MARK = "[secret]"
SECRET_PATTERNS = (
    r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*KEY-----|$)",
    r"()\b(?:[sr]k[-_][\w-]{12,}|gh[pousr]_\w{16,}|github_pat_\w{16,}|glpat-[\w-]{12,}|xox[a-z]-[\w-]{10,}|hf_\w{16,}"
    r"|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)",
    r"(://[^\s:/@]{1,99}:)[^\s/]+(?=@)",
    r"(?i)(\bbearer )[\w.~+/=-]{12,}",
    r"(?i)((?:pass(?:word|wd|phrase|code)|passwort|contraseña|mot de passe|пароль|密码|パスワード|(?<![a-z])(?:pwd|pin)"
    r"|(?:api|access|secret|private|license)[ _-]?key|(?:api|access|auth|client)[ _-]?(?:token|secret))"
    r"(?:(?: (?:for|of|to|on)(?: [\w.@-]+){1,4}?)? (?:is|was|ist|es|est)(?: now)?:? |[\"']?\s?[:=：是は]\s*))"
    r"(?:\"[^\"\n]+\"|'[^'\n]+'|(?!(?:in|not|stored|kept|required|the|os\.\S+)\s)\S*[^\s.,;)。])",
    r"(?i)((?:password|token|secret|key)[\"']?(?: is:? |\s?[:=]\s*| )[\"']?)(?=[\w+/=!@#$%-]{0,99}\d)(?=\S{0,99}[a-z])"
    r"[\w+/=!@#$%-]{12,}",
    r"(?i)(password )(?=\S{0,40}\d)\S{5,}[^\s.,;)]",
)
OPENER_PATTERN = r"(?i)(?:(?:please|now|then|and|also|ok|okay|so|just|next|first|hi|hey|hello)\W+){0,4}"
QUESTION_PATTERN = (
    r"(?:what|who|whom|whose|which|when(?! (?:i|you|we)\b)|where|why|how|is|are|was|were|do(?! not)|does|did|can|could|"
    r"would|should|will|i wonder|i (?:want|need|would like) (?:you )?to)\b"
)
COMMAND_PATTERN = (
    r"(?:write|make|create|show|list|tell|give|find|count|sum|add|print|run|read|open|explain|describe|compute|"
    r"calculate|convert|fix|rename|delete|remove|move|copy|sort|plot|summari[sz]e|translate|check|help|say|save|try|go|"
    r"continue|update|change|generate|build|merge|split|extract|replace|get|look|search|compare|draw|put|append|thanks|"
    r"thank|remind|repeat)(?![\w:-])(?! (?!it|th|wh|how)\w+ (?:is|are)\b)"  # "List price is 40" orders nothing
)
REMEMBER_PATTERN = (
    r"(?i)^(?:please,? )?(?:remember|keep in mind|don'?t forget)(?: that| this:)?[:,]? +(?!when|what|to )"
)
PREFERENCE_PATTERN = (
    r"(?i)\bi(?: (?:really|much|always|usually|do not|don['’]t)|['’]d)? (?:prefer|rather|like|love|hate|dislike)\b"
    r"(?! (?:you )?to (?:know|see|get))|^(?:please,? )?(?:always|never|call me)\b|\bfrom now on\b|\bmy preferred\b"
)
DECISION_PATTERN = (
    r"(?i)\b(?:we|i)(?: have|['’]ve)? (?:decided|agreed|chose|settled)\b|\bwe(?: will|['’]ll) (?:use|go)\b"
)
OWN_FACT_PATTERN = (
    r"(?i)\b(?:my|our)(?: [\w'’-]+){1,5} (?:is|are|was|has|runs|uses|lives|works)\b|\bmy [\w ]{1,30}['’]s \w"
    r"|\b(?:i|we)(?: now)? (?:live|work|use|own|have an?|deploy|moved|switched|(?:am|are) (?:an?|allergic|from))\b"
    r"|\bi['’]m (?:an?|allergic|from)\b"
)
LINKING_PATTERN = r"(?i)\b(?:is|are|runs|uses|lives|listens|moved|changed)\b"
PASSING_PATTERN = r"(?i)\b(?:today|tonight|right now|weather|tired|bored|hungry|lol|haha|this morning|feeling)\b"
CHANGE_PATTERN = (
    r"(?i)\b(?:now|actually|instead|anymore|any more|no longer|correction|update|sorry|(?:has |have )?(?:changed|moved|"
    r"switched))\b"
)
NEGATION_PATTERN = r"(?i)\b(?:not|no|never|dislike|hate)\b|n['’]t\b|[不没]|ない|ません"
MANY_VALUED_PATTERN = (
    r"(?i)\b(?:likes?|loves?|hates?|ha[sv]e?|owns?|knows?|uses?|needs?|speaks?|allergic|also|too|went)\b"
)


class Retraction(NamedTuple):
    """Something that no longer holds, though older text may still say it."""

    old: str
    new: str
    at: float
    reason: str  # deleted, emptied or edited by the user; or replaced by a newer fact


def mask_secrets(text: str) -> str:
    if re.search(r"(?i)pass|pwd|pin|key|token|secret|bearer|contra|[_-]\w{6}|://|A[KS]IA|AIza|eyJ|[^\0-~]", text):
        for pattern in SECRET_PATTERNS:
            text = re.sub(pattern, rf"\1{SECRET_MARK}", text)
    return text


def is_request(sentence: str) -> bool:
    """Whether it asks or orders, and so states nothing."""
    if re.search(r"[?？؟]\W*$|^¿|[吗呢か][。]?$", sentence):
        return True
    return "from now on" not in sentence.lower() and bool(
        re.match(f"{OPENER_PATTERN}(?:{QUESTION_PATTERN}|{COMMAND_PATTERN})", sentence)
    )


def find_statements(message: str) -> list[str]:
    """The user's own sentences that may state something. Code and quotations are someone else's words."""
    prose = re.sub(r"(?ms)^\s*(```|~~~).*?(?:^\s*\1|\Z)|^(?:>|    |\t)[^\n]*", "", message[:20_000])
    found = []
    for sentence in split_sentences(mask_secrets(prose)):
        if is_request(sentence) and sentence.endswith(":"):
            break  # what follows is the material to work on
        if re.match(REMEMBER_PATTERN, sentence) or not is_request(sentence):
            found.append(sentence)
        elif (clause := re.split(r"[,;] ", sentence)[0]) != sentence and not is_request(clause):
            found += [clause] * bool(re.search(OWN_FACT_PATTERN, clause))
    return [text for text in found if len(text) <= 600 and (len(search_terms(text)) > 1 or evident_kind(text))]


def evident_kind(sentence: str) -> str:
    """The kind of a statement that is plainly worth keeping, else ""."""
    if re.search(PREFERENCE_PATTERN, sentence):
        return "decision" if re.search(r"(?i)\b(?:this|the) (?:project|repo\w*|folder)\b", sentence) else "preference"
    if re.search(DECISION_PATTERN, sentence):
        return "decision"
    if re.search(OWN_FACT_PATTERN, sentence) or re.match(REMEMBER_PATTERN, sentence):
        return "chat" if re.search(PASSING_PATTERN, sentence) else "fact"
    return ""


def marked_words(text: str) -> tuple[list[str], list[str]]:
    """Its numbers and identifiers, and its names."""
    words = [word.rstrip(".-/:") for word in re.findall(r"[A-Za-z0-9À-ɏЀ-ӿ][A-Za-z0-9À-ɏЀ-ӿ_.@/:-]*", text)]
    coded = [word for word in words if re.search(r"\d|\w[_.@/]\w", word)]
    return coded, [word for word in words[1:] if word[0].isupper() and word not in coded and search_terms(word)]


def marked_values(text: str) -> list[str]:
    """The words that look like a statement's value."""
    coded, names = marked_words(text)
    return coded or names


def compare_facts(old: str, new: str) -> str:
    """One of: "same", "contradicts", "unsure" (the model may be asked) and "unrelated"."""
    if old.casefold() == new.casefold():
        return "same"
    plain = [re.sub(CHANGE_PATTERN, " ", text).strip(" ,:") for text in (old, new)]
    before, after = (search_terms(re.sub(r"(?i)\b(?:dislike|hate|love)", "like", text)) for text in plain)
    if not {*before} & {*after} or little_words(old) != little_words(new):
        return "unrelated"
    flipped = bool(re.search(NEGATION_PATTERN, old)) != bool(re.search(NEGATION_PATTERN, new))
    if {*before} == {*after}:
        if before != after and not re.search(LINKING_PATTERN, new):
            return "contradicts" if re.search(r"\b(?:over|than|to)\b", new) else "unrelated"
        return "contradicts" if flipped else "same"
    subjects = [subject_of(text) for text in plain]
    if {*before} < {*after} and not flipped and subjects[0] and subjects[0] == subjects[1]:
        return "same"  # it only says more
    changed = bool(re.search(CHANGE_PATTERN, new))
    if all(subjects) and subjects[0] != subjects[1]:
        return "unsure" if changed and (subjects[0] < subjects[1] or subjects[1] < subjects[0]) else "unrelated"
    return compare_values(plain[0], plain[1], subjects[0], changed)


def little_words(text: str) -> list[str]:
    """Search ignores the words that tell "his port" from "her port", and "plan A" from "plan E"."""
    pattern = r"\b(?i:his|her|their|your|he|she|before|after|off)\b|(?<=\w )[AEOSTY]\b"
    return [word.lower() for word in re.findall(pattern, text)]


def subject_of(text: str) -> set[str]:
    head, *rest = re.split(LINKING_PATTERN + r"|: |[=是は]", text, maxsplit=1)
    return term_set(head) if rest else set()


def compare_values(old: str, new: str, subject: set[str], changed: bool) -> str:
    """Two statements contradict when they differ in one place, and that place can hold only one value."""
    before, after = search_terms(old), search_terms(new)
    lost, gained, shared = {*before} - {*after}, {*after} - {*before}, {*before} & {*after}
    if not lost or not gained or before[0] in lost or re.match(r"(?i)(?:i|we) \w+ed\b", old):
        return "unrelated"
    valued = all(term_set(" ".join(marked_values(text))) & terms for text, terms in ((old, lost), (new, gained)))
    places = [at for at, word in enumerate(split_words(old)) if term_set(word) & lost]
    one_place = bool(places) and places[-1] - places[0] < min(len(places), 3)
    if changed and (valued or subject or len(shared) >= len(lost)):
        return "contradicts" if one_place else "unsure"
    if not one_place or re.search(MANY_VALUED_PATTERN, new):
        return "unsure" if one_place and valued and len(shared) > 1 else "unrelated"
    single = re.search(r"(?i)\b(?:live in|work at|name is|call me)\b|\bprefer \w+ (?:for|as|in|when)\b", new)
    if single and (valued or len(shared) > 1):
        return "contradicts"
    return "contradicts" if subject and (valued or len(subject) > 1) else "unsure"


def retracted_values(retraction: Retraction) -> list[tuple[set[str], bool]]:
    """The terms of each value that no longer holds, and whether it is rare enough to be known anywhere."""
    old, kept = retraction.old, term_set(retraction.new)
    subject = subject_of(old)
    coded, names = ([word for word in words if term_set(word) - kept] for words in marked_words(old))
    values = [(term_set(word), len(word) > 2 and not term_set(word) <= subject) for word in coded]
    values += [(term_set(word), not coded) for word in names if not (coded and term_set(word) <= subject)]
    lost = [term for term in search_terms(old) if term not in kept]
    if not any(terms - subject for terms, _ in values):
        plain = lost if kept else [term for term in lost if term not in subject] if subject else lost[1:] or lost
        values += [({term}, False) for term in plain]
    return values


def without_retracted(text: str, at: float, retractions: Iterable[Retraction], context: str = "") -> str:
    """Text from time `at`, less the sentences that give a value which was retracted since.

    `context` is the rest of the exchange: "It is teal." gives a value only after a question about the colour.
    """
    later = [retraction for retraction in retractions if at <= retraction.at]
    whole = term_set(text) if later else set()
    for retraction in later:
        stated = term_set(retraction.old)
        if not stated & whole:
            continue
        values = retracted_values(retraction)
        topic = stated.difference(*(terms for terms, _ in values))
        on_topic = not topic or whole <= stated or topic & (whole | term_set(context))
        parts = re.split(SENTENCE_BREAK, text)
        for place in range(0, len(parts), 2):
            terms = term_set(parts[place])
            restates = (not retraction.new or not values) and share_of(terms, stated) >= 0.75
            if restates or any(value <= terms and (rare or on_topic) for value, rare in values):
                parts[place] = ""
        if "".join(parts) != text:
            text = "".join(parts).strip()
    return text
