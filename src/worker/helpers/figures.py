"""There is no screen, so a matplotlib figure that code shows or leaves open is saved in the workspace."""

from __future__ import annotations

import contextlib
import importlib.machinery
import os
import re
import sys
import weakref
from collections.abc import Iterator
from typing import Any

from agentic.base.paths import free_name
from worker.helpers.chart import note_figure

MAX_SAVED_FIGURES = 20


class FigureKeeper:
    """An import hook, so that matplotlib is loaded only by code that wants it."""

    def __init__(self, workspace: str) -> None:
        self.workspace = workspace
        self.shown: list[Any] = []
        self.latest: Any = None  # what savefig means once show, or the end of a run, has closed every figure
        self.saved: weakref.WeakSet[Any] = weakref.WeakSet()
        self.pyplot: Any = None
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == "matplotlib.pyplot" else None
        if spec:
            load = spec.loader.exec_module

            def load_and_watch(module: Any) -> None:
                load(module)
                self.watch(module)

            spec.loader.exec_module = load_and_watch
        return spec

    def watch(self, pyplot: Any) -> None:
        save = pyplot.Figure.savefig

        def savefig(figure: Any, fname: Any, *arguments: Any, **options: Any) -> None:
            if is_blank_figure(figure) and self.latest:
                figure = self.latest
            save(figure, fname, *arguments, **options)
            self.saved.add(figure)
            if isinstance(fname, (str, os.PathLike)):
                path = os.fspath(fname)
                note_figure(path if os.path.isfile(path) else f"{path}.{pyplot.rcParams['savefig.format']}")

        self.pyplot = pyplot
        pyplot.Figure.savefig = savefig
        pyplot.Figure.show = lambda figure, *_, **__: self.shown.append(figure)
        pyplot.show = lambda *_, **__: self.close_figures()

    def close_figures(self) -> None:
        """As closing their windows would, so that what is drawn next starts a new one."""
        if self.pyplot:
            figures = [self.pyplot.figure(number) for number in self.pyplot.get_fignums()]
            self.shown += [figure for figure in figures if not is_blank_figure(figure)]
            self.latest = self.shown[-1] if self.shown else self.latest
            self.pyplot.close("all")

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        """Around a run. The figures of one that fails are dropped."""
        try:
            yield
            self.save_unsaved()
        except SystemExit as ending:
            if not ending.code:
                self.save_unsaved()
            raise
        finally:
            self.close_figures()
            self.shown = []

    def save_unsaved(self) -> None:
        self.close_figures()
        figures = dict.fromkeys(self.shown)
        unsaved = [figure for figure in figures if figure not in self.saved and not is_blank_figure(figure)]
        if len(unsaved) > MAX_SAVED_FIGURES:
            raise ValueError(f"{len(unsaved)} figures were left open, over {MAX_SAVED_FIGURES}; save each with savefig")
        for figure in unsaved:
            titles = [text.get_text() for text in figure.texts] + [axes.get_title() for axes in figure.axes]
            name = "-".join(re.findall(r"[^\W_]+", titles[0].lower()))[:40].rstrip("-") if titles else ""
            path = free_name(os.path.join(self.workspace, f"{name or 'chart'}.png"))
            figure.savefig(path, bbox_inches="tight")
            print(f"Saved {os.path.basename(path)}")


def is_blank_figure(figure: Any) -> bool:
    return len(figure.get_children()) == 1  # its background
