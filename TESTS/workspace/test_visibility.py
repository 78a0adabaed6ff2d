"""What a model may see of a folder."""

import pytest

from agentic.workspace.listing import list_workspace
from agentic.workspace.tree import searchable_files


def make(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def listed(folder, said=""):
    return {path for path in list_workspace(folder, lambda path: True, said)[0] if path[0] != "." and path[-1] != "/"}


SECRETS = ["id_rsa", "passwords.txt", "My Passwords.xlsx", "prod.env", "a/client_secret_1.json", "secrets/db.txt"]
HARMLESS = ["password_reset.py", "secretary.txt", "id_cards.csv", "keys.txt"]


def test_secrets_are_neither_listed_nor_searched(tmp_path):
    make(tmp_path, dict.fromkeys(SECRETS + HARMLESS, "x"))
    assert listed(tmp_path, "17 * 23, and no secrets") == set(searchable_files(tmp_path)[0]) == set(HARMLESS)


@pytest.mark.parametrize("name", SECRETS)
def test_naming_a_secret_shows_that_one(tmp_path, name):
    make(tmp_path, dict.fromkeys(SECRETS, "x"))
    assert listed(tmp_path, f"how long is {name}?") == {name}


def test_a_name_of_several_words_can_be_said_loosely(tmp_path):
    make(tmp_path, {"secret_santa.csv": "x", "secret.txt": "x"})
    assert listed(tmp_path, "who drew Bo in the secret santa?") == {"secret_santa.csv"}


@pytest.mark.parametrize(
    ("said", "more"),
    [
        ("build a chart", []),
        ("sum out.csv", ["build/out.csv"]),
        ("what is in build/ now", ["build/out.csv", "build/b.log"]),
        ("delete the .log files", ["a.log"]),
        ("read other.log", []),
        ("look in src/", []),
    ],
)
def test_rules_above_the_workspace_hold_until_the_user_names_a_file(tmp_path, said, more):
    make(tmp_path, {".git/info/exclude": "mine.txt", ".gitignore": "*.log\n/app/build/\nlocal.py"})
    names = ["a.txt", "a.log", "mine.txt", "build/out.csv", "build/b.log", "build/id_rsa", "src/local.py"]
    make(tmp_path / "app", dict.fromkeys(names, "x"))
    assert listed(tmp_path / "app", said) == {"a.txt", *more}
    assert set(searchable_files(tmp_path / "app")[0]) == {"a.txt"}


@pytest.mark.parametrize("rule", ["data/", "data/*", "*"])
def test_a_workspace_that_git_ignores_whole_was_named_by_choosing_it(tmp_path, rule):
    make(tmp_path, {".git/HEAD": "", ".gitignore": rule, "data/a.csv": "x", "data/id_rsa": "x"})
    assert listed(tmp_path / "data") == {"a.csv"}


def test_the_users_own_ignore_file_holds(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    make(tmp_path, {".gitconfig": "[core]\n\texcludesFile = ~/ignored\n", "ignored": "diary.md\n"})
    make(tmp_path / "app", {".git/HEAD": "", "diary.md": "x", "a.md": "x"})
    assert listed(tmp_path / "app") == {"a.md"}
