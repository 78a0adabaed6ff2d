"""What --ephemeral, /forget and /delete leave on disk."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.model import plays
from support.program import Program
from support.server import ScriptedServer

SAMPLE = Path(__file__).parents[1] / "samples" / "home-with-automation"


@pytest.fixture
def program(tmp_path):
    (tmp_path / "temp").mkdir()
    with ScriptedServer(default="Fine.") as server:
        yield Program(tmp_path, server, TMPDIR=str(tmp_path / "temp"))


def everything_in(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def holding(folder, word):
    return [path.name for path in folder.rglob("*") if path.is_file() and word.encode() in path.read_bytes()]


def test_an_ephemeral_session_remembers_works_and_undoes_and_leaves_nothing(program, tmp_path):
    shutil.copytree(SAMPLE, program.home)
    packages = program.home / "cache/code/private" / "python{}.{}-packages".format(*sys.version_info)
    packages.mkdir(parents=True)
    (packages / "installed.py").write_text("WORD = 'imported'")
    killed = tmp_path / "temp/agentic-chat-ephemeral-killed"
    killed.mkdir()
    os.utime(killed, (0, 0))
    before = everything_in(program.home)
    plays(program.server, "change", "import installed\nPath('a.txt').write_text('zebra'); print(installed.WORD)")
    lines = ["/remember --all call me zebra", "@coder Note the staging port in a.txt", "/search zebra", "/undo"]
    done = program.type(
        *lines, "/forget port", "/load 20261231_123850", flags=["--ephemeral", "--yolo"], cwd=program.user
    )
    assert "5433" in program.server.prompt() and "short answers" in program.server.prompt()
    for text in ("| imported", "removed a.txt", "/forget did nothing", "There is no session"):
        assert text in done.output
    assert everything_in(program.home) == before and not os.listdir(tmp_path / "temp")


def test_a_step_that_is_still_paused_is_taken_back_when_no_session_will_be_left(program):
    program.write({"notes.txt": "mine", ".env": "KEY=zebra"})
    plays(program.server, "change", "os.remove('notes.txt'); time.sleep(60)")
    process = program.start("-p", "Tidy up", "--yolo", "--ephemeral", stdin=subprocess.DEVNULL)
    program.server.wait_for(lambda: not (program.workspace / "notes.txt").exists())
    process.terminate()
    done = program.finish(process)
    assert "taken back: restored notes.txt" in done.output
    assert "cannot be resumed" in done.output and "/resume" not in done.output
    assert program.read("notes.txt") == "mine" and not os.listdir(program.home)


def test_forget_reaches_piped_input_stored_replies_and_files_set_aside(program):
    log = "an ordinary line\n" * 3000 + "the pin is zébra\nthe last line\n"
    assert program.run("-p", "What is this?", input=log).status == 0
    (session,) = program.sessions()
    (session / ".model_replies.jsonl").write_text('\n["key", "It is z\\u00e9bra."]')
    (session / "MEMORY.md.unreadable-1").write_text("Keep this. The pin is zébra.")
    assert "in a saved copy" in program.type("/forget zébra", "y").stdout
    assert holding(program.home, "zébra") == holding(program.home, "e9bra") == []
    assert next((session / "input").iterdir()).read_text() == log.replace("the pin is zébra", "[forgotten]")


def test_delete_takes_the_checkpoints_of_a_private_workspace_and_no_others(program):
    shutil.copytree(SAMPLE, program.home)
    assert holding(program.home / "checkpoints", "milk")
    assert "Deleted" in program.type("/delete 20261231_123852", "y", "y").stdout
    assert not holding(program.home / "checkpoints", "milk") and holding(program.home / "checkpoints", "Grocer")
