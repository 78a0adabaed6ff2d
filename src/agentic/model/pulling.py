"""Getting a model that is not installed: from Ollama's registry, else from Hugging Face."""

import contextlib
import re

from _new_ollama import OllamaError, OllamaUnreachable
from agentic.base.errors import ModelUnavailable
from agentic.base.text import format_size
from agentic.model.endpoint import json_count
from agentic.model.first_run import FirstRun
from agentic.model.hub_import import HUB_TWINS, import_from_hub, report_transfer
from agentic.model.sizing import STARTER_MODELS, physical_memory

FALLBACK_HUB_MODEL = HUB_TWINS["smollm2:1.7b"]
WITHOUT_DOWNLOAD = "name another model with --model, such as qwen3:1.7b or hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"


def fetch_starter_model(setup: FirstRun) -> str:
    memory = physical_memory()
    name = next(name for needed, name, _ in STARTER_MODELS if memory >= needed)
    return fetch_model(setup, name, "No chat model is installed.", FALLBACK_HUB_MODEL)


def fetch_model(setup: FirstRun, name: str, situation: str = "", substitute: str = "") -> str:
    """Ask, then download. `substitute` is the repository to offer if the registry fails. Returns the model's name."""
    if name.startswith("hf:"):
        return import_from_hub(setup, name[3:], situation)
    try:
        pull_from_registry(setup, name, situation)
    except OllamaUnreachable:
        raise
    except OllamaError as error:
        substitute = substitute or HUB_TWINS.get(name.removesuffix(":latest"), "")
        if "no space left" in str(error):
            raise ModelUnavailable(f"The disk is too full for {name}.", "Free some space and run again.") from error
        if substitute:
            setup.bus.warn(f"Could not pull {name}: {error}.")
            return import_from_hub(setup, substitute, "Ollama's registry is out of reach.")
        if error.status in (400, 404) or re.search("does not exist|not found|invalid", str(error)):
            remedy = "Check the name at https://ollama.com/library; /model lists the installed ones."
            raise ModelUnavailable(f"Ollama's registry has no model {name}.", remedy) from error
        remedy = f"Check the network, or import a model from Hugging Face with --model hf:{FALLBACK_HUB_MODEL}."
        raise ModelUnavailable(f"Could not pull {name}: {error}.", remedy) from error
    return name


def pull_from_registry(setup: FirstRun, name: str, situation: str) -> None:
    size = next((size for _, starter, size in STARTER_MODELS if starter == name), 0)
    if not size:
        if situation:  # the user named the model, but did not ask for a download
            setup.consent(situation, "Look for it in Ollama's registry?", f"run `ollama pull {name}`")
        size, situation = announced_size(setup, name), ""
    setup.consent(situation, f"Download {name} (about {format_size(size)})?", WITHOUT_DOWNLOAD)
    setup.require_model_space(size)
    with contextlib.closing(setup.client.pull(name)) as lines:
        report_transfer(setup.bus, f"Downloading {name}", lines)


def announced_size(setup: FirstRun, name: str) -> float:
    """Ollama tells a size only as a pull begins, so begin one and hang up. The first layer is the weights."""
    setup.bus.emit("waiting", label=f"Looking up {name}")
    with contextlib.closing(setup.client.pull(name)) as lines:
        return next((total for line in lines if (total := json_count(line, "total"))), 0)
