"""From the settings to a model that answers. The first run is the set-up."""

from pathlib import Path
from typing import Any

from _new_ollama import OllamaClient, OllamaError, OllamaNotFound, OllamaUnreachable, objects_in
from agentic.base.config import Config
from agentic.base.errors import UsageError
from agentic.base.events import Asker, EventBus
from agentic.base.home import Home
from agentic.base.text import count_of, format_size
from agentic.model.backend import Backend
from agentic.model.endpoint import announce_waits, declared_api, server_client, server_faults
from agentic.model.first_run import FirstRun, start_ollama
from agentic.model.hub_import import hub_model_name
from agentic.model.ollama_backend import OllamaBackend, runs_llama_server, server_memory, shown_capabilities
from agentic.model.openai_models import connect_openai, openai_models
from agentic.model.pulling import fetch_model, fetch_starter_model
from agentic.model.recording import RecordingBackend, ReplayBackend, start_recording
from agentic.model.sizing import InstalledModel, fits_in_memory, installed_model, rank_models, same_model


def connect_model(
    config: Config,
    home: Home,
    bus: EventBus,
    asker: Asker,
    *,
    agree: bool = False,
    record: Path | None = None,
    replay: Path | None = None,
    model: str = "",
) -> Backend:
    """Find, and if need be set up, a server and a model. `agree` is --yes; `model` overrides the setting."""
    if record and replay:
        raise UsageError("A run cannot be both recorded and replayed.", "Use --record or --replay.")
    if replay:
        return ReplayBackend(replay, model)
    setup = FirstRun(server_client(config), home, bus, asker, agree)
    announce_waits(setup.client, bus)
    name = model or config.model
    if not name.isprintable() or " " in name and declared_api(config) != "openai":
        raise UsageError(f"{name!r} is not a model's name.", "Write it as NAME:TAG or hf:OWNER/NAME.")
    with server_faults(setup.client):
        installed = reach_ollama(config, setup)
        backend: Backend = (
            connect_openai(config, bus, name) if installed is None else connect_ollama(setup, installed, name, config)
        )
    return RecordingBackend(backend, start_recording(record, bus), model) if record else backend


def list_models(config: Config) -> list[InstalledModel]:
    """What the server has. Nothing is started."""
    client = server_client(config)
    with server_faults(client):
        installed = ollama_models(config, client)
    return (
        list(map(installed_model, openai_models(server_client(config, "openai")))) if installed is None else installed
    )


def pull_model(config: Config, home: Home, bus: EventBus, asker: Asker, name: str, *, agree: bool = False) -> str:
    """Download NAME or hf:OWNER/NAME after asking, and return its name on the server."""
    setup = FirstRun(server_client(config), home, bus, asker, agree)
    with server_faults(setup.client):
        if reach_ollama(config, setup) is None:
            raise UsageError("Only an Ollama server can pull models.", "Add the model with the server's own tools.")
        return fetch_model(setup, name)


def describe_server(config: Config) -> str:
    """The server's kind and address. Raises ModelUnavailable when it does not answer."""
    client = server_client(config)
    with server_faults(client):
        if ollama_models(config, client) is not None:
            return f"{f'Ollama {client.version()}'.strip()} at {client.address.url}"
    client = server_client(config, "openai")
    return f"OpenAI-compatible at {client.address.url}, with {count_of(len(openai_models(client)), 'model')}"


def ollama_models(config: Config, client: OllamaClient) -> list[InstalledModel] | None:
    """The installed models, or None for a server that speaks OpenAI's API instead."""
    api = declared_api(config)
    if api == "openai":
        return None
    try:
        listing = client.call("/api/tags")
    except OllamaError as error:
        if api == "ollama" or isinstance(error, OllamaUnreachable) or error.status >= 500:
            raise
        if error.status in (401, 403) and not server_client(config, "openai").optional("/models"):
            raise
        return None
    if api == "auto" and ("data" in listing or "models" not in listing):  # llama.cpp answers in both forms
        return None
    return list(map(installed_model, objects_in(listing.get("models"))))


def reach_ollama(config: Config, setup: FirstRun) -> list[InstalledModel] | None:
    """As ollama_models, but first start a server if this machine should have one."""
    address = setup.client.address
    try:
        return ollama_models(config, setup.client)
    except OllamaUnreachable as error:
        plain_and_local = address.is_loopback and address.scheme == "http" and not address.path and address.port
        silent = isinstance(error.__cause__, TimeoutError | None)  # then something holds the port
        if silent or not plain_and_local or setup.client.has_login:  # a login is for a proxy, not for Ollama
            raise
    start_ollama(setup)
    return ollama_models(config, setup.client)


def connect_ollama(setup: FirstRun, installed: list[InstalledModel], asked: str, config: Config) -> OllamaBackend:
    client = setup.client
    if not asked and (best := pick_installed_model(setup, installed)):
        return OllamaBackend(client, *best, config.num_ctx)
    name = hub_model_name(asked[3:]) if asked.startswith("hf:") else asked
    shown = show_if_present(client, name, installed) if name else None
    if shown is None:
        name = fetch_model(setup, asked, f"{name} is not installed.") if asked else fetch_starter_model(setup)
        installed = list(map(installed_model, client.tags()))
        with server_faults(client, name):
            shown = client.show(name)
    listed = next((model for model in installed if same_model(model.name, name)), InstalledModel(name))
    if listed.cloud:
        setup.bus.warn(f"{name} is a cloud model: what you type, and what code prints, leaves this machine.")
    return OllamaBackend(client, listed._replace(name=name), shown, config.num_ctx)


def show_if_present(client: OllamaClient, name: str, installed: list[InstalledModel]) -> dict[str, Any] | None:
    """What the server tells of a model, which may be nothing; None if it does not have the model."""
    try:
        return client.show(name)
    except OllamaUnreachable:
        raise
    except OllamaError as error:
        if any(same_model(model.name, name) for model in installed):
            return {}
        if isinstance(error, OllamaNotFound) or error.status == 400:
            return None
        raise


def pick_installed_model(
    setup: FirstRun, installed: list[InstalledModel]
) -> tuple[InstalledModel, dict[str, Any]] | None:
    """The best chat model that fits. On a shared server one that is loaded comes first, so as not to evict it."""
    client = setup.client
    memory = server_memory(client)
    loaded = [] if client.address.is_loopback else [installed_model(entry).name for entry in client.loaded()]
    rewinds_all = not any(model.forward_only for model in installed) or runs_llama_server(client)
    ranked = sorted(rank_models(installed, memory, rewinds_all), key=lambda model: model.name not in loaded)
    for model in ranked:
        shown = show_if_present(client, model.name, installed) or {}
        if "completion" not in shown_capabilities(shown) or shown.get("remote_host"):
            continue
        if not fits_in_memory(model, memory):
            setup.bus.warn(f"Using {model.name}, the smallest model installed; {format_size(memory)} is tight for it.")
        elif model.name in loaded:
            setup.bus.notice(f"Using {model.name}, which the server has loaded.")
        else:
            reason = "the best installed model that fits" if len(ranked) > 1 else "the only chat model installed"
            setup.bus.notice(f"Using {model.name}, {reason}.")
        return model, shown
    return None
