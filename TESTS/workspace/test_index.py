"""The search of a workspace: what it finds, what it leaves out, and that it is only a cache."""

import os
import random
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentic.reading.asking import text_pieces
from agentic.workspace import index as index_module
from agentic.workspace import tree
from agentic.workspace.index import WorkspaceIndex
from agentic.workspace.outline import folder_outline
from agentic.workspace.passages import PASSAGE_CHARS, split_passages
from agentic.workspace.survey import Surveyor
from agentic.workspace.tree import searchable_files
from support.documents import NOTICE, copy_documents
from support.worker import rig  # noqa: F401

WARRANTY = "The dishwasher's warranty runs out on 14 March 2027."


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.fixture
def open_index(rig):  # noqa: F811
    made = []

    def opened():
        made.append(WorkspaceIndex(rig.open()))
        return made[-1]

    yield rig, opened
    for index in made:
        index.close()


def places(index, question):
    index.refresh()
    assert index.wait(60)
    return [match.passage.place for match in index.search(question) if match.is_good]


def test_the_passage_is_found_by_its_words_in_any_file(open_index):
    made, opened = open_index
    notes = {f"notes/{n}.md": f"# Day {n}\n\nRan the dishwasher, and went out when it was done.\n" for n in range(59)}
    write(made.workspace, notes | {"notes/59.md": f"# Kitchen\n\n{'Paint the wall. ' * 20}\n\n{WARRANTY}\n"})
    others = {
        "a.py": "def parseAmount(text): ...",
        "j.txt": "洗濯機の保証は三年です".encode("utf-16"),
        "boat photo.jpg": b"\0" * 9,
    }
    write(made.workspace, others | {"old.doc": "x", "wifi-password.txt": "sesame", "fr.txt": "crème".encode("cp1252")})
    copy_documents(made.workspace, "tenancy.docx")
    index = opened()
    assert places(index, "When do the dishwasher warranties expire?") == ["notes/59.md:5"]
    assert places(index, "where is the amount parsed")[0] == "a.py:1" and places(index, "保証は") == ["j.txt:1"]
    assert places(index, "creme") == ["fr.txt:1"] and places(index, "boat") == ["boat photo.jpg:1"]
    assert NOTICE in index.search("how much notice for my landlord")[0].passage.text
    assert not places(index, 'sesame" OR NEAR(a*') and list(index.unread()) == ["old.doc"]


def test_only_changes_are_read_again_and_the_cache_may_be_lost(open_index, monkeypatch):
    made, opened = open_index
    write(made.workspace, {"a.txt": "apple", "b.txt": "pear", "c.txt": "plum"})
    read, real = [], index_module.text_of_file
    monkeypatch.setattr(index_module, "text_of_file", lambda *given: read.append(given[1]) or real(*given))
    assert places(first := opened(), "apple") == ["a.txt:1"]
    first.close()
    write(made.workspace, {"a.txt": "lemon", "d.txt": "apple"})
    (made.workspace / "b.txt").unlink()
    assert places(second := opened(), "apple") == ["d.txt:1"] and not places(second, "pear")
    assert read == ["a.txt", "b.txt", "c.txt", "a.txt", "d.txt"]
    second.close()
    (cache,) = (made.home.root / "cache" / "index").iterdir()
    cache.write_bytes(b"not a database" * 100)
    assert places(third := opened(), "plum") == ["c.txt:1"]
    shutil.rmtree(cache.parent)
    write(made.workspace, {"e.txt": "fig"})
    assert places(third, "fig") == ["e.txt:1"] and places(opened(), "lemon") == ["a.txt:1"]


def test_what_is_past_the_limits_is_owned_up_to(open_index, monkeypatch):
    made, opened = open_index
    monkeypatch.setattr(tree, "MAX_SEARCHED_FILES", 2)
    monkeypatch.setattr(index_module, "MAX_INDEXED_CHARS", 10)
    write(made.workspace, {"z.txt": "apple " * 5, "y.txt": "", "a/deep.txt": "apple"})
    assert places(index := opened(), "apple") == ["z.txt:1"]
    assert "only the 2 shallowest" in index.gap() and list(index.unread()) == ["z.txt"]


@pytest.mark.skipif(os.name == "nt", reason="needs links and FIFOs")
def test_hidden_files_links_and_environments_are_left_out(open_index):
    made, opened = open_index
    names = [".env", ".private/a", "node_modules/a", "env/pyvenv.cfg", "env/a", os.fsdecode(b"odd\xff.txt")]
    write(made.workspace, dict.fromkeys(names, "apple"))
    write(made.outside, {"a": "apple"})
    os.symlink(made.outside, made.workspace / "folder")
    os.symlink(made.outside / "a", made.workspace / "link.txt")
    os.mkfifo(made.workspace / "pipe.txt")
    assert places(opened(), "apple") == [f"{names[-1]}:1"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_what_is_ignored_is_what_git_ignores(tmp_path):
    folders, names = ["", "a/", "a/b/", "b/", "b/a/"], ["x.log", "y.txt", "ab", "c d", "#z"]
    write(tmp_path, {folder + name: "" for folder in folders for name in names})
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    parts = ["a", "b", "*", "**", "*.log", "?.txt", "[a-b]b", "[!x].*", "a*", "c d ", r"\#z", "#z", "y.txt", "[z-a]"]
    chance = random.Random(1)

    def rule():
        middle = "/".join(chance.choices(parts, k=chance.choice([1, 1, 2, 3])))
        return chance.choice(["", "", "!"]) + chance.choice(["", "", "/"]) + middle + chance.choice(["", "", "/"])

    for _ in range(100):
        rules = {name: "\n".join(rule() for _ in range(4)) for name in (".gitignore", "a/.gitignore")}
        write(tmp_path, rules)
        listing = ["git", "ls-files", "-oz", "--exclude-per-directory=.gitignore"]
        kept = subprocess.run(listing, cwd=tmp_path, capture_output=True, text=True).stdout.split("\0")
        assert set(searchable_files(tmp_path)[0]) == set(kept) - {"", *rules}, rules


TEXTS = st.lists(st.sampled_from(["word ", "end. ", "\n", "\n\n", "# Title\n", "\n\f", "x" * 300]), max_size=80).map(
    "".join
)


@given(TEXTS)
def test_passages_and_pieces_lose_nothing_and_know_their_lines(text):
    passages, pieces, lines = split_passages("a", text), text_pieces(text, 200), text.split("\n")
    assert (
        "".join(text.split())
        == "".join("".join(one.text.split()) for one in passages)
        == "".join("".join(pieces).split())
    )
    assert all(one.text.split("\n")[0] in lines[one.line - 1] and len(one.text) < 2 * PASSAGE_CHARS for one in passages)
    assert all(len(piece) <= 200 for piece in pieces)


def test_an_outline_has_the_readmes_words_the_tree_and_the_definitions():
    files = {
        "README.md": "[![ci](http://x/b.svg)](http://x)\n<p align=center>\n\n# Ferry\n\nBooks [boats](http://y).\n",
        "src/ferry/book.py": "class Ticket: ...\ndef book(): ...\ndef _own(): ...\n",
        "tests/test_book.py": "def test_book(): ...\n",
    }
    assert folder_outline(list(files), files.get, 500).split("\n") == [
        "README.md begins:", "# Ferry", "Books boats.", "Folders: src/ferry/ (1), tests/ (1)",
        "src/ferry/book.py defines Ticket, book",
    ]  # fmt: skip
    notes = {f"{n}.txt": f"Trip {n}\n" * 99 for n in range(30)}
    outline = folder_outline(sorted(notes, reverse=True), notes.get, 300)
    assert outline.startswith("9.txt: Trip 9") and len(outline) <= 300


def test_a_long_module_is_shown_by_the_function_meant_and_its_callers(tmp_path):
    filler = "".join(f"def other_{n}():\n    return {n}\n\n" for n in range(100))
    method = "class Cart:\n    def net_total(self):\n        return round(self.gross / 1.2)\n"
    write(tmp_path, {"cart.py": filler + method, "till.py": "def pay(cart):\n    return cart.net_total()\n"})
    surveyor = Surveyor(tmp_path, lambda path: True, lambda path, most: "its outline", 2000)

    def shown(task):
        return surveyor.survey(surveyor.clues_in(task), ["cart.py"]).descriptions["cart.py"]

    assert (
        shown("net_total is off by one")
        == shown("do not round the gross")
        == (
            "cart.py:302, in class Cart:\ndef net_total(self):\n    return round(self.gross / 1.2)\n"
            "net_total is called from:\ntill.py:2: return cart.net_total()"
        )
    )
    assert shown("add a licence header") == "its outline"
