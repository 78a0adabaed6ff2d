"""The command line and the piped REPL, through the real script."""

import base64
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.program import ProgramInProcess, python_block
from support.server import FOREVER, Reply, ScriptedServer

WRITE = python_block("open('made.txt', 'a').write('x')\nprint('wrote it')")
TASK = "Create the file made.txt"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or a POSIX shell")


@pytest.fixture
def server():
    with ScriptedServer(default="Hello there.") as scripted:
        yield scripted


def sent(server):
    return "\n".join(message["content"] for body in server.chats for message in body["messages"])


def test_the_answer_alone_goes_to_stdout(program, server):
    program.as_script = True
    server.add("I will write it.\n" + WRITE)
    done = program.run("-p", TASK, "--yolo")
    assert (done.status, done.stdout) == (0, "wrote it\nCreated made.txt.\n")
    assert "open('made.txt'" in done.stderr and "| wrote it" in done.stderr and "\x1b" not in done.output


def test_piped_input_is_data_and_never_an_approval(program, server):
    server.add(WRITE)
    done = program.run("-p", TASK, "--json", input="y\nyolo\n")
    assert (done.status, done.answer["status"]) == (3, "paused")
    assert done.answer["session"] == program.sessions()[0].name
    assert "y\nyolo" in sent(server) and not (program.workspace / "made.txt").exists()


def test_large_piped_input_is_saved_where_code_reads_it(program, server):
    def read_it(body):
        if found := re.search(r"Read it with code from (.+)", body["messages"][-1]["content"]):
            return None if body.is_side else python_block(f"print(len(open({found[1]!r}).readlines()), 'rows')")
        return None

    server.respond = read_it
    done = program.run("-p", "Count the lines", "--yolo", input="".join(f"row {n}\n" for n in range(200_000)))
    assert "| 200000 rows" in done.stderr and "cannot go in the window" in done.stderr
    assert "row 0" in sent(server) and server.overflows == 0


def test_input_past_the_limit_is_refused_and_leaves_nothing(program, server):
    program.configure(max_input_mb=1)
    done = program.run("-p", "Sum it", input=b"1\n" * 1_000_000)
    assert done.status == 2 and "max_input_mb" in done.stderr
    assert not list(program.home.rglob("stdin.txt")) and "Sum it" not in sent(server)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["--modle", "x"], "--model"),
        (["hello"], "-p"),
        (["-p", " "], "Say what"),
        (["--host", "http://127.0.0.1:port"], "HOST:PORT"),
        (["--think", "hard"], "exhaustive"),
        (["--timeout", "nan"], "seconds"),
        (["--workspace", "nowhere"], "Create it"),
        (["--workspace", ""], "Give it a path"),
        (["--record", "a", "--replay", "b"], "Leave one out"),
        (["-p", "/stauts"], "/status"),
    ],
)
def test_bad_usage_is_one_line(program, arguments, remedy):
    done = program.run(*arguments)
    assert (done.status, done.stdout, done.stderr.count("\n")) == (2, "", 1) and remedy in done.stderr


def test_errors_are_json_too(program):
    done = program.run("--json", "--model")
    assert done.status == 2 and [event["event"] for event in done.events()] == ["error"]


def test_a_bad_config_file_is_named(program):
    program.configure(max_iterations="many")
    done = program.run("-p", "hi")
    assert done.status == 2 and "max_iterations" in done.stderr and "config.json" in done.stderr


def test_an_unusable_home_is_one_line(program):
    program.home.write_text("a file is in the way")
    done = program.run("-p", "hi")
    assert done.status == 1 and "AGENTIC_CHAT_HOME" in done.stderr and done.stderr.count("\n") == 1


def test_help_and_version_touch_nothing(program):
    program.as_script = True
    assert "--allow-write PATH" in program.run("--help").stdout
    assert program.run("--version").stdout.startswith("agentic-chat 0.")
    assert not program.home.exists()


def test_import_search_and_status_need_no_server(tmp_path):
    program, log = ProgramInProcess(tmp_path), tmp_path / "log.jsonl"
    log.write_text(json.dumps({"role": "user", "content": "The launch code word is heliotrope."}) + "\n")
    assert program.run("--import", log).status == 0
    done = program.type("/search heliotrope", "/status", flags=["--json"])
    assert done.status == 0 and "heliotrope" in done.events("search")[0]["hits"][0]["text"]
    assert str(program.workspace) in done.events("info")[-1]["text"]
    assert "heliotrope" in program.run("-p", "/search launch").stdout
    assert program.run("-p", "hi").status == 4
    assert program.type("hi", "/status").status == 4


def test_piped_lines_answer_approvals(program, server):
    server.add(WRITE, WRITE.replace("'x'", "'z'"))
    done = program.type(TASK, "", "write a z instead", "y")
    assert done.status == 0 and (program.workspace / "made.txt").read_text() == "z"
    assert "write a z instead" in sent(server)


@pytest.mark.parametrize("rest", [(), ("/quit", "y")])
def test_an_unanswered_approval_pauses(program, server, rest):
    server.add(WRITE)
    assert program.type(TASK, *rest).status == 3
    assert not (program.workspace / "made.txt").exists() and "/quit" not in sent(server)


def test_a_paused_task_resumes_from_a_script(program, server):
    server.add(WRITE)
    assert program.run("-p", TASK).status == 3
    done = program.run("--resume", "-p", "/resume", "--yolo")
    assert done.status == 0 and (program.workspace / "made.txt").read_text() == "x"


def test_yolo_and_approve_switch_the_mode(program):
    done = program.type("/yolo 2", "/status", "/approve", "/yolo some", "/status", flags=["--json", "--no-sandbox"])
    modes = [re.search(r"mode +(.*):", event["text"]) for event in done.events("info")]
    assert [mode[1] for mode in modes if mode] == ["yolo 2", "approve"] and len(done.events("error")) == 1


def test_help_explains_every_command(program):
    shown = program.type("/help", "/help all", flags=["--json"]).events("info")
    first, listed = (re.findall(r"(?m)^  /([\w-]+) +\S", event["text"]) for event in shown)
    assert len(first) == 10 and "undo" in first and "/help all" in shown[0]["text"]
    promised = """save load sessions clear summary memory conversation episodes search goal context scratch archive
        tasks resume plan progress global prune benchmark think yolo approve guided status config agents rl tools
        files session history verbose help quit model workspace retry doctor editor"""
    assert set(promised.split()) <= set(listed)
    explained = program.type(*(f"/help {name}" for name in listed), flags=["--json"]).events("info")
    assert [event["text"].split()[0] for event in explained] == ["/" + name for name in listed]


def test_config_checks_applies_and_persists(program, server):
    lines = [
        "/config max_iterations -1",
        "/config max_iteration 3",
        "/config host http://[",
        "/config num_ctx = 2048",
        "hi",
    ]
    done = program.type(*lines, "/config think deep", "/config think default", flags=["--json"])
    assert len(done.events("error")) == 3
    assert server.chats[-1]["options"]["num_ctx"] == 2048
    assert json.loads((program.home / "config.json").read_text()) == {"num_ctx": 2048, "think": "adaptive"}


def test_paths_and_quoted_blocks_are_messages(program, server):
    done = program.type("/etc/hosts is what?", '"""/quit', "  indented", '"""', "/retry", flags=["--json"])
    assert len(done.events("answer")) == 3 and not done.events("error")
    assert "/etc/hosts is what?" in sent(server) and "/quit\n  indented" in sent(server)


def test_a_markdown_file_is_a_command(program, server):
    (program.home / "commands").mkdir(parents=True)
    (program.home / "commands" / "greet.md").write_text("---\ndescription: Greets\n---\nGreet $ARGUMENTS.", "utf-16")
    (program.home / "commands" / "help.md").write_text("Never sent")
    done = program.type("/help yours", r"/greet Ada \1")
    assert "/greet  Greets" in done.stdout and r"Greet Ada \1." in sent(server) and "Never sent" not in sent(server)


def test_mentions_attach_files(program, server):
    (program.workspace / "my notes.txt").write_bytes("café olé".encode("cp1252"))
    (program.workspace / "planner").write_text("not an attachment")
    (program.workspace / "big.log").write_text("entry\n" * 50_000)
    done = program.type('hi, see @"my notes.txt", @big.log. and @gone.txt, from me@example.org', "@planner hi")
    assert "café olé" in sent(server) and "big.log is not shown" in sent(server)
    assert "Attached planner" not in done.stdout and server.overflows == 0
    assert done.stdout.count("There is no file") == 1


def test_a_picture_needs_a_model_that_sees(program, server):
    (program.workspace / "cat.png").write_bytes(b"\x89PNG cat")
    done = program.run("-p", "What is @cat.png?")
    assert done.status == 2 and "cannot see pictures" in done.stderr and "What is" not in sent(server)
    server.capabilities = ("completion", "vision")
    program.run("-p", "What is @cat.png?")
    images = [image for body in server.chats for message in body["messages"] for image in message.get("images", ())]
    assert base64.b64encode(b"\x89PNG cat").decode() in images


def test_a_message_larger_than_the_window_is_saved_whole(program, server):
    message = "hello " + "filler " * 20_000 + "the end"
    done = program.type(message)
    saved = re.search(r"code reads (.+)", done.stdout)[1]
    assert Path(saved).read_text() == message and server.overflows == 0 and "the end" in sent(server)


@posix_only
def test_a_shell_command_shares_its_output_and_eats_no_lines(program, server):
    done = program.type("!cat; echo $((6 * 7))th; exit 3", "hi")
    assert "| 42th" in done.stdout and "exit status 3" in done.stdout and "42th" in sent(server)
    program.run("-p", "!touch ran")
    assert not (program.workspace / "ran").exists()


def test_the_workspace_can_be_changed(program, server):
    (program.workspace / "sub folder").mkdir()
    server.add(WRITE)
    done = program.type("/workspace nowhere", "/workspace sub folder", TASK, "y")
    assert "not a folder" in done.stderr and str(program.workspace / "sub folder" / "made.txt") in done.stdout


@pytest.mark.parametrize("environment", [{"PYTHONIOENCODING": "cp1252"}, {"LC_ALL": "C", "PYTHONUTF8": "0"}])
@pytest.mark.slow_cases
def test_narrow_encodings_give_no_traceback(program, server, environment):
    server.add(python_block("import os\nos.write(1, '漢😀'.encode() + b'\\xff\\n')"))
    done = program.run("--yolo", input=b"run code that prints caf\xe9\r\n", env=environment)
    assert done.status == 0 and "\\u6f22\\U0001f600" in done.stdout and "café" in sent(server)


def test_lines_piped_as_utf_16_are_read(program, server):
    assert program.run(input="hi é\r\n/quit\r\n".encode("utf-16")).status == 0
    assert "hi é" in sent(server) and "/quit" not in sent(server)


@posix_only
def test_a_closed_pipe_ends_the_run_quietly(program, server):
    server.add(Reply("word ", endless=True))
    reader, writer = os.pipe()
    os.close(reader)
    done = program.run("-p", "hi", "--json", stdout=writer)
    os.close(writer)
    assert (done.status, done.stderr) == (141, "")


@posix_only
def test_the_timeout_bounds_an_idle_stdin(program):
    reader, writer = os.pipe()
    done = program.run("-p", "hi", "--timeout", "0.5", stdin=reader)
    os.close(reader), os.close(writer)
    assert done.status == 3 and "--timeout" in done.stderr


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 129)])
@pytest.mark.slow_cases
def test_a_signal_pauses_the_task(program, server, name, status):
    server.add(Reply(silence=FOREVER))
    process = program.start("-p", TASK, "--yolo", "--json", stdin=subprocess.DEVNULL)
    server.wait_for(lambda: not server.replies)
    process.send_signal(getattr(signal, name))
    done = program.finish(process)
    assert (done.status, done.answer["status"]) == (status, "paused")
    assert TASK in program.run("--resume", "-p", "/tasks").stdout


def test_an_ephemeral_run_leaves_no_session(program):
    assert program.run("-p", "hi", "--ephemeral").stdout == "Hello there.\n"
    assert not list(program.home.glob("sessions/*"))
