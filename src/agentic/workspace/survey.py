"""The facts that plain code gathers about the workspace before the model writes any."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from agentic.base.files import read_text
from agentic.base.text import make_visible
from agentic.workspace.listing import describe_listing, file_suffix, is_clutter, list_workspace
from agentic.workspace.names import NameFinder, modules_imported_by, source_of
from agentic.workspace.python_source import is_test_file, parse_python
from agentic.workspace.symbols import callers_of, functions_in, functions_meant

MAX_SURVEY_DESCRIBED = 6
MAX_SURVEY_CHOICES = 25
LISTING_CHARS = 400
CALLED_FROM = "{name} is called from:\n{places}"
SHOWN_WHOLE_BYTES = 900  # shown a longer module for the sake of one function, a small model copies all of it out


class Survey(NamedTuple):
    listing: str
    descriptions: dict[str, str]  # of the files meant
    missing: tuple[str, ...] = ()  # file names in the message that nothing has
    paths: tuple[str, ...] = ()  # all that the workspace holds


class FileClues(NamedTuple):
    """What the names in the workspace tell, before any file is opened."""

    listing: str
    paths: list[str]
    named: list[str]  # outright
    likely: list[str]  # by a word of the message, the likeliest first
    missing: list[str]
    defining: list[str]  # Python files that define a word of the message
    text: str
    failure: str = ""  # what the tests print, once they have run

    @property
    def choices(self) -> list[str]:
        """What a message may be about, shallow ones first."""
        return [path for path in self.paths if not is_clutter(path)][:MAX_SURVEY_CHOICES]


class Surveyor:
    def __init__(
        self,
        workspace: Path,
        can_read: Callable[[Path], bool],
        describe: Callable[[str, int], str],
        budget_chars: int,
        on_message: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._workspace, self._can_read, self._describe, self._budget = workspace, can_read, describe, budget_chars
        self._on_message = on_message

    def listing(self) -> str:
        return self._listing_of(*list_workspace(self._workspace, self._can_read))

    def _listing_of(self, paths: list[str], complete: bool) -> str:
        return describe_listing(paths, complete, min(self._budget // 2, LISTING_CHARS))

    def clues_in(self, text: str, said: str = "") -> FileClues:
        """`said` is what the user typed, where the text is not all or only that."""
        paths, complete = list_workspace(self._workspace, self._can_read, said or text)
        finder = NameFinder(self._workspace, text, paths)
        named = finder.by_name() + [path for group in finder.by_pattern() for path in group[:200]]
        defining = finder.by_definition()
        likely = [path for path in [*defining, *finder.by_words()] if path not in named]
        if not all(map(is_test_file, defining)):  # its tests have the same words, and would take its room
            likely, defining = ([path for path in found if not is_test_file(path)] for found in (likely, defining))
        listing = self._listing_of(paths, complete)
        likely = list(dict.fromkeys(likely))
        self._on_message(text)
        return FileClues(listing, paths, list(dict.fromkeys(named)), likely, finder.missing(), defining, text)

    def with_tested_modules(self, files: Sequence[str], paths: Sequence[str]) -> list[str]:
        tests = [path for path in files if is_test_file(path)][:3]
        modules = [module for test in tests for module in modules_imported_by(self._workspace, test, paths)]
        return list(dict.fromkeys([*files, *(module for module in modules if not module.endswith("__init__.py"))]))

    def survey(self, clues: FileClues, files: Sequence[str]) -> Survey:
        """Describe the files meant, within the budget."""
        descriptions, room = {}, self._budget - len(clues.listing)
        wanted = [path for path in files if path != "./"][:MAX_SURVEY_DESCRIBED]
        for number, path in enumerate(wanted):
            share = room // min(len(wanted) - number, 2)  # what a short one leaves goes to the next
            if share >= 60 and (text := make_visible(self._description(path, share - 1, clues))[: share - 1]):
                descriptions[path] = text
                room -= len(text) + 1
        return Survey(clues.listing, descriptions, tuple(clues.missing), tuple(clues.paths))

    def _description(self, path: str, room: int, clues: FileClues) -> str:
        file = self._workspace / path
        if not self._can_read(file):
            return f"{path}: the sandbox does not let code read it"
        is_prose = file_suffix(path) in ("txt", "md") and not path.endswith(".gz") and os.path.isfile(file)
        if is_prose and 0 < os.path.getsize(file) < min(room - len(path) - 10, SHOWN_WHOLE_BYTES):
            return f"{path} holds:\n{read_text(file).rstrip()}"
        return (path.endswith(".py") and self._in_focus(path, room, clues)) or self._describe(path.rstrip("/"), room)

    def _in_focus(self, path: str, room: int, clues: FileClues) -> str:
        """The functions meant, or all of a short file, and then the calls of the first. Empty if none is meant."""
        source = source_of(self._workspace / path)
        tree = parse_python(source)
        functions = list(functions_in(source, tree)) if tree else []
        meant = functions_meant(functions, clues.text, clues.failure)
        shown = [function.shown(path) for function in meant]
        if not meant or len(shown[0]) > room:
            return ""
        is_short = len(source) < min(room - len(path) - 40, SHOWN_WHOLE_BYTES)
        parts = [self._describe(path, room)] if is_short else shown
        others = [other for other in clues.paths if other.endswith(".py") and not (is_short and other == path)]
        others.sort(key=lambda other: (is_test_file(other), other != path))
        if places := callers_of(meant[0].name, others, lambda other: source_of(self._workspace / other)):
            parts.append(CALLED_FROM.format(name=meant[0].name, places="\n".join(places)))
        text = parts[0]
        for part in parts[1:]:
            text += f"\n{part}" if len(text) + len(part) < room else ""
        return text
