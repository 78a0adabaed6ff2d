"""Choosing a model on an OpenAI-compatible server. Each kind of server describes its models in a place of its own."""

import math
from typing import Any, NamedTuple

from _new_ollama import OllamaClient, OllamaError, objects_in
from agentic.base.config import Config
from agentic.base.errors import ModelUnavailable
from agentic.base.events import EventBus
from agentic.model.backend import ModelInfo
from agentic.model.endpoint import announce_waits, json_count, json_section, json_string, server_client, server_faults
from agentic.model.openai_backend import OpenAIBackend
from agentic.model.prefill import PREFILL_PROBE, probe_was_closed
from agentic.model.sizing import billions_in, installed_model, rank_models, same_model
from agentic.model.thinking import template_opens_thought

ASSUMED_OPENAI_WINDOW = 4096
ASSUMED_VLLM_SLOTS = 4  # it batches many more, and does not say how many


class ServedModel(NamedTuple):
    """What a server tells of a model. Where it tells nothing, the model is taken to be able, and the server decides."""

    window: int = 0
    loaded: bool = False
    sees: bool = True
    thinks: bool = True
    always_thinks: bool = False
    slots: int = 1
    billions: float = 0
    continues: bool = True


def openai_models(client: OllamaClient) -> list[dict[str, Any]]:
    with server_faults(client):
        listing = client.call("/models")
        if "data" not in listing:
            raise OllamaError("it gave no list of models")
    return objects_in(listing["data"])


def connect_openai(config: Config, bus: EventBus, name: str) -> OpenAIBackend:
    client = server_client(config, "openai")
    announce_waits(client, bus)
    entries = openai_models(client)
    owner = json_string(entries[0], "owned_by") if entries else ""
    root = client.at(client.address.path.removesuffix("/v1"))
    with server_faults(client):
        studio = {} if owner in ("llamacpp", "vllm") else lm_studio_models(root.optional("/api/v1/models"))
        name = name or pick_openai_model(client, bus, entries, studio)
        served = llama_cpp_model(root) if owner == "llamacpp" else studio.get(name, ServedModel())
        if owner == "library":  # Ollama's own /v1
            served = served._replace(billions=ollama_billions(root, name))
    entry = next((entry for entry in entries if same_model(json_string(entry, "id"), name)), {})
    if owner == "llamacpp" and len(entries) == 1:  # its one model answers to any name
        entry = entries[0]
    told = served.window or json_count(entry, "max_model_len") or json_count(entry, "context_length")
    window = min(filter(None, (config.num_ctx, told)), default=ASSUMED_OPENAI_WINDOW)
    if not (config.num_ctx or told):
        bus.warn(f"The server does not tell its window, so {window} tokens is assumed. Set it with /config num_ctx N.")
    billions = json_count(json_section(entry, "meta"), "n_params") / 1e9 or served.billions or billions_in(name)
    abilities = {"completion": True, "vision": served.sees, "thinking": served.thinks}
    capabilities = frozenset(ability for ability, has in abilities.items() if has)
    slots = ASSUMED_VLLM_SLOTS if owner == "vllm" else served.slots
    info = ModelInfo(
        name,
        window,
        capabilities,
        billions=billions,
        continues=served.continues,
        always_thinks=served.always_thinks,
        slots=slots,
    )
    return OpenAIBackend(client, info, bus, is_vllm=owner == "vllm")


def pick_openai_model(
    client: OllamaClient, bus: EventBus, entries: list[dict[str, Any]], served: dict[str, ServedModel]
) -> str:
    """One that is loaded comes first: LM Studio lists every download, and would load another beside it."""
    ranked = [model.name for model in rank_models(map(installed_model, entries), math.inf)]
    if not ranked:
        raise ModelUnavailable(f"{client.address.url} lists no chat model.", "Load one, or name it with --model.")
    name = next((name for name in ranked if served.get(name, ServedModel()).loaded), ranked[0])
    bus.notice(f"Using {name} at {client.address.url}.")
    return name


def ollama_billions(root: OllamaClient, name: str) -> float:
    installed = map(installed_model, objects_in(root.optional("/api/tags").get("models")))
    return next((model.billions for model in installed if same_model(model.name, name)), 0)


def llama_cpp_model(root: OllamaClient) -> ServedModel:
    properties = root.optional("/props")
    probe = {"messages": PREFILL_PROBE, "chat_template_kwargs": {"enable_thinking": False}}
    template = json_string(properties, "chat_template")
    return ServedModel(
        json_count(json_section(properties, "default_generation_settings"), "n_ctx"),
        sees=bool(json_section(properties, "modalities").get("vision", True)),
        thinks=not template or "think" in template.lower() or "reasoning" in template,
        always_thinks=template_opens_thought(template),
        slots=max(json_count(properties, "total_slots"), 1),
        continues=not probe_was_closed(json_string(root.optional("/apply-template", probe), "prompt")),
    )


def lm_studio_models(listing: dict[str, Any]) -> dict[str, ServedModel]:
    """Each model by its key, and each loaded instance by its id."""
    found = {}
    for entry in objects_in(listing.get("models")):
        abilities = json_section(entry, "capabilities")
        efforts = json_section(abilities, "reasoning").get("allowed_options")
        always = isinstance(efforts, list) and bool(efforts) and "off" not in efforts
        billions = billions_in(json_string(entry, "params_string"))
        model = ServedModel(sees=bool(abilities.get("vision", True)), always_thinks=always, billions=billions)
        found[json_string(entry, "key")] = model
        for instance in objects_in(entry.get("loaded_instances")) if entry.get("type") == "llm" else []:
            window = json_count(json_section(instance, "config"), "context_length")
            found[json_string(instance, "id")] = model._replace(window=window, loaded=True)
    return found
