"""Seatbelt: the same rules on macOS, where the last rule that matches decides."""

import ctypes
import json

from launcher.system import Plan

# Services that would hand out secrets, or start a program outside the sandbox.
CLOSED_SERVICES = "SecurityServer|securityd|pasteboard|launchservicesd|lsd|appleevents|windowserver"


def path_filters(paths: list[str]) -> str:
    return " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in paths)


def seatbelt_profile(plan: Plan) -> str:
    writable = path_filters(plan["writable"])
    rules = [
        "(version 1) (allow default)",
        "(deny file-write*)",
        f'(allow file-write* {writable} (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))',
        f'(deny file-read-data {path_filters(plan["hidden"])} (regex #"^/dev/tty"))',
        f"(allow file-read-data {path_filters(plan['readable'])} {writable})",
        "(deny signal) (allow signal (target same-sandbox))",
        "(deny appleevent-send) (deny lsopen) (deny job-creation)",
        f'(deny mach-lookup (global-name-regex #"^com[.]apple[.].*({CLOSED_SERVICES})"))',
    ]
    if not plan["network"]:
        rules += ["(deny network*)", f"(allow network* {writable})"]
    return "\n".join(rules)


def apply_seatbelt(plan: Plan) -> str:
    problem = ctypes.c_char_p()
    library = ctypes.CDLL("/usr/lib/libSystem.dylib")
    if library.sandbox_init(seatbelt_profile(plan).encode(), ctypes.c_uint64(0), ctypes.byref(problem)):
        return f"Seatbelt did not start ({(problem.value or b'').decode(errors='replace').strip()})"
    return "Seatbelt"
