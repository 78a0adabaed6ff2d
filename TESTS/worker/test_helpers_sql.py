import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from worker.helpers_sql import query_files

ACCESS = """\
10.0.0.1 - - [03/Mar/2025:10:00:01 +0000] "GET /a HTTP/1.1" 404 10
10.0.0.2 - - [04/Mar/2025:11:00:01 +0000] "POST /b HTTP/1.1" 200 404
"""
JOBS = "2025-03-03 10:00:01 ERROR [mail] timed out job=7\n2025-03-03 10:00:02 INFO [mail] sent in 12 ms\n"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "sql", "printed"),
    [
        ("a b.csv", "Unit Price,Order\n2.5,x\n1,X \n", "SELECT SUM(Unit_Price) FROM a_b WHERE Order_ = 'x'", "3.5"),
        ("t.csv", "n;v\na;1,5\nb;n/a\nc;\nd;2,5\n", "SELECT MAX(v), AVG(v) FROM t", "2.5, 2.0"),
        ("t.csv", "v\n0.1\n0.2\n9\n", "SELECT SUM(v) FROM t WHERE v < 1", "0.3"),
        ("t.csv", "v\n1\n2\n9\n", "SELECT MEDIAN(v) FROM t", "2"),
        ("t.csv", "day,v\n13.03.2025,1\n01.04.2025,2\n", "SELECT v FROM t WHERE MONTH(day) = 4", "2"),
        ("t.json", json.dumps({"a": [1, 2], "b": [5], "c": [0]}), "SELECT SUM(value) FROM t WHERE name = 'a'", "3"),
        ("t.jsonl", '{"id": 1, "by": {"name": "Al"}}\n{"id": 2}\n', "SELECT by_name FROM t WHERE id = 1", "Al"),
        ("web.log", ACCESS, "SELECT path, date FROM web WHERE status = '404'", "/a, 2025-03-03"),
        ("jobs.log", JOBS, "SELECT component, job FROM jobs WHERE level = 'ERROR'", "mail, 7"),
        ("jobs.log", JOBS, "SELECT ms FROM jobs WHERE message LIKE '%sent%'", "12"),
    ],
)
def test_files_read_as_tables(name, text, sql, printed):
    Path(name).write_text(text)
    assert str(query_files(sql, name)) == printed


def test_two_files_join_and_the_result_keeps_the_headings():
    Path("a.csv").write_text("id,Full Name\n1,Al\n2,Bo\n")
    Path("b.csv").write_text("id,n\n2,5\n")
    query_files("SELECT Full_Name, n FROM a JOIN b USING (id)", "a.csv", "b.csv").save("out.csv")
    assert Path("out.csv").read_text().split("\n") == ["Full Name,n", "Bo,5", ""]


def test_a_database_is_only_read():
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("CREATE TABLE t(n); INSERT INTO t VALUES (1);")
    with pytest.raises(sqlite3.OperationalError):
        query_files("DELETE FROM t", "shop.db")
    assert str(query_files("SELECT COUNT(*) FROM t", "shop.db")) == "1"


def test_a_value_that_is_not_there_has_no_sum_but_a_count(capsys):
    Path("t.csv").write_text("kind,n\nnut,1\n")
    with pytest.raises(LookupError, match="kind has no 'bolt', only nut"):
        query_files("SELECT SUM(n) FROM t WHERE kind = 'bolt'", "t.csv")
    assert str(query_files("SELECT COUNT(*) FROM t WHERE kind = 'bolt'", "t.csv")) == "0"
    assert "no 'bolt'" in capsys.readouterr().err
