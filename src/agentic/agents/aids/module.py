"""Asking for a module's code itself: a small model writes that far better than it writes code that writes it.

A block is saved only when its first line is a comment with the module's name.
"""

import ast
import re
import sys

from agentic.agents.prompts import ASK_FOR_FUNCTION, ASK_FOR_MODULE
from agentic.agents.work import Approach
from agentic.workspace.python_source import definitions_in, parse_python, string_literal, undefined_names


def module_approach(path: str, present: str | None, facts: tuple[str, ...]) -> Approach:
    """`present` is the file's text, or None when it is new."""
    whole = present is None or not definitions_in(present)

    def to_python(block: str) -> str:
        heading, _, code = block.partition("\n")
        tree = parse_python(code := with_missing_imports(code.strip("\n"), "" if whole else present or ""))
        if heading.strip() != f"# {path}" or not tree:
            return block
        return (
            saving_whole(path, code, tree) if whole else saving_definitions(path, code, tree, present or "")
        ) or block

    request = (ASK_FOR_MODULE if whole else ASK_FOR_FUNCTION).format(path=path)
    return Approach("module", facts, "", request, f"```python\n# {path}\n", to_python=to_python)


def with_missing_imports(code: str, present: str) -> str:
    """A module has none of the worker's ready names, so it must import the standard modules that it uses."""
    used = undefined_names(f"{present}\n{code}") & sys.stdlib_module_names
    return "".join(f"import {name}\n" for name in sorted(used) if f"{name}." in code) + code


def saving_whole(path: str, code: str, tree: ast.Module) -> str:
    """Without the asserts that follow its definitions: they are checks, and no part of the module."""
    lines = code.split("\n")
    for node in reversed(tree.body if definitions_in(code) else []):
        if isinstance(node, ast.Assert):
            del lines[node.lineno - 1 : node.end_lineno]
    text = re.sub(r"(?:\n+#[^\n]*)+$", "", "\n".join(lines).rstrip())
    folder = f"os.makedirs({path.rpartition('/')[0]!r}, exist_ok=True)\n" if "/" in path else ""
    return f"{folder}Path({path!r}).write_text({string_literal(text)}, encoding='utf-8');"


def saving_definitions(path: str, code: str, tree: ast.Module, present: str) -> str:
    """Imports, constants and definitions go into the module. The rest is the model trying them out."""
    lines, stem = code.split("\n"), path.rpartition("/")[2].removesuffix(".py")
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    last = max((index for index, node in enumerate(tree.body) if isinstance(node, kinds)), default=-1)
    parts = []
    for node in tree.body[: last + 1]:
        start = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
        source = "\n".join(lines[start - 1 : node.end_lineno])
        imports = isinstance(node, ast.Import | ast.ImportFrom) and stem not in source
        is_test = getattr(node, "name", "").lower().startswith("test")
        if (imports or isinstance(node, (*kinds, ast.Assign))) and not is_test:
            parts.append(source)
    new = [part for part in parts[:-1] if part not in present] + parts[-1:]
    return f"replace_function({path!r}, {string_literal(chr(10).join(new))})" if definitions_in("\n".join(new)) else ""
