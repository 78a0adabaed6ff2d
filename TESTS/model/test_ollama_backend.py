"""Connecting to a running Ollama: the choice of model and window, and what is sent."""

import pytest

from _new_ollama import OllamaAddress
from agentic.base.errors import ContextOverflow, ModelError, ModelUnavailable, UsageError
from agentic.model.backend import Message, Sampling
from support.server import Reply, ScriptedServer, model_entry

HELLO = [Message("user", "hello")]
GB = 10**9


@pytest.fixture
def remote(monkeypatch):
    """Our own server on loopback stands for a shared one."""
    monkeypatch.setattr(OllamaAddress, "is_loopback", False)
    monkeypatch.setenv("no_proxy", "*")


def test_connecting_takes_two_requests_and_a_chat_sends_only_what_is_needed(connect):
    with ScriptedServer("Hi, 世界") as server:
        backend = connect(server.url, num_ctx=4096)
        assert [request.path for request in server.requests] == ["/api/tags", "/api/show"]
        chunks = list(backend.chat(HELLO, Sampling(50, think="high")))
    assert "".join(chunk.text for chunk in chunks) == "Hi, 世界"
    assert [chunk.finish for chunk in chunks] == ["", "", "stop"] and chunks[-1].prompt_tokens == 9
    (body,) = server.chats
    assert body["options"] == {"num_ctx": 4096, "num_predict": 50, "repeat_penalty": 1.0, "presence_penalty": 0}
    assert body["truncate"] is body["shift"] is False and not {"think", "tools", "format"} & set(body)


def test_thinking_calls_images_and_length_pass_through(connect):
    call = {"name": "python_exec", "arguments": {"code": "1"}}
    with ScriptedServer(Reply("ok", "hmm", [call], "length"), capabilities=["completion", "thinking"]) as server:
        chunks = list(connect(server.url).chat([Message("user", "see", ("QUJD",))], Sampling(9, 0, 0, think="low")))
    assert [chunks[0].thinking, chunks[2].calls, chunks[3].finish] == ["hmm", (call,), "length"]
    (body,) = server.chats
    assert body["think"] is True and body["messages"][0]["images"] == ["QUJD"]
    assert body["options"]["temperature"] == body["options"]["seed"] == 0


@pytest.mark.parametrize(("family", "think", "tools"), [("qwen3", False, False), ("gptoss", "low", True)])
def test_the_family_decides_think_and_tools(connect, family, think, tools):
    models = [model_entry("m", family=family, capabilities=["completion", "thinking", "tools"])]
    with ScriptedServer("ok", models=models) as server:
        backend = connect(server.url)
        list(backend.chat(HELLO, Sampling(9)))
        list(backend.chat(HELLO, Sampling(9, schema={"type": "object"}, think="high")))
    assert [(body["think"], "tools" in body) for body in server.chats] == [(think, tools)] * 2


@pytest.mark.parametrize(("family", "cheap"), [("qwen3", 1), ("gemma4", 1), ("gemma3", 0), ("qwen35", 0), ("lfm2", 0)])
def test_models_that_an_old_server_cannot_rewind_are_known(connect, family, cheap):
    with ScriptedServer(models=[model_entry("m", family=family)], version="0.24.0") as server:
        assert connect(server.url).info.rewinds_cheaply == cheap


@pytest.mark.parametrize(
    ("memory", "trained", "asked", "window"),
    [(32, 40960, 0, 16384), (7, 40960, 0, 8192), (4, 40960, 0, 4096), (32, 2048, 0, 2048), (4, 40960, 99999, 40960)],
)
def test_the_window_fits_the_model_and_the_memory(connect, memory_of, memory, trained, asked, window):
    facts = {"block_count": 36, "attention.head_count": 32, "attention.head_count_kv": 8, "attention.key_length": 128}
    model = model_entry("m", 5 * GB // 2, model_info={f"llama.{key}": value for key, value in facts.items()})
    memory_of(memory)
    with ScriptedServer(models=[model], window=trained) as server:
        assert connect(server.url, num_ctx=asked).info.window == window


@pytest.mark.parametrize(("memory", "best"), [(2, "smollm2:1.7b"), (8, "qwen3:4b"), (128, "llama3.3:70b")])
def test_the_best_local_chat_model_that_fits_is_picked(connect, heard, memory_of, memory, best):
    models = [
        model_entry("gpt-oss:120b-cloud", 400, 120),
        model_entry("disguised", 400, 480, remote_host="https://ollama.com"),
        model_entry("vectors", GB, 30, capabilities=["embedding"]),
        model_entry("llama3.3:70b", 40 * GB, 70),
        model_entry("gemma3:4b", 3 * GB, 4.3),
        model_entry("qwen3:4b", 5 * GB // 2, 4),
        model_entry("smollm2:1.7b", 9 * GB // 5, 1.7),
    ]
    memory_of(memory)
    with ScriptedServer(models=models) as server:
        assert connect(server.url).info.name == best
    assert f"Using {best}" in heard.notices


@pytest.mark.parametrize(("version", "shift"), [("0.24.0", False), ("0.33.0", "left out")])
def test_a_shared_server_is_not_made_to_reload(connect, remote, version, shift):
    with ScriptedServer("ok", models=["busy:1b", model_entry("idle:70b", billions=70)], version=version) as server:
        server.loaded["busy:1b"] = 6000
        list(connect(server.url).chat(HELLO, Sampling(9)))
    (body,) = server.chats
    assert (body["model"], body["options"]["num_ctx"], body.get("shift", "left out")) == ("busy:1b", 6000, shift)
    assert body["truncate"] is False and "keep_alive" not in body


@pytest.mark.parametrize("shown", [(200, {}), (200, {"model_info": None, "details": 3}), (404, b"no")])
def test_a_server_that_tells_little_still_works(connect, remote, shown):
    with ScriptedServer("ok") as server:
        server.routes = {"/api/ps": (404, b"no"), "/api/version": (404, b"no"), "/api/show": shown}
        backend = connect(server.url)
        assert backend.info.window == 4096 and next(backend.chat(HELLO, Sampling(9))).text == "ok"


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        (Reply("half", done=False), ModelError, "broke off"),
        (Reply(status=500, error="error parsing tool call"), ModelError, "error parsing tool call"),
        (Reply(status=500, error="model requires more system memory"), ModelUnavailable, "lower num_ctx"),
        (Reply(status=401), ModelUnavailable, "AGENTIC_CHAT_API_KEY"),
        (Reply(status=404), ModelUnavailable, "/model pull"),
        (Reply(status=400, error="the input length exceeds the context length"), ContextOverflow, "window"),
    ],
)
def test_faults_are_typed_and_name_a_remedy(connect, fault, kind, words):
    with ScriptedServer(default=fault) as server, pytest.raises(kind, match=words) as raised:
        list(connect(server.url).chat(HELLO, Sampling(9)))
    assert type(raised.value) is kind and raised.value.remedy


def test_a_lost_server_is_unavailable(connect):
    with ScriptedServer() as server:
        backend = connect(server.url)
    with pytest.raises(ModelUnavailable, match="No server answers"):
        list(backend.chat(HELLO, Sampling(9)))


def test_an_embedding_model_embeds_but_does_not_chat(connect):
    with ScriptedServer(models=["m", model_entry("e", capabilities=["embedding"])]) as server:
        assert len(connect(server.url, model="m").embed("e", ["a", "b"])) == 2
        with pytest.raises(ModelUnavailable, match="not a chat model"):
            connect(server.url, model="m", override="e")


@pytest.mark.parametrize("host", ["ftp://box", "two words", "127.0.0.1:port", "http://me:secret@box"])
def test_a_bad_host_is_a_usage_error(connect, host):
    with pytest.raises(UsageError) as raised:
        connect(host)
    assert raised.value.remedy and "secret" not in str(raised.value)


def test_another_kind_of_server_is_reported(connect):
    with ScriptedServer() as server, pytest.raises(ModelUnavailable, match="does not answer as a model server"):
        server.routes = {"/api/tags": (200, b"<html>"), "/v1/models": (200, b"<html>")}
        connect(server.url)
