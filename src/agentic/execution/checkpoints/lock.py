"""One process changes a workspace at a time."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from agentic.base.events import EventBus
from agentic.base.files import FileLock
from agentic.execution.checkpoints.vault import short_digest

WORKSPACE_POLL_SECONDS = 0.05


class WorkspaceLock:
    """The kernel holds it, so it dies with its process.

    It lies on the folder itself, which every Home sees. The folders above get a shared lock, so that a workspace
    also waits for one inside it, or around it.
    """

    def __init__(self, workspace: Path, bus: EventBus, check_for_stop: Callable[[], None]) -> None:
        self._workspace, self._bus, self._check_for_stop = workspace, bus, check_for_stop
        self._locks: contextlib.ExitStack | None = None
        self._scopes = 0

    @property
    def held(self) -> bool:
        return self._locks is not None

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Once acquired, the lock is held until the outermost scope ends."""
        self._scopes += 1
        try:
            yield
        finally:
            self._scopes -= 1
            if not self._scopes:
                self.release()

    def acquire(self) -> None:
        if self.held or self._try():
            return
        self._bus.warn(f"Another agentic-chat is changing {self._workspace}. Waiting for it to finish.")
        self._bus.emit("waiting", label="waiting for the workspace")
        while not self._try():
            self._check_for_stop()
            time.sleep(WORKSPACE_POLL_SECONDS)

    def release(self) -> None:
        locks, self._locks = self._locks, None
        if locks:
            locks.close()

    def _try(self) -> bool:
        with contextlib.ExitStack() as locks:
            try:
                self._lock_folders(locks)
            except BlockingIOError:
                return False
            except OSError:  # Windows and NFS cannot lock a folder
                import tempfile

                name = short_digest(f"{Path.home()} {os.path.normcase(self._workspace)}")
                stand_in = FileLock(Path(tempfile.gettempdir(), f"agentic-chat-{name}.lock"))
                if not stand_in.acquire():
                    return False
                locks.callback(stand_in.release)
            self._locks = locks.pop_all()
        return True

    def _lock_folders(self, locks: contextlib.ExitStack) -> None:
        for folder in self._workspace.parents:
            try:
                lock_folder(folder, locks, shared=True)
            except BlockingIOError:
                raise
            except OSError:  # a folder that cannot be read is no workspace of this user's
                continue
        lock_folder(self._workspace, locks, shared=False)


def lock_folder(folder: Path, locks: contextlib.ExitStack, shared: bool) -> None:
    descriptor = os.open(folder, os.O_RDONLY)  # on Windows, this raises
    locks.callback(os.close, descriptor)
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
