"""What a model gets: attempts, limits, sampling and aids. Nothing else in the agent knows a model's size."""

import math
import os
from dataclasses import dataclass, replace

from agentic.model.backend import ModelInfo

AIDS = ("skills", "sql", "rows", "json", "text", "folder", "module", "working", "examples")
ALL_PARTS = frozenset((*AIDS, "agreement"))


@dataclass(frozen=True)
class Profile:
    attempts: int  # at `standard`
    repairs: int  # setbacks that the first attempt may recover from; a later one gets one fewer
    reply_tokens: float  # for a reply that an aid has opened: past this, a small model is going in circles
    temperature: float | None  # of the first attempt by each approach
    explores: bool  # it may look around in several runs, so only its words end an attempt
    aids_first: bool  # else they only give later attempts another route
    judges: bool  # it can tell what a task needs, and when work is wrong
    parts: frozenset[str] = ALL_PARTS


# Shown its error, a small model mostly writes the same code again, so it gets fresh attempts where a larger one
# gets repairs.
SMALL_PROFILE = Profile(4, repairs=1, reply_tokens=320, temperature=0, explores=False, aids_first=True, judges=False)
LARGE_PROFILE = Profile(
    3, repairs=3, reply_tokens=math.inf, temperature=0.2, explores=True, aids_first=False, judges=True
)


def profile_for(model: ModelInfo) -> Profile:
    """The benchmark switches parts off."""
    profile = SMALL_PROFILE if model.is_small else LARGE_PROFILE
    return replace(profile, parts=profile.parts.difference(os.environ.get("AGENTIC_CHAT_WITHOUT", "").split(",")))
