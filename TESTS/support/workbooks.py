"""Workbooks made with openpyxl, which shares no code with ours, and cases that LibreOffice checks as well."""

import datetime
import zipfile

import openpyxl
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.table import Table

from worker.run.facts import RUN_FACTS


def parts(name="t.xlsx"):
    with zipfile.ZipFile(name) as archive:
        return {part: archive.read(part) for part in archive.namelist()}


def save_parts(contents, name="t.xlsx"):
    with zipfile.ZipFile(name, "w") as archive:
        for part, data in contents.items():
            archive.writestr(part, data)


def replace_in_parts(changes, name="t.xlsx"):
    """In the names of the parts as well."""
    contents = parts(name)
    for old, new in changes.items():
        contents = {part.replace(old, new): data.replace(old.encode(), new.encode()) for part, data in contents.items()}
    save_parts(contents, name)


def readings():
    return [fact["text"] for fact in RUN_FACTS if fact["kind"] == "reading"]


def make_book(rows, change=lambda sheet: None, name="t.xlsx", **others):
    """No formula has a result. `change` gets the first sheet, which is called Data."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, its_rows in {"Data": rows, **others}.items():
        sheet = book.create_sheet(title)
        for row in its_rows:
            sheet.append(row)
    change(book["Data"])
    book.save(name)


def cells_of(name="t.xlsx", sheet="Data", **options):
    return [list(row) for row in openpyxl.load_workbook(name, **options)[sheet].values]


FORMULA_RESULTS = {
    "1+2*3-4/8": 6.5,
    "-2^2": 4,
    "2^3^2": 64,
    "2^-1+50%": 1,
    "(1 + 2) * -B2": -6,
    "0.3-0.1-0.2=0": True,
    "0.1+0.2=0.3": True,
    'A2&" ""x"" "&C2&F2': 'North "x" 1.5',
    'A2="NORTH"': True,
    'AND(F2="",F2=0,B2<>3,A2>99)': True,
    "F2": 0,
    "D3-D2": 31,
    "1/F2": "#DIV/0!",
    "SUM(1,1/0)": "#DIV/0!",
    "sum(b2:b5)": 9,
    "SUM(B:B,C2,1)": 11.5,
    "SUM(2:2)-D2": 6.5,
    "SUM(A2)": 0,
    "AVERAGE(B2:B9)": 3,
    "AVERAGE(F2:F3)": "#DIV/0!",
    "MIN(B2:C5)&MAX(B2:C5)&MAX(F2:F3)": "1.5100",
    "COUNT(A1:B9)*100+COUNTA(A1:B9)": 310,
    'IF(B2>1,"many",1/0)': "many",
    "IF(F2,1)": False,
    'IFERROR(A2*2,"none")': "none",
    "OR(B2>5,FALSE)": False,
    "ROUND(2.675,2)": 2.68,
    "ROUND(-2.5,0)": -3,
    "ROUND(1250,-2)+ABS(-1)": 1301,
    'CONCATENATE(A3,"-",B3)': "South-3",
    'SUMIF(A:A,"north",B:B)': 6,
    'SUMIF(B2:B5,">2")': 7,
    'SUMIF(A2:A5,"*th",C2:C5)': 14,
    'SUMIFS(C2:C5,A2:A5,A2,D2:D5,">="&D3)': 10,
    'COUNTIF(A2:A9,"<>North")': 6,
    'COUNTIF(B2:B9,"")': 4,
    'COUNTIF(B2:B9,"<>")': 4,
    "COUNTIF(B2:B5,3)": 1,
    'COUNTIFS(A2:A5,"North",B2:B5,"<=2")': 1,
    'VLOOKUP("south",A2:C5,3,FALSE)': 2.5,
    'VLOOKUP("S*",A:C,2,0)': 3,
    'VLOOKUP("East",A2:C5,3,)': "#N/A",
    "VLOOKUP(3.5,B2:C4,2)": 2.5,
    "VLOOKUP(1,B2:C4,2,TRUE)": "#N/A",
    'INDEX(C2:C5,MATCH("West",A2:A5,0))': 7,
    "INDEX(A1:C5,3,2)": 3,
    "'It''s'!A1*rate": 20,
    "SUM(Sales[qty])+SUM(Sales[[qty]:[price]])": 39,
    "SUM(E2:E4)": 50.5,
}


def make_formula_book(name="t.xlsx"):
    """The formulas stand in column H from row 11."""

    def change(sheet):
        sheet.add_table(Table(displayName="Sales", ref="A1:E5"))
        sheet.parent.defined_names["rate"] = DefinedName("rate", attr_text="Data!$B$2")
        for row, formula in enumerate(FORMULA_RESULTS, 11):
            sheet.cell(row, 8, f"={formula}")

    cost = "=Sales[[#This Row],[qty]]*Sales[[#This Row],[price]]"
    rows = [
        ["area", "qty", "price", "day", "cost"],
        ["North", 2, 1.5, datetime.date(2025, 1, 1), cost],
        ["South", 3, 2.5, datetime.date(2025, 2, 1), cost],
        ["North", 4, 10, datetime.date(2025, 3, 1), cost],
        ["West", "open", 7],
    ]
    make_book(rows, change, name, **{"It's": [["=Data!C4"]]})


def priced(formula):
    """Three rows under a rate in B1. {n} is a formula's row, and {m} the one above."""
    rows = [[f"item {n}", n, formula.format(n=n, m=n - 1)] for n in (4, 5, 6)]
    return [["Rate", 10], [], ["item", "qty", "cost"], *rows, ["Total", None, "=SUM(C4:C6)"]]


LEDGER = [["item", "qty", "cost"], ["a", 1, "=B2"], ["b", 2, "=C2+B3"], ["c", 3, "=C3+B4"]]
TYPED_TOTAL = [*priced("=B{n}*$B$1")[:-1], ["Total", 15, 150]]
NEW_ROW = {"item": "new", "qty": 7}
SECTIONS = [["item", "cost"], ["a", 1], ["Total", "=SUM(B2:B2)"], ["b", 2], ["c", 3], ["Total", "=SUM(B4:B5)"]]
# The sheet, an edit of its rows, and then the last column's values from the first figure down.
EDITS = {
    "an input": (priced("=B{n}*$B$1"), lambda rows: rows[0].update(qty=1), [10, 50, 60, 120]),
    "a rate with no $": (priced("=B{n}*B1"), lambda rows: rows.append(NEW_ROW), [40, 50, 60, 70, 220]),
    "a row on top": (priced("=B{n}*B1"), lambda rows: rows.insert(0, NEW_ROW), [70, 40, 50, 60, 220]),
    "a share": (priced("=B{n}*22/SUM(B$4:B$6)"), lambda rows: rows.append(NEW_ROW), [4, 5, 6, 7, 22]),
    "a sorted share": (priced("=B{n}*30/SUM($B$4:$B$6)"), list.reverse, [12, 10, 8, 30]),
    "a running sum": (priced("=SUM(B$4:B{n})"), lambda rows: rows.append(NEW_ROW), [4, 9, 15, 22, 50]),
    "a running sum less a row": (priced("=SUM(B$4:B{n})"), lambda rows: rows.pop(1), [4, 10, 14]),
    "a balance": (LEDGER, lambda rows: rows.extend([NEW_ROW, NEW_ROW]), [1, 3, 6, 13, 20]),
    "a balance of two rows": (LEDGER[:3], lambda rows: rows.append(NEW_ROW), [1, 3, 10]),
    "a balance less its last row": (LEDGER, list.pop, [1, 3]),
    "a typed value": (LEDGER, lambda rows: rows[1].update(qty=5, cost=100), [1, 100, 103]),
    "a typed total": (TYPED_TOTAL, lambda rows: rows.append(NEW_ROW), [40, 50, 60, 70, 220]),
    "a first subtotal": (SECTIONS, lambda rows: rows.insert(0, {"item": "d", "cost": 4}), [4, 1, 5, 2, 3, 5]),
    "a subtotal": (SECTIONS, lambda rows: rows.append({"item": "d", "cost": 4}), [1, 1, 2, 3, 4, 9]),
}


def last_figures(name="t.xlsx"):
    return [row[-1] for row in cells_of(name, data_only=True) if isinstance(row[-1], (int, float))]
