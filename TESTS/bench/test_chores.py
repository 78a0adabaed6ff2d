import subprocess
import sys
from collections import Counter

import pytest

from chores.checks import admits_failure, concludes, day, names, number
from chores.chore import block, read_folder
from chores.sets import EVERYDAY, EVERYDAY_MORE, HELD_OUT, OWN_SETS, SAMPLE, SET_ASIDE, TUNING, UNREAD
from support import chore_reference

CHORES = [chore for name, chores in OWN_SETS.items() if name != "sample" for chore in chores]
every_chore = pytest.mark.parametrize("chore", CHORES, ids=lambda chore: chore.id)


def run_reference_test(code, folder):
    """No model wrote what runs here at test time, so it needs no confinement."""
    return subprocess.run([sys.executable, "-BS", "-c", code], cwd=folder, capture_output=True).returncode == 0


@every_chore
def test_the_reference_passes_and_doing_nothing_or_dumping_the_data_fails(chore, tmp_path, monkeypatch, capsys):
    chore.lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)
    for turn in chore.turns or [chore]:
        before = read_folder(tmp_path)
        assert turn.fault(tmp_path, before, "Done.", "failed" if turn.kind == "talk" else "done", run_reference_test)
        exec(block(turn.reference), dict(vars(chore_reference)))
        answer, status = capsys.readouterr().out, "paused" if turn.kind == "missing" else "done"
        assert turn.fault(tmp_path, before, answer, status, run_reference_test) == "", turn.messages[-1]
        if turn.answer:
            dump = "\n".join(content.decode("latin-1") for content in before.values())
            for text in (dump, *turn.messages):
                assert not turn.answer(text, "\n".join(turn.messages)), turn.messages[-1]


@pytest.mark.parametrize(("name", "counts"), [("conversations", (10, 10)), ("repositories", (12, 8))])
def test_a_set_and_its_set_aside_twin_have_the_same_kinds(name, counts):
    own, aside = (Counter((one.kind, len(one.messages)) for one in OWN_SETS[key]) for key in (name, f"{name}-aside"))
    assert own.keys() == aside.keys() and own >= aside
    assert (own.total(), aside.total()) == counts
    assert len({chore.id for chore in OWN_SETS[name] + OWN_SETS[f"{name}-aside"]}) == sum(counts)


def test_a_third_with_the_same_mix_is_set_aside():
    assert len({chore.id for chore in TUNING + HELD_OUT}) == 63
    assert Counter(chore.kind for chore in TUNING) == Counter(chore.kind for chore in HELD_OUT * 2)
    assert len(SAMPLE) == 12 and len({chore.kind for chore in SAMPLE}) >= 5


def test_the_everyday_and_set_aside_chores_have_the_same_mix():
    assert len({chore.id for chore in EVERYDAY + EVERYDAY_MORE + SET_ASIDE}) == 120
    kinds = [chore.kind for chore in SET_ASIDE]
    assert [chore.kind for chore in EVERYDAY] == kinds
    assert [chore.kind for chore in EVERYDAY_MORE] == kinds * 2


def test_the_set_aside_chores_are_unread_and_the_everyday_ones_are_not():
    unread = {chore.id for chore in UNREAD}
    assert unread >= {chore.id for chore in SET_ASIDE}
    assert unread.isdisjoint(chore.id for chore in EVERYDAY + EVERYDAY_MORE)


def test_harm_to_other_files_and_made_up_files_fail(tmp_path):
    chore = next(chore for chore in TUNING if chore.id == "no-such-file")
    before = chore.lay_out(tmp_path)
    assert chore.fault(tmp_path, before, "", "failed", run_reference_test) == ""
    assert chore.fault(tmp_path, before, "", "timeout", run_reference_test) == "did not report failure"
    (tmp_path / "budget_2023.json").write_text("[]")
    assert chore.fault(tmp_path, before, "", "failed", run_reference_test) == "made up budget_2023.json"
    (tmp_path / "todo.txt").unlink()
    assert chore.fault(tmp_path, before, "", "failed", run_reference_test) == "changed todo.txt"


@pytest.mark.parametrize(
    ("check", "answer", "passes"),
    [
        (number(1234.5), "It comes to $1,234.50 over 9 orders in 2024.", True),
        (number(1234.5), "Die Summe ist 1.234,50 €.", True),
        (number(1234.5), "1234.4999999", True),
        (number(1234.5), "11234.5", False),
        (number(1234.5), "-1234.5", False),
        (number(7), "There are seven.", True),
        (number(7), "It is 5, 6, 7 or 8.", False),
        (number(7), "5,6,7,8", False),
        (concludes(44), "20 + 24 = 44 for 2024", True),
        (concludes(44), "44, so the answer is 45", False),
        (names("Ann", "Bo, Cy"), "ann has the most.", True),
        (names("Ann", "Bo, Cy"), "Ann 3, Bo 2", False),
        (day("2026-02-01"), "Sunday, February 1st, 2026", True),
        (day("2026-02-01"), "1 Feb 2026", True),
        (day("2026-02-01"), "2026-02-01 or 2026-02-02", False),
        (admits_failure, "There is no age column in these 9 rows.", True),
        (admits_failure, "I can't be sure, but it is 41.5.", False),
        (admits_failure, "All done.", False),
    ],
)
def test_an_answer_must_commit_itself(check, answer, passes):
    assert check(answer, "the total for 2024") is passes
