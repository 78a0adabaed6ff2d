"""Environments, confinement and child processes. Linux only: it needs bubblewrap and /proc."""

import contextlib
import functools
import os
import platform
import re
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
DATA_PACKAGES = ("numpy", "matplotlib")  # open-interpreter depends on these, so every agent's code gets them
PANDAS = ("pandas", "openpyxl")  # without the second, it reads no xlsx file
REQUIREMENTS = {
    "plain": (),
    "smolagents": ("smolagents[openai]==1.26.0",),
    "open-interpreter": ("open-interpreter==0.4.3", "setuptools<81"),  # it imports pkg_resources
}
OUTPUT_BYTES = 1 << 24  # the most that is read from a process
Command = Sequence[str | Path]


def environment(name: str, pandas: bool = False) -> Path:
    """The interpreter of a virtual environment in the user's cache folder, made on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agentic-chat-bench"
    folder = cache / (f"{name}-pandas" if pandas else name)
    wanted, receipt = [*REQUIREMENTS[name], *DATA_PACKAGES, *(PANDAS if pandas else ())], folder / "installed.txt"
    if not receipt.exists() or receipt.read_text().split() != wanted:
        print(f"Installing {' '.join(wanted)} into {folder}", file=sys.stderr)
        install(folder, wanted)
        receipt.write_text("\n".join(wanted))
    return folder / "bin" / "python"


def install(folder: Path, packages: Command) -> None:
    for command in ([sys.executable, "-m", "venv", folder], [folder / "bin" / "pip", "install", "-q", *packages]):
        done = subprocess.run(["nice", *map(str, command)], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"Could not install into {folder}:\n{done.stderr[-2000:]}")


@functools.cache
def bubblewrap() -> list[str]:
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    command += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    if not shutil.which("bwrap") or subprocess.run([*command, "true"], capture_output=True).returncode:
        raise SystemExit("Model-written code runs only confined, and bwrap is missing or refused. Install bubblewrap.")
    return command


def confined(python: Path, arguments: Command, folder: Path, *writable: Path) -> list[str]:
    """A command with no network, that sees neither the user's home nor the chores, and writes only where told."""
    command = [*bubblewrap(), "--clearenv"]
    for hidden in (CHECKOUT, Path.home(), Path("/run"), Path("/tmp")):
        command += ["--tmpfs", str(hidden)] if hidden.is_dir() and hidden != Path("/") else []
    for prefix in (python.resolve().parents[1], python.parents[1]):
        command += ["--ro-bind", str(prefix), str(prefix)] if prefix != Path("/") else []
    for path in (folder, *writable):
        command += ["--bind", str(path), str(path)]
    for name, value in {"PATH": f"{python.parent}:/usr/bin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8"}.items():
        command += ["--setenv", name, value]
    return [*command, "--chdir", str(folder), str(python), *map(str, arguments)]


def passes_confined(python: Path, code: str, folder: Path) -> bool:
    """Whether the code gets to its end. An exit status would not do: a module can call sys.exit(0)."""
    proof = secrets.token_hex(8)
    script = f"{code}\nprint({proof[:8]!r} + {proof[8:]!r})"
    limits = (
        "import resource as r; r.setrlimit(r.RLIMIT_AS, (1 << 32,) * 2); r.setrlimit(r.RLIMIT_FSIZE, (1 << 24,) * 2)"
    )
    command = confined(python, ["-B", "-c", f"{limits}; del r\n{script}"], folder)
    return any(proof in line for _, line in run_process(command, folder.parent / "check", 20).lines)


class Finished(NamedTuple):
    lines: list[tuple[float, str]]  # of its output, each with the time when it came
    errors: str
    peak_mb: float


def run_process(
    command: Command,
    log: Path,
    seconds: float,
    env: Mapping[str, str] | None = None,
    clock: Callable[[], float] = time.monotonic,
    should_stop: Callable[[], bool] = lambda: False,
) -> Finished:
    err, peak, deadline = log.with_suffix(".err"), 0.0, time.monotonic() + seconds
    with err.open("wb") as stderr:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr, env=env, start_new_session=True
        )
    lines: list[tuple[float, str]] = []
    reader = threading.Thread(target=read_lines, args=(process.stdout, clock, lines), daemon=True)
    reader.start()
    try:
        while process.poll() is None and time.monotonic() < deadline and not should_stop():
            peak = max(peak, *peaks_mb(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    reader.join(5)  # a child that outlives the process may hold the pipe open
    return Finished(lines, err.read_text("utf-8", "replace"), peak)


def read_lines(pipe: IO[bytes], clock: Callable[[], float], lines: list[tuple[float, str]]) -> None:
    room = OUTPUT_BYTES
    with pipe:
        while line := pipe.readline(room):
            lines.append((clock(), line.decode("utf-8", "replace")))
            room -= len(line)


def peaks_mb(pid: int) -> list[float]:
    """The peak resident memory of a process, and then of each of its descendants."""
    try:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    except OSError:
        return [0.0]
    return [int(found[1]) / 1024 if found else 0.0, *(peak for child in children for peak in peaks_mb(int(child)))]


def hardware() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{os.cpu_count()} x {processor[1] if processor else platform.machine()}, Python {platform.python_version()}"
