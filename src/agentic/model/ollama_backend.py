"""One model on an Ollama server, with one window for the whole run."""

import contextlib
import math
import os
import re
import threading
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

from _new_ollama import OllamaClient, OllamaError, decode_object, objects_in
from agentic.base.errors import ModelUnavailable
from agentic.model.backend import Chunk, Message, ModelInfo, Sampling
from agentic.model.endpoint import json_count, json_section, json_string, server_faults
from agentic.model.prefill import PREFILL_PROBE, has_prefill, probe_was_closed, without_prefill
from agentic.model.sizing import (
    FORWARD_ONLY_FAMILIES,
    InstalledModel,
    affordable_window,
    billions_in,
    installed_model,
    model_fact,
    physical_memory,
    same_model,
)
from agentic.model.thinking import request_thinks, template_opens_thought

# gpt-oss acts only through declared tools, and its thinking has levels but no off switch.
HARMONY_FAMILIES = ("gptoss", "gpt-oss")
DECLARED_PYTHON_TOOL = {
    "type": "function",
    "function": {
        "name": "python_exec",
        "description": "Run Python code in the workspace and return its output.",
        "parameters": {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]},
    },
}


def server_memory(client: OllamaClient) -> float:
    """The memory that a model must fit in. A remote server's is not known, and is taken to be ample."""
    return physical_memory() if client.address.is_loopback else math.inf


def runs_llama_server(client: OllamaClient) -> bool:
    """Ollama does from 0.30. It then keeps several prompts cached, and can rewind any model to a checkpoint."""
    return not re.match(r"0\.[12]?\d\.", client.version())


def local_ollama_slots() -> int:
    """Ollama does not tell, so this holds only if the server has the same environment."""
    parallel = re.fullmatch(r"[1-9][0-9]?", os.environ.get("OLLAMA_NUM_PARALLEL", "").strip())
    return int(parallel[0]) if parallel else 1


class OllamaBackend:
    """`shown` is the answer of /api/show, and `window` the user's num_ctx, or 0."""

    def __init__(self, client: OllamaClient, model: InstalledModel, shown: dict[str, Any], window: int) -> None:
        self.client = client
        facts, details = json_section(shown, "model_info"), json_section(shown, "details")
        family = json_string(facts, "general.architecture") or json_string(details, "family")
        recurrent = any(".ssm." in key for key in facts)
        forward_only = recurrent or re.match(FORWARD_ONLY_FAMILIES, family)
        self.info = ModelInfo(
            model.name,
            self._choose_window(model, facts, window),
            shown_capabilities(shown),
            family,
            json_count(facts, "general.parameter_count") / 1e9
            or billions_in(json_string(details, "parameter_size"))
            or model.billions,
            rewinds_cheaply=not forward_only or runs_llama_server(client),
            continues=template_continues(family, json_string(shown, "template")),
            always_thinks=cannot_stop_thinking(family, shown),
            slots=local_ollama_slots() if client.address.is_loopback and not forward_only else 1,
        )
        self._levels = ("low", "medium", "high") if family in HARMONY_FAMILIES else think_values(shown)
        if "completion" not in self.info.capabilities:
            raise ModelUnavailable(f"{model.name} is not a chat model.", "Choose another with /model or --model.")
        self._probed = False
        self._fixed_fields: dict[str, Any] = {}
        if client.address.is_loopback:
            self._fixed_fields["keep_alive"] = "30m"  # the default of 5 minutes drops the cache over a coffee
        elif runs_llama_server(client):
            self._fixed_fields["shift"] = None  # since 0.30, a change of it reloads a model that others may be using
        if family in HARMONY_FAMILIES and "tools" in self.info.capabilities:
            self._fixed_fields["tools"] = [DECLARED_PYTHON_TOOL]  # in side questions too: tools are part of the prefix

    def _choose_window(self, model: InstalledModel, facts: dict[str, Any], asked: int) -> int:
        if not asked and not self.client.address.is_loopback:
            for entry in self.client.loaded():
                if same_model(installed_model(entry).name, model.name) and json_count(entry, "context_length"):
                    return json_count(entry, "context_length")
        window = asked or affordable_window(facts, model.size, server_memory(self.client))
        trained = int(model_fact(facts, "context_length"))
        return min(window, trained or (asked or 4096))  # the server would clamp it in silence

    def _think_field(self, sampling: Sampling) -> bool | str | None:
        if "thinking" not in self.info.capabilities:
            return None
        if not request_thinks(self.info, sampling):
            return False
        level = "low" if sampling.think == "off" or sampling.schema else sampling.think
        return level if level in self._levels else True

    def _probe_prefill(self, cancel: threading.Event | None) -> None:
        """Have the server render a prefill. That loads the model, so it waits until a request needs the model too.

        The field is meant for debugging. Where it gives nothing, the guess from the template stands.
        """
        fields = {"stream": False, "shift": False, "think": self._think_field(Sampling(1)), **self._fixed_fields}
        body = {key: value for key, value in fields.items() if value is not None}
        body.update(model=self.info.name, messages=PREFILL_PROBE, _debug_render_only=True)
        body.update(options={"num_ctx": self.info.window, "num_predict": 1})
        try:
            answer = decode_object(b"".join(self.client.lines("POST", "/api/chat", body, cancel=cancel)))
        except OllamaError as error:
            if type(error) is not OllamaError:
                raise
            answer = {}
        if probe_was_closed(json_string(json_section(answer, "_debug_info"), "rendered_template")):
            self.info = replace(self.info, continues=False)
        self._probed = True

    def chat(
        self, messages: Sequence[Message], sampling: Sampling, cancel: threading.Event | None = None
    ) -> Generator[Chunk, None, None]:
        schema = None if has_prefill(messages) else sampling.schema  # a Jinja model refuses the two together
        if has_prefill(messages) and self.info.continues and not self._probed:
            with server_faults(self.client, self.info.name):
                self._probe_prefill(cancel)
            if not self.info.continues:
                messages = without_prefill(messages)
        options = {
            "num_ctx": self.info.window,
            "num_predict": max(sampling.max_tokens, 1),  # 0 would mean no limit
            "repeat_penalty": 1.0,  # older servers default to 1.1, which punishes code for repeating its names
            "presence_penalty": 0.0,  # as does this, which some models' own settings raise
            "temperature": sampling.temperature,
            "seed": sampling.seed,
            "stop": [sampling.stop] if sampling.stop else None,
        }
        stream = self.client.chat(
            self.info.name,
            [
                {"role": role, "content": text, **({"images": images} if images else {})}
                for role, text, images in messages
            ],
            cancel=cancel,
            role=sampling.role,
            options={key: value for key, value in options.items() if value is not None},
            format=schema or None,
            think=self._think_field(sampling),
            **self._fixed_fields,
        )
        with server_faults(self.client, self.info.name), contextlib.closing(stream):
            yield from map(ollama_chunk, stream)

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        with server_faults(self.client, model):
            return self.client.embed(model, texts) if texts else []


def shown_capabilities(shown: dict[str, Any]) -> frozenset[str]:
    listed = shown.get("capabilities")
    return frozenset(map(str, listed if listed and isinstance(listed, list) else ["completion"]))


def think_values(shown: dict[str, Any]) -> Sequence[object]:
    """What `think` may be for this model. Only newer servers tell, and only of models that they know."""
    values = json_section(shown, "thinking").get("values")
    return values if isinstance(values, list) else []


def cannot_stop_thinking(family: str, shown: dict[str, Any]) -> bool:
    """For such a model `think: false` only stops the server from telling its thoughts from its answer."""
    if "thinking" not in shown_capabilities(shown):
        return False
    if values := think_values(shown):
        return False not in values
    no_switch = template_opens_thought(json_string(shown, "template"))
    thinking_renderer = re.search(r"(?m)^(RENDERER|PARSER) \S+-think", json_string(shown, "modelfile"))
    return family in HARMONY_FAMILIES or no_switch or bool(thinking_renderer)


def template_continues(family: str, template: str) -> bool:
    """A Go template that loops over the messages can leave the last one open only if it tells it from the rest."""
    closes_every_message = re.search(r"range[^}]*\.Messages", template) and not re.search(r"\b(len|slice)\b", template)
    return not (closes_every_message or family in (*HARMONY_FAMILIES, "gemma4"))


def ollama_chunk(line: dict[str, Any]) -> Chunk:
    message = json_section(line, "message")
    functions = [json_section(call, "function") for call in objects_in(message.get("tool_calls"))]
    return Chunk(
        json_string(message, "content"),
        json_string(message, "thinking"),
        tuple({"name": json_string(call, "name"), "arguments": json_section(call, "arguments")} for call in functions),
        ("length" if line.get("done_reason") == "length" else "stop") if line.get("done") else "",
        json_count(line, "prompt_eval_count"),
        json_count(line, "eval_count"),
    )
