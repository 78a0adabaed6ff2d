"""What code may read outside the workspace without a grant: the system, its interpreter and what the user typed."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from agentic.base.ignoring import settings_text
from agentic.execution.policy import lies_within, resolve_fully

SYSTEM_FOLDERS = """
    /bin /sbin /lib /lib32 /lib64 /libx32 /usr /etc /opt /proc /sys /nix /gnu /snap /home/linuxbrew /run/current-system
    /run/systemd/resolve /run/resolvconf /run/NetworkManager /var/lib/ca-certificates /var/lib/dpkg /var/lib/rpm
    /var/lib/texmf /var/cache/fontconfig /etc/resolv.conf /System/Library /Library /Applications
"""
SYSTEM_VARIABLES = ("SYSTEMROOT", "PROGRAMFILES", "PROGRAMFILES(X86)")
TOOL_VARIABLES = r"(?:PYTHON|LD_LIBRARY_)PATH|PYTHONHOME|SSL_CERT_(?:FILE|DIR)|\w+_CA_BUNDLE|PIP_(?:CERT|CONFIG_FILE)"
TOOL_SETTINGS = ("~/.gitconfig", "~/.config/git/config", "~/.config/pip/pip.conf", "~/.pip/pip.conf")
TOOL_FILES = ("~/.config/git/ignore", "~/.config/git/attributes", "~/.fonts", "~/.local/share/fonts", "~/Library/Fonts")
SITE_PACKAGES = "Lib/site-packages" if sys.platform == "win32" else "lib/python3*/site-packages"
PATH_START = r"""(?<![^\s"'`“‘(\[<=,:@])(?:file://|~[/\\]|\$HOME/|\.\.[/\\]|[A-Za-z]:[/\\]|/(?=[^\s/]))"""
PATH_END = r"""[\s"'`”’)\]>,;:!?]|\.(?!\w)|$"""
MAX_TYPED_PATHS, MAX_PATH_CHARS = 50, 400


def system_folders() -> list[Path]:
    names = [*SYSTEM_FOLDERS.split(), *filter(None, map(os.environ.get, SYSTEM_VARIABLES))]
    return list(dict.fromkeys(resolve_fully(name) for name in names if os.path.exists(name)))


def is_installation(root: Path) -> bool:
    return (root / "pyvenv.cfg").is_file() or (root / "Lib/os.py").is_file() or any(root.glob("lib/python3*/os.py"))


def installations_of(python: Path) -> list[Path]:
    """An interpreter's environment, and the Python that it was made from. Our own runs the launcher."""
    folders = [python.parent, resolve_fully(python).parent]
    folders += map(Path, re.findall(r"(?m)^home *= *(.+)", settings_text(str(python.parent.parent / "pyvenv.cfg"))))
    roots = [resolve_fully(root) for folder in folders for root in (folder, folder.parent)]
    # Code can edit a workspace's environment, so whatever that points to has to be a Python.
    return list(dict.fromkeys([*filter(is_installation, roots), resolve_fully(sys.base_prefix)]))


def tool_paths(installations: list[Path], workspace: Path) -> list[Path]:
    """The programs on the PATH, and the packages and settings that they and Python load."""
    user = resolve_fully("~")
    paths = [Path(name).expanduser() for name in TOOL_FILES]
    paths += [*user.glob(".local/lib/python3*"), *user.glob("Library/Python"), *user.glob("AppData/Roaming/Python")]
    for folder in map(Path, os.get_exec_path()):
        paths += [folder, folder.parent / "lib", folder.parent / "libexec"] if folder.name == "bin" else [folder]
        if folder.name == "shims":  # a version manager keeps the programs themselves beside it
            paths.append(folder.parent)
    for name, value in os.environ.items():
        if re.fullmatch(TOOL_VARIABLES, name):
            paths += map(Path, value.split(os.pathsep))
    for file in map(os.path.expanduser, TOOL_SETTINGS):
        text = settings_text(file)
        if not re.search(r"(?i)://[^/\s]*:[^/\s]*@|(?:token|pass|password)\s*=|authorization:", text):
            paths.append(Path(file))
            named = re.findall(r"(?im)^\s*(?:path|excludesfile|attributesfile)\s*=\s*([~/].*\S)", text)
            paths += (Path(os.path.expanduser(name)) for name in named)
    for root in installations:
        if not lies_within(root, [workspace]):
            for file in map(str, root.glob(f"{SITE_PACKAGES}/*.pth")):
                paths += map(Path, settings_text(file).splitlines())  # editable installs
    found = (resolve_fully(path) for path in paths if path.is_absolute() and os.path.exists(path))
    return [path for path in dict.fromkeys(found) if not lies_within(user, [path])]


def typed_paths(text: str, workspace: Path) -> Iterator[Path]:
    """The existing paths that a message spells from the root, the home folder or the folder above."""
    starts = [found.start() for found in re.finditer(PATH_START, text)]
    for start in starts[:MAX_TYPED_PATHS]:
        rest = text[start : start + MAX_PATH_CHARS].partition("\n")[0]
        for name in path_spellings(rest):
            with contextlib.suppress(ValueError):
                if os.path.exists(path := workspace / os.path.expanduser(name)):
                    if not lies_within(Path(os.path.normpath(path)), [workspace]):  # a link there is not the user's
                        yield resolve_fully(path)
                    break


def path_spellings(text: str) -> Iterator[str]:
    """How far the path at the start of a text may reach, the longest first, since a name may hold spaces."""
    from urllib.parse import unquote

    if text.startswith("file://"):
        text = unquote(text.removeprefix("file://"))
    text = re.sub(r"^\$HOME", "~", text)
    if sys.platform != "win32":
        text = re.sub(r"\\(\W)", r"\1", text)  # as a terminal writes a file that is dropped on it
    if pattern := re.match(r"([^*]*[/\\])[^\s/\\]*\*", text):
        yield pattern[1]
    for end in reversed([found.start() for found in re.finditer(PATH_END, text)]):
        if end > 2:
            yield text[:end]
