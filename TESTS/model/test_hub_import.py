"""Importing from Hugging Face, against a stand-in for it on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from agentic.base.errors import ModelUnavailable, UsageError
from support.listening import Confirming
from support.server import LoopbackServer, ScriptedServer

WEIGHTS = bytes(range(256)) * 12_000
CHATML = "{{ '<|im_start|>' + role + content + '<|im_end|>' }}"


class HubHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, name = self.server.hub, self.path.partition("/resolve/main/")[2]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.ranges else 0
        files = hub.gguf if "-GGUF/" in self.path else hub.files
        data = files[name][start:] if name else json.dumps(listing(files)).encode()
        self.send_response(404 if "absent" in self.path or not files else 206 if start else 200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        if name == "model.safetensors":
            hub.starts.append(start)
            data = data[: hub.cuts.pop(0)] if hub.cuts else data
        self.wfile.write(data)


def listing(files):
    entries = [{"path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()} for name, data in files.items()]
    large = {"lfs": {"oid": hashlib.sha256(WEIGHTS).hexdigest()}}
    return [entry | large if entry["path"] == "model.safetensors" else entry for entry in entries]


@pytest.fixture
def hub(monkeypatch):
    files = {"config.json": b"{}", "model.safetensors": WEIGHTS, "README.md": b"unused", "../tokenizer.json": b"{ }"}
    files["tokenizer_config.json"] = json.dumps({"chat_template": CHATML}).encode()
    with LoopbackServer(("127.0.0.1", 0), HubHandler) as server:
        server.hub = SimpleNamespace(files=files, gguf={}, cuts=[], starts=[], ranges=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_address[1]}")
        yield server.hub
        server.shutdown()


@pytest.fixture
def server():
    with ScriptedServer(models=[]) as server:
        yield server


def created(server):
    return next(request.body for request in reversed(server.requests) if request.path == "/api/create")


def test_an_import_is_asked_for_shown_and_done_once(connect, heard, hub, server, tmp_path):
    asker = Confirming(True)
    for _ in range(2):
        assert connect(server.url, asker, model="hf:Owner/Chat-1B").info.name == "owner/chat-1b:hf"
    (question,) = asker.questions
    body = created(server)
    assert "(3 MB)" in question and body["quantize"] == "q8_0" and "<|im_end|>" in body["parameters"]["stop"]
    assert set(body["files"]) == {"config.json", "model.safetensors", "tokenizer_config.json"}
    assert server.blobs[body["files"]["model.safetensors"]] == WEIGHTS
    assert {"label": "Downloading model.safetensors", "done": len(WEIGHTS), "total": len(WEIGHTS)} in heard.of(
        "progress"
    )
    assert not list(tmp_path.rglob("*.part"))


def test_smollm_is_offered_when_the_registry_is_out_of_reach(connect, hub, server):
    server.routes["/api/pull"] = (200, {"error": "pull model manifest: dial tcp: i/o timeout"})
    asker = Confirming(True, True)
    assert connect(server.url, asker).info.name == "smollm2:1.7b"
    assert "out of reach" in asker.questions[1] and "SmolLM2-1.7B-Instruct" in asker.questions[1]


def test_an_ollama_that_cannot_convert_gets_the_publishers_gguf_or_no_download(connect, hub, server):
    server.version = "0.34.1"
    with pytest.raises(ModelUnavailable, match="0.34.1 cannot convert.*hf.co/"):
        connect(server.url, agree=True)
    hub.gguf = {"mmproj-q8_0.gguf": b"eyes", "smol-f16.gguf": b"large", "smol-Q4_K_M.gguf": b"small"}
    assert connect(server.url, agree=True).info.name == "smollm2:1.7b"
    assert list(server.blobs.values()) == [b"small"] and not hub.starts
    assert "<|im_start|>" in created(server)["template"]


def test_a_published_gguf_is_preferred_to_a_conversion(connect, hub, server):
    hub.gguf = {"smol-Q8_0.gguf": b"small"}
    connect(server.url, agree=True)
    assert list(server.blobs.values()) == [b"small"] and "quantize" not in created(server)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_goes_on_in_the_next_run(connect, hub, server, ranges):
    hub.cuts = [1_500_000, 0, 0, 0]
    with pytest.raises(ModelUnavailable, match="goes on where it stopped"):
        connect(server.url, agree=True, model="hf:a/b")
    hub.ranges = ranges
    connect(server.url, agree=True, model="hf:a/b")
    assert hub.starts[-1] == 1_500_000 * ranges and WEIGHTS in server.blobs.values()


def test_damaged_weights_are_not_imported_or_kept(connect, hub, server, tmp_path):
    hub.files["model.safetensors"] = WEIGHTS[::-1]
    with pytest.raises(ModelUnavailable, match="damaged"):
        connect(server.url, agree=True, model="hf:a/b")
    assert not server.models and not list(tmp_path.rglob("*.part"))


def test_the_template_follows_the_repository(connect, hub, server):
    hub.files["chat_template.jinja"] = b"<start_of_turn>{{ role }}<end_of_turn>"
    connect(server.url, agree=True, model="hf:a/b")
    assert "<start_of_turn>model\n" in created(server)["template"] and "im_start" not in created(server)["template"]


def test_an_embedding_model_needs_no_template(connect, hub, server):
    hub.files |= {
        "tokenizer_config.json": b"{}",
        "modules.json": b"[]",
        "1_Pooling": b"",
        "1_Pooling/config.json": b"0",
    }
    connect(server.url, agree=True, model="hf:sentence-transformers/all-MiniLM-L6-v2")
    body = created(server)
    assert (
        set(body) == {"model", "files"} and body["model"] == "all-minilm" and "1_Pooling/config.json" in body["files"]
    )


@pytest.mark.parametrize(
    ("name", "change", "agree", "words"),
    [
        ("a/b", {"tokenizer_config.json": b'{"chat_template": "[INST]"}'}, True, "no chat template"),
        ("a/b", {"tokenizer_config.json": b"[]"}, True, "no chat template"),
        ("a/b", {"config.json": None}, True, "hf.co/a/b"),
        ("a/b", {"config.json": b'{"architectures": ["Qwen3ForCausalLM"]}'}, True, "cannot convert a/b.*hf.co/"),
        ("a/absent", {}, True, "Check the name"),
        ("a/b", {}, False, "--yes"),
    ],
)
def test_refusals_come_before_the_weights(connect, hub, server, name, change, agree, words):
    hub.files = {key: value for key, value in (hub.files | change).items() if value}
    with pytest.raises(ModelUnavailable, match=words):
        connect(server.url, agree=agree, model=f"hf:{name}")
    assert not hub.starts


@pytest.mark.parametrize("name", ["hf:", "hf:solo", "hf:../x", "hf:a/b/c", "hf:a/b?x"])
def test_a_malformed_name_is_a_usage_error(connect, server, name):
    with pytest.raises(UsageError, match="hf:OWNER/NAME"):
        connect(server.url, agree=True, model=name)
