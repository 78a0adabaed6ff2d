"""What the loss checks say of a change. What they cannot look at is a possible loss."""

import gzip
import json
import shutil
import sqlite3
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from agentic.agents.checks import evidence as limits
from agentic.agents.checks.evidence import Evidence
from agentic.agents.checks.losses import damaged_files, deleted_files, lost_contents
from agentic.session.task import StepRun
from support.checkpoints import Project

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these use a shell")
DOCUMENT = Path(__file__).parents[1] / "samples/documents/tenancy.docx"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def losses(project, action):
    """With no worker to compare tables cell by cell, as for a large one."""
    evidence = Evidence(None, [StepRun("", *project.span(action))], project.store, lambda *_: {})
    said = " ".join(finding.text for check in (deleted_files, lost_contents) for finding in check(evidence))
    assert bool(said) == bool(damaged_files(evidence))
    return said


def test_a_large_table_loses_its_rows(project):
    project.write("big.csv", "id,note\n" + f"1,{'x' * 100}\n" * 61_234)
    assert losses(project, "echo id,note >big.csv") == "This removed 61,234 rows from big.csv."


@pytest.mark.parametrize(
    ("name", "old", "new", "lost"),
    [
        ("a.csv", "a;b;c\n1;2;3\n", "a;c\n1;3\n", "the column b"),
        ("a.csv", 'a,b\n1,"two\nlines"\n', "a,renamed\n1,one line\n", ""),
        ("a.json", json.dumps([{"a": 1}, {"a": 2}]), json.dumps([{"a": 1}]), "1 value"),
        ("a.json", json.dumps([{"a": 1}], indent=1), json.dumps([{"a": 2}]), ""),
        ("a.txt", "word " * 200, "word", "more than half of the text"),
        ("a.csv.gz", gzip.compress(b"a\n1\n2\n"), gzip.compress(b"a\n1\n"), "1 row"),
        ("a.bin", b"\0\1\2", b"\0\1\2\3", ""),
        ("a.bin", b"\0\1\2", b"", "everything"),
    ],
    ids=range(8),
)
def test_each_format_in_its_own_terms(project, name, old, new, lost):
    project.write(name, old)
    assert losses(project, lambda: project.write(name, new)) == (lost and f"This removed {lost} from {name}.")


@pytest.mark.parametrize(
    ("script", "lost"),
    [
        ("DELETE FROM orders", "2 rows of orders"),
        ("DELETE FROM orders WHERE id = 1; INSERT INTO orders VALUES (3, 'c')", "1 row of orders"),
        ("DROP TABLE orders", "the table orders (2 rows)"),
        (
            "CREATE TABLE t AS SELECT id FROM orders; DROP TABLE orders; ALTER TABLE t RENAME TO orders",
            "the column item of orders",
        ),
        ("UPDATE orders SET item = 'z'; INSERT INTO orders VALUES (3, 'c'); VACUUM", ""),
        ("ALTER TABLE orders RENAME TO sales", ""),
    ],
)
def test_a_database_that_is_still_open(project, script, lost):
    with closing(sqlite3.connect(project.root / "shop.db")) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE orders(id INTEGER PRIMARY KEY, item);"
            "INSERT INTO orders VALUES (1, 'a'), (2, 'b')"
        )
        assert losses(project, lambda: database.executescript(script)) == (
            lost and f"This removed {lost} from shop.db."
        )


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("mv new.jpg 001.jpg", "This overwrote 001.jpg with new.jpg."),
        ("cp new.jpg 001.jpg; rm new.jpg", "This overwrote 001.jpg with new.jpg."),
        ("cp new.jpg 001.jpg", "This rewrote 001.jpg, and I could not check whether anything was lost."),
        ("rm 001.jpg; ln -s new.jpg 001.jpg", "This rewrote 001.jpg, and I could not check whether anything was lost."),
        ("mv 001.jpg 002.jpg; mv new.jpg 001.jpg", ""),
        ("mv 001.jpg x; mv new.jpg 001.jpg; mv x new.jpg", ""),
        ("chmod 600 001.jpg", ""),
        ("mv 001.jpg.bak b; rm 001.jpg", "This deleted 001.jpg."),
    ],
)
def test_pictures(project, command, said):
    for number, name in enumerate(["001.jpg", "new.jpg", "001.jpg.bak"]):
        project.write(name, b"\xff\xd8\0\0\0" + bytes([number]))
    assert losses(project, command) == said


def test_a_picture_that_code_made_may_be_drawn_again(project):
    span = project.span(lambda: project.write("chart.png", b"\x89PNG\0\0\0red"))
    project.store.note_generated(*span, project.store.changes(*span))
    assert losses(project, lambda: project.write("chart.png", b"\x89PNG\0\0\0blue")) == ""


def test_a_document_may_be_reworded_but_a_lost_paragraph_is_named(project):
    def edit(old, new):
        with zipfile.ZipFile(DOCUMENT) as source, zipfile.ZipFile(project.root / "a.docx", "w") as target:
            for name in source.namelist():
                data = source.read(name)
                target.writestr(name, data.replace(old, new, 1) if name == "word/document.xml" else data)

    shutil.copy(DOCUMENT, project.root / "a.docx")
    assert losses(project, lambda: edit(b"</w:t>", b" more</w:t>")) == ""
    assert losses(project, lambda: edit(b"</w:p><w:p>", b"")) == "This removed 1 paragraph from a.docx."


def test_what_is_past_a_limit_is_named(project, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHECKED_FILES", 2)
    project.config.checkpoint_file_mb = 1
    project.shell("for name in a b c; do echo x >$name; done; head -c 1100000 /dev/zero >huge")
    said = losses(project, "for name in a b c huge; do echo y >>$name; done")
    assert said == "This rewrote c, huge, and I could not check whether anything was lost."
