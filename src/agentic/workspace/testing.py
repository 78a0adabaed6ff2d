"""Finding the command that runs a project's tests."""

import contextlib
import json
import re
from pathlib import Path

from agentic.base.text import decode_text
from agentic.workspace.tree import file_start

NODE_RUNNERS = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test"}
TEST_COMMANDS = {  # by the file that marks the project: the command, and the sources that it tests
    "Cargo.toml": ("cargo test --no-fail-fast", (".rs",)),
    "go.mod": ("go test ./...", (".go",)),
}
NODE_SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx")


def project_file(workspace: Path, name: str) -> str:
    with contextlib.suppress(OSError):
        return decode_text(file_start(workspace / name, 1_000_000))
    return ""


def found_test_command(workspace: Path, sources: list[str]) -> str:
    """The one that tests these source files, if its program is installed."""
    import shutil

    commands = [
        command
        for marker, (command, suffixes) in TEST_COMMANDS.items()
        if (workspace / marker).is_file() and any(path.endswith(suffixes) for path in sources)
    ]
    if any(path.endswith(NODE_SUFFIXES) for path in sources) and has_node_tests(workspace):
        commands.append(next((run for lock, run in NODE_RUNNERS.items() if (workspace / lock).exists()), "npm test"))
    if target := re.search(r"(?m)^(test|check) ?:(?!=)", project_file(workspace, "Makefile")):
        commands.append(f"make {target[1]}")
    return next((command for command in commands if shutil.which(command.split()[0])), "")


def has_node_tests(workspace: Path) -> bool:
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        script = json.loads(project_file(workspace, "package.json"))["scripts"]["test"]
        return "no test specified" not in script  # what `npm init` writes
    return False
