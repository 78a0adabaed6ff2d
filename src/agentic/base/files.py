"""File writes that survive a crash, and locks that a dead process does not hold."""

import contextlib
import errno
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from agentic.base.errors import StorageError
from agentic.base.text import decode_text

REPLACE_PAUSES = (0.01, 0.05, 0.1, 0.3, 0.5) if sys.platform == "win32" else ()
STORAGE_REMEDIES = {
    errno.ENOSPC: "Free some disk space, then go on.",
    errno.EDQUOT: "Free some disk space, then go on.",
}


@contextlib.contextmanager
def storing(path: Path) -> Iterator[None]:
    """Turn a failed write into an error that names the file and the remedy."""
    try:
        yield
    except OSError as error:
        remedy = STORAGE_REMEDIES.get(error.errno or 0, "Make it writable, or set AGENTIC_CHAT_HOME to another folder.")
        raise StorageError(f"Cannot write {path}: {error.strerror or error}.", remedy) from error


def write_atomic(path: Path, content: str | bytes, *, sync: bool = False) -> None:
    """Replace a file in one step. `sync` is for what the journal cannot rebuild after a power cut."""
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    target = Path(os.path.realpath(path))  # a file that the user linked elsewhere stays linked
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    with storing(path):
        try:
            with open(draft, "xb", opener=open_private) as file:
                file.write(data)
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            replace_file(draft, target)
        except BaseException:
            with contextlib.suppress(OSError):
                draft.unlink()
            raise


def replace_file(source: str | Path, target: str | Path) -> None:
    """os.replace, which on Windows fails for as long as a virus scanner or an indexer holds either file."""
    for pause in REPLACE_PAUSES:
        with contextlib.suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(pause)
    return os.replace(source, target)


def open_private(path: str, flags: int) -> int:
    """An `opener` whose new files only their owner can read."""
    return os.open(path, flags, 0o600)


def read_text(path: Path) -> str:
    """Read a file in whatever encoding an editor saved it. A missing file is empty."""
    try:
        return decode_text(path.read_bytes())
    except FileNotFoundError:
        return ""


def set_aside(path: Path) -> Path:
    """Move an unreadable file out of the way, keeping it for the user."""
    kept = path.with_name(f"{path.name}.unreadable-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    with storing(path):
        replace_file(path, kept)
    return kept


class FileLock:
    """An exclusive lock, held by the kernel and so freed when its process dies. Not re-entrant."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    def acquire(self, wait_seconds: float = 0) -> bool:
        with storing(self.path):
            descriptor = open_private(str(self.path), os.O_RDWR | os.O_CREAT)
        deadline = time.monotonic() + wait_seconds
        while not self._try_lock(descriptor):
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return False
            time.sleep(0.005)
        self._descriptor = descriptor
        return True

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def __enter__(self) -> None:
        if not self.acquire(wait_seconds=30):
            raise StorageError(f"Another agentic-chat has held {self.path} for 30 s.", "Close it and try again.")

    def __exit__(self, *_: object) -> None:
        self.release()

    @staticmethod
    def _try_lock(descriptor: int) -> bool:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        return True
