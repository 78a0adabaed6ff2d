"""What reading a table tells the program."""

import copy
import os
from pathlib import Path

import pytest

from worker.run.facts import RUN_FACTS
from worker.tables.formats import read_table
from worker.tables.write.saving import write_table


def facts(kind):
    return [fact for fact in RUN_FACTS if fact["kind"] == kind]


@pytest.fixture
def rows():
    RUN_FACTS.clear()
    Path("t.csv").write_text("item,Unit Price,qty\ntea,2,3\njam,4,5\nTotal,6,8\n")
    return read_table("t.csv")


def test_the_table_and_the_columns_that_code_read_are_noted(rows, capsys):
    assert sum(row["unit_price"] for row in rows) == 6 and rows[0].get("item") == "tea"
    write_table("t.csv", copy.deepcopy(rows))
    (fact,) = facts("table")
    assert (fact["file"], fact["rows"], fact["used"]) == (os.path.realpath("t.csv"), 2, ["Unit Price", "item"])
    assert fact["columns"] == ["item", "Unit Price", "qty"]
    assert "Total" in facts("reading")[0]["text"] and not facts("missing")
    assert capsys.readouterr().err == ""


def test_a_column_that_is_not_there_is_noted_once_even_with_a_default(rows):
    assert sum(row.get("profit", 0) for row in rows) == 0 and "tax" not in rows[0]
    with pytest.raises(KeyError):
        rows["cost"]
    rows[0]["new"] = 1
    assert rows[0]["new"] == 1
    assert [(fact["name"], fact["has"]) for fact in facts("missing")] == [
        (name, ["item", "Unit Price", "qty"]) for name in ("profit", "cost")
    ]
