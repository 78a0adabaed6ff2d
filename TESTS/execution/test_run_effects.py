"""What a run is seen to have done, and that nothing of it goes on afterwards."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from agentic.execution import python_exec, run
from agentic.execution.policy import Grant, SandboxPolicy, lies_within
from support.worker import is_running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets the launcher watch calls")
WAITS_TO_WRITE = "while [ ! -e go ]; do sleep 0.01; done; touch late"


@pytest.fixture
def no_grace(monkeypatch):
    for module in (run, python_exec):
        monkeypatch.setattr(module, "LEFTOVER_GRACE_SECONDS", 0.05)


def test_the_writes_of_child_processes_are_known(rig):
    for name in ("gone", "read", "mode"):
        (rig.workspace / name).touch()
    script = "echo >a; cat read; rm gone; mkdir -p d/e; ln -s a l; chmod 600 mode; cd $TMPDIR; mkdir t; echo >t/x"
    result = rig.run(f"os.system({script + f'; mv t {rig.workspace}'!r})")
    assert result.written == {"a", "gone", "d", "d/e", "l", "mode", "t", "t/x"}
    assert result.watched and not result.lasting
    rig.run("log = open('log', 'w')")
    assert [rig.run(code).written for code in ("pass", "log.write('x'); log.close()")] == [set(), {"log"}]
    assert rig.run("os.system('touch a'); os._exit(1)").written == {"a"}


def test_only_effects_that_happened_are_called_lasting(rig):
    tool = rig.open(SandboxPolicy(grants=[Grant("net"), Grant("write", rig.outside)]))
    tool.add_function("send_mail", lambda: None)
    assert rig.run("os.system('ls ../outside; touch mine')").lasting == ()
    assert rig.run("os.system('echo >>../outside/x')").lasting == (f"wrote {rig.outside}/x",)
    assert rig.run("send_mail(); send_mail(); 1 / 0").lasting == ("called send_mail",)
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()}).close()"
        for code in (connect, f"subprocess.run(['python', '-c', {connect!r}])", f"{connect}; os._exit(1)"):
            result = rig.run(code)
            assert result.lasting == ("used the network",) and result.irreversible


@pytest.mark.parametrize("save", ["echo mine >>a", "echo mine >../a; mv ../a a"])
@pytest.mark.parametrize("code", ["append(); print(); wait()", "print(); wait(); append()"])
@pytest.mark.slow_cases
def test_a_save_of_a_file_that_the_code_also_writes_is_noticed(rig, save, code):
    def user_saves(event):
        time.sleep(0.02)  # a tick of the files' clock
        subprocess.run(f"{save}; touch ../outside/go", shell=True, cwd=rig.workspace, check=True)

    rig.run("def append(): print('code', file=open('a', 'a'))")
    rig.run("def wait():\n    while not os.path.exists('../outside/go'): time.sleep(0.01)")
    rig.bus.listeners.append(user_saves)
    result = rig.run(f"open('b', 'w').close(); {code}")
    assert result.lasting == ("wrote a while someone else saved it too",) and result.written == {"b"}
    assert not result.watched


@pytest.mark.parametrize(
    "code",
    [
        "for _ in range(3): open('a', 'a').close(); open('a').close()",
        "os.system('for i in 1 2; do echo >t; mv t a; sed -i s/a/b/ a; ln -f a l; echo >>l; echo >>a; done')",
        "os.system('mkdir d; echo >d/x; echo >d/x; mv d e; echo >e/x; mkdir d; echo >d/x; echo >e/x; echo >e/x')",
        "held.write('x'); held.flush(); open('held', 'a').close(); held.close()",
        "db.execute('create table t(a)'); db.commit(); sqlite3.connect('db').execute('vacuum'); db.close()",
        "f = tempfile.NamedTemporaryFile(dir='.', delete=False); f.close(); os.replace(f.name, 'a'); os.utime('a')",
    ],
)
def test_the_codes_own_writes_are_never_taken_for_anothers(shared_rig, code):
    shared_rig.prints("held, db = open('held', 'w'), sqlite3.connect('db')")
    result = shared_rig.run(code)
    assert result.ok and result.watched and not result.lasting
    shared_rig.prints("held.close(); db.close(); os.system('rm -rf *')")


def test_a_child_that_cannot_be_watched_may_have_done_anything(rig):
    rig.open(SandboxPolicy(enabled=False))
    result = rig.run("os.system('true')")
    assert not result.watched and result.lasting == ("ran a program that may have acted outside the workspace",)


@pytest.mark.parametrize("sandbox", [True, False])
@pytest.mark.parametrize("ending", ["", "1 / 0"])
@pytest.mark.slow_cases
def test_a_runs_processes_end_with_it(rig, no_grace, sandbox, ending):
    rig.open(SandboxPolicy(enabled=sandbox))
    daemon = f"setsid sh -c 'trap \"\" TERM; echo $$; exec >&-; {WAITS_TO_WRITE}' &"
    start = f"print(subprocess.Popen({WAITS_TO_WRITE!r}, shell=True).pid, int(os.popen({daemon!r}).readline()))"
    result = rig.run(f"kept = 1\n{start}\n{ending}")
    assert not any(is_running(int(pid)) for pid in result.output.split()[:2])
    assert ("[Stopped, as the code ended" in result.output) == result.ok == (not ending)
    assert rig.prints("kept") == "1"


def test_what_finishes_in_a_moment_is_waited_for(rig, monkeypatch):
    for module in (run, python_exec):
        monkeypatch.setattr(module, "LEFTOVER_GRACE_SECONDS", 60)
    result = rig.run("subprocess.Popen('sleep 0.1; touch a', shell=True); threading.Timer(0.1, os.mkdir, 'b').start()")
    assert result.written == {"a", "b"} == set(os.listdir(rig.workspace)) and result.output == ""


def test_a_runs_threads_and_pools_end_with_it(rig, no_grace):
    idle = "from concurrent.futures import ThreadPoolExecutor as T\npool = multiprocessing.Pool(1); threads = T(1)"
    pid = rig.prints(f"{idle}\nthreads.submit(abs, 1).result(); pool.map(abs, [1]); os.getpid()")
    assert rig.prints("threads.submit(os.getpid).result()") == pid
    assert rig.run("pool.map(abs, [1])").error == "ValueError: Pool not running"
    result = rig.run("kept = 1; threading.Timer(99, os.mkdir, ['late']).start()")
    assert "[Stopped threads" in result.output and not is_running(int(pid))
    assert rig.prints("kept").endswith("1")


@pytest.mark.parametrize(
    "code",
    [
        "shutil.rmtree('repo')",
        "os.system('rm -rf repo')",
        "os.system('echo >repo/pack')",
        "os.system('mv repo other; rm -rf other')",
        "os.system('touch x; mv x repo/pack')",
        "os.system('mv repo $TMPDIR')",
        "try: os.truncate('repo/pack', 0)\nexcept OSError: pass",
    ],
)
def test_a_guarded_file_cannot_be_destroyed(shared_rig, code):
    tool, workspace = shared_rig.tools[0], shared_rig.workspace
    (workspace / "repo").mkdir()
    (workspace / "repo/pack").write_text("history")
    result = tool.run(code, 1000, guarded=["repo/pack"])
    assert [path.read_text() for path in workspace.glob("*/pack")] == ["history"]
    assert not result.ok and "may not destroy repo/pack" in result.error
    shared_rig.prints("os.system('rm -rf *')")
    assert not os.listdir(workspace)


def test_a_guarded_file_can_be_read_linked_and_moved(rig):
    (rig.workspace / "pack").write_text("history")
    code = "os.system('cat pack && ln pack twin && rm twin && touch -c pack && mv pack moved')"
    assert rig.open().run(code, 1000, guarded=["pack"]).output == "history0\n"


@pytest.mark.slow
def test_time_spent_suspended_is_not_counted(rig):
    code = "print('begun')\nwhile not os.path.exists('go'): time.sleep(0.01)\nopen('done', 'w').close()"
    program = (
        "import sys; from pathlib import Path; from support.worker import Rig\n"
        "rig = Rig(Path(sys.argv[1])); rig.bus.listeners.append(lambda e: print(e.data['text'], end='', flush=True))\n"
        "rig.open(python_exec_timeout=1.5); print(repr(rig.run(sys.argv[2]).error)); rig.close()"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", program, rig.outside, code], env=environment, stdout=-1) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        (rig.outside / "work/go").touch()
        time.sleep(1.6)
        process.send_signal(signal.SIGCONT)
        assert process.stdout.read() == b"''\n" and (rig.outside / "work/done").exists()


@pytest.mark.skipif(not shutil.which("chattr"), reason="needs chattr")
def test_chattr_is_refused_outside_the_workspace(rig):
    paths = [rig.outside / "file", rig.workspace / "file"]
    for path in paths:
        path.touch()
    if subprocess.run(["lsattr", *paths], capture_output=True).returncode:
        pytest.skip("this disk has no such flags")
    assert rig.run("os.system('chattr +d ../outside/file')").refused == [Grant("read", paths[0])]
    rig.tools[0].admit(str(paths[0]))
    result = rig.run("os.system('chattr +d ../outside/file file')")
    assert result.refused == [Grant("write", paths[0])]
    assert ["d" in subprocess.getoutput(f"lsattr {path}").split()[0] for path in paths] == [False, True]


def test_files_are_opened_as_utf8_in_any_locale(rig, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    (rig.workspace / "a").write_bytes("日本".encode())
    assert rig.prints("print(open('a').read())") == "日本"


def test_a_folder_is_known_under_any_spelling_that_the_disk_takes(tmp_path):
    for name in (".ssh", "caf\xe9", ".aws", ".AWS"):
        (tmp_path / name).mkdir()
    for alias, name in ((".SSH", ".ssh"), ("cafe\u0301", "caf\xe9")):  # links stand in for a disk that folds names
        (tmp_path / alias).symlink_to(name)
        assert lies_within(tmp_path / alias / "key", [tmp_path / name])
    assert not lies_within(tmp_path / ".AWS/key", [tmp_path / ".aws"])
    assert not lies_within(tmp_path / ".ssh2", [tmp_path / ".ssh"]) and lies_within(tmp_path, [Path("/")])
