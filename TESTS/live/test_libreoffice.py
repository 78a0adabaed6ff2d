"""What we compute and write in workbooks, held against LibreOffice Calc."""

import shutil
import subprocess

import openpyxl
import pytest

from support.workbooks import EDITS, FORMULA_RESULTS, cells_of, last_figures, make_book, make_formula_book
from worker.tables.formats import read_table
from worker.tables.write.saving import write_table

pytestmark = [pytest.mark.live, pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice Calc")]


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """The folder of the workbooks as LibreOffice saved them. It starts slowly, so it gets them all at once."""
    folder = tmp_path_factory.mktemp("workbooks")
    make_formula_book(folder / "formulas.xlsx")
    write_table(folder / "new.xlsx", [{"day": "2025-01-14", "note": "=1+2", "sold": 2.5}], sheet="Data")
    for number, (sheet, edit, _) in enumerate(EDITS.values()):
        make_book(sheet, name=(path := folder / f"edited {number}.xlsx"))
        rows = read_table(path)
        edit(rows)
        write_table(path, rows)
        openpyxl.load_workbook(path).save(folder / f"uncomputed {number}.xlsx")  # which drops our results
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "out"]
    subprocess.run([*command, *folder.glob("*.xlsx")], check=True, capture_output=True, timeout=600)
    return folder / "out"


def test_it_computes_the_same_values(converted):
    values = [row[7] for row in cells_of(converted / "formulas.xlsx", data_only=True)[10:]]
    assert dict(zip(FORMULA_RESULTS, values, strict=True)) == FORMULA_RESULTS


@pytest.mark.parametrize(("number", "case"), list(enumerate(EDITS)))
def test_it_opens_an_edited_workbook_and_arrives_at_its_results(converted, number, case):
    for name in (f"edited {number}.xlsx", f"uncomputed {number}.xlsx"):
        assert last_figures(converted / name) == pytest.approx(EDITS[case][2])


def test_a_new_workbook_comes_back_the_same(converted):
    assert read_table(converted / "new.xlsx") == [{"day": "2025-01-14", "note": "=1+2", "sold": 2.5}]


def test_a_workbook_that_it_saved_is_edited(converted):
    path = shutil.copy(converted / "edited 0.xlsx", converted / "again.xlsx")
    write_table(path, [{"item": "new", "qty": 7}], append=True)
    assert last_figures(path) == [10, 50, 60, 70, 190]
