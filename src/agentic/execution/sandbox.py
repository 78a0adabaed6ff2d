"""The sandbox as our side sees it: the rules for a worker, what its probe found, and what code was refused."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from agentic.base.config import Config
from agentic.base.errors import UsageError
from agentic.base.home import PRIVATE_PROJECT, Home
from agentic.base.text import format_size
from agentic.execution.policy import (
    Grant,
    SandboxPolicy,
    checked_grant,
    credential_stores,
    installations_in_home,
    is_private_workspace,
    lies_within,
    resolve_fully,
)

# What the launcher's probe tries: the promise when it is refused, and the warning when it is not.
SANDBOX_GUARDS = {
    "write": ("Writes outside the workspace are refused", "writes outside"),
    "read": ("Home and credential stores cannot be read", "reading Home and credentials"),
    "tcp": ("TCP is refused", "TCP"),
    "udp": ("UDP is refused", "UDP"),
    "unix": ("The host's Unix sockets are refused", "Unix sockets"),
    "signal": ("The program cannot be signalled", "signals"),
    "metadata": ("Modes, owners and times outside cannot be changed", "chmod outside"),
}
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
        self.project_folder = home.root.joinpath(*self._project_parts)  # its packages and caches
        self.input_folder = resolve_fully(input_folder or self.project_folder.with_name(f"{project}-input"))
        self.hidden = [home.root, *credential_stores()]
        self.network_held = False  # it is allowed, but not for the code that runs next

    @property
    def network(self) -> bool:
        return self.policy.network and not self.network_held

    def readable(self) -> list[Path]:
        """What may be read even though it lies in something hidden."""
        return [self.workspace, self.project_folder, self.input_folder, *self.policy.paths("read", "write")]

    def writable(self) -> list[Path]:
        return [self.project_folder, *[self.workspace] * (not self.policy.read_only), *self.policy.paths("write")]

    def can_read(self, path: str | Path) -> bool:
        real = resolve_fully(self.workspace / os.path.expanduser(path))
        return not self.policy.enabled or lies_within(real, self.readable()) or not lies_within(real, self.hidden)

    def settings(self, python: Path, config: Config) -> dict[str, Any]:
        """What the launcher and the worker are told. The folders are made here, as a rule needs one that exists."""
        self.home.folder(*self._project_parts)
        self.hidden = [self.home.root, *credential_stores()]  # links among them may have changed
        self.input_folder.mkdir(0o700, parents=True, exist_ok=True)
        return {
            "workspace": str(self.workspace),
            "project": str(self.project_folder),
            "program": os.getpid(),
            "confined": self.policy.enabled,
            "network": self.network,
            "hidden": [str(path) for path in self.hidden],
            "readable": [str(path) for path in self.readable() + installations_in_home(python, self.home)],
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
                grants += [checked_grant(grant, self.workspace, self.home)] if grant else []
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
            names = re.findall(r"['\u2018]([^'\u2019]+)['\u2019]|(\S+): (?:Permission|Operation)", line)
            for name in ("".join(groups) for groups in names[-1:]):
                with contextlib.suppress(ValueError):
                    if self.can_read(name):
                        found.append(f"write {name}")
                    elif os.path.isfile(self.workspace / name):  # a search passes closed folders without wanting them
                        found.append(f"read {name}")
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
        parts += ["network allowed"] if granted else ["no network"] * ({"tcp", "udp"} <= set(blocked))
        parts += [f"may {grant.wish()}" for grant in self.policy.grants if grant.path]
        parts += [f"NOT blocked: {', '.join(gaps)}"] * bool(gaps)
        details = [f"By {probe['means']}.", *(f"{SANDBOX_GUARDS[name][0]}." for name in blocked)]
        details += [f"NOT blocked on this system: {gap}." for gap in gaps]
        details += [f"Cap on {name}: {format_size(size)}." for name, size in probe["caps"].items()]
        return SandboxStatus(bool(granted) or "tcp" in blocked, ", ".join(parts), details)
