"""Judges the calls that turn on a path, which seccomp cannot read and Landlock does not cover.

This stops mistakes, such as `chmod -R` on the wrong folder. Code that changes the path while it is being judged can
get past. Nothing that Landlock guards depends on it.
"""

import contextlib
import ctypes
import errno
import os
import socket
import struct

from launcher.landlock import SHARED_MEMORY
from launcher.seccomp import BY_DESCRIPTOR, BY_FOLDER, BY_LINK, syscall_numbers
from launcher.system import Plan, call_c, is_under, report

RECEIVE_CALL, ANSWER_CALL, LET_IT_GO_ON = 0xC0502100, 0xC0182101, 1
CURRENT_FOLDER, DO_NOT_FOLLOW = -100, 0x100


def referee_calls(listener: int, plan: Plan) -> None:
    import select

    names = {number: name for name, number in syscall_numbers().items()}
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while waiting.poll()[0][1] & select.POLLIN:
        with contextlib.suppress(OSError):  # the caller was interrupted or has gone
            call = ctypes.create_string_buffer(80)
            call_c("ioctl", listener, RECEIVE_CALL, call)
            ticket, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", call)
            error = judge_call(names[number], pid, arguments, plan)
            call_c("ioctl", listener, ANSWER_CALL, struct.pack("QqiI", ticket, 0, -error, LET_IT_GO_ON * (not error)))


def judge_call(name: str, pid: int, arguments: list[int], plan: Plan) -> int:
    """The error number to fail it with, or 0."""
    if name == "socket":
        report(refused=["net"])
        return errno.EACCES
    try:
        path = socket_path(pid, arguments) if name == "connect" else changed_path(name, pid, arguments)
    except (OSError, ValueError, OverflowError):
        return errno.EACCES
    if is_under(path, [*plan["writable"], SHARED_MEMORY]):
        return 0
    if not os.path.lexists(path):
        return errno.ENOENT
    if name != "connect":
        report(refused=[f"write {path[:1000]}"])
    return errno.EACCES


def read_memory(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def socket_path(pid: int, arguments: list[int]) -> str:
    address = read_memory(pid, arguments[1], min(arguments[2] & 0xFFFF, 110))
    name = os.fsdecode(address[2:].partition(b"\0")[0])
    if address[:2] != struct.pack("H", socket.AF_UNIX) or not name:
        raise ValueError("not a socket with a path")
    return os.path.realpath(os.path.join(f"/proc/{pid}/cwd", name))


def changed_path(name: str, pid: int, arguments: list[int]) -> str:
    folder, address, follow = CURRENT_FOLDER, arguments[0], name not in BY_LINK
    if name in BY_DESCRIPTOR or name in BY_FOLDER:
        folder, address = ctypes.c_int(arguments[0]).value, arguments[1] * (name in BY_FOLDER)
        flags = BY_FOLDER.get(name)
        follow = not (flags and arguments[flags] & DO_NOT_FOLLOW)
    given = os.fsdecode(read_memory(pid, address, 4096).partition(b"\0")[0]) if address else ""
    start = f"/proc/{pid}/cwd" if folder == CURRENT_FOLDER else f"/proc/{pid}/fd/{folder}"
    path = os.path.join(start, given.replace("/proc/self/", f"/proc/{pid}/", 1))
    parent, last = os.path.split(path)
    if follow or last in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(parent), last)
