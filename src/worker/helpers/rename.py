"""Renaming a function, class, method, constant or module wherever the project's code refers to it."""

from __future__ import annotations

import ast
import io
import keyword
import os
import pathlib
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from agentic.base.python_project import PythonProject, PythonSymbol
from agentic.base.python_scopes import BODY_NODES, NameScope, last_name
from agentic.base.visibility import CLUTTER_FOLDERS
from worker.run.facts import note_fact
from worker.run.withholding import shown_paths
from worker.text.editing import EditedFile

MAX_RENAME_FILES = 20_000
MAX_MENTIONING_BYTES = 1_000_000
MENTIONING_SUFFIXES = (".md", ".rst", ".toml", ".cfg", ".ini", ".yml", ".yaml", ".sh", ".pyi", ".ipynb", "Makefile")
COMMON_TYPES = (str, bytes, int, float, list, dict, set, io.TextIOWrapper, pathlib.Path, re.Pattern, re.Match)
# Each occurrence of the old name gets a number, and the text is parsed again. That ties occurrences to nodes even
# where ast gives no position, as in a dotted import, or a wrong one, as in an f-string before Python 3.12.
OCCURRENCE_MARK = "_occurrence_{}_"


def rename_symbol(old: str, new: str) -> None:
    """rename_symbol(old, new): rename a Python function, class, Class.method or module.py, and all uses of it."""
    paths = list(project_files())
    files, unread = {}, []
    for path in (path for path in paths if path.endswith(".py")):
        try:
            files[path] = EditedFile(path)
        except (PermissionError, LookupError):  # closed to us, or in an encoding that Python does not know
            unread.append(f"{path} (could not be read)")
    project = PythonProject({path: file.text for path, file in files.items()}, os.path.basename(os.getcwd()))
    renaming = Renaming(project, dotted_name(old), dotted_name(new).rpartition(".")[2], str(old).endswith((".py", "/")))
    texts = renaming.new_texts()
    move = renaming.move()
    save_together({files[path]: text for path, text in texts.items()}, move)
    left = unread + renaming.left + mentions_outside_code(renaming.pattern, shown_paths(".", paths))
    moved = [[os.path.realpath(path) for path in move]] if move else []
    if moved:
        note_fact("moved", pairs=moved)
    changed = [os.path.realpath(path) for path in texts]
    note_fact("renamed", old=renaming.old, new=renaming.new, files=changed, places=renaming.count, left=left[:200])
    print(f"Renamed {' to '.join(move or (renaming.old, renaming.new))}. Changed: {', '.join(texts) or 'no code'}.")
    if left:
        more = f", and {len(left) - 20} more" if len(left) > 20 else ""
        print(f"Left as it was: {', '.join(left[:20])}{more}.")


def dotted_name(given: Any) -> str:
    """shop.cart.total, from that or from shop/cart.py:total()."""
    text = str(getattr(given, "__name__", given)).strip()
    return re.sub(r"[/\\:]+", ".", re.sub(r"\.py(?=:|$)|\(\)$", "", text)).strip(".")


def project_files() -> Iterator[str]:
    seen = 0
    for folder, folders, names in os.walk("."):
        if folder != "." and "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in CLUTTER_FOLDERS)
        for name in sorted(names):
            path = os.path.normpath(os.path.join(folder, name)).replace(os.sep, "/")
            if name.endswith((".py", *MENTIONING_SUFFIXES)) and os.path.isfile(path) and not os.path.islink(path):
                seen += 1
                yield path
        if seen > MAX_RENAME_FILES:
            raise ValueError(
                f"this folder has over {MAX_RENAME_FILES:,} source files; work in the project's own folder"
            )


def mentions_outside_code(pattern: re.Pattern[str], paths: list[str]) -> list[str]:
    others = [path for path in paths if not path.endswith(".py") and os.path.getsize(path) < MAX_MENTIONING_BYTES]
    return [
        f"{path}:{number} (text)"
        for path in others
        if os.access(path, os.R_OK)
        for number, line in enumerate(pathlib.Path(path).read_text("utf-8", "replace").split("\n"), 1)
        if pattern.search(line)
    ]


def save_together(texts: dict[EditedFile, str], move: tuple[str, str] | None) -> None:
    saved = []
    try:
        for file, text in texts.items():
            file.save(text)
            saved.append(file)
        if move:
            os.rename(*move)
    except BaseException:
        for file in saved:
            file.save(file.text)
        raise


class Renaming:
    """Works out one renaming in memory, and raises ValueError if it would change what the code means."""

    def __init__(self, project: PythonProject, old: str, new: str, is_file: bool) -> None:
        self.project, self.old, self.new = project, old.rpartition(".")[2], new
        if not new.isidentifier() or keyword.iskeyword(new):
            raise ValueError(f"{new!r} cannot be a name in Python; use letters, digits and _, and no keyword")
        if self.old == new:
            raise ValueError(f"it is called {new} already")
        if re.fullmatch(r"__\w+__", self.old):
            raise ValueError(f"Python itself looks for the name {self.old}, so it has to stay")
        is_prefix = re.fullmatch(r"(?i)[bfrtu]{1,2}", self.old)  # as the f of f"..." and the r of {x!r}
        self.pattern = re.compile(rf"(?<![\w\\!]){re.escape(self.old)}" + (r"(?![\w\"'])" if is_prefix else r"\b"))
        self.modules = project.modules_with(self.old)
        for path, error in project.unparsed.items():
            if self.pattern.search(project.sources[path]):
                raise ValueError(f"{path} mentions {self.old} and does not parse ({error}); mend that first")
        self.related: set[NameScope] = set()  # for a method: the classes that have or may call it
        self.targets = self._choose(old, is_file)
        self.left: list[str] = []
        self.count = 0
        self._free_of_new: set[NameScope] = set()

    def _definitions(self, is_file: bool) -> list[PythonSymbol]:
        project = self.project
        keys = sorted(key for key in {*project.paths, *project.folders} if posixpath.basename(key) == self.old)
        modules = [PythonSymbol(module) for module in map(project.module, keys) if module]
        nodes = [node for node in project.nodes_with(self.old) if isinstance(node, BODY_NODES)]
        defined = [
            PythonSymbol(project.around[node], self.old) for node in nodes if getattr(node, "name", "") == self.old
        ]
        if is_file:
            return modules
        constants = [PythonSymbol(module, self.old) for module in self.modules if self.old in module.bindings]
        constants = [one for one in constants if project.look_up(one.scope, self.old) == one]
        return list(dict.fromkeys([*defined, *modules])) or constants

    def _choose(self, old: str, is_file: bool) -> set[PythonSymbol]:
        known = self._definitions(is_file)
        if old.startswith("*."):
            found = [one for one in known if one.scope.is_class]
        else:
            found = [one for one in known if one.dotted == old and (is_file or "." in old)]
            found = found or [one for one in known if f".{one.dotted}".endswith(f".{old}")]
        if not found:
            others = f"; there is {', '.join(one.dotted for one in known[:5])}" if known else ""
            raise ValueError(f"no Python file here defines {old}{others}")
        shown = shown_paths(".", [self._path_of(one.scope.top) for one in found])  # not the copy in build/
        found = [one for one in found if self._path_of(one.scope.top) in shown] or found
        targets = self._with_overrides(set(found if old.startswith("*.") else found[:1]))
        if not targets.issuperset(found):
            names = [one.dotted if one.name else self._path_of(one.scope) for one in found]
            raise ValueError(f"{old} may mean {' or '.join(names[:8])}; pass one of these as the old name")
        return targets

    def _path_of(self, module: NameScope) -> str:
        return (
            f"{module.module or '.'}/" if module.module in self.project.folders else self.project.paths[module.module]
        )

    def _with_overrides(self, targets: set[PythonSymbol]) -> set[PythonSymbol]:
        """A method keeps one name with those that it overrides, and those that override it."""
        if not any(target.scope.is_class for target in targets):
            return targets
        classes = [node for node in self.project.nodes_with("class") if isinstance(node, ast.ClassDef)]
        lineages = [self.project.lineage(self.project.opened_by[node]) for node in classes]
        size = 0
        while size != len(targets):
            size, owners = len(targets), {target.scope for target in targets}
            self.related = {one for lineage in lineages if owners.intersection(lineage) for one in lineage}
            targets = {
                PythonSymbol(one, self.old) for one in self.related if self.old in {*one.bindings, *one.attributes}
            }
        for one in self.related:
            if taken := one.bindings.get(self.new) or one.attributes.get(self.new):
                raise self._clash(self.project.place(taken[0]))
        return targets

    def _clash(self, place: str) -> ValueError:
        return ValueError(f"the name {self.new} is taken, at {place}; choose another. Nothing was changed")

    def move(self) -> tuple[str, str] | None:
        """The file or folder to rename, if the target is a module."""
        target = next(iter(self.targets))
        if target.name:
            return None
        source, folder = self._path_of(target.scope).rstrip("/"), posixpath.dirname(target.scope.module)
        key, package = posixpath.join(folder, self.new), self.project.module(folder)
        for path in (key, f"{key}.py"):
            if os.path.lexists(path) and not os.path.samefile(path, source):  # a change of case only is no clash
                raise self._clash(path)
        if package and self.new in package.bindings:
            raise self._clash(self.project.place(package.bindings[self.new][0]))
        if folder not in self.project.paths:  # the new file would hide an installed module of that name
            for path, text in self.project.sources.items():
                if re.search(rf"(?m)^\s*(?:import|from) +{self.new}\b", text):
                    raise self._clash(f"an import in {path}")
        return source, f"{key}.py" if source.endswith(".py") else key

    def new_texts(self) -> dict[str, str]:
        texts = {self.project.paths[module.module]: self._new_text(module) for module in self.modules}
        return {path: text for path, text in texts.items() if text != self.project.sources[path]}

    def _new_text(self, module: NameScope) -> str:
        path = self.project.paths[module.module]
        text = self.project.sources[path]
        first, *pieces = self.pattern.split(text)
        marked = first + "".join(OCCURRENCE_MARK.format(number) + piece for number, piece in enumerate(pieces))
        uses = self._occurrences(module, marked) if pieces else {}
        result, line = [first], first.count("\n") + 1
        for number, piece in enumerate(pieces):
            use = uses.get(number)
            if use and self._follows(*use):
                result += [self.new, piece]
                self.count += 1
            else:
                result += [self.old, piece]
                kind = "string" if use and isinstance(use[0], ast.Constant) else "unrelated name"
                entry = f"{path}:{line} ({kind if use else 'comment'})"
                if entry not in self.left[-3:]:
                    self.left.append(entry)
            line += piece.count("\n")
        return "".join(result)

    def _occurrences(self, module: NameScope, marked: str) -> dict[int, tuple[Any, str, int]]:
        """By its number: the node, the field, and how many dots come before it there. Comments have none."""
        try:
            tree = ast.parse(marked)
        except SyntaxError:
            path = self.project.paths[module.module]
            raise ValueError(f"{path} also uses {self.old} as a keyword; rename it with replace_text") from None
        uses: dict[int, tuple[Any, str, int]] = {}
        for node, twin in zip(ast.walk(module.node), ast.walk(tree)):  # noqa: B905
            for field, value in ast.iter_fields(twin):
                for text in value if isinstance(value, list) else [value]:
                    if isinstance(text, bytes):
                        text = text.decode("latin-1")
                    for found in re.finditer(OCCURRENCE_MARK.format(r"(\d+)"), text) if isinstance(text, str) else ():
                        uses[int(found[1])] = node, field, text.count(".", 0, found.start())
        return uses

    def _follows(self, node: Any, field: str, dots: int) -> bool:
        project, scope = self.project, self.project.around[node]
        if isinstance(node, ast.Attribute):
            return self._attribute_follows(node)
        if isinstance(node, ast.ImportFrom):
            imported = project.imported(scope, ".".join(str(node.module).split(".")[: dots + 1]), node.level)
            return PythonSymbol(imported) in self.targets
        symbol = None
        if isinstance(node, ast.alias):
            symbol = project.refers_to(node)
            if field == "name" and isinstance(project.parents[node], ast.Import):
                symbol = PythonSymbol(project.imported(scope, ".".join(node.name.split(".")[: dots + 1])))
            if field == "name" and (node.asname or dots):  # it binds no name
                return symbol in self.targets
        elif isinstance(node, (ast.Name, *BODY_NODES)):
            symbol = project.refers_to(node)
        elif isinstance(node, (ast.Global, ast.Nonlocal)) or (not dots and self._is_quoted_code(node)):
            symbol = project.look_up(scope, self.old)
        if symbol in self.targets and not self.related:
            self._refuse_capture(scope)
        return symbol in self.targets

    def _is_quoted_code(self, node: Any) -> bool:
        """An entry of __all__, or an annotation in quotes."""
        if not isinstance(node, ast.Constant):
            return False
        while not isinstance(node, ast.stmt):
            parent = self.project.parents[node]
            if isinstance(parent, ast.Subscript) and last_name(parent.value) in ("Literal", "Annotated"):
                return False
            if node in (getattr(parent, "annotation", None), getattr(parent, "returns", None)):
                return True
            node = parent
        return any(isinstance(part, ast.Name) and part.id == "__all__" for part in ast.walk(node))

    def _attribute_follows(self, node: ast.Attribute) -> bool:
        project = self.project
        symbol = project.refers_to(node)
        if symbol or not self.related:
            return symbol in self.targets
        if owner := project.value_of(node.value):
            return owner in self.related
        owners = [
            one for one in project.opened_by.values() if one.is_class and self.old in {*one.bindings, *one.attributes}
        ]
        rivals = [one.name for one in owners if one not in self.related]
        rivals += [kind.__name__ for kind in COMMON_TYPES if hasattr(kind, self.old)]
        if rivals:
            raise ValueError(
                f"the .{self.old} at {project.place(node)} may also be {rivals[0]}.{self.old}, so nothing was changed; "
                f"annotate that object's class, or pass '*.{self.old}' to rename it in all the project's classes"
            )
        return True

    def _refuse_capture(self, scope: NameScope) -> None:
        """The new name must neither be hidden where it is put, nor hide another."""
        project = self.project
        if binder := scope.binder_of(self.new):
            raise self._clash(project.place(binder.bindings[self.new][0]))
        if scope.top not in self._free_of_new:
            self._free_of_new.add(scope.top)
            for node in ast.walk(scope.top.node):
                if isinstance(node, ast.Name) and node.id == self.new and not project.around[node].binder_of(self.new):
                    raise self._clash(project.place(node))
