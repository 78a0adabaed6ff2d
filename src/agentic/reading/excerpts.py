"""What was read for a question before the model was asked."""

from typing import NamedTuple

from agentic.workspace.passages import Passage


class Excerpts(NamedTuple):
    text: str = ""  # as the model is shown it
    passages: tuple[Passage, ...] = ()  # that an answer may cite
    gaps: tuple[str, ...] = ()  # what could not be read, and why
    remark: str = ""  # for the user
    in_words: bool = False  # the answer is to come from the text, with no code
    is_broad: bool = False  # the question is about all of it, so a sentence will not do
