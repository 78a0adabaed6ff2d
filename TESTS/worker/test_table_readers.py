"""Our reading, writing and SQL, held against pandas and DuckDB."""

import csv
import random

import pytest

from worker.sql.query import query_files
from worker.tables.formats import read_table
from worker.tables.write.saving import write_table

pytestmark = pytest.mark.live  # which installs them

QUERIES = [
    'SELECT city, SUM("Unit Price" / qty), COUNT(qty) FROM t GROUP BY city ORDER BY city',
    "SELECT SUM(qty) / COUNT(*), MEDIAN(qty), STDDEV(qty) FROM t",
    'SELECT MONTH(day) AS m, MAX("Unit Price") FROM t WHERE qty > 9 GROUP BY m ORDER BY m',
    "SELECT code, COUNT(*) FROM t GROUP BY code ORDER BY LENGTH(code), code",
]


def save_orders(seed, delimiter=",", mark="."):
    chance = random.Random(seed)
    with open("t.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(["city", "Unit Price", "qty", "day", "code"])
        for _ in range(10_000):  # more than one batch
            city = chance.choice(["köln", "a,b;c", 'the "x"', "two\nlines"])
            price = f"{chance.uniform(-50, 5000):.2f}".replace(".", mark)
            day = f"2024-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
            writer.writerow([city, price, chance.choice(["", *range(1, 30)]), day, chance.choice(["01", "1", "2"])])


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ","), ("\t", ".")])
def test_queries_give_what_duckdb_gives(delimiter, mark):
    duckdb = pytest.importorskip("duckdb")
    save_orders(1, delimiter, mark)
    with duckdb.connect() as database:
        source = f"read_csv('t.csv', delim='{delimiter}', decimal_separator='{mark}', types={{'code': 'TEXT'}})"
        database.execute(f"CREATE TABLE t AS FROM {source}")
        for sql in QUERIES:
            ours = [value for row in query_files(sql, "t.csv") for value in row.values()]
            assert ours == pytest.approx([value for row in database.execute(sql).fetchall() for value in row]), sql


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ",")])
def test_pandas_reads_the_same_cells_and_sees_only_the_edit(delimiter, mark):
    pandas = pytest.importorskip("pandas")
    save_orders(2, delimiter, mark)
    options = {"sep": delimiter, "decimal": mark, "dtype": {"code": str}}
    frame, rows = pandas.read_csv("t.csv", **options), read_table("t.csv")
    assert rows == frame.astype(object).fillna("").to_dict("records")
    rows[7]["Unit Price"] = frame.loc[7, "Unit Price"] = 12.5
    write_table("t.csv", rows)
    assert pandas.read_csv("t.csv", **options).equals(frame)


def test_a_data_frame_that_is_written_back_changes_no_byte(tmp_path):
    pandas = pytest.importorskip("pandas")
    save_orders(3)
    before = (tmp_path / "t.csv").read_bytes()
    write_table("t.csv", pandas.read_csv("t.csv", dtype={"code": str}, parse_dates=["day"]))
    assert (tmp_path / "t.csv").read_bytes() == before
