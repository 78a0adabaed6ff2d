"""Looking before answering. The model says what kind of look a question needs, and plain code takes it."""

import os
import re
from dataclasses import replace

from agentic.agents.dialogue import Dialogue
from agentic.agents.profile import Profile
from agentic.agents.prompts import OUTSIDE_FUNCTIONS
from agentic.agents.runner import CodeRunner
from agentic.agents.work import Attempt, Conclusion, Job, Sight
from agentic.app.open_session import OpenSession
from agentic.base.errors import AgenticError
from agentic.base.formats import is_document
from agentic.base.text import count_of, head_and_tail, one_line
from agentic.memory.words import split_words, stem_word
from agentic.reading.answers import with_sources
from agentic.reading.asking import ModelQuestions, PieceReader
from agentic.reading.files import (
    INDEX_DOCUMENT_SECONDS,
    FolderSearch,
    TextReading,
    is_sure,
    sight_of,
    without_repeats,
)
from agentic.reading.prompts import (
    ANSWER_FROM_PASSAGES,
    ANSWER_FROM_TEXT,
    ANSWER_OR_LOOK_ON,
    FILE_ATTACHED,
    HELPER_USES,
    HOW_TO_LOOK,
    NEEDS_THE_WEB,
    NOT_READ,
    OTHER_WORDS,
    OTHER_WORDS_SCHEMA,
    READ_WITH_CODE,
)
from agentic.reading.web import WEB_IS_OFF, WebLook, addresses_in
from agentic.workspace.index import is_data_file, is_worth_searching
from agentic.workspace.listing import is_clutter
from agentic.workspace.outline import SOURCE_SUFFIXES
from agentic.workspace.passages import passages_within
from agentic.workspace.python_source import is_test_file
from agentic.workspace.survey import Glance

SMALL_LOOK_CHARS, LARGE_LOOK_CHARS = 1300, 4000  # a small model on a CPU takes 15 s to read the first
MOST_READ_FILES = 6
SHOWN_DIFF_CHARS = 4000


def helper_hints(text: str) -> list[str]:
    def stems(words: str) -> set[str]:
        return {stem_word(word.lower()) for word in split_words(words)}

    said = stems(text[:600])
    return [hint for hint, uses in HELPER_USES.items() if any(stems(use) <= said for use in uses)]


def is_attached_whole(name: str, attached: str) -> bool:
    return f"{FILE_ATTACHED.format(name=name)}:" in attached


class Looker:
    """For one step."""

    def __init__(self, opened: OpenSession, dialogue: Dialogue, runner: CodeRunner, profile: Profile) -> None:
        self._opened, self._dialogue, self._runner, self._profile = opened, dialogue, runner, profile
        tool, transcript = opened.tool, dialogue.transcript
        self._room = min(
            LARGE_LOOK_CHARS if profile.explores else SMALL_LOOK_CHARS, transcript.chars(transcript.window // 9)
        )
        self._folder, self._web = FolderSearch(tool, opened.index, tool.bus), WebLook(tool, runner)
        self._questions = ModelQuestions(transcript, opened.session.folder, tool.config)
        tool.offer_function(self._questions.ask_model, harmless=True)
        tool.offer_function(self._web.web_search)

    def source_meant(self, text: str, glance: Glance) -> list[str]:
        """For a change that points to no file, the source file whose words match it."""
        if glance.named or glance.likely or glance.missing:
            return []
        if not any(path.endswith(SOURCE_SUFFIXES) for path in glance.paths):
            return []
        paths = (match.passage.path for match in self._folder.at_a_glance(text) if is_sure(match))
        return [path for path in paths if path.endswith(SOURCE_SUFFIXES) and not is_test_file(path)][:1]

    def look(self, job: Job, glance: Glance, at_leisure: bool) -> Job:
        """The job, with what was read for it. Unless `at_leisure`, no code runs and no long text is read."""
        contract = job.contract
        if contract.reviews:
            return job
        if contract.kind in ("answer", "talk") and not contract.needs_run and at_leisure:
            sight = self._for_question(job, glance) if contract.kind == "answer" else self._for_talk(job, glance)
        else:
            sight = self._in_passing(job)
        if sight.text and any(is_document(one.path) for one in sight.passages):
            self._opened.tool.outside_text.note()
        if sight.in_words:
            return self._put_in_words(job, glance, sight)
        hints = [*helper_hints(job.text), *self._web.hints(job.text)] if contract.kind != "talk" else []
        helpers = OUTSIDE_FUNCTIONS.format(signatures="\n".join(hints)) if hints else ""
        return replace(job, sight=sight, hints=(*filter(None, [sight.text, helpers]), *job.hints))

    def conclude(self, job: Job, attempt: Attempt, conclusion: Conclusion) -> Conclusion:
        self._show_edit(attempt, conclusion)
        if asked := self._questions.asked:
            self._opened.tool.bus.notice(f"Code put {count_of(asked, 'question')} to the model.")
        return with_sources(job, attempt, conclusion, self._dialogue.said())

    def _show_edit(self, attempt: Attempt, conclusion: Conclusion) -> None:
        """Of source files that were there before, unless its approval showed it."""
        checkpoints = self._opened.checkpoints
        if not attempt.runs or conclusion.status != "done":
            return
        was_shown = self._runner.previewed.issuperset(run.code for run in attempt.runs if run.before != run.after)
        if not was_shown and any(path.endswith(SOURCE_SUFFIXES) for path in checkpoints.changes(*attempt.span).changed):
            self._opened.tool.bus.emit("diff", text=head_and_tail(checkpoints.diff(*attempt.span), SHOWN_DIFF_CHARS))

    def _put_in_words(self, job: Job, glance: Glance, sight: Sight) -> Job:
        """Source that the question names stays in view. The starts of other files would only cost time."""
        meant = {*glance.named, *glance.defining}
        kept = {path: text for path, text in job.survey.descriptions.items() if path in meant and path.endswith(".py")}
        listing = "" if sight.passages else job.survey.listing
        unread = NOT_READ.format(names=one_line(" ".join(sight.gaps), 160)) if sight.gaps else ""
        asking = ANSWER_FROM_TEXT if sight.is_broad else ANSWER_FROM_PASSAGES
        attached = (
            "" if READ_WITH_CODE in job.attached and sight.passages and "```" not in job.attached else job.attached
        )
        return replace(
            job,
            contract=job.contract._replace(kind="talk"),
            survey=job.survey._replace(descriptions=kept, missing=()),
            attached="\n\n".join(filter(None, [attached, listing, without_repeats(sight, kept.values()), unread])),
            wording=(ANSWER_OR_LOOK_ON if self._profile.explores else asking).format(text=job.text),
            hints=(),
            sight=sight,
        )

    def _for_talk(self, job: Job, glance: Glance) -> Sight:
        """The Contract may have taken a question about the files or the web for talk."""
        addresses = addresses_in(job.question)
        if addresses and not self._web.is_on:
            return Sight(NOT_READ.format(names=", ".join(addresses)), remark=f"No page was read. {WEB_IS_OFF}.")
        if addresses or any(map(is_document, self._named(job, glance))):
            return self._for_question(job, glance)
        sight = self._in_passing(job)
        return sight if sight.text else self._from_a_web_search(job)

    def _in_passing(self, job: Job) -> Sight:
        """Passages that match well, for a message that is not known to need any."""
        files, described = job.contract.files, "\n".join([job.attached, *job.survey.descriptions.values()])
        if not job.survey.paths or (files and all(is_data_file(path) or path.endswith((".py", "/")) for path in files)):
            return Sight()
        matches = [match for match in self._folder.at_a_glance(job.question) if is_sure(match)]
        if job.contract.kind == "change":
            matches = [match for match in matches if match.passage.path in files]
        chosen = passages_within(matches, self._room // 2)
        return sight_of(
            [one for one in chosen if one.text and one.text not in described and not is_data_file(one.path)]
        )

    def _named(self, job: Job, glance: Glance) -> list[str]:
        """The texts that the message names or brings along, less those that it holds already."""
        saved = re.findall(rf"{re.escape(READ_WITH_CODE)}(.+)", job.attached)
        workspace = self._opened.session.workspace
        names = {os.path.normpath(workspace / name): name for name in [*saved, *glance.named]}.values()
        return [
            name
            for name in names
            if not (name.endswith("/") or is_data_file(name) or is_attached_whole(name, job.attached))
        ][:MOST_READ_FILES]

    def _for_question(self, job: Job, glance: Glance) -> Sight:
        named, addresses = self._named(job, glance), addresses_in(job.question)
        brings_its_own = job.attached or glance.missing or any(not path.endswith("/") for path in glance.named)
        if not named and not addresses:
            if brings_its_own or self._is_for_code(job, glance):
                return Sight() if brings_its_own or job.contract.files else self._from_a_web_search(job)
            self._opened.index.refresh()  # it goes on while the model reads the question
        how = self._dialogue.label(HOW_TO_LOOK, head_and_tail(job.text, 600))
        if how == "count" or (not how and not addresses and not any(map(is_document, named))):
            return Sight() if how else self._in_passing(job)
        notes = PieceReader(self._questions, self._dialogue.transcript).notes_on
        reading = TextReading(job.text, self._room, lambda: self._other_words(job), notes)
        is_broad = how in ("summary", "overview")
        if named:
            sight = self._read_named(job, named, reading, is_broad)
        elif addresses:
            sight = self._web.read_pages(addresses, reading, is_broad)
        else:
            sight = self._in_the_folder(job, glance, reading, how)
        return sight._replace(in_words=bool(sight.text) or sight.in_words, is_broad=is_broad)

    def _read_named(self, job: Job, named: list[str], reading: TextReading, whole: bool) -> Sight:
        """The survey has shown a Python file already: all of it, or the functions meant."""
        shown = job.survey.descriptions
        if unshown := [
            name for name in named if not name.endswith(".py") or " defines:\n" in shown.get(name, " defines:\n")
        ]:
            return self._folder.read_named(unshown, reading, whole)
        return Sight(in_words=True)

    def _is_for_code(self, job: Job, glance: Glance) -> bool:
        """Whether the folder has only data, or the question is about data and no text matches it better."""
        if all(is_data_file(path) or is_clutter(path) or path.endswith("/") for path in glance.paths):
            return True
        if not job.contract.files or not all(map(is_data_file, job.contract.files)):
            return False
        self._opened.index.refresh()
        self._opened.index.wait(INDEX_DOCUMENT_SECONDS if any(map(is_document, glance.paths)) else 0)
        best = self._folder.at_a_glance(job.question)[:1]
        return not any(match.is_good and not is_data_file(match.passage.path) for match in best)

    def _in_the_folder(self, job: Job, glance: Glance, reading: TextReading, how: str) -> Sight:
        files = [path for path in job.contract.files if not (path.endswith("/") or is_data_file(path))]
        if how == "summary" and files and (sight := self._folder.read_named(files[:1], reading, True)).text:
            return sight
        if how == "overview" or (how == "summary" and job.contract.files):
            return self._folder.outline(job.contract.files, self._room)._replace(in_words=True)
        sight = self._folder.search(reading)
        if sight.passages:
            return self._folder.read_named([sight.passages[0].path], reading, True) if how == "summary" else sight
        if sight.gaps:
            raise AgenticError(f"Nothing on this was found in what could be read. {' '.join(sight.gaps)}")
        if files and (meant := self._folder.read_named(files[:1], reading, False)).text:
            return meant
        return found if (found := self._from_a_web_search(job)).text else sight

    def _other_words(self, job: Job) -> str:
        question = OTHER_WORDS.format(listing=job.survey.listing, text=one_line(job.text, 300))
        words = self._dialogue.ask(question, OTHER_WORDS_SCHEMA, 40).get("words")
        return " ".join(map(str, words)) if isinstance(words, list) else ""

    def _from_a_web_search(self, job: Job) -> Sight:
        if not self._web.can_search or job.attached or not is_worth_searching(job.question):
            return Sight()
        if self._dialogue.label(NEEDS_THE_WEB, one_line(job.text, 300)) != "web":
            return Sight()
        return self._web.search(job.text, self._room)._replace(in_words=True)
