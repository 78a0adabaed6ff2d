"""OpenAI-compatible servers."""

import math

import pytest

from agentic.base.errors import ContextOverflow, ModelError, UsageError
from agentic.model.backend import Message, Sampling
from support.server import Reply, ScriptedServer

HELLO = [Message("user", "hello")]


def test_a_reply_streams_with_thinking_calls_and_counts(connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test\n")
    call = {"name": "python_exec", "arguments": {"code": "print(1)"}}
    with ScriptedServer(Reply("hello", "hmm", [call])) as server:
        chunks = list(connect(server.url + "/v1").chat([Message("user", "see", ("/9j/AA",))], Sampling(9)))
    assert "".join(chunk.thinking + chunk.text for chunk in chunks) == "hmmhello"
    assert (chunks[-1].calls, chunks[-1].finish, chunks[-1].reply_tokens) == ((call,), "stop", 2)
    assert {request.headers["Authorization"] for request in server.requests} == {"Bearer sk-test"}
    assert all(request.path.startswith("/v1/") for request in server.requests)
    assert server.chats[0]["messages"][0]["content"][0]["image_url"]["url"] == "data:image/jpeg;base64,/9j/AA"
    assert "temperature" not in server.chats[0]


@pytest.mark.parametrize("tags", [(404, b"no"), (200, {"error": "Unexpected"}), (200, {"models": [], "data": []})])
def test_the_protocol_is_detected_without_v1_in_the_address(connect, tags):
    with ScriptedServer() as server:
        server.routes["/api/tags"] = tags
        list(connect(server.url).chat(HELLO, Sampling(9, schema={"type": "object"})))
    assert server.chats[0]["response_format"]["json_schema"]["schema"] == {"type": "object"}


@pytest.mark.parametrize(
    ("told", "asked", "window"), [(0, 0, 4096), (0, 9000, 9000), (7000, 0, 7000), (7000, 9000, 7000)]
)
def test_the_window_is_configured_told_or_assumed_aloud(connect, heard, told, asked, window):
    with ScriptedServer() as server:
        server.routes["/v1/models"] = (200, {"data": [{"id": "text-embed"}, {"id": "m", "max_model_len": told}]})
        info = connect(server.url, api="openai", num_ctx=asked).info
    assert (info.name, info.window) == ("m", window)
    assert ("assumed" in heard.notices) == (not told and not asked)


def test_silent_trimming_is_noticed_and_the_window_lowered(connect, heard):
    with ScriptedServer(default="ok", window=2048) as server:
        backend = connect(server.url + "/v1", model="scripted", num_ctx=32768)
        talk = [Message("user", "lengthy " * 900)]
        assert list(backend.chat(talk, Sampling(9)))[-1].prompt_tokens > 1800 and not heard.notices
        talk += [Message("assistant", "ok"), Message("user", "lengthy " * 900)]
        assert list(backend.chat(talk, Sampling(9)))[-1].prompt_tokens == 0
    assert "missed part" in heard.notices and backend.info.window == 2048


def test_fields_that_a_strict_server_refuses_are_dropped(connect):
    with ScriptedServer(default="ok") as server:
        server.respond = lambda body: Reply(status=400, error="unknown field") if "reasoning_effort" in body else None
        backend = connect(server.url + "/v1")
        assert [list(backend.chat(HELLO, Sampling(9)))[0].text for _ in range(2)] == ["ok", "ok"]
    assert len(server.chats) == 3


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (Reply("half", error="died"), ModelError),
        (Reply(status=400, error="This model's maximum context length is 4096 tokens."), ContextOverflow),
    ],
)
def test_faults_are_never_replies(connect, fault, kind):
    with ScriptedServer(fault, "again") as server, pytest.raises(kind):
        list(connect(server.url + "/v1").chat(HELLO, Sampling(9)))
    assert len(server.chats) == 1


def test_embeddings_are_unit_vectors(connect):
    with ScriptedServer() as server:
        vectors = connect(server.url + "/v1").embed("e", ["a b", "c"])
    assert [math.hypot(*vector) for vector in vectors] == pytest.approx([1, 1])


def test_a_malformed_key_is_refused_unshown(connect, monkeypatch):
    monkeypatch.setenv("AGENTIC_CHAT_API_KEY", "secret\nmore")
    with ScriptedServer() as server, pytest.raises(UsageError, match="AGENTIC_CHAT_API_KEY") as raised:
        connect(server.url + "/v1")
    assert "secret" not in str(raised.value)
