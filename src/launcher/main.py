"""The launcher: confines a child, makes it the worker, and stays outside to end all that it starts.

It runs on the program's own interpreter, so the sandbox is in place before the user's Python reads any file.
"""

import contextlib
import os
import socket
import sys
import tempfile
import threading

from launcher.effects import EffectLog
from launcher.landlock import apply_landlock, drop_privileges, landlock_abi
from launcher.lifetime import adopt_orphans, remove_tree, wait_for_worker
from launcher.probe import Probe
from launcher.seatbelt import apply_seatbelt
from launcher.seccomp import apply_seccomp
from launcher.supervisor import supervise_calls
from launcher.system import Plan, report
from launcher.windows import run_in_job


def launch(plan: Plan) -> None:
    # macOS's own temp folder has too long a path for the sockets that multiprocessing makes.
    scratch = os.path.realpath(tempfile.mkdtemp(prefix="agentic-", dir="/tmp" if sys.platform == "darwin" else None))
    temp = os.path.join(scratch, "tmp")
    os.mkdir(temp)
    os.environ.update(TMPDIR=temp, TEMP=temp, TMP=temp, PYTHONDONTWRITEBYTECODE="1")
    os.environ.update(PYTHONIOENCODING="utf-8", PYTHONUTF8="1")  # else open() uses the locale's code page
    os.environ.pop("PYTHONPYCACHEPREFIX", None)  # code may not read there, so each import would be a refusal
    plan["temp"] = temp
    plan["writable"].append(temp)
    plan["hidden"].append(scratch)
    plan["protected"] = [os.getpid(), plan["program"]]
    try:
        status = run_in_job(plan) if sys.platform == "win32" else run_confined(plan, scratch)
    finally:
        with contextlib.suppress(OSError):  # there may be no stamp, or no session any more
            os.close(os.open(plan["end_stamp"], os.O_WRONLY | os.O_CREAT, 0o600))
            os.utime(plan["end_stamp"])
        remove_tree(scratch)
    os._exit(status)


def run_confined(plan: Plan, scratch: str) -> int:
    # A path that has become a link since it was granted would open whatever it now points to.
    for kind in ("readable", "writable"):
        plan[kind] = [path for path in plan[kind] if os.path.realpath(path) == path]
    probe = Probe(scratch) if plan["confined"] else None
    ours, theirs = socket.socketpair()
    adopt_orphans()
    worker = os.fork()
    if not worker:
        try:
            become_worker(plan, probe, theirs)
        except BaseException as error:
            print(error, file=sys.stderr, flush=True)
        os._exit(127)
    theirs.close()
    if probe:
        probe.close()  # the child has its own copies, until it becomes the worker
    os.close(0)
    listeners = socket.recv_fds(ours, 1, 1)[1]
    effects = EffectLog(plan, watching=bool(listeners))
    for listener in listeners:
        threading.Thread(target=supervise_calls, args=(listener, plan, effects), daemon=True).start()
    return wait_for_worker(worker, plan["lifeline"], effects)


def become_worker(plan: Plan, probe: Probe | None, parent: socket.socket) -> None:
    os.setpgid(0, 0)
    os.close(plan["lifeline"])
    os.close(plan["effects"])
    means = confine(plan, parent) if probe else ""
    parent.close()
    blocked = probe.blocked() if probe else []
    report(blocked=blocked, means=means, caps=apply_caps(plan) if probe else {})
    os.environ["AGENTIC_CONFINED"] = "1" if "write" in blocked else ""
    os.execv(plan["command"][0], plan["command"])


def confine(plan: Plan, parent: socket.socket) -> str:
    """Apply whatever this system has. Returns its name, or the reason why there is nothing."""
    if sys.platform == "darwin":
        return apply_seatbelt(plan)
    if sys.platform != "linux":
        return f"there is no sandbox for {sys.platform}"
    drop_privileges()
    abi = landlock_abi()
    if abi:
        apply_landlock(plan, abi)
    filtered = apply_seccomp(plan, abi, parent)
    if not abi:
        return "this kernel has no Landlock"
    return f"Landlock (ABI {abi}) and seccomp" if filtered else f"Landlock (ABI {abi})"


def apply_caps(plan: Plan) -> dict[str, int]:
    import resource

    memory = plan["memory"] or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    caps = {"the size of a file": (resource.RLIMIT_FSIZE, plan["file_size"])}
    if sys.platform == "linux":  # macOS accepts a cap on memory, and ignores it
        caps["the memory of a process"] = (resource.RLIMIT_DATA, memory)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for kind, size in caps.values():
        with contextlib.suppress(ValueError, OSError):  # a lower cap is already in force
            resource.setrlimit(kind, (size, size))
    return {name: resource.getrlimit(kind)[0] for name, (kind, _) in caps.items()}
