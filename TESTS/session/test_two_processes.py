"""One changes a workspace at a time. Two chats in one process meet the same kernel lock as two processes."""

import os
import threading

import pytest

from agentic.base.errors import Stopped
from agentic.base.events import Approval, EventBus
from agentic.execution.checkpoints.lock import WorkspaceLock
from support.running import RunningUser

ADD_ROW = "text = Path('rows.txt').read_text()\n{wait}\nPath('rows.txt').write_text(text + '{row}\\n')"
WAIT = "print('waiting', flush=True)\nwhile not os.path.exists('go'): time.sleep(0.01)"


def give_up():
    raise Stopped("it would have waited")


def is_free(folder):
    lock = WorkspaceLock(folder, EventBus(), give_up)
    try:
        lock.acquire()
    except Stopped:
        return False
    lock.release()
    return True


@pytest.fixture
def users(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/rows.txt").write_text("old\n")
    with RunningUser(tmp_path / "work") as first, RunningUser(tmp_path / "work") as second:
        yield first, second


@pytest.mark.skipif(os.name == "nt", reason="only the same folder is locked")
def test_a_lock_covers_the_folders_around_and_inside_and_no_other(tmp_path):
    for name in ("a/inner", "b"):
        (tmp_path / name).mkdir(parents=True)
    lock = WorkspaceLock(tmp_path / "a", EventBus(), give_up)
    with lock.scope():
        with lock.scope():
            lock.acquire()
        assert [is_free(tmp_path / name) for name in (".", "a", "a/inner", "b")] == [False, False, False, True]
    assert is_free(tmp_path / "a")


@pytest.mark.slow
def test_two_runs_that_each_add_a_row_keep_both(users):
    first, second = users
    other = threading.Thread(target=second.run_code, args=[ADD_ROW.format(wait="", row="second")])
    first.agent.bus.listeners.append(lambda event: event.kind == "output" and not other.ident and other.start())
    second.agent.bus.listeners.append(
        lambda event: "Waiting" in event.data.get("text", "") and (first.workspace / "go").touch()
    )
    first.run_code(ADD_ROW.format(wait=WAIT, row="first"))
    other.join()
    assert first.read("rows.txt").split() == ["old", "first", "second"]
    assert first.answer["status"] == second.answer["status"] == "done" and is_free(first.workspace)


@pytest.mark.parametrize(
    ("code", "rows", "status"),
    [
        ("open('rows.txt', 'a').write('first\\n')", ["old", "second", "first"], "done"),
        ("Path('rows.txt').write_text('old\\nfirst\\n')", ["old", "second"], "paused"),
    ],
)
@pytest.mark.slow
def test_an_approval_blocks_nobody_and_stale_code_loses_nothing(users, code, rows, status):
    first, second = users
    first.agent.gate.require()
    second.agent.tool.check_for_stop = lambda: not second.agent.opened.lock.held and give_up()
    first.approve = lambda code: (second.run_code(ADD_ROW.format(wait="", row="second")), Approval("yes"))[1]
    with first.agent.opened.changing():
        first.run_code(code)
    assert (first.read("rows.txt").split(), first.answer["status"]) == (rows, status)


def test_undo_waits_says_so_and_can_be_interrupted(users):
    first, second = users
    first.run_code(ADD_ROW.format(wait="", row="new"))
    first.agent.tool.check_for_stop = give_up
    with second.agent.opened.changing(), pytest.raises(Stopped):
        first.type("/undo")
    assert "Another agentic-chat is changing" in first.events[0].data["text"] and "new" in first.read("rows.txt")
    assert "restored rows.txt" in first.type("/undo")


def test_code_that_changed_nothing_holds_nobody_up_afterwards(users):
    first, _ = users
    with first.agent.opened.changing(now=False):
        first.run_code("print(len(Path('rows.txt').read_text()))")
        assert first.answer["text"] == "4" and is_free(first.workspace)
