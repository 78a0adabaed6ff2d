"""The wheel and the git URL each give a working command outside the checkout. Building downloads setuptools."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from support.program import ROOT, Program, python_block
from support.server import ScriptedServer

pytestmark = pytest.mark.live
SHIPPED = ("agentic_chat.py", "_new_ollama.py")


def run(*command, **options):
    subprocess.run([str(part) for part in command], check=True, capture_output=True, **options)


@pytest.fixture
def source(tmp_path):
    """A copy, so that building leaves nothing in the checkout."""
    folder = tmp_path / "source"
    shutil.copytree(ROOT / "src", folder / "src")
    for name in (*SHIPPED, "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


def wheel_of(source):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", source / "dist", source)
    wheel = next((source / "dist").glob("*.whl"))
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == set(SHIPPED)
    return wheel


def git_url_of(source):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        run("git", *arguments, cwd=source)
    return "git+" + source.as_uri()


@pytest.mark.parametrize("package", [wheel_of, git_url_of])
def test_the_installed_command_does_a_task(tmp_path, source, package):
    python = tmp_path / "venv" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    run(sys.executable, "-m", "pip", "--python", python, "install", package(source))
    with ScriptedServer(python_block("print(6 * 7)"), "It is 42.") as server:
        program = Program(tmp_path, server)
        program.command = lambda *arguments: [python.with_name("agentic-chat"), *arguments]
        done = program.run("-p", "Calculate 6 * 7", "--yolo", env={"AGENTIC_CHAT_HOME": None})
    assert done.stdout == "42\n" and list(program.user.glob("**/agentic-chat/sessions/*"))
