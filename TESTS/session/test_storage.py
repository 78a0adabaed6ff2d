"""The journal, the plan's checklist and to-do dates."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentic.session.journal import Journal
from agentic.session.plan_file import apply_plan_edits, parse_plans, render_plans
from agentic.session.task import Step, Task
from agentic.session.todo import split_due_date

MARKUP = ["<!--", "-->", "\n", "## t0000", "- [x] ", "word", "```", " ", "&lt;", "\u2028"]
wordings = st.lists(st.sampled_from(MARKUP), max_size=6).map(lambda parts: "do " + "".join(parts))


@given(st.lists(st.text(), min_size=1, max_size=4), st.integers(2, 20))
def test_a_torn_record_costs_only_itself(tmp_path_factory, texts, lost):
    journal = Journal(tmp_path_factory.mktemp("journal") / "journal.jsonl")
    records = [{"type": "note", "text": text} for text in texts]
    journal.append(*records, sync=False)
    journal.path.write_bytes(journal.path.read_bytes()[:-lost])
    journal.append(records[0], sync=False)
    assert list(journal.read()) == [*records[:-1], records[0]] == list(journal.backwards())[::-1]


@given(st.lists(st.tuples(wordings, st.sampled_from(["pending", "completed", "blocked"])), min_size=1, max_size=5))
def test_an_untouched_checklist_changes_no_step_whatever_its_words(steps):
    task = Task(steps[0][0], steps=[Step(number, *step) for number, step in enumerate(steps, 1)])
    assert not apply_plan_edits(task, parse_plans(render_plans([task], {}), task.id)[task.id])


def test_a_checklist_that_a_crash_left_behind_undoes_no_progress():
    task = Task("goal", steps=[Step(1, "first"), Step(2, "second")])
    stale = render_plans([task], {})
    task.steps[0].status = "completed"
    assert not apply_plan_edits(task, parse_plans(stale, task.id)[task.id])


@pytest.mark.parametrize(
    ("ending", "day"),
    [("", 6), (" in 7d", 13), (" in 2 weeks", 20), (" tomorrow", 7), (" on Wednesday", 13), (" on 2027-01-31", 31)],
)
def test_due_dates(ending, day):
    assert split_due_date("log in on time" + ending, date(2027, 1, 6)) == ("log in on time", date(2027, 1, day))
