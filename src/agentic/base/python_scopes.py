"""The scopes of a Python module, and the names that each binds. The worker has a copy, so this runs on Python 3.8."""

from __future__ import annotations

import ast
from typing import Any

DEF_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)
BODY_NODES = (*DEF_NODES, ast.ClassDef, ast.Lambda)
COMPREHENSION_NODES = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class NameScope:
    """A module, class, function or comprehension. `module` is its file's path, less .py and /__init__."""

    def __init__(self, module: str, node: Any, parent: NameScope | None = None) -> None:
        self.module, self.node, self.parent = module, node, parent
        self.top: NameScope = parent.top if parent else self
        self.is_class, self.is_function = isinstance(node, ast.ClassDef), isinstance(node, DEF_NODES)
        self.name: str = f"{parent.name}.{getattr(node, 'name', '')}".strip(".") if parent else ""
        self.bindings: dict[str, list[Any]] = {}
        self.attributes: dict[str, list[Any]] = {}  # of a class: what its methods set on self
        self.declared: dict[str, NameScope] = {}  # by `global` and `nonlocal`
        self.star_imports: list[ast.ImportFrom] = []

    def bind(self, name: str, node: ast.AST) -> None:
        self.declared.get(name, self).bindings.setdefault(name, []).append(node)

    def binder_of(self, name: str) -> NameScope | None:
        """The scope whose `name` is seen from here. A class's names are not seen from within its methods."""
        scope: NameScope | None = self
        while scope:
            if name in scope.declared:
                return scope.declared[name]
            if name in scope.bindings and (scope is self or not scope.is_class):
                return scope
            scope = scope.parent
        return None

    def self_name(self) -> str:
        """What a method calls its instance or class. Empty for any other scope."""
        if not (self.is_function and self.parent and self.parent.is_class) or has_decorator(self.node, "staticmethod"):
            return ""
        return next((str(one.arg) for one in [*self.node.args.posonlyargs, *self.node.args.args]), "")


def last_name(node: Any) -> str:
    """`c` of both `c` and `a.b.c`."""
    return str(getattr(node, "id", "") or getattr(node, "attr", ""))


def has_decorator(node: Any, *names: str) -> bool:
    return any(last_name(mark) in names for mark in node.decorator_list)


class ScopeMap:
    """For each node of the modules added: its parent, the scope in which it stands, and the scope that it opens."""

    def __init__(self) -> None:
        self.parents: dict[ast.AST, Any] = {}
        self.around: dict[ast.AST, NameScope] = {}
        self.opened_by: dict[ast.AST, NameScope] = {}

    def add(self, module: str, tree: ast.Module) -> NameScope:
        top = NameScope(module, tree)
        stack: list[tuple[Any, NameScope]] = [(tree, top)]
        while stack:
            node, scope = stack.pop()
            self.around[node] = scope
            self._bind(node, scope)
            if isinstance(node, (*BODY_NODES, *COMPREHENSION_NODES)):
                self.opened_by[node] = NameScope(module, node, scope)
            for child in reversed(list(ast.iter_child_nodes(node))):
                self.parents[child] = node
                stack.append((child, self._scope_of_child(child, node, scope)))
        return top

    def _scope_of_child(self, child: ast.AST, node: Any, scope: NameScope) -> NameScope:
        """Defaults, annotations, decorators, bases and a comprehension's first iterable belong to the scope outside."""
        if isinstance(node, COMPREHENSION_NODES):
            return self.opened_by[node]
        if isinstance(node, BODY_NODES) and (isinstance(child, ast.stmt) or child is node.body):
            return self.opened_by[node]
        if isinstance(node, ast.comprehension) and child is node.iter and node is scope.node.generators[0]:
            return scope.parent or scope
        return scope

    def _bind(self, node: Any, scope: NameScope) -> None:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            scope.bind(node.id, node)
        elif isinstance(node, ast.arg):
            self.opened_by[self.parents[self.parents[node]]].bind(node.arg, node)
        elif isinstance(node, ast.alias) and node.name == "*":
            scope.star_imports.append(self.parents[node])
        elif isinstance(node, ast.alias):
            scope.bind(node.asname or node.name.partition(".")[0], node)
        elif isinstance(node, ast.Global):
            scope.declared.update(dict.fromkeys(node.names, scope.top))
        elif isinstance(node, ast.Nonlocal) and scope.parent:
            scope.declared.update({name: scope.parent.binder_of(name) or scope.parent for name in node.names})
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            if scope.parent and getattr(node.value, "id", None) == scope.self_name():
                scope.parent.attributes.setdefault(node.attr, []).append(node)
        elif isinstance(getattr(node, "name", None), str):  # def, class, `except ... as` and patterns
            scope.bind(node.name, node)
