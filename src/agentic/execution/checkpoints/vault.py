"""Home/checkpoints on disk: contents by digest, checkpoints by id, and collection under the disk cap.

Every file is renamed into place after all that it refers to, so a kill at any moment leaves only garbage.
A checkpoint is saved as its difference from a full listing, which many checkpoints share.
"""

import contextlib
import json
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from agentic.base.errors import StorageError
from agentic.base.files import FileLock, open_private, replace_file, storing, write_atomic
from agentic.base.home import Home
from agentic.execution.checkpoints.snapshot import Snapshot, TreeEntry

VAULT_SLOTS = 8
VAULT_BLOCK_BYTES = 1 << 20


class CheckpointGone(StorageError):
    """The checkpoint was collected, damaged, or made elsewhere."""

    def __init__(self, what: str) -> None:
        remedy = "Old checkpoints are collected; raise checkpoint_disk_mb to keep more."
        super().__init__(f"{what} is no longer stored for this workspace.", remedy)


def new_digest(data: bytes = b"") -> Any:
    import hashlib

    return hashlib.sha256(data)


def short_digest(text: str) -> str:
    return str(new_digest(text.encode("utf-8", "surrogatepass")).hexdigest()[:20])


def open_regular(path: str | Path) -> BinaryIO:
    """Open for reading without following a link, or hanging on a pipe that took the file's place."""
    extra = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | extra))  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError(0, "not a regular file", str(path))
    return file


def disk_bytes(size: int) -> int:
    return -(-size // 4096) * 4096


class Vault:
    """Shared by all workspaces and programs. Writers hold one of the slots; the collector needs them all."""

    def __init__(self, home: Home) -> None:
        self.root = home.traces / "checkpoints"
        self._home = home
        self._objects = str(self.root / "objects")
        self._uncounted = 0  # bytes written that the usage file does not have yet
        self._listing: tuple[str, dict[str, TreeEntry]] = ("", {})  # the one last used

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the collector away."""
        if not os.path.isdir(self.root / "slots"):
            for name in ("objects", "points", "latest", "holds", "history", "slots"):
                self._home.folder(self.root.name, name)
        slot = next((slot for slot in self._slots() if slot.acquire()), None)
        try:
            with contextlib.nullcontext() if slot else next(self._slots()):
                try:
                    yield
                finally:
                    self._count_usage()
        finally:
            if slot:
                slot.release()

    def put_file(self, file: BinaryIO, most: int) -> str:
        """Store an open file. Empty if it turns out to be over `most` bytes."""
        data = file.read(VAULT_BLOCK_BYTES)
        if len(data) < VAULT_BLOCK_BYTES:
            return self._put_bytes(data)
        digest = new_digest()
        with self._draft() as (draft, copy):
            while data:
                digest.update(data)
                with storing(self.root):
                    copy.write(data)
                    copy.flush()
                if copy.tell() > most:
                    return ""
                data = file.read(VAULT_BLOCK_BYTES)
            return self._keep(draft, copy, digest.hexdigest()[:40])

    def blocks(self, digest: str) -> Iterator[bytes]:
        """An object's bytes. It raises at the end if they are not what was stored."""
        found = new_digest()
        with contextlib.suppress(FileNotFoundError), open(self._object(digest), "rb") as file:
            while data := file.read(VAULT_BLOCK_BYTES):
                found.update(data)
                yield data
        if found.hexdigest()[:40] != digest:
            with contextlib.suppress(StorageError):
                self.discard([digest])
            raise CheckpointGone("A sound copy")

    def discard(self, digests: Iterable[str]) -> None:
        """The next checkpoints read every file again, so that none counts on a copy that is gone."""
        with storing(self.root):
            for path in [*self.root.glob("latest/*"), *(Path(self._object(digest)) for digest in digests)]:
                path.unlink(missing_ok=True)

    def is_stored(self, digest: str) -> bool:
        return os.path.isfile(self._object(digest))

    def versions(self) -> Iterator[tuple[str, str, TreeEntry]]:
        """The workspace, path and entry of all that any checkpoint lists, some of them more than once."""
        listed = set()
        for name in (path.name for path in self.root.glob("points/*")):
            with contextlib.suppress(OSError, ValueError, CheckpointGone):
                point = self._load_point(name)
                workspace, base = point["workspace"], point["base"]
                yield from ((workspace, path, TreeEntry(*new)) for path, new in point["entries"].items() if new)
                if base and (workspace, base) not in listed:
                    listed.add((workspace, base))
                    yield from ((workspace, path, entry) for path, entry in self._load_listing(base).items())

    def sync(self, digests: Iterable[str]) -> None:
        """Make these survive a power cut, before they become the only copy."""
        for digest in digests:
            with contextlib.suppress(OSError), open(self._object(digest), "r+b") as file:
                os.fsync(file.fileno())

    def save(self, workspace: str, snapshot: Snapshot) -> tuple[str, Snapshot]:
        base, entries = snapshot.base, snapshot.entries
        listing = self._load_listing(base) if base else {}
        delta: dict[str, TreeEntry | None] = {path: new for path, new in entries.items() if new != listing.get(path)}
        delta.update(dict.fromkeys(listing.keys() - entries.keys()))
        if len(delta) > 30 + 4 * len(entries) ** 0.5:  # balances rewriting the difference against the listing
            base, delta = self._put_bytes(json.dumps(entries, separators=(",", ":")).encode()), {}
            self._listing = (base, entries)
        text = json.dumps({**snapshot._asdict(), "entries": delta, "base": base, "workspace": workspace})
        checkpoint = short_digest(text)
        write_atomic(self.root / "points" / checkpoint, text)
        self._uncounted += disk_bytes(len(text))
        return checkpoint, snapshot._replace(base=base)

    def load(self, workspace: str, checkpoint: str) -> Snapshot:
        try:
            point = self._load_point(checkpoint)
            if point["workspace"] != workspace:
                raise ValueError(checkpoint)
            entries = {**(self._load_listing(point["base"]) if point["base"] else {})}
        except (OSError, ValueError, CheckpointGone) as error:
            raise CheckpointGone(f"Checkpoint {checkpoint[:20]}") from error
        for path, values in point["entries"].items():
            if values:
                entries[path] = TreeEntry(*values)
            else:
                del entries[path]
        return Snapshot(entries, point["racy"], point["heads"], point["guarded"], point["base"])

    def latest(self, workspace: str) -> str:
        """The workspace's newest checkpoint, which spares the next one reading unchanged files."""
        try:
            checkpoint = (self.root / "latest" / short_digest(workspace)).read_text("ascii")
            os.utime(self._point(checkpoint))  # the collector goes by last use
        except (OSError, ValueError):
            return ""
        return checkpoint

    def set_latest(self, workspace: str, checkpoint: str) -> None:
        write_atomic(self.root / "latest" / short_digest(workspace), checkpoint)

    def hold(self, owner: str, checkpoints: list[str]) -> None:
        path = self.root / "holds" / short_digest(owner)
        if checkpoints:
            with self.in_use():
                write_atomic(path, " ".join(checkpoints))
        elif path.exists():
            with storing(path):
                path.unlink(missing_ok=True)

    def is_over(self, cap: int) -> bool:
        """By a running count, which each collection sets right."""
        with contextlib.suppress(FileNotFoundError):
            counts = re.findall(rb"\d+", (self.root / "usage").read_bytes())
            return len(counts) > 2000 or (len(counts) > 1 and sum(map(int, counts)) > cap)
        return False

    def collect(self, cap: int, current: list[str], wait_seconds: float = 0) -> None:
        """Keep the current checkpoints, then the held ones, then the newest, in four fifths of the cap."""
        with contextlib.ExitStack() as stack, storing(self.root):
            for slot in self._slots():
                if not slot.acquire(wait_seconds):
                    return  # someone is writing: a later call will do it
                stack.callback(slot.release)
            objects = {path.parent.name + path.name: path.stat().st_size for path in self.root.glob("objects/*/*")}
            held = {word for path in self.root.glob("holds/*") for word in path.read_text("latin-1").split()}
            points = {path: path.stat() for path in self.root.glob("points/*")}
            marked: set[str] = set()
            unmarked: dict[str, dict[str, TreeEntry]] = {}
            used = 0
            for path in sorted(points, key=lambda p: (p.name not in current, p.name not in held, -points[p].st_mtime)):
                needs = self._needs(path.name, unmarked, marked)
                size = disk_bytes(points[path].st_size) + sum(disk_bytes(objects.get(d, 0)) for d in needs or ())
                if needs is not None and (
                    path.name in current or used + size <= cap * (1 if path.name in held else 0.8)
                ):
                    marked |= needs
                    used += size
                else:
                    path.unlink()
            for garbage in [*map(self._object, objects.keys() - marked), *map(str, self.root.glob("objects/*.tmp"))]:
                os.unlink(garbage)
            write_atomic(self.root / "usage", f"{used}\n")

    def erase_workspace(self, workspace: str) -> None:
        """Remove its checkpoints, and every copy that no other workspace's checkpoint shares."""
        with storing(self.root):
            (self.root / "latest" / short_digest(workspace)).unlink(missing_ok=True)
            for path in self.root.glob("points/*"):
                with contextlib.suppress(ValueError, FileNotFoundError):
                    if self._load_point(path.name)["workspace"] == workspace:
                        path.unlink()
        if self.root.is_dir():
            self.collect(sys.maxsize, [], wait_seconds=5)

    def _needs(self, checkpoint: str, unmarked: dict[str, dict[str, TreeEntry]], marked: set[str]) -> set[str] | None:
        """The objects that a checkpoint needs beyond the marked ones. None if it is damaged."""
        try:
            point = self._load_point(checkpoint)
            base, delta = point["base"], point["entries"]
            listing = unmarked[base] if base in unmarked else self._load_listing(base) if base else {}
        except (ValueError, CheckpointGone):
            return None
        unmarked[base] = {path: entry for path, entry in listing.items() if entry.digest and entry.digest not in marked}
        shared = (entry.digest for path, entry in unmarked[base].items() if path not in delta)
        return {base, *shared, *(TreeEntry(*fields).digest for fields in delta.values() if fields)} - marked

    def _slots(self) -> Iterator[FileLock]:
        return (FileLock(self.root / "slots" / str(number)) for number in range(VAULT_SLOTS))

    def _object(self, digest: str) -> str:
        return f"{self._objects}/{digest[:2]}/{digest[2:]}"

    def _point(self, checkpoint: str) -> Path:
        if not re.fullmatch("[0-9a-f]{20}", checkpoint):  # an id comes from a journal, and is never a path
            raise ValueError(checkpoint)
        return self.root / "points" / checkpoint

    def _load_point(self, checkpoint: str) -> Any:
        text = self._point(checkpoint).read_text("ascii")
        if short_digest(text) != checkpoint:
            raise ValueError(checkpoint)
        return json.loads(text)

    def _load_listing(self, digest: str) -> dict[str, TreeEntry]:
        if self._listing[0] != digest:
            stored = json.loads(b"".join(self.blocks(digest)))
            self._listing = (digest, {path: TreeEntry(*fields) for path, fields in stored.items()})
        return self._listing[1]

    def _has(self, digest: str, size: int) -> bool:
        try:
            return os.stat(self._object(digest)).st_size == size  # a power cut can leave an empty one
        except OSError:
            return False

    def _put_bytes(self, data: bytes) -> str:
        digest: str = new_digest(data).hexdigest()[:40]
        if self._has(digest, len(data)):
            return digest
        with storing(self.root), self._draft() as (draft, copy):
            copy.write(data)
            return self._keep(draft, copy, digest)

    @contextlib.contextmanager
    def _draft(self) -> Iterator[tuple[str, BinaryIO]]:
        draft = f"{self._objects}/{os.urandom(8).hex()}.tmp"
        with storing(self.root):
            copy = open(draft, "xb", opener=open_private)  # noqa: SIM115
        try:
            yield draft, copy
        finally:
            with contextlib.suppress(OSError):
                copy.close()
            with contextlib.suppress(OSError):
                os.unlink(draft)

    def _keep(self, draft: str, copy: BinaryIO, digest: str) -> str:
        size, path = copy.tell(), self._object(digest)
        with storing(self.root):
            copy.close()
            if not self._has(digest, size):
                with contextlib.suppress(FileExistsError):
                    os.mkdir(os.path.dirname(path), 0o700)
                replace_file(draft, path)
                self._uncounted += disk_bytes(size)
        if self._uncounted > 16 * VAULT_BLOCK_BYTES:
            self._count_usage()
        return digest

    def _count_usage(self) -> None:
        if self._uncounted:
            with contextlib.suppress(OSError), open(self.root / "usage", "ab", opener=open_private) as file:
                file.write(b"%d\n" % self._uncounted)
            self._uncounted = 0
