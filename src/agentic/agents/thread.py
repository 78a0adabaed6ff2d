"""The conversation so far, as the work in it: what was asked, what ran, and on which files."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from agentic.base.text import head_and_tail
from agentic.session.turn import Turn, WorkDone

MAX_THREAD_STEPS = 6
MAX_THREAD_TALK = 2
MAX_TOPIC_CHARS = 600
MAX_RESULT_CHARS = 200


class Thread(NamedTuple):
    steps: tuple[WorkDone, ...] = ()  # oldest first, whatever their topic
    talk: tuple[str, ...] = ()  # what the user said between them
    last_words: str = ""  # the latest answer in words, if no code has run since
    last_result: str = ""  # what the last step's code answered, if that is short

    @property
    def topic(self) -> tuple[WorkDone, ...]:
        """The last step, and those that it follows."""
        start = max((number for number, step in enumerate(self.steps) if not step.follows), default=0)
        return self.steps[start:]

    @property
    def requests(self) -> str:
        return head_and_tail("\n".join(step.request for step in self.topic), MAX_TOPIC_CHARS)

    @property
    def files(self) -> list[str]:
        """Those that the topic made and read, newest first."""
        return list(dict.fromkeys(name for step in reversed(self.topic) for name in [*step.written, *step.read]))

    def extended(self, *steps: WorkDone) -> "Thread":
        """When it is too long, the first request of the topic outlasts those after it."""
        whole = self._replace(steps=(*self.steps, *steps), last_result="")
        if len(whole.topic) > MAX_THREAD_STEPS:
            return whole._replace(steps=(whole.topic[0], *whole.topic[1 - MAX_THREAD_STEPS :]))
        return whole._replace(steps=whole.steps[-MAX_THREAD_STEPS:])


def read_thread(turns: Sequence[Turn]) -> Thread:
    """Talk leaves the topic as it is. A greeting or a word of thanks holds nothing that code could need."""
    talk = [turn.query for turn in turns[-MAX_THREAD_STEPS:] if turn.route == "chat" and len(turn.query) > 20]
    in_words = itertools.takewhile(lambda turn: not turn.runs, reversed(turns[-MAX_THREAD_TALK:]))
    answered = [turn for turn in in_words if turn.status == "done"]
    answered = [turn for turn in answered if turn.work][:1] or answered  # of talk, the longest is likeliest to be meant
    last_words = max((turn.answer for turn in answered), key=len, default="")
    thread = Thread(talk=tuple(talk[-MAX_THREAD_TALK:]), last_words=last_words)
    thread = thread.extended(*(step for turn in turns for step in turn.work))
    last = next((turn for turn in reversed(turns) if turn.work), None)
    if last and last.work[-1].kind == "answer" and last.work[-1].code and len(last.answer) <= MAX_RESULT_CHARS:
        return thread._replace(last_result=last.answer)
    return thread
