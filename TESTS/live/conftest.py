"""Real servers, set up by the product's own first run. Downloads are kept in the user's cache folder."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from _new_ollama import OllamaClient, OllamaError
from agentic.base.config import Config
from agentic.base.events import Unattended
from agentic.base.home import Home
from agentic.model.connect import connect_model
from support.listening import KeepingBus, free_port

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agentic-chat-live"


@pytest.fixture(scope="session")
def ollama():
    """Ollama with smollm2:135m on a port of its own, as .config, .backend and .bus."""
    config = Config(host=f"127.0.0.1:{free_port()}", model="hf:HuggingFaceTB/SmolLM2-135M-Instruct", num_ctx=2048)
    bus = KeepingBus()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("OLLAMA_MODELS", str(CACHE / "models"))
            patch.setenv("OLLAMA_NO_CLOUD", "1")
            backend = connect_model(config, Home(CACHE / "home"), bus, Unattended(), agree=True)
        yield SimpleNamespace(config=config, backend=backend, bus=bus)
    finally:
        if started := re.search(r"process (\d+)", bus.notices):
            os.kill(int(started[1]), signal.SIGTERM)


def llama_server_program():
    prefix = CACHE / "llama.cpp"
    if not prefix.exists() and not shutil.which("llama-server") and shutil.which("micromamba"):
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run(["micromamba", "create", "-yq", "-p", prefix, *channel, "llama.cpp=*=cpu*"], check=True)
    program = shutil.which("llama-server") or shutil.which("llama-server", path=prefix / "bin")
    return program or pytest.skip("needs llama-server, or micromamba to install it")


@pytest.fixture(scope="session")
def llama_server(ollama):
    """The address of llama.cpp's server, running the GGUF that Ollama made, with a window of 1024."""
    modelfile = ollama.backend.client.show(ollama.backend.info.name)["modelfile"]
    weights, port = re.search(r"(?m)^FROM (.+)", modelfile)[1], str(free_port())
    command = [llama_server_program(), "-m", weights, "--port", port, "-c", "1024", "-np", "1", "-t", "1"]
    with open(CACHE / "llama-server.log", "wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + 120
            while not is_healthy(f"127.0.0.1:{port}"):
                assert server.poll() is None and time.monotonic() < deadline, f"see {log.name}"
                time.sleep(0.2)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


def is_healthy(address):
    try:
        return OllamaClient(address).call("/health").get("status") == "ok"
    except OllamaError:
        return False
