"""The facts that plain code gathers about the workspace before the model writes any."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from agentic.agents.python_source import is_test_file
from agentic.agents.survey.listing import base_name, describe_listing, file_suffix, is_clutter, list_workspace
from agentic.agents.survey.names import NameFinder, modules_imported_by
from agentic.agents.work import Survey
from agentic.base.files import read_text
from agentic.base.text import make_visible

SURVEY_MOST_DESCRIBED = 6
SURVEY_MOST_CHOICES = 25
LISTING_CHARS = 400
SHOWN_WHOLE_BYTES = 900
SURVEY_SECRETS = r"(?i)^\.env|^\.netrc|^id_[a-z0-9]+$|secret|credential|password|\.(pem|key)$"


class Glance(NamedTuple):
    """What the names in the workspace tell, before any file is opened."""

    listing: str
    paths: list[str]
    named: list[str]  # outright
    likely: list[str]  # by a word of the message, the likeliest first
    missing: list[str]

    @property
    def choices(self) -> list[str]:
        """What a message may be about, shallow ones first."""
        return [path for path in self.paths if not is_clutter(path)][:SURVEY_MOST_CHOICES]


class Surveyor:
    def __init__(
        self, workspace: Path, can_read: Callable[[Path], bool], describe: Callable[[str, int], str], budget_chars: int
    ) -> None:
        self._workspace, self._can_read, self._describe, self._budget = workspace, can_read, describe, budget_chars

    def glance(self, text: str) -> Glance:
        paths, complete = list_workspace(self._workspace, self._can_read)
        finder = NameFinder(self._workspace, text, paths)
        named = finder.by_name() + [path for group in finder.by_pattern() for path in group[:200]]
        likely = [path for path in [*finder.by_definition(), *finder.by_words()] if path not in named]
        listing = describe_listing(paths, complete, min(self._budget // 2, LISTING_CHARS))
        likely = [path for path in dict.fromkeys(likely) if not re.search(SURVEY_SECRETS, base_name(path))]
        return Glance(listing, paths, list(dict.fromkeys(named)), likely, finder.missing())

    def with_tested_modules(self, files: Sequence[str], paths: Sequence[str]) -> list[str]:
        tests = [path for path in files if is_test_file(path)][:3]
        modules = [module for test in tests for module in modules_imported_by(self._workspace, test, paths)]
        return list(dict.fromkeys([*files, *(module for module in modules if not module.endswith("__init__.py"))]))

    def survey(self, glance: Glance, files: Sequence[str]) -> Survey:
        """Describe the files meant, within the budget."""
        descriptions, room = {}, self._budget - len(glance.listing)
        wanted = [path for path in files if path != "./"][:SURVEY_MOST_DESCRIBED]
        for number, path in enumerate(wanted):
            share = room // min(len(wanted) - number, 2)  # what a short one leaves goes to the next
            if share >= 60 and (text := make_visible(self._description(path, share - 1))[: share - 1]):
                descriptions[path] = text
                room -= len(text) + 1
        return Survey(glance.listing, descriptions, tuple(glance.missing), tuple(glance.paths))

    def _description(self, path: str, room: int) -> str:
        file = self._workspace / path
        if not self._can_read(file):
            return f"{path}: the sandbox does not let code read it"
        is_prose = file_suffix(path) in ("txt", "md") and not path.endswith(".gz") and os.path.isfile(file)
        if is_prose and 0 < os.path.getsize(file) < min(room - len(path) - 10, SHOWN_WHOLE_BYTES):
            return f"{path} holds:\n{read_text(file).rstrip()}"
        return self._describe(path.rstrip("/"), room)
