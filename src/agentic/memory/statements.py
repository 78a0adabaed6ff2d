"""Plain code's reading of the user's words: what is secret, and which sentences give a value that was retracted."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from agentic.memory.words import SENTENCE_BREAK, search_terms, share_of, term_set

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
LINKING_PATTERN = r"(?i)\b(?:is|are|runs|uses|lives|listens|moved|changed)\b"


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


def marked_words(text: str) -> tuple[list[str], list[str]]:
    """Its numbers and identifiers, and its names."""
    words = [word.rstrip(".-/:") for word in re.findall(r"[A-Za-z0-9À-ɏЀ-ӿ][A-Za-z0-9À-ɏЀ-ӿ_.@/:-]*", text)]
    coded = [word for word in words if re.search(r"\d|\w[_.@/]\w", word)]
    return coded, [word for word in words[1:] if word[0].isupper() and word not in coded and search_terms(word)]


def marked_values(text: str) -> list[str]:
    """The words that look like a statement's value."""
    coded, names = marked_words(text)
    return coded or names


def subject_of(text: str) -> set[str]:
    head, *rest = re.split(LINKING_PATTERN + r"|: |[=是は]", text, maxsplit=1)
    return term_set(head) if rest else set()


def retracted_values(retraction: Retraction) -> list[tuple[set[str], bool]]:
    """The terms of each value that no longer holds, and whether it is rare enough to be known anywhere."""
    old, kept = retraction.old, term_set(retraction.new)
    subject = subject_of(old)
    coded, names = ([word for word in words if term_set(word) - kept] for words in marked_words(old))
    values = [(term_set(word), len(word) > 2 and not term_set(word) <= subject) for word in coded]
    values += [(term_set(word), not coded) for word in names if not (coded and term_set(word) <= subject)]
    lost = [term for term in search_terms(old) if term not in kept]
    if not any(terms - subject for terms, _ in values):
        if subject and not kept:
            lost = [term for term in lost if term not in subject]
        elif not kept:
            lost = lost[1:] or lost  # the first term stands for the subject
        values += [({term}, False) for term in lost]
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
