"""The sums of a working in words, as code."""

import pytest

from agentic.agents.aids.working import code_from_working

PROBLEM = "I bake 5 pies of 8 slices. After the party 14 slices are left. How many were eaten?"


@pytest.mark.parametrize(
    ("working", "result"),
    [
        (r"\[ 5 \times 8 = 40 \] Then \( 40 - 14 = 26 \). The answer is $\boxed{26}$.", 26),
        ("5 pies x 8 slices/pie = 40 slices\n40 slices (baked) \u2212 14 slices = **26** slices\n#### 26", 26),
        ("Baked = 5 * 8\nBaked = 40\nOf 40, 65% went: 65% of 40 = 26.\nSo 26 of the slices of 5 pies were eaten.", 26),
        ("40 - 14 = 2x\n26 = 2x\nx = 26 / 2 = 13\nEaten: 2 * 13 = 26", 26),
        ("Es sind 5 \u00d7 8 = 40 St\u00fccke. Gegessen: 40 St\u00fccke - 14 St\u00fccke = 26.", 26),
        *((f"5 * 8 = 40\n14 - 40 = {said}\nThe change is {said}.", -26) for said in ("-26", "\u221226", "-$26")),
    ],
)
def test_sums_are_read_however_they_are_written(capsys, working, result):
    exec(code_from_working(working, PROBLEM), {})
    assert float(capsys.readouterr().out) == result


@pytest.mark.parametrize("working", ["I think that 30 were eaten.", "5 * 8 = 40, so about 30."])
def test_there_is_no_code_where_no_sum_gives_the_answer(working):
    assert not code_from_working(working, PROBLEM)
