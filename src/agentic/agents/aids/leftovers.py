"""A value that was changed in one file may stand in others too. A small model changes only the one that it is shown."""

import json
import re

from agentic.agents.checks.evidence import MAX_CHECKED_FILES, stored_file
from agentic.agents.work import Attempt, Job
from agentic.base.formats import is_document
from agentic.base.text import decode_text
from agentic.execution.checkpoints.store import Checkpoints
from agentic.workspace.listing import is_clutter

VALUE = r"\w+(?:[.@+-]\w+)*"  # a word, a version or an address
MIN_VALUE_CHARS = 4  # a shorter one stands in many places by chance


def substitutions(old: str, new: str) -> set[tuple[str, str]]:
    """The values that became others. Empty if values were added or taken away."""
    before, after = re.findall(VALUE, old), re.findall(VALUE, new)
    if len(before) != len(after):
        return set()
    return {(one, other) for one, other in zip(before, after, strict=True) if one != other}


def code_for_leftovers(job: Job, attempt: Attempt, checkpoints: Checkpoints) -> str:
    """For an attempt that only put the user's value in the place of another: the same, wherever that one is left."""

    def text_at(checkpoint: str, name: str) -> str:
        return decode_text(stored_file(checkpoints, checkpoint, name) or b"")

    before, after = attempt.span
    changed = checkpoints.changes(before, after).changed
    pairs = {pair for name in changed for pair in substitutions(text_at(before, name), text_at(after, name))}
    if len(pairs) != 1:
        return ""
    old, new = pairs.pop()
    if len(old) < MIN_VALUE_CHARS or new not in re.findall(VALUE, job.request):
        return ""
    paths = [path for path in job.survey.paths if not (path.endswith("/") or is_clutter(path) or is_document(path))]
    texts = ((path, text_at(after, path)) for path in paths[:MAX_CHECKED_FILES])
    holders = [path for path, text in texts if old in text and "\0" not in text and old in re.findall(VALUE, text)]
    calls = (", ".join(json.dumps(text, ensure_ascii=False) for text in (path, old, new)) for path in holders)
    return "\n".join(f"replace_text({arguments})" for arguments in calls)
