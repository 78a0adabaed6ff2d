"""Keeps the workspace's own modules from being served stale after an edit."""

from __future__ import annotations

import contextlib
import importlib.machinery
import os
import sys
import types
from typing import Any

from worker.run.namespace import Namespace, imported
from worker.run.surroundings import is_inside


def is_workspace_source(path: str | None, workspace: str) -> bool:
    return bool(path and "site-packages" not in path and is_inside(os.path.abspath(path), [workspace]))


def file_stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


class FreshModules:
    """An import finder that notes which modules came from the workspace. If one changes, all are forgotten."""

    def __init__(self, workspace: str) -> None:
        self.workspace = workspace
        self.stamps: dict[str, tuple[int, ...]] = {}
        self.names: set[str] = set()
        self.seen = set(sys.modules)
        self.retired: dict[str, list[types.ModuleType]] = {}
        finders: list[Any] = sys.meta_path
        finders.insert(finders.index(importlib.machinery.PathFinder), self)
        self.plain_reload, importlib.reload = importlib.reload, self.reload

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        self.note(name, spec and spec.origin)
        return spec

    def note(self, name: str, file: Any) -> None:
        if isinstance(file, str) and file.endswith(".py") and is_workspace_source(file, self.workspace):
            self.stamps.setdefault(os.path.abspath(file), file_stamp(file))
            self.names.add(name)

    def note_others(self) -> None:
        """Modules that were loaded past this finder, as pytest loads tests."""
        if len(sys.modules) != len(self.seen):
            for name in set(sys.modules) - self.seen:
                if type(module := sys.modules.get(name)) is types.ModuleType:
                    self.note(name, vars(module).get("__file__"))
            self.seen = set(sys.modules)

    def reload(self, module: types.ModuleType) -> types.ModuleType:
        """importlib.reload, which would otherwise refuse a module that we have forgotten."""
        if module.__name__ in self.retired:
            importlib.import_module(module.__name__.rpartition(".")[0] or "sys")
            sys.modules[module.__name__] = module
        return self.plain_reload(module)

    def forget(self) -> None:
        for name in self.names & set(sys.modules):
            self.retired.setdefault(name, []).append(sys.modules.pop(name))
        self.seen -= self.names
        self.stamps.clear()
        self.names.clear()

    def refresh(self) -> None:
        importlib.invalidate_caches()
        if any(file_stamp(path) != stamp for path, stamp in list(self.stamps.items())):
            self.forget()

    def rebind(self, names: Namespace, used: set[str]) -> None:
        """Import again what the code uses from an earlier run's import of a module that has since changed."""
        for name in used & set(names.values) if self.retired else ():
            value = names.values[name]
            with contextlib.suppress(AttributeError):
                module, attribute = import_origin(value)
                olds = self.retired.get(module, ())
                if any(value is (vars(old).get(attribute) if attribute else old) for old in olds):
                    names.values[name] = imported(module, attribute)


def import_origin(value: Any) -> tuple[str, str]:
    """The module that a module, class or function comes from, and its name there."""
    if isinstance(value, types.ModuleType):
        return value.__name__, ""
    return (value.__module__, value.__name__) if callable(value) else ("", "")
