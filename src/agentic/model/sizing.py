"""Which model and which window suit this machine."""

import contextlib
import math
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from agentic.model.endpoint import json_count, json_section, json_string

WINDOW_CHOICES = (16384, 8192, 4096)  # a larger one takes too long to read on a laptop
MODEL_MEMORY_SHARE = 0.65  # the rest is for the system and the user's own programs
# The conversation and each role's fixed front are cached side by side: about 9,000 tokens of a 4B on 8 GiB.
PROMPT_CACHE_SHARE = 0.15
MAX_PROMPT_CACHE_MEGABYTES = 4096  # the largest window, and all the fronts
WINDOW_MEMORY_SHARE = 0.7 - PROMPT_CACHE_SHARE  # for the weights and the window, once that cache has filled
USUAL_CACHE_BYTES = 150_000  # for each token of the window, in a model of 4B to 8B
# (memory needed, model, download), largest first. qwen3:4b itself cannot stop thinking, and qwen3:8b stops only by a
# switch in the last message, which breaks the cached prefix at each turn.
STARTER_MODELS = (
    (7e9, "qwen3:4b-instruct", 2.5e9),
    (3.5e9, "qwen3:1.7b", 1.4e9),
    (0, "qwen3:0.6b", 0.52e9),
)
# Our estimate of how well a family writes code and follows instructions, in doublings of its size.
FAMILY_MERIT = (
    (r"guard|ocr|rerank|shield|[:-](base|text)\b|starcoder|codegemma|functiongemma", -8),
    (r"llava|moondream|deepseek-r1|tinyllama|llama2|codellama", -1.5),
    (r"qwen3|gemma4|gpt-oss|devstral", 1.5),
    (r"qwen2\.5|phi4|ministral|granite4|glm", 1),
    (r"gemma3|llama3\.\d|smollm3", 0.5),
)
# Before Ollama 0.30 these cannot be wound back, so each side question costs them the cached prefix.
FORWARD_ONLY_FAMILIES = r"qwen3\.?5|qwen3next|lfm2|nemotron_h|mamba|rwkv|gemma[23]|olmo3|laguna|granitehybrid"
FORWARD_ONLY_MERIT = -2


class InstalledModel(NamedTuple):
    name: str
    size: int = 0  # bytes; 0 when the server does not say
    billions: float = 0
    cloud: bool = False
    chats: bool = True
    forward_only: bool = False


def physical_memory() -> int:
    """This machine's memory in bytes, or its container's. The total, so that every run makes the same choice."""
    if sys.platform == "win32":
        import ctypes

        kilobytes = ctypes.c_ulonglong()
        ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kilobytes))
        return kilobytes.value * 1024 or 8 << 30
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with contextlib.suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def prompt_cache_megabytes() -> int:
    """For displaced prompts. Left to itself, llama-server keeps 8 GiB of them, which Ollama does not count."""
    return min(int(physical_memory() * PROMPT_CACHE_SHARE) >> 20, MAX_PROMPT_CACHE_MEGABYTES)


def billions_in(text: str) -> float:
    """The parameter count in "134.52M" or "qwen3:8b", or 0."""
    found = re.search(r"(?i)(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z])", text)
    return float(found[1]) / (1000 if found[2] in "mM" else 1) if found else 0


def installed_model(entry: dict[str, Any]) -> InstalledModel:
    """Read an entry of Ollama's or OpenAI's list of models."""
    name = json_string(entry, "name") or json_string(entry, "model")
    name = json_string(entry, "id") or name
    details = json_section(entry, "details")
    embeds = re.search(r"(?i)embed|bert|minilm|\bbge", f"{name} {details.get('family')}")
    return InstalledModel(
        name,
        json_count(entry, "size"),
        billions_in(json_string(details, "parameter_size")) or billions_in(name),
        cloud=bool(entry.get("remote_host")) or name.endswith((":cloud", "-cloud")),
        chats=not embeds,
        forward_only=bool(re.match(FORWARD_ONLY_FAMILIES, json_string(details, "family"))),
    )


def same_model(one: str, other: str) -> bool:
    return one.lower().removesuffix(":latest") == other.lower().removesuffix(":latest")


def fits_in_memory(model: InstalledModel, memory: float) -> bool:
    return model.size + WINDOW_CHOICES[-1] * USUAL_CACHE_BYTES <= memory * MODEL_MEMORY_SHARE


def rank_models(models: Iterable[InstalledModel], memory: float, rewinds_all: bool = True) -> list[InstalledModel]:
    """The local chat models: those that fit, best first, and then the others, smallest first."""

    def merit(model: InstalledModel) -> tuple[bool, float]:
        if not fits_in_memory(model, memory):
            return False, -model.size
        name = model.name.lower()
        family = next((bonus for pattern, bonus in FAMILY_MERIT if re.search(pattern, name)), 0)
        score = math.log2(model.billions or model.size / 6e8 or 1) + family
        if "coder" in name:
            score += 0.3
        if model.forward_only and not rewinds_all:
            score += FORWARD_ONLY_MERIT
        return True, score

    return sorted((model for model in models if model.chats and not model.cloud), key=merit, reverse=True)


def model_fact(facts: dict[str, Any], name: str) -> float:
    """A number of /api/show's model_info. One that is given for each layer is averaged."""
    exact = facts.get(f"{facts.get('general.architecture')}.{name}")
    value = exact or next((value for key, value in facts.items() if key.endswith(f".{name}")), 0)
    numbers = [number for number in (value if isinstance(value, list) else [value]) if isinstance(number, int | float)]
    return max(sum(numbers) / len(numbers), 0) if numbers else 0


def affordable_window(facts: dict[str, Any], weights: int, memory: float) -> int:
    """The largest usual window whose cache of keys and values fits beside the weights."""
    heads = model_fact(facts, "attention.head_count")
    head_size = model_fact(facts, "attention.key_length") or model_fact(facts, "embedding_length") / (heads or math.inf)
    cached_heads = model_fact(facts, "attention.head_count_kv") or heads
    token_bytes = model_fact(facts, "block_count") * cached_heads * head_size * 4  # a key and a value, in 16 bits
    spare = memory * WINDOW_MEMORY_SHARE - weights
    fitting = (size for size in WINDOW_CHOICES if size * (token_bytes or USUAL_CACHE_BYTES) <= spare)
    return next(fitting, WINDOW_CHOICES[-1])
