"""Generate agentic_chat.py from src/. With --check, fail when the committed script is stale."""

import argparse
import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = (
    "base", "model", "execution", "session", "memory", "workspace", "reading", "agents", "app", "features", "editor",
    "terminal",
)  # fmt: skip
HEADER = '''#!/usr/bin/env python3
"""agentic-chat: a terminal chat in which a small local model gets real work done.

Generated from src/agentic/ by tools/bundle.py: in the repository, change the source and not this file.
A copy needs only _new_ollama.py beside it. MIT licence.

Contents:
{contents}
"""
'''
VERSION_CHECK = """import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit(f"agentic-chat needs Python 3.10 or later, and {sys.executable} is {sys.version.split()[0]}.")

"""
OLDEST_SYNTAX = (3, 8)  # an older Python has to parse the whole script before it can reach the version check
# What Python 3.8 lacks, though it parses it. The worker runs on the user's interpreter.
NEWER_ATTRIBUTES = {
    "removeprefix", "removesuffix", "is_relative_to", "with_stem", "bit_count", "functools.cache", "itertools.pairwise",
    "itertools.batched", "ast.unparse", "math.lcm", "statistics.correlation", "os.waitstatus_to_exitcode",
}  # fmt: skip
GENERIC_TYPES = {"list", "dict", "set", "frozenset", "tuple", "type", "deque", "Counter", "Callable", "Iterator"}
FOOTER = '\n\n\nif __name__ == "__main__":\n    sys.exit(main())\n'
EMBEDDING = re.compile(r'program_source\("(\w+)"\)')


class BundleError(Exception):
    """The source uses something that one flat script cannot express."""


@dataclass
class Module:
    name: str
    summary: str
    body: str  # the text, less its docstring and imports
    needs: list[str]
    imports: set[tuple[str, str]]  # (module, name), with no name for `import module`
    defines: set[str]


def parse_oldest_syntax(name: str, text: str) -> ast.Module:
    try:
        tree = ast.parse(text, feature_version=OLDEST_SYNTAX)
    except SyntaxError as error:
        raise BundleError(f"{name}:{error.lineno}: Python 3.8 must be able to parse it: {error.msg}") from None
    lines = text.split("\n")
    for node in ast.walk(tree):  # newer parsers let this form through, and the formatter writes it
        if isinstance(node, ast.With) and lines[node.lineno - 1].strip() == "with (" and node.items[1:]:
            raise BundleError(f"{name}:{node.lineno}: Python 3.8 must be able to parse it: keep `with` on one line")
    return tree


def evaluated_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """All but those in annotations."""
    yield node
    for child in ast.iter_child_nodes(node):
        if child is not getattr(node, "annotation", None) and child is not getattr(node, "returns", None):
            yield from evaluated_nodes(child)


def needs_newer_python(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr in NEWER_ATTRIBUTES or f"{getattr(node.value, 'id', '')}.{node.attr}" in NEWER_ATTRIBUTES
    if isinstance(node, ast.Subscript):
        return getattr(node.value, "id", "") in GENERIC_TYPES
    if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.BitOr):  # of dicts, or of types
        sides = list(ast.iter_child_nodes(node))
        is_type = any(getattr(side, "id", "") in (*GENERIC_TYPES, "int", "float", "str", "bytes") for side in sides)
        return is_type or any(isinstance(side, ast.Dict | ast.DictComp) for side in sides)
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "zip" and bool(node.keywords)


def refuse_newer_python(package: str, text: str) -> None:
    for node in filter(needs_newer_python, evaluated_nodes(ast.parse(text))):
        raise BundleError(f"src/{package} has to run on Python 3.8, which lacks `{ast.unparse(node)[:80]}`")


def parse_module(path: Path, source: Path) -> Module:
    name = ".".join(path.relative_to(source).with_suffix("").parts)
    text = path.read_text(encoding="utf-8")
    tree = parse_oldest_syntax(name, text)
    module = Module(name, (ast.get_docstring(tree) or "").partition("\n")[0], "", [], set(), set(defined_names(tree)))
    if not module.summary:
        raise BundleError(f"{name} needs a docstring, for the table of contents")
    lines: list[str | None] = list(text.split("\n"))
    for node in ast.walk(tree):
        if node is tree.body[0] or (isinstance(node, ast.Import | ast.ImportFrom) and hoist(node, tree, module)):
            assert isinstance(node, ast.stmt) and node.end_lineno
            lines[node.lineno - 1 : node.end_lineno] = [None] * (node.end_lineno - node.lineno + 1)
    more = (ast.get_docstring(tree) or "").splitlines()[2:]
    notes = "".join(f"# {line}".rstrip() + "\n" for line in more)
    module.body = notes + "\n\n" + "\n".join(line for line in lines if line is not None).strip("\n")
    return module


def hoist(node: ast.Import | ast.ImportFrom, tree: ast.Module, module: Module) -> bool:
    """Note an import that moves to the top of the script. False for one that stays inside its function."""
    package = module.name.partition(".")[0]
    origins = [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
    ours = any(origin.partition(".")[0] in (package, "agentic") for origin in origins)
    if node not in tree.body and not ours:
        return False
    plain = not any(alias.asname or alias.name == "*" for alias in node.names) and not getattr(node, "level", 0)
    if not plain or node not in tree.body or (ours and isinstance(node, ast.Import)):
        raise BundleError(f"{module.name}:{node.lineno}: write `from {package}.x import name`, at the top, no alias")
    if ours:
        module.needs += origins
    elif isinstance(node, ast.Import):
        module.imports |= {(origin, "") for origin in origins}
    elif origins != ["bundle"]:
        module.imports |= {(origins[0], alias.name) for alias in node.names}
    return True


def defined_names(tree: ast.Module) -> Iterator[str]:
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = (inner for inner in ast.walk(node) if isinstance(inner, ast.Name))
            start = (node.value.lineno, node.value.col_offset) if node.value else (node.lineno + 1, 0)
            yield from (n.id for n in names if isinstance(n.ctx, ast.Store) and (n.lineno, n.col_offset) < start)


def layer_of(name: str) -> int:
    part = name.split(".")[1]
    return LAYERS.index(part) if part in LAYERS else len(LAYERS)


def in_dependency_order(modules: dict[str, Module]) -> list[Module]:
    ordered: dict[str, Module] = {}

    def visit(name: str, trail: tuple[str, ...]) -> None:
        if name in trail or name not in modules:
            raise BundleError("circular or unknown import: " + " -> ".join((*trail, name)))
        if name in ordered:
            return
        for need in modules[name].needs:
            if layer_of(need) > layer_of(name):
                raise BundleError(f"{name} imports {need}, which is in a higher layer")
            visit(need, (*trail, name))
        ordered[name] = modules[name]

    for name in sorted(modules, key=lambda name: (layer_of(name), name.endswith(".main"), name)):
        visit(name, ())
    return list(ordered.values())


def refuse_clashes(modules: list[Module]) -> None:
    owners: dict[str, str] = {}
    clashes = []
    for module in modules:
        imported = {
            name or origin.partition(".")[0]: origin if name else "an import" for origin, name in module.imports
        }
        for name, owner in [*imported.items(), *((name, module.name) for name in module.defines)]:
            if owners.setdefault(name, owner) != owner:
                clashes.append(f"the top-level name {name} stands for two things: {owners[name]} and {owner}")
    if clashes:
        raise BundleError("; ".join(clashes))


def import_block(modules: list[Module]) -> str:
    """All imports, in the order that ruff wants."""
    imports = set().union(*(module.imports for module in modules))
    sections: dict[int, list[str]] = {0: [], 1: [], 2: []}
    for origin, is_from in sorted({(origin, bool(name)) for origin, name in imports}, key=lambda i: (i[1], i[0])):
        names = [name for other, name in imports if other == origin and name]
        names.sort(key=lambda name: (not (name.isupper() and len(name) > 1), not name[0].isupper(), name.lower()))
        line = f"from {origin} import {', '.join(names)}" if is_from else f"import {origin}"
        if len(line) > 120:
            line = f"from {origin} import (\n" + "".join(f"    {name},\n" for name in names) + ")"
        standard = origin.partition(".")[0] in sys.stdlib_module_names
        if not standard and origin != "_new_ollama":
            raise BundleError(f"{origin} is not in the standard library")
        sections[0 if origin == "__future__" else 1 if standard else 2].append(line)
    return "\n\n".join("\n".join(lines) for lines in sections.values() if lines)


def load_package(package: str, source: Path) -> list[Module]:
    paths = [path for path in sorted((source / package).rglob("*.py")) if path.name != "__init__.py"]
    found = {module.name: module for module in (parse_module(path, source) for path in paths)}
    # A self-contained program gets its own copy of a base module that it imports.
    needs = [need for module in found.values() for need in module.needs]
    while needs:
        if (name := needs.pop()).startswith("agentic.base.") and name not in found:
            found[name] = parse_module(source / f"{name.replace('.', '/')}.py", source)
            needs += found[name].needs
    modules = in_dependency_order(found)
    refuse_clashes(modules)
    return modules


def file_name(module: Module) -> str:
    return module.name.partition(".")[2].replace(".", "/") + ".py"


def join_modules(modules: list[Module]) -> str:
    rule = "# " + "=" * 118
    parts = [f"{rule}\n# {file_name(module)}\n# {module.summary}\n{rule}\n{module.body}" for module in modules]
    return import_block(modules) + "\n\n" + "\n\n\n".join(parts)


def program_source(package: str, source: Path = ROOT / "src") -> str:
    """A self-contained package of src/, such as the worker, as the text of one program."""
    return join_modules(load_package(package, source)) + "\n"


def program_literal(package: str, source: Path) -> str:
    text = program_source(package, source)
    if package == "worker":
        refuse_newer_python(package, text)
    if "'''" in text:
        raise BundleError(f"src/{package} holds three single quotes, which would end the string that embeds it")
    return f"r'''\n{text}'''"


def with_version_check(body: str) -> str:
    """The check comes before every import but that of __future__, since an import may itself need a newer Python."""
    future = body[: body.index("\n\n") + 2] if body.startswith("from __future__") else ""
    imports, gap, rest = body[len(future) :].partition("\n\n")
    return future + VERSION_CHECK + "\n".join(line for line in imports.split("\n") if line != "import sys") + gap + rest


def build_script(source: Path = ROOT / "src") -> str:
    modules = load_package("agentic", source)
    layers: dict[str, list[str]] = {}
    for module in modules:
        layer, _, rest = file_name(module).partition("/")
        layers.setdefault(layer, []).append(rest)
    contents = "\n".join(
        f"    {layer}{'/' * bool(names[0])}" + "".join(f"\n        {name}" for name in names if name)
        for layer, names in layers.items()
    )
    body = EMBEDDING.sub(lambda found: program_literal(found[1], source), join_modules(modules))
    return HEADER.format(contents=contents) + "\n" + with_version_check(body) + FOOTER


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if the script is stale")
    parser.add_argument("--output", type=Path, default=ROOT / "agentic_chat.py")
    arguments = parser.parse_args()
    try:
        script = build_script().encode()
    except BundleError as error:
        print(f"Cannot bundle: {error}.", file=sys.stderr)
        return 1
    if not arguments.check:
        arguments.output.write_bytes(script)
    elif not arguments.output.exists() or arguments.output.read_bytes() != script:
        print(f"{arguments.output.name} is stale. Run: python tools/bundle.py", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
