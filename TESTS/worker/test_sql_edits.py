import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from worker.run.facts import RUN_FACTS
from worker.sql.edit import edit_files
from worker.sql.query import query_files
from worker.tables.formats import read_table
from worker.tables.write.saving import write_table

HEAD, TEA = "Stock\r\n\r\nItem;Unit Price;due;paid\r\n", "tea;2,50 €;13.03.2025;no\r\n"
JAM, OIL = '"jam" ;1,00 €;01.02.2025;yes\r\n', "oil;;20.01.2025;no\r\n"
STOCK = HEAD + TEA + JAM + OIL


@pytest.fixture(autouse=True)
def stock(in_scratch_folder):
    Path("stock.csv").write_bytes(STOCK.encode())
    RUN_FACTS.clear()


def stock_text():
    return Path("stock.csv").read_bytes().decode()


def query_facts():
    return [fact for fact in RUN_FACTS if fact["kind"] == "query"]


@pytest.mark.parametrize(
    ("sql", "text", "account"),
    [
        (
            "UPDATE stock SET Unit Price = 4 WHERE item = 'Tea'",
            STOCK.replace("2,50", "4,00"),
            "set Unit Price to 4 in stock.csv where Item is Tea · 1 of 3 rows",
        ),
        (
            "UPDATE stock SET due = date(due, '+1 day'), paid = TRUE WHERE item = \"tea\";",
            STOCK.replace("13.03.2025;no", "14.03.2025;yes"),
            "set due to due (+1 day) and paid to true in stock.csv where Item is tea · 1 of 3 rows",
        ),
        (
            "UPDATE stock SET unit_price = unit_price / 2",
            STOCK.replace("2,50", "1,25").replace("1,00", "0,50"),
            "set Unit Price to Unit Price divided by 2 in stock.csv · 3 of 3 rows · 1 unchanged",
        ),
        (
            "DELETE FROM stock WHERE due < '2025-03-01' AND NOT paid",
            HEAD + TEA + JAM,
            "removed rows from stock.csv where due is before 2025-03-01 and not (paid is true) · 1 of 3 rows",
        ),
        ("DELETE FROM stock", HEAD, "removed all rows from stock.csv · 3 of 3 rows"),
        (
            'INSERT INTO stock (item, "Unit Price", due) VALUES ("rye", 3, \'2 Apr 2025\')',
            STOCK + "rye;3,00 €;02.04.2025;\r\n",
            "added 1 row to stock.csv: Item rye, Unit Price 3, due 2 Apr 2025 · now 4 rows",
        ),
        (
            "ALTER TABLE stock RENAME COLUMN unit_price TO 'Net price'",
            STOCK.replace("Unit Price", "Net price"),
            "renamed the column Unit Price to Net price in stock.csv · 3 rows",
        ),
        (
            "ALTER TABLE stock DROP COLUMN paid",
            STOCK.replace(";paid", "").replace(";no", "").replace(";yes", ""),
            "removed the column paid from stock.csv · 3 rows",
        ),
        (
            "ALTER TABLE stock ADD COLUMN n INT DEFAULT 0",
            STOCK.replace("paid", "paid;n").replace("no\r", "no;0\r").replace("yes", "yes;0"),
            "added the column n, setting it to 0, to stock.csv · 3 rows",
        ),
        (
            "CREATE TABLE stock AS SELECT * FROM stock ORDER BY unit_price",
            HEAD + JAM + TEA + OIL,
            "rewrote stock.csv with 3 rows: all columns in stock.csv, sorted by Unit Price · 3 of 3 rows",
        ),
    ],
)
def test_an_edit_changes_only_what_it_says(sql, text, account):
    assert edit_files(sql) == account
    assert stock_text() == text
    assert query_facts()[0]["changed"]


def test_each_statement_sees_what_those_before_it_did():
    edit_files(
        "BEGIN; ALTER TABLE stock ADD gross REAL; UPDATE stock SET gross = unit_price * 1.1;"
        "CREATE TABLE dear AS SELECT item, gross FROM stock WHERE gross > 2;"
        'CREATE TABLE "d.json" AS SELECT * FROM dear;'
        "CREATE TABLE seen (item TEXT); INSERT INTO seen SELECT item FROM dear; COMMIT"
    )
    assert TEA.replace("no", "no;2,75") in stock_text()
    assert json.loads(Path("d.json").read_text())[0]["Item"] == "tea"
    assert Path("seen.csv").read_text() == "item\ntea\n"
    assert [fact["verb"] for fact in query_facts()] == ["alter", "update", "create", "create", "create", "insert"]


@pytest.mark.parametrize(
    ("sql", "text"),
    [
        ("UPDATE t SET t.n = (SELECT n FROM u WHERE u.k = t.k)", "k,n,zip\na,9,01\nb,2,\n"),
        ("WITH w AS (SELECT * FROM u) UPDATE t SET n = w.n FROM w WHERE w.k = t.k", "k,n,zip\na,9,01\nb,2,\n"),
        ("UPDATE t SET n = CASE k WHEN 'a' THEN 9 END", "k,n,zip\na,9,01\nb,2,\n"),
        ("UPDATE t SET k = k || zip", "k,n,zip\na01,1,01\nb,2,\n"),
        ("UPDATE t SET zip = 00123, n = NULL WHERE k = 'b'", "k,n,zip\na,1,01\nb,,00123\n"),
        ("DELETE FROM t WHERE k NOT IN (SELECT k FROM u)", "k,n,zip\na,1,01\n"),
        ("ALTER TABLE t ADD Twice n REAL AS (n * 2) AFTER k", "k,Twice n,n,zip\na,2,1,01\nb,4,2,\n"),
    ],
)
def test_an_empty_cell_or_a_missed_lookup_loses_nothing(sql, text):
    Path("t.csv").write_text("k,n,zip\na,1,01\nb,2,\n")
    Path("u.csv").write_text("k,n\n,5\nA,9\n")
    edit_files(sql)
    assert Path("t.csv").read_text() == text


def test_unsure_cells_are_carried_along_and_can_be_mended():
    text = "k,day,n\nb,01/02/2025,pending\na,03/04/2025,3\nc,05/06/2025,4\n"
    Path("t.csv").write_text(text)
    edit_files("CREATE TABLE u AS SELECT * FROM t ORDER BY k; UPDATE t SET n = 7 WHERE n = 'pending'")
    assert Path("t.csv").read_text() == text.replace("pending", "7")
    assert Path("u.csv").read_text() == "k,day,n\na,03/04/2025,3\nb,01/02/2025,pending\nc,05/06/2025,4\n"


def test_a_statement_that_matches_no_row_undoes_them_all():
    with pytest.raises(LookupError, match="nothing was changed; Item has no 'oyl', only oil, tea, jam"):
        edit_files(
            "UPDATE stock SET paid = 'x'; CREATE TABLE c AS SELECT * FROM stock; DELETE FROM stock WHERE item = 'oyl'"
        )
    assert stock_text() == STOCK and not Path("c.csv").exists()
    assert [(fact["verb"], fact["matched"], fact["changed"]) for fact in query_facts()] == [("delete", 0, 0)]


def test_what_was_so_already_is_no_change():
    edit_files("UPDATE stock SET unit_price = 2.5 WHERE item = 'tea'; CREATE TABLE stock AS SELECT * FROM stock")
    assert [(fact["matched"], fact["changed"]) for fact in query_facts()] == [(1, 0), (3, 0)]
    assert stock_text() == STOCK


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("UPDATE stock SET colour = 1", "no such column: colour.*ADD COLUMN"),
        ("INSERT INTO stock (colour) VALUES (1)", "no such column: colour"),
        ("INSERT INTO stock VALUES (1)", "4 columns but 1 values"),
        ("INSERT OR REPLACE INTO stock (item) VALUES ('tea')", "no keys"),
        ("UPDATE stock SET unit_price = SUM(unit_price)", "misuse of aggregate"),
        ("UPDATE stock SET item = b.item FROM stock b", "matches several rows"),
        ("DELETE FROM stock WHERE unit_price > 9", "runs from 1 to 2.5"),
        ("ALTER TABLE stock ADD COLUMN item", "already"),
        ("ALTER TABLE stock DROP COLUMN colour", "no such column: colour"),
        ("CREATE TABLE stock AS SELECT * FROM stock WHERE unit_price > 9", "no rows"),
        ("UPDATE stock SET unit_price = unit_price + 1 WHERE item = 'oil'", "empty in each row"),
        ("DROP TABLE stock", "not done here"),
    ],
)
def test_a_refused_edit_says_why_and_leaves_the_file(sql, said):
    with pytest.raises((sqlite3.OperationalError, LookupError), match=said):
        edit_files(sql)
    assert stock_text() == STOCK


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.xlsx", "t.json", "t.jsonl", "t.md"])
def test_each_format_takes_each_edit(name):
    write_table(name, [{"k": "b", "n": 1, "x": "p"}, {"k": "a", "n": 2, "x": "q"}, {"k": "a", "n": 2, "x": "q"}])
    edit_files(
        "DELETE FROM t WHERE rowid NOT IN (SELECT MIN(rowid) FROM t GROUP BY k); INSERT INTO t VALUES ('c', '3', 'r');"
        "ALTER TABLE t ADD m, DROP x, RENAME n TO v; UPDATE t SET m = v * 10;"
        "CREATE TABLE t AS SELECT * FROM t ORDER BY k"
    )
    assert read_table(name) == [{"k": "a", "v": 2, "m": 20}, {"k": "b", "v": 1, "m": 10}, {"k": "c", "v": 3, "m": 30}]


def test_one_sheet_or_one_list_is_changed_and_the_rest_stays():
    write_table("book.xlsx", [{"k": "a", "n": 1}], sheet="Jan")
    write_table("book.xlsx", [{"k": "a", "n": 2}], sheet="Feb")
    text = '{"v": 1,\n "orders": [{"id": 1, "ok": false, "by": {"town": "Ulm"}, "items": [{"n": 1}]}, {"id": 2}]}'
    Path("shop.json").write_text(text)
    edit_files("UPDATE feb SET n = n + (SELECT n FROM jan); UPDATE orders SET ok = TRUE, town = 'Rom' WHERE id = 1")
    assert (read_table("book.xlsx", "Jan")["n"], read_table("book.xlsx", "Feb")["n"]) == ([1], [3])
    assert Path("shop.json").read_text() == text.replace("false", "true").replace("Ulm", "Rom")
    edit_files("CREATE TABLE orders AS SELECT * FROM orders ORDER BY id DESC")
    assert json.loads(Path("shop.json").read_text())["orders"][0] == {"id": 2}
    with pytest.raises(sqlite3.OperationalError, match="not change it"):
        edit_files("DELETE FROM items")


def test_a_sheet_may_have_the_name_of_its_workbook():
    for sheet in ("notes", "book"):
        write_table("book.xlsx", [{"k": sheet, "n": 1}], sheet=sheet)
    edit_files("UPDATE book SET n = 2")
    assert (read_table("book.xlsx", "notes")["n"], read_table("book.xlsx", "book")["n"]) == ([1], [2])


def test_formulas_follow_an_edit_and_a_sort():
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    for row in (["item", "qty", "price", "cost"], ["tea", 1, 5, "=B2*C2"], ["jam", 2, 10, "=B3*C3"]):
        book.active.append(row)
    book.save("t.xlsx")
    edit_files("UPDATE t SET qty = 3 WHERE item = 'tea'; CREATE TABLE t AS SELECT * FROM t ORDER BY cost DESC")
    rows = list(openpyxl.load_workbook("t.xlsx").active.values)[1:]
    assert rows == [("jam", 2, 10, "=B2*C2"), ("tea", 3, 5, "=B3*C3")]
    assert str(query_files("SELECT SUM(cost) FROM t")) == "35"


def test_a_database_is_changed_in_one_transaction():
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("CREATE TABLE sale (item, n INT); INSERT INTO sale VALUES ('tea', 1), ('rye', 4);")
    before = Path("shop.db").read_bytes()
    with pytest.raises(LookupError):
        edit_files("ALTER TABLE sale ADD x; UPDATE sale SET x = 1; DELETE FROM sale WHERE n = 9")
    edit_files("UPDATE sale SET n = '4' WHERE item = 'rye'")
    assert Path("shop.db").read_bytes() == before and query_facts()[-1]["changed"] == 0
    assert edit_files("UPDATE sale SET n = 4") == "set n to 4 in shop.db (sale) · 2 of 2 rows · 1 unchanged"
    edit_files(
        "INSERT INTO sale SELECT item, 7 FROM stock WHERE paid; ALTER TABLE sale RENAME n TO sold;"
        "DELETE FROM stock WHERE item IN (SELECT item FROM sale); CREATE TABLE top AS SELECT * FROM sale WHERE sold > 5"
    )
    assert str(query_files("SELECT SUM(sold) FROM sale")) == "15"
    assert (stock_text(), Path("top.csv").read_text()) == (HEAD + OIL, "item,sold\njam,7\n")


def test_edits_need_no_semicolon_between_them_and_top_is_a_limit():
    Path("t.csv").write_text("item,n\na,1\nb,2\n")
    edit_files("UPDATE t SET n = 5 WHERE n = 2\nINSERT INTO t VALUES ('delete from', 3)\nDELETE FROM t WHERE n = 1")
    assert Path("t.csv").read_text() == "item,n\nb,5\ndelete from,3\n"
    assert str(query_files("SELECT TOP 1 item FROM t ORDER BY n")) == "delete from"


def test_arithmetic_on_an_empty_cell_does_not_empty_a_filled_one():
    Path("t.csv").write_text("pay,bonus\n10,\n20,5\n")
    with pytest.raises(sqlite3.OperationalError, match="pay would be emptied in row 1"):
        edit_files("UPDATE t SET pay = pay + bonus")
    edit_files("UPDATE t SET pay = pay + ifnull(bonus, 0)")
    assert Path("t.csv").read_text() == "pay,bonus\n10,\n25,5\n"


def test_a_new_column_is_computed_as_a_query_would():
    Path("t.csv").write_text("who,day\nJosé,2025-02-01T00:30+01:00\n", "utf-8")
    edit_files("ALTER TABLE t ADD label AS (upper(who) || strftime('%m', day))")
    assert read_table("t.csv")["label"] == ["JOSÉ02"]


@pytest.mark.parametrize("action", ["RENAME COLUMN item TO name WHERE item = 'tea'", "ADD COLUMN n WHERE item = 'tea'"])
def test_a_condition_never_becomes_part_of_a_columns_name(action):
    with pytest.raises(Exception, match="changes a whole column"):
        edit_files(f"ALTER TABLE stock {action}")
    assert "WHERE" not in Path("stock.csv").read_text()
