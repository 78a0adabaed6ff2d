"""Saving a stored version of a file beside the present one."""

import itertools
import os
from pathlib import Path

from agentic.base.errors import StorageError
from agentic.execution.checkpoints.snapshot import TreeEntry
from agentic.execution.checkpoints.store import Checkpoints


def save_recovered(checkpoints: Checkpoints, path: str, entry: TreeEntry) -> str:
    """Write it under a new name in its old folder, or the nearest that is left. Returns that path."""
    original = checkpoints.workspace / path
    folder = next(place for place in original.parents if place.is_dir() and Path(os.path.realpath(place)) == place)
    marks = (".recovered" if number == 1 else f".recovered-{number}" for number in itertools.count(1))
    copies = (folder / f"{original.stem}{mark}{original.suffix}" for mark in marks)
    copy = next(copy for copy in copies if not os.path.lexists(copy))
    data = b"".join(checkpoints.vault.blocks(entry.digest))
    try:
        with open(copy, "xb", opener=lambda name, flags: os.open(name, flags, entry.mode & 0o777)) as file:
            file.write(data)
    except OSError as error:
        raise StorageError(f"Cannot write {copy}: {error.strerror}.", "Put that right, and try again.") from error
    return copy.relative_to(checkpoints.workspace).as_posix()
