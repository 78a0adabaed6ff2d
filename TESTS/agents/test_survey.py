import os

import pytest

from agentic.workspace import listing
from agentic.workspace.names import mentioned_paths
from agentic.workspace.survey import Surveyor

FILES = {
    "Q3 Report.xlsx": "",
    "notes.txt": "",
    "old notes.txt": "",
    "monthly_sales.csv": "",
    "shop.db": "",
    "Makefile": "",
    ".env": "",
    "logs/a.log": "",
    "logs/b.log": "",
    "logs/c.log": "",
    "src/pkg/money.py": "def parse_amount(text): ...\nclass Ledger: ...\n",
    "src/pkg/cli.py": "def main(): ...\n",
    "tests/test_money.py": "import os\nfrom pkg.money import parse_amount\n",
    "node_modules/x/notes.txt": "",
}


def make(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def surveyor(folder, can_read=lambda path: True, budget=2000, describe=lambda path, most: f"<{path}>"):
    return Surveyor(folder, can_read, describe, budget)


def survey(folder, task, **options):
    looker = surveyor(folder, **options)
    clues = looker.clues_in(task)
    return looker.survey(clues, looker.with_tested_modules(clues.named or clues.likely, clues.paths))


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Sum column B of q3 report.xlsx.", ["Q3 Report.xlsx"]),
        ("shorten old notes.txt", ["old notes.txt"]),
        ("Append NOTES.TXT to ./Makefile", ["notes.txt", "Makefile"]),
        ("plot the monthly sales", ["monthly_sales.csv"]),
        ("how many rows has the csv?", ["monthly_sales.csv"]),
        ("统计monthly_sales.csv的行数", ["monthly_sales.csv"]),
        ("was steht in den shops", ["shop.db"]),
        ("count errors in the logs folder", ["logs/"]),
        ("merge *.log", ["logs/a.log", "logs/b.log", "logs/c.log"]),
        ("parse_amount fails on commas", ["src/pkg/money.py"]),
        ("add a total to the Ledger class", ["src/pkg/money.py"]),
        ("make test_money.py pass", ["tests/test_money.py", "src/pkg/money.py"]),
        (
            'Traceback (most recent call last):\n  File "/ci/src/pkg/cli.py", line 1\n'
            '  File "src\\pkg\\money.py", line 2',
            ["src/pkg/money.py", "src/pkg/cli.py"],
        ),
        ("write footnotes.txt and notes.txt.bak", []),
        ("what is 2 + 2?", []),
    ],
)
def test_the_files_that_a_task_points_to_are_described(tmp_path, task, expected):
    assert list(survey(make(tmp_path / "w", FILES), task).descriptions) == expected


def test_names_that_nothing_has_are_missing_and_clutter_is_not_listed(tmp_path):
    result = survey(make(tmp_path / "w", FILES), "load old notes.txt and cli.py into out.json")
    assert result.missing == ("out.json",) and "node_modules" not in result.listing and ".env" not in result.listing


def test_a_file_of_secrets_is_described_only_when_it_is_named(tmp_path):
    folder = make(tmp_path / "w", {"secrets.yml": ""})
    assert not survey(folder, "what are my secrets").descriptions and survey(folder, "see secrets.yml").descriptions


def test_outside_paths_are_described_only_when_code_may_read_them(tmp_path):
    outside = make(tmp_path / "o", {"data.txt": "private"}) / "data.txt"
    folder, task = make(tmp_path / "w", {}), f"sum {outside}"
    assert "private" in survey(folder, task).descriptions[outside.as_posix()]
    (refused,) = survey(folder, task, can_read=lambda path: path != outside).descriptions.values()
    assert refused.endswith("does not let code read it")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs FIFOs")
def test_special_files_are_not_opened(tmp_path):
    for name in ("feed.txt", "test_feed.py"):
        os.mkfifo(tmp_path / name)
    assert list(survey(tmp_path, "feed.txt and test_feed.py, my_function").descriptions) == ["feed.txt", "test_feed.py"]


@pytest.mark.parametrize("budget", [50, 200, 700])
def test_the_budget_holds(tmp_path, budget):
    task = "compare notes.txt, shop.db and monthly_sales.csv"
    result = survey(make(tmp_path / "w", FILES), task, budget=budget, describe=lambda path, most: "x" * 5000)
    assert len("\n".join([result.listing, *result.descriptions.values()])) <= budget


def test_a_crowded_folder_is_summed_up_and_a_named_file_is_found_past_the_limit(tmp_path, monkeypatch):
    folder = make(tmp_path / "w", {f"IMG_{n:03}.jpg": "" for n in range(100)} | {"z/deep/list.csv": "", "a.txt": ""})
    assert survey(folder, "hi").listing == "Files: 100 .jpg files like IMG_000.jpg, a.txt, z/ (1 files)"
    monkeypatch.setattr(listing, "MAX_LISTED_ENTRIES", 20)
    assert surveyor(folder).clues_in("sort z/deep/list.csv").named == ["z/deep/list.csv"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Read a.csv, write out/b.JSON.", ["a.csv", "out/b.JSON"]),
        ("save it as 'my notes.txt' in backup/", ["my notes.txt", "backup/"]),
        ("it's in ~/x.tar.gz or C:\\data\\y.txt, isn't it", ["~/x.tar.gz", "C:\\data\\y.txt"]),
        ("run `python tool.py in.txt` on *.log", ["tool.py", "in.txt", "*.log"]),
        ("e.g. 3.14, os.path.join, console.log(1), Node.js, and/or a@b.sh, https://x.org/a.csv, 1/2/2024", []),
    ],
)
def test_mentioned_paths(text, names):
    assert mentioned_paths(text) == names
