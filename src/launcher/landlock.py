"""Landlock: which files, ports and processes the worker can reach on Linux."""

import contextlib
import os
import stat
import struct
from collections.abc import Iterator

from launcher.system import Plan, call_c, is_under

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, REMOVE_FILE = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 5
MAKE_CHAR, MAKE_REGULAR, MAKE_BLOCK = 1 << 6, 1 << 8, 1 << 11
REFER, TRUNCATE, IOCTL_DEVICE, RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
RIGHTS_SINCE_ABI = {1: REFER - 1, 2: REFER, 3: TRUNCATE, 5: IOCTL_DEVICE, 9: RESOLVE_UNIX}
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEVICE | RESOLVE_UNIX
READING = EXECUTE | READ_FILE | READ_DIR
TCP_BIND_AND_CONNECT, SCOPE_ABSTRACT_SOCKETS, SCOPE_SIGNALS = 3, 1, 2
HARMLESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
SHARED_MEMORY = "/dev/shm"  # multiprocessing makes its locks there
FILE_OWNER_CAPABILITIES = 0b11011  # CHOWN, DAC_OVERRIDE, FOWNER and FSETID


def drop_privileges() -> None:
    """No sudo from here on. Root keeps only its power over files, which Landlock bounds."""
    import ctypes

    call_c("prctl", 38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
    header, held = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0)), ctypes.create_string_buffer(24)
    with contextlib.suppress(OSError):
        call_c("capget", header, held)
        kept = struct.unpack_from("I", held)[0] & FILE_OWNER_CAPABILITIES
        call_c("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def landlock_abi() -> int:
    try:
        return call_c("syscall", CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def all_except(folder: str, hidden: list[str]) -> Iterator[str]:
    """Paths that cover a folder less the hidden ones. A rule cannot exclude, so we name every sibling."""
    inside = [path for path in hidden if is_under(path, [folder])]
    if not inside:
        yield folder
    elif folder not in inside:
        with contextlib.suppress(OSError):
            for name in os.listdir(folder):
                yield from all_except(os.path.join(folder, name), inside)


def file_rules(plan: Plan) -> Iterator[tuple[str, int]]:
    hidden = [path for path in plan["hidden"] if os.path.isdir(os.path.dirname(path))]
    for root in plan["readable"]:
        closed = [path for path in (*hidden, "/dev") if path != root]  # /dev, for the terminals in it
        yield from ((path, READING) for path in all_except(root, closed))
    yield from ((path, READ_FILE | WRITE_FILE | TRUNCATE | IOCTL_DEVICE) for path in HARMLESS_DEVICES)
    yield from ((path, ~(MAKE_CHAR | MAKE_BLOCK)) for path in plan["writable"])
    if not any(is_under(path, [SHARED_MEMORY]) for path in (*hidden, plan["workspace"])):
        yield SHARED_MEMORY, READ_FILE | WRITE_FILE | TRUNCATE | MAKE_REGULAR | REMOVE_FILE


def apply_landlock(plan: Plan, abi: int) -> None:
    offline = not plan["network"]
    handled = sum(rights for since, rights in RIGHTS_SINCE_ABI.items() if abi >= since)
    handled &= ~0 if offline else ~RESOLVE_UNIX
    ports = TCP_BIND_AND_CONNECT if offline and abi >= 4 else 0
    scopes = 0
    if abi >= 6:
        scopes = SCOPE_SIGNALS | SCOPE_ABSTRACT_SOCKETS if offline else SCOPE_SIGNALS
    ruleset = call_c("syscall", CREATE_RULESET, struct.pack("3Q", handled, ports, scopes), 24, 0)
    for path, rights in file_rules(plan):
        with contextlib.suppress(OSError):  # it has gone, or is of a kind that takes no rule: it stays closed
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            try:
                rights &= handled if stat.S_ISDIR(os.fstat(descriptor).st_mode) else handled & FILE_RIGHTS
                call_c("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
            finally:
                os.close(descriptor)
    call_c("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
