"""The sandbox as our side sees it: the rules for a worker, what its probe found, and what code was refused."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from agentic.base.config import Config
from agentic.base.errors import UsageError
from agentic.base.home import PRIVATE_PROJECT, Home
from agentic.base.ignoring import repository_top
from agentic.base.text import format_size
from agentic.execution.checkpoints.database import DATABASE_SIDECARS
from agentic.execution.policy import (
    Grant,
    SandboxPolicy,
    checked_grant,
    credential_stores,
    is_home_data,
    is_private_workspace,
    lies_within,
    resolve_fully,
)
from agentic.execution.readable import installations_of, system_folders, tool_paths, typed_paths

# What the launcher's probe tries: the promise when it is refused, and the warning when it is not.
SANDBOX_GUARDS = {
    "write": ("Writes outside the workspace are refused", "writes outside"),
    "read": ("Your other files cannot be read, unless you type their path", "reading your other files"),
    "tcp": ("TCP is refused", "TCP"),
    "udp": ("UDP is refused", "UDP"),
    "unix": ("The host's Unix sockets are refused", "Unix sockets"),
    "signal": ("The program cannot be signalled", "signals"),
    "metadata": ("Modes, owners and times outside cannot be changed", "chmod outside"),
}
MAX_SAID_CHARS = 8000
NETWORK_FAILURES = r"(?i)could not resolve|name resolution|nodename nor servname|failed to establish|couldn't connect"


class SandboxStatus(NamedTuple):
    """What really holds, as probed."""

    holds: bool
    summary: str
    details: list[str]


class SandboxRules:
    """A policy applied to one workspace."""

    def __init__(self, workspace: Path, home: Home, policy: SandboxPolicy, input_folder: Path | None) -> None:
        import zlib

        self.workspace, self.home, self.policy = workspace, home, policy
        project = f"{workspace.name[:40]}-{zlib.crc32(os.fsencode(workspace)):08x}"
        self._project_parts = ("cache", "code", PRIVATE_PROJECT if is_private_workspace(workspace, home) else project)
        self.project_folder = home.traces.joinpath(*self._project_parts)  # its packages and caches
        self.input_folder = resolve_fully(input_folder or self.project_folder.with_name(f"{project}-input"))
        self.hidden = [home.traces, home.root, *credential_stores()]
        self.system = system_folders()  # with the interpreter's and the tools' paths, once a worker has started
        self.network_held = False  # it is allowed, but not for the code that runs next

    @property
    def network(self) -> bool:
        return self.policy.network and not self.network_held

    def readable(self) -> list[Path]:
        """Each opens all below it, but for what is hidden further down."""
        chosen = [*self.policy.paths("read", "write"), *self.policy.typed]
        companions = [Path(f"{path}{suffix}") for path in chosen for suffix in DATABASE_SIDECARS]
        own = [self.workspace, self.project_folder, self.input_folder]
        return [*own, *chosen, *filter(os.path.isfile, companions), *self.system]

    def writable(self) -> list[Path]:
        workspace = [] if self.policy.read_only else [self.workspace]
        return [self.project_folder, *workspace, *self.policy.paths("write")]

    def can_read(self, path: str | Path) -> bool:
        real = resolve_fully(self.workspace / os.path.expanduser(path))
        if not self.policy.enabled or lies_within(real, [self.workspace]):
            return True
        closed = [folder for folder in self.hidden if lies_within(real, [folder])]
        opened = [root for root in self.readable() if lies_within(real, [root])]
        return any(all(lies_within(root, [folder]) for folder in closed) for root in opened)

    def admit(self, text: str) -> None:
        """Take note of what the user typed. Only a grant opens a credential store, or the whole home folder."""
        self.policy.said.append(text[:MAX_SAID_CHARS])
        while sum(map(len, self.policy.said)) > MAX_SAID_CHARS:
            del self.policy.said[0]
        for path in typed_paths(text, self.workspace):
            is_guarded = lies_within(path, [*self.hidden, Path("/dev")]) or lies_within(resolve_fully("~"), [path])
            if not is_guarded and not self.can_read(path):
                self.policy.typed.append(path)

    def _find_system(self, python: Path) -> None:
        """Links may have changed since the last start."""
        self.hidden = [self.home.traces, self.home.root, *credential_stores()]
        installations, folders = installations_of(python), system_folders()
        tools = [path for path in tool_paths(installations, self.workspace) if not lies_within(path, self.hidden)]
        # An interpreter may lie in Home, as a checkout's .venv does.
        tools += [root for root in installations if root != self.home.root and not is_home_data(root, self.home)]
        user = resolve_fully("~")
        if user not in folders and lies_within(user, folders):  # as /usr/home/NAME does
            folders = [part for folder in folders for part in parts_around(folder, user)]
        self.system = folders + [path for path in tools if not lies_within(path, folders)]

    def _link_packages(self) -> list[Path]:
        """Let an ephemeral session import what others installed for the project. Returns the folders to read."""
        folders = list(self.home.root.joinpath(*self._project_parts).glob("python*-packages"))
        for package in (package for folder in folders for package in folder.iterdir()):
            with contextlib.suppress(OSError):  # it is linked already
                (self.project_folder / package.parent.name).mkdir(exist_ok=True)
                (self.project_folder / package.parent.name / package.name).symlink_to(package)
        return folders

    def settings(self, python: Path, config: Config) -> dict[str, Any]:
        """What the launcher and the worker are told. The folders are made here, as a rule needs one that exists."""
        self.home.folder(*self._project_parts)
        self._find_system(python)
        if self.home.ephemeral:
            self.system += self._link_packages()
        self.input_folder.mkdir(0o700, parents=True, exist_ok=True)
        return {
            "workspace": str(self.workspace),
            "project": str(self.project_folder),
            "program": os.getpid(),
            "confined": self.policy.enabled,
            "network": self.network,
            "hidden": [str(path) for path in self.hidden],
            "readable": [str(path) for path in self.readable()],
            "writable": [str(path) for path in self.writable()],
            "memory": config.worker_memory_mb * 1_000_000,
            "file_size": config.worker_file_mb * 1_000_000,
        }

    def grants_for(self, refusals: list[str]) -> list[Grant]:
        """Turn the worker's claims, such as "write /a/b", into grants that are missing and can be given."""
        grants: list[Grant] = []
        for refusal in dict.fromkeys(refusals[:50]):
            with contextlib.suppress(UsageError, OSError, ValueError):
                grant = self._missing_grant(*refusal.partition(" ")[::2])
                if grant:
                    grants.append(checked_grant(grant, self.workspace, self.home))
        return list(dict.fromkeys(grants))[:5]

    def _missing_grant(self, kind: str, name: str) -> Grant | None:
        if kind == "net":
            return None if self.network else Grant("net")
        path = resolve_fully(self.workspace / name)
        if kind == "read":
            return Grant("read", path) if os.access(path, os.R_OK) else None
        if kind != "write" or lies_within(path, self.writable()):
            return None
        existing = next(place for place in (path, *path.parents) if place.exists())
        return Grant("write", existing) if os.access(existing, os.W_OK) else None  # else the user cannot either

    def refusals_in(self, output: str) -> list[str]:
        """What child processes complained of, since the worker cannot see their calls."""
        found = ["net"] if re.search(NETWORK_FAILURES, output) else []
        lines = [line[:500] for line in output.splitlines() if re.search("Permission denied|not permitted", line)]
        for line in lines[:10]:
            names = re.findall(r"['\u2018]([^'\u2019]+)['\u2019]|(?<= )(\S+): (?:Permission|Operation)", line)
            for name in ["".join(groups) for groups in names[-1:]] or re.findall(r"\S*/\S+", line)[-1:]:
                with contextlib.suppress(ValueError):
                    path = resolve_fully(self.workspace / name)
                    if self.can_read(path) or not os.path.exists(path):
                        found.append(f"write {path}")
                    elif os.path.isfile(path) or not lies_within(path, self.hidden):  # a search only passes by these
                        found.append(f"read {path}")
        if lost := re.search(r"not a git repository(?:: (.+/\.git)/)?", output):
            repository = lost[1] or repository_top(str(self.workspace))
            if not self.can_read(repository):
                found.append(f"read {repository}")
        return found

    def status(self, probe: dict[str, Any]) -> SandboxStatus:
        """Put the launcher's report into words."""
        if not self.policy.enabled:
            return SandboxStatus(False, "off: code can do whatever you can", ["Started with --no-sandbox."])
        blocked = probe["blocked"]
        if not {"write", "read"} <= set(blocked):
            fallback = "An audit hook catches Python's accidental writes outside, but not those of child processes."
            return SandboxStatus(False, f"none: {probe['means']}", [fallback])
        granted = ("tcp", "udp", "unix") if self.policy.network else ()
        gaps = [gap for name, (_, gap) in SANDBOX_GUARDS.items() if name not in (*blocked, *granted)]
        parts = ["read-only" if self.policy.read_only else "writes only in the workspace"]
        if granted:
            parts.append("network allowed")
        elif {"tcp", "udp"} <= set(blocked):
            parts.append("no network")
        parts += [f"may {grant.wish()}" for grant in self.policy.grants if grant.path]
        if gaps:
            parts.append(f"NOT blocked: {', '.join(gaps)}")
        details = [f"By {probe['means']}.", *(f"{SANDBOX_GUARDS[name][0]}." for name in blocked)]
        details += [f"Code may read {path}, which you named." for path in self.policy.typed]
        details += [f"NOT blocked on this system: {gap}." for gap in gaps]
        details += [f"Cap on {name}: {format_size(size)}." for name, size in probe["caps"].items()]
        return SandboxStatus(bool(granted) or "tcp" in blocked, ", ".join(parts), details)


def parts_around(folder: Path, left_out: Path) -> Iterator[Path]:
    """Paths that cover a folder, less one below it."""
    if not left_out.is_relative_to(folder):
        yield folder
    elif folder != left_out and os.access(folder, os.R_OK):
        for part in folder.iterdir():
            if not part.is_symlink():
                yield from parts_around(part, left_out)
