"""Which of several attempts' failures the user is told."""

from agentic.agents.answer import failure_of
from agentic.agents.setbacks import NO_MOVES_NAMED
from agentic.agents.work import Attempt, Outcome, Setback


def test_a_list_that_names_nothing_does_not_hide_why_the_pattern_failed():
    first = Setback("no file matches *.bak")
    assert failure_of(Outcome(Attempt(failure=NO_MOVES_NAMED), setbacks=(first, NO_MOVES_NAMED))) == first
