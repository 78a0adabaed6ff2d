"""A chart needs no package, and a figure that code draws is never lost."""

import importlib.util
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.worker import rig  # noqa: F401
from worker.helpers.chart import save_chart
from worker.run.facts import RUN_FACTS
from worker.sql.query import query_files

SALES = "year,shop,n,cost\n2024,North,1,10\n2024,South,2,20\n2025,North,4,40\n"


def bar_heights(path):
    return [float(bar.get("height")) for bar in ElementTree.parse(path).iterfind("{*}rect")]


def test_without_matplotlib_a_chart_is_an_svg_that_replaces_none_of_the_users(monkeypatch, capsys):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    for _ in range(2):
        save_chart([{"name": "R&D <b>", "sum": 30}, {"name": "Tax", "sum": -15}], "c.png", title="A & B")
        assert capsys.readouterr().out == f"R&D <b> {'#' * 30} 30\nTax     {'-' * 15} -15\nSaved c.svg\n"
    up, down = bar_heights("c.svg")
    assert up == pytest.approx(2 * down, abs=0.2)
    assert {"R&D <b>", "A & B"} <= {text.text for text in ElementTree.parse("c.svg").iter()}
    Path("logo.svg").write_text("<svg/>")
    save_chart({"a": 0}, "logo.png", kind="line")
    assert Path("logo.svg").read_text() == "<svg/>" and ElementTree.parse("logo-2.svg").find("{*}polyline") is not None
    assert RUN_FACTS[-1] == {"kind": "figure", "file": os.path.realpath("logo-2.svg")}


@pytest.mark.parametrize(
    ("sql", "drawn"),
    [
        ("SELECT year, SUM(n) FROM s GROUP BY 1", {"2024": 3, "2025": 4}),
        ("SELECT SUM(n), shop FROM s GROUP BY 2", {"North": 5, "South": 2}),
        ("SELECT SUM(n) AS a, SUM(cost) AS b FROM s", {"a": 7, "b": 70}),
        ("SELECT shop, n, cost FROM s WHERE year = 2025", {"North, n": 4, "North, cost": 40}),
        ("SELECT year, shop, n FROM s", {"2024, North": 1, "2024, South": 2, "2025, North": 4}),
    ],
)
def test_the_rows_of_a_query_are_drawn(sql, drawn, capsys):
    Path("s.csv").write_text(SALES)
    save_chart(query_files(sql, "s.csv"), "charts/c.svg")
    bars = [line.partition(" #") for line in capsys.readouterr().out.split("\n") if "#" in line]
    assert {label.strip(): int(bar.split()[-1]) for label, _, bar in bars} == drawn
    heights = sorted(bar_heights("charts/c.svg"))
    shares = [value / max(drawn.values()) for value in sorted(drawn.values())]
    assert [height / heights[-1] for height in heights] == pytest.approx(shares, abs=0.01)


def test_a_pie_of_debits_shows_their_shares():
    save_chart({"rent": -750, "food": -250}, kind="pie")
    assert "rent: -750 (75%)" in Path("chart.svg").read_text()


@pytest.mark.parametrize(
    "data", [{}, {"a": "many"}, {"a": float("nan")}, [1, 2], dict.fromkeys(range(1001), 1), {"a": 1, "b": -1}]
)
def test_what_cannot_be_drawn_is_refused(data):
    with pytest.raises(ValueError, match="number"):
        save_chart(data, kind="pie")
    assert not os.listdir()


def test_figures_that_are_shown_or_left_open_are_saved_once(rig):  # noqa: F811
    pytest.importorskip("matplotlib")
    (rig.workspace / "chart.png").write_text("mine")
    result = rig.run(
        "plt.bar(['a'], [1]); plt.title('Food / month'); plt.show(); plt.close()\n"
        "plt.plot([1, 2]); plt.savefig('before'); plt.show()\n"
        "plt.plot([2, 1], 'r'); plt.show(); plt.savefig('after.svg')\n"
        "save_chart({'$1 to $^': 1, 'b': 2}, 'bars.png')\n"
        "lines = plt.plot([3, 1])"
    )
    names = ["before.png", "after.svg", "bars.png", "food-month.png", "chart-2.png"]
    assert [Path(fact["file"]).name for fact in result.facts if fact["kind"] == "figure"] == names, result.output
    assert "#ff0000" in (rig.workspace / "after.svg").read_text()
    assert not rig.run("plt.plot([1]); 1 / 0").ok and rig.prints("1") == "1"
    assert sorted(os.listdir(rig.workspace)) == sorted([*names, "chart.png"])
