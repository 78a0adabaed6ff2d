"""Whether the files that an attempt wrote are sound."""

import ast
import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

from agentic.agents.checks.evidence import MAX_CHECKED_FILES, Evidence
from agentic.agents.work import Finding
from agentic.base.text import decode_text
from agentic.workspace.python_source import definitions_in, function_shapes, parse_python, undefined_names

FILE_SIGNATURES = {
    ".png": b"\x89PNG", ".jpg": b"\xff\xd8", ".pdf": b"%PDF", ".zip": b"PK", ".xlsx": b"PK", ".docx": b"PK",
    ".gz": b"\x1f\x8b", ".sqlite": b"SQLite",
}  # fmt: skip


def broken_files(evidence: Evidence) -> Iterator[Finding]:
    """A file that was broken before, or is a copy of one, is not the attempt's fault."""
    for name in evidence.written():
        old, new = evidence.old(name), evidence.new(name)
        if not new or evidence.is_copy(name):
            continue
        if (fault := format_fault(name, new)) and not (old and format_fault(name, old)):
            yield Finding("fault", f"{name} does not parse: {fault}.")
        elif name.endswith(".py") and (names := newly_undefined(old or b"", new)):
            yield Finding("fault", f"{name} uses {', '.join(names[:3])}, which it neither defines nor imports.")


def broken_imports(evidence: Evidence) -> Iterator[Finding]:
    """A definition is gone from a module, and another file still takes it from there."""
    for name, old, new in evidence.rewritten():
        if name.endswith(".py"):
            gone = definitions_in(decode_text(old)) - set(re.findall(r"\w+", decode_text(new)))
            for lost in sorted(one for one in gone if "." not in one):
                if user := next(importers_of(lost, Path(name).stem, evidence), ""):
                    yield Finding("fault", f"{user} still uses {lost}, which is gone from {name}.")


def importers_of(definition: str, module: str, evidence: Evidence) -> Iterator[str]:
    module = re.escape(module)
    taking = rf"\bfrom [\w.]*\b{module} import (?:\([^)]*|[^\n]*)\b{definition}\b|\b{module}\.{definition}\("
    for path in [path for path in evidence.job.survey.paths if path.endswith(".py")][:MAX_CHECKED_FILES]:
        if re.search(taking, decode_text(evidence.new(path) or b"")):
            yield path


def copied_functions(evidence: Evidence) -> Iterator[Finding]:
    """What comes of writing a function anew in order to rename it."""
    for name, old, new in evidence.rewritten():
        if name.endswith(".py"):
            before, after = function_shapes(decode_text(old)), function_shapes(decode_text(new))
            originals = {shape: function for function, shape in after.items() if before.get(function) == shape}
            for twin in (function for function in after if function not in before and after[function] in originals):
                yield Finding("doubt", f"{twin} is a copy of {originals[after[twin]]}, which is still in {name}.")


def empty_files(evidence: Evidence) -> Iterator[Finding]:
    names = [name for name in evidence.written() if not name.endswith("/")]
    if names and all(evidence.old(name) is None and evidence.new(name) in (b"", b"\n") for name in names):
        yield Finding("doubt", f"{names[0]} is empty.")
    wiped = [name for name, old, new in evidence.rewritten() if old.strip() and not new.strip()]
    if wiped and any(writes_computed_text(run.code) for run in evidence.runs):
        yield Finding("doubt", f"The code had nothing to write to {wiped[0]}.")


def writes_computed_text(code: str) -> bool:
    """Code that means to empty a file writes no text, or "". One that opens it for writing too early reads nothing."""
    tree = parse_python(code)
    calls = [node for node in (ast.walk(tree) if tree else ()) if isinstance(node, ast.Call) and node.args]
    writes = [call for call in calls if ast.unparse(call.func).rpartition(".")[2].startswith("write")]
    return any(not isinstance(call.args[-1], ast.Constant) for call in writes)


def newly_undefined(old: bytes, new: bytes) -> list[str]:
    return sorted(undefined_names(decode_text(new)) - undefined_names(decode_text(old)))


def format_fault(path: str, data: bytes) -> str:
    """Why a file does not parse in the format that its name promises."""
    suffix = Path(path).suffix.lower()
    if suffix in FILE_SIGNATURES:
        return "" if data.startswith(FILE_SIGNATURES[suffix]) else f"it is not a {suffix[1:]} file"
    try:
        parse_as(suffix, decode_text(data))
    except (ValueError, SyntaxError, RecursionError) as error:
        return str(error)
    return ""


def parse_as(suffix: str, text: str) -> None:
    if suffix == ".json":
        json.loads(text)
    elif suffix == ".jsonl":
        for line in filter(str.strip, text.split("\n")):
            json.loads(line)
    elif suffix == ".py" and not parse_python(text):
        raise ValueError("it has a syntax error")
    elif suffix in (".xml", ".svg"):
        from xml.etree import ElementTree

        ElementTree.fromstring(text)
    elif suffix == ".toml":
        import importlib

        with contextlib.suppress(ImportError):  # new in Python 3.11
            importlib.import_module("tomllib").loads(text)
    elif suffix == ".csv" and (fault := csv_fault(text)):
        raise ValueError(fault)


def csv_fault(text: str) -> str:
    import csv

    if re.match(r"""\s*(?:\[?\{|[\[(])['"]""", text):
        return "it holds Python or JSON values, not rows"
    for delimiter in ",;\t|":
        with contextlib.suppress(csv.Error):
            widths = [len(row) for row in csv.reader(text.splitlines(True), delimiter=delimiter) if any(row)]
            if (len(set(widths)) <= 1 and (delimiter == "," or widths[0] > 1)) or min(widths) == widths[-1] > 1:
                return ""
    return "its rows differ in length"
