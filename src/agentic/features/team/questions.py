"""A background task's questions. Each waits until the user turns to it, and is then asked on the main thread."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from agentic.base.events import Approval, Asker
from agentic.execution.approval import ApprovalGate

QUESTION_POLL_SECONDS = 0.03
QuestionsAnswer = TypeVar("QuestionsAnswer")


class HeldQuestions:
    """An Asker that never reads the keyboard. Once `nobody_will_answer` holds, it answers as if nobody were there."""

    def __init__(
        self, asker: Asker, gate: ApprovalGate, announce: Callable[[], None], nobody_will_answer: Callable[[], bool]
    ) -> None:
        self._asker, self._gate = asker, gate
        self._announce, self._nobody_will_answer = announce, nobody_will_answer
        self._open: Callable[[], Any] | None = None
        self._answer: Any = None
        self._answered = threading.Event()

    @property
    def one_waits(self) -> bool:
        return self._open is not None

    def approve(self, code: str) -> Approval:
        return self._hold(lambda: self._gate.decide(code, always_ask=True)) or Approval("unanswered")

    def confirm(self, question: str) -> bool | None:
        return self._hold(lambda: self._asker.confirm(question))

    def ask(self, question: str) -> str | None:
        return self._hold(lambda: self._asker.ask(question))

    def put_to_the_user(self) -> None:
        """After Ctrl-C the question is still open."""
        if ask := self._open:
            self._answer, self._open = ask(), None
            self._answered.set()

    def _hold(self, ask: Callable[[], QuestionsAnswer]) -> QuestionsAnswer | None:
        if self._nobody_will_answer():
            return None
        self._answered.clear()
        self._open = ask
        self._announce()
        while not self._answered.wait(QUESTION_POLL_SECONDS):
            if self._nobody_will_answer():
                self._open = None
                return None
        answer: QuestionsAnswer = self._answer
        return answer
