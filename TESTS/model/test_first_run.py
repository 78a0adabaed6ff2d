"""Installing and starting Ollama, and pulling a model. The programs on PATH are stand-ins."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from _new_ollama import OllamaAddress
from agentic.base.config import Config
from agentic.base.errors import ModelUnavailable
from agentic.base.home import Home
from agentic.model.connect import pull_model
from support.listening import Confirming, free_port
from support.server import ScriptedServer

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, a real Ollama is also looked for off PATH")
OLLAMA = f"""#!{sys.executable}
import os, sys, time
sys.path.insert(0, {str(Path(__file__).parent.parent)!r})
from support.server import ScriptedServer
print("cache", os.environ["LLAMA_ARG_CACHE_RAM"], flush=True)
with ScriptedServer(port=int(os.environ["OLLAMA_HOST"].rpartition(":")[2])):
    time.sleep(60)
"""
MICROMAMBA = f"""#!{sys.executable}
import pathlib, sys
program = pathlib.Path(sys.argv[sys.argv.index("--prefix") + 1], "bin", "ollama")
program.parent.mkdir(parents=True)
program.write_text({OLLAMA!r})
program.chmod(0o755)
"""


@pytest.fixture
def put_on_path(monkeypatch, tmp_path, heard):
    monkeypatch.setenv("PATH", str(tmp_path))

    def put(name, text):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    yield put
    for pid in re.findall(r"process (\d+)", heard.notices):
        os.kill(int(pid), signal.SIGKILL)


@linux_only
def test_ollama_is_installed_after_a_yes_started_and_found_again(connect, heard, put_on_path):
    put_on_path("micromamba", MICROMAMBA)
    asker = Confirming(True)
    for _ in range(2):
        assert connect(f"127.0.0.1:{free_port()}", asker).info.name == "scripted:latest"
    (question,) = asker.questions
    assert re.search(r"micromamba.*\d+ MB", question)
    _, log = re.findall(r"process \d+, log (.+?)\)", heard.notices)
    assert re.fullmatch(r"cache [1-9]\d+\n", Path(log).read_text())


@linux_only
@pytest.mark.parametrize(("answers", "words"), [((), "--yes"), ((False,), "ollama.com/download")])
def test_nothing_is_installed_without_a_yes(connect, put_on_path, tmp_path, answers, words):
    put_on_path("micromamba", MICROMAMBA)
    with pytest.raises(ModelUnavailable, match=words) as raised:
        connect(f"127.0.0.1:{free_port()}", Confirming(*answers))
    assert raised.value.exit_status == 4 and not (tmp_path / "home").exists()


@linux_only
def test_without_a_package_manager_the_official_command_is_shown(connect, put_on_path):
    with pytest.raises(ModelUnavailable, match=r"curl -fsSL https://ollama.com/install.sh \| sh"):
        connect(f"127.0.0.1:{free_port()}")


@linux_only
@pytest.mark.parametrize("program", ["brew", "ollama"])
def test_a_failed_install_or_start_gives_its_reason(connect, put_on_path, program):
    put_on_path(program, "#!/bin/sh\necho out of luck >&2; exit 1")
    with pytest.raises(ModelUnavailable, match=r"out of luck.*\.log"):
        connect(f"127.0.0.1:{free_port()}", agree=True)


@pytest.mark.parametrize("case", ["remote", "openai", "/v1", "/behind-a-proxy"])
def test_only_a_plain_local_ollama_is_started(connect, put_on_path, monkeypatch, case):
    put_on_path("ollama", OLLAMA)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(OllamaAddress, "is_loopback", case != "remote")
    host = f"127.0.0.1:{free_port()}" + case * case.startswith("/")
    with pytest.raises(ModelUnavailable, match="No server answers"):
        connect(host, agree=True, api="openai" if case == "openai" else "auto")


@pytest.mark.parametrize(("memory", "name"), [(2, "qwen3:0.6b"), (8, "qwen3:4b-instruct"), (32, "qwen3:4b-instruct")])
def test_with_no_chat_model_a_qwen_that_suits_the_machine_is_pulled(connect, heard, memory_of, memory, name):
    memory_of(memory)
    asker = Confirming(True)
    with ScriptedServer(models=["nomic-embed-text", "big:cloud"]) as server:
        server.registry[name] = 1000
        with pytest.raises(ModelUnavailable, match="--yes"):
            connect(server.url)
        assert "/api/pull" not in [request.path for request in server.requests]
        assert connect(server.url, asker).info.name == name
    assert re.search(rf"{name} \(about [\d.]+ [MG]B\)", asker.questions[0])
    assert [(event["done"], event["total"]) for event in heard.of("progress")] == [(0, 1000), (500, 1000), (1000, 1000)]


def test_a_named_model_is_pulled_once_its_size_is_agreed(connect, heard, tmp_path):
    with ScriptedServer(models=[]) as server:
        server.registry.update(wanted=3_000_000, other=5_000_000)
        asker = Confirming(True, True, True)
        assert connect(server.url, asker, model="wanted").info.name == "wanted"
        assert pull_model(Config(host=server.url), Home(tmp_path), heard, asker, "other") == "other"
    assert asker.questions[1:] == ["Download wanted (about 3 MB)?", "Download other (about 5 MB)?"]


@pytest.mark.parametrize(("name", "words"), [("typo", "has no model typo"), ("far", "no such host.*hf:")])
def test_a_failed_pull_says_why(connect, name, words):
    with ScriptedServer(models=[]) as server, pytest.raises(ModelUnavailable, match=words):
        server.registry["far"] = "pull model manifest: dial tcp: no such host"
        connect(server.url, agree=True, model=name)


def test_a_full_disk_is_refused_before_the_pull(connect, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with ScriptedServer(models=[]) as server, pytest.raises(ModelUnavailable, match="1 KB is free"):
        connect(server.url, agree=True)
    assert "/api/pull" not in [request.path for request in server.requests]
