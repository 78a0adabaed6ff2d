"""OpenAI-compatible servers."""

import math

import pytest

from agentic.base.errors import ContextOverflow, ModelError, UsageError
from agentic.model.backend import Message, Sampling
from support.server import Reply, ScriptedServer

HELLO = [Message("user", "hello")]


def test_a_reply_streams_with_thinking_calls_and_counts(connect, monkeypatch):
    monkeypatch.setenv("AGENTIC_CHAT_API_KEY", "sk-test\n")
    call = {"name": "python_exec", "arguments": {"code": "print(1)"}}
    with ScriptedServer(Reply("hello", "hmm", [call])) as server:
        chunks = list(connect(server.url + "/v1").chat([Message("user", "see", ("/9j/AA",))], Sampling(9)))
    assert "".join(chunk.thinking + chunk.text for chunk in chunks) == "hmmhello"
    assert (chunks[-1].calls, chunks[-1].finish, chunks[-1].reply_tokens) == ((call,), "stop", 2)
    assert {request.headers["Authorization"] for request in server.requests} == {"Bearer sk-test"}
    assert all("/v1/" in request.path for request in server.requests)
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


def optional_fields(body):
    return body.get("reasoning_effort"), "chat_template_kwargs" in body, len(body["messages"]) == 2


@pytest.mark.parametrize(
    ("refuses", "kept"),
    [
        (lambda body: body.get("reasoning_effort") == "none", ("low", True, True)),
        (lambda body: "reasoning_effort" in body, (None, True, True)),
        (lambda body: "chat_template_kwargs" in body, ("none", False, True)),
        (lambda body: "chat_template_kwargs" in body or "reasoning_effort" in body, (None, False, True)),
        (lambda body: len(body["messages"]) == 2, ("none", True, False)),
    ],
)
def test_only_what_a_server_refuses_is_given_up_and_only_once(connect, refuses, kept):
    talk, sampling = [*HELLO, Message("assistant", "```python\n")], Sampling(9)
    with ScriptedServer(default="ok") as server:
        server.respond = lambda body: Reply(status=400, error="unknown field") if refuses(body) else None
        backend = connect(server.url + "/v1")
        assert list(backend.chat(talk, sampling))[0].text == "ok"
        server.chats.clear()
        list(backend.chat(talk, sampling))
    assert list(map(optional_fields, server.chats)) == [kept] and backend.info.continues == kept[-1]


def test_a_refusal_for_another_reason_changes_nothing(connect):
    with ScriptedServer(default=Reply(status=400, error="bad image")) as server:
        backend = connect(server.url + "/v1")
        with pytest.raises(ModelError, match="bad image"):
            list(backend.chat(HELLO, Sampling(9)))
        server.default = "ok"
        list(backend.chat(HELLO, Sampling(9)))
    assert server.chats[-1] == server.chats[0]


def test_vllm_is_told_to_continue_an_opening(connect):
    with ScriptedServer(default="ok") as server:
        server.routes["/v1/models"] = (200, {"data": [{"id": "m", "owned_by": "vllm"}]})
        for talk in (HELLO, [*HELLO, Message("assistant", "```python\n")]):
            list(connect(server.url + "/v1").chat(talk, Sampling(9)))
    sent = [(body.get("continue_final_message"), body.get("add_generation_prompt")) for body in server.chats]
    assert sent == [(None, None), (True, False)]


def test_lm_studios_loaded_model_is_used_with_its_window(connect, heard):
    loaded = {
        "type": "llm",
        "key": "small-3b",
        "loaded_instances": [{"id": "small-3b", "config": {"context_length": 9000}}],
    }
    loaded["capabilities"] = {"vision": False, "reasoning": {"allowed_options": ["on"]}}
    with ScriptedServer() as server:
        server.routes["/v1/models"] = (200, {"data": [{"id": "large-70b"}, {"id": "small-3b"}]})
        server.routes["/api/v1/models"] = (200, {"models": [{"type": "llm", "key": "large-70b"}, loaded]})
        info = connect(server.url + "/v1").info
    assert (info.name, info.window, info.always_thinks) == ("small-3b", 9000, True)
    assert "vision" not in info.capabilities and "assumed" not in heard.notices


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
