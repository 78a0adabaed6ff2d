"""The system's own scheduler, set to run --tick each minute. There is no daemon of ours."""

import os
import shlex
import shutil
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

from agentic.base.errors import AgenticError
from agentic.base.files import read_text, storing, write_atomic
from agentic.features.schedule.relaunch import Relaunch


def tick_label(launch: Relaunch) -> str:
    """One for each Home."""
    return f"agentic-chat-{zlib.crc32(os.fsencode(launch.variables['AGENTIC_CHAT_HOME'])):08x}"


def ask_scheduler(words: list[str], text: str = "", harmless: str | None = None) -> str:
    """What the program prints. It may fail only with a complaint that holds `harmless`."""
    import subprocess

    try:
        done = subprocess.run(
            words, input=os.fsencode(text), capture_output=True, timeout=30, env={**os.environ, "LC_ALL": "C"}
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise AgenticError(f"{words[0]} did not run: {error}.", "Set up --tick by hand.") from None
    complaint = os.fsdecode(done.stderr).strip()
    if done.returncode and (harmless is None or harmless not in complaint):
        raise AgenticError(f"{shlex.join(words)} failed: {complaint or done.returncode}.", "Set up --tick by hand.")
    return os.fsdecode(done.stdout)


class Crontab(NamedTuple):
    launch: Relaunch

    def line(self) -> str:
        words, folder, variables = self.launch
        settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
        command = f"cd {shlex.quote(str(folder))} && {settings} {shlex.join(words)} --tick >/dev/null"
        if "\n" in command:
            raise AgenticError("A crontab cannot hold a path with a line break.", "Rename that folder.")
        return "* * * * * " + command.replace("%", "\\%") + f" # {tick_label(self.launch)}"

    def describe(self) -> str:
        return f"This line of your crontab runs jobs when no chat is open:\n{self.line()}"

    def is_installed(self) -> bool:
        return self.line() in self._lines()

    def install(self) -> None:
        self._write([self.line()])

    def uninstall(self) -> None:
        self._write([])

    def _lines(self) -> list[str]:
        return ask_scheduler(["crontab", "-l"], harmless="no crontab").splitlines()

    def _write(self, own: list[str]) -> None:
        others = [line for line in self._lines() if not line.endswith(f"# {tick_label(self.launch)}")]
        ask_scheduler(["crontab", "-"], "".join(line + "\n" for line in [*others, *own]))


class UnitFiles(NamedTuple):
    files: dict[Path, str]
    start: list[list[str]]
    stop: list[str]

    def describe(self) -> str:
        shown = [f"{path}:\n{text}" for path, text in self.files.items()]
        return "\n".join(["This runs jobs when no chat is open.", *shown, *map(shlex.join, self.start)])

    def is_installed(self) -> bool:
        return all(read_text(path) == text for path, text in self.files.items())

    def install(self) -> None:
        self.uninstall()
        try:
            for path, text in self.files.items():
                with storing(path):
                    path.parent.mkdir(parents=True, exist_ok=True)
                write_atomic(path, text)
            for words in self.start:
                ask_scheduler(words)
        except AgenticError:
            self.uninstall()  # or it would pass for installed
            raise

    def uninstall(self) -> None:
        if any(path.exists() for path in self.files):
            ask_scheduler(self.stop, harmless="")
        for path in self.files:
            path.unlink(missing_ok=True)


def systemd_units(launch: Relaunch) -> UnitFiles:
    def quoted(word: str) -> str:
        return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n") + '"'

    label = tick_label(launch)
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "systemd" / "user"
    service = [
        "[Service]",
        "Type=oneshot",
        f"WorkingDirectory={str(launch.folder).replace('%', '%%')}",
        *(f"Environment={quoted(f'{name}={value}')}" for name, value in launch.variables.items()),
        f"ExecStart={' '.join(map(quoted, launch.words))} --tick",
        "SuccessExitStatus=1 3",
    ]
    timer = ["[Timer]", "OnCalendar=minutely", "AccuracySec=1s", "[Install]", "WantedBy=timers.target"]
    files = {folder / f"{label}.service": "\n".join(service) + "\n", folder / f"{label}.timer": "\n".join(timer) + "\n"}
    control = ["systemctl", "--user"]
    start = [[*control, "daemon-reload"], [*control, "enable", "--now", f"{label}.timer"]]
    return UnitFiles(files, start, [*control, "disable", "--now", f"{label}.timer"])


def launchd_agent(launch: Relaunch) -> UnitFiles:
    import plistlib

    path = Path.home() / "Library" / "LaunchAgents" / f"{tick_label(launch)}.plist"
    agent = {
        "Label": tick_label(launch),
        "ProgramArguments": [*launch.words, "--tick"],
        "WorkingDirectory": str(launch.folder),
        "EnvironmentVariables": launch.variables,
        "StartInterval": 60,
    }
    files = {path: plistlib.dumps(agent).decode()}
    domain = f"gui/{os.getuid()}"
    service = f"{domain}/{tick_label(launch)}"
    start = [["launchctl", "enable", service], ["launchctl", "bootstrap", domain, str(path)]]
    confirm = ["launchctl", "print", service]  # it fails if the agent was not loaded
    return UnitFiles(files, [*start, confirm], ["launchctl", "bootout", service])


def system_scheduler(launch: Relaunch) -> Crontab | UnitFiles | None:
    if shutil.which("launchctl") and sys.platform == "darwin":
        return launchd_agent(launch)
    if shutil.which("crontab"):
        return Crontab(launch)
    return systemd_units(launch) if shutil.which("systemctl") else None
