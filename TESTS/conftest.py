import signal

import pytest
from hypothesis import settings

from worker.run.facts import RUN_FACTS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

# A run in the background or under nohup inherits these as ignored, and would pass that on to the program.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")
    parser.addoption("--live", action="store_true", help="also run those, and test against real servers")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--live"):
        return
    items[:] = [item for item in items if "live" not in item.keywords]
    if not (config.getoption("--slow") or config.getoption("file_or_dir") or config.getoption("keyword")):
        items[:] = quick_ones(items)


def quick_ones(items):
    met = set()
    for item in items:
        test = item.nodeid.partition("[")[0]
        if not item.get_closest_marker("slow") and not (item.get_closest_marker("slow_cases") and test in met):
            met.add(test)
            yield item


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path):
    """No test reads the developer's own settings or writes in their Home."""
    for name in ("OLLAMA_HOST", "AGENTIC_CHAT_MODEL", "NO_COLOR", "VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AGENTIC_CHAT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # ours would double the time of a pytest in the sandbox


@pytest.fixture(autouse=True)
def no_earlier_facts():
    """Helpers that are called in this process report to one list, which a real run starts empty."""
    RUN_FACTS.clear()
