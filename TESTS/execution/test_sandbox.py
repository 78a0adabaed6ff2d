"""The sandbox's guards, tried only on files, sockets and terminals that each test makes."""

import os
import socket
import sys
import tempfile
import venv
from pathlib import Path

import pytest

from agentic.base.errors import UsageError
from agentic.execution import process
from agentic.execution.policy import Grant, SandboxPolicy
from launcher.seatbelt import seatbelt_profile

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these pin down Linux's sandbox")


def pretend(monkeypatch, *definitions):
    """Give the launcher a poorer kernel than the real one."""
    monkeypatch.setattr(process, "LAUNCHER_SOURCE", "\n".join((process.LAUNCHER_SOURCE, *definitions)))


def older_landlock(abi):
    return f"landlock_abi = lambda real=landlock_abi: min(real(), {abi})"


@pytest.fixture(params=[99, 5, 1], ids=lambda abi: f"abi{abi}")
def any_kernel(request, monkeypatch):
    pretend(monkeypatch, older_landlock(request.param))


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()


def denied(rig, code):
    result = rig.run(code)
    assert result.error.startswith("PermissionError"), (code, result.output)
    return result.refused


def test_nothing_outside_can_be_changed(rig, any_kernel):
    (file := rig.outside / "file").write_text("kept")
    before = file.stat()
    rig.open().admit(str(file))
    rig.run(f"p = {str(file)!r}; os.symlink(p, 'link')")
    for code in ("open(p, 'a')", "open('link', 'w')", "os.truncate(p, 0)", "os.chmod('link', 0)", "os.utime(p)"):
        assert denied(rig, code) == [Grant("write", file)]
    for code in ("os.remove(p)", "open(p + '2', 'w')", "os.makedirs(p + '2/a')"):
        assert denied(rig, code) == [Grant("write", rig.outside)]
    for code in ("os.rename(p, 'mine')", "os.link(p, 'mine')", "os.fchmod(os.open(p, os.O_RDONLY), 0)"):
        assert not rig.run(code).ok
    for command in ("rm {p}", "echo > {p}", "chmod 0 {p}", "touch {p}", "chown 1 {p}"):
        result = rig.run(f"os.system(f{command!r})")
        assert result.refused and result.output.splitlines()[-1] != "0" and not result.irreversible
    assert rig.prints("open(p).read()") == "'kept'"
    assert file.stat().st_ctime_ns == before.st_ctime_ns and os.listdir(rig.outside) == ["file"]


def test_the_hosts_sockets_and_the_program_are_out_of_reach(rig, any_kernel, listener):
    with (
        tempfile.TemporaryDirectory() as short,
        socket.socket(socket.AF_UNIX) as named,
        socket.socket(socket.AF_UNIX) as abstract,
        socket.socket(type=socket.SOCK_DGRAM) as datagrams,
    ):
        datagrams.bind(("127.0.0.1", 0))
        for server, address in ((named, f"{short}/s"), (abstract, f"\0{short}")):
            server.bind(address)
            server.listen()
            denied(rig, f"socket.socket(socket.AF_UNIX).connect({address!r})")
        assert denied(rig, f"socket.create_connection({listener})") == [Grant("net")]
        assert denied(rig, f"socket.socket(type=2).sendto(b'x', {datagrams.getsockname()})") == [Grant("net")]
    denied(rig, f"os.kill({os.getpid()}, 0)")
    denied(rig, "os.kill(os.getppid(), 0)")
    assert rig.prints("import multiprocessing\nwith multiprocessing.Manager() as m: print(m.list([1]))") == "[1]"
    status = rig.tools[0].sandbox()
    assert status.holds and status.summary == "writes only in the workspace, no network"


def test_a_terminal_cannot_be_opened(rig):
    ours, theirs = os.openpty()
    try:
        denied(rig, f"os.open({os.ttyname(theirs)!r}, os.O_RDONLY)")
        denied(rig, "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'y')")
    finally:
        os.close(ours)
        os.close(theirs)


def test_home_and_credentials_are_closed(rig):
    secrets = [rig.home.memory / "USER_PREFS.md", rig.user / ".ssh/id", rig.user / ".netrc", rig.outside / "aws/keys"]
    for path in (*secrets, rig.user / ".config/chromium/Cookies", rig.user / ".config/app/plain"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("contents")
    (rig.user / ".aws").symlink_to(rig.outside / "aws")
    (rig.workspace / "link").symlink_to(secrets[1])
    tool = rig.open(SandboxPolicy(grants=[Grant("read", rig.root)]))
    for path in (*secrets, rig.user / ".config/chromium/Cookies", rig.workspace / "link"):
        denied(rig, f"open({str(path)!r})")
        assert "contents" not in rig.run(f"os.system('cat {path}')").output + tool.describe_file(path)
        assert not tool.can_read(path)
    assert denied(rig, f"os.listdir({str(rig.home.sessions)!r})") == []
    assert denied(rig, f"open({str(rig.home.config_file)!r}, 'w')") == []
    assert tool.can_read("~/.config/app/plain") and "contents" in tool.describe_file(rig.user / ".config/app/plain")
    assert denied(rig, "open(os.path.expanduser('~/.netrc'))") == [Grant("read", rig.user / ".netrc")]
    tool.grant(Grant("read", Path("~/.netrc")))
    assert rig.prints("open(os.path.expanduser('~/.netrc')).read()") == "'contents'"


def test_the_folder_above_a_closed_one_can_be_listed_and_walked(rig, any_kernel):
    for name in (".ssh/id", "papers/a.txt"):
        (rig.user / name).parent.mkdir()
        (rig.user / name).touch()
    rig.open(SandboxPolicy(grants=[Grant("read", rig.user)]))
    assert (
        rig.prints("sorted(os.listdir(Path.home())), subprocess.getoutput('ls ~')") == "(['.ssh', 'papers'], 'papers')"
    )
    result = rig.run("print([files for _, _, files in os.walk(Path.home()) if files]); _ = os.system('find ~')")
    assert result.output.startswith("[['a.txt']]") and ".ssh/id" not in result.output and not result.refused
    denied(rig, "os.open('.ssh/id', os.O_RDONLY, dir_fd=os.open(Path.home(), os.O_DIRECTORY))")
    assert denied(rig, "os.listdir(Path.home() / '.ssh')") == [Grant("read", rig.user / ".ssh")]


def test_secrets_in_the_environment_stay_behind(rig, monkeypatch):
    for name in ("OPENAI_API_KEY", "ODD_NAME", "PIP_PASSWORD", "SSH_AUTH_SOCK"):
        monkeypatch.setenv(name, "made-up-secret")
    monkeypatch.setenv("PIP_INDEX_URL", "http://me:made-up-secret@127.0.0.1/")
    monkeypatch.setenv("TZ", "UTC")
    assert rig.prints("'made-up' in str(os.environ), os.environ['TZ']") == "(False, 'UTC')"
    denied(rig, "open(f'/proc/{os.getppid()}/environ').read()")


def test_the_users_choice_of_pytest_plugins_holds_in_the_sandbox(rig, monkeypatch):
    monkeypatch.setenv("PYTEST_PLUGINS", "theirs")
    assert rig.prints("os.environ['PYTEST_PLUGINS'], os.environ['PYTEST_DISABLE_PLUGIN_AUTOLOAD']") == "('theirs', '1')"


def test_caps(rig):
    rig.open(worker_memory_mb=300, worker_file_mb=1)
    assert rig.run("bytearray(10**9)").error == "MemoryError"
    assert "cap" in rig.run("Path('big').write_bytes(bytes(2 * 10**6))").hint
    assert "Cap on the size of a file: 1 MB." in rig.tools[0].sandbox().details


def test_refusals_are_seen_even_when_hidden(rig, listener):
    assert rig.run("try: open('../outside/x', 'w')\nexcept OSError: pass").refused == [Grant("write", rig.outside)]
    connect = f"import socket; socket.create_connection({listener})"
    assert rig.run(f"try: {connect}\nexcept OSError: pass").refused == [Grant("net")]
    assert rig.run(f"_ = subprocess.run(['python', '-c', {connect!r}], capture_output=True)").refused == [Grant("net")]
    assert rig.run("os.makedirs('../outside', exist_ok=True); print('x: Permission denied')").refused == []
    (late := rig.root / "late").write_text("made after the start")
    assert denied(rig, "open('../late')") == [Grant("read", late)]


def test_grants_open_only_what_they_name_and_keep_variables(rig, listener):
    tool = rig.open()
    rig.run("kept = [1]; lost = iter([])")
    assert tool.grant(Grant("write", Path("../outside"))) == ["lost"]
    result = rig.run("open('../outside/x', 'w').close(); kept")
    assert result.output == "[Python restarted. No longer defined: lost]\n[1]\n" and result.irreversible
    denied(rig, f"socket.create_connection({listener})")
    tool.grant(Grant("net"))
    result = rig.run(f"socket.create_connection({listener}).close()")
    assert result.ok and result.irreversible and not rig.run("1").irreversible
    denied(rig, "open('../elsewhere', 'w')")
    assert tool.sandbox().summary == f"writes only in the workspace, network allowed, may write in {rig.outside}"


def test_a_granted_path_that_became_a_link_opens_nothing(rig):
    (rig.outside / "sub").mkdir()
    tool = rig.open(SandboxPolicy(grants=[Grant("write", rig.outside), Grant("write", rig.outside / "sub")]))
    rig.prints(f"os.rmdir('../outside/sub'); os.symlink({str(rig.home.root)!r}, '../outside/sub')")
    tool.restart()
    denied(rig, "open('../outside/sub/config.json', 'w')")


def test_what_would_open_home_or_credentials_is_refused(rig):
    (rig.user / ".ssh").mkdir()
    for path in (rig.root, rig.home.root, rig.home.memory, rig.user):
        with pytest.raises(UsageError, match="Home|.ssh"):
            rig.open(workspace=path)
        with pytest.raises(UsageError, match="Home|.ssh"):
            rig.open().grant(Grant("write", path))
    with pytest.raises(UsageError, match="does not exist"):
        rig.open(SandboxPolicy(grants=[Grant("write", rig.outside / "typo")]))


def test_a_private_workspace_and_an_interpreter_in_home_work(rig):
    workspace, given = rig.home.folder("sessions", "one", "workspace"), rig.home.sessions / "one" / "input"
    (workspace.parent / "journal.jsonl").touch()
    venv.create(rig.home.root / ".venv", symlinks=True)
    tool = rig.open(workspace=workspace, input_folder=given, python=str(rig.home.root / ".venv"))
    assert rig.prints("open('mine', 'w').close(); print(sys.prefix)") == str(rig.home.root / ".venv")
    (tool.input_folder() / "piped.txt").write_text("data")
    assert rig.prints("open('../input/piped.txt').read()") == "'data'"
    for code in ("open('../journal.jsonl')", "open('../input/piped.txt', 'w')", "open(sys.prefix + '/x', 'w')"):
        denied(rig, code)


def test_read_only(rig):
    (file := rig.workspace / "file").write_text("kept")
    tool = rig.open(SandboxPolicy(read_only=True))
    for code in ("open('file', 'w')", "os.remove('file')", "os.chmod('file', 0)", "os.mkdir('new')"):
        denied(rig, code)
    assert rig.prints("print(tempfile.TemporaryFile().write(open('file', 'rb').read()))") == "4"
    assert file.read_text() == "kept" and tool.sandbox().summary.startswith("read-only")


def test_no_sandbox(rig, listener, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "made-up")
    tool = rig.open(SandboxPolicy(enabled=False), workspace=rig.root)
    assert rig.prints(f"socket.create_connection({listener}).close(); os.environ['MY_TOKEN']") == "'made-up'"
    assert not tool.sandbox().holds and tool.sandbox().summary.startswith("off") and tool.can_read(rig.home.root)


def test_without_a_kernel_sandbox_it_says_so_and_catches_accidents(rig, monkeypatch, listener):
    pretend(monkeypatch, "confine = lambda *_: 'nothing here'")
    (rig.outside / "file").touch()
    status = rig.open().sandbox()
    assert not status.holds and status.summary == "none: nothing here"
    for code in ("open('../outside/new', 'w')", "os.remove('../outside/file')", "shutil.rmtree('../outside')"):
        denied(rig, code)
    denied(rig, "os.listdir('../home')")
    assert denied(rig, f"socket.socket().connect({listener})") == [Grant("net")]
    assert (
        rig.prints("open('mine', 'w').close(); tempfile.TemporaryFile().close(); asyncio.run(asyncio.sleep(0))") == ""
    )
    assert os.listdir(rig.outside) == ["file"] and rig.run("os.system('true')").irreversible


@pytest.mark.parametrize(
    ("lacking", "gaps", "holds"),
    [("can_supervise = lambda: False", "chmod outside", True), ("ARCHITECTURES = {}", "TCP, UDP, Unix sockets", False)],
)
def test_gaps_are_named(rig, monkeypatch, lacking, gaps, holds):
    pretend(monkeypatch, older_landlock(3), lacking)
    status = rig.open().sandbox()
    assert f"NOT blocked: {gaps}" in status.summary and status.holds == holds


def test_the_seatbelt_profile_quotes_paths_and_puts_exceptions_last():
    plan = {"hidden": ["/home"], "readable": ['/home/a "b"'], "writable": ["/w"], "network": False}
    profile = seatbelt_profile(plan)
    assert '(deny file-read-data (subpath "/Users"))' in profile
    assert profile.index('(deny file-read-data (subpath "/home")') < profile.index(r'(subpath "/home/a \"b\"")')
    assert "(deny network*)" in profile and "network" not in seatbelt_profile({**plan, "network": True})
