"""The text of any file, or why it has none. Documents are parsed in the sandbox, by a worker."""

import os
from pathlib import Path
from typing import NamedTuple

from agentic.base.formats import is_document
from agentic.base.text import decode_text
from agentic.execution.python_exec import PythonExec
from agentic.workspace.tree import file_start

MOST_READ_CHARS = 5_000_000


class FileText(NamedTuple):
    text: str = ""
    problem: str = ""  # why it could not be read, or not all of it


def text_of_file(tool: PythonExec, path: str | Path, most: int = MOST_READ_CHARS) -> FileText:
    """A binary file that is no document has neither text nor problem."""
    if not tool.can_read(path):
        return FileText(problem=f"the sandbox does not let code read it (/allow read {path})")
    if is_document(str(path)):
        reply = tool.ask_worker("document", path=str(path), most=most + 1)
        if "text" not in reply:
            return FileText(problem=str(reply.get("problem") or "reading it took too long, or too much memory")[:300])
        text, problem = str(reply["text"]), str(reply.get("problem") or "")[:300]
        cut = len(text) > most
    else:
        try:
            data = file_start(os.path.realpath(tool.workspace / path), most + 1)
        except OSError as error:
            return FileText(problem=str(error.strerror))
        if decode_text(data[:4096]).count("\0") > 2:
            return FileText()
        text, problem, cut = decode_text(data), "", len(data) > most
    return FileText(text[:most], f"it goes on past the {most / 1e6:g} MB that were taken" if cut else problem)
