"""What can be told of Python source without running it."""

import ast
import contextlib
import re
import sys
import warnings
from collections import Counter
from typing import NamedTuple

from agentic.model.reply import ends_inside_string, ends_inside_text

LOOP_OVER_LETTERS = r"\bfor line in read_text\([^()\n]*\)(?=[:\])]| if )"
SHELL_LINE = r"(\s*)(?:[!$] ?|%(?=pip))(\w.*)|()((?:pip3?|python3?|pytest|git|ls|mkdir|cat) +[\w./-].*)"


def parse_python(code: str) -> ast.Module | None:
    with warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        warnings.simplefilter("ignore")
        return ast.parse(code)
    return None


def clean_code(code: str) -> str:
    """Mend what is nearly Python: prompts, stray backticks, shell lines, and the usual slips with the helpers."""
    if parse_python(code):
        if not re.search(r"\b(?:def|import) ", code):  # no name in it is its own
            code = sub_outside_strings(r"(?m)^( *(?:move|copy|rename|delete)_file)\(", r"\1s(", code)
        return sub_outside_strings(LOOP_OVER_LETTERS, r"\g<0>.splitlines()", code)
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


def sub_outside_strings(pattern: str, template: str, code: str) -> str:
    """A string may be text for one of the user's files, which has to stay as it is."""

    def mended(found: re.Match[str]) -> str:
        return found[0] if ends_inside_text(code[: found.start()]) else found.expand(template)

    return re.sub(pattern, mended, code)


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


def syntax_fault(code: str) -> str:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(code, "<code>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError as error:
        return f"SyntaxError: {error.msg}, in line {error.lineno}: {(error.text or '').strip()[:120]}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"It is not Python ({error})."
    return ""


def packages_needed(code: str) -> list[str]:
    """What the code's unindented lines import from outside the standard library. It may be unfinished."""
    names: list[str] = []
    for line in re.finditer(r"(?m)^(?:from +(\w+)[\w.]* +import |import +([\w., ]+))", code):
        before = code[: line.start()]
        if not ends_inside_string(before) and not re.search(r"\bpip\b|sys\.path", before):
            found = [line[1]] if line[1] else re.findall(r"(?:^|,) *(\w+)", line[2])
            names += [name for name in found if f"{name}.py" not in before and f"{name}/" not in before]
    return [name for name in dict.fromkeys(names) if name not in sys.stdlib_module_names]


def goes_in_circles(code: str) -> bool:
    """Whether code that is still being written has just set a variable three times in the same way."""
    last = ["".join(line.split()) for line in code.split("\n")[:-1] if line.strip()][-3:]
    return len(last) == 3 and len(set(last)) == 1 and bool(re.match(r"(?:\w+=|#).{15}", last[0]))


def is_test_file(path: str) -> bool:
    return re.search(r"(?:^|/)(?:test\w*|\w+_test|conftest)\.py$", path) is not None


def definitions_in(source: str) -> set[str]:
    """Functions and classes, with methods as Class.name."""
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    tree = parse_python(source)
    outer = [node for node in (tree.body if tree else []) if isinstance(node, kinds)]
    classes = [node for node in outer if isinstance(node, ast.ClassDef)]
    methods = {f"{owner.name}.{node.name}" for owner in classes for node in owner.body if isinstance(node, kinds)}
    return {node.name for node in outer} | methods


class AddedParameter(NamedTuple):
    function: str
    name: str
    is_used: bool


def added_parameters(old: str, new: str) -> list[AddedParameter]:
    """Those that functions of the old source have gained."""
    before, after = functions_by_name(old), functions_by_name(new)
    added = []
    for name, function in after.items():
        earlier = parameter_names(before.get(name, function))
        if len(now := parameter_names(function)) > len(earlier):
            used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
            added += [AddedParameter(name, one, one in used) for one in now if one not in earlier]
    return added


def functions_by_name(source: str) -> dict[str, ast.FunctionDef]:
    """Less those whose name is there twice, as with methods of two classes."""
    tree = parse_python(source)
    functions = [node for node in (ast.walk(tree) if tree else ()) if isinstance(node, ast.FunctionDef)]
    counts = Counter(node.name for node in functions)
    return {node.name: node for node in functions if counts[node.name] == 1}


def parameter_names(function: ast.FunctionDef) -> list[str]:
    return [one.arg for one in [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]]


def function_shapes(source: str) -> dict[str, str]:
    """Each top-level function that does something, as it reads without its name."""
    tree = parse_python(source)
    functions = [node for node in (tree.body if tree else []) if isinstance(node, ast.FunctionDef)]
    return {
        node.name: "\n".join(map(ast.dump, [node.args, *node.decorator_list, *node.body]))
        for node in functions
        if any(isinstance(part, ast.Name) for statement in node.body for part in ast.walk(statement))
    }


def string_literal(text: str) -> str:
    """A literal that reads like the text itself, since the user has to approve it."""
    prefix = "r" if "\\" in text else ""
    for quotes in ("'''", '"""'):
        if quotes not in text:
            return f"{prefix}{quotes}{text}\n{quotes}"
    return repr(text + "\n")
