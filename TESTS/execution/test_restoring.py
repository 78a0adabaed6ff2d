"""What a restore keeps, says and retries: links, owners, moves, full disks and displaced versions."""

import errno
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from agentic.base import files
from agentic.base.errors import StorageError
from agentic.execution.checkpoints import restore
from agentic.execution.checkpoints.recover import save_recovered
from agentic.execution.checkpoints.vault import short_digest
from support.checkpoints import Answers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use links, owners and extended attributes")
DAMAGE = ["echo code >>a", "rm a", "echo code >new; mv new a", "mv a moved", "chmod 600 a"]


@pytest.mark.parametrize("command", [*DAMAGE, "rm a d/twin", "echo code >>d/twin; rm a", "cp a new; mv new a"])
def test_hard_links_are_kept(project, command):
    project.shell("echo old >a; mkdir d; ln a d/twin")
    project.turn(command)
    changed = project.texts()
    assert project.history.undo(1, Answers()).kept == []
    assert project.texts() == {"a": "old\n", "d/twin": "old\n"} and (project.root / "a").samefile(
        project.root / "d/twin"
    )
    project.history.redo(Answers())
    assert project.texts() == changed


def test_a_link_from_outside_sees_the_undo_and_a_link_that_code_made_goes(project):
    project.shell("echo old >a; echo old >b; ln a ../outside")
    project.turn("echo code >>a; ln b c; echo code >>c")
    project.history.undo(1, Answers())
    assert (project.root / "a").samefile(project.folder / "outside")
    assert project.texts() == {"a": "old\n", "b": "old\n"}


@pytest.mark.parametrize("command", [*DAMAGE, "chown 0:0 a", "rm -r d"])
def test_owners_and_extended_attributes_are_kept(project, command):
    project.shell("echo old >a; mkdir d; chmod 640 a")
    try:
        for path in (project.root / "a", project.root / "d"):
            os.setxattr(path, "user.tag", b"\0red")
            os.chown(path, 1234, 5678)
    except OSError:
        pytest.skip("needs root, and a disk with extended attributes")
    project.turn(command)
    assert project.history.undo(1, Answers()).kept == []
    for path in (project.root / "a", project.root / "d"):
        assert (path.stat().st_uid, path.stat().st_gid, os.getxattr(path, "user.tag")) == (1234, 5678, b"\0red")
    assert (project.root / "a").stat().st_mode & 0o777 == 0o640
    project.turn(lambda: os.removexattr(project.root / "a", "user.tag"))
    assert project.history.diff() == "a: changed (its owner or extended attributes)\n"
    project.history.undo(1, Answers())
    assert os.listxattr(project.root / "a") == ["user.tag"]


def test_a_file_that_cannot_be_given_its_owner_is_rewritten_in_place(project, monkeypatch):
    project.write("a", "old")
    inode = (project.root / "a").stat().st_ino
    project.turn("echo code >>a")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    project.history.undo(1, Answers())
    assert project.texts() == {"a": "old"} and (project.root / "a").stat().st_ino == inode


def test_moves_are_told_as_moves(project):
    project.shell("echo 1 >a; echo 1 >b; echo 2 >c; touch empty; mkdir d e; echo 3 >d/x")
    span = project.turn("mkdir to; mv b to/a; mv a to/b; cp c to/c; touch other; rm c empty; mv d e to")
    changes = project.store.changes(*span)
    assert changes.line() == (
        "moved a to to/b, b to to/a, c to to/c, d/x to to/d/x, e/ to to/e/; created other; deleted empty"
    )
    assert all(source in changes.deleted and target in changes.created for source, target in changes.moved)
    assert (
        project.history.diff().startswith("moved a to to/b\nmoved b to to/a\n") and "---" not in project.history.diff()
    )
    assert project.history.undo(1, Answers()).line() == (
        "moved to/a to b, to/b to a, to/c to c, to/d/x to d/x, to/e/ to e/; restored empty; removed other"
    )


@pytest.mark.parametrize(
    ("command", "written", "expected"),
    [
        ("echo >>big", [], ["changed big, which is over 1 MB"]),
        ("rm big", [], ["deleted big, which is over 1 MB"]),
        ("cat big >>small", [], ["changed small, which is over 1 MB"]),
        ("rm -r node_modules", [], ["deleted node_modules/, which /undo does not cover"]),
        ("echo >>node_modules/x/i.js", ["node_modules/x/i.js"], ["changed node_modules/, which /undo does not cover"]),
        ("mv big huge; mv node_modules .venv; chmod 600 huge; rm small", ["big", "huge", "node_modules"], []),
    ],
)
def test_what_a_rollback_cannot_take_back_is_named(project, command, written, expected):
    project.config.checkpoint_file_mb = 1
    project.shell("mkdir -p node_modules/x; touch node_modules/x/i.js small; head -c 1100000 /dev/zero >big")
    assert project.store.lasting(*project.span(command), written) == expected


def fill_disk(monkeypatch, folder, after=0):
    """Files can no longer be put in place under `folder`, once so many have been."""
    real, allowed = os.replace, iter(range(after))

    def replace(source, target):
        if Path(target).is_relative_to(folder) and next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(("full", "after"), [("work", 0), ("work", 1), *(("home", count) for count in range(3))])
def test_an_undo_that_met_a_full_disk_is_retried_and_goes_no_further(project, monkeypatch, full, after, restart):
    project.turn("printf 1 >a; printf 1 >b")
    project.turn("printf 2 >a; printf 2 >b")
    with monkeypatch.context() as patch:
        fill_disk(patch, project.folder / full, after)
        for _ in range(2):
            try:
                restored = project.history.undo(1, Answers())
                assert restored.unfinished and "no space left" in restored.line()
            except StorageError as error:
                assert "Free some disk space" in str(error)
    if restart:
        project.restart()
    assert not project.history.undo(1, Answers()).unfinished
    assert project.texts() == {"a": "1", "b": "1"}
    project.history.undo(1, Answers())
    assert project.texts() == {}


def test_a_full_disk_does_not_leave_a_linked_file_half_written(project, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    project.shell("printf longer >a; ln a b")
    project.turn("printf x >a")
    with monkeypatch.context() as patch:
        patch.setattr(restore.os, "posix_fallocate", full)
        assert project.history.undo(1, Answers()).unfinished and project.texts() == {"a": "x", "b": "x"}
    project.history.undo(1, Answers())
    assert project.texts() == {"a": "longer", "b": "longer"}


@pytest.mark.parametrize("answer", [True, False, None])
def test_undo_asks_about_what_the_run_did_not_write(project, answer):
    project.turn("printf old >notes")
    project.history.record(2, *project.span("printf code >a; printf mine >notes"), written=["a"])
    project.restart()
    asker = Answers(answer)
    project.history.undo(1, asker)
    assert asker.questions[0].startswith("notes changed while the code ran")
    assert project.texts() == {"notes": "old" if answer else "mine"}
    project.history.redo(Answers())
    assert project.texts() == {"a": "code", "notes": "mine"}


def test_an_edit_to_a_file_that_the_code_also_wrote_can_be_recovered(project):
    for text in ("code and mine", "code", "code"):
        span = project.span(lambda text=text: project.write("d/a.txt", text))
        project.store.rollback(*span, frozenset(["d/a.txt"]), Answers())
    project.restart()
    saved = [save_recovered(project.store, *version) for version in project.history.displaced()]
    assert saved == ["a.recovered.txt", "a.recovered-2.txt"]
    assert project.texts() == {"a.recovered.txt": "code", "a.recovered-2.txt": "code and mine"}


def test_what_an_undo_displaced_outlasts_a_redo_that_is_declined_in_part(project):
    project.turn("printf code >a; printf code >b")
    project.write("a", "mine")
    project.history.undo(1, Answers(True))
    project.write("a", "later")
    project.history.redo(Answers(False))
    save_recovered(project.store, *next(project.history.displaced()))
    assert project.texts() == {"a": "later", "a.recovered": "mine", "b": "code"}


def test_what_code_overwrote_outlasts_an_undo_that_is_declined_in_part(project):
    project.write("a", "old")
    project.turn("printf code >a; printf code >b")
    project.write("a", "later")
    project.history.undo(1, Answers(False))
    for version in project.history.displaced():
        save_recovered(project.store, *version)
    assert project.texts() == {"a": "later", "a.recovered": "old", "b.recovered": "code"}


def test_a_turn_recorded_in_format_1_is_undone(project):
    """That format's entries had six fields, and it did not look into .git."""
    project.shell("mkdir .git; echo head >.git/HEAD; printf old >a; ln a twin")
    span, points = [], project.store.vault.root / "points"
    for checkpoint in project.span("printf code >a"):
        point = json.loads((points / checkpoint).read_text())
        point["entries"] = {path: entry[:6] for path, entry in point["entries"].items() if path != ".git/HEAD"}
        point["entries"][".git"][5] = ""
        span.append(short_digest(json.dumps(point)))
        (points / span[-1]).write_text(json.dumps(point))
    project.store.vault.set_latest(project.store.key, span[1])
    history = {"undo": [{"turn": 1, "spans": [span]}], "redo": [], "pending": []}
    (points.with_name("history") / short_digest(f"session {project.store.key}")).write_text(json.dumps(history))
    project.restart()
    assert not project.store.changes(span[1], project.store.take())
    assert project.history.undo(1, Answers()).line() == "restored a, twin"
    assert project.texts() == {".git/HEAD": "head\n", "a": "old", "twin": "old"}
    assert (project.root / "a").samefile(project.root / "twin")


def test_a_file_that_a_scanner_holds_for_a_moment_is_replaced(tmp_path, monkeypatch):
    refusals = iter([True, True])

    def replace(source, target):
        if next(refusals, False):
            raise PermissionError(13, "Access is denied")
        shutil.move(source, target)

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(files, "REPLACE_PAUSES", (0, 0))
    files.write_atomic(tmp_path / "a", "saved")
    assert (tmp_path / "a").read_text() == "saved"
