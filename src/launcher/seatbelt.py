"""Seatbelt: the same rules on macOS, where the last rule that matches decides."""

import ctypes
import json

from launcher.system import Plan, is_under

# The rest of the disk is the system's, and sealed or closed to the user.
DATA_FOLDERS = ("/Users", "/Volumes", "/private/tmp", "/private/var/tmp", "/private/var/folders", "/private/var/root")
# Services that would hand out secrets, or start a program outside the sandbox.
CLOSED_SERVICES = "SecurityServer|securityd|pasteboard|launchservicesd|lsd|appleevents|windowserver"


def path_filters(paths: list[str]) -> str:
    return " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in paths)


def reading_rules(plan: Plan) -> list[str]:
    """Shallow paths first, so that the deepest decides. Of two for one path, the one that allows comes last."""
    closed = [path for path in DATA_FOLDERS if not is_under(path, plan["readable"])]
    rules = [(path, "deny") for path in (*closed, *plan["hidden"])]
    rules += [(path, "allow") for path in (*plan["readable"], *plan["writable"])]
    rules.sort(key=lambda rule: len(rule[0]))
    return [f"({verdict} file-read-data {path_filters([path])})" for path, verdict in rules]


def seatbelt_profile(plan: Plan) -> str:
    writable = path_filters(plan["writable"])
    rules = [
        "(version 1) (allow default)",
        "(deny file-write*)",
        f'(allow file-write* {writable} (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))',
        *reading_rules(plan),
        '(deny file-read-data (regex #"^/dev/tty"))',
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
