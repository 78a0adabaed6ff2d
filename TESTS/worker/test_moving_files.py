"""Many files are moved, copied or renamed all together or not at all, and none is ever overwritten."""

import os
import shutil
import unicodedata
from pathlib import Path

import pytest

from worker.helpers.moving import copy_files, delete_files, move_files, rename_files
from worker.helpers.tidying import find_duplicates, sort_by_type
from worker.run.facts import RUN_FACTS


def make(*names, text=None):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name if text is None else text, "utf-8")


def tree():
    """Each file holds the name that it was made under."""
    return {path.as_posix(): path.read_text("utf-8") for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "wanted",
    [
        "*.{jpg,png}",
        "*.jpg, *.png",
        [".jpg", "*.png", "*.gif"],
        ["a.JPG", Path("b [1].png"), "./a.JPG"],
        "[ab]*.[jp]*",
    ],
)
def test_files_are_moved_however_they_are_named(wanted, capsys):
    make("a.JPG", "b [1].png", "c.txt", ".d.jpg", "old/e.jpg")
    assert move_files(wanted, "new/photos") == ["new/photos/a.JPG", "new/photos/b [1].png"]
    assert set(tree()) == {"new/photos/a.JPG", "new/photos/b [1].png", "c.txt", ".d.jpg", "old/e.jpg"}
    assert capsys.readouterr().out.startswith("Moved 2 files:\na.JPG -> new/photos/a.JPG\n")
    assert RUN_FACTS[-1]["kind"] == "moved"
    assert RUN_FACTS[-1]["pairs"][0] == [os.path.realpath("a.JPG"), os.path.realpath("new/photos/a.JPG")]


def test_copies_keep_their_time_and_may_be_of_a_folder_or_under_a_new_name():
    make("a.txt", "notes/b.txt")
    os.utime("a.txt", (1000, 1000))
    copy_files(["a.txt", "notes"], "backup.2025")
    copy_files("a.txt", "c.txt")
    copies = {"backup.2025/a.txt": "a.txt", "backup.2025/notes/b.txt": "notes/b.txt", "c.txt": "a.txt"}
    assert tree() == {"a.txt": "a.txt", "notes/b.txt": "notes/b.txt", **copies}
    assert os.path.getmtime("c.txt") == 1000


@pytest.mark.parametrize(
    ("arguments", "renamed"),
    [
        (("in/*", lambda name: name.replace(" ", "_").lower()), {"in/a_b.txt": "in/A b.txt", "in/c.txt": "in/c.txt"}),
        (("in/*", lambda file: f"{file.stem}.md"), {"in/A b.md": "in/A b.txt", "in/c.md": "in/c.txt"}),
        (("in/*", lambda file: file.with_suffix(".md")), {"in/A b.md": "in/A b.txt", "in/c.md": "in/c.txt"}),
        (({"in/A b.txt": "c.txt", "in/c.txt": "A b.txt"},), {"in/c.txt": "in/A b.txt", "in/A b.txt": "in/c.txt"}),
        (("in", {"A b.txt": "c.txt", "c.txt": "d.txt"}), {"in/c.txt": "in/A b.txt", "in/d.txt": "in/c.txt"}),
        (("in/c.txt", "C.txt"), {"in/A b.txt": "in/A b.txt", "in/C.txt": "in/c.txt"}),
    ],
)
def test_files_are_renamed_in_their_folder(arguments, renamed):
    make("in/A b.txt", "in/c.txt")
    rename_files(*arguments)
    assert tree() == renamed


@pytest.mark.parametrize(
    ("helper", "arguments", "cause"),
    [
        (move_files, ("*.txt", "out"), "out/b.txt exists already"),
        (copy_files, ("*.txt", "out"), "out/b.txt exists already"),
        (copy_files, ("a.txt", "b.txt"), "b.txt exists already"),
        (move_files, ("**/b.txt", "all"), "would both become all/b.txt"),
        (move_files, ("*.pdf", "new"), 'no file matches.*subfolder has out/c.pdf.*"\\*\\*/"'),
        (move_files, (["a.txt", "z.txt"], "new"), "there is no z.txt"),
        (move_files, ([], "new"), "no files were given"),
        (move_files, ("out", "out/old"), "into itself"),
        (move_files, ("out/*", "a.txt/x"), "a.txt exists already"),
        (rename_files, ("*.txt", lambda name: "same.txt"), "would both become"),
        (rename_files, ("*.txt", lambda name: {"a.txt": "x.txt", "b.txt": ""}[name]), "no name for b.txt"),
        (rename_files, ("*.txt", lambda name: {"a.txt": "new/x.txt", "b.txt": "y" * 300}[name]), "too long"),
        (rename_files, ({"a.txt": "b.txt"},), "b.txt exists already"),
        (rename_files, ("a.*", "*.md"), "function of the old name"),
    ],
)
def test_what_cannot_be_done_whole_changes_nothing(helper, arguments, cause):
    make("a.txt", "b.txt", "out/b.txt", "out/c.pdf")
    before = tree()
    with pytest.raises((OSError, ValueError, TypeError), match=cause):
        helper(*arguments)
    assert tree() == before and sorted(os.listdir()) == ["a.txt", "b.txt", "out"]


def test_an_interrupted_copy_leaves_no_part(monkeypatch):
    def interrupted(old, new, **_):
        Path(new).write_text("part")
        if old == "b.txt":
            raise KeyboardInterrupt

    make("a.txt", "b.txt")
    monkeypatch.setattr(shutil, "copy2", interrupted)
    with pytest.raises(KeyboardInterrupt):
        copy_files("*", "new")
    assert sorted(os.listdir()) == ["a.txt", "b.txt"]


def test_a_name_saved_on_a_mac_is_the_same_name():
    make(stored := unicodedata.normalize("NFD", "résumé.txt"), "other.txt")
    with pytest.raises(FileExistsError):
        rename_files("other.txt", "résumé.txt")
    move_files("résumé.txt", "cv")
    assert set(tree()) == {f"cv/{stored}", "other.txt"}


def test_a_folder_is_sorted_by_type():
    make("a.JPG", "b.pdf", "c.csv", "d.tar.gz", "other", ".hidden", "e.mp4.part", "Images/old.png", "keep/f.pdf")
    sort_by_type()
    moved = {"Images/a.JPG", "documents/b.pdf", "spreadsheets/c.csv", "archives/d.tar.gz", "other/other"}
    assert set(tree()) == moved | {".hidden", "e.mp4.part", "Images/old.png", "keep/f.pdf"}
    assert sort_by_type("keep", by_extension=True) == ["keep/pdf/f.pdf"]
    with pytest.raises(FileNotFoundError, match="no loose files"):
        sort_by_type("keep")


def test_duplicates_are_found_by_their_contents():
    make("scan (1).pdf", "scan.pdf", "old/bill.pdf", text="same")
    make("old/scan.pdf", text="else")
    make("empty", "void", text="")
    os.symlink("old/scan.pdf", "link.pdf")
    assert find_duplicates() == [[Path("scan.pdf"), Path("old/bill.pdf"), Path("scan (1).pdf")]]
    assert str(find_duplicates()) == "1 group of identical files:\nscan.pdf = old/bill.pdf = scan (1).pdf"
    assert str(find_duplicates("old")) == "No duplicates among 2 files."


def test_a_function_of_the_name_picks_each_folder():
    make("in/red-1.mov", "in/blue-2.mov", "in/notes.txt")
    move_files("in/*", lambda name: f"in/{name.split('-')[0]}" if "-" in name else None)
    assert set(tree()) == {"in/red/red-1.mov", "in/blue/blue-2.mov", "in/notes.txt"}


def test_files_are_deleted_by_patterns_names_and_folders():
    make("a.tmp", "x/b.tmp", "x/tmp notes.txt", "old/c.txt", "d.txt", "e.txt")
    delete_files("**/*.tmp", ["old", Path("d.txt")])
    assert set(tree()) == {"x/tmp notes.txt", "e.txt"}


@pytest.mark.parametrize("wanted", [["a.txt", "none.txt"], "*.tmp", ["a.txt", "."], "..", "", []])
def test_nothing_is_deleted_if_a_name_is_wrong_or_is_the_working_folder(wanted, monkeypatch):
    make("inner/work/a.txt")
    monkeypatch.chdir("inner/work")
    with pytest.raises((FileNotFoundError, ValueError, TypeError)):
        delete_files(wanted)
    assert set(tree()) == {"a.txt"}


def test_a_folder_is_deleted_though_a_file_in_it_is_named_too():
    make("old/a.txt", "b.txt")
    delete_files("old", "old/a.txt")
    assert set(tree()) == {"b.txt"}
