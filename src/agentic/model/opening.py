"""A reply whose opening was written for the model. Some servers continue it, and others start a new reply."""

import ast
import re
import warnings

from agentic.model.reply import BARE_SQL, THOUGHT_TAGS, BlockRule, ReplyParser


class ReplyOpening:
    """Holds a reply's text back until it shows whether it goes on from the opening.

    Inside a block the next fence tells: a continuation closes the block, and a new reply opens its own.
    """

    def __init__(self, opening: str, blocks: BlockRule) -> None:
        self.held = ""
        self._opening = opening
        self._trial = ReplyParser(blocks)  # reads the text as a continuation
        self._trial.feed(opening)

    @property
    def code_so_far(self) -> str:
        return self._trial.code_so_far

    def feed(self, text: str, finish: str) -> str | None:
        """The whole reply up to here, or None while it is too soon to tell."""
        self.held += text
        self._trial.feed(text)
        continues = self._continues(finish)
        if continues is None:
            return None
        return self._joined() if continues else self.held

    def _continues(self, finish: str) -> bool | None:
        text, opening = self.held.lstrip(), self._opening.strip()
        if text.startswith((*THOUGHT_TAGS, opening)) or (finish and not text):
            return False
        if not self._trial.writing_code:
            return True if finish or not opening.startswith(text) else None
        if self._trial.complete:
            label = self._trial.unread.lstrip("`~ \t")
            if not (label or finish):
                return None
            return not (self._opens_a_block(label) or self.code_so_far.rstrip().endswith(":"))
        if finish == "stop":  # no fence at all: an answer in words, or code that was left open
            code = self._trial.finish()[1].code
            if opening.startswith("```sql"):
                return bool(re.match(BARE_SQL, code)) and not re.match(BARE_SQL, text)
            return bool(re.search("[(=]", text)) and is_python_source(code)
        return True if finish else None

    def _opens_a_block(self, after_fence: str) -> bool:
        """After a whole query, a word such as "user" is only the model running on."""
        if self._opening.startswith("```sql") and re.match(BARE_SQL, self.code_so_far):
            return after_fence.lower().startswith(("s", "p"))  # sql or python, of which one letter may have come
        return bool(re.match(r"\w", after_fence))

    def _joined(self) -> str:
        """Where the template stripped the opening's trailing whitespace, the model has written it again."""
        bare = self._opening.rstrip()
        gap = self._opening[len(bare) :]
        rewritten = gap and self.held.startswith("\n" if "\n" in gap else gap[0])
        return (bare if rewritten else self._opening) + self.held


def is_python_source(code: str) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False
    return True
