"""Formulas are computed, and an edit leaves them right or is refused."""

import itertools
import random
from pathlib import Path

import pytest
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.formula import ArrayFormula

from support.workbooks import (
    EDITS,
    FORMULA_RESULTS,
    LEDGER,
    NEW_ROW,
    cells_of,
    last_figures,
    make_book,
    make_formula_book,
    parts,
    priced,
    replace_in_parts,
)
from worker.sql.query import query_files
from worker.tables.formats import read_table
from worker.tables.workbooks.package import CannotKeepError
from worker.tables.workbooks.reading import ExcelWorkbook
from worker.tables.write.saving import write_table

ORDER = [["item", "qty", "price", "cost"], ["tea", 0, 100, "=B2*C2"], ["jam", 5, 5, "=B3*C3"]]
AS_COMPUTED = {' fullCalcOnLoad="1"': ""}


def total(column):
    return float(str(query_files(f"SELECT SUM({column}) FROM t", "t.xlsx")))


def test_each_formula_has_its_value():
    make_formula_book()
    rows = list(ExcelWorkbook("t.xlsx").rows("Data", set()))[10:]
    assert dict(zip(FORMULA_RESULTS, (row[7] for row in rows), strict=True)) == FORMULA_RESULTS


def test_a_sum_follows_an_edit():
    make_book(ORDER)
    rows = read_table("t.xlsx")
    rows[0]["qty"] = 4
    write_table("t.xlsx", rows)
    assert total("cost") == 425


def test_the_zeros_that_xlsxwriter_saves_are_no_results():
    xlsxwriter = pytest.importorskip("xlsxwriter")
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(ORDER):
            sheet.write_row(number, 0, [*row, f"=SQRT(B{number + 1})" if number else "root"])
    assert total("cost") == 25
    with pytest.raises(ValueError, match="Sheet1!E2"):
        total("root")


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("=SQRT(B2)", "uses SQRT"),
        ("=IFERROR(SQRT(B2),0)", "uses SQRT"),
        ("=SUM(Other!A:A)", "depends on Other!A1, which uses RAND"),
        ("=D2+1", "depends on itself"),
        ("=B2*nothing", "uses nothing"),
        ("=[1]Prices!A1", "uses \\["),
        ("=SUM(Data:Other!B2)", "uses Data"),
        ("=SUM(B2:B3*C2:C3)", "range in place of one value"),
        ('="1,5"*2', "computes with the text"),
        ('=COUNTIF(B2:B3,">1/2/2025")', "condition"),
        ("=VLOOKUP(5,C2:C3,1)", "not ascending"),
        ("=SUM(1", "form that is not supported"),
        (ArrayFormula("D2", "=SUM(B2:B3)"), "form that is not supported"),
    ],
)
def test_any_other_formula_is_an_error_once_its_column_is_computed_on(formula, cause):
    make_book(ORDER, lambda sheet: sheet.cell(2, 4, formula), Other=[["=RAND()"]])
    rows = read_table("t.xlsx")
    assert sum(rows["qty"]) == 5
    with pytest.raises(ValueError, match=f"Data!D2 in t.xlsx has no saved result.*{cause}"):
        sum(row["cost"] or 0 for row in rows)


def test_a_saved_result_stands_until_its_inputs_change():
    make_book([["item", "qty", "root"], ["a", 0, "=SQRT(B2)"], ["b", 9, "=SQRT(B3)"]])
    replace_in_parts({"B2)</f><v />": "B2)</f><v>0</v>", "B3)</f><v />": "B3)</f><v>3</v>", **AS_COMPUTED})
    rows = read_table("t.xlsx")
    rows[0]["item"] = "c"
    write_table("t.xlsx", rows)
    assert total("root") == 3
    rows[1]["qty"] = 16
    write_table("t.xlsx", rows)
    assert (last_figures(), total("qty")) == ([0], 16)
    assert b'calcId="0"' in parts()["xl/workbook.xml"]
    with pytest.raises(ValueError, match="Data!C3"):
        total("root")


def test_a_long_chain_is_computed_from_its_far_end():
    ledger = [[1, f"=B{n - 1}+A{n}"] for n in range(2, 1501)]
    make_book([["name", "last"], ["x", "=Log!B1500"]], Log=[[1, 1], *ledger])
    assert read_table("t.xlsx", "Data")["last"] == [1500]


@pytest.mark.parametrize("case", EDITS)
def test_an_edit_leaves_the_formulas_right(case):
    sheet, edit, expected = EDITS[case]
    make_book(sheet)
    rows = read_table("t.xlsx")
    edit(rows)
    write_table("t.xlsx", rows)
    assert last_figures() == expected


def test_a_value_that_the_formula_gives_too_leaves_the_formula():
    make_book(LEDGER)
    write_table("t.xlsx", [{**NEW_ROW, "cost": 13}, {**NEW_ROW, "cost": 0}], append=True)
    assert [row[2] for row in cells_of()[-2:]] == ["=C4+B5", 0]


@pytest.mark.parametrize("cells", [[1, 2, "=B4*2"], ["=1+2", "=1+2", "=1+2"]])
def test_a_stray_formula_is_not_continued(cells):
    make_book([["item", "qty", "cost"], *([f"item {n}", n, cell] for n, cell in enumerate(cells))])
    write_table("t.xlsx", [NEW_ROW], append=True)
    assert cells_of()[-1] == ["new", 7, None]


def without_qty(rows):
    for row in rows:
        del row["qty"]


def put_in(rows):
    rows.insert(1, NEW_ROW)


TYPED = [["item", "qty", "cost"], ["a", 1, 5], ["b", 2, 6], ["c", 3, 7]]


@pytest.mark.parametrize(
    ("sheet", "elsewhere", "edit", "cause"),
    [
        (LEDGER, 0, put_in, "refers to another row"),
        (LEDGER, 0, lambda rows: rows.insert(0, NEW_ROW), "refers to another row"),
        (LEDGER, 0, lambda rows: rows.pop(1), "would be removed"),
        (priced("=SUM(B$4:B{n})"), 0, lambda rows: rows.insert(0, NEW_ROW), "refers to another row"),
        (priced("=B{n}/SUM(B4:B6)"), 0, lambda rows: rows.append(NEW_ROW), "should cover a new row"),
        ([LEDGER[0], ["a", 1, "=B2*Other!A1"]], 0, lambda rows: rows.append(NEW_ROW), "not clear"),
        (TYPED, '=VLOOKUP("a",Data!A2:C4,3,0)', without_qty, "order of columns"),
        (TYPED, '=VLOOKUP("a",Data!A:C,2,0)', lambda rows: [r.update(qty=r.pop("qty")) for r in rows], "columns"),
        (TYPED, "=INDEX(Data!2:2,3)", without_qty, "order of columns"),
        (TYPED, '=VLOOKUP("a",prices,3,0)', without_qty, "order of columns"),
        (TYPED, '=INDIRECT("Data!C3")', put_in, "by their position"),
        (TYPED, "=SUM(Data:Other!C3)", put_in, "by their position"),
        (TYPED, "=Data!C2+Data!C3+Data!C4", put_in, "would miss a new one"),
        (TYPED, ArrayFormula("A1:A3", "=Data!B2:B4"), lambda rows: rows[0].update(qty=9), "one formula fills"),
    ],
)
def test_an_edit_that_would_change_a_formulas_meaning_is_refused(sheet, elsewhere, edit, cause):
    def change(sheet):
        if "prices" in str(elsewhere):
            sheet.parent.defined_names["prices"] = DefinedName("prices", attr_text="Data!$A$2:$C$4")

    make_book(sheet, change, Other=[[elsewhere]])
    replace_in_parts({"B4</f><v />": "B4</f><v>1</v>"})
    rows, before = read_table("t.xlsx"), Path("t.xlsx").read_bytes()
    edit(rows)
    with pytest.raises(ValueError, match=f"{cause}.*write to a new file"):
        write_table("t.xlsx", rows)
    assert Path("t.xlsx").read_bytes() == before


def test_a_column_is_removed_from_under_a_sum_and_added_beside_a_lookup():
    make_book(TYPED, Other=[["=SUM(Data!B2:C4)"]])
    write_table("t.xlsx", read_table("t.xlsx"), ["item", "cost"])
    assert cells_of(sheet="Other", data_only=True) == [[18]]
    make_book(TYPED, Other=[['=VLOOKUP("b",Data!A:C,3,0)']])
    write_table("t.xlsx", [{"id": n, **row, "note": "x"} for n, row in enumerate(read_table("t.xlsx"))])
    assert cells_of(sheet="Other") == [['=VLOOKUP("b",Data!B:D,3,0)']]


def test_a_formula_with_no_result_is_not_copied_as_an_empty_cell():
    make_book(ORDER, lambda sheet: sheet.cell(2, 4, "=SQRT(B2)"))
    rows = read_table("t.xlsx")
    with pytest.raises(ValueError, match="Data!D2"):
        write_table("t.csv", rows)
    write_table("t.xlsx", rows[::-1])
    assert [row[3] for row in cells_of()] == ["cost", "=B2*C2", "=SQRT(B3)"]


MEANINGS = {
    "=B{n}*B1": lambda qty: [10 * one for one in qty],
    "=SUM(B$4:B{n})": lambda qty: list(itertools.accumulate(qty)),
    "=SUM(B{n}:B$6)": lambda qty: list(itertools.accumulate(qty[::-1]))[::-1],
    "=SUM(C{m},B{n})": lambda qty: list(itertools.accumulate(qty)),
    "=B{n}-MAX($B$4:$B$6)": lambda qty: [one - max(qty) for one in qty],
}


@pytest.mark.parametrize("formula", MEANINGS)
@pytest.mark.slow_cases
def test_any_edit_of_rows_keeps_the_meaning_or_is_refused(formula):
    make_book(priced(formula))
    before, chance, made = Path("t.xlsx").read_bytes(), random.Random(1), 0
    for _ in range(15):
        Path("t.xlsx").write_bytes(before)
        rows = chance.sample(read_table("t.xlsx"), chance.randint(1, 3))
        if chance.random() < 0.7:
            rows.sort(key=lambda row: row["qty"])
        if chance.random() < 0.6:
            rows.insert(chance.randint(0, len(rows)), dict(NEW_ROW))
        rows[0]["item"] = "changed"
        try:
            write_table("t.xlsx", rows)
        except CannotKeepError:
            assert Path("t.xlsx").read_bytes() == before
            continue
        costs, made = MEANINGS[formula]([row["qty"] for row in rows]), made + 1
        assert last_figures() == [*costs, sum(costs)], rows
    assert made
