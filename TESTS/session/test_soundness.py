"""Whatever stands in a journal's line, what is read from it can be used."""

import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from agentic.session.export import session_as_markdown
from agentic.session.session import Session
from agentic.session.soundness import sound_part
from agentic.session.task import Task
from agentic.session.todo import task_urgency

JOURNALS = sorted((Path(__file__).parents[1] / "samples").glob("*/sessions/*/journal.jsonl"))
RECORDS = [json.loads(line) for path in JOURNALS for line in path.read_text("utf-8").splitlines()]
TYPED = [record for record in RECORDS if record["type"] in ("session", "turn", "task")]
ODD_VALUES = [None, True, -1, 1.5, 10**30, "", "word", [], [None], [[]], [{}], [[1, 2]], {}, {"a": None}]


def test_every_stored_sample_is_sound_as_it_is():
    assert len(TYPED) > 10 and [sound_part(record) for record in RECORDS] == RECORDS


@given(st.data())
def test_one_ill_typed_field_costs_its_line_at_most(tmp_path_factory, data):
    record = data.draw(st.sampled_from(TYPED))
    key = data.draw(st.sampled_from(sorted(record.keys() - {"format_version"})))
    spoilt = {**record, key: data.draw(st.sampled_from(ODD_VALUES))}
    sound = {"type": "turn", "number": 9, "query": "the sound one"}
    folder = tmp_path_factory.mktemp("session")
    (folder / "journal.jsonl").write_text(f"{json.dumps(spoilt)}\n{json.dumps(sound)}\n")
    for _ in ("from the journal", "from the saved state"):
        with Session(folder) as session:
            assert session.state.turns == 9 and not session.kept_aside
            assert "the sound one" in session_as_markdown(session)
            assert all(task_urgency(Task.from_record(task)) < 10 for task in session.state.tasks.values())
