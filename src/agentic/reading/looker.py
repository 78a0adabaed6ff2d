"""Looking before answering. The model says what kind of look a question needs, and plain code takes it."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from agentic.base.errors import AgenticError
from agentic.base.formats import is_document
from agentic.base.text import head_and_tail, one_line
from agentic.execution.python_exec import PythonExec
from agentic.model.dialogue import Dialogue
from agentic.reading.asking import ModelQuestions, PieceReader
from agentic.reading.excerpts import Excerpts
from agentic.reading.files import INDEX_DOCUMENT_SECONDS, FolderSearch, TextReading, excerpts_of, is_sure
from agentic.reading.prompts import (
    FILE_ATTACHED,
    HOW_TO_LOOK,
    NEEDS_THE_WEB,
    NOT_READ,
    OTHER_WORDS,
    OTHER_WORDS_SCHEMA,
    READ_WITH_CODE,
)
from agentic.reading.web import WEB_IS_OFF, WebLook, addresses_in
from agentic.workspace.index import WorkspaceIndex, is_data_file, is_worth_searching
from agentic.workspace.listing import is_clutter
from agentic.workspace.outline import SOURCE_SUFFIXES
from agentic.workspace.passages import passages_within
from agentic.workspace.python_source import is_test_file
from agentic.workspace.survey import FileClues, Survey

SMALL_LOOK_CHARS, LARGE_LOOK_CHARS = 1300, 4000  # a small model on a CPU takes 15 s to read the first
MAX_READ_FILES = 6


class TextQuestion(NamedTuple):
    words: str
    earlier: str  # the requests that it follows
    files: tuple[str, ...]  # in focus
    attached: str
    survey: Survey
    clues: FileClues

    @property
    def text(self) -> str:
        return f"{self.earlier}\n{self.words}".strip()


def is_attached_whole(name: str, attached: str) -> bool:
    return f"{FILE_ATTACHED.format(name=name)}:" in attached


class Looker:
    def __init__(
        self, tool: PythonExec, index: WorkspaceIndex, dialogue: Dialogue, folder: Path, run: Callable[[str], str]
    ) -> None:
        """`folder` is the session's. `run` has code approved and run, and returns its error."""
        self._tool, self._index, self._dialogue = tool, index, dialogue
        self._folder, self.web = FolderSearch(tool, index, tool.bus), WebLook(tool, run)
        self.questions = ModelQuestions(dialogue.transcript, folder, tool.config)
        self.best_file = self._folder.best_file
        tool.offer_function(self.questions.ask_model, harmless=True)
        tool.offer_function(self.web.web_search)

    @property
    def _room(self) -> int:
        transcript = self._dialogue.transcript
        most = SMALL_LOOK_CHARS if transcript.info.is_small else LARGE_LOOK_CHARS
        return min(most, transcript.chars(transcript.window // 9))

    def source_meant(self, clues: FileClues) -> list[str]:
        """For a change that points to no file, the source file whose words match it."""
        if clues.named or clues.likely or clues.missing:
            return []
        if not any(path.endswith(SOURCE_SUFFIXES) for path in clues.paths):
            return []
        paths = (match.passage.path for match in self._folder.at_a_glance(clues.text) if is_sure(match))
        return [path for path in paths if path.endswith(SOURCE_SUFFIXES) and not is_test_file(path)][:1]

    def for_talk(self, question: TextQuestion) -> Excerpts:
        """The Orchestrator may have taken a question about the files or the web for talk."""
        addresses = addresses_in(question.words)
        if addresses and not self.web.is_on:
            return Excerpts(NOT_READ.format(names=", ".join(addresses)), remark=f"No page was read. {WEB_IS_OFF}.")
        if addresses or any(map(is_document, self._named(question))):
            return self.for_question(question)
        excerpts = self.in_passing(question)
        return excerpts if excerpts.text else self._from_a_web_search(question)

    def in_passing(self, question: TextQuestion, only_in_focus: bool = False) -> Excerpts:
        """Passages that match well, for a message that is not known to need any."""
        files, described = question.files, "\n".join([question.attached, *question.survey.descriptions.values()])
        if not question.survey.paths or (
            files and all(is_data_file(path) or path.endswith((".py", "/")) for path in files)
        ):
            return Excerpts()
        matches = [match for match in self._folder.at_a_glance(question.words) if is_sure(match)]
        if only_in_focus:
            matches = [match for match in matches if match.passage.path in files]
        chosen = passages_within(matches, self._room // 2)
        return excerpts_of(
            [one for one in chosen if one.text and one.text not in described and not is_data_file(one.path)]
        )

    def _named(self, question: TextQuestion) -> list[str]:
        """The texts that the message names or brings along, less those that it holds already."""
        saved = re.findall(rf"{re.escape(READ_WITH_CODE)}(.+)", question.attached)
        workspace = self._tool.workspace
        names = {os.path.normpath(workspace / name): name for name in [*saved, *question.clues.named]}.values()
        return [
            name
            for name in names
            if not (name.endswith("/") or is_data_file(name) or is_attached_whole(name, question.attached))
        ][:MAX_READ_FILES]

    def for_question(self, question: TextQuestion) -> Excerpts:
        named, addresses = self._named(question), addresses_in(question.words)
        brings_its_own = (
            question.attached or question.clues.missing or any(not path.endswith("/") for path in question.clues.named)
        )
        if not named and not addresses:
            if brings_its_own or self._is_for_code(question):
                return Excerpts() if brings_its_own or question.files else self._from_a_web_search(question)
            self._index.refresh()  # it goes on while the model reads the question
        how = self._dialogue.label(HOW_TO_LOOK, head_and_tail(question.words, 600))
        if how == "count" or (not how and not addresses and not any(map(is_document, named))):
            return Excerpts() if how else self.in_passing(question)
        notes = PieceReader(self.questions, self._dialogue.transcript).notes_on
        reading = TextReading(question.words, question.earlier, self._room, lambda: self._other_words(question), notes)
        is_broad = how in ("summary", "overview")
        if named:
            excerpts = self._read_named(question, named, reading, is_broad)
        elif addresses:
            excerpts = self.web.read_pages(addresses, reading, is_broad)
        else:
            excerpts = self._in_the_folder(question, reading, how)
        return excerpts._replace(in_words=bool(excerpts.text) or excerpts.in_words, is_broad=is_broad)

    def _read_named(self, question: TextQuestion, named: list[str], reading: TextReading, whole: bool) -> Excerpts:
        """The survey has shown a Python file already: all of it, or the functions meant."""
        shown = question.survey.descriptions
        if unshown := [
            name for name in named if not name.endswith(".py") or " defines:\n" in shown.get(name, " defines:\n")
        ]:
            return self._folder.read_named(unshown, reading, whole)
        return Excerpts(in_words=True)

    def _is_for_code(self, question: TextQuestion) -> bool:
        """Whether the folder has only data, or the question is about data and no text matches it better."""
        if all(is_data_file(path) or is_clutter(path) or path.endswith("/") for path in question.clues.paths):
            return True
        if not question.files or not all(map(is_data_file, question.files)):
            return False
        self._index.refresh()
        self._index.wait(INDEX_DOCUMENT_SECONDS if any(map(is_document, question.clues.paths)) else 0)
        best = self._folder.at_a_glance(question.words)[:1]
        return not any(match.is_good and not is_data_file(match.passage.path) for match in best)

    def _in_the_folder(self, question: TextQuestion, reading: TextReading, how: str) -> Excerpts:
        files = [path for path in question.files if not (path.endswith("/") or is_data_file(path))]
        if how == "summary" and files and (excerpts := self._folder.read_named(files[:1], reading, True)).text:
            return excerpts
        if how == "overview" or (how == "summary" and question.files):
            return self._folder.outline(question.files, self._room)._replace(in_words=True)
        excerpts = self._folder.search(reading)
        if excerpts.passages:
            return self._folder.read_named([excerpts.passages[0].path], reading, True) if how == "summary" else excerpts
        if excerpts.gaps:
            raise AgenticError(f"Nothing on this was found in what could be read. {' '.join(excerpts.gaps)}")
        if files and (meant := self._folder.read_named(files[:1], reading, False)).text:
            return meant
        return found if (found := self._from_a_web_search(question)).text else excerpts

    def _other_words(self, question: TextQuestion) -> str:
        asked = OTHER_WORDS.format(listing=question.survey.listing, text=one_line(question.text, 300))
        words = self._dialogue.ask("search", asked, OTHER_WORDS_SCHEMA, 40).get("words")
        return " ".join(map(str, words)) if isinstance(words, list) else ""

    def _from_a_web_search(self, question: TextQuestion) -> Excerpts:
        if not self.web.can_search or question.attached or not is_worth_searching(question.words):
            return Excerpts()
        if self._dialogue.label(NEEDS_THE_WEB, one_line(question.text, 300)) != "web":
            return Excerpts()
        return self.web.search(question.text, self._room)._replace(in_words=True)
