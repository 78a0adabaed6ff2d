"""Versions of files that only the checkpoints still have, for /forget."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from agentic.base.text import decode_text
from agentic.execution.checkpoints.database import last_written
from agentic.execution.checkpoints.snapshot import TreeEntry, repository_of
from agentic.execution.checkpoints.vault import CheckpointGone, Vault


def is_present(path: Path, entry: TreeEntry) -> bool:
    try:
        return (os.lstat(path).st_size, last_written(path)) == (entry.size, entry.mtime)
    except OSError:
        return False


def earlier_versions(vault: Vault, home: Path, matches: Callable[[str], bool]) -> dict[str, Path]:
    """By digest, each with its file. A repository goes back only as a whole, so its files are left out."""
    versions = {version for version in vault.versions() if version[2].digest and not repository_of(version[1])}
    files, present = {}, set()
    for workspace, path, entry in versions:
        files[entry.digest] = home / workspace / path  # a workspace outside Home is an absolute path
        if is_present(files[entry.digest], entry):
            present.add(entry.digest)
    found = {}
    for digest in filter(vault.is_stored, files.keys() - present):
        with contextlib.suppress(CheckpointGone):
            if matches(decode_text(b"".join(vault.blocks(digest)))):
                found[digest] = files[digest]
    return found
