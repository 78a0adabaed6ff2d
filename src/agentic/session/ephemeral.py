"""--ephemeral: a Home that reads what is remembered, and writes only to a temporary folder."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from agentic.base.errors import StorageError
from agentic.base.files import FileLock, storing
from agentic.base.home import Home

EPHEMERAL_PREFIX = "agentic-chat-ephemeral-"
COPIED_FROM_HOME = ("readings.json", "cache/trusted-mcp-servers.txt")
ABANDONED_AFTER_SECONDS = 10  # a new folder is not yet locked


@contextlib.contextmanager
def ephemeral_home(lasting: Home) -> Iterator[Home]:
    import tempfile

    remove_abandoned(Path(tempfile.gettempdir()))
    home = Home(lasting.root, Path(tempfile.mkdtemp(prefix=EPHEMERAL_PREFIX)))
    try:
        with FileLock(home.traces / ".lock"):
            copy_memory(lasting, home)
            yield home
    finally:
        shutil.rmtree(home.traces, ignore_errors=True)


def copy_memory(lasting: Home, home: Home) -> None:
    lock = lasting.memory / ".lock"
    with storing(home.traces), FileLock(lock) if lock.exists() else contextlib.nullcontext():
        if lasting.memory.is_dir():
            passing = shutil.ignore_patterns("*.lock", "*.tmp", "*-shm")
            shutil.copytree(lasting.memory, home.memory, ignore=passing, ignore_dangling_symlinks=True)
        lasting.root.mkdir(0o700, parents=True, exist_ok=True)
        home.folder("cache")
        for name in COPIED_FROM_HOME:
            with contextlib.suppress(FileNotFoundError):
                shutil.copy(lasting.root / name, home.traces / name)


def remove_abandoned(temp: Path) -> None:
    """What runs that were killed have left."""
    for folder in temp.glob(EPHEMERAL_PREFIX + "*"):
        with contextlib.suppress(OSError, StorageError):  # it is another user's
            lock = FileLock(folder / ".lock")
            if (
                not folder.is_symlink()
                and time.time() - folder.stat().st_mtime > ABANDONED_AFTER_SECONDS
                and lock.acquire()
            ):
                lock.release()
                shutil.rmtree(folder)
