"""A bus that keeps its events and an asker with prepared answers, for tests of the set-up."""

import socket

from agentic.base.events import EventBus, Unattended


class KeepingBus(EventBus):
    def __init__(self):
        self.events = []
        super().__init__(self.events.append)

    def of(self, kind):
        return [event.data for event in self.events if event.kind == kind]

    @property
    def notices(self):
        return "\n".join(data["text"] for data in self.of("notice"))


class Confirming(Unattended):
    """Gives its answers in order, and then nobody is there."""

    def __init__(self, *answers):
        self.answers, self.questions = list(answers), []

    def confirm(self, question):
        self.questions.append(question)
        return self.answers.pop(0) if self.answers else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
