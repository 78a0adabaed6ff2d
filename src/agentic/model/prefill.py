"""A prefill is a last assistant message, which the model is to go on with. Not every server allows that."""

from collections.abc import Sequence

from agentic.model.backend import Message

PROBED_PREFILL = "The probe ends"
PREFILL_PROBE = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": PROBED_PREFILL}]


def has_prefill(messages: Sequence[Message]) -> bool:
    return len(messages) > 1 and messages[-1].role == "assistant"


def probe_was_closed(prompt: str) -> bool:
    """`prompt` is what the server made of PREFILL_PROBE, or empty if it does not tell."""
    return bool(prompt) and not prompt.rstrip().endswith(PROBED_PREFILL)


def without_prefill(messages: Sequence[Message]) -> list[Message]:
    """The prefill may hold what is being asked, so it moves to the end of the message before it."""
    if not has_prefill(messages):
        return list(messages)
    *earlier, asked, prefill = messages
    return [*earlier, asked._replace(content=f"{asked.content}\n\n{prefill.content}")]
