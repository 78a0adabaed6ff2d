import itertools
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from worker.run.facts import CHOSEN_READINGS, RUN_FACTS, UnsureReading
from worker.sql import sources as sql_sources
from worker.sql import store as sql_store
from worker.sql.query import query_files
from worker.sql.schema import outline_tables
from worker.sql.scope import LOADED_FILES
from worker.tables.read import json as table_json
from worker.tables.read import text as table_text

ACCESS = """\
10.0.0.1 - - [03/Mar/2025:10:00:01 +0000] "GET /a HTTP/1.1" 404 10
10.0.0.2 - - [04/Mar/2025:11:00:01 +0000] "POST /b HTTP/1.1" 200 404
"""
JOBS = "2025-03-03 10:00:01 ERROR [mail] timed out job=7\n2025-03-03 10:00:02 INFO [mail] sent in 12 ms\n"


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


def answer(sql, text, name="t.csv"):
    Path(name).write_text(text, "utf-8")
    return str(query_files(sql, name))


PRICES = "Item,Unit Price,qty\nnut,10.00,4\nbolt,3,2\n"
DEALS = [{"buyer": {"name": "Al", "city": "Ulm"}, "seller": {"name": "Bo", "city": "Rom", "vat": 7}}]


@pytest.mark.parametrize(
    ("sql", "printed"),
    [
        ("SELECT Unit_Price / qty FROM t LIMIT 1", "2.5"),
        ("SELECT 100 * SUM(qty > 3) / COUNT(*) / 4, 'a/b' FROM t /* a/b */", "12.5, a/b"),
        ('SELECT SUM("Unit Price") FROM t', "13"),
        ("SELECT Unit Price FROM t ORDER BY unit price DESC", "3"),
        ("SELECT SUM('Unit Price'), MAX([unit price]), MIN(x.`Unit Price`) FROM t x", "13, 10, 3"),
        ('SELECT qty AS "how many" FROM "t.csv" WHERE item = "NUT" ORDER BY "how many"', "4"),
        ('SELECT SUM(UnitPrice) FROM t.csv WHERE Item IN ("nut", "bolt")', "13"),
    ],
)
def test_a_query_means_what_its_writer_meant(sql, printed):
    assert answer(sql, PRICES).split("\n")[-1] == printed


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ('SELECT SUM("Unit Prise") FROM t', "no such column: Unit Prise; did you mean Unit_Price?"),
        ('SELECT Item, "Colour" FROM t', "no such column: Colour; the columns are Item, Unit_Price, qty"),
        ('SELECT Item FROM t WHERE qty < "Unit Prices"', "no such column: Unit Prices; did you mean Unit_Price?"),
        ("SELECT * FROM sales", "no such table: sales; the tables are t"),
    ],
)
def test_an_unknown_name_is_an_error_that_gives_the_nearest(sql, said):
    with pytest.raises(sqlite3.OperationalError) as error:
        answer(sql, PRICES)
    assert str(error.value) == said


def answer_once_asked(sql, text, cell, choice, name="t.csv"):
    with pytest.raises(UnsureReading, match=cell):
        answer(sql, text, name)
    asked = RUN_FACTS[-1]
    CHOSEN_READINGS[asked["file"]] = {asked["topic"]: choice}
    return str(query_files(sql, name))


def test_numbers_stored_as_text_compare_as_numbers_and_a_word_among_them_is_asked_about():
    records = json.dumps([{"n": "9"}, {"n": "10"}, {"n": 100}, {"n": "lost"}])
    assert answer_once_asked("SELECT MAX(n), SUM(n > 9) FROM t", records, "'lost'", "skip", "t.json") == "100, 2"
    text = "k,n\na,9\nb,due\nc,due\nd,due\ne,10\n"
    assert answer_once_asked("SELECT MAX(n) FROM t", text, "'due'", "skip") == "10"


@pytest.mark.parametrize("codes", [["1", "2", "3", "4A", "10"], ["1", "01", "2"]])
def test_codes_are_kept_apart_and_in_order(codes):
    text = "k,code\n" + "".join(f"x,{code}\n" for code in reversed(codes))
    assert answer("SELECT code FROM t GROUP BY code ORDER BY code", text).split() == codes
    assert answer("SELECT COUNT(*) FROM t WHERE code = 1", text) == "1"


def test_a_column_may_be_called_group_or_order():
    assert answer("SELECT Group, SUM(Order) FROM t GROUP BY Group ORDER BY Group", "Group,Order\nx,1\nx,2\n") == "x, 3"


@pytest.mark.parametrize("name", ["table", "order", "Group", "values", "transaction"])
def test_a_table_may_be_called_by_a_word_of_sql(name):
    sql = f"SELECT {name}.n FROM {name} WHERE n > 1 GROUP BY n ORDER BY {name}.n"
    assert answer(sql, "n,m\n1,a\n2,b\n", f"{name}.csv") == str(query_files(sql)) == "2"
    with closing(sqlite3.connect("d.db")) as database:
        database.executescript(f'CREATE TABLE "{name}" (n); INSERT INTO "{name}" VALUES (3);')
    assert str(query_files(sql, "d.db")) == "3"


@pytest.mark.parametrize("table", ["2024", "2024.csv", "n2024"])
def test_a_table_may_be_called_by_a_number(table):
    assert answer(f"SELECT SUM(n) + 2024 FROM {table}", "n,m\n1,a\n2,b\n", "2024.csv") == "2027"


@pytest.mark.parametrize(
    ("selected", "printed"),
    [
        ("CORR(a, b)", "0.981981"),
        ("CORR(a, 1), CORR(a, NULL)", "None, None"),
        ("PERCENTILE(a, 25), PERCENTILE(a, 100)", "1.75, 10.0"),
        ("MEDIAN(b), VARIANCE(b)", "4, 2.333333"),
        ("STDDEV(b), STDDEV_POP(b)", "1.527525, 1.247219"),
    ],
)
def test_statistics_leave_out_the_rows_with_a_gap(selected, printed):
    assert answer(f"SELECT {selected} FROM t", "a,b\n1,2\n2,4\n3,5\n10,\n") == printed


def test_cells_are_not_taken_for_meant_by_the_name_of_the_file_or_the_middle_of_a_word():
    Path("logan.csv").write_text("name,n\nJames Logan,1\nTurnaround,2\nRoundhay,3\n")
    assert outline_tables(["logan.csv"], "round n in logan.csv")["tables"][0]["columns"][0]["values"] == ["Roundhay"]


def test_json_values_keep_their_types_when_a_result_is_saved():
    records = [{"ok": True, "id": "1", "tags": [1]}, {"ok": None, "id": "2", "tags": []}]
    Path("t.json").write_text(json.dumps(records))
    query_files("SELECT * FROM t", "t.json").save("o.json")
    assert Path("o.json").read_text() == json.dumps(records, indent=2) + "\n"


def test_nested_fields_are_kept_apart():
    sql = "SELECT buyer.name || seller_name || buyer_city || seller.city || vat || seller_vat FROM t"
    assert answer(sql, json.dumps(DEALS), "t.json") == "AlBoUlmRom77"
    with pytest.raises(sqlite3.OperationalError, match="did you mean buyer_city or seller_city"):
        query_files("SELECT city FROM t", "t.json")
    orders = json.dumps({"orders": [{"id": 1, "tax": 2, "items": [{"id": 7, "n": 3}, {"id": 8, "n": 4}]}]})
    assert answer("SELECT SUM(n * tax), MAX(id) - MAX(orders_id) FROM items", orders, "t.json") == "14, 7"


def test_a_saved_result_keeps_its_cells_text():
    Path("t.csv").write_text("name,phone,cut,due\nBob,+441632960961,5%,13.03.2025\nAl,+441632960962,N/A,01.02.2025\n")
    query_files("SELECT * FROM t ORDER BY due", "t.csv").save("o.csv")
    header, bob, al = Path("t.csv").read_text().splitlines()
    assert Path("o.csv").read_text().splitlines() == [header, al, bob]
    query_files("SELECT name, cut / 2 AS cut FROM t WHERE name = 'Bob'", "t.csv").save("p.csv")
    query_files("SELECT name FROM t WHERE cut > 9", "t.csv").save("q.csv")
    assert (Path("p.csv").read_text(), Path("q.csv").read_text()) == ("name,cut\nBob,2.5\n", "name\n")


def test_files_are_found_by_pattern_or_by_the_query_and_united_by_name():
    for folder, text in {"jan": "k,n\na,1\n", "feb": "n,k,more\n2,b,x\n"}.items():
        Path(folder).mkdir()
        Path(folder, "s.csv").write_text(text)
    Path("s.csv").write_text("k,n\nc,7\n")
    assert str(query_files("SELECT SUM(n), MAX(more) FROM s", "*/s.csv")) == "3, x"
    assert str(query_files("SELECT SUM(n) FROM s")) == "7"
    assert str(query_files(["jan/s.csv"], "SELECT SUM(n) FROM s")) == "1"


def test_a_load_is_reused_until_its_file_changes(monkeypatch):
    loads, load = [], sql_store.file_batches
    monkeypatch.setattr(sql_store, "file_batches", lambda path, *rest: loads.append(path) or load(path, *rest))
    monkeypatch.setattr(sql_store, "KEPT_FILES", 1)
    assert answer("SELECT n FROM t", "k,n\na,1\n") == "1"
    assert answer("SELECT n FROM u", "k,n\na,5\n", "u.csv") == "5"
    assert str(query_files("SELECT t.n + u.n FROM t, u", "t.csv", "u.csv")) == "6"
    assert loads == ["t.csv", "u.csv"]
    with pytest.raises(sqlite3.OperationalError, match="readonly"):
        query_files("DELETE FROM t", "t.csv")
    assert answer("SELECT n FROM t", "k,n\na,2\n") == "2"
    assert answer("SELECT n FROM v", "k,n\na,3\n", "v.csv") == "3"
    assert str(query_files("SELECT n FROM u", "u.csv")) == "5"
    assert loads[2:] == ["t.csv", "v.csv", "u.csv"]


@pytest.fixture
def small_batches(monkeypatch):
    for module in (table_text, table_json, sql_sources):
        monkeypatch.setattr(module, "TEXT_BLOCK", 3000)


@pytest.mark.parametrize(
    ("usual", "last", "sql", "printed"),
    [
        ("a;1", "z;01", "SELECT COUNT(DISTINCT v) FROM t", "2"),
        ("a;1\nb;22", "z;01", "SELECT COUNT(DISTINCT v) FROM t", "3"),
        ("a;2024-01-02", "z;25.01.2024", "SELECT MAX(v) FROM t", "2024-01-25"),
        ("a;1.500", "z;0.5", "SELECT SUM(v) FROM t", "3000.5"),
        ("a;01/02/2024", "z;01/25/2024", "SELECT MIN(v) FROM t", "2024-01-02"),
        ("a;", "z;9\ny;10", "SELECT MAX(v) FROM t", "10"),
        ("a;1,5 €", "Total;3.000 €\n\nSource: the shop", "SELECT SUM(v), COUNT(*) FROM t", "3000.0, 2000"),
    ],
)
def test_the_end_of_a_long_file_counts_as_much_as_its_start(small_batches, usual, last, sql, printed):
    assert answer(sql, "k;v\n" + f"{usual}\n" * 2000 + f"{last}\n") == printed


@pytest.mark.parametrize(
    ("usual", "last", "choice", "sql", "printed"),
    [
        ("a;1.5\nb;-22", "z;1.2.3", "skip", "SELECT SUM(v), COUNT(v) FROM t", "-41000.0, 4000"),
        ("a;1", "z;1;extra", "keep", "SELECT MAX(column3), COUNT(*) FROM t", "extra, 2001"),
        ('"a\nb";2', "Total Wine;5", "data", "SELECT SUM(v), COUNT(*) FROM t", "4005, 2001"),
    ],
)
def test_an_odd_end_of_a_long_file_is_asked_about(small_batches, usual, last, choice, sql, printed):
    text = "k;v\n" + f"{usual}\n" * 2000 + f"{last}\n"
    assert answer_once_asked(sql, text, max(last.split(";"), key=len), choice) == printed


def test_a_large_file_gives_only_the_columns_that_are_read_and_then_the_others(small_batches, monkeypatch):
    monkeypatch.setattr(sql_store, "LARGE_FILE_BYTES", 0)
    text = (
        "kind,qty,Unit Price,day\n" + "nut,2,1.5,01/02/2025\nbolt,1,3,01/02/2025\n" * 1000 + "pin,5,9,01/25/2025,late\n"
    )
    assert answer_once_asked("SELECT COUNT(*) FROM t", text, "late", "keep") == "2001"
    assert str(query_files("SELECT SUM(qty) FROM t")) == "3005"
    assert LOADED_FILES.database.execute("SELECT COUNT(qty), COUNT(Unit_Price) FROM t").fetchall() == [(2001, 0)]
    assert str(query_files("SELECT SUM(unit price), MIN(day) FROM t WHERE kind != 'pin'")) == "4500.0, 2025-01-02"
    assert str(query_files("SELECT qty FROM t WHERE column5 = 'late'")) == "5"
    query_files("SELECT * FROM t WHERE qty = 5").save("o.csv")
    assert Path("o.csv").read_text().endswith("pin,5,9,01/25/2025,late\n")


def test_json_and_logs_are_streamed_with_progress(small_batches, monkeypatch, capsys):
    monkeypatch.setattr(sql_store, "PROGRESS_SECONDS", 0)
    records = [{"n": n, "note": "],"} for n in range(500)] + [{"n": 0, "late": {"x": 1}}]
    assert answer("SELECT SUM(n), SUM(x) FROM t", json.dumps(records, indent=1), "t.json") == "124750, 1"
    assert answer("SELECT SUM(n), SUM(x) FROM t", "\n".join(map(json.dumps, records)), "t.jsonl") == "124750, 1"
    assert answer("SELECT SUM(ms) FROM t", JOBS * 100, "t.log") == "1200"
    assert "Loading t.log: 100%" in capsys.readouterr().err
    with pytest.raises(ValueError, match="not valid JSON"):
        answer("SELECT * FROM t", json.dumps(records)[:-9], "t.json")
    assert str(query_files("SELECT COUNT(*) FROM t", "t.jsonl")) == "501"


def test_the_outline_lists_few_values_and_those_that_the_task_holds():
    cities = ["São Paulo", "Zürich", "New York", "Lisbon"]
    rows = zip(cities, "abab", strict=True)
    Path("t.csv").write_text("City,kind,n\n" + "".join(f"{city},{kind},1.5\n" for city, kind in rows), "utf-8")
    (table,) = outline_tables(["t.csv"], "sum for sao paulo and Lisbonn, by work")["tables"]
    city, kind, number = table["columns"]
    assert (city["samples"], city["values"]) == (cities, ["São Paulo", "Lisbon"])
    assert (kind["samples"], kind["complete"], city["complete"], number["kind"]) == (["a", "b"], True, True, "REAL")
    Path("t.csv").write_text("kind,n\n" + f"a,{'x' * 999}\n" * 300)
    os.truncate("t.csv", 10**9)
    assert not outline_tables(["t.csv"], "")["tables"][0]["columns"][0]["complete"]


def test_a_grouping_is_kept_for_the_next_query_and_changes_no_answer(monkeypatch):
    monkeypatch.setattr(sql_store, "LARGE_FILE_BYTES", 0)
    grouped = 'SELECT "the kind", SUM(n) FROM t GROUP BY "the kind" ORDER BY 1'
    assert answer(grouped, "The Kind,n\nb,1\na,2\nB,4\n") == "a, 2\nb, 5"
    assert "COVERING INDEX" in str(query_files(f"EXPLAIN QUERY PLAN {grouped}", "t.csv"))
    assert str(query_files("SELECT n FROM t", "t.csv")) == "1\n2\n4"


def test_an_interrupted_grouping_leaves_the_load_whole(monkeypatch):
    monkeypatch.setattr(sql_store, "LARGE_FILE_BYTES", 0)
    assert answer("SELECT COUNT(k || n) FROM t", "k,n\n" + "a,1\nb,2\n" * 3000) == "6000"
    monkeypatch.setattr(sql_store, "file_batches", None)
    database, steps = LOADED_FILES.database, itertools.count()
    database.set_progress_handler(lambda: next(steps) == 5, 10_000)
    with pytest.raises(sqlite3.OperationalError, match="interrupted"):
        query_files("SELECT k, SUM(n) FROM t GROUP BY k", "t.csv")
    assert str(query_files("SELECT k, SUM(n) FROM t GROUP BY k", "t.csv")) == "a, 3000\nb, 6000"
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    LOADED_FILES.close()
