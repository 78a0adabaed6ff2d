"""What a query tells the program, which tables it reaches, and that its figure is the one that it says."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from worker.run.facts import CHOSEN_READINGS, RUN_FACTS, UnsureReading
from worker.sql.query import query_files
from worker.sql.schema import outline_tables
from worker.tables.write.saving import write_table

BANK = """\
Date,Description,amount,paid
2025-01-03,Tesco,-20.50,true
2025-01-31,Salary,2000,true
2025-02-01,Rent,-850,false
2025-02-09,Tesco Express,-9.50,true
2025-03-01,Rent,-850,
"""


@pytest.fixture(autouse=True)
def bank(in_scratch_folder):
    Path("bank.csv").write_text(BANK)
    Path("budget.csv").write_text("Description,cap\nRent,900\nTesco,100\n")
    RUN_FACTS.clear()


def last_fact(kind):
    return [fact for fact in RUN_FACTS if fact["kind"] == kind][-1]


def fact_of(sql):
    query_files(sql)
    return last_fact("query")


@pytest.mark.parametrize(
    ("sql", "account"),
    [
        (
            "SELECT strftime('%Y-%m', date) AS m, SUM(amount) FROM bank GROUP BY m ORDER BY m",
            "sum of amount in bank.csv, by month of Date · 5 of 5 rows · 4 negative, 1 positive",
        ),
        (
            "SELECT -SUM(amount) spent FROM bank WHERE amount < 0 AND (description LIKE '%tesco%' OR amount <= -850)",
            "minus sum of amount in bank.csv, where amount is below 0 and (Description contains tesco or amount is at "
            "most -850) · 4 of 5 rows",
        ),
        (
            "SELECT COUNT(*) FROM bank WHERE description NOT IN ('Rent', 'Wages') "
            "AND date BETWEEN '2025-01-01' AND '2025-01-31'",
            "number of rows in bank.csv, where Description is not Rent or Wages and Date is from 2025-01-01 to "
            "2025-01-31 · 2 of 5 rows · no row has Wages",
        ),
        (
            "SELECT description, COUNT(*) n FROM bank GROUP BY 1 HAVING n > 1 ORDER BY n DESC LIMIT 3",
            "number of rows in bank.csv, by Description, only those whose number of rows is above 1, sorted by number "
            "of rows from high to low, first 3 only · 5 of 5 rows",
        ),
        (
            "SELECT SUM(CASE WHEN amount > 0 THEN amount ELSE 0 END), MAX(date) FROM bank",
            "sum of amount (only where amount is above 0) and latest Date in bank.csv · 5 of 5 rows",
        ),
        (
            "SELECT SUM((cap + amount) * 2) FROM bank a JOIN budget b ON a.description = b.description",
            "sum of ((cap plus amount) times 2) in bank.csv and budget.csv, matched where bank's Description is "
            "budget's Description · 3 rows",
        ),
        (
            "SELECT * FROM bank WHERE amount = (SELECT MAX(amount) FROM bank)",
            "all columns in bank.csv, where amount is the highest amount in all of bank · 1 of 5 rows",
        ),
        (
            "WITH m AS (SELECT SUM(amount) amount FROM bank GROUP BY date) SELECT AVG(amount) FROM m",
            "worked out from Date and amount in bank.csv · the table has 5 rows",
        ),
        (
            "SELECT SUM(amount) OVER (ORDER BY date) FROM bank WHERE paid IS NOT NULL",
            "worked out from Date, amount and paid in bank.csv · 4 of 5 rows",
        ),
        (
            "SELECT date FROM bank WHERE -amount > (SELECT cap FROM budget WHERE description = 'Tesco')",
            "Date in bank.csv, where minus amount is above cap in budget (where Description is Tesco) · 2 of 5 rows",
        ),
        ("SELECT cap FROM budget UNION SELECT 1", "worked out from cap in budget.csv · the table has 2 rows"),
        ("SELECT 2 + 2", "worked out without any file"),
    ],
)
def test_the_account_says_what_was_computed(sql, account):
    assert fact_of(sql)["account"] == account


def test_the_fact_holds_the_result_and_what_it_rests_on():
    fact = fact_of("SELECT date, amount / 2 FROM bank WHERE description != 'Salary' AND amount < -5 ORDER BY 2 LIMIT 1")
    assert json.loads(json.dumps(fact)) == fact
    assert (fact["verb"], fact["files"]) == ("select", [os.path.realpath("bank.csv")])
    assert (fact["columns"], fact["values"]) == (["Date", "Description", "amount"], ["Salary", -5])
    assert (fact["matched"], fact["total"], fact["count"], fact["headings"]) == (4, 5, 1, ["Date", "amount / 2"])
    assert fact["rows"] == [["2025-02-01", -425.0]]


def test_the_account_names_the_rows_that_a_tie_left_out():
    assert fact_of("SELECT date FROM bank ORDER BY amount LIMIT 1")["account"].endswith(" · tied with 2025-03-01")
    assert fact_of("SELECT date, MIN(amount) FROM bank")["account"].endswith(" · tied with 2025-03-01, -850")
    assert "tied" not in fact_of("SELECT date FROM bank ORDER BY amount DESC LIMIT 1")["account"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT SUM(profit) FROM bank",
        'SELECT "profit" FROM bank',
        'SELECT date FROM bank WHERE amount > "profit"',
        'SELECT SUM(CASE WHEN amount > 0 THEN "profit" END) FROM bank',
    ],
)
def test_a_column_that_is_not_there_is_a_fact(sql):
    with pytest.raises(sqlite3.OperationalError, match="no such column: profit"):
        query_files(sql)
    has = ["Date", "Description", "amount", "paid"]
    assert last_fact("missing") == {
        "kind": "missing",
        "name": "profit",
        "file": os.path.realpath("bank.csv"),
        "has": has,
    }


def test_a_table_that_is_not_there_is_a_fact():
    with pytest.raises(sqlite3.OperationalError, match="no such table: sales; the tables are budget, bank"):
        query_files("SELECT * FROM sales", "budget.csv")
    assert last_fact("missing") == {"kind": "missing", "name": "sales", "file": None, "has": ["budget", "bank"]}


def test_any_table_of_the_folder_can_be_named():
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("CREATE TABLE payee (name, town); INSERT INTO payee VALUES ('Rent', 'Ulm');")
    before = Path("shop.db").read_bytes()
    write_table("book.xlsx", [{"n": 1}], sheet="Jan")
    write_table("book.xlsx", [{"m": 2}], sheet="Feb")
    Path("old").mkdir()
    Path("old/bank-2024.csv").write_text("k,n\na,7\n")
    Path("broken.json").write_text("[{")
    assert str(query_files("SELECT COUNT(*) FROM bank", "budget.csv")) == "5"
    assert (
        str(query_files("SELECT town, SUM(amount) FROM payee, bank WHERE description = name GROUP BY 1"))
        == "Ulm, -1700"
    )
    assert fact_of("SELECT m FROM feb")["account"] == "m in book.xlsx (Feb) · 1 of 1 row"
    assert str(query_files("SELECT n FROM bank_2024")) == str(query_files("SELECT n FROM old/bank-2024.csv")) == "7"
    assert Path("shop.db").read_bytes() == before


def test_of_two_files_with_one_name_the_user_chooses(monkeypatch):
    write_table("budget.xlsx", [{"Description": "Rent", "cap": 5}])
    for paths in ((), ("budget.csv", "budget.xlsx")):
        with pytest.raises(UnsureReading, match="budget.csv or budget.xlsx"):
            query_files("SELECT SUM(cap) FROM budget", *paths)
    asked = last_fact("unsure")
    assert str(query_files("SELECT SUM(cap) FROM budget", "budget.csv")) == "1000"
    assert str(query_files('SELECT a.cap - b.cap FROM budget.csv a JOIN "budget.xlsx" b USING (description)')) == "895"
    monkeypatch.setitem(CHOSEN_READINGS, asked["file"], {asked["topic"]: os.path.realpath("budget.xlsx")})
    assert str(query_files("SELECT SUM(cap) FROM budget")) == "5"


@pytest.mark.parametrize(
    ("sql", "printed"),
    [
        ("SELECT COUNT(*) FROM bank WHERE paid = TRUE", "3"),
        ("SELECT COUNT(*) FROM bank WHERE paid = 0", "1"),
        ("SELECT SUM(paid), SUM(paid = 'yes') FROM bank WHERE paid", "3, 3"),
        ("SELECT COUNT(*) FROM bank WHERE paid != 'true'", "2"),
        ("SELECT SUM(paid = ''), SUM(paid = NULL) FROM bank", "1, 1"),
        ("SELECT SUM(strftime('%m', date) = 2), SUM(strftime('%m', date) IN ('2')) FROM bank", "2, 2"),
        ("SELECT COUNT(*) FROM bank WHERE YEAR(date) = '2025' AND MONTH(date) = '01'", "2"),
        ("SELECT SUM(date = '2025-02'), SUM(date = 2025) FROM bank", "2, 5"),
        ("SELECT COUNT(*) FROM bank WHERE date > '31/01/2025'", "3"),
        ("SELECT COUNT(*) FROM bank WHERE amount > '$1,000'", "1"),
        ("SELECT description FROM bank GROUP BY 1 HAVING COUNT(*) > '1'", "Rent"),
        ("SELECT COUNT(*) FROM bank WHERE LOWER(description) = 'Rent' AND 'amount' < 0", "2"),
        ("SELECT DATE_FORMAT(MAX(date), '%M %Y') FROM bank", "March 2025"),
        ("SELECT MAX(EXTRACT(MONTH FROM date)), MAX(CAST(date AS DATE)) FROM bank", "3, 2025-03-01"),
        ("SELECT DATEDIFF(MAX(date), MIN(date)), strftime('%b', MAX(date)) FROM bank", "57, Mar"),
        ("SELECT MONTH(date) AS date, COUNT(*) FROM bank GROUP BY date", "1, 2\n2, 2\n3, 1"),
        ("SELECT description FROM bank WHERE description ILIKE 'tes%s'", "Tesco Express"),
        ("SELECT concat(LEFT(description, 2), '-', NULL, cap) FROM budget WHERE description REGEXP '^R'", "Re-900"),
        ("SELECT string_agg(description, ' & ') FROM budget", "Rent & Tesco"),
        ("SELECT 'ÉCOLE' LIKE 'éc%', 7 / 2", "1, 3.5"),
        (
            "SELECT strftime('%m', date) AS m, COUNT(*) n FROM bank WHERE m < 3 GROUP BY m HAVING n > '1'",
            "01, 2\n02, 2",
        ),
        ("SELECT COUNT(*) FROM bank WHERE substr(description, 1, 1) = 't'", "2"),
        ("SELECT SUM(NOT (paid = 'true')), SUM(LOWER(paid) != 'true') FROM bank", "2, 2"),
        ("SELECT COUNT(*) FROM bank WHERE date BETWEEN '2025-01-15' AND '2025-02'", "3"),
        ("SELECT COUNT(DISTINCT description) * 2, LENGTH(MAX(description)) + 1 FROM bank", "8, 14"),
        ("SELECT ROUND(1250, -2), ROUND(-14.9, -1)", "1300, -10"),
    ],
)
def test_a_query_gives_the_figure_that_it_says(sql, printed):
    assert str(query_files(sql)) == printed


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT SUM(description) FROM bank", "Description holds 'Tesco', which is not a number"),
        ("SELECT SUM(CASE WHEN amount < 0 THEN ifnull(description, 0) END) FROM bank", "not a number"),
        ("SELECT SUM(DISTINCT CAST(description AS REAL)) FROM bank", "not a number"),
        ("SELECT MAX(date) - MIN(date) FROM bank", "julianday"),
        ("SELECT MAX(date) FROM bank WHERE date + 30 > 0", "julianday"),
        ("SELECT COUNT(*) FROM bank WHERE date > date('now') - 30", "to move a date"),
        ("SELECT COUNT(*) FROM bank WHERE MONTH(date) = 'March'", "gives a number"),
        ("SELECT COUNT(*) FROM bank WHERE date > 'March'", "holds dates"),
        ("SELECT COUNT(*) FROM bank WHERE date LIKE '%/02/%'", "holds dates"),
        ("SELECT name FROM sqlite_master", "the tables are bank, budget"),
        ("SELECT COUNT(*) FROM bank WHERE description = TRUE", "holds no TRUE"),
        ("SELECT strftime('%Y', description) FROM bank", "is not a date"),
        ("SELECT date(date, '1 week') FROM bank", "cannot be moved"),
        ("SELECT description, SUM(amount) FROM bank", "add GROUP BY description"),
        ("SELECT date - INTERVAL '1' DAY FROM bank", "this is SQLite"),
        ("SELECT amount FROM bank FETCH FIRST 1 ROW ONLY", "LIMIT"),
        ("SELECT TO_CHAR(date, 'YYYY') FROM bank", "strftime"),
        ("SELECT 1; DELETE FROM bank", "edit_files"),
        ("VACUUM INTO 'copy.db'", "starts with SELECT"),
    ],
)
def test_what_would_give_a_wrong_figure_is_an_error(sql, said):
    with pytest.raises(sqlite3.OperationalError, match=said):
        query_files(sql)


@pytest.mark.parametrize(
    ("cells", "selected", "printed"),
    [
        (["aB3x", "Ab3X", "aB3x"], "COUNT(DISTINCT v)", "2"),
        (["iPhone", "iphone", "Pixel"], "COUNT(DISTINCT v)", "2"),
        (["9:30", "10:00", "14:15"], "MAX(v), SUM(v > '09:45')", "14:15, 2"),
        (["9:30 AM", "1:05 PM", "12:10 AM"], "MAX(v), MIN(HOUR(v))", "1:05 PM, 0"),
        (["2025-02-01T00:30+01:00"], "strftime('%Y-%m', v), date(v)", "2025-02, 2025-02-01"),
        (["2025-01-31 09:00", "2025-02-01 09:00"], "SUM(v BETWEEN '2025-01-01' AND '2025-01-31')", "1"),
        (["Yes", "No", "yes"], "SUM(v = TRUE)", "2"),
        (["5", ""], "SUM(n - v), SUM(n * 10 - v)", "-3, 15"),
        (["5", ""], "SUM(2 * (-v + n)), SUM(n * -v)", "-6, -5"),
        (["", ""], "SUM(n) - SUM(v)", "2"),
        (["José", "Émile"], "MIN(UPPER(v)), SUM(LOWER(v) = 'ÉMILE')", "JOSÉ, 1"),
    ],
)
def test_cells_compare_as_people_read_them(cells, selected, printed):
    Path("t.csv").write_text("n,v\n" + "".join(f"1,{cell}\n" for cell in cells))
    assert str(query_files(f"SELECT {selected} FROM t")) == printed


def test_times_are_asked_about_however_they_reach_a_sum():
    Path("t.csv").write_text("k,worked\na,7:30\nb,8:45\n")
    with pytest.raises(UnsureReading, match="How do they count"):
        query_files("SELECT SUM(CASE WHEN k = 'a' THEN worked ELSE 0 END) FROM t")


@pytest.mark.parametrize("text", ['[{"n": 1}, {"n": 2}', '[{"n": 1}]\n[{"n": 2}]'])
def test_a_json_list_that_does_not_end_with_its_file_gives_no_partial_sum(text):
    Path("t.json").write_text(text)
    with pytest.raises(ValueError, match="not valid JSON"):
        query_files("SELECT SUM(n) FROM t")


def test_a_log_keeps_the_thousands_of_its_numbers():
    Path("t.log").write_text("10:00:00 INFO took 1,200ms, size=2,500, ok=1\n10:00:01 INFO took 5ms, size=7\n")
    assert str(query_files("SELECT SUM(ms), SUM(size) FROM t")) == "1205, 2507"


def test_numbers_that_a_database_holds_as_text_rank_as_numbers():
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("CREATE TABLE t (n TEXT); INSERT INTO t VALUES ('9'), ('12'), (''), ('3');")
    assert str(query_files("SELECT MAX(n), AVG(n) FROM t WHERE n > 5")) == "12, 10.5"
    assert str(query_files("SELECT n FROM t ORDER BY n LIMIT 2")) == "3\n9"


def test_a_heading_may_be_a_year_and_a_table_tells_its_columns():
    Path("t.csv").write_text("k,2024\na,1\nb,2\n")
    assert str(query_files("SELECT SUM(2024) FROM t")) == "3"
    assert query_files("PRAGMA table_info(t)")["name"] == ["k", "n2024"]


def test_a_workbook_by_its_own_name_is_the_sheets_that_the_user_means(monkeypatch):
    for sheet in ("Jan", "Feb"):
        write_table("book.xlsx", [{"k": sheet, "n": 2}], sheet=sheet)
    with pytest.raises(UnsureReading, match="Jan, Feb"):
        query_files("SELECT SUM(n) FROM book")
    asked = last_fact("unsure")
    monkeypatch.setitem(CHOSEN_READINGS, asked["file"], {asked["topic"]: "*"})
    fact = fact_of("SELECT SUM(n) FROM book")
    assert (fact["rows"], fact["account"]) == ([[4]], "sum of n in book.xlsx (Jan and Feb) · 2 of 2 rows")


UNSURE = "k,day,cost,n,took\na,01/02/2025,$10,1,1:30\nb,03/04/2025,€20,pending,0:45\nc,03/04/2025,$5,3,2:00\n"


@pytest.mark.parametrize(
    ("sql", "printed"),
    [
        ("SELECT * FROM t WHERE k = 'a'", "k, day, cost, n, took\na, 01/02/2025, $10, 1, 1:30"),
        ("SELECT day, COUNT(cost) FROM t GROUP BY day", "01/02/2025, 1\n03/04/2025, 2"),
        ("SELECT cost FROM t WHERE n = 'pending' AND day = '03/04/2025' AND cost IS NOT NULL", "€20"),
        ("SELECT MAX(took) FROM t", "2:00"),
    ],
)
def test_an_unsure_column_costs_nothing_while_it_is_taken_as_written(sql, printed):
    Path("t.csv").write_text(UNSURE, "utf-8")
    assert str(query_files(sql)) == printed


@pytest.mark.parametrize(
    ("sql", "choice", "printed"),
    [
        ("SELECT SUM(n) FROM t", "skip", "4"),
        ("SELECT AVG(x) FROM (SELECT n AS x FROM t)", "skip", "2.0"),
        ("SELECT n AS x FROM t WHERE x > 2", "skip", "3"),
        ("SELECT cost FROM t ORDER BY 1 LIMIT 1", "all", "5"),
        ("SELECT MONTH(day) FROM t LIMIT 1", "day", "2"),
        ("SELECT k FROM t WHERE day = '2025-01-02'", "month", "a"),
        ("SELECT SUM(took) FROM t", "hours", "4.25"),
    ],
)
def test_computing_on_an_unsure_column_asks_and_then_follows_the_choice(monkeypatch, sql, choice, printed):
    Path("t.csv").write_text(UNSURE, "utf-8")
    with pytest.raises(UnsureReading):
        query_files(sql)
    asked = last_fact("unsure")
    monkeypatch.setitem(CHOSEN_READINGS, asked["file"], {asked["topic"]: choice})
    assert str(query_files(sql)) == printed


def test_records_that_are_saved_keep_their_lists_and_nesting():
    records = [{"id": 1, "by": {"name": "Al"}, "items": [{"n": 2}], "more": {}}, {"id": 2, "note": None}]
    Path("t.json").write_text(json.dumps(records))
    query_files("SELECT * FROM t").save("o.json")
    assert json.loads(Path("o.json").read_text()) == records


def test_the_outline_of_a_folder_tells_each_table_and_never_raises():
    Path("broken.json").write_text("[{")
    Path("odd.csv").write_text("day,n\n01/02/2025,$1\n03/04/2025,€2\n", "utf-8")
    outline = outline_tables([], "")
    table = outline["tables"][0]
    assert [one["name"] for one in outline["tables"]] == ["bank", "budget", "odd"]
    assert (table["file"], table["rows"], table["whole"]) == (os.path.realpath("bank.csv"), 5, True)
    assert [table["columns"][2][key] for key in ("negative", "positive")] == [4, 1]
    assert table["columns"][1]["samples"] == ["Tesco", "Salary", "Rent", "Tesco Express"]
    assert [column["kind"] for column in outline["tables"][2]["columns"]] == ["DATE", "REAL"]
    assert list(outline["unread"]) == [os.path.realpath("broken.json")] and not RUN_FACTS


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("SELECT paid, amount FROM bank GROUP BY paid", "amount"),
        ("SELECT MONTH(date), description, SUM(amount) FROM bank GROUP BY 1", "description"),
        ("SELECT date, COUNT(*) FROM bank GROUP BY MONTH(date)", "date"),
        ("SELECT description, paid FROM bank GROUP BY description", "paid"),  # false, and empty
        ("SELECT paid, amount * COUNT(*) FROM bank GROUP BY paid", "amount"),
        ("SELECT paid, SUM(amount) FROM bank GROUP BY paid ORDER BY amount DESC LIMIT 1", "amount"),
        ("SELECT paid FROM bank GROUP BY paid HAVING amount > 0", "amount"),
        ("SELECT *, COUNT(*) FROM bank GROUP BY paid", "Date"),
        ("SELECT description, MIN(amount), MAX(amount) FROM bank GROUP BY paid", "description"),
        ("WITH m AS (SELECT paid, amount FROM bank GROUP BY paid) SELECT SUM(amount) FROM m", "amount"),
        ("SELECT 'a', 1 UNION SELECT paid, amount FROM bank GROUP BY paid", "amount"),
    ],
)
def test_a_value_that_differs_within_its_group_is_an_error(sql, named):
    with pytest.raises(sqlite3.OperationalError, match=f"the rows of a group differ in {named};"):
        query_files(sql)


@pytest.mark.parametrize(
    ("sql", "printed"),
    [
        ("SELECT cap - SUM(amount) FROM bank JOIN budget USING (description) GROUP BY description", "2600\n120.5"),
        ("SELECT description, amount FROM bank WHERE amount < -99 GROUP BY description", "Rent, -850"),
        ("SELECT description, MAX(amount) FROM bank GROUP BY MONTH(date) LIMIT 2", "Salary, 2000\nTesco Express, -9.5"),
        ("SELECT MONTHNAME(date), COUNT(*) FROM bank GROUP BY MONTH(date) ORDER BY date DESC LIMIT 1", "March, 1"),
        ("SELECT COUNT(*) FROM (SELECT * FROM bank GROUP BY description)", "4"),
        ("SELECT description, COUNT(*) FILTER (WHERE amount > 0) FROM bank GROUP BY 1 LIMIT 1", "Rent, 0"),
        ("SELECT description, STRING_AGG(amount, ' ') FROM bank GROUP BY 1 LIMIT 1", "Rent, -850 -850"),
        ("SELECT description, SUM(amount) AS amount FROM bank GROUP BY 1 HAVING amount < -1000", "Rent, -1700"),
        ("SELECT (SELECT cap + COUNT(*) FROM bank b WHERE b.description = u.description) FROM budget u", "902\n101"),
    ],
)
def test_a_value_that_holds_for_its_whole_group_is_given(sql, printed):
    assert str(query_files(sql)) == printed


def test_prose_does_not_hide_a_table_of_its_name():
    Path("orders.md").write_text("How we take orders.\n")
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("CREATE TABLE orders (n); INSERT INTO orders VALUES (2), (3)")
    assert str(query_files("SELECT SUM(n) FROM orders")) == "5"
