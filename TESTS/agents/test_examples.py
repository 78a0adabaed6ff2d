"""A small model copies an example, so every example has to run."""

import contextlib
import json
import sqlite3

import pytest
from agentic.agents.aids.example_data import WORKED_EXAMPLES
from agentic.agents.aids.examples import nearest_examples

from agentic.agents.aids.approaches import EXAMPLE_PATHS, FIRST_LINES
from worker.helpers.api import HELPERS

TABLE = (
    "id,item,name,colour,cost,sold,town,age,seller,day,w,h\n"
    "1,lamp,Al,red,2.5,no,Oslo,31,Bo,2025-03-01,1,2\n1,desk,Cy,blue,4,yes,Rome,20,Di,2025-04-01,3,4\n"
    "2,rug,Kim,red,3,no,Oslo,25,Bo,2025-04-02,2,2\n3,pan,Lee,red,1,no,Rome,45,Di,2025-04-03,1,1\n"
)
READY = "import json, os, re, shutil, sqlite3, statistics\nfrom collections import Counter\nfrom pathlib import Path\n"
EXAMPLES = [(*key, code) for key, examples in WORKED_EXAMPLES.items() for _, code in examples if code]


@pytest.mark.parametrize(("aid", "kind", "code"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_prints_or_changes_something(tmp_path, monkeypatch, capsys, aid, kind, code):
    monkeypatch.chdir(tmp_path)
    files = {"t.csv": TABLE, "t.json": '{"server": {"port": 1}}', "t.txt": "WARN id=1 Oslo Acme\nport = 8000\n"}
    files |= {
        "shops.csv": "id,name,town,size,opened\n1,A,Oslo,5,1990\n2,B,Rome,7,2001\n",
        "sales.csv": "id,shop_id\n1,1\n",
    }
    for name, text in {**files, "a.txt": "", "Clip.mp4": "", "x.bak": "", "m.py": "Acme = 1"}.items():
        (tmp_path / name).write_text(text)
    with contextlib.closing(sqlite3.connect("t.db" if aid == "database" else ":memory:")) as database:
        database.executescript("CREATE TABLE t (item, colour, sold); INSERT INTO t VALUES ('lamp', 'red', 'no');")

    def state():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before, names = state(), dict(HELPERS)
    if aid in ("sql", "joins"):
        exec(f"print(query_files({code!r}, 't.csv', 'shops.csv', 'sales.csv'))", names)
    else:
        exec(f"{READY}{FIRST_LINES[aid, kind].format(path=json.dumps(EXAMPLE_PATHS[aid]))}\n{code}", names)
    if "db" in names:
        names["db"].close()
    assert state() != before if kind == "change" else capsys.readouterr().out.strip() not in ("", "[]", "None")


@pytest.mark.parametrize(
    ("task", "code"),
    [
        ("I have two years of readings from the roof. Are wind and rain correlated at all? Skip the gaps.", "CORR("),
        ("Count the outliers among the prices. Take those beyond the usual fences, as the IQR gives them.", "q3"),
        ("Add up what the orders of the last year came to. Leave the outliers in, whatever the median is.", "SUM("),
    ],
)
def test_a_long_question_finds_its_example_by_what_it_asks(task, code):
    assert code in nearest_examples("sql", "answer", task)[0][1]
