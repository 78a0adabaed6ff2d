"""The Python API, used as the docs show it, and the page that is generated from the tables."""

import re
import subprocess
import sys

import pytest

from support.program import ROOT, SCRIPT, Program, python_block
from support.server import ScriptedServer

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "scripting.md").read_text("utf-8"), re.DOTALL)
WRITE = python_block("open('hello.txt', 'w').write('Hello')")


@pytest.fixture
def server():
    with ScriptedServer(default="It is done.") as scripted:
        yield scripted


@pytest.fixture
def program(tmp_path, server):
    """Runs Python source in place of the script."""
    program = Program(tmp_path, server, PYTHONPATH=str(SCRIPT.parent))
    program.command = lambda source, *arguments: [sys.executable, "-c", source, *arguments]
    return program


def test_the_first_example_runs_a_task(program, server):
    server.add(WRITE)
    done = program.run(EXAMPLES[0])
    assert done.stdout.endswith("done Created hello.txt.\n") and "code {'code'" in done.stdout and not done.stderr
    assert (program.workspace / "hello.txt").read_text() == "Hello"


def test_the_second_example_extends_the_chat(program, server):
    server.add(python_block("print(stock_level('bolts'))"))
    lines = "/shout hi\n/help shout\n/search kanban\nRun code to count the bolts in stock\ny\n"
    done = program.run(EXAMPLES[1], "--json", input=lines)
    assert [event["text"] for event in done.events("info")] == ["HI", "/shout [text]\nRepeat text in capitals."]
    assert "orders more stock" in done.events("search")[0]["hits"][0]["text"]
    assert "".join(event["text"] for event in done.events("output")) == "420\n"
    assert "stock_level(item" in str(server.chats) and done.status == 0


def test_code_runs_only_when_the_caller_agrees(program, server):
    server.add(WRITE)
    source = """
import os, agentic_chat
from agentic_chat import AgenticError, Chat
assert agentic_chat.__all__ == ["AgenticError", "Answer", "Chat", "Event", "main"]
with Chat() as chat:
    assert chat.ask("Create hello.txt").status == "paused" and not os.path.exists("hello.txt")
with Chat(resume="", approve=lambda code: "hello.txt" in code) as chat:
    assert chat.command("/resume")[-1].data["status"] == "done" and os.path.exists("hello.txt")
    for misuse in (lambda: chat.add_command("/help", str), lambda: chat.ask(" "), lambda: Chat(modle="x")):
        try:
            misuse()
        except AgenticError as error:
            print(error.exit_status)
"""
    assert program.run(source) == (0, "2\n2\n2\n", "")


@pytest.mark.slow
def test_the_generated_page_has_every_table_and_a_stale_one_is_caught(tmp_path):
    page = tmp_path / "commands.md"
    command = [sys.executable, ROOT / "tools" / "make_docs.py", "--output", page]
    subprocess.run(command, check=True)
    assert all(f"| `{name}" in page.read_text("utf-8") for name in ("--resume", "/undo", "max_iterations", "answer"))
    page.write_text("stale")
    assert subprocess.run([*command, "--check"], capture_output=True).returncode == 1
