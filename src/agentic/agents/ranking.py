"""Which of several results stands, and on what evidence."""

from collections.abc import Callable, Sequence

from agentic.agents.checks.results import EMPTY_RESULTS, ERROR_CAUGHT, NOTHING_HAPPENED
from agentic.agents.work import Attempt, Checked


class Results:
    """The attempts at one job that ended with a result."""

    def __init__(self, agree: Callable[[Attempt, Attempt], bool]) -> None:
        self._agree = agree
        self._groups: list[list[Attempt]] = []  # of attempts that agree, earliest first

    def __len__(self) -> int:
        return sum(map(len, self._groups))

    def add(self, attempt: Attempt) -> None:
        if group := next((group for group in self._groups if self._agree(group[0], attempt)), None):
            group.append(attempt)
        else:
            self._groups.append([attempt])

    def ranked(self) -> Sequence[list[Attempt]]:
        """Of equals, the earliest: its approach was the likeliest to suit."""

        def merit(group: list[Attempt]) -> tuple[int, ...]:
            first = group[0]
            tested = any(one.verdict.tested for one in group)
            return tested, votes_for(group), first.is_sound, first.is_working

        return sorted(self._groups, key=merit, reverse=True)

    @property
    def settled(self) -> bool:
        return any(votes_for(group) > 1 or group[0].verdict.tested for group in self._groups)


def votes_for(group: list[Attempt]) -> int:
    """A slip that loses data, such as emptying a file before reading it, is no better for being made twice."""
    return 0 if group[0].is_doubted_loss else len(group)


def gave_no_value(attempt: Attempt) -> bool:
    """Its code printed none and changed no file, whatever the model said afterwards."""
    last = attempt.runs[-1]
    holds_no_value = attempt.output in EMPTY_RESULTS or ERROR_CAUGHT in attempt.verdict.text_of("doubt")
    return holds_no_value and last.before == last.after


def came_to_nothing(attempt: Attempt) -> bool:
    """Asked to put such a run into words, a model makes something up."""
    return NOTHING_HAPPENED in attempt.verdict.text_of("doubt") and not attempt.words


def evidence_for(group: list[Attempt]) -> Checked:
    """Two attempts that both printed nothing, say, agree on nothing."""
    if group[0].verdict.tested:
        return "tests"
    return "agreed" if len(group) > 1 and group[0].is_sound else "none"
