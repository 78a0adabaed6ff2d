"""Changing one function or passage of a file, and leaving every other byte as it was."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Callable
from typing import Any

from agentic.base.formats import PACKED_DOCUMENTS, PAGE_DOCUMENTS
from worker.documents.html import declared_charset
from worker.text.decoding import edit_encoding, exact_decoding, file_encoding
from worker.text.indentation import fitted_lines, in_indent_unit, indent_of, indent_unit
from worker.text.passages import find_passages, longer_words, nearest_passage
from worker.text.reading import helper_note, helper_path, regular_path

FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)


class EditedFile:
    """A file's text with plain newlines, saved again with its own encoding and line endings."""

    def __init__(self, path: Any) -> None:
        self.path = regular_path(helper_path(path))
        with open(self.path, "rb") as file:
            data = file.read()
        if self.path.lower().endswith(PACKED_DOCUMENTS) and data.startswith((b"PK", b"%PDF")):
            raise ValueError(f"{os.path.basename(self.path)} is a document, which editing as text would destroy")
        declared = re.match(rb"(?:#.*\n)?#.*?coding[:=][ \t]*([-\w.]+)", data) if self.path.endswith(".py") else None
        charset = declared_charset(data) if self.path.lower().endswith((*PAGE_DOCUMENTS, ".xml", ".svg")) else None
        self.encoding = declared[1].decode() if declared else file_encoding(self.path, data, charset)
        text = exact_decoding(self.path, data, self.encoding)
        self.mark = "\ufeff" if text.startswith("\ufeff") else ""
        self.endings = re.findall(r"\r\n|\r|\n", text)
        self.text = re.sub(r"\r\n?", "\n", text[len(self.mark) :])

    def indent_unit(self) -> str:
        if re.search(r"(?i)(^|[/\\])(GNU)?makefile$|\.mk$", self.path):  # make takes nothing else
            return "\t"
        return "" if self.path.lower().endswith((".csv", ".tsv")) else indent_unit(self.text)

    def save(self, text: str) -> None:
        old, new = self.text.split("\n"), text.split("\n")
        usual = max(("\n", "\r\n", "\r"), key=self.endings.count)
        endings = [usual] * (len(new) - 1)
        if len(set(self.endings)) > 1:
            import difflib

            for there, here, size in difflib.SequenceMatcher(None, old[:-1], new[:-1]).get_matching_blocks():
                endings[here : here + size] = self.endings[there : there + size]
        text = self.mark + "".join(map(str.__add__, new, endings)) + new[-1]
        data = edit_encoding(self.path, self.text, text, self.encoding)
        with open(self.path, "wb") as file:  # in place, so that its mode and links stay
            file.write(data)


def replace_text(path: Any, old: str, new: str, count: int = -1, inside_words: bool = False) -> int:
    """replace_text(path, old, new): replace a passage wherever it stands in a file; returns how often."""
    file, old, new = EditedFile(path), str(old).replace("\r\n", "\n"), str(new).replace("\r\n", "\n")
    if not old:
        raise ValueError("the text to replace is empty")
    found, is_exact = find_passages(file.text, old, inside_words)
    longer = ", ".join(map(repr, longer_words(file.text, old, found)))
    name = os.path.basename(file.path)
    if longer and not found:
        raise ValueError(f"{name} has {old!r} only inside {longer}. If that is meant, replace the whole of it")
    if not found:
        raise ValueError(f"{name} does not contain {old!r}.{nearest_passage(file.text, old)}")
    found = found if count < 0 else found[:count]
    literal = with_replacements(found, file.text, lambda match: new if is_exact else new.strip())
    # An edit of white space, or of a table's cells, is meant as it is written.
    if old.split() == new.split() or not old.strip() or name.lower().endswith((".csv", ".tsv")):
        text = literal
    else:
        fitted, is_yaml = in_indent_unit(new, file.indent_unit()), name.lower().endswith((".yml", ".yaml"))
        text = with_replacements(found, file.text, lambda match: replacement(match, fitted, is_exact, is_yaml))
    if name.endswith(".py") and text != literal and not is_python(text) and is_python(literal):
        text = literal
    file.save(text)
    helper_note(file.path, [f"left {longer}, of which {old!r} is only a part"] if longer else [])
    return len(found)


def with_replacements(found: list[re.Match[str]], text: str, replace: Callable[[re.Match[str]], str]) -> str:
    parts, end = [], 0
    for match in found:
        parts += [text[end : match.start()], replace(match)]
        end = match.end()
    return "".join(parts) + text[end:]


def replacement(match: re.Match[str], new: str, is_exact: bool, is_yaml: bool) -> str:
    """The new passage, at the indentation of the one that it replaces."""
    if is_exact and "\n" not in new and not indent_of(new):
        return new
    before = match.string[match.string.rfind("\n", 0, match.start()) + 1 : match.start()]
    if is_exact and before and before == indent_of(new) and not indent_of(match[0]):  # it repeats the margin
        return new[len(before) :]
    if is_exact:
        return fitted_lines(before, match[0], new, is_yaml)
    first, *rest = new.strip("\n").rstrip().split("\n")
    here, there = indent_of(before), indent_of(first)
    if not there:
        return fitted_lines(before, "", "\n".join([first, *rest]), is_yaml)
    moved = [here + line[len(there) :] if line.strip() and line.startswith(there) else line for line in rest]
    return "\n".join([first.lstrip(), *moved])


def is_python(text: str) -> bool:
    try:
        ast.parse(text)
    except (SyntaxError, ValueError):
        return False
    return True


def append_line(path: Any, line: str) -> None:
    """append_line(path, line): add a line at the end of a file, whether or not its last one was ended."""
    open(regular_path(helper_path(path)), "ab").close()
    file = EditedFile(path)
    text = file.text if file.text[-1:] in ("", "\n") else file.text + "\n"
    file.save(text + in_indent_unit(str(line).replace("\r\n", "\n").rstrip("\n"), file.indent_unit()) + "\n")


def sort_lines(path: Any, reverse: bool = False, key: Callable[[str], Any] | None = None) -> None:
    """sort_lines(path, reverse=False): put a file's lines in order, whatever their case; 2 comes before 10."""
    file = EditedFile(path)
    if file.path.lower().endswith((".csv", ".tsv")):
        raise ValueError("a table's heading would be sorted with its rows; use read_table and write_table")
    lines = file.text.split("\n")
    ordered = iter(sorted(filter(str.strip, lines), key=key or dictionary_order, reverse=reverse))
    file.save("\n".join(next(ordered) if line.strip() else line for line in lines))


def dictionary_order(line: str) -> list[Any]:
    import unicodedata

    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", line.casefold()))
    parts = re.split(r"((?:(?<!\S)-)?\d{1,15}(?:\.\d{1,15})?)", plain)
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


def replace_function(path: Any, new_source: Any, source: Any = None, *, name: str = "") -> None:
    """replace_function(path, new_source): replace the function or method of that name in a file, or add it."""
    if source is not None:  # called as (path, name, new_source), or as (path, old_source, new_source)
        named = re.search(r"def\s+(\w+)|^([\w.]+)$", str(getattr(new_source, "__name__", new_source)).strip())
        name, new_source = (named[1] or named[2] if named else ""), source
    file, lines = EditedFile(path), source_lines(new_source)
    nodes = ast.parse("\n".join(lines), "new_source").body
    definitions = [node for node in nodes if isinstance(node, (*FUNCTION_NODES, ast.ClassDef))]
    if not definitions:
        raise ValueError("new_source must be a whole function that starts with def; use replace_text for other text")
    text, notes = file.text, []
    for node in nodes:
        if isinstance(node, (*FUNCTION_NODES, ast.ClassDef)):
            text = put_definition(text, node, lines, name if len(definitions) == 1 else "")
        elif isinstance(node, (ast.Import, ast.ImportFrom, ast.Assign)):
            text = put_statement(text, node, lines)
        else:
            notes.append(f"left out line {node.lineno} of new_source, which is not a definition")
    file.save(text)
    helper_note(file.path, notes)


def source_lines(source: Any) -> list[str]:
    """Source as a model passes it: a function, or text that may be fenced or indented."""
    if callable(source):
        import inspect

        source = inspect.getsource(source)
    text = re.sub(r"\A\s*```\w*\n|\n[ \t]*```\s*\Z", "", str(source).replace("\r\n", "\n"))
    lines = re.sub(r"\A\s*\n", "", text).rstrip().split("\n")
    margin = indent_of(lines[0])
    return [line[len(margin) :] if line.startswith(margin) else line for line in lines]


def first_line_of(node: Any) -> int:
    return int(min([node.lineno, *(mark.lineno for mark in getattr(node, "decorator_list", ()))])) - 1


def moved_lines(node: Any, lines: list[str], indent: str, tabs: bool) -> list[str]:
    """A definition's lines at another indentation. The inside of a string that is data stays as it is."""
    docs = {id(inner.value) for inner in ast.walk(node) if isinstance(inner, ast.Expr)}
    texts: list[Any] = [inner for inner in ast.walk(node) if isinstance(inner, (ast.Constant, ast.JoinedStr))]
    fixed = {number for text in texts if id(text) not in docs for number in range(text.lineno, text.end_lineno)}
    moved = []
    for number in range(first_line_of(node), node.end_lineno):
        line = lines[number]
        if number not in fixed and line.strip():
            own = indent_of(line)[node.col_offset :].replace("\t", "    ")
            line = indent + (own.replace("    ", "\t") if tabs else own) + line.lstrip(" \t")
        moved.append(line)
    return moved


def put_definition(text: str, node: Any, source: list[str], name: str) -> str:
    lines, tabs = text.split("\n"), bool(re.search(r":\n\t", text))
    try:
        tree = ast.parse(text)
    except SyntaxError as error:
        return mend_definition(lines, node, source, tabs, error)
    owner, _, wanted = (name or node.name).rpartition(".")
    old = find_definition(tree, node, owner, wanted) or find_definition(tree, node, owner, node.name)
    if isinstance(old, ast.ClassDef) and all(isinstance(member, FUNCTION_NODES) for member in node.body):
        for member in node.body:  # the methods that were not repeated stay
            text = put_definition(text, member, source, f"{old.name}.{member.name}")
        return text
    if old:
        start = first_line_of(old) if node.decorator_list else old.lineno - 1
        lines[start : old.end_lineno] = moved_lines(node, source, indent_of(lines[old.lineno - 1]), tabs)
        return "\n".join(lines)
    classes: list[Any] = [
        item for item in ast.walk(tree) if isinstance(item, ast.ClassDef) and owner in ("", item.name)
    ]
    if owner or (takes_self(node) and classes):
        if len(classes) != 1:
            raise ValueError(f'say which class gets it: replace_function(path, "ClassName.{node.name}", new_source)')
        indent, end = indent_of(lines[classes[0].body[0].lineno - 1]), classes[0].end_lineno
        return "\n".join([*lines[:end], "", *moved_lines(node, source, indent, tabs), *lines[end:]])
    guard = re.search(r"^if __name__\b", text, re.MULTILINE)
    head, tail = (text[: guard.start()], text[guard.start() :]) if guard else (text, "")
    parts = (head.rstrip("\n"), "\n".join(moved_lines(node, source, "", tabs)), tail.rstrip("\n"))
    return "\n\n\n".join(filter(None, parts)) + "\n"


def takes_self(node: Any) -> bool:
    return isinstance(node, FUNCTION_NODES) and [item.arg for item in node.args.args[:1]] in (["self"], ["cls"])


def find_definition(tree: ast.Module, new: Any, owner: str, name: str) -> Any:
    found = [
        (parent, node)
        for parent in ast.walk(tree)
        for node in ast.iter_child_nodes(parent)
        if isinstance(node, (*FUNCTION_NODES, ast.ClassDef)) and node.name == name
        if owner in ("", getattr(parent, "name", ""))
    ]
    found = [pair for pair in found if isinstance(pair[0], ast.ClassDef if takes_self(new) else ast.Module)] or found
    marks = [ast.dump(mark) for mark in new.decorator_list]  # tells a property's getter from its setter
    found = [pair for pair in found if marks and [ast.dump(mark) for mark in pair[1].decorator_list] == marks] or found
    if len({id(parent) for parent, _ in found}) > 1:
        names = [f"{getattr(parent, 'name', '')}.{name}".lstrip(".") for parent, _ in found]
        raise ValueError(f'{" and ".join(names)} both exist; use replace_function(path, "{names[0]}", new_source)')
    return found[-1 if found[0][0] is tree else 0][1] if found else None  # in a module, the last one counts


def mend_definition(lines: list[str], node: Any, source: list[str], tabs: bool, error: SyntaxError) -> str:
    """In a file that does not parse, a definition reaches as far as its indentation does."""
    starts = [n for n, line in enumerate(lines) if re.match(rf"\s*(async\s+)?(def|class)\s+{node.name}\b", line)]
    if len(starts) != 1:
        raise ValueError(f"the file has a syntax error on line {error.lineno}: {error.msg}; mend it with replace_text")
    start, end, indent = starts[0], starts[0] + 1, indent_of(lines[starts[0]])
    for number in range(end, len(lines)):
        if lines[number].strip():
            if len(indent_of(lines[number])) <= len(indent) and lines[number].strip()[0] not in ")#":
                break
            end = end if lines[number].strip()[0] == "#" else number + 1
    while node.decorator_list and start and lines[start - 1].lstrip().startswith("@"):
        start -= 1
    return "\n".join([*lines[:start], *moved_lines(node, source, indent, tabs), *lines[end:]])


def put_statement(text: str, node: Any, source: list[str]) -> str:
    """Add an import or a constant that came with a function, unless the file has it."""
    lines, new = text.split("\n"), source[node.lineno - 1 : node.end_lineno]
    try:
        body: list[Any] = ast.parse(text).body
    except SyntaxError:
        body = []
    if set(new) <= set(lines):
        return text
    if isinstance(node, ast.Assign):
        same = [
            old for old in body if isinstance(old, ast.Assign) and ast.dump(old.targets[0]) == ast.dump(node.targets[0])
        ]
        if same:
            return "\n".join([*lines[: same[0].lineno - 1], *new, *lines[same[0].end_lineno :]])
        defined = {old.name for old in body if hasattr(old, "name")}
        if any(getattr(inner, "id", "") in defined for inner in ast.walk(node.value)):
            return text.rstrip("\n") + "\n\n\n" + "\n".join(new) + "\n"  # after what it calls
    end = next((n for n, line in enumerate(lines) if not re.match(r"#!|#.*coding[:=]", line)), 0)
    for old in body:
        if not isinstance(old, (ast.Import, ast.ImportFrom)) and not (old is body[0] and isinstance(old, ast.Expr)):
            break
        end = end if isinstance(getattr(old, "value", None), ast.Call) else old.end_lineno or end
    return "\n".join([*lines[:end], *new, *lines[end:]])
