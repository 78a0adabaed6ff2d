"""What code may touch: the policy, the user's grants, and the places that stay closed."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from agentic.base.errors import UsageError
from agentic.base.home import Home

CREDENTIAL_STORES = """
    .ssh .aws .azure .gnupg .netrc _netrc .kube .docker .oci .pki .password-store .git-credentials .pypirc .npmrc
    .pgpass .my.cnf .s3cfg .boto .vault-token .terraform.d .databrickscfg .kaggle .Xauthority .cargo/credentials
    .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties .ollama/id_ed25519
    .huggingface .cache/huggingface/token .cache/huggingface/stored_tokens .claude .claude.json .codex
    .bash_history .zsh_history .python_history .psql_history .mysql_history .local/share/fish
    .config/gcloud .config/gh .config/hub .config/glab-cli .config/git/credentials .config/rclone .config/op
    .config/sops .config/doctl .config/Bitwarden .config/io.datasette.llm .local/share/keyrings .local/share/kwalletd
    .mozilla .thunderbird .librewolf .config/mozilla .config/google-chrome .config/chromium .config/BraveSoftware
    .config/microsoft-edge .config/vivaldi .config/opera .var/app snap/firefox snap/chromium
    Library/Keychains Library/Cookies Library/Safari Library/Mail Library/Messages Library/Containers/com.apple.Safari
    Library/Application+Support/Google/Chrome Library/Application+Support/Firefox
    Library/Application+Support/BraveSoftware Library/Application+Support/Microsoft+Edge
    AppData/Roaming/Mozilla AppData/Local/Google/Chrome AppData/Local/Microsoft/Edge
"""  # in the user's home folder; a plus stands for a space
SYSTEM_SECRETS = ("/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/run/secrets")
HOME_DATA_FOLDERS = ("sessions", "agentic_memory", "checkpoints", "commands", "agents", "projects", "cache")
# A secret can have any name, so only variables that are known to configure tools are passed on.
PLAIN_VARIABLES = (
    r"(?i)(LC|XDG|PIP|UV|CONDA|PYENV|SSL_CERT|GIT_AUTHOR|GIT_COMMITTER|CUDA|PROCESSOR)_\w+|PYTHON\w*|\w*PATH"
    r"|\w+_(HOME|ROOT|PROXY|CA_BUNDLE|NUM_THREADS)|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|TZ|TMPDIR|TEMP|TMP|CC|CXX"
    r"|SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC|PATHEXT|USERNAME|USERPROFILE|\w*APPDATA|PROGRAM(FILES.*|DATA)"
    r"|PYTEST_\w*PLUGIN\w*"
)
SECRET_VARIABLES = r"(?i)KEY|TOKEN|SECRET|PASSW|CREDENTIAL|COOKIE|AUTH(?!OR_)"


class Grant(NamedTuple):
    """One permission beyond the default."""

    kind: Literal["net", "read", "write"]
    path: Path | None = None

    def __str__(self) -> str:
        """As it is typed after /allow."""
        return f"{self.kind} {self.path}" if self.path else self.kind

    def wish(self) -> str:
        """What code wanted, to follow "to" in a sentence."""
        return {"net": "use the network", "read": f"read {self.path}", "write": f"write in {self.path}"}[self.kind]


@dataclass
class SandboxPolicy:
    """The user's choices. Only the user changes them, and they last no longer than the process."""

    enabled: bool = True
    read_only: bool = False
    grants: list[Grant] = field(default_factory=list)
    typed: list[Path] = field(default_factory=list)  # paths outside that the user's messages name, which code may read
    said: list[str] = field(default_factory=list)  # those messages, which may name files that are withheld otherwise

    @property
    def network(self) -> bool:
        return not self.enabled or Grant("net") in self.grants

    def paths(self, *kinds: str) -> list[Path]:
        return [grant.path for grant in self.grants if grant.path and grant.kind in kinds]


def lies_within(path: Path, roots: Iterable[Path]) -> bool:
    """By comparing text, which is many times faster than Path.is_relative_to.

    Where only letter case or the form of an accent differs, the disk is asked whether it is the same folder.
    """
    text = os.path.join(path, "")
    folded = fold_name(text)
    for root in (os.path.join(root, "") for root in roots):
        if os.path.normcase(text).startswith(os.path.normcase(root)):
            return True
        if folded.startswith(fold_name(root)):
            with contextlib.suppress(OSError):
                if os.path.samefile(Path(*path.parts[: len(Path(root).parts)]), root):
                    return True
    return False


def fold_name(text: str) -> str:
    if text.isascii():
        return text.lower()
    import unicodedata

    return unicodedata.normalize("NFD", text).casefold()


def resolve_fully(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def credential_stores() -> list[Path]:
    user = resolve_fully("~")
    present = set(os.listdir(user)) if os.access(user, os.R_OK) and user.is_dir() else set()
    names = [name.replace("+", " ") for name in CREDENTIAL_STORES.split()]
    stores = [resolve_fully(user / name) if name.partition("/")[0] in present else user / name for name in names]
    return stores + [resolve_fully(name) for name in SYSTEM_SECRETS]


def is_private_workspace(path: Path, home: Home) -> bool:
    return path.is_relative_to(home.sessions) and path.relative_to(home.sessions).parts[1:2] == ("workspace",)


def is_home_data(path: Path, home: Home) -> bool:
    return lies_within(path, (home.root / name for name in HOME_DATA_FOLDERS))


def refuse_wide_folder(path: Path, home: Home, role: str, remedy: str) -> None:
    """The sandbox opens a folder whole for writing, so one that holds something closed cannot be opened."""
    if lies_within(home.root, [path]):
        cause = f"{role} {path} holds agentic-chat's Home ({home.root}), which code must not touch."
        raise UsageError(cause, f"{remedy}, move Home with AGENTIC_CHAT_HOME, or start with --no-sandbox.")
    for store in credential_stores():
        if lies_within(store, [path]) and not lies_within(path, [store]) and os.path.exists(store):
            cause = f"{role} {path} holds {store}, which code must not read."
            raise UsageError(cause, f"{remedy}, or start with --no-sandbox.")


def check_workspace(workspace: Path, home: Home) -> None:
    if is_private_workspace(workspace, home):
        return
    if is_home_data(workspace, home):
        raise UsageError(f"The workspace {workspace} is part of agentic-chat's Home.", "Choose another folder.")
    refuse_wide_folder(workspace, home, "The workspace", "Choose a folder inside it")


def checked_grant(grant: Grant, workspace: Path, home: Home) -> Grant:
    """The grant with its path resolved, or an error that says why it cannot be given."""
    if grant.kind == "net":
        return Grant("net")
    if grant.path is None or "\0" in str(grant.path):
        raise UsageError(f"A {grant.kind} grant needs a path.", f"Use /allow {grant.kind} PATH.")
    path = resolve_fully(workspace / os.path.expanduser(grant.path))
    if not os.path.exists(path):
        raise UsageError(f"{path} does not exist.", "Create it first, or name the folder that will hold it.")
    if not path.is_relative_to(workspace):
        if grant.kind == "write":
            refuse_wide_folder(path, home, "The folder", "Name a file or folder inside it")
        if lies_within(path, [home.root]):
            raise UsageError(f"{path} is in agentic-chat's Home, which code must not touch.", "Use a copy elsewhere.")
    return Grant(grant.kind, path)


def environment_without_secrets() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if re.fullmatch(PLAIN_VARIABLES, name)
        and not re.search(SECRET_VARIABLES, name)
        and not re.search(r"://[^/\s]*@", value)  # an address with a password in it
    }


def find_interpreter(chosen: str, workspace: Path) -> Path:
    """The `python` setting, else the workspace's environment, else the active one, else our own."""
    programs = ("Scripts/python.exe", "python.exe") if sys.platform == "win32" else ("bin/python", "bin/python3")
    if chosen:
        import shutil

        named = os.path.expanduser(chosen)
        for found in filter(None, map(shutil.which, (named, *(os.path.join(named, name) for name in programs)))):
            return Path(os.path.abspath(found))
        raise UsageError(f"There is no Python at {chosen}.", "Correct --python, or the `python` setting.")
    active = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    candidates = (root / name for root in (workspace / ".venv", workspace / "venv", *active) for name in programs)
    return next((path for path in candidates if os.access(path, os.X_OK)), Path(sys.executable))
