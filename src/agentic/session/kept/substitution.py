"""OLD=NEW in a kept task. Only literals change, and a literal that is itself a program keeps its structure."""

import ast
import itertools
import math
import os
import re
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace

from agentic.base.errors import UsageError
from agentic.base.text import one_line
from agentic.session.kept.store import KeptTask

# Functions that take their first argument as a program, and its language.
PROGRAM_TAKERS = {
    **dict.fromkeys(("query_files", "execute", "executemany", "executescript", "read_sql", "read_sql_query"), "sql"),
    **dict.fromkeys(("eval", "exec", "query", "system", "popen", "getoutput", "getstatusoutput"), "other"),
}
PROCESS_STARTERS = ("run", "call", "check_call", "check_output", "Popen")
REGEX_CALL = r"re\.(compile|search|match|fullmatch|findall|finditer|subn?|split)"
PLAIN_VALUE = r"(?!-)(?!.*--)[\w./-]+"
NUMBER_VALUE = r"-?[0-9]+(?:\.[0-9]+)?"
SQL_PIECES = r"""(?s)'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|[0-9]+\.[0-9]+|\w+|\s+|."""


def parse_substitutions(words: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for word in words:
        old, equals, new = word.partition("=")
        if not (old and equals and new):
            raise UsageError(f"{word[:60]!r} is not OLD=NEW.", 'Write may.csv=june.csv, or may.csv="June 2026.csv".')
        if values.setdefault(old, new) != new:
            raise UsageError(f"{old} is given two values.", "Leave one out.")
    return values


def parsed_kept_code(task: KeptTask) -> ast.Module:
    import warnings

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(task.code)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise UsageError(f"The code of {task.name} is not Python: {error}.", f"/keep edit {task.name}") from None


def text_literals(tree: ast.AST) -> list[str]:
    return [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def fixed_dates(task: KeptTask) -> list[str]:
    """A model often filters by the dates that it saw, and then next month's file has no rows."""
    texts = " ".join(text_literals(parsed_kept_code(task)))
    return list(dict.fromkeys(re.findall(r"(?<![\w-])(?:19|20)\d\d-[01]\d(?:-[0-3]\d)?(?!\d)", texts)))


def table_name(path: str) -> str:
    """As query_files names a file's table."""
    plain = re.sub(r"\W+", "_", os.path.splitext(os.path.basename(path).removesuffix(".gz"))[0]).strip("_")
    return f"n{plain}" if plain[:1].isdigit() else plain


def programs_in(tree: ast.AST) -> Iterator[tuple[ast.expr, str]]:
    """The expressions that are handed to an interpreter, each with its language."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        called, given = ast.unparse(call.func), [*call.args, *(keyword.value for keyword in call.keywords)]
        name = called.rpartition(".")[2]
        if not given:
            continue
        if name in PROCESS_STARTERS and isinstance(given[0], ast.List):  # arguments are data, but for sh -c TEXT
            pairs = itertools.pairwise(given[0].elts)
            yield from ((word, "other") for flag, word in pairs if re.fullmatch(r"'-\w?[ce]'", ast.unparse(flag)))
        elif name in PROCESS_STARTERS or name in PROGRAM_TAKERS:
            yield given[0], PROGRAM_TAKERS.get(name, "other")
        elif re.fullmatch(REGEX_CALL, called) and isinstance(given[0], ast.Constant):
            yield given[0], "regex"


def literal_languages(tree: ast.AST) -> tuple[dict[ast.AST, str], bool]:
    """The literals that are programs, and whether some program is put together as the code runs."""
    stores = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    assigned = {ast.unparse(node.targets[0]): node.value for node in ast.walk(tree) if isinstance(node, ast.Assign)}
    languages: dict[ast.AST, str] = {}
    is_built = False
    for program, language in programs_in(tree):
        if isinstance(program, ast.Name) and stores.count(program.id) == 1:
            program = assigned.get(program.id, program)
        if isinstance(program, ast.Constant):
            languages[program] = language
        else:
            is_built = True
    return languages, is_built


class Substitution:
    """Every OLD is replaced in one pass, where it is not part of a longer word or number."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self.used: set[str] = set()
        patterns = (
            (r"(?<![^\W_])" if old[0].isalnum() else "") + re.escape(old) + (r"(?![^\W_])" if old[-1].isalnum() else "")
            for old in sorted(values, key=len, reverse=True)
        )
        self._pattern = re.compile("|".join(patterns))

    def in_text(self, text: str, spell: Callable[[str, str], str] = lambda _, new: new) -> str:
        return self._pattern.sub(lambda found: spell(found[0], self._values[found[0]]), text)

    def in_literal(self, text: str, language: str) -> str:
        def spell(old: str, new: str) -> str:
            self.used.add(old)
            return spelled_for(language, old, new)

        return self.in_text(text, spell)

    def in_query(self, sql: str, files: Mapping[str, str], names_files: bool) -> str:
        """`files` has the new file of each table. A query that is given no files takes a path for a table."""
        spelled: list[str] = []
        for piece, role in query_pieces(sql, files):
            quote = piece[0] if piece[0] in "'\"`" and len(piece) > 1 else ""
            if role:
                path = files[piece.strip('"`').lower()]
                name = path if role == "source" and not names_files else table_name(path)
                spelled.append(f"`{spelled_for('`', '', name)}`")
            elif quote:
                spelled.append(quote + self.in_literal(piece[1:-1], quote) + quote)
            else:
                spelled.append(self.in_literal(piece, "sql"))
        return "".join(spelled)

    def in_number(self, number: float) -> float:
        """It has to be spelt alike: the 05 of a month is not the 5 of rows[:5]."""
        if (old := repr(number)) not in self._values or not re.fullmatch(NUMBER_VALUE, old):
            return number
        self.used.add(old)
        new = spelled_for("other", old, self._values[old])
        return float(new) if "." in new else int(new)


def spelled_for(language: str, old: str, new: str) -> str:
    """NEW, written so that it is one value where OLD stood."""
    if language in ("'", '"', "`"):
        return new.replace(language, language * 2)
    if language == "regex":
        return re.escape(new)
    if language and re.fullmatch(NUMBER_VALUE, old):
        if not (re.fullmatch(NUMBER_VALUE, new) and math.isfinite(float(new))):
            raise UsageError(f"{old} is a number in the code, and {one_line(new, 60)!r} is not.", "Give a number.")
    elif language and not re.fullmatch(r"\w+" if language == "sql" else PLAIN_VALUE, new):
        cause = f"{one_line(new, 60)!r} could be taken for code, as this task puts its values in a command or a query."
        raise UsageError(cause, "Use a value of letters, digits and _ . / -, or edit the kept file.")
    return new


def query_pieces(sql: str, tables: Container[str]) -> Iterator[tuple[str, str]]:
    """A column may have its table's name, so one of `tables` gets a role only by where it stands."""
    clause = previous = ""
    for found in re.finditer(SQL_PIECES, sql):
        piece, word, role = found[0], found[0].lower(), ""
        if word.strip('"`') in tables and previous != ".":
            is_source = previous in ("from", "join") or (previous, clause) == (",", "from")
            role = "source" if is_source else "qualifier" if sql.startswith(".", found.end()) else ""
        clause = word if word in ("select", "from", "where", "by", "using") else clause
        previous = previous if piece.isspace() else word
        yield piece, role


def changed_literals(task: KeptTask, change: Substitution) -> Iterator[tuple[ast.expr, str]]:
    """Each outermost literal that changes, with its new source text."""
    tree = parsed_kept_code(task)
    languages, is_built = literal_languages(tree)
    calls = [n for n in ast.walk(tree) if isinstance(n, ast.Call) and ast.unparse(n.func) == "query_files"]
    names_files = any(len(call.args) > 1 or call.keywords for call in calls)
    files = {table_name(old).lower(): new for old in task.inputs if calls and (new := change.in_text(old)) != old}

    def rewrite(node: ast.Constant) -> bool:
        old, language = node.value, languages.get(node, "other" if is_built else "")
        if isinstance(old, str):
            is_query = language == "sql" or (is_built and re.search(r"(?i)\b(from|join)\s", old) and files)
            node.value = change.in_query(old, files, names_files) if is_query else change.in_literal(old, language)
        elif isinstance(old, int | float) and not isinstance(old, bool):
            node.value = change.in_number(old)
        return bool(node.value != old)

    nodes: list[ast.AST] = [tree]
    for node in nodes:
        if not isinstance(node, ast.Constant | ast.JoinedStr):
            nodes.extend(ast.iter_child_nodes(node))
        elif sum(rewrite(inner) for inner in ast.walk(node) if isinstance(inner, ast.Constant)):
            text = ast.unparse(node)
            yield node, f"({text})" if text.startswith("-") else text


def spliced(code: str, edits: list[tuple[ast.expr, str]]) -> str:
    data = code.encode()
    starts = [0, *itertools.accumulate(map(len, data.splitlines(keepends=True)))]
    for node, text in sorted(edits, key=lambda edit: (edit[0].lineno, edit[0].col_offset), reverse=True):
        start, end = starts[node.lineno - 1] + node.col_offset, starts[(node.end_lineno or 1) - 1]
        data = data[:start] + text.encode("utf-8", "backslashreplace") + data[end + (node.end_col_offset or 0) :]
    return data.decode()


def substituted(task: KeptTask, values: Mapping[str, str]) -> KeptTask:
    literals = text_literals(parsed_kept_code(task))
    if not values:
        return task
    change = Substitution(values)
    try:
        code = spliced(task.code, list(changed_literals(task, change)))
    except ValueError:  # before Python 3.12, as for a backslash inside the braces of an f-string
        raise UsageError("That value cannot be written where the code has it.", f"/keep edit {task.name}") from None
    inputs = {change.in_literal(name, ""): shape for name, shape in task.inputs.items()}
    if unused := [old for old in values if old not in change.used]:
        known = [text for text in dict.fromkeys([*task.inputs, *literals]) if 1 < len(text) < 40 and text.isprintable()]
        remedy = f"It has: {', '.join(known[:12])}." if known else f"/keep edit {task.name} shows the code."
        raise UsageError(f"{task.name} has no value {one_line(unused[0], 60)!r}.", remedy)
    checks = [(kind, change.in_literal(value, "other" if kind == "until" else "")) for kind, value in task.checks]
    return replace(task, request=change.in_text(task.request), code=code, inputs=inputs, checks=checks)
