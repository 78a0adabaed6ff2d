"""Runs that nobody watches: --read-only, and input on which the program must not hang."""

import os
import sys

import pytest

from agentic.base.external import split_command
from support.model import shown_to_coder
from support.program import SCRIPT, python_block

QUESTION = "@coder How many lines has a.txt?"
COUNT = python_block("print(len(open('a.txt').readlines()))")
WITHOUT_SANDBOX = """
import sys, agentic_chat as program
status = program.SandboxRules.status
program.SandboxRules.status = lambda rules, probe: status(rules, {**probe, "blocked": []})
sys.exit(program.main())
"""
sandboxed = pytest.mark.skipif(sys.platform == "win32", reason="needs a sandbox")
with_pipes = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")


@pytest.fixture(autouse=True)
def two_lines(program, server):
    program.write({"a.txt": "one\ntwo\n"})
    server.default = "It has 2."


@sandboxed
def test_read_only_code_runs_unasked_and_changes_nothing(program, server):
    attempts = "open('a.txt', 'w')", "os.remove('a.txt')", "os.chmod('a.txt', 0)", "os.mkdir('new')"
    tries = "".join(f"with contextlib.suppress(OSError):\n    {attempt}\n" for attempt in attempts)
    server.add(python_block(f"import contextlib, os\n{tries}print(len(open('a.txt').readlines()))"))
    mode = (program.workspace / "a.txt").stat().st_mode
    done = program.run("-p", QUESTION, "--read-only", "--json")
    assert done.status == 0 and done.texts("output").strip() == "2" and os.listdir(program.workspace) == ["a.txt"]
    assert program.read("a.txt") == "one\ntwo\n" and (program.workspace / "a.txt").stat().st_mode == mode


@pytest.mark.parametrize("gap", ["sandbox", "network", "write"])
@pytest.mark.slow_cases
def test_read_only_approves_nothing_where_code_could_change_something(program, server, gap):
    server.add(COUNT)
    flags = {"sandbox": [], "network": ["--allow-net"], "write": ["--allow-write", program.user]}[gap]
    if gap == "sandbox":
        program.command = lambda *arguments: [sys.executable, "-c", WITHOUT_SANDBOX, *arguments]
    done = program.run("-p", QUESTION, "--read-only", "--json", *flags, env={"PYTHONPATH": str(SCRIPT.parent)})
    assert done.status == 3 and not done.events("result") and gap in done.texts("notice")


@sandboxed
def test_a_later_grant_brings_the_question_back(program, server):
    server.add(COUNT)
    done = program.type("/allow net", QUESTION, flags=["--read-only", "--json"])
    assert done.status == 3 and not done.events("result")


@with_pipes
def test_a_pipe_is_never_opened_as_an_attachment_or_replaced(program, server):
    for name in ("feed.csv", "feed.png"):
        os.mkfifo(program.workspace / name)
    (program.workspace / "link").symlink_to("feed.csv")
    done = program.type("Sum @feed.csv", "See @feed.png", "Read @link", "/export feed.csv", flags=["--json"])
    assert done.texts("error").count("is a device or a pipe") == 4 and not server.chats


@with_pipes
def test_a_task_may_name_a_pipe(program, server):
    os.mkfifo(program.workspace / "feed.csv")
    server.add(python_block("import os\nprint(min(map(os.path.getsize, os.listdir())))"))
    assert program.task("@coder How large is feed.csv?", timeout=60).answer["status"] == "done"


@pytest.mark.slow
def test_a_message_of_very_many_blank_lines_is_answered(program, server):
    """At this length, a pattern that is quadratic in them would take minutes."""
    server.window = 1_000_000
    program.configure(num_ctx=server.window, compaction_token_threshold=server.window)
    message = "I like tea." + "\n" * 150_000 + "And you?"
    assert program.type(f'"""{message}"""', "thanks").status == 0 and message in shown_to_coder(server)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_the_editors_path_may_hold_spaces(program, server):
    editor = program.user / "my  tools" / "an editor"
    editor.parent.mkdir()
    editor.write_text('#!/bin/sh\nfor last; do :; done\necho "hello from the editor" > "$last"\n')
    editor.chmod(0o700)
    assert split_command(f" {editor} --wait") == split_command(f"'{editor}' --wait") == [str(editor), "--wait"]
    assert program.type("/editor", env={"EDITOR": str(editor)}).status == 0
    assert "hello from the editor" in server.prompt()
