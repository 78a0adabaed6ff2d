"""Moves and deletions are checked against a list of names, and a changed value is followed into other files."""

import pytest

from support.model import plays, replies_asked
from support.program import python_block

FILES = {"a.tmp": "a", "uni/b.tmp": "b", "uni/essay.txt": "c"}
VERSIONED = {
    "app.ini": "version = 1.4.2\n",
    "docs/news.md": "Version 1.4.2 is out.\n",
    "other.txt": "needs 11.4.2 or 1.4.2.1\n",
}
BUMP = "replace_text('app.ini', '1.4.2', '1.5.0')"


def moves(server, code, names, **intent):
    """`names` is what the model says when it is asked to name the files."""
    plays(server, "change", subject="files", **intent)

    def respond(body):
        if body.is_side:
            return None
        return f"Do: {names}" if body.role.endswith("folder-names") else python_block(code)

    server.respond = respond


@pytest.mark.parametrize(
    ("code", "names", "after"),
    [
        ("move_files('**/*.tmp', 'old')", "move; which: a.tmp, uni/b.tmp; to: old/", ["old/a.tmp", "old/b.tmp"]),
        (
            "move_files('**/*.tmp', lambda name: name[0])",
            "move; which: a.tmp; to: a; which: uni/b.tmp; to: ./b/ as well",
            ["a/a.tmp", "b/b.tmp"],
        ),
        (
            "rename_files('**/*.tmp', lambda name: name.upper())",
            "rename; which: a.tmp, uni/b.tmp; to: A.TMP, B.TMP",
            ["A.TMP", "uni/B.TMP"],
        ),
    ],
)
def test_a_pattern_and_a_list_that_make_the_same_moves_agree(program, server, code, names, after):
    program.write(FILES)
    moves(server, code, names)
    answer = program.task("put the temporary files away").answer
    assert (answer["status"], answer["checked"]) == ("done", "agreed")
    assert program.files() == {after[0]: "a", after[1]: "b", "uni/essay.txt": "c"}


def test_a_pattern_that_misses_the_subfolders_is_a_question_and_the_list_can_be_chosen(program, server, chat):
    program.write(FILES)
    moves(server, "delete_files('*.tmp')", "delete; which: a.tmp, uni/b.tmp", asked=True)
    asked = chat.say("clear out the temporary files, subfolders too")
    assert asked["status"] == "paused" and program.files() == FILES
    assert "1. Deleted a.tmp.\n2. Deleted a.tmp, uni/b.tmp.\n" in asked["text"]
    assert chat.say("2")["status"] == "done" and program.files() == {"uni/essay.txt": "c"}


@pytest.mark.parametrize(("label", "status"), [("remove", "done"), ("keep", "paused")])
def test_a_deletion_that_both_make_stands_only_if_the_message_asks_for_one(program, server, label, status):
    program.write(FILES)
    moves(server, "delete_files('**/*.tmp')", "delete; which: a.tmp, uni/b.tmp", asked=False, labels=[label])
    assert program.task("the temporary files are in the way").answer["status"] == status
    assert program.files() == ({"uni/essay.txt": "c"} if status == "done" else FILES)


@pytest.mark.parametrize(
    "names",
    ["move; which: none.tmp; to: old/", "move; which: a.tmp; to: ../out/", "move; which: a.tmp", "copy; which: a.tmp"],
)
def test_a_list_that_cannot_be_carried_out_has_no_vote(program, server, names):
    program.write(FILES)
    moves(server, "move_files('a.tmp', 'old')", names)
    answer = program.task("put the temporary file away").answer
    assert (answer["status"], answer["checked"]) == ("done", "none") and "old/a.tmp" in program.files()


def test_names_are_not_asked_for_where_sizes_decide(program, server):
    program.write({**FILES, "big.bin": "x" * 99})
    moves(server, "move_files(max(list_files(), key=os.path.getsize), 'old')", "move; which: a.tmp; to: old/")
    assert program.task("put the biggest one away").answer["text"] == "Moved big.bin to old/big.bin."
    assert not replies_asked(server, "checker")


def test_the_list_does_the_work_where_the_pattern_fails(program, server):
    program.write(FILES)
    moves(server, "tidy_up()", "move; which: uni/essay.txt; to: ./")
    assert program.task("bring the essay up").answer["status"] == "done"
    assert program.files() == {"a.tmp": "a", "uni/b.tmp": "b", "essay.txt": "c"}


def test_a_copy_of_a_file_that_does_not_parse_is_no_fault(program, server):
    program.write({"in/cut.json": "{", "notes.txt": "x"})
    plays(server, "change", "copy_files('**/*.json', 'safe')", subject="files")
    assert program.task("keep a spare of the data").answer["status"] == "done"
    assert program.read("safe/cut.json") == "{"


@pytest.mark.parametrize(("label", "news"), [("everywhere", "1.5.0"), ("unsaid", "1.4.2")])
def test_a_value_is_changed_in_the_other_files_where_the_message_says_so(program, server, label, news):
    program.write(VERSIONED)
    plays(server, "change", BUMP, file="app.ini", labels=[label])
    assert program.task("bump it to 1.5.0").answer["status"] == "done"
    assert program.files() == {**VERSIONED, "app.ini": "version = 1.5.0\n", "docs/news.md": f"Version {news} is out.\n"}


def test_a_value_is_changed_only_in_a_file_that_is_named(program, server):
    program.write(VERSIONED)
    plays(server, "change", BUMP, file="app.ini", labels=["everywhere"])
    program.task("make it 1.5.0 everywhere in app.ini")
    assert program.files() == {**VERSIONED, "app.ini": "version = 1.5.0\n"}


def test_the_account_shows_what_a_new_text_holds(program, server):
    program.write({"chat.txt": "Al: A-1 and A-2\n"})
    plays(server, "change", r"Path('codes.txt').write_text('\n'.join(re.findall('A-.', read_text('chat.txt'))))")
    assert "codes.txt has 2 lines: A-1 / A-2" in program.task("put the codes in codes.txt").answer["account"]


def test_a_slip_in_a_helper_is_mended_in_code_and_not_in_text_that_code_saves(program, server):
    text = "move_file(a, b)\nfor line in read_text(path):\n"
    program.write(FILES)
    plays(server, "change", f"move_file('a.tmp', 'old')\nPath('how.txt').write_text('''\n{text}''')")
    assert program.task("put a.tmp away, and note how in how.txt").answer["status"] == "done"
    assert program.read("how.txt") == f"\n{text}" and program.read("old/a.tmp") == "a"
