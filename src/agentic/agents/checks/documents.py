"""Whether a document was overwritten with its own plain text, which is what read_text gives."""

import re
from collections.abc import Iterator

from agentic.agents.checks.evidence import Evidence
from agentic.agents.work import Finding
from agentic.base.formats import PACKED_DOCUMENTS, PAGE_DOCUMENTS


def flattened_documents(evidence: Evidence) -> Iterator[Finding]:
    for name, old, new in evidence.rewritten():
        if name.lower().endswith(PAGE_DOCUMENTS) and has_tags(old) and not has_tags(new):
            yield Finding("fault", f"{name} lost its markup. read_text(path) gives its source.")
        elif name.lower().endswith(PACKED_DOCUMENTS) and old.startswith((b"PK", b"%PDF")) and new[:2] != old[:2]:
            yield Finding("fault", f"{name} was overwritten with plain text. Save the text under another name.")


def has_tags(page: bytes) -> bool:
    return re.search(rb"</\w+>", page) is not None
