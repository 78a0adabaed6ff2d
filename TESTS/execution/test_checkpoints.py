import errno
import itertools
import os
import random
import shutil
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from agentic.base.config import Config
from agentic.base.errors import StorageError, UsageError
from agentic.base.events import EventBus, Unattended
from agentic.base.home import Home
from agentic.execution.checkpoints import scan, store
from agentic.execution.checkpoints.store import Checkpoints
from agentic.execution.checkpoints.undo import UndoHistory

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these use links, modes and fork")
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


class Answers(Unattended):
    """Gives these answers, and fails on a question too many."""

    def __init__(self, *answers):
        self.answers, self.questions = list(answers), []

    def confirm(self, question):
        self.questions.append(question)
        answer = self.answers.pop(0)
        return answer() if callable(answer) else answer


class Project:
    def __init__(self, folder):
        self.folder, self.root, self.config, self.turns = folder, folder / "work", Config(), itertools.count(1)
        self.root.mkdir(parents=True, exist_ok=True)
        self.restart()

    def restart(self):
        self.store = Checkpoints(Home(self.folder / "home"), self.root, self.config, EventBus())
        self.history = UndoHistory(self.store, "session")

    def write(self, name, content="x"):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def shell(self, command):
        subprocess.run(command, shell=True, cwd=self.root, check=True, capture_output=True)

    def span(self, action):
        before = self.store.take()
        self.shell(action) if isinstance(action, str) else action()
        return before, self.store.take()

    def turn(self, action):
        span = self.span(action)
        self.history.record(next(self.turns), *span)
        return span

    def texts(self):
        return {str(path.relative_to(self.root)): path.read_text() for path in self.root.rglob("*") if path.is_file()}

    def stored_bytes(self):
        return sum(path.stat().st_size for path in self.store.vault.root.rglob("*") if path.is_file())


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def everything_in(root):
    return [root, *(Path(folder, name) for folder, folders, files in os.walk(root) for name in sorted(folders + files))]


def exact_tree(root):
    def describe(path):
        status = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        return status.st_mode, status.st_mtime_ns, content

    return {str(path.relative_to(root)): describe(path) for path in everything_in(root)}


def remove(path):
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


def rewrite_unnoticed(path):
    status = path.stat()
    path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def random_operations(root, chance, count):
    for _ in range(count):
        paths = sorted(everything_in(root))
        folders = [path for path in paths if stat.S_ISDIR(path.lstat().st_mode)]
        files = [path for path in paths if stat.S_ISREG(path.lstat().st_mode)]
        new = chance.choice(folders) / chance.choice(["a", "b", "c d", "é\n", "-x"])
        old, file = chance.choice(paths[1:] or [new]), chance.choice(files or [None])
        kind = chance.choice(
            ["write", "write", "folder", "folder", "link", "remove", "move", "mode", "time", "sneak", "append"]
        )
        if kind in ("write", "folder", "link", "remove"):
            remove(old if kind == "remove" else new)
            {
                "write": lambda new=new: new.write_bytes(chance.randbytes(chance.choice([0, 3, 5000]))),
                "folder": new.mkdir,
                "link": lambda new=new: new.symlink_to(chance.choice(["a", "..", "nowhere", root.parent / "outside"])),
                "remove": lambda: None,
            }[kind]()
        elif kind == "move" and os.path.lexists(old) and not os.path.lexists(new) and old not in new.parents:
            old.rename(new)
        elif kind == "mode":
            chance.choice(files + folders).chmod(chance.choice([0o700, 0o755, 0o711]))
        elif file and kind == "time":
            os.utime(file, ns=(0, chance.randrange(10**18)))
        elif file:
            rewrite_unnoticed(file) if kind == "sneak" else file.write_bytes(file.read_bytes() + b"+")


@pytest.mark.parametrize("seed", range(60))
def test_undo_and_redo_restore_a_random_tree_exactly(project, seed):
    chance, outside = random.Random(seed), project.folder / "outside"
    outside.mkdir()
    (outside / "a").write_text("not ours")
    untouched = exact_tree(outside)
    random_operations(project.root, chance, 25)
    trees = [exact_tree(project.root)]
    for number in range(3):
        project.turn(lambda n=number: (random_operations(project.root, chance, 8), project.write(f"turn{n}")))
        trees.append(exact_tree(project.root))
    first = chance.randint(1, 2)
    for turns, expected in ((first, trees[3 - first]), (3 - first, trees[0])):
        project.restart()
        assert project.history.undo(turns, Answers()).kept == []
        assert exact_tree(project.root) == expected
    for expected in (trees[3 - first], trees[3]):
        project.history.redo(Answers())
        assert exact_tree(project.root) == expected
    project.history.undo(1, Answers())
    assert exact_tree(project.root) == trees[2]
    assert exact_tree(outside) == untouched


def killed_at(step, action):
    """Run in a child that dies, with no clean-up, before its nth change to the disk. False if it had fewer."""
    if (child := os.fork()) == 0:
        steps = itertools.count()
        changing = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.utime", "os.symlink"}
        sys.addaudithook(lambda event, _: event in changing and next(steps) == step and os._exit(9))
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("then", ["undo", "redo"])
def test_a_kill_at_any_step_of_an_undo_is_finished_or_reversed_exactly(tmp_path, then):
    for step in itertools.count():
        project = Project(tmp_path / str(step))
        project.shell("mkdir -p d/e ro; echo 1 >a; echo 2 >d/b; echo 3 >ro/c; echo 4 >t; ln -s a l; chmod 555 ro")
        original = exact_tree(project.root)
        project.turn("echo 5 >a; rm -r d l t; echo 6 >d; mkdir -p t/u; echo 7 >ro/c; touch t/u/v")
        changed = exact_tree(project.root)
        if not killed_at(step, lambda project=project: project.history.undo(1, Answers())):
            break
        project.restart()
        if then == "undo" or project.history.interrupted():
            getattr(project.history, then)(*[1][: then == "undo"], Answers())
        assert exact_tree(project.root) == (original if then == "undo" else changed), step
    assert step > 20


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


@pytest.mark.parametrize("answer", [True, False, None])
def test_the_users_later_edit_is_not_overwritten_unasked_and_never_lost(project, answer):
    project.write("a", "old")
    project.turn("printf code >a; printf code >b")
    project.write("a", "mine")
    project.write("other", "mine")
    asker = Answers(answer)
    restored = project.history.undo(1, asker)
    assert asker.questions[0].startswith("a changed since")
    assert project.texts() == {"a": "old" if answer else "mine", "other": "mine"}
    assert restored.line() == ("restored a, b" if answer else "restored b; left a (changed since)")
    project.turn("printf later >c")
    project.history.redo(Answers())
    assert project.texts() == {"a": "mine", "b": "code", "c": "later", "other": "mine"}


def test_edits_between_turns_and_during_the_question_are_the_users(project):
    project.turn("printf 1 >a; printf 1 >b")
    project.write("a", "mine")
    project.write("between", "mine")
    project.turn("printf 2 >a")
    restored = project.history.undo(2, Answers(lambda: project.write("b", "saved just now")))
    assert project.texts() == {"a": "2", "b": "saved just now", "between": "mine"}
    assert restored.reasons == ("changed since", "changed meanwhile")


def test_what_a_redo_displaces_comes_back_with_undo(project):
    project.turn("printf code >a")
    project.history.undo(1, Answers())
    project.write("a", "mine")
    project.history.redo(Answers(True))
    project.history.undo(1, Answers())
    assert project.texts() == {"a": "mine"}


def test_undo_never_follows_a_link_out_of_the_workspace(project):
    project.write("d/a", "old")
    project.turn("printf code >d/a")
    project.shell("mv d ../outside; ln -s ../outside d")
    assert project.history.undo(1, Answers(True)).reasons == ("behind a link",)
    assert (project.folder / "outside/a").read_text() == "code"


def test_a_rollback_asks_about_what_the_worker_is_not_known_to_have_written(project):
    project.write("d/e/a", "old")
    project.write("edited", "old")
    span = project.span("mv d moved; mkdir -p out/x; printf 1 >out/x/b; printf mine >edited; printf mine >moved/new")
    asker = Answers(False)
    restored = project.store.rollback(*span, frozenset(["d", "moved", "out/x/b"]), asker)
    assert asker.questions[0].startswith("edited, moved/new changed while")
    assert project.texts() == {"d/e/a": "old", "edited": "mine", "moved/new": "mine"}
    assert restored.kept == ["edited", "moved/new"]
    project.store.rollback(*span, frozenset(), Answers(True), leave=["moved/new"])
    assert project.texts()["edited"] == "old" and "moved/new" in project.texts()
    project.history.redo(Answers())
    assert project.texts()["edited"] == "mine"


def test_a_turn_that_was_rolled_back_is_not_one_to_undo(project):
    project.turn("printf 1 >a")
    span = project.span("printf 2 >a")
    project.history.record(2, *span)
    project.history.record(2, *project.span(lambda: project.store.rollback(*span, None, Answers())))
    assert [(turn, changes.line()) for turn, changes in project.history.files()] == [(1, "created a")]
    with pytest.raises(UsageError, match="from 1 to 1"):
        project.history.undo(2, Answers())
    with pytest.raises(UsageError, match="nothing to redo"):
        project.history.redo(Answers())


COMMIT = "git add -A && git -c user.name=t -c user.email=t@example.org -c commit.gpgsign=false commit -qm c"


@needs_git
def test_git_is_left_alone_and_a_moved_head_is_asked_about(project):
    project.shell(f"git init -q && printf 1 >a && {COMMIT}")
    project.turn(f"printf 2 >a && {COMMIT}")
    project.turn("printf 3 >a && git pack-refs --all")
    assert project.history.undo(1, Answers()).reverted == ["a"]
    repository = exact_tree(project.root / ".git")
    assert project.history.undo(1, Answers(False)).line() == "left a (HEAD has moved)"
    assert project.history.undo(1, Answers(True)).reverted == ["a"]
    assert (project.root / "a").read_text() == "1" and exact_tree(project.root / ".git") == repository


@needs_git
def test_writes_to_hooks_config_and_our_script_raise_alarms(project, monkeypatch):
    project.shell("git init -q; mkdir -p .git/hooks; touch chat.py")
    monkeypatch.setattr(store, "__file__", str(project.root / "chat.py"))
    assert project.store.alarms(*project.span(f"touch a; {COMMIT}")) == []
    span = project.span("touch .git/hooks/pre-commit; git config a.b c; echo >>chat.py")
    names = [alarm.split()[0] for alarm in project.store.alarms(*span)]
    assert names == [".git/config", ".git/hooks/pre-commit", "chat.py"]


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
        ("shutil.rmtree('.git')", [".git/"]),
        ("open('/granted/a', 'w'); open('/etc/hosts')", ["/granted/a"]),
        ("print('the data is on the web', os.listdir('.'), open('small.txt'))", []),
    ],
)
def test_code_that_names_what_is_not_covered(with_large_file, code, expected):
    assert with_large_file.store.uncovered(code, [Path("/granted")]) == expected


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
    monkeypatch.setattr(scan, "MOST_SCAN_SECONDS", -1)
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
    assert project.history.undo(1, Answers()).line() == "left a (its stored copy is damaged)"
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
