"""Windows has no sandbox for us. A job object still caps memory, and ends the worker's processes with ours."""

import ctypes
import signal
import struct
import sys

from launcher.system import Plan, report

KILL_ON_JOB_CLOSE, LIMIT_PROCESS_MEMORY, EXTENDED_LIMITS, SYNCHRONIZE = 0x2000, 0x100, 9, 0x100000


def run_in_job(plan: Plan) -> int:
    if sys.platform == "win32":
        import _winapi
        import subprocess

        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        memory = plan["memory"] * plan["confined"]
        basic = struct.pack("qqINNINII0q", 0, 0, KILL_ON_JOB_CLOSE | LIMIT_PROCESS_MEMORY * bool(memory), *[0] * 6)
        limits = basic + struct.pack("6Q4N", *[0] * 6, memory, 0, 0, 0)
        kernel.SetInformationJobObject(job, EXTENDED_LIMITS, limits, len(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))
        signal.signal(signal.SIGBREAK, lambda *_: None)
        report(blocked=[], means="there is no sandbox for Windows", caps={})
        worker = subprocess.Popen(plan["command"], stdin=0, stdout=1, stderr=2)
        watched = [_winapi.OpenProcess(SYNCHRONIZE, False, pid) for pid in (plan["program"], worker.pid)]
        _winapi.WaitForMultipleObjects(watched, False, _winapi.INFINITE)
        worker.kill()
        return worker.wait()
    raise OSError("job objects exist only on Windows")
