"""The kept task that a message is worded like, and the words of /run that would do what it asks."""

import contextlib
import re

from agentic.base.errors import UsageError
from agentic.features.kept.inputs import NewInputs
from agentic.features.kept.store import KeptTask, KeptTasks

LIKE_A_KEPT_TASK = 0.7


def letter_triples(text: str) -> set[str]:
    """They forgive typos, and know no language. File names and numbers say nothing of what is to be done."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<!\S)\S+\.\w{2,6}\b", " ", text[:600].lower()))
    return {f" {word} "[at : at + 3] for word in words for at in range(len(word))}


def wording_likeness(one: str, other: str) -> float:
    first, second = letter_triples(one), letter_triples(other)
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def kept_task_like(store: KeptTasks, text: str) -> KeptTask | None:
    tasks = []
    for name in store.names():
        with contextlib.suppress(UsageError):
            tasks.append(store.load(name))
    kept = max(tasks, key=lambda task: wording_likeness(task.request, text), default=None)
    return kept if kept and wording_likeness(kept.request, text) >= LIKE_A_KEPT_TASK else None


def likely_inputs(kept: KeptTask, text: str) -> list[str]:
    """OLD=NEW for the words that stand in place of others, where those are inputs."""
    import difflib

    old, new = (re.findall(r"\w(?:[\w./-]*\w)?", words[:2000]) for words in (kept.request, text))
    pairs: dict[str, str] = {}
    for tag, start, end, other_start, other_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag == "replace" and end - start == other_end - other_start:
            pairs.update(zip(old[start:end], new[other_start:other_end], strict=True))
    gone = [word for word in old if word in kept.files() and word not in new]
    come = [word for word in new if word not in old and re.search(r"\.[^\W\d]", word)]
    if len(gone) == len(come):  # files, wherever they stand
        pairs.update(zip(gone, come, strict=True))
    words = []
    for word in map("=".join, pairs.items()):
        with contextlib.suppress(UsageError):
            NewInputs(kept, [word]).task()
            words.append(word)
    return words
