"""The import path and the environment: where packages land, where caches go, and what `python` means."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
from collections.abc import Sequence
from typing import Any

from agentic.base.ignoring import settings_text

PYTEST_SETTINGS_FILES = ("pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
# Runs as each child Python starts. Another environment, such as one that the code made, keeps its own packages,
# and pip refuses --user and --prefix together with a target. It ends by running the sitecustomize that it hides.
CHILD_START_UP = """import os, sys
other = sys.prefix != {prefix!r}
sys.path[:] = [p for p in sys.path if p != os.path.dirname(__file__) and not (other and p == {packages!r})]
if other or "--prefix" in sys.argv:
    os.environ.pop("PIP_TARGET", None)
elif "install" in sys.argv and "--user" in sys.argv and os.path.basename(sys.argv[0]).startswith(("-m", "pip")):
    sys.argv.remove("--user")
del sys.modules["sitecustomize"]
import sitecustomize
"""


def is_inside(path: str, folders: list[str]) -> bool:
    path = os.path.normcase(path) + os.sep
    return any(path.startswith(os.path.normcase(folder).rstrip(os.sep) + os.sep) for folder in folders)


def can_read(path: str, settings: dict[str, Any], scratch: Sequence[str] = ()) -> bool:
    """By the sandbox's rules: the deepest path that is readable or hidden decides."""
    if not settings["confined"] or is_inside(path, [settings["workspace"], *scratch]):
        return True
    opened = [len(root) for root in settings["readable"] if is_inside(path, [root])]
    return bool(opened) and not is_inside(path, [root for root in settings["hidden"] if len(root) > max(opened)])


def folder_of_module(name: str) -> str | None:
    """Where on the import path a module lies, even if the sandbox has closed that folder."""
    for folder in sys.path:
        if any(os.path.isfile(os.path.join(folder, name + ending)) for ending in (".py", "/__init__.py")):
            return folder
    return None


def put_first(variable: str, *folders: str) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, (*folders, os.environ.get(variable))))


def prepare_surroundings(settings: dict[str, Any]) -> None:
    if sys.version_info < (3, 8):  # noqa: UP036 - the user's interpreter may be older than ours
        sys.exit("it is older than Python 3.8")
    workspace, project, temp = settings["workspace"], settings["project"], os.environ["TMPDIR"]
    own_paths = [workspace]
    if not is_inside(os.path.realpath(sys.prefix), [workspace]):  # else pip installs into the workspace's environment
        packages = os.path.join(project, f"python{sys.version_info[0]}.{sys.version_info[1]}-packages")
        direct_installs(packages, os.path.join(temp, ".site"))
        own_paths.append(packages)
    # After the standard library, which a json.py must not replace, and before installed packages.
    installed = [index for index, path in enumerate(sys.path) if path.endswith("-packages")]
    position = min(installed, default=len(sys.path))
    sys.path[position:position] = own_paths
    cache = os.path.join(project, "cache")
    for variable in ("XDG_CACHE_HOME", "MPLCONFIGDIR", "PIP_CACHE_DIR", "RUFF_CACHE_DIR", "MYPY_CACHE_DIR"):
        os.environ[variable] = os.path.join(cache, variable.partition("_")[0].lower())
    os.environ.update(MPLBACKEND="Agg", PYTHONUNBUFFERED="1", GIT_TERMINAL_PROMPT="0", PAGER="cat", NO_COLOR="1")
    os.environ["GIT_OPTIONAL_LOCKS"] = "0"  # `git status` is not to rewrite the index
    os.environ.update(PIP_DISABLE_PIP_VERSION_CHECK="1", PIP_NO_INPUT="1", PIP_ROOT_USER_ACTION="ignore")
    if not settings["network"]:
        os.environ["PIP_RETRIES"] = "0"
    keep_tools_inside(settings, temp)
    name_interpreter(os.path.join(temp, ".bin"))


def direct_installs(packages: str, hook_folder: str) -> None:
    """Send what pip installs to the project's own folder, and let children import it."""
    for folder in (packages, hook_folder):
        os.makedirs(folder, exist_ok=True)
    with open(os.path.join(hook_folder, "sitecustomize.py"), "w", encoding="utf-8") as hook:
        hook.write(CHILD_START_UP.format(prefix=sys.prefix, packages=packages))
    os.environ["PIP_TARGET"] = packages
    put_first("PYTHONPATH", hook_folder, packages)
    put_first("PATH", os.path.join(packages, "bin"))


def keep_tools_inside(settings: dict[str, Any], temp: str) -> None:
    """git and pytest look upwards for a project, and would stop at one that is closed."""
    workspace = folder = settings["workspace"]
    if is_inside(workspace, settings["hidden"][:1]):
        put_first("GIT_CEILING_DIRECTORIES", os.path.dirname(workspace))
    above = []
    while folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
        above += [os.path.join(folder, name) for name in (*PYTEST_SETTINGS_FILES, "setup.py")]
    options = ["-o", "cache_dir=" + os.path.join(temp, "pytest-cache")]
    if any(os.path.exists(path) and not can_read(path, settings) for path in above):
        own = [os.path.join(workspace, name) for name in PYTEST_SETTINGS_FILES]
        chosen = next((path for path in own if "pytest" in settings_text(path)), os.devnull)
        options += ["--rootdir", workspace, "--confcutdir", workspace, "-c", chosen]
    os.environ["PYTEST_ADDOPTS"] = " ".join(map(shlex.quote, options))


def name_interpreter(folder: str) -> None:
    """Make `python` and `pip` mean this interpreter in child processes."""
    if sys.platform == "win32" or sys.prefix != sys.base_prefix:
        put_first("PATH", os.path.dirname(sys.executable))
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.mkdir(folder)
            for name, arguments in {"python": "", "python3": "", "pip": "-m pip", "pip3": "-m pip"}.items():
                with open(os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT, 0o700), "w") as script:
                    script.write(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n')
            put_first("PATH", folder)
