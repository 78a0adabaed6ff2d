import errno
import itertools
import os
import shutil
import sys
import threading
import time

import pytest

from agentic.base.config import Config
from agentic.base.errors import StorageError, UsageError
from agentic.base.events import EventBus
from agentic.base.home import Home
from agentic.execution.checkpoints import scan, store
from agentic.execution.checkpoints.store import Checkpoints
from agentic.execution.checkpoints.undo import UndoHistory
from support.checkpoints import (
    Answers,
    Project,
    exact_tree,
    killed_at,
)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these use links, modes and fork")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_step_of_a_checkpoint_or_collection_loses_nothing(tmp_path):
    for step in itertools.count():
        project = Project(tmp_path / str(step))
        project.write("a", "old")
        first = project.store.take()
        project.write("a", "new")
        killed = killed_at(step, lambda p=project: p.store.vault.collect(10**6, [p.store.take()]))
        project.restart()
        assert [project.store.read(point, "a") for point in (first, project.store.take())] == [b"old", b"new"]
        if not killed:
            break
    assert step > 4


def test_changes_are_one_line_and_a_unified_diff(project):
    lines = "".join(f"{n}\n" for n in range(20))
    for name, content in {"a.txt": lines, "gone": "bye\n", "same": "s", "run.sh": "", "b.bin": b"\0\0\2\3"}.items():
        project.write(name, content)
    span = project.span(
        lambda: (
            project.write("a.txt", lines.replace("10", "ten")),
            project.write("new/\x1b.txt", "hi"),
            project.write("same", "s"),
            project.write("b.bin", b"\0\0\2"),
            project.shell("rm gone; mkdir empty; chmod 700 run.sh"),
        )
    )
    line = project.store.changes(*span).line()
    assert line == "created empty/, new/\\x1b.txt; changed a.txt, b.bin, run.sh; deleted gone"
    diff = project.store.diff(*span)
    assert "--- a/a.txt\n+++ b/a.txt\n@@ -8,7 +8,7 @@\n 7\n 8\n 9\n-10\n+ten\n 11\n" in diff
    assert "--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-bye\n" in diff and "+hi\n\\ No newline" in diff
    assert "b.bin: changed (4 bytes -> 3 bytes, not shown)" in diff and "-> -rwx------" in diff
    assert project.store.read(span[0], "gone") == b"bye\n" and project.store.read(span[1], "gone") is None
    assert not project.store.changes(span[1], project.store.take())


def test_a_rewrite_within_one_tick_of_the_clock_is_seen(project, monkeypatch):
    project.write("a", "one")
    frozen, real = os.lstat(project.root / "a"), scan.WorkspaceScan._list
    monkeypatch.setattr(scan.WorkspaceScan, "_list", lambda *arguments: {**real(*arguments), "a": frozen})
    monkeypatch.setattr(time, "time_ns", lambda: frozen.st_ctime_ns)
    before = project.store.take()
    project.write("a", "two")
    project.restart()
    assert project.store.changes(before, project.store.take()).changed == ["a"]


def test_little_is_read_or_written_when_little_changed(project, monkeypatch):
    for number in range(500):
        project.write(f"d/{number}", str(number))
    monkeypatch.setattr(scan, "is_racy", lambda entry, read_at: False)
    first, size = project.store.take(), project.stored_bytes()
    opened, real = [], scan.open_regular
    monkeypatch.setattr(scan, "open_regular", lambda path: opened.append(str(path)) or real(path))
    project.restart()
    assert project.store.take() == first and project.stored_bytes() == size
    project.write("d/7", "seven")
    assert project.store.changes(first, project.store.take()).changed == ["d/7"]
    assert [path for path in opened if ".git" not in path] == [f"{project.root}/d/7"]
    assert project.stored_bytes() - size < 1000


@pytest.fixture
def with_large_file(project):
    project.config.checkpoint_file_mb = 1
    for name in ("web/node_modules/x/i.js", "env/pyvenv.cfg", ".git/HEAD", "small.txt"):
        project.write(name)
    project.write("data/big.iso", b"1" * 1_100_000)
    return project


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("os.remove('./data/big.iso')", ["data/big.iso"]),
        ("Path('data') / 'big.iso'", ["data/big.iso"]),
        ("glob('**/*.iso')", ["data/big.iso"]),
        ("os.system('rm -r web')", ["web/node_modules/"]),
        ("open('env/lib/x.py', 'w')", ["env/"]),
        ("shutil.rmtree('.git')", []),
        ("print('the data is on the web', os.listdir('.'), open('small.txt'))", []),
    ],
)
def test_code_that_names_what_is_not_covered(with_large_file, code, expected):
    assert with_large_file.store.uncovered(code) == expected


def test_what_is_not_covered_is_said_moved_back_and_never_deleted(with_large_file):
    project, original = with_large_file, exact_tree(with_large_file.root)
    assert project.store.coverage_note() == "/undo does not cover env/, web/node_modules/; data/big.iso (over 1 MB)."
    project.turn("mkdir sorted; mv data/big.iso web sorted; rmdir data")
    assert project.history.undo(1, Answers()).kept == []
    assert exact_tree(project.root) == original
    span = project.turn("cat data/big.iso small.txt >copy.iso; rm -r data/big.iso env")
    assert project.store.changes(*span).line() == "created copy.iso; deleted data/big.iso, env/"
    assert project.history.undo(1, Answers()).line() == "left copy.iso, data/big.iso, env (not covered)"
    assert (project.root / "copy.iso").exists() and not (project.root / "env").exists()


def test_the_budget_takes_named_files_first_and_then_the_smallest(project):
    project.config.checkpoint_disk_mb = 2
    for number in range(20):
        project.write(f"film{number}", os.urandom(300_000 + number))
    project.write("note")
    project.store.prime(["film19"])
    point = project.store.take()
    assert [name for name in sorted(project.store.files(point)) if project.store.read(point, name)] == [
        "film19",
        "note",
    ]
    assert "beyond the budget" in project.store.coverage_note()
    assert project.store.read(project.store.take(["film5"]), "film5")


def test_out_of_time_or_entries_it_covers_what_is_named(project, monkeypatch):
    monkeypatch.setattr(store, "CHECKPOINT_WAIT_SECONDS", -1)
    monkeypatch.setattr(scan, "MAX_SCAN_SECONDS", -1)
    for name in ("a", "named/b", "deep/c"):
        project.write(name)
    first = project.store.take(["named/b"])
    assert project.store.coverage_note().startswith("/undo does not cover deep/; a (")
    second = project.store.take(["deep/c"])
    assert project.store.read(second, "deep/c") == b"x" and not project.store.changes(first, second)


def test_old_checkpoints_are_collected_under_the_cap_and_held_ones_last(project):
    project.config.checkpoint_disk_mb = 1
    points = []
    for number in range(12):
        points += project.turn(lambda: project.write("a", os.urandom(150_000)))[1:]
        if number == 0:
            project.store.hold("task", points)
        assert project.stored_bytes() <= 10**6
    assert all(len(project.store.read(point, "a")) == 150_000 for point in (points[0], *points[-2:]))
    for gone in (points[1], "../../config.json", ""):
        with pytest.raises(StorageError, match="no longer stored.*checkpoint_disk_mb"):
            project.store.changes(gone, points[-1])
    with pytest.raises(StorageError, match="no longer stored"):
        project.history.undo(11, Answers())
    assert project.history.undo(1, Answers()).reverted == ["a"]


def test_a_damaged_copy_is_never_restored_and_is_stored_again(project):
    project.write("a", "old")
    project.write("twin", "old")
    project.turn("printf new >a")
    for path in project.store.vault.root.glob("objects/*/*"):
        path.write_bytes(path.read_bytes().replace(b"old", b"bad"))
    assert project.history.undo(1, Answers()).line() == "left a (its stored copy is damaged or erased)"
    assert project.texts() == {"a": "new", "twin": "old"}
    assert project.store.read(project.store.take(), "twin") == b"old"


def test_programs_share_the_store_while_they_collect(tmp_path):
    faults = []

    def work(name):
        root = tmp_path / name
        root.mkdir()
        checkpoints = Checkpoints(Home(tmp_path / "home"), root, Config(), EventBus())
        try:
            for number in range(30):
                (root / "a").write_text(f"{name}{number}")
                point = checkpoints.take()
                checkpoints.vault.collect(10**9, [])
                assert checkpoints.read(point, "a") == f"{name}{number}".encode()
        except Exception as error:
            faults.append(error)

    threads = [threading.Thread(target=work, args=(name,)) for name in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert faults == []


def test_a_checkpoint_belongs_to_its_workspace(project):
    span = project.turn("touch a")
    other = Checkpoints(Home(project.folder / "home"), project.folder, Config(), EventBus())
    with pytest.raises(StorageError, match="for this workspace"):
        other.rollback(*span, None, Answers())
    with pytest.raises(UsageError, match="nothing to undo"):
        UndoHistory(other, "session").undo(1, Answers())
    assert other.files(other.take()) == ["work/a"]  # Home is never copied into itself


def test_pipes_odd_names_and_late_writes(project):
    before = project.store.take()
    os.mkfifo(project.root / "pipe")
    odd = "\udcff" if sys.platform == "linux" else "odd"
    project.write(odd)
    died = (project.root / odd).stat().st_ctime_ns
    time.sleep(0.03)
    project.write("late")
    os.utime(project.root / "late", (0, 0))
    after = project.store.take()
    project.restart()
    assert project.store.written_after(after, [odd, "late", "absent"], died) == ["late"]
    assert project.store.rollback(before, after, None, Answers())[:2] == (["late", odd], ["pipe"])


def test_a_full_disk_or_a_lost_workspace_is_a_clear_error(project, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    project.write("a")
    with monkeypatch.context() as patch, pytest.raises(StorageError, match="Free some disk space"):
        patch.setattr(os, "replace", full)
        project.store.take()
    assert project.store.read(project.store.take(), "a") == b"x"
    shutil.rmtree(project.root)
    with pytest.raises(StorageError, match="Cannot read the workspace"):
        project.store.take()
