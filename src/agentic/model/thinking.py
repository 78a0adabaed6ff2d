"""What changes about a request when the model is going to think."""

import re
from dataclasses import replace

from agentic.model.backend import ModelInfo, Sampling

MIN_THINKING_TEMPERATURE = 0.6  # below it, thoughts tend to go round in circles
THOUGHT_TOKENS = {"off": 1024, "low": 1024, "medium": 2048, "high": 4096}  # "off" is for a model that cannot stop


def template_opens_thought(template: str) -> bool:
    """Whether a chat template, in Go or Jinja, starts every reply inside a thought and has no switch for it."""
    left_open = template.rfind("<think>") > template.rfind("</think>")
    return left_open and not re.search(r"\.Think\b|enable_thinking|\bif[^%}]*\bthinking\b", template)


def request_thinks(info: ModelInfo, sampling: Sampling) -> bool:
    """A schema turns thinking off where it can, since it binds only after the thinking has ended."""
    return info.always_thinks or ("thinking" in info.capabilities and sampling.think != "off" and not sampling.schema)


def with_room_to_think(info: ModelInfo, sampling: Sampling) -> Sampling:
    """Thoughts count against the token limit, which callers choose for the answer alone."""
    if not request_thinks(info, sampling):
        return sampling
    temperature = None if sampling.temperature is None else max(sampling.temperature, MIN_THINKING_TEMPERATURE)
    return replace(sampling, max_tokens=sampling.max_tokens + THOUGHT_TOKENS[sampling.think], temperature=temperature)
