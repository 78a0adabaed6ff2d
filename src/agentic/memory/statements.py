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
REQUEST_PATTERN = (
    r"(?i)(?:(?:please|now|then|and|also|ok|okay|so|just|next|first|hi|hey|hello)\W+)*(?:what|who|whom|whose|which|"
    r"when(?! (?:i|you|we)\b)|where|why|how|is|are|was|were|do(?! not)|does|did|can|could|would|should|will|write|make|"
    r"create|show|list|tell|give|find|count|sum|add|print|run|read|open|explain|describe|compute|calculate|convert|fix|"
    r"rename|delete|remove|move|copy|sort|plot|summari[sz]e|translate|check|help|say|save|try|go|continue|update|change|"
    r"generate|build|merge|split|extract|replace|get|look|search|compare|draw|put|append|thanks|thank|remind|repeat|"
    r"i (?:want|need|would like) (?:you )?to|i wonder)(?![\w:-])"
)
REMEMBER_PATTERN = r"(?i)^(?:please,? )?(?:remember|keep in mind|don'?t forget)(?: that| this)?[:,]? +(?!when|what|to )"
PREFERENCE_PATTERN = (
    r"(?i)\bi(?: (?:really|much|always|usually|do not|don['’]t)|['’]d)? (?:prefer|rather|like|love|hate|dislike)\b(?! (?:"
    r"you )?to (?:know|see|get))|^(?:please,? )?(?:always|never|call me)\b|\bfrom now on\b|\bmy preferred\b"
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
    return bool(re.match(REQUEST_PATTERN, sentence)) and not re.search(r"(?i)from now on", sentence)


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


def marked_values(text: str) -> list[str]:
    """The words that look like a statement's value: numbers and identifiers, or else names."""
    words = [word.rstrip(".-/:") for word in re.findall(r"[A-Za-z0-9À-ɏЀ-ӿ][A-Za-z0-9À-ɏЀ-ӿ_.@/:-]*", text)]
    coded = [word for word in words if re.search(r"\d|\w[_.@/]\w", word)]
    return coded or [word for word in words[1:] if word[0].isupper() and search_terms(word)]


def compare_facts(old: str, new: str) -> str:
    """One of: "same", "contradicts", "unsure" (the model may be asked) and "unrelated"."""
    before, after = (search_terms(re.sub(CHANGE_PATTERN, " ", text)) for text in (old, new))
    lost, gained = set(before) - set(after), set(after) - set(before)
    shared = [term for term in before if term not in lost]
    if not shared:
        return "same" if old.casefold() == new.casefold() else "unrelated"
    flipped = bool(re.search(NEGATION_PATTERN, old)) != bool(re.search(NEGATION_PATTERN, new))
    if not lost - term_set("like love really dislike hate") and not gained - term_set("like love really dislike hate"):
        return "contradicts" if flipped else "same" if same_owner(old, new) else "unrelated"
    subjects = [term_set(re.split(LINKING_PATTERN, re.sub(CHANGE_PATTERN, " is ", text))[0]) for text in (old, new)]
    if not lost and not flipped and subjects[0] == subjects[1]:
        return "same"  # it only says more
    return compare_values(old, new, shared, lost, gained) if same_owner(old, new) else "unrelated"


def same_owner(old: str, new: str) -> bool:
    """Search ignores the little words that tell "his port" from "her port", and "plan A" from "plan I"."""
    pattern = r"\b(?:[Hh]is|[Hh]er|[Tt]heir|[Yy]our|[Hh]e|[Ss]he|[Bb]efore|[Aa]fter|off)\b|(?<=\w )[AEOSTY]\b"
    return [*map(str.lower, re.findall(pattern, old))] == [*map(str.lower, re.findall(pattern, new))]


def compare_values(old: str, new: str, shared: list[str], lost: set[str], gained: set[str]) -> str:
    """Two statements contradict when they give one subject different values."""
    changed = bool(re.search(CHANGE_PATTERN, new))
    plain = [re.sub(CHANGE_PATTERN, " ", text) for text in (old, new)]
    heads = [re.split(LINKING_PATTERN + r"|[:=是は] ?(?!\d\d\b)", text.strip(" ,:"), maxsplit=1) for text in plain]
    subject, other = (term_set(head[0]) if len(head) > 1 else None for head in heads)
    if subject is not None and other is not None and subject != other:
        return "unsure" if changed and (subject <= other or other <= subject) else "unrelated"
    if not lost or not gained or search_terms(plain[0])[0] in lost or re.match(r"(?i)(?:i|we) \w+ed\b", old):
        return "unrelated"
    valued = all(term_set(" ".join(marked_values(text))) & terms for text, terms in ((old, lost), (new, gained)))
    one_slot = max(len(lost), len(gained)) <= (2 if old.isascii() else 6)
    if changed and (valued or subject or len(shared) >= len(lost)):
        return "contradicts" if one_slot or len(shared) > 1 else "unsure"
    if not one_slot or re.search(MANY_VALUED_PATTERN, new):
        return "unsure" if one_slot and valued and len(shared) > 1 else "unrelated"
    return "contradicts" if valued or len(subject or ()) > 1 or term_set("name") <= set(shared) else "unsure"


def retracted_values(retraction: Retraction) -> tuple[list[set[str]], bool]:
    """The terms of each value that no longer holds, and whether they are rare enough to be known anywhere."""
    kept = term_set(retraction.new)
    marked = [word for word in marked_values(retraction.old) if term_set(word) - kept]
    if marked:
        return [term_set(word) for word in marked], all(len(word) > 2 for word in marked)
    lost = [term for term in search_terms(retraction.old) if term not in kept]
    return [{term} for term in (lost if kept and len(lost) < 3 else lost[-1:])], False


def without_retracted(text: str, at: float, retractions: Iterable[Retraction], context: str = "") -> str:
    """Text from time `at`, less the sentences that give a value which was retracted since.

    `context` is the rest of the exchange: "Teal." gives a value only after a question about the colour.
    """
    later = [retraction for retraction in retractions if at <= retraction.at]
    whole = term_set(text) if later else set()
    for retraction in later:
        stated = term_set(retraction.old)
        if not stated & whole:
            continue
        values, rare = retracted_values(retraction)
        topic = stated.difference(*values)
        on_topic = rare or not topic or topic & (whole | term_set(context)) or len(split_words(text)) < 8
        parts = re.split(SENTENCE_BREAK, text)
        for place in range(0, len(parts), 2):
            terms = term_set(parts[place])
            restates = (not retraction.new or not values) and share_of(terms, stated) >= 0.75
            if restates or (on_topic and any(value <= terms for value in values)):
                parts[place] = ""
        if "".join(parts) != text:
            text = "".join(parts).strip()
    return text
