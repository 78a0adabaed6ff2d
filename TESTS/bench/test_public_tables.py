import json

import pytest

from chores.chore import database
from chores.public_tables import table_questions

TOWNS = "town,people\nSão Paulo,12\nLima,10\nQuito (UIO),3\n"


def write_cases(folder, *cases, source="towns.csv"):
    (folder / "towns.csv").write_text(TOWNS, "utf-8")
    database("CREATE TABLE t (code); INSERT INTO t VALUES ('PER'), ('ARE'), (NULL)")(folder / "codes.sqlite")
    lines = [json.dumps({"id": f"q{n}", "files": {"data": source}, **case}) for n, case in enumerate(cases)]
    (folder / "cases.jsonl").write_text("\n".join(lines))


def test_the_first_cases_are_taken_with_their_files(tmp_path):
    write_cases(tmp_path, *[{"task": "Which?", "answer": ["Lima"]}] * 25)
    chores = table_questions("wtq", tmp_path)
    assert [chore.id for chore in chores] == [f"q{n}" for n in range(20)]
    assert len(table_questions("wtq", tmp_path, 22)) == 22
    assert chores[0].lay_out(tmp_path / "work") == {"data": (tmp_path / "towns.csv").read_bytes()}


@pytest.mark.parametrize(
    ("task", "accepted", "answer", "passes"),
    [
        ("Mean?", {"answer": ["-0.58"], "tolerance": 0.005}, "r = −0.5771", True),
        ("Mean?", {"answer": ["-0.58"], "tolerance": 0.005}, "0.58", False),
        ("Mean?", {"answer": ["0.258"], "tolerance": 0.0005}, "0.26", False),
        ("How many?", {"answer": ["12,000", "12000"]}, "There are 12000.0.", True),
        ("How long?", {"answer": ['7"', "7"]}, "7.5", False),
        ("How many?", {"answer": ["3"]}, "Three.", True),
        ("How many?", {"answer": ["3"]}, "1, 2, 3, 4", False),
        ("How many?", {"answer": ["1"]}, "This one has 8.", False),
        ("How many over 3?", {"answer": ["3"]}, "5 are over 3.", False),
        ("Any outliers?", {"answer": ["0"]}, "There are no outliers.", True),
        ("Any outliers?", {"answer": ["0"]}, "No such file.", False),
        ("Which?", {"answer": ["São Paulo"]}, "It is sao paulo, with 12.", True),
        ("Which?", {"answer": ["Quito (UIO)"]}, "Quito", True),
        ("Which?", {"answer": ["Lima"]}, "Limassol", False),
        ("Which?", {"answer": ["Lima"]}, TOWNS, False),
        ("Which follows são paulo?", {"answer": ["Lima"]}, "Lima follows São Paulo.", True),
        ("Lima or São Paulo?", {"answer": ["Lima"]}, "Lima or São Paulo?", False),
    ],
)
def test_answers_are_judged_by_spelling_and_tolerance(tmp_path, task, accepted, answer, passes):
    write_cases(tmp_path, {"task": task, **accepted})
    assert table_questions("wtq", tmp_path)[0].answer(answer, task) is passes


def test_a_rival_in_a_database_is_told_from_a_word(tmp_path):
    write_cases(tmp_path, {"task": "Which code?", "answer": ["PER"]}, source="codes.sqlite")
    check = table_questions("spider", tmp_path)[0].answer
    assert check("Its letters are PER.", "Which code?")
    assert not check("PER, ARE", "Which code?")


def test_an_edit_is_judged_by_the_cells_and_a_missing_column_by_the_ending(tmp_path):
    (tmp_path / "after.csv").write_text(TOWNS.replace("10", "11"), "utf-8")
    write_cases(tmp_path, {"task": "Lima: 11", "expected": {"data": "after.csv"}}, {"task": "Area?", "missing": "area"})
    edit, missing = table_questions("edits", tmp_path)
    before = edit.lay_out(work := tmp_path / "work")
    faults = [missing.fault(work, before, "", status, None) for status in ("paused", "failed", "done", "timeout")]
    assert faults == ["", "", "ended as done", "ended as timeout"]
    assert edit.fault(work, before, "Done.", "done", None) == "wrong data"
    (work / "data").write_bytes(TOWNS.replace("10", "11.0").replace("\n", "\r\n").encode())
    assert edit.fault(work, before, "Done.", "done", None) == ""
