"""A workbook reads as it shows: its sheets, merged cells and percentages."""

import os
from pathlib import Path

import openpyxl
import pytest

from support.workbooks import cells_of, make_book, parts, priced, readings, replace_in_parts, save_parts
from worker.run.facts import CHOSEN_READINGS, RUN_FACTS, UnsureReading
from worker.sql.edit import edit_files
from worker.sql.query import query_files
from worker.tables.formats import read_table
from worker.tables.write.saving import write_table

SALES = [["area", "item", "sold"], ["North", "tea", 1], [None, "jam", 2], ["South", "oil", 4]]
FEBRUARY = [["February"], [], ["Area", "Item", "Sold"], ["West", "tea", 8]]


@pytest.fixture(autouse=True)
def no_earlier_facts():
    RUN_FACTS.clear()


def answer(key):
    question = [fact for fact in RUN_FACTS if fact["kind"] == "unsure"][-1]
    assert key in question["readings"]
    CHOSEN_READINGS.setdefault(os.path.realpath("t.xlsx"), {})[question["topic"]] = key


def total_sold():
    return sum(row["sold"] or 0 for row in read_table("t.xlsx"))


def total_sold_by_sql():
    return float(str(query_files("SELECT SUM(sold) FROM t", "t.xlsx")))


def test_sheets_with_the_same_columns_are_a_question():
    make_book(SALES, Feb=FEBRUARY, Staff=[["name", "area"], ["Al", "West"]])
    with pytest.raises(UnsureReading, match="sheets Data, Feb, with the same columns"):
        total_sold()
    answer("*")
    assert total_sold() == 15
    answer("Feb")
    assert total_sold() == 8


def test_rows_of_several_sheets_are_not_written_into_one():
    make_book(SALES, Feb=FEBRUARY)
    with pytest.raises(UnsureReading):
        total_sold()
    answer("*")
    rows = read_table("t.xlsx")
    for written in (rows, rows[:1], [dict(row) for row in rows]):
        with pytest.raises(ValueError, match="sheet="):
            write_table("t.xlsx", written)


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(state):
    def hide(sheet):
        sheet.sheet_state, sheet.parent.active = state, 1

    make_book(SALES, hide, Feb=FEBRUARY)
    assert (total_sold(), read_table("t.xlsx", "Data")["sold"]) == (8, [1, 2, 4])
    assert "read sheet 'Feb' of ['Data', 'Feb']" in readings()
    write_table("t.xlsx", [{"Area": "East", "Item": "jam", "Sold": 1}], append=True)
    assert (cells_of(sheet="Feb")[-1], cells_of()) == (["East", "jam", 1], SALES)


def test_hidden_rows_count_and_are_mentioned():
    make_book(SALES, lambda sheet: setattr(sheet.row_dimensions[3], "hidden", True))
    assert total_sold() == 7
    assert "the rows that 'Data' hides are read too" in readings()


def test_a_merged_label_is_each_rows():
    make_book(SALES, lambda sheet: sheet.merge_cells("A2:A3"))
    assert str(query_files("SELECT SUM(sold) FROM t WHERE area = 'North'", "t.xlsx")) == "3"


def test_a_record_that_is_two_rows_tall_counts_once():
    make_book([SALES[0], SALES[1], [], SALES[3]], lambda sheet: [sheet.merge_cells(f"{c}2:{c}3") for c in "ABC"])
    assert total_sold() == 5


@pytest.mark.parametrize("total", [total_sold, total_sold_by_sql])
def test_a_merged_number_is_a_question_once_it_is_computed_on(total):
    make_book(SALES, lambda sheet: sheet.merge_cells("C2:C3"))
    assert read_table("t.xlsx")["item"] == ["tea", "jam", "oil"]
    with pytest.raises(UnsureReading, match="1 in Data!C2 is merged"):
        total()
    answer("once")
    assert total() == 5
    answer("each")
    assert total() == 6


@pytest.mark.parametrize(
    ("edit", "areas", "merged"),
    [
        (lambda rows: rows[1].update(sold=9), ["North", None, "South"], "A2:A3"),
        (lambda rows: [row.update(area="N") for row in rows[:2]], ["N", None, "South"], "A2:A3"),
        (lambda rows: rows.insert(0, rows.pop()), ["South", "North", None], "A3:A4"),
        (lambda rows: rows[0].update(area="East"), ["East", "North", "South"], ""),
        (lambda rows: rows[1].update(area="East"), ["North", "East", "South"], ""),
        (lambda rows: rows.pop(0), ["North", "South"], ""),
        (lambda rows: rows.insert(1, rows.pop()), ["North", "South", "North"], ""),
        (lambda rows: rows.insert(1, {"area": "X", "item": "y", "sold": 0}), ["North", "X", "North", "South"], ""),
    ],
)
def test_a_merge_is_undone_when_its_rows_part(edit, areas, merged):
    make_book(SALES, lambda sheet: sheet.merge_cells("A2:A3"))
    rows = read_table("t.xlsx")
    edit(rows)
    write_table("t.xlsx", rows)
    assert [row[0] for row in cells_of()[1:]] == areas
    assert str(openpyxl.load_workbook("t.xlsx").active.merged_cells) == merged
    assert (b"mergeCell" in parts()["xl/worksheets/sheet1.xml"]) == bool(merged)
    assert read_table("t.xlsx") == rows


def test_a_percentage_is_the_same_as_in_csv():
    def show(sheet):
        sheet["B2"].number_format, sheet["B3"].number_format = "0%", "0.00%"

    make_book([["item", "cut", "off"], ["tea", 0.2, "=B2*50"], ["jam", 0.075, "=B3*50"]], show)
    rows = read_table("t.xlsx")
    write_table("t.csv", rows)
    assert Path("t.csv").read_text().split() == ["item,cut,off", "tea,20%,10", "jam,7.50%,3.75"]
    assert rows["cut"] == read_table("t.csv")["cut"] == [20, 7.5]
    rows[0]["cut"] += 10
    write_table("t.xlsx", [*rows, {"item": "oil", "cut": "4%"}])
    assert [row[1:] for row in cells_of(data_only=True)[1:]] == [[0.3, 15], [0.075, 3.75], [0.04, 2]]
    with pytest.raises(ValueError, match="30% is read and written as 30"):
        write_table("t.xlsx", [{"item": row[0], "cut": row[1], "off": row[2]} for row in cells_of(data_only=True)[1:]])


def test_parts_are_found_by_their_relationships():
    xlsxwriter = pytest.importorskip("xlsxwriter")  # which, unlike openpyxl, keeps text in a part of its own
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, SALES[0])
        sheet.write_row(1, 0, SALES[1], book.add_format({"num_format": "0%"}))
    replace_in_parts({"workbook.xml": "workbook2.xml", "sharedStrings.xml": "text.xml", "styles.xml": "looks.xml"})
    save_parts({part.replace("text.xml", "Text.xml"): data for part, data in parts().items()})
    rows = read_table("t.xlsx")
    assert rows[0] == {"area": "North", "item": "tea", "sold": 100}
    write_table("t.xlsx", rows, sheet="Copy")
    assert read_table("t.xlsx", "Copy") == rows
    assert not {"xl/workbook.xml", "xl/styles.xml"} & parts().keys()


def test_a_header_of_two_rows_with_merged_cells():
    def merge(sheet):
        sheet.merge_cells("A1:A2")
        sheet.merge_cells("B1:C1")

    make_book([["area", "Sales"], [None, "tea", "jam"], ["North", 1, 2], ["South", 3, 4]], merge)
    assert read_table("t.xlsx") == [{"area": "North", "tea": 1, "jam": 2}, {"area": "South", "tea": 3, "jam": 4}]


@pytest.mark.parametrize("other", ["[$€-407]#,##0.00", '0.00\\ "CHF"', "£0"])
def test_currencies_that_only_the_formats_show_are_not_added_up(other):
    def show(*codes):
        make_book(SALES, lambda sheet: [setattr(sheet.cell(n, 3), "number_format", c) for n, c in enumerate(codes, 2)])

    show('"$"0.00', "[$$-409]0", "General")
    assert total_sold() == 7
    show('"$"0.00', other, '"$"0.00')
    with pytest.raises(UnsureReading):
        total_sold()


def test_a_typed_total_follows_an_edit():
    make_book([*SALES, ["Total", None, 7]], Other=[["=Data!C5*2"]])
    write_table("t.xlsx", read_table("t.xlsx")[1:])
    assert (cells_of()[-1], cells_of(sheet="Other", data_only=True)) == (["Total", None, 6], [[12]])


@pytest.mark.parametrize("formula", ["=SUM(C{m},B{n})", "=SUBTOTAL(3,A$4:A{n})"])
def test_a_sum_in_a_row_of_data_does_not_make_it_a_total(formula):
    make_book(priced(formula))
    assert read_table("t.xlsx")["qty"] == [4, 5, 6]


def test_sql_keeps_a_column_of_truth_values_so():
    make_book([["item", "paid"], ["tea", None], ["jam", False], ["oil", False]])
    edit_files("UPDATE t SET paid = TRUE WHERE item != 'oil'")
    assert [repr(row[1]) for row in cells_of()[1:]] == ["True", "True", "False"]
