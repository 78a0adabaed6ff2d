import csv
import datetime
import gzip
import json
from decimal import Decimal
from pathlib import Path

import pytest

from worker.tables.formats import read_table
from worker.tables.write.changes import describe_table_change
from worker.tables.write.saving import write_table

STOCK = 'item,qty,price,cut,change\nbolts,2,$5.00,20%,(5.00)\nnuts,3,"$1,207.50",N/A,+5\n'
REPORT = "Stock\n\nitem,qty\nbolts,2\nnuts,3\nTotal,5\n\nSource: the shop\n"
NOTES = "# Notes\n\n| item  | qty |\n|-------|----:|\n| bolts |   2 |\n| a\\|b  |   3 |\n\nMore, and more.\n"


def edited(text, edit, name="t.csv", **options):
    Path(name).write_bytes(text.encode())
    rows = read_table(name)
    edit(rows)
    write_table(name, rows, **options)
    return Path(name).read_bytes().decode()


def each(edit):
    return lambda rows: list(map(edit, rows))


@pytest.mark.parametrize(
    ("cells", "value", "written"),
    [
        (["$5.00", "$1,207.50"], 12345.5, "$12,345.50"),
        (["$5.00", "($1.00)"], -2, "($2.00)"),
        (["$5.00"], 1.239, "$1.239"),
        (["1.234,50 €", "2,00 €"], -5000, "-5.000,00 €"),
        (["1,50", "2,00"], "3.25", "3,25"),
        (["20%", "5%"], 7.0, "7%"),
        (["1", "2.5"], 0.1 + 0.2, "0.3"),
        (["13.03.2025"], "2025-04-01", "01.04.2025"),
        (["3/14/25", "12/1/25"], datetime.date(2026, 1, 2), "1/2/26"),
        (["Mar 3, 2024"], datetime.date(2026, 12, 2), "Dec 2, 2026"),
        (["Monday, 4th March 2024"], datetime.date(2026, 12, 2), "Wednesday, 2nd December 2026"),
        (["25/02/2024 1:05 PM"], datetime.datetime(2024, 3, 1, 0, 30), "01/03/2024 12:30 AM"),
        (["20250114"], "2025-03-01", "20250301"),
        (["2025.01.14."], "2025-03-01", "2025.03.01."),
        (["14JAN2025"], "2025-03-21", "21MAR2025"),
        (["Rs. 1,200.00"], 2500, "Rs. 2,500.00"),
        (["1 200,50 Kč"], 2500, "2 500,00 Kč"),
        (["2024-01-05"], datetime.datetime(2024, 3, 1), "2024-03-01"),
        (["a"], "=1+2", "'=1+2"),
        (["a"], "@SUM(A1)", "'@SUM(A1)"),
        (["a"], "-1+cmd", "'-1+cmd"),
        (["a"], "+44 1632 960961", "+44 1632 960961"),
        (["a"], -5, "-5"),
        (["TRUE"], False, "FALSE"),
        (["a"], Decimal("1.10"), "1.10"),
    ],
)
def test_a_new_value_follows_its_columns_style(cells, value, written):
    text = "k|v\n" + "".join(f"r{n}|{cell}\n" for n, cell in enumerate(cells))
    assert edited(text, lambda rows: rows.append({"k": "new", "v": value})) == f"{text}new|{written}\n"
    if written.startswith("'"):
        assert read_table("t.csv")[-1]["v"] == value


def test_columns_are_added_removed_and_renamed_around_the_other_cells():
    text = "Sales\n\nUserID;Preis\n7;1,50\n8;2,00\nSumme;3,50\n"
    assert edited(text, each(lambda row: row.update(gross=row["preis"] * 2 + 0.5))) == (
        "Sales\n\nUserID;Preis;gross\n7;1,50;3,5\n8;2,00;4,5\nSumme;3,50;\n"
    )
    assert edited(STOCK, each(lambda row: row.pop("qty"))) == STOCK.replace("qty,", "").replace(",2,", ",").replace(
        ",3,", ","
    )
    assert edited(text, each(lambda row: row.update(Price=row.pop("Preis")))) == text.replace("Preis", "Price")


def test_assigning_by_a_name_that_finds_a_column_changes_that_column():
    text = "Area of Operation,n\nsea,2\nair,3\n"
    assert edited(text, lambda rows: rows[0].update(area_of_operation="land")) == text.replace("sea", "land")
    write_table("t.csv", [{**row, "Area_of_Operation": "ice"} for row in read_table("t.csv")])
    assert Path("t.csv").read_text() == "Area of Operation,n\nice,2\nice,3\n"
    assert edited("id\n7\n", lambda rows: rows[0].update(_id=1)) == "id,_id\n7,1\n"


@pytest.mark.parametrize(
    "rows",
    [
        [["tea", 20]],
        ["tea", 20],
        [["Item", "QTY"], ("tea", 20)],
        {"item": "tea", "qty": 20},
        [{"Qty": 20, "item": "tea"}],
        "tea,20\n",
    ],
)
@pytest.mark.parametrize("old", ["item,qty\n", "item,qty\njam,1\n"])
def test_a_row_is_appended_in_any_shape(old, rows):
    Path("t.csv").write_text(old)
    write_table("t.csv", rows, append=True)
    assert Path("t.csv").read_text() == old + "tea,20\n"
    with pytest.raises(ValueError, match="does not fit the columns"):
        write_table("t.csv", [["tea", 20, 3]], append=True)


def test_typed_totals_are_kept_up_to_date():
    text = "k;n\na;1,50 €\nb;2,00 €\nSubtotal;3,50 €\nc;4,00 €\nd;5,00 €\nSubtotal;9,00 €\nTotal;12,50 €\n"
    expected = text.replace("4,00", "4,25").replace("9,00", "9,25").replace("12,50", "12,75")
    assert edited(text, lambda rows: rows[2].update(n=4.25)) == expected
    assert edited(text, lambda rows: rows.pop(0)).startswith("k;n\nb;2,00 €\nSubtotal;2,00 €\nc")
    assert read_table("t.csv")["n"] == [2, 4, 5]
    assert "item,qty\nTotal,0\n" in edited(REPORT, list.clear) and read_table("t.csv") == []


def test_titles_and_totals_stay_unless_code_brings_its_own_or_asks():
    appended = edited(REPORT, lambda rows: rows.append({"item": "pins", "qty": 1}))
    assert appended == REPORT.replace("Total,5", "pins,1\nTotal,6")
    assert edited(REPORT, lambda rows: rows.append({"item": "Total", "qty": 6})) == REPORT.replace("5", "6")
    assert edited(REPORT, lambda rows: None) == REPORT
    assert edited(REPORT, lambda rows: None, tidy=True) == "item,qty\nbolts,2\nnuts,3\n"
    assert edited(STOCK, list.clear) == "item,qty,price,cut,change\n"


def test_rows_between_subtotals_are_not_reordered():
    text = "k,n\na,1\nb,2\nSubtotal,3\nc,4\nd,5\nSubtotal,9\n"
    with pytest.raises(ValueError, match="subtotals"):
        edited(text, list.reverse)
    assert Path("t.csv").read_text() == text


def test_cells_are_respelt_when_that_is_what_code_does():
    text = "name,price,day\n Al ,$5.00,13.03.2025\nBo,$7.50,01.04.2025\n"
    assert edited(text, each(lambda row: row.update(name=row["name"].strip()))) == text.replace(" Al ", "Al")
    assert "Bo,7.5,01.04" in edited(text, each(lambda row: row.update(price=float(row["price"]))))
    assert "$7.50,2025-04-01" in edited(text, each(lambda row: row.update(day=row["day"].strftime("%Y-%m-%d"))))
    assert "$7.50,01.04.2025,8.5" in edited(text, each(lambda r: r.update(price=float(r["price"]), n=r["price"] + 1)))
    assert edited(text, lambda rows: None, plain=True) == "name,price,day\nAl,5.0,2025-03-13\nBo,7.5,2025-04-01\n"


def test_rows_from_the_csv_module_change_only_what_differs():
    Path("t.csv").write_text(STOCK)
    rows = list(csv.DictReader(STOCK.splitlines()))
    rows[1]["qty"] = "4"
    write_table("t.csv", rows)
    assert Path("t.csv").read_text() == STOCK.replace(",3,", ",4,")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k, n\na, 1\nb, 2\n", "k, n\na, 50\nb, 2\nc d, 3\n"),
        ("k    n\na    1\nb    2\n", 'k    n\na    50\nb    2\n"c d" 3\n'),
        ('"k","n"\r\n"a",1\r\n"b",2', '"k","n"\r\n"a",50\r\n"b",2\r\n"c d",3'),
        ("'k','n'\n'a','1'\n", "'k','n'\n'a','50'\n'c d','3'\n"),
        ("k,n,\na,1,\nb,2,\n", "k,n,\na,50,\nb,2,\nc d,3,\n"),
        ("```csv\nk,n\na,1\n```\n", "```csv\nk,n\na,50\nc d,3\n```\n"),
    ],
)
def test_a_changed_cell_and_a_new_row_take_their_neighbours_quotes_and_spaces(text, expected):
    assert edited(text, lambda rows: (rows[0].update(n=50), rows.append({"k": "c d", "n": 3}))) == expected


def test_a_fraction_between_semicolons_is_not_read_back_as_thousands():
    edited("k;n\na;1\nb;2\n", lambda rows: rows[0].update(n=1.234))
    assert read_table("t.csv")["n"] == [1.234, 2]


def test_a_table_without_a_header_gets_none():
    assert edited("a,1\nb,2\n", lambda rows: rows[0].update(column2=5)) == "a,5\nb,2\n"


def test_a_markdown_table_is_edited_among_its_prose():
    assert edited(NOTES, lambda rows: rows[1].update(qty=30), "t.md") == NOTES.replace("  3 |", " 30 |")
    text = edited(NOTES, each(lambda row: row.update(ok="y")), "t.md")
    assert "| item  | qty | ok |\n|-------|----:| --- |\n| bolts |   2 | y |\n" in text and text.endswith("more.\n")
    write_table("t.md", [{"other": "x"}])
    assert Path("t.md").read_text() == "# Notes\n\n| other |\n| --- |\n| x |\n\nMore, and more.\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.md", b"# Only prose\n", "no Markdown table"),
        ("t.xls", bytes(range(256)), "not CSV"),
        ("t.xlsx", b"PK\x03\x04 torn", "damaged"),
        ("t.json", b'{"a": [{"n": 1}], "b": [{"n": 2}]}', "several lists"),
        ("t.html", b"<p>hello</p>\n", "cannot write .html"),
        ("t.parquet", None, "cannot write .parquet"),
        ("t.xlsm", None, "no macros"),
    ],
)
def test_what_cannot_be_kept_is_refused_and_left_alone(name, content, cause):
    if content:
        Path(name).write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        write_table(name, [{"n": 5}])
    assert (Path(name).read_bytes() if Path(name).exists() else None) == content


def test_new_files_have_the_format_that_their_names_say():
    Path("t.csv").write_text(STOCK)
    for name in ("o.csv.gz", "o.json", "o.md"):
        write_table(name, read_table("t.csv"))
    assert gzip.decompress(Path("o.csv.gz").read_bytes()).decode() == STOCK
    assert list(json.loads(Path("o.json").read_text())[1].values()) == ["nuts", 3, "$1,207.50", "N/A", "+5"]
    assert "| bolts | 2 | $5.00 | 20% | (5.00) |" in Path("o.md").read_text()


def test_a_copied_number_is_respelt_where_its_text_would_be_misread():
    Path("us.csv").write_text('k,n\nb,"1,234"\nc,2.5\n')
    assert edited("k;n\na;1,5\n", lambda rows: rows.extend(read_table("us.csv"))) == "k;n\na;1,5\nb;1234,0\nc;2,5\n"


def test_json_keeps_its_numbers_text_and_its_columns_types():
    text = '[{"a": 1.50, "b": "10"}, {"a": 1E3, "b": "9"}]'
    assert edited(text, lambda rows: rows[0].update(b=rows[0]["b"] + 1), "t.json") == text.replace("10", "11")
    assert edited(text, each(lambda row: row.update(b=int(row["b"]))), "t.json").endswith('1E3, "b": 9}]')
    assert edited('{"rows": [{"a": 1}]}\n', list.clear, "t.json") == '{"rows": []}\n'
    Path("t.json").write_text('{"v": 2, "rows": []}')
    write_table("t.json", [{"a": 1}])
    assert Path("t.json").read_text() == '{"v": 2, "rows": [{"a": 1}]}'


def test_the_encoding_and_delimiter_change_only_when_asked():
    Path("t.csv").write_bytes("Title\n\nk;n\nCafé;1,5\n".encode("cp1252"))
    with pytest.raises(ValueError, match="not saved as Unicode"):
        write_table("t.csv", [{"k": "Łódź", "n": 2.5}], mode="a")
    write_table("t.csv", read_table("t.csv"), sep=",", encoding="utf-16")
    assert Path("t.csv").read_text("utf-16") == 'Title\n\nk,n\nCafé,"1,5"\n'


@pytest.mark.parametrize(
    ("after", "text"),
    [
        ("k,n\na,1\nb,5\n", "1 cell changed, 2 rows removed"),
        ("k,n\nd,4\nc,3\nb,2\na,1\ne,9\n", "1 row added, rows reordered"),
        ("key,n,x\na,1,\nb,2,\nc,3,\nd,4,\n", "column 'x' added, column 'k' renamed to 'key'"),
        ("k,n\na,1.0\nb,2.0\nc,3\nd,4\n", "2 cells changed"),
        ("k;n\r\na;1\r\nb;2\r\nc;3\r\nd;4\r\n", "no cell changed"),
    ],
)
def test_a_change_is_described_in_a_tables_terms(after, text):
    assert describe_table_change("t.csv", b"k,n\na,1\nb,2\nc,3\nd,4\n", after.encode())["text"] == text


def test_a_lost_title_is_described_and_what_is_no_table_is_not():
    assert describe_table_change("t.csv", b"Stock\n\nk,n\na,1\n", b"k,n\na,1\n")["text"] == "the line 'Stock' removed"
    assert describe_table_change("t.py", b"a,b\n", b"a,c\n") == describe_table_change("t.json", b"[1]", b"[2]") == {}


@pytest.mark.parametrize(("name", "text"), [("t.jsonl", '{"n": 1}\n{"n": 2\n{"n": 3}\n'), ("t.json", "[1, 2]")])
def test_appending_to_what_is_no_table_leaves_it_alone(name, text):
    Path(name).write_text(text)
    with pytest.raises(ValueError, match="would be lost"):
        write_table(name, [{"n": 4}], append=True)
    assert Path(name).read_text() == text
