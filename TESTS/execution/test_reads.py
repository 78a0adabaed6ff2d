"""What code reads: the account of it, and its limits."""

import shutil
import subprocess
import sys

import pytest

from agentic.execution.policy import Grant, SandboxPolicy


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("contents")


def reads_of(result):
    assert result.ok, result.output
    return [(fact["files"], fact["folders"]) for fact in result.facts if fact["kind"] == "read"]


def test_a_run_tells_what_it_read(rig):
    (rig.workspace / "sub").mkdir()
    for name in ("a.txt", "sub/b.txt", "old.txt", "my data.db", "other.db"):
        (rig.workspace / name).write_text("")
    code = """import os, sqlite3, colorsys
open("a.txt").read(); open("old.txt", "w").write("x"); open("new.txt", "a+").close(); open(os.__file__).close()
os.listdir("sub"); sqlite3.connect("file:my%20data.db?mode=ro", uri=True); sqlite3.connect("other.db")"""
    files = [str(rig.workspace / name) for name in ("a.txt", "my data.db", "other.db")]
    assert reads_of(rig.run(code)) == [(files, [str(rig.workspace / "sub")])]
    assert reads_of(rig.run("try:\n    import absent\nexcept ImportError:\n    pass")) == []
    assert reads_of(rig.run("list_files()")) == [([], [str(rig.workspace)])]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("sum ~/My Papers/tax 2024.csv, please", ["My Papers/tax 2024.csv"]),
        ("sum '~/My Papers/tax 2024.csv'.", ["My Papers/tax 2024.csv"]),
        ("USER/My\\ Papers/tax\\ 2024.csv", ["My Papers/tax 2024.csv"]),
        ("see file://USER/My%20Papers?", ["My Papers"]),
        ("merge ~/My/*.csv and $HOME/a.txt.", ["My", "a.txt"]),
        ("read ../user/a.txt", ["a.txt"]),
        ("17 / 23 is ~ 1, hmm .. km/h and/or https://example.com/tmp", []),
        ("save it as ~/My/new.csv", []),
        ("me@box:~/$ ls ~/ USER /", []),
        ("Permission denied: ~/.ssh/id", []),
        ("summarise ./link and WORK/link", []),
    ],
)
def test_a_message_opens_the_paths_that_it_spells(rig, text, names):
    make(rig.user, "My Papers/tax 2024.csv", "My/b.csv", "a.txt", ".ssh/id")
    (rig.workspace / "link").symlink_to(rig.user / "a.txt")
    tool = rig.open()
    tool.admit(text.replace("USER", str(rig.user)).replace("WORK", str(rig.workspace)))
    assert tool.policy.typed == [rig.user / name for name in names]


@pytest.mark.skipif(sys.platform != "linux", reason="child processes are confined only where there is a sandbox")
def test_other_files_are_closed_until_they_are_typed_or_granted(rig):
    make(rig.user, "papers/diary.txt", "papers/tax.txt", ".ssh/id")
    make(rig.outside, "shop.db")
    papers, tool = rig.user / "papers", rig.open(SandboxPolicy(read_only=True))
    rig.run(f"papers = Path({str(papers)!r})")
    for code, wanted in {
        "print(open(papers / 'diary.txt').read())": papers / "diary.txt",
        "os.system(f'cat {papers}/diary.txt')": papers / "diary.txt",
        "print(list(papers.glob('*')))": papers,
        "os.system(f'ls {papers}')": papers,
        "print(list(os.walk(Path.home())))": rig.user,
        "sqlite3.connect('../outside/shop.db')": rig.outside / "shop.db",
    }.items():
        result = rig.run(code)
        assert result.refused == [Grant("read", wanted)] and "contents" not in result.output, code
    assert not tool.can_read(papers / "tax.txt") and not tool.describe_file(papers / "tax.txt")
    tool.admit("what is in ~/papers/tax.txt?")
    assert rig.prints("print(open(papers / 'tax.txt').read())") == "contents"
    assert rig.run("open(papers / 'diary.txt')").refused
    tool.grant(Grant("read", rig.user))
    assert rig.prints("print(open(papers / 'diary.txt').read(), sorted(os.listdir(papers.parent)))") == (
        "contents ['.ssh', 'papers']"
    )
    assert rig.run("open(papers.parent / '.ssh/id')").refused == [Grant("read", rig.user / ".ssh/id")]


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("git"), reason="needs git and the sandbox")
@pytest.mark.slow
def test_a_project_above_the_workspace_is_offered_and_does_not_stop_pytest(rig):
    subprocess.run(["git", "init", "-q", rig.outside], check=True)
    make(rig.outside, "pyproject.toml", "app/a.txt")
    (rig.outside / "app/test_it.py").write_text("def test_it(): pass")
    rig.open(workspace=rig.outside / "app")
    result = rig.run("os.system('python -m pytest -q; git status')")
    assert "1 passed" in result.output and result.refused == [Grant("read", rig.outside)]


def test_secrets_reach_the_output_only_once_their_file_is_named(rig):
    (rig.workspace / ".env").write_text("TABLE=customers\nKEY='made-up-4711'\n")
    (rig.workspace / ".gitignore").write_text("*.log")
    make(rig.workspace, "a.txt", "b.log", "passwords.txt")
    tool = rig.open()
    search = "print([hit.path for hit in search_files('contents')])"
    assert "['a.txt']" in (output := rig.prints(search)) and "3 of 5 files were not searched" in output
    assert "passwords" not in tool.describe_file(".")
    for code in ("text = open('.env').read(); text", "os.system('cat .env')", "int(open('.env').read()[20:])"):
        result = rig.run(f"print('customers'); {code}")
        assert "4711" not in f"{result.output}{result.error}{result.variables}"
        assert result.output.startswith("customers") and ".env may hold secrets" in result.output
    tool.admit("look in .env and b.log")
    assert "4711" in rig.prints("open('.env').read()") and "['a.txt', 'b.log']" in rig.prints(search)


def test_a_secret_stays_withheld_in_a_querys_rows_and_in_a_variable_that_comes_back(rig, tmp_path):
    (rig.workspace / "passwords.csv").write_text("site,password\nbank,hunter2hunter2\n")
    result = rig.run(
        "kept = open('passwords.csv').read()\nprint(query_files('SELECT * FROM passwords', 'passwords.csv'))"
    )
    assert [fact["rows"] for fact in result.facts if fact["kind"] == "query"] == [[["bank", "[withheld]"]]]
    rig.tools[-1].save_state(tmp_path / "state.json")
    assert "kept" in rig.open().restore_state(tmp_path / "state.json")[0]
    output = rig.run("print(kept)").output
    assert "[withheld]" in output and "hunter2" not in output
