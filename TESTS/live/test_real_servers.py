"""What the client and the scripted server assume about real servers."""

import hashlib
import json
import threading

import pytest

from agentic.base.config import Config
from agentic.base.errors import Cancelled, ContextOverflow, ModelUnavailable
from agentic.base.events import Unattended
from agentic.base.home import Home
from agentic.model.backend import Message, Sampling
from agentic.model.connect import connect_model, describe_server, list_models
from agentic.model.first_run import FirstRun
from agentic.model.hub_import import require_known_architecture
from agentic.model.labels import Labelling, ask_label
from agentic.model.transcript import Transcript
from support.listening import KeepingBus

pytestmark = pytest.mark.live
QUESTION = [Message("user", "What is the capital of France?")]
TOO_LONG = [Message("user", "one two three four " * 1500)]
SCHEMA = {"type": "object", "properties": {"sure": {"type": "boolean"}}, "required": ["sure"]}
SCHEMA["additionalProperties"] = False


def reply(backend, messages, max_tokens=12, **sampling):
    chunks = list(backend.chat(messages, Sampling(max_tokens, temperature=0, **sampling)))
    return "".join(chunk.text for chunk in chunks), chunks[-1]


def connect(tmp_path, bus=None, **settings):
    return connect_model(Config(**settings), Home(tmp_path), bus or KeepingBus(), Unattended())


def check_answers(backend):
    text, last = reply(backend, QUESTION)
    assert "Paris" in text and 10 < last.prompt_tokens < 60 and last.reply_tokens > 1
    assert reply(backend, QUESTION)[1].prompt_tokens == last.prompt_tokens  # cached tokens are counted too
    assert reply(backend, QUESTION, 2)[1].finish == "length"
    assert list(json.loads(reply(backend, QUESTION, 40, schema=SCHEMA)[0])) == ["sure"]


def check_opening(backend):
    transcript = Transcript(backend, KeepingBus(), [])
    transcript.say("Write Python that prints the sum of the numbers 1, 2 and 3.")
    opening = "```python\nmy_own_list = [1, 2, 3]\n"
    answer = transcript.reply(Sampling(80, temperature=0), opening=opening)
    assert answer.said.startswith(opening) and answer.said.count(opening) == 1 and answer.said.count("```") == 2
    assert "sum" in answer.code
    kinds = Labelling("Label each word.", (("apple", "fruit"), ("hammer", "tool"), ("pear", "fruit")))
    assert ask_label(transcript, kinds, "apple") in kinds.labels
    assert backend.info.continues


def test_the_first_run_leaves_a_described_model(ollama):
    info = ollama.backend.info
    assert (info.name, info.family, info.window, round(info.billions, 2)) == ("smollm2:135m", "llama", 2048, 0.13)
    assert info.capabilities == {"completion"} and info.rewinds_cheaply
    assert ollama.backend.client.show(info.name)["details"]["quantization_level"] == "Q8_0"
    assert "smollm2:135m" in [model.name for model in list_models(ollama.config)]
    assert describe_server(ollama.config).startswith("Ollama 0.")


def test_ollama_answers_in_the_window_that_we_chose(ollama):
    check_answers(ollama.backend)
    assert [model["context_length"] for model in ollama.backend.client.loaded()] == [2048]


def test_ollama_continues_an_opening(ollama):
    check_opening(ollama.backend)


def test_ollama_tells_what_it_can_convert_before_it_has_the_weights(ollama, tmp_path):
    setup = FirstRun(ollama.backend.client, Home(tmp_path), KeepingBus(), Unattended())

    def check(architecture):
        config = json.dumps({"architectures": [architecture]}).encode()
        digest = f"sha256:{hashlib.sha256(config).hexdigest()}"
        setup.client.push_blob(digest, [config], len(config))
        require_known_architecture(setup, "a/b", "trial", digest)

    check("LlamaForCausalLM")
    with pytest.raises(ModelUnavailable, match="cannot convert"):
        check("UnheardOfForCausalLM")
    assert "trial:latest" not in [model.name for model in list_models(ollama.config)]


def test_ollama_refuses_to_trim(ollama):
    with pytest.raises(ContextOverflow):
        reply(ollama.backend, TOO_LONG)


def test_the_imported_template_continues_an_assistant_message(ollama):
    def rendered(*messages):
        body = {"model": "smollm2:135m", "options": {"num_ctx": 2048}, "shift": False, "_debug_render_only": True}
        body |= {"stream": False, "messages": [{"role": role, "content": text} for role, text in messages]}
        return ollama.backend.client.call("/api/chat", body, patience=None)["_debug_info"]["rendered_template"]

    asked = "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\nU<|im_end|>\n<|im_start|>assistant\n"
    assert rendered(("system", "S"), ("user", "U")) == asked
    assert rendered(("system", "S"), ("user", "U"), ("assistant", "```python\n")) == asked + "```python\n"


def test_ollama_serves_the_next_request_after_a_cancel(ollama):
    cancel = threading.Event()
    with pytest.raises(Cancelled):
        for _ in ollama.backend.chat([Message("user", "Tell a long story.")], Sampling(1500, temperature=0), cancel):
            cancel.set()
    assert "Paris" in reply(ollama.backend, QUESTION)[0]


def test_a_missing_model_is_not_pulled_unasked(ollama, tmp_path):
    with pytest.raises(ModelUnavailable, match="absent:1b is not installed"):
        connect(tmp_path, host=ollama.config.host, model="absent:1b")


def test_ollamas_v1_answers_and_its_trimming_is_noticed(ollama, tmp_path):
    bus = KeepingBus()
    backend = connect(tmp_path, bus, host=f"{ollama.config.host}/v1", model="smollm2:135m", num_ctx=32768)
    check_answers(backend)
    assert not bus.notices
    assert reply(backend, [Message("user", "word " * 9000), Message("assistant", "Yes."), *QUESTION])[1].finish
    assert "missed part of the prompt" in bus.notices and backend.info.window <= 8192


def test_llama_server_is_recognised_and_tells_its_window(llama_server, tmp_path):
    backend = connect(tmp_path, host=llama_server)
    assert backend.info.window == 1024 and "vision" not in backend.info.capabilities
    check_answers(backend)
    check_opening(backend)
    with pytest.raises(ContextOverflow):
        reply(backend, TOO_LONG)
