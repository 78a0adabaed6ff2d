import pytest

from _new_ollama import OllamaClient
from agentic.base.config import Config
from agentic.base.home import Home
from agentic.model.connect import connect_model
from support.listening import Confirming, KeepingBus


@pytest.fixture(autouse=True)
def isolated_set_up(monkeypatch, tmp_path):
    """No pauses between retries, no keys, and no way to the real Hugging Face or the user's models."""
    monkeypatch.setattr(OllamaClient, "retry_pauses", (0, 0))
    for name in (
        "AGENTIC_CHAT_API_KEY",
        "OLLAMA_API_KEY",
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "OPENAI_API_BASE",
        "HF_TOKEN",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_ENDPOINT", "none://")
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "models"))


@pytest.fixture
def heard():
    return KeepingBus()


@pytest.fixture
def connect(tmp_path, heard):
    def connect(host="", asker=None, agree=False, record=None, replay=None, override="", **settings):
        config, home = Config(host=host, **settings), Home(tmp_path / "home")
        options = {"agree": agree, "record": record, "replay": replay, "model": override}
        return connect_model(config, home, heard, asker or Confirming(), **options)

    return connect


@pytest.fixture
def memory_of(monkeypatch):
    def pretend(gigabytes):
        for module in ("ollama_backend", "pulling"):
            monkeypatch.setattr(f"agentic.model.{module}.physical_memory", lambda: gigabytes * 2**30)

    return pretend
