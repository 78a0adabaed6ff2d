"""Workbooks are made and checked with openpyxl, which shares no code with ours."""

import datetime
import re
from pathlib import Path

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.table import Table

from support.workbooks import parts, readings, save_parts
from worker.sql.query import query_files
from worker.tables.formats import read_table
from worker.tables.write.changes import describe_table_change
from worker.tables.write.saving import write_table

SHEET = "xl/worksheets/sheet1.xml"


def stock(change=lambda sheet: None):
    """With the results and the shared formula that Excel would save."""
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "My stock"
    for row in (["Stock report"], [], ["item", "qty", "price", "day", "cost"]):
        sheet.append(row)
    for n, item in enumerate(["bolts", "nuts", "pins"], 4):
        sheet.append([item, n - 2, 1.5, datetime.datetime(2024, 1, n), f"=B{n}*C{n}"])
        sheet[f"C{n}"].number_format, sheet[f"D{n}"].number_format = '"$"0.00', "dd/mm/yyyy"
    sheet.append(["Total", None, None, None, "=SUM(E4:E6)"])
    sheet["E3"].font = Font(bold=True)
    sheet.merge_cells("A1:E1")
    sheet.column_dimensions["D"].width = 30
    sheet.conditional_formatting.add("A4:A6", FormulaRule(["$B4>2"], font=Font(italic=True)))
    book.create_sheet("Summary").append(["='My stock'!E7"])
    book.create_sheet("About").append(["Made by hand"])
    book.defined_names["amounts"] = DefinedName("amounts", attr_text="'My stock'!$B$4:$B$6")
    change(sheet)
    book.save("t.xlsx")
    contents = parts()
    text = contents[SHEET].decode()
    for formula, result in {"B4*C4": 3, "B5*C5": 4.5, "B6*C6": 6, "SUM(E4:E6)": 13.5}.items():
        text = re.sub(
            rf"(?<={re.escape(formula)}</f>)<v ?/>|(?<={re.escape(formula)}</f>)<v></v>", f"<v>{result}</v>", text
        )
    text = text.replace("<f>B4*C4", '<f t="shared" si="0" ref="E4:E6">B4*C4')
    save_parts({**contents, SHEET: re.sub(r"<f>B[56]\*C[56]</f>", '<f t="shared" si="0"/>', text)})
    return read_table("t.xlsx")


def column(letter, **options):
    return [cell.value for cell in openpyxl.load_workbook("t.xlsx", **options).worksheets[0][letter][3:]]


def test_writing_back_changes_no_byte():
    rows, before = stock(), Path("t.xlsx").read_bytes()
    assert rows["cost"] == [3, 4.5, 6]
    write_table("t.xlsx", [dict(row) for row in rows])
    assert Path("t.xlsx").read_bytes() == before


def test_one_cell_changes_and_only_the_results_that_depend_on_it_follow():
    rows, before, data = stock(), parts(), Path("t.xlsx").read_bytes()
    rows[1]["qty"] = 10
    rows[1]["cost"] = 15
    write_table("t.xlsx", rows)
    assert {part for part, now in parts().items() if now != before[part]} <= {SHEET, "xl/worksheets/sheet2.xml"}
    assert column("B") == [2, 10, 4, None]
    assert column("E") == ["=B4*C4", "=B5*C5", "=B6*C6", "=SUM(E4:E6)"]
    assert column("E", data_only=True) == [3, 15, 6, 24]
    assert openpyxl.load_workbook("t.xlsx").calculation.fullCalcOnLoad
    assert read_table("t.xlsx")["qty"] == [2, 10, 4]
    assert describe_table_change("t.xlsx", data, Path("t.xlsx").read_bytes())["text"] == "My stock: 1 cell changed"


def test_a_value_replaces_a_formula_whose_inputs_stay():
    rows = stock()
    rows[0]["cost"] = 99
    write_table("t.xlsx", rows)
    assert column("E")[:2] == [99, "=B5*C5"]
    assert "E4 no longer has a formula" in readings()


def test_a_new_row_takes_the_formats_and_formulas_and_the_ranges_grow():
    def add_chart_and_table(sheet):
        chart = BarChart()
        chart.add_data(Reference(sheet, 2, 4, 2, 6))
        sheet.add_chart(chart)
        sheet.add_table(Table(displayName="Stock", ref="A3:E6"))

    write_table("t.xlsx", [*stock(add_chart_and_table), {"item": "=1+2", "qty": 1, "price": 2, "day": "2024-02-01"}])
    book = openpyxl.load_workbook("t.xlsx")
    item, _, price, day, cost = book["My stock"][7]
    assert (item.value, item.data_type, price.number_format) == ("=1+2", "s", '"$"0.00')
    assert (day.value, day.number_format, cost.value) == (datetime.datetime(2024, 2, 1), "dd/mm/yyyy", "=B7*C7")
    assert (column("E")[-1], book["Summary"]["A1"].value) == ("=SUM(E4:E7)", "='My stock'!E8")
    assert book.defined_names["amounts"].attr_text == "'My stock'!$B$4:$B$7"
    assert book["My stock"].tables["Stock"].ref == "A3:E7" and b"$B$4:$B$7" in parts()["xl/charts/chart1.xml"]


def test_removed_and_sorted_rows_take_their_formulas_along():
    write_table("t.xlsx", stock()[:0:-1])
    assert column("A") == ["pins", "nuts", "Total"]
    assert column("E") == ["=B4*C4", "=B5*C5", "=SUM(E4:E5)"]
    assert column("E", data_only=True) == [6, 4.5, 10.5]
    (rules,) = openpyxl.load_workbook("t.xlsx").active.conditional_formatting
    assert (str(rules.sqref), rules.rules[0].formula) == ("A4:A5", ["$B4>2"])


def test_columns_come_and_go_with_their_widths_and_references():
    rows = [{"id": n, **row, "due": datetime.date(2025, 1, 2)} for n, row in enumerate(stock())]
    write_table("t.xlsx", rows)
    sheet = openpyxl.load_workbook("t.xlsx").active
    assert [cell.value for cell in sheet[3]] == ["id", "item", "qty", "price", "day", "cost", "due"]
    assert (sheet["F4"].value, sheet["G4"].value) == ("=C4*D4", datetime.datetime(2025, 1, 2))
    assert sheet["G3"].font.bold and sheet.column_dimensions["E"].width == 30
    write_table("t.xlsx", read_table("t.xlsx"), ["item", "qty", "price", "cost"])
    assert column("D") == ["=B4*C4", "=B5*C5", "=B6*C6", "=SUM(D4:D6)"]


@pytest.mark.parametrize(
    ("change", "edit", "cause"),
    [
        (lambda sheet: None, lambda rows: [row.pop("qty") for row in rows], "cells that would be removed"),
        (lambda sheet: sheet.cell(5, 2, "=B4+1"), list.reverse, "refers to another row"),
        (lambda sheet: setattr(sheet["A5"], "comment", Comment("why", "me")), lambda rows: rows.pop(0), "comment"),
        (
            lambda sheet: sheet.add_table(Table(displayName="Stock", ref="A3:E6")),
            lambda rows: [row.update(price2=row.pop("cost")) for row in rows],
            "Excel table",
        ),
    ],
)
def test_what_cannot_be_kept_is_refused(change, edit, cause):
    rows, before = stock(change), Path("t.xlsx").read_bytes()
    edit(rows)
    with pytest.raises(ValueError, match=f"{cause}.*write to a new file"):
        write_table("t.xlsx", rows)
    assert Path("t.xlsx").read_bytes() == before


def test_a_row_is_not_moved_from_under_its_picture():
    def add_chart(sheet):
        sheet.add_chart(BarChart(), "F5")

    rows, contents = stock(add_chart), parts()
    drawing = "xl/drawings/drawing1.xml"
    save_parts({**contents, drawing: contents[drawing].replace(b"graphicFrame", b"pic")})
    with pytest.raises(ValueError, match="picture in row 5"):
        write_table("t.xlsx", rows[1:])


def test_a_macro_workbook_keeps_its_macros_and_a_prefixed_sheet_opens():
    stock()
    contents = parts()
    prefixed = re.sub(rb"<(/?)(?=\w)", rb"<\1x:", contents[SHEET]).replace(b"xmlns=", b"xmlns:x=")
    save_parts({**contents, SHEET: prefixed, "xl/vbaProject.bin": b"\0macro"}, "t.xlsm")
    rows = read_table("t.xlsm")
    rows[0]["item"] = "screws"
    write_table("t.xlsm", rows)
    assert parts("t.xlsm")["xl/vbaProject.bin"] == b"\0macro"
    assert openpyxl.load_workbook("t.xlsm")["My stock"]["A4"].value == "screws"


def test_rows_go_back_to_their_own_sheet_or_to_a_new_one():
    for month in ("Jan", "Feb & co"):
        write_table("t.xlsx", [{"k": month, "n": 1}], sheet=month)
    january, february = read_table("t.xlsx", "Jan"), read_table("t.xlsx", 1)
    february[0]["n"] = 2
    write_table("t.xlsx", february)
    with pytest.raises(ValueError, match="pass sheet="):
        write_table("t.xlsx", [dict(row) for row in january])
    sheets = {sheet.title: list(sheet.values)[1] for sheet in openpyxl.load_workbook("t.xlsx")}
    assert sheets == {"Jan": ("Jan", 1), "Feb & co": ("Feb & co", 2)}


def test_a_new_workbook_shows_copied_cells_as_they_were_written():
    Path("t.csv").write_text("phone,cut,day,zip,note\n+441632960961,5%,13.03.2025,007,@SUM(A1)\n")
    write_table("t.xlsx", read_table("t.csv"))
    phone, cut, day, code, note = openpyxl.load_workbook("t.xlsx").active[2]
    assert (phone.value, code.value, note.value, note.data_type) == ("+441632960961", "007", "@SUM(A1)", "s")
    assert (cut.value, cut.number_format) == (0.05, "0%")
    assert (day.value, day.number_format) == (datetime.datetime(2025, 3, 13), "dd.mm.yyyy")


def test_a_duration_is_read_summed_and_written_as_one():
    book = openpyxl.Workbook()
    for row in (["who", "time"], ["Al", datetime.timedelta(hours=36.5)], ["Bo", datetime.timedelta(minutes=30)]):
        book.active.append(row)
    book.save("t.xlsx")
    rows = read_table("t.xlsx")
    assert (str(rows[0]["time"]), rows[0]["time"].total_seconds(), sum(rows["time"])) == ("36:30:00", 131_400, 37)
    assert str(query_files("SELECT SUM(time) FROM t", "t.xlsx")) == "37.0"
    rows[1]["time"] += 1
    write_table("t.xlsx", rows)
    assert openpyxl.load_workbook("t.xlsx").active["B3"].value == datetime.timedelta(minutes=90)
