"""Text as search sees it: sentences, and terms without case, accents or endings."""

import functools
import re
import unicodedata
import zlib

UNSPACED_SCRIPTS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Lao, kana, Han, Hangul
WORD_PATTERN = r"[\w\u0900-\u0963\u0966-\u0dff\u0e31-\u0e4e]+(?:['’]\w+)?"  # \w leaves out Indic and Thai vowel signs
SENTENCE_BREAK = r"((?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\b[eiap]\.[gem]\.)[ \t]+|(?<=[。！？])|\n)"
COMMON_TEXT = """a about after again all also am an and any are as at be because been before being both but by can could
did do does doing done during each for from had has have having he her here hers him his how i if in into is it its just
me might more most much must my no nor not of off on once only or other our ours out over own please s same shall she
should so some such t than that the their them then there these they this those to too up us very was we were what when
where which while who whom whose why will with would you your yours many kind type ever
el la los las un una es son de del que en y por para con mi mis cual como se lo le les des du et est une je mon ma mes
quel quelle ce qui pour dans sur der das und ist ein eine ich mein meine wie den dem zu mit von auf il di che e mio o um
uma meu minha qual и в на не что как я мой моя это у с 的 了 是 我 你 在 吗 呢 什 么 什么 我的 是什 です ます すか"""
COMMON_WORDS = frozenset(COMMON_TEXT.split())
IRREGULAR_TEXT = """
go:went,gone,goes get:got,gotten make:made take:took,taken give:gave,given see:saw,seen come:came buy:bought
bring:brought think:thought teach:taught catch:caught find:found feel:felt keep:kept meet:met run:ran win:won
write:wrote,written speak:spoke,spoken eat:ate,eaten drive:drove,driven fly:flew,flown draw:drew,drawn grow:grew,grown
know:knew,known begin:began,begun sing:sang,sung swim:swam tell:told say:said sell:sold send:sent spend:spent
build:built lose:lost pay:paid hold:held hear:heard choose:chose,chosen break:broke,broken leave:left sleep:slept
ride:rode wear:wore become:became lead:led throw:threw child:children person:people man:men woman:women foot:feet
mouse:mice use:used,using
"""
IRREGULAR_FORMS = {form: row.split(":")[0] for row in IRREGULAR_TEXT.split() for form in re.split("[:,]", row)}
WORD_ENDINGS = ("ization", "isation", "ational", "ation", "fulness", "iness", "ness", "ment", "ful", "ity", "ion",
                "ally", "ly", "ize", "ise", "ate", "ive", "al", "er")  # fmt: skip


def text_key(text: str) -> str:
    """A short name for a text, by which the journal can refer to it without holding it."""
    data = text.encode("utf-8", "backslashreplace")
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


def split_sentences(text: str) -> list[str]:
    return [part.strip() for part in re.split(SENTENCE_BREAK, text) if part.strip()]


def stem_word(word: str) -> str:
    """Strip English endings. The stem need not be a word, only the same for its relatives."""
    word = IRREGULAR_FORMS.get(word, word)
    if not 4 <= len(word) <= 40 or not word.isalpha():
        return word
    word = re.sub(r"(?<=..)ies$", "y", word)
    word = re.sub(r"(?<![su])(?<!..[sx]i)s$", "", word)
    if (found := re.fullmatch(r"(.*[aeiouy].*?)(?:ing|(?<!e)ed)", word)) and len(found[1]) > 2:
        word = found[1] + ("e" if found[1].endswith(("at", "iz", "is")) else "")
    for ending in WORD_ENDINGS:
        if word.endswith(ending) and len(word) - len(ending) >= (5 if ending in ("er", "al") else 4):
            word = word[: -len(ending)]
            break
    if len(word) > 3:
        word = re.sub(r"([^aeiosz])\1$", r"\1", word.removesuffix("e"))
    return re.sub(r"(?<=..)y$", "i", word).replace("our", "or") if len(word) > 4 else re.sub(r"(?<=..)y$", "i", word)


@functools.lru_cache(maxsize=20_000)
def word_terms(word: str) -> tuple[str, ...]:
    """A word's stem; an identifier's parts too; and for scripts without spaces, characters and their pairs."""
    if re.search("n['’]t$", word):
        return ()
    word = re.sub("['’]", "", re.sub(r"(?i)['’](s|re|ve|ll|d|m)$|^[ldj]['’]", "", word))
    if not word.isascii():
        word = unicodedata.normalize("NFKC", word)
        runs = re.split(f"([{UNSPACED_SCRIPTS}]+)", word)
        if len(runs) > 1:
            grams = [run[at : at + 2] for run in runs[1::2] for at in range(max(len(run) - 1, 1))]
            grams += [char for char in word if "\u3400" <= char <= "\u9fff"]
            spaced = [term for run in runs[::2] if run for term in word_terms(run)]
            return (*(gram for gram in grams if gram not in COMMON_WORDS), *spaced)
        word = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
    parts = re.split(r"_+|(?<=[a-z])(?=[A-Z])|(?<=\d)(?=(?:st|nd|rd|th)$)", word)
    forms = [part.casefold() for part in (parts if len(parts) == 1 else ["".join(parts), *parts])]
    return tuple(stem_word(form) for form in forms if form and form not in COMMON_WORDS and len(form) <= 80)


def split_words(text: str) -> list[str]:
    return re.findall(WORD_PATTERN, text if text.isascii() else unicodedata.normalize("NFC", text))


def search_terms(text: str) -> list[str]:
    return [term for word in split_words(text) for term in word_terms(word[:2000])]


def term_set(text: str) -> set[str]:
    return set(search_terms(text))


def share_of(part: set[str], whole: set[str]) -> float:
    """How much of `whole` is in `part`."""
    return len(part & whole) / len(whole) if whole else 0.0


def plain_words(text: str) -> str:
    """The same for two texts that differ only in case, spacing and the punctuation around their words."""
    words = unicodedata.normalize("NFC", text).casefold().split()
    return " ".join(filter(None, (word.strip(".,;:!?\"'“”„«»。，；！？") for word in words)))


def likeness(one: set[str], other: set[str]) -> float:
    """The share of their terms that two texts have in common."""
    return share_of(one & other, one | other)
