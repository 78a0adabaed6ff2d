"""The text of any file, or why it has none. Documents are parsed in the sandbox, by a worker."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from agentic.base.encoding import accented_words, code_page_question, unicode_encoding
from agentic.base.formats import is_document
from agentic.base.text import decode_text
from agentic.execution.python_exec import PythonExec
from agentic.workspace.tree import file_start

MAX_READ_CHARS = 5_000_000


class FileText(NamedTuple):
    text: str = ""
    problem: str = ""  # why it could not be read, or not all of it


def text_of_file(tool: PythonExec, path: str | Path, most: int = MAX_READ_CHARS) -> FileText:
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
        text, problem, cut = decode_text(data, chosen_code_page(tool, path, data)), "", len(data) > most
    return FileText(text[:most], f"it goes on past the {most / 1e6:g} MB that were taken" if cut else problem)


def chosen_code_page(tool: PythonExec, path: str | Path, data: bytes) -> str:
    """What the user chose for a file that is not Unicode, or has set for all such."""
    if unicode_encoding(data):
        return ""
    return tool.readings.all().get(os.path.realpath(tool.workspace / path), {}).get("encoding", tool.config.encoding)


def encoding_doubt(tool: PythonExec, path: str | Path, answer: str) -> dict[str, Any] | None:
    """An `unsure` fact, if an answer repeats accented words of a file whose code page was only assumed."""
    words, file = accented_words(answer), os.path.realpath(tool.workspace / path)
    if not words or is_document(file) or not os.path.isfile(file):
        return None
    data = file_start(file, MAX_READ_CHARS)
    if unicode_encoding(data) or chosen_code_page(tool, path, data):
        return None
    text = decode_text(data)
    if not any(word in text for word in words):
        return None
    question, readings = code_page_question(os.path.basename(file), data)
    return {"kind": "unsure", "file": file, "topic": "encoding", "question": question, "readings": readings}
