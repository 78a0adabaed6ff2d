"""What a name in a Python project refers to, through imports, scopes and classes, without running anything."""

from __future__ import annotations

import ast
import contextlib
import posixpath
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from agentic.base.python_scopes import BODY_NODES, NameScope, ScopeMap, has_decorator, last_name

FOREIGN_SCOPE = NameScope("<foreign>", None)  # stands for all that is built in or installed
LITERAL_NODES = (ast.Constant, ast.JoinedStr, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.SetComp)
BUILT_IN_MAKERS = ("list", "tuple", "set", "dict", "str", "bytes", "sorted", "open", "defaultdict", "deque")
MAX_INFERENCE_DEPTH = 30


class PythonSymbol(NamedTuple):
    """A name in the scope that defines it. With no name, it is the module itself."""

    scope: NameScope
    name: str = ""

    @property
    def dotted(self) -> str:
        return ".".join(filter(None, [*self.scope.module.split("/"), self.scope.name, self.name]))


def module_of_path(path: str) -> str:
    return re.sub(r"(?:(?:^|/)__init__)?\.py$", "", path)


class PythonProject(ScopeMap):
    """`sources` maps relative paths to text. A file is parsed when it is first needed. None means "not known"."""

    def __init__(self, sources: Mapping[str, str], folder_name: str = "") -> None:
        super().__init__()
        self.sources, self.paths = sources, {module_of_path(path): path for path in sources}
        self.folders = {path[: slash.start()] for path in sources for slash in re.finditer("/", path)} | {""}
        self.unparsed: dict[str, str] = {}  # each path with its syntax error
        self._own_name = folder_name if "" in self.paths else ""  # the folder is itself a package
        self._modules: dict[str, NameScope] = {}
        self._pending: set[object] = set()

    def module(self, key: str) -> NameScope | None:
        if key not in self._modules and (key in self.paths or key in self.folders):
            tree, path = ast.parse(""), self.paths.get(key, "")
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    tree = ast.parse(self.sources.get(path, ""))
            except (SyntaxError, ValueError, RecursionError) as error:
                self.unparsed[path] = str(error).replace("<unknown>, ", "")
            self._modules[key] = self.add(key, tree)
        return self._modules.get(key)

    def modules_with(self, word: str) -> list[NameScope]:
        return list(filter(None, (self.module(key) for key, path in self.paths.items() if word in self.sources[path])))

    def nodes_with(self, word: str) -> Iterator[Any]:
        """All nodes of the modules that hold the word."""
        return (node for module in self.modules_with(word) for node in ast.walk(module.node))

    def place(self, node: Any) -> str:
        return f"{self.paths[self.around[node].module]}:{getattr(node, 'lineno', 0) or self.parents[node].lineno}"

    def imported(self, importer: NameScope, dotted: str, level: int = 0) -> NameScope:
        """The module that an import names."""
        parts, path = list(filter(None, dotted.split("."))), self.paths[importer.module]
        above = [path.rsplit("/", count)[0] for count in range(1, path.count("/") + 1)] + [""]
        if level:
            roots = above[level - 1 : level]
        elif parts[0] == self._own_name:
            roots, parts = [""], parts[1:]
        else:
            roots = [folder for folder in above if not folder or folder not in self.paths] + self._roots_of(parts[0])
        keys = [posixpath.join(root, *parts) for root in roots]
        keys.sort(key=lambda key: key not in self.paths)  # as for Python, a bare folder comes last
        return next(filter(None, map(self.module, keys)), FOREIGN_SCOPE)

    def _roots_of(self, name: str) -> list[str]:
        """Other folders that may be on the import path, such as src."""
        if name in getattr(sys, "stdlib_module_names", ()):
            return []
        roots = {posixpath.dirname(key) for key in self.paths if key.endswith(f"/{name}")} - set(self.paths)
        return ["src", *roots] if len(roots) == 1 else ["src"]

    def refers_to(self, node: Any) -> PythonSymbol | None:
        """For a name, an attribute, a definition, or a name in an import."""
        scope = self.around[node]
        if isinstance(node, ast.alias):
            statement = self.parents[node]
            if isinstance(statement, ast.Import):
                return PythonSymbol(self.imported(scope, node.name if node.asname else node.name.partition(".")[0]))
            return self.member(self.imported(scope, statement.module or "", statement.level), node.name)
        if isinstance(node, ast.Attribute):
            if isinstance(node.value, ast.Call) and last_name(node.value.func) == "super" and scope.parent:
                return self._inherited(self.lineage(scope.parent)[1:], node.attr) or PythonSymbol(FOREIGN_SCOPE)
            owner = self.value_of(node.value)
            return self.member(owner, node.attr) if owner else None
        if not isinstance(node, ast.Name):
            return PythonSymbol(scope, node.name) if hasattr(node, "name") else None
        if scope.is_class and scope.parent and isinstance(node.ctx, ast.Load):  # a class body binds as it goes
            earlier = [one for one in scope.bindings.get(node.id, ()) if getattr(one, "end_lineno", 0) < node.lineno]
            scope = scope if earlier else scope.parent
        return self.look_up(scope, node.id)

    def look_up(self, scope: NameScope, name: str) -> PythonSymbol:
        if binder := scope.binder_of(name):
            return self._bound_in(binder, name) or PythonSymbol(FOREIGN_SCOPE)
        return self._star_imported(scope.top, name) or PythonSymbol(FOREIGN_SCOPE)

    def member(self, owner: NameScope, name: str) -> PythonSymbol | None:
        if owner is FOREIGN_SCOPE:
            return PythonSymbol(FOREIGN_SCOPE)
        if owner.parent:
            return self._inherited(self.lineage(owner), name)
        found = self._bound_in(owner, name) if name in owner.bindings else self._star_imported(owner, name)
        inner = None if found else self.module(posixpath.join(owner.module, name))
        return PythonSymbol(inner) if inner else found

    def lineage(self, scope: NameScope) -> list[NameScope]:
        """A class, and then its bases within the project."""
        classes = [scope] if scope.is_class else []
        for one in classes:
            for base in one.node.bases:
                found = self.value_of(base.value if isinstance(base, ast.Subscript) else base)
                if found and found.is_class and found not in classes:
                    classes.append(found)
        return classes

    def _inherited(self, classes: list[NameScope], name: str) -> PythonSymbol | None:
        return next(
            (PythonSymbol(one, name) for one in classes if name in one.bindings or name in one.attributes), None
        )

    def _once(self, key: object, find: Callable[[], Any]) -> Any:
        """None for a search that leads back to itself."""
        if key in self._pending or len(self._pending) > MAX_INFERENCE_DEPTH:
            return None
        self._pending.add(key)
        try:
            return find()
        finally:
            self._pending.remove(key)

    def _bound_in(self, scope: NameScope, name: str) -> PythonSymbol | None:
        bindings = scope.bindings.get(name, [])
        imports = [node for node in bindings if isinstance(node, ast.alias)]
        if any(isinstance(node, BODY_NODES) for node in bindings):
            return PythonSymbol(scope, name)
        if not imports:  # after `import *`, `f = wrap(f)` still means the imported f
            starred = self._star_imported(scope, name)
            return starred if starred and starred.name else PythonSymbol(scope, name)
        found: list[PythonSymbol] = self._once((scope, name), lambda: list(filter(None, map(self.refers_to, imports))))
        return min(found, key=lambda symbol: symbol.scope is FOREIGN_SCOPE) if found else None

    def _star_imported(self, scope: NameScope, name: str) -> PythonSymbol | None:
        modules = [self.imported(scope, star.module or "", star.level) for star in reversed(scope.star_imports)]
        members = (self.member(module, name) for module in modules if module is not FOREIGN_SCOPE)
        found: PythonSymbol | None = self._once((scope, name), lambda: next(filter(None, members), None))
        return found

    def value_of(self, node: Any) -> NameScope | None:
        """The module, function or class that an expression gives. An instance counts as its class."""
        if isinstance(node, LITERAL_NODES):
            return FOREIGN_SCOPE
        if isinstance(node, ast.Await):
            return self.value_of(node.value)
        if isinstance(node, ast.Call):
            callee, name = self.value_of(node.func), last_name(node.func)
            if callee is FOREIGN_SCOPE:  # a function, unlike a constructor, may hand back one of the project's objects
                return callee if name in BUILT_IN_MAKERS or name[:1].isupper() else None
            return self._result_of(callee) if callee and callee.is_function else callee
        symbol = self.refers_to(node) if isinstance(node, (ast.Name, ast.Attribute)) else None
        if not symbol or not symbol.name:
            return symbol.scope if symbol else None
        bindings = [*symbol.scope.bindings.get(symbol.name, ()), *symbol.scope.attributes.get(symbol.name, ())]
        return self._agreed(bindings, self._bound_value, ("value", symbol))

    def _agreed(self, nodes: list[Any], value: Callable[[Any], NameScope | None], key: object) -> NameScope | None:
        values = self._once(key, lambda: set(map(value, nodes))) or ()
        return next(iter(values)) if len(values) == 1 else None

    def _annotated(self, node: Any) -> NameScope | None:
        if isinstance(node, ast.Subscript):
            return FOREIGN_SCOPE if last_name(node.value).lower() in BUILT_IN_MAKERS else None
        if isinstance(node, ast.Constant) or last_name(node) in ("Any", "object", "Self"):
            return None
        return self.value_of(node)

    def _result_of(self, function: NameScope) -> NameScope | None:
        results = [node for node in ast.walk(function.node) if isinstance(node, ast.Return) and node.value]
        values = [node.value for node in results if self.around[node] is function]
        return self._annotated(function.node.returns) or self._agreed(values, self.value_of, ("result", function))

    def _bound_value(self, node: Any) -> NameScope | None:
        parent = self.parents[node]
        if node in self.opened_by:
            scope = self.opened_by[node]
            return self._result_of(scope) if has_decorator(node, "property", "cached_property") else scope
        if isinstance(node, ast.arg):
            function = self.opened_by[self.parents[parent]]
            if node.arg == function.self_name():
                return function.parent
            passed = [] if node.annotation or not function.is_function else self._passed_for(function, node.arg)
            return self._annotated(node.annotation) or self._agreed(passed, self.value_of, node)
        if isinstance(parent, ast.AnnAssign):
            return self._annotated(parent.annotation)
        if isinstance(parent, ast.Assign) and getattr(parent.value, "value", True) is not None:
            return self.value_of(parent.value)
        return self.value_of(parent.context_expr) if isinstance(parent, ast.withitem) else None

    def _passed_for(self, function: NameScope, parameter: str) -> list[Any]:
        """What the function's callers pass for a parameter."""
        names = [one.arg for one in [*function.node.args.posonlyargs, *function.node.args.args]]
        passed = []
        for call, skipped in self.calls_of(function):
            passed += [keyword.value for keyword in call.keywords if keyword.arg == parameter]
            with contextlib.suppress(ValueError, IndexError):
                passed.append(call.args[names.index(parameter) - skipped])
        return passed

    def calls_of(self, function: NameScope) -> Iterator[tuple[ast.Call, int]]:
        """Each call that is known to reach it, with 1 if Python itself passes the first argument, and else 0."""
        name, owner = function.node.name, function.parent or function
        wanted = PythonSymbol(owner, name)
        word = owner.node.name if name == "__init__" and owner.is_class else name
        for call in [node for node in self.nodes_with(word) if isinstance(node, ast.Call)]:
            if isinstance(call.func, ast.Attribute) and call.func.attr not in (name, word):
                continue
            called = self.refers_to(call.func)
            if called == wanted:
                through = self.refers_to(call.func.value) if isinstance(call.func, ast.Attribute) else None
                is_unbound = self.class_named(through) and not has_decorator(function.node, "classmethod")
                yield call, int(bool(function.self_name()) and not is_unbound)
            elif word != name and (made := self.class_named(called)) and self.member(made, name) == wanted:
                yield call, 1

    def class_named(self, symbol: PythonSymbol | None) -> NameScope | None:
        nodes = symbol.scope.bindings.get(symbol.name, ()) if symbol else ()
        return next((self.opened_by[node] for node in nodes if isinstance(node, ast.ClassDef)), None)
