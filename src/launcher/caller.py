"""Reads the paths and addresses that a waiting system call names, from the memory of the process that made it."""

import ctypes
import os
import socket
import struct

CURRENT_FOLDER = -100


def read_memory(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def socket_path(pid: int, arguments: list[int]) -> str:
    address = read_memory(pid, arguments[1], min(arguments[2] & 0xFFFF, 110))
    name = os.fsdecode(address[2:].partition(b"\0")[0])
    if address[:2] != struct.pack("H", socket.AF_UNIX) or not name:
        raise ValueError("not a socket with a path")
    return os.path.realpath(os.path.join(f"/proc/{pid}/cwd", name))


def named_path(pid: int, folder: int, address: int) -> str:
    """A path by which we reach what the caller named."""
    given = os.fsdecode(read_memory(pid, address, 4096).partition(b"\0")[0]) if address else ""
    folder = ctypes.c_int(folder).value
    start = f"/proc/{pid}/cwd" if folder == CURRENT_FOLDER else f"/proc/{pid}/fd/{folder}"
    return os.path.join(start, given.replace("/proc/self/", f"/proc/{pid}/", 1))


def real_path(path: str, follow: bool) -> str:
    parent, last = os.path.split(path)
    if last in ("", ".", "..") or (follow and os.path.islink(path)):
        return os.path.realpath(path)
    try:
        folder = os.open(parent, os.O_PATH | os.O_DIRECTORY)  # the kernel resolves it many times faster than realpath
    except OSError:
        return os.path.join(os.path.realpath(parent), last)
    try:
        return os.path.join(os.readlink(f"/proc/self/fd/{folder}"), last)
    finally:
        os.close(folder)
