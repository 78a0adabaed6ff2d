"""Which packages code can import, and how another would be installed."""

from __future__ import annotations

import importlib.util
import os
import shutil
import site
import sys
from typing import Any

from worker.run.surroundings import folder_of_module


def is_importable(name: str) -> bool:
    top = name.partition(".")[0]
    try:
        return top in sys.modules or importlib.util.find_spec(top) is not None
    except (ImportError, ValueError):
        return False


def missing_imports(names: list[str]) -> dict[str, Any]:
    if not all(map(is_importable, names)):
        find_new_packages()
    missing = (name for name in names if not is_importable(name))
    return {"names": [name for name in missing if not folder_of_module(name.partition(".")[0])]}  # that needs a grant


def find_new_packages() -> None:
    """Python reads its package folders, and the .pth files in them, only as it starts."""
    folders = [*site.getsitepackages(), os.environ.get("PIP_TARGET", "")]
    if site.ENABLE_USER_SITE:
        folders.append(site.getusersitepackages())
    for folder in filter(os.path.isdir, folders):
        site.addsitedir(folder)
    importlib.invalidate_caches()


def package_install_command(package: str) -> dict[str, Any]:
    uv = None if is_importable("pip") else shutil.which("uv")
    command = [uv, "pip", "install", "--python", sys.executable] if uv else [sys.executable, "-m", "pip", "install"]
    if os.environ.get("PIP_TARGET"):
        command += ["--target", os.environ["PIP_TARGET"]]
    return {"command": [*command, "--", package]}
