"""A workspace with its checkpoints, and ways to change and compare its tree."""

import itertools
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from agentic.base.config import Config
from agentic.base.events import EventBus, Unattended
from agentic.base.home import Home
from agentic.execution.checkpoints.store import Checkpoints
from agentic.execution.checkpoints.undo import UndoHistory

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
GIT = "git -c user.name=t -c user.email=t@example.org -c commit.gpgsign=false"
COMMIT = f"git add -A && {GIT} commit -qm c"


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
        return subprocess.run(command, shell=True, cwd=self.root, check=True, capture_output=True).stdout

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
