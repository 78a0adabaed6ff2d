"""A small model copies an example, so every example has to run."""

import datetime
import json
import os
import re
import statistics
from collections import Counter
from pathlib import Path

import pytest

from agentic.agents.aids import fronts
from worker.helpers.api import HELPERS


def examples_of(front):
    """As one text, with a paragraph for each set of tables."""
    turns = [f"{asked}\n{reply}".replace("\n\n", "\n") for asked, reply in front.exchanges]
    return front.examples + "".join(f"\n\n{turn}" if turn.startswith("Table") else f"\n{turn}" for turn in turns)


FRONTS = {
    name: examples_of(front)
    for name, front in vars(fronts).items()
    if isinstance(front, fronts.Front) and examples_of(front)
}
FILES = {
    "t.csv": "item,colour,cost,town,age,day\nlamp,red,2.5,Oslo,31,2025-03-01\ndesk,blue,4,Rome,20,2025-04-01\n",
    "t.json": '{"server": {"port": 1}, "app": {"debug": true}}',
    "t.txt": "tea in Oslo\nAcme eggs\n",
    "t.log": "WARN id=1 took 4 ms\n",
    "app.py": "def load():\n    return 1\n",
    "t.ini": "port = 8000\n",
    "inbox/part.tmp": "x",
    "util.py": "class Box:\n    def vol(self):\n        return 1\n",
    **dict.fromkeys(["a.txt", "twin.txt"], "the same"),
    **{name: name for name in ("inbox/clip.mp4", "inbox/b.mov", "x.bak", "DSC-7.JPG", "old.zip", "inbox/a.jpg")},
    **{name: name for name in ("inbox/red-v1.mov", "rent 2019.txt")},
}
DOCUMENTS = {"a.docx": "tenancy.docx", "b.pdf": "tenancy.pdf", "club/old/rules.doc": "tenancy.docx"}
DOCUMENTS |= dict.fromkeys(["plan.pdf", "van hire 2020.pdf"], "tenancy.pdf")
SQL_STATEMENT = r"(?m)^(?:SELECT|WITH|UPDATE|INSERT|DELETE|ALTER|CREATE)\b.*"


def python_examples():
    for name, examples in FRONTS.items():
        for task, code in re.findall(r"(?s)Task: ([^\n]*)\n```python\n(.*?)\n```", examples):
            yield pytest.param(code, id=f"{name}: {task}")


def sql_examples():
    """Each paragraph declares its tables. Its statements run in their order, as one may need the one before."""
    for name, examples in FRONTS.items():
        for number, paragraph in enumerate(examples.split("\n\n"), 1):
            if re.search(SQL_STATEMENT, paragraph):
                yield pytest.param(paragraph, id=f"{name} {number}")


def table_for(columns, paragraph):
    """Rows that hold every text of the examples, some of them twice."""
    texts = [*dict.fromkeys(text.strip("%") for text in re.findall(r"'(%?[A-Za-z][\w ]+%?)'", paragraph)), "other"] * 2
    cells = {
        "TEXT": lambda row: texts[row],
        "INT": lambda row: row + 1,
        "REAL": lambda row: (row + 100.5) * (-1) ** (row + 1),
        "DATE": lambda row: datetime.date(2025, row % 12 + 1, 20),
    }
    rows = [[str(cells[kind](row)) for _, kind in columns] for row in range(len(texts))]
    return "".join(",".join(row) + "\n" for row in [[name for name, _ in columns], *rows])


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_no_front_is_passed_over():
    tested = {re.match(r"\w+", example.id)[0] for example in [*python_examples(), *sql_examples()]}
    assert tested == FRONTS.keys()


@pytest.mark.parametrize("code", list(python_examples()))
def test_a_python_example_prints_or_changes_something(capsys, code):
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    for name, sample in DOCUMENTS.items():
        if name in code:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes((Path(__file__).parents[1] / "samples/documents" / sample).read_bytes())
    ready = {"json": json, "os": os, "re": re, "statistics": statistics, "Counter": Counter, "Path": Path}
    before = contents()
    exec(code, {**HELPERS, **ready, "ask_model": lambda prompt, choices=("Short.",): choices[0]})
    assert capsys.readouterr().out.strip() not in ("", "[]", "None", "0") if "print(" in code else contents() != before


@pytest.mark.parametrize("paragraph", list(sql_examples()))
def test_a_sql_example_runs_on_the_tables_that_it_declares(paragraph):
    for name, columns in re.findall(r"(?m)^Table (\w+): (.*)", paragraph):
        Path(f"{name}.csv").write_text(table_for(re.findall(r"(\w+) (TEXT|INT|REAL|DATE)\b", columns), paragraph))
    for sql in re.findall(SQL_STATEMENT, paragraph):
        if "MISSING(" in sql:
            continue  # the program takes that up, and runs nothing
        before = contents()
        if sql.startswith(("SELECT", "WITH")):
            assert HELPERS["query_files"](sql).names, sql
        else:
            HELPERS["edit_files"](sql)
            assert contents() != before, sql
