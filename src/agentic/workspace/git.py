"""Committing some files of a git repository, and no others."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from agentic.base.errors import AgenticError, UsageError
from agentic.base.text import decode_text, head_and_tail
from agentic.workspace.tree import file_start

MAX_COMMITTED_BYTES = 50_000_000


class GitRepository:
    """The one that holds a workspace. Paths are from the workspace's top."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        try:
            self._prefix = self._git("rev-parse", "--show-prefix").removesuffix("\n")
        except FileNotFoundError:
            raise UsageError("git is not installed.", "Install it, and try again.") from None
        except AgenticError as error:
            raise UsageError(error.cause, "`!git init` makes a repository here.") from None

    def uncommitted(self, names: Iterable[str]) -> dict[str, str]:
        """Git's two letters for each of these files that differs from the last commit. A folder ends in a slash."""
        wanted = set(names)
        folders = tuple(name for name in wanted if name.endswith("/"))
        entries = self._git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", ".")
        states = {entry[3:].removeprefix(self._prefix): entry[:2] for entry in entries.split("\0") if entry}
        return {path: state for path, state in states.items() if path in wanted or path.startswith(folders)}

    def committed(self, path: str) -> str:
        """The file's text in the last commit; empty if it is not there."""
        try:
            return decode_text(self._git("cat-file", "blob", f"HEAD:./{path}").encode("utf-8", "surrogateescape"))
        except AgenticError:
            return ""

    def present(self, path: str) -> str:
        return decode_text(file_start(self._workspace / path, MAX_COMMITTED_BYTES))

    def recent_subjects(self) -> list[str]:
        try:
            return self._git("log", "-3", "--no-show-signature", "--format=%s").splitlines()
        except AgenticError:  # there is no commit yet
            return []

    def commit(self, states: dict[str, str], message: str) -> str:
        """Whatever else is staged stays staged. Returns the commit's short id."""
        new = [path for path, state in states.items() if state == "??"]
        if new:
            self._with_paths(new, "add", "--intent-to-add")
        try:
            self._with_paths(list(states), "commit", "--only", "--quiet", f"--message={message}")
        except BaseException:
            if new:
                self._with_paths(new, "rm", "--cached", "--quiet", "--force")
            raise
        return self._git("rev-parse", "--short", "HEAD").strip()

    def _with_paths(self, paths: Sequence[str], *arguments: str) -> None:
        listed = "".join(f":(literal){path}\0" for path in paths)
        self._git(*arguments, "--pathspec-from-file=-", "--pathspec-file-nul", text=listed)

    def _git(self, *arguments: str, text: str = "") -> str:
        import subprocess

        command = ["git", "-c", "core.fsmonitor=false", *arguments]
        done = subprocess.run(command, cwd=self._workspace, input=os.fsencode(text), capture_output=True)
        if done.returncode:
            said = (done.stderr + done.stdout).decode("utf-8", "replace").strip()
            raise AgenticError(f"git {arguments[0]} failed: {head_and_tail(said, 1500)}", "Nothing was committed.")
        return done.stdout.decode("utf-8", "surrogateescape")
