"""What a file has besides its bytes: reading it for a checkpoint, and putting it back."""

import contextlib
import json
import os
import stat
import sys
from pathlib import Path

from agentic.execution.checkpoints.snapshot import TreeEntry


def entry_of(status: os.stat_result, xattrs: str = "") -> TreeEntry:
    basic = (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    return TreeEntry(*basic, "", status.st_nlink or 1, f"{status.st_uid}:{status.st_gid}", xattrs)


def read_xattrs(path: str | Path) -> str:
    """Extended attributes, ACLs among them, as JSON. SELinux labels are the system's to give."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            if names := sorted(set(os.listxattr(path, follow_symlinks=False)) - {"security.selinux"}):
                return json.dumps({name: os.getxattr(path, name, follow_symlinks=False).hex() for name in names})
    return ""


def can_recreate(entry: TreeEntry) -> bool:
    """Whether a new file can be given all that this one had. If not, it is better rewritten in place."""
    if sys.platform == "linux" and entry.links == 1:
        user, group = map(int, entry.owner.split(":"))
        return os.geteuid() == 0 or (user == os.geteuid() and group in (os.getegid(), *os.getgroups()))
    return False


def apply_attributes(path: Path, entry: TreeEntry) -> None:
    """The owner goes first and the mode last, as a change of owner or ACL alters the mode."""
    is_link = stat.S_ISLNK(entry.mode)
    if entry.links:
        apply_owner(path, entry.owner)
        apply_xattrs(path, entry.xattrs)
    status = path.lstat()
    if status.st_mtime_ns != entry.mtime and (not is_link or os.utime in os.supports_follow_symlinks):
        with contextlib.suppress(PermissionError):  # only its owner may
            os.utime(path, ns=(status.st_atime_ns, entry.mtime), follow_symlinks=not is_link)
    if status.st_mode != entry.mode and not is_link:
        path.chmod(stat.S_IMODE(entry.mode))


def apply_owner(path: Path, owner: str) -> None:
    if sys.platform != "win32" and entry_of(path.lstat()).owner != owner:
        user, group = map(int, owner.split(":"))
        for ids in ((-1, group), (user, -1)):
            with contextlib.suppress(OSError):  # only root may give a file away, and the bytes matter more
                os.lchown(path, *ids)


def apply_xattrs(path: Path, xattrs: str) -> None:
    if sys.platform == "linux" and (present := read_xattrs(path)) != xattrs:
        wanted = json.loads(xattrs or "{}")
        for name in json.loads(present or "{}").keys() | wanted.keys():
            with contextlib.suppress(PermissionError):  # some kinds are root's
                if name in wanted:
                    os.setxattr(path, name, bytes.fromhex(wanted[name]), follow_symlinks=False)
                else:
                    os.removexattr(path, name, follow_symlinks=False)
