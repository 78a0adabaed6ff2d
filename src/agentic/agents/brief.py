"""From a step to a Job: its files, the facts about them, what was read for it, and what its tests say beforehand."""

import re
from collections.abc import Sequence
from dataclasses import replace

from agentic.agents.account import files_read_by, shown_path
from agentic.agents.focus import files_in_focus, tables_in_reach
from agentic.agents.parts import Actor, SessionParts
from agentic.agents.profile import profile_for
from agentic.agents.prompts import (
    EARLIER_LESSON,
    OUTSIDE_FUNCTIONS,
    PART_OF_TASK,
    TASK_CONTINUED,
    TASK_HEADING,
    TESTS_FAIL_NOW,
)
from agentic.agents.reviewer import Reviewer
from agentic.agents.runner import CodeDeclined, CodeRunner
from agentic.agents.subagent import SubAgent
from agentic.agents.thread import Thread
from agentic.agents.work import Attempt, Conclusion, Intent, Job, TableOutline
from agentic.base.errors import AgenticError
from agentic.base.formats import is_document
from agentic.base.text import count_of, one_line
from agentic.model.dialogue import Dialogue
from agentic.model.transcript import Transcript
from agentic.reading.excerpts import Excerpts
from agentic.reading.files import without_repeats
from agentic.reading.looker import Looker, TextQuestion, is_attached_whole
from agentic.reading.prompts import (
    ANSWER_FROM_PASSAGES,
    ANSWER_FROM_TEXT,
    ANSWER_OR_LOOK_ON,
    NOT_READ,
    READ_WITH_CODE,
)
from agentic.reading.sources import cited_passages, sources_of
from agentic.session.task import Task
from agentic.session.turn import WorkDone
from agentic.workspace.index import is_data_file
from agentic.workspace.listing import holds_tables
from agentic.workspace.names import mentioned_paths, modules_imported_by
from agentic.workspace.outline import SOURCE_SUFFIXES
from agentic.workspace.python_source import is_test_file
from agentic.workspace.survey import FileClues, Surveyor

JSON_OBJECT = r"\(JSON[^)]*\): \{"  # as the description of a file of settings begins
MAX_COLUMNS_SHOWN_UNASKED = 12
MAX_MODULES_USED = 2
NOTHING_LOOKED_AT = "No file was looked at, so that is no answer about this folder."


def surveyor_for(parts: SessionParts, transcript: Transcript) -> Surveyor:
    budget = min(transcript.chars(transcript.window // 4), 6000)
    return Surveyor(parts.session.workspace, parts.tool.can_read, parts.tool.describe_file, budget, parts.index.expect)


def conversation_wording(request: str, intent: Intent, thread: Thread) -> str:
    if intent.kind == "talk":
        return request
    if intent.follows:
        return TASK_CONTINUED.format(earlier=thread.requests, task=request)
    return request if intent.kind == "unstated" else TASK_HEADING.format(task=request)


def column_names(tables: Sequence[TableOutline]) -> set[str]:
    return {column["name"].lower() for table in tables for column in table["columns"]}


class Briefing:
    """For one task."""

    def __init__(
        self, task: Task, parts: SessionParts, dialogue: Dialogue, runner: CodeRunner, reviewer: Reviewer, actor: Actor
    ) -> None:
        self._task, self._parts, self._dialogue = task, parts, dialogue
        self._runner, self._reviewer, self._actor = runner, reviewer, actor
        self._looker = Looker(parts.tool, parts.index, dialogue, parts.session.folder, self._run_for_reading)

    @property
    def _surveyor(self) -> Surveyor:
        return surveyor_for(self._parts, self._dialogue.transcript)

    def clues_in(self, request: str, thread: Thread) -> FileClues:
        """Only what the user typed can bring a withheld file into view, and a step of a plan is not that."""
        typed = self._task.goal if self._task.planned else request
        return self._surveyor.clues_in(request, said=f"{thread.requests}\n{typed}")

    def job_for(self, request: str, intent: Intent, thread: Thread, may_read: bool = True) -> Job:
        """Unless it `may_read`, and the step is fresh, no code runs and no long text is read."""
        task, surveyor = self._task, self._surveyor
        is_fresh = may_read and not (self._runner.runs or task.pending)
        intent = intent._replace(follows=intent.follows and bool(thread.steps))
        text = f"{thread.requests}\n{request}" if intent.follows else request
        clues = self.clues_in(request, thread)
        files = self._files(intent, thread, clues)
        failure = self._reviewer.failure_beforehand(task, intent.kind, files, clues, text) if is_fresh else None
        hints, shown = self._hints(text, intent), files
        if failure:
            hints.append(TESTS_FAIL_NOW.format(output=failure))
            clues = clues._replace(failure=failure)
            files = self._with_failing_sources(files, clues)
            # The failure quotes the line of the test that counts, and a small model would copy the test out.
            shown = [name for name in files if not is_test_file(name)] or files
        survey = surveyor.survey(
            clues, [n for n in shown if is_data_file(n) or not is_attached_whole(n, task.attached)]
        )
        wording = conversation_wording(request, intent, thread)
        job = Job(request, text, wording, intent, survey, tuple(files), tuple(clues.named), thread=thread)
        job = replace(job, attached=task.attached, hints=tuple(hints), test_failure=failure)
        job = self._with_excerpts(job, clues, is_fresh and not task.until)
        task.files = files if not task.planned else task.files
        return replace(self._with_tables(job), hints=(*job.hints, *filter(None, [self._actor.instructions()])))

    def _files(self, intent: Intent, thread: Thread, clues: FileClues) -> list[str]:
        files = files_in_focus(intent, thread, clues, self._looker.best_file)
        if intent.kind == "change" and not intent.follows and intent.subject not in ("table", "chart", "files"):
            files = self._looker.source_meant(clues) or files
        return files if intent.kind == "talk" else self._surveyor.with_tested_modules(files, clues.paths)

    def _hints(self, text: str, intent: Intent) -> list[str]:
        if intent.kind == "talk":
            return []
        hints = []
        if self._task.planned and not self._task.in_parts:
            hints.append(PART_OF_TASK.format(goal=one_line(self._task.goal, 400)))
        if functions := [*self._parts.tool.relevant_functions(text), *self._looker.web.hints(text)]:
            hints.append(OUTSIDE_FUNCTIONS.format(signatures="\n".join(functions)))
        if lesson := SubAgent(self._parts.session.folder, self._actor.name or "coder").lesson_for(text):
            hints.append(EARLIER_LESSON.format(lesson=lesson))
        return hints

    def _with_failing_sources(self, files: list[str], clues: FileClues) -> list[str]:
        """Where the message points to no source, the failure does: by its traceback, or by what its test imports."""
        if any(name.endswith(SOURCE_SUFFIXES) and not is_test_file(name) for name in [*clues.named, *clues.defining]):
            return files
        named = [p for p in mentioned_paths(clues.failure) if p in clues.paths and p.endswith(SOURCE_SUFFIXES)]
        found = [path for path in reversed(named) if not is_test_file(path)][:2]
        if not found:  # a wrong value leaves no trace, and may come from a module that the tested one uses
            tested = [path for path in self._surveyor.with_tested_modules(named, clues.paths) if path not in named]
            workspace = self._parts.tool.workspace
            used = [path for module in tested for path in modules_imported_by(workspace, module, clues.paths)]
            found = [*tested, *[path for path in used if not path.endswith("__init__.py")][:MAX_MODULES_USED]]
        return list(dict.fromkeys([*found, *clues.named])) if found else files

    def _with_tables(self, job: Job) -> Job:
        """In the order of their names, so that a follow-up finds them in the server's cache."""
        described = job.survey.descriptions
        meant = [path for path in job.files if holds_tables(path) or path.endswith(".log")]
        meant = [path for path in meant if not re.search(JSON_OBJECT, described.get(path, ""))]
        if job.intent.kind not in ("answer", "change") or not meant:
            return job
        others = [path for path in tables_in_reach(job.survey.paths) if path not in job.files]
        tables, other_tables = self._outline(meant, job.text), self._outline(others, job.text)
        wanted = set(re.findall(r"\w+", job.request.lower())) - column_names(tables)
        needed = [table for table in other_tables if wanted & column_names([table])]  # only these have its words
        is_guessed = not (job.named or job.intent.kind == "change")
        if is_guessed and sum(len(table["columns"]) for table in [*tables, *other_tables]) <= MAX_COLUMNS_SHOWN_UNASKED:
            needed = list(other_tables)  # the model picks the table better from its cells than from its name
        rest = tuple(table for table in other_tables if table not in needed)
        files = dict.fromkeys([*job.files, *(table["file"] for table in needed)])
        shown = sorted([*tables, *needed], key=lambda table: table["file"])
        return replace(job, files=tuple(files), tables=tuple(shown), other_tables=rest)

    def _outline(self, paths: Sequence[str], text: str) -> tuple[TableOutline, ...]:
        tables = self._parts.tool.outline_tables(sorted(paths), text) if paths else None
        workspace = self._parts.tool.workspace
        return tuple({**table, "file": shown_path(table["file"], workspace)} for table in tables or ())

    def _with_excerpts(self, job: Job, clues: FileClues, may_read: bool) -> Job:
        intent = job.intent
        if intent.reviews:
            return job
        earlier = job.thread.requests if intent.follows else ""
        question = TextQuestion(job.request, earlier, job.files, job.attached, job.survey, clues)
        is_on_data = intent.subject in ("table", "chart") and job.files and all(map(holds_tables, job.files))
        if intent.needs_run or not may_read or intent.kind not in ("answer", "talk"):
            excerpts = self._looker.in_passing(question, only_in_focus=intent.kind == "change")
        elif intent.kind == "talk":
            excerpts = self._looker.for_talk(question)
        elif is_on_data and (job.named or intent.follows):
            excerpts = Excerpts()
        else:
            excerpts = self._looker.for_question(question)
            is_found = any(passage.text for passage in excerpts.passages) and not excerpts.gaps
            if intent.subject == "files" and not (is_found or excerpts.is_broad):
                excerpts = Excerpts()  # no text has the answer, and the files' names, sizes or dates may
        if any(is_document(passage.path) for passage in excerpts.passages):
            self._parts.tool.outside_text.note()
        if excerpts.in_words:
            return self._put_in_words(job, clues, excerpts)
        return replace(job, excerpts=excerpts, hints=(*filter(None, [excerpts.text]), *job.hints))

    def _put_in_words(self, job: Job, clues: FileClues, excerpts: Excerpts) -> Job:
        """Source that the question names stays in view. The starts of other files would only cost time."""
        meant = {*clues.named, *clues.defining}
        kept = {path: text for path, text in job.survey.descriptions.items() if path in meant and path.endswith(".py")}
        shown = [job.attached, job.survey.listing, without_repeats(excerpts, kept.values())]
        if excerpts.passages:
            shown[1] = ""
            if READ_WITH_CODE in job.attached and "```" not in job.attached:
                shown[0] = ""
        if excerpts.gaps:
            shown.append(NOT_READ.format(names=one_line(" ".join(excerpts.gaps), 160)))
        asking = ANSWER_FROM_TEXT if excerpts.is_broad else ANSWER_FROM_PASSAGES
        if profile_for(self._dialogue.transcript.info).explores:
            asking = ANSWER_OR_LOOK_ON
        return replace(
            job,
            intent=job.intent._replace(kind="talk", subject="text"),
            survey=job.survey._replace(descriptions=kept, missing=()),
            attached="\n\n".join(filter(None, shown)),
            wording=asking.format(text=job.request),
            hints=(),
            excerpts=excerpts,
        )

    def _run_for_reading(self, code: str) -> str:
        try:
            return self._runner.run_check(code).error
        except CodeDeclined:
            raise AgenticError("You declined the code, so the web was not read.") from None

    def with_sources(self, job: Job, attempt: Attempt, conclusion: Conclusion) -> Conclusion:
        """An answer in words is told where it stands, and fails where the text does not bear it out."""
        if asked := self._looker.questions.asked:
            conclusion = conclusion._replace(
                account=(*conclusion.account, f"{count_of(asked, 'item')} judged by the model")
            )
            self._looker.questions.asked = 0
        if conclusion.status != "done" or attempt.runs:
            return conclusion
        has_material = job.attached or job.excerpts.text or job.survey.descriptions
        lines, objection = sources_of(conclusion.answer, job.text, job.excerpts, self._dialogue.said())
        if job.intent.kind == "answer" and job.files and not has_material:
            objection = NOTHING_LOOKED_AT
        if objection:
            return Conclusion("failed", f"I could not finish this. {objection}", reason=objection)
        return conclusion._replace(answer="\n".join([conclusion.answer, *lines]), shown=conclusion.shown and not lines)

    def work_done(self, job: Job, attempt: Attempt) -> WorkDone | None:
        """The step as the thread keeps it. Talk is not kept."""
        intent = job.intent
        if intent.kind in ("talk", "unstated") and not (attempt.runs or job.excerpts.in_words):
            return None
        written: list[str] = []
        if attempt.runs:
            changes = self._parts.checkpoints.changes(*attempt.span)
            written = [*changes.created, *changes.changed] if intent.subject != "chart" else []
            read = files_read_by(attempt.facts, self._parts.tool.workspace)
        else:
            read = [passage.path for passage in cited_passages(attempt.words, job.text, job.excerpts.passages)]
        code = attempt.result.code if attempt.result else ""
        kind = "change" if written or intent.kind == "change" else "answer"
        files = tuple(dict.fromkeys(read or job.files))[:10]
        return WorkDone(job.request, code, tuple(written[:10]), files, kind, intent.subject, intent.follows, not read)
