"""What no checkpoint holds is not destroyed unasked, however the code names it. Reading it needs no question."""

import sqlite3
import sys
import time
from contextlib import closing

import pytest

from support.running import RunningUser

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these need Linux's sandbox to watch calls")
LARGE = {"a.iso": "a" * 1_100_000, "b.iso": "b" * 1_100_000, "node_modules/x/i.js": "i"}
EVERY_LARGE_FILE = "for name in sorted(os.listdir()):\n    if os.path.getsize(name) > 10**6: {}"


@pytest.fixture
def user(tmp_path):
    for name, text in LARGE.items():
        (tmp_path / "work" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "work" / name).write_text(text)
    with RunningUser(tmp_path / "work") as user:
        user.agent.config.checkpoint_file_mb = 1
        yield user


def test_nothing_goes_without_a_yes(user):
    for code in (
        EVERY_LARGE_FILE.format("os.remove(name)"),
        EVERY_LARGE_FILE.format("os.system(f'echo >{name}')"),
        "try: shutil.rmtree('node_' + 'modules')\nexcept OSError: pass",
        "os.system('rm -rf node_mod*/x')",
    ):
        for answers, status in (((), "paused"), ((False,), "failed")):
            user.run_code(f"Path('first.txt').write_text('1')\n{code}", *answers)
            assert "which /undo could not bring back" in user.questions.pop() and user.answer["status"] == status
            assert {name: user.read(name) for name in LARGE} == LARGE and not (user.workspace / "first.txt").exists()


def test_one_yes_covers_what_the_question_named_and_the_rest_happens_once(user):
    user.run_code("open('log.txt', 'a').write('once')\n" + EVERY_LARGE_FILE.format("os.remove(name)"), True)
    assert "delete a.iso, which /undo could not bring back, and may go on to " in user.questions[0]
    assert "b.iso" in user.questions[0] and not list(user.workspace.glob("*.iso")) and user.read("log.txt") == "once"
    assert len(user.questions) == 1 and user.answer["status"] == "done"


def test_a_yes_to_a_named_file_gives_up_no_other(user):
    user.run_code("os.remove('a.iso'); os.remove('b' + '.iso')", True)
    assert "b.iso" not in user.questions[0] and [path.name for path in user.workspace.glob("*.iso")] == ["b.iso"]


def test_reading_moving_and_scratch_files_need_no_question(user):
    scratch = "Path('node_modules/x/t').write_text(''); os.remove('node_modules/x/t')"
    user.run_code(f"print(len(open('a.iso').read())); os.rename('b.iso', 'c.iso'); {scratch}")
    assert not user.questions and user.answer["status"] == "done" and user.read("c.iso") == LARGE["b.iso"]


@pytest.mark.parametrize("size", [10, 1_100_000], ids=["with a copy", "without"])
@pytest.mark.slow_cases
def test_a_database_that_another_program_has_open(user, size):
    with closing(sqlite3.connect(user.workspace / "shop.db", isolation_level=None)) as database:
        database.executescript(f"PRAGMA journal_mode = WAL; CREATE TABLE t(n); INSERT INTO t VALUES (zeroblob({size}))")
        connect = "import sqlite3; db = sqlite3.connect('shop.db')\n"
        user.run_code(connect + "print(db.execute('SELECT count(*) FROM t').fetchone()[0])")
        assert (user.answer["text"], user.questions) == ("1", [])
        user.run_code(connect + "db.execute('DELETE FROM t'); db.commit()", False)
        assert ("removed 1 row of t" if size == 10 else "change or delete shop.db, which") in user.questions[0]
        assert database.execute("SELECT count(*) FROM t").fetchone() == (1,)


def test_what_is_saved_during_a_run_is_checkpointed_before_the_code_overwrites_it(user):
    def save(event):
        if event.kind == "output" and not (user.workspace / "go").exists():
            time.sleep(0.02)  # a tick of the files' clock
            (user.workspace / "notes.txt").write_text("mine")
            (user.workspace / "go").touch()

    user.agent.bus.listeners.append(save)
    wait = "print('waiting', flush=True)\nwhile not os.path.exists('go'): time.sleep(0.01)"
    assert "was saved during the run" in user.run_code(f"{wait}\nPath('notes.txt').write_text('code')")
    assert user.read("notes.txt") == "code" and "restored notes.txt" in user.type("/undo")
    assert user.read("notes.txt") == "mine"
