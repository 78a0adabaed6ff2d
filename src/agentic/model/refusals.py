"""The parts that the agent has to do without, because the server refuses their requests."""

import contextlib
import weakref
from collections.abc import Iterator

from agentic.base.errors import ModelError
from agentic.base.events import EventBus

# For each run, which its bus stands for: every part that has been refused, with the cause while it lasts.
REFUSED_PARTS: "weakref.WeakKeyDictionary[EventBus, dict[str, str]]" = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def optional_part(bus: EventBus, part: str) -> Iterator[None]:
    """Absorb a ModelError, and say once in a run that the work goes on without `part`."""
    causes = REFUSED_PARTS.setdefault(bus, {})
    try:
        yield
    except ModelError as error:
        if part not in causes:
            bus.warn(f"Working without {part}. {error.cause} /doctor checks the set-up.")
        causes[part] = error.cause
    else:
        if part in causes:
            causes[part] = ""


def refused_parts(bus: EventBus) -> dict[str, str]:
    """Each part whose latest request failed, with the cause."""
    return {part: cause for part, cause in REFUSED_PARTS.get(bus, {}).items() if cause}
