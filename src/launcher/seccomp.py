"""seccomp: refuses the system calls that Landlock does not reach, or hands them to the supervisor."""

import contextlib
import ctypes
import errno
import os
import re
import socket
import struct
from collections.abc import Iterator

from launcher.system import Plan, call_c

ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # column below, and audit number
SYSCALLS = {
    "seccomp": (317, 277), "socket": (41, 198), "socketpair": (53, 199), "connect": (42, 203), "ioctl": (16, 29),
    "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131), "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240), "pidfd_open": (434, 434), "prlimit64": (302, 261), "io_uring_setup": (425, 425),
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219), "truncate": (76, 45), "openat": (257, 56),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "lchown": (94, None), "fchown": (93, 55), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7), "setxattrat": (463, 463),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16), "removexattrat": (466, 466),
    "file_setattr": (469, 469), "open": (2, None), "creat": (85, None), "openat2": (437, 437),
    "unlink": (87, None), "unlinkat": (263, 35), "rmdir": (84, None), "mkdir": (83, None), "mkdirat": (258, 34),
    "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276), "link": (86, None), "linkat": (265, 37),
    "symlink": (88, None), "symlinkat": (266, 36), "mknod": (133, None), "mknodat": (259, 33),
}  # fmt: skip
# Calls that change a file without opening it for writing, by how they name it.
BY_PATH = ("chmod", "chown", "utime", "utimes", "setxattr", "removexattr", "truncate")
BY_LINK = ("lchown", "lsetxattr", "lremovexattr")
BY_DESCRIPTOR = ("fchmod", "fchown", "fsetxattr", "fremovexattr")
BY_FOLDER = {"fchmodat": None, "futimesat": None, "fchmodat2": 3, "utimensat": 3, "fchownat": 4}  # -> flags argument
# Requests to ioctl that change a file which is open only for reading: chattr's flags, project and version (with their
# 32-bit and ext4 forms), fs-verity and an encryption policy.
ATTRIBUTE_REQUESTS = (
    0x40086602, 0x40046602, 0x401C5820, 0x40087602, 0x40047602, 0x40086604, 0x40046604, 0x40806685, 0x800C6613,
)  # fmt: skip
# Calls that Landlock decides and the supervisor only watches -> the arguments that hold the folder and the path.
Place = tuple[int | None, int]
OPENING: dict[str, Place] = {"open": (None, 0), "creat": (None, 0), "openat": (0, 1), "openat2": (0, 1)}
REMOVING: dict[str, Place] = {"unlink": (None, 0), "rmdir": (None, 0), "unlinkat": (0, 1)}
CREATING: dict[str, Place] = {
    "mkdir": (None, 0), "mkdirat": (0, 1), "mknod": (None, 0), "mknodat": (0, 1),
    "link": (None, 1), "linkat": (2, 3), "symlink": (None, 1), "symlinkat": (1, 2),
}  # fmt: skip
RENAMING: dict[str, tuple[Place, Place]] = {
    "rename": ((None, 0), (None, 1)), "renameat": ((0, 1), (2, 3)), "renameat2": ((0, 1), (2, 3)),
}  # fmt: skip
WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
SIGNALLING = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_open")
LOAD, MASK, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
ALLOW, NOTIFY, REFUSE, NO_SUCH_CALL = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.EACCES, 0x50000 | errno.ENOSYS
TIOCSTI, TIOCLINUX, NEW_LISTENER, WAIT_KILLABLE, WORD = 0x5412, 0x541C, 8, 32, 0xFFFFFFFF

Rule = tuple[str, dict[int, int], int]  # a call, the values that its arguments must have, and the verdict


class AnyBit(int):
    """In a rule, a value that an argument matches by sharing a bit with it."""


def syscall_numbers() -> dict[str, int]:
    column = ARCHITECTURES[os.uname().machine][0]
    return {name: number for name, row in SYSCALLS.items() if (number := row[column]) is not None}


def network_rules(abi: int, supervised: bool) -> Iterator[Rule]:
    if abi < 9:  # Landlock does not yet cover Unix sockets. A datagram names its target where we cannot see it.
        for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
            yield "socket", {0: socket.AF_UNIX, 1: kind}, REFUSE
            yield "socketpair", {1: kind}, REFUSE
        yield "connect", {}, NOTIFY if supervised else REFUSE
    yield "socket", {0: socket.AF_UNIX}, ALLOW
    # The supervisor only reports this one. IPv6 goes unreported, as libraries try it just to see if it is there.
    yield "socket", {0: socket.AF_INET}, NOTIFY if supervised else REFUSE
    yield "socket", {}, REFUSE


def syscall_rules(plan: Plan, abi: int, supervised: bool) -> Iterator[Rule]:
    """The first rule that matches decides."""
    yield from (("ioctl", {1: request}, REFUSE) for request in (TIOCSTI, TIOCLINUX))
    unseen = ("io_uring_setup", "add_key", "request_key", "keyctl", "setxattrat", "removexattrat", "file_setattr")
    yield from (("ioctl", {1: request}, NOTIFY if supervised else REFUSE) for request in ATTRIBUTE_REQUESTS)
    yield from ((name, {}, NO_SUCH_CALL) for name in unseen)
    yield from (("prlimit64", {0: pid}, REFUSE) for pid in plan["protected"])
    if abi < 6:
        yield from ((name, {0: pid}, REFUSE) for name in SIGNALLING for pid in plan["protected"])
        yield from (("kill", {0: -group}, REFUSE) for group in (1, *map(os.getpgid, plan["protected"])))
    if not plan["network"]:
        yield from network_rules(abi, supervised)
    elif supervised:  # to learn that it was used. An IPv6 stream counts once it connects: libraries make one as a test
        yield "socket", {0: socket.AF_INET}, NOTIFY
        yield "socket", {0: socket.AF_INET6, 1: socket.SOCK_DGRAM}, NOTIFY
        yield "connect", {}, NOTIFY
    if supervised:
        yield "open", {1: AnyBit(WRITING_FLAGS)}, NOTIFY
        yield "openat", {2: AnyBit(WRITING_FLAGS)}, NOTIFY
        yield from ((name, {}, NOTIFY) for name in ("creat", "openat2", *REMOVING, *CREATING, *RENAMING))
        yield "openat", {2: os.O_DIRECTORY}, NOTIFY
        yield from ((name, {}, NOTIFY) for name in (*BY_PATH, *BY_LINK, *BY_DESCRIPTOR, *BY_FOLDER))
    elif abi < 3:
        yield "truncate", {}, REFUSE


def assemble(rules: Iterator[Rule]) -> bytes:
    """Classic BPF over struct seccomp_data: the call's number at 0, the architecture at 4, arguments from 16."""
    numbers = syscall_numbers()
    # The bits that count, where an argument carries other flags too.
    masks = {("socket", 1): 0xF, ("socketpair", 1): 0xF, ("openat", 2): os.O_DIRECTORY | os.O_PATH | os.O_ACCMODE}
    program = [(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, ARCHITECTURES[os.uname().machine][1]), (RETURN, 0, 0, NO_SUCH_CALL)]
    program += [(LOAD, 0, 0, 0), (IF_AT_LEAST, 0, 1, 0x40000000), (RETURN, 0, 0, NO_SUCH_CALL)]  # x32 calls
    for name, arguments, verdict in (rule for rule in rules if rule[0] in numbers):
        block = [(RETURN, 0, 0, verdict)]
        for index, value in arguments.items():
            test, mask = (IF_ANY_BIT, WORD) if isinstance(value, AnyBit) else (IF_EQUAL, masks.get((name, index), WORD))
            block[:0] = [(LOAD, 0, 0, 16 + 8 * index), (MASK, 0, 0, mask), (test, 0, len(block), value & WORD)]
        program += [(LOAD, 0, 0, 0), (IF_EQUAL, 0, len(block), numbers[name]), *block]
    return b"".join(struct.pack("HBBI", *step) for step in (*program, (RETURN, 0, 0, ALLOW)))


def linux_version() -> list[int]:
    return [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]]


def can_supervise() -> bool:
    """A supervisor can let a call go on since Linux 5.5."""
    return linux_version() >= [5, 5]


def apply_seccomp(plan: Plan, abi: int, parent: socket.socket) -> bool:
    if os.uname().machine not in ARCHITECTURES or struct.calcsize("P") != 8:
        return False
    # From 5.19, a signal need not break off a call that the supervisor has begun on.
    listening = NEW_LISTENER | (WAIT_KILLABLE if linux_version() >= [5, 19] else 0)
    for supervised in (True, False) if can_supervise() else (False,):
        with contextlib.suppress(OSError):  # a process has one supervisor at most, and a container may have taken it
            code = assemble(syscall_rules(plan, abi, supervised))
            buffer = ctypes.create_string_buffer(code)
            program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
            listener = call_c("syscall", syscall_numbers()["seccomp"], 1, listening if supervised else 0, program)
            if supervised:
                socket.send_fds(parent, [b"."], [listener])
                os.close(listener)
            return True
    return False
