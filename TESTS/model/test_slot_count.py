"""How many replies a server is taken to write at once."""

import pytest

from support.server import ScriptedServer, model_entry


@pytest.mark.parametrize(
    ("parallel", "family", "slots"), [("4", "llama", 4), ("", "llama", 1), ("-2", "llama", 1), ("4", "qwen35", 1)]
)
def test_a_local_ollama_has_what_the_environment_says(connect, monkeypatch, parallel, family, slots):
    monkeypatch.setenv("OLLAMA_NUM_PARALLEL", parallel)
    with ScriptedServer(models=[model_entry("m", family=family)]) as server:
        assert connect(server.url).info.slots == slots


@pytest.mark.parametrize(
    ("owner", "told", "slots"), [("llamacpp", 3, 3), ("llamacpp", "many", 1), ("vllm", 3, 4), ("other", 3, 1)]
)
def test_an_openai_server_has_what_its_kind_tells(connect, owner, told, slots):
    with ScriptedServer() as server:
        server.routes["/v1/models"] = 200, {"data": [{"id": "m", "owned_by": owner}]}
        server.routes["/props"] = 200, {"total_slots": told}
        assert connect(server.url, api="openai").info.slots == slots
