"""Copying and restoring a SQLite database, which is its file together with its log, and which others may have open."""

import contextlib
import errno
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from agentic.execution.checkpoints.vault import VAULT_BLOCK_BYTES, new_digest, open_regular

SQLITE_MAGIC = b"SQLite format 3\0"
DATABASE_LOGS = ("-wal", "-journal")
DATABASE_SIDECARS = (*DATABASE_LOGS, "-shm")
DATABASE_WAIT_SECONDS = 2.0
SQLITE_DONE = 101


def database_of(path: str) -> str:
    """The database that a file with this name would belong to, else the path itself."""
    return path.rpartition("-")[0] if path.endswith(DATABASE_SIDECARS) else path


def file_head(path: str | Path, size: int) -> bytes:
    try:
        with open_regular(path) as file:
            return file.read(size)
    except OSError:
        return b""


def is_database(path: str | Path) -> bool:
    return file_head(path, len(SQLITE_MAGIC)) == SQLITE_MAGIC


def pages_digest(file: BinaryIO) -> str:
    """A digest without the header's counters and journal mode, which a restore in a transaction does not set."""
    file.seek(0)
    header = file.read(100)
    digest = new_digest(header[:18] + header[20:24] + header[28:40] + header[44:92])
    while block := file.read(VAULT_BLOCK_BYTES):
        digest.update(block)
    return str(digest.hexdigest()[:20])


@contextlib.contextmanager
def open_committed(path: str) -> Iterator[BinaryIO]:
    """What has been committed, as one file. The log is applied to a copy, so the user's files are only read."""
    import sqlite3
    import tempfile

    if not any(file_head(path + suffix, 1) for suffix in DATABASE_LOGS):
        with open_regular(path) as file:
            yield file
        return
    with tempfile.TemporaryDirectory(prefix="agentic-chat-") as folder:
        copy = os.path.join(folder, "database")
        if not any(copy_with_logs(path, copy) for _ in range(3)):
            raise OSError(errno.EBUSY, "it keeps changing")
        try:
            with closing(sqlite3.connect(copy)) as database:
                database.execute("PRAGMA schema_version")  # a read recovers the log, and closing merges it
        except sqlite3.Error as error:
            raise OSError(errno.EIO, str(error)) from error
        with open(copy, "rb") as file:
            yield file


def copy_with_logs(path: str, copy: str) -> bool:
    """False if the copies may not fit together. A log that only grew meanwhile still fits."""
    before = os.lstat(path).st_mtime_ns, file_head(path + "-wal", 32)
    for suffix in ("", *DATABASE_LOGS):
        source = path + suffix
        with open(copy + suffix, "wb") as target, contextlib.suppress(FileNotFoundError), open_regular(source) as file:
            shutil.copyfileobj(file, target)
    return before == (os.lstat(path).st_mtime_ns, file_head(path + "-wal", 32))


def may_be_in_use(path: Path) -> bool:
    """Only Linux can tell that it is not: it gives a lease on a file that nobody else has open."""
    if sys.platform == "linux" and not sidecars_of(path):
        import fcntl

        with contextlib.suppress(OSError), open_regular(path) as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default signal for a broken lease would end us
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            return False
    return True


def restore_database(path: Path, blocks: Iterable[bytes]) -> bool:
    """In one transaction of SQLite's own, which every open connection sees. False if either is too damaged for that."""
    import sqlite3
    import tempfile

    deadline = time.monotonic() + DATABASE_WAIT_SECONDS

    def give_up_when_late(status: int, *_: int) -> None:
        if status != SQLITE_DONE and time.monotonic() > deadline:
            raise OSError(errno.EBUSY, "another program is writing to it")

    with tempfile.TemporaryDirectory(prefix="agentic-chat-") as folder:
        with open(os.path.join(folder, "database"), "wb") as copy:
            copy.writelines(blocks)
        try:
            with closing(sqlite3.connect(copy.name)) as source, closing(sqlite3.connect(path, timeout=0)) as target:
                source.backup(target, progress=give_up_when_late, sleep=0.05)
        except sqlite3.OperationalError as error:
            raise OSError(errno.EIO, str(error)) from error
        except sqlite3.DatabaseError:
            return False
    return True


def sidecars_of(path: Path) -> dict[str, Path]:
    """Those that are there, by suffix. SQLite would apply a leftover log to whatever database next has that name."""
    found = {suffix: Path(f"{path}{suffix}") for suffix in DATABASE_SIDECARS}
    return {suffix: sidecar for suffix, sidecar in found.items() if sidecar.is_file() and is_database(path)}


def last_written(path: Path) -> int:
    """A file's time as a checkpoint notes it: a write to a database's log counts."""
    logs = [sidecar.lstat() for suffix, sidecar in sidecars_of(path).items() if suffix in DATABASE_LOGS]
    return max([path.lstat().st_mtime_ns, *(log.st_mtime_ns for log in logs if log.st_size)])
