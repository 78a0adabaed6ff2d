"""Getting a model's block ready to run, or finding out that it cannot, before the user is asked."""

import ast
import contextlib
import re
import sys
import warnings
from collections.abc import Callable

from agentic.model.reply import ends_inside_string

SHELL_LINE = r"(\s*)(?:[!$] ?|%(?=pip))(\w.*)|()((?:pip3?|python3?|pytest|git|ls|mkdir|cat) +[\w./-].*)"
WRITING_CALLS = r"write_text|write_bytes|replace_function|replace_text|\.write\(|\.writelines\("


def parse_python(code: str) -> ast.Module | None:
    with warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        warnings.simplefilter("ignore")
        return ast.parse(code)
    return None


def clean_code(code: str) -> str:
    """Turn what is nearly Python into Python: prompts, stray backticks and shell lines."""
    if parse_python(code):
        return code
    lines = code.strip("`\n").split("\n")
    if any(line.startswith(">>>") for line in lines):
        lines = [line[4:] for line in lines if line.startswith((">>>", "..."))]
    cleaned: list[str] = []
    for line in lines:
        shell = re.fullmatch(SHELL_LINE, line)
        if shell and not parse_python(line.strip()) and not ends_inside_string("\n".join(cleaned)):
            line = f"{shell[1] or ''}subprocess.run({shell[2] or shell[4]!r}, shell=True, check=True);"
        cleaned.append(line)
    return "\n".join(cleaned) if parse_python("\n".join(cleaned)) else code


def undefined_names(source: str) -> set[str]:
    """Globals that a module reads, and that nothing in it sets."""
    import builtins
    import symtable

    if not parse_python(source) or re.search(r"import \*|\b(?:globals|exec)\(", source):
        return set()
    try:
        tables = [symtable.symtable(source, "<module>", "exec")]
    except SyntaxError:
        return set()
    for table in tables:
        tables += table.get_children()
    symbols = [s for table in tables for s in table.get_symbols() if table is tables[0] or s.is_global()]
    defined = {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()} | set(dir(builtins))
    return {s.get_name() for s in symbols if s.is_referenced() and not s.get_name().startswith("__")} - defined


def with_missing_imports(code: str, present: str) -> str:
    """A module has none of the worker's ready names, so it must import the standard modules that it uses."""
    used = undefined_names(f"{present}\n{code}") & sys.stdlib_module_names
    return "".join(f"import {name}\n" for name in sorted(used) if f"{name}." in code) + code


def why_not_runnable(code: str, missing_modules: Callable[[list[str]], list[str]]) -> str:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(code)
            compile(tree, "<code>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError as error:
        return f"SyntaxError: {error.msg}, in line {error.lineno}: {(error.text or '').strip()[:120]}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"it is not Python ({error})."
    needed = [name for name in imported_at_top(tree) if name not in sys.stdlib_module_names]
    # Code may install, write or find a module before it imports it.
    needed = [name for name in needed if f"{name}.py" not in code and not re.search(r"\bpip\b|sys\.path", code)]
    if absent := missing_modules(needed) if needed else []:
        helper = " read_table(path) reads a table." * bool({"pandas", "openpyxl"} & set(absent))
        return f"ModuleNotFoundError: {', '.join(absent)} is not installed. Use the standard library.{helper}"
    return ""


def imported_at_top(tree: ast.Module) -> list[str]:
    names = [alias.name for node in tree.body if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in tree.body if isinstance(node, ast.ImportFrom) and node.module]
    return list(dict.fromkeys(name.partition(".")[0] for name in names))


def definitions_in(source: str) -> set[str]:
    """Functions and classes, with methods as Class.name."""
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    tree = parse_python(source)
    outer = [node for node in (tree.body if tree else []) if isinstance(node, kinds)]
    classes = [node for node in outer if isinstance(node, ast.ClassDef)]
    methods = {f"{owner.name}.{node.name}" for owner in classes for node in owner.body if isinstance(node, kinds)}
    return {node.name for node in outer} | methods


def string_literal(text: str) -> str:
    """A literal that reads like the text itself, since the user has to approve it."""
    for quotes in ("'''", '"""'):
        if quotes not in text:
            return f"{'r' * (chr(92) in text)}{quotes}{text}\n{quotes}"
    return repr(text + "\n")


def code_that_saves(code: str, path: str, present: str | None) -> str:
    """Wrap a block that is the module's content in the call that saves it.

    A small model writes a module far better than it writes code that writes a module. `present` is the file's
    text, or None when it is new. A block that does its own writing is left as it is.
    """
    name = path.rpartition("/")[2]
    if re.search(WRITING_CALLS, code) and re.search(rf"{re.escape(name)}['\"]", code):
        return code
    code = with_missing_imports(code, present or "")
    if not (tree := parse_python(code)):
        return code
    if present is None:
        if re.search(rf"(?m)^(?:from|import) {re.escape(name[:-3])}\b", code) and not definitions_in(code):
            return code
        folder = f"os.makedirs({path.rpartition('/')[0]!r}, exist_ok=True)\n" * ("/" in path)
        return f"{folder}Path({path!r}).write_text({string_literal(module_text(code, tree))}, encoding='utf-8');"
    lines, calls = code.split("\n"), list[str]()
    imports = [lines[node.lineno - 1] for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    imports = [line for line in imports if line not in present and name[:-3] not in line and parse_python(line)]
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            start = min(part.lineno for part in [node, *node.decorator_list])
            source = "\n".join(lines[start - 1 : node.end_lineno])
            if source not in present or not calls and node is tree.body[-1]:
                calls.append(f"replace_function({path!r}, {string_literal(chr(10).join([*imports, source]))})")
                imports = []
    return "\n".join(calls) or code


def module_text(code: str, tree: ast.Module) -> str:
    """Without the asserts that a model adds after its definitions: they are checks, not part of the module."""
    lines = code.split("\n")
    for node in reversed(tree.body if definitions_in(code) else []):
        if isinstance(node, ast.Assert):
            del lines[node.lineno - 1 : node.end_lineno]
    return re.sub(r"(?:\n+#[^\n]*)+\s*$", "", "\n".join(lines)).rstrip()
