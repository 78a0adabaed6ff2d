"""The first run's consent and disk checks, and installing and starting Ollama."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from _new_ollama import OllamaClient, OllamaError
from agentic.base.errors import ModelUnavailable
from agentic.base.events import Asker, EventBus
from agentic.base.files import open_private, read_text, storing
from agentic.base.home import Home
from agentic.base.text import format_size, one_line
from agentic.model.sizing import prompt_cache_megabytes

OLLAMA_START_SECONDS = 60
OLLAMA_DOWNLOAD_PAGE = "https://ollama.com/download"


class FirstRun(NamedTuple):
    """What every step of the set-up needs. `agree` is --yes."""

    client: OllamaClient
    home: Home
    bus: EventBus
    asker: Asker
    agree: bool = False

    def consent(self, situation: str, question: str, otherwise: str) -> None:
        """Go on only with a yes. `otherwise` says how to do without."""
        if self.agree:
            self.bus.notice(f"{situation} {question} Yes (--yes).".strip())
            return
        answer = self.asker.confirm(f"{situation} {question}".strip())
        if answer is None:
            raise ModelUnavailable(f"{situation} {question}".strip(), f"Run again with --yes to agree, or {otherwise}.")
        if not answer:
            raise ModelUnavailable(f"{situation} Nothing was downloaded.".strip(), f"Instead, {otherwise}.")

    def require_model_space(self, size: float) -> None:
        """Check the disk that holds Ollama's models, if it is ours to see."""
        if self.client.address.is_loopback:
            folder = Path(os.environ.get("OLLAMA_MODELS") or os.path.expanduser("~/.ollama/models"))
            require_disk_space(folder, size, "OLLAMA_MODELS")


class OllamaInstaller(NamedTuple):
    name: str
    command: list[str]
    size: str


def require_disk_space(folder: Path, size: float, variable: str) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    free = shutil.disk_usage(existing).free
    if free < size:
        cause = f"This needs {format_size(size)} in {folder}, and {format_size(free)} is free."
        raise ModelUnavailable(cause, f"Free some space, or point {variable} at a larger disk.")


def find_ollama(home: Home) -> str | None:
    """The program on PATH, else our own copy, else where an installer puts it before PATH knows."""
    ours = home.root / "cache" / "ollama"
    folders = [os.environ.get("PATH", ""), ours / "bin", ours / "Library" / "bin"]
    if sys.platform == "darwin":
        folders += ["/opt/homebrew/bin", "/usr/local/bin", "/Applications/Ollama.app/Contents/Resources"]
    elif sys.platform == "win32":
        folders.append(os.path.expandvars(r"%LOCALAPPDATA%\Programs\Ollama"))
    else:
        folders.append("/usr/local/bin")  # not on cron's PATH
    return shutil.which("ollama", path=os.pathsep.join(str(folder) for folder in folders if folder))


def choose_installer(home: Home) -> OllamaInstaller:
    """A package manager that is present, else Ollama's own script."""
    if brew := shutil.which("brew"):
        return OllamaInstaller("Homebrew", [brew, "install", "ollama"], "about 50 MB")
    if winget := shutil.which("winget"):
        terms = ["--accept-source-agreements", "--accept-package-agreements"]
        return OllamaInstaller("winget", [winget, "install", "--exact", "--id", "Ollama.Ollama", *terms], "1 to 2 GB")
    for manager in ("micromamba", "mamba", "conda"):
        if program := shutil.which(manager):
            package, size = ("ollama", "1 to 2 GB") if shutil.which("nvidia-smi") else ("ollama=*=cpu*", "about 30 MB")
            where = ["--prefix", str(home.root / "cache" / "ollama"), "--override-channels", "-c", "conda-forge"]
            return OllamaInstaller(f"{manager} from conda-forge", [program, "create", "-y", *where, package], size)
    if sys.platform == "win32":
        command = ["powershell", "-NoProfile", "-Command", "irm https://ollama.com/install.ps1 | iex"]
    else:
        command = ["sh", "-c", "curl -fsSL https://ollama.com/install.sh | sh"]
    return OllamaInstaller(
        f"its official command, `{command[-1]}`, which may ask for your password", command, "up to 2 GB"
    )


def install_ollama(setup: FirstRun) -> str:
    installer = choose_installer(setup.home)
    otherwise = f"install it from {OLLAMA_DOWNLOAD_PAGE}, or name a server with --host"
    situation = f"No server answers at {setup.client.address.url}, and Ollama is not installed."
    setup.consent(situation, f"Install it with {installer.name} ({installer.size})?", otherwise)
    log = setup.home.folder("cache") / "ollama-install.log"
    setup.bus.emit("waiting", label="Installing Ollama")
    with storing(log), open(log, "wb", opener=open_private) as output:
        try:
            subprocess.run(installer.command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=False)
        except OSError as error:
            output.write(str(error).encode())
    program = find_ollama(setup.home)
    if program is None:
        raise ModelUnavailable(f"Ollama was not installed: {last_logged_line(log)}", f"Read {log}, or {otherwise}.")
    setup.bus.notice(f"Installed {program}.")
    return program


def last_logged_line(log: Path) -> str:
    return one_line(read_text(log).strip().rpartition("\n")[2], 200) or "it gave no reason."


def ollama_answers(client: OllamaClient) -> bool:
    try:
        client.call("/api/version", patience=2)
    except OllamaError:
        return False
    return True


def start_ollama(setup: FirstRun) -> None:
    """Start a server at the client's address, installing it if need be. It stays up, with its cache, for later runs."""
    program = find_ollama(setup.home) or install_ollama(setup)
    if ollama_answers(setup.client):  # some installers start a service
        return
    log = setup.home.folder("cache") / "ollama.log"
    setup.bus.emit("waiting", label="Starting Ollama")
    server = spawn_ollama(program, setup.client.address.netloc, log)
    deadline = time.monotonic() + OLLAMA_START_SECONDS
    try:
        while not ollama_answers(setup.client):
            if server.poll() is not None or time.monotonic() > deadline:
                cause = f"Ollama did not start: {last_logged_line(log)}"
                raise ModelUnavailable(cause, f"Read {log}, or run `ollama serve` yourself.")
            time.sleep(0.05)
    except BaseException:
        server.kill()
        server.wait()
        raise
    if server.poll() is None:  # else another run was quicker
        url = setup.client.address.url
        setup.bus.notice(
            f"Started Ollama at {url} (process {server.pid}, log {log}). It keeps running after you leave."
        )


def spawn_ollama(program: str, address: str, log: Path) -> "subprocess.Popen[bytes]":
    """Detached, so that Ctrl-C in the chat does not reach it."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    with storing(log), open(log, "wb", opener=open_private) as output:
        try:
            return subprocess.Popen(
                [os.path.abspath(program), "serve"],
                env={"LLAMA_ARG_CACHE_RAM": str(prompt_cache_megabytes()), **os.environ, "OLLAMA_HOST": address},
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                creationflags=flags,
            )
        except OSError as error:
            remedy = f"Install it again from {OLLAMA_DOWNLOAD_PAGE}."
            raise ModelUnavailable(f"Cannot run {program}: {error.strerror}.", remedy) from error
