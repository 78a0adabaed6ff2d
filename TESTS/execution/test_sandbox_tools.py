"""Everyday tools work inside the sandbox, and leave no litter."""

import functools
import http.server
import os
import shutil
import subprocess
import threading
import venv
import zipfile

import pytest

from agentic.execution.policy import Grant


@pytest.mark.parametrize(
    "code",
    [
        "t = threading.Thread(target=print, args=[4]); t.start(); t.join()",
        "def square(n): return n * n\nwith multiprocessing.Pool(2) as pool: print(pool.map(square, [2])[0])",
        "from concurrent.futures import ProcessPoolExecutor as P\nwith P(2) as p: print(p.submit(abs, -4).result())",
        "asyncio.run(asyncio.sleep(0, 4))",
        "db = sqlite3.connect('a.db'); db.executescript('pragma journal_mode=wal; create table t(a); vacuum'); 4",
        "Path('a').write_text('4'); os.chmod('a', 0o755); print(open(shutil.copy2('a', tempfile.mkdtemp())).read())",
        "os.makedirs('d/e'); shutil.unpack_archive(shutil.make_archive('z', 'tar', 'd'), 'u'); 4",
        "_ = os.system('echo 4 > /dev/stdout; echo 5 > /dev/null')",
    ],
)
def test_the_standard_library_works(shared_rig, code):
    result = shared_rig.run(code)
    assert (result.output, result.refused, result.irreversible) == ("4\n", [], False)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("private", [False, True])
@pytest.mark.slow
def test_git_and_pytest_work(rig, private):
    workspace = rig.home.folder("sessions", "one", "workspace") if private else rig.workspace
    (rig.home.root / "pyproject.toml").write_text("[tool.pytest.ini_options]")
    (rig.user / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.invalid")
    (workspace / "test_it.py").write_text("def test_it(tmp_path): (tmp_path / 'a').touch()")
    rig.open(workspace=workspace)
    script = "git init -q && git add . && git commit -qm one && PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"
    result = rig.run(f"os.system({script!r})")
    assert "1 passed" in result.output and "warning" not in result.output and not result.refused
    assert sorted(os.listdir(workspace)) == [".git", "test_it.py"]


@pytest.fixture
def package_index(tmp_path, monkeypatch):
    folder = tmp_path / "index" / "made-up"
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / "made_up-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("made_up.py", "answer = 42")
        wheel.writestr("made_up-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: made-up\nVersion: 1")
        wheel.writestr("made_up-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
        wheel.writestr("made_up-1.dist-info/RECORD", "")
    for name in [name for name in os.environ if name.startswith("PIP_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/")
        yield
        server.shutdown()


@pytest.mark.slow
def test_pip_installs_for_this_project_once_the_network_is_allowed(rig, package_index):
    pytest.importorskip("pip")
    tool = rig.open()
    install = "subprocess.run([sys.executable, '-m', 'pip', 'install', '--user', 'made-up'], check=True)\n"
    assert rig.run(install).refused == [Grant("net")]
    tool.grant(Grant("net"))
    assert rig.prints(install + "import made_up; print(made_up.__file__)").endswith("-packages/made_up.py")
    assert rig.prints("subprocess.getoutput('python -c \"import made_up; print(made_up.answer)\"')") == "'42'"
    assert list(rig.home.root.rglob("made_up.py")) and not os.listdir(rig.workspace)
    assert rig.open().missing_modules(["made_up"]) == []
    assert rig.open(workspace=rig.outside).missing_modules(["made_up"]) == ["made_up"]


@pytest.mark.slow
def test_a_package_installed_after_the_start_is_found(rig, package_index):
    pytest.importorskip("pip")
    tool = rig.open()
    assert tool.missing_modules(["made_up", "linked"]) == ["made_up", "linked"]
    subprocess.run(tool.install_command("made-up"), check=True, capture_output=True)
    (installed,) = rig.home.root.rglob("made_up.py")
    (rig.outside / "linked.py").touch()
    installed.with_name("editable.pth").write_text(str(rig.outside))
    assert tool.missing_modules(["made_up", "linked"]) == []
    assert rig.run("import linked").refused == [Grant("read", rig.outside)]
    tool.grant(Grant("read", rig.outside))
    tool.missing_modules(["linked"])
    assert rig.prints("import made_up, linked; made_up.answer") == "42"


def test_an_environment_without_pip_is_given_packages_by_uv(rig, monkeypatch):
    venv.create(rig.workspace / ".venv", symlinks=True)
    (uv := rig.outside / "uv").touch(0o755)
    monkeypatch.setenv("PATH", f"{rig.outside}{os.pathsep}{os.environ['PATH']}")
    python = str(rig.workspace / ".venv/bin/python")
    assert rig.open().install_command("x") == [str(uv), "pip", "install", "--python", python, "--", "x"]


@pytest.mark.slow
def test_an_environment_that_code_makes_keeps_its_own_packages(rig):
    show = "import os, sys; print(os.environ.get('PIP_TARGET'), any('cache' + os.sep in p for p in sys.path[1:]))"
    code = f"import venv; venv.create('env', symlinks=True); _ = subprocess.run(['env/bin/python', '-c', {show!r}])"
    assert rig.prints(code) == "None False"


@pytest.mark.live
def test_pandas_and_matplotlib_work(rig):
    pytest.importorskip("pandas")
    pytest.importorskip("matplotlib")
    result = rig.run("df = pd.DataFrame({'a': [1, 2]}); df.plot(); plt.savefig('plot.png')")
    assert (result.output, result.refused, result.written) == ("", [], {"plot.png"})
    assert result.variables["df"] == "DataFrame (2, 1), columns ['a']"
    assert rig.run("df['A']").hint == "The keys are 'a': use 'a'."
    rig.tools[0].mark()
    rig.run("df['b'] = 0")
    assert rig.tools[0].rewind() == [] and rig.prints("list(df)") == "['a']"
