"""Run the tests, in an environment of their own that is made on first use.

    python TESTS/run.py [--slow | --live] [arguments for pytest]

--slow adds the tests marked slow. --live adds those and the tests against a real Ollama, llama-server,
the MCP SDK and pandas, and downloads them.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

TESTS = Path(__file__).resolve().parent
ENVIRONMENT = TESTS.parent / ".venv-tests"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
INTEGRATION = [TESTS / "e2e", TESTS / "live"]


def install(requirements):
    """Skipped when this Python has installed the same list before."""
    version = ENVIRONMENT / "made-with"
    if not version.exists() or version.read_text() != sys.version:
        print(f"Making {ENVIRONMENT}", flush=True)
        venv.create(ENVIRONMENT, clear=True, symlinks=os.name != "nt", with_pip=True)
        version.write_text(sys.version)
    installed = ENVIRONMENT / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        command = [PYTHON, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-r", requirements]
        if subprocess.run(command).returncode:
            sys.exit(f"pip could not install {requirements}. Check the connection, and run this again.")
        installed.write_text(requirements.read_text())


def pytest(*arguments):
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}  # or each process would compile all of the source
    return subprocess.run([PYTHON, "-m", "pytest", "-q", *arguments], cwd=TESTS.parent, env=environment).returncode


def main(*selection):
    arguments = [*selection, *sys.argv[1:]]
    install(TESTS / "requirements.txt")
    workers = str(min((os.cpu_count() or 1) + 1, 8))  # a test spends about a fifth of its time waiting
    if "--live" not in arguments:
        return pytest("-n", workers, *arguments)
    install(TESTS / "requirements-live.txt")
    # A real model needs the cores to itself. Status 5 means that the selection holds no test of that kind.
    statuses = {pytest("-n", workers, "-m", "not live", *arguments), pytest("-m", "live", *arguments)}
    return max(statuses - {5}, default=5)


if __name__ == "__main__":
    sys.exit(main())
