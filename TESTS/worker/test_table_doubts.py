"""A column that is sure is read. One that is not costs nothing until code computes on it, and then it asks."""

import copy
import datetime
import json
import statistics
from pathlib import Path

import pytest

from worker.run.facts import CHOSEN_READINGS, RUN_FACTS, UnsureReading
from worker.tables.formats import read_table
from worker.tables.read import text as table_text
from worker.tables.write.saving import write_table


@pytest.fixture(autouse=True)
def nothing_chosen():
    yield
    CHOSEN_READINGS.clear()


def read(text):
    RUN_FACTS.clear()
    Path("t.csv").write_bytes(text.encode())
    return read_table("t.csv")


def table(cells):
    return "id;x\n" + "".join(f"r{n};{cell}\n" for n, cell in enumerate(cells.split("|")))


def total(rows):
    return sum(cell for cell in rows["x"] if isinstance(cell, (int, float)))


def latest(rows):
    return max(rows["x"])


def answered(text, compute, key):
    """The question that computing raises, and the result once the user has chosen that reading."""
    with pytest.raises((UnsureReading, AssertionError)):  # `statistics` turns the one into the other
        compute(read(text))
    fact = next(fact for fact in RUN_FACTS if fact["kind"] == "unsure")
    assert key in fact["readings"] and len(fact["readings"]) > 1
    CHOSEN_READINGS[fact["file"]] = {fact["topic"]: key}
    return fact["question"], compute(read(text))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1 200,50 Kč|300 Kč", [1200.5, 300]),
        ("CNY 35.00|CNY -5", [35, -5]),
        ("Rs. 1,200.00|Rs. 1,00,000|Rs 5", [1200, 100000, 5]),
        ("500円|20円", [500, 20]),
        ("1 day|12 days", [1, 12]),
        ("1.5kg|12kg", [1.5, 12]),
        ("CHF 12.-|CHF 1'200.50", [12, 1200.5]),
        ("(1,200.00) USD|5.00- USD", [-1200, -5]),
        ("12[3]|7*|1", [12, 7, 1]),
        ("20250114|20251231", ["2025-01-14", "2025-12-31"]),
        ("2025.01.14.|2025. 2. 3.", ["2025-01-14", "2025-02-03"]),
        ("14JAN2025|01FEB25:09:30:00", ["2025-01-14", "2025-02-01 09:30:00"]),
        ("Jan. 3, 2025|Tue 14 Jan 2025|2025年1月4日|2025-1-5", [f"2025-01-{day:02}" for day in (3, 14, 4, 5)]),
        ("3. März 2025|14 janv. 2025|2 de agosto de 2025", ["2025-03-03", "2025-01-14", "2025-08-02"]),
        ("Apr 13  2017 12:15:00 AM", ["2017-04-13 00:15:00"]),
        ("2010|2011|2006–2008", ["2010", "2011", "2006–2008"]),
        ("Euro 2012 Q|Euro 2016 Q", ["Euro 2012 Q", "Euro 2016 Q"]),
        ("Jan 2025|December 2024", ["2025-01-01", "2024-12-01"]),
        ("13/03/25|01/04/25", ["2025-03-13", "2025-04-01"]),
        ("2025-01-13|2025-01-15|45671|N/A", ["2025-01-13", "2025-01-15", "2025-01-14", ""]),
        ("45671|52000", [45671, 52000]),
    ],
)
def test_a_sure_column_is_read_by_its_shape(cells, values):
    assert sorted(read(table(cells))["x"]) == sorted(values)


@pytest.mark.parametrize(
    ("cells", "last"),
    [("9:30|14:15|10:00", "14:15"), ("9:30 PM|12:10 AM|11 am", "9:30 PM"), ("59:10|1:02:03|9:58", "1:02:03")],
)
def test_times_are_ordered_by_the_clock(cells, last):
    assert latest(read(table(cells))) == last


@pytest.mark.parametrize(
    ("cells", "compute", "key", "named", "result"),
    [
        ("500 CR|120 DR|30 DR", total, "minus dr", "120 DR", 350),
        ("500.00 CR|120.00|30.00", total, "minus ", "500.00 CR", 350),
        ("500CR|120DR", total, "minus dr", "120DR", 380),
        ("CNY 35|CNY 100", lambda rows: sum(rows["x"]), "inner", "CNY 35", 135),
        ("$10|€20|$5", total, "only $", "€20", 15),
        ("10|pending|5", total, "skip", "pending", 15),
        ("10.5|about 3|5", total, "inner", "about 3", 18.5),
        ("10|#DIV/0!|5", lambda rows: statistics.mean(rows["x"]), "zero", "#DIV/0!", 5),
        ("$1,200|$3,400", total, ".", "$1,200", 4600),
        ("1.200|3.400", lambda rows: sum(float(str(x).replace("$", "")) for x in rows["x"]), ",", "1.200", 4600),
        ("25-01-14|25-01-20", latest, "year", "25-01-14", "2025-01-20"),
        ("01/02/2025|02/01/2025", lambda rows: rows[0]["x"].month, "day", "01/02/2025", 2),
        ("01/02/2025", lambda rows: rows[0]["x"][:7], "month", "01/02/2025", "2025-01"),
        ("01/02/2025", lambda rows: rows[0]["x"] == "2025-02-01", "day", "01/02/2025", True),
        ("13/01/2025|01/14/2025|01/02/2025", latest, "day", "01/02/2025", "2025-02-01"),
        ("2025-01-14|2025-01-15|soon", latest, "skip", "soon", "2025-01-15"),
        ("7:30|8:15", lambda rows: sum(rows["x"]), "hours", "7:30", 15.75),
    ],
)
def test_an_unsure_column_asks_only_when_it_is_computed_on(cells, compute, key, named, result, capsys):
    text = table(cells)
    rows = read(text)
    print(rows, json.dumps(rows), [f"{cell} " + "x" for cell in rows["x"]], set(rows["x"]))
    rows[0]["id"] = "other"
    write_table("t.csv", copy.deepcopy(rows))
    write_table("copy.csv", rows, sep=";")
    assert Path("t.csv").read_text("utf-8") == Path("copy.csv").read_text("utf-8") == text.replace("r0", "other")
    assert "unsure" not in [fact["kind"] for fact in RUN_FACTS]
    question, value = answered(text, compute, key)
    assert named in question and value == result
    assert any(fact["kind"] == "reading" and fact["text"].startswith("x: ") for fact in RUN_FACTS)


def test_code_cannot_guess_the_order_of_a_date_or_write_one_in_a_guessed_order():
    with pytest.raises(UnsureReading):
        datetime.datetime.strptime(read(table("01/02/2025"))[0]["x"], "%m/%d/%Y")

    def append(rows):
        write_table("t.csv", [{"id": "new", "x": "2025-03-04"}], append=True)
        return Path("t.csv").read_text()

    assert answered(table("01/02/2025"), append, "day")[1].endswith("new;04/03/2025\n")


def test_serial_numbers_under_a_dates_heading_are_a_question():
    assert answered("id,Date\na,45671\n", lambda rows: rows[0]["date"].year, "date")[1] == 2025


@pytest.mark.parametrize(
    "compute",
    [lambda row: 0.0 + row["x"], lambda row: row["price"] * row["x"], lambda row: row["price"] < row["x"]],
)
def test_a_doubt_is_met_from_either_side_of_an_operator(compute):
    rows = read("k,price,x\na,1.5,10\nb,2.5,20\nc,1.0,pending\n")
    assert [row["k"] for row in rows if row["x"] == 20] == ["b"]
    with pytest.raises(UnsureReading):
        compute(rows[0])


def test_a_code_is_found_by_its_number():
    assert [cell == 2011 for cell in read(table("2010|2011|2006–2008"))["x"]] == [False, True, False]


def test_a_choice_does_not_cover_other_cells():
    answered(table("10|pending|5"), total, "skip")
    with pytest.raises(UnsureReading, match="1O0"):
        total(read(table("10.5|1O0|5")))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k,x\na,10\nb,20\nc,30\n", 60),
        ("k,x\nWinter,10\nSpring,20\nSummer,30\n", 60),
        ("k,note,x\na,p,10\nb,q,10\nc,,20\nd,r,1\n", 41),
        ("k,x\n" + "a,0\n" * 9 + "b,1\nc,1\n", 2),
        ("day,k,x\n2025-01-01,a,10.25\n2025-01-02,b,20.5\n2025-01-03,c,30.75\n", 61.5),
        ("k,x\na,10\nb,20\nGesamtbetrag,30\n", 30),
        ("k,x\na,10\nb,20\nAccount Total,30\n", 30),
        ("k,x\na,10\nb,20\n,30\n", 30),
        ("id,x\n1,10\n2,20\n,30\n", 30),
        ("k,x\na,1200.50\nb,310.25\nYhteensä,1510.75\n", 1510.75),
        ("day,k,x\n2025-01-01,a,10\n2025-01-02,b,20\n,Razem,30\n", 30),
        ("k,x\na,10\nb,25\n,35\nc,1\nd,2\n,3\n,38\n", 38),
        ("k,x\n" + "a,1.5\n" * 1500 + "Celkem,2250\n", 2250),
    ],
)
def test_a_total_is_told_from_data_by_its_sum_and_its_shape(text, expected, monkeypatch):
    monkeypatch.setattr(table_text, "TEXT_BLOCK", 2000)
    assert total(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("k,x\na,10\nb,20\nTotal,35\n", "total", 30),
        ("k,x\na,10\nb,20\nc,30\nd,60\n", "data", 120),
        ("day,k,x\n2025-01-01,a,10\n2025-01-02,b,20\n,Closing balance,530\n", "total", 30),
        ("day,k,x\n,Opening balance,500\n2025-01-01,a,10\n2025-01-02,b,20\n", "total", 30),
        ("k,x\na,10\nb,20\nAverage,15\n", "total", 30),
        ("day,k,x\n2025-01-01,a,10\n2025-01-02,b,20\n2025-01-31,Account Total,30\n", "total", 30),
        ("k,x\na,10\nb,1,200\nc,5\n", "skip", 15),
        ("k,x\na,1\nb,2\n\nname,x\nc,5\nd,7\n", "name, x", 12),
    ],
)
def test_a_row_that_may_not_be_data_is_a_question(text, key, expected):
    assert answered(text, total, key)[1] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ['5" nail', "bolt", '7" nail'],
        ["bolt", '"', '"', "nut"],
        ["bolt", '"', "nut", 'pipe 12"'],
    ],
)
@pytest.mark.parametrize("line", ["{n},{cell},{n}\n", "{n},{n},{cell}\r\n", "{n},{cell},{cell}\n"])
def test_inch_and_ditto_marks_swallow_nothing(cells, line):
    text = "a,b,c\n" + "".join(line.format(n=n * n + 7, cell=cell) for n, cell in enumerate(cells))
    rows = read(text)
    assert rows["b" if "{cell}," in line else "c"] == cells
    rows[1]["a"] = 99
    write_table("t.csv", rows)
    assert read_table("t.csv") == rows


def test_a_quote_that_is_never_closed_is_part_of_its_cell():
    assert read('a,b\n"Big Joe,1\nAl,2\n')["a"] == ['"Big Joe', "Al"]


def test_an_inch_mark_inside_quotes_and_a_cell_of_several_lines_are_both_read(monkeypatch):
    monkeypatch.setattr(table_text, "TEXT_BLOCK", 1999)
    rows = read("a,b\n" + '"pipe 12"",1\n"Main St\nTown, UK",2\n' * 300 + "x,3\n" * 2000)
    assert rows["a"] == ['pipe 12"', "Main St\nTown, UK"] * 300 + ["x"] * 2000


BOOKINGS = "day;payee;note;x\n2025-01-02;a;p;10,50\n2025-01-03;b;;20,00\n2025-01-04;c;r;5,00\n"
PREAMBLE = "Bank;Example\nName;Ann\nIBAN;XX00 1\nFrom;01.01.2025\nTo;31.01.2025\nBalance;1,50\nType;Giro\nPage;1\n"
ACCOUNTS = "account;balance\ngiro;1,00\nsavings;2,00\ncard;7,00\nloan;4,00\n"


@pytest.mark.parametrize(
    "text",
    [
        *(above + gap + BOOKINGS for above in (PREAMBLE, ACCOUNTS) for gap in ("", "\n", ";;;\nBookings\n")),
        "Statement\n" * 8 + BOOKINGS,
        "Lee, Ann\n" * 8 + BOOKINGS,
        BOOKINGS + "\n" + ACCOUNTS,
    ],
)
def test_the_table_is_found_among_other_blocks(text):
    rows = read(text)
    assert total(rows) == 35.5 and rows["payee"] == ["a", "b", "c"]
    rows[0]["payee"] = "z"
    write_table("t.csv", rows)
    assert Path("t.csv").read_text() == text.replace(";a;", ";z;")


def test_code_that_takes_the_minus_off_a_number_gets_it_without():
    cells = read(table("-5.25|-3|10.50"))["x"]
    assert [float(cell.replace("-", "")) for cell in cells] == [5.25, 3, 10.5]
    assert [float(cell.replace("-", "0")) for cell in cells] == [-5.25, -3, 10.5]
