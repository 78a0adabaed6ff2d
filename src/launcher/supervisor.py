"""The seccomp supervisor: checks the calls that turn on a path, which no filter can read and Landlock does not cover.

This stops mistakes, such as `chmod -R` on the wrong folder. Code that changes the path while it is being checked can
get past. Nothing that Landlock guards depends on it.
"""

import contextlib
import ctypes
import errno
import os
import select
import struct

from launcher.caller import CURRENT_FOLDER, named_path, real_path, socket_path
from launcher.effects import EffectLog
from launcher.landlock import SHARED_MEMORY
from launcher.seccomp import (
    BY_DESCRIPTOR,
    BY_FOLDER,
    BY_LINK,
    CREATING,
    OPENING,
    REMOVING,
    RENAMING,
    WRITING_FLAGS,
    syscall_numbers,
)
from launcher.system import Plan, call_c, is_under, report

RECEIVE_CALL, ANSWER_CALL, GIVE_DESCRIPTOR, CONTINUE_CALL = 0xC0502100, 0xC0182101, 0x40182103, 1
SET_FLAGS, WAKE_ON_SAME_PROCESSOR = 0x40082104, 1
DO_NOT_FOLLOW = 0x100
WATCHED_CALLS = frozenset((*OPENING, *REMOVING, *CREATING, *RENAMING))


def supervise_calls(listener: int, plan: Plan, effects: EffectLog) -> None:
    folders = folders_above_hidden(plan["hidden"], plan["readable"])
    names = {number: name for name, number in syscall_numbers().items()}
    with contextlib.suppress(OSError):  # since Linux 6.6, and only for speed
        call_c("ioctl", listener, SET_FLAGS, WAKE_ON_SAME_PROCESSOR)
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while waiting.poll()[0][1] & select.POLLIN:
        with contextlib.suppress(OSError):  # the caller was interrupted or has gone
            call = ctypes.create_string_buffer(80)
            call_c("ioctl", listener, RECEIVE_CALL, call)
            ticket, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", call)
            if names[number] == "openat" and not arguments[2] & WRITING_FLAGS:
                value, error = open_for_listing(listener, ticket, pid, arguments, folders), 0
            else:
                with effects.lock:
                    if names[number] in WATCHED_CALLS:
                        value, error = None, effects.watch(names[number], pid, arguments)
                    else:
                        value, error = None, check_call(names[number], pid, arguments, plan, effects)
            flags = CONTINUE_CALL if value is None and not error else 0
            call_c("ioctl", listener, ANSWER_CALL, struct.pack("QqiI", ticket, value or 0, -error, flags))


def folders_above_hidden(hidden: list[str], readable: list[str]) -> dict[tuple[int, int], int]:
    """Readable folders that hold a hidden path, by device and inode. A rule to list them would open that too."""
    above = {path[:end] or "/" for path in hidden for end, letter in enumerate(path) if letter == "/"}
    folders = {}
    for path in (path for path in above if is_under(path, readable) and not is_under(path, hidden)):
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor := os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW))
            folders[status.st_dev, status.st_ino] = descriptor
    return folders


def open_for_listing(
    listener: int, ticket: int, pid: int, arguments: list[int], folders: dict[tuple[int, int], int]
) -> int | None:
    """Open one of those folders on the caller's behalf. None leaves the call to Landlock."""
    with contextlib.suppress(OSError, KeyError, ValueError, OverflowError):
        path = named_path(pid, arguments[0], arguments[1])
        status = os.stat(path, follow_symlinks=not arguments[2] & os.O_NOFOLLOW)
        descriptor = os.open(".", os.O_DIRECTORY, dir_fd=folders[status.st_dev, status.st_ino])
        try:
            gift = struct.pack("QIIII", ticket, 0, descriptor, 0, arguments[2] & os.O_CLOEXEC)
            return call_c("ioctl", listener, GIVE_DESCRIPTOR, gift)
        finally:
            os.close(descriptor)
    return None


def check_call(name: str, pid: int, arguments: list[int], plan: Plan, effects: EffectLog) -> int:
    """The error number to fail it with, or 0."""
    if plan["network"] and name in ("socket", "connect"):
        if name == "socket" or reaches_outside(pid, arguments, plan):
            effects.note("network")
        return 0
    if name == "socket":
        report(refused=["net"])
        return errno.EACCES
    try:
        path = socket_path(pid, arguments) if name == "connect" else changed_path(name, pid, arguments)
    except (OSError, ValueError, OverflowError):
        return errno.EACCES
    if name == "truncate" and effects.refuses(path, unlinking=False):
        return errno.EACCES
    if is_under(path, [*plan["writable"], SHARED_MEMORY]):
        if name != "connect":
            effects.note_write(path)
        return 0
    if not os.path.lexists(path):
        return errno.ENOENT
    if name != "connect":
        report(refused=[f"write {path[:1000]}"])
    return errno.EACCES


def reaches_outside(pid: int, arguments: list[int], plan: Plan) -> bool:
    try:
        path = socket_path(pid, arguments)
    except (OSError, ValueError, OverflowError):
        return True
    return os.path.exists(path) and not is_under(path, plan["writable"])


def changed_path(name: str, pid: int, arguments: list[int]) -> str:
    folder, address, follow = CURRENT_FOLDER, arguments[0], name not in BY_LINK
    if name in ("ioctl", *BY_DESCRIPTOR, *BY_FOLDER):
        folder, address = arguments[0], arguments[1] if name in BY_FOLDER else 0
        flags = BY_FOLDER.get(name)
        follow = not (flags and arguments[flags] & DO_NOT_FOLLOW)
    return real_path(named_path(pid, folder, address), follow)
