"""Undo of a SQLite database, whoever has it open."""

import sqlite3
import sys
from contextlib import closing

import pytest

from agentic.execution.checkpoints import database as databases
from support.checkpoints import Answers

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these move open files")


def connect(project, mode):
    database = sqlite3.connect(project.root / "shop.db", isolation_level=None)
    database.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE t(n); INSERT INTO t VALUES (1), (2)")
    return closing(database)


def rows(database):
    assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    return [n for (n,) in database.execute("SELECT n FROM t")]


def rows_on_disk(project):
    with closing(sqlite3.connect(project.root / "shop.db")) as database:
        return rows(database)


@pytest.mark.parametrize("mode", ["WAL", "DELETE", "PERSIST"])
def test_an_open_connection_sees_each_undo_and_redo_and_goes_on(project, mode):
    with connect(project, mode) as database:
        project.turn(lambda: database.execute("INSERT INTO t VALUES (3)"))
        span = project.turn(lambda: database.execute("DELETE FROM t"))
        assert project.store.changes(*span).line() == "changed shop.db"
        for step, expected in (("undo", [1, 2, 3]), ("undo", [1, 2]), ("redo", [1, 2, 3])):
            restored = project.history.undo(1, Answers()) if step == "undo" else project.history.redo(Answers())
            assert restored.line() == "restored shop.db" and rows(database) == expected
        database.execute("INSERT INTO t VALUES (4)")
        assert project.history.undo(1, Answers(False)).line() == "left shop.db (changed since)"
    assert rows_on_disk(project) == [1, 2, 3, 4]


def test_merging_the_log_is_no_change_and_no_conflict(project):
    with connect(project, "WAL") as database:
        project.turn(lambda: database.execute("DELETE FROM t"))
        assert not project.store.changes(*project.span(database.close))
    assert project.history.undo(1, Answers()).kept == [] and rows_on_disk(project) == [1, 2]


@pytest.mark.parametrize("command", ["rm shop.db*", "rm shop.db", "mkdir old; mv shop.db* old", "echo no >shop.db"])
def test_rows_that_were_only_in_the_log_come_back(project, command):
    with connect(project, "WAL"):
        project.shell("mkdir ../left; cp shop.db* ../left")
    project.shell("cp ../left/* .")  # as a crash leaves it
    project.turn(command)
    assert project.history.undo(1, Answers()).kept == []
    assert [path.name for path in project.root.iterdir()] == ["shop.db"] and rows_on_disk(project) == [1, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can tell that it is not open")
def test_a_closed_database_comes_back_byte_for_byte(project):
    def empty():
        with closing(sqlite3.connect(project.root / "shop.db")) as database:
            database.executescript("DELETE FROM t")

    with connect(project, "WAL"):
        pass
    before = (project.root / "shop.db").read_bytes()
    project.turn(empty)
    project.history.undo(1, Answers())
    assert (project.root / "shop.db").read_bytes() == before


def test_an_undo_that_meets_a_writer_says_so_and_is_tried_again(project, monkeypatch):
    monkeypatch.setattr(databases, "DATABASE_WAIT_SECONDS", 0)
    with connect(project, "WAL") as database:
        project.turn(lambda: database.execute("DELETE FROM t"))
        with closing(sqlite3.connect(project.root / "shop.db", isolation_level=None)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            restored = project.history.undo(1, Answers())
        assert restored.unfinished and restored.line() == "left shop.db (another program is writing to it)"
        assert project.history.undo(1, Answers()).kept == [] and rows(database) == [1, 2]
