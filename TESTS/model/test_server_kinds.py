"""What differs between servers: prefills, schemas, streams, sizes, and who gets a key."""

import json

import pytest

from agentic.base.config import Config
from agentic.base.errors import ModelError
from agentic.model.backend import Message, Sampling
from agentic.model.endpoint import key_variable, server_client
from agentic.model.labels import Labelling, ask_label
from agentic.model.recording import ReplayMiss
from agentic.model.refusals import optional_part, refused_parts
from agentic.model.transcript import Transcript
from support.server import Reply, ScriptedServer, model_entry

HELLO = [Message("user", "hello")]
KINDS = Labelling("Label each word.", (("apple", "fruit"), ("hammer", "tool")))
SERVERS = [("rendered", ""), ("jinja", ""), ("jinja", "/v1"), ("llama-server", "/v1")]


@pytest.mark.parametrize("closes", [False, True])
@pytest.mark.parametrize(("mode", "path"), SERVERS)
def test_a_text_is_labelled_on_every_server_with_no_refusal(connect, heard, mode, path, closes):
    with ScriptedServer(mode=mode, models=[model_entry("m", closes=closes)]) as server:
        server.side = lambda body: json.dumps("tool") if body.schema else " tool"
        transcript = Transcript(connect(server.url + path), heard, [])
        assert [ask_label(transcript, KINDS, "chisel") for _ in range(2)] == ["tool", "tool"]
    assert not server.refusals and len(server.chats) == 2
    assert all("chisel" in body["messages"][-1]["content"] for body in server.chats)
    if (mode, path) != ("jinja", "/v1"):  # Ollama's own /v1 cannot be probed
        assert {body["messages"][-1]["role"] for body in server.chats} == {"user" if closes else "assistant"}


def test_ollama_is_probed_once_with_the_settings_of_the_run(connect):
    with ScriptedServer(default="ok") as server:
        backend = connect(server.url, num_ctx=4096)
        for talk in (HELLO, *[[*HELLO, Message("assistant", "So")]] * 2):
            list(backend.chat(talk, Sampling(9)))
    sent = [request.body for request in server.requests if request.path == "/api/chat"]
    assert ["_debug_render_only" in body for body in sent] == [False, True, False, False]
    assert {(body["options"]["num_ctx"], body["shift"], body["keep_alive"]) for body in sent} == {(4096, False, "30m")}


@pytest.mark.parametrize(("mode", "path"), SERVERS)
def test_a_schema_never_costs_the_prefill(connect, mode, path):
    begun = [*HELLO, Message("assistant", "So")]
    with ScriptedServer(mode=mode, default="ok") as server:
        backend = connect(server.url + path)
        list(backend.chat(begun, Sampling(9, schema={"type": "string"})))
        assert not server.refusals and server.chats[-1]["messages"][-1]["content"] == "So"
        with pytest.raises(ModelError, match="Unsupported ref"):
            list(backend.chat(HELLO, Sampling(9, schema={"$ref": "#"})))
    assert backend.info.continues


def test_the_text_of_a_refused_prefill_still_reaches_the_model(connect, heard):
    with ScriptedServer() as server:
        server.side = lambda body: Reply(status=400) if len(body["messages"]) == 2 else "tool"
        assert ask_label(Transcript(connect(server.url + "/v1"), heard, []), KINDS, "chisel") == "tool"
    assert "chisel" in server.prompt() and heard.notices.count("refuses") == 1


def event(text):
    return json.dumps({"choices": [{"delta": {"content": text}}]})


def streamed(connect, body):
    with ScriptedServer() as server:
        server.routes["/v1/chat/completions"] = (200, body.encode())
        return list(connect(server.url + "/v1").chat(HELLO, Sampling(9)))


@pytest.mark.parametrize(
    "body",
    [
        f"data: {event('a')}\n\ndata: {event('b')}\n\ndata: [DONE]\n\n",
        f"data:{event('a')}\r\n\r\ndata:{event('b')}\r\n\r\ndata:[DONE]",
        f"\ufeffdata: {event('a')}\r\rdata: {event('b')}\r\rdata: [DONE]\r\r",
        f"data: {event('a')}\ndata: {event('b')}\ndata: [DONE]\n",
        f": [DONE]\n\nevent: ping\ndata: 12:00\n\ndata\n\nid: 1\nretry: 5\ndata: {event('ab')}\n\ndata: [DONE]\n\n",
        'event: message\ndata: {"choices":\ndata: [{"delta": {"content": "ab"}, "finish_reason": "stop"}]}\n\n',
        json.dumps({"choices": [{"message": {"content": "ab"}, "finish_reason": "stop"}]}, indent=1),
    ],
)
def test_a_whole_reply_is_read_however_it_is_framed(connect, body):
    chunks = streamed(connect, body)
    assert ("".join(chunk.text for chunk in chunks), chunks[-1].finish) == ("ab", "stop")


def test_a_reply_with_no_reason_that_used_all_its_tokens_was_cut_off(connect):
    body = f'data: {event("a")}\n\ndata: {{"usage": {{"completion_tokens": 9}}}}\n\ndata: [DONE]\n\n'
    assert streamed(connect, body)[-1].finish == "length"


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("", "broke off"),
        ('data: {"choices": [{"del', "broke off"),
        ('event: error\ndata: {"message": "too hot"}\n\ndata: [DONE]\n\n', "too hot"),
        ('error: {"code": 500, "message": "too hot"}\n\ndata: [DONE]\n\n', "too hot"),
        ('data: {"choices": [{"finish_reason": "content_filter"}]}\n\ndata: [DONE]\n\n', "content_filter"),
    ],
)
def test_a_stream_that_fails_is_no_reply(connect, ending, cause):
    with pytest.raises(ModelError, match=cause):
        streamed(connect, f"data: {event('a')}\n\n{ending}")


@pytest.mark.parametrize("name", ["", "any-name"])
def test_llama_server_tells_the_size_of_its_model(connect, name):
    with ScriptedServer(mode="llama-server", models=[model_entry("weights.gguf", billions=3.1)]) as server:
        info = connect(server.url + "/v1", model=name).info
    assert (info.billions, info.is_small, info.window) == (3.1, True, 8192)


def test_ollama_tells_the_size_under_v1_too(connect):
    with ScriptedServer(models=[model_entry("chat", billions=3.2)]) as server:
        server.routes["/v1/models"] = (200, {"data": [{"id": "chat:latest", "owned_by": "library"}]})
        assert connect(server.url + "/v1").info.billions == 3.2


@pytest.mark.parametrize(("version", "best"), [("0.24.0", "qwen3:4b-instruct"), ("0.33.0", "qwen3.5:9b")])
def test_a_model_that_an_old_server_cannot_rewind_ranks_lower(connect, memory_of, version, best):
    memory_of(32)
    models = [model_entry("qwen3.5:9b", billions=9, family="qwen35"), model_entry("qwen3:4b-instruct", billions=4)]
    with ScriptedServer(models=models, version=version) as server:
        info = connect(server.url).info
    assert (info.name, info.rewinds_cheaply) == (best, True)


@pytest.mark.parametrize(
    ("host", "variables", "used"),
    [
        ("https://api.openai.com/v1", {}, "OPENAI_API_KEY"),
        ("https://ollama.com/v1", {}, "OLLAMA_API_KEY"),
        ("http://api.openai.com/v1", {}, "AGENTIC_CHAT_API_KEY"),
        ("https://api.openai.com.example/v1", {}, "AGENTIC_CHAT_API_KEY"),
        ("", {}, "AGENTIC_CHAT_API_KEY"),
        ("http://box:81/v1", {"OPENAI_BASE_URL": "http://box:81/v1/"}, "OPENAI_API_KEY"),
        ("http://box:82/v1", {"OPENAI_BASE_URL": "http://box:81/v1/"}, "AGENTIC_CHAT_API_KEY"),
        ("box", {"OLLAMA_HOST": "box"}, "OLLAMA_API_KEY"),
        ("other", {"OLLAMA_HOST": "box", "OPENAI_BASE_URL": "ftp://other"}, "AGENTIC_CHAT_API_KEY"),
        ("https://api.openai.com/v1", {"AGENTIC_CHAT_API_KEY": "ours"}, "AGENTIC_CHAT_API_KEY"),
    ],
)
def test_a_vendors_key_is_only_for_that_vendors_address(monkeypatch, host, variables, used):
    for name, value in {"OPENAI_API_KEY": "one", "OLLAMA_API_KEY": "two", "OLLAMA_HOST": "", **variables}.items():
        monkeypatch.setenv(name, value)
    assert key_variable(server_client(Config(host=host)).address) == used  # nothing connects


@pytest.mark.parametrize("path", ["", "/v1"])
def test_another_server_gets_no_vendors_key(connect, monkeypatch, path):
    monkeypatch.setenv("OPENAI_API_KEY", "one")
    monkeypatch.setenv("OLLAMA_API_KEY", "two")
    with ScriptedServer(default="ok") as server:
        list(connect(server.url + path).chat(HELLO, Sampling(9)))
    assert not any("Authorization" in request.headers for request in server.requests)


def test_a_refused_part_is_told_once_and_listed_while_it_lasts(connect, heard):
    with ScriptedServer(*[Reply(status=400, error="no samplers")] * 2, "ok") as server:
        backend, listed = connect(server.url), []
        for _ in range(3):
            with optional_part(heard, "labels"):
                list(backend.chat(HELLO, Sampling(9)))
            listed.append(refused_parts(heard))
    assert heard.notices.count("Working without labels. The server failed: no samplers.") == 1
    assert listed == [{"labels": "The server failed: no samplers."}] * 2 + [{}]


def test_what_a_run_learns_of_its_server_is_replayed(connect, heard, tmp_path):
    def label_twice(backend):
        return [ask_label(Transcript(backend, heard, []), KINDS, "chisel") for _ in range(2)]

    with ScriptedServer(models=[model_entry("m", closes=True)]) as server:
        server.side = lambda body: "tool"
        recorded = label_twice(connect(server.url, record=tmp_path / "run.jsonl"))
    assert label_twice(connect(replay=tmp_path / "run.jsonl")) == recorded


def test_a_recording_of_an_earlier_version_names_that_as_the_cause(connect, tmp_path):
    info = {"name": "m", "window": 4096, "capabilities": ["completion"], "rewinds_cheaply": True}
    lines = [{"agentic_chat_recording": 1}, {"asked": "", "info": info}]
    (tmp_path / "old.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    with pytest.raises(ReplayMiss, match=r"version 0\.1\.0 made it.*Record it again"):
        list(connect(replay=tmp_path / "old.jsonl").chat(HELLO, Sampling(9)))
