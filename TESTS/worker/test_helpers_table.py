import copy
import gzip
import json
import os
import sqlite3
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.run.facts import RUN_FACTS
from worker.tables.formats import read_table
from worker.tables.write.saving import write_table

PLAIN = "item,price,zip\nCafé,1234.5,01234\nBolt,-0.75,99501\nNut,3,10001\n"
ROWS = [
    {"item": "Café", "price": 1234.5, "zip": "01234"},
    {"item": "Bolt", "price": -0.75, "zip": "99501"},
    {"item": "Nut", "price": 3, "zip": "10001"},
]
GERMAN = "item;price;zip\nCafé;1.234,50 €;01234\nBolt;-0,75 €;99501\nNut;3 €;10001\n"


def noted():
    return "; ".join(fact["text"] for fact in RUN_FACTS if fact["kind"] == "reading")


def read(content, name="t.csv", **options):
    RUN_FACTS.clear()
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(name, **options)


def column(*cells, **options):
    return read("id|x\n" + "".join(f"r{n}|{cell}\n" for n, cell in enumerate(cells)), **options)["x"]


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.encode(codec) for codec in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")),
        *(PLAIN.replace(",", delimiter) for delimiter in (";", "\t", "|", ", ", "   ")),
        *(PLAIN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",\n", "\n,,\n")),
        GERMAN,
        "sep=;\n" + GERMAN,
        PLAIN.replace("1234.5", '"$1,234.50"').replace("-0.75", "($0.75)"),
        PLAIN.replace("1234.5", "１２３４．５").replace("01234", '="01234"').replace("Nut", "Nut\0"),
        PLAIN + "item,price,zip\n",
        PLAIN.replace("é", "e\u0301"),
        f"```csv\n{PLAIN}```\n",
        "| item | price | zip |\n|---|--:|---|\n|Café|1234.5|01234|\n|Bolt|-0.75|99501|\n|Nut|3|10001|\n",
        gzip.compress(PLAIN.encode(), mtime=0),
        json.dumps(ROWS),
        json.dumps({"count": 3, "items": ROWS}),
        "\n".join(map(json.dumps, ROWS)),
    ],
)
def test_every_spelling_gives_the_same_rows_in_silence(content):
    rows = read(content)
    assert json.dumps(rows) == json.dumps(ROWS)
    assert not RUN_FACTS[1:]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("Sales, second quarter\n\n" + PLAIN, "1 row above"),
        ("Sales;;\nExported:;2024-01-05;\n;;\n" + GERMAN, "2 rows above"),
        ("Exported,2024-01-05,by Ann\n\n" + PLAIN, "1 row above"),
        ("# made by a tool\n" + PLAIN, "1 row above"),
        ("Goods,Goods,Place\n" + PLAIN, "1 row above"),
        (PLAIN.replace("zip\n", "zip\n,EUR,\n"), "1 row of units"),
        (PLAIN.replace("zip\n", "zip\n,EUR\n"), "1 row of units"),
        (PLAIN + "Total,1236.75,\n", "1 row of totals"),
        (GERMAN + "\nSumme;1.236,75 €;\n", "1 row of totals"),
        (PLAIN.replace("Nut,", "Subtotal,1233.75,\nNut,") + "Grand total,1236.75,\n", "2 rows of totals"),
        (PLAIN + "\nSource: the shop\n", "1 row below"),
    ],
)
def test_rows_that_are_not_data_are_left_out_and_named(content, said):
    assert read(content) == ROWS
    assert f"left out {said}" in noted()


def test_a_code_page_is_found_in_a_file_whose_start_is_ascii():
    assert read(b"name,n\n" + b"x" * 300_000 + ",1\nCafé,2\n".encode("cp1252"))[-1]["name"] == "Café"


@pytest.mark.parametrize(
    "content",
    [
        "payee,note,amount\nAldi,food,20\nLidl,food,31\nTotal Wine,,45\n",
        "payee,amount\nAldi,20\nLidl,30\nTotal Wine,50\nSpar,1\n",
        "payee,amount\nAldi,20\nLidl,30\nTotal Wine,30\n",
        "day,payee,amount\n2024-01-01,Aldi,20\n2024-01-02,Lidl,30\n2024-01-03,Total Wine,50\n",
        "payee,city,amount\nAldi,Ulm,20\nLidl,Ulm,30\nAnn Marie de la Cruz,,\n",
        "Ann,2019\nBob,2020\n",
    ],
)
def test_a_row_that_could_be_data_is_kept(content):
    assert len(read(content)) == content.count("\n") - ("payee" in content)


def test_options_say_which_rows_are_data():
    assert len(read("Ann,Paris\nBob,Rome\nCy,Paris\n", header=False)) == 3
    assert len(read(PLAIN + "\nWasher,,\n")) == 3
    assert "'Washer'" in noted()
    assert len(read_table("t.csv", footer=True)) == 4
    assert read("a,b\nc,d\ne,f\n", header_row=2) == [{"c": "e", "d": "f"}]


def test_numbers_in_json_strings_compare_as_numbers_and_stay_strings():
    records = [{"n": "9"}, {"n": "10.5"}, {"n": "100"}]
    rows = read(json.dumps(records), "t.json")
    assert (max(rows["n"]), sum(rows["n"]), rows[0]["n"] * 2, rows[0]["n"] < 10) == ("100", 119.5, 18, True)
    assert json.dumps(rows) == json.dumps(records)


def test_nested_fields_of_one_name_are_kept_apart():
    (row,) = read('[{"buyer": {"name": "Al"}, "seller": {"name": "Bo"}}]', "t.json")
    assert (row["buyer.name"], row["seller.name"]) == ("Al", "Bo")
    with pytest.raises(KeyError):
        row["name"]


def test_a_table_that_will_not_fit_is_refused_unread_but_can_be_peeked_at():
    Path("t.csv").write_text("a,b\n" + f"{'x' * 2000},1\n" * 1100)
    os.truncate("t.csv", 10**9)
    with pytest.raises(ValueError, match="too large.*query_files"):
        read_table("t.csv")
    assert read_table("t.csv", nrows=2)["b"] == [1, 1]


def test_a_row_that_is_only_called_total_is_data():
    assert len(read("firm,country,staff\nShell,UK,90\nTotal,France,100\nEni,Italy,30\n")) == 3
    assert read("metric,value\nerrors,3\ntotal,100\n")["value"] == [3, 100]
    assert len(read(PLAIN + "Total,1236.75,\n", totals=True)) == 4


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("name\nAnn Lee\nBob Ray\n", {"name": "Ann Lee"}),
        ("amount\n1,5\n2,25\n", {"amount": 1.5}),
        ("name,tags\nAnn,a;b;c\nBob,d;e;f\n", {"name": "Ann", "tags": "a;b;c"}),
        ("country,2020,2021\nPeru,1,2\nChad,3,4\n", {"country": "Peru", "2020": 1, "2021": 2}),
        (",a,b\n0,x,y\n1,z,w\n", {"column1": 0, "a": "x", "b": "y"}),
        ("a,a\nx,y\n", {"a": "x", "a_2": "y"}),
        ("Ann,31\nBob,45\n", {"column1": "Ann", "column2": 31}),
        ('a,b\n"two\nlines","say ""hi"""\n', {"a": "two\nlines", "b": 'say "hi"'}),
        ("a,b,c\nx\ny,1,2\n", {"a": "x", "b": "", "c": ""}),
        ("name,age\nAnn,unknown\nBob,4\nCy,5\nDi,6\n", {"name": "Ann", "age": "unknown"}),
        ("a,b\nx,y\n\nz,w\nq,r\n", {"a": "x", "b": "y"}),
    ],
)
def test_awkward_layouts(content, first):
    assert read(content)[0] == first


@pytest.mark.parametrize(
    "cells",
    [
        ("1", "2", "3", "4A"),
        ("01", "1"),
        ("007", "12"),
        ("12345678901234567890", "1"),
        ("+4915112345678", "5"),
        ("Week 1", "Week 2"),
        ("1st", "2nd"),
        ("v1.2", "v1.10"),
        ("12 High", "3 Elm", "4 Oak", "9 Mill"),
        ("1.2.10", "1.3.4"),
    ],
)
def test_what_a_number_would_change_stays_text(cells):
    assert json.dumps(column(*cells)) == json.dumps(cells)


def test_the_column_settles_what_one_value_leaves_open():
    assert column("1.234", "5,5") == [1234, 5.5]
    assert column("1.234", "5.5") == [1.234, 5.5]
    assert column("1,234", "1,234,567", "12%") == [1234, 1234567, 12]
    assert column("01/02/2024", "25/02/2024 1:05 PM") == ["2024-02-01", "2024-02-25 13:05"]
    assert column("01/02/2024", "2/25/24", "Mar 3, 2024") == ["2024-01-02", "2024-02-25", "2024-03-03"]


def test_options_settle_what_a_column_leaves_open():
    assert column("1.234", decimal=",") == [1234]
    assert column("01/02/2024", dayfirst=True) == ["2024-02-01"]


def test_a_mark_for_a_missing_value_is_empty():
    assert column("1", "n/a", "", "2", "$ -") == [1, "", "", 2, ""]
    assert "'n/a' in x counts as empty" in noted()


def test_rows_forgive_how_a_small_model_uses_them():
    rows = read("Unit Price;Year\n1,50;2024\n", sep=",", encoding="utf-8", index_col=0, skiprows=1)
    row = rows[0]
    assert row[" unit_price "] == row.get("UNIT PRICE") == row[0] == row.unit_price == 1.5
    assert float(row["unit price"].replace(",", ".").strip()) == 1.5
    assert row["year"] == "2024" and int(row["year"]) == 2024 and "year" in row and {2024: 1}[row["year"]]
    assert rows.columns == ["Unit Price", "Year"] and copy.deepcopy(rows) == rows
    assert sqlite3.connect(":memory:").execute("select ? + ?", list(row.values())).fetchone() == (2025.5,)
    row["Year"] += 1
    row["unit_price"] = row["Unit Price"]
    del row["Unit Price"]
    assert row == {"Year": 2025, "unit_price": 1.5}
    with pytest.raises(KeyError):
        row["cost"]
    with open("t.csv") as file:
        assert read_table(file, dtype=str) == [{"Unit Price": "1,50", "Year": "2024"}]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (bytes(range(256)), "t.xls", "save an .xls as .xlsx"),
        ("[1, 2]", "t.json", "not a list of objects"),
        ('[{"a": 1},]', "t.json", "not valid JSON"),
    ],
)
def test_what_is_no_table_is_refused_with_the_cause(content, name, cause):
    with pytest.raises(ValueError, match=cause):
        read(content, name)


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.from_regex(r'x[a-zé,;|"<&\n ]{0,8}x', fullmatch=True), st.integers(-99999, 99999)), min_size=1
    ),
    st.sampled_from(["csv", "tsv", "xlsx", "json", "jsonl"]),
)
def test_what_is_written_is_read_back(tmp_path_factory, pairs, suffix):
    rows = [{"name": name, "cents": cents / 100} for name, cents in pairs]
    path = tmp_path_factory.mktemp("table") / f"new/t.{suffix}"
    write_table(path, rows)
    assert read_table(path) == rows


@pytest.mark.parametrize(
    "arguments",
    [
        ("o.csv", [{"a": 1, "b": 0.1 + 0.2}]),
        ([{"a": 1, "b": 0.3}], "o.csv"),
        ("o.csv", [["a", "b"], (1, 0.3)]),
        ("o.csv", [(1, 0.3)], ["a", "b"]),
        ("o.csv", ["a", "b"], [(1, 0.3)]),
        ("o.csv", {"a": [1], "b": [0.3]}),
        ("o.csv", [["a", "b"], {"a": 1, "b": 0.3}]),
    ],
)
def test_write_table_takes_rows_in_any_shape(arguments):
    write_table(*arguments)
    assert Path("o.csv").read_bytes() == b"a,b\n1,0.3\n"


def test_a_table_that_is_written_again_keeps_its_dialect():
    original = "name;price\r\nCafé;10,50\r\nTee;2,00\r\n".encode("cp1252")
    write_table("t.csv", read(original))
    assert Path("t.csv").read_bytes() == original


def test_a_filter_that_leaves_no_rows_writes_an_empty_file():
    write_table("o.csv", [])
    assert read_table("o.csv") == []


@pytest.mark.parametrize(
    ("test", "kept"),
    [
        (lambda cell: cell.isdigit(), [7]),
        (lambda cell: cell.replace(".", "", 1).isdecimal(), [7, 10.5]),
        (lambda cell: cell.lstrip("-").isdigit(), [7, -3]),
        (lambda cell: cell.replace(".", "", 1).replace("-", "", 1).isnumeric(), [7, 10.5, -3, -0.25]),
    ],
)
def test_a_test_for_digits_keeps_the_cells_that_it_would_keep_as_text(test, kept):
    cells = [row["n"] for row in read("k,n\na,7\nb,10.50\nc,-3\nd,-0.25\ne,\n")]
    assert [cell for cell in cells if test(cell)] == kept
    assert float(cells[3].replace(".", "")) == -0.25


@pytest.mark.parametrize("arguments", [(None, 0), ("", 0), (7, 8), ()])
def test_a_number_stays_whatever_it_is_cleaned_with(arguments):
    cells = [row["n"] for row in read("k,n\na,7\nb,10.50\n")]
    assert [cell.replace(*arguments).strip(*arguments).lower(*arguments) for cell in cells] == [7, 10.5]
