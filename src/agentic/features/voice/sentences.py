"""Cuts a reply into sentences to say, as it streams, and leaves out its code."""

import re

from agentic.base.text import HIDDEN_CHARACTERS

MAX_SPOKEN_CHARS = 400  # text with no stop is cut between words
FENCE_LINE = r"[ >]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}|~{3,})([^`]*)"
INDENTED_CODE = r"(?: {4}|\t)(?!\s*(?:[-*+]|\d+[.)]) )"
LINE_MARKS = r"[ \t>]*(?:#{1,6} +|[-*+] +(?:\[.\] +)?)?"
CODE_SPAN = r"(?<!`)(`+)(?!`)(.*?)(?:(?<!`)\1(?!`)|\Z)"
# A stop after one letter or a leading number is part of "e.g.", an initial or a list's "1.".
SENTENCE_END = (
    r"(?:(?<![\s.(][^\W\d])(?<!^\w)(?<!^\d\d)\.|[!?\u2026\u061f\u0964])[\"'\u201d\u2019)*_]{0,4}\s"
    r"|[\u3002\uff01\uff1f]"
)


def spoken_form(text: str) -> str:
    """Markdown as plain words. A name or a value in backticks is said, and longer code is not."""
    text = re.sub(CODE_SPAN, lambda code: code[2] if re.fullmatch(r"[\w./$%,-]{1,60}", code[2]) else " ", text)
    text = re.sub(r"\[([^][]*)\]\([^()\s]*\)", r"\1", text)
    text = re.sub(r"https?://([\w.-]*\w)(?:\S*[^\s.,;!?)])?", r"\1", text)
    text = re.sub(r"(?<![\w*\s])\*+|(?<![\w*])\*+(?=\S)|(?<=\w)\*+(?![\w*])", "", text)  # but not that of 2 * 3
    text = re.sub(r"[\[\]_~]", " ", HIDDEN_CHARACTERS.sub("", text))  # [[...]] is a command to espeak and say
    text = ", ".join(filter(None, (" ".join(cell.split()) for cell in text.split("|"))))
    return text if re.search(r"\w", text) else ""


class SentenceStream:
    """Takes a reply in pieces, and returns the sentences that each completes. A line's end ends one too."""

    def __init__(self) -> None:
        self._pending = ""  # of the current line
        self._in_prose = False  # a sentence of this line has been taken
        self._fence = ""

    def feed(self, text: str) -> list[str]:
        *lines, rest = (self._pending + text).split("\n")
        found = [sentence for line in lines for sentence in self._whole_line(line)]
        self._pending = rest
        if self._in_prose or not self._is_code(rest):
            sentences, unfinished = self._split(rest)
            if sentences:
                found, self._pending, self._in_prose = found + sentences, unfinished, True
        return list(filter(None, map(spoken_form, found)))

    def finish(self) -> list[str]:
        return self.feed("\n")

    def _is_code(self, line: str) -> bool:
        return bool(self._fence or re.fullmatch(FENCE_LINE, line) or re.match(INDENTED_CODE, line))

    def _whole_line(self, line: str) -> list[str]:
        if self._in_prose or not self._is_code(line):
            sentences, rest = self._split(line)
            self._in_prose = False
            return [*sentences, rest]
        if (fence := re.fullmatch(FENCE_LINE, line)) and not self._fence:
            self._fence = fence[1]
        elif fence and fence[1].startswith(self._fence) and not fence[2].strip():
            self._fence = ""
        return []

    def _split(self, text: str) -> tuple[list[str], str]:
        """The whole sentences, and what is left."""
        if not self._in_prose:
            text = re.sub("^" + LINE_MARKS, "", text)
        masked = re.sub(CODE_SPAN, lambda code: "`" * len(code[0]), text)  # so that no cut falls inside code
        sentences, start = [], 0
        for end in [*(found.end() for found in re.finditer(SENTENCE_END, masked)), None]:
            while (end or len(text)) - start > MAX_SPOKEN_CHARS:
                space = masked.rfind(" ", start, start + MAX_SPOKEN_CHARS)
                if (space := space if space >= 0 else masked.find(" ", start, end)) < 0:
                    break
                sentences.append(text[start:space])
                start = space + 1
            if end:
                sentences.append(text[start:end])
                start = end
        return sentences, text[start:]
