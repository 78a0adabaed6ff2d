"""Reading a reply as it streams: thoughts, prose, and the one block of code that the model wants to run."""

import re
import textwrap
from collections.abc import Sequence
from typing import Literal, NamedTuple

from agentic.model.calls import code_in_call, leaked_code

# Which fenced blocks are meant to run: the first (with "query", SQL too), one that opens the reply, or only a call.
BlockRule = Literal["any", "query", "leading", "declared"]
PYTHON_FENCE_LABELS = ("", "python", "py", "python3", "pycon", "ipython", "python_exec", "tool_code")
BARE_SQL = (
    r"(?is)(?:--[^\n]*\n\s*)*(?:select\s.*\bfrom\s|select missing\(|with\s+\w+\s+as\s*\(|update\s+\S+\s+set\s"
    r"|insert\s+into\s|delete\s+from\s|(?:alter|create)\s+table\s)"
)
THOUGHT_TAGS = ("<think>", "</think>", "<thinking>", "</thinking>")
CALL_OPENERS = ("{", "[{", "[tool_calls]", "[python_exec", "python_exec(", "python_exec:", "<")
STRINGS_AND_COMMENTS = (
    r"""(?s)#[^\n]*|("{3}|'{3})(?:\\.|(?!\1)[^\\])*(?:\1|(?P<open>\\?\Z))|(["'])(?:\\.|(?!\3)[^\\\n])*\3"""
)


class Reply(NamedTuple):
    said: str  # as it goes into the transcript: no thoughts, nothing after the code
    prose: str
    code: str = ""
    cut_off: bool = False  # the token limit ended it


def fenced(code: str, label: str = "python") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{label}\n{code}\n{fence}"


def ends_inside_string(code: str) -> bool:
    return any(found["open"] is not None for found in re.finditer(STRINGS_AND_COMMENTS, code))


def ends_inside_text(code: str) -> bool:
    """Whether backticks that follow this code would be part of a string or a comment."""
    bare = re.sub(STRINGS_AND_COMMENTS, lambda found: "#" if found[0].startswith("#") else "", code)
    return ends_inside_string(code) or re.search(r"""["'#][^\n]*\Z""", bare) is not None


def ends_inside_backticks(line: str) -> bool:
    """Whether what follows is inside a Markdown code span, which only a run of the same length closes."""
    opened = ""
    for run in re.findall("`+", line):
        opened = "" if run == opened else opened or run
    return bool(opened)


class ReplyParser:
    """Feed it text; it returns what may be shown. `complete` turns true when the rest need not be read."""

    def __init__(self, blocks: BlockRule = "any") -> None:
        self.complete = False
        self._blocks = blocks
        self._unread = ""  # may end in half a tag
        self._thinking = False
        self._thought = ""
        self._maybe_prose = ""  # a thought that began in mid-sentence: if it never ends, the tag was only named
        self._restart()

    def _restart(self) -> None:
        self._said = ""
        self._line = ""
        self._prose = ""
        self._shown = 0
        self._held_from: int | None = None  # where prose began to look like a leaked call
        self._fence = ""
        self._code: str | None = None  # None outside a block that is meant to run
        self._declared = False

    @property
    def writing_code(self) -> bool:
        return self._code is not None

    @property
    def code_so_far(self) -> str:
        """The whole lines of the block that is being written."""
        return self._code or ""

    @property
    def unread(self) -> str:
        """Once complete, what came after the closing fence."""
        return self._unread

    def feed(self, text: str) -> tuple[str, str]:
        """Return the new prose and the new thinking."""
        self._unread += text
        while self._unread and not self.complete and self._read_some():
            pass
        thought, self._thought = self._thought, ""
        return self._release(), thought

    def finish(self, cut_off: bool = False, calls: Sequence[object] = ()) -> tuple[str, Reply]:
        """Return the prose that was held back, and the whole reply."""
        if not self.complete:
            self._take(self._unread)
            if self._maybe_prose and not cut_off:
                self._said += self._maybe_prose
                self._prose, self._line = self._prose + self._line + self._maybe_prose, ""
            self._end_line()
        code = self._block_code(cut_off)
        if not code and not cut_off and self._blocks == "query" and re.match(BARE_SQL, self._prose.strip()):
            code, self._prose = re.split(r"(?<=;)\s*\n\s*\n|\n```", self._prose.strip())[0], ""
        if not code and not cut_off:
            native, leaked = code_in_call(list(calls)), leaked_code(self._prose[self._held_from or 0 :])
            if leaked and self._held_from is not None:
                self._prose = self._prose[: self._held_from]
            if code := native or leaked:
                self._said = f"{self._prose.strip()}\n{fenced(code)}".lstrip()
        reply = Reply(self._said, self._prose.strip(), code, cut_off and not self.complete)
        return self._prose[self._shown :].rstrip(), reply

    def _block_code(self, cut_off: bool) -> str:
        if self._code is None or (cut_off and not self.complete):
            return ""
        code = textwrap.dedent(self._code).strip("\n").rstrip()
        return (code.lower().startswith(CALL_OPENERS) and leaked_code(code)) or code

    def _read_some(self) -> bool:
        """Consume up to the next tag or line end. False when only half a tag is left."""
        if self._unread[0] == "<" and (self._thinking or not (self._fence or ends_inside_backticks(self._line))):
            start = self._unread[:12].lower()
            if tag := next((tag for tag in THOUGHT_TAGS if start.startswith(tag)), ""):
                if tag[1] == "/" and not self._thinking:  # the template opened the thought for the model
                    self._restart()
                mid_sentence = tag[1] != "/" and self._line.strip()
                self._maybe_prose = self._unread[: len(tag)] if mid_sentence else ""
                self._thinking, self._unread = tag[1] != "/", self._unread[len(tag) :]
                return True
            if any(tag.startswith(start) for tag in THOUGHT_TAGS):
                return False
        end = re.search("[<`~\n]|(?<=[`~\n])|$", self._unread)
        size = max(end.start() if end else 1, 1)
        piece, self._unread = self._unread[:size], self._unread[size:]
        self._take(piece)
        return True

    def _take(self, piece: str) -> None:
        if self._thinking:
            self._thought += piece
            if self._maybe_prose:
                self._maybe_prose += piece
            return
        self._said += piece
        self._line += piece
        if piece == "\n":
            self._end_line()
        elif self._code is not None and self._line.endswith(self._fence):
            last = self._line[: -len(self._fence)]
            if not ends_inside_text(self._code + last):
                self._code += last
                self.complete = True

    def _end_line(self) -> None:
        line, self._line = self._line.replace("\r\n", "\n"), ""
        if self._code is not None:
            self._code += line
        elif self._fence:
            self._prose += line
            if line.strip().startswith(self._fence) and not line.strip().strip(self._fence[0]):
                self._fence = ""
        elif re.fullmatch(r"(?i)\W*tool\W+python_exec\W*", line):
            self._declared = True
        else:
            self._read_prose_line(line)

    def _read_prose_line(self, line: str) -> None:
        opening = re.fullmatch(r"([^`]*?)(`{3,}|~{3,})[ \t]*([\w+#-]*)[^`\n]*\n", line)
        if opening:
            self._fence, label = opening[2], opening[3].lower()
            is_query = self._blocks == "query" and label.startswith("sql")
            if is_query or (label in PYTHON_FENCE_LABELS and self._runs(label, opening[1])):
                self._prose += opening[1]
                self._code = ""
                return
        suspect = opening[3].lower() in ("", "json", "xml", "tool_call") if opening else self._may_be_call(line)
        if suspect and self._held_from is None:
            self._held_from = len(self._prose)
        self._prose += line

    def _runs(self, label: str, before: str) -> bool:
        if self._declared or label == "python_exec" or self._prose.strip().lower() == "python_exec:":
            return True
        return self._blocks in ("any", "query") or (self._blocks == "leading" and not (self._prose + before).strip())

    @staticmethod
    def _may_be_call(line: str) -> bool:
        return line.lstrip().lower().startswith(CALL_OPENERS)

    def _release(self) -> str:
        """Prose that is sure to stay prose. A line that may become a fence or a call waits for its end."""
        safe = self._prose[: self._held_from]
        if self._held_from is None and self._code is None:
            start = self._line.lstrip(" \t*_").lower()
            waits = self._may_be_call(start) or any(word.startswith(start) for word in CALL_OPENERS)
            if not waits and not re.match(r"\W*(t|to|too|tool(\W+\w*\W*)?)?$", start):
                safe += re.split("`{3}|~{3}|[`~]+$", self._line)[0].rstrip("\r")
        new = safe[self._shown :] if safe.strip() else ""
        self._shown += len(new)
        return new
