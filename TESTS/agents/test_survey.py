import pytest

from agentic.agents import survey_names
from agentic.agents.survey import mentioned_paths, survey_workspace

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


def survey(folder, task, can_read=lambda path: True, budget=2000, describe=lambda path, most: f"<{path}>"):
    return survey_workspace(folder, task, can_read, budget, describe)


def described(result):
    return [path for path in result.sections if path]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Sum column B of q3 report.xlsx.", ["Q3 Report.xlsx"]),
        ("shorten old notes.txt", ["old notes.txt"]),
        ("Append NOTES.TXT to ./Makefile", ["notes.txt", "Makefile"]),
        ("plot the monthly sales", ["monthly_sales.csv"]),
        ("how many rows has the csv?", ["monthly_sales.csv"]),
        ("统计monthly_sales.csv的行数", ["monthly_sales.csv"]),
        ("what tables does my database have", ["shop.db"]),
        ("count errors in the logs folder", ["logs", "logs/a.log"]),
        ("merge *.log", ["logs/a.log"]),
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
    assert described(survey(make(tmp_path / "w", FILES), task)) == expected


def test_named_kinds_and_text(tmp_path):
    result = survey(make(tmp_path / "w", FILES), "load monthly_sales.csv and logs/*.log into shop.db, then out.json")
    assert result.named == ["monthly_sales.csv", "shop.db", "logs/a.log", "logs/b.log", "logs/c.log"]
    assert result.kinds == {"table", "sqlite", "log"}
    assert result.text == "\n".join(result.sections.values())
    assert "node_modules" not in result.text and ".env" not in result.text


def test_a_few_files_are_described_unasked_but_not_named_and_never_secrets(tmp_path):
    result = survey(make(tmp_path / "w", {"a.csv": "", "d/b.json": "", "secrets.yml": ""}), "who spent most?")
    assert result.text == "Files: a.csv, secrets.yml, d/b.json\n<a.csv>\n<d/b.json>"
    assert result.named == []
    assert survey(make(tmp_path / "empty", {}), "hello").text == "The folder has no files."


def test_outside_paths_are_described_only_when_code_may_read_them(tmp_path):
    outside = make(tmp_path / "o", {"data.csv": ""}) / "data.csv"
    folder, task = make(tmp_path / "w", {}), f"sum {outside}"
    assert survey(folder, task).sections[outside.as_posix()] == f"<{outside.as_posix()}>"
    refused = survey(folder, task, lambda path: path != outside)
    assert "<" not in refused.text and "does not let code read" in refused.text and refused.named == []


@pytest.mark.parametrize("budget", [0, 50, 200, 700])
def test_the_budget_holds(tmp_path, budget):
    task = "compare notes.txt, shop.db and monthly_sales.csv"
    result = survey(make(tmp_path / "w", FILES), task, budget=budget, describe=lambda path, most: "x" * 5000)
    assert len(result.text) <= budget and len(result.named) == 3


def test_a_crowded_folder_is_summed_up_and_a_named_file_is_found_past_the_limit(tmp_path, monkeypatch):
    folder = make(tmp_path / "w", {f"IMG_{n:03}.jpg": "" for n in range(100)} | {"z/deep/list.csv": "", "a.txt": ""})
    assert survey(folder, "hi").text == "Files: 100 .jpg files like IMG_000.jpg, a.txt, z/ (1 files)"
    monkeypatch.setattr(survey_names, "SURVEY_MOST_ENTRIES", 20)
    assert survey(folder, "sort z/deep/list.csv").named == ["z/deep/list.csv"]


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
