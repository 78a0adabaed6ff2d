"""The program as a person meets it: on a pseudo-terminal."""

import json
import re
import subprocess
import sys
import threading

import pytest

from agentic.terminal.commands.table import SHOWING_COMMANDS, SHOWING_WHEN_BARE
from support.model import plays, sql_block
from support.program import Program, python_block
from support.server import FOREVER, Reply, ScriptedServer
from support.terminal import APPROVAL, PROMPT, Terminal

WRITE = python_block("open('made.txt', 'a').write('x')\nprint('wrote it')")
TASK = "Create the file made.txt"


@pytest.fixture
def server():
    with ScriptedServer(default="Hello there.") as scripted:
        yield scripted


@pytest.fixture
def program(tmp_path, server):
    return Program(tmp_path, server)


@pytest.fixture(params=["readline", "fallback"])
def editor(request, tmp_path):
    """An environment with readline, and one where it cannot be imported."""
    if request.param == "readline":
        pytest.importorskip("readline")
        return {}
    (tmp_path / "readline.py").write_text("raise ImportError")
    return {"PYTHONPATH": str(tmp_path)}


def process_state(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()[:1]


def wait_until_asleep(process):
    assert any(process_state(process.pid) in ("S", "I") for _ in range(500))


def queries(program):
    journals = (path / "journal.jsonl" for path in program.sessions())
    records = (json.loads(line) for path in journals for line in path.read_text().splitlines())
    return [record["query"] for record in records if record["type"] == "turn"]


def test_all_before_the_message_is_read_while_the_user_types(program, server):
    program.write({"sales.csv": "a\n1\n"})
    arrived = threading.Event()
    server.respond = lambda body: arrived.set()
    with Terminal(program) as terminal:
        assert arrived.wait(30)
        terminal.enter("hello you")
        terminal.expect("Hello there.")
    bodies = server.chats[0], next(body for body in server.chats if body.role == "orchestrator")
    ahead, first = ("".join(message["content"] for message in body["messages"]) for body in bodies)
    assert "sales.csv" in ahead and first.replace("hello you", "") == ahead


def test_a_task_is_shown_approved_run_and_answered(program, server):
    program.as_script = True
    server.add(WRITE)
    with Terminal(program) as terminal:
        banner = terminal.expect("Ctrl-D leaves.")
        assert all(word in banner for word in ("scripted", "session", "workspace", "adaptive", "approve", "sandbox"))
        terminal.enter(TASK)
        assert "open('made.txt', 'a')" in terminal.expect(APPROVAL)
        terminal.send("y\r")
        terminal.expect("│ wrote it")
        terminal.expect("Created made.txt.")
        assert terminal.leave() == 0
    assert (program.workspace / "made.txt").read_text() == "x"


def test_enter_type_ahead_and_pastes_approve_nothing(program, server):
    server.add(Reply(WRITE, silence=0.3))
    with Terminal(program) as terminal:
        terminal.enter(TASK)
        server.wait_for(lambda: not server.replies)
        terminal.send("y\ryolo\r")
        assert "was ignored" in terminal.expect(APPROVAL)
        terminal.send("\r")
        terminal.expect(APPROVAL)
        terminal.paste("y")
        terminal.send("\r")
        assert "A paste approves nothing" in terminal.expect(APPROVAL)
        terminal.send("y\ryolo\r")
        assert terminal.leave() == 0
    assert not (program.workspace / "made.txt").exists()


@pytest.mark.parametrize("bracketed", [True, False])
@pytest.mark.slow_cases
def test_a_paste_is_one_message(program, server, editor, bracketed):
    server.add(WRITE)
    message = f"{TASK}\twith 漢字\n\t{'long ' * 900}line\ny\nyolo"
    with Terminal(program, env=editor) as terminal:
        terminal.expect(PROMPT)
        terminal.paste(message) if bracketed else terminal.send(message.replace("\n", "\r"))
        terminal.expect("yolo")
        terminal.send("\r")
        terminal.expect(APPROVAL)
        terminal.send("\x04")
        assert terminal.leave() == 0
    assert queries(program) == [message] and not (program.workspace / "made.txt").exists()


def type_during_a_turn(terminal, server, *bursts):
    """Returns when the turn may end."""
    typed = threading.Event()
    server.respond = lambda body: None if body.is_side or typed.wait(30) else "Too late."
    terminal.enter("hi")
    terminal.expect(" 1 s")
    for keys in bursts:
        terminal.send(keys)
        terminal.wait_until_read()
    typed.set()


@pytest.mark.slow_cases
def test_lines_typed_during_a_turn_are_a_message_each_and_a_paste_is_one(program, server, editor):
    with Terminal(program, env=editor) as terminal:
        type_during_a_turn(terminal, server, "hello\r", "thanks\r", "good\rmorning\r", "good\rnighx")
        terminal.expect("> good\nnighx")
        terminal.send("\x7ft\r")
        assert terminal.leave() == 0
    assert queries(program) == ["hi", "hello", "thanks", "good\nmorning", "good\nnight"]


def test_a_key_skips_the_checking_attempt_and_begins_the_next_message(program, server):
    program.write({"sales.csv": "amount\n40\n2\n"})
    plays(server, "answer", sql_block("SELECT SUM(amount) FROM sales"), checks=[Reply(silence=FOREVER)])
    with Terminal(program, "--yolo") as terminal:
        terminal.enter("total amount in sales.csv")
        terminal.expect("any key skips")
        server.wait_for(lambda: server.chats[-1].role.startswith("checker"))
        terminal.send("/")
        terminal.expect("not cross-checked")
        terminal.expect("> /")
        terminal.send("quit\r")
        assert terminal.wait() == 0


def test_a_command_that_only_shows_leaves_the_question_open(program, server):
    server.add(WRITE)
    signs = {"/why": "Tokens, estimated", "/plan": TASK, "/HELP why": "what memory gave", "/wyh": "no command /wyh"}
    with Terminal(program) as terminal:
        terminal.enter(TASK)
        terminal.expect(APPROVAL)
        for line, sign in [*signs.items(), *((f"/{name}", "") for name in SHOWING_COMMANDS + SHOWING_WHEN_BARE)]:
            terminal.send(line + "\r")
            assert sign in terminal.expect(APPROVAL)
        terminal.send("y\r")
        terminal.expect("Created made.txt.")
        assert terminal.leave() == 0
    assert program.read("made.txt") == "x" and queries(program) == [TASK]
    assert terminal.text.count("There is no command") == 1


@pytest.mark.slow
def test_a_stop_in_mid_turn_says_how_to_resume_and_resuming_shows_the_last_exchange(program, server):
    server.respond = lambda body: Reply(silence=FOREVER)
    server.side = lambda body: Reply(silence=FOREVER)
    with Terminal(program, columns=200) as terminal:
        terminal.enter(TASK)
        server.wait_for(lambda: any(TASK in str(body) for body in server.chats))
        terminal.process.terminate()  # the signal that --timeout sends
        assert terminal.wait() == 143
    flags = re.search(r"start with (--resume \w+) and type /resume", terminal.text)[1].split()
    server.respond, server.side = None, lambda body: "{}"
    server.add(WRITE)
    with Terminal(program, *flags, "--yolo") as terminal:
        terminal.expect(f"The last exchange:\nYou: {TASK}\nPaused")
        terminal.enter("/resume")
        terminal.expect("Created made.txt.")
        assert terminal.leave() == 0
    assert program.read("made.txt") == "x"


def test_ctrl_c_stops_the_step_and_never_the_program(program, server):
    sleeper = "import subprocess, sys\nchild = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(99)'])"
    server.add(Reply("and on ", stall=FOREVER), Reply(silence=FOREVER), WRITE)
    server.add(python_block(sleeper + "\nprint('child', child.pid, 'sleeps', flush=True)\nchild.wait()"))
    with Terminal(program) as terminal:
        terminal.expect(PROMPT)
        terminal.send("half a li")
        terminal.expect("half a li")
        wait_until_asleep(terminal.process)  # Python's readline overlooks a signal that lands while it echoes a key
        terminal.send("\x03")
        terminal.expect("Stopped.")
        for line, sign in (("hi", "and on"), ("hello", " 1 s"), (TASK, APPROVAL)):
            terminal.enter(line)
            terminal.expect(sign)
            terminal.send("\x03")
            terminal.expect("Stopped.")
        terminal.enter("Run a child process with python")
        terminal.expect(APPROVAL)
        terminal.send("y\r")
        terminal.expect("│ child")
        child = int(terminal.expect("sleeps").split()[0])
        terminal.send("\x03")
        terminal.expect("Stopped.")
        assert terminal.leave() == 0
    assert process_state(child) in ("", "Z") and not (program.workspace / "made.txt").exists()


def test_e_edits_the_code_which_is_then_shown_again(program, server, tmp_path):
    script = tmp_path / "edit.py"
    script.write_text(
        "import sys, pathlib\np = pathlib.Path(sys.argv[1])\np.write_text(p.read_text().replace('x', 'z', 2))"
    )
    server.add(python_block("open('made', 'w').write('x')"))
    with Terminal(program, env={"EDITOR": f"{sys.executable} {script}"}) as terminal:
        terminal.enter("Create the file named made")
        terminal.expect(APPROVAL)
        terminal.send("e\r")
        assert "write('z')" in terminal.expect(APPROVAL)
        terminal.send("y\r")
        terminal.enter("/editor hi xx")
        assert terminal.leave() == 0
    assert (program.workspace / "made").read_text() == "z" and queries(program)[-1] == "hi zz"


@pytest.mark.slow
def test_tab_completes_and_history_outlives_the_session(program):
    is_libedit = "libedit" in pytest.importorskip("readline").__doc__
    (program.workspace / "notes.txt").write_text("note")
    with Terminal(program) as terminal:
        terminal.enter("/conf\tmax_it\t")
        terminal.expect("max_iterations = 20")
        terminal.enter("hi @no\t")
        terminal.expect("Attached notes.txt")
        terminal.enter(" hi, off the record")
        terminal.leave()
    assert "record" not in (program.home / "history").read_text()
    with Terminal(program) as terminal:
        terminal.enter("max_it\x12" if is_libedit else "\x12max_it")
        terminal.expect("max_iterations = 20")
        terminal.leave()


def test_forget_erases_what_was_typed_too(program):
    pytest.importorskip("readline")
    with Terminal(program) as terminal:
        for line in ("/help quit", "/search Heliotrope", "/forget heliotrope"):
            terminal.enter(line)
        terminal.enter("\x10")  # Ctrl-P recalls the last line that is left
        terminal.expect("Save the session and leave")
        terminal.leave()
    assert "eliotrope" not in (program.home / "history").read_text()


def test_the_fallback_editor_erases(program):
    with Terminal(program, env={"TERM": "dumb"}) as terminal:
        terminal.enter("junk\x15hi wrong\x17there漢\x7f\x1b[D")
        terminal.expect("Hello there.")
        assert terminal.leave() == 0
    assert queries(program) == ["hi there"] and b"\x1b" not in terminal.raw


def test_no_color_and_an_ascii_locale_at_40_columns(program, server):
    server.add("- " + "many words " * 12)
    with Terminal(program, columns=40, env={"NO_COLOR": "1", "LC_ALL": "C"}) as terminal:
        terminal.enter("hi")
        terminal.enter("/help")
        terminal.leave()
    assert terminal.raw.isascii() and not re.search(rb"\x1b\[[0-9;]*m", terminal.raw)
    rows = re.split(r"[\r\n]", re.sub(r"\x1b\[[0-9;?]*\w", "", terminal.raw.decode()))
    assert [row for row in rows if len(row) > 40 and str(program.workspace) not in row] == []


def test_a_closed_terminal_pauses_the_task(program, server):
    server.add(WRITE)
    with Terminal(program) as terminal:
        terminal.enter(TASK)
        terminal.expect(APPROVAL)
    assert TASK in program.run("--resume", "-p", "/tasks").stdout


def test_with_json_piped_away_the_code_and_the_question_reach_the_terminal(program, server):
    server.add(WRITE)
    with Terminal(program, "-p", TASK, "--json", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as terminal:
        assert "open('made.txt', 'a')" in terminal.expect(APPROVAL)
        terminal.send("y\r")
        assert program.finish(terminal.process).answer["status"] == "done"


def test_with_no_server_commands_can_still_mend_it(tmp_path, server):
    with Terminal(Program(tmp_path), "--host", server.url + "/nothing-here") as terminal:
        terminal.expect("not connected")
        terminal.enter(f"/config host {server.url}")
        terminal.enter("hi")
        terminal.expect("Hello there.")
        assert terminal.leave() == 0
