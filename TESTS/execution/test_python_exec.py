"""python_exec: running, output, imports, stopping, and a worker that misbehaves."""

import json
import os
import shutil
import subprocess
import sys
import time
import venv

import pytest
from hypothesis import given, strategies

from agentic.base.errors import AgenticError, UsageError
from agentic.execution.process import LAUNCHER_SOURCE, LIVE_OUTPUT_CHARS, CapturedOutput
from support.worker import all_end, is_running


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("", ""),
        ("6 * 7", "42"),
        ("print('a')\nNone", "a"),
        ("__name__, sys.argv", "('__main__', ['script.py'])"),
        ("print('a'); sys.exit(0); print('b')", "a"),
        ("exit()", ""),
        ("all([os, sys, json, subprocess, shutil, re, math, pathlib, datetime, collections, read_table])", "True"),
        ("datetime.datetime(2020, 1, 2) == datetime(2020, 1, 2) == datetime.fromisoformat('2020-01-02')", "True"),
        ("isinstance(datetime.now(), datetime), str(timedelta(1))", "(True, '1 day, 0:00:00')"),
        ("Counter('aab')['a'], statistics.mean([1, 3]), Path('a').name, next(csv.reader(['x']))", "(2, 2, 'a', ['x'])"),
        ("print(1); os.system('echo 2'); print(3, file=sys.stderr); print(4, end='')", "1\n2\n3\n4"),
        ("print('日本語 🙂'); _ = os.write(1, b'\\xff')", "日本語 🙂\n\ufffd"),
        ("subprocess.run(['cat']).returncode, sys.stdin.read()", "(0, '')"),
        ("def f(x: int): pass\nf.__annotations__", "{'x': <class 'int'>}"),
        ("if not os.fork():\n    print('child')\nelse:\n    os.wait(); print('parent')", "child\nparent"),
        ("subprocess.getoutput('python -c \"import sys; print(sys.prefix)\"') == sys.prefix", "True"),
    ],
)
def test_code_prints(shared_rig, code, expected):
    assert shared_rig.prints(code) == expected


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("input('name? ')", "EOFError: input()"),
        ("import getpass; getpass.getpass()", "EOFError"),
        ("sys.exit('no good')", "SystemExit: no good"),
        ("print('never')\ndef f(:", "SyntaxError"),
        ("x = '\0'", ""),
        ("def f(): f()\nf()", "RecursionError"),
        ("string.upper()", "NameError"),
        ("class E(Exception):\n    def __str__(self): raise self\nraise E", "E"),
    ],
)
def test_failures_leave_the_worker_alive(shared_rig, code, error):
    shared_rig.run("kept = 1")
    result = shared_rig.run(code)
    assert not result.ok and result.error.startswith(error) and not result.restarted
    assert len(result.output) < 1000 and not result.output.startswith("never")
    assert shared_rig.prints("kept") == "1"


@pytest.mark.parametrize(
    "damage", ["sys.stdout.close()", "sys.stdout = None", "os.close(1); os.close(2)", "os.chdir('/')", "json = os = 0"]
)
@pytest.mark.slow_cases
def test_each_run_starts_clean(rig, damage):
    rig.run(damage)
    assert rig.prints("import os; print(os.getcwd()); _ = os.system('echo child')") == f"{rig.workspace}\nchild"


def test_a_traceback_shows_only_the_models_lines(shared_rig):
    shared_rig.run("def load(text):\n    return json.loads(text)")
    output = shared_rig.run("load('{')").output
    assert "load('{')" in output and "return json.loads(text)" in output
    assert "decoder.py" not in output and "agentic" not in output


def test_output_arrives_while_the_code_runs(rig):
    rig.bus.listeners.append(lambda event: (rig.workspace / "seen").touch())
    assert rig.prints("print('first')\nwhile not os.path.exists('seen'): time.sleep(0.01)") == "first"
    assert {event.kind for event in rig.events} == {"output"}


def test_huge_output_is_cut_to_head_and_tail(rig):
    result = rig.run("print('head'); print('x' * 50_000_000); print('tail'); 1 / 0", 1000)
    assert len(result.output) <= 1000 and result.output.startswith("head") and "characters cut" in result.output
    assert "tail" in result.output and result.output.endswith("ZeroDivisionError: division by zero\n")
    assert sum(len(event.data["text"]) for event in rig.events) < 2 * LIVE_OUTPUT_CHARS
    assert rig.prints("1") == "1"


@given(strategies.text("a\né日🙂"), strategies.integers(1, 9))
def test_output_is_the_same_however_it_is_split(text, step):
    output, data = CapturedOutput(len(text) + 1), text.encode()
    for start in range(0, len(data), step):
        output.add(data[start : start + step])
    assert output.finish() == text


def test_what_was_written_is_reported_and_flushed(rig):
    (rig.workspace / "old").mkdir()
    (rig.workspace / "old" / "a").touch()
    (rig.workspace / "gone").touch()
    result = rig.run("f = open('log', 'w'); f.write('1'); os.rename('old', 'new'); os.remove('gone')")
    assert result.written == {"log", "old", "old/a", "new", "new/a", "gone"}
    assert not result.spawned and not result.irreversible
    rig.run("f.write('2')")
    assert (rig.workspace / "log").read_text() == "12"
    assert {"new/a", "new"} <= rig.run("shutil.rmtree('new')").written
    assert "d.db" in rig.run("sqlite3.connect('d.db').execute('create table t(a)')").written
    assert rig.run("os.system('true')").spawned


def test_variables_are_described_without_running_their_code(rig):
    code = "class Odd:\n    def __repr__(self): os._exit(1)\nodd = Odd(); n = 3; big = [0] * 10**6; d = {'k': odd}"
    assert rig.run(code + "\nimport csv").variables == {
        "Odd": "class", "odd": "Odd", "n": "3", "big": "list of 1,000,000 int", "d": "dict of 1, keys 'k'",
    }  # fmt: skip


def test_workspace_files_cannot_replace_the_standard_library(rig, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ".")
    for name in ("json", "random", "select", "ast"):
        (rig.workspace / f"{name}.py").write_text("raise SystemExit('shadowed')")
    assert rig.prints("import json, random; json.dumps([random.randint(1, 1)])") == "'[1]'"


def test_an_edited_module_is_never_stale(rig):
    (rig.workspace / "outer.py").write_text("from inner import value\ndef get(): return value")
    (rig.workspace / "inner.py").write_text("value = 1")
    assert rig.prints("import outer; from outer import get; get()") == "1"
    (rig.workspace / "inner.py").write_text("value = 2")
    assert rig.prints("get(), outer.get()") == "(2, 2)"
    assert rig.prints("Path('inner.py').write_text('value = 3')\nimport outer\nouter.get()") == "3"
    edit_and_reload = "import inner, importlib; Path('inner.py').write_text('value = 4'); importlib.reload(inner).value"
    assert rig.prints(edit_and_reload) == "4"
    assert sorted(os.listdir(rig.workspace)) == ["inner.py", "outer.py"]


def test_tests_that_run_in_the_worker_are_never_stale(rig, monkeypatch):
    for verdict, status in (("False", "1"), ("True", "0")):
        (rig.workspace / "test_it.py").write_text(f"def test_it(): assert {verdict}")
        run = "import pytest\nint(pytest.main(['-q']))"
        assert rig.prints(run).splitlines()[-1] == status


def test_missing_modules_and_defined_names(rig):
    tool = rig.open()
    (rig.workspace / "mine.py").write_text("open('ran', 'w')")
    assert tool.missing_modules(["os.path", "mine", "not_a_module.sub", ""]) == ["not_a_module.sub", ""]
    rig.run("total = 1")
    assert {"total", "os", "Path", "read_table"} <= tool.defined_names()
    assert not (rig.workspace / "ran").exists()


def test_the_workspaces_environment_is_used_and_confined_from_its_start(rig):
    venv.create(rig.workspace / ".venv", symlinks=True)
    (packages,) = rig.workspace.glob(".venv/lib/*/site-packages")
    (packages / "theirs.py").write_text("answer = 42")
    (packages / "early.pth").write_text(f"import os; print('noise'); os.mkdir({str(rig.outside / 'early')!r})")
    assert rig.prints("import theirs; theirs.answer, os.environ.get('PIP_TARGET')") == "(42, None)"
    assert not (rig.outside / "early").exists() or not rig.tools[0].sandbox().holds


def test_a_bad_interpreter_is_one_clear_error(rig):
    with pytest.raises(UsageError, match="no Python at"):
        rig.open(python="/no/such/python").run("1", 200)
    tool = rig.open(python=shutil.which("false"))
    tool.start()
    with pytest.raises(AgenticError, match="did not start.*--python"):
        tool.run("1", 200)


@pytest.mark.parametrize("endless", ["while True: pass", "while True: print('x' * 99)", "os.system('sleep 99')"])
@pytest.mark.slow_cases
def test_a_time_out_keeps_the_variables(rig, endless):
    rig.open(python_exec_timeout=0.3)
    result = rig.run(f"kept = 1\n{endless}")
    assert result.timed_out and not result.ok and not result.restarted and "0.3 seconds" in result.output
    rig.tools[0].config.python_exec_timeout = 60
    assert rig.prints("kept") == "1"


def test_an_interrupt_that_comes_late_spares_the_next_run(rig, monkeypatch):
    # As on a busy machine, the code ends by itself before the launcher has passed the interrupt on.
    lagging = "import time; at_once = signal_worker; signal_worker = lambda *to: (time.sleep(0.3), at_once(*to))"
    monkeypatch.setattr("agentic.execution.process.LAUNCHER_SOURCE", f"{LAUNCHER_SOURCE}\n{lagging}")
    tool = rig.open(python_exec_timeout=0.2)
    tool.add_function("outlast", lambda: time.sleep(0.25))
    assert rig.run("kept = 1; outlast()").timed_out
    tool.config.python_exec_timeout = 60
    assert rig.prints("time.sleep(0.6); kept") == "1"


def test_code_that_ignores_the_interrupt_is_killed(rig, monkeypatch):
    monkeypatch.setattr("agentic.execution.run.INTERRUPT_GRACE_SECONDS", 0.1)
    tool = rig.open()
    pid = int(rig.prints("import signal; kept = os.getpid(); kept"))
    tool.config.python_exec_timeout = 0.5
    result = rig.run("signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(99)")
    assert result.timed_out and result.restarted and "variables are gone" in result.output and not is_running(pid)
    assert rig.run("kept").error.startswith("NameError")


def test_ctrl_c_stops_the_code_and_its_children(rig):
    def press(event):
        rig.bus.listeners.remove(press)
        raise KeyboardInterrupt

    start = (
        "kid = subprocess.Popen('trap \"\" INT TERM; echo; exec sleep 99', shell=True, stdout=-1); kid.stdout.read(1)"
    )
    rig.bus.listeners.append(press)
    with pytest.raises(KeyboardInterrupt):
        rig.run(f"{start}; print('waiting'); kid.wait()")
    assert rig.tools[0].last_result.interrupted
    assert all_end([int(rig.prints("kid.pid"))])


@pytest.mark.parametrize(("code", "said"), [("os._exit(7)", "status 7"), ("os.abort()", "signal 6")])
@pytest.mark.slow_cases
def test_a_crash_restarts_the_worker(rig, code, said):
    result = rig.run(f"print('before'); {code}")
    assert result.restarted and said in result.error and result.output.startswith("before")
    assert rig.prints("2") == "2"


def test_a_death_between_runs_is_told(rig):
    pid = int(rig.prints("os.getpid()"))
    os.kill(pid, 9)
    rig.tools[0]._worker.process.wait()
    assert rig.prints("2") == "[Python restarted. All earlier variables are gone.]\n2"


@pytest.mark.skipif(sys.platform != "linux", reason="daemons are adopted only on Linux")
def test_nothing_outlives_a_killed_program(rig):
    code = (
        "daemon = subprocess.Popen(['sleep', '99'], start_new_session=True)\n"
        "print(json.dumps([os.environ['TMPDIR'], os.getppid(), os.getpid(), daemon.pid]))\ntime.sleep(99)"
    )
    program = (
        "import sys; from pathlib import Path; from support.worker import Rig\n"
        "rig = Rig(Path(sys.argv[1])); rig.bus.listeners.append(lambda e: print(e.data['text'], flush=True))\n"
        "rig.open().end_stamp = rig.home.root / 'ended'; rig.run(sys.argv[2])"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", program, rig.outside, code]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        temp, *pids = json.loads(process.stdout.readline())
        assert not (rig.outside / "home" / "ended").exists()
        process.kill()
    assert all_end(pids) and not os.path.exists(temp) and (rig.outside / "home" / "ended").exists()


@pytest.mark.parametrize(
    "noise",
    [
        "b'\\xff\\0junk\\n[1]\\nnull\\n' + b'[' * 99999",
        """b'{"call": [], "args": 1}\\n{"refused": [1, "write \\\\u0000", "read /no/such", "x"]}\\n{"id": {}}'""",
        """b'{"id": 1, "error": 0, "written": ["../up", "/abs", 5], "variables": [], "refused": {}}\\n'""",
        "b'x' * 40_000_000",
    ],
)
@pytest.mark.slow_cases
def test_any_bytes_on_the_channel_are_survived(rig, noise):
    result = rig.run(f"pipe = sys._getframe(1).f_locals['self'].channel.replies\npipe.write({noise}); pipe.flush()")
    assert (result.ok or result.restarted) and not result.written and not result.refused
    assert rig.prints("2").endswith("2")


def test_added_functions_run_in_our_process(rig):
    def forecast(city, days=1):
        """Look up the weather."""
        return {"city": city, "days": days, "pid": os.getpid()}

    tool = rig.open()
    rig.run("")
    tool.add_function("forecast", forecast)
    tool.add_function("broken", lambda: object(), doc="Send an invoice.")
    result = rig.run("print(json.dumps(forecast('Oslo', days=2)))")
    assert json.loads(result.output) == {"city": "Oslo", "days": 2, "pid": os.getpid()} and result.irreversible
    assert "missing 1 required" in rig.run("forecast()").error and "JSON" in rig.run("broken()").error
    many = "from concurrent.futures import *\n[r['city'] for r in ThreadPoolExecutor(4).map(forecast, range(20))]"
    assert rig.prints(many) == str(list(range(20)))
    assert tool.relevant_functions("What is the weather in Oslo?") == ["forecast(city, days=1): Look up the weather."]
    assert tool.relevant_functions("Sort the files") == []
    tool.restart()
    assert rig.run("forecast('Rome')").ok
    with pytest.raises(UsageError):
        tool.add_function("not a name", forecast)


def test_two_versions_of_a_table_are_compared(shared_rig):
    tool, before = shared_rig.tools[0], b"name,n\na,1\nb,2\n"
    assert tool.table_change("t.csv", before, b"name,n\na,1\n")["text"] == "1 row removed"
    assert tool.table_change("t.txt", before, b"") == tool.table_change("t.csv", before, before * 300_000) == {}
